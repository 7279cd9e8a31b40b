"""How exported Python reads a row. Each export gets a copy of the parts that it uses."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from math import exp, fmod, inf, log  # noqa: F401
from numbers import Real
from re import sub
from typing import Any, NoReturn


class Missing:
    """A gap, which is neither below nor above anything."""

    def __lt__(self, other: object) -> bool:
        return False

    __le__ = __gt__ = __ge__ = __lt__


MISSING = Missing()


def is_gap(value: Any) -> bool:
    """None, NaN, or a table library's own marker."""
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def fail(message: str, value: Any) -> NoReturn:
    raise ValueError(message + ("a gap" if value is MISSING else repr(value)))


def read_number(row: Any, name: str, exact: bool = False) -> Any:
    """A float32 is the decimal that it prints as, or else its `exact` binary value."""
    if is_gap(value := row[name]):
        return MISSING
    try:
        number = float(str(value) if type(value).__name__ == "float32" and not exact else value)
    except (TypeError, ValueError):
        fail(f"Column {name!r} should hold numbers, but has ", value)
    return MISSING if is_gap(number) else number


def read_level(row: Any, name: str, exact: bool = False) -> Any:
    """A level's spelling: 1, 1.0 and "1" are one level."""
    if is_gap(value := row[name]):
        return MISSING
    if isinstance(value, Decimal) and value.is_finite() and value == int(value):
        value = int(value)
    if isinstance(value, Real | Decimal) and not isinstance(value, int):
        number = read_number(row, name, exact)
        if abs(number) < 2**53:
            return str(int(number) if number.is_integer() else number)
    if isinstance(value, date):
        return value.isoformat().removesuffix("T00:00:00")
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def as_code(level: Any, *dotted: str) -> Any:
    """The text "2.0" is the level 2, unless it is itself one of the `dotted` levels."""
    return level if level is MISSING or level in dotted else sub(r"^(-?\d+)\.0+$", r"\1", level)


def as_flag(level: Any, levels: Any) -> Any:
    """A flag is a flag however it is stored."""
    return level if level is MISSING else levels.get(as_code(level).lower(), "other")


def read_date(row: Any, name: str, zoned: bool = False) -> Any:
    """A date, a datetime or ISO 8601 text, to the microsecond. With a zone, it is moved to UTC."""
    if is_gap(value := row[name]):
        return MISSING
    if isinstance(value, Real):
        fail(f"Column {name!r} should hold dates, but has the number ", value)
    try:
        moment = datetime.fromisoformat(str(value))
    except ValueError:
        fail(f"Column {name!r} should hold dates, but has ", value)
    if zoned != (moment.tzinfo is not None):
        fail(f"Column {name!r} had {'a' if zoned else 'no'} time zone in training, unlike ", value)
    return moment.astimezone(UTC).replace(tzinfo=None) if zoned else moment


def seconds_since_1970(moment: Any) -> Any:
    if moment is MISSING:
        return MISSING
    return (moment - datetime(1970, 1, 1)) // timedelta(microseconds=1) / 1e6


def read_duration(row: Any, name: str) -> Any:
    """A timedelta or a time of day, in seconds."""
    if is_gap(value := row[name]):
        return MISSING
    if isinstance(value, time):
        value = datetime.combine(date.min, value) - datetime.min
    if not isinstance(value, timedelta):
        fail(f"Column {name!r} should hold timedeltas, but has ", value)
    return value // timedelta(microseconds=1) / 1e6


def number_text(number: float) -> str:
    return repr(number + 0.0).removesuffix(".0")


def time_text(moment: datetime) -> str:
    """With no more parts than it needs."""
    if moment.microsecond:
        return moment.isoformat(" ").removesuffix("000")
    return moment.isoformat(" ").removesuffix(" 00:00:00").removesuffix(":00")


def gap_as_none(value: Any) -> Any:
    return None if value is MISSING else value
