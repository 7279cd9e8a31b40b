"""Merges the bins of a table, along each of its axes, as far as the user allows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast, get_args

import numpy as np

from pellucid.data.options import position_of
from pellucid.data.schema import Kind
from pellucid.editing import partition
from pellucid.editing.bins import bin_examples, merged, numbered_in_order, reduced
from pellucid.editing.edits import EffectEdit, from_json
from pellucid.editing.written import place_in
from pellucid.forms.axes import Axis, LevelGroups
from pellucid.forms.condition import Condition
from pellucid.forms.fitted import Fitted
from pellucid.forms.terms import Table
from pellucid.inspection.term_statistics import training_weight
from pellucid.runtime.arrays import Floats, Integers
from pellucid.runtime.errors import ParameterError
from pellucid.scoring import declared_codes

_TURNS = 3  # of the axes, each chosen again given the others
_ON_RANGES = {edit.__name__ for edit in get_args(EffectEdit)}


@dataclass(frozen=True, eq=False)
class MergeLimits:
    """How the regular bins of one axis may be merged."""

    bins: Integers  # those that may be, in their order if they have one; special levels may not
    is_ordered: bool
    blocks: Integers  # for each of `bins`: edits treated those with one number alike

    def blurs_edits(self, target: Integers) -> bool:
        """Whether these new bins mix what an edit set apart."""
        groups = target[self.bins].tolist()
        return len(set(zip(groups, self.blocks.tolist(), strict=True))) > len(set(groups))


def merge_limits(
    fitted: Fitted, axis: Axis, is_monotone: bool, edited: list[Condition]
) -> MergeLimits:
    at, feature = axis.feature, fitted.schema.features[axis.feature]
    bins, is_ordered = np.arange(axis.n_regular), True
    if isinstance(axis, LevelGroups):
        is_ordered = feature.kind is Kind.ORDINAL or is_monotone
        bins = bin_examples(axis)[: axis.n_regular].argsort()
        special = axis.group_of_level[np.array(declared_codes(fitted, at), np.intp)]
        bins = bins[~np.isin(bins, special)]
    values, blocks = bin_examples(axis)[bins], np.zeros(len(bins), np.intp)
    for one in edited:
        if one.feature == at:
            blocks = np.unique(2 * blocks + one.holds(feature, values), return_inverse=True)[1]
    return MergeLimits(bins, is_ordered, blocks)


def edited_ranges(fitted: Fitted) -> dict[frozenset[int], list[Condition]]:
    """For the term on each set of columns, the ranges and levels whose effects a person chose."""
    found: dict[frozenset[int], list[Condition]] = defaultdict(list)
    for change in fitted.record.edits:
        if change.call.get("type") in _ON_RANGES:
            edit = cast(EffectEdit, from_json(dict(change.call)))
            try:
                names, conditions = place_in(fitted, edit.where)
            except ParameterError:  # its levels have left the model since, with their terms
                continue
            if conditions:
                columns = frozenset(position_of(one, fitted.schema.names, "where") for one in names)
                found[columns] += conditions
    return found


def to_limit(
    table: Table, hessian: Floats, limits: Sequence[MergeLimits], most: int
) -> list[Integers]:
    """For each axis, the new bin of every bin. A pair starts from each axis, and keeps the best."""
    sums = partition.moments(table.scores / _unit(table), training_weight(table), hessian)
    sides = [side for side, one in enumerate(limits) if len(one.bins) > most]
    tried = []
    for first in range(len(sides)):
        targets = _unmerged(table)
        turns = sides * _TURNS if sides[1:] else sides
        for turn, side in enumerate(turns[first:]):
            own = _along(sums, targets, side)[limits[side].bins]
            chosen = _target(table, side, limits[side], _best(own, limits[side], most))
            if turn >= len(sides) and (chosen == targets[side]).all():
                break
            targets[side] = chosen
        tried.append(targets)
    if not tried:
        return _unmerged(table)
    return min(tried, key=lambda one: partition.loss(partition.added(_along(sums, one, 0), one[0])))


def _best(sums: Floats, limits: MergeLimits, most: int) -> Integers:
    order = _order(sums, limits)
    new_bin = partition.least_loss(sums[order], most, limits.blocks[order])[order.argsort()]
    return new_bin if limits.is_ordered else partition.regrouped(sums, new_bin, limits.blocks)


def within_noise(
    table: Table, hessian: Floats, limits: Sequence[MergeLimits], noise: Floats
) -> list[Integers]:
    """As `to_limit`, with as few bins as move no score that has rows by more than its noise."""
    unit, weight = _unit(table), training_weight(table)
    sums = partition.moments(table.scores / unit, weight, hessian)
    slack = np.where(weight[..., None] > 0, noise, np.inf)
    lower, upper = (table.scores - slack) / unit, (table.scores + slack) / unit
    targets = _unmerged(table)
    for side in np.argsort([-len(one.bins) for one in limits]).tolist():
        if len((allowed := limits[side]).bins) < 2:
            continue
        own = _along(sums, targets, side)[allowed.bins]
        order = _order(own, allowed)
        floor = _tightest(lower, targets, side)[allowed.bins][order]
        ceiling = -_tightest(-upper, targets, side)[allowed.bins][order]
        new_bin = partition.fewest_within(own[order], floor, ceiling, allowed.blocks[order])
        targets[side] = _target(table, side, allowed, new_bin[order.argsort()])
    return targets


def coarsened(table: Table, targets: Sequence[Integers]) -> Table:
    for side, (axis, target) in enumerate(zip(table.axes, targets, strict=True)):
        if target.max() + 1 < axis.n_bins:
            table = merged(table, side, target[: axis.n_regular])
    return table


def _unmerged(table: Table) -> list[Integers]:
    return [np.arange(axis.n_bins) for axis in table.axes]


def _unit(table: Table) -> float:
    return np.abs(table.scores).max() or 1.0


def _order(sums: Floats, limits: MergeLimits) -> Integers:
    if limits.is_ordered:
        return np.arange(len(sums))
    return partition.effect_order(sums, limits.blocks)


def _along(sums: Floats, targets: Sequence[Integers], side: int) -> Floats:
    """(bins, scores, moments) of one axis, with the others' bins merged."""
    sums = _others_merged(np.add, sums, targets, side)
    return sums.reshape(len(sums), -1, sums.shape[-1])


def _tightest(floors: Floats, targets: Sequence[Integers], side: int) -> Floats:
    """(bins, scores): the highest floor among those that the other axes have merged."""
    floors = _others_merged(np.maximum, floors, targets, side)
    return floors.reshape(len(floors), -1)


def _others_merged(
    combine: np.ufunc, values: Floats, targets: Sequence[Integers], side: int
) -> Floats:
    """With this side first."""
    for other, target in enumerate(targets):
        if other != side:
            values = reduced(combine, values, other, target)
    return values.swapaxes(0, side)


def _target(table: Table, side: int, limits: MergeLimits, new_bin: Integers) -> Integers:
    """The new bin of every bin, with those that stay apart."""
    groups = np.arange(table.axes[side].n_bins) + len(new_bin)
    groups[limits.bins] = new_bin
    return numbered_in_order(groups)
