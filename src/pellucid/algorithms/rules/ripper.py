"""RIPPER: rules for one class after another, from the rarest, each against the rows left.

A rule is grown on two thirds of the rows, and pruned on the rest. The description length, which is
the bits to send the rules and then their mistakes, decides which rules stay.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from pellucid.algorithms.evidence import evidence_weights
from pellucid.algorithms.folds import grouped_folds
from pellucid.algorithms.rules.counts import class_totals, rarest_first
from pellucid.algorithms.rules.covering import CoveringStep
from pellucid.algorithms.rules.pruning import best_few, tidy_list
from pellucid.algorithms.rules.search import RuleSearch, Tests, rows_within
from pellucid.data.training import Training
from pellucid.forms.condition import Conjunction
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.progress import report
from pellucid.runtime.recording import record
from pellucid.runtime.threads import Workers

_SURPLUS_BITS = 64  # how far past the shortest description the search goes on
_TIE = 1e-9
_PARTS = 3
_FEWEST_POSITIVES = 2 - 1e-6
_REDUNDANCY = 0.5  # many different sets of tests make the same rule
_TINY = 1e-12


@dataclass(frozen=True)
class RipperSettings:
    max_rules: int
    max_conditions: int
    passes: int


def learn_ripper(
    training: Training, settings: RipperSettings, rng: np.random.Generator, workers: Workers
) -> list[Conjunction]:
    search, weight = RuleSearch(training, workers), evidence_weights(training)
    totals, order = class_totals(training, weight), rarest_first(training)
    rows: Integers = np.arange(len(weight))
    rules = []
    for place, label in enumerate(order[:-1]):
        signed = np.where(training.sample.y == label, weight, -weight)
        cover = _Cover(rows, signed, totals[label] / totals[order[place:]].sum(), search.size)
        own = _ClassRules(search, cover, settings, rng).learn()
        rules += [search.conjunction(rule.tests) for rule in own]
        rows = cover.missed(rows)
    return tidy_list(training, best_few(training, rules, settings.max_rules), recut=True)


@dataclass(frozen=True, eq=False)
class _Rule:
    tests: Tests
    rows: Integers  # all that it covers, whatever other rules do


class _Cover:
    """Which rows the rules of one class cover, and their description length, as they change."""

    def __init__(self, rows: Integers, signed: Floats, share: float, possible_tests: int) -> None:
        """`signed` has the weights of all training rows, negated for other classes."""
        self.rows, self.signed = rows, signed
        self._share, self._possible_tests = share, possible_tests
        self._times = np.zeros(len(signed), np.uint32)
        self._all, self._covered, self._rule_bits = self.weights(rows), np.zeros(2), 0.0

    def weights(self, rows: Integers) -> Floats:
        """Of the positives and of the negatives among these rows."""
        signed = self.signed.take(rows)
        size, balance = np.abs(signed).sum(), signed.sum()
        return np.array([size + balance, size - balance]) / 2

    def missed(self, rows: Integers) -> Integers:
        return rows_within(rows, self._times, 0, 1)

    def add(self, rule: _Rule) -> None:
        self._covered += self.weights(self.missed(rule.rows))
        self._times[rule.rows] += 1
        self._rule_bits += rule_bits(len(rule.tests), self._possible_tests)

    def remove(self, rule: _Rule) -> None:
        self._times[rule.rows] -= 1
        self._covered -= self.weights(self.missed(rule.rows))
        self._rule_bits -= rule_bits(len(rule.tests), self._possible_tests)

    @contextmanager
    def trial(self) -> Iterator[None]:
        """Undo the changes made inside the block."""
        saved = self._times.copy(), self._covered.copy(), self._rule_bits
        yield
        self._times, self._covered, self._rule_bits = saved

    @property
    def bits(self) -> float:
        return self._rule_bits + self._error_bits(self._covered)

    def is_useless(self, rule: _Rule) -> bool:
        """Whether the rows that only this rule covers are mostly wrong, or not worth its bits."""
        alone = self.weights(rows_within(rule.rows, self._times, 1, 2))
        saving = self._error_bits(self._covered - alone) - self._error_bits(self._covered)
        cost = rule_bits(len(rule.tests), self._possible_tests)
        return bool(alone[1] >= alone[0] or saving <= cost)

    def _error_bits(self, covered: Floats) -> float:
        right, wrong = np.maximum(covered, 0).tolist()
        missed, rejected = np.maximum(self._all - covered, 0).tolist()
        return error_bits(self._share, right + wrong, missed + rejected, wrong, missed)


class _ClassRules:
    def __init__(
        self, search: RuleSearch, cover: _Cover, settings: RipperSettings, rng: np.random.Generator
    ) -> None:
        self._search, self._cover, self._settings, self._rng = search, cover, settings, rng
        self._rules: list[_Rule] = []

    def learn(self) -> list[_Rule]:
        self._extend()
        for number in range(self._settings.passes):
            self._revise(number)
            self._extend()
            self._rules = self._without_useless(self._rules)
        return self._rules

    def _rule(self, tests: Tests) -> _Rule:
        return _Rule(tests, self._search.passing(tests, self._cover.rows))

    def _extend(self) -> None:
        """Add rules for the positives that none covers, while they are good and cheap enough."""
        cover, shortest = self._cover, self._cover.bits
        rows = cover.missed(cover.rows)
        while len(self._rules) < self._settings.max_rules and (cover.signed[rows] > 0).any():
            report("Covering", f"rule {len(self._rules) + 1:,}")
            grow, prune = self._split(rows)
            rule = self._rule(self._pruned(self._grown((), grow), prune, _precision))
            positive, negative = cover.weights(cover.missed(rule.rows))
            if negative >= positive:
                return
            cover.add(rule)
            if cover.bits > shortest + _SURPLUS_BITS:
                cover.remove(rule)
                return
            self._rules.append(rule)
            record(self._step, rule, rows)
            shortest, rows = min(shortest, cover.bits), cover.missed(rows)

    def _step(self, rule: _Rule, rows: Integers) -> CoveringStep:
        label = self._search.columns.training.sample.y[self._cover.signed.argmax()]
        return CoveringStep(self._search.conjunction(rule.tests), int(label), rows)

    def _revise(self, number: int) -> None:
        """Give each rule in turn the form, of three, under which the description is shortest."""
        cover, rows = self._cover, self._cover.rows
        is_open = np.ones(len(cover.signed), bool)
        for at, original in enumerate(self._rules):
            report("Optimising", f"pass {number + 1}, rule {at + 1:,} of {len(self._rules):,}")
            cover.remove(original)
            grow, prune = self._split(rows)
            prune = cover.missed(prune)
            others = dict.fromkeys(
                self._pruned(self._grown(start, grow), prune, _accuracy)
                for start in (original.tests, ())
            )
            variants = [original, *(self._rule(one) for one in others if one != original.tests)]
            self._rules[at] = best = self._shortest(variants, self._rules[at + 1 :])
            cover.add(best)
            is_open[best.rows] = False
            rows = rows.compress(is_open[rows])

    def _shortest(self, variants: list[_Rule], later: list[_Rule]) -> _Rule:
        """The first with the fewest bits, once the later rules that it makes useless are gone."""
        if len(variants) == 1:
            return variants[0]
        bits = []
        for variant in variants:
            with self._cover.trial():
                self._cover.add(variant)
                self._without_useless(later)
                bits.append(self._cover.bits)
        return next(one for one, own in zip(variants, bits, strict=True) if own <= min(bits) + _TIE)

    def _without_useless(self, rules: list[_Rule]) -> list[_Rule]:
        kept = []
        for rule in reversed(rules):
            if self._cover.is_useless(rule):
                self._cover.remove(rule)
            else:
                kept.append(rule)
        return kept[::-1]

    def _split(self, rows: Integers) -> tuple[Integers, Integers]:
        """The rows to grow on and to prune on, stratified, with groups kept whole."""
        is_positive, groups = self._cover.signed[rows] > 0, self._search.training.groups
        if groups is None:
            is_held = _one_in_three(is_positive, self._rng)
        else:
            own = np.unique(groups[rows], return_inverse=True)[1]
            is_held = grouped_folds(is_positive * 1.0, own, _PARTS, self._rng) == 0
        return rows.compress(~is_held), rows.compress(is_held)

    def _grown(self, tests: Tests, rows: Integers) -> Tests:
        """Add the test of the highest gain until the rule makes no mistake or nothing gains."""
        search, rows = self._search, self._search.passing(tests, rows)
        while ((signed := self._cover.signed.take(rows)) < 0).any():
            allowed = search.allowed(tests, self._settings.max_conditions)
            found = search.refinements(rows, signed, allowed=allowed, only_best=True)
            if not found or found[0].positive < _FEWEST_POSITIVES:
                break
            tests = (*tests, found[0].test)
            rows = search.passing(tests[-1:], rows)
        return tests

    def _pruned(
        self, tests: Tests, rows: Integers, worth: Callable[[float, float], float]
    ) -> Tests:
        """The shortest start of a rule that is worth most, by the size and balance of its rows."""
        worths = []
        for length in range(len(tests) + 1):
            rows = self._search.passing(tests[:length][-1:], rows)
            signed = self._cover.signed.take(rows)
            worths.append(worth(np.abs(signed).sum(), signed.sum()))
        return tests[: worths.index(max(worths))]


def _one_in_three(is_positive: Array, rng: np.random.Generator) -> Array:
    """One at random of every three rows of a class, which needs no shuffle."""
    is_held = np.zeros(len(is_positive), bool)
    for own in (np.flatnonzero(is_positive), np.flatnonzero(~is_positive)):
        starts = np.arange(0, len(own), _PARTS)
        picks = starts + rng.integers(_PARTS, size=len(starts))
        is_held[own[picks[picks < len(own)]]] = True
    return is_held


def _precision(size: float, balance: float) -> float:
    return ((size + balance) / 2 + 1) / (size + 2)


def _accuracy(_: float, balance: float) -> float:
    """Up to a constant: each covered positive is one more row right, and each negative one less."""
    return balance


def rule_bits(length: int, possible_tests: int) -> float:
    if not length:
        return 0.0
    count_bits = math.log2(length) + (2 * math.log2(math.log2(length)) if length > 1 else 0.0)
    tests = max(possible_tests, length)
    return _REDUNDANCY * (count_bits + _subset_bits(tests, length, length))


def error_bits(
    share: float, covered: float, uncovered: float, false_positive: float, false_negative: float
) -> float:
    """`share` is the part of all errors that is expected among the covered rows."""
    errors = false_positive + false_negative
    if covered > uncovered:
        expected = share * errors, false_negative
    else:
        expected = false_positive, (1 - share) * errors
    return (
        math.log2(covered + uncovered + 1)
        + _subset_bits(covered, false_positive, expected[0])
        + _subset_bits(uncovered, false_negative, expected[1])
    )


def _subset_bits(size: float, chosen: float, expected: float) -> float:
    """The bits to name `chosen` of `size` things, to someone who expects that many."""
    if size <= 0:
        return 0.0
    chance = min(max(expected / size, _TINY), 1 - _TINY)
    return -chosen * math.log2(chance) - (size - chosen) * math.log2(1 - chance)
