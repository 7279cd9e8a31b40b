"""The chance of lasting until given times."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pellucid.data.schema import Schema
from pellucid.data.survival import horizons
from pellucid.forms.fitted import Fitted
from pellucid.runtime.arrays import Array, Floats
from pellucid.runtime.errors import OutOfRangeWarning, ParameterError, warn
from pellucid.scoring import input_schema


def survival_schema(fitted: Fitted) -> Schema:
    """The model's schema, in which the strata are needed too."""
    schema = input_schema(fitted)
    return replace(schema, unused=schema.unused - {schema.strata})


def checked_times(fitted: Fitted, times: Any) -> Floats:
    """As numbers. Those that no stratum's follow-up reaches are refused."""
    if (baseline := fitted.output.hazard) is None:
        raise ParameterError(
            "Only a model of the time to an event has survival at given times. Fit one with "
            "objective='cox'."
        )
    if not baseline.curves:
        raise ParameterError(
            "The model has no baseline hazard, as no stratum had enough events to keep one. It "
            "gives hazard ratios only: use predict."
        )
    if (found := horizons(times, baseline.in_days)).max() > baseline.end:
        raise ParameterError(
            f"Survival is known up to time {baseline.end:.10g}{' days' * baseline.in_days}, where "
            f"too few rows were still followed, and so not at {found.max():.10g}."
        )
    return found


def cumulative_hazards(fitted: Fitted, times: Floats) -> Floats:
    """(codes of the strata, or 1; times) at a hazard ratio of one. NaN where it is unknown."""
    assert fitted.output.hazard is not None
    at = fitted.schema.strata
    codes = 1 if at is None else fitted.schema.features[at].unseen_code + 1
    return fitted.output.hazard.at(times, codes)


def survival_names(times: Floats) -> list[str]:
    """Of the columns in a file or an export."""
    return [f"survival_{np.format_float_positional(one, trim='-')}" for one in times]


def survival(fitted: Fitted, columns: Sequence[Array], times: Floats) -> Floats:
    """(rows, times), from columns that were read by the `survival_schema`."""
    ratio, at = fitted.output.mean(fitted.form.scores(columns)), fitted.schema.strata
    hazards = cumulative_hazards(fitted, times)[0 if at is None else columns[at]]
    if at is not None and (count := np.count_nonzero(np.isnan(hazards).any(axis=1))):
        rows = "1 row has a stratum" if count == 1 else f"{count:,} rows have strata"
        warn(
            f"Column {fitted.schema.names[at]!r}: {rows} that training lacked, or followed too "
            "briefly or with too few events. Survival is missing there.",
            OutOfRangeWarning,
        )
    return np.exp(-hazards * ratio)
