"""`pellucid validate`: fits a model, and repeats the fit on parts of the file to judge it."""

from pathlib import Path
from typing import Annotated

import pellucid
from pellucid.cli import destinations, options
from pellucid.cli.fit import MODELS, SETTINGS, check_family, estimator_of
from pellucid.cli.options import ReadArguments, flag, with_reading_flags
from pellucid.cli.terminal import say, showing_progress


@with_reading_flags
def validate(
    data: options.Data,
    target: options.Target,
    model: Annotated[str, flag("NAME", MODELS)] = "ebm",
    refits: Annotated[int, flag("N", "How many times to fit it again.", min=20)] = 200,
    settings: Annotated[list[str] | None, flag("NAME=VALUE", SETTINGS, "--set")] = None,
    report: options.Report = None,
    out: Annotated[Path | None, flag("FILE", "Save the model, fitted on all rows.")] = None,
    event: options.Event = None,
    at: options.Horizon = None,
    task: options.TaskFlag = None,
    positive_class: options.PositiveClass = None,
    drop: options.Drop = None,
    weight: options.Weight = None,
    groups: options.Groups = None,
    *,
    reading: ReadArguments,
) -> None:
    """Repeat a whole fit, for figures corrected for optimism and the model's stability."""
    destinations.check_outputs([report, out], [data])
    with showing_progress("Reading"):
        from pellucid.cli.inputs import TrainingFile

        check_family(model)
        parameters = options.estimator_settings(settings, positive_class, event)
        roles = target, weight, groups, drop or []
        file = TrainingFile(data, reading, task, parameters, *roles, event=event)
        with file.in_memory() as table:
            estimator = estimator_of(model, table.classify, target, parameters)
            found = pellucid.validate(
                estimator,
                table.X,
                table.y,
                n_refits=refits,
                sample_weight=table.weight,
                groups=table.groups,
                at=at,
                random_state=estimator.random_state,
                n_jobs=estimator.n_jobs,
            )
    print(f"\n{found}", flush=True)
    if report:
        found.report(report)
        say(f"Wrote {report}")
    if out:
        file.recorded_in(found.model).save(out)
        say(f"Saved the model, fitted on all rows, as {out}")
