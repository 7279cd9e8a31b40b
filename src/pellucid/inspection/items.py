"""A term as items: the lines that a reader has to apply."""

import itertools
from typing import NamedTuple

import numpy as np

from pellucid.forms.axes import Intervals
from pellucid.forms.terms import Learned
from pellucid.inspection.term_statistics import in_use
from pellucid.runtime.arrays import Floats, Integers

_NOISE = 1e-11  # beside a term's largest score, what arithmetic leaves of a zero


class Step(NamedTuple):
    """One effect, for the rows in any of these cells."""

    effect: Floats
    cells: Integers


class Slope(NamedTuple):
    """Adds so much for each unit by which a value, clipped to the limits, exceeds the origin."""

    effect: Floats
    origin: float
    low: float
    high: float


class TermItems(NamedTuple):
    steps: list[Step]  # one for each different effect, with that of zero first if there is one
    slopes: list[Slope]

    @property
    def size(self) -> int:
        return len(self.steps) - 1 + len(self.slopes)


def count_items(term: Learned) -> int:
    """Each piece of a curve, or of a product of lines, counts as one."""
    if (items := term_items(term)) is not None:
        is_used = in_use(term).ravel() | (not term.bases)  # a line's gaps may have had no rows
        steps = sum(bool(is_used[one.cells].any()) for one in items.steps)
        return max(steps - 1, 0) + len(items.slopes)
    by_cell = term.coefficients.reshape(term.scores[..., 0].size, -1, term.scores.shape[-1])
    is_level = ~by_cell[:, 1:].any(axis=(1, 2))
    return int((~is_level).sum()) + max(len(np.unique(by_cell[is_level, 0], axis=0)) - 1, 0)


def term_items(term: Learned) -> TermItems | None:
    """None for a curve or a product of lines."""
    scores = term.scores.reshape(-1, term.scores.shape[-1])
    if not term.bases:
        return TermItems(_steps(scores, 0.0), [])
    basis, axis = term.bases[0], term.axes[0]
    if term.bases[1:] or basis.degree > 1 or basis.cycle or not isinstance(axis, Intervals):
        return None
    slopes, noise = term.coefficients[: axis.n_regular, 1], _NOISE * np.abs(scores).max()
    edges = [-np.inf, *axis.cuts.tolist(), np.inf]
    changes = 1 + np.flatnonzero((slopes[1:] != slopes[:-1]).any(axis=1))
    runs = itertools.pairwise([0, *changes.tolist(), len(slopes)])
    pieces = [
        (slopes[start], edges[start], edges[stop]) for start, stop in runs if slopes[start].any()
    ]

    def measured_from(origin: float) -> TermItems:
        found = [Slope(one, min(max(origin, low), high), low, high) for one, low, high in pieces]
        levels = np.array(scores)
        for one in found:
            run = basis.distance(basis.origins.clip(one.low, one.high), one.origin)
            levels[: axis.n_regular] -= np.outer(run, one.effect)
        return TermItems(
            _steps(levels, noise), [one._replace(effect=one.effect / basis.unit) for one in found]
        )

    # Where slopes start from decides whether the gaps need a line of their own.
    zeros = basis.origins[np.abs(scores[: axis.n_regular]).max(axis=1) <= noise]
    origins = zeros.tolist() or [basis.origins[axis.n_regular // 2]]
    return min(map(measured_from, origins), key=lambda one: one.size)


def _steps(scores: Floats, noise: float) -> list[Step]:
    rounded = np.rint(scores / noise / 10) if noise else scores
    _, firsts, group = np.unique(rounded + 0.0, return_index=True, return_inverse=True, axis=0)
    cells = np.split(
        np.argsort(group.ravel(), kind="stable"), np.bincount(group.ravel()).cumsum()[:-1]
    )
    steps = [
        Step(scores[at] * (rounded[at] != 0), own) for at, own in zip(firsts, cells, strict=True)
    ]
    return sorted(steps, key=lambda one: (bool(one.effect.any()), one.cells[0]))
