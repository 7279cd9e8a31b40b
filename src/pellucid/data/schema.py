"""What a model knows of its columns: their names, kinds and levels."""

from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

import numpy as np

from pellucid.runtime.arrays import Array

Level = str | bool | int | float
TIME_UNITS = {"days": 86_400, "hours": 3_600, "minutes": 60, "seconds": 1}


class Kind(StrEnum):
    """How a column's values are understood."""

    NUMERIC = "numeric"
    DATE = "date"
    DURATION = "duration"
    BOOLEAN = "boolean"
    CATEGORICAL = "categorical"
    ORDINAL = "ordinal"

    @property
    def has_levels(self) -> bool:
        return self in _WITH_LEVELS


_WITH_LEVELS = frozenset({Kind.BOOLEAN, Kind.CATEGORICAL, Kind.ORDINAL})


@dataclass(frozen=True)
class Feature:
    """One column of a model's input.

    Encoded, a column with levels holds int32 positions in `levels`, or one of the two codes
    that follow them. Any other holds float64 with NaN for a gap: dates as seconds since
    1970 and durations as seconds.
    """

    name: str
    kind: Kind
    levels: tuple[Level, ...] = ()
    zoned: bool = False  # dates that carry a time zone, and are compared in UTC
    exact_float32: bool = False  # read as its binary value, as an imported model's original does
    # The rest is what training saw, if that is known. No score depends on it.
    span: tuple[float, float] | None = None  # round bounds on the values that are not special
    whole: bool = False  # whether those were all whole numbers
    unnamed: float = 0.0  # the share of rows whose level was too rare to be in `levels`
    special: tuple[float, ...] = ()  # the declared codes, which `span` and `whole` leave out
    plausible: tuple[float | None, float | None] = (None, None)  # beyond these, scoring warns
    gapless: bool = False  # an imported model's original refuses gaps here, so scoring warns of one

    @property
    def missing_code(self) -> int:
        return len(self.levels)

    @property
    def unseen_code(self) -> int:
        return len(self.levels) + 1

    def gaps(self, rows: int) -> Array:
        """An encoded column of nothing but gaps."""
        if self.kind.has_levels:
            return np.full(rows, self.missing_code, np.int32)
        return np.full(rows, np.nan)

    @cached_property
    def code_of_text(self) -> dict[str, int]:
        return {level_text(level): code for code, level in enumerate(self.levels)}


@dataclass(frozen=True)
class Schema:
    """A model's columns, in training order."""

    features: tuple[Feature, ...]
    named: bool = True  # False after a fit on a bare array: columns then match by position
    exposure: int | None = None  # the position of the column that a rate is multiplied by
    gap_words: tuple[str, ...] | None = None  # in files, if the training file had its own
    # The other options that the training file was read with, by name. They settle later doubts.
    reading: tuple[tuple[str, str | int], ...] = ()
    # The positions of columns that scoring neither needs nor reads. They follow from a model's
    # form, so only `input_schema` sets them, and no file holds them.
    unused: frozenset[int] = field(default=frozenset(), compare=False)
    strata: int | None = None  # the column whose levels each have a baseline hazard of their own
    entry: int | None = None  # the column of the times from which rows were at risk
    offset: int | None = None  # the column that is added to the score

    @property
    def given(self) -> dict[int, str]:
        """The columns whose part in the score is given and not learned, each with its role."""
        roles = (self.offset, "offset"), (self.exposure, "exposure")
        return {at: role for at, role in roles if at is not None}

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @property
    def needed(self) -> list[str]:
        """The names of the columns that a table must have."""
        return [one.name for at, one in enumerate(self.features) if at not in self.unused]

    @cached_property
    def by_encoding(self) -> tuple[list[tuple[int, Feature]], list[tuple[int, Feature]]]:
        """The needed columns of floats, and those of codes, each with its position."""
        placed = [(at, one) for at, one in enumerate(self.features) if at not in self.unused]
        floats = [(at, one) for at, one in placed if not one.kind.has_levels]
        return floats, [(at, one) for at, one in placed if one.kind.has_levels]

    @cached_property
    def blank_row(self) -> tuple[Array, ...]:
        """One row of gaps, encoded."""
        return tuple(one.gaps(1) for one in self.features)


def level_text(level: Level) -> str:
    """The spelling by which levels are matched and shown: 1, 1.0 and "1" are one level."""
    if type(level) is str:
        return level
    if isinstance(level, float) and level.is_integer():
        return str(int(level))
    return str(level)
