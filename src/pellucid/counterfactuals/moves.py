"""The values that a column may be changed to, and the size of each move."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pellucid.data import options
from pellucid.data.description import range_step
from pellucid.data.schema import TIME_UNITS, Feature, Kind
from pellucid.evaluation.grouping import MOST_LEVELS, special_codes
from pellucid.forms.axes import Intervals
from pellucid.forms.fitted import Fitted, Form, Histogram, rule_conditions
from pellucid.forms.terms import Term
from pellucid.forms.trees import Trees
from pellucid.runtime.arrays import Array, Floats
from pellucid.runtime.errors import ParameterError
from pellucid.scoring import declared_codes

_TIE_BREAK = 1e-6  # of jumps that serve equally well, the one to a more usual value is taken
_CURVE_STEPS = 100
_LEAST_TIME_STEPS = 30


@dataclass(frozen=True, eq=False)
class Moves:
    """Where one column may go."""

    feature: Feature
    values: Array  # encoded, and rising
    width: float  # of the training range, or NaN if the values have no order
    jumps: Floats  # the size of a move to each value from one that has no place in the order
    codes: tuple[float, ...]  # which have none, like gaps and unseen levels
    direction: int = 0  # 1 if it may only rise, and -1 if it may only fall

    def is_ordinary(self, column: Array) -> Array:
        is_known = column < self.feature.missing_code if self.feature.levels else column == column
        return is_known & ~np.isin(column, self.codes)

    def sizes(self, column: Array) -> Floats:
        """(rows, values): infinite where the move is not allowed."""
        with np.errstate(over="ignore"):
            steps = (self.values - column[:, None]) / self.width
        steps[~self.is_ordinary(column)] = np.nan
        sizes = np.where(np.isfinite(steps), np.abs(steps), self.jumps)
        return np.where(steps * self.direction > 0, sizes, np.inf) if self.direction else sizes


def allowed_moves(
    fitted: Fitted, frozen: Any = None, directions: Any = None, ranges: Any = None
) -> dict[int, Moves]:
    """For each column that a score depends on. One that may not change has no values."""
    schema = fitted.schema
    ways = options.by_column(directions, "directions", schema.names)
    limits = options.by_column(ranges, "ranges", schema.names)
    fixed = {*options.positions_of(frozen, schema.names, "frozen"), *schema.given}
    fixed |= {at for at in (schema.strata, schema.entry) if at is not None}
    found = {}
    for at, feature in enumerate(schema.features):
        way, within = _direction(feature, ways[at]), _range(feature, limits[at])
        if at in fitted.form.used_columns:
            found[at] = _moves(fitted, at, at in fixed, way, within)
    return found


def _direction(feature: Feature, given: Any) -> int:
    if options.is_list(given) or given not in (None, -1, 0, 1):
        raise ParameterError(
            f"directions for {feature.name!r} must be 1 (only up), -1 (only down) or 0, not "
            f"{given!r}."
        )
    if given:
        _refuse_unordered(feature, "a direction")
    return int(given or 0)


def _range(feature: Feature, given: Any) -> tuple[float, float]:
    if given is None:
        return -math.inf, math.inf
    _refuse_unordered(feature, "a range")
    if feature.kind.has_levels and not feature.levels:  # the model keeps none of an unused column
        return -math.inf, math.inf
    if options.is_list(given) and len(given) == 2:
        low, high = (
            far if end is None else options.encoded_values(feature, [end], "ranges")[0]
            for end, far in zip(given, (-math.inf, math.inf), strict=True)
        )
        if low <= high:
            return low, high
    raise ParameterError(f"ranges for {feature.name!r} must be (lowest, highest), not {given!r}.")


def _refuse_unordered(feature: Feature, what: str) -> None:
    if feature.kind is Kind.CATEGORICAL:
        raise ParameterError(
            f"Column {feature.name!r} cannot have {what}, because its levels have no order. "
            "Freeze it, or list them in order in feature_types."
        )


def _moves(fitted: Fitted, at: int, is_fixed: bool, way: int, within: tuple[float, float]) -> Moves:
    feature = fitted.schema.features[at]
    if feature.kind.has_levels:
        codes, shares = declared_codes(fitted, at), _level_shares(fitted, at)
        levels = np.setdiff1d(np.flatnonzero(shares >= 0), codes).astype(np.int32)
        levels = levels[(within[0] <= levels) & (levels <= within[1]) & (not is_fixed)]
        steps = math.nan if feature.kind is Kind.CATEGORICAL else max(len(shares) - 1, 1)
        return Moves(feature, levels, steps, 1 + _TIE_BREAK * (1 - shares[levels]), codes, way)
    codes = tuple({*feature.special, *special_codes(fitted, at)})
    if is_fixed:
        return Moves(feature, np.empty(0), 1.0, np.empty(0), codes)
    values, middle, width = _numbers(fitted, at, codes, within)
    return Moves(feature, values, width, 1 + _TIE_BREAK * abs(values - middle) / width, codes, way)


def _level_shares(fitted: Fitted, at: int) -> Floats:
    """About each level's share of the training rows: zero if unknown, and NaN if it is rare.

    A schema keeps no rare level of an unordered column, but it keeps every ordered one.
    """
    feature = fitted.schema.features[at]
    shares = np.zeros(len(feature.levels))
    if histogram := _histogram(fitted, at):
        if feature.kind is not Kind.CATEGORICAL and len(histogram.levels) < MOST_LEVELS:
            shares[:] = np.nan
        shares[list(histogram.levels)] = np.divide(histogram.rows[:-2], sum(histogram.rows))
        return shares
    for term in fitted.form.learned_terms.values():
        if term.features == (at,) and term.axes and term.evidence and term.evidence.weight.any():
            groups, weight = term.axes[0].bins(np.arange(len(shares))), term.evidence.weight
            shares = weight[groups] / np.bincount(groups)[groups] / weight.sum()
            return np.where(shares > 0, shares, np.nan)
    return shares


def _histogram(fitted: Fitted, at: int) -> Histogram | None:
    kept = fitted.record.histograms
    return next((one for one in kept.columns if one.at == at), None) if kept else None


def _numbers(
    fitted: Fitted, at: int, codes: tuple[float, ...], within: tuple[float, float]
) -> tuple[Floats, float, float]:
    """Round values on both sides of each cut, and along any curve; the range's middle and width."""
    feature, cuts = fitted.schema.features[at], _cuts(fitted.form, at)
    is_curved = at in curved_columns(fitted.form.terms)
    start, stop = _span(fitted, at, cuts, within)
    width = float(np.nan_to_num(stop - start) or np.nan_to_num(abs(stop)) or 1)
    if is_curved and feature.span:  # a step's answers lie at its cuts, but a curve's go to the ends
        ends = zip(within, _reached(fitted, at, width), strict=True)
        first, last = (given if math.isfinite(given) else sure for given, sure in ends)
        within = min(first, within[1]), max(last, within[0])
    low, high = max(start, within[0]), min(stop, within[1])
    anchors = np.concatenate([[low, high], cuts])
    found = [_round_values(feature, anchors, cuts, width, 1 + len(codes))]
    if is_curved:
        found.append(_along_curve(fitted, at, cuts, (start, stop), width))

    def usable(values: Floats) -> Floats:
        return np.setdiff1d(values[(low <= values) & (values <= high)], codes) + 0.0

    values = usable(np.concatenate(found))
    if not feature.whole:  # an interval that is too narrow for a round value still has its start
        is_empty = ~np.isin(np.arange(len(cuts)) + 1, cuts.searchsorted(values, "right"))
        values = usable(np.append(values, cuts[is_empty]))
    if not is_curved:  # a row enters an interval at one of its ends
        is_end = np.diff(cuts.searchsorted(values, "right"), prepend=-1, append=-1) != 0
        values = values[is_end[:-1] | is_end[1:]]
    return values, start / 2 + stop / 2, width


def _reached(fitted: Fitted, at: int, width: float) -> tuple[float, float]:
    """How far the training rows went for certain. Their stored range is rounded outward."""
    feature, step = fitted.schema.features[at], float(range_step(width))
    assert feature.span
    slack = max(step - feature.whole, 0)
    low, high = feature.span[0] + slack, feature.span[1] - slack
    if (histogram := _histogram(fitted, at)) and histogram.cuts:  # each has rows on both sides
        first, last = histogram.cuts[0], histogram.cuts[-1]
        low, high = min(low, math.ceil(first) - 1 if feature.whole else first), max(high, last)
    return low, high


def curved_columns(terms: Sequence[Term]) -> set[int]:
    """Those along which a score changes between the cuts too."""
    bases = (basis for term in terms for basis in term.bases)
    return {basis.axis.feature for basis in bases if basis.degree or basis.cycle}


def _cuts(form: Form, at: int) -> Floats:
    found = [one.cuts for one in form.axes if isinstance(one, Intervals) and one.feature == at]
    found += [np.array(one.interval or ()) for one in rule_conditions(form, at)]
    if isinstance(form, Trees):
        found += [tree.threshold[tree.feature == at] for tree in form.trees]
    cuts = np.unique(np.concatenate([[], *found]))
    return cuts[np.isfinite(cuts)]


def lacks_range(fitted: Fitted, at: int) -> bool:
    """Whether a line could go on for ever, for all that the model knows."""
    is_open = not fitted.schema.features[at].span and at in curved_columns(fitted.form.terms)
    return is_open and len(_cuts(fitted.form, at)) < 2


def _span(
    fitted: Fitted, at: int, cuts: Floats, within: tuple[float, float]
) -> tuple[float, float]:
    """The training range. A model that was typed or imported may know only its cuts."""
    feature = fitted.schema.features[at]
    if feature.span:
        return feature.span
    if math.isfinite(within[0]) and math.isfinite(within[1]):
        return within
    if lacks_range(fitted, at):
        raise ParameterError(
            f"The model does not know the training range of {feature.name!r}. Give its lowest and "
            "highest value in ranges, or freeze it."
        )
    if not len(cuts):
        return math.nan, math.nan
    beside = _round_values(feature, cuts[[0, -1]], cuts, np.ptp(cuts) or abs(cuts[0]) or 1.0, 1)
    start = float(beside[beside < cuts[0]].max(initial=beside.min()))
    return min(start, within[1]), max(float(beside.max()), within[0])


def _round_values(
    feature: Feature, anchors: Floats, cuts: Floats, width: float, reach: int
) -> Floats:
    """The few on either side of each anchor. Numbers keep three digits of it and of the range."""
    anchors = anchors[np.isfinite(anchors), None]
    beside = np.arange(-reach, reach + 1)
    if unit := _unit(feature, cuts, width):
        return np.ravel((np.floor(anchors / unit) + beside) * unit).astype(float)
    sizes = np.where(abs(anchors) > width * 1e-12, abs(anchors), width)
    return _decimals(anchors, np.minimum(width / 1000, sizes / 100), beside)


def _unit(feature: Feature, cuts: Floats, width: float) -> int:
    """Of which a value must be a multiple, or else zero."""
    if feature.kind is Kind.NUMERIC:
        return int(feature.whole)
    for unit in TIME_UNITS.values():
        is_cut_by_it = len(cuts) and not (cuts % (unit / 2)).any()
        is_of_days = feature.kind is Kind.DATE and width > 3 * TIME_UNITS["days"]
        if is_of_days or is_cut_by_it or width >= _LEAST_TIME_STEPS * unit:
            return unit
    return 0


def _decimals(values: Floats, steps: Floats, beside: Array) -> Floats:
    """Multiples of the power of ten below each step. Dividing, and not multiplying, is exact."""
    power = np.floor(np.log10(steps.clip(1e-300)))
    up, down = 10 ** power.clip(0), 10 ** (-power).clip(0)
    return ((np.round(values / up * down) + beside) * up / down).ravel()


def _along_curve(
    fitted: Fitted, at: int, cuts: Floats, span: tuple[float, float], width: float
) -> Floats:
    """Even steps over the range, and as many again where the training rows lay."""
    histogram = _histogram(fitted, at)
    marks = np.unique(np.concatenate([span, histogram.cuts if histogram else cuts]).clip(*span))
    crowded = np.interp(np.linspace(0, len(marks) - 1, _CURVE_STEPS), range(len(marks)), marks)
    even = np.linspace(0, 1, 2 * _CURVE_STEPS + 1) * width + span[0]
    values = np.concatenate([even, crowded])
    sizes = np.where(abs(values) > width * 1e-6, abs(values), width)
    steps = np.minimum(width / _CURVE_STEPS, sizes / 10)
    feature, rounded = fitted.schema.features[at], _decimals(values, steps, np.zeros(1))
    if unit := _unit(feature, np.empty(0), width):
        multiples = (rounded if feature.kind is Kind.NUMERIC else values) / unit
        return unit * multiples.round().astype(float)
    return rounded
