"""The numbers that a loss estimates beside the terms: the cuts of grades, or a dispersion."""

import itertools

import numpy as np
import pandas as pd

from pellucid.data.schema import level_text
from pellucid.forms.output import Output
from pellucid.runtime.errors import ParameterError


def loss_parameters(output: Output) -> pd.DataFrame:
    loss = output.loss
    if not loss.is_estimated:
        raise ParameterError(
            "Only objective='negative_binomial', and 'ordinal' on three grades or more, estimate "
            "parameters of their own."
        )
    values, errors = np.array(loss.own), np.array(loss.errors or [np.nan] * len(loss.own))
    if output.grades is None:
        theta = 1 / values[0] if values[0] else np.inf
        names = ["dispersion", "theta"]
        values, errors = np.append(values, theta), np.append(errors, errors * theta**2)
    else:
        pairs = itertools.pairwise(map(level_text, output.grades.tolist()))
        names = [f"{low} | {high}" for low, high in pairs]
    if (scale := output.points) is not None:
        values, errors = scale.offset + scale.factor * values, abs(scale.factor) * errors
    return pd.DataFrame({"parameter": names, "value": values, "spread": errors})
