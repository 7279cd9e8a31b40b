"""Fast, readable models for tables: the model shown is exactly the model that scores."""

from importlib import import_module
from typing import TYPE_CHECKING

from pellucid.runtime.errors import (
    DataError,
    ModelFileError,
    ParameterError,
    PellucidError,
    PellucidWarning,
    UnseenLevelWarning,
)
from pellucid.runtime.version import __version__

if TYPE_CHECKING:
    from pellucid.data.files.reader import read_table
    from pellucid.estimators.boosting import BoostingClassifier, BoostingRegressor
    from pellucid.estimators.discretizer import Discretizer
    from pellucid.estimators.ebm import EBMClassifier, EBMRegressor
    from pellucid.estimators.forest import ForestClassifier, ForestRegressor
    from pellucid.estimators.joint_discretizer import JointDiscretizer
    from pellucid.estimators.tree import TreeClassifier, TreeRegressor
    from pellucid.inspection.complexity import Complexity
    from pellucid.inspection.explanation import Explanation
    from pellucid.model import Model, import_model, load

__all__ = [
    "BoostingClassifier",
    "BoostingRegressor",
    "Complexity",
    "DataError",
    "Discretizer",
    "EBMClassifier",
    "EBMRegressor",
    "Explanation",
    "ForestClassifier",
    "ForestRegressor",
    "JointDiscretizer",
    "Model",
    "ModelFileError",
    "ParameterError",
    "PellucidError",
    "PellucidWarning",
    "TreeClassifier",
    "TreeRegressor",
    "UnseenLevelWarning",
    "__version__",
    "import_model",
    "load",
    "read_table",
]

# Loaded on first use: NumPy, pandas and scikit-learn take seconds to import.
_HOMES = {
    "BoostingClassifier": "estimators.boosting",
    "BoostingRegressor": "estimators.boosting",
    "Complexity": "inspection.complexity",
    "Discretizer": "estimators.discretizer",
    "EBMClassifier": "estimators.ebm",
    "EBMRegressor": "estimators.ebm",
    "Explanation": "inspection.explanation",
    "ForestClassifier": "estimators.forest",
    "ForestRegressor": "estimators.forest",
    "JointDiscretizer": "estimators.joint_discretizer",
    "Model": "model",
    "TreeClassifier": "estimators.tree",
    "TreeRegressor": "estimators.tree",
    "import_model": "model",
    "load": "model",
    "read_table": "data.files.reader",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'pellucid' has no attribute {name!r}")
    return getattr(import_module(f"pellucid.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
