"""Minimises a quadratic plus an L1 penalty, by coordinate descent on its Gram matrix."""

import numpy as np
from scipy.linalg import lapack

from pellucid.runtime.arrays import Array, Floats
from pellucid.runtime.jit import kernel
from pellucid.runtime.threads import check_interrupt

_SWEEPS = 40  # between two leaps; more for many coefficients, as a leap costs their cube
_LONGEST_RUN = 2**30  # multiplications between two looks for Ctrl-C
_MOST_LEAPS = 50
_LONGEST_GLIDE = 1.5


def minimise(
    gram: Floats, slope: Floats, start: Floats, prices: Floats, tolerances: Floats, hint: Floats
) -> Floats:
    """The coefficients at which each optimality condition holds to within its tolerance.

    `slope` is minus the quadratic's gradient at `start`. `prices` is (2, coefficients): the
    penalty on a unit above zero, and on one below. An infinite price forbids that sign.
    `hint` is a direction that is likely to be a good one, and is overwritten.
    """
    coefficients, slope = start.copy(), slope.copy()
    _glide(gram, slope, coefficients, prices, hint, np.zeros(len(slope)))
    sweeps = min(_SWEEPS + len(slope) // 16, 1 + _LONGEST_RUN // (1 + gram.size))
    for _ in range(_MOST_LEAPS):
        if _sweep(gram, slope, coefficients, prices, tolerances, sweeps):
            break
        check_interrupt()
        _leap(gram, slope, coefficients, prices)
    return coefficients


@kernel
def _glide(
    gram: Array, slope: Array, coefficients: Array, prices: Array, hint: Array, bent: Array
) -> None:
    """Go as far along the hint as pays, with those coefficients that it takes nowhere near zero."""
    pull = curvature = 0.0
    for at in range(len(slope)):
        if hint[at] and coefficients[at] * (coefficients[at] + _LONGEST_GLIDE * hint[at]) > 0:
            price = prices[0, at] if coefficients[at] > 0 else -prices[1, at]
            pull += hint[at] * (slope[at] - price)
            row, step = gram[at], hint[at]
            for other in range(len(row)):
                bent[other] += step * row[other]
        else:
            hint[at] = 0.0
    for at in range(len(slope)):
        curvature += hint[at] * bent[at]
    if pull > 0 and curvature > 0:
        length = min(pull / curvature, _LONGEST_GLIDE)
        for at in range(len(slope)):
            coefficients[at] += length * hint[at]
            slope[at] -= length * bent[at]


@kernel
def _sweep(
    gram: Array, slope: Array, coefficients: Array, prices: Array, tolerances: Array, sweeps: int
) -> bool:
    """Soft-threshold each coefficient in turn. Returns whether they have settled."""
    for _ in range(sweeps):
        settled = True
        for at in range(len(slope)):
            bend = gram[at, at]
            pull = slope[at] + bend * coefficients[at]
            kept = max(pull - prices[0, at], 0.0) + min(pull + prices[1, at], 0.0)
            wanted = kept / bend if bend > 0 else 0.0
            step = wanted - coefficients[at]
            if step:
                settled &= abs(step) * bend <= tolerances[at]
                coefficients[at] = wanted
                row = gram[at]
                for other in range(len(row)):
                    slope[other] -= step * row[other]
        if settled:
            return True
    return False


def _leap(gram: Floats, slope: Floats, coefficients: Floats, prices: Floats) -> None:
    """Head for the exact minimum under the present signs, in place.

    Descent crawls along correlated columns, but it finds the signs long before it arrives.
    """
    active = coefficients.nonzero()[0]
    if not len(active):
        return
    now, inner = coefficients[active], gram.take(active, axis=0).take(active, axis=1)
    pull = slope[active] - np.where(now > 0, prices[0, active], -prices[1, active])
    _, step, failed = lapack.dposv(inner, pull)
    if failed:
        return
    crosses = (now + step) * now < 0
    move = np.where(crosses, -now, step)
    if crosses.any():  # stop each one at zero, or all where the first gets there
        short = step * np.min(-now[crosses] / step[crosses])
        short = np.where((now + short) * now < 0, -now, short)
        move = max(move, short, key=lambda one: one @ (pull - inner @ one / 2))
    coefficients[active] += move
    slope -= move @ gram[active]
