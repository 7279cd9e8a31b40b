"""A model as an ONNX graph, whose outputs are the columns of `pellucid predict`.

A graph works on whole columns, so it repeats each form's own array code, and not the plan.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, assert_never

import numpy as np
from onnx import ModelProto, TensorProto, ValueInfoProto, helper

from pellucid.data.schema import Feature, Kind, Schema, level_text
from pellucid.export.common import (
    POINTS,
    PREDICTION,
    RULE,
    check_unicode,
    decision_cut,
    is_unicode,
    labels_by_score,
    one_line,
    origin_lines,
    prediction_names,
    probability_names,
    refusal,
)
from pellucid.export.onnx.graph import ML, MOST_ENDS, Graph, Searches, Tensor, is_text
from pellucid.forms.additive import Additive
from pellucid.forms.axes import Axis, Intervals
from pellucid.forms.fitted import Fitted, survival_tree
from pellucid.forms.output import Output
from pellucid.forms.powers import FARTHEST, Powers
from pellucid.forms.rules import Rules
from pellucid.forms.terms import Offset, Piecewise, RuleTerm, Table, Term
from pellucid.forms.tree import Tree
from pellucid.forms.trees import Trees
from pellucid.inspection.survival import (
    checked_times,
    log_hazards,
    survival_names,
    survival_schema,
    with_leaf_values,
)
from pellucid.losses.links import Link
from pellucid.runtime.arrays import Floats
from pellucid.runtime.version import __version__
from pellucid.scoring import input_schema
from pellucid.wording.names import term_names

_OPSETS, _IR_VERSION = {"": 18, ML: 3}, 8
_TREES_AT_ONCE = 32  # each holds a value for every row until they are added up
_ROWS = "rows"
_UNITS = {
    Kind.NUMERIC: "Numbers",
    Kind.DATE: "Seconds since 1970",
    Kind.DURATION: "Seconds",
    Kind.BOOLEAN: "0 or 1",
}
_Results = dict[str, tuple[Tensor, int]]  # each with its type


def to_onnx(fitted: Fitted, times: object = None) -> ModelProto:
    horizons = np.empty(0) if times is None else checked_times(fitted, times)
    schema, output = (input_schema if times is None else survival_schema)(fitted), fitted.output
    labels = [] if output.classes is None else output.classes.tolist()
    # A model of no columns still needs one, to count the rows.
    needed = [one for at, one in enumerate(schema.features) if at not in schema.unused]
    names = [one.name for one in needed] or schema.names[:1]
    for text in [*names, *labels, *(level for one in needed for level in one.levels)]:
        check_unicode("ONNX", level_text(text))
    taken = [*prediction_names(output), POINTS, RULE, *probability_names(output)]
    graph = Graph(schema, [*taken, *survival_names(horizons)], names[0])
    results, outputs = _results(graph, fitted, horizons), []
    inputs = _inputs(graph, schema, set(names), results)
    for name, (tensor, kind) in results.items():
        if name in names:
            why = f"a column is named {name!r}, as an output is. Rename it, and fit again."
            raise refusal("ONNX", why)
        graph.add("Identity", tensor, into=name)
        outputs.append(helper.make_tensor_value_info(name, kind, [_ROWS]))
    return helper.make_model(
        helper.make_graph(graph.nodes, "pellucid", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid(*pair) for pair in _OPSETS.items()],
        ir_version=_IR_VERSION,
        producer_name="pellucid",
        producer_version=__version__,
        doc_string="\n".join(map(one_line, origin_lines(fitted))),
    )


def _inputs(graph: Graph, schema: Schema, needed: set[str], results: _Results) -> list[Any]:
    """A runtime refuses inputs that it does not know, so an unused column is one with a default."""
    inputs = []
    for feature in schema.features:
        name = feature.name
        if name in needed:
            inputs.append(_declared(feature))
        elif name and name not in results and is_unicode(name):
            kind = TensorProto.STRING if is_text(feature) else TensorProto.DOUBLE
            inputs.append(helper.make_tensor_value_info(name, kind, [None], "Not used."))
            graph.constants.append(helper.make_tensor(name, kind, [0], []))
    return inputs


def _declared(feature: Feature) -> ValueInfoProto:
    if not feature.name:
        raise refusal("ONNX", "a column has no name. Name it, and fit again.")
    if is_text(feature):
        if "" in feature.levels:
            why = f"empty text stands for a gap there, and is a level of {feature.name!r}."
            raise refusal("ONNX", f"{why} Respell it, and fit again.")
        kind, words = TensorProto.STRING, "Levels. Empty text is a gap."
    else:
        kind, words = TensorProto.DOUBLE, f"{_UNITS.get(feature.kind, 'Levels')}. NaN is a gap."
    return helper.make_tensor_value_info(feature.name, kind, [_ROWS], words)


def _results(graph: Graph, fitted: Fitted, times: Floats) -> _Results:
    output = fitted.output
    extras: _Results = {}
    match form := fitted.form:
        case Additive():
            scores = _additive_scores(graph, form)
        case Rules():
            scores, first = _rule_scores(graph, form)
            rule = graph.take(np.array(term_names(fitted), object), first)
            extras[RULE] = rule, TensorProto.STRING
        case Trees():
            scores = _tree_scores(graph, form)
        case _:
            assert_never(form)
    score = graph.take(scores, 0, axis=1)
    means, chosen = _through_link(graph, output, scores, score)
    if output.points is not None:
        extras[POINTS] = graph.whole(score), TensorProto.INT64
    if len(times):
        extras |= _survival(graph, fitted, _linear(graph, output, score), times)
    if output.classes is None:
        named = zip(prediction_names(output), means, strict=True)
        return {name: (one, TensorProto.DOUBLE) for name, one in named} | extras
    labels = output.classes.tolist()
    classes = np.array(labels, object if isinstance(labels[0], str) else None)
    kind = helper.np_dtype_to_tensor_dtype(classes.dtype)
    results = {PREDICTION: (graph.take(classes, chosen), kind)}
    for name, at in probability_names(output).items():
        results[name] = means[at], TensorProto.DOUBLE
    return results | extras


def _through_link(
    graph: Graph, output: Output, scores: Tensor, first: Tensor
) -> tuple[list[Tensor], Tensor | None]:
    """A regression's predictions; or the probabilities, and the predicted class's position.

    `first` is the first output's score.
    """
    match link := output.link:
        case Link.IDENTITY:
            return [first], None
        case Link.LOG:
            return [graph.add("Exp", _linear(graph, output, first))], None
        case Link.LOGIT:
            chosen = _class_by_cut(graph, output, first)
            return _logistic(graph, output, first), chosen
        case Link.CUMULATIVE:
            edges = np.array([-np.inf, *output.loss.cuts, np.inf])
            above = _chance_against(graph, graph.add("Sub", edges, _linear(graph, output, scores)))
            grades = np.arange(len(edges))
            ends = (graph.take(above, own, axis=1) for own in (grades[:-1], grades[1:]))
            return _by_class(graph, output, graph.add("Sub", *ends))
        case Link.SHARE if output.loss.outputs == 1:
            chosen = _class_by_cut(graph, output, first)
            return [graph.add("Sub", 1.0, first), first], chosen
        case Link.SHARE:
            return _by_class(graph, output, scores)
        case Link.SOFTMAX:
            odds = graph.add("Exp", graph.add("Sub", scores, graph.add("ReduceMax", scores, [1])))
            total = graph.add("ReduceSum", odds, [1])
            return _by_class(graph, output, graph.add("Div", odds, total))
        case Link.SORTED:
            return _sorted(graph, scores, output.loss.outputs), None
        case _:
            assert_never(link)


def _sorted(graph: Graph, scores: Tensor, outputs: int) -> list[Tensor]:
    columns = [graph.take(scores, at, axis=1) for at in range(outputs)]
    for low, high in itertools.combinations(range(outputs), 2):
        pair = columns[low], columns[high]
        columns[low], columns[high] = graph.add("Min", *pair), graph.add("Max", *pair)
    return columns


def _class_by_cut(graph: Graph, output: Output, score: Tensor) -> Tensor:
    is_below = graph.add("Less", score, decision_cut(output))
    return graph.add("Where", is_below, *labels_by_score(output))


def _linear(graph: Graph, output: Output, score: Tensor) -> Tensor:
    if output.points is None:
        return score
    centred = graph.add("Sub", score, float(output.points.offset))
    return graph.add("Div", centred, float(output.points.factor))


def _survival(graph: Graph, fitted: Fitted, score: Tensor, times: Floats) -> _Results:
    results, at = {}, fitted.schema.strata
    for name, logs in zip(survival_names(times), log_hazards(fitted, times).T, strict=True):
        if form := survival_tree(fitted):
            baseline = graph.take(_tree_scores(graph, with_leaf_values(form, logs)), 0, axis=1)
        else:
            baseline = graph.take(logs, 0 if at is None else graph.encoded(at))
        power = graph.add("Add", score, baseline)
        chance = graph.add("Exp", graph.add("Neg", graph.add("Exp", power)))
        results[name] = chance, TensorProto.DOUBLE
    return results


def _logistic(graph: Graph, output: Output, score: Tensor) -> list[Tensor]:
    score = _linear(graph, output, score)
    return [_chance_against(graph, one) for one in (score, graph.add("Neg", score))]


def _chance_against(graph: Graph, log_odds: Tensor) -> Tensor:
    return graph.add("Div", 1.0, graph.add("Add", 1.0, graph.add("Exp", log_odds)))


def _by_class(graph: Graph, output: Output, shares: Tensor) -> tuple[list[Tensor], Tensor]:
    columns = [graph.take(shares, at, axis=1) for at in range(len(output.public_order))]
    return columns, graph.add("ArgMax", shares, axis=1, keepdims=0)


def _additive_scores(graph: Graph, form: Additive) -> Tensor:
    """(rows, outputs), as are the other forms' scores."""
    shares = [_contribution(graph, form.terms[at]) for at in form.summing_order]
    return graph.fold("Add", [*shares, graph.for_each_row(form.intercept)])


def _contribution(graph: Graph, term: Term) -> Tensor:
    match term:
        case Offset():
            return _offset(graph, term)
        case _ if term.is_flat:  # whose columns may be absent
            return graph.for_each_row(term.scores.reshape(-1, term.scores.shape[-1])[0])
        case Table():
            cells = _cells(graph, term.axes, [graph.bins(axis) for axis in term.axes])
            return graph.take(term.scores.reshape(-1, term.scores.shape[-1]), cells)
        case Piecewise():
            return _piecewise_scores(graph, term)
        case RuleTerm():
            return graph.take(term.scores, graph.whole(graph.meets(term.rule)))
        case _:
            assert_never(term)


def _cells(graph: Graph, axes: Sequence[Axis], bins: Sequence[Tensor]) -> Tensor:
    cells = bins[0]
    for axis, own in zip(axes[1:], bins[1:], strict=True):
        cells = graph.add("Add", graph.add("Mul", cells, axis.n_bins), own)
    return cells


def _offset(graph: Graph, offset: Offset) -> Tensor:
    """A graph cannot stop, so an exposure or offset that `predict` refuses gives NaN."""
    value = graph.encoded(offset.feature)
    finite = graph.add(
        "Where", graph.add("Less", graph.add("Abs", value), math.inf), value, math.nan
    )
    return graph.upright(graph.add("Log", finite) if offset.is_log else finite)


def _piecewise_scores(graph: Graph, term: Piecewise) -> Tensor:
    values = [_wrapped(graph, basis) for basis in term.bases]
    bins = [graph.bins(axis, value) for axis, value in zip(term.axes, values, strict=True)]
    cells = _cells(graph, term.axes, bins)
    distances = [
        _distance(graph, basis, value, own) if basis.degree else None
        for basis, value, own in zip(term.bases, values, bins, strict=True)
    ]

    def horner(coefficients: np.ndarray, side: int) -> Tensor:
        if side < 0:
            return graph.take(coefficients, cells)
        total, *others = (horner(one, side - 1) for one in np.moveaxis(coefficients, -2, 0)[::-1])
        for lower in others:
            total = graph.add("Add", graph.add("Mul", total, distances[side]), lower)
        return total

    by_cell = term.coefficients.reshape(-1, *term.coefficients.shape[len(bins) :])
    return horner(by_cell, len(bins) - 1)


def _wrapped(graph: Graph, basis: Powers) -> Tensor:
    value = graph.encoded(basis.axis.feature)
    if basis.cycle is None:
        return value
    start, end = map(float, basis.cycle)
    rest = graph.add("Mod", graph.add("Sub", value, start), end - start, fmod=1)
    is_negative = graph.add("Less", rest, 0.0)
    rest = graph.add("Where", is_negative, graph.add("Add", rest, end - start), rest)
    axis = Intervals(basis.axis.feature, np.array(basis.cycle), basis.special)
    is_kept = graph.take([False, True, False, *[True] * (axis.n_bins - 3)], graph.bins(axis))
    return graph.add("Where", is_kept, value, graph.add("Add", rest, start))


def _distance(graph: Graph, basis: Powers, value: Tensor, bins: Tensor) -> Tensor:
    half, every_bin = 0.5 if basis.unit > 1 else 1.0, np.arange(basis.axis.n_bins)
    origin = graph.take(basis.origins.take(every_bin, mode="clip") * half, bins)
    along = graph.add("Sub", graph.add("Mul", value, half), origin)
    distance = graph.add("Clip", graph.add("Div", along, basis.unit * half), -FARTHEST, FARTHEST)
    is_on_line = graph.take(every_bin < basis.axis.n_regular, bins)
    return graph.upright(graph.add("Where", is_on_line, distance, 0.0))


def _rule_scores(graph: Graph, form: Rules) -> tuple[Tensor, Tensor]:
    """Also the position of the first rule that each row meets."""
    default = len(form.conjunctions)
    tests = [graph.meets(rule) for rule in form.conjunctions]
    first = graph.for_each_row(default)
    for at in reversed(range(default)):
        first = graph.add("Where", tests[at], at, first)
    if form.votes is None:
        return graph.take(form.values, first), first
    tests.append(graph.add("Equal", first, default))
    votes = [
        graph.upright(graph.add("Where", test, size, 0.0))
        for test, size in zip(tests, form.votes, strict=True)
    ]
    total = graph.fold("Add", votes)
    shares = [
        graph.add("Mul", graph.add("Div", vote, total), values)
        for vote, values in zip(votes, form.values, strict=True)
    ]
    return graph.fold("Add", shares), first


def _tree_scores(graph: Graph, form: Trees) -> Tensor:
    used = sorted({at for tree in form.trees for at in tree.feature[~tree.is_leaf].tolist()})
    sides = [
        graph.encoded(at) if isinstance(axis, Intervals) else graph.double(graph.bins(axis))
        for at in used
        for axis in [form.readings[at].axis]
    ]
    matrix = graph.add("Concat", *map(graph.upright, sides or [graph.for_each_row(0.0)]), axis=1)
    places = {at: place for place, at in enumerate(used)}
    total = graph.for_each_row(np.zeros((1, len(form.intercept))))
    for trees in _groups(form.trees):
        searches, starts = Searches(), np.cumsum([0, *(len(tree.value) for tree in trees)])
        values = np.zeros((starts[-1], len(form.intercept)))
        for tree, start, stop in zip(trees, starts.tolist(), starts[1:], strict=False):
            searches.add_tree(tree, form.readings, places, start)
            values[start:stop, tree.outputs] = tree.value
        leaves = graph.take(values, searches.run(graph, matrix))
        addends = graph.add("Concat", total, leaves, axis=1)
        total = graph.take(graph.add("CumSum", addends, 1), [-1], axis=1)  # which keeps the order
    mean = graph.add("Div", graph.add("Squeeze", total, [1]), float(form.divisor))
    scores = graph.add("Add", mean, form.intercept)
    return graph.fold("Add", [scores, *(_offset(graph, one) for one in form.offsets)])


def _groups(trees: Sequence[Tree]) -> Iterator[list[Tree]]:
    largest = max((len(tree.value) for tree in trees), default=1)
    if largest > MOST_ENDS:
        raise refusal("ONNX", f"a tree has over {MOST_ENDS:,} nodes. Limit max_leaf_nodes.")
    remaining = iter(trees)
    while group := list(itertools.islice(remaining, min(_TREES_AT_ONCE, MOST_ENDS // largest))):
        yield group
