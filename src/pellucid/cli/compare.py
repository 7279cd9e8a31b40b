"""`pellucid compare`: cross-validates every suitable model on a file."""

from inspect import signature
from pathlib import Path
from typing import Annotated

import pellucid
from pellucid.cli import destinations, options
from pellucid.cli.imports import importing
from pellucid.cli.options import ReadArguments, flag, repeated, with_shared_flags
from pellucid.cli.terminal import say, showing_progress

_SETTINGS = (
    "An argument of pellucid.compare, such as n_folds=10, loss=log_loss, "
    "objective=poisson or exposure=years."
)
_NOT_SET = ("X", "y", "estimators", "task", "groups", "time", "sample_weight", "verbose", "client")


@with_shared_flags
def compare(
    data: options.Data,
    target: options.Target,
    models: Annotated[
        list[str] | None,
        repeated("NAME", "A family to include, as fit names them. By default, all.", "--model"),
    ] = None,
    max_items: Annotated[
        int | None, flag("N", "Choose the best model of at most so many items.", min=1)
    ] = None,
    report: options.Report = None,
    out: Annotated[Path | None, flag("FILE", "Save the chosen model, fitted on all rows.")] = None,
    settings: Annotated[list[str] | None, repeated("NAME=VALUE", _SETTINGS, "--set")] = None,
    time_limit: Annotated[
        float | None,
        flag(
            "SECONDS",
            "The time for all models and folds. Those that cannot finish in their share are left "
            "out.",
        ),
    ] = None,
    time: Annotated[
        str | None,
        flag(
            "COL", "Order the folds by this column: each period is predicted from those before it."
        ),
    ] = None,
    scheduler: options.Scheduler = None,
    *,
    roles: options.Roles,
    reading: ReadArguments,
) -> None:
    """Cross-validate every suitable model, and name the simplest that is good enough.

    All models are judged on the same folds. The choice is the smallest readable one within one
    standard error of the best. An item is one line that a reader has to apply.
    """
    destinations.check_outputs([report, out], [data])
    destinations.check_page_name(report)
    with showing_progress("Reading"):
        with importing():
            from pellucid.cli.inputs import TrainingFile, client_at
            from pellucid.workflows.comparing.entrants import CONSTANT

        chosen = options.parse_settings(settings, roles.positive_class)
        known = [one for one in signature(pellucid.compare).parameters if one not in _NOT_SET]
        options.check_settings(chosen, known, "compare has no setting")
        chosen |= options.given(models=models, max_items=max_items, time_limit=time_limit)
        file = TrainingFile(data, reading, target, roles, chosen, time)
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
