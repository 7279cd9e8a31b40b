"""The level of an interval, how far it reaches, and intervals for a share."""

from numbers import Real
from statistics import NormalDist

import numpy as np

from pellucid.runtime.arrays import Array, Floats
from pellucid.runtime.errors import ParameterError

LEVEL = 0.95  # unless another is asked for


def check_level(level: object) -> None:
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise ParameterError(f"level must be between 0 and 1, such as 0.9, not {level!r}.")


def normal_reach(level: float) -> float:
    """The standard errors that an interval spans on each side."""
    check_level(level)
    return NormalDist().inv_cdf((1 + level) / 2)


def wilson(share: Floats, rows: Array, level: float) -> tuple[Floats, Floats]:
    z = normal_reach(level)
    centre = (rows * share + z**2 / 2) / (rows + z**2)
    reach = z * np.sqrt(rows * np.maximum(share * (1 - share), 0) + z**2 / 4) / (rows + z**2)
    return np.clip(centre - reach, 0, 1), np.clip(centre + reach, 0, 1)


def credible(inside: Floats, outside: Floats, level: float) -> tuple[Floats, Floats]:
    """The central interval of a beta distribution."""
    from scipy.special import betaincinv  # slow to import, and scoring does not need it

    lower, upper = (betaincinv(inside, outside, (1 + side * level) / 2) for side in (-1, 1))
    return lower, upper
