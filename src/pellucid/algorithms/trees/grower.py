"""Grows a tree greedily on weighted targets, and freezes the tree of their means.

`workspace.py` allocates, and one kernel does the rest: it takes the next node, partitions its rows,
and finds the splits of its children.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pellucid.algorithms.trees.binning import BinnedColumns
from pellucid.algorithms.trees.histogram import (
    keep_histograms,
    smaller_child,
)
from pellucid.algorithms.trees.spans import by_reference
from pellucid.algorithms.trees.splitting import find_split
from pellucid.algorithms.trees.state import (
    NODES,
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
from pellucid.algorithms.trees.vectors import four, part_of, store, zeros
from pellucid.algorithms.trees.workspace import Workspace
from pellucid.forms.tree import LEAF, Tree
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.jit import helper, kernel
from pellucid.runtime.threads import check_interrupt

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
        self.columns = columns
        self.settings = settings._replace(
            min_split=max(settings.min_split, 2 * settings.min_leaf),
            max_features=min(settings.max_features, len(columns.training.predictors)),
        )
        self._idle = defaultdict[int | None, list[Workspace]](list)  # by classes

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
        try:
            space = self._idle[classes].pop()
        except IndexError:
            space = Workspace(self.columns, self.settings, classes)
        rows, nodes = space.rows(used, weight, target), space.nodes(len(used), max_leaves)
        work = space.scratch(seed)
        while not _grow(self.columns.ranks, self.settings, rows, nodes, work, space.kept, classes):
            check_interrupt()
            if not _has_room(nodes, work):
                nodes = nodes._replace(listed=np.tile(nodes.listed, 2))
        nodes = nodes.first(work.counters[NODES])
        gain = np.where(nodes.left, nodes.gain, 0.0)
        grown = GrownTree(_frozen(nodes, self.columns), gain, rows.position, nodes.start.copy())
        self._idle[classes].append(space)
        return grown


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
        nodes.sums[:, ROWS].astype(np.int32),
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


@kernel
def _grow(
    ranks: ColumnRanks,
    settings: TreeSettings,
    rows: TreeRows,
    nodes: Nodes,
    work: Scratch,
    kept: KeptHistograms,
    classes: int | None,
) -> bool:
    """Grow until the tree is finished (True), or time or the room for listed codes runs out.

    `classes` is None for one output, which compiles to simpler loops.
    """
    width = TARGET + 1
    if classes is not None:
        width = TARGET + max(classes, 2)  # which lets the compiler drop the code for one output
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
    own, goes_right = range(nodes.start[node], nodes.stop[node]), rows.output  # free until placed
    for row in own:  # apart from the stores below, so that many of these loads can wait at once
        code = codes[rows.position[row]]
        is_right = np.uintp(code - first_right) < run
        if len(listed):
            is_right ^= is_listed[max(code - ordered + 1, 0)]
        goes_right[row] = is_right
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
    sums[ROWS], sums[WEIGHT] = part_of(total, ROWS), part_of(total, WEIGHT)
    if width == TARGET + 1:
        sums[TARGET] = part_of(total, TARGET)
    else:
        for row in range(start, nodes.stop[node]):
            sums[TARGET + rows.output[row]] += rows.sums[row, WEIGHT]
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
