"""The run of each model through the folds, in its share of the time or on a cluster."""

import math
import time
import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pellucid.estimators.base import Estimator
from pellucid.estimators.sharing import SharedFits, sharing
from pellucid.forms.output import Output
from pellucid.inspection.complexity import Complexity
from pellucid.losses.classes import LogLoss
from pellucid.losses.ordinal import Ordinal
from pellucid.runtime.arrays import Floats, Integers
from pellucid.runtime.deadline import stopwatch
from pellucid.runtime.errors import Notes, ParameterError, UnseenLevelWarning
from pellucid.runtime.progress import OutOfTime, budget, check_budget, listening, relay, report
from pellucid.workflows.comparing.cross_validation import CrossValidation, Fold
from pellucid.workflows.comparing.entrants import BASELINE, CONSTANT, Entrant
from pellucid.workflows.comparing.schedule import Schedule

_SHARES = 3  # of the time that is left, a model may take so many equal shares
_FROM_AN_EBM = ("ebm", "compact")  # the families that share a fold's


@dataclass(eq=False)
class Trial:
    entrant: Entrant
    expected: Floats | None = None  # for every fold's test rows in turn, if all folds were run
    complexities: list[Complexity] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)  # that a fit would take by itself
    status: str = "done"
    note: str = ""
    quickest: float = math.inf  # the fewest seconds that a fold really took

    def fail(self, error: Exception) -> None:
        self.status, self.note = "failed", f"{type(error).__name__}: {error}"


def run_trials(
    validation: CrossValidation, entrants: list[Entrant], time_limit: float | None, threads: int
) -> list[Trial]:
    """The constant's, and then the entrants' in their order."""
    end = time.monotonic() + (time_limit or math.inf)
    shared = [SharedFits() for _ in validation.folds]
    trials = {one: _unsuited(one) for one in entrants if one.unsuited}
    suited = [one for one in entrants if not one.unsuited]
    with Schedule(validation, suited, time_limit is not None, threads) as schedule:
        while schedule.waiting:
            left = len({one.family or one.name for one in schedule.waiting})
            seconds = (end - time.monotonic()) * min(_SHARES / left, 1)
            entrant = schedule.take()
            trials[entrant] = _guarded(validation, Trial(entrant), seconds, shared)
    return [_constant(validation), *(trials[one] for one in entrants)]


def _constant(validation: CrossValidation) -> Trial:
    sample, parts = validation.training.sample, []
    exposure, outputs = validation.training.exposure(sample), validation.objective.outputs
    for fold in validation.folds:
        if validation.training.schema.offset is not None:
            parts.append(_shifted_offset(validation, fold))
            continue
        y = sample.y[fold.train]
        share = fold.train_weight / (fold.train_weight @ exposure[fold.train])
        rate = share @ y if outputs == 1 else np.bincount(y.astype(np.intp), share, outputs)
        parts.append(exposure[fold.test, None] * rate)
    return Trial(Entrant(CONSTANT, BASELINE, None), np.concatenate(parts), [Complexity()], [0.0])


def _shifted_offset(validation: CrossValidation, fold: Fold) -> Floats:
    """The predictions of the offset, with the best intercept and any cuts."""
    training = validation.training
    loss = validation.objective if training.classes is None else LogLoss()
    y, offset = training.sample.y, training.offset(training.sample)
    if training.upper_grade is not None:
        loss = Ordinal.of_shares(y, training.sample.weight, training.upper_grade)
        loss = loss.renewed(y[fold.train], offset[fold.train, None], fold.train_weight, free=1)
    constant = loss.best_constant(y[fold.train], offset[fold.train], fold.train_weight)
    return Output(loss).mean(offset[fold.test, None] + constant)


def _guarded(
    validation: CrossValidation, trial: Trial, seconds: float, shared: list[SharedFits]
) -> Trial:
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            with budget(seconds):
                trial.expected = _through_folds(validation, trial, seconds, shared)
        except OutOfTime:
            trial.status, trial.note = "out of time", f"it had {max(seconds, 0):.3g} s"
        except Exception as error:  # whatever one model does, the others must go on
            trial.fail(error)
    trial.note = trial.note or _first_note(
        validation, [(str(one.message), one.category) for one in caught]
    )
    return trial


def _first_note(validation: CrossValidation, warned: list[tuple[str, type[Warning]]]) -> str:
    # A level that is only in a test fold is nothing that the user did.
    told = (
        text
        for text, kind in warned
        if issubclass(kind, UserWarning) and kind is not UnseenLevelWarning
    )
    return next((note for note in told if note not in validation.warned), "")


def _through_folds(
    validation: CrossValidation, trial: Trial, seconds: float, shared: list[SharedFits]
) -> Floats:
    parts = []
    for number, fold in enumerate(validation.folds, 1):
        check_budget()
        if trial.seconds and trial.quickest * len(validation.folds) > seconds:
            raise OutOfTime  # it cannot finish, and others can use the time
        stage = f"Comparing {trial.entrant.name}", f"fold {number} of {len(validation.folds)}"
        report(*stage)
        with listening(relay(*stage)):
            parts.append(_one_fold(validation, trial, fold, shared[number - 1]))
    return np.concatenate(parts)


def _one_fold(validation: CrossValidation, trial: Trial, fold: Fold, shared: SharedFits) -> Floats:
    """Its predictions. Its time and size are added to the trial's."""
    saved = shared.saved
    with stopwatch() as watch, sharing(shared if trial.entrant.family in _FROM_AN_EBM else None):
        fitted = trial.entrant.fitting(validation, fold.train, fold.train_weight)()
        trial.seconds.append(watch.seconds + shared.saved - saved)
        trial.quickest = min(trial.quickest, watch.seconds)
    if isinstance(fitted, Estimator):
        trial.complexities.append(fitted.model_.complexity())
    return _expected(fitted, validation, fold.test)


def _expected(fitted: Any, validation: CrossValidation, rows: Integers) -> Floats:
    """(rows, outputs). A class that a fold's training rows lacked gets a probability of zero."""
    X, classes = validation.rows(rows)[0], validation.training.classes
    if classes is None:
        found = np.asarray(fitted.predict(X), float).reshape(len(rows), 1)
    else:
        found, place = np.zeros((len(rows), len(classes))), classes.tolist().index
        found[:, [place(label) for label in fitted.classes_.tolist()]] = fitted.predict_proba(X)
    if not np.isfinite(found).all():
        raise ValueError("it predicted NaN or infinity")
    return found[:, 1:] if found.shape[1] == 2 else found


def check_client(client: Any, time_limit: float | None) -> None:
    if not callable(getattr(client, "nthreads", None)):
        raise ParameterError(f"client must be a distributed.Client, not {client!r}.")
    if time_limit is not None:
        raise ParameterError(
            "time_limit shares out the time of one machine, so it cannot be used with a client."
        )


def run_trials_on_dask(
    validation: CrossValidation, entrants: list[Entrant], client: Any
) -> list[Trial]:
    """Each fold of each model is a task on one of Dask's threads; those that share an EBM, one."""
    from pellucid.cluster.blocks import call_each

    def run(job: tuple[list[int], int]) -> list[Trial]:
        trials, shared = [Trial(entrants[at].on_one_thread()) for at in job[0]], SharedFits()
        for trial in trials:
            try:
                trial.expected = _one_fold(validation, trial, validation.folds[job[1]], shared)
            except Exception as error:  # whatever one model does, the others must go on
                trial.fail(error)
        return trials

    suited = [at for at, one in enumerate(entrants) if not one.unsuited]
    together = [at for at in suited if entrants[at].family in _FROM_AN_EBM]
    teams = [together] * bool(together) + [[at] for at in suited if at not in together]
    jobs = [(team, fold) for team in teams for fold in range(len(validation.folds))]
    report("Comparing", f"{len(suited) * len(validation.folds)} fits on the cluster")
    done: dict[int, list[tuple[Trial, Notes]]] = {at: [] for at in suited}
    for (team, _), (trials, notes) in zip(jobs, call_each(client, run, jobs), strict=True):
        for at, trial in zip(team, trials, strict=True):
            done[at].append((trial, notes))
    return [_constant(validation)] + [
        _unsuited(one) if one.unsuited else _joined(validation, one, done[at])
        for at, one in enumerate(entrants)
    ]


def _joined(
    validation: CrossValidation, entrant: Entrant, folds: list[tuple[Trial, Notes]]
) -> Trial:
    if failed := [one for one, _ in folds if one.expected is None]:
        return replace(failed[0], entrant=entrant)
    return Trial(
        entrant,
        np.concatenate([one.expected for one, _ in folds if one.expected is not None]),
        [size for one, _ in folds for size in one.complexities],
        [seconds for one, _ in folds for seconds in one.seconds],
        note=_first_note(
            validation, [one[:2] for _, notes in folds for one in notes.found.values()]
        ),
    )


def _unsuited(entrant: Entrant) -> Trial:
    return Trial(entrant, status="unsuited", note=entrant.unsuited)
