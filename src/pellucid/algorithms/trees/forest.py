"""Random forests: the mean of deep trees, each on its own bootstrap sample."""

import numpy as np

from pellucid.algorithms.trees.grower import Grower
from pellucid.data.training import Training
from pellucid.forms.batches import batches
from pellucid.forms.fitted import Validation
from pellucid.forms.tree import Tree
from pellucid.forms.trees import Trees
from pellucid.runtime.arrays import Array, Floats
from pellucid.runtime.progress import report
from pellucid.runtime.threads import Workers

_MOST_DRAWS, _SLACK = 2.8, 0.05  # a row's expected draws, which leave it out of 5% of the trees
_BATCH_ROWS = 2**14  # a multiple of eight, as rows' membership is packed into bytes


def fit_forest(
    grower: Grower, count: int, bootstrap: bool, rng: np.random.Generator, workers: Workers
) -> tuple[Trees, list[Array]]:
    """The forest, and for each tree a bit for each row that it was not grown on."""
    training, generators = grower.training, rng.spawn(count)

    def grow(number: int) -> tuple[Tree, Array]:
        report("Growing", f"tree {number + 1:,} of {count:,}")
        own = generators[number]
        weight = _resampled(training, own) if bootstrap else training.sample.weight
        return grower.grow(weight, int(own.integers(2**62))).tree, np.packbits(weight == 0)

    trees, left_out = zip(*workers.map(grow, range(count)), strict=True)
    return grower.form(list(trees)), list(left_out)


def _resampled(training: Training, rng: np.random.Generator) -> Floats:
    """The rows' weights in a bootstrap sample, in which rows or groups are drawn by their weight.

    Weights must act through the draws, as a leaf of one row has its value whatever it weighs.
    But a row that is always drawn is never validated, so past a cap, weight stays weight.
    """
    sample, groups = training.sample, training.groups
    weight = sample.weight if groups is None else np.bincount(groups, sample.weight)
    if training.is_counts:
        size = min(int(weight.sum()), 2**53)
        return rng.multinomial(size, weight / weight.sum()) * (weight.sum() / size)
    if weight.min() == weight.max():
        times = (
            np.bincount(rng.integers(len(weight), size=len(weight)), minlength=len(weight)) * 1.0
        )
    else:
        chance = weight
        while chance.max() > (1 + _SLACK) * (cap := _MOST_DRAWS * chance.mean()):
            chance = np.minimum(weight, cap)
        times = rng.multinomial(len(weight), chance / chance.sum()) * (chance.mean() / chance)
    return sample.weight * (times if groups is None else times[groups])


def out_of_bag_scores(forest: Trees, left_out: list[Array], training: Training) -> Floats:
    """Each row's mean score in the trees that were not grown on it, or NaN if there are none."""
    report("Scoring out of bag")
    means = []
    for number, batch in enumerate(batches(training.sample.columns, _BATCH_ROWS)):
        rows, first_byte = len(batch[0]), number * _BATCH_ROWS // 8
        total, votes = np.zeros((rows, len(forest.intercept))), np.zeros((rows, 1))
        for tree, leaves, bits in zip(forest.trees, forest.leaves(batch), left_out, strict=True):
            is_out = np.unpackbits(bits[first_byte:], count=rows)[:, None]
            total += is_out * tree.value[leaves]
            votes += is_out
        means.append(total / np.where(votes, votes, np.nan))
    return np.concatenate(means)


def forest_validation(
    forest: Trees, out_of_bag: Floats | None, grower: Grower
) -> Validation | None:
    """The loss on the eval_set if there is one, and else out of bag if that was scored."""
    training, objective = grower.training, grower.objective
    if (sample := training.evaluation) is not None:
        scores, source = forest.scores(sample.columns), "eval_set"
    elif out_of_bag is not None and not training.is_counts:
        sample, scores, source = training.sample, out_of_bag, "out-of-bag"
    else:
        return None
    if not (known := ~np.isnan(scores[:, 0])).any():
        return None
    y, weight, scores = sample.y[known], sample.weight[known], scores[known]
    constant = objective.loss(y, np.broadcast_to(forest.baseline, scores.shape), weight)
    return Validation(objective.metric, objective.loss(y, scores, weight), constant, source)
