"""Takes each column through the steps: its codes, its bins, what they tell, and a verdict."""

from dataclasses import dataclass, replace

import numpy as np

from pellucid.algorithms.bins import quantile_cuts
from pellucid.algorithms.discretize.values import level_groups, regular_rows
from pellucid.algorithms.univariate.codes import doubtful_codes, likely_codes
from pellucid.algorithms.univariate.duplicates import near_duplicates
from pellucid.algorithms.univariate.information import BinMeans, Signal, Units, information
from pellucid.data.schema import Kind
from pellucid.data.training import MIN_ROWS, Training
from pellucid.forms.axes import Axis, Intervals
from pellucid.runtime.progress import report

KEEP = "keep"
_LISTED_LEVELS = 20


@dataclass(frozen=True, eq=False)
class ColumnProfile:
    axis: Axis
    information: float
    trend: str | None  # None if its values have no order, or the target has none
    verdict: str
    duplicate_of: int | None = None
    correlation: float = np.nan

    @property
    def codes(self) -> tuple[float, ...]:
        return self.axis.special if isinstance(self.axis, Intervals) else ()


def profiles(
    training: Training, outputs: list[Signal], max_bins: int, leaks: list[int]
) -> dict[int, ColumnProfile]:
    """By position, from the most informative column."""
    found = {}
    for at in training.predictors:
        report("Screening", training.schema.features[at].name)
        found[at] = _profile(training, at, outputs, max_bins)
    for verdict, named in (("leak", leaks), ("id", training.ids)):
        found |= {at: replace(found[at], verdict=verdict) for at in named}
    order = sorted(found, key=lambda at: -round(found[at].information, 10))
    useful = [at for at in order if found[at].verdict == KEEP]
    for at, other, likeness in near_duplicates(with_codes(training, found), useful):
        found[at] = replace(
            found[at], verdict="duplicate", duplicate_of=other, correlation=likeness
        )
    return {at: found[at] for at in order}


def with_codes(training: Training, found: dict[int, ColumnProfile]) -> Training:
    """As if the codes had been declared."""
    hints = list(training.hints)
    for at, one in found.items():
        hints[at] = replace(hints[at], special=one.codes or hints[at].special)
    return replace(training, hints=tuple(hints))


def _profile(training: Training, at: int, outputs: list[Signal], max_bins: int) -> ColumnProfile:
    kind, column = training.schema.features[at].kind, training.sample.columns[at]
    axis: Axis
    if kind.has_levels:
        axis = level_groups(training, at, _LISTED_LEVELS)
        ordered = axis.n_regular - len(training.hints[at].special) if kind is Kind.ORDINAL else 0
    else:
        axis = _intervals(training, at, _codes(training, at, outputs, max_bins), max_bins)
        ordered = axis.n_regular
    # Every level counts, even those that the table pools.
    units = Units.of(column if kind is Kind.CATEGORICAL else axis.bins(column), training.groups)
    if units.codes.min() == units.codes.max():
        is_constant = len(np.unique(column)) == 1
        return ColumnProfile(axis, 0.0, None, "constant" if is_constant else "no signal")
    trend, told = None, information(outputs, units)
    if ordered and len(outputs) == 1:
        trend = BinMeans.of(outputs[0], units, axis.n_bins).trend(ordered)
    is_useful = told > 0 or trend not in (None, "flat")
    return ColumnProfile(axis, told, trend, KEEP if is_useful else "no signal")


def _intervals(training: Training, at: int, codes: tuple[float, ...], max_bins: int) -> Intervals:
    if (given := training.hints[at].cuts) is not None:
        return Intervals(at, np.array(given), codes)
    sample, kind = training.sample, training.schema.features[at].kind
    weight = sample.sample_weight
    if training.schema.exposure is not None:
        weight = sample.weight * training.exposure(sample)
    cuts = quantile_cuts(sample.columns[at], weight, codes, max_bins, kind, MIN_ROWS, sample.counts)
    return Intervals(at, cuts, codes)


def _codes(training: Training, at: int, outputs: list[Signal], max_bins: int) -> tuple[float, ...]:
    """The declared ones, and the likely ones."""
    column, declared = training.sample.columns[at], training.hints[at].special
    if training.schema.features[at].kind is not Kind.NUMERIC:
        return declared
    regular = column[regular_rows(training, at) & np.isfinite(column)]
    values, rows = np.unique(regular + 0.0, return_counts=True)
    codes = tuple(sorted([*declared, *likely_codes(values, rows)]))
    rest = ~np.isin(values, codes)
    if len(outputs) > 1 or not (doubtful := doubtful_codes(values[rest], rows[rest])):
        return codes
    axis = _intervals(training, at, tuple(sorted([*codes, *doubtful])), max_bins)
    means = BinMeans.of(outputs[0], Units.of(axis.bins(column), training.groups), axis.n_bins)
    bins = [axis.n_regular + axis.special.index(code) for code in doubtful]
    return axis.special if means.breaks_trend(bins, axis.n_regular) else codes
