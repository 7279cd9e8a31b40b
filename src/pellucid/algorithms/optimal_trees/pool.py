"""Finds the best trees that can be made of a pool of splits, and proves them so.

It is dynamic programming over sets of rows, which are Python's integers, read as bitsets. The last
two levels come from a table of sums over pairs of splits, as in MurTree (Demirović and others,
2022). Above them a split is skipped if its sides hold, or nearly hold, sides that were already
found too costly, as in ConTree (Brita and others, 2025). Those bounds hold only where leaves may be
of any size. So each side is first solved like that, and only a split that is still promising is
solved strictly.
"""

import bisect
import math
from collections.abc import Callable, Iterable

import numpy as np

from pellucid.algorithms.optimal_trees import kernels
from pellucid.algorithms.optimal_trees.problem import Frontier, TreeProblem, WorkMeter
from pellucid.algorithms.optimal_trees.splits import Branch, Split
from pellucid.algorithms.trees.state import ENTROPY, ERROR, POISSON, VARIANCE
from pellucid.runtime.arrays import Array, Floats, Integers

# Work, in the units of `WorkMeter`: of a call from Python, and of a pair of splits in one plane.
_CALL, _TABULATING = 10_000, 1.0
_SCORING = {ERROR: 1.6, VARIANCE: 1.8, POISSON: 4.0, ENTROPY: 8.0}
_CELLS_PER_CALL = 50_000_000  # after which Python gets a turn, for Ctrl-C
_REMEMBERED_BYTES = 2**27
_STRIDE = 3  # cuts are tried coarse to fine, so that most lie between two that bound them


def usual_work(problem: TreeProblem, splits: int, depth: int) -> float:
    """That of a search on a small pool, where few sets of rows are skipped."""
    above = min(max(depth - 2, 0), splits // 2)  # the splits above a tree of depth two
    each = 5 * _CALL + _SCORING[problem.rule.criterion] * _pairs(problem, splits)
    return each * math.comb(splits, above) * 2.0**above


def _pairs(problem: TreeProblem, splits: int) -> int:
    """The cells of a table, with an allowance for the start of each line."""
    return problem.planes * splits * (splits + 60) // 2


class PoolSearch:
    """Searches trees on one problem's rows, with the splits in the order of their columns."""

    def __init__(self, problem: TreeProblem, splits: Iterable[Split], meter: WorkMeter) -> None:
        self._problem, self._meter = problem, meter
        self._everything = (1 << len(problem.rows)) - 1
        by_side = self._distinct(splits)
        self._sides = sorted(by_side, key=lambda side: (by_side[side].feature, side.bit_count()))
        self._splits = [by_side[side] for side in self._sides]
        self._order = _coarse_to_fine(self._splits, list(by_side.values()))
        self._sums = _PairSums(problem, self._splits, self._sides, meter)
        self._known: dict[tuple[int, int, bool], Frontier] = {}
        self._room = _REMEMBERED_BYTES // (len(problem.rows) // 8 + 2000)
        self._spare_leaves = 0
        self.best_by_column: dict[int, tuple[float, Branch]] = {}  # of the root, and not strictly

    def _distinct(self, splits: Iterable[Split]) -> dict[int, Split]:
        """The first split for each smaller side that is large enough."""
        by_side: dict[int, Split] = {}
        for split in splits:
            self._meter.spend(_CALL + len(self._problem.rows) // 2)
            left = self._problem.left_rows(split)
            side = min(left, left ^ self._everything, key=lambda one: (one.bit_count(), one & 1))
            if side.bit_count() >= self._problem.rule.min_leaf:
                by_side.setdefault(side, split)
        return by_side

    def improve(self, best: Frontier, depth: int) -> None:
        """Add trees to `best`, until its choice is as good as any of this depth from the pool."""
        self._spare_leaves = len(best.losses) - depth
        if self._splits:
            self._search(self._everything, depth, True, best, best.to_beat_choice)

    def _solved(self, rows: int, depth: int, is_strict: bool) -> Frontier:
        if (found := self._known.get((rows, depth, is_strict))) is None:
            found = self._problem.frontier(min(depth + self._spare_leaves, 2**depth))
            self._search(rows, depth, is_strict, found, found.to_beat_any)
            if len(self._known) > self._room:
                self._known.clear()
            self._known[rows, depth, is_strict] = found
        return found

    def _search(
        self, rows: int, depth: int, is_strict: bool, best: Frontier, to_beat: Callable[[], Floats]
    ) -> None:
        table, totals = self._sums.of(rows, depth)
        losses, chosen = self._sums.depth_two(table, totals, is_strict)
        may_split = not is_strict or rows.bit_count() >= self._problem.rule.min_split
        for shape in range(min(len(best.losses), 4) if may_split else 1):
            if losses[shape] < best.losses[shape]:
                best.offer(shape + 1, losses[shape], self._small_tree(*chosen[shape]))
        if depth <= 2 or not may_split:
            return
        bounds = np.zeros((len(self._splits), 2, min(len(best.losses) - 1, 2 ** (depth - 1))))
        place, bar = -1, to_beat()
        while (place := kernels.next_promising(self._order, place + 1, bounds, bar)) < len(bounds):
            at = int(self._order[place])
            sides = rows & self._sides[at], rows & ~self._sides[at]
            if not all(sides):
                continue
            for side in self._sums.nearest_first(sides):
                found = self._solved(sides[side], depth - 1, False).losses
                slope = self._problem.steepest
                kernels.raise_bounds(table[0], totals[0], at, side, found, slope, bounds)
            if rows == self._everything:
                self._note_root(at, *(self._solved(side, depth - 1, False) for side in sides))
            if kernels.next_promising(self._order, place, bounds, bar) == place:
                children = [self._solved(side, depth - 1, is_strict) for side in sides]
                best.join(self._splits[at], *(children if self._is_left(at) else children[::-1]))
                self._meter.spend(_CALL * len(best.losses))
                bar = to_beat()

    def _note_root(self, at: int, inside: Frontier, outside: Frontier) -> None:
        loss, feature = inside.losses[-1] + outside.losses[-1], self._splits[at].feature
        if feature not in self.best_by_column or loss < self.best_by_column[feature][0]:
            self.best_by_column[feature] = loss, self._branch(at, inside.choice, outside.choice)

    def _small_tree(self, root: int, inside: int, outside: int) -> Branch | None:
        if root == kernels.NO_SPLIT:
            return None
        stumps = (
            None if at == kernels.NO_SPLIT else Branch(self._splits[at]) for at in (inside, outside)
        )
        return self._branch(root, *stumps)

    def _branch(self, at: int, *children: Branch | None) -> Branch:
        return Branch(self._splits[at], *(children if self._is_left(at) else children[::-1]))

    def _is_left(self, at: int) -> bool:
        return self._sides[at] == self._problem.left_rows(self._splits[at])


def _coarse_to_fine(splits: list[Split], as_given: list[Split]) -> Integers:
    """The order in which to try splits: to and fro in each column, so that few rows must move."""
    columns: dict[int, list[int]] = {split.feature: [] for split in as_given}
    for at in sorted(range(len(splits)), key=lambda at: (splits[at].listed, splits[at].cut)):
        columns[splits[at].feature].append(at)
    order: list[int] = []
    for own in columns.values():
        cuts = len({splits[at].cut for at in own})
        strides = [_STRIDE**power for power in range(8) if not power or 3 * _STRIDE**power <= cuts]
        for turn, stride in enumerate(reversed(strides)):
            order += own[stride // 2 :: stride][:: -1 if turn % 2 else 1]
    return np.array(list(dict.fromkeys(order)), np.intp)


class _PairSums:
    """The table of sums for any set of rows, made from whichever set at hand is most like it."""

    def __init__(
        self, problem: TreeProblem, splits: list[Split], sides: list[int], meter: WorkMeter
    ) -> None:
        self._problem, self._meter, size = problem, meter, len(splits)
        self._words = len(problem.rows) // 64 + 1
        self._layout = self._laid_out(splits, sides)
        self._pairs = _pairs(problem, size)
        self._histogram = np.zeros((problem.planes, size + kernels.LINES, size))
        self._totals, self._held = np.zeros(problem.planes + 1), 0
        self._tables: dict[int, tuple[int, Array, Floats]] = {}  # the last one at each depth
        self._work = np.zeros((2 * problem.planes + 3, 4 * size))

    def _laid_out(self, splits: list[Split], sides: list[int]) -> kernels.PoolLayout:
        features = np.array([split.feature for split in splits])
        sizes, first = [side.bit_count() for side in sides], features.searchsorted(features)
        own, steps = np.empty((len(sides), self._words), np.int64), []
        entries = 0
        for whole, rest in enumerate(sides):
            part, size = whole, sizes[whole]
            while (part := bisect.bisect(sizes, size, first[whole], part) - 1) >= first[whole]:
                if sides[part] & rest == sides[part]:
                    rest, size = rest ^ sides[part], size - sizes[part]
                    steps.append((whole, part))
            own[whole], entries = self._as_words(rest), entries + size
        wholes, parts = np.array(steps, np.uint32).reshape(-1, 2).T.copy()
        entry_start = np.zeros(64 * self._words, np.int64)
        listed = np.empty(entries, np.uint32)
        kernels.list_entries(own, entry_start, listed)
        self._meter.spend(len(sides) * (_CALL + 20 * self._words) + 10 * entries)
        column_end = features.searchsorted(features, "right")
        part_start = wholes.searchsorted(np.arange(len(sides) + 1))
        return kernels.PoolLayout(column_end, part_start, wholes, parts, entry_start, listed)

    def _as_words(self, rows: int) -> Array:
        words = np.frombuffer(rows.to_bytes(8 * self._words, "little"), "<i8")
        return words.astype(np.int64)

    def nearest_first(self, sides: tuple[int, int]) -> tuple[int, int]:
        """The table of the second side will cost only a subtraction."""
        moves = [min(side.bit_count(), (side ^ self._held).bit_count()) for side in sides]
        return (0, 1) if moves[0] <= moves[1] else (1, 0)

    def of(self, rows: int, depth: int) -> tuple[Array, Floats]:
        """The table and the totals, which last until the next call for this depth."""
        last, table, totals = self._tables.get(depth) or self._empty_table()
        above = self._tables.get(depth + 1)
        if above and not last & rows and last | rows == above[0]:
            kernels.complement(above[1], table)
            totals = above[2] - totals
        elif last != rows:
            self._hold(rows)
            kernels.tabulate(self._layout, self._histogram, table)
            totals = self._totals.copy()
            self._meter.spend(_CALL + _TABULATING * self._pairs)
        self._tables[depth] = rows, table, totals
        return table, totals

    def _empty_table(self) -> tuple[int, Array, Floats]:
        return 0, np.zeros(self._histogram.shape), np.zeros(len(self._totals))

    def _hold(self, rows: int) -> None:
        if 20 * ((rows ^ self._held).bit_count() - rows.bit_count()) > self._pairs:
            self._histogram[:] = self._totals[:] = self._held = 0
        held, wanted, problem = self._as_words(self._held), self._as_words(rows), self._problem
        given = self._layout, problem.amounts, problem.target_plane, problem.rule.count_plane
        done = _CELLS_PER_CALL
        while done >= _CELLS_PER_CALL:
            sums = self._histogram, self._totals
            done = kernels.move_rows(*given, held, wanted, *sums, _CELLS_PER_CALL)
            self._meter.spend(done + 50 * self._words)
        self._held = rows

    def depth_two(
        self, table: Array, totals: Floats, is_strict: bool
    ) -> tuple[list[float], list[list[int]]]:
        rule, losses, chosen = self._problem.rule, np.empty(4), np.empty((4, 3), np.int64)
        self._meter.spend(3 * _CALL + _SCORING[rule.criterion] * self._pairs)
        kernels.solve_depth_two(table, totals, rule, is_strict, self._work, losses, chosen)
        return losses.tolist(), chosen.tolist()
