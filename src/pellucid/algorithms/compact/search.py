"""Chooses a few items whose sum follows a teacher's predictions.

Each round refits the items, scans the columns for others that would help, and keeps the best of
old and new. The teacher's predictions have no noise, so a hard search does not overfit them.
"""

import math
from dataclasses import dataclass

import numpy as np

from pellucid.algorithms.compact.candidates import Proposer, ridged_gram
from pellucid.algorithms.compact.items import CodedItem, CodedRows
from pellucid.algorithms.compact.selection import selected
from pellucid.losses.base import Loss
from pellucid.runtime.arrays import Array, Floats
from pellucid.runtime.progress import report

_GROWTH = 1.4  # of the number of items, in a round
_LAST_ROUNDS = 4  # at the full size, at most
_OVERSHOOTS, _LEAST_EXTRA, _DISCOUNT = 2, 8, 0.25  # how often, by how many items, at what price
_SETTLED = 5e-4  # of the teacher's gain over a constant: a round that saves less is the last
_SHORT, _CLEAR = 20, 3e-3  # items, and the share of that gain for which more pairs are worth it
_LEAST_SHARE = 1e-4  # of that gain, that an item must bring however many rows there are
_PAIR_PRICE = 2.0  # two conditions are more to read, and had more chances to fit by luck


@dataclass(frozen=True)
class SquaredErrors(Loss):
    """By which a student follows several quantiles at once."""

    is_quadratic = True
    outputs: int

    def loss(self, y: Array, score: Floats) -> Floats:
        return ((y - score) ** 2).sum(axis=1) / 2

    def gradient_hessian(self, y: Array, score: Floats) -> tuple[Floats, Floats]:
        return score - y, np.ones(score.shape)


@dataclass(frozen=True, eq=False)
class Goal:
    """What a student should predict, and the loss that says how far off it is."""

    loss: Loss
    means: Floats  # (rows,), or with a column for each of several outputs
    weight: Floats
    offset: Floats  # (rows, 1)

    def of(self, rows: Array, times: Floats) -> "Goal":
        return Goal(self.loss, self.means[rows], self.weight[rows] * times, self.offset[rows])

    def deviance(self, scores: Floats) -> float:
        with np.errstate(all="ignore"):  # a step that overflows is taken back
            return 2 * float(self.weight @ self.loss.losses(self.means, scores + self.offset))

    def derivatives(self, scores: Floats) -> tuple[Floats, Floats]:
        gradient, hessian = self.loss.derivatives(self.means, scores + self.offset)
        return gradient * self.weight[:, None], hessian.clip(1e-9) * self.weight[:, None]

    def least_squares(self, scores: Floats) -> tuple[Floats, Floats]:
        """Weights that all outputs share, and targets, that give the loss's gradient here.

        The hessian alone would promise huge gains on rows that are confidently wrong, so it is
        averaged with the gradient's secant from here to the teacher.
        """
        gradient, hessian = self.derivatives(scores)
        away = scores + self.offset - self.loss.link.scores(self.means.reshape(scores.shape))
        if self.loss.link.has_classes and self.loss.outputs > 1:  # known only up to a constant
            away -= (away * self.means).sum(axis=1, keepdims=True)
        secant = np.abs(gradient) / (np.abs(away) + 1e-9)
        weight = (hessian + np.minimum(secant, hessian + np.abs(gradient))).mean(axis=1) / 2
        return weight, scores - gradient / weight[:, None]

    def refitted(self, design: Floats, start: Floats, steps: int) -> tuple[Floats, float]:
        """Newton's method on each output, with steps halved until they help. Also the deviance."""
        coefficients, deviance = start, self.deviance(scores := design.T @ start)
        for _ in range(1 if self.loss.is_quadratic else steps):
            gradient, hessian = self.derivatives(scores)
            grams = np.array([ridged_gram(design * own, design) for own in hessian.T])
            step = np.linalg.solve(grams, (design @ gradient).T[:, :, None])[:, :, 0].T
            for share in 0.5 ** np.arange(8):
                scores = design.T @ (coefficients - share * step)
                if (new := self.deviance(scores)) < deviance:
                    break
            else:
                break
            coefficients, saved, deviance = coefficients - share * step, deviance - new, new
            if saved < 1e-7 * abs(deviance):
                break
        return coefficients, deviance


@dataclass(frozen=True, eq=False)
class Student:
    items: list[CodedItem]
    design: Floats  # (1 + items, rows)
    coefficients: Floats  # (1 + items, outputs)
    deviance: float


class ItemSearch:
    def __init__(
        self,
        rows: CodedRows,
        goal: Goal,
        proposer: Proposer,
        teacher: Floats,
        price: float,
    ) -> None:
        """`teacher` has its scores, and `price` is the deviance that an item must save."""
        self._rows, self._goal, self._proposer = rows, goal, proposer
        design, start = rows.design([]), np.average(teacher, axis=0, weights=goal.weight)
        self._constant = Student([], design, *goal.refitted(design, start[None], 5))
        self._gain = self._constant.deviance - goal.deviance(teacher)
        self._price = max(price, _LEAST_SHARE * self._gain)

    def best(self, most: int) -> Student:
        if not self._gain > self._price:
            return self._constant
        best = self._started(most)
        # Items that help only together are found by taking in too many, and dropping the worst.
        for _ in range(_OVERSHOOTS):
            size = len(best.items)
            extra = max(size // 3, _LEAST_EXTRA) if size == most else _LEAST_EXTRA // 2
            student = self._grown(best, size + extra, _DISCOUNT * self._price, 0)
            student = self._improved(student, most, self._price)
            student = self._grown(student, most, self._price, _LAST_ROUNDS)
            saved = _cost(best, self._price) - _cost(student, self._price)
            best = student if saved > 0 else best
            if saved < _SETTLED * self._gain or size < most:
                break
        return best

    def _started(self, most: int) -> Student:
        """Pairs come in late, or they would take the place of simpler items that do as well.

        Only a short model, which needs them most, also tries them from the start.
        """
        simple = self._grown(self._constant, most, self._price, 0, has_pairs=False)
        late = self._grown(simple, most, self._price, _LAST_ROUNDS)
        if not len(late.items) == most <= _SHORT:
            return late
        early = self._grown(self._constant, most, self._price, _LAST_ROUNDS)
        return early if late.deviance - early.deviance > _CLEAR * self._gain else late

    def _grown(
        self, student: Student, most: int, price: float, last_rounds: int, has_pairs: bool = True
    ) -> Student:
        """The best of the rounds, which go on while they add items, and then while they help."""
        best = student
        while True:
            count = len(student.items)
            size = min(max(math.ceil(_GROWTH * count), count + 2), most)
            report("Choosing", f"{size:,} items")
            student = self._improved(student, size, price, has_pairs)
            saved = _cost(best, price) - _cost(student, price)
            best = student if saved > 0 else best
            if len(student.items) <= count or len(student.items) == most:
                last_rounds -= 1
                if last_rounds < 0 or saved < _SETTLED * self._gain:
                    return best

    def _improved(
        self, student: Student, size: int, price: float, has_pairs: bool = True
    ) -> Student:
        scores = student.design.T @ student.coefficients
        problem = self._goal.least_squares(scores)
        proposed = self._proposer.candidates(student.items, student.design, *problem, has_pairs)
        pool = list(dict.fromkeys([*student.items, *proposed]))
        design, sizes = self._rows.design(pool, np.float32), (len(student.items), size)
        kept = selected(self._rows, pool, design[1:], problem, _prices(pool, price), sizes)
        design = design[np.append(0, 1 + kept)].astype(np.float64)
        # From the nearest scores that the new items can give, since a full step may overshoot.
        weighted = design * problem[0]
        start = np.linalg.solve(ridged_gram(weighted, design), weighted @ scores)
        return Student([pool[at] for at in kept], design, *self._goal.refitted(design, start, 2))


def _prices(items: list[CodedItem], price: float) -> Floats:
    return price * np.array([_PAIR_PRICE if one.is_pair else 1.0 for one in items])


def _cost(student: Student, price: float) -> float:
    return student.deviance + _prices(student.items, price).sum()
