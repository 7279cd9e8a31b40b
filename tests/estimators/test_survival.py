"""Models of the time to an event. R's answers come from benchmarks/coxph.R."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pellucid
from examples.make_cohort import cohort
from pellucid import DataError, GAMRegressor, LassoRegressor, OutOfRangeWarning, ParameterError
from pellucid.data.follow_up import FollowUp
from pellucid.losses import cox
from tests.cli.conftest import run  # noqa: F401

ROWS = cohort()
X, Y = ROWS[["age", "dose", "site", "entry"]], ROWS[["time", "event"]]
ROLES = {"objective": "cox", "strata": "site", "entry": "entry"}
NEW = pd.DataFrame({"age": 60, "dose": 1, "site": ["north", "south"]})
ONE_UNIT = {"age": (50, 51), "dose": (1, 2)}

R_WEIGHTED = [0.02975146345, -0.6208184509]
R_SURVIVAL = [[0.815126675, 0.6608532522, 0.4931236689], [0.5380952008, 0.2642746228, 0.0490944098]]
R_PLAIN, R_ERRORS = [0.02816234371, -0.5655286435], [0.006367985198, 0.07481857403]


def linear(X=X, y=Y, sample_weight=None, **options):
    return LassoRegressor(alpha=0, **ROLES | options).fit(X, y, sample_weight).model_


@pytest.fixture(scope="module")
def model():
    return linear()


def test_an_unpenalised_fit_is_rs():
    found = linear(sample_weight=ROWS["weight"], min_samples_bin=1)
    assert_allclose(np.log(found.ratios(between=ONE_UNIT)["ratio"]), R_WEIGHTED, atol=1e-7)
    assert_allclose(found.predict_survival(NEW, [5, 10.5, 20.99]), R_SURVIVAL, atol=1e-7)


def test_a_gams_lines_have_rs_errors(monkeypatch):
    monkeypatch.setattr("pellucid.algorithms.gam.rows.row_blocks", lambda _: [(0, 150), (150, 400)])
    found = GAMRegressor(linear=["age", "dose"], **ROLES).fit(X, Y).model_.ratios(between=ONE_UNIT)
    assert_allclose(np.log(found["ratio"]), R_PLAIN, rtol=1e-4)
    assert_allclose(np.log(found["upper"] / found["ratio"]) / 1.959964, R_ERRORS, atol=1e-5)


@pytest.mark.parametrize("chunk", [7, 2**20])
def test_derivatives_are_those_of_rs_likelihood(chunk, monkeypatch):
    monkeypatch.setattr(cox, "_CHUNK_VALUES", chunk)
    time, y, entry, weight = ROWS[["time", "event", "entry", "weight"]].to_numpy(float).T
    loss = cox.Cox().among(FollowUp(time, y == 1, entry, pd.factorize(X["site"])[0]), weight)
    design = X[["age", "dose"]].to_numpy()
    score = design @ R_WEIGHTED
    gradient, hessian = loss.gradient_hessian(y, score)
    assert_allclose(weight * gradient @ design, 0, atol=1e-4)
    information = design.T * (weight * hessian) @ design
    information -= loss.taken_by_baseline(score, design.__getitem__)
    assert_allclose(np.linalg.inv(information).diagonal() ** 0.5, [0.005784175, 0.06930879], 1e-6)
    fall = weight @ (loss.loss(y, score + 1e-5 * time) - loss.loss(y, score - 1e-5 * time))
    assert fall / 2e-5 == pytest.approx(weight * gradient @ time, rel=1e-5)


@pytest.mark.parametrize("name", ["EBM", "GAM", "Lasso", "RuleFit", "Compact", "Boosting"])
def test_each_learner_finds_the_hazard_ratios(name, tmp_path):
    held = cohort(300, seed=1)
    estimator = getattr(pellucid, f"{name}Regressor")(**ROLES)
    eval_set = (held[X.columns], held[Y.columns]) if name in ("Boosting", "Compact") else None
    found = estimator.fit(X, Y, eval_set=eval_set).model_
    scores = found.predict_score(X[["age", "dose"]])[:, 0]
    assert np.corrcoef(scores, 0.04 * X["age"] - 0.6 * X["dose"])[0, 1] > 0.8
    assert abs(scores.mean()) < 1e-3
    assert_allclose(found.predict(X), np.exp(scores))
    assert "hazard ratio for event" in str(found)
    again = pickle.loads(pickle.dumps(found))
    assert_array_equal(again.predict_survival(X, [3, 9]), estimator.predict_survival(X, [3, 9]))


def test_the_baseline_tells_of_no_few_rows_and_is_close(rng):
    rows = pd.DataFrame({"x": rng.normal(size=600)})
    y = pd.DataFrame({"time": rng.weibull(0.7, 600) * 90, "event": rng.random(600) < 0.7})
    private, exact = (
        LassoRegressor(objective="cox", alpha=0, min_samples_bin=least).fit(rows, y).model_
        for least in (None, 1)
    )
    [curve] = private._fitted.output.hazard.curves
    assert not np.isin(curve.times, y["time"]).any()
    events = np.histogram(y["time"][y["event"]], curve.times)[0]
    assert events[np.diff(curve.cumulative) > 0].min() >= 5
    assert (y["time"] >= curve.times[-1]).sum() >= 5
    times = np.linspace(0, curve.times[-1], 500)
    ours, theirs = (one.predict_survival(rows[:1], times) for one in (private, exact))
    assert_allclose(ours, theirs, atol=0.02)


def without_effects(time, event=1, entry=0.0):
    rows = pd.DataFrame({"x": np.zeros(len(time)), "entry": entry})
    y = pd.DataFrame({"time": time, "event": event})
    return LassoRegressor(objective="cox", entry="entry").fit(rows, y).model_, rows[:1]


def test_the_baseline_follows_times_of_many_magnitudes(rng):
    found, row = without_effects(time := rng.lognormal(0, 6, 1000))
    shares = np.array([0.05, 0.3, 0.5, 0.9])
    assert_allclose(found.predict_survival(row, np.quantile(time, shares))[0], 1 - shares, 0.02)


def test_lapses_at_anniversaries_stay_steps():
    time = np.repeat([365, 730, 1000], [200, 200, 600])
    found, row = without_effects(time, time < 1000)
    lasting = found.predict_survival(row, [364, 365, 729, 730, 999])[0]
    assert_allclose(lasting, [1, 0.8, 0.8, 0.6, 0.6], atol=0.001)


def test_one_event_at_time_zero_cannot_be_read(rng):
    found, row = without_effects(np.append(0, rng.exponential(size=99)))
    assert found.predict_survival(row, 0) == 1


def test_survival_starts_when_enough_rows_have_entered(rng):
    """The first to enter dies alone, which must not take most of everyone's survival."""
    entry = np.append(20, rng.uniform(40, 41, 999))
    found, row = without_effects(entry + np.append(1, rng.exponential(10, 999)), 1, entry)
    assert found.predict_survival(row, 50) == pytest.approx(np.exp(-1), abs=0.04)
    assert "for those who last until 40" in str(found)
    with pytest.raises(ParameterError, match="known from time 40"):
        found.predict_survival(row, 10)


def test_a_coarser_model_keeps_the_overall_survival(rng):
    rows = pd.DataFrame({"a": rng.normal(size=1000), "b": rng.integers(2, size=1000)})
    time = rng.exponential(np.exp(-1.2 * rows["a"] - rows["b"]))
    y, shares = np.column_stack([time, np.ones(1000)]), np.array([0.1, 0.5, 0.9])
    full = LassoRegressor(objective="cox", alpha=0).fit(rows, y).model_
    for found in (
        full.edit(pellucid.DropTerm("a")),
        full.edit(pellucid.MergeBins("a")),
        full.simplify(max_bins=2),
        full.simplify(max_bins=4).scorecard().simplify(max_terms=0),
    ):
        lasting = found.predict_survival(rows, np.quantile(time, shares)).mean(axis=0)
        assert_allclose(lasting, 1 - shares, atol=0.025)
        assert abs(np.log(found.predict(rows)).mean()) < 0.05
    doubled = full.edit(pellucid.ShiftEffect("b", np.log(2)))
    assert_allclose(doubled.predict_survival(rows, 1), full.predict_survival(rows, 1) ** 2)


def test_survival_is_not_extrapolated(model):
    with pytest.raises(ParameterError, match="known up to time 38"):
        model.predict_survival(NEW, 39)
    with pytest.warns(OutOfRangeWarning, match="1 row has a stratum"):
        assert np.isnan(model.predict_survival(NEW, 35)[:, 0]).tolist() == [False, True]
    for times in (-1, [], np.nan, pd.Timedelta(days=1)):
        with pytest.raises(DataError, match="times"):
            model.predict_survival(NEW, times)


@pytest.mark.parametrize(
    "y",
    [
        Y.to_numpy(),
        Y[["event", "time"]],
        Y.assign(event=Y["event"] == 1)[["event", "time"]].to_records(index=False),
        Y.assign(event=Y["event"].map({0: "Alive", 1: "Dead"})),
    ],
)
def test_spellings_of_the_target(y, model):
    assert_array_equal(linear(y=y).predict_survival(X, 9), model.predict_survival(X, 9))


def test_one_time_for_all_may_come_second():
    rows, y = X.assign(entry=0), Y.assign(time=1)
    assert_array_equal(linear(rows, y[["event", "time"]]).predict(X), linear(rows, y).predict(X))


def test_durations_are_days(model):
    days = pd.Timedelta(days=1)
    found = linear(X.assign(entry=X["entry"] * days), Y.assign(time=Y["time"] * days))
    assert_array_equal(found.predict_survival(X, [9 * days]), model.predict_survival(X, 9))


def test_an_event_at_time_zero_counts():
    rows = X.assign(entry=0)
    early, late = (linear(rows, y, min_samples_bin=1) for y in (Y - [1, 0], Y))
    assert_allclose(early.predict_survival(X, 0), late.predict_survival(X, 1))


def test_periods_of_one_row_give_its_fit(model):
    is_long = (Y["time"] > 7).to_numpy()
    first = ROWS[is_long].assign(time=7, event=0)
    periods = pd.concat([first, ROWS.assign(entry=np.where(is_long, 7, X["entry"]))])
    found = linear(periods[X.columns], periods[Y.columns])
    assert_allclose(found.predict_survival(X, 5), model.predict_survival(X, 5), rtol=0.02)
    assert_allclose(*(one.ratios(between=ONE_UNIT)["ratio"] for one in (found, model)), 1e-6)


@pytest.mark.parametrize(
    ("rows", "y", "cause"),
    [
        (X, Y["time"], "two columns"),
        (X, Y.assign(time=Y["time"] - 2), "'time' must be a number of zero or more"),
        (X, Y.assign(time=Y["time"].mask(Y.index == 3)), "'time' is missing"),
        (X, Y.assign(time=pd.Timestamp("2020") + pd.to_timedelta(Y["time"], "D")), "dates"),
        (X, Y.assign(event=0), "no events"),
        (X, Y.assign(event=Y["event"] + 1), "--event event=2"),
        (X, Y.assign(event=Y["event"] + 1)[["event", "time"]], "--event event=2"),
        (X, Y.assign(event=Y.index % 3), "Competing risks"),
        (X, Y.assign(event=Y["time"] + 0.5), "One column of y must say whether"),
        (X, pd.DataFrame({"end": X["site"], "time": Y["time"] % 4}), "--event end=south"),
        (X, Y.rename(columns={"event": "Censored"}), "may mean that there was no event"),
        (X.assign(site=X.index), Y, "nothing to compare"),
        (X.assign(entry=30), Y, "must come before"),
        (X.assign(entry=pd.Timedelta(0)), Y, "must hold numbers"),
        (X.assign(months=Y["time"]), Y.to_numpy(), "'months' of X is the target's time"),
        (X.assign(event=Y["event"] + 1), Y, "is the target's event"),
    ],
)
def test_bad_targets_name_their_cause(rows, y, cause):
    with pytest.raises(DataError, match=cause):
        linear(rows, y)


@pytest.mark.parametrize(
    ("estimator", "cause"),
    [
        (pellucid.EBMRegressor(), "objective='cox'"),
        (pellucid.EBMClassifier(), "objective='cox'"),
        (GAMRegressor(strata="site"), "needs objective='cox'"),
        (GAMRegressor(objective="cox", exposure="age"), "no exposure"),
        (GAMRegressor(**ROLES, interactions=[("site", "age")]), "no effect of its own"),
    ],
)
def test_bad_options_name_their_cause(estimator, cause):
    with pytest.raises(pellucid.PellucidError, match=cause):
        estimator.fit(X, Y)


def test_dask_is_refused():
    frame = pytest.importorskip("dask.dataframe").from_pandas(ROWS, npartitions=2)
    with pytest.raises(ParameterError, match="not on Dask"):
        GAMRegressor(objective="cox").fit(frame[["age"]], frame[["time", "event"]])


def test_bands_allow_for_what_the_strata_explain(rng):
    """Nine rows in ten have their stratum's arm, so most of its effect goes to the baselines."""
    site = rng.integers(2, size=1000)
    rows = pd.DataFrame({"site": site, "arm": site ^ (rng.random(1000) < 0.1)})
    y = np.column_stack([rng.exponential(np.exp(-rows["arm"])), np.ones(1000)])
    found = pellucid.EBMRegressor(objective="cox", strata="site").fit(rows, y).model_
    ours, exact = (one.ratios().iloc[0] for one in (found, found.refit(rows, y, shrink=False)))
    widths = [np.log(one["upper"] / one["lower"]) for one in (ours, exact)]
    assert 0.9 < widths[0] / widths[1] < 1.5


def test_matched_pairs_stay_matched_after_the_fit():
    """Their ratio is that of the discordant pairs, 30 to 10, though the model names no pair."""
    exposed = np.repeat([[1, 0], [0, 1], [1, 1], [0, 0]], [30, 10, 60, 60], axis=0).ravel()
    rows = pd.DataFrame({"exposed": exposed, "pair": np.arange(320) // 2})
    y = pd.DataFrame({"time": 1, "case": np.tile([True, False], 160)})
    found = GAMRegressor(objective="cox", strata="pair").fit(rows, y).model_
    plain = found.refit(rows, y, shrink=False).ratios(between={"exposed": (0, 1)}).iloc[0]
    assert_allclose(plain[["ratio", "upper"]].astype(float), [3, 6.13673], 1e-5)
    ratios = found.recalibrate(rows, y, slope=True).predict(rows[:2])
    assert ratios[0] / ratios[1] == pytest.approx(3, rel=1e-4)


def test_an_ebm_does_not_learn_the_noise_of_matched_pairs(rng):
    rows = pd.DataFrame(rng.normal(size=(2000, 2)), columns=["a", "b"])
    truth = rows["a"] + rows["b"] / 2
    y = np.column_stack([rng.exponential(np.exp(-truth)), np.ones(2000)])
    estimator = pellucid.EBMRegressor(objective="cox", strata="pair")
    found = estimator.fit(rows.assign(pair=rows.index // 2), y).model_
    assert np.std(found.predict_score(rows)[:, 0] - truth) < 0.4


def test_recalibrating_does_not_lose_the_baseline(model):
    with pytest.warns(match="have no baseline hazard"), pytest.raises(DataError, match="a new one"):
        model.recalibrate(X.assign(site="east"), Y)


def test_rows_that_differ_only_in_time_are_no_copies(rng):
    rows = pd.DataFrame({"arm": rng.integers(2, size=300), "sex": rng.integers(2, size=300)})
    y = np.column_stack([rng.exponential(size=300), np.ones(300)])
    once = LassoRegressor(objective="cox", alpha=0).fit(rows, y).model_
    twice = LassoRegressor(objective="cox", alpha=0).fit(pd.concat([rows] * 2), np.vstack([y, y]))
    assert not once.record.notes
    assert_allclose(twice.predict(rows), once.predict(rows), 1e-6)


def test_recalibrating_renews_the_baseline(model):
    slower = model.recalibrate(X.assign(entry=2 * X["entry"]), Y.assign(time=2 * Y["time"]))
    assert_allclose(slower.predict_survival(NEW, 20), model.predict_survival(NEW, 10), 1e-6)


@pytest.mark.parametrize("good", [None, "event"])
def test_a_scorecard_gives_the_risk_at_a_time(good, model):
    steps = model.simplify(max_bins=4)
    card = pickle.loads(pickle.dumps(steps.scorecard(points=100, pdo=50, good=good)))
    totals = card.predict_score(X)[:, 0]
    assert_allclose(card.predict(X), 2 ** ((totals - 100) / (50 if good else -50)))
    assert_allclose(card.predict(X), steps.predict(X), rtol=0.03)
    risks = card.risk_table(at=9).set_index(["stratum", "total"])["risk"]
    found = risks[list(zip(X["site"], totals, strict=True))]
    assert_allclose(found, 1 - card.predict_survival(X, 9)[:, 0])
    ours, theirs = (one.reasons(X[:20], 1)[["toward", "term"]] for one in (card, steps))
    assert ours.equals(theirs)
    with pytest.raises(ParameterError, match="at=12"):
        card.risk_table()


def test_the_commands(run, model):  # noqa: F811
    ROWS.drop(columns="weight").assign(event=Y["event"] + 1).to_csv("rows.csv", index=False)
    options = "--set alpha=0 --set strata=site --set entry=entry --model lasso --target time"
    assert "--event event=2" in run("fit", "rows.csv", *options.split(), "--event", "event").err
    assert run("fit", "rows.csv", *options.split(), "--event", "event=2").status == 0
    edit = run("edit", "model.json", "--recalibrate", "rows.csv", "--out", "new.json")
    assert edit.status == 0, edit.err
    assert run("predict", "new.json", "rows.csv", "--at", 9, "--out", "out.csv").status == 0
    assert_allclose(pd.read_csv("out.csv")[["survival_9"]], model.predict_survival(X, 9), 1e-6)
