"""`pellucid evaluate`: how a saved model fares on a table, printed, as a table, or as a plot."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

import pellucid
from pellucid.cli import destinations, options
from pellucid.cli.options import ReadArguments, flag, repeated, with_shared_flags
from pellucid.cli.terminal import note, say, showing_progress
from pellucid.runtime.errors import ParameterError, noting

if TYPE_CHECKING:
    from pellucid.evaluation.current import Current
    from pellucid.forms.fitted import Fitted

By = Annotated[
    list[str] | None, repeated("COL", "Also evaluate the subgroups that this column makes.")
]
Reference = Annotated[
    Path | None,
    flag("FILE", "Rows to measure stability against. By default, the training rows' counts."),
]
Costs = Annotated[
    list[str] | None, repeated("CLASS=N", "The cost of misjudging a row of this class, if not 1.")
]
Against = Annotated[
    str | None,
    flag(
        "MODEL|COL", "Compare with what is in use today: a saved model, or a column of predictions."
    ),
]
_Frame = Literal[
    "metrics", "calibration", "calibration_curve", "lift", "bins", "roc", "precision_recall",
    "decision_curve", "cutoffs", "subgroups", "subgroup_metrics", "fairness", "stability", "shifts",
    "differences", "double_lift", "changes", "impact", "swaps", "survival", "brier",
    "proportional_hazards", "schoenfeld",
]  # fmt: skip
_SHOW = f"Print one frame, in place of the summary: {', '.join(get_args(_Frame))}."


@with_shared_flags
def evaluate(
    model: options.ModelFile,
    data: options.Data,
    show: Annotated[_Frame | None, flag("FRAME", _SHOW)] = None,
    table: Annotated[Path | None, flag("FILE", "Write that frame as CSV, TSV or Parquet.")] = None,
    plot: Annotated[Path | None, flag("FILE", "Draw that frame as PNG, SVG or PDF.")] = None,
    column: Annotated[
        str | None,
        flag("COL", "What --plot draws: the column for bins, or the term for schoenfeld."),
    ] = None,
    by: By = None,
    cost: Costs = None,
    reference: Reference = None,
    weight: options.Weight = None,
    groups: options.Groups = None,
    against: Against = None,
    level: options.Level = 0.95,
    at: options.Horizon = None,
    *,
    reading: ReadArguments,
) -> None:
    """Print a model's metrics, cut-offs and stability on a table, which may lack the target.

    Without the target, it measures only stability, and what changes from --against. --table and
    --plot need --show, to name one frame of the results.
    """
    destinations.check_outputs([table, plot], [model, data, reference, model_file(against)])
    destinations.check_table_name(table)
    destinations.check_picture_name(plot)
    if (table or plot) and show is None:
        raise ParameterError("Name the frame to write or draw, as in --show cutoffs.")
    with showing_progress("Evaluating"):
        from pellucid.cli.outputs import write_frames, write_picture
        from pellucid.io.reader import naming
        from pellucid.render.text.evaluation import approval_words, with_whole_thresholds
        from pellucid.render.text.layout import frame_text

        loaded = pellucid.load(model)
        request = read_request(
            loaded._fitted, data, reading, by, cost, reference, weight, groups, against
        )
        with naming(data):
            found = loaded.evaluate(**request, level=level, at=at)
        if show and plot:
            write_picture(partial(found.plot, show, column), plot)
        if show and table:
            write_frames([found._frame(show)], table)
    for line in approval_words(found) * (show in ("cutoffs", "fairness", "swaps")):
        note(line)
    if written := [str(one) for one in (table, plot) if one]:
        return say(f"Wrote {' and '.join(written)}")
    print(*frame_text(with_whole_thresholds(found._frame(show))) if show else [found], sep="\n")


def read_request(
    fitted: "Fitted",
    data: Path,
    reading: ReadArguments,
    by: list[str] | None,
    costs: list[str] | None,
    reference: Path | None,
    weight: str | None,
    groups: str | None,
    against: str | None,
) -> dict[str, Any]:
    """The arguments of `Model.evaluate`. A table without the target is only monitored."""
    from pellucid.cli.inputs import read_rows
    from pellucid.io.options import match_column

    others, priced = [*(by or ()), *filter(None, [groups])], dict(map(_cost, costs or ()))
    needs_target = bool(priced or (others and not against))
    X, y, weights = read_rows(fitted, data, reading, weight, others, needs_target)
    if y is None and not (reference or against):
        note(f"{data} has no column {fitted.output.target!r}, so only its stability is measured.")
    return {
        "X": X,
        "y": y,
        "by": [match_column(name, list(X)) for name in by] if by else None,
        "reference": reference and _reference(fitted, reference, reading, weight),
        "sample_weight": weights,
        "groups": X[match_column(groups, list(X))] if groups else None,
        "costs": priced or None,
        "against": against and _current(fitted, against, list(X), data, reading),
    }


def model_file(against: str | None) -> Path | None:
    """None if --against names no file, and so a column."""
    return Path(against) if against and Path(against).is_file() else None


def _current(
    fitted: "Fitted", against: str, names: list[str], data: Path, reading: ReadArguments
) -> "Current | None":
    """The file is read again, since the old model may need other columns, or in other kinds."""
    from pellucid.data.schema import Feature, Kind
    from pellucid.evaluation.current import read_current
    from pellucid.inspection.survival import survival_schema
    from pellucid.io.options import fold, match_column
    from pellucid.io.reader import naming, read_table

    is_column = fold(against) in map(fold, names)
    if is_column == bool(model_file(against)):
        what = "both a file and" if is_column else "neither a file nor"
        raise ParameterError(f"--against names {against!r}, which is {what} a column of {data}.")
    old: Any = match_column(against, names) if is_column else pellucid.load(against)
    schema = (
        survival_schema(old._fitted)
        if not is_column
        else replace(
            fitted.schema, features=(Feature(old, Kind.NUMERIC),), named=True, exposure=None
        )
    )
    with naming(data):
        return read_current(fitted, old, read_table(data, schema=schema, **reading))


def _cost(item: str) -> tuple[str, float]:
    label, _, number = item.rpartition("=")
    try:
        return label, float(number if label else "")
    except ValueError:
        raise ParameterError(f"--cost takes CLASS=NUMBER, not {item!r}.") from None


def _reference(
    fitted: "Fitted", path: Path, reading: ReadArguments, weight: str | None
) -> tuple[Any, Any]:
    """Its rows and weights. They are checked here, or their faults would pass for the data's."""
    from pellucid.cli.inputs import read_rows
    from pellucid.io.reader import naming
    from pellucid.scoring import given_rows, input_columns

    X, _, weights = read_rows(fitted, path, reading, weight)
    with naming(path), noting():
        given_rows(fitted, input_columns(fitted, X), None, weights)
    return X, weights
