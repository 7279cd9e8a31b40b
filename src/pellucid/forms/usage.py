"""What any form says of one column: its conditions, and its special values."""

from pellucid.forms.additive import Additive
from pellucid.forms.axes import Intervals
from pellucid.forms.condition import Condition
from pellucid.forms.fitted import Form
from pellucid.forms.rules import Rules
from pellucid.forms.terms import RuleTerm
from pellucid.forms.trees import Trees


def rule_conditions(form: Form, at: int) -> set[Condition]:
    rules = form.conjunctions if isinstance(form, Rules) else ()
    if isinstance(form, Additive):
        rules = tuple(term.rule for term in form.terms if isinstance(term, RuleTerm))
    return {one for rule in rules for one in rule.conditions if one.feature == at}


def special_values(form: Form, at: int) -> tuple[float, ...]:
    axes = [form.readings[at].axis] if isinstance(form, Trees) else []
    if isinstance(form, Additive):
        axes = [axis for term in form.terms for axis in getattr(term, "axes", ())]
    named = [one.special for one in axes if isinstance(one, Intervals) and one.feature == at]
    named += [one.special + one.excluded for one in rule_conditions(form, at)]
    return tuple(sorted({value for values in named for value in values}))
