"""A model as named steps of plain arithmetic, whose results are the columns of `pellucid predict`.

Each form, term and link is turned into steps here, once. A language then only spells them.
"""

import itertools
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import assert_never

import numpy as np

from pellucid.data.schema import Schema
from pellucid.export.common import (
    POINTS,
    PREDICTION,
    RULE,
    decision_cut,
    labels_by_score,
    prediction_names,
    probability_names,
)
from pellucid.export.expressions import (
    Case,
    Expression,
    Step,
    below,
    call,
    case,
    divided,
    is_finite,
    listed,
    minus,
    numbered,
    rising,
)
from pellucid.export.steps import ColumnTests, StepList, Totals
from pellucid.forms.additive import Additive
from pellucid.forms.axes import Axis, Intervals, LevelGroups
from pellucid.forms.condition import Condition
from pellucid.forms.fitted import Fitted, survival_tree
from pellucid.forms.paths import branch_condition
from pellucid.forms.powers import FARTHEST, Powers
from pellucid.forms.rules import Rules
from pellucid.forms.terms import Offset, Piecewise, RuleTerm, Table, Term
from pellucid.forms.tree import Tree
from pellucid.forms.trees import Trees
from pellucid.inspection.survival import (
    checked_times,
    log_hazards,
    survival_names,
    with_leaf_values,
)
from pellucid.losses.links import Link
from pellucid.runtime.arrays import Array, Floats
from pellucid.wording.conditions import quoted, value_text
from pellucid.wording.names import term_name, term_names

# Beyond these, PostgreSQL's and Python's `exp` stop with an error.
_LEAST_POWER, _MOST_POWER = -700.0, math.log(sys.float_info.max)
_MOST_TESTS = 256  # that a table repeats on its last column; a larger one is written by bin number
_VALUES_IN_A_TEST = 3  # a test and its result take about the room of this many listed values
_NEAREST = 1e-40  # a smaller distance counts as none: PostgreSQL stops if a product underflows
_HUGE = 1e290
_DEEPEST = 9  # choices within choices; SQL Server allows ten, and SQLite's parser few more

_Effects = dict[int, list[Step]]  # by a term's position, in the order in which they are added up


@dataclass(frozen=True)
class Plan:
    steps: StepList
    results: dict[str, Expression]
    chosen: Step | None  # the number of the predicted class, from one
    effects: _Effects  # of an additive model
    scores: list[Step]


def build_plan(fitted: Fitted, steps: StepList | None = None) -> Plan:
    steps, output = steps or StepList(fitted.schema, fitted.output), fitted.output
    effects: _Effects = {}
    extras: dict[str, Expression] = {}
    match form := fitted.form:
        case Additive():
            totals, effects = _additive_scores(steps, form)
        case Rules():
            totals, first = _rule_scores(steps, form)
            extras[RULE] = numbered(first, term_names(fitted))
        case Trees():
            totals = _tree_scores(steps, form)
        case _:
            assert_never(form)
    scores = steps.add_each("score" if output.points is None else POINTS, totals)
    means, chosen = _through_link(steps, scores)
    if output.points is not None:
        extras[POINTS] = scores[0]
    if output.classes is None or chosen is None:
        named = dict(zip(prediction_names(output), means, strict=True))
        return Plan(steps, named | extras, None, effects, scores)
    results = {PREDICTION: numbered(chosen, output.classes.tolist())}
    results |= {name: means[at] for name, at in probability_names(output).items()}
    return Plan(steps, results | extras, chosen, effects, scores)


def _through_link(steps: StepList, scores: list[Step]) -> tuple[Sequence[Expression], Step | None]:
    """A regression's predictions; or the probabilities, and the predicted class's number."""
    match link := steps.output.link:
        case Link.IDENTITY:
            return scores, None
        case Link.LOG:
            power = _linear(steps, scores[0])
            overflow = case([(call(">", power, _MOST_POWER), math.inf)], call("exp", power))
            return [_unless_vanishing(power, overflow)], None
        case Link.LOGIT:
            chosen = _class_by_cut(steps, scores[0])
            return _logistic(steps, scores[0]), chosen
        case Link.CUMULATIVE:
            shares = _by_grade(steps, scores[0])
            return shares, _likeliest_class(steps, shares)
        case Link.SHARE if len(scores) == 1:
            return [call("-", 1.0, scores[0]), scores[0]], _class_by_cut(steps, scores[0])
        case Link.SHARE:
            return scores, _likeliest_class(steps, scores)
        case Link.SOFTMAX:
            shares = _softmax(steps, scores)
            return shares, _likeliest_class(steps, shares)
        case Link.SORTED:
            return _sorted(steps, scores), None
        case _:
            assert_never(link)


def _sorted(steps: StepList, scores: list[Step]) -> list[Expression]:
    """By each score's rank, which takes two layers of a query however many there are."""

    def rank(at: int) -> Expression:
        earlier = [call("<=", other, scores[at]) for other in scores[:at]]
        later = [call("<", other, scores[at]) for other in scores[at + 1 :]]
        return steps.folded("+", "rank", (case([(test, 1)], 0) for test in earlier + later))

    ranks = steps.add_each("rank", map(rank, range(len(scores) - 1)))
    ranked = list(zip(ranks, scores, strict=False))
    return [
        case([(call("=", own, place), score) for own, score in ranked], scores[-1])
        for place in range(len(scores))
    ]


def _unless_vanishing(power: Expression, exponential: Expression) -> Expression:
    return case([(call("<", power, _LEAST_POWER), 0.0)], exponential)


def _linear(steps: StepList, score: Step) -> Expression:
    if (points := steps.output.points) is None:
        return score
    return divided(minus(call("double", score), points.offset), points.factor)


def survival_results(fitted: Fitted, plan: Plan, given: object) -> dict[str, Expression]:
    """The chance of lasting beyond each of the given times, which may be a gap."""
    results, at, steps, times = {}, fitted.schema.strata, plan.steps, checked_times(fitted, given)
    for name, logs in zip(survival_names(times), log_hazards(fitted, times).T, strict=True):
        by_stratum = [None if math.isnan(one) else one for one in logs.tolist()]
        baseline: Expression = by_stratum[0]
        if at is not None:
            axis = LevelGroups(at, np.arange(len(fitted.schema.features[at].levels)))
            baseline = steps.column(at).by_bin(axis, by_stratum)
        if form := survival_tree(fitted):
            [baseline], by_stratum = _tree_scores(steps, with_leaf_values(form, logs)), []
        known = steps.add(f"{name} baseline", baseline, "The log of its cumulative hazard.")
        power = call("+", _linear(steps, plan.scores[0]), known)
        ends: list[tuple[Expression, Expression]] = [
            (None in by_stratum and call("is missing", known), None),
            (call("<", power, _LEAST_POWER), 1.0),
            (call(">", power, math.log(-_LEAST_POWER)), 0.0),
        ]
        results[name] = case(ends, call("exp", call("negative", call("exp", power))))
    return results


def _logistic(steps: StepList, score: Step) -> list[Expression]:
    odds = steps.add("log odds", _bounded(_linear(steps, score)), "Kept within the range of exp.")
    return [_chance_against(odds), _chance_against(call("negative", odds))]


def _bounded(power: Expression) -> Expression:
    return call("least", call("greatest", power, _LEAST_POWER), -_LEAST_POWER)


def _chance_against(log_odds: Expression) -> Expression:
    return call("/", 1.0, call("+", 1.0, call("exp", log_odds)))


def _by_grade(steps: StepList, score: Step) -> list[Step]:
    """The chance of being above a grade's lower cut, less that of being above its upper one."""

    def chance(cut: float) -> Expression:
        return _chance_against(_bounded(call("-", cut, _linear(steps, score))))

    cuts = enumerate(steps.output.loss.cuts, 1)
    above = [steps.add(f"above cut {number}", chance(cut)) for number, cut in cuts]
    edges: list[Expression] = [1.0, *above, 0.0]
    shares = (call("-", *pair) for pair in itertools.pairwise(edges))
    return [steps.add(f"grade {number}", one) for number, one in enumerate(shares, 1)]


def _softmax(steps: StepList, scores: list[Step]) -> list[Step]:
    top = steps.add_fold("top score", "greatest", scores)
    powers = [call("-", score, top) for score in scores]
    odds = steps.add_each("odds", (_unless_vanishing(one, call("exp", one)) for one in powers))
    total = steps.add_fold("total odds", "+", odds)
    return steps.add_each("share", (call("/", one, total) for one in odds))


def _class_by_cut(steps: StepList, score: Step) -> Step:
    output, cut = steps.output, decision_cut(steps.output)
    if output.points is not None and math.isfinite(cut):
        cut = math.ceil(cut)
    label = quoted(output.positive_class)
    low, high = (at + 1 for at in labels_by_score(output))
    comment = f"2 exactly where the probability of {label} is above {output.threshold}."
    return steps.add("class number", case([(below(score, cut), low)], high), comment)


def _likeliest_class(steps: StepList, shares: list[Step]) -> Step:
    most = steps.add_fold("top share", "greatest", shares)
    whens = [(call("=", share, most), at) for at, share in enumerate(shares[:-1], 1)]
    comment = "The likeliest class, or the first of those that tie."
    return steps.add("class number", case(whens, len(shares)), comment)


def _additive_scores(steps: StepList, form: Additive) -> tuple[list[Expression], _Effects]:
    totals, effects, names = Totals(steps), {}, _short_names(steps.schema, form)
    noun = "effect" if steps.output.points is None else "points"
    for at in form.summing_order:
        own = _contributions(steps, form.terms[at], len(form.intercept))
        effects[at] = steps.add_each(f"{names[at]} {noun}", own)
        totals.add(effects[at])
    totals.add(steps.add_each("intercept", _typed(steps, form.intercept).tolist()))
    return totals.sums(), effects


def _short_names(schema: Schema, form: Additive) -> list[str]:
    """A rule goes by the number that the printed model gives it."""
    numbers = itertools.count(1)
    return [
        f"rule {next(numbers)}" if term.rule else term_name(schema, term) for term in form.terms
    ]


def _contributions(steps: StepList, term: Term, outputs: int) -> list[Expression]:
    """What a term adds to each output."""
    match term:
        case Offset():
            return [steps.offset(term)] * outputs
        case _ if term.is_flat:  # whose columns may be absent
            return _typed(steps, term.scores).reshape(-1, outputs)[0].tolist()
        case Table():
            return _table_scores(steps, term)
        case Piecewise():
            return _piecewise_scores(steps, term)
        case RuleTerm():
            by_output = _typed(steps, term.scores).T.tolist()
            return [case([(steps.meets(term.rule), met)], unmet) for unmet, met in by_output]
        case _:
            assert_never(term)


def _typed(steps: StepList, scores: Array) -> Array:
    return scores if steps.output.points is None else scores.astype(np.int64)


def _table_scores(steps: StepList, term: Table) -> list[Expression]:
    by_output = np.moveaxis(_typed(steps, term.scores), -1, 0)
    is_big = _repeated_tests(term) > _MOST_TESTS
    changes = np.count_nonzero(by_output[..., 1:] != by_output[..., :-1])
    if is_big and steps.output.points is None and changes * _VALUES_IN_A_TEST > by_output.size:
        cell = _cell_number(steps, term)
        return [listed(cell, one.ravel().tolist()) for one in by_output]
    return [_by_bins(steps, term.axes, one, is_big) for one in by_output]


def _repeated_tests(term: Table) -> int:
    """A table has a line of scores along its last column for each output and each other bin."""
    last = term.axes[-1]
    tests = last.n_bins if isinstance(last, Intervals) else len(last.group_of_level)
    return (term.scores.size // last.n_bins - 1) * tests


def _cell_number(steps: StepList, term: Table) -> Step:
    """From one, line after line."""
    first, *others = term.axes
    number: Expression = steps.bin_number(first)
    for axis in others:
        number = call("+", call("*", call("-", number, 1), axis.n_bins), steps.bin_number(axis))
    return steps.add(f"{term_name(steps.schema, term)} cell", number)


def _by_bins(steps: StepList, axes: Sequence[Axis], scores: Array, is_big: bool) -> Expression:
    """The score of the cell that holds the row."""
    axis, *others = axes
    if others:
        lines = [_by_bins(steps, others, one, is_big) for one in scores]
        return steps.column(axis.feature).by_bin(axis, lines)
    if is_big and not isinstance(axis, Intervals):  # so that levels are named once
        return rising(steps.bin_number(axis), scores.tolist())
    return steps.column(axis.feature).by_bin(axis, scores.tolist())


def _piecewise_scores(steps: StepList, term: Piecewise) -> list[Expression]:
    """Each column's distance within its bin, and then Horner's rule."""
    columns = [_wrapped(steps, basis) for basis in term.bases]
    distances = [_distance(steps, term, side, column) for side, column in enumerate(columns)]

    def within(cell: tuple[int, ...], coefficients: Floats) -> Expression:
        if len(cell) == len(columns):
            on_line = (
                slice(None if at < axis.n_regular else 1)
                for at, axis in zip(cell, term.axes, strict=True)
            )
            return _polynomial(coefficients[*cell, *on_line], distances)
        axis = term.axes[len(cell)]
        results = [within((*cell, at), coefficients) for at in range(axis.n_bins)]
        return columns[len(cell)].by_bin(axis, results)

    return [within((), one) for one in np.moveaxis(term.coefficients, -1, 0)]


def _polynomial(coefficients: Floats, distances: Sequence[Step]) -> Expression:
    if not distances:
        return float(coefficients)
    total: Expression = 0.0
    for power in np.moveaxis(coefficients, -1, 0)[::-1]:
        lower = _polynomial(power, distances[:-1])
        if total == 0:
            total = lower
        else:
            total = call("*", distances[-1], total)
            total = total if lower == 0 else call("+", lower, total)
    return total


def _wrapped(steps: StepList, basis: Powers) -> ColumnTests:
    column = steps.column(basis.axis.feature)
    if basis.cycle is None:
        return column
    (start, end), feature = map(float, basis.cycle), column.feature
    value = steps.number(basis.axis.feature)
    inside = Condition(basis.axis.feature, basis.cycle, special=basis.special, missing=True)
    is_kept = ColumnTests(feature, value, is_encoded=True).meets(inside)
    rest = steps.add(
        f"{feature.name} remainder",
        case([(is_finite(value), call("remainder", minus(value, start), end - start))], None),
    )
    moved = case(
        [(call("<", rest, 0.0), minus(call("+", rest, end - start), -start))], minus(rest, -start)
    )
    comment = f"Wrapped into [{value_text(feature, start)}, {value_text(feature, end)})."
    step = steps.add(
        f"{feature.name} in cycle",
        case([(is_kept, value), (call("is missing", rest), None)], moved),
        comment,
    )
    return ColumnTests(feature, step, is_encoded=True)


def _distance(steps: StepList, term: Piecewise, side: int, column: ColumnTests) -> Step:
    basis = term.bases[side]
    value = column.value if column.is_encoded else steps.number(basis.axis.feature)
    slopes = np.moveaxis(term.coefficients, (side, len(term.bases) + side), (0, 1))[:, 1:]
    results: list[Expression] = [
        _from_origin(value, float(basis.origins[at]), float(basis.unit), bin.interval)
        if bin.interval is not None and slopes[at].any()
        else 0.0
        for at, bin in enumerate(basis.axis.conditions())
    ]
    return steps.add(f"{column.feature.name} distance", column.by_bin(basis.axis, results))


def _from_origin(
    value: Step, origin: float, unit: float, interval: tuple[float, float]
) -> Expression:
    """Extremes are settled before the arithmetic, which would overflow in PostgreSQL."""
    reach, near = FARTHEST * unit, _NEAREST * unit
    whens: list[tuple[Expression, Expression]] = []
    if interval[0] <= origin - reach:
        whens.append((call("<=", value, origin - reach), -FARTHEST))
    if interval[1] >= origin + reach:
        whens.append((call(">=", value, origin + reach), FARTHEST))
    if abs(origin) * 2**-53 < near:
        whens.append((call("<", call("abs", minus(value, origin)), near), 0.0))
    if unit > 1 and abs(origin) + reach > _HUGE:
        whens.append((call("<", call("abs", value), 1 / _HUGE), -origin / unit))
        return case(whens, divided(minus(call("*", value, 0.5), origin / 2), unit / 2))
    return case(whens, divided(minus(value, origin), unit))


def _rule_scores(steps: StepList, form: Rules) -> tuple[list[Expression], Step]:
    """Also the number of the first rule that the row meets."""
    tests, default = [steps.meets(rule) for rule in form.conjunctions], len(form.values)
    comment = "The first rule that the row meets. The last is the default."
    first = steps.add("rule number", case(zip(tests, itertools.count(1)), default), comment)
    by_output = form.values.T.tolist()
    if form.votes is None:
        return [numbered(first, values) for values in by_output], first
    tests.append(call("=", first, default))
    votes = [
        steps.add(f"rule {at} votes", case([(test, size)], 0.0))
        for at, (test, size) in enumerate(zip(tests, form.votes.tolist(), strict=True), 1)
    ]
    total = steps.add_fold("votes", "+", votes)
    says = [call("/", vote, total) for vote in votes]
    shares = ([call("*", *pair) for pair in zip(says, own, strict=True)] for own in by_output)
    return [steps.folded("+", "score", own) for own in shares], first


def _tree_scores(steps: StepList, form: Trees) -> list[Expression]:
    choices, totals = _TreeChoices(steps, form), Totals(steps)
    for number, tree in enumerate(form.trees, 1):
        name = f"tree {number}"
        totals.add(steps.add_each(name, choices.values(tree, name), tree.output), tree.output)
    scores = [
        minus(divided(total, form.divisor), -intercept)
        for total, intercept in zip(totals.sums(), form.intercept.tolist(), strict=True)
    ]
    for offset in form.offsets:
        given = steps.add("log exposure" if offset.is_log else "given offset", steps.offset(offset))
        scores = [call("+", score, given) for score in scores]
    return scores


def leaf_numbers(steps: StepList, form: Trees) -> list[Step]:
    """The node at which a row ends, in each tree."""
    choices = _TreeChoices(steps, form)
    return [
        steps.add("leaf", choices.choice(one, "leaf", range(len(one.left)))) for one in form.trees
    ]


class _TreeChoices:
    """Turns trees into nested choices. A test that many splits make is built once."""

    def __init__(self, steps: StepList, form: Trees) -> None:
        self._steps, self._readings = steps, form.readings
        self._tests: dict[tuple[object, ...], Expression] = {}

    def values(self, tree: Tree, name: str) -> list[Expression]:
        """For each output that the tree counts for. Its tests are written only once."""
        if tree.value.shape[1] == 1:
            return [self.choice(tree, name, tree.value[:, 0].tolist())]
        values, which = np.unique(tree.value[tree.is_leaf], axis=0, return_inverse=True)
        numbers = np.zeros(len(tree.value), np.intp)
        numbers[tree.is_leaf] = which + 1
        outcome = self._steps.add(f"{name} outcome", self.choice(tree, name, numbers.tolist()))
        return [numbered(outcome, results) for results in values.T.tolist()]

    def choice(self, tree: Tree, name: str, leaves: Sequence[Expression]) -> Expression:
        """Only a split's simpler side is nested, so even a very deep tree is a shallow choice."""
        results, depths = list(leaves), [0] * len(leaves)
        for node in np.flatnonzero(~tree.is_leaf)[::-1].tolist():
            left = int(tree.left[node])
            inner, outer = (left + 1, left) if depths[left + 1] < depths[left] else (left, left + 1)
            if depths[inner] >= _DEEPEST:
                results[inner], depths[inner] = self._steps.add(f"{name} branch", results[inner]), 0
            test = self._test(tree, node, right=inner != left)
            results[node] = case([(test, results[inner])], results[outer])
            if isinstance(results[node], Case):
                depths[node] = max(depths[inner] + 1, depths[outer])
            results[inner] = results[outer] = None
        return results[0]

    def _test(self, tree: Tree, node: int, right: bool) -> Expression:
        at = int(tree.feature[node])
        routes = tree.lists_left[node], tree.listed_bins(node).tobytes()
        key = at, tree.threshold[node].tobytes(), *routes, right
        if key not in self._tests:
            condition = branch_condition(self._readings, tree, int(tree.left[node]) + right)
            self._tests[key] = self._steps.column(at).meets(condition)
        return self._tests[key]
