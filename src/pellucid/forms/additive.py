"""The additive form: an intercept plus terms."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pellucid.forms.lookup import Lookup
from pellucid.forms.terms import Offset, Table, Term
from pellucid.runtime.arrays import Array, Floats, read_only

_BATCH_ROWS = 16_384  # small enough for a batch's codes to stay in the cache


@dataclass(frozen=True, eq=False)
class Additive:
    """A score that is the intercept plus each term's contribution, for each output."""

    intercept: Floats  # (outputs,)
    terms: tuple[Term, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "intercept", read_only(self.intercept))

    @property
    def tables(self) -> dict[int, Table]:
        """The learned terms, by their position in `terms`."""
        return {at: term for at, term in enumerate(self.terms) if isinstance(term, Table)}

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(list(self.tables.values()), len(self.intercept))

    def scores(self, columns: Sequence[Array]) -> Floats:
        """Scores of encoded rows, as (rows, outputs)."""
        scores = self.learned_scores(columns)
        for offset in self._offsets(columns).values():
            scores += offset
        return scores + self.intercept

    def learned_scores(self, columns: Sequence[Array]) -> Floats:
        """The sum of the tables alone: how far each row is from the average one."""
        return np.concatenate([self._lookup.total(batch) for batch in batches(columns)])

    def contributions(self, columns: Sequence[Array]) -> Floats:
        """Each term's share of the scores, as (rows, terms, outputs)."""
        shares = self._lookup.parts(columns)
        for at, offset in self._offsets(columns).items():
            shares = np.insert(shares, at, offset, axis=0)
        return shares.transpose(1, 0, 2)

    def _offsets(self, columns: Sequence[Array]) -> dict[int, Floats]:
        with np.errstate(divide="ignore"):  # no exposure: a score of minus infinity, a mean of 0
            return {
                at: np.log(columns[term.feature])[:, None]
                for at, term in enumerate(self.terms)
                if isinstance(term, Offset)
            }


def batches(columns: Sequence[Array], rows: int = _BATCH_ROWS) -> Iterator[list[Array]]:
    """The columns a few rows at a time; an empty table is one empty batch."""
    for start in range(0, max(len(columns[0]), 1), rows):
        yield [column[start : start + rows] for column in columns]
