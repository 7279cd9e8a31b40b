"""What a discretizer keeps of its training rows, for tables and plots."""

from dataclasses import dataclass

import numpy as np

from pellucid.algorithms.discretize.values import distinct_values
from pellucid.data.training import Training
from pellucid.runtime.arrays import Array, Floats, Integers, quantile_positions

_BARS = 60
_FINEST_GRID = 1e-4  # of the range; values that lie closer are not taken to be on a grid


@dataclass(frozen=True, eq=False)
class Tally:
    """What training put in each bin."""

    rows: Integers
    weight: Floats
    means: Floats  # (bins, outputs), of the target or of classes' indicators; NaN in an empty bin
    classes: Array | None = None  # of the outputs: the second of two, or each of more
    target: str | None = None


@dataclass(frozen=True, eq=False)
class Histogram:
    edges: Floats
    weight: Floats  # in each bar
    beyond: float  # the share of the ordered values' weight that lies outside the bars


def tally(training: Training, codes: Integers, bins: int, has_target: bool) -> Tally:
    sample, classes, codes = training.sample, training.classes, codes.astype(np.intp)
    rows = np.bincount(codes, minlength=bins)
    weight = np.bincount(codes, sample.weight, bins).astype(np.float64)
    if not has_target:
        return Tally(rows, weight, np.empty((bins, 0)))
    share = sample.weight / weight[codes]  # dividing first keeps sums from overflowing
    if classes is None:
        means = np.bincount(codes, share * sample.y, bins)[:, None]
    else:
        cells, first = codes * len(classes) + sample.y.astype(np.intp), int(len(classes) == 2)
        means = np.bincount(cells, share, bins * len(classes)).reshape(bins, -1)[:, first:]
        classes = classes[first:]
    return Tally(rows, weight, np.where(rows[:, None], means, np.nan), classes, training.target)


def histogram(training: Training, position: int, cuts: Floats) -> Histogram | None:
    """Bars that span the cuts and all but the far values; None if there is no range to draw."""
    distinct = distinct_values(training, position)
    finite = distinct.finite()
    if len(finite.values) < 2:
        return None
    low, high = finite.values[quantile_positions(finite.weight, np.array([0.05, 0.95]))]
    with np.errstate(over="ignore", invalid="ignore"):
        reach = (high - low) or np.inf
        low, high = cuts.min(initial=low - reach), cuts.max(initial=high + reach)
        shown = (low <= finite.values) & (finite.values <= high)
        values = finite.values[shown]
        span = values[-1] - values[0]
        # Bars a whole number of the values' own steps wide, or some would catch one value more.
        step = max(np.diff(values).min(), _FINEST_GRID * span)
        width = step * np.ceil(span / step / _BARS)
        if not np.isfinite(4 * (np.abs(values).max() + width)):
            return None
    bar = ((values - values[0]) / width + 1e-6).astype(np.intp)
    weight = np.bincount(bar, finite.weight[shown]).astype(np.float64)
    outside = finite.weight[~shown].sum() + distinct.weight[np.isinf(distinct.values)].sum()
    edges = values[0] + width * np.arange(len(weight) + 1)
    return Histogram(edges, weight, float(outside / distinct.weight.sum()))
