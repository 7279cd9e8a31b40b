"""Actual against expected, in bins of the prediction, of each column, or of subgroups."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from pellucid.forms.output import Link
from pellucid.inspection.evaluation.grouping import Grouping, rank_bins
from pellucid.inspection.evaluation.metrics import metrics
from pellucid.inspection.evaluation.outcomes import Outcomes
from pellucid.inspection.intervals import wilson
from pellucid.runtime.arrays import Array, Floats, Integers

_LEVEL, _ERRORS = 0.95, 1.959964
Columns = dict[str, Array]


def calibration(found: Outcomes) -> pd.DataFrame:
    """Tenths of the prediction, from the lowest."""
    parts = []
    for output, rates in enumerate(found.rates.T):
        codes, cuts = rank_bins(rates, found.mass)
        keys = {"bin": np.arange(len(cuts) + 1) + 1}
        parts.append(_frame(found, output, keys | _compared(found, output, codes, len(cuts) + 1)))
    return pd.concat(parts, ignore_index=True)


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


def by_bin(found: Outcomes, binned: Iterable[tuple[Grouping, Integers]]) -> pd.DataFrame:
    parts = []
    for grouping, codes in binned:
        keys = {"column": np.array(grouping.name, object), "bin": np.array(grouping.labels, object)}
        for output in range(found.expected.shape[1]):
            figures = _compared(found, output, codes, len(grouping.labels))
            parts.append(_frame(found, output, keys | figures))
    return pd.concat(parts or [pd.DataFrame()], ignore_index=True)


def by_subgroup(found: Outcomes, binned: Iterable[tuple[Grouping, Integers]]) -> pd.DataFrame:
    lines = []
    for grouping, codes in binned:
        for code in np.unique(codes):
            own = found.of(np.flatnonzero(codes == code))
            line = {"by": grouping.name, "group": grouping.labels[code]}
            sizes = {"rows": int(own.repeats.sum()), "weight": own.mass.sum()}
            if own.expected.shape[1] == 1:
                for name, values in (("actual", own.y), ("expected", own.expected[:, 0])):
                    sizes[name] = own.weight @ values / own.mass.sum()
            lines.append(line | sizes | metrics(own))
    return pd.DataFrame(lines)


def _frame(found: Outcomes, output: int, columns: Columns) -> pd.DataFrame:
    frame = pd.DataFrame({name: one if one.ndim else one.item() for name, one in columns.items()})
    if found.expected.shape[1] > 1 and found.output.classes is not None:
        frame.insert(frame.columns.get_loc("rows"), "class", found.output.classes[output])
    return frame[frame["rows"] > 0]


def _compared(found: Outcomes, output: int, codes: Integers, bins: int) -> Columns:
    """Means in each bin, per unit of any exposure, with an interval for the actual one."""

    def total(values: Floats) -> Floats:
        return np.bincount(codes, values, bins).astype(float)

    actual, mass = found.actual[:, output], total(found.mass)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = total(found.weight * actual) / mass
        expected = total(found.weight * found.expected[:, output]) / mass
        if found.output.classes is not None:
            lower, upper = wilson(mean, total(found.evidence), _LEVEL)
        else:
            lower, upper = _mean_intervals(found, codes, mean)
        return {
            "rows": total(found.repeats).astype(np.int64),
            "weight": mass,
            "actual": mean,
            "lower": lower,
            "upper": upper,
            "expected": expected,
            "ratio": mean / expected,
        }


def _mean_intervals(found: Outcomes, codes: Integers, mean: Floats) -> tuple[Floats, Floats]:
    """By the standard error or, for counts, by the score test, which a bin of no events needs."""
    unit = np.abs(found.y).max() or 1.0
    away = ((found.y - mean[codes] * found.exposure) / unit) ** 2
    size, squares, exposure = (
        np.bincount(codes, found.evidence * one, len(mean)) for one in (1.0, away, found.exposure)
    )
    error = unit * np.sqrt(squares * size / np.where(size > 1, size - 1, np.nan)) / exposure
    if found.power != 1:
        least = 0.0 if found.output.link is Link.LOG else -np.inf
        return np.maximum(mean - _ERRORS * error, least), mean + _ERRORS * error
    step = np.fmax(
        error**2 / mean, 1 / exposure
    )  # the rate of one event, or of one cluster of them
    centre, reach = (
        mean + _ERRORS**2 * step / 2,
        _ERRORS * np.sqrt(step * (mean + _ERRORS**2 * step / 4)),
    )
    return np.maximum(centre - reach, 0), centre + reach
