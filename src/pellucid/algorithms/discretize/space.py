"""Measures the distance between rows and centres, with every column given the same variance.

A column of unordered levels counts as an indicator for each, though none is ever built. A centre
is a column of a matrix: its standardised numbers, then its share of each level.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pellucid.algorithms.discretize.levels import level_groups
from pellucid.data.schema import Kind
from pellucid.data.training import Training
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.jit import helper, kernel
from pellucid.runtime.threads import BLOCK_ROWS, Workers

ABSENT = -1  # in `Points.levels`
_FARTHEST = 1e6  # standard deviations; farther out, rounding would hide which centre is nearest
_BLOCK_STEPS = 2**26


@dataclass(frozen=True)
class Ruler:
    """Standardises a column of numbers, times or ordered levels."""

    feature: int
    left_out: tuple[float, ...]
    ends: tuple[float, float] = (0.0, 0.0)  # of the finite training values; infinities go there
    unit: float = 1.0  # a power of two, in which the next two are given so that nothing overflows
    mean: float = 0.0
    deviation: float = 0.0

    def numbers(self, column: Array) -> Floats:
        values = np.where(np.isin(column, self.left_out), np.nan, column)
        return np.nan_to_num(values, False, np.nan, neginf=self.ends[0], posinf=self.ends[1])

    def standardised(self, column: Array) -> Floats:
        values = self.numbers(column)
        if not self.deviation:
            return values * 0
        with np.errstate(over="ignore"):
            return np.clip((values / self.unit - self.mean) / self.deviation, -_FARTHEST, _FARTHEST)

    def restored(self, standardised: Floats) -> Floats:
        return (self.mean + standardised * self.deviation) * self.unit


@dataclass(frozen=True, eq=False)
class Indicators:
    """Places a column of unordered levels."""

    feature: int
    group_of_code: Integers  # ABSENT for gaps, and for special and unseen levels
    shares: Floats  # of each group in training
    place: slice  # of its groups in a centre

    @property
    def variance(self) -> float:
        return float(1 - np.sum(self.shares**2))


class Points(NamedTuple):
    numbers: Floats  # (rows, rulers)
    levels: Integers  # (rows, indicators): places in a centre

    def take(self, rows: Array | slice) -> "Points":
        return Points(self.numbers[rows], self.levels[rows])

    @property
    def is_blank(self) -> Array:
        return np.isnan(self.numbers).all(axis=1) & (self.levels == ABSENT).all(axis=1)


class Assignment(NamedTuple):
    cells: Integers
    distances: Floats  # squared
    means: Floats  # the centres of the cells' own rows


@dataclass(frozen=True, eq=False)
class Space:
    rulers: list[Ruler]
    indicators: list[Indicators]

    @property
    def middle(self) -> Floats:
        """The centre of all the training rows."""
        parts = [np.zeros(len(self.rulers)), *(one.shares for one in self.indicators)]
        return np.concatenate(parts)[:, None]

    def points(self, columns: list[Array]) -> Points:
        numbers = np.empty((len(columns[0]), len(self.rulers)))
        levels = np.empty((len(columns[0]), len(self.indicators)), np.int32)
        for at, ruler in enumerate(self.rulers):
            numbers[:, at] = ruler.standardised(columns[ruler.feature])
        for at, one in enumerate(self.indicators):
            group = one.group_of_code[columns[one.feature]]
            levels[:, at] = np.where(group == ABSENT, ABSENT, one.place.start + group)
        return Points(numbers, levels)

    def cells(self, points: Points, centres: Floats, workers: Workers) -> Integers:
        """Each row's nearest centre. Rows without any value get the code after the last."""
        nearest = self.assign(points, np.zeros(len(points.numbers)), centres, workers).cells
        return np.where(points.is_blank, centres.shape[1], nearest)

    def assign(
        self, points: Points, weight: Floats, centres: Floats, workers: Workers
    ) -> Assignment:
        table = np.array(centres, order="C")
        for one in self.indicators:  # each level's squared distance from each centre
            shares = centres[one.place]
            table[one.place] = (1 - 2 * shares + (shares**2).sum(axis=0)) / (one.variance or np.inf)
        cells, distances = np.empty(len(weight), np.int64), np.empty(len(weight))
        steps = centres.shape[1] * (len(self.rulers) + len(self.indicators))
        size = min(1 + _BLOCK_STEPS // steps, BLOCK_ROWS)

        def assign_block(start: int) -> Floats:
            rows, totals = slice(start, start + size), np.zeros((2, *table.shape))
            results = cells[rows], distances[rows], totals
            _assign(*points.take(rows), weight[rows].copy(), table, table[0].copy(), *results)
            return totals

        sums, sizes = np.sum(workers.map(assign_block, range(0, len(weight) or 1, size)), axis=0)
        for one in self.indicators:
            sizes[one.place] = sums[one.place].sum(axis=0)
        return Assignment(cells, distances, np.divide(sums, sizes, centres.copy(), where=sizes > 0))


def space_of(training: Training, max_levels: int) -> Space:
    unordered = [one.kind in (Kind.CATEGORICAL, Kind.BOOLEAN) for one in training.schema.features]
    rulers = [_ruler(training, at) for at, flag in enumerate(unordered) if not flag]
    indicators: list[Indicators] = []
    for at in np.flatnonzero(unordered).tolist():
        start = indicators[-1].place.stop if indicators else len(rulers)
        indicators.append(_indicators(training, at, max_levels, start))
    return Space(rulers, indicators)


def _ruler(training: Training, position: int) -> Ruler:
    feature, column = training.schema.features[position], training.sample.columns[position]
    left_out = training.hints[position].special
    if feature.kind.has_levels:
        left_out += (feature.missing_code, feature.unseen_code)
    finite = column[np.isfinite(column) & ~np.isin(column, left_out)]
    if not len(finite):
        return Ruler(position, left_out)
    ends = float(finite.min()), float(finite.max())
    if ends[0] == ends[1]:
        return Ruler(position, left_out, ends, mean=ends[0])
    unit = 2.0 ** (math.frexp(max(map(abs, ends)))[1] - 1)
    values = Ruler(position, left_out, ends).numbers(column) / unit
    values, weight = values[~np.isnan(values)], training.sample.weight[~np.isnan(values)]
    mean = float(np.average(values, weights=weight))
    deviation = math.sqrt(np.average((values - mean) ** 2, weights=weight))
    return Ruler(position, left_out, ends, unit, mean, deviation)


def _indicators(training: Training, position: int, max_levels: int, start: int) -> Indicators:
    axis = level_groups(training, position, max_levels)
    groups = max(axis.n_regular - len(training.hints[position].special), 0)
    group_of_code = np.where(axis.bin_of_code < groups, axis.bin_of_code, ABSENT)
    bins = axis.bins(training.sample.columns[position])
    weight = np.bincount(bins, training.sample.weight, axis.n_bins)[:groups]
    shares = weight / (weight.sum() or 1.0)
    return Indicators(position, group_of_code, shares, slice(start, start + groups))


@kernel
def _assign(
    numbers: Array,
    levels: Array,
    weight: Array,
    table: Array,
    away: Array,
    cells: Array,
    distances: Array,
    totals: Array,
) -> None:
    """Find each row's nearest centre, and add the row to that cell's sums and sizes."""
    for row in range(len(weight)):
        _measure(numbers, levels, row, table, away)
        nearest = 0
        for cell in range(len(away)):
            if away[cell] < away[nearest]:
                nearest = cell
        cells[row], distances[row] = nearest, away[nearest]
        for at in range(numbers.shape[1]):
            if numbers[row, at] == numbers[row, at]:
                totals[0, at, nearest] += weight[row] * numbers[row, at]
                totals[1, at, nearest] += weight[row]
        for at in range(levels.shape[1]):
            if levels[row, at] != ABSENT:
                totals[0, levels[row, at], nearest] += weight[row]


@helper
def _measure(numbers: Array, levels: Array, row: int, table: Array, away: Array) -> None:
    """The row's squared distance from each centre, over the values that it has."""
    for cell in range(len(away)):
        away[cell] = 0.0
    for at in range(numbers.shape[1]):
        value = numbers[row, at]
        if value == value:
            for cell in range(len(away)):
                away[cell] += (value - table[at, cell]) ** 2
    for at in range(levels.shape[1]):
        place = levels[row, at]
        if place != ABSENT:
            for cell in range(len(away)):
                away[cell] += table[place, cell]
