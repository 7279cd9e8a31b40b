"""`pellucid replay`: fits a model, and draws how it was learned."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import pellucid
from pellucid.cli import destinations, options
from pellucid.cli.families import Settings, check_family, estimator_of
from pellucid.cli.options import ReadArguments, flag, repeated, with_shared_flags
from pellucid.cli.terminal import say, showing_progress

_MODELS = "The family: tree, covering, ripper, boosting, ebm, lasso or rulefit."


@with_shared_flags
def replay(
    data: options.Data,
    target: options.Target,
    model: Annotated[str, flag("NAME", _MODELS)] = "ebm",
    out: Annotated[Path, flag("FOLDER", "Where to write the pictures.")] = Path("replay"),
    column: Annotated[
        list[str] | None,
        repeated("COL", "A column to draw the fit along; or two, for covering's rules."),
    ] = None,
    step: Annotated[
        int | None, flag("N", "The one node, rule or round to draw, by its number in the list.")
    ] = None,
    toward: Annotated[
        str | None, flag("CLASS", "Of more than two classes, the one to draw.")
    ] = None,
    settings: Settings = None,
    report: options.Report = None,
    show_rows: Annotated[
        bool, typer.Option("--show-rows", help="Put pictures of training rows in the report.")
    ] = False,
    *,
    roles: options.Roles,
    reading: ReadArguments,
) -> None:
    """Fit a model, list the steps of its fit, and draw them."""
    destinations.check_folder(out)
    destinations.check_outputs([report], [data])
    with showing_progress("Reading"):
        from pellucid.cli.inputs import TrainingFile
        from pellucid.io.options import match_column

        check_family(model)
        parameters = options.estimator_settings(settings, roles)
        file = TrainingFile(data, reading, target, roles, parameters)
        with file.in_memory() as table:
            names = tuple(match_column(name, list(table.X)) for name in column or ())
            estimator = estimator_of(model, table.classify, target, parameters)
            found = pellucid.replay(
                estimator, table.X, table.y, sample_weight=table.weight, groups=table.groups
            )
    print(f"\n{found}\n", flush=True)
    _write_pictures(found, names, step, toward, out)
    if report:
        found.report(report, show_rows=show_rows)
        say(f"Wrote {report}")


def _write_pictures(
    found: "pellucid.Replay", names: tuple[str, ...], step: int | None, toward: object, out: Path
) -> None:
    from pellucid.cli.outputs import write_picture
    from pellucid.render.charts.figure import draw
    from pellucid.render.text.layout import counted

    charts = found._course.pictures(names, step, toward)
    out.expanduser().mkdir(exist_ok=True)
    for number, chart in enumerate(charts, 1):
        path = out.expanduser() / f"{number}-{destinations.slug(chart.title)}.png"
        write_picture(partial(draw, chart), path, chart.size)
    say(f"Wrote {counted(len(charts), 'picture')} to {out}")
