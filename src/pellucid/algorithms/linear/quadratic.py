"""The loss's second-order model on a working set of coefficients."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from pellucid.algorithms.linear.rows import Passes
from pellucid.runtime.arrays import Floats, Integers

_EXACT_DAMPING, _SINGLE_DAMPING = [1e-12], [2e-6, 2e-5, 2e-4, 1e-2]


@dataclass(frozen=True, eq=False)
class Curvature:
    anchor: Floats  # the coefficients at which it was taken
    places: Integers  # the working set, rising, so that the intercepts come first
    matrix: Floats

    @classmethod
    def taken(cls, passes: Passes, anchor: Floats, places: Integers) -> "Curvature":
        return cls(anchor, places, passes.curvature(anchor, places, places))

    def extended(self, passes: Passes, added: Integers) -> "Curvature":
        """With more places, rising and new, of which alone the curvature is computed."""
        places = np.sort(np.concatenate([self.places, added]))
        old, new = places.searchsorted(self.places), places.searchsorted(added)
        matrix = np.empty((len(places), len(places)))
        matrix[old[:, None], old] = self.matrix
        matrix[new] = passes.curvature(self.anchor, added, places)
        matrix[:, new] = matrix[new].T
        return Curvature(self.anchor, places, matrix)


class Quadratic:
    """A curvature with the intercepts solved for, which centres the other columns."""

    def __init__(self, curvature: Curvature, is_exact: bool) -> None:
        self.curvature, self.places = curvature, curvature.places
        self._outputs = outputs = len(curvature.anchor)
        matrix = _damped(curvature.matrix, is_exact)
        self._inverse = np.linalg.inv(matrix[:outputs, :outputs])
        self._centres = self._inverse @ matrix[:outputs, outputs:]
        self.gram = matrix[outputs:, outputs:] - matrix[outputs:, :outputs].dot(self._centres)

    def centred(self, slope: Floats) -> Floats:
        """The slope that goes with `gram`, from one at all of the places."""
        return slope[self._outputs :] - slope[: self._outputs] @ self._centres

    def with_intercepts(self, slope: Floats, step: Floats) -> Floats:
        """A step of the other places, preceded by the intercepts' best answer to it."""
        return np.concatenate([self._inverse @ slope[: self._outputs] - self._centres @ step, step])


def _damped(matrix: Floats, is_exact: bool) -> Floats:
    """With enough added to the diagonal to outweigh rounding, so collinear columns stay convex."""
    damped, diagonal = (matrix + matrix.T) / 2, matrix.diagonal()
    for damping in _EXACT_DAMPING if is_exact else _SINGLE_DAMPING:
        np.fill_diagonal(damped, diagonal * (1 + damping) + 1e-100)
        if is_exact or not lapack.dpotrf(damped.T, clean=False)[1]:
            break
    return damped
