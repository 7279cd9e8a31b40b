"""Parquet files, whose columns already have types."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from pellucid.data.files.column import Column
from pellucid.data.files.limits import check_unpacked, check_width
from pellucid.data.schema import Kind
from pellucid.runtime.errors import DataError


def read_parquet(data: bytes) -> pa.Table:
    """Every column but the unnamed index that pandas stores."""
    try:
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(data))
        check_width(file.metadata.num_columns)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        check_unpacked(sum(group.total_byte_size for group in groups))
        table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise DataError("this is damaged or cut short, or no Parquet file.") from error
    names = table.column_names
    return table.select([i for i, name in enumerate(names) if not name.startswith("__index_level")])


def widened(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Stored values in the few types that other formats give."""
    stored = values.type
    if pa.types.is_dictionary(stored) and not stored.ordered:
        return widened(values.cast(stored.value_type))
    if pa.types.is_decimal(stored):  # the direct cast is not correctly rounded
        return values.cast(pa.string()).cast(pa.float64())
    if pa.types.is_floating(stored) or pa.types.is_null(stored):
        return values.cast(pa.float64())
    if pa.types.is_date(stored):
        return values.cast(pa.timestamp("us"))
    if pa.types.is_time(stored):
        return values.cast(pa.time64("us"), safe=False).cast(pa.int64()).cast(pa.duration("us"))
    if pa.types.is_integer(stored):
        try:
            return values.cast(pa.float64() if values.null_count else pa.int64())
        except pa.ArrowInvalid:  # too long to hold exactly
            return values.cast(pa.string())
    return values


def kind_of(stored: pa.DataType) -> Kind | None:
    """The kind that a widened type needs no reading to be, if any."""
    if pa.types.is_integer(stored) or pa.types.is_floating(stored):
        return Kind.NUMERIC
    if pa.types.is_timestamp(stored):
        return Kind.DATE
    return Kind.DURATION if pa.types.is_duration(stored) else None


def as_text(name: str, values: pa.ChunkedArray) -> Column:
    try:
        return Column(name, values.cast(pa.string()), np.arange(len(values)) + 1, "row")
    except pa.ArrowException as error:
        raise DataError(f"column {name!r} holds {values.type}, not plain values.") from error
