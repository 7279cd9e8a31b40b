"""Refusal of files that are too wide, or that unpack to too much."""

from pellucid.runtime.errors import DataError
from pellucid.runtime.limits import MAX_COLUMNS

MAX_UNPACKED_BYTES = 2**31
MAX_SHEET_CELLS = 100_000_000


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise DataError(f"the table has {columns:,} columns; the limit is {MAX_COLUMNS:,}.")


def check_unpacked(size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise DataError(f"the file unpacks to more than the limit of {MAX_UNPACKED_BYTES:,} bytes.")


def check_sheet(cells: int) -> None:
    if cells > MAX_SHEET_CELLS:
        raise DataError(
            f"a sheet spans {cells:,} cells; the limit is {MAX_SHEET_CELLS:,}. "
            "Delete any stray cell far from the table."
        )
