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

# Smoothing moves every shape, with or without signal. With few rows for each column it would fit
# noise before the strong columns have had their turn, so it is weakened.
SMOOTHING, SMOOTHING_ROWS_PER_COLUMN = 0.15, 5
PAIR_RATE = 2.5  # times the shapes': a pair's step is held back more, and costs more
LEAST_PAIR_GAIN = 5.0  # in units of noise. Ranked pairs that together gain less are all dropped.
PAIR_TIME = 0.7  # under a time limit, what pairs are allowed for each second that shapes are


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
    # Each team is one vector of bags, on its own split of the rows.
    teams = [
        Bags(rows, deal(rows, scale, rng), scale.start, objective, workers)
        for _ in range(-(-settings.bags // WIDTH))
    ]
    shapes = {at: Grid((shape_side(binning),)) for at, binning in rows.binnings.items()}
    rows_per_column = rows.training / max(len(shapes), 1)
    smoothing = SMOOTHING * min(1.0, rows_per_column / SMOOTHING_ROWS_PER_COLUMN)
    stage = Stage("Fitting shapes", list(shapes.values()), settings.learning_rate, smoothing)
    for done, bags in enumerate(teams):
        deadline.allow(1 / (len(teams) * (1 + PAIR_TIME * bool(settings.pairs)) - done))
        for grid in shapes.values():
            bags.add(grid)
        boost(bags, stage, rng, deadline)
    if settings.pairs:
        chooser = PairChooser(rows, shapes, teams[0])
        for done, bags in enumerate(teams):
            _fit_pairs(bags, chooser, settings, rng, deadline, share=1 / (len(teams) - done))
    report("Finishing")
    tables = _kept_tables(teams, settings)
    form = assemble(tables, rows, training, objective, scale.origin, scale.unit)
    return form, _validation(form, teams[0], rows, scale, training, objective)


def _fit_pairs(
    bags: Bags,
    chooser: PairChooser,
    settings: Settings,
    rng: np.random.Generator,
    deadline: Deadline,
    share: float,
) -> None:
    """Choose and boost pairs, in `share` of the time that is left."""
    deadline.allow(share / 2)
    if isinstance(settings.pairs, int):
        pairs, least_gain = chooser.strongest(bags, settings.pairs, deadline), LEAST_PAIR_GAIN
    else:
        pairs, least_gain = chooser.named(settings.pairs), 0.0
    for grid, members in pairs.items():
        bags.add(grid, members)
    deadline.allow(share)
    rate = min(PAIR_RATE * settings.learning_rate, 1.0)
    boost(bags, Stage("Fitting pairs", list(pairs), rate, least_gain=least_gain), rng, deadline)


def _kept_tables(teams: list[Bags], settings: Settings) -> dict[Grid, Array]:
    """Each term's tables in all bags. Of the ranked pairs, only those that most bags use stay."""
    grids = dict.fromkeys(grid for bags in teams for grid in bags.tables)
    tables, room = {}, settings.pairs
    for grid in grids:
        flat = np.zeros((teams[0].outputs, grid.cells, WIDTH), np.float32)
        table = np.concatenate([bags.tables.get(grid, flat) for bags in teams], axis=2)
        if len(grid.sides) == 2 and isinstance(room, int):
            if not room or table.any(axis=(0, 1)).mean() <= 0.5:
                continue
            room -= 1
        tables[grid] = table
    return tables


def _validation(
    form: Additive, bags: Bags, rows: Rows, scale: Scale, training: Training, objective: Objective
) -> Validation:
    if (sample := training.evaluation) is None:
        working, weight = bags.validation_scores()
        source, y, scores = "out-of-fold", rows.y, scale.origin + scale.unit * working
    else:
        source, y, scores, weight = "eval_set", sample.y, form.scores(sample.columns), sample.weight
    start = np.broadcast_to(scale.start, (len(rows.y), objective.outputs))[-len(y) :]
    constant = objective.loss(y, scale.origin + scale.unit * start, weight)
    return Validation(objective.metric, objective.loss(y, scores, weight), constant, source)
