"""The lasso on a table: a line for each number, an indicator for each level, and products."""

from typing import cast

import numpy as np

from pellucid.algorithms.centring import centred_form
from pellucid.algorithms.linear.candidates import Candidates, gather
from pellucid.algorithms.linear.factors import Monomial, column_factors, terms_of
from pellucid.algorithms.linear.pairs import Pair, all_pairs, pairable, products_of, strongest_pairs
from pellucid.algorithms.linear.path import Path, Search, fit_path, solver_for
from pellucid.algorithms.linear.rows import Rows
from pellucid.algorithms.linear.task import Effort, Task
from pellucid.algorithms.linear.trace import Trace, trace_of
from pellucid.algorithms.objectives import Objective
from pellucid.data.training import Training
from pellucid.forms.additive import Additive
from pellucid.forms.products import Product
from pellucid.runtime.arrays import Floats
from pellucid.runtime.blas import single_threaded
from pellucid.runtime.threads import Workers

STEPS = 50
# Pairs are chosen by the residuals at this share of the largest penalty, reached in a few steps.
_SCREENING_PATH, _SCREENING_GAP = np.geomspace(0.6, 0.05, 5), 1e-3

Interactions = int | list[Pair] | None  # the strongest few, those listed, or all


class Columns:
    """Makes the lasso's columns. Only the choice of the strongest pairs reads the target."""

    def __init__(self, task: Task, interactions: Interactions) -> None:
        self._task, training = task, task.training
        factors = {at: column_factors(training, at) for at in training.predictors}
        self._sides = pairable(training, factors)
        self._singles = [Monomial((one,)) for own in factors.values() for one in own]
        self._count = interactions if isinstance(interactions, int) else 0
        listed = all_pairs(self._sides) if interactions is None else interactions
        self._listed = [] if isinstance(listed, int) else products_of(self._sides, listed)

    def fixed(self) -> Candidates:
        return gather(self._singles + self._listed, self._task.columns, self._task.weight)

    def products(self, weight: Floats, fixed: Candidates | None = None) -> list[Monomial]:
        if not self._count:
            return self._listed
        residual = self._residual(fixed or self.fixed(), weight)
        pairs = strongest_pairs(self._sides, self._task.columns, residual, weight, self._count)
        return products_of(self._sides, pairs)

    def for_rows(self, weight: Floats, fixed: Candidates) -> Candidates:
        if not self._count:
            return fixed
        offered = self._singles + self.products(weight, fixed)
        return gather(offered, self._task.columns, self._task.weight)

    def _residual(self, candidates: Candidates, weight: Floats) -> Floats:
        rows = Rows(candidates.design, self._task.target, weight / weight.sum())
        solver = solver_for(rows, candidates.penalty, self._task.intercept(weight))
        point = solver.start
        for alpha in solver.start.strongest * _SCREENING_PATH:
            point = solver.solve(point, alpha, _SCREENING_GAP)
        scores = candidates.design.scores(solver.by_output(point.coefficients))
        return self._task.target.fit(scores)[2]


def fit_lasso(
    training: Training,
    objective: Objective,
    alpha: float | None,
    interactions: Interactions,
    rng: np.random.Generator,
    workers: Workers,
) -> tuple[Additive, Trace]:
    with single_threaded():
        task = Task(training, objective, Effort())
        columns = Columns(task, interactions)
        fixed = columns.fixed()
        search = Search(STEPS, alpha, crosses_plateaus=True)
        path = fit_path(
            task, lambda weight, _: columns.for_rows(weight, fixed), search, rng, workers
        )
        return _form(training, path), trace_of(path)


def _form(training: Training, path: Path) -> Additive:
    intercept, used = path.solution()
    return centred_form(training, intercept, terms_of(cast(list[tuple[Monomial, Floats]], used)))


def find_products(
    training: Training, objective: Objective, interactions: Interactions
) -> list[Product]:
    """The products that `fit_lasso` would be offered."""
    with single_threaded():
        task = Task(training, objective, Effort())
        return [one.product for one in Columns(task, interactions).products(task.weight)]
