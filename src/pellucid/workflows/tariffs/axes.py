"""Makes a column's bands into bins, and refuses by name those that overlap or leave a hole."""

import itertools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from pellucid.data.schema import Feature, Kind, level_text
from pellucid.forms.axes import Axis, Intervals, LevelGroups
from pellucid.forms.condition import Condition
from pellucid.runtime.errors import DataError
from pellucid.wording.conditions import value_text
from pellucid.workflows.tariffs.bands import Band, End

NO_BAND = -1


@dataclass(frozen=True)
class Banding:
    axis: Axis
    bands: list[int]  # each bin's band, or NO_BAND where the table is silent
    fences: tuple[float | None, float | None] = (None, None)  # if the outer bands are closed
    is_bridged: bool = False  # whether a band was taken to run on to the start of the next

    @property
    def lacks_gaps(self) -> bool:
        return self.bands[-1 if isinstance(self.axis, Intervals) else -2] == NO_BAND


class _Piece(NamedTuple):
    low: End
    high: End
    band: int


def banding(at: int, feature: Feature, bands: Sequence[Band], closed: str | None) -> Banding:
    other = _only(feature, bands, [one.other or one.unseen for one in bands], "other values")
    missing = _only(feature, bands, [one.missing for one in bands], "missing values")
    if missing == NO_BAND and other != NO_BAND and not bands[other].unseen:
        missing = other
    if feature.kind.has_levels:
        return _of_levels(at, feature, bands, missing, other)
    return _Ranges(feature, bands, closed, other).banding(at, missing)


def _only(feature: Feature, bands: Sequence[Band], holds: list[bool], what: str) -> int:
    first, *others = np.flatnonzero(holds).tolist() or [NO_BAND]
    if others:
        raise _overlap(feature, bands[first], bands[others[0]], f"both hold {what}")
    return int(first)


def _overlap(feature: Feature, first: Band, second: Band, how: str = "overlap") -> DataError:
    return DataError(f"the bands {first.text!r} and {second.text!r} of {feature.name!r} {how}.")


def _of_levels(
    at: int, feature: Feature, bands: Sequence[Band], missing: int, other: int
) -> Banding:
    owners = np.full(len(feature.levels), NO_BAND)
    for number, band in enumerate(bands):
        own = condition_of(at, feature, band).levels
        for code in own if band.excluded or not band.unseen else ():
            if owners[code] != NO_BAND:
                how = f"both hold {level_text(feature.levels[code])!r}"
                raise _overlap(feature, bands[owners[code]], band, how)
            owners[code] = number
        if band.ranges:  # "is not missing"
            other = number
    used, groups = np.unique(np.where(owners == NO_BAND, other, owners), return_inverse=True)
    return Banding(LevelGroups(at, groups), [*used.tolist(), missing, other])


def condition_of(at: int, feature: Feature, band: Band) -> Condition:
    """A band that stands alone, as in a rule."""
    if feature.kind.has_levels:
        named, excluded = (
            {feature.code_of_text[level_text(one.level)] for one in values}
            for values in (band.singles, band.excluded)
        )
        is_open = band.unseen or bool(band.ranges)
        levels = set(range(len(feature.levels))) - excluded if is_open else named
        return Condition(at, levels=tuple(sorted(levels)), missing=band.missing, unseen=is_open)
    ends = [(_start(feature, low), _stop(feature, high)) for low, high in band.ranges]
    left_out, special = (tuple(one.number for one in own) for own in (band.excluded, band.singles))
    return Condition(at, ends[0] if ends else None, left_out, special, missing=band.missing)


def _after(feature: Feature, number: float) -> float:
    """Times are kept to the microsecond."""
    if math.isinf(number):
        return number
    if feature.kind is Kind.NUMERIC:
        return math.nextafter(number, math.inf)
    return (round(number * 1e6) + 1) / 1e6


def _start(feature: Feature, low: End) -> float:
    return low.number if low.is_included else _after(feature, low.number)


def _stop(feature: Feature, high: End) -> float:
    return _after(feature, high.number) if high.is_included else high.number


class _Ranges:
    """Lays bands of numbers or times end to end."""

    def __init__(
        self, feature: Feature, bands: Sequence[Band], closed: str | None, other: int
    ) -> None:
        self._feature, self._bands, self._closed, self._other = feature, bands, closed, other
        self._step = min((value.step for band in bands for value in band.values), default=1.0)
        self._is_bridged = False

    def banding(self, at: int, missing: int) -> Banding:
        pieces, special = self._pieces()
        if not pieces:
            raise DataError(f"{self._feature.name!r} has no band for its ordinary values.")
        # Each bin's start and band.
        steps = [(_start(self._feature, pieces[0].low), pieces[0].band)]
        for below, above in itertools.pairwise(pieces):
            steps += self._between(below, above)
        first, last = steps[0][0], self._reach(pieces[-1].high)
        for (start, band), (stop, later) in itertools.pairwise([*steps, (last, steps[-1][1])]):
            if start >= stop:
                raise _overlap(self._feature, self._bands[band], self._bands[later])
        low = first if first > -math.inf else None
        high = math.nextafter(last, -math.inf) if last < math.inf else None
        if len(self._bands) == 1 and self._other == NO_BAND and (low, high) != (None, None):
            raise DataError(
                f"{self._feature.name!r} has only the band {self._bands[0].text!r}, which every "
                "row would then get. Add a line 'other' for the rest."
            )
        if self._other != NO_BAND:
            steps = [(-math.inf, self._other)] * (low is not None) + steps
            steps += [(last, self._other)] * (high is not None)
            low = high = None
        axis = Intervals(at, np.array([start for start, _ in steps[1:]]), tuple(special))
        bands = [*(band for _, band in steps), *special.values(), missing]
        return Banding(axis, bands, (low, high), self._is_bridged)

    def _pieces(self) -> tuple[list[_Piece], dict[float, int]]:
        """The ranges in order, of which a single value is one; and the band of each code."""
        numbered = list(enumerate(self._bands))
        ranges = [_Piece(*ends, number) for number, band in numbered for ends in band.ranges]
        excluded = {value.number for band in self._bands for value in band.excluded}
        pieces, special = list(ranges), dict[float, int]()
        for number, value in ((n, one.number) for n, band in numbered for one in band.singles):
            if value in special:
                raise _overlap(self._feature, self._bands[special[value]], self._bands[number])
            if value in excluded or (ranges and self._is_code(value, ranges)):
                special[value] = number
            else:
                pieces.append(_Piece(End(value, True, True), End(value, True, True), number))
        for value in excluded - special.keys():
            raise DataError(f"{self._feature.name!r} has no band for {self._text(value)}.")
        return sorted(pieces, key=lambda one: (one.low.number, one.high.number)), special

    def _is_code(self, value: float, ranges: list[_Piece]) -> bool:
        """Such as -7 or 999: apart from all bands, or within one that has no end."""
        low, high = min(one.low.number for one in ranges), max(one.high.number for one in ranges)
        is_nines = re.fullmatch(r"-?9+\d", level_text(value))
        is_apart = value < 0 <= low or (is_nines and not low - 1 <= value <= high + 1)
        return bool(is_apart) or any(
            one.low.number < value < one.high.number
            and math.isinf(one.high.number - one.low.number)
            for one in ranges
        )

    def _between(self, below: _Piece, above: _Piece) -> list[tuple[float, int]]:
        """Where the upper band starts, after any stretch that is left to the band "other"."""
        feature, high, low = self._feature, below.high, above.low
        pair, start = (self._bands[below.band], self._bands[above.band]), _start(feature, low)
        if high.number == low.number and high.is_included and low.is_included:
            return [(self._shared(high, low, pair), above.band)]
        if _stop(feature, high) > start:
            raise _overlap(feature, *pair)
        if _stop(feature, high) == start:
            return [(start, above.band)]
        if high.is_included and low.is_included and self._next(high.number) == start:
            self._is_bridged = True
            return [(start, above.band)]
        if self._other == NO_BAND:
            raise _overlap(feature, *pair, "leave a hole between them")
        stop = self._reach(high)
        return [*[(stop, self._other)] * (stop < start), (start, above.band)]

    def _shared(self, high: End, low: End, pair: tuple[Band, Band]) -> float:
        if self._closed == "left" and high.is_loose:
            return low.number
        if self._closed == "right" and low.is_loose:
            return _after(self._feature, low.number)
        advice = (
            ". Mend one, or say which end belongs to a band: closed='left' (--set closed=left) "
            "gives it to the upper band, and closed='right' to the lower"
        ) * (self._closed is None and (high.is_loose or low.is_loose))
        raise _overlap(self._feature, *pair, f"both hold {self._text(low.number)}{advice}")

    def _reach(self, high: End) -> float:
        """Where a band stops if none follows it. As an age, 24.5 is still 24."""
        is_loose = high.is_loose and math.isfinite(high.number)
        return self._next(high.number) if is_loose else _stop(self._feature, high)

    def _next(self, number: float) -> float:
        return float(Decimal(repr(number)) + Decimal(repr(self._step)))

    def _text(self, number: float) -> str:
        return value_text(self._feature, number)
