"""Prediction intervals for new rows of a regression."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

from pellucid.algorithms.intervals import check_level
from pellucid.data.schema import Schema
from pellucid.forms.fitted import ON_TRAINING_ROWS, RECALIBRATE, Fitted, cached_per_model
from pellucid.runtime.arrays import Array, Floats
from pellucid.runtime.errors import ParameterError
from pellucid.scoring import input_schema

_DIGITS = 9  # to which levels must agree


@cached_per_model
def interval_schema(fitted: Fitted) -> Schema:
    """A column may bear on the size of the errors, though on no score."""
    schema = input_schema(fitted)
    return replace(schema, unused=schema.unused - fitted.noise_columns)


def prediction_intervals(fitted: Fitted, columns: Sequence[Array], level: float) -> Floats:
    """(rows, 2), for columns that were read by `interval_schema`."""
    check_intervals(fitted, level)
    scores, output = fitted.form.scores(columns), fitted.output
    if fitted.noise is None:
        return output.mean(scores)[:, _enclosing(output.loss.quantiles, level)]
    return fitted.noise.quantiles([(1 - level) / 2, (1 + level) / 2], scores, columns, output.link)


def central_levels(quantiles: Sequence[float]) -> dict[float, list[int]]:
    """Each share that two quantiles hold with as much below as above, with their positions."""
    return {
        round(high - low, _DIGITS): [first, second]
        for (first, low), (second, high) in itertools.combinations(enumerate(quantiles), 2)
        if round(low + high, _DIGITS) == 1
    }


def _enclosing(quantiles: Sequence[float], level: float) -> list[int]:
    if (found := (known := central_levels(quantiles)).get(round(level, _DIGITS))) is None:
        advice = "Ask for " + " or ".join(f"level={one:g}" for one in known) if known else ""
        raise ParameterError(
            f"A level of {level:g} needs the quantiles {(1 - level) / 2:g} and "
            f"{(1 + level) / 2:g}, and this model has {list(quantiles)}. {advice or 'Use predict'}."
        )
    return found


def check_intervals(fitted: Fitted, level: float) -> None:
    """Say why, if the model has no intervals of this level."""
    if fitted.output.classes is not None:
        raise ParameterError("Only a regression has prediction intervals. Use predict_proba.")
    if fitted.output.hazard:
        raise ParameterError(
            "The time to an event has no prediction interval. Use predict_survival."
        )
    check_level(level)
    if quantiles := fitted.output.loss.quantiles:
        _enclosing(quantiles, level)
    elif (noise := fitted.noise) is None:
        raise ParameterError(
            f"Intervals need the model's errors on new rows, {_why_absent(fitted)}. Measure them "
            "with recalibrate(X, y), or `pellucid edit MODEL --recalibrate DATA`, on enough rows "
            "that it was not fitted to"
            + ("." if fitted.record.edits else "; or fit it with an eval_set.")
        )
    elif noise.rows < (needed := errors_needed(level)):
        raise ParameterError(
            f"A level of {level:g} needs the errors of {needed:,} rows, and this model has those "
            f"of {noise.rows:,}. Ask for a lower level."
        )


def errors_needed(level: float) -> int:
    return math.ceil(round(2 / (1 - level) - 1, 3))


def _why_absent(fitted: Fitted) -> str:
    if not fitted.record.edits:
        return "which were not measured in its fit"
    if (call := fitted.record.edits[-1].call).get("type") != RECALIBRATE:
        return "and it has none since it was edited or simplified"
    if call.get(ON_TRAINING_ROWS):
        return "but it was recalibrated on its training rows, whose errors would flatter it"
    return "but it was recalibrated on too few rows to measure them"
