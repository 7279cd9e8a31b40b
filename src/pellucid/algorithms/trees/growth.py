"""The kernel that grows a tree: it divides a node's rows, and prepares its children."""

import numpy as np

from pellucid.algorithms.trees.histograms import update_histograms
from pellucid.algorithms.trees.search import find_split
from pellucid.algorithms.trees.state import (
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
from pellucid.runtime.jit import helper, kernel
from pellucid.runtime.lanes import choose

_WORK_PER_CALL = 5_000_000  # rows times columns, after which Python gets a turn, for Ctrl-C


@kernel
def grow(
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
        width = TARGET + max(many, 2)  # which lets the compiler drop the code for one output
    counters, done = work.counters, 0
    while done < _WORK_PER_CALL and has_room(nodes, work):
        first, parent = counters[NODES], -1
        if first == 0:
            counters[NODES] = 1
            mixed = _settle(rows, 0, 1, rows, nodes, 0, width)
        elif counters[WAITING]:
            parent = _pop(nodes, work, limits.best_first)
            _divide(ranks, rows, nodes, work, parent, width)
            spare, last = work.spare, nodes.stop[parent] - 1
            mixed = _settle(spare, nodes.start[parent], 1, rows, nodes, first, width)
            mixed |= _settle(spare, last, -1, rows, nodes, first + 1, width) << 1
            _pass_down(ranks, nodes, parent)
        else:
            return True
        if counters[NODES] >= limits.max_nodes:
            return True
        if store is not None:
            update_histograms(store, rows, nodes, parent)
        for node in range(first, counters[NODES]):
            nodes.list_start[node + 1] = nodes.list_start[node]  # the left child may have listed
            if mixed >> (node - first) & _may_split(limits, nodes, node):
                done += (nodes.stop[node] - nodes.start[node]) * limits.max_features
                if find_split(ranks, limits, rows, nodes, work, store, node, width):
                    _push(nodes, work, node, limits.best_first)
    return False


@helper
def has_room(nodes: Nodes, work: Work) -> bool:
    """Whether two more nodes could list all their codes."""
    return nodes.list_start[work.counters[NODES]] + 2 * len(work.keys) <= len(nodes.listed)


@helper
def _may_split(limits: Limits, nodes: Nodes, node: int) -> bool:
    return nodes.sums[node, ROWS] >= limits.min_split and nodes.depth[node] < limits.max_depth


@helper
def _divide(ranks: Ranks, rows: Rows, nodes: Nodes, work: Work, node: int, width: int) -> None:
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
def _settle(
    source: Rows, at: int, step: int, rows: Rows, nodes: Nodes, node: int, width: int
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
