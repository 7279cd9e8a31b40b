"""The choices and limits by which a file is read, and the names that people mean by them."""

import io
import json
import shlex
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pellucid.data.schema import Kind
from pellucid.runtime.errors import DataError, ParameterError, listing, suggestion
from pellucid.runtime.limits import MAX_COLUMNS

MAX_UNPACKED_BYTES = 2**31
DATE_ORDERS = ("dmy", "mdy", "ymd")
_SEPARATORS = [one for one in map(chr, range(1, 128)) if one not in '"\r\n']
REMEMBERED = ("decimal", "date_order", "last_year", "separator", "encoding", "header_row", "sheet")


@dataclass(frozen=True)
class ReadOptions:
    """The arguments of `read_table`, checked. None leaves a choice to the file."""

    types: Mapping[str, str] = field(default_factory=dict)
    missing: Sequence[str] | None = None
    decimal: str | None = None
    date_order: str | None = None
    separator: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    sheet: str | None = None
    last_year: int | None = None
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()  # columns to give also just as they are stored
    # Those that a model's file was read with. They decide only what this file leaves in doubt.
    remembered: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.types, Mapping):
            raise ParameterError(f"types must map column names to kinds, not {self.types!r}.")
        kinds = [("kind", str(kind), list(map(str, Kind))) for kind in self.types.values()]
        marks = ("decimal", self.decimal, ".,"), ("date_order", self.date_order, DATE_ORDERS)
        for what, value, known in (*kinds, *marks):
            if value is not None and value not in list(known):
                raise ParameterError(f"Unknown {what} {value!r}. {suggestion(value, known)}")
        for name, words in (("missing", self.missing or ()), ("drop", self.drop)):
            is_listed = isinstance(words, Collection) and not isinstance(words, str)
            if not is_listed or not all(isinstance(word, str) for word in words):
                raise ParameterError(f"{name} must be a list of strings, not {words!r}.")
        if self.last_year not in (None, *range(1800, 2200)):
            raise ParameterError(f"last_year must be from 1800 to 2199, not {self.last_year!r}.")
        if self.separator not in (None, *_SEPARATORS):
            raise ParameterError(f"separator must be one ASCII character, not {self.separator!r}.")
        if (row := self.header_row) is not None and not (isinstance(row, int) and row >= 0):
            raise ParameterError(f"header_row counts from 1 (0 for no header), not {row!r}.")
        try:
            io.TextIOWrapper(io.BytesIO(), "utf-8" if self.encoding is None else self.encoding)
        except (LookupError, TypeError, ValueError):
            raise ParameterError(f"Unknown encoding {self.encoding!r}.") from None


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise DataError(f"the table has {columns:,} columns; the limit is {MAX_COLUMNS:,}.")


def check_unpacked(size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise DataError(f"the file unpacks to more than the limit of {MAX_UNPACKED_BYTES:,} bytes.")


def tidy(text: str) -> str:
    """One spelling for texts that look the same."""
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ").strip()


def fold(name: str) -> str:
    return "".join(tidy(name).casefold().split())


def match_column(name: str, columns: Sequence[str]) -> str:
    """The column that a person means by `name`. An exact match always wins."""
    matches = [name] if name in columns else [one for one in columns if fold(one) == fold(name)]
    if len(matches) > 1:
        raise DataError(f"Column {name!r} could be any of {listing(matches)}. Spell it exactly.")
    if not matches:
        raise DataError(f"There is no column {name!r}. {suggestion(name, columns)}")
    return matches[0]


def chosen_table(names: Sequence[str], tables: Sequence[str], options: ReadOptions) -> str:
    """Of a file's sheets, members or objects, the one that is asked for, or its only table."""
    wanted, named = options.sheet, {fold(name): name for name in names}
    if wanted is None and len(tables) > 1:
        wanted = named.get(fold(options.remembered.get("sheet", "")))
    if wanted is None and len(tables) != 1:
        ways = tables and f"each hold a table. Pass one, such as {hint('sheet', tables[0])}."
        raise DataError(f"{listing(tables)} {ways}" if tables else "it is empty, or has no table.")
    if wanted is not None and fold(str(wanted)) not in named:
        raise DataError(f"there is no sheet {wanted!r}. {suggestion(wanted, names)}")
    return tables[0] if wanted is None else named[fold(str(wanted))]


def hint(option: str, value: str | int | list[str]) -> str:
    """An option as Python and as the command line spell it."""
    words = (value or [""]) if isinstance(value, list) else [str(value)]
    flags = " ".join(f"--{option.replace('_', '-')} {_shell_word(word)}" for word in words)
    return f"{option}={json.dumps(value, ensure_ascii=False)} ({flags})"


def type_hint(name: str, kind: Kind = Kind.CATEGORICAL) -> str:
    literal = json.dumps({name: kind}, ensure_ascii=False)
    return f"types={literal} (--type {_shell_word(f'{name}={kind}')})"


def _shell_word(text: str) -> str:
    """Line breaks and escape codes from a file must not reach the terminal."""
    return shlex.quote(text) if text.isprintable() else f"${text!r}"
