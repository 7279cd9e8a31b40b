"""A file's bytes, and the format that they are in."""

import gzip
import io
import zlib
from pathlib import Path
from typing import Literal

from pellucid.data.files.limits import check_unpacked
from pellucid.runtime.errors import DataError

Format = Literal["delimited", "parquet", "xlsx"]

FORMATS_ADVICE = "Save it as CSV, TSV, Parquet or xlsx"
_FOREIGN = {b"\xd0\xcf\x11\xe0": "an xls or password-protected workbook", b"%PDF-": "a PDF"}


def load(path: Path) -> tuple[bytes, Format]:
    """Content is trusted before the extension, which people change freely."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise DataError(f"cannot be read: {error.strerror}.") from error
    if data.startswith(b"\x1f\x8b"):
        data = _gunzip(data)
    for signature, what in _FOREIGN.items():
        if data.startswith(signature):
            raise DataError(f"this is {what}. {FORMATS_ADVICE}.")
    extension = path.suffix.lower()
    if data.startswith(b"PK\x03\x04"):
        return data, "xlsx"
    if data.startswith(b"PAR1\x15") or extension == ".parquet":
        return data, "parquet"
    return data, "xlsx" if extension == ".xlsx" else "delimited"


def _gunzip(packed: bytes) -> bytes:
    unpacked = io.BytesIO()
    try:
        with gzip.open(io.BytesIO(packed)) as stream:
            while block := stream.read(2**22):
                unpacked.write(block)
                check_unpacked(unpacked.tell())
    except (OSError, EOFError, zlib.error) as error:
        raise DataError("the gzip file is damaged or cut short.") from error
    return unpacked.getvalue()
