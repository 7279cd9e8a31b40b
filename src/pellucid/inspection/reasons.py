"""The few parts that push each row hardest toward an outcome, and what the row meets in each."""

from collections.abc import Iterator, Sequence
from typing import assert_never

import numpy as np
import pandas as pd

from pellucid.data.schema import Feature
from pellucid.forms.additive import Additive
from pellucid.forms.axes import Axis, LevelGroups
from pellucid.forms.fitted import Fitted, additive_form, cached_per_model, refuse_quantiles
from pellucid.forms.rules import Rules
from pellucid.forms.terms import Learned
from pellucid.forms.trees import Trees
from pellucid.inspection.term_statistics import extremes, part_means
from pellucid.runtime.arrays import Array, Floats, Integers, batches, read_only
from pellucid.runtime.errors import ParameterError
from pellucid.wording.conditions import row_text
from pellucid.wording.names import cell_texts, effect_title, find_class, term_names

_DIRECTIONS = ("lower", "higher")  # a regression's two outcomes
_BATCH_VALUES = 2**22


def reasons(
    fitted: Fitted, columns: Sequence[Array], k: int, reference: str, toward: object
) -> pd.DataFrame:
    if not isinstance(k, int | np.integer) or k < 1:
        raise ParameterError(f"k must be a whole number of at least 1, not {k!r}.")
    floor, outcome = reference_pushes(fitted, reference).T, _outcomes(fitted, columns, toward)
    found = list(_strongest(fitted, columns, outcome, floor, k))
    row, rank, part, effect = map(np.hstack, zip(*found, strict=True)) if found[1:] else found[0]
    _, names, outcomes = _labels(fitted)
    lines = {
        "row": row,
        "rank": rank + 1,
        "toward": outcomes[outcome[row]],
        "term": names[part],
        "condition": _conditions(fitted, names, columns, row, part),
        effect_title(fitted): effect,
    }
    if not len(row):  # pandas could not tell that they are text
        lines |= {name: one.astype(str) for name, one in lines.items() if one.dtype == object}
    return pd.DataFrame(lines, copy=False)


def _strongest(
    fitted: Fitted, columns: Sequence[Array], outcome: Integers, floor: Floats, k: int
) -> Iterator[tuple[Array, ...]]:
    """For each batch of rows: the row, rank, part and push of every reason."""
    start, learned = 0, _labels(fitted)[0]
    for batch in batches(columns, 1 + _BATCH_VALUES // max(floor.size, 1)):
        wanted = outcome[start : start + len(batch[0])]
        parts, rows = fitted.form.contributions(batch).take(learned, 1), np.arange(len(wanted))
        push = _pushes(parts if fitted.output.sign > 0 else -parts)[rows, :, wanted] - floor[wanted]
        order = (-push).argsort(kind="stable")[:, :k]
        effect = push[rows[:, None], order]
        row, rank = (effect > 0).nonzero()
        yield row + start, rank, learned[order[row, rank]], effect[row, rank]
        start += len(wanted)


@cached_per_model
def _labels(fitted: Fitted) -> tuple[Integers, Array, Array]:
    """The positions of the learned parts, and the names of all parts and of the outcomes."""
    classes = fitted.output.classes
    outcomes = np.array(_DIRECTIONS, object) if classes is None else classes
    return np.array(fitted.form.learned, np.intp), np.array(term_names(fitted), object), outcomes


def _pushes(scores: Floats) -> Floats:
    """Replace the last axis, of outputs, by one of outcomes."""
    if scores.shape[-1] > 1:
        return scores
    return np.concatenate([-scores, scores], axis=-1)


def reference_pushes(fitted: Fitted, reference: str) -> Floats:
    """For each learned term and outcome, the push from which reasons are measured."""
    refuse_quantiles(fitted.output, "A reason")
    if reference not in ("mean", "best"):
        raise ParameterError(f"reference must be 'mean' or 'best', not {reference!r}.")
    return _reference_pushes(fitted, reference)


@cached_per_model
def _reference_pushes(fitted: Fitted, reference: str) -> Floats:
    sign, means = fitted.output.sign, part_means(fitted.form)
    floor = _pushes(sign * (means if fitted.output.points is None else np.rint(means)))
    if reference == "best":
        terms = additive_form(fitted, "best bin for reference='best'").learned_terms.values()
        for row, term in zip(floor, terms, strict=True):
            row[:] = _pushes(sign * extremes(term)).min(axis=0)
    return read_only(floor)


def _outcomes(fitted: Fitted, columns: Sequence[Array], toward: object) -> Integers:
    """The outcome that each row's reasons argue for: the one asked for, or the row's own."""
    form, output = fitted.form, fitted.output
    if toward is not None:
        return np.full(len(columns[0]), given_outcome(fitted, toward))
    if output.classes is not None:
        return output.chosen(form.scores(columns))
    unexposed = list(columns)
    if (at := fitted.schema.exposure) is not None:
        unexposed[at] = np.ones(len(columns[at]))
    return (form.scores(unexposed)[:, 0] >= average_score(fitted)).astype(np.intp)


@cached_per_model
def average_score(fitted: Fitted) -> Floats:
    """The mean over the training rows, without any exposure."""
    return read_only(fitted.form.baseline + part_means(fitted.form).sum(axis=0))


def given_outcome(fitted: Fitted, toward: object) -> int:
    """The position of a class, or of a regression's direction."""
    if fitted.output.classes is not None:
        return find_class(fitted, toward)
    if toward not in _DIRECTIONS:
        raise ParameterError(f"For a regression, toward is 'higher' or 'lower', not {toward!r}.")
    return _DIRECTIONS.index(toward)


def _conditions(
    fitted: Fitted, names: Array, columns: Sequence[Array], row: Integers, part: Integers
) -> Array:
    """A text for each reason: its rule, its bin or, for lines, curves and trees, its values."""
    match form := fitted.form:
        case Rules():
            return names[part]
        case Additive() | Trees():
            if len(columns[0]) == 1:  # a service's case, in which calls on arrays would cost most
                return np.array([_of_one_row(fitted, at, columns) for at in part.tolist()], object)
            texts = np.empty(len(row), object)
            for at in np.unique(part).tolist():
                chosen = np.flatnonzero(part == at)
                texts[chosen] = _of_rows(fitted, at, columns, row[chosen])
            return texts
    assert_never(form)


@cached_per_model
def _wording(fitted: Fitted, part: int) -> tuple[tuple[int, ...], Learned | None, Array]:
    """A part's columns and, if it is level within each cell, its term and the cells' texts."""
    term = fitted.form.learned_terms.get(part)
    if term is None or term.bases:
        return fitted.form.parts[part], None, np.empty(0)
    return term.features, term, np.array(cell_texts(fitted.schema, term), object)


def _of_rows(fitted: Fitted, part: int, columns: Sequence[Array], rows: Integers) -> Array:
    used, term, texts = _wording(fitted, part)
    if term is not None:
        own = [one[rows] if at in (0, *used) else one for at, one in enumerate(columns)]
        return texts[term.cells(own)]
    first, *others = (_value_texts(fitted.schema.features[at], columns[at][rows]) for at in used)
    return first + " and " + others[0] if others else first


def _value_texts(feature: Feature, column: Array) -> Array:
    values, which = np.unique(column, return_inverse=True)
    return np.array([row_text(feature, value) for value in values], object)[which]


def _of_one_row(fitted: Fitted, part: int, columns: Sequence[Array]) -> str:
    used, term, texts = _wording(fitted, part)
    if term is None:
        return " and ".join(row_text(fitted.schema.features[at], columns[at].item()) for at in used)
    if not term.axes:
        return texts[term.cells(columns)[0]]
    cell = 0
    for axis, bins in zip(term.axes, term.scores.shape, strict=False):
        cell = cell * bins + _bin(axis, columns[axis.feature])
    return texts[cell]


def _bin(axis: Axis, column: Array) -> int:
    value = column.item()
    if isinstance(axis, LevelGroups):
        if value < len(axis.group_of_level):
            return axis.group_of_level.item(value)
    elif value == value and value not in axis.special:
        return int(axis.cuts.searchsorted(value, "right"))
    return int(axis.bins(column)[0])
