"""Hashes of values and rows, and the tables that find equal ones.

A value has one hash however it is spelled: zero has no sign, and all gaps are alike.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pellucid.runtime.arrays import Array, Floats, Integers, read_only
from pellucid.runtime.jit import helper, kernel
from pellucid.runtime.threads import row_blocks, shared_if_long

_GOLDEN = 0x9E3779B97F4A7C15  # 2^64 over the golden ratio, whose multiples spread evenly


def row_hashes(columns: Sequence[Array], rows: int, threads: int = 1) -> Array:
    """A sum over the columns, so that one can be left out by subtracting its `value_hashes`."""
    total = np.zeros(rows, np.uint64)

    def add(block: slice) -> None:
        for place, column in enumerate(columns):
            _add_hashes(read_only(column[block]), _salt(place), total[block])

    shared_if_long(add, [slice(*ends) for ends in row_blocks(rows)], rows, threads)
    return total


def value_hashes(column: Array, place: int) -> Array:
    """Equal values hash differently in columns of different places."""
    hashes = np.zeros(len(column), np.uint64)
    _add_hashes(read_only(column), _salt(place), hashes)
    return hashes


def _salt(place: int) -> np.uint64:
    return np.uint64((place + 3) * _GOLDEN % 2**64)


@kernel
def _add_hashes(values: Floats, salt: np.uint64, total: Array) -> None:
    """The finalizer of SplitMix64."""
    for row in range(len(values)):
        bits = _bits(values[row], np.nan) + salt
        bits = _folded(bits, 30) * np.uint64(0xBF58476D1CE4E5B9)
        bits = _folded(bits, 27) * np.uint64(0x94D049BB133111EB)
        total[row] += _folded(bits, 31)


@helper
def _bits(value: float, gap: float) -> Any:
    return np.float64(value + 0.0 if value == value else gap).view(np.uint64)


@helper
def _folded(bits: Any, shift: int) -> Any:
    return bits ^ (bits >> np.uint64(shift))


def checksum(column: Array) -> int:
    """It does not depend on the order of the rows. Stored models hold it, so it must not change."""
    return _sum_of_bits(read_only(column))


@kernel
def _sum_of_bits(values: Floats) -> int:
    total: Any = np.uint64(0)
    for value in values:
        # The halves are mixed, or whole numbers, whose low bits are zero, would often cancel.
        total += _folded(_bits(value, -1.0), 29)
    return total


def numbered(keys: Array) -> tuple[Integers, Integers]:
    """A number for each key, in the order of first appearance; and where each number first is."""
    number, first = np.empty((2, len(keys)), np.intp)
    slots = np.zeros(2 << len(keys).bit_length(), np.int32)
    return number, first[: _number_keys(read_only(keys, np.uint64), slots, number, first)]


@kernel
def _number_keys(keys: Array, slots: Array, number: Array, first: Array) -> int:
    count = 0
    for row in range(len(keys)):
        slot = _slot(keys[row], keys, slots)
        if slots[slot]:
            number[row] = number[slots[slot] - 1]
        else:
            slots[slot], number[row], first[count] = row + 1, count, row
            count += 1
    return count


def matches(wanted: Array, keys: Array, count: Floats) -> Floats:
    """For each wanted hash, the total count of the keys that equal it."""
    slots = np.zeros(8 << len(wanted).bit_length(), np.int32)  # so sparse that most miss at once
    totals = np.zeros(len(wanted))
    hashes = read_only(wanted, np.uint64), read_only(keys, np.uint64)
    _add_matches(*hashes, read_only(count), slots, totals)
    return totals


@kernel
def _add_matches(wanted: Array, keys: Array, count: Floats, slots: Array, totals: Floats) -> None:
    for at in range(len(wanted)):
        slots[_slot(wanted[at], wanted, slots)] = at + 1
    for row in range(len(keys)):
        found = slots[_slot(keys[row], wanted, slots)]
        if found:
            totals[found - 1] += count[row]
    for at in range(len(wanted)):
        totals[at] = totals[slots[_slot(wanted[at], wanted, slots)] - 1]


@helper
def _slot(key: Any, keys: Array, slots: Array) -> Any:
    """In an open table, whose slots hold a position among the `keys` plus one, or zero if free."""
    last = np.uint64(len(slots) - 1)
    slot = (key * np.uint64(_GOLDEN) >> np.uint64(32)) & last
    while slots[slot] and keys[np.uint32(slots[slot] - 1)] != key:
        slot = (slot + np.uint64(1)) & last
    return slot


def lowest_hashed(values: Floats, count: int) -> tuple[Floats, float]:
    """So many of the distinct values, and the share of all hashes that theirs lie within.

    That is one random sample of them, however the rows are ordered or parted. None may be NaN.
    """
    kept, keys = np.empty(3 * count), np.empty(3 * count, np.uint64)
    slots = np.zeros(16 << count.bit_length(), np.int32)
    found = _keep_lowest(read_only(values), slots, keys, kept)
    if found < count:
        return kept[:found], 1.0
    lowest = keys[:found].argpartition(count - 1)[:count]
    return kept[lowest], float(keys[lowest[-1]]) / 2.0**64


@kernel
def _keep_lowest(values: Floats, slots: Array, keys: Array, kept: Floats) -> int:
    """Keep each distinct value whose hash is under a limit, which halves when there is no room."""
    count, limit, mixer = 0, ~np.uint64(0), np.uint64(_GOLDEN)
    for value in values:
        key = _folded(_folded(_bits(value, 0.0), 32) * mixer, 29) * mixer
        if key > limit:
            continue
        slot = _slot(key, keys, slots)
        if not slots[slot]:
            slots[slot], keys[count], kept[count] = count + 1, key, value + 0.0
            count += 1
        while count == len(kept):
            count, limit = 0, limit >> np.uint64(1)
            for at in range(len(slots)):
                slots[at] = 0
            for at in range(len(kept)):
                keys[count], kept[count] = keys[at], kept[at]
                count += keys[at] <= limit
            for at in range(count):
                slots[_slot(keys[at], keys, slots)] = at + 1
    return count
