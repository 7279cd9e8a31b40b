"""Divides and merges a term's bins, with what training saw in them.

Dividing changes no score, and the counts of the parts are estimates. A `side` is the position of
an axis in its term.
"""

from dataclasses import replace
from typing import TypeVar, assert_never, cast

import numpy as np

from pellucid.algorithms.bins import merged_axis
from pellucid.algorithms.distributions import interval_weights, with_distributions, within_span
from pellucid.data.schema import Feature, Kind, Schema
from pellucid.forms.axes import Axis, Intervals, LevelGroups
from pellucid.forms.terms import Distribution, Evidence, Learned, Piecewise, Table
from pellucid.inspection.term_statistics import training_weight
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.errors import ParameterError
from pellucid.runtime.limits import MAX_TERM_CELLS

_NEXT_TO_NONE = 1e-30

Binned = Table | Piecewise
_Term = TypeVar("_Term", bound=Binned)


def with_axis(
    term: _Term, side: int, axis: Axis, source: Integers, evidence: Evidence | None
) -> _Term:
    """Each bin of the new axis scores as its `source` among the old bins."""
    coefficients = term.coefficients.take(source, side)
    old: Binned = term
    match old:
        case Table():
            axes = (*old.axes[:side], axis, *old.axes[side + 1 :])
            return cast(_Term, Table(axes, coefficients, evidence))
        case Piecewise():
            bases, profile = list(old.bases), old.profile
            basis = bases[side]
            origins = basis.origins[source[: axis.n_regular]] if basis.degree else basis.origins
            bases[side] = replace(basis, axis=axis, origins=origins)
            profile = profile and profile.with_errors_of(profile, source)
            return cast(_Term, Piecewise(tuple(bases), coefficients, evidence, profile))
        case _:
            assert_never(old)


def bin_examples(axis: Axis) -> Array:
    """An encoded value from each bin."""
    if isinstance(axis, LevelGroups):
        return np.unique(axis.bin_of_code, return_index=True)[1]
    starts = np.append(np.finfo(float).min, axis.cuts)
    while (is_special := np.isin(starts, axis.special)).any():
        starts[is_special] = np.nextafter(starts[is_special], np.inf)
    # An interval that holds nothing but a special value must not stand for the next one.
    starts[:-1] = np.minimum(starts[:-1], np.nextafter(axis.cuts, -np.inf))
    return np.concatenate([starts, axis.special, [np.nan]])


def on_grid(schema: Schema, term: Learned, sides: list[Array]) -> Floats:
    """A term's contribution at every combination of these values of its columns."""
    grids = [grid.ravel() for grid in np.meshgrid(*sides, indexing="ij")]
    columns = [grids[0]] * len(schema.features)
    for feature, grid in zip(term.features, grids, strict=True):
        columns[feature] = grid
    return term.contribution(columns).reshape(*map(len, sides), -1)


def parent_bins(axis: Axis, finer: Axis) -> Integers:
    """The bin of `axis` that holds each bin of `finer`."""
    if isinstance(axis, Intervals):
        assert isinstance(finer, Intervals)
        return axis.bins_of(finer).astype(np.intp)
    assert isinstance(finer, LevelGroups)
    parent = np.empty(finer.n_bins, np.intp)
    parent[finer.bin_of_code] = axis.bin_of_code
    return parent


def common_axis(axis: Axis, other: Axis) -> Axis:
    """The coarsest axis that is finer than both."""
    if isinstance(axis, Intervals):
        assert isinstance(other, Intervals)
        special = tuple(dict.fromkeys(axis.special + other.special))
        return Intervals(axis.feature, np.union1d(axis.cuts, other.cuts), special)
    assert isinstance(other, LevelGroups)
    both = axis.group_of_level * other.n_bins + other.group_of_level
    return LevelGroups(axis.feature, np.unique(both, return_inverse=True)[1])


def divided(term: _Term, side: int, finer: Axis, feature: Feature | None = None) -> _Term:
    """`finer` has every edge of the axis that it replaces.

    Only the `feature` can tell how far the two end bins reach, and that values are whole.
    """
    axis = term.axes[side]
    if finer.n_bins == axis.n_bins:
        return term
    if (cells := term.scores.size // axis.n_bins * finer.n_bins) > MAX_TERM_CELLS:
        raise ParameterError(
            f"The term would have {cells:,} effects; the limit is {MAX_TERM_CELLS:,}."
        )
    parent, evidence = parent_bins(axis, finer), with_distributions(term)
    evidence = evidence and _divided_evidence(evidence, side, axis, finer, feature)
    new = with_axis(term, side, finer, parent, evidence)
    if not (term.bases and term.bases[side].degree):
        return new
    # A value that becomes special has no distance any more, so its constant takes that over.
    basis, coefficients = term.bases[side], np.array(new.coefficients)
    by_power = np.moveaxis(coefficients, (side, len(term.bases) + side), (0, 1))
    for bin, value in enumerate(new.bases[side].special, finer.n_regular):
        if value not in basis.special:
            [distance] = basis.distance(np.array([value]), basis.origins[parent[bin]])
            by_power[bin, 0] = np.polynomial.polynomial.polyval(distance, by_power[bin])
            by_power[bin, 1:] = 0.0
    return cast(_Term, new.with_coefficients(coefficients))


def _divided_evidence(
    evidence: Evidence, side: int, axis: Axis, finer: Axis, feature: Feature | None
) -> Evidence | None:
    """None if one interval held every number, and nothing says where they lay."""

    def along(values: Array, like: Array) -> Array:
        return values.reshape([-1 if at == side else 1 for at in range(like.ndim)])

    if (known := evidence.distributions[side]) is None and axis.n_regular == 1 < finer.n_regular:
        return None
    if known is not None and feature is not None:
        known = within_span(known, feature)
    parent = parent_bins(axis, finer)
    share, may_hold = _shares(known, axis, finer, parent, feature), _may_hold_rows(known, finer)
    arrays = {name: one.take(parent, side) for name, one in evidence.known.items()}
    is_shared = may_hold & (np.bincount(parent, may_hold)[parent] > 1)
    is_guess = along(is_shared, evidence.weight) & (arrays["weight"] > 0)
    if "estimated" in arrays:  # what lies beyond all rows has none, whatever its parent had
        arrays["estimated"] = arrays["estimated"] & along(may_hold, evidence.weight)
    if is_guess.any():
        arrays["estimated"] = arrays.get("estimated", False) | is_guess
    for name in arrays.keys() & {"weight", "events"}:
        arrays[name] = arrays[name] * along(share, arrays[name])
    if (rows := arrays.get("rows")) is not None:  # rounding running totals loses no row
        start, end = (np.rint(rows * along(one, rows)) for one in _running(parent, share))
        arrays["rows"] = (end - start).astype(np.int64)
    return Evidence(
        **arrays, edf=evidence.edf, distributions=evidence.distributions, within=evidence.within
    )


def _shares(
    known: Distribution | None, axis: Axis, finer: Axis, parent: Integers, feature: Feature | None
) -> Floats:
    """Each bin's likely share of its parent's rows."""
    size, is_regular = np.zeros(finer.n_bins), np.arange(finer.n_bins) < finer.n_regular
    if known is not None and isinstance(finer, LevelGroups):
        levels = np.arange(1.0, len(finer.group_of_level))
        size[is_regular] = np.bincount(finer.group_of_level, known.between(levels))
    elif known is not None and isinstance(finer, Intervals):
        assert isinstance(axis, Intervals)
        size = interval_weights(known, axis, finer, feature is not None and feature.whole)
    # Where that tells nothing, the parts share alike, but for an end with no bound.
    alike = 1.0 * (is_regular | (parent >= axis.n_regular))
    if isinstance(finer, Intervals):
        alike[[0, finer.n_regular - 1]] = _NEXT_TO_NONE
    size = np.where(np.bincount(parent, size)[parent] > 0, size, alike)
    return size / np.bincount(parent, size)[parent]


def _may_hold_rows(known: Distribution | None, finer: Axis) -> Array:
    if known is None or not known.has_range or not isinstance(finer, Intervals):
        return np.ones(finer.n_bins, bool)
    first, last = finer.cuts.searchsorted(known.values[[0, -1]], "right")
    bins = np.arange(finer.n_bins)
    return ((first <= bins) & (bins <= last)) | (bins >= finer.n_regular)


def _running(parent: Integers, share: Floats) -> tuple[Floats, Floats]:
    """The share of each bin's parent that is used up before it, and with it."""
    start, used = np.empty(len(parent)), np.zeros(parent.max() + 1)
    for bin, own in enumerate(parent.tolist()):
        start[bin] = used[own]
        used[own] += share[bin]
    return start, start + share


def merged(term: _Term, side: int, new_bin: Integers) -> _Term:
    """Join bins along one axis. Each new bin scores its training rows' mean, so the mean stays.

    `new_bin` numbers from zero, with an entry for each regular bin; for intervals it never falls.
    Special values, gaps and unseen levels keep their bins. Pieces of a curve must be flat to join.
    """
    old = term.axes[side]
    axis = merged_axis(old, new_bin)
    target = np.concatenate([new_bin, np.arange(axis.n_regular, axis.n_bins)])
    loses_detail = axis.n_bins < old.n_bins and term.profile is None
    evidence = with_distributions(term) if loses_detail else term.evidence
    first = np.unique(target, return_index=True)[1]
    new = with_axis(term, side, axis, first, evidence and _merged_evidence(evidence, side, target))
    return cast(_Term, new.with_scores(pooled(term.scores, training_weight(term), side, target)))


def _merged_evidence(evidence: Evidence, side: int, target: Integers) -> Evidence:
    """Counts add up. A mean of standard errors is an upper bound on that of the mean."""
    arrays = {name: reduced(np.add, one, side, target) for name, one in evidence.known.items()}
    if evidence.withheld is not None:  # a bin that has gained counts shows them
        arrays["withheld"] &= arrays["weight"] == 0
    if evidence.spread is not None:
        arrays["spread"] = pooled(evidence.spread, evidence.weight, side, target)
    if (loadings := evidence.loadings) is not None:
        means = pooled(loadings.reshape(len(target), -1), evidence.weight, side, target)
        arrays["loadings"] = means.reshape(-1, *loadings.shape[1:])
    return Evidence(**arrays, edf=None, distributions=evidence.distributions, within=None)


def pooled(values: Floats, weight: Floats, side: int, target: Integers) -> Floats:
    """Equal values stay exactly as they are. Bins that are all empty count alike."""
    is_empty = reduced(np.add, weight, side, target).take(target, side) == 0
    weight = np.where(is_empty, 1.0, weight)[..., None]
    share = weight / reduced(np.add, weight, side, target).take(target, side)
    least = reduced(np.minimum, values, side, target)
    return least + reduced(np.add, share * (values - least.take(target, side)), side, target)


def reduced(combine: np.ufunc, values: Array, side: int, target: Integers) -> Array:
    """Combine the values along one side that have the same new bin."""
    order = np.argsort(target, kind="stable")
    starts = target[order].searchsorted(np.arange(target.max() + 1))
    return combine.reduceat(values.take(order, side), starts, side, values.dtype)


def without_repeats(schema: Schema, term: _Term) -> _Term:
    """Merge the bins that score alike: neighbours, or any levels if they have no order."""
    for side, axis in enumerate(term.axes):
        slices = term.scores.swapaxes(0, side)[: axis.n_regular]
        if len(slices) < 2:
            continue
        slices = slices.reshape(len(slices), -1)
        new_bin = np.append(0, (slices[1:] != slices[:-1]).any(axis=1).cumsum())
        if schema.features[axis.feature].kind is Kind.CATEGORICAL:
            new_bin = numbered_in_order(slices)
        term = merged(term, side, new_bin)
    return term


def numbered_in_order(keys: Array) -> Integers:
    """A number for each distinct key, or row of keys, in the order in which they first appear."""
    _, first, found = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    return first.argsort().argsort()[found.ravel()]
