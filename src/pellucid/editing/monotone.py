"""Monotone constraints: holds a changed model to them, and makes a column's effect obey one."""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from pellucid.data.options import by_column, position_of
from pellucid.data.schema import Kind
from pellucid.editing.bins import Binned, bin_examples, divided, on_grid, without_repeats
from pellucid.editing.curves import as_steps
from pellucid.editing.edits import MakeMonotone
from pellucid.editing.history import estimates_text, require_counts
from pellucid.editing.rescoring import as_scores, marked, rescored, term_on, terms_using, with_term
from pellucid.editing.written import refuse_given
from pellucid.forms.axes import Intervals, LevelGroups
from pellucid.forms.fitted import Fitted
from pellucid.forms.terms import Learned, Table
from pellucid.inspection.term_statistics import training_weight
from pellucid.runtime.arrays import Array, Floats, Integers, root_mean_square
from pellucid.runtime.errors import ParameterError, listing, warn
from pellucid.scoring import declared_codes
from pellucid.wording.conditions import row_text
from pellucid.wording.names import term_name

_ROUNDING = 1e-9
_PROBES, _FAR = 16, 1000.0  # in each piece of a curve; and past its ends, in lengths of it
_EMPTY = 1e-12  # of the weight, for a bin with no rows: it follows its neighbours
_NEARLY_FLAT = 0.1  # of the standard deviation that a shape had
_OF_POINTS = " A scorecard's direction is that of its points."


def declared_directions(fitted: Fitted) -> dict[int, int]:
    """By column, 1 or -1: the way in which its scores (for a scorecard, its points) must go."""
    names, sign = fitted.schema.names, fitted.output.sign
    given = fitted.record.parameters.get("monotone_constraints")
    return {
        at: sign * int(direction)
        for option in (given, fitted.record.monotone)
        for at, direction in enumerate(by_column(option, "monotone_constraints", names))
        if direction in (1, -1)
    }


def check_constraints(before: Fitted, after: Fitted) -> None:
    """Only terms need it: a tree's inner nodes obey its constraints, as its leaves do."""
    if not after.form.terms:
        return
    earlier = declared_directions(before)
    for at, direction in declared_directions(after).items():
        terms = terms_using(after, at)
        if at in earlier and terms == terms_using(before, at):
            continue
        if (found := _reversal(after, terms, at, direction)) is None:
            continue
        feature = after.schema.features[at]
        names = listing([term_name(after.schema, term) for term in found.terms])
        wanted, wrong = ("rise", "fall") if direction > 0 else ("fall", "rise")
        raise ParameterError(
            f"The effect of {feature.name!r} is declared only to {wanted}, but {names} "
            f"would make it {wrong} at {row_text(feature, found.worst)}. Change less, drop that "
            f"term or, unless it is a rule, end with MakeMonotone({feature.name!r}, {direction})."
        )


@dataclass(frozen=True)
class _Reversal:
    """How a column's effect goes against a direction."""

    worst: float  # the encoded value at which its largest step that way ends
    terms: list[Learned]  # those that go the wrong way there


def _reversal(fitted: Fitted, terms: list[Learned], at: int, direction: int) -> _Reversal | None:
    """The worst that the terms' sum can do, whatever the other columns hold."""
    values = _ordered_values(fitted, terms, at)
    if not terms or len(values) < 2:
        return None
    steps = np.array(
        [_least_steps(fitted, term, at, values, direction, _ROUNDING) for term in terms]
    )
    if (total := steps.sum(axis=0)).min() >= 0:
        return None
    worst = total.argmin()
    wrong = [term for term, own in zip(terms, steps, strict=True) if own[worst] < 0]
    return _Reversal(values[worst + 1], wrong)


def _least_steps(
    fitted: Fitted, term: Learned, at: int, values: Array, direction: int, rounding: float
) -> Floats:
    """From each value to the next, in the wanted direction, with a little added for rounding."""
    side = term.features.index(at)
    if term.rule is not None:
        met = term.rule.conditions[side].holds(fitted.schema.features[at], values)
        scores = term.scores[met.astype(np.intp)]
        if len(term.features) > 1:  # the other conditions may fail
            scores = np.hstack([scores, np.zeros_like(scores)])
    else:
        sides = [values if n == side else _any_values(term, n) for n in range(len(term.axes))]
        scores = on_grid(fitted.schema, term, sides).swapaxes(0, side).reshape(len(values), -1)
    slack = rounding * (np.abs(scores[1:]) + np.abs(term.scores).max())
    return (direction * np.diff(scores, axis=0) + slack).min(axis=1)


def breakable_steps(
    fitted: Fitted, at: int, direction: int, grid: Table | None
) -> tuple[Array, dict[int, Floats]]:
    """Pairs of values between which a constraint could break, and other terms' least steps there.

    That is if terms are dropped, or the column's shape is changed in the bins of `grid`.
    """
    shape = grid and term_on(fitted, [at])
    terms = {place: one for place, one in fitted.form.learned_terms.items() if at in one.features}
    values = _ordered_values(fitted, [*terms.values(), *filter(None, [grid])], at)
    if len(values) < 2:
        return np.empty((0, 2)), {}
    steps = {
        place: _least_steps(fitted, term, at, values, direction, _ROUNDING)
        for place, term in terms.items()
    }
    is_kept = np.min([np.zeros(len(values) - 1), *steps.values()], axis=0) < 0
    if grid is not None:
        is_kept |= np.diff(grid.axes[0].bins(values)) != 0
    others = {place: own[is_kept] for place, own in steps.items() if terms[place] is not shape}
    return np.column_stack([values[:-1], values[1:]])[is_kept], others


def free_steps(
    fitted: Fitted, term: Learned, at: int, direction: int
) -> tuple[Integers, Floats] | None:
    """Pairs of bins whose scores must rise, in order, and by how much each step may shrink.

    They keep a column monotone while its terms change. None says that this term must not: a pair
    has too many steps, and only a shape's bins can allow for a term that steps back.
    """
    terms = terms_using(fitted, at)
    others = [one for one in terms if one is not term]
    if len(term.axes) > 1:
        return None
    if (term.rule or term.bases) and any(_reversal(fitted, [one], at, direction) for one in terms):
        return None
    if term.bases:  # whose steps are those of its control points
        return np.empty((0, 2), np.intp), np.empty(0)
    if term.rule:
        unit = term.with_scores(np.array([[0.0], [1.0]]))
        is_barred = [_reversal(fitted, [unit], at, way * direction) for way in (-1, 1)]
        steps, back = np.array([[0, 1], [1, 0]])[list(map(bool, is_barred))], 0.0
    else:
        values = _ordered_values(fitted, [term], at)
        bins = term.axes[0].bins(values).astype(np.intp)
        edges = np.flatnonzero(np.diff(bins))[::direction]
        steps = np.column_stack([bins[edges], bins[edges + 1]])[:, ::direction]
        least = (_least_steps(fitted, one, at, values, direction, 0.0) for one in others)
        back = np.sum([own[edges].clip(max=0) for own in least], axis=0) if len(edges) else 0.0
    return steps, (np.diff(term.scores[steps, 0])[:, 0] + back).clip(0)


def _ordered_values(fitted: Fitted, terms: list[Learned], at: int) -> Array:
    feature, codes = fitted.schema.features[at], declared_codes(fitted, at)
    if feature.kind.has_levels:
        return np.setdiff1d(np.arange(len(feature.levels)), np.array(codes, np.intp))
    marks = np.concatenate([[], *(_marks(term, term.features.index(at)) for term in terms)])
    marks = marks[np.isfinite(marks)]
    around = [np.nextafter(marks, -np.inf), marks, np.nextafter(marks, np.inf)]
    return np.setdiff1d(np.concatenate(around), codes)


def _any_values(term: Binned, side: int) -> Array:
    values = bin_examples(term.axes[side])
    if term.bases and term.bases[side].degree:
        return np.append(_marks(term, side), values[term.axes[side].n_regular :])
    return values


def _marks(term: Learned, side: int) -> Floats:
    """The numbers around which a term can change course."""
    if term.rule is not None:
        one = term.rule.conditions[side]
        return np.array([*(one.interval or ()), *one.special, *one.excluded])
    axis = term.axes[side]
    assert isinstance(axis, Intervals)
    if not (term.bases and (basis := term.bases[side]).degree):
        return np.append(axis.cuts, axis.special)
    edges = np.union1d(axis.cuts, basis.origins)
    reach = _FAR * max(np.ptp(edges), basis.unit)
    within = np.linspace(edges[:-1], edges[1:], _PROBES + 1).ravel()
    return np.concatenate([edges, within, [edges[0] - reach, edges[-1] + reach], axis.special])


def make_monotone(fitted: Fitted, edit: MakeMonotone) -> tuple[Fitted, str]:
    """With the least weighted squared change. The constraint then holds for later changes too."""
    at, direction = position_of(edit.column, fitted.schema.names, "MakeMonotone"), edit.direction
    _check(fitted, at, direction)
    after, changed = _enforced(fitted, at, direction)
    names = [term_name(fitted.schema, term) + " (to steps)" * bool(term.bases) for term in changed]
    what = f"changed {', '.join(names)}" if names else "it already did"
    words = f"Made the effect of {edit.column} only {'rise' if direction > 0 else 'fall'}: {what}."
    if changed and _variation(after, at) < _NEARLY_FLAT * _variation(fitted, at):
        words += " That left its shape flat, or nearly."
        warn(
            f"MakeMonotone({edit.column!r}, {direction}) left the shape flat, or nearly, as it ran "
            f"the other way. Did you mean {-direction}?" + _OF_POINTS * bool(fitted.output.points)
        )
    if changed and fitted.output.link.multiplies:
        words += " The expected total may have moved; recalibrate restores it."
    # Like a fit's, the constraint is kept in terms of the link's scale.
    declared = {**after.record.monotone, fitted.schema.names[at]: direction * fitted.output.sign}
    after = replace(after, record=replace(after.record, monotone=declared))
    return after, words + estimates_text(fitted, changed)


def _check(fitted: Fitted, at: int, direction: int) -> None:
    refuse_given(fitted, at)
    feature = fitted.schema.features[at]
    if direction not in (1, -1):
        raise ParameterError(f"direction must be 1 (rising) or -1 (falling), not {direction!r}.")
    if fitted.output.loss.quantiles:
        raise ParameterError("To make several quantiles monotone, fit with monotone_constraints.")
    if len(fitted.form.baseline) > 1:
        raise ParameterError("With over two classes, there is no one score to rise or fall.")
    if feature.kind is Kind.CATEGORICAL:
        raise ParameterError(
            f"The levels of {feature.name!r} have no order. To order them, list them in "
            "feature_types; or use SetEffect."
        )
    if declared_directions(fitted).get(at, direction) != direction:
        hint = _OF_POINTS * bool(fitted.output.points)
        raise ParameterError(f"{feature.name!r} is declared to go the other way.{hint}")


def _variation(fitted: Fitted, at: int) -> float:
    """The standard deviation of a column's own shape, over the rows of its ordered bins."""
    if (shape := term_on(fitted, [at])) is None:
        return 0.0
    steps, order, _ = in_order(fitted, as_steps(fitted.schema, shape), 0)
    scores, weight = steps.scores[order, 0], training_weight(steps)[order]
    if not weight.any():
        return 0.0
    scores = scores - scores[weight.argmax()]  # so that a flat shape gives exactly zero
    return root_mean_square(scores - np.average(scores, weights=weight), weight)


def with_constraints_restored(card: Fitted, is_rounding: bool = False) -> Fitted:
    """A shape and a pair whose steps cancel can round apart, which would break a constraint."""
    for at, direction in declared_directions(card).items():
        card, _ = _enforced(card, at, direction, is_rounding)
    return card


def _enforced(
    fitted: Fitted, at: int, direction: int, is_rounding: bool = False
) -> tuple[Fitted, list[Learned]]:
    """The shape comes first. A pair may then step back by as much as the shape steps on.

    What rounding broke is mended within a point or so, whatever the counts are.
    """
    terms = sorted(terms_using(fitted, at), key=lambda one: len(one.features))
    done: list[Learned] = []
    changed: list[Learned] = []
    for place, term in enumerate(terms):
        if term.rule is not None:
            continue
        if all(_reversal(fitted, some, at, direction) for some in ([*done, term], terms)):
            require_counts(fitted, [] if is_rounding else [term], "Making an effect monotone")
            terms[place] = _monotone(fitted, term, done, at, direction)
            fitted = with_term(fitted, term, terms[place])
            changed.append(term)
        done.append(terms[place])
    return fitted, changed


def _monotone(fitted: Fitted, term: Binned, done: list[Learned], at: int, direction: int) -> Table:
    if term.is_cyclic:
        name = term_name(fitted.schema, term)
        raise ParameterError(f"{name!r} is cyclic, so it cannot be made monotone.")
    side = term.features.index(at)
    table, order, edges = in_order(fitted, as_steps(fitted.schema, term), side)
    others = as_scores(fitted, _running_steps(fitted, done, at, edges, direction))
    values, weight = direction * table.scores, training_weight(table)
    weight = np.maximum(weight / weight.sum(), _EMPTY)
    lines, weights = (np.moveaxis(one, side, -1) for one in (values[..., 0], weight))
    for other in np.ndindex(lines.shape[:-1]):  # for a pair, each bin of its other column
        line = lines[other][order]
        rising = _rising(line + others, weights[other][order])
        lines[other][order] = np.where(
            rising == line + others, line, as_scores(fitted, rising) - others
        )
    new = rescored(fitted, table, direction * values)
    if not term.bases:
        return new
    if new.evidence is not None:
        new = replace(new, evidence=marked(new.evidence, new.scores[..., 0] != 0))
    return without_repeats(fitted.schema, new)


def _rising(values: Floats, weight: Floats) -> Floats:
    """Isotonic regression, with the values that it need not move kept to the last bit."""
    found = scipy.optimize.isotonic_regression(values, weights=weight)
    starts = found.blocks[:-1]
    is_kept = np.minimum.reduceat(values, starts) == np.maximum.reduceat(values, starts)
    return np.where(is_kept.repeat(np.diff(found.blocks)), values, found.x)


def _running_steps(
    fitted: Fitted, terms: list[Learned], at: int, edges: Array, direction: int
) -> Floats:
    """For each ordered bin, the least that these terms have stepped on at the edges before it."""
    steps = np.zeros(len(edges))
    for term in terms if len(edges) else ():
        steps += _least_steps(fitted, term, at, edges.ravel(), direction, 0.0)[::2]
    return np.append(0, steps.clip(0).cumsum())


def in_order(fitted: Fitted, table: Table, side: int) -> tuple[Table, Integers, Array]:
    """The bins that have an order, in it, and the values on either side of each edge.

    A bin that is not all in one place is divided: a group of levels that are not neighbours, or
    an interval around a value that an edit has set apart.
    """
    axis, codes = table.axes[side], declared_codes(fitted, table.features[side])
    if isinstance(axis, Intervals):
        apart = [value for value in axis.special if value not in codes and np.isfinite(value)]
        table = divided(table, side, replace(axis, cuts=np.union1d(axis.cuts, apart)))
    values = _ordered_values(fitted, [table], axis.feature)
    bins = table.axes[side].bins(values).astype(np.intp)
    edges = np.flatnonzero(np.diff(bins))
    order = np.append(bins[edges], bins[-1:])
    if isinstance(axis, LevelGroups):
        own = [*order, *set(axis.bins(np.array(codes, np.intp)))]
        if len(set(own)) < len(own):
            singles = LevelGroups(axis.feature, np.arange(len(axis.group_of_level)))
            return in_order(fitted, divided(table, side, singles), side)
    return table, order, np.column_stack([values[edges], values[edges + 1]])
