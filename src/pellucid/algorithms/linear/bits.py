"""Columns of zeros and ones, packed 64 rows to a word, and the three passes over them."""

import numpy as np

from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.jit import kernel
from pellucid.runtime.lanes import popcount

WORD = 64


def words_for(rows: int) -> int:
    return -(-rows // WORD)


def pack(flags: Array) -> Integers:
    """One column. Bits past its last row are zero."""
    packed = np.zeros(8 * words_for(len(flags)), np.uint8)
    packed[: -(-len(flags) // 8)] = np.packbits(flags, bitorder="little")
    return packed.view(np.int64)


def unpack(words: Integers, rows: int) -> Array:
    """The first rows of one or more columns, as bytes."""
    return np.unpackbits(words.view(np.uint8), axis=-1, count=rows, bitorder="little")


def sums_where(bits: Integers, columns: Integers, values: Floats) -> Floats:
    """For each of these columns, the sum of the values in the rows that it marks."""
    sums = np.zeros(len(columns))
    if len(columns):
        _sum_where(bits, columns, values, np.zeros((8, 256)), sums)
    return sums


@kernel
def _sum_where(bits: Array, columns: Array, values: Array, table: Array, sums: Array) -> None:
    """The sums of every subset of eight rows are tabled once, and then a byte is one look-up."""
    for word in range(bits.shape[1]):
        for byte in range(8):
            for bit in range(8):
                row = WORD * word + 8 * byte + bit
                value = values[row] if row < len(values) else 0.0
                without, with_it = table[byte, : 1 << bit], table[byte, 1 << bit :]
                for subset in range(len(without)):
                    with_it[subset] = without[subset] + value
        for at in range(len(columns)):
            marks, total = bits[columns[at], word], 0.0
            for byte in range(8):
                total += table[byte, (marks >> 8 * byte) & 255]
            sums[at] += total


@kernel
def add_where(bits: Array, columns: Array, amounts: Array, totals: Array) -> None:
    """Add each column's amount to the rows that it marks. `totals` is (words, 64)."""
    for word in range(bits.shape[1]):
        for at in range(len(columns)):
            marks, amount = bits[columns[at], word], amounts[at]
            if marks:
                for bit in range(WORD):
                    totals[word, bit] += amount if (marks >> bit) & 1 else 0.0


@kernel
def count_overlaps(first: Array, second: Array, counts: Array) -> None:
    """How many rows each column of `first` shares with each of `second`."""
    for one in range(len(first)):
        for other in range(len(second)):
            count = 0
            for word in range(first.shape[1]):
                count += popcount(first[one, word] & second[other, word])
            counts[one, other] = count
