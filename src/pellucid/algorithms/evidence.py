"""How many independent rows the training rows are worth, for learners that weigh evidence."""

import numpy as np

from pellucid.data.training import Training
from pellucid.losses.cox import PartialLikelihood
from pellucid.runtime.arrays import Floats


def observations(training: Training) -> Floats:
    """How many each row stands for: several in a table of counts, or a fraction if it is copied."""
    counts = training.sample.counts
    return np.ones(len(training.sample.y)) if counts is None else counts


def repeats(training: Training) -> Floats:
    """How many rows each one is shown as: a copy as a whole one, and a piece as its share."""
    return np.maximum(observations(training), 1 if training.pieces == 1 else 0)


def evidence_weights(training: Training) -> Floats:
    """The rows' weights, scaled so that they sum to the effective number of rows.

    Unequal weights lower that number as Kish's formula says, and so do groups whose rows agree.
    """
    weight, times = training.sample.weight, observations(training)
    if (times == weight).all():
        scale = 1.0  # so that whole numbers stay whole
    else:
        weight = weight / weight.max()
        scale = weight.sum() / (weight**2 / times).sum()
    return weight * (scale / _design_effect(training, weight, times))


def _design_effect(training: Training, weight: Floats, times: Floats) -> float:
    """The variance of the target's mean if groups are sampled, over that if rows are."""
    y, groups = training.sample.y, training.groups
    if groups is None:
        return 1.0
    if follow_up := training.sample.follow_up:  # its residual, as every row may have had the event
        y = PartialLikelihood(follow_up, weight).gradient_hessian(y, np.zeros(len(y)))[0]
    targets = [y] if training.classes is None else (y == at for at in range(len(training.classes)))
    by_group = by_row = 0.0
    for target in targets:
        centred = target - np.average(target, weights=weight)
        residual = weight / weight.max() * centred / (np.abs(centred).max() or 1.0)
        by_group += (np.bincount(groups, residual) ** 2).sum()
        by_row += (residual**2 / times).sum()
    return max(by_group / (by_row or 1.0), 1.0)
