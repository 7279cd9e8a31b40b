"""Finds a table's header and its lines, each with a term, a band and a number."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pellucid.data.schema import Feature, Kind, level_text
from pellucid.io.column import TextColumn, settle
from pellucid.io.delimited import stretches
from pellucid.io.layout import HEAD_ROWS, CellGrid
from pellucid.io.options import ReadOptions, tidy
from pellucid.io.parsing import read_column
from pellucid.render.text.layout import inert_in_spreadsheets
from pellucid.runtime.errors import DataError, listing, noting

# Each role's titles, the surest first. "Factor" names a term, unless another column does.
_TITLES = {
    "term": "term|rating factor|variable|characteristic|feature|predictor|column|factor",
    "band": "bin|band|level|attribute|range|category|value|class",
    "points": "points|score",
    "relativity": "relativity|multiplier|factor",
    "effect": "effect|coefficient",
    "label": "class",
    "quantile": "quantile",
    "good": "points for",
    "threshold": "threshold",
    "plus": "plus",
    "per_unit": "relativity per unit",
    "in_full": "in full",
}
_UNITS = ("points", "relativity", "effect")
_BASE = r"\(?(intercept|constant|base ?(rate|premium|points|score|value))\)?:?"
_EVERY_ROW = r"(every row|all|base|[-–—]|)"
_FRACTION = re.compile(r"\b0\.\d|\.(?!\d{3}\b)\d")  # whose point cannot mark thousands
_AGREEMENT = 1e-6  # spreadsheets save a CSV file with the nine or so digits that they show


@dataclass(frozen=True)
class Line:
    place: str
    term: str  # empty for the base
    band: str
    score: float  # on the scale where terms add up; NaN if the line has none
    label: str = ""  # the class that it speaks for
    quantile: str = ""
    good: str = ""
    threshold: str = ""
    plus: str = ""
    per_unit: float = math.nan
    in_full: str = ""


@dataclass(frozen=True)
class Lines:
    lines: list[Line]
    unit: str  # "points", "relativity" or "effect"
    mark: str  # the decimal one
    is_ours: bool  # whether `table()` wrote it


def text_grid(stream: IO[bytes], options: ReadOptions) -> tuple[CellGrid, str]:
    """Also the separator."""
    separator, parsers = stretches(stream, options)
    return CellGrid.stacked([parse() for parse in parsers]), separator


def frame_grid(frame: pd.DataFrame, mark: str) -> CellGrid:
    """As text below a header, so that a frame is understood just as its file would be."""

    def text(cell: Any) -> str:
        if isinstance(cell, float):
            return "" if math.isnan(cell) else level_text(float(cell)).replace(".", mark)
        return "" if pd.isna(cell) is True else str(cell)

    if any(name in _TITLES["term"].split("|") for name in map(_title, map(str, frame.index.names))):
        frame = frame.reset_index()
    columns = ([str(name), *map(text, column.tolist())] for name, column in frame.items())
    grid = CellGrid.numbered(pa.table({str(at): one for at, one in enumerate(columns)}), "row")
    return replace(grid, lines=grid.lines - 2)  # positions, as in iloc


def read_lines(grid: CellGrid, separator: str, options: ReadOptions) -> Lines:
    header, roles = _header(grid)
    titles, body = grid.rows(header, header + 1)[0], grid[header + 1 :]
    body = body[~_repeats(body, titles, roles)]
    _check_widths(body, int(grid.widths[header]))
    numeric = {role: at for role, at in roles.items() if role in (*_UNITS, "per_unit")}
    numbers, mark = _numbers(
        body, {role: (at, titles[at]) for role, at in numeric.items()}, separator, options
    )
    texts = {role: _texts(body, at) for role, at in roles.items() if role not in numeric}
    is_ours = "every row" in texts["band"]
    if not is_ours:  # whose names and levels may start or end with a space
        texts = {role: [tidy(one).strip("\ufeff") for one in own] for role, own in texts.items()}
    unit = next(one for one in _UNITS if one in roles)
    columns = texts | {"score": _scores(body, numbers, unit)}
    columns |= {"per_unit": numbers["per_unit"].tolist()} if "per_unit" in numbers else {}
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    lines = list(_with_terms(Line(body.place(at), **row) for at, row in enumerate(rows)))
    has_commas = separator == ";" and not any(map(_FRACTION.search, texts["band"]))
    return Lines(lines, unit, mark or ("," if has_commas else "."), is_ours)


def _title(text: str) -> str:
    return " ".join(re.sub(r"[_\W]", " ", text).lower().split())


def _header(grid: CellGrid) -> tuple[int, dict[str, int]]:
    """Its row, and the column of each role."""
    rows, base = grid.rows(0, HEAD_ROWS), None
    for at, row in enumerate(rows):
        roles = _roles(list(map(_title, row)))
        if {"term", "band"} <= roles.keys() and roles.keys() & _UNITS:
            if base is not None:
                raise DataError(f"{grid.place(base)} gives a base above the header. Move it below.")
            return at, roles
        base = at if re.search(_BASE + r"\W*\d", " ".join(row).lower()) else base
    widest = max(rows[:10], key=lambda row: sum(map(bool, row)), default=[])
    raise DataError(
        "no header names the three columns that are needed: factor (or term), band (or bin, or "
        f"level), and relativity, effect or points. Its titles are {listing(widest, 8) or 'none'}."
    )


def _roles(titles: list[str]) -> dict[str, int]:
    roles: dict[str, int] = {}
    for role, names in _TITLES.items():
        places = (at for name in names.split("|") for at, one in enumerate(titles) if one == name)
        free = [at for at in places if at not in roles.values()]
        if free[1:] and (role in _UNITS or titles[free[0]] == titles[free[1]]):
            found = listing(titles[at] for at in free)
            raise DataError(f"the columns {found} could each be the {role}. Keep only one.")
        roles |= {role: free[0]} if free else {}
    if "points" in roles:  # beside which a scorecard may list the coefficients that it came from
        return {role: at for role, at in roles.items() if role not in _UNITS[1:]}
    return roles


def _repeats(body: CellGrid, titles: list[str], roles: dict[str, int]) -> Any:
    """Which rows are the header again."""
    return np.all([body.trimmed(at).to_numpy() == titles[at] for at in roles.values()], axis=0)


def _check_widths(body: CellGrid, width: int) -> None:
    for column in range(width, body.cells.num_columns):
        if len(filled := np.flatnonzero(body.trimmed(column).to_numpy() != "")):
            raise DataError(
                f"{body.place(int(filled[0]))} has more cells than the header. Put quotes round a "
                "list or a number that holds a comma."
            )


def _texts(body: CellGrid, at: int) -> list[str]:
    """Without the apostrophe by which we keep a spreadsheet from running text."""
    cells = (cell or "" for cell in body.cells[at].to_pylist())
    return [cell[1:] if inert_in_spreadsheets(cell[1:]) == cell else cell for cell in cells]


def _numbers(
    body: CellGrid, columns: dict[str, tuple[int, str]], separator: str, options: ReadOptions
) -> tuple[dict[str, Any], str | None]:
    """Also the decimal mark, if the user or the numbers say which it is."""
    readings, marks = {}, dict[str, str]()
    for role, (at, title) in columns.items():
        cells = [re.sub("[$€£¥₹]", "", cell) for cell in body.trimmed(at).to_pylist()]
        column = TextColumn(title, pa.chunked_array([cells], pa.string()), body.lines, body.unit)
        if percent := next((cell for cell in cells if "%" in cell), None):
            raise DataError(
                f"{column.locate(percent)} could be a loading or a multiplier. Write a plain "
                "number, such as 1.1 for a tenth more."
            )
        try:
            with noting():  # of a dash that it reads as a gap, which is refused later
                readings[role] = read_column(column, Feature(title, Kind.NUMERIC), options)
        except DataError as error:  # without its advice, which is for tables of rows
            raise DataError(str(error).partition(" Mend it, or")[0]) from None
    values = settle(readings, set(), options, separator, marks)
    shown = (
        marks[role]
        for role in marks
        if any(one % 1 for one in values[role].drop_null().to_pylist())
    )
    mark = options.decimal or next(shown, None)
    return {role: one.cast(pa.float64()).to_numpy() for role, one in values.items()}, mark


def _scores(body: CellGrid, numbers: dict[str, Any], unit: str) -> list[float]:
    scores = given = numbers[unit]
    faults = {}
    if unit == "points":
        faults["points must be whole numbers, unlike {given}"] = given != np.rint(given)
    if unit == "relativity":
        effects = numbers.get("effect", np.full(len(given), np.nan))
        with np.errstate(all="ignore"):
            scores = np.where(np.isnan(effects), np.log(given), effects)
            differs = ~np.isclose(np.exp(scores), given, _AGREEMENT, 1e-9)
        faults["a relativity must be above zero, unlike {given}"] = (given <= 0) & np.isnan(effects)
        faults[
            "the relativity is {given}, but the effect beside it makes that {implied}. Delete the "
            "column that you did not change"
        ] = differs
    faults["{given} is no finite number"] = np.isinf(scores)
    for fault, is_wrong in faults.items():
        if len(rows := np.flatnonzero(is_wrong & ~np.isnan(given))):
            at = int(rows[0])
            words = fault.format(
                given=f"{given[at]:.9g}", implied=f"{np.exp(min(scores[at], 700)):.9g}"
            )
            raise DataError(f"{body.place(at)}: {words}.")
    return list(scores.tolist())


def _with_terms(lines: Iterator[Line]) -> Iterator[Line]:
    """A term's name holds for the lines below it that have none."""
    term = ""
    for line in lines:
        name, band = line.term.lower(), line.band.lower()
        if not band and math.isnan(line.score) and not re.fullmatch(_BASE, name):
            term = line.term or term
        elif (
            re.fullmatch(f"{_BASE}|base", name) and re.fullmatch(f"{_BASE}|{_EVERY_ROW}", band)
        ) or (not name and re.fullmatch(_BASE, band)):
            term = ""
            yield replace(line, term="")
        elif term := line.term or term:
            yield replace(line, term=term)
        else:
            raise DataError(f"{line.place} names no factor, and nor does the line above it.")
