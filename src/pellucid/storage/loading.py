"""Reads a model file. Every size and position is checked here, because kernels check none."""

import math
import os
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from pellucid.data.schema import Kind, Schema
from pellucid.forms.additive import Additive
from pellucid.forms.axes import Axis, Intervals, LevelGroups
from pellucid.forms.fitted import Fitted
from pellucid.forms.output import Link, Output
from pellucid.forms.terms import Evidence, Offset, Table, Term
from pellucid.runtime.arrays import Array
from pellucid.runtime.errors import ModelFileError
from pellucid.runtime.limits import MAX_CLASSES, MAX_COLUMNS, MAX_MODEL_BYTES
from pellucid.storage import document

_LATEST_SECOND = 9e12  # about as far from 1970 as 64 bits of microseconds reach


def load(path: str | os.PathLike[str]) -> Fitted:
    name = repr(os.fspath(path))
    file = Path(path).expanduser()
    if file.stat().st_size > MAX_MODEL_BYTES:
        raise ModelFileError(f"{name} is over the limit of {MAX_MODEL_BYTES:,} bytes for a model.")
    content = file.read_bytes().removeprefix(b"\xef\xbb\xbf")
    _check_header(content, name)
    try:
        whole = msgspec.json.decode(content, type=document.Document)
        _check_schema(whole.schema)
        output = _output(whole.output)
        return Fitted(whole.schema, _form(whole.form, whole.schema, output), output, whole.record)
    except (ValueError, OverflowError, RecursionError) as error:
        raise ModelFileError(f"{name} is a damaged model file: {error}.") from None


def _check_header(content: bytes, name: str) -> None:
    try:
        header = msgspec.json.decode(content, type=document.Header)
    except (ValueError, RecursionError) as error:
        is_ours = document.FORMAT.encode() in content[:100]
        verdict = "a damaged model file" if is_ours else "not a pellucid model file"
        raise ModelFileError(f"{name} is {verdict}: {error}.") from None
    if header.format != document.FORMAT or header.format_version < 1:
        raise ModelFileError(f"{name} is JSON, but not a pellucid model file.")
    if header.format_version > document.VERSION:
        raise ModelFileError(
            f"{name} has format version {header.format_version}, which is newer than this release "
            f"reads ({document.VERSION}). Upgrade pellucid."
        )


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def _check_schema(schema: Schema) -> None:
    count = len(schema.features)
    _require(0 < count <= MAX_COLUMNS, f"it has {count} columns")
    _require(len(set(schema.names)) == count, "a column's name is repeated")
    for feature in schema.features:
        distinct = len(feature.code_of_text) == len(feature.levels)
        _require(distinct, f"column {feature.name!r} repeats a level")
    if (exposure := schema.exposure) is not None:
        numeric = 0 <= exposure < count and schema.features[exposure].kind is Kind.NUMERIC
        _require(numeric, "the exposure is not a numeric column")


def _output(part: document.OutputPart) -> Output:
    labels = part.classes or []
    least, most = {Link.LOGIT: (2, 2), Link.SOFTMAX: (3, MAX_CLASSES)}.get(part.link, (0, 0))
    suits = least <= len(set(labels)) == len(labels) <= most
    _require(suits, f"its classes do not suit the {part.link} link")
    if not labels:
        return Output(part.link, part.target)
    with np.errstate(over="ignore"):
        classes = np.array(labels, object if part.class_type == "text" else part.class_type)
    _require(classes.tolist() == labels, f"its classes are not of type {part.class_type}")
    return Output(part.link, part.target, classes, part.threshold)


def _form(part: document.AdditivePart, schema: Schema, output: Output) -> Additive:
    outputs = 1 if output.scored_classes is None else len(output.scored_classes)
    intercept = _shaped(part.intercept, (outputs,), "the intercept")
    terms = tuple(_term(term, schema, outputs) for term in part.terms)
    offsets = [term.feature for term in terms if isinstance(term, Offset)]
    exposures = [] if schema.exposure is None else [schema.exposure]
    _require(offsets == exposures, "its offset and its exposure column disagree")
    _require(not offsets or output.link is Link.LOG, "an offset needs the log link")
    return Additive(intercept, terms)


def _term(part: document.TablePart | document.OffsetPart, schema: Schema, outputs: int) -> Term:
    if isinstance(part, document.OffsetPart):
        return Offset(part.feature)
    axes = tuple(_axis(axis, schema) for axis in part.axes)
    bins = tuple(axis.n_bins for axis in axes)
    scores = _shaped(part.scores, (*bins, outputs), "a term's scores")
    if part.evidence is None:
        return Table(axes, scores)
    evidence = Evidence(
        _shaped(part.evidence.rows, bins, "a term's rows"),
        _shaped(part.evidence.weight, bins, "a term's weights"),
        _shaped(part.evidence.events, scores.shape, "a term's events"),
        _shaped(part.evidence.spread, scores.shape, "a term's spreads"),
    )
    _require(evidence.weight.any(), "a term has no weight in any bin")
    return Table(axes, scores, evidence)


def _axis(part: document.IntervalsPart | document.LevelGroupsPart, schema: Schema) -> Axis:
    _require(part.feature < len(schema.features), f"it has no column {part.feature}")
    feature = schema.features[part.feature]
    by_levels = isinstance(part, document.LevelGroupsPart)
    _require(by_levels == feature.kind.has_levels, f"the bins of {feature.name!r} are not its kind")
    if isinstance(part, document.LevelGroupsPart):
        groups = part.group_of_level
        whole = (
            len(groups) == len(feature.levels) and len(set(groups)) == max(groups, default=-1) + 1
        )
        _require(whole, f"the groups of {feature.name!r} do not match its levels")
        return LevelGroups(part.feature, np.array(groups, np.intp))
    cuts = np.array(part.cuts)
    _require((cuts[1:] > cuts[:-1]).all(), f"the cuts of {feature.name!r} do not rise")
    _require(len(set(part.special)) == len(part.special), "a special value is repeated")
    in_range = max(map(abs, part.cuts + part.special), default=0) < _LATEST_SECOND
    _require(
        in_range or feature.kind is Kind.NUMERIC, f"a time in {feature.name!r} is out of range"
    )
    return Intervals(part.feature, cuts, tuple(part.special))


def _shaped(values: Sequence[float], shape: tuple[int, ...], what: str) -> Array:
    size = math.prod(shape)
    _require(len(values) == size, f"{what} should be {size:,} numbers, not {len(values):,}")
    return np.array(values).reshape(shape)
