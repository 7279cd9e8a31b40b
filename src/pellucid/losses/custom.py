"""A user's own loss: the class that they extend, and how learners call it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from pellucid.losses.base import Loss
from pellucid.losses.links import Link
from pellucid.runtime.arrays import Array, Floats, typical_size
from pellucid.runtime.errors import ParameterError

_TRIED_ROWS = 1000


class CustomLoss(ABC):
    """A loss of your own, to pass as the ``objective`` of an EBM or of boosting.

    Subclass it, and write its two methods. The fitted model holds the class's name and link, and
    none of its code. So it cannot be recalibrated, and is evaluated by the usual metrics of its
    link. Wild targets are not capped, and predictions are not made to add up to the targets.

    Attributes
    ----------
    link : {"identity", "log", "logit"}, default "identity"
        How a score becomes a prediction: as it is, or by its exponential. A classifier, which must
        have two classes, needs "logit": the score is then the log-odds of the positive class.
    """

    link: str = "identity"

    @abstractmethod
    def loss(self, y: Array, score: Floats) -> Floats:
        """Each row's loss. Its weighted mean on held-out rows decides when to stop.

        Parameters
        ----------
        y, score : array of shape (rows,)
            In a classifier, `y` is 1 for the positive class and 0 for the other.
        """

    @abstractmethod
    def gradient_hessian(self, y: Array, score: Floats) -> tuple[Floats, Floats]:
        """The first and second derivatives of each row's loss by its score. The second may be 0.

        Parameters
        ----------
        y, score : array of shape (rows,)
        """


@dataclass(frozen=True)
class CheckedLoss(Loss):
    """Calls a user's loss, and checks what it returns before a learner meets it."""

    given: CustomLoss
    link: Link = Link.IDENTITY
    needs_line_search = True

    @property
    def metric(self) -> str:
        return type(self.given).__name__

    def check_targets(self, y: Array) -> None:
        """Try the loss on some of them, since a slip in it would give a bad model and no error."""
        y = y[:: 1 + len(y) // _TRIED_ROWS]
        unit = typical_size(y - np.median(y)) if self.link.has_units else 1.0
        middle = np.median(y) if self.link.has_units else np.log(np.abs(y).mean() or 1.0)
        score, step = middle + unit * np.linspace(-1, 1, len(y)), 1e-4 * unit
        measured = self.loss(y, score + step) - self.loss(y, score - step)
        stated = self.gradient_hessian(y, score)[0]
        if np.abs(measured) @ (np.sign(measured) * np.sign(stated)) < 0.5 * np.abs(measured).sum():
            raise ParameterError(
                f"The gradient of {self.metric} is not the derivative of its loss by the score. "
                "Check the signs: the loss is to be made small."
            )
        if not (self.link.multiplies and y.max() > 0):
            return
        if self.best_constant(y, np.zeros(len(y)), np.ones(len(y)))[0] > np.log(2 * y.max()):
            raise ParameterError(
                f"{self.metric} asks for predictions above every target. Under the log link, its "
                "methods get the prediction's logarithm, so use np.exp(score)."
            )

    def loss(self, y: Array, score: Floats) -> Floats:
        return self._checked("loss", self.given.loss(y.copy(), score.copy()), y)

    def gradient_hessian(self, y: Array, score: Floats) -> tuple[Floats, Floats]:
        found = self.given.gradient_hessian(y.copy(), score.copy())
        if not isinstance(found, tuple | list) or len(found) != 2:
            raise ParameterError(f"{self.metric}.gradient_hessian must return two arrays.")
        return self._checked("gradient", found[0], y), self._checked("hessian", found[1], y)

    def _checked(self, what: str, values: Any, y: Array) -> Floats:
        values = np.asarray(values, np.float64)
        is_constant = what == "hessian" and not values.shape
        if not (values.shape == y.shape or is_constant) or not np.isfinite(values).all():
            raise ParameterError(
                f"The {what} of {self.metric} must be a finite number for each row."
            )
        return np.broadcast_to(values, y.shape)
