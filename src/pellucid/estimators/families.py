"""The families of learners, by the names that `--model` takes."""

from typing import NamedTuple

from pellucid.estimators.base import Classifier, Regressor
from pellucid.estimators.ebm import EBMClassifier, EBMRegressor


class Family(NamedTuple):
    classifier: type[Classifier]
    regressor: type[Regressor]


FAMILIES = {"ebm": Family(EBMClassifier, EBMRegressor)}
