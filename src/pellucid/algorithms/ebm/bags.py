"""Eight bags in training, one to a vector lane, and the pass over the rows that serves them all."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from pellucid.algorithms.ebm import tuning
from pellucid.algorithms.ebm.focus import Focus
from pellucid.algorithms.ebm.gradients import FoldedTargets, RowState, WorkingLoss
from pellucid.algorithms.ebm.grids import BinnedRows, TermGrid
from pellucid.algorithms.ebm.steps import boost_pair, boost_shape
from pellucid.algorithms.ebm.triples import boost_triple
from pellucid.algorithms.folds import row_folds
from pellucid.runtime import lanes
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.jit import helper, kernel
from pellucid.runtime.lanes import WIDTH, Lanes, load, prefetch, splat, store, total
from pellucid.runtime.threads import row_blocks

_EVAL_SET_FOLD = WIDTH  # on which no bag trains
_ALL_BAGS = np.ones(WIDTH, np.float32)
_RESOLUTION = 1e-7  # the least change in a row's loss that float32 can show
_TRACE = 0.01  # of the held-out rows, so that a class that only they have keeps a finite score
# Neighbouring rows often share a cell, and each would wait for the last one's sum. So a histogram
# that is small for its rows is built in this many copies, which rows use in turn.
_COPIES = 4
_ROWS_PER_COPIED_CELL = 32
_MOST_COPIED_CELLS = 512
_PREFETCH_ROWS = 48


class Bags:
    """Holds each term's table, as lanes of (outputs, cells), and keeps the rows in step.

    After a refresh, `loss` is the summed validation loss, `negligible` a change in it that is
    not worth having, and `noise` the gain that a step on pure noise can expect.
    `held_out_gains` says, in standard errors, how much each table's last steps helped.
    """

    def __init__(
        self,
        rows: BinnedRows,
        loss: WorkingLoss,
        rng: np.random.Generator,
        shares_start: bool = False,
    ) -> None:
        """With `shares_start`, all bags start from the loss's constant even if rows have groups."""
        self.outputs, self.rows = loss.loss.outputs, len(rows.y)
        self.tables: dict[TermGrid, Array] = {}
        self.held_out_gains: dict[tuple[TermGrid, int], float] = {}
        self._rows, self._loss, self._targets = rows, loss, _split(rows, loss.y, rng)
        self._has_eval_set = rows.training < self.rows
        self._held_out_rows = (self.rows - rows.training) or self.rows
        self._members: dict[TermGrid, Array] = {}
        self._pending_terms: list[TermGrid | None] = [None] * self.outputs
        self._blocks = [slice(*block) for block in row_blocks(self.rows)]
        self._block_order = list(range(len(self._blocks)))
        self._entry = np.zeros(self.rows, np.uint16)
        shape = (self.outputs, self.rows)
        self._state = RowState(
            anchor=lanes.zeros(*shape),
            residual=lanes.zeros(*shape),
            hessian=np.zeros(shape, np.float32),
            cell=np.zeros(shape, np.uint16),
            pending=lanes.zeros(self.outputs, 0),
        )
        self._start = np.broadcast_to(loss.start.T, shape)[:, :, None]
        self._shifts = None if rows.groups is None or shares_start else self._own_shifts()
        self._focus: Focus | None = None
        self._reserve(1)
        self.restart()

    def _own_shifts(self) -> Array:
        """(outputs, 1, bags): from the constant of all rows to that of each bag's own.

        The first knows the held-out groups' levels, so it can beat every honest model after it.
        """
        targets, trained = self._targets, slice(self._rows.training)
        shares = targets.trains[targets.fold[trained]].astype(np.float64).T + _TRACE
        shifts = [self._loss.best_shift(targets.weight[trained] * own) for own in shares]
        return np.array(shifts, np.float32).T[:, None]

    def restart(self) -> None:
        """Go back to the constant, with every table flat."""
        state = self._state

        def reset(rows: slice) -> None:
            state.anchor[:, rows], state.residual[:, rows] = self._start[:, rows], 0
            if self._shifts is not None:
                state.anchor[:, rows] += self._shifts

        self._rows.workers.map(reset, self._blocks)
        for table in (state.pending, *self.tables.values()):
            table[:] = 0
        self.refresh()

    def refresh(self) -> None:
        """Recompute the true gradients, `loss` and `noise`."""
        self.loss, squares = self._loss.refresh(self._targets, self._state)
        self._state.pending[:] = 0
        self._pending_terms = [None] * self.outputs
        count = self._rows.training
        hessians = self._state.hessian[:, :count].sum(axis=1)
        self._row_hessian: list[float] = (hessians / count).tolist()
        row_squares = squares / (WIDTH - 1) / count
        self.noise = row_squares / sum(self._row_hessian)
        if self._rows.groups is not None:  # a bag's own groups would hide how their errors agree
            held_out = self._state.residual[:, np.arange(count), self._targets.fold[:count]]
            self.noise *= self._rows.design_effect(held_out * self._state.hessian[:, :count])
        self.negligible = (tuning.NEGLIGIBLE * row_squares + _RESOLUTION) * self._held_out_rows

    @property
    def held_out_share(self) -> float:
        """The rows behind `loss`, as a share of the training rows."""
        return self._held_out_rows / self._rows.training

    @property
    def information(self) -> float:
        """The rows' summed hessian: their number for squared error, less as classes separate."""
        return self._rows.training * sum(self._row_hessian) / self.outputs

    @property
    def row_error(self) -> float:
        """The standard error of an effect that rests on one row."""
        return (self.noise * self.outputs / sum(self._row_hessian)) ** 0.5

    def enlist(self, members: Mapping[TermGrid, Array | None]) -> None:
        """Let each term be boosted by these bags, or by all. A new term starts flat."""
        for grid, own in members.items():
            self._members[grid] = _ALL_BAGS if own is None else own.astype(np.float32)
            if grid not in self.tables:
                self.tables[grid] = lanes.zeros(self.outputs, grid.cells)
            if grid.cells > self._capacity:  # now, as it would undo a focus
                self._reserve(grid.cells)

    def draws(self, rng: np.random.Generator) -> Array | None:
        """A uniform number for each row, if a round may gain from `focused`."""
        if self.outputs == 1 or self.rows < tuning.FOCUS_ROWS:
            return None
        if self._has_eval_set and any(map(self._rows.without_cell, self.tables)):
            return None
        return rng.random(self.rows, np.float32)

    @contextmanager
    def focused(self, output: int, draws: Array | None) -> Iterator[None]:
        """After a refresh: visits to this output see a sample of its lightest rows.

        A row under the floor is drawn in proportion to its hessian, and then weighs as much as
        the floor, so that sums are unbiased.
        """
        floor, hessian = tuning.FOCUS_FLOOR * self.noise, self._state.hessian[output]
        is_drawn = None if draws is None else hessian > np.float32(floor) * draws
        if is_drawn is None or np.count_nonzero(is_drawn) > tuning.FOCUS_SHARE * self.rows:
            yield
            return
        chosen = [np.flatnonzero(is_drawn[rows]) for rows in self._blocks]
        whole = self._sweep_arguments[output]
        self._sweep_arguments[output] = [
            _sampled(*block, floor) for block in zip(whole, chosen, strict=True)
        ]
        self._focus = Focus(self._rows, chosen, self._state.residual[output])
        yield
        self._focus, self._sweep_arguments[output] = None, whole
        self._pending_terms[output], self._pending[output][:] = None, 0

    def visit(
        self, grid: TermGrid, output: int, threshold: float, rate: float, smoothing: float
    ) -> float:
        """Boost one output of one term, and return the best gain that it has left."""
        self._sweep(grid, output)
        arrays = self._histogram, self.tables[grid][output], self._pending[output], self._scratch
        pace = threshold, rate, self._row_hessian[output]
        if grid.is_pair:
            height, width = grid.shape
            gain, moved = boost_pair(
                *arrays, self._spare, self._members[grid], height, width, *pace
            )
        elif grid.is_shape:
            side = grid.sides[0]
            order = side.ordered, side.direction
            gain, moved = boost_shape(*arrays, *order, self.noise, smoothing, *pace)
        else:
            gain, moved = boost_triple(*arrays[:3], grid.shape, *pace)
        if moved:
            self._leave_pending(grid, output)
        return gain

    def add_best_gains(self, pair: TermGrid, gains: Array) -> None:
        """Add each bag's gain from a pair's best step, for all outputs."""
        height, width = pair.shape
        for output, hessian in enumerate(self._row_hessian):
            self._sweep(pair, output)
            arrays = self._histogram, self._spare, self._pending[output], self._scratch
            boost_pair(*arrays, self._spare, _ALL_BAGS, height, width, np.inf, 1.0, hessian)
            gains += self._scratch[0]

    def histogram(self, grid: TermGrid, output: int) -> Array:
        """The term's histogram on the rows that each bag trains on."""
        self._sweep(grid, output)
        return self._histogram

    def held_out_histogram(self, grid: TermGrid, output: int) -> Array:
        """The term's histogram on the rows that each bag holds out."""
        folds = self._targets.trains[:WIDTH]
        folds[:] = 1 - folds
        self._sweep(grid, output)
        folds[:] = 1 - folds
        return self._histogram

    def move_to(self, grid: TermGrid, table: Array) -> None:
        """Replace a term's table. The rows follow, but `loss` waits for a refresh."""
        for output, change in enumerate(table - self.tables[grid]):
            if change.any():
                self._sweep(grid, output)
                self._pending[output][: grid.cells] = change
                self._leave_pending(grid, output)
        self.tables[grid][:] = table

    def copies(self, grids: Iterable[TermGrid]) -> dict[TermGrid, Array]:
        return {grid: self.tables[grid].copy() for grid in grids}

    def restore(self, tables: dict[TermGrid, Array]) -> None:
        """Go back to earlier tables."""
        for grid, earlier in tables.items():
            self.move_to(grid, earlier)
        self.refresh()

    def rescore_eval_set(self) -> None:
        """After effects have moved between terms, which only rows without a cell can feel."""
        if self._has_eval_set and any(map(self._rows.without_cell, self.tables)):
            tables = self.copies(self.tables)
            self.restart()
            self.restore(tables)

    def held_out_scores(self) -> tuple[Floats, Floats]:
        """After a refresh: each row's true scores where it is held out, and its weight there."""
        targets, state = self._targets, self._state
        scores = np.empty((self.rows, self.outputs))

        def score(rows: slice) -> None:
            in_bags = state.anchor[:, rows] - state.residual[:, rows]
            scores[rows] = np.einsum("orb,rb->ro", in_bags, targets.holds_out[targets.fold[rows]])

        self._rows.workers.map(score, self._blocks)
        shares = targets.holds_out.sum(axis=1, dtype=np.float64)[targets.fold]
        return self._loss.true_scores(scores), targets.weight * shares

    def mean_score(self) -> Floats:
        """After a refresh: the mean true scores of the bags' training rows, less offsets."""
        state, trained = self._state, slice(self._rows.training)
        scores = np.einsum("orb->or", state.anchor[:, trained] - state.residual[:, trained])
        scores = scores.astype(np.float64) / WIDTH - self._rows.offset[trained]
        return self._loss.true_scores(np.average(scores, axis=1, weights=self._rows.exposed))

    def _leave_pending(self, grid: TermGrid, output: int) -> None:
        """Rows that have no cell go to a spare one, which takes the update's mean."""
        self._pending_terms[output] = grid
        if self._focus:
            self._focus.step_all_rows(grid, self._pending[output])
        if self._has_eval_set and (lost := self._rows.without_cell(grid)):
            rows, shares = lost
            pending = self._pending[output]
            pending[grid.cells] = (shares[:, None] * pending[: grid.cells]).sum(axis=0)
            self._state.cell[output, rows] = grid.cells

    def _sweep(self, grid: TermGrid, output: int) -> None:
        """Apply what is pending, and leave the term's histogram in `_histogram`."""
        cells, stride = grid.cells, grid.stride
        if cells > self._capacity:
            self._reserve(cells)
        rows = self._focus or self._rows
        outer, inner = rows.cells(grid.outer), rows.cells(grid.sides[-1])
        arguments, last = self._sweep_arguments[output], self._pending_terms[output]
        is_pending, self._pending_terms[output] = last is not None, None
        if len(arguments) == 1:
            agreement, size = sweep(outer[0], stride, inner[0], cells, is_pending, *arguments[0])
        else:
            self._block_order.reverse()  # start with the rows that are still in the cache
            sums = self._rows.workers.map(
                lambda at: sweep(outer[at], stride, inner[at], cells, is_pending, *arguments[at]),
                self._block_order,
            )
            agreement, size = map(sum, zip(*sums, strict=True))
            _add_blocks(self._histograms.reshape(len(sums), -1), cells, self._block_sums)
        if last and size * self.noise > 0:
            self.held_out_gains[last, output] = (agreement + size / 2) / (size * self.noise) ** 0.5

    def _reserve(self, cells: int) -> None:
        """Make room for a term with this many cells."""
        self._capacity, old = cells, self._state.pending
        self._state = state = self._state._replace(pending=lanes.zeros(self.outputs, cells + 1))
        state.pending[:, : old.shape[1]] = old
        self._histograms = lanes.zeros(len(self._blocks), histogram_size(cells))
        self._scratch, self._spare = lanes.zeros(3 * cells), lanes.zeros(cells)
        self._block_sums = np.empty(2 * cells * WIDTH)
        # A visit to a small table takes microseconds, so its arguments are sliced beforehand.
        self._histogram, self._pending = self._histograms[0], list(state.pending)
        self._sweep_arguments: list[list[tuple[Array, ...]]] = [
            [
                (
                    state.cell[output, rows],
                    state.pending[output],
                    state.residual[output, rows],
                    state.hessian[output, rows],
                    self._targets.fold[rows],
                    self._targets.trains,
                    self._entry[rows],
                    histogram,
                )
                for rows, histogram in zip(self._blocks, self._histograms, strict=True)
            ]
            for output in range(self.outputs)
        ]


def _sampled(arguments: tuple[Array, ...], rows: Integers, floor: float) -> tuple[Array, ...]:
    """The last arguments of `sweep` for these rows of a block, with residuals of their own."""
    cell, pending, residual, hessian, fold, trains, entry, histogram = arguments
    own = residual.take(rows, axis=0, out=lanes.zeros(len(rows)), mode="clip")
    weight = np.maximum(hessian[rows], np.float32(floor))
    return (
        cell[: len(rows)],
        pending,
        own,
        weight,
        fold[rows],
        trains,
        entry[: len(rows)],
        histogram,
    )


def _split(rows: BinnedRows, y: Array, rng: np.random.Generator) -> FoldedTargets:
    """Each bag trains on every fold but its own, and is validated on that, or on the eval_set."""
    count = rows.training
    fold = np.full(len(y), _EVAL_SET_FOLD, np.uint8)
    fold[:count] = row_folds(rows.y[:count], rows.groups, WIDTH, rng)
    weight = rows.weight.copy()
    for part in np.split(weight, [count]):
        part /= part.mean() if len(part) else 1
    trains, holds_out = lanes.zeros(2, WIDTH + 1)
    trains[:WIDTH] = 1 - np.eye(WIDTH)
    if count < len(y):
        holds_out[_EVAL_SET_FOLD] = 1 / WIDTH
    else:
        holds_out[:WIDTH] = np.eye(WIDTH)
    return FoldedTargets(y, weight.astype(np.float32), fold, trains, holds_out)


def histogram_size(cells: int) -> int:
    """The room that `sweep` needs for a term of up to this many cells."""
    return 2 * max(cells, _COPIES * _MOST_COPIED_CELLS)


@kernel
def sweep(
    outer: Array,
    stride: int,
    inner: Array,
    cells: int,
    is_pending: bool,
    cell: Array,
    pending: Array,
    residual: Array,
    hessian: Array,
    fold: Array,
    trains: Array,
    entry: Array,
    histogram: Array,
) -> tuple[float, float]:
    """Apply the last term's `pending` update and build this term's histogram, in one pass.

    A large fit spends its time here.
    A row's `cell` becomes `outer * stride + inner`. The histogram has two entries a cell, which
    share a cache line: the sums of gradients and of hessians. `entry` is scratch space.

    Returns the update's products with the residuals that it leaves, and with itself, over the
    rows on which a bag does not train.
    """
    copied = cells <= min(_MOST_COPIED_CELLS, len(cell) // _ROWS_PER_COPIED_CELL)
    copies = _COPIES if copied else 1
    for at in range(2 * cells * copies):
        store(histogram, at, 0.0)
    # Cells are worked out in a loop of their own, in 16 bits, which becomes vector code.
    for row in range(len(cell)):
        entry[row] = outer[row] * stride + inner[row]
    agreement = size = splat(0.0)
    for row in range(len(entry) if is_pending else 0):
        prefetch(residual, row + _PREFETCH_ROWS)
        step = load(pending, cell[row])
        left = load(residual, row) - step
        store(residual, row, left)
        weight = load(trains, fold[row]) * hessian[row]
        _add(histogram, entry[row] + (row & (copies - 1)) * cells, weight, left)
        held_out = (hessian[row] - weight) * step
        agreement += held_out * left
        size += held_out * step
    for row in range(0 if is_pending else len(entry)):
        prefetch(residual, row + _PREFETCH_ROWS)
        weight = load(trains, fold[row]) * hessian[row]
        _add(histogram, entry[row] + (row & (copies - 1)) * cells, weight, load(residual, row))
    for row in range(len(cell)):
        cell[row] = entry[row]
    for copy in range(1, copies):
        for at in range(2 * cells):
            store(histogram, at, load(histogram, at) + load(histogram, 2 * cells * copy + at))
    return total(agreement), total(size)


@helper
def _add(histogram: Array, entry: int, weight: Lanes, residual: Lanes) -> None:
    here = 2 * np.intp(entry)
    store(histogram, here, load(histogram, here) + weight * residual)
    store(histogram, here + 1, load(histogram, here + 1) + weight)


@kernel
def _add_blocks(histograms: Array, cells: int, sums: Array) -> None:
    """Leave the sum of the blocks' histograms in the first. `sums` is float64 scratch space."""
    size = 2 * cells * WIDTH
    for at in range(size):
        sums[at] = 0.0
    for block in range(len(histograms)):
        for at in range(size):
            sums[at] += histograms[block, at]
    for at in range(size):
        histograms[0, at] = sums[at]
