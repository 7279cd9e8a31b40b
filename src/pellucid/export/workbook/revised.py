"""Reads our workbook back. It is laid out again from its model file, and compared cell by cell.

A changed score is an edit. Any other change to what scores is refused, and none is passed over.
"""

import datetime
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from xlsxwriter.utility import xl_rowcol_to_cell

from pellucid.editing.history import recorded
from pellucid.editing.monotone import check_constraints
from pellucid.editing.rescoring import as_scores, rescored
from pellucid.export.workbook.book import scoring_sheets
from pellucid.export.workbook.bounds import ScoreCells
from pellucid.export.workbook.sheets import DESCRIPTIVE, Sheet, SheetCell, address
from pellucid.export.workbook.source import SOURCE, read_source
from pellucid.forms.fitted import Fitted, additive_form
from pellucid.forms.terms import constants
from pellucid.runtime.arrays import Floats
from pellucid.runtime.errors import DataError, listing
from pellucid.wording.names import factor_title, term_name

_SAME = 1e-13  # a spreadsheet may save only 15 digits
_DAY_ZERO = datetime.datetime(1899, 12, 30)

Rows = Sequence[Sequence[Any]]


def revised(read: Callable[[str], Rows], name: str) -> Fitted:
    """`read` gives a sheet's cells, and `name` is the file's."""
    read = cache(read)
    fitted, shown = read_source(read(SOURCE))
    sheets, places = scoring_sheets(shown)
    scores = {one.at(cell) for one in places for cell in np.ndindex(one.values.shape)}
    for sheet in sheets:
        _check_unchanged(sheet, read(sheet.name), scores, places[0].sheet)
    found = [_numbers(fitted, one, read(one.sheet)) for one in places]
    current = {
        one.at(cell): float(number)
        for one, numbers in zip(places, found, strict=True)
        for cell, number in np.ndenumerate(numbers)
    }
    for sheet in sheets:
        _check_copies(sheet, read(sheet.name), current)
    steps = [_steps(fitted, one.values, now) for one, now in zip(places, found, strict=True)]
    return _moved(fitted, steps, name)


def _cell(rows: Rows, row: int, column: int) -> Any:
    return rows[row][column] if row < len(rows) and column < len(rows[row]) else ""


def _place(sheet: str, row: int, column: int) -> str:
    return f"cell {xl_rowcol_to_cell(row, column)} of the sheet {sheet!r}"


def _check_unchanged(sheet: Sheet, rows: Rows, scores: set[str], main: str) -> None:
    """Columns to the right of ours are free for notes."""
    width = max(map(len, sheet.lines))
    for row in range(max(len(rows), len(sheet.lines))):
        line = sheet.lines[row] if row < len(sheet.lines) else [SheetCell(None)] * width
        for column, cell in enumerate(line):
            found = _cell(rows, row, column)
            if cell.formula or cell.style in DESCRIPTIVE or _is_same(cell.value, found):
                continue
            if address(sheet.name, row, column) not in scores:
                was = "empty" if _is_same(cell.value, "") else repr(str(cell.value))
                raise DataError(
                    f"{_place(sheet.name, row, column)} was {was}, and is now {found!r}. Only the "
                    f"bold numbers on the sheet {main!r} and in any grids can be changed, and "
                    "lines must stay where they are. To change bands, edit the model's table()."
                )


def _check_copies(sheet: Sheet, rows: Rows, current: dict[str, float]) -> None:
    """A formula that copies a score may be out of date, but must not have been typed over."""
    for row, line in enumerate(sheet.lines):
        for column, cell in enumerate(line):
            found = _cell(rows, row, column)
            if cell.formula is None:
                continue
            if not any(_is_same(one, found) for one in (None, cell.value, current[cell.formula])):
                raise DataError(
                    f"{_place(sheet.name, row, column)} is {found!r}, but should only copy "
                    f"{cell.formula.replace('$', '')}. Change the number there."
                )


def _is_same(written: Any, found: Any) -> bool:
    if isinstance(written, str):
        return isinstance(found, str) and _plain(written) == _plain(found)
    if written is None or not math.isfinite(written):
        return bool(found == "")
    if isinstance(found, datetime.date):
        moment = datetime.datetime.fromisoformat(found.isoformat())
        return bool(abs((moment - _DAY_ZERO).total_seconds() - written * 86_400) < 1)
    return isinstance(found, int | float) and math.isclose(written, found, rel_tol=_SAME)


def _plain(text: str) -> str:
    """Programs differ in how they keep spaces and control characters."""
    return re.sub(r"(_x[0-9A-Fa-f]{4})+_|[\s\x00-\x1f]", "", text)


def _numbers(fitted: Fitted, place: ScoreCells, rows: Rows) -> Floats:
    output, found = fitted.output, np.empty(place.values.shape)
    for cell, written in np.ndenumerate(place.values):
        row, column = int(place.rows[cell]), int(place.columns[cell])
        number = _cell(rows, row, column)
        if _is_same(written, number):
            number, fault = written, ""
        elif isinstance(number, bool) or not isinstance(number, int | float):
            fault = "a number"
        elif output.points is not None:
            fault = "whole points" * bool(number % 1)
        else:
            fault = "a number above zero" * (output.link.multiplies and number <= 0)
        if fault:
            raise DataError(
                f"{_place(place.sheet, row, column)} should hold {fault}, not {number!r}."
            )
        found[cell] = number
    return found


def _steps(fitted: Fitted, written: Floats, found: Floats) -> Floats:
    """How far each score has moved."""
    with np.errstate(all="ignore"):
        steps = np.log(found / written) if factor_title(fitted.output) else found - written
    return np.where(found == written, 0.0, steps)


def _moved(fitted: Fitted, steps: list[Floats], name: str) -> Fitted:
    if not (count := int(sum(map(np.count_nonzero, steps)))):
        return fitted
    form, terms = additive_form(fitted, "terms"), {}
    for (at, term), step in zip(form.learned_terms.items(), steps[1:], strict=True):
        if step.any():
            coefficients = np.array(term.coefficients)
            (constants(coefficients, len(term.bases)) if term.bases else coefficients)[...] += step
            terms[at] = rescored(fitted, term, coefficients)
    intercept = as_scores(fitted, form.intercept + steps[0][0])
    after = replace(fitted, form=replace(form.with_terms(terms), intercept=intercept))
    check_constraints(fitted, after)
    names = [term_name(fitted.schema, term) for term in terms.values()]
    where = listing(["(base)"] * bool(steps[0].any()) + names)
    words = f"Changed {count:,} number{'s' * (count > 1)} in the workbook {name}, in {where}."
    return recorded(fitted, after, words, {"type": "table_model", "workbook": name}, "")
