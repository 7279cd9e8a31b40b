"""Giving each column its type: the user's, else the model's, else the one that its cells show."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from pellucid.data.files.column import Column, Readings
from pellucid.data.files.numbers import read_numbers
from pellucid.data.files.options import Options, missing_hint
from pellucid.data.files.text import DOUBTFUL_GAPS, GAPS, read_levels, read_text
from pellucid.data.files.times import read_dates, read_durations
from pellucid.data.schema import Feature, Kind
from pellucid.runtime.errors import warn

_TRUE = ("true", "t", "yes", "y", "1", "1.0")
_FALSE = ("false", "f", "no", "n", "0", "0.0")


def stored_kind(feature: Feature) -> Kind:
    """How a feature's values are written, whatever the model makes of them."""
    if not feature.levels:
        return feature.kind
    if all(isinstance(level, bool) for level in feature.levels):
        return Kind.BOOLEAN
    has_words = any(isinstance(level, str) for level in feature.levels)
    return Kind.CATEGORICAL if has_words else Kind.NUMERIC


def read_column(
    column: Column, feature: Feature | None, options: Options
) -> pa.ChunkedArray | Readings:
    """The column's values, or its possible readings if the rest of the file must decide."""
    typed, trimmed = column.cells, pc.utf8_trim_whitespace(column.cells)
    column = replace(column, cells=trimmed, declared=feature is not None).without([""])
    kind = stored_kind(feature) if feature else None
    if kind not in (Kind.CATEGORICAL, Kind.ORDINAL):
        gapped = column.without(GAPS if options.missing is None else options.missing)
        cleared = gapped.without(DOUBTFUL_GAPS) if options.missing is None else gapped
        if kind is None and gapped.is_empty:
            return gapped.cells.cast(pa.float64())
        if kind is not None or not cleared.is_empty:
            values = _read_typed(cleared, kind, options)
            if values is not None:
                _report_doubtful_gaps(gapped, cleared)
                return values
    if feature and feature.levels:
        exact = {level for level in feature.levels if isinstance(level, str)}
        exact -= {""} if column.blanks_are_gaps else set()
        tidied = read_levels(column, options.missing, feature.levels)
        return pc.if_else(pc.is_in(typed, pa.array(exact, pa.string())), typed, tidied)
    return read_text(column, options.missing)


def _read_typed(
    column: Column, kind: Kind | None, options: Options
) -> pa.ChunkedArray | Readings | None:
    readers = {
        Kind.NUMERIC: read_numbers,
        Kind.BOOLEAN: _read_booleans,
        Kind.DATE: lambda column: read_dates(column, options.date_order),
        Kind.DURATION: read_durations,
    }
    attempts = (read(column) for each, read in readers.items() if kind in (None, each))
    return next((values for values in attempts if values is not None), None)


def _read_booleans(column: Column) -> pa.ChunkedArray | None:
    """Words such as yes and no are the user's own labels, unless the column is declared."""
    true, false = (_TRUE, _FALSE) if column.declared else (_TRUE[:1], _FALSE[:1])
    words = pc.utf8_lower(column.distinct)
    readable = pc.is_in(words, pa.array(true + false))
    if not column.holds("boolean", readable):
        return None
    return column.spread(pc.is_in(words, pa.array(true)))


def _report_doubtful_gaps(before: Column, after: Column) -> None:
    """A dash or "None" among amounts may have meant zero."""
    if after is not before:
        words = pc.unique(before.cells.filter(after.cells.is_null())).drop_null().to_pylist()
        warn(f"Read a gap at {before.locate(words[0])}. Pass {missing_hint(words)} to confirm.")
