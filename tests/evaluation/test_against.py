"""Old against new: against pROC, the jackknife, and sums by hand."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import mean_poisson_deviance, roc_auc_score

import pellucid
from pellucid.evaluation.current import read_current
from pellucid.evaluation.evaluate import Request, encoded, evaluate
from pellucid.render.charts.evaluation import evaluation_chart

KINDS = ("differences", "double_lift", "changes", "impact", "swaps")


def gaps(found):
    return found.differences.set_index("metric")


@pytest.fixture(scope="module")
def peer(loans):
    X, y = loans
    return LogisticRegression().fit(X[["age", "utilisation"]], y)


@pytest.fixture(scope="module")
def tariff(fitted):
    """A model of counts, and a live premium that has a loading and is a step in the age."""
    model, X, y = fitted["log"]
    return model, X.assign(live=model.predict(X) * np.where(X["age"] < 40, 1.25, 0.8)), y


def test_the_auc_difference_is_delongs():
    rows = pd.read_csv(Path(__file__).parent / "r" / "synthetic_rows.csv")
    model = pellucid.import_model(LogisticRegression().fit(rows[["x"]], rows["event"]))
    old = (rows["x"] + rows["site"] % 5 / 2).round()
    for scores in (old, 600 - 20 * old):  # on any scale, either way round
        line = gaps(model.evaluate(rows, rows["event"], against=scores)).loc["AUC"]
        assert_allclose(line[["new", "old"]], [0.73566742944, 0.67902364607])
        assert_allclose(line["difference"] / line["standard_error"], 3.49266587818)
        assert_allclose(line[["lower", "upper"]], [0.02485724, 0.08843033], atol=0.001)


def test_errors_by_group_are_near_the_jackknifes(tariff):
    model, X, y = tariff
    groups, new = X["age"].rank(method="first") // 51, model.predict(X)
    without = [
        mean_poisson_deviance(y[own], new[own]) - mean_poisson_deviance(y[own], X["live"][own])
        for own in (groups != one for one in range(40))
    ]
    found = gaps(model.evaluate(X, y, groups=groups, against="live"))
    assert_allclose(found["standard_error"].iloc[0], np.std(without) * 39**0.5, rtol=0.03)


def test_a_model_does_not_differ_from_itself(each_link):
    model, X, y = each_link
    own = model.predict(X) if model.classes is None else model.predict_proba(X)
    for against in (model, own):
        found = model.evaluate(X, y, against=against)
        assert_allclose(gaps(found)[["difference", "lower", "upper"]], 0, atol=1e-9)
    assert found.double_lift is None or len(found.double_lift) == 1
    for kind in KINDS:
        assert getattr(found, kind) is None or evaluation_chart(found, kind, None, None).title


def test_changes_are_those_made_by_hand(tariff):
    model, X, _ = tariff
    young, new = X["age"] < 40, model.predict(X)
    found = model.evaluate(X, by=young, against="live")  # which needs no target
    level = new.sum() / X["live"].sum()
    assert_allclose(found.impact["change"], [level - 1, 0.25, -0.2])
    assert_allclose(found.impact["rebased_change"], [0, 1.25 / level - 1, 0.8 / level - 1])
    spread = found.changes.query("by == '(all)' and share > 0").set_index("change")
    assert list(spread.index) == ["down 10% to 20%", "up 20% to 50%"]
    assert_allclose(spread["share"].iloc[0], young.mean())
    assert_allclose(spread["weight_share"].iloc[0], X["years"][young].sum() / X["years"].sum())
    assert "up 20% to 50%" in str(found)


def test_a_loading_and_a_yearly_premium_change_no_rebased_figure(tariff):
    model, X, y = tariff
    plain = model.evaluate(X, y, against="live")
    yearly = model.evaluate(X, y, against=300 * X["live"] / X["years"])
    assert "including the exposure" in plain.against and "per unit" in yearly.against
    pd.testing.assert_frame_equal(plain.double_lift, yearly.double_lift)
    assert_allclose(gaps(plain).iloc[-1], gaps(yearly).iloc[-1])
    young = X[X["age"] < 40]
    old = young["live"].sum() * y.sum() / X["live"].sum()
    wanted = np.array([y[young.index].sum(), old]) / young["years"].sum()
    assert_allclose(plain.double_lift.loc[0, ["actual", "old"]].astype(float), wanted)


def test_swap_sets_are_those_made_by_hand(fitted, peer):
    model, X, y = fitted["logit"]
    card = model.edit(pellucid.SetThreshold(probability=0.2)).scorecard()
    old = peer.predict_proba(X[["age", "utilisation"]])[:, 1]
    found, is_bad = card.evaluate(X, y, against=peer), y == "yes"
    assert_allclose(gaps(found).loc["AUC", "old"], roc_auc_score(y, old))
    for line in found.swaps.itertuples():
        now = card.edit(pellucid.SetThreshold(points=line.points)).predict(X) == "no"
        was = old <= line.old_cutoff
        sets = now & ~was, was & ~now
        assert_allclose([line.swapped_in, line.swapped_out], [one.mean() for one in sets])
        assert_allclose([line.bad_rate_in, line.bad_rate_out], [is_bad[one].mean() for one in sets])
    same = found.swaps.query("cutoff != 'each its own'")
    assert_allclose(same["approved_old"], same["approved_new"], atol=0.01)


def test_a_model_of_the_other_positive_class_is_turned_round(fitted):
    model, X, y = fitted["logit"]
    old = pellucid.TreeClassifier(positive_class="no", max_depth=3).fit(X, y)
    found = model.evaluate(X, y, against=old)
    assert_allclose(gaps(found).loc["AUC", "old"], roc_auc_score(y, old.predict_proba(X)[:, 1]))
    assert_allclose(found.swaps["approved_old"][0], np.mean(old.predict(X) == "no"))


def test_a_report_swaps_no_few_rows(fitted, peer, tmp_path):
    model, X, y = fitted["logit"]
    X, y = X[:200], y[:200]
    current = read_current(model._fitted, peer, X)
    shown = evaluate(model._fitted, Request(encoded(model._fitted, X), y, against=current))
    for found, has_few in ((shown, False), (model.evaluate(X, y, against=peer), True)):
        rows = (found.swaps[["swapped_in", "swapped_out"]].stack() * 200).round()
        assert len(rows) and rows.between(1, 4).any() == has_few
    model.report(tmp_path / "page.html", X, y, against=peer)
    assert "Swap table" in (tmp_path / "page.html").read_text()


def test_what_cannot_be_compared_is_refused(fitted):
    model, X, y = fitted["logit"]
    chances = model.predict_proba(X)
    for against, words in [
        (fitted["identity"][0], "a quantity"),
        (fitted["softmax"][0], "has the classes"),
        (chances[:, 0], "one minus them"),
        (np.append(chances[1:, 1], np.nan), "data row 2,000"),
        (chances[1:, 1], "1,999 values"),
        ("purpose", "should hold numbers"),
        ("lost", "not a column"),
        (0.5, "not a float"),
    ]:
        with pytest.raises(pellucid.PellucidError, match=words):
            model.evaluate(X, y, against=against)
