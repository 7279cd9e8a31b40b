"""Old against new: the double lift, the changes in a premium, and the swap sets."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from pellucid.evaluation.impact import ALL, SAME_RATE
from pellucid.render.charts.description import (
    BLACK,
    BLUE,
    GREY,
    RED,
    Chart,
    ChartAxis,
    Dots,
    Line,
    Listing,
    Mark,
    Ranges,
    confidence_text,
    lanes,
    limits_around,
)
from pellucid.render.text.impact import in_per_cent


def _double_lift_chart(frame: pd.DataFrame) -> Chart:
    at, actual, lower, upper, old, new = (
        frame[["bin", "actual", "lower", "upper", "old", "new"]].to_numpy(float).T
    )
    table = frame[["bin", "actual", "old", "new", "rows"]]
    marks: list[Mark] = [
        Line(at, old, colour=RED, name="old"),
        Line(at, new, colour=BLUE, name="new"),
        Dots(at, actual, colour=BLACK, name="actual", table=table),
        Ranges(at, lower, upper, colour=BLACK),
    ]
    x = ChartAxis("tenths, from where new is lowest against old", ticks={n: f"{n:g}" for n in at})
    notes = [
        f"the better model's line follows the dots, which have {confidence_text(frame)} intervals"
    ]
    return Chart("Double lift", x, ChartAxis("mean"), marks, notes=notes)


def _changes_chart(frame: pd.DataFrame) -> Listing:
    own, marks = frame[frame["by"] == ALL].drop(columns=["by", "group"]), list[Mark]()
    series = [("share", "as predicted", BLUE), ("rebased_share", "rebased to the old total", RED)]
    for number, (column, name, colour) in enumerate(series):
        at, share = lanes(len(own), number, 2), 100 * own[column].fillna(0).to_numpy()
        marks += [
            Ranges(at, np.zeros(len(at)), share, colour=colour),
            Dots(at, share, colour=colour, name=name),
        ]
    top = 100 * own[["share", "rebased_share"]].max(axis=None)
    axis = ChartAxis("per cent of the rows", limits_around([0, top], below=0))
    return Listing("Changes from old to new", in_per_cent(own), axis, marks)


def _impact_chart(frame: pd.DataFrame) -> Listing:
    change, low, high = 100 * frame[["change", "p5", "p95"]].to_numpy(float).T
    at, known, bounded = lanes(len(frame)), np.isfinite(change), np.isfinite(low + high)
    names = (frame["by"] + ": " + frame["group"]).where(frame["by"] != ALL, "all rows")
    return Listing(
        "Who pays more",
        in_per_cent(frame.assign(group=names).drop(columns=["by", "weight"])),
        ChartAxis("change from old to new, in per cent", guides=[0]),
        [
            Ranges(at[bounded], low[bounded], high[bounded], colour=GREY),
            Dots(at[known], change[known]),
        ],
        notes=["dot: the change in the total", "line: the middle 90% of the rows' changes"],
    )


def _swaps_chart(frame: pd.DataFrame) -> Chart:
    """The two bad rates are of the rows that only one side approves."""
    same, marks = frame[frame["cutoff"] == SAME_RATE], list[Mark]()
    kind = "bad_rate" if "bad_rate_in" in frame else "swapped"
    for way, colour in (("out", RED), ("in", BLUE)):
        own = same[["approved_new", f"{kind}_{way}"]].dropna()
        at, value = own.to_numpy(float).T
        if len(own):
            marks += [
                Line(at, value, colour=colour),
                Dots(at, value, colour=colour, name=f"swapped {way}", table=own),
            ]
    y = ChartAxis("bad rate" if kind == "bad_rate" else "share of the rows")
    notes = ["in: approved only by the new model", "out: only by the old"]
    x = ChartAxis("share that each approves", (0, 1))
    return Chart("Swap sets", x, y, marks, notes=notes if marks else ["no rows are swapped"])


def _differences_chart(frame: pd.DataFrame) -> Listing:
    """Each in its own standard errors, since the metrics have no common scale."""
    figures = frame[["difference", "lower", "upper"]].div(frame["standard_error"], axis=0)
    known = np.isfinite(figures).all(axis=1).to_numpy()
    at, (gap, lower, upper) = lanes(len(frame))[known], figures[known].to_numpy(float).T
    return Listing(
        "New minus old",
        frame.drop(columns="standard_error"),
        ChartAxis("difference, in its standard errors", guides=[0]),
        [Dots(at, gap), Ranges(at, lower, upper)],
        notes=[f"with paired {confidence_text(frame)} intervals"],
    )


IMPACT_CHARTS: dict[str, Callable[[pd.DataFrame], Chart | Listing]] = {
    "differences": _differences_chart,
    "double_lift": _double_lift_chart,
    "changes": _changes_chart,
    "impact": _impact_chart,
    "swaps": _swaps_chart,
}
