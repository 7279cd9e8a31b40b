"""Histograms of every column for each waiting node, when the columns have few codes.

Only the smaller child's rows are added up. The larger child's histogram is its parent's less that.
"""

import numpy as np

from pellucid.algorithms.trees.state import (
    PADDED,
    ROWS,
    TARGET,
    WEIGHT,
    Histograms,
    Nodes,
    Rows,
    Work,
)
from pellucid.runtime.jit import helper
from pellucid.runtime.lanes import add_four


@helper
def update_histograms(store: Histograms, rows: Rows, nodes: Nodes, parent: int) -> None:
    """Fill in the histograms of a node's two children or, for a parent of -1, of the root."""
    small = large = 0
    if parent >= 0:
        left = nodes.left[parent]
        left_is_larger = nodes.sums[left, ROWS] > nodes.sums[left + 1, ROWS]
        small, large = left + left_is_larger, left + 1 - left_is_larger
        store.slot[large], store.slot[small] = store.slot[parent], (left + 1) // 2
    sums = store.sums[store.slot[small]]
    for at in range(len(sums)):
        sums[at] = 0.0
    for row in range(np.uintp(nodes.start[small]), np.uintp(nodes.stop[small])):
        cells, weight = store.cells[rows.position[row]], rows.weight[row]
        target = weight * rows.target[row]
        for column in range(len(cells)):
            add_four(sums, cells[column], 1.0, weight, target, 0.0)
    if parent >= 0:
        whole = store.sums[store.slot[large]]
        for at in range(len(sums)):
            whole[at] -= sums[at]


@helper
def copy_buckets(store: Histograms, work: Work, node: int, feature: int) -> int:
    """Copy one column's cells into the buckets, list the occupied, and return their number."""
    first, count = store.first_cell[feature], 0
    sums = store.sums[store.slot[node], PADDED * first : PADDED * store.first_cell[feature + 1]]
    for code in range(len(sums) // PADDED):
        at = np.uintp(PADDED * code)
        for part in range(TARGET + 1):
            work.buckets[code, part] = sums[at + np.uintp(part)]
        # Subtraction can lose a light row's weight beside a very heavy one, but never the row.
        work.buckets[code, WEIGHT] = max(work.buckets[code, WEIGHT], 1e-300)
        work.occupied[np.uintp(count)] = code
        count += sums[at] != 0
    return count
