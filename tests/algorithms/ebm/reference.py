"""Plain float64 NumPy versions of the EBM's kernels, one bag and one step at a time."""

import itertools

import numpy as np

from pellucid.algorithms.ebm import tuning


def sweep(old_cell, new_cell, cells, pending, residual, hessian, trains):
    """The new residuals, and a histogram of shape (cells, 2, bags)."""
    residual = residual - pending[old_cell].astype(float)
    weight = trains * hessian[:, None].astype(float)
    histogram = np.zeros((cells, 2, 8))
    np.add.at(histogram, new_cell, np.stack([weight * residual, weight], axis=1))
    return residual, histogram


def _fit(G, H, regions, ridge):
    """A value for each cell from the regions' Newton steps, and the gain."""
    values = sum(region * G[region].sum() / (H[region].sum() + ridge) for region in regions)
    return values, (values * G).sum()


def _blend(fits, softness, faintest=0):
    values, gains = map(np.array, zip(*fits, strict=True))
    weights = np.maximum(1 + (gains / gains.max() - 1) / softness / 32, 0) ** 32
    weights *= gains >= faintest * gains.max()
    return np.average(values, axis=0, weights=weights), gains.max()


def _lone_steps(G, H, ridge, threshold, rate):
    moved = 0.0
    for _ in range(int(tuning.SHAPE_BUDGET / rate)):
        if (G - H * moved) ** 2 / (H + ridge) > threshold:
            moved += rate * (G - H * moved) / (H + ridge)
    return moved


def boost_shape(G, H, table, ordered, direction, noise, smoothing, threshold, rate, row_hessian):
    """The update for one bag."""
    ridge, steps = tuning.SHAPE_RIDGE_ROWS * row_hessian, int(tuning.SHAPE_BUDGET / rate)
    update, position = np.zeros(len(G)), np.arange(len(G))

    spike = max(threshold, tuning.SPIKE_GAIN * noise)
    gains = (G**2 / (H + ridge))[ordered:]
    leading = gains.max() / gains.sum() if len(gains) else 1
    share = max(leading, 1 / tuning.MOST_SHARING_LEVELS)
    level = max(threshold * share, min(threshold, tuning.LEVEL_GAIN * noise))

    def stumps(size):
        for cut in range(ordered - 1):
            sides = [position <= cut, (position > cut) & (position < ordered)]
            values, gain = _fit(G - H * update, H, sides, ridge)
            slack = max(direction * np.diff(table + update)[cut], 0)
            against = -direction * size * np.diff(values)[cut]
            share = slack / against if against > slack else 1
            yield share * values, share * gain

    for cell in range(ordered if ordered > 2 and not direction else 0):
        update[cell] += _lone_steps(G[cell], H[cell], ridge, spike, rate)  # none has few rows
    if ordered > 2 and not direction:
        own, left = H[:ordered], (G - H * update)[:ordered]
        rank = (own.cumsum() - own / 2) / own.sum() - 0.5
        held_back = own @ rank**2 + tuning.TREND_RIDGE_ROWS * row_hessian / 12
        update[:ordered] += smoothing * rank * (rank @ left) / held_back
    if ordered > 1:
        update += smoothing * np.mean([values for values, _ in stumps(smoothing)], axis=0)
        for _ in range(steps):
            fits = list(stumps(rate))
            if max(gain for _, gain in fits) > threshold:
                ramp, best = _blend(fits, tuning.SOFTNESS)
                basis = np.column_stack([position < ordered, ramp])
                gradient = basis.T @ (G - H * update)
                lead = best - gradient @ np.linalg.solve(basis.T * H @ basis, gradient)
                is_jump = lead > tuning.JUMP_GAIN * noise
                stride = 1 if direction else tuning.JUMP_STRIDE
                update += rate * (stride * _blend(fits, 2 * noise / best)[0] if is_jump else ramp)
    for cell in range(ordered, len(G)):
        held_back = H[cell] * (1 + smoothing) + tuning.SMOOTHING_RIDGE_ROWS * row_hessian
        update[cell] += smoothing * G[cell] / held_back
        update[cell] += _lone_steps(G[cell] - H[cell] * update[cell], H[cell], ridge, level, rate)
    return update


def boost_pair(G, H, threshold, rate, row_hessian):
    """The update for one bag, and the gain of its first step."""
    update, gains = np.zeros(G.shape), []
    x, y = np.indices(G.shape)
    for _ in range(int(tuning.PAIR_BUDGET / rate)):
        fits = [
            _fit(
                G - H * update,
                H,
                [
                    ((x > a) == high_x) & ((y > b) == high_y)
                    for high_x in (0, 1)
                    for high_y in (0, 1)
                ],
                tuning.PAIR_RIDGE_ROWS * row_hessian,
            )
            for a, b in itertools.product(range(G.shape[0] - 1), range(G.shape[1] - 1))
        ]
        values, gain = _blend(fits, tuning.SOFTNESS, tuning.FAINTEST)
        gains.append(gain)
        if gain > threshold:
            update += rate * values
    return update, gains[0]
