"""Scores and averages many small trees at once, as QuickScorer does (Lucchese and others, 2015).

Values of a column that no test tells apart share a *key*. Each key has a bit for every leaf, which
says whether it passes that column's tests on the way there. The leaves that a row can reach on some
columns are then an AND of their keys' bits, with no walk down any tree.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pellucid.forms.tree import LEAF, Tree
from pellucid.forms.trees import Trees, read_columns
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.jit import helper, kernel
from pellucid.runtime.lanes import popcount

_WORD = 64
_MOST_LEAVES = 128  # in an average tree; a walk passes by most leaves of a larger one
_MOST_BITS = 2**30
_BATCH_WORDS = 2**20  # rows times words, between two looks for Ctrl-C


class TreeArrays(NamedTuple):
    feature: Array
    threshold: Array
    left: Array
    lists_left: Array
    list_start: Array
    listed: Array
    value: Array

    @classmethod
    def of(cls, tree: Tree) -> "TreeArrays":
        return cls(*(getattr(tree, name) for name in cls._fields))


class _Keys(NamedTuple):
    """A column's keys are its intervals between thresholds, and then its axis's bins."""

    start: Array  # (columns + 1)
    first_bin: Array  # (columns)
    least: Array  # (keys): where each interval starts, and NaN for a bin


class _Search(NamedTuple):
    masks: Array  # (keys, words)
    wanted: Array  # (words): the leaves to look for
    reached: Array  # room for one row's words
    found: Array  # and for the numbers of its leaves


def leaf_masks(form: Trees) -> "LeafMasks | None":
    """None if a walk down the trees is quicker, or if the bits would take too much room."""
    leaves = sum(tree.n_leaves for tree in form.trees)
    widths = {tree.value.shape[1] for tree in form.trees}
    if len(widths) != 1 or leaves > _MOST_LEAVES * len(form.trees):
        return None
    feature = np.concatenate([tree.feature for tree in form.trees])
    threshold = np.concatenate([tree.threshold for tree in form.trees])
    feature[np.isnan(threshold)] = LEAF
    least = [
        np.append(-np.inf, np.unique(threshold[feature == at])) for at in range(len(form.readings))
    ]
    padded = [
        np.append(own, np.full(axis.n_bins, np.nan))
        for own, axis in zip(least, form.axes, strict=True)
    ]
    start = np.cumsum([0, *map(len, padded)])
    keys = _Keys(start, start[:-1] + [len(own) for own in least], np.concatenate(padded))
    return LeafMasks(form, keys) if start[-1] * leaves <= _MOST_BITS else None


class LeafMasks:
    def __init__(self, form: Trees, keys: _Keys) -> None:
        self.form, self._keys = form, keys
        sizes = [tree.n_leaves for tree in form.trees]
        every = _packed(np.ones(sum(sizes), bool))
        self._masks = np.tile(every, (len(keys.least), 1))
        self._outputs = np.repeat([tree.output for tree in form.trees], sizes)
        self.values = np.empty((sum(sizes), form.trees[0].value.shape[1]))
        for tree, first in zip(form.trees, np.cumsum([0, *sizes]), strict=False):
            spans = np.full((len(tree.left), 2), first)
            _clear_unreached(TreeArrays.of(tree), keys, spans, self._masks)
            self.values[spans[tree.is_leaf, 0]] = tree.value[tree.is_leaf]
        # By column, the leaves from which some of its values are barred.
        self._barring = ~np.bitwise_and.reduceat(self._masks, keys.start[:-1]) & every
        self.tested = set(np.flatnonzero(self._barring.any(axis=1)).tolist())

    def keys(self, columns: Sequence[Array], among: Collection[int]) -> dict[int, Integers]:
        """Each row's key, in those of these columns that are tested."""
        found: dict[int, Integers] = {}
        for at in sorted(self.tested.intersection(among)):
            start, first_bin = self._keys.start[at], self._keys.first_bin[at]
            values, bins = map(np.ravel, read_columns([self.form.readings[at]], [columns[at]]))
            interval = self._keys.least[start + 1 : first_bin].searchsorted(values, "right")
            found[at] = np.where(np.isnan(values), first_bin + bins, start + interval)
        return found

    def scores(self, columns: Sequence[Array]) -> Floats:
        """The form's own, to the last bit."""
        form, keys = self.form, self.keys(columns, self.tested)
        totals = self._totals(keys, len(columns[0]), self.values, np.ones(len(self.values), bool))
        scores = totals / form.divisor + form.intercept
        return sum((one.contribution(columns) for one in form.offsets), scores)

    def barred(self, columns: Collection[int]) -> Array:
        """For each leaf, whether some value of these columns fails a test on the way there."""
        bits = np.bitwise_or.reduce(self._barring[list(columns)], axis=0)
        return _unpacked(bits)[: len(self.values)]

    def weights(self, keys: dict[int, Integers], share: Floats, among: Array | None) -> Floats:
        """For each leaf, or each flagged one, the share of rows that pass these columns' tests."""
        if len(keys) == 1:  # which bar few leaves, but have few keys
            [(at, own)] = keys.items()
            distinct, which = np.unique(own, return_inverse=True)
            keys, share = {at: distinct}, np.bincount(which, share).astype(float)
        masks, is_barred = self._masks, self.barred(keys)
        if among is not None:
            leaves = np.flatnonzero(among)
            blocks = np.array_split(masks, 1 + masks.size // _BATCH_WORDS)
            masks = np.concatenate([_packed(_unpacked(one).take(leaves, 1)) for one in blocks])
            is_barred = is_barred[leaves]
        weights, search = ~is_barred * share.sum(), _search(masks, is_barred)
        for rows, block in self._blocks(keys, len(share)):
            _weigh(search, block, share[rows], weights)
        return weights

    def sums(self, keys: dict[int, Integers], count: int, amounts: Floats) -> Floats:
        """(rows, outputs): the amounts of the leaves whose tests on these columns each passes."""
        is_barred = self.barred(keys)
        shared = self._totals({}, 1, amounts, ~is_barred)
        return shared + self._totals(keys, count, amounts, is_barred)

    def _totals(
        self, keys: dict[int, Integers], count: int, amounts: Floats, is_wanted: Array
    ) -> Floats:
        totals = np.zeros((count, len(self.form.intercept)))
        search = _search(self._masks, is_wanted)
        for rows, block in self._blocks(keys, count):
            _add_up(search, block, amounts, self._outputs, totals[rows])
        return totals

    def _blocks(self, keys: dict[int, Integers], count: int) -> Iterator[tuple[slice, Integers]]:
        """Runs of rows, with their (columns, rows) of keys."""
        size = 1 + _BATCH_WORDS // self._masks.shape[1]
        for start in range(0, count, size):
            rows = slice(start, min(start + size, count))
            block = np.array([own[rows] for own in keys.values()], np.uint32)
            yield rows, block.reshape(len(keys), rows.stop - start)


def _search(masks: Array, is_wanted: Array) -> _Search:
    wanted, found = _packed(is_wanted), np.empty(len(is_wanted) + _WORD, np.uint32)
    return _Search(masks, wanted, np.empty_like(wanted), found)


def _packed(flags: Array) -> Array:
    """Along the last axis."""
    words = np.zeros((*flags.shape[:-1], -(-flags.shape[-1] // _WORD)), np.uint64)
    packed = np.packbits(flags, axis=-1, bitorder="little")
    words.view(np.uint8)[..., : packed.shape[-1]] = packed
    return words


def _unpacked(words: Array) -> Array:
    return np.unpackbits(words.view(np.uint8), axis=-1, bitorder="little").view(bool)


@kernel
def _clear_unreached(tree: TreeArrays, keys: _Keys, spans: Array, masks: Array) -> None:
    """`spans` holds the tree's first bit, and gains each node's first bit and number of leaves."""
    for node in range(len(tree.left) - 1, -1, -1):
        left = tree.left[node]
        spans[node, 1] = spans[left, 1] + spans[left + 1, 1] if left else 1
    for node in range(len(tree.left)):
        left, column, listed = tree.left[node], tree.feature[node], tree.list_start[node]
        if not left:
            continue
        spans[left, 0], spans[left + 1, 0] = spans[node, 0], spans[node, 0] + spans[left, 1]
        for key in range(keys.start[column], keys.start[column + 1]):
            goes_right = keys.least[key] >= tree.threshold[node]
            if key >= keys.first_bin[column]:
                is_listed = listed < tree.list_start[node + 1] and (
                    tree.listed[listed] == key - keys.first_bin[column]
                )
                listed, goes_right = listed + is_listed, is_listed != tree.lists_left[node]
            first, count = spans[left + 1 - goes_right, 0], spans[left + 1 - goes_right, 1]
            for leaf in range(first, first + count):
                masks[key, leaf // _WORD] &= ~(np.uint64(1) << np.uint64(leaf % _WORD))


@kernel
def _weigh(search: _Search, keys: Array, share: Array, weights: Array) -> None:
    for row in range(len(share)):
        own = share[row]
        for at in range(_find(search, keys, row)):
            weights[search.found[at]] += own


@kernel
def _add_up(search: _Search, keys: Array, amounts: Array, outputs: Array, totals: Array) -> None:
    """Leaves are added in their trees' order."""
    for row in range(len(totals)):
        count = _find(search, keys, row)
        if totals.shape[1] == 1:  # whose sum can stay in a register
            total = 0.0
            for at in range(count):
                total += amounts[search.found[at], 0]
            totals[row, 0] = total
            continue
        for at in range(count):
            leaf = search.found[at]
            for output in range(amounts.shape[1]):
                totals[row, outputs[leaf] + output] += amounts[leaf, output]


@helper
def _find(search: _Search, keys: Array, row: int) -> int:
    """List the wanted leaves that this row's keys all reach, and return their number."""
    reached, count, one = search.reached, np.uintp(0), np.uint64(1)
    for word in range(len(reached)):
        reached[word] = search.wanted[word]
    for column in range(len(keys)):
        mask = search.masks[keys[column, row]]
        for word in range(len(reached)):
            reached[word] &= mask[word]
    for word in range(len(reached)):
        bits, place = reached[word], count
        count += np.uintp(popcount(np.int64(bits)))
        while True:  # four at a time, used or not, which saves the processor most wrong guesses
            for _ in range(4):
                search.found[place] = _WORD * word + popcount(np.int64(~bits & (bits - one)))
                bits, place = bits & (bits - one), place + one
            if not bits:
                break
    return int(np.intp(count))
