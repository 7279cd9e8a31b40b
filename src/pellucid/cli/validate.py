"""`pellucid validate`: fits a model, and repeats the fit on parts of the file to judge it."""

from pathlib import Path
from typing import Annotated

import pellucid
from pellucid.cli import destinations, options
from pellucid.cli.families import Family, Settings, check_family, estimator_of
from pellucid.cli.options import ReadArguments, flag, with_shared_flags
from pellucid.cli.terminal import say, showing_progress


@with_shared_flags
def validate(
    data: options.Data,
    target: options.Target,
    model: Family = "ebm",
    refits: Annotated[int, flag("N", "How many times to repeat the fit.", min=20)] = 200,
    settings: Settings = None,
    report: options.Report = None,
    out: Annotated[Path | None, flag("FILE", "Save the model, fitted on all rows.")] = None,
    at: options.Horizon = None,
    *,
    roles: options.Roles,
    reading: ReadArguments,
) -> None:
    """Repeat a whole fit, for figures corrected for optimism and the model's stability."""
    destinations.check_outputs([report, out], [data])
    destinations.check_page_name(report)
    with showing_progress("Reading"):
        from pellucid.cli.inputs import TrainingFile

        check_family(model)
        parameters = options.estimator_settings(settings, roles)
        file = TrainingFile(data, reading, target, roles, parameters)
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
