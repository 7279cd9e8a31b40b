"""Which of a table's bins to merge, by dynamic programming.

A merged bin scores the weighted mean of its parts. The loss is the sum of the squared changes
in score, each times its bin's hessian.
"""

import numpy as np

from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.jit import helper, kernel

# A bin's moments: its weight and its hessian, each also times its score.
_WEIGHT, _TOTAL, _HESSIAN, _HESSIAN_TOTAL = range(4)
_FLOOR, _CEILING = 4, 5  # on its score, where those are kept beside the moments
_EMPTY = 1e-12  # the weight of a bin with no rows, so that it joins the neighbour most like it
_TIE = 1e-12
_MOST_REGROUPINGS = 20


def moments(scores: Floats, weight: Floats, hessian: Floats) -> Floats:
    """(*bins, outputs, 4): sums that add up over merged bins. Scores must be within [-1, 1]."""
    weight, hessian = (
        np.broadcast_to(one / (one.sum() or 1.0) + _EMPTY, scores.shape)
        for one in (weight[..., None], hessian)
    )
    return np.stack([weight, weight * scores, hessian, hessian * scores], axis=-1)


def added(sums: Floats, new_bin: Integers) -> Floats:
    """The moments of merged bins, which lie along the first axis."""
    totals = np.zeros((new_bin.max() + 1, *sums.shape[1:]))
    np.add.at(totals, new_bin, sums)
    return totals


def loss(sums: Floats) -> float:
    """Of the bins that these are the moments of, less a constant."""
    return float(_losses(sums, _means(sums)).sum())


def _means(sums: Floats) -> Floats:
    return sums[..., _TOTAL] / sums[..., _WEIGHT]


def _losses(sums: Floats, scores: Floats) -> Floats:
    return scores * (scores * sums[..., _HESSIAN] - 2 * sums[..., _HESSIAN_TOTAL])


def least_loss(sums: Floats, most: int, blocks: Integers) -> Integers:
    """The new bin of each of (bins, scores, 4), for the best `most` runs or fewer.

    A run spans a change of `blocks` only if there are too many changes to keep them all.
    """
    size, borders = len(sums), np.append(0, (np.diff(blocks) != 0).cumsum())
    best = np.full((size + 1, most + 1), np.inf)  # by the number of bins, and of runs of them
    best[0, 0], starts = 0.0, np.zeros(best.shape, np.int32)
    _find_least(*_bounded(sums, -np.inf, np.inf), borders, best, starts)
    new_bin, end = np.empty(size, np.intp), size
    for run in range(np.argmax(best[size] <= best[size].min() + _TIE), 0, -1):
        new_bin[starts[end, run] : end] = run - 1
        end = starts[end, run]
    return new_bin


def fewest_within(sums: Floats, lower: Floats, upper: Floats, blocks: Integers) -> Integers:
    """The fewest runs whose means keep all (bins, scores) in their bounds; of those, the best."""
    size = len(sums)
    counts, starts = np.zeros((2, size + 1), np.intp)
    best = np.zeros(size + 1)
    _find_fewest(*_bounded(sums, lower, upper), blocks.astype(np.intp), counts, best, starts)
    new_bin, end = np.empty(size, np.intp), size
    while end:
        new_bin[starts[end] : end] = counts[end] - 1
        end = starts[end]
    return new_bin


def _bounded(sums: Floats, lower: Floats | float, upper: Floats | float) -> tuple[Floats, Floats]:
    """(bins, scores, 6): each bin's moments and bounds. With it, room for those of one run."""
    bins = np.empty((*sums.shape[:2], _CEILING + 1))
    bins[..., :_FLOOR], bins[..., _FLOOR], bins[..., _CEILING] = sums, lower, upper
    return bins, np.empty(bins.shape[1:])


@kernel
def _find_least(bins: Array, run: Array, borders: Array, best: Array, starts: Array) -> None:
    """For the bins before each end, in each number of runs: the least loss, and the last start."""
    for end in range(1, len(bins) + 1):
        _empty(run)
        least, chosen = best[end], starts[end]
        for start in range(end - 1, -1, -1):
            _extend(run, bins[start])
            # No two partitions' losses are 4 apart, since the hessian sums to 1.
            loss, before = _judge(run)[1] + 8 * (borders[end - 1] - borders[start]), best[start]
            for count in range(min(len(least) - 1, start + 1)):
                if before[count] + loss <= least[count + 1]:
                    least[count + 1], chosen[count + 1] = before[count] + loss, start


@kernel
def _find_fewest(
    bins: Array, run: Array, blocks: Array, counts: Array, best: Array, starts: Array
) -> None:
    """For the bins before each end: the fewest runs, their least loss, and the last one's start.

    A run grows backward from its end, until it leaves its block or no score could suit it all.
    """
    for end in range(1, len(bins) + 1):
        counts[end] = end + 1
        _empty(run)
        for start in range(end - 1, -1, -1):
            is_open, is_alone = _extend(run, bins[start]), start == end - 1
            if not is_alone and not (is_open and blocks[start] == blocks[end - 1]):
                break
            if counts[start] < counts[end]:
                fits, loss = _judge(run)
                is_better = counts[start] + 1 < counts[end] or best[start] + loss <= best[end]
                if (fits or is_alone) and is_better:
                    counts[end], best[end], starts[end] = (
                        counts[start] + 1,
                        best[start] + loss,
                        start,
                    )


@helper
def _empty(run: Array) -> None:
    for score in range(len(run)):
        run[score, :_FLOOR], run[score, _FLOOR], run[score, _CEILING] = 0.0, -np.inf, np.inf


@helper
def _extend(run: Array, added: Array) -> bool:
    """Add a bin to a run, and say whether each floor is still below its ceiling.

    Each run is summed afresh, as differences of running totals would drown a light bin.
    """
    is_open = True
    for score in range(len(run)):
        for moment in range(_FLOOR):
            run[score, moment] += added[score, moment]
        run[score, _FLOOR] = max(run[score, _FLOOR], added[score, _FLOOR])
        run[score, _CEILING] = min(run[score, _CEILING], added[score, _CEILING])
        is_open &= run[score, _FLOOR] - _TIE <= run[score, _CEILING] + _TIE
    return is_open


@helper
def _judge(run: Array) -> tuple[bool, float]:
    """Whether a run's means are within its bounds, and its loss."""
    fits, loss = True, 0.0
    for score in range(len(run)):
        mean = run[score, _TOTAL] / run[score, _WEIGHT]
        fits &= run[score, _FLOOR] - _TIE <= mean <= run[score, _CEILING] + _TIE
        loss += mean * (mean * run[score, _HESSIAN] - 2 * run[score, _HESSIAN_TOTAL])
    return fits, loss


def effect_order(sums: Floats, blocks: Integers) -> Integers:
    """Bins with no order of their own, block by block, along the line on which they differ most."""
    scores, hessian = _means(sums), sums[..., _HESSIAN]
    centred = scores - np.average(scores, axis=0, weights=hessian)
    if scores.shape[1] > 1:
        direction = np.linalg.svd(centred * np.sqrt(hessian), full_matrices=False)[2][0]
        scale = np.sqrt(hessian.sum(axis=0))
        # A bin's place is the multiple of that direction which best fits the scores that it has.
        direction = direction * np.sign(direction[np.abs(direction).argmax()]) / scale
        centred = ((hessian * centred) @ direction / (hessian @ direction**2))[:, None]
    return np.lexsort((centred[:, 0], blocks))


def regrouped(sums: Floats, new_bin: Integers, blocks: Integers) -> Integers:
    """Move bins to their nearest group while that helps: one line cannot order several scores."""
    for _ in range(_MOST_REGROUPINGS):
        groups = added(sums, new_bin)
        means = _means(groups)
        losses = sums[..., _HESSIAN] @ (means**2).T - 2 * sums[..., _HESSIAN_TOTAL] @ means.T
        is_open = np.zeros((blocks.max() + 1, len(groups)), bool)
        is_open[blocks, new_bin] = True
        nearest = np.where(is_open[blocks], losses, np.inf).argmin(axis=1)
        moved = np.unique(nearest, return_inverse=True)[1]
        if loss(added(sums, moved)) >= loss(groups) - _TIE:
            break
        new_bin = moved
    return new_bin
