"""The lasso, a sparse linear model, and the path of penalties that RuleFit shares with it."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from pellucid.algorithms.folds import without_scores
from pellucid.algorithms.linear.lasso import Interactions, fit_lasso
from pellucid.algorithms.linear.trace import Trace
from pellucid.data.options import is_list
from pellucid.data.training import Training
from pellucid.estimators import docstrings, parameters
from pellucid.estimators.base import Classifier, Estimator, Regressor
from pellucid.estimators.parameters import COUNT_OBJECTIVES, TIMED_OBJECTIVES
from pellucid.forms.additive import Additive
from pellucid.forms.fitted import Form, Validation
from pellucid.inspection.lasso_path import coefficient_frame, path_frame
from pellucid.losses.base import Loss
from pellucid.runtime import checks
from pellucid.runtime.threads import Workers

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from pellucid.cluster.preparation import DaskTraining

ALPHA_DOC = """alpha : float, optional
        The L1 penalty, against half of the mean deviance. By default validation chooses it."""

ATTRIBUTES_DOC = """alpha_ : float
        The penalty of the model.
    path_ : DataFrame
        Each ``alpha`` tried, its number of ``nonzero`` columns, and its ``loss`` if validated.
    coefficient_path_ : DataFrame
        The coefficients in your units, with a row for each penalty."""

_SHARED_DOC = f"""{ALPHA_DOC}
        It applies to standardised columns, and 0 gives the unpenalised fit. For classes, it equals
        ``1/(C*rows)`` of scikit-learn's ``LogisticRegression``.
    interactions : int, "all" or list of pairs of columns, default 0
        Also offer the lasso the products of this many of the strongest pairs, of all pairs, or
        of those listed. Monotone columns are kept out of pairs. The limit is 5,000 products.
    {docstrings.COLUMNS}
    {docstrings.RUNNING}
    {ATTRIBUTES_DOC}

    Notes
    -----
    A number gets a line, and each level, special value and gap gets an indicator. A column of over
    500 levels instead gets one coefficient, on its levels' credibility estimates. A monotone
    constraint fixes the sign of a line. The path ends, with a warning, once a model has over 2,500
    coefficients."""


class Penalised(Estimator):
    _trace: Trace

    def _given_alpha(self) -> float | None:
        return None if self.alpha is None else checks.number("alpha", self.alpha, 0, 1e308)

    def _traced(self, form: Additive, trace: Trace) -> tuple[Additive, Validation | None]:
        self._trace = replace(trace, validation=without_scores(trace.validation))
        return form, trace.validation

    @property
    def _fitted_trace(self) -> Trace:
        check_is_fitted(self)
        return self._trace

    @property
    def alpha_(self) -> float:
        return float(self._fitted_trace.alphas[self._trace.chosen])

    @property
    def path_(self) -> pd.DataFrame:
        return path_frame(self._fitted_trace)

    @property
    def coefficient_path_(self) -> pd.DataFrame:
        return coefficient_frame(
            self._fitted_trace, self._schema, self._model._fitted.output.rivals
        )

    def plot_path(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the standardised coefficients, and any validation loss, against the penalty.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw. By default, a new figure.
        """
        from pellucid.render.charts.figure import draw
        from pellucid.render.charts.learning import path_chart

        return draw(path_chart(self._fitted_trace, self._model._fitted, self._schema), ax)


def interactions_of(option: Any, training: Training) -> Interactions:
    if is_list(option):
        return parameters.named_pairs(option, training)
    if option == "all":
        return None
    return checks.whole_number("interactions, unless 'all' or pairs,", option, 0)


class _Lasso(Penalised):
    _learns_on_dask = _has_lines = True

    @property
    def _wants_caps(self) -> bool:
        """A given penalty asks for the lasso of the targets as they are."""
        return self._given_alpha() is None

    def _learn(
        self, training: Training, objective: Loss, rng: np.random.Generator, workers: Workers
    ) -> tuple[Additive, Validation | None]:
        alpha, interactions = self._given_alpha(), interactions_of(self.interactions, training)
        return self._traced(*fit_lasso(training, objective, alpha, interactions, rng, workers))

    def _freedom(self, form: Form) -> float:
        """The coefficients that are not zero."""
        return 1.0 + np.count_nonzero(self._trace.coefficients[self._trace.chosen])

    def _learn_on_dask(
        self, table: "DaskTraining", objective: Loss
    ) -> tuple[Additive, Validation | None]:
        from pellucid.cluster import lasso

        alpha, interactions = self._given_alpha(), interactions_of(self.interactions, table.outline)
        return self._traced(*lasso.fit_lasso(table, objective, alpha, interactions))


class LassoClassifier(_Lasso, Classifier):
    __doc__ = f"""Logistic or multinomial regression with an L1 penalty, which drops weak columns.

    Parameters
    ----------
    {docstrings.GRADE_OBJECTIVE}
    {docstrings.CLASSES}
    {docstrings.OFFSET}
    {_SHARED_DOC}
    """

    _takes_custom_loss = False

    def __init__(
        self,
        *,
        objective: str = "log_loss",
        grades: Any = None,
        class_weight: Any = None,
        positive_class: Any = None,
        offset: str | int | None = None,
        alpha: float | None = None,
        interactions: Any = 0,
        feature_types: Any = None,
        special_values: Any = None,
        min_samples_bin: Any = None,
        monotone_constraints: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())


class LassoRegressor(_Lasso, Regressor):
    __doc__ = f"""Linear or Poisson regression with an L1 penalty, which drops weak columns.

    Parameters
    ----------
    {docstrings.LINEAR_OBJECTIVE}
    {docstrings.OFFSET}
    {_SHARED_DOC}
    """
    _objectives = COUNT_OBJECTIVES + TIMED_OBJECTIVES

    def __init__(
        self,
        *,
        objective: str = "squared_error",
        exposure: str | int | None = None,
        offset: str | int | None = None,
        strata: str | int | None = None,
        entry: str | int | None = None,
        alpha: float | None = None,
        interactions: Any = 0,
        feature_types: Any = None,
        special_values: Any = None,
        min_samples_bin: Any = None,
        monotone_constraints: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())
