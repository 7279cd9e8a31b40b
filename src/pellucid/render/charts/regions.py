"""The plane of two columns: what a model predicts across it, and the rows that lie in it."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage

from pellucid.algorithms.outliers.lines import shortened
from pellucid.data.options import is_list, position_of
from pellucid.data.schema import Feature, Kind, Schema, level_text
from pellucid.forms.fitted import Fitted, refuse_quantiles, special_values
from pellucid.forms.output import Output
from pellucid.inspection.importances import importances
from pellucid.render.charts.description import (
    BLACK,
    MOST_SERIES,
    Chart,
    ChartAxis,
    Dots,
    HeatMap,
    Labels,
    Line,
    Mark,
    dividers,
    series_colour,
)
from pellucid.render.charts.terms import rough_text
from pellucid.render.text.layout import clipped, counted, rounded
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.errors import ParameterError
from pellucid.scoring import given_rows, input_columns, outcome_schema
from pellucid.wording.conditions import quoted
from pellucid.wording.names import class_text, event_name, scale_name

_CELLS, _STRIP = 150, 12  # along a column, and for each gap or special value beside it
_MOST_LEVELS, _MOST_ROWS, _TICKS = 12, 500, 6
_TAIL = 0.01  # of the rows, which are left out at an end if they would squash the rest
_FEW_VALUES = 40  # up to so many, the edges between a regression's predictions are drawn
_SIZE = (7.5, 5.5)


@dataclass(frozen=True, eq=False)
class Ruler:
    """A column laid out in cells: its range, and then a strip for each level, code or gap."""

    at: int
    feature: Feature
    span: Floats  # its two ends, or none
    apart: Array  # the encoded values that have a strip

    @classmethod
    def of(cls, schema: Schema, at: int, column: Array, special: Sequence[float] = ()) -> "Ruler":
        feature = schema.features[at]
        if feature.kind.has_levels:
            codes, rows = np.unique(column, return_counts=True)
            commonest = np.sort(codes[np.argsort(-rows, kind="stable")[:_MOST_LEVELS]])
            return cls(at, feature, np.empty(0), commonest)
        is_apart = _is_unordered(column, (*feature.special, *special))
        return cls(at, feature, usual_span(column[~is_apart]), np.unique(column[is_apart]))

    @property
    def _start(self) -> int:
        return _CELLS if len(self.span) else 0

    @property
    def _strip(self) -> int:
        return _STRIP if len(self.span) else _CELLS // len(self.apart)

    @property
    def values(self) -> Array:
        """The one at which each cell is scored."""
        strips = self.apart.repeat(self._strip)
        if not len(self.span):
            return strips
        return np.append(np.interp(np.arange(_CELLS) + 0.5, (0, _CELLS), self.span), strips)

    @property
    def edges(self) -> list[int]:
        """Those between its strips."""
        return [at for at in range(self._start, len(self.values), self._strip) if at]

    def places(self, column: Array) -> Floats:
        """NaN for what is not shown. Rows are scattered across their strip."""
        places = np.full(len(column), np.nan)
        if len(self.span):
            places = np.interp(column, self.span, (0, _CELLS - 1e-9), np.nan, np.nan)
        scatter = np.random.default_rng(self.at).uniform(0.15, 0.85, len(column))
        strip = pd.Index(self.apart).get_indexer(pd.Index(column))
        return np.where(strip < 0, places, self._start + self._strip * (strip + scatter))

    def line(self, values: Floats, **style: Any) -> Line:
        """Through a value for each cell, with a break before each strip."""
        x, breaks = np.arange(len(values) + 1.0).repeat(2)[1:-1], 2 * np.array(self.edges, int)
        y = np.insert(values.repeat(2), breaks, np.nan)
        return Line(np.insert(x, breaks, self.edges), y, **style)

    def groups(self, cells: int) -> Integers:
        """Each cell's group: so many neighbours in its range, or a whole strip."""
        starts = [*range(cells, self._start, cells), *self.edges]
        return np.searchsorted(starts, np.arange(len(self.values)), "right")

    def text(self, value: Any) -> str:
        feature = self.feature
        if feature.kind.has_levels:
            return [*map(level_text, feature.levels), "(missing)", "(other)"][value]
        return "(missing)" if math.isnan(value) else rough_text(feature, value)

    @property
    def axis(self) -> ChartAxis:
        ticks: dict[float, str] = {}
        if len(self.span):
            values = _round_values(self.span, self.feature.kind)
            places = np.interp(values, self.span, (0, _CELLS)).tolist()
            last = _CELLS - _STRIP / 2 * bool(len(self.apart))
            ticks = {
                at: self.text(one) for at, one in zip(places, values, strict=True) if at <= last
            }
        for number, value in enumerate(self.apart.tolist()):
            ticks[self._start + self._strip * (number + 0.5)] = clipped(self.text(value), 18)
        title, limits = clipped(self.feature.name, 50), (0, len(self.values))
        cells = list(map(self.text, self.values.tolist()))
        return ChartAxis(title, limits, ticks=ticks, guides=self.edges, cells=cells)


def _is_unordered(column: Floats, special: Sequence[float]) -> Array:
    return ~np.isfinite(column) | np.isin(column, special)


def usual_span(values: Floats) -> Floats:
    """A little more than their range, without a tail that is longer than all the rest."""
    if not len(values):
        return np.empty(0)
    least, low, high, most = np.quantile(values, [0, _TAIL, 1 - _TAIL, 1])
    if high > low:
        least = low if low - least > high - low else least
        most = high if most - high > high - low else most
    room = (most - least) / 40 or abs(most) / 2 or 1.0
    return np.array([least - room, most + room])


def _round_values(span: Floats, kind: Kind) -> Floats:
    gap = np.ptp(span) / _TICKS
    if kind is not Kind.NUMERIC:
        return shortened(span[0] + gap * (np.arange(_TICKS - 1) * 1.2 + 0.6), 0.4 * gap, kind)
    steps = 10 ** np.floor(np.log10(gap)) * np.array([1, 2, 5, 10])
    step = steps[np.argmax(steps >= 0.8 * gap)]
    return step * np.arange(np.ceil(span[0] / step), np.floor(span[1] / step) + 1) + 0.0


@dataclass(frozen=True, eq=False)
class Plane:
    across: Ruler
    up: Ruler

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.across.values), len(self.up.values)

    @property
    def cells(self) -> dict[int, Array]:
        """The two columns, with a row for each cell."""
        grids = np.meshgrid(self.across.values, self.up.values, indexing="ij")
        return {self.across.at: grids[0].ravel(), self.up.at: grids[1].ravel()}

    def sample(self, columns: Sequence[Array]) -> tuple[Integers, Floats, Floats, str]:
        """The rows to draw, their places, and a note if they are not all."""
        x, y = (one.places(columns[one.at]) for one in (self.across, self.up))
        rows = some_rows(np.flatnonzero(~np.isnan(x + y)))
        return rows, x[rows], y[rows], drawn_text(len(rows), len(x))

    def chart(self, title: str, marks: Sequence[Mark], **options: Any) -> Chart:
        lines = dividers(self.across.edges, self.up.edges, self.shape)
        marks = [*(replace(one, colour=BLACK, is_faint=True) for one in lines), *marks]
        x, y = (replace(one.axis, guides=()) for one in (self.across, self.up))
        return Chart(title, x, y, marks, size=_SIZE, **options)


def some_rows(rows: Integers) -> Integers:
    """So few that their dots leave the rest of a picture in view."""
    return np.sort(np.random.default_rng(0).permutation(rows)[:_MOST_ROWS])


def drawn_text(drawn: int, rows: int) -> str:
    return f"{drawn:,} of {counted(rows, 'row')} drawn" * (drawn < rows)


def boundary(regions: Array, **style: Any) -> Line:
    """The edges between cells that differ, each straight run as one stroke."""
    strokes = [np.empty((0, 2))]
    for way, grid in ((1, regions), (-1, regions.T)):
        is_edge = np.pad(grid[1:] != grid[:-1], ((1, 0), (1, 1)))
        line, ends = np.nonzero(is_edge[:, 1:] != is_edge[:, :-1])
        points = np.column_stack([line, ends]).astype(float)[:, ::way].reshape(-1, 2, 2)
        strokes.append(np.pad(points, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan))
    x, y = np.concatenate([one.reshape(-1, 2) for one in strokes]).T
    return Line(x, y, **style)


def region_label(is_inside: Array, text: str, colour: str) -> Labels:
    """Where the region is widest."""
    depth = ndimage.distance_transform_edt(np.pad(is_inside, 1))[1:-1, 1:-1]
    deepest = np.argwhere(depth == depth.max())
    place = deepest[len(deepest) // 2] + 0.5
    x, y = place.clip(0.06 * np.array(depth.shape), 0.94 * np.array(depth.shape))[:, None]
    return Labels(x, y, np.array([text]), colour=colour, is_boxed=True)


def two_columns(schema: Schema, given: Any, ranked: Sequence[int]) -> tuple[int, int]:
    """Those that are named, and else the first of the `ranked`."""
    names = [] if given is None else list(given) if is_list(given) else [given]
    named = [position_of(name, schema.names, "columns") for name in names]
    chosen = list(dict.fromkeys([*named, *ranked]))
    if len(named) > 2 or len(set(named)) < len(named) or len(chosen) < 2:
        raise ParameterError("This picture needs two different columns that the model can read.")
    return chosen[0], chosen[1]


def regions_chart(fitted: Fitted, X: Any, y: Any, names: Any) -> Chart:
    """What `Model.plot_regions` is asked for."""
    refuse_quantiles(fitted.output, "A picture of regions")
    schema, used = fitted.schema, fitted.form.used_columns
    ranked = importances(fitted, None, "feature")["feature"].map(schema.names.index).tolist()
    # A model keeps no levels of a column that it does not use.
    unknown = {at for at, one in enumerate(schema.features) if one.kind.has_levels} - used
    pair = two_columns(schema, names, [at for at in ranked if at not in unknown])
    for at in unknown.intersection(pair):
        raise ParameterError(f"The model does not use {schema.names[at]!r}. Name another column.")
    needed = replace(outcome_schema(fitted), unused=outcome_schema(fitted).unused - set(pair))
    sample = given_rows(fitted, input_columns(fitted, X, needed=needed), y, None)[0].sample
    special = [special_values(fitted.form, at) for at in range(len(schema.features))]
    plane = Plane(*(Ruler.of(schema, at, sample.columns[at], special[at]) for at in pair))
    cells, count = plane.cells, math.prod(plane.shape)
    columns = [
        cells[at] if at in cells else np.broadcast_to(_typical(one, column, special[at]), count)
        for at, (one, column) in enumerate(zip(schema.features, sample.columns, strict=True))
    ]
    heat_map, marks = _predictions(fitted, plane, fitted.form.scores(columns))
    rows, across, up, drawn = plane.sample(sample.columns)
    dots: list[Mark] = [Dots(across, up, colour=BLACK, size=2.5)]
    if y is not None:
        dots = row_dots(across, up, *row_groups(fitted.output, sample.y[rows]))
    held = "other columns at their median or commonest value" * bool(used - set(pair))
    title = f"Predictions of {fitted.output.target or 'y'}"
    return plane.chart(title, [*dots, *marks], heat_maps=[heat_map], notes=[held, drawn])


def _typical(feature: Feature, column: Array, special: Sequence[float]) -> Array:
    if feature.kind.has_levels:
        return np.array([np.bincount(column).argmax()], column.dtype)
    values = np.sort(column[~_is_unordered(column, (*feature.special, *special))])
    return values[len(values) // 2, None] if len(values) else column[:1]


def _predictions(fitted: Fitted, plane: Plane, scores: Floats) -> tuple[HeatMap, list[Mark]]:
    """Their shades, and the edges and names of their regions."""
    output, marks = fitted.output, list[Mark]()
    values = output.mean(scores).max(axis=1).reshape(plane.shape)
    if len(np.unique(values)) <= _FEW_VALUES:
        marks.append(boundary(values, colour=BLACK, is_faint=output.classes is not None))
    if output.classes is not None:
        chosen, labels = output.chosen(scores).reshape(plane.shape), output.classes.tolist()
        marks.append(boundary(chosen, colour=BLACK))
        for at in np.unique(chosen).tolist():
            text = "predicts " * (len(labels) == 2) + clipped(quoted(labels[at]), 16)
            marks.append(region_label(chosen == at, text, series_colour(at)))
    rulers = plane.across, plane.up
    names = (pd.Index(one.axis.cells, name=one.feature.name) for one in rulers)
    low, high = values.min(), values.max()
    limits = (low, high) if low < high else (low - 0.5, high + 0.5)
    title = clipped(_predicted_name(fitted), 45)
    return HeatMap(pd.DataFrame(values, *names), title, limits, "pale"), marks


def _predicted_name(fitted: Fitted) -> str:
    """What the highest of a row's means is."""
    output = fitted.output
    if output.hazard:
        return "hazard ratio"
    if output.classes is None:
        return scale_name(fitted).removeprefix("log of ")
    if output.positive_class is None:
        return "probability of the predicted class"
    return f"probability of {class_text(output, output.positive_class)}"


def row_groups(output: Output, y: Floats) -> tuple[Integers, list[str]]:
    """Each row's class, or its third of a quantity, and their names."""
    if output.hazard:
        return y.astype(np.intp), ["censored", event_name(output)]
    if output.classes is not None:
        return y.astype(np.intp), [class_text(output, one) for one in output.classes.tolist()]
    cuts = np.unique(np.quantile(y, [1 / 3, 2 / 3], method="lower")) if len(y) else np.zeros(1)
    texts, name = list(map(rounded, cuts)), clipped(output.target or "y", 20)
    between = (f"{low} < {name} <= {high}" for low, high in itertools.pairwise(texts))
    return cuts.searchsorted(y), [f"{name} <= {texts[0]}", *between, f"{name} > {texts[-1]}"]


def row_dots(
    x: Floats, y: Floats, group: Integers, names: list[str], size: Floats | float = 4.0
) -> list[Mark]:
    """The commonest groups have a series each, and any others share one."""
    rows, sizes = np.bincount(group, minlength=len(names)), np.broadcast_to(size, len(x))
    shown = np.sort(np.argsort(-rows, kind="stable")[:MOST_SERIES])
    marks: list[Mark] = [
        Dots(x[own], y[own], colour=series_colour(at), name=names[at], size=sizes[own])
        for at, own in ((at, group == at) for at in shown.tolist())
    ]
    if (is_other := ~np.isin(group, shown)).any():
        marks.append(Dots(x[is_other], y[is_other], "tick", colour=BLACK, name="other classes"))
    return marks
