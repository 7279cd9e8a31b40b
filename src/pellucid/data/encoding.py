"""Turns a table into the arrays that a schema describes."""

import datetime
import math
import re
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pellucid.data import values
from pellucid.data.frames import Frame, as_frame
from pellucid.data.schema import Feature, Kind, Level, Schema, level_text
from pellucid.data.values import as_level
from pellucid.runtime.arrays import Array, Integers
from pellucid.runtime.errors import DataError, UnseenLevelWarning, listing, noting, warn

_FLAGS = {"0": "false", "1": "true", "false": "0", "true": "1"}
_WHOLE = re.compile(r"^(-?\d+)\.0+$")
_ANSWERS = dict.fromkeys(["true", "yes", "y"], "1") | dict.fromkeys(["false", "no", "n"], "0")
_JOINTS = re.compile("[,/&|]| or | and ")
_FEW_LEVELS = 100
_RARE_ODDS, _CHANCE = 4.0, 1e-6

_EPOCH = datetime.datetime(1970, 1, 1)
_MICROSECOND = datetime.timedelta(microseconds=1)
_INTEGERS = {np.dtype(code).type for code in np.typecodes["AllInteger"]}
_NUMBERS = frozenset({float, int, bool, np.float64, np.bool_, *_INTEGERS})
_TIMES = {datetime.date, datetime.datetime, datetime.timedelta, pd.Timestamp, pd.Timedelta}
_SCALARS = _NUMBERS | _TIMES | {str, type(None), type(pd.NA), type(pd.NaT)}


def encode(schema: Schema, table: Any, unseen: str, tries_unused: bool = False) -> list[Array]:
    """The schema's columns of `table`, encoded as `Feature` describes.

    `unseen` tells the user, in a warning, what becomes of levels that training lacked. An unused
    column is all gaps, unless `tries_unused` and it can be read. It never brings a complaint.
    """
    if not tries_unused and (row := encoded_row(schema, table)) is not None:
        return row
    frame, columns = as_frame(table), {}
    for at, position in column_positions(schema, frame).items():
        feature = schema.features[at]
        if at not in schema.unused:
            columns[at] = encode_column(feature, series := frame.column(position))
            if feature.kind.has_levels:
                route = "have no baseline hazard" if at == schema.strata else unseen
                _warn_of_unseen(feature, series, columns[at], route)
        elif tries_unused:
            with noting(), suppress(DataError):
                columns[at] = encode_column(feature, frame.column(position))
    if schema.exposure is not None:
        check_exposure(schema.names[schema.exposure], columns[schema.exposure])
    if schema.offset is not None:
        check_offset(schema.names[schema.offset], columns[schema.offset])
    return _filled(schema, columns, frame.rows)


def _filled(schema: Schema, columns: dict[int, Array], rows: int) -> list[Array]:
    """Columns of gaps that are alike share their memory."""
    gaps: dict[tuple[bool, int], Array] = {}
    for at, feature in enumerate(schema.features):
        if at not in columns:
            if (key := (feature.kind.has_levels, feature.missing_code)) not in gaps:
                gaps[key] = feature.gaps(rows)
            columns[at] = gaps[key]
    return [columns[at] for at in range(len(schema.features))]


def check_offset(name: str, offset: Array) -> None:
    if len(bad := np.flatnonzero(~np.isfinite(offset))):
        found = "a gap" if np.isnan(offset[bad[0]]) else f"{offset[bad[0]]:g}"
        raise DataError(
            f"The offset {name!r} must be a finite number in every row, but data row "
            f"{bad[0] + 1:,} has {found}. An offset of 0 adds nothing."
        )


def check_exposure(name: str, exposure: Array) -> None:
    if len(bad := np.flatnonzero(~(np.isfinite(exposure) & (exposure >= 0)))):
        raise DataError(
            f"The exposure {name!r} must be a number of zero or more in every row, but data row "
            f"{bad[0] + 1:,} has {exposure[bad[0]]:g}."
        )


def column_positions(schema: Schema, frame: Frame) -> dict[int, int]:
    """From each column's place in the schema to that in the frame, which may lack unused ones."""
    names, needed = schema.names, schema.needed
    position = {name: at for at, name in enumerate(frame.names)}
    found = {at: position[name] for at, name in enumerate(names) if name in position}
    absent = [name for name in needed if name not in position]
    has_all, fits = len(found) == len(names), len(frame.names) == len(names)
    if frame.named and not absent and (schema.named or has_all or (found and not fits)):
        frame.refuse_repeated(needed)
        return found
    if frame.named and schema.named:
        known = set(names)
        spare = [name for name in frame.names if name not in known]
        hint = f" It does have {listing(spare)}." if spare else ""
        raise DataError(f"The table has no column {listing(absent)}, which the model needs.{hint}")
    if not fits:
        raise DataError(
            f"X has {len(frame.names)} features, but pellucid is expecting {len(names)} features "
            "as input. Without names on both sides, columns are matched by position."
        )
    return {at: at for at in range(len(names))}


def encode_column(feature: Feature, series: pd.Series) -> Array:
    if feature.exact_float32:
        series = values.exactly_widened(series)
    if feature.kind.has_levels:
        is_text = isinstance(series.array, pd.arrays.ArrowStringArray)
        has_few_levels = len(feature.levels) <= max(len(series), _FEW_LEVELS)
        if is_text and has_few_levels:
            codes = _text_codes(feature, pa.array(series.array))
            if not (codes == feature.unseen_code).any():
                return codes
        return level_codes(feature, *values.levels(series, feature.name))
    if feature.kind is Kind.NUMERIC:
        return values.numbers(series, feature.name)
    seconds, zoned = values.seconds(series, feature.name, feature.kind)
    if zoned not in (None, feature.zoned):
        mend = (
            "had a time zone in training and has none"
            if feature.zoned
            else "had no time zone in training but has one"
        )
        raise DataError(f"Column {feature.name!r} {mend} here. Give its dates in the same way.")
    return seconds


def level_codes(feature: Feature, found: Integers, distinct: list[Level]) -> Integers:
    """Translate positions in `distinct`, with -1 for a gap, into the feature's codes."""
    known, texts = feature.code_of_text, list(map(level_text, distinct))
    other = {} if known.keys() >= set(texts) else _other_spellings(feature)
    codes = [
        known[text]
        if text in known
        else other.get(_WHOLE.sub(r"\1", text).lower(), feature.unseen_code)
        for text in texts
    ]
    return np.array([*codes, feature.missing_code], np.int32).take(found)


def _other_spellings(feature: Feature) -> dict[str, int]:
    """Codes by a value in lower case and less any ".0". A flag is a flag however it is stored."""
    known = {text.lower(): code for text, code in feature.code_of_text.items()}
    if len(known) == len(feature.levels) and known.keys() <= _FLAGS.keys():
        return {_FLAGS[text]: code for text, code in known.items()} | known
    return {str(level): code for code, level in enumerate(feature.levels) if type(level) is int}


def _text_codes(feature: Feature, texts: pa.Array | pa.ChunkedArray) -> Integers:
    """Text is looked up among the levels in one pass, with a gap as the entry after them."""
    # As bytes, since Python's text may hold a lone surrogate, which Arrow's cannot.
    known = [level_text(level).encode(errors="surrogatepass") for level in feature.levels]
    entries = pa.array([*known, None], pa.large_binary()).view(pa.large_string())
    codes = pc.index_in(texts, entries)
    return np.array(codes.fill_null(feature.unseen_code) if codes.null_count else codes, np.int32)


def _warn_of_unseen(feature: Feature, series: pd.Series, codes: Integers, route: str) -> None:
    unseen = codes == feature.unseen_code
    count = int(np.count_nonzero(unseen))
    if count and feature.unnamed == 1 and feature.levels:  # as with a table's line "other"
        return _warn_of_near_misses(feature, values.levels(series[unseen], feature.name)[1])
    if not count or (feature.unnamed and not _are_too_many(count, len(codes), feature.unnamed)):
        return
    examples = listing(values.levels(series[unseen], feature.name)[1], most=3)
    rows = "1 row has a level" if count == 1 else f"{count:,} rows have levels"
    words = f"not seen in training ({examples}). Such levels {route}."
    if feature.unnamed:
        words = (
            f"that training saw rarely or never ({examples}). That is {count / len(codes):.0%} of "
            f"the rows, against at most {feature.unnamed:.0%} in training. They are scored as its "
            "rare levels were."
        )
    warn(f"Column {feature.name!r}: {rows} {words}", UnseenLevelWarning)


def _warn_of_near_misses(feature: Feature, unseen: list[Level]) -> None:
    """Any other level is expected, but not another spelling of one that is named."""

    def words(level: Level) -> set[str]:
        parts = (part.strip() for part in _JOINTS.split(level_text(level).casefold()))
        return {_ANSWERS.get(part, part).lstrip("0") for part in parts}  # 01 is often read as 1

    known = {"missing"}.union(*map(words, feature.levels))
    if near := [level for level in unseen if words(level) <= known]:
        warn(
            f"Column {feature.name!r}: scored {listing(near, most=3)} as any other level, though "
            "the model has a line that is spelled nearly so.",
            UnseenLevelWarning,
        )


def _are_too_many(count: int, rows: int, unnamed: float) -> bool:
    """Fresh rows have more rare levels than training had, which only its own rows made common."""
    from scipy.special import bdtrc  # slow to import, and scoring seldom needs it

    share = _RARE_ODDS * unnamed / (1 + (_RARE_ODDS - 1) * unnamed)
    return bool(bdtrc(count - 1, rows, min(share, 1.0)) < _CHANCE)


def encoded_row(schema: Schema, table: Any) -> list[Array] | None:
    """One row, value by value, since a series for each would take fifty times as long.

    None leaves anything unusual to the general route, with its checks and messages.
    """
    (of_floats, of_codes), numeric = schema.by_encoding, Kind.NUMERIC
    try:
        if (row := _row_values(schema, table)) is None or len(row) != len(schema.features):
            return None
        floats = [
            row[at]
            if one.kind is numeric and type(row[at]) in _NUMBERS
            else _encoded_value(one, row[at])
            for at, one in of_floats
        ]
        codes = [
            one.code_of_text[row[at]] if type(row[at]) is str else _encoded_value(one, row[at])
            for at, one in of_codes
        ]
        blocks: list[Array] = [np.array(floats, np.float64), np.array(codes, np.int32)]
    except (KeyError, OverflowError, TypeError, ValueError):
        return None
    columns: list[Any] = list(schema.blank_row)
    for placed, block in zip(schema.by_encoding, blocks, strict=True):
        for (at, _), column in zip(placed, block[:, None], strict=False):
            columns[at] = column
    if schema.exposure is not None and not 0 <= columns[schema.exposure].item() < math.inf:
        return None
    if schema.offset is not None and not math.isfinite(columns[schema.offset].item()):
        return None
    return columns


def _row_values(schema: Schema, table: Any) -> list[Any] | None:
    """The row's values in the schema's order."""
    if type(table) is np.ndarray:
        is_plain = table.dtype in (np.float64, np.int64, object)
        return table[0].tolist() if is_plain and table.ndim == 2 and len(table) == 1 else None
    if type(table) is pd.DataFrame:
        table = _as_record(table)
    elif type(table) is list and len(table) == 1 and type(table := table[0]) is list:
        return table
    if type(table) is not dict or not table or not _SCALARS.issuperset(map(type, table.values())):
        return None
    unused = schema.unused if schema.named else ()  # or else positions may count, and not names
    return [None if at in unused else table[one.name] for at, one in enumerate(schema.features)]


def _as_record(frame: pd.DataFrame) -> dict[str, Any] | None:
    if len(frame) != 1 or any(map(_is_narrow_float, frame.dtypes.tolist())):
        return None
    names = list(map(str, frame.columns.tolist()))
    record = dict(zip(names, frame.iloc[0].tolist(), strict=True))
    return record if len(record) == len(names) else None


def _is_narrow_float(dtype: Any) -> bool:
    """A row would widen it to float64, but not to the decimal that it prints as."""
    stored = dtype.categories.dtype if type(dtype) is pd.CategoricalDtype else dtype
    return stored.kind == "f" and getattr(stored, "itemsize", None) != 8


def _encoded_value(feature: Feature, value: Any) -> float:
    """A float, or a level's code. A value that needs more thought raises."""
    given, kind = type(value), feature.kind
    if given is str or given not in _SCALARS:
        raise ValueError
    if value is None or value is pd.NA or value != value:
        return feature.missing_code if kind.has_levels else math.nan
    if given in _TIMES:
        return _seconds(feature, value)
    if kind is Kind.BOOLEAN and value in (0, 1):
        value = bool(value)
    return feature.code_of_text[level_text(as_level(value))]


def _seconds(feature: Feature, value: Any) -> float:
    if type(value) is pd.Timestamp:
        value = value.to_pydatetime(warn=False)
    if type(value) is datetime.date:
        value = datetime.datetime.combine(value, datetime.time())
    if isinstance(value, datetime.timedelta) and feature.kind is Kind.DURATION:
        return float(np.int64(value // _MICROSECOND)) / 1e6
    if type(value) is not datetime.datetime or feature.kind is not Kind.DATE:
        raise ValueError
    # With a time zone on one side only, this raises a TypeError.
    since = value - (_EPOCH.replace(tzinfo=datetime.UTC) if feature.zoned else _EPOCH)
    return since // _MICROSECOND / 1e6
