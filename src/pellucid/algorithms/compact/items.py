"""The items that a compact model chooses among, and the coded columns that they are made of.

A column has at most 64 codes, so a condition on it is a set of bits.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pellucid.algorithms.bins import balanced_starts, level_axis, readable_cuts, runs
from pellucid.algorithms.discretize.values import regular_rows
from pellucid.data.schema import Kind
from pellucid.data.training import Training
from pellucid.forms.axes import Axis, Intervals
from pellucid.forms.condition import Condition
from pellucid.forms.powers import FARTHEST
from pellucid.forms.terms import Table, as_columns
from pellucid.runtime.arrays import Array, Floats, Integers

CODES = 64
ALL_CODES = (1 << CODES) - 1
NO_COLUMN = -1
_QUANTILES, _JUMPS, _SPECIAL = 20, 24, 8  # the most cuts of each kind, and special values
_TAILS = np.array([0.002, 0.01, 0.025, 0.975, 0.99, 0.998])
_WIDEST = FARTHEST / 100  # of a slope's run, in the column's unit, since a line follows no further
_LEEWAY = 0.25  # of a bin's rows, which a cut may pass over to be round


class CodedItem(NamedTuple):
    """A condition on one or two columns, or a slope between the knots `start` and `stop`."""

    column: int  # a position among the coded columns
    codes: int = 0
    other: int = NO_COLUMN
    other_codes: int = 0
    start: int = 0
    stop: int = 0

    @property
    def is_slope(self) -> bool:
        return self.stop > self.start

    @property
    def is_pair(self) -> bool:
        return self.other != NO_COLUMN

    @property
    def sides(self) -> list[tuple[int, int]]:
        """Each column with its codes."""
        return [(self.column, self.codes), (self.other, self.other_codes)][: 1 + self.is_pair]


@dataclass(frozen=True, eq=False)
class CodedColumn:
    """The ordered codes come first. The last is for values that no item may name."""

    axis: Axis
    code_of_bin: Integers
    ordered: int
    direction: int
    knots: Floats  # the lower end of each ordered code, if slopes are allowed; NaN if it has none
    centre: float  # where slopes are zero, as they are for gaps and special values

    def codes(self, column: Array) -> Array:
        return self.code_of_bin.take(self.axis.bins(column)).astype(np.uint8)

    def condition(self, codes: int) -> Condition:
        bins, is_named = members(codes).astype(bool)[self.code_of_bin], self.code_of_bin < CODES - 1
        if isinstance(self.axis, Intervals):
            bins &= is_named
        else:
            bins[-2] &= is_named[-2]  # no word of gaps where training had none
        return self.axis.condition(bins)

    def slope(self, start: int, stop: int, values: Floats) -> Floats:
        """Rises by one from the first knot to the second."""
        low, high = self.knots[start] / 2, self.knots[stop] / 2
        return ((values / 2).clip(low, high) - min(max(self.centre / 2, low), high)) / (high - low)


@dataclass(frozen=True, eq=False)
class CodedRows:
    columns: list[CodedColumn]
    codes: Array  # uint8 (columns, rows)
    values: list[Floats]  # for a column with slopes; a value outside its order is its centre
    counts: Floats  # the observations that each row stands for
    least: int  # the fewest of them that an item may set apart

    @classmethod
    def of(cls, columns: list[CodedColumn], training: Training, rows: Integers) -> "CodedRows":
        sample = training.sample
        raw = [sample.columns[one.axis.feature].take(rows) for one in columns]
        codes = np.array([one.codes(own) for one, own in zip(columns, raw, strict=True)], np.uint8)
        values = [
            np.where(own < one.ordered, column, one.centre) if len(one.knots) else np.empty(0)
            for one, own, column in zip(columns, codes, raw, strict=True)
        ]
        counts = np.ones(len(rows)) if sample.counts is None else sample.counts.take(rows)
        return cls(
            columns, codes.reshape(len(columns), len(rows)), values, counts, training.min_rows
        )

    @cached_property
    def sizes(self) -> Floats:
        """(columns, codes): the observations of each."""
        return np.array([np.bincount(own, self.counts, CODES) for own in self.codes])

    @cached_property
    def met(self) -> Array:
        """For each column, the set of the codes that have rows or an order."""
        ordered = np.array([one.ordered for one in self.columns])
        is_met = (self.sizes > 0) | (np.arange(CODES) < ordered[:, None])
        return np.packbits(is_met, axis=1, bitorder="little").view(np.uint64).ravel()

    def sign(self, item: CodedItem) -> int:
        """That which its effect must have under a monotone constraint, or else zero."""
        column = self.columns[item.column]
        if item.is_slope or not item.codes % (1 << column.ordered):
            return column.direction * item.is_slope
        return -column.direction if item.codes & 1 else column.direction

    def design(self, items: list[CodedItem], dtype: type = np.float64) -> Array:
        """(1 + items, rows): ones, and then each item's value."""
        design: Array = np.ones((1 + len(items), len(self.counts)), dtype)
        for row, item in zip(design[1:], items, strict=True):
            if item.is_slope:
                column = self.columns[item.column]
                row[:] = column.slope(item.start, item.stop, self.values[item.column])
                continue
            members(item.codes).astype(dtype).take(self.codes[item.column], out=row, mode="clip")
            if item.is_pair:
                row *= members(item.other_codes).take(self.codes[item.other], mode="clip")
        return design


def members(codes: int) -> Array:
    """A flag for each code."""
    return np.unpackbits(np.frombuffer(codes.to_bytes(8, "little"), np.uint8), bitorder="little")


def coded_column(
    training: Training, at: int, shape: Table | None, has_slopes: bool = True
) -> CodedColumn:
    """`shape` is the teacher's, which shows the cuts and levels that matter.

    Any two cuts may end a slope, so with slopes no bin is thin. Conditions are checked one by one.
    """
    feature, hints = training.schema.features[at], training.hints[at]
    column, weight = training.sample.columns[at], training.sample.weight
    axis: Axis
    if feature.kind.has_levels:
        axis, ordered = level_axis(training, at)
        return _coded(axis, ordered, hints.direction, column, weight, shape)
    ordinary = np.sort(column[regular_rows(training, at)])
    cuts = np.array(hints.cuts or (), np.float64)
    if hints.cuts is None:
        cuts = _round_cuts(ordinary, shape, feature.kind, training.min_pieces if has_slopes else 1)
    axis = Intervals(at, cuts, hints.special)
    coded = _coded(axis, axis.n_regular, hints.direction, column, weight, shape)
    if hints.cuts is not None or len(cuts) < 2 or not has_slopes:
        return coded
    if not 1 / _WIDEST < cuts[-1] / 2 - cuts[0] / 2 < _WIDEST:
        return coded
    # The first bin has a knot only if all of its rows have one value, which is then no secret.
    is_heap = ordinary[ordinary.searchsorted(cuts[0]) - 1] == ordinary[0] > cuts[0] - _WIDEST
    knots = np.append(ordinary[0] if is_heap else np.nan, cuts)
    median = ordinary[len(ordinary) // 2]
    centre = knots[max(cuts.searchsorted(median, "right"), 0 if is_heap else 1)]
    return replace(coded, knots=knots, centre=centre)


def _coded(
    axis: Axis, ordered: int, direction: int, column: Array, weight: Floats, shape: Table | None
) -> CodedColumn:
    """Neighbours share a code if they must. Of other bins, those that matter most get one."""
    bins = axis.bins(column)
    totals, code_of_bin = np.bincount(bins, weight, axis.n_bins), np.full(axis.n_bins, CODES - 1)
    starts = balanced_starts(totals[:ordered], CODES - 2 - _SPECIAL)
    code_of_bin[:ordered] = starts.searchsorted(np.arange(ordered), "right")
    first = len(starts) + 1 if ordered else 0
    matters = totals.copy()
    if shape is not None and shape.scores.any() and axis.n_bins > CODES - 1:
        effects = np.abs(shape.contribution(as_columns(shape, column))).max(axis=1)
        matters = np.bincount(bins, weight * (effects / effects.max()) ** 2, axis.n_bins)
    if not isinstance(axis, Intervals):
        totals[-1] = 0  # rare and new levels have no name
    others = ordered + np.flatnonzero(totals[ordered:])
    others = np.sort(others[np.argsort(-matters[others], kind="stable")][: CODES - 1 - first])
    code_of_bin[others] = first + np.arange(len(others))
    return CodedColumn(axis, code_of_bin, first, direction, np.empty(0), 0.0)


def _round_cuts(values: Floats, shape: Table | None, kind: Kind, least: int) -> Floats:
    """At quantiles of these sorted values, and where the teacher jumps."""
    count = len(values)
    distinct = np.flatnonzero(values[1:] != values[:-1]) + 1  # where each later value starts
    if not len(starts := distinct):
        return np.empty(0)
    if len(distinct) > _QUANTILES + _JUMPS:
        sizes = np.diff(distinct, prepend=0, append=count)
        tails = distinct[distinct.searchsorted(_TAILS * count).clip(max=len(distinct) - 1)]
        even = distinct[balanced_starts(sizes, _QUANTILES) - 1]
        starts = np.unique(np.concatenate([even, tails, _jumps(values, shape)]))
    sizes = np.diff(starts, prepend=0, append=count)
    starts = starts[np.diff(runs(sizes, least)) > 0]
    sizes = np.diff(starts, prepend=0, append=count)
    leeway = np.minimum(_LEEWAY * sizes, (sizes - least).clip(0) // 2).astype(np.intp)
    return np.unique(
        readable_cuts(values[starts - 1 - leeway[:-1]], values[starts + leeway[1:]], kind)
    )


def _jumps(values: Floats, shape: Table | None) -> Integers:
    """The places among the sorted values where a cut would follow the teacher most closely."""
    if shape is None or not isinstance(axis := shape.axes[0], Intervals) or not shape.scores.any():
        return np.empty(0, np.intp)
    starts = values.searchsorted(axis.cuts)
    sizes = np.diff(starts, prepend=0, append=len(values))
    steps = np.diff(shape.scores[: axis.n_regular] / np.abs(shape.scores).max(), axis=0)
    gains = (steps**2).sum(axis=1) * np.minimum(sizes[:-1], sizes[1:])
    best = np.argsort(-gains, kind="stable")[:_JUMPS]
    return starts[best[gains[best] > 0]]
