"""The GAM's parts against SciPy's splines and dense linear algebra."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import BSpline
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression, TweedieRegressor

from pellucid import GAMClassifier, GAMRegressor
from pellucid.algorithms.gam import rows
from pellucid.algorithms.gam.design import GAMDesign
from pellucid.algorithms.gam.knots import pieces
from pellucid.algorithms.gam.margins import CurveSpec, margin
from pellucid.algorithms.gam.solver import monotone_optimum
from pellucid.data.preparation import Declarations, prepare
from pellucid.losses.classes import LogLoss
from pellucid.losses.links import TargetScale
from pellucid.runtime import threads


def test_pieces_are_b_splines(rng):
    knots = rng.uniform(0.5, 2, 14).cumsum()
    for at, piece in enumerate(pieces(knots)):
        x = np.linspace(knots[at + 3], knots[at + 4], 5)
        wanted = BSpline.design_matrix(x, knots, 3).toarray()[:, at : at + 4]
        assert_allclose(np.vander(x - x[0], 4, increasing=True) @ piece, wanted, atol=1e-13)


def dense_columns(side):
    polynomials = side.polynomials(side.free)[side.bins]
    distances = np.zeros(len(side.bins)) if side.distances is None else side.distances
    return np.einsum("rp,rpc->rc", np.vander(distances, side.local.shape[1], True), polynomials)


def test_sums_over_blocks_are_those_of_the_dense_design(rng, monkeypatch):
    monkeypatch.setattr(threads, "BLOCK_ROWS", 70)
    monkeypatch.setattr(rows, "_CHUNK_ENTRIES", 2000)
    X = {name: rng.random(200) for name in "abc"} | {n: rng.choice(list("pqr"), 200) for n in "gh"}
    X["a"][::9], X["b"][::7] = np.nan, -7
    y, weight = rng.integers(2, size=200), rng.random(200)
    training = prepare(X, y, None, None, None, Declarations(True, special_values=[-7]))
    specs = (
        CurveSpec(7),
        CurveSpec(5, is_linear=True),
        CurveSpec(5, cycle=(0, 1)),
        CurveSpec(4),
        CurveSpec(4),
    )
    a, b, c, g, h = (margin(training, at, shape, weight) for at, shape in enumerate(specs))
    terms = [(), (a,), (g,), (b,), (c,), (a, c), (b, g), (h, a), (g, h)]
    design, dense = GAMDesign(terms, [0] * len(terms)), []
    for term in terms:
        first, second, *_ = *map(dense_columns, term), np.ones((200, 1)), np.ones((200, 1))
        dense.append((first[:, :, None] * second[:, None]).reshape(200, -1))
    assert_allclose(weight @ np.hstack(dense[1:5]), 0, atol=1e-11)
    dense, coefficients = np.hstack(dense), rng.normal(0, 0.2, (design.size, 1))
    with threads.Workers(2) as workers:
        part = rows.GAMRows(design, LogLoss(), training, TargetScale(), weight, workers)
        found = part.sums(coefficients)
    p = 1 / (1 + np.exp(-dense @ coefficients[:, 0]))
    assert found.deviance == pytest.approx(-2 * weight @ np.log(np.where(y, p, 1 - p)))
    assert_allclose(found.gradient[:, 0], dense.T @ (weight * (p - y)), atol=1e-11)
    assert_allclose(found.hessian[0], dense.T * (weight * p * (1 - p)) @ dense, atol=1e-11)


def test_a_curve_and_its_band_are_those_of_reml_done_densely(rng):
    x = rng.uniform(0, 10, 150)
    y, count = np.sin(x) + rng.normal(0, 0.4, 150), 12
    model = GAMRegressor(n_splines=count).fit({"x": x}, y).model_
    ends = np.array([x.min(), x.max()]) + np.array([-0.001, 0.001]) * np.ptp(x)
    knots = ends[0] + np.arange(-3, count + 1) * np.ptp(ends) / (count - 3)
    B, D = BSpline.design_matrix(x, knots, 3).toarray(), np.diff(np.eye(count), 2, axis=0)

    def fit(log_strength):
        A = B.T @ B + np.exp(log_strength) * D.T @ D
        beta = np.linalg.solve(A, B.T @ y)
        scale = (y @ y - beta @ B.T @ y) / (len(y) - 2)
        reml = (len(y) - 2) * np.log(scale) + np.linalg.slogdet(A)[1] - (count - 2) * log_strength
        return reml, beta, scale * np.linalg.inv(A)

    _, beta, covariance = fit(minimize(lambda at: fit(at[0])[0], [0.0]).x[0])
    assert_allclose(model.predict({"x": x}), B @ beta, atol=1e-3)
    centred = B - B.mean(axis=0)
    errors = np.sqrt((centred @ covariance * centred).sum(axis=1))
    widening = model._fitted.form.terms[0].spread(x)[:, 0] / errors
    assert 0.999 < widening.min() < widening.mean() < 1.3  # it widens where it may miss a jump


def test_the_constrained_step_is_the_quadratic_programmes_solution(rng):
    root, best = rng.normal(size=(20, 8)), rng.normal(size=8)
    matrix, rises = root.T @ root, np.diff(np.eye(8), axis=0)
    found, lost = monotone_optimum(rises, best[:, None], np.linalg.inv(matrix), np.zeros(8))
    wanted = minimize(
        lambda at: (at - best) @ matrix @ (at - best),
        np.zeros(8),
        constraints={"type": "ineq", "fun": lambda at: rises @ at},
        tol=1e-12,
    ).x
    assert_allclose(found[:, 0], wanted, atol=1e-5)
    assert lost.sum() == pytest.approx((np.diff(wanted) < 1e-6).sum())


@pytest.mark.parametrize("objective, power", [("poisson", 1), ("tweedie", 1.4), ("gamma", 2)])
def test_lines_alone_are_a_generalised_linear_model(rng, objective, power):
    X = rng.normal(size=(600, 3))
    mean = np.exp(X @ [0.5, -0.3, 0] + 1)
    y = rng.gamma(2, mean / 2) if power == 2 else rng.poisson(mean)
    given = {"tweedie_power": power} if objective == "tweedie" else {}
    ours = GAMRegressor(objective=objective, linear=[0, 1, 2], **given).fit(X, y)
    peer = TweedieRegressor(power=power, alpha=0, tol=1e-10).fit(X, y)
    balanced = peer.predict(X) * y.sum() / peer.predict(X).sum()
    assert_allclose(ours.predict(X), balanced, rtol=2e-3)


@pytest.mark.parametrize("classes", [2, 4])
def test_lines_alone_are_logistic_regression(rng, classes):
    X = rng.normal(size=(800, 3))
    y = (X @ rng.normal(size=(3, classes)) + rng.gumbel(size=(800, classes))).argmax(axis=1)
    ours = GAMClassifier(linear=[0, 1, 2]).fit(X, y)
    peer = LogisticRegression(C=np.inf, tol=1e-10).fit(X, y)
    assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=1e-3)
    assert_allclose(ours.model_.importances()["edf"], classes - 1, rtol=0.01)


def test_threads_and_kept_rows_do_not_change_the_model(rng, monkeypatch):
    monkeypatch.setattr(threads, "BLOCK_ROWS", 200)
    X = rng.random((700, 2))
    y = (3 * X[:, 0] + rng.random(700)).astype(int)
    expected = GAMClassifier(n_jobs=1).fit(X, y).predict_proba(X)
    monkeypatch.setattr(rows, "_KEPT_ENTRIES", 0)
    assert_array_equal(GAMClassifier(n_jobs=2).fit(X, y).predict_proba(X), expected)
