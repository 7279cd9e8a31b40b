"""The GLM with no penalty, solved to rounding by Fisher scoring, with its textbook errors.

The GAM's solver stops once a step is lost in the noise, and treats many classes as independent.
That is right for a smoother, but no match for another program's coefficients.
"""

import itertools
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
from scipy.linalg import null_space
from scipy.sparse import csr_array

from pellucid.algorithms.gam.design import Expander, GAMDesign
from pellucid.algorithms.gam.rows import less_baseline
from pellucid.algorithms.gam.solver import inverse_root, monotone_optimum
from pellucid.losses.base import Loss
from pellucid.losses.cox import PartialLikelihood
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.errors import DataError
from pellucid.runtime.threads import check_interrupt

_MOST_ROUNDS, _MOST_HALVINGS = 100, 40
# Of a step's squared length, in standard errors: when to stop, and when to take it untried.
_TOLERANCE, _SAFE = 1e-12, 0.1
_ALIASED = 1e-11  # of the largest eigenvalue, once the hessian's diagonal is one
_PAIR_PRICE = 1e6  # so that shapes take whatever a pair could take as well
# An effect that still moves this far for so little gain is on its way to infinity. Its change gets
# a normal prior, on the scale of log-odds or log rates, which is as wide as Gelman's for a GLM.
_RUNNING, _NO_GAIN, _PRIOR_DEVIATION = 0.1, 1e-4, 2.5


class PlainFit(NamedTuple):
    """By the design's functions."""

    amounts: Floats  # (functions, outputs)
    factor: Floats  # (functions, outputs, rank), of their covariance
    is_aliased: Array  # whether the rows cannot tell its effect from another term's
    is_separated: Array
    converged: bool
    loss: Loss  # with its own parameters


class PlainGLM:
    """Its parameters are the mixtures of coefficients that the rows can tell apart.

    Many classes have one set fewer than classes, as what they share changes no probability.
    A loss's own parameters are kept at their best for the scores, and so are profiled out.
    """

    def __init__(
        self,
        design: GAMDesign,
        loss: Loss,
        y: Floats,
        offset: Floats,
        weight: Floats,
        is_pair: list[bool],
    ) -> None:
        """`is_pair` is for each of the design's terms."""
        self._design, self._loss = design, loss
        self._y, self._offset, self._weight = y, offset, weight
        self._expander = Expander(design)
        self._rows = self._expander.rows(slice(0, len(y)))
        self._classes = null_space(np.ones((1, loss.outputs))) if loss.outputs > 1 else np.eye(1)
        each = loss.derivatives(y, offset)[1][:, 0] if loss.is_timed else np.ones(len(y))
        self._basis, self._is_aliased = _estimable(design, self._products(each, offset), is_pair)
        self._mixture = design.amounts(self._basis)
        self._size = self._basis.shape[1] * self._classes.shape[1]

    def fit(self, observations: float, groups: Integers | None) -> PlainFit:
        """The dispersion is Pearson's, or one for classes and counts. Groups get a sandwich."""
        has_dispersion = self._loss.is_scale_free and not self._loss.counts_events
        if has_dispersion and observations <= self._size:
            raise DataError(
                f"{observations:,.0f} rows are too few for {self._size:,} free effects and their "
                "errors. Leave shrink on, or simplify the model."
            )
        is_separated, found = np.zeros(len(self._mixture), bool), np.zeros(self._size)
        prior, can_run_off = self._prior(is_separated, 1.0), not self._loss.link.has_units
        least = self._weight.mean() * (1e-6 if has_dispersion else 1.0)
        for _ in range(_MOST_ROUNDS):
            gradient, hessian, pearson = self._sums(found)
            dispersion = pearson / (observations - self._size) if has_dispersion else 1.0
            downhill, root = -gradient - prior @ found, _inverse_factor(hessian + prior)
            step = self._allowed(found + root @ (root.T @ downhill), root) - found
            # Without a dispersion, the weights' unit must not decide when to stop.
            gain = step @ downhill / max(dispersion * has_dispersion, least)
            if converged := bool(gain < _TOLERANCE):
                break
            runs_off = np.abs(self._amounts(step)).max(axis=1) > _RUNNING
            if can_run_off and gain < _NO_GAIN and (runs_off & ~is_separated).any():
                is_separated |= runs_off
                found, prior = np.zeros(self._size), self._prior(is_separated, dispersion)
            else:
                found = found + step if gain < _SAFE else self._descended(found, step, prior)
        root = root * dispersion**0.5 if groups is None else self._sandwich(found, root, groups)
        factor = self._amounts(root)
        loss = self._loss_with_errors(found, root) if groups is None else self._loss
        amounts = self._amounts(found + step * converged)
        return PlainFit(amounts, factor, self._is_aliased, is_separated, converged, loss)

    def _loss_with_errors(self, found: Floats, root: Floats) -> Loss:
        """A cut's error is that of its distance from the intercept."""
        if (own := self._loss.own_derivatives(self._y, self._scores(found), self._weight)) is None:
            return self._loss
        follows = own.covariance @ (own.cross @ self._rows @ self._mixture)
        moves = (follows + self._mixture[0] * bool(self._loss.cuts)) @ root
        errors = np.sqrt(own.covariance.diagonal() + (moves**2).sum(axis=1))
        return replace(cast(Any, self._loss), errors=tuple(errors.tolist()))

    def _amounts(self, found: Floats) -> Floats:
        """(functions, outputs, ...) from (parameters, ...)."""
        by_class = found.reshape(self._classes.shape[1], self._basis.shape[1], *found.shape[1:])
        return np.tensordot(self._mixture, np.tensordot(self._classes, by_class, 1), (1, 1))

    def _scores(self, found: Floats) -> Floats:
        return self._offset + self._rows @ self._amounts(found) if found.any() else self._offset

    def _products(self, hessian: Floats, scores: Floats) -> Floats:
        """The information between the functions, given each row's."""
        check_interrupt()
        half = np.zeros((self._design.function_count,) * 2)
        self._expander.add_products(self._rows, self._weight * hessian, half)
        if not isinstance(self._loss, PartialLikelihood):
            return half + half.T
        taken = self._loss.taken_by_baseline(scores[:, 0], self._expander.rows)
        return less_baseline(half + half.T, taken)

    def _sums(self, found: Floats) -> tuple[Floats, Floats, float]:
        """The gradient, the expected hessian, and the sum of squared Pearson residuals."""
        scores, classes = self._scores(found), self._classes.T
        self._loss = self._loss.renewed(self._y, scores, self._weight)
        first, second = self._loss.fisher_derivatives(self._y, scores)
        gradient = self._mixture.T @ (self._rows.T @ (self._weight[:, None] * first)) @ classes.T
        chances = self._loss.hessian_factor(scores) if len(classes) > 1 else None
        blocks = np.empty((len(classes), len(classes), *[len(gradient)] * 2))
        for (a, one), (b, other) in itertools.combinations_with_replacement(enumerate(classes), 2):
            each = second[:, 0]
            if chances is not None:
                each = chances @ (one * other) - (chances @ one) * (chances @ other)
            products = self._products(each, scores)
            blocks[a, b] = blocks[b, a] = self._mixture.T @ products @ self._mixture
        if own := self._loss.own_derivatives(self._y, scores, self._weight):
            cross = own.cross @ self._rows @ self._mixture
            blocks[0, 0] -= cross.T @ own.covariance @ cross
        pearson = float(self._weight @ (first[:, 0] ** 2 / second[:, 0].clip(1e-300)))
        return gradient.T.ravel(), blocks.swapaxes(1, 2).reshape(self._size, -1), pearson

    def _allowed(self, best: Floats, root: Floats) -> Floats:
        if not len(rises := self._design.rises):
            return best
        rises, room = rises @ self._basis, self._design.room
        return monotone_optimum(rises, best[:, None], root @ root.T, 0 * best, room)[0][:, 0]

    def _prior(self, is_separated: Array, dispersion: float) -> Floats:
        own = self._mixture[is_separated] / _PRIOR_DEVIATION
        return dispersion * np.kron(np.eye(self._classes.shape[1]), own.T @ own)

    def _descended(self, start: Floats, step: Floats, prior: Floats) -> Floats:
        """The step is halved while the loss would rise."""

        def loss(found: Floats) -> float:
            with np.errstate(all="ignore"):
                total = self._weight @ self._loss.losses(self._y, self._scores(found))
            return float(total + found @ prior @ found / 2)

        limit = loss(start) + 1e-12 * self._weight.sum()
        goals = (start + step / 2**halvings for halvings in range(_MOST_HALVINGS))
        return next((goal for goal in goals if loss(goal) <= limit), start)

    def _sandwich(self, found: Floats, root: Floats, groups: Integers) -> Floats:
        """A factor of the covariance if groups are sampled, with Stata's allowance for few."""
        size, count = len(groups), int(groups.max()) + 1
        first = self._loss.fisher_derivatives(self._y, self._scores(found))[0] @ self._classes
        sums = (csr_array((self._weight * own, (groups, np.arange(size)))) for own in first.T)
        totals = [one @ self._rows for one in sums]
        mixture = self._mixture
        meat = np.block([[mixture.T @ ((a.T @ b) @ mixture) for b in totals] for a in totals])
        if own := self._loss.own_derivatives(self._y, self._scores(found), self._weight):
            by_group = csr_array((np.ones(size), (groups, np.arange(size)))) @ own.gradient.T
            follows = own.covariance @ (own.cross @ self._rows @ mixture)
            left = totals[0] @ mixture - by_group @ follows
            meat = left.T @ left
        values, vectors = np.linalg.eigh(root.T @ meat @ root)
        allowance = count / (count - 1) * (size - 1) / max(size - self._size, 1)
        return root @ vectors * np.sqrt(allowance * values.clip(0))


def _inverse_factor(hessian: Floats) -> Floats:
    """A direction whose rows have lost all weight keeps a little."""
    sizes = np.sqrt(hessian.diagonal().clip(1e-300))
    return (inverse_root(hessian / np.outer(sizes, sizes), 1e-15) / sizes).T


def _estimable(design: GAMDesign, products: Floats, is_pair: list[bool]) -> tuple[Floats, Array]:
    """A basis of the coefficients that the rows determine, and the functions left in doubt.

    Of the changes that fit alike, it holds the least. A pair's is so costly that it is left
    only what no shape can do, which is a convention and no doubt.
    """
    hessian = design.reduced_square(products)
    reach = design.amounts(np.eye(design.size))
    # Rounding leaves a little on the diagonal of a coefficient that moves no row.
    sizes = np.sqrt(np.maximum(hessian.diagonal(), 1e-4 * products.diagonal() @ reach**2).clip(0))
    sizes[sizes == 0] = np.sqrt(hessian[0, 0])
    values, vectors = np.linalg.eigh(hessian / np.outer(sizes, sizes))
    is_known = values > _ALIASED * values[-1]
    known, idle, in_pair = vectors[:, is_known], vectors[:, ~is_known], np.zeros(design.size)
    for own, place in zip(is_pair, design.coefficients, strict=True):
        in_pair[place] = own
    priced = idle.T * (1 + _PAIR_PRICE * in_pair)
    basis = known - idle @ np.linalg.solve(priced @ idle, priced @ known)
    shares, mixtures = np.linalg.eigh(idle.T * in_pair @ idle)
    scaled = reach / sizes
    doubts = np.abs(scaled @ idle @ mixtures[:, shares < 1e-9]).max(axis=1, initial=0)
    is_aliased = (doubts > 1e-6 * np.abs(scaled).max(axis=1)) & (products.diagonal() > 0)
    return basis / sizes[:, None], is_aliased
