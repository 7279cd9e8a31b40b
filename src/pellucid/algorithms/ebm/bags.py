"""Eight bags in training, one to a vector lane: their scores, and the visits that change them."""

import numpy as np

from pellucid.algorithms.ebm import gradients
from pellucid.algorithms.ebm.gradients import Targets, Working
from pellucid.algorithms.ebm.grids import Grid
from pellucid.algorithms.ebm.pair_steps import boost_pair
from pellucid.algorithms.ebm.rows import Rows
from pellucid.algorithms.ebm.shape_steps import boost_shape
from pellucid.algorithms.ebm.sweep import sweep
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
_SPIKE_GAIN = 12.0


class Bags:
    """Holds each term's table, as lanes of (outputs, cells), and keeps the rows in step.

    After a refresh, `loss` is the summed validation loss, and `noise` the gain that a step on
    pure noise can expect. Thresholds are measured against it, whatever the objective.
    """

    def __init__(
        self, rows: Rows, targets: Targets, start: Floats, objective: Objective, workers: Workers
    ) -> None:
        self.outputs, self.rows = objective.outputs, len(targets.y)
        self.judged_rows = (self.rows - rows.evaluation_start) or self.rows
        self.tables: dict[Grid, Array] = {}
        self._targets, self._objective, self._workers = targets, objective, workers
        self._trained_rows = rows.evaluation_start
        self._blocks = row_blocks(self.rows)
        self._codes = [list(rows.codes[:, start:stop]) for start, stop in self._blocks]
        shape = (self.outputs, self.rows)
        self._work = Working(
            anchor=lanes.zeros(*shape),
            residual=lanes.zeros(*shape),
            curvature=np.zeros(shape, np.float32),
            cell=np.zeros(shape, np.uint16),
            pending=lanes.zeros(self.outputs, 0),
        )
        self._work.anchor[:] = start.T[:, :, None]
        self._reserve(1)
        self.refresh()

    def refresh(self) -> None:
        """Recompute the true gradients, `loss` and `noise`."""
        kernel, power = _REFRESH[self._objective.link], float(self._objective.power)
        targets, work = self._targets, self._work
        sums = self._workers.map(lambda block: kernel(targets, work, power, *block), self._blocks)
        work.pending[:] = 0
        loss, scatter = (sum(part) for part in zip(*sums, strict=True))
        curvature = work.curvature[:, : self._trained_rows].mean(axis=1, dtype=np.float64)
        self._row_curvature: list[float] = curvature.tolist()
        self.loss: float = loss
        self.noise: float = scatter / self.judged_rows / sum(self._row_curvature)

    def add(self, grid: Grid) -> None:
        """Start a term, flat."""
        self.tables[grid] = lanes.zeros(self.outputs, grid.cells)

    def visit(
        self, grid: Grid, output: int, threshold: float, rate: float, smoothing: float
    ) -> float:
        """Boost one output of one term, and return the best gain that it has left."""
        self._sweep(grid, output)
        table = self.tables[grid][output] if grid in self.tables else self._spare
        arrays = self._histogram, table, self._pending[output], self._scratch
        pace = threshold, rate, self._row_curvature[output]
        if len(grid.sides) == 2:
            return boost_pair(*arrays, self._spare, *grid.shape, *pace)
        side, spike = grid.sides[0], max(threshold, _SPIKE_GAIN * self.noise)
        return boost_shape(*arrays, side.ordered, side.direction, spike, smoothing, *pace)

    def gain(self, grid: Grid, output: int) -> float:
        """The gain of a term's best step, without taking it. A pair need not have been added."""
        return self.visit(grid, output, np.inf, 1.0, 0.0)

    def restore(self, tables: dict[Grid, Array]) -> None:
        """Go back to earlier tables."""
        for grid, earlier in tables.items():
            for output, change in enumerate(earlier - self.tables[grid]):
                if change.any():
                    self._sweep(grid, output)
                    self._pending[output][: grid.cells] = change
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

    def _sweep(self, grid: Grid, output: int) -> None:
        """Apply what is pending, and leave the term's histogram in `_histogram`."""
        cells = grid.cells
        if cells > self._capacity:
            self._reserve(cells)
        first, outer, last, inner = grid.address
        arguments = self._sweep_arguments[output]

        def sweep_block(block: int) -> None:
            codes = self._codes[block]
            sweep(codes[first], outer, codes[last], inner, cells, *arguments[block])

        if len(arguments) == 1:
            sweep_block(0)
        else:
            self._workers.map(sweep_block, range(len(arguments)))
            self._histogram[: 2 * cells] = self._histograms[:, : 2 * cells].sum(axis=0)

    def _reserve(self, cells: int) -> None:
        """Make room for a term with this many cells."""
        self._capacity, old = cells, self._work.pending
        self._work = work = self._work._replace(pending=lanes.zeros(self.outputs, cells))
        work.pending[:, : old.shape[1]] = old
        self._histograms = lanes.zeros(len(self._blocks), 2 * cells)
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
                    histogram,
                )
                for (start, stop), histogram in zip(self._blocks, self._histograms, strict=True)
            ]
            for output in range(self.outputs)
        ]
