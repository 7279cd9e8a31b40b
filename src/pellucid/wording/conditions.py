"""Values and conditions in words. A number is written so that it reads back exactly.

Where a column held only whole numbers in training, a condition may be written in short, as
`x <= 3` for `x < 3.5`. The legend then says exactly what is applied.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import assert_never

import numpy as np

from pellucid.data.schema import Feature, Kind, Level, Schema, level_text
from pellucid.forms.additive import Additive
from pellucid.forms.axes import Axis
from pellucid.forms.condition import Condition
from pellucid.forms.fitted import Fitted, Form, cached_per_model
from pellucid.forms.paths import branch_condition, leaf_conditions
from pellucid.forms.rules import Rules
from pellucid.forms.terms import Learned
from pellucid.forms.trees import Trees

DURATION_UNITS = (("d", 86_400 * 10**6), ("h", 3_600 * 10**6), ("min", 60 * 10**6))
_LISTED_LEVELS = 50  # a larger group, if it holds most of the levels, is "any other known level"
_NAMED_LEVELS, _SAVED_DIGITS = 3, 6
_NAME = "\0"  # stands for the column, so that columns can share an entry of the legend
_ANY_VALUE = f"{_NAME} = n means n <= {_NAME} < n + 1"


def quoted(level: Level) -> str:
    """A backslash marks a quote and comma within a level, which would else end it in a list."""
    if not isinstance(level, str):
        return level_text(level)
    return '"' + re.sub(r'"(\\*, )', r'"\\\1', level) + '"'


def unquoted(text: str) -> str:
    return re.sub(r'"\\(\\*, )', r'"\1', text[1:-1])


def number_text(value: float) -> str:
    return repr(float(value) + 0.0).removesuffix(".0")


def value_text(feature: Feature, value: float) -> str:
    """An encoded number, date or duration in the user's units."""
    if feature.kind is Kind.NUMERIC:
        return number_text(value)
    micros = round(value * 1e6)
    if feature.kind is Kind.DATE:
        text = np.datetime_as_string(np.datetime64(micros, "us"), unit="auto")
        return str(text).replace("T", " ") + (" UTC" if feature.zoned else "")
    unit, size = next((pair for pair in DURATION_UNITS if micros % pair[1] == 0), ("s", 10**6))
    return f"{number_text(micros / size)} {unit}"


def row_text(feature: Feature, value: float) -> str:
    """One encoded value as a statement, such as `age = 41`."""
    if not feature.kind.has_levels:
        return f"{feature.name} " + (
            "is missing" if math.isnan(value) else f"= {value_text(feature, value)}"
        )
    if value < feature.missing_code:
        return f"{feature.name} = {quoted(feature.levels[int(value)])}"
    if value == feature.missing_code:
        return f"{feature.name} is missing"
    return f"{feature.name} is {'a rare or' if feature.unnamed else 'an'} unseen level"


def rule_text(schema: Schema, conditions: Sequence[Condition]) -> str:
    return " and ".join(rule_clauses(schema, conditions)) or "every row"


def rule_clauses(schema: Schema, conditions: Sequence[Condition]) -> list[str]:
    clauses = [_alternatives(schema.features[one.feature], one) for one in conditions]
    return [
        f"({' or '.join(one)})" if one[1:] and clauses[1:] else " or ".join(one) for one in clauses
    ]


def clause_text(schema: Schema, condition: Condition) -> str:
    """Any condition, standing alone. A gap meets it only if it says so."""
    return " or ".join(_alternatives(schema.features[condition.feature], condition))


def condition_text(schema: Schema, condition: Condition) -> str:
    """A term's bin: `30 <= age < 45`, `region in {"east", "west"}` or `income is missing`."""
    feature = schema.features[condition.feature]
    if _is_the_rest(feature, condition):
        return f"{feature.name} is any other known level"
    if condition.unseen:  # levels that were too rare to name are here too, and gave it a score
        return f"{feature.name} is {'any other' if feature.unnamed else 'an unseen'} level"
    return clause_text(schema, condition)


def _alternatives(feature: Feature, condition: Condition) -> list[str]:
    name, parts = feature.name, []
    if condition.interval is not None:
        parts.append(_interval_text(feature, condition))
    parts += [f"{name} = {value_text(feature, value)}" for value in condition.special]
    if condition.unseen and feature.kind is not Kind.BOOLEAN:
        others = sorted(set(range(len(feature.levels))) - set(condition.levels))
        parts.append(
            _among(feature, others, "!=", "not in") if others else f"{name} is not missing"
        )
    elif condition.levels:
        parts.append(_among(feature, list(condition.levels), "=", "in"))
    return parts + ["missing" if parts else f"{name} is missing"] * condition.missing


def _among(feature: Feature, levels: list[int], one: str, many: str) -> str:
    texts = [quoted(feature.levels[level]) for level in levels]
    return f"{feature.name} " + (
        f"{many} {{{', '.join(texts)}}}" if texts[1:] else f"{one} {texts[0]}"
    )


def _interval_text(feature: Feature, condition: Condition) -> str:
    """On whole numbers it may be short for what is applied, which `legend` then spells out."""
    if (value := only_value(feature, condition)) is not None:
        return f"{feature.name} = {value_text(feature, value)}"
    return _range_text(feature, condition) + exceptions_text(feature, condition)


def _range_text(feature: Feature, condition: Condition) -> str:
    (low, is_above), (high, is_at_most) = _ends(feature, condition)
    if high:
        start = f"{low} {'<' if is_above else '<='} " if low else ""
        return f"{start}{feature.name} {'<=' if is_at_most else '<'} {high}"
    return f"{feature.name} " + (f"{'>' if is_above else '>='} {low}" if low else "is not missing")


def exceptions_text(feature: Feature, condition: Condition) -> str:
    values = ", ".join(value_text(feature, value) for value in condition.excluded)
    return f" (except {values})" * bool(values)


def _ends(feature: Feature, condition: Condition) -> list[tuple[str, bool]]:
    """Each end as text, and whether that value lies below the cut, and not on or above it."""
    assert condition.interval is not None
    ends = [shortest_end(feature, end) for end in condition.interval]
    for side, whole in enumerate(_whole_ends(feature, condition) or ()):
        if abs(whole - condition.interval[side]) == 0.5:
            ends[side] = value_text(feature, whole), bool(side)
    return ends


def shortest_end(feature: Feature, end: float) -> tuple[str, bool]:
    """`x >= 38.00000000000001` is exactly `x > 38`. Says whether the float before was taken."""
    if not np.isfinite(end):
        return "", False
    text = value_text(feature, end)
    if feature.kind is Kind.NUMERIC and end != 0:
        before = value_text(feature, math.nextafter(end, -math.inf))
        if before == "0" or len(before) + _SAVED_DIGITS <= len(text):
            return before, True
    return text, False


def bin_label(schema: Schema, condition: Condition) -> str:
    """A bin in a few words, for places that already name the column."""
    feature = schema.features[condition.feature]
    if condition.interval is not None:
        return _interval_label(feature, condition)
    if _is_the_rest(feature, condition):
        return f"{len(condition.levels):,} other levels"
    named = [value_text(feature, value) for value in condition.special]
    named += [level_text(feature.levels[level]) for level in condition.levels]
    named += ["(missing)"] * condition.missing + [unseen_label(feature)] * condition.unseen
    return ", ".join(named)


def unseen_label(feature: Feature) -> str:
    return "(other levels)" if feature.unnamed else "(unseen)"


def _interval_label(feature: Feature, condition: Condition) -> str:
    if (value := only_value(feature, condition)) is not None:
        return value_text(feature, value)
    (low, is_above), (high, is_at_most) = _ends(feature, condition)
    if low and high:
        return f"{'(' if is_above else '['}{low}, {high}{']' if is_at_most else ')'}"
    if high:
        return f"{'<=' if is_at_most else '<'} {high}"
    if low:
        return f"{'>' if is_above else '>='} {low}"
    return "any other value" if condition.excluded else "any value"


def brief_labels(schema: Schema, axis: Axis) -> list[str]:
    """Each bin's label, with no long list of levels, which may be people's names."""
    bins = axis.conditions()
    is_long = [len(one.levels) > _NAMED_LEVELS for one in bins]
    noun = "other levels" if sum(is_long) == 1 else "levels"
    return [
        f"({len(one.levels):,} {noun})" if long else bin_label(schema, one)
        for one, long in zip(bins, is_long, strict=True)
    ]


def _is_the_rest(feature: Feature, condition: Condition) -> bool:
    return len(condition.levels) > max(_LISTED_LEVELS, len(feature.levels) / 2)


def only_value(feature: Feature, condition: Condition) -> float | None:
    """The one value that meets its interval, if there is just one."""
    if (ends := _whole_ends(feature, condition)) is None:
        return None
    (first, last), (least, greatest) = ends, _natural_ends(feature)
    codes = {code for code in feature.special if first <= code <= last}
    if first == last and first in (least, greatest):
        return None  # that name is for the bin that also takes what lies beyond
    value = least if first == -math.inf else first
    is_alone = value == last if last < math.inf else value == first == greatest
    return value if is_alone and value not in codes and codes == {*condition.excluded} else None


def _whole_ends(feature: Feature, condition: Condition) -> tuple[float, float] | None:
    """The least and the greatest whole number in its interval, which may be infinite.

    None unless each cut is whole or a half. Any other is somebody's own, and is shown as it is.
    """
    if not feature.whole or condition.interval is None:
        return None
    low, high = condition.interval
    if any(math.isfinite(end) and end % 0.5 for end in (low, high)):
        return None
    first, last = low + _half(low), high - (_half(high) or 1)
    return (first, last) if first <= last else None


def _half(end: float) -> float:
    return end % 1 if math.isfinite(end) else 0.0


def _natural_ends(feature: Feature) -> tuple[float, float]:
    """A count starts at zero and a flag has two values. Other columns may go on, as ages do."""
    low, high = feature.span or (math.nan, math.nan)
    is_flag = high - low == 1
    return low if is_flag or low == 0 else math.nan, high if is_flag else math.nan


@cached_per_model
def worded_schema(fitted: Fitted) -> Schema:
    """A column's conditions are written in full if one short text could mean two of them."""
    schema, conditions = fitted.schema, defaultdict(list)
    for one in _listed_conditions(fitted.form) if any(f.whole for f in schema.features) else ():
        conditions[one.feature].append(one)
    features = tuple(
        replace(one, whole=False) if one.whole and _is_ambiguous(one, conditions[at]) else one
        for at, one in enumerate(schema.features)
    )
    return schema if features == schema.features else replace(schema, features=features)


def _is_ambiguous(feature: Feature, conditions: list[Condition]) -> bool:
    """As when `x = 0` would stand for `x < 0.5` and `x < 1`, or for that and zero alone."""
    cuts = [end for one in conditions for end in one.interval or () if math.isfinite(end)]
    apart = {value for one in conditions for value in one.special}
    is_mixed = len({cut % 1 == 0.5 for cut in cuts}) > 1
    return is_mixed or any(only_value(feature, one) in apart for one in conditions)


def term_conditions(term: Learned) -> list[Condition]:
    of_rule = term.rule.conditions if term.rule else ()
    return [*of_rule, *(one for axis in term.axes for one in axis.conditions())]


def _listed_conditions(form: Form) -> list[Condition]:
    """Those of its bins and rules. Trees have neither, and nobody else chooses their cuts."""
    of_terms = [one for term in form.learned_terms.values() for one in term_conditions(term)]
    return of_terms or [one for rule in form.conjunctions for one in rule.conditions]


def model_legend(fitted: Fitted) -> list[str]:
    """For all of a model's bins, rules or branches."""
    if not any(feature.whole for feature in fitted.schema.features):
        return []
    match form := fitted.form:
        case Additive() | Rules():
            return legend(worded_schema(fitted), _listed_conditions(form))
        case Trees():
            return legend(fitted.schema, _branches(fitted.schema, form)) if form.is_single else []
    assert_never(form)


def _branches(schema: Schema, form: Trees) -> Iterator[Condition]:
    [tree] = form.trees
    is_whole = np.array([feature.whole for feature in schema.features])
    for node in np.flatnonzero(is_whole[tree.feature[tree.parent[1:]]]).tolist():
        yield branch_condition(form.readings, tree, node + 1)
    for _, conditions in leaf_conditions(form.readings, tree):
        yield from conditions


def legend(schema: Schema, conditions: Iterable[Condition]) -> list[str]:
    """One line, or none if all of these conditions are exact as they are written."""
    columns: dict[str, set[int]] = defaultdict(set)
    distinct = [one for one in dict.fromkeys(conditions) if schema.features[one.feature].whole]
    for one in distinct:
        if entry := _entry(replace(schema.features[one.feature], name=_NAME), one):
            columns[entry].add(one.feature)
    for one in distinct:
        for value in one.special if one.feature in columns.get(_ANY_VALUE, ()) else ():
            text = value_text(schema.features[one.feature], value)
            columns[f"{_NAME} = {text} means only {text}"].add(one.feature)
    entries = [
        _named(entry, [schema.names[at] for at in sorted(own)]) for entry, own in columns.items()
    ]
    return [f"Short for whole numbers: {'; '.join(entries)}"] * bool(entries)


def _entry(feature: Feature, condition: Condition) -> str:
    if condition.interval is None:
        return ""
    value = only_value(feature, condition)
    if value is not None and condition.interval == (value, value + 1):
        return _ANY_VALUE
    short, exact = (_interval_text(f, condition) for f in (feature, replace(feature, whole=False)))
    return f"{short} means {exact}" * (short != exact)


def _named(entry: str, names: list[str]) -> str:
    if len(names) == 1:
        return entry.replace(_NAME, names[0])
    return f"{entry.replace(_NAME, 'x')} for x in {', '.join(names)}"
