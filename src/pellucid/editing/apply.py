"""Applies edits in turn, records each, and holds the result to its constraints."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, assert_never, cast

import numpy as np

from pellucid.editing.edits import (
    MAX_EDITS,
    CollapseNode,
    DropTerm,
    Edit,
    MakeMonotone,
    MergeBins,
    PurifyPairs,
    RuleEdit,
    SetReason,
    SetThreshold,
    TermEdit,
    as_json,
    from_json,
)
from pellucid.editing.history import recorded, without_dropped_columns
from pellucid.editing.levels import with_named_levels
from pellucid.editing.lost_spread import made_up_for
from pellucid.editing.monotone import check_constraints
from pellucid.editing.reason_codes import set_reason
from pellucid.editing.rescoring import MOST_POINTS
from pellucid.editing.rule_edits import collapse_node, edit_rules
from pellucid.editing.term_edits import edit_terms
from pellucid.forms.additive import Additive
from pellucid.forms.fitted import Fitted
from pellucid.forms.rules import Rules
from pellucid.forms.trees import Trees
from pellucid.runtime.errors import ParameterError
from pellucid.wording.names import decision_text


def edited(fitted: Fitted, edits: Sequence[object], note: str) -> Fitted:
    """Each edit goes through its JSON form, so that what is recorded is what was applied."""
    if not 0 < len(edits) <= MAX_EDITS:
        raise ParameterError(f"Give from 1 to {MAX_EDITS:,} edits, not {len(edits):,}.")
    read = []
    for number, given in enumerate(edits, 1):
        with _numbered(number):
            call, own_note = _without_note(as_json(given))
            read.append((call, edit := from_json(call), own_note))
            fitted = with_named_levels(fitted, edit)
    current = fitted
    for number, (call, edit, own_note) in enumerate(read, 1):
        with _numbered(number):
            changed, words = _applied(edit, current, fitted)
        is_estimate = isinstance(edit, DropTerm) and edit.intercept_shift is None
        if is_estimate or isinstance(edit, MergeBins | MakeMonotone):  # others set the level
            changed, adjustment = made_up_for(current, changed)
            words += adjustment
        if isinstance(edit, PurifyPairs):  # which moves no score, and so outdates no loss
            current = changed
        current = recorded(
            current, changed, words, call, f"{own_note} {note}".strip() if own_note else note
        )
    check_constraints(fitted, current)
    return without_dropped_columns(fitted, current)


def _without_note(call: Any) -> tuple[Any, str]:
    note = call.pop("note", "") if isinstance(call, dict) else ""
    if not isinstance(note, str):
        raise ParameterError(f"note must be text, not {note!r}.")
    return call, note


@contextmanager
def _numbered(number: int) -> Iterator[None]:
    try:
        yield
    except (ParameterError, OverflowError, RecursionError) as error:
        raise ParameterError(f"Edit {number}: {error}") from None


def _applied(edit: Edit, fitted: Fitted, printed: Fitted) -> tuple[Fitted, str]:
    """Rules and nodes have their numbers in `printed`, whatever earlier edits have moved."""
    if isinstance(edit, SetThreshold):
        return _set_threshold(fitted, edit)
    if isinstance(edit, SetReason):
        return set_reason(fitted, edit)
    match form := fitted.form:
        case Additive():
            if isinstance(edit, TermEdit | RuleEdit):
                return edit_terms(fitted, form, printed.form.conjunctions, edit)
            advice = "an additive model. Use an edit of its terms, such as SetEffect or DropTerm"
        case Rules():
            if isinstance(edit, RuleEdit):
                return edit_rules(fitted, form, printed.form.conjunctions, edit)
            advice = "a model of rules. Use AddRule, ChangeRule, DropRule or MoveRule"
        case Trees() if form.is_single:
            if isinstance(edit, CollapseNode):
                return collapse_node(fitted, form, cast(Trees, printed.form), edit.number)
            advice = "a tree. Use CollapseNode"
        case Trees():
            advice = "a model of many trees. Fit an EBM, whose terms can be edited"
        case _:
            assert_never(form)
    also = ", or SetThreshold" * (fitted.output.positive_class is not None)
    raise ParameterError(f"{type(edit).__name__} does not suit {advice}{also}.")


def _set_threshold(fitted: Fitted, edit: SetThreshold) -> tuple[Fitted, str]:
    output, threshold = fitted.output, edit.probability
    if output.positive_class is None:
        raise ParameterError("Only a model of two classes has a threshold.")
    if (threshold is None) == (edit.points is None):
        raise ParameterError("SetThreshold takes a probability or, for a scorecard, points.")
    if edit.points is not None:
        if output.points is None:
            raise ParameterError("This model has no points. Give a probability, or call scorecard.")
        # Halfway between two totals, no rounding error can change a decision.
        between = min(max(edit.points, -MOST_POINTS), MOST_POINTS) - 0.5
        threshold = output.mean(np.array([[between]])).item()
        if not 1e-12 < threshold < 1 - 1e-12:
            raise ParameterError(f"{edit.points} points are too far out on this scorecard's scale.")
    if threshold is None or not 0 < threshold < 1:
        advice = " For a cut-off, use points=." * (output.points is not None)
        raise ParameterError(f"probability must be between 0 and 1, not {threshold!r}.{advice}")
    output = replace(output, threshold=threshold)
    return replace(fitted, output=output), f"Set the threshold: {decision_text(output)}."
