"""A time limit, shared out among the stages of a fit."""

import math

from pellucid.runtime.jit import Stopwatch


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
