"""Stops any fit that runs past its time, at its next report or check for an interruption."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_END: ContextVar[float | None] = ContextVar("end", default=None)


class OutOfTime(BaseException):
    """Not an `Exception`, so that, like Ctrl-C, it passes through code that mends errors."""


def check_budget() -> None:
    if (end := _END.get()) is not None and time.monotonic() > end:
        raise OutOfTime


@contextmanager
def budget(seconds: float) -> Iterator[None]:
    token = _END.set(time.monotonic() + seconds)
    try:
        yield
    finally:
        _END.reset(token)
