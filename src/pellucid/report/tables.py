"""Frames as a page's tables, with a little picture in each line if wanted."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pellucid.data.schema import level_text
from pellucid.report.blocks import Cell, Mark, Table
from pellucid.report.scales import Scale
from pellucid.runtime.arrays import Floats
from pellucid.views.text import rounded, visible

_LABELS = ("class", "prediction", "bin", "group")  # columns whose numbers are names


def cell(value: Any, is_label: bool = False) -> Cell:
    if pd.isna(value):
        return Cell()
    if is_label or isinstance(value, str | bool):
        return Cell(visible(level_text(value)))
    return Cell(f"{value:,}" if isinstance(value, int) else rounded(value), value)


def table_of(frame: pd.DataFrame, pictures: Sequence[Cell] = (), **options: Any) -> Table:
    """Any `pictures` follow the first column."""
    columns = [[cell(one, name in _LABELS) for one in own.tolist()] for name, own in frame.items()]
    titles = [str(name).replace("_", " ") for name in frame.columns]
    if len(pictures):
        columns.insert(1, list(pictures))
        titles.insert(1, "")
    return Table(titles, [list(line) for line in zip(*columns, strict=True)], **options)


def bars(values: Floats, scale: Scale | None = None) -> list[Cell]:
    """From zero. Those below it are of another colour."""
    scale = scale or Scale.around([0, *values], 0, 0)
    zero = float(scale(0))
    return [
        Cell(
            marks=(Mark("bar", min(end, zero), max(end, zero), int(end < zero)), Mark("zero", zero))
        )
        for end in np.nan_to_num(scale(values), nan=zero).tolist()
    ]


def dots(
    scale: Scale, values: Floats, lower: Floats, upper: Floats, ticks: Floats | None = None
) -> list[Cell]:
    """For (lines, series) values and their ranges; `ticks` are a second value to compare with."""
    count, cells = values.shape[1], []
    lanes = 50 + (np.arange(count) - (count - 1) / 2) * 70 / count
    placed = np.stack(
        [scale(one) for one in (values, lower, upper, values * np.nan if ticks is None else ticks)],
        -1,
    )
    for line in placed.tolist():
        marks = [Mark("zero", float(scale(0)))] * bool(scale.low < 0 < scale.high)
        for colour, (value, low, high, tick) in enumerate(line):
            own = {"range": (low, high), "dot": (value, 0), "tick": (tick, 0)}
            known = (kind for kind in own if not np.isnan(own[kind]).any())
            marks += [Mark(kind, *own[kind], colour, lanes[colour]) for kind in known]
        cells.append(Cell(marks=tuple(marks)))
    return cells
