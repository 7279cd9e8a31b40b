"""What can be a reason: each of the user's codes, and each column as far as no code covers it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from pellucid.data.schema import Schema
from pellucid.forms.condition import Condition
from pellucid.forms.fitted import Fitted, cached_per_model
from pellucid.forms.reason_codes import ReasonCode
from pellucid.runtime.arrays import Array, Integers
from pellucid.wording.conditions import clause_text
from pellucid.wording.names import unabridged


class ColumnCodes(NamedTuple):
    """The reason to which a column's push goes, as a position among the model's reasons."""

    at: int
    cases: list[tuple[Condition, int]]  # the first that holds decides
    otherwise: int

    @property
    def reasons(self) -> list[int]:
        return sorted({self.otherwise, *(reason for _, reason in self.cases)})


@dataclass(frozen=True, eq=False)
class Codebook:
    """Reasons are in the order of their first columns, which settles ties."""

    schema: Schema
    columns: list[ColumnCodes]  # those that can push
    codes: list[str | None]  # for each reason
    texts: list[str | None]

    def reasons_of(self, columns: Sequence[Array]) -> Integers:
        """(columns that can push, rows): the reason to which each push goes."""
        usual = np.array([one.otherwise for one in self.columns], np.intp)
        found = usual[:, None].repeat(len(columns[0]), axis=1)
        for line, (at, cases, _) in zip(found, self.columns, strict=True):
            for condition, reason in reversed(cases):
                line[condition.holds(self.schema.features[at], columns[at])] = reason
        return found


@cached_per_model
def codebook(fitted: Fitted) -> Codebook:
    form, schema = fitted.form, fitted.schema
    pushing = form.used_columns & {at for part in form.learned for at in form.parts[part]}
    numbers: dict[str | int, int] = {}  # by code, or by the column that has none
    columns = []
    for at in sorted(pushing):
        feature = schema.features[at]
        own = [one for one in fitted.record.reason_codes if one.column == feature.name]
        cases = [
            (one.values.condition(feature, at), numbers.setdefault(one.code, len(numbers)))
            for one in own
            if one.values is not None
        ]
        usual: str | int = next((one.code for one in own if one.values is None), at)
        columns.append(ColumnCodes(at, cases[::-1], numbers.setdefault(usual, len(numbers))))
    texts: dict[str | int, str] = {one.code: one.text for one in fitted.record.reason_codes}
    codes = [key if isinstance(key, str) else None for key in numbers]
    return Codebook(schema, columns, codes, [texts.get(key) for key in numbers])


def place_text(schema: Schema, coded: ReasonCode) -> str:
    """The column's name, or the condition on it."""
    if coded.values is None:
        return coded.column
    at = schema.names.index(coded.column)
    return clause_text(unabridged(schema), coded.values.condition(schema.features[at], at))


def code_table(fitted: Fitted) -> pd.DataFrame:
    """For each column that can be a reason, its codes in the order in which they are tried."""
    book, schema, lines = codebook(fitted), unabridged(fitted.schema), []
    for at, cases, otherwise in book.columns:
        places = [(clause_text(schema, condition), reason) for condition, reason in cases]
        places.append(("any other value" if cases else "any value", otherwise))
        name = schema.features[at].name
        lines += [(name, text, book.codes[reason], book.texts[reason]) for text, reason in places]
    return pd.DataFrame(lines, columns=["column", "where", "code", "text"])
