"""Sequential covering."""

from typing import Any

import numpy as np

from pellucid.algorithms.learning import Learning
from pellucid.algorithms.rules.covering import CoveringSettings, learn_covering
from pellucid.data.training import Training
from pellucid.estimators.rules import SHARED_DOC, RuleClassifier, conflict_policy
from pellucid.forms.rules import Conflict
from pellucid.losses.base import Loss
from pellucid.runtime import checks
from pellucid.runtime.limits import MAX_CONDITIONS
from pellucid.runtime.threads import Workers


class SequentialCoveringClassifier(RuleClassifier):
    __doc__ = f"""A list or a set of rules, each the best on the rows that earlier ones left.

    Parameters
    ----------
    search : {{"beam", "tree"}}, default "beam"
        Find each rule by beam search, or as the purest path of a decision tree.
    beam_width : int, default 5
        The unfinished rules that the beam keeps; 1 is a greedy search.
    conflict : str, default "first"
        "first" gives an ordered list. For a set, the rule that decides a row is that of the most
        "confidence", "lift" or "support", or the "most_specific"; or its rules "vote". A vote
        averages their probabilities, weighted by their confidence.
    min_confidence : float, default 0.5
        The least share of a rule's rows that are of its class.
    min_support : float, default 0.005
        The least share of all rows that a rule covers.
    significance : float or None, default 0.05
        Roughly the chance of a rule from pure noise. None skips this test, as tiny tables need.
    max_rules : int or None, default 20
        Not counting the default.
    max_conditions : int, default 3
        In a rule, up to 10. An interval is one condition.
    {SHARED_DOC}
    """

    def __init__(
        self,
        *,
        search: str = "beam",
        beam_width: int = 5,
        conflict: str = "first",
        min_confidence: float = 0.5,
        min_support: float = 0.005,
        significance: float | None = 0.05,
        max_rules: int | None = 20,
        max_conditions: int = 3,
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
        search = checks.choice("search", self.search, ("beam", "tree"))
        conflict, level = conflict_policy(self.conflict), self.significance
        width = checks.whole_number("beam_width", self.beam_width, 1, 1000)
        settings = CoveringSettings(
            width if search == "beam" else None,
            conflict is Conflict.FIRST,
            self._limit("max_rules"),
            self._limit("max_conditions", MAX_CONDITIONS),
            checks.number("min_confidence", self.min_confidence, 0, 1),
            checks.number("min_support", self.min_support, 0, 1),
            level if level is None else checks.number("significance", level, 1e-100, 1),
        )
        rules = learn_covering(training, settings, workers)
        return self._finished(training, objective, rules, conflict)
