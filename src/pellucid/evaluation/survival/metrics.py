"""The metrics of hazard ratios, and of the risks by a horizon. Each has its rows' influences."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from pellucid.algorithms.kaplan_meier import KaplanMeier
from pellucid.evaluation.estimates import UNKNOWN, Metric
from pellucid.evaluation.outcomes import Outcomes
from pellucid.evaluation.survival.concordance import concordance
from pellucid.runtime.arrays import Array, Floats

HARRELL, UNO = "Harrell's C", "Uno's C"
OF_RISKS = ("Brier score", "integrated Brier score", "actual / expected")
_STEEPEST = 20.0  # as a log hazard ratio between the highest score and the mean
_STEP = 1e-3


def timed_metrics(rows: Outcomes) -> dict[str, Metric]:
    assert rows.follow_up is not None
    own = {rows.output.loss.metric: partial_deviance(rows), HARRELL: harrell(rows)}
    if rows.times is not None:
        stands_for = KaplanMeier(rows.follow_up, rows.weight).stands_for
        emphasis = (rows.follow_up.time <= rows.times[-1]) * stands_for**2
        own[UNO] = harrell(rows, emphasis)
        own |= zip(OF_RISKS, _of_risks(rows), strict=True)
    return own | {"calibration slope": _slope(rows)}


def harrell(rows: Outcomes, emphasis: Floats | float = 1.0) -> Metric:
    """Each pair is in the influence of both its rows, but a matched set must count it only once."""
    assert rows.follow_up is not None
    found = concordance(rows.follow_up, rows.expected[:, 0], rows.weight, emphasis)
    if rows.groups is None:
        return found
    groups = pd.Series(rows.groups).groupby(rows.follow_up.stratum).transform("nunique")
    times = np.where(groups == 1, 2, 1)
    return replace(found, influence=lambda own: found.influence(own) / times)


def _row_losses(rows: Outcomes) -> Callable[[Floats], Floats]:
    loss = rows.output.loss.among(rows.follow_up, rows.weight)
    return lambda score: np.asarray(loss.as_metric(loss.losses(rows.y, score[:, None])))


def partial_deviance(rows: Outcomes) -> Metric:
    """Its error is that of its gap from a constant's, as the rest only counts the events."""
    if not rows.y.any():
        return UNKNOWN
    losses, share = _row_losses(rows), rows.weight / rows.weight.sum()
    own = losses(rows.scores[:, 0])
    gaps = (own - losses(np.zeros(len(own)))).round(12)
    return Metric(np.sum(share * own), lambda _: gaps - np.sum(share * gaps))


def _slope(rows: Outcomes) -> Metric:
    """The coefficient of the score, in a Cox model of these rows."""
    from scipy.optimize import minimize_scalar  # slow to import, and scoring does not need it

    losses, share = _row_losses(rows), rows.weight / rows.weight.sum()
    score = rows.scores[:, 0] - np.sum(share * rows.scores[:, 0])
    if (unit := np.abs(score).max()) < 1e-9:
        return UNKNOWN
    score /= unit
    best = minimize_scalar(
        lambda slope: np.sum(share * losses(slope * score)), bounds=(-_STEEPEST, _STEEPEST)
    ).x
    less, own, more = (losses((best + step) * score) for step in (-_STEP, 0, _STEP))
    curvature = np.sum(share * (less - 2 * own + more)) / _STEP**2
    if abs(best) > _STEEPEST - 0.01 or not curvature > 1e-7:  # the scores separate the rows
        return UNKNOWN
    return Metric(best / unit, lambda _: (less - more) / (2 * _STEP * curvature * unit))


def with_known_risks(rows: Outcomes) -> tuple[Outcomes, Array]:
    """The rows whose risks the model knows, and which those are."""
    assert rows.risks is not None
    is_known = ~np.isnan(rows.risks[:, -1])
    return rows if is_known.all() else rows.of(np.flatnonzero(is_known)), is_known


def _of_risks(whole: Outcomes) -> list[Metric]:
    rows, is_known = with_known_risks(whole)
    if not is_known.any():
        return [UNKNOWN] * len(OF_RISKS)
    assert rows.times is not None and rows.risks is not None

    def on_log_scale(value: float, influence: Floats) -> Metric:
        spread = np.zeros(len(is_known))
        spread[is_known] = influence / (value or np.nan) * whole.weight.sum() / rows.weight.sum()
        return Metric(value, lambda _: spread, "log")

    gaps = np.diff(rows.times) / (np.ptp(rows.times) or 1.0)
    trapezoids = (np.append(gaps, 0) + np.append(0, gaps)) / 2 if len(gaps) else [1.0]
    integral, of_integral = 0.0, np.zeros(len(rows.y))
    for part, brier in zip(trapezoids, brier_scores(rows), strict=True):
        integral += part * brier.value
        of_integral += part * brier.influence(rows)
    actual, expected = actual_risk(rows), np.average(rows.risks[:, -1], weights=rows.weight)
    ratio = actual.value / (expected or np.nan)
    of_ratio = (actual.influence(rows) - ratio * (rows.risks[:, -1] - expected)) / expected
    return [
        on_log_scale(brier.value, brier.influence(rows)),
        on_log_scale(integral, of_integral),
        on_log_scale(ratio, of_ratio),
    ]


def _linear(value: float, influence: Floats) -> Metric:
    return Metric(value, lambda _: influence)


def brier_scores(rows: Outcomes) -> Iterator[Metric]:
    """At each of the times, weighted for censoring as by Graf and others."""
    assert rows.follow_up is not None and rows.times is not None and rows.risks is not None
    curve = KaplanMeier(rows.follow_up, rows.weight)
    for time, risk in zip(rows.times, rows.risks.T, strict=True):
        yield _linear(*curve.mean_by(time, (1 - risk) ** 2, risk**2))


def actual_risk(rows: Outcomes) -> Metric:
    """By the horizon: one minus Kaplan and Meier's survival."""
    assert rows.follow_up is not None and rows.times is not None
    ones = np.ones(len(rows.y))
    found = KaplanMeier(rows.follow_up, rows.weight).mean_by(rows.times[-1], ones, 0 * ones)
    return replace(_linear(*found), scale="share", base=lambda _: ones)


def under_a_constant(rows: Outcomes) -> Outcomes:
    """With one hazard ratio for all, and the rows' own curve for every risk that is known."""
    flat = replace(rows, expected=np.ones_like(rows.expected))
    if rows.risks is None or not len((known := with_known_risks(rows)[0]).y):
        return flat
    assert known.follow_up is not None and rows.times is not None
    risks = 1 - KaplanMeier(known.follow_up, known.weight).at(rows.times)
    return replace(flat, risks=np.where(np.isnan(rows.risks), np.nan, risks))
