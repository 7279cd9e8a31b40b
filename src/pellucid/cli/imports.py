"""Shortens a command's imports, which take most of its time on a small table."""

import gc
import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from pellucid.runtime.garbage import collecting_later

# scikit-learn imports it first of all, for functions that we do not call. It would take a fifth of
# a small fit's time.
_PUT_OFF = "scipy.stats"


@contextmanager
def importing() -> Iterator[None]:
    """Put a command's first imports in this block."""
    stand_in = _StandIn(_PUT_OFF)
    sys.modules.setdefault(_PUT_OFF, stand_in)
    try:
        with collecting_later():
            yield
            gc.freeze()
            gc.unfreeze()  # which takes all that was imported as old, without a search
    finally:
        stand_in.withdraw()  # SciPy imports the real one when code first says `scipy.stats`


class _StandIn(ModuleType):
    """Satisfies an import, and makes way for the real module if anything is asked of it."""

    def withdraw(self) -> None:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]

    def __getattr__(self, name: str) -> Any:
        self.withdraw()
        return getattr(importlib.import_module(self.__name__), name)
