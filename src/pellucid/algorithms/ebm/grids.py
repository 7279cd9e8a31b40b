"""From rows to bins, and from bins to the cells on which a term is boosted."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from pellucid.algorithms.bins import Binning, bin_column, merged_axis
from pellucid.data.follow_up import FollowUp
from pellucid.data.training import Training
from pellucid.forms.axes import Axis
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.jit import kernel
from pellucid.runtime.threads import BLOCK_ROWS, Workers, row_blocks

NO_CELL = np.uint16(2**16 - 1)


@dataclass(frozen=True, eq=False)
class GridSide:
    """One column of a grid."""

    axis: Axis
    bin_of_code: Integers  # from the column's training codes to this axis's bins
    cell_of_bin: Integers  # -1 for a bin that no training row speaks for, which scores zero
    ordered: int = 0  # how many of a shape's first cells have an order
    direction: int = 0

    @cached_property
    def cells(self) -> int:
        return int(self.cell_of_bin.max()) + 1

    @cached_property
    def cell_of_code(self) -> Integers:
        # Only an eval_set reaches a bin without a cell. See `BinnedRows.spare_shares`.
        return np.maximum(self.cell_of_bin, 0)[self.bin_of_code].astype(np.uint16)

    def merged(self, new_bin: Integers) -> "GridSide":
        """With a cell for each new bin, in their order. A bin that had no cell must stay alone."""
        axis = merged_axis(self.axis, new_bin[: self.axis.n_regular])
        has_cell = np.zeros(axis.n_bins, bool)
        has_cell[new_bin] = self.cell_of_bin >= 0
        cell = np.where(has_cell, has_cell.cumsum() - 1, -1)
        ordered = self.ordered and int(new_bin[self.ordered - 1]) + 1
        return GridSide(axis, new_bin[self.bin_of_code], cell, ordered, self.direction)


class TermGrid:
    """The cells of a shape (one side), a pair (two) or a triple, which run row by row.

    A row's cell is `stride` times its cell in `outer`, plus its cell along the last side.
    """

    def __init__(self, *sides: GridSide) -> None:
        self.sides = sides
        self.shape = tuple([side.cells for side in sides])
        self.cells = math.prod(self.shape)
        self.is_shape, self.is_pair = len(sides) == 1, len(sides) == 2
        self.outer: GridSide | TermGrid = TermGrid(*sides[:-1]) if sides[2:] else sides[0]
        self.stride = 0 if self.is_shape else self.shape[-1]

    @property
    def features(self) -> tuple[int, ...]:
        return tuple(side.axis.feature for side in self.sides)

    @cached_property
    def cell_of_bin(self) -> Integers:
        """(*bins). A bin that lacks a cell on any side has a negative number."""
        return flat_positions([side.cell_of_bin for side in self.sides], self.shape)


def flat_positions(places: Sequence[Integers], shape: Sequence[int]) -> Integers:
    """For each combination of the sides' places, its position in a table that runs row by row."""
    found = places[0]
    for across, size in zip(places[1:], shape[1:], strict=True):
        found = np.where(across < 0, -1, found[..., None] * size + across)
    return found


def shape_grid(binning: Binning) -> TermGrid:
    """A cell for each bin that holds rows. An empty interval goes with its neighbour.

    A single ordered cell has no neighbour to be cut from, so it steps on its own as a level does.
    """
    filled = binning.weight > 0
    cell = np.where(filled, filled.cumsum() - 1, -1)
    ordered = int(filled[: binning.ordered].sum())
    if ordered:
        cell[: binning.ordered] = np.maximum(filled[: binning.ordered].cumsum() - 1, 0)
    ordered = ordered if ordered > 1 else 0
    return TermGrid(GridSide(binning.axis, np.arange(len(cell)), cell, ordered, binning.direction))


class RowCells:
    """Each row's cell along the sides of grids, with a line for each side. Grids share sides."""

    def __init__(self, codes: Array, training: int, workers: Workers) -> None:
        self._codes, self._training, self._workers = codes, training, workers
        self._blocks = [slice(*block) for block in row_blocks(codes.shape[1])]
        self._numbers: dict[GridSide | TermGrid, int] = {}
        # Room for a shape's side, a coarse and a fine one, which takes no memory until used.
        self._room = np.empty((3 * len(codes) + 1, codes.shape[1]), np.uint16)
        self.lines = self._room[:0]

    def line(self, side: GridSide | TermGrid) -> int:
        """Where `lines` has a side, or two as one. The eval_set's rows may have `NO_CELL`."""
        if side in self._numbers:
            return self._numbers[side]
        if isinstance(side, TermGrid):
            outer, inner = self.of(side)
            has_none = (outer == NO_CELL) | (inner == NO_CELL)
            self._new_line(side)[:] = np.where(has_none, NO_CELL, outer * side.stride + inner)
        else:
            self._fill(self._new_line(side), side)
        return self._numbers[side]

    def of(self, grid: TermGrid) -> tuple[Array, Array]:
        """The rows' cells in the grid's `outer`, and along its last side."""
        outer, inner = self.line(grid.outer), self.line(grid.sides[-1])
        return self.lines[outer], self.lines[inner]

    def _new_line(self, side: GridSide | TermGrid) -> Array:
        self._numbers[side] = count = len(self.lines)
        if count == len(self._room):
            self._room = np.concatenate([self._room, self._room[: len(self._codes)]])
        self.lines = self._room[: count + 1]
        return self.lines[count]

    def _fill(self, line: Array, side: GridSide) -> None:
        codes, cell = self._codes[side.axis.feature], side.cell_of_code
        self._workers.map(lambda at: cell.take(codes[at], out=line[at], mode="clip"), self._blocks)
        if len(held := codes[self._training :]):
            line[self._training :][side.cell_of_bin[side.bin_of_code[held]] < 0] = NO_CELL


@dataclass(frozen=True, eq=False)
class BinnedRows:
    """The training rows, then the eval_set."""

    binnings: dict[int, Binning]  # by column
    codes: Array  # uint16 (columns, rows)
    y: Floats
    weight: Floats
    offset: Floats
    training: int  # how many rows come before the eval_set
    groups: Integers | None
    workers: Workers = field(default_factory=Workers)
    exposure: Floats | float = 1.0  # of the training rows
    follow_up: FollowUp | None = None
    _spare_shares: dict[TermGrid, Array | None] = field(default_factory=dict)

    @cached_property
    def cells(self) -> RowCells:
        return RowCells(self.codes, self.training, self.workers)

    def spare_shares(self, grid: TermGrid) -> Array | None:
        """Each cell's share of the training, if the eval_set has rows without a cell.

        The finished model gives such rows the term's training mean, so validation must too.
        """
        if self.training < len(self.y) and grid not in self._spare_shares:
            is_needed = any(NO_CELL in own[self.training :] for own in self.cells.of(grid))
            self._spare_shares[grid] = self.shares(grid).ravel() if is_needed else None
        return self._spare_shares.get(grid)

    def shares(self, grid: TermGrid) -> Array:
        """Each cell's share of the training rows' weight and exposure, in the grid's shape."""
        totals, (outer, inner) = np.zeros(grid.cells), self.cells.of(grid)
        _add_weights(outer, grid.stride, inner, self.exposed, totals)
        return (totals / totals.sum()).astype(np.float32).reshape(grid.shape)

    @cached_property
    def exposed(self) -> Floats:
        return self.weight[: self.training] * self.exposure

    def design_effect(self, gradients: Array) -> float:
        """By how much groups raise the chance gain of a step on these (outputs, rows) gradients.

        It is Moulton's factor: errors that agree within a group mislead only as far as the
        columns agree within it too.
        """
        return 1 + self._column_agreement * self._excess(gradients)

    @cached_property
    def _column_agreement(self) -> float:
        """The columns' mean correlation within groups."""
        codes = (self.codes[at, None, : self.training] for at in self.binnings)
        most = self._excess(np.ones((1, self.training)))
        found = [min(self._excess(own - own.mean()), most) for own in codes]
        return float(np.mean(found)) / most if found and most else 0.0

    def _excess(self, values: Array) -> float:
        """The share by which the squares of the groups' sums exceed those of the rows."""
        assert self.groups is not None
        by_group = sum((np.bincount(self.groups, own) ** 2).sum() for own in values)
        return max(float(by_group / (np.square(values, dtype=float).sum() or 1.0)) - 1, 0.0)


@kernel
def _add_weights(outer: Array, stride: int, inner: Array, weight: Floats, totals: Floats) -> None:
    for row in range(len(weight)):
        totals[np.uintp(outer[row] * stride + inner[row])] += weight[row]


def bin_rows(training: Training, bins: int | Mapping[int, Binning], workers: Workers) -> BinnedRows:
    """`bins` is the most for each column, or the binnings themselves."""
    samples = list(filter(None, (training.sample, training.evaluation)))
    y = np.concatenate([sample.y for sample in samples])
    codes = np.zeros((len(training.sample.columns), len(y)), np.uint16)

    def bin_one(at: int) -> Binning:
        if isinstance(bins, int):
            binning, own = bin_column(training, at, bins)
        else:
            binning, own = bins[at], bins[at].axis.bins(training.sample.columns[at])
        held = [binning.axis.bins(sample.columns[at]) for sample in samples[1:]]
        codes[at] = np.concatenate([own, *held])
        return binning

    workers = workers if len(y) > BLOCK_ROWS else Workers()
    columns = training.predictors if isinstance(bins, int) else list(bins)
    return BinnedRows(
        dict(zip(columns, workers.map(bin_one, columns), strict=True)),
        codes,
        y,
        np.concatenate([sample.weight for sample in samples]),
        np.concatenate([training.offset(sample) for sample in samples]),
        len(training.sample.y),
        training.groups,
        workers,
        training.exposure(training.sample),
        training.follow_up,
    )
