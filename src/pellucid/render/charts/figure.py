"""Draws a chart's description with matplotlib."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, assert_never

import matplotlib
import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap
from matplotlib.text import Text
from matplotlib.transforms import ScaledTranslation

from pellucid.render.charts.description import (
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
    told_apart,
)
from pellucid.render.charts.ticks import (
    colour_map,
    colour_scale,
    date_origin,
    is_crowded,
    round_ticks,
)
from pellucid.render.text.layout import clipped, clipped_test, counted
from pellucid.runtime.arrays import Floats

_WORDS_END = 0.76  # of the axes, where the scale beside a listing's words starts
_INDENT, _DEEPEST_SHARE = 0.022, 0.3  # of the axes: for a level of an outline, and for all of them
_STRIPE = "#f2f2f2"
_LONG_LEGEND = 30  # in characters; a longer one goes under the chart
_NOTE_ROOM, _TITLE_WIDTH = 16, 1.7  # in a note's characters: an inch, and a character of the title
_CAPTION_ROOM = 0.36  # above a panel, in inches
_PANELS_ROOM = 100  # across a row of them, in characters
_SPACE = 4  # between a label and its point, in points
_MARKERS = {"dot": "o", "box": "s", "peak": "^", "diamond": "D", "dip": "v", "cross": "P"}


def draw(chart: Drawing, ax: Axes | None = None) -> Axes:
    """On these axes or new ones. In all text, `$` and `_` are characters, not mathematics."""
    with matplotlib.rc_context({"text.parse_math": False, "text.usetex": False}):
        if ax is None:
            import matplotlib.pyplot as plt  # only here, so that given axes start no GUI

            ax = plt.subplots(figsize=chart.size, layout="constrained")[1]
        for text in ax.findobj(Text):  # given axes made their titles under other settings
            text.set(parse_math=False, usetex=False)
        notes = [chart.aside, *chart.notes]
        if isinstance(chart, Chart):
            artists = _draw_chart(ax, chart)
        elif isinstance(chart, Panels):
            artists = _draw_panels(ax, chart)
        else:
            shown, rest = chart.split(chart.most)
            artists = _draw_listing(ax, shown)
            if len(rest.table):
                notes.append(f"{counted(len(rest.table), chart.lesser)} not shown")
        _draw_titles(ax, chart.title, [note for note in notes if note])
        _draw_legend(ax, artists, [clipped(mark.name, 48) for mark in legend(chart)])
    return ax


def _draw_titles(ax: Axes, title: str, notes: list[str]) -> None:
    ax.set_title(title := clipped(title, 70), loc="left", fontweight="bold")
    note, room = "; ".join(notes), _NOTE_ROOM * ax.get_window_extent().width / ax.figure.dpi
    if note and len(note) > room - _TITLE_WIDTH * len(title):  # it goes above the title
        note = textwrap.fill(note, max(int(room), 40)) + "\n\n"
    ax.set_title(note, loc="right", fontsize=8, color=GREY)
    ax.spines[["top", "right"]].set_visible(False)


def _draw_legend(ax: Axes, artists: list[Any], names: list[str]) -> None:
    place: dict[str, Any] = {}
    if sum(map(len, names)) > _LONG_LEGEND:
        below = (ax.bbox.y0 - (ax.xaxis.get_tightbbox() or ax.bbox).y0) / ax.figure.dpi
        place = {
            "loc": "upper center",
            "bbox_to_anchor": (0.5, 0),
            "bbox_transform": ax.transAxes
            + ScaledTranslation(0, -below, ax.figure.dpi_scale_trans),
            "ncols": 2,
            "frameon": False,
        }
    if names:
        ax.legend(artists, names, fontsize=8, handlelength=3, **place)


def _draw_chart(ax: Axes, chart: Chart) -> list[Any]:
    """Returns the artists of the marks that the legend names."""
    for heat_map in chart.heat_maps:
        _draw_heat_map(ax, heat_map)
    origin = date_origin(chart.x)
    artists = _draw_marks(ax, chart.marks, origin=origin)
    _set_axis(ax, "x", chart.x)
    _set_axis(ax, "y", chart.y)
    if chart.is_diagram:
        ax.set_axis_off()
    if chart.side is not None:
        _draw_side(ax, chart.side)
    if chart.right is not None:
        (axis, line), right = chart.right, ax.twinx()
        artists += _draw_marks(right, [line], origin=origin)
        _set_axis(right, "y", axis)
        right.spines["top"].set_visible(False)
    return artists


def _draw_panels(ax: Axes, panels: Panels) -> list[Any]:
    """Only the outer ones name their axes, and all share one key."""
    count, across = len(panels.charts), panels.across
    width, height = 1 / across, 1 / math.ceil(count / across)
    headroom = _CAPTION_ROOM / panels.size[1]
    ax.set_axis_off()
    for at, chart in enumerate(panels.charts):
        row, column = divmod(at, across)
        box = column * width, 1 - (row + 1) * height, 0.96 * width, height - headroom
        unkeyed = [replace(one, title="") for one in chart.heat_maps]
        _draw_chart(panel := ax.inset_axes(box), replace(chart, heat_maps=unkeyed))
        panel.set_title(clipped_test(chart.title, _PANELS_ROOM // across), fontsize=9, pad=3)
        panel.spines[["top", "right"]].set_visible(False)
        if is_crowded(list((chart.x.ticks or {}).values()), _PANELS_ROOM // across):
            _slant(panel)
        is_lowest, is_first = at + across >= count, not column
        panel.tick_params(labelsize=7.5, labelbottom=is_lowest, labelleft=is_first)
        panel.set(xlabel=chart.x.title * is_lowest, ylabel=chart.y.title * is_first)
    _draw_key(ax, [one for chart in panels.charts for one in chart.heat_maps])
    return []


def _draw_heat_map(ax: Axes, heat_map: HeatMap) -> None:
    values = heat_map.table.to_numpy().T
    ax.pcolormesh(values, cmap=colour_map(heat_map), norm=colour_scale(heat_map))
    if (veiled := heat_map.is_veiled) is not None and veiled.any():
        veil = np.ma.masked_array(values, ~veiled.T)
        ax.pcolormesh(veil, cmap=ListedColormap([VEIL]), alpha=VEIL_OPACITY)
    if heat_map.title:
        _draw_key(ax, [heat_map])


def _draw_key(ax: Axes, alike: Sequence[HeatMap]) -> None:
    first, values = alike[0], np.array([one.table for one in alike])
    low, high = first.limits
    extend = "both" if ((values < low) | (values > high)).any() else "neither"
    colours = ScalarMappable(colour_scale(first), colour_map(first))
    key = ax.figure.colorbar(colours, ax=ax, label=first.title, extend=extend)
    key.ax.set_yscale("linear")
    axis = ChartAxis(scale="ratio" if first.is_ratio else "linear")
    key.locator, key.formatter = round_ticks(axis, first.limits)
    key.outline.set_visible(False)


def _draw_side(ax: Axes, side: Listing) -> None:
    """The listing stands on end, so that it shares the chart's y."""
    count = len(side.table)
    panel = ax.inset_axes((1.03, 0, min(0.07 * count + 0.02, 0.3), 1), sharey=ax)
    _draw_marks(panel, side.marks)
    _set_axis(panel, "x", ChartAxis("", (-0.6, count - 0.4), ticks=dict(enumerate(side.labels))))
    _draw_guides(panel, "y", side.axis.guides)
    if count > 1:
        _slant(panel)
    _strip(panel)


def _draw_listing(ax: Axes, listing: Listing) -> list[Any]:
    count, panel, middles = len(listing.table), ax, None
    if listing.words:
        middles = _draw_words(ax, listing)
        panel = ax.inset_axes((_WORDS_END, 0, 1 - _WORDS_END, 1), sharey=ax, facecolor="none")
        panel.grid(axis="x", color=PALE)
        panel.set_axisbelow(True)
        panel.tick_params(labelsize=8)
        panel.xaxis.label.set_fontsize(8.5)
        _strip(panel)
    else:
        ticks: dict[float, str] = dict(enumerate(listing.labels))
        room = max(count, 4) - count  # so that a few lines are not drawn huge
        _set_axis(ax, "y", ChartAxis("", (count - 0.4 + room / 2, -0.6 - room / 2), ticks=ticks))
    artists = _draw_marks(panel, listing.marks, is_across=True, middles=middles)
    panel.use_sticky_edges = False  # or a value of zero may lie on the frame
    _set_axis(panel, "x", listing.axis)
    return artists


def _strip(panel: Axes) -> None:
    panel.spines[["top", "right", "left"]].set_visible(False)
    panel.tick_params(left=False, labelleft=False)


def _draw_words(ax: Axes, listing: Listing) -> Floats:
    """Each line is as high as its words. Returns their middles."""
    lines = list(zip(*(column.texts for column in listing.words), strict=True))
    gap = 0.0 if listing.depths else 0.5
    edges = np.cumsum([0, *(max(text.count("\n") for text in line) + 1 + gap for line in lines)])
    middles = (edges[1:] + edges[:-1]) / 2
    ax.set(xlim=(0, 1), ylim=(edges[-1], 0))
    ax.set_axis_off()
    width, height = (pixels / ax.figure.dpi for pixels in ax.get_window_extent().size)
    size = min(9.0, 1.15 * width, 64 * height / edges[-1])  # in points, so that all lines fit
    indents = _draw_outline(ax, listing.depths, middles)
    for at, line in enumerate(lines):
        for column, text in zip(listing.words, line, strict=True):
            x = column.at + (indents[at] if column is listing.words[0] else 0)
            style = {"ha": "right" if column.is_right else "left", "va": "center", "size": size}
            if text:
                ax.text(x, middles[at], text, style, weight="bold" if column.is_bold else "normal")
        if line[-1] if listing.depths else at % 2 == 0:
            ax.axhspan(edges[at] + 0.05, edges[at + 1] - 0.05, color=_STRIPE, lw=0, zorder=0)
    return middles


def _draw_outline(ax: Axes, depths: Sequence[int], middles: Floats) -> Floats:
    """Join each line to its elder sibling, or else its parent. Returns where its words start."""
    if not depths:
        return np.zeros(len(middles))
    indent = min(_INDENT, _DEEPEST_SHARE / (1 + max(depths)))
    above: list[float] = []  # by depth, the last line on the way down
    for depth, y in zip(depths, middles, strict=True):
        x, top = indent * (depth + 0.2), above[depth] if depth < len(above) else y - 0.55
        ax.plot([x, x, x + 0.6 * indent], [top, y, y], color=GREY, linewidth=0.7)
        above[depth:] = [y]
    return indent * (np.array(depths) + 0.8)


def _draw_marks(
    ax: Axes,
    marks: Sequence[Mark],
    is_across: bool = False,
    origin: float = 0.0,
    middles: Floats | None = None,
) -> list[Any]:
    """Values run upward unless `is_across`. A listing's lines may stand at these `middles`."""
    named = []
    for mark in told_apart(marks):
        at = mark.at + origin if middles is None else middles[mark.at.astype(int)]
        artist = _draw_mark(ax, mark, at, is_across)
        if mark.name:
            named.append(artist)
    return named


def _draw_mark(ax: Axes, mark: Mark, at: Floats, is_across: bool) -> Any:
    x, y = (mark.value, at) if is_across else (at, mark.value)
    style: dict[str, Any] = {"color": mark.colour, "alpha": 0.3 if mark.is_faint else None}
    if mark.is_relative:
        style["transform"] = ax.get_yaxis_transform() if is_across else ax.get_xaxis_transform()
    if mark.is_faint or mark.colour == PALE:
        style["zorder"] = 0.5
    match mark:
        case Line():
            width = 0.7 if mark.is_faint else 1.0 if mark.is_dashed else 1.7
            steps = "steps-post" if mark.is_stepped else "default"
            style["linestyle"] = (
                (0, mark.dashes) if mark.dashes else "--" if mark.is_dashed else "-"
            )
            return ax.plot(x, y, lw=width, ds=steps, **style)[0]
        case Band():
            style |= {"alpha": 1 if mark.colour == PALE else 0.18, "linewidth": 0}
            fill = ax.fill_betweenx if is_across else ax.fill_between
            return fill(
                at, mark.value, mark.upper, step="post" if mark.is_stepped else None, **style
            )
        case Ranges():
            style |= {"alpha": 0.55, "linewidth": 1.3}
            return (ax.hlines if is_across else ax.vlines)(at, mark.value, mark.upper, **style)
        case Dots():
            marker = _MARKERS.get(mark.shape, "|" if is_across else "_")
            style |= {"marker": marker, "zorder": style.get("zorder", 3)}
            if isinstance(mark.size, np.ndarray):
                return ax.scatter(x, y, mark.size**2, **style)
            return ax.plot(x, y, linestyle="", markersize=mark.size, **style)[0]
        case Bars():
            return (ax.barh if is_across else ax.bar)(at, mark.value, 0.7, **style)
        case Labels():
            return _draw_labels(ax, mark, x, y, style.get("transform", "data"))
        case _:
            assert_never(mark)


def _draw_labels(ax: Axes, labels: Labels, x: Floats, y: Floats, coordinates: Any) -> None:
    right, above = labels.side
    style: dict[str, Any] = {"color": labels.colour, "size": 8}
    if labels.is_boxed:
        frame = {"boxstyle": "round,pad=0.4", "fc": "white", "ec": labels.colour, "lw": 1.3}
        style = {"size": 9.5, "bbox": frame, "zorder": 4}
    for text, point in zip(labels.texts, zip(x, y, strict=True), strict=True):
        ax.annotate(
            text,
            point,
            (_SPACE * right, _SPACE * above / 2),
            xycoords=coordinates,
            textcoords="offset points",
            ha=("right", "center", "left")[right + 1],
            va=("top", "center", "bottom")[above + 1],
            rotation=90 * labels.is_upright,
            **style,
        )


def _set_axis(ax: Axes, name: Literal["x", "y"], axis: ChartAxis) -> None:
    own, origin = ax.xaxis if name == "x" else ax.yaxis, date_origin(axis)
    set_scale = ax.set_xscale if name == "x" else ax.set_yscale
    if axis.scale == "log":
        set_scale("log", nonpositive="mask")
        own.set_minor_formatter(ticker.NullFormatter())
    elif axis.scale == "compressed":
        set_scale("function", functions=(axis.evened, axis.restored))
    _draw_guides(ax, name, [origin + at for at in axis.guides])
    if axis.ticks is None:
        seen = ax.get_xlim() if name == "x" else ax.get_ylim()
        locator, formatter = round_ticks(axis, axis.limits or seen)
        own.set(major_locator=locator, major_formatter=formatter)
    else:
        texts = list(axis.ticks.values())
        own.set_ticks(
            list(axis.ticks), texts, size=9 if len(texts) <= 15 else 7.5, parse_math=False
        )
        if name == "x" and is_crowded(texts):
            _slant(ax)
    if axis.limits is not None:
        ax.set(**{f"{name}lim": np.add(axis.limits, origin)})
    if axis.is_reversed:
        own.set_inverted(True)
    own.set_label_text(axis.title, wrap=name == "x")  # long names can leave it little room


def _draw_guides(ax: Axes, name: Literal["x", "y"], places: Sequence[float]) -> None:
    for at in places:
        (ax.axvline if name == "x" else ax.axhline)(at, color=GREY, ls="--", lw=0.7, zorder=1)


def _slant(ax: Axes) -> None:
    for text in ax.get_xticklabels():
        text.set(rotation=35, ha="right", rotation_mode="anchor")
