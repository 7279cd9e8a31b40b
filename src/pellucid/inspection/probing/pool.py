"""The rows whose values are swapped about: a seeded sample of the user's table."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pellucid.data import targets
from pellucid.data.frames import as_series
from pellucid.runtime.arrays import Floats, Integers
from pellucid.runtime.errors import DataError

_GRID_ROWS = 20_000  # enough to place quantiles, and to meet all but the rarest levels
_GRID_CELLS = 2**22


@dataclass(frozen=True, eq=False)
class Pool:
    """Averages are taken over the first `size` rows. Grids are read from all."""

    positions: Integers  # in the user's table
    weight: Floats
    size: int
    available: int  # the table's rows that have a weight

    @property
    def background(self) -> Integers:
        return np.arange(self.size)

    @property
    def share(self) -> Floats:
        """Each background row's part of their weight."""
        return self.weight[: self.size] / self.weight[: self.size].sum()


def draw_pool(
    shape: tuple[int, int], sample_weight: Any, most: int | None, rng: np.random.Generator
) -> Pool:
    rows, columns = shape
    if not rows:
        raise DataError("The table has no rows to average over.")
    weight, present = None, None
    if sample_weight is not None:
        weight = targets.sample_weights(as_series(sample_weight, "sample_weight", rows))
        present = np.flatnonzero(weight)
    available = rows if present is None else len(present)
    size = min(most or available, available)
    drawn = np.arange(size)
    if size < available:
        wanted = max(size, min(_GRID_ROWS, _GRID_CELLS // max(columns, 1), available))
        drawn = rng.choice(available, wanted, replace=False)
        drawn[:size].sort()
    positions = drawn if present is None else present[drawn]
    return Pool(
        positions, np.ones(len(drawn)) if weight is None else weight[positions], size, available
    )
