"""Sequential covering: find the best rule, take out the rows that it covers, and go on."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pellucid.algorithms.evidence import evidence_weights
from pellucid.algorithms.rules.counts import association, log_likelihoods, rarest_first
from pellucid.algorithms.rules.pruning import best_few, tidy_list, tidy_set
from pellucid.algorithms.rules.search import RuleSearch, Tests
from pellucid.algorithms.trees.grower import TreeGrower
from pellucid.algorithms.trees.state import TreeSettings
from pellucid.data.training import Training
from pellucid.forms.condition import Conjunction
from pellucid.forms.paths import node_conditions
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.progress import report
from pellucid.runtime.recording import record
from pellucid.runtime.threads import Workers

_INDEPENDENT_CUTS = 10  # neighbouring thresholds succeed by chance together
_DOUBT = 3.0  # times the root of the rows' weight: the m of the m-estimate
_TESTS_PER_CONDITION = 2  # an interval has two ends


@dataclass(frozen=True)
class CoveringSettings:
    beam_width: int | None  # or None, to take rules from trees
    is_list: bool
    max_rules: int
    max_conditions: int
    min_confidence: float
    min_support: float
    significance: float | None


@dataclass(frozen=True, eq=False)
class CoveringStep:
    """The record of one rule, as it was found."""

    rule: Conjunction
    label: int  # the position of its class
    rows: Integers  # those that were left to find it on


def _step(rule: Conjunction, label: int, is_open: Array) -> CoveringStep:
    return CoveringStep(rule, int(label), np.flatnonzero(is_open))


def learn_covering(
    training: Training, settings: CoveringSettings, workers: Workers
) -> list[Conjunction]:
    """Up to `max_rules` for each class, from the rarest. A list makes the commonest its default.

    In a list, a rule takes all its rows from the later ones. In a set, it takes only those of its
    class, and only from that class's rules, so that each rule holds by itself.
    """
    sample, weight = training.sample, evidence_weights(training)
    finder = _RuleFinder(RuleSearch(training, workers), settings, weight.sum())
    order = rarest_first(training)
    rules: list[Conjunction] = []
    is_open = np.ones(len(weight), bool)
    for label in order[:-1] if settings.is_list else order:
        is_positive = sample.y == label
        signed = np.where(is_positive, weight, -weight)
        is_open |= not settings.is_list
        for _ in range(settings.max_rules):
            report("Covering", f"rule {len(rules) + 1:,}")
            is_left = (is_open & is_positive).any()
            if not is_left or (rule := finder.find(np.flatnonzero(is_open), signed)) is None:
                break
            rules.append(rule)
            record(_step, rule, label, is_open)
            is_open &= ~(rule.holds(sample.columns) & (is_positive | settings.is_list))
    rules = best_few(training, rules, settings.max_rules)
    return tidy_list(training, rules, recut=True) if settings.is_list else tidy_set(training, rules)


class _Baseline(NamedTuple):
    """The weights of the rows from which a rule is drawn."""

    positive: float
    size: float

    def m_estimate(self, positive: float, negative: float) -> float:
        """A rule's confidence, drawn toward the base rate, so that a small rule must be purer."""
        doubt = _DOUBT * math.sqrt(self.size)
        return (positive + doubt * self.positive / self.size) / (positive + negative + doubt)


class _RuleFinder:
    """Finds the best rule on some rows: by a beam search, or as the purest path of a tree."""

    def __init__(self, search: RuleSearch, settings: CoveringSettings, weight: float) -> None:
        self._search, self._settings, ranks = search, settings, search.ranks
        self._least_weight = settings.min_support * weight * (1 - 1e-6)
        cuts = np.clip(ranks.ordered - 1, 0, _INDEPENDENT_CUTS)
        tests = (2 * cuts + np.maximum(ranks.size - ranks.ordered - 2, 0)).sum()
        # The log-likelihood that the best of all tests would gain by chance, and what a rule must
        # gain beyond that price of its tests.
        self._test_price, level = math.log(tests + 2), settings.significance
        self._margin = -math.inf if level is None else -math.log(level)

    def find(self, rows: Integers, signed: Floats) -> Conjunction | None:
        """`signed` has the weights of all training rows, negated for other classes."""
        own = signed[rows]
        positive, size = own[own > 0].sum(), np.abs(own).sum()
        way = self._by_tree if self._settings.beam_width is None else self._by_beam
        return way(rows, signed, _Baseline(positive, size))

    def _by_beam(self, rows: Integers, signed: Floats, base: _Baseline) -> Conjunction | None:
        search, most, best, best_quality = self._search, self._settings.max_conditions, None, 0.0
        beam: list[tuple[Tests, Integers]] = [((), rows)]
        for length in range(1, _TESTS_PER_CONDITION * most + 1):
            longer: dict[frozenset[object], tuple[float, Tests, Integers]] = {}
            for tests, covered in beam:
                allowed = search.allowed(tests, most)
                found = search.refinements(covered, signed[covered], self._least_weight, allowed)
                for test, _, positive, negative in found:
                    quality = base.m_estimate(positive, negative)
                    longer.setdefault(frozenset((*tests, test)), (quality, (*tests, test), covered))
                    if quality > best_quality and self._accepts(base, positive, negative, length):
                        best, best_quality = (*tests, test), quality
            ranked = sorted(longer.values(), key=lambda one: -one[0])[: self._settings.beam_width]
            beam = [(tests, search.passing(tests[-1:], above)) for _, tests, above in ranked]
        return None if best is None else search.conjunction(best)

    @cached_property
    def _grower(self) -> TreeGrower:
        settings = TreeSettings(max_depth=self._settings.max_conditions)
        return TreeGrower(self._search.columns, settings)

    def _by_tree(self, rows: Integers, signed: Floats, base: _Baseline) -> Conjunction | None:
        own, columns = signed[rows], self._search.columns
        tree = self._grower.grow(rows, np.abs(own), (own > 0).astype(float)).tree
        positive = tree.value[:, 0] * tree.weight
        counts = list(zip(positive, tree.weight - positive, strict=True))
        nodes = [
            at for at in range(1, len(counts)) if self._accepts(base, *counts[at], tree.depth[at])
        ]
        if not nodes:
            return None
        best = max(nodes, key=lambda node: base.m_estimate(*counts[node]))
        return Conjunction(columns.training.schema, node_conditions(columns.readings, tree, best))

    def _accepts(self, base: _Baseline, positive: float, negative: float, tests: int) -> bool:
        size = positive + negative
        is_pure = positive >= self._settings.min_confidence * size * (1 - 1e-9)
        is_apt = size >= self._least_weight and positive * base.size > base.positive * size
        if not (is_pure and is_apt):
            return False
        totals = np.array([base.positive, base.size - base.positive])
        gain = association(np.array([positive, negative]), totals) - log_likelihoods(totals)
        return bool(gain > tests * self._test_price + self._margin)
