"""Weights, related rows, and what a fit leaves behind."""

import pickle
import random

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from pellucid import DataError, OneRClassifier
from tests.contract.conftest import CHECKLIST


@pytest.fixture
def table(rng):
    X = pd.DataFrame({"x": rng.random(800), "level": rng.choice(list("abc"), 800)})
    return X, (rng.random(800) < 0.1 + 0.8 * X["x"]).astype(int)


def test_a_row_of_no_weight_is_absent(learner, table):
    X, y = table
    junk = pd.DataFrame({"x": [-5, np.nan, 0.5], "level": ["junk", "a", None]})
    weights = [0, 0, 0] + [1] * len(X)
    padded = learner.make().fit(pd.concat([junk, X]), [1, None, 7, *y], weights).model_
    expected = learner.fit(X, y)
    assert (str(padded), padded.schema) == (str(expected), expected.schema)
    assert_array_equal(padded.predict_score(X), expected.predict_score(X))


def test_whole_weights_are_repeats(additive, table, rng):
    X, y = table
    weight = 1 + 3 * (X["x"] > 0.7) + y
    rows = np.repeat(np.arange(len(y)), weight)
    weighted = additive.fit(X, y, weight, max_bins=8)
    repeated = additive.fit(X.iloc[rows], y[rows], groups=rows, max_bins=8)
    shapes = [model.table().query("term == 'x'") for model in (weighted, repeated)]
    for column in ("bin", "weight", "events"):
        assert shapes[0][column].tolist() == shapes[1][column].tolist()
    assert np.abs(additive.mean(weighted, X) - additive.mean(repeated, X)).mean() < 0.03


def test_a_table_of_counts_is_learned_as_its_rows_would_be(learner):
    X = pd.DataFrame({"x": ["a", "a", "b", "b"]})
    model = learner.fit(X, [0, 1, 0, 1], [900, 100, 200, 800])
    assert_allclose(learner.mean(model, X), [0.1, 0.1, 0.8, 0.8], atol=0.02)


@pytest.mark.parametrize("scale", [1e-6, 1e5])
def test_the_scale_of_survey_weights_does_not_matter(learner, table, scale):
    X, y = table
    weight = 1.5 + np.arange(len(y)) % 3
    expected = learner.mean(learner.fit(X, y, weight), X)
    assert np.abs(learner.mean(learner.fit(X, y, weight * scale), X) - expected).mean() < 0.01


def test_large_equal_weights_do_not_let_rows_validate_themselves(learner, rng):
    X = {"x": rng.random(100), "id": [f"row {row}" for row in range(100)]}
    y, types = rng.integers(2, size=100), {"id": "categorical"}
    expected = learner.fit(X, y, feature_types=types).predict_score(X)
    assert_allclose(learner.fit(X, y, [16] * 100, feature_types=types).predict_score(X), expected)


@pytest.mark.parametrize(
    "weight, message",
    [
        ([1, -1, 1, 1], "negative"),
        ([1, np.nan, 1, 1], "missing"),
        ([0] * 4, "zero"),
        ([1], "4 rows"),
        ([1e307] * 4, "limited"),
    ],
)
def test_bad_weights_are_refused(learner, weight, message):
    with pytest.raises(DataError, match=message):
        learner.fit({"x": range(4)}, [0, 1, 0, 1], weight)


@pytest.mark.parametrize("governed_by", ["groups", "eval_set"])
def test_nothing_is_learned_from_related_rows_with_random_labels(learner, rng, governed_by):
    def patients():
        patient = np.repeat(np.arange(100), 5)
        X = rng.random((100, 20))[patient] + rng.normal(0, 1e-4, (500, 20))
        return X, rng.integers(2, size=100)[patient], patient

    X, y, patient = patients()
    split = {"groups": patient} if governed_by == "groups" else {"eval_set": patients()[:2]}
    fooled, governed = learner.fit(X, y), learner.fit(X, y, **split)
    if fooled.record.validation is None:
        assert learner.mean(fooled, X).std() > (0.2 if learner.kind in CHECKLIST else 0.25)
    else:
        flattered = 1 if learner.is_straight else 0.6
        assert fooled.record.validation.loss < flattered * fooled.record.validation.constant_loss
        assert governed.record.validation.loss > 0.9 * governed.record.validation.constant_loss
    if learner.kind is OneRClassifier and governed_by == "groups":
        pytest.skip("OneR names a column whatever the evidence")
    # A rule or two can come from 100 independent rows of noise as well.
    assert learner.mean(governed, patients()[0]).std() < (0.2 if learner.learns_rules else 0.15)


def test_one_seed_gives_one_model_and_nothing_else_is_touched(learner, table):
    X, y = table
    estimator = learner.make(random_state=3, n_jobs=1)
    parameters, original = estimator.get_params(), X.copy()
    expected = clone(estimator).fit(X, y).model_.predict_score(X)
    np.random.seed(99)  # noqa: NPY002
    states = pickle.dumps((np.random.get_state(), random.getstate()))  # noqa: NPY002
    estimator.fit(X.head(50)[["x"]], y.head(50)).fit(X, y)
    assert_array_equal(estimator.model_.predict_score(X), expected)
    assert estimator.get_params() == parameters
    assert pickle.dumps((np.random.get_state(), random.getstate())) == states  # noqa: NPY002
    pd.testing.assert_frame_equal(X, original)
    assert_array_equal(learner.fit(X, y, random_state=3, n_jobs=2).predict_score(X), expected)


def test_a_generator_given_as_the_seed_is_not_advanced(learner, table):
    X, y = table
    estimator = learner.make(random_state=np.random.RandomState(0))
    first = estimator.fit(X, y).model_.predict_score(X)
    assert_array_equal(estimator.fit(X, y).model_.predict_score(X), first)
