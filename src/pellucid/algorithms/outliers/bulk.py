"""Tells the bulk of a numeric column from wild values, which lie far beyond a wide gap.

A typing error or an undeclared code would set a line's slope, or a curve's knots, by itself.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from pellucid.algorithms.bins import ValueCounts, readable_cuts
from pellucid.data.schema import Kind
from pellucid.data.training import Training, is_ordinary
from pellucid.forms.powers import FARTHEST
from pellucid.losses.links import Link
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.parts import Parts

_HEAVIEST = 0.02  # the share of the rows for which one value counts, so that ties hide no spread
_WILD_SHARE, _WILD_CODES = 0.05, 2  # beyond a gap lie at most so many of the rows, or of the values
_SHARE_OFF_A_LINE = 0.25  # a curve can follow a second cluster of rows, but a line cannot
# A gap is so many times the way from the middle to its near side. Among few values it must be more.
_GAP, _GAP_AMONG_FEW, _FEW_VALUES = 2, 10, 10
_NARROW = 0.25  # of such a gap
# A heap has this share of the rows, and so many times those of the values next to the ends.
_HEAP_SHARE, _HEAP_TIMES, _VALUES_BESIDE_A_HEAP = 0.1, 10, 20
_FENCE_BEYOND_A_TAIL = 4  # in the bulk's ranges, from its end
_LONG_TAIL = 5  # times the way from the median to the last decile; a normal one is under 4
_CLEAR_GAIN = 25  # in squared errors, over their variance: five standard deviations

_EDGE_ROWS = 20  # whose targets stand for those at an end of the bulk
_LIKELY_GAIN = 4  # in squared errors, over their variance


@dataclass(frozen=True, eq=False)
class _Tally:
    """Distinct values, rising, and the rows that have each."""

    values: Floats
    rows: Floats

    @cached_property
    def running(self) -> Floats:
        """The rows up to and with each value, of which none counts for very many."""
        return np.minimum(self.rows, _HEAVIEST * self.rows.sum()).cumsum()

    def quantiles(self, shares: Floats) -> Floats:
        running = self.running
        return self.values[running.searchsorted(shares * running[-1]).clip(0, len(running) - 1)]

    def has_long_tail(self, side: int) -> bool:
        """Whether the lower (0) or upper (1) tail is long."""
        if len(self.values) < _FEW_VALUES:
            return False
        middle, decile = self.quantiles(np.array([0.5, 0.1 + 0.8 * side])) / 2
        return bool(abs(self.values[-side] / 2 - middle) / _LONG_TAIL > abs(decile - middle))


@dataclass(frozen=True)
class Wild:
    """The values beyond one end of the bulk."""

    nearest: float
    has_effect: bool  # of their own, which takes enough rows
    is_typical: bool = False  # whether, but for that, they score as the middle does and not the end

    @property
    def is_apart(self) -> bool:
        """Whether they need a bin of their own."""
        return self.has_effect or self.is_typical


@dataclass(frozen=True, eq=False)
class Bulk(_Tally):
    kind: Kind
    wild: tuple[Wild | None, Wild | None]  # below and above

    def ends(self, least: float, most: float) -> tuple[float, float]:
        """Round numbers outside it, by between these shares of its range, and short of the wild."""
        largest, edges, out = np.finfo(float).max, self.values[[0, -1]], np.array([-1, 1])
        with np.errstate(over="ignore"):
            near, far = (
                (edges + out * (share * edges[1] - share * edges[0])).clip(-largest, largest)
                for share in (least, most)
            )
            near = np.nextafter(near, out * largest)
        lower, upper = np.sort([near, np.where(out * far > out * near, far, near)], axis=0)
        found = readable_cuts(np.nextafter(lower, -largest), upper, self.kind)
        low, high = found.clip(*self.fences).tolist()
        return low, high

    def without_heaps(self) -> "Bulk":
        """With an end set apart if rows heap up on it: having no debt is not a very small debt."""
        if len(self.values) < _VALUES_BESIDE_A_HEAP:
            return self
        least = max(_HEAP_SHARE * self.rows.sum(), _HEAP_TIMES * self.rows[[1, -2]].max())
        low, high = (not self.wild[side] and self.rows[-side] >= least for side in (0, 1))
        below = Wild(self.values[0], True) if low else self.wild[0]
        above = Wild(self.values[-1], True) if high else self.wild[1]
        kept = slice(int(low), len(self.values) - int(high))
        return replace(self, values=self.values[kept], rows=self.rows[kept], wild=(below, above))

    @property
    def is_flag(self) -> bool:
        """Two numbers stand for two states, whereas time runs on between two dates."""
        return len(self.values) == 2 and self.kind is Kind.NUMERIC

    def between(self) -> Floats:
        """A round cut between each two values."""
        return readable_cuts(self.values[:-1], self.values[1:], self.kind)

    @property
    def fences(self) -> tuple[float, float]:
        """Round numbers that part it from the wild values below and above, or else infinities."""
        found = [-np.inf, np.inf]
        for side, wild in enumerate(self.wild):
            if wild is not None:
                edge, width = self.values[-side] / 2, self.values[-1] / 2 - self.values[0] / 2
                gap = wild.nearest / 2 - edge
                far = wild.nearest
                room = _FENCE_BEYOND_A_TAIL if self.has_long_tail(side) else 1
                if abs(gap) / room > width:
                    far = 2 * (edge + np.sign(gap) * room * width)
                lower, upper = np.sort([edge + far / 2, far])[:, None]
                found[side] = float(readable_cuts(lower, upper, self.kind)[0])
        return found[0], found[1]


def special_values(training: Training, feature: int) -> tuple[float, ...]:
    """The user's special values and any infinity seen in training, which no line can reach."""
    column, special = training.sample.columns[feature], training.hints[feature].special
    return special + tuple(v for v in (-np.inf, np.inf) if v not in special and (column == v).any())


def _tally(training: Training, feature: int) -> _Tally:
    """Of the ordinary values."""
    column, counts = training.sample.columns[feature], training.sample.counts
    found = ValueCounts.of(column, counts=counts)
    values, _, rows = found.where(is_ordinary(found.values, training.hints[feature].special))
    return _Tally(values, rows)


def bulk_of(
    training: Training, feature: int, parts: Parts[Training], link: Link, is_line: bool
) -> Bulk:
    """The targets of `parts` say what far values are. `training` may be a sketch of the column.

    True ones, such as the largest sums insured, have far targets to match, and stay in the bulk.
    Under other links they never do, since a line through them would overflow or saturate.
    """
    tally, kind = _tally(training, feature), training.schema.features[feature].kind
    values, rows, count = tally.values, tally.rows, len(tally.values)
    least, most = max(training.min_rows, 2), _SHARE_OFF_A_LINE if is_line else _WILD_SHARE
    few = least if is_line and link.has_units else 0
    (lower, is_wide_below), (upper, is_wide_above) = (
        _gaps(one, most, few) for one in (_Tally(-values[::-1], rows[::-1]), tally)
    )
    edges = np.concatenate([[0], count - lower[::-1], upper, [count]]).astype(np.intp)
    first = last = len(lower)  # of the stretches between gaps
    if len(edges) == 2 or edges[first + 1] - edges[first] < 2:
        return Bulk(values, rows, kind, (None, None))
    is_typical = np.zeros(len(edges) - 1, bool)
    if training.classes is None:
        gain, is_typical = _verdicts(parts, feature, tally, edges, first, least)
        # Beyond a wide gap the line must be shown to hold, and beyond a narrow one to fail.
        is_wide = np.concatenate([is_wide_below[::-1], [False], is_wide_above])
        holds = np.where(is_wide, gain > _CLEAR_GAIN, ~(gain < -_CLEAR_GAIN))
        holds &= link.has_units
        first -= int(np.logical_and.accumulate(holds[:first][::-1]).sum())
        last += int(np.logical_and.accumulate(holds[last + 1 :]).sum())
    start, stop = edges[first], edges[last + 1]

    def wild(nearest: int, stretch: int, beyond: Floats) -> Wild:
        has_effect = bool(beyond.sum() >= least)
        is_free = not training.hints[feature].direction
        return Wild(values[nearest], has_effect, is_free and (has_effect or is_typical[stretch]))

    below = wild(start - 1, first - 1, rows[:start]) if start else None
    above = wild(stop, last + 1, rows[stop:]) if stop < count else None
    return Bulk(values[start:stop], rows[start:stop], kind, (below, above))


def _gaps(tally: _Tally, most: float, few: int) -> tuple[Integers, Array]:
    """The positions of the values that follow a gap, and whether it is wide.

    At `most` this share of the rows lie beyond a wide one, and under `few` rows beyond any other.
    """
    values, count = tally.values / 2, len(tally.values)
    if count < 3:
        return np.empty(0, np.intp), np.empty(0, bool)
    beyond = tally.rows[::-1].cumsum()[::-1]
    first = min(int(np.count_nonzero(beyond > most * beyond[0])), count - _WILD_CODES)
    after = np.arange(max(first, 2), count)
    running = tally.running
    # The middle lies no further out than the median, so most steps are plainly too small.
    least = np.maximum(values[after - 1] - values[running.searchsorted(running[-1] / 2)], 0)
    after = after[values[after] - values[after - 1] > _NARROW * least]
    middle = values[np.minimum(running.searchsorted(running[after - 1] / 2), after - 2)]
    times = np.where(after < _FEW_VALUES, _GAP_AMONG_FEW, _GAP)
    gap, reach = (values[after] - values[after - 1]) / times, values[after - 1] - middle
    is_gap = (gap > reach) | (gap > _NARROW * reach) & (beyond[after] < few)
    return after[is_gap], (gap > reach)[is_gap]


def _verdicts(
    parts: Parts[Training],
    feature: int,
    tally: _Tally,
    edges: Integers,
    bulk: int,
    least: int,
) -> tuple[Floats, Array]:
    """For each stretch between gaps, what the bulk's line gains, and if its targets are typical.

    The gain is over the line's own end or, for `least` rows, over the stretch's own mean.
    `edges` has the stretches' places among the distinct values.
    """
    values, (start, stop) = tally.values, edges[bulk : bulk + 2]
    running = tally.rows[start:stop].cumsum()
    inner = start + running.searchsorted([_EDGE_ROWS, running[-1] - _EDGE_ROWS]) + 1
    lows = values[np.insert(edges[:-1], bulk + 1, np.sort(inner.clip(start + 1, stop - 1)))]
    unit = parts.first(lambda part: float(np.abs(part.sample.y).max())) or 1.0
    span = values[start], values[stop - 1]
    found = parts.total(partial(_stretch_sums, feature=feature, lows=lows, span=span, unit=unit))
    # The bulk was summed in three, to show the targets at its ends.
    places = np.delete(np.arange(len(lows)), [bulk + 1, bulk + 2])
    rows, weight, *sums = np.add.reduceat(found, places, axis=1)
    with np.errstate(all="ignore"):
        at_end = (found[3] / found[1])[np.where(places < bulk, bulk, bulk + 2)]
        x, y, xx, xy, yy = sums / weight
        xx, xy, yy = xx - x * x, xy - x * y, yy - y * y
        slope = xy[bulk] / xx[bulk]
        off = y - y[bulk] - slope * (x - x[bulk])
        line = off**2 + yy - 2 * slope * xy + slope**2 * xx
        rival = yy + np.where(rows < least, off + slope * (x - x.clip(0, 1)), 0) ** 2
        nearer_middle = (y - at_end) ** 2 - (y - y[bulk]) ** 2
        return (
            rows * (rival - line) / np.maximum(line[bulk], 0),
            rows * nearer_middle > _LIKELY_GAIN * line[bulk],
        )


def _stretch_sums(
    part: Training, feature: int, lows: Floats, span: tuple[float, float], unit: float
) -> Floats:
    """(7, stretches): the rows, their weight, and the weighted sums of x, y and their products."""
    column, (low, high) = part.sample.columns[feature], span
    ordinary = is_ordinary(column, part.hints[feature].special)
    values, exposure = column[ordinary], part.multiplier(part.sample)[ordinary]
    y, weight = part.sample.y[ordinary] / exposure / unit, part.sample.weight[ordinary] * exposure
    stretch = lows[1:].searchsorted(values, "right")
    with np.errstate(all="ignore"):
        x = ((values / 2 - low / 2) / (high / 2 - low / 2)).clip(-FARTHEST, FARTHEST)
        each = [None, *(weight * one for one in (1, x, y, x * x, x * y, y * y))]
        return np.array([np.bincount(stretch, one, len(lows)) for one in each])
