"""Curves, cut-offs and decisions by group, against scikit-learn and against the model's labels."""

import itertools
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats.contingency import relative_risk
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import pellucid
from pellucid import ParameterError, SetThreshold
from pellucid.evaluation.evaluate import Request, encoded, evaluate


@pytest.fixture
def scored(fitted):
    model, X, y = fitted["logit"]
    return model, X[:600], y[:600], model.predict_proba(X[:600])[:, 1]


def test_curves_are_scikit_learns(scored, rng):
    (model, X, y, chance), weight = scored, rng.random(600)
    found, options = model.evaluate(X, y, sample_weight=weight), {"sample_weight": weight}
    false, true, _ = metrics.roc_curve(y == "yes", chance, drop_intermediate=False, **options)
    assert_allclose(found.roc.iloc[::-1, 1:].T, [false, true])
    precision, recall, _ = metrics.precision_recall_curve(y == "yes", chance, **options)
    assert_allclose(found.precision_recall.iloc[:, 1:].T, [recall[:-1], precision[:-1]])
    average = metrics.average_precision_score(y == "yes", chance, **options)
    assert found.metrics.set_index("metric")["value"]["average precision"] == pytest.approx(average)


def test_net_benefit_by_its_definition(scored):
    model, X, y, chance = scored
    for threshold, benefit, of_all in model.evaluate(X, y).decision_curve.to_numpy():
        gain = np.where(y == "yes", 1, -threshold / (1 - threshold))
        assert_allclose(
            [benefit, of_all], [np.mean(gain * (chance > threshold)), gain.mean()], atol=1e-12
        )


@pytest.mark.parametrize("good", [None, "no", "yes"])
def test_a_cut_off_that_is_set_gives_its_lines_figures(scored, good):
    model, X, y, _ = scored
    model, is_event = model.scorecard(good=good) if good else model, y == "yes"
    cutoffs = model.evaluate(X, y).cutoffs
    if good:
        assert set(cutoffs["points"]) > set(model.predict_score(X)[:, 0])
    for line in cutoffs[1:-1:25].itertuples():
        edits = [SetThreshold(probability=line.threshold)]
        for edit in [*edits, SetThreshold(points=line.points)] if good else edits:
            labels = model.edit(edit).predict(X)
            flagged, approved = labels == "yes", labels == (good or "no")
            wanted = [
                approved,
                y[approved] != (good or "no"),
                flagged[is_event],
                ~flagged[~is_event],
            ]
            wanted += [is_event[flagged], ~is_event[~flagged]]
            assert_allclose(line[-6:], [one.mean() for one in wanted])


def test_the_best_threshold_has_the_least_cost_of_all(scored):
    model, X, y, chance = scored
    found = model.evaluate(X, y, costs={"yes": 7, "no": 2})

    def cost(threshold):
        return np.where(y == "yes", 7 * (chance <= threshold), 2 * (chance > threshold)).mean()

    assert cost(found.best_threshold) == pytest.approx(min(map(cost, [0, *chance])))
    assert_allclose(found.cutoffs["cost"], list(map(cost, found.cutoffs["threshold"])))
    assert str(found.best_threshold) in str(found)


def test_decisions_by_group(scored):
    model, X, y, chance = scored
    lines = model.edit(SetThreshold(probability=0.2)).evaluate(X, y, "home_owner").fairness
    lines, approved = lines.set_index("group"), pd.Series(chance <= 0.2)
    counts = approved.groupby(X["home_owner"].astype(str)).agg(["sum", "size", "mean"])
    low, high = counts.sort_values("mean").index
    ratio = relative_risk(*counts.loc[[low, high], ["sum", "size"]].to_numpy().ravel())
    assert_allclose(lines["approval_ratio"][[low, high]], [ratio.relative_risk, 1])
    ends = lines.loc[low, ["lower", "upper"]].astype(float)
    assert_allclose(ends, ratio.confidence_interval(), atol=0.01)
    own = X["home_owner"].astype(str) == low
    errors = [
        y[own & approved] == "yes",
        ~approved[own & (y == "no")],
        approved[own & (y == "yes")],
    ]
    found = lines.loc[low, ["bad_rate", "false_positive_rate", "false_negative_rate"]]
    assert_allclose(found.astype(float), [one.mean() for one in errors])


def test_the_smooth_curve_finds_a_bend_and_its_band_is_as_wide_as_its_error(rng):
    def truth(score):
        return expit(score + 0.5 * np.tanh(score) ** 2)

    peer = LogisticRegression().fit([[-1.0], [1.0]], [0, 1])
    peer.coef_[:], peer.intercept_[:] = 1, 0
    x, model = rng.normal(size=(3000, 1)), pellucid.import_model(peer)
    targets = (rng.random(3000) < truth(x[:, 0]) for _ in range(12))
    curves = np.array([model.evaluate(x, y * 1).calibration_curve for y in targets])
    expected, actual, lower, upper = curves.transpose(2, 0, 1)
    assert_allclose(actual.mean(axis=0), truth(np.log(expected / (1 - expected)))[0], atol=0.025)
    assert np.abs(actual - expected).mean(axis=0).max() > 0.05
    assert (upper - lower).mean() / 3.92 == pytest.approx(
        actual.std(axis=0, ddof=1).mean(), rel=0.25
    )


def test_a_reports_cuts_are_five_rows_apart_across_all_frames(scored):
    model, X, y, chance = scored
    request = Request(encoded(model._fitted, X[:203]), y[:203], costs={"yes": 4})
    found = evaluate(model._fitted, request)
    cuts = pd.concat([found.roc, found.precision_recall, found.cutoffs])["threshold"]
    below = {int((chance[:203] <= cut).sum()) for cut in cuts} | {
        *found.calibration["rows"].cumsum()
    }
    assert len(below) > 20 and np.diff(sorted(below)).min() >= 5
    assert_allclose(
        found.cutoffs["approved"],
        [(chance[:203] <= cut).mean() for cut in found.cutoffs["threshold"]],
    )


def test_every_curve_is_drawn_even_of_few_rows_of_one_class_and_of_pure_leaves(scored, tmp_path):
    model, X, y, _ = scored
    pure = pellucid.TreeClassifier().fit(X[["age"]], X["age"] > 40).model_
    cases = [(model, X[:1], y[:1]), (model, X[y == "no"], y[y == "no"]), (pure, X, X["age"] > 41)]
    kinds = [
        "calibration_curve",
        "roc",
        "precision_recall",
        "decision_curve",
        "cutoffs",
        "fairness",
    ]
    ax = plt.subplots()[1]
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        found = [one.evaluate(X, y, "purpose") for one, X, y in cases]
        for one, kind in itertools.product(found, kinds):
            assert one.plot(kind, ax=ax) is ax
        for one, X, y in cases[1:]:
            one.report(tmp_path / "report.html", X, y, by="purpose")
            assert "Decisions by purpose" in (tmp_path / "report.html").read_text("utf-8")
    plt.close("all")
    assert found[0].metrics["lower"].isna().all()
    assert found[2].cutoffs["threshold"].between(0, 1).all()


def test_mistakes_are_named(fitted):
    (model, X, y), (counts, rows, claims) = fitted["logit"], fitted["log"]
    for call, message in [
        (lambda: model.evaluate(X, y, costs=5), "such as {'yes': 5}"),
        (lambda: model.evaluate(X, y, costs={"yes": -1}), "above zero"),
        (lambda: model.evaluate(X, y, costs={"bad": 2}), "no class 'bad'"),
        (lambda: counts.evaluate(rows, claims, costs={1: 2}), "two classes"),
        (lambda: counts.evaluate(rows, claims).plot("roc"), "see 'lift'"),
    ]:
        with pytest.raises(ParameterError, match=message):
            call()


@pytest.mark.parametrize("labels", [("good", "bad"), ("no", "yes")])
def test_the_good_rows_are_approved_whichever_label_sorts_last(loans, labels):
    (X, y), (good, bad) = loans, labels
    y = y.map({"no": good, "yes": bad})
    model = pellucid.TreeClassifier(max_depth=3).fit(X, y).model_
    found, is_approved = model.evaluate(X, y, by="home_owner"), model.predict(X) == good
    wanted = pd.Series(is_approved).groupby(X["home_owner"]).mean()
    assert_allclose(sorted(found.fairness["approved"]), sorted(wanted))
    wanted = (y == bad)[is_approved].groupby(X["home_owner"]).mean()
    assert_allclose(sorted(found.fairness["bad_rate"]), sorted(wanted))
    assert f'approved if "{good}" is predicted' in str(found)
