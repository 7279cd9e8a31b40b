"""Random forests: the mean of deep trees, each on its own bootstrap sample."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pellucid.algorithms.folds import against_constant, on_eval_set, with_scores
from pellucid.algorithms.trees.tree import Cart
from pellucid.data.training import Sample, Training
from pellucid.forms.fitted import Validation
from pellucid.forms.tree import Tree
from pellucid.forms.trees import Trees, find_leaves, read_columns
from pellucid.losses.base import Loss
from pellucid.losses.classes import indicators
from pellucid.runtime.arrays import Array, Floats, Integers, batches
from pellucid.runtime.progress import report
from pellucid.runtime.threads import Workers

_MOST_DRAWS, _SLACK = 2.8, 0.05  # a row's expected draws, which leave it out of 5% of the trees
_DOUBT = 2.0  # standard errors, so that only a forest that clearly overfits is shrunk
_BATCH_ROWS = 2**14  # a multiple of eight, as rows' membership is packed into bytes


def fit_forest(
    cart: Cart,
    count: int,
    bootstrap: bool,
    scored: bool,
    rng: np.random.Generator,
    workers: Workers,
) -> tuple[Trees, Floats | None]:
    """The forest and, if they are to be `scored`, its training rows' out-of-bag scores."""
    training, generators = cart.training, rng.spawn(count)
    resample = _Bootstrap(training).weights if bootstrap else lambda _: training.sample.weight

    def grow(number: int) -> tuple[Tree, Array]:
        report("Growing", f"tree {number + 1:,} of {count:,}")
        own = generators[number]
        weight = resample(own)
        left_out = np.packbits(weight == 0) if scored else np.empty(0)
        return cart.grow(weight, int(own.integers(2**62))).tree, left_out

    trees, left_out = zip(*workers.map(grow, range(count)), strict=True)
    forest = cart.form(trees)
    out_of_bag = _out_of_bag_scores(forest, left_out, training) if scored else None
    if (held := training.evaluation) is not None:
        share = _supported_share(
            forest.scores(held.columns) - forest.baseline, held, forest.baseline
        )
    elif out_of_bag is not None:
        share = _supported_share(out_of_bag - forest.baseline, training.sample, forest.baseline)
    else:
        share = 1.0
    return (forest, out_of_bag) if share == 1 else _shrunk(forest, out_of_bag, share)


def _supported_share(moves: Floats, sample: Sample, baseline: Floats) -> float:
    """The largest share of its moves from the baseline that unseen rows allow, up to all.

    Averaging never removes all the noise that deep trees fit, and a weak signal drowns in the rest.
    """
    known = ~np.isnan(moves[:, 0])
    y, weight, moves = sample.y[known], sample.weight[known], moves[known]
    if len(y) < 2 or not moves.any():
        return 1.0
    wanted = indicators(y, len(baseline)) - baseline
    unit, weight = max(np.abs(moves).max(), np.abs(wanted).max()), weight / weight.max()
    moves, wanted = moves / unit, wanted / unit
    squares, products = (weight * (moves * one).sum(axis=1) for one in (moves, wanted))
    if not (total := squares.sum()):
        return 1.0
    slope = products.sum() / total
    error = np.sqrt(np.sum((products - slope * squares) ** 2)) / total
    return float(np.clip(slope + _DOUBT * error, 0, 1))


def _shrunk(forest: Trees, out_of_bag: Floats | None, share: float) -> tuple[Trees, Floats | None]:
    def drawn_in(values: Floats) -> Floats:
        return (1 - share) * baseline + share * values

    baseline = forest.baseline
    trees = tuple(replace(tree, value=drawn_in(tree.value)) for tree in forest.trees)
    assert forest.importance is not None
    forest = replace(forest, trees=trees, importance=share * forest.importance)
    return forest, None if out_of_bag is None else drawn_in(out_of_bag)


class _Bootstrap:
    """Samples in which rows or groups are drawn by their weight.

    Weights must act through the draws, as a leaf of one row has its value whatever it weighs.
    But a row that is always drawn is never validated, so past a cap, weight stays weight.
    """

    def __init__(self, training: Training) -> None:
        self._groups = training.groups
        self._weight = own = training.sample.weight
        chance = weight = own if self._groups is None else np.bincount(self._groups, own)
        while chance.max() > (1 + _SLACK) * (cap := _MOST_DRAWS * chance.mean()):
            chance = np.minimum(weight, cap)
        self._is_even, self._acceptance = chance.min() == chance.max(), chance / chance.max()
        self._worth = 1.0 if self._is_even else chance.mean() / chance  # of one draw

    def weights(self, rng: np.random.Generator) -> Floats:
        """The rows' weights in one sample."""
        times = np.bincount(self._draws(rng), minlength=len(self._acceptance)) * self._worth
        return self._weight * (times if self._groups is None else times[self._groups])

    def _draws(self, rng: np.random.Generator) -> Integers:
        """Even draws, thinned to the chances. The cap keeps a third or more of them."""
        size, drawn = len(self._acceptance), np.empty(0, np.int64)
        if self._is_even:
            return rng.integers(size, size=size)
        while (lacking := size - len(drawn)) > 0:
            tried = rng.integers(size, size=min(3 * lacking, size))
            is_kept = rng.random(len(tried)) < self._acceptance.take(tried)
            drawn = np.append(drawn, tried.compress(is_kept))
        return drawn[:size]


def _out_of_bag_scores(forest: Trees, left_out: Sequence[Array], training: Training) -> Floats:
    """Each row's mean score in the trees that were not grown on it, or NaN if there are none."""
    report("Scoring out of bag")
    means = []
    for number, batch in enumerate(batches(training.sample.columns, _BATCH_ROWS)):
        rows, first_byte = len(batch[0]), number * _BATCH_ROWS // 8
        total, votes = np.zeros((rows, len(forest.intercept))), np.zeros((rows, 1))
        table = read_columns(forest.readings, batch)
        for tree, bits in zip(forest.trees, left_out, strict=True):
            out = np.flatnonzero(np.unpackbits(bits[first_byte:], count=rows).view(bool))
            total[out] += tree.value.take(find_leaves(tree, *table, out).take(out), axis=0)
            votes[out] += 1
        means.append(total / np.where(votes, votes, np.nan))
    return np.concatenate(means)


def forest_validation(
    forest: Trees, out_of_bag: Floats | None, training: Training, objective: Loss
) -> Validation | None:
    """The loss on the eval_set if there is one, and else out of bag if that was scored."""
    if training.evaluation is not None or out_of_bag is None:
        return on_eval_set(forest, training, objective)
    if not (known := ~np.isnan(out_of_bag[:, 0])).any():
        return None
    y, weight = training.sample.y[known], training.sample.weight[known]
    scores = out_of_bag[known]
    validation = against_constant(objective, y, weight, scores, forest.baseline, "out-of-bag")
    return with_scores(validation, np.flatnonzero(known), scores)
