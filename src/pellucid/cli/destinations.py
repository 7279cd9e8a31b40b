"""Refuses a hopeless or harmful destination, before any work is spent on it."""

import re
from collections.abc import Iterable
from pathlib import Path

from pellucid.runtime.errors import ParameterError

_PICTURES = (".png", ".svg", ".pdf")


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """A file that was not asked for is None."""
    named = [out.expanduser() for out in outputs if out]
    if len({out.resolve() for out in named}) < len(named):
        raise ParameterError(f"{named[0]} is named for two outputs. Give each its own file.")
    read = [path.expanduser() for path in inputs if path]
    for out in named:
        _check_output(out, read)


def _check_output(out: Path, inputs: list[Path]) -> None:
    if out.is_dir():
        raise ParameterError(f"{out} is a folder. Name a file to write.")
    if not out.parent.is_dir():
        raise ParameterError(f"Cannot write {out}, because there is no folder {out.parent}.")
    for path in inputs:
        if path.resolve() in out.resolve().parents:
            raise ParameterError(f"{out} would become part of the input {path}. Put it elsewhere.")
        if out.exists() and path.exists() and out.samefile(path):
            raise ParameterError(f"{out} is also an input, and would be lost. Name another file.")


def check_folder(folder: Path) -> None:
    folder = folder.expanduser()
    if not (folder if folder.exists() else folder.parent).is_dir():
        raise ParameterError(f"{folder} is not a folder, and cannot be made one.")


def slug(name: str) -> str:
    """For part of a file's name."""
    return re.sub(r"\W+", "_", name)[:40]


def check_table_name(out: Path | None) -> None:
    if out and out.suffix.lower() in (".xlsx", ".xls", ".json"):
        raise ParameterError(f"Tables are written as CSV, TSV or Parquet, not as {out.suffix}.")


def check_picture_name(out: Path | None) -> None:
    if out and out.suffix.lower() not in _PICTURES:
        raise ParameterError(f"--plot writes {', '.join(_PICTURES)} files, not {out.name!r}.")


def check_page_name(out: Path | None) -> None:
    if out and out.suffix.lower() in (*_PICTURES, ".docx", ".xlsx"):
        raise ParameterError(f"A report is an HTML page, so it cannot be {out.name!r}.")
