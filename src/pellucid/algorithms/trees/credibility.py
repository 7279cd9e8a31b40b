"""How far to believe each level's mean, in a column that has many levels.

The best subset of a thousand levels of noise gains more than most real splits do. So each mean is
first drawn towards the rest as Bühlmann and Straub would, by how much more the node's levels differ
than chance explains. A level that stands out by itself is believed all the same.
"""

import math

import numpy as np

from pellucid.algorithms.trees.state import (
    COLLECTIVE,
    ROWS,
    TARGET,
    WEIGHT,
    WHOLE,
    ColumnRanks,
    Nodes,
    Scratch,
    TreeRows,
)
from pellucid.data.training import Training
from pellucid.runtime.arrays import Array, Floats
from pellucid.runtime.jit import helper

FEW_LEVELS = 16  # up to here, the best subset of noise gains about as much as the best threshold
_DOUBT = 2.5  # standard deviations by which the levels' spread must exceed that of chance
_RARE_SURPRISE = 4.0  # a squared z-score, beyond the greatest that so many levels show by chance
_PRIOR_ROWS = 2  # which keep levels of one row each from seeming free of noise
_MOST_TRUST = 1 - 1e-9


def column_credibilities(training: Training, ranks: ColumnRanks) -> Floats:
    """For each column the share of its levels' spread that is real, or NaN if they are few."""
    found = np.full(len(ranks.size), np.nan)
    if not len(columns := np.flatnonzero((ranks.ordered == 0) & (ranks.size > FEW_LEVELS + 2))):
        return found
    sample, exposure = training.sample, training.multiplier(training.sample)
    weight = sample.weight * exposure
    weight = weight / weight.sum()
    classes = 0 if training.classes is None else len(training.classes)
    between, squares = np.zeros(len(found)), np.zeros(len(weight))
    sizes = {at: np.bincount(ranks.codes[at], weight) for at in columns}
    for target in (sample.y == at for at in range(classes)) if classes else [sample.y / exposure]:
        error = target / (np.abs(target).max() or 1.0)
        error -= np.sum(weight * error)
        squares += weight * error**2
        for at, size in sizes.items():
            excess = np.bincount(ranks.codes[at], weight * error)
            between[at] += np.sum(excess[size > 0] ** 2 / size[size > 0])
    for at, size in sizes.items():
        found[at], levels = 0.0, int(np.count_nonzero(size))
        if levels > 1 and squares.any() and between[at] > 0:
            within = _share_within(squares.sum(), between[at], len(weight), levels)
            chance = _by_chance(np.sum(weight * squares) * within, len(weight), levels)
            found[at] = max(1 - chance / between[at], 0.0)
    return found


@helper
def weigh_levels(
    ranks: ColumnRanks,
    rows: TreeRows,
    nodes: Nodes,
    work: Scratch,
    node: int,
    feature: int,
    count: int,
    width: int,
) -> bool:
    """Set each occupied level's `trust`, and the means towards which it is drawn, if any has some.

    Earlier splits and rounds have taken out as much of the levels' noise as of their signal, so
    only the rest counts against them. That holds as far as the node has their rows.
    """
    whole, levels = work.sides[WHOLE], work.occupied[:count]
    total, noise, jump = _spread(rows, nodes, work, node, width)
    between, reach = 0.0, whole[WEIGHT]
    for at in range(len(levels)):
        code = levels[at]
        weight = work.histogram[code, WEIGHT]
        work.trust[code] = _squared_excess(work.histogram[code], whole, width) / weight
        between += work.trust[code]
        reach -= weight * (weight / whole[WEIGHT])
    if not (total > 0 and reach > 0):
        return False
    noise *= _share_within(total, between, whole[ROWS], count)
    held = (whole[ROWS] / count) / (nodes.sums[0, ROWS] / (ranks.size[feature] - 2))
    rest = noise * (1 - work.credibility[feature] * min(held, 1.0))
    variance = max(between - _by_chance(rest, whole[ROWS], count), 0.0) / reach
    bar, most = 2 * math.log(count) + _RARE_SURPRISE, 0.0
    for at in range(len(levels)):
        code = levels[at]
        weight, trust = work.histogram[code, WEIGHT], 0.0
        if variance > 0:
            trust = weight * variance / (weight * variance + rest)
        if work.trust[code] > bar * noise:
            excess = math.sqrt(work.trust[code] * weight)
            trust = max(trust, 1 - bar / _surprise(excess, noise * weight, jump))
        work.trust[code], most = min(trust, _MOST_TRUST), max(most, trust)
    _set_collective(work, levels, width)
    return most > 0


@helper
def credible_mean(work: Scratch, code: int, part: int) -> float:
    own, collective = (
        work.histogram[code, part] / work.histogram[code, WEIGHT],
        work.sides[COLLECTIVE, part],
    )
    return collective + work.trust[code] * (own - collective)


@helper
def _set_collective(work: Scratch, levels: Array, width: int) -> None:
    """The means that leave the node's totals as they are."""
    for part in range(TARGET, width):
        total = weight = 0.0
        for at in range(len(levels)):
            code = levels[at]
            total += (1 - work.trust[code]) * work.histogram[code, part]
            weight += (1 - work.trust[code]) * work.histogram[code, WEIGHT]
        work.sides[COLLECTIVE, part] = total / weight


@helper
def _spread(
    rows: TreeRows, nodes: Nodes, work: Scratch, node: int, width: int
) -> tuple[float, float, float]:
    """The node's sum of squares, a level's share by chance, and a typical weighted residual.

    The second holds whether weights are precisions, like exposures, or only say what matters.
    """
    if work.spread[0] != node:  # several columns may ask
        whole, purity = work.sides[WHOLE], 0.0
        for part in range(TARGET, width):
            purity += (whole[part] / whole[WEIGHT]) ** 2
        mean, total, squares, cubes = whole[TARGET] / whole[WEIGHT], 0.0, 0.0, 0.0
        for row in range(nodes.start[node], nodes.stop[node]):
            weight = rows.sums[row, WEIGHT]
            if width == TARGET + 1:
                error = abs(rows.sums[row, TARGET] / weight - mean)
            else:
                share = whole[rows.output[row]] / whole[WEIGHT]
                error = math.sqrt(max(1 - 2 * share + purity, 0.0))
            residual = weight * error
            total, squares, cubes = (
                total + residual * error,
                squares + residual**2,
                cubes + residual**3,
            )
        work.spread[0], work.spread[1] = node, total
        work.spread[2], work.spread[3] = squares / whole[WEIGHT], cubes / squares
    return work.spread[1], work.spread[2], work.spread[3]


@helper
def _squared_excess(sums: Array, whole: Array, width: int) -> float:
    squares = 0.0
    for part in range(TARGET, width):
        squares += (sums[part] - sums[WEIGHT] * (whole[part] / whole[WEIGHT])) ** 2
    return squares


@helper
def _share_within(total: float, between: float, rows: float, levels: int) -> float:
    """The variance within levels, over that of all rows."""
    return (max(1 - between / total, 0.0) * rows + _PRIOR_ROWS) / (rows - levels + _PRIOR_ROWS)


@helper
def _by_chance(noise: float, rows: float, levels: int) -> float:
    """A sum of squares between levels that noise seldom exceeds, though itself an estimate."""
    between = _DOUBT * math.sqrt(2 / (levels - 1))
    within = math.expm1(_DOUBT * math.sqrt(2 / (rows - levels + _PRIOR_ROWS)))
    return noise * (levels - 1) * (1 + math.sqrt(between**2 + within**2))


@helper
def _surprise(excess: float, variance: float, jump: float) -> float:
    """A squared z-score by Bennett's bound, so that two rare events in one level are no proof."""
    ratio = jump * excess / variance
    return 2 * variance / jump**2 * ((1 + ratio) * math.log1p(ratio) - ratio)
