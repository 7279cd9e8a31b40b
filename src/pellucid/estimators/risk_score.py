"""Risk scores: a checklist of a few conditions, whose whole points add up to a risk."""

from dataclasses import replace
from typing import Any

import numpy as np

from pellucid.algorithms.finishing.finish import Finished
from pellucid.algorithms.finishing.totals import with_totals
from pellucid.algorithms.risk_score.fit import ChecklistLimits, fit_risk_score
from pellucid.data.options import positions_of
from pellucid.data.training import Seen, Training
from pellucid.estimators import docstrings
from pellucid.estimators.base import Classifier
from pellucid.forms.additive import Additive
from pellucid.forms.fitted import Fitted, Validation
from pellucid.losses.base import Loss
from pellucid.runtime import checks
from pellucid.runtime.errors import DataError, ParameterError, listing
from pellucid.runtime.limits import MAX_CHECKLIST_ITEMS, MAX_POINTS
from pellucid.runtime.threads import Workers


class RiskScoreClassifier(Classifier):
    __doc__ = f"""A checklist for two classes: conditions with whole points, and each total's risk.

    More points mean more risk of the positive class. ``model_.risk_table()`` says how much.

    Parameters
    ----------
    max_items : int, default 5
        The most conditions, each on one column, up to 30. It uses fewer where more would not help.
    max_points : int, default 5
        The most points that a condition may add or take away, up to 100.
    required_columns : list of str, optional
        Each of these gets at least one condition, even if the rows give no reason for it.
    forbidden_columns : list of str, optional
        These get none.
    {docstrings.CLASSES}
    {docstrings.COLUMNS}
    {docstrings.RUNNING}
    """

    _scores_are_final = True

    def __init__(
        self,
        *,
        max_items: int = 5,
        max_points: int = 5,
        required_columns: Any = None,
        forbidden_columns: Any = None,
        class_weight: Any = None,
        positive_class: Any = None,
        feature_types: Any = None,
        special_values: Any = None,
        min_samples_bin: Any = None,
        monotone_constraints: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _objective(self, training: Training) -> Loss:
        if (loss := super()._objective(training)).outputs > 1:
            raise DataError(  # which starts with the words that scikit-learn asks for
                f"Only binary classification is supported. A risk score needs two classes, not "
                f"{loss.outputs}. Set one class against the rest, or use a compact model."
            )
        return loss

    def _learn(
        self, training: Training, objective: Loss, rng: np.random.Generator, workers: Workers
    ) -> tuple[Additive, Validation | None]:
        found = fit_risk_score(training, objective, self._limits(training.schema.names), rng)
        self._scale = found.scale
        return found.form, found.validation

    def _assembled(self, training: Training, objective: Loss, done: Finished, seen: Seen) -> Fitted:
        fitted = super()._assembled(training, objective, done, seen)
        fitted = replace(fitted, output=replace(fitted.output, points=self._scale))
        return with_totals(fitted, training)

    def _limits(self, names: list[str]) -> ChecklistLimits:
        most = checks.whole_number("max_items", self.max_items, 1, MAX_CHECKLIST_ITEMS)
        points = checks.whole_number("max_points", self.max_points, 1, MAX_POINTS)
        required = positions_of(self.required_columns, names, "required_columns")
        forbidden = positions_of(self.forbidden_columns, names, "forbidden_columns")
        if both := [names[at] for at in required if at in forbidden]:
            raise ParameterError(f"{listing(both)} cannot be both required and forbidden.")
        if len(required) > most:
            raise ParameterError(
                f"required_columns names {len(required)} columns, but max_items is {most}."
            )
        if len(forbidden) == len(names):
            raise ParameterError("forbidden_columns leaves no column to learn from.")
        return ChecklistLimits(most, points, required, forbidden)
