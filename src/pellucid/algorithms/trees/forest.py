"""Random forests: the mean of deep trees, each on its own bootstrap sample.

Unlike Breiman's (2001), a forest averages the trees' class shares and not their votes, and by
default its leaves have several rows for classes too.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pellucid.algorithms.folds import against_constant, on_eval_set, with_scores
from pellucid.algorithms.trees.tree import Cart
from pellucid.data.training import Sample, Training
from pellucid.forms.fitted import Validation
from pellucid.forms.tree import Tree
from pellucid.forms.trees import Trees, find_leaves, read_columns
from pellucid.losses.base import Loss
from pellucid.losses.classes import indicators
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.progress import report
from pellucid.runtime.threads import Workers

_MOST_DRAWS, _SLACK = 2.8, 0.05  # a row's expected draws, which leave it out of 5% of the trees
_DOUBT = 2.0  # standard errors, so that only a forest that clearly overfits is shrunk
_BALANCED = 1e-9  # a gap this small, as a share of the targets' size, is only rounding
_BATCH_ROWS = 2**14  # a multiple of eight, as rows' membership is packed into bytes


class Forest(NamedTuple):
    form: Trees
    out_of_bag: Floats | None  # the training rows' scores, if they were asked for
    mean: Floats | None  # of its scores on those rows, for a quantity

    def balanced(self, sample: Sample) -> "Forest":
        """With predictions that add up to these rows' targets, which capping and bagging lose."""
        if self.mean is None:
            return self
        share = sample.weight / sample.weight.sum()
        shift = np.sum(share * sample.y) - self.mean
        if abs(shift) <= _BALANCED * np.sum(share * np.abs(sample.y)):
            return self
        out_of_bag = None if self.out_of_bag is None else self.out_of_bag + shift
        return Forest(self.form.shifted(shift), out_of_bag, self.mean + shift)

    def shrunk(self, share: float) -> "Forest":
        """With only this share of its moves from the baseline."""
        form, baseline = self.form, self.form.baseline

        def drawn_in(values: Floats) -> Floats:
            return (1 - share) * baseline + share * values

        trees = tuple(replace(tree, value=drawn_in(tree.value)) for tree in form.trees)
        assert form.importance is not None
        form = replace(form, trees=trees, importance=share * form.importance)
        return Forest(form, *(None if one is None else drawn_in(one) for one in self[1:]))

    def validation(self, training: Training, objective: Loss) -> Validation | None:
        """The loss on the eval_set if there is one, and else out of bag if that was scored."""
        if training.evaluation is not None or self.out_of_bag is None:
            return on_eval_set(self.form, training, objective)
        if not (known := ~np.isnan(self.out_of_bag[:, 0])).any():
            return None
        y, weight = training.sample.y[known], training.sample.weight[known]
        scores, baseline = self.out_of_bag[known], self.form.baseline
        validation = against_constant(objective, y, weight, scores, baseline, "out-of-bag")
        return with_scores(validation, np.flatnonzero(known), scores)


def fit_forest(
    cart: Cart,
    count: int,
    bootstrap: bool,
    scored: bool,
    rng: np.random.Generator,
    workers: Workers,
) -> Forest:
    """Its mean comes from the leaves in which growing left rows, and from rows out of bag."""
    training, generators, has_mean = cart.training, rng.spawn(count), cart.objective.estimates_mean
    resample = _Bootstrap(training).weights if bootstrap else lambda _: training.sample.weight
    shares = training.sample.weight / training.sample.weight.sum() / count

    def grow(number: int) -> tuple[Tree, Array, Floats | None]:
        report("Growing", f"tree {number + 1:,} of {count:,}")
        weight = resample(own := generators[number])
        grown = cart.grow(weight, int(own.integers(2**62)))
        return grown.tree, np.packbits(weight == 0), grown.total(shares) if has_mean else None

    trees, left_out, in_bag = zip(*workers.map(grow, range(count)), strict=True)
    forest = Forest(cart.form(trees), None, None)
    if scored or has_mean:
        sums, votes = _out_of_bag_sums(forest.form, left_out, training.sample, workers)
        out_of_bag = sums / np.where(votes, votes, np.nan) if scored else None
        mean = sum(in_bag) + np.sum(shares[:, None] * sums) if has_mean else None
        forest = Forest(forest.form, out_of_bag, mean)
    held, share = training.evaluation, 1.0
    if (scores := forest.form.scores(held.columns) if held else forest.out_of_bag) is not None:
        baseline = forest.form.baseline
        share = _supported_share(scores - baseline, held or training.sample, baseline)
    return forest if share == 1 else forest.shrunk(share)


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


def _out_of_bag_sums(
    forest: Trees, left_out: Sequence[Array], sample: Sample, workers: Workers
) -> tuple[Floats, Integers]:
    """Each row's sum of scores in the trees that were not grown on it, and their number."""
    report("Scoring out of bag")
    sums = np.zeros((len(sample.y), len(forest.intercept)))
    votes = np.zeros((len(sample.y), 1), np.int32)

    def add_batch(start: int) -> None:
        batch = slice(start, start + _BATCH_ROWS)
        table = read_columns(forest.readings, [column[batch] for column in sample.columns])
        own = sums[batch] if sums.shape[1] > 1 else sums[batch, 0]  # which is indexed faster
        for tree, bits in zip(forest.trees, left_out, strict=True):
            is_out = np.unpackbits(bits[start // 8 :], count=len(own)).view(bool)
            out = np.flatnonzero(is_out)
            values = tree.value.take(find_leaves(tree, *table, out).take(out), axis=0)
            own[out] = own.take(out, axis=0) + values.reshape(len(out), *own.shape[1:])
            votes[batch, 0] += is_out

    workers.map(add_batch, range(0, len(sums), _BATCH_ROWS))
    return sums, votes
