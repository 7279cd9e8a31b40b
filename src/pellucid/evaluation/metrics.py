"""A model's metrics: that of its own loss, and the usual ones for classes or for a quantity.

Each is found in steps, so that rows may be in parts: `metric_sums` of each part, `from_sums` of
their total, and for an interval the rows' influences on that. One that the rows cannot give, such
as the AUC of one class, is NaN.
"""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from pellucid.algorithms.intervals import LEVEL
from pellucid.algorithms.moments import Mean, mean_loss
from pellucid.data.training import Sample
from pellucid.evaluation.calibration import line_metrics
from pellucid.evaluation.estimates import (
    UNKNOWN,
    ByRow,
    Estimate,
    InfluenceSums,
    Metric,
    average,
    estimated,
    influence_sums,
)
from pellucid.evaluation.outcomes import Outcomes
from pellucid.evaluation.ranking import Ranking, area, average_precision, kolmogorov_smirnov
from pellucid.evaluation.survival.metrics import timed_metrics
from pellucid.forms.output import Output
from pellucid.losses.base import Loss
from pellucid.runtime.arrays import Floats, Integers, root_mean_square
from pellucid.runtime.parts import Parts

_ROUNDING = 1e-13
_LEAST_CHANCE = 1e-15  # a pure leaf or rule gives a probability of zero

MetricSums = dict[str, Any]
Key = TypeVar("Key", bound=Hashable)


class OutcomeTotals(NamedTuple):
    """Over some rows. The last two have an entry for each output."""

    rows: float
    weight: float
    mass: float
    actual: Floats
    expected: Floats

    @property
    def rate(self) -> Floats:
        return self.actual / self.mass


class Measured(NamedTuple):
    """All that is known of some rows."""

    totals: OutcomeTotals
    estimates: dict[str, Estimate]
    rankings: list[Ranking]  # for each output


def metrics_of(outcomes: Outcomes) -> dict[str, Metric]:
    """Of rows in memory."""
    totals = totals_of(outcomes)
    return from_sums(metric_sums(outcomes, totals), totals, outcomes.output)


def metrics(outcomes: Outcomes) -> dict[str, float]:
    return {name: metric.value for name, metric in metrics_of(outcomes).items()}


def estimates(outcomes: Outcomes, level: float = LEVEL) -> dict[str, Estimate]:
    """The `metrics`, with their intervals."""
    return measured(Parts({0: outcomes}), outcomes.output, level)[0].estimates


def measured(sets: Parts[dict[Key, Outcomes]], output: Output, level: float) -> dict[Key, Measured]:
    """Each part has its rows of several sets, such as subgroups, which share the three passes."""
    totals = sets.total(lambda part: {key: totals_of(own) for key, own in part.items()})
    sums = sets.total(
        lambda part: {key: metric_sums(own, totals[key]) for key, own in part.items()}
    )
    found = {key: from_sums(sums[key], totals[key], output) for key in totals}

    def influences(part: dict[Key, Outcomes]) -> dict[Key, InfluenceSums]:
        return {
            key: influence_sums(found[key], own, totals[key].weight) for key, own in part.items()
        }

    return {
        key: Measured(totals[key], estimated(found[key], own, level), sums[key]["rankings"])
        for key, own in sets.total(influences).items()
    }


def totals_of(outcomes: Outcomes) -> OutcomeTotals:
    weight = outcomes.weight
    amounts = weight @ outcomes.actual, weight @ outcomes.expected
    return OutcomeTotals(outcomes.repeats.sum(), weight.sum(), outcomes.mass.sum(), *amounts)


def metric_sums(outcomes: Outcomes, totals: OutcomeTotals) -> MetricSums:
    """For a part of the rows that have these totals. The sums of the parts add up."""
    if outcomes.follow_up:  # whose rows are compared with each other, and so are in one part
        with np.errstate(all="ignore"):
            return {"rankings": [], "timed": timed_metrics(outcomes)}
    share = outcomes.weight / totals.weight
    sums = {"rankings": [Ranking.of(outcomes, at, share) for at in range(outcomes.outputs)]}
    with np.errstate(invalid="ignore", divide="ignore"):
        if outcomes.output.link.has_classes:
            return sums | _class_sums(outcomes, share)
        if outcomes.output.loss.quantiles:
            each = map(outcomes.of_quantile, range(outcomes.outputs))
            return sums | {"quantiles": np.array([_quantile_sums(one, share) for one in each])}
        return sums | _quantity_sums(outcomes, outcomes.with_constant(totals.rate), share)


def from_sums(sums: MetricSums, totals: OutcomeTotals, output: Output) -> dict[str, Metric]:
    link, has_one_output = output.link, len(totals.actual) == 1
    if output.loss.is_timed:
        return sums["timed"]
    if output.loss.quantiles:
        return _of_quantiles(sums["quantiles"], output.loss)
    with np.errstate(all="ignore"):
        own = _of_classes(sums) if link.has_classes else _of_quantity(sums, totals, output.loss)
        if has_one_output and not link.has_units:
            own["actual / expected"] = _actual_over_expected(totals)
        if has_one_output and link.has_classes:
            own |= _of_decisions(sums)
        if has_one_output and predicts_means(output):
            own |= line_metrics(sums["rankings"][0], link)
    return own


def predicts_means(output: Output) -> bool:
    """Or else it has no calibration: a quantile is not meant to match the mean."""
    return output.link.has_classes or output.loss.estimates_mean


def brier_scores(outcomes: Outcomes) -> Floats:
    return ((outcomes.actual - outcomes.expected) ** 2).sum(axis=1)


def log_losses(outcomes: Outcomes) -> Floats:
    chance = (outcomes.actual * outcomes.expected).sum(axis=1)
    if outcomes.expected.shape[1] == 1:
        chance += (1 - outcomes.y) * (1 - outcomes.expected[:, 0])
    return -np.log(np.maximum(chance, _LEAST_CHANCE))


def chosen_classes(outcomes: Outcomes) -> Floats:
    if outcomes.expected.shape[1] == 1:
        return (outcomes.expected[:, 0] > outcomes.output.threshold).astype(float)
    return outcomes.expected.argmax(axis=1).astype(float)


def _ranked_probability_scores(outcomes: Outcomes) -> Floats:
    """The mean, over the cuts, of the Brier score for being above each."""
    return ((outcomes.actual - outcomes.expected).cumsum(axis=1)[:, :-1] ** 2).mean(axis=1)


_IN_ORDER: dict[str, ByRow] = {
    "ranked probability score": _ranked_probability_scores,
    "mean grades off": lambda rows: np.abs(chosen_classes(rows) - rows.y),
}


def _mean(value: float, by_row: ByRow) -> Metric:
    """Of amounts that are never negative."""
    return Metric(value, lambda rows: by_row(rows) / (value or 1.0) - (value > 0), "log")


def _root_mean_square(value: float, by_row: ByRow) -> Metric:
    return Metric(
        value, lambda rows: ((by_row(rows) / (value or 1.0)) ** 2 - (value > 0)) / 2, "log"
    )


def _explained(error: Metric, null: Metric, size: float, power: int = 1) -> Metric:
    """The share of the null model's error, to this power, that the model has not.

    There is none to explain where it is only rounding beside `size`, as for targets all alike.
    """
    if not null.value > _ROUNDING * size:
        return UNKNOWN

    def influence(rows: Outcomes) -> Floats:
        return power * (error.influence(rows) - null.influence(rows))

    left = np.divide(error.value, null.value) ** power
    return Metric(left, influence, "log", shift=1.0, factor=-1.0)


def _actual_over_expected(totals: OutcomeTotals) -> Metric:
    actual, expected = totals.actual[0], totals.expected[0]

    def influence(rows: Outcomes) -> Floats:
        return (rows.actual[:, 0] / actual - rows.expected[:, 0] / expected) * totals.weight

    return Metric(actual / expected, influence, "log")


def _gini(under_curve: Metric) -> Metric:
    return replace(under_curve, shift=-1.0, factor=2.0)


def _class_sums(outcomes: Outcomes, share: Floats) -> MetricSums:
    classes = max(outcomes.outputs, 2)
    return {
        "log loss": share @ log_losses(outcomes),
        "Brier score": share @ brier_scores(outcomes),
        "rows": np.bincount(outcomes.y.astype(np.intp), outcomes.observations, classes),
        "confusion": np.bincount(_cells(outcomes), share, classes**2).reshape(classes, classes),
    } | {
        name: share @ one(outcomes) for name, one in _IN_ORDER.items() if outcomes.output.loss.cuts
    }


def _cells(outcomes: Outcomes) -> Integers:
    """Each row's in the confusion matrix, which has a line for each actual class."""
    return (outcomes.y * max(outcomes.outputs, 2) + chosen_classes(outcomes)).astype(np.intp)


def _share(confusion: Floats, counted: Any, among: Any = 1) -> Metric:
    """The share of some cells `among` others. Both are marked by ones."""
    base = np.broadcast_to(among, confusion.shape) / (confusion * among).sum()
    value = (confusion * counted * among).sum() / (confusion * among).sum()
    influence = base * np.subtract(counted, value)
    return Metric(
        value,
        lambda rows: influence.take(_cells(rows)),
        "share",
        lambda rows: base.take(_cells(rows)),
    )


def _of_classes(sums: MetricSums) -> dict[str, Metric]:
    confusion, rows = sums["confusion"], sums["rows"]
    right = np.eye(len(confusion))
    told = [one for one in sums["rankings"] if one.events.any() and one.others.any()]
    recalls = [_share(confusion, right, own[:, None]) for own in right[rows > 0]]
    own = {
        "log loss": _mean(sums["log loss"], log_losses),
        "Brier score": _mean(sums["Brier score"], brier_scores),
        "AUC": average([area(one, scales=_delong_scales(one, rows)) for one in told]),
        "accuracy": _share(confusion, right),
        "balanced accuracy": average(recalls),
    }
    if len(confusion) > 2:
        return own | {
            name: _mean(sums[name], _IN_ORDER[name]) for name in _IN_ORDER if name in sums
        }
    return own | {
        "Gini": _gini(own["AUC"]),
        "KS": kolmogorov_smirnov(told[0]) if told else UNKNOWN,
        "precision": _share(confusion, right, among=[0, 1]),
        "recall": _share(confusion, right, among=[[0], [1]]),
    }


def _delong_scales(ranking: Ranking, rows: Floats) -> Floats:
    """He takes a degree of freedom from each class, where other metrics lose one of all rows'."""
    events, whole = rows[1 if len(rows) == 2 else ranking.output], rows.sum()
    sizes = np.array([whole - events, events])
    return np.sqrt(sizes / (sizes - 1) * (whole - 1) / whole)


def _of_decisions(sums: MetricSums) -> dict[str, Metric]:
    confusion, right = sums["confusion"], np.eye(2)
    return {
        "specificity": _share(confusion, right, among=[[1], [0]]),
        "negative predictive value": _share(confusion, right, among=[1, 0]),
        "share flagged": _share(confusion, [0, 1]),
        "average precision": average_precision(sums["rankings"][0]),
    }


def _residuals(outcomes: Outcomes) -> Floats:
    return outcomes.y - outcomes.expected[:, 0]


def _losses(outcomes: Outcomes) -> Floats:
    loss = outcomes.output.loss
    return np.asarray(loss.as_metric(loss.losses(outcomes.y, outcomes.scores)))


def _quantity_sums(outcomes: Outcomes, at_mean: Outcomes, share: Floats) -> MetricSums:
    """`at_mean` has the same rows, with their mean for every prediction."""
    y, loss, residual = outcomes.y, outcomes.output.loss, _residuals(outcomes)
    sums = {
        "loss": mean_loss(loss, outcomes.scores, Sample([], y, share)),
        "RMSE": Mean(root_mean_square(residual, share), share.sum(), is_root=True),
        "MAE": share @ np.abs(residual),
        "coverage": share @ (residual <= 0),
    }
    if loss.link.multiplies:
        sums["null loss"] = mean_loss(loss, at_mean.scores, Sample([], y, share))
    else:
        spread = root_mean_square(_residuals(at_mean), share)
        sums["spread"] = Mean(spread, share.sum(), is_root=True)
    return sums


def _of_quantity(sums: MetricSums, totals: OutcomeTotals, loss: Loss) -> dict[str, Metric]:
    """The loss's own metric leads, unless it is one that every quantity has."""

    def at_mean(by_row: ByRow) -> ByRow:
        return lambda rows: by_row(rows.with_constant(totals.rate))

    errors = {
        "RMSE": _root_mean_square(sums["RMSE"].value, _residuals),
        "MAE": _mean(sums["MAE"], lambda rows: np.abs(_residuals(rows))),
    }
    own_loss, mean = _mean(sums["loss"].value, _losses), abs(totals.actual[0] / totals.weight)
    own = {} if loss.metric in errors else {loss.metric: own_loss}
    if loss.quantile is not None:
        own["coverage"] = _coverage(sums["coverage"])
    if not loss.link.multiplies:
        spread = _root_mean_square(sums["spread"].value, at_mean(_residuals))
        return own | errors | {"R²": _explained(errors["RMSE"], spread, mean, power=2)}
    if loss.estimates_mean:
        null = _mean(sums["null loss"].value, at_mean(_losses))
        size = mean**loss.degree if mean else np.inf  # with no events, a constant is exact
        own["deviance explained"] = _explained(own_loss, null, size)
    return own | errors | {"Gini": _gini(area(sums["rankings"][0], is_lorenz=True))}


def _quantile_sums(outcomes: Outcomes, share: Floats) -> list[Floats]:
    return [share @ _losses(outcomes), share @ (_residuals(outcomes) <= 0)]


def _of_quantiles(sums: Floats, loss: Loss) -> dict[str, Metric]:
    """The mean loss, and then each quantile's loss and the share of targets at or below it."""

    def of_one(metric: Metric, at: int) -> Metric:
        return replace(metric, influence=lambda rows: metric.influence(rows.of_quantile(at)))

    own = {loss.metric: _mean(sums[:, 0].mean(), _losses)}
    for at, level in enumerate(loss.quantiles):
        own[f"{loss.metric} at {level}"] = of_one(_mean(sums[at, 0], _losses), at)
        own[f"coverage at {level}"] = of_one(_coverage(sums[at, 1]), at)
    return own


def _coverage(value: float) -> Metric:
    def influence(rows: Outcomes) -> Floats:
        return (_residuals(rows) <= 0).astype(np.float64) - value

    return Metric(value, influence, "share", lambda rows: np.ones(len(rows.y)))
