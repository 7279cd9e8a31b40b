"""From the bags' tables to a term: their mean, their spread, and what training saw in each bin."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pellucid.algorithms.bins import merged_axis, sums_by_bin
from pellucid.algorithms.distributions import of_bins
from pellucid.algorithms.ebm.grids import BinnedRows, TermGrid, flat_positions
from pellucid.data.training import Training
from pellucid.forms.axes import Intervals
from pellucid.forms.terms import Distribution, Evidence, Table
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.jit import kernel
from pellucid.runtime.lanes import WIDTH

# Two bags share most of their rows, so their spread is scaled up as the jackknife's is.
_JACKKNIFE = (WIDTH - 1) ** 0.5
_ROWS, _WEIGHT, _EVENTS = range(3)  # the columns of a tally; each output has its own events
_EMPTY = 1e-15  # the share of a bin with no rows, so that such bins count alike among themselves


@dataclass(frozen=True, eq=False)
class BaggedTerm:
    """A term as each bag has it, in working units."""

    grid: TermGrid
    tables: Array  # (outputs, cells, bags)
    totals: Floats  # (*bins, columns of a tally)
    distributions: tuple[Distribution | None, ...] = ()

    @property
    def weight(self) -> Floats:
        return self.totals[..., _WEIGHT]

    def mean(self) -> Floats:
        """(*bins, outputs), up to a constant, and of no meaning in a bin that has no cell."""
        mean = np.einsum("ocb->co", self.tables).astype(float) / self.tables.shape[2]
        if mean.shape[1] > 1:
            mean -= mean.mean(axis=1, keepdims=True)
        return mean.take(self.grid.cell_of_bin, axis=0, mode="clip")

    def merged(self, new_bins: Sequence[Integers], weight: Floats) -> "BaggedTerm":
        """Each bag's table is averaged by this weight, so the spread is the merged bins' own."""
        if all(own[-1] == len(own) - 1 for own in new_bins):
            return self
        old = self.grid
        grid = TermGrid(*(side.merged(own) for side, own in zip(old.sides, new_bins, strict=True)))
        shape = [side.axis.n_bins for side in grid.sides]
        new_bin, share = flat_positions(new_bins, shape).ravel(), shares(weight).ravel()
        share /= np.bincount(new_bin, share)[new_bin]
        tables = np.zeros((len(self.tables), grid.cells, self.tables.shape[2]))
        new_cell = grid.cell_of_bin.ravel()[new_bin]
        _add_shares(self.tables, old.cell_of_bin.ravel(), share, new_cell, tables)
        totals = sums_by_bin(new_bin, self.totals.reshape(len(new_bin), -1), math.prod(shape))
        return BaggedTerm(grid, tables, totals.reshape(*shape, -1), self._outline(weight))

    def flattened(self, new_bin: Integers) -> Table:
        """A shape that scores exactly zero in every bag, with its bins merged."""
        old = self.grid.sides[0].axis
        axis = merged_axis(old, new_bin[: old.n_regular])
        totals = sums_by_bin(new_bin, self.totals, axis.n_bins)
        zeros = np.zeros((axis.n_bins, len(self.tables)))
        known = self._outline(self.weight) if axis.n_bins < old.n_bins else self.distributions
        return Table((axis,), zeros, _evidence(totals, zeros, known))

    def _outline(self, weight: Floats) -> tuple[Distribution | None, ...]:
        """Plots and edits still need to know where in a merged interval the rows lie."""
        axis = self.grid.sides[0].axis
        is_kept = self.grid.is_shape and isinstance(axis, Intervals)
        return (of_bins(axis, weight[: axis.n_regular]),) if is_kept else ()

    def averaged(self, unit: float) -> Table:
        """Centre each bag's table on the training rows, and take the bags' mean and spread."""
        grid, weight = self.grid, self.weight
        # As (bags, outputs, cells), where NumPy sums over the bags quickly.
        bags = self.tables.transpose(2, 0, 1).astype(float, order="C")
        if bags.shape[1] > 1:
            bags -= bags.mean(axis=1, keepdims=True)  # what classes share changes no probability
        cell = np.maximum(grid.cell_of_bin, 0)
        share = np.bincount(cell.ravel(), weight.ravel() / weight.sum(), grid.cells)
        bags -= np.einsum("boc,c->bo", bags, share)[..., None]
        mean, first = np.add.reduce(bags) / len(bags), grid.sides[0]
        bags -= mean
        deviation = np.sqrt(np.einsum("boc,boc->co", bags, bags) / len(bags))
        if first.direction:  # undo float32's rounding, which can leave a dip of 1e-8
            ordered = first.direction * mean[0, : first.ordered]
            mean[0, : first.ordered] = first.direction * np.maximum.accumulate(ordered)
        scores, spread = (
            (unit * mean.T).take(cell, 0),
            (unit * _JACKKNIFE * deviation).take(cell, 0),
        )
        has_none = grid.cell_of_bin < 0
        scores[has_none] = spread[has_none] = 0.0
        evidence = _evidence(self.totals, spread, self.distributions)
        return Table(tuple(side.axis for side in grid.sides), scores, evidence)


def _evidence(totals: Floats, spread: Floats, known: tuple[Distribution | None, ...]) -> Evidence:
    rows, events = totals[..., _ROWS].astype(np.int64), totals[..., _EVENTS:]
    return Evidence(totals[..., _WEIGHT], rows, events, spread, distributions=known)


def shares(weight: Floats) -> Floats:
    return weight / weight.sum() + _EMPTY


@kernel
def _add_shares(tables: Array, cell: Array, share: Floats, new_cell: Array, sums: Floats) -> None:
    for output in range(len(tables)):
        for at in range(len(cell)):
            for bag in range(tables.shape[2] if cell[at] >= 0 else 0):
                sums[output, new_cell[at], bag] += share[at] * tables[output, cell[at], bag]


def bagged_terms(
    grids: Sequence[TermGrid],
    vectors: Sequence[Mapping[TermGrid, Array]],
    rows: BinnedRows,
    training: Training,
) -> list[BaggedTerm]:
    """Each term's tables from all vectors of bags, with what training saw in each bin."""
    outputs = len(vectors[0][grids[0]]) if grids else 1
    marks = _marks(training, outputs)

    def gather(grid: TermGrid) -> BaggedTerm:
        own = [vector[grid] for vector in vectors]
        tables = np.concatenate(own, axis=2) if own[1:] else own[0]
        return BaggedTerm(grid, tables, _tally(grid, rows, marks, outputs))

    return rows.workers.map(gather, grids)


def _marks(training: Training, outputs: int) -> Floats:
    """For each row: its weight, its events, and the output that they count for."""
    sample = training.sample
    marks = np.ones((len(sample.y), 3))
    if sample.sample_weight is not None:
        marks[:, :2] = sample.sample_weight[:, None]
    if training.schema.exposure is not None:
        marks[:, 0] *= sample.columns[training.schema.exposure]
    if outputs > 1:
        marks[:, 2] = sample.y
    else:
        with np.errstate(over="ignore"):  # events are only shown, and may then be infinite
            marks[:, 1] *= training.events
        marks[:, 2] = 0
    return marks


def _tally(grid: TermGrid, rows: BinnedRows, marks: Floats, outputs: int) -> Floats:
    """Add up the marks in each of a term's bins."""
    first, last = grid.sides[0], grid.sides[-1]
    shape = [side.axis.n_bins for side in grid.sides]
    codes, bins = rows.codes[first.axis.feature], first.bin_of_code
    for side in grid.sides[1:-1]:  # all sides but the last count as one
        own = side.bin_of_code[rows.codes[side.axis.feature]]
        bins, codes = np.unique(bins[codes] * side.axis.n_bins + own, return_inverse=True)
    totals = np.zeros((*shape, _EVENTS + outputs))
    _add_marks(
        codes.astype(np.uint16, copy=False),
        (bins * (0 if grid.is_shape else shape[-1])).astype(np.uint32),
        rows.codes[last.axis.feature],
        last.bin_of_code.astype(np.uint32),
        marks,
        totals.reshape(-1, _EVENTS + outputs),
    )
    return totals


@kernel
def _add_marks(
    outer_codes: Array, outer: Array, inner_codes: Array, inner: Array, marks: Array, totals: Array
) -> None:
    for row in range(len(marks)):
        cell = outer[outer_codes[row]] + inner[inner_codes[row]]
        totals[cell, _ROWS] += 1
        totals[cell, _WEIGHT] += marks[row, 0]
        totals[cell, _EVENTS + np.intp(marks[row, 2])] += marks[row, 1]
