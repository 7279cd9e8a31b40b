"""The flags that commands share, and what turns their text into the library's arguments."""

import ast
import functools
import inspect
import json
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from pellucid.runtime.errors import ParameterError

ReadArguments = dict[str, Any]  # `read_table`'s keywords


def flag(metavar: str, help: str, *names: str, **limits: Any) -> Any:
    """A flag that takes a value. Without `names`, it is named after its parameter."""
    return typer.Option(*names, metavar=metavar, help=help, **limits)


def argument(metavar: str, help: str) -> Any:
    return typer.Argument(metavar=metavar, help=help)


Data = Annotated[Path, argument("DATA", "A table: CSV, Parquet, xlsx or another.")]
LargeData = Annotated[
    Path, argument("DATA", "A table (CSV, Parquet, xlsx or another), or a folder of Parquet files.")
]
ModelFile = Annotated[Path, argument("MODEL", "A file that fit saved.")]
Scheduler = Annotated[
    str | None, flag("ADDRESS", "Work on this Dask cluster, as in tcp://host:8786.")
]
Target = Annotated[str, flag("COL", "The column to predict.")]
Event = Annotated[
    str | None,
    flag("COL[=VALUE]", "Where the target is a time: whether the event ended it, or its value."),
]
Horizons = Annotated[
    list[float] | None, flag("TIME", "Add the chance of lasting beyond this time.", "--at")
]
Horizon = Annotated[
    float | None, flag("TIME", "For the time to an event: judge the risks by this time.", "--at")
]
TaskFlag = Annotated[
    Literal["classification", "regression"] | None,
    typer.Option(help="By default, inferred from the target."),
]
Drop = Annotated[list[str] | None, flag("COL", "A column to ignore.")]
Weight = Annotated[str | None, flag("COL", "The rows' weights.")]
Groups = Annotated[str | None, flag("COL", "Marks rows that belong together.")]
Keep = Annotated[list[str] | None, flag("COL", "A column to copy, such as an id.")]
Results = Annotated[
    Path | None, flag("FILE", "CSV, TSV or Parquet. By default, CSV on standard output.")
]
Report = Annotated[Path | None, flag("FILE", "Also write an HTML report.")]
NewModel = Annotated[Path, flag("FILE", "Where to save the new model.")]
Note = Annotated[str, flag("TEXT", "Why, for the model's record.")]
PositiveClass = Annotated[
    str | None, flag("CLASS", "Of two, the one that effects speak of. By default the later.")
]
ReferenceFlag = Annotated[
    Literal["mean", "best"] | None,
    typer.Option(help="Measure reasons from each term's mean, or best bin."),
]
Toward = Annotated[
    str | None, flag("CLASS", "What the reasons argue for. By default, the prediction.")
]

_KINDS = "numeric, categorical, date, duration or boolean"
_READING_FLAGS = {
    "types": Annotated[list[str] | None, flag("COL=KIND", f"Read a column as {_KINDS}.", "--type")],
    "missing": Annotated[
        list[str] | None, flag("WORD", "A word for a gap, in place of the usual ones.")
    ],
    "decimal": Annotated[str | None, flag("MARK", "The decimal mark: . or ,")],
    "date_order": Annotated[str | None, flag("ORDER", "dmy, mdy or ymd.")],
    "separator": Annotated[str | None, flag("CHAR", "The character between cells.")],
    "encoding": Annotated[str | None, flag("NAME", "The text's encoding.")],
    "header_row": Annotated[int | None, flag("N", "The header's line, or 0 for none.")],
    "sheet": Annotated[str | None, flag("NAME", "The sheet, or the file in a zip.")],
    "last_year": Annotated[
        int | None, flag("YEAR", "The last that a two-digit year may stand for.")
    ],
}


def with_reading_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer these flags in place of the command's `reading`, which then gets their values."""

    @functools.wraps(command)
    def gathered(**arguments: Any) -> None:
        reading = {name: arguments.pop(name) for name in _READING_FLAGS}
        command(**arguments, reading=reading | {"types": _types(reading["types"] or [])})

    own = [one for one in inspect.signature(command).parameters.values() if one.name != "reading"]
    shared = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in _READING_FLAGS.items()
    ]
    gathered.__signature__ = inspect.Signature(own + shared)  # type: ignore[attr-defined]
    return gathered


def _types(items: list[str]) -> dict[str, str]:
    types = {}
    for item in items:
        name, equals, kind = item.rpartition("=")
        if not equals:
            raise ParameterError(f"--type takes COL=KIND, not {item!r}.")
        types[name] = kind
    return types


def parse_settings(items: list[str] | None, positive_class: str | None) -> dict[str, Any]:
    """The parameters that `--set NAME=VALUE` gives, with a positive class that stays as typed.

    `NAME.KEY=VALUE` sets one entry of a dict, which spares the user its quotes.
    """
    parameters: dict[str, Any] = {}
    for item in items or ():
        name, equals, text = item.partition("=")
        if not equals:
            raise ParameterError(f"--set takes NAME=VALUE, not {item!r}.")
        if "." not in name:
            parameters[name] = _value(text)
            continue
        # Both the key and a list of levels may hold a "=", as "<=50K" does.
        path, text = re.split(r"=(?=\[|[^=]*$)", item, maxsplit=1)
        name, _, key = path.partition(".")
        if not isinstance(parameters.setdefault(name, {}), dict):
            raise ParameterError(f"--set gives {name} both whole and by entry.")
        parameters[name][key] = _value(text)
    return parameters | given(positive_class=positive_class)


def estimator_settings(
    items: list[str] | None, positive_class: str | None, event: str | None
) -> dict[str, Any]:
    """As `parse_settings`, for a fit. An event makes Cox's loss the default."""
    return ({"objective": "cox"} if event else {}) | parse_settings(items, positive_class)


def _value(text: str) -> Any:
    """JSON or a Python literal if it is one, and otherwise the text itself."""
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError):
            return parse(text)
    if text.lstrip().startswith(("[", "{")):
        raise ParameterError(f"--set cannot read {text!r}. Write it as JSON, with text in quotes.")
    return text


def given(**flags: Any) -> dict[str, Any]:
    """Those that the user typed, so that the library's defaults serve for the rest."""
    return {name: value for name, value in flags.items() if value is not None}


def base_of(
    texts: list[str] | None, columns: list[str]
) -> Literal["commonest"] | dict[str, str] | None:
    if not texts:
        return None
    if texts == ["commonest"]:
        return "commonest"
    return by_column(texts, columns, "--base takes COL=VALUE, or 'commonest' alone")


def by_column(texts: list[str], columns: list[str], usage: str) -> dict[str, str]:
    """A column's name and a level may both hold an equals sign."""
    values = {}
    for text in texts:
        if "=" not in text:
            raise ParameterError(f"{usage}, not {text!r}.")
        known = (name for name in columns if text.startswith(f"{name}="))
        name = max(known, key=len, default=text.partition("=")[0])
        values[name] = text[len(name) + 1 :]
    return values


def pairs_by_column(texts: list[str] | None, columns: list[str], usage: str) -> dict[str, Any]:
    """Each text is COL=FIRST..SECOND."""
    pairs = {name: own.split("..") for name, own in by_column(texts or [], columns, usage).items()}
    if any(len(values) != 2 for values in pairs.values()):
        raise ParameterError(f"{usage}, such as age=40..60.")
    return pairs
