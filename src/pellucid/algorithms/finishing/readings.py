"""Reads each column's effect afresh from a fitted form's residuals, in cells finer than its bins.

A reading is the term's own score plus a Newton step, and so is free of the learner's shrinkage.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pellucid.algorithms.evidence import evidence_weights
from pellucid.data.schema import Kind
from pellucid.data.training import Training
from pellucid.forms.additive import Additive
from pellucid.forms.axes import Axis, Intervals, LevelGroups
from pellucid.forms.terms import Learned, Table
from pellucid.losses.base import Loss
from pellucid.runtime.arrays import Array, Floats, Integers, typical_size
from pellucid.runtime.parts import Parts

_SAMPLE_ROWS = 2048  # which place the cells, and show how the columns go together
_QUANTILES = np.concatenate([[0.004, 0.01], np.arange(1, 40) / 40, [0.99, 0.996]])
_POOLED_ROWS = 15  # of the noisier kind, with which a cell's noise is drawn toward that of all
_NEIGHBOURS = np.array([1, 2, 3, 2, 1]) / 3
_VAGUE = 5.0  # the standard deviation of log-odds, or a log rate, of which the rows say nothing
_DEGREE = 3  # of the polynomials through which columns can take each other's effects
_MOST_JOINED = 100  # columns


@dataclass(frozen=True, eq=False)
class FineCells:
    """A term's bins, divided. The first `ordered` lie along a curve."""

    term: Learned
    axis: Axis | None  # a rule's cells are its bins
    bins: Integers  # the term's bin for each
    scores: Floats  # (cells, outputs)
    ordered: int = 0
    values: Array | None = None  # a usual one in each
    distinct: Integers | int = 1  # about how many values each has

    def of(self, columns: Sequence[Array]) -> Integers:
        if self.axis is None:
            return self.term.cells(columns)
        return self.axis.bins(columns[self.axis.feature]).astype(np.intp)


class Readings(NamedTuple):
    """Of one output in a term's cells, in the unit of the `Residuals`."""

    fitted: Floats
    seen: Floats
    precision: Floats
    shared: Floats  # (cells, rank): a factor of the error that other columns add


class _Sums(NamedTuple):
    rows: Floats  # (cells,)
    amounts: Floats  # (outputs, 3, cells): gradients, hessians and squared gradients
    grouped: Floats  # (outputs, 2): the variance of a slope if groups are sampled, and if rows are


class _Sample(NamedTuple):
    cells: list[FineCells]
    places: list[Integers]  # each row's cell, for each term
    hessian: Floats  # (rows, outputs)
    sizes: tuple[float, float]  # of a usual gradient and hessian
    is_counted: bool  # whether the noise is known to be at least that of counts


class Residuals:
    """Their sums in the cells of each of some terms. Scores here are multiples of `unit`."""

    def __init__(
        self, form: Additive, terms: list[Learned], loss: Loss, parts: Parts[Training]
    ) -> None:
        self._sample = sample = parts.first(partial(_sampled, form, terms, loss))
        self.cells, self.unit = sample.cells, sample.sizes[0] / sample.sizes[1]
        summed = partial(_summed, form, loss, sample.cells, sample.sizes)
        self._sums, self._totals = parts.total(summed)
        self.rows = [own.rows for own in self._sums]
        hessian, squares = self._totals[:2].sum(axis=1)
        self.error = self.unit * np.sqrt(squares / hessian)  # under squared error, the root mean
        self.count = self._totals[3, 0]  # the effective number of rows
        self._vague = np.inf if loss.link.has_units else _VAGUE / self.unit

    def readings(self, output: int, optimism: float, least: int) -> tuple[list[Readings], float]:
        """And the standard error of one row. `optimism` is by how much the fit hides the noise.

        A level of fewer than `least` rows says nothing, or its band would tell of those rows.
        """
        hessian, squares, fourths, count = self._totals[:, output]
        floor = self._sample.is_counted / self._sample.sizes[0] / self.unit
        noise = max(optimism * squares / hessian, floor, 1e-30)
        pooled = _POOLED_ROWS * fourths / squares / noise if squares else 1.0
        row_error = min(np.sqrt(noise * count / hessian), self._vague)
        found = []
        for cells, (rows, sums, grouped) in zip(self.cells, self._sums, strict=True):
            gradients, hessians, own_squares = sums[output]
            near = [_with_neighbours(one, cells.ordered) for one in (own_squares, hessians)]
            local = np.maximum((optimism * near[0] + pooled * noise) / (near[1] + pooled), floor)
            if grouped[output, 0] > grouped[output, 1] > 0:
                local *= grouped[output, 0] / grouped[output, 1]
            precision = hessians / local + rows / rows.sum() / self._vague**2
            is_thin = (rows < least) & (np.arange(len(rows)) >= cells.ordered)
            precision[is_thin] = 0.0
            step = np.divide(-gradients / local, precision, 0 * local, where=precision > 0)
            fitted = cells.scores[:, output] / self.unit
            found.append(Readings(fitted, fitted + step, precision, np.zeros((len(rows), 0))))
        return self._jointly(found, output), row_error

    def _jointly(self, found: list[Readings], output: int) -> list[Readings]:
        """Allow for the other terms' errors, by one ridge regression of the residuals on all."""
        sizes = np.array([_size(one) for one in found])
        if len(joined := np.argsort(-sizes, kind="stable")[:_MOST_JOINED]) < 2:
            return found
        bases = [_polynomials(found[at], self.cells[at].ordered) for at in joined]
        pairs = list(zip(joined, bases, strict=True))
        pulls = np.array([(_pull(found[at]) @ basis) for at, basis in pairs])
        design = np.hstack([basis.take(self._sample.places[at], axis=0) for at, basis in pairs])
        correlation = _between_terms(design, self._sample.hessian[:, output])
        unnoticed = min(4, self.count / design.shape[1] / 4)
        ridge = 1 / (sizes[joined, None] + pulls**2 + unnoticed).clip(max=1e6)
        covariance = np.linalg.inv(correlation + np.diag(ridge.ravel()))
        own = np.linalg.inv(_diagonal_blocks(covariance))
        # Each term's own ridge is taken out again, as its posterior brings a prior of its own.
        information, vectors = np.linalg.eigh(own - ridge[..., None] * np.eye(_DEGREE))
        information = information.clip(1e-7, 1)[:, None]
        solved = own @ (covariance @ pulls.ravel()).reshape(-1, _DEGREE, 1)
        shifts = (vectors / information @ vectors.swapaxes(1, 2) @ solved)[..., 0] - pulls
        factors = vectors * np.sqrt(1 / information - 1)
        for (at, basis), shift, factor in zip(pairs, shifts, factors, strict=True):
            seen = found[at].seen + basis @ shift
            found[at] = found[at]._replace(seen=seen, shared=basis @ factor)
        return found


def _pull(one: Readings) -> Floats:
    return one.precision * (one.seen - one.fitted)


def _size(one: Readings) -> float:
    """A term's squared size, in standard errors."""
    mean = one.precision @ one.fitted / (one.precision.sum() or 1.0)
    return float(one.precision @ (one.fitted - mean) ** 2)


def _with_neighbours(sums: Floats, ordered: int) -> Floats:
    if not ordered:
        return sums
    return np.append(np.convolve(sums[:ordered], _NEIGHBOURS)[2:-2], sums[ordered:])


def _polynomials(one: Readings, ordered: int) -> Floats:
    """(cells, degree), each of one standard error. Levels are ranked by their scores."""
    total = one.precision.sum() or 1.0
    order = np.append(np.arange(ordered), ordered + np.argsort(one.fitted[ordered:], kind="stable"))
    share, rank = one.precision / total, np.empty(len(order))
    rank[order] = 2 * share[order].cumsum() - share[order] - 1
    powers = np.vander(rank, _DEGREE + 1, increasing=True) * (share > 0)[:, None]
    root = np.linalg.cholesky(powers.T * share @ powers + 1e-10 * np.eye(_DEGREE + 1))
    return powers @ np.linalg.inv(root)[1:].T / np.sqrt(total)


def _between_terms(design: Floats, weight: Floats) -> Floats:
    """The correlations of its columns, with none among those of one term."""
    share = weight / weight.sum()
    design = (design - share @ design) * np.sqrt(share)[:, None]
    gram = design.T @ design
    values, vectors = np.linalg.eigh(_diagonal_blocks(gram))
    roots = vectors / np.sqrt(values + 1e-4 * values[:, -1:] + 1e-300)[:, None]
    roots = roots @ vectors.swapaxes(1, 2)
    for _ in range(2):
        gram = (roots @ gram.reshape(len(roots), _DEGREE, -1)).reshape(gram.shape).T
    term = np.arange(len(gram)) // _DEGREE
    return np.where(term[:, None] == term, np.eye(len(gram)), gram)


def _diagonal_blocks(matrix: Floats) -> Floats:
    count = len(matrix) // _DEGREE
    return np.einsum("iaib->iab", matrix.reshape(count, _DEGREE, count, _DEGREE))


def _derivatives(form: Additive, loss: Loss, columns: list[Array], y: Floats) -> list[Floats]:
    scores = loss.link.bounded(form.scores(columns))
    if loss.estimates_mean:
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


def _sampled(form: Additive, terms: list[Learned], loss: Loss, part: Training) -> _Sample:
    y = part.sample.y
    rows = np.linspace(0, len(y) - 1, min(len(y), _SAMPLE_ROWS)).astype(np.intp)
    columns = [column[rows] for column in part.sample.columns]
    gradient, hessian = _derivatives(form, loss, columns, y[rows])
    cells = [_fine_cells(part, term, columns) for term in terms]
    sizes = float(np.abs(gradient).max() or hessian.max()), float(hessian.max())
    if not loss.link.has_units:
        sizes = max(sizes), max(sizes)
    is_counted = loss.link.has_classes or (loss.counts_events and not (y % 1).any())
    weight = part.sample.weight[rows, None] / part.sample.weight.max()
    places = [one.of(columns) for one in cells]
    return _Sample(cells, places, hessian / sizes[1] * weight + 1e-300, sizes, is_counted)


def _summed(
    form: Additive, loss: Loss, cells: list[FineCells], sizes: tuple[float, float], part: Training
) -> tuple[list[_Sums], Floats]:
    """Each term's, and the (4, outputs) sums of hessians, squares, fourth powers and weights."""
    sample, weight = part.sample, evidence_weights(replace(part, groups=None))
    gradient, hessian = _derivatives(form, loss, sample.columns, sample.y)
    gradient, hessian = (gradient / sizes[0]).T.clip(-1e50, 1e50), (hessian / sizes[1]).T
    amounts = np.ascontiguousarray(np.stack([gradient, hessian, gradient**2], axis=1) * weight)
    found = []
    for one in cells:
        places, count = one.of(sample.columns), len(one.bins)
        sums = np.array([[np.bincount(places, each, count) for each in own] for own in amounts])
        rows, grouped = np.bincount(places, sample.counts, count), np.zeros((len(sums), 2))
        if part.groups is not None:
            grouped = _by_group_and_row(part, weight, gradient * (places - places.mean()))
        found.append(_Sums(rows.astype(float), sums, grouped))
    fourths = (amounts[:, 2] * gradient**2).sum(axis=1)
    count_of_all = np.full(len(fourths), weight.sum())
    return found, np.array([*amounts[:, 1:].sum(axis=2).T, fourths, count_of_all])


def _by_group_and_row(part: Training, weight: Floats, slopes: Floats) -> Floats:
    """Groups raise a term's variance only as far as its column and the errors both agree."""
    assert part.groups is not None
    by_group = [(np.bincount(part.groups, weight * own) ** 2).sum() for own in slopes]
    return np.column_stack([by_group, (weight * slopes**2).sum(axis=1)])


def flat_term(training: Training, at: int, outputs: int) -> Table:
    """For a column that the form leaves out, and whose effect the others may have taken."""
    feature = training.schema.features[at]
    axis: Axis = Intervals(at, np.empty(0), training.hints[at].special)
    if feature.kind.has_levels:
        axis = LevelGroups(at, np.zeros(len(feature.levels), np.intp))
    return Table((axis,), np.zeros((axis.n_bins, outputs)))


def _fine_cells(training: Training, term: Learned, columns: list[Array]) -> FineCells:
    if term.rule:
        return FineCells(term, None, np.arange(2), term.scores)
    [axis] = term.axes
    if isinstance(axis, LevelGroups):
        levels, bins = np.arange(len(axis.group_of_level)), axis.bin_of_code
        ordered = len(levels) * (training.schema.features[axis.feature].kind is Kind.ORDINAL)
        fine = LevelGroups(axis.feature, levels)
        return FineCells(term, fine, bins, term.scores[bins], ordered, np.arange(len(bins)))
    column = term.bases[0].wrapped(columns[axis.feature]) if term.bases else columns[axis.feature]
    is_ordinary = np.isfinite(column) & (column[:, None] != np.array(axis.special)).all(axis=1)
    known = np.sort(column[is_ordinary]) if is_ordinary.any() else np.zeros(1)
    cuts = known[(_QUANTILES * len(known)).astype(np.intp)]
    cuts = np.union1d(cuts[cuts > known[0]], axis.cuts)
    finer = Intervals(axis.feature, cuts, axis.special)
    starts = np.concatenate([[0], known.searchsorted(cuts), [len(known)]])
    middles = known.take((starts[:-1] + starts[1:]) // 2, mode="clip")
    middles = middles.clip(np.append(-np.inf, cuts), np.append(np.nextafter(cuts, -np.inf), np.inf))
    values, bins = np.concatenate([middles, axis.special, [np.nan]]), axis.bins_of(finer)
    scores = term.contribution([values] * (axis.feature + 1)) if term.bases else term.scores[bins]
    changes = np.concatenate([[0, 1], 1 + (known[1:] != known[:-1]).cumsum()])
    distinct = np.diff(changes[starts]).clip(1)
    return FineCells(term, finer, bins.astype(np.intp), scores, len(middles), values, distinct)
