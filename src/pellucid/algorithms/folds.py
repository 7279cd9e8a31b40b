"""Divides rows into folds, and says how a model fares on held-out rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields

import numpy as np

from pellucid.data.training import Training
from pellucid.forms.fitted import Form, Validation
from pellucid.losses.base import Loss
from pellucid.losses.deviances import SquaredError
from pellucid.losses.links import Link
from pellucid.losses.registry import usual_loss
from pellucid.runtime.arrays import Array, Floats, Integers


@dataclass(frozen=True)
class HeldOutValidation(Validation):
    """With the scores behind it, from which a regression learns its noise. No model keeps them."""

    rows: Integers = field(kw_only=True, compare=False)  # positions among the training rows
    scores: Floats = field(kw_only=True, compare=False)  # from fits that left those rows out


def with_scores(validation: Validation, rows: Integers, scores: Floats) -> Validation:
    return HeldOutValidation(**vars(validation), rows=rows, scores=scores)


def without_scores(validation: Validation | None) -> Validation | None:
    names = (one.name for one in fields(Validation))
    return validation and Validation(*(getattr(validation, name) for name in names))


def stratified_folds(y: Array, count: int, rng: np.random.Generator) -> Integers:
    """Folds of equal size that each span the target: neighbours in y go to different folds."""
    shuffled = rng.permutation(len(y))
    ranked = shuffled[np.argsort(_narrowed(y)[shuffled], kind="stable")]
    turns = np.tile(np.arange(count, dtype=np.uint8), (-(-len(y) // count), 1))
    fold = np.empty(len(y), np.uint8)
    fold[ranked] = rng.permuted(turns, axis=1).ravel()[: len(y)]
    return fold


def _narrowed(y: Array) -> Array:
    """Classes and small counts as bytes, which sort several times as fast."""
    small = y.clip(0, 255).astype(np.uint8)
    return small if np.array_equal(small, y) else y


def grouped_folds(y: Array, groups: Integers, count: int, rng: np.random.Generator) -> Integers:
    """Folds that keep each group whole, stratified by the groups' mean targets."""
    means = np.bincount(groups, y) / np.bincount(groups)
    return stratified_folds(means, count, rng)[groups]


def row_folds(y: Array, groups: Integers | None, count: int, rng: np.random.Generator) -> Integers:
    if groups is None:
        return stratified_folds(y, count, rng)
    return grouped_folds(y, groups, count, rng)


def held_out_weights(training: Training, count: int, rng: np.random.Generator) -> Iterator[Floats]:
    """For each fold, the weight of each row that is held out in it."""
    fold, weight = row_folds(training.sample.y, training.groups, count, rng), training.sample.weight
    return (weight * (fold == number) for number in range(count))


def usual_objective(training: Training, shares: bool = False) -> Loss:
    """Squared error or log loss; with `shares`, scores for classes are their probabilities."""
    if training.classes is None:
        return SquaredError()
    return usual_loss(Link.SHARE if shares else Link.LOGIT, len(training.classes))


def against_constant(
    objective: Loss, y: Floats, weight: Floats, scores: Floats, constant: Floats, source: str
) -> Validation:
    """The loss of held-out rows' scores, beside that of one score for all."""
    plain = objective.evaluate(y, np.broadcast_to(constant, scores.shape), weight)
    return Validation(objective.metric, objective.evaluate(y, scores, weight), plain, source)


def on_eval_set(form: Form, training: Training, objective: Loss) -> Validation | None:
    if (held := training.evaluation) is None:
        return None
    sample, constant = training.sample, form.baseline
    if form.terms:  # which need not average zero
        constant = objective.best_constant(sample.y, training.offset(sample), sample.weight)
    scores, constant = form.scores(held.columns), constant + training.offset(held)[:, None]
    objective = objective.among(held.follow_up, held.weight)
    return against_constant(objective, held.y, held.weight, scores, constant, "eval_set")
