"""Chooses how a line reads a numeric column: its origin, its unit, and where it is clipped."""

import numpy as np

from pellucid.algorithms.bins import readable_cuts
from pellucid.algorithms.outliers.bulk import Bulk, special_values
from pellucid.data.schema import TIME_UNITS, Kind
from pellucid.data.training import Training, is_ordinary
from pellucid.forms.axes import Intervals
from pellucid.forms.powers import Powers
from pellucid.losses.links import Link
from pellucid.runtime.arrays import Floats

_ORDINARY_RANGES = (1e-12, 1e12)  # within which powers of the user's own unit cannot overflow
_CLIP_LEEWAY, _CLIP_BEYOND_A_TAIL = 0.1, 100  # in the bulk's ranges, from its end
_CENTRE_LEEWAY = 0.01  # the share of its range by which a line's origin moves to be a short number


def bulk_line(training: Training, feature: int, bulk: Bulk, link: Link) -> Powers:
    """A line that is clipped if it must reach wild values, or infinities in order.

    So is a rate's at the end of a long tail, along which it would grow without bound.
    """
    is_bounded = orders_infinity(training, feature)
    is_level = [
        is_bounded
        or bool(wild and not wild.is_typical)
        or (link.multiplies and bulk.has_long_tail(side))
        for side, wild in enumerate(bulk.wild)
    ]
    if not (any(bulk.wild) or any(is_level)):
        return line_basis(training, feature)
    if len(bulk.values) < 2:
        return Powers(Intervals(feature, np.empty(0), training.hints[feature].special))
    reach = [
        _CLIP_LEEWAY if is_level[side] else _CLIP_BEYOND_A_TAIL if bulk.has_long_tail(side) else 2
        for side in (0, 1)
    ]
    low, high = (bulk.ends(most / 2, most)[side] for side, most in enumerate(reach))
    return line_basis(training, feature, (low, high), bulk.values[[0, -1]])


def line_basis(
    training: Training,
    feature: int,
    clip: tuple[float, float] | None = None,
    bulk: Floats | None = None,
) -> Powers:
    """A straight line, with its origin near the mean of the values, held within any `bulk`.

    With `clip`, which must rise, it has three intervals. `line_coefficients` keeps the outer
    two level.
    """
    kind, special = training.schema.features[feature].kind, special_values(training, feature)
    ordinary = is_ordinary(training.sample.columns[feature], special)
    values, weight = training.sample.columns[feature][ordinary], training.sample.weight[ordinary]
    centre, unit = 0.0, 1.0
    if len(values):
        values = values if clip is None else values.clip(*(clip if bulk is None else bulk))
        low, high = values.min(), values.max()
        with np.errstate(over="ignore"):
            mean = np.sum(values * (weight / weight.sum()), keepdims=True).clip(low, high)
        [centre] = shortened(mean, _CENTRE_LEEWAY * high - _CENTRE_LEEWAY * low, kind)
        unit = unit_for(kind, low, high)
    if clip is None:
        return Powers(numeric_axis(training, feature), 1, np.array([centre]), unit)
    origins = np.array([clip[0], centre, clip[1]])
    return Powers(numeric_axis(training, feature, clip), 1, origins, unit)


def numeric_axis(training: Training, feature: int, cuts: tuple[float, ...] = ()) -> Intervals:
    """Infinities have bins of their own, unless they must be in order with the other values."""
    hints = training.hints[feature]
    special = hints.special if hints.direction else special_values(training, feature)
    return Intervals(feature, np.array(cuts), special)


def orders_infinity(training: Training, feature: int) -> bool:
    """Whether a monotone column has an infinity, which then may have no effect of its own."""
    hints = training.hints[feature]
    return bool(hints.direction) and special_values(training, feature) != hints.special


def line_coefficients(basis: Powers) -> Floats:
    """(bins, 2): the polynomials of a line of slope one, zero at its origin and off the line.

    Times a slope, or in an outer product with another, they give a term's coefficients.
    """
    coefficients = np.zeros((basis.axis.n_bins, 2))
    middle = basis.axis.n_regular // 2
    coefficients[middle, 1] = 1.0
    if middle:
        coefficients[:3, 0] = basis.distance(basis.origins, basis.origins[1])
    return coefficients


def unit_for(kind: Kind, low: float, high: float) -> float:
    """The unit of distances: the user's own, a day, or for an extreme range a power of ten."""
    width = min(float(high) - float(low), 1e308)
    if kind is not Kind.NUMERIC:
        day = float(TIME_UNITS["days"])
        return day if width >= day else 1.0
    if width == 0 or _ORDINARY_RANGES[0] <= width <= _ORDINARY_RANGES[1]:
        return 1.0
    return float(f"1e{int(np.floor(np.log10(width)))}") or width


def shortened(values: Floats, leeway: Floats | float, kind: Kind) -> Floats:
    """The shortest numbers, dates or durations within `leeway` of the values."""
    largest = np.finfo(float).max
    with np.errstate(over="ignore"):
        lower = np.fmax(np.nextafter(values - leeway, -np.inf), -largest)
        return readable_cuts(lower, np.fmin(values + leeway, largest), kind)
