"""Fits the lasso along a path of penalties, and chooses among them by validation."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pellucid.algorithms.evidence import observations
from pellucid.algorithms.folds import held_out_weights, with_scores
from pellucid.algorithms.linear.design import Candidates, LassoRows
from pellucid.algorithms.linear.solver import LassoPoint, LassoSolver
from pellucid.algorithms.linear.trace import LassoPath
from pellucid.data.training import Training
from pellucid.forms.fitted import Validation
from pellucid.losses.base import Loss
from pellucid.losses.links import Link, TargetScale
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.errors import ConvergenceWarning, ParameterError, warn
from pellucid.runtime.limits import MAX_COEFFICIENTS
from pellucid.runtime.parts import Parts
from pellucid.runtime.progress import report
from pellucid.runtime.threads import Workers

FOLDS = 5
_ROWS_PER_RARE_ROW = 10  # a table is worth no more than this times its rarest outcome

_DEPTH = 1e-4  # the path's last penalty, as a share of its first
# A few held-out rows are often all classed rightly by chance, and then ask for certainty. So the
# path for classes ends at the square of this over the rows, which passes _DEPTH at 600 of them.
_SEPARATING_ROWS = 6
_PATIENCE = 0.1  # the share of the path that is walked past the best penalty
# A plateau ends once the loss is this share above its best, or so many coefficients have entered.
_CLEAR_RISE, _PLATEAU_COEFFICIENTS = 0.05, 100
_LEAST_IMPROVEMENT = 1e-4  # as a share of the best loss so far
_LEAST_GAIN = 1e-3  # or of its gain, as one row's error may be nearly all of that loss
_GAP_ON_PATH = 3e-3  # as a share of the objective
_FINAL_GAP = 1e-8  # as a share of the constant's loss

# A limited model chooses among up to this many times its columns, or among so many if that is more.
_POOL, _LEAST_POOL = 3, 40
_RIDGE = 1e-6

# Makes the columns for all rows, having seen the targets only of those that have weight.
Builder = Callable[[Floats, np.random.Generator], Candidates]


class LassoTask:
    """The training rows, then the eval_set's, with the target scaled to about one.

    They are one list, in which weights say which rows train and which validate.
    """

    def __init__(
        self,
        training: Training,
        objective: Loss,
        groups: int | None = None,
        most_folds: int = FOLDS,
        enough_rows: int = 20_000,
    ) -> None:
        """`groups` is their number, where `training` is only a sketch of the rows.

        No further fold is fitted once `enough_rows` have been held out.
        """
        self.training, self.objective = training, objective
        sample, held = training.sample, training.evaluation
        groups = groups if training.groups is None else int(training.groups.max()) + 1
        self._outcomes = outcome_numbers(objective.link, sample.y)
        self.fold_count = min(math.ceil(FOLDS * enough_rows / self._worth(groups)), most_folds)
        self.columns, self.offset, y = sample.columns, training.offset(sample), sample.y
        self.weight = sample.weight / sample.weight.max()
        self.scale = TargetScale()
        if objective.is_scale_free:
            self.scale = TargetScale.of(objective.link, y, self.weight)
        self.evaluation_weight = None
        if held is not None:
            self.columns = list(map(np.append, sample.columns, held.columns))
            self.offset = np.append(self.offset, training.offset(held))
            self.evaluation_weight = np.append(np.zeros(len(y)), held.weight)
            self.weight = np.append(self.weight, np.zeros(len(held.y)))
            y = np.append(y, held.y)
        self.y, self.follow_up = self.scale.working(y), training.follow_up

    def intercept(self, weight: Floats) -> Floats:
        """The best constant for the rows that have weight."""
        return self.objective.best_constant(self.y, self.offset, weight)

    def solver(
        self, candidates: Candidates, weight: Floats, held: Floats | None = None
    ) -> LassoSolver:
        design, objective = candidates.design, self.objective
        share = weight / weight.sum()
        if self.follow_up:
            apart = np.zeros(len(share)) if held is None else held / held.sum()
            objective = objective.among(self.follow_up.apart(apart > 0), share + apart)
        rows = Parts(LassoRows(design, objective, self.y, self.offset, share, held))
        intercept = self.intercept(weight)
        return LassoSolver(rows, candidates.penalty, intercept, objective.is_quadratic, design.rows)

    def _worth(self, groups: int | None) -> float:
        """As a number of independent rows."""
        counts = np.bincount(self._outcomes, self.training.sample.counts)
        rarest = counts[-1] if self.objective.link.multiplies else counts.min()
        rare_worth = _ROWS_PER_RARE_ROW * rarest * max(len(counts) - 1, 1)
        return float(min(groups or counts.sum(), rare_worth))

    @property
    def source(self) -> str:
        if self.training.evaluation is not None:
            return "eval_set"
        return "out-of-fold" if self.fold_count == FOLDS else "held-out"

    def folds(self, rng: np.random.Generator) -> list[Floats]:
        """The weights held out in each fold."""
        if self.training.evaluation is not None:
            return []
        heaviest = self.training.sample.weight.max()
        split = itertools.islice(held_out_weights(self.training, FOLDS, rng), self.fold_count)
        folds = [np.minimum(held / heaviest, self.weight) for held in split]
        return [held for held in self.usable(self._outcomes, self.weight, folds) if held.any()]

    def usable(self, outcomes: Array, weight: Floats, folds: list[Floats]) -> list[Floats]:
        """What each fold may hold out of those weights: never the last rows of an outcome."""
        folds = [held * (np.bincount(outcomes, weight - held) > 0)[outcomes] for held in folds]
        # Rows that are all of one class, or without an event, would reward any overfitting.
        is_held = np.bincount(outcomes, sum(folds, np.zeros(len(weight)))) > 0
        link = self.objective.link
        is_enough = is_held.sum() > 1 if link.has_classes else is_held[-1 if link.multiplies else 0]
        return folds if is_enough else []

    def in_own_units(self, coefficients: Floats) -> Floats:
        """(..., columns, outputs) for the scaled target, as they are for the user's."""
        coefficients = coefficients * self.scale.unit
        coefficients[..., 0, :] += self.scale.origin
        return coefficients

    @property
    def unit(self) -> float:
        """Of penalties, and of the metric: a loss's unit over that of a score."""
        return float(self.scale.size ** (self.objective.degree - self.objective.link.has_units))


def outcome_numbers(link: Link, y: Floats) -> Array:
    """A number for each kind of row that a fit cannot do without."""
    return (y > 0 if link.multiplies else y * link.has_classes).astype(np.intp)


@dataclass(frozen=True)
class PathSearch:
    steps: int  # on the whole path
    alpha: float | None = None  # in the user's units
    limit: int | None = None  # on the columns in the model
    crosses_plateaus: bool = False


def fit_path(
    task: LassoTask, build: Builder, search: PathSearch, rng: np.random.Generator, workers: Workers
) -> LassoPath:
    """In memory: a run on all training rows, and one for each fold."""
    own, folding = rng.spawn(2)
    splits = [(task.weight, task.evaluation_weight, own)]
    if search.alpha is None:
        splits += [(task.weight - held, held, rng.spawn(1)[0]) for held in task.folds(folding)]

    def start(split: tuple[Floats, Floats | None, np.random.Generator]) -> PathRun:
        weight, held, generator = split
        candidates = build(weight, generator)
        return PathRun(candidates, task.solver(candidates, weight, held), search.limit)

    return walk_path(task, workers.map(start, splits), search, workers)


def walk_path(
    task: LassoTask, runs: list["PathRun"], search: PathSearch, workers: Workers
) -> LassoPath:
    """All folds walk down together, so that they can stop where validation stops improving."""
    whole, held_weight = runs[0], sum(run.held_weight for run in runs)
    alphas, is_searching = _alphas(whole.solver, task, search), search.alpha is None
    points, losses, chosen = [whole.point], [sum(run.held_loss() for run in runs)], 0
    best = [run.point for run in runs]
    for alpha in alphas[1:].tolist() if held_weight or not is_searching else ():
        if is_searching and _is_past_best(search, points[chosen:], losses[chosen:]):
            break
        if np.count_nonzero(points[-1].coefficients) > MAX_COEFFICIENTS:
            _report_too_large(alphas[len(points) - 1] * task.unit, is_searching)
            break
        report("Solving", f"penalty {len(points) + 1} of up to {len(alphas)}")
        losses.append(sum(workers.map(lambda run: run.advance(alpha), runs)))  # noqa: B023
        points.append(whole.point)
        least = min(_LEAST_IMPROVEMENT * losses[chosen], _LEAST_GAIN * (losses[0] - losses[chosen]))
        if not is_searching or losses[-1] < losses[chosen] - least:
            chosen, best = len(points) - 1, [run.point for run in runs]
    if chosen:
        points[chosen] = whole.polished(points[chosen], float(alphas[chosen]))
    coefficients = np.array([point.coefficients for point in points])
    coefficients = task.in_own_units(coefficients.reshape(len(points), -1, task.objective.outputs))
    alphas, metric, validation = alphas[: len(points)] * task.unit, None, None
    if held_weight:
        metric = task.unit * task.objective.as_metric(np.array(losses) / held_weight)
        validation = Validation(
            task.objective.metric, float(metric[chosen]), float(metric[0]), task.source
        )
        if runs[1:] and whole.solver.rows.in_memory:
            held_out = zip(*map(PathRun.held_scores, runs[1:], best[1:]), strict=True)
            rows, scores = map(np.concatenate, held_out)
            validation = with_scores(validation, rows, task.scale.origin + task.scale.unit * scores)
    return LassoPath(whole.candidates, alphas, coefficients, chosen, metric, validation)


def _is_past_best(search: PathSearch, points: list[LassoPoint], losses: list[float]) -> bool:
    """Whether to stop, given the path from its best penalty on.

    The loss can lie level for long before a difference of correlated columns enters.
    """
    entered = np.count_nonzero(points[-1].coefficients) - np.count_nonzero(points[0].coefficients)
    is_level = losses[-1] < losses[0] * (1 + _CLEAR_RISE) and entered < _PLATEAU_COEFFICIENTS
    return len(points) > _PATIENCE * search.steps and not (search.crosses_plateaus and is_level)


def _alphas(solver: LassoSolver, task: LassoTask, search: PathSearch) -> Floats:
    alphas = solver.start.alpha_max * np.geomspace(1, _DEPTH, search.steps)
    if not solver.start.loss or solver.start.alpha_max < 1e-12 * math.sqrt(solver.start.loss):
        alphas = np.zeros(1)  # no column says anything of the target
    if search.alpha is None:
        is_classes = task.training.classes is not None
        least = min((_SEPARATING_ROWS / observations(task.training).sum()) ** 2, 0.5) * is_classes
        return alphas[alphas >= least * alphas[0]]
    wanted = search.alpha / task.unit
    return np.append(alphas[alphas > wanted * (1 + 1e-9)], wanted)


def _report_too_large(alpha: float, is_searching: bool) -> None:
    cause = f"Below alpha={alpha:.3g} the model has over {MAX_COEFFICIENTS:,} coefficients"
    if not is_searching:
        raise ParameterError(f"{cause}, which is the limit. Raise alpha.")
    warn(f"{cause}, so smaller penalties were not tried.")


class PathRun:
    """The lasso's way down the path on some of the rows, and its loss on those held out.

    A limit is met by dropping the columns that are missed least, and solving for the rest.
    Stopping the lasso where it reaches the limit would leave every coefficient far too small,
    and spend the limit on columns that nearly repeat each other.
    """

    def __init__(
        self,
        candidates: Candidates,
        solver: LassoSolver,
        limit: int | None = None,
        held: Parts[LassoRows] | None = None,
    ) -> None:
        """`held` has the rows that validate, if they are not among the solver's."""
        self.candidates, self.solver, self._limit = candidates, solver, limit
        self._held = held or solver.rows
        self.held_weight = self._held.total(
            lambda rows: 0 if rows.held is None else rows.held.sum()
        )
        self._free: LassoPoint | None = solver.start  # the plain lasso, while the pool has room
        self.point = solver.start

    def held_loss(self) -> float:
        if self._held is self.solver.rows and self.point.held_loss is not None:
            return self.point.held_loss  # which saves a pass
        coefficients = self.solver.by_output(self.point.coefficients)
        return (
            self._held.total(lambda rows: rows.held_loss(coefficients)) if self.held_weight else 0
        )

    def held_scores(self, point: LassoPoint) -> tuple[Integers, Floats]:
        """The positions of the rows in memory that validate, and their scores at this point."""
        part = self._held.first(lambda rows: rows)
        assert part.held is not None
        rows = np.flatnonzero(part.held)
        return rows, part.scores(self.solver.by_output(point.coefficients))[rows]

    def advance(self, alpha: float) -> float:
        """Solve at a smaller penalty, and return the `held_loss`."""
        left = self.point.objective(alpha) / (self.solver.start.loss or 1.0)
        tolerance = max(_GAP_ON_PATH * left, _FINAL_GAP)
        if self._free is None:
            self.point = self.solver.solve(self.point, alpha, tolerance)
        else:
            self._free = self.solver.solve(self._free, alpha, tolerance)
            self.point = self._limited(self._free, alpha, tolerance)
            if self._is_pool_full(self._free):
                self._free = None
        return self.held_loss()

    def polished(self, point: LassoPoint, alpha: float) -> LassoPoint:
        """A point that was passed on the way, solved more exactly."""
        point = self._limited(self.solver.solve(point, alpha, _FINAL_GAP), alpha, _FINAL_GAP)
        # Near a penalty of zero the gap bounds nothing, and the gradient must speak for itself.
        gap = min(point.gap(alpha), point.alpha_max) / self.solver.start.loss
        if gap > _GAP_ON_PATH:
            message = f"The lasso stopped at a relative duality gap of {gap:.1g}."
            warn(f"{message} Try a larger alpha.", ConvergenceWarning)
        return point

    def _limited(self, point: LassoPoint, alpha: float, tolerance: float) -> LassoPoint:
        if self._limit is None or self._count(point) <= self._limit:
            return point
        return self.solver.solve(self._thinned(point, self._limit), alpha, tolerance)

    def _is_pool_full(self, point: LassoPoint) -> bool:
        limit, used = self._limit, self._count(point)
        return limit is not None and used > limit and used >= max(_POOL * limit, _LEAST_POOL)

    def _count(self, point: LassoPoint) -> int:
        """Of the columns in use, apart from the intercept's."""
        return int(np.count_nonzero(self.solver.by_output(point.coefficients)[:, 1:].any(axis=0)))

    def _thinned(self, point: LassoPoint, limit: int) -> LassoPoint:
        outputs = self.solver.outputs
        places = outputs + point.coefficients[outputs:].nonzero()[0]
        model = self.solver.model_on(places)
        within = model.places[outputs:].searchsorted(places)
        now = point.coefficients[places]
        kept, values = _eliminated(model.gram[within][:, within], now, places // outputs, limit)
        step = np.zeros(len(model.places) - outputs)
        step[within] = np.where(values * now > 0, values, 0.0) - now  # signs may be constrained
        coefficients = point.coefficients.copy()
        coefficients[model.places] += model.with_intercepts(point.gradient[model.places], step)
        return self.solver.at(coefficients, np.append(0, kept))


def _eliminated(
    gram: Floats, values: Floats, column: Integers, limit: int
) -> tuple[Integers, Floats]:
    """Backward elimination on a quadratic whose minimum is at `values`.

    Returns the columns that are left, and the minimum over their coefficients.
    """
    inverse = np.linalg.inv(gram + np.diag(_RIDGE * gram.diagonal() + 1e-100))
    columns, starts = np.unique(column, return_index=True)
    stops, values = [*starts[1:].tolist(), len(column)], values.copy()
    dropped, variance = np.zeros(len(columns)), inverse.diagonal().copy()
    # Row by row, the part of the inverse that the dropped coefficients have taken with them.
    taken, count = np.empty_like(inverse), 0
    for _ in range(len(columns) - limit):
        least = (np.add.reduceat(values * values / variance, starts) + dropped).argmin()
        dropped[least] = np.inf
        for at in range(starts[least], stops[least]):
            root = variance[at] ** 0.5
            taken[count] = (inverse[at] - taken[:count, at] @ taken[:count]) / root
            values -= taken[count] * (values[at] / root)
            variance -= taken[count] ** 2
            variance[at], count = np.inf, count + 1
    return columns[dropped == 0], np.where(variance < np.inf, values, 0.0)
