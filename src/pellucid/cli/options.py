"""The flags that commands share, and what turns their text into the library's arguments."""

import ast
import functools
import inspect
import json
import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import typer

from pellucid.runtime.errors import ParameterError, suggestion

ReadArguments = dict[str, Any]  # `read_table`'s keywords


def flag(metavar: str, help: str, *names: str, **limits: Any) -> Any:
    """A flag that takes a value. Without `names`, it is named after its parameter."""
    return typer.Option(*names, metavar=metavar, help=help, **limits)


def repeated(metavar: str, help: str, *names: str) -> Any:
    return flag(metavar, f"{help} Can be repeated.", *names)


def argument(metavar: str, help: str) -> Any:
    return typer.Argument(metavar=metavar, help=help)


Data = Annotated[Path, argument("DATA", "A table: CSV, Parquet, xlsx or another.")]
LargeData = Annotated[
    Path, argument("DATA", "A table (CSV, Parquet, xlsx or another), or a folder of Parquet files.")
]
ModelFile = Annotated[Path, argument("MODEL", "A saved model.")]
Scheduler = Annotated[
    str | None,
    flag(
        "ADDRESS",
        "Work on this Dask cluster, as in tcp://host:8786. "
        "Its workers must see Parquet files at the same paths.",
    ),
]
Target = Annotated[str, flag("COL", "The column to predict.")]
Event = Annotated[
    str | None,
    flag(
        "COL[=VALUE]",
        "If the target is a time: the column that says whether the event ended it, and any "
        "value that means so, as in status=2.",
    ),
]
Horizons = Annotated[
    list[float] | None,
    repeated(
        "TIME", "For the time to an event: add the chance of lasting beyond this time.", "--at"
    ),
]
Horizon = Annotated[
    float | None, flag("TIME", "For the time to an event: judge the risks by this time.", "--at")
]
TaskFlag = Annotated[
    Literal["classification", "regression"] | None,
    typer.Option(help="By default, text, booleans and two distinct numbers are classes."),
]
Drop = Annotated[list[str] | None, repeated("COL", "A column to leave out, unread.")]
Weight = Annotated[str | None, flag("COL", "The column of the rows' weights.")]
Groups = Annotated[
    str | None, flag("COL", "A column that marks rows that belong together, such as one patient's.")
]
Keep = Annotated[
    list[str] | None, repeated("COL", "A column to copy to the output, such as an id.")
]
Results = Annotated[
    Path | None,
    flag(
        "FILE",
        "Where to write: .csv, .tsv (either with .gz) or .parquet. By default, CSV goes to "
        "standard output.",
    ),
]
Level = Annotated[float, flag("SHARE", "The confidence level of the intervals.")]
Report = Annotated[Path | None, flag("FILE", "Also write an HTML report.")]
NewModel = Annotated[Path, flag("FILE", "Where to save the new model.")]
Note = Annotated[str, flag("TEXT", "Your reason, which is kept in the model's record.")]
PositiveClass = Annotated[
    str | None,
    flag(
        "CLASS",
        "Of two classes, the one that effects, constraints and metrics speak of. By default, "
        "the later in sorted order.",
    ),
]
ReferenceFlag = Annotated[
    Literal["mean", "best"] | None,
    typer.Option(
        help="Measure reasons from each column's mean (the default), or from its best bin."
    ),
]
Toward = Annotated[
    str | None,
    flag(
        "CLASS",
        "What the reasons argue for: a class, or for a quantity higher or lower. By default, "
        "each row's own prediction.",
    ),
]


class Roles(NamedTuple):
    """How a table's target is to be taken, and its other columns that are not predictors."""

    event: Event = None
    task: TaskFlag = None
    positive_class: PositiveClass = None
    drop: Drop = None
    weight: Weight = None
    groups: Groups = None


_KINDS = "numeric, categorical, date, duration or boolean"
_READING_FLAGS = {
    "types": Annotated[
        list[str] | None, repeated("COL=KIND", f"Read a column as {_KINDS}.", "--type")
    ],
    "missing": Annotated[
        list[str] | None,
        repeated(
            "WORD",
            "A word for a gap, such as -999, in place of the usual ones. A blank is always a gap.",
        ),
    ],
    "decimal": Annotated[
        str | None,
        flag("MARK", "The decimal mark, a point or a comma, if the file leaves it in doubt."),
    ],
    "date_order": Annotated[
        str | None, flag("ORDER", "dmy, mdy or ymd, if the file's dates leave it in doubt.")
    ],
    "separator": Annotated[
        str | None, flag("CHAR", "The character between cells, or \\t. By default it is detected.")
    ],
    "encoding": Annotated[
        str | None, flag("NAME", "The file's encoding, such as cp1251, if it is not Unicode.")
    ],
    "header_row": Annotated[
        int | None,
        flag("N", "The line that names the columns, counted from 1, or 0 if there is none."),
    ],
    "sheet": Annotated[
        str | None,
        flag("NAME", "The sheet of a workbook, the file in a zip, or the table in RData."),
    ],
    "last_year": Annotated[
        int | None, flag("YEAR", "The last year that a two-digit year may stand for.")
    ],
}


def _reading(types: list[str] | None, **others: Any) -> ReadArguments:
    return {"types": _types(types or []), **others}


# By a command's parameter: the flags that stand for it, and what makes it of their values.
_SHARED: dict[str, tuple[dict[str, Any], Callable[..., Any]]] = {
    "roles": (inspect.get_annotations(Roles), Roles),
    "reading": (_READING_FLAGS, _reading),
}


def with_shared_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer their flags in place of the command's `roles` and `reading`."""
    parameters = inspect.signature(command).parameters
    shared = {name: one for name, one in _SHARED.items() if name in parameters}

    @functools.wraps(command)
    def gathered(**arguments: Any) -> None:
        for name, (flags, make) in shared.items():
            arguments[name] = make(**{one: arguments.pop(one) for one in flags})
        command(**arguments)

    own = [one for name, one in parameters.items() if name not in shared]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for flags, _ in shared.values()
        for name, kind in flags.items()
    ]
    gathered.__signature__ = inspect.Signature(own + added)  # type: ignore[attr-defined]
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


def estimator_settings(items: list[str] | None, roles: Roles) -> dict[str, Any]:
    """As `parse_settings`, for a fit. An event makes Cox's loss the default."""
    usual = {"objective": "cox"} if roles.event else {}
    return usual | parse_settings(items, roles.positive_class)


def check_settings(names: Iterable[str], known: Collection[str], complaint: str) -> None:
    for name in names:
        if name not in known:
            raise ParameterError(f"{complaint} {name!r}. {suggestion(name, known)}")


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
