"""The rule form: an ordered list, or a set with a policy for rules that overlap."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import ClassVar

import numpy as np

from pellucid.forms.axes import Axis
from pellucid.forms.condition import Conjunction
from pellucid.forms.terms import Learned, Offset, Term
from pellucid.runtime.arrays import Array, Floats, Integers, batches, read_only

_BATCH_VALUES = 2**22


class Conflict(StrEnum):
    """Which rule decides a row that several cover."""

    FIRST = "first"
    CONFIDENCE = "confidence"
    LIFT = "lift"
    SUPPORT = "support"
    MOST_SPECIFIC = "most_specific"
    VOTE = "vote"


@dataclass(frozen=True, eq=False)
class Tally:
    """What some rows say of each rule, with the default last. Scoring never uses it."""

    rows: Integers  # (rules, classes)
    counts: Floats  # (rules, classes): weighted, and scaled to the evidence that the rows give
    totals: Floats  # (classes,): the same over all rows, which a set's rules may count twice


@dataclass(frozen=True, eq=False)
class Rules:
    """A score that is the value of the first rule to match, or a weighted mean of all that do.

    A set is kept in the order that its policy gives, so that only a vote scores differently from
    a list. Every array has a last entry for the default, which takes the rows that no rule covers.
    """

    conjunctions: tuple[Conjunction, ...]
    values: Floats  # (rules + 1, outputs)
    baseline: Floats  # (outputs,): the value of no rules at all
    conflict: Conflict
    votes: Floats | None  # (rules + 1,), each above zero, if the rules vote
    tally: Tally  # without class weights
    influence: Floats  # (rules + 1,): each rule's mean say on the training rows
    prior: float | None = None  # the count that a Bayesian list adds to each class
    is_trained_tally: bool = True  # or else the rules were counted again, on other rows
    outdated: Array | None = None  # (rules + 1,): whose tally and influence predate an edit
    terms: ClassVar[tuple[Term, ...]] = ()
    learned_terms: ClassVar[Mapping[int, Learned]] = {}
    axes: ClassVar[tuple[Axis, ...]] = ()
    offsets: ClassVar[tuple[Offset, ...]] = ()
    noun: ClassVar[str] = "rules"
    is_listed: ClassVar[bool] = True
    unseen_route: ClassVar[str] = "meet only conditions that say != or not in"

    def __post_init__(self) -> None:
        for name in ("values", "baseline", "influence", "votes"):
            if (values := getattr(self, name)) is not None:
                object.__setattr__(self, name, read_only(values))

    @property
    def is_outdated(self) -> Array:
        return np.zeros(len(self.values), bool) if self.outdated is None else self.outdated

    @property
    def parts(self) -> list[tuple[int, ...]]:
        """An explanation has a part for each rule, and one for the default."""
        return [*(conjunction.features for conjunction in self.conjunctions), ()]

    @property
    def used_columns(self) -> set[int]:
        return {at for rule in self.conjunctions for at in rule.features}

    @property
    def learned(self) -> list[int]:
        return list(range(len(self.values)))

    def scores(self, columns: Sequence[Array]) -> Floats:
        """Scores of encoded rows, as (rows, outputs)."""
        if self.votes is None:
            return self.values[self.fired(columns)]
        totals = []
        for batch in batches(columns, 1 + _BATCH_VALUES // len(self.values)):
            totals.append(np.zeros((len(batch[0]), self.values.shape[1])))
            # Rule by rule, an order that exports can follow: a tie must fall the same way there.
            for say, values in zip(self.say(batch).T, self.values, strict=True):
                totals[-1] += say[:, None] * values
        return np.concatenate(totals)

    def contributions(self, columns: Sequence[Array]) -> Floats:
        """How far each rule moves each row from the baseline, as (rows, rules + 1, outputs)."""
        return self.say(columns)[:, :, None] * (self.values - self.baseline) + 0.0

    def fired(self, columns: Sequence[Array]) -> Integers:
        """The rule that decides each row or, of those that vote on it, the one with most say."""
        return first_match(self.conjunctions, columns)

    def say(self, columns: Sequence[Array]) -> Floats:
        """Each rule's share in each row's score, as (rows, rules + 1)."""
        rule, row = members(self.conjunctions, columns, overlapping=self.votes is not None)
        say = np.zeros((len(columns[0]), len(self.values)))
        say[row, rule] = 1.0 if self.votes is None else self.votes[rule]
        return say / say.cumsum(axis=1)[:, -1:]

    def counted(self, columns: Sequence[Array]) -> tuple[Integers, Integers]:
        """The (rule, row) pairs by which rules are judged: for a list, only first matches."""
        return members(self.conjunctions, columns, self.conflict is not Conflict.FIRST)


def first_match(conjunctions: Sequence[Conjunction], columns: Sequence[Array]) -> Integers:
    """For each row, the position of the first that holds, or their number if none does."""
    found = []
    for batch in batches(columns):
        found.append(np.zeros(len(batch[0]), np.intp))
        is_open = np.ones(len(batch[0]), bool)
        for conjunction in conjunctions:
            is_open &= ~conjunction.holds(batch)
            found[-1] += is_open
    return np.concatenate(found)


def members(
    conjunctions: Sequence[Conjunction], columns: Sequence[Array], overlapping: bool
) -> tuple[Integers, Integers]:
    """Pairs of a rule, or the default, and a row that it covers or else is the first to cover."""
    first = first_match(conjunctions, columns)
    if not overlapping:
        return first, np.arange(len(first))
    rows = [np.flatnonzero(conjunction.holds(columns)) for conjunction in conjunctions]
    rows.append(np.flatnonzero(first == len(conjunctions)))
    return np.arange(len(rows)).repeat([len(own) for own in rows]), np.concatenate(rows)
