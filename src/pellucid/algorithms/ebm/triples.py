"""A term of three columns: how small its grid is, its steps, and what it hands to its pairs.

Triples are only ever named, and their grids are small, so NumPy serves and nothing is compiled.
"""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce

import numpy as np

from pellucid.algorithms.bins import balanced_starts
from pellucid.algorithms.ebm import tuning
from pellucid.algorithms.ebm.grids import BinnedRows, GridSide, TermGrid
from pellucid.algorithms.margins import margins, side_sums
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.lanes import WIDTH

_SETTLED = 1e-4  # of a table's height: a change in its margins that is not worth another turn


def with_own_pairs(named: Iterable[tuple[int, ...]]) -> list[tuple[int, ...]]:
    """The pairs, among them each triple's three, and then the triples."""
    terms = {frozenset(term): term for term in named}
    for term in list(terms.values()):
        for pair in itertools.combinations(term, 2):
            terms.setdefault(frozenset(pair), pair)
    return sorted(terms.values(), key=len)


def side_limits(sizes: Sequence[int], is_ordered: Sequence[bool], rows: int) -> list[int]:
    """The most cells for sides that could have these. What a short side leaves goes to the rest.

    Levels without an order lose more by sharing a cell, so they choose first, and may take more.
    """
    room = float(np.clip(rows / tuning.ROWS_PER_TRIPLE_CELL, *tuning.TRIPLE_CELLS))
    limits = list(sizes)
    for done, side in enumerate(np.lexsort((sizes, is_ordered))):
        share = round(room ** (1 / (len(sizes) - done)))
        if not is_ordered[side] and any(is_ordered):
            share *= 2
        elif not done:
            share = min(share, tuning.PANELS)
        limits[side] = min(sizes[side], max(share, 2), tuning.COARSE_CELLS)
        room /= limits[side]
    return limits


def wider_starts(weight: Array, effect: Floats, most: int) -> Integers:
    """Join a side's cells into so many of like weight, and return where each later one starts.

    A start moves to a jump in the shape nearby, as a threshold that a triple turns on leaves one
    there. `effect` is the shape, in standard errors of the mean of all rows.
    """
    starts, rises = balanced_starts(weight, most), np.abs(np.diff(effect))
    if not len(starts):
        return starts
    least = tuning.CLEAR_JUMP * max(np.median(rises), len(weight) ** 0.5)
    jumps = 1 + np.flatnonzero(rises > least)
    moved = starts.copy()
    for jump in jumps[np.argsort(rises[jumps - 1], kind="stable")]:  # the largest has the last word
        moved[np.abs(starts - jump).argmin()] = jump
    return moved


def boost_triple(
    histogram: Array,
    update: Array,
    shape: tuple[int, ...],
    threshold: float,
    rate: float,
    row_hessian: float,
) -> tuple[float, bool]:
    """As `boost_pair`, with a cut in each of three columns, and a value for each octant."""
    sums = histogram[: 2 * len(update)].reshape(*shape, 2, WIDTH).astype(np.float64)
    gradient, hessian = sums[..., 0, :], sums[..., 1, :]
    held_back = _octant_sums(hessian) + tuning.PAIR_RIDGE_ROWS * row_hessian
    moved = np.zeros(gradient.shape)
    for _ in range(int(tuning.PAIR_BUDGET / rate)):
        octants = _octant_sums(gradient - moved * hessian)
        values = octants / held_back
        gains = (values * octants).sum(axis=(0, 1, 2))
        best = gains.max(axis=(0, 1, 2), initial=0.0)
        if not (best > threshold).any():
            break
        weights = np.exp((gains - best) / (best * tuning.SOFTNESS + 1e-30))
        weights *= rate * (best > threshold) / weights.sum(axis=(0, 1, 2))
        moved += _over_cells(values * weights)
    update[:] = moved.reshape(update.shape)
    return float(best.max()), bool(moved.any())


def _octant_sums(cells: Floats) -> Floats:
    """From (*cells, bags) to (2, 2, 2, *cuts, bags): the sums below and above each three cuts."""
    for _ in range(3):
        running = np.moveaxis(cells, -2, 0).cumsum(axis=0)
        cells = np.moveaxis(np.stack([running[:-1], running[-1] - running[:-1]]), 1, -4)
    return cells


def _over_cells(octants: Floats) -> Floats:
    """The other way: each cell gets the sum of the octants in which it lies."""
    for _ in range(3):
        below, above = np.moveaxis(octants, -4, 1)
        steps = np.concatenate([below.sum(axis=0, keepdims=True), above - below])
        octants = np.moveaxis(steps.cumsum(axis=0), 0, -2)
    return octants


def move_to_pairs(triple: TermGrid, tables: Mapping[TermGrid, Array], rows: BinnedRows) -> None:
    """Move to its pairs all of a triple that they can hold. No training score changes.

    Each cell counts about one row more than it has, or thin cells would make the pairs jagged.
    """
    shares = rows.shares(triple).astype(np.float64)
    each = [side_sums(shares, side) for side in range(3)]
    weight = shares + reduce(np.multiply.outer, each) * triple.cells / rows.training
    table = np.moveaxis(tables[triple].reshape(-1, *triple.shape, WIDTH), 0, -2)
    parts = margins(table.reshape(*triple.shape, -1), weight, _SETTLED)
    pairs = {frozenset(grid.features): grid for grid in tables}
    for left_out, part in enumerate(parts):
        part = part.reshape(*part.shape[:-1], -1, WIDTH)
        table -= np.expand_dims(part, left_out)
        sides = {side.axis.feature: side for at, side in enumerate(triple.sides) if at != left_out}
        pair = pairs[frozenset(sides)]
        part = part if pair.features == tuple(sides) else part.swapaxes(0, 1)
        cells = np.ix_(*(_wider_cells(side, sides[side.axis.feature]) for side in pair.sides))
        tables[pair][:] += part[cells].reshape(pair.cells, -1, WIDTH).swapaxes(0, 1)


def _wider_cells(fine: GridSide, coarse: GridSide) -> Integers:
    """The coarse side's cell that holds each of the fine side's."""
    found, has_cell = np.zeros(fine.cells, np.intp), fine.cell_of_bin[fine.bin_of_code] >= 0
    found[fine.cell_of_code[has_cell]] = coarse.cell_of_code[has_cell]
    return found
