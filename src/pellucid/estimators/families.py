"""The families of learners, by the names that `--model` takes."""

from typing import NamedTuple

from pellucid.estimators.base import Classifier, Regressor
from pellucid.estimators.boosting import BoostingClassifier, BoostingRegressor
from pellucid.estimators.ebm import EBMClassifier, EBMRegressor
from pellucid.estimators.forest import ForestClassifier, ForestRegressor
from pellucid.estimators.tree import TreeClassifier, TreeRegressor


class Family(NamedTuple):
    classifier: type[Classifier]
    regressor: type[Regressor]


FAMILIES = {
    "ebm": Family(EBMClassifier, EBMRegressor),
    "tree": Family(TreeClassifier, TreeRegressor),
    "forest": Family(ForestClassifier, ForestRegressor),
    "boosting": Family(BoostingClassifier, BoostingRegressor),
}
