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
    """A quantity between two limits, or a class whose position is between them."""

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
    has_limit = at_least is not None or at_most is not None
    if output.classes is None and (toward is not None or not has_limit):
        raise ParameterError("A quantity's goal is at_least or at_most a value, not a class.")
    if has_limit and output.rivals is not None:
        raise ParameterError(
            "at_least and at_most are for a quantity or grades. Name a class in toward, and use "
            "SetThreshold to move the probability at which it is chosen."
        )
    if has_limit and toward is not None:
        raise ParameterError("Give one grade in toward, or limits in at_least and at_most.")
    if has_limit or output.classes is None:
        least = -math.inf if at_least is None else _limit(output, "at_least", at_least)
        most = math.inf if at_most is None else _limit(output, "at_most", at_most)
        if least > most:
            raise ParameterError(f"Nothing is at least {at_least} and at most {at_most}.")
        return [Goal(least, most)]
    if toward is None:
        return [Goal(at, at) for at in range(len(output.classes))]
    return [Goal(*[class_position(output.classes, toward)] * 2)]


def _limit(output: Output, name: str, given: object) -> float:
    if output.grades is not None:
        return class_position(output.grades, given)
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
