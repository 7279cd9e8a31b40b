"""Gives terms standard errors that hold the truth, however the terms were chosen and shrunk.

A term's error is its distance from a posterior's mean, together with that posterior's own doubt.
So a shape that was flattened, or cut into a few steps, gets a band as wide as what it leaves out.
As in Wahba's (1983) and Nychka's (1988) bands for splines, the posterior includes the bias of
smoothing, so a band holds on average along a column and not at each point.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from pellucid.algorithms.finishing.baseline import as_rates, widened_for_baseline
from pellucid.algorithms.finishing.cells import AllCells, FineCells, Subsets, flat_term
from pellucid.algorithms.finishing.posterior import CURVE_RANK, Posterior, of_curves, of_levels
from pellucid.algorithms.finishing.readings import Readings, Residuals, end_to_end
from pellucid.algorithms.learning import Task
from pellucid.forms.additive import Additive
from pellucid.forms.fitted import Validation
from pellucid.forms.terms import Learned, Piecewise
from pellucid.losses.base import Loss
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.threads import check_interrupt, single_threaded

_RANK = 8  # of the factor that is kept; what it leaves of a bin's error is taken as independent
_LEVEL, _ERRORS = 0.95, 1.96
_STRETCHES = np.linspace(0.5, 1.3, 9)  # of a root mean square error, among which one holds _LEVEL
_PAIR_SHRINKAGE, _PAIR_FREEDOM = 0.1, 4  # a pair errs by at least this share, or this many effects
_PAIR_BIAS = 2.0  # its squared bias over its mean variance
_MOST_OPTIMISM = 4.0
_MOST_PADDING = 1000  # cells, which cost about as much as one more call for some curves
_WAVES = np.pi / 16 * np.arange(1, 4)  # their angles from one knot to the next
# A spline's squared error, as multiples of a posterior's variance and squared distance. The
# posterior smooths too, and so shows only part of the bias.
_SPLINES_DOUBT, _SPLINES_BIAS = 0.8, 2.4


class _CellErrors(NamedTuple):
    distance: Floats  # of the term from the posterior's mean
    factor: Floats  # (cells, rank), of what the cells' doubts have in common
    variance: Floats

    def chances(self, spreads: Floats) -> Floats:
        """That bands of these (cells, choices) standard errors hold the truth."""
        distance, deviation = self.distance[:, None], np.sqrt(self.variance)[:, None] + 1e-100
        above, below = ((side * _ERRORS * spreads - distance) / deviation for side in (1, -1))
        return ndtr(above) - ndtr(below)


class _Errors(NamedTuple):
    """Of all terms, in the unit of the `Residuals`. `_by_output` adds an axis of outputs."""

    factor: Floats  # (bins, 2, rank): its heights and slopes
    own: Floats  # (bins,): the variance that it leaves
    squares: Floats  # (cells,): the expected square of a spline's error
    unshrunk: Floats  # (cells,): the error of a flat shape that rules out no real effect


def with_bands(form: Additive, validation: Validation | None, task: Task, loss: Loss) -> Additive:
    """The form with every term's errors. It scores as before."""
    if not loss.is_timed:
        return _from_residuals(form, validation, task, loss)
    exposed, counted, of_counts = as_rates(form, task.training)
    banded = _from_residuals(exposed, validation, Task.in_memory(counted, task.threads), of_counts)
    return widened_for_baseline(replace(form, terms=banded.terms[:-1]), task.training)


def _from_residuals(
    form: Additive, validation: Validation | None, task: Task, loss: Loss
) -> Additive:
    training = task.training
    terms = {at: one for at, one in form.learned_terms.items() if len(one.axes) < 2}
    if all(map(_is_declared, terms.values())):
        return form
    shaped = {term.features[0] for term in terms.values() if term.axes}
    absent = [flat_term(training, c, loss.outputs) for c in training.predictors if c not in shaped]
    with single_threaded():
        residuals = Residuals(form, [*terms.values(), *absent], loss, task.parts, task.threads)
        optimism, banded = _optimism(residuals, validation, loss), list[Learned]()
        outputs = [
            residuals.readings(at, optimism, training.min_rows) for at in range(loss.outputs)
        ]
        for span, cells in residuals.cells.batches(len(terms), loss.outputs):
            errors = _errors(cells.repeated(loss.outputs), end_to_end(outputs, span))
            banded += _banded_terms(cells, _by_output(errors, loss.outputs), residuals.unit)
    least = residuals.unit * outputs[-1].row_error[0] / residuals.count**0.5
    pairs = {
        at: _widened_pair(one, least) for at, one in form.learned_terms.items() if at not in terms
    }
    return form.with_equivalents(dict(zip(terms, banded, strict=True)) | pairs)


def _widened_pair(pair: Learned, least: float) -> Learned:
    """Or a triple. Its learner shows its variance, with which its bias is taken to grow."""
    if (seen := pair.evidence) is None or seen.spread is None or _is_declared(pair):
        return pair
    share, sides = (seen.weight / seen.weight.sum())[..., None], tuple(range(len(pair.axes)))
    unit = max(seen.spread.max(), np.abs(pair.scores).max(), least)
    variance = (seen.spread / unit) ** 2
    squares, is_met = _PAIR_BIAS * variance, seen.spread > 0
    if not _has_own_errors(pair):  # boosting stops short of the whole effect
        squares += (_PAIR_SHRINKAGE * pair.scores / unit) ** 2
        margins = (share.any(sides[:at] + sides[at + 1 :], keepdims=True) for at in sides)
        is_met = reduce(np.logical_and, margins)
    bias = np.maximum((share * squares).sum(axis=sides), _PAIR_FREEDOM * (least / unit) ** 2)
    return replace(pair, evidence=replace(seen, spread=unit * np.sqrt(variance + bias) * is_met))


def _is_declared(term: Learned) -> bool:
    """A GAM's line was asked for, and keeps the errors that any regression would give it."""
    return _has_own_errors(term) and {basis.degree for basis in term.bases} == {1}


def _is_spline(term: Learned) -> bool:
    return _has_own_errors(term) and any(basis.degree > 1 for basis in term.bases)


def _has_own_errors(term: Learned) -> bool:
    return term.evidence is not None and term.evidence.edf is not None


def _optimism(residuals: Residuals, validation: Validation | None, loss: Loss) -> float:
    """The held-out rows' squared errors over those of the training rows."""
    if validation is None or not loss.is_quadratic or not residuals.error:
        return 1.0
    return float(np.clip(validation.loss / residuals.error, 1, _MOST_OPTIMISM**0.5) ** 2)


def _errors(cells: AllCells, readings: Readings) -> _Errors:
    mean, factor, own = _posterior(cells, readings)
    # A rule's effect is measured from the rows that do not meet it.
    is_rule = cells.for_cells([bool(one.term.rule) for one in cells.each])
    origin = np.where(is_rule, cells.place == 0, cells.share)
    # A level that says nothing will score as the average does, whatever it scores now.
    speaks = (readings.precision > 0) | cells.is_ordered
    distance = speaks * cells.centred(readings.fitted - mean, cells.terms.shares(speaks * origin))
    factor = cells.centred(factor, origin)
    doubt = _CellErrors(distance, factor, own + np.einsum("cr,cr->c", factor, factor))
    unshrunk = np.maximum(np.sqrt(doubt.variance + distance**2), _plain_errors(cells, readings))
    squares = _SPLINES_DOUBT * doubt.variance + _SPLINES_BIAS * distance**2
    return _Errors(*_by_bin(cells, doubt), squares, unshrunk)


def _by_output(errors: _Errors, outputs: int) -> _Errors:
    """Classes' scores are centred, so a rare class passes its doubt on to the others."""

    def passed_on(variance: Floats) -> Floats:
        return (variance.mean(axis=1, keepdims=True) / outputs - variance).clip(0)

    factor = errors.factor.reshape(outputs, -1, *errors.factor.shape[1:]).transpose(1, 2, 0, 3)
    own, squares, unshrunk = (one.reshape(outputs, -1).T for one in errors[1:])
    own += passed_on(own + _variance(factor))
    return _Errors(factor, own, squares + passed_on(squares), unshrunk)


def _plain_errors(cells: AllCells, readings: Readings) -> Floats:
    """Those with which bands about zero take in the levels' own intervals, without any prior."""
    is_read = (readings.precision > 0) & ~cells.is_on_curve
    variance = (1 - cells.share).clip(0) / np.where(is_read, readings.precision, 1)
    variance += (readings.shared**2).sum(axis=1)
    distance = np.abs(cells.centred(readings.seen, cells.share))
    return is_read * (np.sqrt(variance) + distance / _ERRORS)


def _posterior(cells: AllCells, readings: Readings) -> Posterior:
    """That of the levels, among which a curve's mean is one, plus that of each curve about it."""
    mean, factor, own = _of_levels(cells, readings)
    curves = np.zeros((len(mean), CURVE_RANK))
    values = np.concatenate([one.values for one in cells.each])
    distinct = np.concatenate([one.distinct for one in cells.each])
    for terms, at, is_real in _padded_curves(cells):
        check_interrupt()
        place, fitted = _places(values[at], cells.share[at], is_real), readings.fitted[at]
        seen, precision = readings.seen[at], readings.precision[at] * is_real
        found = of_curves(place, seen, precision, fitted, np.array(list(map(_is_spline, terms))))
        unfollowed = found.mean - fitted * [[bool(term.bases)] for term in terms]
        within, real = _within_cells(unfollowed, distinct[at], is_real), at[is_real]
        mean[real] += found.mean[is_real]
        own[real] += (found.own + within)[is_real]
        curves[real] = found.factor[is_real]
    return Posterior(mean, np.concatenate([readings.shared, factor, curves], axis=1), own)


def _padded_curves(cells: AllCells) -> Iterator[tuple[list[Learned], Integers, Array]]:
    """Terms with curves of like length; their (curves, longest) cells; and which are no padding."""
    waiting = [at for at, span in enumerate(cells.spans) if cells.is_on_curve[span.start]]
    waiting.sort(key=lambda at: -cells.each[at].ordered)
    while waiting:
        sizes = np.array([[cells.each[at].ordered] for at in waiting])
        count = np.count_nonzero((sizes[0] - sizes).cumsum() <= _MOST_PADDING)
        some, waiting, sizes = waiting[:count], waiting[count:], sizes[:count]
        steps = np.arange(sizes.max())
        places = np.minimum(steps, sizes - 1) + [[cells.spans[at].start] for at in some]
        yield [cells.each[at].term for at in some], places, steps < sizes


def _of_levels(cells: AllCells, readings: Readings) -> Posterior:
    levels = Subsets(cells.levels(cells.is_on_curve))
    terms = Subsets(cells.terms.of[~cells.is_on_curve | (cells.place == 0)])
    share, precision = levels.sums(cells.share), levels.sums(readings.precision)
    seen = levels.sums(levels.shares(readings.precision) * readings.seen)
    height = cells.terms.greatest(readings.fitted) + cells.terms.greatest(-readings.fitted)
    widest = np.maximum(readings.row_error[cells.place == 0], height)
    precision += ((terms.sums(precision) == 0) / widest**2)[terms.of]
    has_several = (terms.sums(share > 0) > 1)[terms.of]
    mean, variance = (has_several * one for one in of_levels(terms, seen, precision, widest))
    # The heaviest levels' errors move the mean of all, and so are shared with the others.
    rank = terms.before(np.ones(len(share)), -share)
    factor = (rank[:, None] == np.arange(_RANK)) * np.sqrt(variance)[:, None]
    return Posterior(mean[levels.of], factor[levels.of], (variance * (rank >= _RANK))[levels.of])


def _places(values: Floats, share: Floats, is_real: Array) -> Floats:
    """Half by value and half by rank, so that a long tail neither takes all the room nor none."""
    by_value, rank = values / 2, (share * is_real).cumsum(axis=1) - share / 2
    by_value, rank = by_value - by_value[:, :1], rank - rank[:, :1]
    by_value /= np.where(by_value[:, -1:] != 0, by_value[:, -1:], 1.0)
    return (np.fmax(by_value, 0) + rank / rank[:, -1:]) / 2


def _within_cells(curves: Floats, distinct: Array, is_real: Array) -> Floats:
    """The variance of a slope over each cell's values. A jump is on one side only, and no slope."""
    rises = np.full((len(curves), curves.shape[1] + 1), np.inf)
    np.abs(curves[:, 1:] - curves[:, :-1], out=rises[:, 1:-1], where=is_real[:, 1:])
    rise = np.where(is_real, np.minimum(rises[:, :-1], rises[:, 1:]), 0)
    return rise**2 * (1 - 1 / distinct**2) / 12


def _by_bin(cells: AllCells, errors: _CellErrors) -> tuple[Floats, Floats]:
    """A factor, which has a slope along each piece of a line, and the variance that it leaves."""
    bins, share = cells.bins.of, cells.share[:, None] + 1e-12
    within = cells.bins.shares(share[:, 0])[:, None]

    def means(values: Floats) -> Floats:
        return cells.bins.sums(within * values)

    whole = np.column_stack([errors.distance, errors.factor])
    largest = np.argsort(-cells.terms.sums(share * whole**2), kind="stable")[:, :_RANK]
    kept = whole.take(cells.for_cells(largest) + whole.shape[1] * np.arange(len(whole))[:, None])
    along = np.concatenate([one.along for one in cells.each])[:, None]
    centred = along - (middle := means(along))[bins]
    width = means(centred**2)[bins]
    width += 1e-6 * cells.for_cells(cells.terms.greatest(width[:, 0]))[:, None] + 1e-100
    height, slope = means(kept), means(centred / width * kept)
    followed = height.take(bins, axis=0) + centred * slope.take(bins, axis=0)
    explained = np.einsum("cr,cr->c", followed, followed)[:, None]
    left = means((errors.variance + errors.distance**2)[:, None] - explained).clip(0)
    # A known distance is no normal error: 1.96 times it would hold the truth too often.
    held = means(errors.chances(np.sqrt(explained + left[bins]) * _STRETCHES))
    short = ((_LEVEL - held[:, :-1]) / np.diff(held).clip(1e-12)).clip(0, 1)
    stretch = _STRETCHES[0] + short @ np.diff(_STRETCHES)
    factor = np.stack([height - middle * slope, slope], axis=1)
    return factor * stretch[:, None, None], left[:, 0] * stretch**2


def _banded_terms(cells: AllCells, errors: _Errors, unit: float) -> Iterator[Learned]:
    """A gap, special value or unseen level that no row had gets no band."""
    is_shown = cells.weight != 0
    for one, bins in zip(cells.each, cells.bin_spans, strict=True):
        is_shown[bins][: one.term.axes[0].n_regular if one.term.axes else 2] = True
    # Most terms are tables that have no errors yet, and theirs are found all at once.
    heights = errors.factor[:, :1] * is_shown[:, None, None, None]
    spread = np.sqrt(errors.own * is_shown[:, None] + _variance(heights))
    loadings = _loadings(heights, spread)
    for number, (fine, bins) in enumerate(zip(cells.each, cells.bin_spans, strict=True)):
        term, seen = fine.term, fine.term.evidence
        assert seen is not None
        if _is_declared(term):
            yield term
            continue
        within = seen.within
        if fine.axis and term.is_flat:
            within = _flat_error(cells, number, errors, unit)
        if term.bases or _has_own_errors(term):
            factor, own = _at_least_own(cells, number, errors, unit)
            factor[~is_shown[bins]] = own[~is_shown[bins]] = 0.0
            term = replace(term, evidence=replace(seen, within=within))
            yield with_errors(term, factor, own, unit)
        else:
            used = _without_zeros(loadings[bins])
            seen = replace(seen, spread=unit * spread[bins], loadings=used, within=within)
            yield replace(term, evidence=seen)


def _flat_error(cells: AllCells, number: int, errors: _Errors, unit: float) -> float | None:
    """The errors of a flat shape's two least known values may be opposite."""
    axis, span = cells.each[number].axis, cells.spans[number]
    assert axis is not None
    regular = slice(span.start, span.start + axis.n_regular)
    met = errors.unshrunk[regular].compress(cells.rows[regular] > 0, axis=0)
    met.sort(axis=0)
    return (unit * max((met[-2] + met[-1]).tolist()) or None) if len(met) > 1 else None


def _at_least_own(
    cells: AllCells, number: int, errors: _Errors, unit: float
) -> tuple[Floats, Floats]:
    """A learner's own errors take its penalties as known, so they are only ever widened."""
    fine, span, bins = cells.each[number], cells.spans[number], cells.bin_spans[number]
    term, seen = fine.term, fine.term.evidence
    assert seen is not None
    powers = term.bases[0].degree + 1 if term.bases else 1
    factor, own = np.zeros((len(term.scores), powers, *errors.factor.shape[2:])), errors.own[bins]
    factor[:, :2] = errors.factor[bins, :powers]
    if not _has_own_errors(term) or seen.spread is None:
        return factor, own
    least = (seen.spread / unit) ** 2
    wanted = np.maximum(least, own + _variance(factor))
    if _is_spline(term):
        factor = _widened_spline(fine, cells.share[span], errors.squares[span], unit)
        on_curve = slice(term.axes[0].n_regular)
        wanted[on_curve] = (least + _variance(factor[..., -2 * len(_WAVES) :]))[on_curve]
    return factor, (wanted - _variance(factor)).clip(0)


def _loadings(factor: Floats, errors: Floats) -> Floats:
    return (factor[:, 0] / np.where(errors > 0, errors, 1)[..., None]).round(3) + 0.0


def _without_zeros(factor: Floats) -> Floats:
    """Only the columns that add anything, or else one."""
    used = np.logical_or.reduce(factor.reshape(-1, factor.shape[-1])).nonzero()[0]
    return factor.take(used if len(used) else [0], axis=-1)


def _variance(factor: Floats) -> Floats:
    """(bins, outputs), at each bin's origin."""
    return (factor[:, 0] ** 2).sum(axis=-1)


def _widened_spline(cells: FineCells, share: Floats, squares: Floats, unit: float) -> Floats:
    """Its own factor, and more columns for what that lacks of the `squares` near each knot.

    They are pairs of a sine and a cosine, so the band is smooth and near values err together.
    """
    term, on_curve = cells.term, slice(cells.ordered)
    assert isinstance(term, Piecewise) and term.profile and term.profile.factor is not None
    own = term.profile.factor * (term.profile.error_unit / unit)
    basis, bins, along = term.bases[0], cells.bins[on_curve], cells.along[on_curve]
    widths = np.append(basis.distance(basis.origins[1:], basis.origins[:-1]), 0.0)
    widths[0] *= basis.cycle is not None  # or else it has no end
    pace = np.divide(1, widths, np.zeros(len(widths)), where=widths > 0)
    knot = np.append(0, (widths[:-1] > 0).cumsum())
    place = knot[bins] + (along * pace[bins]).clip(0, 1)
    near = np.exp(-((knot[:, None] - place) ** 2) / 2) * share[on_curve]
    spread = term.spread(cells.values[on_curve])
    assert spread is not None
    lack = near @ (squares[on_curve] - (spread / unit) ** 2) / (near.sum(axis=1)[:, None] + 1e-300)
    waves = np.exp(1j * np.outer(knot, _WAVES)).view(float)
    heights = np.sqrt(lack.clip(0) / len(_WAVES))[..., None] * waves[:, None]
    more = np.zeros((*own.shape[:3], waves.shape[1]))
    more[: len(knot), 0] = heights
    more[: len(knot) - 1, 1] = np.diff(heights, axis=0) * pace[:-1, None, None]
    return np.concatenate([own, more], axis=-1)


def with_errors(term: Learned, factor: Floats, own: Floats, unit: float) -> Learned:
    """From a (bins, powers, outputs, rank) factor, and the variances that it leaves, in `unit`s."""
    assert term.evidence is not None
    errors = np.sqrt(own + _variance(factor))
    if not isinstance(term, Piecewise):
        loadings = _without_zeros(_loadings(factor, errors))
        evidence = replace(term.evidence, spread=unit * errors, loadings=loadings)
        return replace(term, evidence=evidence)
    assert term.profile is not None
    by_output = factor.swapaxes(1, 2)
    covariance = (by_output @ by_output.swapaxes(2, 3)).transpose(0, 2, 3, 1)
    covariance[:, 0, 0] += own
    decimals = 6 - int(np.log10(errors.max() or 1.0))  # which keeps the file short
    short = _without_zeros(factor.round(decimals) + 0.0)
    profile = replace(term.profile, covariance=covariance, factor=short, error_unit=unit)
    return replace(term, evidence=replace(term.evidence, spread=unit * errors), profile=profile)
