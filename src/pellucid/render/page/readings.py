"""The figures behind a chart, as text. The script shows one line of them, or makes their table.

They go with a place: `starts` along a curve, `x` and `y` for points, or a heat map's `across` and
`up`. Places are in per cent of the plot.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from pellucid.render.charts.description import WHITE, Bars, Chart, ChartAxis, Dots, HeatMap, Line
from pellucid.render.page.blocks import column_title, without_traces
from pellucid.render.text.layout import rounded, visible
from pellucid.runtime.arrays import Array, Floats

_MOST_POINTS = 200  # of a mark that has no table of its own

_Place = Callable[[Floats], Floats]
_Series = Line | Dots | Bars


def readings(chart: Chart, x: _Place, y: _Place, right: _Place | None) -> dict[str, Any] | None:
    if chart.heat_maps:
        return _of_cells(list(chart.heat_maps))
    drawn = [mark for mark in chart.marks if isinstance(mark, _Series) and _has_figures(mark)]
    parts = [(mark, mark.table, y) for mark in drawn if mark.table is not None]
    if parts and isinstance(line := parts[0][0], Line) and all(line.table is p[1] for p in parts):
        at = x(line.at)
        starts = at[:-1] if line.is_stepped else np.append(0, (at[1:] + at[:-1]) / 2).round(2)
        if (np.diff(starts) >= 0).all():
            return _texts(parts[0][1]) | {"starts": starts.tolist()}
    if not parts:
        parts = [(mark, _plain_table(mark, chart.x, chart.y), y) for mark in drawn]
        if chart.right is not None and right is not None:
            axis, line = chart.right
            parts.append((line, _plain_table(line, chart.x, axis), right))
    return _of_points(parts, x) if parts else None


def _has_figures(mark: _Series) -> bool:
    """Unlike what is only there to be compared with."""
    is_reference = isinstance(mark, Line) and mark.is_dashed and not mark.name
    return not (is_reference or mark.is_relative or mark.is_faint or mark.colour == WHITE)


def _of_points(
    parts: list[tuple[_Series, pd.DataFrame, _Place]], x: _Place
) -> dict[str, Any] | None:
    tables, places = [], []
    for mark, table, y in parts:
        own = np.column_stack([x(mark.at), y(mark.value)])[: len(table)]
        kept = np.flatnonzero(~np.isnan(own).any(axis=1))
        if mark.table is None and len(kept) > _MOST_POINTS:
            kept = kept[np.linspace(0, len(kept) - 1, _MOST_POINTS).astype(int)]
        tables.append(table.iloc[kept])
        places.append(own[kept])
    across, up = np.vstack(places).round(1).T.tolist()
    return _texts(pd.concat(tables)) | {"x": across, "y": up} if across else None


def _plain_table(mark: _Series, x: ChartAxis, y: ChartAxis) -> pd.DataFrame:
    """The space keeps an axis's title, which may hold a user's text, as it is."""
    name = {"series": mark.name} if mark.name else {}
    at, value = f" {x.title or 'x'}", f" {y.title or 'y'} "
    return pd.DataFrame(name | {at: _as_read(x, mark.at), value: _as_read(y, mark.value)})


def _as_read(axis: ChartAxis, values: Floats) -> Array:
    if axis.scale == "date":
        return pd.to_datetime(values, unit="D").round("min").astype(str).to_numpy()
    if axis.cells:
        return np.array(axis.cells)[np.nan_to_num(values).astype(int).clip(0, len(axis.cells) - 1)]
    if axis.ticks and set(values.tolist()) <= axis.ticks.keys():
        return np.array([axis.ticks[at] for at in values.tolist()])
    return np.exp(values) if axis.scale == "ratio" else values


def _of_cells(heat_maps: list[HeatMap]) -> dict[str, Any]:
    """The figures run up the first column of squares, and then up the next."""
    first = heat_maps[0]
    values = np.fmax.reduce([one.table.to_numpy() for one in heat_maps])
    figures = first.figures or {f" {first.title or 'value'}": values}
    across, up = ([visible(str(text)) for text in labels] for labels in first.table.axes)
    sides = [visible(str(labels.name or "")) for labels in first.table.axes]
    table = pd.DataFrame({title: own.ravel() for title, own in figures.items()})
    return _texts(table) | {"sides": sides, "across": across, "up": up}


def _texts(table: pd.DataFrame) -> dict[str, Any]:
    names = [visible(column_title(name).strip()) for name in table]
    return {"names": names, "columns": [_column_texts(own) for _, own in table.items()]}


def _column_texts(column: pd.Series) -> list[str]:
    """Four digits, and more where the numbers differ only in later ones."""
    digits = 4
    if column.dtype.kind == "f":
        column = without_traces(column)
        largest, spread = column.abs().max(), column.max() - column.min()
        digits += int(np.log10(largest / spread)) if 0 < spread < largest < np.inf else 0

    def text(value: Any) -> str:
        if pd.isna(value):
            return ""
        is_number = isinstance(value, int | float) and not isinstance(value, bool)
        return rounded(value, digits=min(digits, 12)) if is_number else visible(str(value))

    return [text(value) for value in column.tolist()]
