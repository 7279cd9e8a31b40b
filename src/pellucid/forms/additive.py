"""The additive form: an intercept plus terms."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from pellucid.forms.axes import Axis
from pellucid.forms.condition import Conjunction
from pellucid.forms.lookup import Lookup
from pellucid.forms.terms import Learned, Offset, RuleTerm, Table, Term
from pellucid.runtime.arrays import Array, Floats, batches, read_only


@dataclass(frozen=True, eq=False)
class Additive:
    """A score that is the intercept plus each term's contribution, for each output."""

    intercept: Floats  # (outputs,)
    terms: tuple[Term, ...]
    noun: ClassVar[str] = "terms"
    is_listed: ClassVar[bool] = False
    unseen_route: ClassVar[str] = "get the average effect"

    def __post_init__(self) -> None:
        object.__setattr__(self, "intercept", read_only(self.intercept))

    def __setstate__(self, state: dict[str, Any]) -> None:
        """What an earlier release had cached is laid out otherwise."""
        vars(self).update(intercept=state["intercept"], terms=state["terms"])

    @cached_property
    def tables(self) -> dict[int, Table]:
        """The terms that are tables, by their position in `terms`."""
        return {at: term for at, term in enumerate(self.terms) if isinstance(term, Table)}

    @property
    def rule_terms(self) -> list[RuleTerm]:
        """In the order of their numbers, which start at one."""
        return [term for term in self.terms if isinstance(term, RuleTerm)]

    @cached_property
    def learned_terms(self) -> dict[int, Learned]:
        """All terms but offsets, by their position in `terms`."""
        return {at: term for at, term in enumerate(self.terms) if not isinstance(term, Offset)}

    @property
    def offsets(self) -> tuple[Offset, ...]:
        return tuple(term for term in self.terms if isinstance(term, Offset))

    @cached_property
    def conjunctions(self) -> tuple[Conjunction, ...]:
        return tuple(term.rule for term in self.terms if term.rule)

    @cached_property
    def axes(self) -> list[Axis]:
        return [axis for term in self.terms for axis in term.axes]

    @property
    def used_columns(self) -> set[int]:
        """Those on which some score depends."""
        return {at for term in self.terms if not term.is_flat for at in term.features}

    @property
    def baseline(self) -> Floats:
        return self.intercept

    @property
    def parts(self) -> list[tuple[int, ...]]:
        """The columns behind each part of an explanation."""
        return [term.features for term in self.terms]

    @property
    def learned(self) -> list[int]:
        """The parts that were learned, and not given."""
        return list(self.learned_terms)

    def with_terms(self, changed: Mapping[int, Term]) -> "Additive":
        """With others in place of the terms at these positions."""
        return replace(self, terms=tuple(changed.get(*one) for one in enumerate(self.terms)))

    def with_equivalents(self, changed: Mapping[int, Term]) -> "Additive":
        """As `with_terms`, for terms that score every row as those that they replace."""
        return self._lend_layout(self.with_terms(changed))

    def shifted(self, shift: Floats) -> "Additive":
        return self._lend_layout(replace(self, intercept=self.intercept + shift))

    def _lend_layout(self, other: "Additive") -> "Additive":
        """Laying the tables out takes longer than scoring a few thousand rows."""
        if "_adding" in vars(self) and other.tables.keys() == self.tables.keys():
            vars(other)["_adding"] = self._adding
        return other

    def scaled(self, factor: float) -> "Additive":
        """With its baseline kept, and every learned step from there multiplied."""
        return replace(self, terms=tuple(term.scaled(factor) for term in self.terms))

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(list(self.tables.values()), len(self.intercept))

    @cached_property
    def _adding(self) -> Lookup:
        """Without the tables of zeros, as most are where there are thousands of columns."""
        tables = [one for one in self.tables.values() if np.count_nonzero(one.scores)]
        return (
            Lookup(tables, len(self.intercept)) if len(tables) < len(self.tables) else self._lookup
        )

    @cached_property
    def _others(self) -> dict[int, Term]:
        return {at: term for at, term in enumerate(self.terms) if not isinstance(term, Table)}

    @property
    def summing_order(self) -> list[int]:
        """The terms' positions as `scores` adds them up, before the intercept."""
        return [*self.tables, *self._others]

    def scores(self, columns: Sequence[Array]) -> Floats:
        """Scores of encoded rows, as (rows, outputs)."""
        return np.concatenate([self._total(batch) for batch in batches(columns)]) + self.intercept

    def contributions(self, columns: Sequence[Array]) -> Floats:
        """Each term's share of the scores, as (rows, terms, outputs)."""
        shares = looked_up = self._lookup.parts(columns)
        if len(looked_up) < len(self.terms):
            shares = np.empty((len(self.terms), *looked_up.shape[1:]))
            shares[list(self.tables)] = looked_up
            for at, share in self._computed(columns):
                shares[at] = share
        return shares.transpose(1, 0, 2)

    def _total(self, columns: Sequence[Array]) -> Floats:
        total = self._adding.total(columns)
        for _, share in self._computed(columns):
            total += share
        return total

    def _computed(self, columns: Sequence[Array]) -> Iterator[tuple[int, Floats]]:
        """The position and share of each term that is no table."""
        for at, term in self._others.items():
            yield at, term.contribution(columns)
