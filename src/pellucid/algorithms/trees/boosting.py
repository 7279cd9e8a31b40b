"""Gradient boosting: trees fitted one after another to Newton steps, on binned columns.

It follows Friedman (2001, and 2002 for subsampling). As in LightGBM, splits as well as leaves come
from Newton steps. Under Huber's or a quantile's loss, a leaf is a reweighted mean, not a quantile.
"""

import itertools
import math
from dataclasses import dataclass, replace

import numpy as np

from pellucid.algorithms.evidence import evidence_weights
from pellucid.algorithms.folds import held_out_weights, with_scores
from pellucid.algorithms.trees.grower import TreeGrower
from pellucid.algorithms.trees.rare_targets import boosting_bins, target_kurtosis
from pellucid.algorithms.trees.state import TreeSettings
from pellucid.algorithms.trees.tree import tree_form
from pellucid.data.training import Training
from pellucid.forms.fitted import Validation
from pellucid.forms.tree import Tree
from pellucid.forms.trees import Combine, Trees, find_leaves, read_columns
from pellucid.losses.base import Loss
from pellucid.losses.robust import weighted_quantile
from pellucid.runtime.arrays import Array, Floats, Integers, root_mean_square
from pellucid.runtime.progress import report
from pellucid.runtime.recording import is_recording, record
from pellucid.runtime.threads import Workers

_PATIENCE = 50
_LEAST_IMPROVEMENT = 1e-7  # as a share of the constant's loss
_MOST_HALVINGS = 30
_FOLDS = 7
_ENOUGH_ROWS = 100  # no fold is added once so many have been held out
_ENOUGH_FOR_QUANTILE = 5000  # which set the share that a 0.9 quantile covers to within 0.4%
_ROWS_PER_RARE_ROW = 10  # a table is worth at most this times its rare classes or large targets


@dataclass(frozen=True)
class BoostingSettings:
    rounds: int
    learning_rate: float
    subsample: float
    max_bins: int
    early_stopping: bool


@dataclass(frozen=True, eq=False)
class BoostingCourse:
    """The record of a fit, whose rounds are its form's trees in their order."""

    form: Trees
    start: Floats  # the constant before the first round
    trees_per_round: int
    losses: list[float]  # on any held-out rows, from the start to the last round that was tried


def fit_boosting(
    training: Training,
    objective: Loss,
    tree_settings: TreeSettings,
    settings: BoostingSettings,
    rng: np.random.Generator,
    workers: Workers,
) -> tuple[Trees, Validation | None]:
    """The mean of a booster for each fold. They take their rounds together, and stop together."""
    sample = training.sample
    offset = np.tile(training.offset(sample)[:, None], objective.outputs)
    intercept = objective.best_shift(sample.y, offset, sample.weight)
    columns = boosting_bins(training, objective, settings.max_bins, workers)
    grower = TreeGrower(columns, tree_settings)
    table = read_columns(columns.readings, sample.columns) if settings.subsample < 1 else None
    held_out = _held_out_rows(training, objective, settings.early_stopping, rng)
    boosters = [
        _Booster(grower, objective, settings, intercept, table, rows, own)
        for rows, own in zip(held_out, rng.spawn(len(held_out)), strict=True)
    ]
    monitor = _Monitor(objective, training, boosters) if len(held_out[0]) else None
    stopping = monitor if settings.early_stopping else None
    losses = [stopping.constant_loss] if stopping else []
    trees, trained, held = _boost(boosters, settings.rounds, stopping, workers, losses)
    shift: Floats | float = 0.0
    if objective.estimates_mean or objective.is_timed:  # these balance on the training rows
        shift = objective.best_shift(sample.y, trained, sample.weight)
    validation = None
    if monitor:
        source = "held-out" if training.evaluation is None else "eval_set"
        held = held + shift
        validation = Validation(objective.metric, monitor.loss(held), monitor.constant_loss, source)
        covering = monitor.coverage_shift(held)
        validation = with_scores(validation, np.concatenate(held_out), held + covering)
        shift = shift + covering
    if len(boosters) > 1:
        trees = [replace(tree, value=tree.value / len(boosters)) for tree in trees]
    form = tree_form(columns, trees, Combine.SUM, intercept + shift)
    record(BoostingCourse, form, intercept, len(boosters) * objective.outputs, losses)
    return form, validation


def _boost(
    boosters: list["_Booster"],
    rounds: int,
    monitor: "_Monitor | None",
    workers: Workers,
    losses: list[float],
) -> tuple[list[Tree], Floats, Floats]:
    """The trees up to the best round, and the training and held-out rows' scores after it.

    If the fit is recorded, each round's held-out loss is added to `losses`.
    """

    def snapshot() -> tuple[int, Floats, Floats]:
        trained = np.asarray(sum(one.scores / len(boosters) for one in boosters))
        return len(trees), trained, _held_out_scores(boosters)

    trees: list[Tree] = []
    best, best_round, best_gain = snapshot(), 0, 0.0
    for number in range(1, rounds + 1):
        report("Boosting", f"round {number:,}")
        trees += [tree for booster in boosters for tree in booster.add_round(workers)]
        if monitor and is_recording():
            losses.append(monitor.loss(_held_out_scores(boosters)))
        gain = monitor.gain(_held_out_scores(boosters)) if monitor else None
        if gain is None or gain > best_gain + _LEAST_IMPROVEMENT:
            best, best_round, best_gain = snapshot(), number, gain or 0.0
        elif number - best_round >= _PATIENCE:
            break
    count, trained, held = best
    return trees[:count], trained, held


def _held_out_scores(boosters: list["_Booster"]) -> Floats:
    return np.concatenate([booster.held_scores for booster in boosters])


def _held_out_rows(
    training: Training, objective: Loss, early_stopping: bool, rng: np.random.Generator
) -> list[Integers]:
    """For each booster: the eval_set's, or one fold of a large table, or each of a small one."""
    if training.evaluation is not None:
        return [np.arange(len(training.evaluation.y))]
    if not early_stopping:
        return [np.arange(0)]
    y = training.sample.y
    rare = len(y) / target_kurtosis(training, objective)
    if objective.is_timed:
        rare = y.sum() / _ROWS_PER_RARE_ROW
    if training.classes is not None:
        rare = len(y) - np.bincount(y.astype(np.intp)).max()
    worth = min(evidence_weights(training).sum(), len(y), _ROWS_PER_RARE_ROW * rare)
    enough = _ENOUGH_FOR_QUANTILE if objective.quantile else _ENOUGH_ROWS
    folds = map(np.flatnonzero, held_out_weights(training, _FOLDS, rng))
    usable = (rows for rows in folds if 0 < len(rows) < len(y))
    wanted = math.ceil(_FOLDS * enough / max(worth, 1))
    return list(itertools.islice(usable, wanted)) or [np.arange(0)]


class _Booster:
    """Adds trees, and keeps the scores of the training rows and of its held-out rows up to date."""

    def __init__(
        self,
        grower: TreeGrower,
        objective: Loss,
        settings: BoostingSettings,
        intercept: Floats,
        table: tuple[Array, Array] | None,
        held_out: Integers,
        rng: np.random.Generator,
    ) -> None:
        """`table` has the training rows as trees read them, if trees grow on subsamples."""
        self._grower, self._objective, self._settings, self._rng = grower, objective, settings, rng
        training, self._table, self.held_out = grower.columns.training, table, held_out
        held, self._is_fold = training.evaluation or training.sample, training.evaluation is None
        self._y, self._weight = training.sample.y, training.sample.weight.copy()
        if self._is_fold:
            self._weight[held_out] = 0.0
        self._among: Loss | None = None  # the loss of the rows in use
        self.scores = training.offset(training.sample)[:, None] + intercept
        self.held_scores = training.offset(held)[held_out, None] + intercept
        held_columns = [column[held_out] for column in held.columns]
        self._held_table = read_columns(grower.columns.readings, held_columns)

    def add_round(self, workers: Workers) -> list[Tree]:
        """Grow a tree for each output, all from the same scores."""
        weight = self._subsampled()
        used = np.flatnonzero(weight > 0)
        y, scores = self._y.take(used), self.scores.take(used, axis=0)
        if self._among is None or self._settings.subsample < 1:
            follow_up = self._grower.columns.training.sample.follow_up
            self._among = self._objective.among(follow_up, weight.take(used), used)
        steps, hessians = self._among.newton_steps(y, scores, weight.take(used))
        seeds = self._rng.integers(2**62, size=len(steps)).tolist()

        def grow(output: int) -> Tree:
            return self._add_tree(output, used, steps[output], hessians[output], seeds[output])

        return workers.map(grow, range(len(steps)))

    def _subsampled(self) -> Floats:
        """Never so few rows that the root is smaller than a leaf may be."""
        if self._settings.subsample == 1:
            return self._weight
        weight = self._weight * (self._rng.random(len(self._weight)) < self._settings.subsample)
        is_enough = np.count_nonzero(weight) >= self._grower.settings.min_leaf
        return weight if is_enough else self._weight

    def _add_tree(
        self, output: int, used: Integers, steps: Floats, hessian: Floats, seed: int
    ) -> Tree:
        # Both are brought near one, so that squares stay in range. A power of two changes no digit.
        unit = np.abs(steps).max() or 1.0
        hessian = hessian / 2.0 ** (math.frexp(hessian.max())[1] - 1)
        grown = self._grower.grow(used, hessian, steps / unit, seed)
        value = grown.tree.value * (unit * self._settings.learning_rate)
        if self._objective.needs_line_search:
            value *= self._line_search(grown.rows, value.take(grown.leaves, axis=0))
        tree = replace(grown.tree, value=value, weight=grown.tree.rows.astype(float), output=output)
        held_moves = value.take(find_leaves(tree, *self._held_table))
        if self._table is None:  # growing has already sorted its rows into their leaves
            moves = np.zeros(len(self.scores))
            moves[grown.rows.astype(np.intp)] = value.take(grown.leaves)
            if self._is_fold:
                moves[self.held_out] = held_moves
        else:
            moves = value.take(find_leaves(tree, *self._table))
        self.scores[:, output] += moves
        self.held_scores[:, output] += held_moves
        return tree

    def _line_search(self, rows: Integers, moves: Floats) -> float:
        """The share of these moves to make: halved while the loss is rising before their end."""
        y, scores, share = self._y[rows], self.scores[rows], 1.0
        direction = self._weight[rows, None] * (moves / (np.abs(moves).max() or 1.0))
        for _ in range(_MOST_HALVINGS):
            # Short of the end, where an exact Newton step would leave the sign to rounding.
            gradient = self._objective.derivatives(y, scores + 0.9 * share * moves)[0]
            if np.sum(gradient * direction) <= 0:
                break
            share /= 2
        return share


class _Monitor:
    """Rates the scores of all boosters' held-out rows, against the constant that they start at."""

    def __init__(self, objective: Loss, training: Training, boosters: list[_Booster]) -> None:
        sample, start = training.evaluation or training.sample, _held_out_scores(boosters)
        rows = np.concatenate([booster.held_out for booster in boosters])
        y, weight = sample.y[rows], sample.weight[rows]
        objective = objective.among(sample.follow_up, weight, rows)
        self._objective, self._y, self._share, self._unit = objective, y, weight / weight.sum(), 1.0
        if objective.link.has_units and objective.is_scale_free:  # so that squares stay in range
            self._unit = root_mean_square(y - start[:, 0], weight) or 1.0
        # As in Laplace's rule of succession, one more training row might have had any class.
        # Without it, a few held-out rows that are all classed rightly ask for certainty.
        self._smoothing = np.zeros((1, 1))
        if objective.link.has_classes:
            self._smoothing = -objective.derivatives(y, start)[0] / len(training.sample.y)
        self._constant, self.constant_loss = self._losses(start), self.loss(start)

    def loss(self, scores: Floats) -> float:
        return self._objective.evaluate(self._y, scores + self.coverage_shift(scores), self._share)

    def gain(self, scores: Floats) -> float:
        """The share of the constant's loss that is saved, less the standard error of that."""
        whole = np.sum(self._share * np.abs(self._constant)) or 1.0  # a user's may be negative
        saved = (self._constant - self._losses(scores)) / whole
        mean = np.sum(self._share * saved)
        return float(mean - np.sqrt(np.sum((self._share * (saved - mean)) ** 2)))

    def _losses(self, scores: Floats) -> Floats:
        scores = scores + self.coverage_shift(scores)
        losses = self._objective.losses(self._y / self._unit, scores / self._unit)
        return losses + np.einsum("ro,ro->r", self._smoothing, scores)

    def coverage_shift(self, scores: Floats) -> Floats | float:
        """What makes a quantile cover its share of new rows.

        The k-th of n errors is expected to exceed k / (n + 1) of the next ones.
        """
        if (quantile := self._objective.quantile) is None:
            return 0.0
        level = np.clip(quantile + (quantile - 0.5) * np.sum(self._share**2), 0, 1)
        return weighted_quantile(self._y - scores[:, 0], level, self._share)
