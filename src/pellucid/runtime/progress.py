"""Lets long work say what it is doing to whoever listens, without knowing who that is."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from pellucid.runtime.budget import check_budget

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
