"""A test on one column. It is data; only the views turn it into words."""

from dataclasses import dataclass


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
