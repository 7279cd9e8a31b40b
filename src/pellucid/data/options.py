"""Resolves the options that are given column by column."""

from collections.abc import Mapping, Sized
from typing import Any

import numpy as np
import pandas as pd

from pellucid.data.encoding import encode_column
from pellucid.data.schema import Feature, Kind, level_text
from pellucid.data.training import Hints
from pellucid.runtime.errors import DataError, ParameterError, suggestion
from pellucid.runtime.limits import MAX_BINS, MAX_SPECIAL_VALUES


def is_list(value: Any) -> bool:
    return pd.api.types.is_list_like(value) and not isinstance(value, Mapping)


def _is_ordered(value: Any) -> bool:
    return is_list(value) and isinstance(value, Sized) and not isinstance(value, set | frozenset)


def position_of(name: Any, names: list[str], option: str) -> int:
    """Where the column that an option names stands. A whole number counts from zero."""
    if np.ndim(name):
        raise ParameterError(f"{option} takes a column's name, not its values.")
    if str(name) in names:
        return names.index(str(name))
    if isinstance(name, int | np.integer) and 0 <= name < len(names):
        return int(name)
    raise ParameterError(
        f"{option} names {name!r}, which is not a column. {suggestion(name, names)}"
    )


def positions_of(given: Any, names: list[str], option: str) -> list[int]:
    """Of a list of columns, one column or None; each once, in the table's order."""
    listed = given if is_list(given) else [given] * (given is not None)
    return sorted({position_of(name, names, option) for name in listed})


def by_column(option: Any, title: str, names: list[str]) -> list[Any]:
    """An entry for each column, from a dict by name or a list in column order."""
    if isinstance(option, pd.Series):  # whose index says which column each entry is for
        option = option.to_dict()
    if _is_ordered(option) and len(option) == len(names):
        return list(option)
    if option is not None and not isinstance(option, Mapping):
        raise ParameterError(
            f"{title} must be a dict by column name, or a list of {len(names)} entries, one for "
            f"each column; not {option!r}."
        )
    entries = {position_of(name, names, title): entry for name, entry in (option or {}).items()}
    return [entries.get(position) for position in range(len(names))]


def declared_types(option: Any, names: list[str]) -> list[Any]:
    declared = by_column(option, "feature_types", names)
    for name, entry in zip(names, declared, strict=True):
        if not (entry is None or isinstance(entry, str) or _is_ordered(entry)):
            raise ParameterError(
                f"feature_types for {name!r} must be a kind, a list of ordered levels or a list "
                f"of cuts; not {entry!r}."
            )
    return declared


def special_values(option: Any, features: list[Feature]) -> list[Any]:
    """Each column's special values. One flat list serves all numeric columns."""
    is_named = isinstance(option, pd.Series) and option.index.inferred_type == "string"
    is_flat = is_list(option) and not any(entry is None or is_list(entry) for entry in option)
    if is_flat and not is_named:
        return [option if feature.kind is Kind.NUMERIC else None for feature in features]
    return by_column(option, "special_values", [feature.name for feature in features])


def resolve_hints(feature: Feature, declared: Any, special: Any, direction: Any) -> Hints:
    """Check one column's options, and put their values in the column's encoded units."""
    if is_auto := isinstance(direction, str) and direction == "auto":
        direction = 1
    if is_list(direction) or direction not in (None, -1, 0, 1):
        raise ParameterError(
            f"monotone_constraints for {feature.name!r} must be 1 (rising), -1 (falling), "
            f"'auto' or 0, not {direction!r}."
        )
    if direction and feature.kind is Kind.CATEGORICAL:
        raise ParameterError(
            f"Column {feature.name!r} cannot be monotone, because its levels have no order. "
            "List them in order in feature_types."
        )
    cuts = None
    if is_list(declared) and not feature.kind.has_levels:
        cuts = encoded_values(feature, declared, "feature_types")
        if (np.diff(cuts) <= 0).any():
            raise ParameterError(f"The cuts for {feature.name!r} must rise strictly.")
    codes = () if special is None else encoded_values(feature, special, "special_values")
    if len(codes) > MAX_SPECIAL_VALUES:
        raise ParameterError(f"A column is limited to {MAX_SPECIAL_VALUES} special values.")
    return Hints(
        cuts,
        tuple(sorted(set(codes))),
        int(direction or 0),
        declared is not None or bool(direction),
        is_list(declared),
        is_auto,
    )


def encoded_values(feature: Feature, given: Any, title: str) -> tuple[float, ...]:
    listed = list(given) if is_list(given) else [given]
    if len(listed) >= MAX_BINS:
        raise ParameterError(f"{title} for {feature.name!r} is limited to {MAX_BINS - 1:,} values.")
    try:
        encoded = encode_column(feature, pd.Series(listed, dtype=object))
    except DataError as error:
        raise ParameterError(f"{title} does not suit the column. {error}") from None
    valid = encoded < feature.missing_code if feature.kind.has_levels else np.isfinite(encoded)
    if not valid.all():
        wanted, advice = "finite", ""
        if feature.kind.has_levels:
            known = map(level_text, feature.levels)
            wanted, advice = "levels of that column", suggestion(listed[valid.argmin()], known)
        message = f"{title} for {feature.name!r} must be {wanted}, not {listed!r}. {advice}"
        raise ParameterError(message.rstrip())
    return tuple(encoded.tolist())
