"""Lets a learner leave a record of its steps, which costs nothing unless somebody wants one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_course: ContextVar[list[object] | None] = ContextVar("course", default=None)


@contextmanager
def recording(course: list[object]) -> Iterator[None]:
    """Append what is recorded inside the block to this list."""
    token = _course.set(course)
    try:
        yield
    finally:
        _course.reset(token)


def start_again() -> None:
    """Forget the steps so far, which led to no model that is kept."""
    if (course := _course.get()) is not None:
        course.clear()


def is_recording() -> bool:
    return _course.get() is not None


def record(make: Callable[..., object], *arguments: object) -> None:
    """The entry is made only if it is wanted."""
    if (course := _course.get()) is not None:
        course.append(make(*arguments))
