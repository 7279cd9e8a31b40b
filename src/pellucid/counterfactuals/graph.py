"""Any form as a sum of decision graphs, so that one search serves them all.

Each column has some *points*: the values that it may move to, and those that the rows have. A node
sends runs of one column's points to its children. Each root leads to one leaf, and these add up.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, assert_never

import numpy as np

from pellucid.counterfactuals.moves import curved_columns
from pellucid.forms.additive import Additive
from pellucid.forms.condition import Conjunction
from pellucid.forms.fitted import Form
from pellucid.forms.rules import Rules
from pellucid.forms.terms import Learned
from pellucid.forms.tree import LEAF
from pellucid.forms.trees import Trees
from pellucid.runtime.arrays import Array, Floats, Integers

_BATCH_CELLS = 2**22


class Graph(NamedTuple):
    column: Integers  # for each node, or LEAF
    first_edge: Integers  # (nodes + 1)
    end: Integers  # for each edge: it takes the points before this one that earlier edges leave
    child: Integers
    roots: Integers
    first_reader: Integers  # (columns + 1): where each one's part of `readers` starts
    readers: Integers  # the positions in `roots` of those that depend on a column


def graph_of(form: Form, points: Mapping[int, Array], columns: int) -> tuple[Graph, Floats]:
    """Also each node's scores, followed by its say in a vote. See `constants`."""
    builder = _Builder(points, len(form.baseline))
    match form:
        case Additive():
            for term in form.learned_terms.values():
                if points.keys() >= set(term.features):  # or else it is flat
                    builder.add_term(term)
        case Rules():
            builder.add_rules(form)
        case Trees():
            builder.add_trees(form)
        case _:
            assert_never(form)
    return builder.finished(columns)


def constants(form: Form, columns: Sequence[Array], used: set[int]) -> Floats:
    """(rows, outputs + 1): what the leaves are added to.

    The sum is a row's scores and a one. In a vote, it is that times the sum of the votes.
    """
    found = np.zeros((len(columns[0]), len(form.baseline) + 1))
    if not isinstance(form, Rules):
        left_out = [one for one in form.learned_terms.values() if not used >= set(one.features)]
        found[:, -1] = 1
        found[:, :-1] = form.intercept
        for term in (*left_out, *form.offsets):
            found[:, :-1] += term.contribution(columns)
    return found


class _Builder:
    def __init__(self, points: Mapping[int, Array], outputs: int) -> None:
        self._points, self._width, self._count = points, outputs + 1, 0
        self._columns: list[Integers] = [np.empty(0, np.intp)]
        self._values = [np.empty((0, self._width))]
        self._edges = [np.empty((3, 0), np.intp)]  # node, end and child
        self._roots: list[int] = []
        self._reads: list[tuple[int, int]] = []  # a column, and a root's position

    def finished(self, columns: int) -> tuple[Graph, Floats]:
        node, end, child = np.hstack(self._edges)
        order, reads = node.argsort(kind="stable"), np.array(sorted(self._reads)).reshape(-1, 2)
        arrays = (
            np.concatenate(self._columns),
            node[order].searchsorted(np.arange(self._count + 1)),
            end[order],
            child[order],
            self._roots,
            reads[:, 0].searchsorted(np.arange(columns + 1)),
            reads[:, 1],
        )
        return Graph(*(np.array(one, np.int32) for one in arrays)), np.vstack(self._values)

    def _nodes(self, columns: Integers, values: Floats | None = None) -> Integers:
        self._columns.append(columns)
        self._values.append(np.zeros((len(columns), self._width)))
        if values is not None:
            self._values[-1][:, : values.shape[1]] = values
        self._count += len(columns)
        return np.arange(self._count - len(columns), self._count)

    def _leaves(self, values: Floats) -> Integers:
        return self._nodes(np.full(len(values), LEAF), values)

    def _link(self, nodes: Integers, ends: Array, children: Integers) -> None:
        """Both are (nodes, runs), or broadcast to it. Neighbours with one child are joined."""
        is_last = np.diff(children, append=-1) != 0
        edges = np.broadcast_arrays(nodes[:, None], ends, children)
        self._edges.append(np.array([one[is_last] for one in edges]))

    def _add_root(self, node: int, columns: Sequence[int]) -> None:
        self._reads += [(at, len(self._roots)) for at in set(columns)]
        self._roots.append(node)

    def add_term(self, term: Learned) -> None:
        """It is scored at one point of each run that it cannot tell apart."""
        if term.rule:
            unmet, met = self._leaves(term.scores)
            return self._add_root(self._chain([term.rule], [met], unmet), term.features)
        curved, ends = curved_columns([term]), {}
        for axis in term.axes:
            points = self._points[axis.feature]
            keys = np.arange(len(points)) if axis.feature in curved else axis.bins(points)
            ends[axis.feature] = np.flatnonzero(np.diff(keys.astype(np.intp), append=-1)) + 1
        grid = np.meshgrid(*(self._points[at][own - 1] for at, own in ends.items()), indexing="ij")
        columns = dict(zip(ends, (one.ravel() for one in grid), strict=True))
        nodes = self._leaves(
            term.contribution([columns.get(at, grid[0].ravel()) for at in range(max(ends) + 1)])
        )
        for at, own in reversed(ends.items()):
            children = nodes.reshape(-1, len(own))
            self._link(nodes := self._nodes(np.full(len(children), at)), own, children)
        return self._add_root(nodes[0], term.features)

    def _chain(self, rules: Sequence[Conjunction], leaves: Sequence[int], default: int) -> int:
        """A node that leads to the leaf of the first rule that holds."""
        following = default
        for rule, node in reversed(list(zip(rules, leaves, strict=True))):
            for one in reversed(rule.conditions):
                holds = one.holds(rule.schema.features[one.feature], self._points[one.feature])
                children = np.where(holds, node, following)[None]
                (node,) = nodes = self._nodes(np.array([one.feature]))
                self._link(nodes, np.arange(len(holds)) + 1, children)
            following = node
        return following

    def add_rules(self, form: Rules) -> None:
        values, rules = np.column_stack([form.values, np.ones(len(form.values))]), form.conjunctions
        *leaves, default = self._leaves(
            values if form.votes is None else values * form.votes[:, None]
        )
        if form.votes is not None:
            (nothing,) = self._leaves(np.zeros((1, 1)))
            for rule, leaf in zip(rules, leaves, strict=True):
                self._add_root(self._chain([rule], [leaf], nothing), rule.features)
            leaves = [nothing] * len(rules)
        self._add_root(self._chain(rules, leaves, default), list(form.used_columns))

    def add_trees(self, form: Trees) -> None:
        """They are the graph's only nodes, so all their splits on a column are linked at once."""
        parts = []
        for tree in form.trees:
            values = np.zeros((len(tree.feature), self._width))
            values[:, tree.outputs] = tree.value / form.divisor
            nodes = self._nodes(tree.feature, values)
            self._add_root(nodes[0], np.unique(tree.feature[~tree.is_leaf]).tolist())
            listing = nodes.repeat(np.diff(tree.list_start))
            left = tree.left + nodes[0]
            parts.append(
                (tree.feature, tree.threshold, left, tree.lists_left, listing, tree.listed)
            )
        if not parts:
            return
        splits = _Splits(*map(np.concatenate, zip(*parts, strict=True)))
        for at, points in self._points.items():
            nodes, runs = np.flatnonzero(splits.feature == at), form.readings[at].axis.n_bins
            for batch in np.array_split(nodes, 1 + len(nodes) * runs // _BATCH_CELLS):
                self._link(batch, *splits.runs(form, at, points, batch))


class _Splits(NamedTuple):
    """The nodes of all trees, as `Tree` describes them."""

    feature: Integers
    threshold: Floats
    left: Integers
    lists_left: Array
    listing: Integers  # the node that lists each of `listed`
    listed: Integers

    def runs(self, form: Trees, at: int, points: Array, nodes: Integers) -> tuple[Array, Array]:
        """The ends of runs of a column's points, and the child that each node sends each to."""
        reading, threshold = form.readings[at], self.threshold[nodes, None]
        bins, is_own = reading.axis.bins(points), np.isin(self.listing, nodes)
        is_listed = np.zeros((len(nodes), reading.axis.n_bins), bool)
        is_listed[nodes.searchsorted(self.listing[is_own]), self.listed[is_own]] = True
        is_ordered, values = bins < reading.ordered, points if points.dtype.kind == "f" else bins
        # The first points rise, and so make two runs. Each of the others is a run by itself.
        is_rising = is_ordered & np.append(True, values[1:] >= values[:-1])
        count = int(np.append(is_rising, False).argmin())
        goes_right = np.where(
            is_ordered[count:],
            values[count:] >= threshold,
            is_listed[:, bins[count:]] != self.lists_left[nodes, None],
        )
        cut = values[:count].searchsorted(threshold)
        ends = np.hstack([cut, np.tile(np.arange(count, len(points) + 1), (len(nodes), 1))])
        sides = np.hstack([np.tile([False, True], (len(nodes), 1)), goes_right])
        return ends, self.left[nodes, None] + sides
