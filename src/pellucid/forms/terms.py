"""The parts that an additive model adds up."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pellucid.forms.axes import Axis
from pellucid.runtime.arrays import Array, Floats, Integers, read_only


@dataclass(frozen=True, eq=False)
class Evidence:
    """What training saw in each bin of a table. Scoring never uses it."""

    weight: Floats  # (*bins): summed sample weight, times exposure if there is one
    rows: Integers | None = None  # (*bins). An imported model may lack this and the rest.
    events: Floats | None = (
        None  # (*bins, outputs): the weighted sum of the target, or of each class
    )
    spread: Floats | None = None  # (*bins, outputs): the standard error of the score

    def __post_init__(self) -> None:
        for name, values in self.known.items():
            object.__setattr__(self, name, read_only(values, values.dtype))

    @property
    def known(self) -> dict[str, Array]:
        return {name: values for name, values in vars(self).items() if values is not None}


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

    def scores(self, columns: Sequence[Array]) -> Floats:
        with np.errstate(divide="ignore"):  # no exposure: a score of minus infinity, a mean of 0
            return np.log(columns[self.feature])[:, None]


Term = Table | Offset
