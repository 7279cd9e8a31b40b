"""`pellucid inspect`: a saved model's interactions on a table, and plots of its effects."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import pellucid
from pellucid.cli import destinations, options
from pellucid.cli.options import ReadArguments, flag, repeated, with_shared_flags
from pellucid.cli.terminal import say, showing_progress
from pellucid.runtime.errors import DataError

_FEWEST_PAIRED = 10

Plots = dict[str, Callable[..., object]]  # by the stem of each one's file


@with_shared_flags
def inspect(
    model: options.ModelFile,
    data: options.Data,
    out: Annotated[Path, flag("FOLDER", "Where to write the plots.")] = Path("inspection"),
    top: Annotated[int, flag("N", "How many columns and pairs to show.", min=1, max=100)] = 5,
    feature: Annotated[
        list[str] | None, repeated("COL", "A column to look at. By default, the most important.")
    ] = None,
    scale: Annotated[
        Literal["score", "response"],
        typer.Option(
            help="A score adds up, as log-odds do. A response is a probability or a mean."
        ),
    ] = "score",
    toward: Annotated[
        str | None,
        flag(
            "CLASS", "The class to inspect. By default, the positive one of two, or each of more."
        ),
    ] = None,
    regions: Annotated[
        bool,
        typer.Option(
            "--regions",
            help="Also draw the predictions and rows over the first two --feature columns.",
        ),
    ] = False,
    weight: options.Weight = None,
    max_rows: Annotated[
        int | None,
        flag("N", "Use a sample of so many rows. By default the size suits the model.", min=1),
    ] = None,
    *,
    reading: ReadArguments,
) -> None:
    """Print a model's strongest interactions on a table, and plot its columns' effects.

    It draws the interactions, each main column's partial dependence and local effects, and each
    strong pair's joint dependence. Plots of the same names are replaced.
    """
    destinations.check_folder(out)
    with showing_progress("Reading"):
        from pellucid.cli.inputs import read_rows
        from pellucid.cli.outputs import write_picture
        from pellucid.io.options import match_column
        from pellucid.io.reader import naming
        from pellucid.render.text.layout import counted

        with naming(data):
            loaded = pellucid.load(model)
            X, y, weights = read_rows(loaded._fitted, data, reading, weight)
            shared = options.given(
                scale=scale, toward=toward, sample_weight=weights, max_rows=max_rows
            )
            named = [match_column(name, loaded.schema.names) for name in feature or ()]
            found, plots = _inspected(loaded, X, named := list(dict.fromkeys(named)), top, shared)
            if regions:
                plots["regions"] = partial(loaded.plot_regions, X, y, named[:2])
        out.expanduser().mkdir(exist_ok=True)
        for stem, draw in plots.items():
            write_picture(draw, out.expanduser() / f"{stem}.png")
    print(found._text(top), end="\n\n")
    say(f"Wrote {counted(len(plots), 'plot')} to {out}")


def _inspected(
    model: "pellucid.Model", X: Any, named: list[str], top: int, shared: dict[str, Any]
) -> tuple["pellucid.HStatistic", Plots]:
    max_paired = max(top, _FEWEST_PAIRED)
    found = pellucid.h_statistic(model, X, named or None, max_paired=max_paired, **shared)
    plots: Plots = {"interactions": found.plot}
    plots["interactions-overall"] = partial(found.plot, "overall")
    ranked = model.importances(by="feature").query("importance > 0")["feature"]
    for number, name in enumerate(named or ranked.head(top), 1):
        stem = f"column-{number}-{destinations.slug(name)}"
        plots |= _column_plots(model, X, name, stem, shared)
    for number, pair in enumerate(found.pairwise.query("rms > 0").head(top).to_dict("records"), 1):
        names = [pair["first"], pair["second"]]
        own = shared | {"toward": pair.get("class", shared.get("toward"))}
        stem = f"pair-{number}-{'-'.join(map(destinations.slug, names))}"
        plots[stem] = pellucid.partial_dependence(model, X, names, **own).plot
    return found, plots


def _column_plots(
    model: "pellucid.Model", X: Any, name: str, stem: str, shared: dict[str, Any]
) -> Plots:
    has_one_output = model.classes is None or len(model.classes) == 2 or bool(shared.get("toward"))
    dependence = pellucid.partial_dependence(model, X, name, has_one_output, **shared)
    plots: Plots = {f"{stem}-dependence": dependence.plot}
    with suppress(DataError):  # a column with one value in these rows has no local effects
        effects = pellucid.accumulated_local_effects(model, X, name, **shared)
        plots[f"{stem}-local-effects"] = effects.plot
    return plots
