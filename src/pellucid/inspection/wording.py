"""Names for terms, and conditions in words. A number is written so that it reads back exactly."""

import itertools

import numpy as np

from pellucid.data.schema import Feature, Kind, Level, Schema, level_text
from pellucid.forms.condition import Condition
from pellucid.forms.fitted import Fitted
from pellucid.forms.terms import Table, Term
from pellucid.runtime.errors import ParameterError, listing, suggestion

_LISTED_LEVELS = 50  # a larger group, if it holds most of the levels, is "any other known level"
_DURATION_UNITS = (("d", 86_400 * 10**6), ("h", 3_600 * 10**6), ("min", 60 * 10**6))


def term_name(schema: Schema, term: Term) -> str:
    return " & ".join(schema.features[feature].name for feature in term.features)


def term_names(fitted: Fitted) -> list[str]:
    return [term_name(fitted.schema, term) for term in fitted.form.terms]


def find_table(fitted: Fitted, name: object) -> Table:
    """The learned term with this name. A pair may be given as two names, in either order."""
    tables = list(fitted.form.tables.values())
    wanted = tuple(map(str, name)) if isinstance(name, tuple | list) else str(name)
    for table in tables:
        columns = [fitted.schema.features[feature].name for feature in table.features]
        if any(wanted in (order, " & ".join(order)) for order in itertools.permutations(columns)):
            return table
    known = [term_name(fitted.schema, table) for table in tables]
    raise ParameterError(f"The model has no learned term {name!r}. {suggestion(name, known)}")


def find_class(fitted: Fitted, label: object) -> int:
    """The position of a class, given as itself or as it is spelled."""
    classes = [] if fitted.output.classes is None else fitted.output.classes.tolist()
    for position, known in enumerate(classes):
        if label in (known, level_text(known)):
            return position
    known_classes = f"The classes are {listing(classes, 10)}." if classes else "It is a regression."
    raise ParameterError(f"The model has no class {label!r}. {known_classes}")


def quoted(level: Level) -> str:
    return f'"{level}"' if isinstance(level, str) else level_text(level)


def value_text(feature: Feature, value: float) -> str:
    """An encoded number, date or duration in the user's units."""
    if feature.kind is Kind.NUMERIC:
        return repr(float(value) + 0.0).removesuffix(".0")
    micros = round(value * 1e6)
    if feature.kind is Kind.DATE:
        text = np.datetime_as_string(np.datetime64(micros, "us"), unit="auto")
        return str(text).replace("T", " ") + (" UTC" if feature.zoned else "")
    unit, size = next((pair for pair in _DURATION_UNITS if micros % pair[1] == 0), ("s", 10**6))
    return f"{repr(micros / size).removesuffix('.0')} {unit}"


def condition_text(schema: Schema, condition: Condition) -> str:
    """For example `30 <= age < 45`, `region in {"east", "west"}` or `income is missing`."""
    feature = schema.features[condition.feature]
    name, parts = feature.name, []
    if condition.interval is not None:
        low, high = (
            value_text(feature, end) if np.isfinite(end) else "" for end in condition.interval
        )
        if high:
            parts.append(f"{low} <= {name} < {high}" if low else f"{name} < {high}")
        else:
            parts.append(f"{name} >= {low}" if low else f"{name} is not missing")
        if condition.excluded:
            parts[0] += f" (except {', '.join(value_text(feature, v) for v in condition.excluded)})"
    parts += [f"{name} = {value_text(feature, value)}" for value in condition.special]
    if _is_the_rest(feature, condition):
        parts.append(f"{name} is any other known level")
    elif condition.levels:
        levels = [quoted(feature.levels[level]) for level in condition.levels]
        parts.append(
            f"{name} in {{{', '.join(levels)}}}" if levels[1:] else f"{name} = {levels[0]}"
        )
    parts += [f"{name} is missing"] * condition.missing
    parts += [f"{name} is an unseen level"] * condition.unseen
    return " or ".join(parts)


def bin_label(schema: Schema, condition: Condition) -> str:
    """A bin in a few words, for places that already name the column."""
    feature = schema.features[condition.feature]
    if condition.interval is not None:
        low, high = (
            value_text(feature, end) if np.isfinite(end) else "" for end in condition.interval
        )
        if high:
            return f"[{low}, {high})" if low else f"< {high}"
        return f">= {low}" if low else "any value"
    if _is_the_rest(feature, condition):
        return f"{len(condition.levels):,} other levels"
    named = [value_text(feature, value) for value in condition.special]
    named += [level_text(feature.levels[level]) for level in condition.levels]
    return ", ".join(named + ["(missing)"] * condition.missing + ["(unseen)"] * condition.unseen)


def _is_the_rest(feature: Feature, condition: Condition) -> bool:
    return len(condition.levels) > max(_LISTED_LEVELS, len(feature.levels) / 2)


def cell_texts(schema: Schema, table: Table) -> list[str]:
    """The condition of each of a table's cells, in the order of its flattened scores."""
    sides = [[condition_text(schema, bin) for bin in axis.conditions()] for axis in table.axes]
    return [" and ".join(cell) for cell in itertools.product(*sides)]
