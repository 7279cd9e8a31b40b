"""Deals rows into folds."""

from collections.abc import Iterator

import numpy as np

from pellucid.data.training import Training
from pellucid.runtime.arrays import Array, Floats, Integers

_HEAVY_REPEATS, _HEAVY_SHARE = 8, 0.01


def stratified_folds(y: Array, count: int, rng: np.random.Generator) -> Integers:
    """Folds of equal size that each span the target: neighbours in y go to different folds."""
    shuffled = rng.permutation(len(y))
    ranked = shuffled[np.argsort(y[shuffled], kind="stable")]
    turns = np.tile(np.arange(count, dtype=np.uint8), (-(-len(y) // count), 1))
    fold = np.empty(len(y), np.uint8)
    fold[ranked] = rng.permuted(turns, axis=1).ravel()[: len(y)]
    return fold


def grouped_folds(y: Array, groups: Integers, count: int, rng: np.random.Generator) -> Integers:
    """Folds that keep each group whole, stratified by the groups' mean targets."""
    means = np.bincount(groups, y) / np.bincount(groups)
    return stratified_folds(means, count, rng)[groups]


def heavy_rows(training: Training) -> tuple[Integers, Integers]:
    """The rows whose repeats are to be dealt among the folds, and how many each has.

    In a table of counts one row can stand for much of the data, and holding it out whole would
    distort a fold. In any other table, repeats stay together, or they would validate each other.
    """
    weight = training.sample.sample_weight
    if weight is None or not training.is_counts:
        return np.empty(0, np.intp), np.empty(0, np.intp)
    heavy = np.flatnonzero(weight >= max(_HEAVY_REPEATS, _HEAVY_SHARE * weight.sum()))
    return heavy, np.minimum(weight[heavy], 2**53).astype(np.int64)


def row_folds(y: Array, groups: Integers | None, count: int, rng: np.random.Generator) -> Integers:
    if groups is None:
        return stratified_folds(y, count, rng)
    return grouped_folds(y, groups, count, rng)


def held_out_weights(training: Training, count: int, rng: np.random.Generator) -> Iterator[Floats]:
    """For each fold, the weight of each row that is held out in it."""
    fold, weight = row_folds(training.sample.y, training.groups, count, rng), training.sample.weight
    heavy, repeats = heavy_rows(training)
    dealt = rng.multinomial(repeats, [1 / count] * count).T / repeats
    for number in range(count):
        share = (fold == number).astype(np.float64)
        share[heavy] = dealt[number]
        yield share * weight
