"""`pellucid refit`: a saved model with its effects estimated again on a file."""

from typing import Annotated

import typer

import pellucid
from pellucid.cli import destinations, options
from pellucid.cli.options import ReadArguments, flag, repeated, with_shared_flags
from pellucid.cli.terminal import say, showing_progress


@with_shared_flags
def refit(
    model: options.ModelFile,
    data: options.Data,
    out: options.NewModel,
    keep: Annotated[
        list[str] | None, repeated("TERM", "A column or term to leave as it is.")
    ] = None,
    plain: Annotated[
        bool, typer.Option("--no-shrink", help="Move all the way: fit the plain GLM on these bins.")
    ] = False,
    target: Annotated[
        str | None, flag("COL", "The column to predict. By default the model's.")
    ] = None,
    weight: options.Weight = None,
    groups: options.Groups = None,
    note: options.Note = "",
    *,
    reading: ReadArguments,
) -> None:
    """Keep a model's terms and bins, and estimate their effects again.

    Each effect moves only as far as its evidence warrants. Effects that were edited stay as they
    are, and monotone constraints hold.
    """
    destinations.check_outputs([out], [model, data])
    from dataclasses import replace

    from pellucid.cli.inputs import read_rows
    from pellucid.editing.refitting import refit_columns
    from pellucid.io.options import match_column
    from pellucid.io.reader import naming

    fitted = pellucid.load(model)._fitted
    fitted = replace(fitted, output=replace(fitted.output, target=target or fitted.output.target))
    asked = [fitted.schema.names[at] for at in refit_columns(fitted)] + ([groups] if groups else [])
    with showing_progress("Refitting"), naming(data):
        X, y, weights = read_rows(fitted, data, reading, weight, asked, needs_target=True)
        marks = None if groups is None else X[match_column(groups, list(X))]
        new = pellucid.Model(fitted).refit(
            X, y, keep=keep or (), shrink=not plain, sample_weight=weights, groups=marks, note=note
        )
    new.save(out)
    say(new.record.edits[-1].words, f"Wrote {out}")
