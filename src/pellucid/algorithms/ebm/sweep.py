"""The pass over the rows, where a large fit spends its time."""

import numpy as np

from pellucid.runtime.arrays import Array
from pellucid.runtime.jit import kernel
from pellucid.runtime.lanes import load, store


@kernel
def sweep(
    outer_codes: Array,
    outer_steps: Array,
    inner_codes: Array,
    inner_steps: Array,
    cells: int,
    cell: Array,
    pending: Array,
    residual: Array,
    curvature: Array,
    fold: Array,
    trains: Array,
    histogram: Array,
) -> None:
    """Apply the last term's `pending` update and build this term's histogram, in one pass.

    A row's cell is the sum of the steps that its two codes select. The histogram has two
    entries a cell, which share a cache line: the sums of gradients and of curvatures.
    """
    for entry in range(2 * cells):
        store(histogram, entry, 0.0)
    for row in range(len(cell)):
        left = load(residual, row) - load(pending, cell[row])
        store(residual, row, left)
        here = np.intp(outer_steps[outer_codes[row]]) + np.intp(inner_steps[inner_codes[row]])
        cell[row] = here
        weight = load(trains, fold[row]) * curvature[row]
        store(histogram, 2 * here, load(histogram, 2 * here) + weight * left)
        store(histogram, 2 * here + 1, load(histogram, 2 * here + 1) + weight)
