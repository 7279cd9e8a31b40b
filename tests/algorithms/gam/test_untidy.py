"""The GAM and the lasso on wild values, long tails, flags and many levels, against known truths."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from pellucid import GAMClassifier, GAMRegressor, LassoRegressor
from pellucid.algorithms.gam import margins

both = pytest.mark.parametrize("kind", [GAMRegressor, LassoRegressor])


def rms(found, wanted):
    return np.sqrt(np.mean((np.asarray(found) - wanted) ** 2))


def names(codes):
    return np.char.add("P", codes.astype(str))


WILD = [[4500], [1e9], [-999, 4500, 1e30], [-999] * 200, list(range(1800, 8000, 300))]


@pytest.mark.parametrize("wild", WILD, ids=lambda one: f"{len(one)} from {one[0]}")
def test_wild_values_leave_the_other_rows_their_curve_and_their_line(rng, wild):
    age, new = rng.uniform(18, 80, (2, 2000))
    typed = {"age": np.r_[wild, age[len(wild) :]]}
    curve = GAMRegressor().fit(typed, rng.normal(2 * np.sin(age / 8), 0.5))
    assert rms(curve.predict({"age": new}), 2 * np.sin(new / 8)) < 0.06
    for estimator in LassoRegressor(), GAMRegressor(linear=["age"]):
        line = estimator.fit(typed, rng.normal(age / 20, 0.5))
        assert rms(line.predict({"age": new}), new / 20) < 0.04
    odds = GAMClassifier().fit(typed, rng.logistic(2 * np.sin(age / 8)) > 0)
    assert rms(odds.predict_proba({"age": new})[:, 1], expit(2 * np.sin(new / 8))) < 0.05


def test_a_wild_date_and_a_wild_value_in_a_pair(rng):
    day, x = rng.uniform(0, 900, 3000), rng.uniform(-1, 1, 3000)
    X = pd.DataFrame({"when": pd.Timestamp("2020") + pd.to_timedelta(day, "D"), "x": x})
    truth = np.sin(day / 200) * (1 + x)
    X.loc[0, "when"], X.loc[1, "x"] = pd.Timestamp("1900"), 1e6
    gam = GAMRegressor(interactions=[("when", "x")]).fit(X, rng.normal(truth, 0.3))
    assert rms(gam.predict(X[2:]), truth[2:]) < 0.06


@both
def test_far_values_that_are_true_stay_on_the_line_and_a_typing_error_does_not(rng, kind):
    x = np.r_[1e12, 5e4, rng.lognormal(0, 1.5, 2000)]
    y = rng.normal(np.r_[1, x[1:]], 0.5)
    new = np.array([0.1, 10, 1e3, 7e4])
    assert_allclose(kind().fit({"x": x}, y).predict({"x": new}), new, rtol=0.01, atol=0.15)


def test_the_print_of_a_line_shows_the_step_for_a_code(rng):
    age = np.r_[[-999] * 300, rng.uniform(18, 80, 2000)]
    model = LassoRegressor().fit({"age": age}, rng.normal(np.where(age < 0, 9, age / 20))).model_
    found = (r"as (\S+) \+", r"(\S+) +age < ")
    printed = sum(float(re.search(one, str(model)).group(1)) for one in found)
    assert printed == pytest.approx(9, abs=0.2) and "clipped" not in str(model)


SKEWED = {
    "income": (lambda rng: rng.lognormal(10, 1.5, 3000), np.log),
    "falling": (lambda rng: -rng.lognormal(0, 2.5, 3000), lambda x: -np.log(-x)),
    "two tails": (lambda rng: rng.standard_t(1.5, 3000), np.tanh),
    "debts": (lambda rng: rng.lognormal(8, 1.5, 3000) * (rng.random(3000) < 0.3), np.log1p),
}


@pytest.mark.parametrize("direction", [0, 1])
@pytest.mark.parametrize("column", SKEWED)
def test_a_skewed_column_keeps_its_curve_on_round_knots(rng, column, direction):
    draw, truth = SKEWED[column]
    x, new = draw(rng), np.sort(draw(rng))
    gam = GAMRegressor(monotone_constraints={"x": direction})
    found = gam.fit({"x": x}, rng.normal(truth(x), 0.5)).predict({"x": new})
    assert rms(found, truth(new)) < 0.1
    assert not direction or np.diff(found).min() > -1e-9
    knots = gam.model_._fitted.form.terms[0].axes[0].cuts
    rows = np.bincount(knots.searchsorted(x, "right"))
    assert not np.isin(knots, x[x != 0]).any() and rows[rows > 0].min() >= 5


@both
@pytest.mark.parametrize("bins", [4, 12])
def test_simplifying_a_skewed_term_costs_what_it_says(rng, kind, bins):
    X = {"x": np.r_[1e12, rng.lognormal(10, 1.5, 4000)]}
    truth = np.log(X["x"]) if kind is GAMRegressor else X["x"].clip(max=1e7) / 1e5
    y = rng.normal(np.r_[truth[1], truth[1:]], 0.5)
    model = kind().fit(X, y, eval_set=(X, y + rng.normal(0, 1e-3, len(y)))).model_
    small = model.simplify(max_bins=bins)
    cost = rms(small.predict(X)[1:], y[1:]) - rms(model.predict(X)[1:], y[1:])
    assert small.record.edits[-1].call["estimated_cost"] == pytest.approx(cost, rel=0.4)
    assert not small.table()["rows"].between(1, 4).any()


def test_overdispersed_counts_have_their_dispersion_and_no_runaway_tail(rng):
    X, new = np.exp(rng.normal(size=(600, 5))), np.exp(rng.normal(0, 3, (2000, 5)))
    gam = GAMRegressor(objective="poisson").fit(X, rng.negative_binomial(1, 1 / 51, 600))
    assert float(re.search(r"dispersion (\S+)", str(gam.model_))[1]) == pytest.approx(51, rel=0.3)
    assert gam.predict(new).max() < 150


@both
def test_a_rate_is_level_beyond_a_long_tail(rng, kind):
    x = rng.lognormal(0, 1, 2000)
    model = kind(objective="poisson").fit({"x": x}, rng.poisson(np.sqrt(x)))
    assert np.ptp(model.predict({"x": x.max() * np.array([1.5, 10, 1e6])})) == 0


def test_a_mistyped_target_in_a_tail_is_no_bend(rng):
    x = np.sort(rng.normal(size=5000))
    y = rng.normal(x) + 300 * (np.arange(5000) == 4960)
    plain = np.polyval(np.polyfit(x, y, 1), x)
    assert rms(GAMRegressor().fit({"x": x}, y).predict({"x": x}), x) < 2 * rms(plain, x)


@pytest.mark.parametrize(
    "estimator", [GAMRegressor(), GAMRegressor(linear=["garage"]), LassoRegressor()], ids=str
)
def test_both_values_of_a_flag_have_their_relativity(rng, estimator):
    X = pd.DataFrame({"garage": rng.integers(2, size=8000)})
    estimator.set_params(objective="poisson").fit(X, rng.poisson(2 * 0.5 ** X["garage"]))
    shown = estimator.model_.table().set_index("bin")["relativity"]
    assert shown["garage = 1"] / shown["garage = 0"] == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("objective", ["poisson", "tweedie", "gamma"])
def test_a_relativity_among_correlated_factors(rng, objective):
    age = rng.uniform(18, 80, 20_000)
    X = pd.DataFrame({"age": age, "garage": rng.logistic((age - 50) / 8) > 0})
    mean = 4 * np.where(X["garage"], 0.45, 1) * np.exp(-age / 60 + np.exp((18 - age) / 5))
    y = rng.gamma(3, mean) if objective == "gamma" else rng.poisson(mean)
    gam = GAMRegressor(objective=objective).fit(X, y)
    without, within = gam.predict({"age": [50, 50], "garage": [False, True]})
    assert within / without == pytest.approx(0.45, abs=0.025)


@both
def test_many_levels_are_shrunk_as_buhlmann_shrinks_them(rng, kind):
    codes, risk = np.arange(30_000) % 1500, rng.gamma(8, 1 / 8, 1500)
    X = pd.DataFrame({"area": names(codes), "years": rng.uniform(0.1, 2, len(codes))})
    X["x"] = rng.normal(size=len(X))
    expected = X["years"] * np.exp(X["x"] / 2 - 1)
    claims = rng.poisson(expected * risk[codes])
    best = (8 + np.bincount(codes, claims)) / (8 + np.bincount(codes, expected))
    model = kind(objective="poisson", exposure="years").fit(X, claims)
    found = model.predict(X[:1500].assign(years=np.e, x=0.0))
    assert rms(found, risk) < 1.05 * rms(best, risk)


@pytest.mark.parametrize("columns, classes", [("xp", None), ("xp", 3), ("xdpo", None)])
def test_levels_that_are_solved_for_apart_get_the_dense_answer(rng, monkeypatch, columns, classes):
    p, o, x = rng.integers(60, size=1500), rng.integers(25, size=1500), rng.random(1500)
    X = pd.DataFrame({"x": x, "p": names(p), "d": names(p // 3), "o": names(o)})[list(columns)]
    y = sum(rng.normal(size=60)[one] for one in (p, p // 3, o)) + rng.normal(np.sin(3 * x))
    gam = GAMClassifier() if classes else GAMRegressor(monotone_constraints={"x": 1})
    y = np.digitize(y, [-1, 1]) if classes else y
    dense = gam.fit(X, y).model_
    monkeypatch.setattr(margins, "WIDE_LEVELS", 10)
    apart = gam.fit(X, y).model_
    is_exact = len(columns) == 2 and not classes
    assert_allclose(apart.predict_score(X), dense.predict_score(X), atol=1e-3 if is_exact else 0.1)
    freedom = [one.importances()["edf"].sum() for one in (apart, dense)]
    assert freedom[0] == pytest.approx(freedom[1], rel=1e-3 if is_exact else 0.05)


def test_the_lasso_judges_many_levels_on_rows_that_did_not_estimate_them(rng):
    codes, effect = np.arange(4800) % 600, rng.normal(0, 0.5, 600)
    X = {"area": names(codes)}
    lasso = LassoRegressor().fit(X, rng.normal(effect[codes]))
    fresh = rms(lasso.predict(X), rng.normal(effect[codes]))
    assert lasso.model_.record.validation.loss == pytest.approx(fresh, rel=0.03)
    assert lasso.coefficient_path_.loc[lasso.alpha_, "area"] == pytest.approx(1, abs=0.15)
    few = 4.0 * (codes < 3)
    assert rms(lasso.fit(X, rng.normal(few)).predict(X), few) < 0.08


@both
@pytest.mark.parametrize("rare, wanted", [(2, 0), (40, 5)])
def test_new_levels_score_as_the_rare_ones_did_if_those_were_enough(rng, kind, rare, wanted):
    codes = np.r_[np.arange(1000) % 10, 10 + np.arange(rare)]
    model = kind().fit({"x": names(codes)}, rng.normal(5.0 * (codes >= 10), 0.3))
    assert model.predict({"x": names(codes[-1:])}) == pytest.approx(wanted, abs=0.2)


def test_a_rare_class_whose_errors_have_another_rank_than_the_others():
    rng = np.random.default_rng(4)
    x = rng.normal(size=(600, 4))
    x[:, 2], x[:, 3] = np.exp(2 * x[:, 2]), x[:, 3].round()
    y = np.digitize(x[:, 0] + rng.logistic(size=600), [-4, 0])
    model = GAMClassifier().fit(x, y).model_
    assert rms(model.predict_proba(x)[:, 2], expit(x[:, 0])) < 0.08
    band = model.explain(x, level=0.95)
    assert (band.lower < band.upper).all()


@pytest.mark.filterwarnings("error::pellucid.ConvergenceWarning")
def test_a_few_large_targets_do_not_keep_the_fit_swinging():
    rng = np.random.default_rng(9)
    x = rng.normal(size=(300, 3))
    score = x[:, 0] + np.sin(2 * x[:, 1])
    y = rng.gamma(0.3, 1, 300) * np.exp(score) * rng.lognormal(size=300)
    model = GAMRegressor(objective="gamma").fit(x, y)
    assert np.corrcoef(np.log(model.predict(x)), score)[0, 1] > 0.8
