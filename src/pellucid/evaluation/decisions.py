"""What follows from each threshold: ROC and precision-recall curves, cut-offs, and net benefit.

A row is flagged if its probability is above the threshold, as `predict` has it. A threshold's
`position` in a ranking is the number of ranks that it leaves unflagged.
"""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pellucid.algorithms.bins import readable_cuts
from pellucid.evaluation.ranking import Ranking, from_the_top
from pellucid.forms.fitted import Fitted, positive_is_good
from pellucid.forms.output import Output
from pellucid.losses.links import Link
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.errors import ParameterError
from pellucid.wording.names import class_position

_MOST_LINES, _MOST_TOTALS = 100, 5000
_LEAST_BENCHMARK = 0.02  # of the weight; a smaller group would have the highest rate by luck


def class_costs(output: Output, costs: Any) -> Floats | None:
    """Of a false positive and of a false negative."""
    if costs is None:
        return None
    if output.positive_class is None or output.classes is None:
        raise ParameterError("costs choose a threshold, which only a model of two classes has.")
    given = costs.values() if isinstance(costs, Mapping) else [None]
    if not given or not all(isinstance(one, Real) and 0 < float(one) < np.inf for one in given):
        raise ParameterError(
            "costs must give what it costs to misjudge a row of a class, as a number above zero, "
            f"such as {{{output.positive_class!r}: 5}}; not {costs!r}."
        )
    found = np.ones(2)
    for label, cost in costs.items():
        found[class_position(output.classes, label)] = cost
    return found


def approved_class(fitted: Fitted) -> Any:
    """Of two classes, the one that an approved row is predicted to have."""
    if (classes := fitted.output.classes) is None or fitted.output.positive_class is None:
        return None
    return classes.tolist()[positive_is_good(fitted)]


def _confusion(ranking: Ranking) -> tuple[Floats, Floats, Floats, Floats]:
    """At every position: the true and false positives, and the false and true negatives."""
    caught, alarms = (np.append(from_the_top(one), 0) for one in (ranking.events, ranking.others))
    missed, cleared = (np.append(0, one.cumsum()) for one in (ranking.events, ranking.others))
    return caught, alarms, missed, cleared


def _thresholds(ranking: Ranking) -> Floats:
    """At every position, the simplest number that parts its ranks. None is below a rate of zero."""
    below, above = np.append(0, ranking.highest), np.append(ranking.lowest, 1)
    found = readable_cuts(below, np.maximum(np.nextafter(above, 0), below))
    return np.where(above > 0, found, -np.inf)


def _mean_costs(ranking: Ranking, costs: Floats) -> Floats:
    _, alarms, missed, _ = _confusion(ranking)
    return costs[0] * alarms + costs[1] * missed


def roc(ranking: Ranking) -> pd.DataFrame:
    caught, alarms, _, _ = _confusion(ranking)
    columns = {"false_positive_rate": alarms / alarms[0], "sensitivity": caught / caught[0]}
    return pd.DataFrame({"threshold": _thresholds(ranking)} | columns)


def precision_recall(ranking: Ranking) -> pd.DataFrame:
    caught, alarms, _, _ = _confusion(ranking)
    columns = {"recall": caught / caught[0], "precision": caught / (caught + alarms)}
    return pd.DataFrame({"threshold": _thresholds(ranking)} | columns)[:-1]


def benefit_thresholds(ranking: Ranking) -> Floats:
    """Each per cent or, where nearly all probabilities are small, each tenth of one, and so on."""
    high = ranking.highest[ranking.quantiles(np.array([0.99]))[0]]
    return np.arange(1, 100) / 10 ** (2 + np.floor(-np.log10(high or 1.0)).clip(0, 12))


def decision_curve(ranking: Ranking, thresholds: Floats) -> pd.DataFrame:
    """Vickers and Elkin's net benefit, in true positives for each row. Flagging none has none."""
    caught, alarms, _, _ = _confusion(ranking)
    at, odds = ranking.positions(thresholds), thresholds / (1 - thresholds)
    columns = {
        "net_benefit": caught[at] - odds * alarms[at],
        "flag_all": caught[0] - odds * alarms[0],
    }
    return pd.DataFrame({"threshold": thresholds} | columns)


def listed_thresholds(ranking: Ranking, output: Output, costs: Floats | None) -> Floats:
    """The cheapest, the model's own, and one after each total or rate, or near each percentile."""
    listed = ranking.highest
    if len(listed) > (_MOST_LINES if output.points is None else _MOST_TOTALS):
        rates = listed[ranking.quantiles(np.arange(1, _MOST_LINES) / _MOST_LINES)]
        decimals = 1 - np.floor(np.log10(np.minimum(rates, 1 - rates).clip(1e-15)))
        listed = np.round(rates * 10**decimals) / 10**decimals
    best = [] if costs is None else [np.append(-1, ranking.highest)[_cheapest(ranking, costs)]]
    return np.concatenate([best, [output.threshold], listed])


def _cheapest(ranking: Ranking, costs: Floats) -> int:
    first = int(ranking.lowest[0] <= 0)  # no threshold flags a probability of zero
    return first + int(_mean_costs(ranking, costs)[first:].argmin())


def cutoffs(fitted: Fitted, ranking: Ranking, listed: Floats, costs: Floats | None) -> pd.DataFrame:
    """`SetThreshold` with a line's threshold or points makes a model that has its figures."""
    caught, alarms, missed, cleared = _confusion(ranking)
    bad, good = (alarms, caught) if positive_is_good(fitted) else (missed, cleared)
    frame = pd.DataFrame(
        {
            **cutoff_scales(ranking, fitted.output),
            "approved": (bad + good) / (caught[0] + alarms[0]),
            "bad_rate": bad / (bad + good),
            "sensitivity": caught / caught[0],
            "specificity": cleared / cleared[-1],
            "ppv": caught / (caught + alarms),
            "npv": cleared / (cleared + missed),
        }
    )
    is_listed = frame.index.isin([0, *ranking.positions(listed), len(ranking.mass)])
    if costs is not None:
        is_best = frame.index == _cheapest(ranking, costs)
        frame = frame.assign(cost=_mean_costs(ranking, costs), best=is_best)
        is_listed = is_listed | is_best
    return frame[is_listed & (frame["threshold"] >= 0)].reset_index(drop=True)


def cutoff_scales(ranking: Ranking, output: Output) -> dict[str, Array]:
    """What `SetThreshold` takes, at every position."""
    points = {} if output.points is None else {"points": _points(ranking, output)}
    return {**points, "threshold": _thresholds(ranking)}


def _points(ranking: Ranking, output: Output) -> Integers:
    """At every position, the lowest total on the side that more points speak for."""
    assert output.points is not None
    rates = ranking.lowest if output.sign > 0 else ranking.highest
    totals = np.round(output.points.offset + output.points.factor * Link.LOGIT.scores(rates))
    return np.insert(totals, len(totals) * (output.sign > 0), totals.max() + 1).astype(np.int64)


def fairness(fitted: Fitted, subgroups: pd.DataFrame, estimates: pd.DataFrame) -> pd.DataFrame:
    """The decisions in each subgroup, at the model's own threshold."""
    flagged = estimates.query("metric == 'share flagged'")[["value", "lower", "upper"]].to_numpy()
    is_reversed = positive_is_good(fitted)
    approved = flagged if is_reversed else 1 - flagged[:, [0, 2, 1]]
    ratios = np.empty_like(approved)
    for lines in subgroups.groupby("by").indices.values():
        ratios[lines] = _approval_ratios(approved[lines], subgroups["weight"].to_numpy()[lines])
    return subgroups[["by", "group", "rows"]].assign(
        approved=approved[:, 0],
        approval_ratio=ratios[:, 0],
        lower=ratios[:, 1],
        upper=ratios[:, 2],
        bad_rate=1 - subgroups["precision" if is_reversed else "negative predictive value"],
        false_positive_rate=1 - subgroups["specificity"],
        false_negative_rate=1 - subgroups["recall"],
        actual_over_expected=subgroups["actual / expected"],
        calibration_slope=subgroups["calibration slope"],
    )


def _approval_ratios(approved: Floats, weight: Floats) -> Floats:
    """To the highest rate, by Zou and Donner's method. Each line has a value and its two ends."""
    is_large = weight >= min(_LEAST_BENCHMARK * weight.sum(), weight.max())
    top = np.where(is_large, approved[:, 0], -1).argmax()
    own, best = approved[:, :1], approved[top]
    reaches = np.hypot(np.log(approved / own), np.log(best[[0, 2, 1]] / best[0]))
    ratios = np.where(own > 0, own * np.exp(reaches * [0, -1, 1]), approved) / best[0]
    ratios[top, 1:] = np.nan
    return ratios if best[0] > 0 else np.full_like(ratios, np.nan)
