"""Turns the arguments of `fit` into `Training`. Every estimator starts here."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pellucid.data import options, survival, targets, values
from pellucid.data.encoding import check_exposure, check_offset, encode, level_codes
from pellucid.data.frames import Frame, as_frame, as_series
from pellucid.data.options import position_of
from pellucid.data.schema import Feature, Kind, Level, Schema, level_text
from pellucid.data.training import Hints, Sample, Training
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.errors import (
    DataError,
    NoRowsError,
    ParameterError,
    listing,
    suggestion,
    warn,
)
from pellucid.runtime.limits import MAX_BINS

Present = tuple[Frame, pd.Series, Floats | None, Array]  # X, y, weights, and which rows those are

NO_TARGET = "fit requires y to be passed, but the target y is None."

_FEW_NUMBERS = 10  # a target with no more whole numbers than this is taken for classes

_OTHER_NAMES = {"nominal": "categorical", "continuous": "numeric"}  # as interpret has them
_MANY_LEVELS = 50
_DATE, _NUMERAL = re.compile(r"\d{4}-\d\d-\d\d"), re.compile(r"\s*[-+.,\d]")  # as they start
_PLAIN_NUMBER = re.compile(r"\s*(-?(0|[1-9][0-9]*)(\.[0-9]+)?)?\s*")  # or a blank


@dataclass(frozen=True)
class Declarations:
    """The estimator's parameters that describe the data, as the user gave them."""

    classify: bool
    feature_types: Any = None
    special_values: Any = None
    monotone_constraints: Any = None
    class_weight: Any = None
    exposure: Any = None
    positive_class: Any = None
    interactions: Any = None
    required_columns: Any = None
    offset: Any = None
    strata: Any = None
    entry: Any = None
    grades: Any = None
    graded: bool = False  # whether the classes have an order
    timed: bool = False  # whether y is times and events


@dataclass(frozen=True, eq=False)
class DeclaredColumns:
    """The declarations that need only the columns' names to be checked."""

    declared: Declarations
    named: bool
    exposure: int | None
    offset: int | None
    types: list[Any]
    directions: list[Any]
    strata: int | None = None
    entry: int | None = None

    @classmethod
    def of(cls, frame: Frame, declared: Declarations) -> "DeclaredColumns":
        names = frame.names
        if not names:
            raise DataError(
                f"X has 0 feature(s) (shape=({frame.rows}, 0)) while a minimum of 1 is required."
            )
        frame.refuse_repeated(names)
        types = options.declared_types(declared.feature_types, names)
        directions = options.by_column(declared.monotone_constraints, "monotone_constraints", names)

        def given(role: str, name: Any) -> int | None:
            if name is None:
                return None
            at = position_of(name, names, role)
            if directions[at] or types[at] not in (None, "numeric"):
                raise ParameterError(f"The {role} {names[at]!r} takes no other option.")
            types[at] = "numeric"
            return at

        exposure, offset = given("exposure", declared.exposure), given("offset", declared.offset)
        strata, entry = (_role(declared, one, names, directions) for one in ("strata", "entry"))
        if offset is not None and offset in (exposure, strata, entry):
            raise ParameterError(f"The offset {names[offset]!r} can have no other role.")
        if strata is not None:
            types[strata] = "categorical"
        return cls(declared, frame.named, exposure, offset, types, directions, strata, entry)

    def described(self, features: list[Feature]) -> tuple[Schema, tuple[Hints, ...]]:
        special = options.special_values(self.declared.special_values, features)
        hints = tuple(map(options.resolve_hints, features, self.types, special, self.directions))
        pairs = self.declared.interactions if options.is_list(self.declared.interactions) else ()
        paired = {str(name) for pair in pairs if options.is_list(pair) for name in pair}
        names = [one.name for one in features]
        required = options.positions_of(self.declared.required_columns, names, "required_columns")
        hints = tuple(
            replace(own, is_declared=True) if names[at] in paired or at in required else own
            for at, own in enumerate(hints)
        )
        schema = Schema(tuple(features), self.named, self.exposure, offset=self.offset)
        return replace(schema, strata=self.strata, entry=self.entry), hints


def _role(declared: Declarations, role: str, names: list[str], directions: list[Any]) -> int | None:
    """The position of the column of strata or of entry."""
    if (name := getattr(declared, role)) is None:
        return None
    if not declared.timed:
        raise ParameterError(f"{role} is for the time to an event, so it needs objective='cox'.")
    if options.is_list(name):
        raise ParameterError(f"{role} names one column. Join several into one first.")
    if directions[at := position_of(name, names, role)]:
        raise ParameterError(f"The column of {role}, {names[at]!r}, has no effect to constrain.")
    return at


def prepare(
    X: Any, y: Any, sample_weight: Any, groups: Any, eval_set: Any, declared: Declarations
) -> Training:
    """Check and encode everything, before any learning starts."""
    frame = _checked(as_frame(X))
    known = DeclaredColumns.of(frame, declared)
    timed = survival.timed_target(y, frame.rows) if declared.timed else None
    y = timed.event if timed else y
    frame, labels, weight, kept = present_rows(
        frame, y, sample_weight, declared.exposure, declared.offset
    )
    series = map(frame.column, range(len(frame.names)))
    inferred = list(map(infer_feature, frame.names, series, known.types))
    schema, hints = known.described([feature for feature, _ in inferred])
    classes = None
    if declared.classify:
        classes = targets.find_classes(labels)
        if declared.graded:
            classes = targets.in_order(classes, labels.dtype, declared.grades)
        else:
            classes = targets.positive_last(classes, labels.dtype, declared.positive_class)
    target = targets.encoded_target(labels, classes)
    class_weight = None
    if classes is not None:
        class_weight = targets.class_weights(declared.class_weight, classes, target, weight)
    if groups is not None:
        groups = targets.group_numbers(as_series(groups, "groups", len(kept))[kept])
    sample = Sample([column for _, column in inferred], target, weight, class_weight)
    if timed:
        follow_up = survival.follow_up_of(timed, kept, schema, sample.columns)
        survival.refuse_target_among(schema, sample.columns, timed, follow_up)
        survival.check_rivals(follow_up)
        sample, labels = replace(sample, follow_up=follow_up), timed.time
        groups = survival.matched_sets(follow_up) if groups is None else groups
    held = None if eval_set is None else _evaluation(eval_set, schema, classes, sample)
    training = Training(schema, hints, sample, groups, held, target_name(labels), classes)
    if declared.graded and target.max() > 1:  # two grades are simply two classes
        return replace(training, upper_grade=targets.middle_grade(target, weight))
    return training


def target_name(y: pd.Series) -> str | None:
    return str(y.name) if isinstance(y.name, str) and y.name else None


def present_rows(
    frame: Frame, y: Any, sample_weight: Any, exposure: Any, offset: Any = None
) -> Present:
    """Leave out rows with no weight or no exposure, so that they shape nothing, not even bins."""
    labels, weight, kept = _weighted_rows(y, sample_weight, frame.rows)
    if exposure is not None:
        kept &= _exposed(frame, position_of(exposure, frame.names, "exposure"), labels, kept)
    if offset is not None:
        name = frame.names[at := position_of(offset, frame.names, "offset")]
        check_offset(name, np.where(kept, values.numbers(frame.column(at), name), 0.0))
    if kept.all():
        return frame, labels, weight, kept
    rest = Frame(frame.names, int(kept.sum()), lambda at: frame.column(at)[kept], frame.named)
    return _checked(rest), labels[kept], None if weight is None else weight[kept], kept


def counted_rows(X: Any, y: Any, sample_weight: Any, exposure: Any, is_timed: bool) -> Integers:
    """The positions of the rows that `prepare` keeps."""
    frame = as_frame(X)
    labels = survival.timed_target(y, frame.rows).event if is_timed else y
    return np.flatnonzero(present_rows(frame, labels, sample_weight, exposure)[-1])


def _weighted_rows(y: Any, sample_weight: Any, rows: int) -> tuple[pd.Series, Floats | None, Array]:
    """The targets, the weights, and which rows have a weight."""
    if y is None:
        raise DataError(NO_TARGET)
    if survival.has_two_columns(y):
        raise DataError(
            "y should be a 1d array, one value a row, but has two columns. If they are a time and "
            "an event, use objective='cox', as in EBMRegressor(objective='cox')."
        )
    labels, weight = as_series(y, "y", rows), None
    kept = np.ones(rows, bool)
    if sample_weight is not None:
        weight = targets.sample_weights(as_series(sample_weight, "sample_weight", rows))
        kept &= weight > 0
    targets.refuse_gaps(labels, "The target", among=kept)
    return labels, weight, kept


def _exposed(frame: Frame, position: int, y: pd.Series, kept: Array) -> Array:
    name = frame.names[position]
    exposure = np.where(kept, values.numbers(frame.column(position), name), 1.0)
    check_exposure(name, exposure)
    if len(impossible := np.flatnonzero((exposure == 0) & (y != 0).to_numpy(bool, na_value=False))):
        raise DataError(
            f"Data row {impossible[0] + 1:,} has a target but an exposure ({name!r}) of zero."
        )
    return exposure > 0


def _checked(frame: Frame) -> Frame:
    if not frame.rows:
        raise NoRowsError("The table has no rows.")
    return frame


def _evaluation(eval_set: Any, schema: Schema, classes: Array | None, own: Sample) -> Sample:
    try:
        sample = evaluation_sample(evaluation_parts(eval_set), schema, classes, bool(own.follow_up))
    except DataError as error:
        raise DataError(f"In eval_set: {error}") from None
    return replace(sample, class_weight=own.class_weight)


def evaluation_parts(eval_set: Any) -> tuple[Any, Any, Any]:
    """Its X, y and weights."""
    if isinstance(eval_set, list) and len(eval_set) == 1:  # as other boosting libraries take it
        eval_set = eval_set[0]
    if not isinstance(eval_set, tuple | list) or len(eval_set) not in (2, 3):
        raise ParameterError("eval_set must be one (X, y) or (X, y, sample_weight).")
    X, y, weight = (*eval_set, None)[:3]
    return X, y, weight


def evaluation_sample(
    given: tuple[Any, Any, Any], schema: Schema, classes: Array | None, is_timed: bool = False
) -> Sample:
    X, y, weight = given
    frame, exposure = _checked(as_frame(X)), schema.exposure
    by_name = exposure is not None and schema.names[exposure] in frame.names
    key = schema.names[exposure] if exposure is not None and by_name else exposure
    timed = survival.timed_target(y, frame.rows) if is_timed else None
    frame, labels, weight, kept = present_rows(frame, timed.event if timed else y, weight, key)
    columns = encode(schema, frame, "are scored as they will be at prediction")
    follow_up = timed and survival.follow_up_of(timed, kept, schema, columns)
    return Sample(columns, targets.encoded_target(labels, classes), weight, follow_up=follow_up)


def prepare_unlabelled(X: Any, sample_weight: Any, groups: Any, declared: Declarations) -> Training:
    """A transformer's table, whose target may be absent, with a target of zeros."""
    frame = as_frame(X)
    return prepare(frame, np.zeros(frame.rows), sample_weight, groups, None, declared)


def labelled(training: Training, y: Any, sample_weight: Any, classify: bool | None) -> Training:
    """Add the target to an unlabelled table. With None, its values tell whether it is classes."""
    rows = len(training.sample.y if sample_weight is None else np.asarray(sample_weight))
    labels, _, kept = _weighted_rows(y, sample_weight, rows)
    labels = labels[kept]
    if classify is None:
        classify = _holds_classes(labels)
    classes = targets.find_classes(labels) if classify else None
    sample = replace(training.sample, y=targets.encoded_target(labels, classes))
    return replace(training, sample=sample, target=target_name(labels), classes=classes)


def _holds_classes(y: pd.Series) -> bool:
    if values.stored_kind(y, "y") is not Kind.NUMERIC:
        return True
    distinct = np.unique(targets.finite_numbers(y, "The target"))
    return 1 < len(distinct) <= _FEW_NUMBERS and not (distinct % 1).any()


def infer_feature(name: str, series: pd.Series, declared: Any) -> tuple[Feature, Array]:
    """The column's feature and its encoding.

    `declared` is None, a kind, or a list: ordered levels for a column of levels, else cuts.
    """
    kind, order = reading_of(name, series, declared)
    if kind.has_levels:
        found, distinct = values.levels(series, name)
        if declared is None and holds_amounts(distinct, rows_of_text(series)):
            return infer_feature(name, series, Kind.NUMERIC.value)
        feature = level_feature(name, kind, order, distinct, declared)
        return feature, level_codes(feature, found, distinct)
    if kind is Kind.NUMERIC:
        column = values.numbers(series, name)
        _warn_of_huge_integers(name, series, column)
        return Feature(name, kind), column
    column, zoned = values.seconds(series, name, kind)
    return Feature(name, kind, zoned=bool(zoned)), column


def rows_of_text(series: pd.Series) -> int:
    """Of a column of levels; none if its type says that they are meant as categories."""
    return 0 if isinstance(series.dtype, pd.CategoricalDtype) else len(series)


def holds_amounts(distinct: list[Level], text_rows: int) -> bool:
    """As text, which one blank cell makes of them. Codes would repeat, or have no decimals."""
    if not text_rows or len(distinct) <= max(_MANY_LEVELS, text_rows / 2):
        return False
    texts = [str(level) for level in distinct]
    return all(map(_PLAIN_NUMBER.fullmatch, texts)) and any("." in text for text in texts)


def reading_of(name: str, series: pd.Series, declared: Any) -> tuple[Kind, list[Level] | None]:
    """The column's kind, and its levels if they do not depend on its values."""
    kind = values.stored_kind(series, name) or Kind.NUMERIC
    if isinstance(declared, str):
        kind = _declared_kind(name, declared)
    elif declared is not None and _lists_levels(kind, declared):
        return Kind.ORDINAL, [values.as_level(level) for level in declared]
    if kind is Kind.ORDINAL and isinstance(series.dtype, pd.CategoricalDtype):
        return kind, [values.as_level(level) for level in series.dtype.categories]
    return kind, [False, True] if kind is Kind.BOOLEAN else None


def _declared_kind(name: str, declared: str) -> Kind:
    try:
        return Kind(declared)
    except ValueError:
        raise ParameterError(
            f"feature_types gives {name!r} the unknown kind {declared!r}. "
            + suggestion(_OTHER_NAMES.get(declared, declared), [kind.value for kind in Kind])
        ) from None


def _lists_levels(stored: Kind, declared: Any) -> bool:
    has_text = any(isinstance(item, str) for item in declared)
    return stored.has_levels or (stored is Kind.NUMERIC and has_text)


def level_feature(
    name: str, kind: Kind, order: list[Level] | None, distinct: list[Level], declared: Any
) -> Feature:
    """The feature of a column that has these `distinct` values."""
    if order is None:
        order = sorted(distinct, key=lambda level: (isinstance(level, str), level))
    feature = Feature(name, kind, tuple({level_text(level): level for level in order}.values()))
    if kind is Kind.ORDINAL and len(feature.levels) > MAX_BINS:
        raise DataError(
            f"Column {name!r} has over {MAX_BINS:,} ordered levels, which is the limit."
        )
    codes = level_codes(feature, np.arange(len(distinct)), distinct)
    if len(unlisted := (codes == feature.unseen_code).nonzero()[0]):
        raise DataError(
            f"Column {name!r} has {listing(distinct[at] for at in unlisted)}, but feature_types "
            f"allows only {listing(feature.levels)}."
        )
    if declared is None and len(distinct) > _MANY_LEVELS:
        _warn_of_odd_levels(name, distinct)
    return feature


def _warn_of_odd_levels(name: str, distinct: list[Level]) -> None:
    text = [level for level in distinct[:10_000] if isinstance(level, str)]
    dates = list(filter(_DATE.match, text))
    readable = set(dates or filter(_spells_a_quantity, filter(_NUMERAL.match, text)))
    words = [level for level in text if level not in readable]
    if len(words) < len(text) / 10:
        what = "dates" if dates else "numbers"
        but = f", apart from {listing(words)}" if words else ""
        warn(
            f"Column {name!r} is text that spells {what}{but}, and is used as "
            f"{len(distinct):,} unordered levels. Convert it, or give its kind in feature_types."
        )


def _spells_a_quantity(text: str) -> bool:
    digits = text.strip().lstrip("+-")
    is_code = digits[:1] == "0" and digits[1:2].isdigit()
    return not is_code and digits.replace(",", "").replace(".", "", 1).isdigit()


def _warn_of_huge_integers(name: str, series: pd.Series, column: Floats) -> None:
    if series.dtype.kind not in "iuO" or np.abs(column).max(initial=0) <= 2**53:
        return
    is_huge = (np.isfinite(column) & (np.abs(column) > 2**53)).any()
    if is_huge and pd.api.types.infer_dtype(series) != "floating":
        warn(
            f"Column {name!r} has whole numbers beyond 2^53, where neighbours become the same "
            "float. If they are codes, declare the column categorical in feature_types."
        )
