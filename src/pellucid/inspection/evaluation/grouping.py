"""Divides rows into a few named bins, by a column or by a prediction."""

from dataclasses import dataclass

import numpy as np

from pellucid.algorithms.bins import quantile_cuts
from pellucid.algorithms.cuts import balanced_starts
from pellucid.data.schema import Feature, Schema
from pellucid.forms.additive import Additive
from pellucid.forms.axes import Axis, Intervals, LevelGroups
from pellucid.forms.fitted import Fitted
from pellucid.forms.usage import special_values
from pellucid.inspection.wording import brief_labels, value_text
from pellucid.runtime.arrays import Array, Floats, Integers

BINS = 10
_MOST_LEVELS, _FEWEST_ROWS = 20, 5


@dataclass(frozen=True, eq=False)
class Grouping:
    name: str
    axis: Axis
    labels: list[str]


def model_groupings(fitted: Fitted, columns: list[Array], mass: Floats) -> list[Grouping]:
    """For each column: the model's own bins if they are few, and else bins of these rows."""
    schema, form = fitted.schema, fitted.form
    tables = form.tables.values() if isinstance(form, Additive) else ()
    own = {one.features[0]: one.axes[0] for one in tables if len(one.axes) == 1}
    found = []
    for at, feature in enumerate(schema.features):
        if at in own and 1 < own[at].n_regular <= _MOST_LEVELS:
            found.append(_named(schema, own[at]))
        elif at != schema.exposure:
            axis = _axis(feature, at, columns[at], mass, special_values(form, at), BINS)
            found.append(_named(schema, axis))
    return found


def subgrouping(feature: Feature, column: Array, mass: Floats, most: int) -> Grouping:
    """Up to `most` values or levels each stand alone. More numbers are cut at their quintiles."""
    values = np.unique(column[column == column])
    if feature.kind.has_levels or len(values) > most:
        return _named(Schema((feature,)), _axis(feature, 0, column, mass, (), 5, most))
    labels = [value_text(feature, value) for value in values] or [""]
    return Grouping(feature.name, Intervals(0, values[1:]), [*labels, "(missing)"])


def rank_bins(values: Floats, mass: Floats) -> tuple[Integers, Floats]:
    """Each value's tenth by weight, with ties together, and where the later tenths start."""
    distinct, which = np.unique(values, return_inverse=True)
    cuts = distinct[balanced_starts(np.bincount(which, mass), BINS)]
    return cuts.searchsorted(values, "right"), cuts


def _axis(
    feature: Feature,
    at: int,
    column: Array,
    mass: Floats,
    special: tuple[float, ...],
    bins: int,
    most_levels: int = _MOST_LEVELS,
) -> Axis:
    if not feature.kind.has_levels:
        return Intervals(at, quantile_cuts(column, mass, special, bins, feature.kind), special)
    weight = np.bincount(column, mass, feature.missing_code)[: feature.missing_code]
    kept = np.isin(np.arange(len(weight)), np.argsort(-weight, kind="stable")[:most_levels])
    if len(weight) > most_levels:  # as of ids, which are not to be listed
        kept &= np.bincount(column, minlength=len(weight))[: len(weight)] >= _FEWEST_ROWS
    return LevelGroups(at, np.where(kept, kept.cumsum() - 1, kept.sum()))


def _named(schema: Schema, axis: Axis) -> Grouping:
    return Grouping(schema.names[axis.feature], axis, brief_labels(schema, axis))
