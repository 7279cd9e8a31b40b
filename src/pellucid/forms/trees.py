"""The tree form: one tree, the mean of many, or their sum."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, ClassVar

import numpy as np

from pellucid.forms.axes import Axis, Intervals
from pellucid.forms.condition import Conjunction
from pellucid.forms.terms import Learned, Offset, Term
from pellucid.forms.tree import LEAF, Tree
from pellucid.runtime.arrays import Array, Floats, Integers, batches, read_only
from pellucid.runtime.jit import helper, kernel
from pellucid.runtime.lanes import choose

_BATCH_VALUES = 2**20
_FIXED_STEPS = 3  # which search a list of eight
_STRIDE = 3  # steps between looks for rows that have reached a leaf
_ABREAST = 256  # rows that go down a tree together


class Combine(StrEnum):
    MEAN = "mean"
    SUM = "sum"


@dataclass(frozen=True, eq=False)
class Reading:
    """How trees read a column: which of its values meet thresholds, and which have bins."""

    axis: Axis  # for numbers it has no cuts, so its first bin holds all the ordered values
    ordered: int  # the first bins. Ordered levels meet thresholds by the number of their bin.


@dataclass(frozen=True, eq=False)
class Trees:
    """A score that is the intercept plus the mean, or the sum, of a leaf from each tree."""

    readings: tuple[Reading, ...]  # for each column
    trees: tuple[Tree, ...]
    combine: Combine
    intercept: Floats  # (outputs,)
    offsets: tuple[Offset, ...] = ()
    # Evidence: each column's mean absolute contribution on training rows. Scoring never uses it.
    importance: Floats | None = None
    terms: ClassVar[tuple[Term, ...]] = ()
    learned_terms: ClassVar[Mapping[int, Learned]] = {}
    conjunctions: ClassVar[tuple[Conjunction, ...]] = ()
    noun: ClassVar[str] = "trees"
    unseen_route: ClassVar[str] = "go with the levels that a split does not list"

    def __post_init__(self) -> None:
        object.__setattr__(self, "intercept", read_only(self.intercept))

    def __setstate__(self, state: dict[str, Any]) -> None:
        if offset := state.pop("offset", None):  # the first release's
            state["offsets"] = (offset,)
        vars(self).update(state)

    @property
    def is_single(self) -> bool:
        """Whether one tree gives the whole score."""
        return len(self.trees) == 1 and self.trees[0].value.shape[1] == len(self.intercept)

    @property
    def is_decision_tree(self) -> bool:
        """Single, and not one round of boosting."""
        return self.is_single and self.combine is Combine.MEAN

    @property
    def is_listed(self) -> bool:
        return self.is_single

    @property
    def axes(self) -> list[Axis]:
        return [reading.axis for reading in self.readings]

    @property
    def used_columns(self) -> set[int]:
        is_tested = np.zeros(len(self.readings) + 1, bool)  # the last place is that of LEAF
        for tree in self.trees:
            is_tested[tree.feature] = True
        return set(np.flatnonzero(is_tested[:-1]).tolist()) | {one.feature for one in self.offsets}

    @property
    def divisor(self) -> int:
        return len(self.trees) if self.combine is Combine.MEAN else 1

    @property
    def baseline(self) -> Floats:
        roots = np.zeros(len(self.intercept))
        for tree in self.trees:
            roots[tree.outputs] += tree.value[0]
        return self.intercept + roots / self.divisor

    @property
    def parts(self) -> list[tuple[int, ...]]:
        """An explanation has a part for each column."""
        return [(feature,) for feature in range(len(self.readings))]

    @property
    def learned(self) -> list[int]:
        given = {one.feature for one in self.offsets}
        return [feature for feature in range(len(self.readings)) if feature not in given]

    def shifted(self, shift: Floats) -> "Trees":
        """A single tree takes it into its leaves, which then still are its predictions."""
        if not self.is_single:
            return replace(self, intercept=self.intercept + shift)
        return replace(self, trees=(replace(self.trees[0], value=self.trees[0].value + shift),))

    def scaled(self, factor: float) -> "Trees":
        trees = tuple(
            replace(tree, value=tree.value[0] + factor * (tree.value - tree.value[0]))
            for tree in self.trees
        )
        importance = None if self.importance is None else factor * self.importance
        return replace(self, trees=trees, importance=importance)

    def scores(self, columns: Sequence[Array]) -> Floats:
        """Scores of encoded rows, as (rows, outputs)."""
        totals = []
        for batch in batches(columns, 1 + _BATCH_VALUES // len(columns)):
            totals.append(np.zeros((len(batch[0]), len(self.intercept))))
            for tree, leaves in zip(self.trees, self.leaves(batch), strict=True):
                totals[-1][:, tree.outputs] += tree.value.take(leaves, axis=0)
        scores = np.concatenate(totals) / self.divisor + self.intercept
        return sum((one.contribution(columns) for one in self.offsets), scores)

    def contributions(self, columns: Sequence[Array]) -> Floats:
        """Each step down a tree credits its change in value to the column that it tested."""
        shares = np.zeros((len(columns[0]), len(self.readings), len(self.intercept)))
        for tree, leaves in zip(self.trees, self.leaves(columns), strict=True):
            _credit_paths(leaves, tree.parent, tree.feature, tree.value, tree.output, shares)
        shares /= self.divisor
        for offset in self.offsets:
            shares[:, offset.feature] = offset.contribution(columns)
        return shares

    def leaves(self, columns: Sequence[Array]) -> Iterator[Integers]:
        """For each tree, the leaf that each row reaches."""
        table = read_columns(self.readings, columns)
        return (find_leaves(tree, *table) for tree in self.trees)


def read_columns(readings: Sequence[Reading], columns: Sequence[Array]) -> tuple[Floats, Integers]:
    """(rows, columns) of ordered values, with NaN for the others, and of bins."""
    values = np.empty((len(columns[0]), len(readings)))
    bins = np.empty(values.shape, np.int32)
    for at, (reading, column) in enumerate(zip(readings, columns, strict=True)):
        bins[:, at] = found = reading.axis.bins(column)
        ordered = column if isinstance(reading.axis, Intervals) else found
        values[:, at] = np.where(found < reading.ordered, ordered, np.nan)
    return values, bins


def find_leaves(
    tree: Tree, values: Floats, bins: Integers, rows: Integers | None = None
) -> Integers:
    """The leaf of each row, or only of these `rows`, with the root for all others."""
    leaves = np.zeros(len(values), np.int32)
    moving = np.arange(len(values), dtype=np.uint32) if rows is None else rows.astype(np.uint32)
    if tree.feature[0] != LEAF:
        tests = tree.feature, tree.threshold, tree.left
        lists = tree.lists_left, tree.list_start, tree.listed
        _descend(values, bins, *tests, *lists, moving, np.empty((3, _ABREAST), np.uint32), leaves)
    return leaves


@helper
def _is_listed(listed: Array, start: int, stop: int, wanted: int) -> bool:
    """By bisection. A short list takes a fixed number of steps, so that nothing branches."""
    at, size, steps = np.uintp(min(start, len(listed) - 1)), stop - start, 0
    while (steps < _FIXED_STEPS) | (size > 1):
        half = size >> 1
        at += np.uintp(choose(listed[at + np.uintp(half)] <= wanted, half, 0))
        size, steps = size - half, steps + 1
    return (size > 0) & (listed[at] == wanted)


@kernel
def _descend(
    values: Array,
    bins: Array,
    feature: Array,
    threshold: Array,
    left: Array,
    lists_left: Array,
    list_start: Array,
    listed: Array,
    rows: Array,
    work: Array,
    leaves: Array,
) -> None:
    """Rows take each step together, so that none waits for a load or for a misjudged branch.

    Nor does the place of any store depend on a slow load, as later loads would then wait for it.
    """
    nodes, before, unordered = work[0], work[1], work[2]
    for start in range(0, len(rows), _ABREAST):
        moving, steps = rows[start : start + _ABREAST], 0
        for at in range(len(moving)):
            nodes[at] = 0
        while len(moving):
            aside = 0
            for at in range(len(moving)):
                node = before[at] = nodes[at]
                is_split = feature[node] != LEAF
                value = values[moving[at], np.uint32(feature[node] * is_split)]
                nodes[at] = choose(is_split, left[node] + (value >= threshold[node]), node)
                unordered[at] = is_unordered = is_split & (value != value)
                aside += is_unordered
            for at in range(_list_flagged(unordered, len(moving)) if aside else 0):
                place = unordered[at]
                node, row = before[place], moving[place]
                first, last = list_start[node], list_start[np.uint32(node + 1)]
                wanted = bins[row, np.uint32(feature[node])]
                is_listed = len(listed) > 0 and _is_listed(listed, first, last, wanted)
                nodes[place] += is_listed != lists_left[node]
            if (steps := steps + 1) % _STRIDE == 0:
                moving = moving[: _retire(moving, nodes, before, leaves)]


@helper
def _list_flagged(flags: Array, count: int) -> int:
    """Overwrite the first flags with the places of those that are set, and return their number."""
    found = 0
    for at in range(count):
        is_set = flags[at]
        flags[np.uintp(found)] = at
        found += is_set
    return found


@helper
def _retire(moving: Array, nodes: Array, before: Array, leaves: Array) -> int:
    """Note each row's node, and keep only the rows that took the last step."""
    kept = 0
    for at in range(len(moving)):
        row, node, has_moved = moving[at], nodes[at], nodes[at] != before[at]
        moving[np.uintp(kept)] = row
        nodes[np.uintp(kept)] = leaves[row] = node
        kept += has_moved
    return kept


@kernel
def _credit_paths(
    leaves: Array, parent: Array, feature: Array, value: Array, first: int, shares: Array
) -> None:
    for row in range(len(leaves)):
        node = np.uint32(leaves[row])
        while node:
            above = np.uint32(parent[node])
            own = shares[row, np.uint32(feature[above])]
            for output in range(value.shape[1]):
                own[np.uintp(first + output)] += value[node, output] - value[above, output]
            node = above
