"""A GAM from start to finish: its design, its solution, and its terms in the user's units."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack

from pellucid.algorithms.finishing.bands import with_errors
from pellucid.algorithms.finishing.centring import centred_form, with_average_unseen
from pellucid.algorithms.gam.design import (
    GAMDesign,
    Margins,
    dense_function_count,
    is_wide,
    most_coefficients,
    pair_numbers,
)
from pellucid.algorithms.gam.margins import CurveSpec
from pellucid.algorithms.gam.rows import GAMRows, GAMSource
from pellucid.algorithms.gam.solver import GAMSolution, solve
from pellucid.algorithms.moments import Mean, mean_loss
from pellucid.data.training import Sample
from pellucid.forms.additive import Additive
from pellucid.forms.fitted import Validation
from pellucid.forms.terms import Learned, Piecewise, Table
from pellucid.losses.base import Loss
from pellucid.losses.links import TargetScale
from pellucid.runtime.arrays import Floats
from pellucid.runtime.errors import DataError
from pellucid.runtime.parts import Parts
from pellucid.runtime.threads import single_threaded

_PAIR_SPLINES = 8  # at most, along each column of a pair
_HEAVY_TAILS, _EXACT = 30, 1e-20  # the errors' kurtosis, unless they are mere rounding
_WORTHS = (1, 1 / 2, 1 / 4, 1 / 8, 1 / 16)  # of a row, among which evaluation rows choose

_CURVE_RANK, _NEGLIGIBLE = 20, 1e-7  # of a curve's factor, and a share of its largest variance
_FLAT = 1e-9  # of a monotone curve's range: a smaller rise is what rounding left of none


@dataclass(frozen=True, eq=False)
class GAMFit:
    form: Additive
    noise: float | None  # the root of the dispersion, if that was estimated
    converged: bool
    credibility: dict[int, Floats]  # (bins, outputs), for each column of many levels
    validation: Validation | None = None


def fit_gam(
    source: GAMSource,
    objective: Loss,
    specs: Mapping[int, CurveSpec],
    pairs: Sequence[tuple[int, int]],
) -> GAMFit:
    """REML takes rows to be independent. Evaluation rows say how much less they are worth."""
    training = source.training
    # On one thread, BLAS rounds alike on every run, and keeps to n_jobs.
    with single_threaded():
        design = _design(source, objective, specs, pairs)
        if training.evaluation is None:
            return _fit(source, objective, design, 1.0)
        tried = [_fit(source, objective, design, worth) for worth in _WORTHS]
    losses = [_held_loss(source, objective, one.form) for one in tried]
    best = int(np.nan_to_num(losses, nan=np.inf).argmin())
    sample, offsets = training.sample, tried[best].form.offsets
    constant = objective.best_constant(sample.y, training.offset(sample), source.weight)
    plain = _held_loss(source, objective, Additive(constant, offsets))
    validation = Validation(objective.metric, losses[best], plain, "eval_set")
    return replace(tried[best], validation=validation)


def _design(
    source: GAMSource,
    objective: Loss,
    specs: Mapping[int, CurveSpec],
    pairs: Sequence[tuple[int, int]],
) -> GAMDesign:
    most = most_coefficients(objective.outputs)
    specs = {at: replace(one, link=objective.link) for at, one in specs.items()}
    coarse = {
        at: replace(one, splines=min(one.splines, _PAIR_SPLINES), in_pair=True)
        for at, one in specs.items()
    }
    wanted = [[(at, spec)] for at, spec in specs.items()]
    wanted += [[(at, coarse[at]) for at in pair] for pair in pairs]
    shared = functools.cache(source.margin)
    terms: list[Margins] = [()]
    functions = 1
    for sides in wanted:
        terms.append(tuple(shared(*side) for side in sides))
        functions += dense_function_count(terms[-1])
        if functions > most:
            raise DataError(
                f"This GAM needs more than its limit of {most:,} splines and levels in all. Lower "
                "n_splines, list columns in `linear`, leave out columns or pairs, or fit an EBM."
            )
    directions = [source.training.hints[at].direction for at in specs]
    return GAMDesign(terms, [0, *directions, *[0] * len(pairs)], source.inflation(terms))


def _held_loss(source: GAMSource, objective: Loss, form: Additive) -> float:
    def of_part(sample: Sample) -> Mean:
        with np.errstate(over="ignore", invalid="ignore"):
            return mean_loss(objective, form.scores(sample.columns), sample)

    return float(source.held_out().total(of_part).value)


def _fit(source: GAMSource, objective: Loss, design: GAMDesign, worth: float) -> GAMFit:
    y, offset = source.training.sample.y, source.training.offset(source.training.sample)
    least = least_dispersion(objective, y)
    # A dispersion that is known, or has a floor, fixes the target's unit.
    scale = TargetScale.of(objective.link, y, source.weight) if least == 0 else TargetScale()
    constant = objective.best_constant(scale.working(y), offset, source.weight)
    rows, weight = source.rows(design, objective, scale, worth), source.weight.sum() * worth
    solution = solve(design, rows, objective, constant, least, weight, source.row_count)
    if objective.is_quadratic and (uneven := _uneven_noise(rows, weight, solution)) is not None:
        design = GAMDesign(design.terms, design.directions, design.inflation * uneven)
        solution = solve(design, rows, objective, constant, least, weight, source.row_count)
    noise = scale.size ** (objective.degree / 2) * math.sqrt(solution.dispersion)
    padded = np.pad(solution.credibility, [(design.dense_size, 0), (0, 0)])
    credibility = {
        design.terms[at][0].basis.axis.feature: padded[design.coefficients[at]]
        for at in design.wide_terms
    }
    form = _assemble(source, design, solution, scale)
    return GAMFit(form, None if least is None else noise, solution.converged, credibility)


def least_dispersion(objective: Loss, y: Floats) -> float | None:
    """None if it is known to be one, as for classes. Counts vary at least as much as Poisson's."""
    if not objective.is_scale_free:
        return None
    return float(objective.counts_events and not (y % 1).any())


def _uneven_noise(rows: Parts[GAMRows], weight: float, solution: GAMSolution) -> Floats | None:
    """If a few rows have most of the noise, how far they raise each coefficient's variance.

    REML spreads their noise over all rows, so it would take one of them in a tail for a bend.
    This is the diagonal of White's sandwich.
    """
    coefficients = solution.coefficients
    squares, fourths = rows.total(lambda part: part.error_powers(coefficients))
    if not fourths > _HEAVY_TAILS * squares**2 / weight > _EXACT * weight:
        return None
    hessians = rows.total(
        lambda part: [part.sums(coefficients, by_errors).hessian[0] for by_errors in (False, True)]
    )
    [covariance] = solution.covariances
    plain, noisy = ((covariance @ hessian * covariance).sum(axis=1) for hessian in hessians)
    raised = np.divide(noisy, plain * squares / weight, np.ones(len(plain)), where=plain > 0)
    return np.pad(raised.clip(1), (0, len(solution.freedom) - len(plain)), constant_values=1)


def _assemble(
    source: GAMSource, design: GAMDesign, solution: GAMSolution, scale: TargetScale
) -> Additive:
    amounts = scale.unit * design.amounts(solution.coefficients)
    parts = list(zip(design.terms, design.functions, design.directions, strict=True))[1:]
    terms = [_term(margins, amounts[place], direction) for margins, place, direction in parts]
    learned = with_average_unseen(terms, source.training, source.parts)
    form = centred_form(source.training, scale.origin + amounts[0], learned, source.parts)
    finished = {}
    for at, term in form.learned_terms.items():
        place, margins = design.coefficients[at + 1], design.terms[at + 1]
        if is_wide(margins):
            variance = solution.variances[:, place].T
        else:
            covariance = np.array([one[place, place] for one in solution.covariances])
            term, variance = _with_band(term, margins, covariance, scale.unit)
        freedom = max(float(solution.freedom[place].sum()), 0.0)
        finished[at] = _with_errors(term, scale.unit * np.sqrt(variance.clip(0)), freedom)
    return form.with_terms(finished)


def _term(margins: Margins, amounts: Floats, direction: int) -> Table | Piecewise:
    first, last = margins[0], margins[-1]
    if direction and first.ordered:
        rises = direction * np.diff(amounts[: first.ordered, 0])
        rises[rises < _FLAT * np.abs(rises).sum()] = 0.0
        amounts[1 : first.ordered, 0] = amounts[0, 0] + direction * rises.cumsum()
    if len(margins) == 1:
        coefficients = first.polynomials(amounts)
        for tail in (0, first.basis.axis.n_regular - 1) if first.basis.degree else ():
            slope = coefficients[tail, 1]  # far enough out, a slope of mere rounding would show
            slope[direction * slope < 0] = 0.0
    else:
        halfway = first.polynomials(amounts[pair_numbers(first, last)])
        coefficients = last.polynomials(np.moveaxis(halfway, 2, 0)).transpose(2, 0, 3, 1, 4)
    term = Piecewise(tuple(margin.basis for margin in margins), coefficients)
    return term if any(basis.degree for basis in term.bases) else Table(term.axes, term.scores)


def _with_errors(term: Learned, errors: Floats, freedom: float) -> Learned:
    assert term.evidence is not None
    is_empty = (term.evidence.weight == 0)[..., None] & (term.scores == 0)
    spread = np.where(is_empty, 0.0, errors)
    return replace(term, evidence=replace(term.evidence, spread=spread, edf=freedom))


def _with_band(
    term: Learned, margins: Margins, covariance: Floats, unit: float
) -> tuple[Learned, Floats]:
    """The term, with its band if it is a curve, and the variance of each of its scores."""
    mixtures = [margin.polynomials(margin.free) for margin in margins]
    constants = mixtures[0][:, 0] if len(margins) == 1 else np.kron(*(m[:, 0] for m in mixtures))
    variance = (constants @ covariance * constants).sum(axis=2).T.reshape(term.scores.shape)
    if term.profile is not None and len(margins) == 1:
        factor = np.stack([_factor(mixtures[0], one) for one in covariance], axis=2)
        left = (variance - (factor[:, 0] ** 2).sum(axis=-1)).clip(0)
        term = with_errors(term, factor, left, unit)
    return term, variance


def _factor(mixture: Floats, covariance: Floats) -> Floats:
    """(bins, powers, rank): the errors that go most with those of the bins' heights and slopes."""
    probes = np.concatenate(mixture[:, :2])
    between = probes @ covariance @ probes.T
    root, order, rank, _ = lapack.dpstrf(between, tol=_NEGLIGIBLE * between.max(), lower=True)
    factor = np.zeros((*mixture.shape[:2], _CURVE_RANK))  # as wide for each class, to be stacked
    if rank := min(rank, _CURVE_RANK):
        chosen = lapack.dtrtrs(root[:rank, :rank], probes[order[:rank] - 1], lower=True)[0]
        factor[..., :rank] = mixture @ (covariance @ chosen.T)
    return factor
