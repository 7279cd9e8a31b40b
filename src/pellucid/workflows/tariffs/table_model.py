"""Makes a model of a rating table or scorecard: ours, or one that somebody typed."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from pellucid.data.schema import Feature, Kind, Level, Schema, level_text
from pellucid.data.targets import find_classes
from pellucid.editing.rescoring import LARGEST, MOST_POINTS
from pellucid.editing.scorecard import points_scale
from pellucid.forms.additive import Additive
from pellucid.forms.fitted import TABLE_MODEL, Fitted, Record
from pellucid.forms.output import Output
from pellucid.forms.terms import Offset, Term
from pellucid.io.layout import CellGrid
from pellucid.io.options import ReadOptions
from pellucid.io.reader import naming, read_table
from pellucid.io.source import damage_reported, opened
from pellucid.losses.base import Loss
from pellucid.losses.links import Link
from pellucid.losses.registry import OBJECTIVES, loss_in, usual_loss
from pellucid.losses.robust import Quantiles
from pellucid.model import Model
from pellucid.runtime.errors import DataError, ParameterError, listing, suggestion
from pellucid.runtime.limits import MAX_COLUMNS
from pellucid.storage.file import output_from
from pellucid.wording.names import class_position
from pellucid.workflows.tariffs import terms
from pellucid.workflows.tariffs.lines import Line, Lines, frame_grid, read_lines, text_grid
from pellucid.workflows.tariffs.terms import Reading

_OPPOSITES: dict[str, list[Level]] = {"True": [False, True], "1": [0, 1], "yes": ["no", "yes"]}


def table_model(
    table: pd.DataFrame | str | os.PathLike[str],
    *,
    objective: str | None = None,
    tweedie_power: float | None = None,
    quantile: float | None = None,
    exposure: str | None = None,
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
        frame this is, or "poisson" for relativities. Typed effects need this or `classes`.
    tweedie_power, quantile : float, optional
        For those objectives; 1.5 and 0.5 by default.
    exposure : str, optional
        The column by which the rate is multiplied.
    target : str, optional
        The name of what is predicted.
    classes : list, optional
        The labels. Of two, effects speak of the table's ``class``, or else of the second.
        A typed scorecard has 0 and 1 by default.
    points, odds, pdo : float, optional
        A scorecard's scale, as in `Model.scorecard`. Only a frame from `Model.table` knows its own.
    good : label, optional
        The class that more points speak for. By default the table's ``points_for``, or the first.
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
        if found in ("xlsx", "xlsb", "xls", "ods"):
            from pellucid.export.workbook.revised import revised  # which are slow to import
            from pellucid.export.workbook.source import SOURCE
            from pellucid.io.workbook import read_workbook, sheet_reader

            names, read = sheet_reader(stream, found)
            if SOURCE in names and options.sheet is None:
                if given:
                    raise ParameterError(
                        f"This workbook holds its model, so it takes no {listing(given)}."
                    )
                return revised(read, path.name)
            with damage_reported(found):
                grid = CellGrid.numbered(read_workbook(stream, found, options), "row")
            return _fitted(read_lines(grid, ",", options), options, given)
    return _from_frame(read_table(path), options, given)


def _fitted(
    table: Lines, options: ReadOptions, given: dict[str, Any], known: Output | None = None
) -> Fitted:
    output = _Scale(table, given, known).output()
    labels = [""] if output.loss.outputs == 1 else _texts(output.labels)
    kinds = {name: Kind(kind) for name, kind in options.types.items()}
    is_sure = options.decimal is not None or table.mark == ","
    reading = Reading(kinds, table.mark, is_sure, given.get("closed"), labels)
    by_term, exposure = _by_term(table, given.get("exposure"), output)
    base = by_term.pop("", None)
    drafts = [terms.draft(name, lines, reading) for name, lines in by_term.items()]
    schema = _schema(terms.features(drafts, reading), exposure, kinds)
    made: list[Term] = []
    binnings = defaultdict(list)
    for draft in drafts:
        term, own = (
            (terms.rule_term(draft, schema, reading), [])
            if draft.rule
            else terms.binned_term(draft, schema, reading)
        )
        made.append(term)
        for one in own:
            binnings[one.axis.feature].append(one)
    made += [] if schema.exposure is None else [Offset(schema.exposure)]
    intercept = terms.scores_of(base and terms.by_output(base, reading), reading)
    features = tuple(terms.described(one, binnings[at]) for at, one in enumerate(schema.features))
    bridged = [schema.names[at] for at, own in binnings.items() if any(b.is_bridged for b in own)]
    record = _record(features, bridged)
    return Fitted(
        replace(schema, features=features), Additive(intercept, tuple(made)), output, record
    )


def _by_term(
    table: Lines, exposure: str | None, output: Output
) -> tuple[dict[str, list[Line]], str | None]:
    """The base's lines are under no name. Also the exposure, which a line may give."""
    found, exposures = defaultdict(list), {exposure} - {None}
    for line in table.lines:
        if abs(line.score) > (LARGEST if output.points is None else MOST_POINTS):
            raise DataError(f"{line.place}: {line.score:g} is too large for a model.")
        if line.band == f"adds log({line.term})" and math.isnan(line.score):
            exposures.add(line.term)
        else:
            found[line.term].append(line)
    if "" not in found and table.unit != "points":
        raise DataError("there is no base. Add a line 'base rate' or 'intercept', with its number.")
    if len(exposures) > output.link.multiplies:
        raise DataError(f"only relativities take an exposure, and only one: {listing(exposures)}.")
    return found, next(iter(exposures), None)


def _schema(features: list[Feature], exposure: str | None, kinds: Mapping[str, Kind]) -> Schema:
    names = [feature.name for feature in features]
    for name in kinds.keys() - {*names, exposure}:
        raise ParameterError(f"The table has no factor {name!r}. {suggestion(name, names)}")
    if exposure in names:
        raise ParameterError(f"{exposure!r} cannot be both a factor and the exposure.")
    if not 0 < len(names) + (exposure is not None) <= MAX_COLUMNS:
        raise DataError(f"the table has {len(names):,} factors, and needs 1 to {MAX_COLUMNS:,}.")
    if exposure is None:
        return Schema(tuple(features))
    return Schema((*features, Feature(exposure, Kind.NUMERIC)), exposure=len(features))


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


def _texts(labels: Any) -> list[str]:
    return list(map(level_text, labels.tolist()))


@dataclass(frozen=True)
class _Scale:
    """Settles what the scores mean: by the arguments, the table, and any model that it is from."""

    table: Lines
    given: dict[str, Any]
    known: Output | None

    def output(self) -> Output:
        unit, known = self.table.unit, self.known
        if known and (unit == "points") != (known.points is not None):
            return replace(self, known=None).output()
        classes = self._classes()
        output = replace(
            known or Output(usual_loss(Link.IDENTITY)), loss=self._loss(classes), classes=classes
        )
        if not output.loss.is_timed:
            output = replace(output, hazard=None)
        elif not output.hazard or any(curve.stratum for curve in output.hazard.curves):
            raise ParameterError(
                "A table holds no baseline hazard or strata. Change the numbers of a survival "
                "model in its workbook, from to_excel, and read that."
            )
        if unit == "relativity" and not output.link.multiplies:
            raise ParameterError(
                "Relativities need an objective with a log link, such as 'poisson'."
            )
        output = replace(output, target=self.given.get("target", output.target))
        scale = {
            name: self.given[name]
            for name in ("points", "odds", "pdo", "good")
            if name in self.given
        }
        if unit != "points" and scale:
            raise ParameterError(f"{listing(scale)} is for a table of points.")
        return self._with_points(output) if unit == "points" and (scale or not known) else output

    def _labels(self, role: str) -> list[str]:
        """Our own tables name classes. In a typed one, "class" is more often a rating class."""
        texts = (
            getattr(line, role) for line in self.table.lines if self.table.is_ours or not line.term
        )
        return list(dict.fromkeys(filter(None, texts)))

    def _classes(self) -> Any:
        labels, listed = self._labels("label"), self.given.get("classes")
        if listed is None and self.known:
            return self.known.classes
        if listed is None and len(labels) == 1 and not (listed := _OPPOSITES.get(labels[0])):
            raise ParameterError(
                f"The table names only the class {labels[0]!r}. Give both, as in "
                f"classes=['other', {labels[0]!r}]."
            )
        if listed is None and labels:
            is_whole = all(re.fullmatch(r"0|-?[1-9]\d{0,17}", label) for label in labels)
            listed = list(map(int, labels)) if is_whole else labels
        if listed is None and self.table.unit != "points":
            return None
        if isinstance(listed, str) or not np.iterable(
            listed := [0, 1] if listed is None else listed
        ):
            raise ParameterError(f"classes must be a list of labels, not {listed!r}.")
        classes = find_classes(pd.Series(list(listed) * 2))
        if len(classes) > 2:
            return classes
        positive = class_position(classes, labels[0] if labels else list(listed)[-1])
        if labels[1:]:
            raise DataError(f"of two classes, lines speak of one, and not of {listing(labels)}.")
        return classes[[1 - positive, positive]]

    def _loss(self, classes: Any) -> Loss:
        objective = self.given.get("objective")
        if classes is not None:
            if objective is not None:
                raise ParameterError("objective is for a quantity, and this table is of classes.")
            return usual_loss(Link.LOGIT, len(classes))
        for option, name in ("tweedie_power", "tweedie"), ("quantile", "quantile"):
            if option in self.given and objective != name:
                raise ParameterError(f"{option} needs objective={name!r}.")
        if objective is not None:
            if objective not in list(OBJECTIVES):
                raise ParameterError(
                    f"Unknown objective {objective!r}. {suggestion(objective, OBJECTIVES)}"
                )
            loss: Any = OBJECTIVES[objective]
            return (loss_in(self.given) if loss.option in self.given else None) or loss()
        if self.known:
            return self.known.loss
        if levels := self._labels("quantile"):
            return Quantiles(tuple(float(one.replace(",", ".")) for one in levels))
        if self.table.unit == "effect" and not self.table.is_ours:
            raise ParameterError(
                "Say what the effects add up to: classes=[0, 1] for log-odds, objective='poisson' "
                "for a logarithm, or objective='squared_error' for the quantity itself."
            )
        return usual_loss(Link.LOG if self.table.unit == "relativity" else Link.IDENTITY)

    def _with_points(self, output: Output) -> Output:
        if output.positive_class is None:
            raise ParameterError("A scorecard has two classes.")
        if not {"points", "odds", "pdo"} <= self.given.keys():
            raise ParameterError(
                "Points give probabilities only on a scale. Give all of points, odds and pdo, as "
                "in points=600, odds=50, pdo=20."
            )
        good = self.given.get("good", next(iter(self._labels("good")), None))
        position = 0 if good is None else class_position(output.classes, good)
        points, odds, pdo = (self.given[name] for name in ("points", "odds", "pdo"))
        return replace(output, points=points_scale(points, odds, pdo, position))
