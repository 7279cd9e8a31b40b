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
from pellucid.runtime.lanes import load, splat, store
from pellucid.runtime.threads import Workers, check_interrupt, row_blocks

_WORK_PER_CALL = 4_000_000  # rows and steps of a cell; Ctrl-C and time limits wait for this many


class Schedule(NamedTuple):
    """For each output of each term: how it is boosted, and what its last visit found."""

    term: Integers
    hurdle: Floats  # its own multiple of the threshold
    rate: Floats
    gain: Array  # lanes: the best that is left
    has_moved: Array
    held_out: Floats  # the two sums that `sweep` returned for its steps

    @classmethod
    def of(cls, term: Integers, hurdle: Floats, rate: Floats) -> "Schedule":
        count = len(term)
        found = lanes.zeros(count), np.zeros(count, bool), np.zeros((count, 2))
        return cls(term, hurdle, rate, *found)


class Pace(NamedTuple):
    """What the visits to one output share in a round."""

    output: int
    threshold: float
    smoothing: float
    noise: float
    row_hessian: float


class Visitor(Sweeper):
    def __init__(self, rows: int, capacity: int, workers: Workers) -> None:
        super().__init__(rows, capacity, workers)
        self.capacity = capacity
        self._scratch = self.entries, self.histogram, lanes.zeros(3 * capacity)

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
        one_by_one, last = bool(triples) or len(row_blocks(len(rows.fold))) > 1, NOTHING
        work = len(rows.fold) + self.capacity / schedule.rate[due[0]]
        batch = 1 if one_by_one else 1 + int(_WORK_PER_CALL / work)
        for first in range(0, len(due), batch):
            check_interrupt()
            if deadline.passed():
                break
            if one_by_one:
                self._prepare(due[first], last, schedule, pace, rows, terms, triples)
            now = due[first : first + batch]
            last = visit_terms(now, last, one_by_one, schedule, pace, rows, terms, *self._scratch)
        return schedule.term[last : last + 1]

    def _prepare(
        self,
        at: int,
        last: int,
        schedule: Schedule,
        pace: Pace,
        rows: Rows,
        terms: Terms,
        triples: dict[int, TermGrid],
    ) -> None:
        term = schedule.term[at]
        sums = self.sweep(rows, terms, term, NOTHING if last == NOTHING else schedule.term[last])
        if last != NOTHING:
            schedule.held_out[last] = sums
        if grid := triples.get(term):
            update = terms.updates[terms.layout[term, START] :][: grid.cells]
            own = pace.threshold * schedule.hurdle[at], schedule.rate[at], pace.row_hessian
            found = boost_triple(self.histogram, update, grid.shape, *own)
            schedule.gain[at], schedule.has_moved[at] = found


@kernel
def visit_terms(
    due: Integers,
    last: int,
    is_prepared: bool,
    schedule: Schedule,
    pace: Pace,
    rows: Rows,
    terms: Terms,
    entries: Array,
    histogram: Array,
    scratch: Array,
) -> int:
    """`last`, here and as returned, is the entry whose update the rows have yet to follow."""
    first_row: Any = np.intp(0)  # a literal would compile a sweep of its own
    for at in due:
        term = schedule.term[at]
        if not is_prepared:
            pending = NOTHING if last == NOTHING else schedule.term[last]
            arguments = terms.layout, terms.updates, term, pending, entries, histogram
            agreement, size = sweep(rows, first_row, len(rows.fold), *arguments)
            if last != NOTHING:
                schedule.held_out[last, 0], schedule.held_out[last, 1] = agreement, size
        own, outputs = terms.layout[term], len(terms.has_changed)
        start = own[START] * outputs + pace.output * own[CELLS]
        table, update = terms.tables[start : start + own[CELLS]], terms.updates[own[START] :]
        gain, has_moved = load(schedule.gain, at), schedule.has_moved[at]
        settings = pace.threshold * schedule.hurdle[at], schedule.rate[at], pace.row_hessian
        if own[SIDES] == 1:
            shape = own[ORDERED], own[DIRECTION], pace.noise, pace.smoothing
            gain, has_moved = boost_shape(histogram, table, update, scratch, *shape, *settings)
        elif own[SIDES] == 2:
            pair = load(terms.members, term), own[CELLS] // own[STRIDE], own[STRIDE]
            gain, has_moved = boost_pair(histogram, update, scratch, *pair, *settings)
        store(schedule.gain, at, gain)
        schedule.has_moved[at], last = has_moved, at if has_moved else NOTHING
        if has_moved:
            is_first = not terms.has_changed[pace.output, term]
            terms.has_changed[pace.output, term] = True
            _add_update(table, update, terms.shares[own[START] :], terms.marked[start:], is_first)
    return last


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
