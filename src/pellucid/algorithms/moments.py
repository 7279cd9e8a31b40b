"""Means and deviations that add up over parts of a table, at any scale."""

from dataclasses import dataclass

import numpy as np

from pellucid.data.training import Sample
from pellucid.losses.base import Loss
from pellucid.runtime.arrays import Floats, root_mean_square


@dataclass(frozen=True, eq=False)
class Mean:
    """A weighted mean of numbers or arrays or, with `is_root`, a root mean square."""

    value: Floats | float
    weight: float
    is_root: bool = False

    def __add__(self, other: "Mean") -> "Mean":
        weight = self.weight + other.weight
        mine, theirs = self.weight / weight, other.weight / weight
        if self.is_root:
            return Mean(np.hypot(self.value * mine**0.5, other.value * theirs**0.5), weight, True)
        return Mean(self.value + (other.value - self.value) * theirs, weight)


def mean_loss(objective: Loss, scores: Floats, sample: Sample) -> Mean:
    with np.errstate(over="ignore", invalid="ignore"):
        loss = objective.among(sample.follow_up, sample.weight).evaluate(
            sample.y, scores, sample.weight
        )
    return Mean(loss, sample.weight.sum(), is_root=objective.is_quadratic)


@dataclass(frozen=True, eq=False)
class Moments:
    """Each array has an entry for each of some quantities."""

    weight: float
    mean: Floats
    deviation: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, values: Floats, weight: Floats) -> "Moments":
        """For (quantities, rows)."""
        share = weight / weight.sum()
        # Measured from the first row, so that a constant's mean is exact.
        mean = values[:, 0] + [np.sum((one - one[0]) * share) for one in values]
        deviation = np.array([root_mean_square(one, weight) for one in values - mean[:, None]])
        return cls(weight.sum(), mean, deviation, values.min(axis=1), values.max(axis=1))

    def __add__(self, other: "Moments") -> "Moments":
        weight, apart = self.weight + other.weight, other.mean - self.mean
        mine, theirs = self.weight / weight, other.weight / weight
        within = np.hypot(self.deviation * mine**0.5, other.deviation * theirs**0.5)
        return Moments(
            weight,
            self.mean + apart * theirs,
            np.hypot(within, apart * (mine * theirs) ** 0.5),
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
        )
