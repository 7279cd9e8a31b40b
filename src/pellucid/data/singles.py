"""Widens float32 values to the decimals that they print as.

0.7 in float32 is 0.699999988. Widened exactly, it would fall below a cut shown as 0.7, miss a
special value of 0.7, and score differently from the same number in a CSV file.
"""

import numpy as np

from pellucid.runtime.arrays import Array, Floats, read_only
from pellucid.runtime.jit import kernel

_POWERS_OF_TEN = np.array([float(10**power) for power in range(64)])
_EXACT_WHOLES = 2.0**24


def widened(values: Array) -> Floats:
    singles = read_only(values, np.float32)
    doubles = singles.astype(np.float64)
    _round_to_fewest_digits(singles, singles.view(np.int32), _POWERS_OF_TEN, doubles)
    return doubles


@kernel
def _round_to_fewest_digits(singles: Array, bits: Array, tens: Array, doubles: Array) -> None:
    for row in range(len(singles)):
        value = doubles[row]
        if not abs(value) < np.inf or (abs(value) < _EXACT_WHOLES and value == np.rint(value)):
            continue
        # Up to six digits, only one decimal can give this float32. Nine always suffice.
        magnitude = ((bits[row] >> 23 & 255) - 127) * 30103 // 100000
        for places in range(4 - magnitude, 10 - magnitude):
            ten = tens[abs(places)]
            decimal = np.rint(value * ten) / ten if places >= 0 else np.rint(value / ten) * ten
            if np.float32(decimal) == singles[row]:
                doubles[row] = decimal
                break
