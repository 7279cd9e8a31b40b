"""How much there is to read in a model."""

from dataclasses import dataclass, field
from typing import assert_never

from pellucid.forms.additive import Additive
from pellucid.forms.fitted import Fitted, Form
from pellucid.forms.rules import Rules
from pellucid.forms.trees import Trees
from pellucid.inspection.items import count_items


@dataclass(frozen=True)
class Complexity:
    """The size of a model. What a form does not have counts as zero.

    Attributes
    ----------
    terms : int
        The parts that are added up, not counting the intercept.
    rules, conditions : int
        Rules apart from a default, and the conditions in them. For trees, leaves and the tests
        on the way to each.
    bins : int
        The bins of all shapes and the cells of pairs and triples. A piece of a curve is a bin.
    items : int
        The lines that a reader has to apply: slopes, rules and leaves, and each of a term's
        different effects but one.
    """

    terms: int = 0
    rules: int = 0
    conditions: int = 0
    bins: int = 0
    items: int = field(default=0, compare=False)  # the same parts, counted another way


def count_bins(form: Form) -> int:
    return sum(term.scores[..., 0].size for term in form.learned_terms.values() if term.axes)


def complexity(fitted: Fitted) -> Complexity:
    match form := fitted.form:
        case Additive() | Rules():
            conditions = sum(len(rule.conditions) for rule in form.conjunctions)
            bins = count_bins(form)
            items = sum(map(count_items, form.learned_terms.values()))
            items = len(form.conjunctions) if form.is_listed else items
            return Complexity(len(form.terms), len(form.conjunctions), conditions, bins, items)
        case Trees():
            conditions = sum(int(tree.depth[tree.is_leaf].sum()) for tree in form.trees)
            leaves = sum(tree.n_leaves for tree in form.trees)
            return Complexity(rules=leaves, conditions=conditions, items=leaves)
    assert_never(form)
