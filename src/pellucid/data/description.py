"""What a schema keeps of the training values: each column's range, and its common levels.

A level that one or two rows have is often a person's name. Too little can be learned of it, while
all such rows together show what to expect of a new level. So they are coded as unseen.
"""

import math
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from functools import partial
from statistics import NormalDist

import numpy as np

from pellucid.data.hashing import lowest_hashed
from pellucid.data.schema import Feature, Kind, Schema
from pellucid.data.training import AnyTraining, Hints, Sample, Training, is_ordinary
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.parts import Parts
from pellucid.runtime.threads import shared_if_long

_FEW_LEVELS = 32

_SAMPLED = 512
_LEAST_REACH, _FEW_VALUES = 5.0, 100  # few values say little of a tail, so they reach further
_SHORT_TAIL, _TAIL_POWER = 0.6, 2.5
_ENDLESS = 1e120  # a tail's length, beyond which its power would overflow
_NORMAL = NormalDist()
_NORMAL_QUARTILE, _MISSED_VALUES = 0.6745, 4.0


@dataclass(frozen=True, eq=False)
class Recoding:
    """A schema with fewer levels, and how the old one's codes become its own."""

    schema: Schema
    hints: tuple[Hints, ...]
    codes: dict[int, Integers]  # by column

    def __call__(self, training: AnyTraining) -> AnyTraining:
        held = training.evaluation and self.of(training.evaluation)
        sample = self.of(training.sample)
        return replace(
            training, schema=self.schema, hints=self.hints, sample=sample, evaluation=held
        )

    def of(self, sample: Sample) -> Sample:
        columns = [
            self.codes[at][column] if at in self.codes else column
            for at, column in enumerate(sample.columns)
        ]
        return replace(sample, columns=columns)


@dataclass(frozen=True, eq=False)
class Spacing:
    """The distinct values of lowest hash: one sample, however the rows are ordered or parted."""

    values: Floats  # rising
    count: float  # about how many distinct values there are in all

    @classmethod
    def of(cls, values: Floats) -> "Spacing":
        sample, share = lowest_hashed(values, _SAMPLED)
        return cls(np.sort(sample), len(sample) / share)

    def __add__(self, other: "Spacing") -> "Spacing":
        return self.of(np.concatenate([self.values, other.values]))

    def quantile(self, share: float) -> float:
        at, along = divmod(share * (len(self.values) - 1), 1)
        lower, upper = self.values.item(int(at)), self.values.item(math.ceil(at + along))
        return lower + (upper - lower) * along


@dataclass(frozen=True)
class _Range:
    low: float
    high: float
    whole: bool
    spacing: Spacing
    infinite: frozenset[float]

    def __add__(self, other: "_Range") -> "_Range":
        low, high = min(self.low, other.low), max(self.high, other.high)
        spacing, infinite = self.spacing + other.spacing, self.infinite | other.infinite
        return _Range(low, high, self.whole and other.whole, spacing, infinite)


def described(training: Training, parts: Parts[Training], threads: int = 1) -> Recoding:
    """From the rows of `parts`. Levels with an order, or declared special, keep their names."""
    features, hints, codes = list(training.schema.features), list(training.hints), {}
    for at, own in enumerate(parts.total(partial(_summaries, threads))):
        if isinstance(own, _Range):
            features[at] = _with_range(features[at], own, hints[at])
        elif isinstance(own, np.ndarray):
            special, kept = np.array(hints[at].special, np.intp), _is_named(own, training)
            kept[special] = True
            if not kept.all():
                features[at], codes[at] = _with_levels(features[at], kept, own)
                hints[at] = replace(hints[at], special=tuple(codes[at][special].tolist()))
    return Recoding(replace(training.schema, features=tuple(features)), tuple(hints), codes)


def lost_levels(schema: Schema) -> tuple[str, ...]:
    """A note for each column in which most rows have lost their level's name."""
    return tuple(
        f"Most rows of {one.name!r} have a level too rare to be named, so it can add little. If a "
        "row is no one person's, lower min_samples_bin."
        for at, one in enumerate(schema.features)
        if one.unnamed > 0.5 and at != schema.strata
    )


def _summaries(threads: int, part: Training) -> list[Floats | _Range | None]:
    features, given = part.schema.features, part.schema.given

    def summary(at: int) -> Floats | _Range | None:
        if features[at].kind is Kind.CATEGORICAL:
            return _rows_by_code(part, at)
        if features[at].kind.has_levels or at in given:
            return None
        return _range(part.sample.columns[at], part.hints[at].special)

    return shared_if_long(summary, range(len(features)), len(part.sample.y), threads)


def _rows_by_code(training: Training, at: int) -> Floats:
    sample, size = training.sample, training.schema.features[at].unseen_code + 1
    return np.bincount(sample.columns[at], sample.counts, size).astype(np.float64)


def _is_named(rows: Floats, training: Training) -> Array:
    """An experiment or a tariff has few rows for each of its levels, and needs them all."""
    is_common = (rows := rows[:-2]) >= training.min_rows
    if rows[is_common].sum() >= rows.sum() / 2:
        return is_common
    if training.holds_totals:
        return rows > 0
    return rows >= min(training.min_rows, 2) if len(rows) <= _FEW_LEVELS else is_common


def _with_levels(feature: Feature, kept: Array, rows: Floats) -> tuple[Feature, Integers]:
    levels = tuple(level for level, own in zip(feature.levels, kept, strict=True) if own)
    # In whole per cent, since the exact share would give the number of rows.
    unnamed = math.ceil(100 * rows[:-2][~kept].sum() / rows.sum()) / 100
    new = replace(feature, levels=levels, unnamed=min(unnamed, 1.0))
    codes = np.where(kept, kept.cumsum() - 1, new.unseen_code)
    return new, np.append(codes, [new.missing_code, new.unseen_code]).astype(np.int32)


def _range(column: Floats, special: tuple[float, ...]) -> _Range | None:
    values, infinite = column, frozenset[float]()
    if np.count_nonzero(ordinary := is_ordinary(column, special)) < len(column):
        values = column[ordinary]
        infinite = frozenset(far for far in (-math.inf, math.inf) if (column == far).any())
    if not len(values):
        return None
    spacing = Spacing.of(values)
    has_all = len(spacing.values) < _SAMPLED
    values = spacing.values if has_all else values
    whole = _are_whole(spacing.values) and (has_all or _are_whole(values))
    low, high = (values[0], values[-1]) if has_all else (values.min(), values.max())
    return _Range(float(low), float(high), whole, spacing, infinite)


def _are_whole(values: Floats) -> bool:
    return not np.count_nonzero(values != np.rint(values))


def _with_range(feature: Feature, found: _Range, hints: Hints) -> Feature:
    # Beyond 2^53 every float is whole, and has no neighbour at a distance of one.
    whole = feature.kind is Kind.NUMERIC and found.whole and max(-found.low, found.high) < 2**53
    span = rounded_outward(found.low, found.high)
    is_amount = feature.kind is not Kind.DATE and found.low >= 0
    start, stop = _fences(found, is_amount, whole)
    ends = (
        _rounded(start, span[0] - start, ROUND_FLOOR),
        _rounded(stop, stop - span[1], ROUND_CEILING),
    )
    sides = zip(ends, (-math.inf, math.inf), strict=True)
    low, high = (
        end if math.isfinite(end) and far not in found.infinite else None for end, far in sides
    )
    return replace(feature, span=span, whole=whole, special=hints.special, plausible=(low, high))


def _fences(found: _Range, is_amount: bool, whole: bool) -> tuple[float, float]:
    """How far beyond the exact range values may go before they are unlike any in training.

    The range alone cannot say: 999 is no age, while an income may well be twenty times the highest
    so far. So each tail is carried on as it has gone, by the spacing of the distinct values. An
    end that is not finite says that nothing is known.
    """
    low, high, count = found.low, found.high, found.spacing.count
    first, middle, third = map(found.spacing.quantile, (0.25, 0.5, 0.75))
    if not first < middle < third:  # as in a column of one value
        return (0.0 if is_amount and (whole or low == 0) else math.nan), math.nan
    start = middle - _reach(middle - low, middle - first, count)
    stop = middle + _reach(high - middle, third - middle, count)
    # The values that a normal tail would have put below the lowest, had nothing stopped it.
    missed = count * _NORMAL.cdf(_NORMAL_QUARTILE * (low - middle) / (middle - first))
    if is_amount and (whole or low == 0 or missed > _MISSED_VALUES):
        start = max(0.0, start)
    return start, stop


def _reach(extreme: float, quartile: float, count: float) -> float:
    """How far from the median, given how far the extreme and the quartile lie."""
    exponential = math.log2(max(count / 2, 2))  # that ratio in an exponential tail
    length = max(extreme / quartile / (_SHORT_TAIL * exponential), 1.0)
    if length > _ENDLESS:
        return math.inf
    return extreme * (_LEAST_REACH + _FEW_VALUES / count) * math.pow(length, _TAIL_POWER)


def range_step(width: float) -> Decimal:
    """The most by which `rounded_outward` moves an end of a range this wide."""
    return Decimal(1).scaleb(math.floor(math.log10(width)) - 1)


def rounded_outward(low: float, high: float) -> tuple[float, float]:
    """A range a little wider, with round ends: the exact ones are single rows' values."""
    width = float(high) - float(low)
    start, stop = _rounded(low, width, ROUND_FLOOR), _rounded(high, width, ROUND_CEILING)
    return (start, stop) if math.isfinite(stop - start) else (low, high)


def _rounded(end: float, width: float, way: str) -> float:
    if not 0 < width < math.inf:
        return end
    step = range_step(width)
    rounded = float((Decimal(repr(float(end))) / step).to_integral_value(way) * step) + 0.0
    return rounded if math.isfinite(rounded) else end
