"""Checks and encodes what comes with the rows: labels, numeric targets, weights and groups."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pellucid.data import values
from pellucid.data.schema import Kind, level_text
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.errors import DataError, NoRowsError, ParameterError, listing
from pellucid.runtime.limits import MAX_CLASS_WEIGHT, MAX_CLASSES, MAX_TARGET, MAX_WEIGHT

_FEW_CLASSES = 30  # beyond this, labels that look like measurements are refused
USE_A_REGRESSOR = "To predict a quantity, use a regressor (--task regression)."


def refuse_gaps(series: pd.Series, role: str, among: Array | bool = True) -> None:
    gaps = np.flatnonzero(np.asarray(series.array.isna()) & among)
    if len(gaps):
        raise DataError(
            f"{role} is missing (NaN) in {len(gaps):,} of {len(series):,} rows, first in data row "
            f"{gaps[0] + 1:,}. Drop those rows or fill them in."
        )


def looks_like_classes(y: pd.Series) -> bool:
    """Text, booleans, or no more than two numbers."""
    kind = values.stored_kind(y, "y") or Kind.NUMERIC
    return kind.has_levels or (kind is Kind.NUMERIC and y.nunique() <= 2)


def find_classes(y: pd.Series, rows: int | None = None) -> Array:
    """The sorted labels, in the user's own type. Give `rows` if `y` has each label only once."""
    is_text = isinstance(y.dtype, pd.StringDtype) and not y.hasnans
    if is_text or (isinstance(y.dtype, np.dtype) and y.dtype.kind in "biu"):
        classes = np.sort(np.asarray(y.array.unique()))  # far quicker than inferring their type
        kind = values.stored_kind(y, "y")
    else:
        classes, kind = _inferred_classes(y)
    if kind is Kind.NUMERIC:
        _refuse_quantities(classes, rows or len(y))
    if len(classes) < 2:
        raise DataError(
            f"The target has only one class, {classes.tolist()[0]!r}. A classifier needs rows of "
            "at least two."
        )
    if len(classes) > MAX_CLASSES:
        advice = f" {USE_A_REGRESSOR}" if kind is Kind.NUMERIC else ""
        raise DataError(
            f"The target has {len(classes):,} classes; the limit is {MAX_CLASSES}.{advice}"
        )
    return classes


def _inferred_classes(y: pd.Series) -> tuple[Array, Kind | None]:
    distinct = pd.Series(y.unique().tolist(), dtype=object).infer_objects()
    kind = values.stored_kind(distinct, "y")
    if kind is Kind.NUMERIC:
        stored = getattr(y.dtype, "numpy_dtype", y.dtype)
        is_kept = stored.kind in "iuf" and stored.itemsize <= 8
        return np.sort(distinct.to_numpy(stored if is_kept else None)), kind
    if kind is Kind.BOOLEAN or all(isinstance(label, str) for label in distinct):
        return np.sort(distinct.to_numpy()), kind
    raise DataError(
        "Unknown label type: labels must be all text, all whole numbers or all booleans, "
        f"but the target has {listing(distinct)}."
    )


def positive_last(classes: Array, dtype: Any, positive: Any) -> Array:
    """Of two sorted classes, put last the one that is named, or else the later in their order."""
    labels = classes.tolist()
    if len(labels) > 2 and positive is not None:
        raise ParameterError(f"positive_class needs two classes, but there are {len(labels)}.")
    if positive is not None:
        return classes if _class_position(labels, positive, "positive_class") else classes[::-1]
    if len(labels) == 2 and isinstance(dtype, pd.CategoricalDtype) and dtype.ordered:
        return classes[np.argsort(dtype.categories.get_indexer(labels))]
    return classes


def in_order(classes: Array, dtype: Any, grades: Any) -> Array:
    """The sorted classes from the lowest grade to the highest. Absent grades are left out."""
    if grades is None and isinstance(dtype, pd.CategoricalDtype) and dtype.ordered:
        grades = dtype.categories
    if grades is None and not isinstance(classes.tolist()[0], str):
        return classes
    if grades is None:
        raise DataError(
            f"objective='ordinal' needs the order of the grades {listing(classes.tolist())}, and "
            "text has none. List them from the lowest, as in grades=['low', 'middle', 'high'] or "
            "--set grades=low,middle,high, or make y an ordered category."
        )
    if isinstance(grades, str):  # as typed on the command line
        grades = [one.strip() for one in grades.split(",")]
    if not pd.api.types.is_list_like(grades, allow_sets=False) or isinstance(grades, Mapping):
        raise ParameterError(f"grades must list the labels from the lowest, not be {grades!r}.")
    listed = [level_text(values.as_level(one)) for one in grades]
    if len(set(listed)) < len(listed):
        raise ParameterError(f"grades must list each label once, but has {listing(listed)}.")
    texts = [level_text(values.as_level(one)) for one in classes.tolist()]
    if unlisted := [one for one in texts if one not in listed]:
        raise DataError(f"The target has {listing(unlisted)}, which grades does not list.")
    return classes[np.argsort([listed.index(one) for one in texts])]


def middle_grade(y: Floats, weight: Floats | None) -> int:
    """The position of the grade from which on the rows are nearest to half of the weight."""
    below = np.bincount(y.astype(np.intp), weight).cumsum()
    return int(np.abs(below[:-1] - below[-1] / 2).argmin()) + 1


def _class_position(labels: list[Any], label: Any, option: str) -> int:
    """A label may also be given as it is spelled, as on the command line."""
    position = {key: at for at, one in enumerate(labels) for key in (one, level_text(one))}
    if not isinstance(label, Hashable) or label not in position:
        raise ParameterError(f"{option} names {label!r}; the classes are {listing(labels)}.")
    return position[label]


def _refuse_quantities(classes: Array, rows: int) -> None:
    whole = classes.dtype.kind != "O" and np.isfinite(classes).all() and not (classes % 1).any()
    numbered = whole and np.ptp(classes) < 2 * len(classes) <= rows
    if not whole or (len(classes) > _FEW_CLASSES and not numbered):
        raise DataError(
            f"Unknown label type: the target looks continuous, with {len(classes):,} distinct "
            f"numbers such as {listing(classes[-3:].tolist())}. {USE_A_REGRESSOR} If these are "
            "classes, pass them as text."
        )


def encoded_target(y: pd.Series, classes: Array | None) -> Floats:
    if classes is None:
        numbers = finite_numbers(y, "The target")
        check_size(numbers, "The target", 0, MAX_TARGET)
        return numbers
    return _class_positions(y, classes)


def _class_positions(y: pd.Series, classes: Array) -> Floats:
    """Each label's position in `classes`."""
    found, distinct = y.array.factorize()
    position = {label: at for at, label in enumerate(classes.tolist())}
    if unknown := [label for label in distinct.tolist() if label not in position]:
        raise DataError(
            f"The target has labels that training lacks: {listing(map(values.as_level, unknown))}. "
            f"The classes are {listing(classes.tolist())}."
        )
    return np.array([position[label] for label in distinct.tolist()], np.float64).take(found)


def finite_numbers(series: pd.Series, role: str) -> Floats:
    refuse_gaps(series, role)
    try:
        numbers = values.numbers(series, role)
    except DataError:
        examples = listing(values.levels(series, role)[1], most=3)
        advice = " To predict labels, use a classifier." if role == "The target" else ""
        raise DataError(
            f"{role} must be numbers, but has values like {examples}.{advice}"
        ) from None
    if not np.isfinite(numbers).all():
        raise DataError(f"{role} contains NaN or infinity. Drop those rows or correct them.")
    return numbers


def check_size(numbers: Floats, role: str, least: float, most: float) -> None:
    """Refuse numbers of a scale at which a fit's sums would overflow or vanish."""
    largest = np.abs(numbers).max(initial=0)
    if largest and not least <= largest <= most:
        raise DataError(
            f"{role} is limited to a largest size from {least:g} to {most:g}, but has "
            f"{largest:g}. Give it in other units."
        )


def sample_weights(series: pd.Series) -> Floats:
    weight = finite_numbers(series, "sample_weight")
    if (weight < 0).any():
        raise DataError(f"sample_weight cannot be negative, but has {weight.min():g}.")
    check_size(weight, "sample_weight", 1 / MAX_WEIGHT, MAX_WEIGHT)
    if not weight.any():
        raise NoRowsError("Every sample weight is zero, which leaves no rows.")
    return weight


def class_weights(option: Any, classes: Array, y: Floats, weight: Floats | None) -> Floats | None:
    """A weight for each class, from "balanced" or a mapping of labels."""
    if option is None:
        return None
    if isinstance(option, str) and option == "balanced":
        totals = np.bincount(y.astype(np.intp), weight)
        return totals.mean() / totals
    if not isinstance(option, Mapping):
        raise ParameterError(f"class_weight must be 'balanced' or a dict, not {option!r}.")
    weights = np.ones(len(classes))
    for label, value in option.items():
        position = _class_position(classes.tolist(), label, "class_weight")
        least, most = 1 / MAX_CLASS_WEIGHT, MAX_CLASS_WEIGHT
        if not isinstance(value, int | float | np.number) or not least <= float(value) <= most:
            raise ParameterError(
                f"class_weight for {label!r} must be above zero ({least:g} to {most:g}), "
                f"not {value!r}."
            )
        weights[position] = value
    return weights


def group_numbers(series: pd.Series) -> Integers:
    refuse_gaps(series, "groups")
    numbers, distinct = pd.factorize(series)
    if len(distinct) < 2:
        raise DataError("groups has a single group, so no rows could be held out.")
    return numbers
