"""Judging models of the time to an event. R's answers come from benchmarks/judging_survival.R."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pellucid
from examples.make_cohort import cohort
from pellucid import LassoRegressor, OutOfRangeWarning, ParameterError
from pellucid.algorithms.kaplan_meier import KaplanMeier
from pellucid.data.follow_up import FollowUp
from pellucid.evaluation.evaluate import Request, encoded, evaluate
from pellucid.evaluation.survival.concordance import concordance
from tests.cli.conftest import run  # noqa: F401

ROWS = cohort()
X, Y = ROWS[["age", "dose", "site", "entry"]], ROWS[["time", "event"]]
LINEAR = LassoRegressor(objective="cox", strata="site", entry="entry", alpha=0)
ENTRY = np.where(ROWS["entry"] > 0, ROWS["entry"], -np.inf)
FOLLOW_UP = FollowUp(Y["time"].to_numpy(), Y["event"].to_numpy() == 1, ENTRY, np.zeros(400, int))


@pytest.fixture(scope="module")
def model():
    return LINEAR.fit(X, Y).model_


@pytest.fixture(scope="module")
def plain():
    return LassoRegressor(objective="cox", alpha=0).fit(X[["age", "dose"]], Y).model_


def figures(found, column="value"):
    return found.metrics.set_index("metric")[column]


def test_the_figures_are_rs(model, plain):
    found = model.evaluate(X, Y, at=12)
    assert_allclose(figures(found)[["Harrell's C", "calibration slope"]], [0.65694093, 1], 1e-5)
    errors = figures(found, "standard_error")[["Harrell's C", "calibration slope"]]
    assert_allclose(errors * (399 / 400) ** 0.5, [0.018515782, 0.11325984], 0.005)
    assert_allclose(found.proportional_hazards["chi_square"], [1.00867, 0.108613, 1.22398], 1e-4)
    assert figures(plain.evaluate(X, Y, at=12))["Uno's C"] == pytest.approx(0.67773151)
    assert model.as_estimator().score(X, Y, ROWS["weight"]) == pytest.approx(0.67123141)
    weight, ones = ROWS["weight"].to_numpy(), np.ones(400)
    risk, influence = KaplanMeier(FOLLOW_UP, weight).mean_by(12, ones, 0 * ones)
    error = np.linalg.norm(influence * weight / weight.sum())
    assert_allclose([1 - risk, error], [0.48779613, 0.027741469], 1e-6)


def test_concordance_counts_every_pair(rng):
    rows = replace(FOLLOW_UP, stratum=rng.integers(3, size=400))
    score, (weight, emphasis) = rng.integers(9, size=400) * 1.0, rng.random((2, 400))
    time = rows.time[:, None]
    outlasts = (rows.time > time) | ((rows.time == time) & ~rows.event)
    pairs = outlasts * (rows.entry < time) * (rows.stratum == rows.stratum[:, None])
    pairs = pairs * np.outer(weight * emphasis * rows.event, weight)
    naive = np.average(np.sign(score[:, None] - score) / 2 + 0.5, weights=pairs)
    assert concordance(rows, score, weight, emphasis).value == pytest.approx(naive)


def test_a_means_influence_is_its_derivative(rng):
    weight, step, *amounts = rng.random((4, 400))
    value, influence = KaplanMeier(FOLLOW_UP, weight).mean_by(9, *amounts)
    moved, _ = KaplanMeier(FOLLOW_UP, weight + 1e-6 * step).mean_by(9, *amounts)
    assert (moved - value) / 1e-6 == pytest.approx(influence @ step / weight.sum(), rel=1e-4)


def test_without_censoring_risks_are_judged_as_classes(plain):
    found = plain.evaluate(X, Y.assign(event=1), at=10)
    risk, has_ended = 1 - plain.predict_survival(X, 10)[:, 0], Y["time"] <= 10
    expected = [np.mean((risk - has_ended) ** 2), has_ended.mean() / risk.mean()]
    assert_allclose(figures(found)[["Brier score", "actual / expected"]], expected)
    tenths = found.calibration
    assert tenths["rows"] @ tenths["actual"] == pytest.approx(has_ended.sum())
    at_ten = found.survival.query("time == 10")
    sizes = found.survival.query("time == 0")["at_risk"].to_numpy()
    assert at_ten["at_risk"].sum() == (Y["time"] >= 10).sum()
    assert_allclose(sizes @ at_ten[["survival", "expected"]], [sum(~has_ended), sum(1 - risk)])


def test_an_effect_that_fades_is_found(rng):
    rows = pd.DataFrame(rng.normal(size=(600, 2)), columns=["fades", "stays"])
    early, late = rng.exponential(size=(2, 600)) / np.exp(rows["stays"].to_numpy() / 2)
    early = early / np.exp(rows["fades"])
    y = np.column_stack([np.where(early < 0.5, early, 0.5 + late), np.ones(600)])
    found = LassoRegressor(objective="cox", alpha=0).fit(rows, y).model_.evaluate(rows, y)
    assert (found.proportional_hazards["p"] < 0.001).tolist() == [True, False, True]
    periods = found.schoenfeld.query("term == 'fades'")
    assert periods["lower"].iloc[0] > 1 > periods["upper"].iloc[-1]


def test_groups_of_copies_add_no_evidence(model):
    twice = pd.concat([X, X.assign(age=X["age"] + 1e-9)]), pd.concat([Y, Y])
    found = model.evaluate(*twice, groups=[*range(400)] * 2), model.evaluate(X, Y)
    assert_allclose(*(figures(one, "standard_error")[1:6] for one in found), 1e-3)


def test_subgroups_and_old_models(model, plain):
    found = model.evaluate(X, Y, by="site", against=-X["age"], at=12)
    is_north = X["site"] == "north"
    north = figures(model.evaluate(X[is_north], Y[is_north], at=12))
    assert_allclose(found.subgroups[north.index].iloc[0], north)
    assert found.differences["metric"].tolist() == ["Harrell's C", "Uno's C"]
    assert (found.differences["old"] > 0.5).all() and (found.differences["lower"] > 0).all()
    risks = model.evaluate(X, Y, against=plain, at=12).differences.set_index("metric")
    assert "Harrell's C" not in risks.index
    assert risks["new"]["Brier score"] == figures(found)["Brier score"]
    assert_allclose(model.evaluate(X, Y, against=model).differences[["lower", "upper"]], 0)


@pytest.mark.filterwarnings("ignore::pellucid.PellucidWarning")
def test_new_strata_stay_apart(model):
    abroad = X.assign(site=X["site"] + "ern")
    found, usual = (figures(model.evaluate(one, Y)) for one in (abroad, X))
    assert found["Harrell's C"] == pytest.approx(usual["Harrell's C"])
    assert model.as_estimator().score(abroad, Y) == found["Harrell's C"]
    assert np.isnan(found["Brier score"])


def test_what_cannot_be_judged_says_so(model):
    with pytest.raises(ParameterError, match="one time"):
        model.evaluate(X, Y, at=[6, 12])
    with pytest.raises(pellucid.DataError, match="entry"):
        model.evaluate(X.drop(columns="entry"), Y)
    with pytest.warns(OutOfRangeWarning, match="left out of the Brier"):
        assert model.evaluate(X, Y, at=35).calibration["rows"].sum() == sum(X["site"] == "north")
    assert np.isnan(figures(model.evaluate(X, Y.assign(event=0)))["Harrell's C"])
    with pytest.raises(pellucid.DataError, match="exposure="):
        pellucid.screen(X, Y)


def test_a_reports_curves_tell_of_no_few_rows(plain):
    y = Y[:120].assign(time=Y["time"] - np.random.default_rng(0).random(400), event=1)
    found = evaluate(plain._fitted, Request(encoded(plain._fitted, X[:120], y), y))
    assert not np.isin(y["time"], [*found.survival["time"], *found.schoenfeld["stop"]]).any()
    assert not (found.survival["at_risk"] % 5).any()
    assert found.schoenfeld["events"].min() >= 5
    sizes = plain.evaluate(X[:120], y).survival.query("time == 0").set_index("group")["at_risk"]
    for group, own in found.survival.dropna(subset="survival").groupby("group"):
        left = (own["survival"] * sizes[group]).round()
        assert len(left) > 1 and left.min() >= 4 and -left.diff().max() >= 5


def test_compare_and_validate():
    options = {"strata": "site", "entry": "entry", "n_folds": 2, "verbose": False}
    found = pellucid.compare(X, Y, models=["lasso", "tree", "forest"], **options)
    assert (found.chosen, found.loss) == ("lasso", "partial deviance")
    assert found.results["status"].tolist() == ["done", "done", "unsuited", "unsuited"]
    checked = pellucid.validate(LINEAR, X, Y, n_refits=20, at=12, verbose=False)
    lines = checked.metrics.set_index("metric")
    assert_allclose(lines["apparent"], figures(checked.model.evaluate(X, Y, at=12)), 1e-6)
    assert 0 < lines["optimism"]["Harrell's C"] < 0.02
    assert -0.01 < lines["optimism"]["Brier score"] < 0


def test_the_commands(run, model):  # noqa: F811
    ROWS.to_csv("rows.csv", index=False)
    model.save("model.json")
    shown = run("evaluate", "model.json", "rows.csv", "--at", 12, "--against", "model.json")
    assert "risks by time 12" in shown.out and "0.6569" in shown.out
    assert run("report", "model.json", "rows.csv", "--by", "site").status == 0
    flags = "--target time --event event --set entry=entry --model tree --report r.html"
    assert run("compare", "rows.csv", *flags.split(), "--set", "n_folds=2").status == 0


def test_matched_pairs_are_judged_as_by_a_sign_test(rng):
    pairs = pd.DataFrame({"set": np.arange(200) // 2, "x": rng.normal(size=200)})
    y = pd.DataFrame({"time": 1, "event": np.arange(200) % 2})
    pairs["x"] += y["event"] + pairs["set"] % 5
    estimator = LassoRegressor(objective="cox", strata="set", alpha=0).fit(pairs, y)
    is_right = pd.Series(np.diff(pairs["x"])[::2] > 0)
    found = estimator.model_.evaluate(pairs, y).metrics.set_index("metric").loc["Harrell's C"]
    assert_allclose([found["value"], estimator.score(pairs, y)], is_right.mean())
    assert found["standard_error"] == pytest.approx(is_right.sem())


def test_rows_without_events_have_no_deviance(plain):
    assert np.isnan(figures(plain.evaluate(X, Y.assign(event=0)))["partial deviance"])
