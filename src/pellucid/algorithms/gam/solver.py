"""Penalised iteratively reweighted least squares, which sees the rows only through their sums.

REML chooses each penalty's weight, its *lambda*, on the same quadratic model of the deviance.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy
from scipy.linalg import lapack
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, cg

from pellucid.algorithms.gam.design import Expander, GAMDesign
from pellucid.algorithms.gam.rows import GAMRows, GAMSums
from pellucid.losses.base import Loss
from pellucid.runtime.arrays import Floats
from pellucid.runtime.parts import Parts
from pellucid.runtime.progress import report
from pellucid.runtime.threads import check_interrupt

_MOST_ROUNDS = 200
_MOST_HALVINGS = 25
_FULL_ROUNDS, _LEAST_SHARE = 10, 0.1  # after these, only a share of each step may be taken
# Of the lambdas in one round: usually, and if they cost little beside a pass over the rows.
_UPDATES, _MOST_UPDATES = 3, 10
_TOLERANCE = 1e-3  # of the deviance that a further step would gain, over the dispersion

_MOST_CONJUGATE_STEPS = 50
_ENOUGH = 0.01  # of the squared residual, in the step of many classes

_REML_TOLERANCE = 2e-3  # of the REML criterion's gradient in the logarithm of each lambda
_MANY = 200  # degrees of freedom, beyond which the tolerance grows with them
_LONGEST_STEP = 2.0  # in that logarithm
_FASTER, _SLOWER, _MOST_GAIN = 1.6, 0.4, 30.0
# As shares of the rows' information: enough to factorise, and the limits of a lambda.
_RIDGE, _WEAKEST, _STRONGEST = 1e-11, 1e-9, 1e8
# Separable classes send effects to infinity, unless a standard deviation of 10 is assumed for
# them, on the scale of log-odds or log rates.
_VAGUE = 0.01
_LEAST_DISPERSION = 1e-14

_CHUNK_VALUES = 2**18
_RESIDUAL, _MOST_STEPS = 1e-9, 500  # of conjugate gradients


@dataclass(frozen=True, eq=False)
class GAMSolution:
    coefficients: Floats  # (coefficients, outputs)
    covariances: Floats  # (outputs, dense, dense)
    variances: Floats  # (outputs, coefficients)
    freedom: Floats  # (coefficients,): each one's effective degrees of freedom, over all outputs
    credibility: Floats  # (wide coefficients, outputs): the weight of a level's own rows
    dispersion: float
    converged: bool


def solve(
    design: GAMDesign,
    rows: Parts[GAMRows],
    objective: Loss,
    intercept: Floats,
    least_dispersion: float | None,
    weight: float,
    row_count: int,
) -> GAMSolution:
    """Alternate between updating the lambdas and taking a Newton step under them.

    `weight` is that of all the rows, which is their effective number.
    """
    coefficients = np.zeros((design.size, objective.outputs))
    coefficients[0] = intercept
    sums, is_exact = _sums(rows, coefficients), objective.is_quadratic
    smoother = _Smoother(design, sums, weight, least_dispersion, not objective.link.has_units)
    effort = design.dense_size**2 * design.size // 8 + 10**6
    affordable = min(_UPDATES + row_count * Expander(design).entries ** 2 // effort, _MOST_UPDATES)
    damper = _Damper()
    for number in range(1, _MOST_ROUNDS + 1):
        report("Smoothing", f"round {number}")
        for _ in range(1 if objective.outputs > 1 else min(affordable, 2 * number)):
            smoother.factorise(sums)
            downhill = -sums.gradient - smoother.precision[:, None] * coefficients
            step = _newton_step(rows, smoother, coefficients, downhill)
            if settled := smoother.review(sums, step, coefficients + step):
                break
        best, lost = coefficients + step, np.zeros(design.size)
        if len(design.rises) and (settled or not is_exact or number == _MOST_ROUNDS):
            best, lost = monotone_optimum(
                design.rises, best, smoother.inverses[0], smoother.precision, design.room
            )
        gain = np.vdot(best - coefficients, downhill) / smoother.dispersion
        if converged := settled and bool(is_exact or gain < _TOLERANCE):
            break
        if is_exact:  # least squares is its own quadratic model, so one pass serves it
            continue
        goal = damper.goal(coefficients, best, downhill, gain) if number > _FULL_ROUNDS else best
        if lower := _descend(rows, coefficients, sums, goal, smoother.precision, weight):
            coefficients, sums = lower
        elif settled:
            break
    return GAMSolution(
        best if converged or is_exact else coefficients,
        *smoother.covariances(),
        smoother.freedom - lost,
        np.column_stack([one.credibility for one in smoother.inverses]),
        smoother.dispersion,
        converged,
    )


class _Damper:
    """Shortens the steps for good, each time that one goes back on the last and is hardly smaller.

    Each step lowers the deviance under its own lambdas, so halving does not stop the two from
    swinging for ever. They do so where a few large targets make the expected hessian a poor guide.
    """

    def __init__(self) -> None:
        self._share, self._move, self._gain = 1.0, np.zeros(1), np.inf

    def goal(self, start: Floats, best: Floats, downhill: Floats, gain: float) -> Floats:
        if (self._move * downhill).sum() < 0 and gain > self._gain / 2:
            self._share = max(self._share / 2, _LEAST_SHARE)
        self._move, self._gain = self._share * (best - start), gain
        return start + self._move


def _sums(rows: Parts[GAMRows], coefficients: Floats) -> GAMSums:
    return rows.total(lambda part: part.sums(coefficients))


def _descend(
    rows: Parts[GAMRows],
    start: Floats,
    before: GAMSums,
    goal: Floats,
    precision: Floats,
    weight: float,
) -> tuple[Floats, GAMSums] | None:
    """Go toward the goal, halving the step while the penalised deviance would rise."""
    limit = before.deviance + (precision @ start**2).sum() + 1e-12 * weight
    for _ in range(_MOST_HALVINGS):
        with np.errstate(all="ignore"):
            sums = _sums(rows, goal)
        is_lower = sums.deviance + (precision @ goal**2).sum() <= limit
        if is_lower and np.isfinite(sums.hessian).all():
            return goal, sums
        goal = (start + goal) / 2
    return None


def _newton_step(
    rows: Parts[GAMRows], smoother: "_Smoother", coefficients: Floats, downhill: Floats
) -> Floats:
    """Many classes step together, by conjugate gradients that each one's own inverse guides."""
    inverses = smoother.inverses
    if len(inverses) == 1:
        return inverses[0] @ downhill
    products = rows.through(lambda part: part.hessian_times(coefficients))
    step, direction, size, enough = np.zeros_like(downhill), np.zeros_like(downhill), np.inf, None
    for _ in range(_MOST_CONJUGATE_STEPS):
        downhill = downhill - downhill.mean(axis=1, keepdims=True)
        guided = np.column_stack([one @ downhill[:, at] for at, one in enumerate(inverses)])
        guided -= guided.mean(axis=1, keepdims=True)
        size, previous = float(np.vdot(downhill, guided)), size
        enough = _ENOUGH * size if enough is None else enough
        if size <= enough:
            break
        direction = guided + size / previous * direction
        change = products.total(lambda times: times(direction))  # noqa: B023
        change += smoother.precision[:, None] * direction
        length = size / np.vdot(direction, change)
        step, downhill = step + length * direction, downhill - length * change
    return step


def monotone_optimum(
    rises: Floats,
    best: Floats,
    inverse: "_Inverse | Floats",
    precision: Floats,
    room: Floats | float = 0.0,
) -> tuple[Floats, Floats]:
    """The best coefficients for which no rise is below -`room`, and the freedom that each loses.

    The dual of that quadratic programme is a small non-negative least squares problem.
    """
    if (rises @ best[:, 0] + room >= 0).all():
        return best, np.zeros(len(best))
    moves = inverse @ rises.T
    sizes = np.sqrt((rises.T * moves).sum(axis=0))
    moves, rises = moves / sizes, rises / sizes[:, None]
    values, vectors = np.linalg.eigh(rises @ moves)
    roots = np.sqrt(values.clip(1e-13))
    shortfall = -(vectors.T @ (rises @ best[:, 0] + room / sizes)) / roots
    forces = scipy.optimize.nnls(roots[:, None] * vectors.T, shortfall, maxiter=100 * len(rises))[0]
    tight, moved = rises[forces > 0], moves[:, forces > 0]
    weights = moved @ np.linalg.pinv(tight @ moved, hermitian=True)
    lost = (weights * (tight.T - precision[:, None] * moved)).sum(axis=1)
    return best + (moves @ forces)[:, None], lost


class _Smoother:
    """The Fellner-Schall update, lengthened while a lambda keeps moving the same way.

    All classes share a lambda. Each is factorised as if the others were known, and of their
    effects one class's worth is idle, since what they have in common changes no probability.
    """

    def __init__(
        self,
        design: GAMDesign,
        first: GAMSums,
        rows: float,
        least_dispersion: float | None,
        has_link: bool,
    ) -> None:
        """`rows` is their effective number. Without a least value, the dispersion is one."""
        self._least_dispersion = least_dispersion
        self._design, self._rows, self._vague = design, rows, _VAGUE * has_link
        diagonal = first.hessian.diagonal(axis1=1, axis2=2).mean(axis=0)
        if wide := [one.diagonal(design.dense_functions) for one in first.borders]:
            diagonal = np.append(diagonal, np.mean(wide, axis=0))
        self._information, penalties = diagonal[0], design.penalties
        seen = penalties.astype(bool) @ diagonal / penalties.sum(axis=1)
        self._lambdas = (0.1 * seen).clip(_WEAKEST * self._information)
        self._gains, self._steps = np.ones(len(penalties)), np.zeros(len(penalties))
        self._share = 1 - 1 / len(first.hessian) or 1.0
        self.dispersion = 1.0

    def factorise(self, sums: GAMSums) -> None:
        """Move the lambdas as `review` proposed, and invert the hessian under them."""
        self._lambdas = self._lambdas * np.exp(self._steps)
        self.precision = self._lambdas @ self._design.penalties + _RIDGE * self._information
        self.precision += self._vague * self.dispersion * self._design.steepness
        self.inverses = _inverses(self._design, sums, self.precision)
        each = [1 - self.precision * inverse.diagonal for inverse in self.inverses]
        self.freedom = self._share * np.sum(each, axis=0).clip(0)  # of each coefficient

    def review(self, sums: GAMSums, step: Floats, best: Floats) -> bool:
        """Propose lambdas, given the step to the best coefficients. Say if they have settled."""
        if self._least_dispersion is not None:
            change = self.inverses[0].hessian_times(step[:, 0])
            left = sums.pearson + float(step[:, 0] @ (2 * sums.gradient[:, 0] + change))
            spent = float(self.freedom @ self._design.inflation)
            estimate = left / max(self._rows - spent, 1e-3)
            self.dispersion = max(estimate, self._least_dispersion, _LEAST_DISPERSION)
        held = self._lambdas[:, None] * self._design.penalties
        expected = held @ (self.freedom / self.precision)
        found = held @ ((best**2).sum(axis=1) / self._design.inflation) / self.dispersion
        wanted = np.log((expected + 1e-12) / (found + 1e-12))
        weakest = max(_WEAKEST * self._information, self._vague * self.dispersion)
        limits = np.log([[weakest], [_STRONGEST * self._information]] / self._lambdas)
        # The gradient also vanishes where a lambda is far too large, so it alone does not settle.
        tolerance = _REML_TOLERANCE * len(self.inverses) ** 2 * np.maximum(expected / _MANY, 1)
        is_level = (np.abs(expected - found) < tolerance) & ((wanted > -0.1) | (found < 1e-7))
        is_level |= np.abs(wanted.clip(*limits)) < 1e-6
        turn = np.sign(wanted * self._steps)
        self._gains *= np.where(turn > 0, _FASTER, np.where(turn < 0, _SLOWER, 1.0))
        self._gains = np.minimum(self._gains, np.where(turn < 0, 1.0, _MOST_GAIN))
        steps = (self._gains * wanted).clip(-_LONGEST_STEP, _LONGEST_STEP).clip(*limits)
        self._steps = np.where(is_level & (expected < tolerance), 0.0, steps)
        return bool(is_level.all())

    def covariances(self) -> tuple[Floats, Floats]:
        """Between the dense coefficients, and the variances of all.

        Of many classes, each less their mean, as if independent. That errs on the wide side.
        """
        widening = np.sqrt(self._design.inflation[: self._design.dense_size])
        dense = np.empty((len(self.inverses), len(widening), len(widening)))
        for own, inverse in zip(dense, self.inverses, strict=True):
            np.multiply(inverse.dense(), self.dispersion * widening, out=own)
        dense *= widening[:, None]
        variances = np.array([one.diagonal for one in self.inverses]) * self._design.inflation
        return _less_their_mean(dense), _less_their_mean(self.dispersion * variances)


def _less_their_mean(each: Floats) -> Floats:
    """In place, as these are the fit's largest arrays."""
    if (classes := len(each)) > 1:
        shared = each.mean(axis=0) / classes
        each *= 1 - 2 / classes
        each += shared
    return each


def _inverses(design: GAMDesign, sums: GAMSums, precision: Floats) -> list["_Inverse"]:
    if not sums.borders:
        return [_Inverse(hessian, precision) for hessian in sums.hessian]
    outputs = zip(sums.hessian, sums.borders, strict=True)
    return [_BorderedInverse(design, *own, precision) for own in outputs]


class _Inverse:
    """For a design with no wide term."""

    credibility = np.empty(0)

    def __init__(self, hessian: Floats, precision: Floats) -> None:
        self._root, self._hessian = inverse_root(hessian, precision), hessian
        self.diagonal = np.einsum("ij,ij->j", self._root, self._root)

    def dense(self) -> Floats:
        """Its block for the dense coefficients, which most rounds do without."""
        return self._root.T @ self._root

    def __matmul__(self, vectors: Floats) -> Floats:
        return self._root.T @ (self._root @ vectors)

    def hessian_times(self, vector: Floats) -> Floats:
        """The hessian, without the penalties, times a vector."""
        return self._hessian @ vector


class _BorderedInverse(_Inverse):
    """No row has two levels of one column, so their block is diagonal, and can be eliminated.

    That is exact for the widest term. Any other is solved for by conjugate gradients, and its
    variances allow only for the widest, which is right where that is nested in it.
    """

    def __init__(
        self, design: GAMDesign, hessian: Floats, border: csr_array, precision: Floats
    ) -> None:
        self._design, self._whole, self._precision = design, hessian, precision
        self._outer = border[:, : design.dense_functions]
        self._inner = border[:, design.dense_functions :]
        dense = design.dense_size
        widest = design.coefficients[design.wide_terms[0]].stop - dense
        self._edge, pivots = self._outer[:widest], self._inner.diagonal() + precision[dense:]
        self.credibility = 1 - precision[dense:] / pivots  # of each level, were all else known
        self._shares = 1 / pivots[:widest]
        explained = np.zeros((design.dense_functions,) * 2)
        for span, rows in self._chunks():
            rows *= np.sqrt(self._shares[span, None])
            explained += rows.T @ rows
        super().__init__(hessian - design.reduced_square(explained), precision[:dense])
        overlaps = self._inner[widest:, :widest].power(2)
        self._others = 1 / (pivots[widest:] - overlaps @ self._shares)
        self._dense = self.dense()
        spread = design.amounts(design.amounts(self._dense).T)
        passed_on = np.concatenate([(rows @ spread * rows).sum(1) for _, rows in self._chunks()])
        own = self._shares + self._shares**2 * (passed_on + self._others @ overlaps)
        self.diagonal = np.concatenate([self.diagonal, own, self._others])

    def _chunks(self) -> Iterator[tuple[slice, Floats]]:
        step = 1 + _CHUNK_VALUES // self._edge.shape[1]
        for start in range(0, len(self._shares), step):
            check_interrupt()
            yield slice(start, start + step), self._edge[start : start + step].toarray()

    def __matmul__(self, vectors: Floats) -> Floats:
        if vectors.ndim == 2:
            return np.column_stack([self @ one for one in vectors.T])
        if not len(self._others):
            return self._eliminated(vectors)
        shape = (len(vectors),) * 2
        whole, guide = (LinearOperator(shape, one) for one in (self._times, self._eliminated))
        return np.asarray(cg(whole, vectors, rtol=_RESIDUAL, maxiter=_MOST_STEPS, M=guide)[0])

    def _eliminated(self, vector: Floats) -> Floats:
        """The solution, if no other wide term overlapped the rest."""
        design, size = self._design, len(self._dense)
        dense, widest, others = np.split(vector, [size, size + len(self._shares)])
        dense = self._dense @ (dense - design.reduced((widest * self._shares) @ self._edge))
        widest = self._shares * (widest - self._edge @ design.amounts(dense))
        return np.concatenate([dense, widest, self._others * others])

    def _times(self, vector: Floats) -> Floats:
        check_interrupt()
        return self.hessian_times(vector) + self._precision * vector

    def hessian_times(self, vector: Floats) -> Floats:
        dense, wide = np.split(vector, [len(self._dense)])
        above = self._whole @ dense + self._design.reduced(wide @ self._outer)
        below = self._outer @ self._design.amounts(dense) + self._inner @ wide
        return np.concatenate([above, below])


def inverse_root(hessian: Floats, precision: Floats | float) -> Floats:
    """R, such that R.T @ R inverts the penalised hessian.

    If rounding has left that indefinite, its diagonal is raised.
    """
    for lift in (0.0, 1e-12, 1e-9, 1e-6, 1e-3, 1.0):
        matrix = hessian.copy()
        matrix.flat[:: len(matrix) + 1] += precision + lift * hessian.diagonal().max()
        factor, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
        if not failed:
            break
    return np.asarray(lapack.dtrtri(factor, lower=True, overwrite_c=True)[0])
