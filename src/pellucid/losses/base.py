"""What every loss can do, and what it gets for free from its gradient and hessian.

Learners ask for the loss `among` their rows, and call that with all of them at once. So one that is
no sum over rows, such as Cox's, overrides `among` and `by_rows`.
A loss's own parameters are those of its constructor, and the model file stores them.
If they are estimated along with the scores, it overrides `own`, `renewed` and `own_derivatives`.
"""

import inspect
from typing import Any, ClassVar, NamedTuple

import numpy as np

from pellucid.data.follow_up import FollowUp
from pellucid.losses.links import Link
from pellucid.runtime.arrays import Array, Floats, Integers, typical_size
from pellucid.runtime.errors import DataError

_LONGEST_STEP = 20.0  # in log-odds or logarithms
_LEAST_CLASS_HESSIAN = 1e-16
_DOUBLINGS = 60


class OwnDerivatives(NamedTuple):
    """By a loss's own parameters. The first two are weighted, sparse, and (parameters, rows)."""

    gradient: Any
    cross: Any  # the second derivative, by a parameter and the row's score
    covariance: Floats  # of the parameters, if the scores were known


class Loss:
    """A subclass needs a `name`, a `metric`, `loss` and `gradient_hessian`. See `AbsoluteError`."""

    link: Link = Link.IDENTITY
    name: ClassVar[str]  # as an `objective`, and in the model file
    option: ClassVar[str | None] = None  # the estimators' parameter that gives its first field
    outputs: int = 1  # scores for each row
    # A model of a mean has its wild targets capped and its total balanced.
    estimates_mean: ClassVar[bool] = False
    is_quadratic: ClassVar[bool] = False  # so one Newton step solves it, and its metric is a root
    # Whether the fit is the same in any unit of the target, so that learners may rescale it.
    is_scale_free: ClassVar[bool] = False
    needs_line_search: ClassVar[bool] = False  # if its hessian may say nothing of a step's length
    is_timed: ClassVar[bool] = False  # whether targets are events, each with its `FollowUp`
    is_estimated: ClassVar[bool] = False  # whether a fit finds its `own` parameters
    cuts: tuple[float, ...] = ()  # on its one score, if targets are ordered grades
    dispersion: float = 0.0  # of counts, beyond Poisson's
    errors: tuple[float, ...] = ()  # the standard errors of its `own` parameters, if known
    quantile: float | None = None  # the one that it estimates, if any
    quantiles: tuple[float, ...] = ()  # those of its outputs, if it estimates several

    def loss(self, y: Array, score: Floats) -> Floats:
        """Each row's loss."""
        raise NotImplementedError

    def gradient_hessian(self, y: Array, score: Floats) -> tuple[Floats, Floats]:
        """The first and second derivatives of each row's loss by its score."""
        raise NotImplementedError

    # The two above have a column for each output only if there are several. From here on,
    # `scores` are always (rows, outputs).

    @property
    def metric(self) -> str:
        """The name of what `evaluate` gives."""
        return type(self).__name__

    @property
    def parameters(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    @property
    def counts_events(self) -> bool:
        """Whether targets are counts, whose variance is at least their mean."""
        return False

    @property
    def by_quantile(self) -> list["Loss"]:
        """Of several `quantiles`, each one's own loss."""
        return []

    @property
    def predictions(self) -> int:
        """How many a row gets: one for each output, or for each grade."""
        return self.outputs + len(self.cuts)

    @property
    def own(self) -> tuple[float, ...]:
        """The parameters that are estimated along with the scores."""
        return ()

    @property
    def simplest(self) -> "Loss":
        """An equal loss, by which learners are to fit it."""
        return self

    def renewed(
        self, y: Array, scores: Floats, weight: Floats, freedom: float | None = None, free: int = 0
    ) -> "Loss":
        """With the `own` parameters that suit these scores, once `free` more are fitted to them.

        Those are an intercept, and then a slope. Without `freedom`, this is the exact maximum of
        the likelihood. With the degrees of freedom that the scores spent on these rows, whose
        weights then count effective rows, it is a short and cautious estimate for new rows.
        """
        return self

    def own_derivatives(self, y: Array, scores: Floats, weight: Floats) -> OwnDerivatives | None:
        """None if it has no parameter that is free to move."""
        return None

    def chances(self, scores: Floats) -> Floats:
        """If it has `cuts`, the (rows, grades) probabilities."""
        raise NotImplementedError

    def as_metric(self, mean_loss: Any) -> Any:
        """A mean of the rows' losses, on the scale on which people quote it."""
        return mean_loss

    @property
    def degree(self) -> float:
        """If it is scale-free, the power of the target's unit in which a row's loss is measured."""
        return 1.0

    def check_targets(self, y: Array) -> None:
        """Refuse those for which the loss has no value."""
        if self.estimates_mean and self.link.multiplies and y.min() < 0:
            raise DataError(
                f"Objective {self.name!r} needs targets of zero or more, but one is {y.min():g}. "
                "Try 'squared_error'."
            )

    def among(
        self, follow_up: FollowUp | None, weight: Floats, rows: Integers | None = None
    ) -> "Loss":
        """The loss of the rows that have these weights: all that were followed, or these `rows`."""
        return self

    def by_rows(self, scores: Floats) -> tuple["Loss", Floats]:
        """A sum over rows that has this loss's gradient here, once each score gets this offset."""
        return self, np.zeros(len(scores))

    def losses(self, y: Array, scores: Floats) -> Floats:
        """Each row's loss."""
        return self.loss(y, self._squeezed(scores))

    def derivatives(self, y: Array, scores: Floats) -> tuple[Floats, Floats]:
        """The gradient and hessian, in the shape of the scores."""
        gradient, hessian = self.gradient_hessian(y, self._squeezed(scores))
        return gradient.reshape(scores.shape), hessian.reshape(scores.shape)

    def fisher_derivatives(self, y: Array, scores: Floats) -> tuple[Floats, Floats]:
        """With the expected hessian, by which a GLM is fitted and its errors are found."""
        return self.derivatives(y, scores)

    def loss_pearson_gradient(self, y: Array, scores: Floats) -> tuple[Floats, Floats, Floats]:
        """Each row's loss, squared Pearson residual and gradient, which are finite at any score.

        The lasso asks at every step, so an override that shares their work pays. It may overwrite
        the scores, since on a long table fresh memory costs as much as the arithmetic.
        """
        scores = self.link.bounded(scores)
        gradient, hessian = self.fisher_derivatives(y, scores)
        return self.losses(y, scores), (gradient**2 / hessian.clip(1e-300)).sum(axis=1), gradient

    def hessian_factor(self, scores: Floats) -> Floats:
        """With several outputs, the p for which a row's whole hessian is diag(p) - outer(p, p)."""
        raise NotImplementedError

    def evaluate(self, y: Array, scores: Floats, weight: Floats) -> float:
        """The metric on these rows."""
        return float(self.as_metric(np.average(self.losses(y, scores), weights=weight)))

    def newton_steps(self, y: Array, scores: Floats, weight: Floats) -> tuple[Floats, Floats]:
        """The step that each row asks for, and its weighted hessian, each as (outputs, rows).

        Newton's method overshoots where a hessian is tiny, so it is raised to bound the step.
        """
        gradient, hessian = self.derivatives(y, scores)
        if self.outputs > 1:  # all classes step at once, and each one's step helps the rest
            hessian = hessian * self.outputs / (self.outputs - 1)
        longest = np.array(_LONGEST_STEP)
        if self.link.has_units:
            errors = y[:, None] - scores
            longest = np.abs(errors).clip(typical_size(errors))
        least = _LEAST_CLASS_HESSIAN if self.link.has_classes else np.finfo(float).tiny
        hessian = np.maximum(np.maximum(hessian, np.abs(gradient) / longest), least)
        steps = np.ascontiguousarray((-gradient / hessian).T)
        return steps, np.multiply(hessian.T, weight, order="C")

    def best_shift(self, y: Array, scores: Floats, weight: Floats) -> Floats:
        """The constant to add to each output.

        For a model of a mean it makes the predictions sum to the targets, and else the loss least.
        """
        if not self.estimates_mean:
            return self.least_loss_shift(y, scores, weight)
        share = weight / weight.sum()
        if self.link.multiplies:
            return np.log([np.sum(share * y) / np.sum(share * np.exp(scores[:, 0]))])
        return np.array([np.sum(share * (y - scores[:, 0]))])

    def least_loss_shift(self, y: Array, scores: Floats, weight: Floats) -> Floats:
        """As `best_shift`, but it makes the loss least even where the totals then disagree."""
        if self.estimates_mean and (self.is_quadratic or self.link.has_classes):
            return self.best_shift(y, scores, weight)
        from scipy.optimize import brentq  # which scoring should not wait for

        def gradient(shift: float) -> float:
            return float(weight @ self.derivatives(y, scores + shift)[0][:, 0])

        start, reach, errors = 0.0, 1.0, y - scores[:, 0]
        if self.link.has_units:
            start = float(np.median(errors))
            reach = typical_size(errors - start)
        if not (downhill := -np.sign(gradient(start))):
            return np.array([start])
        for _ in range(_DOUBLINGS):
            end = start + downhill * reach
            if gradient(end) * downhill >= 0:
                root = brentq(gradient, start, end, xtol=1e-13 * reach, maxiter=2000)
                # At a kink where many targets tie, rounding would pass for their typical error.
                nearest = errors[np.abs(errors - root).argmin()]
                return np.array([nearest if abs(nearest - root) < 1e-12 * reach else root])
            start, reach = end, 2 * reach
        raise DataError(f"No constant makes the gradient of {self.metric} zero on these targets.")

    def best_constant(self, y: Array, offset: Floats, weight: Floats) -> Floats:
        """The intercept of a model that has nothing else but an offset for each row."""
        return self.best_shift(y, offset[:, None].repeat(self.outputs, axis=1), weight)

    def _squeezed(self, scores: Floats) -> Floats:
        return scores[:, 0] if self.outputs == 1 else scores
