"""OneR."""

from typing import Any

import numpy as np
import pandas as pd

from pellucid.algorithms.learning import Learning
from pellucid.algorithms.rules.oner import ColumnRules, best_rules, candidates
from pellucid.data.training import Training
from pellucid.estimators.rules import BINS_DOC, SHARED_DOC, RuleClassifier
from pellucid.losses.base import Loss
from pellucid.runtime.threads import Workers
from pellucid.wording.conditions import condition_text


class OneRClassifier(RuleClassifier):
    __doc__ = f"""OneR: a rule for each value, or interval, of the one column that errs least.

    Parameters
    ----------
    discretizer : str, default "oner"
        {BINS_DOC.format(bins=10)}
    max_rules : int or None, default 20
        Not counting the default. Past it, values of one class share a rule or join the default.
    {SHARED_DOC}
    errors_ : DataFrame
        Each ``feature`` with its ``rules``, training ``errors`` and ``error_rate``, best first.
    cross_tables_ : dict of DataFrame
        For each column, the weight of each class in each bin.

    Notes
    -----
    It names a column even if all are noise, and it favours those with many levels. To come closest
    to Holte's OneR, pass None for `max_rules` and `max_bins`.
    """

    def __init__(
        self,
        *,
        discretizer: str = "oner",
        max_bins: Any = 10,
        max_rules: int | None = 20,
        class_weight: Any = None,
        positive_class: Any = None,
        feature_types: Any = None,
        special_values: Any = None,
        min_samples_bin: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())

    def _learn(
        self, training: Training, objective: Loss, rng: np.random.Generator, workers: Workers
    ) -> Learning:
        most, columns = self._limit("max_rules"), self._binned(training, rng, workers)
        found, names = candidates(training, columns, most), training.schema.names
        errors = np.array([one.errors(one.table) for one in found])
        self.errors_ = pd.DataFrame(
            {
                "feature": names,
                "rules": [len(one.groups) for one in found],
                "errors": errors,
                "error_rate": errors / training.sample.weight.sum(),
            }
        ).sort_values("errors", kind="stable", ignore_index=True)
        self.cross_tables_ = {
            name: _cross_table(training, one) for name, one in zip(names, found, strict=True)
        }
        return self._finished(training, objective, best_rules(training, found))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # it uses one column
        return tags


def _cross_table(training: Training, candidate: ColumnRules) -> pd.DataFrame:
    axis, sample = candidate.column.axis, training.sample
    bins = pd.Index([condition_text(training.schema, one) for one in axis.conditions()], name="bin")
    is_counted = sample.sample_weight is None and sample.class_weight is None
    table = candidate.table.astype(np.int64) if is_counted else candidate.table
    frame = pd.DataFrame(table, bins, pd.Index(training.classes, name=training.target))
    return frame[table.any(axis=1) | (np.arange(axis.n_bins) < axis.n_regular)]
