"""What the learners of rules do alike, and a model from the user's own rules."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pellucid.algorithms.discretize.strategies import STRATEGIES
from pellucid.algorithms.evidence import evidence_weights, observations, repeats
from pellucid.algorithms.finishing.privacy import without_unused
from pellucid.algorithms.folds import on_eval_set
from pellucid.algorithms.learning import Learning
from pellucid.algorithms.rules.binning import RuleBins, bin_columns
from pellucid.algorithms.rules.counts import rule_form, without_class_weights
from pellucid.algorithms.rules.pruning import truncated_on_eval_set, without_thin
from pellucid.data.copies import with_counts
from pellucid.data.description import described
from pellucid.data.preparation import Declarations, prepare
from pellucid.data.training import MIN_ROWS, TEACHING_ROWS, Training, fingerprint
from pellucid.editing.written import Rule, conjunction_of
from pellucid.estimators import docstrings
from pellucid.estimators.base import Classifier
from pellucid.evaluation.stability import with_histograms
from pellucid.forms.condition import Conjunction
from pellucid.forms.fitted import Fitted, Record
from pellucid.forms.output import Output
from pellucid.forms.rules import Conflict
from pellucid.losses.base import Loss
from pellucid.losses.links import Link
from pellucid.losses.registry import usual_loss
from pellucid.model import Model
from pellucid.runtime import checks
from pellucid.runtime.errors import ParameterError, warn
from pellucid.runtime.limits import MAX_BINS, MAX_RULES
from pellucid.runtime.parts import Parts
from pellucid.runtime.threads import Workers
from pellucid.wording.conditions import rule_text
from pellucid.wording.names import class_position

SHARED_DOC = f"""{docstrings.CLASSES}
    {docstrings.TYPES_AND_CODES}
    {docstrings.MIN_SAMPLES_BIN}
    {docstrings.RUNNING}"""

BINS_DOC = f"""One of `Discretizer`'s strategies, for numbers and times.
    max_bins : int, dict or None, default {{bins}}
        The most intervals in a column. None leaves it to the strategy.
        {docstrings.BANDS}"""


def conflict_policy(name: Any) -> Conflict:
    return Conflict(checks.choice("conflict", name, [policy.value for policy in Conflict]))


def _weight_notes(training: Training) -> tuple[str, ...]:
    """How much the rows can prove, where unequal weights have lowered that."""
    if training.sample.sample_weight is None:
        return ()
    worth = round(evidence_weights(without_class_weights(training)).sum())
    rows = repeats(training).sum()
    return () if worth >= rows - 0.5 else (f"With their weights, the rows are worth {worth:,}.",)


class RuleClassifier(Classifier):
    """A classifier that ends in the rule form."""

    _scores_shares = _is_taught = True

    def _limit(self, name: str, most: int = MAX_RULES) -> int:
        """A parameter that caps a number, or with None leaves it to the stated limit."""
        value = getattr(self, name)
        return most if value is None else checks.whole_number(name, value, 1, most)

    def _binned(
        self,
        training: Training,
        rng: np.random.Generator,
        workers: Workers,
        keeps_few: bool = False,
    ) -> list[RuleBins]:
        """For a learner with `discretizer` and `max_bins`. It may keep a column's few values."""
        strategy = checks.choice("discretizer", self.discretizer, STRATEGIES)
        if (most := self._max_bins) is not None:
            most = checks.whole_number("max_bins", most, 2, MAX_BINS)
        return bin_columns(training, strategy, most, rng, workers, (most or 2) if keeps_few else 0)

    def _finished(
        self,
        training: Training,
        objective: Loss,
        rules: Sequence[Conjunction],
        conflict: Conflict = Conflict.FIRST,
        prior: float | None = None,
        notes: tuple[str, ...] = (),
    ) -> Learning:
        rules = without_thin(training, rules, conflict is not Conflict.FIRST)
        form = rule_form(training, truncated_on_eval_set(training, rules), conflict, prior)
        validation = on_eval_set(form, training, objective)
        return Learning(form, validation, (*_weight_notes(training), *notes))


def rule_model(
    rules: Sequence[Rule],
    X: Any,
    y: Any,
    *,
    default: Any = None,
    conflict: str = "first",
    sample_weight: Any = None,
    feature_types: Any = None,
) -> Model:
    """Make a model of your own rules, which predicts, counts, prints and saves as any other.

    Parameters
    ----------
    rules : list of Rule
    X, y : table and array-like
        The rows from which columns, levels, classes and the rules' counts are taken.
    default : label, optional
        The class of rows that no rule covers. By default, those rows' class shares.
    conflict : str, default "first"
        "first" makes a list. "confidence", "lift", "support", "most_specific" or "vote" make a
        set, whose rules are put in that order by their counts on these rows.
    sample_weight : array-like, optional
    feature_types : dict or list, optional
        For a column: a kind, or its levels in order.

    Returns
    -------
    Model
    """
    policy = conflict_policy(conflict)
    if not isinstance(rules, Sequence) or not all(isinstance(rule, Rule) for rule in rules):
        raise ParameterError("rules must be a list like [Rule(Where('age', below=30))].")
    if len(rules) > MAX_RULES:
        raise ParameterError(f"There are {len(rules):,} rules; the limit is {MAX_RULES:,}.")
    training = with_counts(
        prepare(X, y, sample_weight, None, None, Declarations(True, feature_types))
    )
    training = _described(training, rules)
    schema, classes = training.schema, training.classes
    conjunctions, seen = [conjunction_of(rule, schema) for rule in rules], set()
    for conjunction in conjunctions:
        if (conditions := frozenset(conjunction.conditions)) in seen:
            raise ParameterError(f"Two rules test {rule_text(schema, conjunction.conditions)}.")
        seen.add(conditions)
    labels = [*(rule.then for rule in rules), default]
    verdicts = [None if label is None else class_position(classes, label) for label in labels]
    form = rule_form(training, conjunctions, policy, verdicts=verdicts)
    for conjunction, rows in zip(form.conjunctions, form.tally.rows, strict=False):
        if not rows.any():
            text = rule_text(schema, conjunction.conditions)
            warn(f"The rule {text} gets no rows: none meets it, or earlier rules take them all.")
    rows, notes = len(training.sample.y), _weight_notes(training)
    record = Record(
        "rule_model",
        rows,
        {"conflict": policy.value},
        notes=notes,
        fingerprint=fingerprint(training.sample),
    )
    listed = [at for at, hints in enumerate(training.hints) if hints.is_listed]
    assert classes is not None
    output = Output(usual_loss(Link.SHARE, len(classes)), training.target, classes)
    fitted = Fitted(*without_unused(schema, form, listed), output, record)
    return Model(with_histograms(fitted, Parts(training), MIN_ROWS))


def _described(training: Training, rules: Sequence[Rule]) -> Training:
    """As for a learner, except that the levels which the rules name keep their names."""
    named: dict[int, set[int]] = {}
    for rule in rules:
        for one in conjunction_of(rule, training.schema).conditions:
            every = set(range(len(training.schema.features[one.feature].levels)))
            own = every - set(one.levels) if one.unseen else set(one.levels)
            named.setdefault(one.feature, set()).update(own)
    hints = (
        replace(one, special=tuple(sorted(named.get(at, ()))))
        for at, one in enumerate(training.hints)
    )
    least = MIN_ROWS if observations(training).sum() > TEACHING_ROWS else 1
    training = replace(training, hints=tuple(hints), min_rows=least)
    return described(training, Parts(training))(training)
