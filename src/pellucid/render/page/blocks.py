"""What a page is made of: plain data, which the templates lay out and escape.

Places are in per cent of a plot or cell. Words stay HTML, so that they wrap and keep their size.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from pellucid.data.schema import level_text
from pellucid.render.charts.description import Printed
from pellucid.render.text.layout import rounded, visible

_LABELS = ("class", "quantile", "prediction", "bin", "group")  # columns whose numbers are names
_TRACE = 1e-12  # of a column's largest number; a smaller one is what rounding left of zero

Ticks = list[tuple[float, str]]


@dataclass(frozen=True)
class Spot:
    """A mark that keeps its shape however wide the page is."""

    kind: str  # its classes in report.css
    style: str  # its place and colour
    text: str = ""


@dataclass(frozen=True)
class Stroke:
    kind: str  # its classes in report.css
    colour: str
    path: str  # SVG's, in a square of 1,000
    dashes: str = ""


@dataclass(frozen=True)
class PlotEdge:
    title: str
    ticks: Ticks
    is_slanted: bool = False
    is_tight: bool = False  # whether its ticks are slanted in a narrow card


@dataclass(frozen=True)
class Plot:
    x: PlotEdge
    y: PlotEdge
    right: PlotEdge | None
    strokes: list[Stroke]
    spots: list[Spot]
    image: str  # a data URI, if there is a heat map
    readings: dict[str, Any] | None  # for the script
    inches: tuple[float, float] | None = None  # of a diagram, whose words need the room
    caption: str = ""  # if it is one of several panels


@dataclass(frozen=True)
class Cell:
    text: str = ""
    value: float | None = None  # to sort by, and to show more of on hovering
    spots: Sequence[Spot] | None = None  # if it is a picture
    indent: int = 0


@dataclass(frozen=True)
class PageTable:
    titles: list[str]
    lines: list[list[Cell]]
    is_sortable: bool = True
    is_searched: bool = False
    summary: str = ""  # if given, the table is folded away under these words
    has_total: bool = False  # whether its last line sums up the others


@dataclass(frozen=True)
class Card:
    title: str
    blocks: Sequence[PageTable | Plot]
    note: str = ""
    legend: Sequence[tuple[str, Stroke | Spot]] = ()  # names, and a sample of each one's marks
    ramps: Sequence[tuple[str, str, str]] = ()  # a heat map's colours, between two texts
    importance: float | None = None  # if given, the card is searched and sorted
    is_wide: bool = False
    lead: str = ""  # its answer, in large type
    question: str = ""  # the heading over it, and over the next cards that have the same


@dataclass(frozen=True)
class Section:
    name: str  # its anchor
    title: str
    words: list[str]
    cards: list[Card] = field(default_factory=list)
    badge: str = ""
    has_tools: bool = False


def table_of(frame: pd.DataFrame, aligns: bool = True, **options: Any) -> PageTable:
    """Without `aligns`, each number has its own digits."""
    columns = []
    for name, own in frame.items():
        decimals = _decimals(own) if aligns else None
        is_label = name in _LABELS and not (name == "prediction" and own.dtype.kind == "f")
        values = without_traces(own) if aligns and own.dtype.kind == "f" else own
        columns.append([_cell(one, is_label, decimals) for one in values.tolist()])
    titles = list(map(column_title, frame.columns))
    return PageTable(titles, [list(line) for line in zip(*columns, strict=True)], **options)


def column_title(name: object) -> str:
    """One with a space in it may hold a user's text, and stays as it is."""
    return str(name) if " " in str(name) else str(name).replace("_", " ")


def without_traces(column: pd.Series) -> pd.Series:
    """With zeros for the likes of 1e-19, in a column of far larger numbers."""
    sizes = column.abs()
    return column.mask(sizes < _TRACE * min(sizes.max(), 1.0), 0.0)


def _cell(value: Any, is_label: bool, decimals: int | None) -> Cell:
    if isinstance(value, Printed):
        return Cell(value.text, value.value)
    if pd.isna(value):
        return Cell()
    if is_label or isinstance(value, str | bool):
        return Cell(visible(level_text(value)))
    if isinstance(value, int):
        return Cell(f"{value:,}", value)
    text = rounded(value) if decimals is None else f"{value:z,.{decimals}f}"
    return Cell(text, float(f"{value:.12g}"))


def _decimals(column: pd.Series) -> int | None:
    """The same for a whole column, so that it lines up: three digits of its largest, or more."""
    if column.dtype.kind != "f" or not 1e-4 < (largest := column.abs().max()) < 1e12:
        return None
    if not (column % 1).any():
        return 0
    spread = max(column.max() - column.min(), largest / 100) if column.nunique() > 1 else largest
    return max(2 - int(np.floor(np.log10(min(largest, 2 * spread)))), 0)
