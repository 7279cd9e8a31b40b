"""The chance of lasting until given times."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pellucid.data.schema import Schema
from pellucid.data.survival import horizons
from pellucid.forms.fitted import Fitted, survival_tree
from pellucid.forms.trees import Trees
from pellucid.runtime.arrays import Array, Floats
from pellucid.runtime.errors import OutOfRangeWarning, ParameterError, warn
from pellucid.scoring import input_schema

_NO_HAZARD = -1e300  # as a logarithm, since not every engine has an infinity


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
    if found.min() < baseline.start:
        raise ParameterError(
            f"Survival is known from time {baseline.start:.10g}{' days' * baseline.in_days}, "
            f"before which too few rows had entered, and so not at {found.min():.10g}. Times are "
            "on the clock of the entry, not counted from it."
        )
    return found


def log_hazards(fitted: Fitted, times: Floats) -> Floats:
    """(codes of strata, nodes, or 1; times): the log of the cumulative baseline, or else NaN.

    With a row's log hazard ratio added to it, survival is `exp(-exp(it))`.
    """
    assert fitted.output.hazard is not None
    at = fitted.schema.strata
    codes = 1 if at is None else fitted.schema.features[at].unseen_code + 1
    if form := survival_tree(fitted):
        codes = len(form.trees[0].left)
    with np.errstate(divide="ignore"):
        return np.log(fitted.output.hazard.at(times, codes)).clip(_NO_HAZARD)


def with_leaf_values(form: Trees, logs: Floats) -> Trees:
    """A survival tree that scores one time's `log_hazards`, for an export to spell."""
    tree = replace(form.trees[0], value=np.nan_to_num(logs)[:, None])
    return replace(form, trees=(tree,), intercept=np.zeros(1))


def leaf_medians(fitted: Fitted) -> dict[int, float]:
    """When each leaf's survival falls to a half, or NaN if not while it is known."""
    if not (form := survival_tree(fitted)) or fitted.output.hazard is None:
        return {}
    halving = np.log(2) / np.exp(form.intercept + form.trees[0].value)[:, 0]
    return {
        one.stratum: float(np.interp(halving[one.stratum], one.cumulative, one.times, right=np.nan))
        for one in fitted.output.hazard.curves
    }


def survival_names(times: Floats) -> list[str]:
    """Of columns, such as `survival_2_5`, since not every engine allows a dot."""
    spelled = (np.format_float_positional(one, trim="-") for one in times)
    return [f"survival_{one.replace('.', '_')}" for one in spelled]


def survival(fitted: Fitted, columns: Sequence[Array], times: Floats) -> Floats:
    """(rows, times), from columns that were read by the `survival_schema`."""
    scores, at = fitted.output.linear(fitted.form.scores(columns)), fitted.schema.strata
    codes = 0 if at is None else columns[at]
    if form := survival_tree(fitted):
        codes = next(form.leaves(columns))
    hazards = log_hazards(fitted, times)[codes]
    if at is not None and (count := np.count_nonzero(np.isnan(hazards).any(axis=1))):
        rows = "1 row has a stratum" if count == 1 else f"{count:,} rows have strata"
        warn(
            f"Column {fitted.schema.names[at]!r}: {rows} that training lacked, or followed too "
            "late, too briefly or with too few events. Survival is missing there.",
            OutOfRangeWarning,
        )
    with np.errstate(over="ignore"):
        return np.exp(-np.exp(scores + hazards))
