"""Tests on columns. They are data; only `wording` turns them into words."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from pellucid.data.schema import Feature, Kind, Schema
from pellucid.runtime.arrays import Array


@dataclass(frozen=True)
class Condition:
    """Holds for a value that meets any one of the parts given."""

    feature: int
    interval: tuple[float, float] | None = None  # [low, high); an infinite end is no bound
    excluded: tuple[float, ...] = ()  # special values inside the interval that do not meet it
    special: tuple[float, ...] = ()
    levels: tuple[int, ...] = ()  # positions in the feature's levels
    missing: bool = False
    unseen: bool = False

    def can_hold(self, feature: Feature) -> bool:
        is_wide = self.interval is not None and self.interval[0] < self.interval[1]
        is_open = self.unseen and feature.kind is not Kind.BOOLEAN
        return bool(is_wide or is_open or self.special or self.levels or self.missing)

    def holds(self, feature: Feature, column: Array) -> Array:
        """Which of a column's encoded values meet it."""
        if feature.kind.has_levels:
            by_code = np.zeros(feature.unseen_code + 1, bool)
            by_code[list(self.levels)] = True
            by_code[feature.missing_code :] = self.missing, self.unseen
            return by_code.take(column)
        low, high = self.interval or (math.nan, math.inf)  # nothing is at least NaN
        met = column >= low
        if high < math.inf:
            met &= column < high
        for value in self.excluded:
            met &= column != value
        for value in self.special:
            met |= column == value
        return met | np.isnan(column) if self.missing else met


@dataclass(frozen=True)
class Conjunction:
    """Holds for a row that meets all of its conditions, which are on different columns."""

    schema: Schema = field(compare=False, repr=False)
    conditions: tuple[Condition, ...]

    @property
    def features(self) -> tuple[int, ...]:
        return tuple(condition.feature for condition in self.conditions)

    def holds(self, columns: Sequence[Array]) -> Array:
        met = np.ones(len(columns[0]), bool)
        for one in self.conditions:
            met &= one.holds(self.schema.features[one.feature], columns[one.feature])
        return met
