"""`pellucid diff`: what changed between two saved models."""

from pathlib import Path
from typing import Annotated

import typer

from pellucid.cli import destinations
from pellucid.cli.options import ReadArguments, argument, flag, with_shared_flags
from pellucid.cli.terminal import showing_progress
from pellucid.runtime.errors import ParameterError


@with_shared_flags
def diff(
    before: Annotated[Path, argument("BEFORE", "A saved model.")],
    after: Annotated[Path, argument("AFTER", "The model to compare with it.")],
    data: Annotated[Path | None, argument("[DATA]", "Rows to score with both.")] = None,
    whole: Annotated[bool, typer.Option("--all", help="List every term and rule.")] = False,
    table: Annotated[
        Path | None, flag("FILE", "Write the changed bins, or rules, as CSV, TSV or Parquet.")
    ] = None,
    out: Annotated[Path | None, flag("FILE", "Write both predictions for each row.")] = None,
    *,
    reading: ReadArguments,
) -> None:
    """Print what changed between two saved models, and which predictions moved."""
    if out and data is None:
        raise ParameterError("--out writes a line for each row, so it needs DATA.")
    destinations.check_outputs([table, out], [before, after, data])
    for path in (table, out):
        destinations.check_table_name(path)
    with showing_progress("Comparing"):
        from pellucid.cli.outputs import write_frames
        from pellucid.diff.differences import differences
        from pellucid.io.reader import naming, read_table
        from pellucid.render.text.difference import Diff, diff_text
        from pellucid.scoring import input_schema
        from pellucid.storage.file import load

        old, new = load(before), load(after)
        tables = None
        if data is not None:
            first, second = input_schema(old), input_schema(new)
            is_alike = first == second and first.unused == second.unused
            rows = read_table(data, schema=first, **reading)
            tables = rows, rows if is_alike else read_table(data, schema=second, **reading)
        with naming(data or after):
            found = Diff(**vars(differences(old, new, tables)))
    if table:
        write_frames([found.bins if found.rules.empty else found.rules], table)
    if out:
        write_frames([found.predictions], out)
    print(diff_text(found, whole))
