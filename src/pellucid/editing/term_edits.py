"""The edits of an additive model. Each gives the new model, and the words for its record."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import assert_never

import numpy as np

from pellucid.data.options import position_of
from pellucid.data.schema import Feature
from pellucid.editing.bins import (
    Binned,
    bin_examples,
    common_axis,
    divided,
    merged,
    numbered_in_order,
    parent_bins,
    pooled,
)
from pellucid.editing.cost import CostEstimator
from pellucid.editing.curves import as_steps, readable_steps
from pellucid.editing.edits import (
    AddRule,
    ChangeRule,
    DropRule,
    DropTerm,
    EffectEdit,
    MakeMonotone,
    MergeBins,
    MoveRule,
    PurifyPairs,
    RuleEdit,
    ScaleEffect,
    SetEffect,
    ShiftEffect,
    TermEdit,
    TermName,
)
from pellucid.editing.history import estimates_text, require_counts
from pellucid.editing.monotone import make_monotone
from pellucid.editing.purifying import purify_pairs
from pellucid.editing.rescoring import (
    LARGEST,
    as_scores,
    term_on,
    terms_using,
    transformed,
    with_term,
)
from pellucid.editing.rule_edits import conjunction_text, new_rule, rule_position
from pellucid.editing.written import Place, place_in, refuse_given
from pellucid.forms.additive import Additive
from pellucid.forms.axes import Axis, Intervals, LevelGroups, undivided
from pellucid.forms.condition import Condition, Conjunction
from pellucid.forms.fitted import Fitted
from pellucid.forms.terms import Learned, RuleTerm, Table
from pellucid.inspection.term_statistics import training_weight
from pellucid.runtime.arrays import Array, Floats
from pellucid.runtime.errors import ParameterError, listing
from pellucid.scoring import declared_codes
from pellucid.wording.conditions import number_text, quoted, rule_text
from pellucid.wording.names import find_output, find_term, term_name

_ROUNDING = 1e-9  # of the largest effect


def edit_terms(
    fitted: Fitted, form: Additive, printed: Sequence[Conjunction], edit: TermEdit | RuleEdit
) -> tuple[Fitted, str]:
    match edit:
        case SetEffect() | ShiftEffect() | ScaleEffect():
            return _change_effect(fitted, edit)
        case MakeMonotone():
            return make_monotone(fitted, edit)
        case MergeBins():
            return _merge_bins(fitted, edit)
        case DropTerm():
            return _drop_term(fitted, form, edit)
        case PurifyPairs():
            return purify_pairs(fitted)
        case AddRule() if edit.before is None:
            return _add_rule(fitted, form, edit)
        case AddRule() | MoveRule():
            raise ParameterError("Terms add up, so their rules have no order. Change an effect.")
        case ChangeRule() | DropRule():
            term = form.rule_terms[rule_position(edit.number, printed, form.conjunctions)]
            return _change_rule(fitted, term, edit)
        case _:
            assert_never(edit)


@dataclass(frozen=True, eq=False)
class _Selection:
    """The part of a term that an edit is for."""

    original: Learned | None  # None if the model has no term for these columns
    term: Learned  # with a bin's edge wherever the selection has one
    sides: dict[int, Array]  # for each axis that is restricted, the selected bins
    words: str

    def require_term(self) -> None:
        if self.original is None:
            raise ParameterError(
                f"The model has no term {self.words}. SetEffect or ShiftEffect adds one."
            )


def _selected(fitted: Fitted, place: Place) -> _Selection:
    schema = fitted.schema
    names, conditions = place_in(fitted, place)
    if not conditions:
        whole = _named_term(fitted, place if isinstance(place, str) else names)
        return _Selection(whole, whole, {}, term_name(schema, whole))
    features = [position_of(name, schema.names, "where") for name in names]
    original = term_on(fitted, features)
    term, sides = original or _flat_table(fitted, features), {}
    for condition in conditions:
        side, feature = term.features.index(condition.feature), schema.features[condition.feature]
        finer = common_axis(term.axes[side], axis_of(condition, feature))
        term = divided(term, side, finer, feature)
        sides[side] = condition.holds(feature, bin_examples(term.axes[side]))
    words = f"{term_name(schema, term)} where {rule_text(schema, conditions)}"
    return _Selection(original, term, sides, words)


def _named_term(fitted: Fitted, name: TermName) -> Learned:
    for one in [name] if isinstance(name, str) else name:
        if one in fitted.schema.names:
            refuse_given(fitted, fitted.schema.names.index(one))
    return find_term(fitted, name)


def _flat_table(fitted: Fitted, features: list[int]) -> Table:
    """A term that adds nothing yet."""
    if len(set(features)) < len(features):
        raise ParameterError("where names a column twice. Say both in one Where.")
    axes: list[Axis] = []
    for at in features:
        refuse_given(fitted, at)
        axes.append(undivided(at, fitted.schema.features[at], declared_codes(fitted, at)))
    return Table(tuple(axes), np.zeros((*(a.n_bins for a in axes), len(fitted.form.baseline))))


def axis_of(condition: Condition, feature: Feature) -> Axis:
    """One whose every bin is wholly in or out of the condition."""
    if feature.kind.has_levels:
        return LevelGroups(
            condition.feature, condition.holds(feature, np.arange(len(feature.levels)))
        )
    ends = [end for end in condition.interval or () if math.isfinite(end)]
    return Intervals(condition.feature, np.array(ends), condition.special + condition.excluded)


def _cells(term: Learned, sides: dict[int, Array]) -> Array:
    """Those that are in the marked bins of each of these axes."""
    cells = np.ones(term.scores.shape[:-1], bool)
    for side, bins in sides.items():
        cells.swapaxes(0, side)[~bins] = False
    return cells


def _change_effect(fitted: Fitted, edit: EffectEdit) -> tuple[Fitted, str]:
    selection = _selected(fitted, edit.where)
    outputs, whose = _chosen_outputs(fitted, edit.toward, not isinstance(edit, ScaleEffect))
    term, what = selection.term, f"the effect of {selection.words}{whose}"
    match edit:
        case SetEffect():
            factor, added = 0.0, _checked_effect(fitted, edit.to)
            words = f"Set {what} to {_effect_text(fitted, added)}."
        case ShiftEffect():
            factor, added = 1.0, _checked_effect(fitted, edit.by)
            words = f"Shifted {what} by {_effect_text(fitted, added)}."
        case ScaleEffect():
            factor, added = _finite("by", edit.by), 0.0
            selection.require_term()
            words = f"Scaled {what} by {number_text(factor)}."
    if factor == 0 and len(term.features) == 1:
        # Making a column's shape flat does not stop the column from acting there.
        using = terms_using(fitted, term.features[0])
        others = [one for one in using if one is not selection.original]
        if names := [term_name(fitted.schema, one) for one in others]:
            words += f" The column still acts through {listing(names)}."
    new = transformed(fitted, term, factor, added, _cells(term, selection.sides), outputs)
    if new is term:
        return fitted, f"{words} It changed nothing."
    return with_term(fitted, selection.original, new), words


def _chosen_outputs(fitted: Fitted, toward: object, is_needed: bool) -> tuple[slice, str]:
    """The outputs that an edit is for, and their words."""
    labels = fitted.output.labels
    if labels is None:
        if toward is not None:
            raise ParameterError(
                "toward is for over two classes, or several quantiles. This model has one score."
            )
    elif toward is not None:
        at = find_output(fitted, toward)
        return slice(at, at + 1), f" for {quoted(labels.tolist()[at])}"
    elif is_needed and fitted.output.classes is not None:  # all quantiles may move together
        raise ParameterError("Each class has its own score. Name one, as in toward=<label>.")
    return slice(None), ""


def _checked_effect(fitted: Fitted, effect: float) -> float:
    if _finite("An effect", effect) % 1 and fitted.output.points is not None:
        raise ParameterError(f"A scorecard's effects are whole points, unlike {effect!r}.")
    return effect


def _finite(name: str, value: float) -> float:
    if not abs(value) <= LARGEST:
        raise ParameterError(f"{name} must be finite and within ±{LARGEST:g}, not {value!r}.")
    return value


def _effect_text(fitted: Fitted, effect: float) -> str:
    return number_text(effect) + " points" * bool(fitted.output.points)


def _merge_bins(fitted: Fitted, edit: MergeBins) -> tuple[Fitted, str]:
    selection = _selected(fitted, edit.where)
    selection.require_term()
    term = selection.term
    if term.rule is not None or len(term.bases) == 2:
        raise ParameterError(
            f"{selection.words} has no bins to merge. Use SetEffect, ScaleEffect or DropTerm."
        )
    every = {side: np.arange(a.n_bins) < a.n_regular for side, a in enumerate(term.axes)}
    for side, bins in (selection.sides or every).items():
        # A gap may share the one score, but keeps its bin.
        score = _common_score(fitted, term, side, bins)
        term = transformed(fitted, term, 0.0, score, _cells(term, {side: bins}))
        regular = bins[: term.axes[side].n_regular]
        term = merged(term, side, numbered_in_order(np.where(regular, -1, np.arange(len(regular)))))
    words = f"Merged the bins of {selection.words}.{estimates_text(fitted, [selection.term])}"
    return with_term(fitted, selection.original, term), words


def _common_score(fitted: Fitted, term: Binned, side: int, bins: Array) -> Floats:
    steps = as_steps(fitted.schema, term)
    inside = np.flatnonzero(bins[parent_bins(term.axes[side], steps.axes[side])])
    scores, weight = (one.take(inside, side) for one in (steps.scores, training_weight(steps)))
    mean = pooled(scores, weight, side, np.zeros(len(inside), np.intp))
    if (scores == mean).all():
        return mean
    require_counts(fitted, [steps], "Merging")
    return CostEstimator(fitted).common_score(steps, side, inside, mean)


def _drop_term(fitted: Fitted, form: Additive, edit: DropTerm) -> tuple[Fitted, str]:
    terms = named_terms(fitted, edit.term)
    names = "; ".join(term_name(fitted.schema, term) for term in terms)
    words = f"Dropped the term {names}."
    if terms[1:]:
        words = f"Dropped every term that uses the column: {names}."
    counted = [term for term in terms if term.evidence is not None]
    if edit.intercept_shift is not None:
        shift, counted = _given_shift(fitted, edit.intercept_shift), terms
        if shift.any():
            words += f" Moved the intercept by {', '.join(f'{one:+.3g}' for one in shift)}."
    elif (shift := as_scores(fitted, _estimated_shifts(fitted, counted).sum(axis=0))).any():
        size = f" by {shift[0]:+.3g}" * (len(shift) == 1)
        words += f" Moved the intercept{size}, which is estimated to keep the mean prediction."
        words += estimates_text(fitted, counted)
    if len(counted) < len(terms):
        words += " The intercept does not make up for a term whose rows were not counted."
    kept = tuple(term for term in form.terms if term not in terms)
    return replace(fitted, form=Additive(form.intercept + shift, kept)), words


def named_terms(fitted: Fitted, name: TermName) -> list[Learned]:
    """Whoever drops or keeps a column means all of it, so its pairs and rules go too."""
    parts, columns = [name] if isinstance(name, str) else list(name), fitted.schema.names
    is_column = len(parts) == 1 and parts[0] in columns
    using = terms_using(fitted, columns.index(parts[0])) if is_column else []
    return using or [_named_term(fitted, name)]


def _given_shift(fitted: Fitted, shift: Sequence[float]) -> Floats:
    if len(shift) != (outputs := len(fitted.form.baseline)):
        raise ParameterError(f"intercept_shift needs a number for each of {outputs} scores.")
    return np.array([_checked_effect(fitted, one) for one in shift])


def dropping_shifts(fitted: Fitted, terms: list[Learned]) -> Floats:
    """(terms, outputs): what the intercept gains if one term is dropped."""
    return as_scores(fitted, _estimated_shifts(fitted, terms))


def _estimated_shifts(fitted: Fitted, terms: list[Learned]) -> Floats:
    """For each term that was counted, the shift that keeps the mean prediction without it."""
    costs, shifts = CostEstimator(fitted), np.zeros((len(terms), len(fitted.form.baseline)))
    for at, term in enumerate(terms):
        # A time to an event has its baseline hazard adjusted in place of the intercept.
        if term.evidence is None or fitted.output.hazard:
            continue
        steps = term if term.rule is not None else readable_steps(fitted.schema, term, [])[1]
        shift = costs.of_dropping(steps).shift
        shifts[at] = np.where(np.abs(shift) > _ROUNDING * np.abs(steps.scores).max(), shift, 0.0)
    return shifts


def _add_rule(fitted: Fitted, form: Additive, edit: AddRule) -> tuple[Fitted, str]:
    if edit.effect is None:
        raise ParameterError("A rule of an additive model needs an effect, as in effect=0.5.")
    rule = new_rule(fitted, edit.rule)
    new, what = _with_effect(fitted, RuleTerm(rule, np.zeros((2, len(form.intercept)))), edit)
    return with_term(fitted, None, new), f"Added the rule {conjunction_text(rule)}{what}."


def _change_rule(fitted: Fitted, old: RuleTerm, edit: ChangeRule | DropRule) -> tuple[Fitted, str]:
    if isinstance(edit, DropRule):
        return with_term(fitted, old, None), f"Dropped the rule {conjunction_text(old.rule)}."
    if edit.rule is None and edit.effect is None and edit.probability is None:
        raise ParameterError("ChangeRule needs a rule or an effect.")
    term, words = old, f"Changed the rule {conjunction_text(old.rule)}"
    if edit.rule is not None and edit.rule.conditions:
        term = RuleTerm(new_rule(fitted, edit.rule, old.rule), old.scores)
        words += f" to {conjunction_text(term.rule)}"
    new, what = _with_effect(fitted, term, edit)
    return with_term(fitted, old, new), f"{words}{what}."


def _with_effect(fitted: Fitted, term: RuleTerm, edit: AddRule | ChangeRule) -> tuple[Learned, str]:
    if edit.probability is not None or (edit.rule is not None and edit.rule.then is not None):
        raise ParameterError(
            "A rule of an additive model has an effect, and no class or probability."
        )
    outputs, whose = _chosen_outputs(fitted, edit.toward, edit.effect is not None)
    if edit.effect is None:
        return term, ""
    new = transformed(fitted, term, 0.0, _checked_effect(fitted, edit.effect), outputs=outputs)
    return new, f", adding {_effect_text(fitted, edit.effect)}{whose}"
