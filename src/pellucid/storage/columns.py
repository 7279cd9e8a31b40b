"""Writes the columns, and the axes and conditions that read them, and checks and rebuilds them."""

import math
from typing import Any

import numpy as np

from pellucid.data.schema import Feature, Kind, Schema
from pellucid.forms.axes import Axis, Intervals, LevelGroups
from pellucid.forms.condition import Condition, Conjunction
from pellucid.runtime.limits import MAX_COLUMNS
from pellucid.storage import document
from pellucid.storage.document import LATEST_SECOND, require, require_in_range


def write_schema(schema: Schema) -> document.SchemaPart:
    features = [document.FeaturePart(**_fields(one)) for one in schema.features]
    reading, roles = dict(schema.reading), _roles(schema)
    return document.SchemaPart(
        features, schema.named, gap_words=schema.gap_words, reading=reading, **roles
    )


def _roles(schema: Schema | document.SchemaPart) -> dict[str, Any]:
    return {name: getattr(schema, name) for name in ("exposure", "offset", "strata", "entry")}


def _fields(feature: Feature | document.FeaturePart) -> dict[str, Any]:
    return {name: getattr(feature, name) for name in document.FeaturePart.__struct_fields__}


def read_schema(part: document.SchemaPart) -> Schema:
    count = len(part.features)
    require(0 < count <= MAX_COLUMNS, f"it has {count} columns")
    features, reading = tuple(map(_feature, part.features)), tuple(part.reading.items())
    schema = Schema(features, part.named, gap_words=part.gap_words, reading=reading, **_roles(part))
    require(len(set(schema.names)) == count, "a column's name is repeated")
    require(part.offset is None or part.offset != part.exposure, "its offset is its exposure")
    for given, role in schema.given.items():
        numeric = given < count and schema.features[given].kind is Kind.NUMERIC
        require(numeric, f"the {role} is not a numeric column")
    for at, has_levels in ((part.strata, True), (part.entry, False)):
        suits = at is None or (at < count and features[at].kind.has_levels == has_levels)
        require(suits, "its column of strata or of entry is of the wrong kind")
    return schema


def _feature(part: document.FeaturePart) -> Feature:
    feature, name = Feature(**_fields(part)), repr(part.name)
    require(len(feature.code_of_text) == len(feature.levels), f"column {name} repeats a level")
    suits = part.kind.has_levels or not part.levels
    if part.kind is Kind.BOOLEAN:
        suits = feature.code_of_text.keys() <= {"False", "True"}
    require(suits, f"the levels of {name} are not its kind")
    require(part.kind is Kind.DATE or not part.zoned, f"{name} has a time zone, but no dates")
    if part.span is not None:
        low, high = part.span
        most = math.inf if part.kind is Kind.NUMERIC else LATEST_SECOND
        require(not part.kind.has_levels and -most < low <= high < most, f"{name} has no such span")
    may_be_whole = part.kind is Kind.NUMERIC or part.kind.has_levels
    require(may_be_whole or not part.whole, f"{name} is whole, but not numeric")
    return feature


def read_axis(part: document.IntervalsPart | document.LevelGroupsPart, schema: Schema) -> Axis:
    require(part.feature < len(schema.features), f"it has no column {part.feature}")
    feature = schema.features[part.feature]
    by_levels = isinstance(part, document.LevelGroupsPart)
    require(by_levels == feature.kind.has_levels, f"the bins of {feature.name!r} are not its kind")
    if isinstance(part, document.LevelGroupsPart):
        groups = part.group_of_level
        whole = (
            len(groups) == len(feature.levels) and len(set(groups)) == max(groups, default=-1) + 1
        )
        require(whole, f"the groups of {feature.name!r} do not match its levels")
        return LevelGroups(part.feature, np.array(groups, np.intp))
    cuts = np.array(part.cuts)
    require((cuts[1:] > cuts[:-1]).all(), f"the cuts of {feature.name!r} do not rise")
    special = tuple(map(float, part.special))
    require(len(set(special)) == len(special), "a special value is repeated")
    require_in_range(feature, [*part.cuts, *special])
    return Intervals(part.feature, cuts, special)


def write_axis(axis: Axis) -> document.IntervalsPart | document.LevelGroupsPart:
    if not isinstance(axis, Intervals):
        return document.LevelGroupsPart(axis.feature, axis.group_of_level.tolist())
    special: list[Any] = [str(one) if math.isinf(one) else one for one in axis.special]
    return document.IntervalsPart(axis.feature, axis.cuts.tolist(), special)


def write_conjunction(conjunction: Conjunction) -> list[document.ConditionPart]:
    """An infinite end is written as null."""
    return [document.ConditionPart(**vars(condition)) for condition in conjunction.conditions]


def read_conjunction(parts: list[document.ConditionPart], schema: Schema) -> Conjunction:
    conjunction = Conjunction(schema, tuple(_condition(part, schema) for part in parts))
    require(
        0 < len(set(conjunction.features)) == len(parts), "a rule tests no column, or one twice"
    )
    return conjunction


def _condition(part: document.ConditionPart, schema: Schema) -> Condition:
    require(part.feature < len(schema.features), f"it has no column {part.feature}")
    feature, ends = schema.features[part.feature], part.interval
    numbers = [*(end for end in ends or () if end is not None), *part.excluded, *part.special]
    if feature.kind.has_levels:
        suits = not (numbers or ends) and max(part.levels, default=-1) < len(feature.levels)
    else:
        require_in_range(feature, numbers)
        suits = not (part.levels or part.unseen)
    interval = ends and (
        -math.inf if ends[0] is None else ends[0],
        math.inf if ends[1] is None else ends[1],
    )
    condition = Condition(
        part.feature, interval, part.excluded, part.special, part.levels, part.missing, part.unseen
    )
    require(suits and condition.can_hold(feature), f"a condition does not suit {feature.name!r}")
    return condition
