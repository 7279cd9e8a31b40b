"""What a learner kept of its work: a lasso's path, a tree's pruning, a discretizer's bins."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pellucid.algorithms.discretize.summaries import Histogram, Tally
from pellucid.algorithms.linear.trace import Trace
from pellucid.data.schema import Feature, Schema
from pellucid.forms.fitted import Fitted, Validation
from pellucid.inspection.cells import Codebook, Profile, mean_titles
from pellucid.inspection.lasso_path import coefficient_frame
from pellucid.render.charts.description import (
    BLACK,
    GREY,
    MOST_SERIES,
    PALE,
    RED,
    TRAINING_DATA,
    WHITE,
    Band,
    Bars,
    Chart,
    ChartAxis,
    Dots,
    HeatMap,
    Labels,
    Line,
    Listing,
    Mark,
    column_axis,
    density_band,
    density_bars,
    lanes,
    limits_around,
    series_colour,
)
from pellucid.render.text.layout import clipped, counted
from pellucid.runtime.arrays import Floats
from pellucid.wording.conditions import value_text
from pellucid.wording.names import scale_name

_TALLEST, _TALLEST_BEHIND = 0.8, 0.35  # of the chart: bars alone, and bars behind a target's means
_LABEL_ROOM = 0.025  # of the chart's width
_MOST_LEVELS, _MOST_CELLS, _MOST_COLUMNS = 40, 20, 8
_DARKEST = 2.5  # standard deviations from the mean


def path_chart(trace: Trace, fitted: Fitted, schema: Schema) -> Chart:
    """The columns that are largest in the model are named, and the rest are grey."""
    frame, alphas = coefficient_frame(trace, schema, fitted.output.rivals), trace.alphas
    heights = frame.to_numpy() * trace.deviation.repeat(trace.coefficients.shape[2])
    sizes = np.abs(heights[trace.chosen])
    named = np.argsort(-sizes, kind="stable")[: min(MOST_SERIES, np.count_nonzero(sizes))]
    marks = [Line(alphas, own, colour=GREY, is_faint=True) for own in heights.T]
    for number, at in enumerate(named):
        name = frame.columns[at]
        name = f"{name[1]}: {name[0]}" if isinstance(name, tuple) else name
        marks.append(Line(alphas, heights[:, at], colour=series_colour(number), name=name))
    right = None
    if (judged := trace.validation) is not None and trace.losses is not None:
        name = f"{judged.metric}, on the right"
        losses = Line(alphas, trace.losses, is_dashed=True, colour=BLACK, name=name)
        right = ChartAxis(f"{judged.metric} ({judged.source})"), losses
    x = ChartAxis(
        "penalty (alpha)",
        scale="log" if alphas.any() else "linear",
        guides=[alphas[trace.chosen]],
        is_reversed=True,
    )
    y = ChartAxis(f"effect of one standard deviation\non the {clipped(scale_name(fitted), 45)}")
    used = int(trace.coefficients[trace.chosen].any(axis=1).sum())
    notes = [f"kept, at the upright line: {counted(used, 'column')}"]
    return Chart("Lasso path", x, y, marks, right=right, notes=notes, size=(7.5, 5.5))


def pruning_chart(path: pd.DataFrame, alpha: float, validation: Validation | None) -> Chart:
    leaves = path["leaves"].to_numpy(float)
    height = path["ccp_alpha" if validation is None else "loss"].to_numpy()
    kept = np.flatnonzero(path["ccp_alpha"] <= alpha)[-1:]
    name = f"kept: {counted(int(leaves[kept[0]]), 'leaf', 'leaves')}"
    marks: list[Mark] = [
        Line(leaves, height),
        Dots(leaves, height, size=2.5, table=path),
        Dots(leaves[kept], height[kept], size=7, colour=RED, name=name),
    ]
    x = ChartAxis("leaves", scale="log")
    if validation is None:
        return Chart("Pruning path", x, ChartAxis("price of a leaf (ccp_alpha)"), marks)
    error = path["standard_error"].to_numpy()
    marks.append(Band(leaves, height - error, height + error))
    limit = (height + error)[np.nanargmin(height)]
    y = ChartAxis(f"{validation.metric} ({validation.source})", guides=[limit])
    return Chart("Pruning path", x, y, marks, notes=["dashed: the best, plus one standard error"])


def cuts_chart(
    feature: Feature, cuts: Floats, bars: Histogram, book: Codebook, tally: Tally
) -> Chart:
    """A column's cuts and each bin's mean target, over the training data."""
    x = column_axis(feature.name, feature.kind, np.ptp(bars.edges))
    edges, placed = bars.edges / x.unit, cuts / x.unit
    low, high = limits_around(np.append(edges, placed), 1 / 30, 1 / 30)
    bounds, tallest = np.concatenate([[low], placed, [high]]), bars.weight.max()
    shown = np.arange(len(bounds)).clip(max=len(cuts))  # the last step lasts to the last edge
    marks: list[Mark] = [
        Line(bounds, means[shown], is_stepped=True, colour=colour, name=name)
        for name, means, colour in _target_means(tally)
    ]
    marks.append(density_band(edges, _heights(bars.weight, tallest, tally)))
    named: list[int] = []  # the cuts whose values have room
    for at, place in enumerate(placed):
        if not named or place - placed[named[-1]] >= _LABEL_ROOM * (high - low):
            named.append(at)
    texts, top = np.array([value_text(feature, cut) for cut in cuts[named]]), np.ones(len(named))
    marks.append(Labels(placed[named], top, texts, (1, -1), True, colour=BLACK, is_relative=True))
    y, side = _mean_axis(tally), None
    if apart := [code for code in book.in_use[len(cuts) + 1 :] if tally.rows[code]]:
        side = _bin_listing(book, tally, apart, tallest)
        texts = np.array(
            [f"{one:.0%}\nof rows" for one in tally.weight[apart] / tally.weight.sum()]
        )
        at_foot = lanes(len(apart)), np.zeros(len(apart))
        shares = Labels(*at_foot, texts, (0, 1), colour=BLACK, is_relative=True)
        side = replace(side, axis=y, marks=[*side.marks, shares])
    x = replace(x, limits=(low, high), guides=placed.tolist())
    notes = [f"{bars.beyond * 100:.2g}% lies further out"] if bars.beyond else []
    return Chart(book.name, x, y, marks, side=side, notes=notes, aside=TRAINING_DATA)


def levels_chart(book: Codebook, tally: Tally) -> Listing:
    """A line for each bin, where there is no number line to draw them on."""
    weight = tally.weight[book.in_use]
    listing = _bin_listing(book, tally, book.in_use, weight.max())
    if not tally.means.size:
        bars = Bars(lanes(len(weight)), weight, colour=PALE)
        listing = replace(listing, axis=ChartAxis("weight", (0, 1.05 * weight.max())), marks=[bars])
    return replace(listing, aside=TRAINING_DATA, priority=weight, most=_MOST_LEVELS)


def _bin_listing(book: Codebook, tally: Tally, codes: list[int], tallest: float) -> Listing:
    table = pd.DataFrame({"bin": [book.labels[code] for code in codes]})
    table[mean_titles(tally)] = tally.means[codes]
    marks: list[Mark] = [
        Dots(lanes(len(codes)), means[codes], colour=colour, name=name)
        for name, means, colour in _target_means(tally)
    ]
    marks.append(density_bars(_heights(tally.weight[codes], tallest, tally)))
    axis = ChartAxis(_mean_axis(tally).title)
    return Listing(book.name, table.assign(rows=tally.rows[codes]), axis, marks)


def _heights(weight: Floats, tallest: float, tally: Tally) -> Floats:
    return np.minimum(weight / tallest, 1) * (_TALLEST_BEHIND if tally.means.size else _TALLEST)


def _target_means(tally: Tally) -> list[tuple[str, Floats, str]]:
    """The target's means or, of many classes, the commonest ones' shares, with name and colour."""
    totals = np.nansum(tally.means * (tally.weight / tally.weight.sum())[:, None], axis=0)
    shown, titles = np.sort(np.argsort(-totals)[:MOST_SERIES]).tolist(), mean_titles(tally)
    return [(titles[at] * (len(shown) > 1), tally.means[:, at], series_colour(at)) for at in shown]


def _mean_axis(tally: Tally) -> ChartAxis:
    if not (series := _target_means(tally)):
        return ChartAxis(ticks={})
    title = mean_titles(tally)[0] if len(series) == 1 else "share"
    return ChartAxis(
        clipped(f"{tally.target}: {title}" if tally.target else title, 50),
        limits_around([means for _, means, _ in series], 0.08, 0.25),
        # The room above is for the cuts' values, not for shares over one.
        ceiling=np.inf if tally.classes is None else 1.001,
    )


def cells_chart(schema: Schema, columns: list[Profile], tally: Tally) -> Chart:
    """Joint cells as a grid: each one's centre in each column."""
    share = tally.weight[:-1] / tally.weight.sum()
    distances = np.array([one.distance for one in columns])
    cells = np.sort(np.argsort(-share, kind="stable")[:_MOST_CELLS])[::-1]  # the first on top
    shown = np.sort(np.argsort(-(distances**2 @ share), kind="stable")[:_MOST_COLUMNS])
    names = pd.Index([schema.names[at] for at in shown], name="column")
    labels = pd.Index([f"cell {cell} ({share[cell]:.0%})" for cell in cells], name="cell")
    table = pd.DataFrame(grid := distances[np.ix_(shown, cells)], names, labels)
    # A level is neither above nor below the mean, so it gets shades of grey.
    is_ordered = np.broadcast_to([[columns[at].is_ordered] for at in shown], grid.shape)
    heat_maps = [
        HeatMap(
            table.where(is_ordered), "standard deviations from the mean", (-_DARKEST, _DARKEST)
        ),
        HeatMap(table.mask(is_ordered), "", (0, _DARKEST), "Greys"),
    ]
    texts = np.array(
        [[clipped(columns[at].texts[cell], 140 // len(shown)) for cell in cells] for at in shown]
    )
    if len(shown) > 5:
        texts = np.char.replace(texts, " (", "\n(")
    (across, up), is_dark = np.indices(grid.shape) + 0.5, np.abs(grid) > 0.6 * _DARKEST
    inks = ((is_dark, WHITE), (~is_dark, BLACK))
    marks = [Labels(across[own], up[own], texts[own], colour=colour) for own, colour in inks]
    x, y = (
        ChartAxis(
            "", (0, len(own)), ticks={at + 0.5: clipped(one, 32) for at, one in enumerate(own)}
        )
        for own in (names, labels)
    )
    part = f"{len(cells)} of {len(share)} cells, {len(shown)} of {len(columns):,} columns"
    notes = [part] if grid.shape != distances.shape else []
    size = 9, 2 + 0.35 * len(cells)
    return Chart("Centres of the cells", x, y, marks, heat_maps=heat_maps, notes=notes, size=size)
