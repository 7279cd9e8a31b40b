"""Deals rows into folds."""

import numpy as np

from pellucid.runtime.arrays import Array, Integers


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
