"""Takes out of a model what would tell of a few rows, or of columns that it does not use.

Trees and rule lists have no counts to withhold, as their learners make no leaf or rule so small.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import assert_never

import numpy as np

from pellucid.algorithms.bins import middles_of_runs, sums_by_bin
from pellucid.algorithms.margins import side_sums
from pellucid.data.schema import Feature, Kind, Schema
from pellucid.forms.additive import Additive
from pellucid.forms.axes import Axis, Intervals, LevelGroups
from pellucid.forms.fitted import Form
from pellucid.forms.rules import Rules
from pellucid.forms.terms import (
    Distribution,
    Evidence,
    Learned,
    Offset,
    Piecewise,
    RuleTerm,
    Table,
    Term,
)
from pellucid.forms.trees import Reading, Trees
from pellucid.runtime.arrays import Array, Floats, Integers, batches
from pellucid.runtime.threads import single_threaded

_MOST_INDICATORS = 1_000  # of rules and bins, for which subtraction is still ruled out
_BATCH_ROWS = 4_096
_WEIGHT_STEPS = 32  # for each doubling of a rounded cell's mean weight


def withheld(form: Additive, least: int, columns: Sequence[Array] | None) -> Additive:
    """Withhold the counts that would tell of fewer than `least` rows.

    A thin bin's counts are added to another bin's, so the total stays and cannot give them back.
    Only rules need the training rows' `columns`.
    """
    if least <= 1:
        return form
    on_column = defaultdict(list)  # by their first
    for one in (one for one in form.terms if one.axes):
        on_column[one.features[0]].append(one)
    tested = {at for term in form.rule_terms for at in term.features}
    related = [term for term in form.learned_terms.values() if tested.intersection(term.features)]
    hides_rules = bool(related) and (columns is None or can_single_out(related, columns, least))
    joint = {at for term in form.terms if len(term.axes) > 1 for at in term.features}
    sharing = [one for one in form.learned_terms.values() if not joint.isdisjoint(one.features)]
    apart = _columns_cut_apart(sharing, least)
    thin = {term for term in sharing if _has_thin_bins(term, least)}

    pooled: dict[int, Learned] = {}
    for at, term in form.learned_terms.items():
        if (seen := term.evidence) is None or seen.rows is None:
            continue
        is_safe = (
            not hides_rules
            if term.rule
            else len(term.axes) == 1 or _adds_nothing(term, on_column, apart, thin)
        )
        events = seen.events if is_safe and seen.rows.sum() >= least else None
        shown = _pooled(term, seen, events, least)
        if len(term.axes) > 1 and not is_safe:
            shown = _rounded(shown, term.scores, least)
        if shown is not seen:
            pooled[at] = replace(term, evidence=shown)
    return form.with_equivalents(pooled)


def _is_thin(rows: Integers, least: int) -> Array:
    return (rows > 0) & (rows < least)


def _has_thin_bins(term: Term, least: int) -> bool:
    seen = term.evidence
    return seen is not None and seen.rows is not None and bool(_is_thin(seen.rows, least).any())


def _columns_cut_apart(terms: list[Learned], least: int) -> set[int]:
    """Those in which no two cuts, of whichever terms, have only a few rows between them."""
    below, special = defaultdict(list), defaultdict(set)
    for term in terms:
        for side, axis in enumerate(term.axes):
            if isinstance(axis, Intervals) and term.evidence and term.evidence.rows is not None:
                below[axis.feature].append(side_sums(term.evidence.rows, side).cumsum())
                special[axis.feature].add(axis.special)
    return {
        at
        for at, own in below.items()
        if own[1:]
        and len(special[at]) == 1
        and not _is_thin(np.diff(np.sort(np.concatenate(own))), least).any()
    }


def _adds_nothing(
    term: Learned, on_column: Mapping[int, list[Term]], apart: set[int], thin: set[Learned]
) -> bool:
    """Whether its sums of the target can be shown beside those of terms of some of its columns.

    Cuts that are far apart in all rows may still have few between them in one line of a pair.
    """
    axes = {axis.feature: axis for axis in term.axes}
    within = [one for at in axes for one in on_column[at] if set(one.features) < axes.keys()]
    return thin.isdisjoint([term, *within]) and all(
        (len(one.axes) == 1 and own.feature in apart) or _is_coarser(axes[own.feature], own)
        for one in within
        for own in one.axes
    )


def _is_coarser(axis: Axis, finer: Axis) -> bool:
    if isinstance(axis, Intervals):
        return isinstance(finer, Intervals) and set(axis.cuts.tolist()) <= set(finer.cuts.tolist())
    assert isinstance(finer, LevelGroups)
    both = finer.group_of_level * axis.n_regular + axis.group_of_level
    return len(np.unique(both)) == finer.n_regular


def _pooled(term: Learned, seen: Evidence, events: Floats | None, least: int) -> Evidence:
    assert seen.rows is not None
    rows, shape = seen.rows.ravel(), seen.rows.shape
    if not len(thin := _is_thin(rows, least).nonzero()[0]):
        return seen if events is seen.events else replace(seen, events=events)
    host, scores = np.arange(len(rows)), term.scores.reshape(len(rows), -1)
    if len(shape) > 2:  # whose neighbouring cells often have opposite effects
        thin = thin[np.argsort(_widest_output(scores)[thin], kind="stable")]
    if is_pair := len(shape) > 1:
        host[thin] = thin[middles_of_runs(rows[thin], least)]
    if len(thin := thin[np.bincount(host, rows)[host[thin]] < least]):
        host[thin] = _nearest_in_score(scores, thin, rows, least)

    def moved(values: Array) -> Array:
        return sums_by_bin(host, values.reshape(len(rows), -1), len(rows)).reshape(values.shape)

    shown, events = moved(seen.rows).astype(np.int64), None if events is None else moved(events)
    # Which cells of a pair have any row at all would tell where the rows lie.
    marks = (shown == 0) & (is_pair | (seen.rows > 0))
    weight, known = moved(seen.weight), seen.distributions
    if known and known[0] and not term.bases and isinstance(axis := term.axes[0], Intervals):
        known = (_with_added(known[0], axis, weight - seen.weight),) if not is_pair else ()
    return replace(
        seen, weight=weight, rows=shown, events=events, withheld=marks, distributions=known
    )


def _rounded(seen: Evidence, scores: Floats, least: int) -> Evidence:
    """Counts in multiples of `least`, or a shape's less its pair's would give a thin cell's.

    Running totals are rounded in the order of the scores, so that averages hardly change. The
    fullest cell takes what is left.
    """
    assert seen.rows is not None
    exact, rows = seen.rows.ravel(), np.zeros_like(seen.rows)
    order = np.argsort(_widest_output(scores.reshape(len(exact), -1)), kind="stable")
    order = order[order != exact.argmax()]
    rows.flat[order] = np.diff(exact[order].cumsum() // least * least, prepend=0)
    rows.flat[exact.argmax()] = exact.sum() - rows.sum()
    # An exact mean of whole weights is a fraction, whose denominator is the count.
    mean = seen.weight / seen.rows.clip(1) / (seen.weight.sum() / exact.sum())
    steps = np.round(_WEIGHT_STEPS * np.log2(np.where(mean > 0, mean, 1)))
    weight = (mean > 0) * np.exp2(steps / _WEIGHT_STEPS) * np.where(seen.rows > 0, rows, 1)
    return replace(seen, rows=rows, weight=weight * (seen.weight.sum() / weight.sum()))


def _with_added(known: Distribution, axis: Intervals, added: Floats) -> Distribution:
    """The weight that intervals took over lies at their ends, or a difference would show it."""
    passed = axis.cuts.searchsorted(known.values, "right")
    passed[0], passed[-1] = 0, axis.n_regular
    return replace(known, below=known.below + np.append(0, added.cumsum())[passed])


def _nearest_in_score(scores: Floats, thin: Integers, rows: Integers, least: int) -> Integers:
    """For each thin bin, a full one that scores about the same, so that averages hardly change."""
    if not len(full := np.flatnonzero(rows >= least)):
        return np.full(len(thin), rows.argmax())
    level = _widest_output(scores) / 2
    full = full[np.argsort(level[full], kind="stable")]
    return full[(level[full][:-1] / 2 + level[full][1:] / 2).searchsorted(level[thin])]


def _widest_output(scores: Floats) -> Floats:
    return scores[:, np.ptp(scores, axis=0).argmax()]


def can_single_out(
    terms: Sequence[Learned], columns: Sequence[Array], least: int, band: Integers | None = None
) -> bool:
    """Whether adding and subtracting sums over bins, and over any bands, may give a few rows' own.

    If they give that of k rows, each has a leverage of at least 1 / k among the indicators.
    """
    band = np.zeros(len(columns[0]), np.intp) if band is None else band
    sizes, columns = (
        [*(term.scores[..., 0].size for term in terms), band.max() + 1],
        [*columns, band],
    )
    if sum(sizes) > _MOST_INDICATORS:
        return least > 1

    def indicators(batch: Sequence[Array]) -> Floats:
        cells = [*(term.cells(batch[:-1]) for term in terms), batch[-1]]
        marks = [own[:, None] == np.arange(1, size) for own, size in zip(cells, sizes, strict=True)]
        return np.hstack([np.ones((len(batch[0]), 1)), *marks])

    with single_threaded():
        gram = sum(one.T @ one for one in map(indicators, batches(columns, _BATCH_ROWS)))
        inverse = np.linalg.pinv(gram, hermitian=True, rcond=1e-12)
        designs = map(indicators, batches(columns, _BATCH_ROWS))
        leverage = max(((one @ inverse) * one).sum(axis=1).max() for one in designs)
    return bool(leverage * (least - 1) > 1 - 1e-6)


def without_unused(schema: Schema, form: Form, kept: Collection[int] = ()) -> tuple[Schema, Form]:
    """A column that no score depends on keeps only its name and kind, and its terms one bin.

    The columns in `kept` stay as they are.
    """
    known = {*form.used_columns, *kept, *(at for rule in form.conjunctions for at in rule.features)}
    known |= {at for at, one in enumerate(schema.features) if one.kind is Kind.BOOLEAN}
    if not (unused := set(range(len(schema.features))) - known):
        return schema, form
    features = (_bare(one) if at in unused else one for at, one in enumerate(schema.features))
    schema = replace(schema, features=tuple(features))
    return schema, _forgetful(form, schema, unused)


def _forgetful(form: Form, schema: Schema, unused: set[int]) -> Form:
    match form:
        case Additive():
            terms = (_term(one, schema, unused) for one in form.terms)
            return form.with_equivalents(dict(enumerate(terms)))
        case Rules():
            conjunctions = tuple(replace(one, schema=schema) for one in form.conjunctions)
            return replace(form, conjunctions=conjunctions)
        case Trees():
            readings = (
                _reading(one) if one.axis.feature in unused else one for one in form.readings
            )
            return replace(form, readings=tuple(readings))
    assert_never(form)


def _bare(feature: Feature) -> Feature:
    """Whether its levels were numbers is its type, which an ONNX input must go on taking."""
    levels, unnamed = feature.levels, feature.kind.has_levels * 1.0
    is_numbered = all(not isinstance(one, str) and abs(one) <= 2**53 for one in levels)
    whole = is_numbered if levels else feature.kind.has_levels and feature.whole
    return Feature(feature.name, feature.kind, zoned=feature.zoned, whole=whole, unnamed=unnamed)


def _one_bin(axis: Axis) -> tuple[Axis, Integers]:
    """And the new bin of each old one. Gaps and special values keep theirs."""
    if isinstance(axis, Intervals):
        whole = Intervals(axis.feature, np.empty(0), axis.special)
        return whole, whole.bins_of(axis)
    bins = np.ones(axis.n_bins, np.intp)
    bins[axis.n_regular] = 0
    return LevelGroups(axis.feature, np.empty(0, np.intp)), bins


def _reading(reading: Reading) -> Reading:
    axis = _one_bin(reading.axis)[0]
    return Reading(axis, axis.n_regular)


def _term(term: Term, schema: Schema, unused: set[int]) -> Term:
    match term:
        case Table() | Piecewise():
            return term if unused.isdisjoint(term.features) else _flat_table(term, unused)
        case RuleTerm():
            return replace(term, rule=replace(term.rule, schema=schema))
        case Offset():
            return term
    assert_never(term)


def _flat_table(term: Table | Piecewise, unused: set[int]) -> Table:
    is_uncut = all(isinstance(axis, Intervals) and not len(axis.cuts) for axis in term.axes)
    if is_uncut and isinstance(term, Table) and (seen := term.evidence):  # so no bins merge
        bare = replace(seen, distributions=(), loadings=None, estimated=None)
        return replace(term, evidence=bare)
    sides = [
        _one_bin(axis) if axis.feature in unused else (axis, np.arange(axis.n_bins))
        for axis in term.axes
    ]
    axes = tuple(axis for axis, _ in sides)
    shape = tuple(axis.n_bins for axis in axes)
    cell = sides[0][1]  # the new one of each old one
    for axis, bins in sides[1:]:
        cell = (cell[:, None] * axis.n_bins + bins).ravel()
    scores = np.empty((*shape, term.scores.shape[-1]))
    scores[...] = term.scores.reshape(-1, scores.shape[-1])[0]
    return Table(axes, scores, term.evidence and _merged_evidence(term.evidence, cell, shape))


def _merged_evidence(seen: Evidence, cell: Integers, shape: tuple[int, ...]) -> Evidence:
    """Each old cell's counts go to its new `cell`."""

    def summed(values: Array) -> Array:
        sums = sums_by_bin(cell, values.reshape(len(cell), -1), math.prod(shape))
        return sums.reshape(shape + values.shape[len(shape) :]).astype(values.dtype)

    weight, spread = summed(seen.weight), seen.spread
    rows, events, edited, marks = (
        None if one is None else summed(one)
        for one in (seen.rows, seen.events, seen.edited, seen.withheld)
    )
    if spread is not None:  # a merged bin's band is that of one of its rows, taken at random
        total, unit = weight.sum(), spread.max() or 1.0
        squares = summed((seen.weight / total)[..., None] * (spread / unit) ** 2)
        spread = unit * np.sqrt(squares / np.where(weight > 0, weight / total, 1)[..., None])
    marks = None if marks is None else marks & (weight == 0)
    return Evidence(
        weight, rows, events, spread, edited, edf=seen.edf, withheld=marks, within=seen.within
    )
