"""`pellucid counterfactuals`: the least change that gives each row of a file another decision."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pellucid.cli import destinations, options
from pellucid.cli.options import ReadArguments, flag, repeated, with_shared_flags
from pellucid.cli.terminal import showing_progress
from pellucid.runtime.errors import ParameterError, noted_once

if TYPE_CHECKING:
    from pandas import DataFrame

    from pellucid.counterfactuals.answers import Question
    from pellucid.forms.fitted import Fitted

_RANGE = "--range takes COL=LOWEST..HIGHEST"


@with_shared_flags
def counterfactuals(
    model: options.ModelFile,
    data: options.LargeData,
    toward: Annotated[
        str | None, flag("CLASS", "The class to reach. By default, any other.")
    ] = None,
    at_least: Annotated[str | None, flag("VALUE", "Reach this prediction or more.")] = None,
    at_most: Annotated[str | None, flag("VALUE", "Reach this prediction or less.")] = None,
    frozen: Annotated[list[str] | None, repeated("COL", "A column that may not change.")] = None,
    only_up: Annotated[list[str] | None, repeated("COL", "A column that may only rise.")] = None,
    only_down: Annotated[list[str] | None, repeated("COL", "A column that may only fall.")] = None,
    ranges: Annotated[
        list[str] | None,
        repeated(
            "COL=LOWEST..HIGHEST", "Where a column may go. Either end may be left out.", "--range"
        ),
    ] = None,
    max_columns: Annotated[int, flag("N", "The most columns that one answer changes.", min=1)] = 3,
    keep: options.Keep = None,
    out: options.Results = None,
    *,
    reading: ReadArguments,
) -> None:
    """Find the least change that gives each row of a table another decision.

    It writes a line for each change: the row, counted from zero, the column, its value, and what it
    changes to. For a quantity or grades, give --at-least, --at-most or both.
    """
    destinations.check_outputs([out], [model, data])
    destinations.check_table_name(out)
    directions = dict.fromkeys(only_up or (), 1) | dict.fromkeys(only_down or (), -1)
    if both := set(only_up or ()).intersection(only_down or ()):
        raise ParameterError(f"{min(both)!r} has both --only-up and --only-down. Use --frozen.")
    with showing_progress("Searching"):
        from pellucid.cli.outputs import write_frames
        from pellucid.counterfactuals.answers import Question
        from pellucid.storage.file import load

        fitted = load(model)
        limits = options.pairs_by_column(ranges, fitted.schema.names, _RANGE)
        limits = {name: [end or None for end in ends] for name, ends in limits.items()}
        least, most = (_limit(fitted, one) for one in (at_least, at_most))
        question = Question(toward, least, most, frozen, directions, limits, max_columns)
        rest = _answered(fitted, question, data, reading | {"keep": keep or []})
        answered = itertools.chain([next(rest)], rest)  # the inputs are opened before the output
        if out:
            return write_frames(answered, out)
    write_frames(answered, None)


def _limit(fitted: "Fitted", text: str | None) -> float | str | None:
    """A grade stays as it is spelled. So does a word for a number, which the search refuses."""
    try:
        return text if text is None or fitted.output.grades is not None else float(text)
    except ValueError:
        return text


def _answered(
    fitted: "Fitted", question: "Question", data: Path, reading: ReadArguments
) -> Iterator["DataFrame"]:
    """A few rows at a time. Values are text, since one column holds those of many kinds."""
    from pellucid.cli.outputs import split_kept, with_kept
    from pellucid.counterfactuals.answers import counterfactuals
    from pellucid.data.schema import level_text
    from pellucid.data.values import as_level
    from pellucid.io.reader import frame_maker, read_frames
    from pellucid.scoring import input_schema

    start = 0

    def answer(frame: "DataFrame") -> "DataFrame":
        nonlocal start
        kept, X = split_kept(frame)
        lines = counterfactuals(fitted, X, question)
        kept = kept.iloc[lines["row"]].reset_index(drop=True)
        for name in ("column", "value", "to"):
            texts = [None if one is None else level_text(as_level(one)) for one in lines[name]]
            lines[name] = texts
        lines["row"] += start
        start += len(frame)
        return with_kept(kept, dict(lines.items()))

    return noted_once(read_frames(data, frame_maker(input_schema(fitted), **reading), answer))
