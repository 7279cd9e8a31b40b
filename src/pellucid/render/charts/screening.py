"""A screening's columns by their information, and one column's weights of evidence."""

from dataclasses import replace

import pandas as pd

from pellucid.algorithms.univariate.profile import KEEP
from pellucid.data.schema import level_text
from pellucid.render.charts.description import (
    GREY,
    MOST_SERIES,
    Bars,
    ChartAxis,
    Dots,
    Listing,
    bar_listing,
    lanes,
    series_colour,
)
from pellucid.render.text.layout import clipped, percent


def information_chart(columns: pd.DataFrame, measure: str) -> Listing:
    listing = bar_listing(columns[["column", "information", "verdict"]], "information", "Screening")
    at, told = lanes(len(columns)), columns["information"].to_numpy()
    is_kept = (columns["verdict"] == KEEP).to_numpy()
    names = [
        clipped(str(name), 28) + f" ({why})" * (why != KEEP)
        for name, _, why in listing.table.to_numpy()
    ]
    return replace(
        listing,
        marks=[Bars(at[is_kept], told[is_kept]), Bars(at[~is_kept], told[~is_kept], colour=GREY)],
        axis=replace(listing.axis, title=measure),
        names=names,
        name_length=40,
        priority=told,
        lesser="weaker column",
    )


def evidence_chart(name: str, bins: pd.DataFrame, label: object) -> Listing:
    """`label` is the positive class, if there is one."""
    classes = [own for _, own in bins.groupby("class", sort=False)] if "class" in bins else []
    first, title = classes[0] if classes else bins, clipped(name, 50)
    names = [
        f"{clipped(one, 32)}  ({percent(share)})"
        for one, share in zip(first["bin"], first["share"], strict=True)
    ]
    notes, axis = ["in brackets: the bin's share"], ChartAxis("weight of evidence", guides=[0])
    if classes:
        shown = classes[:MOST_SERIES]
        marks = [
            Dots(
                lanes(len(own), at, len(shown)),
                own["woe"].to_numpy(),
                colour=series_colour(at),
                name=level_text(own["class"].tolist()[0]),
            )
            for at, own in enumerate(shown)
        ]
        listing = Listing(title, first[["bin", "rows"]], axis, marks)
        notes.append("above zero: less of that class")
    elif label is not None:
        listing = replace(bar_listing(bins, "woe", title), axis=axis)
        notes.append(f"above zero: less of {clipped(level_text(label), 24)}")  # type: ignore[arg-type]
    else:
        means = bins["mean"].to_numpy()
        axis = ChartAxis("mean target", guides=[(bins["share"] * means).sum()])
        listing = Listing(title, bins, axis, [Dots(lanes(len(bins)), means)])
        notes.append("dashed: the mean of all")
    return replace(listing, names=names, name_length=44, notes=notes)
