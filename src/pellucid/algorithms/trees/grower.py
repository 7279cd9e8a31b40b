"""Grows a tree greedily on weighted targets, and freezes the tree of their means.

`TreeGrower` allocates, and one kernel does the rest: it takes the next node, partitions its rows,
and finds the splits of its children.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pellucid.algorithms.trees.binning import BinnedColumns
from pellucid.algorithms.trees.credibility import column_credibilities
from pellucid.algorithms.trees.histogram import (
    BANDS_PER_ROOT,
    COPIED_CODES,
    COPIES,
    FEW_KEYS,
    keep_histograms,
    smaller_child,
)
from pellucid.algorithms.trees.spans import by_reference
from pellucid.algorithms.trees.splitting import find_split
from pellucid.algorithms.trees.state import (
    NODES,
    PADDED,
    ROWS,
    TARGET,
    UNLIMITED,
    WAITING,
    WEIGHT,
    ColumnRanks,
    KeptHistograms,
    Nodes,
    Scratch,
    TreeRows,
    TreeSettings,
)
from pellucid.algorithms.trees.vectors import COMPARED, four, part_of, store, zeros
from pellucid.forms.tree import LEAF, Tree
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.jit import helper, kernel
from pellucid.runtime.threads import check_interrupt

_MOST_HISTOGRAM_CELLS = 2**25  # over all of a tree's leaves, which makes a gigabyte
_WORK_PER_CALL = 5_000_000  # rows times columns, after which Python gets a turn, for Ctrl-C


@dataclass(frozen=True, eq=False)
class GrownTree:
    tree: Tree
    gain: Floats  # each split's fall in impurity times weight
    rows: Integers  # those that the tree was grown on, leaf by leaf
    starts: Integers  # where each node's rows start among them

    @cached_property
    def leaves(self) -> Integers:
        """The leaf of each of `rows`."""
        leaves = np.flatnonzero(self.tree.is_leaf)
        leaves = leaves[self.starts[leaves].argsort()]
        return leaves.repeat(self.tree.rows[leaves])

    def total(self, amounts: Floats) -> Floats:
        """Of its rows' values, times their `amounts`, which are given for the whole table."""
        leaves, running = np.flatnonzero(self.tree.is_leaf), np.zeros(len(self.rows) + 1)
        amounts.take(self.rows).cumsum(out=running[1:])
        starts = self.starts.take(leaves)
        sums = running.take(starts + self.tree.rows.take(leaves)) - running.take(starts)
        return np.sum(sums[:, None] * self.tree.value.take(leaves, axis=0), axis=0)


class TreeGrower:
    """Grows any number of trees on the same columns, in any threads."""

    def __init__(self, columns: BinnedColumns, settings: TreeSettings) -> None:
        self.columns, ranks = columns, columns.ranks
        self._features = np.array(columns.training.predictors, np.int64)
        self.settings = settings._replace(
            min_split=max(settings.min_split, 2 * settings.min_leaf),
            max_features=min(settings.max_features, len(self._features)),
        )
        self._credibility = column_credibilities(columns.training, ranks)
        self._most_codes = int(ranks.size.max())
        self._most_unordered = int((ranks.size - ranks.ordered).max())

    def grow(
        self,
        used: Integers,
        weight: Floats,
        target: Floats,
        seed: int = 0,
        classes: int | None = None,
        max_leaves: int = UNLIMITED,
    ) -> GrownTree:
        """Grow on the `used` rows, which have these weights and targets.

        With a number of `classes`, if over two, the targets are those.
        `max_leaves` lowers, for this tree, a limit that the settings have.
        """
        rows = self._rows(used, weight, target)
        nodes = self._nodes(len(used), TARGET + (classes or 1), max_leaves)
        work = self._scratch(len(used), nodes, seed)
        kept = self._kept_histograms(len(used), max_leaves, classes is None)
        while not _grow(self.columns.ranks, self.settings, rows, nodes, work, kept, classes):
            check_interrupt()
            if not _has_room(nodes, work):
                nodes = nodes._replace(listed=np.tile(nodes.listed, 2))
        count, position = work.counters[NODES], rows.position
        del rows, work, kept  # before freezing adds to the peak of memory
        per_node = (part[:count] for part in nodes[:-2])
        nodes = Nodes._make([*per_node, nodes.list_start[: count + 1], nodes.listed])
        gain = np.where(nodes.left, nodes.gain, 0.0)
        return GrownTree(_frozen(nodes, self.columns), gain, position, nodes.start)

    def _rows(self, used: Integers, weight: Floats, target: Floats) -> TreeRows:
        given, count = np.empty((self.columns.ranks.codes.shape[1], 2)), len(used)
        given[:, 0][used], given[:, 1][used] = weight, target
        sums, spare = _aligned_sums(count, PADDED, np.empty), np.empty(count + COMPARED, np.uint32)
        return TreeRows(used.astype(np.uint32), sums, np.empty(count, np.uint8), spare, given)

    def _kept_histograms(self, rows: int, max_leaves: int, is_single: bool) -> KeptHistograms:
        """They pay for one output, if a node tries most columns. Or else they have no cells."""
        settings, slots = self.settings, rows.bit_length() + 1
        if settings.max_leaves < UNLIMITED:
            slots = min(settings.max_leaves, max_leaves, rows)
        cells: Array = np.empty((1, 0), np.uint16)
        first: Array = np.zeros(1, np.int64)
        is_wanted = is_single and 2 * settings.max_features >= len(self._features)
        if is_wanted and slots * self.columns.first_cell[-1] <= _MOST_HISTOGRAM_CELLS:
            cells, first = self.columns.cells, self.columns.first_cell
        sums = _aligned_sums(slots * int(first[-1]), PADDED, np.empty)
        return KeptHistograms(cells, first, sums, np.zeros((slots, 2)))

    def _nodes(self, rows: int, width: int, max_leaves: int) -> Nodes:
        """Room for the largest tree that is allowed, with its root in place."""
        settings = self.settings
        possible = min(max(rows // settings.min_leaf, 1), 2 ** min(settings.max_depth, 30))
        room = 2 * min(possible, max_leaves, settings.max_leaves) - 1

        def empty(dtype: type, *shape: int) -> Array:
            """Most trees use little of their room, and untouched memory costs nothing."""
            return np.empty((room, *shape), dtype)

        nodes = Nodes(
            start=empty(np.int32),
            stop=empty(np.int32),
            depth=empty(np.int32),
            sums=empty(np.float64, width),
            size=empty(np.float64),
            slot=empty(np.int32),
            bounds=np.empty((room if self.columns.ranks.direction.any() else 0, 2)),
            constant=empty(np.int64),
            gain=empty(np.float64),
            feature=empty(np.int32),
            between=empty(np.int32, 2),
            left=empty(np.int32),
            lists_left=empty(bool),
            list_start=np.empty(room + 1, np.int32),
            listed=np.empty(room + 2 * self._most_unordered, np.int32),
        )
        nodes.start[0] = nodes.depth[0] = nodes.constant[0] = nodes.list_start[0] = 0
        nodes.stop[0], nodes.bounds[:1] = rows, (-np.inf, np.inf)
        return nodes

    def _scratch(self, rows: int, nodes: Nodes, seed: int) -> Scratch:
        codes, others, width = self._most_codes, self._most_unordered, nodes.sums.shape[1]
        bands = BANDS_PER_ROOT * (math.isqrt(rows) + 1) + 2
        return Scratch(
            counters=np.array([0, 0, seed], np.int64),
            waiting=np.empty_like(nodes.left),
            features=self._features.copy(),
            histogram=_aligned_sums(max(codes, COPIES * min(codes, COPIED_CODES)), width),
            marks=np.zeros(codes // 64 + 1, np.int64),
            marked_words=np.zeros(codes // 4096 + 1, np.int64),
            is_listed=np.zeros(others + 1, bool),
            occupied=np.zeros(codes + 1, np.uint32),
            keys=np.zeros(others + COMPARED),
            rank=np.zeros(FEW_KEYS + 1, np.uint32),
            code_of_rank=np.zeros(FEW_KEYS, np.uint32),
            running=np.empty(min(codes, rows) + bands),
            sides=_aligned_sums(4, width),
            credibility=self._credibility,
            trust=np.zeros(others),
            spread=np.full(4, -1.0),
            part_of_class=np.zeros(width, np.uint8),
            bands=_aligned_sums(bands, PADDED),
            is_open=np.zeros(bands, bool),
        )


def _frozen(nodes: Nodes, columns: BinnedColumns) -> Tree:
    is_split = nodes.left > 0
    splits = np.flatnonzero(is_split)
    feature, threshold = np.full(len(is_split), LEAF, np.int32), np.full(len(is_split), np.nan)
    feature[splits] = tested = nodes.feature.take(splits)
    threshold[splits] = columns.thresholds(tested, nodes.between.take(splits, axis=0))
    weight = nodes.sums[:, WEIGHT].copy()
    return Tree(
        feature,
        threshold,
        nodes.left.copy(),
        np.logical_and(nodes.lists_left, is_split),
        *_listed_bins(nodes, columns, is_split),
        nodes.sums[:, TARGET:] / weight[:, None],
        weight,
        nodes.sums[:, ROWS],
    )


def _listed_bins(
    nodes: Nodes, columns: BinnedColumns, is_split: Array
) -> tuple[Integers, Integers]:
    """The lists of the splits that were carried out, as a `Tree` holds them."""
    starts, codes = nodes.list_start.copy(), nodes.listed[: nodes.list_start[-1]]
    if not len(codes):
        return starts, codes.copy()
    lengths = starts[1:] - starts[:-1]
    owner = np.arange(len(lengths)).repeat(lengths)
    if not (kept := is_split[owner]).all():
        owner, codes, starts[1:] = owner[kept], codes[kept], (lengths * is_split).cumsum()
    bins = codes + columns.bin_shift[nodes.feature[owner]]
    return starts, np.sort(owner << 32 | bins) & 0xFFFFFFFF


def _aligned_sums(count: int, width: int, allocate: Callable[[int], Floats] = np.zeros) -> Floats:
    """Vectors of sums, each padded to whole fours, none of which straddles a cache line."""
    width += -width % PADDED
    spare = allocate(count * width + PADDED)
    skip = -spare.ctypes.data // spare.itemsize % PADDED
    return spare[skip : skip + count * width].reshape(count, width)


@kernel
def _grow(
    ranks: ColumnRanks,
    settings: TreeSettings,
    rows: TreeRows,
    nodes: Nodes,
    work: Scratch,
    kept: KeptHistograms,
    many: int | None,
) -> bool:
    """Grow until the tree is finished (True), or time or the room for listed codes runs out.

    `many` is the number of outputs, or None for one, which compiles to simpler loops.
    """
    width = TARGET + 1
    if many is not None:
        width = TARGET + max(many, 2)  # which lets the compiler drop the code for one output
    return _grow_nodes(
        by_reference(ranks),
        by_reference(settings),
        by_reference(rows),
        by_reference(nodes),
        by_reference(work),
        by_reference(kept),
        width,
    )


@helper
def _grow_nodes(
    ranks: ColumnRanks,
    settings: TreeSettings,
    rows: TreeRows,
    nodes: Nodes,
    work: Scratch,
    kept: KeptHistograms,
    width: int,
) -> bool:
    counters, done, best_first = work.counters, 0, settings.max_leaves < UNLIMITED
    while done < _WORK_PER_CALL and _has_room(nodes, work):
        first, parent = counters[NODES], -1
        if first and not counters[WAITING]:
            return True
        if first:
            parent = _pop(nodes, work, best_first)
            _partition(ranks, rows, nodes, work, parent)
        counters[NODES] += 2 if first else 1
        searched = _settle(ranks, settings, rows, nodes, parent, first, width)
        if counters[NODES] >= len(nodes.left):
            return True
        if searched and width == TARGET + 1:
            keep_histograms(kept, rows, nodes, parent, best_first)
        for node in range(first, counters[NODES]):
            nodes.list_start[node + 1] = nodes.list_start[node]
            if searched >> (node - first) & 1:
                done += (nodes.stop[node] - nodes.start[node]) * settings.max_features
                if find_split(ranks, settings, rows, nodes, work, kept, node, width):
                    _push(nodes, work, node, best_first)
    return False


@helper
def _settle(
    ranks: ColumnRanks,
    settings: TreeSettings,
    rows: TreeRows,
    nodes: Nodes,
    parent: int,
    first: int,
    width: int,
) -> int:
    """Give two children, or the root, their rows. Return a bit for each that may be split."""
    may_split = 0
    for side in range(2 if first else 1):
        node = first + side
        is_mixed = _place_rows(rows, nodes, node, side == 1, width)
        is_large = nodes.sums[node, ROWS] >= settings.min_split
        may_split |= (is_mixed & is_large & (nodes.depth[node] < settings.max_depth)) << side
    if first and len(nodes.bounds):
        _inherit_bounds(ranks, nodes, parent)
    return may_split


@helper
def _has_room(nodes: Nodes, work: Scratch) -> bool:
    """Whether two more nodes could list all their codes."""
    return nodes.list_start[work.counters[NODES]] + 2 * len(work.trust) <= len(nodes.listed)


@helper
def _partition(ranks: ColumnRanks, rows: TreeRows, nodes: Nodes, work: Scratch, node: int) -> None:
    """Make both children. The left's positions are put in place, and the right's in `spare`."""
    codes, ordered = ranks.codes[nodes.feature[node]], ranks.ordered[nodes.feature[node]]
    first_right = ordered if nodes.between[node, 0] < 0 else nodes.between[node, 1]
    listed = nodes.listed[nodes.list_start[node] : nodes.list_start[node + 1]]
    lists_left, is_listed = nodes.lists_left[node], work.is_listed
    # The codes that go right unless they are listed are a run.
    run = np.uintp(UNLIMITED if lists_left else ordered - first_right)
    for at in range(len(listed)):
        is_listed[listed[at] - ordered + 1] = True
    own, goes_right = range(nodes.start[node], nodes.stop[node]), rows.output  # which is done with
    for row in own:
        code = codes[rows.position[row]]
        is_right = np.uintp(code - first_right) < run
        goes_right[row] = (
            is_right ^ is_listed[max(code - ordered + 1, 0)] if len(listed) else is_right
        )
    middle, moved = nodes.start[node], 0
    for row in own:
        position, side = rows.position[row], goes_right[row]
        rows.position[middle] = rows.spare[moved] = position
        middle, moved = middle + 1 - side, moved + side
    for at in range(len(listed)):
        is_listed[listed[at] - ordered + 1] = False
    left = nodes.left[node] = work.counters[NODES]
    nodes.start[left], nodes.stop[left] = nodes.start[node], middle
    nodes.start[left + 1], nodes.stop[left + 1] = middle, nodes.stop[node]
    nodes.depth[left] = nodes.depth[left + 1] = nodes.depth[node] + 1
    nodes.constant[left] = nodes.constant[left + 1] = nodes.constant[node]


@helper
def _place_rows(rows: TreeRows, nodes: Nodes, node: int, is_right: bool, width: int) -> bool:
    """Put a new node's rows in place and add them up. Return whether their targets differ."""
    sums, start = nodes.sums[node], nodes.start[node]
    source = rows.spare if is_right else rows.position[start:]
    for part in range(width):
        sums[part] = 0.0
    total, size, first, is_mixed = zeros(), 0.0, rows.given[source[0], 1], False
    for at in range(nodes.stop[node] - start):
        row = start + at
        position = rows.position[row] = source[at]
        weight, target = rows.given[position, 0], rows.given[position, 1]
        own = four(1.0, weight, weight * target, 0.0)
        store(rows.sums, row, own)
        total, size = total + own, size + abs(weight * target)
        is_mixed |= target != first
        if width > TARGET + 1:
            rows.output[row] = int(target)
    for row in range(start, nodes.stop[node] if width > TARGET + 1 else start):
        sums[TARGET + rows.output[row]] += rows.sums[row, WEIGHT]
    for part in range(TARGET + (width == TARGET + 1)):
        sums[part] = part_of(total, part)
    nodes.size[node], nodes.slot[node], nodes.left[node] = size, -1, 0
    nodes.list_start[node + 1] = nodes.list_start[node]
    return is_mixed


@helper
def _inherit_bounds(ranks: ColumnRanks, nodes: Nodes, parent: int) -> None:
    """Below a monotone split, each side must stay on its own side of the children's midpoint."""
    left, midpoint = nodes.left[parent], 0.0
    for child in range(left, left + 2):
        for end in range(2):
            nodes.bounds[child, end] = nodes.bounds[parent, end]
        midpoint += nodes.sums[child, TARGET] / nodes.sums[child, WEIGHT] / 2
    direction = ranks.direction[nodes.feature[parent]]
    if direction and nodes.between[parent, 0] >= 0:
        nodes.bounds[left + (direction < 0), 1] = nodes.bounds[left + (direction > 0), 0] = midpoint


# The waiting nodes are a heap by gain, or else a stack, which keeps a branch's rows in the cache.
# There the smaller of two children lies on top, so that the stack stays short.


@helper
def _push(nodes: Nodes, work: Scratch, node: int, best_first: bool) -> None:
    heap, at = work.waiting, work.counters[WAITING]
    work.counters[WAITING] += 1
    while best_first and at and nodes.gain[heap[(at - 1) // 2]] < nodes.gain[node]:
        heap[at] = heap[(at - 1) // 2]
        at = (at - 1) // 2
    if not best_first and at and node & 1 == 0 and heap[at - 1] == node - 1:
        small = smaller_child(nodes, node - 1)
        heap[at - 1], node = 2 * node - 1 - small, small
    heap[at] = node


@helper
def _pop(nodes: Nodes, work: Scratch, best_first: bool) -> int:
    work.counters[WAITING] -= 1
    heap, size = work.waiting, work.counters[WAITING]
    top, last, at = heap[0], heap[size], 0
    if not best_first:
        return last
    while 2 * at + 1 < size:
        child = 2 * at + 1
        child += child + 1 < size and nodes.gain[heap[child + 1]] > nodes.gain[heap[child]]
        if nodes.gain[heap[child]] <= nodes.gain[last]:
            break
        heap[at], at = heap[child], child
    heap[at] = last
    return top
