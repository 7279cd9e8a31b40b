"""Columns that stay text, and the words that mean a gap."""

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from pellucid.data.files.column import Column, all_match
from pellucid.data.files.names import tidy
from pellucid.data.files.options import missing_hint, type_hint
from pellucid.data.schema import Level
from pellucid.runtime.errors import DataError, listing, warn

GAPS = (
    *("NA", "N/A", "n/a", "N.A.", "n.a.", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "\\N", "?"),
    *("#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"),
)
# Among words these may well be levels, so they are gaps only in columns of other types.
DOUBTFUL_GAPS = ("None", "Null", "Na", "na", "-", "--", "–", "—", ".")


def read_text(column: Column, missing: Sequence[str] | None) -> pa.ChunkedArray:
    """Text whose levels are not known beforehand."""
    gaps = set(GAPS if missing is None else missing)
    if missing is None and _could_be_code(column):
        if not column.declared:
            raise DataError(
                f"{column.locate('NA')} could be a code or a gap. Pass {type_hint(column.name)} "
                f"or {missing_hint([])} to keep it, or {missing_hint(['NA'])} for a gap."
            )
        gaps.remove("NA")
    column = _tidied(column.without(gaps))
    folded = pc.utf8_lower(column.distinct)
    counts = pc.value_counts(folded)
    if len(counts) < len(folded):
        repeated = counts.field("values").filter(pc.greater(counts.field("counts"), 1))
        twins = listing(column.distinct.filter(pc.equal(folded, repeated[0])).to_pylist())
        warn(f"Column {column.name!r} has levels that differ only in letter case: {twins}.")
    return column.cells


def read_levels(
    column: Column, missing: Sequence[str] | None, levels: Sequence[Level]
) -> pa.ChunkedArray:
    """Text in the spelling of a model's levels, none of which is ever a gap."""
    words = [level for level in levels if isinstance(level, str)]
    spelling = {tidy(word): word for word in words} | {word: word for word in words}
    column = _tidied(column.without(set(GAPS if missing is None else missing) - set(spelling)))
    respelled = [spelling.get(cell, cell) for cell in column.distinct.to_pylist()]
    return column.spread(pa.array(respelled, pa.string()))


def _could_be_code(column: Column) -> bool:
    """NA is Namibia among countries, and North America among regions."""
    if pc.index(column.distinct, "NA").as_py() < 0:
        return False
    others = column.without(GAPS).distinct
    has_regions = pc.is_in(others, pa.array(["EU", "EMEA", "APAC", "LATAM"])).true_count > 0
    return len(others) > 0 and (has_regions or all_match(others, "^[A-Z]{2}$"))


def _tidied(column: Column) -> Column:
    if not pc.string_is_ascii(column.distinct).false_count:
        return column
    return replace(column, cells=column.spread(pa.array(map(tidy, column.distinct.to_pylist()))))
