"""The models in a comparison, and the run of each through the folds, in its share of the time."""

import math
import time
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags

from pellucid.data.options import is_list
from pellucid.estimators.base import Estimator, Regressor
from pellucid.estimators.families import FAMILIES
from pellucid.estimators.parameters import TIMED_OBJECTIVES
from pellucid.estimators.sharing import SharedFits, sharing
from pellucid.forms.output import Output
from pellucid.inspection.complexity import Complexity
from pellucid.losses.classes import LogLoss
from pellucid.losses.ordinal import Ordinal
from pellucid.runtime.arrays import Floats, Integers
from pellucid.runtime.deadline import stopwatch
from pellucid.runtime.errors import Notes, ParameterError, UnseenLevelWarning, suggestion
from pellucid.runtime.progress import OutOfTime, budget, check_budget, listening, relay, report
from pellucid.workflows.comparing.cross_validation import CrossValidation, Fold

CONSTANT = "constant"
READABLE, BLACK_BOX, BASELINE = "readable", "black box", "baseline"
# Under a time limit, those that tell most for their time go first.
_FIRST = ("ebm", "boosting", "lasso", "tree")

_SHARES = 3  # of the time that is left, a model may take so many equal shares


class _Sizes(NamedTuple):
    """The numbers of items at which a family is tried, and the parameter that limits them."""

    parameter: str
    usual: tuple[int, ...]
    least: int = 1


_SIZED = {
    "compact": _Sizes("max_items", (5, 10, 20, 40)),
    "riskscore": _Sizes("max_items", (3, 5, 10)),
    "tree": _Sizes("max_leaf_nodes", (4, 8, 16, 32), least=2),
}
_REACH = 2.5  # a budget is tried as a size, up to this many times a family's largest
_FROM_AN_EBM = ("ebm", "compact")  # the families that share a fold's


@dataclass(frozen=True, eq=False)
class Entrant:
    name: str
    role: str
    estimator: Any
    unsuited: str = ""  # why it cannot take part
    family: str | None = None  # if it is one of ours as it comes, or at another size

    @property
    def flags(self) -> str:
        """Those by which `pellucid fit` takes its family and size, if it has a family."""
        if self.family is None or self.family == self.name:
            return "" if self.family is None else f"--model {self.family}"
        parameter = _SIZED[self.family].parameter
        return f"--model {self.family} --set {parameter}={getattr(self.estimator, parameter)}"

    def fitted(self, validation: CrossValidation, rows: Integers, weight: Floats) -> Any:
        options: dict[str, Any] = {}
        if validation.training.sample.sample_weight is not None:
            options["sample_weight"] = weight
        groups = validation.training.groups
        if isinstance(self.estimator, Estimator) and groups is not None:
            options["groups"] = groups[rows]
        return clone(self.estimator).fit(*validation.rows(rows), **options)


def entrants(
    models: Any, own: Any, classes: int, shared: dict[str, Any], budget: int | None
) -> list[Entrant]:
    """`shared` has the parameters that the user gave for all of our families.

    `classes` is their number, or zero for a quantity.
    """
    names = list(FAMILIES) if models is None else list(models) if is_list(models) else [models]
    for name in names:
        if str(name) not in FAMILIES:
            raise ParameterError(f"Unknown model {name!r}. {suggestion(name, FAMILIES)}")
    ordered = sorted(set(names), key=[*_FIRST, *FAMILIES].index)
    found = [_of_family(name, classes, shared) for name in ordered]
    found = [one for one in found if one.estimator is not None or models is not None]
    if own is not None and not isinstance(own, Mapping):
        raise ParameterError("estimators must be a dict of estimators by name.")
    # Programs may already call an estimator of their own what a later family is called.
    taken = {CONSTANT, *ordered} - ({"compact", "riskscore"} if models is None else set())
    for name, estimator in (own or {}).items():
        if str(name) in taken or not hasattr(estimator, "fit"):
            raise ParameterError(f"{name!r} must be a new name, for an estimator.")
        found = [one for one in found if one.name != str(name)]
        found.append(_suited(str(name), clone(estimator), shared))
    return _with_sizes(found, budget)


def _of_family(name: str, classes: int, shared: dict[str, Any]) -> Entrant:
    kind = FAMILIES[name].classifier if classes else FAMILIES[name].regressor
    if kind is None:
        return Entrant(name, READABLE, None, "it learns only classes", name)
    if classes > 2 and not get_tags(kind()).classifier_tags.multi_class:
        return Entrant(name, READABLE, None, "it learns only two classes", name)
    return replace(_suited(name, kind(), shared), family=name)


def _with_sizes(found: list[Entrant], budget: int | None) -> list[Entrant]:
    """Further sizes come last, so a time limit drops them first; but the budget's own come first.

    A tree chooses its own size, so it gets others only in a comparison that is about size.
    """
    sized = [one for one in found if one.family in _SIZED and not one.unsuited]
    if budget is None and all(one.family == "tree" for one in sized):
        return found
    first, last = list[Entrant](), list[Entrant]()
    names = {one.name for one in found}
    for entrant in sized:
        (parameter, usual, least), own = _SIZED[entrant.name], entrant.estimator.get_params()
        asked = [budget] if budget and least <= budget <= _REACH * usual[-1] else []
        for size in sorted({*usual, *asked} - {own[parameter]}):
            estimator = clone(entrant.estimator).set_params(**{parameter: size})
            if (name := f"{entrant.name}-{size}") not in names:
                other = replace(entrant, name=name, estimator=estimator)
                (first if size == budget else last).append(other)
    return [*first, *found, *last]


def _suited(name: str, estimator: Any, shared: dict[str, Any]) -> Entrant:
    """One of ours takes the shared parameters, apart from those that the user set on it."""
    role = _role(estimator)
    if not isinstance(estimator, Estimator):
        is_timed = shared.get("objective") in TIMED_OBJECTIVES
        return Entrant(name, role, estimator, "it is not known to give hazard ratios" * is_timed)
    objective, own = shared.get("objective"), estimator.get_params()
    if isinstance(estimator, Regressor) and objective not in (None, *estimator._objectives):
        return Entrant(name, role, estimator, f"it has no objective {objective!r}")
    if objective == Ordinal.name:  # a family without grades takes them as plain classes
        idle = ["positive_class"] if "grades" in own else ["objective", "grades"]
        shared = {key: one for key, one in shared.items() if key not in idle}
    if is_list(own.get("quantile")):
        return Entrant(name, role, estimator, "it predicts several quantiles")
    if lacking := sorted(shared.keys() - own.keys()):
        return Entrant(name, role, estimator, f"it takes no {lacking[0]}")
    return Entrant(name, role, with_defaults(estimator, shared))


def with_defaults(estimator: Estimator, values: Mapping[str, Any]) -> Estimator:
    """The estimator, with these values for the parameters that its user left unset."""
    own, usual = estimator.get_params(), type(estimator)().get_params()
    unset = {key: one for key, one in values.items() if repr(own[key]) == repr(usual[key])}
    return estimator.set_params(**unset)


def _role(estimator: Any) -> str:
    return READABLE if isinstance(estimator, Estimator) and estimator._is_readable else BLACK_BOX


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
    validation: CrossValidation, entrants: list[Entrant], time_limit: float | None
) -> list[Trial]:
    end, trials = time.monotonic() + (time_limit or math.inf), [_constant(validation)]
    shared = [SharedFits() for _ in validation.folds]
    for number, entrant in enumerate(entrants):
        if entrant.unsuited:
            trials.append(_unsuited(entrant))
            continue
        left = len({one.family or one.name for one in entrants[number:] if not one.unsuited})
        seconds = (end - time.monotonic()) * min(_SHARES / left, 1)
        trials.append(_guarded(validation, Trial(entrant), seconds, shared))
    return trials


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
        fitted = trial.entrant.fitted(validation, fold.train, fold.train_weight)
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
        trials, shared = [Trial(entrants[at]) for at in job[0]], SharedFits()
        for trial in trials:
            if isinstance(trial.entrant.estimator, Estimator):
                trial.entrant.estimator.set_params(n_jobs=1)  # on this task's own copy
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
