import pickle
import time
from contextlib import contextmanager

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator
from sklearn.linear_model import LinearRegression

import pellucid
from pellucid import DataError, ParameterError, compare
from pellucid.estimators import ebm
from pellucid.estimators.families import FAMILIES
from pellucid.runtime import progress
from pellucid.workflows.comparing import schedule
from pellucid.workflows.comparing.entrants import entrants


def spy(calls, seconds=0.0):
    class Spy(BaseEstimator):
        def fit(self, X, y, sample_weight=None):
            time.sleep(seconds)
            self.classes_, self._rows = np.unique(y), X
            return self

        def predict_proba(self, X):
            calls.append((self._rows, X))
            return np.full((len(X), len(self.classes_)), 1 / len(self.classes_))

    return Spy()


pytestmark = pytest.mark.filterwarnings("ignore::pellucid.IdColumnWarning")  # ids trace the folds


@pytest.fixture
def simple(rng):
    X = pd.DataFrame({"id": range(400), "x": rng.random(400), "t": rng.choice(list("ab"), 400)})
    return X, pd.Series(rng.random(400) < np.where(X["t"] == "a", 0.85, 0.15), name="y")


def test_every_family_runs_and_the_simplest_good_one_is_chosen(simple, tmp_path):
    found = compare(*simple, n_folds=2)
    results = found.results.set_index("model")
    assert set(results.index) > {*FAMILIES, "constant", "compact-5", "tree-8"}
    assert set(results["status"]) == {"done"}
    bar = results.loc[found.best, ["loss", "standard_error"]].sum()
    near = results[(results["loss"] <= bar) & (results["role"] == "readable")]
    assert results.loc[found.chosen, "size"] == near["size"].min() <= 3
    model = found.refit()
    assert (model.record.rows, model.importances(by="feature")["feature"][0]) == (400, "t")
    assert found.chosen in str(found).splitlines()[len(results) + 2]
    named = {one.get_text() for one in found.plot().texts}
    assert named == {*FAMILIES} - {"compact", "riskscore", "tree"} | {found.chosen}
    plt.close("all")


@pytest.mark.parametrize("scale", [1, 1e200])
def test_loss_and_standard_error_are_those_of_the_held_out_rows(rng, scale):
    X, weight = rng.random((40, 2)), rng.random(40)
    y = X[:, 0] + rng.normal(0, 0.1, 40)
    found = compare(
        X,
        scale * y,
        models=[],
        estimators={"line": LinearRegression()},
        n_folds=40,
        sample_weight=weight,
    )
    others = [np.arange(40) != row for row in range(40)]
    fits = [LinearRegression().fit(X[own], y[own], weight[own]).predict(X[~own]) for own in others]
    squares, share = (y - np.ravel(fits)) ** 2, weight / weight.sum()
    error = np.linalg.norm(share * (squares - share @ squares)) / (2 * (share @ squares) ** 0.5)
    line = found.results.iloc[0]
    assert (line["model"], line["role"], found.chosen) == ("line", "black box", "constant")
    assert_allclose(
        [line["loss"] / scale, line["standard_error"] / scale], [(share @ squares) ** 0.5, error]
    )


@pytest.mark.parametrize("how", ["stratified", "grouped", "time"])
def test_all_models_meet_the_same_honest_folds(simple, how, rng):
    (X, y), first, second = simple, [], []
    mark = rng.integers(30, size=400)
    options = {"stratified": {}, "grouped": {"groups": mark}, "time": {"time": mark}}[how]
    compare(
        pl.from_pandas(X), y, models=[], estimators={"a": spy(first), "b": spy(second)}, **options
    )
    assert len(first) == 5
    for (train, test), (_, again) in zip(first, second, strict=True):
        assert_array_equal(test["id"], again["id"])
        assert not set(train["id"]) & set(test["id"])
        if how == "stratified":
            assert y[test["id"].to_numpy()].mean() == pytest.approx(y.mean(), abs=0.02)
        elif how == "grouped":
            assert not set(mark[train["id"]]) & set(mark[test["id"]])
        else:
            assert len(train) == (mark < mark[test["id"]].min()).sum() > 0


def test_groups_keep_related_rows_from_flattering_a_model(rng):
    patient = np.arange(60).repeat(5)
    X, y = rng.random((60, 5))[patient], rng.integers(2, size=60)[patient]
    X += rng.normal(0, 1e-6, X.shape)
    fooled, honest = (compare(X, y, models=["tree"], groups=one) for one in (None, patient))
    assert (fooled.chosen, honest.chosen) == ("tree", "constant")
    with pytest.raises(ParameterError, match="The constant was chosen"):
        honest.refit()


def test_a_failure_is_reported_and_the_rest_go_on(simple):
    broken = pellucid.TreeClassifier(max_depth=-1)
    own = {"broken": broken, "stump": pellucid.TreeClassifier(max_depth=1)}
    found = compare(*simple, models=[], estimators=own)
    line = found.results.set_index("model").loc["broken"]
    assert (line["status"], found.chosen) == ("failed", "stump")
    assert "broken (failed): ParameterError: max_depth" in str(found)


def test_what_cannot_finish_in_time_is_dropped_after_one_fold(simple):
    calls = []
    found = compare(*simple, models=[], estimators={"slow": spy(calls, 0.3)}, time_limit=1)
    assert found.results["status"].tolist() == ["done", "out of time"]
    assert len(calls) <= 1


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_stops_when_its_time_is_spent(simple, family):
    with pytest.raises(progress.OutOfTime), progress.budget(-1):
        FAMILIES[family].classifier().fit(*simple)


def test_counts_with_exposure_leave_out_what_does_not_suit(fitted):
    _, X, y = fitted["log"]
    X = X.assign(years=X["years"] * ((y > 0) | (X.index % 50 > 0)))
    found = compare(
        X, y, models=["tree", "forest", "ripper"], objective="poisson", exposure="years"
    )
    assert found.results["status"].tolist() == ["done", "done", "unsuited", "unsuited"]
    assert (found.loss, found.refit("tree").record.rows) == (
        "Poisson deviance",
        (X["years"] > 0).sum(),
    )


def test_a_table_of_counts_and_a_class_of_one_row():
    found = compare(
        {"x": list("aabb")}, [0, 1, 0, 1], models=["tree"], sample_weight=[900, 100, 200, 800]
    )
    assert found.results["loss"].tolist() == pytest.approx([0.125, 0.2475], abs=0.002)
    found = compare({"x": [0, 1] * 30 + [0]}, [*"ab" * 30, "c"], models=["tree"], loss="error")
    assert found.results["loss"][0] == pytest.approx(1 / 61)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"models": ["emb"]}, "Did you mean 'ebm'"),
        ({"models": ["ebm"], "estimators": {"ebm": LinearRegression()}}, "new name"),
        ({"estimators": {"constant": LinearRegression()}}, "new name"),
        ({"loss": "auc"}, "Unknown loss"),
        ({"n_folds": 1}, "n_folds"),
        ({"max_items": 0}, "max_items"),
        ({"groups": [0, 1] * 200}, "need as many"),
        ({"groups": range(400), "time": range(400)}, "one of them"),
        ({"time": ["May", "June"] * 200}, "not text"),
        ({"time": [2020] * 400}, "only one value"),
        ({"task": "classification", "objective": "poisson"}, "for a quantity"),
        ({"monotone_constraints": {"z": 1}}, "not a column"),
    ],
    ids=lambda one: one if isinstance(one, str) else "",
)
def test_mistakes_are_refused_before_any_fit(simple, options, message):
    with pytest.raises((ParameterError, DataError), match=message):
        compare(*simple, **options)


def test_a_weak_but_clear_signal_beats_the_constant(rng):
    x = rng.normal(size=(3000, 1))
    found = compare(x, 0.14 * x[:, 0] + rng.normal(size=3000), models=["lasso"])
    losses = found.results["loss"]
    assert losses[1] - losses[0] < found.results["standard_error"][0]
    assert found.chosen == "lasso"


def test_our_estimators_take_the_shared_options_that_they_lack(simple):
    own = {"mine": pellucid.TreeClassifier(max_depth=2), "rules": pellucid.RipperClassifier()}
    found = compare(*simple, models=[], estimators=own, monotone_constraints={"x": -1})
    assert found.refit("mine").record.parameters["monotone_constraints"] == {"x": -1}
    assert found.results["status"].tolist() == ["done", "done", "unsuited"]
    assert own["mine"].monotone_constraints is None


def test_periods_before_the_second_class_are_only_trained_on(simple):
    X, y = simple
    found = compare(X, y & (X["id"] > 80), models=["tree"], time=X["id"])
    assert set(found.results["status"]) == {"done"}
    assert "4 time-ordered folds" in str(found)


def test_a_model_that_is_the_constant_is_not_chosen_for_its_size(rng):
    X = rng.normal(size=(3000, 1))
    stump = pellucid.TreeRegressor(min_samples_leaf=3000)
    y = 0.15 * X[:, 0] + rng.normal(size=3000)
    found = compare(X, y, models=["lasso"], estimators={"one leaf": stump}, n_folds=2)
    results = found.results.set_index("model")
    assert results["loss"]["one leaf"] < results.loc["lasso", ["loss", "standard_error"]].sum()
    assert found.chosen == "lasso"


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table, pa.record_batch, pd.DataFrame])
def test_folds_are_tables_of_the_users_library(make):
    calls, X = [], make({"x": np.arange(20.0)})
    compare(X, [0, 1] * 10, models=[], estimators={"spy": spy(calls)}, n_folds=2)
    assert {type(part) for call in calls for part in call} == {type(X)}
    assert sorted(x for _, test in calls for x in np.asarray(test["x"])) == list(range(20))


@pytest.fixture
def curved(rng):
    X = pd.DataFrame(rng.random((600, 3)), columns=list("abc"))
    return X, np.sin(6 * X["a"]) + X["b"] ** 2 + 0.1 * rng.normal(size=600)


def test_sizes_share_the_folds_ebm_and_are_the_models_that_they_would_be_alone(curved, monkeypatch):
    fits, fit = [], ebm.fit_ebm
    monkeypatch.setattr(ebm, "fit_ebm", lambda *given: fits.append(1) or fit(*given))
    own = {"alone": pellucid.CompactRegressor(max_items=5)}
    found = compare(*curved, models=["ebm", "compact"], estimators=own, n_folds=2)
    results = found.results.set_index("model")
    assert len(fits) == 4
    assert results.loc["compact-5", "loss"] == results.loc["alone", "loss"]
    assert results.loc["compact-5", "size"] == results.loc["compact-5", "items"] == 5
    assert results.loc[[found.best, "constant"], "gain"].tolist() == [1, 0]
    assert f"5: {results.loc['compact-5', 'loss']:.4g}" in str(found).splitlines()[-1]
    curve = results[results["family"] == "compact"].sort_values("size")
    [line] = [one for one in found.plot().lines if len(one.get_xdata()) == 4]
    assert_allclose(line.get_xydata(), curve[["size", "loss"]])
    plt.close("all")


def test_a_budget_chooses_the_best_within_it_and_says_what_that_costs(curved):
    found = compare(*curved, models=["tree", "gam"], max_items=6, n_folds=2)
    assert (found.best, found.chosen, found.refit().complexity().items) == ("gam", "tree-6", 6)
    gain = found.results.set_index("model")["gain"]["tree-6"]
    assert f"it keeps {gain:.0%} of the gain" in str(found)
    nothing = compare(*curved, models=["tree"], max_items=1, n_folds=2)
    assert "constant is chosen, as no readable model of at most 1 item" in str(nothing)


def test_a_model_that_outgrows_the_budget_on_all_rows_is_passed_over(curved):
    own = {
        "grows": pellucid.TreeRegressor(min_samples_leaf=40),
        "stump": pellucid.TreeRegressor(max_depth=1),
    }
    found = compare(*curved, models=[], estimators=own, max_items=8, n_folds=2)
    assert found.results["size"][0] <= 8 < found.refit("grows").complexity().items
    assert (found.best, found.chosen) == ("grows", "stump")
    assert "when it is fitted on all rows" in str(found)


def test_an_estimator_may_take_the_place_of_a_family_or_size():
    own = {name: pellucid.TreeRegressor() for name in ("ebm", "tree-4")}
    found = entrants(None, own, 0, {}, budget=4)
    assert [one.family for one in found if one.name in own] == [None, None]


@pytest.mark.parametrize(("n_jobs", "has_cache"), [(2, True), (2, False), (1, True)])
def test_a_second_process_compiles_from_the_other_end(simple, monkeypatch, n_jobs, has_cache):
    asked, stages, fit = [], [], ebm.fit_ebm

    def compiling(*given):
        progress.report(progress.COMPILING)
        return fit(*given)

    @contextmanager
    def in_background(tasks, on_done):
        asked.append({name: pickle.loads(pickle.dumps(one))() for name, one in tasks.items()})
        on_done("tree")
        yield

    monkeypatch.setattr(ebm, "fit_ebm", compiling)
    monkeypatch.setattr(schedule, "in_background", in_background)
    monkeypatch.setattr(schedule, "has_cache", lambda: has_cache)
    with progress.listening(lambda stage, _: stages.append(stage)):
        found = compare(*simple, models=["ebm", "tree", "oner"], n_folds=2, n_jobs=n_jobs)
    order = [one.split()[1] for one in dict.fromkeys(stages) if one.startswith("Comparing")]
    assert set(found.results["status"]) == {"done"}
    if n_jobs == 2 and has_cache:
        assert [list(one) for one in asked] == [["tree", "oner"]]
        assert asked[0]["tree"].n_jobs == 1 and order == ["ebm", "tree", "oner"]
    else:
        assert not asked and order == ["ebm", "oner", "tree"]
