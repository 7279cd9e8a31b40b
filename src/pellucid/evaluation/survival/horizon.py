"""Chooses the times at which risks are judged, and predicts each row's risk by then."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pellucid.data.follow_up import FollowUp
from pellucid.data.survival import horizons
from pellucid.evaluation.outcomes import Outcomes
from pellucid.forms.fitted import Fitted
from pellucid.inspection.survival import checked_times, survival
from pellucid.runtime.arrays import Array, Floats
from pellucid.runtime.errors import OutOfRangeWarning, ParameterError, noting, warn

_ENDED = 0.75  # of the rows' follow-up, at most, by the usual horizon
_ROUGH_STEPS, _BRIER_STEPS = 4, 10


def first_entry(rows: FollowUp) -> float:
    return max(float(rows.entry.min()), 0.0)


def round_times(start: float, end: float, steps: int) -> Floats:
    """After `start` and up to `end`: so many even steps or more, each 1, 2 or 5 times 10^k."""
    if not end - start > 1e-9 * end:
        return np.zeros(0)
    power = math.floor(math.log10(most := (end - start) / steps))
    size = next((one for one in (5, 2) if one * 10.0**power <= most), 1)
    first = math.floor(start / 10.0**power / size)
    times = np.array([f"{size * (first + at)}e{power}" for at in range(3 * steps + 2)], float)
    return times[(times > start) & (times <= end)]


def judged_times(fitted: Fitted, rows: FollowUp, at: Any) -> Floats | None:
    """Round times, and last the horizon. None if the rows were followed for no time at all."""
    start, end = first_entry(rows), rows.time.max()
    if at is None:
        if not len(rough := round_times(start, _usual_limit(fitted, rows), _ROUGH_STEPS)):
            return None
        horizon = rough[-1]
    else:
        hazard = fitted.output.hazard
        is_bare = hazard is not None and not hazard.curves  # Uno's concordance needs no baseline
        horizon, *more = horizons(at, rows.in_days) if is_bare else checked_times(fitted, at)
        if more or not start < horizon <= end:
            raise ParameterError(
                f"at must be one time after {start:g} and up to {end:g}, between which these rows "
                f"were followed; not {at!r}."
            )
    return np.union1d(round_times(start, horizon, _BRIER_STEPS), horizon)


def _usual_limit(fitted: Fitted, rows: FollowUp) -> float:
    """Where many rows are still followed, and the model knows the survival of nearly all."""
    assert fitted.output.hazard is not None
    limit = float(np.quantile(rows.time, _ENDED, method="lower"))
    ends = {one.stratum: one.times[-1] for one in fitted.output.hazard.curves}
    codes, counts = np.unique(rows.stratum, return_counts=True)
    latest = max(ends.values(), default=np.inf)
    known = np.repeat([ends.get(code, latest) for code in codes.tolist()], counts)
    return min(limit, float(np.quantile(known, 0.1, method="lower")))


def risks_by(fitted: Fitted, columns: Sequence[Array], start: float, times: Floats) -> Floats:
    """(rows, times), for a row that has lasted until the `start`, as the rows' own curve is."""
    with noting(), np.errstate(invalid="ignore"):
        lasting = survival(fitted, columns, np.append(start, times))
        # A stratum that enters later has had no events until then.
        first_known = np.isfinite(lasting).argmax(axis=1, keepdims=True)
        lasting[np.arange(len(times) + 1) < first_known] = 1.0
        return 1 - lasting[:, 1:] / (lasting[:, :1].clip(1e-300) if start else 1.0)


def with_risks(fitted: Fitted, columns: Sequence[Array], rows: Outcomes, at: Any) -> Outcomes:
    assert rows.follow_up is not None and fitted.output.hazard is not None
    if (times := judged_times(fitted, rows.follow_up, at)) is None:
        return rows
    risks = risks_by(fitted, columns, first_entry(rows.follow_up), times)
    if (unknown := np.isnan(risks[:, -1]).sum()) and fitted.output.hazard.curves:
        warn(
            f"The model knows no survival at time {times[-1]:g} for the strata of {unknown:,} "
            "of the rows, so those are left out of the Brier scores and the calibration.",
            OutOfRangeWarning,
        )
    return replace(rows, times=times, risks=risks)
