"""How a model of the time to an event fares: its risk groups, Brier scores and terms over time."""

import numpy as np
import pandas as pd

from pellucid.evaluation.evaluate import Findings
from pellucid.evaluation.survival.frames import TICKS
from pellucid.evaluation.survival.horizon import round_times
from pellucid.forms.fitted import Fitted
from pellucid.forms.trees import Trees
from pellucid.render.charts.description import (
    BLACK,
    GREY,
    Band,
    Chart,
    ChartAxis,
    Labels,
    Line,
    Mark,
    confidence_text,
    series_colour,
)
from pellucid.render.text.layout import clipped, rounded
from pellucid.runtime.errors import ParameterError, suggestion
from pellucid.wording.names import stratum_text

_LINE = 0.07  # the height of a line of numbers at risk, on the scale of survival
_FIGURES = ["group", "time", "survival", "lower", "upper", "expected", "at_risk"]
_MOST_LEAVES, _POINTS = 8, 200


def _time_title(found: Findings) -> str:
    return clipped(found.target or "time", 50)


def survival_chart(found: Findings, fewest: int = 0) -> Chart:
    """A report's points, of at least the `fewest` events each, are too far apart for steps."""
    frame, marks = found._frame("survival"), list[Mark]()
    count, (start, end) = frame["group"].max(), frame["time"].agg(["min", "max"])
    ticks = [start] * (start == 0) + round_times(start, end, TICKS).tolist()
    ends: dict[object, str] = {1: ", lowest risk", count: ", highest risk"} if count > 1 else {}
    counts = [f"{one:,.0f}" if one or not fewest else f"<{fewest}" for one in frame["at_risk"]]
    ticked = {one / 4: f"{one / 4:.0%}" for one in range(5)}
    for number, (group, own) in enumerate(frame.assign(at_risk=counts).groupby("group")):
        colour, shown = series_colour(number), own.dropna(subset="survival").filter(_FIGURES)
        name = f"{group}{ends.get(group, '')}"
        time, survival, lower, upper = shown[["time", "survival", "lower", "upper"]].to_numpy().T
        if len(shown):
            marks += [
                Band(time, lower, upper, colour=colour, is_stepped=not fewest),
                Line(time, survival, colour=colour, name=name, is_stepped=not fewest, table=shown),
            ]
        if "expected" in own and len(known := own.dropna(subset="expected")):
            time, expected = known[["time", "expected"]].to_numpy().T
            marks.append(Line(time, expected, colour=colour, is_dashed=True))
        listed, height = own[own["time"].isin(ticks)], -_LINE * (number + 1)
        at, texts = listed["time"].to_numpy(float), listed["at_risk"].to_numpy()
        marks.append(Labels(at, np.full(len(at), height), texts, colour=BLACK))
        ticked[height] = f"at risk: {group}"
    margin = (end - start) / 25 or 1.0
    x = ChartAxis(_time_title(found), (start - margin, end + margin))
    y = ChartAxis("share without the event", (-_LINE * (count + 0.7), 1.03), ticks=ticked)
    notes = [
        f"Kaplan-Meier, with {confidence_text(frame)} bands",
        "thin lines: predicted" * ("expected" in frame),
        f"{fewest} or more events between points; counts rounded down to {fewest}s" * bool(fewest),
    ]
    return Chart("Survival by risk group", x, y, marks, notes=notes, size=(7.5, 5.5))


def leaf_curves_chart(fitted: Fitted, form: Trees) -> Chart:
    """Those of a survival tree's heaviest leaves, from the highest hazard, by their numbers."""
    [tree], hazard, marks = form.trees, fitted.output.hazard, list[Mark]()
    assert hazard is not None
    heaviest = sorted(hazard.curves, key=lambda one: -tree.weight[one.stratum])[:_MOST_LEAVES]
    for curve in sorted(heaviest, key=lambda one: -tree.value[one.stratum, 0]):
        leaf, times = curve.stratum, np.union1d(curve.times, np.linspace(0, hazard.end, _POINTS))
        ratio = np.exp(form.intercept + tree.value[leaf])
        lasting = np.exp(-ratio * np.interp(times, curve.times, curve.cumulative, 0.0))
        name = f"{leaf}: {stratum_text(fitted, leaf)}"
        marks.append(Line(times, lasting, colour=series_colour(len(marks)), name=name))
    x = ChartAxis(clipped(fitted.output.target or "time", 50))
    y = ChartAxis("share without the event", (-0.02, 1.02), guides=[0.5])
    notes = [
        "Kaplan-Meier, continued by its hazard ratio where a leaf has few rows left",
        f"the {_MOST_LEAVES} largest leaves" * (tree.n_leaves > _MOST_LEAVES),
    ]
    return Chart("Survival by leaf", x, y, marks, notes=notes, size=(7.5, 5.5))


def brier_chart(found: Findings) -> Chart:
    frame = found._frame("brier").dropna(subset="value")
    columns = ["time", "value", "lower", "upper", "constant"]
    time, value, lower, upper, constant = frame[columns].to_numpy(float).T
    marks: list[Mark] = [
        Band(time, lower, upper),
        Line(time, value, name="the model", table=frame[columns]),
        Line(time, constant, name="one curve for all", colour=GREY, is_dashed=True),
    ]
    y = ChartAxis(f"Brier score, with its {confidence_text(frame)} band")
    x = ChartAxis(_time_title(found))
    return Chart("Brier score over time", x, y, marks * bool(len(frame)), notes=["lower is better"])


def schoenfeld_chart(found: Findings, term: str | None) -> Chart:
    """By default, of the term with the most evidence against it."""
    frame = found._frame("schoenfeld")
    chances = found._frame("proportional_hazards")[:-1].set_index("term")["p"]
    term = chances.fillna(1).idxmin() if term is None else term
    if term not in (known := chances.index.tolist()):
        raise ParameterError(f"No term {term!r} was tested. {suggestion(term, known)}")
    own = frame[frame["term"] == term]
    steps = pd.concat([own, own[-1:].assign(start=own["stop"])])
    time, multiple, lower, upper = steps[["start", "multiple", "lower", "upper"]].to_numpy().T
    marks: list[Mark] = [
        Band(time, lower, upper, is_stepped=True),
        Line(time, multiple, is_stepped=True),
    ]
    y = ChartAxis("effect, as a multiple of the model's", guides=[0, 1])
    notes = [
        f"p = {rounded(chances[term], digits=2)} for a trend",
        f"mean scaled Schoenfeld residuals, with {confidence_text(frame)} intervals",
    ]
    return Chart(
        f"{clipped(term, 50)}, over time", ChartAxis(_time_title(found)), y, marks, notes=notes
    )
