"""`pellucid report`: a saved model, and its evaluation on any rows, as HTML."""

from pathlib import Path
from typing import Annotated, Any

import typer

import pellucid
from pellucid.cli import destinations, options
from pellucid.cli.evaluate import Against, By, Costs, Reference, model_file, read_request
from pellucid.cli.options import ReadArguments, argument, flag, with_shared_flags
from pellucid.cli.terminal import say, showing_progress
from pellucid.runtime.errors import ParameterError


@with_shared_flags
def report(
    model: options.ModelFile,
    data: Annotated[Path | None, argument("[DATA]", "Rows to evaluate the model on.")] = None,
    out: Annotated[Path, flag("FILE", "Where to write it.")] = Path("report.html"),
    held_out: Annotated[
        bool, typer.Option("--held-out", help="State that the model saw none of these rows.")
    ] = False,
    by: By = None,
    cost: Costs = None,
    reference: Reference = None,
    weight: options.Weight = None,
    groups: options.Groups = None,
    against: Against = None,
    at: options.Horizon = None,
    show_rows: Annotated[int, flag("N", "Explain N real rows, with their values.", min=0)] = 0,
    what_if: Annotated[
        bool | None,
        typer.Option(
            "--what-if/--no-what-if",
            help="Let the page score cases and try edits, for which it holds the whole model. By "
            "default it does, unless the model is very large.",
        ),
    ] = None,
    *,
    reading: ReadArguments,
) -> None:
    """Write a saved model, and how it fares on a table, as one HTML file.

    Without DATA it shows the model alone. If DATA lacks the target, only stability is measured. The
    page holds no rows, unless --show-rows asks for them.
    """
    destinations.check_outputs([out], [model, data, reference, model_file(against)])
    destinations.check_page_name(out)
    with showing_progress("Writing"):
        from pellucid.io.reader import naming

        loaded = pellucid.load(model)
        rows: dict[str, Any] = {}
        if data is not None:
            rows = read_request(
                loaded._fitted, data, reading, by, cost, reference, weight, groups, against
            )
        elif held_out or by or cost or reference or weight or groups or against or show_rows:
            raise ParameterError(
                "Those flags describe rows. Name the file of rows after the model."
            )
        with naming(data or model):
            loaded.report(
                out, held_out=held_out, at=at, show_rows=show_rows, what_if=what_if, **rows
            )
        say(f"Wrote {out}")
