"""`pellucid edit`: edits, recounts, recalibrates and rounds a saved model, in that order."""

from pathlib import Path
from typing import Annotated, Any

import typer

import pellucid
from pellucid.cli import destinations, options
from pellucid.cli.options import ReadArguments, argument, flag, with_shared_flags
from pellucid.cli.terminal import say
from pellucid.runtime.errors import ParameterError


@with_shared_flags
def edit(
    model: options.ModelFile,
    out: options.NewModel,
    edits: Annotated[Path | None, argument("[EDITS]", "A JSON list of edits.")] = None,
    note: options.Note = "",
    reason_codes: Annotated[
        Path | None,
        flag("TABLE", "A table of reason codes, with a column, a code and a text on each line."),
    ] = None,
    count_on: Annotated[
        Path | None, flag("DATA", "Renew the model's counts on these rows.")
    ] = None,
    recalibrate: Annotated[Path | None, flag("DATA", "Refit the intercept on these rows.")] = None,
    slope: Annotated[
        bool, typer.Option("--slope", help="Have --recalibrate refit one slope too.")
    ] = False,
    weight: options.Weight = None,
    scorecard: Annotated[
        bool, typer.Option("--scorecard", help="Turn the model into whole points.")
    ] = False,
    points: Annotated[float | None, flag("N", "The points at --odds. By default 600.")] = None,
    odds: Annotated[
        float | None, flag("N", "The odds of the good class at --points. By default 50.")
    ] = None,
    pdo: Annotated[float | None, flag("N", "Points that double the odds. By default 20.")] = None,
    good: Annotated[
        str | None,
        flag("CLASS", "The class that more points speak for. By default, the negative one."),
    ] = None,
    *,
    reading: ReadArguments,
) -> None:
    """Correct or recalibrate a saved model, or make a scorecard of it.

    The work is done in this order: EDITS, --reason-codes, --count-on, --recalibrate, --scorecard.
    It saves a new model, and prints what it did.
    """
    destinations.check_outputs([out], [model, edits, reason_codes, count_on, recalibrate])
    scale = options.given(points=points, odds=odds, pdo=pdo, good=good)
    if scale and not scorecard:
        raise ParameterError(f"--{next(iter(scale))} needs --scorecard.")
    if slope and not recalibrate:
        raise ParameterError("--slope needs --recalibrate DATA.")
    if weight and not (recalibrate or count_on):
        raise ParameterError("--weight needs --recalibrate DATA or --count-on DATA.")
    if not (edits or reason_codes or count_on or recalibrate or scorecard):
        raise ParameterError(
            "Name a file of edits, or use --reason-codes, --recalibrate, --count-on or --scorecard."
        )
    from pellucid.cli.inputs import read_rows
    from pellucid.editing.edits import read_edits
    from pellucid.io.reader import naming
    from pellucid.render.text.summary import edit_lines

    old = new = pellucid.load(model)
    if edits:
        new = _edited(new, edits, read_edits(edits), note)
    if reason_codes:
        new = _edited(new, reason_codes, pellucid.read_reason_codes(reason_codes), note)
    if count_on:
        with naming(count_on):
            X, y, weights = read_rows(new._fitted, count_on, reading, weight, needs_target=True)
            new = new.counted_on(X, y, sample_weight=weights)
    if recalibrate:
        with naming(recalibrate):
            X, y, weights = read_rows(new._fitted, recalibrate, reading, weight, needs_target=True)
            new = new.recalibrate(X, y, slope=slope, sample_weight=weights, note=note)
    if scorecard:
        new = new.scorecard(**scale, note=note)
    new.save(out)
    say(*edit_lines(new.record, len(old.record.edits)), f"Wrote {out}")


def _edited(model: "pellucid.Model", path: Path, edits: list[Any], note: str) -> "pellucid.Model":
    try:
        return model.edit(*edits, note=note)
    except ParameterError as error:
        raise ParameterError(f"{path}: {error}") from None
