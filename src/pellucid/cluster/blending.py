"""Blends additive models of the same tables, each fitted on its own part of the rows.

A fit on a part stops earlier than one on all rows would, so the mean of the fits is too flat. Each
term is therefore stretched, by the factor that best lets the other parts' mean predict each part.
That also validates the model, and shows which terms are only noise.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import lsq_linear

from pellucid.algorithms.ebm.pruning import credibility_steps
from pellucid.algorithms.moments import Mean, mean_loss
from pellucid.data.schema import Kind
from pellucid.data.training import Sample, Training
from pellucid.forms.additive import Additive
from pellucid.forms.fitted import Validation
from pellucid.forms.terms import Evidence, Table, Term, offsets_of
from pellucid.losses.base import Loss
from pellucid.runtime.arrays import Array, Floats, Integers, batches
from pellucid.runtime.parts import Parts
from pellucid.runtime.progress import report
from pellucid.runtime.threads import single_threaded

_MOST_STRETCH = 10.0
_PROVEN = 2.0  # standard errors by which a term must help the rows that did not shape it
_MOST_STEPS, _CONVERGED = 8, 0.1  # the gain, in units of noise, that is not worth another pass
_BATCH_VALUES = 2**20
_MANY_LEVELS = 32  # fewer have rows enough in every part

_Fit = tuple[Training, list[Table]]  # a part of the rows, and its terms with their evidence


class _TermSums(NamedTuple):
    """Of one term over the parts, whose shares of the weight add up to one."""

    scores: Floats
    spread: "_Norm"
    weight: Floats
    rows: Integers
    events: Floats


class _Derivatives(NamedTuple):
    """By the intercepts, and then by each term's factor. The gradient is the negative one."""

    loss: Mean
    gradient: Floats
    hessian: Floats
    noise_sums: Floats  # the sums of the rows' squared gradients, and of their hessians


def blend(
    outline: Training, fits: Parts[_Fit], objective: Loss, kept: Collection[tuple[int, ...]]
) -> tuple[Additive, Validation]:
    """`outline` is a sketch of the target. Pairs that do not help go, unless they are `kept`."""
    whole = outline.sample
    total, firsts = whole.weight.sum(), fits.first(lambda fit: fit[1])
    sums = fits.total(lambda fit: [_summed(term, _share(fit, total)) for term in fit[1]])
    constant = objective.best_constant(whole.y, outline.offset(whole), whole.weight)
    # Regressions are stretched in the target's own scale, whose square might overflow.
    may_rescale = objective.link.has_units and objective.is_scale_free
    unit = (np.abs(whole.y - constant[0]).max() or 1.0) if may_rescale else 1.0
    scorer = _HeldOutScorer([(one.scores, one.weight) for one in sums], total, objective, unit)
    with single_threaded():
        intercept, factors = _stretched(fits, scorer, constant)
    if objective.link.has_units:  # Newton's method only nears a quantile
        intercept = intercept + fits.total(partial(scorer.best_shift, intercept, factors)).value
    loss, plain = fits.total(
        lambda fit: (scorer.loss(intercept, factors, fit), scorer.loss(constant, 0 * factors, fit))
    )
    terms: list[Term] = [
        _finished(own, summed, factor)
        for own, summed, factor in zip(firsts, sums, factors, strict=True)
        if factor or len(own.axes) == 1 or own.features in kept
    ]
    terms += offsets_of(outline.schema)
    validation = Validation(objective.metric, float(loss.value), float(plain.value), "out-of-fold")
    form = Additive(intercept, tuple(terms))
    for at, term in form.tables.items():
        if _has_many_levels(outline, term):
            form = _with_credibility(form, at, fits, objective, unit, total)
    return form, validation


def _has_many_levels(outline: Training, term: Table) -> bool:
    is_unordered = outline.schema.features[term.features[0]].kind is Kind.CATEGORICAL
    return (
        is_unordered
        and len(term.axes) == 1
        and len(term.scores) > _MANY_LEVELS
        and bool(term.scores.any())
    )


def _with_credibility(
    form: Additive, at: int, fits: Parts[_Fit], objective: Loss, unit: float, total: float
) -> Additive:
    """Each part shrank a level by its own rows of it, which no one factor can undo for all."""
    term = form.tables[at]
    assert term.evidence is not None

    def histogram(fit: _Fit) -> tuple[Floats, Floats]:
        sample = fit[0].sample
        steps, hessians = objective.newton_steps(
            sample.y / unit, form.scores(sample.columns) / unit, sample.weight / total
        )
        cells = term.cells(sample.columns)
        amounts = np.stack([hessians * steps, hessians], axis=1)
        sums = [[np.bincount(cells, one, len(term.scores)) for one in own] for own in amounts]
        return np.array(sums), np.array([(amounts[:, 0] ** 2).sum(), hessians.sum()])

    sums, (squares, hessian) = fits.total(histogram)
    noise = squares / hessian
    if not noise > 0:
        return form
    steps = [
        credibility_steps(own[0] / noise, own[1] / noise, one / unit)
        for own, one in zip(sums, term.scores.T, strict=True)
    ]
    scores = _centred(term.scores + unit * np.array(steps).T, term.evidence.weight)
    term = replace(term, scores=np.where(term.evidence.weight[:, None] > 0, scores, 0.0))
    return replace(form, terms=(*form.terms[:at], term, *form.terms[at + 1 :]))


def _share(fit: _Fit, total: float) -> float:
    return float(fit[0].sample.weight.sum() / total)


def _summed(term: Table, share: float) -> _TermSums:
    seen = term.evidence
    assert seen and seen.spread is not None and seen.rows is not None and seen.events is not None
    return _TermSums(
        share * term.scores, _Norm(share * seen.spread), seen.weight, seen.rows, seen.events
    )


@dataclass(frozen=True, eq=False)
class _Norm:
    """Independent errors add up as their squares do."""

    value: Floats

    def __add__(self, other: "_Norm") -> "_Norm":
        return _Norm(np.hypot(self.value, other.value))


def _centred(scores: Floats, weight: Floats) -> Floats:
    return scores - np.tensordot(weight / weight.sum(), scores, weight.ndim)


def _finished(first: Table, sums: _TermSums, factor: float) -> Table:
    """`first` is one part's term. All have the same axes, and the whole table's distributions."""
    axes, known = first.axes, first.evidence.distributions if first.evidence else ()
    scores = _centred(factor * sums.scores, sums.weight)
    spread = max(factor, 1.0) * sums.spread.value
    is_silent = (sums.weight == 0) & ~sums.scores.any(axis=-1)  # as for a level that was never met
    scores = np.where(is_silent[..., None], 0.0, scores)
    evidence = Evidence(sums.weight, sums.rows, sums.events, spread)
    return Table(axes, scores, replace(evidence, distributions=known))


@dataclass(frozen=True, eq=False)
class _HeldOutScorer:
    """Scores a part by the mean of all the others.

    That is centred on the whole table, or no one intercept would suit every part.
    """

    means: list[tuple[Floats, Floats]]  # each term's scores, and the weight in its bins
    total: float
    objective: Loss
    unit: float

    def others(self, fit: _Fit, factors: Floats) -> Additive:
        share = _share(fit, self.total)
        terms = [
            Table(term.axes, factor / (1 - share) * _centred(mean - share * term.scores, weight))
            for term, (mean, weight), factor in zip(fit[1], self.means, factors, strict=True)
        ]
        return Additive(np.zeros(self.objective.outputs), tuple(terms))

    def scores(self, intercept: Floats, factors: Floats, fit: _Fit) -> Floats:
        part = fit[0]
        given = intercept + part.offset(part.sample)[:, None]
        return given + self.others(fit, factors).scores(part.sample.columns)

    def loss(self, intercept: Floats, factors: Floats, fit: _Fit) -> Mean:
        return mean_loss(self.objective, self.scores(intercept, factors, fit), fit[0].sample)

    def best_shift(self, intercept: Floats, factors: Floats, fit: _Fit) -> Mean:
        sample, scores = fit[0].sample, self.scores(intercept, factors, fit)
        return Mean(self.objective.best_shift(sample.y, scores, sample.weight), sample.weight.sum())

    def derivatives(self, intercept: Floats, factors: Floats, fit: _Fit) -> _Derivatives:
        sample, scores = fit[0].sample, self.scores(intercept, factors, fit)
        weight = sample.weight / self.total
        with np.errstate(all="ignore"):  # a step that overflows is taken back
            steps, hessians = self.objective.newton_steps(
                sample.y / self.unit, scores / self.unit, weight
            )
        unstretched = np.full(len(factors), 1 / self.unit)
        gradient, hessian = _normal_equations(
            self.others(fit, unstretched), sample, steps, hessians
        )
        noise_sums = np.array([((hessians * steps) ** 2).sum(), hessians.sum()])
        return _Derivatives(
            mean_loss(self.objective, scores, sample), gradient, hessian, noise_sums
        )


def _normal_equations(
    form: Additive, sample: Sample, steps: Floats, hessians: Floats
) -> tuple[Floats, Floats]:
    """Of the (outputs, rows) steps on each output's intercept and each term's contribution."""
    outputs, size, start = len(steps), len(steps) + len(form.terms), 0
    gradient, hessian = np.zeros(size), np.zeros((size, size))
    for batch in batches(sample.columns, max(_BATCH_VALUES // (size * outputs), 64)):
        rows = slice(start, start + len(batch[0]))
        for output, own in enumerate(form.contributions(batch).T):
            design, root = np.zeros((size, len(batch[0]))), np.sqrt(hessians[output, rows])
            design[output], design[outputs:] = root, own * root
            gradient += design @ (root * steps[output, rows])
            hessian += design @ design.T
        start = rows.stop
    return gradient, hessian


def _stretched(
    fits: Parts[_Fit], scorer: _HeldOutScorer, constant: Floats
) -> tuple[Floats, Floats]:
    """The intercept and each term's factor, by Newton's method."""
    outputs = len(constant)

    def derivatives(point: Floats) -> _Derivatives:
        report("Blending")
        return fits.total(
            partial(scorer.derivatives, scorer.unit * point[:outputs], point[outputs:])
        )

    point = np.concatenate([constant / scorer.unit, np.ones(len(scorer.means))])
    here, reach = derivatives(point), 1.0
    for _ in range(_MOST_STEPS):
        noise = here.noise_sums[0] / here.noise_sums[1]
        step = _step(here, point, outputs, np.ones(len(point), bool))
        if not step @ here.gradient > _CONVERGED * noise:
            break
        there = derivatives(point + reach * step)
        if there.loss.value <= here.loss.value:
            point, here = point + reach * step, there
        else:
            reach /= 2
    is_proven = point**2 * here.hessian.diagonal() > _PROVEN**2 * noise
    is_proven[:outputs] = True
    point = point + _step(here, point, outputs, is_proven)
    return scorer.unit * point[:outputs], point[outputs:]


def _step(here: _Derivatives, point: Floats, outputs: int, is_free: Array) -> Floats:
    """To the best point of the quadratic model where the factors that are not free are zero."""
    sizes = np.sqrt(here.hessian.diagonal())
    is_free = is_free & (sizes > 0)
    step = np.where(is_free, 0.0, -point)
    gradient, sizes = (here.gradient - here.hessian @ step)[is_free], sizes[is_free]
    matrix = here.hessian[np.ix_(is_free, is_free)] / np.outer(sizes, sizes)
    root = np.linalg.cholesky(matrix + 1e-6 * np.eye(len(matrix)))  # twin columns are collinear
    bounds = np.array([-point, _MOST_STRETCH - point])[:, is_free] * sizes
    bounds[:, :outputs] = [[-np.inf], [np.inf]]
    found = lsq_linear(root.T, np.linalg.solve(root, gradient / sizes), bounds, method="bvls")
    step[is_free] = found.x / sizes
    step[outputs:] = np.maximum(step[outputs:], -point[outputs:])
    return step
