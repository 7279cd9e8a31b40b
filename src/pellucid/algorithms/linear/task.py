"""The rows as the lasso sees them: one list, in which weights say who trains and who judges."""

import math
from typing import NamedTuple

import numpy as np

from pellucid.algorithms.folds import held_out_weights
from pellucid.algorithms.linear.rows import Target
from pellucid.algorithms.objectives import Objective, root_mean_square
from pellucid.data.training import Training
from pellucid.forms.output import Link
from pellucid.runtime.arrays import Array, Floats

FOLDS = 5
_ROWS_PER_RARE_ROW = 10  # a table is worth no more than this times its rarest outcome


class Effort(NamedTuple):
    """How many of the folds are fitted."""

    most_folds: int = FOLDS
    enough_rows: int = 20_000  # none is added once so many have been held out


class Task:
    """The training rows, then those of the eval_set, with the target scaled to about one."""

    def __init__(self, training: Training, objective: Objective, effort: Effort) -> None:
        self.training, self.objective, self._effort = training, objective, effort
        sample, evaluation = training.sample, training.evaluation
        self.columns: list[Array] = sample.columns
        y, offset = sample.y, training.offset(sample)
        self.weight = sample.weight / sample.weight.max()
        self.evaluation_weight = np.zeros(len(y))
        self._origin, self.unit = _standard(objective.link, y, self.weight)
        if evaluation is not None:
            pairs = zip(sample.columns, evaluation.columns, strict=True)
            self.columns = [np.concatenate(pair) for pair in pairs]
            y, offset = np.append(y, evaluation.y), np.append(offset, training.offset(evaluation))
            self.evaluation_weight = np.append(self.evaluation_weight, evaluation.weight)
            self.weight = self._padded(self.weight)
        self.target = Target(objective.link, (y - self._origin) / self.unit, offset)

    def _padded(self, weight: Floats) -> Floats:
        return np.append(weight, np.zeros(len(self.evaluation_weight) - len(weight)))

    def intercept(self, weight: Floats) -> Floats:
        """The best constant for the rows that have weight."""
        y, link = self.target.y, self.objective.link
        if link in (Link.IDENTITY, Link.LOG):
            return self.objective.best_shift(y, self.target.offset[:, None], weight)
        shares = np.log(np.bincount(y.astype(np.intp), weight))
        return np.diff(shares) if link is Link.LOGIT else shares - shares.mean()

    @property
    def _outcomes(self) -> Array:
        """A number for each kind of row that a fit cannot do without."""
        y, link = self.training.sample.y, self.objective.link
        return (y > 0 if link is Link.LOG else y * (link is not Link.IDENTITY)).astype(np.intp)

    @property
    def _fold_count(self) -> int:
        counts, rows = np.bincount(self._outcomes), len(self.training.sample.y)
        rarest = counts[-1] if self.objective.link is Link.LOG else counts.min()
        if self.training.groups is not None:
            rows = self.training.groups.max() + 1
        worth = min(rows, _ROWS_PER_RARE_ROW * rarest * max(len(counts) - 1, 1))
        return min(math.ceil(FOLDS * self._effort.enough_rows / worth), self._effort.most_folds)

    @property
    def source(self) -> str:
        if self.training.evaluation is not None:
            return "eval_set"
        return "out-of-fold" if self._fold_count == FOLDS else "held-out"

    def folds(self, rng: np.random.Generator) -> list[Floats]:
        """The weights held out in each fold. The last rows of an outcome are never held out."""
        if self.training.evaluation is not None:
            return []
        folds, outcomes, heaviest = [], self._outcomes, self.training.sample.weight.max()
        dealt = held_out_weights(self.training, FOLDS, rng)
        for _, held in zip(range(self._fold_count), dealt, strict=False):
            held = np.minimum(held / heaviest, self.weight)
            held *= (np.bincount(outcomes, self.weight - held) > 0)[outcomes]
            folds.append(held)
        # Rows that are all of one class, or without an event, would reward any overfitting.
        judged = np.bincount(outcomes, sum(folds)) > 0
        is_classes = self.objective.link in (Link.LOGIT, Link.SOFTMAX)
        can_judge = judged.sum() > 1 if is_classes else judged[-1]
        return [held for held in folds if can_judge and held.any()]

    def in_own_units(self, coefficients: Floats) -> Floats:
        """(..., columns, outputs) for the scaled target, as they are for the user's."""
        is_log = self.objective.link is Link.LOG
        coefficients = coefficients * (1.0 if is_log else self.unit)
        coefficients[..., 0, :] += math.log(self.unit) if is_log else self._origin
        return coefficients

    def as_metric(self, losses: Floats) -> Floats:
        """Mean halves of the scaled target's deviance, as the objective's metric."""
        if self.objective.link is Link.IDENTITY:
            return self.unit * np.sqrt(2 * losses)
        return 2 * self.unit * losses if self.objective.link is Link.LOG else losses


def _standard(link: Link, y: Floats, weight: Floats) -> tuple[float, float]:
    """The target's origin and unit."""
    if link not in (Link.IDENTITY, Link.LOG):
        return 0.0, 1.0
    mean = float(np.clip(y @ (weight / weight.sum()), y.min(), y.max()))
    return (0.0, mean) if link is Link.LOG else (mean, root_mean_square(y - mean, weight) or 1.0)
