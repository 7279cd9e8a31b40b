"""Writes result tables, so that the text in them stays text."""

import io
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import pandas as pd

from pellucid.cli.options import check_output
from pellucid.runtime.errors import ParameterError
from pellucid.runtime.writing import replacing
from pellucid.views.text import inert_in_spreadsheets, visible


def check_table_output(out: Path, inputs: Iterable[Path]) -> None:
    check_output(out, inputs)
    if out.suffix.lower() in (".xlsx", ".xls", ".json"):
        raise ParameterError(f"Tables are written as CSV, TSV or Parquet, not as {out.suffix}.")


def write_table(frame: pd.DataFrame, out: Path | None) -> None:
    """Write in the format that the file's name implies, or CSV to standard output."""
    if out is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # data, whatever the locale
        safe = _with_text(frame, lambda text: inert_in_spreadsheets(visible(text)))
        safe.to_csv(sys.stdout, index=False, lineterminator="\n")
        return
    suffixes = [suffix.lower() for suffix in out.suffixes]
    with replacing(out) as scratch:
        if suffixes[-1:] == [".parquet"]:
            frame.to_parquet(scratch, index=False)
        else:
            separator = "\t" if ".tsv" in suffixes else ","
            _with_text(frame, inert_in_spreadsheets).to_csv(scratch, sep=separator, index=False)


def _with_text(frame: pd.DataFrame, change: Callable[[str], str]) -> pd.DataFrame:
    """Apply `change` to the names and to each distinct text."""
    changed = frame.copy(deep=False)
    for name, column in frame.items():
        if column.dtype.kind in "OU":
            codes, distinct = pd.factorize(column)
            texts = [change(value) if isinstance(value, str) else value for value in distinct]
            changed[name] = pd.Series([*texts, None], dtype=object).to_numpy()[codes]
    return changed.rename(columns=change)
