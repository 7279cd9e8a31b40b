"""How an additive model's terms are shared among its columns, and where a share is measured from.

Shares are added in the order of the terms, as in exports, because a tie can turn on the last bit.
"""

from typing import NamedTuple

import numpy as np

from pellucid.data.schema import Feature
from pellucid.forms.axes import Intervals
from pellucid.forms.condition import Condition
from pellucid.forms.fitted import (
    Fitted,
    additive_form,
    cached_per_model,
    refuse_quantiles,
    rule_conditions,
    special_values,
)
from pellucid.forms.terms import Learned
from pellucid.inspection.reason_codes import codebook
from pellucid.inspection.term_statistics import extremes, has_rows, part_means
from pellucid.runtime.arrays import Array, Floats, Integers, read_only
from pellucid.runtime.errors import ParameterError


class Shares(NamedTuple):
    """An entry for each column of each part that can push, and is shared equally."""

    part: Integers
    column: Integers  # its position among the codebook's columns
    divisor: Floats  # the number of the part's columns


@cached_per_model
def column_shares(fitted: Fitted) -> Shares:
    form, parts = fitted.form, fitted.form.parts
    places = {one.at: place for place, one in enumerate(codebook(fitted).columns)}
    apart = {part for part, term in form.learned_terms.items() if term.is_flat or _is_joint(term)}
    entries = [
        (part, places[at], len(parts[part]))
        for part in form.learned
        for at in parts[part]
        if part not in apart and at in places
    ]
    part, column, divisor = np.array(entries, np.intp).reshape(-1, 3).T
    return Shares(part, column, divisor.astype(float))


class JointRule(NamedTuple):
    """A rule term on several columns. Its push goes to those that fail it, or else to all."""

    part: int
    conditions: dict[int, Condition]  # by their columns' positions among the codebook's
    floor: Floats  # (outcomes,): from which its push is measured


@cached_per_model
def joint_rules(fitted: Fitted, reference: str) -> list[JointRule]:
    places = {one.at: place for place, one in enumerate(codebook(fitted).columns)}
    found = []
    for (part, term), floor in zip(fitted.form.learned_terms.items(), _means(fitted), strict=False):
        if term.rule and _is_joint(term) and not term.is_flat:
            least = by_outcome(fitted.output.sign * extremes(term)).min(axis=0)
            conditions = {places[one.feature]: one for one in term.rule.conditions}
            found.append(JointRule(part, conditions, least if reference == "best" else floor))
    return found


def _is_joint(term: Learned) -> bool:
    return term.rule is not None and len(term.features) > 1


def _means(fitted: Fitted) -> Floats:
    """(learned parts, outcomes)."""
    means = part_means(fitted.form)
    means = means if fitted.output.points is None else np.rint(means)
    return by_outcome(fitted.output.sign * means)


def by_outcome(scores: Floats) -> Floats:
    """Replace the last axis, of outputs, by one of outcomes."""
    if scores.shape[-1] > 1:
        return scores
    return np.concatenate([-scores, scores], axis=-1)


def check_reference(fitted: Fitted, reference: str) -> None:
    refuse_quantiles(fitted.output, "A reason")
    if reference not in ("mean", "best"):
        raise ParameterError(f"reference must be 'mean' or 'best', not {reference!r}.")
    if reference == "best":
        additive_form(fitted, "best bin for reference='best'")


@cached_per_model
def reference_pushes(fitted: Fitted, reference: str) -> Floats:
    """(the codebook's columns, outcomes): from which the sum of a column's shares is measured."""
    form, columns, shares = fitted.form, codebook(fitted).columns, column_shares(fitted)
    means = _means(fitted)
    floors = np.zeros((len(columns), means.shape[1]))
    if reference == "best":
        for place in np.unique(shares.column).tolist():
            parts = shares.part[shares.column == place]
            floors[place] = _least_push(fitted, columns[place].at, parts)
    else:
        own = means[np.searchsorted(form.learned, shares.part)]
        np.add.at(floors, shares.column, own / shares.divisor[:, None])
    return read_only(floors)


def _least_push(fitted: Fitted, at: int, parts: Integers) -> Floats:
    """One value must serve all of a column's terms, or even the best row would have a reason."""
    feature, values = fitted.schema.features[at], _telling_values(fitted, at)
    terms = [fitted.form.learned_terms[part] for part in parts.tolist()]
    pushes = [_least_at(term, at, feature, values, fitted.output.sign) for term in terms]
    total = np.zeros_like(pushes[0])
    for term, push in zip(terms, pushes, strict=True):
        total += push / len(term.features)
    return total.min(axis=0)


def _telling_values(fitted: Fitted, at: int) -> Array:
    """Encoded values that between them fall in every bin, and on each side of every condition."""
    form, feature = fitted.form, fitted.schema.features[at]
    if feature.kind.has_levels:
        return np.arange(feature.unseen_code + 1)
    axes = (one for one in form.axes if isinstance(one, Intervals) and one.feature == at)
    ends = [end for one in rule_conditions(form, at) for end in one.interval or ()]
    cuts = np.concatenate([ends, [0.0], *(axis.cuts for axis in axes)])
    return np.concatenate([cuts, np.nextafter(cuts, -np.inf), special_values(form, at), [np.nan]])


def _least_at(term: Learned, at: int, feature: Feature, values: Array, sign: int) -> Floats:
    """(values, outcomes): a term's least push at each, whatever its other columns hold."""
    least = by_outcome(sign * extremes(term)).min(axis=0)
    if term.bases:  # a curve knows only its extremes
        return np.tile(least, (len(values), 1))
    pushes, side = by_outcome(sign * term.scores), term.features.index(at)
    if term.rule:
        holds = term.rule.conditions[side].holds(feature, values)[:, None]
        return np.maximum(np.where(holds, pushes[1], pushes[0]), least)
    pushes = np.where(has_rows(term)[..., None], pushes, np.inf)
    if others := tuple(other for other in range(len(term.axes)) if other != side):
        pushes = pushes.min(axis=others)
        pushes = np.where(np.isinf(pushes), least, pushes)  # a pair withholds its thin cells
    return pushes[term.axes[side].bins(values)]
