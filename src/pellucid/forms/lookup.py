"""Scores many tables at once: each column is searched once, whatever the number of its terms."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from pellucid.forms.axes import Axis, Intervals, LevelGroups
from pellucid.forms.terms import Table
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.jit import kernel


class Lookup:
    """Tables laid out flat, over the finest bins that any of them gives a column."""

    def __init__(self, tables: Sequence[Table], outputs: int) -> None:
        axes = [axis for table in tables for axis in table.axes]
        features = sorted({axis.feature for axis in axes})
        self._rows = {feature: row for row, feature in enumerate(features)}  # among the codes
        self._joints: list[tuple[int, Integers, int, Integers]] = []
        self._finest = _finest_intervals(axes)
        self._scores = np.concatenate(
            [np.empty((0, outputs)), *(table.scores.reshape(-1, outputs) for table in tables)]
        )
        self._lay_out(tables)

    def _lay_out(self, tables: Sequence[Table]) -> None:
        """A term's cell is the sum of two entries of `_steps`, one chosen by each of its codes."""
        steps: list[Array] = [np.empty(0, np.intp)]
        sides, used, first_cell = [], 0, 0
        for table in tables:
            (row, outer), last = self._outer_side(table), table.axes[-1]
            inner = self._bin_of_code(last) + first_cell
            sides.append((row, used, self._rows[last.feature], used + len(outer)))
            steps += [outer, inner]
            used += len(outer) + len(inner)
            first_cell += table.scores[..., 0].size
        self._steps = np.concatenate(steps).astype(np.uint32)
        self._sides = np.array(sides, np.intp).reshape(-1, 4)

    def _outer_side(self, table: Table) -> tuple[int, Integers]:
        """The row of codes for all its axes but the last, and the cell at which each code starts.

        A triple's first two columns have one code between them, in a row after the columns' own.
        """
        first, *others = table.axes
        row, bins = self._rows[first.feature], self._bin_of_code(first)
        if len(others) == 2:
            middle = others[0]
            inner = self._rows[middle.feature], self._bin_of_code(middle)
            self._joints.append((row, bins * middle.n_bins, *inner))
            row = len(self._rows) + len(self._joints) - 1
            bins = np.arange(first.n_bins * middle.n_bins)
        return row, bins * (others[-1].n_bins if others else 0)

    def _bin_of_code(self, axis: Axis) -> Integers:
        if isinstance(axis, LevelGroups):
            return axis.bin_of_code
        return axis.bins_of(self._finest[axis.feature])

    def _codes(self, columns: Sequence[Array]) -> Integers:
        codes = np.empty((len(self._rows) + len(self._joints), len(columns[0])), np.uint32)
        if len(columns[0]) == 1:  # a call to a kernel for each column would take most of the time
            found = [find(columns[feature].item()) for feature, find in self._finders]
            codes[: len(found), 0] = found
        else:
            for row, feature in zip(codes, self._rows, strict=False):
                finest = self._finest.get(feature)
                row[:] = columns[feature] if finest is None else finest.bins(columns[feature])
        for at, (first, outer, second, inner) in enumerate(self._joints, len(self._rows)):
            codes[at] = outer[codes[first]] + inner[codes[second]]
        return codes

    @cached_property
    def _finders(self) -> list[tuple[int, Callable[[Any], int]]]:
        finders = {
            feature: partial(_bin_of, axis.cuts.tolist(), axis.special)
            for feature, axis in self._finest.items()
        }
        return [(feature, finders.get(feature, int)) for feature in self._rows]

    def total(self, columns: Sequence[Array]) -> Floats:
        """The sum of all tables, as (rows, outputs)."""
        return self._add_up(columns, np.zeros(len(self._sides), np.intp), 1)[0]

    def parts(self, columns: Sequence[Array]) -> Floats:
        """Each table's score, as (tables, rows, outputs)."""
        return self._add_up(columns, np.arange(len(self._sides)), len(self._sides))

    def _add_up(self, columns: Sequence[Array], destination: Integers, count: int) -> Floats:
        sums = np.zeros((count, len(columns[0]), self._scores.shape[1]))
        _add_tables(self._codes(columns), self._sides, self._steps, self._scores, destination, sums)
        return sums


def _finest_intervals(axes: Sequence[Axis]) -> dict[int, Intervals]:
    by_feature: dict[int, list[Intervals]] = {}
    for axis in dict.fromkeys(axes):
        if isinstance(axis, Intervals):
            by_feature.setdefault(axis.feature, []).append(axis)
    return {feature: _finest(group) for feature, group in by_feature.items()}


def _finest(axes: list[Intervals]) -> Intervals:
    if len(axes) == 1:
        return axes[0]
    cuts = np.unique(np.concatenate([axis.cuts for axis in axes]))
    return Intervals(axes[0].feature, cuts, tuple({one for axis in axes for one in axis.special}))


def _bin_of(cuts: list[float], special: tuple[float, ...], value: float) -> int:
    """`Intervals.bins`, for one value."""
    if value != value:
        return len(cuts) + 1 + len(special)
    return len(cuts) + 1 + special.index(value) if value in special else bisect_right(cuts, value)


@kernel
def _add_tables(
    codes: Array, sides: Array, steps: Array, scores: Array, destination: Array, sums: Array
) -> None:
    outputs = scores.shape[1]
    for table in range(len(sides)):
        outer_codes, outer = codes[sides[table, 0]], steps[sides[table, 1] :]
        inner_codes, inner = codes[sides[table, 2]], steps[sides[table, 3] :]
        target = sums[destination[table]]
        if outputs == 1:  # twice as fast without the loop over outputs
            for row in range(len(target)):
                target[row, 0] += scores[outer[outer_codes[row]] + inner[inner_codes[row]], 0]
        else:
            for row in range(len(target)):
                cell = outer[outer_codes[row]] + inner[inner_codes[row]]
                for output in range(outputs):
                    target[row, output] += scores[cell, output]
