"""Finds numbers that stand for something else, such as -7 for "never" or 999 for "unknown".

A code looks like one, is at an end of the column, and does not continue the values next to it.
Each function takes a column's distinct finite values in order, and the rows of each.
"""

import itertools
import re

import numpy as np

from pellucid.runtime.arrays import Array, Floats, quantile_positions

_CUSTOMARY = re.compile(r"-[1-9]|-?(9+[5-9]|9+\.9+|7{3,}|8{3,})|-(77|88|10+)")
_MOST_CODES = 5  # at one end
_NEIGHBOURS, _LEAST_ROWS = 5, 5
_FEW_VALUES, _MANY_VALUES = 2, 10
_APART = 3  # times the neighbours' steps, or their rows
_ZERO_SHARE, _ZERO_SPIKE = 0.05, 10


def likely_codes(values: Floats, rows: Array) -> list[float]:
    high = len(values) - _leading_codes(values[::-1], rows[::-1])
    low = _leading_codes(values[:high], rows[:high])
    low += _is_zero_apart(values[low:high], rows[low:high])
    return [*values[:low].tolist(), *values[high:].tolist()]


def _looks_like_a_code(value: float) -> bool:
    return bool(_CUSTOMARY.fullmatch(f"{value:.15g}"))


def _leading_codes(values: Floats, rows: Array) -> int:
    """How many of the first values are codes."""
    first = values[: min(_MOST_CODES, max(len(values) - _FEW_VALUES, 0))].tolist()
    most = len(list(itertools.takewhile(_looks_like_a_code, first)))
    return next((count for count in range(most, 0, -1) if _are_apart(values, rows, count)), 0)


def _are_apart(values: Floats, rows: Array, count: int) -> bool:
    """Whether the first so many stand apart from the rest."""
    code, rest = values[count - 1], values[count:]
    gap, step = abs(rest[0] - code), np.median(np.abs(np.diff(rest[:_NEIGHBOURS])))
    is_repeated = rows[:count].sum() >= _LEAST_ROWS
    is_spike = is_repeated and rows[:count].max() >= _APART * rows[count:][:_NEIGHBOURS].max()
    if code < 0 <= rest[0] < rest[-1]:  # the only negative numbers
        is_off_scale = len(rest) >= _MANY_VALUES and (is_spike or step > _APART * gap)
        if is_off_scale or (is_repeated and gap >= _APART * step):
            return True
    is_far = gap > abs(rest[-1] - rest[0]) * (1 if is_repeated else _APART)
    return bool(abs(code) > 9 and (is_far or (is_spike and gap >= _APART * step)))


def _is_zero_apart(values: Floats, rows: Array) -> bool:
    """As a blood pressure of zero is: the other values end well short of it."""
    if len(values) <= _MANY_VALUES or values[0] != 0 or rows[0] < _LEAST_ROWS:
        return False
    least, low, high = values[1:][quantile_positions(rows[1:], np.array([0.005, 0.25, 0.75]))]
    return bool(least > max(high - low, _APART * np.median(np.diff(values[1:]))))


def doubtful_codes(values: Floats, rows: Array) -> list[float]:
    """The lowest values, if only the target can tell whether they are codes.

    A spike at zero is as often an amount of none. A few negative numbers below a count, whose
    commonest value is zero, may continue its scale.
    """
    negative = values[values < 0].tolist()
    if not negative:
        return [0.0] * _has_spike_at_zero(values, rows)
    is_count = values[rows.argmax()] == 0 and len(values) > _APART * len(negative) + 1
    return negative if is_count and all(map(_looks_like_a_code, negative)) else []


def _has_spike_at_zero(values: Floats, rows: Array) -> bool:
    if len(values) <= _MANY_VALUES or values[0] != 0:
        return False
    return bool(
        rows[0] >= max(_ZERO_SHARE * rows.sum(), _ZERO_SPIKE * rows[1:][:_NEIGHBOURS].max())
    )
