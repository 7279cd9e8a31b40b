"""The section on a regression's prediction intervals: how wide they are, and what they hold."""

from dataclasses import replace

import numpy as np

from pellucid.evaluation.evaluate import Request
from pellucid.evaluation.grouping import report_floor
from pellucid.forms.fitted import Fitted
from pellucid.forms.noise import Noise
from pellucid.inspection.intervals import (
    central_levels,
    errors_needed,
    interval_schema,
    prediction_intervals,
)
from pellucid.inspection.reasons import average_score
from pellucid.render.page.blocks import Section
from pellucid.render.text.layout import counted, joined, rounded
from pellucid.runtime.errors import DataError, noting
from pellucid.scoring import given_rows, input_columns

_LEVEL = 0.9


def interval_section(fitted: Fitted, request: Request) -> list[Section]:
    """The request's X is `Encoded`, if it has one."""
    if (noise := fitted.noise) is not None and noise.rows >= errors_needed(_LEVEL):
        level, words = _LEVEL, _of_noise(fitted, noise)
    elif pairs := central_levels(quantiles := fitted.output.loss.quantiles):
        level = max(pairs)
        low, high = (quantiles[at] for at in pairs[level])
        words = [f"They run from the {low} quantile to the {high} quantile."]
    else:
        return []
    if request.X is not None:
        words += _on_rows(fitted, request, level)
    return [Section("intervals", f"{100 * level:g}% prediction intervals", words)]


def _of_noise(fitted: Fitted, noise: Noise) -> list[str]:
    usual = replace(noise, by_columns=replace(noise.by_columns, terms=()))
    levels, scores = [(1 - _LEVEL) / 2, (1 + _LEVEL) / 2], average_score(fitted)[None]
    [ends] = usual.quantiles(levels, scores, [np.zeros(1)], fitted.output.link)
    given = ", an exposure of one" * (fitted.schema.exposure is not None)
    given += ", an offset of zero" * (fitted.schema.offset is not None)
    words = [
        f"They come from the errors on {counted(noise.rows, 'row')}. With the average score"
        f"{given} and errors of the usual size, one runs from {' to '.join(map(rounded, ends))}."
    ]
    if names := [fitted.schema.names[at] for at in sorted(fitted.noise_columns)]:
        words.append(f"Their width depends on {joined(names)}.")
    return words


def _on_rows(fitted: Fitted, request: Request, level: float) -> list[str]:
    try:
        with noting():  # the scores' own reading has given the warnings
            columns = input_columns(fitted, request.X.frame, needed=interval_schema(fitted))
    except DataError:
        return ["The rows lack a column that the width depends on, or it could not be read."]
    sample = given_rows(fitted, columns, request.y, request.sample_weight)[0].sample
    rows = len(sample.y) if sample.counts is None else sample.counts.sum()
    if rows < report_floor(fitted):
        return []
    lower, upper = prediction_intervals(fitted, sample.columns, level).T
    share = sample.weight / sample.weight.sum()
    words = [f"On these rows they are {rounded(np.sum(share * (upper - lower)))} wide on average."]
    if request.y is not None:
        below, above = share[sample.y < lower].sum(), share[sample.y > upper].sum()
        words.append(
            f"They hold {1 - below - above:.1%} of the targets; {below:.1%} fall below and "
            f"{above:.1%} above. Only rows that had no part in the fit are a fair test."
        )
    return words
