"""A column that is added to the score as it is."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit

import pellucid
from pellucid import (
    BoostingClassifier,
    BoostingRegressor,
    CompactClassifier,
    CompactRegressor,
    EBMClassifier,
    EBMRegressor,
    GAMClassifier,
    GAMRegressor,
    LassoClassifier,
    LassoRegressor,
    RuleFitClassifier,
    RuleFitRegressor,
)

ROWS = 1500
_rng = np.random.default_rng(0)
X = pd.DataFrame({"x": _rng.integers(0, 2, ROWS) * 1.0, "years": _rng.uniform(0.5, 2, ROWS)})
X["base"] = _rng.normal(size=ROWS) + 1.5 * X["x"]  # which a fit that ignored it would credit to x
SCORE = X["base"] - X["x"] - 0.5
LABELS = _rng.random(ROWS) < expit(SCORE)
COUNTS = _rng.poisson(X["years"] * np.exp(SCORE))
PLAIN = X[["x", "base"]]
REGRESSORS = [
    EBMRegressor(),
    GAMRegressor(),
    LassoRegressor(),
    RuleFitRegressor(),
    CompactRegressor(),
    BoostingRegressor(n_estimators=20, learning_rate=0.5, early_stopping=False),
]
CLASSIFIERS = [
    EBMClassifier(),
    GAMClassifier(),
    LassoClassifier(alpha=1e-6),
    RuleFitClassifier(alpha=1e-6),
    CompactClassifier(),
    BoostingClassifier(n_estimators=20, learning_rate=0.5, early_stopping=False),
]


def fitted(estimator, table, y, **options):
    return type(estimator)(**estimator.get_params() | options).fit(table, y).model_


def most_likely(cumulant, y, offset):
    """The scores of the plain GLM on x."""

    def scores(coefficients):
        return (offset + coefficients[0] + coefficients[1] * X["x"]).to_numpy()

    return scores(minimize(lambda b: np.mean(cumulant(scores(b)) - y * scores(b)), [0, 0]).x)


@pytest.mark.parametrize("estimator", REGRESSORS, ids=lambda one: type(one).__name__)
def test_for_squared_error_it_is_subtracted_from_the_target(estimator):
    table = PLAIN.assign(base=(1e6 * X["base"]).round())
    net = COUNTS + X["x"]
    model = fitted(estimator, table, net + table["base"], offset="base")
    alone = fitted(estimator, X[["x"]], net)
    assert np.abs(model.predict(table) - table["base"] - alone.predict(X)).max() < 1e-3  # 1e-9 of y
    if isinstance(estimator, BoostingRegressor):  # which here holds out no rows for its noise
        return
    widths = [np.diff(one.predict_interval(table)).mean() for one in (model, alone)]
    assert widths[0] == pytest.approx(widths[1], rel=0.3)


@pytest.mark.parametrize("estimator", CLASSIFIERS, ids=lambda one: type(one).__name__)
def test_a_classifier_finds_the_logistic_regression(estimator):
    model = fitted(estimator, PLAIN, LABELS, offset="base")
    expected = most_likely(lambda score: np.logaddexp(0, score), LABELS, X["base"])
    assert np.abs(model.predict_score(PLAIN).ravel() - expected).max() < 0.08


@pytest.mark.parametrize("estimator", REGRESSORS, ids=lambda one: type(one).__name__)
def test_it_adds_to_an_exposure(estimator):
    model = fitted(estimator, X, COUNTS, objective="poisson", exposure="years", offset="base")
    expected = most_likely(np.exp, COUNTS, X["base"] + np.log(X["years"]))
    assert np.abs(np.log(model.predict(X)) - expected).max() < 0.08
    assert "base + log(years)" in str(model)
    assert "base" not in model.importances().to_numpy()


@pytest.fixture(scope="module", params=[CLASSIFIERS[0], CLASSIFIERS[-1]], ids=["terms", "trees"])
def model(request):
    return fitted(request.param, PLAIN, LABELS, offset="base")


def test_the_model_remembers_it(model, tmp_path):
    model.save(tmp_path / "model.json")
    expected, code = model.predict_proba(PLAIN), {}
    for copy in (pellucid.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert (copy.predict_proba(PLAIN) == expected).all()
    exec(model.to_python(), code)
    assert pytest.approx(expected[0, 1]) in code["predict"](PLAIN.iloc[0].to_dict()).values()
    moved = model.recalibrate(PLAIN, LABELS, slope=True)
    later = PLAIN.assign(base=X["base"] + 1)
    assert moved.predict_score(later) - moved.predict_score(PLAIN) == pytest.approx(1)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_gaps_and_infinities_are_refused(model, value):
    table = PLAIN.assign(base=X["base"].mask(X.index == 2, value))
    for use in (model.predict, lambda rows: EBMClassifier(offset="base").fit(rows, LABELS)):
        with pytest.raises(ValueError, match=r"offset 'base' must be a finite .* row 3"):
            use(table)
    with pytest.raises(ValueError, match="offset 'base' must be a finite"):
        model.predict({"x": 1.0, "base": value})


def test_what_makes_no_sense_is_refused():
    with pytest.raises(ValueError, match="two classes"):
        EBMClassifier(offset="base").fit(PLAIN, COUNTS % 3)
    with pytest.raises(ValueError, match="take the logarithm"):
        EBMRegressor(objective="poisson", offset="base").fit(PLAIN * 100, COUNTS)
    with pytest.raises(ValueError, match="has no bins"):
        fitted(EBMClassifier(), PLAIN, LABELS, offset="base").scorecard()


def test_a_comparison_starts_from_the_offset():
    results = pellucid.compare(PLAIN, LABELS, models=["lasso"], offset="base", n_folds=2).results
    losses = results.set_index("model")["loss"]
    assert losses["lasso"] < losses["constant"] < 0.9 * LABELS.var()
