"""How much a column's bins tell of the target, and which way the target goes along them.

One sum serves every target: the rows' residuals times their bins' scores, over the variance. On
the log-odds that is the information value, on the logarithm it is the same with exposure for the
other class, and on a standardized quantity it is the share of the variance explained.
"""

import itertools
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import chdtri

from pellucid.data.training import Training
from pellucid.losses.links import Link
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.errors import DataError

DIRECTIONS = {"rising": 1, "falling": -1}
_WILD = 0.01  # the share at each end of a quantity that is capped
_LEAST_ERRORS = 1.5  # that information must exceed, which noise does about once in twenty
_CHANCE = 0.01  # below which a departure from a trend is taken for real
_CLEAR = 9.0  # a chi-square of three standard errors
_SLIGHT = 0.02  # of a pattern, which a trend may miss however sure it is


class BinSums(NamedTuple):
    events: Array
    mass: Array


@dataclass(frozen=True, eq=False)
class Signal:
    """One output of a target: a class against the rest, a rate, or a quantity."""

    link: Link
    events: Floats  # each row's weight times its target
    mass: Floats  # and times its exposure

    @cached_property
    def rate(self) -> float:
        return float(self.events.sum() / self.mass.sum())

    @cached_property
    def _scale(self) -> float:
        """The variance, times the mass."""
        if self.link.has_units:
            return float(self.mass.sum())
        return float(self.events.sum() * (1 - self.rate * self.link.has_classes))

    @cached_property
    def _prior(self) -> float:
        """The mass of an average outcome that steadies a thin bin: half of an event, or a row."""
        if self.link.has_units:
            return 1.0
        if self.link.has_classes:
            return 0.5 / min(self.rate, 1 - self.rate)
        return float(0.5 * np.sum(self.events**2) / self.events.sum() / self.rate)

    def sums(self, codes: Integers, size: int = 0) -> BinSums:
        return BinSums(*(np.bincount(codes, one, size) for one in (self.events, self.mass)))

    def residuals(self, sums: BinSums) -> Floats:
        return sums.events - self.rate * sums.mass

    def _scores(self, sums: BinSums, prior: Floats | float) -> Floats:
        means = (sums.events + prior * self.rate) / (sums.mass + prior)
        return self.link.scores(means) - self.link.scores(np.array(self.rate))

    def textbook(self, sums: BinSums) -> tuple[Floats, Floats]:
        """Each bin's score, and its part of the information. Only a pure bin is steadied."""
        is_pure = (sums.events == 0) | (self.link.has_classes & (sums.events == sums.mass))
        scores = self._scores(sums, self._prior * (is_pure & (not self.link.has_units)))
        return scores, self.residuals(sums) * scores / self._scale

    def held_out(self, units: "Units") -> tuple[float, float]:
        """The information when no unit is judged by its own target, and its error on noise."""
        own, whole = units.sums(self), self.sums(units.codes)
        others = BinSums(whole.events[units.bins] - own.events, whole.mass[units.bins] - own.mass)
        parts = self.residuals(own) * self._scores(others, self._prior) / self._scale
        return float(parts.sum()), float(np.sqrt(2 * np.sum(parts**2)))


class Units(NamedTuple):
    """What is left out at a time: a row, or the rows that one group has in one bin."""

    codes: Integers  # each row's bin
    bins: Integers  # each unit's
    of_row: Integers | None = None

    @classmethod
    def of(cls, codes: Integers, groups: Integers | None) -> "Units":
        codes = codes.astype(np.intp)
        if groups is None:
            return cls(codes, codes)
        size = codes.max() + 1
        cells, of_row = np.unique(groups * size + codes, return_inverse=True)
        return cls(codes, cells % size, of_row)

    def sums(self, signal: Signal) -> BinSums:
        if self.of_row is None:
            return BinSums(signal.events, signal.mass)
        return signal.sums(self.of_row)


def signals(training: Training) -> list[Signal]:
    """Of the positive class, of each of more classes, or of a quantity."""
    y, weight = training.sample.y, training.sample.weight / training.sample.weight.mean()
    if (classes := training.classes) is not None:
        scored = range(len(classes) == 2, len(classes))
        return [Signal(Link.LOGIT, weight * (y == at), weight) for at in scored]
    has_exposure = training.schema.exposure is not None
    if not y.any() or (y.min() == y.max() and not has_exposure):
        raise DataError(f"The target is {y[0]:g} in every row, so no column can tell of it.")
    if has_exposure:
        if y.min() < 0:
            raise DataError(f"With an exposure, no target can be negative, but one is {y.min():g}.")
        return [Signal(Link.LOG, weight * y / y.max(), weight * training.exposure(training.sample))]
    low, high = np.quantile(y, _WILD, method="higher"), np.quantile(y, 1 - _WILD, method="lower")
    y = y.clip(low, high) if low < high else y
    y = y / np.abs(y).max()
    y = y - np.average(y, weights=weight)
    return [Signal(Link.IDENTITY, weight * y / np.sqrt(np.average(y**2, weights=weight)), weight)]


def mean_over(outputs: list[Signal]) -> Floats:
    """The weight of each output: that of its class."""
    return np.array([one.rate for one in outputs] if len(outputs) > 1 else [1.0])


def information(outputs: list[Signal], units: Units) -> float:
    """Zero, unless it is more than noise would usually give."""
    values, errors = np.transpose([one.held_out(units) for one in outputs]) * mean_over(outputs)
    return float(values.sum()) if values.sum() > _LEAST_ERRORS * np.hypot.reduce(errors) else 0.0


class BinMeans(NamedTuple):
    """Measured from the overall mean."""

    means: Floats
    precision: Floats  # the inverse of each one's variance

    @classmethod
    def of(cls, signal: Signal, units: Units, size: int) -> "BinMeans":
        sums, spread = signal.sums(units.codes, size), signal.residuals(units.sums(signal))
        variance = np.sum(spread**2) / signal.mass.sum() or 1.0
        means = signal.residuals(sums) / np.where(sums.mass > 0, sums.mass, 1.0)
        return cls(means, sums.mass / variance)

    def trend(self, ordered: int) -> str:
        """The simplest shape that fits the first so many bins to within their errors."""
        means, precision = (one[:ordered][self.precision[:ordered] > 0] for one in self)
        if len(means) < 2:
            return "flat"
        whole = np.sum(precision * (means - np.average(means, weights=precision)) ** 2)
        one_way = [("rising", len(means), True), ("falling", len(means), False)]
        turning = [
            (name, at, name == "peak") for name in ("peak", "valley") for at in range(1, len(means))
        ]
        is_flat = whole <= chdtri(len(means) - 1, _CHANCE)
        for shapes in (one_way, turning * (not is_flat)):
            tried = [
                (*_misfit(means, precision, turn, rises), name) for name, turn, rises in shapes
            ]
            left, freedom, name = min(tried, default=(whole, 0, ""))
            allowed = max(chdtri(max(freedom, 1), _CHANCE), _SLIGHT * whole)
            if whole - left > _CLEAR and left <= allowed:
                return name
        return "flat" if is_flat else "mixed"

    def breaks_trend(self, lowest: list[int], ordered: int) -> bool:
        """Whether bins whose values lead up to the ordered ones go clearly against their trend."""
        way = DIRECTIONS.get(self.trend(ordered), 0)
        return any(
            way * (self.means[low] - self.means[high])
            > np.sqrt(_CLEAR * np.sum(1 / self.precision[[low, high]]))
            for low, high in itertools.combinations([*lowest, 0], 2)
        )


def _misfit(means: Floats, precision: Floats, turn: int, rises: bool) -> tuple[float, int]:
    """The chi-square of going one way up to the turn and back after it, and its freedom."""
    sides = (slice(turn), rises), (slice(turn, None), not rises)
    fits = (
        isotonic_regression(means[at], weights=precision[at], increasing=way)
        for at, way in sides
        if means[at].size
    )
    fitted = np.concatenate([one.x for one in fits])
    return np.sum(precision * (means - fitted) ** 2), len(means) - len(np.unique(fitted))
