"""Visits terms in turn: a pass over the rows for each, and then steps on its histogram.

A visit to a small table takes microseconds, so one kernel makes many.
"""

from typing import Any, NamedTuple

import numpy as np

from pellucid.algorithms.ebm.grids import TermGrid
from pellucid.algorithms.ebm.steps import boost_pair, boost_shape
from pellucid.algorithms.ebm.sweeps import NOTHING, Rows, Sweeper, sweep
from pellucid.algorithms.ebm.tables import (
    CELLS,
    DIRECTION,
    ORDERED,
    SIDES,
    START,
    STRIDE,
    Terms,
)
from pellucid.algorithms.ebm.triples import boost_triple
from pellucid.runtime import lanes
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.deadline import Deadline
from pellucid.runtime.jit import helper, kernel
from pellucid.runtime.lanes import largest, load, splat, store
from pellucid.runtime.threads import Workers, check_interrupt

_WORK_PER_CALL = 4_000_000  # rows and steps of a cell; Ctrl-C and time limits wait for this many


class Schedule(NamedTuple):
    """For each output of each term: how it is boosted, and what its last visit found."""

    term: Integers
    hurdle: Floats  # its own multiple of the threshold
    rate: Floats
    gains: Array  # lanes: the best that each bag has left
    gain: Floats  # the best of those
    has_moved: Array
    support: Floats  # in standard errors, how much its steps helped the held-out rows

    @classmethod
    def of(cls, term: Integers, hurdle: Floats, rate: Floats) -> "Schedule":
        count = len(term)
        found = lanes.zeros(count), np.zeros(count), np.zeros(count, bool), np.zeros(count)
        return cls(term, hurdle, rate, *found)


class Pace(NamedTuple):
    """What the visits to one output share in a round."""

    output: int
    threshold: float
    smoothing: float
    noise: float
    row_hessian: float


class Visitor(Sweeper):
    """A sweeper that also has room for the steps."""

    def __init__(self, rows: int, capacity: int, workers: Workers) -> None:
        super().__init__(rows, capacity, workers)
        self.capacity = capacity
        self._scratch = lanes.zeros(3 * capacity)

    def visit(
        self,
        due: Integers,
        schedule: Schedule,
        pace: Pace,
        rows: Rows,
        terms: Terms,
        triples: dict[int, TermGrid],
        deadline: Deadline,
    ) -> Integers:
        """Visit these entries while time lasts. Return the term whose update is pending, if any.

        Where the rows are shared among threads, or NumPy steps a triple, terms go one by one.
        """
        one_by_one = bool(triples) or self.is_shared(rows)
        work = len(rows.fold) + self.capacity / float(schedule.rate[due[0]])
        batch = 1 if one_by_one else 1 + int(_WORK_PER_CALL / work)
        state = schedule, pace, rows, terms, self.entries, self.histogram, self._scratch
        last, agreement, size = NOTHING, 0.0, 0.0
        for first in range(0, len(due), batch):
            check_interrupt()
            if deadline.passed():
                break
            now = due[first : first + batch]
            if one_by_one:
                term = schedule.term[now[0]]
                pending = NOTHING if last == NOTHING else schedule.term[last]
                agreement, size = self.sweep(rows, terms, term, pending)
                if term in triples:
                    self._boost_triple(triples[term], now[0], schedule, pace, terms)
            last = visit_terms(now, last, one_by_one, agreement, size, *state)
        return schedule.term[:0] if last == NOTHING else schedule.term[last : last + 1]

    def _boost_triple(
        self, grid: TermGrid, at: int, schedule: Schedule, pace: Pace, terms: Terms
    ) -> None:
        update = terms.updates[terms.layout[schedule.term[at], START] :][: grid.cells]
        settings = pace.threshold * schedule.hurdle[at], schedule.rate[at], pace.row_hessian
        found = boost_triple(self.histogram, update, grid.shape, *settings)
        schedule.gains[at], schedule.has_moved[at] = found


@kernel
def visit_terms(
    due: Integers,
    last: int,
    is_swept: bool,
    agreement: float,
    size: float,
    schedule: Schedule,
    pace: Pace,
    rows: Rows,
    terms: Terms,
    entries: Array,
    histogram: Array,
    scratch: Array,
) -> int:
    """`last`, here and as returned, is the entry whose update the rows have yet to follow.

    If the one term that is due `is_swept` already, `agreement` and `size` are what that returned.
    """
    first_row: Any = np.intp(0)  # a literal would compile a sweep of its own
    for at in due:
        term = schedule.term[at]
        if not is_swept:
            pending = NOTHING if last == NOTHING else schedule.term[last]
            arguments = terms.layout, terms.updates, term, pending, entries, histogram
            agreement, size = sweep(rows, first_row, len(rows.fold), *arguments)
        if last != NOTHING and size * pace.noise > 0:
            schedule.support[last] = (agreement + size / 2) / (size * pace.noise) ** 0.5
        last = at if _boost(at, schedule, pace, terms, histogram, scratch) else NOTHING
    return last


@helper
def _boost(
    at: int, schedule: Schedule, pace: Pace, terms: Terms, histogram: Array, scratch: Array
) -> bool:
    """Step an entry's table, and say whether it moved. A triple comes with its update."""
    term = schedule.term[at]
    own, outputs = terms.layout[term], len(terms.has_changed)
    start = own[START] * outputs + pace.output * own[CELLS]
    table, update = terms.tables[start : start + own[CELLS]], terms.updates[own[START] :]
    gains, has_moved = load(schedule.gains, at), schedule.has_moved[at]
    settings = pace.threshold * schedule.hurdle[at], schedule.rate[at], pace.row_hessian
    if own[SIDES] == 1:
        shape = own[ORDERED], own[DIRECTION], pace.noise, pace.smoothing
        gains, has_moved = boost_shape(histogram, table, update, scratch, *shape, *settings)
    elif own[SIDES] == 2:
        pair = load(terms.members, term), own[CELLS] // own[STRIDE], own[STRIDE]
        gains, has_moved = boost_pair(histogram, update, scratch, *pair, *settings)
    store(schedule.gains, at, gains)
    schedule.gain[at], schedule.has_moved[at] = largest(gains), has_moved
    if has_moved:
        is_first = not terms.has_changed[pace.output, term]
        terms.has_changed[pace.output, term] = True
        _add_update(table, update, terms.shares[own[START] :], terms.marked[start:], is_first)
    return bool(has_moved)


@helper
def _add_update(table: Array, update: Array, shares: Array, marked: Array, is_first: bool) -> None:
    """Keep the table as it was if this is its first change, and fill the update's spare cell."""
    mean = splat(0.0)
    for cell in range(len(table)):
        if is_first:
            store(marked, cell, load(table, cell))
        store(table, cell, load(table, cell) + load(update, cell))
        mean += load(update, cell) * shares[cell]
    store(update, len(table), mean)
