"""One sheet of an xlsx workbook as a grid."""

import io
import re
import zipfile
import zlib
from functools import reduce

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from pellucid.data.files.grid import Grid
from pellucid.data.files.limits import check_sheet, check_unpacked, check_width
from pellucid.data.files.names import fold
from pellucid.data.files.options import Options, hint
from pellucid.data.files.source import FORMATS_ADVICE
from pellucid.runtime.errors import DataError, listing, suggestion


def read_workbook(data: bytes, options: Options) -> Grid:
    """Cells become text, so that a sheet is understood just as its CSV would be."""
    try:
        _check_size(data)
        sheet = _choose_sheet(CalamineWorkbook.from_filelike(io.BytesIO(data)), options.sheet)
    except (CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise DataError(f"this is damaged, or no xlsx workbook. {FORMATS_ADVICE}.") from error
    if sheet.start is None:
        raise DataError(f"sheet {sheet.name!r} is empty.")
    check_width(sheet.width)
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:  # a merged cell belongs to every row it spans
            row[left : left + 1] = rows[top][left : left + 1]
    decimal = options.decimal or "."
    texts = ([_text(cell, decimal) for cell in row[sheet.start[1] :]] for row in rows)
    return Grid.from_records(enumerate(texts, 1), unit="row")


def _check_size(data: bytes) -> None:
    """Calamine allocates a sheet's whole rectangle, however few of its cells are used."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_unpacked(sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            with archive.open(name) as part:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', part.read(4096))
            if corner:
                width = reduce(lambda total, letter: total * 26 + letter - ord("@"), corner[1], 0)
                check_sheet(width * int(corner[2]))


def _choose_sheet(book: CalamineWorkbook, wanted: str | None) -> CalamineSheet:
    if wanted is not None:
        for name in book.sheet_names:
            if fold(name) == fold(str(wanted)):
                return book.get_sheet_by_name(name)
        raise DataError(f"there is no sheet {wanted!r}. {suggestion(wanted, book.sheet_names)}")
    shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    sheets = [book.get_sheet_by_name(name) for name in shown]
    used = [sheet for sheet in sheets if sheet.start is not None]
    tables = [sheet for sheet in used if min(sheet.height, sheet.width) > 1] or used
    if not tables:
        raise DataError("the workbook is empty.")
    if len(tables) > 1:
        names = [sheet.name for sheet in tables]
        raise DataError(
            f"the sheets {listing(names)} each hold a table. "
            f"Pass the one to read, such as {hint('sheet', names[0])}."
        )
    return tables[0]


def _text(cell: object, decimal: str) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    return str(cell).upper() if isinstance(cell, bool) else str(cell)
