"""Prunes and shrinks the boosted terms, by the rows that each bag has held out.

Weak terms are judged together. Where many columns each hold a little signal, no single one can
prove itself, but the loss shows when they are all taken away.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pellucid.algorithms.ebm import tuning
from pellucid.algorithms.ebm.bags import Bags
from pellucid.algorithms.ebm.grids import TermGrid
from pellucid.runtime import lanes
from pellucid.runtime.arrays import Array, Floats
from pellucid.runtime.jit import kernel
from pellucid.runtime.lanes import load, maximum, splat, store, total

_TURNS = 20  # of the fixed-point iteration for the variance between levels


class _Support(NamedTuple):
    """What the held-out rows say of a term, in units of noise."""

    size: float  # its weighted sum of squares
    agreement: float  # its products with what the other terms leave; `size`, if it is just right
    centred: Array  # its table, less each bag's mean

    @property
    def score(self) -> float:
        """How many standard errors the agreement is above chance."""
        return self.agreement / self.size**0.5 if self.size > 0 else 0.0

    @property
    def worth(self) -> float:
        """By how much the squared errors would rise without it."""
        return 2 * self.agreement - self.size


def held_out_support(bags: Bags, grid: TermGrid) -> _Support:
    size, agreement, centred = 0.0, 0.0, bags.tables[grid].copy()
    for output, table in enumerate(centred):
        if bags.noise and np.count_nonzero(table):
            _centre(table, histogram := bags.held_out_histogram(grid, output))
            squares, products = _weigh(table, histogram)
            size += squares / bags.noise
            agreement += products / bags.noise
    return _Support(size, agreement + size, centred)


def prune_pairs(bags: Bags, pairs: Sequence[TermGrid], most: int) -> list[TermGrid]:
    """Flatten the pairs that add nothing, and return the rest, largest first.

    They go in order of size. An order by their own held-out support would pick out the unlucky,
    and so make any number of them seem dispensable.
    """
    found = {grid: held_out_support(bags, grid) for grid in pairs}
    order = sorted(pairs, key=lambda grid: found[grid].size)
    size, worth = np.cumsum([(found[grid].size, found[grid].worth) for grid in order], axis=0).T
    bearable = min(tuning.SPARE_WORTH * worth[-1], tuning.SPARE_PER_ROW * bags.rows)
    bearable += _harmless(bags)
    is_spare = (size <= tuning.SPARE_SIZE * size[-1]) & (worth <= bearable) | (size == 0)
    count = max(np.flatnonzero(is_spare).max(initial=-1) + 1, len(order) - most)
    bags.restore({grid: bags.tables[grid] - found[grid].centred for grid in order[:count]})
    return order[count:][::-1]


def shrink_shapes(bags: Bags, shapes: Sequence[TermGrid]) -> dict[TermGrid, float]:
    """Shrink the unproven shapes by their support, and return the share that each one keeps.

    If the loss would miss them, only the weakest are shrunk, or none.
    """
    found = {grid: held_out_support(bags, grid) for grid in shapes}
    bearable = bags.loss + _harmless(bags) * bags.noise
    for ramp in (tuning.PROVEN, tuning.PLAUSIBLE):
        tables = bags.copies(grid for grid in shapes if found[grid].score < ramp[1])
        if not tables:
            break
        bags.restore({grid: table - found[grid].centred for grid, table in tables.items()})
        if bags.loss <= bearable:
            kept = {grid: float(np.interp(found[grid].score, ramp, (0, 1))) for grid in tables}
            bags.restore({one: bags.tables[one] + kept[one] * found[one].centred for one in kept})
            return kept
        bags.restore(tables)
    return {}


def keep_shares(bags: Bags, kept: Mapping[TermGrid, float]) -> None:
    centred = {grid: held_out_support(bags, grid).centred for grid in kept}
    bags.restore({grid: bags.tables[grid] - (1 - kept[grid]) * centred[grid] for grid in kept})


def rescale(bags: Bags, grids: Sequence[TermGrid]) -> None:
    """Stretch or shrink each term toward its best multiple: one stop cannot suit them all.

    Correlated shapes must trade effects, which takes turns. Levels go to their credibility.
    """
    tables, bearable = bags.copies(grids), bags.loss + _harmless(bags) * bags.noise
    most = tuning.MOST_RESCALING * min(bags.information / tuning.RESCALING_INFORMATION, 1.0)
    changes, shapes = dict.fromkeys(grids, 0.0), [grid for grid in grids if grid.is_shape]
    for turn in range(tuning.RESCALING_TURNS):
        for grid in shapes if turn else grids:
            if _has_levels(grid) and bags.noise:
                _step_to_credibility(bags, grid)
                continue
            size, agreement, centred = held_out_support(bags, grid)
            now, prior = changes[grid], tuning.RESCALING**-2
            change = now + (agreement - size - prior * now) / (size + prior)
            changes[grid] = change = min(max(change, -most), most)
            bags.move_to({grid: bags.tables[grid] + (change - now) / (1 + now) * centred})
        before = bags.loss
        bags.refresh()
        if abs(bags.loss - before) <= tuning.CONVERGED * bags.noise:
            break
    if not bags.loss <= bearable:  # the quadratic approximation fails where classes separate
        bags.restore(tables)


def _harmless(bags: Bags) -> float:
    return min(tuning.HARMLESS, tuning.HARMLESS_SHARE * abs(bags.loss) / (bags.noise or 1.0))


def shrink_levels(bags: Bags, grids: Sequence[TermGrid]) -> None:
    """Give each level its credibility estimate.

    One stopping round cannot suit all levels. It leaves a common level short of its effect, which
    correlated columns then keep, and lets a rare one follow its noise. Bühlmann's estimate shrinks
    each level by its own evidence, against the variance between the levels.
    """
    tables = bags.copies(filter(_has_levels, grids))
    if not tables or not bags.noise:
        return
    bearable = bags.loss + tuning.TRUST * bags.noise
    for grid in tables:
        _step_to_credibility(bags, grid)
    bags.refresh()
    if not bags.loss <= bearable:  # the quadratic approximation fails where classes separate
        bags.restore(tables)


def _has_levels(grid: TermGrid) -> bool:
    """Two ordered cells are as free as two levels, unless they are constrained."""
    side = grid.sides[0]
    return grid.is_shape and side.cells > 1 and side.ordered <= 2 and not side.direction


def _step_to_credibility(bags: Bags, grid: TermGrid) -> None:
    """One Newton step. `loss` waits for a refresh."""
    steps = lanes.zeros(bags.outputs, grid.cells)
    for output, (table, step) in enumerate(zip(bags.tables[grid], steps, strict=True)):
        _credibility_step(bags.histogram(grid, output), table, step, bags.noise)
        size, agreement = _weigh(step, bags.held_out_histogram(grid, output))
        trust = tuning.TRUST * bags.noise
        step *= min(max((agreement + trust) / (size + trust), 0.0), 1.0)
    bags.move_to({grid: bags.tables[grid] + steps})


def credibility_steps(gradient: Floats, hessian: Floats, effect: Floats) -> Floats:
    """For one model, from its levels' sums in units of noise."""
    size = np.abs(effect).max() or 1.0  # so that float32 can hold them
    histogram, (table, step) = lanes.zeros(2 * len(effect)), lanes.zeros(2, len(effect))
    histogram[::2], histogram[1::2] = gradient[:, None] * size, hessian[:, None] * size**2
    table[:] = effect[:, None] / size
    _credibility_step(histogram, table, step, 1.0)
    return step[:, 0].astype(np.float64) * size


@kernel
def _credibility_step(histogram: Array, table: Array, step: Array, noise: float) -> None:
    """Leave in `step` the way from `table` to each bag's estimates, by restricted likelihood."""
    ridge, mean = splat(1e-6), splat(0.0)
    for _ in range(_TURNS):
        credibility = squared = weighted = spread = splat(0.0)
        for cell in range(len(table)):
            hessian = load(histogram, 2 * cell + 1)
            own = hessian / (hessian + ridge)
            credibility += own
            squared += own * own
            weighted += own * load(table, cell) + load(histogram, 2 * cell) / (hessian + ridge)
        mean = weighted / (credibility + 1e-30)
        for cell in range(len(table)):
            hessian = load(histogram, 2 * cell + 1)
            gradient = load(histogram, 2 * cell) + hessian * (load(table, cell) - mean)
            effect = gradient / (hessian + ridge)
            spread += effect * effect
            store(step, cell, mean + effect - load(table, cell))
        freedom = credibility - squared / (credibility + 1e-30)
        ridge = maximum(noise * freedom / (spread + noise * 1e-12 * freedom + 1e-30), 1e-6)


@kernel
def _weigh(step: Array, histogram: Array) -> tuple[float, float]:
    """A step's weighted squares, and its products with the gradients."""
    squares = products = splat(0.0)
    for cell in range(len(step)):
        squares += load(histogram, 2 * cell + 1) * load(step, cell) * load(step, cell)
        products += load(histogram, 2 * cell) * load(step, cell)
    return total(squares), total(products)


@kernel
def _centre(table: Array, histogram: Array) -> None:
    """Take from each bag's table its mean, weighted by all bags' hessians."""
    weight = mean = splat(0.0)
    for cell in range(len(table)):
        hessian = total(load(histogram, 2 * cell + 1))
        weight += hessian
        mean += hessian * load(table, cell)
    for cell in range(len(table)):
        store(table, cell, load(table, cell) - mean / weight)
