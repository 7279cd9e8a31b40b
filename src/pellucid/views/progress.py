"""Shows the progress of long work on a stream."""

import time
from typing import TextIO

_SECONDS_BETWEEN_LINES = 2.0


class ProgressLines:
    """A listener that writes a line for each new stage, and now and then within one."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._stages: set[str] = set()
        self._last_line = 0.0

    def __call__(self, stage: str, detail: str) -> None:
        now = time.monotonic()
        if stage not in self._stages or now - self._last_line > _SECONDS_BETWEEN_LINES:
            self._stages.add(stage)
            self._last_line = now
            print(progress_text(stage, detail), file=self._stream, flush=True)


def progress_text(stage: str, detail: str) -> str:
    return f"{stage} ({detail})" if detail else stage
