import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble, metrics
from sklearn.datasets import make_friedman1

from pellucid import (
    BoostingClassifier,
    BoostingRegressor,
    ForestClassifier,
    ForestRegressor,
    TreeRegressor,
)
from pellucid.losses.classes import LogLoss, MultinomialLoss
from pellucid.losses.deviances import Tweedie


@pytest.fixture(scope="module")
def friedman():
    X, y = make_friedman1(6000, noise=1, random_state=0)
    return X[:2000], y[:2000], X[2000:], y[2000:]


def test_a_forest_is_as_accurate_as_scikit_learns_and_its_out_of_bag_loss_is_honest(friedman):
    X, y, new_X, new_y = friedman
    ours = ForestRegressor().fit(X, y)
    peer = ensemble.RandomForestRegressor(max_features=1 / 2, min_samples_leaf=5, random_state=0)
    peer.fit(X, y)
    loss, expected = (
        metrics.root_mean_squared_error(new_y, one.predict(new_X)) for one in (ours, peer)
    )
    assert loss == pytest.approx(expected, rel=0.03)
    validation = ours.model_.record.validation
    assert validation.loss == pytest.approx(metrics.root_mean_squared_error(y, ours.oob_scores_))
    assert validation.loss == pytest.approx(loss, rel=0.07)
    assert set(ours.model_.importances()["term"][:5]) == {"x0", "x1", "x2", "x3", "x4"}


def test_a_forest_without_chance_is_its_tree(friedman):
    X, y, new_X, _ = friedman
    forest = ForestRegressor(n_estimators=2, bootstrap=False, max_features=None, max_depth=5).fit(
        X, y
    )
    assert_allclose(forest.predict(new_X), TreeRegressor(max_depth=5).fit(X, y).predict(new_X))
    assert forest.oob_scores_ is None


def test_one_tree_leaves_out_about_a_third_of_the_rows(loans):
    scores = ForestClassifier(n_estimators=1).fit(*loans).oob_scores_
    assert np.isfinite(scores).mean() == pytest.approx(np.exp(-1), abs=0.03)


def test_boosting_equals_plain_boosting_of_exact_trees(rng):
    X = pd.DataFrame(
        {
            "n": rng.integers(40, size=900),
            "m": rng.integers(9, size=900),
            "t": rng.choice(list("abcde"), 900),
        }
    )
    y = np.sin(X["n"] / 5) * (X["t"] < "c") + X["m"] / 9 + rng.normal(0, 0.2, 900)
    X = X.mask(rng.random(X.shape) < 0.05)
    size, expected = {"max_leaf_nodes": 9, "min_samples_leaf": 10}, np.full(900, y.mean())
    for _ in range(12):
        expected += 0.3 * TreeRegressor(**size).fit(X, y - expected).predict(X)
    ours = BoostingRegressor(n_estimators=12, learning_rate=0.3, early_stopping=False, **size)
    assert_allclose(ours.fit(X, y).predict(X), expected, atol=1e-9)


@pytest.mark.parametrize(
    "objective",
    [
        LogLoss(),
        MultinomialLoss(3),
        *(Tweedie(p) for p in (1, 1.5, 2)),
    ],
    ids=str,
)
def test_newton_steps_follow_the_losss_derivatives(rng, objective):
    y = (
        rng.uniform(0.5, 3, 50)
        if objective.link.multiplies
        else rng.integers(max(objective.outputs, 2), size=50)
    )
    scores, move = rng.normal(0, 0.4, (50, objective.outputs)), 1e-4 * np.eye(objective.outputs)[0]
    down, here, up = (objective.losses(y, scores + sign * move) for sign in (-1, 0, 1))
    slope, bend = (down - up) / 2e-4, (up + down - 2 * here) / 1e-8
    steps, curvatures = objective.newton_steps(y, scores, np.ones(50))
    assert_allclose(steps[0] * (1.5 if objective.outputs == 3 else 1), slope / bend, rtol=1e-4)
    assert_allclose(curvatures[0] / curvatures[0].sum(), bend / bend.sum(), rtol=1e-4)


@pytest.mark.parametrize("classes, subsample", [(2, 0.5), (3, 1.0)])
def test_boosting_stops_at_its_best_round_and_matches_a_peer(friedman, classes, subsample):
    X, y, new_X, new_y = friedman
    y, new_y = (np.digitize(one, [13, 17][: classes - 1]) for one in (y, new_y))
    ours = BoostingClassifier(subsample=subsample).fit(X, y, eval_set=(new_X, new_y))
    loss = metrics.log_loss(new_y, ours.predict_proba(new_X))
    assert ours.model_.record.validation.loss == pytest.approx(loss)
    peer = ensemble.HistGradientBoostingClassifier(learning_rate=0.05, max_iter=120).fit(X, y)
    assert loss < 1.03 * metrics.log_loss(new_y, peer.predict_proba(new_X))
    explained = ours.model_.explain(X)
    assert_allclose(
        explained.baseline + explained.contributions.sum(axis=1), ours.model_.predict_score(X)
    )


def test_threads_do_not_change_a_multiclass_booster(loans):
    X = loans[0].drop(columns="purpose")
    fits = [
        BoostingClassifier(n_estimators=5, n_jobs=jobs).fit(X, loans[0]["purpose"])
        for jobs in (1, 3)
    ]
    assert_array_equal(*(one.predict_proba(X) for one in fits))


@pytest.mark.parametrize(
    "options", [{}, {"oob_score": False}, {"bootstrap": False}, {"n_estimators": 1}], ids=str
)
def test_a_forests_predictions_add_up_to_its_targets(rng, options):
    X, weight = rng.normal(size=(300, 3)), rng.lognormal(size=300)
    y = X[:, 0] / 9 + rng.standard_cauchy(300)
    forest = ForestRegressor(**{"n_estimators": 8} | options).fit(X, y, weight)
    assert weight @ forest.predict(X) == pytest.approx(weight @ y, rel=1e-9)


def test_heavy_rows_are_validated_too(rng):
    X, y = rng.normal(size=(600, 4)), np.arange(600) < 30
    fitted = ForestClassifier(class_weight="balanced").fit(X, y)
    assert np.isfinite(fitted.oob_scores_).all()
    assert fitted.model_.record.validation.loss > 0.25  # no better than a constant, on pure noise
    assert ForestRegressor().fit(X > 0, y, np.ones(600)).model_.record.validation is not None


def test_leaves_keep_their_size_beside_very_heavy_rows(rng):
    X, weight = rng.normal(size=(300, 3)).round(1), np.where(rng.random(300) < 0.1, 1e16, 1)
    fitted = BoostingRegressor(early_stopping=False, n_estimators=20, min_samples_leaf=12)
    fitted.fit(X, rng.normal(size=300), weight)
    assert min(tree.rows.min() for tree in fitted.model_._fitted.form.trees) >= 12


def test_rows_are_drawn_by_their_weight(rng):
    weight, y = np.repeat([1.0, 1.5, 4.0], 1000), np.repeat([0, 1, 2], 1000)
    forest = ForestClassifier(n_estimators=20).fit(rng.random((3000, 1)), y, weight)
    roots = [tree.value[0] for tree in forest.model_._fitted.form.trees]
    assert_allclose(np.mean(roots, axis=0), np.array([1.0, 1.5, 4.0]) / 6.5, atol=0.01)
    distinct = np.mean([tree.rows[0] for tree in forest.model_._fitted.form.trees])
    assert distinct == pytest.approx((1 - np.exp(-weight / weight.mean())).sum(), rel=0.01)


@pytest.mark.parametrize("options", [{}, {"subsample": 0.5}, {"early_stopping": False}], ids=str)
@pytest.mark.parametrize("objective", ["squared_error", "gamma"])
def test_the_mean_of_a_small_tables_boosters_balances(rng, objective, options):
    X, weight = rng.normal(size=(200, 2)), rng.lognormal(size=200)
    y = rng.gamma(4, np.exp(X[:, 0] / 2))
    y[0] = 1e4
    fitted = BoostingRegressor(objective=objective, n_estimators=15, **options).fit(X, y, weight)
    assert np.corrcoef(fitted.predict(X), X[:, 0])[0, 1] > 0.7
    assert weight @ fitted.predict(X) == pytest.approx(weight @ y, rel=1e-9)


def test_a_forest_keeps_little_of_the_noise_that_it_fits(rng):
    X, y = rng.normal(size=(3000, 3)), rng.integers(3, size=3000)
    plain, shrunk = (
        ForestClassifier(n_estimators=20, oob_score=scored).fit(X[:2000], y[:2000])
        for scored in (False, True)
    )
    chances = shrunk.predict_proba(X[2000:])
    assert chances.std() < plain.predict_proba(X[2000:]).std() / 4
    assert_allclose(chances.sum(axis=1), 1)
    assert metrics.log_loss(y[2000:], chances) < 1.005 * np.log(3)
