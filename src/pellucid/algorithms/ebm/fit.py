"""Fits an EBM: shapes first, then pairs on what the shapes leave."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pellucid.algorithms.ebm.assemble import assemble
from pellucid.algorithms.ebm.bags import Bags
from pellucid.algorithms.ebm.grids import Grid, shape_side
from pellucid.algorithms.ebm.pairs import PairChooser
from pellucid.algorithms.ebm.rows import Rows, Scale, bin_rows, deal, working_scale
from pellucid.algorithms.ebm.schedule import CLEAR_CHANGE, Stage, boost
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
SHAPE_TIME, RANKING_TIME = 0.6, 0.5  # their shares of what is left of a time limit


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
    """The first vector of bags chooses the pairs and validates. Any others repeat its terms."""
    report("Binning")
    rows = bin_rows(training, settings.max_bins, workers)
    scale = working_scale(rows, objective)
    trainer = _Trainer(rows, settings, rng, deadline)

    def fresh_bags() -> Bags:
        return Bags(rows, deal(rows, scale, rng), scale.start, objective, workers)

    first = fresh_bags()
    pairs = trainer.train_first(first)
    vectors = [first.tables]
    while len(vectors) * WIDTH < settings.bags and not deadline.was_reached:
        tables = trainer.train_again(fresh_bags(), pairs)
        if not deadline.was_reached:  # unfinished bags would only water the others down
            vectors.append(tables)
    report("Finishing")
    terms = [*trainer.shapes.values(), *pairs]
    tables = {grid: np.concatenate([own[grid] for own in vectors], axis=2) for grid in terms}
    form = assemble(tables, rows, training, objective, scale.origin, scale.unit)
    return form, _validation(form, first, rows, scale, training, objective)


class _Trainer:
    """Takes a vector of bags through the stages."""

    def __init__(
        self, rows: Rows, settings: Settings, rng: np.random.Generator, deadline: Deadline
    ) -> None:
        self._rows, self._settings, self._rng, self._deadline = rows, settings, rng, deadline
        self.shapes = {at: Grid((shape_side(binning),)) for at, binning in rows.binnings.items()}

    def train_first(self, bags: Bags) -> list[Grid]:
        """Fit the shapes, then choose and fit the pairs, and return those."""
        wanted = self._settings.pairs
        self._fit_shapes(bags, SHAPE_TIME if wanted else 1.0)
        if not wanted:
            return []
        chooser = PairChooser(self._rows, self.shapes, bags)
        if not isinstance(wanted, int):
            return self._fit_pairs(bags, chooser.named(wanted))
        self._deadline.allow(RANKING_TIME)
        ranked = chooser.strongest(wanted, self._deadline)
        self._fit_pairs(bags, list(ranked), ranked, least_gain=CLEAR_CHANGE)
        return self._settle(bags, list(ranked), wanted)

    def train_again(self, bags: Bags, pairs: list[Grid]) -> dict[Grid, Array]:
        self._fit_shapes(bags, 1.0)
        self._fit_pairs(bags, pairs)
        return bags.tables

    def _fit_shapes(self, bags: Bags, share_of_time: float) -> None:
        grids = list(self.shapes.values())
        for grid in grids:
            bags.enlist(grid)
        rows_per_column = self._rows.training / max(len(grids), 1)
        smoothing = SMOOTHING * min(1.0, rows_per_column / SMOOTHING_ROWS_PER_COLUMN)
        self._deadline.allow(share_of_time)
        stage = Stage("Fitting shapes", grids, self._settings.learning_rate, smoothing)
        boost(bags, stage, self._rng, self._deadline)

    def _fit_pairs(
        self,
        bags: Bags,
        pairs: list[Grid],
        members: dict[Grid, Array] | None = None,
        least_gain: float = 0.0,
    ) -> list[Grid]:
        for grid in pairs:
            bags.enlist(grid, None if members is None else members[grid])
        self._deadline.allow(1.0)
        rate = min(PAIR_RATE * self._settings.learning_rate, 1.0)
        stage = Stage("Fitting pairs", pairs, rate, least_gain=least_gain)
        boost(bags, stage, self._rng, self._deadline)
        return pairs

    def _settle(self, bags: Bags, ranked: list[Grid], most: int) -> list[Grid]:
        """Keep the pairs that most bags used.

        Among near-duplicate columns the bags can split their votes. If dropping the rest clearly
        hurts, the leading pairs are fitted on in all bags.
        """
        votes = {grid: bags.tables[grid].any(axis=(0, 1)).sum() for grid in ranked}
        used = [grid for grid in ranked if votes[grid]]
        leading = sorted(used, key=lambda grid: votes[grid] <= WIDTH / 2)[:most]
        kept = [grid for grid in leading if votes[grid] > WIDTH / 2]
        bearable = bags.loss + CLEAR_CHANGE * bags.noise + bags.negligible
        bags.restore({grid: np.zeros_like(bags.tables[grid]) for grid in used if grid not in kept})
        if bags.loss <= bearable:
            return kept
        return [grid for grid in self._fit_pairs(bags, leading) if bags.tables[grid].any()]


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
