"""Gradient-boosted trees: the black box against which a readable model is measured."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from pellucid.algorithms.trees.boosting import BoostingSettings, fit_boosting
from pellucid.data.training import Training
from pellucid.estimators import docstrings
from pellucid.estimators.base import Classifier, Regressor
from pellucid.estimators.quantiles import each_quantile, joined_trees
from pellucid.estimators.tree import MAX_FEATURES_DOC, SIZE_DOC, TreeEstimator, best_fit
from pellucid.forms.fitted import Validation
from pellucid.forms.trees import Trees
from pellucid.losses.base import Loss
from pellucid.losses.custom import CustomLoss
from pellucid.losses.registry import OBJECTIVES
from pellucid.runtime import checks
from pellucid.runtime.limits import MAX_BINS, MAX_BOOSTED_LEAVES, MAX_TREES
from pellucid.runtime.threads import Workers

_USUAL_LEAF, _ROWS_PER_LEAF_ROW = 20, 25  # small tables get smaller leaves

_SHARED_DOC = f"""n_estimators : int, default 3000
        The most rounds, up to 100,000. A round adds a tree or, with over two classes, one for each.
    learning_rate : float, default 0.05
    early_stopping : bool, default True
        Stop after 50 rounds without progress on `eval_set`, or else on a seventh of the rows.
        A small table, or a quantile, gets the mean of boosters that each hold out another seventh.
    subsample : float, default 1
        The share of the rows that each round draws.
    {MAX_FEATURES_DOC}
    {SIZE_DOC}
        It then rises to a row for every 25 in the table, up to 20. `max_leaf_nodes` is 31 by
        default, and at most 4,096.
    max_bins : int or dict, default 255
        The most intervals that a numeric column is cut into.
        {docstrings.BANDS}
    {docstrings.COLUMNS}
    {docstrings.RUNNING}"""


class _Boosting(TreeEstimator):
    _is_readable = False
    _scores_are_final = True

    @property
    def _wants_caps(self) -> bool:
        return True

    def _learn(
        self, training: Training, objective: Loss, rng: np.random.Generator, workers: Workers
    ) -> tuple[Trees, Validation | None]:
        if objective.quantiles:
            learn = partial(self._learn, training, workers=workers)
            forms, validation = each_quantile(objective, learn, rng)
            return joined_trees(forms), validation
        checks.whole_number("max_leaf_nodes", self.max_leaf_nodes, 2, MAX_BOOSTED_LEAVES)
        usual_leaf = min(max(len(training.sample.y) // _ROWS_PER_LEAF_ROW, 1), _USUAL_LEAF)
        settings = BoostingSettings(
            checks.whole_number("n_estimators", self.n_estimators, 1, MAX_TREES),
            checks.number("learning_rate", self.learning_rate, 0.001, 1),
            checks.number("subsample", self.subsample, 0.001, 1),
            checks.whole_number("max_bins", self._max_bins, 2, MAX_BINS),
            checks.flag("early_stopping", self.early_stopping),
        )
        return best_fit(
            lambda one, own: fit_boosting(training, objective, one, settings, own, workers),
            self._candidates(training, objective, settings.early_stopping, usual_leaf),
            rng,
        )


class BoostingClassifier(_Boosting, Classifier):
    __doc__ = f"""Histogram gradient boosting for two or more classes.

    Parameters
    ----------
    {docstrings.CLASS_OBJECTIVE}
    {docstrings.CLASSES}
    {docstrings.OFFSET}
    {_SHARED_DOC}
    """

    def __init__(
        self,
        *,
        objective: str | CustomLoss = "log_loss",
        class_weight: Any = None,
        positive_class: Any = None,
        offset: str | int | None = None,
        n_estimators: int = 3000,
        learning_rate: float = 0.05,
        early_stopping: bool = True,
        subsample: float = 1.0,
        max_features: Any = None,
        max_depth: int | None = None,
        max_leaf_nodes: int = 31,
        min_samples_leaf: int | None = None,
        max_bins: Any = 255,
        feature_types: Any = None,
        special_values: Any = None,
        min_samples_bin: Any = None,
        monotone_constraints: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())


class BoostingRegressor(_Boosting, Regressor):
    __doc__ = f"""Histogram gradient boosting for a quantity, a count or a cost.

    Parameters
    ----------
    {docstrings.ANY_OBJECTIVE}
    {docstrings.OFFSET}
    {_SHARED_DOC}
    """

    _objectives = OBJECTIVES

    def __init__(
        self,
        *,
        objective: str | CustomLoss = "squared_error",
        quantile: float | Sequence[float] = 0.5,
        tweedie_power: float = 1.5,
        exposure: str | int | None = None,
        offset: str | int | None = None,
        strata: str | int | None = None,
        entry: str | int | None = None,
        n_estimators: int = 3000,
        learning_rate: float = 0.05,
        early_stopping: bool = True,
        subsample: float = 1.0,
        max_features: Any = None,
        max_depth: int | None = None,
        max_leaf_nodes: int = 31,
        min_samples_leaf: int | None = None,
        max_bins: Any = 255,
        feature_types: Any = None,
        special_values: Any = None,
        min_samples_bin: Any = None,
        monotone_constraints: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())
