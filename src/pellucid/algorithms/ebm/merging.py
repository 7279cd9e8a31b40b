"""Chooses which neighbouring bins of an EBM to merge, because they differ by less than noise.

A merge costs the weighted squares by which it moves the scores, as in `simplify`. That finds the
best partition for a given size, which is too slow for every fit. Here neighbours join in passes,
each of which pays more for a saved bin than the last, and all terms stop after the same pass.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pellucid.algorithms.ebm import tuning
from pellucid.algorithms.ebm.averaging import shares
from pellucid.algorithms.ebm.grids import GridSide, TermGrid
from pellucid.data.training import Hints
from pellucid.forms.axes import LevelGroups
from pellucid.runtime.arrays import Floats, Integers
from pellucid.runtime.jit import helper, kernel
from pellucid.runtime.threads import check_interrupt

# A bin is marked with the pass in which it joined the one before it, or else with one of these.
_MAY_JOIN, _STAYS = 1_000, 1_001
# Two lines of a flattened table: the first's first cell, how much later the second's cells come,
# how many cells lie together, and after how many the next such run starts.
_Lines = tuple[int, int, int, int]


class Precision(NamedTuple):
    """How well the rows know the scores, in working units."""

    noise: float  # as the bags measure it
    error: float  # the standard error of an effect that rests on all rows


def chosen_bins(
    grids: Sequence[TermGrid],
    scores: Sequence[Floats],
    weights: Sequence[Floats],
    hints: Sequence[Hints],
    precision: Precision,
) -> list[list[Integers]]:
    """For each side of each term, the new bin of every bin."""
    outputs = scores[0].shape[-1] if grids else 1
    rises = tuning.PRICE_RISE ** np.arange(1.0 - tuning.MERGING_PASSES, 1)
    prices = tuning.HIGHEST_PRICE * precision.error**2 * outputs * rises
    sides = {side: not grid.is_shape for grid in grids for side in grid.sides}
    starts = {side: _marks(side, hints[side.axis.feature], sides[side]) for side in sides}
    marks, costs = [[starts[side] for side in grid.sides] for grid in grids], 0 * prices
    for own, weight, joined in zip(scores, weights, marks, strict=True):
        check_interrupt()
        costs += _mark_joins(own, weight, joined, prices, precision.error)
    budget = tuning.MERGING_BUDGET * min(precision.noise, 1.0) * outputs
    passes = int(costs.cumsum().searchsorted(budget, "right"))
    return [[_new_bins(one, passes, len(joined) > 1) for one in joined] for joined in marks]


def _marks(side: GridSide, hints: Hints, in_pair: bool) -> Integers:
    """Only ordinary bins that training met may join. A shape names each of its levels."""
    axis, is_free = side.axis, side.cell_of_bin >= 0
    is_free[0 if hints.is_listed else axis.n_regular :] = False
    if isinstance(axis, LevelGroups):
        is_free[axis.group_of_level[np.array(hints.special, np.intp)]] = False
        is_free &= in_pair
    marks = np.full(len(is_free), _STAYS)
    marks[1:][is_free[:-1] & is_free[1:]] = _MAY_JOIN
    return marks


def _mark_joins(
    scores: Floats, weight: Floats, marks: list[Integers], prices: Floats, error: float
) -> Floats:
    """Take one term through all the passes, and return what each would cost."""
    table = scores.reshape(weight.size, -1).copy()
    met = table.compress(weight.ravel() > 0, axis=0)
    height = max((np.maximum.reduce(met) - np.minimum.reduce(met)).tolist())
    steps = tuning.PAIR_STEPS if len(marks) > 1 else tuning.SHAPE_STEPS
    widest, costs = max(height / steps, tuning.INVISIBLE * error), np.zeros(len(prices))
    joined, starts = np.concatenate(marks), np.array([0, *itertools.accumulate(weight.shape)])
    _join_in_passes(table, shares(weight).ravel(), joined, starts, prices, widest, costs)
    marks[:] = [joined[start:stop] for start, stop in itertools.pairwise(starts.tolist())]
    return costs


def _new_bins(joined: Integers, passes: int, in_pair: bool) -> Integers:
    """A pair's side keeps its last cut, without which it would say nothing of that column."""
    starts = joined >= passes
    if in_pair and not (joined[starts] < _STAYS).any():
        starts[np.where(starts, -1, joined).argmax()] = True
    return starts.cumsum() - 1


@kernel
def _join_in_passes(
    scores: Floats,
    weight: Floats,
    marks: Integers,
    starts: Integers,
    prices: Floats,
    widest: float,
    costs: Floats,
) -> None:
    """Mark each side's bins, which lie between `starts` in `marks`, and add up the costs."""
    for number in range(len(prices)):
        stride = len(weight)
        for side in range(len(starts) - 1):
            lines = marks[starts[side] : starts[side + 1]]
            stride //= len(lines)
            limits = prices[number] * _cells_in_line(marks, starts, side), widest**2
            costs[number] += _join_lines(scores, weight, lines, stride, limits, number)


@helper
def _cells_in_line(marks: Integers, starts: Integers, side: int) -> int:
    """How many are saved by a join along this side."""
    cells = 1
    for other in range(len(starts) - 1):
        if other != side:
            bins = 0
            for at in range(starts[other], starts[other + 1]):
                bins += marks[at] >= _MAY_JOIN
            cells *= bins
    return cells


@helper
def _join_lines(
    scores: Floats,
    weight: Floats,
    lines: Integers,
    stride: int,
    limits: tuple[float, float],
    number: int,
) -> float:
    """One pass along one side. The first line of a run holds the run's means and weights."""
    (price, widest_square), first, spent = limits, 0, 0.0
    for line in range(len(lines)):
        if lines[line] == _MAY_JOIN:
            cells = first * stride, (line - first) * stride, stride, len(lines) * stride
            cost, overlap = _cost(scores, weight, cells, price)
            if cost <= price and cost <= widest_square * overlap:
                _join(scores, weight, cells)
                lines[line], spent = number, spent + cost
        if lines[line] >= _MAY_JOIN:
            first = line
    return spent


@helper
def _cost(scores: Floats, weight: Floats, cells: _Lines, most: float) -> tuple[float, float]:
    """Of joining two lines, until it passes `most`; and what a difference of one would cost."""
    start, apart, length, period = cells
    cost = overlap = 0.0
    while start < len(weight) and cost <= most:
        for one in range(start, start + length):
            if weight[one]:
                other = one + apart
                both = weight[one] * weight[other] / (weight[one] + weight[other])
                overlap += both
                for output in range(scores.shape[1]):
                    cost += both * (scores[one, output] - scores[other, output]) ** 2
                if cost > most:
                    break
        start += period
    return cost, overlap


@helper
def _join(scores: Floats, weight: Floats, cells: _Lines) -> None:
    start, apart, length, period = cells
    while start < len(weight):
        for one in range(start, start + length):
            if weight[one]:
                other = one + apart
                weight[one] += weight[other]
                share, weight[other] = weight[other] / weight[one], 0.0
                for output in range(scores.shape[1]):
                    scores[one, output] += share * (scores[other, output] - scores[one, output])
        start += period
