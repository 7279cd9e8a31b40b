"""The population stability index: how far these rows have moved from reference rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pellucid.forms.fitted import Fitted
from pellucid.inspection.evaluation.grouping import model_groupings, rank_bins
from pellucid.inspection.wording import quoted
from pellucid.runtime.arrays import Array, Floats, Integers

_EMPTY_BIN_ROWS = 0.5  # stand in for none, whose logarithm is infinite


@dataclass(frozen=True, eq=False)
class Population:
    columns: list[Array]
    mass: Floats
    rates: Floats  # (rows, outputs)


def shifts(fitted: Fitted, reference: Population, current: Population) -> pd.DataFrame:
    """Each bin's shares and its part of the index. The bins are the reference's."""
    parts, classes = [], fitted.output.scored_classes
    masses = reference.mass, current.mass
    for output, (before, now) in enumerate(zip(reference.rates.T, current.rates.T, strict=True)):
        codes, cuts = rank_bins(before, reference.mass)
        name = "(prediction)"
        if classes is not None and len(classes) > 1:
            name = f"(probability of {quoted(classes.tolist()[output])})"
        labels = [f"< {cuts[0]:.4g}" if len(cuts) else "any value", *(f">= {c:.4g}" for c in cuts)]
        parts.append(_compared(name, labels, (codes, cuts.searchsorted(now, "right")), masses))
    both = [np.concatenate(two) for two in zip(reference.columns, current.columns, strict=True)]
    pooled = model_groupings(fitted, both, np.concatenate([m / m.sum() for m in masses]))
    for one, other in zip(
        model_groupings(fitted, reference.columns, reference.mass), pooled, strict=True
    ):
        one = one if one.axis.n_regular > 1 else other  # a constant column has no bins to go by
        before, now = (one.axis.bins(own.columns[one.axis.feature]) for own in (reference, current))
        parts.append(_compared(one.name, one.labels, (before, now), masses))
    return pd.concat(parts, ignore_index=True)


def stability(shifted: pd.DataFrame) -> pd.DataFrame:
    return shifted.groupby("column", sort=False, as_index=False)["psi"].sum()


def _compared(
    name: str, labels: list[str], codes: tuple[Integers | Array, ...], masses: tuple[Floats, Floats]
) -> pd.DataFrame:
    shares = [np.bincount(c, m, len(labels)) / m.sum() for c, m in zip(codes, masses, strict=True)]
    before, now = (
        np.where(share > 0, share, _EMPTY_BIN_ROWS / len(mass))
        for share, mass in zip(shares, masses, strict=True)
    )
    frame = pd.DataFrame(
        {"column": name, "bin": labels, "reference": shares[0], "share": shares[1]}
    )
    return frame.assign(psi=(now - before) * np.log(now / before))[shares[0] + shares[1] > 0]
