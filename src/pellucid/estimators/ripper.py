"""RIPPER."""

from typing import Any

import numpy as np

from pellucid.algorithms.learning import Learning
from pellucid.algorithms.rules.ripper import RipperSettings, learn_ripper
from pellucid.data.training import Training
from pellucid.estimators.rules import SHARED_DOC, RuleClassifier
from pellucid.losses.base import Loss
from pellucid.runtime import checks
from pellucid.runtime.threads import Workers


class RipperClassifier(RuleClassifier):
    __doc__ = f"""RIPPER: a rule list that is as long as its description length warrants.

    Parameters
    ----------
    max_rules : int, optional
        Not counting the default.
    max_conditions : int, optional
        In a rule. An interval is one condition.
    n_passes : int, default 2
        How often every rule is weighed against a revision and a replacement.
    {SHARED_DOC}

    Notes
    -----
    Like Weka's JRip, it often keeps one rule from pure noise, so check the rules on held-out rows.
    """

    def __init__(
        self,
        *,
        max_rules: int | None = None,
        max_conditions: int | None = None,
        n_passes: int = 2,
        class_weight: Any = None,
        positive_class: Any = None,
        feature_types: Any = None,
        special_values: Any = None,
        min_samples_bin: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())

    def _learn(
        self, training: Training, objective: Loss, rng: np.random.Generator, workers: Workers
    ) -> Learning:
        settings = RipperSettings(
            self._limit("max_rules"),
            self._limit("max_conditions"),
            checks.whole_number("n_passes", self.n_passes, 0, 100),
        )
        return self._finished(training, objective, learn_ripper(training, settings, rng, workers))
