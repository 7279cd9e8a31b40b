"""Reads and writes a model file. Every size and position is checked, as kernels check none."""

import inspect
import itertools
import os
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import msgspec
import numpy as np

from pellucid.data.schema import Feature, Kind, Schema
from pellucid.forms.fitted import Fitted, Form, Histogram, Histograms, Record, Totals
from pellucid.forms.output import Output, Points
from pellucid.forms.reason_codes import ReasonCode
from pellucid.forms.trees import Trees
from pellucid.losses.base import Loss
from pellucid.losses.links import Link
from pellucid.losses.registry import STORED, usual_loss
from pellucid.runtime.errors import ModelFileError
from pellucid.runtime.limits import MAX_CLASSES, MAX_MODEL_BYTES
from pellucid.runtime.writing import replacing
from pellucid.storage import document, versions
from pellucid.storage.columns import read_schema, write_schema
from pellucid.storage.document import require, require_in_range
from pellucid.storage.forms import read_form, read_noise, write_form, write_noise

_LISTS = ("quantiles", "cuts", "errors")  # among the parameters of losses
_FAULTS = (ValueError, OverflowError, RecursionError)


def load(path: str | os.PathLike[str]) -> Fitted:
    name = repr(os.fspath(path))
    return from_bytes(_read(Path(path).expanduser(), name).removeprefix(b"\xef\xbb\xbf"), name)


def from_bytes(content: bytes, name: str) -> Fitted:
    version = versions.version_of(content, name)
    try:
        return _decoded(versions.upgraded(content, version))
    except _FAULTS as error:
        raise ModelFileError(f"{name} is a damaged model file: {error}.") from None


def _decoded(content: bytes) -> Fitted:
    """The model in a file of the current version. Damage raises one of `_FAULTS`."""
    whole = msgspec.json.decode(content, type=document.Document)
    schema, output = read_schema(whole.schema), _output(whole.output)
    require(0 <= whole.record.rows < 2**63, "its number of rows is out of range")
    if whole.record.totals is not None:
        _check_totals(whole.record.totals, output)
    if whole.record.histograms is not None:
        _check_histograms(whole.record.histograms, schema, output)
    for coded in whole.record.reason_codes:
        _check_reason_code(coded, schema)
    noise = None if whole.noise is None else read_noise(whole.noise, schema, output)
    _check_hazard(schema, output, form := read_form(whole.form, schema, output))
    return Fitted(schema, form, output, whole.record, noise)


def _check_reason_code(coded: ReasonCode, schema: Schema) -> None:
    require(coded.column in schema.names, f"the reason code {coded.code!r} has no column")
    if coded.values is not None:
        feature = schema.features[at := schema.names.index(coded.column)]
        one = coded.values.condition(feature, at)
        values = [*filter(None, coded.values.interval or ()), *one.special, *one.excluded]
        require(np.isfinite(values).all(), f"the reason code {coded.code!r} is out of range")
        require_in_range(feature, values)


def _check_hazard(schema: Schema, output: Output, form: Form) -> None:
    require(
        output.loss.is_timed == bool(output.hazard), "its baseline hazard does not suit its loss"
    )
    require(output.hazard or schema.strata is schema.entry is None, "it has strata, but no hazard")
    last = 0 if schema.strata is None else schema.features[schema.strata].missing_code
    curves = output.hazard.curves if output.hazard else ()
    if curves and isinstance(form, Trees) and form.is_decision_tree:
        leaves = np.flatnonzero(form.trees[0].is_leaf).tolist()
        is_whole = sorted(one.stratum for one in curves) == leaves and schema.strata is None
        ends, last = {one.times[-1:] for one in curves}, leaves[-1]
        require(is_whole and len(ends) == 1, "its leaves do not each have a whole baseline hazard")
    for curve in curves:
        suits = 0 <= curve.stratum <= last and 0 < len(curve.times) == len(curve.cumulative)
        rises = (np.diff(curve.times) > 0).all() and (np.diff([0, *curve.cumulative]) >= 0).all()
        require(suits and rises, "a baseline hazard does not rise, or has no stratum")


def _check_totals(totals: Totals, output: Output) -> None:
    require(output.points and not output.hazard, "only points have counts by total")
    cuts, events = totals.cuts, totals.weight if totals.events is None else totals.events
    sizes = {len(one) for one in (totals.rows, totals.weight, events, totals.effective_rows)}
    is_rising = all(low < high for low, high in itertools.pairwise([-(2**53), *cuts, 2**53]))
    require(is_rising and sizes == {len(cuts) + 1}, "its counts by total do not suit their bands")
    counts = [*totals.rows, *totals.effective_rows]
    is_sane = all(0 <= one < 2**62 for one in counts) and all(
        0 <= part <= whole > 0 for part, whole in zip(events, totals.weight, strict=True)
    )
    require(is_sane, "its counts by total are out of range")


def _check_histograms(kept: Histograms, schema: Schema, output: Output) -> None:
    suits = [one.at for one in kept.scores] == list(range(output.loss.predictions))
    suits &= all(0 <= one.at < len(schema.features) for one in kept.columns)
    require(suits and 0 < kept.step < 2**31, "its histograms do not suit its scores and columns")
    for one in kept.scores:
        _check_histogram(one, Feature("a score", Kind.NUMERIC))
        require(any(one.rows[: len(one.cuts) + 1]), "the histogram of a score is empty")
    for one in kept.columns:
        _check_histogram(one, schema.features[one.at])


def _check_histogram(one: Histogram, feature: Feature) -> None:
    suits = all(0 <= code < len(feature.levels) for code in one.levels)
    suits &= not (feature.kind.has_levels and (one.cuts or one.special))
    suits &= all(low < high for low, high in itertools.pairwise(one.cuts))
    suits &= len(one.rows) == len(one.levels) + len(one.cuts) + len(one.special) + 2
    suits &= any(one.rows) and all(0 <= count < 2**62 for count in one.rows)
    require(suits, f"the histogram of {feature.name!r} does not suit its bins")
    require_in_range(feature, [*one.cuts, *one.special])


def _read(path: Path, name: str) -> bytes:
    """A pipe or a device states no size, and may never end."""
    size = path.stat().st_size
    with path.open("rb") as file:
        content = b"" if size > MAX_MODEL_BYTES else file.read(size or MAX_MODEL_BYTES + 1)
    if max(size, len(content)) > MAX_MODEL_BYTES:
        raise ModelFileError(f"{name} is over the limit of {MAX_MODEL_BYTES:,} bytes for a model.")
    return content


def save(fitted: Fitted, path: str | os.PathLike[str]) -> None:
    content = to_bytes(fitted)
    if len(content) > MAX_MODEL_BYTES:
        raise ModelFileError(
            f"The model is over the limit of {MAX_MODEL_BYTES:,} bytes for a file."
        )
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def to_bytes(fitted: Fitted) -> bytes:
    whole = document.Document(
        versions.FORMAT,
        versions.VERSION,
        _record(fitted.record),
        write_schema(fitted.schema),
        _output_part(fitted.output),
        write_form(fitted.form),
        None if fitted.noise is None else write_noise(fitted.noise),
    )
    try:
        content = msgspec.json.encode(whole) + b"\n"
        _decoded(content)  # what would not load is not written, such as NaN, now null
    except _FAULTS as error:
        raise ModelFileError(
            f"The model was not saved, as a file cannot hold it: {error}."
        ) from None
    return content


def _record(record: Record) -> Record:
    """JSON has no infinity, so a loss that overflowed is left out.

    Copies have every field, which msgspec would not write where a loaded one took its default.
    """
    checked = record.validation
    record = replace(record, fidelity=record.fidelity and replace(record.fidelity))
    if checked is None or not np.isfinite([checked.loss, checked.constant_loss]).all():
        return replace(record, validation=None)
    return replace(record, validation=replace(checked))


def output_text(output: Output) -> str:
    """What a model predicts, as text that its table can carry."""
    return msgspec.json.encode(_output_part(output)).decode()


def output_from(text: Any) -> Output | None:
    try:
        return _output(msgspec.json.decode(text, type=document.OutputPart))
    except (TypeError, *_FAULTS):
        return None


def _output_part(output: Output) -> document.OutputPart:
    points = None if output.points is None else document.PointsPart(**vars(output.points))
    part = document.OutputPart(output.link, output.target, None, None, output.threshold, points)
    part.custom_loss, part.hazard = output.custom_loss, output.hazard
    if output.rivals is None:
        part.loss = document.LossPart(output.loss.name, output.loss.parameters)
    if output.classes is not None:
        part.classes = output.classes.tolist()
        part.class_type = cast(
            Any, "text" if output.classes.dtype == object else output.classes.dtype.name
        )
    return part


def _output(part: document.OutputPart) -> Output:
    labels = part.classes or []
    least, most = {
        Link.LOGIT: (2, 2),
        Link.CUMULATIVE: (3, MAX_CLASSES),
        Link.SHARE: (2, MAX_CLASSES),
        Link.SOFTMAX: (3, MAX_CLASSES),
    }.get(part.link, (0, 0))
    suits = least <= len(set(labels)) == len(labels) <= most
    require(suits, f"its classes do not suit the {part.link} link")
    if part.points is not None:
        require(
            part.link in (Link.LOGIT, Link.CUMULATIVE) or part.hazard, "only log-odds can be points"
        )
        is_sane = 1e-9 < abs(part.points.factor) < 1e12 and abs(part.points.offset) < 1e12
        require(is_sane, "its points have no scale")
    points = None if part.points is None else Points(part.points.offset, part.points.factor)
    if not labels:
        loss = usual_loss(part.link) if part.loss is None else _loss(part.loss, part.link)
        return Output(
            loss, part.target, points=points, custom_loss=part.custom_loss, hazard=part.hazard
        )
    is_graded = part.link is Link.CUMULATIVE
    require(is_graded or part.loss is None, "it has classes, but a regression's loss")
    is_text = part.class_type == "text"
    suits = part.class_type is not None and all(isinstance(one, str) == is_text for one in labels)
    require(suits, f"its classes are not of type {part.class_type}")
    with np.errstate(over="ignore"):
        classes = np.array(labels, object if is_text else part.class_type)
    require(classes.tolist() == labels, f"its classes are not of type {part.class_type}")
    loss = usual_loss(part.link, len(labels)) if part.loss is None else _loss(part.loss, part.link)
    require(not is_graded or len(loss.cuts) == len(labels) - 1, "its cuts do not suit its grades")
    return Output(loss, part.target, classes, part.threshold, points, part.custom_loss)


def _loss(part: document.LossPart, link: Link) -> Loss:
    require(part.name in STORED, f"its loss, {part.name!r}, is unknown")
    kind: Any = STORED[part.name]
    names = inspect.signature(kind).parameters.keys()
    suits = all(isinstance(one, list) == (n in _LISTS) for n, one in part.parameters.items())
    suits &= part.parameters.keys() == names
    require(suits, f"its {part.name} loss has the wrong parameters")
    given = {n: tuple(one) if isinstance(one, list) else one for n, one in part.parameters.items()}
    loss = kind(**given)  # which refuses values out of range
    require(loss.link is link, f"its {part.name} loss does not suit the {link} link")
    return loss
