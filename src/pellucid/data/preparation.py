"""Turns the arguments of `fit` into `Training`. Every estimator starts here."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pellucid.data import options, targets, values
from pellucid.data.encoding import check_exposure, encode, position_of
from pellucid.data.frames import Frame, as_frame, as_series
from pellucid.data.hints import Hints
from pellucid.data.inference import infer_feature
from pellucid.data.schema import Schema
from pellucid.data.training import Sample, Training
from pellucid.runtime.arrays import Array, Floats
from pellucid.runtime.errors import DataError, ParameterError


@dataclass(frozen=True)
class Declarations:
    """The estimator's parameters that describe the data, as the user gave them."""

    classify: bool
    feature_types: Any = None
    special_values: Any = None
    monotone_constraints: Any = None
    class_weight: Any = None
    exposure: Any = None


def prepare(
    X: Any, y: Any, sample_weight: Any, groups: Any, eval_set: Any, declared: Declarations
) -> Training:
    """Check and encode everything, before any learning starts."""
    frame = _checked(as_frame(X))
    frame.refuse_repeated(frame.names)
    exposure = None
    if declared.exposure is not None:
        exposure = position_of(declared.exposure, frame.names, "exposure")
    frame, labels, weight, kept = _present_rows(frame, y, sample_weight, declared.exposure)
    schema, columns, hints = _describe(frame, declared, exposure)
    name = str(labels.name) if isinstance(labels.name, str) and labels.name else None
    classes = targets.find_classes(labels) if declared.classify else None
    target = targets.encoded_target(labels, classes)
    class_weight = None
    if classes is not None:
        class_weight = targets.class_weights(declared.class_weight, classes, target, weight)
    if groups is not None:
        groups = targets.group_numbers(as_series(groups, "groups", len(kept))[kept])
    return Training(
        schema,
        hints,
        Sample(columns, target, weight, class_weight),
        groups,
        None if eval_set is None else _evaluation(eval_set, schema, classes, class_weight),
        name,
        classes,
    )


def _checked(frame: Frame) -> Frame:
    if not frame.rows:
        raise DataError("The table has no rows.")
    if not frame.names:
        raise DataError(
            f"X has 0 feature(s) (shape=({frame.rows}, 0)) while a minimum of 1 is required."
        )
    return frame


def _present_rows(
    frame: Frame, y: Any, sample_weight: Any, exposure: Any
) -> tuple[Frame, pd.Series, Floats | None, Array]:
    """Leave out rows with no weight or no exposure, so that they shape nothing, not even bins."""
    if y is None:
        raise DataError("fit requires y to be passed, but the target y is None.")
    labels, weight = as_series(y, "y", frame.rows), None
    kept = np.ones(frame.rows, bool)
    if sample_weight is not None:
        weight = targets.sample_weights(as_series(sample_weight, "sample_weight", frame.rows))
        kept &= weight > 0
    targets.refuse_gaps(labels, "The target", among=kept)
    if exposure is not None:
        kept &= _exposed(frame, position_of(exposure, frame.names, "exposure"), labels, kept)
    if kept.all():
        return frame, labels, weight, kept
    rest = Frame(frame.names, int(kept.sum()), lambda at: frame.column(at)[kept], frame.named)
    return _checked(rest), labels[kept], None if weight is None else weight[kept], kept


def _exposed(frame: Frame, position: int, y: pd.Series, kept: Array) -> Array:
    name = frame.names[position]
    exposure = np.where(kept, values.numbers(frame.column(position), name), 1.0)
    check_exposure(name, exposure)
    if len(impossible := np.flatnonzero((exposure == 0) & (y != 0).to_numpy(bool, na_value=False))):
        raise DataError(
            f"Data row {impossible[0] + 1:,} has a target but an exposure ({name!r}) of zero."
        )
    return exposure > 0


def _describe(
    frame: Frame, declared: Declarations, exposure: int | None
) -> tuple[Schema, list[Array], tuple[Hints, ...]]:
    names = frame.names
    types = options.declared_types(declared.feature_types, names)
    directions = options.by_column(declared.monotone_constraints, "monotone_constraints", names)
    if exposure is not None:
        if directions[exposure] or types[exposure] not in (None, "numeric"):
            raise ParameterError(f"The exposure {names[exposure]!r} takes no other option.")
        types[exposure] = "numeric"
    inferred = [infer_feature(name, frame.column(at), types[at]) for at, name in enumerate(names)]
    features, columns = [one[0] for one in inferred], [one[1] for one in inferred]
    special = options.special_values(declared.special_values, features)
    hints = tuple(map(options.resolve_hints, features, types, special, directions))
    return Schema(tuple(features), frame.named, exposure), columns, hints


def _evaluation(
    eval_set: Any, schema: Schema, classes: Array | None, class_weight: Floats | None
) -> Sample:
    if isinstance(eval_set, list) and len(eval_set) == 1:  # as other boosting libraries take it
        eval_set = eval_set[0]
    if not isinstance(eval_set, tuple | list) or len(eval_set) not in (2, 3):
        raise ParameterError("eval_set must be one (X, y) or (X, y, sample_weight).")
    X, y, weight = (*eval_set, None)[:3]
    try:
        frame = _checked(as_frame(X))
        exposure = schema.exposure
        by_name = exposure is not None and schema.names[exposure] in frame.names
        key = schema.names[exposure] if exposure is not None and by_name else exposure
        frame, labels, weight, _ = _present_rows(frame, y, weight, key)
        return Sample(
            encode(schema, frame, "are scored as they will be at prediction"),
            targets.encoded_target(labels, classes),
            weight,
            class_weight,
        )
    except DataError as error:
        raise DataError(f"In eval_set: {error}") from None
