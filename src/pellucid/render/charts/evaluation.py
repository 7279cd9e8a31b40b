"""How well models do: an evaluation's frames, and a comparison's loss against size."""

import itertools
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from pellucid.data.schema import level_text
from pellucid.evaluation.evaluate import Findings
from pellucid.render.charts.description import (
    BLACK,
    BLUE,
    GREY,
    MOST_SERIES,
    PALE,
    RED,
    Band,
    Chart,
    ChartAxis,
    Dots,
    Labels,
    Line,
    Listing,
    Mark,
    Printed,
    Ranges,
    Shape,
    confidence_text,
    diagonal,
    lanes,
    limits_around,
    series_colour,
    size_listing,
)
from pellucid.render.charts.impact import IMPACT_CHARTS
from pellucid.render.charts.survival import brier_chart, schoenfeld_chart, survival_chart
from pellucid.render.text.layout import clipped, percent, rounded
from pellucid.runtime.arrays import Array, Floats
from pellucid.runtime.errors import ParameterError, suggestion
from pellucid.wording.conditions import quoted
from pellucid.wording.names import class_position

_FOUR_FIFTHS = 0.8  # an approval ratio below it is, by custom, looked into
_SHARES = (-0.02, 1.02)
_CUSTOMARY_LIMITS = (0.1, 0.25)
_UNKNOWN_SIZE = 4  # times the largest known, so that such models stand apart on the right
_NAME = np.array([0.11, 0.06])  # its width and height, as shares of the chart
_CURVE_COLOURS = (2, 3, 7)  # of the series': unlike the blue of single models and the chosen's red
_OF_TIMES = ("survival", "brier", "proportional_hazards", "schoenfeld")
_CORNERS = [(1, 1), (1, -1), (-1, 1), (-1, -1)]

_Classes = list[tuple[str, pd.DataFrame, str]]  # each one's name in the legend, lines and colour


def evaluation_chart(
    found: Findings, kind: str, column: str | None, toward: object
) -> Chart | Listing:
    """What `Evaluation.plot` is asked for."""
    if kind not in (
        kinds := [*_CURVES, "bins", "fairness", "stability", *IMPACT_CHARTS, *_OF_TIMES]
    ):
        raise ParameterError(f"Unknown kind of plot {kind!r}. {suggestion(kind, kinds)}")
    frame = found._frame(kind)
    chart: Chart | Listing
    if kind in IMPACT_CHARTS:
        return IMPACT_CHARTS[kind](frame)
    if kind == "survival":
        return survival_chart(found)
    if kind in _OF_TIMES:
        return brier_chart(found) if kind == "brier" else schoenfeld_chart(found, column)
    if kind == "stability":
        return stability_chart(frame)
    if kind == "fairness":
        return fairness_chart(frame)
    if kind == "bins":
        if column not in (known := list(frame["column"].unique())):
            raise ParameterError(f"Name a column, not {column!r}. {suggestion(column, known)}")
        chart = bins_chart(frame[frame["column"] == column], toward)
    else:
        chart = curve_chart(found, kind, toward)
    if (label := toward if "class" in frame else found.positive_class) is None:
        return chart
    return replace(chart, title=f"{chart.title}, for {clipped(quoted(label), 24)}")  # type: ignore[arg-type]


def curve_chart(found: Findings, kind: str, toward: object = None) -> Chart:
    """With the metrics that sum it up."""
    (draw, names), metrics = _CURVES[kind], found._frame("metrics").set_index("metric")
    chart = draw(frame := found._frame(kind), toward)
    is_mean = "class" in frame  # of the classes' figures, and so untrue of any one
    lines = metrics.reindex(names * (not is_mean or toward is None))
    figures = [
        "mean " * is_mean
        + "{} {} ({} to {})".format(name, *(rounded(one, digits=3) for one in own))
        for name, own in lines[["value", "lower", "upper"]].dropna().iterrows()
    ]
    if found.horizon is not None:
        figures.append(f"risk by time {found.horizon:.10g}, against Kaplan-Meier's")
    return replace(chart, notes=[*figures, *chart.notes])


def _by_class(frame: pd.DataFrame, toward: object) -> _Classes:
    if "class" not in frame:
        return [("", frame, BLUE)]
    labels = np.asarray(frame["class"].unique())
    chosen = (
        range(len(labels))[:MOST_SERIES] if toward is None else [class_position(labels, toward)]
    )
    names = [level_text(label) if toward is None else "" for label in labels.tolist()]
    return [(names[at], frame[frame["class"] == labels[at]], series_colour(at)) for at in chosen]


def _numbers(frame: pd.DataFrame, *columns: str) -> Floats:
    return frame[list(columns)].to_numpy(float).T


def _behind(frame: pd.DataFrame, *columns: str) -> pd.DataFrame:
    """These figures of some marks, with their class if there are several."""
    return frame.filter(["class", *columns])


def calibration_chart(frame: pd.DataFrame, toward: object = None) -> Chart:
    marks: list[Mark] = []
    for name, own, colour in (parts := _by_class(frame.dropna(subset="actual"), toward)):
        expected, actual, lower, upper = _numbers(own, "expected", "actual", "lower", "upper")
        table = _behind(own, "expected", "actual", "lower", "upper", "rows")
        marks += [
            Line(expected, actual, colour=colour, name=name),
            Dots(expected, actual, colour=colour, table=table),
            Ranges(expected, lower, upper, colour=colour),
        ]
    drawn = pd.concat(own for _, own, _ in parts)
    limits = limits_around(drawn[["expected", "actual", "lower", "upper"]])
    x = ChartAxis("expected, by tenths of the prediction", limits)
    y = ChartAxis(f"actual, with its {confidence_text(frame)} interval", limits)
    return Chart("Calibration", x, y, [*marks, diagonal(limits)], notes=["the diagonal is perfect"])


def lift_chart(frame: pd.DataFrame, toward: object = None) -> Chart:
    marks: list[Mark] = []
    for name, own, colour in _by_class(frame, toward):
        share, captured = _numbers(own, "share", "captured")
        marks += [
            Line(np.append(0, share), np.append(0, captured), colour=colour, name=name),
            Dots(share, captured, colour=colour, table=_behind(own, "share", "captured", "rows")),
        ]
    x = ChartAxis("share of the weight, highest predictions first")
    y = ChartAxis("share of the target")
    return Chart("Lift", x, y, [*marks, diagonal((0, 1))], notes=["the diagonal is chance"])


def _known(frame: pd.DataFrame, toward: object) -> _Classes:
    """A class that the rows lack has no curve."""
    return [one for one in _by_class(frame, toward) if one[1].notna().all(axis=None)]


def _smooth_calibration_chart(frame: pd.DataFrame, toward: object) -> Chart:
    marks: list[Mark] = []
    for name, own, colour in _known(frame, toward):
        expected, actual, lower, upper = _numbers(own, "expected", "actual", "lower", "upper")
        table = _behind(own, "expected", "actual", "lower", "upper")
        marks += [
            Band(expected, lower, upper, colour=colour),
            Line(expected, actual, colour=colour, name=name, table=table),
        ]
    limits, notes = limits_around(frame[["expected", "actual"]]), ["these rows give no curve"]
    x = ChartAxis("expected", limits)
    y = ChartAxis(f"actual, smoothed, with its {confidence_text(frame)} band", limits)
    return Chart("Calibration curve", x, y, [*marks, diagonal(limits)], notes=notes * (not marks))


def _roc_chart(frame: pd.DataFrame, toward: object) -> Chart:
    lines = [
        Line(*_numbers(own[::-1], "false_positive_rate", "sensitivity"), colour=colour, name=name)
        for name, own, colour in _known(frame, toward)
    ]
    x, y = ChartAxis("1 - specificity", _SHARES), ChartAxis("sensitivity", _SHARES)
    return Chart("ROC curve", x, y, [*lines, diagonal((0, 1))], notes=["the diagonal is chance"])


def _precision_recall_chart(frame: pd.DataFrame, toward: object) -> Chart:
    """Each precision holds from the recall before it, as in their average."""
    marks: list[Mark] = []
    for name, own, colour in _known(frame, toward):
        recall, precision = _numbers(own[::-1], "recall", "precision")
        steps = np.append(0, recall), np.append(precision, precision[-1])
        marks.append(Line(*steps, colour=colour, name=name, is_stepped=True))
    x, y = ChartAxis("recall", _SHARES), ChartAxis("precision", _SHARES)
    return Chart("Precision and recall", x, y, marks)


def _decision_chart(frame: pd.DataFrame, toward: object) -> Chart:
    """Up to a little past the last threshold at which the model does any good."""
    useful = np.flatnonzero(frame["net_benefit"] > 0).max(initial=0)
    at, benefit, of_all = _numbers(frame[: useful + 10], "threshold", "net_benefit", "flag_all")
    top = max(benefit.max(), of_all.max(), at[0])
    falling = slice(np.count_nonzero(of_all > -top / 4) + 1)
    marks = [
        Line(at, benefit, name="the model", table=frame[: len(at)]),
        Line(at[falling], of_all[falling], colour=RED, name="flag all"),
        Line(at[[0, -1]], np.zeros(2), colour=GREY, name="flag none", is_dashed=True),
    ]
    y = ChartAxis("net benefit, in true positives per row", (-top / 4, 1.05 * top))
    return Chart("Decision curve", ChartAxis("threshold probability"), y, marks)


def _cutoffs_chart(frame: pd.DataFrame, toward: object) -> Chart:
    along, marks = "points" if "points" in frame else "threshold", list[Mark]()
    for number, name in enumerate(["approved", "bad_rate", "sensitivity", "specificity"]):
        at, value = _numbers(frame.dropna(subset=name).sort_values(along), along, name)
        if len(at):
            marks.append(Line(at, value, colour=series_colour(number), name=name.replace("_", " ")))
    best = frame.query("best")[along].tolist() if "best" in frame else []
    x, y = ChartAxis(f"cut-off: {along}", guides=best), ChartAxis("share", _SHARES)
    return Chart("Cut-offs", x, y, marks, notes=["dashed: the least cost"] * len(best))


# For each frame, what draws it and the metrics that are quoted beside it.
_CURVES: dict[str, tuple[Callable[[pd.DataFrame, object], Chart], list[str]]] = {
    "calibration": (calibration_chart, []),
    "calibration_curve": (
        _smooth_calibration_chart,
        ["calibration slope", "calibration intercept"],
    ),
    "lift": (lift_chart, []),
    "roc": (_roc_chart, ["AUC"]),
    "precision_recall": (_precision_recall_chart, ["average precision"]),
    "decision_curve": (_decision_chart, []),
    "cutoffs": (_cutoffs_chart, []),
}


def fairness_chart(frame: pd.DataFrame) -> Listing:
    ratio, lower, upper = _numbers(frame, "approval_ratio", "lower", "upper")
    at, known, bounded = lanes(len(frame)), np.isfinite(ratio), np.isfinite(lower + upper)
    return Listing(
        "Approval rates",
        frame.drop(columns="by"),
        ChartAxis(
            f"ratio to the highest, with its {confidence_text(frame)} interval",
            guides=[_FOUR_FIFTHS, 1],
        ),
        [Dots(at[known], ratio[known]), Ranges(at[bounded], lower[bounded], upper[bounded])],
        names=(frame["by"] + ": " + frame["group"]).tolist(),
        notes=["at the model's threshold", "dashed: ratios of four fifths and of one"],
    )


def bins_chart(frame: pd.DataFrame, toward: object = None) -> Listing:
    """Actual against expected, in the bins of one column."""
    marks: list[Mark] = []
    for number, (name, own, colour) in enumerate(parts := _by_class(frame, toward)):
        expected, actual, lower, upper = _numbers(own, "expected", "actual", "lower", "upper")
        at = lanes(len(own), number, len(parts))
        marks += [
            Dots(at, actual, colour=colour, name=name),
            Ranges(at, lower, upper, colour=colour),
            Dots(at, expected, "tick", 9, colour=BLACK),
        ]
    table = parts[0][1][["bin", "actual", "expected", "rows"]]
    notes = [f"dot: actual, with its {confidence_text(frame)} interval", "tick: expected"]
    if len(parts) > 1:  # the space keeps a class apart from the table's own titles
        shares = {f" {name}": _actual_and_expected(own) for name, own, _ in parts}
        table = table[["bin"]].assign(**shares, rows=table["rows"])
        notes.append("each class's actual share, and in brackets its expected one")
    return Listing(
        f"Actual against expected, by {frame['column'].iloc[0]}",
        table,
        ChartAxis("mean"),
        marks,
        notes=notes,
    )


def _actual_and_expected(frame: pd.DataFrame) -> list[Printed]:
    pairs = _numbers(frame, "actual", "expected").T.tolist()
    return [Printed(f"{percent(actual)} ({percent(other)})", actual) for actual, other in pairs]


def stability_chart(frame: pd.DataFrame) -> Listing:
    ranked = frame.sort_values("psi", ascending=False, kind="stable")
    if "outdated" in ranked:
        is_outdated = ranked.pop("outdated")
        ranked.loc[is_outdated, "column"] += " (edited)"
    limits = limits_around([0, *ranked["psi"], *_CUSTOMARY_LIMITS], below=0)
    return replace(
        size_listing(ranked, "psi", "Population stability"),
        axis=ChartAxis("PSI, against the earlier rows", limits, guides=_CUSTOMARY_LIMITS),
        notes=["by custom, over 0.1 is a shift and over 0.25 a large one"],
        priority=ranked["psi"].to_numpy(),
        lesser="steadier column",
    )


def comparison_chart(
    results: pd.DataFrame, loss: str, chosen: str, bar: float, budget: int | None
) -> Chart:
    """`bar` is one standard error above the best. A constant would squash the rest, so is noted."""
    is_constant = results["role"] == "baseline"
    shown = results[~is_constant | (results["loss"].count() == 1)].dropna(subset="loss")
    sizes = shown["size"].fillna(_UNKNOWN_SIZE * shown["size"].fillna(1).max()).clip(lower=1)
    at, (losses, errors) = sizes.to_numpy(float), _numbers(shown, "loss", "standard_error")
    guides = [] if budget is None else [budget]
    limits = 10 ** np.array(limits_around(np.log10([*at, *map(float, guides)]), 0.1, 0.16))
    marks: list[Mark] = [Band(limits, np.full(2, losses.min()), np.full(2, bar), colour=PALE)]
    curves = _family_curves(shown["family"], at, losses)
    colours = {line.name: line.colour for line in curves}
    marks += curves
    is_named = (~shown["family"].isin(colours) | (shown["model"] == chosen)).to_numpy()
    table = shown[["model", "loss", "size"]].rename(columns={"loss": loss, "size": "items"})
    for row, side in enumerate(_free_sides(np.log(at), losses, errors.max(), is_named)):
        one, own = shown.iloc[row], slice(row, row + 1)
        is_box = one["role"] == "black box"
        colour = (
            RED if one["model"] == chosen else colours.get(one["family"], GREY if is_box else BLUE)
        )
        shape: Shape = "box" if is_box else "diamond" if one["model"] == chosen else "dot"
        marks.append(Dots(at[own], losses[own], shape, 7, colour=colour, table=table[own]))
        if is_named[row]:  # the points of a curve are close, and their errors much the same
            name = clipped(one["model"], 20) + " (size unknown)" * pd.isna(one["size"])
            marks += [
                Ranges(at[own], (losses - errors)[own], (losses + errors)[own], colour=colour),
                Labels(at[own], losses[own], np.array([name]), side, colour=BLACK),
            ]
    x = ChartAxis(
        "items: the lines that a reader applies", tuple(limits), scale="log", guides=guides
    )
    shapes = {mark.shape for mark in marks if isinstance(mark, Dots)}
    notes = [
        "grey: within one standard error of the best",
        "dashed: the budget" * bool(guides),
        "diamond: the chosen" * ("diamond" in shapes),
        "squares: black boxes" * ("box" in shapes),
        f"a constant has {rounded(results['loss'][is_constant].iloc[0])}",
    ]
    y = ChartAxis(f"{loss}, with its standard error")
    return Chart("Loss against size", x, y, marks, notes=notes)


def _family_curves(families: pd.Series, at: Floats, losses: Floats) -> list[Line]:
    """Through the sizes of each family that has several."""
    order, curves = np.lexsort((-losses, at)), list[Line]()
    colours = itertools.cycle(_CURVE_COLOURS)
    for family in sorted(families[families.duplicated()].dropna().unique()):
        own, colour = order[(families == family).to_numpy()[order]], series_colour(next(colours))
        curves.append(Line(at[own], losses[own], colour=colour, name=family))
    return curves


def _free_sides(x: Floats, y: Floats, error: float, is_named: Array) -> list[tuple[int, int]]:
    """Each name in turn takes the corner where it overlaps least with points and earlier names."""
    points = np.column_stack([x / (np.ptp(x) + 1e-9), y / (np.ptp(y) + 2 * error + 1e-300)])
    names, sides = np.empty((0, 2)), []
    for point, has_name in zip(points, is_named, strict=True):
        middles = point + np.array(_CORNERS) * _NAME * 0.6
        overlaps = [
            (1 - np.abs(middles[:, None] - others) / reach).clip(0).prod(axis=2).sum(axis=1)
            for others, reach in ((names, _NAME), (points, _NAME * 0.6))
        ]
        best = int((overlaps[0] + overlaps[1]).round(6).argmin())
        names = np.vstack([names, middles[best]]) if has_name else names
        sides.append(_CORNERS[best])
    return sides
