"""One output of a term, ready to draw."""

from dataclasses import dataclass
from typing import Any

from pellucid.runtime.arrays import Floats


@dataclass(frozen=True, eq=False)
class Series:
    label: Any  # its class, or None for a regression
    scores: Floats
    margin: Floats  # half the width of the error band
