"""The conditions under which a row reaches a tree's nodes."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from pellucid.forms.axes import Intervals
from pellucid.forms.condition import Condition
from pellucid.forms.tree import Tree
from pellucid.forms.trees import Reading
from pellucid.runtime.arrays import Array


@dataclass(frozen=True, eq=False)
class Region:
    """The values of one column that are still possible."""

    reading: Reading
    bins: Array  # a flag for each bin of its axis
    low: float = -math.inf  # the bounds on its ordered values
    high: float = math.inf

    def narrowed(self, tree: Tree, node: int, right: bool) -> "Region":
        is_listed = np.zeros(len(self.bins), bool)
        is_listed[tree.listed_bins(node)] = True
        goes_here = (is_listed != tree.lists_left[node]) == right
        threshold = float(tree.threshold[node])
        goes_here[: self.reading.ordered] = not (right and math.isnan(threshold))
        region = replace(self, bins=self.bins & goes_here)
        if math.isnan(threshold):
            return region
        if right:
            return replace(region, low=max(self.low, threshold))
        return replace(region, high=min(self.high, threshold))

    def condition(self) -> Condition:
        axis, bins = self.reading.axis, self.bins.copy()
        if isinstance(axis, Intervals):
            return axis.condition(bins, (self.low, self.high) if bins[0] else None)
        places = np.arange(self.reading.ordered)
        bins[places] &= (self.low <= places) & (places < self.high)
        return axis.condition(bins)


def _whole(reading: Reading) -> Region:
    return Region(reading, np.ones(reading.axis.n_bins, bool))


def branch_condition(readings: tuple[Reading, ...], tree: Tree, node: int) -> Condition:
    """The test that sends a row from a node's parent to it."""
    parent = tree.parent[node]
    whole = _whole(readings[tree.feature[parent]])
    return whole.narrowed(tree, parent, right=node != tree.left[parent]).condition()


def node_conditions(readings: tuple[Reading, ...], tree: Tree, node: int) -> tuple[Condition, ...]:
    """One condition for each column that is tested on the way to a node."""
    path = [node]
    while path[-1]:
        path.append(int(tree.parent[path[-1]]))
    regions: dict[int, Region] = {}
    for parent, child in itertools.pairwise(reversed(path)):
        feature = int(tree.feature[parent])
        region = regions.get(feature) or _whole(readings[feature])
        regions[feature] = region.narrowed(tree, parent, right=child != tree.left[parent])
    return tuple(region.condition() for region in regions.values())


def leaf_conditions(
    readings: tuple[Reading, ...], tree: Tree
) -> Iterator[tuple[int, list[Condition]]]:
    """Each leaf from left to right, with one condition for each column tested on the way."""
    waiting: list[tuple[int, dict[int, Region]]] = [(0, {})]
    while waiting:
        node, regions = waiting.pop()
        if not tree.left[node]:
            yield node, [region.condition() for region in regions.values()]
            continue
        feature = int(tree.feature[node])
        region = regions.get(feature) or _whole(readings[feature])
        for right in (True, False):
            narrowed = regions | {feature: region.narrowed(tree, node, right)}
            waiting.append((int(tree.left[node]) + right, narrowed))
