"""`pellucid fit`: chooses an estimator, fits it in memory or on Dask, and says how it went."""

import inspect
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import pellucid
from pellucid.cli import destinations, options
from pellucid.cli.imports import importing
from pellucid.cli.options import ReadArguments, flag, with_reading_flags
from pellucid.cli.terminal import say, showing_progress
from pellucid.runtime.errors import ParameterError, listing, suggestion

if TYPE_CHECKING:
    from pellucid.estimators.base import Estimator

MODELS = (
    "ebm, compact, riskscore, gam, lasso, rulefit, tree, forest, boosting, oner, covering, "
    "ripper or brl. Or table, if DATA is itself a rating table, a scorecard or our workbook."
)
SETTINGS = (
    "A parameter of the estimator, such as interactions=0, objective=poisson or "
    "monotone_constraints.income=-1."
)


@with_reading_flags
def fit(
    data: options.LargeData,
    target: Annotated[str | None, flag("COL", "The column to predict.")] = None,
    model: Annotated[str, flag("NAME", MODELS)] = "ebm",
    out: Annotated[Path, flag("FILE", "Where to save it.")] = Path("model.json"),
    settings: Annotated[list[str] | None, flag("NAME=VALUE", SETTINGS, "--set")] = None,
    report: options.Report = None,
    event: options.Event = None,
    task: options.TaskFlag = None,
    positive_class: options.PositiveClass = None,
    drop: options.Drop = None,
    weight: options.Weight = None,
    groups: options.Groups = None,
    eval_set: Annotated[Path | None, flag("FILE", "Rows that decide when to stop.")] = None,
    scheduler: options.Scheduler = None,
    *,
    reading: ReadArguments,
) -> None:
    """Fit a model to a table, print its main terms, and save it."""
    destinations.check_outputs([out, report], [data, eval_set])
    if model == "table":
        for_rows = options.given(task=task, positive_class=positive_class, drop=drop, weight=weight)
        for_rows |= options.given(groups=groups, eval_set=eval_set, scheduler=scheduler)
        parameters = options.parse_settings(settings, None) | options.given(target=target)
        return _read_model(data, parameters, reading | for_rows, out, report)
    if target is None:
        raise typer.BadParameter("it is needed to fit a model.", param_hint="'--target'")
    is_on_dask = scheduler is not None or data.expanduser().is_dir()
    with showing_progress("Reading"):
        with importing():
            from pellucid.cli.inputs import TrainingFile

            check_family(model, is_on_dask)
        parameters = options.estimator_settings(settings, positive_class, event)
        roles = target, weight, groups, drop or []
        file = TrainingFile(data, reading, task, parameters, *roles, event=event)
        with file.on_dask(eval_set, scheduler) if is_on_dask else file.in_memory(eval_set) as table:
            estimator = estimator_of(model, table.classify, target, parameters)
            estimator.fit(table.X, table.y, table.weight, table.groups, table.eval_set)
    fitted = file.recorded_in(estimator.model_)
    fitted.save(out)
    print_result(fitted, out)
    if report:
        rows = {} if is_on_dask else {"X": table.X, "y": table.y, "sample_weight": table.weight}
        fitted.report(report, **rows)
        print()
        say(f"Wrote {report}")


def _read_model(
    path: Path, parameters: dict[str, Any], flags: dict[str, Any], out: Path, report: Path | None
) -> None:
    known = list(inspect.signature(pellucid.table_model).parameters)[1:]
    flags = options.given(feature_types=flags.pop("types") or None, **flags)
    for name in flags.keys() - known:
        raise ParameterError(f"--model table takes no --{name.replace('_', '-')}.")
    for name in parameters.keys() - known:
        raise ParameterError(f"table_model has no parameter {name!r}. {suggestion(name, known)}")
    model = pellucid.table_model(path, **flags | parameters)
    model.save(out)
    print_result(model, out)
    if report:
        model.report(report)
        say(f"Wrote {report}")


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
    known = kind().get_params()
    for name in parameters:
        if name not in known:
            raise ParameterError(
                f"{kind.__name__} has no parameter {name!r}. {suggestion(name, known)}"
            )
    return kind(**parameters)


def print_result(model: "pellucid.Model", out: Path) -> None:
    from pellucid.render.text.summary import is_abridged

    path = shlex.quote(str(out))
    hint = f" To see all of it: pellucid show {path} --all" * is_abridged(model._fitted)
    say(f"Saved {path}.{hint}")
    print(f"\n{model}")
