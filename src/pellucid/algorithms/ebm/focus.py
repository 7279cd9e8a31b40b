"""With many classes, most rows are plainly not of a given one, so a few of them can stand for all.

A round for that class sweeps only those few and the rows in doubt. All rows still take each step,
which is quick when there is no histogram to build.
"""

from collections.abc import Sequence

import numpy as np

from pellucid.algorithms.ebm.grids import BinnedRows, GridSide, TermGrid
from pellucid.runtime.arrays import Array, Integers
from pellucid.runtime.jit import kernel
from pellucid.runtime.lanes import load, store
from pellucid.runtime.threads import row_blocks


class Focus:
    """The rows `chosen` in each block, and one output's `residual` of all rows."""

    def __init__(self, rows: BinnedRows, chosen: Sequence[Integers], residual: Array) -> None:
        self._rows, self._chosen = rows, chosen
        blocks = [residual[slice(*block)] for block in row_blocks(len(residual))]
        self._blocks = [(np.empty(len(block), np.uint16), block) for block in blocks]
        self._cells: dict[GridSide | TermGrid, list[Array]] = {}

    def cells(self, side: GridSide | TermGrid) -> list[Array]:
        """As `BinnedRows.cells`, for the chosen rows."""
        if side not in self._cells:
            self._cells[side] = list(map(np.ndarray.take, self._rows.cells(side), self._chosen))
        return self._cells[side]

    def step_all_rows(self, grid: TermGrid, update: Array) -> None:
        outer, inner = self._rows.cells(grid.outer), self._rows.cells(grid.sides[-1])

        def step(at: int) -> None:
            apply_update(outer[at], grid.stride, inner[at], update, *self._blocks[at])

        if len(outer) == 1:  # which takes about as long as handing it to the workers
            step(0)
        else:
            self._rows.workers.map(step, range(len(outer)))


@kernel
def apply_update(
    outer: Array, stride: int, inner: Array, update: Array, cell: Array, residual: Array
) -> None:
    """As in `sweep`, the cells have a loop of their own. `cell` is scratch space."""
    for row in range(len(cell)):
        cell[row] = outer[row] * stride + inner[row]
    for row in range(len(cell)):
        store(residual, row, load(residual, row) - load(update, cell[row]))
