"""How scores become means, probabilities and labels."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from pellucid.forms.hazard import BaselineHazard
from pellucid.losses.base import Loss
from pellucid.losses.links import Link
from pellucid.runtime.arrays import Array, Floats, read_only

SIDES = ("survival", "event")  # for which the points of a time to an event may speak


@dataclass(frozen=True)
class Points:
    """A scorecard's scale: points are `offset + factor * (log-odds of the second class)`.

    For the time to an event, the log hazard ratio takes the place of the log-odds.
    """

    offset: float
    factor: float  # negative when more points mean less of the second class


@dataclass(frozen=True, eq=False)
class Output:
    """What a model predicts."""

    loss: Loss  # scoring uses only its link and cuts; evaluating and editing use the rest
    target: str | None = None  # the target's name, if it had one
    classes: Array | None = None  # in the user's own type; of two, the positive class is the second
    threshold: float = 0.5  # of two classes, the second is chosen above this probability
    points: Points | None = None  # if the scores are a scorecard's whole numbers
    custom_loss: str | None = None  # a user's loss, by name; its link's usual one stands for it
    hazard: BaselineHazard | None = None  # if the target is the time to an event

    def __post_init__(self) -> None:
        if self.classes is not None:
            object.__setattr__(self, "classes", read_only(self.classes, self.classes.dtype))

    @property
    def link(self) -> Link:
        return self.loss.link

    @property
    def grades(self) -> Array | None:
        """The classes, from the lowest, if they are ordered and share one score."""
        return self.classes if self.loss.cuts else None

    @property
    def upper_grade(self) -> int | None:
        """The position of the grade from which on the score gives the log-odds."""
        return self.loss.cuts.index(0) + 1 if self.loss.cuts else None

    @property
    def rivals(self) -> Array | None:
        """The classes, if a score argues for one of them, and not just for higher or lower."""
        return None if self.loss.cuts else self.classes

    @property
    def public_order(self) -> Array:
        """The classes' positions in sorted order, in which scikit-learn expects probabilities."""
        assert self.classes is not None
        is_ranked = len(self.classes) == 2 or self.loss.cuts
        return np.argsort(self.classes) if is_ranked else np.arange(len(self.classes))

    @property
    def scored_classes(self) -> Array | None:
        """The class that each output speaks for."""
        if self.classes is not None and len(self.classes) == 2:
            return self.classes[1:]
        return self.rivals

    @property
    def labels(self) -> Array | None:
        """If there are several scores, the class or the quantile that each one speaks for.

        Ask this, and not how many classes there are, to tell whether a term has several effects.
        """
        if self.loss.outputs == 1:
            return None
        return np.array(self.loss.quantiles) if self.loss.quantiles else self.classes

    @property
    def label_noun(self) -> str:
        """What `labels` are, as the title of their column in a frame."""
        return "quantile" if self.loss.quantiles else "class"

    @property
    def positive_class(self) -> Any:
        """Of two classes, the one that scores, effects and metrics speak of; else None."""
        return None if self.classes is None or self.classes[2:].size else self.classes.tolist()[1]

    @property
    def names_positive_good(self) -> bool:
        """Whether the labels themselves say so, as "bad" and "good" do in their sorted order."""
        if self.classes is None or self.positive_class is None:
            return False
        other, positive = (str(label).casefold() for label in self.classes.tolist())
        return positive == "good" or other == "bad"

    @property
    def sign(self) -> int:
        """-1 for a scorecard whose points speak against the second class, and else 1."""
        return -1 if self.points is not None and self.points.factor < 0 else 1

    @property
    def good(self) -> Any:
        """The class that a scorecard's points speak for, or else "survival" or "event"."""
        if self.classes is None:
            return SIDES[self.sign > 0]
        return self.classes.tolist()[-1 if self.sign > 0 else 0]

    @property
    def cutoff(self) -> int:
        """The fewest points for which a scorecard predicts its good class."""
        assert self.points is not None
        chance = min(max(self.threshold, 1e-300), 1 - 1e-16)
        edge = round(self.points.offset + self.points.factor * math.log(chance / (1 - chance)))
        return edge + int(self.predictions(np.array([[float(edge)]]))[0] != self.good)

    def linear(self, scores: Floats) -> Floats:
        """A form's scores on the link's scale, which they already are unless they are points."""
        return scores if self.points is None else (scores - self.points.offset) / self.points.factor

    def mean(self, scores: Floats) -> Floats:
        """The expected target for a form's (rows, outputs) scores, in the same shape.

        Grades have one score, but a column each.
        """
        if self.loss.cuts:
            return self.loss.chances(self.linear(scores))
        return self.link.mean(self.linear(scores))

    def probabilities(self, scores: Floats) -> Floats:
        """(rows, classes) probabilities."""
        if self.loss.cuts:
            return self.mean(scores)
        scores = self.linear(scores)
        if scores.shape[1] == 1:
            scores = np.hstack([1 - scores if self.link.is_linear else -scores, scores])
        return self.link.mean(scores)

    def chosen(self, scores: Floats) -> Array:
        """The position of each row's predicted class."""
        if scores.shape[1] == 1 and not self.loss.cuts:
            return (self.mean(scores)[:, 0] > self.threshold).astype(np.intp)
        return self.mean(scores).argmax(axis=1)

    def telling(self, scores: Floats) -> Array:
        """The output that speaks for each row: its highest, or the quantile nearest the median."""
        if not self.loss.quantiles:
            return scores.argmax(axis=1)
        return np.full(len(scores), np.abs(np.subtract(self.loss.quantiles, 0.5)).argmin())

    def predictions(self, scores: Floats) -> Array:
        """A label for each row, or a regression's mean, or its (rows, quantiles)."""
        if self.loss.quantiles:
            return self.mean(scores)
        if self.classes is None:
            return self.mean(scores)[:, 0]
        return self.classes[self.chosen(scores)]
