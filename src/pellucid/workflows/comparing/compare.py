"""`compare`, which checks its arguments once for all models, and the choice among its results."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from pellucid.algorithms.folds import usual_objective
from pellucid.data.copies import Copies, with_counts
from pellucid.data.description import Recoding
from pellucid.data.encoding import level_codes
from pellucid.data.frames import as_frame, as_series
from pellucid.data.preparation import Declarations, counted_rows, prepare
from pellucid.data.schema import Schema
from pellucid.data.screening import screened
from pellucid.data.survival import has_two_columns
from pellucid.data.targets import looks_like_classes
from pellucid.data.training import Training
from pellucid.estimators import parameters
from pellucid.estimators.base import Estimator
from pellucid.estimators.parameters import MEAN_OBJECTIVES, TIMED_OBJECTIVES, regression_loss
from pellucid.evaluation.evaluate import evaluate_outcomes
from pellucid.evaluation.metrics import metrics
from pellucid.evaluation.survival.metrics import HARRELL
from pellucid.inspection.complexity import Complexity
from pellucid.losses.base import Loss
from pellucid.losses.ordinal import Ordinal
from pellucid.model import Model
from pellucid.render.text.layout import aligned, counted, frame_text, percent, rounded, visible
from pellucid.runtime import checks
from pellucid.runtime.arrays import Integers
from pellucid.runtime.errors import ParameterError, PellucidError, PellucidWarning, suggestion, warn
from pellucid.runtime.limits import MAX_FOLDS
from pellucid.runtime.progress import showing
from pellucid.wording.notebook import html_view
from pellucid.workflows.comparing.cross_validation import (
    CrossValidation,
    class_loss,
    indexable,
    random_folds,
    rows_of,
    standard_error,
    time_folds,
)
from pellucid.workflows.comparing.entrants import CONSTANT, READABLE, entrants
from pellucid.workflows.comparing.trials import Trial, check_client, run_trials, run_trials_on_dask

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from pellucid.render.charts.description import Chart

_PARTS = [part.name for part in fields(Complexity)]
_CLEARLY = 2  # standard errors
_BESIDE = ("AUC", "accuracy", "R²", "deviance explained", HARRELL)

_DECLARED = (
    "feature_types",
    "special_values",
    "monotone_constraints",
    "exposure",
    "offset",
    "positive_class",
    "grades",
    "strata",
    "entry",
)


class Comparison:
    """Every model's loss on the same held-out folds. It keeps the table, in order to refit.

    Attributes
    ----------
    results : DataFrame
        A line for each ``model``, best first: its ``role``, ``loss`` and ``standard_error``, a
        usual metric or two, its ``gain`` over the constant as a share of the best model's, its
        ``size`` in items and the parts of its complexity, its ``seconds`` for a fit, its
        ``status``, any ``note``, and its ``family``. Sizes and times are medians over the folds.
        The status is "done", "failed", "unsuited" or "out of time". The standard error is that of
        the mean over held-out rows, or groups, and ignores the variation between fits.
    loss : str
        What the loss is.
    best : str
        The model of the lowest loss, readable or not.
    chosen : str
        The smallest readable model within one standard error of the best, or if there is none, the
        best readable one. With `max_items`, the best readable one that keeps to it. Only those that
        clearly beat a constant count; else it is "constant".
    """

    def __init__(
        self, validation: CrossValidation, trials: list[Trial], method: str, budget: int | None
    ) -> None:
        self._validation, self._method, self.loss = validation, method, validation.loss_name
        self._trials, self._budget = {trial.entrant.name: trial for trial in trials}, budget
        self._refitted: dict[str, Model] = {}
        self._passed_over: list[str] = []  # why better models within the budget were not chosen
        frame = pd.DataFrame([self._line(trial) for trial in trials])
        saved = frame["loss"][0] - frame["loss"]  # the constant is first
        frame["gain"] = saved / (saved.max() or np.nan)
        last = ["size", *_PARTS, "seconds", "status", "note", "family"]
        frame = frame[[*frame.columns.drop(last), *last]]
        self.results = frame.sort_values(["loss", "size"], kind="stable", ignore_index=True)
        self.best = self.results["model"][0]
        self._bar = self.results["loss"][0] + self.results["standard_error"][0]
        self.chosen = self._choice()

    def _choice(self) -> str:
        readable = self.results[self.results["role"] == READABLE].dropna(subset="loss")
        useful = readable.loc[[self._beats_constant(name) for name in readable["model"]]]
        if self._budget is not None:
            small = useful[useful["size"] <= self._budget]
            return next(filter(self._keeps_to_budget, small["model"]), CONSTANT)
        near = useful[useful["loss"] <= self._bar].sort_values("size", kind="stable")
        return [*near["model"], *useful["model"], CONSTANT][0]

    def _keeps_to_budget(self, name: str) -> bool:
        """On all rows, where a model that chooses its own size tends to be larger than in folds."""
        assert self._budget is not None
        try:
            with warnings.catch_warnings(action="ignore", category=PellucidWarning):  # said before
                items = self.refit(name).complexity().items
        except PellucidError as error:
            self._passed_over.append(f"{name} could not be fitted on all rows: {error}")
            return False
        if items > self._budget:
            self._passed_over.append(f"{name} has {items:,} items when it is fitted on all rows.")
        return items <= self._budget

    def _beats_constant(self, name: str) -> bool:
        """Row by row, since most of a weak signal's standard error is noise that both share."""
        predictions = (self._trials[one].expected for one in (name, CONSTANT))
        (own, influence), (constant, others) = (
            self._validation.judged(self._validation.outcomes(one))
            for one in predictions
            if one is not None
        )
        return constant - own > _CLEARLY * standard_error(influence - others)

    def _line(self, trial: Trial) -> dict[str, Any]:
        line: dict[str, Any] = {"model": trial.entrant.name, "role": trial.entrant.role}
        line |= {"status": trial.status, "note": trial.note, "family": trial.entrant.family}
        if trial.expected is None:
            return line
        found = self._validation.outcomes(trial.expected)
        loss, influence = self._validation.judged(found)
        figures = {"loss": loss, "standard_error": standard_error(influence)}
        # Each fold has a constant of its own, so a ranking of all rows would be meaningless.
        shown = found.with_constant() if trial.entrant.name == CONSTANT else found
        figures |= {name: one for name, one in metrics(shown).items() if name in _BESIDE}
        parts = pd.DataFrame(
            [asdict(one) for one in trial.complexities], columns=_PARTS, dtype=float
        )
        figures |= dict(parts.median()) | {"size": parts["items"].median()}
        return line | figures | {"seconds": np.median(trial.seconds)}

    def refit(self, model: str | None = None) -> Model:
        """The chosen model, or the one of ours that `model` names, fitted on all rows."""
        name = self.chosen if model is None else model
        if name not in self._trials:
            raise ParameterError(f"No model is named {name!r}. {suggestion(name, self._trials)}")
        entrant, sample = self._trials[name].entrant, self._validation.training.sample
        if name == CONSTANT:
            raise ParameterError(
                "The constant was chosen, and it is no Model. Name one, as in refit('ebm') or "
                "pellucid fit --model ebm."
            )
        if entrant.unsuited or not isinstance(entrant.estimator, Estimator):
            raise ParameterError(
                f"{name!r} gives no Model: {entrant.unsuited or 'it is not ours'}."
            )
        if name not in self._refitted:
            fit = entrant.fitting(self._validation, np.arange(len(sample.y)), sample.weight)
            self._refitted[name] = fit().model_
        return self._refitted[name]

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw each model's loss against its items, with a curve through a family's sizes.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw. By default, a new figure.
        """
        from pellucid.render.charts.figure import draw

        return draw(self._chart(), ax)

    def _chart(self) -> "Chart":
        from pellucid.render.charts.evaluation import comparison_chart

        return comparison_chart(self.results, self.loss, self.chosen, self._bar, self._budget)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write HTML to `path`: loss against items, and then the chosen model, refitted."""
        from pellucid.render.page.report import comparison_section, write_comparison

        compared = comparison_section(
            self._chart(), self._brief, self._verdict, self._notes, self._calls
        )
        if (predicted := self._trials[self.chosen].expected) is None or self.chosen == CONSTANT:
            return write_comparison(path, compared, None)
        fitted, found = self.refit()._fitted, self._validation.outcomes(predicted)
        recode = _recoding(self._validation.training, fitted.schema)
        held_out = evaluate_outcomes(fitted, recode(self._validation.held_out), found)
        write_comparison(path, compared, (fitted, held_out, recode(self._validation.training)))

    @cached_property
    def _verdict(self) -> list[str]:
        return [f"{self.chosen} {self._reason()}", *self._cost(), *self._passed_over, self._method]

    def _reason(self) -> str:
        limit = "" if self._budget is None else f" of at most {counted(self._budget, 'item')}"
        if self.chosen == CONSTANT:
            if not (self.results["role"].eq(READABLE) & self.results["loss"].notna()).any():
                return "is chosen, as no readable model finished."
            return f"is chosen, as no readable model{limit} clearly beats it."
        if limit:
            is_best = self.chosen == self.best
            return f"is the best readable model{limit}{', and the best of all' * is_best}."
        if self.chosen == self.best:
            return "is the best, and no smaller model is within one standard error of it."
        if self.results.set_index("model")["loss"][self.chosen] > self._bar:
            return (
                f"is the best readable model, but none is within one standard error of {self.best}."
            )
        return f"is the smallest readable model within one standard error of the best, {self.best}."

    def _cost(self) -> list[str]:
        """Of the choice, against the best."""
        lines = self.results.set_index("model")
        own, best, constant = (lines["loss"][one] for one in (self.chosen, self.best, CONSTANT))
        if own <= best or (self.chosen == CONSTANT and self._budget is None):
            return []
        said = f"Its {self.loss} is {rounded(own)}, against {rounded(best)} for {self.best}"
        if self.chosen == CONSTANT:
            return [f"{said}."]
        gain = percent(lines["gain"][self.chosen])
        return [f"{said} and {rounded(constant)} for a constant: it keeps {gain} of the gain."]

    @property
    def _curves(self) -> list[str]:
        """A line for each family that was tried at several sizes."""
        done = self.results.dropna(subset="loss").drop_duplicates(["family", "size"])
        cells = [
            [str(family), *(f"{one.size:,g}: {rounded(one.loss)}" for one in own.itertuples())]
            for family, own in done.sort_values("size").groupby("family")
            if len(own) > 1
        ]
        if not cells:
            return []
        columns = max(map(len, cells))
        lines = aligned([one + [""] * (columns - len(one)) for one in cells], [False] * columns)
        return ["", f"Items, and the {self.loss} with so many:", *lines]

    @property
    def _brief(self) -> pd.DataFrame:
        hidden = [*_PARTS, "status", "note", "family"]
        done = self.results.dropna(subset="loss").drop(columns=hidden).round({"gain": 3})
        names = {"loss": self.loss, "standard_error": "standard error", "size": "items"}
        return done.rename(columns=names)

    @property
    def _calls(self) -> pd.DataFrame:
        """How to fit each of our models that finished."""
        done = (self._trials[name].entrant for name in self._brief["model"])
        lines = [
            (one.name, f"comparison.refit({one.name!r})", one.flags)
            for one in done
            if isinstance(one.estimator, Estimator)
        ]
        return pd.DataFrame(lines, columns=["model", "in Python", "on the command line"])

    @property
    def _notes(self) -> list[str]:
        """Why models did not finish, and the warnings of the two that the verdict names."""
        noted = self.results[self.results["note"] != ""]
        noted = noted[noted["status"].ne("done") | noted["model"].isin([self.chosen, self.best])]
        return [
            f"{one.model}{'' if one.status == 'done' else f' ({one.status})'}: {one.note}"
            for one in noted.itertuples()
        ]

    def __repr__(self) -> str:
        lines = [*frame_text(self._brief), "", *self._verdict, *self._notes, *self._curves]
        return "\n".join(map(visible, lines))

    def _repr_html_(self) -> str:
        return html_view([*self._verdict, *self._notes, *self._curves[1:]], self._brief)


def compare(
    X: Any,
    y: Any,
    *,
    models: Sequence[str] | None = None,
    estimators: Mapping[str, Any] | None = None,
    max_items: int | None = None,
    task: Literal["classification", "regression"] | None = None,
    loss: Literal["brier", "log_loss", "error"] | None = None,
    positive_class: Any = None,
    grades: Any = None,
    objective: str | None = None,
    tweedie_power: float | None = None,
    exposure: str | None = None,
    offset: str | None = None,
    strata: str | None = None,
    entry: str | None = None,
    n_folds: int = 5,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    feature_types: Any = None,
    special_values: Any = None,
    monotone_constraints: Any = None,
    min_samples_bin: Any = None,
    time_limit: float | None = None,
    client: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = -1,
    verbose: bool = True,
) -> Comparison:
    """Cross-validate every family that suits the task, and name the simplest that is good enough.

    Parameters
    ----------
    X, y : table and array-like
        If `y` is two columns, a time and an event, the objective is "cox".
    models : list of str, optional
        Families, by the names that ``--model`` takes. By default all. Compact models and risk
        scores are tried at several sizes, and beside them or with `max_items`, so are trees.
    estimators : dict, optional
        Unfitted estimators of your own, by name. Another library's counts as a black box. Ours take
        the options below where you left them unset. Without ``models``, one that has a family's
        name takes that family's place.
    max_items : int, optional
        Choose the best model that has at most so many items, also once it is fitted on all rows.
    task : {"classification", "regression"}, optional
        By default text, booleans and two distinct numbers are classes.
    loss : {"brier", "log_loss", "error"}, default "brier"
        For classes. Log loss is harsh on trees and rules, whose probabilities can be zero. A
        quantity is judged by its objective.
    positive_class, grades, min_samples_bin, strata, entry
        As for the estimators.
    objective, tweedie_power, exposure, offset, feature_types, special_values, monotone_constraints
        As for the estimators. A family that cannot take one is left out, and the results say so.
        Under "ordinal", such a family takes the grades as plain classes.
    n_folds : int, default 5
        Up to 100.
    groups : array-like, optional
        Rows of one group stay in one fold.
    time : array-like, optional
        Each row's date or number. Each fold then trains on the periods before the one it tests.
    sample_weight : array-like, optional
    time_limit : float, optional
        Seconds for all the folds. Models that cannot finish in their share are left out. Compiling
        and the final refit do not count. It cannot be combined with `client`.
    client : distributed.Client, optional
        Run the fits side by side on its workers, each of which gets a copy of the table.
    random_state : int, generator or None, default 0
    n_jobs : int, default -1
        Threads for each fit. With more than one, a first comparison after installing also
        compiles in a second process, which ends with the call.
    verbose : bool, default True
        Report progress on standard error.
    """
    given = dict(locals())
    seconds = None if time_limit is None else checks.number("time_limit", time_limit, 0.001)
    budget = None if max_items is None else checks.whole_number("max_items", max_items, 1)
    threads = parameters.thread_count(n_jobs)
    if client is not None:
        check_client(client, seconds)
    if objective is None and has_two_columns(y):
        objective = given["objective"] = TIMED_OBJECTIVES[0]
    labels = indexable(y) if objective in TIMED_OBJECTIVES else as_series(y, "y", as_frame(X).rows)
    if (is_graded := objective == Ordinal.name) and task == "regression":
        raise ParameterError("objective='ordinal' is for grades, which are classes.")
    if grades is not None and not is_graded:
        raise ParameterError("grades needs objective='ordinal'.")
    for_quantities = [None if is_graded else objective, tweedie_power, exposure]
    classify = _is_classification("classification" if is_graded else task, labels, for_quantities)
    if positive_class is not None and (is_graded or not classify):
        raise ParameterError("positive_class is for classes, not for grades or a quantity.")
    whole = _cross_validation(indexable(X), labels, classify, given)
    classes = 0 if whole.training.classes is None else len(whole.training.classes)
    found = entrants(models, estimators, classes, _shared_parameters(given, whole.training), budget)
    with showing(verbose):
        if client is None:
            trials = run_trials(whole, found, seconds, threads)
        else:
            trials = run_trials_on_dask(whole, found, client)
    method = "time-ordered" if time is not None else "stratified" if groups is None else "grouped"
    folds, rows = counted(len(whole.folds), f"{method} fold"), counted(len(whole.y), "row")
    source = f"From {folds} of {rows}"
    if whole.objective.is_estimated:
        whole = _with_common_dispersion(whole, trials)
        source += f", with a dispersion of {rounded(whole.objective.dispersion)} for all"
    return Comparison(whole, trials, f"{source}.", budget)


def _shared_parameters(given: dict[str, Any], training: Training) -> dict[str, Any]:
    """The parameters for all of our estimators."""
    names = [
        name for name in (*_DECLARED, "tweedie_power", "min_samples_bin") if given[name] is not None
    ]
    # Forests have the default objective, without the parameter.
    names += ["objective"] * (given["objective"] not in (None, "squared_error"))
    shared = {name: given[name] for name in (*names, "random_state", "n_jobs")}
    grades = training.classes if given["objective"] == Ordinal.name else None
    if grades is not None and len(grades) == 2:  # so that constraints speak of the higher
        shared["positive_class"] = grades.tolist()[1]
    return shared


def _cross_validation(
    X: Any, labels: Any, classify: bool, given: dict[str, Any]
) -> CrossValidation:
    count = checks.whole_number("n_folds", given["n_folds"], 2, MAX_FOLDS)
    if given["time"] is not None and given["groups"] is not None:
        raise ParameterError("Folds go by groups or by time. Pass one of them.")
    training, copies, warned = _prepared(X, labels, given, classify)
    is_timed = training.sample.follow_up is not None
    rows = counted_rows(X, labels, given["sample_weight"], given["exposure"], is_timed)
    objective = _objective(training, given["objective"], given["tweedie_power"])
    parameters.check_offset(training, Ordinal() if training.upper_grade else objective)
    if given["time"] is None:
        rng = parameters.generator(given["random_state"])
        folds = random_folds(training, copies, count, rng)
    else:
        moments = as_series(given["time"], "time", len(labels)).iloc[rows]
        folds = time_folds(training, moments, count)
    return CrossValidation(
        X if len(rows) == len(labels) else rows_of(X, rows),
        rows_of(labels, rows),
        training,
        objective,
        class_loss(given["loss"], classify),
        folds,
        warned,
    )


def _is_classification(task: Any, labels: Any, for_quantities: list[Any]) -> bool:
    if task not in (None, "classification", "regression"):
        raise ParameterError(f"task must be 'classification' or 'regression', not {task!r}.")
    is_quantity = any(one is not None for one in for_quantities)
    if task == "classification" and is_quantity:
        raise ParameterError("objective and exposure are for a quantity, not for classes.")
    return task == "classification" or (
        task is None and not is_quantity and looks_like_classes(labels)
    )


def _prepared(
    X: Any, labels: Any, given: dict[str, Any], classify: bool
) -> tuple[Training, Copies, set[str]]:
    """The whole table's faults are raised, and its warnings given, once."""
    declared = Declarations(classify, **{name: given[name] for name in _DECLARED})
    name = given["objective"]
    declared = replace(declared, graded=name == Ordinal.name, timed=name in TIMED_OBJECTIVES)
    with warnings.catch_warnings(record=True, action="always") as caught:
        training = prepare(X, labels, given["sample_weight"], given["groups"], None, declared)
        screened(training, copies := Copies(training))
    for one in caught:
        warn(str(one.message), one.category)
    return with_counts(training, copies), copies, {str(one.message) for one in caught}


def _objective(training: Training, name: str | None, power: float | None) -> Loss:
    if training.classes is not None:
        return usual_objective(training, shares=True)
    if power is not None and name != "tweedie":
        raise ParameterError("tweedie_power needs objective='tweedie'.")
    given = {} if power is None else {"tweedie_power": power}
    offered = MEAN_OBJECTIVES + TIMED_OBJECTIVES
    return regression_loss(training, offered, objective=name or "squared_error", **given)


def _with_common_dispersion(whole: CrossValidation, trials: list[Trial]) -> CrossValidation:
    """Deviances compare only under one. The least is the best model's, and nearest to the noise."""
    held = (whole.outcomes(one.expected) for one in trials if one.expected is not None)
    losses = (whole.objective.renewed(one.y, one.scores, one.evidence, 0.0) for one in held)
    return replace(whole, objective=min(losses, key=lambda one: one.dispersion))


def _recoding(training: Training, schema: Schema) -> Recoding:
    """To the schema of a model of the same table, which may name fewer levels."""
    codes: dict[int, Integers] = {}
    for at, (old, new) in enumerate(zip(training.schema.features, schema.features, strict=True)):
        if old.kind.has_levels:
            known = level_codes(new, np.arange(len(old.levels)), list(old.levels))
            codes[at] = np.append(known, [new.missing_code, new.unseen_code]).astype(np.int32)
    return Recoding(schema, (), codes)
