"""The EBM finds known truths in synthetic data."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn import metrics
from sklearn.linear_model import TweedieRegressor

from benchmarks import learners, measure, tables
from pellucid import (
    DataError,
    EBMClassifier,
    EBMRegressor,
    ParameterError,
    PellucidWarning,
    UnseenLevelWarning,
)
from pellucid.runtime.deadline import Stopwatch


def pairs_of(estimator):
    return [term for term in estimator.model_.importances()["term"] if " & " in term]


def test_shapes_are_recovered_and_noise_stays_flat(rng):
    X = rng.uniform(-1, 1, (8000, 4))
    truth = np.column_stack([np.sin(3 * X[:, 0]), X[:, 1] > 0.3, X[:, 2] ** 2, 0 * X[:, 3]])
    fitted = EBMRegressor().fit(X, truth.sum(axis=1) + rng.normal(0, 0.5, 8000))
    found = fitted.model_.explain(X).contributions[:, :4, 0]
    assert (np.abs(found - (truth - truth.mean(axis=0))).mean(axis=0) < 0.03).all()
    assert_allclose(found.mean(axis=0), 0, atol=1e-12)
    assert not pairs_of(fitted)


def test_one_value_that_stands_out_is_found(rng):
    x = rng.integers(100, size=10_000)
    fitted = EBMRegressor().fit({"x": x}, 4 * (x == 40) + rng.normal(size=10_000))
    assert_allclose(fitted.predict({"x": [39, 40, 41]}), [0, 4, 0], atol=0.7)


def test_pairs_are_ranked_by_strength_or_named(rng):
    X = pd.DataFrame(rng.uniform(-1, 1, (4000, 5)), columns=list("abcde"))
    y = 3 * X.a * X.b + X.c * X.e + X.d + rng.normal(0, 0.3, 4000)
    assert pairs_of(EBMRegressor().fit(X, y))[:2] == ["a & b", "c & e"]
    assert pairs_of(EBMRegressor(interactions=1).fit(X, y)) == ["a & b"]
    assert pairs_of(EBMRegressor(interactions=0).fit(X, y)) == []
    named = EBMRegressor(interactions=[("e", "c"), ("a", "d"), ("c", "e")]).fit(X, y)
    assert pairs_of(named) == ["c & e", "a & d"]


def test_a_named_pair_may_hold_a_column_without_information(rng):
    X = pd.DataFrame({"a": rng.random(200), "one": 1, "none": np.nan, "word": "w"})
    fitted = EBMRegressor(interactions=[("a", "one"), ("none", "a"), ("word", "one")]).fit(X, X.a)
    assert_allclose(fitted.predict(X), X.a, atol=0.05)


def test_an_interaction_of_levels_with_no_main_effect_is_found():
    X = pd.DataFrame({"a": list("xxyy") * 20, "b": list("pqpq") * 20})
    y = (X.a == "x") ^ (X.b == "p")
    assert_array_equal(EBMClassifier().fit(X, y).predict(X), y)


def test_choices_made_among_noise_do_not_flatter_the_validation(rng):
    def apparent_gain():
        fitted = EBMClassifier(interactions=20).fit(
            rng.random((400, 60)), rng.integers(2, size=400)
        )
        return fitted.model_.record.validation.constant_loss - fitted.model_.record.validation.loss

    assert np.mean([apparent_gain() for _ in range(15)]) < 0.006


def test_the_order_of_many_noisy_levels_does_not_leak_into_pairs(rng):
    X = pd.DataFrame(rng.integers(100, size=(24_000, 4))).astype("category")
    X["x"] = rng.random(24_000)
    y = X["x"] + rng.normal(size=24_000)
    fitted = EBMRegressor().fit(X[:4000], y[:4000])
    assert metrics.root_mean_squared_error(X["x"][4000:], fitted.predict(X[4000:])) < 0.15


@pytest.mark.parametrize("seed", range(3))
def test_near_duplicate_columns_do_not_split_a_pairs_vote(seed):
    rng = np.random.default_rng(seed)
    hidden = rng.normal(size=(6000, 2))
    X = np.repeat(hidden, 4, axis=1) + rng.normal(0, 0.02, (6000, 8))
    y = hidden.prod(axis=1) + rng.normal(0, 0.3, 6000)
    fitted = EBMRegressor(interactions=1).fit(X[:3000], y[:3000])
    assert len(pairs_of(fitted)) == 1
    loss = metrics.root_mean_squared_error(y[3000:], fitted.predict(X[3000:]))
    assert loss < 0.4
    assert fitted.model_.record.validation.loss == pytest.approx(loss, rel=0.1)


def test_gaps_only_in_the_eval_set_do_not_stop_the_fit_early(rng):
    X = rng.normal(size=(4000, 2))
    y = 5 * X[:, 0] + X[:, 0] * X[:, 1] + rng.normal(0, 0.3, 4000)
    gappy = np.where(rng.random((1000, 2)) < 0.3, np.nan, X[2000:3000])
    fitted = EBMRegressor().fit(X[:2000], y[:2000], eval_set=(gappy, y[2000:3000]))
    assert metrics.root_mean_squared_error(y[3000:], fitted.predict(X[3000:])) < 0.6


def test_an_eval_set_on_another_scale_teaches_nothing_but_does_no_harm(rng):
    X = rng.random((100, 1))
    fitted = EBMRegressor().fit(X, X[:, 0], eval_set=(X, -1e40 * X[:, 0]))
    assert np.isfinite(fitted.predict(X)).all()


def test_bags_that_run_out_of_time_are_left_out(loans, monkeypatch):
    looks = itertools.count()  # a clock that ticks each time that it is read
    monkeypatch.setattr(Stopwatch, "seconds", property(lambda _: next(looks)))
    eight = EBMClassifier(interactions=0, time_limit=1e9).fit(*loans).predict_proba(loans[0])
    limit, looks = 1.4 * next(looks), itertools.count()
    with pytest.warns(PellucidWarning, match="cut short"):
        many = EBMClassifier(interactions=0, outer_bags=256, time_limit=limit).fit(*loans)
    assert_array_equal(many.predict_proba(loans[0]), eight)


def test_many_classes_learn_pairs_too(rng):
    X = rng.uniform(-1, 1, (12_000, 3))
    truth = softmax(np.column_stack([4 * X[:, 0] * X[:, 1], 2 * X[:, 2], 0 * X[:, 0]]), axis=1)
    y = (rng.random((12_000, 1)) > truth.cumsum(axis=1)).sum(axis=1)
    fitted = EBMClassifier().fit(X[:8000], y[:8000])
    assert pairs_of(fitted)[0] == "x0 & x1"
    assert np.abs(fitted.predict_proba(X[8000:]) - truth[8000:]).mean() < 0.03
    assert_allclose(fitted.predict_proba(X[:8000]).mean(axis=0), np.bincount(y[:8000]) / 8000, 1e-6)
    with pytest.raises(ParameterError, match="two classes or a regression"):
        EBMClassifier(monotone_constraints={0: 1}).fit(X, y)


@pytest.mark.parametrize("objective, power", [("poisson", 1), ("tweedie", 1.4), ("gamma", 2)])
def test_log_links_agree_with_a_generalised_linear_model(rng, objective, power):
    X = pd.DataFrame({"a": rng.choice(list("pqr"), 6000), "b": rng.choice(list("xy"), 6000)})
    mean = 50 * X.a.map({"p": 1, "q": 3, "r": 0.2}) * X.b.map({"x": 1, "y": 2})
    y = mean * rng.gamma(2, 0.5, 6000) * (1 if power == 2 else rng.random(6000) < 0.7)
    y = rng.poisson(mean) if power == 1 else y
    given = {"tweedie_power": power} if objective == "tweedie" else {}
    fitted = EBMRegressor(objective=objective, interactions=0, **given).fit(X, y)
    design = pd.get_dummies(X, drop_first=True)
    peer = TweedieRegressor(power=power, link="log", alpha=0, solver="newton-cholesky").fit(
        design, y
    )
    assert_allclose(fitted.predict(X), peer.predict(design), rtol=0.03)


def test_a_rate_far_above_the_rest_does_not_overshoot(rng):
    x = (np.arange(5000) < 20).astype(int)
    X = np.column_stack([x] * 10)
    fitted = EBMRegressor(objective="poisson").fit(X, rng.poisson(np.where(x, 5000, 0.5)))
    assert_allclose(fitted.predict(X[[0, -1]]), [5000, 0.5], rtol=0.1)


@pytest.mark.parametrize(
    "objective, y, message",
    [
        ("poisson", [1, -1], "zero or more"),
        ("gamma", [1, 0], "'tweedie'"),
        ("tweedie", [0, 0], "every row"),
    ],
)
def test_targets_outside_an_objectives_range_are_refused(objective, y, message):
    with pytest.raises(DataError, match=message):
        EBMRegressor(objective=objective).fit({"x": [1, 2]}, y)


@pytest.mark.parametrize("bags", [8, 20])
def test_error_bars_match_the_spread_between_fresh_samples(bags):
    def sample(seed):
        rng = np.random.default_rng(seed)
        x, level = rng.integers(20, size=1000), rng.choice(list("abcd"), 1000)
        y = np.sin(x / 4) + (level == "a") + rng.normal(size=1000)
        fitted = EBMRegressor(interactions=0, outer_bags=bags).fit({"x": x, "level": level}, y)
        table = fitted.model_.table()[1:].query("rows > 0")
        ends = table.query("term == 'x'")["rows"].cumsum()
        bins = ends.searchsorted(np.bincount(x).cumsum())  # some values share a bin
        return table.iloc[[*bins, -4, -3, -2, -1]][["effect", "spread"]]

    effect, spread = np.array([sample(seed) for seed in range(40)]).T
    assert np.sqrt((spread**2).mean() / effect.var(axis=1).mean()) == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("link", ["logit", "softmax", "identity", "log"])
def test_the_validation_loss_on_an_eval_set_is_the_models_own(fitted, link):
    _, X, y = fitted[link]
    estimator = EBMClassifier() if link in ("logit", "softmax") else EBMRegressor()
    if link == "log":
        estimator.set_params(objective="poisson", exposure="years")
    estimator.fit(X[:1500], y[:1500], eval_set=(X[1500:], y[1500:]))
    metric = {"identity": metrics.root_mean_squared_error, "log": metrics.mean_poisson_deviance}
    predict = estimator.predict if link in metric else estimator.predict_proba
    validation = estimator.model_.record.validation
    assert validation.source == "eval_set"
    assert validation.loss == pytest.approx(
        metric.get(link, metrics.log_loss)(y[1500:], predict(X[1500:]))
    )
    assert validation.loss < validation.constant_loss


def test_the_out_of_fold_loss_foretells_the_test_loss():
    train, test = tables.synthetic(20_000, 0), tables.synthetic(50_000, 1)
    fitted = EBMClassifier().fit(train.X, train.y)
    validation = fitted.model_.record.validation
    assert validation.loss == pytest.approx(
        metrics.log_loss(test.y, fitted.predict_proba(test.X)), 0.02
    )
    assert validation.constant_loss == pytest.approx(
        metrics.log_loss(train.y, [train.y.mean()] * 20_000)
    )


def test_threads_share_a_large_fit_without_changing_it():
    table = tables.synthetic(140_000, 0)  # three blocks of rows
    X = table.X[["x0", "x2", "x8", "region"]]
    models = [EBMClassifier(n_jobs=jobs).fit(X, table.y).model_ for jobs in (1, 2, 5)]
    assert models[0].importances()["term"].str.contains("x0 & x2").any()
    for model in models[1:]:
        pd.testing.assert_frame_equal(model.table(), models[0].table(), check_exact=True)


def test_a_time_limit_ends_the_fit_with_a_usable_model(loans):
    X, y = loans
    with pytest.warns(PellucidWarning, match="cut short by time_limit=0"):
        hurried = EBMClassifier(time_limit=0).fit(X, y)
    assert_allclose(hurried.predict_proba(X)[:, 1], (y == "yes").mean())
    unhurried = EBMClassifier(time_limit=3600).fit(X, y)
    assert_array_equal(unhurried.predict_proba(X), EBMClassifier().fit(X, y).predict_proba(X))


def test_only_a_verbose_fit_speaks(loans, capsys):
    EBMClassifier().fit(*loans)
    assert capsys.readouterr() == ("", "")
    EBMClassifier(verbose=True).fit(*loans)
    assert "Fitting shapes (round 1)" in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore::pellucid.UnseenLevelWarning")
def test_accuracy_on_public_tables_matches_interprets(public_tables):
    ratios = {}
    for (name, seed), loss in tables.recorded(public_tables, "ebm").items():
        train, test = tables.read(public_tables, name).split(seed)
        ratios[name, seed] = measure.loss_on_test(learners.pellucid(train), train, test) / loss
    by_table = np.log(pd.Series(ratios)).groupby(level=0).mean()
    assert by_table.max() < np.log(1.03)
    assert by_table.sort_values()[1:].mean() < 0  # without the one table that flatters us most


def test_noise_is_learned_from_groups_no_more_than_from_as_many_rows():
    def spread(seed, size):
        rng, groups = np.random.default_rng(seed), np.arange(100).repeat(size)
        X, y = rng.random((100, 10))[groups], rng.normal(size=100)[groups]
        X += np.random.default_rng(0).normal(0, 1e-4, X.shape)  # or they would count as copies
        return EBMRegressor().fit(X, y, groups=groups).predict(X).std()

    plain, grouped = (np.mean([spread(seed, size) for seed in range(10)]) for size in (1, 8))
    assert grouped < 1.5 * plain


def test_groups_of_very_different_levels_do_not_hide_a_shape_within_them():
    rng, groups = np.random.default_rng(0), np.arange(20).repeat(200)
    x = rng.uniform(-2, 2, (4000, 1))
    truth = np.sin(3 * x[:, 0])
    y = truth + 2 * rng.normal(size=20)[groups] + rng.normal(0, 0.3, 4000)
    assert np.var(EBMRegressor().fit(x, y, groups=groups).predict(x) - truth) < 0.1 * truth.var()


def test_the_validation_of_a_small_wide_table_is_honest(rng):
    X = rng.normal(size=(3200, 200))
    y = 0.3 * X[:, :8].sum(axis=1) + rng.normal(size=3200)
    fitted = EBMRegressor(interactions=0).fit(X[:200], y[:200])
    loss = metrics.root_mean_squared_error(y[200:], fitted.predict(X[200:]))
    assert fitted.model_.record.validation.loss == pytest.approx(loss, rel=0.1)


def test_a_strong_pair_does_not_hide_a_weak_one(rng):
    X = rng.integers(-1, 2, size=(2000, 5))
    truth = 20 * X[:, 0] * X[:, 1] + X[:, 2] * X[:, 3]
    fitted = EBMRegressor().fit(X, truth + rng.normal(0, 0.5, 2000))
    assert np.std(fitted.predict(X) - truth) < 0.15


def test_a_small_eval_set_can_accept_a_pair():
    def has_pair(rng):
        X = rng.normal(size=(5200, 2))
        y = X[:, 0] + 0.25 * X[:, 0] * X[:, 1] + rng.normal(size=5200)
        return bool(pairs_of(EBMRegressor().fit(X[200:], y[200:], eval_set=(X[:200], y[:200]))))

    assert sum(has_pair(np.random.default_rng(seed)) for seed in range(8)) >= 7


def test_one_outlier_is_no_spike():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 5))
    truth = X[:, 0] + X[:, 1]
    y = truth + rng.normal(size=4000) + 200 * (np.arange(4000) == 0)
    fitted = EBMRegressor().fit(X[:2000], y[:2000])
    assert np.var(fitted.predict(X[2000:]) - truth[2000:]) < 0.2 * truth.var()


def test_eval_set_rows_with_unseen_levels_follow_the_main_effects_into_the_shapes(rng):
    X = pd.DataFrame({"a": rng.normal(size=6000), "c": rng.choice(list("pqrs"), 6000)})
    y = 4 * X["a"] * (X["c"] == "p") + rng.normal(0, 0.3, 6000)
    X.loc[5500:, "c"] = "new"
    estimator = EBMRegressor(objective="quantile", quantile=0.9, interactions=[("a", "c")])
    with pytest.warns(UnseenLevelWarning):
        estimator.fit(X[:4000], y[:4000], eval_set=(X[4000:], y[4000:]))
        covered = np.mean(y[4000:] <= estimator.predict(X[4000:]))
    assert covered == pytest.approx(0.9, abs=0.005)


@pytest.mark.parametrize("classes", [2, 3])
def test_classes_that_separate_are_no_surer_than_their_rows_can_show(classes):
    y = np.arange(300) % classes
    X = y[:, None] + np.random.default_rng(0).uniform(0, 0.5, (300, 4)).round(1)
    fitted = EBMClassifier().fit(X, y)
    expected_errors = np.sum(1 - fitted.predict_proba(X)[np.arange(300), y])
    assert 0.05 < expected_errors < 1
    assert not pairs_of(fitted)


def test_a_class_of_very_little_weight_is_still_learned(rng):
    X = rng.normal(size=(2000, 2))
    y = rng.logistic(3 * X[:, 0] * X[:, 1]) > 0
    fitted = EBMClassifier().fit(X[:1000], y[:1000], sample_weight=np.where(y[:1000], 1e-4, 1))
    assert metrics.roc_auc_score(y[1000:], fitted.predict_proba(X[1000:])[:, 1]) > 0.7


def test_a_very_strong_pair_tells_a_hundred_values_apart(rng):
    X = rng.integers(100, size=(6000, 2))
    truth = 5.0 * (X[:, 0] > 50) * ((X[:, 1] > 48).astype(int) + (X[:, 1] > 49) + (X[:, 1] > 50))
    fitted = EBMRegressor().fit(X, truth + rng.normal(0, 0.1, 6000))
    assert np.std(fitted.predict(X) - truth) < 0.1
