"""The model file's structure, and the means to check it. See `versions` to change it."""

import math
from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from msgspec import UNSET, Meta, Struct, UnsetType

from pellucid.data.schema import Feature, Kind, Level
from pellucid.forms.fitted import Record
from pellucid.forms.hazard import BaselineHazard
from pellucid.forms.noise import ByScore
from pellucid.forms.rules import Conflict
from pellucid.forms.trees import Combine
from pellucid.losses.links import Link
from pellucid.runtime.arrays import Array
from pellucid.runtime.limits import MAX_TERM_COLUMNS

LATEST_SECOND = 9e12  # about as far from 1970 as 64 bits of microseconds reach

Position = Annotated[int, Meta(ge=0, lt=2**31)]
Count = Annotated[int, Meta(ge=0, lt=2**62)]
Size = Annotated[float, Meta(ge=0)]
Share = Annotated[float, Meta(ge=0, le=1)]
ClassType = Literal[
    "text", "bool", "float16", "float32", "float64",
    "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
]  # fmt: skip


class Part(Struct, forbid_unknown_fields=True):
    """A field that this release does not know might change the scores, so it is refused."""


class FeaturePart(Part):
    name: str
    kind: Kind
    levels: tuple[Level, ...] = ()
    zoned: bool = False
    span: tuple[float, float] | None = None
    whole: bool = False
    unnamed: Share = 0.0
    plausible: tuple[float | None, float | None] = (None, None)
    special: tuple[float, ...] = ()
    exact_float32: bool = False
    gapless: bool = False


class SchemaPart(Part):
    features: list[FeaturePart]
    named: bool = True
    exposure: Position | None = None
    gap_words: tuple[str, ...] | None = None
    reading: dict[str, str | int] = {}
    offset: Position | None = None
    strata: Position | None = None
    entry: Position | None = None


class IntervalsPart(Part, tag="intervals"):
    feature: Position
    cuts: list[float]
    special: list[float | Literal["inf", "-inf"]]


class LevelGroupsPart(Part, tag="levels"):
    feature: Position
    group_of_level: list[Position]


class ConditionPart(Part, omit_defaults=True):
    feature: Position
    interval: tuple[float | None, float | None] | None = None
    excluded: tuple[float, ...] = ()
    special: tuple[float, ...] = ()
    levels: tuple[Position, ...] = ()
    missing: bool = False
    unseen: bool = False


class DistributionPart(Part):
    values: Annotated[list[float], Meta(min_length=2)]
    below: list[Size]
    has_range: bool


class EvidencePart(Part, omit_defaults=True):
    weight: list[Size]
    rows: list[Count] | None = None
    events: list[float] | None = None
    spread: list[Size | None] | None = None
    edited: list[bool] | None = None
    estimated: list[bool] | None = None
    withheld: list[bool] | None = None
    loadings: list[Annotated[float, Meta(ge=-1, le=1)]] | None = None
    within: Size | None = None
    edf: Size | None = None
    distributions: list[DistributionPart | None] | None = None


class TablePart(Part, tag="table"):
    axes: Annotated[
        list[IntervalsPart | LevelGroupsPart], Meta(min_length=1, max_length=MAX_TERM_COLUMNS)
    ]
    scores: list[float]
    evidence: EvidencePart | None = None


class PowersPart(Part):
    axis: IntervalsPart | LevelGroupsPart
    degree: Annotated[int, Meta(ge=0, le=3)]
    origins: list[float]
    unit: Annotated[float, Meta(gt=0)]
    cycle: tuple[float, float] | None


class ProfilePart(Part):
    deviation: list[Size]
    extremes: list[float]
    spans: list[float]
    density: list[Size]
    covariance: list[float] | None = None
    error_unit: Size = 1.0
    mean: list[float] | None = None
    is_estimated: bool = False
    factor: list[float] | None = None


class PiecewisePart(Part, tag="piecewise"):
    bases: Annotated[list[PowersPart], Meta(min_length=1, max_length=2)]
    coefficients: list[float]
    evidence: EvidencePart | None = None
    profile: ProfilePart | None = None


class RuleTermPart(Part, tag="rule"):
    rule: list[ConditionPart]
    scores: list[float]
    evidence: EvidencePart | None = None


class OffsetPart(Part, tag="offset"):
    feature: Position


TermPart = TablePart | PiecewisePart | RuleTermPart | OffsetPart


class AdditivePart(Part, tag="additive"):
    intercept: list[float]
    terms: list[TermPart]


class ReadingPart(Part):
    axis: IntervalsPart | LevelGroupsPart
    ordered: Position


class TreePart(Part):
    feature: list[Annotated[int, Meta(ge=-1, lt=2**31)]]
    threshold: list[float | None]
    left: list[Position]
    lists_left: list[bool]
    list_start: list[Position]
    listed: list[Position]
    value: list[float]
    weight: list[Size]
    rows: list[Position]
    output: Position


class PackedTreePart(Part):
    nodes: Annotated[int, Meta(ge=1, lt=2**31)]
    width: Annotated[int, Meta(ge=1, lt=2**31)]
    listed: Position
    output: Position
    arrays: bytes


class TreesPart(Part, tag="trees"):
    combine: Combine
    intercept: list[float]
    readings: list[ReadingPart]
    trees: list[TreePart] | None  # null if they are packed, so that no reader takes it for none
    importance: list[Size] | None = None
    packed: list[PackedTreePart] | UnsetType = UNSET


class TallyPart(Part):
    rows: list[Count]
    counts: list[Size]
    totals: list[Size]
    is_training: bool


class RulesPart(Part, tag="rules"):
    conflict: Conflict
    rules: list[list[ConditionPart]]
    values: list[Share]
    baseline: list[Share]
    votes: list[Annotated[float, Meta(gt=0, le=1)]] | None
    tally: TallyPart
    influence: list[Size]
    prior: Annotated[float, Meta(gt=0)] | None
    outdated: list[bool] | None = None


FormPart = AdditivePart | RulesPart | TreesPart


class PointsPart(Part):
    offset: float
    factor: float


class LossPart(Part):
    name: str
    parameters: dict[str, float | list[float]]


class OutputPart(Part):
    link: Link
    target: str | None
    classes: list[Level] | None
    class_type: ClassType | None
    threshold: Share
    points: PointsPart | None = None
    loss: LossPart | None = None
    custom_loss: str | None = None
    hazard: BaselineHazard | None = None


class NoisePart(Part):
    by_score: ByScore
    by_columns: AdditivePart
    rows: Count
    shift: float
    is_count: bool
    is_never_negative: bool
    dispersion: tuple[float, float] = (0.0, 0.0)


class Document(Part, omit_defaults=True):
    format: str
    format_version: int
    record: Record
    schema: SchemaPart
    output: OutputPart
    form: FormPart
    noise: NoisePart | None = None


def require(holds: object, fault: str) -> None:
    """A check that types cannot make. A fault is a ValueError that names it."""
    if not holds:
        raise ValueError(fault)


def require_in_range(feature: Feature, values: Sequence[float]) -> None:
    in_range = max(map(abs, values), default=0) < LATEST_SECOND
    require(in_range or feature.kind is Kind.NUMERIC, f"a time in {feature.name!r} is out of range")


def shaped(values: Sequence[float], shape: tuple[int, ...], what: str) -> Array:
    size = math.prod(shape)
    require(len(values) == size, f"{what} should be {size:,} numbers, not {len(values):,}")
    return np.array(values).reshape(shape)
