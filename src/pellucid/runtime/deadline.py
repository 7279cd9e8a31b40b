"""Times a fit without its compilation, and shares a time limit out among its stages."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from numba.core import event

from pellucid.runtime.progress import COMPILING, report


class Stopwatch(event.Listener):
    """Counts seconds of work, leaving out compilation, which it reports as progress."""

    def __init__(self) -> None:
        self._started = self._paused = time.monotonic()
        self._depth = 0

    def on_start(self, _: object) -> None:
        if self._depth == 0:
            self._paused = time.monotonic()
            report(COMPILING, "only the first time for each kind of model")
        self._depth += 1

    def on_end(self, _: object) -> None:
        if self._depth == 1:
            self._started += time.monotonic() - self._paused
        self._depth = max(self._depth - 1, 0)  # another thread may have begun before this watch

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started


@contextmanager
def stopwatch() -> Iterator[Stopwatch]:
    """Time the work inside the block."""
    with event.install_listener("numba:compile", Stopwatch()) as watch:
        yield watch


class Deadline:
    """Says when a stage must end, and remembers whether any stage had to."""

    def __init__(self, watch: Stopwatch, limit: float | None) -> None:
        self._watch = watch
        self._limit = self._stage_end = math.inf if limit is None else limit
        self.was_reached = False

    def allow(self, share: float) -> None:
        """Give the next stage this share of the time that is left."""
        now = self._watch.seconds
        self._stage_end = now + share * (self._limit - now)

    def passed(self) -> bool:
        late = self._stage_end < math.inf and self._watch.seconds >= self._stage_end
        self.was_reached |= late
        return late
