"""The order in which a comparison's models run, and the help that a first comparison gets.

After installing, compiling takes longer than all the fits. So when a kernel proves to be missing,
a second process fits each family to a few rows, from the last family to the first. This one
starts from the first, and finds more and more of its kernels in the cache.
"""

from contextlib import ExitStack
from typing import Self

import numpy as np

from pellucid.runtime.background import Task, in_background
from pellucid.runtime.jit import has_cache
from pellucid.runtime.progress import listening, when_compiling
from pellucid.workflows.comparing.cross_validation import CrossValidation
from pellucid.workflows.comparing.entrants import Entrant

# Those that take longest to compile, for the second process. The last four share the tree grower.
_LAST = ("riskscore", "brl", "compact", "rulefit", "forest", "tree", "boosting")
_ROWS, _CELLS = 500, 100_000  # at most, in the second process


class Schedule:
    """Hands out the entrants, inside its `with` block. Under a time limit they keep their order."""

    def __init__(
        self, validation: CrossValidation, entrants: list[Entrant], is_limited: bool, threads: int
    ) -> None:
        self.waiting = list(entrants) if is_limited else sorted(entrants, key=_place)
        self._validation, self._is_limited, self._may_start = validation, is_limited, threads > 1
        self._compiled: set[str] = set()  # families; the second process adds to them
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        self._stack.enter_context(listening(when_compiling(self._start)))
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def take(self) -> Entrant:
        """The next. What needs no compiling goes first, which leaves more of that to the other."""
        ready = (one for one in self.waiting if one.family in self._compiled)
        entrant = self.waiting[0] if self._is_limited else next(ready, self.waiting[0])
        self.waiting.remove(entrant)
        if entrant.family is not None:
            self._compiled.add(entrant.family)
        return entrant

    def _start(self) -> None:
        may_start, self._may_start = self._may_start, False
        if may_start and has_cache() and (tasks := self._small_fits()):
            self._stack.enter_context(in_background(tasks, self._compiled.add))

    def _small_fits(self) -> dict[str, Task]:
        """By family, on rows that span the targets, so that they need the same kernels."""
        sample, fold = self._validation.training.sample, self._validation.folds[-1]
        count = min(len(fold.train), _ROWS, _CELLS // len(sample.columns))
        ranks = np.linspace(0, len(fold.train) - 1, count, dtype=np.intp)
        some = np.sort(np.argsort(sample.y[fold.train])[ranks])
        rows, weight = fold.train[some], fold.train_weight[some]
        return {
            one.name: one.on_one_thread().fitting(self._validation, rows, weight)
            for one in reversed(self.waiting)
            if one.name == one.family and one.family not in self._compiled
        }


def _place(entrant: Entrant) -> int:
    return _LAST.index(entrant.family) if entrant.family in _LAST else -1
