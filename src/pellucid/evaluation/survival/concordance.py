"""How often, of a row that has its event and a row that outlasts it, the first scores higher."""

import numpy as np

from pellucid.data.follow_up import FollowUp
from pellucid.evaluation.estimates import UNKNOWN, Metric
from pellucid.runtime.arrays import Floats, Integers


def concordance(
    rows: FollowUp, score: Floats, weight: Floats, emphasis: Floats | float = 1.0
) -> Metric:
    """Harrell's, among the rows of a stratum that are at risk together. Equal scores count half.

    A pair counts for the product of its weights, times the `emphasis` of the row with the event.
    """
    line, share = rows.timeline, weight / weight.sum()
    rank, until = np.unique(score, return_inverse=True)[1], line.last - rows.event
    events = np.flatnonzero(rows.event & (np.asarray(emphasis) > 0))
    events = events[line.last[events].argsort(kind="stable")]
    moment, stress = line.last[events], np.broadcast_to(emphasis, len(share))[events]
    # A row is the later one of a pair at the moments after its `before`, up to its `until`.
    starts, stops = (moment.searchsorted(one, "right") for one in (line.before, until))
    if not (stops > starts).any():
        return UNKNOWN
    below, pairs = _weight_below(rank[events], share[events] * stress, starts, stops, rank)
    right = pairs - below
    order = (changes := np.append(line.before, until)).argsort(kind="stable")
    rivals = np.tile(rank, 2)[order], np.append(share, -share)[order]
    passed = changes[order].searchsorted(moment)
    below, outlasting = _weight_below(*rivals, np.zeros_like(passed), passed, rank[events])
    right[events] += stress * below
    pairs[events] += stress * outlasting
    whole = np.sum(share * pairs)
    value = float(np.clip(np.sum(share * right) / whole, 0, 1))
    return Metric(value, lambda _: 2 * (right - value * pairs) / whole, "share")


def _weight_below(
    rank: Integers, weight: Floats, starts: Integers, stops: Integers, limits: Integers
) -> tuple[Floats, Floats]:
    """For each slice, the weight of the ranks below its limit, with half of those at it; and all.

    Items are sorted by one bit of their rank at a time, from the highest, and each slice follows
    those that agree with its limit so far. That takes n log n steps.
    """

    def in_slices(amounts: Floats) -> Floats:
        running = np.append(0, amounts.cumsum())
        return running[stops] - running[starts]

    below, whole = np.zeros(len(limits)), in_slices(weight)
    for bit in range(int(max(rank.max(), limits.max())).bit_length())[::-1]:
        is_low, goes_high = (rank >> bit) & 1 == 0, (limits >> bit) & 1 == 1
        below += goes_high * in_slices(weight * is_low)
        lows = np.append(0, is_low.cumsum())
        starts, stops = (
            np.where(goes_high, lows[-1] + one - lows[one], lows[one]) for one in (starts, stops)
        )
        order = (~is_low).argsort(kind="stable")
        rank, weight = rank[order], weight[order]
    return below + in_slices(weight) / 2, whole
