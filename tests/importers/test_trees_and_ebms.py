"""An imported model predicts what its original does, on and next to every threshold."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble, linear_model, tree
from sklearn.base import clone, is_classifier
from sklearn.pipeline import make_pipeline

from pellucid import ParameterError, import_model, load

pytestmark = pytest.mark.filterwarnings("ignore::pellucid.UnseenLevelWarning")
LIGHT = {"n_estimators": 8, "verbose": -1, "n_jobs": 1, "min_data_per_group": 5}
QUICK = {
    "outer_bags": 1,
    "max_rounds": 20,
    "smoothing_rounds": 2,
    "interaction_smoothing_rounds": 2,
    "interactions": 3,
    "n_jobs": 1,
}
NUMERIC = [
    tree.DecisionTreeClassifier(),
    tree.ExtraTreeRegressor(max_depth=6),
    ensemble.RandomForestClassifier(4),
    ensemble.ExtraTreesRegressor(4),
    ensemble.GradientBoostingClassifier(n_estimators=5),
    ensemble.GradientBoostingRegressor(n_estimators=5, loss="absolute_error"),
    ensemble.HistGradientBoostingRegressor(max_iter=5, loss="poisson"),
]
WITH_LEVELS = [
    ensemble.HistGradientBoostingClassifier(max_iter=5),
    lightgbm.LGBMClassifier(**LIGHT),
    lightgbm.LGBMRegressor(objective="tweedie", **LIGHT),
    lightgbm.LGBMRegressor(boosting_type="rf", subsample=0.5, subsample_freq=1, **LIGHT),
    ExplainableBoostingClassifier(**QUICK),
    ExplainableBoostingRegressor(objective="poisson_deviance", **QUICK),
]
CASES = [
    (peer, classes)
    for peer in NUMERIC + WITH_LEVELS
    for classes in ((2, 3) if is_classifier(peer) else (0,))
]


def table(rng, peer, classes):
    X = pd.DataFrame(
        {"a": rng.normal(size=600), "b": rng.integers(-3, 9, 600) / 10, "c": rng.random(600)}
    )
    y = np.exp(X["a"] * X["b"] + (X["c"] < 0.2) + rng.normal(0, 0.3, 600))
    if not type(peer).__name__.startswith("GradientBoosting"):
        X["c"] = X["c"].mask(X["c"] < 0.2)
    if peer in WITH_LEVELS:
        X.insert(1, "level", pd.Categorical(rng.choice([*"pqrstu", None], 600)))
        y *= 1 + X["level"].isin(["q", "t", np.nan])
    return X, pd.qcut(y, classes, labels=list("xyz")[:classes]).astype(str) if classes else y


def boundary_rows(model, X, rng):
    """Rows at each of our cuts and the floats on either side, with gaps and an unseen level."""
    form, rows = model._fitted.form, X.sample(4000, replace=True, random_state=0)
    for name in "abc":
        at = model.schema.names.index(name)
        if hasattr(form, "trees"):
            cuts = np.concatenate([one.threshold[one.feature == at] for one in form.trees])
        else:
            cuts = np.concatenate(
                [a.cuts for term in form.terms for a in term.axes if a.feature == at]
            )
        cuts = np.append(cuts[np.isfinite(cuts)], 0.5)
        near = [
            *cuts,
            *np.nextafter(cuts, -9),
            *np.nextafter(cuts, 9),
            *[np.nan] * 9 * int(X["c"].hasnans),
        ]
        rows[name] = rng.choice(near, len(rows))
    if "level" in X:
        rows["level"] = pd.Categorical(rng.choice([*"pqrstu", "new", None], len(rows)))
    return rows


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("peer, classes", CASES, ids=lambda value: str(value).partition("(")[0])
def test_predictions_are_the_same(rng, peer, classes, tmp_path):
    X, y = table(rng, peer, classes)
    import_model(peer.fit(X, y)).save(tmp_path / "model.json")
    model = load(tmp_path / "model.json")
    rows = pd.concat([X, boundary_rows(model, X, rng)]).astype(
        {"level": "category"} if "level" in X else {}
    )
    if classes:
        assert_allclose(model.predict_proba(rows), peer.predict_proba(rows), atol=1e-12)
        assert_array_equal(model.predict(X), peer.predict(X))
    else:
        assert_allclose(model.predict(rows), peer.predict(rows), rtol=1e-12)
    explained = model.explain(rows)
    assert_allclose(
        explained.baseline + explained.contributions.sum(axis=1),
        model.predict_score(rows),
        atol=1e-12,
    )
    assert str(model).startswith(f"Imported {type(peer).__name__}")


def test_a_bare_booster_and_a_bare_array(rng):
    X = rng.random((300, 2))
    booster = lightgbm.train(
        {"objective": "binary", "sigmoid": 2, "verbose": -1}, lightgbm.Dataset(X, X[:, 0] > 0.5), 3
    )
    model = import_model(booster)
    assert_allclose(model.predict_proba(X)[:, 1], booster.predict(X))
    assert model.importances()["term"][0] == "x0"


class Doubling(tree.DecisionTreeRegressor):
    def predict(self, X):
        return 2 * super().predict(X)


@pytest.mark.parametrize(
    "peer, message",
    [
        (ensemble.BaggingRegressor(n_estimators=2), "A BaggingRegressor cannot be imported"),
        (ensemble.GradientBoostingRegressor(init=linear_model.Ridge(), n_estimators=2), "init"),
        (lightgbm.LGBMRegressor(linear_tree=True, **LIGHT), "linear_tree"),
        (lightgbm.LGBMRegressor(zero_as_missing=True, **LIGHT), "zero_as_missing"),
        (lightgbm.LGBMRegressor(reg_sqrt=True, **LIGHT), "sqrt"),
        (lightgbm.LGBMRegressor(categorical_feature=[0], **LIGHT), "categorical"),
        (lightgbm.LGBMRegressor(cat_column="0", **LIGHT), "categorical"),
        (lightgbm.LGBMRegressor(objective="binary", **LIGHT), "not for this task"),
        (make_pipeline(tree.DecisionTreeRegressor()), "the model inside"),
        (Doubling(), "in its own way"),
        (
            ExplainableBoostingRegressor(**QUICK | {"interactions": [(0, 1, 2, 3)]}),
            "more than three",
        ),
    ],
    ids=lambda value: str(value).partition("(")[0],
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_what_cannot_be_exact_is_refused_by_name(rng, peer, message):
    X = rng.integers(6, size=(300, 4))
    with pytest.raises(ParameterError, match=message):
        import_model(peer.fit(X, X.sum(axis=1)))


def test_unfitted_models_are_refused(rng):
    rows = lightgbm.Dataset(rng.random((50, 2)), rng.random(50))
    untrained = lightgbm.Booster({"objective": "regression", "verbose": -1}, rows)
    for peer in (untrained, *map(clone, NUMERIC + WITH_LEVELS)):
        with pytest.raises(ParameterError, match="not fitted"):
            import_model(peer)
    with pytest.raises(ParameterError, match="not the class DecisionTreeRegressor"):
        import_model(tree.DecisionTreeRegressor)
    failed = tree.DecisionTreeRegressor(monotonic_cst=[1, 1])
    with pytest.raises(ValueError, match="monotonic_cst"):
        failed.fit([[0], [1]], [0, 1])
    with pytest.raises(ParameterError, match="did not finish"):
        import_model(failed)


def test_an_ebm_may_have_unused_text_or_no_terms(rng):
    X = pd.DataFrame({"x": rng.random(100), "town": ["p", "q"] * 50})
    peer = ExplainableBoostingRegressor(exclude=["town"], **QUICK | {"interactions": 0})
    assert_allclose(import_model(peer.fit(X, X["x"])).predict(X), peer.predict(X))
    assert_allclose(import_model(peer.remove_terms([0])).predict(X), peer.predict(X))


def test_a_forest_was_fitted_on_all_its_rows(rng):
    peer = ensemble.RandomForestRegressor(2).fit(rng.random((50, 2)), rng.random(50))
    assert import_model(peer).record.rows == 50


def test_one_class_and_several_targets_are_refused(rng):
    with pytest.raises(ParameterError, match="only one class"):
        import_model(tree.DecisionTreeClassifier().fit([[0], [1]], ["a", "a"]))
    with pytest.raises(ParameterError, match="several targets"):
        import_model(tree.DecisionTreeRegressor().fit(rng.random((9, 2)), rng.random((9, 2))))


@pytest.mark.filterwarnings("error::pellucid.UnseenLevelWarning")
@pytest.mark.parametrize("kind", ["nominal", "auto"])
@pytest.mark.parametrize("values", [[True, False], [0.0, 1.0], [2.0, 2.5], ["1.0", "x"]], ids=str)
def test_interprets_levels_match_however_they_were_stored(values, kind):
    X = pd.DataFrame({"x": values * 50})
    peer = ExplainableBoostingRegressor(feature_types=[kind], **QUICK).fit(X, [0, 1] * 50)
    assert_allclose(import_model(peer).predict(X), peer.predict(X))


def test_categories_that_cannot_be_placed_are_refused(rng):
    X = pd.DataFrame({"c": ["a", "b", None] * 100}, dtype=object)
    peer = ensemble.HistGradientBoostingRegressor(max_iter=2, categorical_features=["c"])
    with pytest.raises(ParameterError, match="None as a category"):
        import_model(peer.fit(X, [1, 0, 3] * 100))
    X = pd.DataFrame(
        {"o": pd.Categorical([10, 20, 30] * 100, ordered=True), "k": rng.integers(6, size=300)}
    )
    with pytest.raises(ParameterError, match="categorical"):
        import_model(lightgbm.LGBMRegressor(**LIGHT).fit(X, X["k"], categorical_feature=["k"]))


def test_names_that_a_peer_changed_can_be_given_back(rng):
    X = pd.DataFrame(rng.random((100, 2)), columns=["age in years", "pay"])
    peer = lightgbm.LGBMRegressor(n_estimators=3, verbose=-1, n_jobs=1).fit(X, X["age in years"])
    assert_allclose(import_model(peer, names=X.columns).predict(X), peer.predict(X))
    for names in ("ab", 2, ["a", "a"]):
        with pytest.raises(ParameterError, match="2 different names"):
            import_model(peer, names=names)
