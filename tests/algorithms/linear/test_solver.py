"""The solver, against dense arithmetic and the lasso's optimality conditions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info, threadpool_limits

from pellucid.algorithms.linear import bits
from pellucid.algorithms.linear.design import LassoDesign, LassoRows, Penalty
from pellucid.algorithms.linear.path import _eliminated
from pellucid.algorithms.linear.solver import LassoSolver
from pellucid.losses.classes import LogLoss, MultinomialLoss
from pellucid.losses.deviances import Poisson, SquaredError
from pellucid.losses.links import Link
from pellucid.runtime.parts import Parts, added
from pellucid.runtime.threads import single_threaded

OBJECTIVES = [
    SquaredError(),
    LogLoss(),
    Poisson(),
    MultinomialLoss(3),
]
each_loss = pytest.mark.parametrize("objective", OBJECTIVES, ids=lambda one: one.link.value)


def dense_columns(rng, rows, numbers=4, flags=30):
    """Ones, correlated numbers, and rules of which the last two are collinear with the first."""
    x = rng.normal(size=(numbers, rows)) + rng.normal(size=rows)
    marks = rng.random((flags, rows)) < rng.uniform(0.05, 0.6, (flags, 1))
    marks[-2:] = marks[0] & marks[1], marks[0] & ~marks[1]
    return np.vstack([np.ones(rows), x, marks])


def design_of(dense, numbers=4):
    marks = np.array([bits.pack(column > 0) for column in dense[1 + numbers :]])
    return LassoDesign(dense[: 1 + numbers].copy(), marks)


class Problem:
    def __init__(self, objective, rng, rows=300, flags=30):
        self.objective, self.dense = objective, dense_columns(rng, rows, flags=flags)
        self.offset = np.log(rng.uniform(0.5, 2, rows)) * (objective.link.multiplies)
        truth = rng.normal(0, 0.4, (objective.outputs, 8))
        mean = objective.link.mean((truth @ self.dense[:8] + self.offset).T)
        self.y = {
            Link.IDENTITY: lambda: rng.normal(mean[:, 0]),
            Link.LOGIT: lambda: rng.binomial(1, mean[:, 0]),
            Link.LOG: lambda: rng.poisson(mean[:, 0]),
            Link.SOFTMAX: lambda: rng.multinomial(1, mean).argmax(axis=1),
        }[objective.link]().astype(float)
        self.weight = rng.random(rows) * (rng.random(rows) < 0.9)
        self.weight /= self.weight.sum()
        sign = np.append([0, 1, -1], rng.choice([0, 0, 1, -1], len(self.dense) - 3))
        self.penalty = Penalty(rng.uniform(0.5, 2, len(self.dense)), sign.astype(float))
        offsets = np.tile(self.offset[:, None], objective.outputs)
        self.intercept = objective.best_shift(self.y, offsets, self.weight)

    def rows(self, part=slice(None)):
        design, weight = design_of(self.dense[:, part]), self.weight[part]
        return LassoRows(design, self.objective, self.y[part], self.offset[part], weight)

    def solver(self, rows=None):
        """Given `rows`, it must grow its working set even for a quadratic loss."""
        count, rows = (0, rows) if rows else (len(self.y), Parts(self.rows()))
        return LassoSolver(rows, self.penalty, self.intercept, self.objective.is_quadratic, count)

    def scores(self, point):
        by_column = point.coefficients.reshape(len(self.dense), -1)
        return self.dense.T @ by_column + self.offset[:, None]

    def value(self, point, alpha):
        losses = self.objective.losses(self.y, self.scores(point))
        sizes = np.abs(point.coefficients.reshape(len(self.dense), -1)).sum(axis=1)
        return losses @ self.weight + alpha * sizes[1:] @ self.penalty.scale[1:]

    def assert_optimal(self, point, alpha):
        mean = self.objective.link.mean(self.scores(point))
        wanted = self.y[:, None] if mean.shape[1] == 1 else np.eye(3)[self.y.astype(int)]
        downhill = (self.dense * self.weight) @ (wanted - mean)
        assert_allclose(downhill[0], 0, atol=1e-8)
        found = point.coefficients.reshape(downhill.shape)[1:]
        downhill, sign = downhill[1:] / self.penalty.scale[1:, None], self.penalty.sign[1:, None]
        assert (found * sign >= 0).all()
        assert_allclose(downhill[found != 0], alpha * np.sign(found[found != 0]), atol=1e-6)
        assert np.where(sign, sign * downhill, np.abs(downhill)).max() <= alpha + 1e-6


@given(st.integers(1, 200), st.booleans())
def test_packed_columns_act_as_dense_ones(rows, equal_weights):
    rng = np.random.default_rng(rows)
    dense = dense_columns(rng, rows, flags=6)
    design, values = design_of(dense), rng.normal(size=(2, rows))
    weight = (rng.random(rows) < 0.8) * (0.3 if equal_weights else rng.random(rows))
    first, second = (np.flatnonzero(rng.random(len(dense)) < 0.6) for _ in range(2))
    coefficients = rng.normal(size=(2, len(dense))) * (rng.random(len(dense)) < 0.5)
    assert_allclose(design.scores(coefficients), coefficients @ dense, atol=1e-12)
    assert_allclose(design.sums(first, values)[:, first], values @ dense[first].T, atol=1e-12)
    for other in (first, second):
        expected = (dense[first] * weight) @ dense[other].T
        assert_allclose(design.products(first, other, weight), expected, atol=1e-11)


@pytest.mark.parametrize("outputs", [1, 3])
def test_the_columns_of_many_levels_act_as_dense_ones(outputs, rng):
    levels = [rng.integers(60, size=3000) == np.arange(60)[:, None] for _ in range(2)]
    dense = np.vstack([dense_columns(rng, 3000, flags=6), *levels])
    design, factors = design_of(dense), rng.random((outputs, 3000))
    assert design._is_rare.sum() >= 120
    weighted = (dense[:, None] * factors).reshape(-1, 3000)
    first, second = (np.flatnonzero(rng.random(len(weighted)) < 0.6) for _ in range(2))
    for other in (first, second, np.arange(outputs), np.array([len(weighted) - 1])):
        expected = weighted[first] @ weighted[other].T
        assert_allclose(design.crossed(first, other, factors), expected, atol=1e-10)


@each_loss
def test_the_hessian_is_the_gradients_derivative(objective, rng):
    rows, outputs = Problem(objective, rng, rows=5000, flags=60).rows(), objective.outputs
    at, move = rng.normal(0, 0.1, (2, rows.design.width, outputs))
    columns, places = np.arange(len(at)), np.arange(at.size)
    ahead, behind = (rows.sums((at + side * move).T, columns).gradient.T for side in (1e-5, -1e-5))
    for first in (places, places[3::4]):
        found = rows.hessian(at.T, first, places) @ move.ravel()
        assert_allclose(found, (ahead - behind).ravel()[first] / 2e-5, rtol=1e-4, atol=1e-5)


@each_loss
@pytest.mark.parametrize("rows, flags", [(300, 30), (40, 120)])
def test_every_point_of_a_path_is_optimal(objective, rng, rows, flags):
    problem = Problem(objective, rng, rows, flags)
    solver = problem.solver()
    point = solver.start
    problem.assert_optimal(point, solver.start.alpha_max)
    for alpha in solver.start.alpha_max * np.geomspace(0.99, 0.002, 6):
        point = solver.solve(point, alpha, 1e-10)
        assert point.coefficients[objective.outputs :].any()
        problem.assert_optimal(point, alpha)


@each_loss
def test_the_gap_bounds_the_distance_from_the_minimum(objective, rng):
    problem = Problem(objective, rng)
    solver = problem.solver()
    alpha = solver.start.alpha_max / 30
    least = problem.value(problem.solver().solve(solver.start, alpha, 1e-12), alpha)
    point = solver.start
    for tolerance in (1, 0.1, 1e-2, 1e-4):
        point = solver.solve(point, alpha, tolerance)
        excess = problem.value(point, alpha) - least
        assert -1e-12 <= excess <= point.gap(alpha) + 1e-12 <= tolerance * solver.start.loss + 1e-12


@each_loss
def test_summed_partitions_give_the_same_solution(objective, rng):
    problem = Problem(objective, rng)
    parts = [problem.rows(slice(100)), problem.rows(slice(100, None))]

    class Summed:
        def total(self, function):
            return added(*map(function, parts))

    solver = problem.solver(Summed())
    alpha = solver.start.alpha_max / 20
    problem.assert_optimal(solver.solve(solver.start, alpha, 1e-10), alpha)


def test_elimination_drops_what_refitting_would_miss_least(rng):
    X = rng.normal(size=(200, 12)) + rng.normal(size=(200, 1))
    y, kept = X @ rng.normal(size=12), list(range(12))

    def refit(columns):
        return np.linalg.lstsq(X[:, columns], y)

    while len(kept) > 4:
        kept.remove(min(kept, key=lambda out: refit([at for at in kept if at != out])[1][0]))
    found, values = _eliminated(X.T @ X, refit(range(12))[0], np.arange(12), 4)
    assert found.tolist() == kept
    assert_allclose(values[kept], refit(kept)[0], atol=1e-4)


def test_the_last_of_overlapping_fits_gives_blas_its_threads_back():
    def threads():
        return {one["num_threads"] for one in threadpool_info() if one["user_api"] == "blas"}

    with threadpool_limits(2):
        first, second, before = single_threaded(), single_threaded(), threads()
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        assert threads() == {1}
        second.__exit__(None, None, None)
        assert threads() == before
