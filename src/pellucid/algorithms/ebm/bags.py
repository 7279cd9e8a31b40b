"""Eight bags in training, one to a vector lane: their tables, and the rows that follow those."""

from collections.abc import Iterable, Mapping

import numpy as np

from pellucid.algorithms.ebm import tuning
from pellucid.algorithms.ebm.gradients import FoldedTargets, RowState, WorkingLoss
from pellucid.algorithms.ebm.grids import BinnedRows, TermGrid
from pellucid.algorithms.ebm.sweeps import NOTHING, Rows
from pellucid.algorithms.ebm.tables import TermTables
from pellucid.algorithms.ebm.visits import Pace, Schedule, Visitor
from pellucid.algorithms.folds import row_folds
from pellucid.runtime import lanes
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.deadline import Deadline
from pellucid.runtime.lanes import WIDTH
from pellucid.runtime.threads import row_blocks

_EVAL_SET_FOLD = WIDTH  # on which no bag trains
_OWN_FOLD = np.eye(WIDTH + 1, WIDTH, dtype=np.float32)
_RESOLUTION = 1e-7  # the least change in a row's loss that float32 can show
_TRACE = 0.01  # of the held-out rows, so that a class that only they have keeps a finite score


class Bags:
    """Holds each term's table, as lanes of (outputs, cells), and keeps the rows in step.

    After a refresh, `loss` is the summed validation loss, `negligible` a change in it that is
    not worth having, and `noise` the gain that a step on pure noise can expect.

    Labels have a known `dispersion`, which is one unless they are weighted. Where classes separate,
    the noise that the training rows show falls far below it. Other targets have zero.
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
        self._terms = TermTables(rows, self.outputs)
        self.tables = self._terms.tables
        self._rows, self._loss, self._targets = rows, loss, _split(rows, loss.y, rng)
        self._held_out_rows = (self.rows - rows.training) or self.rows
        self._blocks = [slice(*block) for block in row_blocks(self.rows)]
        shape = (self.outputs, self.rows)
        self._state = RowState(
            anchor=lanes.zeros(*shape),
            residual=lanes.zeros(*shape),
            hessian=np.zeros(shape, np.float32),
        )
        self._start = np.broadcast_to(loss.start.T, shape)[:, :, None]
        self._shifts = None if rows.groups is None or shares_start else self._own_shifts()
        self._visitor = Visitor(self.rows, 1, rows.workers)
        self._reserve([])
        self._first_squares = 0.0
        self.restart()
        self.dispersion = min(self.noise, 1.0) if loss.loss.link.has_classes else 0.0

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
        self._terms.terms.tables[:] = 0
        self.refresh()

    def refresh(self) -> None:
        """Recompute the true gradients, `loss` and `noise`."""
        self.loss, squares = self._loss.refresh(self._targets, self._state)
        count = self._rows.training
        hessians = np.add.reduce(self._state.hessian[:, :count], axis=1).tolist()
        self._row_hessian: list[float] = [one / count for one in hessians]
        row_squares = squares / (WIDTH - 1) / count
        self._first_squares = self._first_squares or row_squares
        self._unexplained = row_squares / (self._first_squares or 1.0)
        self.noise = float(row_squares / sum(self._row_hessian))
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
    def is_certain(self) -> bool:
        """Whether the classes are as far apart as these rows can show."""
        return self.information * self.outputs < tuning.FEWEST_ERRORS * self.dispersion

    @property
    def pace(self) -> float:
        """How much of a usual round the next should be."""
        if self.outputs > 1:
            return tuning.SLOWEST_PACE
        rows_per_column = self._rows.training / max(len(self._rows.binnings), 1)
        ample = rows_per_column / tuning.SMOOTHING_ROWS_PER_COLUMN
        return max(min(self._unexplained / tuning.WELL_EXPLAINED, ample, 1.0), tuning.SLOWEST_PACE)

    @property
    def row_error(self) -> float:
        """The standard error of an effect that rests on one row."""
        return (self.noise * self.outputs / sum(self._row_hessian)) ** 0.5

    def enlist(self, members: Mapping[TermGrid, Array | None]) -> None:
        """Let each term be boosted by these bags, or by all. A new term starts flat."""
        self._terms.enlist(members)
        self._reserve(members)

    def schedule(self, grids: list[TermGrid], hurdle: Floats, rate: Floats) -> Schedule:
        """An entry for each output of each of these terms, which has a hurdle and a rate."""
        numbers = np.array([self._terms.numbers[grid] for grid in grids], np.intp)
        count = self.outputs
        return Schedule.of(numbers.repeat(count), hurdle.repeat(count), rate.repeat(count))

    def visit(
        self,
        schedule: Schedule,
        due: Integers,
        threshold: float,
        smoothing: float,
        rng: np.random.Generator,
        deadline: Deadline,
    ) -> None:
        """After a refresh: boost these entries. The outputs do not feel each other meanwhile."""
        terms, triples, visitor = self._terms.terms, self._terms.triples, self._visitor
        may_focus = self.outputs > 1 and self.rows >= tuning.FOCUS_ROWS
        draws = rng.random(self.rows, np.float32) if may_focus else None
        schedule.has_moved.fill(False)
        schedule.support.fill(0.0)
        for output, hessian in enumerate(self._row_hessian):
            own = due[due % self.outputs == output] if self.outputs > 1 else due
            if not len(own):
                continue
            rows = self._trained[output]
            seen = rows if draws is None else self._focused(rows, draws)
            pace = Pace(output, threshold, smoothing, self.noise, hessian)
            pending = visitor.visit(own, schedule, pace, seen, terms, triples, deadline)
            if seen is not rows:  # all rows take each step, which is quick without a histogram
                pending = schedule.term[own[schedule.has_moved[own]]]
            visitor.apply(rows, terms, pending)

    def _focused(self, rows: Rows, draws: Array) -> Rows:
        """With many classes, most rows are plainly not of a given one, and a few can stand for all.

        A row under the floor is drawn in proportion to its hessian, and then weighs as much as
        the floor, so that sums are unbiased.
        """
        floor = tuning.FOCUS_FLOOR * self.noise
        chosen = np.flatnonzero(rows.hessian > np.float32(floor) * draws)
        return rows if len(chosen) > tuning.FOCUS_SHARE * self.rows else rows.sampled(chosen, floor)

    def first_gains(self, pairs: list[TermGrid], deadline: Deadline) -> Array:
        """Each bag's gain from each pair's best step, for all outputs. Zero if time ran out."""
        terms, due, ones = self._terms.on_trial(pairs), np.arange(len(pairs)), np.ones(len(pairs))
        self._reserve(pairs)
        gains = lanes.zeros(len(pairs))
        for output, hessian in enumerate(self._row_hessian):
            schedule, pace = Schedule.of(due, ones, ones), Pace(output, np.inf, 0.0, 0.0, hessian)
            self._visitor.visit(due, schedule, pace, self._trained[output], terms, {}, deadline)
            gains += schedule.gains
        return gains

    def histogram(self, grid: TermGrid, output: int) -> Array:
        """The term's histogram on the rows that each bag trains on."""
        return self._histogram(grid, self._trained[output])

    def held_out_histogram(self, grid: TermGrid, output: int) -> Array:
        """The term's histogram on the fold that each bag holds out."""
        return self._histogram(grid, self._held_out[output])

    def move_to(self, tables: Mapping[TermGrid, Array]) -> None:
        """Replace these terms' tables. The rows follow, but `loss` waits for a refresh."""
        for output in range(self.outputs):
            self._move(output, {grid: table[output] for grid, table in tables.items()})

    def mark(self) -> None:
        """Remember the tables for `rewind`. Until then, only visits may change them."""
        self._terms.terms.has_changed[:] = False

    def rewind(self) -> None:
        """Go back to the last mark."""
        for output in range(self.outputs):
            self._move(output, self._terms.marked(output))
        self.refresh()

    def copies(self, grids: Iterable[TermGrid]) -> dict[TermGrid, Array]:
        return {grid: self.tables[grid].copy() for grid in grids}

    def restore(self, tables: dict[TermGrid, Array]) -> None:
        """Go back to earlier tables."""
        self.move_to(tables)
        self.refresh()

    def rescore_eval_set(self) -> None:
        """After effects have moved between terms, which only rows without a cell can feel."""
        if any(self._rows.spare_shares(grid) is not None for grid in self.tables):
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
        state, rows = self._state, self._rows

        def total(block: tuple[int, int]) -> Floats:
            own = slice(*block)
            scores = np.einsum("orb->or", state.anchor[:, own] - state.residual[:, own])
            scores = scores.astype(np.float64) / WIDTH - rows.offset[own]
            return (scores * rows.exposed[own]).sum(axis=1)

        weight = rows.exposed.sum()
        totals = rows.workers.map(total, row_blocks(rows.training))
        return self._loss.true_scores(np.sum(totals, axis=0) / weight)

    def _histogram(self, grid: TermGrid, rows: Rows) -> Array:
        self._visitor.sweep(rows, self._terms.terms, self._terms.numbers[grid], NOTHING)
        return self._visitor.histogram

    def _move(self, output: int, tables: Mapping[TermGrid, Array]) -> None:
        moved = self._terms.replace(output, tables)
        self._visitor.apply(self._trained[output], self._terms.terms, moved)

    def _reserve(self, grids: Iterable[TermGrid]) -> None:
        """Make ready for passes over these terms, whose sides have their lines of cells by now."""
        if (cells := max((grid.cells for grid in grids), default=0)) > self._visitor.capacity:
            self._visitor = Visitor(self.rows, cells, self._rows.workers)
        lines, targets = self._rows.cells.lines, self._targets
        outputs = list(zip(self._state.residual, self._state.hessian, strict=True))
        self._trained = [Rows(lines, *own, targets.fold, targets.trains) for own in outputs]
        self._held_out = [Rows(lines, *own, targets.fold, _OWN_FOLD) for own in outputs]


def _split(rows: BinnedRows, y: Array, rng: np.random.Generator) -> FoldedTargets:
    """Each bag trains on every fold but its own, and is validated on that, or on the eval_set."""
    count = rows.training
    fold = np.full(len(y), _EVAL_SET_FOLD, np.uint8)
    fold[:count] = row_folds(rows.y[:count], rows.groups, WIDTH, rng)
    weight = rows.weight.copy()
    for part in (weight[:count], weight[count:]):
        part /= part.mean() if len(part) else 1
    trains, holds_out = lanes.zeros(2, WIDTH + 1)
    trains[:WIDTH] = 1 - _OWN_FOLD[:WIDTH]
    if count < len(y):
        holds_out[_EVAL_SET_FOLD] = 1 / WIDTH
    else:
        holds_out[:] = _OWN_FOLD
    return FoldedTargets(y, weight.astype(np.float32), fold, trains, holds_out)
