"""Reads a band: a condition as `table()` writes it, or the shorthand that people type."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from pellucid.data.schema import Kind, Level
from pellucid.data.values import as_level
from pellucid.runtime.errors import DataError
from pellucid.wording.conditions import DURATION_UNITS, unquoted

_DATE = r"\d{4}-\d\d-\d\d(?:[ T]\d\d(?::\d\d(?::\d\d(?:\.\d+)?)?)?)?(?: UTC)?"
NUMBER = r"[-+]?(?:(?:\d+(?:\.\d+)?|\.\d+)(?:e[-+]?\d{1,3})?|inf)"
WHOLE = r"0|-?[1-9]\d{0,17}"  # which fits 64 bits, and has no leading zero as a code may
VALUE = rf"(?:{_DATE}|{NUMBER}(?: (?:d|h|min|s)\b)?)"
_SECONDS = {"s": 1.0} | {unit: micros / 1e6 for unit, micros in DURATION_UNITS}
_LEVEL = rf'(?s)"(?:.*?)"(?=, (?:"|True|False|{NUMBER})|\Z)|True|False|{NUMBER}'
_OPERATOR = r"(?= (?:[<>]=?|!?=|in|not in|is) )"

_MISSING = r"\(?(missing( values?)?|blank|empty|null|nan|n/a)\)?"
_OTHER = r"\(?((all |any )?others?( (level|value)s?)?|(everything |all )?else|otherwise|unseen)\)?"
_DASH = r"(?:-|–|—|to|\.\.|through)"
_SHORTHAND = {  # with # for a value. A bracket says whether an end is included, and ~ that it is.
    rf"(?:from )?(?P<low>#) ?{_DASH} ?(?P<high>#)": "~~",
    rf"(?:from )?(?P<low>#) ?{_DASH} ?(?:<|under|below) ?(?P<high>#)": "[)",
    rf"(?:>|over|above) ?(?P<low>#) ?(?:{_DASH}|up to) ?(?:<= ?)?(?P<high>#)": "(]",
    r"(?P<low>#) ?(?:\+|plus|(?:and|or|&) (?:over|above|up|more|older|higher|later))": "~~",
    r"from (?P<low>#)": "~~",
    rf"(?P<low>#) ?{_DASH} ?(?:high|max)": "~~",
    rf"(?:low|min) ?{_DASH} ?(?P<high>#)": "~~",
    rf"(?:low|min) ?{_DASH} ?< ?(?P<high>#)": "()",
    r"(?:>=|=>|at least) ?(?P<low>#)": "[]",
    r"(?:>|over|above|more than|greater than|after) ?(?P<low>#)": "()",
    r"(?:up to|until) (?P<high>#)": "~~",
    r"(?P<high>#) (?:and|or|&) (?:under|below|less|fewer|younger|lower|earlier)": "~~",
    r"(?:<=|=<|at most) ?(?P<high>#)": "[]",
    r"(?:<|under|below|less than|fewer than|before) ?(?P<high>#)": "()",
    r"(?P<left>[\[(\]]) ?(?P<low>#) ?[,;] ?(?P<high>#) ?(?P<right>[\])\[])": "",
}
_LIKE_A_RANGE = (
    rf"(?i)\d\D{{0,8}}{_DASH}\W{{0,3}}\d|[<>]|\d ?\+|\d,\d|^(under|over|up to|above|below) \W?\d"
    r"|\d.* (and|or) (over|above|up|more|under|below|less)|^[a-z] ?[-–] ?[a-z]$"
)


class Value(NamedTuple):
    """A level, which may also be a number, a date or a duration."""

    level: Level
    kind: Kind = Kind.CATEGORICAL
    number: float = math.nan  # encoded
    step: float = 1.0  # the unit of its last digit


class End(NamedTuple):
    number: float
    is_included: bool = False
    is_loose: bool = False  # as in 18-24, where no sign says just where the band stops


@dataclass(frozen=True)
class Band:
    """It holds whatever meets one of its parts."""

    text: str
    ranges: tuple[tuple[End, End], ...] = ()
    singles: tuple[Value, ...] = ()
    excluded: tuple[Value, ...] = ()
    ends: tuple[Value, ...] = ()  # the finite ones of its ranges
    missing: bool = False
    unseen: bool = False  # levels that are named nowhere
    other: bool = False  # all that no other band holds

    @property
    def values(self) -> tuple[Value, ...]:
        return self.ends + self.singles + self.excluded


def value_of(text: str) -> Value:
    """Text that `VALUE` matches."""
    if re.fullmatch(_DATE, text):
        moment = text.removesuffix(" UTC")
        try:
            seconds = float(np.datetime64(moment, "us").astype(np.int64) / 1e6)
        except ValueError:
            raise DataError(f"{text!r} is no date") from None
        return Value(text, Kind.DATE, seconds, 1.0 if seconds % 86_400 else 86_400.0)
    digits, _, unit = text.partition(" ")
    step = float(f"1e-{len(digits.partition('.')[2])}")
    if unit:
        size = _SECONDS[unit.lower()]
        return Value(text, Kind.DURATION, round(float(digits) * size * 1e6) / 1e6, step * size)
    return Value(as_level(Decimal(digits)), Kind.NUMERIC, float(digits), step)


def _ranged(text: str, low: str | None, high: str | None, marks: str) -> Band:
    """`marks` are two, as in `_SHORTHAND`."""
    values = [value_of(low or "-inf"), value_of(high or "inf")]
    first, last = (
        End(value.number, mark in "[]~", mark == "~")
        for value, mark in zip(values, marks, strict=True)
    )
    if first.number > last.number:
        raise DataError(f"the band {text!r} ends before it starts")
    finite = tuple(value for value in values if math.isfinite(value.number))
    return Band(text, ((first, last),), ends=finite)


# Conditions, as we write them


@lru_cache(maxsize=4096)  # a pair repeats each of its columns' conditions
def condition(text: str, name: str) -> Band | None:
    """None unless it is a condition on this column."""
    if name not in text:
        return None
    words = {"is missing": Band(text, missing=True), "is an unseen level": Band(text, unseen=True)}
    words["is any other level"] = Band(text, unseen=True, other=True)
    if text.startswith(f"{name} ") and (found := words.get(text[len(name) + 1 :])):
        return found
    body = text.removesuffix(" or missing")
    found = _on_levels(body, re.escape(name)) or _on_numbers(body, re.escape(name))
    return found and replace(found, text=text, missing=body != text)


def _on_levels(text: str, name: str) -> Band | None:
    one = rf'(?P<sign>!?=) (?P<one>".*"|True|False|{NUMBER})'
    found = re.fullmatch(rf"(?s){name} (?:{one}|(?P<word>in|not in) \{{(?P<many>.*)\}})", text)
    if not found:
        return None
    texts = [found["one"]] if found["one"] else re.findall(_LEVEL, found["many"])
    if ", ".join(texts) != (found["one"] or found["many"]):
        return None
    levels = tuple(map(_level, texts))
    if found["sign"] == "!=" or found["word"] == "not in":
        return Band(text, excluded=levels, unseen=True)
    return Band(text, singles=levels)


def _level(text: str) -> Value:
    if text.lower() in ("true", "false"):
        return Value(text.lower() == "true", Kind.BOOLEAN)
    return Value(unquoted(text)) if text.startswith('"') else value_of(text)


def _on_numbers(text: str, name: str) -> Band | None:
    ranges = (
        rf"(?:(?P<low>{VALUE}) (?P<left><=?) )?{name} (?P<right><=?) (?P<high>{VALUE})"
        rf"|{name} (?P<sign>>=?) (?P<least>{VALUE})|{name} is not missing"
    )
    exceptions = rf"(?: \(except (?P<excluded>{VALUE}(?:, {VALUE})*)\))?"
    singles = rf"(?P<singles>(?:(?:^| or ){name} = {VALUE})*)"
    if not (found := re.fullmatch(rf"(?P<range>(?:{ranges}){exceptions})?{singles}", text)):
        return None
    band = Band(text)
    if found["range"]:
        left = "[" if "=" in (found["left"] or found["sign"] or "") else "("
        marks = left + ("]" if found["right"] == "<=" else ")")
        band = _ranged(text, found["low"] or found["least"], found["high"], marks)
    return replace(
        band,
        singles=tuple(map(value_of, re.findall(rf"{name} = ({VALUE})", found["singles"]))),
        excluded=tuple(map(value_of, re.findall(VALUE, found["excluded"] or ""))),
    )


def splits(text: str, joint: str, count: int = 2) -> Iterator[tuple[str, ...]]:
    """Every way to part it in so many at the joint, which names and levels may also hold."""
    if count == 1:
        yield (text,)
        return
    for found in re.finditer(f"(?={joint})", text):
        for rest in splits(text[found.start() + len(joint) :], joint, count - 1):
            yield text[: found.start()], *rest


def rule(text: str) -> dict[str, Band] | None:
    """Conditions joined by "and", by column. Each is taken as short as it can be."""
    clauses: dict[str, Band] = {}
    while text:
        ways = ((_clause(head), rest) for head, rest in [*splits(text, " and "), (text, "")])
        clause, text = next(((clause, rest) for clause, rest in ways if clause), (None, ""))
        if clause is None or clause[0] in clauses:
            return None
        clauses[clause[0]] = clause[1]
    return clauses


def _clause(text: str) -> tuple[str, Band] | None:
    if re.fullmatch(r"(?s)\(.* or .*\)", text) and (inner := _clause(text[1:-1])):
        return inner
    lead = re.match(rf"{VALUE} <=? ", text)
    for start in [lead.end(), 0] if lead else [0]:
        for operator in re.finditer(_OPERATOR, text):
            if (name := text[start : operator.start()]) and (band := condition(text, name)):
                return name, band
    return None


def is_short_for(short: Band, full: Band) -> bool:
    """Whether the two say the same of whole numbers."""
    if short == full or not full.ranges or short.missing != full.missing:
        return short == full
    first, last = _whole_ends(full)
    if short.ranges:
        same = (short.singles, short.excluded) == (full.singles, full.excluded)
        return same and _whole_ends(short) == (first, last)
    return bool(short.singles) and first <= short.singles[0].number <= last


def _whole_ends(band: Band) -> tuple[float, float]:
    [(low, high)] = band.ranges
    first = np.ceil(low.number) if low.is_included else np.floor(low.number) + 1
    return first, np.floor(high.number) if high.is_included else np.ceil(high.number) - 1


# Shorthand, as people type it


def shorthand(text: str, mark: str, has_levels: bool) -> Band:
    """`mark` is the decimal one. With `has_levels`, nothing is taken for a range."""
    if not has_levels and (whole := _range(text, mark)):
        return whole
    listed = text.replace("%,%", ", ")  # as R's scorecard package joins levels
    inner = re.sub(r"(?s)^\{(.*)\}$|^\[(['\"].*['\"])\]$", r"\1\2", listed)
    inner = re.sub(r"'\s+'", "', '", inner) if text.startswith("['") else inner  # NumPy's lists
    pattern = r"""\s*("[^"]*"|'[^']*'(?=\s*(?:[,;]|$))|(?:[^,;]|(?<=\d),(?=\d))+)"""
    items = [
        item.strip() for item in re.findall(pattern, inner.replace(" or missing", ", missing"))
    ]
    parts = [_item(item, mark, has_levels) for item in items if item]
    if not parts:
        raise DataError("there is no band. If this line is the base, name it 'base rate'")
    return Band(
        text,
        tuple(one for part in parts for one in part.ranges),
        tuple(one for part in parts for one in part.singles),
        ends=tuple(one for part in parts for one in part.ends),
        missing=any(part.missing for part in parts),
        other=any(part.other for part in parts),
    )


def is_other(text: str) -> bool:
    return bool(re.fullmatch(_OTHER, text.lower()))


def _item(text: str, mark: str, has_levels: bool) -> Band:
    if re.fullmatch(r"""(?s)".*"|'.*'""", text):
        return Band(text, singles=(Value(text[1:-1]),))
    if (is_gap := bool(re.fullmatch(_MISSING, text.lower()))) or is_other(text):
        return Band(text, missing=is_gap, other=not is_gap)
    if text.lower() in ("true", "false"):
        return Band(text, singles=(_level(text),))
    if has_levels:
        is_whole = re.fullmatch(WHOLE, text)
        return Band(text, singles=(Value(int(text) if is_whole else text),))
    if text == "NA":
        raise DataError("'NA' could be a code or a gap. Write missing for a gap")
    if found := _range(text, mark):
        return found
    if re.fullmatch(r"\d{1,3}(,\d{3})+", text) and mark == ".":
        raise DataError(f"{text!r} could be one number or a list. Drop its comma, or add a space")
    plain = _plain(text)
    if re.fullmatch(_typed_value(mark), plain) and not re.search(r"\de|inf", plain.lower()):
        return Band(text, singles=(value_of(_bare(plain, mark) or ""),))
    if re.search(_LIKE_A_RANGE, plain):
        raise DataError(
            f"{text!r} looks like a range or a list, but cannot be read as one. Write it like "
            f"18-24, 0{mark}5-0{mark}9, 65+, [25, 35) or A, B, C, with no units"
        )
    return Band(text, singles=(Value(text),))


def _range(text: str, mark: str) -> Band | None:
    plain = _plain(text)
    for pattern, marks in _SHORTHAND.items():
        if found := re.fullmatch(pattern.replace("#", _typed_value(mark)), plain, re.IGNORECASE):
            parts = found.groupdict()
            marks = marks or "(["[parts["left"] == "["] + ")]"[parts["right"] == "]"]
            low, high = (_bare(parts.get(end), mark) for end in ("low", "high"))
            return _ranged(text, low, high, marks)
    return None


def _plain(text: str) -> str:
    signs = str.maketrans({"≤": "<=", "≥": ">=", "−": "-", "‑": "-", "∞": "inf", "’": "'"})
    return " ".join(re.sub("[$€£¥₹]", "", text.translate(signs)).split())


def _typed_value(mark: str) -> str:
    """With no leading zero, which marks a code."""
    group = "[ ',]" if mark == "." else "[ '.]"
    whole = rf"[1-9]\d{{0,2}}(?:{group}\d{{3}})+|0|[1-9]\d*"
    number = rf"[-+]?(?:(?:(?:{whole})(?:[{mark}]\d+)?|[{mark}]\d+)(?:e[-+]?\d{{1,3}})?|inf)"
    return rf"(?:{_DATE}|{number}(?: (?:d|h|min|s)\b)?)"


def _bare(text: str | None, mark: str) -> str | None:
    if text is None or re.fullmatch(_DATE, text):
        return text
    return re.sub(rf"[^{mark}\w+-](?=\d)", "", text).replace(",", ".").lower()
