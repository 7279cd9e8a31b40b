"""The models in a comparison: each family that suits, its other sizes, and the user's own."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from sklearn.base import clone
from sklearn.utils import get_tags

from pellucid.data.options import is_list
from pellucid.estimators.base import Estimator, Regressor
from pellucid.estimators.families import FAMILIES
from pellucid.estimators.parameters import TIMED_OBJECTIVES
from pellucid.losses.ordinal import Ordinal
from pellucid.runtime.arrays import Floats, Integers
from pellucid.runtime.errors import ParameterError, suggestion
from pellucid.workflows.comparing.cross_validation import CrossValidation

CONSTANT = "constant"
READABLE, BLACK_BOX, BASELINE = "readable", "black box", "baseline"
# Under a time limit, those that tell most for their time go first.
_FIRST = ("ebm", "boosting", "lasso", "tree")


class _Sizes(NamedTuple):
    """The numbers of items at which a family is tried, and the parameter that limits them."""

    parameter: str
    usual: tuple[int, ...]
    least: int = 1


_SIZED = {
    "compact": _Sizes("max_items", (5, 10, 20, 40)),
    "riskscore": _Sizes("max_items", (3, 5, 10)),
    "tree": _Sizes("max_leaf_nodes", (4, 8, 16, 32), least=2),
}
_REACH = 2.5  # a budget is tried as a size, up to this many times a family's largest


@dataclass(frozen=True, eq=False)
class Entrant:
    name: str
    role: str
    estimator: Any
    unsuited: str = ""  # why it cannot take part
    family: str | None = None  # if it is one of ours as it comes, or at another size

    def on_one_thread(self) -> "Entrant":
        if not isinstance(self.estimator, Estimator):
            return self
        return replace(self, estimator=clone(self.estimator).set_params(n_jobs=1))

    @property
    def flags(self) -> str:
        """Those by which `pellucid fit` takes its family and size, if it has a family."""
        if self.family is None or self.family == self.name:
            return "" if self.family is None else f"--model {self.family}"
        parameter = _SIZED[self.family].parameter
        return f"--model {self.family} --set {parameter}={getattr(self.estimator, parameter)}"

    def fitting(
        self, validation: CrossValidation, rows: Integers, weight: Floats
    ) -> Callable[[], Any]:
        """The call that fits a copy of its estimator to these rows. It can be pickled."""
        options: dict[str, Any] = {}
        if validation.training.sample.sample_weight is not None:
            options["sample_weight"] = weight
        groups = validation.training.groups
        if isinstance(self.estimator, Estimator) and groups is not None:
            options["groups"] = groups[rows]
        return partial(clone(self.estimator).fit, *validation.rows(rows), **options)


def entrants(
    models: Any, own: Any, classes: int, shared: dict[str, Any], budget: int | None
) -> list[Entrant]:
    """`shared` has the parameters that the user gave for all of our families.

    `classes` is their number, or zero for a quantity.
    """
    names = list(FAMILIES) if models is None else list(models) if is_list(models) else [models]
    for name in names:
        if str(name) not in FAMILIES:
            raise ParameterError(f"Unknown model {name!r}. {suggestion(name, FAMILIES)}")
    ordered = sorted(set(names), key=[*_FIRST, *FAMILIES].index)
    found = [_of_family(name, classes, shared) for name in ordered]
    found = [one for one in found if one.estimator is not None or models is not None]
    if own is not None and not isinstance(own, Mapping):
        raise ParameterError("estimators must be a dict of estimators by name.")
    taken = [CONSTANT] if models is None else [CONSTANT, *ordered]
    for name, estimator in (own or {}).items():
        if str(name) in taken or not hasattr(estimator, "fit"):
            raise ParameterError(f"{name!r} must be a new name, for an estimator.")
        found = [one for one in found if one.name != str(name)]
        found.append(_suited(str(name), clone(estimator), shared))
    return _with_sizes(found, budget)


def _of_family(name: str, classes: int, shared: dict[str, Any]) -> Entrant:
    kind = FAMILIES[name].classifier if classes else FAMILIES[name].regressor
    if kind is None:
        return Entrant(name, READABLE, None, "it learns only classes", name)
    if classes > 2 and not get_tags(kind()).classifier_tags.multi_class:
        return Entrant(name, READABLE, None, "it learns only two classes", name)
    return replace(_suited(name, kind(), shared), family=name)


def _with_sizes(found: list[Entrant], budget: int | None) -> list[Entrant]:
    """Further sizes come last, so a time limit drops them first; but the budget's own come first.

    A tree chooses its own size, so it gets others only in a comparison that is about size.
    """
    sized = [one for one in found if one.family in _SIZED and not one.unsuited]
    if budget is None and all(one.family == "tree" for one in sized):
        return found
    first, last = list[Entrant](), list[Entrant]()
    names = {one.name for one in found}
    for entrant in sized:
        (parameter, usual, least), own = _SIZED[entrant.name], entrant.estimator.get_params()
        asked = [budget] if budget and least <= budget <= _REACH * usual[-1] else []
        for size in sorted({*usual, *asked} - {own[parameter]}):
            estimator = clone(entrant.estimator).set_params(**{parameter: size})
            if (name := f"{entrant.name}-{size}") not in names:
                other = replace(entrant, name=name, estimator=estimator)
                (first if size == budget else last).append(other)
    return [*first, *found, *last]


def _suited(name: str, estimator: Any, shared: dict[str, Any]) -> Entrant:
    """One of ours takes the shared parameters, apart from those that the user set on it."""
    role = _role(estimator)
    if not isinstance(estimator, Estimator):
        is_timed = shared.get("objective") in TIMED_OBJECTIVES
        return Entrant(name, role, estimator, "it is not known to give hazard ratios" * is_timed)
    objective, own = shared.get("objective"), estimator.get_params()
    if isinstance(estimator, Regressor) and objective not in (None, *estimator._objectives):
        return Entrant(name, role, estimator, f"it has no objective {objective!r}")
    if objective == Ordinal.name:  # a family without grades takes them as plain classes
        idle = ["positive_class"] if "grades" in own else ["objective", "grades"]
        shared = {key: one for key, one in shared.items() if key not in idle}
    if is_list(own.get("quantile")):
        return Entrant(name, role, estimator, "it predicts several quantiles")
    if lacking := sorted(shared.keys() - own.keys()):
        return Entrant(name, role, estimator, f"it takes no {lacking[0]}")
    return Entrant(name, role, with_defaults(estimator, shared))


def with_defaults(estimator: Estimator, values: Mapping[str, Any]) -> Estimator:
    """The estimator, with these values for the parameters that its user left unset."""
    own, usual = estimator.get_params(), type(estimator)().get_params()
    unset = {key: one for key, one in values.items() if repr(own[key]) == repr(usual[key])}
    return estimator.set_params(**unset)


def _role(estimator: Any) -> str:
    return READABLE if isinstance(estimator, Estimator) and estimator._is_readable else BLACK_BOX
