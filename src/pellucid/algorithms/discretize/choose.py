"""Finds columns' cuts by a named strategy."""

from collections.abc import Sequence

import numpy as np

from pellucid.algorithms.cuts import balanced_starts
from pellucid.algorithms.discretize.distinct import distinct_values
from pellucid.algorithms.discretize.kmeans import kmeans_starts
from pellucid.algorithms.discretize.mdlp import mdlp_starts
from pellucid.algorithms.discretize.models import ebm_cuts, tree_cuts
from pellucid.algorithms.discretize.oner import oner_starts
from pellucid.algorithms.discretize.runs import class_runs
from pellucid.algorithms.discretize.uniform import uniform_cuts
from pellucid.algorithms.objectives import Objective
from pellucid.data.training import Training
from pellucid.runtime.arrays import Floats
from pellucid.runtime.errors import ParameterError, suggestion
from pellucid.runtime.threads import Workers

STRATEGIES = ("uniform", "quantile", "kmeans", "tree", "mdlp", "ebm", "oner")
NEED_CLASSES = ("mdlp", "oner")  # these also stop by themselves
NEED_TARGET = ("tree", "ebm", *NEED_CLASSES)
USUAL_BINS = 5


def check_strategy(strategy: object) -> None:
    if not isinstance(strategy, str) or strategy not in STRATEGIES:
        raise ParameterError(f"Unknown strategy {strategy!r}. {suggestion(strategy, STRATEGIES)}")


def find_cuts(
    training: Training,
    positions: Sequence[int],
    strategy: str,
    n_bins: int | None,
    objective: Objective | None,
    rng: np.random.Generator,
    workers: Workers,
) -> list[Floats]:
    """Strictly rising, readable cuts for each of these number, date or duration columns.

    Gaps and special values are left out, and the user's own cuts are returned as they are.
    `n_bins` is the most intervals: None is `USUAL_BINS`, or no limit for "mdlp" and "oner".
    `objective` is the loss for a quantity, and None is squared error. Classes need none.
    """
    check_strategy(strategy)
    if strategy in NEED_CLASSES and training.classes is None:
        raise ParameterError(
            f"Strategy {strategy!r} needs classes. For a quantity, use 'tree' or 'ebm'."
        )
    most = n_bins or (len(training.sample.y) if strategy in NEED_CLASSES else USUAL_BINS)
    given = [training.hints[at].cuts for at in positions]
    wanted = [at for at, own in zip(positions, given, strict=True) if own is None]
    if most == 1 or not wanted:
        found = [np.empty(0) for _ in wanted]
    elif strategy == "ebm":
        found = ebm_cuts(training, wanted, most, objective, rng, workers)
    elif strategy == "tree":
        found = workers.map(lambda at: tree_cuts(training, at, most, objective), wanted)
    else:
        found = workers.map(lambda at: _column_cuts(training, at, strategy, most), wanted)
    remaining = iter(found)
    return [next(remaining) if own is None else np.array(own, np.float64) for own in given]


def _column_cuts(training: Training, position: int, strategy: str, most: int) -> Floats:
    distinct = distinct_values(training, position)
    if strategy in ("uniform", "kmeans"):  # these measure distances, so infinities join the ends
        distinct = distinct.finite()
    if len(distinct.values) < 2:
        return np.empty(0)
    if strategy == "uniform":
        return uniform_cuts(distinct.values, most, distinct.kind)
    if strategy == "quantile":
        return distinct.cuts_before(balanced_starts(distinct.weight, most))
    if strategy == "kmeans":
        return distinct.cuts_before(kmeans_starts(distinct.values, distinct.weight, most))
    runs = class_runs(training, position, distinct.values)
    starts = (mdlp_starts if strategy == "mdlp" else oner_starts)(runs, most)
    return distinct.cuts_before(runs.first_value[starts])
