"""A file's bytes, unpacked, and the format that they are in."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePath
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from pellucid.io.options import ReadOptions, check_unpacked, chosen_table
from pellucid.runtime.errors import DataError, PellucidError

_SIGNATURES = {
    **{"gzip": rb"\x1f\x8b", "bzip2": rb"BZh\d1AY", "xz": rb"\xfd7zXZ", "zip": rb"PK\x03\x04"},
    **{"Parquet": rb"PAR1\x15", "Feather": rb"ARROW1\0|FEA1\0", "xls": rb"\xd0\xcf\x11\xe0"},
    **{"Stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01", "SPSS": rb"\$FL[23]"},
    **{"SAS": rb"\0{12}\xc2\xea\x81\x60", "SAS transport": rb"HEADER RECORD\*{7}LIB"},
    **{"RDS": rb"X\n\0\0\0|A\n[23]\n\d{6}\n\d{6}\n", "RData": rb"RD[AX][23]\n"},
    **{"ARFF": rb"(?:\s|%.*+)*+(?i:@relation)\s", "JSON": rb'\s*\[?\s*\{\s*"[^"]*"\s*:'},
}
_FOREIGN = {  # by the names that they are refused by
    **{"PDF": rb"%PDF-", "HTML or XML": rb"\s*<(?i:!doctype|html|table|\?xml)\b"},
    **{"PNG": rb"\x89PNG", "JPEG": rb"\xff\xd8\xff", "pickle": rb"\x80[\x02-\x05]"},
    **{"NumPy": rb"\x93NUMPY", "HDF5": rb"\x89HDF", "MATLAB": rb"MATLAB \d\.\d MAT"},
    **{"SQLite": rb"SQLite format 3", "Access": rb"\0\x01\0\0Standard ", "Avro": rb"Obj\x01"},
    **{"ORC": rb"ORC\n?[\0-\x08\x0e-\x1f]", "SAS CPORT": rb"\*\*COMPRESSED\*\*"},
    **{"SPSS portable": rb"(?s:.{40})ASCII SPSS PORT", "tar": rb"(?s:.{257})ustar[\0 ][0 ][0\0]"},
    **{"7z": rb"7z\xbc\xaf", "RAR": rb"Rar!\x1a", "Zstandard": rb"\x28\xb5\x2f\xfd"},
}
_EXTENSIONS = {".parquet": "Parquet", ".xlsx": "xlsx", ".arff": "ARFF", ".jsonl": "JSON"}
_BOOKS = {"xl/workbook.bin": "xlsb", "[Content_Types].xml": "xlsx", "content.xml": "ods"}
WORKBOOKS = ("xls", *_BOOKS.values())
_UNPACKERS: dict[str, Any] = {"gzip": gzip.open, "bzip2": bz2.open, "xz": lzma.open}
_NO_TABLE = r"(?i)(^|/)(\.|__MACOSX|readme|licen[sc]e|index$)|(/|\.names|\.md|\.pdf|\.docx?)$"
_BLOCK, _MOST_LAYERS = 2**22, 3


@contextmanager
def opened(path: Path, options: ReadOptions, is_streamed: bool) -> Iterator[tuple[IO[bytes], str]]:
    """The table's bytes and their format. Only text that is streamed may unpack to any size."""
    if path.is_dir():
        raise DataError("cannot be read: it is a folder, which only fit and predict take.")
    try:
        with ExitStack() as stack:
            stream: IO[bytes] = stack.enter_context(path.open("rb"))
            stream, name = stream if stream.seekable() else io.BytesIO(stream.read()), path.name
            for _ in range(_MOST_LAYERS):
                if (found := format_of(stream, name)) not in ("zip", *_UNPACKERS):
                    yield stream, found
                    return
                stream, name = _unpacked(stream, found, name, options)
                if not is_streamed or format_of(stream, name) != "text":
                    packed, stream = stream, stack.enter_context(SpooledTemporaryFile(_BLOCK))
                    while stream.write(packed.read(_BLOCK)):
                        check_unpacked(stream.tell())
            raise DataError("it is packed more than twice. Unpack it.")
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        cause = getattr(error, "strerror", None) or "it is damaged or cut short"
        raise DataError(f"cannot be read: {cause}.") from error


def format_of(stream: IO[bytes], name: str) -> str:
    """Content is trusted before the extension, which people change freely."""
    stream.seek(0)
    head, extension = stream.read(2**16).removeprefix(b"\xef\xbb\xbf"), PurePath(name).suffix
    known = (one for one, start in (_SIGNATURES | _FOREIGN).items() if re.match(start, head))
    found = next(known, _EXTENSIONS.get(extension.lower(), "text"))
    if found in _FOREIGN:
        raise DataError(f"{found} files are not read. Save it as CSV, Parquet or xlsx.")
    if found == "zip":
        parts = zipfile.ZipFile(stream).namelist()
        found = next((book for part, book in _BOOKS.items() if part in parts), found)
    stream.seek(0)
    return found


@contextmanager
def damage_reported(file_format: str, subject: str = "this") -> Iterator[None]:
    """Around a library's reader. Each has errors of its own, and Rust's are no `Exception`."""
    try:
        yield
    except (PellucidError, MemoryError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except ModuleNotFoundError as error:
        remedy = "pip install 'pellucid[formats]'"
        raise DataError(f"{file_format} files need extra packages: {remedy}") from error
    except BaseException as error:
        cause = " ".join(str(error).split())[:160]
        raise DataError(f"{subject} is damaged, or no {file_format} file ({cause}).") from error


def _unpacked(stream: IO[bytes], packing: str, name: str, options: ReadOptions) -> tuple[Any, str]:
    if packing != "zip":
        return _UNPACKERS[packing](stream), PurePath(name).stem
    with damage_reported("zip"):
        archive = zipfile.ZipFile(stream)
        tables = [one for one in archive.namelist() if not re.search(_NO_TABLE, one)]
        name = tables[0] if len(tables) == 1 else chosen_table(archive.namelist(), tables, options)
        return archive.open(name), name
