"""Names for the array types that pass between layers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Integers = NDArray[np.integer[Any]]


def read_only(values: Any, dtype: Any = np.float64) -> Array:
    """A contiguous view that cannot be written. It copies only if the type or layout differs.

    numba compiles anew for each layout and for each writability, so kernels that take
    users' arrays take them in this one shape.
    """
    view = np.ascontiguousarray(values, dtype).view()
    view.flags.writeable = False
    return view
