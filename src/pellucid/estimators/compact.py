"""Compact models: the best sum of a few items, which prints whole on one page."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pellucid.algorithms.compact.fit import fit_compact
from pellucid.algorithms.folds import on_eval_set
from pellucid.data.options import is_list
from pellucid.data.training import Training
from pellucid.estimators import docstrings, parameters
from pellucid.estimators.base import Classifier, Estimator, Regressor
from pellucid.estimators.ebm import EBMRegressor
from pellucid.forms.additive import Additive
from pellucid.forms.fitted import Form, Validation
from pellucid.inspection.items import count_items
from pellucid.losses.base import Loss
from pellucid.losses.custom import CustomLoss
from pellucid.losses.registry import OBJECTIVES
from pellucid.runtime import checks
from pellucid.runtime.limits import MAX_ITEMS
from pellucid.runtime.threads import Workers

_SHARED_DOC = f"""max_items : int, default 20
        The most lines that a reader has to apply: conditions on one column or two, and slopes
        between two limits. It may be up to 200. The fit uses fewer where more would not help.
    interactions : "auto", int or list of pairs of columns, default "auto"
        The columns that may share a condition: any two, at most this many pairs, or only the
        pairs listed. Monotone columns share none.
    {docstrings.COLUMNS}
    {docstrings.RUNNING}

    Notes
    -----
    Its effects do not average zero: a column's usual value gets none. A step's band holds the true
    effect all along the step, so more items narrow it and more rows do not."""


class _Compact(Estimator):
    _wants_caps = _wants_bands = _scores_are_final = True

    def _learn(
        self, training: Training, objective: Loss, rng: np.random.Generator, workers: Workers
    ) -> tuple[Additive, Validation | None]:
        most = checks.whole_number("max_items", self.max_items, 1, MAX_ITEMS)
        if is_list(self.interactions):  # the EBM would take a monotone column, but items cannot
            parameters.named_pairs(self.interactions, training)
        ebm = EBMRegressor(interactions=self.interactions)  # whose learning serves any loss
        teacher = ebm._learn(training, objective, rng, workers)[0]
        any_pair = isinstance(self.interactions, str)
        form = fit_compact(training, objective, teacher, most, any_pair, rng)
        return form, on_eval_set(form, training, objective)

    def _freedom(self, form: Form) -> float:
        """An item spends one on its effect, and about as much on its having been chosen."""
        return 1 + 2 * sum(map(count_items, form.learned_terms.values()))


class CompactClassifier(_Compact, Classifier):
    __doc__ = f"""The best sum of a few items, for classes. It prints whole, in round numbers.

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
        max_items: int = 20,
        interactions: Any = "auto",
        feature_types: Any = None,
        special_values: Any = None,
        min_samples_bin: Any = None,
        monotone_constraints: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())


class CompactRegressor(_Compact, Regressor):
    __doc__ = f"""The best sum of a few items, for a quantity. It prints whole, in round numbers.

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
        max_items: int = 20,
        interactions: Any = "auto",
        feature_types: Any = None,
        special_values: Any = None,
        min_samples_bin: Any = None,
        monotone_constraints: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())
