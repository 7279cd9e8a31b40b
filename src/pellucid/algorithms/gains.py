"""The gain of every split that a tree could have made at a node.

The search in `trees/splitting.py` keeps only the best, for speed. This keeps them all, to be drawn.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from pellucid.algorithms.trees.state import ENTROPY, ERROR, POISSON, ROWS, TARGET, WEIGHT
from pellucid.algorithms.trees.tree import Cart
from pellucid.forms.paths import branch_condition, node_conditions
from pellucid.forms.tree import Tree
from pellucid.runtime.arrays import Array, Floats, Integers


@dataclass(frozen=True, eq=False)
class Gains:
    """A column's codes in order, and the fall in the node's mean impurity from a cut after each.

    It is NaN where no cut is allowed. Beside ordered values, gaps and special values take their
    best side, and the cut after the last value parts them from all of those.
    """

    codes: Integers
    gains: Floats
    made: int | None  # the cut that the tree made, if it split on this column
    is_discounted: bool  # whether the search took less than these gains, as for many levels

    @property
    def best(self) -> float:
        return float(np.fmax.reduce(self.gains, initial=np.nan))


class NodeSplits:
    """The rows of one of a tree's nodes, and the ways to part them."""

    def __init__(self, cart: Cart, tree: Tree, node: int) -> None:
        self.cart, self.tree, self.node = cart, tree, node
        _, weight, target = cart.targets(cart.training.sample.weight)
        outputs = cart.objective.outputs
        targets = target[:, None] if outputs == 1 else target[:, None] == np.arange(outputs)
        self._sums = np.column_stack([np.ones(len(weight)), weight, weight[:, None] * targets])
        self.rows = np.flatnonzero(self._reaches(node))
        self._whole = self._sums[self.rows].sum(axis=0)
        self._low, self._high = self._bounds()

    def _reaches(self, node: int) -> Array:
        training = self.cart.training
        reaches = np.ones(len(training.sample.y), bool)
        for one in node_conditions(self.cart.columns.readings, self.tree, node):
            column = training.sample.columns[one.feature]
            reaches &= one.holds(training.schema.features[one.feature], column)
        return reaches

    def _bounds(self) -> tuple[float, float]:
        """Below a monotone split, means stay on their own side of its children's midpoint."""
        tree, node, low, high = self.tree, self.node, -np.inf, np.inf
        while node:
            parent = tree.parent[node]
            left, direction = tree.left[parent], self.cart.columns.ranks.direction
            if (way := direction[tree.feature[parent]]) and not np.isnan(tree.threshold[parent]):
                sums = np.array([self._sums[self._reaches(left + at)].sum(axis=0) for at in (0, 1)])
                midpoint = np.mean(sums[:, TARGET] / sums[:, WEIGHT])
                is_upper = (node != left) == (way > 0)
                low, high = (max(low, midpoint), high) if is_upper else (low, min(high, midpoint))
            node = parent
        return low, high

    def of(self, feature: int) -> Gains:
        ranks = self.cart.columns.ranks
        codes, place = np.unique(ranks.codes[feature, self.rows], return_inverse=True)
        sums: Floats = np.column_stack([np.bincount(place, one) for one in self._sums[self.rows].T])
        is_left = np.zeros(len(codes), bool)
        if is_split := self.tree.feature[self.node] == feature:
            is_left[place[self._goes_left(feature)]] = True
        is_many = not np.isnan(self.cart.columns.credibility[feature])
        order: Integers
        if count := int(np.sum(codes < ranks.ordered[feature])):
            order, gains = np.arange(count), self._along(sums, count, ranks.direction[feature])
        else:
            orders = list(self._orders(sums, both_ways=False))
            if is_split:  # in one of these, its left side comes first; unless it was discounted
                own = [one for one in orders if is_left[one[: is_left.sum()]].all()]
                orders = own or [orders[0][np.argsort(~is_left[orders[0]], kind="stable")]]
            tried = [(one, self._gains(sums[one].cumsum(axis=0), 0)) for one in orders]
            order, gains = max(tried, key=lambda one: np.nan_to_num(one[1]).max())
        made = int(is_left[order].sum()) - 1 if is_split else None
        return Gains(codes[order].astype(np.intp), gains, made, is_many)

    def thresholds(self, feature: int, found: Gains) -> Floats:
        """Of the cuts that lie between two ordered values, as the tree would write them."""
        codes = found.codes[found.codes < self.cart.columns.ranks.ordered[feature]]
        pairs = np.column_stack([codes[:-1], codes[1:]])
        return self.cart.columns.thresholds(np.full(len(pairs), feature), pairs)

    def _goes_left(self, feature: int) -> Array:
        training, left = self.cart.training, self.tree.left[self.node]
        test = branch_condition(self.cart.columns.readings, self.tree, left)
        column = training.sample.columns[feature][self.rows]
        return test.holds(training.schema.features[feature], column)

    def _along(self, sums: Floats, count: int, direction: int) -> Floats:
        """The first `count` sums are in order. Each run of the others is tried on the left."""
        running, others = sums[:count].cumsum(axis=0), sums[count:]
        directions = direction * (np.arange(count) < count - 1)
        best = self._gains(running, directions)
        for order in self._orders(others, both_ways=True):
            for sent_left in others[order].cumsum(axis=0):
                best = np.fmax(best, self._gains(running + sent_left, directions))
        return best

    def _gains(self, left: Floats, directions: Array | int) -> Floats:
        sides, settings = np.array([left, self._whole - left]), self.cart.settings
        with np.errstate(divide="ignore", invalid="ignore"):
            means = sides[..., TARGET] / sides[..., WEIGHT]
            gains = self._merit(sides).sum(axis=0) - self._merit(self._whole)
            is_allowed = directions * np.nan_to_num(means[1] - means[0]) >= 0
        is_fit = (sides[..., ROWS] >= settings.min_leaf) & (self._low <= means)
        is_fit &= means <= self._high
        if settings.criterion == POISSON:
            is_fit &= sides[..., TARGET] > 1e-12 * self._whole[TARGET]
        gains = np.where(is_allowed & is_fit.all(axis=0), gains.clip(0), np.nan)
        return gains / self._whole[WEIGHT] * self.cart.gain_unit

    def _merit(self, sums: Floats) -> Floats:
        """Minus the impurity times the weight, up to a constant."""
        weight, totals = sums[..., WEIGHT, None], sums[..., TARGET:]
        criterion = self.cart.settings.criterion
        if criterion in (ENTROPY, ERROR) and totals.shape[-1] == 1:
            totals = np.concatenate([totals, weight - totals], axis=-1)
        if criterion == ERROR:
            return totals.max(axis=-1)
        if criterion in (ENTROPY, POISSON):
            return xlogy(totals.clip(0), totals.clip(0) / weight).sum(axis=-1)
        return (totals**2 / weight).sum(axis=-1)

    def _orders(self, sums: Floats, both_ways: bool) -> Iterator[Integers]:
        """By the mean of each output, and where those tie by code, as in the search."""
        outputs = np.arange(TARGET, len(self._whole))
        outputs = outputs[self._whole[TARGET:] > 0] if len(outputs) > 1 else outputs
        for output in outputs if len(sums) > 2 else outputs[:1]:
            order = np.argsort(sums[:, output] / sums[:, WEIGHT], kind="stable")
            yield from (order, order[::-1]) if both_ways else [order]
