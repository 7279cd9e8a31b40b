"""Finishes an additive form: each term averages zero, and records what training saw."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pellucid.algorithms.bins import middles_of_runs, sums_by_bin
from pellucid.algorithms.evidence import observations
from pellucid.algorithms.finishing.outlines import with_outlines
from pellucid.algorithms.margins import side_sums
from pellucid.algorithms.moments import Moments
from pellucid.data.description import rounded_outward
from pellucid.data.training import Training, is_ordinary
from pellucid.forms.additive import Additive
from pellucid.forms.axes import Axis, Intervals
from pellucid.forms.fitted import Form
from pellucid.forms.powers import Powers
from pellucid.forms.terms import Evidence, Learned, Piecewise, Profile, Term, as_columns, offsets_of
from pellucid.runtime.arrays import Array, Floats, Integers, batches
from pellucid.runtime.parts import Parts

_DENSITY_STEPS = 40
_CURVE_POINTS = 33  # between two knots


class _Seen(NamedTuple):
    """What some rows show of a term. It adds up over parts of the table."""

    weight: Floats
    rows: Integers
    events: Floats
    shares: Moments  # of its contribution to each output
    spans: list["_Span"]  # for each column of a piecewise polynomial


@dataclass(frozen=True)
class _Span:
    low: float
    high: float

    def __add__(self, other: "_Span") -> "_Span":
        return _Span(min(self.low, other.low), max(self.high, other.high))


def centred_form(
    training: Training,
    intercept: Floats,
    terms: Iterable[Learned],
    parts: Parts[Training] | None = None,
) -> Additive:
    """Move each term's mean into the intercept, and add any offsets.

    The rows are those of `parts` if it is given, and else the training's own.
    """
    finished: list[Term] = []
    parts = parts or Parts(training)
    for term, mean in _all_centred(training, list(terms), parts):
        finished.append(term)
        intercept = intercept + mean
    return _completed(training, intercept, finished, parts)


def measured_form(training: Training, intercept: Floats, terms: Iterable[Learned]) -> Additive:
    """The terms as they are, with their evidence, and any offsets."""
    measured: list[Term] = []
    for term in terms:
        term = replace(term, evidence=bin_evidence(training, term))
        if isinstance(term, Piecewise):
            term = replace(term, profile=measured_profile(training, term))
        measured.append(term)
    return _completed(training, intercept, measured, Parts(training))


def _completed(
    training: Training, intercept: Floats, terms: list[Term], parts: Parts[Training]
) -> Additive:
    terms = [*terms, *offsets_of(training.schema)]
    return with_outlines(Additive(intercept, tuple(terms)), training, parts)


def centred(training: Training, term: Learned) -> tuple[Learned, Floats]:
    """The term less its mean over the training rows, with its evidence, and that mean.

    A gap, special value or level that training never met then scores zero.
    """
    return _all_centred(training, [term], Parts(training))[0]


def _all_centred(
    training: Training, terms: list[Learned], parts: Parts[Training]
) -> list[tuple[Learned, Floats]]:
    seen = parts.total(lambda part: _all_seen(part, terms))
    spanned = [
        list(zip(term.bases, own.spans, strict=True)) for term, own in zip(terms, seen, strict=True)
    ]
    densities = parts.total(lambda part: [[_density(part, *one) for one in own] for own in spanned])
    return [
        (_centred(training, term, own, density), own.shares.mean)
        for term, own, density in zip(terms, seen, densities, strict=True)
    ]


def _all_seen(training: Training, terms: list[Learned]) -> list[_Seen]:
    return [
        _seen(training, *one) for one in zip(terms, _all_evidence(training, terms), strict=True)
    ]


def _seen(training: Training, term: Learned, evidence: Evidence) -> _Seen:
    columns = training.sample.columns
    assert evidence.rows is not None and evidence.events is not None
    if term.bases:
        shares = np.concatenate([term.contribution(batch) for batch in batches(columns)])
        moments = Moments.of(shares.T, _row_weights(training))
    else:
        met = evidence.weight > 0
        moments = Moments.of(term.scores[met].T, evidence.weight[met])
    values = (_ordinary(basis, columns)[0] for basis in term.bases)
    spans = [_Span(one.min(), one.max()) if len(one) else _Span(np.inf, -np.inf) for one in values]
    return _Seen(evidence.weight, evidence.rows, evidence.events, moments, spans)


def _centred(training: Training, term: Learned, seen: _Seen, density: list[Floats]) -> Learned:
    evidence, shares = Evidence(seen.weight, seen.rows, seen.events), seen.shares
    values = np.array(term.with_scores(term.scores - shares.mean).coefficients)
    for side, axis in enumerate(term.axes):
        unmet = side_sums(evidence.weight, side) == 0
        if isinstance(axis, Intervals) or training.hints[axis.feature].direction:
            unmet[: axis.n_regular] = False  # its neighbours give it a score
        values.swapaxes(0, side)[unmet] = 0.0
    term = replace(term.with_coefficients(values), evidence=evidence)
    if not isinstance(term, Piecewise):
        return term
    return replace(term, profile=_profile(term, seen, density, shares.mean, training.min_pieces))


def _row_weights(training: Training) -> Floats:
    sample, exposure = training.sample, training.exposure(training.sample)
    return exposure if sample.sample_weight is None else exposure * sample.sample_weight


def bin_evidence(training: Training, term: Learned) -> Evidence:
    """The rows, weight and events in each of a term's bins."""
    return next(_all_evidence(training, [term]))


def _all_evidence(training: Training, terms: Sequence[Learned]) -> Iterator[Evidence]:
    sample, outputs = training.sample, terms[0].scores.shape[-1] if terms else 0
    is_by_class = outputs > 1 and training.classes is not None
    amounts = np.empty((len(sample.y), 2 + outputs))
    amounts[:, 0], amounts[:, 1] = _row_weights(training), observations(training)
    amounts[:, 2:] = (
        sample.y[:, None] == np.arange(outputs) if is_by_class else training.events[:, None]
    )
    with np.errstate(over="ignore"):  # events are only shown, and may then be infinite
        amounts[:, 2:] *= sample.weight_given[:, None]
    for term in terms:
        shape = term.scores.shape[:-1]
        sums = sums_by_bin(term.cells(sample.columns), amounts, math.prod(shape)).reshape(
            *shape, -1
        )
        yield Evidence(sums[..., 0], sums[..., 1].round().astype(np.int64), sums[..., 2:])


def with_events(form: Form, parts: Parts[Training]) -> Form:
    """With the sums of these rows' targets, in place of those that it was fitted to."""
    if not isinstance(form, Additive):
        return form
    terms = form.learned_terms
    found = parts.total(lambda part: [one.events for one in _all_evidence(part, [*terms.values()])])
    renewed = {
        at: replace(term, evidence=replace(term.evidence, events=events))
        for (at, term), events in zip(terms.items(), found, strict=True)
        if term.evidence is not None
    }
    return form.with_equivalents(renewed)


def measured_profile(training: Training, term: Piecewise) -> Profile:
    """That of a term which need not average zero."""
    [seen] = _all_seen(training, [term])
    density = [_density(training, *one) for one in zip(term.bases, seen.spans, strict=True)]
    profile = _profile(term, seen, density, np.zeros(1), training.min_pieces)
    return replace(profile, mean=seen.shares.mean)


def _profile(
    term: Piecewise, seen: _Seen, density: list[Floats], centre: Floats, least: int
) -> Profile:
    """Its ends are rounded and its thin steps pooled, or they would show single rows."""
    spans = np.array(list(map(_ends, term.bases, seen.spans)))
    if len(spans) == 1:
        extremes = curve_extremes(term, spans[0], seen.rows > 0)
    else:
        ends = map(rounded_outward, seen.shares.low - centre, seen.shares.high - centre)
        extremes = np.array(list(ends)).T
    pooled = np.array([_pooled(one, least) for one in density])
    return Profile(seen.shares.deviation, extremes, spans, pooled)


def curve_extremes(curve: Piecewise, span: Floats, is_met: Array) -> Floats:
    """Over the column's span, and the other bins that have rows."""
    axis = curve.axes[0]
    start = axis.n_regular if isinstance(axis, Intervals) else 0
    scores = [curve.scores[start:][is_met[start:]]]
    if isinstance(axis, Intervals) and is_met[:start].any():
        edges, along = np.unique([*span, *axis.cuts.clip(*span)]), np.linspace(0, 1, _CURVE_POINTS)
        points = np.append(np.outer(edges[:-1], 1 - along) + np.outer(edges[1:], along), span)
        scores.append(curve.contribution(as_columns(curve, points)))
    return np.array([extreme(np.concatenate(scores), axis=0) for extreme in (np.min, np.max)])


def _pooled(density: Floats, least: int) -> Floats:
    weight, rows = density
    if len(filled := np.flatnonzero(rows)) < 2:
        return weight
    host = filled[middles_of_runs(rows[filled], least)]
    return np.bincount(host, weight[filled], len(weight)).astype(np.float64)


def _ordinary(basis: Powers, columns: list[Array]) -> tuple[Floats, Array]:
    """The values that lie on a curve, and which rows have them."""
    column = basis.wrapped(columns[basis.axis.feature])
    ordinary = is_ordinary(column, basis.special) & isinstance(basis.axis, Intervals)
    return column[ordinary], ordinary


def _ends(basis: Powers, span: _Span) -> tuple[float, float]:
    return (
        (0.0, 0.0) if span.low > span.high else basis.cycle or rounded_outward(span.low, span.high)
    )


def _density(training: Training, basis: Powers, span: _Span) -> Floats:
    """The weight, and then the rows, in each step."""
    (values, ordinary), (low, high) = _ordinary(basis, training.sample.columns), _ends(basis, span)
    along = (values / 2 - low / 2) / (high / 2 - low / 2 or 1.0)
    steps = np.minimum((along * _DENSITY_STEPS).astype(np.intp), _DENSITY_STEPS - 1)
    amounts = _row_weights(training)[ordinary], None
    return np.array([np.bincount(steps, each, _DENSITY_STEPS) for each in amounts], np.float64)


def with_average_unseen(
    terms: Sequence[Learned], training: Training, parts: Parts[Training]
) -> list[Learned]:
    """Where unnamed levels have under `min_rows` rows in all, they score as the average level.

    Or else those few rows would set the effect of every new level.
    """
    features = training.schema.features
    sides = [
        (at, side, axis)
        for at, term in enumerate(terms)
        for side, axis in enumerate(term.axes)
        if features[axis.feature].unnamed
    ]
    tallies = parts.total(lambda part: [_tally(part, one[2]) for one in sides]) if sides else []
    terms = list(terms)
    for (at, side, _), (rows, weight) in zip(sides, tallies, strict=True):
        if rows[-1] < training.min_rows and weight[:-1].any():
            terms[at] = _averaged(terms[at], side, weight[:-1] / weight[:-1].sum())
    return terms


def _tally(part: Training, axis: Axis) -> Floats:
    sample = part.sample
    bins, weight = axis.bins(sample.columns[axis.feature]), sample.weight_given
    amounts = sample.counts, weight * part.exposure(sample)
    return np.array([np.bincount(bins, one, axis.n_bins) for one in amounts], np.float64)


def _averaged(term: Learned, side: int, share: Floats) -> Learned:
    values = np.array(term.coefficients)
    by_level = np.moveaxis(values, side, 0)
    by_level[-1] = by_level[0] + np.tensordot(share, by_level[:-1] - by_level[0], 1)
    return term.with_coefficients(values)
