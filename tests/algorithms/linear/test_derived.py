"""The transformers: each column is what its name says."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from pellucid import DataError, InteractionFeatures, PellucidWarning, RuleFeatures, RuleFitRegressor
from tests.contract.exemptions import EXEMPT


def evaluated(name, X):
    """A name, read as a pandas expression."""
    name = re.sub(r"(?<= )=(?= )", "==", name).replace("{", "[").replace("}", "]")
    return X.eval(name, engine="python").astype(float)


def test_products_are_what_their_names_say(table):
    X = table[0].assign(owner=np.where(table[0]["noise"] > 0, "yes", "no"))
    fitted = InteractionFeatures().set_output(transform="pandas").fit(X)
    found = fitted.transform(X)
    assert found.shape[1] == 6 + 4 * (3 + 1) + 3
    assert re.fullmatch(r'\(age - \d+\) \* \(plan = "\w+"\)', found.columns[1])
    for name in found:
        assert_allclose(found[name], evaluated(name, X).fillna(0), atol=1e-9)


def test_the_strongest_pair_needs_a_target_and_is_found(rng):
    X = pd.DataFrame(rng.normal(size=(500, 6)), columns=list("abcdef"))
    y = 5 * X["a"] + X["c"] * X["e"]
    [name] = InteractionFeatures(interactions=1).fit(X, y).get_feature_names_out()
    assert re.findall("[a-f]", name) == ["c", "e"]
    with pytest.raises(DataError, match="requires y"):
        InteractionFeatures(interactions=1).fit(X)


def test_only_the_commonest_levels_are_multiplied(rng):
    X = pd.DataFrame({"g": np.repeat(np.arange(20), 5 + np.arange(20)).astype(str)})
    fitted = InteractionFeatures(feature_types={"g": "categorical"})
    names = fitted.fit(X.assign(x=rng.random(len(X)))).get_feature_names_out()
    assert sorted(int(re.search(r'"(\d+)"', name)[1]) for name in names) == list(range(4, 20))


@pytest.mark.parametrize("max_rules", [7, None])
def test_rules_are_what_their_names_say(table, max_rules):
    X, y = table[0].drop(columns="debt"), table[1]
    fitted = RuleFeatures(max_rules=max_rules, n_estimators=15).fit(X, y)
    found, names = fitted.transform(X), fitted.get_feature_names_out()
    assert len(names) == max_rules if max_rules else len(names) > 30
    assert np.unique(found ^ found[0], axis=1).shape == found.shape
    for name, column in zip(names, found.T, strict=True):
        assert_array_equal(column, evaluated(name, X))


def test_the_rules_are_rulefits_and_serve_another_learner(table):
    X, y = table
    pipeline = make_pipeline(RuleFeatures(), LinearRegression()).fit(X, y)
    model = RuleFitRegressor(linear_terms=False).fit(X, y).model_
    assert set(pipeline[0].get_feature_names_out()) == set(model.importances()["term"])
    assert pipeline.score(X, y) > 0.85


def test_a_random_target_still_gives_a_pipeline_columns():
    rng = np.random.default_rng(1)
    X, y = rng.random((300, 4)), rng.normal(size=300)
    with pytest.warns(PellucidWarning, match="No rule did better"):
        pipeline = make_pipeline(RuleFeatures(), LinearRegression()).fit(X, y)
    path = RuleFitRegressor(linear_terms=False).fit(X, y).path_["nonzero"]
    assert pipeline[1].n_features_in_ == path[path > 0].iloc[0]


@pytest.mark.filterwarnings("ignore:No rule did better")
@pytest.mark.parametrize("transformer", [InteractionFeatures(), RuleFeatures(n_estimators=5)])
def test_estimator_checks_pass(transformer):
    reason = "Origins and samples of rows agree with those of repeated rows only roughly."
    expected = EXEMPT | {"check_sample_weight_equivalence_on_dense_data": reason}
    results = check_estimator(
        transformer, expected_failed_checks=expected, on_fail=None, on_skip=None
    )
    assert not {one["check_name"]: one["exception"] for one in results if one["status"] == "failed"}
    assert sum(one["status"] == "passed" for one in results) > 40
