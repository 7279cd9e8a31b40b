"""What trees need where a few large targets, which may well be real, hold most of the variance.

If those follow the columns by chance, a leaf must be large enough to hold several, or each draws a
split to itself. If they follow exactly, leaves must be small and a threshold must fall at their
edge, which bins of equal size would miss.
"""

import numpy as np

from pellucid.algorithms.trees.binning import BinnedColumns
from pellucid.algorithms.trees.grower import TreeGrower
from pellucid.algorithms.trees.state import TreeSettings
from pellucid.data.training import Training
from pellucid.losses.base import Loss
from pellucid.runtime.arrays import Floats
from pellucid.runtime.threads import Workers

_RARE = 25.0  # a kurtosis. Normal noise has 3, and exponential noise 9.
_LARGE_TARGETS_A_LEAF = 3
_FEWEST_LEAVES = 16
_EDGES = 7


def target_kurtosis(training: Training, objective: Loss) -> float:
    """It is about the number of rows to each large target."""
    if training.classes is not None or not objective.estimates_mean:
        return 1.0
    squares = _residuals(training) ** 2
    variance = np.mean(squares)
    return float(np.mean(squares**2) / variance**2) if variance else 1.0


def larger_leaf(min_leaf: int, training: Training, objective: Loss) -> int | None:
    """If large targets are rare, a size of leaf to try besides this one."""
    if (rows := target_kurtosis(training, objective)) < _RARE:
        return None
    large = min(int(_LARGE_TARGETS_A_LEAF * rows), len(training.sample.y) // _FEWEST_LEAVES)
    return large if large > 2 * min_leaf else None


def boosting_bins(
    training: Training, objective: Loss, max_bins: int, workers: Workers
) -> BinnedColumns:
    """Bins of about equal size, also cut where a small exact tree finds rare large targets."""
    if target_kurtosis(training, objective) < _RARE or max_bins <= 2 * _EDGES:
        return BinnedColumns(training, workers, max_bins)
    settings = TreeSettings(max_leaves=_EDGES + 1, min_leaf=training.min_rows)
    grower, weight = TreeGrower(BinnedColumns(training, workers), settings), training.sample.weight
    tree = grower.grow(np.arange(len(weight)), weight / weight.max(), _residuals(training)).tree
    is_cut = ~np.isnan(tree.threshold)
    free = (at for at in training.predictors if training.hints[at].cuts is None)
    edges = {at: tree.threshold[is_cut & (tree.feature == at)] for at in free}
    return BinnedColumns(training, workers, max_bins, edges)


def _residuals(training: Training) -> Floats:
    """Those of a constant, or of a constant rate, in units of the largest target."""
    sample, exposure = training.sample, training.multiplier(training.sample)
    y, share = sample.y / (np.abs(sample.y).max() or 1.0), sample.weight / sample.weight.sum()
    return y - exposure * (np.sum(share * y) / np.sum(share * exposure))
