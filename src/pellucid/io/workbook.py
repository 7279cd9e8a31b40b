"""One sheet of a workbook as a table of text."""

import html
import re
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Any
from xml.etree import ElementTree

import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetVisibleEnum
from xlsxwriter.utility import xl_cell_to_rowcol

from pellucid.io.column import UNCALCULATED
from pellucid.io.options import ReadOptions, check_unpacked, check_width, chosen_table
from pellucid.io.source import damage_reported
from pellucid.runtime.errors import DataError

MAX_SHEET_CELLS = 100_000_000
_FORMULA = rb'<c r="([A-Z]+)(\d+)"([^>]*)>\s*<f\b[^<]*(?:</f>)?\s*(?:<v>([^<]*))?'
_ODS_FORMULA = rb"<table:table-cell(?![^>]*value-type=)[^>]*table:formula=[^>]*/>"
_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_Range = tuple[tuple[int, int], tuple[int, int]]  # the row and column of two corners


def read_workbook(stream: IO[bytes], file_format: str, options: ReadOptions) -> pa.Table:
    """Cells become text, so that a sheet is understood just as its CSV would be."""
    book, archive = _opened(stream, file_format)
    shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    load = partial(book.get_sheet_by_name, load_merged_cells=file_format != "ods")
    sheets = {name: load(name) for name in shown if options.sheet is None}
    used = [name for name, sheet in sheets.items() if sheet.start is not None]
    tables = [name for name in used if min(sheets[name].height, sheets[name].width) > 1] or used
    name = chosen_table(book.sheet_names, tables, options)
    if (sheet := sheets.get(name) or load(name)).start is None:
        raise DataError(f"sheet {name!r} is empty.")
    check_width(sheet.width)
    rows = sheet.to_python(skip_empty_area=False)
    ods = archive.read("content.xml") if archive and file_format == "ods" else b""
    for (top, left), (bottom, _) in _ods_merged(ods, name) if ods else sheet.merged_cell_ranges:
        for row in rows[top + 1 : bottom + 1]:  # a merged cell belongs to every row it spans
            row[left : left + 1] = rows[top][left : left + 1]
    for line, column in _uncalculated(archive, name) if archive and file_format == "xlsx" else ():
        for row in rows[line : line + 1]:
            row[column : column + 1] = [UNCALCULATED]
    if re.search(_ODS_FORMULA, ods):
        raise DataError("it has formulas that were never calculated. Recalculate it, and save it.")
    decimal, columns = options.decimal or ".", list(zip(*rows, strict=False))[sheet.start[1] :]
    cells = {str(at): [_text(one, decimal) for one in own] for at, own in enumerate(columns)}
    return pa.table(cells)


def sheet_reader(stream: IO[bytes], file_format: str) -> tuple[list[str], Callable[[str], Any]]:
    """The sheets' names, and a call that gives one's cells as they are stored."""
    with damage_reported(file_format):
        book, _ = _opened(stream, file_format)

    def read(name: str) -> Any:
        if name not in book.sheet_names:
            raise DataError(f"the sheet {name!r} is gone, or has another name.")
        with damage_reported(file_format):
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            return sheet.to_python(skip_empty_area=False)

    return book.sheet_names, read


def _opened(stream: IO[bytes], file_format: str) -> tuple[CalamineWorkbook, zipfile.ZipFile | None]:
    archive = None if file_format == "xls" else _within_limits(zipfile.ZipFile(stream))
    stream.seek(0)
    return CalamineWorkbook.from_filelike(stream), archive


def _within_limits(archive: zipfile.ZipFile) -> zipfile.ZipFile:
    """Calamine allocates a sheet's whole rectangle, however few of its cells are used."""
    check_unpacked(sum(member.file_size for member in archive.infolist()))
    for name in archive.namelist():
        with archive.open(name) as part:
            corner = re.search(rb'<dimension ref="\w+:([A-Z]+\d+)"', part.read(4096))
        row, column = xl_cell_to_rowcol(corner[1].decode() if corner else "A1")
        if (cells := (row + 1) * (column + 1)) > MAX_SHEET_CELLS:
            limit = f"the limit is {MAX_SHEET_CELLS:,}. Delete any stray cell far from the table"
            raise DataError(f"a sheet spans {cells:,} cells; {limit}.")
    return archive


def _ods_merged(content: bytes, name: str) -> Iterator[_Range]:
    """The cells that span several rows, which calamine does not list for this format."""
    if b"number-rows-spanned" not in content:
        return

    def number(element: ElementTree.Element, of: str) -> int:
        return int(element.get(f"{_ODS_TABLE}number-{of}", 1))

    sheets = ElementTree.fromstring(content).iter(f"{_ODS_TABLE}table")
    sheet, top = next(one for one in sheets if one.get(f"{_ODS_TABLE}name") == name), 0
    for row in sheet.iter(f"{_ODS_TABLE}table-row"):
        left = 0
        for cell in row:
            if (span := number(cell, "rows-spanned")) > 1:
                yield (top, left), (top + span - 1, left)
            left += number(cell, "columns-repeated")
        top += number(row, "rows-repeated")


def _uncalculated(archive: zipfile.ZipFile, name: str) -> list[tuple[int, int]]:
    """Libraries store no result, or else a zero with a request to calculate on opening."""
    book = (archive.read("xl/workbook.xml") + archive.read("xl/_rels/workbook.xml.rels")).decode()
    tags = [dict(re.findall(r'(\w+)="(.*?)"', tag)) for tag in re.findall("<[^>]*", book)]
    link = next(t["id"] for t in tags if "id" in t and html.unescape(t.get("name", "")) == name)
    part = next(tag["Target"] for tag in tags if tag.get("Id") == link)
    sheet = archive.read(part[1:] if part.startswith("/") else f"xl/{part}")
    blanks = (b"", b"0") if re.search('fullCalcOnLoad="(1|true)', book) else (b"",)
    found = re.findall(_FORMULA, sheet) if b"<f" in sheet else []
    live = {letters for letters, _, _, result in found if result not in blanks}
    stale = (f for f in found if b't="str"' not in f[2] and (not f[3] or f[0] not in live))
    return [xl_cell_to_rowcol((letters + line).decode()) for letters, line, _, _ in stale]


def _text(cell: object, decimal: str) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    return str(cell).upper() if isinstance(cell, bool) else str(cell)
