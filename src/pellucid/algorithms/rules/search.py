"""Finds the test that best narrows a rule, by FOIL's gain, for the learners that are greedy.

Every threshold, level, special code and gap is in the running, but few are looked at. Rows are
added up in bands of neighbouring codes, whose sums bound the gain of every cut in them. Only the
bands that could hold the best cut are then read row by row, from entries that are sorted once.

An entry is a row's code in the upper half of 64 bits, and its position in the lower. A row's signed
weight is above zero if it is of the class sought, below zero if not, and zero if left out.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pellucid.algorithms.bins import balanced_starts
from pellucid.algorithms.trees.binning import BinnedColumns
from pellucid.algorithms.trees.state import ColumnRanks
from pellucid.data.training import Training
from pellucid.forms.condition import Condition, Conjunction
from pellucid.forms.paths import Region
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.jit import helper, kernel
from pellucid.runtime.lanes import prefetch
from pellucid.runtime.threads import Workers, check_interrupt

_BLOCK_ENTRIES = 2**20  # a millisecond or two of work, which is worth a thread
_MOST_BANDS = 256  # of a column's ordered codes
_AHEAD = 16  # rows, whose bands are fetched before they are needed
_ROUNDING = 1e-6  # of a gain, as a share of the positives' weight; weights are float32
_GAIN, _LOW, _HIGH, _POSITIVE, _NEGATIVE, _TANGENT = range(6)  # places in a column's best test


class RuleTest(NamedTuple):
    """Holds for the rows whose code in a column is from `low` up to, but not at, `high`."""

    column: int
    low: int
    high: int


class Refinement(NamedTuple):
    """A test that narrows a rule, with the weights that the rule would then cover."""

    test: RuleTest
    gain: float
    positive: float
    negative: float


Tests = tuple[RuleTest, ...]


class _Bands(NamedTuple):
    """Numbered across all columns. An unordered code has its own, and a column's last is empty."""

    of_row: Array  # (rows, columns), in as few bytes as will do
    first: Array  # each column's, and then the number of all
    code: Array  # each band's lowest
    start: Array  # where its rows start among the column's sorted entries


def _banded(ranks: ColumnRanks) -> _Bands:
    most = min(math.isqrt(ranks.codes.shape[1]) + 1, _MOST_BANDS)
    is_narrow = (most + 1 + ranks.size - ranks.ordered).sum() <= 2**16
    of_row = np.empty(ranks.codes.shape[::-1], np.uint16 if is_narrow else np.uint32)
    first, lowest, starts = [0], [], []
    for at, (codes, size, ordered) in enumerate(zip(*ranks[:3], strict=True)):
        rows = np.bincount(codes, minlength=size)
        later = balanced_starts(rows[:ordered], most)
        own = np.concatenate([[0] * bool(ordered), later, np.arange(ordered, size + 1)]).astype(int)
        band_of_code = np.arange(first[-1], first[-1] + len(own) - 1).repeat(np.diff(own))
        of_row[:, at] = band_of_code.take(codes)
        first.append(first[-1] + len(own))
        lowest.append(own)
        starts.append(np.append(0, rows.cumsum())[own])
    return _Bands(of_row, np.array(first), np.concatenate(lowest), np.concatenate(starts))


class RuleSearch:
    """The training rows, ranked and sorted by each column."""

    def __init__(self, training: Training, workers: Workers) -> None:
        self.training, self._workers = training, workers
        self.columns = BinnedColumns(training, workers)
        self.ranks = self.columns.ranks
        self._sorted = self.ranks.codes.astype(np.int64)
        self._sorted <<= 32
        self._sorted |= np.arange(self._sorted.shape[1])
        workers.map(np.ndarray.sort, list(self._sorted))
        self._bands = _banded(self.ranks)
        self._signed = np.zeros(self._sorted.shape[1], np.float32)  # zero between searches

    @property
    def size(self) -> int:
        """The number of tests: one for each level, and two for each distinct number."""
        columns = zip(self.training.schema.features, self.ranks.ordered.tolist(), strict=True)
        return sum(len(one.levels) if one.kind.has_levels else 2 * count for one, count in columns)

    def passing(self, tests: Sequence[RuleTest], rows: Integers) -> Integers:
        for column, low, high in tests:
            rows = rows_within(rows, self.ranks.codes[column], low, high)
        return rows

    def allowed(self, tests: Tests, most_columns: int) -> Array:
        """The columns that keep a rule to its number of conditions, of which a column makes one."""
        used = list({test.column for test in tests})
        allowed = np.full(len(self._sorted), len(used) < most_columns)
        allowed[used] = True
        return allowed

    def refinements(
        self,
        rows: Integers,
        signed: Floats,
        least: float = 0.0,
        allowed: Array | bool = True,
        only_best: bool = False,
    ) -> list[Refinement]:
        """Each allowed column's best test on the rows, best first, if it gains and covers `least`.

        `signed` has the rows' weights, negated for other classes.
        """
        check_interrupt()
        sums, columns = self._band_sums(rows, signed), len(self._sorted)
        positive, negative = sums[: self._bands.first[1]].sum(axis=0)
        base, rounding = (positive + 1) / (positive + negative + 1), _ROUNDING * positive
        found, bars = np.empty((columns, _TANGENT + 1)), np.full(columns, np.inf)

        def scan(block: range) -> None:
            room = len(rows) + 2 * len(sums) + 1
            given = self._sorted, self._signed, self.ranks.ordered, self._bands, sums, bars
            spare = np.empty(room, np.int64), np.empty(room)
            _scan_columns(block.start, block.stop, *given, base, least, *spare, found)

        scan(range(columns))  # between bands only, which sets the gains to match
        gains = found[:, _GAIN] * allowed
        np.copyto(bars, (gains.max() if only_best else gains) - rounding, where=allowed)
        width = columns if only_best else 1 + _BLOCK_ENTRIES // len(self._signed)
        self._workers.map(
            scan, [range(columns)[at : at + width] for at in range(0, columns, width)]
        )
        self._signed[rows] = 0
        steps = _best_first(found, np.maximum(bars, rounding))
        return steps[:1] if only_best else steps

    def _band_sums(self, rows: Integers, signed: Floats) -> Floats:
        """Each band's positive and negative weight. It also notes the rows' weights."""

        def add_up(block: slice) -> Floats:
            sums = np.zeros((len(self._bands.code), 2))
            _add_to_bands(rows[block], signed[block], self._bands.of_row, self._signed, sums)
            return sums

        size = max(_BLOCK_ENTRIES // len(self._sorted), _MOST_BANDS**2)
        blocks = [slice(at, at + size) for at in range(0, max(len(rows), 1), size)]
        return functools.reduce(np.add, self._workers.map(add_up, blocks))

    def conjunction(self, tests: Sequence[RuleTest]) -> Conjunction:
        """The rule that these tests make, with one condition for each column."""
        merged: dict[int, RuleTest] = {}
        for column, low, high in tests:
            _, least, most = merged.get(column, (column, low, high))
            merged[column] = RuleTest(column, max(low, least), min(high, most))
        return Conjunction(self.training.schema, tuple(map(self._condition, merged.values())))

    def _condition(self, test: RuleTest) -> Condition:
        reading, ordered = self.columns.readings[test.column], self.ranks.ordered[test.column]
        bins = np.zeros(reading.axis.n_bins, bool)
        if test.low >= ordered:
            bins[test.low - ordered + reading.ordered] = True
            condition = Region(reading, bins).condition()
            return replace(condition, unseen=len(condition.levels) > 1)  # with the rare levels
        bins[: reading.ordered] = True
        low = self._threshold(test.column, test.low) if test.low else -math.inf
        high = self._threshold(test.column, test.high) if test.high < ordered else math.inf
        return Region(reading, bins, low, high).condition()

    def _threshold(self, column: int, code: int) -> float:
        return float(self.columns.thresholds(np.array([column]), np.array([[code - 1, code]]))[0])


def _best_first(found: Array, least_gains: Floats) -> list[Refinement]:
    columns = np.flatnonzero(found[:, _GAIN] > least_gains)
    steps = [
        Refinement(RuleTest(column, int(low), int(high)), gain, positive, negative)
        for column, (gain, low, high, positive, negative, _) in zip(
            columns.tolist(), found[columns].tolist(), strict=True
        )
    ]
    return sorted(steps, key=lambda step: -step.gain)


def rows_within(rows: Integers, codes: Array, low: int, high: int) -> Integers:
    """Those whose code is from `low` up to, but not at, `high`."""
    kept = np.empty_like(rows)
    return kept[: _keep_within(rows, codes, low, high, kept)]


@kernel
def _keep_within(rows: Array, codes: Array, low: int, high: int, kept: Array) -> int:
    count = 0
    for at in range(len(rows)):
        row = kept[np.uintp(count)] = rows[at]
        count += (low <= codes[np.uintp(row)]) & (codes[np.uintp(row)] < high)
    return count


@kernel
def _add_to_bands(rows: Array, given: Array, of_row: Array, signed: Array, sums: Array) -> None:
    columns, row_bytes = of_row.shape[1], of_row.strides[0]
    for at in range(len(rows)):
        coming = rows[min(at + _AHEAD, len(rows) - 1)] * row_bytes
        prefetch(of_row, coming >> 5)  # which counts in 32 bytes
        prefetch(of_row, (coming + row_bytes - 1) >> 5)
        row = np.uintp(rows[at])
        signed[row] = given[at]
        weight, side = abs(signed[row]), np.uintp(signed[row] < 0)
        for column in range(columns):
            sums[of_row[row, column], side] += weight


@kernel
def _scan_columns(
    start: int,
    stop: int,
    entries: Array,
    signed: Array,
    ordered: Array,
    bands: _Bands,
    sums: Array,
    bars: Array,
    base: float,
    least: float,
    own: Array,
    weights: Array,
    found: Array,
) -> None:
    """Find each column's best test. One whose gain is below the column's bar may be wrong.

    `base` is the rule's precision so far, and `least` the weight that a test must cover. A band
    that cannot reach the bar, or has one code, stands as two entries: its positives and negatives.
    """
    for column in range(start, stop):
        first, last = bands.first[column], bands.first[column + 1] - 1
        positive = negative = positive_left = negative_left = 0.0
        for band in range(first, last):
            if bands.code[band] < ordered[column]:
                positive_left += sums[band, 0]
                negative_left += sums[band, 1]
        size, bar = 0, bars[column]
        for band in range(first, last):
            good, bad = sums[band, 0], sums[band, 1]
            if not good + bad:
                continue
            # At best, a side takes all of the band's positives and none of its negatives.
            below, above = (positive + good, negative), (positive_left, negative_left - bad)
            is_wide = bands.code[band + 1] - bands.code[band] > 1 and bar < np.inf
            if is_wide and max(_gain(*below, base), _gain(*above, base)) >= bar:
                for at in range(np.uintp(bands.start[band]), np.uintp(bands.start[band + 1])):
                    entry = own[np.uintp(size)] = entries[column, at]
                    weight = weights[np.uintp(size)] = signed[np.uint32(entry)]
                    size += weight != 0
            else:
                own[size] = own[size + 1] = bands.code[band] << 32
                weights[size], weights[size + 1] = good, -bad
                size += 2
            positive, positive_left = positive + good, positive_left - good
            negative, negative_left = negative + bad, negative_left - bad
        best = found[column]
        best[_GAIN], best[_TANGENT] = 0.0, base
        size = _scan_codes(own, weights, size, ordered[column], base, least, best)
        _scan_thresholds(own, weights, size, ordered[column], base, least, best)


@helper
def _gain(positive: float, negative: float, base: float) -> float:
    ratio = (positive + 1) / (positive + negative + 1) / base
    return positive * math.log(ratio) if ratio > 1 else -np.inf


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
    top, level, slope = best[_GAIN], math.log(best[_TANGENT] / base) - 1, 1 / best[_TANGENT]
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
            if best[_GAIN] > top:
                top, slope = best[_GAIN], 1 / best[_TANGENT]
                level = top / best[_POSITIVE] - 1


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
        if gain > best[_GAIN]:
            best[_GAIN], best[_LOW], best[_HIGH], best[_TANGENT] = gain, low, high, precision
            best[_POSITIVE], best[_NEGATIVE] = positive, size - positive
