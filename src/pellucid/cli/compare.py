"""`pellucid compare`: cross-validates every suitable model on a file."""

import inspect
from pathlib import Path
from typing import Annotated, Any

import pellucid
from pellucid.cli import destinations, options
from pellucid.cli.imports import importing
from pellucid.cli.options import ReadArguments, flag, with_reading_flags
from pellucid.cli.terminal import say, showing_progress
from pellucid.runtime.errors import ParameterError, suggestion

_SETTINGS = "Such as n_folds=10, loss=log_loss, objective=poisson or exposure=years."
_NOT_SET = ("X", "y", "estimators", "task", "groups", "time", "sample_weight", "verbose", "client")


@with_reading_flags
def compare(
    data: options.Data,
    target: options.Target,
    models: Annotated[
        list[str] | None, flag("NAME", "A family to include. By default, all.", "--model")
    ] = None,
    max_items: Annotated[
        int | None, flag("N", "Choose the best model of at most so many items.", min=1)
    ] = None,
    report: options.Report = None,
    out: Annotated[Path | None, flag("FILE", "Save the chosen model, fitted on all rows.")] = None,
    settings: Annotated[list[str] | None, flag("NAME=VALUE", _SETTINGS, "--set")] = None,
    time_limit: Annotated[float | None, flag("SECONDS", "For all the folds.")] = None,
    event: options.Event = None,
    task: options.TaskFlag = None,
    positive_class: options.PositiveClass = None,
    drop: options.Drop = None,
    weight: options.Weight = None,
    groups: options.Groups = None,
    time: Annotated[str | None, flag("COL", "Test each period on those before it.")] = None,
    scheduler: options.Scheduler = None,
    *,
    reading: ReadArguments,
) -> None:
    """Cross-validate every suitable model, and name the simplest that is good enough."""
    destinations.check_outputs([report, out], [data])
    with showing_progress("Reading"):
        with importing():
            from pellucid.cli.inputs import TrainingFile, client_at
            from pellucid.workflows.comparing.entrants import CONSTANT

        chosen = options.parse_settings(settings, positive_class)
        _check_settings(chosen)
        chosen |= options.given(models=models, max_items=max_items, time_limit=time_limit)
        roles = target, weight, groups, drop or [], time, event
        file = TrainingFile(data, reading, task, chosen, *roles)
        with file.in_memory() as table, client_at(scheduler) as client:
            found = pellucid.compare(
                table.X,
                table.y,
                task="classification" if table.classify else "regression",
                sample_weight=table.weight,
                groups=table.groups,
                time=table.time,
                client=client,
                **chosen,
            )
        print(f"\n{found}", flush=True)
        if report:
            found.report(report)
            say(f"Wrote {report}")
        if out:
            names = [name for name in found.results["model"] if name != CONSTANT]
            # A model that is compared alone is wanted whatever it scores, unless it is too large.
            name = found.chosen if names[1:] or "max_items" in chosen else names[0]
            file.recorded_in(found.refit(name)).save(out)
            say(f"Saved {name}, fitted on all rows, as {out}")


def _check_settings(settings: dict[str, Any]) -> None:
    known = [one for one in inspect.signature(pellucid.compare).parameters if one not in _NOT_SET]
    for name in settings:
        if name not in known:
            raise ParameterError(f"compare has no setting {name!r}. {suggestion(name, known)}")
