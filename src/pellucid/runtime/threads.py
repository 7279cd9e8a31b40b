"""Shares work among threads so that the result never depends on their number."""

import functools
import itertools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Self, TypeVar

from threadpoolctl import ThreadpoolController

from pellucid.runtime.progress import check_budget

Item = TypeVar("Item")
Result = TypeVar("Result")

# Below this, handing rows to another thread costs more than it saves. It also bounds how far a
# float32 sum over one block can drift.
BLOCK_ROWS = 65_536


def row_blocks(rows: int) -> list[tuple[int, int]]:
    """Near-equal (start, stop) ranges, fixed by the number of rows alone."""
    count = max(1, -(-rows // BLOCK_ROWS))
    return list(itertools.pairwise(rows * block // count for block in range(count + 1)))


_CLOSED: ContextVar[threading.Event | None] = ContextVar("closed", default=None)


def check_interrupt() -> None:
    """Ctrl-C reaches only the main thread, so a long task in a worker asks here now and then."""
    check_budget()
    check_abandoned()


def check_abandoned() -> None:
    """Stop a worker whose results nobody waits for any more."""
    if (closed := _CLOSED.get()) and closed.is_set():
        raise KeyboardInterrupt


class Workers:
    """Threads that last as long as one `with` block, so none is left behind for a fork."""

    def __init__(self, count: int = 1) -> None:
        self._count = count
        self._closed = closed = threading.Event()
        self._pool = ThreadPoolExecutor(max(count - 1, 1), initializer=lambda: _CLOSED.set(closed))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._pool.shutdown(cancel_futures=True)

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Apply `function` to each item. The caller works too; results keep the items' order."""
        check_budget()  # only the caller knows its budget, and the others may take every item

        def apply(item: Item) -> Result:
            check_interrupt()
            return function(item)

        if self._count == 1 or len(items) == 1:
            return [apply(item) for item in items]
        results: dict[int, Result] = {}
        waiting = iter(list(enumerate(items)))

        def drain() -> None:
            try:
                for position, item in waiting:
                    results[position] = apply(item)
            finally:
                list(waiting)  # after Ctrl-C or an error, leave the others nothing more to start

        others = [self._pool.submit(drain) for _ in range(min(self._count, len(items)) - 1)]
        drain()
        for other in others:
            if not other.cancel():  # one that has not begun may be queued behind this very thread
                other.result()
        return [results[position] for position in range(len(items))]


_controller = functools.cache(ThreadpoolController)  # finding the libraries takes milliseconds
_lock, _limit = threading.Lock(), ExitStack()
_holders = 0


def _renew_lock() -> None:
    """A thread that held it at a fork does not exist in the child."""
    global _lock
    _lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


@contextmanager
def single_threaded() -> Iterator[None]:
    """Hold BLAS to one thread, since the order of its sums depends on how many it has.

    The setting is the whole process's, so of overlapping blocks the last one restores it.
    """
    global _holders
    with _lock:
        if not _holders:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limit.close()


def shared_if_long(
    function: Callable[[Item], Result], items: Sequence[Item], rows: int, threads: int
) -> list[Result]:
    """As `Workers.map`, but in this thread for a table too short to be worth starting others."""
    if threads == 1 or rows <= BLOCK_ROWS:
        check_interrupt()
        return [function(item) for item in items]
    with Workers(threads) as workers:
        return workers.map(function, items)
