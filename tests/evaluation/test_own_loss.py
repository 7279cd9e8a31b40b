"""A model is evaluated and recalibrated by the loss that it holds."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize_scalar
from sklearn.metrics import mean_pinball_loss

import pellucid
from pellucid.losses.base import Loss
from pellucid.losses.links import Link
from pellucid.runtime.errors import DataError


@pytest.fixture
def skewed(rng):
    X = pd.DataFrame({"x": rng.uniform(0, 3, 2000), "half": np.arange(2000) % 2})
    return X, X["x"] + rng.exponential(size=2000)


def test_a_quantile_leads_with_its_loss_and_coverage(skewed, rng, tmp_path):
    (X, y), weight = skewed, rng.random(2000)
    model = pellucid.EBMRegressor(objective="quantile", quantile=0.9).fit(X, y).model_
    found, bound = model.evaluate(X, y, by="half", sample_weight=weight), model.predict(X)
    constant = np.full(2000, np.quantile(y, 0.9, weights=weight, method="inverted_cdf"))
    assert found.metrics["metric"].tolist()[:2] == ["pinball loss", "coverage"]
    for column, own in (("value", bound), ("constant", constant)):
        loss = mean_pinball_loss(y, own, alpha=0.9, sample_weight=weight)
        wanted = [loss, np.average(y <= own, weights=weight)]
        assert found.metrics[column].tolist()[:2] == pytest.approx(wanted)
    odd = np.average((y <= bound)[1::2], weights=weight[1::2])
    assert found.subgroups["coverage"][1] == pytest.approx(odd)
    model.report(tmp_path / "report.html", X, y)
    assert "coverage" in (tmp_path / "report.html").read_text("utf-8")


def test_recalibrating_keeps_the_quantile(skewed):
    X, y = skewed
    model = pellucid.EBMRegressor(objective="quantile", quantile=0.9).fit(X, y).model_
    moved = model.recalibrate(X, y + 5)
    assert (y + 5 <= moved.predict(X)).mean() == pytest.approx(0.9, abs=0.002)


def test_recalibrating_by_huber_s_loss_shrugs_off_outliers(skewed):
    X, y = skewed
    model = pellucid.EBMRegressor(objective="huber").fit(X, y).model_
    moved = model.recalibrate(X, (y + 5).mask(y.index < 10, 1e6))
    assert moved.predict(X) - model.predict(X) == pytest.approx(5, abs=0.05)


class LogCosh(Loss):
    name, metric = "log_cosh", "log-cosh"

    def loss(self, y, score):
        return np.log(np.cosh(score - y))

    def gradient_hessian(self, y, score):
        return np.tanh(score - y), np.cosh(score - y) ** -2.0


class SquaredLogError(Loss):
    name, metric, link = "squared_log_error", "MSLE", Link.LOG

    def check_targets(self, y):
        if y.min() <= 0:
            raise DataError("It needs targets above zero.")

    def loss(self, y, score):
        return (score - np.log(y)) ** 2

    def gradient_hessian(self, y, score):
        return 2 * (score - np.log(y)), np.full(len(y), 2.0)


def with_loss(loss, X, y):
    objective = "poisson" if loss.link.multiplies else "squared_error"
    fitted = pellucid.TreeRegressor(objective=objective, max_depth=2).fit(X, y).model_._fitted
    return pellucid.Model(replace(fitted, output=replace(fitted.output, loss=loss)))


@pytest.mark.parametrize(
    ("loss", "others"),
    [
        (LogCosh(), ["RMSE", "MAE", "R²"]),
        (SquaredLogError(), ["RMSE", "MAE", "Gini", "actual / expected"]),
    ],
)
def test_a_new_loss_brings_its_own_metric_and_best_constant(skewed, loss, others):
    X, y = skewed
    model = with_loss(loss, X, y)
    metrics = model.evaluate(X, y).metrics
    assert metrics["metric"].tolist() == [loss.metric, *others]
    own = loss.loss(y, model.predict_score(X)[:, 0]).mean()
    least = minimize_scalar(lambda score: loss.loss(y, score).mean()).fun
    assert metrics.loc[0, ["value", "constant"]].tolist() == pytest.approx([own, least])


def test_a_new_loss_says_which_targets_it_can_evaluate(skewed):
    X, y = skewed
    with pytest.raises(DataError, match="The MSLE is not defined for a target of 0"):
        with_loss(SquaredLogError(), X, y).evaluate(X, y.mask(y.index == 3, 0))


@pytest.mark.parametrize(
    ("objective", "alike", "metric"),
    [
        ("poisson", 0.0, "deviance explained"),
        ("tweedie", 0.0, "deviance explained"),
        ("tweedie", 0.7, "deviance explained"),
        ("squared_error", 0.1, "R²"),
    ],
)
def test_targets_that_are_all_alike_have_nothing_to_explain(objective, alike, metric):
    lines = {"factor": ["intercept", "t", "t"], "band": ["", "a", "b"], "effect": [0.5, 0, 1]}
    model = pellucid.table_model(pd.DataFrame(lines), objective=objective)
    X, y = pd.DataFrame({"t": list("aaabbb")}), [alike] * 3 + [1, 2, 6]
    same, varied = model.evaluate(X, y, by="t").subgroups[metric]
    assert np.isnan(same)
    assert -1 < varied < 0
