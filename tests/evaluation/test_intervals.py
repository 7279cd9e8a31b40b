"""The metrics' intervals, against R's and against the jackknife."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import binomtest
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor

import pellucid
from pellucid.evaluation.metrics import estimates, metrics
from pellucid.evaluation.outcomes import outcomes_of
from pellucid.scoring import given_rows, input_columns

ROWS, ANSWERS = (
    pd.read_csv(Path(__file__).parent / "r" / name)
    for name in ("synthetic_rows.csv", "answers.csv")
)
PEERS = {"event": LogisticRegression, "count": PoissonRegressor, "quantity": LinearRegression}


def line_model(target, slope=1.0, intercept=-0.5):
    peer = PEERS[target]().fit(ROWS[["x"]], ROWS["event"])
    peer.coef_, peer.intercept_ = peer.coef_ * 0 + slope, peer.intercept_ * 0 + intercept
    return pellucid.import_model(peer)


def measured(model, X, y, **options):
    return model.evaluate(X, y, **options).metrics.set_index("metric")


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("target", PEERS)
def test_values_and_errors_are_those_of_r(target, grouped):
    wanted = ANSWERS.query("target == @target and grouped == @grouped").set_index("metric")
    y, groups = ROWS.get(target, ROWS["count"]), ROWS["site"] if grouped else None
    ours = measured(line_model(target), ROWS, y, groups=groups).loc[wanted.index]
    assert_allclose(ours[["value", "standard_error"]], wanted[["value", "error"]], rtol=1e-5)
    ends = wanted[["lower", "upper"]].dropna()  # pROC's are symmetric, and ours lean inward
    assert_allclose(ours.loc[ends.index, ends.columns], ends, atol=0.005)


def test_each_error_is_near_the_jackknifes_over_groups(each_link, rng):
    model, X, y = each_link
    fitted, groups = model._fitted, np.arange(len(y)) // 40
    columns = input_columns(fitted, X)
    given, _ = given_rows(fitted, columns, y, rng.random(len(y)), groups)
    whole = outcomes_of(fitted.output, given, fitted.output.mean(fitted.form.scores(columns)))
    without = pd.DataFrame(metrics(whole.of(np.flatnonzero(groups != one))) for one in range(50))
    ours = pd.Series({name: one.standard_error for name, one in estimates(whole).items()})
    ratios = (ours / without.std(ddof=0) / 49**0.5).drop("KS", errors="ignore")  # it has kinks
    assert ratios.between(0.95, 1.05).all(), ratios


def test_a_subgroup_has_the_intervals_of_its_own_rows():
    model, own = line_model("event"), ROWS[ROWS["count"] > 0]
    found = model.evaluate(ROWS, ROWS["event"], ROWS["count"] > 0, groups=ROWS["site"])
    lines = found.subgroup_metrics.query("group == 'True'").set_index("metric")
    alone = measured(model, own, own["event"], groups=own["site"]).drop(columns="constant")
    pd.testing.assert_frame_equal(lines[alone.columns], alone)


@pytest.mark.parametrize("target", ["event", "quantity"])
def test_a_level_narrows_every_interval_as_a_normal_one(target):
    given = ROWS, ROWS.get(target, ROWS["count"])
    options = {"by": ROWS["x"] > 0, "against": line_model(target, 0.5)}
    usual, half = (line_model(target).evaluate(*given, **options, level=one) for one in (0.95, 0.5))
    for name, frame in vars(half).items():
        if isinstance(frame, pd.DataFrame) and "lower" in frame:
            narrow, wide = (one["upper"] - one["lower"] for one in (frame, getattr(usual, name)))
            assert (narrow / wide).median() == pytest.approx(0.674 / 1.96, abs=0.03), name
    assert "50% interval" in half.plot().get_ylabel()
    with pytest.raises(pellucid.ParameterError, match="level"):
        line_model(target).evaluate(*given, level=95)


def test_a_perfect_score_is_still_uncertain_and_has_no_slope():
    X = ROWS.query("x != 0.5").head(60)
    found = measured(line_model("event"), X, y := (X["x"] > 0.5) * 1)
    wilson = binomtest(y.sum(), y.sum()).proportion_ci(0.95, "wilson")
    assert_allclose(found.loc["recall", ["lower", "upper"]], wilson, atol=0.01)
    assert 0.7 < found.loc["AUC", "lower"] < 0.95
    assert found.loc["calibration slope"].isna().all()


def test_a_model_that_is_far_too_sure_has_its_slope_found():
    slopes = [
        measured(line_model("event", slope, 0), ROWS, ROWS["event"])["value"]["calibration slope"]
        for slope in (1, 4)
    ]
    assert slopes[1] == pytest.approx(slopes[0] / 4)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_intervals_follow_the_targets_unit(unit):
    plain, scaled = (
        measured(model, ROWS, one * ROWS["count"])
        for one in (1, unit)
        for model in [
            pellucid.TreeRegressor(max_depth=2).fit(ROWS[["x"]], one * ROWS["count"]).model_
        ]
    )
    scaled.loc[["RMSE", "MAE", "calibration intercept"]] /= unit
    assert_allclose(scaled, plain, atol=1e-9)
