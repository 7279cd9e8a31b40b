"""Random forests."""

from typing import Any

import numpy as np

from pellucid.algorithms.outliers.targets import with_capped_targets
from pellucid.algorithms.trees.forest import Forest, fit_forest
from pellucid.algorithms.trees.state import TreeSettings
from pellucid.algorithms.trees.tree import Cart
from pellucid.data.training import Training
from pellucid.estimators import docstrings
from pellucid.estimators.base import Classifier, Regressor
from pellucid.estimators.tree import (
    CRITERION_DOC,
    MAX_FEATURES_DOC,
    SIZE_DOC,
    TreeEstimator,
    best_fit,
)
from pellucid.forms.fitted import Validation
from pellucid.forms.trees import Trees
from pellucid.losses.base import Loss
from pellucid.runtime import checks
from pellucid.runtime.limits import MAX_TREES
from pellucid.runtime.threads import Workers

_SHARED_DOC = f"""n_estimators : int, default 100
        The number of trees, up to 100,000.
    {MAX_FEATURES_DOC}
    {SIZE_DOC}
    bootstrap : bool, default True
        Grow each tree on rows, or whole `groups`, drawn with replacement.
    oob_score : bool, default True
        Score each row with the trees that were not grown on it. That gives the validation loss,
        and shrinks a forest that clearly overfits.
    {docstrings.COLUMNS}
    {docstrings.RUNNING}
    oob_scores_ : ndarray of shape (rows, outputs), or None
        Those scores, for the rows that have a weight; NaN where every tree drew the row."""


class _Forest(TreeEstimator):
    _is_readable = False
    _scores_are_final = True

    def _learn(
        self, training: Training, objective: Loss, rng: np.random.Generator, workers: Workers
    ) -> tuple[Trees, Validation | None]:
        count = checks.whole_number("n_estimators", self.n_estimators, 1, MAX_TREES)
        bootstrap = checks.flag("bootstrap", self.bootstrap)
        scored = checks.flag("oob_score", self.oob_score) and bootstrap
        # Capped here, since the out-of-bag scores give the loss on the true targets exactly.
        capped = with_capped_targets(training, objective, workers)
        candidates = self._candidates(capped, objective, is_validated=scored)

        def fit(
            settings: TreeSettings, own: np.random.Generator
        ) -> tuple[Forest, Validation | None]:
            cart = Cart(capped, objective, settings, workers)
            grown = fit_forest(cart, count, bootstrap, scored, own, workers)
            is_compared = len(candidates) > 1
            return grown, grown.validation(capped, objective) if is_compared else None

        forest = best_fit(fit, candidates, rng)[0].balanced(training.sample)
        self.oob_scores_ = forest.out_of_bag
        return forest.form, forest.validation(training, objective)


class ForestClassifier(_Forest, Classifier):
    __doc__ = f"""A random forest for two or more classes: the mean of many trees' class shares.

    Parameters
    ----------
    {CRITERION_DOC}
    {docstrings.CLASSES}
    {_SHARED_DOC}
    """

    _scores_shares = True

    def __init__(
        self,
        *,
        criterion: str = "gini",
        class_weight: Any = None,
        positive_class: Any = None,
        n_estimators: int = 100,
        max_features: Any = "auto",
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_leaf: int | None = None,
        bootstrap: bool = True,
        oob_score: bool = True,
        feature_types: Any = None,
        special_values: Any = None,
        min_samples_bin: Any = None,
        monotone_constraints: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())


class ForestRegressor(_Forest, Regressor):
    __doc__ = f"""A random forest for a quantity: the mean of many trees.

    Parameters
    ----------
    {_SHARED_DOC}
    """

    def __init__(
        self,
        *,
        n_estimators: int = 100,
        max_features: Any = "auto",
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_leaf: int | None = None,
        bootstrap: bool = True,
        oob_score: bool = True,
        feature_types: Any = None,
        special_values: Any = None,
        min_samples_bin: Any = None,
        monotone_constraints: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())
