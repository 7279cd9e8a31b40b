"""One decision tree, as flat arrays with an entry for each node."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from pellucid.runtime.arrays import Array, Floats, Integers, read_only

LEAF = -1  # in `feature`


@dataclass(frozen=True, eq=False)
class Tree:
    """Node 0 is the root, and children come after their parent, the right one next to the left.

    An ordered value goes right if it is at least the threshold, and else left; a NaN threshold
    sends them all left. Any other value (a level, a gap, a special value) has a bin on its
    column's axis. The bins that a node lists go one way, and all others go the other.
    """

    feature: Integers
    threshold: Floats
    left: Integers
    lists_left: Array  # whether the listed bins are the ones that go left
    list_start: Integers  # (nodes + 1): where each node's part of `listed` starts
    listed: Integers  # rising within each node
    value: Floats  # (nodes, outputs); inner nodes have one too, from which explanations follow
    weight: Floats  # of the training rows that reach each node
    rows: Integers
    output: int = 0  # the first output that its values count for

    def __post_init__(self) -> None:
        types = {
            "threshold": np.float64,
            "value": np.float64,
            "weight": np.float64,
            "lists_left": bool,
        }
        for field in fields(self)[:-1]:
            values = read_only(getattr(self, field.name), types.get(field.name, np.int32))
            object.__setattr__(self, field.name, values)

    @property
    def outputs(self) -> slice:
        return slice(self.output, self.output + self.value.shape[1])

    @property
    def is_leaf(self) -> Array:
        return self.feature == LEAF

    @property
    def n_leaves(self) -> int:
        return (len(self.feature) + 1) // 2

    @cached_property
    def parent(self) -> Integers:
        """Each node's parent. The root is its own."""
        parent, inner = np.zeros(len(self.feature), np.intp), np.flatnonzero(~self.is_leaf)
        parent[self.left[inner]] = parent[self.left[inner] + 1] = inner
        return parent

    def along_paths(self, values: Array, combine: np.ufunc) -> Array:
        """Combine each node's value with its ancestors', doubling the reach at each turn.

        The root's value is combined many times, so it must be neutral unless that is harmless.
        """
        reach = self.parent
        while True:
            values = combine(values, values[reach])
            if not reach.any():
                return values
            reach = reach[reach]

    @cached_property
    def depth(self) -> Integers:
        return self.along_paths(np.minimum(np.arange(len(self.feature)), 1), np.add)

    def importances(self, columns: int) -> Floats:
        """Each column's mean absolute contribution, which the leaves give exactly."""
        steps, tested = self.value - self.value[self.parent], self.feature[self.parent]
        share, sizes = self.is_leaf * self.weight / (self.weight[0] or 1.0), np.zeros(columns)
        for at in np.unique(self.feature[~self.is_leaf]):
            own = self.along_paths(steps * (tested == at)[:, None], np.add)
            sizes[at] = np.sum(share * np.abs(own).mean(axis=1))
        return sizes

    def listed_bins(self, node: int) -> Integers:
        return self.listed[self.list_start[node] : self.list_start[node + 1]]

    def pruned(self, splits: Array) -> "Tree":
        """The tree that keeps only these nodes' splits, with whatever they leave within reach."""
        splits = self.along_paths(splits & ~self.is_leaf, np.logical_and)
        kept = splits[self.parent]
        kept[0] = True
        lengths = np.diff(self.list_start)
        return Tree(
            np.where(splits, self.feature, LEAF)[kept],
            np.where(splits, self.threshold, np.nan)[kept],
            np.where(splits, (kept.cumsum() - 1)[self.left], 0)[kept],
            (self.lists_left & splits)[kept],
            np.append(0, (lengths * splits)[kept].cumsum()),
            self.listed[np.repeat(splits, lengths)],
            self.value[kept],
            self.weight[kept],
            self.rows[kept],
            self.output,
        )
