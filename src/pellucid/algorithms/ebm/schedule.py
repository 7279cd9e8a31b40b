"""The boosting loop: rounds over the terms under a falling threshold, stopped by validation.

Each round visits the terms in shuffled order, and a term steps only while its gain beats the
threshold. Strong terms get many steps and noise gets none, as in greedy boosting, at the cost
of one pass over the rows for each visit. Gains and losses below are in units of noise.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pellucid.algorithms.ebm.bags import Bags
from pellucid.algorithms.ebm.grids import Grid
from pellucid.runtime.arrays import Array
from pellucid.runtime.deadline import Deadline
from pellucid.runtime.progress import report

MOST_ROUNDS = 300
LEAST_THRESHOLD = 1e-3

# The threshold's factor for a round, and the level above which it applies. It falls slowly only
# near the noise, where the order of the steps matters.
NEAR_NOISE = 30.0
DECAYS = ((0.3, 300.0), (0.55, NEAR_NOISE), (0.85, 0.0))

SMOOTHING_FADES_ABOVE = 20.0

# A term whose last gain was under this share of the threshold sits out a few rounds.
RESTING_BELOW, LONGEST_REST = 0.85, 5

# Stop after a few rounds without a new best if the loss has clearly risen, or after more if not.
SHORT_PATIENCE, LONG_PATIENCE = 4, 10
CLEAR_CHANGE = 5.0


@dataclass(frozen=True)
class Stage:
    """The terms that are boosted together, and how."""

    name: str
    grids: Sequence[Grid]
    rate: float
    smoothing: float = 0.0  # each round's share of a full smoothing step
    least_gain: float = 0.0  # a stage that lowers the loss by less is undone


@dataclass(frozen=True)
class _Checkpoint:
    round: int
    loss: float
    tables: dict[Grid, Array]


def boost(bags: Bags, stage: Stage, rng: np.random.Generator, deadline: Deadline) -> None:
    """Boost until the validation loss stops falling, and leave the bags at the best round."""
    start = best = _checkpoint(bags, stage, 0)
    agenda = _Agenda(bags, stage, deadline)
    for number in range(1, MOST_ROUNDS + 1):
        if agenda.threshold <= LEAST_THRESHOLD * bags.noise or deadline.passed():
            break
        report(stage.name, f"round {number}")
        agenda.run_round(rng)
        bags.refresh()
        if bags.loss < best.loss - bags.negligible:
            best = _checkpoint(bags, stage, number)
        elif agenda.threshold < NEAR_NOISE * bags.noise and _has_stalled(bags, best, number):
            break
    worthwhile = start.loss - best.loss >= stage.least_gain * bags.noise
    bags.restore((best if worthwhile else start).tables)


def _checkpoint(bags: Bags, stage: Stage, number: int) -> _Checkpoint:
    return _Checkpoint(number, bags.loss, {grid: bags.tables[grid].copy() for grid in stage.grids})


def _has_stalled(bags: Bags, best: _Checkpoint, number: int) -> bool:
    has_risen = bags.loss + bags.negligible > best.loss + CLEAR_CHANGE * bags.noise
    return number - best.round >= (SHORT_PATIENCE if has_risen else LONG_PATIENCE)


class _Agenda:
    """The threshold, and for each output of each term, whether it is due for a visit."""

    def __init__(self, bags: Bags, stage: Stage, deadline: Deadline) -> None:
        self._bags, self._stage, self._deadline = bags, stage, deadline
        self._tasks = [(grid, output) for grid in stage.grids for output in range(bags.outputs)]
        self._gain = np.zeros(len(self._tasks))
        self._rounds_rested = np.zeros(len(self._tasks), np.intp)
        self._smoothing_owed = 0.0
        self.threshold = np.inf  # a first look, in which nothing steps
        self._visit(np.arange(len(self._tasks)), 0.0)
        self.threshold = float(self._gain.max(initial=0.0))

    def run_round(self, rng: np.random.Generator) -> None:
        noise = self._bags.noise
        self.threshold *= next(decay for decay, above in DECAYS if self.threshold > above * noise)
        smoothing = self._smoothing(min(1.0, SMOOTHING_FADES_ABOVE * noise / self.threshold))
        self._rounds_rested += 1
        due = (self._gain > RESTING_BELOW * self.threshold) | (self._rounds_rested >= LONGEST_REST)
        self._visit(rng.permutation(np.flatnonzero(due | bool(smoothing))), smoothing)

    def _smoothing(self, strength: float) -> float:
        """This round's smoothing step, saved up until it is worth a visit to every term.

        All terms get it together. If promising terms got it sooner, each bag would follow the
        other bags' gains, and so its own validation rows.
        """
        self._smoothing_owed += strength * self._stage.smoothing
        if self._smoothing_owed < self._stage.smoothing:
            return 0.0
        owed, self._smoothing_owed = self._smoothing_owed, 0.0
        return owed

    def _visit(self, due: Array, smoothing: float) -> None:
        self._rounds_rested[due] = 0
        pace = self.threshold, self._stage.rate, smoothing
        for task in due.tolist():
            if self._deadline.passed():
                return
            grid, output = self._tasks[task]
            self._gain[task] = self._bags.visit(grid, output, *pace)
