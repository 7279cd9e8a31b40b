"""Runs the growing kernel on weighted targets, and freezes the tree of their means."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pellucid.algorithms.trees import state
from pellucid.algorithms.trees.growth import grow
from pellucid.algorithms.trees.ranking import Ranking, Thresholds
from pellucid.algorithms.trees.state import Histograms, Limits, Nodes, Ranks, Rows, Work
from pellucid.data.training import Training
from pellucid.forms.tree import LEAF, Tree
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.threads import check_interrupt

UNLIMITED = 2**30


@dataclass(frozen=True)
class Shape:
    """How far a tree may grow."""

    max_depth: int = UNLIMITED
    max_leaves: int = UNLIMITED
    min_split: int = 2
    min_leaf: int = 1
    max_features: int = UNLIMITED


@dataclass(frozen=True, eq=False)
class Growth:
    tree: Tree
    gain: Floats  # each split's fall in impurity times weight
    rows: Integers  # those that the tree was grown on, leaf by leaf
    starts: Integers  # where each node's rows start among them

    @cached_property
    def leaves(self) -> Integers:
        """The leaf of each of `rows`."""
        leaves = np.flatnonzero(self.tree.is_leaf)
        leaves = leaves[self.starts[leaves].argsort()]
        return leaves.repeat(self.tree.rows[leaves])


class Engine:
    """Holds the ranked columns, on which any number of trees can be grown, in any threads."""

    def __init__(
        self,
        training: Training,
        rankings: list[Ranking],
        ranks: Ranks,
        shape: Shape,
        criterion: int = state.VARIANCE,
        binned: bool = False,
    ) -> None:
        """With `binned`, columns have few codes and leaves are few, so nodes keep histograms."""
        self.readings = tuple(ranking.reading for ranking in rankings)
        self._ranks, self._thresholds = ranks, Thresholds(rankings)
        self._features = np.array(training.predictors, np.int64)
        self._bin_shift = np.array([reading.ordered for reading in self.readings]) - ranks.ordered
        self._limits = Limits(
            criterion,
            shape.max_depth,
            2 * shape.max_leaves - 1,
            shape.max_leaves < UNLIMITED,
            max(shape.min_split, 2 * shape.min_leaf),
            shape.min_leaf,
            min(shape.max_features, len(self._features)),
        )
        self._first_cell = np.append(0, ranks.size.cumsum())
        self._cells = None
        if binned:
            self._cells = np.ascontiguousarray(ranks.codes.T) + self._first_cell[:-1].astype(
                np.uint32
            )

    def grow(
        self,
        used: Integers,
        weight: Floats,
        target: Floats,
        seed: int,
        classes: tuple[Integers, int] | None = None,
    ) -> Growth:
        """Grow on the `used` rows, whose `weight` and `target` are reordered in place.

        `classes` gives each row's class and their number, and then takes the place of `target`.
        """
        output, many = classes or (np.zeros(len(used)), None)
        rows = Rows(used.astype(np.uint32), weight, target, output.astype(np.uint8))
        nodes, work = self._allocate(rows, state.TARGET + (many or 1), seed)
        store = self._histograms(len(nodes.left))
        limits = self._limits._replace(max_nodes=len(nodes.left))
        while not grow(self._ranks, limits, rows, nodes, work, many, store):
            check_interrupt()
            if work.counters[state.LISTED] + 2 * len(work.keys) > len(nodes.listed):
                nodes = nodes._replace(listed=np.tile(nodes.listed, 2))
        count = work.counters[state.NODES]
        nodes = Nodes._make([*(part[:count] for part in nodes[:-1]), nodes.listed])
        return Growth(
            self._frozen(nodes), np.where(nodes.left, nodes.gain, 0.0), rows.position, nodes.start
        )

    def _histograms(self, nodes: int) -> Histograms | None:
        if self._cells is None:
            return None
        sums = np.empty(((nodes + 1) // 2, state.PADDED * self._first_cell[-1]))
        return Histograms(self._cells, self._first_cell, np.zeros(nodes, np.int32), sums)

    def _allocate(self, rows: Rows, width: int, seed: int) -> tuple[Nodes, Work]:
        limits = self._limits
        leaves = min(max(len(rows.weight) // limits.min_leaf, 1), 2 ** min(limits.max_depth, 30))
        room = min(2 * leaves - 1, limits.max_nodes)
        codes, others = self._ranks.size.max(), (self._ranks.size - self._ranks.ordered).max()

        def zeros(dtype: type, *shape: int) -> Array:
            return np.zeros((room, *shape), dtype)

        nodes = Nodes(
            start=zeros(np.int32),
            stop=zeros(np.int32),
            depth=zeros(np.int32),
            sums=zeros(np.float64, width),
            bounds=zeros(np.float64, 2),
            constant=zeros(np.int64),
            gain=zeros(np.float64),
            feature=zeros(np.int32),
            between=zeros(np.int32, 2),
            left=zeros(np.int32),
            lists_left=zeros(bool),
            list_span=zeros(np.int32, 2),
            listed=np.zeros(room + 2 * others, np.int32),
        )
        nodes.stop[0], nodes.bounds[0] = len(rows.weight), (-np.inf, np.inf)
        work = Work(
            counters=np.array([0, 0, 0, seed], np.int64),
            waiting=zeros(np.int32),
            features=self._features.copy(),
            buckets=np.zeros((codes, max(width, state.PADDED))),
            marks=np.zeros(codes // 64 + 1, np.int64),
            marked_words=np.zeros(codes // 4096 + 1, np.int64),
            is_listed=np.zeros(codes, bool),
            occupied=np.zeros(codes + 1, np.uint32),
            keys=np.zeros(others),
            sides=np.zeros((3, width)),
            part_of_class=np.zeros(width, np.uint8),
            goes_left=np.empty(len(rows.weight), np.uint8),
            order=np.empty_like(rows.position),
            spare=Rows(*map(np.empty_like, rows)),
        )
        return nodes, work

    def _frozen(self, nodes: Nodes) -> Tree:
        is_split = nodes.left > 0
        threshold = np.full(len(is_split), np.nan)
        cut = np.flatnonzero(is_split & (nodes.between[:, 0] >= 0))
        threshold[cut] = self._thresholds.between(nodes.feature[cut], nodes.between[cut])
        lengths = is_split * (nodes.list_span[:, 1] - nodes.list_span[:, 0])
        starts, owner = np.append(0, lengths.cumsum()), np.arange(len(lengths)).repeat(lengths)
        codes = nodes.listed[nodes.list_span[owner, 0] + np.arange(len(owner)) - starts[owner]]
        bins = codes + self._bin_shift[nodes.feature[owner]]
        weight = nodes.sums[:, state.WEIGHT]
        return Tree(
            np.where(is_split, nodes.feature, LEAF),
            threshold,
            nodes.left.copy(),
            nodes.lists_left & is_split,
            starts,
            bins[np.lexsort((bins, owner))],
            nodes.sums[:, state.TARGET :] / weight[:, None],
            weight.copy(),
            nodes.sums[:, state.ROWS],
        )
