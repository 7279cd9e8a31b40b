"""Where in its columns a term's training weight lies, more finely than its bins may say."""

import math
from dataclasses import replace

import numpy as np

from pellucid.algorithms.bins import ValueCounts, readable_cuts, runs
from pellucid.algorithms.evidence import observations
from pellucid.algorithms.margins import side_sums
from pellucid.data.description import rounded_outward
from pellucid.data.schema import Feature
from pellucid.data.training import Training, is_ordinary
from pellucid.forms.axes import Axis, Intervals, LevelGroups
from pellucid.forms.terms import Distribution, Evidence, Learned
from pellucid.runtime.arrays import Floats, Integers

# Closer together in the tails, where most edits are made.
_QUANTILES = (1 - np.cos(np.linspace(0, np.pi, 33))) / 2
_TAIL = np.linspace(0, 1, 65) ** 3  # shares of the way from the last cut to the end of the span
_STEEPEST = 30.0  # the most by which the logarithm of a density changes over the bin beside a tail


def distribution(term: Learned, side: int) -> Distribution | None:
    """The best that a term knows of one of its columns."""
    if (evidence := term.evidence) is None:
        return None
    if evidence.distributions and (kept := evidence.distributions[side]) is not None:
        return kept
    axis = term.axes[side]
    if term.profile and not isinstance(axis, LevelGroups):
        (low, high), density = term.profile.spans[side], term.profile.density[side]
        along = np.linspace(0, 1, len(density) + 1)
        edges = np.maximum.accumulate(low * (1 - along) + high * along)
        return Distribution(edges, np.append(0, density.cumsum()), has_range=True)
    weight = side_sums(evidence.weight, side)
    return of_bins(axis, weight[: axis.n_regular])


def with_distributions(term: Learned) -> Evidence | None:
    """Its evidence, made to outlast a change of its bins."""
    if term.evidence is None:
        return None
    found = tuple(distribution(term, side) for side in range(len(term.axes)))
    return replace(term.evidence, distributions=found)


def of_bins(axis: Axis, weight: Floats) -> Distribution | None:
    """Nothing is known of how far the end bins reach, so their weight lies at their cuts."""
    if isinstance(axis, LevelGroups):
        groups = axis.group_of_level
        return _of_levels(weight[groups] / np.bincount(groups)[groups])
    if not len(axis.cuts):
        return None
    running = weight.cumsum()
    above, is_kept = _at_quantiles(running), np.zeros(len(weight), bool)
    is_kept[above] = is_kept[above - 1] = is_kept[0] = is_kept[-2] = True
    kept = is_kept[:-1].nonzero()[0]  # the last bin has no cut above it
    first, last = math.nextafter(axis.cuts[0], -math.inf), math.nextafter(axis.cuts[-1], math.inf)
    values = np.concatenate([[first], axis.cuts[kept], [last]])
    return Distribution(values, np.concatenate([[0], running[kept], running[-1:]]))


def within_span(known: Distribution, feature: Feature) -> Distribution:
    """With the weight of the two end bins spread from their cuts to the ends of the column's span.

    A whole number then stands for the values within a half of it.
    """
    if known.has_range or feature.span is None or len(known.values) < 3:
        return known
    cuts, below, (low, high) = known.values[1:-1], known.below, feature.span
    if feature.whole:
        cuts, low, high = np.ceil(cuts) - 0.5, low - 0.5, high + 0.5
    first, last = np.nextafter(cuts[[0, -1]], [-np.inf, np.inf])
    edges = np.concatenate([[min(low, first)], cuts, [max(high, last)]])
    weight = np.diff(below)
    (down, before), (up, after) = _tail(edges[2::-1], weight[1::-1]), _tail(edges[-3:], weight[-2:])
    values = np.concatenate([down[::-1], cuts[1:-1], up])
    running = np.concatenate([below[1] - before[::-1], below[2:-2], below[-2] + after])
    return Distribution(np.maximum.accumulate(values), running, has_range=True)


def _tail(edges: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """Points across the outer of two bins, and its weight up to each.

    The density is the one exponential curve that gives both bins their weight, so it is level for
    ages and falls fast for incomes.
    """
    points = edges[1] * (1 - _TAIL) + edges[2] * _TAIL
    with np.errstate(all="ignore"):
        reach = np.diff(edges / 2)[1] / np.diff(edges / 2)[0]  # in widths of the inner bin
    if not (0 < reach < np.inf and weight.all()):
        return points, weight[1] * _TAIL
    ends = np.array([-_STEEPEST / max(reach, 1), _STEEPEST])
    for _ in range(50):
        rate = ends.mean() or 1e-300
        is_too_steep = -np.expm1(-rate * reach) / np.expm1(rate) < weight[1] / weight[0]
        ends[int(is_too_steep)] = rate
    return points, weight[1] * np.expm1(-rate * reach * _TAIL) / np.expm1(-rate * reach)


def interval_weights(known: Distribution, axis: Intervals, finer: Intervals, whole: bool) -> Floats:
    """The weight in each bin of `finer` that lies within an interval of `axis`.

    A value that `finer` sets apart has weight only among whole numbers.
    """
    weight = np.zeros(finer.n_bins)
    weight[: finer.n_regular] = known.between(np.ceil(finer.cuts) - 0.5 if whole else finer.cuts)
    for at, value in enumerate(finer.special, finer.n_regular):
        if whole and float(value).is_integer() and value not in axis.special:
            around = finer.cuts.searchsorted(value, "right")
            weight[at] = known.between(value + np.array([-0.5, 0.5]))[1]
            weight[around] = max(weight[around] - weight[at], 0.0)
    return weight


def of_rows(axis: Axis, training: Training, weight: Floats) -> Distribution | None:
    """At round values, with the least number of rows between any two."""
    column, least = training.sample.columns[axis.feature], training.min_rows
    counts = observations(training)
    if isinstance(axis, LevelGroups):
        count = len(axis.group_of_level)
        run = runs(np.bincount(column, counts, count)[:count], least)
        by_level = np.bincount(column, weight, count)[:count]
        return _of_levels((np.bincount(run, by_level) / np.bincount(run))[run])
    found = ValueCounts.of(column, weight, counts)
    values, totals, sizes = found.where(is_ordinary(found.values, axis.special))
    if not len(values):
        return None
    rows, running = sizes.round(), totals.cumsum()
    if rows.min() >= least:  # then each step lies where it is
        kept = np.union1d(_at_quantiles(running), [0, len(values) - 1])
        steps = np.column_stack([values, np.nextafter(values, np.inf)])[kept]
        below = np.column_stack([np.append(0, running[:-1]), running])[kept]
        return Distribution(steps.ravel(), below.ravel(), has_range=True)
    starts = np.setdiff1d(
        np.append(_at_quantiles(running), _at_quantiles(running) + 1), [0, len(values)]
    )
    starts = starts[np.diff(runs(np.add.reduceat(rows, np.append(0, starts)), least)) > 0]
    kind = training.schema.features[axis.feature].kind
    low, high = rounded_outward(values[0], values[-1])
    edges = [low, *readable_cuts(values[starts - 1], values[starts], kind), high]
    return Distribution(np.array(edges), np.array([0, *running[starts - 1], running[-1]]), True)


def _of_levels(weight: Floats) -> Distribution | None:
    if not len(weight):
        return None
    return Distribution(np.arange(len(weight) + 1.0), np.append(0, weight.cumsum()))


def _at_quantiles(running: Floats) -> Integers:
    return np.minimum(running.searchsorted(_QUANTILES * running[-1]), len(running) - 1)
