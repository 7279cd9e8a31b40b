"""From a path to a typed frame, whole or a few rows at a time."""

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pellucid.data.frames import series_of
from pellucid.data.schema import Feature, Kind, Schema
from pellucid.data.values import widened
from pellucid.io.column import TextColumn, as_text, settle, try_cast
from pellucid.io.delimited import stretches, texts
from pellucid.io.layout import CellGrid, data_rows, find_header
from pellucid.io.options import REMEMBERED, ReadOptions, check_width, fold, hint, match_column, tidy
from pellucid.io.packages import read_arff, read_package
from pellucid.io.parquet import Piece, is_dataset, pieces_of, read_arrow
from pellucid.io.parsing import read_column, written_kind
from pellucid.io.source import WORKBOOKS, damage_reported, opened
from pellucid.runtime.errors import DataError, FileError, Notes, ParameterError, noting, warn

KEPT = "\0"  # starts the name of a column's exact copy, and no name in a file

Frames = Iterator[pd.DataFrame]
Step = Callable[[pd.DataFrame], pd.DataFrame]


def read_table(
    path: str | os.PathLike[str],
    *,
    schema: Schema | None = None,
    types: Mapping[str, str] | None = None,
    missing: Sequence[str] | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    sheet: str | None = None,
    last_year: int | None = None,
    drop: Sequence[str] = (),
) -> pd.DataFrame:
    """Read a text table, a workbook, or a Parquet, Feather, SAS, Stata, SPSS, R or ARFF file.

    Options are needed only where a file is ambiguous, and the error then names the one to pass.

    Parameters
    ----------
    path : str or path-like
        The file, which may be packed with gzip, bzip2, xz or zip.
    schema : Schema, optional
        A model's ``schema``, for prediction. It decides the names and types of the model's
        columns. Other columns are left as they are.
    types : mapping of str to str, optional
        Kinds by column name: "numeric", "categorical" (text), "date", "duration" or "boolean".
        They take precedence over `schema`.
    missing : sequence of str, optional
        The words that mean a gap, in place of the usual ones or those that `schema` remembers.
        A blank is always a gap.
    decimal : {".", ","}, optional
        The decimal mark.
    date_order : {"dmy", "mdy", "ymd"}, optional
        The order of day, month and year in dates such as 03/04/21.
    separator : str, optional
        The character between cells. A space stands for any run of spaces.
    encoding : str, optional
        The name of the text's encoding, if it is not Unicode.
    header_row : int, optional
        The line that names the columns, counted from 1, or 0 if there is none.
    sheet : str, optional
        The name of a workbook's sheet, a zip archive's file or an RData file's table.
    last_year : int, optional
        The last year that a two-digit year may stand for.
    drop : sequence of str, optional
        Columns to leave out unread, with any others of the same names.

    Returns
    -------
    pandas.DataFrame
        Columns of numbers, booleans, dates, durations and text, under a default index.

    Raises
    ------
    DataError
        If the file is unreadable, damaged, ambiguous or past a limit.
    ParameterError
        If an option is invalid.

    Notes
    -----
    A file's format is told by its content, and an option that does not apply to it is ignored. A
    two-digit year is read as 1969 to 2029, with a warning; the years 30 to 68 need `last_year`. In
    a workbook, error cells are gaps, and a merged cell repeats down the rows that it spans.

    In the files of SAS, Stata and SPSS, value labels replace a column's codes only if every code
    has one. Otherwise the numbers stay, with a warning. `types` then chooses the codes with
    "numeric", or the labels with "categorical".

    With a `schema`, names that differ only in case or spaces become the model's. The reading flags
    that were given to ``pellucid fit`` apply again, unless you give others.
    """
    given = {name: value for name, value in locals().items() if name not in ("path", "schema")}
    if not isinstance(path, str | os.PathLike):
        raise ParameterError(f"path must name a file, not be a {type(path).__name__}.")
    if not isinstance(schema, Schema | None):
        raise ParameterError(f"schema takes a model's schema, not a {type(schema).__name__}.")
    with naming(path):
        [frame] = _frames(Path(path).expanduser(), frame_maker(schema, **given), False)
    return frame


@dataclass
class FrameMaker:
    """Makes frames of one file's stretches, in order, and all in the same way."""

    schema: Schema | None
    options: ReadOptions
    separator: str = ","
    settled: dict[str, str] = field(default_factory=dict)  # columns' decimal marks or date orders
    sums: dict[int, float] | None = None  # so far, for a row of totals in a later stretch

    def from_grid(self, grid: CellGrid, header: int | None, is_last: bool = True) -> pd.DataFrame:
        features = self.schema.features if self.schema else ()
        words = {level for one in features for level in one.levels if isinstance(level, str)}
        words.update(self.options.missing or ())
        body, blank = data_rows(grid, header, words, self.sums, is_last)
        if self.schema and len(blank):
            units = grid.unit + "s" * (len(blank) > 1)
            warn(
                f"Left out {len(blank):,} blank {units}, from {grid.unit} {blank[0]}. "
                "Results for later rows no longer line up with the file."
            )
        names = self._labels(grid, body, header)
        named = body.cells.select(list(names)).rename_columns(list(names.values()))
        frame, self.sums = self.frame(replace(body, cells=named), True), self.sums or {}
        for at, (_, column) in zip(() if is_last else names, frame.items(), strict=False):
            if column.dtype.kind in "if":
                self.sums[at] = self.sums.get(at, 0) + column.sum()
        return frame

    def frame(self, rows: CellGrid, is_text: bool) -> pd.DataFrame:
        """Stored types stand, except where the user or the model asks for or from text."""
        table, options = self._named(rows.cells), self.options
        features, spare, typed = self._features(names := table.column_names)

        def read(name: str) -> tuple[Any, Notes]:
            feature = features.get(name)
            column = TextColumn(name, table[name], rows.lines, rows.unit)
            with noting() as notes, suppress(DataError) if name in spare else nullcontext():
                if not is_text:
                    return _stored(column, None if name in spare else feature, options), notes
                if feature or not self.schema:
                    return read_column(column, feature, options), notes
            return column.without([""]).cells, Notes()

        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            found = dict(zip(names, pool.map(read, names), strict=True))
        for name in (name for name in names if name not in spare):
            found[name][1].give()
        values = {name: cells for name, (cells, _) in found.items()}
        values = settle(values, spare, options, self.separator, self.settled)
        for name in (match_column(one, names) for one in options.keep):
            # A date's spelling is no part of its value, and may be ambiguous.
            is_read = name in typed or (is_text and _kind_of(values[name].type) is Kind.DATE)
            values[KEPT + name] = values[name] if is_read else table[name]
        return pd.DataFrame({name: series_of(cells) for name, cells in values.items()}, copy=False)

    def _labels(self, grid: CellGrid, body: CellGrid, header: int | None) -> dict[int, str]:
        """Names by position. A column without one is an index or a remark, and not for fitting."""
        if header is None:
            known = self.schema.names if self.schema else []
            numbers = sorted(int(name[1:]) for name in known if re.fullmatch(r"x\d+", name))
            is_bare = len(numbers) == body.widths[0]  # as the model's file, less its other columns
            return {at: f"x{numbers[at] if is_bare else at}" for at in range(body.widths[0])}
        kept = {}
        for at, label in enumerate(grid.rows(header, header + 1)[0]):
            if not re.fullmatch(r"(Unnamed: \d+)?", label):
                kept[at] = label
            elif pc.max(body.trimmed(at)).as_py():
                if self.schema is None:
                    warn(f"Left out column {at + 1}, which has no name. Name it to keep it.")
                elif self.schema.named:
                    kept[at] = label or f"Unnamed: {at}"
        if not kept:
            raise DataError("no column has a name.")
        return kept

    def _named(self, table: pa.Table) -> pa.Table:
        """Distinct names, in the schema's spelling. Repeats are refused if they would be used."""
        check_width(table.num_columns)
        schema, names = self.schema, list(map(tidy, table.column_names))
        gone = {match_column(name, list(dict.fromkeys(names))) for name in self.options.drop}
        wanted = set(schema.names if schema and schema.named else ())
        rivals = Counter(map(fold, absent := wanted - set(names)))
        spelling = {fold(name): name for name in absent if rivals[fold(name)] == 1}
        kept: dict[str, int] = {}
        for at, name in ((at, name) for at, name in enumerate(names) if name not in gone):
            name = distinct = name if name in wanted else spelling.get(fold(name), name)
            if name in kept and (schema is None or (name in wanted and name in schema.needed)):
                raise DataError(
                    f"columns {kept[name] + 1} and {at + 1} are both named {name!r}. "
                    f"Rename one, or leave both out with {hint('drop', [name])}."
                )
            repeats = 0
            while distinct in kept:
                distinct = f"{name}.{(repeats := repeats + 1)}"
            kept[distinct] = at
        return table.select(list(kept.values())).rename_columns(list(kept))

    def _features(self, names: list[str]) -> tuple[dict[str, Feature], set[str], set[str]]:
        """What is known of the columns; those that the model does not use; those given a type."""
        schema, present = self.schema or Schema(()), set(names)
        placed = zip(schema.names if schema.named else names, schema.features, strict=False)
        known = {name: (at, one) for at, (name, one) in enumerate(placed) if name in present}
        typed = {match_column(str(name), names): kind for name, kind in self.options.types.items()}
        features = {name: one for name, (_, one) in known.items()}
        features |= {name: Feature(name, Kind(kind)) for name, kind in typed.items()}
        spare = {name for name, (at, _) in known.items() if at in schema.unused}
        return features, spare - set(typed), set(typed)


def frame_maker(schema: Schema | None, **given: Any) -> FrameMaker:
    """From `read_table`'s other keywords."""
    if given.get("separator") == r"\t":  # as a shell passes it
        given["separator"] = "\t"
    if schema is not None:
        told: dict[str, Any] = {name: value for name, value in schema.reading if name in REMEMBERED}
        usual = {"missing": schema.gap_words, "last_year": ReadOptions(**told).last_year}
        given |= {name: value for name, value in usual.items() if given.get(name) is None}
        given["remembered"] = told
    return FrameMaker(schema, ReadOptions(given.pop("types", None) or {}, **given))


def read_frames(path: Path, maker: FrameMaker, then: Step) -> Frames:
    """A table of any size as at least one frame, each put through `then`."""
    with naming(path):
        if not is_dataset(located := path.expanduser()):
            yield from _through(then, _frames(located, maker, True))
        else:
            yield from (one for p in pieces_of(located) for one in piece_frames(p, maker, then))


def piece_frames(piece: Piece, maker: FrameMaker, then: Step = lambda frame: frame) -> Frames:
    maker, schema, options = replace(maker, settled={}), maker.schema, maker.options
    declared = [*map(str, options.types), *options.keep, *(schema.names if schema else ())]
    frames = (maker.frame(CellGrid.numbered(one, "row"), False) for one in piece.tables(declared))
    first = piece.row_groups[0] if piece.row_groups else 0
    with naming(piece.path):
        yield from _through(then, frames, f" from row group {first + 1}" * bool(first))


@contextmanager
def naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Put the file's name before any complaint that names no file yet."""
    try:
        yield
    except FileError:
        raise
    except DataError as error:
        raise FileError(f"{os.fspath(path)}: {error}") from error.__cause__


def _through(step: Step, frames: Frames, start: str = "") -> Frames:
    """A step's complaint counts rows from the start of its frame, so say where that is."""
    rows = 0
    for frame in frames:
        try:
            result = step(frame)
        except DataError as error:
            if not (rows or start):
                raise
            place = f" after the first {rows:,} rows" * bool(rows) + start
            raise DataError(f"counting{place}: {error}") from None
        rows += len(frame)
        yield result


def _frames(path: Path, maker: FrameMaker, is_streamed: bool) -> Frames:
    schema, options = maker.schema, maker.options
    with opened(path, options, is_streamed) as (stream, found):
        if found == "text":
            yield from _delimited(stream, maker, is_streamed)
            return
        with damage_reported(found):
            if is_book := found in WORKBOOKS:
                from pellucid.io.workbook import read_workbook

                # Stored numbers are written out with this mark, so it must never be guessed.
                mark = options.decimal or options.remembered.get("decimal", ".")
                maker = replace(maker, options=replace(options, decimal=mark))
                table = read_workbook(stream, found, maker.options)
            elif found in ("JSON", "ARFF"):
                text = b"".join(texts(stream, options)).decode()
                table = _records(text) if found == "JSON" else read_arff(text)
            elif found in ("Parquet", "Feather"):
                table = read_arrow(pa.BufferReader(stream.read()), found)
            else:
                table = read_package(stream.read(), found, schema, options)
    grid = CellGrid.numbered(table, "row")
    if is_book:
        yield maker.from_grid(grid, find_header(grid, options, schema))
    else:
        yield maker.frame(grid, is_text=found == "JSON")


def _delimited(stream: IO[bytes], maker: FrameMaker, is_streamed: bool) -> Frames:
    maker.separator, parsers = stretches(stream, maker.options)
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        ahead = list(pool.map(lambda parse: parse(), islice(parsers, 2 if is_streamed else None)))
    header = find_header(first := CellGrid.stacked(ahead), maker.options, maker.schema)
    above = [] if header is None else [first[header : header + 1]]
    for parse in parsers:  # reading ahead keeps the last stretch long, with all of any footer
        yield maker.from_grid(ahead[0], header, is_last=False)
        ahead, header = [CellGrid.stacked([*above, ahead[1]]), parse()], 0 if above else None
    yield maker.from_grid(CellGrid.stacked(ahead), header)


def _records(text: str) -> pa.Table:
    """JSON's values as text, since it has no type for dates, and often has numbers in quotes."""
    if not text.lstrip().startswith("["):
        text = "[" + re.sub(r"}(?=[ \t]*\n\s*{)", "},", text) + "]"
    rows = json.loads(text, parse_float=str, parse_int=str, parse_constant=str)
    check_width(len(names := dict.fromkeys(name for row in rows for name in row)))
    if not rows or all(isinstance(cell, list | dict) for cell in rows[0].values()):
        raise DataError("JSON is read only as flat records, in a list or one on each line.")
    cells = {n: [None if row.get(n) is None else str(row[n]) for row in rows] for n in names}
    return pa.table(cells, pa.schema([(name, pa.string()) for name in names]))


def _stored(column: TextColumn, feature: Feature | None, options: ReadOptions) -> Any:
    cells = _in_plain_type(column.cells, bool(feature and feature.exact_float32))
    kind = _kind_of(cells.type)
    if not feature or kind == written_kind(feature) or (feature.levels and kind is Kind.DATE):
        return cells
    return read_column(as_text(column.name, cells), feature, options)


def _in_plain_type(values: pa.ChunkedArray, exact_float32: bool = False) -> pa.ChunkedArray:
    """Stored values in the few types that other formats give."""
    stored = values.type
    if pa.types.is_dictionary(stored) and not stored.ordered:
        return _in_plain_type(values.cast(stored.value_type), exact_float32)
    if pa.types.is_decimal(stored):  # the direct cast is not correctly rounded
        floats = values.cast(pa.string()).cast(pa.float64())
        is_long = (pc.max(pc.abs(floats)).as_py() or 0) >= 2**53
        whole = try_cast(values, pa.decimal256(76, 0)) if is_long else None
        return floats if whole is None else whole.cast(pa.string())
    if pa.types.is_float32(stored) and not exact_float32:  # as a text file would hold them
        return pa.chunked_array([widened(values.to_numpy())])
    if pa.types.is_floating(stored) or pa.types.is_null(stored):
        return values.cast(pa.float64())
    if pa.types.is_date(stored):
        return values.cast(pa.timestamp("us"))
    if pa.types.is_time(stored):
        return values.cast(pa.time64("us"), safe=False).cast(pa.int64()).cast(pa.duration("us"))
    if pa.types.is_integer(stored):
        numbers = try_cast(values, pa.float64() if values.null_count else pa.int64())
        return values.cast(pa.string()) if numbers is None else numbers  # too long to hold exactly
    return values


def _kind_of(stored: pa.DataType) -> Kind | None:
    """The kind that a plain type needs no reading to be, if any."""
    kinds = {"int64": Kind.NUMERIC, "double": Kind.NUMERIC, "timestamp": Kind.DATE}
    return (kinds | {"duration": Kind.DURATION}).get(str(stored).partition("[")[0])
