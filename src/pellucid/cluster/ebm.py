"""An EBM as the blend of one on each block, all with the same bins and pairs.

Summing each visit's histogram over the workers would take thousands of round trips, and would keep
scores on them that Dask could neither spill nor make again. A million rows would take some 2,000
round trips of about 30 ms each, where blending takes 16.
"""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from pellucid.algorithms.bins import Binning, bin_column
from pellucid.algorithms.ebm import tuning
from pellucid.algorithms.ebm.averaging import BaggedTerm, bagged_terms
from pellucid.algorithms.ebm.bags import Bags
from pellucid.algorithms.ebm.fit import Booster, EBMSettings
from pellucid.algorithms.ebm.gradients import WorkingLoss
from pellucid.algorithms.ebm.grids import BinnedRows, TermGrid, bin_rows
from pellucid.algorithms.ebm.merging import Precision, chosen_bins
from pellucid.algorithms.ebm.pairs import Pair, PairGrids, PairRanker
from pellucid.algorithms.ebm.triples import with_own_pairs
from pellucid.algorithms.moments import Mean
from pellucid.cluster.blending import blend
from pellucid.cluster.blocks import Blocks
from pellucid.cluster.preparation import DaskTraining
from pellucid.cluster.shuffle import Block
from pellucid.data.training import Training
from pellucid.forms.additive import Additive
from pellucid.forms.fitted import Validation
from pellucid.forms.terms import Table
from pellucid.losses.base import Loss
from pellucid.runtime.arrays import Floats
from pellucid.runtime.deadline import Deadline, Stopwatch
from pellucid.runtime.lanes import WIDTH
from pellucid.runtime.parts import Parts
from pellucid.runtime.progress import report
from pellucid.runtime.threads import Workers

_RANKING, _FITTING = range(2)  # purposes for which a block draws


class _BlockFit(NamedTuple):
    terms: list[BaggedTerm]
    unit: float
    noise: float
    row_error: float


def fit_ebm(table: DaskTraining, loss: Loss, settings: EBMSettings) -> tuple[Additive, Validation]:
    sketches = table.columns(lambda sample: sample.sample_weight)
    binnings = {at: bin_column(one, at, settings.max_bins)[0] for at, one in sketches.items()}
    fitter, count = _BlockFitter(table.outline, binnings, loss, settings), len(table.blocks)
    pairs = _pair_grids(table, fitter) if settings.pairs or settings.named else []
    report("Fitting", f"{count:,} blocks")
    vectors = -(-settings.bags // (WIDTH * count))
    fits = _merged(table, table.blocks.beside(partial(fitter.terms, pairs, vectors)))
    return blend(table.outline, fits, loss, kept=with_own_pairs(settings.named))


def _merged(
    table: DaskTraining, fits: Blocks[tuple[Block, _BlockFit]]
) -> Parts[tuple[Training, list[Table]]]:
    """Each block with its terms. All merge the same bins, by their mean and all rows' weight."""
    grids = fits.first(lambda fit: [term.grid for term in fit[1].terms])
    means, weights, levels = fits.total(_sums)
    noise, row_error = (float(one.value) for one in levels)
    precision = Precision(noise, row_error / table.rows**0.5)
    scores = [np.asarray(one.value) for one in means]
    chosen = chosen_bins(grids, scores, weights, table.outline.hints, precision)

    def tables(fit: tuple[Block, _BlockFit]) -> list[Table]:
        terms = zip(fit[1].terms, chosen, weights, strict=True)
        return [term.merged(bins, weight).averaged(fit[1].unit) for term, bins, weight in terms]

    return fits.beside(tables).through(lambda both: (both[0][0], both[1]))


def _sums(fit: tuple[Block, _BlockFit]) -> tuple[list[Mean], list[Floats], list[Mean]]:
    """Each term's scores and weights, and then the noise and the error of one row."""
    weight, own = fit[0].sample.weight.sum(), fit[1]
    means = [Mean(term.mean(), weight) for term in own.terms]
    levels = [Mean(own.noise, weight), Mean(own.row_error, weight)]
    return means, [term.weight for term in own.terms], levels


def _pair_grids(table: DaskTraining, fitter: "_BlockFitter") -> list[TermGrid]:
    report("Fitting shapes and ranking pairs", f"{len(table.blocks):,} blocks")
    shapes, row_error, gains = table.blocks.total(fitter.shapes_and_pair_gains)
    effects = {at: np.asarray(one.value).T for at, one in zip(fitter.binnings, shapes, strict=True)}
    grids = PairGrids(fitter.binnings, effects, table.rows, float(row_error.value))
    named = grids.named(fitter.settings.named)
    taken = {tuple(sorted(grid.features)) for grid in named}
    strongest = Counter(gains).most_common(fitter.settings.pairs)
    best = {pair: gain for pair, gain in strongest if pair not in taken}
    return named + grids.ranked(best, noise=fitter.loss.outputs * len(table.blocks))


@dataclass(frozen=True, eq=False)
class _BlockFitter:
    """What is done on each block.

    All bags start from the whole table's constant, as a block may lack a class or any event.
    """

    outline: Training
    binnings: dict[int, Binning]
    loss: Loss
    settings: EBMSettings

    def shapes_and_pair_gains(self, block: Block) -> tuple[list[Mean], Mean, dict[Pair, float]]:
        """The shapes alone, the error of an effect from one row, and gains in units of noise."""
        (rows, working), rng = self._prepared(block), block.generator(_RANKING)
        booster = Booster(rows, self.settings, rng, _unlimited())
        booster.fit(bags := Bags(rows, working, rng, shares_start=True), [])
        bagged = bagged_terms(booster.shapes, [bags.tables], rows, block)
        shapes = [term.averaged(working.unit) for term in bagged]
        found = {}
        if self.settings.pairs:
            pairs, gains = PairRanker(rows, booster.shapes, bags).gains(_unlimited())
            found = {
                pair: gain / bags.noise
                for pair, gain in zip(pairs, gains.mean(axis=1).tolist(), strict=True)
                if gain > tuning.LEAST_STRENGTH * bags.negligible and bags.noise
            }
        weight = block.sample.weight.sum()
        row_error = Mean(working.unit * bags.row_error, weight)
        return [Mean(one.scores, weight) for one in shapes], row_error, found

    def terms(self, pairs: list[TermGrid], count: int, block: Block) -> _BlockFit:
        """From `count` vectors of bags. They are neither pruned nor rescaled, as the blend is."""
        (rows, working), rng = self._prepared(block), block.generator(_FITTING)
        booster, vectors = Booster(rows, self.settings, rng, _unlimited()), []
        for _ in range(count):
            booster.fit(bags := Bags(rows, working, rng, shares_start=True), pairs)
            vectors.append(bags.tables)
        terms = bagged_terms(booster.shapes + pairs, vectors, rows, block)
        return _BlockFit(terms, working.unit, bags.noise, bags.row_error)

    def _prepared(self, block: Block) -> tuple[BinnedRows, WorkingLoss]:
        rows, whole = bin_rows(block, self.binnings, Workers()), self.outline.sample
        targets = whole.y, whole.weight, self.outline.offset(whole)
        return rows, WorkingLoss(self.loss, rows, targets)


def _unlimited() -> Deadline:
    return Deadline(Stopwatch(), None)
