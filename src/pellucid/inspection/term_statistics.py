"""What a term's training evidence says of it: the weight in its bins, its size and its slopes."""

import math
from collections.abc import Callable
from typing import assert_never

import numpy as np

from pellucid.data.schema import TIME_UNITS, Kind, Schema
from pellucid.forms.additive import Additive
from pellucid.forms.axes import Intervals
from pellucid.forms.fitted import Form
from pellucid.forms.powers import Powers
from pellucid.forms.terms import Learned, Piecewise, RuleTerm, Table, as_columns
from pellucid.runtime.arrays import Array, Floats

_ROUNDING = 1e-9
_FEW_ROWS = 2  # taken to be in a bin whose count is withheld
_ALONG = np.linspace(0, 1, 1025)


def varies_within_bins(term: Learned) -> bool:
    """If so, its `profile` speaks for it. Or else all follows from each bin's one score."""
    match term:
        case Table() | RuleTerm():
            return False
        case Piecewise():
            return True
    assert_never(term)


def training_weight(term: Learned) -> Floats:
    """The training weight in each bin; equal weights if the model carries no evidence."""
    return np.ones(term.scores.shape[:-1]) if term.evidence is None else term.evidence.weight


def is_withheld(term: Learned) -> Array:
    """The bins whose few training rows are counted in another. In a pair, also the empty ones."""
    withheld = None if term.evidence is None else term.evidence.withheld
    return np.zeros(term.scores.shape[:-1], bool) if withheld is None else withheld


def has_rows(term: Learned) -> Array:
    """The bins that are known to have held training rows."""
    return (training_weight(term) > 0) | _has_few_rows(term)


def _has_few_rows(term: Learned) -> Array:
    return is_withheld(term) & (term.scores.ndim == 2)


def likely_weight(term: Learned) -> Floats:
    """The training weight in each bin, with a guess for those in which it is withheld."""
    weight, withheld = training_weight(term), _has_few_rows(term)
    if term.evidence is None or term.evidence.rows is None or not withheld.any():
        return weight
    return np.where(withheld, _FEW_ROWS * weight.sum() / max(term.evidence.rows.sum(), 1), weight)


def in_use(term: Learned) -> Array:
    """The bins that held training rows, or whose effect an edit has set."""
    edited = None if term.evidence is None else term.evidence.edited
    return has_rows(term) | (False if edited is None else edited)


def training_mean(term: Learned) -> Floats:
    """The mean contribution over the training rows, for each output. A fit leaves it at zero."""
    zeros = np.zeros(term.scores.shape[-1])
    if term.is_flat:  # exactly, or its rounding could pass for a reason
        return term.scores.reshape(-1, len(zeros))[0]
    if varies_within_bins(term):
        return zeros if term.profile is None or term.profile.mean is None else term.profile.mean
    if term.evidence is None:
        return term.scores[0] if term.rule else zeros
    weight = term.evidence.weight.ravel()
    mean = (weight / weight.sum()) @ term.scores.reshape(len(weight), -1)
    return np.where(np.abs(mean) > _ROUNDING * np.abs(term.scores).max(), mean, 0.0)


def part_means(form: Form) -> Floats:
    """(learned parts, outputs): where each is measured from, which is zero unless it is a term."""
    means = np.zeros((len(form.learned), len(form.baseline)))
    for at, term in enumerate(form.learned_terms.values()):
        means[at] = training_mean(term)
    return means


def term_importances(form: Additive) -> Floats:
    """Each learned term's, over the training rows."""
    measure = importance_measure(form)
    return np.array([measure(term).mean() for term in form.learned_terms.values()])


def importance_measure(form: Additive) -> Callable[[Learned], Floats]:
    """What gives the importance of this form's terms, for each output."""
    return mean_size if is_measured_by_distance(form) else deviation


def is_measured_by_distance(form: Additive) -> bool:
    """Whether importances are mean distances: of plain tables, whatever rules a person adds."""
    fitted = (term for term in form.learned_terms.values() if not _is_written_rule(term))
    return bool(form.tables) and all(map(is_plain_table, fitted))


def is_plain_table(term: Learned) -> bool:
    """Whether it is a table with no degrees of freedom, as an EBM's terms are."""
    return bool(term.axes) and not varies_within_bins(term) and math.isnan(freedom(term))


def _is_written_rule(term: Learned) -> bool:
    return bool(term.rule) and (term.evidence is None or term.evidence.edited is not None)


def mean_size(term: Learned) -> Floats:
    """The mean distance of the score from its mean over the training rows, for each output."""
    weight, distance = training_weight(term).ravel(), np.abs(term.scores - training_mean(term))
    return (weight / weight.sum()) @ distance.reshape(len(weight), -1)


def deviation(term: Learned) -> Floats:
    """The standard deviation of the contribution over the training rows, for each output."""
    if varies_within_bins(term):
        unknown = np.full(term.scores.shape[-1], np.nan)
        return unknown if term.profile is None else term.profile.deviation
    weight = training_weight(term).ravel()
    share, unit = weight / weight.sum(), np.abs(term.scores).max() or 1.0
    scores = term.scores.reshape(len(share), -1) / unit
    return unit * np.sqrt(share @ (scores - share @ scores) ** 2)


def extremes(term: Learned) -> Floats:
    """(2, outputs): the lowest and the highest contribution to a training row."""
    if term.profile is None:
        return _least_and_most(term.scores[has_rows(term)])
    bounds = term.profile.extremes  # rounded outward, maybe past all that a curve reaches
    if len(term.axes) > 1 or not isinstance(axis := term.axes[0], Intervals):
        return bounds
    reached = _along_span(term, axis, term.profile.spans[0])
    return _least_and_most(reached).clip(*bounds) if len(reached) else bounds


def _least_and_most(scores: Floats) -> Floats:
    return np.array([scores.min(axis=0), scores.max(axis=0)])


def _along_span(term: Learned, axis: Intervals, span: Floats) -> Floats:
    """(points, outputs): a curve across its training range, and its other bins that had rows."""
    cuts = np.append(axis.cuts, np.nextafter(axis.cuts, -np.inf)).clip(*span)
    values = np.concatenate([span[0] * (1 - _ALONG) + span[1] * _ALONG, cuts])
    values = values[~np.isin(values, axis.special)]
    apart = term.scores[axis.n_regular :][has_rows(term)[axis.n_regular :]]
    return np.concatenate([term.contribution(as_columns(term, values)), apart])


def freedom(term: Learned) -> float:
    """The effective degrees of freedom, or NaN if the learner has none."""
    return math.nan if term.evidence is None or term.evidence.edf is None else term.evidence.edf


def effect_per_unit(schema: Schema, term: Learned) -> Floats:
    """What meeting a rule adds, or a unit (of time, a day) of a line or of a product of lines.

    It has an entry for each output, and is NaN for other terms.
    """
    if term.rule:
        return term.scores[1] - term.scores[0]
    if not is_straight(term):
        return np.full(term.scores.shape[-1], np.nan)
    slope = term.coefficients[(*(a.n_regular // 2 for a in term.axes), *(1 for _ in term.axes))]
    with np.errstate(over="ignore"):
        for basis in term.bases:
            slope = slope / _unit(schema, basis)
    return slope


def slopes(schema: Schema, term: Learned) -> Floats:
    """(*bins, outputs): what a unit (of time, a day) adds in each sloping piece of a line.

    It is NaN in level bins, and for curves and pairs.
    """
    if [basis.degree for basis in term.bases] != [1]:
        return np.full(term.scores.shape, np.nan)
    [basis], found = term.bases, term.coefficients[:, 1].copy()
    found[basis.axis.n_regular :] = 0.0
    with np.errstate(over="ignore"):
        return np.where(found == 0, np.nan, found / _unit(schema, basis))


def _unit(schema: Schema, basis: Powers) -> float:
    is_time = schema.features[basis.axis.feature].kind is not Kind.NUMERIC
    return basis.unit / TIME_UNITS["days"] if is_time else basis.unit


def is_straight(term: Learned) -> bool:
    """Whether it is a line, maybe clipped, or a product of lines, that no edit has broken."""
    if {basis.degree for basis in term.bases} != {1}:
        return False
    if all(axis.n_regular == 1 for axis in term.axes):
        return True
    is_edited = term.evidence is not None and term.evidence.edited is not None
    return not is_edited and all(_is_clipped(term, side) for side in range(len(term.axes)))


def _is_clipped(term: Learned, side: int) -> bool:
    """Whether a column has one interval, or one between two that are level."""
    by_power = np.moveaxis(term.coefficients, (side, len(term.bases) + side), (0, 1))
    count = term.axes[side].n_regular
    return count == 1 or (count == 3 and not by_power[[0, 2], 1].any())
