"""Old against new on the same rows: which is better, who pays more, and who is approved."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pellucid.algorithms.sketch import WeightedValues
from pellucid.evaluation import decisions, tables
from pellucid.evaluation.current import Baseline, Current, baseline
from pellucid.evaluation.estimates import Metric, estimated_on
from pellucid.evaluation.grouping import Grouping, tenths
from pellucid.evaluation.metrics import (
    metrics_of,
    predicts_means,
)
from pellucid.evaluation.outcomes import Outcomes, Population
from pellucid.evaluation.ranking import Ranking
from pellucid.evaluation.survival.metrics import HARRELL, OF_RISKS, UNO
from pellucid.forms.fitted import Fitted, positive_is_good
from pellucid.runtime.arrays import Array, Floats, Integers, quantile_positions

ALL = "(all)"
SAME_RATE = "same approval rate"
_OF_RANKS = ("AUC", "Gini", "KS", "average precision", HARRELL, UNO)
_SIZES = (0.02, 0.05, 0.1, 0.2, 0.5)  # of changes. One of exactly 5% is in "2% to 5%".
_STEPS = [*(f"{a:.0%} to {b:.0%}" for a, b in pairwise(_SIZES)), f"over {_SIZES[-1]:.0%}"]
_BANDS = [
    *(f"down {one}" for one in _STEPS[::-1]),
    f"within {_SIZES[0]:.0%}",
    *(f"up {one}" for one in _STEPS),
]
_SWAP_SHARES = ("approved_old", "approved_new", "swapped_in", "swapped_out")
_SWAP_BAD_RATES = ("bad_rate_old", "bad_rate_new", "bad_rate_in", "bad_rate_out")
_TAIL = 0.05
_DECIMALS = 10  # so that ratios which differ only by rounding are equal


def compared(
    fitted: Fitted,
    rows: Population,
    current: Current,
    segments: list[Grouping],
    has_target: bool,
    fewest: int,
    thresholds: Floats | None,
) -> tuple[str, dict[str, Any]]:
    """What was compared against, and the frames by their names in `Findings`.

    A report has the `fewest` rows of which it may tell, and the `thresholds` at which it may cut.
    """
    whole = rows.whole
    assert whole.kept is not None
    new, frames = whole.outcomes, {}
    old = baseline(current, new, whole.kept)
    has_means = new.outputs == 1 and not old.only_ranks and predicts_means(new.output)
    with np.errstate(all="ignore"):  # a share of no rows is NaN
        if has_target:
            frames["differences"] = differences(old, new, rows.level)
        if has_target and has_means:
            frames["double_lift"] = _double_lift(rows, old.outcomes, new, fewest)
        if new.output.positive_class is not None:
            frames["swaps"] = _swaps(fitted, old, new, has_target, fewest, thresholds)
        elif new.outputs == 1 and not new.follow_up and _are_amounts(old.outcomes, new):
            members = list(_members(segments, whole.by, len(new.y)))
            frames |= _changes(old.outcomes, new, members, has_target, fewest)
    return old.name, frames


def differences(old: Baseline, new: Outcomes, level: float) -> pd.DataFrame:
    """A row's influence on a difference is the difference of its influences on the two."""
    if (risks := old.outcomes.risks) is not None and new.risks is not None:  # on the same rows
        new = replace(new, risks=np.where(np.isnan(risks), np.nan, new.risks))
    pairs = _paired(old.outcomes, new)
    if old.only_ranks or old.only_risks:
        known = _OF_RANKS if old.only_ranks else OF_RISKS
        pairs = {name: one for name, one in pairs.items() if name in known}
    if _has_a_level(new):
        own = new.output.loss.metric
        pairs[f"{own}, rebased"] = _paired(_rebased(old.outcomes), _rebased(new))[own]
    gaps = {name: _gap(*pair) for name, pair in pairs.items()}
    found = estimated_on(gaps, new, level)
    lines = [(name, a.metric.value, b.metric.value, *found[name]) for name, (a, b) in pairs.items()]
    columns = ["metric", "old", "new", "difference", "standard_error", "lower", "upper"]
    return pd.DataFrame(lines, columns=columns)


class _Judged(NamedTuple):
    metric: Metric
    rows: Outcomes

    def influence(self) -> Floats:
        """On the metric's value, whatever the scale of its own interval."""
        metric = self.metric
        slope = metric.factor * (metric.core if metric.scale == "log" else 1.0)
        return slope * metric.influence(self.rows)


def _paired(old: Outcomes, new: Outcomes) -> dict[str, tuple[_Judged, _Judged]]:
    before, after = metrics_of(old), metrics_of(new)
    return {name: (_Judged(before[name], old), _Judged(one, new)) for name, one in after.items()}


def _gap(old: _Judged, new: _Judged) -> Metric:
    unit = max(abs(old.metric.value), abs(new.metric.value)) or 1.0  # against overflow
    core = (new.metric.value - old.metric.value) / unit
    return Metric(core, lambda _: (new.influence() - old.influence()) / unit, factor=unit)


def _total(rows: Outcomes) -> float:
    return float(np.sum(rows.weight * rows.expected[:, 0]))


def _has_a_level(rows: Outcomes) -> bool:
    """Whether predictions may carry a loading, which says nothing of how they tell risks apart."""
    return rows.output.link.multiplies and predicts_means(rows.output) and bool(rows.y.any())


def _rebased(rows: Outcomes) -> Outcomes:
    """Scaled to the actual total."""
    return replace(
        rows, expected=rows.expected * (np.sum(rows.weight * rows.y) / (_total(rows) or 1.0))
    )


def _are_amounts(*sides: Outcomes) -> bool:
    return all(one.expected.min() >= 0 < one.expected.max() for one in sides)


def _ratios(old: Outcomes, new: Outcomes) -> Floats:
    return np.where(new.expected == old.expected, 1.0, new.expected / old.expected)[:, 0]


def _double_lift(rows: Population, old: Outcomes, new: Outcomes, fewest: int) -> pd.DataFrame:
    """By tenths of new over old or, if they may be negative, of new minus old."""
    if _has_a_level(new):
        old, new = _rebased(old), _rebased(new)
    order = _ratios(old, new)
    if not _are_amounts(old, new):
        order = (new.expected - old.expected)[:, 0] / np.abs([new.expected, old.expected]).max()
    order = order.round(_DECIMALS)

    def division(cuts: Floats) -> tables.Division:
        codes = cuts.searchsorted(order, "right")
        return tables.Division("", range(1, len(cuts) + 2), lambda _: codes)

    cuts = tenths(WeightedValues(order, new.mass))
    bins = division(cuts[tables.thick_cuts(rows, division(cuts), fewest)])
    frame = tables.actual_and_expected(rows, [bins]).drop(columns=["column", "expected", "ratio"])
    amounts = (one.weight * one.expected[:, 0] for one in (old, new))
    sums = bins.sums(rows.whole, *amounts)[:, frame["bin"] - 1]
    return frame.assign(old=sums[0] / frame["weight"], new=sums[1] / frame["weight"])


_Segment = tuple[dict[str, str], Integers]  # its names, and its rows


def _members(segments: list[Grouping], columns: list[Array], rows: int) -> Iterator[_Segment]:
    yield {"by": ALL, "group": ALL}, np.arange(rows)
    for one, column in zip(segments, columns, strict=True):
        codes = one.codes(column)
        for code in np.unique(codes):
            yield {"by": one.name, "group": one.labels[code]}, np.flatnonzero(codes == code)


def _changes(
    old: Outcomes, new: Outcomes, members: list[_Segment], has_target: bool, fewest: int
) -> dict[str, pd.DataFrame]:
    """Rebased, the new predictions are scaled to the old total over all rows."""
    ratios, level = _ratios(old, new), _total(new) / _total(old)
    change, rebased = ((one - 1).round(_DECIMALS) for one in (ratios, ratios / level))
    lines, spreads = [], []
    for names, rows in members:
        own = new.of(rows)
        before, after, mass = _total(old.of(rows)), _total(own), own.mass.sum()
        line = names | {"rows": int(own.repeats.sum()), "weight": mass}
        if has_target:
            line["actual"] = np.sum(own.weight * own.y) / mass
        ratio = np.divide(after, before)
        line |= {"old": before / mass, "new": after / mass}
        line |= {"change": ratio - 1, "rebased_change": ratio / level - 1}
        lines.append(line | _tails(change[rows], own, fewest))
        shares = _spread(change[rows], own, fewest)
        shares |= _spread(rebased[rows], own, fewest, "rebased_")
        spreads.append(pd.DataFrame(names | {"change": _BANDS} | shares))
    return {"impact": pd.DataFrame(lines), "changes": pd.concat(spreads, ignore_index=True)}


def _tails(change: Floats, rows: Outcomes, fewest: int) -> dict[str, float]:
    order = change.argsort()
    ends = change[order[quantile_positions(rows.repeats[order], np.array([_TAIL, 1 - _TAIL]))]]
    low, high = ends if _TAIL * rows.observations.sum() >= fewest else (np.nan, np.nan)
    return {"share_up": np.average(change > 0, weights=rows.repeats), "p5": low, "p95": high}


def _spread(change: Floats, rows: Outcomes, fewest: int, prefix: str = "") -> dict[str, Floats]:
    steps = np.searchsorted(_SIZES, np.abs(change))
    band = len(_SIZES) + np.where(change < 0, -steps, steps)
    counts, repeats, mass = (
        np.bincount(band, one, len(_BANDS)) for one in (rows.observations, rows.repeats, rows.mass)
    )
    sums = {f"{prefix}share": repeats, f"{prefix}weight_share": mass}
    return {
        name: np.where(_is_thin(counts, fewest), np.nan, one / one.sum())
        for name, one in sums.items()
    }


def _is_thin(counts: Array, fewest: int) -> Array:
    return (counts > 0) & (counts < fewest)


class _Cuts(NamedTuple):
    """The ways in which one side can divide the rows. A position is a number of unflagged ranks."""

    ranking: Ranking
    rank: Integers  # of each row
    approves_flagged: bool
    allowed: Integers

    @classmethod
    def of(cls, rows: Outcomes, approves_flagged: bool, thresholds: Floats | None) -> "_Cuts":
        ranking = Ranking.of(rows, 0, rows.weight / rows.weight.sum())
        allowed: Integers = np.arange(len(ranking.mass) + 1)
        if thresholds is not None:
            allowed = ranking.positions(thresholds)
        return cls(ranking, rows.ranks[0][1], approves_flagged, allowed)

    @property
    def rates(self) -> Floats:
        """The share approved at every position."""
        below = np.append(0, self.ranking.mass.cumsum())
        return 1 - below if self.approves_flagged else below

    def at(self, threshold: float) -> int:
        return int(self.ranking.positions(np.array(threshold)))

    def nearest(self, rate: float) -> int:
        """Rows that tie are never parted, so the rate may not be met exactly."""
        return int(self.allowed[np.abs(self.rates[self.allowed] - rate).argmin()])

    def approved(self, position: int) -> Array:
        return (self.rank >= position) == self.approves_flagged


def _cutoff_pairs(
    old: Baseline, before: _Cuts, after: _Cuts, threshold: float
) -> Iterator[tuple[str, int, int]]:
    """A name, with the old and the new position. The side of fewer cuts leads at a same rate."""
    own = after.at(threshold)
    if not old.only_ranks:
        yield "each its own", (live := before.at(old.outcomes.output.threshold)), own
        yield "old approval rate", live, after.nearest(before.rates[live])
    yield "new approval rate", before.nearest(after.rates[own]), own
    coarser = min(before, after, key=lambda side: len(side.allowed))
    for rate in np.unique([coarser.rates[coarser.nearest(one / 10)] for one in range(1, 10)]):
        if 0 < round(rate, _DECIMALS) < 1:
            yield SAME_RATE, before.nearest(rate), after.nearest(rate)


def _swaps(
    fitted: Fitted,
    old: Baseline,
    new: Outcomes,
    has_target: bool,
    fewest: int,
    thresholds: Floats | None,
) -> pd.DataFrame:
    is_reversed = positive_is_good(fitted)
    before = _Cuts.of(old.outcomes, is_reversed, None)
    after = _Cuts.of(new, is_reversed, thresholds)
    scales = decisions.cutoff_scales(after.ranking, new.output)
    share = new.weight / new.weight.sum()
    bad, lines, shown = share * (new.y != is_reversed), [], [np.zeros((4, len(share)), bool)]
    for name, first, second in _cutoff_pairs(old, before, after, new.output.threshold):
        was, now = before.approved(first), after.approved(second)
        sets = np.array([was, now, now & ~was, was & ~now])
        shares, bads = (np.einsum("sr,r->s", sets, one) for one in (share, bad))
        line = {"cutoff": name, "old_cutoff": _last_approved(old, before, was)}
        line |= {title: values[second] for title, values in scales.items()}
        line |= zip(_SWAP_SHARES, shares, strict=True)
        if has_target:
            line |= zip(_SWAP_BAD_RATES, bads / shares, strict=True)
        if fewest:
            if _tells_of_few(sets, shown, new.observations, fewest):
                continue
            shown.append(sets)
        lines.append(line)
    return pd.DataFrame(lines, columns=list(line))


def _last_approved(old: Baseline, cuts: _Cuts, approved: Array) -> float:
    """The worst score that the old side approves, on its own scale."""
    if not approved.any():
        return np.nan
    rank = cuts.rank[approved]
    return float(old.scores[approved][rank.argmin() if cuts.approves_flagged else rank.argmax()])


def _tells_of_few(sets: Array, shown: list[Array], observations: Floats, fewest: int) -> bool:
    """Alone, or by subtraction from all rows or from a line that is shown already."""
    was, now = sets[:2]
    parts = [np.array([was & now, ~was & ~now]), *(sets ^ other for other in shown)]
    return any(_is_thin(np.einsum("sr,r->s", one, observations), fewest).any() for one in parts)
