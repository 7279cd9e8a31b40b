"""Makes a model of a rating table or scorecard: ours, or one that somebody typed."""

import math
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, Literal

import pandas as pd

from pellucid.data.schema import Feature, Kind, Schema, level_text
from pellucid.editing.rescoring import LARGEST, MOST_POINTS
from pellucid.forms.additive import Additive
from pellucid.forms.fitted import TABLE_MODEL, Fitted, Record
from pellucid.forms.output import Output
from pellucid.forms.terms import offsets_of
from pellucid.io.layout import CellGrid
from pellucid.io.options import ReadOptions
from pellucid.io.reader import naming, read_table
from pellucid.io.source import WORKBOOKS, damage_reported, opened
from pellucid.model import Model
from pellucid.runtime.errors import DataError, ParameterError, listing, suggestion
from pellucid.runtime.limits import MAX_COLUMNS
from pellucid.storage.file import output_from
from pellucid.workflows.tariffs import terms
from pellucid.workflows.tariffs.lines import Line, Lines, frame_grid, read_lines, text_grid
from pellucid.workflows.tariffs.meaning import Meaning
from pellucid.workflows.tariffs.terms import Notation


def table_model(
    table: pd.DataFrame | str | os.PathLike[str],
    *,
    objective: str | None = None,
    tweedie_power: float | None = None,
    quantile: float | None = None,
    exposure: str | None = None,
    offset: str | None = None,
    target: str | None = None,
    classes: Sequence[Any] | None = None,
    points: float | None = None,
    odds: float | None = None,
    pdo: float | None = None,
    good: Any = None,
    closed: Literal["left", "right"] | None = None,
    feature_types: Mapping[str, str] | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
) -> Model:
    """Make a model of a rating table or scorecard, which then scores exactly as the table says.

    Parameters
    ----------
    table : DataFrame or path
        A line for each factor and band, with a ``relativity``, an ``effect`` or ``points``. It may
        be typed, or come from `Model.table`. A workbook from `Model.to_excel` is read with any
        changed numbers, and takes no other argument.
    objective : str, optional
        The loss by which a quantity is evaluated and refitted. By default that of the model whose
        frame this is, or "poisson" for typed relativities. Other tables need this or `classes`.
    tweedie_power, quantile : float, optional
        For those objectives; 1.5 and 0.5 by default.
    exposure, offset : str, optional
        The column by which the rate is multiplied, and one that is added to the score.
    target : str, optional
        The name of what is predicted.
    classes : list, optional
        The labels. Of two, effects speak of the table's ``class``, or else of the second.
        A typed scorecard has 0 and 1 by default.
    points, odds, pdo : float, optional
        A scorecard's scale, as in `Model.scorecard`. Only a frame from `Model.table` knows its own.
    good : label, optional
        The class that more points speak for. By default the table's ``points_for``, or as in
        `Model.scorecard`.
    closed : {"left", "right"}, optional
        For bands that share an end, as 0-10 and 10-20 do: "left" puts 10 in the upper band, and
        "right" in the lower. Without it they are refused.
    feature_types : dict, optional
        Kinds by column name. "categorical" makes 18-24 a level, and "numeric" makes 1, 2, 3 bands.
    sheet, decimal, separator, encoding : str, optional
        As for `read_table`.

    Returns
    -------
    Model
        From a table, it has no counts until `Model.counted_on` or `Model.refit` gives it some.

    Raises
    ------
    DataError
        If bands overlap or leave a hole, or a line could be read in two ways.

    Notes
    -----
    A typed table's header names a ``factor``, a ``band``, and one of the three kinds of number.
    Usual synonyms, such as ``variable`` and ``level``, also serve. Each factor is named as its
    column, on its first line or on all. The base is a line called "base rate", "base points" or
    "intercept".

    Write dates as 2024-01-31. Put double quotes around a level that holds a comma, or is named
    "other" or "missing". A lone code such as -7 or 999, beside ranges, is a special value. Without
    a line "other", a value beyond the outer bands gets the nearest band, and a gap or level without
    a line adds nothing. Scoring warns of each.

    A frame from `Model.table` may have both ``effect`` and ``relativity``. Change one and delete
    the other. Unlike a workbook, it keeps no constraints or reason codes. In a workbook you may
    change the bold numbers, write notes to the right, and add sheets. A changed band or formula is
    refused.
    """
    given = {name: one for name, one in locals().items() if name != "table" and one is not None}
    if closed not in (None, "left", "right"):
        raise ParameterError(f"closed must be 'left' or 'right', not {closed!r}.")
    options = ReadOptions(
        feature_types or {}, decimal=decimal, separator=separator, encoding=encoding, sheet=sheet
    )
    if isinstance(table, pd.DataFrame):
        return Model(_from_frame(table, options, given))
    if not isinstance(table, str | os.PathLike):
        raise ParameterError(
            f"table must be a pandas frame or a path, not a {type(table).__name__}."
        )
    with naming(table):
        return Model(_from_file(Path(table).expanduser(), options, given))


def _from_frame(frame: pd.DataFrame, options: ReadOptions, given: dict[str, Any]) -> Fitted:
    lines = read_lines(frame_grid(frame, options.decimal or "."), ",", options)
    return _fitted(lines, options, given, output_from(frame.attrs.get("output")))


def _from_file(path: Path, options: ReadOptions, given: dict[str, Any]) -> Fitted:
    with opened(path, options, False) as (stream, found):
        if found == "text":
            return _fitted(read_lines(*text_grid(stream, options), options), options, given)
        if found in WORKBOOKS:
            return _from_workbook(stream, found, path.name, options, given)
    return _from_frame(read_table(path), options, given)


def _from_workbook(
    stream: IO[bytes], found: str, name: str, options: ReadOptions, given: dict[str, Any]
) -> Fitted:
    from pellucid.export.workbook.book import USAGE  # these are slow to import
    from pellucid.export.workbook.revised import revised
    from pellucid.export.workbook.source import SOURCE
    from pellucid.io.workbook import read_workbook, sheet_reader

    sheets, read = sheet_reader(stream, found)
    if SOURCE in sheets and options.sheet is None:
        if given:
            raise ParameterError(f"This workbook holds its model, so it takes no {listing(given)}.")
        return revised(read, name)
    with damage_reported(found):
        grid = CellGrid.numbered(read_workbook(stream, found, options), "row")
    if (lines := read_lines(grid, ",", options)).is_ours and USAGE in sheets:
        raise DataError(
            "one sheet of our workbook is not the whole model. Read the workbook with no sheet "
            f"named. If it lacks the hidden sheet {SOURCE!r}, write it again with to_excel."
        )
    return _fitted(lines, options, given)


def _fitted(
    table: Lines, options: ReadOptions, given: dict[str, Any], known: Output | None = None
) -> Fitted:
    output = Meaning(table, given, known).output()
    labels = [""] if output.labels is None else list(map(level_text, output.labels.tolist()))
    kinds = {name: Kind(kind) for name, kind in options.types.items()}
    is_sure = options.decimal is not None or table.mark == ","
    notation = Notation(kinds, table.mark, is_sure, given.get("closed"), labels)
    by_term, roles = _by_term(table, given, output)
    base = by_term.pop("", None)
    intercept = terms.scores_of(base and terms.by_output(base, notation), notation)
    drafts = [terms.draft(name, lines, notation) for name, lines in by_term.items()]
    schema = _schema(terms.features(drafts, notation), roles, kinds)
    made, bandings = [], defaultdict(list)
    for draft in drafts:
        term, own = terms.term_of(draft, schema, notation)
        made.append(term)
        for one in own:
            bandings[one.axis.feature].append(one)
    features = tuple(terms.described(one, bandings[at]) for at, one in enumerate(schema.features))
    bridged = [features[at].name for at, own in bandings.items() if any(b.is_bridged for b in own)]
    form = Additive(intercept, (*made, *offsets_of(schema)))
    return Fitted(replace(schema, features=features), form, output, _record(features, bridged))


def _by_term(
    table: Lines, given: dict[str, Any], output: Output
) -> tuple[dict[str, list[Line]], dict[str, str]]:
    """The base's lines are under no name. Also the columns of any exposure and offset."""
    found = defaultdict(list)
    roles: dict[str, str] = {role: given[role] for role in ("offset", "exposure") if role in given}
    for line in table.lines:
        if abs(line.score) > (LARGEST if output.points is None else MOST_POINTS):
            raise DataError(f"{line.place}: {line.score:g} is too large for a model.")
        role = {f"adds log({line.term})": "exposure", f"adds {line.term}": "offset"}.get(line.band)
        if role is None:
            found[line.term].append(line)
        elif roles.setdefault(role, line.term) != line.term or not math.isnan(line.score):
            raise DataError(f"{line.place}: a model has one {role}, whose line takes no number.")
    if "" not in found and table.unit != "points":
        raise DataError("there is no base. Add a line 'base rate' or 'intercept', with its number.")
    if "exposure" in roles and not output.link.multiplies:
        raise ParameterError("An exposure needs an objective with a log link, such as 'poisson'.")
    if "offset" in roles and (
        output.points or (output.labels is not None and output.link.has_classes)
    ):
        raise ParameterError("A scorecard, or a model of over two classes, takes no offset.")
    return found, roles


def _schema(features: list[Feature], roles: dict[str, str], kinds: Mapping[str, Kind]) -> Schema:
    features = features + [Feature(str(name), Kind.NUMERIC) for name in roles.values()]
    names = [feature.name for feature in features]
    for name in kinds.keys() - names:
        raise ParameterError(f"The table has no factor {name!r}. {suggestion(name, names)}")
    if len(set(names)) < len(names):
        raise ParameterError(f"{listing(roles.values())} cannot also be a factor.")
    if not 0 < len(names) <= MAX_COLUMNS:
        raise DataError(f"the table has {len(names):,} factors, and needs 1 to {MAX_COLUMNS:,}.")
    places = {role: names.index(str(name)) for role, name in roles.items()}
    return Schema(tuple(features), exposure=places.get("exposure"), offset=places.get("offset"))


def _record(features: Sequence[Feature], bridged: list[str]) -> Record:
    codes = {
        one.name: list(one.special) for one in features if one.special and one.kind is Kind.NUMERIC
    }
    note = (
        f"Each band of {listing(bridged)} runs up to the start of the next, as 24.5 is in 18-24 "
        "when 25-34 follows."
    )
    return Record(
        TABLE_MODEL, 0, {"special_values": codes} if codes else {}, notes=(note,) * bool(bridged)
    )
