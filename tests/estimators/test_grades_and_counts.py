"""Ordered grades and overdispersed counts. R's answers come from benchmarks/mass.R."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from scipy.stats import nbinom

import pellucid
from examples.make_grades import GRADES, patients
from pellucid import (
    DataError,
    EBMClassifier,
    EBMRegressor,
    GAMClassifier,
    GAMRegressor,
    ParameterError,
)
from tests.cli.conftest import run  # noqa: F401
from tests.export import engines

ROWS = patients()
X, PAIN = ROWS[["age", "dose"]], ROWS["pain"]
EXPOSED, VISITS = ROWS[["age", "dose", "years"]], ROWS["visits"]
ORDINAL = {"objective": "ordinal", "grades": GRADES}
COUNTS = {"objective": "negative_binomial", "exposure": "years"}
ONE_UNIT = {"age": (50, 51), "dose": (1, 2)}

R_POLR = [0.06268246146, -0.7040674735, -1.468572217, -0.02125229843, 1.955028388]
R_POLR_ERRORS = [0.005728767299, 0.0710210441, 0.1094157906, 0.09105434684, 0.123760413]
R_NB = [0.02657377287, -0.354326844, 2.303833378]
R_NB_ERRORS = [0.002495644999, 0.03159923406, 0.2445683265]


@pytest.fixture(scope="module")
def graded():
    rising = {"age": 1, "dose": -1}
    return EBMClassifier(**ORDINAL, monotone_constraints=rising, max_bins=6).fit(X, PAIN)


@pytest.fixture(scope="module")
def counted():
    return GAMRegressor(**COUNTS, linear=list(X)).fit(EXPOSED, VISITS).model_


def metric(model, X, y, name):
    return model.evaluate(X, y).metrics.set_index("metric")["value"][name]


def slopes_and_errors(model):
    found = np.log(
        model.ratios(between=ONE_UNIT).set_index("term").loc[list(X), ["ratio", "upper"]]
    )
    return found["ratio"], (found["upper"] - found["ratio"]) / 1.959963984540054


def test_a_plain_ordinal_refit_is_polr():
    model = GAMClassifier(**ORDINAL, linear=list(X)).fit(X, PAIN).model_
    model = model.refit(X, PAIN, shrink=False)
    (slopes, errors), cuts = slopes_and_errors(model), model.loss_parameters()
    from_average = cuts["value"] - model.predict_score(X).mean()
    assert_allclose([*slopes, *from_average], R_POLR, atol=1e-6)
    assert_allclose([*errors, *cuts["spread"]], R_POLR_ERRORS, atol=1e-6)


def test_a_plain_refit_of_counts_is_glm_nb(counted):
    model = counted.refit(EXPOSED, VISITS, shrink=False)
    (slopes, errors), theta = slopes_and_errors(model), model.loss_parameters().iloc[1]
    assert_allclose([*slopes, theta["value"]], R_NB, atol=1e-6)
    assert_allclose([*errors, theta["spread"]], R_NB_ERRORS, atol=1e-6)
    assert "Standard errors: 0.04608, 0.2446" in str(model)


@pytest.mark.parametrize("family", ["EBM", "GAM", "Lasso", "RuleFit", "Compact"])
def test_each_learner_finds_the_cuts(family):
    model = getattr(pellucid, f"{family}Classifier")(**ORDINAL).fit(X, PAIN).model_
    assert_allclose(np.diff(model.loss_parameters()["value"]), np.diff(R_POLR[2:]), rtol=0.1)
    shares = PAIN.value_counts(normalize=True)[model.classes]
    assert_allclose(model.predict_proba(X).mean(axis=0), shares, atol=0.02)


@pytest.mark.parametrize("family", ["EBM", "GAM", "Lasso", "RuleFit", "Compact", "Tree"])
def test_each_learner_finds_the_dispersion(family):
    model = getattr(pellucid, f"{family}Regressor")(**COUNTS).fit(EXPOSED, VISITS).model_
    assert 0.4 < model.loss_parameters()["value"][0] < 0.6


def test_counts_that_are_not_overdispersed_get_poissons_model(rng):
    y = rng.poisson(np.exp(1 - 0.3 * X["dose"]))
    found, plain = (
        EBMRegressor(objective=one).fit(X, y) for one in (COUNTS["objective"], "poisson")
    )
    assert_array_equal(found.predict(X), plain.predict(X))
    assert "Dispersion 0:" in str(found.model_)


def test_the_deviance_and_intervals_use_the_dispersion(counted, reloaded):
    theta, mean = counted.loss_parameters()["value"][1], counted.predict(EXPOSED)
    best, own = (nbinom.logpmf(VISITS, theta, theta / (theta + one)) for one in (VISITS, mean))
    found = metric(reloaded(counted), EXPOSED, VISITS, "negative binomial deviance")
    assert found == pytest.approx(2 * np.mean(best - own))
    expected = nbinom.ppf(0.95, theta, theta / (theta + mean))
    assert np.asarray(counted.predict_interval(EXPOSED, 0.9))[:, 1].mean() == pytest.approx(
        expected.mean(), rel=0.1
    )


def test_probabilities_follow_the_cuts_in_scikit_learns_order(graded, reloaded):
    model, chances = graded.model_, graded.predict_proba(X)
    assert graded.classes_.tolist() == sorted(GRADES)
    above = expit(model.predict_score(X).reshape(-1, 1) - model.loss_parameters()["value"].values)
    in_order = pd.DataFrame(chances, columns=graded.classes_)[GRADES].to_numpy()
    assert_allclose(in_order, -np.diff(above, prepend=1, append=0), atol=1e-12)
    assert_array_equal(
        graded.classes_[graded.decision_function(X).argmax(axis=1)], graded.predict(X)
    )
    for copy in reloaded(model), pickle.loads(pickle.dumps(model)):
        assert_array_equal(copy.predict_proba(X), chances)
    is_above = PAIN.map(GRADES.index).to_numpy()[:, None] > np.arange(3)
    found = metric(model, X, PAIN, "ranked probability score")
    assert found == pytest.approx(np.mean((above - is_above) ** 2))


def test_the_order_comes_from_a_category_or_numbers_and_never_from_text():
    def cuts(y, **options):
        model = GAMClassifier(objective="ordinal", linear=list(X), **options).fit(X, y).model_
        return model.loss_parameters()["value"]

    expected = cuts(PAIN, grades=GRADES)
    with_absent = pd.CategoricalDtype([*GRADES[:2], "absent", *GRADES[2:]], ordered=True)
    for y in PAIN.astype(with_absent), PAIN.map(GRADES.index) * 5:
        assert_allclose(cuts(y), expected)
    with pytest.raises(DataError, match="--set grades="):
        cuts(PAIN)
    with pytest.raises(DataError, match="severe"):
        cuts(PAIN, grades=GRADES[:3])


def test_two_grades_are_two_classes():
    y = np.where(PAIN == "none", "none", "any")
    found = GAMClassifier(objective="ordinal", grades=["none", "any"]).fit(X, y)
    plain = GAMClassifier(positive_class="any").fit(X, y)
    assert_array_equal(found.predict_proba(X), plain.predict_proba(X))


def test_a_rare_grade_with_class_weights_and_an_eval_set():
    y = PAIN.map(GRADES.index).where(ROWS.index > 0, 9)
    estimator = EBMClassifier(objective="ordinal", class_weight={0: 3})
    chances = estimator.fit(X[:400], y[:400], eval_set=(X[400:], y[400:])).predict_proba(X)
    assert 0 < chances[:, -1].mean() < 0.01
    assert chances[:, 0].mean() > 1.4 * (y == 0).mean()


@pytest.mark.parametrize("good", [None, "none"])
def test_a_scorecard_gives_each_grades_chance_everywhere(graded, good, tmp_path):
    card = graded.model_.scorecard(odds=1, good=good)
    chances, names = card.predict_proba(X), [f"probability_{one}" for one in card.classes]
    assert_allclose(chances, graded.predict_proba(X), atol=0.02)
    table = card.risk_table(X, PAIN).set_index("total")
    assert_allclose(table.loc[card.predict_score(X).ravel(), names], chances)
    assert table["events"].sum() == PAIN.isin(GRADES[2:]).sum()
    assert table["probability_severe"].is_monotonic_increasing == (good is None)
    for engine in engines.SQLite(), engines.Python(tmp_path), engines.Onnx():
        found = engine.run(card, X[:50])
        assert_allclose(found[names], chances[:50], atol=1e-12)
        assert_array_equal(found["prediction"], card.predict(X[:50]))


def test_recalibration_moves_the_cuts(graded):
    y = PAIN.where((PAIN != "mild") | (ROWS.index % 2 == 0), "none")
    found = graded.model_.recalibrate(X, y, slope=True).predict_proba(X).mean(axis=0)
    assert_allclose(found, y.value_counts(normalize=True).sort_index(), atol=0.01)


def test_a_file_whose_cuts_do_not_suit_its_grades_is_refused(graded, tmp_path):
    graded.model_.save(path := tmp_path / "model.json")
    file = json.loads(path.read_text())
    file["output"]["loss"]["parameters"]["cuts"].pop()
    path.write_text(json.dumps(file))
    with pytest.raises(pellucid.PellucidError, match="cuts do not suit"):
        pellucid.load(path)


def test_training_rows_do_not_lower_the_dispersion_but_new_rows_renew_it(counted):
    def dispersion(model):
        return model.loss_parameters()["value"][0]

    for renewed in counted.recalibrate, counted.refit:
        assert dispersion(renewed(EXPOSED, VISITS)) == dispersion(counted)
        assert dispersion(renewed(EXPOSED, VISITS * (ROWS.index % 2))) > 2 * dispersion(counted)


def test_the_command_line_takes_the_order(run, tmp_path):  # noqa: F811
    ROWS[[*X, "pain"]].to_csv(data := tmp_path / "pain.csv", index=False)
    settings = "--set", "objective=ordinal", "--set", f"grades={','.join(GRADES)}"
    run("fit", data, "--target", "pain", "--model", "gam", *settings, "--out", tmp_path / "m.json")
    assert pellucid.load(tmp_path / "m.json").loss_parameters()["parameter"][0] == "none | mild"


def test_what_is_not_offered_is_refused():
    with pytest.raises(ParameterError, match="does not offer"):
        pellucid.BoostingClassifier(objective="ordinal").fit(X, PAIN)
    with pytest.raises(ParameterError, match="grades needs"):
        EBMClassifier(grades=GRADES).fit(X, PAIN)
    with pytest.raises(DataError, match="whole counts"):
        EBMRegressor(objective="negative_binomial").fit(X, VISITS / ROWS["years"])


def test_a_counterfactual_reaches_at_most_a_grade(graded, run, tmp_path):  # noqa: F811
    rows, model = X[:12], graded.model_
    found = model.counterfactuals(rows, at_most="mild").groupby("row").first()
    assert found["prediction"].isin(GRADES[:2]).all()
    assert_array_equal(found["status"] == "already", np.isin(model.predict(rows), GRADES[:2]))
    model.save(path := tmp_path / "m.json")
    rows.to_csv(data := tmp_path / "rows.csv", index=False)
    run("counterfactuals", path, data, "--at-least", "moderate", "--out", tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")["prediction"].isin(GRADES[2:]).all()


def compared(X, y, model, **options):
    return pellucid.compare(X, y, models=[model], n_folds=2, verbose=False, **options)


def test_a_comparison_of_two_grades_constrains_every_family_toward_the_higher():
    y = np.where(PAIN == "none", "none", "any")
    options = {"grades": ["none", "any"], "monotone_constraints": {"age": 1, "dose": -1}}
    tree = compared(X, y, "tree", objective="ordinal", **options).refit("tree")
    assert tree.positive_class == "any"
    assert metric(tree, X, y, "AUC") > 0.7


def test_a_comparison_of_grades_takes_an_offset():
    known = X.assign(known=R_POLR[0] * X["age"] + R_POLR[1] * X["dose"])
    losses = compared(known, PAIN, "gam", **ORDINAL, offset="known").results["loss"]
    assert losses[0] == pytest.approx(losses[1], rel=0.02)  # as the offset leaves nothing to learn
    assert losses[1] < 0.67


def test_a_comparison_of_counts_is_under_one_dispersion():
    found = compared(EXPOSED, VISITS, "gam", **COUNTS)
    assert found.loss == "negative binomial deviance"
    own = metric(found.refit(), EXPOSED, VISITS, found.loss)
    assert found.results["loss"][0] == pytest.approx(own, rel=0.05)


def test_numbers_in_another_order_are_listed_and_not_compared():
    y = (4 - PAIN.map(GRADES.index)).rename("rating")
    model = GAMClassifier(objective="ordinal", grades=[4, 3, 2, 1], linear=list(X)).fit(X, y).model_
    assert "log-odds of rating in {2, 1} " in str(model)
