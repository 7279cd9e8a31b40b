"""The kernel that finds each column's best test, by FOIL's gain, in one pass over sorted rows.

An entry is a row's code in the upper half of 64 bits, and its position in the lower. A row's signed
weight is above zero if it is of the class sought, below zero if not, and zero if it is left out.
"""

import math

import numpy as np

from pellucid.runtime.arrays import Array
from pellucid.runtime.jit import helper, kernel

GAIN, LOW, HIGH, POSITIVE, NEGATIVE, _TANGENT = range(6)  # places in a column's best test
FOUND = 6


@kernel
def scan_columns(
    entries: Array,
    count: int,
    signed: Array,
    ordered: Array,
    base: float,
    least: float,
    weights: Array,
    kept: Array,
    found: Array,
) -> None:
    """Copy the entries that have a weight to `kept`, which may be `entries`, and search them.

    `base` is the rule's precision so far, and `least` the weight that a test must cover.
    """
    for column in range(len(entries)):
        source, own, size = entries[column], kept[column], np.uintp(0)
        for at in range(count):
            entry = source[at]
            own[size], weights[size] = entry, signed[np.uint32(entry)]
            size += np.uintp(weights[size] != 0)
        stop = int(np.intp(size))
        best = found[column]
        best[GAIN], best[_TANGENT] = 0.0, base
        last = _scan_codes(own, weights, stop, ordered[column], base, least, best)
        _scan_thresholds(own, weights, last, ordered[column], base, least, best)


@helper
def _scan_codes(
    own: Array, weights: Array, stop: int, ordered: int, base: float, least: float, best: Array
) -> int:
    """Try each unordered code alone, from the last. Return how many entries are ordered."""
    while stop and own[stop - 1] >> 32 >= ordered:
        code, size, balance = own[stop - 1] >> 32, 0.0, 0.0
        while stop and own[np.uintp(stop - 1)] >> 32 == code:
            stop -= 1
            size, balance = size + abs(weights[np.uintp(stop)]), balance + weights[np.uintp(stop)]
        _consider(best, size, balance, base, least, code, code + 1)
    return stop


@helper
def _scan_thresholds(
    own: Array, weights: Array, stop: int, ordered: int, base: float, least: float, best: Array
) -> None:
    all_size = all_balance = size = balance = 0.0
    for at in range(stop):
        all_size, all_balance = all_size + abs(weights[at]), all_balance + weights[at]
    _consider(best, all_size, all_balance, base, least, 0, ordered)
    # Most cuts fail a bound that needs no logarithm: the tangent at the best precision so far.
    top, level, slope = best[GAIN], math.log(best[_TANGENT] / base) - 1, 1 / best[_TANGENT]
    for at in range(stop - 1):
        size, balance = size + abs(weights[at]), balance + weights[at]
        code, following = own[at] >> 32, own[at + 1] >> 32
        below = _may_beat(size, balance, top, level, slope)
        above = _may_beat(all_size - size, all_balance - balance, top, level, slope)
        if (code != following) & (below | above):
            cut = (code + following + 1) // 2
            if below:
                _consider(best, size, balance, base, least, 0, cut)
            if above:
                _consider(best, all_size - size, all_balance - balance, base, least, cut, ordered)
            if best[GAIN] > top:
                top, slope = best[GAIN], 1 / best[_TANGENT]
                level = top / best[POSITIVE] - 1


@helper
def _may_beat(size: float, balance: float, top: float, level: float, slope: float) -> bool:
    positive = (size + balance) / 2
    return positive * (level * (size + 1) + slope * (positive + 1)) > top * (size + 1)


@helper
def _consider(
    best: Array, size: float, balance: float, base: float, least: float, low: int, high: int
) -> None:
    positive = (size + balance) / 2
    precision = (positive + 1) / (size + 1)
    if size >= least and precision > base:
        gain = positive * math.log(precision / base)
        if gain > best[GAIN]:
            best[GAIN], best[LOW], best[HIGH], best[_TANGENT] = gain, low, high, precision
            best[POSITIVE], best[NEGATIVE] = positive, size - positive
