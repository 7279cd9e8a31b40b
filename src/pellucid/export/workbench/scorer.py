"""The code of `to_javascript`, with hooks by which the page sees and revises a score's parts.

So the page repeats nothing of how bins, rules, votes, trees and links score.
"""

import math
from collections.abc import Mapping, Sequence

from pellucid.data.schema import Schema, level_text
from pellucid.export.common import prediction_names, probability_names
from pellucid.export.expressions import Expression, Read, Step, call
from pellucid.export.javascript import JavaScriptSpeller
from pellucid.export.plan import build_plan, leaf_numbers
from pellucid.export.steps import StepList
from pellucid.forms.condition import Conjunction
from pellucid.forms.fitted import Fitted
from pellucid.forms.output import Output
from pellucid.forms.trees import Trees

_FOR_THE_FORM = ("readNumber", "readDate", "timeText")


def scorer(fitted: Fitted) -> str:
    """A module with `predict(row, revise)`, for an encoded row. generated.d.ts has its types."""
    steps, output, form = _NamedTests(fitted.schema, fitted.output), fitted.output, fitted.form
    plan = build_plan(fitted, steps)
    by_class = probability_names(output)
    names = sorted(by_class, key=by_class.__getitem__) or prediction_names(output)
    results: dict[str, Expression] = {
        "scores": call("list", *plan.scores),
        "means": call("list", *(steps.add(name, plan.results[name]) for name in names)),
        "chosen": call("-", plan.chosen or 0, 1),
        "leaves": call("list", *(leaf_numbers(steps, form) if isinstance(form, Trees) else ())),
        "offsets": call("list", *(steps.add("offset", steps.offset(one)) for one in form.offsets)),
    }
    hooks = {
        step: f"effect({part}, {at}"
        for part, effects in plan.effects.items()
        for at, step in enumerate(effects)
    }
    if not form.terms:
        hooks = {step: f"rule({at}" for at, step in enumerate(steps.tests.values())}
    speller = _HookedSpeller(steps.needed_for(results), fitted.schema, hooks)
    speller.used.update(_FOR_THE_FORM)
    return f"{speller.module(results)}export const texts = {{ {', '.join(_FOR_THE_FORM)} }};\n"


class _NamedTests(StepList):
    """Gives each rule's test a step of its own."""

    def __init__(self, schema: Schema, output: Output) -> None:
        super().__init__(schema, output)
        self.tests: dict[int, Step] = {}  # by the rule's identity, since two rules may be equal

    def meets(self, rule: Conjunction) -> Expression:
        if id(rule) not in self.tests:
            self.tests[id(rule)] = self.add("rule met", super().meets(rule))
        return self.tests[id(rule)]


class _HookedSpeller(JavaScriptSpeller):
    parameters = "row, revise"

    def __init__(self, steps: Sequence[Step], schema: Schema, hooks: Mapping[Step, str]) -> None:
        super().__init__(steps)
        self._hooks = hooks
        self._positions = {name: at for at, name in enumerate(schema.names)}

    def value(self, step: Step) -> str:
        text = super().value(step)
        return f"revise.{self._hooks[step]}, {text})" if step in self._hooks else text

    def read(self, column: Read) -> str:
        value = f"row[{self._positions[column.feature.name]}]"
        if not column.feature.kind.has_levels:
            return value
        gap, unseen = math.nan, True  # which is no level's spelling
        return f"{self.listed((*map(level_text, column.feature.levels), gap, unseen))}[{value}]"
