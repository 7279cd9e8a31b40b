"""The scales on which a model's parts add up, and how each turns a score into a mean."""

import math
from enum import StrEnum
from typing import NamedTuple, assert_never

import numpy as np

from pellucid.runtime.arrays import Floats, root_mean_square

_LARGEST_EXPONENT = 300.0  # its exponential can still be squared


class Link(StrEnum):
    IDENTITY = "identity"
    LOG = "log"
    LOGIT = "logit"  # one output: the log-odds of the positive class
    CUMULATIVE = "cumulative"  # one output: the log-odds of the upper grades; cuts give the rest
    SHARE = "share"  # the probabilities themselves: the second class's, or each of more
    SOFTMAX = "softmax"  # an output for each class
    SORTED = "sorted"  # an output for each quantile; a row's scores are put in rising order

    @property
    def has_classes(self) -> bool:
        return self in (Link.LOGIT, Link.CUMULATIVE, Link.SHARE, Link.SOFTMAX)

    @property
    def is_linear(self) -> bool:
        """Whether scores are the means themselves."""
        return self in (Link.IDENTITY, Link.SHARE)

    @property
    def has_units(self) -> bool:
        """Whether scores are in the target's own unit, and so can be of any size."""
        return self in (Link.IDENTITY, Link.SORTED)

    @property
    def multiplies(self) -> bool:
        """Whether effects are factors on a rate, so that exposure and relativities apply."""
        return self is Link.LOG

    def mean(self, scores: Floats) -> Floats:
        """The expected target for (rows, outputs) scores, in the same shape."""
        match self:
            case Link.IDENTITY | Link.SHARE:
                return scores
            case Link.LOG:
                return np.exp(scores)
            case Link.LOGIT | Link.CUMULATIVE:
                return 1 / (1 + np.exp(np.minimum(-scores, 700)))
            case Link.SOFTMAX:
                odds = np.exp(scores - scores.max(axis=1, keepdims=True))
                return odds / odds.sum(axis=1, keepdims=True)
            case Link.SORTED:
                return np.sort(scores, axis=1)
        assert_never(self)

    def scores(self, means: Floats) -> Floats:
        """The inverse of `mean`, kept finite."""
        match self:
            case Link.IDENTITY | Link.SHARE | Link.SORTED:
                return means
            case Link.LOG | Link.SOFTMAX:
                return np.log(means.clip(1e-300))
            case Link.LOGIT | Link.CUMULATIVE:
                return np.log(means.clip(1e-15)) - np.log((1 - means).clip(1e-15))
        assert_never(self)

    def bounded(self, scores: Floats) -> Floats:
        """Change scores in place, so that their means stay but none overflows or vanishes."""
        match self:
            case Link.IDENTITY | Link.SHARE | Link.SORTED:
                return scores
            case Link.LOG | Link.LOGIT | Link.CUMULATIVE:
                return scores.clip(-_LARGEST_EXPONENT, _LARGEST_EXPONENT, out=scores)
            case Link.SOFTMAX:
                scores -= scores.max(axis=1, keepdims=True)
                return np.maximum(scores, -_LARGEST_EXPONENT, out=scores)
        assert_never(self)


class TargetScale(NamedTuple):
    """Brings a quantity near one. A true score is `origin + unit * (working score)`."""

    centre: float = 0.0
    size: float = 1.0
    origin: float = 0.0
    unit: float = 1.0

    @classmethod
    def of(cls, link: Link, y: Floats, weight: Floats) -> "TargetScale":
        if link.has_classes:
            return cls()
        mean = float(np.clip(y @ (weight / weight.sum()), y.min(), y.max()))
        if link.multiplies:
            return cls(size=mean, origin=math.log(mean))
        size = root_mean_square(y - mean, weight) or 1.0
        return cls(mean, size, mean, size)

    def working(self, y: Floats) -> Floats:
        return (y - self.centre) / self.size
