"""The loss of counts that vary more than Poisson's: half of the negative binomial deviance."""

import math
from dataclasses import dataclass

import numpy as np

from pellucid.losses.base import Loss, OwnDerivatives
from pellucid.losses.deviances import Poisson
from pellucid.losses.links import Link
from pellucid.runtime.arrays import Array, Floats
from pellucid.runtime.errors import DataError, ParameterError

_LEAST, _MOST = 1e-6, 1e4  # dispersions
_CLEAR = 6.63  # twice a gain in log-likelihood that Poisson counts reach once in 200 times


@dataclass(frozen=True)
class NegativeBinomial(Loss):
    """A count of mean m has the variance m + dispersion * m²."""

    name, metric, link = "negative_binomial", "negative binomial deviance", Link.LOG
    estimates_mean = is_estimated = counts_events = True
    dispersion: float = 0.0
    errors: tuple[float, ...] = ()  # its standard error, if that is known

    def __post_init__(self) -> None:
        if not (self.dispersion == 0 or _LEAST / 2 < self.dispersion <= _MOST) or self.errors[1:]:
            raise ParameterError(f"A dispersion is 0, or one number from {_LEAST:g} to {_MOST:g}.")

    @property
    def own(self) -> tuple[float, ...]:
        return (self.dispersion,)

    @property
    def simplest(self) -> Loss:
        return self if self.dispersion else Poisson()

    def check_targets(self, y: Array) -> None:
        super().check_targets(y)
        if len(broken := y[y % 1 != 0]):
            raise DataError(
                f"Objective {self.name!r} needs whole counts, but one is {broken[0]:g}. For a "
                "rate, give the count as y and name its exposure. For amounts, try 'tweedie'."
            )

    def loss(self, y: Array, score: Floats) -> Floats:
        if not (excess := self.dispersion):
            return Poisson().loss(y, score)
        mean = np.exp(score)
        spread = np.log1p(excess * y) - np.log1p(excess * mean)
        return y * np.log(np.where(y > 0, y / mean, 1)) - (y + 1 / excess) * spread

    def gradient_hessian(self, y: Array, score: Floats) -> tuple[Floats, Floats]:
        mean = np.exp(score)
        tilt = 1 / (1 + self.dispersion * mean)
        return tilt * (mean - y), tilt * mean * tilt * (1 + self.dispersion * y)

    def fisher_derivatives(self, y: Array, scores: Floats) -> tuple[Floats, Floats]:
        mean = np.exp(scores)
        tilt = 1 / (1 + self.dispersion * mean)
        return tilt * (mean - y[:, None]), tilt * mean

    def as_metric(self, mean_loss: Floats) -> Floats:
        return 2 * mean_loss

    def own_derivatives(self, y: Array, scores: Floats, weight: Floats) -> OwnDerivatives | None:
        """The dispersion and the mean are orthogonal, so only its variance is needed."""
        from scipy.sparse import csc_array  # which scoring should not wait for
        from scipy.special import polygamma

        if not self.dispersion:
            return None
        size, mean = 1 / self.dispersion, np.exp(scores[:, 0])
        each = polygamma(1, size) - polygamma(1, size + y) - 1 / size
        each += 2 / (mean + size) - (y + size) / (mean + size) ** 2
        information, nothing = max(np.sum(weight * each), 1e-300), csc_array((1, len(y)))
        return OwnDerivatives(nothing, nothing, np.array([[self.dispersion**4 / information]]))

    def renewed(
        self, y: Array, scores: Floats, weight: Floats, freedom: float | None = None, free: int = 0
    ) -> "NegativeBinomial":
        """Spent `freedom` is made up for by Cox and Reid's adjustment, with equal leverages."""
        from scipy.optimize import brentq
        from scipy.special import digamma, gammaln

        shift = self.best_shift(y, scores, weight) if free else 0.0
        mean = np.exp(self.link.bounded(scores + shift))[:, 0]
        half_leverage = min((freedom or 0) / weight.sum(), 0.9) / 2
        counts, which = np.unique(y, return_inverse=True)
        totals = np.bincount(which, weight)

        def slope(log_size: float) -> float:
            size = math.exp(log_size)
            rest = (mean - y - half_leverage * mean / size) / (size + mean) - np.log1p(mean / size)
            return np.sum(totals * (digamma(counts + size) - digamma(size))) + np.sum(weight * rest)

        low, high = -math.log(_MOST), -math.log(_LEAST)
        if not slope(high) < 0:
            return NegativeBinomial()
        size = math.exp(brentq(slope, low, high, xtol=1e-12)) if slope(low) > 0 else 1 / _MOST
        if freedom is None:
            return NegativeBinomial(min(1 / size, _MOST))
        gain = np.sum(totals * (gammaln(counts + size) - gammaln(size) - counts * math.log(size)))
        gain += np.sum(weight * (mean - (y + size - half_leverage) * np.log1p(mean / size)))
        return NegativeBinomial(float(f"{1 / size:.4g}") * bool(2 * gain > _CLEAR))
