"""The two ways in which a term divides a column into bins. Every value falls in exactly one."""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pellucid.data.schema import Feature
from pellucid.forms.condition import Condition
from pellucid.runtime.arrays import Array, Floats, Integers, read_only
from pellucid.runtime.jit import kernel

_SEARCH_ROWS = 1024


@dataclass(frozen=True, eq=False)
class Intervals:
    """Bins [a, b) between rising cuts, then one for each special value, then one for gaps."""

    feature: int
    cuts: Floats
    special: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "cuts", read_only(self.cuts))

    @property
    def n_regular(self) -> int:
        """How many of the bins are intervals."""
        return len(self.cuts) + 1

    @property
    def n_bins(self) -> int:
        return self.n_regular + len(self.special) + 1

    def bins(self, column: Array) -> Integers:
        found = np.zeros(len(column), np.uint32)
        _search(read_only(column), read_only(self.cuts), read_only(self.special), found)
        return found

    def bins_of(self, finer: "Intervals") -> Integers:
        """The bin that holds each bin of an axis that has all of these cuts and special values."""
        if finer is self:
            return np.arange(self.n_bins)
        regular = self.cuts.searchsorted(np.concatenate([[-np.inf], finer.cuts]), "right")
        special = [self.bins(np.array(finer.special))] if finer.special else []
        return np.concatenate([regular, *special, [self.n_bins - 1]])

    def conditions(self) -> list[Condition]:
        edges = [-np.inf, *self.cuts.tolist(), np.inf]
        regular = [
            Condition(self.feature, (low, high), self.special_within(low, high))
            for low, high in itertools.pairwise(edges)
        ]
        special = [Condition(self.feature, special=(value,)) for value in self.special]
        return [*regular, *special, Condition(self.feature, missing=True)]

    def condition(self, bins: Array, interval: tuple[float, float] | None = None) -> Condition:
        """For the flagged `bins`. Those of intervals are one run, or stand for this `interval`."""
        if interval is None and len(run := np.flatnonzero(bins[: self.n_regular])):
            edges = [-np.inf, *self.cuts.tolist(), np.inf]
            interval = edges[run[0]], edges[run[-1] + 1]
        special = dict(zip(self.special, bins[self.n_regular : -1], strict=True))
        inside = self.special_within(*interval) if interval else ()
        return Condition(
            self.feature,
            interval,
            excluded=tuple(value for value in inside if not special[value]),
            special=tuple(value for value in special if special[value] and value not in inside),
            missing=bool(bins[-1]),
        )

    def special_within(self, low: float, high: float) -> tuple[float, ...]:
        return tuple(v for v in self.special if low <= v < high or v == high == np.inf)


@dataclass(frozen=True, eq=False)
class LevelGroups:
    """A bin for each group of levels, then one for gaps, then one for unseen levels."""

    feature: int
    group_of_level: Integers

    def __post_init__(self) -> None:
        object.__setattr__(self, "group_of_level", read_only(self.group_of_level, np.intp))

    @cached_property
    def n_regular(self) -> int:
        """How many of the bins are groups of levels."""
        return int(self.group_of_level.max(initial=-1)) + 1

    @property
    def n_bins(self) -> int:
        return self.n_regular + 2

    @cached_property
    def bin_of_code(self) -> Integers:
        others = self.n_regular, self.n_regular + 1
        return read_only(np.concatenate([self.group_of_level, others]), np.intp)

    def bins(self, column: Array) -> Integers:
        return self.bin_of_code[column]

    def conditions(self) -> list[Condition]:
        members: list[list[int]] = [[] for _ in range(self.n_regular)]
        for level, group in enumerate(self.group_of_level.tolist()):
            members[group].append(level)
        return [
            *(Condition(self.feature, levels=tuple(levels)) for levels in members),
            Condition(self.feature, missing=True),
            Condition(self.feature, unseen=True),
        ]

    def condition(self, bins: Array) -> Condition:
        """For the `bins` that are flagged."""
        levels = tuple(np.flatnonzero(bins[self.group_of_level]).tolist())
        return Condition(self.feature, levels=levels, missing=bool(bins[-2]), unseen=bool(bins[-1]))


Axis = Intervals | LevelGroups


def undivided(at: int, feature: Feature, special: tuple[float, ...]) -> Axis:
    """With one bin for all ordinary values. Only numbers and times keep `special` ones apart."""
    if feature.kind.has_levels:
        return LevelGroups(at, np.zeros(len(feature.levels), np.intp))
    return Intervals(at, np.empty(0), special)


@kernel
def _search(values: Array, cuts: Array, special: Array, found: Array) -> None:
    """Count the cuts at or below each value into `found`, which starts at zero."""
    for start in range(0, len(values), _SEARCH_ROWS):
        rows, counts = values[start : start + _SEARCH_ROWS], found[start : start + _SEARCH_ROWS]
        # All rows halve their range together: nothing branches, and no row waits for a load.
        choices = len(cuts) + 1
        while choices > 1:
            half = choices // 2
            probes = cuts[half - 1 :]
            for row in range(len(rows)):
                counts[row] += half * (probes[counts[row]] <= rows[row])
            choices -= half
        for position in range(len(special)):
            for row in range(len(rows)):
                if rows[row] == special[position]:
                    counts[row] = len(cuts) + 1 + position
        for row in range(len(rows)):
            if rows[row] != rows[row]:
                counts[row] = len(cuts) + 1 + len(special)
