"""Lets long work say what it is doing to whoever listens, and stops it when its time is up."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import TextIO

COMPILING = "Compiling"
Listener = Callable[[str, str], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def report(stage: str, detail: str = "") -> None:
    """Announce the current stage of work and how far it has come."""
    if stage != COMPILING:  # which must not be broken off
        check_budget()
    listener = _listener.get()
    if listener is not None:
        listener(stage, detail)


def relay(stage: str, detail: str) -> Listener:
    """A listener that passes on the reports of a part of this stage as the stage's own."""
    outer = _listener.get() or (lambda *_: None)
    return lambda own, more: outer(own, more) if own == COMPILING else outer(stage, detail)


def when_compiling(action: Callable[[], None]) -> Listener:
    """A listener that passes on every report, and acts on each of compilation."""
    outer = _listener.get() or (lambda *_: None)

    def listener(stage: str, detail: str) -> None:
        outer(stage, detail)
        if stage == COMPILING:
            action()

    return listener


def is_heard() -> bool:
    return _listener.get() is not None


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send the reports made inside the block to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


_END: ContextVar[float | None] = ContextVar("end", default=None)


class OutOfTime(BaseException):
    """Not an `Exception`, so that, like Ctrl-C, it passes through code that mends errors."""


def check_budget() -> None:
    if (end := _END.get()) is not None and time.monotonic() > end:
        raise OutOfTime


@contextmanager
def budget(seconds: float) -> Iterator[None]:
    """Stop work that runs past this time, at its next report or check for an interruption."""
    token = _END.set(time.monotonic() + seconds)
    try:
        yield
    finally:
        _END.reset(token)


_SECONDS_BETWEEN_LINES = 2.0


class ProgressLines:
    """A listener that writes a line for each new stage, and now and then within one."""

    def __init__(self, stream: TextIO, every_stage: bool = True) -> None:
        """Without `every_stage`, quick work that compiles nothing passes in silence."""
        self._stream, self._every_stage = stream, every_stage
        self._stages: set[str] = set()
        self._last_line, self._last_text = 0.0, ""

    def __call__(self, stage: str, detail: str) -> None:
        now = time.monotonic()
        self._last_line = self._last_line or now
        is_news = stage not in self._stages and (self._every_stage or stage == COMPILING)
        self._stages.add(stage)
        is_due = now - self._last_line > _SECONDS_BETWEEN_LINES and stage != COMPILING
        if (is_news or is_due) and (text := progress_text(stage, detail)) != self._last_text:
            self._last_line, self._last_text = now, text
            print(text, file=self._stream, flush=True)


def progress_text(stage: str, detail: str) -> str:
    return f"{stage} ({detail})" if detail else stage


def showing(verbose: bool) -> AbstractContextManager[None]:
    """Report slow work on standard error, unless something else is listening already."""
    if verbose and not is_heard():
        return listening(ProgressLines(sys.stderr, every_stage=False))
    return nullcontext()
