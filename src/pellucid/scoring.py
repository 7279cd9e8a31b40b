"""Reads the rows that a fitted model is given, and warns of values that it cannot vouch for."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pellucid.data import options, survival, targets, values
from pellucid.data.copies import with_counts
from pellucid.data.encoding import column_positions, encode, encode_column
from pellucid.data.frames import Frame, as_frame, as_series
from pellucid.data.schema import Feature, Kind, Schema
from pellucid.data.training import Sample, Training, is_by_column
from pellucid.forms.fitted import (
    COMBINE,
    REFIT,
    TABLE_MODEL,
    Fitted,
    cached_per_model,
    special_values,
)
from pellucid.runtime.arrays import Array, Floats
from pellucid.runtime.errors import DataError, NoRowsError, OutOfRangeWarning, warn
from pellucid.wording.conditions import value_text

_NINES = [sign * (10.0**digits - 1) for digits in range(1, 13) for sign in (1, -1)]
_NEGATIVE_CODES = [-float(code) for code in range(1, 10)]
_CODE_WIDTHS = 3  # of the range, beyond which a row of nines is no chance


@cached_per_model
def input_schema(fitted: Fitted) -> Schema:
    """The model's schema, which here also says which columns no score depends on."""
    schema = fitted.schema
    unused = set(range(len(schema.features))) - fitted.form.used_columns - set(schema.given)
    return replace(schema, unused=frozenset(unused))


@cached_per_model
def outcome_schema(fitted: Fitted) -> Schema:
    """That for rows that come with their targets, which need any strata and entry too."""
    schema = input_schema(fitted)
    return replace(schema, unused=schema.unused - {schema.strata, schema.entry})


def input_columns(
    fitted: Fitted, table: Any, shown: Schema | None = None, needed: Schema | None = None
) -> list[Array]:
    """Every column of the schema, encoded.

    The unused ones are all gaps, unless `shown` is the schema by which to try reading them.
    `needed` is a schema that asks for more columns than the scores do.
    """
    columns = encode(
        shown or needed or input_schema(fitted), table, _unseen_route(fitted), bool(shown)
    )
    for at in _gapless(fitted):
        _warn_of_gaps(fitted, fitted.schema.features[at], columns[at])
    _check_ranges(fitted, columns)
    return columns


def counted_columns(fitted: Fitted, table: Any, also: Collection[int] = ()) -> list[Array]:
    """The same for counting rows in each part, which needs those of a rule of no effect too.

    After the schema's columns come codes for the unread ones, which tell rows from their copies.
    The columns in `also` are read whatever their effect.
    """
    schema, form = outcome_schema(fitted), fitted.form
    unused = schema.unused.difference(also, *(rule.features for rule in form.conjunctions))
    schema = replace(schema, unused=unused)
    columns = encode(schema, table, _unseen_route(fitted), is_marked_whole(fitted))
    frame, unread = as_frame(table), {schema.names[at] for at in unused}
    present = (frame.column(at) for at, name in enumerate(frame.names) if name in unread)
    codes = (pd.factorize(one.astype(str))[0] for one in present)
    return [*columns, *codes, *own_strata(fitted, frame)]


def outcome_columns(fitted: Fitted, table: Any) -> list[Array]:
    """`input_columns` for `given_rows`, of rows that come with their targets."""
    columns = input_columns(fitted, table, needed=outcome_schema(fitted))
    return [*columns, *own_strata(fitted, as_frame(table))]


def own_strata(fitted: Fitted, frame: Frame) -> list[Array]:
    """The table's codes for any strata. The model's would pool matched sets, as it names none."""
    if (at := fitted.schema.strata) is None:
        return []
    column = frame.column(column_positions(outcome_schema(fitted), frame)[at])
    return [values.levels(column, fitted.schema.names[at])[0]]


def given_rows(
    fitted: Fitted, columns: Sequence[Array], y: Any, sample_weight: Any, groups: Any = None
) -> tuple[Training, Array]:
    """The rows that have a weight and an exposure, and which those are. No `y` gives zeros.

    Any columns past the schema's serve to tell copies, and the last to tell strata.
    """
    size, schema, classes = len(columns[0]), fitted.schema, fitted.output.classes
    weight, target = None, np.zeros(size)
    if sample_weight is not None:
        weight = targets.sample_weights(as_series(sample_weight, "sample_weight", size))
    kept = np.ones(size, bool) if weight is None else weight > 0
    timed = survival.timed_target(y, size) if y is not None and fitted.output.hazard else None
    if y is not None:
        labels = timed.event if timed else as_series(y, "y", size)
        targets.refuse_gaps(labels, "The target", among=kept)
        target[kept] = targets.encoded_target(labels[kept], classes)
    if schema.exposure is not None:
        kept = kept & (columns[schema.exposure] > 0)
        if len(impossible := np.flatnonzero(target * ~kept)):
            raise DataError(f"Data row {impossible[0] + 1:,} has a target but an exposure of zero.")
    if not kept.any():
        raise NoRowsError("The table has no rows to count.")
    sample = Sample(
        [one[kept] for one in columns], target[kept], weight if weight is None else weight[kept]
    )
    if timed:
        follow_up = survival.follow_up_of(timed, kept, schema, sample.columns)
        if schema.strata is not None and len(columns) > len(schema.features):
            is_unnamed = follow_up.stratum == schema.features[schema.strata].unseen_code
            stratum = follow_up.stratum + is_unnamed * sample.columns[-1]
            follow_up = replace(follow_up, stratum=stratum)
        sample = replace(sample, follow_up=follow_up)
    if groups is not None:
        groups = targets.group_numbers(as_series(groups, "groups", size)[kept])
    given = Training(
        schema, (), sample, groups, classes=classes, upper_grade=fitted.output.upper_grade
    )
    counts = None if y is None else with_counts(given).sample.counts
    own = replace(sample, columns=sample.columns[: len(schema.features)], counts=counts)
    return replace(given, sample=own), kept


def declared_codes(fitted: Fitted, at: int) -> tuple[float, ...]:
    """A column's special values, or for levels their positions."""
    features, option = fitted.schema.features, fitted.record.parameters.get("special_values")
    if option is None or (given := options.special_values(option, list(features))[at]) is None:
        return ()
    if features[at].kind.has_levels:  # which may have lost a rare level, or all
        listed = pd.Series(list(given) if options.is_list(given) else [given], dtype=object)
        codes = encode_column(features[at], listed)
        return tuple(np.unique(codes[codes < features[at].missing_code]).tolist())
    return tuple(sorted(set(options.encoded_values(features[at], given, "special_values"))))


def is_marked_whole(fitted: Fitted) -> bool:
    """Whether it knows a table again only by all its columns, as a model of format 1 does."""
    marks = fitted.record.fingerprint, *fitted.record.calibrations
    return any(isinstance(mark, str) and not is_by_column(mark) for mark in marks)


@cached_per_model
def _gapless(fitted: Fitted) -> list[int]:
    found = [at for at in sorted(fitted.form.used_columns) if fitted.schema.features[at].gapless]
    if fitted.record.learner != TABLE_MODEL:
        return found
    # An edit or a refit may since have given a typed table's gaps their effect.
    shapes = (term for term in fitted.form.terms if len(term.axes) == 1)
    scored = {
        term.features[0] for term in shapes if term.contribution(fitted.schema.blank_row).any()
    }
    return [at for at in found if at not in scored]


def _unseen_route(fitted: Fitted) -> str:
    record = fitted.record
    if record.learner == TABLE_MODEL and not record.rows:
        return "add nothing to the score, unless the table has a line for them"
    if record.learner == COMBINE or any(one.call.get("type") == REFIT for one in record.edits):
        return "get the effect that the model's table shows for an unseen level"
    return fitted.form.unseen_route


def _warn_of_gaps(fitted: Fitted, feature: Feature, column: Array) -> None:
    is_gap = column == feature.missing_code if feature.kind.has_levels else np.isnan(column)
    if count := np.count_nonzero(is_gap):
        rows = "1 row has a gap" if count == 1 else f"{count:,} rows have gaps"
        words = "for which the table had no line. Fill them, or add a line named missing."
        if fitted.record.learner.startswith("Imported"):
            words = (
                "which the imported model's original would refuse. Here a gap adds nothing to the "
                "score. Fill it as the training rows were filled."
            )
        warn(f"Column {feature.name!r}: {rows}, {words}", OutOfRangeWarning)


class _RangeCheck(NamedTuple):
    """What tells that a value is far outside a column's training range."""

    at: int
    low: float  # between these two, no value needs a closer look
    high: float
    fences: tuple[float, float]
    codes: Floats  # the customary ones that lie apart from the training values
    special: tuple[float, ...]


def _check_ranges(fitted: Fitted, columns: Sequence[Array]) -> None:
    is_one_row = len(columns[0]) == 1
    for check in _range_checks(fitted) if len(columns[0]) else ():
        column = columns[check.at]
        if is_one_row:  # a service's case, in which calls on arrays would be most of the cost
            least = most = column.item()
            if least in check.special:
                continue
        else:
            least, most = np.fmin.reduce(column), np.fmax.reduce(column)
        if least < check.low or most > check.high:
            is_outside = (column < check.low) | (column > check.high)
            for code in check.special:
                is_outside &= column != code
            _warn_of_far_values(fitted.schema.features[check.at], check, column[is_outside])


def _warn_of_far_values(feature: Feature, check: _RangeCheck, values: Floats) -> None:
    is_far = (values < check.fences[0]) | (values > check.fences[1]) | np.isin(values, check.codes)
    if not len(far := values[is_far]):
        return
    distinct, counts = np.unique(far, return_counts=True)
    shown = (distinct[counts.argmax()], *(feature.span or ()))
    example, *ends = (value_text(feature, float(one)) for one in shown)
    rows = "1 row has a value" if len(far) == 1 else f"{len(far):,} rows have values"
    if not ends or shown[1] <= shown[0] <= shown[2]:  # so the fences are a typed table's
        words = f"outside the table's bands, such as {example}. It is scored by the nearest band."
        return warn(f"Column {feature.name!r}: {rows} {words}", OutOfRangeWarning)
    low, high = ends
    warn(
        f"Column {feature.name!r}: {rows} far outside the training range of {low} to {high}, such "
        f"as {example}. It is scored as an ordinary value. If it is a code, declare it in "
        "special_values and fit again.",
        OutOfRangeWarning,
    )


@cached_per_model
def _range_checks(fitted: Fitted) -> list[_RangeCheck]:
    """For the used columns whose range is known. A cycle has no outside."""
    form, features = fitted.form, fitted.schema.features
    cyclic = {basis.axis.feature for term in form.terms for basis in term.bases if basis.cycle}
    known = (at for at, one in enumerate(features) if one.span or one.plausible != (None, None))
    return [
        _range_check(fitted, at) for at in sorted(form.used_columns.intersection(known) - cyclic)
    ]


def _range_check(fitted: Fitted, at: int) -> _RangeCheck:
    feature = fitted.schema.features[at]
    (least, most), (start, stop) = feature.span or (0, 0), feature.plausible
    fences = -math.inf if start is None else start, math.inf if stop is None else stop
    reach, codes = _CODE_WIDTHS * (most - least), []
    if feature.kind is Kind.NUMERIC and feature.span:
        codes = [code for code in _NINES if not least - reach <= code <= most + reach]
        codes += (_NEGATIVE_CODES + _NINES[1::2]) * (least >= 0)
    low = max([fences[0], *(math.nextafter(code, math.inf) for code in codes if code < least)])
    high = min([fences[1], *(math.nextafter(code, -math.inf) for code in codes if code > most)])
    special = tuple({*feature.special, *special_values(fitted.form, at)})
    return _RangeCheck(at, low, high, fences, np.array(codes), special)
