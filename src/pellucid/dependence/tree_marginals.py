"""Averages a form of trees, leaf by leaf.

A row with a point's values in the chosen columns reaches a leaf if the point passes the tests on
those columns and the row passes the others. So the rows go down once, to weigh each leaf, and then
the points. Unlike the usual recursion on training counts, this holds for correlated columns.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from pellucid.dependence.leaf_masks import LeafMasks, TreeArrays
from pellucid.forms.tree import LEAF
from pellucid.forms.trees import Trees, read_columns
from pellucid.runtime.arrays import Array, Floats
from pellucid.runtime.jit import helper, kernel


class _RoutedRows(NamedTuple):
    values: Array  # (columns, rows), as `read_columns` gives them but turned
    bins: Array
    order: Array  # moved about, so that the rows at a node lie together


class _Work(NamedTuple):
    stack: Array  # (nodes, 3): a node, and where its rows start and stop
    is_tested: Array  # whether a chosen column is tested at or below each node
    amount: Array  # (nodes, outputs): the weighted values of the leaves at or below it
    is_listed: Array  # for each bin; all false between uses


class TreeMarginals:
    def __init__(
        self, form: Trees, masks: LeafMasks | None, columns: Sequence[Array], share: Floats
    ) -> None:
        """`share` is each row's part of the weight."""
        self._form = form
        self._mean_offsets = [share @ one.contribution(columns) for one in form.offsets]
        self._sums = _Masked(masks, columns, share) if masks else _Walked(form, columns, share)

    def __call__(self, chosen: Collection[int], points: Sequence[Array]) -> Floats:
        """(points, outputs). Of the `points`' columns, only the chosen are used."""
        form = self._form
        scores = self._sums(chosen, points) / form.divisor + form.intercept
        for offset, mean in zip(form.offsets, self._mean_offsets, strict=True):
            scores = scores + (offset.contribution(points) if offset.feature in chosen else mean)
        return scores


class _Masked:
    """Sums the leaves of small trees."""

    def __init__(self, masks: LeafMasks, columns: Sequence[Array], share: Floats) -> None:
        self._masks, self._share, self._keys = masks, share, masks.keys(columns, masks.tested)
        self._alone: dict[int, Floats] = {}  # the leaves' weights, by the one column chosen

    def __call__(self, chosen: Collection[int], points: Sequence[Array]) -> Floats:
        masks = self._masks
        amounts = self._weights(chosen)[:, None] * masks.values
        return masks.sums(masks.keys(points, chosen), len(points[0]), amounts)

    def _weights(self, chosen: Collection[int]) -> Floats:
        """Few leaves test both columns of a pair. The rest weigh as they did for one of them."""
        masks, others = self._masks, {at: own for at, own in self._keys.items() if at not in chosen}
        if len(chosen) == 2 and self._alone.keys() >= set(chosen):
            first, second = chosen
            weights = np.where(masks.barred([first]), self._alone[first], self._alone[second])
            has_both = masks.barred([first]) & masks.barred([second])
            weights[has_both] = masks.weights(others, self._share, has_both)
            return weights
        weights = masks.weights(others, self._share, None)
        if len(chosen) == 1:
            self._alone[min(chosen)] = weights
        return weights


class _Walked:
    """Sums the leaves of any trees, by sending rows and points down each."""

    def __init__(self, form: Trees, columns: Sequence[Array], share: Floats) -> None:
        self._form, self._share, self._rows = form, share, self._read(columns, form)
        self._trees = [TreeArrays.of(tree) for tree in form.trees]
        nodes = max((len(tree.left) for tree in form.trees), default=1)
        self._work = _Work(
            np.empty((nodes, 3), np.intp),
            np.empty(nodes, bool),
            np.empty((nodes, len(form.intercept))),
            np.zeros(max(reading.axis.n_bins for reading in form.readings), bool),
        )

    @staticmethod
    def _read(columns: Sequence[Array], form: Trees) -> _RoutedRows:
        values, bins = (table.T.copy() for table in read_columns(form.readings, columns))
        return _RoutedRows(values, bins, np.arange(len(columns[0]), dtype=np.uint32))

    def __call__(self, chosen: Collection[int], points: Sequence[Array]) -> Floats:
        form, placed = self._form, self._read(points, self._form)
        is_chosen = np.isin(np.arange(len(form.readings)), list(chosen))
        total = np.zeros((len(form.intercept), len(points[0])))
        for tree, nodes in zip(form.trees, self._trees, strict=True):
            own = total[tree.outputs]
            _add_tree(nodes, is_chosen, self._rows, self._share, placed, self._work, own)
        return total.T


@kernel
def _add_tree(
    tree: TreeArrays,
    is_chosen: Array,
    rows: _RoutedRows,
    share: Array,
    points: _RoutedRows,
    work: _Work,
    total: Array,
) -> None:
    for node in range(len(tree.left)):
        for output in range(len(total)):
            work.amount[node, output] = 0.0
    for are_points in (False, True):
        own = points if are_points else rows
        waiting = _push(work, 0, 0, 0, len(own.order))
        while waiting:
            waiting -= 1
            node = work.stack[waiting, 0]
            start, stop = work.stack[waiting, 1], work.stack[waiting, 2]
            if are_points and not work.is_tested[node]:
                _credit(own.order[start:stop], work.amount[node], total)
            elif tree.feature[node] == LEAF:
                _weigh(own.order[start:stop], share, tree.value[node], work.amount[node])
            else:
                left_stop, right_start = stop, start
                if is_chosen[tree.feature[node]] == are_points:
                    left_stop = right_start = start + _divide(tree, node, own, start, stop, work)
                waiting = _push(work, waiting, tree.left[node], start, left_stop)
                waiting = _push(work, waiting, tree.left[node] + 1, right_start, stop)
        if not are_points:
            _gather(tree, is_chosen, work)


@helper
def _push(work: _Work, waiting: int, node: int, start: int, stop: int) -> int:
    work.stack[waiting, 0], work.stack[waiting, 1], work.stack[waiting, 2] = node, start, stop
    return waiting + (start < stop)


@helper
def _divide(
    tree: TreeArrays, node: int, rows: _RoutedRows, start: int, stop: int, work: _Work
) -> int:
    """Put first the rows that go left, without a branch, and return their number."""
    values, bins = rows.values[tree.feature[node]], rows.bins[tree.feature[node]]
    listed = tree.listed[tree.list_start[node] : tree.list_start[node + 1]]
    for at in range(len(listed)):
        work.is_listed[listed[at]] = True
    order = rows.order[start:stop]
    threshold, lists_left = tree.threshold[node], tree.lists_left[node]
    lefts = np.uintp(0)
    for at in range(len(order)):
        row = order[at]
        goes_right = values[row] >= threshold
        if len(listed) or lists_left:
            goes_right |= np.isnan(values[row]) & (
                work.is_listed[np.uintp(bins[row])] != lists_left
            )
        order[at], order[lefts] = order[lefts], row
        lefts += np.uintp(not goes_right)
    for at in range(len(listed)):
        work.is_listed[listed[at]] = False
    return int(np.intp(lefts))


@helper
def _weigh(rows: Array, share: Array, value: Array, amount: Array) -> None:
    weight = 0.0
    for at in range(len(rows)):
        weight += share[rows[at]]
    for output in range(len(value)):
        amount[output] = weight * value[output]


@helper
def _gather(tree: TreeArrays, is_chosen: Array, work: _Work) -> None:
    """Sum up the subtrees that treat all points alike, so that no point need enter them."""
    for node in range(len(tree.left) - 1, -1, -1):
        left, work.is_tested[node] = tree.left[node], False
        if left:
            is_below = work.is_tested[left] | work.is_tested[left + 1]
            work.is_tested[node] = is_chosen[tree.feature[node]] | is_below
            for output in range(tree.value.shape[1]):
                work.amount[node, output] = (
                    work.amount[left, output] + work.amount[left + 1, output]
                )


@helper
def _credit(points: Array, amount: Array, total: Array) -> None:
    for output in range(len(total)):
        for at in range(len(points)):
            total[output, points[at]] += amount[output]
