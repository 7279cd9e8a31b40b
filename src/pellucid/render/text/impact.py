"""The frames of old against new, as people read them."""

import pandas as pd

from pellucid.evaluation.evaluate import Findings
from pellucid.evaluation.impact import ALL, SAME_RATE

_CHANGES = ("change", "rebased_change", "p5", "p95")
_CUTOFFS = ["old_cutoff", "threshold", "points"]


def in_per_cent(frame: pd.DataFrame) -> pd.DataFrame:
    """With changes and shares as text."""
    written = {}
    for name, column in frame.select_dtypes(float).items():
        if name in _CHANGES or "share" in name:
            form = "{:+z.1%}" if name in _CHANGES else "{:.1%}"
            written[name] = column.map(form.format, na_action="ignore")
    return frame.assign(**written)


def swap_sets(swaps: pd.DataFrame) -> pd.DataFrame:
    """Without the cut-offs themselves, each of which may be one row's score."""
    return swaps.drop(columns=_CUTOFFS, errors="ignore")


def impact_summary(found: Findings) -> list[pd.DataFrame]:
    frames = [] if found.differences is None else [found.differences]
    if found.impact is not None and found.changes is not None:
        overall = found.changes[found.changes["by"] == ALL].drop(columns=["by", "group"])
        frames += [in_per_cent(found.impact.drop(columns="weight")), in_per_cent(overall)]
    if found.swaps is not None:
        frames.append(swap_sets(found.swaps[found.swaps["cutoff"] != SAME_RATE]))
    return frames
