"""Turns chosen items into terms, in numbers so round that a print can hold them exactly."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from pellucid.algorithms.compact.items import CODES, CodedColumn, CodedItem, CodedRows, members
from pellucid.algorithms.compact.scan import MOST_LEVELS
from pellucid.data.schema import TIME_UNITS, Kind, Schema
from pellucid.forms.axes import Intervals, LevelGroups
from pellucid.forms.condition import Conjunction
from pellucid.forms.powers import Powers
from pellucid.forms.terms import Learned, Piecewise, RuleTerm, Table
from pellucid.runtime.arrays import Floats

Effects = list[tuple[CodedItem, Floats]]  # each with what it adds to each output


@dataclass(frozen=True)
class Rounding:
    """Effects are whole multiples of a power of ten, and slopes are about as fine."""

    decimals: int

    @classmethod
    def within(cls, error: float) -> "Rounding":
        return cls(-math.floor(math.log10(error)))

    def effects(self, values: Floats, finer: int = 0) -> Floats:
        rounded = [round(one, self.decimals + finer) for one in values.ravel().tolist()]
        return np.reshape(rounded, values.shape) + 0.0

    def slopes(self, rises: Floats, run: float) -> Floats:
        """The fewest digits that keep each whole rise within a step or so."""
        return self.effects(rises / run, math.ceil(math.log10(run) - 0.5))


def item_terms(
    effects: Effects, rows: CodedRows, schema: Schema, rounding: Rounding
) -> list[Learned]:
    """A shape for each column that has items of its own, and a rule for each pair."""
    terms: list[Learned] = []
    for at in sorted({one.column for one, _ in effects if not one.is_pair}):
        own = [(one, effect) for one, effect in effects if one.column == at and not one.is_pair]
        column = rows.columns[at]
        by_code = rounding.effects(_steps(own, column, rows.sizes[at], rows.least))
        steps = by_code[column.code_of_bin]
        unit = _unit(column, schema.features[column.axis.feature].kind)
        slopes = _slopes(own, column, unit, rounding)
        terms.append(_line(column, steps, slopes, unit) if slopes else _table(column, steps))
    for item, effect in effects:
        if item.is_pair:
            conditions = tuple(rows.columns[at].condition(codes) for at, codes in item.sides)
            scores = np.array([np.zeros(len(effect)), rounding.effects(effect)])
            terms.append(RuleTerm(Conjunction(schema, conditions), scores))
    return [term for term in terms if not term.is_flat]


def _unit(column: CodedColumn, kind: Kind) -> float:
    """That in which a slope is stated. For times, the longest that the column spans thrice."""
    if kind is Kind.NUMERIC or not len(column.knots):
        return 1.0
    span = column.knots[-1] - column.knots[1]
    return next((float(one) for one in TIME_UNITS.values() if span >= 3 * one), 1.0)


def _steps(effects: Effects, column: CodedColumn, sizes: Floats, least: int) -> Floats:
    """(codes, outputs), measured from the usual row's, which values without rows get too."""
    flags = np.array([members(item.codes) for item, _ in effects]).T
    steps = flags @ np.array([effect for _, effect in effects])
    group = np.unique(flags, axis=0, return_inverse=True)[1].ravel()
    rows, is_ordered = np.bincount(group, sizes), np.arange(CODES) < column.ordered
    usual = int(np.argmax(rows[group]))
    if len(column.knots):
        usual = int(column.codes(np.array([column.centre]))[0])
    elif sizes[-1] or np.count_nonzero(sizes[group == group[-1]]) > MOST_LEVELS:
        usual = CODES - 1  # whose group is too long to list
    is_own = ((sizes > 0) | is_ordered) & (rows[group] >= least)
    return np.where(is_own[:, None], steps - steps[usual], 0.0)


def _slopes(
    effects: Effects, column: CodedColumn, unit: float, rounding: Rounding
) -> list[tuple[float, float, Floats]]:
    """The limits of each sloping piece, and what a unit adds there."""
    slopes = [(one.start, one.stop, effect) for one, effect in effects if one.is_slope]
    knots, pieces = column.knots / 2, []
    for start, stop in itertools.pairwise(sorted({end for one in slopes for end in one[:2]})):
        half = knots[stop] - knots[start]
        rises = [
            rise * (half / (knots[high] - knots[low]))
            for low, high, rise in slopes
            if low <= start < high
        ]
        if rises and (slope := rounding.slopes(np.sum(rises, axis=0) / 2, half / unit)).any():
            pieces.append((column.knots[start], column.knots[stop], slope))
    return pieces


def _table(column: CodedColumn, steps: Floats) -> Table:
    """With neighbours, or unordered levels, in one bin where they have one effect."""
    axis, regular = column.axis, steps[: column.axis.n_regular]
    is_new = np.append(True, (regular[1:] != regular[:-1]).any(axis=1))[: len(regular)]
    if isinstance(axis, Intervals):
        merged = Intervals(axis.feature, axis.cuts[is_new[1:]], axis.special)
        return Table((merged,), np.concatenate([regular[is_new], steps[axis.n_regular :]]))
    firsts, group = np.flatnonzero(is_new), is_new.cumsum() - 1
    if not column.ordered:
        _, firsts, group = np.unique(regular, return_index=True, return_inverse=True, axis=0)
    groups = LevelGroups(axis.feature, group.ravel()[axis.group_of_level])
    return Table((groups,), np.concatenate([regular[firsts], steps[-2:]]))


def _line(
    column: CodedColumn, steps: Floats, slopes: list[tuple[float, float, Floats]], unit: float
) -> Piecewise:
    table = _table(column, steps)
    [stepped] = table.axes
    assert isinstance(stepped, Intervals)
    centre = [column.centre] * any(low < column.centre < high for low, high, _ in slopes)
    cuts = np.union1d(stepped.cuts, [*centre, *(end for one in slopes for end in one[:2])])
    axis = Intervals(stepped.feature, cuts, stepped.special)
    basis = Powers(axis, 1, np.append(cuts[0], cuts), unit)
    coefficients = np.zeros((axis.n_bins, 2, steps.shape[1]))
    coefficients[:, 0] = table.scores[stepped.bins_of(axis)]
    regular, starts = coefficients[: axis.n_regular], np.append(-np.inf, cuts)
    for low, high, slope in slopes:
        run = basis.origins.clip(low, high) / 2 - min(max(column.centre, low), high) / 2
        regular[:, 0] += np.outer(run / unit, slope) * 2
        regular[(low <= starts) & (starts < high), 1] = slope
    return Piecewise((basis,), coefficients)
