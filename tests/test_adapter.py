"""A model goes back into scikit-learn, and estimators tell it their importances."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.inspection import permutation_importance
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import pellucid


@pytest.fixture(scope="module")
def card(fitted):
    model, X, y = fitted["logit"]
    return model.edit(pellucid.DropTerm("income")).scorecard(), X[:400], y[:400]


def test_edits_outlast_clone_pickle_and_fit(card):
    model, X, y = card
    estimator = pickle.loads(pickle.dumps(clone(model.as_estimator())))
    pipeline = clone(make_pipeline(FunctionTransformer(), estimator)).fit(X, y[::-1])
    assert is_classifier(pipeline) and pipeline.classes_.tolist() == ["no", "yes"]
    assert_array_equal(pipeline.predict_proba(X), model.predict_proba(X))
    assert_allclose(expit(pipeline.decision_function(X)), model.predict_proba(X)[:, 1])
    assert estimator.feature_names_in_.tolist() == list(X) and "EBMClassifier" in repr(pipeline)
    assert estimator.model_.record.edits == model.record.edits
    with pytest.raises(pellucid.ParameterError, match="already fitted"):
        estimator.estimator.fit(X, y)


def test_scorers_importances_and_calibration_take_it(card):
    model, X, y = card
    estimator, halves = model.as_estimator(), np.split(np.arange(len(X)), 2)
    found = cross_val_score(estimator, X, y, scoring="roc_auc", cv=[halves, halves[::-1]])
    risk = model.predict_proba(X)[:, 1]
    assert_allclose(found, [roc_auc_score(y[own], risk[own]) for own in halves[::-1]])
    lost = permutation_importance(estimator, X, y, scoring="roc_auc", n_repeats=1, random_state=0)
    by_name = dict(zip(X, lost.importances_mean, strict=True))
    assert by_name["income"] == 0 < by_name["utilisation"]
    calibrated = CalibratedClassifierCV(estimator).fit(X, y).predict_proba(X)[:, 1]
    assert roc_auc_score(y, calibrated) == pytest.approx(roc_auc_score(y, risk))


def test_a_regression_scores_and_its_exposure_has_no_importance(fitted):
    model, X, y = fitted["log"]
    estimator = model.as_estimator()
    assert is_regressor(estimator) and not hasattr(estimator, "predict_proba")
    assert estimator.score(X, y) == r2_score(y, model.predict(X))
    wanted = dict(model.importances(by="feature").to_numpy()) | {"years": 0}
    assert dict(zip(X, estimator.feature_importances_, strict=True)) == wanted


def test_selectors_find_the_columns_that_matter(rng):
    X = rng.normal(size=(300, 4))
    y, tree = X[:, 1] + X[:, 3] > 0, pellucid.TreeClassifier(max_depth=3)
    with pytest.raises(NotFittedError):
        _ = tree.feature_importances_
    for selector in SelectFromModel(tree), RFE(tree, n_features_to_select=2):
        assert selector.fit(X, y).get_support(indices=True).tolist() == [1, 3]
    assert not hasattr(tree.fit(X, y).model_.as_estimator(), "decision_function")
