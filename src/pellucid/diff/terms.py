"""Which terms of two additive models differ, where, and by how much.

Both models are scored at probes, in the coarsest bins that fit within the bins of both.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd

from pellucid.algorithms.distributions import distribution, interval_weights, within_span
from pellucid.algorithms.margins import side_sums
from pellucid.data.schema import Schema
from pellucid.diff.alignment import AlignedModel, differs, has_same_scale
from pellucid.forms.axes import Axis, Intervals, LevelGroups
from pellucid.forms.condition import Condition
from pellucid.forms.terms import Learned, Piecewise, Table
from pellucid.inspection.term_statistics import likely_weight
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.wording.conditions import clause_text, row_text
from pellucid.wording.names import cell_texts, term_name

_TERM_COLUMNS = ["term", "change", "bins_before", "bins_after"]
_SIZE_COLUMNS = ["share", "mean", "lowest", "highest", "where"]
_BIN_COLUMNS = ["term", "class", "bin", "at", "share", "before", "after", "change"]
_NEXT_TO_NONE = 1e-12
_CURVE_PROBES = 9  # in each interval. Cubics that agree at four are the same.
_BEYOND = 0.01  # how far, in training ranges, an outer interval with no rows is followed

_Binned = Table | Piecewise


@dataclass(frozen=True, eq=False)
class _RefinedAxis:
    """A column's refined bins in the shared schema."""

    axis: Axis
    values: Array  # (bins, probes): one in each bin, or several if a curve runs through it
    mass: Floats  # (bins, probes): how much of the training weight is near each, up to a factor


@dataclass(frozen=True, eq=False)
class TermChange:
    """All that each model adds for one set of columns, or for one rule, on bins that suit both."""

    schema: Schema
    layout: Learned  # only its bins count
    probes: list[_RefinedAxis]  # for each axis
    bins: tuple[int, int]  # how many each model has
    is_rebinned: bool
    before: Floats  # (cells, probes, outputs)
    after: Floats
    share: Floats  # (cells, probes): of the training weight; NaN if neither model knows it

    @cached_property
    def change(self) -> Floats:
        size = max(np.abs(self.before).max(), np.abs(self.after).max())
        return np.where(differs(self.before, self.after, size), self.after - self.before, 0.0)

    @property
    def is_changed(self) -> Array:
        return np.asarray(self.change.any(axis=(1, 2)))


def term_changes(before: AlignedModel, after: AlignedModel) -> list[TermChange]:
    """For every term of either model. Two scorecards of one scale are compared in points."""
    groups: dict[Hashable, tuple[list[Learned], list[Learned]]] = defaultdict(lambda: ([], []))
    for end, model in enumerate((before, after)):
        for term in model.fitted.form.learned_terms.values():
            groups[_subject(model, term)][end].append(term)
    return [_compared(before, after, old, new) for old, new in groups.values()]


def points_divisor(model: AlignedModel, other: AlignedModel) -> float:
    """What divides a model's scores, to put them on the scale of the comparison."""
    points = model.fitted.output.points
    return 1.0 if points is None or points == other.fitted.output.points else points.factor


def _subject(model: AlignedModel, term: Learned) -> Hashable:
    if term.rule is not None:
        return frozenset(map(model.translated, term.rule.conditions))
    return tuple(sorted(model.places[at] for at in term.features))


def _compared(
    before: AlignedModel, after: AlignedModel, old: list[Learned], new: list[Learned]
) -> TermChange:
    uses = [*((before, term) for term in old), *((after, term) for term in new)]
    informed = [use for use in uses if use[1].evidence is not None]
    finest, witness = max(informed or uses, key=lambda use: use[1].scores.size)
    model, layout = uses[0]
    probes = []
    if layout.rule is not None:
        schema, values = model.fitted.schema, [term.scores[:, None] for _, term in uses]
        share = (likely_weight(witness) / likely_weight(witness).sum())[:, None]
    else:
        assert witness.rule is None
        binned = [(owner, term) for owner, term in uses if term.rule is None]
        probes = [_refined(model.places[at], binned) for at in layout.features]
        values = [_effects(owner, term, probes) for owner, term in binned]
        share, axes = _weight_shares(finest, witness, probes), tuple(one.axis for one in probes)
        schema, layout = model.shared, Table(axes, np.zeros((*(a.n_bins for a in axes), 1)))
    if old and new and not has_same_scale(before.fitted, after.fitted):
        values = [np.zeros((*share.shape, 1))] * len(values)
    nothing, cells = np.zeros(values[0].shape), layout.scores[..., 0].size
    bins = [sum(term.scores[..., 0].size for term in terms) for terms in (old, new)]
    return TermChange(
        schema,
        layout,
        probes,
        (bins[0], bins[1]),
        bins != [cells, cells],
        sum(values[: len(old)], nothing) / points_divisor(before, after),
        sum(values[len(old) :], nothing) / points_divisor(after, before),
        share.round(15) if informed else share * np.nan,
    )


def _refined(column: int, terms: Sequence[tuple[AlignedModel, _Binned]]) -> _RefinedAxis:
    """The bins of a shared column, across these terms."""
    uses = [
        (model, term, at)
        for model, term in terms
        for at, own in enumerate(term.features)
        if model.places[own] == column
    ]
    feature = terms[0][0].shared.features[column]
    if not feature.kind.has_levels:
        return _intervals(column, [(term, at) for _, term, at in uses])
    levels = np.arange(len(feature.levels))
    bins = [
        term.axes[at].bins(model.encoded(term.features[at], levels)) for model, term, at in uses
    ]
    _, first, group = np.unique(bins, axis=1, return_index=True, return_inverse=True)
    values = np.append(first, [feature.missing_code, feature.unseen_code])[:, None]
    return _RefinedAxis(LevelGroups(column, group), values, np.ones(values.shape))


def _intervals(column: int, uses: list[tuple[_Binned, int]]) -> _RefinedAxis:
    axes = [axis for term, at in uses if isinstance(axis := term.axes[at], Intervals)]
    curves = [(term, at) for term, at in uses if term.bases]
    cycles = {term.bases[at].cycle if term.bases else None for term, at in uses}
    ends = [end for cycle in cycles if cycle and len(cycles) > 1 for end in cycle]
    cuts = np.unique(np.concatenate([ends, *(axis.cuts for axis in axes)]))
    special = tuple(sorted({value for axis in axes for value in axis.special}))
    if curves:
        regular, mass = _along_curve(cuts, *curves[0])
    else:
        regular = np.append(np.nextafter(cuts[:1], -np.inf) if len(cuts) else 0.0, cuts)[:, None]
        mass = np.ones(regular.shape)
    while (is_special := np.isin(regular, special)).any():
        is_last = np.isin(np.nextafter(regular, np.inf), cuts) | (regular < np.append(cuts, 0)[0])
        away = np.where(is_last, -np.inf, np.inf)
        regular = np.where(is_special, np.nextafter(regular, away), regular)
    others = np.array([*special, np.nan])[:, None].repeat(regular.shape[1], axis=1)
    return _RefinedAxis(
        Intervals(column, cuts, special),
        np.vstack([regular, others]),
        np.vstack([mass, np.ones(others.shape)]),
    )


def _along_curve(cuts: Floats, term: _Binned, at: int) -> tuple[Floats, Floats]:
    """Even steps through each interval. The outer two end where the training values do."""
    low, high = (0.0, 0.0) if term.profile is None else term.profile.spans[at]
    beyond = _BEYOND * high - _BEYOND * low or 1.0
    edges = np.array([low, *cuts, high])
    edges[0] = low if low < edges[1] else edges[1] - beyond
    edges[-1] = high if high > edges[-2] else edges[-2] + beyond
    along = np.linspace(0, 1, _CURVE_PROBES)
    values = np.outer(edges[:-1], 1 - along) + np.outer(edges[1:], along)
    values = values.clip(edges[:-1, None], np.nextafter(edges[1:, None], -np.inf))
    if term.profile is None or not low < high:
        return values, np.ones(values.shape)
    # Each probe stands for the values that are nearest to it.
    nearest = np.concatenate([[0], (along[1:] + along[:-1]) / 2, [1]])
    bounds = np.outer(edges[:-1], 1 - nearest) + np.outer(edges[1:], nearest)
    below = np.append(0, term.profile.density[at].cumsum())
    steps = np.linspace(low / 2, high / 2, len(below))
    return values, np.diff(np.interp(bounds / 2, steps, below))


def _effects(model: AlignedModel, term: _Binned, probes: Sequence[_RefinedAxis]) -> Floats:
    """(cells, probes, outputs)."""
    return _by_cell(term.contribution(_columns(model, term, probes)), probes)


def _weight_shares(model: AlignedModel, term: _Binned, probes: Sequence[_RefinedAxis]) -> Floats:
    """(cells, probes): each of a term's bins shares its training weight among its parts.

    It is NaN in a bin that an edit has made, if nothing tells how many rows it took.
    """
    cells, weight = term.cells(_columns(model, term, probes)), likely_weight(term).ravel()
    masses = [_mass(model, term, one) for one in probes]
    masses = [one / (one.max() or 1.0) + 1e-100 for one in masses]
    mass = reduce(np.multiply.outer, masses).ravel()
    share = weight / weight.sum()
    if term.evidence is not None and term.evidence.estimated is not None:
        share[term.evidence.estimated.ravel() & (share < _NEXT_TO_NONE)] = np.nan
    return _by_cell(mass / np.bincount(cells, mass)[cells] * share[cells], probes)


def _mass(model: AlignedModel, term: _Binned, probes: _RefinedAxis) -> Floats:
    axis, at = probes.axis, [model.places[own] for own in term.features].index(probes.axis.feature)
    is_steps = isinstance(axis, Intervals) and probes.mass.shape[1] == 1
    if not is_steps or (known := distribution(term, at)) is None:
        return probes.mass.ravel()
    own, feature = term.axes[at], model.fitted.schema.features[term.features[at]]
    assert isinstance(axis, Intervals) and isinstance(own, Intervals)
    return interval_weights(within_span(known, feature), own, axis, feature.whole)


def _columns(model: AlignedModel, term: _Binned, probes: Sequence[_RefinedAxis]) -> list[Array]:
    """Every combination of the probes, as rows for one model."""
    grid = np.meshgrid(*(one.values.ravel() for one in probes), indexing="ij")
    by_place = {one.axis.feature: values.ravel() for one, values in zip(probes, grid, strict=True)}
    columns = [np.empty(0)] * len(model.places)
    for own in term.features:
        columns[own] = model.encoded(own, by_place[model.places[own]])
    return columns


def _by_cell(values: Array, probes: Sequence[_RefinedAxis]) -> Array:
    """From a line for each combination to (cells, probes, ...)."""
    shape = [size for one in probes for size in one.values.shape]
    values = values.reshape(*shape, *values.shape[1:])
    values = np.moveaxis(values, range(0, len(shape), 2), range(len(probes)))
    return values.reshape(math.prod(shape[::2]), -1, *values.shape[len(shape) :])


def terms_frame(changes: list[TermChange], is_same_scale: bool) -> pd.DataFrame:
    """The largest mean change first."""
    lines = [_term_line(one, is_same_scale) for one in changes]
    frame = pd.DataFrame([one for one in lines if one], columns=_TERM_COLUMNS + _SIZE_COLUMNS)
    return frame.sort_values("mean", ascending=False, kind="stable", ignore_index=True)


def _term_line(one: TermChange, is_same_scale: bool) -> dict[str, Any] | None:
    old, new = one.bins
    line = {"term": term_name(one.schema, one.layout), "bins_before": old, "bins_after": new}
    if old and new and not is_same_scale:
        return line | {"change": "other scale", "where": ""}
    if old and new and not one.is_changed.any() and not one.is_rebinned:
        return None
    moved = one.change[one.change != 0] if one.is_changed.any() else np.zeros(1)
    kept = "changed" if one.is_changed.any() else "rebinned"
    return line | {
        "change": "added" if not old else kept if new else "removed",
        "share": one.share[one.is_changed].sum(),
        "mean": (one.share * np.abs(one.change).mean(axis=2))[one.is_changed].sum(),
        "lowest": moved.min(),
        "highest": moved.max(),
        "where": _where(one),
    }


def _where(one: TermChange) -> str:
    """The changed bins in words; in a grid, those along each side that hold a change."""
    changed = one.is_changed.reshape(one.layout.scores.shape[:-1])
    if not changed.any():
        return ""
    if changed[one.share.sum(axis=1).reshape(changed.shape) != 0].all():
        return "every row"
    if one.layout.rule is not None:
        return cell_texts(one.schema, one.layout)[int(changed.argmax())]
    marks = [side_sums(changed, side) > 0 for side in range(changed.ndim)]
    sides = [
        " or ".join(clause_text(one.schema, part) for part in _joined(axis, np.asarray(own)))
        for axis, own in zip(one.layout.axes, marks, strict=True)
        if not own.all()
    ]
    if changed.ndim == 1:
        return sides[0]
    text = " and ".join(f"({side})" if sides[1:] and " or " in side else side for side in sides)
    is_block = (changed == reduce(np.logical_and.outer, marks)).all()
    return text if is_block else f"parts of {text}" if text else "some cells"


def _joined(axis: Axis, marked: Array) -> list[Condition]:
    """The marked bins, with each run of intervals, or all the levels, as one condition."""
    if not isinstance(axis, Intervals):
        return [axis.condition(marked)]
    bins, regular = axis.conditions(), np.flatnonzero(marked[: axis.n_regular])
    runs = filter(len, np.split(regular, np.flatnonzero(np.diff(regular) > 1) + 1))
    joined = [axis.condition(np.isin(np.arange(axis.n_bins), run)) for run in runs]
    return joined + [bins[at] for at in np.flatnonzero(marked) if at >= axis.n_regular]


def bins_frame(changes: list[TermChange], classes: Array | None) -> pd.DataFrame:
    """`classes` names the class that each output speaks for."""
    parts = [_bin_lines(one, classes) for one in changes if one.is_changed.any()]
    frame = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()
    is_shown = {"class": classes is not None, "at": any(one.before.shape[1] > 1 for one in changes)}
    return frame.reindex(columns=[name for name in _BIN_COLUMNS if is_shown.get(name, True)])


def _bin_lines(one: TermChange, classes: Array | None) -> pd.DataFrame:
    """A curve is given at the point of each bin where it changed most."""
    cell, output = np.nonzero(one.change.any(axis=1))
    point = cell, np.abs(one.change).argmax(axis=1)[cell, output], output
    return pd.DataFrame(
        {
            "term": term_name(one.schema, one.layout),
            "class": None if classes is None else classes[output],
            "bin": np.array(cell_texts(one.schema, one.layout), object)[cell],
            "at": _points(one, *point[:2]) if one.before.shape[1] > 1 else "",
            "share": one.share.sum(axis=1)[cell],
            "before": one.before[point],
            "after": one.after[point],
            "change": one.change[point],
        }
    )


def _points(one: TermChange, cells: Integers, probes: Integers) -> list[str]:
    bins, within = (
        np.unravel_index(places, [side.values.shape[part] for side in one.probes])
        for part, places in enumerate((cells, probes))
    )
    texts = [
        [row_text(one.schema.features[side.axis.feature], value) for value in side.values[at]]
        for side, at in zip(one.probes, zip(bins, within, strict=True), strict=True)
    ]
    return [" and ".join(point) for point in zip(*texts, strict=True)]
