"""Turns `--model` and `--set` into an estimator, for the commands that fit one."""

from typing import TYPE_CHECKING, Annotated, Any

from pellucid.cli import options
from pellucid.runtime.errors import ParameterError, listing, suggestion

if TYPE_CHECKING:
    from pellucid.estimators.base import Estimator

FAMILY_NAMES = (
    "The family: ebm, compact, riskscore, gam, lasso, rulefit, tree, forest, boosting, "
    "oner, covering, ripper or brl."
)
_SETTINGS = (
    "A parameter of the estimator, as JSON, a Python literal or plain text, such as "
    "interactions=0. A dot reaches one entry of a dict, as in "
    "monotone_constraints.income=-1."
)
Family = Annotated[str, options.flag("NAME", FAMILY_NAMES)]
Settings = Annotated[list[str] | None, options.repeated("NAME=VALUE", _SETTINGS, "--set")]


def check_family(name: str, is_on_dask: bool = False) -> None:
    from pellucid.estimators.families import FAMILIES

    if name not in FAMILIES:
        raise ParameterError(f"Unknown model {name!r}. {suggestion(name, FAMILIES)}")
    able = [one for one, family in FAMILIES.items() if family.classifier._learns_on_dask]
    if is_on_dask and name not in able:
        raise ParameterError(
            f"--model {name} fits only in memory. Give it one file, such as a sample of the "
            f"rows, without --scheduler; or choose from {listing(able)}."
        )


def estimator_of(
    family: str, classify: bool, target: str, parameters: dict[str, Any]
) -> "Estimator":
    from pellucid.estimators.families import FAMILIES

    kind = FAMILIES[family].classifier if classify else FAMILIES[family].regressor
    if kind is None:
        raise ParameterError(
            f"--model {family} learns classes. Pass --task classification if {target!r} holds "
            "classes, or choose a model for quantities, such as tree."
        )
    known, complaint = kind().get_params(), f"{kind.__name__} has no parameter"
    for name in parameters:
        if name not in known and (others := _families_with(name, classify)):
            raise ParameterError(f"{complaint} {name!r}. It is for --model {listing(others)}.")
    options.check_settings(parameters, known, complaint)
    return kind(**parameters)


def _families_with(parameter: str, classify: bool) -> list[str]:
    from pellucid.estimators.families import FAMILIES

    kinds = {name: one.classifier if classify else one.regressor for name, one in FAMILIES.items()}
    return [name for name, kind in kinds.items() if kind and parameter in kind().get_params()]
