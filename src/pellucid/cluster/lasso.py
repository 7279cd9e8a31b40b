"""The lasso's passes over the rows, summed over the blocks. The path is walked as usual."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pellucid.algorithms.folds import held_out_weights
from pellucid.algorithms.linear import bits, lasso
from pellucid.algorithms.linear.design import (
    Candidate,
    Candidates,
    LassoDesign,
    LassoRows,
    PatternFilter,
    candidates_of,
    standardised,
)
from pellucid.algorithms.linear.factors import Monomial, Pair, best_products, pair_gains
from pellucid.algorithms.linear.path import FOLDS, LassoTask, PathRun, outcome_numbers, walk_path
from pellucid.algorithms.linear.solver import LassoSolver
from pellucid.algorithms.linear.trace import Trace
from pellucid.algorithms.moments import Moments
from pellucid.cluster.gam import BlockSource
from pellucid.cluster.preparation import DaskTraining
from pellucid.cluster.shuffle import Block
from pellucid.forms.additive import Additive
from pellucid.losses.base import Loss
from pellucid.runtime.arrays import Array, Floats
from pellucid.runtime.parts import Parts
from pellucid.runtime.progress import report
from pellucid.runtime.threads import Workers, single_threaded

_FOLDING, _SIGNING = range(2)  # purposes for which a block draws
_SIGNATURE = 2**20  # three sums of whole numbers below this, which stay exact, name a set of rows


def fit_lasso(
    table: DaskTraining, objective: Loss, alpha: float | None, interactions: lasso.Interactions
) -> tuple[Additive, Trace]:
    with single_threaded():
        effects, rows = None, table.blocks
        sketches = table.columns(lambda sample: sample.weight)
        if lasso.wide_columns(table.outline):
            effects = lasso.level_effects(BlockSource(table), objective)
            held = table.held and table.held.through(effects.for_validation)
            table = replace(table, blocks=rows.through(effects.for_training), held=held)
        task = LassoTask(table.outline, objective, table.groups)
        columns = lasso.LassoColumns(task, interactions, effects, (sketches, rows))
        offered = columns.singles + columns.listed
        if columns.count:
            offered += _strongest_products(_Problem(table, task, offered), columns)
        runs = _Problem(table, task, offered).runs(validates=alpha is None)
        path = walk_path(task, runs, lasso.lasso_search(alpha), Workers())
        return lasso.form_of(path, table.outline, rows), path.trace()


def _strongest_products(problem: "_Problem", columns: lasso.LassoColumns) -> list[Monomial]:
    """Chosen once, and not in each fold: so many rows are hardly flattered by a few pairs."""
    report("Ranking pairs")
    coefficients = lasso.screening_coefficients(problem.runs(validates=False)[0].solver)
    lay_out, sides = problem.layout, columns.sides

    def gains(block: Block) -> dict[Pair, float]:
        rows = lay_out(block).rows
        gradient = rows.evaluated(coefficients)[2].T
        return pair_gains(sides, block.sample.columns, gradient, rows.weight)

    return best_products(sides, problem.table.blocks.total(gains), columns.count)


class _LaidOut(NamedTuple):
    rows: LassoRows  # a block's, with their weights as given
    folds: list[Floats]  # the weight that each would hold out

    def tally(self, outcomes: int) -> Floats:
        """For all rows and each fold's: the weight, target and exposure of each outcome."""
        rows = self.rows
        outcome = outcome_numbers(rows.objective.link, rows.y)
        amounts = (1, rows.y, np.exp(rows.offset))
        return np.array(
            [
                [np.bincount(outcome, weight * one, outcomes) for one in amounts]
                for weight in (rows.weight, *self.folds)
            ]
        )

    def holding_out(self, fold: int, may_hold: Array) -> LassoRows:
        """`may_hold` has a flag for each outcome."""
        rows = self.rows
        held = self.folds[fold] * may_hold[outcome_numbers(rows.objective.link, rows.y)]
        return replace(rows, weight=rows.weight - held, held=held)


class _Problem:
    """The offered columns, laid out on the workers."""

    def __init__(self, table: DaskTraining, task: LassoTask, offered: Sequence[Candidate]) -> None:
        self.table, self._task = table, task
        self._candidates = _gather(table.blocks, offered)
        self.layout = partial(_laid_out, self._candidates, task)

    def runs(self, validates: bool) -> list[PathRun]:
        """The run on all training rows, and then one for each fold."""
        task, held = self._task, None
        if self.table.held is not None:
            held = self.table.held.map(self.layout).through(
                lambda one: replace(one.rows, held=one.rows.weight)
            )
        count = task.fold_count if validates and held is None else 0
        laid = self.table.blocks.map(partial(self.layout, folds=count))
        outcomes = max(task.objective.outputs, 2)
        whole, *folds = laid.total(lambda one: one.tally(outcomes))
        runs = [self._run(laid.through(lambda one: one.rows), whole, held)]
        usable = task.usable(np.arange(outcomes), whole[0], [fold[0] for fold in folds])
        for number, own in enumerate(usable):
            if own.any():
                rows = laid.through(partial(_LaidOut.holding_out, fold=number, may_hold=own > 0))
                runs.append(self._run(rows, whole - folds[number] * (own > 0)))
        return runs

    def _run(
        self, rows: Parts[LassoRows], tally: Floats, held: Parts[LassoRows] | None = None
    ) -> PathRun:
        objective, (weight, y, exposure) = self._task.objective, tally[:, tally[0] > 0]
        means = (y / weight).round() if objective.link.has_classes else y / weight
        offset, outline = np.log(exposure / weight), self.table.outline
        if objective.link.has_classes:  # whose offsets do not average as exposures do
            offset[:] = outline.offset(outline.sample)[0]
        intercept = objective.best_constant(means, offset, weight)
        rows = rows.through(lambda one: replace(one, weight=one.weight / weight.sum()))
        penalty = self._candidates.penalty
        solver = LassoSolver(rows, penalty, intercept, objective.is_quadratic, self.table.rows)
        return PathRun(self._candidates, solver, held=held)


def _laid_out(candidates: Candidates, task: LassoTask, block: Block, folds: int = 0) -> _LaidOut:
    sample, numeric = block.sample, len(candidates.design.numbers)
    numbers = np.ones((numeric, len(sample.y)))
    marks = np.empty((len(candidates.design.marks), bits.words_for(len(sample.y))), np.int64)
    for at, source in enumerate(candidates.sources, 1):
        values = source.read(sample.columns)
        if at < numeric:
            numbers[at] = standardised(values, candidates.centre[at], candidates.divisor[at])
        else:
            marks[at - numeric] = values
    design, y = LassoDesign(numbers, marks), task.scale.working(sample.y)
    rows = LassoRows(design, task.objective, y, block.offset(sample), sample.weight)
    held = held_out_weights(block, FOLDS, block.generator(_FOLDING))
    return _LaidOut(rows, list(itertools.islice(held, folds)))


def _gather(blocks: Parts[Block], sources: Sequence[Candidate]) -> Candidates:
    """As `design.gather`, with a design of no rows."""
    numeric = [source for source in sources if not source.is_bits]
    marked = [source for source in sources if source.is_bits]

    def measured(block: Block) -> tuple[list[Moments], Floats]:
        columns, weight = block.sample.columns, block.sample.weight
        everywhere = bits.pack(np.ones(len(weight), bool))
        marks = np.array([everywhere, *(source.read(columns) for source in marked)])
        draws = block.generator(_SIGNING).integers(1, _SIGNATURE, (3, len(weight))).astype(float)
        sums = [bits.sums_where(marks, np.arange(len(marks)), one) for one in (weight, *draws)]
        return [Moments.of(one.read(columns)[None], weight) for one in numeric], np.array(sums).T

    moments, (everything, *sums) = blocks.total(measured)
    lines = [
        (source, float(own.mean[0]), float(own.deviation[0]))
        for source, own in zip(numeric, moments, strict=True)
        if own.low < own.high
    ]
    distinct, kept, support = PatternFilter((0.0,) * 3), [], []
    for source, own in zip(marked, sums, strict=True):
        signature, opposite = tuple(own[1:]), tuple(everything[1:] - own[1:])
        if distinct.admits(source, min(signature, opposite), is_flipped=opposite < signature):
            kept.append(source)
            support.append(own[0] / everything[0])
    design = LassoDesign(np.empty((1 + len(lines), 0)), np.empty((len(kept), 0), np.int64))
    return candidates_of(lines, kept, np.array(support), design)
