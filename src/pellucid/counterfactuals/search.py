"""Branch and bound for one row: sets of one column, then of two, and so on.

Within a set, a *box* gives each column a range of points. The best leaves that a box can reach
bound its margins. A box is halved until it cannot serve, costs too much, or scores alike all over.
"""

from typing import NamedTuple

import numpy as np

from pellucid.counterfactuals.goals import Margins
from pellucid.counterfactuals.graph import Graph
from pellucid.forms.tree import LEAF
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.jit import helper, kernel

# Work is counted and not timed, so that an answer is the same on every machine.
MOST_STEPS = 20_000_000  # along edges, for one row and one number of columns
MOST_SETS = 2**21  # of columns, that are screened at once
_HALVINGS = 32


class Row(NamedTuple):
    """One row's place among the points, and where it may go. Each array is by column."""

    own: Integers
    lowest: Integers
    highest: Integers
    first_size: Integers  # where the column's points start in `sizes`
    sizes: Floats  # of the move to each point: zero for its own, infinite if it is not allowed


class Found(NamedTuple):
    points: Integers | None  # by column
    changes: float  # how many columns, and infinite without an answer
    size: float
    is_proved: bool  # that nothing less serves

    def or_less(self, other: "Found") -> "Found":
        least = min(self, other, key=lambda one: (one.changes, one.size))
        return least._replace(is_proved=self.is_proved and other.is_proved)


NOTHING = Found(None, np.inf, np.inf, True)


class _Scratch(NamedTuple):
    low: Integers  # by column: the box
    high: Integers
    forks: Integers  # by column: how many nodes the box takes more than one edge of
    nearest: Integers  # by column: the box's cheapest point
    visited: Integers  # by node: the step at which the last walk to reach it began
    waiting: Integers  # nodes
    active: Integers  # the roots that read the columns of the set
    is_active: Array
    reached: Floats  # (roots, margins): the best within the box
    steps: Integers  # (1,): all work so far


class Search:
    """Toward one goal."""

    def __init__(self, graph: Graph, values: Floats, margins: Margins) -> None:
        self._graph, self._margins, self._leaves = graph, margins, values @ margins.weights
        columns, nodes, roots = len(graph.first_reader) - 1, len(graph.column), len(graph.roots)
        self._column_of_reader = np.arange(columns).repeat(np.diff(graph.first_reader))
        low, high, forks, nearest = np.zeros((4, columns), np.intp)
        visited, waiting = np.zeros((2, nodes), np.intp)
        active, is_active = np.zeros(roots, np.intp), np.zeros(roots, bool)
        reached, steps = np.zeros((roots, self._leaves.shape[1])), np.zeros(1, np.intp)
        self._scratch = _Scratch(
            low, high, forks, nearest, visited, waiting, active, is_active, reached, steps
        )

    def least(self, row: Row, constant: Floats, most_columns: int, rounding: float) -> Found:
        """A margin may fall short by `rounding` of its parts' sizes, unless that is negative."""
        best, now = self._reached(row.lowest, row.highest), self._reached(row.own, row.own)
        with np.errstate(invalid="ignore"):  # no exposure, and so a score of minus infinity
            start = constant @ self._margins.weights
            sizes = abs(start) + abs(best).sum(axis=0) + abs(now).sum(axis=0)
            excuse = np.where(self._margins.is_strict, -abs(rounding), rounding) * sizes
            need = -(start + now.sum(axis=0) + excuse)
        if not ((best - now).sum(axis=0) >= need).all():
            return NOTHING
        gains = np.zeros((len(row.own), len(need)))
        np.add.at(gains, self._column_of_reader, (best - now)[self._graph.readers])
        movable, found = np.flatnonzero(row.lowest < row.highest), NOTHING
        for count in range(1, min(most_columns, len(movable)) + 1):
            places, are_all = _promising_sets(gains[movable], need, count)
            own, hopes = self._among(movable[places], row, now, need)
            found = found.or_less(own._replace(is_proved=own.is_proved and are_all))
            if found.points is not None:
                break
            if count == 1:  # so that the best sets are tried before the work runs out
                movable = movable[np.argsort(-hopes, kind="stable")]
        return found

    def _among(self, sets: Integers, row: Row, now: Floats, need: Floats) -> tuple[Found, Floats]:
        points, hopes, count = row.own.copy(), np.zeros(len(sets)), sets.shape[1]
        boxes = np.empty((count * _HALVINGS + 1, count, 2), np.intp)
        model, results = (self._graph, self._leaves, self._scratch), (boxes, points, hopes)
        size, is_complete = _cheapest(*model, row, now, need, sets, *results, MOST_STEPS)
        found = Found(points, int(np.count_nonzero(points != row.own)), size, is_complete)
        return found if size < np.inf else NOTHING._replace(is_proved=is_complete), hopes

    def _reached(self, low: Integers, high: Integers) -> Floats:
        scratch = self._scratch
        scratch.low[:], scratch.high[:], scratch.active[:] = low, high, range(len(scratch.active))
        _walk(self._graph, self._leaves, scratch, len(scratch.active))
        return scratch.reached.copy()


def _promising_sets(gains: Floats, need: Floats, count: int) -> tuple[Integers, bool]:
    """Each column, or the larger sets whose greatest gains could serve; and if those are all."""
    places, best_after = np.arange(len(gains)), np.maximum.accumulate(gains[::-1])[::-1]
    sets, sums, are_all = places[:, None], gains, True
    for left in reversed(range(count - 1)):
        most = 1 + MOST_SETS // gains.size
        sets, sums, are_all = sets[:most], sums[:most], are_all and len(sets) <= most
        could_serve = (sums[:, None] + gains + left * best_after >= need).all(axis=2)
        prefix, added = (could_serve & (sets[:, -1:] < places)).nonzero()
        order = added.argsort(kind="stable")
        prefix, added = prefix[order], added[order]
        sets, sums = np.column_stack([sets[prefix], added]), sums[prefix] + gains[added]
    return sets, are_all


@kernel
def _cheapest(
    graph: Graph,
    leaves: Floats,
    scratch: _Scratch,
    row: Row,
    now: Floats,
    need: Floats,
    sets: Integers,
    boxes: Integers,
    points: Integers,
    hopes: Floats,
    most_steps: int,
) -> tuple[float, bool]:
    """The size of the least change in any of the sets, and whether all were searched to the end.

    `points` gets that change, and `hopes` a bound on each set's worst margin.
    """
    least, is_complete, last_step = np.inf, True, scratch.steps[0] + most_steps
    for at in range(len(sets)):
        if scratch.steps[0] >= last_step:
            return least, False
        columns, waiting = sets[at], 1
        roots = _activate(graph, scratch, columns)
        scratch.steps[0] += roots
        for place in range(len(columns)):
            boxes[0, place, 0] = row.lowest[columns[place]]
            boxes[0, place, 1] = row.highest[columns[place]]
        hopes[at], stop = -np.inf, scratch.steps[0] + (last_step - scratch.steps[0]) // 4
        while waiting and scratch.steps[0] < stop:
            waiting -= 1
            size = _narrow(scratch, row, columns, boxes[waiting], least)
            if size >= least:
                continue
            _walk(graph, leaves, scratch, roots)
            margin = _worst_margin(scratch, roots, now, need)
            hopes[at] = max(hopes[at], margin)
            if margin < 0:
                continue
            if _halve(scratch, columns, boxes, waiting):
                waiting += 2
                continue
            least = size
            _keep(scratch, row, columns, points)
        is_complete &= waiting == 0
        for column in columns:
            scratch.low[column] = scratch.high[column] = row.own[column]
    return least, is_complete


@helper
def _keep(scratch: _Scratch, row: Row, columns: Integers, points: Integers) -> None:
    for column in range(len(points)):
        points[column] = row.own[column]
    for column in columns:
        points[column] = scratch.nearest[column]


@helper
def _activate(graph: Graph, scratch: _Scratch, columns: Integers) -> int:
    """List the roots that read these columns, and count them."""
    count = 0
    for column in columns:
        for reader in range(graph.first_reader[column], graph.first_reader[column + 1]):
            root = graph.readers[reader]
            if not scratch.is_active[root]:
                scratch.is_active[root], scratch.active[count] = True, root
                count += 1
    for at in range(count):
        scratch.is_active[scratch.active[at]] = False
    return count


@helper
def _narrow(scratch: _Scratch, row: Row, columns: Integers, box: Integers, limit: float) -> float:
    """Take up a box, less the ends that would cost the `limit`. Gives its smallest size."""
    total = 0.0
    for place in range(len(columns)):
        sizes, nearest = row.sizes[row.first_size[columns[place]] :], box[place, 0]
        for point in range(box[place, 0], box[place, 1] + 1):
            if sizes[point] < sizes[nearest]:
                nearest = point
        scratch.nearest[columns[place]] = nearest
        total += sizes[nearest]
    for place in range(len(columns)):
        column, low, high = columns[place], box[place, 0], box[place, 1]
        sizes, nearest = row.sizes[row.first_size[column] :], scratch.nearest[column]
        most = limit - total + sizes[nearest]
        while low < nearest and sizes[low] >= most:
            low += 1
        while high > nearest and sizes[high] >= most:
            high -= 1
        scratch.low[column], scratch.high[column], scratch.forks[column] = low, high, 0
    return total


@kernel
def _walk(graph: Graph, leaves: Floats, scratch: _Scratch, roots: int) -> None:
    """For so many active roots, find each margin's best leaf that the box can reach."""
    steps = scratch.steps[0]
    for at in range(roots):
        root, steps = scratch.active[at], steps + 1
        best, walk, waiting = scratch.reached[root], steps, 1
        for margin in range(len(best)):
            best[margin] = -np.inf
        scratch.waiting[0] = graph.roots[root]
        while waiting:
            waiting -= 1
            node = scratch.waiting[waiting]
            column = graph.column[node]
            if column == LEAF:
                for margin in range(len(best)):
                    best[margin] = max(best[margin], leaves[node, margin])
                continue
            first = edge = _edge_of(graph, node, scratch.low[column])
            while True:
                child, steps = graph.child[edge], steps + 1
                if scratch.visited[child] != walk:
                    scratch.visited[child], scratch.waiting[waiting] = walk, child
                    waiting += 1
                if graph.end[edge] > scratch.high[column]:
                    break
                edge += 1
            scratch.forks[column] += edge > first
    scratch.steps[0] = steps


@helper
def _edge_of(graph: Graph, node: int, point: int) -> int:
    first, last = np.intp(graph.first_edge[node]), graph.first_edge[node + 1] - 1
    while first < last:
        middle = (first + last) // 2
        first, last = (first, middle) if graph.end[middle] > point else (middle + 1, last)
    return int(first)


@helper
def _worst_margin(scratch: _Scratch, roots: int, now: Floats, need: Floats) -> float:
    worst = np.inf
    for margin in range(len(need)):
        gain = 0.0
        for root in scratch.active[:roots]:
            gain += scratch.reached[root, margin] - now[root, margin]
        worst = min(worst, gain - need[margin])
    return worst


@helper
def _halve(scratch: _Scratch, columns: Integers, boxes: Integers, at: int) -> bool:
    """Put the box's far half `at` and its near half after it, unless it scores alike throughout."""
    chosen, most = 0, 0
    for place in range(len(columns)):
        low, high = scratch.low[columns[place]], scratch.high[columns[place]]
        for half in range(at, at + 2):
            boxes[half, place, 0], boxes[half, place, 1] = low, high
        if scratch.forks[columns[place]] > most:
            chosen, most = place, scratch.forks[columns[place]]
    middle = (boxes[at, chosen, 0] + boxes[at, chosen, 1]) // 2
    is_lower_near = int(scratch.nearest[columns[chosen]] <= middle)
    boxes[at + is_lower_near, chosen, 1] = middle
    boxes[at + 1 - is_lower_near, chosen, 0] = middle + 1
    return most > 0
