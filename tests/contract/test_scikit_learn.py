import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

from tests.contract.exemptions import EXEMPT

EXPECTED_FAILURES = EXEMPT | {
    "check_sample_weight_equivalence_on_dense_data": (
        "Copies of a row can fall in different folds, and one weighted row cannot, so the two "
        "models agree only in expectation."
    ),
}


def test_estimator_checks_pass(learner):
    fewer = {"n_estimators": 5} if learner.kind.__name__.startswith("Boosting") else {}
    fewer |= learner.takes(alpha=0.01)  # a search for it, in each of 150 fits, tests nothing more
    results = check_estimator(
        learner.make(**fewer), expected_failed_checks=EXPECTED_FAILURES, on_fail=None, on_skip=None
    )
    failed = {one["check_name"]: one["exception"] for one in results if one["status"] == "failed"}
    assert not failed
    assert sum(one["status"] == "passed" for one in results) > 45


def test_a_models_method_is_pointed_to(learner):
    with pytest.raises(AttributeError, match="use .model_.save"):
        learner.make().save("model.json")


def test_pipelines_searches_and_pickles_work_on_raw_frames(each_family, loans):
    learner = each_family
    X, y = loans[0].head(600), (loans[1].head(600) == "yes").astype(int)
    pipeline = make_pipeline(FunctionTransformer(lambda X: X.drop(columns="age")), learner.make())
    grid = {f"{pipeline.steps[-1][0]}__random_state": [0, 1]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(X, y)
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()
    best = search.best_estimator_[-1]
    assert best.feature_names_in_.tolist() == X.columns.drop("age").tolist()
    assert_array_equal(pickle.loads(pickle.dumps(best)).predict(X), search.predict(X))
