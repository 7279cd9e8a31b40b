"""A term of an additive model: a curve, a line for each bin, or heat maps."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, assert_never

import numpy as np
import pandas as pd
from scipy.ndimage import maximum_filter1d

from pellucid.algorithms.intervals import LEVEL, normal_reach
from pellucid.algorithms.margins import side_sums
from pellucid.algorithms.outliers.lines import shortened
from pellucid.data.schema import Feature, Kind, Schema, level_text
from pellucid.forms.axes import Axis, Intervals
from pellucid.forms.fitted import Fitted
from pellucid.forms.terms import Learned, Piecewise, RuleTerm, Table
from pellucid.inspection.term_statistics import in_use, is_withheld, mean_size, training_weight
from pellucid.render.charts.description import (
    BLACK,
    FIGURE_SIZE,
    GREY,
    MOST_SERIES,
    TRAINING_DATA,
    WHITE,
    Band,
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
    column_axis,
    density_band,
    density_bars,
    dividers,
    lanes,
    limits_around,
    series_colour,
)
from pellucid.render.charts.sampling import sampled
from pellucid.render.text.layout import clipped, clipped_test, counted, percent, rounded
from pellucid.runtime.arrays import Array, Floats, Integers, exponential
from pellucid.wording.caveats import density_text, fewest_rows, is_estimated
from pellucid.wording.conditions import bin_label, brief_labels, condition_text, value_text
from pellucid.wording.names import effect_title, factor_title, scale_name, term_name

_BANDS_IN_VIEW = 0.98
_FEW_INTERVALS = 6  # up to this many read better as a list than as a curve
_MOST_BINS, _MOST_LEVELS = 28, 24  # in a figure's list, and on a side of a heat map
_MOST_PANELS, _PANELS_ACROSS, _PANEL_HEIGHT = 12, 4, 2.1  # the last in inches
_WILD, _RARE = 8, 0.01  # times the usual effect, and a share of the weight
_DENSITY_BARS, _DENSITY_HEIGHT = 40, 0.17
_SQUASHED = 0.15  # an even axis is given up when nine rows in ten fall in this share of it
_CUT_TICKS = 6
_COLOUR_QUANTILE = 0.995  # of the training weight: a few extreme cells must not bleach the rest
_WRITTEN_CELLS, _SIGNED_CELLS = 5, 8  # along a heat map's side: with their effects, or their signs
_BOUNDED_CELLS = 400  # a heat map of more has no intervals among its figures
_TRACE = 1e-14  # of the intercept; a smaller effect is what rounding left of none


@dataclass(frozen=True, eq=False)
class _Series:
    """One output of a term."""

    label: Any  # its class or quantile, or None for a regression's one score
    scores: Floats
    margin: Floats  # half the width of the error band
    colour: str
    heading: str  # of its column in a table
    name: str  # in the legend, if it is one of several
    factor: str = ""  # what the exponential of an effect is called, if it multiplies

    def figures(self, bins: Any, has_room: bool = True) -> dict[str, Array]:
        """Its effects or their factors by title and, if there is room, their intervals."""
        scores, margin = self.scores[bins], self.margin[bins]
        shown = exponential if self.factor else np.asarray
        found = {self.heading: shown(scores)}
        if has_room and margin.any():
            ends = shown(np.where(margin > 0, [scores - margin, scores + margin], np.nan))
            whose = f"{self.heading}: " if self.name else ""
            found[f"{whose}lower"], found[f"{whose}upper"] = ends
        return found


def term_chart(
    fitted: Fitted, term: Learned, toward: int | None = None, scale: str = ""
) -> Drawing:
    """`toward` is the position of the class to draw. `scale` replaces the effects' full name."""
    schema, table = fitted.schema, _as_steps(fitted.schema, term)
    series = _chosen_series(fitted, table, toward)
    drawn = series[:1] if len(table.axes) > 1 else series
    score = scale_name(fitted, series[0].label if len(drawn) == 1 else None)
    if factor := series[0].factor:
        subject = score.removeprefix("log of ").removeprefix(f"log {factor} for ")
        scale = factor if scale else f"{factor} for {clipped(subject, 45)}"
    scale = scale or "effect on the " * (fitted.output.points is None) + clipped(score, 45)
    chart: Drawing
    if table.rule is not None:
        chart = _bins(table, series, np.array([1, 0]), ["met", "not met"], scale)
    elif len(table.axes) > 1:
        chart = _heat_maps(schema, table, series, scale, is_smooth=bool(term.bases))
    elif isinstance(axis := table.axes[0], Intervals) and axis.n_regular > _FEW_INTERVALS:
        chart = _curve(fitted, table, axis, series, scale, is_smooth=bool(term.bases))
    else:
        chart = _named_bins(schema, table, series, _drawn_bins(table), scale)
    notes, quantiles = list(chart.notes), fitted.output.loss.quantiles
    if term.evidence is None or is_estimated(term):
        notes.append(density_text(term))
    if toward is None and len(drawn) < (outputs := table.scores.shape[-1]):
        some = f"{len(drawn)} of {outputs} {'quantiles' if quantiles else 'classes'}"
        notes.append(some if len(drawn) > 1 else f"for {clipped(level_text(series[0].label), 24)}")
    aside = TRAINING_DATA if table.evidence is not None and len(table.axes) < 2 else ""
    return replace(chart, title=term_name(schema, term), notes=notes, aside=aside)


def _as_steps(schema: Schema, term: Learned) -> Table | RuleTerm:
    match term:
        case Table() | RuleTerm():
            return term
        case Piecewise():
            return sampled(schema, term)
        case _:
            assert_never(term)


def _chosen_series(fitted: Fitted, table: Table | RuleTerm, toward: int | None) -> list[_Series]:
    """The outputs to draw, the most affected first unless there is room for them all."""
    output, outputs = fitted.output, table.scores.shape[-1]
    spread = table.evidence.spread if table.evidence else None
    margins = np.zeros_like(table.scores) if spread is None else normal_reach(LEVEL) * spread
    margins = np.where(np.isnan(margins), 0.0, margins)  # an edited bin has no band
    labels: list[Any] = [output.positive_class] if output.labels is None else output.labels.tolist()
    chosen, sign = list(range(outputs)), 1
    if output.points is not None:  # which read the same whichever class is asked for
        labels = [output.good]
    elif outputs == 1 and toward == 0 and output.rivals is not None:
        labels, sign = output.rivals.tolist()[:1], -1
    elif outputs > 1 and toward is not None:
        chosen = [toward]
    elif outputs > (1 if len(table.axes) > 1 else MOST_SERIES):
        chosen = np.argsort(-mean_size(table), kind="stable")[:MOST_SERIES].tolist()
    is_trace = np.abs(table.scores) < _TRACE * np.abs(fitted.form.baseline).max()
    scores = np.where(is_trace, 0.0, sign * table.scores)
    factor = (factor_title(output) or "").replace("_", " ")
    names = [level_text(label) if len(chosen) > 1 else "" for label in labels]
    return [
        _Series(
            labels[at],
            scores[..., at],
            margins[..., at],
            series_colour(at),
            # The space keeps a class apart from a table's own headings.
            f" {names[at]}" if len(chosen) > 1 else factor or effect_title(fitted),
            names[at],
            factor,
        )
        for at in chosen
    ]


def _drawn_bins(table: Table, side: int = 0) -> Integers:
    """One axis's bins, without the special values, gaps and unseen levels that no row had."""
    axis = table.axes[side]
    is_used = side_sums(in_use(table), side) > 0
    return np.flatnonzero(is_used | (np.arange(axis.n_bins) < axis.n_regular))


def _effect_axis(series: list[_Series], bins: Integers, title: str, below: float) -> ChartAxis:
    """Zero and these bins' effects are in view. A few wild bands may run off."""
    scores = np.array([one.scores[bins] for one in series])
    margins = np.array([one.margin[bins] for one in series])
    margins = np.minimum(margins, np.quantile(margins, _BANDS_IN_VIEW))
    ends = np.append([scores - margins, scores + margins], 0)
    axis = ChartAxis(title, limits_around(ends, below), guides=[0])
    return replace(axis, scale="ratio") if series[0].factor else axis


def _figures(
    table: Table | RuleTerm, series: list[_Series], bins: Any, has_room: bool = True
) -> dict[str, Array]:
    """The effects in these bins, and their training rows."""
    found = {title: own for one in series for title, own in one.figures(bins, has_room).items()}
    if (seen := table.evidence) is None:
        return found
    if seen.rows is None:
        is_weighted = (seen.weight[bins] % 1).any()
        counts: dict[str, Array] = {"weight" if is_weighted else "rows": seen.weight}
    else:
        is_weighted = not np.allclose(seen.rows, seen.weight)
        counts = {"rows": seen.rows} | ({"weight": seen.weight} if is_weighted else {})
    is_few = is_withheld(table)[bins]
    for title, own in counts.items():
        found[title] = own[bins]
        if is_few.any():
            found[title] = np.where(is_few, "withheld", own[bins].astype(object))
    return found


def _named_bins(
    schema: Schema, table: Table, series: list[_Series], bins: Integers, scale: str
) -> Listing:
    """In their own order, or levels by effect."""
    [axis] = table.axes
    if schema.features[axis.feature].kind is Kind.CATEGORICAL:
        bins = bins[np.lexsort((-series[0].scores[bins], bins >= axis.n_regular))]
    conditions, brief = axis.conditions(), brief_labels(schema, axis)
    listing = _bins(table, series, bins, [bin_label(schema, conditions[at]) for at in bins], scale)
    return replace(listing, table=listing.table.assign(bin=[brief[at] for at in bins]))


def _bins(
    table: Table | RuleTerm, series: list[_Series], bins: Integers, labels: list[str], scale: str
) -> Listing:
    weight, is_few = training_weight(table)[bins], is_withheld(table)[bins]
    frame = pd.DataFrame({"bin": labels} | _figures(table, series, bins, len(series) == 1))
    # A rare level's wild effect would squash the rest, so it is left off the scale.
    effects = np.array([one.scores[bins] for one in series])
    size = np.abs(effects).max(axis=0)
    usual = np.quantile(size, 0.75) or np.inf
    is_wild = (size > _WILD * usual) & (weight <= _RARE * training_weight(table).sum())
    marks: list[Mark] = []
    for number, one in enumerate(series):
        at = lanes(len(bins), number, len(series))
        scores, margin = one.scores[bins], one.margin[bins]
        marks.append(Dots(at, scores, colour=one.colour, name=one.name, size=5 - len(series) // 3))
        if margin.any():
            marks.append(Ranges(at, scores - margin, scores + margin, colour=one.colour))
    if is_wild.any():
        wildest = (max(own, key=abs) for own in effects.T[is_wild])
        texts = [f"off the scale: {_effect_text(series[0], one, 4)}" for one in wildest]
        at = lanes(len(bins))[is_wild]
        marks.append(
            Labels(at, np.ones_like(at), np.array(texts), (-1, 0), colour=GREY, is_relative=True)
        )
    if table.evidence is not None:
        marks.append(density_bars(_DENSITY_HEIGHT * weight / (weight.max() or 1.0)))
    names = [
        label + " (few rows)" * few for label, few in zip(labels, is_few.tolist(), strict=True)
    ]
    axis = _effect_axis(series, bins[~is_wild], scale, below=0.05)
    return Listing("", frame, axis, marks, names=names, priority=weight, most=_MOST_BINS)


def _effect_text(series: _Series, effect: Any, digits: int) -> str:
    if series.factor:
        return f"x{rounded(float(exponential(effect)), digits=max(digits, 3))}"
    return rounded(effect, "+", digits)


def _curve(
    fitted: Fitted,
    table: Table,
    axis: Intervals,
    series: list[_Series],
    scale: str,
    is_smooth: bool,
) -> Chart:
    """If `is_smooth`, the bins are samples of a curve, and their middles are joined."""
    schema = fitted.schema
    feature, count, weight = schema.features[axis.feature], axis.n_regular, training_weight(table)
    cuts, along = _finest_bins(table, axis)
    x, fine = _cut_axis(feature, cuts, np.ones(count) if is_smooth else along, is_smooth)
    edges = np.concatenate([fine[:1], axis.cuts / x.unit, fine[-1:]])
    places = edges[:-1] / 2 + edges[1:] / 2 if is_smooth else edges
    # The bins differ in width, so they are regrouped into bars that are equally wide.
    evened = x.evened(fine)
    bars = np.linspace(evened[0], evened[-1], _DENSITY_BARS + 1)
    heights = np.diff(np.interp(bars, evened, np.append(0, along.cumsum())))
    tallest = heights.max() or 1.0
    if is_smooth:
        frame = pd.DataFrame({"at": [rough_text(feature, at * x.unit) for at in places]})
        for one in series:  # each sample has too few rows to speak of, so its bar's are given
            frame = frame.assign(**one.figures(slice(count)))
        if table.evidence is not None:
            bar = (bars.searchsorted(x.evened(places)) - 1).clip(0, _DENSITY_BARS - 1)
            frame = frame.assign(**_nearby(fitted, heights[bar], weight.sum()))
    else:
        labels = brief_labels(schema, axis)[:count]
        frame = pd.DataFrame({"bin": labels} | _figures(table, series, slice(count)))
    marks: list[Mark] = []
    shown = np.arange(len(places)).clip(max=count - 1)  # the last step lasts to the last edge
    for one in series:
        scores, margin = one.scores[shown], one.margin[shown]
        is_stepped, colour = not is_smooth, one.colour
        marks.append(Line(places, scores, is_stepped, colour=colour, name=one.name, table=frame))
        if margin.any():
            marks.append(Band(places, scores - margin, scores + margin, is_stepped, colour=colour))
    if table.evidence is not None:
        marks.append(density_band(x.restored(bars), _DENSITY_HEIGHT * heights / tallest))
    bins, side = _drawn_bins(table), None
    y = _effect_axis(series, bins, scale, below=0.24)
    if len(apart := bins[count:]):
        side = _named_bins(schema, table, series, apart, scale)
        own = [mark for mark in side.marks if not mark.is_relative]
        if table.evidence is not None:  # to the histogram's scale, but no taller
            own.append(density_bars(_DENSITY_HEIGHT * np.minimum(weight[apart] / tallest, 1)))
        side = replace(side, axis=y, marks=own)
    return Chart("", x, y, marks, side=side)


def _nearby(fitted: Fitted, weight: Floats, total: float) -> dict[str, list[str]]:
    """The estimated rows in some bars of a histogram or, if rows differ in weight, their share."""
    record = fitted.record
    if not np.isclose(total, record.rows, rtol=0.01):
        return {"share nearby": [percent(one / total) for one in weight]}
    fewest = fewest_rows(record)
    texts = [f"about {one:,.0f}" if one >= fewest else f"under {fewest}" for one in weight]
    return {"rows nearby": texts}


def _finest_bins(table: Table, axis: Intervals) -> tuple[Floats, Floats]:
    """Cuts, and the weight between them. A shape whose bins were merged recalls some of the old."""
    kept = table.evidence.distributions if table.evidence else ()
    if not kept or kept[0] is None or kept[0].has_range:
        return axis.cuts, training_weight(table)[: axis.n_regular]
    cuts = np.union1d(axis.cuts, kept[0].values[1:-1])
    return cuts, kept[0].between(cuts)


def _cut_axis(
    feature: Feature, cuts: Floats, weight: Floats, is_smooth: bool
) -> tuple[ChartAxis, Floats]:
    """The axis, and the bins' edges on it."""
    axis = column_axis(feature.name, feature.kind, np.ptp(cuts))
    below = weight.cumsum()[:-1] / (weight.sum() or 1.0)
    quantiles = cuts[below.searchsorted([0.05, 0.25, 0.5, 0.75, 0.95]).clip(max=len(cuts) - 1)]
    if 0 < np.ptp(quantiles) <= _SQUASHED * np.ptp(cuts):
        axis = _compressed_axis(feature, cuts, quantiles)
    # The two end bins are unbounded; each is drawn a typical bin wide, or wide enough to see.
    evened = axis.evened(cuts := cuts / axis.unit)
    reach = max(np.median(np.diff(evened)), 0.0 if is_smooth else 0.025 * np.ptp(evened))
    low, high = axis.restored(np.array([evened[0] - reach, evened[-1] + reach]))
    return replace(axis, limits=(low, high)), np.concatenate([[low], cuts, [high]])


def _compressed_axis(feature: Feature, cuts: Floats, quantiles: Floats) -> ChartAxis:
    """Even about the median, and logarithmic beyond the nearer quartile."""
    distances = np.abs(quantiles - quantiles[2])
    title = f"{clipped(feature.name, 30)} (uneven scale: tails compressed)"
    axis = ChartAxis(title, scale="compressed", bulk=(quantiles[2], distances[distances > 0].min()))
    first, last = axis.evened(cuts[[0, -1]])
    spaced = axis.restored(np.linspace(first, last, 2 * _CUT_TICKS + 1))
    gaps = np.diff(spaced)
    ticks = shortened(spaced[1::2], 0.5 * np.minimum(gaps[::2], gaps[1::2]), feature.kind)
    return replace(axis, ticks={at: value_text(feature, at) for at in ticks.tolist()})


def rough_text(feature: Feature, value: float) -> str:
    """For a place along a column, which is no cut and need not be exact."""
    return f"{value:.6g}" if feature.kind is Kind.NUMERIC else value_text(feature, round(value))


def _heat_maps(
    schema: Schema, table: Table, series: list[_Series], scale: str, is_smooth: bool
) -> Chart | Panels:
    """One for a pair, and for a triple one for each bin of its shortest side.

    Every bin gets the same room, so space goes where the term has detail. The first series is
    drawn. If `is_smooth`, the cells are samples, which had no rows counted.
    """
    sides = _heat_sides(schema, table)
    order, in_place = [one.side for one in sides], sorted(sides, key=lambda one: one.side)
    cells = tuple(own.transpose(order) for own in np.ix_(*(one.bins for one in in_place)))
    weight, scores = training_weight(table), series[0].scores
    usual = np.quantile(
        np.abs(scores).ravel(), _COLOUR_QUANTILE, weights=weight.ravel(), method="inverted_cdf"
    )
    values, (*panelled, x, y) = scores[cells], sides
    limit = float(np.abs(values).max() or 1.0)
    is_veiled = ~has_rows_near(weight, table.axes)[cells]
    counted_in = replace(table, evidence=None) if is_smooth else table
    figures = _figures(counted_in, series, cells, values.size * len(series) <= _BOUNDED_CELLS)

    def chart(title: str, *panel: int) -> Chart:
        heat_map = HeatMap(
            pd.DataFrame(values[panel], x.labels, y.labels),
            scale,
            (-limit, limit),
            is_veiled=is_veiled[panel],
            bulk=usual / 2 if 0 < 2 * usual < limit else None,
            is_ratio=bool(series[0].factor),
            figures={name: own[panel] for name, own in figures.items()},
        )
        marks = dividers(x.ends, y.ends, heat_map.table.shape)
        marks += _cell_labels(heat_map, series[0], values.size // heat_map.table.size)
        return Chart(title, x.axis, y.axis, marks, heat_maps=[heat_map])

    hidden = sum(one.hidden for one in sides)
    notes = [
        "pale grey: few training rows, or none" if is_veiled.any() else "",
        f"{counted(hidden, 'rarer bin')} not shown" if hidden else "",
    ]
    if not panelled:
        return replace(chart(""), notes=notes)
    conditions = table.axes[order[0]].conditions()
    titles = [clipped_test(condition_text(schema, conditions[at]), 100) for at in panelled[0].bins]
    return _panels([chart(title, at) for at, title in enumerate(titles)], notes)


def _panels(charts: list[Chart], notes: list[str]) -> Panels:
    rows = math.ceil(len(charts) / _PANELS_ACROSS)
    width, height = FIGURE_SIZE
    size = 1.4 * width, max(height, _PANEL_HEIGHT * rows + 1.2)
    return Panels("", charts, math.ceil(len(charts) / rows), notes=notes, size=size)


class _HeatSide(NamedTuple):
    side: int  # of the table
    bins: Integers  # those that are shown
    labels: pd.Index
    axis: ChartAxis
    ends: list[int]  # where the ordinary bins end, if others follow
    hidden: int


def _heat_sides(schema: Schema, table: Table) -> list[_HeatSide]:
    """Any that is divided into panels, and then the one across and the one upward."""
    drawn = {side: _drawn_bins(table, side) for side in range(len(table.axes))}
    panelled = sorted(drawn, key=lambda side: len(drawn[side]))[:-2]
    found = []
    for side in sorted(drawn, key=lambda side: side not in panelled):
        axis, bins = table.axes[side], drawn[side]
        most = len(bins) if isinstance(axis, Intervals) else _MOST_LEVELS
        heaviest = np.argsort(-side_sums(training_weight(table), side)[bins], kind="stable")
        bins = np.sort(bins[heaviest[: _MOST_PANELS if side in panelled else most]])
        feature, regular = schema.features[axis.feature], int((bins < axis.n_regular).sum())
        own = np.array(brief_labels(schema, axis), object)[bins].tolist()
        labels, ends = pd.Index(own, name=feature.name), [regular] * (regular < len(bins))
        hidden = len(heaviest) - len(bins)
        found.append(_HeatSide(side, bins, labels, _bin_axis(feature, axis, own), ends, hidden))
    return found


def _cell_labels(heat_map: HeatMap, series: _Series, panels: int) -> list[Mark]:
    """A few cells have their effects written in. Of many, some have their signs."""
    values, limit = heat_map.table.to_numpy(), heat_map.limits[1]
    is_small = panels > 2
    room = _WRITTEN_CELLS - is_small
    is_written = len(values) <= room and values.shape[1] <= 2 * room
    most = 2 * room if is_written else _SIGNED_CELLS // (1 + is_small)
    sides = [
        np.unique(((np.arange(most) + 0.5) * size / most).astype(int)) for size in values.shape
    ]
    across, up = (one.ravel() for one in np.meshgrid(*sides))
    own, bulk = values[across, up], heat_map.bulk or 1e3 * limit
    depth = np.arcsinh(np.abs(own) / bulk) / np.arcsinh(limit / bulk)
    texts = np.where(own > 0, "+", "\N{MINUS SIGN}")
    if is_written:
        texts = np.array([_effect_text(series, one, 2) for one in own])
    is_shown = is_written | (depth > 0.05)
    is_dark = (depth > 0.6) & ~np.asarray(heat_map.is_veiled)[across, up]
    inks = ((is_shown & is_dark, WHITE), (is_shown & ~is_dark, BLACK))
    return [Labels(across[at] + 0.5, up[at] + 0.5, texts[at], colour=ink) for at, ink in inks]


def _bin_axis(feature: Feature, axis: Axis, labels: list[str]) -> ChartAxis:
    """Many cuts are named at the edges between cells, and other bins at their middles."""
    ticks = {at + 0.5: clipped(text, 18) for at, text in enumerate(labels)}
    if isinstance(axis, Intervals) and len(axis.cuts) > _CUT_TICKS:
        named = np.linspace(0, len(axis.cuts) - 1, 2 * _CUT_TICKS + 1)[1::2].round().astype(int)
        apart = [one for one in ticks.items() if one[0] > axis.n_regular]
        stride = 1 + len(labels) // _MOST_LEVELS  # of the bins apart, as many as have room
        ticks = {at + 1.0: value_text(feature, axis.cuts[at]) for at in named.tolist()}
        if apart and max(ticks) > 0.85 * len(labels):
            del ticks[max(ticks)]
        ticks.update(apart[::-stride])
    return ChartAxis(clipped(feature.name, 50), (0, len(labels)), ticks=ticks)


def has_rows_near(weight: Floats, axes: tuple[Axis, ...]) -> Array:
    """Which cells are no extrapolation. Among fine intervals, a neighbour's rows count too.

    Levels, special values and gaps have no neighbours.
    """
    near = weight > 0
    for side, axis in enumerate(axes):
        if isinstance(axis, Intervals):
            ordered = near.swapaxes(0, side)[: axis.n_regular]
            ordered[:] = maximum_filter1d(ordered, 1 + 2 * (axis.n_regular // 20), axis=0)
    return near
