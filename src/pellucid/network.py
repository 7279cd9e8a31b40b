"""Unfolds a ReLU network into a tree whose tests and leaves are linear in all columns.

It branches on each unit in turn, as Aytekin describes.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import scipy

from pellucid.runtime.arrays import Floats, Integers
from pellucid.runtime.errors import ParameterError
from pellucid.runtime.progress import report

DROPPED = -1  # a child that none of the given rows reached
_THINNEST = 1e-9  # the network is continuous, so a thinner region changes no prediction
_TRIAL_POINTS, _TRIAL_CELLS = 20_000, 2**22

Layer = Floats  # (inputs + 1, units), with the biases last


@dataclass(frozen=True, eq=False)
class Oblique:
    """Node 0 is the root. Coefficients have the constant last."""

    tests: Floats  # (nodes, columns + 1)
    children: Integers  # (nodes, 2): where a test is at most zero, and where it is above
    leaf: Integers  # each node's place in `models`, or -1 if it has a test
    models: Floats  # (leaves, columns + 1, outputs)

    def ends(self, X: Floats) -> Iterator[tuple[int, Integers]]:
        """Each leaf that rows reach, with those rows."""
        waiting: list[tuple[int, Integers]] = [(0, np.arange(len(X)))]
        while waiting:
            node, rows = waiting.pop()
            if node == DROPPED or not len(rows):
                continue
            if self.leaf[node] >= 0:
                yield int(self.leaf[node]), rows
                continue
            above = _is_above(self.tests[node], X[rows])
            waiting += zip(self.children[node].tolist(), (rows[~above], rows[above]), strict=True)

    def path(self, row: Floats) -> list[tuple[int, bool]]:
        """The tests that one row meets, and whether it is above each."""
        node, steps = 0, []
        while node != DROPPED and self.leaf[node] < 0:
            steps.append((node, bool(_is_above(self.tests[node], row[None])[0])))
            node = self.children[node, int(steps[-1][1])]
        return steps


def _is_above(test: Floats, X: Floats) -> np.ndarray:
    """Not by BLAS, whose rounding depends on the other rows: a row must always go the same way."""
    return (X * test[:-1]).sum(axis=1) + test[-1] > 0


@dataclass(frozen=True, eq=False)
class _LinearRegion:
    """Inputs on which the units so far are each on or off."""

    depth: int  # of the layer that is being decided
    sums: Floats  # (columns + 1, units): that layer's inputs to its activations
    slopes: tuple[float, ...]  # of its units so far
    walls: Floats  # (tests, columns + 1), each above zero inside
    points: Floats  # inside it: the given rows, or else one witness
    parent: tuple[int, int] | None = None  # the node and side that lead here


class Unfolding:
    def __init__(self, layers: list[Layer], slope: float, X: Floats | None, most: int) -> None:
        """With `X`, only the branches that its rows reach are kept; without, all that can be."""
        self._layers, self._slope, self._X, self._most = layers, slope, X, most
        self._tests: list[Floats] = []
        self._children: list[list[int]] = []
        self._leaf: list[int] = []
        self._models: list[Floats] = []

    def tree(self) -> Oblique:
        columns, rng = len(self._layers[0]) - 1, np.random.default_rng(0)
        count = min(_TRIAL_POINTS, 1 + _TRIAL_CELLS // max(map(len, self._layers)))
        spread = 10.0 ** rng.uniform(-1, 3, (count, 1))
        tried = spread * rng.normal(size=(count, columns)) if self._X is None else self._X
        self._check_size(self._patterns(tried))
        points = rng.normal(size=(1, columns)) if self._X is None else self._X
        waiting = [_LinearRegion(0, self._layers[0], (), np.empty((0, columns + 1)), points)]
        while waiting:
            waiting += self._step(waiting.pop())
        arrays = self._tests, self._children, self._leaf, self._models
        return Oblique(*map(np.array, arrays))

    def _patterns(self, X: Floats) -> int:
        """How many leaves these points reach, which spares a hopeless search."""
        patterns = [np.zeros((len(X), 1), np.uint8)]
        for layer in self._layers[:-1]:
            X = X @ layer[:-1] + layer[-1]
            patterns.append(np.packbits(X > 0, axis=1))
            X = np.where(X > 0, X, self._slope * X)
        return len(np.unique(np.hstack(patterns), axis=0))

    def _check_size(self, leaves: int) -> None:
        if leaves > self._most:
            advice = "pass fewer rows"
            if self._X is None:
                advice = "pass X, to keep only those that its rows reach"
            raise ParameterError(
                f"The tree would have {leaves:,} leaves or more; max_leaves is {self._most:,}. "
                f"Raise that, or {advice}."
            )

    def _step(self, region: _LinearRegion) -> list[_LinearRegion]:
        """Decide one more unit, or pass to the next layer, or end in a leaf."""
        if region.depth == len(self._layers) - 1:
            self._check_size(len(self._models) + 1)
            report("Unfolding", f"leaf {len(self._models) + 1:,}")
            self._add_node(region, np.zeros(len(region.sums)), len(self._models))
            self._models.append(region.sums)
            return []
        if len(region.slopes) == region.sums.shape[1]:
            following = self._layers[region.depth + 1]
            sums = (region.sums * region.slopes) @ following[:-1]
            sums[-1] += following[-1]
            return [replace(region, depth=region.depth + 1, sums=sums, slopes=())]
        return self._branches(region, region.sums[:, len(region.slopes)])

    def _branches(self, region: _LinearRegion, test: Floats) -> list[_LinearRegion]:
        def decided(side: int) -> _LinearRegion:
            return replace(region, slopes=(*region.slopes, 1.0 if side else self._slope))

        if not test[:-1].any():
            return [decided(test[-1] > 0)]
        walls = [np.vstack([region.walls, sign * test]) for sign in (-1, 1)]
        above = _is_above(test, region.points)
        points = [region.points[~above], region.points[above]]
        if self._X is None:
            points = [_witness(own, known) for own, known in zip(walls, points, strict=True)]
            if not all(map(len, points)):
                return [decided(len(points[1]))]
        node = self._add_node(region, test, -1)
        return [
            replace(decided(side), walls=walls[side], points=points[side], parent=(node, side))
            for side in (0, 1)
            if len(points[side])
        ]

    def _add_node(self, region: _LinearRegion, test: Floats, leaf: int) -> int:
        if region.parent is not None:
            self._children[region.parent[0]][region.parent[1]] = len(self._tests)
        self._tests.append(test)
        self._children.append([DROPPED, DROPPED])
        self._leaf.append(leaf)
        return len(self._tests) - 1


def _witness(walls: Floats, known: Floats) -> Floats:
    """A point well inside the walls, as one row, or no row if they enclose nothing."""
    walls = walls / np.linalg.norm(walls[:, :-1], axis=1, keepdims=True)
    if len(known) and (walls[:, :-1] @ known[0] + walls[:, -1]).min() > _THINNEST:
        return known
    # The largest distance, up to one, that a point can keep from every wall.
    columns = walls.shape[1] - 1
    found = scipy.optimize.linprog(
        np.append(np.zeros(columns), -1),
        np.column_stack([-walls[:, :-1], np.ones(len(walls))]),
        walls[:, -1],
        bounds=[(None, None)] * columns + [(None, 1)],
    )
    if not found.success:
        raise ParameterError("The network's weights are too far apart in size to unfold. Pass X.")
    return found.x[None, :-1][: int(found.x[-1] > _THINNEST)]
