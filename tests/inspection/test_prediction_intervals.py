"""Prediction intervals, against the known distributions of synthetic targets."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import pellucid
from pellucid import ParameterError


def table(rows, seed=0):
    """`machine` bears on the noise alone."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.random(rows), "machine": rng.choice(["new", "old"], rows)})
    truth = stats.norm(10 * X["x"] - 5, np.where(X["machine"] == "old", 3, 1))
    return X, truth.rvs(random_state=rng), truth


def covered(model, X, truth, level=0.9):
    lower, upper = model.predict_interval(X, level).T
    return truth.cdf(upper) - truth.cdf(lower)


@pytest.fixture(scope="module")
def model():
    return pellucid.GAMRegressor().fit(*table(3000)[:2]).model_


@pytest.mark.parametrize(
    "estimator",
    [
        pellucid.EBMRegressor(),
        pellucid.EBMRegressor(objective="quantile", quantile=0.9),
        pellucid.GAMRegressor(),
        pellucid.CompactRegressor(max_items=4),
        pellucid.LassoRegressor(),
        pellucid.LassoRegressor(alpha=0.01),
        pellucid.RuleFitRegressor(max_rules=3, n_estimators=5),
        pellucid.TreeRegressor(),
        pellucid.ForestRegressor(n_estimators=20),
        pellucid.BoostingRegressor(n_estimators=30, learning_rate=0.3),
    ],
    ids=repr,
)
def test_every_learner_covers_the_quiet_rows_and_the_noisy(estimator):
    X, _, truth = table(2000, 1)
    shares = covered(estimator.fit(*table(3000)[:2]).model_, X, truth)
    assert shares.mean() == pytest.approx(0.9, abs=0.03)
    assert_allclose(pd.Series(shares).groupby(X["machine"]).mean(), 0.9, atol=0.045)


def test_a_small_table_covers_on_average():
    X, _, truth = table(500, 99)
    fits = (pellucid.GAMRegressor(linear=["x"]).fit(*table(40, seed)[:2]) for seed in range(30))
    shares = [covered(one.model_, X, truth).mean() for one in fits]
    assert np.mean(shares) == pytest.approx(0.9, abs=0.03)


def test_counts_get_the_poisson_quantiles_of_their_exposure():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.random(6000), "years": np.exp(rng.uniform(-4, 3, 6000))})
    truth = stats.poisson(X["years"] * np.exp(X["x"]))
    estimator = pellucid.GAMRegressor(objective="poisson", exposure="years")
    model = estimator.fit(X, truth.rvs(random_state=rng)).model_
    found, exact = model.predict_interval(X), np.transpose(truth.interval(0.9))
    assert (found % 1 == 0).all() and found.min() == 0
    assert (np.abs(found - exact) <= 1 + 0.1 * exact).mean() > 0.9
    assert 0.9 < np.mean(truth.cdf(found[:, 1]) - truth.cdf(found[:, 0] - 1)) < 0.97
    assert_array_equal(model.predict_interval({"x": 0.5, "years": 0.0}), [[0, 0]])


def counts(rows, seed, shape=None):
    """Poisson's, or with a `shape` a negative binomial's."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.normal(size=rows), "e": np.exp(rng.uniform(-3, 4, rows))})
    mean = X["e"] * np.exp(0.5 * X["x"] - 1)
    truth = stats.nbinom(shape, shape / (shape + mean)) if shape else stats.poisson(mean)
    return X, truth.rvs(random_state=rng), truth


@pytest.mark.parametrize("shape", [None, 1.0])
def test_limits_of_counts_are_near_the_exact_and_rise_with_the_mean(shape, tmp_path):
    X, y, truth = counts(4000, 1, shape)
    pellucid.EBMRegressor(objective="poisson", exposure="e").fit(X, y).model_.save(tmp_path / "m")
    model = pellucid.load(tmp_path / "m")
    found, exact = model.predict_interval(X), np.transpose(truth.interval(0.9))
    assert (np.abs(found - exact) <= 1 + 0.25 * exact).mean() > 0.98
    assert truth.sf(found[:, 1]).mean() < 0.055
    rising = model.predict_interval(pd.DataFrame({"x": 0.0, "e": np.geomspace(1e-30, 1e30, 500)}))
    assert (np.diff(rising, axis=0) >= 0).all() and rising[0, 1] == 0


@pytest.mark.parametrize("estimator", [pellucid.EBMRegressor, pellucid.GAMRegressor])
def test_one_wild_target_sets_no_limit(estimator):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=300)})
    y, truth = X["x"] + rng.normal(size=300), stats.norm(X["x"])
    y[3] = 1e7
    model = estimator().fit(X, y).model_
    for one in (model, model.recalibrate(X[:200], y[:200])):
        assert covered(one, X, truth).mean() == pytest.approx(0.9, abs=0.04)
        assert np.abs(one.predict_interval({"x": 0.0}, 0.99)).max() < 5


def test_one_wild_count_sets_no_limit():
    X, y, truth = counts(600, 0)
    y[3] = 10**7
    model = pellucid.GAMRegressor(objective="poisson", exposure="e").fit(X, y).model_
    assert (model.predict_interval(X)[:, 1] <= 2 + 1.5 * truth.ppf(0.95)).mean() > 0.98


@pytest.mark.parametrize("unit", [1, 0.37])
def test_a_few_zeros_cannot_be_counted(unit):
    rng = np.random.default_rng(0)
    X, y, bands = pd.DataFrame({"x": rng.random(400)}), rng.poisson(30, 400) * unit, []
    for zeros in (0, 1, 4):
        y[:zeros] = 0
        bands += (
            pellucid.GAMRegressor(objective="poisson").fit(X, y).model_._fitted.noise.by_score.bands
        )
    assert [band.zeros for band in bands] == [0, 0, 0]
    assert len({len(band.logits) for band in bands}) == 1


def test_amounts_with_many_zeros_are_covered():
    X, y, _ = counts(8000, 1)
    y = np.random.default_rng(0).gamma(2 * y)
    model = pellucid.GAMRegressor(objective="tweedie", exposure="e").fit(X[:4000], y[:4000]).model_
    lower, upper = model.predict_interval(X[4000:]).T
    assert (y[4000:] > upper).mean() == pytest.approx(0.05, abs=0.015)
    assert (y[4000:] < lower).mean() < 0.06


def test_a_long_tail_is_not_capped():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.random(4000)})
    truth = stats.cauchy(X["x"])
    model = pellucid.EBMRegressor().fit(X, truth.rvs(random_state=rng)).model_
    assert covered(model, X, truth, 0.98).mean() == pytest.approx(0.98, abs=0.008)


def test_groups_are_covered_as_new_groups():
    rng = np.random.default_rng(0)
    groups = np.arange(400).repeat(5)
    X = pd.DataFrame(rng.random((400, 2))[groups] + rng.normal(0, 1e-3, (2000, 2)))
    y = rng.normal(size=400)[groups] + rng.normal(0, 0.05, 2000)
    model = pellucid.ForestRegressor(n_estimators=20).fit(X, y, groups=groups).model_
    new = pd.DataFrame(rng.random((500, 2)))
    assert covered(model, new, stats.norm()).mean() == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_they_follow_the_unit_of_the_target(unit):
    X, y, _ = table(600)
    found = [pellucid.TreeRegressor().fit(X, y * one).model_ for one in (1, unit)]
    assert_allclose(found[1].predict_interval(X) / unit, found[0].predict_interval(X), atol=0.3)


def test_a_column_of_the_noise_alone_is_needed_only_for_intervals(tmp_path):
    X, y, _ = table(1000)
    model = pellucid.LassoRegressor(alpha=0.3).fit(X, y).model_
    assert model.schema.needed == ["x"]
    model.save(tmp_path / "model.json")
    loaded = pellucid.load(tmp_path / "model.json")
    assert_array_equal(loaded.predict_interval(X), model.predict_interval(X))
    with pytest.raises(pellucid.DataError, match="machine"):
        loaded.predict_interval(X[["x"]])
    for changed in (
        model.edit(pellucid.ScaleEffect("x", 2)),
        model.recalibrate(X, y),
        model.recalibrate(*table(200, 1)[:2]),
    ):
        changed.save(tmp_path / "changed.json")
        assert '"old"' not in (tmp_path / "changed.json").read_text()


def test_an_edit_discards_them_until_other_rows_are_given(model):
    edited = model.edit(pellucid.DropTerm("x"))
    for cause, stale in {
        "since it was edited": edited,
        "recalibrated on its training rows": model.recalibrate(*table(3000)[:2]),
        "recalibrated on too few rows": edited.recalibrate(*table(6, 1)[:2]),
    }.items():
        with pytest.raises(ParameterError, match=f"{cause}.*recalibrate.*not fitted to"):
            stale.predict_interval(table(5)[0])
    X, _, truth = table(2000, 1)
    renewed = edited.recalibrate(*table(2000, 2)[:2])
    assert covered(renewed, X, truth).mean() == pytest.approx(0.9, abs=0.02)


def test_no_stored_point_is_one_rows_error():
    X, y, _ = table(60)
    y[0] = 1e6
    model = pellucid.TreeRegressor().fit(X, y).model_
    [band] = model._fitted.noise.by_score.bands
    assert len(band.values) <= 60 / 5 and max(band.values) < 100


def test_what_has_no_intervals_says_why(model):
    X, y, _ = table(50)
    for level in (0, 1, 90, "0.9", None, np.nan):
        with pytest.raises(ParameterError, match="between 0 and 1"):
            model.predict_interval(X, level)
    with pytest.raises(ParameterError, match="19,999 rows"):
        model.predict_interval(X, 0.9999)
    with pytest.raises(ParameterError, match="predict_proba"):
        pellucid.TreeClassifier().fit(X, y > 0).model_.predict_interval(X)
    deep = pellucid.TreeRegressor(max_depth=3)
    for other in (deep.fit(X, y).model_, pellucid.distill(model, X, pellucid.TreeRegressor())):
        with pytest.raises(ParameterError, match="eval_set"):
            other.predict_interval(X)
    assert deep.fit(X, y, eval_set=table(50, 1)[:2]).model_.predict_interval(X).shape == (50, 2)


@pytest.mark.parametrize("field", ["cuts", "log_sizes", "band_cuts", "bands"])
def test_damaged_noise_is_refused(model, tmp_path, field):
    model.save(path := tmp_path / "model.json")
    file = json.loads(path.read_text())
    file["noise"]["by_score"][field].pop()
    path.write_text(json.dumps(file))
    with pytest.raises(pellucid.ModelFileError, match="noise"):
        pellucid.load(path)


def test_a_report_says_what_they_hold(model, tmp_path):
    def reported(*rows):
        model.report(tmp_path / "report.html", *rows)
        return (tmp_path / "report.html").read_text()

    X, y, _ = table(300, 1)
    lower, upper = model.predict_interval(X).T
    assert f"They hold {((lower <= y) & (y <= upper)).mean():.1%} of the" in reported(X, y)
    assert "depends on machine" in (page := reported()) and "They hold" not in page


def test_scores_that_differ_only_by_fold_are_not_divided(rng):
    X, y = rng.integers(3, size=(4000, 1)), rng.lognormal(9, 0.7, 4000)
    model = pellucid.EBMRegressor().fit(X, y).model_
    assert len(model._fitted.noise.by_score.bands) == 1
    lower, upper = model.predict_interval(X).T
    assert_allclose([np.mean(y < lower), np.mean(y > upper)], 0.05, atol=0.005)
