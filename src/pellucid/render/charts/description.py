"""What a chart is made of: plain data, which `figure.py` and `page/drawing.py` both draw.

A `Chart` has two axes, and a `Listing` a line for each of some things. Both hold marks, and a mark
puts each `value` `at` a place: along a chart's x, or on a listing's line, counted from zero.
"""

import colorsys
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pellucid.data.schema import TIME_UNITS, Kind
from pellucid.render.text.layout import clipped
from pellucid.runtime.arrays import Array, Floats

FIGURE_SIZE = (7.5, 4.5)  # in inches
MOST_SERIES = 6  # in one chart
TRAINING_DATA = "grey: training data"

GREY, PALE, BLACK, WHITE = "#666666", "#dcdcdc", "#000000", "#ffffff"
VEIL, VEIL_OPACITY = "#c4c4c4", 0.85  # not white, which in a heat map is zero
# First Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, RED = "#0072B2", "#D55E00"
# A sign has these colours in every chart, and a size without a sign has neither.
RAISES, LOWERS, SLATE = RED, BLUE, "#64748b"
_COLOURS = (BLUE, RED, "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_COLOURS_OF_MANY = (*_COLOURS, "#332288", "#8C510A", "#999933", "#882255", "#1C2127", "#7B3FE4")
_GOLDEN_ANGLE = 0.382  # of a turn; each further hue falls in a wide gap between the earlier ones

# Named series differ in these too. Dashes and their gaps are in widths of the line.
_DASHES = ((), (4, 1.5), (1, 1.2), (5, 1.2, 1, 1.2), (9, 2), (4, 1.2, 1, 1.2, 1, 1.2))
Shape = Literal["dot", "box", "peak", "diamond", "dip", "cross", "tick"]
_SHAPES: tuple[Shape, ...] = ("dot", "box", "peak", "diamond", "dip", "cross")


@dataclass(frozen=True)
class ChartAxis:
    """A scale. The limits and ticks that are not given are chosen to suit the marks.

    Dates are days from 1970. On a scale of ratios, values are logarithms and ticks name the ratios.
    """

    title: str = ""
    limits: tuple[float, float] | None = None
    _: KW_ONLY
    scale: Literal["linear", "log", "date", "compressed", "ratio"] = "linear"
    ticks: dict[float, str] | None = None
    guides: Sequence[float] = ()  # where dashed lines cross it
    unit: float = 1.0  # in a column's encoded values, which for times are seconds
    bulk: tuple[float, float] = (0.0, 1.0)  # the centre and reach of a compressed scale's even part
    ceiling: float = np.inf  # ticks above it are not named
    is_reversed: bool = False
    cells: Sequence[str] = ()  # if its values count cells, what each of those stands for

    def evened(self, values: Floats) -> Floats:
        """In units that are equally long on the page."""
        if self.scale == "log":
            return np.log10(np.where(values > 0, values, np.nan))
        centre, reach = self.bulk
        return np.arcsinh((values - centre) / reach) if self.scale == "compressed" else values

    def restored(self, evened: Floats) -> Floats:
        if self.scale == "log":
            return 10.0**evened
        centre, reach = self.bulk
        return centre + reach * np.sinh(evened) if self.scale == "compressed" else evened


@dataclass(frozen=True, eq=False)
class _Placed:
    at: Floats
    value: Floats
    _: KW_ONLY
    colour: str = BLUE
    name: str = ""  # in the legend
    table: pd.DataFrame | None = None  # the figures behind it: a row for each point or step
    is_relative: bool = False  # whether values are shares of the chart, and not on its scale
    is_faint: bool = False


@dataclass(frozen=True, eq=False)
class Line(_Placed):
    """If it is stepped, each value holds up to the next place."""

    is_stepped: bool = False
    is_dashed: bool = False  # as a thin line of reference is
    dashes: tuple[float, ...] = ()


@dataclass(frozen=True, eq=False)
class Band(_Placed):
    """The area between `value` and `upper`."""

    upper: Floats
    is_stepped: bool = False


@dataclass(frozen=True, eq=False)
class Ranges(_Placed):
    """Strokes from `value` to `upper`."""

    upper: Floats


@dataclass(frozen=True, eq=False)
class Dots(_Placed):
    shape: Shape = "dot"
    size: Floats | float = 5.0  # across, in points


@dataclass(frozen=True, eq=False)
class Bars(_Placed):
    """From zero."""


@dataclass(frozen=True, eq=False)
class Labels(_Placed):
    texts: Array
    side: tuple[int, int] = (0, 0)  # of its point: right or left, and above or below
    is_upright: bool = False
    is_boxed: bool = False  # in black on white, in a frame of its colour


Mark = Line | Band | Ranges | Dots | Bars | Labels


@dataclass(frozen=True, eq=False)
class HeatMap:
    """A square of side one for each value, from the origin. Those that are NaN stay empty."""

    table: pd.DataFrame  # a row for each x and a column for each y, under the axes' names
    title: str  # of its colours, which without one get no key
    limits: tuple[float, float]
    palette: Literal["RdBu_r", "viridis", "Greys", "pale"] = "RdBu_r"
    is_veiled: Array | None = None  # the squares that are drawn over in pale grey
    _: KW_ONLY
    bulk: float | None = None  # if given, colours change ever more slowly beyond this size
    is_ratio: bool = False  # whether values are logarithms, and the key names their ratios
    figures: Mapping[str, Array] = field(default_factory=dict)  # behind the squares, by title


@dataclass(frozen=True)
class Printed:
    """A number in a table, with its own wording."""

    text: str
    value: float


@dataclass(frozen=True)
class ListingColumn:
    """Words on each of a listing's lines, in a figure."""

    texts: list[str]
    at: float  # as a share of the width
    is_right: bool = False
    is_bold: bool = False


@dataclass(frozen=True, eq=False)
class _Titled:
    title: str
    _: KW_ONLY
    notes: Sequence[str] = ()  # any that are empty are left out
    aside: str = ""  # a note for a figure alone; a page says it once for many charts
    size: tuple[float, float] = FIGURE_SIZE


@dataclass(frozen=True, eq=False)
class Listing(_Titled):
    """A line for each of some things, with marks on a common scale.

    A page shows the `table`, with the dots, ranges and bars in it. A figure shows the marks beside
    the `names`, or beside the `words` if there are any.
    """

    table: pd.DataFrame
    axis: ChartAxis
    marks: Sequence[Mark]
    _: KW_ONLY
    names: Sequence[str] = ()  # by default, the table's first column
    name_length: int = 32
    words: Sequence[ListingColumn] = ()
    depths: Sequence[int] = ()  # if the lines are an outline
    marks_after: int = 1  # this many of the table's columns
    priority: Floats | None = None  # if given, the lowest lines give way when there are many
    most: int = 20  # the lines that a figure then shows
    lesser: str = "rarer bin"  # what one that gave way is called

    @property
    def labels(self) -> list[str]:
        return [clipped(str(one), self.name_length) for one in self.names or self.table.iloc[:, 0]]

    def split(self, count: int) -> tuple[Self, Self]:
        """This many lines of the highest priority and the rest, both in their order."""
        is_kept = np.ones(len(self.table), bool)
        if self.priority is not None:
            is_kept[np.argsort(-self.priority, kind="stable")[count:]] = False
        return self._only(is_kept), self._only(~is_kept)

    def _only(self, is_kept: Array) -> Self:
        dropped_before, marks = (~is_kept).cumsum(), []
        for mark in self.marks:
            lines = mark.at.round().astype(int)
            fields = vars(mark) | {"at": mark.at - dropped_before[lines]}
            kept = {
                n: one[is_kept[lines]] for n, one in fields.items() if isinstance(one, np.ndarray)
            }
            marks.append(type(mark)(**fields | kept))
        names = list(itertools.compress(self.names, is_kept))
        return replace(self, table=self.table[is_kept], marks=marks, names=names, priority=None)


@dataclass(frozen=True, eq=False)
class Chart(_Titled):
    x: ChartAxis
    y: ChartAxis
    marks: Sequence[Mark]
    _: KW_ONLY
    heat_maps: Sequence[HeatMap] = ()
    side: Listing | None = None  # what has no place along x, such as gaps, on the scale of y
    right: tuple[ChartAxis, Line] | None = None  # a line on a scale of its own
    is_diagram: bool = False  # it has no axes, and its words need its whole `size`


@dataclass(frozen=True, eq=False)
class Panels(_Titled):
    """Small multiples: heat maps with the same axes and colours, each under its own title."""

    charts: Sequence[Chart]
    across: int  # in a row


Drawing = Chart | Listing | Panels


def legend(chart: Drawing) -> list[Mark]:
    if isinstance(chart, Panels):
        return []
    right = [chart.right[1]] if isinstance(chart, Chart) and chart.right else []
    return [mark for mark in (*chart.marks, *right) if mark.name]


def told_apart(marks: Sequence[Mark]) -> list[Mark]:
    """Each named series with dashes or a shape of its own, for readers who see no colours."""
    found, lines, dots = list(marks), itertools.cycle(_DASHES), itertools.cycle(_SHAPES)
    for at, mark in enumerate(marks):
        if mark.name and isinstance(mark, Line) and not mark.is_dashed:
            found[at] = replace(mark, dashes=next(lines))
        elif mark.name and isinstance(mark, Dots) and mark.shape == "dot":
            found[at] = replace(mark, shape=next(dots))
    return found


def series_colour(number: int) -> str:
    """A class is given that of its position, and so keeps it in every chart."""
    if number < len(_COLOURS_OF_MANY):
        return _COLOURS_OF_MANY[number]
    parts = colorsys.hls_to_rgb(number * _GOLDEN_ANGLE % 1, (0.3, 0.48, 0.66)[number % 3], 0.7)
    return "#" + bytes(round(255 * part) for part in parts).hex()


def lanes(lines: int, number: int = 0, count: int = 1) -> Floats:
    """A place on each line, which keeps one of `count` series apart from the others."""
    return np.arange(lines, dtype=np.float64) + (number - (count - 1) / 2) * 0.65 / count


def limits_around(
    values: ArrayLike, below: float = 0.05, above: float = 0.05
) -> tuple[float, float]:
    """Those that hold all the finite values, with these shares of room beyond them."""
    known = np.asarray(values, float).ravel()
    known = known[np.isfinite(known)]
    low, high = (known.min(), known.max()) if len(known) else (0.0, 1.0)
    if high - low <= 1e-12 * abs(high):
        low, high = low - (abs(low) / 2 or 1), high + (abs(high) / 2 or 1)
    return low - below * (high - low), high + above * (high - low)


def column_axis(name: str, kind: Kind, span: float) -> ChartAxis:
    """For a column's encoded values, once they are divided by its `unit`."""
    title = clipped(name, 50)
    if kind is Kind.DATE:
        return ChartAxis(title, scale="date", unit=TIME_UNITS["days"])
    if kind is Kind.DURATION:
        unit = next((unit for unit, size in TIME_UNITS.items() if span >= 3 * size), "seconds")
        return ChartAxis(f"{title} ({unit})", unit=TIME_UNITS[unit])
    return ChartAxis(title)


def density_band(edges: Floats, heights: Floats) -> Band:
    """A histogram behind the other marks, with heights in shares of the chart."""
    tops = np.append(heights, 0)
    return Band(edges, np.zeros_like(tops), tops, is_stepped=True, colour=PALE, is_relative=True)


def density_bars(heights: Floats) -> Bars:
    """The same for a listing."""
    return Bars(lanes(len(heights)), heights, colour=PALE, is_relative=True)


def diagonal(limits: tuple[float, float]) -> Line:
    return Line(np.array(limits), np.array(limits), is_dashed=True, colour=GREY)


def dividers(across: Sequence[int], up: Sequence[int], shape: tuple[int, ...]) -> list[Mark]:
    """White lines through a heat map, at these edges."""
    ends = [([at, at], [0, shape[1]]) for at in across] + [([0, shape[0]], [at, at]) for at in up]
    return [Line(np.array(x, float), np.array(y, float), colour=WHITE) for x, y in ends]


def bar_listing(table: pd.DataFrame, column: str, title: str = "") -> Listing:
    """A bar for each line's value in this column, in the colour of its sign."""
    values, at = table[column].to_numpy(float), lanes(len(table))
    sides = ((values >= 0, RAISES), (values < 0, LOWERS))
    marks = [Bars(at[own], values[own], colour=colour) for own, colour in sides]
    limits = limits_around([0, *values], below=0) if np.nan_to_num(values).any() else (0, 1)
    return Listing(title, table, ChartAxis(column, limits, guides=[0]), marks)


def size_listing(table: pd.DataFrame, column: str, title: str = "") -> Listing:
    """The same for sizes, which have no sign."""
    bars = Bars(lanes(len(table)), table[column].to_numpy(float), colour=SLATE)
    return replace(bar_listing(table, column, title), marks=[bars])


def confidence_text(frame: pd.DataFrame) -> str:
    """The level of the intervals in an evaluation's frame, such as `95%`."""
    return f"{100 * frame.attrs['level']:g}%"
