"""The baseline hazard, by which a hazard ratio becomes a chance of lasting."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from pellucid.runtime.arrays import Floats


@dataclass(frozen=True)
class HazardCurve:
    """The cumulative hazard at a ratio of one: straight between its times, and else unknown."""

    stratum: int  # its code in the column of strata, or zero; in a survival tree, its leaf
    times: tuple[float, ...]
    cumulative: tuple[float, ...]

    @classmethod
    def rounded(cls, stratum: int, times: Iterable[float], cumulative: Floats) -> "HazardCurve":
        return cls(stratum, tuple(map(float, times)), tuple(float(f"{h:.8g}") for h in cumulative))


@dataclass(frozen=True)
class BaselineHazard:
    """A stratum with too few events has no curve."""

    curves: tuple[HazardCurve, ...]
    event: str | None = None  # the name of its column
    in_days: bool = False  # whether the times were given as durations

    @property
    def start(self) -> float:
        """The first time at which some curve is known, which only late entry puts above zero."""
        return min(curve.times[0] for curve in self.curves)

    @property
    def end(self) -> float:
        """The last time at which some curve is known."""
        return max(curve.times[-1] for curve in self.curves)

    def at(self, times: Floats, codes: int) -> Floats:
        """(codes of strata, times): the cumulative hazard, and NaN where it is unknown."""
        found = np.full((codes, len(times)), np.nan)
        for curve in self.curves:
            found[curve.stratum] = np.interp(times, curve.times, curve.cumulative, np.nan, np.nan)
        return found
