"""Picks the importer for a peer's model by its class, so that no peer need be installed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pellucid.forms.fitted import Fitted
from pellucid.importers import scikit_learn
from pellucid.importers.interpret import import_interpret
from pellucid.importers.lightgbm import import_lightgbm
from pellucid.runtime.errors import ParameterError

_IMPORTERS = {
    ("sklearn", "BaseDecisionTree"): scikit_learn.import_forest,
    ("sklearn", "ForestClassifier"): scikit_learn.import_forest,
    ("sklearn", "ForestRegressor"): scikit_learn.import_forest,
    ("sklearn", "BaseGradientBoosting"): scikit_learn.import_gradient_boosting,
    ("sklearn", "BaseHistGradientBoosting"): scikit_learn.import_histogram_boosting,
    ("lightgbm", "LGBMModel"): import_lightgbm,
    ("lightgbm", "Booster"): import_lightgbm,
    ("interpret", "ExplainableBoostingClassifier"): import_interpret,
    ("interpret", "ExplainableBoostingRegressor"): import_interpret,
}


def import_fitted(peer: Any, names: Sequence[str] | None) -> Fitted:
    keys = [(kind.__module__.partition(".")[0], kind.__name__) for kind in type(peer).__mro__]
    importer = next((_IMPORTERS[key] for key in keys if key in _IMPORTERS), None)
    if importer is None:
        raise ParameterError(
            f"A {type(peer).__name__} cannot be imported. import_model takes scikit-learn's trees, "
            "forests and gradient boosting, LightGBM's models, and interpret's EBMs."
        )
    if hasattr(peer, "fit") and not hasattr(peer, "n_features_in_"):
        raise ParameterError(f"This {type(peer).__name__} is not fitted yet.")
    return importer(peer) if names is None else _renamed(importer(peer), list(map(str, names)))


def _renamed(fitted: Fitted, names: list[str]) -> Fitted:
    features = fitted.schema.features
    if not len(names) == len(set(names)) == len(features):
        raise ParameterError(f"names must be {len(features):,} different names, one a column.")
    renamed = tuple(replace(one, name=name) for one, name in zip(features, names, strict=True))
    return replace(fitted, schema=replace(fitted.schema, features=renamed, named=True))
