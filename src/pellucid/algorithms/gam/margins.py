"""The functions of one column, from which its term and its share of a pair are built.

Its ordered bins get a *curve*: steps, a line or a spline. With an indicator for each other bin, and
centred, that is its *margin*.
"""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from scipy.sparse import eye_array, issparse

from pellucid.algorithms.bins import level_axis
from pellucid.algorithms.gam.knots import (
    ORDER,
    Knots,
    cyclic_knots,
    equal_knots,
    pieces,
    place_knots,
    straight_coefficients,
    tangent,
)
from pellucid.algorithms.outliers.bulk import Bulk, Wild, bulk_of, special_values
from pellucid.algorithms.outliers.lines import (
    bulk_line,
    line_coefficients,
    numeric_axis,
    orders_infinity,
    unit_for,
)
from pellucid.data.schema import Kind
from pellucid.data.training import MIN_ROWS, Training, is_ordinary
from pellucid.forms.axes import Intervals, LevelGroups
from pellucid.forms.powers import Powers
from pellucid.losses.links import Link
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.parts import Parts

WIDE_LEVELS = 500  # a column with more is solved for apart; in a pair, the rarer share one effect


class Role(IntEnum):
    """Which penalty holds a coefficient."""

    BEND = 0  # the column's smoothness
    LEVEL = 1  # the column's shrinkage of indicators
    SLOPE = 2  # none of the column's own: a line, or the straight part of a spline
    STRAIGHT = 3  # the shrinkage of a line beside a spline on a warped scale


@dataclass(frozen=True)
class CurveSpec:
    """What the user wants of a numeric column's curve."""

    splines: int
    is_linear: bool = False
    cycle: tuple[float, float] | None = None
    link: Link = Link.IDENTITY
    in_pair: bool = False


@dataclass(frozen=True, eq=False)
class Curve:
    """Sparse functions that add up to one, and the mixtures of them that are fitted.

    The mixtures are chosen so that every penalty is diagonal.
    """

    basis: Powers
    first: Integers  # (bins,): the first of the few functions that are not zero in each bin
    local: Floats  # (bins, powers, width): their polynomials there
    free: Floats  # (functions, coefficients)
    roughness: Floats  # (coefficients,): the penalty's diagonal
    tension: Floats  # (coefficients,): that of a spline's mean squared slope per deviation
    roles: Integers  # (coefficients,)

    def at(self, value: Floats) -> Floats:
        """The mixtures at one value."""
        [place], [distance] = self.basis.locate(value)
        heights = np.polynomial.polynomial.polyval(distance, self.local[place])
        window = self.free[self.first[place] :][: len(heights)]
        return np.asarray(heights[: len(window)] @ window)

    def with_mixtures(self, free: Floats, role: Role) -> "Curve":
        """With these in place of its own. Those that it lacked are all shrunk alike."""
        roughness, tension, roles = _penalty(np.ones(free.shape[1] - len(self.roles)), role)
        return replace(
            self,
            free=free,
            roughness=np.append(self.roughness, roughness),
            tension=np.append(self.tension, tension),
            roles=np.append(self.roles, roles),
        )


def _penalty(roughness: Floats, role: Role) -> tuple[Floats, Floats, Integers]:
    """A curve's last three fields, for mixtures that have one role and no tension."""
    return roughness, np.zeros(len(roughness)), np.full(len(roughness), role)


@dataclass(frozen=True, eq=False)
class Margin(Curve):
    """A curve over all of its column's bins, whose mixtures are centred, and its rows on it."""

    ordered: int  # the first functions, whose coefficients a monotone constraint keeps in order
    bins: Integers  # of the training rows
    distances: Floats | None

    @property
    def width(self) -> int:
        return self.local.shape[2]

    @property
    def is_wide(self) -> bool:
        """If so, each level's coefficient is its own effect, and `free` is a sparse identity."""
        return issparse(self.free)

    def reading(self, column: Array) -> "Margin":
        """The same functions, for other rows."""
        bins, distances = self.basis.locate(column)
        return replace(self, bins=bins, distances=None if self.distances is None else distances)

    def polynomials(self, amounts: Floats) -> Floats:
        """(bins, powers, ...) from (functions, ...). Equal amounts give an exact constant."""
        windows = amounts[self.first[:, None] + np.arange(self.width)]
        base = windows[np.arange(len(windows)), self.local[:, 0].argmax(axis=1)]
        found = np.einsum("bpw,bw...->bp...", self.local, windows - base[:, None])
        found[:, 0] += base
        return found


def margin(
    training: Training,
    feature: int,
    spec: CurveSpec,
    weight: Floats,
    parts: Parts[Training] | None = None,
) -> Margin:
    """A factor, steps, a line or a spline, as the column calls for.

    `parts` has the rows, if `training` is only a sketch of the column.
    """
    hints, column = training.hints[feature], training.sample.columns[feature]
    if has_many_levels(training, feature) and not spec.in_pair:
        return wide_margin(level_axis(training, feature)[0], column)
    if training.schema.features[feature].kind.has_levels:
        curve = step_curve(*_levels(training, feature), column)
    elif hints.cuts is not None:
        axis = Intervals(feature, np.array(hints.cuts), hints.special)
        curve = step_curve(axis, axis.n_regular, column)
    else:
        curve = _numeric_curve(training, feature, spec, weight, parts or Parts(training))
    return with_indicators(curve, *curve.basis.locate(column), weight)


def has_many_levels(training: Training, feature: int) -> bool:
    own = training.schema.features[feature]
    is_unordered = own.kind is Kind.CATEGORICAL and not training.hints[feature].direction
    return is_unordered and len(own.levels) > WIDE_LEVELS


def wide_margin(axis: LevelGroups, column: Array) -> Margin:
    """Not centred, which would fill the matrix. The intercept is free, so the fit is the same."""
    count = axis.n_bins
    functions = np.arange(count), np.ones((count, 1, 1)), eye_array(count, format="csr")
    penalty = _penalty(np.ones(count), Role.LEVEL)
    bins = axis.bins(column).astype(np.min_scalar_type(count))
    return Margin(Powers(axis), *functions, *penalty, ordered=0, bins=bins, distances=None)


def _levels(training: Training, feature: int) -> tuple[LevelGroups, int]:
    axis, ordered = level_axis(training, feature)
    if ordered or axis.n_regular <= WIDE_LEVELS:
        return axis, ordered
    sample = training.sample
    rows = np.bincount(axis.bins(sample.columns[feature]), sample.counts, axis.n_bins)
    kept = np.zeros(axis.n_regular, bool)
    kept[np.argsort(-rows[: axis.n_regular], kind="stable")[:WIDE_LEVELS]] = True
    kept[axis.group_of_level[np.array(training.hints[feature].special, np.intp)]] = True
    # Levels that were pooled already join the new pool, so that there is only one.
    kept &= np.bincount(axis.group_of_level) == 1
    groups = np.where(kept, kept.cumsum() - 1, kept.sum())
    return LevelGroups(feature, groups[axis.group_of_level]), 0


def with_indicators(curve: Curve, bins: Integers, distances: Floats, weight: Floats) -> Margin:
    """Give each bin off the curve a function of its own, and centre all the mixtures."""
    count, (on_curve, powers, width) = curve.basis.axis.n_bins, curve.local.shape
    ordered, others = len(curve.free), np.arange(count - on_curve)
    functions = max(ordered + len(others), curve.first.max(initial=0) + width)
    starts = np.minimum(ordered + others, functions - width)
    first = np.concatenate([curve.first, starts])
    local = np.concatenate([curve.local, np.zeros((len(others), powers, width))])
    local[on_curve + others, 0, ordered + others - starts] = 1.0

    moments, weighted = np.empty((count, powers)), weight
    for power in range(powers):
        moments[:, power], weighted = np.bincount(bins, weighted, count), weighted * distances
    places = first[:, None] + np.arange(width)
    totals: Array = np.bincount(places.ravel(), (moments[:, None] @ local).ravel(), functions)

    filled = ordered + np.flatnonzero(moments[on_curve:, 0])
    if np.count_nonzero(moments[:, 0]) == 1:  # what every row has is the intercept
        filled = filled[:0]
    mixtures = curve.free.shape[1]
    free = np.zeros((functions, mixtures + len(filled)))
    free[:ordered, :mixtures] = curve.free
    if totals[:ordered].sum() > 0:  # indicators then shrink toward the curve's mean
        free[:ordered] -= totals[:ordered] @ free[:ordered] / totals[:ordered].sum()
    free[filled, mixtures + np.arange(len(filled))] = 1.0
    free -= totals @ free / totals.sum()
    return Margin(
        **vars(replace(curve, first=first, local=local).with_mixtures(free, Role.LEVEL)),
        ordered=ordered,
        bins=bins.astype(np.min_scalar_type(count)),
        distances=distances if powers > 1 else None,
    )


def _cosines(count: int) -> tuple[Floats, Floats]:
    """The eigenvectors and eigenvalues of the sum of squared differences, less the constant."""
    angles = np.pi * np.arange(1, count) / max(count, 1)
    vectors = np.cos(np.outer(np.arange(count) + 0.5, angles)) * np.sqrt(2 / max(count, 1))
    return vectors, 2 - 2 * np.cos(angles)


def step_curve(axis: Intervals | LevelGroups, ordered: int, column: Array) -> Curve:
    """Ordered bins, each drawn toward its neighbours. An empty one scores as the one before."""
    is_filled = np.bincount(axis.bins(column), minlength=ordered)[:ordered] > 0
    first = (is_filled.cumsum() - 1).clip(0)
    free, roughness = _cosines(int(first.max(initial=-1)) + 1)
    local = np.ones((ordered, 1, 1))
    return Curve(Powers(axis), first, local, free, *_penalty(roughness, Role.BEND))


def _numeric_curve(
    training: Training, feature: int, spec: CurveSpec, weight: Floats, parts: Parts[Training]
) -> Curve:
    """Steps for two values, and else a line or a spline over the bulk, with wild values apart."""
    column, axis = training.sample.columns[feature], numeric_axis(training, feature)
    ordinary = is_ordinary(column, special_values(training, feature))
    bulk = bulk_of(training, feature, parts, spec.link, spec.is_linear)
    if len(bulk.values) < 2:
        return step_curve(axis, 1, column[ordinary])
    if spec.cycle and (cyclic := _cyclic(axis, bulk.kind, spec.cycle, spec.splines)):
        return cyclic
    bulk = bulk if spec.is_linear else bulk.without_heaps()
    values, weight = column[ordinary].clip(*bulk.values[[0, -1]]), weight[ordinary]
    intervals = min(spec.splines - 3, len(bulk.values) - 1)
    is_line = spec.is_linear or len(bulk.values) == 2
    if bulk.is_flag and not spec.is_linear:
        curve = step_curve(replace(axis, cuts=bulk.between()), 2, values)
    elif is_line or not (knots := place_knots(bulk, intervals, training.min_rows)):
        curve = _line(bulk_line(training, feature, bulk, spec.link), bulk, values, weight)
        if not spec.is_linear:  # two times are as good as two levels, and are shrunk as those are
            curve = replace(curve, roughness=np.ones(1), roles=np.array([Role.LEVEL]))
    else:
        origins, along = np.append(knots.values[0], knots.values), knots.along(values)
        unit = unit_for(bulk.kind, *bulk.values[[0, -1]])
        basis = Powers(replace(axis, cuts=knots.values), 3, origins, unit)
        level = [_is_level(training, feature, spec, knots, *one) for one in enumerate(bulk.wild)]
        curve = _spline(basis, knots, level, _moments(knots.even(along), weight))
        if knots.warp is not None and spec.link.has_units:
            # A line in the column's own unit, which on a warped scale would be a steep bend.
            line = straight_coefficients(knots.around) / _moments(along, weight)[1]
            curve = curve.with_mixtures(np.column_stack([curve.free, line]), Role.STRAIGHT)
    for side, wild in enumerate(bulk.wild):
        if wild and wild.is_apart:
            curve = _with_far_bin(curve, bulk, side, wild)
    return curve


def _is_level(
    training: Training, feature: int, spec: CurveSpec, knots: Knots, side: int, wild: Wild | None
) -> bool:
    """Whether a spline stays level below (0) or above (1) its knots, rather than straight."""
    if not knots.is_stretched(side):
        return wild is not None or orders_infinity(training, feature)
    # Along a long tail, odds and rates would grow without bound.
    is_held = wild is not None and (training.hints[feature].direction != 0 or not wild.is_apart)
    return is_held or not spec.link.has_units or orders_infinity(training, feature)


def _moments(distances: Floats, weight: Floats) -> tuple[float, float]:
    share = weight / weight.sum()
    mean = float(share @ distances)
    deviation = np.sqrt(share @ (distances - mean) ** 2)
    return mean, max(deviation, 1e-6 * np.ptp(distances))


def _line(basis: Powers, bulk: Bulk, values: Floats, weight: Floats) -> Curve:
    """Its two functions are each one at an end. Two values each get a bin, for the table's sake."""
    count = basis.axis.n_regular
    origin, heights = basis.origins[count // 2], line_coefficients(basis)[:count]
    low, high = basis.distance((basis.origins if count > 1 else bulk.values)[[0, -1]], origin)
    if count == 1 and len(bulk.values) == 2 and bulk.rows.min() >= MIN_ROWS:
        assert isinstance(basis.axis, Intervals)
        heights = np.array([[low, 1], [high, 1]])
        basis = replace(basis, axis=replace(basis.axis, cuts=bulk.between()), origins=bulk.values)
    local = np.zeros((len(heights), 2, ORDER))
    local[..., 1] = (heights - [low, 0]) / (high - low)
    local[..., 0] = [1, 0] - local[..., 1]
    mean, deviation = _moments(basis.distance(values, origin), weight)
    free = (np.array([[low], [high]]) - mean) / deviation
    first = np.zeros(len(heights), np.intp)
    return Curve(basis, first, local, free, *_penalty(np.zeros(1), Role.SLOPE))


def _spline(basis: Powers, knots: Knots, level: list[bool], moments: tuple[float, float]) -> Curve:
    """Slopes and bends are those on the knots' even scale, as are the rows' `moments`."""
    along = basis.distance(knots.values, knots.values[0])
    around = knots.around * along[-1]
    around[3:-3] = along
    inner, (mean, deviation) = pieces(around), moments
    below, above = tangent(inner[0], 0), tangent(inner[-1], np.diff(along)[-1])
    for side, tail in enumerate((below, above)):
        if knots.is_sparse[side]:  # a few rows can curl the very end, so take the interval's slope
            tail[1] = np.polynomial.polynomial.polyval(np.diff(along)[-side], inner[-side, 1:])
        tail[1] *= not level[side]
    straight = straight_coefficients(knots.even(knots.around))
    bends, roughness = _bends(np.diff(straight))
    squares = (bends**2).sum(axis=0)
    return Curve(
        basis,
        np.arange(-1, len(inner) + 1).clip(0, len(inner) - 1),
        np.concatenate([below[None], inner, above[None]]),
        np.column_stack([(straight - mean) / deviation, bends / np.sqrt(squares)]),
        np.append(0, roughness / squares),
        np.append(1, deviation**2 / (len(straight) - 1) / squares),
        np.append(Role.SLOPE, np.full(len(roughness), Role.BEND)),
    )


def _bends(gaps: Floats) -> tuple[Floats, Floats]:
    """Coefficients at these gaps that are orthogonal in both slope and curvature, and the latter.

    Between equal gaps, curvature is the sum of squared second differences, and slopes are cosines.
    """
    widths = gaps / (mean := gaps.mean())
    turns = np.diff(np.diag(widths**-0.5), axis=0) / np.sqrt(widths[1:] + widths[:-1])[:, None]
    roughness, slopes = np.linalg.eigh(2 * turns.T @ turns)
    heights = np.zeros((len(gaps) + 1, len(gaps) - 1))
    heights[1:] = (slopes[:, 1:] * (gaps / np.sqrt(widths))[:, None]).cumsum(axis=0)
    return heights, roughness[1:] * mean**2


def _with_far_bin(curve: Curve, bulk: Bulk, side: int, wild: Wild) -> Curve:
    """A bin and a function for the values below (0) or above (1) the bulk.

    Any effect of their own is shrunk as levels are. A line has their bin already.
    """
    basis, count, fence = curve.basis, len(curve.free), bulk.fences[side]
    assert isinstance(basis.axis, Intervals)
    first, local = curve.first + 1 - side, curve.local
    if basis.degree == 1 or fence in basis.axis.cuts:
        first, local = np.delete(first, -side), np.delete(local, -side, axis=0)
    else:
        axis = replace(basis.axis, cuts=np.union1d(basis.axis.cuts, [fence]))
        origins = np.insert(basis.origins, side * len(basis.origins), [fence][: basis.degree])
        basis = replace(basis, axis=axis, origins=origins)
    own, step = np.zeros(local.shape[1:]), np.zeros((count + 1, int(wild.has_effect)))
    own[0, 0] = step[-side] = 1.0
    start = side * count
    if basis.degree == 3 and not wild.is_typical:  # a step from the curve's very end
        heights = curve.local[-side, 0]
        own[0] = [*heights[1:], 1] if side else [1, *heights[:-1]]
        own[0, 1 + side] -= 1
        start -= side * (ORDER - 1)
    like = curve.at(bulk.quantiles(np.array([0.5]))) if wild.is_typical else curve.free[-side]
    free = np.column_stack([np.insert(curve.free, side * count, like, axis=0), step])
    at = side * len(first)
    first, local = np.insert(first, at, start), np.insert(local, at, own, axis=0)
    curve = replace(curve, basis=basis, first=first, local=local)
    return curve.with_mixtures(free, Role.LEVEL)


def _cyclic(axis: Intervals, kind: Kind, cycle: tuple[float, float], splines: int) -> Curve | None:
    """The last three splines share the coefficients of the first three."""
    knots = equal_knots(*cycle, splines, kind, padded=False)
    if not (knots[1:] > knots[:-1]).all():
        return None
    basis = Powers(replace(axis, cuts=knots[1:-1]), 3, knots[:-1], unit_for(kind, *cycle), cycle)
    local = pieces(cyclic_knots(basis.distance(knots, knots[0])))
    count, same = len(local), np.eye(len(local))
    differences = np.roll(same, 1, axis=0) - 2 * same + np.roll(same, -1, axis=0)
    roughness, bends = np.linalg.eigh(differences.T @ differences)
    free = bends[np.arange(count + 3) % count, 1:]
    return Curve(basis, np.arange(count), local, free, *_penalty(roughness[1:], Role.BEND))
