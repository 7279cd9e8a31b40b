"""Holds BLAS to one thread, since the order of its sums depends on how many it has."""

import functools
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import ThreadpoolController

_controller = functools.cache(ThreadpoolController)  # finding the libraries takes milliseconds
_lock, _limit = threading.Lock(), ExitStack()
_holders = 0


@contextmanager
def single_threaded() -> Iterator[None]:
    """The setting is the whole process's, so of overlapping blocks the last one restores it."""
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
