"""Boosts one term on its histogram alone, in all bags at once.

A shape's first cells may have an order, and are fitted with stumps. Its others (levels, gaps and
special values) are fitted each on its own.

A pair's fit cuts each column once and gives each of the four quadrants a value. Cells run row by
row, `width` to a row. `sums` holds two-way running totals, so a quadrant costs a few loads.
"""

import numpy as np

from pellucid.algorithms.ebm import tuning
from pellucid.runtime.arrays import Array
from pellucid.runtime.jit import helper
from pellucid.runtime.lanes import (
    Lanes,
    if_greater,
    largest,
    load,
    maximum,
    splat,
    store,
    total,
)

_Quadrants = tuple[Lanes, Lanes, Lanes, Lanes]  # low-low, low-high, high-low, high-high
_Halves = tuple[Lanes, Lanes]  # the sums up to a row, and after it
_RANK_VARIANCE = 1 / 12


@helper
def boost_shape(
    histogram: Array,
    table: Array,
    update: Array,
    stumps: Array,
    ordered: int,
    direction: int,
    noise: float,
    smoothing: float,
    threshold: float,
    rate: float,
    row_hessian: float,
) -> tuple[Lanes, bool]:
    """Smooth, then step while the gain beats `threshold`.

    Returns each bag's best gain left, and whether anything moved. The steps' sum is left in
    `update`, and `table` is only read. `stumps` is scratch space.
    """
    ridge = splat(tuning.SHAPE_RIDGE_ROWS * row_hessian)
    for cell in range(len(table)):
        store(update, cell, 0.0)
    # One value that stands out from its neighbours takes two stumps, each of them too weak to
    # be noticed, so it gets steps of its own.
    spike_gain = max(threshold, tuning.SPIKE_GAIN * noise)
    for cell in range(ordered if ordered > 2 and not direction else 0):
        if largest(load(histogram, 2 * cell + 1)) > tuning.SPIKE_ROWS * row_hessian:
            _lone_steps(histogram, update, cell, spike_gain, rate, ridge)
    if smoothing and ordered > 2 and not direction:
        _follow_trend(histogram, update, stumps, ordered, smoothing, row_hessian)
    best = splat(0.0)
    stride = 1.0 if direction else min(tuning.JUMP_STRIDE, 1 / rate)  # a constraint allows one step
    jump_gain = tuning.JUMP_GAIN * noise
    most_steps = int(tuning.SHAPE_BUDGET / rate)
    for step in range(0 if smoothing else 1, 1 + most_steps if ordered > 1 else 0):
        size = rate if step else smoothing
        best = _fit_stumps(histogram, table, update, stumps, ordered, direction, size, ridge)
        sizes = if_greater(best, threshold, rate, 0) if step else splat(smoothing)
        if step and total(sizes) == 0:
            break
        sharpness = 1 / (best * tuning.SOFTNESS + 1e-30) if step else splat(0.0)
        if step and largest(best) * tuning.SOFTNESS > jump_gain:
            lead = best - _ramp_gain(histogram, stumps, ordered, best, sharpness)
            sharpness = if_greater(lead, jump_gain, 1 / (2 * noise + 1e-30), sharpness)
            sizes *= if_greater(lead, jump_gain, stride, 1)
        _blend_stumps(histogram, update, stumps, ordered, sizes, best, sharpness)
    least_share = min(tuning.LEVEL_GAIN * noise / threshold, 1.0)
    least_share = max(1 / tuning.MOST_SHARING_LEVELS, least_share)
    share = maximum(_leading_share(histogram, ordered, len(table), ridge), least_share)
    for cell in range(ordered, len(table)):
        held_back = load(histogram, 2 * cell + 1) * (1 + smoothing)
        held_back += tuning.SMOOTHING_RIDGE_ROWS * row_hessian
        _move(histogram, update, cell, smoothing * load(histogram, 2 * cell) / held_back)
        gain = _lone_steps(histogram, update, cell, threshold * share, rate, ridge)
        best = maximum(best, gain / share)
    moved = splat(0.0)
    for cell in range(len(table)):
        moved += load(update, cell) * load(update, cell)
    return best, total(moved) > 0


@helper
def _follow_trend(
    histogram: Array, update: Array, ranks: Array, ordered: int, size: float, row_hessian: float
) -> None:
    """Step along a straight line in the rows' ranks, which no outlier can lever."""
    whole = below = product = square = splat(0.0)
    for cell in range(ordered):
        whole += load(histogram, 2 * cell + 1)
    scale = 1 / (whole + 1e-30)
    for cell in range(ordered):
        hessian = load(histogram, 2 * cell + 1)
        rank = (below + hessian * 0.5) * scale - 0.5
        store(ranks, cell, rank)
        below += hessian
        product += rank * load(histogram, 2 * cell)
        square += rank * rank * hessian
    slope = size * product / (square + tuning.TREND_RIDGE_ROWS * _RANK_VARIANCE * row_hessian)
    for cell in range(ordered):
        _move(histogram, update, cell, slope * load(ranks, cell))


@helper
def _fit_stumps(
    histogram: Array,
    table: Array,
    update: Array,
    stumps: Array,
    ordered: int,
    direction: int,
    size: float,
    ridge: Lanes,
) -> Lanes:
    """Store each cut's gain and its values below and above; return the best gain."""
    all_gradient = all_hessian = gradient = hessian = best = splat(0.0)
    for cell in range(ordered):
        all_gradient += load(histogram, 2 * cell)
        all_hessian += load(histogram, 2 * cell + 1)
    for cut in range(ordered - 1):
        gradient += load(histogram, 2 * cut)
        hessian += load(histogram, 2 * cut + 1)
        below = gradient / (hessian + ridge)
        above = (all_gradient - gradient) / (all_hessian - hessian + ridge)
        if direction:  # against the constraint, a stump may flatten an earlier rise, but no more
            rise = load(table, cut + 1) - load(table, cut)
            slack = maximum((rise + load(update, cut + 1) - load(update, cut)) * direction, 0)
            against = (below - above) * (size * direction)
            share = if_greater(against, slack, slack / against, 1)
            below, above = below * share, above * share
        gain = below * gradient + above * (all_gradient - gradient)
        store(stumps, 3 * cut, gain)
        store(stumps, 3 * cut + 1, below)
        store(stumps, 3 * cut + 2, above)
        best = maximum(gain, best)
    return best


@helper
def _ramp_gain(
    histogram: Array, stumps: Array, ordered: int, best: Lanes, sharpness: Lanes
) -> Lanes:
    """The gain of a weighted least-squares fit on a constant and the stumps' blend."""
    ramp = gradient = hessian = product = moment = square = splat(0.0)
    for cell in range(ordered):
        own_gradient, own_hessian = load(histogram, 2 * cell), load(histogram, 2 * cell + 1)
        gradient += own_gradient
        hessian += own_hessian
        product += own_gradient * ramp
        moment += own_hessian * ramp
        square += own_hessian * ramp * ramp
        if cell < ordered - 1:
            rise = load(stumps, 3 * cell + 2) - load(stumps, 3 * cell + 1)
            ramp += _blend_weight(load(stumps, 3 * cell), best, sharpness) * rise
    product -= gradient * moment / hessian
    square -= moment * moment / hessian
    return gradient * gradient / hessian + product * product / square


@helper
def _blend_stumps(
    histogram: Array,
    update: Array,
    stumps: Array,
    ordered: int,
    size: Lanes,
    best: Lanes,
    sharpness: Lanes,
) -> None:
    """Take a step of the stumps' weighted mean. With no sharpness, all cuts weigh the same."""
    all_weight = step = splat(0.0)
    for cut in range(ordered - 1):
        weight = _blend_weight(load(stumps, 3 * cut), best, sharpness)
        below, above = load(stumps, 3 * cut + 1), load(stumps, 3 * cut + 2)
        all_weight += weight
        step += weight * below
        store(stumps, 3 * cut, weight * (above - below))
    store(stumps, 3 * (ordered - 1), 0.0)
    size /= all_weight
    for cell in range(ordered):
        _move(histogram, update, cell, size * step)
        step += load(stumps, 3 * cell)


@helper
def _blend_weight(gain: Lanes, best: Lanes, sharpness: Lanes) -> Lanes:
    """Nearly exp((gain - best) * sharpness), at a third of the cost, and never subnormal."""
    weight = maximum(1 + (gain - best) * (sharpness * (1 / 32)), 0.4)
    for _ in range(5):
        weight *= weight
    return weight


@helper
def _leading_share(histogram: Array, first: int, stop: int, ridge: Lanes) -> Lanes:
    """The best cell's share in the gain of a step on all of these cells."""
    best = together = splat(0.0)
    for cell in range(first, stop):
        gradient = load(histogram, 2 * cell)
        gain = gradient * gradient / (load(histogram, 2 * cell + 1) + ridge)
        best = maximum(gain, best)
        together += gain
    return best / (together + 1e-30)


@helper
def _lone_steps(
    histogram: Array, update: Array, cell: int, threshold: Lanes, rate: float, ridge: Lanes
) -> Lanes:
    """Step one cell while its gain beats `threshold`; return the last gain seen."""
    gain = splat(0.0)
    for _ in range(int(tuning.SHAPE_BUDGET / rate)):
        gradient = load(histogram, 2 * cell)
        step = gradient / (load(histogram, 2 * cell + 1) + ridge)
        gain = step * gradient
        sizes = if_greater(gain, threshold, rate, 0)
        if total(sizes) == 0:
            break
        _move(histogram, update, cell, sizes * step)
    return gain


@helper
def boost_pair(
    histogram: Array,
    update: Array,
    scratch: Array,
    members: Lanes,
    height: int,
    width: int,
    threshold: float,
    rate: float,
    row_hessian: float,
) -> tuple[Lanes, bool]:
    """Step while the gain beats `threshold`; return each bag's gain left, and whether any did.

    Only the bags with a one in `members` step. If any did, the steps' sum is left in `update`.
    """
    sums, corners = scratch[height * width :], scratch
    ridge = splat(tuning.PAIR_RIDGE_ROWS * row_hessian)
    best = splat(0.0)
    steps = 0
    _accumulate(histogram, sums, height, width)
    while steps < int(tuning.PAIR_BUDGET / rate):
        best = _find_gains(sums, corners, height, width, ridge)
        sizes = if_greater(best, threshold, rate, 0) * members
        if total(sizes) == 0:
            break
        for cell in range(0 if steps else height * width):
            store(update, cell, 0.0)
        least = if_greater(sizes, 0, best * tuning.FAINTEST, np.inf)
        sizes /= _blend_fits(sums, corners, height, width, best, least, ridge) + 1e-30
        _take_step(histogram, update, sums, corners, height, width, sizes)
        steps += 1
    return best * members, steps > 0


@helper
def _accumulate(histogram: Array, sums: Array, height: int, width: int) -> None:
    for x in range(height):
        gradient = hessian = splat(0.0)
        for at in range(2 * x * width, 2 * (x + 1) * width, 2):
            gradient += load(histogram, at)
            hessian += load(histogram, at + 1)
            store(sums, at, gradient + load(sums, at - 2 * width) if x else gradient)
            store(sums, at + 1, hessian + load(sums, at + 1 - 2 * width) if x else hessian)


@helper
def _halves(sums: Array, height: int, width: int, x: int, entry: int) -> _Halves:
    """Of gradients (entry 0) or hessians (entry 1), for a cut after row x."""
    low = load(sums, 2 * (x * width + width - 1) + entry)
    return low, load(sums, 2 * (height * width - 1) + entry) - low


@helper
def _quadrants(sums: Array, halves: _Halves, corner: int, bottom: int) -> _Quadrants:
    """Cut the halves again. The sums up to that cut lie at `corner`, and in the last row."""
    low_low = load(sums, corner)
    high_low = load(sums, bottom) - low_low
    return low_low, halves[0] - low_low, high_low, halves[1] - high_low


@helper
def _cut(
    sums: Array, halves: tuple[_Halves, _Halves], corner: int, bottom: int, ridge: Lanes
) -> tuple[_Quadrants, _Quadrants]:
    """The quadrants' gradients, and their hessians with the ridge."""
    h = _quadrants(sums, halves[1], 2 * corner + 1, 2 * bottom + 1)
    held_back = h[0] + ridge, h[1] + ridge, h[2] + ridge, maximum(h[3], 0) + ridge
    return _quadrants(sums, halves[0], 2 * corner, 2 * bottom), held_back


@helper
def _find_gains(sums: Array, corners: Array, height: int, width: int, ridge: Lanes) -> Lanes:
    """Store each two cuts' gain where their last quadrant starts, and return the best."""
    best = splat(0.0)
    for x in range(height - 1):
        halves = _halves(sums, height, width, x, 0), _halves(sums, height, width, x, 1)
        for y in range(width - 1):
            g, h = _cut(sums, halves, x * width + y, (height - 1) * width + y, ridge)
            # Divisions are slow, so two quadrants share one.
            gain = (g[0] * g[0] * h[1] + g[1] * g[1] * h[0]) / (h[0] * h[1])
            gain += (g[2] * g[2] * h[3] + g[3] * g[3] * h[2]) / (h[2] * h[3])
            store(corners, (x + 1) * width + y + 1, gain)
            best = maximum(gain, best)
    return best


@helper
def _blend_fits(
    sums: Array, corners: Array, height: int, width: int, best: Lanes, least: Lanes, ridge: Lanes
) -> Lanes:
    """Add up all fits, weighted by their gains, and return the sum of the weights.

    A fit is stored as four jumps, at the corners where its quadrants start. The last of these
    holds its gain on entry, and a fit that reaches `least` in no bag is skipped.
    """
    sharpness, all_weight = 1 / (best * tuning.SOFTNESS + 1e-30), splat(0.0)
    for y in range(width):
        store(corners, y, 0.0)
    for x in range(height - 1):
        halves = _halves(sums, height, width, x, 0), _halves(sums, height, width, x, 1)
        origin = edge = splat(0.0)
        for y in range(width - 1):
            corner = (x + 1) * width + y + 1
            gain = load(corners, corner)
            if largest(gain - least) < 0:
                store(corners, corner, 0.0)
                continue
            g, h = _cut(sums, halves, x * width + y, (height - 1) * width + y, ridge)
            a, b, c, d = g[0] / h[0], g[1] / h[1], g[2] / h[2], g[3] / h[3]
            weight = if_greater(least, gain, 0, _blend_weight(gain, best, sharpness))
            all_weight += weight
            origin += weight * a
            edge += weight * (c - a)
            store(corners, y + 1, load(corners, y + 1) + weight * (b - a))
            store(corners, corner, weight * (d - c - b + a))
        store(corners, 0, load(corners, 0) + origin)
        store(corners, (x + 1) * width, edge)
    return all_weight


@helper
def _take_step(
    histogram: Array,
    update: Array,
    sums: Array,
    corners: Array,
    height: int,
    width: int,
    size: Lanes,
) -> None:
    """A two-way running total turns the jumps into a step for every cell. `sums` follow."""
    for x in range(height):
        running = gradient = splat(0.0)
        for cell in range(x * width, (x + 1) * width):
            running += load(corners, cell)
            step = running + load(corners, cell - width) if x else running
            store(corners, cell, step)
            gradient += _move(histogram, update, cell, step * size)
            store(sums, 2 * cell, gradient + load(sums, 2 * (cell - width)) if x else gradient)


@helper
def _move(histogram: Array, update: Array, cell: int, step: Lanes) -> Lanes:
    """A step of Δ changes a cell's gradient sum to G − H·Δ, so the rows are not needed again."""
    gradient = load(histogram, 2 * cell) - step * load(histogram, 2 * cell + 1)
    store(histogram, 2 * cell, gradient)
    store(update, cell, load(update, cell) + step)
    return gradient
