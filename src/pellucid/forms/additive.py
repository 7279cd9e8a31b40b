"""The additive form: an intercept plus terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from pellucid.forms.batches import batches
from pellucid.forms.lookup import Lookup
from pellucid.forms.terms import Offset, Table, Term
from pellucid.runtime.arrays import Array, Floats, read_only


@dataclass(frozen=True, eq=False)
class Additive:
    """A score that is the intercept plus each term's contribution, for each output."""

    intercept: Floats  # (outputs,)
    terms: tuple[Term, ...]
    unseen_route: ClassVar[str] = "get the average effect"

    def __post_init__(self) -> None:
        object.__setattr__(self, "intercept", read_only(self.intercept))

    @property
    def tables(self) -> dict[int, Table]:
        """The learned terms, by their position in `terms`."""
        return {at: term for at, term in enumerate(self.terms) if isinstance(term, Table)}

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
        return list(self.tables)

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(list(self.tables.values()), len(self.intercept))

    def scores(self, columns: Sequence[Array]) -> Floats:
        """Scores of encoded rows, as (rows, outputs)."""
        scores = np.concatenate([self._lookup.total(batch) for batch in batches(columns)])
        for offset in self._offsets(columns).values():
            scores += offset
        return scores + self.intercept

    def contributions(self, columns: Sequence[Array]) -> Floats:
        """Each term's share of the scores, as (rows, terms, outputs)."""
        shares = self._lookup.parts(columns)
        for at, offset in self._offsets(columns).items():
            shares = np.insert(shares, at, offset, axis=0)
        return shares.transpose(1, 0, 2)

    def _offsets(self, columns: Sequence[Array]) -> dict[int, Floats]:
        terms = enumerate(self.terms)
        return {at: term.scores(columns) for at, term in terms if isinstance(term, Offset)}
