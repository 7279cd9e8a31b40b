"""What noisy readings of a column's cells say of its true effects.

A reading has a `precision`, which is one over its variance. Each prior's size is unknown, and is
averaged over, so that a band does not close up where the likeliest size is zero.
"""

from typing import NamedTuple

import numpy as np

from pellucid.algorithms.finishing.cells import Subsets
from pellucid.runtime.arrays import Array, Floats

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
    """Its covariance is `factor @ factor.T`, with `own` added to the diagonal.

    From `of_curves`, each array has a first axis of curves.
    """

    mean: Floats  # (cells,)
    factor: Floats  # (cells, rank)
    own: Floats  # (cells,)


def of_curves(
    place: Floats, readings: Floats, precision: Floats, fitted: Floats, is_spline: Array
) -> Posterior:
    """About its mean: a free line, plus a smooth, a rough or a stepped curve, as suits them best.

    Arrays are (curves, cells). A shorter curve repeats its last cell, without any precision.
    `place` rises from zero to one. The `fitted` scores propose where the jumps are.
    """
    share = precision / precision.sum(axis=1, keepdims=True)
    centred, line = readings - _dots(share, readings), place - _dots(share, place)
    line /= np.sqrt(_dots(precision, line**2))
    rises = fitted[:, 1:] - fitted[:, :-1]
    if is_spline.any():
        smoothed = _smoothed_jumps(place, rises, precision * (readings - fitted))
        rises[is_spline] = smoothed[is_spline]
    bases, jumps = _priors(place, np.abs(rises))
    free = np.stack([np.ones(line.shape), line], axis=1)[:, None]
    bases -= bases @ np.stack([share, precision * line], axis=2)[:, None] @ free
    least, price = np.where(is_spline[:, None], _FOR_SPLINES, _USUAL).T
    directions, mean, variance = _under_best_prior(bases, centred, precision, least, price * jumps)
    curve = line * _dots(precision * line, centred) + (mean[:, None] @ directions)[:, 0]
    left = centred - curve
    apart = 1 - _STANDS_OUT**2 / np.maximum(precision * left**2, _STANDS_OUT**2)
    factor = np.concatenate([line[:, None], directions * np.sqrt(variance)[..., None]], axis=1)
    own = np.divide(apart, precision, out=np.zeros(apart.shape), where=apart > 0)
    return Posterior(curve + apart * left, (factor * (1 - apart[:, None])).swapaxes(1, 2), own)


def _dots(first: Floats, second: Floats) -> Floats:
    return (first * second).sum(axis=1, keepdims=True)


def _under_best_prior(
    bases: Floats, readings: Floats, precision: Floats, least: Floats, price: Floats
) -> tuple[Floats, Floats, Floats]:
    """(curves, directions, cells) whose amounts are independent, and their means and variances.

    A prior's size is at `least` so much, and the last prior pays a `price` in log-likelihood.
    """
    weighted = bases * precision[:, None, None]
    gram = weighted @ bases.swapaxes(2, 3)
    scale = np.einsum("cpii->cp", gram)[..., None, None] + 1e-300
    values, vectors = np.linalg.eigh(gram / scale)
    vectors /= np.sqrt(scale)
    pulls = (weighted @ readings[:, None, :, None]).swapaxes(2, 3) @ vectors
    most = np.minimum(1e3 + 1e2 * _dots(precision, readings**2), 1e10)
    sizes = (least[:, None] * (most / least[:, None]) ** _SIZES)[:, None, :, None]
    gains = 1 + sizes * np.maximum(values, 0)[:, :, None]  # (curves, priors, sizes, directions)
    variances = sizes / gains
    likelihood = ((variances @ pulls.swapaxes(2, 3) ** 2)[..., 0] - np.log(gains.prod(axis=3))) / 2
    likelihood[:, -1] -= price[:, None]
    chances = _chances(likelihood, axis=(1, 2))
    best = np.arange(len(bases)), chances.sum(axis=2).argmax(axis=1)
    amounts = _mixed(chances[best][..., None], pulls[best] * variances[best], variances[best])
    return vectors[best].swapaxes(1, 2) @ bases[best], *amounts


def _smoothed_jumps(place: Floats, rises: Floats, pulls: Floats) -> Floats:
    """A spline runs above the rows before a jump up, and below them after it."""
    signs = (-rises / (np.diff(place) + 1e-9) * pulls.cumsum(axis=1)[:, :-1]).clip(0)
    largest = signs.max(axis=1, keepdims=True)
    return (signs / np.where(largest > 0, largest, 1.0)) ** _SHARPNESS


def _priors(place: Floats, rises: Floats) -> tuple[Floats, Floats]:
    """(curves, priors, functions, cells) with independent and like amounts, and how many jumps."""
    curves, cells = place.shape
    bases = np.empty((curves, 3, _KNOTS, cells))
    smooth, rough, stepped = bases.swapaxes(0, 1)
    np.maximum(_KNOTS * place[:, None] - np.arange(_KNOTS)[:, None], 0, out=smooth)
    np.minimum(smooth, 1, out=rough)
    rises = np.concatenate([rises, np.zeros((curves, _JUMPS))], axis=1)
    largest = (-rises).argsort(kind="stable")[:, :_JUMPS]
    rises = rises[np.arange(curves)[:, None], largest]
    length = np.hypot.reduce(rises, axis=1, keepdims=True)
    rises /= np.where(length > 0, length, 1.0)
    stepped[:, :_JUMPS] = rises[..., None] * (np.arange(cells) > largest[..., None])
    stepped[:, _JUMPS:] = _BETWEEN_JUMPS / 2 * np.minimum(smooth[:, ::2], 2)
    return bases, np.maximum(rises.sum(axis=1) ** 2, 1)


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
    mean, variance = _mixed(chances, means, variances)
    floor = _LEAST_CREDIBILITY / np.maximum(precision, widest[terms.of] ** -2)
    return mean, np.maximum(variance, floor)


def _chances(likelihood: Floats, axis: int | tuple[int, ...]) -> Floats:
    return np.exp(likelihood - likelihood.max(axis, keepdims=True))


def _mixed(chances: Floats, means: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """Over the second axis, which is that of the priors' sizes."""
    chances = chances / chances.sum(axis=1, keepdims=True)
    mean = _dots(chances, means)
    return mean[:, 0], _dots(chances, variances + (means - mean) ** 2)[:, 0]
