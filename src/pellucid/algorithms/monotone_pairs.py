"""Keeps a sum of tables monotone in a column that is also in pairs.

A pair may step back by as much as its share of the shape steps on. The column was banded before
the fit, so its shape and its pairs have the same bins.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import scipy

from pellucid.data.training import Hints
from pellucid.forms.additive import Additive
from pellucid.forms.axes import Axis, Intervals
from pellucid.forms.terms import Table
from pellucid.runtime.arrays import Floats, Integers

_TURNS = 20  # between a pair's two columns, if both are monotone
_EMPTY = 1e-12  # of the weight, for a cell with no rows: it follows its neighbours


def with_monotone_pairs(form: Additive, hints: Sequence[Hints]) -> Additive:
    shapes = {one.features[0]: one for one in form.tables.values() if len(one.axes) == 1}
    pairs = {at: one for at, one in form.tables.items() if len(one.axes) == 2}
    uses = Counter(at for pair in pairs.values() for at in pair.features if hints[at].direction)
    allowed = {at: shapes[at].scores[:, 0] / count for at, count in uses.items()}
    mended = {
        at: _mended(pair, allowed, hints)
        for at, pair in pairs.items()
        if allowed.keys() & pair.features
    }
    return form.with_terms(mended) if mended else form


def _mended(pair: Table, allowed: dict[int, Floats], hints: Sequence[Hints]) -> Table:
    """By isotonic regression along each line of cells, which keeps the pair's mean."""
    assert pair.evidence is not None
    down, across = (allowed.get(axis.feature, np.zeros(axis.n_bins)) for axis in pair.axes)
    total = pair.scores[..., 0] + down[:, None] + across
    new, weight = total.copy(), pair.evidence.weight / pair.evidence.weight.sum() + _EMPTY
    sides = [
        (new.swapaxes(side, 1), weight.swapaxes(side, 1), _rising(axis, hints[axis.feature]))
        for side, axis in enumerate(pair.axes)
        if axis.feature in allowed
    ]
    for lines, weights, order in sides * (_TURNS if len(sides) > 1 else 1):
        for line, own in zip(lines, weights, strict=True):
            line[order] = scipy.optimize.isotonic_regression(line[order], weights=own[order]).x
    # Turns only near their goal. A running maximum along one side keeps the other side's order.
    for lines, _, order in sides:
        lines[:, order] = np.maximum.accumulate(lines[:, order], axis=1)
    return pair.with_scores(pair.scores + (new - total)[..., None])


def _rising(axis: Axis, hints: Hints) -> Integers:
    """The bins that have an order, from the one that must score least."""
    count = axis.n_regular - (0 if isinstance(axis, Intervals) else len(hints.special))
    return np.arange(count)[:: hints.direction]
