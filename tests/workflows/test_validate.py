"""`validate`, against fresh rows of the same synthetic source and against plain loops."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.linear_model import LinearRegression
from sklearn.metrics import roc_auc_score

import pellucid
from pellucid import DataError, ParameterError
from pellucid.workflows.validating import refits

DEEP = pellucid.TreeClassifier(max_depth=8)


def table(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["signal", "a", "b"])
    return X, np.where(rng.logistic(size=rows) < 1.5 * X["signal"], "yes", "no")


def validated(estimator, X, y, **options):
    return pellucid.validate(estimator, X, y, **{"n_refits": 20, "n_jobs": 1} | options)


def figures(found, metric):
    return found.metrics.set_index("metric").loc[metric]


@pytest.fixture(scope="module")
def found():
    return validated(DEEP, *table(800))


def test_an_overfitted_tree_is_corrected_to_its_figure_on_fresh_rows(found):
    (X, y), auc = table(5000, 1), figures(found, "AUC")
    true = roc_auc_score(y, found.model.predict_proba(X)[:, 1])
    assert auc.lower < true < auc.upper < auc.apparent - 0.05
    X, y = table(800)
    assert_array_equal(found.model.predict_proba(X), DEEP.fit(X, y).predict_proba(X))
    assert auc.apparent == pytest.approx(roc_auc_score(y, DEEP.predict_proba(X)[:, 1]))


def test_halves_vary_as_least_squares_does_between_tables():
    X, _ = table(300)
    y = X["signal"] + np.random.default_rng(1).normal(size=300)
    found = validated(pellucid.LassoRegressor(alpha=0), X, y, n_refits=50)
    design = np.column_stack([np.ones(300), X])
    errors = np.sqrt(np.einsum("rc,cr->r", design, np.linalg.pinv(design)))
    assert_allclose(found.rows["mean_change"].mean(), errors.mean() * (2 / np.pi) ** 0.5, rtol=0.2)
    assert_allclose(
        (found.rows["upper"] - found.rows["lower"]).mean(), 3.92 * errors.mean(), rtol=0.2
    )
    line = found.terms.iloc[0]
    assert (line.term, line.chosen, line.correlation) == ("signal", 1, pytest.approx(1))
    assert line.lower < line.importance < line.upper
    assert line.importance == pytest.approx(found.model.importances(X)["importance"][0])


def test_five_centres_are_left_out_in_turn_with_their_weights():
    (X, _), rng = table(200), np.random.default_rng(1)
    centre, weight = np.arange(200) % 5, rng.uniform(0.5, 2, 200)
    y, errors = X["signal"] + centre + rng.normal(size=200), np.zeros(200)
    for held in centre == np.arange(5)[:, None]:
        peer = LinearRegression().fit(X[~held], y[~held], weight[~held])
        errors[held] = y[held] - peer.predict(X[held])
    found = validated(pellucid.LassoRegressor(alpha=0), X, y, groups=centre, sample_weight=weight)
    expected = np.average(errors**2, weights=weight) ** 0.5
    assert figures(found, "RMSE").corrected == pytest.approx(expected, rel=1e-3)


def test_copies_are_left_out_together(found):
    X, y = table(800)
    thrice = validated(DEEP, pd.concat([X] * 3), np.tile(y, 3))
    assert_frame_equal(thrice.metrics, found.metrics, atol=0.02)
    assert len(thrice.rows) == 2400


def test_rates_keep_their_rows_places_and_rare_levels():
    (X, _), rng = table(400), np.random.default_rng(1)
    X = X.assign(
        years=rng.uniform(0, 9, 400).round(),
        place=[f"p{one}" for one in rng.integers(60, size=400)],
    )
    y = rng.poisson(X["years"] * np.exp(X["signal"] / 2))
    found = validated(
        pellucid.TreeRegressor(objective="poisson", exposure="years", max_depth=3), X, y
    )
    assert_array_equal(found.rows.index, np.flatnonzero(X["years"]))
    assert_allclose(found.rows["prediction"], found.model.predict(X)[found.rows.index])
    assert figures(found, "actual / expected").corrected == pytest.approx(1, abs=0.05)
    assert "years" not in {*found.terms["term"], *found.columns["column"]}


@pytest.mark.parametrize("kind", [pellucid.OneRClassifier, pellucid.LassoClassifier])
def test_signal_is_always_chosen_among_three_classes(kind):
    X, _ = table(300)
    y = np.digitize(X["signal"] + np.random.default_rng(1).normal(size=300), [-0.5, 0.5])
    found = validated(kind(**({"alpha": 0.1} if kind is pellucid.LassoClassifier else {})), X, y)
    chosen = found.columns.set_index("column")["chosen"]
    assert chosen["signal"] == 1 and chosen[["a", "b"]].max() < 0.5
    assert_allclose(found.rows["prediction"], found.model.predict_proba(X).max(axis=1))


def test_refits_leave_out_only_what_changes_no_score(monkeypatch):
    X = table(120)[0]
    estimator, y = pellucid.EBMRegressor(interactions=0), X.pop("a") + 2 * X["signal"]
    lean = validated(estimator, X, y)
    monkeypatch.setattr(type(estimator), "_fit_for_scores", type(estimator)._fit_described)
    whole = validated(estimator, X, y)
    for name in ("metrics", "terms", "columns", "rows"):
        assert_frame_equal(getattr(lean, name), getattr(whole, name), check_exact=True)
    assert_array_equal(
        lean.model.predict_interval(X), estimator.fit(X, y).model_.predict_interval(X)
    )


def test_other_workers_give_the_same_result(found, monkeypatch):
    monkeypatch.setattr(refits, "_WORTH_PROCESSES", 0)
    with refits.joblib.parallel_config("threading"):
        other = validated(DEEP, *table(800), n_jobs=2)
    for name in ("metrics", "terms", "columns", "rows"):
        assert_frame_equal(getattr(other, name), getattr(found, name), check_exact=True)


def test_it_prints_plots_and_reports(found, tmp_path):
    assert "1 repeat of 10 folds" in str(found) and "10 refits" in str(found)
    assert "signal" in found._repr_html_()
    assert found.plot("terms").get_yticklabels()[0].get_text() == "signal"
    found.report(tmp_path / "report.html")
    assert "Stability of the predictions" in (tmp_path / "report.html").read_text()


def test_a_constant_has_no_terms(tmp_path):
    X, y = table(60)
    found = validated(pellucid.LassoClassifier(alpha=9), X, y)
    assert found.terms.empty and "AUC" in str(found)
    found.report(tmp_path / "report.html")


def test_what_cannot_be_validated_says_why(found):
    X, y = table(60)
    with pytest.raises(ParameterError, match="evaluate"):
        validated(found.model, X, y)
    with pytest.raises(ParameterError, match="n_refits"):
        validated(DEEP, X, y, n_refits=5)
    with pytest.raises(DataError, match="there are 3"):
        validated(DEEP, X, y, groups=np.arange(60) % 3)
    with pytest.raises(DataError, match="Class 'odd'"):
        validated(DEEP, X, ["odd", *y[1:]])
