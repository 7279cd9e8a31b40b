"""Refuses a question that makes no sense for a model's form, and names what does."""

from pellucid.forms.additive import Additive
from pellucid.forms.fitted import Fitted
from pellucid.forms.trees import Trees
from pellucid.runtime.errors import ParameterError


def additive_form(fitted: Fitted, wanted: str) -> Additive:
    if isinstance(fitted.form, Additive):
        return fitted.form
    raise ParameterError(f"A model of trees has no {wanted}. {_advice(fitted)}")


def single_tree_form(fitted: Fitted, wanted: str) -> Trees:
    if isinstance(fitted.form, Trees) and fitted.form.is_single:
        return fitted.form
    raise ParameterError(f"Only a single tree has {wanted}. {_advice(fitted)}")


def _advice(fitted: Fitted) -> str:
    if isinstance(fitted.form, Additive):
        return "Use table() or plot(term)."
    return "Use rules() or plot()." if fitted.form.is_single else "Use importances() or explain(X)."
