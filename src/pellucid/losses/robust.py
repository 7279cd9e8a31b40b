"""Losses that grow only in proportion to a large error."""

import itertools
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pellucid.losses.base import Loss
from pellucid.losses.links import Link
from pellucid.runtime.arrays import Array, Floats, typical_size
from pellucid.runtime.errors import ParameterError
from pellucid.runtime.limits import MAX_QUANTILES

_HUBER_STEPS = 30


class ReweightedLoss(Loss):
    """Fitted as reweighted least squares, since its true hessian is zero.

    A row's gradient is constant, but rounded off near an error of zero, and the row weighs less the
    further away it is. Widths are shares of the typical error, so nothing depends on the unit.
    """

    is_scale_free = True
    rounding: ClassVar[float] = 0.1  # within this, the gradient turns from one sign to the other
    nearest: ClassVar[float] = 0.3  # rows weigh as if they were at least this far away

    @property
    def tilt(self) -> float:
        """What a unit of error costs where the score is too low; where too high, the rest."""
        return self.quantile or 0.5

    def gradient_hessian(self, y: Array, score: Floats) -> tuple[Floats, Floats]:
        """Both times the typical error, which keeps them in range and changes no step."""
        unit = typical_size(error := y - score)
        with np.errstate(over="ignore"):
            error = np.clip(error / unit, -1e9, 1e9)
        gradient = 0.5 - self.tilt - np.clip(error / self.rounding, -1, 1) / 2
        hessian = np.abs(self.tilt - (error < 0)) / np.maximum(np.abs(error), self.nearest)
        return unit * gradient, hessian

    def newton_steps(self, y: Array, scores: Floats, weight: Floats) -> tuple[Floats, Floats]:
        gradient, hessian = self.gradient_hessian(y, scores[:, 0])
        return (-gradient / hessian)[None], (hessian * weight)[None]

    def evaluate(self, y: Array, scores: Floats, weight: Floats) -> float:
        return float(np.sum(self.losses(y, scores) * (weight / weight.sum())))

    def least_loss_shift(self, y: Array, scores: Floats, weight: Floats) -> Floats:
        return weighted_quantile(y - scores[:, 0], self.tilt, weight)


@dataclass(frozen=True)
class Quantile(ReweightedLoss):
    """The pinball loss, which the given quantile of the target minimises."""

    name, option, metric = "quantile", "quantile", "pinball loss"
    quantile: float = 0.5

    def __post_init__(self) -> None:
        if not 0 < self.quantile < 1:
            raise ParameterError(f"A quantile lies between 0 and 1, unlike {self.quantile:g}.")

    def loss(self, y: Array, score: Floats) -> Floats:
        return (y - score) * (self.quantile - (y < score))


@dataclass(frozen=True)
class Quantiles(Loss):
    """The mean of several quantiles' pinball losses. Each is fitted by its own."""

    name, metric, link = "quantiles", "pinball loss", Link.SORTED
    is_scale_free = True
    quantiles: tuple[float, ...]

    def __post_init__(self) -> None:
        levels = tuple(np.ravel(self.quantiles).tolist())
        is_rising = all(low < high for low, high in itertools.pairwise([0, *levels, 1]))
        if not is_rising or not 2 <= len(levels) <= MAX_QUANTILES:
            raise ParameterError(
                f"A list of quantiles has from 2 to {MAX_QUANTILES} of them, in rising order and "
                f"between 0 and 1, unlike {list(levels)}. Give a single one as a number."
            )
        vars(self).update(quantiles=levels, outputs=len(levels))

    @property
    def by_quantile(self) -> list[Loss]:
        return list(map(Quantile, self.quantiles))

    def loss(self, y: Array, score: Floats) -> Floats:
        each = zip(self.by_quantile, self.link.mean(score).T, strict=True)
        return np.sum([one.loss(y, own) / self.outputs for one, own in each], axis=0)

    def newton_steps(self, y: Array, scores: Floats, weight: Floats) -> tuple[Floats, Floats]:
        each = (one.newton_steps(y, scores[:, [at]], weight) for at, one in self._numbered)
        steps, hessians = map(np.vstack, zip(*each, strict=True))
        return steps, hessians

    def least_loss_shift(self, y: Array, scores: Floats, weight: Floats) -> Floats:
        return np.hstack([one.best_shift(y, scores[:, [at]], weight) for at, one in self._numbered])

    @property
    def _numbered(self) -> list[tuple[int, Loss]]:
        return list(enumerate(self.by_quantile))


@dataclass(frozen=True)
class AbsoluteError(ReweightedLoss):
    name, metric, quantile = "absolute_error", "MAE", 0.5

    def loss(self, y: Array, score: Floats) -> Floats:
        return np.abs(y - score)


@dataclass(frozen=True)
class Huber(ReweightedLoss):
    """Squared up to twice the typical error, which is 1.345 standard deviations of normal noise.

    That width moves as the fit improves, so fits are judged by the absolute error, which does not.
    """

    name, metric = "huber", "MAE"
    rounding = nearest = 2.0

    def loss(self, y: Array, score: Floats) -> Floats:
        return np.abs(y - score)

    def least_loss_shift(self, y: Array, scores: Floats, weight: Floats) -> Floats:
        shift = super().least_loss_shift(y, scores, weight)
        error = y - scores[:, 0] - shift
        width, further = self.rounding * typical_size(error), 0.0
        for _ in range(_HUBER_STEPS if error.any() else 0):
            share = weight * (width / np.maximum(np.abs(error - further), width))
            further = np.sum(error * (share / share.sum()))
        return shift + further


def weighted_quantile(values: Floats, level: float, weight: Floats) -> Floats:
    return np.quantile(values, [level], method="inverted_cdf", weights=weight)


# Only imported models have the rest, so they are evaluated and recalibrated but never fitted.


@dataclass(frozen=True)
class FixedHuber(Loss):
    """Turns from squared to absolute at an error that its user chose. It is judged as Huber's."""

    name, metric = "fixed_huber", "MAE"
    width: float

    def __post_init__(self) -> None:
        if not self.width > 0:
            raise ParameterError(f"The {self.name} loss needs a width above zero.")

    def loss(self, y: Array, score: Floats) -> Floats:
        return np.abs(y - score)

    def gradient_hessian(self, y: Array, score: Floats) -> tuple[Floats, Floats]:
        hessian = self._row_weights(np.abs(y - score) / self.width)
        return hessian * (score - y), hessian

    def _row_weights(self, distance: Floats) -> Floats:
        return 1 / np.maximum(distance, 1)


class PseudoHuber(FixedHuber):
    name = "pseudo_huber"

    def _row_weights(self, distance: Floats) -> Floats:
        return 1 / np.hypot(1, distance)


class Fair(FixedHuber):
    name = "fair"

    def _row_weights(self, distance: Floats) -> Floats:
        return 1 / (1 + distance)


@dataclass(frozen=True)
class PercentageError(Loss):
    """LightGBM's: the absolute error as a share of the target, or of one if that is more."""

    name, metric = "percentage", "MAPE"

    def loss(self, y: Array, score: Floats) -> Floats:
        return np.abs(y - score) / np.maximum(np.abs(y), 1)

    def least_loss_shift(self, y: Array, scores: Floats, weight: Floats) -> Floats:
        return weighted_quantile(y - scores[:, 0], 0.5, weight / np.maximum(np.abs(y), 1))
