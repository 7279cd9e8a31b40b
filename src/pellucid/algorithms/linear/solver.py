"""Solves the lasso at one penalty, by Newton steps on a working set. It never sees a row."""

import math
from dataclasses import dataclass

import numpy as np

from pellucid.algorithms.linear.descent import minimise
from pellucid.algorithms.linear.point import Point
from pellucid.algorithms.linear.quadratic import Curvature, Quadratic
from pellucid.algorithms.linear.rows import Passes
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.threads import check_interrupt

_MOST_STEPS, _MOST_HALVINGS = 200, 40
_LEAST_ADDED = 16  # the working set grows by this many at most, or by as many as are in the model
_NEARLY = 0.85  # a coefficient this close to entering joins it too, as it soon would
_SLOW = 0.4  # a step that leaves more of the gap than this needs a newer curvature
_ROUNDING = 1e-15  # in a loss or a slope, for a target whose scale is about one


@dataclass(frozen=True, eq=False)
class Penalty:
    """For each column. The intercept's entries are ignored."""

    scale: Floats  # what a unit of its coefficient costs, as a multiple of alpha
    sign: Floats  # 1 or -1 if its coefficient may only have that sign, and else 0


class Solver:
    """Keeps its curvature from one call to the next, which makes a path cheap."""

    def __init__(
        self, passes: Passes, penalty: Penalty, intercept: Floats, is_quadratic: bool
    ) -> None:
        self._passes, self._is_quadratic = passes, is_quadratic
        self.outputs = outputs = len(intercept)
        self._scale, sign = penalty.scale.repeat(outputs), penalty.sign.repeat(outputs)
        self._scale[:outputs] = 1.0
        self._barred = np.where([sign < 0, sign > 0], np.inf, 0.0)
        coefficients = np.zeros(len(self._scale))
        coefficients[:outputs] = intercept
        # The last solve's whole move. A path is nearly straight, so the next will be like it.
        self._trend = np.zeros(len(self._scale))
        self.start = self._passed(coefficients, np.arange(len(penalty.scale)))
        self._refresh(self.start, np.arange(outputs))

    def take_all(self) -> None:
        """Put every coefficient in the working set. A quadratic loss then needs no more passes."""
        self._refresh(self.start, np.arange(len(self._scale)))

    def solve(self, point: Point, alpha: float, tolerance: float) -> Point:
        """Go on from a point until the duality gap is within this share of the constant's loss."""
        wanted, last_gap, is_stuck = tolerance * self.start.loss, math.inf, False
        first = point
        for _ in range(_MOST_STEPS):
            check_interrupt()
            if (gap := point.gap(alpha)) <= wanted:
                break
            if self._prepare(point, alpha, is_slow=is_stuck or gap > _SLOW * last_gap):
                is_stuck = False
            elif is_stuck:
                break  # rounding hides whatever is left to gain
            moved = self._stepped(point, alpha, wanted if self._is_quadratic else gap / 50)
            point, last_gap, is_stuck = moved or point, gap, moved is None
        self._trend = point.coefficients - first.coefficients
        return point

    def _prepare(self, point: Point, alpha: float, is_slow: bool) -> bool:
        """Bring the working set and its curvature up to date. Returns whether they changed."""
        if self._is_quadratic and len(self._model.places) == len(self._scale):
            return False
        is_active = point.coefficients != 0
        is_active[: self.outputs] = True
        outside = np.where(self._is_working, 0.0, np.where(is_active, np.inf, point.pull))
        is_short = outside.max() > alpha
        is_stale = is_slow and not self._is_quadratic and self._anchored is not point
        if not (is_short or is_stale):
            return False
        added = (outside > _NEARLY * alpha).nonzero()[0]
        most = max(_LEAST_ADDED, int(is_active.sum()))
        added = np.sort(added[np.argsort(-outside[added], kind="stable")[:most]])
        kept = self._is_working & (is_active | (point.pull > _NEARLY * alpha))
        if self._is_quadratic or not (is_stale or 3 * len(added) > kept.sum()):
            self._adopt(self._model.curvature.extended(self._passes, added))
        else:
            self._refresh(point, np.union1d(kept.nonzero()[0], added))
        return True

    def model_on(self, places: Integers) -> Quadratic:
        """The quadratic model, on a working set that has these places."""
        if len(added := places[~self._is_working[places]]):
            self._adopt(self._model.curvature.extended(self._passes, added))
        return self._model

    def _refresh(self, point: Point, places: Integers) -> None:
        self._anchored = point
        self._adopt(Curvature.taken(self._passes, self.by_output(point.coefficients), places))

    def _adopt(self, curvature: Curvature) -> None:
        self._model = Quadratic(curvature, self._is_quadratic)
        self._is_working = np.zeros(len(self._scale), bool)
        self._is_working[curvature.places] = True

    def _stepped(self, point: Point, alpha: float, accuracy: float) -> Point | None:
        """A Newton step, halved until the objective falls, or None if it will not."""
        step, before = self._newton_step(point, alpha, accuracy), point.objective(alpha)
        for _ in range(_MOST_HALVINGS):
            moved = self.at(point.coefficients + step, point.columns)
            if (fall := before - moved.objective(alpha)) > _ROUNDING:
                return moved
            if fall >= -_ROUNDING:  # too close to tell by the loss, but the slopes still can
                return moved if moved.gap(alpha) < point.gap(alpha) else None
            step /= 2
        return None

    def _newton_step(self, point: Point, alpha: float, accuracy: float) -> Floats:
        model, free = self._model, self._model.places[self.outputs :]
        slope, now, scale = point.slope[model.places], point.coefficients[free], self._scale[free]
        prices = alpha * scale + self._barred.take(free, axis=1)
        if len(point.columns) < len(self.start.columns):
            prices[:, ~self._may_use(point.columns)[free]] = np.inf
        # A slope that is off by this much opens each of the gap's two parts by about `accuracy`.
        slack = min(
            accuracy / (point.size or 1.0), alpha * math.sqrt(accuracy / self.start.pearson)
        )
        tolerances = max(slack, _ROUNDING) * scale
        found = minimise(
            model.gram, model.centred(slope), now, prices, tolerances, self._trend[free]
        )
        step = np.zeros(len(self._scale))
        step[model.places] = model.with_intercepts(slope, found - now)
        return step

    def _may_use(self, columns: Integers) -> Array:
        """A flag for each place."""
        allowed = np.zeros((len(self._scale) // self.outputs, self.outputs), bool)
        allowed[columns] = True
        return allowed.ravel()

    def by_output(self, coefficients: Floats) -> Floats:
        """As (outputs, columns)."""
        return coefficients.reshape(-1, self.outputs).T

    def at(self, coefficients: Floats, columns: Integers) -> Point:
        """The point for coefficients that use only these columns."""
        if not (self._is_quadratic and self._is_working[columns].all()):
            return self._passed(coefficients, columns)
        places, start = self._model.places, self.start
        step, slope = (coefficients - start.coefficients)[places], start.slope.copy()
        slope[places] -= self._model.curvature.matrix @ step
        loss = max(start.loss - float(step @ (start.slope + slope)[places]) / 2, 0.0)
        return self._point(coefficients, loss, 2 * loss, slope, columns)

    def _passed(self, coefficients: Floats, columns: Integers) -> Point:
        loss, pearson, slope = self._passes.sums(self.by_output(coefficients), columns)
        return self._point(coefficients, loss, pearson, slope.T.ravel(), columns)

    def _point(
        self, coefficients: Floats, loss: float, pearson: float, slope: Floats, columns: Integers
    ) -> Point:
        outputs = self.outputs
        if len(columns) * outputs < len(slope):
            slope = slope * self._may_use(columns)
        pull = np.maximum(slope - self._barred[0], -slope - self._barred[1]) / self._scale
        pull[:outputs] = 0.0
        penalised = coefficients[outputs:]
        size, aligned = np.abs(penalised) @ self._scale[outputs:], penalised @ slope[outputs:]
        totals = map(float, (size, pull.max(), aligned, max(map(abs, slope[:outputs].tolist()))))
        return Point(coefficients, loss, pearson, slope, columns, pull, *totals)
