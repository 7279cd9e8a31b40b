"""Chooses a column's bins for the histogram learners, and the number to show for each cut."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pellucid.data.schema import Kind
from pellucid.data.training import Training
from pellucid.forms.axes import Axis, Intervals, LevelGroups
from pellucid.runtime.arrays import Array, Floats, Integers, read_only
from pellucid.runtime.jit import helper, kernel
from pellucid.runtime.limits import MAX_LEVEL_BINS

_SEARCHED_VALUES = 2**15  # among more, a search leaves the cache and is slower than a sort
_LARGEST = np.finfo(np.float64).max
_EXACT_POWER = 22  # the largest power of ten that float64 holds exactly
_EXACT_DIGITS = 15
_POWERS = np.array([float(10**power) for power in range(_EXACT_POWER + 1)])
_CLOCK_UNITS = ("D", "h", "m", "s", "ms", "us")


@dataclass(frozen=True, eq=False)
class Binning:
    """A column's bins, and what training put in them."""

    axis: Axis
    ordered: int  # the first bins, which have an order; the rest stand each on its own
    weight: Floats  # in each bin
    direction: int = 0  # of a monotone constraint


def bin_column(training: Training, position: int, max_bins: int) -> tuple[Binning, Integers]:
    """Choose a column's bins from the training rows, and return them with those rows' codes."""
    kind, hints = training.schema.features[position].kind, training.hints[position]
    column, weight = training.sample.columns[position], training.sample.sample_weight
    axis: Axis
    if kind.has_levels:
        axis, ordered = level_axis(training, position)
    else:
        if hints.cuts is not None:
            cuts = np.array(hints.cuts)
        else:
            floor = training.min_rows, training.sample.counts
            cuts = quantile_cuts(column, weight, hints.special, max_bins, kind, *floor)
        axis = Intervals(position, cuts, hints.special)
        ordered = axis.n_regular
    codes = axis.bins(column)
    totals = np.bincount(codes, weight, axis.n_bins).astype(np.float64)
    return Binning(axis, ordered, totals, hints.direction), codes


def level_axis(training: Training, position: int) -> tuple[LevelGroups, int]:
    """Bins for a column's levels, and how many of the first have an order."""
    feature, hints = training.schema.features[position], training.hints[position]
    count = len(feature.levels)
    is_ordered = feature.kind is Kind.ORDINAL or bool(hints.direction)
    if hints.groups is not None:
        axis = LevelGroups(position, np.array(hints.groups, np.intp))
        return axis, is_ordered * (axis.n_regular - len(hints.special))
    if is_ordered:  # special levels move behind the others
        special = np.isin(np.arange(count), hints.special)
        return LevelGroups(position, special.argsort(kind="stable").argsort()), int(
            (~special).sum()
        )
    if count <= MAX_LEVEL_BINS:
        return LevelGroups(position, np.arange(count)), 0
    rows = np.bincount(training.sample.columns[position], training.sample.counts, count)[:count]
    kept = np.zeros(count, bool)
    kept[np.argsort(-rows, kind="stable")[:MAX_LEVEL_BINS]] = True
    return LevelGroups(position, np.where(kept, kept.cumsum() - 1, kept.sum())), 0


def merged_axis(axis: Axis, new_bin: Integers) -> Axis:
    """`new_bin` has an entry for each regular bin, and for intervals never falls."""
    if isinstance(axis, Intervals):
        return Intervals(axis.feature, axis.cuts[new_bin[1:] > new_bin[:-1]], axis.special)
    return LevelGroups(axis.feature, new_bin[axis.group_of_level])


def quantile_cuts(
    column: Floats,
    weight: Floats | None,
    special: tuple[float, ...],
    max_bins: int,
    kind: Kind,
    least: int = 1,
    counts: Floats | None = None,
) -> Floats:
    """Between bins of near-equal weight, and of `least` rows. A row stands for its `counts`."""
    return ValueCounts.of(column, weight, counts).cuts(special, max_bins, kind, least)


class ValueCounts(NamedTuple):
    """A column's distinct values, rising and with any NaN last, and what its rows give each."""

    values: Floats
    weight: Floats
    rows: Floats

    @classmethod
    def of(
        cls, column: Floats, weight: Floats | None = None, counts: Floats | None = None
    ) -> "ValueCounts":
        """A row stands for its `counts`."""
        rising = np.sort(column)
        is_edge = np.empty(len(rising) + 1, bool)
        is_edge[0] = is_edge[-1] = True
        np.not_equal(rising[1:], rising[:-1], out=is_edge[1:-1])
        is_edge[rising.searchsorted(np.nan) + 1 : -1] = False
        edges = is_edge.nonzero()[0]
        values, sizes = rising[edges[:-1]], edges[1:] - edges[:-1]
        rows = sizes.astype(np.float64)
        if weight is None and counts is None:
            return cls(values, rows, rows)
        which = _positions(column, values, sizes)
        sums: list[Array] = [
            rows if one is None else np.bincount(which, one) for one in (weight, counts)
        ]
        return cls(values, *sums)

    def where(self, kept: Array | slice) -> "ValueCounts":
        return ValueCounts(self.values[kept], self.weight[kept], self.rows[kept])

    def cuts(self, special: tuple[float, ...], max_bins: int, kind: Kind, least: int) -> Floats:
        """Between bins of near-equal weight, and of `least` rows."""
        regular = self.where(slice(self.values.searchsorted(np.nan)))
        for value in special:
            regular = regular.where(regular.values != value)
        starts = _starts(regular.weight, max_bins, regular.rows, least if least > 1 else 0)
        return cuts_before(regular.values, starts, kind)


def cuts_before(rising: Floats, starts: Integers, kind: Kind) -> Floats:
    """A readable cut between the value at each of these positions and the one before."""
    cuts = readable_cuts(rising[starts - 1], rising[starts], kind)
    return np.unique(cuts) if np.count_nonzero(cuts[1:] <= cuts[:-1]) else cuts


def _positions(column: Floats, values: Floats, rows: Integers) -> Integers:
    """Of each row's value among the distinct `values`, which have so many `rows`."""
    if len(values) > _SEARCHED_VALUES:
        found = np.empty(len(column), np.intp)
        found[column.argsort()] = np.arange(len(values)).repeat(rows)
        return found
    bins = Intervals(0, values[1 : values.searchsorted(np.nan)]).bins(column)
    return np.minimum(bins, len(values) - 1, dtype=np.intp)


def sums_by_bin(bins: Integers, amounts: Floats, count: int) -> Floats:
    """`np.bincount` for each column of (rows, columns) `amounts`, in one pass."""
    sums = np.zeros((count, amounts.shape[1]))
    _add_to_bins(read_only(bins, np.uint32), read_only(amounts), sums)
    return sums


@kernel
def _add_to_bins(bins: Array, amounts: Floats, sums: Floats) -> None:
    for row in range(len(bins)):
        for column in range(amounts.shape[1]):
            sums[bins[row], column] += amounts[row, column]


def balanced_starts(weights: Array, max_bins: int) -> Integers:
    """Group ordered items into bins of near-equal weight; return where each later bin starts.

    An item that would fill a bin by itself gets one to itself.
    """
    if len(weights) <= max_bins:
        return np.arange(1, len(weights))
    return _starts(weights, max_bins, weights, 0)


def _starts(weights: Array, max_bins: int, rows: Array, least: int) -> Integers:
    """Those of balanced bins, which are then joined as `runs` of `least` rows are."""
    light, starts = weights.astype(np.float64), np.zeros(len(weights) + 1, np.intp)
    heavy = np.empty(min(max_bins, len(weights)), np.intp)
    found = _find_starts(read_only(weights), max_bins, read_only(rows), least, light, heavy, starts)
    return starts[:found]


@kernel
def _find_starts(
    weights: Floats,
    max_bins: int,
    rows: Floats,
    least: int,
    light: Floats,
    heavy: Array,
    starts: Array,
) -> int:
    """`starts` first flags the items that start a bin, and then lists them."""
    if len(weights) > max_bins:
        _flag_balanced(light, heavy[: _take_heavy(weights, light, heavy)], max_bins, starts)
    count, size, left = 0, 0.0, _total(rows)
    for at in range(1, len(weights)):
        size += rows[at - 1]
        left -= rows[at - 1]
        is_full = not least or (size >= least and left >= least)
        if is_full and (starts[at] or len(weights) <= max_bins):
            starts[count] = at
            count, size = count + 1, 0.0
    return count


@helper
def _take_heavy(weights: Floats, light: Floats, heavy: Array) -> int:
    """List, heaviest first, the items that outweigh a fair share of what the heavier ones leave.

    `heavy` has room for one for each bin. Their weights in `light` become zero.
    """
    count = 0
    while True:
        found, left, bins = count, _total(light), len(heavy) - count
        for item in range(len(light)):
            if light[item] * bins >= left > 0 and found < len(heavy):
                at = found
                while at > count and weights[heavy[at - 1]] < weights[item]:
                    heavy[at] = heavy[at - 1]
                    at -= 1
                heavy[at], found = item, found + 1
        if found == count or found == len(heavy):  # or they would leave no bin for the rest
            return count
        for at in range(count, found):
            light[heavy[at]] = 0.0
        count = found


@helper
def _flag_balanced(light: Floats, heavy: Array, max_bins: int, is_start: Array) -> None:
    """Around heavy items, and then where the middles of the others pass even shares of them."""
    shares = max_bins
    for edge in range(2 * len(heavy)):
        start = heavy[edge // 2] + edge % 2
        if shares > 1 and 0 < start < len(light) and not is_start[start]:
            is_start[start] = 1
            shares -= 1
    total, running, share = _total(light), 0.0, 1
    target = total / shares
    for at in range(len(light)):
        running += light[at]
        while share < shares and running - light[at] / 2 >= target:
            is_start[at], share = 1, share + 1
            target = total * share / shares


@helper
def _total(values: Floats) -> float:
    total = 0.0
    for at in range(len(values)):
        total += values[at]
    return total


def runs(rows: Array, least: int) -> Integers:
    """Join neighbouring items until each run has `least` rows, and give each item's run."""
    run = np.zeros(len(rows), np.intp)
    _number_runs(rows.astype(np.float64), float(least), float(rows.sum()), run)
    return run


def starts_of_runs(rows: Array, least: int) -> Integers:
    """The first item of each of the `runs`."""
    run = runs(rows, least)
    return run.searchsorted(np.arange(run[-1] + 1)) if len(run) else run


def middles_of_runs(rows: Array, least: int) -> Integers:
    """For each item, the one in the middle of its run."""
    run = runs(rows, least)
    return (run.searchsorted(run) + run.searchsorted(run, "right") - 1) // 2


@kernel
def _number_runs(rows: Array, least: float, left: float, run: Array) -> None:
    number, size = 0, 0.0
    for at in range(len(rows)):
        if size >= least and left >= least:
            number, size = number + 1, 0.0
        run[at] = number
        size += rows[at]
        left -= rows[at]


def readable_cuts(lower: Floats, upper: Floats, kind: Kind = Kind.NUMERIC) -> Floats:
    """The simplest value in each (lower, upper], so that a cut is applied just as it is shown."""
    if kind is not Kind.NUMERIC:
        return _roundest_times(lower, upper, kind)
    cuts = np.empty(len(lower))
    if not _shortest_decimals(read_only(lower), read_only(upper), cuts):
        lower, upper = _without_infinities(lower, upper)
        _shortest_decimals(read_only(lower), read_only(upper), cuts)
        for at in np.flatnonzero(np.isnan(cuts)):
            cuts[at] = _shortest_by_text(float(lower[at]), float(upper[at]))
    return cuts


def _without_infinities(lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """Put a stand-in for each infinite end, a little beyond the other end."""
    low, high = np.nan_to_num(lower, neginf=0.0), np.nan_to_num(upper, posinf=0.0)
    with np.errstate(over="ignore"):
        below, above = high - np.abs(high) - 1, low + np.abs(low) + 1
    return (
        np.where(np.isinf(lower), np.maximum(below, -_LARGEST), lower),
        np.where(np.isinf(upper), np.minimum(above, _LARGEST), upper),
    )


@kernel
def _shortest_decimals(lower: Floats, upper: Floats, cuts: Floats) -> bool:
    """Fewest significant digits, then nearest the midpoint; `upper` if 15 digits are too few.

    NaN where an end is infinite, or it takes a power of ten that float64 does not hold exactly.
    The result says whether all were found.
    """
    has_all = True
    for at in range(len(cuts)):
        low, high = lower[at], upper[at]
        middle = low / 2 + high / 2
        cuts[at] = 0.0 if low < 0 <= high else high
        if abs(low) > _LARGEST or abs(high) > _LARGEST:
            cuts[at], has_all = np.nan, False
            continue
        # Between whole numbers a cut is whole. Only here would a fraction be as short, and win.
        is_flag = low == 0 and high == 1
        if is_flag or low < 0 <= high or abs(middle) <= 1e-290 or not low < high:
            continue
        leading = math.floor(math.log10(abs(middle)))
        # At most one multiple of a step wider than the range lies in it, so wider ones add nothing.
        widest = min(leading, math.floor(math.log10(high - low)) + 1)
        for power in range(widest, leading - _EXACT_DIGITS, -1):
            if abs(power) > _EXACT_POWER:
                cuts[at], has_all = np.nan, False
                break
            up, down = _POWERS[max(power, 0)], _POWERS[max(-power, 0)]
            steps = middle / (up / down)
            nearest = np.floor(steps + 0.5)
            first, second = nearest * up / down, (nearest + 1 - 2 * (nearest > steps)) * up / down
            if low < first <= high or low < second <= high:
                cuts[at] = first if low < first <= high else second
                break
    return has_all


def _shortest_by_text(low: float, high: float) -> float:
    for decimals in range(_EXACT_DIGITS):
        for near in (low / 2 + high / 2, high):
            if low < (cut := float(f"{near:.{decimals}e}")) <= high:
                return cut
    return high


def _roundest_times(lower: Floats, upper: Floats, kind: Kind) -> Floats:
    """A whole year if one fits, else a whole month, day, hour and so on, near the midpoint."""
    units, dtype = (("Y", "M", *_CLOCK_UNITS), "M8") if kind is Kind.DATE else (_CLOCK_UNITS, "m8")
    middle = np.round((lower + upper) * 5e5).astype(np.int64).view(f"{dtype}[us]")
    cuts = upper.copy()
    for unit in reversed(units):
        floor = middle.astype(f"{dtype}[{unit}]")
        for whole in (floor, floor + np.ones(1, f"m8[{unit}]")):
            seconds = whole.astype(f"{dtype}[us]").view(np.int64) / 1e6
            cuts = np.where((lower < seconds) & (seconds <= upper), seconds, cuts)
    return cuts
