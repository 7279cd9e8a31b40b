"""Checks a single argument, and gives it back in its plain type."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from pellucid.runtime.errors import ParameterError, suggestion


def whole_number(name: str, value: Any, least: int, most: float = math.inf) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        allowed = f"of at least {least}" if most == math.inf else f"from {least} to {most:,}"
        raise ParameterError(f"{name} must be a whole number {allowed}, not {value!r}.")
    return int(value)


def number(name: str, value: Any, least: float, most: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not least <= float(value) <= most:
        allowed = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
        raise ParameterError(f"{name} must be a number {allowed}, not {value!r}.")
    return float(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ParameterError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def choice(name: str, value: Any, offered: Collection[str]) -> str:
    if not isinstance(value, str) or value not in offered:
        raise ParameterError(f"Unknown {name} {value!r}. {suggestion(value, offered)}")
    return value
