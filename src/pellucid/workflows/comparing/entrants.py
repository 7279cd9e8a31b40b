"""The models in a comparison."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from pellucid.data.options import is_list
from pellucid.estimators.base import Estimator, Regressor
from pellucid.estimators.families import FAMILIES
from pellucid.runtime.arrays import Floats, Integers
from pellucid.runtime.errors import ParameterError, suggestion
from pellucid.workflows.comparing.task import Task

CONSTANT = "constant"
READABLE, BLACK_BOX, BASELINE = "readable", "black box", "baseline"
# Under a time limit, those that tell most for their time go first.
_FIRST = ("ebm", "boosting", "lasso", "tree")


@dataclass(frozen=True, eq=False)
class Entrant:
    name: str
    role: str
    estimator: Any
    unsuited: str = ""  # why it cannot take part

    def fitted(self, task: Task, rows: Integers, weight: Floats) -> Any:
        options: dict[str, Any] = {}
        if task.training.sample.sample_weight is not None:
            options["sample_weight"] = weight
        groups = task.training.groups
        if isinstance(self.estimator, Estimator) and groups is not None:
            options["groups"] = groups[rows]
        return clone(self.estimator).fit(*task.rows(rows), **options)


def expected(fitted: Any, task: Task, rows: Integers) -> Floats:
    """(rows, outputs). A class that a fold's training rows lacked gets a probability of zero."""
    X, classes = task.rows(rows)[0], task.training.classes
    if classes is None:
        found = np.asarray(fitted.predict(X), float).reshape(len(rows), 1)
    else:
        found, place = np.zeros((len(rows), len(classes))), classes.tolist().index
        found[:, [place(label) for label in fitted.classes_.tolist()]] = fitted.predict_proba(X)
    if not np.isfinite(found).all():
        raise ValueError("it predicted NaN or infinity")
    return found[:, 1:] if found.shape[1] == 2 else found


def entrants(models: Any, own: Any, classify: bool, shared: dict[str, Any]) -> list[Entrant]:
    """`shared` has the parameters that the user gave for all of our families."""
    names = list(FAMILIES) if models is None else list(models) if is_list(models) else [models]
    for name in names:
        if str(name) not in FAMILIES:
            raise ParameterError(f"Unknown model {name!r}. {suggestion(name, FAMILIES)}")
    ordered = sorted(set(names), key=[*_FIRST, *FAMILIES].index)
    found = [_of_family(name, classify, shared) for name in ordered]
    found = [one for one in found if one.estimator is not None or models is not None]
    if own is not None and not isinstance(own, Mapping):
        raise ParameterError("estimators must be a dict of estimators by name.")
    for name, estimator in (own or {}).items():
        if str(name) in (CONSTANT, *ordered) or not hasattr(estimator, "fit"):
            raise ParameterError(f"{name!r} must be a new name, for an estimator.")
        found.append(_suited(str(name), clone(estimator), shared))
    return found


def _of_family(name: str, classify: bool, shared: dict[str, Any]) -> Entrant:
    kind = FAMILIES[name].classifier if classify else FAMILIES[name].regressor
    if kind is None:
        return Entrant(name, READABLE, None, "it learns only classes")
    return _suited(name, kind(), shared)


def _suited(name: str, estimator: Any, shared: dict[str, Any]) -> Entrant:
    """One of ours takes the shared parameters, apart from those that the user set on it."""
    role = _role(estimator)
    if not isinstance(estimator, Estimator):
        return Entrant(name, role, estimator)
    objective, own = shared.get("objective"), estimator.get_params()
    if isinstance(estimator, Regressor) and objective not in (None, *estimator._objectives):
        return Entrant(name, role, estimator, f"it has no objective {objective!r}")
    if lacking := sorted(shared.keys() - own.keys()):
        return Entrant(name, role, estimator, f"it takes no {lacking[0]}")
    usual = type(estimator)().get_params()
    unset = {key: one for key, one in shared.items() if repr(own[key]) == repr(usual[key])}
    return Entrant(name, role, estimator.set_params(**unset))


def _role(estimator: Any) -> str:
    return READABLE if isinstance(estimator, Estimator) and estimator._is_readable else BLACK_BOX
