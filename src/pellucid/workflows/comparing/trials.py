"""Runs each model through the folds, within its share of the time."""

import math
import time
import warnings
from dataclasses import dataclass, field

import numpy as np

from pellucid.estimators.base import Estimator
from pellucid.inspection.complexity import Complexity
from pellucid.runtime.arrays import Floats
from pellucid.runtime.budget import OutOfTime, budget, check_budget
from pellucid.runtime.errors import UnseenLevelWarning
from pellucid.runtime.jit import stopwatch
from pellucid.runtime.progress import listening, relay, report
from pellucid.workflows.comparing.entrants import BASELINE, CONSTANT, Entrant, expected
from pellucid.workflows.comparing.task import Task

_SHARES = 3  # of the time that is left, a model may take so many equal shares


@dataclass(eq=False)
class Trial:
    entrant: Entrant
    expected: Floats | None = None  # for every fold's test rows in turn, if all folds were run
    complexities: list[Complexity] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    status: str = "done"
    note: str = ""


def run_trials(task: Task, entrants: list[Entrant], time_limit: float | None) -> list[Trial]:
    end, trials = time.monotonic() + (time_limit or math.inf), [_constant(task)]
    for number, entrant in enumerate(entrants):
        if entrant.unsuited:
            trials.append(Trial(entrant, status="unsuited", note=entrant.unsuited))
            continue
        left = sum(not one.unsuited for one in entrants[number:])
        seconds = (end - time.monotonic()) * min(_SHARES / left, 1)
        trials.append(_guarded(task, Trial(entrant), seconds))
    return trials


def _constant(task: Task) -> Trial:
    sample, parts = task.training.sample, []
    exposure, outputs = task.training.exposure(sample), task.objective.outputs
    for fold in task.folds:
        y, share = (
            sample.y[fold.train],
            fold.train_weight / (fold.train_weight @ exposure[fold.train]),
        )
        rate = share @ y if outputs == 1 else np.bincount(y.astype(np.intp), share, outputs)
        parts.append(exposure[fold.test, None] * rate)
    return Trial(Entrant(CONSTANT, BASELINE, None), np.concatenate(parts), [Complexity()], [0.0])


def _guarded(task: Task, trial: Trial, seconds: float) -> Trial:
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            with budget(seconds):
                trial.expected = _through_folds(task, trial, seconds)
        except OutOfTime:
            trial.status, trial.note = "out of time", f"it had {max(seconds, 0):.3g} s"
        except Exception as error:  # whatever one model does, the others must go on
            trial.status, trial.note = "failed", f"{type(error).__name__}: {error}"
    # A level that is only in a test fold is nothing that the user did.
    told = (one for one in caught if one.category is not UnseenLevelWarning)
    notes = (str(one.message) for one in told if issubclass(one.category, UserWarning))
    trial.note = trial.note or next((note for note in notes if note not in task.warned), "")
    return trial


def _through_folds(task: Task, trial: Trial, seconds: float) -> Floats:
    entrant, parts = trial.entrant, []
    for number, fold in enumerate(task.folds, 1):
        check_budget()
        if min(trial.seconds, default=0) * len(task.folds) > seconds:
            raise OutOfTime  # it cannot finish, and others can use the time
        stage = f"Comparing {entrant.name}", f"fold {number} of {len(task.folds)}"
        report(*stage)
        with listening(relay(*stage)), stopwatch() as watch:
            fitted = entrant.fitted(task, fold.train, fold.train_weight)
            trial.seconds.append(watch.seconds)
        parts.append(expected(fitted, task, fold.test))
        if isinstance(fitted, Estimator):
            trial.complexities.append(fitted.model_.complexity())
    return np.concatenate(parts)
