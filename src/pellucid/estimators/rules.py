"""What the learners of rules do alike."""

from collections.abc import Sequence
from typing import Any

from pellucid.algorithms.objectives import Objective
from pellucid.algorithms.rules.assemble import assemble
from pellucid.algorithms.rules.shorten import borne_out, validation
from pellucid.data.training import Training
from pellucid.estimators import docstrings, parameters
from pellucid.estimators.base import Classifier
from pellucid.forms.condition import Conjunction
from pellucid.forms.fitted import Validation
from pellucid.forms.rules import Conflict, Rules
from pellucid.runtime.errors import ParameterError, suggestion
from pellucid.runtime.limits import MAX_RULES

SHARED_DOC = f"""{docstrings.CLASS_WEIGHT}
    {docstrings.TYPES_AND_CODES}
    {docstrings.RUNNING}"""

BINS_DOC = """One of `Discretizer`'s strategies, for numbers and times.
    n_bins : int or None, default {bins}
        The most intervals in a column. None leaves it to the strategy."""


def conflict_policy(name: Any) -> Conflict:
    if not isinstance(name, str) or name not in list(Conflict):
        known = [policy.value for policy in Conflict]
        raise ParameterError(f"Unknown conflict policy {name!r}. {suggestion(name, known)}")
    return Conflict(name)


class RuleClassifier(Classifier):
    """A classifier that ends in the rule form."""

    _scores_shares = True

    def _limit(self, name: str, most: int = MAX_RULES) -> int:
        """A parameter that caps a number, or with None leaves it to the stated limit."""
        value = getattr(self, name)
        return most if value is None else parameters.whole_number(name, value, 1, most)

    @staticmethod
    def _finished(
        training: Training,
        objective: Objective,
        rules: Sequence[Conjunction],
        conflict: Conflict = Conflict.FIRST,
        prior: float | None = None,
    ) -> tuple[Rules, Validation | None]:
        form = assemble(training, borne_out(training, rules), conflict, prior)
        return form, validation(form, training.evaluation, objective)
