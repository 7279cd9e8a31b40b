"""Reads a target of times and events, and the columns of strata and entry that go with it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pellucid.data import values
from pellucid.data.follow_up import FollowUp
from pellucid.data.frames import as_frame, as_series, is_dask
from pellucid.data.schema import TIME_UNITS, Kind, Schema, level_text
from pellucid.data.targets import check_size, refuse_gaps
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.errors import DataError, listing
from pellucid.runtime.limits import MAX_LOG_TARGET

_EVENT = ("1", "true", "yes", "y", "event", "dead", "death", "died", "deceased", "failed")
_NO_EVENT = ("censored", "censor", "alive", "living", "survived")
_CENSORED = ("0", "false", "no", "n", *_NO_EVENT)
_FLAGS = dict.fromkeys(_EVENT, 1.0) | dict.fromkeys(_CENSORED, 0.0)
_FEW_CODES = 10
_SMALL_STRATUM, _MANY_STRATA = 20, 16


class TimedTarget(NamedTuple):
    """The two columns of `y`, with any gaps."""

    time: pd.Series  # as numbers
    event: pd.Series  # as 1 and 0
    in_days: bool


def has_two_columns(y: Any) -> bool:
    fields = getattr(getattr(y, "dtype", None), "names", None) or ()
    return len(fields) == 2 or tuple(getattr(y, "shape", ()))[1:] == (2,)


def timed_target(y: Any, rows: int) -> TimedTarget:
    """The event is whichever column can be one, and of two such the second, or the boolean."""
    time, event = _two_columns(y, rows)
    if _is_swapped(time, event):
        time, event = event, time
    flags = _flags(event)
    numbers, in_days = _times(time)
    return TimedTarget(pd.Series(numbers, name=time.name), flags, in_days)


def _two_columns(y: Any, rows: int) -> list[pd.Series]:
    is_table = has_two_columns(y) or isinstance(y, dict) or np.shape(y)[1:] == (2,)
    if is_dask(y) or not is_table or len((frame := as_frame(y)).names) != 2:
        raise DataError(
            "For a time to an event, y is two columns: the time, and whether the event ended it, "
            "as in table[['time', 'event']]. On the command line, pass --event COL. A row's start "
            "belongs in X, named by entry=."
        )
    names = frame.names if frame.named else [None, None]
    return [as_series(frame.column(at), "y", rows).rename(name) for at, name in enumerate(names)]


def _is_swapped(first: pd.Series, second: pd.Series) -> bool:
    """A few codes beside a few others are taken in the order given, and so refused as events."""
    if first.dtype.kind == "b":
        return second.dtype.kind != "b"
    if first.nunique() > _FEW_CODES:
        return False
    count, levels = second.nunique(), values.levels(first, "y")[1]
    if count == 2 or (count == 1 and len(levels) != 2):
        return False
    are_words = not pd.to_numeric(pd.Series(levels), errors="coerce").notna().any()
    return count > _FEW_CODES or are_words or set(map(_spelled, levels)) <= _FLAGS.keys()


def _spelled(level: Any) -> str:
    return level_text(level).strip().casefold()


def _flags(event: pd.Series) -> pd.Series:
    """Codes such as 1 and 2 are not guessed at, since either may be the event."""
    codes, levels = values.levels(event, "y")
    if (spellings := set(map(_spelled, levels))) <= _FLAGS.keys():
        _refuse_opposite(str(event.name), spellings)
        flags = [_FLAGS[_spelled(level)] for level in levels]
        return pd.Series(np.array([*flags, np.nan])[codes], name=event.name)
    if len(levels) > _FEW_CODES:
        raise DataError(
            "One column of y must say whether the event happened, but "
            f"{_role('the column', event)} has {len(levels):,} values. If it is the event's date, "
            "use whether it is there. A row's start belongs in X, named by entry=."
        )
    name, levels = event.name or "event", sorted(levels, key=lambda one: (str(type(one)), one))
    example = levels[-1]
    raise DataError(
        f"{_role('The event', event)} must be 1 or true where it happened, and 0 or false where "
        f"the row was censored, but has {listing(levels)}. Say which value is the event, as in "
        f"table[{name!r}] == {example!r}, or --event {name}={example}."
        + " Competing risks are not modelled: other causes then count as censored."
        * (len(levels) > 2)
    )


def _refuse_opposite(name: str, spellings: set[str]) -> None:
    """Some tables mean 1 under such a name as censored, and others as the event."""
    if _spelled(name).removeprefix("is_") in _NO_EVENT and not spellings & set(_NO_EVENT):
        raise DataError(
            f"The event's column is named {name!r}, so a 1 or true in it may mean that there was "
            f"no event. Say which value is the event, as in (table[{name!r}] == 0)"
            f".rename('event'), or --event {name}=0."
        )


def _times(time: pd.Series) -> tuple[Floats, bool]:
    """And whether they were durations, which become days."""
    name = str(time.name or "time")
    kind = values.stored_kind(time, name)
    if kind is Kind.DATE:
        raise DataError(
            f"{_role('The time', time)} holds dates. Subtract the date on which each row started."
        )
    if kind is Kind.DURATION:
        return values.seconds(time, name, kind)[0] / TIME_UNITS["days"], True
    return values.numbers(time, name), False


def _role(role: str, series: pd.Series) -> str:
    return f"{role} {series.name!r}" if series.name else role


def follow_up_of(
    target: TimedTarget, kept: Array, schema: Schema, columns: Sequence[Array]
) -> FollowUp:
    """Of the rows that are `kept`, which are all that the encoded `columns` hold."""
    refuse_gaps(target.time, role := _role("The time", target.time), among=kept)
    time, event = target.time.to_numpy()[kept], target.event.to_numpy()[kept] == 1
    _refuse(~np.isfinite(time) | (time < 0), kept, time, f"{role} must be a number of zero or more")
    check_size(time, role, 1 / MAX_LOG_TARGET, MAX_LOG_TARGET)
    entry = np.zeros(len(time))
    if schema.entry is not None:
        entry, role = _entries(schema, columns, target.in_days)
        _refuse(~(entry >= 0), kept, entry, f"{role} must be a number of zero or more")
        is_late = (entry > time) | (event & (entry == time) & (entry > 0))
        _refuse(is_late, kept, entry, f"{role} must come before the row's time, on the same clock")
    stratum = np.zeros(len(time)) if schema.strata is None else columns[schema.strata]
    name = str(target.event.name) if target.event.name else None
    entry = np.where(entry > 0, entry, -np.inf)  # so that an event at time zero counts
    return FollowUp(time, event, entry, stratum.astype(np.int64), name, target.in_days)


def _entries(schema: Schema, columns: Sequence[Array], in_days: bool) -> tuple[Floats, str]:
    assert schema.entry is not None
    feature = schema.features[schema.entry]
    role = f"The entry {feature.name!r}"
    if feature.kind is not (Kind.DURATION if in_days else Kind.NUMERIC):
        wanted = "durations" if in_days else "numbers"
        raise DataError(f"{role} must hold {wanted}, as the time does, but is {feature.kind}.")
    return columns[schema.entry] / (TIME_UNITS["days"] if in_days else 1), role


def _refuse(is_bad: Array, kept: Array, numbers: Floats, rule: str) -> None:
    if len(bad := np.flatnonzero(is_bad)):
        row = np.flatnonzero(kept)[bad[0]] + 1
        raise DataError(f"{rule}, but data row {row:,} has {numbers[bad[0]]:g}.")


def refuse_target_among(
    schema: Schema, columns: Sequence[Array], target: TimedTarget, follow_up: FollowUp
) -> None:
    """A model that saw its own time or event would look perfect, and be of no use."""
    time = follow_up.time * (TIME_UNITS["days"] if follow_up.in_days else 1)
    parts = ("time", target.time.name, time), ("event", target.event.name, follow_up.event)
    for role, name, own in parts:
        for feature, column in zip(schema.features, columns, strict=True):
            is_copy = np.allclose(column[:50], own[:50], 1e-12, 0) and own.min() < own.max()
            if feature.name == name or (is_copy and np.allclose(column, own, 1e-12, 0)):
                raise DataError(
                    f"Column {feature.name!r} of X is the target's {role}, which is not known "
                    "beforehand. Drop it from X."
                )


def check_rivals(follow_up: FollowUp) -> None:
    """Cox's model learns only by comparing a row that has the event with others at risk then."""
    rivals = follow_up.at_risk(np.ones(len(follow_up.time)))[follow_up.event] - 1
    if len(rivals) and not rivals.any():
        raise DataError(
            "No event has another row at risk beside it, so there is nothing to compare. Is each "
            "row a stratum of its own, or its entry just before its time? An id belongs in groups."
        )


def matched_sets(follow_up: FollowUp) -> Integers | None:
    """Many small strata are groups, since a row that is held out alone has none to compare with."""
    numbers, distinct = pd.factorize(follow_up.stratum)
    return numbers if len(distinct) >= max(len(numbers) / _SMALL_STRATUM, _MANY_STRATA) else None


def horizons(times: Any, in_days: bool) -> Floats:
    """One time or several, at which a user asks for survival, in the unit of the model's."""
    given = pd.Series(list(times) if pd.api.types.is_list_like(times) else [times])
    numbers, are_durations = _times(given.rename("times"))
    if are_durations and not in_days:
        raise DataError("The model's times were plain numbers, so give times in the same unit.")
    if not len(numbers) or given.dtype.kind == "b" or not (numbers >= 0).all():
        raise DataError(f"times must be one or more numbers of zero or more, not {times!r}.")
    return numbers
