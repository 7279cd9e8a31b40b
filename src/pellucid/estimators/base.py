"""What all estimators do alike, and a fit from start to end. A learner adds only `_learn`."""

import math
import sys
import warnings
from collections.abc import Collection
from contextlib import nullcontext
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, clone, is_classifier
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from pellucid.adapter import TakesTables, decision_scores, feature_importances, regression_score
from pellucid.algorithms.banding import BandLimits, banded_hints
from pellucid.algorithms.finishing.bands import with_bands
from pellucid.algorithms.finishing.centring import with_events
from pellucid.algorithms.finishing.finish import Finished, finished, made_private
from pellucid.algorithms.finishing.noise import noise_of_fit
from pellucid.algorithms.folds import usual_objective
from pellucid.algorithms.learning import Learning, Lesson, Task
from pellucid.algorithms.offsets import net_of_offset
from pellucid.algorithms.outliers.targets import uncapped, with_capped_targets
from pellucid.algorithms.own_parameters import learned_in_turns
from pellucid.data.copies import Copies
from pellucid.data.description import Recoding, described, lost_levels
from pellucid.data.frames import is_dask, refuse_dask
from pellucid.data.preparation import Declarations, prepare
from pellucid.data.schema import Schema
from pellucid.data.screening import screened
from pellucid.data.shares import in_pieces
from pellucid.data.training import MIN_ROWS, TEACHING_ROWS, Hints, Seen, Training
from pellucid.estimators import parameters
from pellucid.estimators.parameters import custom_loss, regression_loss
from pellucid.evaluation.stability import with_histograms
from pellucid.forms.additive import Additive
from pellucid.forms.fitted import Fitted, Form, Record, Validation
from pellucid.forms.noise import Noise
from pellucid.forms.output import Output
from pellucid.losses.base import Loss
from pellucid.losses.custom import CheckedLoss
from pellucid.losses.ordinal import Ordinal
from pellucid.losses.registry import OBJECTIVES, STORED, usual_loss
from pellucid.model import Model
from pellucid.runtime import checks, recording
from pellucid.runtime.arrays import Array, Floats
from pellucid.runtime.deadline import stopwatch
from pellucid.runtime.errors import ParameterError
from pellucid.runtime.parts import Parts
from pellucid.runtime.progress import ProgressLines, listening
from pellucid.runtime.threads import Workers

if TYPE_CHECKING:
    from pellucid.cluster.preparation import DaskTraining

_NOT_RECORDED = ("n_jobs", "verbose")  # they do not change the model
_Learned = Learning | tuple[Form, Validation | None]  # a learner without notes may give a pair


class TableEstimator(TakesTables):
    """One that has parameters, some of which declare what its columns are."""

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's arguments untouched, as scikit-learn asks."""
        for name in arguments.keys() - {"self"}:
            setattr(self, name, arguments[name])

    @classmethod
    @cache
    def _get_param_names(cls) -> list[str]:
        """scikit-learn reads the constructor's signature anew at each `get_params`."""
        return list(super()._get_param_names())

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle from an earlier release lacks the newer parameters, which get their defaults."""
        super().__setstate__(vars(type(self)()) | state)

    def _given(self, names: Collection[str]) -> dict[str, Any]:
        """Those of these parameters that this class has."""
        return {name: value for name, value in self.get_params().items() if name in names}

    def _declarations(self, classify: bool) -> Declarations:
        return Declarations(classify, **self._given(Declarations.__annotations__))


class Estimator(TableEstimator):
    """A scikit-learn estimator that ends in a `Model`."""

    _is_readable = True  # or else it is a yardstick, which a comparison never chooses
    _learns_on_dask = False
    _has_lines = False  # which reach beyond the training rows
    _wants_bands = False  # for its terms, from its residuals
    _is_taught = False  # whether textbooks work it through on tiny tables
    model_: Model

    @property
    def _wants_caps(self) -> bool:
        """Whether the model is to be learned with its wild targets capped."""
        return False

    @property
    def _scores_are_final(self) -> bool:
        """Whether they are balanced already, and have no effect of a thin bin's own."""
        return False

    def _objective(self, training: Training) -> Loss:
        raise NotImplementedError

    def _learn(
        self, training: Training, objective: Loss, rng: np.random.Generator, workers: Workers
    ) -> _Learned:
        raise NotImplementedError

    def _freedom(self, form: Form) -> float | None:
        """The degrees of freedom that it spent, if it can tell. They stand in for held-out rows."""
        return None

    def _check_for_dask(self, eval_set: Any) -> None:
        """Refuse what cannot work there, before a row is read."""

    def _learn_on_dask(self, table: "DaskTraining", objective: Loss) -> _Learned:
        raise NotImplementedError

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, eval_set: Any = None
    ) -> Self:
        """Learn a model and keep it as ``model_``.

        Parameters
        ----------
        X : pandas, polars or pyarrow table, or array
            Numbers, text, booleans, dates and gaps, as they are. The EBM, GAM and lasso also take
            a Dask DataFrame, with Dask series of the same partitions for what follows.
        y : array-like of shape (rows,)
            For objective "cox", two columns: the time, and whether the event ended it. The time may
            be a duration. The event may be 1 and 0, booleans, or plain words such as "yes" and
            "no". Codes such as 1 and 2 are refused, since either might be the event.
        sample_weight : array-like of shape (rows,), optional
            How much each row matters. Zero leaves it out. In a table of counts, the counts.
        groups : array-like of shape (rows,), optional
            Rows of one group, such as one patient's, stay together in every internal split.
        eval_set : (X, y) or (X, y, sample_weight), optional
            Rows that decide when to stop, in place of the internal folds. For a learner without
            rounds, they choose its size, penalty or smoothness. Copies of training rows are left
            out of them.

        Notes
        -----
        `y`, `sample_weight` and `groups` are matched to the rows by position, and not by index.

        scikit-learn's searches keep `groups` for their own splitter. To pass it on to the fit too,
        call ``sklearn.set_config(enable_metadata_routing=True)`` and the estimator's
        ``set_fit_request(groups=True)``.

        Dask's ``from_map`` and ``from_delayed`` turn decimals and date objects into text, unless
        its setting ``dataframe.convert-string`` is off.
        """
        rng = parameters.generator(self.random_state)
        threads = parameters.thread_count(self.n_jobs)
        declared = self._declarations(is_classifier(self))
        with listening(ProgressLines(sys.stderr)) if self.verbose else nullcontext():
            if self._learns_on_dask and is_dask(X):
                self._fit_on_dask((X, y, sample_weight, groups), eval_set, declared, rng, threads)
                return self
            training = prepare(X, y, sample_weight, groups, eval_set, declared)
            _warn_of_column_vector(y)
            return self._fit_in_memory(training, rng, threads)

    def _fit_in_memory(self, given: Training, rng: np.random.Generator, threads: int) -> Self:
        objective = self._checked_objective(given)
        training, notes = screened(given, Copies(given, threads))
        training, recode = self._described(training, rng, threads)
        seen = Seen.of(recode.of(given.sample), notes)
        self.model_ = Model(self._fit_described(training, objective, seen, rng, threads))
        return self

    def _described(
        self, training: Training, rng: np.random.Generator, threads: int
    ) -> tuple[Training, Recoding]:
        """With ranges noted and rare levels pooled; and the way to give other rows its codes."""
        # No textbook works through a model's predictions, however few they are.
        rows = len(training.sample.y) if training.sample.predicted is None else math.inf
        training = replace(training, min_rows=self._min_rows(rows))
        recode = described(training, Parts(training), threads)
        return in_pieces(recode(training), rng), recode

    def _fit_described(
        self,
        training: Training,
        objective: Loss,
        seen: Seen,
        rng: np.random.Generator,
        threads: int,
    ) -> Fitted:
        """Cap and learn; find the bands and a regression's noise; finish and assemble."""
        capped, learning, objective = self._learn_capped(training, objective, rng, threads)
        learning = self._with_bands(learning, Task.in_memory(capped, threads), objective)
        learning = uncapped(learning, capped, training, objective)
        form, validation, _ = learning
        noise = noise_of_fit(training, objective, form, validation, self._freedom(form))
        seen = seen._replace(notes=seen.notes + lost_levels(training.schema))
        task = Task.in_memory(training, threads)
        return self._completed(learning, task, capped.hints, objective, seen, noise)

    def _fit_for_scores(
        self,
        training: Training,
        objective: Loss,
        seen: Seen,
        rng: np.random.Generator,
        threads: int,
    ) -> Fitted:
        """A model that scores as that of `_fit_described` does, but that nobody may be shown."""
        _, learning, objective = self._learn_capped(training, objective, rng, threads)
        task = Task.in_memory(training, threads)
        done = finished(learning, task, objective, self._scores_are_final)
        return self._assembled(training, objective, done, seen)

    def _learn_capped(
        self, training: Training, objective: Loss, rng: np.random.Generator, threads: int
    ) -> tuple[Training, Learning, Loss]:
        """What the learner was given and gave back, and the loss with any estimated parameters."""
        with stopwatch(), Workers(threads) as workers:
            capped = net_of_offset(training, objective)
            if self._wants_caps:
                capped = with_capped_targets(capped, objective, workers, has_lines=self._has_lines)
            hints = self._settled_hints(capped, Parts(capped), objective.simplest)
            capped = replace(capped, hints=hints)
            turn = partial(self._turn, capped, workers=workers)
            return capped, *learned_in_turns(turn, self._freedom, capped, objective, rng)

    def _turn(
        self, training: Training, objective: Loss, rng: np.random.Generator, workers: Workers
    ) -> Learning:
        """Of several, a record of the learner's steps keeps the last."""
        recording.start_again()
        learning = Learning(*self._learn(training, objective, rng, workers))
        recording.record(Lesson, training, objective, learning.form)
        return learning

    def _settled_hints(
        self, training: Training, parts: Parts[Training], objective: Loss
    ) -> tuple[Hints, ...]:
        """With the bands and the directions that were left to the target."""
        return banded_hints(training, parts, objective, self._band_limits(training))

    def _with_bands(self, learning: Learning, task: Task, objective: Loss) -> Learning:
        form, validation, _ = learning
        if not self._wants_bands or not isinstance(form, Additive):
            return learning
        return learning._replace(form=with_bands(form, validation, task, objective))

    def _completed(
        self,
        learning: Learning,
        task: Task,
        hints: tuple[Hints, ...],
        objective: Loss,
        seen: Seen,
        noise: Noise | None = None,
    ) -> Fitted:
        """The last steps of a fit, wherever the rows are. The learner had these `hints`."""
        done = made_private(
            finished(learning, task, objective, self._scores_are_final, noise), task
        )
        fitted = _with_directions(self._assembled(task.training, objective, done, seen), hints)
        return with_histograms(fitted, task.parts, task.training.min_rows)

    def _fit_on_dask(
        self,
        given: tuple[Any, Any, Any, Any],
        eval_set: Any,
        declared: Declarations,
        rng: np.random.Generator,
        threads: int,
    ) -> None:
        from pellucid.cluster import blocks, preparation  # only a Dask frame may import Dask

        _check_objective_for_dask(str(getattr(self, "objective", None)), declared)
        self._check_for_dask(eval_set)
        with blocks.current_client(threads) as client:
            seed = int(rng.integers(2**63))
            rows, held = preparation.shuffle_table(client, given, eval_set, declared, seed)
            if len(rows.sizes) == 1 and held is None:  # a worker can fit that by itself
                fresh = clone(self)
                alone = rows.blocks().first(lambda block: fresh._fit_in_memory(block, rng, 1))
                self.__dict__.update(vars(alone) | self.get_params())
                return
            table = preparation.prepare(rows, held, self._min_rows(math.inf))
            del rows, held  # so that the workers can free whatever the blocks do not share
            self.model_ = Model(self._fit_blocks(table))

    def _fit_blocks(self, table: "DaskTraining") -> Fitted:
        """As `_fit_described`, but without a regression's noise."""
        objective = self._checked_objective(table.outline)
        capped = table.net_of_offset(objective)
        if self._wants_caps:
            capped = capped.capped(objective, self._has_lines)
        hinted = capped.with_hints(self._settled_hints(capped.outline, capped.blocks, objective))
        learning = Learning(*self._learn_on_dask(hinted, objective))
        learning = self._with_bands(learning, hinted.task, objective)
        if capped is not table:
            learning = learning._replace(form=with_events(learning.form, table.blocks))
        return self._completed(learning, table.task, hinted.outline.hints, objective, table.seen)

    def _band_limits(self, training: Training) -> dict[int, BandLimits]:
        given = self.get_params()
        return parameters.band_limits(training, given.get("max_bins"), given.get("min_samples_bin"))

    @property
    def _max_bins(self) -> Any:
        """For the columns that have no limit of their own."""
        return (type(self)() if parameters.has_columns(self.max_bins) else self).max_bins

    def _min_rows(self, rows: float) -> int:
        given = self.get_params().get("min_samples_bin")
        if not (given is None or parameters.has_columns(given) or parameters.is_share(given)):
            return parameters.row_count(given)
        return 1 if self._is_taught and rows <= TEACHING_ROWS and given is None else MIN_ROWS

    @property
    def _is_timed(self) -> bool:
        return OBJECTIVES.get(str(getattr(self, "objective", None)), Loss).is_timed

    def _checked_objective(self, training: Training) -> Loss:
        objective = self._objective(training)
        parameters.check_offset(training, objective)
        has_many_classes = objective.link.has_classes and objective.outputs > 1
        if has_many_classes and any(hints.direction for hints in training.hints):
            raise ParameterError(
                "monotone_constraints need two classes or a regression: with more classes, "
                "there is no one score to rise or fall."
            )
        return objective

    def _assembled(self, training: Training, objective: Loss, done: Finished, seen: Seen) -> Fitted:
        options = {
            name: one for name, one in self.get_params().items() if name not in _NOT_RECORDED
        }
        record = Record(
            type(self).__name__,
            seen.rows,
            parameters.plain(options),
            done.validation,
            notes=seen.notes + done.notes,
            fingerprint=seen.fingerprint,
        )
        output = Output(objective, training.target, training.classes, hazard=done.hazard)
        if isinstance(objective, CheckedLoss):
            output = replace(output, loss=usual_loss(objective.link), custom_loss=objective.metric)
        return Fitted(done.schema, done.form, output, record, done.noise)

    @property
    def _model(self) -> Model:
        check_is_fitted(self)
        return self.model_

    def __sklearn_is_fitted__(self) -> bool:
        """A fit that was broken off may have left other attributes."""
        return hasattr(self, "model_")

    @property
    def _schema(self) -> Schema:
        return self._model.schema

    @property
    def feature_importances_(self) -> Floats:
        """``model_.importances(by="feature")``, in the columns' order, with 0 for an exposure."""
        return feature_importances(self._model)

    if not TYPE_CHECKING:  # which would then let any misspelled attribute pass

        def __getattr__(self, name):
            if (
                not name.startswith("_")
                and callable(getattr(Model, name, None))
                and "predict" not in name
            ):
                raise AttributeError(f"{name} is a method of the fitted model: use .model_.{name}")
            return object.__getattribute__(self, name)

    def predict(self, X: Any) -> Array:
        """A label for each row or, for a regression, the expected target or its quantiles."""
        return self._model.predict(X)


def _with_directions(fitted: Fitted, hints: tuple[Hints, ...]) -> Fitted:
    """With those that "auto" chose on its record."""
    named = zip(fitted.schema.names, hints, strict=True)
    chosen = {name: one.direction for name, one in named if one.is_auto}
    notes = tuple(
        f"The effect of {name!r} may only {'rise' if way > 0 else 'fall'}, as 'auto' chose."
        for name, way in chosen.items()
    )
    record = replace(fitted.record, notes=fitted.record.notes + notes, monotone=chosen)
    return replace(fitted, record=record)


def _check_objective_for_dask(name: str, declared: Declarations) -> None:
    if declared.timed:
        raise ParameterError(
            "objective='cox' compares each row with all others at risk, so it needs them in "
            "memory, and not on Dask. Fit a sample, or the frame's compute()."
        )
    if STORED.get(name, Loss).is_estimated:
        raise ParameterError(
            f"objective={name!r} estimates parameters of its own, for which it needs the rows "
            "in memory, and not on Dask. Fit a sample, or the frame's compute()."
        )


def _warn_of_column_vector(y: Any) -> None:
    if tuple(getattr(y, "shape", ()))[1:] == (1,):
        message = "A column-vector y was passed when a 1d array was expected."
        warnings.warn(message, DataConversionWarning, stacklevel=3)


class Classifier(ClassifierMixin, Estimator):
    """An estimator of labels."""

    _scores_shares = False  # whether scores are probabilities already, and not log-odds
    _takes_custom_loss = True

    def _declarations(self, classify: bool) -> Declarations:
        declared, given = super()._declarations(classify), self.get_params()
        is_graded = given.get("objective") == Ordinal.name
        if is_graded and "grades" not in given:
            raise ParameterError(
                f"{type(self).__name__} does not offer objective='ordinal'. The EBM, GAM, lasso, "
                "RuleFit and compact model do."
            )
        if is_graded and declared.positive_class is not None:
            raise ParameterError("Grades have an order, and no positive_class. Give it in grades.")
        if declared.grades is not None and not is_graded:
            raise ParameterError("grades needs objective='ordinal'.")
        return replace(declared, graded=is_graded)

    def _objective(self, training: Training) -> Loss:
        if training.upper_grade is not None:
            sample = training.sample
            return Ordinal.of_shares(sample.y, sample.weight, training.upper_grade)
        usual, given = usual_objective(training, self._scores_shares), self.get_params()
        if (own := custom_loss(given.get("objective"), ("logit",))) is None:
            offered = [usual.name, *[Ordinal.name] * ("grades" in given)]
            checks.choice("objective", given.get("objective", usual.name), offered)
        elif not self._takes_custom_loss:
            raise ParameterError("A loss of your own suits only the EBM and boosting.")
        elif usual.outputs > 1:
            raise ParameterError("A loss of your own has one score, so it needs two classes.")
        return own or usual

    @property
    def classes_(self) -> Any:
        """The labels, in sorted order."""
        return self._model.classes

    def predict_proba(self, X: Any) -> Floats:
        """Probabilities, with a column for each of ``classes_``."""
        return self._model.predict_proba(X)

    @available_if(lambda self: not self._scores_shares)
    def decision_function(self, X: Any) -> Floats:
        """The log-odds of the second of two ``classes_``, or a score for each of more."""
        return decision_scores(self._model, X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on `X` and `y`, weighted by any `sample_weight`.

        ``model_.evaluate`` gives more, and takes Dask frames.
        """
        refuse_dask(X)
        return super().score(X, y, sample_weight)


class Regressor(RegressorMixin, Estimator):
    """An estimator of a quantity, by the loss that its ``objective`` names."""

    _objectives: Collection[str] = ("squared_error",)  # a learner with more takes `objective`

    def _objective(self, training: Training) -> Loss:
        given = self._given(("objective", *parameters.LOSS_OPTIONS))
        return regression_loss(training, self._objectives, **given)

    def _declarations(self, classify: bool) -> Declarations:
        if self._is_timed and self.objective not in self._objectives:
            raise ParameterError(
                f"{type(self).__name__} does not offer objective={self.objective!r}. The EBM, GAM, "
                "lasso, RuleFit, compact model, tree and boosting do."
            )
        return replace(super()._declarations(classify), timed=self._is_timed)

    @available_if(lambda self: self._is_timed)
    def predict_survival(self, X: Any, times: Any) -> Floats:
        """Each row's chance of lasting beyond each of the `times`, of shape (rows, times)."""
        return self._model.predict_survival(X, times)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² on `X` and `y`, weighted by any `sample_weight`.

        For several quantiles it is the mean of their D², the share of the pinball loss explained.
        For the time to an event it is Harrell's concordance.
        ``model_.evaluate`` gives more, and takes Dask frames.
        """
        return regression_score(self._model, X, y, sample_weight)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        loss = OBJECTIVES.get(str(getattr(self, "objective", None)))
        tags.target_tags.positive_only = loss is not None and loss.link.multiplies
        return tags
