"""The few columns that push each row hardest toward an outcome, and what the row meets in each.

In a model of rules, rules stand in the columns' place.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pellucid.data.schema import Feature
from pellucid.forms.axes import Axis, LevelGroups
from pellucid.forms.fitted import Fitted, cached_per_model
from pellucid.forms.rules import Rules
from pellucid.forms.terms import Learned, as_columns
from pellucid.inspection.column_pushes import (
    by_outcome,
    check_reference,
    column_shares,
    joint_rules,
    reference_pushes,
)
from pellucid.inspection.reason_codes import codebook
from pellucid.inspection.term_statistics import part_means
from pellucid.runtime import checks
from pellucid.runtime.arrays import Array, Floats, Integers, batches, read_only
from pellucid.runtime.errors import ParameterError
from pellucid.wording.conditions import row_text
from pellucid.wording.names import cell_texts, effect_title, find_class, term_names

_DIRECTIONS = ("lower", "higher")  # a regression's two outcomes
_BATCH_VALUES = 2**19


class _Found(NamedTuple):
    """An entry for each reason that is given."""

    row: Integers
    rank: Integers
    reason: Integers  # its position in the codebook, or the rule's
    leader: Integers  # the column that adds most to it, among the codebook's; or again the rule
    effect: Floats


def reasons(
    fitted: Fitted, columns: Sequence[Array], k: int, reference: str, toward: object
) -> pd.DataFrame:
    checks.whole_number("k", k, 1)
    check_reference(fitted, reference)
    outcome, (names, outcomes) = _outcomes(fitted, columns, toward), _labels(fitted)
    each = list(_strongest(fitted, columns, outcome, reference, k))
    found = _Found(*map(np.hstack, zip(*each, strict=True))) if each[1:] else each[0]
    del each
    lines: dict[str, Any] = {
        "row": found.row,
        "rank": found.rank + 1,
        "toward": outcomes[outcome[found.row]],
        "term": names[found.leader],
        "condition": _conditions(fitted, columns, found.row, found.leader),
        effect_title(fitted): found.effect,
    }
    if not len(found.row):  # pandas could not tell that they are text
        lines |= {name: one.astype(str) for name, one in lines.items() if one.dtype == object}
    for title, texts in code_columns(fitted).items():
        lines[title] = pd.Series(texts, dtype=str).array.take(found.reason)
    return pd.DataFrame(lines, copy=False)


def code_columns(fitted: Fitted) -> dict[str, list[str | None]]:
    """What the user calls each of the codebook's reasons, if the model has codes."""
    book = codebook(fitted)
    return {"code": book.codes, "text": book.texts} if fitted.record.reason_codes else {}


def most_reasons(fitted: Fitted) -> int:
    """The ranks for which a table with a line for each row has columns. No row has more."""
    parts = len(fitted.form.parts)
    return parts if isinstance(fitted.form, Rules) else max(parts, len(codebook(fitted).columns))


def _strongest(
    fitted: Fitted, columns: Sequence[Array], outcome: Integers, reference: str, k: int
) -> Iterator[_Found]:
    """For each batch of rows."""
    form, start = fitted.form, 0
    width = max(len(form.parts), len(column_shares(fitted).part)) * len(form.baseline)
    for batch in batches(columns, 1 + _BATCH_VALUES // max(width, 1)):
        wanted = outcome[start : start + len(batch[0])]
        pushes = _part_pushes(fitted, batch, wanted)
        if isinstance(form, Rules):
            found = _ranked(pushes, k)
        else:
            shared = _by_column(fitted, batch, pushes, reference, wanted)
            found = _ranked_by_code(fitted, batch, shared, k)
        yield found._replace(row=found.row + start)
        start += len(wanted)


def _part_pushes(fitted: Fitted, columns: Sequence[Array], wanted: Integers) -> Floats:
    """(parts, rows): toward each row's wanted outcome."""
    parts = fitted.form.contributions(columns).transpose(1, 0, 2)
    if parts.shape[2] > 1:
        return parts[:, np.arange(len(wanted)), wanted]
    return parts[:, :, 0] * by_outcome(np.array([fitted.output.sign], float))[wanted]


def _by_column(
    fitted: Fitted, columns: Sequence[Array], pushes: Floats, reference: str, wanted: Integers
) -> Floats:
    """(the codebook's columns, rows): the parts' pushes shared out, and measured from a floor."""
    shares, floors = column_shares(fitted), reference_pushes(fitted, reference)
    own = pushes[shares.part] / shares.divisor[:, None]
    totals = _summed(own, shares.column[:, None], len(floors)) - floors[:, wanted]
    for part, conditions, floor in joint_rules(fitted, reference):
        tests, features = conditions.values(), fitted.schema.features
        holds = np.array([one.holds(features[one.feature], columns[one.feature]) for one in tests])
        takes = ~holds | holds.all(axis=0)
        totals[list(conditions)] += takes * ((pushes[part] - floor[wanted]) / takes.sum(axis=0))
    return totals


def _summed(values: Floats, line: Integers, count: int) -> Floats:
    """(count, rows): each of the (lines, rows) values is added to its `line`, in order."""
    rows = values.shape[1]
    places = line * rows + np.arange(rows)
    sums = np.bincount(places.ravel(), values.ravel(), count * rows)
    return np.asarray(sums, float).reshape(count, rows)


def _ranked(pushes: Floats, k: int) -> _Found:
    """Of equal pushes, the first comes first."""
    order = (-pushes.T).argsort(kind="stable")[:, :k]
    effect = pushes[order, np.arange(len(order))[:, None]]
    row, rank = (effect > 0).nonzero()
    return _Found(row, rank, order[row, rank], order[row, rank], effect[row, rank])


def _ranked_by_code(fitted: Fitted, columns: Sequence[Array], pushes: Floats, k: int) -> _Found:
    if not (book := codebook(fitted)).columns or not fitted.record.reason_codes:
        return _ranked(pushes, k)
    goes_to = book.reasons_of(columns)
    found = _ranked(_summed(pushes, goes_to, len(book.codes)), k)
    is_member = goes_to.T[found.row] == found.reason[:, None]
    return found._replace(leader=np.where(is_member, pushes.T[found.row], 0.0).argmax(axis=1))


@cached_per_model
def _labels(fitted: Fitted) -> tuple[Array, Array]:
    """The names of the rules or of the codebook's columns, and those of the outcomes."""
    classes = fitted.output.rivals
    outcomes = np.array(_DIRECTIONS, object) if classes is None else classes
    if isinstance(fitted.form, Rules):
        return np.array(term_names(fitted), object), outcomes
    names = np.array(fitted.schema.names, object)
    return names[[one.at for one in codebook(fitted).columns]], outcomes


def _outcomes(fitted: Fitted, columns: Sequence[Array], toward: object) -> Integers:
    """The outcome that each row's reasons argue for: the one asked for, or the row's own."""
    form, output = fitted.form, fitted.output
    if toward is not None:
        return np.full(len(columns[0]), given_outcome(fitted, toward))
    if output.rivals is not None:
        return output.chosen(form.scores(columns))
    unexposed = list(columns)
    for offset in form.offsets:
        unexposed[offset.feature] = np.full(len(columns[0]), offset.neutral)
    excess = form.scores(unexposed)[:, 0] - average_score(fitted)
    return (output.sign * excess >= 0).astype(np.intp)


@cached_per_model
def average_score(fitted: Fitted) -> Floats:
    """The mean over the training rows, without any exposure or offset."""
    return read_only(fitted.form.baseline + part_means(fitted.form).sum(axis=0))


def given_outcome(fitted: Fitted, toward: object) -> int:
    """The position of a class, or of a regression's direction."""
    if fitted.output.rivals is not None:
        return find_class(fitted, toward)
    if toward not in _DIRECTIONS:
        raise ParameterError(
            f"For a regression or grades, toward is 'higher' or 'lower', not {toward!r}."
        )
    return _DIRECTIONS.index(toward)


def _conditions(fitted: Fitted, columns: Sequence[Array], row: Integers, leader: Integers) -> Array:
    """A text for each reason: its rule, or else its column's bin or value."""
    if isinstance(fitted.form, Rules):
        return _labels(fitted)[0][leader]
    pushing = codebook(fitted).columns
    if len(columns[0]) == 1:  # a service's case, in which calls on arrays would cost most
        return np.array([_of_one_row(fitted, pushing[one].at, columns) for one in leader], object)
    texts = np.empty(len(row), object)
    for place in np.flatnonzero(np.bincount(leader)).tolist():
        chosen = np.flatnonzero(leader == place)
        texts[chosen] = _of_rows(fitted, pushing[place].at, columns, row[chosen])
    return texts


def stepwise_term(fitted: Fitted, at: int) -> Learned | None:
    """The term whose bins put a column's reason in words: its only own one, if that is in steps."""
    terms = fitted.form.learned_terms.values()
    own = [term for term in terms if term.features == (at,) and not term.is_flat]
    return own[0] if len(own) == 1 and not own[0].bases else None


@cached_per_model
def _wording(fitted: Fitted, at: int) -> tuple[Learned | None, Array]:
    term = stepwise_term(fitted, at)
    return term, np.array([] if term is None else cell_texts(fitted.schema, term), object)


def _of_rows(fitted: Fitted, at: int, columns: Sequence[Array], rows: Integers) -> Array:
    (term, texts), values = _wording(fitted, at), columns[at][rows]
    if term is None:
        return _value_texts(fitted.schema.features[at], values)
    return texts[term.cells(as_columns(term, values))]


def _value_texts(feature: Feature, column: Array) -> Array:
    values, which = np.unique(column, return_inverse=True)
    return np.array([row_text(feature, value) for value in values.tolist()], object)[which]


def _of_one_row(fitted: Fitted, at: int, columns: Sequence[Array]) -> str:
    term, texts = _wording(fitted, at)
    if term is None:
        return row_text(fitted.schema.features[at], columns[at].item())
    return texts[_bin(term.axes[0], columns[at]) if term.axes else term.cells(columns)[0]]


def _bin(axis: Axis, column: Array) -> int:
    value = column.item()
    if isinstance(axis, LevelGroups):
        if value < len(axis.group_of_level):
            return axis.group_of_level.item(value)
    elif value == value and value not in axis.special:
        return int(axis.cuts.searchsorted(value, "right"))
    return int(axis.bins(column)[0])
