"""Grows a tree greedily on weighted targets, and freezes the tree of their means.

`TreeGrower` allocates, and one kernel does the rest: it takes the next node, partitions its rows,
and finds the splits of its children.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pellucid.algorithms.trees.binning import BinnedColumns
from pellucid.algorithms.trees.credibility import column_credibilities
from pellucid.algorithms.trees.histogram import (
    BANDS_PER_ROOT,
    COPIED_CODES,
    COPIES,
    update_kept_histograms,
)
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
from pellucid.forms.tree import LEAF, Tree
from pellucid.runtime import lanes
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.jit import helper, kernel
from pellucid.runtime.lanes import choose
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


class TreeGrower:
    """Grows any number of trees on the same columns, in any threads."""

    def __init__(
        self, columns: BinnedColumns, settings: TreeSettings, keeps_histograms: bool = False
    ) -> None:
        """Histograms are worth keeping for many trees on few bins, and are kept if they fit."""
        self.columns, ranks = columns, columns.ranks
        self._features = np.array(columns.training.predictors, np.int64)
        self.settings = settings._replace(
            min_split=max(settings.min_split, 2 * settings.min_leaf),
            max_features=min(settings.max_features, len(self._features)),
        )
        self._credibility = column_credibilities(columns.training, ranks)
        self._most_codes = int(ranks.size.max())
        self._most_unordered = int((ranks.size - ranks.ordered).max())
        self._first_cell, self._cells = np.append(0, ranks.size.cumsum()), None
        cells = settings.max_leaves * int(self._first_cell[-1])
        if keeps_histograms and cells <= _MOST_HISTOGRAM_CELLS:
            starts = self._first_cell[:-1].astype(np.uint32)
            self._cells = np.ascontiguousarray(ranks.codes.T) + starts

    def grow(
        self,
        used: Integers,
        weight: Floats,
        target: Floats,
        seed: int = 0,
        classes: tuple[Array, int] | None = None,
        max_leaves: int = UNLIMITED,
    ) -> GrownTree:
        """Grow on the `used` rows, whose `weight` and `target` are reordered in place.

        `classes` gives each row's class and their number, if over two, in place of `target`.
        `max_leaves` lowers, for this tree, a limit that the settings have.
        """
        output, many = classes or (np.zeros(0), None)
        rows = TreeRows(used.astype(np.uint32), weight, target, output.astype(np.uint8))
        nodes = self._nodes(len(used), TARGET + (many or 1), max_leaves)
        work = self._scratch(rows, nodes, seed)
        store = self._histograms(len(nodes.left))
        while not _grow(self.columns.ranks, self.settings, rows, nodes, work, many, store):
            check_interrupt()
            if not _has_room(nodes, work):
                nodes = nodes._replace(listed=np.tile(nodes.listed, 2))
        count = work.counters[NODES]
        del work, store  # before freezing adds to the peak of memory
        per_node = (part[:count] for part in nodes[:-2])
        nodes = Nodes._make([*per_node, nodes.list_start[: count + 1], nodes.listed])
        gain = np.where(nodes.left, nodes.gain, 0.0)
        return GrownTree(_frozen(nodes, self.columns), gain, rows.position, nodes.start)

    def _histograms(self, nodes: int) -> KeptHistograms | None:
        if self._cells is None:
            return None
        sums = _aligned_sums((nodes + 1) // 2, PADDED * int(self._first_cell[-1]))
        return KeptHistograms(self._cells, self._first_cell, np.zeros(nodes, np.int32), sums)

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
            bounds=empty(np.float64, 2),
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
        nodes.stop[0], nodes.bounds[0] = rows, (-np.inf, np.inf)
        return nodes

    def _scratch(self, rows: TreeRows, nodes: Nodes, seed: int) -> Scratch:
        codes, others, width = self._most_codes, self._most_unordered, nodes.sums.shape[1]
        bands = BANDS_PER_ROOT * (math.isqrt(len(rows.weight)) + 1) + 2
        return Scratch(
            counters=np.array([0, 0, seed], np.int64),
            waiting=np.empty_like(nodes.left),
            features=self._features.copy(),
            histogram=_aligned_sums(max(codes, COPIES * min(codes, COPIED_CODES)), width),
            marks=np.zeros(codes // 64 + 1, np.int64),
            marked_words=np.zeros(codes // 4096 + 1, np.int64),
            is_listed=np.zeros(others + 1, bool),
            occupied=np.zeros(codes + 1, np.uint32),
            keys=np.zeros(others),
            sides=np.zeros((4, width)),
            credibility=self._credibility,
            trust=np.zeros(others),
            spread=np.full(4, -1.0),
            part_of_class=np.zeros(width, np.uint8),
            bands=_aligned_sums(bands, PADDED),
            is_open=np.zeros(bands, bool),
            spare=TreeRows(*map(np.empty_like, rows)),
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


def _aligned_sums(count: int, width: int) -> Floats:
    """Zero vectors of sums, each padded to whole fours, none of which straddles a cache line."""
    return lanes.zeros(count, -(-width // PADDED)).view(np.float64).reshape(count, -1)


@kernel
def _grow(
    ranks: ColumnRanks,
    settings: TreeSettings,
    rows: TreeRows,
    nodes: Nodes,
    work: Scratch,
    many: int | None,
    store: KeptHistograms | None,
) -> bool:
    """Grow until the tree is finished (True), or time or the room for listed codes runs out.

    `many` is the number of outputs, or None for one, which compiles to simpler loops. So does
    a `store` of None, with which each node adds up its own rows.
    """
    width = TARGET + 1
    if many is not None:
        width = TARGET + max(many, 2)  # which lets the compiler drop the code for one output
    counters, done, best_first = work.counters, 0, settings.max_leaves < UNLIMITED
    while done < _WORK_PER_CALL and _has_room(nodes, work):
        first, parent = counters[NODES], -1
        if first == 0:
            counters[NODES] = 1
            mixed = _place_rows(rows, 0, 1, rows, nodes, 0, width)
        elif counters[WAITING]:
            parent = _pop(nodes, work, best_first)
            _partition(ranks, rows, nodes, work, parent, width)
            spare, start, last = work.spare, np.intp(nodes.start[parent]), nodes.stop[parent] - 1
            mixed = _place_rows(spare, start, 1, rows, nodes, first, width)
            mixed |= _place_rows(spare, last, -1, rows, nodes, first + 1, width) << 1
            _inherit_bounds(ranks, nodes, parent)
        else:
            return True
        if counters[NODES] >= len(nodes.left):
            return True
        if store is not None:
            update_kept_histograms(store, rows, nodes, parent)
        for node in range(first, counters[NODES]):
            nodes.list_start[node + 1] = nodes.list_start[node]  # the left child may have listed
            if mixed >> (node - first) & _may_split(settings, nodes, node):
                done += (nodes.stop[node] - nodes.start[node]) * settings.max_features
                if find_split(ranks, settings, rows, nodes, work, store, node, width):
                    _push(nodes, work, node, best_first)
    return False


@helper
def _has_room(nodes: Nodes, work: Scratch) -> bool:
    """Whether two more nodes could list all their codes."""
    return nodes.list_start[work.counters[NODES]] + 2 * len(work.keys) <= len(nodes.listed)


@helper
def _may_split(settings: TreeSettings, nodes: Nodes, node: int) -> bool:
    return nodes.sums[node, ROWS] >= settings.min_split and nodes.depth[node] < settings.max_depth


@helper
def _partition(
    ranks: ColumnRanks, rows: TreeRows, nodes: Nodes, work: Scratch, node: int, width: int
) -> None:
    """Make both children. Their rows go into the spare ones: the left's up, the right's down."""
    codes, ordered = ranks.codes[nodes.feature[node]], ranks.ordered[nodes.feature[node]]
    first_right = ordered if nodes.between[node, 0] < 0 else nodes.between[node, 1]
    listed = nodes.listed[nodes.list_start[node] : nodes.list_start[node + 1]]
    lists_left, is_listed, spare = nodes.lists_left[node], work.is_listed, work.spare
    is_listed[0] = not lists_left
    for at in range(len(listed)):
        is_listed[listed[at] - ordered + 1] = True
    middle, last = np.intp(nodes.start[node]), nodes.stop[node] - 1
    for row in range(np.uintp(nodes.start[node]), np.uintp(nodes.stop[node])):
        code = codes[rows.position[row]]
        by_list = is_listed[np.uintp(max(code - ordered + 1, 0))] == lists_left
        goes_left = (code < first_right) | by_list
        place = np.uintp(choose(goes_left, middle, last))
        middle, last = middle + goes_left, last - 1 + goes_left
        spare.position[place], spare.weight[place] = rows.position[row], rows.weight[row]
        if width == TARGET + 1:
            spare.target[place] = rows.target[row]
        else:
            spare.output[place] = rows.output[row]
    for at in range(len(listed)):
        is_listed[listed[at] - ordered + 1] = False
    left = nodes.left[node] = work.counters[NODES]
    work.counters[NODES] += 2
    nodes.start[left], nodes.stop[left] = nodes.start[node], middle
    nodes.start[left + 1], nodes.stop[left + 1] = middle, nodes.stop[node]


@helper
def _place_rows(
    source: TreeRows,
    at: int | np.intp,
    step: int,
    rows: TreeRows,
    nodes: Nodes,
    node: int,
    width: int,
) -> int:
    """Copy a new node's rows into place and add them up. Return 1 if their targets differ."""
    sums, first, mixed = nodes.sums[node], np.uintp(at), False
    for part in range(width):
        sums[part] = 0.0
    all_weight = all_target = 0.0
    for row in range(np.uintp(nodes.start[node]), np.uintp(nodes.stop[node])):
        old, at = np.uintp(at), at + step
        rows.position[row] = source.position[old]
        rows.weight[row] = weight = source.weight[old]
        all_weight += weight
        if width == TARGET + 1:
            rows.target[row] = target = source.target[old]
            all_target += weight * target
            mixed |= target != source.target[first]
        else:
            rows.output[row] = output = source.output[old]
            sums[np.uintp(TARGET + output)] += weight
            mixed |= output != source.output[first]
    sums[ROWS], sums[WEIGHT] = nodes.stop[node] - nodes.start[node], all_weight
    sums[TARGET] += all_target
    nodes.left[node], nodes.list_start[node + 1] = 0, nodes.list_start[node]
    return int(mixed)


@helper
def _inherit_bounds(ranks: ColumnRanks, nodes: Nodes, parent: int) -> None:
    """Below a monotone split, each side must stay on its own side of the children's midpoint."""
    left, midpoint = nodes.left[parent], 0.0
    for child in range(left, left + 2):
        nodes.depth[child], nodes.constant[child] = nodes.depth[parent] + 1, nodes.constant[parent]
        for end in range(2):
            nodes.bounds[child, end] = nodes.bounds[parent, end]
        midpoint += nodes.sums[child, TARGET] / nodes.sums[child, WEIGHT] / 2
    direction = ranks.direction[nodes.feature[parent]]
    if direction and nodes.between[parent, 0] >= 0:
        nodes.bounds[left + (direction < 0), 1] = nodes.bounds[left + (direction > 0), 0] = midpoint


# The waiting nodes are a stack, which keeps a branch's rows in the cache, or else a heap by gain.


@helper
def _push(nodes: Nodes, work: Scratch, node: int, best_first: bool) -> None:
    heap, at = work.waiting, work.counters[WAITING]
    work.counters[WAITING] += 1
    while best_first and at and nodes.gain[heap[(at - 1) // 2]] < nodes.gain[node]:
        heap[at] = heap[(at - 1) // 2]
        at = (at - 1) // 2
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
