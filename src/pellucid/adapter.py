"""A `Model` as scikit-learn sees it. Estimators answer through the same functions.

`Model` imports this file, so here it has no type.
"""

from functools import partial
from typing import Any, NoReturn

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.utils.metaestimators import available_if

from pellucid.data.frames import refuse_dask
from pellucid.data.schema import Schema
from pellucid.evaluation.outcomes import scored_rows
from pellucid.evaluation.survival.metrics import harrell
from pellucid.runtime.arrays import Array, Floats
from pellucid.runtime.errors import ParameterError
from pellucid.scoring import given_rows, outcome_columns


def frozen_estimator(model: Any) -> FrozenEstimator:
    """scikit-learn knows this wrapper, and so does not split rows for a fit that learns nothing."""
    kind = ModelRegressor if model.classes is None else ModelClassifier
    return FrozenEstimator(kind(model))


def feature_importances(model: Any) -> Floats:
    """In the training table's order, with zero for a column that was given and not learned."""
    found = model.importances(by="feature").set_index("feature")["importance"]
    return np.array(found.reindex(model.schema.names, fill_value=0.0))


def decision_scores(model: Any, X: Any) -> Floats:
    output = model._fitted.output
    if output.grades is not None:  # scikit-learn takes the highest for the label
        return np.log(model.predict_proba(X).clip(1e-300))
    scores = output.linear(model.predict_score(X))
    if len(model.classes) > 2:
        return scores
    by_position: Any = getattr(scores, "iloc", scores)  # a Dask frame's are a frame
    return by_position[:, 0] * (1 if model.positive_class == model.classes[1] else -1)


def regression_score(model: Any, X: Any, y: Any, sample_weight: Any) -> float:
    from sklearn.metrics import d2_pinball_score, r2_score  # which a fit should not wait for

    refuse_dask(X)
    if (fitted := model._fitted).output.hazard:
        given, _ = given_rows(fitted, outcome_columns(fitted, X), y, sample_weight)
        return harrell(scored_rows(fitted, given, []).outcomes).value
    if levels := model.quantiles:
        explained = partial(d2_pinball_score, y, sample_weight=sample_weight)
        each = zip(model.predict(X).T, levels, strict=True)
        return float(np.mean([explained(own, alpha=level) for own, level in each]))
    return float(r2_score(y, model.predict(X), sample_weight=sample_weight))


class TakesTables(BaseEstimator):
    """A scikit-learn estimator that takes raw tables, and knows their columns by a schema."""

    @property
    def _schema(self) -> Schema:
        raise NotImplementedError

    @property
    def n_features_in_(self) -> int:
        """The number of columns in the training table."""
        return len(self._schema.features)

    @property
    def feature_names_in_(self) -> Array:
        """The names of the training table's columns, if it had any."""
        if not self._schema.named:
            raise AttributeError("The training data had no column names.")
        return np.array(self._schema.names, object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


class _Adapter(TakesTables):
    def __init__(self, model: Any) -> None:
        self.model = model

    def fit(self, X: Any, y: Any = None) -> NoReturn:
        raise ParameterError("This model is already fitted. Use the whole of model.as_estimator().")

    def predict(self, X: Any) -> Array:
        return self.model.predict(X)

    @property
    def model_(self) -> Any:
        return self.model

    @property
    def feature_importances_(self) -> Floats:
        return feature_importances(self.model)

    @property
    def _schema(self) -> Schema:
        return self.model.schema

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __repr__(self, N_CHAR_MAX: int = 0) -> str:
        return f"{type(self).__name__}({self.model.record.learner})"


class ModelClassifier(ClassifierMixin, _Adapter):
    """Pickles name this class by its module, so both must stay."""

    @property
    def classes_(self) -> Array:
        return self.model.classes

    def predict_proba(self, X: Any) -> Floats:
        return self.model.predict_proba(X)

    @available_if(lambda self: not self.model._fitted.output.link.is_linear)
    def decision_function(self, X: Any) -> Floats:
        return decision_scores(self.model, X)


class ModelRegressor(RegressorMixin, _Adapter):
    """Pickles name this class by its module, so both must stay."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        return regression_score(self.model, X, y, sample_weight)
