"""Divides terms into cells finer than their bins, and lays all their cells end to end.

A term has so few cells that arithmetic on one term at a time would be nearly all overhead.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array

from pellucid.algorithms.outliers.bulk import is_ordinary
from pellucid.data.schema import Kind
from pellucid.data.training import Training
from pellucid.forms.axes import Axis, Intervals, LevelGroups
from pellucid.forms.terms import Learned, Table
from pellucid.runtime.arrays import Array, Floats, Integers

_QUANTILES = np.concatenate([[0.004, 0.01], np.arange(1, 40) / 40, [0.99, 0.996]])
_FEW_CELLS = 4  # along a column, which are as free as levels


@dataclass(frozen=True, eq=False)
class FineCells:
    """A term's bins, divided. The first `ordered` lie along the column."""

    term: Learned
    axis: Axis | None  # a rule's cells are its bins
    bins: Integers  # the term's bin for each
    scores: Floats  # (cells, outputs)
    along: Floats  # a usual distance into its piece, if the term has pieces
    ordered: int = 0
    values: Array | None = None  # a usual one in each
    distinct: Integers | int = 1  # about how many values each has

    def of(self, columns: Sequence[Array]) -> Integers:
        if self.axis is None:
            return self.term.cells(columns)
        return self.axis.bins(columns[self.axis.feature]).astype(np.intp)


class Subsets:
    """Items, each of which is in one subset. Values run over the items along their first axis."""

    def __init__(self, of: Integers) -> None:
        self.of = of
        self._adding = csc_array((np.ones(len(of)), of, np.arange(len(of) + 1)))

    def sums(self, values: Array) -> Floats:
        return np.asarray(self._adding @ values)

    def shares(self, weight: Array) -> Floats:
        """Each item's, of its subset's weight."""
        return weight / self.sums(weight).clip(1e-300)[self.of]

    def greatest(self, values: Floats) -> Floats:
        found = np.full(self._adding.shape[0], -np.inf)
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
        self.scores = np.concatenate([one.scores for one in each])
        # Of the weight by which each term was centred.
        weight = np.concatenate([_weight(one.term) for one in each])
        self.share = self.terms.shares(self.bins.shares(rows) * weight[self.bins.of])

    def for_cells(self, of_terms: Sequence[float] | Array) -> Array:
        return np.asarray(of_terms)[self.terms.of]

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
    feature = training.schema.features[at]
    axis: Axis = Intervals(at, np.empty(0), training.hints[at].special)
    if feature.kind.has_levels:
        axis = LevelGroups(at, np.zeros(len(feature.levels), np.intp))
    return Table((axis,), np.zeros((axis.n_bins, outputs)))


def fine_cells(training: Training, term: Learned, columns: list[Array]) -> FineCells:
    """Bands that the user chose stay whole, as the effect in question is then each band's own."""
    if term.rule:
        return FineCells(term, None, np.arange(2), term.scores, np.zeros(2))
    [axis] = term.axes
    hints = training.hints[axis.feature]
    if isinstance(axis, Intervals):
        chosen = None if term.bases else hints.cuts
        return _fine_intervals(term, axis, columns[axis.feature], chosen)
    fine = LevelGroups(axis.feature, np.array(hints.groups or range(len(axis.group_of_level)), int))
    bins, codes = np.empty(fine.n_bins, np.intp), np.arange(fine.n_bins)
    bins[fine.bin_of_code] = axis.bin_of_code
    ordered = fine.n_regular * (training.schema.features[axis.feature].kind is Kind.ORDINAL)
    return FineCells(term, fine, bins, term.scores[bins], np.zeros(len(bins)), ordered, codes)


def _fine_intervals(
    term: Learned, axis: Intervals, column: Floats, chosen: Sequence[float] | None
) -> FineCells:
    column = term.bases[0].wrapped(column) if term.bases else column
    known = np.sort(column[is_ordinary(column, axis.special)])
    known = known if len(known) else np.zeros(1)
    cuts = known[(_QUANTILES * len(known)).astype(np.intp)]
    cuts = np.union1d(cuts[cuts > known[0]] if chosen is None else chosen, axis.cuts)
    finer = Intervals(axis.feature, cuts, axis.special)
    starts = np.concatenate([[0], known.searchsorted(cuts), [len(known)]])
    middles = known.take((starts[:-1] + starts[1:]) // 2, mode="clip")
    middles[1:] = np.maximum(middles[1:], cuts)
    middles[:-1] = np.minimum(middles[:-1], np.nextafter(cuts, -np.inf))
    values = np.concatenate([middles, axis.special, [np.nan]])
    bins = axis.bins_of(finer).astype(np.intp)
    scores, along = term.scores[bins], np.zeros(len(bins))
    if term.bases:
        scores = term.contribution([values] * (axis.feature + 1))
        along = term.bases[0].locate(values)[1]
    changes = np.concatenate([[0, 1], 1 + (known[1:] != known[:-1]).cumsum()])
    distinct = np.maximum(np.diff(changes[starts]), 1) if chosen is None else 1
    return FineCells(term, finer, bins, scores, along, len(middles), values, distinct)
