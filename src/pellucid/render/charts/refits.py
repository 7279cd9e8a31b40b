"""How far refits on halves of a table stray from the model of all of it."""

import numpy as np
import pandas as pd

from pellucid.algorithms.bins import balanced_starts, runs
from pellucid.forms.fitted import Fitted
from pellucid.render.charts.description import (
    Chart,
    ChartAxis,
    Dots,
    Listing,
    Ranges,
    diagonal,
    lanes,
    limits_around,
)
from pellucid.wording.caveats import fewest_rows

_GROUPS = 30


def instability_chart(fitted: Fitted, rows: pd.DataFrame) -> Chart:
    """Riley and Collins's plot, for groups of rows with like predictions."""
    _, value, sizes = np.unique(rows["prediction"], return_inverse=True, return_counts=True)
    group = balanced_starts(sizes, _GROUPS).searchsorted(value, "right")
    groups = rows.groupby(runs(np.bincount(group), fewest_rows(fitted.record))[group])
    table = groups[["prediction", "lower", "upper"]].mean().assign(rows=groups.size())
    at, lower, upper = table[["prediction", "lower", "upper"]].to_numpy().T
    limits = limits_around([at, lower, upper])
    noun = "prediction" if fitted.output.classes is None else "probability"
    return Chart(
        "Stability of the predictions",
        ChartAxis(f"the model's {noun}", limits),
        ChartAxis("the middle 95% of the refits'", limits),
        [diagonal(limits), Ranges(at, lower, upper), Dots(at, at, table=table)],
        notes=["means over rows with like predictions"],
    )


def term_range_chart(terms: pd.DataFrame) -> Listing:
    importance, lower, upper = terms[["importance", "lower", "upper"]].to_numpy(float).T
    at, limits = lanes(len(terms)), limits_around([0, *importance, *upper], below=0.02)
    return Listing(
        "Stability of the terms",
        terms,
        ChartAxis("importance, with the middle 95% of the refits'", limits),
        [Ranges(at, lower, upper), Dots(at, importance)],
        priority=-at,
        lesser="lesser term",
    )
