"""Generalised additive models of penalised splines."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from pellucid.algorithms.gam.fit import GAMFit, fit_gam
from pellucid.algorithms.gam.margins import CurveSpec
from pellucid.algorithms.gam.rows import GAMSource
from pellucid.algorithms.learning import Learning
from pellucid.data import options
from pellucid.data.options import position_of
from pellucid.data.training import Training
from pellucid.estimators import docstrings, parameters
from pellucid.estimators.base import Classifier, Estimator, Regressor
from pellucid.estimators.parameters import MEAN_OBJECTIVES, TIMED_OBJECTIVES
from pellucid.forms.fitted import Form
from pellucid.inspection.term_statistics import freedom
from pellucid.losses.base import Loss
from pellucid.runtime import checks
from pellucid.runtime.errors import ConvergenceWarning, ParameterError, warn
from pellucid.runtime.limits import MAX_SPLINES
from pellucid.runtime.threads import Workers

if TYPE_CHECKING:
    from pellucid.cluster.preparation import DaskTraining

_SPLINES = 20

_SHARED_DOC = f"""n_splines : int or dict, default {_SPLINES}
        The most cubic B-splines in a curve, from 4 to 200, for all columns or by column. It only
        limits the detail: how much of it is used is learned.
    linear : list of columns, optional
        Numeric columns whose effect is a straight line. Their slopes are not shrunk.
    cyclic : dict, optional
        For a column, the two values at which its cycle starts and ends, such as
        ``{{"hour": (0, 24)}}``. The curve joins smoothly there, and repeats.
    interactions : 0 or list of pairs of columns, default 0
        Each pair gets a tensor product, which holds what the two columns' own terms cannot.
    {docstrings.COLUMNS}
    {docstrings.RUNNING}

    Notes
    -----
    Ordered levels, and a column whose cuts you give, get steps in place of a curve. A monotone
    constraint also holds for wild values, so list a code such as -999 in `special_values`. A curve
    of noise becomes a nearly level line, but does not drop out while other curves matter.

    Bands are approximate with over two classes. They allow for `groups` that differ in level, and
    are too narrow if the groups' curves differ too. Nothing is drawn at random, so `random_state`
    has no effect."""

_UNSETTLED = (
    "The GAM did not converge, so its curves and bands may be off. Look for classes that a column "
    "separates, or lower n_splines."
)


class _GAM(Estimator):
    _learns_on_dask = _wants_bands = _wants_caps = _has_lines = True

    def _learn(
        self, training: Training, objective: Loss, rng: np.random.Generator, workers: Workers
    ) -> Learning:
        return self._learn_from(GAMSource(training, workers), objective)

    def _freedom(self, form: Form) -> float:
        seen = (term.evidence for term in form.learned_terms.values())
        return 1 + sum(one.edf or 0 for one in seen if one)

    def _learn_on_dask(self, table: "DaskTraining", objective: Loss) -> Learning:
        from pellucid.cluster.gam import BlockSource

        return self._learn_from(BlockSource(table), objective)

    def _learn_from(self, source: GAMSource, objective: Loss) -> Learning:
        training = source.training
        result = fit_gam(source, objective, self._specs(training), self._pairs(training))
        return Learning(result.form, result.validation, _reported(result, objective))

    def _pairs(self, training: Training) -> list[tuple[int, int]]:
        if options.is_list(self.interactions):
            return parameters.named_pairs(self.interactions, training)
        if self.interactions != 0:
            raise ParameterError(
                "A GAM's interactions are 0 or named pairs, like [('age', 'income')], not "
                f"{self.interactions!r}. An EBM can find pairs for you."
            )
        return []

    def _specs(self, training: Training) -> dict[int, CurveSpec]:
        by_column = isinstance(self.n_splines, Mapping)
        counts = _curves("n_splines", self.n_splines if by_column else {}, training)
        if not (self.linear is None or options.is_list(self.linear)):
            raise ParameterError(f"linear must be a list of columns, not {self.linear!r}.")
        if not (self.cyclic is None or isinstance(self.cyclic, Mapping)):
            raise ParameterError(f"cyclic must be like {{'hour': (0, 24)}}, not {self.cyclic!r}.")
        names = [] if self.linear is None else self.linear
        linear = {_curve_position("linear", name, training) for name in names}
        cycles = _curves("cyclic", self.cyclic or {}, training)
        default = _SPLINES if by_column else self.n_splines
        return {
            at: CurveSpec(
                checks.whole_number("n_splines", counts.get(at, default), 4, MAX_SPLINES),
                at in linear,
                _cycle(training, at, cycles[at], at in linear) if at in cycles else None,
            )
            for at in training.predictors
        }


def _reported(result: GAMFit, objective: Loss) -> tuple[str, ...]:
    """Warn if the fit did not settle, and return the notes for the model's record."""
    notes = (_freedom_text(result, objective),)
    if result.converged:
        return notes
    warn(_UNSETTLED, ConvergenceWarning)
    return *notes, _UNSETTLED


def _freedom_text(result: GAMFit, objective: Loss) -> str:
    terms, intercepts = result.form.learned_terms.values(), max(objective.outputs - 1, 1)
    intercepts = len(objective.cuts) or intercepts * (not objective.is_timed)
    text = f"{sum(map(freedom, terms)) + intercepts:.1f} effective degrees of freedom (edf)"
    if result.noise is None:
        return text
    if objective.is_quadratic:
        return f"{text}; residual standard deviation {result.noise:.4g}"
    return f"{text}; dispersion {result.noise * result.noise:.4g}"


def _curves(option: str, given: Mapping[Any, Any], training: Training) -> dict[int, Any]:
    return {_curve_position(option, name, training): value for name, value in given.items()}


def _curve_position(option: str, name: Any, training: Training) -> int:
    at = position_of(name, training.schema.names, option)
    has_bins = training.schema.features[at].kind.has_levels or training.hints[at].cuts is not None
    if has_bins or at not in training.predictors:
        raise ParameterError(
            f"{option} names {name!r}, which has no curve: it has levels or cuts, or is the "
            "exposure, offset or entry. Leave it out, or make it numeric in feature_types."
        )
    return at


def _cycle(training: Training, at: int, given: Any, is_linear: bool) -> tuple[float, float]:
    feature = training.schema.features[at]
    if is_linear or training.hints[at].direction:
        raise ParameterError(f"{feature.name!r} is cyclic, so it cannot be linear or monotone.")
    ends = options.encoded_values(feature, given, "cyclic")
    if len(ends) != 2 or not 1e-9 * abs(ends[0]) < ends[1] - ends[0] < np.inf:
        raise ParameterError(
            f"cyclic for {feature.name!r} must be a start and a later end, not {given!r}."
        )
    return ends[0], ends[1]


class GAMClassifier(_GAM, Classifier):
    __doc__ = f"""A generalised additive model for two or more classes.

    The log-odds are a sum of a smooth curve for each numeric column and an effect for each
    level. How smooth each curve is, is learned by REML.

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
        n_splines: Any = _SPLINES,
        linear: Any = None,
        cyclic: Any = None,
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


class GAMRegressor(_GAM, Regressor):
    __doc__ = f"""A generalised additive model for a quantity, a count or a cost.

    The prediction, or its logarithm, is a sum of a smooth curve for each numeric column and an
    effect for each level. How smooth each curve is, is learned by REML.

    Parameters
    ----------
    {docstrings.OBJECTIVE}
    {docstrings.OFFSET}
    {_SHARED_DOC}
    """

    _objectives = MEAN_OBJECTIVES + TIMED_OBJECTIVES

    def __init__(
        self,
        *,
        objective: str = "squared_error",
        tweedie_power: float = 1.5,
        exposure: str | int | None = None,
        offset: str | int | None = None,
        strata: str | int | None = None,
        entry: str | int | None = None,
        n_splines: Any = _SPLINES,
        linear: Any = None,
        cyclic: Any = None,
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
