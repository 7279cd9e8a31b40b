"""Keeps a refitted compact model as short to print as it was."""

import numpy as np

from pellucid.algorithms.compact.assemble import Rounding
from pellucid.forms.terms import Learned
from pellucid.runtime.arrays import Floats


def as_items(old: Learned, new: Learned, rounding: Rounding) -> tuple[Learned, Floats]:
    """In round numbers, and zero where it was; and what that leaves to the intercept."""
    regular = old.axes[0].n_regular if old.bases else len(old.scores)
    zero = int(np.abs(old.scores[:regular]).max(axis=1).argmin())
    shift = new.scores[zero] - old.scores[zero]
    if not old.bases:
        return new.with_scores(rounding.effects(new.scores - shift)), shift
    runs = np.diff(old.bases[0].origins)[:, None] / old.bases[0].unit

    def climbs(slopes: Floats) -> Floats:
        """What the slopes add between the zero and each bin's origin."""
        heights = np.pad((slopes[: regular - 1] * runs).cumsum(axis=0), [(1, 0), (0, 0)])
        return np.pad(heights - heights[zero], [(0, len(slopes) - regular), (0, 0)])

    exact, whole = new.coefficients[:, 1], float(runs.sum()) or 1.0
    slopes = rounding.slopes(exact * whole, whole)
    steps = rounding.effects(new.scores - shift - climbs(exact))
    return new.with_coefficients(np.stack([steps + climbs(slopes), slopes], axis=1)), shift
