"""A refit from start to finish: the design of the changes, their estimates, and the new terms.

The model's own scores are the offset. So a penalty draws each effect toward what it is now, as an
actuary takes the current rate for the complement of credibility.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from pellucid.algorithms.compact.assemble import Rounding
from pellucid.algorithms.evidence import observations
from pellucid.algorithms.finishing.bands import with_bands
from pellucid.algorithms.finishing.centring import measured_form
from pellucid.algorithms.gam.design import (
    GAMDesign,
    dense_function_count,
    is_wide,
    largest_hessian,
    most_coefficients,
)
from pellucid.algorithms.gam.fit import least_dispersion
from pellucid.algorithms.gam.rows import GAMSource, rows_class
from pellucid.algorithms.gam.solver import GAMSolution, solve
from pellucid.algorithms.learning import Task
from pellucid.algorithms.outliers.targets import with_capped_targets
from pellucid.algorithms.refit.changes import Changes, Restrictions, TermChange, too_many_effects
from pellucid.algorithms.refit.items import as_items
from pellucid.algorithms.refit.plain import PlainGLM
from pellucid.data.training import Sample, Training
from pellucid.forms.additive import Additive
from pellucid.forms.axes import Intervals
from pellucid.forms.terms import Learned, Piecewise, constants
from pellucid.losses.base import Loss
from pellucid.losses.links import TargetScale
from pellucid.runtime.arrays import Array, Floats
from pellucid.runtime.errors import DataError
from pellucid.runtime.limits import MAX_GAM_COEFFICIENTS
from pellucid.runtime.parts import Parts
from pellucid.runtime.threads import Workers, single_threaded

_PAIR_RUNS = (8, 4, 2)  # along a column, tried in turn until the coefficients are few enough
_ENOUGH_COEFFICIENTS = 1_000
# Of a row, so that a change must be worth Akaike's price. At full worth, every third term of two
# bins would move by chance, and an effect in use should move only for a reason.
_WORTH = 0.5
_FEW = 0.01  # of the rows
_NO_CHANGE = 0.03  # a term's squared change, in standard errors, that is not worth making


@dataclass(frozen=True, eq=False)
class Refit:
    """The new form, with these rows' evidence. Terms are known by their positions."""

    form: Additive
    loss: Loss  # with any parameters of its own estimated again
    sample: Sample  # the rows that it was fitted to
    held: dict[int, Array]  # (*bins): those that did not move, for whatever reason
    freedom: float
    converged: bool
    aliased: list[int] = field(default_factory=list)
    separated: list[int] = field(default_factory=list)
    unmoved: list[int] = field(default_factory=list)  # for want of evidence


def refit_terms(
    form: Additive,
    training: Training,
    loss: Loss,
    given: Mapping[int, Restrictions],
    shrinks: bool,
    is_compact: bool,
) -> Refit:
    """`given` has the restrictions of each learned term."""
    size = max((np.abs(one.scores).max() for one in form.learned_terms.values()), default=0) or 1.0
    rounding = Rounding.within(size * (1e-2 if shrinks else 1e-9)) if is_compact else None
    with single_threaded():
        problem = _Problem(form, training, loss, given, shrinks, rounding)
        return problem.shrunk() if shrinks else problem.plain()


def _without_far_rows(form: Additive, training: Training) -> Training:
    """A few values far outside a column's known range would set its slope for all rows."""
    sample = training.sample
    is_far = np.zeros(len(sample.y), bool)
    for basis in (one for term in form.terms for one in term.bases if one.degree and not one.cycle):
        column = sample.columns[basis.axis.feature]
        low, high = training.schema.features[basis.axis.feature].plausible
        is_below, is_above = low is not None and column < low, high is not None and column > high
        is_far |= (is_below | is_above) & ~np.isin(column, basis.special)
    if not 0 < is_far.mean() <= _FEW:
        return training
    rows = np.flatnonzero(~is_far)
    groups = None if training.groups is None else training.groups[rows]
    return replace(training, sample=sample.take(rows), groups=groups)


def _on_own_bins(form: Additive, training: Training) -> Training:
    """As if the user had listed each shape's bins, so that its errors are of their effects."""
    hints = list(training.hints)
    for [axis] in (one.axes for one in form.tables.values() if len(one.axes) == 1):
        own = hints[axis.feature]
        if isinstance(axis, Intervals):
            hints[axis.feature] = replace(own, cuts=tuple(axis.cuts.tolist()))
        else:
            hints[axis.feature] = replace(own, groups=tuple(axis.group_of_level.tolist()))
    return replace(training, hints=tuple(hints))


def _changes(
    form: Additive, training: Training, given: Mapping[int, Restrictions], shrinks: bool
) -> dict[int, TermChange]:
    maker, outputs = Changes(training, shrinks), len(form.intercept)
    terms = {at: term for at, term in form.learned_terms.items() if not given[at].held.all()}
    # A plain GLM has one square matrix for all classes together.
    most = most_coefficients(outputs) if shrinks else MAX_GAM_COEFFICIENTS // max(outputs - 1, 1)
    for runs in _PAIR_RUNS if shrinks else [math.inf]:
        changes, size, functions, is_too_large = {}, 0, 0, False
        for at, term in terms.items():
            if (change := maker.of(term, given[at], runs)).can_move:
                changes[at], margins = change, change.margins
                size += 0 if is_wide(margins) else math.prod(one.free.shape[1] for one in margins)
                functions += dense_function_count(margins)
            if is_too_large := size > most or functions > largest_hessian(outputs):
                break
        if size <= _ENOUGH_COEFFICIENTS and not is_too_large:
            return changes
    if is_too_large:
        raise too_many_effects(most, shrinks)
    return changes


class _Problem:
    def __init__(
        self,
        form: Additive,
        training: Training,
        loss: Loss,
        given: Mapping[int, Restrictions],
        shrinks: bool,
        rounding: Rounding | None,
    ) -> None:
        """Only a compact model has a `rounding`."""
        self._counted, self._loss, self._rounding = training, loss, rounding
        self._training = training = _without_far_rows(form, training) if shrinks else training
        sample, self._source = training.sample, GAMSource(training, Workers())
        self._changes = _changes(form, training, given, shrinks)
        self._least = least_dispersion(loss, sample.y)
        # A dispersion that is known, or has a floor, fixes the target's unit.
        is_free = self._least == 0 and (shrinks or not loss.counts_events)
        self._scale = (
            TargetScale.of(loss.link, sample.y, sample.weight) if is_free else TargetScale()
        )
        scores = form.scores(sample.columns)
        with np.errstate(all="ignore"):
            self._loss = loss = loss.renewed(sample.y, scores, self._source.weight, 0, free=1)
            shift = loss.best_shift(sample.y, scores, sample.weight)
            self._offset = (scores + shift - self._scale.origin) / self._scale.unit
        if not np.isfinite(self._offset).all():
            raise DataError("Some of these rows get scores too far out to start from.")
        self._form, self._design = form.shifted(shift), self._constrained_design(shrinks)
        self._functions = dict(zip(self._changes, self._design.functions[1:], strict=True))

    def _constrained_design(self, shrinks: bool) -> GAMDesign:
        changes = self._changes
        terms = [(), *(one.margins for one in changes.values())]
        inflation = self._source.inflation(terms) if shrinks else 1.0
        design = GAMDesign(terms, [0] * len(terms), inflation)
        for change, place in zip(changes.values(), design.coefficients[1:], strict=True):
            rises, room = change.rises()
            rises = np.pad(rises, [(0, 0), (place.start, design.size - place.stop)])
            design.rises = np.vstack([design.rises, rises])
            design.room = np.append(design.room, room / self._scale.unit)
        return design

    def shrunk(self) -> Refit:
        """As in a fit, wild targets are capped, the total is balanced, and residuals give bands."""
        training, loss, design = self._training, self._loss, self._design
        sample, weight = training.sample, _WORTH * self._source.weight
        has_lines = any(one.term.bases for one in self._changes.values())
        with Workers() as workers:
            capped = with_capped_targets(training, loss, workers, has_lines=has_lines)
            rows = rows_class(loss)(
                design, loss, capped, self._scale, weight, workers, self._offset
            )
            start = np.zeros(loss.outputs)
            found = solve(design, Parts(rows), loss, start, self._least, weight.sum(), len(weight))
        coefficients, unmoved = self._clear_changes(found)
        form = self._moved(design.amounts(coefficients))
        scores, freedom = form.scores(sample.columns), float(found.freedom.sum())
        self._loss = loss = loss.renewed(capped.sample.y, scores, self._source.weight, freedom, 1)
        form = form.shifted(loss.best_shift(sample.y, scores, sample.weight))
        if self._rounding:
            form = replace(form, intercept=self._rounding.effects(form.intercept, finer=1))
        for at, place in zip(self._changes, design.coefficients[1:], strict=True):
            if len(form.terms[at].axes) > 1:  # whose errors the bands only widen
                form = self._with_errors(form, at, self._factor(place, found.covariances))
        form = with_bands(form, None, Task.in_memory(_on_own_bins(form, capped)), loss)
        result = self._result(form, freedom, found.converged)
        return replace(result, unmoved=unmoved)

    def _clear_changes(self, found: GAMSolution) -> tuple[Floats, list[int]]:
        """And the terms that stay. A penalty is never infinite, so it leaves them a trace."""
        coefficients, unmoved = found.coefficients.copy(), []
        squares = coefficients**2 / found.variances.T
        for at, place in zip(self._changes, self._design.coefficients[1:], strict=True):
            if squares[place].sum() < _NO_CHANGE:
                coefficients[place] = 0.0
                unmoved.append(at)
        return coefficients, unmoved

    def _factor(self, place: slice, covariances: Floats) -> Floats:
        """(functions, outputs, rank), of one term's covariance."""
        values, vectors = np.linalg.eigh(covariances[:, place, place])
        mixture = self._design.mixtures[self._design.coefficients.index(place)]
        return (mixture @ (vectors * np.sqrt(values.clip(0))[:, None])).swapaxes(0, 1)

    def plain(self) -> Refit:
        """Weights are taken as they are, as by any GLM, but copies of a row count once."""
        training, sample = self._training, self._training.sample
        count = float(observations(training).clip(max=1).sum())
        weight, y = sample.weight * (count / len(sample.y)), self._scale.working(sample.y)
        is_pair = [False, *(len(one.term.axes) > 1 for one in self._changes.values())]
        loss = self._loss.among(sample.follow_up, weight)
        glm = PlainGLM(self._design, loss, y, self._offset, weight, is_pair)
        found = glm.fit(count, training.groups)
        self._loss = found.loss if loss.is_estimated else self._loss
        aliased, separated = (
            [at for at, place in self._functions.items() if marks[place].any()]
            for marks in (found.is_aliased, found.is_separated)
        )
        aliased = [at for at in aliased if len(self._form.terms[at].axes) < 2]
        form = self._moved(found.amounts)
        for at in self._functions.keys() - aliased:
            form = self._with_errors(form, at, _narrowed(found.factor[self._functions[at]]))
        return replace(
            self._result(form, found.factor.shape[2], found.converged),
            aliased=aliased,
            separated=separated,
        )

    def _result(self, form: Additive, freedom: float, converged: bool) -> Refit:
        terms = self._form.learned_terms.items()
        whole = {at: np.ones(term.scores.shape[:-1], bool) for at, term in terms}
        held = whole | {at: one.is_held for at, one in self._changes.items()}
        return Refit(form, self._loss, self._training.sample, held, freedom, converged)

    def _moved(self, amounts: Floats) -> Additive:
        """With these changes, and these rows' evidence."""
        amounts, terms = self._scale.unit * amounts, dict(self._form.learned_terms)
        for at, change in self._changes.items():
            terms[at] = change.applied(amounts[self._functions[at]])
            if self._rounding and not change.given.held.any() and len(change.term.axes) < 2:
                terms[at], shift = as_items(change.term, terms[at], self._rounding)
                amounts[0] += shift
        measured = measured_form(self._counted, self._form.intercept, terms.values())
        terms = dict(zip(terms, measured.learned_terms.values(), strict=True))
        return self._form.with_terms(terms).shifted(amounts[0])

    def _with_errors(self, form: Additive, at: int, factor: Floats) -> Additive:
        """From a (functions, outputs, rank) factor of the term's covariance."""
        term = form.learned_terms[at]
        found = self._changes[at].coefficients(factor.reshape(len(factor), -1))
        found = found.reshape(*term.coefficients.shape, -1)
        return form.with_terms({at: _with_exact_errors(term, found, self._scale.unit)})


def _narrowed(factor: Floats) -> Floats:
    """For each output, a factor of the same covariance that is no wider than it is long."""
    return np.asarray(np.linalg.qr(factor.transpose(1, 2, 0), mode="r")).transpose(2, 0, 1)


def _with_exact_errors(term: Learned, factor: Floats, unit: float) -> Learned:
    """Unlike a band's, the factor is kept whole and unrounded, so that differences are exact."""
    assert term.evidence is not None
    heights = constants(factor, len(term.bases)) if term.bases else factor
    errors = np.sqrt((heights**2).sum(axis=-1))
    evidence = replace(term.evidence, spread=unit * errors)
    if len(term.axes) > 1:
        return replace(term, evidence=evidence)
    if not isinstance(term, Piecewise):
        loadings = factor / np.where(errors > 0, errors, 1)[..., None]
        return replace(term, evidence=replace(evidence, loadings=loadings.clip(-1, 1)))
    assert term.profile is not None
    covariance = np.einsum("bpor,bqor->bpqo", factor, factor)
    profile = replace(term.profile, covariance=covariance, factor=factor, error_unit=unit)
    return replace(term, evidence=evidence, profile=profile)
