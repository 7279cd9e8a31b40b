"""An additive model's reasons as steps, ranked and worded as `inspection.reasons` does."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pellucid.data.schema import Kind
from pellucid.export.expressions import (
    Expression,
    Step,
    all_of,
    any_of,
    call,
    case,
    divided,
    minus,
    numbered,
)
from pellucid.export.plan import Plan, build_plan, survival_results
from pellucid.export.steps import StepList
from pellucid.forms.additive import Additive
from pellucid.forms.axes import LevelGroups
from pellucid.forms.fitted import Fitted, additive_form
from pellucid.forms.terms import Learned
from pellucid.inspection.column_pushes import (
    JointRule,
    check_reference,
    column_shares,
    joint_rules,
    reference_pushes,
)
from pellucid.inspection.reason_codes import Codebook, codebook
from pellucid.inspection.reasons import (
    average_score,
    code_columns,
    given_outcome,
    most_reasons,
    stepwise_term,
)
from pellucid.runtime import checks
from pellucid.runtime.errors import ParameterError
from pellucid.wording.conditions import DURATION_UNITS, row_text
from pellucid.wording.names import cell_texts, effect_title


class _Push(NamedTuple):
    """How hard a column or a reason pushes, and the words for what the row meets."""

    size: Step
    condition: Step


def with_reasons(
    fitted: Fitted, count: int, reference: str, toward: object, language: str, times: object
) -> tuple[Plan, dict[str, Expression]]:
    """A model's plan, and the results that any `times`, and this many reasons, add to it."""
    checks.whole_number("reasons", count, 0)
    if not count and (toward is not None or reference != "mean"):
        raise ParameterError("toward and reference direct the reasons, so ask for some.")
    plan = build_plan(fitted)
    added = {} if times is None else survival_results(fitted, plan, times)
    if not count:
        return plan, added
    form = additive_form(fitted, f"reason codes in {language}")
    check_reference(fitted, reference)
    outcome = _outcome(fitted, form, plan, toward)
    columns = list(_column_pushes(fitted, plan, reference, outcome))
    pushes = list(_reason_pushes(plan.steps, codebook(fitted), columns))
    return plan, added | _ranked_columns(fitted, plan.steps, pushes, count)


def _ranked_columns(
    fitted: Fitted, steps: StepList, pushes: Sequence[_Push], count: int
) -> dict[str, Expression]:
    columns: dict[str, Expression] = {}
    sizes, conditions = [one.size for one in pushes], [one.condition for one in pushes]
    before = None
    for rank in range(1, min(count, most_reasons(fitted)) + 1):
        size, which = before = _next_strongest(steps, sizes, rank, before)
        own = {"": numbered(which, conditions or [None]), f"_{effect_title(fitted)}": size}
        for title, texts in code_columns(fitted).items():
            own[f"_{title}"] = numbered(which, texts or [None])
        for ending, value in own.items():
            columns[f"reason_{rank}{ending}"] = case([(call(">", size, 0.0), value)], None)
    return columns


def _column_pushes(
    fitted: Fitted, plan: Plan, reference: str, outcome: Step | int
) -> Iterator[_Push]:
    steps, shares = plan.steps, column_shares(fitted)
    floors = reference_pushes(fitted, reference).tolist()
    rules = [_rule_shares(fitted, plan, one, outcome) for one in joint_rules(fitted, reference)]
    for place, (column, floor) in enumerate(zip(codebook(fitted).columns, floors, strict=True)):
        name, is_own = fitted.schema.features[column.at].name, shares.column == place
        addends = [
            [divided(_as_double(fitted, effect), divisor) for effect in plan.effects[part]]
            for part, divisor in zip(shares.part[is_own], shares.divisor[is_own], strict=True)
        ]
        pushes = [own[place] for own in rules if place in own]
        if addends:
            sums = (steps.folded("+", f"{name} share", own) for own in zip(*addends, strict=True))
            push = _toward(fitted, steps.add_each(f"{name} share", sums), floor, outcome)
            pushes.insert(0, steps.add(f"{name} push", push))
        words = _condition(steps, column.at, stepwise_term(fitted, column.at))
        size = steps.add_fold(f"{name} push", "+", pushes)
        yield _Push(size, steps.add(f"{name} condition", words))


def _rule_shares(
    fitted: Fitted, plan: Plan, rule: JointRule, outcome: Step | int
) -> dict[int, Step]:
    steps, effects = plan.steps, plan.effects[rule.part]
    name, doubles = effects[0].name, [_as_double(fitted, effect) for effect in effects]
    push = steps.add(f"{name} push", _toward(fitted, doubles, rule.floor.tolist(), outcome))
    fails = {
        place: steps.add(f"{name} fails", case([(steps.column(one.feature).meets(one), 0.0)], 1.0))
        for place, one in rule.conditions.items()
    }
    count = steps.add_fold(f"{name} failures", "+", fails.values())
    if_met = call("=", count, 0.0), divided(push, len(fails))
    return {
        place: steps.add(f"{name} share", case([if_met], call("/", call("*", push, own), count)))
        for place, own in fails.items()
    }


def _as_double(fitted: Fitted, effect: Step) -> Expression:
    return effect if fitted.output.points is None else call("double", effect)


def _reason_pushes(steps: StepList, book: Codebook, pushes: Sequence[_Push]) -> Iterator[_Push]:
    """Each is the sum of its columns' pushes, in the words of the strongest."""
    members: list[list[_Push]] = [[] for _ in book.codes]
    for column, push in zip(book.columns, pushes, strict=True):
        tests = steps.column(column.at)
        for reason in column.reasons:
            sizes = {reason: push.size}
            whens = [(tests.meets(test), sizes.get(to, 0.0)) for test, to in column.cases]
            size = case(whens, sizes.get(column.otherwise, 0.0))
            members[reason].append(push._replace(size=steps.add(push.size.name, size)))
    for code, own in zip(book.codes, members, strict=True):
        name, addends = f"code {code}", [one.size for one in own]
        most = steps.add_fold(f"{name} most", "greatest", addends)
        whens = [(call("=", one.size, most), one.condition) for one in own[:-1]]
        words = steps.add(f"{name} condition", case(whens, own[-1].condition))
        yield _Push(steps.add_fold(f"{name} push", "+", addends), words)


def _outcome(fitted: Fitted, form: Additive, plan: Plan, toward: object) -> Step | int:
    """The position of the outcome that was asked for, or a step that numbers each row's own."""
    if toward is not None:
        return given_outcome(fitted, toward)
    if plan.chosen is not None and fitted.output.grades is None:
        return plan.chosen
    learned = form.learned_terms
    addends = [effect for at, [effect] in plan.effects.items() if at in learned]
    unexposed = plan.steps.folded("+", "unexposed", [*addends, form.intercept.item()])
    is_lower = call("<" if fitted.output.sign > 0 else ">", unexposed, average_score(fitted).item())
    return plan.steps.add("direction", case([(is_lower, 1)], 2), "1 is lower, and 2 higher.")


def _toward(
    fitted: Fitted, effects: Sequence[Expression], floor: list[float], outcome: Step | int
) -> Expression:
    """The push of these effects on the outputs, measured from the outcome's floor."""
    ways = effects
    if not effects[1:]:
        ways = [call("negative", effects[0]), effects[0]][:: fitted.output.sign]
    own = [minus(way, start) for way, start in zip(ways, floor, strict=True)]
    return numbered(outcome, own) if isinstance(outcome, Step) else own[outcome]


def _next_strongest(
    steps: StepList, pushes: Sequence[Step], rank: int, before: tuple[Step, Step] | None
) -> tuple[Step, Step]:
    """The size of the next push, and its reason's number. Of equal ones, the first comes first."""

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
    return size, steps.add(f"choice {rank}", case(whens, len(pushes) + 1))


def _condition(steps: StepList, at: int, term: Learned | None) -> Expression:
    """The words for what a row meets in a column."""
    if term is None:
        return _statement(steps, at)
    texts = cell_texts(steps.schema, term)
    if term.rule:
        return case([(steps.meets(term.rule), texts[1])], texts[0])
    return steps.column(at).by_bin(term.axes[0], texts)


def _statement(steps: StepList, at: int) -> Expression:
    """A row's own value, such as `age = 41`."""
    column = steps.column(at)
    feature, value = column.feature, column.value
    if feature.kind.has_levels:
        texts = [row_text(feature, code) for code in range(feature.unseen_code + 1)]
        return column.by_bin(LevelGroups(at, np.arange(len(feature.levels))), texts)
    start = f"{feature.name} = "
    text: Expression = call("||", start, call("number text", value))
    if feature.kind is Kind.DATE:
        text = call("||", start, call("time text", value), *[" UTC"] * feature.zoned)
    elif feature.kind is Kind.DURATION:
        text = _duration_text(start, value)
    return case([(column.is_missing, row_text(feature, math.nan))], text)


def _duration_text(start: str, seconds: Step) -> Expression:
    def counted(unit: str, size: int) -> Expression:
        return call("||", start, call("number text", call("/", seconds, size / 1e6)), f" {unit}")

    whens = [
        (call("=", call("modulo", call("microseconds", seconds), size), 0), counted(unit, size))
        for unit, size in DURATION_UNITS
    ]
    return case(whens, counted("s", 10**6))
