"""Where a comparison's models stand on a chart of loss against size."""

import numpy as np
import pandas as pd

_UNKNOWN_SIZE = 4  # times the largest known, so that such models stand apart on the right
_NEAR = 0.16, 0.07  # shares of the chart, within which two names would touch


def placed_models(results: pd.DataFrame) -> tuple[pd.DataFrame, float]:
    """The finished models, and the constant's loss, which would squash them if it were drawn.

    Each has a `place` by size, and a `side` for its name: 1 for above, and -1 for below.
    """
    is_baseline = results["role"] == "baseline"
    shown = results[~is_baseline | (results["loss"].count() == 1)].dropna(subset="loss")
    place = shown["size"].fillna(_UNKNOWN_SIZE * shown["size"].fillna(1).max()).clip(lower=1)
    points = np.column_stack([np.log(place), shown["loss"]])
    points = points / (
        np.ptp(points, axis=0) + np.array([1e-9, 2 * shown["standard_error"].max() + 1e-300])
    )
    sides = np.ones(len(shown), int)
    for at in range(len(points)):  # from the lowest loss, so the lower of two is named below
        sides[at] -= 2 * (np.abs(points[at + 1 :] - points[at]) < _NEAR).all(axis=1).any()
    return shown.assign(place=place, side=sides), float(results["loss"][is_baseline].iloc[0])
