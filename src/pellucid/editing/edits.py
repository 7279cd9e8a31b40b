"""The edits that `Model.edit` takes. They are plain values, checked when they are applied.

As JSON each is an object, with its class in "type" and its parameters by name. It may also
have a "note" of its own.
"""

import datetime
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any, get_args

import msgspec
import numpy as np
import pandas as pd

from pellucid.data.options import is_list
from pellucid.data.values import as_level
from pellucid.editing.written import Place, Rule
from pellucid.runtime.errors import ParameterError, suggestion

MAX_EDITS, _MAX_EDITS_BYTES = 10_000, 2**24

TermName = str | Sequence[str]


@dataclass(frozen=True)
class SetEffect:
    """Give a term one effect over a range, or over some levels.

    Parameters
    ----------
    where : Where, name, or a list of two or three
        A name means all of a term. Several mean a pair or triple, and its cells that meet all. A
        range gains the cuts that it needs, and leaves special values alone unless ``among`` names
        them. An edit of one column changes its own term, and not its pairs.
    to : float
        On the scale of `Model.table`: log-odds, the logarithm under a log link, or points.
    toward : label, optional
        With over two classes, the one whose score changes. Or one of several quantiles; else all.
    """

    where: Place
    to: float
    _: KW_ONLY
    toward: Any = None


@dataclass(frozen=True)
class ShiftEffect:
    """Add to a term's effect over a range, or over some levels.

    Parameters
    ----------
    where : Where, name, or a list of two or three
        As for `SetEffect`.
    by : float
        On the scale of `Model.table`.
    toward : label, optional
        With over two classes, the one whose score changes. Or one of several quantiles; else all.
    """

    where: Place
    by: float
    _: KW_ONLY
    toward: Any = None


@dataclass(frozen=True)
class ScaleEffect:
    """Multiply a term's effect over a range, or over some levels.

    Parameters
    ----------
    where : Where, name, or a list of two or three
        As for `SetEffect`.
    by : float
    toward : label, optional
        With over two classes or several quantiles, the one whose score changes. By default all.
    """

    where: Place
    by: float
    _: KW_ONLY
    toward: Any = None


@dataclass(frozen=True)
class MakeMonotone:
    """Make the effect of `column` only rise (`direction` 1) or only fall (-1), and keep it so.

    Gaps and special values keep their effects, and the term keeps its training mean. Bins that go
    the wrong way are pooled, by isotonic regression. A line or curve that does so first becomes
    steps. The column's pairs are mended too, if they need it.
    """

    column: str
    direction: int


@dataclass(frozen=True)
class MergeBins:
    """Make one bin of a range, or of some levels, with the effect that keeps their mean prediction.

    `where` is as for `SetEffect`.
    """

    where: Place


@dataclass(frozen=True)
class DropTerm:
    """Remove every term that uses the column `term`, or else the one other term of that name.

    Parameters
    ----------
    term : name, or a list of two or three
    intercept_shift : list of float, optional
        What the intercept gains, for each score; nothing else is then adjusted. By default, an
        estimate of what keeps the mean prediction.
    """

    term: TermName
    _: KW_ONLY
    intercept_shift: Sequence[float] | None = None


@dataclass(frozen=True)
class PurifyPairs:
    """Move what each pair says of one column alone into that column's shape. No score changes.

    A triple first hands its pairs what they can hold.
    """


@dataclass(frozen=True)
class AddRule:
    """Add a rule to a model of rules or, as a term, to an additive model.

    Parameters
    ----------
    rule : Rule
        In a model of rules, it needs `then` or else a `probability`.
    before : int, optional
        The number of the rule that will follow it. By default, the default.
    probability : float, optional
        Of the rule's `then` class, in place of one; without `then`, of the positive class.
    effect : float, optional
        In an additive model, what meeting the rule adds.
    toward : label, optional
        With over two classes, the one whose score gets the `effect`.
    """

    rule: Rule
    _: KW_ONLY
    before: int | None = None
    probability: float | None = None
    effect: float | None = None
    toward: Any = None


@dataclass(frozen=True)
class ChangeRule:
    """Change the rule that is printed with this number. What is not given stays.

    Parameters
    ----------
    number : int
    rule : Rule, optional
        Its new conditions, and class. ``Rule([], then=...)`` changes only the class.
    probability : float, optional
        Of the rule's `then` class or, without one, in place of the probability that is printed.
    effect, toward : optional
        As for `AddRule`.
    """

    number: int
    rule: Rule | None = None
    _: KW_ONLY
    probability: float | None = None
    effect: float | None = None
    toward: Any = None


@dataclass(frozen=True)
class DropRule:
    """Remove the rule that is printed with this `number`."""

    number: int


@dataclass(frozen=True)
class MoveRule:
    """Put the rule that is printed with this `number` just in front of the rule `before`."""

    number: int
    _: KW_ONLY
    before: int


@dataclass(frozen=True)
class CollapseNode:
    """Make a leaf of a single tree's branch that is printed with this `number`. The root is 0."""

    number: int


@dataclass(frozen=True)
class SetThreshold:
    """Move the line between two classes. No score changes.

    Parameters
    ----------
    probability : float, optional
        The positive class is predicted above it.
    points : int, optional
        In its place, a scorecard's cut-off: the good class is predicted from these points up.
    """

    probability: float | None = None
    _: KW_ONLY
    points: int | None = None


@dataclass(frozen=True)
class SetReason:
    """Give a column, a group of columns or a bin the code and text by which its reason goes.

    All that share a code make one reason, whose push is the sum of theirs. No score changes.

    Parameters
    ----------
    where : name, Where, or a list of them
        A name means all of a column. A `Where` means those of its values, and goes before the
        column's own code and before an earlier `Where`.
    code : str, int or None
        None takes away the code that exactly these columns or values were given.
    text : str, default ""
        The wording for a notice. A code has only one.
    """

    where: Place
    code: str | int | None
    text: str = ""


EffectEdit = SetEffect | ShiftEffect | ScaleEffect
RuleEdit = AddRule | ChangeRule | DropRule | MoveRule
TermEdit = EffectEdit | MakeMonotone | MergeBins | DropTerm | PurifyPairs
Edit = TermEdit | RuleEdit | CollapseNode | SetThreshold | SetReason

_CLASSES = {kind.__name__: kind for kind in get_args(Edit)}


def as_json(edit: object) -> Any:
    """What is not an edit is passed on, for `from_json` to judge."""
    return {"type": type(edit).__name__, **_plain(edit)} if isinstance(edit, Edit) else _plain(edit)


def _plain(value: Any) -> Any:
    if is_dataclass(value) and not isinstance(value, type):
        optional = {one.name for one in fields(value) if one.default is None}
        given = vars(value).items()
        return {name: _plain(one) for name, one in given if one is not None or name not in optional}
    if isinstance(value, Mapping):
        return {name: _plain(one) for name, one in value.items()}
    if is_list(value):
        return [_plain(one) for one in value]
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return str(pd.Timedelta(value))
    if isinstance(value, np.datetime64):
        return as_level(pd.Timestamp(value))
    if isinstance(value, float):
        return float(value)
    return None if value is None else as_level(value)


def from_json(given: Any) -> Edit:
    if isinstance(given, list):
        raise ParameterError("It is a list. Give the edits one by one, as in edit(*edits).")
    if not isinstance(given, dict) or not isinstance(name := given.get("type"), str):
        raise ParameterError(
            """It must be like DropTerm("age") or, as JSON, {"type": "DropTerm", "term": "age"}."""
        )
    if name not in _CLASSES:
        raise ParameterError(f"There is no edit {name!r}. {suggestion(name, _CLASSES)}")
    arguments = {key: one for key, one in given.items() if key != "type"}
    try:
        edit: Edit = msgspec.convert(arguments, _CLASSES[name])
    except (msgspec.ValidationError, OverflowError) as error:
        raise ParameterError(f"{name} cannot take this: {error}.") from None
    _refuse_unknown_fields(arguments, edit)
    return edit


def _refuse_unknown_fields(given: Any, made: Any) -> None:
    """msgspec passes over them, and a misspelled end would widen a range without a word."""
    if is_dataclass(made):
        known = [field.name for field in fields(made)]
        for name, value in given.items():
            if name not in known:
                advice = suggestion(name, known) if known else "It has none."
                raise ParameterError(f"{type(made).__name__} has no parameter {name!r}. {advice}")
            _refuse_unknown_fields(value, getattr(made, name))
    elif isinstance(made, list | tuple):
        for value, part in zip(given, made, strict=True):
            _refuse_unknown_fields(value, part)


def read_edits(path: Path) -> list[Any]:
    with path.expanduser().open("rb") as file:
        content = file.read(_MAX_EDITS_BYTES + 1)
    if len(content) > _MAX_EDITS_BYTES:
        raise ParameterError(f"{path} is over the limit of {_MAX_EDITS_BYTES:,} bytes for edits.")
    try:
        json.loads(content, object_pairs_hook=_refuse_repeats)
        return msgspec.json.decode(content.removeprefix(b"\xef\xbb\xbf"), type=list[Any])
    except (ValueError, RecursionError) as error:
        raise ParameterError(f"{path} should be a JSON list of edits: {error}.") from None


def _refuse_repeats(members: list[tuple[str, Any]]) -> None:
    """Parsers keep the last, and so would drop half of what was written."""
    for name, count in Counter(name for name, _ in members).items():
        if count > 1:
            raise ValueError(f"an object has {name!r} twice")
