"""The errors and warnings that users can catch, and the wording that their messages share."""

import difflib
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType
from typing import TypeVar

_PACKAGE = f"{Path(__file__).parent.parent}{os.sep}"

# Takes the place of `warnings.warn` inside `noting`.
WARNING_SINK: ContextVar[Callable[[str, type[Warning]], None] | None] = ContextVar(
    "warning_sink", default=None
)


class PellucidError(ValueError):
    """A mistake that the caller can mend. The message says how."""


class DataError(PellucidError):
    """A table, file, target or weight cannot be used as it is."""


class NoRowsError(DataError):
    """No row counts, which is no fault in one part of a larger table."""


class FileError(DataError):
    """The message starts with the file that is at fault."""


class ParameterError(PellucidError):
    """An argument is invalid, or cannot be combined with another."""


class ModelFileError(PellucidError):
    """A model file is damaged, foreign, or from a newer release."""


class PellucidWarning(UserWarning):
    """The work went on, but its result may not be what the caller meant."""


class UnseenLevelWarning(PellucidWarning):
    """Rows hold levels that the model did not meet in training."""


class OutOfRangeWarning(PellucidWarning):
    """Rows hold values far outside those of training, such as a new code or a slip."""


class IdColumnWarning(PellucidWarning):
    """A column looks like an id, which a learner leaves out.

    That is judged by its name, and by how many of its values differ. To keep the column, give its
    kind in ``feature_types``.
    """


class LeakWarning(PellucidWarning):
    """One column alone predicts the target almost perfectly."""


class ConvergenceWarning(PellucidWarning):
    """A fit stopped before it settled."""


class CorrelationWarning(PellucidWarning):
    """A column was set freely, though real rows tie it to another."""


def warn(message: str, category: type[Warning] = PellucidWarning) -> None:
    """Warn, pointing at the first line outside this package."""
    if sink := WARNING_SINK.get():
        return sink(message, category)
    frame: FrameType | None = sys._getframe()
    depth = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, depth = frame.f_back, depth + 1
    warnings.warn(message, category, stacklevel=depth)


def listing(values: Iterable[object], most: int = 5) -> str:
    """Quote the first few values, and count the rest."""
    quoted = [repr(value) for value in values]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def suggestion(name: object, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists some."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    parts = str(name).casefold().split(",")
    if parts[1:] and all(part.strip() in by_folded for part in parts):
        return "Give each name by itself, not joined by commas."
    close = difflib.get_close_matches(str(name).casefold(), by_folded, n=1)
    if close:
        return f"Did you mean {by_folded[close[0]]!r}?"
    return f"Choose from {listing(by_folded.values(), most=10)}."


Part = TypeVar("Part")

_ELSEWHERE = " That is in one part of the table, and others have the like."


@dataclass
class Notes:
    """The first warning on each subject, and the number of parts that gave one."""

    found: dict[str, tuple[str, type[Warning], int]] = field(default_factory=dict)

    def __add__(self, other: "Notes") -> "Notes":
        both = other.found | self.found
        for subject in self.found.keys() & other.found.keys():
            message, category, parts = both[subject]
            both[subject] = message, category, parts + other.found[subject][2]
        return Notes(both)

    def give(self, say: Callable[[str, type[Warning]], None] = warn) -> None:
        for message, category, parts in self.found.values():
            say(message.removesuffix(_ELSEWHERE) + _ELSEWHERE if parts > 1 else message, category)


@contextmanager
def noting() -> Iterator[Notes]:
    """Hold back our warnings. Unlike `catch_warnings`, this leaves other threads alone."""
    notes = Notes()

    def note(message: str, category: type[Warning]) -> None:
        subject = re.sub(r"\b(line|row) [\d,]+", "", message.partition(": ")[0])
        notes.found.setdefault(subject, (message, category, 1))

    token = WARNING_SINK.set(note)
    try:
        yield notes
    finally:
        WARNING_SINK.reset(token)


def noted_once(parts: Iterator[Part]) -> Iterator[Part]:
    """Pass the parts on, and at the end give the warnings from making them."""
    gathered = Notes()
    while True:
        with noting() as notes:
            part = next(parts, None)
        gathered += notes
        if part is None:
            return gathered.give()
        yield part
