"""Chooses the points at which curves are given, and gathers their frames."""

import bisect
from dataclasses import replace

import numpy as np
import pandas as pd

from pellucid.algorithms.bins import balanced_starts
from pellucid.evaluation import decisions
from pellucid.evaluation.calibration import smooth_curves
from pellucid.evaluation.metrics import predicts_means
from pellucid.evaluation.outcomes import Population
from pellucid.evaluation.ranking import Ranking
from pellucid.forms.fitted import Fitted
from pellucid.runtime.arrays import Floats, Integers

_POINTS = 1000


def curve_frames(
    fitted: Fitted,
    rows: Population,
    rankings: list[Ranking],
    costs: Floats | None,
    tenths: list[Floats],
    fewest_rows: int,
) -> dict[str, pd.DataFrame]:
    """By their names in `Findings`. Points are `fewest_rows` apart, and so from the `tenths`."""
    output, frames = fitted.output, {}
    rankings, wanted = [one.without_empty_ranks() for one in rankings], []
    if output.positive_class is not None:
        wanted = [
            decisions.listed_thresholds(rankings[0], output, costs),
            decisions.benefit_thresholds(rankings[0]),
        ]
    rankings = [
        _coarse(one, cuts, _positions(one, wanted), output.threshold, fewest_rows)
        for one, cuts in zip(rankings, tenths, strict=True)
    ]
    if wanted:
        frames["cutoffs"] = decisions.cutoffs(fitted, rankings[0], wanted[0], costs)
        frames["decision_curve"] = decisions.decision_curve(rankings[0], wanted[1])
    if output.link.has_classes:
        frames["roc"] = _by_class(fitted, list(map(decisions.roc, rankings)))
        frames["precision_recall"] = _by_class(
            fitted, list(map(decisions.precision_recall, rankings))
        )
    if predicts_means(output):
        edges = [one.lowest for one in rankings]
        parts = rows.parts.through(lambda part: replace(part.outcomes, edges=edges))
        curves = smooth_curves(parts, rankings, output.link, rows.level)
        frames["calibration_curve"] = _by_class(fitted, curves)
    return frames


def _positions(ranking: Ranking, wanted: list[Floats]) -> Integers:
    """Those of the wanted thresholds, and then some that are evenly spaced."""
    spaced = [balanced_starts(ranking.mass, _POINTS)]
    if len(ranking.mass) > _POINTS and ranking.events.min() >= 0 < ranking.events.max():
        spaced.append(balanced_starts(ranking.events, _POINTS))  # rare ones crowd into the top
    return np.concatenate([*map(ranking.positions, wanted), *spaced])


def _coarse(
    ranking: Ranking, tenths: Floats, positions: Integers, threshold: float, fewest_rows: int
) -> Ranking:
    """The metrics tell of the rows on each side of the model's `threshold`, so it is a cut too."""
    fixed = np.append(0, ranking.lowest.searchsorted(tenths))
    if fewest_rows:
        rows_below = np.append(0, ranking.rows.cumsum())
        apart = np.abs(rows_below[positions] - rows_below[ranking.positions(np.array(threshold))])
        clear = positions[(apart == 0) | (apart >= fewest_rows)]
        positions = _spaced(np.append(fixed, clear), rows_below, fewest_rows)
    starts = np.union1d(fixed, positions)
    return ranking.joined(starts[starts < len(ranking.rows)])


def _spaced(positions: Integers, rows_below: Floats, fewest: int) -> Integers:
    """Each in turn is kept if enough rows part it from the ends, and from those kept so far."""
    kept = [0, len(rows_below) - 1]
    for position in positions.tolist():
        at = bisect.bisect_left(kept, position, lo=1)
        if np.diff(rows_below[[kept[at - 1], position, kept[at]]]).min() >= fewest:
            kept.insert(at, position)
    return np.array(kept)


def _by_class(fitted: Fitted, frames: list[pd.DataFrame]) -> pd.DataFrame:
    """Each of over two classes stands against the rest."""
    if len(frames) == 1 or (classes := fitted.output.classes) is None:
        return frames[0]
    whole = pd.concat(frames, ignore_index=True)
    whole.insert(0, "class", classes.repeat(list(map(len, frames))))
    return whole
