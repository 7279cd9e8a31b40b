"""Follows the lasso down a path of penalties, keeping it within a limit on its columns."""

import numpy as np

from pellucid.algorithms.linear.point import Point
from pellucid.algorithms.linear.solver import Solver
from pellucid.runtime.arrays import Floats, Integers

# A limited model chooses among up to this many times its columns, or among so many if that is more.
_POOL, _LEAST_POOL = 3, 40
_RIDGE = 1e-6


class Walk:
    """The limit is met by dropping the columns that are missed least, and solving for the rest.

    Stopping the lasso where it reaches the limit would leave every coefficient far too small,
    and spend the limit on columns that nearly repeat each other.
    """

    def __init__(self, solver: Solver, limit: int | None) -> None:
        self._solver, self._limit = solver, limit
        self._free: Point | None = solver.start  # the plain lasso, while the pool has room
        self.point = solver.start

    def advance(self, alpha: float, tolerance: float) -> Point:
        if self._free is not None:
            self.point = self._free = self._solver.solve(self._free, alpha, tolerance)
            used = self._count(self.point)
            if self._limit is None or used <= self._limit:
                return self.point
            if used >= max(_POOL * self._limit, _LEAST_POOL):
                self._free = None
            self.point = self._thinned(self.point, self._limit)
        self.point = self._solver.solve(self.point, alpha, tolerance)
        return self.point

    def polished(self, point: Point, alpha: float, tolerance: float) -> Point:
        """A point that was passed on the way, solved more exactly."""
        exact = self._solver.solve(point, alpha, tolerance)
        if self._limit is None or self._count(exact) <= self._limit:
            return exact
        return self._solver.solve(self._thinned(exact, self._limit), alpha, tolerance)

    def _count(self, point: Point) -> int:
        """Of the columns in use, apart from the intercept's."""
        return int(np.count_nonzero(self._solver.by_output(point.coefficients)[:, 1:].any(axis=0)))

    def _thinned(self, point: Point, limit: int) -> Point:
        outputs = self._solver.outputs
        places = outputs + point.coefficients[outputs:].nonzero()[0]
        model = self._solver.model_on(places)
        within = model.places[outputs:].searchsorted(places)
        now = point.coefficients[places]
        kept, values = _eliminated(model.gram[within][:, within], now, places // outputs, limit)
        step = np.zeros(len(model.places) - outputs)
        step[within] = np.where(values * now > 0, values, 0.0) - now  # signs may be constrained
        coefficients = point.coefficients.copy()
        coefficients[model.places] += model.with_intercepts(point.slope[model.places], step)
        return self._solver.at(coefficients, np.append(0, kept))


def _eliminated(
    gram: Floats, values: Floats, column: Integers, limit: int
) -> tuple[Integers, Floats]:
    """Backward elimination on a quadratic whose minimum is at `values`.

    Returns the columns that are left, and the minimum over their coefficients.
    """
    inverse = np.linalg.inv(gram + np.diag(_RIDGE * gram.diagonal() + 1e-100))
    columns, starts = np.unique(column, return_index=True)
    stops, values = [*starts[1:].tolist(), len(column)], values.copy()
    dropped, variance = np.zeros(len(columns)), inverse.diagonal().copy()
    # Row by row, the part of the inverse that the dropped coefficients have taken with them.
    taken, count = np.empty_like(inverse), 0
    for _ in range(len(columns) - limit):
        least = (np.add.reduceat(values * values / variance, starts) + dropped).argmin()
        dropped[least] = np.inf
        for at in range(starts[least], stops[least]):
            root = variance[at] ** 0.5
            taken[count] = (inverse[at] - taken[:count, at] @ taken[:count]) / root
            values -= taken[count] * (values[at] / root)
            variance -= taken[count] ** 2
            variance[at], count = np.inf, count + 1
    return columns[dropped == 0], np.where(variance < np.inf, values, 0.0)
