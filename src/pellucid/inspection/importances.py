"""How much each term, or each column, moves the score on average."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pellucid.forms.additive import batches
from pellucid.forms.fitted import Fitted
from pellucid.forms.terms import Table
from pellucid.inspection.wording import term_name
from pellucid.runtime.arrays import Array, Floats
from pellucid.runtime.errors import DataError, ParameterError


def importances(fitted: Fitted, columns: Sequence[Array] | None, by: str) -> pd.DataFrame:
    if by not in ("term", "feature"):
        raise ParameterError(f"by must be 'term' or 'feature', not {by!r}.")
    schema, tables = fitted.schema, list(fitted.form.tables.values())
    if columns is None:
        sizes = np.array([mean_size(table).mean() for table in tables])
    else:
        sizes = _sizes_on_rows(fitted, columns)
    if by == "term":
        totals = pd.Series(sizes, [term_name(schema, table) for table in tables], dtype=float)
    else:
        totals = pd.Series(0.0, schema.names)
        for table, size in zip(tables, sizes, strict=True):
            totals.iloc[list(table.features)] += size / len(table.features)
        if schema.exposure is not None:
            totals = totals.drop(schema.names[schema.exposure])
    ranked = totals.sort_values(ascending=False, kind="stable")
    return ranked.rename_axis(by).reset_index(name="importance")


def training_weight(table: Table) -> Floats:
    """The training weight in each bin; equal weights if the model carries no evidence."""
    return np.ones(table.scores.shape[:-1]) if table.evidence is None else table.evidence.weight


def mean_size(table: Table) -> Floats:
    """The mean absolute score over the training rows, for each output."""
    weight = training_weight(table).ravel()
    return (weight / weight.sum()) @ np.abs(table.scores).reshape(len(weight), -1)


def _sizes_on_rows(fitted: Fitted, columns: Sequence[Array]) -> Floats:
    if not len(columns[0]):
        raise DataError("The table has no rows to average over.")
    learned = list(fitted.form.tables)
    total = np.zeros(len(learned))
    for batch in batches(columns):
        total += np.abs(fitted.form.contributions(batch)[:, learned]).mean(axis=2).sum(axis=0)
    return total / len(columns[0])
