"""What noisy readings of a column's cells say of its true effects.

A reading has a `precision`, which is one over its variance. Each prior's size is unknown, and is
averaged over, so that a band does not close up where the likeliest size is zero.
"""

import math
from typing import NamedTuple

import numpy as np

from pellucid.algorithms.finishing.cells import Subsets
from pellucid.runtime.arrays import Floats

_KNOTS, _JUMPS = 20, 10
CURVE_RANK = 1 + _KNOTS
_SIZES = np.linspace(0, 1, 28)  # of a prior, from the least to the greatest, in logarithms
_BETWEEN_JUMPS = 0.03  # how far a stepped curve wanders besides, as a share of its jumps
_SHARPNESS = 6  # the power by which the likeliest places for a spline's jumps are picked out
# The least size of a prior, and a jump's price in log-likelihood, since the same rows placed it.
# A spline's own band allows for gentle bends, but for no jump, so it needs less of both.
_USUAL, _FOR_SPLINES = (1.0, 2.0), (0.03, 1.0)
_STANDS_OUT = 3.5  # standard errors, beyond which a cell begins to leave its curve
_LEAST_CREDIBILITY = 0.25  # a thin level may be unlike the rest, whatever they agree on


class Posterior(NamedTuple):
    """Its covariance is `factor @ factor.T`, with `own` added to the diagonal."""

    mean: Floats  # (cells,)
    factor: Floats  # (cells, rank)
    own: Floats  # (cells,)


def of_curve(
    place: Floats, readings: Floats, precision: Floats, fitted: Floats, is_spline: bool
) -> Posterior:
    """About its mean: a free line, plus a smooth, a rough or a stepped curve, as suits them best.

    `place` rises from zero to one. The `fitted` scores propose where the jumps are.
    """
    share = precision / precision.sum()
    line = place - share @ place
    line /= np.sqrt(precision @ line**2)
    rises, (least, price) = fitted[1:] - fitted[:-1], _FOR_SPLINES if is_spline else _USUAL
    if is_spline:
        rises = _smoothed_jumps(place, rises, precision * (readings - fitted))
    bases, jumps = _priors(place, np.abs(rises))
    bases -= (share @ bases)[:, None]
    bases -= line[:, None] * ((precision * line) @ bases)[:, None]
    bases /= np.sqrt((precision @ bases**2).sum(axis=1) + 1e-300)[:, None, None]
    values, vectors = np.linalg.eigh(bases.swapaxes(1, 2) * precision @ bases)
    centred, values = readings - share @ readings, values.clip(0)[:, None]
    pulls = ((precision * centred) @ bases)[:, None] @ vectors
    sizes = least * (min(1e3 + 1e2 * precision @ centred**2, 1e10) / least) ** _SIZES[:, None]
    variances = sizes / (1 + sizes * values)  # (priors, sizes, directions)
    likelihood = (pulls**2 * variances - np.log1p(sizes * values)).sum(axis=2) / 2
    chances = _chances(likelihood - [[0], [0], [price * jumps]])
    best = chances.sum(axis=1).argmax()
    mean, variance = _mixed(chances[best, :, None], pulls[best] * variances[best], variances[best])
    directions = bases[best] @ vectors[best]
    curve = line * ((precision * line) @ centred) + directions @ mean
    left = centred - curve
    apart = 1 - _STANDS_OUT**2 / np.maximum(precision * left**2, _STANDS_OUT**2)
    factor = np.column_stack([line, directions * np.sqrt(variance)])
    own = np.divide(apart, precision, out=np.zeros(len(apart)), where=apart > 0)
    return Posterior(curve + apart * left, factor * (1 - apart[:, None]), own)


def _smoothed_jumps(place: Floats, rises: Floats, pulls: Floats) -> Floats:
    """A spline runs above the rows before a jump up, and below them after it."""
    signs = (-rises / (place[1:] - place[:-1] + 1e-9) * pulls.cumsum()[:-1]).clip(0)
    return (signs / (signs.max() or 1.0)) ** _SHARPNESS


def _priors(place: Floats, rises: Floats) -> tuple[Floats, float]:
    """(priors, cells, functions) with independent and like amounts, and how many jumps."""
    hinges = np.maximum(_KNOTS * place[:, None] - np.arange(_KNOTS), 0)
    rises = np.concatenate([rises, np.zeros(_JUMPS)])
    largest = (-rises).argsort(kind="stable")[:_JUMPS]
    rises = rises[largest] / (math.hypot(*rises[largest]) or 1.0)
    jumps = rises * (np.arange(len(place))[:, None] > largest)
    between = _BETWEEN_JUMPS / 2 * np.minimum(hinges[:, ::2], 2)
    stepped = np.concatenate([jumps, between], axis=1)
    return np.array([hinges, np.minimum(hinges, 1), stepped]), max(rises.sum() ** 2, 1)


def of_levels(
    terms: Subsets, readings: Floats, precision: Floats, widest: Floats
) -> tuple[Floats, Floats]:
    """The means and variances of effects that scatter about their term's mean, up to `widest`."""
    least = 0.3 / np.sqrt(terms.greatest(precision))
    sizes = least[:, None] * np.maximum(widest / least, 10)[:, None] ** _SIZES
    scatter = sizes[terms.of] ** 2  # (levels, sizes)
    odds = precision[:, None] * scatter
    weight, credibility = precision[:, None] / (1 + odds), odds / (1 + odds)
    total = terms.sums(weight)
    centre = (terms.sums(weight * readings[:, None]) / total)[terms.of]
    misfit = terms.sums(weight * (readings[:, None] - centre) ** 2 + np.log1p(odds))
    chances = _chances(np.log(sizes) - (misfit + np.log(total)) / 2, axis=1)[terms.of]
    means = centre + credibility * (readings[:, None] - centre)
    variances = (1 - credibility) * (scatter + (1 - credibility) / total[terms.of])
    mean, variance = _mixed(chances.T, means.T, variances.T)
    floor = _LEAST_CREDIBILITY / np.maximum(precision, widest[terms.of] ** -2)
    return mean, np.maximum(variance, floor)


def _chances(likelihood: Floats, axis: int | None = None) -> Floats:
    return np.exp(likelihood - likelihood.max(axis, keepdims=True))


def _mixed(chances: Floats, means: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """Over the first axis."""
    chances = chances / chances.sum(axis=0)
    mean = (chances * means).sum(axis=0)
    return mean, (chances * (variances + (means - mean) ** 2)).sum(axis=0)
