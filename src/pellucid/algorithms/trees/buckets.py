"""Adds a node's rows into a bucket for each code of one column, and lists the occupied buckets.

Columns are ranked once, so buckets are in order: splits are exact, ties cost nothing, and no node
sorts its rows. Where a node has far fewer rows than the column has codes, a bitmap of two levels
finds the occupied buckets without a look at the rest.
"""

import numpy as np

from pellucid.algorithms.trees.state import PADDED, ROWS, TARGET, WEIGHT, Ranks, Rows, Work
from pellucid.runtime.arrays import Array
from pellucid.runtime.jit import helper
from pellucid.runtime.lanes import WIDTH, add_four, lowest_bit, prefetch

_CACHED_BUCKETS, AHEAD = 2**14, 24


@helper
def fill_buckets(
    ranks: Ranks, rows: Rows, work: Work, feature: int, start: int, stop: int, width: int
) -> int:
    """Return the number of occupied buckets."""
    codes, size = ranks.codes[feature], ranks.size[feature]
    own = range(np.uintp(start), np.uintp(stop))
    if size <= 2 * (stop - start):
        for row in own:
            _look_ahead(codes, rows, work, size, row, stop)
            _add(work, codes[rows.position[row]], rows, row, width)
        count = 0
        for code in range(size):
            work.occupied[np.uintp(count)] = code
            count += work.buckets[code, ROWS] > 0
        return count
    for row in own:
        _look_ahead(codes, rows, work, size, row, stop)
        code = codes[rows.position[row]]
        _add(work, code, rows, row, width)
        work.marks[np.uint32(code >> 6)] |= 1 << (code & 63)
        work.marked_words[np.uint32(code >> 12)] |= 1 << (code >> 6 & 63)
    return _list_marked(work, size)


@helper
def _look_ahead(codes: Array, rows: Rows, work: Work, size: int, row: int, stop: int) -> None:
    """Start fetching a later row's code, and a nearer one's bucket, if they outgrow the cache."""
    if size > _CACHED_BUCKETS and np.intp(row) + 2 * AHEAD < stop:
        prefetch(codes, rows.position[row + np.uintp(2 * AHEAD)] // WIDTH)
        code = codes[rows.position[row + np.uintp(AHEAD)]]
        prefetch(work.buckets, code * work.buckets.shape[1] // PADDED)


@helper
def _add(work: Work, code: int, rows: Rows, row: int, width: int) -> None:
    buckets, weight = work.buckets, rows.weight[row]
    if width == TARGET + 1:
        add_four(buckets, code, 1.0, weight, weight * rows.target[row], 0.0)
    else:
        buckets[code, ROWS] += 1.0
        buckets[code, WEIGHT] += weight
        buckets[code, work.part_of_class[rows.output[row]]] += weight


@helper
def _list_marked(work: Work, size: int) -> int:
    count = 0
    for group in range((size >> 12) + 1):
        words, work.marked_words[group] = work.marked_words[group], 0
        while words:
            word = np.uintp(group * 64 + lowest_bit(words))
            bits, work.marks[word] = work.marks[word], 0
            while bits:
                work.occupied[np.uintp(count)] = np.intp(word) * 64 + lowest_bit(bits)
                count += 1
                bits &= bits - 1
            words &= words - 1
    return count
