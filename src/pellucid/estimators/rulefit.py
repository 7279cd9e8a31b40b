"""RuleFit: a short sum of rules and clipped lines."""

from typing import Any

import numpy as np

from pellucid.algorithms.rulefit.fit import RuleFitSettings, fit_rulefit
from pellucid.algorithms.rulefit.rules import RuleEnsemble
from pellucid.data.training import Training
from pellucid.estimators import docstrings
from pellucid.estimators.base import Classifier, Regressor
from pellucid.estimators.lasso import ALPHA_DOC, ATTRIBUTES_DOC, Penalised
from pellucid.estimators.parameters import COUNT_OBJECTIVES, TIMED_OBJECTIVES
from pellucid.forms.additive import Additive
from pellucid.forms.fitted import Validation
from pellucid.losses.base import Loss
from pellucid.runtime import checks
from pellucid.runtime.limits import MAX_TREES
from pellucid.runtime.threads import Workers

ENSEMBLE_DOC = """max_conditions : int, default 3
        The most columns that one rule tests.
    ensemble : {"boosting", "forest"}, default "boosting"
        How the trees are grown whose nodes are the candidate rules.
    n_estimators : int, default 40
        The trees. With over two classes they take turns, in whole rounds.
    tree_size : float, default 6
        A tree has two leaves plus an exponential number with a mean of this less two, rounded down.
    learning_rate : float, default 0.2
        For boosting."""

_SHARED_DOC = f"""max_rules : int or None, default 30
        The most terms in the model, counting rules and lines together.
    {ENSEMBLE_DOC}
    {ALPHA_DOC}
    linear_terms : bool, default True
        Also offer the lasso a line for each numeric column, level beyond its outer 2.5%.
    scale_rules : bool, default False
        Divide each rule by its standard deviation, so that rare rules are penalised no more.
    {docstrings.COLUMNS}
    {docstrings.RUNNING}
    {ATTRIBUTES_DOC}"""


def ensemble_of(options: dict[str, Any]) -> RuleEnsemble:
    kind = checks.choice("ensemble", options["ensemble"], ("boosting", "forest"))
    rate = checks.number("learning_rate", options["learning_rate"], 0.001, 1)
    return RuleEnsemble(
        checks.whole_number("n_estimators", options["n_estimators"], 1, MAX_TREES),
        checks.number("tree_size", options["tree_size"], 2, 64),
        checks.whole_number("max_conditions", options["max_conditions"], 1, 64),
        rate if kind == "boosting" else None,
    )


def rule_limit(max_rules: Any) -> int | None:
    return None if max_rules is None else checks.whole_number("max_rules", max_rules, 1)


class _RuleFit(Penalised):
    _wants_caps = True

    def _learn(
        self, training: Training, objective: Loss, rng: np.random.Generator, workers: Workers
    ) -> tuple[Additive, Validation | None]:
        settings = RuleFitSettings(
            ensemble_of(self.get_params()),
            rule_limit(self.max_rules),
            self._given_alpha(),
            checks.flag("linear_terms", self.linear_terms),
            checks.flag("scale_rules", self.scale_rules),
        )
        return self._traced(*fit_rulefit(training, objective, settings, rng, workers))


class RuleFitClassifier(_RuleFit, Classifier):
    __doc__ = f"""RuleFit for two or more classes: the log-odds are a sum of rules and lines.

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
        max_rules: int | None = 30,
        max_conditions: int = 3,
        ensemble: str = "boosting",
        n_estimators: int = 40,
        tree_size: float = 6.0,
        learning_rate: float = 0.2,
        alpha: float | None = None,
        linear_terms: bool = True,
        scale_rules: bool = False,
        feature_types: Any = None,
        special_values: Any = None,
        min_samples_bin: Any = None,
        monotone_constraints: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())


class RuleFitRegressor(_RuleFit, Regressor):
    __doc__ = f"""RuleFit for a quantity or a count: a sum of rules and lines.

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
        max_rules: int | None = 30,
        max_conditions: int = 3,
        ensemble: str = "boosting",
        n_estimators: int = 40,
        tree_size: float = 6.0,
        learning_rate: float = 0.2,
        alpha: float | None = None,
        linear_terms: bool = True,
        scale_rules: bool = False,
        feature_types: Any = None,
        special_values: Any = None,
        min_samples_bin: Any = None,
        monotone_constraints: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())
