"""`pellucid replay`: fits a model, and draws how it was learned."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import pellucid
from pellucid.cli import destinations, options
from pellucid.cli.fit import SETTINGS, check_family, estimator_of
from pellucid.cli.options import ReadArguments, flag, with_reading_flags
from pellucid.cli.terminal import say, showing_progress

_MODELS = "tree, covering, ripper, boosting, ebm, lasso or rulefit."


@with_reading_flags
def replay(
    data: options.Data,
    target: options.Target,
    model: Annotated[str, flag("NAME", _MODELS)] = "ebm",
    out: Annotated[Path, flag("FOLDER", "Where to write the pictures.")] = Path("replay"),
    column: Annotated[list[str] | None, flag("COL", "A column to draw along.")] = None,
    step: Annotated[int | None, flag("N", "The one node, rule or round to draw.")] = None,
    toward: Annotated[str | None, flag("CLASS", "Of over two, the one to draw.")] = None,
    settings: Annotated[list[str] | None, flag("NAME=VALUE", SETTINGS, "--set")] = None,
    report: options.Report = None,
    show_rows: Annotated[
        bool, typer.Option("--show-rows", help="Put pictures of training rows in the report.")
    ] = False,
    event: options.Event = None,
    task: options.TaskFlag = None,
    positive_class: options.PositiveClass = None,
    drop: options.Drop = None,
    weight: options.Weight = None,
    groups: options.Groups = None,
    *,
    reading: ReadArguments,
) -> None:
    """Fit a model, list the steps of its fit, and draw them."""
    destinations.check_folder(out)
    destinations.check_outputs([report], [data])
    with showing_progress("Reading"):
        from pellucid.cli.inputs import TrainingFile
        from pellucid.io.options import match_column

        check_family(model)
        parameters = options.estimator_settings(settings, positive_class, event)
        roles = target, weight, groups, drop or []
        file = TrainingFile(data, reading, task, parameters, *roles, event=event)
        with file.in_memory() as table:
            names = tuple(match_column(name, list(table.X)) for name in column or ())
            estimator = estimator_of(model, table.classify, target, parameters)
            found = pellucid.replay(
                estimator, table.X, table.y, sample_weight=table.weight, groups=table.groups
            )
    print(f"\n{found}\n", flush=True)
    _write_pictures(found, names, step, toward, out)
    if report:
        found.report(report, show_rows=show_rows)
        say(f"Wrote {report}")


def _write_pictures(
    found: "pellucid.Replay", names: tuple[str, ...], step: int | None, toward: object, out: Path
) -> None:
    from pellucid.cli.outputs import write_picture
    from pellucid.render.charts.figure import draw
    from pellucid.render.text.layout import counted

    charts = found._course.pictures(names, step, toward)
    out.expanduser().mkdir(exist_ok=True)
    for number, chart in enumerate(charts, 1):
        path = out.expanduser() / f"{number}-{destinations.slug(chart.title)}.png"
        write_picture(partial(draw, chart), path, chart.size)
    say(f"Wrote {counted(len(charts), 'picture')} to {out}")
