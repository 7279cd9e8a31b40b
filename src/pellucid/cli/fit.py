"""`pellucid fit`: chooses an estimator, fits it in memory or on Dask, and says how it went."""

import inspect
from pathlib import Path
from typing import Annotated, Any

import typer

import pellucid
from pellucid.cli import destinations, options
from pellucid.cli.families import FAMILY_NAMES, Settings, check_family, estimator_of
from pellucid.cli.imports import importing
from pellucid.cli.options import ReadArguments, flag, with_shared_flags
from pellucid.cli.terminal import print_result, say, showing_progress
from pellucid.runtime.errors import ParameterError

_MODELS = f"{FAMILY_NAMES} Or table, as above."


@with_shared_flags
def fit(
    data: options.LargeData,
    target: Annotated[str | None, flag("COL", "The column to predict.")] = None,
    model: Annotated[str, flag("NAME", _MODELS)] = "ebm",
    out: Annotated[Path, flag("FILE", "Where to save the model.")] = Path("model.json"),
    settings: Settings = None,
    report: Annotated[
        Path | None, flag("FILE", "Also write an HTML report, on the training rows.")
    ] = None,
    eval_set: Annotated[
        Path | None, flag("FILE", "Rows that decide when to stop, in place of the internal folds.")
    ] = None,
    scheduler: options.Scheduler = None,
    *,
    roles: options.Roles,
    reading: ReadArguments,
) -> None:
    """Fit a model to a table, print its main terms, and save it.

    Every column is a predictor, apart from those that the flags name. For counts of claims, add
    --set objective=poisson --set exposure=COL. For the time to an event, use --target TIME --event
    COL. A folder of Parquet files is fitted with Dask, by ebm, gam or lasso.

    With --model table, DATA is itself a rating table, a scorecard or a workbook from export. It
    needs no --target, and --set gives the arguments of pellucid.table_model.
    """
    destinations.check_outputs([out, report], [data, eval_set])
    destinations.check_page_name(report)
    if model == "table":
        for_rows = options.given(**roles._asdict(), eval_set=eval_set, scheduler=scheduler)
        parameters = options.parse_settings(settings, None) | options.given(target=target)
        return _read_model(data, parameters, reading | for_rows, out, report)
    if target is None:
        raise typer.BadParameter("it is needed to fit a model.", param_hint="'--target'")
    is_on_dask = scheduler is not None or data.expanduser().is_dir()
    with showing_progress("Reading"):
        with importing():
            from pellucid.cli.inputs import TrainingFile

            check_family(model, is_on_dask)
        parameters = options.estimator_settings(settings, roles)
        file = TrainingFile(data, reading, target, roles, parameters)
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
    options.check_settings(parameters, known, "table_model has no parameter")
    model = pellucid.table_model(path, **flags | parameters)
    model.save(out)
    print_result(model, out)
    if report:
        model.report(report)
        say(f"Wrote {report}")
