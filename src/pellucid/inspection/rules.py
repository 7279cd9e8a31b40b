"""A tree as a frame of rules, with how each fares on the training rows or on others."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from pellucid.data import targets
from pellucid.data.frames import as_series
from pellucid.forms.fitted import Fitted
from pellucid.forms.paths import leaf_conditions
from pellucid.forms.trees import Trees
from pellucid.inspection.suitable import single_tree_form
from pellucid.inspection.wording import rule_text
from pellucid.runtime.arrays import Array, Floats
from pellucid.runtime.errors import ParameterError


def rules(fitted: Fitted, columns: Sequence[Array] | None, y: Any, level: float) -> pd.DataFrame:
    form, output = single_tree_form(fitted, "rules"), fitted.output
    if not isinstance(level, float) or not 0 < level < 1:
        raise ParameterError(f"level must be between 0 and 1, not {level!r}.")
    if columns is None and y is not None:
        raise ParameterError("y needs the X that it belongs to.")
    [tree] = form.trees
    found = dict(leaf_conditions(form.readings, tree))
    leaves, scores = list(found), form.intercept + tree.value
    rows, weight = tree.rows, tree.weight
    means = output.link.mean(scores) if output.classes is None else output.probabilities(scores)
    if columns is not None:
        rows, weight, means = _observed(fitted, form, columns, y)
    texts = [rule_text(fitted.schema, conditions) for conditions in found.values()]
    with np.errstate(invalid="ignore", divide="ignore"):  # a rule may cover none of the rows
        frame = pd.DataFrame(
            {
                "rule": texts,
                "prediction": output.predictions(scores[leaves]),
                "rows": rows[leaves],
                "support": weight[leaves] / weight[leaves].sum(),
            }
        )
        if columns is not None and y is None:
            return frame
        if output.classes is None:
            return frame if columns is None else frame.assign(mean=means[leaves, 0])
        chosen = output.chosen(scores[leaves])
        confidence = means[leaves, chosen]
        base_rates = np.nansum(frame["support"].to_numpy()[:, None] * means[leaves], axis=0)
        lower, upper = _wilson(confidence, rows[leaves], level)
        return frame.assign(
            confidence=confidence, lower=lower, upper=upper, lift=confidence / base_rates[chosen]
        )


def _observed(
    fitted: Fitted, form: Trees, columns: Sequence[Array], y: Any
) -> tuple[Array, Array, Array]:
    """Each node's rows, their exposure, and their mean target or class shares."""
    [reached], nodes, classes = form.leaves(columns), len(form.trees[0].left), fitted.output.classes
    exposure = None if form.offset is None else columns[form.offset.feature]
    rows, weight = np.bincount(reached, None, nodes), np.bincount(reached, exposure, nodes) * 1.0
    if y is None:
        return rows, weight, np.empty((nodes, 0))
    labels = as_series(y, "y", len(reached))
    targets.refuse_gaps(labels, "The target")
    target = targets.encoded_target(labels, classes)
    wanted = [target] if classes is None else [target == at for at in range(len(classes))]
    sums = np.column_stack([np.bincount(reached, one, nodes) for one in wanted])
    return rows, weight, sums / np.where(weight, weight, np.nan)[:, None]


def _wilson(share: Floats, rows: Array, level: float) -> tuple[Floats, Floats]:
    z = NormalDist().inv_cdf((1 + level) / 2)
    centre = (rows * share + z**2 / 2) / (rows + z**2)
    reach = z * np.sqrt(rows * share * (1 - share) + z**2 / 4) / (rows + z**2)
    return np.clip(centre - reach, 0, 1), np.clip(centre + reach, 0, 1)
