"""Divides rows into a few named bins, by a column or by a prediction.

Errors are also shown by the columns that a model does not use. Those are read if the table has
them and they can be, and never bring a complaint.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from pellucid.algorithms.bins import balanced_starts, quantile_cuts
from pellucid.algorithms.sketch import WeightedValues
from pellucid.data.encoding import column_positions
from pellucid.data.frames import Frame
from pellucid.data.schema import Feature, Kind, Level, Schema, level_text
from pellucid.data.values import levels as read_levels
from pellucid.forms.axes import Axis, Intervals, LevelGroups
from pellucid.forms.fitted import Fitted, special_values
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.errors import DataError, noting
from pellucid.scoring import declared_codes
from pellucid.wording.caveats import fewest_rows
from pellucid.wording.conditions import brief_labels, value_text

FEWEST_ROWS = 5  # a mean of fewer would give them away
BINS, _SUBGROUP_BINS = 10, 5
MOST_LEVELS, _MOST_SUBGROUPS, _FEW_VALUES = 20, 50, 12
_COUNTED_LEVELS = 1000  # in each part of a table
_RARE = "rare values"

LevelCounts = dict[int, dict[Level, int]]


def report_floor(fitted: Fitted) -> int:
    """The fewest rows of which a report shows a figure."""
    return max(FEWEST_ROWS, fewest_rows(fitted.record))


@dataclass(frozen=True, eq=False)
class Grouping:
    """The bins of one column."""

    name: str
    axis: Axis
    labels: list[str]
    group_of_bin: Integers | None = None  # if some of the axis's bins are pooled

    def codes(self, column: Array) -> Integers:
        bins = self.axis.bins(column)
        return bins if self.group_of_bin is None else self.group_of_bin[bins]

    def pooled(self, column: Array, observations: Floats, fewest: int) -> "Grouping":
        """With no group, nor a name, for a bin of few rows. None can be found by subtraction."""
        rows = np.bincount(self.axis.bins(column), observations, len(self.labels))
        is_thin = (rows > 0) & (rows < fewest)
        if not is_thin.any():
            return self
        labels, host = [*self.labels, f"({_RARE})"], len(self.labels)
        if rows[is_thin].sum() < fewest <= rows.max():
            host = int(np.where(rows < fewest, np.inf, rows).argmin())
            labels[host] += f", and {_RARE}"
        groups = np.where(is_thin, host, np.arange(len(rows)))
        return replace(self, labels=labels, group_of_bin=groups)


def column_groupings(
    fitted: Fitted, schema: Schema, columns: Mapping[int, WeightedValues], at_own_cuts: bool = False
) -> list[Grouping]:
    """For each of these columns: the model's own bins if they are few, and else bins of the rows.

    `at_own_cuts` makes those of whole bins of the model, so the two never differ by a few rows.
    """
    shapes = (term for term in fitted.form.terms if len(term.axes) == 1 and not term.bases)
    own = {term.features[0]: term.axes[0] for term in shapes}
    found = []
    for at, column in columns.items():
        if at in own and 1 < own[at].n_regular <= MOST_LEVELS:
            found.append(named(schema, own[at]))
        elif at not in schema.given:
            axis = _axis(schema.features[at], at, column, special_codes(fitted, at), BINS)
            found.append(named(schema, _snapped(axis, own.get(at)) if at_own_cuts else axis))
    return found


def special_codes(fitted: Fitted, at: int) -> tuple[float, ...]:
    """The values of a column that are codes, whether or not the form has a use for them."""
    declared = () if fitted.schema.features[at].kind.has_levels else declared_codes(fitted, at)
    return tuple(sorted({*declared, *special_values(fitted.form, at)}))


def _snapped(axis: Axis, own: Axis | None) -> Axis:
    if not (isinstance(axis, Intervals) and isinstance(own, Intervals) and len(own.cuts)):
        return axis
    nearest = own.cuts.take(own.cuts.searchsorted(axis.cuts), mode="clip")
    return replace(axis, cuts=np.unique(nearest))


def shift_groupings(
    fitted: Fitted,
    schema: Schema,
    reference: Mapping[int, WeightedValues],
    current: list[WeightedValues],
) -> list[Grouping]:
    """The reference's bins. A column that is constant there has none, so both choose them."""
    both = {at: _mixed(column, current[at]) for at, column in reference.items()}
    own, mixed = (column_groupings(fitted, schema, columns) for columns in (reference, both))
    return [one if one.axis.n_regular > 1 else other for one, other in zip(own, mixed, strict=True)]


def _mixed(*columns: WeightedValues) -> WeightedValues:
    rows = [np.ones(len(one.values)) if one.rows is None else one.rows for one in columns]
    weight = [one.weight / one.weight.sum() for one in columns]
    return WeightedValues(*map(np.concatenate, ([one.values for one in columns], weight, rows)))


def subgrouping(feature: Feature, column: WeightedValues) -> Grouping:
    """Levels, and a few values, each stand alone. More numbers are cut at their quintiles."""
    values = np.unique(column.values[column.values == column.values])
    if feature.kind.has_levels or len(values) > _FEW_VALUES:
        axis = _axis(feature, 0, column, (), _SUBGROUP_BINS, _MOST_SUBGROUPS)
        found = named(Schema((feature,)), axis)
        if axis.n_regular < len(feature.levels):  # the last are the rest, however few
            rest = len(feature.levels) - axis.n_regular + 1
            found.labels[axis.n_regular - 1] = f"({rest:,} other levels)"
        return found
    labels = [value_text(feature, value) for value in values] or [""]
    return Grouping(feature.name, Intervals(0, values[1:]), [*labels, "(missing)"])


def tenths(rates: WeightedValues) -> Floats:
    """Where each tenth of the weight after the first starts, with ties together."""
    distinct, which = np.unique(rates.values, return_inverse=True)
    return distinct[balanced_starts(np.bincount(which, rates.weight), BINS)]


def _axis(
    feature: Feature,
    at: int,
    column: WeightedValues,
    special: tuple[float, ...],
    bins: int,
    most_levels: int = MOST_LEVELS,
) -> Axis:
    values, count = column.values, feature.missing_code
    if not feature.kind.has_levels:
        unequal = None if (column.weight == 1).all() else column.weight  # without, it sorts faster
        cuts = quantile_cuts(values, unequal, special, bins, feature.kind)
        return Intervals(at, cuts, special)
    weight = np.bincount(values, column.weight, count)[:count]
    kept = np.isin(np.arange(count), np.argsort(-weight, kind="stable")[:most_levels])
    if count > most_levels:  # as of ids, which are not to be listed
        kept &= np.bincount(values, column.rows, count)[:count] >= FEWEST_ROWS
    return LevelGroups(at, np.where(kept, kept.cumsum() - 1, kept.sum()))


def named(schema: Schema, axis: Axis) -> Grouping:
    return Grouping(schema.names[axis.feature], axis, brief_labels(schema, axis))


def without_levels(schema: Schema) -> list[int]:
    """The unused columns whose levels the model did not keep."""
    features = schema.features
    return [at for at in schema.unused if features[at].kind.has_levels and not features[at].levels]


def level_counts(schema: Schema, frame: Frame) -> LevelCounts:
    """The rows of the commonest levels in those columns. The counts of a table's parts add up."""
    found, positions = {}, column_positions(schema, frame)
    for at in positions.keys() & without_levels(schema):
        with noting(), suppress(DataError):
            codes, levels = read_levels(frame.column(positions[at]), schema.features[at].name)
            counts = np.bincount(codes + 1, minlength=len(levels) + 1)[1:]
            commonest = np.argsort(-counts, kind="stable")[:_COUNTED_LEVELS]
            found[at] = {levels[code]: int(counts[code]) for code in commonest}
    return found


def with_levels(schema: Schema, counts: LevelCounts) -> Schema:
    features = list(schema.features)
    for at, own in counts.items():
        features[at] = _with_levels(features[at], own)
    return replace(schema, features=tuple(features))


def _with_levels(feature: Feature, counts: Mapping[Level, int]) -> Feature:
    in_order = sorted(counts, key=lambda level: (isinstance(level, str), level))
    commonest = sorted(in_order, key=lambda level: -counts[level])[:MOST_LEVELS]
    kept = {
        level_text(one): one for one in in_order if one in commonest and counts[one] >= FEWEST_ROWS
    }
    unnamed = 1 - sum(map(counts.__getitem__, kept.values())) / max(sum(counts.values()), 1)
    return Feature(feature.name, Kind.CATEGORICAL, tuple(kept.values()), unnamed=unnamed)


def unread_columns(schema: Schema, columns: list[WeightedValues]) -> set[int]:
    """The unused columns that hold nothing but gaps, as those do that were absent or unreadable."""

    def is_blank(feature: Feature, found: WeightedValues) -> bool:
        if feature.kind.has_levels:
            return bool((found.values == feature.missing_code).all())
        return bool(np.isnan(found.values).all())

    return {at for at in schema.unused if is_blank(schema.features[at], columns[at])}
