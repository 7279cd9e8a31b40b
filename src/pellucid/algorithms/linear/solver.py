"""Solves the lasso at one penalty. It sees the rows only through their sums.

Each step is Newton's, on a working set of coefficients. The step's own problem, a quadratic plus an
L1 penalty, is solved by coordinate descent on its Gram matrix.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from pellucid.algorithms.linear.design import LassoRows, Penalty
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.jit import kernel
from pellucid.runtime.parts import Parts
from pellucid.runtime.threads import check_interrupt

_MOST_STEPS, _MOST_HALVINGS = 200, 40
_LEAST_ADDED = 16  # the working set grows by this many at most, or by as many as are in the model
_NEARLY = 0.85  # a coefficient this close to entering joins it too, as it soon would
_SLOW = 0.4  # a step that leaves more of the gap than this needs a newer hessian
_FEW_COLUMNS = 1024  # up to which a quadratic loss sums its whole Gram matrix at once
_ROUNDING = 1e-15  # in a loss or a gradient, for a target whose scale is about one

_EXACT_DAMPING, _SINGLE_DAMPING = [1e-12], [2e-6, 2e-5, 2e-4, 1e-2]

_SWEEPS = 40  # between two leaps; more for many coefficients, as a leap costs their cube
_LONGEST_RUN = 2**30  # multiplications between two looks for Ctrl-C
_MOST_LEAPS = 50
_LONGEST_GLIDE = 1.5


@dataclass(eq=False, slots=True)
class LassoPoint:
    """Coefficients and their sums. Arrays but `columns` are indexed by place."""

    coefficients: Floats  # (columns, outputs), flattened
    loss: float
    pearson: float
    gradient: Floats
    held_loss: float | None  # unless the point was reached without a pass over the rows
    columns: Integers  # those that may be used, the intercept's among them
    entry_alphas: Floats  # the penalty below which each coefficient would leave zero
    alpha_max: float  # the largest of those
    norm: float  # the penalty on the coefficients, over alpha
    alignment: float  # the penalised coefficients times their gradients
    imbalance: float  # the largest gradient of an intercept

    def gap(self, alpha: float) -> float:
        """A bound on how far the objective is above its minimum.

        The dual point is the residuals, scaled until they are feasible. What the scaling costs is
        a divergence, which neither its share of the loss nor of Pearson's statistic can exceed.
        """
        kept = alpha / self.alpha_max if self.alpha_max > alpha else 1.0
        divergence = (1 - kept) * min(self.loss, (1 - kept) * self.pearson)
        return divergence + alpha * self.norm + kept * self.alignment + self.imbalance

    def objective(self, alpha: float) -> float:
        return self.loss + alpha * self.norm


class LassoSolver:
    """Keeps its hessian from one call to the next, which makes a path cheap."""

    def __init__(
        self,
        rows: Parts[LassoRows],
        penalty: Penalty,
        intercept: Floats,
        is_quadratic: bool,
        row_count: int,
    ) -> None:
        self.rows, self._is_quadratic = rows, is_quadratic
        self.outputs = outputs = len(intercept)
        self._scale, sign = penalty.scale.repeat(outputs), penalty.sign.repeat(outputs)
        self._scale[:outputs] = 1.0
        self._barred = np.where([sign < 0, sign > 0], np.inf, 0.0)
        coefficients = np.zeros(len(self._scale))
        coefficients[:outputs] = intercept
        # The last solve's whole move. A path is nearly straight, so the next will be like it.
        self._trend = np.zeros(len(self._scale))
        self.start = self._passed(coefficients, np.arange(len(penalty.scale)))
        # With every coefficient in the working set, a quadratic loss needs no more passes.
        takes_all = is_quadratic and len(penalty.scale) <= min(_FEW_COLUMNS, row_count)
        self._refresh(self.start, np.arange(len(self._scale) if takes_all else outputs))

    def solve(self, point: LassoPoint, alpha: float, tolerance: float) -> LassoPoint:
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

    def _prepare(self, point: LassoPoint, alpha: float, is_slow: bool) -> bool:
        """Bring the working set and its hessian up to date. Returns whether they changed."""
        if self._is_quadratic and len(self._model.places) == len(self._scale):
            return False
        is_active = point.coefficients != 0
        is_active[: self.outputs] = True
        outside = np.where(self._is_working, 0.0, np.where(is_active, np.inf, point.entry_alphas))
        is_short = outside.max() > alpha
        is_stale = is_slow and not self._is_quadratic and self._anchor is not point
        if not (is_short or is_stale):
            return False
        added = (outside > _NEARLY * alpha).nonzero()[0]
        most = max(_LEAST_ADDED, int(is_active.sum()))
        added = np.sort(added[np.argsort(-outside[added], kind="stable")[:most]])
        kept = self._is_working & (is_active | (point.entry_alphas > _NEARLY * alpha))
        if self._is_quadratic or not (is_stale or 3 * len(added) > kept.sum()):
            self._extend(added)
        else:
            self._refresh(point, np.union1d(kept.nonzero()[0], added))
        return True

    def model_on(self, places: Integers) -> "_Quadratic":
        """The quadratic model, on a working set that has these places."""
        if len(added := places[~self._is_working[places]]):
            self._extend(added)
        return self._model

    def _refresh(self, point: LassoPoint, places: Integers) -> None:
        self._anchor = point  # at which the hessian is taken
        self._adopt(places, self._hessian(places, places))

    def _extend(self, added: Integers) -> None:
        """Add rising places to the working set, and compute the hessian for those alone."""
        places = np.sort(np.concatenate([self._model.places, added]))
        old, new = places.searchsorted(self._model.places), places.searchsorted(added)
        hessian = np.empty((len(places), len(places)))
        hessian[old[:, None], old] = self._model.hessian
        hessian[new] = self._hessian(added, places)
        hessian[:, new] = hessian[new].T
        self._adopt(places, hessian)

    def _hessian(self, first: Integers, second: Integers) -> Floats:
        coefficients = self.by_output(self._anchor.coefficients)
        return self.rows.total(lambda rows: rows.hessian(coefficients, first, second))

    def _adopt(self, places: Integers, hessian: Floats) -> None:
        self._model = _Quadratic(places, hessian, self.outputs, self._is_quadratic)
        self._is_working = np.zeros(len(self._scale), bool)
        self._is_working[places] = True

    def _stepped(self, point: LassoPoint, alpha: float, accuracy: float) -> LassoPoint | None:
        """A Newton step, halved until the objective falls, or None if it will not."""
        step, before = self._newton_step(point, alpha, accuracy), point.objective(alpha)
        for _ in range(_MOST_HALVINGS):
            moved = self.at(point.coefficients + step, point.columns)
            if (fall := before - moved.objective(alpha)) > _ROUNDING:
                return moved
            if fall >= -_ROUNDING:  # too close to tell by the loss, but the gradients still can
                return moved if moved.gap(alpha) < point.gap(alpha) else None
            step /= 2
        return None

    def _newton_step(self, point: LassoPoint, alpha: float, accuracy: float) -> Floats:
        model, free = self._model, self._model.places[self.outputs :]
        gradient = point.gradient[model.places]
        now, scale = point.coefficients[free], self._scale[free]
        prices = alpha * scale + self._barred.take(free, axis=1)
        if len(point.columns) < len(self.start.columns):
            prices[:, ~self._may_use(point.columns)[free]] = np.inf
        # A gradient that is off by this much opens each of the gap's two parts by about `accuracy`.
        slack = min(
            accuracy / (point.norm or 1.0), alpha * math.sqrt(accuracy / self.start.pearson)
        )
        tolerances = max(slack, _ROUNDING) * scale
        found = _minimise(
            model.gram, model.centred(gradient), now, prices, tolerances, self._trend[free]
        )
        step = np.zeros(len(self._scale))
        step[model.places] = model.with_intercepts(gradient, found - now)
        return step

    def _may_use(self, columns: Integers) -> Array:
        """A flag for each place."""
        allowed = np.zeros((len(self._scale) // self.outputs, self.outputs), bool)
        allowed[columns] = True
        return allowed.ravel()

    def by_output(self, coefficients: Floats) -> Floats:
        """As (outputs, columns)."""
        return coefficients.reshape(-1, self.outputs).T

    def at(self, coefficients: Floats, columns: Integers) -> LassoPoint:
        """The point for coefficients that use only these columns."""
        if not (self._is_quadratic and self._is_working[columns].all()):
            return self._passed(coefficients, columns)
        places, start = self._model.places, self.start
        step, gradient = (coefficients - start.coefficients)[places], start.gradient.copy()
        gradient[places] += self._model.hessian @ step
        loss = max(start.loss + float(step @ (start.gradient + gradient)[places]) / 2, 0.0)
        return self._point(coefficients, columns, loss, 2 * loss, gradient)

    def _passed(self, coefficients: Floats, columns: Integers) -> LassoPoint:
        by_output = self.by_output(coefficients)
        loss, pearson, gradient, held = self.rows.total(lambda rows: rows.sums(by_output, columns))
        return self._point(coefficients, columns, loss, pearson, gradient.T.ravel(), held)

    def _point(
        self,
        coefficients: Floats,
        columns: Integers,
        loss: float,
        pearson: float,
        gradient: Floats,
        held_loss: float | None = None,
    ) -> LassoPoint:
        outputs = self.outputs
        if len(columns) * outputs < len(gradient):
            gradient = gradient * self._may_use(columns)
        entry = np.maximum(-gradient - self._barred[0], gradient - self._barred[1]) / self._scale
        entry[:outputs] = 0.0
        penalised = coefficients[outputs:]
        norm, alignment = np.abs(penalised) @ self._scale[outputs:], penalised @ gradient[outputs:]
        imbalance = max(map(abs, gradient[:outputs].tolist()))
        totals = map(float, (entry.max(), norm, alignment, imbalance))
        return LassoPoint(coefficients, loss, pearson, gradient, held_loss, columns, entry, *totals)


class _Quadratic:
    """The loss's second-order model, with the intercepts solved for, which centres the rest."""

    def __init__(self, places: Integers, hessian: Floats, outputs: int, is_exact: bool) -> None:
        """`places` is the working set. It rises, so that the intercepts come first."""
        self.places, self._outputs = places, outputs
        # That of many classes is large, and was multiplied in single precision anyway.
        self.hessian = hessian if outputs == 1 else hessian.astype(np.float32)
        matrix = _damped(hessian, is_exact)
        self._inverse = np.linalg.inv(matrix[:outputs, :outputs])
        self._centres = self._inverse @ matrix[:outputs, outputs:]
        self.gram = matrix[outputs:, outputs:] - matrix[outputs:, :outputs].dot(self._centres)

    def centred(self, gradient: Floats) -> Floats:
        """The gradient that goes with `gram`, from one at all of the places."""
        return gradient[self._outputs :] - gradient[: self._outputs] @ self._centres

    def with_intercepts(self, gradient: Floats, step: Floats) -> Floats:
        """A step of the other places, preceded by the intercepts' best answer to it."""
        answer = -self._inverse @ gradient[: self._outputs] - self._centres @ step
        return np.concatenate([answer, step])


def _damped(matrix: Floats, is_exact: bool) -> Floats:
    """With enough added to the diagonal to outweigh rounding, so collinear columns stay convex."""
    damped, diagonal = (matrix + matrix.T) / 2, matrix.diagonal()
    for damping in _EXACT_DAMPING if is_exact else _SINGLE_DAMPING:
        np.fill_diagonal(damped, diagonal * (1 + damping) + 1e-100)
        if is_exact or not lapack.dpotrf(damped.T, clean=False)[1]:
            break
    return damped


def _minimise(
    gram: Floats, gradient: Floats, start: Floats, prices: Floats, tolerances: Floats, hint: Floats
) -> Floats:
    """The coefficients at which each optimality condition holds to within its tolerance.

    `gradient` is the quadratic's at `start`. `prices` is (2, coefficients): the
    penalty on a unit above zero, and on one below. An infinite price forbids that sign.
    `hint` is a direction that is likely to be a good one, and is overwritten.
    """
    coefficients, gradient = start.copy(), gradient.copy()
    _glide(gram, gradient, coefficients, prices, hint, np.zeros(len(gradient)))
    sweeps = min(_SWEEPS + len(gradient) // 16, 1 + _LONGEST_RUN // (1 + gram.size))
    for _ in range(_MOST_LEAPS):
        if _sweep(gram, gradient, coefficients, prices, tolerances, sweeps):
            break
        check_interrupt()
        _leap(gram, gradient, coefficients, prices)
    return coefficients


@kernel
def _glide(
    gram: Array, gradient: Array, coefficients: Array, prices: Array, hint: Array, change: Array
) -> None:
    """Go as far along the hint as pays, with those coefficients that it takes nowhere near zero."""
    fall = curvature = 0.0
    for at in range(len(gradient)):
        if hint[at] and coefficients[at] * (coefficients[at] + _LONGEST_GLIDE * hint[at]) > 0:
            price = prices[0, at] if coefficients[at] > 0 else -prices[1, at]
            fall -= hint[at] * (gradient[at] + price)
            row, step = gram[at], hint[at]
            for other in range(len(row)):
                change[other] += step * row[other]
        else:
            hint[at] = 0.0
    for at in range(len(gradient)):
        curvature += hint[at] * change[at]
    if fall > 0 and curvature > 0:
        length = min(fall / curvature, _LONGEST_GLIDE)
        for at in range(len(gradient)):
            coefficients[at] += length * hint[at]
            gradient[at] += length * change[at]


@kernel
def _sweep(
    gram: Array, gradient: Array, coefficients: Array, prices: Array, tolerances: Array, sweeps: int
) -> bool:
    """Soft-threshold each coefficient in turn. Returns whether they have settled."""
    for _ in range(sweeps):
        settled = True
        for at in range(len(gradient)):
            hessian = gram[at, at]
            raw = hessian * coefficients[at] - gradient[at]
            kept = max(raw - prices[0, at], 0.0) + min(raw + prices[1, at], 0.0)
            wanted = kept / hessian if hessian > 0 else 0.0
            step = wanted - coefficients[at]
            if step:
                settled &= abs(step) * hessian <= tolerances[at]
                coefficients[at] = wanted
                row = gram[at]
                for other in range(len(row)):
                    gradient[other] += step * row[other]
        if settled:
            return True
    return False


def _leap(gram: Floats, gradient: Floats, coefficients: Floats, prices: Floats) -> None:
    """Head for the exact minimum under the present signs, in place.

    Descent crawls along correlated columns, but it finds the signs long before it arrives.
    """
    active = coefficients.nonzero()[0]
    if not len(active):
        return
    now, inner = coefficients[active], gram.take(active, axis=0).take(active, axis=1)
    downhill = -gradient[active] - np.where(now > 0, prices[0, active], -prices[1, active])
    _, step, failed = lapack.dposv(inner, downhill)
    if failed:
        return
    crosses = (now + step) * now < 0
    move = np.where(crosses, -now, step)
    if crosses.any():  # stop each one at zero, or all where the first gets there
        short = step * np.min(-now[crosses] / step[crosses])
        short = np.where((now + short) * now < 0, -now, short)
        move = max(move, short, key=lambda one: one @ (downhill - inner @ one / 2))
    coefficients[active] += move
    gradient += move @ gram[active]
