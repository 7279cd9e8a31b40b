"""Fayyad and Irani's cuts: split by entropy while a split shortens the classes' description."""

import heapq
import math
from typing import NamedTuple

import numpy as np

from pellucid.algorithms.discretize.runs import Runs
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.threads import check_interrupt

_TIE = 1e-12  # of the bits in play: closer cuts differ by rounding alone, and the first is taken


class _Split(NamedTuple):
    change: float  # in the bits that the classes take, so the best split sorts first
    start: int
    cut: int
    stop: int


def mdlp_starts(runs: Runs, most: int) -> Integers:
    """The runs that start later bins. Under a limit, the splits that gain most come first."""
    running = _running_counts(runs)
    starts: list[int] = []
    waiting: list[_Split] = []
    spans = [(0, len(runs))]
    while len(starts) + 1 < most:
        check_interrupt()
        for start, stop in spans:
            if stop - start > 1 and (split := _accepted_split(runs, running, start, stop)):
                heapq.heappush(waiting, split)
        if not waiting:
            break
        best = heapq.heappop(waiting)
        starts.append(best.cut)
        spans = [(best.start, best.cut), (best.cut, best.stop)]
    return np.sort(np.array(starts, np.intp))


def _running_counts(runs: Runs) -> Floats:
    """For each entry, the count of its own class in all earlier entries."""
    running = np.zeros(len(runs.label))
    by_class = runs.label.astype(np.uint8).argsort(kind="stable")
    for own in np.split(by_class, np.bincount(runs.label).cumsum()[:-1]):
        running[own[1:]] = runs.count[own[:-1]].cumsum()
    return running


def _accepted_split(runs: Runs, running: Floats, start: int, stop: int) -> _Split | None:
    entries = slice(runs.first_entry[start], runs.first_entry[stop])
    label, count = runs.label[entries], runs.count[entries]
    whole = np.bincount(label, count, runs.classes)
    if (rows := whole.sum()) <= 1:
        return None
    outside = np.full(runs.classes, np.inf)
    np.minimum.at(outside, label, running[entries])
    before = running[entries] - outside[label]
    # Moving an entry to the left changes only its own class's terms, however many classes exist.
    after = whole[label] - before
    moved = _n_lg_n(before + count) - _n_lg_n(before) + _n_lg_n(after - count) - _n_lg_n(after)
    sizes = runs.first_entry[start + 1 : stop] - entries.start
    on_left = count.cumsum()[sizes - 1]
    changes = _n_lg_n(on_left) + _n_lg_n(rows - on_left) - _n_lg_n(rows) - moved.cumsum()[sizes - 1]
    best = int(np.argmax(changes <= changes.min() + _TIE * abs(_n_lg_n(rows))))
    size = sizes[best]
    left, right = np.bincount(label[:size], count[:size]), np.bincount(label[size:], count[size:])
    price = math.log2(rows - 1) + math.log2(3 ** int(np.count_nonzero(whole)) - 2)
    price -= _code_bits(whole) - _code_bits(left) - _code_bits(right)
    if -changes[best] <= max(price, 0):
        return None
    return _Split(changes[best], start, start + 1 + best, stop)


def _n_lg_n(counts: Floats) -> Floats:
    return counts * np.log2(np.where(counts > 0, counts, 1))


def _code_bits(counts: Array) -> float:
    """The number of classes present, times their entropy."""
    return float(-np.count_nonzero(counts) * _n_lg_n(counts / counts.sum()).sum())
