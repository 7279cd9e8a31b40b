"""Trees on the target itself, whose nodes hold its means, rates or class shares.

`Cart` knows what a loss asks of a tree, and nothing of how splits are found. Another search
overrides `_grown`: `BinnedColumns` and weighted targets go in, and a `GrownTree` comes out.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pellucid.algorithms.trees.binning import BinnedColumns
from pellucid.algorithms.trees.grower import GrownTree, TreeGrower
from pellucid.algorithms.trees.state import ENTROPY, POISSON, VARIANCE, TreeSettings
from pellucid.data.training import Sample, Training
from pellucid.forms.output import Output
from pellucid.forms.terms import offsets_of
from pellucid.forms.tree import Tree
from pellucid.forms.trees import Combine, Trees
from pellucid.losses.base import Loss
from pellucid.losses.classes import BrierScore
from pellucid.losses.links import Link
from pellucid.runtime.arrays import Floats, Integers, batches, root_mean_square
from pellucid.runtime.threads import Workers

_MEASURED_ROWS = 1000  # explaining all rows would take longer than the fit
_BATCH_VALUES = 2**17


class Cart:
    """Grows classification and regression trees, alone or for a forest."""

    def __init__(
        self, training: Training, objective: Loss, settings: TreeSettings, workers: Workers
    ) -> None:
        self.training, self.objective, sample = training, objective, training.sample
        self._origin, self._unit, self.gain_unit = 0.0, 1.0, 1.0
        if objective.link.has_units:
            # Near zero and one, sums of squares neither cancel nor overflow. A value of the target
            # and a power of two keep whole numbers exact.
            self._origin = float(np.quantile(sample.y, 0.5, method="lower"))
            spread = root_mean_square(sample.y - self._origin, sample.weight) or 1.0
            self._unit = 2.0 ** (math.frexp(spread)[1] - 1)
            self.gain_unit = self._unit * self._unit
        elif objective.link.multiplies:
            settings = settings._replace(criterion=POISSON)
        elif settings.criterion == ENTROPY:
            self.gain_unit = 1 / math.log(2)
        elif settings.criterion == VARIANCE and objective.outputs == 1:
            self.gain_unit = 2.0  # Gini counts both classes' indicators
        self.columns = BinnedColumns(training, workers)
        self.settings, self._grower = settings, TreeGrower(self.columns, settings)

    def targets(self, weight: Floats) -> tuple[Integers, Floats, Floats]:
        """The rows that have a weight, with the weights and targets by which splits are judged."""
        sample, used = self.training.sample, np.flatnonzero(weight > 0)
        own_weight, target = weight.take(used).astype(np.float64, copy=False), sample.y.take(used)
        if (at := self.training.schema.exposure) is not None:
            exposure = sample.columns[at].take(used)
            own_weight, target = own_weight * exposure, target / exposure
        if self.objective.link.has_units:
            target = (target - self._origin) / self._unit
        return used, own_weight, target

    def grow(self, weight: Floats, seed: int = 0) -> GrownTree:
        """Grow on the rows that have a weight. The seed draws the columns to try.

        Gains are falls in the tree's mean impurity, in units of `gain_unit`.
        """
        grown = self._grown(*self.targets(weight), seed)
        value = grown.tree.value
        if self.objective.link.has_units:
            value = self._origin + self._unit * value
        elif self.objective.link.multiplies:
            value = np.log(np.maximum(value, 1e-100))  # zero only if a fold has no event at all
        return replace(grown, tree=replace(grown.tree, value=value), gain=grown.gain / weight.sum())

    def _grown(self, used: Integers, weight: Floats, target: Floats, seed: int) -> GrownTree:
        outputs = self.objective.outputs
        return self._grower.grow(used, weight, target, seed, outputs if outputs > 1 else None)

    def form(self, trees: Sequence[Tree]) -> Trees:
        return tree_form(self.columns, trees, Combine.MEAN, np.zeros(self.objective.outputs))

    def losses(self, sample: Sample, rows: Integers, values: Floats) -> Floats:
        """These rows' losses, given their nodes' values, on a scale that `as_metric` undoes."""
        if self.training.schema.exposure is not None:
            values = values + np.log(self.training.exposure(sample)[rows, None])
        return self.objective.losses(sample.y[rows] / self._unit, values / self._unit)

    def as_metric(self, mean_losses: Floats) -> Floats:
        return self._unit * self.objective.as_metric(np.maximum(mean_losses, 0))


def shrunk(tree: Tree, strength: float, link: Link) -> Tree:
    """Hierarchical shrinkage: a step from a node counts for less, the less weight the node has."""
    means = link.mean(tree.value)
    steps = (means - means[tree.parent]) / (1 + strength / tree.weight[tree.parent, None])
    means = means[0] + tree.along_paths(steps, np.add)
    return replace(tree, value=np.log(means) if link.multiplies else means)


def folded(tree: Tree) -> Tree:
    """Undo every split below which all nodes predict the same class."""
    label = Output(BrierScore()).chosen(tree.value)
    matters = np.zeros(len(label), bool)
    above = tree.parent[label != label[tree.parent]]
    while len(above := np.unique(above[~matters[above]])):
        matters[above] = True
        above = tree.parent[above]
    return tree.pruned(matters)


def tree_form(
    columns: BinnedColumns, trees: Sequence[Tree], combine: Combine, intercept: Floats
) -> Trees:
    """The form of these trees, with what training says of each column's importance."""
    training, sample, readings = columns.training, columns.training.sample, columns.readings
    if training.pieces > 1:
        trees = [replace(tree, rows=tree.rows // training.pieces) for tree in trees]
    form = Trees(readings, tuple(trees), combine, intercept, offsets_of(training.schema))
    rows = np.random.default_rng(0).choice(len(sample.y), min(len(sample.y), _MEASURED_ROWS), False)
    weight = sample.weight[rows] * training.exposure(sample)[rows]
    chosen = [*(column[rows] for column in sample.columns), weight / weight.sum()]
    importance = np.zeros(len(readings))
    for *batch, share in batches(chosen, 1 + _BATCH_VALUES // (len(readings) * len(intercept))):
        sizes = np.abs(form.contributions(batch)).mean(axis=2)
        importance += (share[:, None] * sizes).sum(axis=0)
    return replace(form, importance=importance)
