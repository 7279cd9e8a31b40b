"""Turns log-odds into whole points, which are then what scores."""

import math
from dataclasses import replace
from numbers import Real

from pellucid.data.schema import Schema
from pellucid.editing.bins import bin_examples, on_grid, without_repeats
from pellucid.editing.history import recorded
from pellucid.editing.monotone import check_constraints, with_constraints_restored
from pellucid.editing.rescoring import MOST_POINTS, as_scores
from pellucid.forms.additive import Additive
from pellucid.forms.fitted import Fitted, additive_form, positive_is_good
from pellucid.forms.output import SIDES, Points
from pellucid.runtime.errors import ParameterError, listing, warn
from pellucid.wording.conditions import quoted
from pellucid.wording.names import find_class, side_text, term_name

_LEAST = 0.001  # of odds, and of points to double them
_USUAL_ODDS = 50


def scorecard(
    fitted: Fitted, points: float, odds: float, pdo: float, good: object, note: str
) -> Fitted:
    form = _steps_of(fitted)
    if fitted.output.hazard:
        return _of_hazards(fitted, form, (points, odds, pdo), good, note)
    scale = points_scale(points, odds, pdo, _good_side(fitted, good))
    points, odds, pdo = float(points), float(odds), float(pdo)
    card, most_error = _rounded_card(fitted, form, scale)
    is_guessed = good is None and fitted.output.grades is None and card.output.sign < 0
    if is_guessed and _positive_is_commoner(form):
        warn(
            f"More points speak for {quoted(card.output.good)}, though it is the rarer "
            "class. Name the class that they should speak for with good=, or --good."
        )
    good = card.output.good
    whom = quoted(good) if card.output.grades is None else side_text(card.output, card.output.sign)
    # The logistic curve is steepest in the middle, where this is what a step changes.
    most_chance = math.tanh(most_error / abs(scale.factor) / 4)
    words = (
        f"Made a scorecard with {points:g} points at odds of {odds:g} to 1 for "
        f"{whom}, and {pdo:g} to double them. Rounding moved no total by over "
        f"{_up(most_error, 1)} points, and no probability by over {_up(most_chance, 3)}."
    )
    call = {"type": "scorecard", "points": points, "odds": odds, "pdo": pdo, "good": good}
    return recorded(fitted, card, words, call, note)


def _good_side(fitted: Fitted, good: object) -> int:
    """1 for the second class or the upper grades, and else 0."""
    if (grades := fitted.output.grades) is None:
        return int(positive_is_good(fitted)) if good is None else find_class(fitted, good)
    if good is not None and 0 < find_class(fitted, good) < len(grades) - 1:
        ends = listing(grades[[0, -1]].tolist())
        raise ParameterError(f"Points rise or fall with the grades, so good is one of {ends}.")
    return int(good is None or find_class(fitted, good) > 0)


def points_scale(points: float, odds: float, pdo: float, good: int) -> Points:
    """`good` is the position of the class that more points speak for."""
    points, odds = _number("points", points, -MOST_POINTS), _number("odds", odds, _LEAST)
    per_log_odds = _number("pdo", pdo, _LEAST) / math.log(2)
    return Points(points - per_log_odds * math.log(odds), per_log_odds * (1 if good else -1))


def _of_hazards(
    fitted: Fitted, form: Additive, numbers: tuple[float, float, float], good: object, note: str
) -> Fitted:
    points, odds, pdo = numbers
    if odds != _USUAL_ODDS or good not in (None, *SIDES):
        raise ParameterError(
            "A scorecard of the time to an event gives `points` to the average row, and takes no "
            f"odds. `good` is one of {listing(SIDES)}."
        )
    card, most_error = _rounded_card(fitted, form, points_scale(points, 1, pdo, good == SIDES[1]))
    points, pdo = float(points), float(pdo)
    words = (
        f"Made a scorecard with {points:g} points for the average row, and {pdo:g} more to "
        f"{'double' if card.output.sign > 0 else 'halve'} the hazard. Rounding moved no total by "
        f"over {_up(most_error, 1)} points."
    )
    call = {"type": "scorecard", "points": points, "pdo": pdo, "good": card.output.good}
    return recorded(fitted, card, words, call, note)


def _rounded_card(fitted: Fitted, form: Additive, scale: Points) -> tuple[Fitted, float]:
    """And the most by which rounding has moved a total."""
    exact = _in_points(form, scale)
    card = replace(fitted, form=exact, output=replace(fitted.output, points=scale))
    whole = in_whole_points(card)
    check_constraints(fitted, card := replace(card, form=_shortest(card.schema, whole)))
    return card, _most_error(card.schema, exact, whole)


def in_whole_points(card: Fitted) -> Additive:
    """A scorecard's form, rounded and within its constraints."""
    form = additive_form(card, "points")
    terms = (term.with_scores(as_scores(card, term.scores)) for term in form.learned_terms.values())
    card = replace(card, form=Additive(as_scores(card, form.intercept), tuple(terms)))
    return additive_form(with_constraints_restored(card, is_rounding=True), "points")


def _steps_of(fitted: Fitted) -> Additive:
    form, output = fitted.form, fitted.output
    if output.points is not None:
        raise ParameterError(
            "This is a scorecard or a risk score. For another scale, start from log-odds."
        )
    has_odds = output.link.has_classes and output.labels is None and not output.link.is_linear
    if not isinstance(form, Additive) or not (has_odds or output.hazard):
        raise ParameterError(
            "A scorecard adds up the log-odds of one of two classes, or a log hazard ratio. Fit an "
            "EBMClassifier on two, or on grades with objective='ordinal'."
        )
    if (at := fitted.schema.offset) is not None:
        raise ParameterError(
            f"A scorecard has whole points for each bin, but the offset "
            f"{fitted.schema.names[at]!r} has no bins. Fit it as an ordinary column."
        )
    if curves := [
        term_name(fitted.schema, term) for term in form.learned_terms.values() if term.bases
    ]:
        raise ParameterError(
            f"A scorecard has points for each bin, but {listing(curves)} would vary within one. "
            "Make steps of lines and curves first, with simplify(max_bins=8)."
        )
    return form


def _positive_is_commoner(form: Additive) -> bool:
    for term in form.learned_terms.values():
        if (seen := term.evidence) is not None and seen.events is not None:
            return bool(2 * seen.events.sum() > seen.weight.sum())
    return bool(form.intercept[0] > 0)


def _number(name: str, value: object, least: float) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise ParameterError(f"{name} must be a number, not {value!r}.")
    if not value <= MOST_POINTS or value < least:
        raise ParameterError(f"{name} must be from {least:g} to {MOST_POINTS:g}, not {value!r}.")
    return float(value)


def _in_points(form: Additive, scale: Points) -> Additive:
    """A rule that is not met gives none."""
    base, terms = scale.offset + scale.factor * form.intercept, []
    for learned in form.learned_terms.values():
        term = learned.scaled(scale.factor)
        if term.rule is not None:
            base, term = base + term.scores[0], term.with_scores(term.scores - term.scores[0])
        terms.append(term)
    return Additive(base, tuple(terms))


def _most_error(schema: Schema, exact: Additive, whole: Additive) -> float:
    errors = [whole.intercept - exact.intercept]
    for old, new in zip(exact.learned_terms.values(), whole.learned_terms.values(), strict=True):
        sides = [bin_examples(axis) for axis in new.axes]
        errors.append(new.scores - (on_grid(schema, old, sides) if sides else old.scores))
    return max(sum(one.max() for one in errors), -sum(one.min() for one in errors))


def _shortest(schema: Schema, form: Additive) -> Additive:
    """Without the terms that have no points, or an edge between equal points."""
    terms = (term for term in form.learned_terms.values() if term.scores.any())
    kept = (without_repeats(schema, term) if term.rule is None else term for term in terms)
    return Additive(form.intercept, tuple(kept))


def _up(bound: float, decimals: int) -> str:
    return f"{math.ceil(bound * 10**decimals) / 10**decimals:g}"
