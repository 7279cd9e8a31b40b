"""k-means on several columns: the best of a few k-means++ starts, refined on all the rows."""

import numpy as np

from pellucid.algorithms.discretize.space import Points, Space
from pellucid.runtime.arrays import Floats, Integers
from pellucid.runtime.threads import Workers

_STARTS, _START_ROWS = 10, 20_000
_MOST_ROUNDS = 100
_SETTLED = 1e-5  # a round that lowers the squared distances by a smaller share is the last


def find_cells(
    space: Space,
    points: Points,
    weight: Floats,
    most: int,
    rng: np.random.Generator,
    workers: Workers,
) -> tuple[Floats, Integers]:
    """The centres, in the order of their first number, and each row's cell. No cell is empty."""
    weight = weight / weight.max() * ~points.is_blank
    trial = _trial_rows(points, weight, rng)
    starts = [
        _refined(space, *trial, _seeds(space, *trial, most, rng, workers), workers)
        for _ in range(_STARTS)
    ]
    least = min(error for _, error in starts)
    best = next(centres for centres, error in starts if error <= least * (1 + _SETTLED))
    centres, _ = _refined(space, points, weight, best, workers)
    centres = centres[:, np.lexsort(centres[::-1].round(9))]
    cells = space.cells(points, centres, workers)
    is_used = np.bincount(cells, minlength=centres.shape[1] + 1)[:-1] > 0
    return centres[:, is_used], np.append(0, is_used.cumsum())[cells]


def _trial_rows(points: Points, weight: Floats, rng: np.random.Generator) -> tuple[Points, Floats]:
    """The rows, or a sample of many, sorted so that draws ignore their order and repeats."""
    key = np.zeros(len(weight))
    for column in (*points.numbers.T, *points.levels.T):
        key += np.nan_to_num(column, nan=np.pi) * rng.normal()
    order = key.argsort()
    order = order[weight[order] > 0]
    if len(order) <= _START_ROWS:
        return points.take(order), weight[order]
    # Far rows are drawn more often and count for less, so that a small, distant group is met.
    far = weight[order] * np.einsum("rc,rc->r", *[np.nan_to_num(points.numbers)] * 2)[order]
    chance = weight[order] / weight.sum() + far / (far.sum() or 1.0)
    drawn = _drawn(chance, (np.arange(_START_ROWS) + rng.random()) / _START_ROWS)
    return points.take(order[drawn]), weight[order[drawn]] / chance[drawn]


def _drawn(chance: Floats, quantiles: Floats) -> Integers:
    running = chance.cumsum()
    return np.minimum(running.searchsorted(quantiles * running[-1], "right"), len(chance) - 1)


def _seeds(
    space: Space,
    points: Points,
    weight: Floats,
    most: int,
    rng: np.random.Generator,
    workers: Workers,
) -> Floats:
    """Rows drawn in proportion to their squared distance from those drawn before."""
    seeds, chance, distances = [], weight, np.full(len(weight), np.inf)
    for quantile in rng.random((most, 1)):
        row = points.take(_drawn(chance, quantile))
        seeds.append(space.assign(row, np.ones(1), space.middle, workers).means)
        away = space.assign(points, weight, seeds[-1], workers).distances
        distances = np.minimum(distances, away)
        if not (chance := weight * distances).any():
            break
    return np.hstack(seeds)


def _refined(
    space: Space, points: Points, weight: Floats, centres: Floats, workers: Workers
) -> tuple[Floats, float]:
    """Lloyd's rounds. Returns the centres and their weighted sum of squared distances."""
    error = np.inf
    for _ in range(_MOST_ROUNDS):
        _, distances, centres = space.assign(points, weight, centres, workers)
        before, error = error, float(np.sum(weight * distances))
        if before - error <= _SETTLED * error:
            break
    return centres, error
