"""Sheets as plain data, and their writing within Excel's limits. Text is only ever text."""

import io
import math
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

import xlsxwriter
from rich.cells import cell_len
from xlsxwriter.utility import xl_range_abs

from pellucid.runtime.errors import ParameterError
from pellucid.runtime.writing import replacing

MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS, MAX_NAME = 1_048_576, 16_384, 32_767, 31
_NARROWEST, _WIDEST = 10, 70  # in characters
_LINE_HEIGHT, _TALLEST = 15, 409  # in points
_NOT_IN_NAMES = re.compile(r"[\[\]:*?/\\'\x00-\x1f\U00010000-\U0010ffff]")


class Style(Enum):
    """As XlsxWriter's properties."""

    PLAIN = (("indent", 1), ("align", "left"))
    TITLE = (("bold", True), ("font_size", 13))
    HEADER = (("bold", True), ("bg_color", "#E4E9F0"), *PLAIN)
    NUMBER_HEADER = (*HEADER[:2], ("align", "right"))
    WORDS = (("text_wrap", True), *PLAIN)
    SCORE = (("bold", True), ("num_format", "0.0000"))
    POINTS = (("bold", True), ("num_format", "0"))
    AMOUNT = (("bold", True),)  # in the target's units, which may be of any size
    FACTOR = (("num_format", "0.000000"),)  # for one unit, which may be a cent
    COUNT = (("font_color", "#555555"), ("num_format", "#,##0"))
    FIGURE = (("font_color", "#555555"), ("num_format", "#,##0.000"))
    NUMBER = (("align", "right"),)
    LABEL = (("bold", True), *NUMBER)
    DATE = (("num_format", "yyyy-mm-dd"),)
    TIME = (("num_format", "yyyy-mm-dd hh:mm:ss"),)
    INPUT = (("bg_color", "#FFF6D6"), *NUMBER)
    DATE_INPUT = (*INPUT, *DATE)
    TEXT_INPUT = (*INPUT, ("num_format", "@"))  # so that 007 and 1-2 stay as they are typed


DESCRIPTIVE = (Style.COUNT, Style.FIGURE)  # the grey figures, which play no part in scoring
_DATE_WIDTHS = {Style.DATE: 12, Style.TIME: 20}


@dataclass(frozen=True, slots=True)
class SheetCell:
    value: Any  # text or a number; None and NaN leave it empty
    style: Style = Style.PLAIN
    link: str | None = None  # the name of a sheet
    formula: str | None = None  # whose result is `value`, if that is known


@dataclass
class Sheet:
    name: str
    lines: list[Sequence[SheetCell]] = field(default_factory=list)
    frozen: tuple[int, int] = (0, 0)  # the rows and columns that do not scroll
    ruled: set[int] = field(default_factory=set)  # the lines that start a block
    width: int | None = None  # by default, each column's fits its text
    least_width: int = _NARROWEST
    is_locked: bool = False  # against slips, so with no password
    is_hidden: bool = False


def header(title: str, style: Style) -> SheetCell:
    """For a column of cells in this style."""
    is_text = style in (Style.PLAIN, Style.WORDS)
    return SheetCell(title, Style.HEADER if is_text else Style.NUMBER_HEADER)


def address(sheet: str, row: int, column: int, corner: tuple[int, int] | None = None) -> str:
    """A cell, or the block from it to a corner, as a formula names it. Positions start at zero."""
    return f"'{sheet}'!{xl_range_abs(row, column, *(corner or (row, column)))}"


def sheet_name(wanted: str, taken: Iterable[str]) -> str:
    """Excel forbids some characters, long names, "History", and names that differ only in case."""
    used = {name.casefold() for name in (*taken, "History", "")}
    name = plain = _NOT_IN_NAMES.sub("_", wanted)[:MAX_NAME].strip()
    number = 1
    while name.casefold() in used:
        number += 1
        name = f"{plain[: MAX_NAME - len(ending := f' ({number})')]}{ending}"
    return name


def check_size(name: str, rows: int, columns: int = 1) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS:
        raise ParameterError(
            f"The sheet {name!r} would have {rows:,} rows and {columns:,} columns, and Excel holds "
            f"{MAX_ROWS:,} by {MAX_COLUMNS:,}. Simplify the model, or fit a smaller one."
        )


def write_sheets(sheets: Sequence[Sheet], path: str | os.PathLike[str]) -> None:
    content = io.BytesIO()
    book = xlsxwriter.Workbook(content, {"in_memory": True})
    formats = {
        (style, is_ruled): book.add_format(
            dict(style.value, valign="top", top=int(is_ruled), top_color="#A0A8B4")
        )
        for style in Style
        for is_ruled in (False, True)
    }
    for sheet in sheets:
        check_size(sheet.name, len(sheet.lines), max(map(len, sheet.lines)))
        page = book.add_worksheet(sheet.name)
        if sheet.is_locked:
            page.protect(options={"format_columns": True})
        if sheet.is_hidden:
            page.hide()
        page.set_landscape()
        page.fit_to_pages(1, 0)
        if any(sheet.frozen):
            page.freeze_panes(*sheet.frozen)
        for column, width in (widths := _widths(sheet)).items():
            page.set_column(column, column, width)
        for row, line in enumerate(sheet.lines):
            if (height := _height(line, widths)) > 1:
                page.set_row(row, min(height * _LINE_HEIGHT, _TALLEST))
            for column, cell in enumerate(line):
                _write(page, row, column, cell, formats[cell.style, row in sheet.ruled])
    book.close()
    with replacing(path) as scratch:
        scratch.write_bytes(content.getvalue())


def _widths(sheet: Sheet) -> dict[int, int]:
    widths: dict[int, int] = {}
    for line in sheet.lines:
        for column, cell in enumerate(line):
            is_text = isinstance(cell.value, str) and cell.style is not Style.TITLE
            size = (
                cell_len(cell.value[:_WIDEST]) + 3 if is_text else _DATE_WIDTHS.get(cell.style, 0)
            )
            widths[column] = sheet.width or max(widths.get(column, sheet.least_width), size)
    return widths


def _height(line: Sequence[SheetCell], widths: dict[int, int]) -> int:
    """In lines of text. Not every program fits a row to the text that wraps in it."""
    wrapped = [(at, cell.value) for at, cell in enumerate(line) if cell.style is Style.WORDS]
    return max((math.ceil(cell_len(text) / widths[at]) for at, text in wrapped), default=1)


def _write(page: Any, row: int, column: int, cell: SheetCell, form: Any) -> None:
    value = cell.value
    if cell.formula is not None:  # with no result stored, every program works it out on opening
        is_known = value is not None and math.isfinite(value)
        page.write_formula(row, column, cell.formula, form, float(value) if is_known else "")
        return
    if not isinstance(value, str):
        if value is None or not math.isfinite(value):
            page.write_blank(row, column, None, form)
        else:
            page.write_number(row, column, value, form)
        return
    if len(value.encode("utf-16-le", "surrogatepass")) > 2 * MAX_CHARACTERS:
        raise ParameterError(
            f"A cell of Excel holds {MAX_CHARACTERS:,} characters, and the text that starts "
            f"{value[:40]!r} has more. Shorten that name, level or note."
        )
    if cell.link is not None:
        page.write_url(row, column, f"internal:'{cell.link}'!A1", form)
    page.write_string(row, column, value, form)
