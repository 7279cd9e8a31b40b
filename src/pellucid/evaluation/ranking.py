"""What happened at each predicted rate, and the metrics of how well those rates put rows in order.

Every curve, and every figure at a threshold, follows from these sums with no second look at rows.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from pellucid.evaluation.estimates import Metric
from pellucid.evaluation.outcomes import Outcomes
from pellucid.runtime.arrays import Array, Floats, Integers, quantile_positions

_AMOUNTS = ("mass", "events", "expected", "rows")


@dataclass(frozen=True, eq=False)
class Ranking:
    """Each array has an entry for each rank, from the lowest rates. Those of parts add up."""

    output: int
    lowest: Floats  # the rate at which a rank starts
    highest: Floats  # which none of its rates is above
    mass: Floats  # this and the next two are in shares of all the rows' weight
    events: Floats  # the target's sum
    expected: Floats
    rows: Floats

    @classmethod
    def of(cls, outcomes: Outcomes, output: int, share: Floats) -> "Ranking":
        lowest, rank = outcomes.ranks[output]
        highest = lowest
        if outcomes.edges is not None:
            highest = np.append(np.nextafter(lowest[1:], -np.inf), lowest[-1])
        by_row = outcomes.exposure, outcomes.actual[:, output], outcomes.expected[:, output]
        amounts = *(share * one for one in by_row), outcomes.observations
        sums: list[Array] = [np.bincount(rank, one, len(lowest)) for one in amounts]
        return cls(output, lowest, highest, *sums)

    def __add__(self, other: "Ranking") -> "Ranking":
        return replace(self, **{one: getattr(self, one) + getattr(other, one) for one in _AMOUNTS})

    @cached_property
    def rates(self) -> Floats:
        """The mean prediction."""
        if self.highest is self.lowest:
            return self.lowest
        return np.divide(self.expected, self.mass, out=self.lowest.copy(), where=self.mass > 0)

    @cached_property
    def others(self) -> Floats:
        """The weight of the other classes."""
        return (self.mass - self.events).clip(0)

    def of_rows(self, outcomes: Outcomes) -> tuple[Integers, Floats]:
        """Each row's rank, and its events."""
        return outcomes.ranks[self.output][1], outcomes.actual[:, self.output]

    def joined(self, starts: Integers) -> "Ranking":
        """With neighbouring ranks as one. `starts` has the first rank of each."""
        sums: dict[str, Any] = {
            one: np.add.reduceat(getattr(self, one), starts) for one in _AMOUNTS
        }
        highest = self.highest[np.append(starts[1:], 0) - 1]
        return replace(self, lowest=self.lowest[starts], highest=highest, **sums)

    def without_empty_ranks(self) -> "Ranking":
        """And with a rank whose rows all have its lowest rate known to end there."""
        if self.highest is self.lowest:
            return self
        is_tied = np.isclose(self.rates, self.lowest, rtol=1e-13, atol=0)
        arrays = {one: getattr(self, one) for one in ("lowest", *_AMOUNTS)}
        arrays["highest"] = np.where(is_tied, self.lowest, self.highest)
        return replace(self, **{name: one[self.mass > 0] for name, one in arrays.items()})

    def positions(self, thresholds: Floats) -> Integers:
        """How many ranks are not above each."""
        return self.highest.searchsorted(thresholds, "right")

    def quantiles(self, shares: Floats) -> Integers:
        """The ranks at these shares of the weight."""
        return quantile_positions(self.mass, shares)


def from_the_top(amounts: Floats) -> Floats:
    """The sum of each rank and those above it."""
    return amounts[::-1].cumsum()[::-1]


def area(ranking: Ranking, is_lorenz: bool = False, scales: Floats | None = None) -> Metric:
    """Under the ROC curve, whose variance is then DeLong's, or under the Lorenz curve.

    `scales` multiply the influence of the other rows and of the events.
    """
    misses = ranking.mass if is_lorenz else ranking.others
    all_events, all_misses = ranking.events.sum(), misses.sum()
    below = (misses.cumsum() - misses / 2) / all_misses
    value = np.einsum("r,r", ranking.events, below) / all_events
    miss_scale, event_scale = (1.0, 1.0) if scales is None else scales

    def influence(rows: Outcomes) -> Floats:
        rank, events = ranking.of_rows(rows)
        above = (from_the_top(ranking.events) - ranking.events / 2) / all_events
        of_events = events * (below - value)[rank] * (event_scale / all_events)
        missed = rows.exposure if is_lorenz else 1 - events
        return of_events + missed * (above - value)[rank] * (miss_scale / all_misses)

    return Metric(value, influence, "share", partial(_part_of_its_class, ranking))


def _part_of_its_class(ranking: Ranking, rows: Outcomes) -> Floats:
    events = ranking.of_rows(rows)[1]
    return np.where(events > 0, 1 / ranking.events.sum(), 1 / ranking.others.sum())


def kolmogorov_smirnov(ranking: Ranking) -> Metric:
    """The widest gap flatters, by about its lead over the gaps that are within an error of it."""
    caught, alarms = from_the_top(ranking.events), from_the_top(ranking.others)
    gaps = np.abs(caught / caught[0] - alarms / alarms[0])
    at, sizes = gaps.argmax(), np.array([alarms[0], caught[0]])
    shares = np.array([alarms[at], caught[at]]) / sizes
    error = np.sqrt((shares * (1 - shares) / sizes).sum() / ranking.rows.sum())
    optimism = gaps[at] - gaps[gaps >= gaps[at] - error].mean()

    def influence(rows: Outcomes) -> Floats:
        rank, events = ranking.of_rows(rows)
        label = events.astype(np.intp)
        return ((rank >= at) - shares[label]) * (np.array([-1, 1]) / sizes)[label]

    base = partial(_part_of_its_class, ranking)
    return Metric(gaps[at], influence, "share", base, optimism=optimism)


def average_precision(ranking: Ranking) -> Metric:
    caught, flagged = from_the_top(ranking.events), from_the_top(ranking.mass).clip(1e-300)
    precision = caught / flagged
    value = np.einsum("r,r", ranking.events, precision) / caught[0]

    def influence(rows: Outcomes) -> Floats:
        """A row also moves the precision at each rank up to its own."""
        (rank, events), reach = ranking.of_rows(rows), ranking.events / flagged
        gained, lost = precision - value + reach.cumsum(), (reach * precision).cumsum()
        return (events * gained[rank] - lost[rank]) / caught[0]

    return Metric(value, influence, "share", lambda rows: ranking.of_rows(rows)[1] / caught[0])
