"""How a piecewise polynomial reads one column: a bin, and a distance within it."""

from dataclasses import dataclass, field

import numpy as np

from pellucid.forms.axes import Axis
from pellucid.runtime.arrays import Array, Floats, Integers, read_only

FARTHEST = 1e50  # no distance is larger, so that infinite values have finite scores


@dataclass(frozen=True, eq=False)
class Powers:
    """A column's bins, and the powers from 0 to `degree` of `(value - origin) / unit`.

    Each interval has its own origin. Special values, gaps and levels have a distance of zero,
    so only their constant counts. Of degree 0, this is just the axis's indicators.
    """

    axis: Axis
    degree: int = 0
    origins: Floats = field(default_factory=lambda: np.empty(0))  # (intervals,), if degree > 0
    unit: float = 1.0
    cycle: tuple[float, float] | None = None  # values are first wrapped into [start, end)

    def __post_init__(self) -> None:
        object.__setattr__(self, "origins", read_only(self.origins))

    def wrapped(self, column: Array) -> Array:
        """The values that the bins see. On a cycle, an infinite value is a gap."""
        if self.cycle is None:
            return column
        start, end = self.cycle
        with np.errstate(invalid="ignore", over="ignore"):
            moved = start + (column - start) % (end - start)
        kept = (column >= start) & (column < end) | np.isin(column, self.special)
        return np.where(kept, column, moved)

    @property
    def special(self) -> tuple[float, ...]:
        return getattr(self.axis, "special", ())

    def locate(self, column: Array) -> tuple[Integers, Floats]:
        """Each value's bin and distance."""
        column = self.wrapped(column)
        bins = self.axis.bins(column).astype(np.intp)
        if not self.degree:
            return bins, np.zeros(len(bins))
        distance = self.distance(column, self.origins.take(bins, mode="clip"))
        distance[bins >= self.axis.n_regular] = 0.0
        return bins, distance

    def distance(self, values: Floats, origin: Floats | float) -> Floats:
        with np.errstate(over="ignore"):
            if self.unit > 1:  # halves are exact, and their difference cannot overflow
                distance = (values / 2 - origin / 2) / (self.unit / 2)
            else:
                distance = (values - origin) / self.unit
        return distance.clip(-FARTHEST, FARTHEST, out=distance)
