"""Draws a chart's description for the page: a `Chart` as SVG, and a `Listing` as a table."""

import base64
import io
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, assert_never

import numpy as np
from matplotlib import colors, dates
from numpy.typing import ArrayLike
from PIL import Image

from pellucid.render.charts.description import (
    FIGURE_SIZE,
    GREY,
    PALE,
    VEIL,
    VEIL_OPACITY,
    Band,
    Bars,
    Chart,
    ChartAxis,
    Dots,
    Drawing,
    HeatMap,
    Labels,
    Line,
    Listing,
    Mark,
    Panels,
    Ranges,
    legend,
    limits_around,
    told_apart,
)
from pellucid.render.charts.ticks import (
    colour_map,
    colour_scale,
    date_origin,
    is_crowded,
    round_ticks,
)
from pellucid.render.page.blocks import (
    Card,
    Cell,
    PageTable,
    Plot,
    PlotEdge,
    Spot,
    Stroke,
    table_of,
)
from pellucid.render.page.readings import readings
from pellucid.render.text.layout import counted, rounded
from pellucid.runtime.arrays import Floats

_OPEN_LINES, _SPARE_LINES = 12, 3  # so few further lines are not worth folding away
_TICKS = 7
_NARROW, _PANEL = 32, 20  # the room for ticks in a narrow card and under a panel, in characters
_PIXELS = 4 / 3  # in a point
_LINE_WIDTH = 1.8  # in pixels, as in report.css


def chart_card(chart: Drawing, **options: Any) -> Card:
    """`options` are those of a listing's `PageTable`."""
    blocks: list[PageTable | Plot]
    if isinstance(chart, Listing):
        blocks, ramps = [*_tables(chart, **options)], []
    elif isinstance(chart, Panels):
        blocks = [*map(_panel, chart.charts)]
        ramps = [_ramp(chart.charts[0].heat_maps[0])]
    else:
        blocks = [_plot(chart), *(_tables(chart.side) if chart.side else ())]
        ramps = [_ramp(one) for one in chart.heat_maps if one.title]
    names = [(mark.name, _sample(mark)) for mark in told_apart(legend(chart))]
    note, is_wide = "; ".join(filter(None, chart.notes)), chart.size[0] > FIGURE_SIZE[0]
    return Card(chart.title, blocks, note, names, ramps, is_wide=is_wide)


def _sample(mark: Mark) -> Stroke | Spot:
    """For a legend."""
    if isinstance(mark, Line):
        return _line(mark, "M0,500 1000,500")
    return Spot(mark.shape if isinstance(mark, Dots) else "box", f"color:{mark.colour}")


def _line(line: Line, path: str) -> Stroke:
    kind = ("dashed" if line.is_dashed else "line") + " faint" * line.is_faint
    return Stroke(kind, line.colour, path, " ".join(f"{_LINE_WIDTH * n:g}" for n in line.dashes))


@dataclass(frozen=True)
class _Placing:
    """Puts an axis's values on a scale from 0 to 100, and those beyond it at its ends."""

    axis: ChartAxis
    limits: tuple[float, float]

    @classmethod
    def of(cls, axis: ChartAxis, values: Sequence[Floats]) -> Self:
        evened = axis.evened(np.concatenate([*values, axis.guides]))
        return cls(axis, axis.limits or tuple(axis.restored(np.array(limits_around(evened)))))

    def __call__(self, values: ArrayLike) -> Floats:
        low, high = self.axis.evened(np.array(self.limits))
        shares = (self.axis.evened(np.asarray(values, float)) - low) / (high - low)
        return (100 * (1 - shares if self.axis.is_reversed else shares)).clip(0, 100).round(2)

    def edge(self) -> PlotEdge:
        ticks, title = self.axis.ticks, self.axis.title
        if ticks is None:
            locator, formatter = round_ticks(self.axis, self.limits, _TICKS)
            origin = date_origin(self.axis)
            low, high = ends = np.add(self.limits, origin)
            found = locator.tick_values(
                *(dates.num2date(ends) if self.axis.scale == "date" else ends)
            )
            values = [at for at in found if low <= at <= high]
            ticks = dict(
                zip(np.subtract(values, origin), formatter.format_ticks(values), strict=True)
            )
            title += f" ({offset})" if (offset := formatter.get_offset()) else ""
        texts = list(ticks.values())
        placed = list(zip(self(list(ticks)).tolist(), texts, strict=True))
        return PlotEdge(title, placed, is_crowded(texts), is_crowded(texts, _NARROW))


def _values(marks: Sequence[Mark]) -> list[Floats]:
    """All that must fit on the marks' scale."""
    scaled = [mark for mark in marks if not mark.is_relative]
    uppers = [mark.upper for mark in scaled if isinstance(mark, Band | Ranges)]
    return [mark.value for mark in scaled] + uppers


def _tables(listing: Listing, **options: Any) -> Iterator[PageTable]:
    """The lines of the highest priority, and then the others folded away."""
    scale = _Placing.of(listing.axis, _values(listing.marks))
    is_long = len(listing.table) > _OPEN_LINES + _SPARE_LINES
    shown, rest = listing.split(_OPEN_LINES if is_long else len(listing.table))
    yield _table(shown, scale, **options)
    if len(rest.table):
        yield _table(rest, scale, summary=counted(len(rest.table), listing.lesser), **options)


def _table(listing: Listing, scale: _Placing, **options: Any) -> PageTable:
    table, (low, high) = table_of(listing.table, **options), scale.limits
    guides = scale([at for at in listing.axis.guides if low <= at <= high])
    pictures = [[Spot("guide", f"left:{at}%") for at in guides] for _ in table.lines]
    for mark in told_apart(listing.marks):
        for line, spot in _spots_on_lines(mark, scale):
            pictures[line].append(spot)
    table.titles.insert(listing.marks_after, "")
    for cells, spots in zip(table.lines, pictures, strict=True):
        cells.insert(listing.marks_after, Cell(spots=spots))
    for cells, depth in zip(table.lines, listing.depths, strict=False):
        cells[0] = replace(cells[0], indent=depth)
    return table


def _spots_on_lines(mark: Mark, scale: _Placing) -> Iterator[tuple[int, Spot]]:
    """Labels and densities are left out, since the table has their numbers."""
    if mark.is_relative:
        return
    kind: str
    ends = scale(mark.value)
    match mark:
        case Dots():
            kind, starts, extents = mark.shape, ends, _dot_sizes(mark)
        case Bars() | Ranges():
            kind = "bar" if isinstance(mark, Bars) else "range"
            others = scale(0 if isinstance(mark, Bars) else mark.upper)
            starts = np.minimum(ends, others)
            extents = [f"width:{width:.2f}%" for width in np.abs(others - ends)]
        case Line() | Band() | Labels():  # a cell holds nothing that spans lines
            return
        case _:
            assert_never(mark)
    for at, start, extent in zip(mark.at.tolist(), starts.tolist(), extents, strict=True):
        lane = "" if at == round(at) else f";top:{50 + 100 * (at - round(at)):.0f}%"
        if not math.isnan(start):
            style = f"left:{start}%{lane};{extent};color:{mark.colour}"
            yield round(at), Spot(kind + " faint" * mark.is_faint, style)


def _dot_sizes(dots: Dots) -> list[str]:
    return [f"--size:{_PIXELS * size:.0f}px" for size in np.broadcast_to(dots.size, len(dots.at))]


def _plot(chart: Chart) -> Plot:
    x = _Placing.of(chart.x, [mark.at for mark in chart.marks])
    y = _Placing.of(chart.y, _values(chart.marks))
    scaled, right = [(mark, y) for mark in told_apart(chart.marks)], None
    if chart.right is not None:
        axis, line = chart.right
        scaled.append((line, right := _Placing.of(axis, [line.value])))
    guides = [_path([at, at], [0, 100]) for at in x(chart.x.guides)]
    guides += [_path([0, 100], [at, at]) for at in y(chart.y.guides)]
    # What is pale or faint lies behind the rest.
    scaled.sort(key=lambda one: not (one[0].colour == PALE or one[0].is_faint))
    drawn = [one for mark, scale in scaled for one in _drawn(mark, x, scale)]
    strokes = [one for one in drawn if isinstance(one, Stroke)]
    across = x.edge()
    return Plot(
        replace(across, title="") if across.title == chart.title else across,
        y.edge(),
        right.edge() if right else None,
        [*strokes, Stroke("dashed", GREY, "".join(guides))],
        [one for one in drawn if isinstance(one, Spot)],
        _image(chart.heat_maps) if chart.heat_maps else "",
        None if chart.is_diagram else readings(chart, x, y, right),
        chart.size if chart.is_diagram else None,
    )


def _panel(chart: Chart) -> Plot:
    plot = _plot(chart)
    x = replace(plot.x, is_slanted=is_crowded([text for _, text in plot.x.ticks], _PANEL))
    return replace(plot, x=x, caption=chart.title)


def _drawn(mark: Mark, across: _Placing, up: _Placing) -> Sequence[Stroke | Spot]:
    def height(values: Floats) -> Floats:
        return 100 * values if mark.is_relative else up(values)

    def stroke(kind: str, path: str) -> list[Stroke]:
        return [Stroke(kind + " faint" * mark.is_faint, mark.colour, path)]

    x, y = across(mark.at), height(mark.value)
    match mark:
        case Line():
            return [_line(mark, _path(*_corners(x, y, mark)))]
        case Band():
            outline = np.hstack(
                [_corners(x, y, mark), _corners(x, height(mark.upper), mark)[:, ::-1]]
            )
            known = outline[:, ~np.isnan(outline).any(axis=0)]
            return stroke("density" if mark.colour == PALE else "band", _path(*known))
        case Ranges() | Bars():
            ends = height(mark.upper if isinstance(mark, Ranges) else np.zeros_like(y))
            paths = (_path([at, at], own) for at, *own in zip(x, y, ends, strict=True))
            return stroke("range" if isinstance(mark, Ranges) else "bar", "".join(paths))
        case Dots():
            sized = zip(_places(x, y, mark), _dot_sizes(mark), strict=True)
            return [Spot(mark.shape, f"{place};{size}") for place, size in sized if place]
        case Labels():
            kind = "label" + " upright" * mark.is_upright + " boxed" * mark.is_boxed
            side = f"--right:{mark.side[0]};--above:{mark.side[1]}"
            places = zip(_places(x, y, mark), mark.texts.tolist(), strict=True)
            return [Spot(kind, f"{place};{side}", text) for place, text in places if place]
        case _:
            assert_never(mark)


def _places(x: Floats, y: Floats, mark: Mark) -> list[str]:
    """The style that puts a spot at each point, which is empty if it is unknown."""
    return [
        "" if math.isnan(a + b) else f"left:{a}%;top:{100 - b:.2f}%;color:{mark.colour}"
        for a, b in zip(x.tolist(), y.tolist(), strict=True)
    ]


def _corners(x: Floats, y: Floats, mark: Line | Band) -> Floats:
    return np.array([x.repeat(2)[1:-1], y[:-1].repeat(2)] if mark.is_stepped else [x, y])


def _path(x: ArrayLike, y: ArrayLike) -> str:
    """An SVG path, broken where a place is unknown, and without the points that add nothing."""
    points = np.column_stack([10 * np.asarray(x), 1000 - 10 * np.asarray(y)]).round()
    is_level = np.diff(points[:, 1]) == 0
    is_needed = np.concatenate([[True], ~(is_level[1:] & is_level[:-1]), [True]])[: len(points)]
    steps, joint = [], "M"
    for a, b in points[is_needed].tolist():
        if math.isnan(a + b):
            joint = "M"
        else:
            steps.append(f"{joint}{a:.0f},{b:.0f}")
            joint = " "
    return "".join(steps)


def _image(heat_maps: Sequence[HeatMap]) -> str:
    """A pixel for each square."""
    pixels = np.ones((*heat_maps[0].table.shape, 3))
    for one in heat_maps:
        values = one.table.to_numpy()
        own = colour_map(one)(colour_scale(one)(values))[..., :3]
        if one.is_veiled is not None:
            own[one.is_veiled] += VEIL_OPACITY * (colors.to_rgb(VEIL) - own[one.is_veiled])
        pixels = np.where(np.isnan(values)[..., None], pixels, own)
    file = io.BytesIO()
    Image.fromarray((255 * pixels.transpose(1, 0, 2)[::-1]).astype(np.uint8)).save(file, "png")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"


def _ramp(heat_map: HeatMap) -> tuple[str, str, str]:
    """Its colours at evenly spaced values, between the two ends in words."""
    shares = colour_scale(heat_map)(np.linspace(*heat_map.limits, 21))
    stops = map(colors.to_hex, colour_map(heat_map)(shares))
    ends, sign = (np.exp(heat_map.limits), "") if heat_map.is_ratio else (heat_map.limits, "+")
    low, high = (rounded(end, sign, 3) for end in ends)
    return f"{heat_map.title}: {low}", ",".join(stops), high
