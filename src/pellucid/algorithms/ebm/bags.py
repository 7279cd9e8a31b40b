"""Eight bags in training, one to a vector lane: their scores, and the visits that change them."""

import numpy as np

from pellucid.algorithms.ebm import gradients
from pellucid.algorithms.ebm.gradients import Targets, Working
from pellucid.algorithms.ebm.grids import Grid
from pellucid.algorithms.ebm.pair_steps import boost_pair
from pellucid.algorithms.ebm.rows import Rows
from pellucid.algorithms.ebm.shape_steps import boost_shape
from pellucid.algorithms.ebm.sweep import histogram_size, sweep
from pellucid.algorithms.objectives import Objective
from pellucid.forms.output import Link
from pellucid.runtime import lanes
from pellucid.runtime.arrays import Array, Floats
from pellucid.runtime.threads import Workers, row_blocks

_REFRESH = {
    Link.IDENTITY: gradients.refresh_squared,
    Link.LOGIT: gradients.refresh_logistic,
    Link.SOFTMAX: gradients.refresh_softmax,
    Link.LOG: gradients.refresh_tweedie,
}
# One value of an ordered column steps alone only on this much gain, in units of noise. Among a
# few hundred values, chance seldom reaches it.
_SPIKE_GAIN = 22.0
# A change in loss is negligible below this share of the rows' own scatter, or where float32
# cannot resolve it.
_TOLERANCE, _RESOLUTION = 3e-5, 1e-7
_TRACE = 0.01  # of the held-out rows, so that a class that only they have keeps a finite score
_ALL_BAGS = np.ones(lanes.WIDTH, np.float32)


class Bags:
    """Holds each term's table, as lanes of (outputs, cells), and keeps the rows in step.

    After a refresh, `loss` is the summed validation loss, `negligible` a change in it that is
    not worth having, and `noise` the gain that a step on pure noise can expect.
    """

    def __init__(
        self, rows: Rows, targets: Targets, start: Floats, objective: Objective, workers: Workers
    ) -> None:
        self.outputs, self.rows = objective.outputs, len(targets.y)
        self._judged_rows = (self.rows - rows.evaluation_start) or self.rows
        self.tables: dict[Grid, Array] = {}
        self._targets, self._objective, self._workers = targets, objective, workers
        self._rows = rows
        self._members: dict[Grid, Array] = {}
        self._blocks = row_blocks(self.rows)
        self._block_order = list(range(len(self._blocks)))
        self._entry = np.zeros(self.rows, np.uint16)
        shape = (self.outputs, self.rows)
        self._work = Working(
            anchor=lanes.zeros(*shape),
            residual=lanes.zeros(*shape),
            curvature=np.zeros(shape, np.float32),
            cell=np.zeros(shape, np.uint16),
            pending=lanes.zeros(self.outputs, 0),
        )
        self._work.anchor[:] = start.T[:, :, None]
        if rows.groups is not None:
            self._work.anchor[:] += self._own_shifts(start)[:, None, :]
        self._reserve(1)
        self.refresh()

    def _own_shifts(self, start: Floats) -> Array:
        """(outputs, bags): from the constant of all rows to that of each bag's own.

        The first knows the held-out groups' levels, so it can beat every honest model after it.
        """
        targets, scores = self._targets, np.broadcast_to(start, (self.rows, self.outputs))
        trained = slice(self._rows.evaluation_start)
        shares = targets.trains[targets.fold[trained]].astype(np.float64).T + _TRACE
        y, weight = targets.y[trained].astype(np.float64), targets.weight[trained]
        shifts = [self._objective.best_shift(y, scores[trained], weight * own) for own in shares]
        return np.array(shifts, np.float32).T

    def refresh(self) -> None:
        """Recompute the true gradients, `loss` and `noise`."""
        kernel, power = _REFRESH[self._objective.link], float(self._objective.power)
        targets, work = self._targets, self._work
        sums = self._workers.map(lambda block: kernel(targets, work, power, *block), self._blocks)
        work.pending[:] = 0
        loss, scatter = (sum(part) for part in zip(*sums, strict=True))
        curvature = work.curvature[:, : self._rows.evaluation_start].mean(axis=1, dtype=np.float64)
        self._row_curvature: list[float] = curvature.tolist()
        self.loss: float = loss
        row_scatter = scatter / (lanes.WIDTH - 1) / self._rows.evaluation_start
        self.noise: float = row_scatter / sum(self._row_curvature)
        self.negligible: float = (_TOLERANCE * row_scatter + _RESOLUTION) * self._judged_rows

    @property
    def row_error(self) -> float:
        """The standard error of an effect that rests on one row."""
        return (self.noise / np.mean(self._row_curvature)) ** 0.5

    def enlist(self, grid: Grid, members: Array | None = None) -> None:
        """Let these bags, or all, boost a term. A new term starts flat."""
        self._members[grid] = _ALL_BAGS if members is None else members.astype(np.float32)
        if grid not in self.tables:
            self.tables[grid] = lanes.zeros(self.outputs, grid.cells)

    def visit(
        self, grid: Grid, output: int, threshold: float, rate: float, smoothing: float
    ) -> float:
        """Boost one output of one term, and return the best gain that it has left."""
        self._sweep(grid, output)
        arrays = self._histogram, self.tables[grid][output], self._pending[output], self._scratch
        pace = threshold, rate, self._row_curvature[output]
        if len(grid.sides) == 2:
            height, width = grid.shape
            gain = boost_pair(*arrays, self._spare, self._members[grid], height, width, *pace)
        else:
            side, spike = grid.sides[0], max(threshold, _SPIKE_GAIN * self.noise)
            gain = boost_shape(*arrays, side.ordered, side.direction, spike, smoothing, *pace)
        self._redirect_strays(grid, output)
        return gain

    def strength(self, pair: Grid) -> Floats:
        """For each bag, the gain of a pair's best step, summed over the outputs."""
        gains, (height, width) = np.zeros(lanes.WIDTH), pair.shape
        for output, curvature in enumerate(self._row_curvature):
            self._sweep(pair, output)
            arrays = self._histogram, self._spare, self._pending[output], self._scratch
            boost_pair(*arrays, self._spare, _ALL_BAGS, height, width, np.inf, 1.0, curvature)
            gains += self._scratch[0]
        return gains

    def restore(self, tables: dict[Grid, Array]) -> None:
        """Go back to earlier tables."""
        for grid, earlier in tables.items():
            for output, change in enumerate(earlier - self.tables[grid]):
                if change.any():
                    self._sweep(grid, output)
                    self._pending[output][: grid.cells] = change
                    self._redirect_strays(grid, output)
            self.tables[grid][:] = earlier
        self.refresh()

    def validation_scores(self) -> tuple[Floats, Floats]:
        """After a refresh: each row's scores in the bags that it judges, and its weight there."""
        targets, work = self._targets, self._work
        scores = np.empty((self.rows, self.outputs))
        for start, stop in self._blocks:
            in_bags = work.anchor[:, start:stop] - work.residual[:, start:stop]
            judges = targets.judges[targets.fold[start:stop]]
            scores[start:stop] = np.einsum("orb,rb->ro", in_bags, judges)
        return scores, targets.weight * targets.judges.sum(axis=1, dtype=np.float64)[targets.fold]

    def _redirect_strays(self, grid: Grid, output: int) -> None:
        """Send rows that have no cell to a spare one, which takes the pending update's mean."""
        if self._rows.evaluation_start < self.rows and (strays := self._rows.strays(grid)):
            rows, shares = strays
            pending = self._pending[output]
            pending[grid.cells] = (shares[:, None] * pending[: grid.cells]).sum(axis=0)
            self._work.cell[output, rows] = grid.cells

    def _sweep(self, grid: Grid, output: int) -> None:
        """Apply what is pending, and leave the term's histogram in `_histogram`."""
        cells = grid.cells
        if cells > self._capacity:
            self._reserve(cells)
        outer, inner = self._rows.cells(grid.sides[0]), self._rows.cells(grid.sides[-1])
        stride = grid.shape[1] if len(grid.shape) == 2 else 0
        arguments = self._sweep_arguments[output]

        def sweep_block(block: int) -> None:
            sweep(outer[block], stride, inner[block], cells, *arguments[block])

        if len(arguments) == 1:
            sweep_block(0)
        else:
            self._block_order.reverse()  # start with the rows that are still in the cache
            self._workers.map(sweep_block, self._block_order)
            self._histogram[: 2 * cells] = self._histograms[:, : 2 * cells].sum(0, np.float64)

    def _reserve(self, cells: int) -> None:
        """Make room for a term with this many cells."""
        self._capacity, old = cells, self._work.pending
        self._work = work = self._work._replace(pending=lanes.zeros(self.outputs, cells + 1))
        work.pending[:, : old.shape[1]] = old
        self._histograms = lanes.zeros(len(self._blocks), histogram_size(cells))
        self._scratch, self._spare = lanes.zeros(3 * cells), lanes.zeros(cells)
        # A visit to a small table takes microseconds, so its arguments are sliced beforehand.
        self._histogram, self._pending = self._histograms[0], list(work.pending)
        self._sweep_arguments = [
            [
                (
                    work.cell[output, start:stop],
                    work.pending[output],
                    work.residual[output, start:stop],
                    work.curvature[output, start:stop],
                    self._targets.fold[start:stop],
                    self._targets.trains,
                    self._entry[start:stop],
                    histogram,
                )
                for (start, stop), histogram in zip(self._blocks, self._histograms, strict=True)
            ]
            for output in range(self.outputs)
        ]
