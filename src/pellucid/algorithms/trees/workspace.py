"""Allocates what a tree grows in. Fresh pages are slow, so one tree after another uses it."""

import math
from collections.abc import Callable

import numpy as np

from pellucid.algorithms.trees.binning import BinnedColumns
from pellucid.algorithms.trees.histogram import BANDS_PER_ROOT, COPIED_CODES, COPIES, FEW_KEYS
from pellucid.algorithms.trees.state import (
    PADDED,
    TARGET,
    UNLIMITED,
    KeptHistograms,
    Nodes,
    Scratch,
    TreeRows,
    TreeSettings,
)
from pellucid.algorithms.trees.vectors import COMPARED
from pellucid.runtime.arrays import Array, Floats, Integers

_MOST_HISTOGRAM_CELLS = 2**25  # over all of a tree's leaves, which makes a gigabyte


class Workspace:
    """Room for a tree on all the rows. Most use little, and untouched memory costs nothing."""

    def __init__(self, columns: BinnedColumns, settings: TreeSettings, classes: int | None) -> None:
        self._columns, self._settings = columns, settings
        rows, width = columns.ranks.codes.shape[1], TARGET + (classes or 1)
        self._rows = TreeRows(
            position=np.empty(0, np.uint32),
            sums=_aligned_sums(rows, PADDED, np.empty),
            output=np.empty(rows, np.uint8),
            spare=np.empty(rows + COMPARED, np.uint32),
            given=np.empty((rows, 2)),
        )
        self._nodes = _empty_nodes(columns, self._room(rows, UNLIMITED), width)
        self._scratch = _empty_scratch(columns, self._room(rows, UNLIMITED), width)
        self.kept = _kept_histograms(columns, settings, classes)

    def rows(self, used: Integers, weight: Floats, target: Floats) -> TreeRows:
        self._rows.given[:, 0][used], self._rows.given[:, 1][used] = weight, target
        return self._rows._replace(position=used.astype(np.uint32))

    def nodes(self, rows: int, max_leaves: int) -> Nodes:
        """As many as the largest tree that is allowed has, with its root in place."""
        nodes = self._nodes.first(self._room(rows, max_leaves))
        nodes.start[0] = nodes.depth[0] = nodes.constant[0] = nodes.list_start[0] = 0
        nodes.stop[0], nodes.bounds[:1] = rows, (-np.inf, np.inf)
        return nodes

    def scratch(self, seed: int) -> Scratch:
        """With no trace of the last tree, as which that was depends on the threads."""
        work = self._scratch
        work.counters[:], work.features[:] = (0, 0, seed), self._columns.training.predictors
        work.spread[:] = -1.0
        return work

    def _room(self, rows: int, max_leaves: int) -> int:
        settings = self._settings
        possible = min(max(rows // settings.min_leaf, 1), 2 ** min(settings.max_depth, 30))
        return 2 * min(possible, max_leaves, settings.max_leaves) - 1


def _most_unordered(columns: BinnedColumns) -> int:
    return int((columns.ranks.size - columns.ranks.ordered).max())


def _empty_nodes(columns: BinnedColumns, room: int, width: int) -> Nodes:
    def empty(dtype: type, *shape: int) -> Array:
        return np.empty((room, *shape), dtype)

    return Nodes(
        start=empty(np.int32),
        stop=empty(np.int32),
        depth=empty(np.int32),
        sums=empty(np.float64, width),
        size=empty(np.float64),
        slot=empty(np.int32),
        bounds=np.empty((room if columns.ranks.direction.any() else 0, 2)),
        constant=empty(np.int64),
        gain=empty(np.float64),
        feature=empty(np.int32),
        between=empty(np.int32, 2),
        left=empty(np.int32),
        lists_left=empty(bool),
        list_start=np.empty(room + 1, np.int32),
        listed=np.empty(room + 2 * _most_unordered(columns), np.int32),
    )


def _empty_scratch(columns: BinnedColumns, room: int, width: int) -> Scratch:
    codes, others = int(columns.ranks.size.max()), _most_unordered(columns)
    bands = BANDS_PER_ROOT * (math.isqrt(columns.ranks.codes.shape[1]) + 1) + 2
    return Scratch(
        counters=np.empty(3, np.int64),
        waiting=np.empty(room, np.int32),
        features=np.empty(len(columns.training.predictors), np.int64),
        histogram=_aligned_sums(max(codes, COPIES * min(codes, COPIED_CODES)), width),
        marks=np.zeros(codes // 64 + 1, np.int64),
        marked_words=np.zeros(codes // 4096 + 1, np.int64),
        is_listed=np.zeros(others + 1, bool),
        occupied=np.zeros(codes + 1, np.uint32),
        keys=np.zeros(others + COMPARED),
        rank=np.zeros(FEW_KEYS + 1, np.uint32),
        code_of_rank=np.zeros(FEW_KEYS, np.uint32),
        running=np.empty(codes),
        sides=_aligned_sums(4, width),
        credibility=columns.credibility,
        trust=np.zeros(others),
        spread=np.empty(4),
        part_of_class=np.zeros(width, np.uint8),
        bands=_aligned_sums(bands, PADDED),
        is_open=np.zeros(bands, bool),
    )


def _kept_histograms(
    columns: BinnedColumns, settings: TreeSettings, classes: int | None
) -> KeptHistograms:
    """They pay for one output, if a node tries most columns. Or else they have no cells."""
    count, rows = columns.ranks.codes.shape
    is_stack = settings.max_leaves == UNLIMITED
    slots = rows.bit_length() + 1 if is_stack else min(settings.max_leaves, rows)
    cells: Array = np.empty((1, 0), np.uint16)
    first: Array = np.zeros(count + 1, np.int64)
    is_wanted = classes is None and 2 * settings.max_features >= len(columns.training.predictors)
    if is_wanted and slots * columns.first_cell[-1] <= _MOST_HISTOGRAM_CELLS:
        cells, first = columns.cells, columns.first_cell
    sums = _aligned_sums(slots * int(first[-1]), PADDED, np.empty)
    return KeptHistograms(cells, first, sums, np.zeros((slots, 2)))


def _aligned_sums(count: int, width: int, allocate: Callable[[int], Floats] = np.zeros) -> Floats:
    """Vectors of sums, each padded to whole fours, none of which straddles a cache line."""
    width += -width % PADDED
    spare = allocate(count * width + PADDED)
    skip = -spare.ctypes.data // spare.itemsize % PADDED
    return spare[skip : skip + count * width].reshape(count, width)
