"""A tree with a Kaplan-Meier curve in each leaf."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pellucid
from pellucid import TreeRegressor

TIMES = [0.25, 0.5, 1.0, 1.5]


@pytest.fixture(scope="module")
def table():
    """The curves of the first two kinds cross, which no hazard ratio can say."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"kind": rng.choice([*"abc"], 1500), "noise": rng.normal(size=1500)})
    shape, scale = (
        X["kind"].map(dict(zip("abc", one, strict=True))) for one in ([3, 0.7, 1], [1, 2, 9])
    )
    return X, pd.DataFrame({"time": scale * rng.weibull(shape), "event": 1})


@pytest.fixture(scope="module")
def model(table):
    return TreeRegressor(objective="cox").fit(*table).model_


def lasting(table, kinds):
    X, y = table
    return (y[["time"]][X["kind"].isin([*kinds])].to_numpy() > TIMES).mean(axis=0)


def test_each_leaf_has_its_own_curve_and_coxs_ratio(table, model):
    X, y = table
    new = pd.DataFrame({"kind": [*"abc"]})
    found = pickle.loads(pickle.dumps(model)).predict_survival(new, TIMES)
    assert_allclose(found, [lasting(table, one) for one in "abc"], atol=0.02)
    cox = pellucid.LassoRegressor(objective="cox", alpha=0).fit(X[["kind"]], y)
    assert_allclose(model.predict(new), cox.predict(new), 1e-4)
    medians = y["time"].groupby(X["kind"]).median()
    assert_allclose(sorted(model.rules()["median"]), sorted(medians), 0.03)
    assert str(model).count("(median ") == 3
    assert np.isfinite(model.predict_survival(new, 20)).all()


def test_no_curve_has_a_rows_time(table, model):
    X, y = table
    leaves = next(model._fitted.form.leaves(model._encoded(X)))
    for curve in model._fitted.output.hazard.curves:
        assert not np.isin(curve.times, y["time"]).any()
        own = np.sort(y["time"][leaves == curve.stratum])
        followed = [one for one in curve.times if one <= own[-5]]  # later ones are all leaves'
        rises = np.diff(curve.cumulative[: len(followed)]) > 0
        assert np.histogram(own, followed)[0][rises].min() >= 5


def test_curves_follow_a_collapse_and_new_rows(table, model):
    X, y = table
    inner = np.flatnonzero(~model._fitted.form.trees[0].is_leaf)[-1]
    smaller = pickle.loads(pickle.dumps(model.edit(pellucid.CollapseNode(int(inner)))))
    for _, own in X.groupby(smaller.predict(X)):
        expected = lasting(table, own["kind"].unique())
        assert_allclose(smaller.predict_survival(own[:1], TIMES)[0], expected, atol=0.02)
    is_seen = X["kind"] != "c"
    slower = model.recalibrate(X[is_seen], y[is_seen] * [2, 1])
    found = slower.predict_survival(pd.DataFrame({"kind": [*"ac"]}), np.multiply(TIMES, 2))
    assert_allclose(found[0], lasting(table, "a"), atol=0.02)
    assert np.isfinite(found).all()


def test_it_is_validated_by_the_partial_deviance(table, model):
    X, y = table
    held = TreeRegressor(objective="cox").fit(X[:900], y[:900], eval_set=(X[900:], y[900:])).model_
    for tree, rows, tolerance in (model, slice(None), 0.003), (held, slice(900, None), 1e-6):
        found, own = tree.evaluate(X[rows], y[rows]).metrics.iloc[0], tree.record.validation
        assert own.metric == found["metric"] == "partial deviance"
        assert_allclose(
            [own.loss, own.constant_loss], found[["value", "constant"]].tolist(), tolerance
        )
