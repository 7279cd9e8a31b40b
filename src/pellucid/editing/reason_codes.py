"""Gives columns and their values the codes by which reasons go, and reads a table of such codes."""

import os
from dataclasses import fields, replace
from typing import Any

import pandas as pd

from pellucid.data.frames import as_frame
from pellucid.data.options import position_of
from pellucid.editing.edits import MAX_EDITS, SetReason
from pellucid.editing.written import Where, place_in, refuse_given
from pellucid.forms.fitted import Fitted, refuse_quantiles
from pellucid.forms.reason_codes import CodedValues, ReasonCode
from pellucid.forms.rules import Rules
from pellucid.inspection.reason_codes import place_text
from pellucid.runtime.errors import ParameterError, listing, suggestion

_NEEDED = ("column", "code", "text")
_TESTS = [one.name for one in fields(Where) if one.name != "column"]
_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def set_reason(fitted: Fitted, edit: SetReason) -> tuple[Fitted, str]:
    refuse_quantiles(fitted.output, "A reason")
    if isinstance(fitted.form, Rules):
        raise ParameterError(
            "In a model of rules, the reason is the rule that fired. Codes are for additive models "
            "and trees."
        )
    code, places = str(edit.code), _places(fitted, edit)
    kept = [one for one in fitted.record.reason_codes if (one.column, one.values) not in places]
    if edit.code is None and places and not edit.text:
        return _with_only(fitted, kept, len(places))
    if edit.code is None or not (places and code.strip() and edit.text.strip()):
        raise ParameterError("SetReason needs a column, a code and a text, and none may be blank.")
    for one in kept:
        if one.code == code and one.text != edit.text:
            raise ParameterError(
                f"The code {code!r} already reads {one.text!r}, for "
                f"{place_text(fitted.schema, one)}. Use that text, or name both in one SetReason."
            )
    added = [ReasonCode(code, edit.text, *place) for place in places]
    record = replace(fitted.record, reason_codes=(*kept, *added))
    named = "; ".join(place_text(fitted.schema, one) for one in added)
    return replace(fitted, record=record), f'Set reason {code}, "{edit.text}", for {named}.'


def _with_only(fitted: Fitted, kept: list[ReasonCode], named: int) -> tuple[Fitted, str]:
    codes, schema = fitted.record.reason_codes, fitted.schema
    if len(gone := [one for one in codes if one not in kept]) < named:
        coded = listing(place_text(schema, one) for one in codes) or "none"
        raise ParameterError(f"Not all of these have a code to remove. Those that do are {coded}.")
    words = "; ".join(f"{one.code} from {place_text(schema, one)}" for one in gone)
    record = replace(fitted.record, reason_codes=tuple(kept))
    return replace(fitted, record=record), f"Removed reason {words}."


def _places(fitted: Fitted, edit: SetReason) -> list[tuple[str, CodedValues | None]]:
    places = []
    for given in [edit.where] if isinstance(edit.where, str | Where) else edit.where:
        [name], conditions = place_in(fitted, given)
        refuse_given(fitted, at := position_of(name, fitted.schema.names, "SetReason"))
        values = CodedValues.of(fitted.schema.features[at], conditions[0]) if conditions else None
        places.append((name, values))
    return list(dict.fromkeys(places))


def read_reason_codes(table: Any) -> list[SetReason]:
    """Turn a table of reason codes into edits, for ``model.edit(*edits)``.

    Parameters
    ----------
    table : path or table
        A line for each column or bin, with its ``column``, ``code`` and ``text``. A bin also fills
        some of `Where`'s parameters, such as ``at_least`` and ``below``, or one value in ``among``.
        Lines with the same code make one reason.
    """
    if isinstance(table, str | os.PathLike):
        from pellucid.io.reader import read_table  # scoring need not wait for the readers

        as_text = dict.fromkeys(read_table(table).columns, "categorical")
        table = read_table(table, types=as_text, missing=[])
    frame = as_frame(table)
    names = ["_".join(name.lower().split()) for name in frame.names]  # as from "At least"
    _check_table(names, frame.rows)
    columns = [frame.column(at).tolist() for at in range(len(names))]
    edits = []
    for number, cells in enumerate(zip(*columns, strict=True), 1):
        line = {name: one for name, one in zip(names, cells, strict=True) if _is_filled(one)}
        if blank := [name for name in _NEEDED if name not in line]:
            raise ParameterError(f"Line {number} of the reason codes has no {blank[0]}.")
        column, code, text = (str(line.pop(name)) for name in _NEEDED)
        if "missing" in line:
            line["missing"] = _FLAGS.get(str(line["missing"]).lower(), line["missing"])
        edits.append(SetReason(Where(column, **line) if line else column, code, text))
    return edits


def _is_filled(cell: Any) -> bool:
    return isinstance(cell, list | tuple) or not (pd.isna(cell) or cell == "")


def _check_table(names: list[str], rows: int) -> None:
    """A misspelled end would widen a range without a word, so no other column is passed over."""
    for name in names:
        if name not in (known := [*_NEEDED, *_TESTS]):
            raise ParameterError(f"Reason codes have no {name!r}. {suggestion(name, known)}")
        if names.count(name) > 1:
            raise ParameterError(f"The table of reason codes has {name!r} twice.")
    if absent := [name for name in _NEEDED if name not in names]:
        raise ParameterError(f"The table of reason codes lacks {listing(absent)}.")
    if not 0 < rows <= MAX_EDITS:
        raise ParameterError(f"Give from 1 to {MAX_EDITS:,} reason codes, not {rows:,}.")
