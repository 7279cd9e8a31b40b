"""Where to cut a numeric column, and which number to show for each cut."""

import numpy as np

from pellucid.data.schema import Kind
from pellucid.runtime.arrays import Array, Floats, Integers

_LARGEST = np.finfo(np.float64).max
_EXACT_POWER = 22  # the largest power of ten that float64 holds exactly
_EXACT_DIGITS = 15
_CLOCK_UNITS = ("D", "h", "m", "s", "ms", "us")


def balanced_starts(weights: Array, max_bins: int) -> Integers:
    """Group ordered items into bins of near-equal weight; return where each later bin starts.

    An item that would fill a bin by itself gets one to itself.
    """
    if len(weights) <= max_bins:
        return np.arange(1, len(weights))
    heavy = _heavy_items(weights, max_bins)
    around = dict.fromkeys(np.column_stack([heavy, heavy + 1]).ravel().tolist())
    forced = [start for start in around if 0 < start < len(weights)][: max_bins - 1]
    light = weights.astype(np.float64)
    light[heavy] = 0
    running = light.cumsum()
    shares = max_bins - len(forced)
    targets = running[-1] * np.arange(1, shares) / shares
    starts = np.union1d((running - light / 2).searchsorted(targets), forced).astype(np.intp)
    return starts[(starts > 0) & (starts < len(weights))]


def _heavy_items(weights: Array, max_bins: int) -> Integers:
    """Heaviest first, the items that outweigh a fair share of what the heavier ones leave."""
    least = np.partition(weights, -max_bins)[-max_bins]
    above = np.flatnonzero(weights > least)
    top = above[np.argsort(-weights[above], kind="stable")]
    left = weights.sum() - weights[top].cumsum() + weights[top]
    fills_a_bin = weights[top] * (max_bins - np.arange(len(top))) >= left
    return top[np.logical_and.accumulate(fills_a_bin)]


def readable_cuts(lower: Floats, upper: Floats, kind: Kind = Kind.NUMERIC) -> Floats:
    """The simplest value in each (lower, upper], so that a cut is applied just as it is shown."""
    if kind is Kind.NUMERIC:
        return _shortest_decimals(*_without_infinities(lower, upper))
    return _roundest_times(lower, upper, kind)


def _without_infinities(lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """Put a stand-in for each infinite end, a little beyond the other end."""
    low, high = np.nan_to_num(lower, neginf=0.0), np.nan_to_num(upper, posinf=0.0)
    with np.errstate(over="ignore"):
        below, above = high - np.abs(high) - 1, low + np.abs(low) + 1
    return (
        np.where(np.isinf(lower), np.maximum(below, -_LARGEST), lower),
        np.where(np.isinf(upper), np.minimum(above, _LARGEST), upper),
    )


def _shortest_decimals(lower: Floats, upper: Floats) -> Floats:
    """Fewest significant digits, then nearest the midpoint; `upper` if 15 digits are too few."""
    has_zero = (lower < 0) & (upper >= 0)
    cuts = np.where(has_zero, 0.0, upper)
    middles = lower / 2 + upper / 2
    open_cuts = np.flatnonzero(~has_zero & (np.abs(middles) > 1e-290))
    for digits in range(1, _EXACT_DIGITS + 1):
        if not len(open_cuts):
            break
        middle = middles[open_cuts]
        power = np.floor(np.log10(np.abs(middle))).astype(np.intp) + 1 - digits
        steps = middle / 10.0**power
        nearest = np.floor(steps + 0.5)
        found = np.zeros(len(open_cuts), bool)
        for multiple in (nearest + np.where(nearest > steps, -1, 1), nearest):
            decimal = _decimals(multiple, power)
            inside = (lower[open_cuts] < decimal) & (decimal <= upper[open_cuts])
            cuts[open_cuts[inside]] = decimal[inside]
            found |= inside
        open_cuts = open_cuts[~found]
    return cuts


def _decimals(multiple: Floats, power: Integers) -> Floats:
    """The floats that a reader gets from the text "{multiple}e{power}"."""
    scale = 10.0 ** np.minimum(np.abs(power), _EXACT_POWER)
    values = np.where(power < 0, multiple / scale, multiple * scale)
    for at in np.flatnonzero(np.abs(power) > _EXACT_POWER):
        values[at] = float(f"{multiple[at]:.0f}e{power[at]}")
    return values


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
