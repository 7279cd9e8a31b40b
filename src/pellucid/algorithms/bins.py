"""Turns encoded columns into the small bin codes that histogram learners work on."""

from dataclasses import dataclass

import numpy as np

from pellucid.algorithms.cuts import balanced_starts, readable_cuts
from pellucid.data.hints import Hints
from pellucid.data.schema import Feature, Kind
from pellucid.forms.axes import Axis, Intervals, LevelGroups
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.limits import MAX_BINS

# A column with more levels than this pools those that are too rare to learn from. Validation
# cannot catch their memorising, since a level met once is never met again.
_FEW_LEVELS = 32
_RARE_LEVEL_ROWS = 3


@dataclass(frozen=True, eq=False)
class Binning:
    """A column's bins, and what training put in them."""

    axis: Axis
    ordered: int  # the first bins, which have an order; the rest stand each on its own
    weight: Floats  # in each bin
    direction: int = 0  # of a monotone constraint


def bin_column(
    position: int,
    feature: Feature,
    column: Array,
    weight: Floats | None,
    hints: Hints,
    max_bins: int,
) -> tuple[Binning, Integers]:
    """Choose a column's bins from the training rows, and return them with those rows' codes."""
    axis: Axis
    if feature.kind is Kind.ORDINAL:
        axis, ordered = _ordered_levels(position, feature, hints)
    elif feature.kind.has_levels:
        axis = _pooled_levels(position, feature, column, weight)
        ordered = axis.n_regular if hints.direction else 0
    else:
        if hints.cuts is not None:
            cuts = np.array(hints.cuts)
        else:
            cuts = _quantile_cuts(column, weight, hints.special, max_bins, feature.kind)
        axis = Intervals(position, cuts, hints.special)
        ordered = axis.n_regular
    codes = axis.bins(column)
    totals = np.bincount(codes, weight, axis.n_bins).astype(np.float64)
    return Binning(axis, ordered, totals, hints.direction), codes


def _quantile_cuts(
    column: Floats, weight: Floats | None, special: tuple[float, ...], max_bins: int, kind: Kind
) -> Floats:
    totals: Array
    if weight is None:
        values, totals = np.unique(column, return_counts=True)
    else:
        values, inverse = np.unique(column, return_inverse=True)
        totals = np.bincount(inverse, weight)
    regular = ~(np.isnan(values) | np.isin(values, special))
    values = values[regular]
    starts = balanced_starts(totals[regular], max_bins)
    return np.unique(readable_cuts(values[starts - 1], values[starts], kind))


def _ordered_levels(position: int, feature: Feature, hints: Hints) -> tuple[LevelGroups, int]:
    """A bin for each level in its order, with the special levels moved behind the others."""
    special = np.isin(np.arange(len(feature.levels)), hints.special)
    return LevelGroups(position, special.argsort(kind="stable").argsort()), int((~special).sum())


def _pooled_levels(
    position: int, feature: Feature, column: Integers, weight: Floats | None
) -> LevelGroups:
    count = len(feature.levels)
    if count <= _FEW_LEVELS:
        return LevelGroups(position, np.arange(count))
    # No row counts for less than one, so that weights scaled down do not pool every level.
    rows = np.bincount(column, None if weight is None else np.maximum(weight, 1), count)[:count]
    kept = rows >= _RARE_LEVEL_ROWS
    kept[np.argsort(-rows, kind="stable")[MAX_BINS:]] = False
    return LevelGroups(position, np.where(kept, kept.cumsum() - 1, kept.sum()))
