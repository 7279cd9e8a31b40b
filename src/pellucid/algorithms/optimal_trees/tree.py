"""Puts the search in the place of the greedy grower: weighted targets in, a `GrownTree` out."""

from typing import NamedTuple

import numpy as np

from pellucid.algorithms.optimal_trees.problem import TreeProblem, WorkMeter, tree_problem
from pellucid.algorithms.optimal_trees.search import LOOKAHEAD, TreeSearch
from pellucid.algorithms.optimal_trees.splits import Branch, Split, occupied
from pellucid.algorithms.trees.binning import BinnedColumns
from pellucid.algorithms.trees.grower import GrownTree, TreeGrower
from pellucid.algorithms.trees.state import TreeSettings
from pellucid.algorithms.trees.tree import Cart
from pellucid.data.training import Training
from pellucid.forms.tree import LEAF, Tree
from pellucid.losses.base import Loss
from pellucid.runtime.arrays import Floats, Integers
from pellucid.runtime.deadline import Deadline, stopwatch
from pellucid.runtime.threads import Workers

# The work of a search with no time limit: a fixed amount, or more for a table of many values.
_WORK, _WORK_PER_VALUE = 8e8, 800
_DEEP = 3  # times as much for a tree that needs looking ahead
_MORE = 4  # times as much in each further run, while there is time

_Node = tuple[Branch | None, Integers]  # a subtree, and the places of its rows


class Proof(NamedTuple):
    """No tree of the allowed size is better on the splits that were searched in full."""

    is_complete: bool  # whether those are all that there are
    searched: dict[int, int]  # their number in each column
    possible: dict[int, int]
    is_cut_short: bool  # by the time limit


class OptimalCart(Cart):
    """Finds the tree whose mean impurity, plus `alpha` for each leaf, is least."""

    proof: Proof  # of the last tree

    def __init__(
        self,
        training: Training,
        objective: Loss,
        settings: TreeSettings,
        workers: Workers,
        alpha: float,
        time_limit: float | None,
    ) -> None:
        super().__init__(training, objective, settings, workers)
        self._alpha, self._time_limit = alpha, time_limit

    def _grown(self, used: Integers, weight: Floats, target: Floats, seed: int) -> GrownTree:
        settings, outputs, unit = self._grower.settings, self.objective.outputs, weight.max()
        share = self.training.sample.weight.sum() / unit
        price = min(self._alpha / self.gain_unit * share, 1e300) if self._alpha else 0.0
        codes = self.columns.ranks.codes
        problem = tree_problem(codes, used, weight / unit, target, outputs, settings, price)
        with stopwatch() as watch:
            meter = WorkMeter(Deadline(watch, self._time_limit))
            greedy = _GreedyTrees(self.columns, settings, used, weight, target, outputs, meter)
            size = settings.max_depth, settings.max_leaves
            search = TreeSearch(problem, self.columns, greedy, meter, *size)
            self._run(search, meter, max(_WORK, _WORK_PER_VALUE * len(used) * len(codes)))
        possible = {column.feature: column.count for column in search.column_splits}
        searched = {at: search.searched[at] for at in possible}
        self.proof = Proof(search.is_proven, searched, possible, meter.deadline.was_reached)
        return _frozen(search.best.choice, problem, self.columns, weight, target, outputs)

    def _run(self, search: TreeSearch, meter: WorkMeter, work: float) -> None:
        work *= _DEEP if search.depth > LOOKAHEAD else 1
        while True:
            meter.limit = meter.spent + work
            search.run()
            if search.is_finished or self._time_limit is None or meter.deadline.passed():
                return
            work *= _MORE


class _GreedyTrees:
    """Grows greedy trees of any size on any of the rows, in the terms of the search."""

    def __init__(
        self,
        columns: BinnedColumns,
        settings: TreeSettings,
        used: Integers,
        weight: Floats,
        target: Floats,
        outputs: int,
        meter: WorkMeter,
    ) -> None:
        self._ranks, self._settings, self._outputs = columns.ranks, settings, outputs
        self._columns = columns
        self._meter, self._values = meter, np.zeros((2, columns.ranks.codes.shape[1]))
        self._values[:, used] = weight, target

    def __call__(self, rows: Integers, depth: int, leaves: int, criterion: int) -> Branch | None:
        settings = self._settings._replace(max_depth=depth, max_leaves=leaves, criterion=criterion)
        weight, target = self._values.take(rows, axis=1)
        classes = self._outputs if self._outputs > 1 else None
        grown = TreeGrower(self._columns, settings).grow(rows, weight, target, 0, classes)
        visits = int(grown.tree.rows[~grown.tree.is_leaf].sum())
        self._meter.spent += 2e5 * grown.tree.n_leaves + visits * (30 + 4 * len(self._ranks.codes))
        return self._branch(grown, 0)

    def _branch(self, grown: GrownTree, node: int) -> Branch | None:
        if (feature := int(grown.tree.feature[node])) == LEAF:
            return None
        left = grown.tree.left[node]
        rows = grown.rows[grown.starts[left] : grown.starts[left + 1]]
        ranks, others = occupied(
            self._ranks.codes[feature].take(rows), self._ranks.ordered[feature]
        )
        split = Split(feature, int(ranks.max(initial=-1)) + 1, tuple(others.tolist()))
        return Branch(split, self._branch(grown, left), self._branch(grown, left + 1))


def _frozen(
    root: Branch | None,
    problem: TreeProblem,
    columns: BinnedColumns,
    weight: Floats,
    target: Floats,
    outputs: int,
) -> GrownTree:
    """As the greedy grower would leave it, with thresholds and lists by each node's own rows."""
    nodes: list[_Node] = [(root, np.arange(len(weight)))]
    tests, starts, order = [], [0], np.empty(len(weight), np.intp)
    for at, (branch, places) in enumerate(nodes):  # which grows meanwhile
        order[starts[at] : starts[at] + len(places)] = places
        if branch is None:
            tests.append(_NodeTest())
            continue
        children = list(zip(branch[1:], problem.parted(branch.split, places), strict=True))
        test = _node_test(branch.split.feature, children, problem, columns, weight)
        tests.append(test._replace(left=len(nodes)))
        nodes += children
        starts += [starts[at], starts[at] + len(children[0][1])]
    feature, between, lists_left, listed, left = zip(*tests, strict=True)
    own = [places for _, places in nodes]
    tree = Tree(
        np.array(feature),
        columns.thresholds(np.maximum(feature, 0), np.array(between)),
        np.array(left),
        np.array(lists_left),
        np.cumsum([0, *map(len, listed)]),
        np.concatenate(listed),
        np.array([_means(weight[places], target[places], outputs) for places in own]),
        np.array([weight[places].sum() for places in own]),
        np.array([len(places) for places in own]),
    )
    loss = weight.max() * np.array([problem.loss(places) for places in own])
    gain = loss - loss[tree.left] - loss.take(tree.left + 1, mode="clip")
    gain = np.where(tree.is_leaf, 0.0, np.maximum(gain, 0.0))
    return GrownTree(tree, gain, problem.rows[order], np.array(starts))


class _NodeTest(NamedTuple):
    feature: int = LEAF
    between: tuple[int, int] = (-1, -1)  # the codes on either side of the threshold
    lists_left: bool = False
    listed: Integers = np.empty(0, np.intp)
    left: int = 0


def _node_test(
    feature: int,
    children: list[_Node],
    problem: TreeProblem,
    columns: BinnedColumns,
    weight: Floats,
) -> _NodeTest:
    """Without a threshold a tree sends all ordered values left, so this may swap the children."""
    ordered = columns.ranks.ordered[feature]
    found = [occupied(problem.column(feature, places), ordered) for _, places in children]
    if len(found[1][0]) and not len(found[0][0]):
        children.reverse()
        found.reverse()
    (below, left), (above, right) = found
    lists_left = weight[children[0][1]].sum() < weight[children[1][1]].sum()
    listed = (left if lists_left else right) + columns.bin_shift[feature]
    return _NodeTest(feature, (below[-1], above[0]) if len(above) else (-1, -1), lists_left, listed)


def _means(weight: Floats, target: Floats, outputs: int) -> Floats:
    if outputs > 1:
        sums = np.bincount(target.astype(np.intp), weight, outputs)
        return sums / sums.sum()
    return np.array([np.sum(weight * target) / weight.sum()])
