"""Refuses a question that makes no sense for a model's form, and names what does."""

from typing import TypeGuard

from pellucid.forms.additive import Additive
from pellucid.forms.fitted import Fitted, Form
from pellucid.forms.rules import Rules
from pellucid.forms.trees import Trees
from pellucid.runtime.errors import ParameterError


def additive_form(fitted: Fitted, wanted: str) -> Additive:
    if isinstance(fitted.form, Additive):
        return fitted.form
    parts = "rules" if isinstance(fitted.form, Rules) else "trees"
    raise ParameterError(f"A model of {parts} has no {wanted}. {_advice(fitted)}")


def is_listed(form: Form) -> TypeGuard[Rules | Trees]:
    """Whether a model is read line by line: rules, or a single tree."""
    return isinstance(form, Rules) or (isinstance(form, Trees) and form.is_single)


def listed_form(fitted: Fitted, wanted: str) -> Rules | Trees:
    if is_listed(fitted.form):
        return fitted.form
    raise ParameterError(f"Only a single tree or a rule model has {wanted}. {_advice(fitted)}")


def _advice(fitted: Fitted) -> str:
    if isinstance(fitted.form, Additive):
        return "Use table() or plot(term)."
    return (
        "Use rules() or plot()." if is_listed(fitted.form) else "Use importances() or explain(X)."
    )
