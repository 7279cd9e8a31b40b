"""Adds a node's rows into a bucket for each code of one column, and lists the occupied buckets.

Columns are ranked once, so buckets are in order: splits are exact, ties cost nothing, and no node
sorts its rows. Where a node has far fewer rows than the column has codes, a bitmap of two levels
finds the occupied buckets without a look at the rest. `sieve.py` takes over for large nodes.
"""

import numpy as np

from pellucid.algorithms.trees.state import ROWS, TARGET, WEIGHT, Ranks, Rows, Work
from pellucid.runtime.arrays import Array
from pellucid.runtime.jit import helper
from pellucid.runtime.lanes import add_four, clear_four, lowest_bit

COPIES, COPIED_CODES = 4, 256
_FEW_ROWS = 12


@helper
def fill_buckets(
    ranks: Ranks, rows: Rows, work: Work, feature: int, start: int, stop: int, width: int
) -> int:
    """Return the number of occupied buckets."""
    codes, size = ranks.codes[feature], ranks.size[feature]
    own, count = range(np.uintp(start), np.uintp(stop)), 0
    if width == TARGET + 1 and size <= COPIED_CODES and stop - start >= 32 + 8 * size:
        _add_by_turns(codes, rows, work, size, start, stop)
        return _list_filled(work, size)
    if size <= 64:  # the whole bitmap fits a register
        bits = 0
        for row in own:
            code = codes[rows.position[row]]
            add_row(work, code, rows, row, width)
            bits |= 1 << code
        return _list_bits(work, bits, 0, 0)
    if stop - start <= _FEW_ROWS:  # each code is noted when its bucket is first met
        for row in own:
            code = work.spare.position[np.uintp(count)] = codes[rows.position[row]]
            count += work.buckets[code, ROWS] == 0
            add_row(work, code, rows, row, width)
        return _list_few(work, count)
    if size <= 2 * (stop - start):
        for row in own:
            add_row(work, codes[rows.position[row]], rows, row, width)
        return _list_filled(work, size)
    for row in own:
        code = codes[rows.position[row]]
        add_row(work, code, rows, row, width)
        mark(work, code)
    return list_marked(work, size)


@helper
def add_row(work: Work, code: int, rows: Rows, row: int | np.uintp, width: int) -> None:
    buckets, weight = work.buckets, rows.weight[row]
    if width == TARGET + 1:
        add_four(buckets, code, 1.0, weight, weight * rows.target[row], 0.0)
    else:
        buckets[code, ROWS] += 1.0
        buckets[code, WEIGHT] += weight
        buckets[code, work.part_of_class[rows.output[row]]] += weight


@helper
def _add_by_turns(codes: Array, rows: Rows, work: Work, size: int, start: int, stop: int) -> None:
    """Rows take turns at copies of the buckets, so that none waits for the last one's sum."""
    buckets, rest = work.buckets, stop - (stop - start) % COPIES
    for turn in range((stop - start) // COPIES):
        for copy in range(COPIES):
            row = np.uintp(start + turn * COPIES + copy)
            add_row(work, codes[rows.position[row]] + copy * size, rows, row, TARGET + 1)
    for last in range(rest, stop):
        add_row(work, codes[rows.position[last]], rows, last, TARGET + 1)
    for copy in range(1, COPIES):
        for code in range(size):
            sums = buckets[np.uintp(code + copy * size)]
            add_four(buckets, code, sums[ROWS], sums[WEIGHT], sums[TARGET], 0.0)
            clear_four(buckets, code + copy * size)


@helper
def _list_filled(work: Work, size: int) -> int:
    count = 0
    for code in range(size):
        work.occupied[np.uintp(count)] = code
        count += work.buckets[code, ROWS] > 0
    return count


@helper
def mark(work: Work, code: int) -> None:
    work.marks[np.uint32(code >> 6)] |= 1 << (code & 63)
    work.marked_words[np.uint32(code >> 12)] |= 1 << (code >> 6 & 63)


@helper
def list_marked(work: Work, size: int) -> int:
    count = 0
    for group in range((size >> 12) + 1):
        words, work.marked_words[group] = work.marked_words[group], 0
        while words:
            word = np.uintp(group * 64 + lowest_bit(words))
            count = _list_bits(work, work.marks[word], np.intp(word) * 64, count)
            work.marks[word] = 0
            words &= words - 1
    return count


@helper
def _list_bits(work: Work, bits: int, first_code: int | np.intp, count: int) -> int:
    while bits:
        work.occupied[np.uintp(count)] = first_code + lowest_bit(bits)
        count += 1
        bits &= bits - 1
    return count


@helper
def _list_few(work: Work, count: int) -> int:
    """Place each code by counting the lower ones, which unlike a sort takes no branches."""
    codes = work.spare.position
    for at in range(count):
        lower = 0
        for other in range(count):
            lower += codes[other] < codes[at]
        work.occupied[np.uintp(lower)] = codes[at]
    return count
