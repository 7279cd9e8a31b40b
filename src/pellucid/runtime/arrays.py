"""The array types that pass between layers, and small functions on them that all layers need."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Integers = NDArray[np.integer[Any]]

_SAMPLED_ERRORS = 4096  # enough for a median


def read_only(values: Any, dtype: Any = np.float64) -> Array:
    """A contiguous view that cannot be written. It copies only if the type or layout differs.

    numba compiles anew for each layout and for each writability, so kernels that take
    users' arrays take them in this one shape.
    """
    view = np.ascontiguousarray(values, dtype).view()
    view.setflags(False)  # type: ignore[call-arg]  # a keyword takes twice as long
    return view


def root_mean_square(values: Floats, weight: Floats) -> float:
    """Computed without squaring the values' own scale, which may overflow or underflow."""
    largest = np.abs(values).max() or 1.0
    return float(largest * np.sqrt(np.average((values / largest) ** 2, weights=weight)))


def exponential(logs: Array) -> Floats:
    """For showing as ratios, which may be infinite without a warning."""
    with np.errstate(over="ignore"):
        return np.asarray(np.exp(logs))


def quantile_positions(weight: Array, shares: Array) -> Integers:
    """Of some ordered items, those at which their running weight reaches these shares of it."""
    running = weight.cumsum()
    return running.searchsorted(shares * running[-1])


def typical_size(errors: Array) -> float:
    """The median size of the errors that are not zero, as most are where most targets tie."""
    sizes = np.abs(errors[errors != 0])
    return float(np.median(sizes[:: 1 + len(sizes) // _SAMPLED_ERRORS])) if len(sizes) else 1.0


_BATCH_ROWS = 16_384  # small enough for a batch's codes to stay in the cache


def batches(columns: Sequence[Array], rows: int = _BATCH_ROWS) -> Iterator[list[Array]]:
    """The columns a few rows at a time; an empty table is one empty batch."""
    if len(columns[0]) <= rows:
        yield list(columns)
        return
    for start in range(0, len(columns[0]), rows):
        yield [column[start : start + rows] for column in columns]
