"""Decides which pools of splits to search, within a budget of work.

It starts from greedy trees. Ever finer grids of splits are then searched in full, until one has
every split or the next would cost too much. Last, the best trees are refined on the splits around
their own. A tree too deep for a useful grid first gets its upper splits by looking ahead, as in
SPLIT (Babbar and others, 2025), and is then rebuilt from the splits that this found.
"""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from pellucid.algorithms.optimal_trees.kernels import TARGET, WEIGHT
from pellucid.algorithms.optimal_trees.pool import PoolSearch, usual_work
from pellucid.algorithms.optimal_trees.problem import Frontier, TreeProblem, WorkMeter
from pellucid.algorithms.optimal_trees.splits import (
    Branch,
    ColumnSplits,
    Split,
    in_turns,
    neighbours,
    splits_of,
)
from pellucid.algorithms.trees.binning import BinnedColumns
from pellucid.algorithms.trees.state import ERROR, VARIANCE
from pellucid.runtime.arrays import Integers
from pellucid.runtime.progress import report

# The greedy tree on these of the table's rows, for a depth, a number of leaves and a criterion.
Greedy = Callable[[Integers, int, int, int], Branch | None]

LOOKAHEAD = 3  # the greatest depth at which a grid can be fine
_FIRST_GRID, _LEAST_GRID = 64, 8
_LEAST_GROWTH, _MOST_GROWTH = 3.0, 4.0  # in work, and in size, from one grid to the next
_MOST_CELLS, _MOST_BITS = 2**23, 2**32  # in a table of sums, and in a pool's sets of rows
_WIDE = 100  # columns, of which a grid may then lack some
_REFINED_TREES = 8
_GUIDE_LEAVES = 32  # of a greedy tree whose splits join the grids


class TreeSearch:
    """Holds the best trees for some rows, and improves them at each `run`."""

    def __init__(
        self,
        problem: TreeProblem,
        columns: BinnedColumns,
        greedy: Greedy,
        meter: WorkMeter,
        depth: int,
        leaves: int,
    ) -> None:
        self._problem, self._columns, self._greedy, self._meter = problem, columns, greedy, meter
        self.depth = min(depth, leaves - 1)
        self._leaves = min(leaves, 2**self.depth)
        self._places = np.arange(len(problem.rows))
        self.best = problem.frontier(self._leaves)
        criterion = problem.rule.criterion
        # Errors are a poor guide to a greedy search, so Gini's tree often has fewer.
        self._guide = VARIANCE if criterion == ERROR else criterion
        for one in dict.fromkeys([criterion, self._guide]):
            self.best.merge(self._prunings(greedy(problem.rows, self.depth, self._leaves, one)))
        self._greedy_root = splits_of(self.best.choice)[:1]
        self.searched: Counter[int] = Counter()  # each column's splits in the last full search
        self.is_finished = False  # whether no finer grid is left
        self._grid_size, self._grid_work = 0, 0.0
        self._runners_up: list[Branch] = []

    @cached_property
    def column_splits(self) -> list[ColumnSplits]:
        problem, ordered = self._problem, self._columns.ranks.ordered
        weight = problem.amounts[:, WEIGHT]
        # With many classes, levels are put in order by the commonest.
        is_counted = problem.target_plane == np.bincount(problem.target_plane).argmax()
        target = problem.amounts[:, TARGET] / weight * is_counted
        return [
            ColumnSplits(at, problem.column(at), int(ordered[at]), weight, target)
            for at in self._columns.training.predictors
        ]

    @property
    def is_proven(self) -> bool:
        return self.is_finished and all(
            self.searched[column.feature] == column.count for column in self.column_splits
        )

    def run(self) -> None:
        """Each stage has a share of the work that the earlier ones leave."""
        stages = {self._scan_wide_table: 0.6, self._search_grids: 0.6, self._refine: 1.0}
        if self.depth > LOOKAHEAD:
            stages = {self._look_ahead: 0.5, self._recombine: 1.0, self._search_grids: 1.0}
        for stage, share in stages.items():
            with self._meter.share(share):
                stage()

    def _scan_wide_table(self) -> None:
        """A grid for depth two has room for far more columns, and finds those that act in pairs."""
        if self.depth == LOOKAHEAD and len(self._problem.codes) > _WIDE:
            self.best.merge(self._best_of(self._problem, 2, self._leaves, 1))

    def _search_grids(self) -> None:
        self._meter.spend(20 * len(self._places) * len(self._problem.codes))
        tried = {
            one.feature: one.count for one in self.column_splits if self.depth == 1 and one.is_plain
        }
        columns = [one for one in self.column_splits if one.feature not in tried]
        while not self.is_finished and (size := self._next_size()):
            report("Searching", f"{size:,} splits")
            before, splits = self._meter.spent, in_turns(columns)
            grid = list(itertools.islice(splits, size))
            is_last = next(splits, None) is None
            known = [*splits_of(self.best.choice), *self._guide_splits[: size // 4]]
            pool = PoolSearch(self._problem, [*known, *grid], self._meter)
            pool.improve(self.best, self.depth)
            ranked = sorted(pool.best_by_column.values(), key=lambda one: one[0])
            self._runners_up = [tree for _, tree in ranked[:_REFINED_TREES]]
            self.searched = Counter(split.feature for split in grid) + Counter(tried)
            self._grid_size, self._grid_work = size, self._meter.spent - before
            self.is_finished = is_last or size >= self._largest_grid

    @property
    def _largest_grid(self) -> int:
        by_cells = int((_MOST_CELLS / self._problem.planes) ** 0.5)
        return min(by_cells, _MOST_BITS // len(self._places))

    def _next_size(self) -> int:
        """That of the next grid, or 0 if the work that is left would make it little finer."""
        if not self._grid_size:
            return self._first_size()
        if (times := self._meter.left / self._grid_work) < _LEAST_GROWTH:
            return 0
        growth = min(times ** (1 / max(self.depth, 2)), _MOST_GROWTH)
        return min(int(self._grid_size * growth) + 1, self._largest_grid)

    def _first_size(self) -> int:
        """The pool will also have the best tree's splits."""
        size = _FIRST_GRID if self.depth <= LOOKAHEAD else _LEAST_GRID
        known = len(splits_of(self.best.choice))
        possible = sum(column.count for column in self.column_splits)
        while usual_work(self._problem, min(size + known, possible), self.depth) > self._meter.left:
            if (size := size // 2) < _LEAST_GRID:
                return 0
        return size

    @cached_property
    def _guide_splits(self) -> list[Split]:
        """From the top down. They find narrow ranges and groups of levels that a grid misses."""
        level = [self._greedy(self._problem.rows, _GUIDE_LEAVES, _GUIDE_LEAVES, self._guide)]
        found = []
        while branches := [one for one in level if one is not None]:
            found += [one.split for one in branches]
            level = [child for one in branches for child in (one.left, one.right)]
        return found

    def _refine(self) -> None:
        """Move each of the best trees to the best on the splits around its own, until it stays."""
        seen = set()
        for tree in [] if self.is_proven else [self.best.choice, *self._runners_up]:
            own = self._prunings(tree)
            while (splits := frozenset(splits_of(tree))) not in seen:
                seen.add(splits)
                near = [*splits_of(tree), *self._near(tree, self._places, self.depth)]
                try:
                    PoolSearch(self._problem, near, self._meter).improve(own, self.depth)
                finally:
                    self.best.merge(own)
                tree = own.choice

    def _near(self, tree: Branch | None, places: Integers, depth: int) -> Iterator[Split]:
        """For each node, its split's neighbours and its best split on any column."""
        problem = self._problem
        if not depth or len(places) < problem.rule.min_split:
            return
        yield from splits_of(self._greedy(problem.rows[places], 1, 2, problem.rule.criterion))
        if tree is not None:
            at = tree.split.feature
            ordered = self._columns.ranks.ordered[at]
            yield from neighbours(tree.split, problem.column(at, places), ordered)
            for child, own in zip(tree[1:], problem.parted(tree.split, places), strict=True):
                yield from self._near(child, own, depth - 1)

    def _look_ahead(self) -> None:
        """Try the best shallow tree's root, and the greedy root, with a search on each side."""
        self._meter.spend(0)
        shallow = self._best_of(self._problem, LOOKAHEAD, self._leaves, 1 / 3)
        self.best.merge(shallow)
        roots = dict.fromkeys([*splits_of(shallow.choice)[:1], *self._greedy_root])
        for done, split in enumerate(roots):
            self._meter.spend(0)
            left, right = map(self._problem.subset, self._problem.parted(split, self._places))
            size, waiting = (self.depth - 1, self._leaves - 1), 2 * (len(roots) - done)
            first = self._best_of(left, *size, 1 / waiting)
            self.best.join(split, first, self._best_of(right, *size, 1 / (waiting - 1)))

    def _recombine(self) -> None:
        """Search ever deeper trees on as many of the best trees' splits as there is work for."""
        for depth in range(LOOKAHEAD + 1, self.depth + 1):
            splits = list(dict.fromkeys([*self.best.splits, *self._guide_splits]))
            while splits and usual_work(self._problem, len(splits), depth) > self._meter.left / 3:
                splits.pop()
            if not set(splits).issuperset(splits_of(self.best.choice)):
                return
            with self._meter.share(2 / 3):
                PoolSearch(self._problem, splits, self._meter).improve(self.best, depth)

    def _best_of(self, problem: TreeProblem, depth: int, leaves: int, share: float) -> Frontier:
        search = TreeSearch(problem, self._columns, self._greedy, self._meter, depth, leaves)
        with self._meter.share(share):
            if search.depth > LOOKAHEAD:
                search._look_ahead()
            else:
                search.run()
        return search.best

    def _prunings(self, tree: Branch | None) -> Frontier:
        return self._problem.prunings(tree, self._places, self._leaves)
