"""Divides terms into cells finer than their bins, and lays all their cells end to end.

A term has so few cells that arithmetic on one term at a time would be nearly all overhead.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pellucid.algorithms.bins import sums_by_bin
from pellucid.data.schema import Kind
from pellucid.data.training import Training, is_ordinary
from pellucid.forms.axes import Axis, Intervals, LevelGroups, undivided
from pellucid.forms.terms import Learned, Table, as_columns
from pellucid.runtime.arrays import Array, Floats, Integers

_QUANTILES = np.concatenate([[0.004, 0.01], np.arange(1, 40) / 40, [0.99, 0.996]])
_FEW_CELLS = 4  # along a column, which are as free as levels
_BATCH_CELLS = 3000


@dataclass(frozen=True, eq=False)
class FineCells:
    """A term's bins, divided. The first `ordered` lie along the column."""

    term: Learned
    axis: Axis | None  # a rule's cells are its bins
    bins: Integers  # the term's bin for each
    scores: Floats  # (cells, outputs)
    along: Floats  # a usual distance into its piece, if the term has pieces
    values: Array  # a usual one in each
    distinct: Array  # about how many values each has
    ordered: int = 0

    def of(self, columns: Sequence[Array]) -> Integers:
        if self.axis is None:
            return self.term.cells(columns)
        return self.axis.bins(columns[self.axis.feature])


class Subsets:
    """Items, each of which is in one subset. Values run over the items along their first axis."""

    def __init__(self, of: Integers) -> None:
        self.of, self.count = of, int(of.max()) + 1

    def sums(self, values: Array) -> Floats:
        if values.ndim == 1:
            return np.bincount(self.of, values)  # type: ignore[return-value]
        return sums_by_bin(self.of, values, self.count)

    def shares(self, weight: Array) -> Floats:
        """Each item's, of its subset's weight."""
        return weight / np.maximum(self.sums(weight), 1e-300)[self.of]

    def greatest(self, values: Floats) -> Floats:
        found = np.full(self.count, -np.inf)
        np.maximum.at(found, self.of, values)
        return found

    def before(self, weight: Floats, key: Floats) -> Floats:
        """For each item, the weight of those that a stable sort of its subset puts before it."""
        order, totals, found = np.lexsort((key, self.of)), self.sums(weight), np.empty(len(key))
        found[order] = weight[order].cumsum()
        return found - weight - (totals.cumsum() - totals)[self.of]


class AllCells:
    """Each array runs over the cells of all terms."""

    def __init__(self, each: list[FineCells], rows: Floats) -> None:
        self.each, self.rows = each, rows
        self.spans = _spans([len(one.bins) for one in each])
        self.bin_spans = _spans([len(one.term.scores) for one in each])
        self.terms = Subsets(np.arange(len(each)).repeat([len(one.bins) for one in each]))
        firsts = self.for_cells([span.start for span in self.bin_spans])
        self.bins = Subsets(firsts + np.concatenate([one.bins for one in each]))
        self.place = np.arange(len(rows)) - self.for_cells([span.start for span in self.spans])
        self.is_ordered = self.place < self.for_cells([one.ordered for one in each])
        filled = self.terms.sums(self.is_ordered & (rows > 0))
        self.is_on_curve = self.is_ordered & self.for_cells(filled > _FEW_CELLS)
        # Each bin's weight by which its term was centred, and each cell's share of that.
        self.weight = np.concatenate([_weight(one.term) for one in each])
        self.share = self.terms.shares(self.bins.shares(rows) * self.weight[self.bins.of])

    def batches(self, count: int, outputs: int) -> Iterator[tuple[slice, "AllCells"]]:
        """The first `count` terms, so few at a time that their arrays stay in the cache."""
        most = max(_BATCH_CELLS // outputs, 1)
        for _, group in itertools.groupby(range(count), lambda at: self.spans[at].start // most):
            own = list(group)
            span = slice(self.spans[own[0]].start, self.spans[own[-1]].stop)
            is_all = len(own) == len(self.each)
            yield span, self if is_all else AllCells([self.each[at] for at in own], self.rows[span])

    def repeated(self, times: int) -> "AllCells":
        return self if times == 1 else AllCells(self.each * times, np.tile(self.rows, times))

    def for_cells(self, of_terms: Sequence[float] | Array) -> Array:
        return np.asarray(of_terms).take(self.terms.of, axis=0)

    def levels(self, is_joined: Array) -> Integers:
        """A number for each cell, which is the same for a term's joined cells."""
        return (~is_joined | (self.place == 0)).cumsum() - 1

    def centred(self, values: Floats, share: Floats) -> Floats:
        """Less each term's mean."""
        return values - self.for_cells(self.terms.sums((values.T * share).T))


def _spans(sizes: list[int]) -> list[slice]:
    return [slice(*ends) for ends in itertools.pairwise(itertools.accumulate(sizes, initial=0))]


def _weight(term: Learned) -> Floats:
    return np.ones(len(term.scores)) if term.evidence is None else term.evidence.weight


def flat_term(training: Training, at: int, outputs: int) -> Table:
    """For a column that the form leaves out, and whose effect the others may have taken."""
    axis = undivided(at, training.schema.features[at], training.hints[at].special)
    return Table((axis,), np.zeros((axis.n_bins, outputs)))


def fine_cells(training: Training, term: Learned, columns: list[Array]) -> FineCells:
    """Bands that the user chose stay whole, as the effect in question is then each band's own."""
    if term.rule:
        return FineCells(
            term, None, np.arange(2), term.scores, np.zeros(2), np.arange(2), np.ones(2)
        )
    [axis] = term.axes
    hints = training.hints[axis.feature]
    if isinstance(axis, Intervals):
        chosen = None if term.bases else hints.cuts
        return _fine_intervals(term, axis, columns[axis.feature], chosen)
    groups = np.array(hints.groups) if hints.groups else np.arange(len(axis.group_of_level))
    fine = LevelGroups(axis.feature, groups)
    codes = np.arange(fine.n_bins)
    bins = np.empty_like(codes)
    bins[fine.bin_of_code] = axis.bin_of_code
    ordered = fine.n_regular * (training.schema.features[axis.feature].kind is Kind.ORDINAL)
    along, distinct = np.zeros(len(bins)), np.ones(len(bins))
    return FineCells(term, fine, bins, term.scores[bins], along, codes, distinct, ordered)


def _fine_intervals(
    term: Learned, axis: Intervals, column: Floats, chosen: Sequence[float] | None
) -> FineCells:
    column = term.bases[0].wrapped(column) if term.bases else column
    known = column[is_ordinary(column, axis.special)]
    known = np.sort(known) if len(known) else np.zeros(1)
    cuts = known[(_QUANTILES * len(known)).astype(np.intp)]
    own = cuts[cuts > known[0]].tolist() if chosen is None else chosen
    cuts = np.array(sorted({*own, *axis.cuts.tolist()}))
    finer = Intervals(axis.feature, cuts, axis.special)
    starts = np.concatenate([[0], known.searchsorted(cuts), [len(known)]])
    middles = known.take((starts[:-1] + starts[1:]) // 2, mode="clip")
    middles[1:] = np.maximum(middles[1:], cuts)
    middles[:-1] = np.minimum(middles[:-1], np.nextafter(cuts, -np.inf))
    values = np.concatenate([middles, axis.special, [np.nan]])
    bins = axis.bins_of(finer).astype(np.intp)
    scores, along = term.scores[bins], np.zeros(len(bins))
    if term.bases:
        scores = term.contribution(as_columns(term, values))
        along = term.bases[0].locate(values)[1]
    distinct = np.ones(len(bins))
    if chosen is None:
        before = (known[1:] != known[:-1]).nonzero()[0].searchsorted(starts - 1) + (starts > 0)
        distinct[: len(middles)] = np.maximum(before[1:] - before[:-1], 1)
    return FineCells(term, finer, bins, scores, along, values, distinct, len(middles))
