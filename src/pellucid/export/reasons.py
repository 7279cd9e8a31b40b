"""An additive model's reasons as steps, ranked and worded as `inspection.reasons` does."""

import math
from collections.abc import Sequence
from typing import assert_never

import numpy as np

from pellucid.data.schema import Kind
from pellucid.export.expressions import (
    Expression,
    Step,
    all_of,
    any_of,
    call,
    case,
    minus,
    numbered,
)
from pellucid.export.plan import Plan, short_names
from pellucid.export.steps import StepList
from pellucid.forms.additive import Additive
from pellucid.forms.axes import Axis, LevelGroups
from pellucid.forms.fitted import Fitted, additive_form, refuse_quantiles
from pellucid.forms.terms import Learned, Piecewise, RuleTerm, Table
from pellucid.inspection.reasons import average_score, given_outcome, reference_pushes
from pellucid.wording.conditions import DURATION_UNITS, condition_text, row_text
from pellucid.wording.names import cell_texts, effect_title, term_name


def reason_columns(
    fitted: Fitted, plan: Plan, count: int, reference: str, toward: object
) -> dict[str, Expression]:
    form, steps = additive_form(fitted, "reason codes in SQL"), plan.steps
    refuse_quantiles(fitted.output, "A reason")
    outcome = _outcome(fitted, form, plan, toward)
    floors = reference_pushes(fitted, reference).tolist()
    names, pushes, texts = short_names(steps.schema, form), [], []
    for (at, term), floor in zip(form.learned_terms.items(), floors, strict=True):
        name, ways = names[at], _ways(fitted, plan.effects[at])
        own = [minus(way, start) for way, start in zip(ways, floor, strict=True)]
        push = numbered(outcome, own) if isinstance(outcome, Step) else own[outcome]
        pushes.append(steps.add(f"{name} push", push))
        texts.append(steps.add(f"{name} condition", _condition(steps, term)))
    columns: dict[str, Expression] = {}
    before = None
    for rank in range(1, min(count, len(form.parts)) + 1):
        size, which = before = _next_strongest(steps, pushes, rank, before)
        is_reason = call(">", size, 0.0)
        columns[f"reason_{rank}"] = case([(is_reason, numbered(which, texts or [None]))], None)
        columns[f"reason_{rank}_{effect_title(fitted)}"] = case([(is_reason, size)], None)
    return columns


def _outcome(fitted: Fitted, form: Additive, plan: Plan, toward: object) -> Step | int:
    """The position of the outcome that was asked for, or a step that numbers each row's own."""
    if toward is not None:
        return given_outcome(fitted, toward)
    if plan.chosen is not None:
        return plan.chosen
    learned = form.learned_terms
    addends = [effect for at, [effect] in plan.effects.items() if at in learned]
    unexposed = plan.steps.folded("+", "unexposed", [*addends, form.intercept.item()])
    is_lower = call("<", unexposed, average_score(fitted).item())
    return plan.steps.add("direction", case([(is_lower, 1)], 2), "1 is lower, and 2 higher.")


def _ways(fitted: Fitted, effects: Sequence[Step]) -> list[Expression]:
    """A term's push toward each outcome."""
    if effects[1:]:
        return list(effects)
    effect = effects[0] if fitted.output.points is None else call("double", effects[0])
    ways: list[Expression] = [call("negative", effect), effect]
    return ways[:: fitted.output.sign]


def _next_strongest(
    steps: StepList, pushes: Sequence[Step], rank: int, before: tuple[Step, Step] | None
) -> tuple[Step, Step]:
    """The size of the next push, and its term's number. Of equal ones, the first comes first."""

    def is_left(number: int, push: Step) -> Expression:
        if before is None:
            return True
        is_later = all_of([call("=", push, before[0]), call("<", before[1], number)])
        return any_of([call("<", push, before[0]), is_later])

    left = [(is_left(number, push), push) for number, push in enumerate(pushes, 1)]
    sizes = [case([when], 0.0) for when in left]
    size = steps.add_fold(f"effect {rank}", "greatest", [*sizes, 0.0])
    whens = [
        (all_of([call("=", push, size), test]), number)
        for number, (test, push) in enumerate(left, 1)
    ]
    return size, steps.add(f"term {rank}", case(whens, len(pushes) + 1))


def _condition(steps: StepList, term: Learned) -> Expression:
    """The words for what a row meets in a term."""
    match term:
        case _ if term.is_flat:  # which is never a reason, and whose columns may be absent
            return term_name(steps.schema, term)
        case Table():
            return _joined([_bin_text(steps, axis) for axis in term.axes])
        case Piecewise():
            return _joined([_statement(steps, at) for at in term.features])
        case RuleTerm():
            unmet, met = cell_texts(steps.schema, term)
            return case([(steps.meets(term.rule), met)], unmet)
        case _:
            assert_never(term)


def _joined(sides: list[Expression]) -> Expression:
    return call("||", sides[0], " and ", sides[1]) if sides[1:] else sides[0]


def _bin_text(steps: StepList, axis: Axis) -> Expression:
    texts = [condition_text(steps.schema, one) for one in axis.conditions()]
    return steps.column(axis.feature).by_bin(axis, texts)


def _statement(steps: StepList, at: int) -> Expression:
    """A row's own value, such as `age = 41`."""
    column = steps.column(at)
    feature, value = column.feature, column.value
    if feature.kind.has_levels:
        texts = [row_text(feature, code) for code in range(feature.unseen_code + 1)]
        return column.by_bin(LevelGroups(at, np.arange(len(feature.levels))), texts)
    spelled: list[Expression] = [call("number text", value)]
    if feature.kind is Kind.DATE:
        spelled = [call("time text", value), *[" UTC"] * feature.zoned]
    elif feature.kind is Kind.DURATION:
        spelled = [_duration_text(value)]
    text = call("||", f"{feature.name} = ", *spelled)
    return case([(column.is_missing, row_text(feature, math.nan))], text)


def _duration_text(seconds: Step) -> Expression:
    def counted(unit: str, size: int) -> Expression:
        return call("||", call("number text", call("/", seconds, size / 1e6)), f" {unit}")

    whens = [
        (call("=", call("modulo", call("microseconds", seconds), size), 0), counted(unit, size))
        for unit, size in DURATION_UNITS
    ]
    return case(whens, counted("s", 10**6))
