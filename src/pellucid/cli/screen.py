"""`pellucid screen`: a line for each column of a file, and the flags that pass it on to a fit."""

import shlex
from functools import partial
from pathlib import Path
from typing import Annotated

import pellucid
from pellucid.cli import destinations, options
from pellucid.cli.options import ReadArguments, flag, repeated, with_shared_flags
from pellucid.cli.terminal import say, showing_progress

_SETTINGS = (
    "exposure, max_bins, feature_types or special_values, as in exposure=years or "
    "special_values.age=[0]."
)
_KNOWN = ("exposure", "max_bins", "feature_types", "special_values", "positive_class")


@with_shared_flags
def screen(
    data: options.Data,
    target: options.Target,
    column: Annotated[
        str | None, flag("COL", "Show this column's bins, in place of a line for each column.")
    ] = None,
    table: Annotated[
        Path | None, flag("FILE", "Write the lines, unrounded, as CSV, TSV or Parquet.")
    ] = None,
    plot: Annotated[Path | None, flag("FILE", "Draw the lines as PNG, SVG or PDF.")] = None,
    settings: Annotated[list[str] | None, repeated("NAME=VALUE", _SETTINGS, "--set")] = None,
    task: options.TaskFlag = None,
    positive_class: options.PositiveClass = None,
    drop: options.Drop = None,
    weight: options.Weight = None,
    groups: options.Groups = None,
    *,
    reading: ReadArguments,
) -> None:
    """Look at each column before a fit: its gaps, codes, information and trend.

    It also prints the flags that pass its findings on to fit.
    """
    destinations.check_outputs([table, plot], [data])
    destinations.check_table_name(table)
    destinations.check_picture_name(plot)
    chosen = options.parse_settings(settings, positive_class)
    options.check_settings(chosen, _KNOWN, "screen has no setting")
    with showing_progress("Screening"):
        from pellucid.cli.inputs import TrainingFile
        from pellucid.cli.outputs import write_frames, write_picture
        from pellucid.io.options import match_column
        from pellucid.render.text.layout import frame_text

        task = task or ("regression" if "exposure" in chosen else None)
        roles = options.Roles(task=task, drop=drop, weight=weight, groups=groups)
        file = TrainingFile(data, reading, target, roles, chosen)
        with file.in_memory() as rows:
            column = column and match_column(column, list(rows.X))
            task = "classification" if rows.classify else "regression"
            found = pellucid.screen(
                rows.X, rows.y, task=task, sample_weight=rows.weight, groups=rows.groups, **chosen
            )
        if plot:
            write_picture(partial(found.plot, column), plot)
        if table:
            write_frames([found.table(column) if column else found.columns], table)
    print("", *frame_text(found.table(column)) if column else [found], sep="\n")
    if not column and (flags := _fit_flags(found)):
        print()
        say(f"To act on this, add to fit: {shlex.join(flags)}")
    if written := [str(one) for one in (table, plot) if one]:
        say(f"Wrote {' and '.join(written)}")


def _fit_flags(found: "pellucid.Screening") -> list[str]:
    dropped = found.columns["column"][~found.columns["column"].isin(found.keep)]
    flags = [word for name in dropped for word in ("--drop", name)]
    for option in ("special_values", "monotone_constraints"):
        for name, value in getattr(found, option).items():
            flags += ["--set", f"{option}.{name}={value}"]
    return flags
