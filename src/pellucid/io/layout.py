"""A grid of cells, its header and its rows of data. No row is left out for its words alone."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, partial
from statistics import median_high
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pellucid.data.schema import Schema
from pellucid.io.column import ANY_GAP, UNCALCULATED, TextColumn
from pellucid.io.options import ReadOptions, fold, hint
from pellucid.io.parsing import looks_numeric, read_numbers, read_plain
from pellucid.runtime.errors import DataError, noting, warn

ColumnSums = Mapping[int, float] | None  # by column, of any stretches above this one

HEAD_ROWS = 200  # enough to find the separator and the header
_TOTAL = r"((grand |sub[- ]?)?totals?|totale|totaal|sum|summe|gesamt) ?:?"
_MEAN = r"(average|mean) ?:?"
_NOTE = r"(?i)©|(sources?|notes?) ?:|\(?\d+ rows"
_UNIT = r"(?i).{1,4}|.*[^\w ].*|(year|month|week|day|hour|minute|second|count|unit|point|euro)s?"
_UNIT += r"|percent|celsius|(dollar|degree|(kilo)?gram|met(er|re)|mile|pound)s?|inches"
_ROWS_INSPECTED = 20
_TERMS = 5  # fewer may add up to a row by chance


@dataclass(frozen=True)
class CellGrid:
    """Rows padded with nulls to one width."""

    cells: pa.Table
    lines: NDArray[np.int64]
    widths: NDArray[np.int64]  # cells in each row before padding
    unit: str = "line"  # what messages call a row

    @classmethod
    def numbered(cls, cells: pa.Table, unit: str) -> "CellGrid":
        return cls(cells, np.arange(len(cells)) + 1, np.full(len(cells), cells.num_columns), unit)

    @classmethod
    def stacked(cls, parts: Sequence["CellGrid"]) -> "CellGrid":
        cells = pa.concat_tables([part.cells for part in parts], promote_options="default")
        lines, widths = zip(*((part.lines, part.widths) for part in parts), strict=True)
        return cls(cells, np.concatenate(lines), np.concatenate(widths))

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: slice | NDArray[np.bool_]) -> "CellGrid":
        cells = self.cells[rows] if isinstance(rows, slice) else self.cells.filter(rows)
        return CellGrid(cells, self.lines[rows], self.widths[rows], self.unit)

    def rows(self, start: int, stop: int) -> list[list[str]]:
        """A few rows, trimmed, with "" for a blank."""
        columns = (column.to_pylist() for column in self.cells[start:stop].columns)
        return [[(cell or "").strip() for cell in row] for row in zip(*columns, strict=True)]

    def trimmed(self, position: int) -> pa.ChunkedArray:
        return pc.utf8_trim(self.cells[position], " \t\n\u00a0\ufeff").fill_null("")

    def count(self, position: int, cell: str) -> int:
        return pc.sum(pc.equal(self.trimmed(position), cell), min_count=0).as_py()

    @cached_property
    def labels(self) -> pa.ChunkedArray:
        """Each row's first filled cell, or "" if the row is blank."""
        labels, at = self.trimmed(0), 0
        while (at := at + 1) < self.cells.num_columns and pc.index(labels, "").as_py() >= 0:
            labels = pc.if_else(pc.equal(labels, ""), self.trimmed(at), labels)
        return labels

    def place(self, row: int) -> str:
        return f"{self.unit} {self.lines[row]}"


def find_header(grid: CellGrid, options: ReadOptions, schema: Schema | None) -> int | None:
    """The header's position in the grid, or None if the user says that there is none."""
    rows, stated = grid.rows(0, HEAD_ROWS), options.header_row
    if stated is None and schema is not None and schema.named:
        wanted = set(map(fold, schema.names))
        found = [len(wanted.intersection(map(fold, row))) for row in rows]
        if 2 * max(found) > len(schema.needed):
            return found.index(max(found))
        stated = options.remembered.get("header_row")
    if stated is not None:
        at = int(np.searchsorted(grid.lines, stated))
        if stated and not any(map(any, grid.rows(at, at + 1))):
            raise DataError(f"{hint('header_row', stated)} points at no names.")
        return at if stated else None
    if not any(map(any, rows)):
        raise DataError(f"the first {HEAD_ROWS} {grid.unit}s hold no table.")
    at = _count_titles(rows)
    place, confirm = grid.place(at), hint("header_row", int(grid.lines[at]))
    what, again = _data_in(rows[at], rows[at + 1 :], grid[at + 1 :])
    ways = f"Pass {confirm} if it is the header, or {hint('header_row', 0)} if there is none."
    if what or 2 * len(again) > _filled(rows[at]):
        what = what or f"values that recur below, such as {again[0]!r},"
        raise DataError(f"{place} holds {what} where column names should be. {ways}")
    if again:
        warn(f"Took {place} as the header, though {again[0]!r} recurs below it. {ways}")
    if any(_filled(row) > 1 for row in rows[:at]):
        warn(f"Took {place} as the header, skipping what is above it. Pass {confirm} to confirm.")
    return at


def _extent(row: list[str]) -> int:
    return max((position for position, cell in enumerate(row, 1) if cell), default=0)


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _count_titles(rows: list[list[str]]) -> int:
    """The rows above the table: narrower than it, and sparse, marked as notes or set apart."""
    start = next((position for position, row in enumerate(rows) if _filled(row) > 1), 0)
    table = list(filter(any, rows[start:]))
    width, filled = median_high(map(_extent, table)), median_high(map(_filled, table))
    wide = next(position for position, row in enumerate(rows) if _extent(row) >= width)
    for at, row in enumerate(rows[:wide]):
        is_note = row[0].startswith("#") or row[0].endswith(":")
        if not is_note and all(map(any, rows[at:wide])) and 2 * _filled(row) > max(filled, 2):
            return at
    return next((at for at in range(wide, len(rows)) if 2 * _filled(rows[at]) >= filled), wide)


def _data_in(row: list[str], rows: list[list[str]], below: CellGrid) -> tuple[str, list[str]]:
    """Signs that a row is no header: numbers or dates above their like, or else recurring words."""
    under = (next((c for c in cells if c not in ANY_GAP), "") for cells in zip(*rows, strict=True))
    pairs = [pair for pair in zip(row, under, strict=False) if pair[0] not in ANY_GAP]
    if above := [cell for cell, other in pairs if looks_numeric(other)]:
        years = len(above) > 1 and all(re.fullmatch(r"(19|20)\d\d", cell) for cell in above)
        positions = len(above) > 2 and above == [str(position) for position in range(len(above))]
        return "numbers" * (all(map(looks_numeric, above)) and not (years or positions)), []
    if any(all(re.match(r"\d+[-/.]\w+[-/.]\d\d", cell) for cell in pair) for pair in pairs):
        return "dates", []
    return "", [cell for at, cell in enumerate(row) if cell and below.count(at, cell)]


def data_rows(
    grid: CellGrid, header: int | None, values: Collection[str], before: ColumnSums, is_last: bool
) -> tuple[CellGrid, Any]:
    """The rows of data, and the blank lines among them. `values` are known levels and gaps."""
    body = grid if header is None else grid[header + 1 :]
    if not (filled := pc.not_equal(body.labels, "").to_numpy()).any():
        raise DataError("there are no rows below the header.")
    blank, body = body.lines[~filled], body if filled.all() else body[filled]
    names = [] if header is None else grid.rows(header, header + 1)[0]
    extras = _headers(body, names) | (_notes(body, values, blank) if is_last else {})
    body = _without(body, extras | (_units(body, values) if names and before is None else {}))
    body = _without(body, _totals(body, values, before))
    model = body[:1] if header is None else grid[header : header + 1]
    least, most = _extent(names) or model.widths[0], model.widths[0]
    # Trailing separators do no harm if the header or most rows have them too.
    ragged = (body.widths < least) | (body.widths > max(most, np.median(body.widths)))
    for position in range(least, body.cells.num_columns):
        ragged |= pc.not_equal(body.trimmed(position), "").to_numpy() & (body.widths > most)
    if ragged[row := int(ragged.argmax())]:
        raise DataError(
            f"{body.place(row)} should have {least} cells, like {model.place(0)}, "
            f"not {body.widths[row]}. Mend it, or pass the right header or separator, such as "
            f"{hint('header_row', 2)} or {hint('separator', ';')}."
        )
    return body, blank[(blank > body.lines[0]) & (blank < body.lines[-1])]


def _without(body: CellGrid, extras: dict[int, str]) -> CellGrid:
    if not extras or len(extras) == len(body):
        return body
    said = [f"{body.place(row)} ({what})" for row, what in sorted(extras.items())]
    more = f" and {len(said) - 5:,} more" if len(said) > 5 else ""
    warn(f"Left out what is not data: {', '.join(said[:5])}{more}.")
    return body[~np.isin(np.arange(len(body)), list(extras))]


def _headers(body: CellGrid, names: list[str]) -> dict[int, str]:
    """The header again, where files were joined, if some name is in no other row."""
    alike = pc.equal(body.labels, next(filter(None, names), "")).to_numpy() & (_filled(names) > 1)
    for at, name in enumerate(names):
        if not alike.any():
            return {}
        alike = alike & pc.equal(body.trimmed(at), name).to_numpy()
    is_proven = any(body.count(at, name) == alike.sum() for at, name in enumerate(names))
    return dict.fromkeys(np.flatnonzero(alike & is_proven).tolist(), "the header again")


def _notes(body: CellGrid, values: Collection[str], blank: Any) -> dict[int, str]:
    """Lone cells at the foot that are set apart, or are marked as notes and can be no row."""
    start = end = len(body)
    for row in range(end - 1, max(end - _ROWS_INSPECTED, 0), -1):
        [(cell, *others)] = body.rows(row, row + 1)
        if any(others or [1]) or cell in values or looks_numeric(cell) or body.count(0, cell) > 1:
            break
        is_no_row = body.widths[row] == 1 or looks_numeric(body.rows(0, 1)[0][0])
        is_marked = re.match(_NOTE + r"|[#*]|source|note" * bool(is_no_row), cell)
        is_apart = body.lines[row] - 1 in blank and body.lines[row - 1] - 1 not in blank
        if is_apart or (is_marked and start == row + 1):
            start = row
    return dict.fromkeys(range(start, end), "a note")


def _units(body: CellGrid, values: Collection[str]) -> dict[int, str]:
    """A first row with no value at all: only dashes, or units above the columns of numbers."""
    [first], units = body.rows(0, 1), []
    for at, (word, *below) in enumerate(zip(*body.rows(0, _ROWS_INSPECTED), strict=True)):
        if word.strip("-–—=") and word not in ANY_GAP:
            is_numeric = {not looks_numeric(c) for c in below if c not in ANY_GAP} == {False}
            is_label = re.fullmatch(r"(?i)units?:?|[(\[].*[)\]]|[ymd/.-]{6,10}", word)
            is_unit = is_label or (is_numeric and re.fullmatch(_UNIT, word))
            is_value = word in values or re.match(r"\W*\d", word) or body.count(at, word) > 1
            if is_value or not is_unit:
                return {}
            units.append(word)
    if _filled(first) > 1 and not "".join(first).strip("-–—=") and "-" not in values:
        return {0: "dashes"}
    return {0: f"units, such as {units[0]!r}"} if units and len(first) > 1 else {}


def _totals(body: CellGrid, values: Collection[str], before: ColumnSums) -> dict[int, str]:
    """Rows that add up those above. A label says where to look, and its rows all go or all stay."""
    marked, last = pc.greater(body.labels, "A").to_numpy().copy(), len(body) - 1
    pattern = rf"(?i)^({_TOTAL}|{_MEAN})$|^sub[- ]?total\b| total$"
    marked[marked] = pc.match_substring_regex(body.labels.filter(marked), pattern).to_numpy()
    marked[last], groups, found = True, defaultdict(list), dict[int, str]()
    for row, label in zip(*marked.nonzero(), body.labels.filter(marked).to_pylist(), strict=True):
        groups[label].append(row)
    numbers = cache(partial(_numbers, body, list(groups)))
    for tried, (label, rows) in enumerate(groups.items()):
        if label in values or (tried > len(found) + _ROWS_INSPECTED and rows[0] < last):
            continue
        gone = np.array(sorted([*found, *rows]))
        if all(_adds_up(body, row, label.lower(), gone, numbers, before) for row in rows):
            what = "the sums of the columns" if looks_numeric(label) else f"totals, {label!r}"
            found |= dict.fromkeys(rows, what)
        elif _is_no_level(label, len(rows)):
            warn(f"Kept {body.place(rows[0])} ({label!r}) as data: it is no sum of the rows above.")
    return found


def _is_no_level(label: str, rows: int) -> bool:
    """A word such as "Total" that recurs may be a level, but subtotals always recur."""
    is_subtotal = label.lower().startswith("sub")
    return bool(re.fullmatch(f"(?i){_TOTAL}|{_MEAN}", label)) and (rows == 1 or is_subtotal)


def _adds_up(
    body: CellGrid, row: int, label: str, gone: Any, numbers: Any, before: ColumnSums
) -> bool:
    """Beside a bare "Total", half of the numbers must agree, as some may be rates; else all."""
    [cells], gone, terms = body.rows(row, row + 1), gone[: np.searchsorted(gone, row)], []
    is_bare = re.fullmatch(_TOTAL, label)
    is_mean = re.fullmatch(_MEAN, label) and row >= len(body) - 3
    slack = 1e-2 if is_mean else 1e-4 if is_bare else 1e-6  # for rounding

    def counted(column: Any, carried: float) -> int:
        for start in (gone[-1] + 1, 0) if len(gone) else (0,):  # since the last total, or in all
            above = column[start:row] if start else np.delete(column[:row], gone)
            above = above[np.isfinite(above)]
            total = (above.sum() + carried * (not start)) / (len(above) if is_mean else 1)
            if abs(total - column[row]) <= slack * abs(column[row]) < np.inf:
                return int(np.count_nonzero(above))
        return -1

    for at, cell in enumerate(cells):
        if looks_numeric(cell) and (before is None or at in before) and numbers(at):
            with np.errstate(all="ignore"):
                terms.append(max(counted(one, (before or {}).get(at, 0)) for one in numbers(at)))
            if terms[-1] < 0 and not is_bare:
                return False
    agreeing = [count for count in terms if count >= 0]
    if is_bare:
        return UNCALCULATED in cells or (sum(agreeing) > 1 and 2 * len(agreeing) >= len(terms))
    is_set_off = len(terms) > 1 or "" in cells or bool(is_mean) or "total" in label
    return is_set_off and max(agreeing, default=0) >= _TERMS


def _numbers(body: CellGrid, labels: list[str], position: int) -> list[Any]:
    """The column under each decimal mark that can read it, with labels as gaps."""
    column = TextColumn("", body.cells[position], body.lines, body.unit, declared=True)
    gaps = [*ANY_GAP, *(one for one in labels if not looks_numeric(one))]
    with noting(), suppress(DataError):
        if readings := read_plain(column) or read_numbers(column.trimmed().without(gaps)):
            return [np.asarray(one.to_numpy(), float) for one in readings.by_choice.values()]
    return []
