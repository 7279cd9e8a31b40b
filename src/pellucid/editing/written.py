"""Conditions and rules as a person writes them, by column name and in the columns' own units."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

from pellucid.data.options import encoded_values, is_list, position_of
from pellucid.data.schema import Feature, Kind, Schema
from pellucid.forms.condition import Condition, Conjunction
from pellucid.forms.fitted import Fitted
from pellucid.runtime.errors import ParameterError
from pellucid.runtime.limits import MAX_TERM_COLUMNS
from pellucid.scoring import declared_codes

_ENDS = ("at_least", "above", "below", "at_most")


@dataclass(frozen=True)
class Where:
    """A condition on one column.

    Parameters
    ----------
    column : str
    at_least, below : number, date, duration or ordered level, optional
        The ends of an interval: ``at_least <= column < below``.
    above, at_most : optional
        In their place: ``above < column <= at_most``.
    among : value or list, optional
        Values that meet the condition, beside any interval.
    not_among : value or list, optional
        Values that fail it. With no interval, all other values meet it.
    missing : bool, optional
        True lets a gap meet it too. Alone, True means "is missing" and False "is not missing".
    """

    column: str
    _: KW_ONLY
    at_least: Any = None
    above: Any = None
    below: Any = None
    at_most: Any = None
    among: Any = None
    not_among: Any = None
    missing: bool | None = None


@dataclass(frozen=True)
class Rule:
    """Conditions that must all hold, and the class that follows.

    Parameters
    ----------
    conditions : Where or list of Where
        One for each column that the rule tests.
    then : label, optional
        The class that the rule asserts, with a probability of one. By default the rule predicts
        the class shares of its rows.
    """

    conditions: Where | Sequence[Where]
    then: Any = None


Place = str | Where | Sequence[str | Where]


def conjunction_of(rule: Rule, schema: Schema) -> Conjunction:
    given = [rule.conditions] if isinstance(rule.conditions, Where) else rule.conditions
    if not is_list(given) or not given or not all(isinstance(one, Where) for one in given):
        raise ParameterError(f"A rule needs a Where, or a list of them; not {rule.conditions!r}.")
    conjunction = Conjunction(schema, tuple(_condition_of(one, schema) for one in given))
    for at in conjunction.features:
        if conjunction.features.count(at) > 1:
            raise ParameterError(
                f"A rule tests {schema.names[at]!r} twice. Say both in one Where, as in "
                "Where('age', at_least=30, below=45)."
            )
    return conjunction


def _condition_of(where: Where, schema: Schema) -> Condition:
    at = position_of(where.column, schema.names, "Where")
    feature, is_range = schema.features[at], has_ends(where)
    if where.missing not in (None, True, False):
        raise ParameterError(f"missing must be True or False, not {where.missing!r}.")
    among, not_among = (_values(feature, where, name) for name in ("among", "not_among"))
    if both := set(among) & set(not_among):
        raise ParameterError(f"{len(both)} of the values for {feature.name!r} are among and not.")
    is_open = not (is_range or among) and (bool(not_among) or where.missing is False)
    low, high = _ends(feature, where) if is_range else (-math.inf, math.inf) if is_open else (0, 0)
    if feature.kind.has_levels:
        inside = (level for level in range(len(feature.levels)) if low <= level < high)
        levels = tuple(sorted({*inside, *map(int, among)} - {*not_among}))
        condition = Condition(at, levels=levels, missing=bool(where.missing), unseen=is_open)
    else:
        condition = Condition(
            at,
            (low, high) if low < high else None,
            tuple(value for value in not_among if low <= value < high),
            tuple(value for value in among if not low <= value < high),
            missing=bool(where.missing),
        )
    if not condition.can_hold(feature):
        raise ParameterError(f"No value of {feature.name!r} can meet {where!r}.")
    return condition


def has_ends(where: Where) -> bool:
    return any(getattr(where, end) is not None for end in _ENDS)


def _values(feature: Feature, where: Where, name: str) -> list[float]:
    given = getattr(where, name)
    return [] if given is None else sorted(set(encoded_values(feature, given, name)))


def _ends(feature: Feature, where: Where) -> tuple[float, float]:
    if feature.kind is Kind.CATEGORICAL:
        raise ParameterError(
            f"The levels of {feature.name!r} have no order, so it takes among or not_among. "
            "To order them, list them in feature_types."
        )
    lows, highs = (
        _values(feature, where, own)
        + [_next(feature, one) for one in _values(feature, where, past)]
        for own, past in (_ENDS[:2], _ENDS[2:])
    )
    if lows[1:] or highs[1:]:
        raise ParameterError(f"An interval has one value at each end, unlike {where!r}.")
    low, high = max(lows, default=-math.inf), min(highs, default=math.inf)
    if low >= high:
        raise ParameterError(f"The lower end must be less than the upper, in {where!r}.")
    return low, high


def _next(feature: Feature, value: float) -> float:
    """The least value above this one. Times are kept to the microsecond."""
    if feature.kind is Kind.NUMERIC:
        return math.nextafter(value, math.inf)
    return value + 1 if feature.kind.has_levels else (round(value * 1e6) + 1) / 1e6


# A fitted model adds what was declared of its columns: the exposure, and special values.


def conjunction_in(fitted: Fitted, rule: Rule) -> Conjunction:
    conjunction_of(rule, fitted.schema)  # for its checks
    given = [rule.conditions] if isinstance(rule.conditions, Where) else rule.conditions
    return Conjunction(fitted.schema, tuple(_condition_in(fitted, where) for where in given))


def place_in(fitted: Fitted, place: Place) -> tuple[list[str], list[Condition]]:
    """The columns that it names, and its conditions on any of them."""
    parts = [place] if isinstance(place, str | Where) else place
    if not 0 < len(parts) <= MAX_TERM_COLUMNS:
        raise ParameterError("where takes one, two or three columns. For more, use AddRule.")
    names = [one if isinstance(one, str) else one.column for one in parts]
    return names, [_condition_in(fitted, one) for one in parts if isinstance(one, Where)]


def _condition_in(fitted: Fitted, where: Where) -> Condition:
    """A special value is a code and no quantity, so a range reaches it only through `among`."""
    condition = _condition_of(where, fitted.schema)
    at, feature = condition.feature, fitted.schema.features[condition.feature]
    refuse_given(fitted, at)
    if not has_ends(where):
        return condition
    codes = set(declared_codes(fitted, at)) - set(_values(feature, where, "among"))
    if condition.interval is None:
        condition = replace(condition, levels=tuple(sorted(set(condition.levels) - codes)))
        if not condition.can_hold(feature):
            raise ParameterError(f"Only special values meet {where!r}. Name them in among.")
        return condition
    low, high = condition.interval
    inside = {code for code in codes if low <= code < high}
    return replace(condition, excluded=tuple(sorted({*condition.excluded, *inside})))


def refuse_given(fitted: Fitted, at: int) -> None:
    if at in (fitted.schema.strata, fitted.schema.entry):
        raise ParameterError(
            f"{fitted.schema.names[at]!r} says which rows are compared with which, and has no "
            "effect to edit. To give it one, fit it as an ordinary column."
        )
    if at == fitted.schema.offset:
        raise ParameterError(
            f"{fitted.schema.names[at]!r} is the offset, which is added to every score and cannot "
            "be edited or dropped. To leave it out, predict with an offset of zero."
        )
    if at == fitted.schema.exposure:
        raise ParameterError(
            f"{fitted.schema.names[at]!r} is the exposure, which multiplies every prediction and "
            "cannot be edited or dropped. For a rate, predict with an exposure of one."
        )
