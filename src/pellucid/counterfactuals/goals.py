"""What a changed row must reach, as margins that are linear in its scores."""

import math
from collections.abc import Callable
from numbers import Real
from typing import NamedTuple

import numpy as np

from pellucid.forms.fitted import refuse_quantiles
from pellucid.forms.output import Output
from pellucid.runtime.arrays import Array, Floats
from pellucid.runtime.errors import ParameterError
from pellucid.wording.names import class_position

_FARTHEST = 1e305


class Goal(NamedTuple):
    """A quantity between two limits, or one class, whose position is then both of them."""

    least: float
    most: float

    def is_met(self, output: Output, scores: Floats) -> Array:
        decided = _decided(output, scores)
        return (self.least <= decided) & (decided <= self.most)


class Margins(NamedTuple):
    """A goal is met where none of `[*scores, 1] @ weights` is below zero."""

    weights: Floats  # (outputs + 1, margins)
    is_strict: Array  # (margins,): whether zero is too little as well


def goals_of(output: Output, toward: object, at_least: object, at_most: object) -> list[Goal]:
    """The one that was asked for, or else each class."""
    refuse_quantiles(output, "A counterfactual")
    if output.classes is None:
        if toward is not None or (at_least is None and at_most is None):
            raise ParameterError("A quantity's goal is at_least or at_most a value, not a class.")
        goal = Goal(_limit("at_least", at_least, -math.inf), _limit("at_most", at_most, math.inf))
        if goal.least > goal.most:
            raise ParameterError(f"Nothing is at least {at_least} and at most {at_most}.")
        return [goal]
    if at_least is not None or at_most is not None:
        raise ParameterError(
            "at_least and at_most are for a quantity. Name a class in toward, and use "
            "SetThreshold to move the probability at which it is chosen."
        )
    if toward is None:
        return [Goal(at, at) for at in range(len(output.classes))]
    return [Goal(*[class_position(output.classes, toward)] * 2)]


def _limit(name: str, given: object, default: float) -> float:
    if given is None:
        return default
    if not isinstance(given, Real) or not math.isfinite(given):
        raise ParameterError(f"{name} must be a finite number, not {given!r}.")
    return float(given)


def margins_of(output: Output, goal: Goal) -> Margins:
    outputs = output.loss.outputs
    if outputs > 1:  # a lead over each other class. The first of equals is chosen.
        unit, own = np.eye(outputs + 1, outputs), int(goal.least)
        rivals = np.delete(np.arange(outputs), own)
        return Margins(unit[:, [own]] - unit[:, rivals], rivals < own)
    # Decisions follow one score in order, so their edges are found by asking, whatever the link.
    sign = output.sign
    low = _first(lambda score: _decided(output, np.array([[sign * score]]))[0] >= goal.least)
    high = _first(lambda score: _decided(output, np.array([[-sign * score]]))[0] <= goal.most)
    sides = [(way, -edge) for way, edge in ((sign, low), (-sign, high)) if edge > -_FARTHEST]
    return Margins(np.array(sides or [(0, 1.0)]).T, np.zeros(max(len(sides), 1), bool))


def _decided(output: Output, scores: Floats) -> Array:
    with np.errstate(over="ignore"):
        return output.predictions(scores) if output.classes is None else output.chosen(scores)


def _first(holds: Callable[[float], bool]) -> float:
    """The least float from which it holds. Floats are in the order of their bits."""

    def value(bits: int) -> float:
        return math.copysign(np.int64(abs(bits)).view(np.float64), bits)

    high = int(np.float64(_FARTHEST).view(np.int64))
    low = -high
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if holds(value(middle)) else (middle + 1, high)
    return value(low)
