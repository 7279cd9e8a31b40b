"""Searches each row, checks the answer by scoring it, and says it in the user's values."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np
import pandas as pd

from pellucid.counterfactuals.goals import Goal, goals_of, margins_of
from pellucid.counterfactuals.graph import constants, graph_of
from pellucid.counterfactuals.moves import Moves, allowed_moves
from pellucid.counterfactuals.search import NOTHING, Found, Row, Search
from pellucid.data.encoding import column_positions
from pellucid.data.frames import Frame, as_frame
from pellucid.data.schema import Feature
from pellucid.forms.fitted import Fitted
from pellucid.inspection.cells import in_own_units
from pellucid.runtime import checks
from pellucid.runtime.arrays import Array, Integers, batches
from pellucid.runtime.progress import report
from pellucid.runtime.threads import check_interrupt
from pellucid.scoring import input_columns, input_schema

_BATCH_ROWS, _BATCH_VALUES = 256, 2**22
_ROUNDING = 1e-12


class Status(StrEnum):
    LEAST = "least"
    UNPROVED = "not proved least"
    ALREADY = "already"
    NONE = "none"
    CUT_SHORT = "cut short"


@dataclass(frozen=True)
class Question:
    """The arguments of `Model.counterfactuals`."""

    toward: Any
    at_least: Any
    at_most: Any
    frozen: Any
    directions: Any
    ranges: Any
    max_columns: int


def counterfactuals(fitted: Fitted, X: Any, question: Question) -> pd.DataFrame:
    most = checks.whole_number("max_columns", question.max_columns, 1)
    goals = goals_of(fitted.output, question.toward, question.at_least, question.at_most)
    moves = allowed_moves(fitted, question.frozen, question.directions, question.ranges)
    before = input_columns(fitted, frame := as_frame(X))
    after, statuses = [column.copy() for column in before], list[Status]()
    values = sum(len(one.values) + _BATCH_ROWS for one in moves.values())
    for batch in batches(after, min(_BATCH_ROWS, 1 + _BATCH_VALUES // max(values, 1))):
        report("Searching", f"{len(statuses):,} of {frame.rows:,} rows")
        statuses += _change(fitted, batch, moves, goals, most)
    return _lines(fitted, frame, before, after, np.array(statuses, str))


def _change(
    fitted: Fitted, columns: list[Array], moves: Mapping[int, Moves], goals: list[Goal], most: int
) -> list[Status]:
    """Make each row's least change in place. Of several goals, any that it lacks will do."""
    scores = fitted.form.scores(columns)
    is_met = np.array([goal.is_met(fitted.output, scores) for goal in goals])
    if is_met.all():
        return [Status.ALREADY] * len(scores)
    batch, best = _Batch(fitted, columns, moves), dict[int, Found]()
    for goal, own in zip(goals, is_met, strict=True):
        rows = np.flatnonzero(~own).tolist()
        limits = {row: int(min(most, best.get(row, NOTHING).changes)) for row in rows}
        for row, found in batch.least(goal, limits).items():
            best[row] = best.get(row, NOTHING).or_less(found)
    for row, found in best.items():
        if found.points is not None:
            batch.move(columns, [row], found.points[None])
    return [_status(best.get(row)) for row in range(len(scores))]


def _status(found: Found | None) -> Status:
    if found is None:
        return Status.ALREADY
    if found.points is None:
        return Status.NONE if found.is_proved else Status.CUT_SHORT
    return Status.LEAST if found.is_proved else Status.UNPROVED


class _Batch:
    """Some rows, and the model as a graph over their values and those that they may move to."""

    def __init__(self, fitted: Fitted, columns: list[Array], moves: Mapping[int, Moves]) -> None:
        self._fitted, self._columns, self._points = fitted, columns, dict[int, Array]()
        self._own, self._lowest, self._highest = np.zeros(
            (3, len(columns[0]), len(columns)), np.intp
        )
        self._first_size, sizes = np.zeros(len(columns), np.intp), [np.empty((len(columns[0]), 0))]
        for at, one in moves.items():
            self._first_size[at + 1 :] += (own := self._place(at, one)).shape[1]
            sizes.append(own)
        self._sizes = np.hstack(sizes)
        self._graph = graph_of(fitted.form, self._points, len(columns))
        self._constants = constants(fitted.form, columns, set(moves))

    def _place(self, at: int, moves: Moves) -> Array:
        """Lay out a column's points, with codes and gaps last. Gives each row's moves to them."""
        column, count = self._columns[at], len(moves.values)
        distinct, which = np.unique(np.concatenate([moves.values, column]), return_inverse=True)
        order = np.argsort(~moves.is_ordinary(distinct), kind="stable")
        self._points[at], places = distinct[order], order.argsort()[which]
        sizes = np.full((len(column), len(distinct)), np.inf)
        sizes[:, places[:count]] = moves.sizes(column)
        sizes[np.arange(len(column)), places[count:]] = 0.0
        is_allowed = np.isfinite(sizes)
        self._own[:, at], self._lowest[:, at] = places[count:], is_allowed.argmax(axis=1)
        self._highest[:, at] = len(distinct) - 1 - is_allowed[:, ::-1].argmax(axis=1)
        return sizes

    def least(self, goal: Goal, most_columns: Mapping[int, int]) -> dict[int, Found]:
        """For each of these rows.

        An exact tie may meet the goal, or fail by its last bit. Scoring tells, and a row whose
        answer fails is searched again for one that is clear of ties.
        """
        search = Search(*self._graph, margins_of(self._fitted.output, goal))
        rows, found = list(most_columns), {}
        for rounding in (_ROUNDING, -_ROUNDING):
            for at in rows:
                check_interrupt()
                found[at] = search.least(
                    self._row(at), self._constants[at], most_columns[at], rounding
                )
            rows = self._failing(goal, {at: found[at].points for at in rows})
        return found | dict.fromkeys(rows, NOTHING._replace(is_proved=False))

    def _row(self, at: int) -> Row:
        ranges = self._lowest[at], self._highest[at]
        return Row(self._own[at], *ranges, self._first_size, self._sizes[at])

    def _failing(self, goal: Goal, answers: Mapping[int, Integers | None]) -> list[int]:
        if not (rows := [row for row, points in answers.items() if points is not None]):
            return []
        changed = [column[rows] for column in self._columns]
        self.move(changed, range(len(rows)), np.array([answers[row] for row in rows]))
        is_met = goal.is_met(self._fitted.output, self._fitted.form.scores(changed))
        return np.array(rows)[~is_met].tolist()

    def move(self, columns: list[Array], rows: Sequence[int], points: Integers) -> None:
        for at, values in self._points.items():
            columns[at][rows] = values[points[:, at]]


def _lines(
    fitted: Fitted, frame: Frame, before: list[Array], after: list[Array], statuses: Array
) -> pd.DataFrame:
    """One for each change, or for a row without any."""
    changes = list(_changes(fitted, frame, before, after))
    unchanged = np.flatnonzero(~np.isin(statuses, [Status.LEAST, Status.UNPROVED]))
    changes += [(row, None, None, None) for row in unchanged.tolist()]
    changes.sort(key=lambda line: line[0])
    lines = pd.DataFrame(changes, columns=["row", "column", "value", "to"], dtype=object)
    rows, output = lines["row"].to_numpy(np.intp), fitted.output
    scores = fitted.form.scores(after)[rows]
    results = {"row": rows, "status": statuses[rows], "prediction": output.predictions(scores)}
    if output.classes is not None:
        chances = output.probabilities(scores)
        results["probability"] = chances[np.arange(len(rows)), output.chosen(scores)]
    return lines.assign(**results)


def _changes(
    fitted: Fitted, frame: Frame, before: list[Array], after: list[Array]
) -> Iterator[tuple[int, str | None, Any, Any]]:
    for at, position in column_positions(input_schema(fitted), frame).items():
        feature, old, new = fitted.schema.features[at], before[at], after[at]
        if not len(rows := np.flatnonzero((old != new) & (new == new))):
            continue
        # A level that the model does not know has no name but in the table.
        is_named = feature.kind.has_levels
        values = frame.column(position).iloc[rows] if is_named else _decoded(feature, old[rows])
        for row, value, to in zip(rows.tolist(), values, _decoded(feature, new[rows]), strict=True):
            yield row, feature.name, None if pd.isna(value) else value, to


def _decoded(feature: Feature, column: Array) -> list[Any]:
    values = in_own_units(feature, column)
    return [
        int(one) if feature.whole and one is not None and one.is_integer() else one
        for one in values
    ]
