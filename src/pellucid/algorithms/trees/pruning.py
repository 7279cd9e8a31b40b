"""Cost-complexity pruning: the path of nested subtrees, and the choice among them.

Classes are pruned by impurity and judged by the Brier score. rpart goes by misclassified rows, so
its `cp` is not this price.
"""

from typing import NamedTuple

import numpy as np

from pellucid.algorithms.evidence import observations
from pellucid.algorithms.folds import held_out_weights, with_scores
from pellucid.algorithms.trees.grower import GrownTree
from pellucid.algorithms.trees.tree import Cart
from pellucid.data.training import Sample
from pellucid.forms.fitted import Validation
from pellucid.forms.tree import Tree
from pellucid.forms.trees import find_leaves, read_columns
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.jit import helper, kernel
from pellucid.runtime.progress import report
from pellucid.runtime.threads import Workers

_FOLDS = 5
_ROUNDING = 1e-13  # in the impurity of classes
_CLEARLY = 1.5  # standard errors of the difference between two subtrees


class PrunedTree(NamedTuple):
    tree: Tree
    alpha: float
    # For each subtree, from the largest to the root alone: the least price at which it is best, its
    # leaves and, if it was validated, its loss and that loss's standard error.
    path: dict[str, Array]
    cart: Cart  # which grew it


def fit_tree(
    cart: Cart, alpha: float | None, rng: np.random.Generator, workers: Workers
) -> tuple[PrunedTree, Validation | None]:
    """Prune at a given price of a leaf, or with None, at the one that validation chooses."""
    report("Growing")
    grown = cart.grow(cart.training.sample.weight)
    prices = collapse_prices(grown.tree, grown.gain)
    alphas, leaves = pruning_path(grown.tree, prices)
    with np.errstate(over="ignore", invalid="ignore"):  # the variance of a target near 1e300
        path = {"ccp_alpha": np.nan_to_num(alphas * cart.gain_unit), "leaves": leaves}
        if alpha is not None:
            # Rows of equal probabilities are not pure, so they were split for no gain.
            least = max(alpha, _ROUNDING * (cart.training.pieces > 1))
            tree = grown.tree.pruned(prices * cart.gain_unit > least) if least else grown.tree
            return PrunedTree(tree, alpha, path, cart), None
    mean_loss, error, chosen, trials = _validated(alphas, grown, cart, rng, workers)
    loss = cart.as_metric(mean_loss)
    path |= {"loss": loss, "standard_error": cart.as_metric(mean_loss + error) - loss}
    source = "out-of-fold" if cart.training.evaluation is None else "eval_set"
    validation = Validation(cart.objective.metric, float(loss[chosen]), float(loss[-1]), source)
    if trials:
        held_out = zip(*(trial.scores(chosen) for trial in trials), strict=True)
        validation = with_scores(validation, *map(np.concatenate, held_out))
    tree = grown.tree.pruned(prices > alphas[chosen])
    return PrunedTree(tree, float(path["ccp_alpha"][chosen]), path, cart), validation


def collapse_prices(tree: Tree, gain: Floats) -> Floats:
    """For each node, the price of a leaf from which on it is no longer split."""
    gain, splits, heaps = gain.copy(), np.ones(len(gain)), np.full((len(gain), 3), -1, np.int32)
    _pool_gains(tree.left, gain, splits, heaps)
    return tree.along_paths(gain / splits, np.minimum)


def pruning_path(tree: Tree, prices: Floats) -> tuple[Floats, Array]:
    """The price from which each subtree is best, and its number of leaves."""
    inner = np.sort(prices[~tree.is_leaf])
    alpha = np.unique(np.append(inner, 0.0))
    return alpha, 1 + len(inner) - inner.searchsorted(alpha, "right")


def _validated(
    alphas: Floats, grown: GrownTree, cart: Cart, rng: np.random.Generator, workers: Workers
) -> tuple[Floats, Floats, int, list["_HeldOutTree"]]:
    """Each subtree's loss and standard error, on the eval_set or else in folds; and the choice.

    The choice is the smallest subtree within one standard error of the best, unless it is clearly
    worse row by row. A few rows that every subtree misses widely make that error large.
    """
    training = cart.training
    typical = np.append(np.sqrt(alphas[:-1]) * np.sqrt(alphas[1:]), np.inf)

    def on_fold(held: Floats) -> _HeldOutTree:
        report("Cross-validating")
        regrown = cart.grow(training.sample.weight - held)
        return _HeldOutTree(regrown, cart, training.sample, held, typical)

    if (sample := training.evaluation) is None:
        weight, rows = training.sample.weight, observations(training).sum()
        folds = held_out_weights(training, _FOLDS, rng)
        trials = workers.map(on_fold, [h for h in folds if h.any() and (h < weight).any()])
    else:
        weight, rows = sample.weight, len(sample.y)
        trials = [_HeldOutTree(grown, cart, sample, weight, typical)]

    def moments(against: int | None) -> tuple[Floats, Floats]:
        sums = workers.map(lambda trial: trial.sums(against), trials)
        mean, square = sum(sums, np.zeros((2, len(typical)))) / weight.sum()
        return mean, np.sqrt(np.maximum(square - mean**2, 0) / rows)

    loss, error = moments(None)
    best = int(loss.argmin())
    allowed = np.minimum(error[best], _CLEARLY * moments(best)[1])
    chosen = int(np.flatnonzero(loss <= loss[best] + allowed)[-1])
    return loss, error, chosen, trials


class _HeldOutTree:
    """A tree, and rows that it was not grown on."""

    def __init__(
        self, grown: GrownTree, cart: Cart, sample: Sample, weight: Floats, alphas: Floats
    ) -> None:
        self._tree, self._cart, self._sample = grown.tree, cart, sample
        self._rows = np.flatnonzero(weight)
        self._weight, self._prices = weight[self._rows], len(alphas)
        table = read_columns(cart.columns.readings, [one[self._rows] for one in sample.columns])
        self._leaves = find_leaves(grown.tree, *table)
        # A node is a leaf from its own price up to its parent's.
        self._starts = alphas.searchsorted(collapse_prices(grown.tree, grown.gain))
        self._stops = self._starts[grown.tree.parent]
        self._stops[0] = len(alphas)

    def _nodes(self, price: int) -> Integers:
        """Each row's leaf, once the tree is pruned at the price of this number."""
        node = self._leaves.astype(np.intp)
        while (is_gone := self._stops[node] <= price).any():
            node[is_gone] = self._tree.parent[node[is_gone]]
        return node

    def scores(self, price: int) -> tuple[Integers, Floats]:
        """The rows, and their scores at that price."""
        offset = self._cart.training.offset(self._sample)[self._rows, None]
        return self._rows, self._tree.value[self._nodes(price)] + offset

    def sums(self, against: int | None) -> Floats:
        """For each price, the weighted sums of the rows' losses and of their squares.

        With `against`, each row's loss at that price is first subtracted, and only higher prices
        are right.
        """
        tree, own = self._tree, np.arange(len(self._rows))
        node: Integers = self._leaves.astype(np.intp)
        usual = np.zeros(len(own))
        if against is not None:
            node = self._nodes(against)
            usual = self._cart.losses(self._sample, self._rows, tree.value[node])
        changes = np.zeros((2, self._prices + 1))
        while len(own):
            losses = self._cart.losses(self._sample, self._rows[own], tree.value[node])
            for power, total in enumerate(changes, 1):
                amounts = self._weight[own] * (losses - usual[own]) ** power
                total += np.bincount(self._starts[node], amounts, len(total))
                total -= np.bincount(self._stops[node], amounts, len(total))
            own, node = own[node > 0], tree.parent[node[node > 0]]
        return changes.cumsum(axis=1)[:, :-1]


@kernel
def _pool_gains(left: Array, gain: Array, splits: Array, heaps: Array) -> None:
    """Pool each split with those below it for as long as that raises their mean gain.

    That mean is the price at which they collapse together. `heaps` holds skew heaps of the pools
    that are left: each node's two children in its heap, and the top of the heap for its subtree.
    """
    for node in range(len(left) - 1, -1, -1):
        if left[node]:
            top = _merge(heaps[left[node], 2], heaps[left[node] + 1, 2], gain, splits, heaps)
            while top >= 0 and gain[top] / splits[top] > gain[node] / splits[node]:
                gain[node] += gain[top]
                splits[node] += splits[top]
                top = _merge(heaps[top, 0], heaps[top, 1], gain, splits, heaps)
            heaps[node, 0], heaps[node, 2] = top, node


@helper
def _merge(a: int, b: int, gain: Array, splits: Array, heaps: Array) -> int:
    root = last = -1
    while a >= 0 or b >= 0:
        if a < 0 or (b >= 0 and gain[b] / splits[b] > gain[a] / splits[a]):
            a, b = b, a
        if last < 0:
            root = a
        else:
            heaps[last, 0] = a
        if b < 0:
            break
        last, a = a, heaps[a, 1]
        heaps[last, 1] = heaps[last, 0]
    return root
