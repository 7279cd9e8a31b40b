"""Known answers, and each form's shortcut against brute force."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.inspection import partial_dependence as peer_dependence

import pellucid
from pellucid import accumulated_local_effects, h_statistic, partial_dependence
from pellucid.data.frames import as_frame
from pellucid.dependence.leaf_masks import leaf_masks
from pellucid.scoring import input_columns

CODES = {"special_values": {"b": [-7]}}
COUNTS = {"objective": "poisson", "exposure": "years"}
PAIRS = {"interactions": [("a", "b"), ("t", "a")]}
LEARNERS = {
    "ebm": (pellucid.EBMClassifier, 3, PAIRS),
    "ebm counts": (pellucid.EBMRegressor, "counts", PAIRS | COUNTS),
    "tree": (pellucid.TreeClassifier, 3, {"max_leaf_nodes": 30}),
    "forest": (pellucid.ForestRegressor, None, {"n_estimators": 4}),
    "deep forest": (pellucid.ForestClassifier, 9, {"n_estimators": 2, "min_samples_leaf": 1}),
    "boosting": (pellucid.BoostingClassifier, 3, {"n_estimators": 6}),
    "boosting counts": (pellucid.BoostingRegressor, "counts", {"n_estimators": 9} | COUNTS),
    "list": (pellucid.RipperClassifier, 3, {}),
    "vote": (pellucid.SequentialCoveringClassifier, 2, {"conflict": "vote"}),
}


@pytest.fixture(scope="module", params=LEARNERS)
def model(request, tangled):
    (X, pull), (kind, task, options) = tangled, LEARNERS[request.param]
    y = {None: pull, "counts": np.round(np.exp(pull.clip(upper=2)) * X["years"])}.get(task)
    y = pd.qcut(pull, task, labels=False) if y is None else y
    return kind(**CODES, **options).fit(X, y).model_


def with_values(X, values):
    return X.assign(
        **{name: pd.Series([value] * len(X), X.index) for name, value in values.items()}
    )


def plain_function(model, scale):
    if scale == "score":
        return model.predict_score
    if model.classes is None:
        return lambda X: model.predict(X)[:, None]
    return lambda X: model.predict_proba(X)[:, int(len(model.classes) == 2) :]


@pytest.mark.parametrize("scale", ["score", "response"])
@pytest.mark.parametrize("features", [["a"], ["t"], ["years"], ["b", "a"], ["a", "t"]])
def test_dependence_is_the_mean_of_plain_predictions(model, tangled, features, scale, rng):
    X, weight, predict = tangled[0][:90], rng.integers(4, size=90), plain_function(model, scale)
    found = partial_dependence(
        model, X, features, grid=3, scale=scale, sample_weight=weight
    ).average
    points = found.drop(columns=["class", "average"], errors="ignore").drop_duplicates()
    expected = [
        np.average(predict(with_values(X, dict(zip(features, point, strict=True)))), 0, weight)
        for point in points.to_numpy(object)
    ]
    assert_allclose(found["average"], np.ravel(expected), atol=1e-12)


def test_ice_curves_are_the_rows_own_predictions(model, tangled):
    X = tangled[0][:50]
    found = partial_dependence(model, X, "b", ice=True, max_rows=20)
    lines = found.ice.drop_duplicates(["row", "value"])
    expected = model.predict_score(X.iloc[lines["row"]].assign(b=lines["value"].to_numpy()))
    assert_allclose(found.ice["prediction"], expected.ravel(), atol=1e-12)
    curves = expected.reshape(20, -1, expected.shape[1])
    assert_allclose(found.ice["centred"], (curves - curves[:, :1]).ravel(), atol=1e-12)
    assert_allclose(found.average["average"], curves.mean(axis=0).ravel(), atol=1e-12)


def test_h_from_a_forms_structure_is_that_of_a_black_box(model, tangled, rng):
    X, options = tangled[0][:70], {"features": ["a", "b", "t"], "sample_weight": rng.random(70)}
    ours, blind = (h_statistic(one, X, **options) for one in (model, model.predict_score))
    assert ours.pairwise["rms"].max() > 0.005
    for name, keys in (("overall", ["feature"]), ("pairwise", ["first", "second"])):
        a, b = (getattr(one, name).sort_values([*keys, "rms"]) for one in (ours, blind))
        assert_allclose(a[["h2", "rms"]], b[["h2", "rms"]], atol=1e-10)


@pytest.mark.parametrize("model", ["tree", "boosting", "boosting counts"], indirect=True)
def test_small_trees_score_from_their_bits_as_they_do_themselves(model, tangled):
    form, columns = model._fitted.form, input_columns(model._fitted, as_frame(tangled[0]))
    assert np.array_equal(leaf_masks(form).scores(columns), form.scores(columns))


@pytest.mark.parametrize("model", ["deep forest"], indirect=True)
def test_large_trees_are_walked(model):
    assert leaf_masks(model._fitted.form) is None


def test_the_exact_case(cube):
    dependence = partial_dependence(*cube, "a", ice=True)
    assert dependence.average.to_numpy().tolist() == [[-1, 4], [1, 6]]
    assert set(dependence.ice.query("value == 1")["centred"] / 2) == {-2, 4}
    assert accumulated_local_effects(*cube, "a").effects["effect"].tolist() == [-1, 1]
    found = h_statistic(*cube)
    assert_allclose(found.overall["h2"], [3 / 5, 3 / 5, 0])
    assert found.pairwise[["first", "second"]].to_numpy().tolist()[0] == ["a", "b"]
    assert_allclose(found.pairwise[["h2", "rms"]], [[9 / 14, 3], [0, 0], [0, 0]])


def test_hstats_answers_on_iris():
    iris = load_iris(as_frame=True)
    X = iris.data.set_axis(["length", "width", "petal", "petal width"], axis=1)
    X.loc[34, "petal width"], X.loc[37, ["width", "petal"]] = 0.2, [3.6, 1.4]  # as R has them
    y, X["species"] = X.pop("width"), iris.target_names[iris.target]

    def design(X):
        species = X["species"].to_numpy(object)[:, None] == iris.target_names
        return np.hstack([species, species * X[["length"]].to_numpy(), X[["petal", "petal width"]]])

    weights = np.linalg.lstsq(design(X), y)[0]
    found = h_statistic(lambda X: design(X) @ weights, X)
    assert found.overall.set_index("feature")["h2"]["length"] ** 0.5 == pytest.approx(0.4634029)
    assert found.pairwise["h2"][0] ** 0.5 == pytest.approx(0.2624154)


@pytest.mark.parametrize("size", [1e-200, 1, 1e200])
def test_h_is_zero_for_an_additive_score_and_free_of_units(tangled, size):
    X = tangled[0][["a", "b", "years"]].fillna(0)[:80]
    found = h_statistic(lambda X: size * (1e3 + np.sin(X["a"]) + X["b"] ** 2), X)
    assert not pd.concat([found.overall, found.pairwise])[["h2", "rms"]].any(axis=None)
    assert "No column interacts" in str(found)
    small, scaled = (h_statistic(lambda X, s=s: s * X["a"] * X["b"], X).pairwise for s in (1, size))
    assert_allclose(scaled[["h2", "rms"]] / [1, size], small[["h2", "rms"]])


def test_shapes_alone_interact_only_on_the_response_scale(tangled):
    X, y = tangled[0], tangled[1] > 1
    fitted = pellucid.EBMClassifier(interactions=0).fit(X, y)
    assert not h_statistic(fitted, X).overall["h2"].any()
    assert h_statistic(fitted, X, scale="response", max_rows=60).overall["h2"].max() > 0.01


def test_scikit_learns_dependence(rng):
    X = rng.random((200, 3))
    peer = GradientBoostingRegressor(n_estimators=20).fit(X, X.prod(axis=1))
    theirs = peer_dependence(peer, X, [1], grid_resolution=5, method="brute")
    values, expected = theirs["grid_values"][0], theirs["average"]
    for model in (peer, pellucid.import_model(peer)):
        assert_allclose(
            partial_dependence(model, X, 1, grid=values).average["average"], expected[0]
        )


def test_local_effects_follow_the_definition(rng):
    X = pd.DataFrame({"x": rng.exponential(size=200).round(1), "z": rng.random(200)})
    weight = rng.random(200)

    def f(X):
        return np.sin(X["x"]) * X["z"]

    found = accumulated_local_effects(f, X, "x", grid=6, sample_weight=weight).effects
    edges = found["value"].to_numpy()
    assert (edges[0], edges[-1], found["rows"].sum()) == (X["x"].min(), X["x"].max(), 200)
    step = pd.cut(X["x"], edges, include_lowest=True, labels=False)
    change = f(X.assign(x=edges[step + 1])) - f(X.assign(x=edges[step]))
    sizes = np.bincount(step, weight)
    summed = np.append(0, np.cumsum(np.bincount(step, weight * change) / sizes))
    assert_allclose(found["effect"], summed - sizes @ (summed[1:] + summed[:-1]) / 2 / weight.sum())


def test_local_effects_ignore_what_a_model_does_where_no_rows_are(rng):
    x = rng.random(1000)
    X = pd.DataFrame({"x": x, "twin": x + rng.normal(0, 0.02, 1000)})

    def f(X):
        return X["x"] + 100 * (X["x"] - X["twin"] > 0.3)

    effects = accumulated_local_effects(f, X, "x").effects
    assert_allclose(effects["effect"], effects["value"] - x.mean(), atol=0.002)
    with pytest.warns(pellucid.CorrelationWarning, match="'x' is .* 'twin'.*accumulated_local"):
        assert np.ptp(partial_dependence(f, X, "x").average["average"]) > 50


def test_local_effects_of_levels_and_around_codes(tangled):
    X, pull = tangled
    worth = {"p": 3.0, "q": -1.0, "r": 1.0}
    found = accumulated_local_effects(lambda X: X["t"].map(worth) + X["years"], X, "t").effects
    assert found["value"].tolist() == ["q", "r", "p"]
    assert_allclose(found["effect"], np.array([-1, 1, 3]) - X["t"].map(worth).mean())
    fitted = pellucid.TreeRegressor(max_depth=3, **CODES).fit(X, pull)
    found = accumulated_local_effects(fitted, X, "b").effects
    assert found["rows"].sum() == (X["b"] != -7).sum()
    assert found["value"].min() > -7
