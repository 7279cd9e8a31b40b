"""Writes results: tables, in which text stays text, and pictures."""

import io
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
from pandas.io.common import get_handle

from pellucid.io.reader import KEPT
from pellucid.render.text.layout import inert_in_spreadsheets, visible
from pellucid.runtime.errors import DataError, ParameterError
from pellucid.runtime.writing import replacing


def split_kept(frame: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The columns that were read only to be copied, and the others."""
    names = {name: name.removeprefix(KEPT) for name in frame.columns if name.startswith(KEPT)}
    return frame[list(names)].rename(columns=names), frame.drop(columns=list(names))


def with_kept(kept: pd.DataFrame, results: dict[Any, Any]) -> pd.DataFrame:
    if clashes := results.keys() & set(kept):
        raise ParameterError(
            f"Cannot keep {clashes.pop()!r}: the output has a column of that name."
        )
    return pd.DataFrame(dict(kept.items()) | results)


def write_frames(frames: Iterable[pd.DataFrame], out: Path | None) -> None:
    """Write one table in the format that the file's name implies, or CSV to standard output.

    There must be a frame, and only one is held at a time.
    """
    if out is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # data, whatever the locale
        for number, frame in enumerate(frames):
            safe = _with_text(frame, lambda text: inert_in_spreadsheets(visible(text)))
            safe.to_csv(sys.stdout, index=False, header=not number, lineterminator="\n")
        return
    suffixes = [suffix.lower() for suffix in out.suffixes]
    separator = "\t" if ".tsv" in suffixes else ","
    with replacing(out) as scratch:
        if suffixes[-1:] == [".parquet"]:
            return _write_parquet(frames, scratch)
        with get_handle(scratch, "w", encoding="utf-8", compression="infer") as file:
            for number, frame in enumerate(frames):
                safe = _with_text(frame, inert_in_spreadsheets)
                safe.to_csv(file.handle, sep=separator, index=False, header=not number)


def _write_parquet(frames: Iterable[pd.DataFrame], out: Path) -> None:
    """Frames wait on disk until all types are known: a late gap makes whole numbers floats."""
    with tempfile.TemporaryDirectory(prefix=".", dir=out.parent) as folder:
        files, schemas = [], []
        for number, frame in enumerate(frames):
            table = pa.Table.from_pandas(frame, preserve_index=False)
            files.append(Path(folder, str(number)))
            schemas.append(table.schema)
            pyarrow.feather.write_feather(table, files[-1])
        try:
            schema = pa.unify_schemas(schemas, promote_options="permissive")
            if not all(map(schema.equals, schemas)):
                schema = schema.remove_metadata()  # which has the first frame's types
            with pyarrow.parquet.ParquetWriter(out, schema) as writer:
                for file in files:
                    writer.write_table(pyarrow.feather.read_table(file).cast(schema))
        except (pa.ArrowTypeError, pa.ArrowInvalid) as error:
            raise DataError(
                f"A kept column changes its type along the table ({error}). Read it as text, "
                "with --type COL=categorical."
            ) from None


def _with_text(frame: pd.DataFrame, change: Callable[[str], str]) -> pd.DataFrame:
    """Apply `change` to the names and to each distinct text."""
    changed = frame.copy(deep=False)
    for name, column in frame.items():
        if column.dtype.kind in "OU":
            codes, distinct = pd.factorize(column)
            texts = [change(value) if isinstance(value, str) else value for value in distinct]
            changed[name] = pd.Series([*texts, None], dtype=object).to_numpy()[codes]
    return changed.rename(columns=change)


def write_picture(
    draw: Callable[..., object], path: Path, size: tuple[float, float] | None = None
) -> None:
    """With no window. `draw` takes the axes as `ax`."""
    from matplotlib.figure import Figure  # which is slow to import

    from pellucid.render.charts.description import FIGURE_SIZE

    figure = Figure(size or FIGURE_SIZE, layout="constrained")
    draw(ax=figure.subplots())
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=150)
