"""The cuts that follow the classes along a column: Fayyad and Irani's MDLP, and Holte's OneR."""

import heapq
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pellucid.algorithms.bins import balanced_starts
from pellucid.algorithms.discretize.values import distinct_values, regular_rows
from pellucid.data.training import Training
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.jit import kernel
from pellucid.runtime.threads import check_interrupt

_TIE = 1e-12  # of the bits in play: closer cuts differ by rounding alone, and the first is taken
_LEAST_MAJORITY, _TINY_MAJORITY = 6, 2
_MOST_CELLS = 2**22  # in the tables from which a limited number of cuts is chosen


def class_cuts(
    training: Training, weight: Floats, position: int, strategy: str, most: int
) -> Floats:
    distinct = distinct_values(training, position)
    if len(distinct.values) < 2:
        return np.empty(0)
    runs = _class_runs(training, weight, position, distinct.values)
    starts = (_mdlp_starts if strategy == "mdlp" else _oner_starts)(runs, most)
    return distinct.cuts_before(runs.first_value[starts])


@dataclass(frozen=True, eq=False)
class _ClassRuns:
    """A sparse table of runs by classes, with its entries in the order of their runs.

    A run is one value, or neighbouring values whose rows are all of one class. Neither entropy
    nor errors ever favour a cut inside it.
    """

    first_value: Integers  # of each run, among the column's distinct values
    first_entry: Integers  # of each run, and then the number of entries
    label: Integers  # each entry's class
    count: Floats  # and its weight, in rows
    classes: int

    def __len__(self) -> int:
        return len(self.first_value)

    def table(self, starts: Integers) -> Floats:
        """The (bins, classes) counts, if later bins start at these runs."""
        sizes = np.diff(self.first_entry[np.concatenate([[0], starts, [len(self)]])])
        cell = np.arange(len(sizes)).repeat(sizes) * self.classes + self.label
        counts = np.bincount(cell, self.count, len(sizes) * self.classes)
        return counts.astype(np.float64).reshape(-1, self.classes)


def _class_runs(training: Training, weight: Floats, position: int, values: Floats) -> _ClassRuns:
    assert training.classes is not None
    sample, classes = training.sample, len(training.classes)
    rows = np.flatnonzero(regular_rows(training, position))
    rows = rows[sample.columns[position][rows].argsort()]
    label = sample.y[rows].astype(np.intp)
    first_row = sample.columns[position][rows].searchsorted(values)
    lowest, highest = np.minimum.reduceat(label, first_row), np.maximum.reduceat(label, first_row)
    continues = (lowest[1:] == highest[:-1]) & (highest[1:] == lowest[:-1])
    first_value = np.flatnonzero(np.append(True, ~continues))
    run = np.arange(len(first_value)).repeat(np.diff(first_row[first_value], append=len(rows)))
    cells, entry = np.unique(run * classes + label, return_inverse=True)
    first_entry = cells.searchsorted(np.arange(len(first_value) + 1) * classes)
    count = np.bincount(entry, weight[rows]).astype(np.float64)
    return _ClassRuns(first_value, first_entry, cells % classes, count, classes)


class _Split(NamedTuple):
    change: float  # in the bits that the classes take, so the best split sorts first
    start: int
    cut: int
    stop: int


def _mdlp_starts(runs: _ClassRuns, most: int) -> Integers:
    """The runs that start later bins: split by entropy while that shortens the description.

    Under a limit, the splits that gain most come first.
    """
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


def _running_counts(runs: _ClassRuns) -> Floats:
    """For each entry, the count of its own class in all earlier entries."""
    running = np.zeros(len(runs.label))
    by_class = runs.label.astype(np.uint8).argsort(kind="stable")
    for own in np.split(by_class, np.bincount(runs.label).cumsum()[:-1]):
        running[own[1:]] = runs.count[own[:-1]].cumsum()
    return running


def _accepted_split(runs: _ClassRuns, running: Floats, start: int, stop: int) -> _Split | None:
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


def _oner_starts(runs: _ClassRuns, most: int) -> Integers:
    """The runs that start later bins, each with a majority of some size, as Weka sweeps them.

    Under a limit, those are kept that leave fewest errors.
    """
    # On a tiny table, half of an average class is enough.
    least = np.clip(runs.count.sum() // (2 * runs.classes), _TINY_MAJORITY, _LEAST_MAJORITY)
    majority = np.full(len(runs), -1)
    _sweep(runs.first_entry, runs.label, runs.count, least, np.zeros(runs.classes), majority)
    starts = _changes(np.flatnonzero(majority >= 0), majority[majority >= 0])
    if len(starts) < most:
        return starts
    room = max(_MOST_CELLS // max(most, runs.classes), most)
    if len(starts) >= room:
        sizes = np.add.reduceat(runs.count, runs.first_entry[np.append(0, starts)])
        starts = starts[balanced_starts(sizes, room) - 1]
    if len(starts) >= most:  # or else all fit, and a search would cost the square of their number
        starts = starts[_fewest_errors(runs.table(starts), most) - 1]
    return _changes(np.append(0, starts), runs.table(starts).argmax(axis=1))


def _changes(starts: Integers, majority: Integers) -> Integers:
    return starts[1:][majority[1:] != majority[:-1]]


@kernel
def _sweep(
    first_entry: Array, label: Array, count: Array, least: float, held: Array, majority: Array
) -> None:
    """Write each bin's majority class at its first run. The first class wins a tie."""
    start = leader = 0
    for run in range(len(majority)):
        top = first_entry[run]
        for entry in range(first_entry[run], first_entry[run + 1]):
            if count[entry] > count[top]:
                top = entry
        if held[leader] >= least and label[top] != leader:
            start = run
            for other in range(len(held)):
                held[other] = 0.0
        for entry in range(first_entry[run], first_entry[run + 1]):
            own = label[entry]
            held[own] += count[entry]
            if held[own] > held[leader] or (held[own] == held[leader] and own < leader):
                leader = own
        majority[start] = leader


def _fewest_errors(table: Floats, most: int) -> Integers:
    """Join the (bins, classes) table's neighbours into at most so many; return later starts."""
    before = np.vstack([np.zeros(table.shape[1]), table.cumsum(axis=0)])
    right = [before.max(axis=1)]  # rows classed rightly in each prefix, with one bin, two, ...
    for _ in range(most - 2):
        right.append((before + np.maximum.accumulate(right[-1][:, None] - before)).max(axis=1))
    bounds = [len(table)]
    for earlier in reversed(right):
        end = bounds[-1]
        bounds.append(int(np.argmax(earlier[: end + 1] + (before[end] - before[: end + 1]).max(1))))
    return np.setdiff1d(bounds, [0, len(table)])
