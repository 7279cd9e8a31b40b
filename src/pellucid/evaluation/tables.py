"""The frames of an evaluation: metrics, and actual against expected in bins."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from pellucid.algorithms.bins import runs
from pellucid.algorithms.intervals import normal_reach, wilson
from pellucid.algorithms.sketch import WeightedValues, distributions
from pellucid.evaluation.estimates import Estimate, Metric
from pellucid.evaluation.grouping import Grouping, tenths
from pellucid.evaluation.metrics import (
    Measured,
    MetricSums,
    from_sums,
    measured,
    metric_sums,
    predicts_means,
)
from pellucid.evaluation.outcomes import Outcomes, Population, ScoredRows
from pellucid.runtime.arrays import Floats, Integers

BIN_COLUMNS = ["column", "bin", "rows", "weight", "actual", "lower", "upper", "expected", "ratio"]


class Division(NamedTuple):
    """Puts each row in one of some named bins, by a column or by its prediction."""

    name: str
    labels: Sequence[object]
    codes: Callable[[ScoredRows], Integers]
    output: int = 0  # whose amounts are compared in these bins

    def sums(self, part: ScoredRows, *amounts: Floats) -> Floats:
        """(amounts, bins)."""
        codes = self.codes(part)
        return np.array([np.bincount(codes, one, len(self.labels)) for one in amounts], float)


def by_column(grouping: Grouping, output: int = 0) -> Division:
    def codes(part: ScoredRows) -> Integers:
        return grouping.codes(part.columns[grouping.axis.feature])

    return Division(grouping.name, grouping.labels, codes, output)


def by_rate(output: int, cuts: Floats) -> Division:
    def codes(part: ScoredRows) -> Integers:
        return cuts.searchsorted(part.outcomes.rates[:, output], "right")

    return Division("(prediction)", range(1, len(cuts) + 2), codes, output)


def whole_table(rows: Population) -> Measured:
    edges = _edges(rows)
    parts = rows.parts.through(lambda part: {0: _ranked(part, edges)})
    return measured(parts, rows.output, rows.level)[0]


def overall(rows: Population, found: Measured) -> pd.DataFrame:
    """The metrics, beside those of the best constant."""
    totals = found.totals
    rate, flat = totals.rate, totals._replace(expected=totals.actual)
    if not predicts_means(rows.output):
        rate = _best_rate(rows)
        flat = totals._replace(expected=rate * totals.mass)

    def sums(part: ScoredRows) -> MetricSums:
        return metric_sums(replace(part.outcomes.with_constant(rate), edges=[*rate[:, None]]), flat)

    return metrics_frame(found, from_sums(rows.parts.total(sums), flat, rows.output))


def metrics_frame(found: Measured, constant: dict[str, Metric]) -> pd.DataFrame:
    lines = [(name, *estimate) for name, estimate in found.estimates.items()]
    frame = pd.DataFrame(lines, columns=["metric", *Estimate._fields])
    frame.insert(2, "constant", [metric.value for metric in constant.values()])
    return frame


def _best_rate(rows: Population) -> Floats:
    """By the model's loss. Any exposure divides the target, and multiplies its weight."""

    def observed(part: ScoredRows) -> list[WeightedValues]:
        return [WeightedValues(part.outcomes.y / part.outcomes.exposure, part.outcomes.mass)]

    [rates] = distributions(rows.parts, observed)
    zeros = np.zeros((len(rates.values), len(rows.rates)))
    best = rows.output.loss.best_shift(rates.values, zeros, rates.weight)
    return rows.output.link.mean(best[None])[0]


def by_subgroup(rows: Population, groupings: list[Grouping]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A line for each, and a line for each of its metrics with its interval."""
    edges, lines, estimates = _edges(rows), [], []

    def members(part: ScoredRows) -> dict[tuple[int, int], Outcomes]:
        return {
            (at, code): _ranked(part, edges).of(np.flatnonzero(codes == code))
            for at, codes in enumerate(map(Grouping.codes, groupings, part.by))
            for code in np.unique(codes).tolist()
        }

    found = measured(rows.parts.through(members), rows.output, rows.level)
    for (at, code), own in sorted(found.items()):
        names, totals = {"by": groupings[at].name, "group": groupings[at].labels[code]}, own.totals
        line = names | {"rows": int(totals.rows), "weight": totals.mass}
        if rows.output.loss.is_timed:
            line["events"] = totals.actual[0]
        elif len(totals.actual) == 1:
            line |= {"actual": totals.rate[0], "expected": totals.expected[0] / totals.mass}
        lines.append(line | {name: one.value for name, one in own.estimates.items()})
        estimates += [names | {"metric": n} | one._asdict() for n, one in own.estimates.items()]
    return pd.DataFrame(lines), pd.DataFrame(estimates)


def _ranked(part: ScoredRows, edges: list[Floats] | None) -> Outcomes:
    return part.outcomes if edges is None else replace(part.outcomes, edges=edges)


def _edges(rows: Population) -> list[Floats] | None:
    return None if rows.parts.in_memory else [one.values for one in rows.rates]


def by_bin(rows: Population, groupings: list[Grouping]) -> pd.DataFrame:
    outputs = range(len(rows.rates))
    return actual_and_expected(rows, [by_column(one, at) for one in groupings for at in outputs])


def calibration_cuts(rows: Population, fewest_rows: int) -> list[Floats]:
    """For each output, between tenths of its prediction. One with too few rows joins the next."""
    found = list(map(tenths, rows.rates))
    if not fewest_rows:
        return found
    return [one[thick_cuts(rows, by_rate(at, one), fewest_rows)] for at, one in enumerate(found)]


def calibration(rows: Population, cuts: list[Floats]) -> pd.DataFrame:
    divisions = [by_rate(output, own) for output, own in enumerate(cuts)]
    return actual_and_expected(rows, divisions).drop(columns="column")


def thick_cuts(rows: Population, division: Division, fewest: int) -> Integers:
    """The positions of the cuts that leave so many rows in every bin."""
    [counts] = rows.parts.total(lambda part: division.sums(part, part.outcomes.observations))
    return np.flatnonzero(np.diff(runs(counts, fewest)))


def lift(calibrated: pd.DataFrame) -> pd.DataFrame:
    """The same tenths from the highest, with what they hold up to each."""

    def of_class(own: pd.DataFrame) -> pd.DataFrame:
        own = own[::-1].drop(columns=["expected", "ratio", "lower", "upper"])
        events, weight = own["actual"] * own["weight"], own["weight"]
        share, captured = weight.cumsum() / weight.sum(), events.cumsum() / events.sum()
        return own.assign(
            bin=np.arange(len(own)) + 1,
            lift=own["actual"] / np.divide(events.sum(), weight.sum()),
            share=share,
            captured=captured,
            cumulative_lift=captured / share,
        )

    parts = [calibrated]
    if "class" in calibrated:
        parts = [own for _, own in calibrated.groupby("class", sort=False)]
    with np.errstate(invalid="ignore", divide="ignore"):
        return pd.concat(map(of_class, parts), ignore_index=True)


def actual_and_expected(rows: Population, divisions: list[Division]) -> pd.DataFrame:
    """Means in each bin, per unit of any exposure, with an interval for the actual one."""

    def sums(part: ScoredRows, division: Division) -> Floats:
        own, output = part.outcomes, division.output
        amounts = own.weight * own.actual[:, output], own.weight * own.expected[:, output]
        return division.sums(part, own.repeats, own.mass, *amounts, own.evidence)

    if not divisions:
        return pd.DataFrame(columns=BIN_COLUMNS)
    totals = rows.parts.total(lambda part: np.hstack([sums(part, one) for one in divisions]))
    counts, mass, actual, expected, effective_rows = totals
    frame = bin_names(divisions)
    if len(rows.rates) > 1 and rows.output.classes is not None:
        frame["class"] = rows.output.classes[[one.output for one in divisions for _ in one.labels]]
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = actual / mass
        if rows.output.link.has_classes:
            lower, upper = wilson(mean, effective_rows, rows.level)
        else:
            lower, upper = _mean_interval(rows, divisions, mean)
        frame = frame.assign(
            rows=counts.astype(np.int64),
            weight=mass,
            actual=mean,
            lower=lower,
            upper=upper,
            expected=expected / mass,
            ratio=actual / expected,
        )
    return frame[frame["rows"] > 0].reset_index(drop=True)


def bin_names(divisions: list[Division]) -> pd.DataFrame:
    lines = [(one.name, label) for one in divisions for label in one.labels]
    return pd.DataFrame(lines, columns=["column", "bin"])


def _mean_interval(
    rows: Population, divisions: list[Division], mean: Floats
) -> tuple[Floats, Floats]:
    """By the standard error or, for counts, by the score test, which a bin of no events needs."""
    unit = rows.parts.total(lambda part: np.abs(part.outcomes.y).max()) or 1.0  # against overflow
    means = np.split(mean, np.cumsum([len(one.labels) for one in divisions[:-1]], dtype=int))

    def sums(part: ScoredRows, division: Division, own_mean: Floats) -> Floats:
        own, codes = part.outcomes, division.codes(part)
        squares = ((own.y - own_mean[codes] * own.exposure) / unit) ** 2
        amounts = (own.evidence * one for one in (1, squares, own.exposure))
        return np.array([np.bincount(codes, one, len(own_mean)) for one in amounts])

    size, squares, exposure = rows.parts.total(
        lambda part: np.hstack(list(map(partial(sums, part), divisions, means)))
    )
    error = unit * np.sqrt(squares * size / np.where(size > 1, size - 1, np.nan)) / exposure
    z = normal_reach(rows.level)
    centre, reach = mean, z * error
    if rows.output.loss.counts_events:
        step = np.fmax(error**2 / mean, 1 / exposure)  # the rate of one event, or of one cluster
        centre = mean + z**2 * step / 2
        reach = z * np.sqrt(step * (mean + z**2 * step / 4))
    least = 0.0 if rows.output.link.multiplies else -np.inf
    return np.maximum(centre - reach, least), centre + reach
