"""Writes each form and term as its part of the model file, and checks and rebuilds it."""

import math
from dataclasses import fields, replace
from typing import Any, assert_never

import numpy as np

from pellucid.data.schema import Kind, Schema
from pellucid.forms.additive import Additive
from pellucid.forms.axes import Intervals
from pellucid.forms.fitted import Form
from pellucid.forms.noise import Noise
from pellucid.forms.output import Output
from pellucid.forms.powers import Powers
from pellucid.forms.rules import Conflict, Rules, Tally
from pellucid.forms.terms import (
    Distribution,
    Evidence,
    Learned,
    Offset,
    Piecewise,
    Profile,
    RuleTerm,
    Table,
    Term,
    offsets_of,
)
from pellucid.forms.tree import LEAF, Tree
from pellucid.forms.trees import Combine, Reading, Trees
from pellucid.losses.links import Link
from pellucid.runtime.arrays import Floats
from pellucid.runtime.limits import MAX_RULES
from pellucid.storage import document, packing
from pellucid.storage.columns import read_axis, read_conjunction, write_axis, write_conjunction
from pellucid.storage.document import LATEST_SECOND, require, require_in_range, shaped

_MOST_SCORE = 2e307  # so that differences fit a float too; a fit within its limits stays below


def write_form(form: Form) -> document.FormPart:
    match form:
        case Additive():
            return document.AdditivePart(form.intercept.tolist(), list(map(_term_part, form.terms)))
        case Rules():
            return _rules_part(form)
        case Trees():
            return _trees_part(form)
    assert_never(form)


def read_form(part: document.FormPart, schema: Schema, output: Output) -> Form:
    require(schema.exposure is None or output.link.multiplies, "an exposure needs the log link")
    is_terms, is_shares = isinstance(part, document.AdditivePart), output.link is Link.SHARE
    takes_offset = not (is_shares or output.points or output.link is Link.SOFTMAX)
    require(schema.offset is None or takes_offset, "its scores can take no offset")
    require(output.points is None or is_terms, "only terms can add up to points")
    match part:
        case document.AdditivePart():
            require(not is_shares, "terms cannot add up to shares")
            return _additive(part, schema, output)
        case document.RulesPart():
            require(is_shares, "rules must predict shares")
            return _rules(part, schema, output.loss.outputs)
        case document.TreesPart():
            trees = _trees(part, schema, output.loss.outputs)
            require(not is_shares or _are_shares(trees), "its leaves are not shares")
            return trees
    assert_never(part)


def write_noise(noise: Noise) -> document.NoisePart:
    own: dict[str, Any] = vars(noise) | {"by_columns": write_form(noise.by_columns)}
    return document.NoisePart(**own)


def read_noise(part: document.NoisePart, schema: Schema, output: Output) -> Noise:
    require(output.classes is None, "it has classes, but a regression's noise")
    require(output.labels is None, "it has several scores, but the noise of one")
    own, most_zeros = part.by_score, output.link.multiplies
    suits = len(own.log_sizes) == len(own.cuts) + 1 and len(own.bands) == len(own.band_cuts) + 1
    rising = [own.cuts, own.band_cuts]
    for band in own.bands:
        suits &= len(band.logits) == len(band.values) > 1 and 0 <= band.zeros <= most_zeros
        rising += [band.logits, band.values]
    require(suits and all(list(one) == sorted(one) for one in rising), "its noise is out of order")
    by_columns = _additive(part.by_columns, replace(schema, exposure=None, offset=None), output)
    require(min(part.dispersion) >= 0, "its noise has a negative dispersion")
    flags = part.is_count, part.is_never_negative
    return Noise(own, by_columns, part.rows, part.shift, *flags, part.dispersion)


def _check_reach(parts: list[Floats], most: float = _MOST_SCORE) -> None:
    reach = sum(float(np.abs(part).max()) for part in parts)
    require(reach <= most, f"its scores could add up to more than {most:.3g}")


def _term_part(term: Term) -> document.TermPart:
    match term:
        case Table():
            axes, scores = [write_axis(axis) for axis in term.axes], term.scores.ravel().tolist()
            return document.TablePart(axes, scores, _evidence_part(term.evidence))
        case Piecewise():
            return _piecewise_part(term)
        case RuleTerm():
            rule, scores = write_conjunction(term.rule), term.scores.ravel().tolist()
            return document.RuleTermPart(rule, scores, _evidence_part(term.evidence))
        case Offset():
            return document.OffsetPart(term.feature)
    assert_never(term)


def _is_usable(weight: Floats) -> bool:
    """Whether shares of it can be taken. Weights and exposures within their limits always can."""
    return bool(1e-200 < weight.max() < 1e200)


def _evidence_part(evidence: Evidence | None) -> document.EvidencePart | None:
    """JSON has no infinity, so what overflowed is left out. A spread of NaN is written as null."""
    if evidence is None or not _is_usable(evidence.weight):
        return None
    flat = {
        name: one.ravel().tolist()
        for name, one in evidence.known.items()
        if (np.isfinite(one) | (np.isnan(one) & (name == "spread"))).all()
    }
    distributions = [_distribution_part(one) for one in evidence.distributions]
    return document.EvidencePart(
        **flat, edf=evidence.edf, distributions=distributions or None, within=evidence.within
    )


def _distribution_part(known: Distribution | None) -> document.DistributionPart | None:
    if known is None or not np.isfinite([known.values, known.below]).all():
        return None
    return document.DistributionPart(known.values.tolist(), known.below.tolist(), known.has_range)


def _additive(part: document.AdditivePart, schema: Schema, output: Output) -> Additive:
    intercept = shaped(part.intercept, (output.loss.outputs,), "the intercept")
    form = Additive(intercept, tuple(_term(term, schema, len(intercept)) for term in part.terms))
    require(form.offsets == offsets_of(schema), "its offset and its exposure column disagree")
    terms = form.learned_terms.values()
    if output.points is not None:
        is_whole = not any(term.bases or (term.scores % 1).any() for term in terms)
        require(is_whole and not intercept[0] % 1, "its points are not whole numbers")
    most = _MOST_SCORE if output.points is None else 2**53
    _check_reach([intercept, *(term.coefficients for term in terms)], most)
    return form


def _term(part: document.TermPart, schema: Schema, outputs: int) -> Term:
    term: Learned
    match part:
        case document.TablePart():
            axes = tuple(read_axis(axis, schema) for axis in part.axes)
            shape = (*(axis.n_bins for axis in axes), outputs)
            term = Table(axes, shaped(part.scores, shape, "a term's scores"))
        case document.PiecewisePart():
            term = _piecewise(part, schema, outputs)
        case document.RuleTermPart():
            scores = shaped(part.scores, (2, outputs), "a rule's scores")
            term = RuleTerm(read_conjunction(part.rule, schema), scores)
        case document.OffsetPart():
            return Offset(part.feature, is_log=part.feature != schema.offset)
        case _:
            assert_never(part)
    require(len(set(term.features)) == len(term.features), "a term repeats a column")
    if part.evidence is None:
        return term
    return replace(term, evidence=_evidence(part.evidence, term.scores.shape))


def _evidence(part: document.EvidencePart, shape: tuple[int, ...]) -> Evidence:
    shapes = dict.fromkeys(("weight", "rows", "edited", "estimated", "withheld"), shape[:-1])
    shapes |= {"events": shape, "spread": shape}
    known = {name: one for name in shapes if (one := getattr(part, name)) is not None}
    arrays = {name: shaped(one, shapes[name], f"a term's {name}") for name, one in known.items()}
    if part.loadings is not None:
        require(len(shape) == 2, "a pair has loadings")
        arrays["loadings"] = _factor(part.loadings, shape, "a term's loadings")
    if "spread" in arrays:
        arrays["spread"] = arrays["spread"].astype(np.float64)
    require(_is_usable(arrays["weight"]), "a term has no weight in any bin, or far too much")
    distributions = tuple(
        None if one is None else _distribution(one) for one in part.distributions or ()
    )
    require(len(distributions) in (0, len(shape) - 1), "a term's distributions are not its axes'")
    return Evidence(**arrays, edf=part.edf, distributions=distributions, within=part.within)


def _factor(values: list[float], shape: tuple[int, ...], name: str) -> Floats:
    """Its rank is whatever its length leaves."""
    return shaped(values, (*shape, max(len(values) // math.prod(shape), 1)), name)


def _distribution(part: document.DistributionPart) -> Distribution:
    values = np.array(part.values, float)
    below = shaped(part.below, values.shape, "a distribution's weights")
    require(all((one[1:] >= one[:-1]).all() for one in (values, below)), "a distribution falls")
    return Distribution(values, below, part.has_range)


def _piecewise_part(term: Piecewise) -> document.PiecewisePart:
    bases = [
        document.PowersPart(
            write_axis(one.axis), one.degree, one.origins.tolist(), one.unit, one.cycle
        )
        for one in term.bases
    ]
    part = document.PiecewisePart(
        bases, term.coefficients.ravel().tolist(), _evidence_part(term.evidence)
    )
    if term.profile is not None:
        arrays = {n: one for n, one in vars(term.profile).items() if isinstance(one, np.ndarray)}
        if all(np.isfinite(one).all() for one in arrays.values()):
            flat: dict[str, Any] = {name: one.ravel().tolist() for name, one in arrays.items()}
            part.profile = document.ProfilePart(**vars(term.profile) | flat)
    return part


def _piecewise(part: document.PiecewisePart, schema: Schema, outputs: int) -> Piecewise:
    bases = tuple(_basis(one, schema) for one in part.bases)
    require(any(basis.degree for basis in bases), "a piecewise term has no line or curve")
    shape = (*(one.axis.n_bins for one in bases), *(one.degree + 1 for one in bases), outputs)
    coefficients = shaped(part.coefficients, shape, "a term's coefficients")
    profile = None if part.profile is None else _profile(part.profile, schema, bases, outputs)
    return Piecewise(bases, coefficients, profile=profile)


def _basis(part: document.PowersPart, schema: Schema) -> Powers:
    axis = read_axis(part.axis, schema)
    feature = schema.features[axis.feature]
    suits = isinstance(axis, Intervals) if part.degree else part.cycle is None
    require(suits, f"the degree of {feature.name!r} does not suit its levels or its cycle")
    origins = shaped(part.origins, (axis.n_regular if part.degree else 0,), "a column's origins")
    start, end = part.cycle or (0.0, 1.0)
    require(0 < end - start < math.inf, f"the cycle of {feature.name!r} has no length")
    require_in_range(feature, [*part.origins, part.unit, start, end])
    return Powers(axis, part.degree, origins, part.unit, part.cycle)


def _profile(
    part: document.ProfilePart, schema: Schema, bases: tuple[Powers, ...], outputs: int
) -> Profile:
    spans = shaped(part.spans, (len(bases), 2), "a term's spans")
    for basis, (low, high) in zip(bases, spans, strict=True):
        require(low <= high, "a term's span falls")
        require_in_range(schema.features[basis.axis.feature], [low, high])
    covariance = factor = None
    if part.covariance is not None:
        require(len(bases) == 1, "a pair has a covariance")
        shape = (bases[0].axis.n_bins, bases[0].degree + 1, bases[0].degree + 1, outputs)
        covariance = shaped(part.covariance, shape, "a term's covariance")
        if part.factor is not None:
            factor = _factor(part.factor, (*shape[:2], outputs), "a term's factor")
    steps = max(len(part.density) // len(bases), 1)
    return Profile(
        shaped(part.deviation, (outputs,), "a term's deviation"),
        shaped(part.extremes, (2, outputs), "a term's extremes"),
        spans,
        shaped(part.density, (len(bases), steps), "a term's density"),
        covariance,
        part.error_unit,
        None if part.mean is None else shaped(part.mean, (outputs,), "a term's mean"),
        part.is_estimated,
        factor,
    )


def _rules_part(form: Rules) -> document.RulesPart:
    tally = {name: values.ravel().tolist() for name, values in vars(form.tally).items()}
    return document.RulesPart(
        form.conflict,
        [write_conjunction(conjunction) for conjunction in form.conjunctions],
        form.values.ravel().tolist(),
        form.baseline.tolist(),
        None if form.votes is None else form.votes.tolist(),
        document.TallyPart(**tally, is_training=form.is_trained_tally),
        form.influence.tolist(),
        form.prior,
        None if form.outdated is None else form.outdated.tolist(),
    )


def _rules(part: document.RulesPart, schema: Schema, outputs: int) -> Rules:
    size, classes = len(part.rules) + 1, max(outputs, 2)
    require(len(part.rules) <= MAX_RULES, f"it has {len(part.rules):,} rules")
    require((part.votes is None) != (part.conflict is Conflict.VOTE), "its votes suit no policy")
    values = shaped(part.values, (size, outputs), "the rules' values")
    require(outputs == 1 or np.allclose(values.sum(axis=1), 1), "a rule's shares do not sum to one")
    tally = Tally(
        shaped(part.tally.rows, (size, classes), "the rules' rows"),
        shaped(part.tally.counts, (size, classes), "the rules' counts"),
        shaped(part.tally.totals, (classes,), "the classes' totals"),
    )
    require(tally.totals.any(), "its rules were counted on no rows")
    return Rules(
        tuple(read_conjunction(conditions, schema) for conditions in part.rules),
        values,
        shaped(part.baseline, (outputs,), "the baseline"),
        part.conflict,
        None if part.votes is None else shaped(part.votes, (size,), "the votes"),
        tally,
        shaped(part.influence, (size,), "the rules' influence"),
        part.prior,
        part.tally.is_training,
        None if part.outdated is None else shaped(part.outdated, (size,), "the rules' marks"),
    )


def _trees_part(form: Trees) -> document.TreesPart:
    readings = [document.ReadingPart(write_axis(one.axis), one.ordered) for one in form.readings]
    importance = None if form.importance is None else form.importance.tolist()
    part = document.TreesPart(form.combine, form.intercept.tolist(), readings, None, importance)
    if packing.are_worth_packing(form.trees):
        part.packed = [packing.packed(tree) for tree in form.trees]
    else:
        part.trees = [_tree_part(tree) for tree in form.trees]
    return part


def _tree_part(tree: Tree) -> document.TreePart:
    """A threshold of NaN is written as null."""
    arrays = {field.name: getattr(tree, field.name).ravel().tolist() for field in fields(tree)[:-1]}
    return document.TreePart(**arrays, output=tree.output)


def _trees(part: document.TreesPart, schema: Schema, outputs: int) -> Trees:
    readings = tuple(_reading(reading, schema) for reading in part.readings)
    columns = [reading.axis.feature for reading in readings]
    require(columns == list(range(len(schema.features))), "it does not read each column in turn")
    require((part.trees is None) == bool(part.packed), "its trees must be either lists or packed")
    trees = packing.unpacked(part.packed) if part.packed else tuple(map(_tree, part.trees or ()))
    require(trees or part.combine is Combine.SUM, "it is the mean of no trees")
    for tree in trees:
        suits = tree.output < tree.outputs.stop <= outputs
        require(suits, "a tree's values do not suit the outputs")
        _check_shape(tree)
        _check_tests(tree, schema, readings)
    intercept = shaped(part.intercept, (outputs,), "the intercept")
    sizes = (
        None if part.importance is None else shaped(part.importance, (len(columns),), "importance")
    )
    _check_reach([intercept, *(tree.value for tree in trees)])
    return Trees(readings, trees, part.combine, intercept, offsets_of(schema), sizes)


def _are_shares(form: Trees) -> bool:
    is_mean = form.divisor == len(form.trees) and not form.intercept.any()
    return is_mean and all(np.abs(tree.value - 0.5).max() <= 0.5 + 1e-9 for tree in form.trees)


def _reading(part: document.ReadingPart, schema: Schema) -> Reading:
    axis = read_axis(part.axis, schema)
    suits = (
        part.ordered == axis.n_regular == 1
        if isinstance(axis, Intervals)
        else part.ordered <= axis.n_regular
    )
    require(suits, f"column {axis.feature} has the wrong number of ordered bins")
    return Reading(axis, part.ordered)


def _tree(part: document.TreePart) -> Tree:
    nodes = len(part.feature)
    require(nodes % 2, f"a tree has {nodes} nodes")
    width = len(part.value) // nodes
    shapes = dict.fromkeys(
        ("feature", "threshold", "left", "lists_left", "weight", "rows"), (nodes,)
    )
    arrays = {n: shaped(getattr(part, n), shape, f"a tree's {n}") for n, shape in shapes.items()}
    return Tree(
        **arrays,
        list_start=shaped(part.list_start, (nodes + 1,), "a tree's list_start"),
        listed=np.array(part.listed),
        value=shaped(part.value, (nodes, width), "a tree's values"),
        output=part.output,
    )


def _check_shape(tree: Tree) -> None:
    """Every node but the root is the child of exactly one earlier node."""
    inner = np.flatnonzero(tree.feature != LEAF)
    once = np.array_equal(np.sort(tree.left[inner]), np.arange(1, len(tree.left), 2))
    once &= len(tree.left) == 2 * len(inner) + 1
    is_tree = once and (tree.left[inner] > inner).all() and not tree.left[tree.is_leaf].any()
    require(is_tree, "a tree's nodes do not form a tree")


def _check_tests(tree: Tree, schema: Schema, readings: tuple[Reading, ...]) -> None:
    require(tree.feature.max() < len(readings), f"it has no column {tree.feature.max()}")
    lengths = np.diff(tree.list_start)
    spans = tree.list_start[0] == 0 and lengths.min() >= 0 and lengths.sum() == len(tree.listed)
    require(spans and not lengths[tree.is_leaf].any(), "a tree's lists of bins overlap")
    owner = np.arange(len(lengths)).repeat(lengths)
    bins = np.array([reading.axis.n_bins for reading in readings])[tree.feature[owner]]
    rises = (np.diff(tree.listed) > 0) | (np.diff(owner) > 0)
    require((tree.listed < bins).all() and rises.all(), "a tree lists bins out of range or order")
    times = [at for at, one in enumerate(schema.features) if one.kind in (Kind.DATE, Kind.DURATION)]
    too_far = np.abs(tree.threshold[np.isin(tree.feature, times)]) >= LATEST_SECOND
    require(not too_far.any(), "a tree's threshold in time is out of range")
