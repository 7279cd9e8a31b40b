"""Dates in their usual spellings, and durations."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pellucid.data.files.column import Column, Readings, try_cast
from pellucid.data.files.options import DATE_ORDERS
from pellucid.runtime.errors import warn

Integers = NDArray[np.int64]

# Not the calendar module's names, which follow the locale.
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:letters]: number
    for number, name in enumerate(_MONTHS.split(), 1)
    for letters in range(3, 10)
}
_DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<a>\d{4}|\d\d?|[a-z]{3,9})(?:st|nd|rd|th)?(?P<mark>[-/. ]) ?"
    r"(?P<b>\d\d?|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ] ?(?P<c>\d{4}|\d\d?)"
    r"(?:(?:t|,? +)(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d)(?:[.,](?P<fraction>\d{1,6})\d*)?)?[ \x{202f}]?(?P<half>[ap]m)? ?"
    r"(?P<zone>z|utc|gmt|(?P<side>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?$"
)
_CLOCK = r"\d+:[0-5]\d:[0-5]\d(\.\d+)?"
_DURATION = rf"^-?(\d+ days?(,? \+?{_CLOCK})?|{_CLOCK})$"
_CENTURY_TURN = 69  # as in POSIX


def read_dates(column: Column, date_order: str | None) -> Readings | None:
    """None if the column is text. Dates with a zone are converted to UTC."""
    for zone in (None, "UTC"):
        if (iso := try_cast(column.cells, pa.timestamp("us", zone))) is not None:
            return Readings(column, "date_order", dict.fromkeys(DATE_ORDERS, iso))
    text = pc.utf8_lower(column.distinct)
    if column.declared:  # 20210304 is a number unless it is known to be a date
        text = pc.replace_substring_regex(text, r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3")
        text = pc.replace_substring_regex(text, r"^(\d{4}-\d\d)$", r"\1-01")
    elif not pc.match_substring_regex(text, _DATE).true_count:
        return None
    found = pc.extract_regex(text, _DATE)
    parts = {f.name: a.fill_null("") for f, a in zip(found.type, found.flatten(), strict=True)}
    days, has_short_years = _days_by_order(parts, trusted=column.declared, stated=date_order)
    fits = {order: ~np.isnat(values) for order, values in days.items()}
    if not column.holds("date", pa.array(np.any(list(fits.values()), axis=0))):
        return None
    if not any(fit.all() for fit in fits.values()):
        misfit = pa.array(~max(fits.values(), key=np.count_nonzero))
        raise column.mixture(misfit, "orders day and month unlike the other dates")
    zoned = pc.not_equal(parts["zone"], "")
    if zoned.true_count and zoned.false_count:
        raise column.mixture(pc.invert(zoned), "has no time zone, unlike other dates")
    if has_short_years:
        warn(f"Read the two-digit years in column {column.name!r} as 1969 to 2068.")
    clock, stamp = _time_of_day(parts), pa.timestamp("us", "UTC" if zoned.true_count else None)
    stamps = {order: pa.array(days[order] + clock, stamp) for order in days if fits[order].all()}
    return Readings(column, "date_order", {o: column.spread(s) for o, s in stamps.items()})


def read_durations(column: Column) -> pa.ChunkedArray | None:
    """None if the column is text. A time of day is the time since midnight."""
    text = column.distinct
    if column.declared:  # 1:30 could otherwise be a ratio or a score
        text = pc.replace_substring_regex(text, r"^(-?\d+:\d\d)$", r"\1:00")
    text = pc.if_else(pc.match_substring_regex(text, _DURATION), text, None)
    if not column.declared and text.null_count == len(text):
        return None
    spans = pa.array(pd.to_timedelta(text.to_pylist(), errors="coerce"))
    return column.spread(spans) if column.holds("duration", spans.is_valid()) else None


def _days_by_order(
    parts: dict[str, pa.Array], trusted: bool, stated: str | None
) -> tuple[dict[str, NDArray[np.datetime64]], bool]:
    """Each date under each order (NaT where there is none), and whether years are cut short."""
    fields = [parts[name] for name in "abc"]
    a, b, c = map(_integers, fields)
    a_length, b_length, c_length = (np.asarray(pc.utf8_length(field)) for field in fields)
    a_named, b_named = (np.asarray(pc.ascii_is_alpha(field)) for field in fields[:2])
    long_first, mark = (a_length == 4) & ~a_named, np.asarray(parts["mark"])
    is_short = ~long_first & (c_length != 4)
    # 1.2.10 is more often a version or a section than a date.
    is_code = is_short & ~a_named & ~b_named & np.isin(mark, [".", " "]) & (a_length + b_length < 4)
    is_date = (long_first | (c_length > 1)) & (trusted | ~is_code)
    # Unless the user says so, a short year comes first only in 21-03-04.
    could_lead = is_short & ~a_named & ((stated == "ymd") | ((mark == "-") & ~b_named))
    days = {}
    for order in DATE_ORDERS:
        year_first = long_first | (could_lead & (order == "ymd"))
        month_first = ~year_first & (a_named | (~b_named & (order == "mdy")))
        year = np.where(year_first, a, c)
        year = year + is_short * np.where(year < _CENTURY_TURN, 2000, 1900)
        day = np.select([year_first, month_first], [c, b], a)
        is_possible = is_date & (year_first | a_named | b_named | (order != "ymd"))
        days[order] = _calendar_days(year, np.where(month_first, a, b) * is_possible, day)
    return days, bool(is_short.any())


def _calendar_days(year: Integers, month: Integers, day: Integers) -> NDArray[np.datetime64]:
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months + (day - 1).astype("timedelta64[D]")
    exists = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    return np.where(exists, days, np.datetime64("NaT", "D"))


def _time_of_day(parts: dict[str, pa.Array]) -> NDArray[np.timedelta64]:
    """The time since midnight, less any zone's offset."""
    hour, half = _integers(parts["hour"]), np.asarray(parts["half"])
    hour = np.where(half == "", hour, hour % 12 + 12 * (half == "pm"))
    offset = 60 * _integers(parts["zone_hour"]) + _integers(parts["zone_minute"])
    offset = np.where(np.asarray(parts["side"]) == "-", -offset, offset)
    seconds = 60 * (60 * hour + _integers(parts["minute"]) - offset) + _integers(parts["second"])
    fraction = _integers(pc.utf8_rpad(parts["fraction"], 6, "0"))
    return (seconds * 10**6 + fraction).astype("timedelta64[us]")


def _integers(field: pa.Array) -> Integers:
    """Digits and the names of months as numbers; anything else as zero."""
    coded = field.dictionary_encode()
    words = coded.dictionary.to_pylist()
    numbers = [int(word) if word.isdigit() else _MONTH_NUMBERS.get(word, 0) for word in words]
    return np.array(numbers, dtype=np.int64)[coded.indices.to_numpy()]
