"""RuleFit's candidate rules: the nodes of many small trees, with the rows that each covers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pellucid.algorithms.linear import bits
from pellucid.algorithms.linear.path import LassoTask
from pellucid.algorithms.trees.grower import TreeGrower
from pellucid.algorithms.trees.rare_targets import boosting_bins
from pellucid.algorithms.trees.state import TreeSettings
from pellucid.data.training import Training
from pellucid.forms.axes import Intervals
from pellucid.forms.paths import node_conditions
from pellucid.forms.products import Product
from pellucid.forms.tree import Tree
from pellucid.forms.trees import Reading
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.progress import report
from pellucid.runtime.threads import Workers, check_interrupt

_BINS = 64
_MOST_LEAVES = 64
_SAMPLED_PER_ROOT = 30  # a tree sees half of the rows, but at most this times their square root
_USUAL_LEAF, _ROWS_PER_LEAF_ROW = 10, 60  # small tables get smaller leaves


@dataclass(frozen=True)
class RuleEnsemble:
    trees: int
    mean_leaves: float
    max_conditions: int
    learning_rate: float | None  # None for a forest


@dataclass(eq=False, slots=True)
class NodeRule:
    """Its conditions are worked out only if it is chosen, as few are."""

    readings: tuple[Reading, ...]
    tree: Tree
    number: int
    marks: Integers
    conditions: int
    sign: int
    is_bits = True

    @property
    def product(self) -> Product:
        return Product(conditions=node_conditions(self.readings, self.tree, self.number))

    def read(self, columns: Sequence[Array]) -> Array:
        return self.marks


class RuleGrower:
    """Holds what the folds share, none of which depends on the target."""

    def __init__(self, task: LassoTask, ensemble: RuleEnsemble, workers: Workers) -> None:
        self._task, self._ensemble = task, ensemble
        training, columns = task.training, len(task.training.predictors)
        settings = TreeSettings(
            max_depth=ensemble.max_conditions + 1,  # an interval takes two splits
            max_leaves=_MOST_LEAVES,
            min_leaf=min(max(len(training.sample.y) // _ROWS_PER_LEAF_ROW, 1), _USUAL_LEAF),
            max_features=math.ceil(columns / 3) if ensemble.learning_rate is None else columns,
        )
        binned = boosting_bins(training, task.objective, _BINS, workers)
        self._grower = TreeGrower(binned, settings)
        self._marker = _NodeMarker(training, binned.readings, task.columns)

    def rules(self, weight: Floats, rng: np.random.Generator) -> list[NodeRule]:
        """From trees on the rows that have weight, the simplest first."""
        task, ensemble, outputs = self._task, self._ensemble, self._task.objective.outputs
        rows, nodes = weight.nonzero()[0], []
        size = min(math.ceil(len(rows) / 2), int(_SAMPLED_PER_ROOT * math.sqrt(len(rows))))
        scores = np.zeros((outputs, bits.WORD * bits.words_for(len(weight))))
        scores[:, : len(weight)] = task.offset + task.intercept(weight)[:, None]
        for number in range(count := outputs * math.ceil(ensemble.trees / outputs)):
            check_interrupt()
            report("Growing", f"tree {number + 1:,} of {count:,}")
            if not (output := number % outputs):  # each class has a tree in each round
                used = self._sampled(rows, size, rng)
                y, own = task.y.take(used), scores.take(used, axis=1).T
                objective = task.objective.among(task.follow_up, weight[used], used)
                steps, hessians = objective.newton_steps(y, own, weight[used])
            unit = np.abs(steps[output]).max() or 1.0
            # Most trees are small, and a few can hold deep interactions.
            most = 2 + int(rng.exponential(ensemble.mean_leaves - 2))
            target, seed = steps[output] / unit, int(rng.integers(2**62))
            tree = self._grower.grow(used, hessians[output], target, seed, max_leaves=most).tree
            marks, leaves = self._marker.marks(tree), tree.is_leaf.nonzero()[0]
            if ensemble.learning_rate is not None:
                moves = tree.value[leaves, 0] * (unit * ensemble.learning_rate)
                bits.add_where(marks, leaves, moves, scores[output].reshape(-1, bits.WORD))
            nodes += self._marker.nodes(tree, marks)
        nodes = [node for node in nodes if node.conditions <= ensemble.max_conditions]
        nodes = _well_founded(nodes, weight > 0, task.training.min_pieces)
        return sorted(nodes, key=lambda node: (node.conditions, node.tree.rows[node.number]))

    def _sampled(self, rows: Integers, size: int, rng: np.random.Generator) -> Integers:
        used = rows[rng.random(len(rows)) < size / len(rows)]
        return used if len(used) else rows


def _well_founded(nodes: list[NodeRule], is_trained_on: Array, least: int) -> list[NodeRule]:
    """The rules that enough rows meet, and enough do not. Their trees saw only a sample."""
    mask, rows = bits.pack(is_trained_on)[None], np.count_nonzero(is_trained_on)

    def is_founded(node: NodeRule) -> bool:
        bits.count_overlaps(node.marks[None], mask, count := np.empty((1, 1)))
        return bool(least <= count[0, 0] <= rows - least)

    return list(filter(is_founded, nodes))


class _NodeMarker:
    """Finds the rows in each node. Trees repeat their splits, so each split is tested once."""

    def __init__(
        self, training: Training, readings: tuple[Reading, ...], columns: Sequence[Array]
    ) -> None:
        self._training, self._readings, self._columns = training, readings, columns
        self._all = bits.pack(np.ones(len(columns[0]), bool))
        self._known: dict[tuple[int, float | tuple[int, ...] | None], Integers] = {}

    def marks(self, tree: Tree) -> Integers:
        """(nodes, words)."""
        marks = np.empty((len(tree.left), len(self._all)), np.int64)
        marks[0] = self._all
        for node, left in enumerate(tree.left.tolist()):
            if left:
                np.bitwise_and(marks[node], self._left_of(tree, node), out=marks[left])
                np.bitwise_xor(marks[node], marks[left], out=marks[left + 1])
        return marks

    def _left_of(self, tree: Tree, node: int) -> Integers:
        """Ordered values go by the threshold, and others by their bins."""
        feature, threshold = int(tree.feature[node]), float(tree.threshold[node])
        listed = self._in_bins(feature, tuple(tree.listed_bins(node).tolist()))
        ordered = self._below(feature, None)
        below = ordered if math.isnan(threshold) else self._below(feature, threshold)
        return below | (listed if tree.lists_left[node] else ~(listed | ordered))

    def _below(self, feature: int, threshold: float | None) -> Integers:
        """The rows with an ordered value, under the threshold if there is one."""
        if (feature, threshold) not in self._known:
            reading, column = self._readings[feature], self._columns[feature]
            if threshold is None:
                marks = bits.pack(reading.axis.bins(column) < reading.ordered)
            else:
                is_number = isinstance(reading.axis, Intervals)
                values = column if is_number else reading.axis.bins(column)
                marks = bits.pack(values < threshold) & self._below(feature, None)
            self._known[feature, threshold] = marks
        return self._known[feature, threshold]

    def _in_bins(self, feature: int, listed: tuple[int, ...]) -> Integers:
        if (feature, listed) not in self._known:
            axis = self._readings[feature].axis
            is_listed = np.zeros(axis.n_bins, bool)
            is_listed[list(listed)] = True
            marks = is_listed.take(axis.bins(self._columns[feature]))
            self._known[feature, listed] = bits.pack(marks)
        return self._known[feature, listed]

    def nodes(self, tree: Tree, marks: Integers) -> list[NodeRule]:
        """All but the root, and but those that no sign would keep monotone."""
        tested: dict[int, set[int]] = {0: set()}
        signs: dict[int, set[int]] = {0: set()}
        splits = zip(
            tree.left.tolist(), tree.feature.tolist(), tree.threshold.tolist(), strict=True
        )
        for node, (left, feature, threshold) in enumerate(splits):
            if left:
                rise = 0 if math.isnan(threshold) else self._training.hints[feature].direction
                tested[left] = tested[left + 1] = tested[node] | {feature}
                signs[left], signs[left + 1] = signs[node] | {-rise}, signs[node] | {rise}
        return [
            NodeRule(self._readings, tree, node, marks[node], len(tested[node]), sum(signs[node]))
            for node in range(1, len(marks))
            if not {-1, 1} <= signs[node]
        ]
