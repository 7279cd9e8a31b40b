"""The parts that an additive model adds up."""

from dataclasses import dataclass, fields

from pellucid.forms.axes import Axis
from pellucid.runtime.arrays import Floats, Integers, read_only


@dataclass(frozen=True, eq=False)
class Evidence:
    """What training saw in each bin of a table. Scoring never uses it."""

    rows: Integers  # (*bins)
    weight: Floats  # (*bins): summed sample weight, times exposure if there is one
    events: Floats  # (*bins, outputs): the weighted sum of the target, or of each class
    spread: Floats  # (*bins, outputs): the standard error of the score

    def __post_init__(self) -> None:
        for field in fields(self):
            values = getattr(self, field.name)
            object.__setattr__(self, field.name, read_only(values, values.dtype))


@dataclass(frozen=True, eq=False)
class Table:
    """A score for each bin of one column (a shape), or for each cell of two (a pair)."""

    axes: tuple[Axis, ...]
    scores: Floats  # (*bins, outputs)
    evidence: Evidence | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "scores", read_only(self.scores))

    @property
    def features(self) -> tuple[int, ...]:
        return tuple(axis.feature for axis in self.axes)


@dataclass(frozen=True)
class Offset:
    """The logarithm of an exposure column, added as it is."""

    feature: int

    @property
    def features(self) -> tuple[int, ...]:
        return (self.feature,)


Term = Table | Offset
