"""Reads from a piecewise polynomial what kind of curve it is, so that it can be fitted as such.

A model does not say whether a term is a line, a clipped line or a spline, but its pieces' degrees
and joints do. Each piece is written by its Bernstein coefficients, or *control points*: it is level
if they are equal, and rises if they do.
"""

from math import comb

import numpy as np
from scipy.linalg import null_space

from pellucid.algorithms.gam.knots import ORDER
from pellucid.algorithms.gam.margins import Curve, Role
from pellucid.forms.axes import Intervals
from pellucid.forms.powers import Powers
from pellucid.runtime.arrays import Array, Floats

_ROUNDING = 1e-7  # of the largest effect: a smaller jump is none
_LEVEL = 1e-12  # of the greatest roughness


class ControlPoints:
    """Of one column's intervals."""

    def __init__(self, basis: Powers, coefficients: Floats, first: Floats, last: Floats) -> None:
        """From (bins, powers, any) coefficients, and the rows' distances in the outer intervals."""
        self._basis, count = basis, basis.axis.n_regular
        self._starts, self._widths = _extents(basis, first, last)
        # Each piece as a polynomial of the share of the way across it.
        moves = (_moved(basis.degree, *one) for one in zip(self._starts, self._widths, strict=True))
        self._across = np.array(
            [move @ own for move, own in zip(moves, coefficients, strict=False)]
        )
        self._joints = [(at, (at + 1) % count) for at in range(count - (basis.cycle is None))]
        self._degrees = self._allowed_degrees(coefficients[:count])
        self._first = np.append(0, (self._degrees + 1).cumsum())
        pieces = zip(self._degrees, self._across, strict=True)
        self.values = np.vstack([np.linalg.solve(_bernstein(d), own[: d + 1]) for d, own in pieces])

    def _allowed_degrees(self, coefficients: Floats) -> Array:
        """Those in use. A piece that only a constraint or a penalty has left level may bend."""
        most = self._basis.degree
        degrees = (coefficients.any(axis=2) * np.arange(most + 1)).max(axis=1)
        if most > 1:
            is_smooth = [self._agree(*joint)[:most].all() for joint in self._joints]
            around = (
                np.pad(is_smooth, (1, 0), "wrap") if self._basis.cycle else np.pad(is_smooth, 1)
            )
            degrees[np.logical_and(around[:-1], around[1:]) & (degrees == 0)] = most
        elif not degrees.any():
            degrees[len(degrees) // 2] = most
        return degrees

    def _at_joint(
        self, left: int, right: int, before: Floats, after: Floats
    ) -> tuple[Floats, Floats]:
        """Each derivative on both sides of a joint, over the narrower piece's width."""
        widths, powers = self._widths[[left, right]], np.arange(len(before))[:, None]
        shares = widths.min() / widths
        return _moved(len(before) - 1, 1.0, shares[0]) @ before, after * shares[1] ** powers

    def _agree(self, left: int, right: int) -> Array:
        before, after = self._at_joint(left, right, self._across[left], self._across[right])
        return np.abs(before - after).max(axis=1) <= _ROUNDING * np.abs(self._across).max()

    def _links(self, left: int, right: int, is_thin: bool) -> Floats:
        """What must be zero at a joint. A piece of too few rows follows its neighbour."""
        most, origins = self._basis.degree, self._basis.origins
        is_linked = self._agree(left, right) | is_thin & (np.arange(most + 1) < 2)
        # A spline that is all but straight agrees in every derivative, yet has its knots.
        is_linked[most] &= most == 1 or (origins[left] == origins[right] and left != right)
        is_linked[self._degrees[[left, right]].min() + 1 :] = False
        before, after = self._at_joint(
            left, right, self._polynomials(left), self._polynomials(right)
        )
        return (before - after)[is_linked]

    def _polynomials(self, piece: int) -> Floats:
        """(powers, control points): what each adds across this piece."""
        found, degree = np.zeros((self._basis.degree + 1, len(self.values))), self._degrees[piece]
        found[: degree + 1, self._first[piece] : self._first[piece + 1]] = _bernstein(degree)
        return found

    def curve(self, held: Array, is_thin: Array, levels_thin: bool) -> tuple[Curve, Array]:
        """The changes that keep its joints, but beside `held` pieces; and the points that stay.

        With no penalty, a spline would chase a few rows anywhere, unless it `levels_thin` pieces.
        """
        stays = held.repeat(self._degrees + 1)
        joints = (one for one in self._joints if not held[[*one]].any())
        links = [
            self._links(left, right, is_thin[left] or is_thin[right]) for left, right in joints
        ]
        if levels_thin and self._basis.degree > 1:
            links += [
                self._polynomials(at)[1:]
                for at in np.flatnonzero(is_thin & (self._degrees > 1)).tolist()
            ]
        allowed = null_space(np.vstack([np.zeros(len(stays)), np.eye(len(stays))[stays], *links]))
        rises = np.diff(allowed[~stays], axis=0)
        roughness, mixtures = np.linalg.eigh(rises.T @ rises)
        kept = roughness > _LEVEL * max(roughness.max(initial=0), 1.0)
        local = np.zeros((len(held), self._basis.degree + 1, ORDER))
        for own, d, start, width in zip(
            local, self._degrees, self._starts, self._widths, strict=True
        ):
            own[: d + 1, : d + 1] = _moved(d, -start / width, 1 / width) @ _bernstein(d)
        penalty = roughness[kept], np.zeros(kept.sum()), np.full(kept.sum(), Role.BEND)
        free = allowed @ mixtures[:, kept]
        return Curve(self._basis, self._first[:-1], local, free, *penalty), stays


def _extents(basis: Powers, first: Floats, last: Floats) -> tuple[Floats, Floats]:
    """The distance at which each piece starts, and its width. A tail reaches as far as its rows."""
    assert isinstance(basis.axis, Intervals)
    start, end = basis.cycle or (np.nan, np.nan)
    starts = basis.distance(np.append(start, basis.axis.cuts), basis.origins)
    ends = basis.distance(np.append(basis.axis.cuts, end), basis.origins)
    if len(starts) == 1 and basis.cycle is None:
        low, high = (first.min(), first.max()) if len(first) else (0.0, 0.0)
        return np.array([low]), np.array([high - low or 1.0])
    if basis.cycle is None:
        usual = np.median((ends - starts)[1:-1]) if len(starts) > 2 else 0.0
        starts[0] = ends[0] - (np.max(ends[0] - first, initial=usual) or 1.0)
        ends[-1] = starts[-1] + (np.max(last - starts[-1], initial=usual) or 1.0)
    return starts, np.where(ends > starts, ends - starts, 1.0)


def _moved(degree: int, start: float, width: float) -> Floats:
    """Takes the coefficients of p(x) to those of p(start + width x)."""
    powers = range(degree + 1)
    return np.array(
        [[comb(k, j) * start ** max(k - j, 0) * width**j for k in powers] for j in powers]
    )


def _bernstein(degree: int) -> Floats:
    """(powers, control points): Bernstein's polynomials between zero and one."""
    powers = range(degree + 1)
    return np.array(
        [[comb(degree, k) * comb(k, i) * (-1.0) ** (k - i) for i in powers] for k in powers]
    )
