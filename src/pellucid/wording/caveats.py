"""What a reader must not take at face value: weighted risks, edited evidence, withheld counts."""

from collections.abc import Collection
from typing import assert_never

from pellucid.data.training import MIN_ROWS, TEACHING_ROWS
from pellucid.forms.additive import Additive
from pellucid.forms.fitted import Fitted, Record
from pellucid.forms.rules import Rules
from pellucid.forms.terms import Learned
from pellucid.forms.trees import Trees
from pellucid.wording.names import term_name

_NAMED = 5


def risk_caveats(record: Record) -> list[str]:
    is_weighted = record.parameters.get("class_weight") is not None and not record.calibrations
    return ["Classes were weighted, so these probabilities are not real risks."] * is_weighted


def caveats(fitted: Fitted) -> list[str]:
    """Of the training evidence that a model carries."""
    match form := fitted.form:
        case Additive():
            return _term_caveats(fitted)
        case Rules():
            text = (
                "Edits outdated some rules' counts and importances; counted_on(X, y) renews them."
            )
            return [text] if form.is_outdated.any() else []
        case Trees():
            return []
    assert_never(form)


def _term_caveats(fitted: Fitted) -> list[str]:
    terms, lines = fitted.form.learned_terms.values(), []
    if terms and not fitted.record.rows and all(term.evidence is None for term in terms):
        return [
            "No rows were counted, so lines have no importance, bins weigh alike and reasons start "
            "from zero. counted_on(X, y) counts some."
        ]
    if guessed := [term_name(fitted.schema, term) for term in terms if is_estimated(term)]:
        lines.append(f"Counts, importance and reasons are estimates for: {_few(guessed)}")
    if uncounted := [term_name(fitted.schema, term) for term in terms if term.evidence is None]:
        lines.append(
            "No rows were counted, so importance weighs bins alike and reasons start from zero, "
            f"for: {_few(uncounted)}"
        )
    if lines and fitted.record.fingerprint is not None:
        lines.append("  counted_on(X, y) with the training rows makes them exact.")
    return lines


def _few(names: list[str]) -> str:
    return "; ".join(names[:_NAMED]) + f"; and {len(names) - _NAMED} more" * (len(names) > _NAMED)


def is_estimated(term: Learned) -> bool:
    """Whether its counts, or its size over the training rows, are partly guessed."""
    if term.profile is not None and term.profile.is_estimated:
        return True
    marks = None if term.evidence is None else term.evidence.estimated
    return marks is not None and bool(marks.any())


def density_text(term: Learned) -> str:
    """What a picture must say of a term whose counts are not exact."""
    return "no rows were counted" if term.evidence is None else "training data partly estimated"


def privacy_notes(fitted: Fitted, terms: Collection[Learned]) -> list[str]:
    """How these terms' counts differ from the true ones."""
    fewest, notes = fewest_rows(fitted.record), []
    marks = (term.evidence.withheld for term in terms if term.evidence)
    if any(own is not None and own.any() for own in marks):
        notes.append(
            f"A withheld bin had fewer than {fewest} training rows. They are counted in another "
            "bin."
        )
    if fewest > 1 and any(_is_rounded(term, fewest) for term in terms):
        notes.append(f"Counts of a pair or triple may be rounded to multiples of {fewest}.")
    return notes


def _is_rounded(term: Learned, fewest: int) -> bool:
    if len(term.axes) < 2 or (seen := term.evidence) is None or seen.rows is None:
        return False
    return seen.events is None and bool((seen.rows % fewest > 0).sum() <= 1)


def fewest_rows(record: Record) -> int:
    """Of which a figure may be shown."""
    given = record.parameters.get("min_samples_bin")  # which may be a share, or by column
    return given if isinstance(given, int) and given else MIN_ROWS


def fewest_in_a_rule(record: Record) -> int:
    is_taught = record.rows <= TEACHING_ROWS and record.parameters.get("min_samples_bin") is None
    return 1 if is_taught else fewest_rows(record)
