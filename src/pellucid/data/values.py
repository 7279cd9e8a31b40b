"""Reads one column's values as numbers, times or levels, however they are stored."""

import datetime
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pellucid.data.schema import Kind, Level
from pellucid.runtime.arrays import Array, Floats, Integers, read_only
from pellucid.runtime.errors import DataError, listing
from pellucid.runtime.jit import kernel

_KIND_OF_DTYPE = {
    "b": Kind.BOOLEAN,
    "i": Kind.NUMERIC,
    "u": Kind.NUMERIC,
    "f": Kind.NUMERIC,
    "M": Kind.DATE,
    "m": Kind.DURATION,
}
_KIND_OF_OBJECTS = {
    "boolean": Kind.BOOLEAN,
    **dict.fromkeys(["integer", "floating", "mixed-integer-float", "decimal"], Kind.NUMERIC),
    **dict.fromkeys(["date", "datetime", "datetime64", "period"], Kind.DATE),
    **dict.fromkeys(["timedelta", "timedelta64", "time"], Kind.DURATION),
}

_POWERS_OF_TEN = np.array([float(10**power) for power in range(64)])
_EXACT_WHOLES = 2.0**24


def stored_kind(series: pd.Series, name: str) -> Kind | None:
    """The kind that a column's storage implies, or None if it holds nothing to tell by."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        return Kind.ORDINAL if series.dtype.ordered else Kind.CATEGORICAL
    if series.dtype.kind == "c":
        raise DataError(f"Complex data not supported, in column {name!r}.")
    if series.dtype.kind in _KIND_OF_DTYPE:
        return _KIND_OF_DTYPE[series.dtype.kind]
    if isinstance(series.dtype, pd.StringDtype):
        return Kind.CATEGORICAL
    present = series.dropna().astype(object)
    if present.empty:
        return None
    return _KIND_OF_OBJECTS.get(pd.api.types.infer_dtype(present), Kind.CATEGORICAL)


def numbers(series: pd.Series, name: str) -> Floats:
    """float64 with NaN for gaps. Text is taken only if all of it spells numbers, or is blank."""
    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    if (dtype := series.dtype).kind == "f" and dtype.itemsize == 4:
        return widened(series.to_numpy(np.float32, na_value=np.nan))
    if dtype.kind in "biuf":
        if isinstance(dtype, np.dtype):  # whose gaps are NaN already, and need no search
            return np.asarray(series.values, np.float64)
        return series.to_numpy(np.float64, na_value=np.nan)
    kind = stored_kind(series, name)
    codes, distinct = _factorized(series, name)
    unreadable = [value for value in distinct if _as_number(value) is None]
    if unreadable or (kind in (Kind.DATE, Kind.DURATION) and distinct):
        shown = listing(map(as_level, unreadable or distinct))
        raise DataError(f"Column {name!r} should hold numbers, but has {shown}.")
    return np.array([*map(_as_number, distinct), np.nan])[codes]


def exactly_widened(series: pd.Series) -> pd.Series:
    """With each float32 as the float64 that equals it, and not as the decimal that it prints as."""
    dtype = series.dtype
    stored = dtype.categories.dtype if isinstance(dtype, pd.CategoricalDtype) else dtype
    if stored.kind == "f":
        return series.astype(np.float64)
    if stored == np.dtype(object):
        cells = [float(one) if type(one) is np.float32 else one for one in series]
        return pd.Series(cells, dtype=object)
    return series


def _as_number(value: Any) -> float | None:
    if isinstance(value, str) and not value.strip():
        return np.nan
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return None


def seconds(series: pd.Series, name: str, kind: Kind) -> tuple[Floats, bool | None]:
    """Dates as seconds since 1970, or durations as seconds, to the microsecond.

    Also says whether the values carry a time zone, or None if there are none.
    """
    gaps = series.isna().to_numpy()
    if gaps.all():
        return np.full(len(series), np.nan), None
    times = _as_times(series, name, kind)
    zoned = getattr(times, "tz", None) is not None
    micros = (times.tz_convert(None) if zoned else times).as_unit("us").to_numpy().view(np.int64)
    return np.where(gaps | times.isna(), np.nan, micros / 1e6), zoned


def _as_times(series: pd.Series, name: str, kind: Kind) -> pd.Index:
    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    if not isinstance(series.dtype, np.dtype | pd.DatetimeTZDtype):
        series = series.astype(object)
    first = series.dropna().iloc[:1]
    try:
        if stored_kind(series, name) not in (kind, Kind.CATEGORICAL):
            raise ValueError
        if kind is Kind.DURATION:
            is_clock = isinstance(first.iloc[0], datetime.time)
            return pd.TimedeltaIndex(series.map(str, na_action="ignore") if is_clock else series)
        # Only ISO 8601 text, which has one reading; read_table handles other spellings.
        zoned = pd.to_datetime(first, format="ISO8601").dt.tz is not None
        return pd.DatetimeIndex(pd.to_datetime(series, format="ISO8601", utc=zoned))
    except (TypeError, ValueError, OverflowError):
        example = "2024-01-31" if kind is Kind.DATE else "2 days 03:00:00"
        raise DataError(
            f"Column {name!r} should hold {kind}s (as text, like {example!r}), but some of its "
            f"values are not. It starts with {as_level(first.iloc[0])!r}."
        ) from None


def levels(series: pd.Series, name: str) -> tuple[Integers, list[Level]]:
    """The distinct values, and each row's position among them or -1 for a gap."""
    if isinstance(series.array, pd.arrays.ArrowStringArray):  # pandas would take twice as long
        return _text_levels(pa.array(series.array))
    codes, distinct = _factorized(series, name)
    return codes, [as_level(value) for value in distinct]


def _text_levels(texts: pa.Array | pa.ChunkedArray) -> tuple[Integers, list[Level]]:
    found = texts.dictionary_encode()
    found = found.combine_chunks() if isinstance(found, pa.ChunkedArray) else found
    codes = found.indices.fill_null(-1) if found.null_count else found.indices
    return codes.to_numpy().astype(np.intp), found.dictionary.to_pylist()


def _factorized(series: pd.Series, name: str) -> tuple[Integers, list[Any]]:
    try:
        codes, distinct = series.array.factorize()
    except (TypeError, NotImplementedError):
        raise DataError(
            f"Column {name!r} holds lists or other containers. A cell must be one number, text, "
            "boolean or date."
        ) from None
    if distinct.dtype.kind == "f":
        return codes, numbers(pd.Series(distinct), name).tolist()
    return codes, [float(str(v)) if type(v) is np.float32 else v for v in distinct.tolist()]


def as_level(value: Any) -> Level:
    """A plain value that a model file can hold."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, Decimal) and value.is_finite() and value == value.to_integral_value():
        value = int(value)
    if isinstance(value, bool) or (isinstance(value, int) and abs(value) < 2**63):
        return value
    if isinstance(value, Real | Decimal) and abs(float(value)) < 2**53:
        return int(float(value)) if float(value).is_integer() else float(value)
    if isinstance(value, datetime.date):
        return value.isoformat().removesuffix("T00:00:00")
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def widened(values: Array) -> Floats:
    """float32 values as the decimals that they print as.

    0.7 in float32 is 0.699999988. Widened exactly, it would fall below a cut shown as 0.7, miss a
    special value of 0.7, and score differently from the same number in a CSV file.
    """
    singles = read_only(values, np.float32)
    doubles = singles.astype(np.float64)
    _round_to_fewest_digits(singles, singles.view(np.int32), _POWERS_OF_TEN, doubles)
    return doubles


@kernel
def _round_to_fewest_digits(singles: Array, bits: Array, tens: Array, doubles: Array) -> None:
    for row in range(len(singles)):
        value = doubles[row]
        if not abs(value) < np.inf or (abs(value) < _EXACT_WHOLES and value == np.rint(value)):
            continue
        # Up to six digits, only one decimal can give this float32. Nine always suffice.
        magnitude = ((bits[row] >> 23 & 255) - 127) * 30103 // 100000
        for places in range(4 - magnitude, 10 - magnitude):
            ten = tens[abs(places)]
            decimal = np.rint(value * ten) / ten if places >= 0 else np.rint(value / ten) * ten
            if np.float32(decimal) == singles[row]:
                doubles[row] = decimal
                break
