"""The exact optimum of k-means on a line.

Dynamic programming finds the best partition when each group has a price, in O(n log n) time and
O(n) memory. The least squared error is convex in the number of groups, so some price gives the
number that is wanted, and a few passes find it. No table of values by groups is ever held.
"""

from typing import NamedTuple

import numpy as np

from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.jit import helper, kernel
from pellucid.runtime.threads import check_interrupt, row_blocks

_WEIGHT, _SUM, _SQUARES, _COST = range(4)  # what is kept for each prefix of the values
_START, _FROM = range(2)  # a candidate start of the last group, and the first end that it serves
_WIDEST_GAP = 1e12  # in spans of a group; past this, float64 could not tell the values apart


class _Partition(NamedTuple):
    bounds: Integers  # from zero to the number of values
    error: float

    @property
    def groups(self) -> int:
        return len(self.bounds) - 1


def kmeans_starts(values: Floats, weight: Floats, groups: int) -> Integers:
    """Where each later group starts, among rising, finite values."""
    count = len(values)
    if count <= groups:
        return np.arange(1, count)
    weight = weight / weight.max()
    places = _places(values, weight, groups)
    prefixes = _prefix_sums(places, weight)

    def measured(bounds: Integers) -> _Partition:
        starts = bounds[:-1]
        means = np.add.reduceat(weight * places, starts) / np.add.reduceat(weight, starts)
        return _Partition(bounds, np.sum(weight * (places - means.repeat(np.diff(bounds))) ** 2))

    few, many = measured(np.array([0, count])), _Partition(np.arange(count + 1), 0.0)
    while few.groups < groups:
        price = (few.error - many.error) / (many.groups - few.groups)  # at which these two tie
        found = measured(_best_bounds(prefixes, price))
        if not few.groups < found.groups < many.groups:
            return _spliced(few.bounds, many.bounds, groups)[1:-1]
        few, many = (found, many) if found.groups <= groups else (few, found)
    return few.bounds[1:-1]


def _places(values: Floats, weight: Floats, groups: int) -> Floats:
    """The values on a scale where squares neither overflow nor drown the small differences.

    A gap so wide that no best group can span it is narrowed, to a width that still forbids that.
    """
    gaps = np.diff(values / 2 if np.abs(values).max() > 1 else values)
    inner = gaps.copy()
    widest = np.sort(np.argpartition(gaps, len(gaps) - groups)[len(gaps) - groups + 1 :])
    inner[widest] = 0
    span = np.add.reduceat(inner, np.append(0, widest)).max() or 1.0
    with np.errstate(over="ignore", divide="ignore"):
        forbidding = min(np.sqrt(weight.sum() / weight.min()), _WIDEST_GAP)
        places = np.append(0, np.minimum(gaps / span, forbidding).cumsum())
    return places - np.average(places, weights=weight)


def _prefix_sums(places: Floats, weight: Floats) -> Floats:
    prefixes = np.zeros((len(places) + 1, _COST + 1))
    for power in (_WEIGHT, _SUM, _SQUARES):
        prefixes[1:, power] = (weight * places**power).cumsum()
    return prefixes


def _best_bounds(prefixes: Floats, price: float) -> Integers:
    count = len(prefixes) - 1
    previous, queue = np.zeros(count + 1, np.int64), np.zeros((count + 1, 2), np.int64)
    head = tail = 0
    for start, stop in row_blocks(count):
        head, tail = _extend(prefixes, price, previous, queue, head, tail, start + 1, stop + 1)
        check_interrupt()
    bounds = [count]
    while bounds[-1]:
        bounds.append(previous.item(bounds[-1]))
    return np.array(bounds[::-1])


def _spliced(few: Integers, many: Integers, groups: int) -> Integers:
    """Two partitions tie at a price, and so does the head of one joined to the other's tail.

    The joint is where a group of the finer lies within a group of the coarser.
    """
    extra = groups - (len(few) - 1)
    joint = np.argmax(many[extra + 1 : groups + 1] <= few[1:])
    return np.concatenate([many[: joint + extra + 1], few[joint + 1 :]])


@kernel
def _extend(
    prefixes: Array,
    price: float,
    previous: Array,
    queue: Array,
    head: int,
    tail: int,
    first: int,
    stop: int,
) -> tuple[int, int]:
    """Find the least cost of each of these prefixes, and where its last group starts.

    Once a later start beats an earlier one it does so for good, so the candidates form a queue.
    """
    last = len(prefixes) - 1
    for end in range(first, stop):
        while head < tail and queue[head + 1, _FROM] <= end:
            head += 1
        previous[end] = queue[head, _START]
        prefixes[end, _COST] = _cost(prefixes, previous[end], end) + price
        if end == last or not _beats(prefixes, end, queue[tail, _START], last):
            continue
        takeover = end + 1
        while tail >= head:
            rival, lost = queue[tail, _START], max(queue[tail, _FROM], end + 1)
            if not _beats(prefixes, end, rival, lost):
                takeover = _first_win(prefixes, end, rival, lost)
                break
            tail -= 1
        tail += 1
        queue[tail, _START], queue[tail, _FROM] = end, takeover
    return head, tail


@helper
def _first_win(prefixes: Array, start: int, rival: int, lost: int) -> int:
    """Gallop, then bisect: the first end at which `start` wins is seldom far past `lost`."""
    won, step = len(prefixes) - 1, 1
    while won - lost > 1:
        probe = min(lost + step, (lost + won) // 2)
        if _beats(prefixes, start, rival, probe):
            won = probe
        else:
            lost, step = probe, 2 * step
    return won


@helper
def _beats(prefixes: Array, start: int, rival: int, end: int) -> bool:
    return _cost(prefixes, start, end) < _cost(prefixes, rival, end)


@helper
def _cost(prefixes: Array, start: int, end: int) -> float:
    """Of the values before `end`, if their last group begins at `start`."""
    low, high = np.uintp(start), np.uintp(end)
    weight = prefixes[high, _WEIGHT] - prefixes[low, _WEIGHT]
    total = prefixes[high, _SUM] - prefixes[low, _SUM]
    squares = prefixes[high, _SQUARES] - prefixes[low, _SQUARES]
    return prefixes[low, _COST] + (squares - total * total / weight if weight > 0 else 0.0)
