"""A column of text on its way to a type, and the values that it might hold."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pellucid.data.files.options import missing_hint, type_hint
from pellucid.runtime.errors import DataError, listing, warn

_PROBE_ROWS = 64
_MOST_LEVELS = 20  # of numbers, in a column that is categorical although it has few words
_FEW_WORDS = 5


@dataclass(frozen=True)
class Column:
    """Cells, with null for a gap, and where in the file they stand."""

    name: str
    cells: pa.ChunkedArray
    lines: NDArray[np.int64]
    unit: str
    declared: bool = False  # the user or the model gave its type, so it cannot fall back to text
    blanks_are_gaps: bool = True  # Parquet alone can tell an empty text from a gap

    @cached_property
    def distinct(self) -> pa.Array:
        """Slow work is done once for each of these, and then spread."""
        return pc.unique(self.cells).drop_null()

    @property
    def is_empty(self) -> bool:
        return self.cells.null_count == len(self.cells)

    def spread(self, values: pa.Array) -> pa.ChunkedArray:
        """A value for each row, given one for each distinct cell."""
        return values.take(pc.index_in(self.cells, self.distinct))

    def without(self, words: Collection[str]) -> "Column":
        """The column with these words as gaps."""
        gaps = pc.is_in(self.cells, pa.array(words, pa.string()))
        if not pc.any(gaps).as_py():
            return self
        return replace(self, cells=pc.if_else(gaps, None, self.cells))

    def first(self, among: pa.Array) -> str:
        """The first of the distinct cells that a mask picks."""
        return self.distinct.filter(among)[0].as_py()

    def locate(self, cell: str) -> str:
        """The opening of a message about a cell."""
        line = self.lines[pc.index(self.cells, cell).as_py()]
        return f"{self.unit} {line}, column {self.name!r}: {cell[:60]!r}"

    def holds(self, noun: str, readable: pa.Array) -> bool:
        """Whether every distinct cell is readable. A few strays are an error, not new levels."""
        strays = self.distinct.filter(pc.invert(readable))
        if not len(strays):
            return True
        values = len(self.distinct) - len(strays)
        if not self.declared:
            if values <= max(len(strays), 3):
                return False
            rows = pc.sum(self.spread(readable)).as_py()
            if values <= min(_MOST_LEVELS, rows / 3):  # such as 0, 1, 2, 3, "4+"
                return False
        words = [word[:60] for word in strays[:_FEW_WORDS].to_pylist()]
        fault = f"{self.locate(strays[0].as_py())} is not a {noun}"
        if not self.declared and len(strays) > max(_FEW_WORDS, values / 10):
            warn(f"Kept a column as text, though most of its cells are {noun}s ({fault}).")
            return False
        others = f" (nor {listing(words[1:])})" if words[1:] else ""
        ways = [f"{missing_hint(words)} for a gap"] if len(strays) <= _FEW_WORDS else []
        if noun in ("date", "duration") and words[0].replace(".", "", 1).isdigit():
            raise DataError(
                f"{fault}. If a spreadsheet stores it as a number, format it as a {noun}."
            )
        if not self.declared:
            ways.append(f"{type_hint(self.name)} to keep the column as text")
        raise DataError(f"{fault}{others}. {', or pass '.join(['Mend it', *ways])}.")

    def mixture(self, among: pa.Array, fault: str) -> DataError:
        """The error for a column whose cells are not all written in one way."""
        return DataError(
            f"{self.locate(self.first(among))} {fault}. "
            f"Write them alike, or pass {type_hint(self.name)} to keep the column as text."
        )


@dataclass(frozen=True)
class Readings:
    """A column's values under each choice of an option that can read them all."""

    column: Column
    option: str
    by_choice: dict[str, pa.ChunkedArray]


def try_cast(cells: pa.ChunkedArray, to: pa.DataType) -> pa.ChunkedArray | None:
    """The first rows go first, because a cast that fails still visits every cell."""
    try:
        cells[:_PROBE_ROWS].cast(to)
        return cells.cast(to)
    except pa.ArrowInvalid:
        return None


def all_match(cells: pa.ChunkedArray, pattern: str) -> bool:
    parts = (cells[:_PROBE_ROWS], cells)
    return all(pc.all(pc.match_substring_regex(p, pattern), min_count=0).as_py() for p in parts)


def any_contains(cells: pa.ChunkedArray, text: str) -> bool:
    return any(pc.any(pc.match_substring(p, text)).as_py() for p in (cells[:_PROBE_ROWS], cells))
