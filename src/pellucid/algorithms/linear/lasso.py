"""The lasso on a table: a line for each number, an indicator for each level, and products."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar, cast

import numpy as np

from pellucid.algorithms.finishing.centring import centred_form, with_average_unseen
from pellucid.algorithms.gam.fit import fit_gam
from pellucid.algorithms.gam.margins import CurveSpec, has_many_levels
from pellucid.algorithms.gam.rows import GAMSource
from pellucid.algorithms.linear.design import Candidates, gather
from pellucid.algorithms.linear.factors import (
    Factor,
    IndicatorFactor,
    Monomial,
    Pair,
    ScoredFactor,
    all_pairs,
    best_products,
    column_factors,
    indicators,
    pair_gains,
    pairable,
    products_of,
    terms_of,
)
from pellucid.algorithms.linear.path import LassoTask, PathSearch, fit_path
from pellucid.algorithms.linear.solver import LassoSolver
from pellucid.algorithms.linear.trace import LassoPath, Trace
from pellucid.data.training import Sample, Training
from pellucid.forms.additive import Additive
from pellucid.forms.powers import Powers
from pellucid.forms.products import Product
from pellucid.forms.terms import Table
from pellucid.losses.base import Loss
from pellucid.runtime.arrays import Floats, Integers, root_mean_square
from pellucid.runtime.parts import Parts
from pellucid.runtime.threads import Workers, single_threaded

_STEPS = 50
_FIRST_COLUMNS = 256
# Pairs are chosen by the gradient at this share of the largest penalty, reached in a few steps.
_SCREENING_PATH, _SCREENING_GAP = np.geomspace(0.6, 0.05, 5), 1e-3

Interactions = int | list[Pair] | None  # the strongest few, those listed, or all
Part = TypeVar("Part", bound=Training)

_ADJUSTED_FUNCTIONS, _LINE_FUNCTIONS = 560, 9  # within a GAM's limit for any number of classes
# A level so many standard deviations from the rest also gets an indicator, as do few others.
_OUTSTANDING, _MOST_OUTSTANDING = 4.0, 100


def fit_lasso(
    training: Training,
    objective: Loss,
    alpha: float | None,
    interactions: Interactions,
    rng: np.random.Generator,
    workers: Workers,
) -> tuple[Additive, Trace]:
    with single_threaded():
        effects = None
        if wide_columns(training):
            effects = level_effects(GAMSource(training, workers), objective)
        task = LassoTask(effects.for_training(training) if effects else training, objective)
        columns = LassoColumns(task, interactions, effects)
        fixed = gather(columns.singles + columns.listed, task.columns, task.weight)

        def build(weight: Floats, _: np.random.Generator) -> Candidates:
            if not columns.count:
                return fixed
            offered = columns.singles + _strongest_products(task, columns, fixed, weight)
            return gather(offered, task.columns, task.weight)

        path = fit_path(task, build, lasso_search(alpha), rng, workers)
        return form_of(path, training, Parts(training)), path.trace()


def find_products(training: Training, objective: Loss, interactions: Interactions) -> list[Product]:
    """The products that `fit_lasso` would be offered."""
    with single_threaded():
        task = LassoTask(training, objective)
        columns = LassoColumns(task, interactions)
        offered = columns.listed
        if columns.count:
            singles = gather(columns.singles, task.columns, task.weight)
            offered = _strongest_products(task, columns, singles, task.weight)
    return [one.product for one in offered]


class LassoColumns:
    """The `singles`, and either the `listed` products or a `count` of pairs to choose."""

    def __init__(
        self,
        task: LassoTask,
        interactions: Interactions,
        effects: "LevelEffects | None" = None,
        sketches: tuple[dict[int, Training], Parts[Training]] | None = None,
    ) -> None:
        """`sketches` are those of each column, with the rows, if the task has none."""
        training, link, factors = task.training, task.objective.link, {}
        sketched, parts = sketches or ({}, Parts(training))
        for at in training.predictors:
            factors[at] = column_factors(sketched.get(at, training), at, parts, link)
            if interactions is None and len(factors) == _FIRST_COLUMNS:
                all_pairs(pairable(training, factors))  # refuses a wide table at once
        self.sides = pairable(training, factors)
        factors |= (
            effects.factors(training) if effects else {at: [] for at in wide_columns(training)}
        )
        self.singles = [Monomial((one,)) for own in factors.values() for one in own]
        self.count = interactions if isinstance(interactions, int) else 0
        listed = all_pairs(self.sides) if interactions is None else interactions
        self.listed = [] if isinstance(listed, int) else products_of(self.sides, listed)


def _strongest_products(
    task: LassoTask, columns: LassoColumns, singles: Candidates, weight: Floats
) -> list[Monomial]:
    solver = task.solver(singles, weight)
    coefficients = screening_coefficients(solver)
    gradient = solver.rows.first(lambda rows: rows.evaluated(coefficients)[2].T)
    gains = pair_gains(columns.sides, task.columns, gradient, weight)
    return best_products(columns.sides, gains, columns.count)


def screening_coefficients(solver: LassoSolver) -> Floats:
    """(outputs, columns), of the model whose gradient chooses the pairs."""
    point = solver.start
    for alpha in solver.start.alpha_max * _SCREENING_PATH:
        point = solver.solve(point, alpha, _SCREENING_GAP)
    return solver.by_output(point.coefficients)


def lasso_search(alpha: float | None) -> PathSearch:
    return PathSearch(_STEPS, alpha, crosses_plateaus=True)


def form_of(path: LassoPath, training: Training, parts: Parts[Training]) -> Additive:
    """At the chosen penalty."""
    intercept, used = path.solution()
    terms = terms_of(cast(list[tuple[Monomial, Floats]], used))
    return centred_form(training, intercept, with_average_unseen(terms, training, parts), parts)


@dataclass(frozen=True, eq=False)
class LevelEffects:
    """Gives the lasso a column of many levels as one number: each level's credibility estimate.

    An indicator for each would need a square matrix of them, and one threshold for all is a poor
    way to shrink thousands of effects. The estimates are a GAM's, in which the other columns are
    lines, and they are added to the rows as further columns.
    """

    form: Additive
    objective: Loss
    tables: list[Table]
    reach: list[Floats]  # (bins, outputs): how far a unit of a row's gradient moves its level

    def factors(self, training: Training) -> dict[int, list[Factor]]:
        found, position = dict[int, list[Factor]](), len(training.hints)
        for table in self.tables:
            basis, outputs = Powers(table.axes[0]), table.scores.shape[1]
            product = Product(lines=(basis,))
            found[table.features[0]] = [
                *(
                    ScoredFactor(basis, scores, product, int(outputs == 1), position + output)
                    for output, scores in enumerate(table.scores.T)
                ),
                *_outstanding(training, table, basis),
            ]
            position += outputs
        return found

    def for_training(self, part: Part) -> Part:
        """Each row has the estimate from the other rows, or it would seem to foretell itself."""
        sample, columns = part.sample, list[Floats]()
        derivatives = _derivatives(self.form, self.objective, sample)
        for table, reach in zip(self.tables, self.reach, strict=True):
            bins = table.cells(sample.columns)
            undone, leverage = (_by_group(part, bins, one) * reach[bins].T for one in derivatives)
            columns.extend(table.scores[bins].T + undone / np.maximum(1 - leverage, 1e-6))
        held_out = part.evaluation and self._for_new_rows(part.evaluation)
        return replace(part, sample=_with_columns(sample, columns), evaluation=held_out)

    def for_validation(self, part: Part) -> Part:
        return replace(part, sample=self._for_new_rows(part.sample))

    def _for_new_rows(self, sample: Sample) -> Sample:
        columns = [one for table in self.tables for one in table.contribution(sample.columns).T]
        return _with_columns(sample, columns)


def wide_columns(training: Training) -> list[int]:
    return [at for at in training.predictors if has_many_levels(training, at)]


def level_effects(source: GAMSource, objective: Loss) -> LevelEffects:
    wide = wide_columns(source.training)
    specs = dict.fromkeys([*wide, *_adjusted(source.training, wide)], CurveSpec(4, is_linear=True))
    result = fit_gam(source, objective, specs, [])
    tables = cast(list[Table], list(result.form.terms[: len(wide)]))
    totals = source.parts.total(partial(_level_hessians, result.form, objective, tables))
    reach = [
        np.divide(result.credibility[at], total, np.zeros(total.shape), where=total > 0)
        for at, total in zip(wide, totals, strict=True)
    ]
    return LevelEffects(result.form, objective, tables, reach)


def _adjusted(training: Training, wide: list[int]) -> list[int]:
    """As many of the other columns as there is room for."""

    def size(at: int) -> int:
        hints, levels = training.hints[at], training.schema.features[at].levels
        return len(levels or hints.cuts or ()) + len(hints.special) + _LINE_FUNCTIONS

    others = sorted((at for at in training.predictors if at not in wide), key=size)
    return others[: np.cumsum([size(at) for at in others]).searchsorted(_ADJUSTED_FUNCTIONS)]


def _derivatives(form: Additive, objective: Loss, sample: Sample) -> tuple[Floats, Floats]:
    """(outputs, rows): each row's weighted gradient and hessian."""
    scores = objective.link.bounded(form.scores(sample.columns))
    objective = objective.among(sample.follow_up, sample.weight)
    with np.errstate(over="ignore"):
        gradient, hessian = objective.fisher_derivatives(sample.y, scores)
        return gradient.T * sample.weight, hessian.T * sample.weight


def _level_hessians(
    form: Additive, objective: Loss, tables: list[Table], part: Training
) -> list[Floats]:
    hessian, columns = _derivatives(form, objective, part.sample)[1], part.sample.columns
    return [
        np.column_stack([np.bincount(table.cells(columns), h, len(table.scores)) for h in hessian])
        for table in tables
    ]


def _by_group(part: Training, bins: Integers, values: Floats) -> Floats:
    """Summed over the rows that share a row's group and level, which are left out with it."""
    if part.groups is None:
        return values
    cells = np.unique(part.groups * (bins.max() + 1) + bins, return_inverse=True)[1]
    return np.array([np.bincount(cells, one)[cells] for one in values])


def _with_columns(sample: Sample, columns: list[Floats]) -> Sample:
    return replace(sample, columns=[*sample.columns, *columns])


def _outstanding(training: Training, table: Table, basis: Powers) -> list[IndicatorFactor]:
    """Where only a few levels matter, those need no shrinking and the rest need no effect."""
    sizes = np.abs(table.scores).max(axis=1)
    usual = root_mean_square(sizes, np.ones(len(sizes)))
    largest = np.argsort(-sizes, kind="stable")[:_MOST_OUTSTANDING]
    return indicators(training, basis, largest[sizes[largest] > _OUTSTANDING * usual].tolist())
