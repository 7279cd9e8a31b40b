"""Fits an EBM: shapes first, then pairs on what the shapes leave."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pellucid.algorithms.ebm.assemble import assemble
from pellucid.algorithms.ebm.bags import Bags
from pellucid.algorithms.ebm.grids import Grid, shape_side
from pellucid.algorithms.ebm.pairs import PairChooser
from pellucid.algorithms.ebm.rows import Rows, Scale, bin_rows, deal, working_scale
from pellucid.algorithms.ebm.schedule import Stage, boost
from pellucid.algorithms.objectives import Objective
from pellucid.data.training import Training
from pellucid.forms.additive import Additive
from pellucid.forms.fitted import Validation
from pellucid.runtime.arrays import Array
from pellucid.runtime.deadline import Deadline
from pellucid.runtime.lanes import WIDTH
from pellucid.runtime.progress import report
from pellucid.runtime.threads import Workers

PAIR_RATE = 2.5  # times the shapes': a pair's step is held back more, and costs more
# Pairs are chosen on all rows, which flatters them. Together they must gain this much, in units
# of noise, or none is kept.
LEAST_PAIR_GAIN = 2.0
LEAST_BAGS = 0

@dataclass(frozen=True)
class Settings:
    pairs: int | Sequence[tuple[int, int]]  # at most this many, or exactly these
    learning_rate: float
    max_bins: int
    bags: int  # rounded up to whole vectors


def fit_ebm(
    training: Training,
    objective: Objective,
    settings: Settings,
    rng: np.random.Generator,
    workers: Workers,
    deadline: Deadline,
) -> tuple[Additive, Validation]:
    report("Binning")
    rows = bin_rows(training, settings.max_bins, workers)
    scale = working_scale(rows, objective)
    teams = [
        Bags(rows, deal(rows, scale, rng), scale.start, objective, workers)
        for _ in range(-(-settings.bags // WIDTH))
    ]
    shapes = {at: Grid((shape_side(binning),)) for at, binning in rows.binnings.items()}
    stage = Stage("Fitting shapes", list(shapes.values()), settings.learning_rate)
    _boost_all(teams, stage, rng, deadline, share=0.6 if settings.pairs else 1.0)
    if settings.pairs:
        _fit_pairs(teams, PairChooser(rows, shapes, teams[0]), settings, rng, deadline)
    report("Finishing")
    tables = {grid: [bags.tables[grid] for bags in teams] for grid in teams[0].tables}
    if isinstance(settings.pairs, int):
        tables = {grid: own for grid, own in tables.items() if _is_kept(grid, own)}
    form = assemble(tables, rows, training, objective, scale.origin, scale.unit)
    return form, _validation(form, teams[0], rows, scale, training, objective)


def _boost_all(
    teams: list[Bags], stage: Stage, rng: np.random.Generator, deadline: Deadline, share: float
) -> None:
    """Run one stage on each vector of bags, in `share` of the time that is left."""
    each = share / len(teams)
    for done, bags in enumerate(teams):
        deadline.allow(each / (1 - done * each))
        for grid in stage.grids:
            bags.add(grid)
        boost(bags, stage, rng, deadline)


def _fit_pairs(
    teams: list[Bags],
    chooser: PairChooser,
    settings: Settings,
    rng: np.random.Generator,
    deadline: Deadline,
) -> None:
    if isinstance(settings.pairs, int):
        deadline.allow(0.5)
        grids, least_gain = chooser.strongest(settings.pairs, deadline), LEAST_PAIR_GAIN
    else:
        grids, least_gain = chooser.named(settings.pairs), 0.0
    rate = min(PAIR_RATE * settings.learning_rate, 1.0)
    _boost_all(teams, Stage("Fitting pairs", grids, rate, least_gain), rng, deadline, share=1.0)


def _is_kept(grid: Grid, tables: Sequence[Array]) -> bool:
    """Every column keeps its shape. A pair that took no step is left out."""
    return len(grid.sides) == 1 or np.mean([table.any(axis=(0, 1)) for table in tables]) > LEAST_BAGS


def _validation(
    form: Additive, bags: Bags, rows: Rows, scale: Scale, training: Training, objective: Objective
) -> Validation:
    if (sample := training.evaluation) is None:
        working, weight = bags.validation_scores()
        source, y, scores = "out-of-fold", rows.y, scale.origin + scale.unit * working
    else:
        source, y, scores, weight = "eval_set", sample.y, form.scores(sample.columns), sample.weight
    start = np.broadcast_to(scale.start, (len(rows.y), objective.outputs))[-len(y) :]
    losses = (objective.loss(y, part, weight) for part in (scores, scale.origin + scale.unit * start))
    return Validation(objective.metric, *losses, source)
