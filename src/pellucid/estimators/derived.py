"""Transformers that give the lasso's products and RuleFit's rules to any other learner."""

from dataclasses import replace
from typing import Any

import numpy as np

from pellucid.algorithms.folds import usual_objective
from pellucid.algorithms.linear.lasso import find_products
from pellucid.algorithms.rulefit.fit import find_rules
from pellucid.data.description import described
from pellucid.data.schema import Schema
from pellucid.data.training import MIN_ROWS, TEACHING_ROWS, Training
from pellucid.estimators.lasso import interactions_of
from pellucid.estimators.rulefit import ENSEMBLE_DOC, ensemble_of, rule_limit
from pellucid.estimators.transformer import TRANSFORMER_DOC, Transformer
from pellucid.forms.products import Product
from pellucid.inspection.lasso_path import product_names
from pellucid.runtime.arrays import Array
from pellucid.runtime.parts import Parts
from pellucid.runtime.threads import Workers


class _Derived(Transformer):
    _products: list[Product]
    _dtype: type = np.float64

    def _apply(self, columns: list[Array]) -> Array:
        output: Array = np.empty((len(self._products), len(columns[0])), self._dtype)
        for own, product in zip(output, self._products, strict=True):
            own[:] = product.values(self._schema, columns)
        return output.T

    def _names(self, schema: Schema) -> list[str]:
        return product_names(schema, self._products)


class InteractionFeatures(_Derived):
    __doc__ = f"""The products of pairs of columns that the lasso's `interactions` offers it.

    A number is measured from a short value near its mean, and a level is zero or one. A gap or a
    special value gives zero. The output has only the products.

    Parameters
    ----------
    interactions : "all", int or list of pairs of columns, default "all"
        All pairs, this many of those that explain most of what a lasso leaves of `y`, or those
        listed.
    {TRANSFORMER_DOC}
    """

    def __init__(
        self,
        *,
        interactions: Any = "all",
        task: str = "auto",
        feature_types: Any = None,
        special_values: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self._keep(locals())

    @property
    def _needs_target(self) -> bool:
        return isinstance(self.interactions, int | np.integer)

    @property
    def _unseen_route(self) -> str:
        return "give products of zero"

    def _learn(
        self, training: Training, has_target: bool, rng: np.random.Generator, workers: Workers
    ) -> None:
        interactions = interactions_of(self.interactions, training)
        self._products = find_products(training, usual_objective(training), interactions)


class RuleFeatures(_Derived):
    __doc__ = f"""RuleFit's rules, as columns of zeros and ones.

    Parameters
    ----------
    max_rules : int or None, default 30
        A lasso chooses at most this many. With None, all distinct candidates are kept.
    {ENSEMBLE_DOC}
    {TRANSFORMER_DOC}
    """
    _dtype = np.uint8

    def __init__(
        self,
        *,
        max_rules: int | None = 30,
        max_conditions: int = 3,
        ensemble: str = "boosting",
        n_estimators: int = 40,
        tree_size: float = 6.0,
        learning_rate: float = 0.2,
        task: str = "auto",
        feature_types: Any = None,
        special_values: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self._keep(locals())

    @property
    def _needs_target(self) -> bool:
        return True

    @property
    def _unseen_route(self) -> str:
        return "go with most of the training rows"

    def _observed(self, training: Training) -> Training:
        """As RuleFit sees the rows, so that the rules are the same."""
        training = super()._observed(training)
        if len(training.sample.y) > TEACHING_ROWS:
            training = replace(training, min_rows=MIN_ROWS)
        return described(training, Parts(training))(training)

    def _learn(
        self, training: Training, has_target: bool, rng: np.random.Generator, workers: Workers
    ) -> None:
        ensemble, limit = ensemble_of(self.get_params()), rule_limit(self.max_rules)
        self._products = find_rules(
            training, usual_objective(training), ensemble, limit, rng, workers
        )
