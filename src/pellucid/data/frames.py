"""Takes any table that a user holds, and hands out its columns as pandas series."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pyarrow as pa

from pellucid.runtime.errors import DataError, listing
from pellucid.runtime.limits import MAX_COLUMNS


@dataclass(frozen=True)
class Frame:
    """A table whose columns are converted only when asked for, so unused ones cost nothing."""

    names: list[str]
    rows: int
    column: Callable[[int], pd.Series]
    named: bool = True

    def refuse_repeated(self, names: list[str]) -> None:
        counts = Counter(self.names)
        if repeated := [name for name in dict.fromkeys(names) if counts[name] > 1]:
            raise DataError(
                f"More than one column is named {listing(repeated)}. Rename or drop one."
            )


def as_frame(table: Any) -> Frame:
    """Wrap a pandas, polars or pyarrow table, an array, a dict of columns, or a list of rows."""
    frame = table if isinstance(table, Frame) else _wrap(table)
    if len(frame.names) > MAX_COLUMNS:
        raise DataError(f"X has {len(frame.names):,} columns; the limit is {MAX_COLUMNS:,}.")
    return frame


def is_dask(value: Any) -> bool:
    """Whether this is a Dask frame, series or array. Asking imports nothing."""
    return hasattr(type(value), "__dask_graph__")


def refuse_dask(table: Any) -> None:
    if is_dask(table):
        raise DataError(
            "This works on rows in memory, and will not collect a Dask frame. Pass a sample, as in "
            "rows = frame.sample(frac=0.01, random_state=0).compute(), and take X and y from it. "
            "On a whole Dask frame, the EBM, GAM and lasso can fit, and any model_ can predict, "
            "explain and evaluate."
        )


def _wrap(table: Any) -> Frame:
    refuse_dask(table)
    if hasattr(table, "toarray"):
        raise DataError("X is sparse, and sparse input is not supported. Pass X.toarray().")
    table = _records_as_pandas(table)
    if isinstance(table, pd.DataFrame):
        names, series = list(map(str, table.columns)), [column for _, column in table.items()]
        return Frame(names, len(table), lambda at: _plain(series[at]))
    if isinstance(table, pa.Table | pa.RecordBatch):  # narwhals takes no batch or repeated name
        return _converting(table.column_names, len(table), table.column)
    other = nw.from_native(table, pass_through=True)
    if isinstance(other, nw.LazyFrame):
        raise DataError("X is a lazy frame. Collect it first, as with X.collect() or X.df().")
    if isinstance(other, nw.DataFrame):
        return _converting(other.columns, len(other), lambda at: other[:, at].to_arrow())
    return _wrap_array(table)


def series_of(values: pa.Array | pa.ChunkedArray) -> pd.Series:
    """Beside a gap, pandas would make objects of booleans, and floats of long codes."""
    stored = values.type
    if pa.types.is_dictionary(stored):  # older Arrow converts no unsigned indices, as polars has
        return values.cast(pa.dictionary(pa.int32(), stored.value_type, stored.ordered)).to_pandas()
    if values.null_count and (pa.types.is_integer(stored) or pa.types.is_boolean(stored)):
        masked = pd.array(np.zeros(0, stored.to_pandas_dtype())).dtype
        return values.to_pandas(types_mapper={stored: masked}.get)
    return values.to_pandas()


def _plain(series: pd.Series) -> pd.Series:
    """An Arrow dictionary as a categorical, which has its order."""
    if isinstance(series.dtype, pd.ArrowDtype) and pa.types.is_dictionary(
        series.dtype.pyarrow_dtype
    ):
        return series_of(pa.array(series.array)).rename(series.name)
    return series


def _converting(names: list[str], rows: int, foreign: Callable[[int], Any]) -> Frame:
    def column(at: int) -> pd.Series:
        try:
            return series_of(foreign(at))
        except (TypeError, NotImplementedError, pa.ArrowInvalid) as error:
            raise DataError(
                f"Column {names[at]!r} holds what are not plain values ({error}). Cast or drop it."
            ) from None

    return Frame(names, rows, column)


def _records_as_pandas(table: Any) -> Any:
    if isinstance(table, Mapping) and not any(map(pd.api.types.is_list_like, table.values())):
        table = [table]
    has_records = isinstance(table, list) and table and isinstance(table[0], Mapping)
    has_fields = isinstance(table, np.ndarray) and table.dtype.names
    if not (has_records or has_fields or isinstance(table, Mapping)):
        return table
    if isinstance(table, Mapping):  # by position: pandas would align series on their indexes
        table = {name: getattr(column, "array", column) for name, column in table.items()}
    try:
        return _with_long_codes(pd.DataFrame(table), table)
    except ValueError as error:
        raise DataError(f"X is not a table: {error}") from None


def _with_long_codes(frame: pd.DataFrame, given: Any) -> pd.DataFrame:
    """Python's whole numbers as they were given, where a None would have rounded them."""
    for name, column in frame.items():
        if column.dtype.kind == "f" and column.hasnans and column.abs().max() >= 2**53:
            frame[name] = pd.DataFrame(given, dtype=object)[name]
    return frame


def _wrap_array(table: Any) -> Frame:
    # As objects, so that one text column does not turn a list's numbers into text.
    array = np.array(table, object) if isinstance(table, list | tuple) else np.asanyarray(table)
    if isinstance(table, pd.Series):
        raise DataError("X is a Series. Select a row as X.iloc[[0]], or a column as X[[name]].")
    if array.ndim != 2:
        raise DataError(
            f"X must be a table of rows and columns, not a {array.ndim}-dimensional "
            f"{type(table).__name__}. Reshape your data: X.reshape(-1, 1) is one column and "
            "X.reshape(1, -1) one row. To read a file, use pellucid.read_table."
        )
    if isinstance(array, np.matrix):
        array = np.asarray(array)
    names = [f"x{at}" for at in range(array.shape[1])]
    return Frame(names, len(array), lambda at: pd.Series(array[:, at], copy=False), named=False)


def as_series(values: Any, role: str, rows: int) -> pd.Series:
    """One value for each row, by position: a target, weights or groups."""
    if is_dask(values):
        raise DataError(f"{role} is on Dask, but X is not. Take both from one frame.")
    if isinstance(values, pd.Series):
        return _checked_series(values, role, rows)
    if nw.dependencies.is_into_dataframe(values) and len((frame := as_frame(values)).names) == 1:
        values = frame.column(0).rename(frame.names[0])
    elif nw.dependencies.is_into_series(values):
        named = nw.from_native(values, series_only=True)
        values = series_of(named.to_arrow()).rename(named.name)
    if not isinstance(values, pd.Series | pd.api.extensions.ExtensionArray):
        values = np.array(values, object) if isinstance(values, list) else np.asanyarray(values)
        if values.shape[1:] == (1,):
            values = values[:, 0]
        if values.ndim != 1:
            raise DataError(
                f"{role} should be a 1d array, one value a row, not of shape {values.shape}."
            )
    return _checked_series(pd.Series(values), role, rows)


def _checked_series(values: pd.Series, role: str, rows: int) -> pd.Series:
    if len(values) != rows:
        raise DataError(f"{role} has {len(values):,} values, but X has {rows:,} rows.")
    return values.infer_objects() if values.dtype == object else _plain(values)
