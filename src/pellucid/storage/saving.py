"""Writes a fitted model as JSON."""

import os
from dataclasses import replace

import msgspec
import numpy as np

from pellucid.forms.axes import Axis, Intervals
from pellucid.forms.fitted import Fitted, Record
from pellucid.forms.output import Output
from pellucid.forms.terms import Offset, Term
from pellucid.runtime.errors import ModelFileError
from pellucid.runtime.limits import MAX_MODEL_BYTES
from pellucid.runtime.writing import replacing
from pellucid.storage import document


def save(fitted: Fitted, path: str | os.PathLike[str]) -> None:
    form = document.AdditivePart(
        fitted.form.intercept.tolist(), [_term(term) for term in fitted.form.terms]
    )
    whole = document.Document(
        document.FORMAT,
        document.VERSION,
        _record(fitted.record),
        fitted.schema,
        _output(fitted.output),
        form,
    )
    content = msgspec.json.encode(whole) + b"\n"
    if len(content) > MAX_MODEL_BYTES:
        raise ModelFileError(
            f"The model is over the limit of {MAX_MODEL_BYTES:,} bytes for a file."
        )
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def _record(record: Record) -> Record:
    """JSON has no infinity. A loss or evidence that overflowed is left out; neither scores."""
    validation = record.validation
    if validation is None or np.isfinite([validation.loss, validation.constant_loss]).all():
        return record
    return replace(record, validation=None)


def _output(output: Output) -> document.OutputPart:
    part = document.OutputPart(output.link, output.target, None, None, output.threshold)
    if output.classes is None:
        return part
    stored = "text" if output.classes.dtype == object else output.classes.dtype.name
    return msgspec.structs.replace(part, classes=output.classes.tolist(), class_type=stored)


def _term(term: Term) -> document.TablePart | document.OffsetPart:
    if isinstance(term, Offset):
        return document.OffsetPart(term.feature)
    part = document.TablePart([_axis(axis) for axis in term.axes], term.scores.ravel().tolist())
    if term.evidence is not None and all(
        np.isfinite(v).all() for v in vars(term.evidence).values()
    ):
        flat = {name: values.ravel().tolist() for name, values in vars(term.evidence).items()}
        part.evidence = document.EvidencePart(**flat)
    return part


def _axis(axis: Axis) -> document.IntervalsPart | document.LevelGroupsPart:
    if isinstance(axis, Intervals):
        return document.IntervalsPart(axis.feature, axis.cuts.tolist(), list(axis.special))
    return document.LevelGroupsPart(axis.feature, axis.group_of_level.tolist())
