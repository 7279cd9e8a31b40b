"""Reads each column's effect afresh from a fitted form's residuals, in cells finer than its bins.

A reading is the term's own score plus a Newton step, and so is free of the learner's shrinkage.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pellucid.algorithms.bins import sums_by_bin
from pellucid.algorithms.evidence import evidence_weights, observations
from pellucid.algorithms.finishing.cells import AllCells, FineCells, fine_cells
from pellucid.data.training import Training
from pellucid.forms.additive import Additive
from pellucid.forms.terms import Learned
from pellucid.losses.base import Loss
from pellucid.runtime.arrays import Array, Floats, Integers, batches, typical_size
from pellucid.runtime.parts import Parts
from pellucid.runtime.threads import BLOCK_ROWS, shared_if_long

_SAMPLE_ROWS = 2048  # which place the cells, and show how the columns go together
_POOLED_ROWS = 15  # of the noisier kind, with which a cell's noise is drawn toward that of all
_NEIGHBOURS = {1: 2 / 3, 2: 1 / 3}  # the weight of a cell so many places away
_VAGUE = 5.0  # the standard deviation of log-odds, or a log rate, of which the rows say nothing
_DEGREE = 3  # of the polynomials through which columns can take each other's effects
_MOST_JOINED = 100  # columns


class Readings(NamedTuple):
    """Of one output in all cells, in the unit of the `Residuals`."""

    fitted: Floats
    seen: Floats
    precision: Floats
    shared: Floats  # (cells, rank): a factor of the error that other columns add
    row_error: Floats  # the standard error of one row, which is the same for an output's cells


def end_to_end(outputs: list[Readings], cells: slice) -> Readings:
    """Those of some cells, for one output after another."""
    return Readings(
        *(np.concatenate([one[cells] for one in each]) for each in zip(*outputs, strict=True))
    )


class _Derived(NamedTuple):
    part: Training
    gradient: Floats  # (rows, outputs)
    hessian: Floats


class _Sums(NamedTuple):
    rows: Floats  # (cells,)
    amounts: Floats  # (outputs, 3, cells): gradients, hessians and squared gradients
    grouped: Floats  # (terms, outputs, 2): a slope's variance if groups are sampled, or rows
    totals: Floats  # (4, outputs): of hessians, squares, fourth powers and weights


class _Sample(NamedTuple):
    cells: list[FineCells]
    places: list[Integers]  # each row's cell, for each term
    hessian: Floats  # (rows, outputs)
    sizes: tuple[float, float]  # of a usual gradient and hessian
    is_counted: bool  # whether the noise is known to be at least that of counts


class Residuals:
    """Their sums in the cells of some terms. Scores here are multiples of `unit`."""

    def __init__(
        self, form: Additive, terms: list[Learned], loss: Loss, parts: Parts[Training], threads: int
    ) -> None:
        derived = parts.through(partial(_derived, form, loss, threads))
        self._sample = sample = derived.first(partial(_sampled, terms, loss))
        self._sums = derived.total(partial(_summed, sample.cells, sample.sizes, threads))
        self.cells = AllCells(sample.cells, self._sums.rows)
        self._scores = np.concatenate([one.scores for one in sample.cells])
        self.unit = sample.sizes[0] / sample.sizes[1]
        hessian, squares = self._sums.totals[:2].sum(axis=1)
        self.error = self.unit * np.sqrt(squares / hessian)  # under squared error, the root mean
        self.count = self._sums.totals[3, 0]  # the effective number of rows
        self._vague = np.inf if loss.link.has_units else _VAGUE / self.unit

    def readings(self, output: int, optimism: float, least: int) -> Readings:
        """`optimism` is by how much the fit hides the noise.

        A level of fewer than `least` rows says nothing, or its band would tell of those rows.
        """
        hessian, squares, fourths, count = self._sums.totals[:, output]
        floor = self._sample.is_counted / self._sample.sizes[0] / self.unit
        noise = max(optimism * squares / hessian, floor, 1e-30)
        pooled = _POOLED_ROWS * fourths / squares / noise if squares else 1.0
        cells, amounts = self.cells, self._sums.amounts[output]
        near_hessians, near_squares = _with_neighbours(amounts[1:], cells.levels(cells.is_ordered))
        local = (optimism * near_squares + pooled * noise) / (near_hessians + pooled)
        by_group, by_row = self._sums.grouped[:, output].T
        raised = np.divide(by_group, by_row, np.ones(len(by_row)), where=by_row > 0)
        local = np.maximum(local, floor) * cells.for_cells(raised.clip(1))
        precision = amounts[1] / local + cells.terms.shares(cells.rows) / self._vague**2
        precision[(cells.rows < least) & ~cells.is_ordered] = 0.0
        step = np.divide(-amounts[0] / local, precision, 0 * local, where=precision > 0)
        fitted = self._scores[:, output] / self.unit
        shift, shared = self._jointly(fitted, step, precision, output)
        row_error = np.full(len(step), min(np.sqrt(noise * count / hessian), self._vague))
        return Readings(fitted, fitted + step + shift, precision, shared, row_error)

    def _jointly(
        self, fitted: Floats, step: Floats, precision: Floats, output: int
    ) -> tuple[Floats, Floats]:
        """How the other terms' errors shift the readings, and a factor of the error they add."""
        cells, share = self.cells, self.cells.terms.shares(precision)
        sizes = cells.terms.sums(precision * cells.centred(fitted, share) ** 2)
        if len(joined := np.argsort(-sizes, kind="stable")[:_MOST_JOINED]) < 2:
            return np.zeros(len(step)), np.zeros((len(step), 0))
        basis = _polynomials(cells, fitted, precision)
        pulls = cells.terms.sums((precision * step)[:, None] * basis)[joined]
        design = np.empty((len(joined) * _DEGREE, len(self._sample.hessian)))
        for at, own in zip(joined.tolist(), np.split(design, len(joined)), strict=True):
            basis[cells.spans[at]].T.take(self._sample.places[at], axis=1, out=own, mode="clip")
        correlation = _between_terms(design, self._sample.hessian[:, output])
        unnoticed = min(4, self.count / len(design) / 4)
        ridge = 1 / (sizes[joined, None] + pulls**2 + unnoticed).clip(max=1e6)
        amounts = np.zeros((len(sizes), _DEGREE, 1 + _DEGREE))
        amounts[joined] = _regressed(correlation, ridge, pulls)
        found = np.einsum("cd,cdk->ck", basis, cells.for_cells(amounts))
        return found[:, 0], found[:, 1:]


def _regressed(correlation: Floats, ridge: Floats, pulls: Floats) -> Floats:
    """By one ridge regression on all terms: each one's shift, beside a factor of its new error."""
    covariance = np.linalg.inv(correlation + np.diag(ridge.ravel()))
    own = np.linalg.inv(_diagonal_blocks(covariance))
    # Each term's own ridge is taken out again, as its posterior brings a prior of its own.
    information, vectors = np.linalg.eigh(own - ridge[..., None] * np.eye(_DEGREE))
    information = information.clip(1e-7, 1)[:, None]
    solved = own @ (covariance @ pulls.ravel()).reshape(-1, _DEGREE, 1)
    shifts = vectors / information @ vectors.swapaxes(1, 2) @ solved - pulls[..., None]
    return np.concatenate([shifts, vectors * np.sqrt(1 / information - 1)], axis=2)


def _with_neighbours(sums: Floats, level: Integers) -> Floats:
    found = sums.copy()
    for away, weight in _NEIGHBOURS.items():
        link = weight * (level[away:] == level[:-away])
        found[:, away:] += link * sums[:, :-away]
        found[:, :-away] += link * sums[:, away:]
    return found


def _polynomials(cells: AllCells, fitted: Floats, precision: Floats) -> Floats:
    """(cells, degree), each of one standard error in each term. Levels are ranked by score."""
    terms, share = cells.terms, cells.terms.shares(precision)
    rank = 2 * terms.before(share, np.where(cells.is_ordered, -np.inf, fitted)) + share - 1
    powers = np.empty((2 * _DEGREE + 1, len(rank)))
    powers[0] = share > 0
    for degree in range(2 * _DEGREE):
        powers[degree + 1] = powers[degree] * rank
    degrees = np.arange(_DEGREE + 1)
    products = terms.sums((share * powers).T)[:, degrees[:, None] + degrees]
    amounts = np.linalg.inv(np.linalg.cholesky(products + 1e-10 * np.eye(_DEGREE + 1)))[:, 1:]
    amounts /= np.sqrt(terms.sums(precision).clip(1e-300))[:, None, None]
    return np.einsum("pc,cdp->cd", powers[: _DEGREE + 1], cells.for_cells(amounts))


def _between_terms(design: Floats, weight: Floats) -> Floats:
    """The correlations of its lines, with none among those of one term. It is overwritten."""
    share = weight / weight.sum()
    design -= (design @ share)[:, None]
    design *= np.sqrt(share)
    gram = design @ design.T
    values, vectors = np.linalg.eigh(_diagonal_blocks(gram))
    roots = vectors / np.sqrt(values + 1e-4 * values[:, -1:] + 1e-300)[:, None]
    roots = roots @ vectors.swapaxes(1, 2)
    for _ in range(2):
        gram = (roots @ gram.reshape(len(roots), _DEGREE, -1)).reshape(gram.shape).T
    term = np.arange(len(gram)) // _DEGREE
    return np.where(term[:, None] == term, np.eye(len(gram)), gram)


def _diagonal_blocks(matrix: Array) -> Array:
    count = len(matrix) // _DEGREE
    return np.einsum("iaib->iab", matrix.reshape(count, _DEGREE, count, _DEGREE))


def _derived(form: Additive, loss: Loss, threads: int, part: Training) -> _Derived:
    y, blocks = part.sample.y, list(batches(part.sample.columns, BLOCK_ROWS))
    scores = np.concatenate(shared_if_long(form.scores, blocks, len(y), threads))
    return _Derived(part, *_derivatives(loss, y, loss.link.bounded(scores)))


def _derivatives(loss: Loss, y: Floats, scores: Floats) -> list[Floats]:
    if loss.estimates_mean or loss.cuts:
        gradient, hessian = loss.fisher_derivatives(y, scores)
        # Classes' scores are centred, so each one's step helps the rest.
        return [gradient, hessian.clip(1e-300) / (1 - 1 / loss.outputs or 1.0)]
    losses = loss.by_quantile or [loss]
    each = (_by_differences(one, y, scores[:, [at]]) for at, one in enumerate(losses))
    return list(map(np.hstack, zip(*each, strict=True)))


def _by_differences(loss: Loss, y: Floats, scores: Floats) -> list[Floats]:
    """A quantile's hessian is the density of the errors, which only a difference can show."""
    reach = typical_size(y - scores[:, 0]) / 2 if loss.link.has_units else 0.1
    below, gradient, above = (loss.derivatives(y, scores + by)[0] for by in (-reach, 0, reach))
    slope = np.mean(above - below) / (2 * reach)
    return [gradient, np.full(scores.shape, slope if slope > 0 else 1 / reach)]


def _sampled(terms: list[Learned], loss: Loss, derived: _Derived) -> _Sample:
    part, y = derived.part, derived.part.sample.y
    rows = np.linspace(0, len(y) - 1, min(len(y), _SAMPLE_ROWS)).astype(np.intp)
    columns = (
        part.sample.columns if len(rows) == len(y) else [one[rows] for one in part.sample.columns]
    )
    gradient, hessian = derived.gradient[rows], derived.hessian[rows]
    cells = [fine_cells(part, term, columns) for term in terms]
    sizes = float(np.abs(gradient).max() or hessian.max()), float(hessian.max())
    if not loss.link.has_units:
        sizes = max(sizes), max(sizes)
    is_counted = loss.link.has_classes or (loss.counts_events and not (y % 1).any())
    weight = (whole := part.sample.weight)[rows, None] / whole.max()
    places = [one.of(columns) for one in cells]
    return _Sample(cells, places, hessian / sizes[1] * weight + 1e-300, sizes, is_counted)


def _summed(
    cells: list[FineCells], sizes: tuple[float, float], threads: int, derived: _Derived
) -> _Sums:
    part, weight = derived.part, evidence_weights(replace(derived.part, groups=None))
    gradient = (derived.gradient / sizes[0]).T.clip(-1e50, 1e50)
    amounts = np.empty((len(weight), 1 + 3 * len(gradient)))  # a row's count, then by output
    amounts[:, 0] = observations(part)
    hessian, squares = (derived.hessian / sizes[1]).T * weight, gradient**2 * weight
    for at, one in enumerate((gradient * weight, hessian, squares), 1):
        amounts[:, at::3] = one.T

    def of_term(one: FineCells) -> tuple[Floats, Floats]:
        places, grouped = one.of(part.sample.columns), np.zeros((len(gradient), 2))
        if part.groups is not None:
            grouped = _by_group_and_row(part, weight, gradient * (places - places.mean()))
        return sums_by_bin(places, amounts, len(one.bins)), grouped

    by_term, grouped = zip(*shared_if_long(of_term, cells, len(weight), threads), strict=True)
    sums = np.ascontiguousarray(np.concatenate(by_term).T)
    totals = [one.sum(axis=1) for one in (hessian, squares, squares * gradient**2)]
    totals.append(np.full(len(gradient), weight.sum()))
    by_output = sums[1:].reshape(len(gradient), 3, -1)
    return _Sums(sums[0], by_output, np.array(grouped), np.array(totals))


def _by_group_and_row(part: Training, weight: Floats, slopes: Floats) -> Floats:
    """Groups raise a term's variance only as far as its column and the errors both agree."""
    assert part.groups is not None
    by_group = [(np.bincount(part.groups, weight * own) ** 2).sum() for own in slopes]
    return np.column_stack([by_group, (weight * slopes**2).sum(axis=1)])
