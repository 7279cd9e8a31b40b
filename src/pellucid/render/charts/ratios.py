"""A forest plot of odds ratios or rate ratios."""

import numpy as np
import pandas as pd

from pellucid.forms.fitted import Fitted
from pellucid.inspection.ratios import ratio_name
from pellucid.render.charts.description import (
    ChartAxis,
    Dots,
    Listing,
    ListingColumn,
    Mark,
    Ranges,
    lanes,
    limits_around,
)
from pellucid.render.text.layout import clipped, rounded

_MOST_LINES = 40  # in a figure
_LINE_INCHES, _MARGIN_INCHES, _WIDTH_INCHES = 0.25, 1.4, 10.0
_FARTHEST = 1e6  # a ratio beyond this, or its inverse, is drawn there


def ratio_cells(found: pd.DataFrame) -> pd.DataFrame:
    """As they are printed."""
    is_paired = found.get("in_pair", [False] * len(found))
    cells = found[["term", "value", "against"]].assign(
        term=[name + " *" * marked for name, marked in zip(found["term"], is_paired, strict=True)],
        ratio=list(map(_number, found["ratio"])),
    )
    if "lower" in found:
        ends = zip(found["lower"], found["upper"], strict=True)
        cells["interval"] = [
            "" if np.isnan(low) else f"{_number(low)} to {_number(high)}" for low, high in ends
        ]
    return cells


def _number(ratio: float) -> str:
    return f"{ratio:.2f}" if 0.1 <= ratio < 100 else rounded(ratio, digits=2)


def ratio_notes(found: pd.DataFrame, level: float) -> list[str]:
    notes = [f"{100 * level:g}% intervals"] * ("lower" in found)
    return notes + ["* of its own shape, without its interactions"] * any(found.get("in_pair", ()))


def ratio_chart(fitted: Fitted, found: pd.DataFrame, level: float) -> Listing:
    """Its scale is that of the logarithms."""
    name, cells, at = str(ratio_name(fitted)), ratio_cells(found), lanes(len(found))
    drawn = found.filter(["ratio", "lower", "upper"]).to_numpy().clip(1 / _FARTHEST, _FARTHEST)
    logs = np.log(drawn).T
    marks: list[Mark] = [Dots(at, logs[0], shape="box")]
    if len(logs) > 1:
        marks.append(Ranges(at, *np.where(np.isnan(logs[1:]), logs[0], logs[1:])))
    limits = limits_around(np.append(logs, [-0.05, 0.05]))
    axis = ChartAxis(name, limits, scale="ratio", guides=[0])
    shown = cells.head(_MOST_LINES)
    names = shown["term"].mask(shown["term"].duplicated(), "")
    versus = zip(shown["value"], shown["against"], strict=True)
    words = [
        ListingColumn([_wrapped(one) for one in names], 0.005, is_bold=True),
        ListingColumn([clipped(f"{a} vs {b}", 42) for a, b in versus], 0.27),
        ListingColumn(shown["ratio"].tolist(), 0.61, is_right=True),
        ListingColumn(list(shown.get("interval", [""] * len(shown))), 0.745, is_right=True),
    ]
    return Listing(
        name.replace("ratio", "ratios").capitalize(),
        cells,
        axis,
        marks,
        words=words,
        marks_after=3,
        priority=-at,
        most=_MOST_LINES,
        lesser="further line",
        notes=ratio_notes(found, level),
        size=(_WIDTH_INCHES, _MARGIN_INCHES + _LINE_INCHES * len(shown)),
    )


def _wrapped(name: str) -> str:
    """A line for each of a rule's first conditions."""
    return "\nand ".join(clipped(part, 28) for part in name.split(" and ", 2))
