"""Columns in a few bins each, for the learners that do not search for thresholds."""

from dataclasses import dataclass

import numpy as np

from pellucid.algorithms.bins import level_axis
from pellucid.algorithms.discretize.strategies import find_cuts
from pellucid.algorithms.rules.counts import class_count, cross_table
from pellucid.data.training import Sample, Training
from pellucid.forms.axes import Axis, Intervals
from pellucid.forms.condition import Condition
from pellucid.runtime.arrays import Floats, Integers
from pellucid.runtime.threads import Workers

_FIRST_ROWS = 1000


@dataclass(frozen=True, eq=False)
class RuleBins:
    axis: Axis
    ordered: int  # the first bins, which have an order

    def table(self, sample: Sample, weight: Floats, classes: int) -> Floats:
        """The weight of each class in each bin."""
        bins = self.axis.bins(sample.columns[self.axis.feature])
        return cross_table(bins, sample.y, weight, self.axis.n_bins, classes)

    @property
    def nameable(self) -> Integers:
        """The bins that a rule may test: not that of the pooled rare levels."""
        if isinstance(self.axis, Intervals):
            return np.arange(self.axis.n_bins)
        return np.flatnonzero(np.bincount(self.axis.bin_of_code) == 1)

    def condition(self, bins: Integers) -> Condition:
        """For any bins of levels, or else one run of intervals and any of the other bins."""
        return self.axis.condition(np.isin(np.arange(self.axis.n_bins), bins))


def bin_columns(
    training: Training,
    strategy: str,
    max_bins: int | None,
    rng: np.random.Generator,
    workers: Workers,
    few: int = 0,
) -> list[RuleBins]:
    """A column of no more than `few` values gets a bin for each, whatever the strategy."""
    features = training.schema.features
    numeric = [at for at, feature in enumerate(features) if not feature.kind.has_levels]
    plain = [at for at in numeric if _has_few_values(training.sample.columns[at], few)]
    cuts: dict[int, Floats] = {}
    for own, how in ((sorted({*numeric} - {*plain}), strategy), (plain, "quantile")):
        found = find_cuts(training, own, how, max_bins, rng, workers)
        cuts.update(zip(own, found, strict=True))
    return [
        RuleBins(Intervals(at, cuts[at], training.hints[at].special), len(cuts[at]) + 1)
        if at in cuts
        else RuleBins(*level_axis(training, at))
        for at in range(len(features))
    ]


def _has_few_values(column: Floats, few: int) -> bool:
    parts = column[:_FIRST_ROWS], column  # the first settles most columns at little cost
    return all(len(np.unique(part[~np.isnan(part)])) <= few for part in parts)


def training_tables(training: Training, columns: list[RuleBins], weight: Floats) -> list[Floats]:
    return [column.table(training.sample, weight, class_count(training)) for column in columns]
