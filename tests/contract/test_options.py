"""Special values, cuts, orders, constraints and exposure, alone and together."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from pellucid import DataError, ParameterError


def bins_of(model, term):
    return model.table().query("term == @term").set_index("bin")


def test_special_codes_stand_outside_the_order_and_the_constraint(learner):
    x = np.tile([-8, -7, 0, 1, 2, 3], 60)
    y = (x == -8) | (x >= 2)
    options = learner.takes(special_values=[-7, -8], monotone_constraints={"x": 1})
    model = learner.fit({"x": x}, y, **options)
    learner.assert_learns(model, {"x": [-8, -7, 1, 2]}, [1, 0, 0, 1])
    beside = learner.mean(model, {"x": [-9, -7.5]})
    assert (beside < 0.25).all() and (learner.is_straight or (beside > -0.25).all())


def test_a_code_is_special_in_its_own_columns_only(learner, rng):
    X = pd.DataFrame(rng.integers(-2, 3, size=(400, 2)), columns=["a", "b"])
    model = learner.fit(X, X["a"] == 0, special_values={"a": [0]})
    learner.assert_shows(model, "a = 0")
    learner.assert_learns(model, {"a": [0, 0.01], "b": [1, 1]}, [1, 0])
    if learner.is_straight:
        return
    model = learner.fit(X, X["b"] == 0, special_values={"a": [0]})
    learner.assert_learns(model, {"a": [1, 1], "b": [0, 0.01]}, [1, 1])


def test_a_heavy_value_gets_its_own_bin(additive):
    x = np.array([0] * 450 + list(range(1, 11)) * 5)
    rows = bins_of(additive.fit({"x": x}, x > 0, max_bins=4), "x")["rows"].tolist()
    assert rows[0] == 450
    assert sorted(rows[1:]) == [0, 15, 15, 20]


def test_the_users_cuts_are_all_kept(additive, rng):
    x = rng.uniform(0, 4.9, 300)
    model = additive.fit({"x": x}, x >= 3, feature_types={"x": [2, 3, 5]})
    bins = bins_of(model, "x")
    assert bins.index.tolist() == ["x < 2", "2 <= x < 3", "3 <= x < 5", "x >= 5", "x is missing"]
    assert np.isfinite(bins[["effect", "spread"]]).all(axis=None)
    additive.assert_learns(model, {"x": [2.99, 3, 99]}, [0, 1, 1])


def test_only_the_users_cuts_are_used(learner, rng):
    x = rng.uniform(0, 4.9, 300)
    model = learner.fit({"x": x}, x >= 2.8, feature_types={"x": [2, 3, 5]})
    scores = model.predict_score({"x": [2, 2.99, 3, 99]})[:, 0]
    assert scores[0] == scores[1] < scores[2] == scores[3]


def test_counts_add_up_even_where_no_cut_is_found(additive):
    x = np.tile([1, 2, np.nan, -7], 10)
    model = additive.fit({"x": x, "flat": np.ones(40)}, np.isin(x, [1, -7]), special_values=[-7])
    assert bins_of(model, "x")["rows"].tolist() in ([20, 10, 10], [10, 10, 10, 10])
    lines = model.table().iloc[1:]
    assert (lines.groupby("term")[["rows", "events"]].sum() == [40, 20]).all(axis=None)
    assert np.isfinite(lines[["weight", "effect", "spread"]]).all(axis=None)


@pytest.mark.parametrize("direction", [1, -1])
def test_a_constraint_holds_for_the_whole_model(learner, rng, direction):
    X = pd.DataFrame(rng.uniform(-1, 1, (3000, 3)), columns=["x", "b", "c"])
    pull = direction * X["x"] + np.sin(9 * X["x"]) + 3 * X["b"] * (X["x"] + X["c"])
    model = learner.fit(X, pull + rng.normal(size=3000) > 0, monotone_constraints={"x": direction})
    grid = X.head(30).drop(columns="x").merge(pd.DataFrame({"x": np.sort(X["x"])}), how="cross")
    rises = direction * np.diff(model.predict_score(grid).reshape(30, -1))
    assert rises.min() >= 0
    assert rises.sum(axis=1).mean() > 0.1


@pytest.mark.parametrize("declared", [True, False])
def test_ordered_levels_can_be_constrained(learner, rng, declared):
    order = ["low", "mid", "never met", "high", "n/a"]
    x = pd.Series(rng.choice(["low", "mid", "high", "n/a"], 2000))
    y = rng.random(2000) < x.map({"low": 0.4, "mid": 0.3, "high": 0.9, "n/a": 0.05})
    model = learner.fit(
        {"x": x if declared else x.astype(pd.CategoricalDtype(order, ordered=True))},
        y,
        feature_types={"x": order} if declared else None,
        monotone_constraints={"x": 1},
        special_values={"x": ["n/a"]},
    )
    found = learner.mean(model, {"x": order})
    assert (np.diff(found[:4]) >= 0).all()
    assert_allclose(found[[0, 1, 3, 4]], [0.35, 0.35, 0.9, 0.05], atol=0.06)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"monotone_constraints": {"t": 1}}, "no order"),
        ({"monotone_constraints": {"n": 2}}, "must be 1"),
        ({"monotone_constraints": [1]}, "list of 2 entries"),
        ({"feature_types": {"n": [3, 2]}}, "must rise"),
        ({"feature_types": {"n": [1, np.inf]}}, "finite"),
        ({"feature_types": {"n": "numerc"}}, "Did you mean 'numeric'"),
        ({"feature_types": {"n": "nominal"}}, "Did you mean 'categorical'"),
        ({"special_values": {"n": ["x"]}}, "does not suit"),
        ({"special_values": {"t": ["z"]}}, "levels of that column"),
        ({"special_values": list(range(101))}, "limited to 100"),
        ({"interactions": [("n", "n")]}, "two different columns"),
        ({"interactions": ["n", "t"]}, "not a pair"),
        ({"interactions": -1}, "interactions"),
        ({"max_bins": 1}, "max_bins"),
        ({"learning_rate": 0}, "learning_rate"),
        ({"outer_bags": 10**6}, "outer_bags"),
        ({"time_limit": "soon"}, "time_limit"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"random_state": -1}, "random_state"),
    ],
    ids=str,
)
def test_options_that_cannot_work_are_refused(learner, options, message):
    with pytest.raises(ParameterError, match=message):
        learner.fit({"n": range(10), "t": ["a", "b"] * 5}, [0, 1] * 5, **options)


def test_a_level_outside_the_declared_order_is_refused(learner):
    with pytest.raises(DataError, match="'t' has 'c'"):
        learner.fit({"t": list("abc") * 4}, [0, 1] * 6, feature_types={"t": ["a", "b"]})


def test_weights_and_exposure_work_together(regressor, rng):
    X = pd.DataFrame({"x": rng.choice(["a", "b"], 4000), "years": rng.choice([10.5, 17.2], 4000)})
    y, weight = rng.poisson(X["years"] * np.where(X["x"] == "a", 0.1, 0.3)), rng.uniform(1, 2, 4000)
    model = regressor.fit(X, y, weight, objective="poisson", exposure="years")
    sums = pd.DataFrame({"events": weight * y, "weight": weight * X["years"]}).groupby(X["x"]).sum()
    rates = model.predict({"x": ["a", "b", "b", "b"], "years": [1, 1, 2, 0]})
    assert_allclose(rates[:2], sums["events"] / sums["weight"], rtol=0.02)
    assert_allclose(rates[2:], [2 * rates[1], 0])


def test_exposure_cannot_be_forgotten_or_impossible(regressor):
    options = {"objective": "poisson", "exposure": "years"}
    model = regressor.fit({"x": [1, 2, 3], "years": [1, 2, 0]}, [1, 2, 0], **options)
    assert model.record.rows == 2
    with pytest.raises(DataError, match="no column 'years'"):
        model.predict({"x": [1]})
    for bad in (-1, np.nan):
        with pytest.raises(DataError, match="exposure 'years'"):
            model.predict({"x": [1], "years": [bad]})
    with pytest.raises(DataError, match="row 2 has a target but an exposure"):
        regressor.fit({"x": [1, 2], "years": [1, 0]}, [1, 2], **options)
    with pytest.raises(ParameterError, match="needs objective 'poisson'"):
        regressor.fit({"x": [1, 2], "years": [1, 1]}, [1, 2], exposure="years")
