"""The passes over the rows, each of which serves all bags. A large fit spends its time here."""

from typing import NamedTuple

import numpy as np

from pellucid.algorithms.ebm.grids import NO_CELL
from pellucid.algorithms.ebm.tables import CELLS, INNER, OUTER, START, STRIDE, Terms
from pellucid.runtime import lanes
from pellucid.runtime.arrays import Array, Integers
from pellucid.runtime.jit import helper, kernel
from pellucid.runtime.lanes import Lanes, load, prefetch, splat, store, total
from pellucid.runtime.threads import Workers, row_blocks

NOTHING = -1  # in place of a term whose update is pending
# Neighbouring rows often share a cell, and each would wait for the last one's sum. So a histogram
# that is small for its rows is built in this many copies, which rows use in turn.
_COPIES = 4
_ROWS_PER_COPIED_CELL = 32
_MOST_COPIED_CELLS = 512
_PREFETCH_ROWS = 48
_RUN = 1024  # rows whose cells are worked out together, and stay in the nearest cache
_TOGETHER = 4  # updates that are applied in one pass


class Rows(NamedTuple):
    """One output's least-squares problem."""

    cells: Array  # uint16 (lines, rows)
    residual: Array  # lanes (rows,)
    hessian: Array  # float32 (rows,)
    fold: Array  # uint8 (rows,)
    counts: Array  # lanes for each fold: 1 in the bags whose histograms it enters

    def sampled(self, chosen: Integers, floor: float) -> "Rows":
        """With residuals of their own, and no hessian under the floor."""
        residual = self.residual.take(chosen, axis=0, out=lanes.zeros(len(chosen)), mode="clip")
        hessian = np.maximum(self.hessian[chosen], np.float32(floor))
        cells = self.cells.take(chosen, axis=1)
        return Rows(cells, residual, hessian, self.fold[chosen], self.counts)


class Sweeper:
    """Shares a pass among the workers, block by block, for terms of up to `capacity` cells."""

    def __init__(self, rows: int, capacity: int, workers: Workers) -> None:
        self._workers, blocks = workers, len(row_blocks(rows))
        size = 2 * max(capacity + 1, _COPIES * _MOST_COPIED_CELLS)
        self._histograms = lanes.zeros(blocks, size)
        self._entries = np.zeros((blocks, _TOGETHER, _RUN), np.uint16)
        self.histogram, self.entries = self._histograms[0], self._entries[0]
        self._is_reversed = False

    def is_shared(self, rows: Rows) -> bool:
        """Whether these rows, which may be a sample, come in several blocks."""
        return len(self._histograms) > 1 and len(row_blocks(len(rows.fold))) > 1

    def sweep(self, rows: Rows, terms: Terms, term: int, last: int) -> tuple[float, float]:
        """As the kernel `sweep`, which leaves the term's sums in `histogram`."""
        layout, updates, count = terms.layout, terms.updates, len(rows.fold)
        if not self.is_shared(rows):
            return sweep(rows, 0, count, layout, updates, term, last, self.entries, self.histogram)

        def one(block: tuple[int, tuple[int, int]]) -> tuple[float, float]:
            scratch = self._entries[block[0]], self._histograms[block[0]]
            return sweep(rows, *block[1], layout, updates, term, last, *scratch)

        sums = self._workers.map(one, self._blocks(count))
        _add_blocks(self._histograms, len(sums), layout[term, CELLS])
        agreement, size = map(sum, zip(*sums, strict=True))
        return agreement, size

    def apply(self, rows: Rows, terms: Terms, moved: Integers) -> None:
        """Let the residuals follow these terms' updates."""
        arguments, count = (terms.layout, terms.updates, moved), len(rows.fold)
        if len(moved) and self.is_shared(rows):
            self._workers.map(
                lambda block: apply_updates(rows, *block[1], *arguments, self._entries[block[0]]),
                self._blocks(count),
            )
        elif len(moved):
            apply_updates(rows, 0, count, *arguments, self.entries)

    def _blocks(self, rows: int) -> list[tuple[int, tuple[int, int]]]:
        """Numbered, and starting with those that are still in the cache."""
        self._is_reversed = not self._is_reversed
        return list(enumerate(row_blocks(rows)))[:: -1 if self._is_reversed else 1]


@kernel
def sweep(
    rows: Rows,
    start: int,
    stop: int,
    layout: Integers,
    updates: Array,
    term: int,
    last: int,
    entries: Array,
    histogram: Array,
) -> tuple[float, float]:
    """Apply the `last` term's update and build this term's histogram, in one pass.

    The histogram has two entries a cell, which share a cache line: the sums of gradients and of
    hessians. `entries` is scratch space.

    Returns the update's products with the residuals that it leaves, and with itself, over the
    rows on which a bag does not train.
    """
    cells = layout[term, CELLS] + 1
    is_copied = cells <= min(_MOST_COPIED_CELLS, (stop - start) // _ROWS_PER_COPIED_CELL)
    copies = _COPIES if is_copied else 1
    for at in range(2 * cells * copies):
        store(histogram, at, 0.0)
    entry, last_cell, update = entries[0], entries[1], updates[layout[last, START] :]
    agreement = size = splat(0.0)
    for first in range(start, stop, _RUN):
        residual, hessian, fold = rows.residual[first:], rows.hessian[first:], rows.fold[first:]
        count = min(_RUN, stop - first)
        _find_cells(rows.cells, layout[term], first, count, entry)
        for row in range(count if is_copied else 0):
            entry[row] += (row & (_COPIES - 1)) * cells
        if last == NOTHING:
            for row in range(count):
                prefetch(residual, row + _PREFETCH_ROWS)
                weight = load(rows.counts, fold[row]) * hessian[row]
                _add(histogram, entry[row], weight, load(residual, row))
            continue
        _find_cells(rows.cells, layout[last], first, count, last_cell)
        for row in range(count):
            prefetch(residual, row + _PREFETCH_ROWS)
            step, own = load(update, last_cell[row]), splat(hessian[row])
            left, weight = load(residual, row) - step, load(rows.counts, fold[row]) * own
            store(residual, row, left)
            _add(histogram, entry[row], weight, left)
            held_out = (own - weight) * step
            agreement += held_out * left
            size += held_out * step
    for copy in range(1, copies):
        for at in range(2 * cells):
            store(histogram, at, load(histogram, at) + load(histogram, 2 * cells * copy + at))
    return total(agreement), total(size)


@helper
def _find_cells(lines: Array, term: Integers, first: int, count: int, cell: Array) -> None:
    """In a loop of its own, and in 16 bits, this becomes vector code."""
    outer, inner = lines[term[OUTER], first:], lines[term[INNER], first:]
    stride, spare = np.uint16(term[STRIDE]), np.uint16(term[CELLS])
    for row in range(count):
        has_none = (outer[row] == NO_CELL) | (inner[row] == NO_CELL)
        cell[row] = spare if has_none else np.uint16(outer[row] * stride + inner[row])


@helper
def _add(histogram: Array, entry: int, weight: Lanes, residual: Lanes) -> None:
    here = 2 * np.intp(entry)
    store(histogram, here, load(histogram, here) + weight * residual)
    store(histogram, here + 1, load(histogram, here + 1) + weight)


@kernel
def apply_updates(
    rows: Rows,
    start: int,
    stop: int,
    layout: Integers,
    updates: Array,
    moved: Integers,
    entries: Array,
) -> None:
    """Take the `moved` terms' updates from the residuals. `entries` is scratch space."""
    done = 0
    while done < len(moved):
        terms = moved[done : done + (_TOGETHER if done + _TOGETHER <= len(moved) else 1)]
        done += len(terms)
        for first in range(start, stop, _RUN):
            residual, count = rows.residual[first:], min(_RUN, stop - first)
            for at in range(len(terms)):
                _find_cells(rows.cells, layout[terms[at]], first, count, entries[at])
            if len(terms) == 1:
                _subtract_one(residual, count, updates[layout[terms[0], START] :], entries[0])
            else:
                _subtract_four(residual, count, layout, updates, terms, entries)


@helper
def _subtract_one(residual: Array, count: int, update: Array, cell: Array) -> None:
    for row in range(count):
        store(residual, row, load(residual, row) - load(update, cell[row]))


@helper
def _subtract_four(
    residual: Array, count: int, layout: Integers, updates: Array, terms: Integers, cells: Array
) -> None:
    a, b = updates[layout[terms[0], START] :], updates[layout[terms[1], START] :]
    c, d = updates[layout[terms[2], START] :], updates[layout[terms[3], START] :]
    for row in range(count):
        step = load(a, cells[0, row]) + load(b, cells[1, row])
        step += load(c, cells[2, row]) + load(d, cells[3, row])
        store(residual, row, load(residual, row) - step)


@kernel
def _add_blocks(histograms: Array, blocks: int, cells: int) -> None:
    """Leave the sum of the blocks' histograms in the first."""
    first = histograms[0]
    for block in range(1, blocks):
        other = histograms[block]
        for at in range(2 * cells):
            store(first, at, load(first, at) + load(other, at))
