"""Explainable Boosting Machines."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from pellucid.algorithms.banding import BandLimits
from pellucid.algorithms.ebm.fit import EBMSettings, fit_ebm
from pellucid.algorithms.ebm.tuning import FINE_CELLS
from pellucid.algorithms.monotone_pairs import with_monotone_pairs
from pellucid.data.options import is_list
from pellucid.data.training import Training
from pellucid.estimators import docstrings, parameters
from pellucid.estimators.base import Classifier, Estimator, Regressor
from pellucid.estimators.quantiles import each_quantile, joined_tables
from pellucid.estimators.sharing import once
from pellucid.forms.additive import Additive
from pellucid.forms.fitted import Validation
from pellucid.losses.base import Loss
from pellucid.losses.custom import CustomLoss
from pellucid.losses.registry import OBJECTIVES
from pellucid.runtime import checks
from pellucid.runtime.deadline import Deadline, stopwatch
from pellucid.runtime.errors import ParameterError, warn
from pellucid.runtime.limits import MAX_BAGS, MAX_BINS, MAX_TERM_COLUMNS
from pellucid.runtime.threads import Workers

if TYPE_CHECKING:
    from pellucid.cluster.preparation import DaskTraining

_PAIRS_PER_COLUMN, _MOST_PAIRS = 5, 400

_SHARED_DOC = f"""interactions : "auto", int or list, default "auto"
        At most this many of the strongest pairs, if they help on validation. "auto" tries five
        for each column, up to 400. A list names the pairs and triples of columns to fit, and
        "auto" among them adds the strongest pairs: `["auto", ("hour", "workday", "temp")]`.
        A triple brings its three pairs, and holds only what they cannot. A monotone column is
        only in pairs that are listed, and its constraint holds for the whole model.
    {docstrings.COLUMNS}
    learning_rate : float, default 0.2
        The share of a full step that each step on a shape takes.
    max_bins : int or dict, default 512
        The most intervals in a numeric column's shape. Neighbours that end up differing by
        far less than their error are merged, unless `feature_types` lists the cuts.
        {docstrings.BANDS}
    outer_bags : int, default 8
        Models to average, up to 256, rounded up to a multiple of eight. Eight cost as much as one.
    time_limit : float, optional
        Seconds after which boosting ends with the best model so far, and a warning. Reading the
        table and compiling do not count. Such a model depends on the machine's speed.
    {docstrings.RUNNING}"""


class _EBM(Estimator):
    _learns_on_dask = _wants_caps = _wants_bands = True

    def _learn(
        self, training: Training, objective: Loss, rng: np.random.Generator, workers: Workers
    ) -> tuple[Additive, Validation | None]:
        if not objective.quantiles:
            return self._learn_one(training, objective, rng, workers)
        learn = partial(self._learn_one, training, workers=workers, share=1 / objective.outputs)
        forms, validation = each_quantile(objective, learn, rng)
        return joined_tables(forms, training), validation

    def _learn_one(
        self,
        training: Training,
        objective: Loss,
        rng: np.random.Generator,
        workers: Workers,
        share: float = 1.0,
    ) -> tuple[Additive, Validation]:
        """In this share of any time limit."""
        settings = self._settings(*self._interactions(training))
        limit = None if self.time_limit is None else checks.number("time_limit", self.time_limit, 0)
        with stopwatch() as watch:
            deadline = Deadline(watch, limit and share * limit)
            learn = partial(fit_ebm, training, objective, settings, rng, workers, deadline)
            form, validation = once(repr((objective, settings, training.hints)), rng, learn)
        if deadline.was_reached:
            warn(f"The fit was cut short by time_limit={limit:g}, and is the best found by then.")
        return with_monotone_pairs(form, training.hints), validation

    def _check_for_dask(self, eval_set: Any) -> None:
        self._settings()
        if is_list(self.get_params().get("quantile")):
            raise ParameterError("On Dask a model has one quantile. Fit several in memory.")
        if self.time_limit is not None:
            raise ParameterError(
                "time_limit cannot be used on Dask, where a block that is fitted again must give "
                "the same result. To save time, lower interactions."
            )
        if eval_set is not None:
            raise ParameterError(
                "An EBM on Dask takes no eval_set: its blocks validate each other. Keep related "
                "rows together with groups, and judge later rows with model_.evaluate."
            )

    def _learn_on_dask(self, table: "DaskTraining", objective: Loss) -> tuple[Additive, Validation]:
        from pellucid.cluster import ebm

        settings = self._settings(*self._interactions(table.outline))
        form, validation = ebm.fit_ebm(table, objective, settings)
        return with_monotone_pairs(form, table.outline.hints), validation

    def _band_limits(self, training: Training) -> dict[int, BandLimits]:
        """A monotone column in a pair gets bands that are few enough for the pair to have all."""
        limits, (_, named) = super()._band_limits(training), self._interactions(training)
        for at in itertools.chain(*named):
            if training.hints[at].direction:
                own = limits.get(at, BandLimits(self._settings().max_bins))
                limits[at] = replace(own, most=min(own.most, FINE_CELLS))
        return limits

    def _settings(self, pairs: int = 0, named: Sequence[tuple[int, ...]] = ()) -> EBMSettings:
        return EBMSettings(
            pairs,
            checks.number("learning_rate", self.learning_rate, 0.001, 1),
            checks.whole_number("max_bins", self._max_bins, 2, MAX_BINS),
            checks.whole_number("outer_bags", self.outer_bags, 1, MAX_BAGS),
            named,
        )

    def _interactions(self, training: Training) -> tuple[int, list[tuple[int, ...]]]:
        """The most pairs to choose, and the columns of each term that is named."""
        given = self.interactions
        if not is_list(given) and given != "auto":
            return checks.whole_number("interactions, unless 'auto' or a list,", given, 0), []
        most, named = 0, {}
        for item in given if is_list(given) else [given]:
            if isinstance(item, str) and item == "auto":
                most = min(_PAIRS_PER_COLUMN * len(training.predictors), _MOST_PAIRS)
            else:
                columns = _named_term(item, training)
                named[frozenset(columns)] = columns
        return most, list(named.values())


def _named_term(item: Any, training: Training) -> tuple[int, ...]:
    if not is_list(item) or len(item) < 2:
        raise ParameterError(
            f"interactions lists {item!r}, which is not a pair like ['age', 'income'], nor three "
            "columns, nor 'auto'. Even a single term goes inside a list: [['age', 'income']]."
        )
    if len(item) > MAX_TERM_COLUMNS:
        raise ParameterError(
            f"interactions lists {item!r}, but a term has at most three columns, as a table of "
            "more could not be read. Name three of them, or join two into one column first."
        )
    columns = parameters.term_columns(item, training)
    if len(columns) == 3:
        parameters.refuse_monotone(columns, training, "It can be in pairs.")
    return columns


class EBMClassifier(_EBM, Classifier):
    __doc__ = f"""An Explainable Boosting Machine for two or more classes.

    The log-odds are a sum of one shape for each column and a table for each of a few pairs.

    Parameters
    ----------
    {docstrings.ANY_CLASS_OBJECTIVE}
    {docstrings.CLASSES}
    {docstrings.OFFSET}
    {_SHARED_DOC}
    """

    def __init__(
        self,
        *,
        objective: str | CustomLoss = "log_loss",
        grades: Any = None,
        class_weight: Any = None,
        positive_class: Any = None,
        offset: str | int | None = None,
        interactions: Any = "auto",
        feature_types: Any = None,
        special_values: Any = None,
        min_samples_bin: Any = None,
        monotone_constraints: Any = None,
        learning_rate: float = 0.2,
        max_bins: Any = 512,
        outer_bags: int = 8,
        time_limit: float | None = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())


class EBMRegressor(_EBM, Regressor):
    __doc__ = f"""An Explainable Boosting Machine for a quantity, a count or a cost.

    The prediction, or its logarithm, is a sum of one shape for each column and a table for
    each of a few pairs.

    Parameters
    ----------
    {docstrings.ANY_OBJECTIVE}
    {docstrings.OFFSET}
    {_SHARED_DOC}
    """

    _objectives = OBJECTIVES

    def __init__(
        self,
        *,
        objective: str | CustomLoss = "squared_error",
        quantile: float | Sequence[float] = 0.5,
        tweedie_power: float = 1.5,
        exposure: str | int | None = None,
        offset: str | int | None = None,
        strata: str | int | None = None,
        entry: str | int | None = None,
        interactions: Any = "auto",
        feature_types: Any = None,
        special_values: Any = None,
        min_samples_bin: Any = None,
        monotone_constraints: Any = None,
        learning_rate: float = 0.2,
        max_bins: Any = 512,
        outer_bags: int = 8,
        time_limit: float | None = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())
