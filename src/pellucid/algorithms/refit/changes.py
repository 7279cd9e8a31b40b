"""The ways in which a term may change, as margins of a GAM.

Whatever may move in a term keeps its mean over the rows. Or else the intercept and the free bins
could together undo the effect of a bin that is held.
"""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from pellucid.algorithms.bins import runs
from pellucid.algorithms.gam.design import Margins, pair_numbers
from pellucid.algorithms.gam.margins import (
    WIDE_LEVELS,
    Margin,
    step_curve,
    wide_margin,
    with_indicators,
)
from pellucid.algorithms.margins import side_sums
from pellucid.algorithms.refit.pieces import ControlPoints
from pellucid.data.schema import Kind
from pellucid.data.training import Training
from pellucid.forms.axes import Axis, Intervals, LevelGroups
from pellucid.forms.powers import FARTHEST
from pellucid.forms.terms import Learned, Piecewise
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.errors import DataError, ParameterError
from pellucid.runtime.limits import MAX_GAM_COEFFICIENTS

_EXPERIMENT_BINS = 34  # 32 levels, gaps and unseen levels
_RUNS_OF_A_SHAPE = 8  # for each that a pair has along one column
_DUST = 1e-9  # of a mixture
_CLOSED = 1e-7  # of a monotone term's largest effect: a smaller step is what rounding left of none


@dataclass(frozen=True, eq=False)
class Restrictions:
    """What a term's changes must respect."""

    held: Array  # (*bins): those that stay as they are
    host: Integers  # (cells,): the first of the cells with which each must move
    direction: int = 0  # of a monotone curve
    # For a monotone table or rule, rising pairs of bins, and by how much each step may shrink.
    steps: Integers = field(default_factory=lambda: np.empty((0, 2), np.intp))
    room: Floats = field(default_factory=lambda: np.empty(0))


class _Side(NamedTuple):
    margin: Margin
    units: Integers  # the margin's bin for each of the term's
    is_held: Array  # for each of the term's
    points: Floats | None = None  # a curve's control points as they are, for the first output


class TermChange:
    """Turns amounts of a term's functions into changes of its coefficients."""

    def __init__(self, term: Learned, given: Restrictions, sides: list[_Side]) -> None:
        self.term, self.given, self._sides = term, given, sides
        self.margins: Margins = tuple(side.margin for side in sides)
        held = (
            np.logical_or.outer(*(one.is_held for one in sides)) if sides[1:] else sides[0].is_held
        )
        self.is_held = held.reshape(given.held.shape)

    @property
    def can_move(self) -> bool:
        return all(one.free.shape[1] and abs(one.free).max() > _DUST for one in self.margins)

    def coefficients(self, amounts: Floats) -> Floats:
        """(*bins, *powers, columns), from (functions, columns)."""
        first, last = self._sides[0], self._sides[-1]
        if first is last:
            found = first.margin.polynomials(amounts)[first.units]
            found[first.is_held] = 0.0
            found[first.margin.basis.axis.n_regular :, 1:] = 0.0  # a gap may share a piece's height
        else:
            found = first.margin.polynomials(amounts[pair_numbers(*self.margins)])[first.units]
            found = last.margin.polynomials(np.moveaxis(found, 2, 0))[last.units]
            found = found.transpose(2, 0, 3, 1, 4)
        return found.reshape(*self.term.coefficients.shape[:-1], -1)

    def applied(self, amounts: Floats) -> Learned:
        """The changed term, in which the steps that a constraint has closed are level."""
        if (points := self._sides[0].points) is not None and self.given.direction:
            return self._monotone_curve(np.array(amounts), points)
        values = self.term.coefficients + self.coefficients(amounts)
        is_held, dust = self.is_held.flatten(), _CLOSED * np.abs(values).max()
        is_held[0] |= self.term.rule is not None
        for low, high in self.given.steps:
            if values[high] < values[low] + dust and not is_held[high]:
                values[high] = values[low]
        for low, high in self.given.steps[::-1]:
            if values[high] < values[low] and not is_held[low]:
                values[low] = values[high]
        return self.term.with_coefficients(values)

    def _monotone_curve(self, amounts: Floats, points: Floats) -> Learned:
        direction, own = self.given.direction, amounts[: len(points), 0]
        rises, dust = np.diff(points + own), _CLOSED * np.abs([points, own]).max()
        own[1:] -= (rises * (np.abs(rises) < dust)).cumsum()
        values = self.term.coefficients + self.coefficients(amounts)
        for tail in (0, self.term.axes[0].n_regular - 1):
            slope = values[tail, 1]  # far enough out, a slope of mere rounding would show
            slope[direction * slope < 0] = 0.0
        return self.term.with_coefficients(values)

    def rises(self) -> tuple[Floats, Floats]:
        """Those that a monotone term keeps from falling, by coefficient, and the room of each."""
        [side, *_], given = self._sides, self.given
        if side.points is not None and given.direction:
            rises = given.direction * np.diff(side.margin.free[: len(side.points)], axis=0)
            room = (given.direction * np.diff(side.points)).clip(0)
        elif len(given.steps):
            ends = side.margin.free[side.margin.first[side.units[given.steps]]]
            rises, room = ends[:, 1] - ends[:, 0], given.room
        else:
            return np.empty((0, math.prod(one.free.shape[1] for one in self.margins))), given.room
        moves = np.abs(rises).max(axis=1) > _DUST
        return rises[moves], room[moves]


class Changes:
    """Makes each term's. No bin of fewer than `min_rows` rows gets a change of its own."""

    def __init__(self, training: Training, shrinks: bool) -> None:
        self._training, self._sample, self._shrinks = training, training.sample, shrinks
        self._weight = self._sample.weight * training.exposure(self._sample)

    def of(self, term: Learned, given: Restrictions, most: float) -> TermChange:
        """Neighbours share a change where a pair has over `most` bins along a column."""
        if isinstance(term, Piecewise):
            sides = [self._along(term, side, given) for side in range(len(term.bases))]
            return TermChange(term, given, sides)
        cells, held = term.cells(self._sample.columns), given.held.ravel()
        rows = np.bincount(cells, self._sample.counts, len(held)) * ~held
        if len(term.axes) == 1:
            side = self._shape(term.axes[0], cells, rows, given, most * _RUNS_OF_A_SHAPE)
        else:
            host = self._blocks(term, rows, most) if term.axes else given.host
            side = self._steps(cells, _units(rows, held, host, 0, self._training.min_rows), 0)
        if term.rule:  # which adds nothing unless it is met
            free = side.margin.free
            side = side._replace(margin=replace(side.margin, free=free - free[0]))
        return TermChange(term, given, [side])

    def _ordered(self, axis: Axis) -> int:
        kind = self._training.schema.features[axis.feature].kind
        return axis.n_regular * (isinstance(axis, Intervals) or kind is Kind.ORDINAL)

    def _shape(
        self, axis: Axis, bins: Integers, rows: Array, given: Restrictions, most: float
    ) -> _Side:
        ordered, least = self._ordered(axis), self._training.min_rows
        is_sparse = 2 * rows[rows < least].sum() > rows.sum()
        if is_sparse and not ordered and len(rows) <= _EXPERIMENT_BINS:
            least = min(least, 2)  # a small experiment, as in a fit
        in_a_run = max(least, int(rows.sum() / most) * (ordered > most))
        units = _units(rows, given.held, given.host, ordered, least, in_a_run)
        in_order = int(units[:ordered].max(initial=-1)) + 1
        is_wide = units.max() > WIDE_LEVELS and most < math.inf
        return self._steps(bins, units, in_order, is_wide and not len(given.steps))

    def _blocks(self, pair: Learned, rows: Array, most: float) -> Integers:
        """The first cell of each cell's block. Of levels, the rarer go together."""
        if sum(axis.n_regular >= most for axis in pair.axes) > 2:  # no more than a pair may have
            most = max(round(most ** (2 / 3)), 2)
        sides = []
        for side, axis in enumerate(pair.axes):
            own = side_sums(rows.reshape(pair.scores.shape[:-1]), side)[: axis.n_regular]
            host = np.arange(axis.n_bins)
            if len(own) > most and self._ordered(axis):
                run = runs(own, int(own.sum() / most))
                host[: len(own)] = run.searchsorted(run)
            elif len(own) > most:
                rarer = np.argsort(-own, kind="stable")[int(most) - 1 :]
                host[rarer] = rarer.min()
            sides.append(host)
        return np.ravel_multi_index(np.ix_(*sides), pair.scores.shape[:-1]).ravel()

    def _steps(self, bins: Integers, units: Integers, ordered: int, is_wide: bool = False) -> _Side:
        """Units are read as a column's levels, and the held bins as its gaps."""
        is_held, count = units < 0, int(units.max()) + 1
        axis, units = LevelGroups(0, np.arange(count)), np.where(is_held, count, units)
        codes = units.astype(np.min_scalar_type(count)).take(bins)
        if is_wide:
            return _Side(wide_margin(axis, codes), units, is_held)
        if count > MAX_GAM_COEFFICIENTS:
            raise too_many_effects(MAX_GAM_COEFFICIENTS, self._shrinks)
        curve, every = step_curve(axis, ordered, np.arange(ordered)), np.arange(count)
        weight = np.bincount(codes, self._weight, count)[:count].astype(float)
        with np.errstate(invalid="ignore"):  # if every row is held
            margin = replace(with_indicators(curve, every, np.zeros(count), weight), bins=codes)
        margin.free[count:] = 0.0
        return _Side(margin, units, is_held)

    def _along(self, term: Piecewise, side: int, given: Restrictions) -> _Side:
        basis, least = term.bases[side], self._training.min_rows
        bins, distances = basis.locate(self._sample.columns[basis.axis.feature])
        count, regular = basis.axis.n_bins, basis.axis.n_regular
        held = np.asarray(given.held.swapaxes(0, side).reshape(count, -1).any(axis=1))
        rows = np.bincount(bins, self._sample.counts, count) * ~held
        if not basis.degree:
            return self._shape(
                basis.axis, bins, rows, Restrictions(held, np.arange(count)), math.inf
            )
        if np.abs(distances).max() >= FARTHEST:
            name = self._training.schema.features[basis.axis.feature].name
            raise DataError(
                f"Column {name!r} has an infinite value, which no slope can be fitted to."
            )
        by_power = np.moveaxis(term.coefficients, (side, len(term.bases) + side), (0, 1))
        reach = distances[bins == 0], distances[bins == regular - 1]
        points = ControlPoints(basis, by_power.reshape(count, basis.degree + 1, -1), *reach)
        curve, stays = points.curve(held[:regular], rows[:regular] < least, not self._shrinks)
        units = np.arange(count) if len(term.bases) > 1 else np.array(given.host)
        units[:regular] = np.arange(regular)  # whose pieces are tied by their joints
        held[regular:] |= (np.bincount(units, rows, count)[units] < least)[regular:]
        with np.errstate(invalid="ignore"):
            margin = with_indicators(curve, units[bins], distances, self._weight * ~held[bins])
        margin.free[np.flatnonzero(np.append(stays, held[regular:]))] = 0.0
        return _Side(margin, units, held, points.values[:, 0])


def _units(
    rows: Array, held: Array, host: Integers, ordered: int, least: int, in_a_run: int = 0
) -> Integers:
    """Numbers for the sets of bins that move as one, with those in order first; or -1 if held."""
    rows, units = np.bincount(host, rows, len(rows)), np.full(len(rows), -1)
    hosts = np.unique(host[~held])
    chain, others = hosts[hosts < ordered], hosts[(hosts >= ordered) & (rows[hosts] >= least)]
    if rows[chain].sum() >= least:
        units[chain] = runs(rows[chain], in_a_run)
    units[others] = units.max() + 1 + np.arange(len(others))
    return np.where(held, -1, units[host])


def too_many_effects(most: int, shrinks: bool) -> ParameterError:
    return ParameterError(
        f"This refit has more than its limit of {most:,} free effects. Simplify the model first, "
        f"or name some terms in keep{', or leave shrink on' * (not shrinks)}."
    )
