"""Replaces a loss by its quadratic approximation at the current scores.

Until the next refresh, boosting solves a weighted least-squares problem: each row has a
`residual` (the Newton step that it asks for, in each bag) and a `hessian` (its weight).
The hessian is shared by the bags. It only scales steps, so the optimum is unchanged, and
a sweep reads four bytes for it, not thirty-two.

Any loss is served by its own methods. The commonest also have a float32 kernel, in `KERNELS`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from pellucid.algorithms.ebm import tuning
from pellucid.algorithms.ebm.grids import BinnedRows
from pellucid.data.follow_up import FollowUp
from pellucid.losses.base import Loss
from pellucid.losses.classes import LogLoss, MultinomialLoss
from pellucid.losses.cox import PartialLikelihood
from pellucid.losses.deviances import Gamma, Poisson, SquaredError, Tweedie
from pellucid.losses.negative_binomial import NegativeBinomial
from pellucid.losses.ordinal import Ordinal
from pellucid.losses.robust import Huber, Quantile
from pellucid.runtime.arrays import Array, Floats, Integers, root_mean_square, typical_size
from pellucid.runtime.jit import helper, kernel
from pellucid.runtime.lanes import (
    WIDTH,
    Lanes,
    exp,
    if_greater,
    load,
    log,
    maximum,
    splat,
    store,
    total,
)
from pellucid.runtime.threads import row_blocks

_FARTHEST = 1e9  # from the training targets, in their own scale; its square must fit float32
_FARTHEST_OUTLIER = 1e5  # in typical errors; a row's score is lost in the rounding of a longer step
_LEAST_ERROR = 1e-4  # in working units; float32 could not follow a fit much further
_LEAST_HESSIAN = np.float32(1e-12)
_SAMPLED_ROWS = 2048  # enough for a typical error
_MOST_OWN_SHARE = 0.15  # of an event's risk set, on average. Strata of 20 rows have about this.
_NUDGE = 1e-3  # of a Newton step, over which the loss's own change is measured
# A row's arithmetic is one long chain, and a processor can overlap only short ones. So it is cut
# into several loops over this many rows, which stay in the nearest cache.
_RUN = 128
_OUTERMOST_EDGE = 1e4  # stands for infinity, below the lowest grade and above the highest


class FoldedTargets(NamedTuple):
    """What the rows should score, and which bags learn from each or hold it out."""

    y: Array  # float32 (rows,)
    weight: Array  # float32 (rows,)
    fold: Array  # uint8 (rows,)
    trains: Array  # lanes for each fold: 1 in the bags that learn from it
    holds_out: Array  # lanes for each fold: each bag's share in its validation loss


class RowState(NamedTuple):
    """The rows' state. A score is `anchor - residual`."""

    anchor: Array  # lanes (outputs, rows)
    residual: Array  # lanes (outputs, rows)
    hessian: Array  # float32 (outputs, rows)


class WorkingLoss:
    """A loss on these rows, with scores near one for float32: a true one is `origin + unit *` it.

    `start` is the best constant's working scores, as (rows or 1, outputs). Where the rows are part
    of a larger table, `whole` has the target, weights and offset from which that is found.
    """

    def __init__(
        self, loss: Loss, rows: BinnedRows, whole: tuple[Floats, Floats, Floats] | None = None
    ) -> None:
        self.loss, self._rows = loss, rows
        self._blocks = row_blocks(len(rows.y))
        self._loss_unit = 0.0  # of a loss without a kernel, which its first refresh sets
        self.origin, self.unit = np.zeros(loss.outputs), 1.0
        self._true_y = y = rows.y
        own = (part[: rows.training] for part in (rows.y, rows.weight, rows.offset))
        targets, weight, offset = whole or own
        self._timed = rows.follow_up and PartialLikelihood(rows.follow_up, rows.weight)
        self._shares_baseline = bool(rows.follow_up and not _has_few_rivals(rows.follow_up))
        if self._timed or (loss.link.has_classes and rows.offset.any()):
            self.start = rows.offset[:, None] + loss.best_shift(targets, offset[:, None], weight)
        elif loss.link.has_classes:  # one row can stand for each class
            totals: Array = np.bincount(targets.astype(np.intp), weight, max(loss.outputs, 2))
            zeros = np.zeros((len(totals), loss.outputs))
            self.start = loss.best_shift(np.arange(len(totals), dtype=float), zeros, totals)[None]
        elif loss.link.has_units:
            self.origin = loss.best_shift(targets, offset[:, None], weight)
            self.start, errors = np.zeros((1, 1)), targets - self.origin
            if loss.is_quadratic:
                self.unit, farthest = root_mean_square(errors, weight) or 1.0, _FARTHEST
            else:
                self.unit, farthest = typical_size(errors), _FARTHEST_OUTLIER
            reach = farthest * self.unit
            self._true_y = y.clip(self.origin - reach, self.origin + reach)
            y = (self._true_y - self.origin) / self.unit
        else:
            size = np.average(np.abs(targets), weights=weight)
            self.origin = np.log([size])
            constant = loss.best_shift(targets, offset[:, None], weight)
            self.start = rows.offset[:, None] + constant - self.origin
            self._true_y = np.minimum(y, _FARTHEST * size)
            y = self._true_y / size
        self.y = y.astype(np.float32)

    def true_scores(self, scores: Array) -> Floats:
        return self.origin + self.unit * scores.astype(np.float64)

    def best_shift(self, weight: Floats) -> Floats:
        """From `start` to the best constant of the training rows under these weights."""
        count = len(weight)
        scores = np.broadcast_to(self.start[:count], (count, self.loss.outputs))
        shift = self.loss.best_shift(self._true_y[:count], self.true_scores(scores), weight)
        return shift / self.unit

    def refresh(self, targets: FoldedTargets, state: RowState) -> tuple[float, float]:
        """Leave each row's Newton step and hessian at its score in `state`, and return two sums.

        They are the validation loss, and the squared gradients in the training bags, from which
        the level of noise follows.
        """
        if self._timed and self._shares_baseline:
            return self._refresh_timed(self._timed, targets, state)
        if type(self.loss) not in KERNELS:
            return self._refresh_any(targets, state)
        return self._refresh_by_kernel(self.loss, targets, state)

    def _refresh_by_kernel(
        self, of: Loss, targets: FoldedTargets, state: RowState
    ) -> tuple[float, float]:
        refresh, parameters = KERNELS[type(of)]
        last = parameters(of, self.y[: self._rows.training], state, self.origin)
        sums = self._rows.workers.map(
            lambda block: refresh(targets, state, *block, *last), self._blocks
        )
        loss, squares = map(sum, zip(*sums, strict=True))
        return loss, squares

    def _refresh_timed(
        self, timed: PartialLikelihood, targets: FoldedTargets, state: RowState
    ) -> tuple[float, float]:
        """Renew the baseline, which the bags share. Events are then counts on its exposures."""
        ratio, shares = np.empty(len(self.y)), targets.trains / np.float32(WIDTH - 1)
        shares[WIDTH] = 1 / WIDTH  # the eval_set has a baseline of its own
        self._rows.workers.map(
            lambda block: _mean_ratios(targets.fold, shares, state, *block, ratio),
            self._blocks,
        )
        hazards = timed.hazards(ratio)
        rate, weight = self.y / hazards.exposure, targets.weight * hazards.exposure
        counts = targets._replace(y=rate.astype(np.float32), weight=weight.astype(np.float32))
        loss, squares = self._refresh_by_kernel(Poisson(), counts, state)
        held = slice(self._rows.training % len(ratio), None)  # the eval_set, or else all rows
        return loss + np.sum(targets.weight[held] * timed.event_losses(hazards)[held]), squares

    def _refresh_any(self, targets: FoldedTargets, state: RowState) -> tuple[float, float]:
        """The loss sees true units, and all rows of a bag at once."""
        scores, weight = state.anchor - state.residual, targets.weight.astype(float)
        gradient, hessian, loss = np.empty(scores.shape), np.zeros(state.hessian.shape), 0.0
        for bag in range(WIDTH):
            true = self.true_scores(scores[..., bag].T)
            steps, hessians = self._newton_steps(true, weight)
            gradient[..., bag] = steps * hessians
            hessian += hessians / WIDTH
            share = targets.holds_out[targets.fold, bag] * weight
            if len(held := np.flatnonzero(share)):
                loss += np.sum(share[held] * self._losses(true, held))
        factor = 1.0 if self._timed else self._hessian_scale(true, weight, steps, hessians)
        if not self._loss_unit:  # so that the hessians start as large as the usual loss's
            mean = self.loss.link.mean(true)
            usual = np.mean(mean * (1 - mean)) if self.loss.link.has_classes else 1.0
            self._loss_unit = factor * hessian[:, : self._rows.training].mean() / usual
        gradient *= factor / self._loss_unit
        hessian = hessian * (factor / self._loss_unit) + _LEAST_HESSIAN * weight + 1e-30
        state.residual[:], state.hessian[:] = gradient / hessian[..., None], hessian
        state.anchor[:] = scores + state.residual
        squares = np.sum(gradient**2 * targets.trains[targets.fold])
        return float(loss / self._loss_unit), float(squares)

    def _losses(self, true: Floats, rows: Integers) -> Floats:
        if self._timed:  # whose rows are judged together
            return self._timed.losses(self._true_y, true)[rows]
        return self.loss.losses(self._true_y[rows], true[rows])

    def _newton_steps(self, true: Floats, weight: Floats) -> tuple[Floats, Floats]:
        """Steps in working units. The eval_set is no part of the training rows' loss."""
        loss, cuts = self._timed or self.loss, [] if self._timed else [self._rows.training]
        parts = (np.split(one, cuts) for one in (self._true_y, true, weight))
        found = [loss.newton_steps(*own) for own in zip(*parts, strict=True) if len(own[0])]
        steps, hessians = map(np.hstack, zip(*found, strict=True))
        if self.loss.link.has_units:
            return steps / self.unit, hessians
        excess = np.maximum(np.abs(steps) / tuning.LONGEST_STEP, 1)
        return steps / excess, hessians * excess

    def _hessian_scale(
        self, true: Floats, weight: Floats, steps: Floats, hessians: Floats
    ) -> float:
        """What puts gains on the scale of losses, since `newton_steps` may scale its hessians."""
        y, nudge = self._true_y, _NUDGE * self.unit * steps.T
        change = np.abs(self.loss.losses(y, true + nudge) - self.loss.losses(y, true - nudge))
        found, expected = np.sum(weight * change) / (2 * _NUDGE), np.sum(hessians * steps * steps)
        return found / expected if found and expected else 1.0


def _has_few_rivals(follow_up: FollowUp) -> bool:
    """If so, as in matched pairs, a shared baseline would tell each bag of its held-out rows."""
    at_risk = follow_up.at_risk(np.ones(len(follow_up.time)))[follow_up.event]
    return bool(np.mean(1 / at_risk) > _MOST_OWN_SHARE)


@kernel
def _mean_ratios(
    fold: Array, shares: Array, state: RowState, start: int, stop: int, ratio: Floats
) -> None:
    """Each row's hazard ratio, averaged over the bags by its fold's `shares`."""
    for row in range(np.uintp(start), np.uintp(stop)):
        score = load(state.anchor, row) - load(state.residual, row)
        ratio[row] = total(exp(score) * load(shares, fold[row]))


# Each kernel does what `WorkingLoss.refresh` says, for the rows from `start` to `stop`.


@kernel
def _refresh_squared(
    targets: FoldedTargets, state: RowState, start: int, stop: int
) -> tuple[float, float]:
    loss = all_squares = 0.0
    for first in _runs(start, stop):
        losses = squares = splat(0.0)
        for row in _scored_run(state, first, stop):
            error = targets.y[row] - load(state.anchor, row)
            store(state.residual, row, error)
            store(state.anchor, row, targets.y[row])
            state.hessian[0, row] = targets.weight[row]
            losses += _held_out(targets, row, error * error)
            squares += _trained_squares(targets, row, error * targets.weight[row])
        loss += total(losses) / 2
        all_squares += total(squares)
    return loss, all_squares


@kernel
def _refresh_logistic(
    targets: FoldedTargets, state: RowState, start: int, stop: int
) -> tuple[float, float]:
    loss = all_squares = 0.0
    for first in _runs(start, stop):
        run, losses = _scored_run(state, first, stop), splat(0.0)
        for row in run:  # the odds of the less likely class
            score = load(state.anchor, row)
            store(state.residual, row, exp(0 - maximum(score, 0 - score)))
        for row in run:
            against = load(state.anchor, row) * -_sign(targets, row)
            losses += _held_out(
                targets, row, log(1 + load(state.residual, row)) + maximum(against, 0)
            )
        for row in run:
            odds, sign = load(state.residual, row), _sign(targets, row)
            likelier = 1 / (1 + odds)
            rarer = odds * likelier
            gradient = if_greater(load(state.anchor, row) * sign, 0, rarer, likelier) * sign
            _store_derivatives(state, 0, row, gradient, _bounded(gradient, rarer * likelier))
        loss += total(losses)
        all_squares += _newton_steps(targets, state, run)
    return loss, all_squares


@helper
def _sign(targets: FoldedTargets, row: int) -> float:
    return targets.y[row] + targets.y[row] - np.float32(1)


@kernel
def _refresh_softmax(
    targets: FoldedTargets, state: RowState, start: int, stop: int
) -> tuple[float, float]:
    outputs = len(state.hessian)
    damping = outputs / (outputs - 1)  # all classes step at once, and each one helps the rest
    loss = all_squares = 0.0
    for first in _runs(start, stop):
        run, losses = _scored_run(state, first, stop), splat(0.0)
        for row in run:
            top, normaliser = splat(-np.inf), splat(0.0)
            for output in range(outputs):
                top = maximum(top, load(state.anchor[output], row))
            for output in range(outputs):
                odds = exp(load(state.anchor[output], row) - top)
                store(state.residual[output], row, odds)
                normaliser += odds
            label, share = np.intp(targets.y[row]), 1 / normaliser
            losses += _held_out(
                targets, row, log(normaliser) + top - load(state.anchor[label], row)
            )
            for output in range(outputs):
                probability = load(state.residual[output], row) * share
                gradient = np.float32(output == label) - probability
                hessian = probability * (1 - probability) * damping
                _store_derivatives(state, output, row, gradient, _bounded(gradient, hessian))
        loss += total(losses)
        all_squares += _newton_steps(targets, state, run)
    return loss, all_squares


@kernel
def _refresh_tweedie(
    targets: FoldedTargets, state: RowState, start: int, stop: int, power: float
) -> tuple[float, float]:
    loss = all_squares = 0.0
    for first in _runs(start, stop):
        run, losses = _scored_run(state, first, stop), splat(0.0)
        for row in run:
            store(state.residual, row, exp(load(state.anchor, row) * (2 - power)))
        for row in run:
            score, expected = load(state.anchor, row), load(state.residual, row)
            tilt = splat(1.0) if power == 1 else exp(score * (1 - power))
            observed = tilt * targets.y[row]
            gradient = observed - expected
            hessian = observed * (power - 1) + expected * (2 - power)
            _store_derivatives(state, 0, row, gradient, _bounded(gradient, hessian))
            # The negative log-likelihood, of which Poisson and Gamma are the two limits.
            fit = observed * score if power == 1 else observed / (1 - power)
            cost = score if power == 2 else expected / (2 - power)
            losses += _held_out(targets, row, cost - fit)
        loss += total(losses)
        all_squares += _newton_steps(targets, state, run)
    return loss, all_squares


@kernel
def _refresh_negative_binomial(
    targets: FoldedTargets, state: RowState, start: int, stop: int, dispersion: float
) -> tuple[float, float]:
    """The dispersion is in working units. Scaled by one more, the loss has hessians near one."""
    loss = all_squares = 0.0
    for first in _runs(start, stop):
        run, losses = _scored_run(state, first, stop), splat(0.0)
        for row in run:
            store(state.residual, row, exp(load(state.anchor, row)))
        for row in run:
            score, mean, y = load(state.anchor, row), load(state.residual, row), targets.y[row]
            spread = 1 + mean * dispersion
            tilt = (1 + dispersion) / spread
            gradient = (y - mean) * tilt
            _store_derivatives(state, 0, row, gradient, _bounded(gradient, mean * tilt))
            losses += _held_out(targets, row, log(spread) * (y + 1 / dispersion) - score * y)
        loss += total(losses) * (1 + dispersion)
        all_squares += _newton_steps(targets, state, run)
    return loss, all_squares


@kernel
def _refresh_ordinal(
    targets: FoldedTargets, state: RowState, start: int, stop: int, edges: Array
) -> tuple[float, float]:
    """A logistic loss at each edge of the row's grade. The rest does not depend on the score."""
    loss = all_squares = 0.0
    for first in _runs(start, stop):
        run, losses = _scored_run(state, first, stop), splat(0.0)
        for row in run:
            score, grade = load(state.anchor, row), np.intp(targets.y[row])
            over, under = score - edges[grade + 1], edges[grade] - score
            high, low = _lesser_odds(over), _lesser_odds(under)
            beyond = maximum(over, 0) + maximum(under, 0)
            losses += _held_out(targets, row, log((1 + high) * (1 + low)) + beyond)
            down, up = 1 / (1 + high), 1 / (1 + low)
            gradient = if_greater(under, 0, up, low * up) - if_greater(over, 0, down, high * down)
            hessian = high * down * down + low * up * up
            _store_derivatives(state, 0, row, gradient, _bounded(gradient, hessian))
        loss += total(losses)
        all_squares += _newton_steps(targets, state, run)
    return loss, all_squares


@helper
def _lesser_odds(log_odds: Lanes) -> Lanes:
    """Kept from vanishing, as processors are very slow at subnormal numbers."""
    return exp(maximum(0 - maximum(log_odds, 0 - log_odds), -40))


@kernel
def _refresh_quantile(
    targets: FoldedTargets,
    state: RowState,
    start: int,
    stop: int,
    quantile: float,
    rounding: float,
    nearest: float,
) -> tuple[float, float]:
    """See `Quantile`, whose widths are given here in working units."""
    loss = all_squares = 0.0
    for first in _runs(start, stop):
        run, losses = _scored_run(state, first, stop), splat(0.0)
        for row in run:
            score = load(state.anchor, row)
            error = targets.y[row] - score
            force = if_greater(error, 0, quantile, quantile - 1)
            distance = maximum(error, 0 - error)
            gradient = error / maximum(distance, rounding) * 0.5 + (quantile - 0.5)
            _store_derivatives(
                state, 0, row, gradient, maximum(force, 0 - force) / maximum(distance, nearest)
            )
            # Less the loss of a score of zero, which for an outlier would drown every change.
            side = if_greater(targets.y[row], 0, quantile, quantile - 1)
            losses += _held_out(targets, row, (force - side) * targets.y[row] - force * score)
        loss += total(losses)
        all_squares += _newton_steps(targets, state, run)
    return loss, all_squares


@helper
def _runs(start: int, stop: int) -> range:
    return range(np.uintp(start), np.uintp(stop), np.uintp(_RUN))  # never counted from the end


@helper
def _scored_run(state: RowState, first: int, stop: int) -> range:
    """Leave the scores of the run of rows from `first` in `anchor`, and return that run."""
    run = range(first, min(first + np.uintp(_RUN), np.uintp(stop)))
    for output in range(len(state.hessian)):
        anchor, residual = state.anchor[output], state.residual[output]
        for row in run:
            store(anchor, row, load(anchor, row) - load(residual, row))
    return run


@helper
def _store_derivatives(
    state: RowState, output: int, row: int, gradient: Lanes, hessian: Lanes
) -> None:
    """Leave a row's derivatives where `_newton_steps` finds them."""
    store(state.residual[output], row, gradient)
    state.hessian[output, row] = total(hessian)


@helper
def _bounded(gradient: Lanes, hessian: Lanes) -> Lanes:
    return maximum(hessian, maximum(gradient, 0 - gradient) * (1 / tuning.LONGEST_STEP))


@helper
def _newton_steps(targets: FoldedTargets, state: RowState, run: range) -> float:
    """Turn the stored derivatives into steps, and return the training bags' squared gradients."""
    squares = splat(0.0)
    for output in range(len(state.hessian)):
        anchor, residual = state.anchor[output], state.residual[output]
        for row in run:
            hessian = state.hessian[output, row] * np.float32(1 / WIDTH) + _LEAST_HESSIAN
            gradient, weight = load(residual, row), targets.weight[row]
            step = gradient / hessian
            store(residual, row, step)
            store(anchor, row, load(anchor, row) + step)
            state.hessian[output, row] = hessian * weight
            squares += _trained_squares(targets, row, gradient * weight)
    return total(squares)


@helper
def _trained_squares(targets: FoldedTargets, row: int, values: Lanes) -> Lanes:
    return values * values * load(targets.trains, targets.fold[row])


@helper
def _held_out(targets: FoldedTargets, row: int, values: Lanes) -> Lanes:
    return values * (load(targets.holds_out, targets.fold[row]) * targets.weight[row])


def _nothing(*_: Any) -> tuple[float, ...]:
    return ()


def _power(loss: Tweedie, *_: Any) -> tuple[float, ...]:
    return (float(loss.power),)


def _dispersion(loss: NegativeBinomial, _: Array, __: RowState, origin: Floats) -> tuple[float]:
    return (loss.dispersion * float(np.exp(origin[0])),)


def _edges(loss: Ordinal, *_: Any) -> tuple[Array]:
    return (loss.edges.clip(-_OUTERMOST_EDGE, _OUTERMOST_EDGE).astype(np.float32),)


def _widths(loss: Quantile | Huber, y: Array, state: RowState, _: Floats) -> tuple[float, ...]:
    rows = slice(0, len(y), 1 + len(y) // _SAMPLED_ROWS)
    scores = state.anchor[0, rows, 0] - state.residual[0, rows, 0]
    unit = max(typical_size(y[rows] - scores), _LEAST_ERROR)
    return loss.tilt, unit * loss.rounding, unit * loss.nearest


# The fast path: a kernel, and what gives its last arguments. A subclass may have other
# derivatives, so only these very classes take it.
KERNELS: dict[type[Loss], tuple[Callable[..., Any], Callable[..., tuple[Any, ...]]]] = {
    SquaredError: (_refresh_squared, _nothing),
    LogLoss: (_refresh_logistic, _nothing),
    MultinomialLoss: (_refresh_softmax, _nothing),
    Poisson: (_refresh_tweedie, _power),
    Gamma: (_refresh_tweedie, _power),
    Tweedie: (_refresh_tweedie, _power),
    NegativeBinomial: (_refresh_negative_binomial, _dispersion),
    Ordinal: (_refresh_ordinal, _edges),
    Quantile: (_refresh_quantile, _widths),
    Huber: (_refresh_quantile, _widths),
}
