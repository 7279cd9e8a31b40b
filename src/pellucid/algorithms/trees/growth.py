"""The kernel that grows a tree: it divides a node's rows, and prepares its children."""

import numpy as np

from pellucid.algorithms.trees.histograms import update_histograms
from pellucid.algorithms.trees.search import find_split
from pellucid.algorithms.trees.state import (
    LISTED,
    NODES,
    ROWS,
    TARGET,
    WAITING,
    WEIGHT,
    Histograms,
    Limits,
    Nodes,
    Ranks,
    Rows,
    Work,
)
from pellucid.runtime.arrays import Array
from pellucid.runtime.jit import helper, kernel

_WORK_PER_CALL = 5_000_000  # rows times columns, after which Python gets a turn, for Ctrl-C


@kernel
def grow(  # noqa: C901 - numba prunes the tests for None only in the kernel that is passed it
    ranks: Ranks,
    limits: Limits,
    rows: Rows,
    nodes: Nodes,
    work: Work,
    many: int | None,
    store: Histograms | None,
) -> bool:
    """Grow until the tree is finished (True), or time or the room for listed codes runs out.

    `many` is the number of outputs, or None for one, which compiles to simpler loops. So does
    a `store` of None, with which each node adds up its own rows.
    """
    width = TARGET + 1
    if many is not None:
        width = TARGET + many
    counters, done = work.counters, 0
    while done < _WORK_PER_CALL and counters[LISTED] + 2 * len(work.keys) <= len(nodes.listed):
        first, parent = counters[NODES], -1
        if first == 0:
            counters[NODES] = 1
        elif counters[WAITING]:
            parent = _pop(nodes, work, limits.best_first)
            _divide(ranks, rows, nodes, work, parent, width)
        else:
            return True
        mixed = 0
        for node in range(first, counters[NODES]):
            mixed |= _add_up(rows, nodes, node, width) << (node - first)
        if parent >= 0:
            _pass_down(ranks, nodes, parent)
        if counters[NODES] >= limits.max_nodes:
            return True
        if store is not None:
            update_histograms(store, rows, nodes, parent)
        for node in range(first, counters[NODES]):
            if mixed >> (node - first) & _may_split(limits, nodes, node):
                done += (nodes.stop[node] - nodes.start[node]) * limits.max_features
                if find_split(ranks, limits, rows, nodes, work, store, node, width):
                    _push(nodes, work, node, limits.best_first)
    return False


@helper
def _may_split(limits: Limits, nodes: Nodes, node: int) -> bool:
    return nodes.sums[node, ROWS] >= limits.min_split and nodes.depth[node] < limits.max_depth


@helper
def _add_up(rows: Rows, nodes: Nodes, node: int, width: int) -> int:
    """Fill in a node's sums, and return 1 if its rows' targets differ."""
    sums, first, mixed = nodes.sums[node], np.uintp(nodes.start[node]), False
    weight = target = 0.0
    for row in range(first, np.uintp(nodes.stop[node])):
        weight += rows.weight[row]
        if width == TARGET + 1:
            target += rows.weight[row] * rows.target[row]
            mixed |= rows.target[row] != rows.target[first]
        else:
            sums[np.uintp(TARGET + rows.output[row])] += rows.weight[row]
            mixed |= rows.output[row] != rows.output[first]
    sums[ROWS], sums[WEIGHT] = nodes.stop[node] - nodes.start[node], weight
    sums[TARGET] += target
    return int(mixed)


@helper
def _divide(ranks: Ranks, rows: Rows, nodes: Nodes, work: Work, node: int, width: int) -> None:
    """Put the left child's rows before the right's, each in their old order, and make both."""
    codes, ordered = ranks.codes[nodes.feature[node]], ranks.ordered[nodes.feature[node]]
    last_left = ordered if nodes.between[node, 0] < 0 else nodes.between[node, 0]
    lists_left, listed = (
        nodes.lists_left[node],
        nodes.listed[nodes.list_span[node, 0] : nodes.list_span[node, 1]],
    )
    for at in range(len(listed)):
        work.is_listed[listed[at]] = True
    start, stop = nodes.start[node], nodes.stop[node]
    position, goes_left = rows.position[start:stop], work.goes_left
    for row in range(len(position)):
        code = codes[position[row]]
        is_listed = work.is_listed[code] == lists_left
        goes_left[row] = ((code < ordered) & (code <= last_left)) | ((code >= ordered) & is_listed)
    # Each row's new place comes first, so that the moves that follow neither branch nor wait.
    lefts = 0
    for row in range(len(position)):
        lefts += goes_left[row]
    order, before = work.order, 0
    for row in range(len(position)):
        order[np.uintp(before if goes_left[row] else lefts + row - before)] = row
        before += goes_left[row]
    middle = start + lefts
    _reorder(position, order, work.spare.position)
    _reorder(rows.weight[start:stop], order, work.spare.weight)
    if width == TARGET + 1:
        _reorder(rows.target[start:stop], order, work.spare.target)
    else:
        _reorder(rows.output[start:stop], order, work.spare.output)
    for at in range(len(listed)):
        work.is_listed[listed[at]] = False
    left = nodes.left[node] = work.counters[NODES]
    work.counters[NODES] += 2
    nodes.start[left], nodes.stop[left] = nodes.start[node], middle
    nodes.start[left + 1], nodes.stop[left + 1] = middle, nodes.stop[node]


@helper
def _reorder(values: Array, order: Array, spare: Array) -> None:
    for row in range(len(values)):
        spare[row] = values[order[row]]
    for row in range(len(values)):
        values[row] = spare[row]


@helper
def _pass_down(ranks: Ranks, nodes: Nodes, parent: int) -> None:
    """Below a monotone split, each side must stay on its own side of the children's midpoint."""
    left, midpoint = nodes.left[parent], 0.0
    for child in range(left, left + 2):
        nodes.depth[child], nodes.constant[child] = nodes.depth[parent] + 1, nodes.constant[parent]
        nodes.bounds[child, 0], nodes.bounds[child, 1] = (
            nodes.bounds[parent, 0],
            nodes.bounds[parent, 1],
        )
        midpoint += nodes.sums[child, TARGET] / nodes.sums[child, WEIGHT] / 2
    direction = ranks.direction[nodes.feature[parent]]
    if direction and nodes.between[parent, 0] >= 0:
        nodes.bounds[left + (direction < 0), 1] = nodes.bounds[left + (direction > 0), 0] = midpoint


# The waiting nodes are a stack, which keeps a branch's rows in the cache, or else a heap by gain.


@helper
def _push(nodes: Nodes, work: Work, node: int, best_first: bool) -> None:
    heap, at = work.waiting, work.counters[WAITING]
    work.counters[WAITING] += 1
    while best_first and at and nodes.gain[heap[(at - 1) // 2]] < nodes.gain[node]:
        heap[at] = heap[(at - 1) // 2]
        at = (at - 1) // 2
    heap[at] = node


@helper
def _pop(nodes: Nodes, work: Work, best_first: bool) -> int:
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
