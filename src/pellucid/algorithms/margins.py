"""What of a table can be said with one column fewer (Lengerich and others, 2020)."""

import numpy as np

from pellucid.runtime.arrays import Array, Floats

_MOST_TURNS = 10_000


def side_sums(cells: Array, side: int) -> Array:
    """For each bin of one side, the sum of its (*bins) cells."""
    return np.asarray(cells.sum(axis=tuple(at for at in range(cells.ndim) if at != side)))


def margins(scores: Floats, weight: Floats, settled: float) -> list[Floats]:
    """For each side of (*bins, outputs), a table without that side. Their sum fits the scores.

    The fit is by weighted least squares, in turns, until none moves by `settled` of the height.
    """
    rest, least = scores.astype(np.float64), settled * np.abs(scores).max()
    sides = range(weight.ndim)
    shares = [weight / weight.sum(side, keepdims=True).clip(1e-300) for side in sides]
    parts = [np.zeros_like(rest.take(0, side)) for side in sides]
    for _ in range(_MOST_TURNS):
        largest = 0.0
        for side in sides:
            mean = (rest * shares[side][..., None]).sum(side)
            parts[side] += mean
            rest -= np.expand_dims(mean, side)
            largest = max(largest, np.abs(mean).max())
        if largest <= least:
            break
    return parts
