"""The one way that kernels are compiled, cached and timed."""

import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

from pellucid.runtime.progress import COMPILING, report

Function = TypeVar("Function", bound=Callable[..., Any])

# numba's cache watches only a kernel's own file. Kernels call helpers from that file and from
# lanes.py alone, so adding the latter's digest to their names keeps the cache true.
_LANES_DIGEST = hashlib.sha256(Path(__file__).with_name("lanes.py").read_bytes()).hexdigest()[:8]
# Kernels allocate nothing, so they need no reference counts (`_nrt`), which are atomic and slow.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def kernel(function: Function) -> Function:
    """Compile on first call, release the GIL, and cache on disk if any folder is writable."""
    function.__qualname__ += f"_{_LANES_DIGEST}"
    try:
        return cast(Function, numba.njit(nogil=True, cache=True, **_OPTIONS)(function))
    except RuntimeError:
        return cast(Function, numba.njit(nogil=True, **_OPTIONS)(function))


def helper(function: Function) -> Function:
    """Let kernels in the same file call this function."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


class Stopwatch(event.Listener):
    """Counts seconds of work, leaving out compilation, which it reports as progress."""

    def __init__(self) -> None:
        self._started = self._paused = time.monotonic()
        self._depth = 0

    def on_start(self, _: object) -> None:
        if self._depth == 0:
            report(COMPILING, "only the first time on this machine")
            self._paused = time.monotonic()
        self._depth += 1

    def on_end(self, _: object) -> None:
        self._depth -= 1
        if self._depth == 0:
            self._started += time.monotonic() - self._paused

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started


@contextmanager
def stopwatch() -> Iterator[Stopwatch]:
    """Time the work inside the block."""
    with event.install_listener("numba:compile", Stopwatch()) as watch:
        yield watch
