"""How much there is to read in a model."""

from dataclasses import dataclass

from pellucid.forms.fitted import Fitted
from pellucid.forms.rules import Rules
from pellucid.forms.terms import RuleTerm
from pellucid.forms.trees import Trees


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
        The bins of all shapes and the cells of all pairs. A piece of a line or curve is a bin.
    """

    terms: int = 0
    rules: int = 0
    conditions: int = 0
    bins: int = 0


def complexity(fitted: Fitted) -> Complexity:
    if isinstance(fitted.form, Rules):
        sizes = [len(conjunction.conditions) for conjunction in fitted.form.conjunctions]
        return Complexity(rules=len(sizes), conditions=sum(sizes))
    if isinstance(fitted.form, Trees):
        trees = fitted.form.trees
        leaves = sum(tree.n_leaves for tree in trees)
        return Complexity(
            rules=leaves, conditions=sum(int(t.depth[t.is_leaf].sum()) for t in trees)
        )
    terms = fitted.form.learned_terms.values()
    sizes = [len(term.features) for term in terms if isinstance(term, RuleTerm)]
    bins = sum(term.scores[..., 0].size for term in terms if not isinstance(term, RuleTerm))
    return Complexity(len(fitted.form.terms), len(sizes), sum(sizes), bins)
