"""Regresses what happened on what was predicted: a slope, an intercept, and a smooth curve.

The scale is the log-odds for a class, the logarithm for a rate, and else the target's own. Rates at
its far ends, such as a pure leaf's probability of zero, have no place on it and are left out.
"""

import bisect
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pellucid.evaluation.estimates import UNKNOWN, Metric, by_unit, student_reach
from pellucid.evaluation.outcomes import Outcomes
from pellucid.evaluation.ranking import Ranking
from pellucid.losses.base import Loss
from pellucid.losses.classes import LogLoss
from pellucid.losses.deviances import Poisson, SquaredError
from pellucid.losses.links import Link
from pellucid.runtime.arrays import Floats, quantile_positions, root_mean_square
from pellucid.runtime.parts import Parts

_MOST_STEPS, _MOST_HALVINGS = 25, 40  # classes that the scores separate would go on for ever
_SMALL_STEP = 1e-4  # after which the error is about its square
_ROUNDING = 1e-11
_SIZES_FOR_KNOTS = (100, 1000)  # rows, or those of the rarer class, for a fourth and a fifth
_CURVE_POINTS, _CURVE_COLUMNS = 100, ["expected", "actual", "lower", "upper"]


@dataclass(frozen=True, eq=False)
class _Points:
    """One for each rank. A quantity is measured in a `unit` that brings it near one."""

    loss: Loss
    scores: Floats
    actual: Floats
    weight: Floats
    unit: float

    @classmethod
    def of(cls, ranking: Ranking, link: Link) -> "_Points":
        loss = LogLoss() if link.has_classes else Poisson() if link.multiplies else SquaredError()
        rates, actual = ranking.rates, ranking.events / ranking.mass.clip(1e-300)
        if link.has_units:
            unit = max(np.abs(rates).max(), np.abs(actual).max()) or 1.0
            return cls(loss, rates / unit, actual / unit, ranking.mass, unit)
        is_inside = (rates > 0) & ((rates < 1) | link.multiplies)
        return cls(loss, loss.link.scores(rates), actual, ranking.mass * is_inside, 1.0)

    def standardized(self) -> tuple[Floats, float]:
        """The scores, and their deviation, which is zero if they are all alike."""
        centre = np.average(self.scores, weights=self.weight)
        spread = root_mean_square(self.scores - centre, self.weight)
        spread *= spread > _ROUNDING * abs(centre)
        return (self.scores - centre) / (spread or 1.0), spread

    def quantiles(self, shares: Floats) -> Floats:
        return self.scores[quantile_positions(self.weight, shares)]

    def total_loss(self, scores: Floats) -> float:
        return float(np.einsum("r,r", self.weight, self.loss.loss(self.actual, scores)))


@dataclass(frozen=True, eq=False)
class _Regression:
    """Of the points' targets on a design, with their scores as an offset."""

    points: _Points
    design: Floats  # (coefficients, ranks)
    coefficients: Floats
    scores: Floats
    inverse: Floats  # of the hessian

    def influences(self, ranking: Ranking, rows: Outcomes, on: Floats) -> Floats:
        """Each row's, on this sum of the coefficients."""
        points, (rank, events) = self.points, ranking.of_rows(rows)
        leverage = np.einsum("c,cr->r", on @ self.inverse, self.design) * (points.weight > 0)
        expected = rows.exposure * points.loss.link.mean(self.scores)[rank]
        return (events / points.unit - expected) * leverage[rank]


def _regression(points: _Points, design: Floats) -> _Regression | None:
    """By Newton's method. None if no finite coefficients are best."""
    coefficients, scores = np.zeros(len(design)), points.scores
    for _ in range(_MOST_STEPS):
        gradient, hessian = points.loss.gradient_hessian(points.actual, scores)
        # einsum, since the order of a BLAS sum depends on its number of threads.
        weighted = design * points.weight
        information = np.einsum("ar,br->ab", weighted * hessian, design)
        if not np.isfinite(information).all() or not np.linalg.cond(information) < 1 / _ROUNDING:
            return None
        inverse = np.linalg.inv(information)
        step = -inverse @ np.einsum("ar,r->a", weighted, gradient)
        change = np.einsum("a,ar->r", step, design)
        size = np.abs(change).max(where=points.weight > 0, initial=0)
        length = 1.0 if size < 1 else _step_length(points, scores, change / size, size) / size
        coefficients, scores = coefficients + length * step, scores + length * change
        if size < _SMALL_STEP:
            coefficients[np.abs(coefficients) < _ROUNDING / 10] = 0
            return _Regression(points, design, coefficients, scores, inverse)
    return None


def _step_length(points: _Points, scores: Floats, direction: Floats, length: float) -> float:
    """Halved until the loss falls. From a score far out, Newton's own step is immense."""
    before, length = points.total_loss(scores), min(length, 2.0**10)
    for _ in range(_MOST_HALVINGS):
        if points.total_loss(scores + length * direction) <= before:
            break
        length /= 2
    return length


def line_metrics(ranking: Ranking, link: Link) -> dict[str, Metric]:
    """The intercept is fitted with the slope held at one: calibration in the large."""
    points, slope, intercept = _Points.of(ranking, link), UNKNOWN, UNKNOWN
    if points.weight.any():
        (across, spread), ones = points.standardized(), np.ones(len(points.scores))
        if spread and (line := _regression(points, np.array([ones, across]))):
            slope = _last_coefficient(line, ranking, shift=1.0, factor=1 / spread)
        if level := _regression(points, ones[None]):
            intercept = _last_coefficient(level, ranking, shift=0.0, factor=points.unit)
    return {"calibration slope": slope, "calibration intercept": intercept}


def _last_coefficient(fit: _Regression, ranking: Ranking, shift: float, factor: float) -> Metric:
    def influence(rows: Outcomes) -> Floats:
        return fit.influences(ranking, rows, np.eye(len(fit.design))[-1])

    return Metric(fit.coefficients[-1], influence, shift=shift, factor=factor)


def smooth_curves(
    parts: Parts[Outcomes], rankings: list[Ranking], link: Link, level: float
) -> list[pd.DataFrame]:
    """For each output, with a band at each point. The rows must have these rankings' ranks."""
    splines = [_spline(one, link) for one in rankings]
    whole = parts.total(lambda rows: rows.weight.sum())

    def products(rows: Outcomes, ranking: Ranking, fit: _Regression) -> tuple[float, Floats]:
        each = (fit.influences(ranking, rows, one) for one in np.eye(len(fit.design)))
        times, own = by_unit(rows, whole)
        influences = np.array(list(map(own, each)))
        return times.sum(), np.einsum("ar,br->ab", influences * times, influences)

    pairs = list(zip(rankings, splines, strict=True))
    sums = parts.total(lambda rows: [one and products(rows, own, one[0]) for own, one in pairs])
    return [
        _curve(*spline, *own, level)
        if spline and own
        else pd.DataFrame(np.nan, [0], _CURVE_COLUMNS)
        for spline, own in zip(splines, sums, strict=True)
    ]


def _spline(ranking: Ranking, link: Link) -> tuple[_Regression, Floats] | None:
    """A restricted cubic one and its knots, as many as the rows and the rates can bear."""
    points = _Points.of(ranking, link)
    if not (points.weight.any() and points.standardized()[1]):
        return None
    size = ranking.rows.sum()
    if link.has_classes:
        size *= min(ranking.events.sum(), ranking.others.sum())
    for count in range(3 + bisect.bisect(_SIZES_FOR_KNOTS, size), 1, -1):
        knots = np.unique(points.quantiles(np.linspace(0.05, 0.95, count)))
        if len(knots) > 1 and (fit := _regression(points, _spline_basis(points.scores, knots))):
            return fit, knots
    return None


def _spline_basis(scores: Floats, knots: Floats) -> Floats:
    """(knots, scores): cubic between the knots, and straight beyond them."""
    across, knots = ((one - knots[0]) / np.ptp(knots) for one in (scores, knots))
    cubes = (across - knots[:, None]).clip(0) ** 3
    bends = (cubes[:-1] - cubes[-1]) / (1 - knots[:-1, None])
    return np.vstack([np.ones(len(across)), across, bends[:-1] - bends[-1]])


def _curve(
    fit: _Regression, knots: Floats, units: float, products: Floats, level: float
) -> pd.DataFrame:
    """Over all but the outer hundredths of the predictions, where it would be a guess."""
    points = fit.points
    low, high = points.quantiles(np.array([0.01, 0.99]))
    scores = np.linspace(low, high, _CURVE_POINTS)
    basis = _spline_basis(scores, knots)
    variance = np.einsum("ar,ab,br->r", basis, products, basis).clip(0) * units / (units - 1)
    smooth = scores + fit.coefficients @ basis
    reach = student_reach(units - 1, level) * variance**0.5
    means = points.loss.link.mean(np.column_stack([scores, smooth, smooth - reach, smooth + reach]))
    return pd.DataFrame(means * points.unit, columns=_CURVE_COLUMNS)
