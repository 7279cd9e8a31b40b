"""`pellucid simplify`: a saved model with fewer terms and bins."""

from typing import Annotated

import pellucid
from pellucid.cli import destinations, options
from pellucid.cli.options import flag
from pellucid.cli.terminal import say, showing_progress


def simplify(
    model: options.ModelFile,
    out: options.NewModel,
    max_terms: Annotated[int | None, flag("N", "The most terms to keep.", min=0)] = None,
    max_bins: Annotated[
        int | None, flag("N", "The most bins of a column in a term.", min=2)
    ] = None,
    note: options.Note = "",
) -> None:
    """Merge bins and drop terms: to a limit, or else those lost in the noise.

    It needs no rows, and prints the estimated cost in loss.
    """
    destinations.check_outputs([out], [model])
    with showing_progress("Simplifying"):
        simpler = pellucid.load(model).simplify(max_terms, max_bins, note=note)
    simpler.save(out)
    say(simpler.record.edits[-1].words, f"Wrote {out}")
