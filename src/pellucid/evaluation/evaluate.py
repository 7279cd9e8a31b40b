"""Reads the rows of an evaluation, and gathers its frames."""

from collections.abc import Callable, Set
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pellucid.algorithms.intervals import LEVEL, check_level
from pellucid.algorithms.sketch import WeightedValues
from pellucid.data.frames import Frame, as_frame, as_series, is_dask
from pellucid.data.options import is_list, position_of
from pellucid.data.preparation import infer_feature
from pellucid.data.schema import Feature, Schema
from pellucid.data.survival import matched_sets
from pellucid.data.training import Sample, Training, is_marked, row_sums
from pellucid.data.values import stored_kind
from pellucid.evaluation import decisions, impact, stability, tables
from pellucid.evaluation.current import read_current
from pellucid.evaluation.curves import curve_frames
from pellucid.evaluation.grouping import (
    Grouping,
    column_groupings,
    level_counts,
    report_floor,
    shift_groupings,
    subgrouping,
    unread_columns,
    with_levels,
    without_levels,
)
from pellucid.evaluation.outcomes import (
    Outcomes,
    Population,
    ScoredRows,
    known_columns,
    population,
    scored_rows,
)
from pellucid.evaluation.survival.frames import survival_frames
from pellucid.evaluation.survival.horizon import with_risks
from pellucid.forms.fitted import Fitted
from pellucid.inspection.term_statistics import is_withheld
from pellucid.runtime.arrays import Array, Floats
from pellucid.runtime.errors import DataError, ParameterError
from pellucid.runtime.parts import Parts
from pellucid.scoring import (
    given_rows,
    input_columns,
    input_schema,
    is_marked_whole,
    outcome_schema,
    own_strata,
)

_NEEDS = {
    "lift": "a y that is never negative, and no list of quantiles",
    **dict.fromkeys(["calibration", "bins"], "y. For several quantiles, use by, or the metrics"),
    "calibration_curve": "y, and a model of a mean. For a quantile, see the metrics' coverage",
    "fairness": "y, by, and a model of two classes. For others, see 'subgroup_metrics'",
    **dict.fromkeys(["subgroups", "subgroup_metrics"], "y and by"),
    **dict.fromkeys(["stability", "shifts"], "a reference, or other rows than the model counted"),
    **dict.fromkeys(["roc", "precision_recall"], "y, and classes. For a quantity, see 'lift'"),
    **dict.fromkeys(["cutoffs", "decision_curve"], "y, and two classes. For others, see 'lift'"),
    **dict.fromkeys(["survival", "brier"], "y, and a model of the time to an event"),
    **dict.fromkeys(
        ["proportional_hazards", "schoenfeld"], "y with ten events, and a Cox model that has terms"
    ),
    "differences": "y and against",
    "double_lift": "y, and against with means or probabilities of two classes",
    "swaps": "against, and two classes. For a quantity, see 'changes'",
    **dict.fromkeys(["changes", "impact"], "against, and a quantity never predicted below zero"),
}
_NOT_OF_TIMES = ("lift", "calibration_curve", "double_lift", "changes", "impact")


@dataclass(frozen=True, eq=False)
class Findings:
    """Frames that were not asked for, or that need a target which was not given, are None."""

    rows: int
    is_training: bool
    metrics: pd.DataFrame | None = None
    calibration: pd.DataFrame | None = None
    lift: pd.DataFrame | None = None
    bins: pd.DataFrame | None = None
    subgroups: pd.DataFrame | None = None
    stability: pd.DataFrame | None = None
    shifts: pd.DataFrame | None = None
    positive_class: Any = None
    target: str | None = None
    subgroup_metrics: pd.DataFrame | None = None
    calibration_curve: pd.DataFrame | None = None
    roc: pd.DataFrame | None = None
    precision_recall: pd.DataFrame | None = None
    decision_curve: pd.DataFrame | None = None
    cutoffs: pd.DataFrame | None = None
    fairness: pd.DataFrame | None = None
    against: str | None = None
    differences: pd.DataFrame | None = None
    double_lift: pd.DataFrame | None = None
    changes: pd.DataFrame | None = None
    impact: pd.DataFrame | None = None
    swaps: pd.DataFrame | None = None
    level: float = LEVEL
    horizon: float | None = None
    survival: pd.DataFrame | None = None
    brier: pd.DataFrame | None = None
    proportional_hazards: pd.DataFrame | None = None
    schoenfeld: pd.DataFrame | None = None
    approved_class: Any = None

    def __post_init__(self) -> None:
        for frame in vars(self).values():  # so that a chart of one can say what its intervals are
            if isinstance(frame, pd.DataFrame) and "lower" in frame:
                frame.attrs["level"] = self.level

    def _frame(self, name: str) -> pd.DataFrame:
        """Or else say what it needs."""
        if (frame := getattr(self, name)) is None:
            if self.survival is not None and name in _NOT_OF_TIMES:
                raise ParameterError(
                    f"The time to an event has no {name!r}. See 'survival', 'calibration', "
                    "'brier' or 'differences'."
                )
            raise ParameterError(f"{name!r} needs {_NEEDS.get(name, 'y')}.")
        assert isinstance(frame, pd.DataFrame)
        return frame


class Request(NamedTuple):
    """The arguments of `Model.evaluate`."""

    X: Any
    y: Any = None
    by: Any = None
    reference: Any = None
    sample_weight: Any = None
    groups: Any = None
    costs: Any = None
    against: Any = None
    level: float = LEVEL
    at: Any = None

    @property
    def is_on_dask(self) -> bool:
        earlier = self.reference if isinstance(self.reference, tuple) else [self.reference]
        return any(map(is_dask, (self.X, *earlier)))


# Gives the scored rows, and the features of the subgroups' columns.
RowReader = Callable[[Request], tuple[Parts[ScoredRows], list[Feature]]]


class Encoded(NamedTuple):
    """Stands for X, where the caller needs its columns too."""

    frame: Frame
    columns: list[Array]


def encoded(fitted: Fitted, X: Any, y: Any = None, shown: Schema | None = None) -> Encoded:
    """`shown` is a schema by which to read the unused columns too."""
    frame = as_frame(X)
    needed = input_schema(fitted) if y is None else outcome_schema(fitted)
    if shown := shown or (needed if is_marked_whole(fitted) else None):
        shown = replace(shown, unused=needed.unused)
    return Encoded(frame, input_columns(fitted, frame, shown, needed))


def evaluate(fitted: Fitted, request: Request) -> Findings:
    """With X `Encoded`, the frames are for a report, and show no unused column and no few rows."""
    check_request(fitted, request)
    shown = None
    if not isinstance(request.X, Encoded):
        current = read_current(fitted, request.against, request.X)
        request = request._replace(X=as_frame(request.X), against=current)
        shown = shown_schema(fitted, request.X)
    return findings(fitted, shown, partial(in_memory, fitted, shown), request)


def check_request(fitted: Fitted, request: Request) -> None:
    has_idle_by = request.by is not None and request.against is None
    if request.y is None and (has_idle_by or request.costs is not None):
        raise ParameterError("Without y there is only stability to evaluate: no by, and no costs.")
    if request.at is not None and (request.y is None or not fitted.output.hazard):
        raise ParameterError("at is a horizon, and needs y and a model of the time to an event.")
    check_level(request.level)
    decisions.class_costs(fitted.output, request.costs)
    reference = request.reference
    if isinstance(reference, tuple) and len(reference) != 2:
        raise ParameterError("reference must be a table, or a pair of a table and its weights.")


def shown_schema(fitted: Fitted, frame: Frame) -> Schema:
    """That by which the unused columns are read too."""
    schema = input_schema(fitted)
    return with_levels(schema, level_counts(schema, frame))


def in_memory(
    fitted: Fitted, shown: Schema | None, request: Request
) -> tuple[Parts[ScoredRows], list[Feature]]:
    if not isinstance(X := request.X, Encoded):
        X = encoded(fitted, X, request.y, shown)
    frame, columns = X
    if request.y is not None:
        columns = [*columns, *own_strata(fitted, frame)]
    given, kept = given_rows(fitted, columns, request.y, request.sample_weight, request.groups)
    if given.sample.follow_up and given.groups is None:
        given = replace(given, groups=matched_sets(given.sample.follow_up))
    inferred = []
    for name, series in _subgroups(frame, request.by).items():
        kind = stored_kind(series, name)  # declared, so that ids bring no advice about fitting
        inferred.append(infer_feature(name, series[kept], kind and kind.value))
    scored = scored_rows(fitted, given, [column for _, column in inferred])
    if given.sample.follow_up:
        known = known_columns(fitted, scored.columns)
        scored = replace(scored, outcomes=with_risks(fitted, known, scored.outcomes, request.at))
    return Parts(replace(scored, kept=kept)), [feature for feature, _ in inferred]


def _subgroups(frame: Frame, by: Any) -> dict[str, pd.Series]:
    """`by` is a name, a list of names, or a value for each row."""
    if by is None:
        return {}
    names = by if isinstance(by, list | tuple) else [by]
    is_named = not is_list(by) or (names is by and all(str(one) in frame.names for one in by))
    if is_named or (names is by and len(by) != frame.rows):
        positions = [position_of(name, frame.names, "by") for name in names]
        return {frame.names[at]: frame.column(at) for at in positions}
    series = as_series(by, "by", frame.rows)
    return {series.name if isinstance(series.name, str) and series.name else "by": series}


def findings(fitted: Fitted, shown: Schema | None, read: RowReader, request: Request) -> Findings:
    """`shown` is the schema by which unused columns are read too, or None for a report."""
    parts, subgroups = read(request)
    rows, schema = population(fitted, parts, request.level), shown or input_schema(fitted)
    unread, is_private = unread_columns(schema, rows.columns), shown is None
    found = _blank(fitted, rows, _is_training(fitted, rows, unread))
    hidden, fewest = (schema.unused, report_floor(fitted)) if is_private else (unread, 0)
    by_group = _subgroupings(rows, subgroups, fewest)
    if request.y is not None:
        telling = _withholding(fitted) if is_private and found.is_training else set()
        by_column = column_groupings(fitted, schema, _columns(rows, hidden | telling), is_private)
        costs = decisions.class_costs(fitted.output, request.costs)
        found = _with_target_frames(found, fitted, rows, by_column, by_group, fewest, costs)
    if request.against is not None and not _are_too_few(rows, fewest):
        found = _with_impact(found, fitted, rows, request, by_group, fewest)
    if (reference := request.reference) is not None:
        table, weight = reference if isinstance(reference, tuple) else (reference, None)
        earlier = population(fitted, read(Request(table, sample_weight=weight))[0])
        columns = _columns(earlier, hidden | unread_columns(schema, earlier.columns))
        groupings = shift_groupings(fitted, schema, columns, rows.columns)
        return _with_shifts(found, stability.against_rows(earlier, rows, groupings))
    if found.is_training and request.y is not None:
        return found
    shifts = stability.against_model(fitted, rows)
    if shifts is None and request.y is None and request.against is None and not is_private:
        raise ParameterError(
            "Without y there is only stability to evaluate, and this model kept no counts of its "
            "training rows. Give a reference table."
        )
    return found if shifts is None else _with_shifts(found, shifts)


def _subgroupings(rows: Population, features: list[Feature], fewest: int) -> list[Grouping]:
    found = list(map(subgrouping, features, rows.by))
    if not fewest:
        return found
    columns, counts = rows.whole.by, rows.whole.outcomes.observations
    return [one.pooled(own, counts, fewest) for one, own in zip(found, columns, strict=True)]


def _are_too_few(rows: Population, fewest: int) -> bool:
    """A report tells nothing of fewer rows than these. Other evaluations have no such floor."""
    return fewest > 0 and rows.whole.outcomes.observations.sum() < fewest


def _with_impact(
    found: Findings,
    fitted: Fitted,
    rows: Population,
    request: Request,
    by_group: list[Grouping],
    fewest: int,
) -> Findings:
    thresholds = None
    if fewest and found.cutoffs is not None:
        thresholds = found.cutoffs["threshold"].to_numpy()
    name, frames = impact.compared(
        fitted, rows, request.against, by_group, request.y is not None, fewest, thresholds
    )
    return replace(found, against=name, **frames)


def _with_shifts(found: Findings, shifts: pd.DataFrame) -> Findings:
    return replace(found, stability=stability.indices(shifts), shifts=shifts)


def evaluate_outcomes(fitted: Fitted, given: Training, outcomes: Outcomes) -> Findings:
    """For a report: the frames that need only predictions and their targets."""
    rows = population(fitted, Parts(ScoredRows(given.sample.columns, outcomes, [])))
    schema = input_schema(fitted)
    columns = _columns(rows, schema.unused | _withholding(fitted))
    by_column = column_groupings(fitted, schema, columns, at_own_cuts=True)
    return _with_target_frames(
        _blank(fitted, rows, False), fitted, rows, by_column, [], report_floor(fitted)
    )


def _blank(fitted: Fitted, rows: Population, is_training: bool) -> Findings:
    return Findings(
        rows.rows,
        is_training,
        positive_class=rows.output.positive_class,
        target=rows.output.target,
        level=rows.level,
        approved_class=decisions.approved_class(fitted),
    )


def _columns(rows: Population, hidden: Set[int]) -> dict[int, WeightedValues]:
    return {at: one for at, one in enumerate(rows.columns) if at not in hidden}


def _is_training(fitted: Fitted, rows: Population, unread: set[int]) -> bool:
    sums = rows.parts.total(lambda part: row_sums(Sample(part.columns, part.outcomes.y)))
    marks = fitted.record.fingerprint, *fitted.record.calibrations
    ignored = unread.union(without_levels(input_schema(fitted)))
    return any(is_marked(mark, sums, ignored) for mark in marks)


def _withholding(fitted: Fitted) -> set[int]:
    """The columns whose shapes count a few rows in another bin, whose count would tell them."""
    shapes = (term for term in fitted.form.learned_terms.values() if len(term.features) == 1)
    return {term.features[0] for term in shapes if is_withheld(term).any()}


def _with_target_frames(
    found: Findings,
    fitted: Fitted,
    rows: Population,
    by_column: list[Grouping],
    by_group: list[Grouping],
    fewest: int,
    costs: Floats | None = None,
) -> Findings:
    is_timed = fitted.output.loss.is_timed
    negatives = is_timed or rows.parts.total(lambda part: _negative_targets(part.outcomes))
    if _are_too_few(rows, fewest):
        return found
    if fewest:
        columns, counts = rows.whole.columns, rows.whole.outcomes.observations
        by_column = [one.pooled(columns[one.axis.feature], counts, fewest) for one in by_column]
    with np.errstate(all="ignore"):  # a share of no rows is NaN
        frames: dict[str, Any] = _subgroup_frames(fitted, rows, by_group) if by_group else {}
        if is_timed:
            return replace(found, **frames, **survival_frames(fitted, rows, by_column, fewest))
    measured = tables.whole_table(rows)
    found = replace(found, metrics=tables.overall(rows, measured))
    if fitted.output.loss.quantiles:  # which the targets' means say nothing of
        return replace(found, **frames)
    tenths = tables.calibration_cuts(rows, fewest)
    calibration = tables.calibration(rows, tenths)
    with np.errstate(all="ignore"):
        frames |= curve_frames(fitted, rows, measured.rankings, costs, tenths, fewest)
    return replace(
        found,
        calibration=calibration,
        lift=None if negatives else tables.lift(calibration),  # shares need amounts
        bins=tables.by_bin(rows, by_column),
        **frames,
    )


def _subgroup_frames(
    fitted: Fitted, rows: Population, groupings: list[Grouping]
) -> dict[str, pd.DataFrame]:
    lines, estimates = tables.by_subgroup(rows, groupings)
    frames = {"subgroups": lines, "subgroup_metrics": estimates}
    if fitted.output.positive_class is not None:
        frames["fairness"] = decisions.fairness(fitted, lines, estimates)
    return frames


def _negative_targets(outcomes: Outcomes) -> int:
    """Their number, unless some target is outside the loss's range."""
    y, loss = outcomes.y, outcomes.output.loss
    for end in (y.min(), y.max()):
        try:
            loss.check_targets(np.array([end]))
        except DataError:  # whose advice is for a fit
            raise DataError(f"The {loss.metric} is not defined for a target of {end:g}.") from None
    return int((y < 0).sum())
