"""What a change to a term's scores does to the loss and the mean prediction, without any rows."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from pellucid.forms.fitted import Fitted, Validation
from pellucid.forms.terms import RuleTerm, Table
from pellucid.inspection.term_statistics import training_weight
from pellucid.losses.base import Loss
from pellucid.losses.registry import usual_loss
from pellucid.runtime.arrays import Floats, Integers

_PRIOR_ROWS = 50  # a bin with this many rows is believed half; the rest comes from its score
_CENTRING_STEPS = 12
_LONGEST = 30.0  # on a link's scale
_NORMAL_POINTS = 2000


@dataclass(frozen=True, eq=False)
class Cost:
    loss: float  # for ranking and adding up; `CostEstimator.rise` gives it in the model's metric
    shift: Floats  # of the intercept, which keeps the mean prediction


class CostEstimator:
    """Takes an additive model to be right, and each term to be independent of the others."""

    def __init__(self, fitted: Fitted) -> None:
        output, record, terms = fitted.output, fitted.record, fitted.form.learned_terms.values()
        self._loss, self._link = output.loss, output.link
        if output.loss.is_timed or output.loss.cuts:  # taken as counts, or as two classes
            self._loss = usual_loss(output.link)
        self._factor = output.points.factor if output.points else 1.0
        self._prior = _PRIOR_ROWS / max(record.rows, 1)
        # Events are counted without class weights, so they are then not what the model predicts.
        self._has_events = record.parameters.get("class_weight") is None
        self._mean = output.link.mean(output.linear(fitted.form.baseline[None]))[0]
        for term in terms:
            if self._has_events and term.evidence and term.evidence.events is not None:
                events = term.evidence.events.reshape(-1, len(self._mean)).sum(axis=0)
                self._mean = events / term.evidence.weight.sum()
                break
        self._worth = 1.0  # the information in a grade, over that in whether it is an upper one
        if output.loss.cuts:
            upper = self._mean.clip(0.01, 0.99)
            chances = output.loss.chances(output.link.scores(upper)[None])
            self._worth = float((1 - np.sum(chances**3)) / 3 / (upper * (1 - upper))[0])
        self.validation = checked = _comparable_validation(fitted)
        # The other terms settle many rows' classes, and those rows answer less to a change.
        self._response = 1.0
        if output.classes is not None and checked is not None and checked.constant_loss:
            self._response = min(max(checked.loss / checked.constant_loss, 0.05), 1.0)
        # Changes with units are measured in this, so that squares neither overflow nor vanish.
        self._unit = 1.0
        if self._link.has_units:
            self._unit = float(max((np.abs(term.scores).max() for term in terms), default=0)) or 1.0

    def of_scores(self, term: Table | RuleTerm, scores: Floats) -> Cost:
        """Of giving the term's bins these scores, and moving the intercept to suit."""
        share, link = _shares(term), self._link
        change = (scores - term.scores).reshape(len(share), -1) / self._factor
        shift = -(share * change).sum(axis=0)
        if link.has_units:
            return Cost(float(np.mean(share.T @ ((change + shift) / self._unit) ** 2)), shift)
        means = self._means(term)
        wanted = link.scores((share * means).sum(axis=0))
        for _ in range(_CENTRING_STEPS):
            moved = self._moved(means, change + shift)
            shift += (wanted - link.scores((share * moved).sum(axis=0))) / self._response
        moved = self._moved(means, change + shift)
        if link.multiplies:  # the gradient rises too steeply for a straight line to stand in
            losses = self._loss.losses(means[:, 0].clip(1e-300), link.scores(moved))
        else:  # the trapezoid rule, along a gradient that rises from zero
            losses = ((moved - means) * (change + shift)).sum(axis=1) / 2 * self._worth
        return Cost(float(self._loss.as_metric(share[:, 0] @ losses)), shift * self._factor)

    def of_dropping(self, term: Table | RuleTerm) -> Cost:
        return self.of_scores(term, np.zeros(term.scores.shape))

    def rise(self, cost: Cost) -> float:
        """In the model's metric. Errors add in their squares; with no loss known, it is a bound."""
        if not self._link.has_units:
            return max(cost.loss, 0.0)
        added = self._unit * math.sqrt(cost.loss)
        if self.validation is None:
            return added
        known = self.validation.loss
        return math.hypot(known, added * _metric_of_unit_errors(self._loss)) - known

    def hessian(self, term: Table) -> Floats:
        """(*bins, outputs): the expected loss's, by each score, up to a factor."""
        share, hessian = _shares(term), np.ones(term.scores.shape[-1])
        if not self._link.has_units:
            means = self._means(term) / (self._mean if self._link.multiplies else 1.0)
            _, hessian = self._loss.fisher_derivatives(means[:, 0], self._link.scores(means))
        return (share * hessian).reshape(term.scores.shape)

    def common_score(self, term: Table, side: int, bins: Integers, start: Floats) -> Floats:
        """From their mean score, the one score for these bins that keeps their mean prediction."""
        if self._link.has_units:
            return start
        weight = training_weight(term)[..., None].take(bins, side)
        share = weight / np.maximum(weight.sum(side, keepdims=True), 1e-300)
        means = self._means(term).reshape(term.scores.shape).take(bins, side)
        scores, common = term.scores.take(bins, side), start

        def pooled(means: Floats) -> Floats:
            return self._link.scores((share * means).sum(side, keepdims=True))

        for _ in range(_CENTRING_STEPS):
            gap = pooled(means) - pooled(self._moved(means, (common - scores) / self._factor))
            common = common + gap * self._factor / self._response
        return common.clip(scores.min(side, keepdims=True), scores.max(side, keepdims=True))

    def _moved(self, means: Floats, change: Floats) -> Floats:
        """What mean predictions become when their rows' scores change."""
        scores = self._link.scores(means) + (self._response * change).clip(-_LONGEST, _LONGEST)
        return self._link.mean(scores.reshape(-1, scores.shape[-1])).reshape(scores.shape)

    def _means(self, term: Table | RuleTerm) -> Floats:
        """(bins, outputs): the mean prediction for each bin's rows."""
        share, seen = _shares(term), term.evidence
        scores = term.scores.reshape(len(share), -1) / self._factor
        alone = self._moved(self._mean, scores - (share * scores).sum(axis=0))
        if self._link.multiplies:  # factors whose logarithms average zero average over one
            alone *= self._mean / (share * alone).sum().clip(1e-300)
        if not self._has_events or seen is None or seen.events is None:
            return alone
        events = seen.events.reshape(alone.shape) / seen.weight.sum()
        # Events say nothing of what a bin predicts if they are a guess, or its score was edited.
        is_counted = np.ones(share.shape, bool)
        for marks in (seen.estimated, seen.edited):
            is_counted &= True if marks is None else ~marks.reshape(-1, 1)
        return np.where(is_counted, (events + self._prior * alone) / (share + self._prior), alone)


def _comparable_validation(fitted: Fitted) -> Validation | None:
    """None if its units are unknown: a user's own, or in no fixed ratio to the target's."""
    output = fitted.output
    if output.custom_loss or (output.link.has_units and not output.loss.is_scale_free):
        return None
    return fitted.record.validation


def _metric_of_unit_errors(loss: Loss) -> float:
    """On normal errors with a standard deviation of one: 1 for the RMSE, and 0.8 for the MAE."""
    errors = ndtri((np.arange(_NORMAL_POINTS) + 0.5) / _NORMAL_POINTS)
    errors /= errors.std()
    scores, weight = np.zeros((len(errors), loss.outputs)), np.ones(len(errors))
    return loss.evaluate(errors, scores + loss.best_shift(errors, scores, weight), weight)


def _shares(term: Table | RuleTerm) -> Floats:
    weight = training_weight(term).reshape(-1, 1)
    return weight / weight.sum()
