"""Finds a model's term, gives it new scores, marks the evidence this outdates, and puts it back."""

from dataclasses import replace
from typing import TypeVar, assert_never, cast

import numpy as np

from pellucid.algorithms.distributions import with_distributions
from pellucid.data.schema import Schema
from pellucid.editing.bins import Binned
from pellucid.editing.curves import reprofiled
from pellucid.forms.additive import Additive
from pellucid.forms.fitted import Fitted, additive_form
from pellucid.forms.terms import Evidence, Learned, Piecewise, RuleTerm, Table, constants
from pellucid.runtime.arrays import Array, Floats
from pellucid.runtime.errors import ParameterError

LARGEST = 1e100
MOST_POINTS = 1e9  # so that any sum of them is exact

_Term = TypeVar("_Term", bound=Learned)


def term_on(fitted: Fitted, features: list[int]) -> Binned | None:
    """The shape, pair or triple on exactly these columns."""
    for term in fitted.form.learned_terms.values():
        if term.rule is None and sorted(term.features) == sorted(features):
            return term
    return None


def terms_using(fitted: Fitted, at: int) -> list[Learned]:
    return [term for term in fitted.form.learned_terms.values() if at in term.features]


def with_term(fitted: Fitted, old: Learned | None, new: Learned | None) -> Fitted:
    """Replace, add or remove one term. An offset stays last."""
    form = additive_form(fitted, "terms")
    terms = list(form.terms)
    at = len(form.learned) if old is None else terms.index(old)
    terms[at : at + (old is not None)] = [] if new is None else [new]
    return replace(fitted, form=Additive(form.intercept, tuple(terms)))


def transformed(
    fitted: Fitted,
    term: _Term,
    factor: float,
    added: Floats | float,
    cells: Array | slice = slice(None),
    outputs: slice = slice(None),
) -> _Term | Table:
    """With `factor * effect + added` in these cells.

    A rule's effect is what meeting it adds, so the rows that do not meet it stay as they are.
    """
    coefficients = np.array(term.coefficients)
    own = coefficients[..., outputs]
    if term.rule is not None:
        own[1] = (own[1] if factor == 1 else own[0] + factor * (own[1] - own[0])) + added
    else:
        own[cells] *= factor
        scores = constants(own, len(term.bases)) if term.bases else own
        scores[cells] += np.broadcast_to(added, scores.shape)[cells]
    return rescored(fitted, term, coefficients)


def rescored(fitted: Fitted, term: _Term, coefficients: Floats) -> _Term | Table:
    """Points are rounded. If nothing changes, it is the same object."""
    coefficients = as_scores(fitted, coefficients)
    changed = (coefficients != term.coefficients).reshape(*term.scores.shape[:-1], -1).any(axis=-1)
    if not changed.any():
        return term
    evidence = term.evidence and marked(term.evidence, changed)
    old: Learned = term
    match old:
        case Table() | RuleTerm():
            return cast(_Term, replace(old, scores=coefficients, evidence=evidence))
        case Piecewise():
            new = replace(old, coefficients=coefficients, evidence=evidence)
            return cast(_Term, _edited_curve(fitted.schema, old, new, changed))
        case _:
            assert_never(old)


def _edited_curve(schema: Schema, old: Piecewise, new: Piecewise, changed: Array) -> Binned:
    """A line or curve with no slope left becomes a table."""
    if np.count_nonzero(new.coefficients) == np.count_nonzero(new.scores) and not new.is_cyclic:
        return Table(new.axes, new.scores, with_distributions(new))
    if (profile := new.profile) is not None and profile.covariance is not None:
        profile = replace(profile, covariance=profile.covariance * ~changed[:, None, None, None])
    return reprofiled(schema, old, replace(new, profile=profile))


def as_scores(fitted: Fitted, values: Floats) -> Floats:
    most = LARGEST if fitted.output.points is None else MOST_POINTS
    if not (np.abs(values) <= most).all():
        raise ParameterError(f"An effect would be larger than the limit of {most:g}.")
    return (values if fitted.output.points is None else np.rint(values)) + 0.0


def marked(evidence: Evidence, changed: Array) -> Evidence:
    """A standard error, and the degrees of freedom, were those of the fitted scores."""
    spread = evidence.spread
    return replace(
        evidence,
        spread=None if spread is None else np.where(changed[..., None], np.nan, spread),
        edited=changed if evidence.edited is None else changed | evidence.edited,
        edf=None,
    )
