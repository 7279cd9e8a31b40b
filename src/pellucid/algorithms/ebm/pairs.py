"""Which pairs to boost, on how fine a grid, and how their main effects go back to the shapes."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from pellucid.algorithms.bins import Binning, balanced_starts
from pellucid.algorithms.ebm import tuning
from pellucid.algorithms.ebm.bags import Bags
from pellucid.algorithms.ebm.grids import BinnedRows, GridSide, TermGrid
from pellucid.algorithms.ebm.pruning import held_out_support
from pellucid.algorithms.ebm.triples import move_to_pairs, side_limits, wider_starts, with_own_pairs
from pellucid.forms.axes import Intervals, LevelGroups
from pellucid.runtime import lanes
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.deadline import Deadline
from pellucid.runtime.errors import ParameterError
from pellucid.runtime.jit import helper, kernel
from pellucid.runtime.lanes import WIDTH, Lanes, if_greater, load, maximum, splat, store
from pellucid.runtime.progress import report

Pair = tuple[int, int]
_ROWS_PER_REPORT = 1_000_000
_TURNS = 8  # of fitting each margin's multiple to what the other leaves


class PairRanker:
    """Ranks pairs by the gain of their first step, on what the bags' terms have left."""

    def __init__(self, rows: BinnedRows, shapes: Sequence[TermGrid], bags: Bags) -> None:
        self._binnings, self._bags = rows.binnings, bags
        self.first_gains: dict[TermGrid, float] = {}  # of the pairs that `strongest` has returned
        self._shapes = dict(zip(rows.binnings, shapes, strict=True))
        effects = {at: self._main_effects(at, grid) for at, grid in self._shapes.items()}
        self.grids = PairGrids(rows.binnings, effects, rows.training, bags.row_error)

    def strongest(
        self, count: int, deadline: Deadline, besides: Iterable[TermGrid] = ()
    ) -> dict[TermGrid, Array]:
        """The best pairs, and for each the bags that rank it that high.

        Each bag chooses on its own rows. A choice made on all rows would have seen the
        validation rows, and pairs that are pure chance would seem to help.
        """
        deadline.allow(tuning.RANKING_TIME)
        bags, (pairs, gains) = self._bags, self.gains(deadline, besides)
        rank = (-gains).argsort(axis=0, kind="stable").argsort(axis=0)
        members = (rank < count) & (gains > tuning.LEAST_STRENGTH * bags.negligible)
        mean = gains.mean(axis=1)
        order = np.argsort(-mean, kind="stable")
        order = order[members[order].any(axis=1)]
        grids = self.grids.ranked({pairs[at]: mean[at] for at in order}, bags.noise * bags.outputs)
        if bags.outputs == 1:  # a sum over several says little of when each should start
            self.first_gains.update(zip(grids, mean[order].tolist(), strict=True))
        return dict(zip(grids, members[order], strict=True))

    def gains(
        self, deadline: Deadline, besides: Iterable[TermGrid] = ()
    ) -> tuple[list[Pair], Array]:
        """The candidates, and each one's first gain in each bag, or zero if that may be chance."""
        known = {tuple(sorted(grid.features)) for grid in besides}
        bags, pairs = self._bags, [pair for pair in self.grids.candidates() if pair not in known]
        gains = np.zeros((len(pairs), WIDTH), np.float32)
        batch = 1 + _ROWS_PER_REPORT // bags.rows
        for first in range(0, len(pairs), batch):
            if deadline.passed():
                break
            report("Ranking pairs", f"{first + 1:,} of {len(pairs):,}")
            grids = [self.grids.grid(one, tuning.COARSE_CELLS) for one in pairs[first:][:batch]]
            gains[first : first + batch] = bags.first_gains(grids, deadline)
        chance = tuning.CHANCE + tuning.CHANCE_PER_OUTPUT * bags.outputs + 2 * np.log1p(len(pairs))
        is_clear = gains.mean(axis=1) > chance * bags.noise
        if is_clear.any() or not known:  # only a clear pair is worth starting yet again
            is_clear |= self._have_live_shapes(pairs)
        gains[~is_clear] = 0
        return pairs, gains

    def _have_live_shapes(self, pairs: list[Pair]) -> Array:
        shapes = ((at, self._shapes[at]) for at in sorted({at for pair in pairs for at in pair}))
        support = {at: held_out_support(self._bags, grid).score for at, grid in shapes}
        live = {at for at in support if support[at] > tuning.LIVE_SUPPORT}
        return np.array(list(map(live.issuperset, pairs)), bool)

    def _main_effects(self, column: int, grid: TermGrid) -> Floats:
        scores = np.einsum("ocb->oc", self._bags.tables[grid])[:, grid.sides[0].cell_of_code]
        weight = self._binnings[column].weight
        return (scores - (scores * weight).sum(axis=1, keepdims=True) / weight.sum()) / WIDTH


class PairGrids:
    """Builds pairs' grids. Their sides are coarser than a shape's, with all cells in one order.

    `effects` has each column's centred shape, as (outputs, bins). `row_error` is the standard
    error of an effect from one of the `rows`.
    """

    def __init__(
        self,
        binnings: Mapping[int, Binning],
        effects: Mapping[int, Floats],
        rows: int,
        row_error: float,
    ) -> None:
        self._binnings, self._effects = binnings, effects
        self._rows, self._row_error = rows, row_error
        self._sizes = {
            at: (np.abs(effects[at]) * binnings[at].weight).sum(axis=1) for at in effects
        }
        self._sides: dict[tuple[int, tuple[int, ...]], GridSide] = {}

    def candidates(self) -> list[Pair]:
        """Pairs of the largest shapes come first, in case time runs out.

        A monotone column is left out, since a pair could undo its constraint.
        """
        free = [at for at, binning in self._binnings.items() if not binning.direction]
        free.sort(key=lambda at: -self._sizes[at].max())
        if len(free) > max(tuning.MOST_RANKED_COLUMNS, self._rows):
            free = [at for at in free if self._sizes[at].any()]  # or any choice would be arbitrary
        free = free[: tuning.MOST_RANKED_COLUMNS]
        free = [at for at in free if self._side(at, tuning.COARSE_CELLS).cells > 1]
        return [(min(a, b), max(a, b)) for place, a in enumerate(free) for b in free[:place]]

    def named(self, terms: Sequence[tuple[int, ...]]) -> list[TermGrid]:
        """For these pairs and triples, and for the triples' own pairs."""
        return [
            self._triple(term) if term[2:] else self.grid(term, tuning.FINE_CELLS)
            for term in with_own_pairs(terms)
        ]

    def _triple(self, columns: tuple[int, ...]) -> TermGrid:
        """Each cell is made of whole cells of its pairs, which can so take over its margins."""
        sizes = [self._side(at, tuning.FINE_CELLS).cells for at in columns]
        limits = side_limits(sizes, [_is_ordered(self._binnings[at]) for at in columns], self._rows)
        sides = zip(columns, limits, strict=True)
        grid = TermGrid(*(self._side(at, tuning.FINE_CELLS, most) for at, most in sides))
        if grid.cells >= np.iinfo(np.uint16).max:
            raise ParameterError(
                f"With a cell for each special value, a triple would have {grid.cells:,} cells. "
                "List fewer special values for its columns, or name its pairs."
            )
        return grid

    def ranked(self, gains: Mapping[Pair, float], noise: float) -> list[TermGrid]:
        """For pairs in the order of their gains."""
        return [
            self.grid(pair, _most_cells(place, gain, noise))
            for place, (pair, gain) in enumerate(gains.items())
        ]

    def grid(self, pair: tuple[int, ...], most_cells: int) -> TermGrid:
        return TermGrid(*[self._side(at, most_cells) for at in pair])

    def _side(self, column: int, *limits: int) -> GridSide:
        """With at most so many cells. Each further limit joins cells that the last has left."""
        if (bins := len(self._binnings[column].weight)) <= min(limits):
            limits = (bins,)  # so that all grids share the side
        if (column, limits) not in self._sides:
            self._sides[column, limits] = self._new_side(column, limits)
        return self._sides[column, limits]

    def _new_side(self, column: int, limits: tuple[int, ...]) -> GridSide:
        binning = self._binnings[column]
        effect = self._effects[column][self._sizes[column].argmax()]  # on the output moved most
        if _is_ordered(binning):
            return _coarse_order(
                binning, limits, effect * self._rows**0.5 / (self._row_error or np.inf)
            )
        assert isinstance(binning.axis, LevelGroups)
        rows = binning.weight / binning.weight.sum() * self._rows
        place = _level_order(effect[rows > 0], rows[rows > 0], self._row_error)
        return _ordered_levels(binning, binning.axis, place, limits)


def _most_cells(place: int, gain: float, noise: float) -> int:
    """Along each side of a pair with this place in the ranking."""
    if place == 0 and gain > tuning.FINEST_STRENGTH * noise:
        return tuning.FINEST_CELLS
    is_fine = place < tuning.ALWAYS_FINE or gain > tuning.FINE_STRENGTH * noise
    return tuning.FINE_CELLS if is_fine else tuning.COARSE_CELLS


def _is_ordered(binning: Binning) -> bool:
    return isinstance(binning.axis, Intervals) or bool(binning.ordered)


def _cell_starts(weight: Array, limits: tuple[int, ...], effect: Floats | float = 0.0) -> Integers:
    """Where each cell but the first starts. `effect` is as `wider_starts` takes it."""
    starts = balanced_starts(weight, limits[0])
    for most in limits[1:] if len(starts) else ():
        totals, sums = np.add.reduceat([weight, weight * effect], np.append(0, starts), axis=1)
        starts = starts[wider_starts(totals, sums / totals, most) - 1]
    return starts


def _coarse_order(binning: Binning, limits: tuple[int, ...], effect: Floats) -> GridSide:
    """Merge neighbouring bins. Gaps and special values keep their own cells, at the low end."""
    fine, ordered = binning.axis, binning.ordered
    filled = np.flatnonzero(binning.weight[:ordered])
    starts = filled[_cell_starts(binning.weight[filled], limits, effect[filled])]
    merged = len(starts) + 1
    apart = binning.weight[ordered:] > 0
    bin_of_code = np.concatenate(
        [starts.searchsorted(np.arange(ordered), "right"), merged + np.arange(len(apart))]
    )
    regular = apart.sum() + np.arange(merged) if len(filled) else [-1]
    cell = np.concatenate([regular, np.where(apart, apart.cumsum() - 1, -1)])
    if isinstance(fine, Intervals):
        return GridSide(
            Intervals(fine.feature, fine.cuts[starts - 1], fine.special), bin_of_code, cell
        )
    return GridSide(LevelGroups(fine.feature, bin_of_code[fine.group_of_level]), bin_of_code, cell)


def _level_order(effect: Floats, rows: Floats, row_error: float) -> Integers:
    """Each level's place: by its effect where that is clear, and else by how common it is.

    The effects have seen every row. An order that followed their noise would leak the
    validation rows into the pair, which could then seem to gain from chance.
    """
    if len(rows) <= tuning.FEW_LEVELS:
        return effect.argsort(kind="stable").argsort()
    is_rare = rows < np.clip(tuning.RARE_SHARE * rows.sum(), *tuning.RARE_ROWS)
    by_chance = np.sqrt(2 * np.log(len(rows)))  # about the most standard errors that noise reaches
    is_clear = ~is_rare & (np.abs(effect) * np.sqrt(rows) > by_chance * row_error)
    place = np.lexsort((rows, np.where(is_clear, effect, 0.0))).argsort()
    place[is_rare] = place[is_rare].min(initial=len(place))
    return np.unique(place, return_inverse=True)[1]


def _ordered_levels(
    binning: Binning, fine: LevelGroups, place: Integers, limits: tuple[int, ...]
) -> GridSide:
    filled = np.flatnonzero(binning.weight)
    starts = _cell_starts(np.bincount(place, binning.weight[filled]), limits)
    cell_of_code = np.full(fine.n_bins, -1)
    cell_of_code[filled] = starts.searchsorted(place, "right")
    cells = np.unique(cell_of_code[: fine.n_regular])
    group = cells.searchsorted(cell_of_code[: fine.n_regular])
    return GridSide(
        LevelGroups(fine.feature, group[fine.group_of_level]),
        np.concatenate([group, len(cells) + np.arange(2)]),
        np.concatenate([cells, cell_of_code[fine.n_regular :]]),
    )


def move_margins(
    bags: Bags, shapes: Sequence[TermGrid], pairs: Sequence[TermGrid], rows: BinnedRows
) -> None:
    """Move the main effects that pairs have picked up into the shapes. No training score changes.

    A pair's margins are its averages over each column's own distribution. Averages over the rows
    themselves would be jagged, as few rows share a cell. But where the columns go together, margins
    lean on cells that no row reaches, so only as much of them moves as fits the pair on the rows.
    Any triples among the `pairs` first hand their own margins down.
    """
    for triple in (one for one in pairs if not one.is_pair):
        move_to_pairs(triple, bags.tables, rows)
    moved: dict[GridSide, Array] = {}
    # A margin could turn a monotone shape back.
    monotone = {at for at, binning in rows.binnings.items() if binning.direction}
    pairs = [one for one in pairs if one.is_pair and monotone.isdisjoint(one.features)]
    for pair, shares in zip(pairs, rows.workers.map(rows.shares, pairs), strict=True):
        table, (height, width) = bags.tables[pair], pair.shape
        for side in pair.sides:
            if side not in moved:
                moved[side] = lanes.zeros(len(table), side.cells)
        sides = shares.sum(axis=1), shares.sum(axis=0)
        for output, cells in enumerate(table):
            down, across = (moved[side][output] for side in pair.sides)
            _take_margins(cells, shares, *sides, down, across, lanes.zeros(height + width))
    shape_of = dict(zip(rows.binnings, shapes, strict=True))
    for side, effects in moved.items():
        column = side.axis.feature
        filled = rows.binnings[column].weight > 0  # one such bin for each cell of the shape
        bags.tables[shape_of[column]][:] += effects[:, side.cell_of_code[filled]]
    bags.rescore_eval_set()


@kernel
def _take_margins(
    table: Array,
    shares: Array,
    row_shares: Array,
    column_shares: Array,
    down: Array,
    across: Array,
    margins: Array,
) -> None:
    """Move a pair's margins into `down` and `across`. `margins` is scratch, and starts at zero."""
    height, width = shares.shape
    mean = splat(0.0)
    for x in range(height):
        for y in range(width):
            value = load(table, x * width + y)
            store(margins, x, load(margins, x) + value * column_shares[y])
            store(margins, height + y, load(margins, height + y) + value * row_shares[x])
        mean += load(margins, x) * row_shares[x]
    for at in range(height + width):
        store(margins, at, load(margins, at) - mean)
    first, second = _best_multiples(table, shares, margins)
    for at in range(height + width):
        store(margins, at, load(margins, at) * (first if at < height else second))
    for x in range(height):
        store(down, x, load(down, x) + load(margins, x))
        for y in range(width):
            cell = x * width + y
            store(table, cell, load(table, cell) - load(margins, x) - load(margins, height + y))
    for y in range(width):
        store(across, y, load(across, y) + load(margins, height + y))


@helper
def _best_multiples(table: Array, shares: Array, margins: Array) -> tuple[Lanes, Lanes]:
    """Least squares of the table on its two centred margins, each multiple from zero to one."""
    height, width = shares.shape
    aa = ab = bb = a_table = b_table = splat(0.0)
    for x in range(height):
        for y in range(width):
            a, b, value = load(margins, x), load(margins, height + y), load(table, x * width + y)
            weighted_a, weighted_b = a * shares[x, y], b * shares[x, y]
            aa += weighted_a * a
            ab += weighted_a * b
            bb += weighted_b * b
            a_table += weighted_a * value
            b_table += weighted_b * value
    first = second = splat(0.0)
    for _ in range(_TURNS):
        first = _from_zero_to_one((a_table - ab * second) / (aa + 1e-30))
        second = _from_zero_to_one((b_table - ab * first) / (bb + 1e-30))
    return first, second


@helper
def _from_zero_to_one(value: Lanes) -> Lanes:
    return if_greater(value, 1, 1, maximum(value, 0))
