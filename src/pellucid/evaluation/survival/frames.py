"""The frames of an evaluation. A report's have only round times, with several events between."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pellucid.algorithms.bins import runs
from pellucid.algorithms.intervals import normal_reach
from pellucid.algorithms.kaplan_meier import KaplanMeier
from pellucid.algorithms.sketch import WeightedValues
from pellucid.data.follow_up import FollowUp
from pellucid.evaluation import tables
from pellucid.evaluation.estimates import (
    Estimate,
    Metric,
    estimated_on,
)
from pellucid.evaluation.grouping import FEWEST_ROWS, Grouping, tenths
from pellucid.evaluation.outcomes import Outcomes, Population, known_columns
from pellucid.evaluation.survival.horizon import first_entry, risks_by, round_times
from pellucid.evaluation.survival.metrics import (
    actual_risk,
    brier_scores,
    timed_metrics,
    under_a_constant,
    with_known_risks,
)
from pellucid.evaluation.survival.proportional import Schoenfeld, term_effects
from pellucid.forms.fitted import Fitted
from pellucid.runtime.arrays import Array, Floats, Integers, batches

_GROUP_CUTS = np.array([0.2, 0.5, 0.8])  # the tenths nearest to Cox's best cuts for four groups
_CURVE_STEPS, _PERIODS, _BATCH_ROWS = 100, 8, 2**14
TICKS = 4  # at least, of the times at which a chart has the numbers at risk


def survival_frames(
    fitted: Fitted, population: Population, by_column: list[Grouping], fewest: int
) -> dict[str, Any]:
    """By their names in `Findings`. A report has the `fewest` rows of which it may tell."""
    part, level = population.whole, population.level
    rows = part.outcomes
    found, constant = tables.whole_table(population), timed_metrics(under_a_constant(rows))
    frames: dict[str, Any] = {"metrics": tables.metrics_frame(found, constant)}
    if rows.times is not None:
        frames["horizon"] = float(rows.times[-1])
        frames |= _of_terms(fitted, known_columns(fitted, part.columns), rows, level, fewest)
        known, is_known = with_known_risks(rows)
        if known.observations.sum() >= max(fewest, 1):
            # Without some rows, a report's bins might be thin.
            bins = by_column if is_known.all() or not fewest else []
            columns = [one[is_known] for one in part.columns]
            return frames | _of_risks(fitted, columns, known, bins, level, fewest)
    groups = _risk_groups(_tenths(rows.expected[:, 0], rows, fewest), rows)
    return frames | {"survival": _curves(rows, groups, level, fewest)}


def _of_risks(
    fitted: Fitted,
    columns: list[Array],
    rows: Outcomes,
    by_column: list[Grouping],
    level: float,
    fewest: int,
) -> dict[str, pd.DataFrame | None]:
    assert rows.risks is not None
    tenth, bins = _tenths(rows.risks[:, -1], rows, fewest), []
    for one in by_column:
        bins.append(_calibration(rows, one.codes(columns[one.axis.feature]), one.labels, level))
        bins[-1].insert(0, "column", one.name)
    curves = _curves(rows, groups := _risk_groups(tenth, rows), level, fewest)
    return {
        "survival": _with_expected(curves, fitted, known_columns(fitted, columns), rows, groups),
        "brier": _brier(rows, level, fewest),
        "calibration": _calibration(rows, tenth, range(1, tenth.max() + 2), level),
        "bins": pd.concat(bins, ignore_index=True) if bins else None,
    }


def _estimate(metric: Metric, rows: Outcomes, level: float) -> Estimate:
    return estimated_on({"": metric}, rows, level)[""]


def _tenths(values: Floats, rows: Outcomes, fewest: int) -> Integers:
    tenth = tenths(WeightedValues(values, rows.weight)).searchsorted(values, "right")
    return runs(np.bincount(tenth, rows.observations), fewest)[tenth] if fewest else tenth


def _risk_groups(tenth: Integers, rows: Outcomes) -> Integers:
    """Of whole tenths, so that no group differs from some tenths by a few rows."""
    below = np.bincount(tenth, rows.weight).cumsum() / rows.weight.sum()
    if len(below) <= len(_GROUP_CUTS) + 1:
        return tenth
    return np.unique(np.abs(below[:-1, None] - _GROUP_CUTS).argmin(axis=0)).searchsorted(tenth)


def _calibration(
    rows: Outcomes, codes: Integers, labels: Sequence[object], level: float
) -> pd.DataFrame:
    lines = []
    for code in np.unique(codes):
        own = rows.of(np.flatnonzero(codes == code))
        assert own.risks is not None
        actual, _, *ends = _estimate(actual_risk(own), own, level)
        expected = np.average(own.risks[:, -1], weights=own.weight)
        sizes = int(own.repeats.sum()), own.weight.sum()
        lines.append((labels[code], *sizes, actual, *ends, expected, actual / expected))
    return pd.DataFrame(lines, columns=tables.BIN_COLUMNS[1:])


def _follow_up(rows: Outcomes) -> FollowUp:
    assert rows.follow_up is not None
    return rows.follow_up


def _span(rows: Outcomes, fewest: int) -> tuple[float, float]:
    """From when the `fewest` rows have entered until as few are left, which are nobody's ends."""

    def first(values: Floats) -> float:
        order = values.argsort()
        return float(values[order][(rows.observations[order].cumsum() >= fewest).argmax()])

    return max(first(_follow_up(rows).entry), 0.0), -first(-_follow_up(rows).time)


def _is_thick(times: Floats, rows: Outcomes, fewest: float) -> Array:
    """Which of some rising times to keep, for so many events between any two."""
    if not (fewest and len(times)):
        return np.ones(len(times), bool)
    passed = times.searchsorted(_follow_up(rows).time)
    events = np.bincount(passed, rows.observations * rows.y, len(times))[: len(times)]
    return (np.diff(runs(events, int(fewest)), append=-1) != 0) & (events.sum() >= fewest)


def _brier(rows: Outcomes, level: float, fewest: int) -> pd.DataFrame:
    assert rows.times is not None
    frame = pd.DataFrame([_estimate(one, rows, level) for one in brier_scores(rows)])
    frame.insert(0, "time", rows.times)
    frame.insert(2, "constant", [one.value for one in brier_scores(under_a_constant(rows))])
    frame["lower"] = frame["lower"].clip(lower=0)
    return frame[_is_thick(rows.times, rows, fewest)]


def _curves(rows: Outcomes, groups: Integers, level: float, fewest: int) -> pd.DataFrame:
    start, end = _span(rows, fewest)
    times = np.union1d(*(round_times(start, end, steps) for steps in (_CURVE_STEPS, TICKS)))
    times = times if start else np.append(0.0, times)
    frames = {
        group + 1: _curve(rows.of(np.flatnonzero(groups == group)), times, level, fewest)
        for group in range(groups.max() + 1)
    }
    return pd.concat(frames, names=["group"]).reset_index(level=0).reset_index(drop=True)


def _curve(rows: Outcomes, times: Floats, level: float, fewest: int) -> pd.DataFrame:
    """The interval is on the scale of the log of the cumulative hazard."""
    follow_up = _follow_up(rows)
    curve = KaplanMeier(follow_up, rows.evidence)
    survival, reach = curve.at(times), normal_reach(level) * curve.log_error(times)
    power = np.exp(np.nan_to_num(-reach / np.log(survival)))
    figures = pd.DataFrame(
        {"survival": survival, "lower": survival**power, "upper": survival ** (1 / power)}
    )
    people = rows.observations if fewest else rows.repeats
    entered, gone = (
        np.bincount(times.searchsorted(one, "right"), people, len(times) + 1).cumsum()[:-1]
        for one in (follow_up.entry, follow_up.time)
    )
    at_risk, step = (entered - gone).round().astype(int), max(fewest, 1)
    is_shown = times <= follow_up.time.max()
    if fewest:
        is_shown = at_risk >= fewest
        is_shown[is_shown] = _is_thick(times[is_shown], rows, fewest)
        is_shown |= (times == 0) & (survival == 1)
    figures[~is_shown] = np.nan
    return pd.DataFrame({"time": times, "at_risk": at_risk // step * step, **figures})


def _with_expected(
    curves: pd.DataFrame, fitted: Fitted, columns: list[Array], rows: Outcomes, groups: Integers
) -> pd.DataFrame:
    times, start = curves["time"].unique(), first_entry(_follow_up(rows))
    share = rows.weight / np.bincount(groups, rows.weight)[groups]
    risks = np.zeros((groups.max() + 1, len(times)))
    for *batch, group, own in batches([*columns, groups, share], _BATCH_ROWS):
        weighted = own[:, None] * risks_by(fitted, batch, start, times)
        risks += [weighted[group == one].sum(axis=0) for one in range(len(risks))]
    return curves.assign(expected=1 - risks.ravel())


def _of_terms(
    fitted: Fitted, columns: list[Array], rows: Outcomes, level: float, fewest: int
) -> dict[str, pd.DataFrame]:
    least, events = max(fewest, FEWEST_ROWS), np.sum(rows.observations * rows.y)
    grid = round_times(*_span(rows, fewest), _CURVE_STEPS)
    stops = grid[_is_thick(grid, rows, max(least, events // _PERIODS))]
    if events < 2 * least or not len(stops) or not (terms := term_effects(fitted, columns))[0]:
        return {}
    residuals = Schoenfeld(rows, *terms)
    periods = residuals.by_period(np.append(max(2 * grid[0] - grid[1], 0), stops), level)
    return {"proportional_hazards": residuals.tests(), "schoenfeld": periods}
