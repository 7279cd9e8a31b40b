"""Codes each column once, for all the trees of a fit: by the rank of its value, or of its bin."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pellucid.algorithms.bins import bin_column, level_axis, readable_cuts
from pellucid.algorithms.trees.credibility import column_credibilities
from pellucid.algorithms.trees.state import ColumnRanks
from pellucid.data.schema import Kind
from pellucid.data.training import Training
from pellucid.forms.axes import Intervals
from pellucid.forms.trees import Reading
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.threads import Workers

# A column has cells if it has so many rows to a code, or fewer with no more codes than a booster's.
_ROWS_PER_CODE, _ROWS_PER_BIN, _USUAL_BINS = 32, 12, 300


class BinnedColumns:
    """A code for each distinct value or, with `max_bins`, for each bin.

    `edges` are cuts that those bins must have, by column.
    """

    def __init__(
        self,
        training: Training,
        workers: Workers,
        max_bins: int | None = None,
        edges: Mapping[int, Floats] | None = None,
    ) -> None:
        codes = np.empty((len(training.sample.columns), len(training.sample.y)), np.uint32)

        def code(at: int) -> _Coding:
            coding, codes[at] = _coded(training, at, max_bins, (edges or {}).get(at, np.empty(0)))
            return coding

        codings = workers.map(code, range(len(codes)))
        self.training = training
        self.readings = tuple(one.reading for one in codings)
        ordered = np.array([len(one.values) for one in codings], np.int64)
        # What turns each column's unordered codes into the bins of its axis.
        self.bin_shift = np.array([one.ordered for one in self.readings]) - ordered
        size = np.array([one.axis.n_bins for one in self.readings]) - self.bin_shift
        direction = np.array([hints.direction for hints in training.hints], np.int64)
        self.ranks = ColumnRanks(codes, size, ordered, direction)
        # The NaN gives codes of -1 a value to look up even if no column has an ordered one.
        self._values = np.concatenate([*(one.values for one in codings), [np.nan]])
        self._first = np.append(0, ordered.cumsum())
        self._exact = {
            kind: np.array([one.exact_kind is kind for one in codings])
            for kind in {one.exact_kind for one in codings if one.exact_kind is not None}
        }

    @cached_property
    def credibility(self) -> Floats:
        """For each column the share of its levels' spread that is real, or NaN if they are few."""
        return column_credibilities(self.training, self.ranks)

    @cached_property
    def first_cell(self) -> Integers:
        """Where each column starts in one histogram of all that have few codes; and its end."""
        size, rows = self.ranks.size, self.ranks.codes.shape[1]
        has_cells = np.zeros(len(size), bool)
        has_cells[list(self.training.predictors)] = True
        has_cells &= size * np.where(size > _USUAL_BINS, _ROWS_PER_CODE, _ROWS_PER_BIN) <= rows
        return np.append(0, (size * has_cells).cumsum())

    @cached_property
    def cells(self) -> Array:
        """(rows, those columns): each row's places in that histogram."""
        codes, first = self.ranks.codes, self.first_cell.tolist()
        columns, dtype = np.flatnonzero(np.diff(first)), np.uint32 if first[-1] >> 16 else np.uint16
        cells = np.empty((codes.shape[1], len(columns)), dtype)
        for place, at in enumerate(columns):
            cells[:, place] = codes[at] + first[at]
        return cells

    def thresholds(self, feature: Integers, codes: Integers) -> Floats:
        """The values to show, and to apply, for splits between pairs of ordered codes.

        NaN where the codes are -1, as a split that only lists bins has no threshold.
        """
        first, is_cut = self._first.take(feature), codes[:, 0] >= 0
        lower, upper = first + codes[:, 0], first + codes[:, 1]
        thresholds = np.where(is_cut, self._values.take((lower + upper + 1) >> 1), np.nan)
        for kind, is_exact in self._exact.items():
            own = np.flatnonzero(is_exact.take(feature) & is_cut)
            ends = self._values.take(lower.take(own)), self._values.take(upper.take(own))
            thresholds[own] = readable_cuts(*ends, kind)
        return thresholds


class _Coding(NamedTuple):
    """What one column's codes stand for."""

    reading: Reading
    values: Floats  # of the ordered codes, or if the column is cut into bins, where each bin starts
    exact_kind: Kind | None = None  # the column's, if each value has a code of its own


def _coded(
    training: Training, at: int, max_bins: int | None, edges: Floats
) -> tuple[_Coding, Integers]:
    kind, hints = training.schema.features[at].kind, training.hints[at]
    column = training.sample.columns[at]
    if kind.has_levels:
        groups, ordered = level_axis(training, at)
        places = np.arange(ordered, dtype=np.float64)
        return _Coding(Reading(groups, ordered), places), groups.bins(column)
    reading = Reading(Intervals(at, np.empty(0), hints.special), 1)
    if max_bins or hints.cuts is not None:
        binning, codes = bin_column(training, at, (max_bins or 0) - len(edges))
        assert isinstance(binning.axis, Intervals)
        cuts = np.union1d(binning.axis.cuts, edges)
        codes = Intervals(at, cuts, hints.special).bins(column) if len(edges) else codes
        return _Coding(reading, np.append(-np.inf, cuts)), codes
    values = np.unique(column)
    if hints.special or np.isnan(values[-1]):
        values = values[reading.axis.bins(values) == 0]
    codes = Intervals(at, values[1:], hints.special).bins(column)
    # An axis has an ordered bin even if no value lies in it.
    return _Coding(reading, values, kind), codes if len(values) else codes - 1
