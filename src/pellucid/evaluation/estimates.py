"""A metric with its interval, from each row's influence on it: the infinitesimal jackknife.

The influences of a group's rows are added before they are squared. Those squares add up over the
parts of a table, so an interval costs one more pass over the rows, and draws no random numbers.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from pellucid.algorithms.intervals import normal_reach, wilson
from pellucid.evaluation.outcomes import Outcomes
from pellucid.runtime.arrays import Floats

_ROUNDING = 1e-12

ByRow = Callable[[Outcomes], Floats]


class Estimate(NamedTuple):
    value: float
    standard_error: float
    lower: float
    upper: float


class InfluenceSums(NamedTuple):
    """Over independent units: rows, or groups. The arrays have an entry for each metric."""

    units: float
    squares: Floats
    fourth_powers: Floats


@dataclass(frozen=True, eq=False)
class Metric:
    """`shift + factor * core`, where the core has a `scale` on which its error is near normal."""

    core: float
    influence: ByRow  # on the core, or on its logarithm, for each unit of a row's share of weight
    scale: Literal["linear", "log", "share"] = "linear"
    base: ByRow | None = None  # for a share, each row's part of the whole that it is a share of
    shift: float = 0.0
    factor: float = 1.0
    optimism: float = 0.0  # of a share that is the best of many, by which its lower end drops

    @property
    def value(self) -> float:
        return float(self.shift + self.factor * self.core)

    @property
    def is_at_a_limit(self) -> bool:
        """No row has any influence on a share of none or all, so their number must say."""
        return self.scale == "share" and min(self.core, 1 - self.core) < _ROUNDING

    def by_row(self, outcomes: Outcomes) -> Floats:
        return (self.base if self.base and self.is_at_a_limit else self.influence)(outcomes)


UNKNOWN = Metric(np.nan, lambda rows: np.zeros(len(rows.y)))


def average(metrics: list[Metric]) -> Metric:
    """Of some shares."""

    def mean_of(functions: list[ByRow]) -> ByRow:
        return lambda rows: np.sum([one(rows) for one in functions], axis=0) / len(metrics)

    if not metrics:
        return UNKNOWN
    influence = mean_of([one.influence for one in metrics])
    base = mean_of([one.base for one in metrics if one.base])
    return Metric(float(np.mean([one.core for one in metrics])), influence, "share", base)


def by_unit(outcomes: Outcomes, whole: float) -> tuple[Floats, Callable[[Floats], Floats]]:
    """How many independent units each row or group is, and what gives their influences from rows'.

    The rows are a part of those whose weights add up to the `whole`.
    """
    share, groups = outcomes.weight / whole, outcomes.groups
    if groups is None:
        share /= outcomes.observations
        return outcomes.observations, lambda by_row: share * by_row
    is_met = np.bincount(groups).clip(0, 1).astype(float)
    return is_met, lambda by_row: np.bincount(groups, share * by_row).astype(float, copy=False)


def influence_sums(metrics: dict[str, Metric], outcomes: Outcomes, whole: float) -> InfluenceSums:
    (times, of_units), sums = by_unit(outcomes, whole), []
    with np.errstate(all="ignore"):
        for metric in metrics.values():
            own = of_units(metric.by_row(outcomes))
            own *= own
            sums.append((np.einsum("r,r", times, own), np.einsum("r,r,r", times, own, own)))
    return InfluenceSums(times.sum(), *np.array(sums).T)


def estimated(metrics: dict[str, Metric], sums: InfluenceSums, level: float) -> dict[str, Estimate]:
    """By Student's t, with fewer degrees of freedom where a few units hold most of the variance."""
    units = sums.units if sums.units > 1 + _ROUNDING else np.nan
    with np.errstate(all="ignore"):
        variances = sums.squares * units / (units - 1)
        satterthwaite = 2 / np.maximum(sums.fourth_powers / sums.squares**2 - 1 / units, 0)
        freedom = np.fmin(satterthwaite, units - 1)
        return {
            name: _estimate(metric, variance, units - 1 if metric.scale == "share" else own, level)
            for (name, metric), variance, own in zip(
                metrics.items(), variances, freedom, strict=True
            )
        }


def estimated_on(metrics: dict[str, Metric], rows: Outcomes, level: float) -> dict[str, Estimate]:
    """The same for rows in memory."""
    return estimated(metrics, influence_sums(metrics, rows, rows.weight.sum()), level)


def student_reach(freedom: float, level: float) -> float:
    """As `normal_reach`, for an error that has these degrees of freedom."""
    from scipy.special import stdtrit  # slow to import, and scoring does not need it

    return float(stdtrit(freedom, (1 + level) / 2))


def _estimate(metric: Metric, variance: float, freedom: float, level: float) -> Estimate:
    core, error, reach = metric.core, np.sqrt(variance), student_reach(freedom, level)
    ends = core + np.array([-reach, reach]) * error
    if metric.scale == "log":
        ends, error = core * np.exp(np.array([-reach, reach]) * error), core * error
    elif metric.scale == "share" and variance > 0:
        # Wilson's, for as many independent rows as would give this variance.
        rows = (1 if metric.is_at_a_limit else core * (1 - core)) / variance
        rows *= (normal_reach(level) / reach) ** 2
        ends = np.array(wilson(np.array(core), np.array(rows), level))
        ends[0] = max(ends[0] - metric.optimism, 0)
        error *= not metric.is_at_a_limit
    lower, upper = np.sort(metric.shift + metric.factor * ends).tolist()
    error = float(abs(metric.factor) * error) if np.isfinite(core) else np.nan
    return Estimate(metric.value, error, lower, upper)
