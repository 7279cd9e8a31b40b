"""A mark by which a model knows its training table again. No row can be told from it."""

import hashlib

import numpy as np

from pellucid.data.training import Sample


def fingerprint(sample: Sample) -> str:
    """The same for the same rows in any order."""
    sums = [len(sample.y)]
    for column in (*sample.columns, sample.y):
        bits = np.where(column == column, column + 0.0, -1.0).view(np.uint64)
        # The halves are mixed, or whole numbers, whose low bits are zero, would often cancel.
        sums.append(int((bits ^ (bits >> np.uint64(29))).sum()))
    return hashlib.sha256(repr(sums).encode()).hexdigest()[:16]
