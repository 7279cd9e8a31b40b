"""Chooses a checklist's conditions and their whole points.

Conditions are added, swapped and dropped by their exact fit in real numbers. No whole points can
beat that fit, so only the best few of the sets that were tried need a search for their points.
"""

import functools
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from pellucid.algorithms.compact import scan
from pellucid.algorithms.compact.candidates import Proposer, blank_channels, whitening_of
from pellucid.algorithms.compact.items import ALL_CODES, CODES, CodedItem, CodedRows, members
from pellucid.algorithms.risk_score.patterns import Patterns, PointLimits, WholeFit
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.progress import report

_COLUMNS = 3  # whose best conditions, by the scan's estimate, are fitted exactly
_SETS = 8  # at most, that get a search for their whole points
_CAUTION = 0.1  # the share of the squared error in the scan's hessian
_WORTH = 0.5  # the deviance for which it pays to search on


@dataclass(frozen=True, eq=False)
class ItemSet:
    """Some conditions, with their fit in real numbers."""

    items: tuple[CodedItem, ...]
    patterns: Patterns
    coefficients: Floats  # the intercept, and then each item's effect
    cost: float  # the deviance, and the items' prices


@dataclass(frozen=True)
class Checklist:
    points: dict[CodedItem, int]
    multiplier: float  # the log-odds that a point adds


class ChecklistSearch:
    def __init__(self, rows: CodedRows, y: Floats, weight: Floats, required: list[int]) -> None:
        """`required` are positions among the coded columns, each of which has a plain condition."""
        self._rows, self._weight, self._required = rows, weight, required
        self._y = y.astype(np.intp)
        self._share = (weight / weight.sum()).astype(np.float32)[:, None]
        self._proposer = Proposer(rows, [], is_free=False)
        self._tried: dict[frozenset[CodedItem], ItemSet] = {}
        self._extended: dict[frozenset[CodedItem], list[ItemSet]] = {}
        self._price = functools.cache(functools.partial(_price, rows))
        self._size = functools.cache(lambda at, codes: rows.sizes[at] @ members(codes))

    def best(self, most: int, max_points: int) -> Checklist:
        current = constant = self._fitted((), self._patterns(())[0], np.zeros(1))
        while self._lacking(current):
            current = min(self._with_one_more(current), key=_cost)
        self._explore(current, most)
        short = (one for one in self._tried.values() if len(one.items) <= most)
        ranked = sorted((one for one in short if not self._lacking(one)), key=_cost)
        found: list[tuple[ItemSet, WholeFit]] = []
        for one in ranked[:_SETS]:
            if any(whole.cost < one.cost + _WORTH for _, whole in found):
                break
            found.append((one, self._in_whole_points(one, max_points)))
        return self._checklist(*min(found, key=lambda pair: pair[1].cost), constant.cost)

    def _checklist(self, chosen: ItemSet, whole: WholeFit, constant: float) -> Checklist:
        """In the smallest numbers, and with a multiplier that is shrunk for the choice's luck.

        As in van Houwelingen's rule, it loses the share of the saved deviance that noise explains.
        """
        pairs = zip(chosen.items, whole.points.tolist(), strict=True)
        if not (points := {item: int(own) for item, own in pairs if own}):
            return Checklist({}, 1.0)
        prices, common = sum(map(self._price, points)), math.gcd(*points.values())
        kept = 1 - prices / 2 / (prices + max(constant - whole.cost, 0))
        smallest = {item: own // common for item, own in points.items()}
        return Checklist(smallest, kept * common * whole.multiplier)

    def _explore(self, current: ItemSet, most: int) -> None:
        """Add an item while one pays, and else give each in turn the chance to be replaced."""
        waiting = list(current.items)
        while True:
            report("Choosing", f"{len(current.items)} items")
            best = current
            if len(current.items) < most:
                best = min([current, *self._with_one_more(current)], key=_cost)
            while best is current and waiting:
                rest = self._without(current, waiting.pop(0))
                others = [rest] * (not self._lacking(rest)) + self._with_one_more(rest)
                best = min([current, *others], key=_cost)
            if best is current:
                return
            if best.cost < current.cost - _WORTH or len(best.items) > len(current.items):
                waiting = list(best.items)
            current, waiting = best, [one for one in waiting if one in best.items]

    def _lacking(self, chosen: ItemSet) -> list[int]:
        return [at for at in self._required if all(one.column != at for one in chosen.items)]

    def _fitted(self, items: tuple[CodedItem, ...], patterns: Patterns, start: Floats) -> ItemSet:
        coefficients, cost = patterns.fitted(start)
        if not items:  # some column always looks best, so a first item must pay for that choice too
            cost -= 2 * math.log(len(self._rows.columns))
        for at, item in enumerate(items, 1):
            cost += self._price(item)
            if coefficients[at] * self._rows.sign(item) < 0:  # about what holding it at zero costs
                cost += coefficients[at] ** 2 * (patterns.design[:, at] @ patterns.sums).sum() / 4
        return self._tried.setdefault(
            frozenset(items), ItemSet(items, patterns, coefficients, cost)
        )

    def _without(self, chosen: ItemSet, item: CodedItem) -> ItemSet:
        items = tuple(one for one in chosen.items if one != item)
        kept = np.array([True, *(one != item for one in chosen.items)])
        patterns = Patterns(chosen.patterns.design.compress(kept, axis=1), chosen.patterns.sums)
        return self._fitted(items, patterns, chosen.coefficients[kept])

    def _with_one_more(self, base: ItemSet) -> list[ItemSet]:
        if (key := frozenset(base.items)) not in self._extended:
            self._extended[key] = list(self._extensions(base))
        return self._extended[key]

    def _extensions(self, base: ItemSet) -> Iterator[ItemSet]:
        """A new item halves each pattern, so each row has a place among twice as many sums."""
        patterns, slot = self._patterns(base.items)
        halves = np.column_stack([patterns.design.repeat(2, 0), np.arange(patterns.sums.size) % 2])
        slots, start = slot + (slot & -2), np.append(base.coefficients, 0)
        for item in self._candidates(base, patterns, slot):
            if (known := self._tried.get(frozenset((*base.items, item)))) is None:
                own = slots + (2 * members(item.codes)).take(self._rows.codes[item.column])
                sums: Array = np.bincount(own, self._weight, 2 * len(halves)).reshape(-1, 2)
                has_rows = sums.any(axis=1)
                split = Patterns(halves[has_rows], sums[has_rows])
                known = self._fitted((*base.items, item), split, start)
            yield known

    def _patterns(self, items: tuple[CodedItem, ...]) -> tuple[Patterns, Integers]:
        """And each row's place in their flattened sums."""
        bits = np.ones(len(self._y), np.int64)
        for at, item in enumerate(items, 1):
            bits |= (members(item.codes).astype(np.int64) << at).take(self._rows.codes[item.column])
        keys, pattern = np.unique(bits, return_inverse=True)
        design, slot = keys[:, None] >> np.arange(1 + len(items)) & 1, 2 * pattern + self._y
        sums: Array = np.bincount(slot, self._weight, 2 * len(keys)).reshape(-1, 2)
        return Patterns(design.astype(np.float64), sums), slot

    def _candidates(self, base: ItemSet, patterns: Patterns, slot: Integers) -> list[CodedItem]:
        if lacking := self._lacking(base):
            return plain_conditions(self._rows, lacking[0])
        channels = _channels(patterns, base.coefficients).take(slot, axis=0)
        channels *= self._share
        channels[:, scan.COUNT] = self._rows.counts
        kinds = map(self._with_simpler, self._proposer.additions(list(base.items), channels))
        allowed = ([one for one in own if self._may_join(base, one)] for own in kinds)
        return [one for own in itertools.islice(filter(None, allowed), _COLUMNS) for one in own]

    def _with_simpler(self, item: CodedItem) -> list[CodedItem]:
        """Some have a lower price: each cut of an interval, and a gap or a special value alone."""
        at, count = item.column, self._rows.columns[item.column].ordered
        ordered, below = (1 << count) - 1, (item.codes & -item.codes) - 1
        simpler = [below, below | item.codes] * _has_two_cuts(item.codes, ordered)
        if item.codes & ordered:
            apart = count + np.flatnonzero(self._rows.sizes[at, count : CODES - 1])
            simpler += [1 << code for code in apart.tolist()]
        return [item, *(CodedItem(at, one) for one in simpler)]

    def _may_join(self, base: ItemSet, item: CodedItem) -> bool:
        """Not if it would set a few rows apart, alone or beside another item of its column."""
        at, least, sides = item.column, self._rows.least, (item.codes, ALL_CODES & ~item.codes)
        if item in base.items or min(self._size(at, side) for side in sides) < least:
            return False
        others = [one.codes for one in base.items if one.column == at]
        parts = (side & own for side in sides for other in others for own in (other, ~other))
        return not any(0 < self._size(at, part) < least for part in parts)

    def _in_whole_points(self, chosen: ItemSet, most: int) -> WholeFit:
        if not chosen.items:
            return WholeFit(chosen.cost, np.empty(0), chosen.coefficients[0], 1.0)
        effects, columns = chosen.coefficients[1:], np.array([one.column for one in chosen.items])
        signs = np.array([self._rows.sign(one) for one in chosen.items])
        signs = np.where(signs, signs, np.copysign(1, effects))
        least = np.zeros(len(signs))
        for at in self._required:  # whose strongest item keeps a point
            least[np.where(columns == at, signs * effects, -np.inf).argmax()] = 1
        low, high = np.sort([signs * least, signs * most], axis=0)
        limits = PointLimits(low, high, np.array([self._price(one) for one in chosen.items]))
        return chosen.patterns.in_whole_points(chosen.coefficients, limits)


def plain_conditions(rows: CodedRows, at: int) -> list[CodedItem]:
    """Those of one cut, or of one level, that have enough rows on either side."""
    ordered, sizes = rows.columns[at].ordered, rows.sizes[at]
    sets = [(1 << cut) - 1 for cut in range(1, ordered)]
    sets += [1 << code for code in range(ordered, CODES - 1)]
    least, most = rows.least, sizes.sum() - rows.least
    return [CodedItem(at, one) for one in sets if least <= sizes @ members(one) <= most]


def _price(rows: CodedRows, item: CodedItem) -> float:
    """The deviance that it must save: about what the best of its kind would save on noise."""
    count = rows.columns[item.column].ordered
    ordered = (1 << count) - 1
    if item.codes & ordered:
        choices = math.comb(count - 1, 1 + _has_two_cuts(item.codes, ordered))
    else:
        levels = (int(rows.met[item.column]) & ~ordered).bit_count()
        choices = math.comb(levels, item.codes.bit_count()) // (1 + (levels == 2))
    return 1 + 2 * math.log(max(choices, 1))


def _channels(patterns: Patterns, coefficients: Floats) -> Array:
    """What a scan adds up for a unit of weight, for each pattern and class."""
    design, share = patterns.design.repeat(2, axis=0), patterns.sums.ravel() / patterns.sums.sum()
    risk = expit(design @ coefficients).clip(1e-6, 1 - 1e-6)
    error = np.arange(len(risk)) % 2 - risk
    # The hessian alone would promise huge gains on rows that are confidently wrong.
    hessian = (1 - _CAUTION) * risk * (1 - risk) + _CAUTION * error**2
    basis = design @ whitening_of(design.T * (share * hessian), design.T).T * hessian[:, None]
    channels = blank_channels(*basis.shape)
    channels[:, scan.HESSIAN] = hessian
    channels[:, scan.BASIS : scan.BASIS + basis.shape[1]] = basis
    channels[:, scan.RESIDUAL] = error - basis @ (share * error / hessian @ basis)
    return channels


def _has_two_cuts(codes: int, ordered: int) -> bool:
    return bool(codes & ordered) and not codes & 1 and 2 * codes < ordered


def _cost(chosen: ItemSet) -> float:
    return chosen.cost
