"""All terms' tables in one array, so that a kernel can go from term to term."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from pellucid.algorithms.ebm.grids import BinnedRows, TermGrid
from pellucid.runtime import lanes
from pellucid.runtime.arrays import Array, Integers

# What a layout says of each term. OUTER and INNER are lines of `RowCells`.
OUTER, STRIDE, INNER, CELLS, SIDES, ORDERED, DIRECTION, START = range(8)


class Terms(NamedTuple):
    """The terms as kernels see them.

    A term's update begins at its START, and has a spare cell for the rows that have none. Its
    tables, one for each output, begin at START times the number of outputs.
    """

    layout: Integers  # (terms, 8)
    members: Array  # lanes for each term: 1 in the bags that boost it
    updates: Array  # lanes: each term's last, for the output in hand
    shares: Array  # float32, as `updates`: by which the spare cell averages the others
    tables: Array  # lanes
    marked: Array  # as `tables`: those that `has_changed`, as they were at the last mark
    has_changed: Array  # (outputs, terms)


class TermTables:
    """Keeps `terms`, and gives Python each one's part of it. `tables` are (outputs, cells)."""

    def __init__(self, rows: BinnedRows, outputs: int) -> None:
        self._rows, self._outputs = rows, outputs
        self.tables: dict[TermGrid, Array] = {}
        self.numbers: dict[TermGrid, int] = {}
        self.triples: dict[int, TermGrid] = {}  # by their numbers
        self._starts = [0]
        self.terms = self._empty(self._layout([]))

    def enlist(self, members: Mapping[TermGrid, Array | None]) -> None:
        """Let each term be boosted by these bags, or by all. A new term starts flat."""
        if new := [grid for grid in members if grid not in self.numbers]:
            self._add(new)
        for grid, own in members.items():
            self.terms.members[self.numbers[grid]] = 1 if own is None else own

    def on_trial(self, grids: list[TermGrid]) -> Terms:
        """Terms without tables, whose gains can be found, but which must not step."""
        return self.terms._replace(layout=self._layout(grids), members=lanes.zeros(len(grids)) + 1)

    def update(self, number: int) -> Array:
        """A term's last update, without the spare cell."""
        return self.terms.updates[self._starts[number] : self._starts[number + 1] - 1]

    def replace(self, output: int, tables: Mapping[TermGrid, Array]) -> Integers:
        """Take these for one output. Return the terms whose updates the rows must then follow."""
        changed = []
        for grid, table in tables.items():
            number, own = self.numbers[grid], self.tables[grid][output]
            if np.count_nonzero(update := np.subtract(table, own, out=self.update(number))):
                own[:] = table
                changed.append(number)
                if (shares := self._rows.spare_shares(grid)) is not None:
                    spare = self._starts[number] + grid.cells
                    self.terms.updates[spare] = np.einsum("c,cb->b", shares, update)
        return np.array(changed, np.intp)

    def marked(self, output: int) -> dict[TermGrid, Array]:
        """One output's tables that have been boosted since the last mark, as they were then."""
        changed = zip(self.numbers, self.terms.has_changed[output].tolist(), strict=True)
        return {grid: self._part(self.terms.marked, grid)[output] for grid, has in changed if has}

    def _add(self, grids: list[TermGrid]) -> None:
        for grid in grids:
            if grid.sides[2:]:
                self.triples[len(self.numbers)] = grid
            self.numbers[grid] = len(self.numbers)
            self._starts.append(self._starts[-1] + grid.cells + 1)
        old, self.terms = self.terms, self._empty(self._layout(self.numbers))
        self.terms.layout[:, START] = self._starts[:-1]
        self.terms.members[: len(old.members)] = old.members
        self.terms.tables[: len(old.tables)] = old.tables
        for grid, start in zip(self.numbers, self._starts, strict=False):
            self.tables[grid] = self._part(self.terms.tables, grid)
            if (shares := self._rows.spare_shares(grid)) is not None:
                self.terms.shares[start : start + grid.cells] = shares

    def _empty(self, layout: Integers) -> Terms:
        count, cells = len(layout), self._starts[-1]
        updates = lanes.zeros(cells), np.zeros(cells, np.float32)
        tables, marked = (lanes.zeros(self._outputs * cells) for _ in range(2))  # freed apart
        has_changed = np.zeros((self._outputs, count), bool)
        return Terms(layout, lanes.zeros(count), *updates, tables, marked, has_changed)

    def _layout(self, grids: Iterable[TermGrid]) -> Integers:
        line = self._rows.cells.line

        def described(grid: TermGrid) -> tuple[int, ...]:
            last = grid.sides[-1]
            cells = line(grid.outer), grid.stride, line(last), grid.cells
            return *cells, len(grid.sides), last.ordered, last.direction, 0

        return np.array(list(map(described, grids)), np.intp).reshape(-1, START + 1)

    def _part(self, tables: Array, grid: TermGrid) -> Array:
        start = self._outputs * self._starts[self.numbers[grid]]
        own = tables[start : start + self._outputs * grid.cells]
        return own.reshape(self._outputs, grid.cells, lanes.WIDTH)
