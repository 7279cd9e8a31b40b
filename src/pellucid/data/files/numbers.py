"""Numbers, with either decimal mark, thousands separators, and currency or percent signs."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from pellucid.data.files.column import Column, Readings, all_match, any_contains, try_cast
from pellucid.data.files.options import DECIMAL_MARKS, type_hint
from pellucid.data.schema import Kind
from pellucid.runtime.errors import warn

_SPACE = "[ \u00a0\u2009\u202f]"
_GROUP = "[ \u00a0\u2009\u202f'’]"
_SIGN = "[$€£¥₹%]"
_OTHER_MARK = {".": ",", ",": "."}
_WHOLE = {
    ".": rf"\d+|[1-9]\d{{0,2}}(({_GROUP}\d{{3}})+|(,\d\d)*(,\d{{3}})+)",  # 12,34,567 is Indian
    ",": rf"\d+|[1-9]\d{{0,2}}(({_GROUP}\d{{3}})+|(\.\d{{3}})+)",
}
_NUMBER = {
    mark: rf"(?i)^[-+]?((({whole})([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?|inf|infinity)$"
    for mark, whole in _WHOLE.items()
}
_TO_BARE = (
    ("^[−–]", "-"),
    (rf"^([-+(]?){_SIGN}{_SPACE}*", r"\1"),
    (rf"{_SPACE}*{_SIGN}(\)?)$", r"\1"),
    (r"^\((.+)\)$", r"-\1"),  # negative amounts, as accountants write them
    (r"^(.+[.,]\d+)-$", r"-\1"),
)
_LOOSE_NUMBER = re.compile(rf"[-+−($€£¥₹ ]*[.,]?\d([\d.,]|{_GROUP})*([eE][-+]?\d+)?[ %$€£)]*")


def looks_numeric(cell: str) -> bool:
    """A rough test, for telling rows of data from rows of words."""
    return _LOOSE_NUMBER.fullmatch(cell) is not None


def read_numbers(column: Column) -> Readings | None:
    """None if the column is text, as codes with leading zeros are."""
    if not column.declared and _has_leading_zeros(column):
        return None
    by_mark = _plain_readings(column) or _formatted_readings(column)
    if not by_mark or any(values is None for values in by_mark.values()):
        return None
    return Readings(column, "decimal", by_mark)


def _has_leading_zeros(column: Column) -> bool:
    cells = column.cells
    # Exactly the cells that start with a zero and another digit sort between these two.
    padded = cells.filter(pc.and_(pc.greater_equal(cells, "00"), pc.less(cells, "0:")))
    if not len(padded):
        return False
    codes = padded.filter(pc.match_substring_regex(padded, r"^\d+([.,]\d+)?$"))
    is_rare = 0 < 20 * len(codes) < len(column.distinct)
    if is_rare and len(pc.unique(pc.binary_length(column.distinct))) > 1:  # unlike postcodes
        warn(
            f"Kept a column as text for a leading zero ({column.locate(codes[0].as_py())}). "
            f"Pass {type_hint(column.name, Kind.NUMERIC)} if it holds numbers."
        )
    return len(codes) > 0


def _plain_readings(column: Column) -> dict[str, pa.ChunkedArray]:
    """The fast way, for cells that have no grouping or sign, and cannot be read as if they had."""
    cells = column.cells
    for mark in DECIMAL_MARKS:
        text = cells if mark == "." else pc.replace_substring(cells, ",", ".")
        floats = try_cast(text, pa.float64())
        if floats is None:
            continue
        if not any_contains(text, "."):
            return dict.fromkeys(DECIMAL_MARKS, _narrowed(text, floats, column.declared))
        is_mixed = mark == "," and any_contains(cells, ".")
        return {} if is_mixed or all_match(cells, _NUMBER[_OTHER_MARK[mark]]) else {mark: floats}
    return {}


def _formatted_readings(column: Column) -> dict[str, pa.ChunkedArray]:
    bare = column.distinct
    if not all_match(bare, r"^-?[\d.,]*$"):
        for pattern, replacement in _TO_BARE:
            bare = pc.replace_substring_regex(bare, pattern, replacement)
    fits = {mark: pc.match_substring_regex(bare, _NUMBER[mark]) for mark in DECIMAL_MARKS}
    if not column.holds("number", pc.or_(*fits.values())):
        return {}
    marks = [mark for mark in DECIMAL_MARKS if not fits[mark].false_count]
    if not marks:
        point = column.first(pc.invert(fits[","]))
        raise column.mixture(pc.invert(fits["."]), f"has another decimal mark than {point!r}")
    is_percent = not bare.equals(column.distinct) and _is_percent(column)
    readings = {}
    for mark in marks:
        text = pc.replace_substring_regex(bare, f"{_GROUP}|[{_OTHER_MARK[mark]}]", "")
        text = pc.replace_substring(text, ",", ".")
        if is_percent:  # an exponent is exact, where dividing by 100 rounds twice
            scaled = pc.replace_substring_regex(text, r"^([-+\d.]+)$", r"\1e-2")
            divided = pc.divide(text.cast(pa.float64()), 100).cast(pa.string())
            text = pc.if_else(pc.equal(scaled, text), divided, scaled)
        text = column.spread(text)
        readings[mark] = _narrowed(text, text.cast(pa.float64()), column.declared)
    return readings


def _narrowed(
    text: pa.ChunkedArray, floats: pa.ChunkedArray, declared: bool
) -> pa.ChunkedArray | None:
    """Whole numbers as integers, or None if they are codes too long to hold exactly."""
    if not text.null_count:
        integers = try_cast(pc.ascii_ltrim(text, "+"), pa.int64())
        if integers is not None:
            return integers
    is_long = not declared and pc.max(pc.abs(floats)).as_py() >= 2**53
    return None if is_long and all_match(text, r"^[-+]?\d+$") else floats


def _is_percent(column: Column) -> bool:
    """Refuses a column that is in more than one unit. A bare amount takes the others' currency."""
    signs = pc.extract_regex(column.distinct, f"(?P<sign>{_SIGN}|$)").field("sign")
    found = pc.unique(signs).to_pylist()
    units = found if "%" in found else list(filter(None, found))
    if len(units) > 1:
        usual = column.first(pc.equal(signs, units[0]))
        raise column.mixture(pc.equal(signs, units[1]), f"has another unit than {usual!r}")
    if units == ["%"]:
        warn(f"Read the percentages in column {column.name!r} as fractions: 12% is 0.12.")
    return units == ["%"]
