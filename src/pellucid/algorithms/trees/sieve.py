"""Spares a large node most of the buckets of a column that has many values.

Rows are first added into bands of neighbouring codes, which fit the cache. A band's sums bound the
gain of every cut in it or at its edges. Only bands that could hold the best cut get a bucket for
each code, and each run of other bands is lumped into one, so the split that is found is the same.
"""

import numpy as np

from pellucid.algorithms.trees.buckets import add_row, list_marked, mark
from pellucid.algorithms.trees.state import (
    BANDS_PER_ROOT,
    BARRED,
    ROWS,
    TARGET,
    WEIGHT,
    Ranks,
    Rows,
    Work,
)
from pellucid.runtime.arrays import Array
from pellucid.runtime.jit import helper
from pellucid.runtime.lanes import add_four, clear_four

_RISE = 3  # a band's last sum: by how much its rows above the node's mean exceed that mean
_LEAST_ROWS, _LEAST_SHIFT = 128, 2
_SLACK = 1e-9  # a share of the merit, so that rounding cannot rule out the best cut


@helper
def band_shift(ranks: Ranks, feature: int, rows: int) -> int:
    """The bits of a code that its band ignores, or 0 if bands would not pay or do not apply."""
    ordered, shift = ranks.ordered[feature], 0
    if rows < _LEAST_ROWS or ranks.size[feature] != ordered + 1:
        return 0
    while (ordered >> shift) ** 2 > BANDS_PER_ROOT**2 * rows:
        shift += 1
    return shift if shift >= _LEAST_SHIFT else 0


@helper
def sift_buckets(
    ranks: Ranks,
    rows: Rows,
    work: Work,
    feature: int,
    start: int,
    stop: int,
    shift: int,
    min_leaf: int,
    to_beat: float,
) -> int:
    """As `fill_buckets`, for the variance of one output. Cuts below a merit may be left out."""
    own, codes = range(np.uintp(start), np.uintp(stop)), work.spare.position
    lead = -ranks.ordered[feature] % (1 << shift)  # so that the gaps start a band of their own
    gaps = (ranks.ordered[feature] + lead) >> shift
    mean = work.sides[2, TARGET] / work.sides[2, WEIGHT]
    column = ranks.codes[feature]
    for row in own:  # alone in a loop, many of these reads can wait for memory at once
        codes[row] = column[rows.position[row]]
    for row in own:
        weight, target = rows.weight[row], rows.target[row]
        rise = weight * max(target - mean, 0.0)
        add_four(work.bands, (codes[row] + lead) >> shift, 1.0, weight, weight * target, rise)
    _open_bands(work, gaps, min_leaf, to_beat)
    for row in own:
        if work.is_open[np.uintp((codes[row] + lead) >> shift)]:
            add_row(work, codes[row], rows, row, TARGET + 1)
            mark(work, codes[row])
    _lump_closed_bands(work, gaps, shift, lead)
    count = list_marked(work, ranks.size[feature])
    for at in range(1, count):  # a lump's code is none of its rows', so no cut may touch it
        work.buckets[work.occupied[at - 1], BARRED] += work.buckets[work.occupied[at], BARRED]
    return count


@helper
def _open_bands(work: Work, gaps: int, min_leaf: int, to_beat: float) -> None:
    """Open the bands in which a cut might match both `to_beat` and the best cut between bands.

    A left side of weight w, whose target exceeds its share by e, gains e² W / (w (W - w)).
    Within a band, e is furthest from zero if the rows above the mean come first, or last, and
    w (W - w) is least at an edge. Gaps may go either way.
    """
    bands, whole = work.bands, work.sides[2]
    all_weight, mean = whole[WEIGHT], whole[TARGET] / whole[WEIGHT]
    routes = 1 + (bands[gaps, ROWS] > 0)
    least = max(to_beat / all_weight - mean * mean, 0.0)  # the gain to match, over W
    for gaps_left in range(routes):
        count, weight, excess = _scaled(bands, gaps, gaps_left, mean)
        for band in range(gaps):
            count, weight = count + bands[band, ROWS], weight + bands[band, WEIGHT]
            excess += bands[band, TARGET] - mean * bands[band, WEIGHT]
            balance = weight * (all_weight - weight)
            is_allowed = (count >= min_leaf) & (whole[ROWS] - count >= min_leaf)
            if is_allowed & (balance > _SLACK * all_weight**2) & (excess**2 > least * balance):
                least = excess**2 / balance
    least -= _SLACK * (least + mean * mean)
    for gaps_left in range(routes):
        _, weight, excess = _scaled(bands, gaps, gaps_left, mean)
        for band in range(gaps):
            highest, balance = excess + bands[band, _RISE], weight * (all_weight - weight)
            weight += bands[band, WEIGHT]
            excess += bands[band, TARGET] - mean * bands[band, WEIGHT]
            reach = max(highest, bands[band, _RISE] - excess)
            balance = min(balance, weight * (all_weight - weight))
            work.is_open[band] |= reach * reach >= least * balance
    work.is_open[gaps] = True


@helper
def _scaled(bands: Array, band: int, times: int, mean: float) -> tuple[float, float, float]:
    """A multiple of a band's rows, weight and excess."""
    weight = bands[band, WEIGHT]
    return times * bands[band, ROWS], times * weight, times * (bands[band, TARGET] - mean * weight)


@helper
def _lump_closed_bands(work: Work, gaps: int, shift: int, lead: int) -> None:
    """Add each run of them into the bucket of its first code, and leave all bands empty."""
    bands, lump = work.bands, -1
    for band in range(gaps + 1):
        if work.is_open[band]:
            lump = -1
        elif bands[band, ROWS]:
            if lump < 0:
                lump = max((band << shift) - lead, 0)
                mark(work, lump)
            add_four(
                work.buckets, lump, bands[band, ROWS], bands[band, WEIGHT], bands[band, TARGET], 1.0
            )
        clear_four(bands, band)
        work.is_open[band] = False
