"""Places a curve's knots, and writes their cubic B-splines as a polynomial for each interval.

Knots are even or, if that would crowd the rows, even on a warped scale.
"""

from dataclasses import dataclass

import numpy as np

from pellucid.algorithms.bins import readable_cuts
from pellucid.algorithms.outliers.bulk import Bulk
from pellucid.algorithms.outliers.lines import shortened
from pellucid.data.schema import Kind
from pellucid.runtime.arrays import Floats

# Of an interval, by which knots move to be round: at an end that many rows lie near, at one that
# is a few rows' own, and in between on a warped scale.
_DENSE_END_LEEWAY, _END_LEEWAY, _LEEWAY = 0.002, 0.2, 0.1
_SPARSE_ROWS = 15
_POINTS = (np.arange(200) + 0.5) / 200  # the quantiles on which a scale is judged
_CENTRES = np.array([0, 1, 0.02, 0.98, 0.5])
_SOFTNESS = 2.0 ** -np.arange(0, 30, 0.5)  # of the range
# In the mean log density of the rows on their scale. A normal column gains less than the first.
_WORTH_WARPING, _WORTH_LEAVING_AN_END = 0.6, 0.1
# A scale has failed if this share of the rows lies within that share of it.
_CROWDED, _NEAR, _FEW_VALUES, _LEAST_STEP = 0.45, 0.125, 20, 1e-9

ORDER = 4  # the splines that are not zero at any one point
_PADDING = 0.001  # of the range, at each end
_NUMBER_LEEWAY, _TIME_LEEWAY = 1e-4, 0.02  # of an interval, by which a knot moves to be readable


@dataclass(frozen=True)
class _LogWarp:
    """A scale that is straight near its centre, and logarithmic further off on either side."""

    centre: float
    softness: float

    def __call__(self, along: Floats) -> Floats:
        return np.arcsinh((along - self.centre) / self.softness)

    def undone(self, warped: Floats) -> Floats:
        return self.centre + self.softness * np.sinh(warped)

    def is_stretched(self, side: int) -> bool:
        return abs(side - self.centre) > 0.25

    def within(self, start: float, stop: float) -> "_LogWarp":
        """For shares of a wider range, in which this one's lies between these."""
        return _LogWarp(start + self.centre * (stop - start), self.softness * (stop - start))


@dataclass(frozen=True, eq=False)
class _QuantileWarp:
    """A scale on which some quantiles are evenly spaced, for rows that lie in clusters."""

    quantiles: Floats

    def __call__(self, along: Floats) -> Floats:
        return _interpolated(along, self.quantiles, np.arange(float(len(self.quantiles))))

    def undone(self, warped: Floats) -> Floats:
        return _interpolated(warped, np.arange(float(len(self.quantiles))), self.quantiles)

    def is_stretched(self, side: int) -> bool:
        return True

    def within(self, start: float, stop: float) -> "_QuantileWarp":
        return _QuantileWarp(
            np.concatenate([[0], start + self.quantiles[1:-1] * (stop - start), [1]])
        )


def _interpolated(values: Floats, known: Floats, results: Floats) -> Floats:
    """Straight on beyond the ends."""
    at = known.searchsorted(values).clip(1, len(known) - 1) - 1
    return results[at] + (values - known[at]) * (np.diff(results) / np.diff(known))[at]


@dataclass(frozen=True, eq=False)
class Knots:
    values: Floats
    around: Floats  # with three more at each end, as shares of the way from the first to the last
    warp: _LogWarp | _QuantileWarp | None  # of those shares
    is_sparse: tuple[bool, bool]  # whether the first and the last interval have few rows

    def even(self, along: Floats) -> Floats:
        """Shares of the way, on the scale on which the knots were spaced evenly."""
        return along if self.warp is None else self.warp(along)

    def along(self, values: Floats) -> Floats:
        return _along(values, self.values[0], self.values[-1])

    def is_stretched(self, side: int) -> bool:
        """Whether the lower (0) or upper (1) end is that of a long tail."""
        return self.warp is not None and self.warp.is_stretched(side)


def place_knots(bulk: Bulk, intervals: int, min_rows: int) -> Knots | None:
    """None if the range holds too few floats."""
    low, high = bulk.values[[0, -1]]
    warp = _scale(bulk, intervals)
    if isinstance(warp, _QuantileWarp):
        intervals = len(warp.quantiles) - 1
    knots = _equal(bulk, intervals, min_rows) if warp is None else _warped(bulk, warp, intervals)
    if not (knots[1:] > knots[:-1]).all():
        return None
    knots = _thinned(knots, bulk, min_rows)
    along, outward = _along(knots, knots[0], knots[-1]), np.arange(1, 4) / intervals
    ends = bulk.rows[bulk.values < knots[1]].sum(), bulk.rows[bulk.values >= knots[-2]].sum()
    few = min(_SPARSE_ROWS, bulk.rows.sum() / (len(knots) - 1))
    is_sparse = bool(ends[0] < few), bool(ends[1] < few)
    if warp is None:
        return Knots(knots, np.concatenate([-outward[::-1], along, 1 + outward]), None, is_sparse)
    warp = warp.within(*_along(np.array([low, high]), knots[0], knots[-1]))
    first, last = warp(np.array([0.0, 1.0]))
    outward *= last - first
    before, after = warp.undone(first - outward[::-1]), warp.undone(last + outward)
    return Knots(knots, np.concatenate([before, along, after]), warp, is_sparse)


def _along(values: Floats, low: float, high: float) -> Floats:
    half = 0.5 if max(-low, high) > 1 else 1.0  # so that the difference cannot overflow
    return (values * half - low * half) / (high * half - low * half)


def _scale(bulk: Bulk, intervals: int) -> _LogWarp | _QuantileWarp | None:
    """For shares of the bulk's range."""
    low, high = bulk.values[[0, -1]]
    points = _along(bulk.quantiles(_POINTS), low, high)
    warp = _warp(bulk, points)
    even, ends = (one if warp is None else warp(one) for one in (points, np.array([0.0, 1.0])))
    near = even.searchsorted(even + _NEAR * (ends[1] - ends[0])) - np.arange(len(even))
    if near.max() <= _CROWDED * len(even) or len(bulk.values) < _FEW_VALUES:
        return warp
    inner = points[len(points) * np.arange(1, intervals) // intervals]
    return _QuantileWarp(np.union1d(inner[inner > _LEAST_STEP], [0, 1]))


def _warp(bulk: Bulk, points: Floats) -> _LogWarp | None:
    """The one under which these quantiles lie most evenly."""
    (low, high), centres = bulk.values[[0, -1]], bulk.quantiles(_CENTRES)
    # A scale gains nothing by being finer than the values at its centre, nor by a cusp among them.
    at = bulk.values.searchsorted(centres)
    near = _along(
        bulk.values[(at + np.array([[-1], [1]])).clip(0, len(bulk.values) - 1)], low, high
    )
    centre, finest = _along(centres, low, high)[:, None], np.ptp(near, axis=0)[:, None]
    finest[-1] = max(finest[-1], np.ptp(points[len(points) // 4 : -len(points) // 4]) / 2)
    softness = np.maximum(_SOFTNESS[: 1 + np.count_nonzero(finest.min() < _SOFTNESS)], finest)
    length = np.arcsinh((1 - centre) / softness) + np.arcsinh(centre / softness)
    squares = (points - centre)[:, None] ** 2 + softness[..., None] ** 2
    # Logarithms cost most, so one is taken of each product of eight.
    logs = np.log(squares.reshape(*softness.shape, 8, -1).prod(axis=2)).sum(axis=2)
    gain = -logs / len(points) / 2 - np.log(length)
    if gain.max() < _WORTH_WARPING:
        return None
    gain[2:] -= _WORTH_LEAVING_AN_END
    best = np.unravel_index(gain.argmax(), gain.shape)
    return _LogWarp(float(centre[best[0], 0]), float(softness[best]))


def _equal(bulk: Bulk, intervals: int, min_rows: int) -> Floats:
    ends, largest = bulk.values[[0, -1]], np.finfo(float).max
    step = ends[1] / intervals - ends[0] / intervals
    near = bulk.values < ends[0] + step, bulk.values > ends[1] - step
    is_lone = [bulk.rows[one].sum() < min_rows for one in near]
    leeway = step * np.where(is_lone, _END_LEEWAY, _DENSE_END_LEEWAY)
    with np.errstate(over="ignore"):
        lower, upper = (ends + leeway * np.array([[-1, 0], [0, 1]])).clip(-largest, largest)
    low, high = readable_cuts(np.nextafter(lower, -largest), upper, bulk.kind)
    low, high = np.clip([low, high], *bulk.fences)
    return equal_knots(low, high, intervals, bulk.kind, padded=True).clip(*bulk.fences)


def _warped(bulk: Bulk, warp: _LogWarp | _QuantileWarp, intervals: int) -> Floats:
    (low, high), largest = bulk.values[[0, -1]], np.finfo(float).max
    first, last = warp(np.array([0.0, 1.0]))
    along = warp.undone(np.linspace(first, last, intervals + 1)).clip(0, 1)
    steps = np.diff(along)
    near = _LEEWAY * np.minimum(steps[:-1], steps[1:])
    knots = low * (1 - along) + high * along
    knots[1:-1] = shortened(knots[1:-1], near * high - near * low, bulk.kind)
    knots[-1] = bulk.ends(0, _END_LEEWAY * steps[-1])[1]
    knots[0] = bulk.ends(0, _END_LEEWAY * steps[0])[0]
    return knots.clip(-largest, largest)


def _thinned(knots: Floats, bulk: Bulk, least: int) -> Floats:
    """Joins each interval of too few rows to its neighbour, from both ends toward the middle."""
    below = np.append(0, bulk.rows.cumsum())[bulk.values.searchsorted(knots)]
    below[-1], least_rows = bulk.rows.sum(), least - 1e-6
    rising, falling = [0], [len(knots) - 1]
    middle = below.searchsorted(below[-1] / 2)
    for at in [*range(1, middle), *range(len(knots) - 2, middle - 1, -1)]:
        if min(below[at] - below[rising[-1]], below[falling[-1]] - below[at]) >= least_rows:
            (rising if at < middle else falling).append(at)
    return knots[rising + falling[::-1]]


def equal_knots(low: float, high: float, intervals: int, kind: Kind, padded: bool) -> Floats:
    """Readable knots across a range. They fail to rise if it holds too few floats."""
    padding, largest = _PADDING * padded, np.finfo(float).max
    along = np.linspace(-padding, 1 + padding, intervals + 1)
    with np.errstate(over="ignore"):
        knots = (2 * (low / 2 + (high / 2 - low / 2) * along)).clip(-largest, largest)
    share = (_NUMBER_LEEWAY if kind is Kind.NUMERIC else _TIME_LEEWAY) / intervals
    knots = shortened(knots, share * high - share * low, kind)
    if not padded:
        knots[[0, -1]] = low, high
    return knots


def cyclic_knots(knots: Floats) -> Floats:
    """With three more at each end: those of the turns before and after."""
    steps = np.diff(knots)
    before, after = steps[-3:], steps[:3]
    return np.concatenate(
        [knots[0] - before[::-1].cumsum()[::-1], knots, knots[-1] + after.cumsum()]
    )


def pieces(knots: Floats) -> Floats:
    """(intervals, powers, 4): each interval's splines, in the distance from its start.

    This is the Cox-de Boor recursion, carried out on polynomials. It needs three more knots
    beyond each end.
    """
    around = knots[np.arange(len(knots) + 1 - 2 * ORDER)[:, None] + np.arange(2 * ORDER)]
    around = around - around[:, ORDER - 1, None]
    splines = np.zeros((len(around), ORDER, ORDER))
    splines[:, 0, 0] = 1.0
    for degree in range(1, ORDER):
        left = around[:, None, ORDER - degree : ORDER]
        right = around[:, None, ORDER : ORDER + degree]
        lower = splines[..., :degree] / (right - left)
        times_distance = lower[:, np.arange(ORDER) - 1]
        splines = np.zeros_like(splines)
        splines[..., :degree] += right * lower - times_distance
        splines[..., 1 : degree + 1] += times_distance - left * lower
    return splines


def tangent(piece: Floats, distance: float) -> Floats:
    """The straight continuation of one interval's splines from a point in it."""
    line = np.zeros_like(piece)
    powers = distance ** np.arange(ORDER)
    line[0] = powers @ piece
    line[1] = (np.arange(1, ORDER) * powers[:-1]) @ piece[1:]
    return line


def straight_coefficients(knots: Floats) -> Floats:
    """The coefficients with which the `pieces` on these knots add up to the value itself."""
    return (knots[1:-3] + knots[2:-2] + knots[3:-1]) / 3
