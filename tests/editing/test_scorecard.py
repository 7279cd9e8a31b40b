"""Points are what scores: everything else must follow from them."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss

import pellucid
from pellucid import (
    AddRule,
    DropTerm,
    MakeMonotone,
    MergeBins,
    ParameterError,
    PurifyPairs,
    Rule,
    ScaleEffect,
    SetEffect,
    SetThreshold,
    ShiftEffect,
    Where,
)
from tests.by_hand import scores_by_hand


@pytest.fixture(scope="module")
def card(additive):
    return additive["ebm"].scorecard()


@given(
    st.sampled_from([600, 0, -35.5]),
    st.sampled_from([50, 1, 0.2]),
    st.sampled_from([20, 2, 77.7]),
    st.sampled_from([None, "no", "yes"]),
)
def test_points_have_the_odds_asked_for_within_the_recorded_rounding(
    additive, loans, points, odds, pdo, good
):
    model, X = additive["ebm"], loans[0][:300]
    card = model.scorecard(points=points, odds=odds, pdo=pdo, good=good)
    total, own = card.predict_score(X)[:, 0], int(good == "yes")
    chance, exact = card.predict_proba(X), model.predict_proba(X)
    assert not (total % 1).any()
    assert_allclose(chance[:, own] / chance[:, 1 - own], odds * 2 ** ((total - points) / pdo))
    most_points, most_chance = map(
        float, re.findall(r"over ([\d.]*\d)", card.record.edits[0].words)
    )
    error = np.abs(total - points - pdo * np.log2(exact[:, own] / exact[:, 1 - own] / odds)).max()
    assert most_points / 4 < error <= most_points
    assert np.abs(chance - exact).max() <= most_chance
    cutoff = int(re.search(r"from (-?\d+) points up", str(card))[1])
    assert_array_equal(card.predict(X) == (good or "no"), total >= cutoff)


def test_the_table_reasons_and_report_all_speak_of_the_same_points(card, loans, tmp_path, reloaded):
    X, y = loans
    card, table, found = reloaded(card), card.table(), card.explain(X)
    assert_array_equal(scores_by_hand(card, X), card.predict_score(X))
    assert table["term"][0] == "(base points)" and found.in_points and found.classes == ["no"]
    ages = table.query("term == 'age' and rows > 0")["points"]
    assert ages.diff().ne(0).all()
    card = card.edit(*(DropTerm(name) for name in found.names if " & " in name))
    found = card.explain(X)  # a reason is now one term
    best = table.query("rows > 0").groupby("term")["points"].max()
    lost = best[found.names] - found.to_frame()
    first = card.reasons(X, k=1, reference="best", toward="yes")
    assert_array_equal(first["points"], lost.max(axis=1))
    mean = card.reasons(X, k=1, toward="yes")
    assert_array_equal(mean["points"], -found.to_frame().min(axis=1)[mean["row"]])
    metrics = card.evaluate(X, y).metrics.set_index("metric")["value"]
    assert metrics["log loss"] == pytest.approx(log_loss(y, card.predict_proba(X)))
    ax = card.plot("age", ax=Figure().subplots(), toward="yes")
    assert ax.get_ylabel() == 'points for defaulted = "no"'
    assert set(ax.lines[0].get_ydata()) == set(ages)
    card.report(tmp_path / "card.html", X, y)
    page = (tmp_path / "card.html").read_text()
    assert "log-odds" not in page and "points for defaulted = " in page


def test_probing_gives_points_or_probabilities(card, loans):
    X = loans[0][:200]
    rows = X.assign(age=30)
    for scale, expected in (
        ("score", card.predict_score(rows).mean()),
        ("response", card.predict_proba(rows)[:, 1].mean()),
    ):
        found = pellucid.partial_dependence(card, X, "age", grid=[30], scale=scale)
        assert found.average.iloc[0, -1] == pytest.approx(expected)


def test_edited_points_stay_whole_and_move_the_probabilities(card, loans, reloaded):
    X, y = loans
    young = (X["age"] < 30).to_numpy()
    edited = card.edit(ShiftEffect(Where("age", below=30), -20))
    odds, before = (np.divide(*one.predict_proba(X).T) for one in (edited, card))
    assert_allclose(odds / before, np.where(young, 0.5, 1))
    edited = edited.edit(
        ScaleEffect("amount", 0.37),
        MakeMonotone("utilisation", -1),
        MergeBins(Where("age", at_least=40)),
        AddRule(Rule(Where("amount", above=20_000)), effect=-7),
    ).recalibrate(X[:700], y[:700], slope=True)
    assert reloaded(edited).table()["points"].dtype == np.int64
    assert_array_equal(scores_by_hand(edited, X), edited.predict_score(X))
    assert_array_equal(card.edit(PurifyPairs()).predict_score(X), card.predict_score(X))
    with pytest.raises(ParameterError, match="whole points"):
        card.edit(SetEffect("age", 0.5))


@pytest.mark.parametrize("good", ["no", "yes"])
def test_a_row_on_the_cut_off_is_good(additive, loans, good):
    card, X = additive["ebm"].scorecard(good=good), loans[0]
    total = card.predict_score(X)[:, 0]
    for cutoff in np.quantile(total, [0, 0.3, 1], method="lower").astype(int):
        moved = card.edit(SetThreshold(points=cutoff))
        assert_array_equal(moved.predict(X) == good, total >= cutoff)
        assert f'Cut-off: "{good}" is predicted from {cutoff} points up' in str(moved)
    with pytest.raises(ParameterError, match="use points="):
        card.edit(SetThreshold(560))


def test_a_constraint_turns_round_with_the_points(additive):
    card = additive["ebm"].edit(MakeMonotone("amount", 1)).scorecard()
    assert card.table().query("term == 'amount' and rows > 0")["points"].is_monotonic_decreasing
    card.edit(ShiftEffect(Where("amount", at_least=9000), -50))
    with pytest.raises(ParameterError, match="only to fall"):
        card.edit(ShiftEffect(Where("amount", at_least=9000), 50))


@pytest.mark.parametrize("pdo", [7, 13, 20, 33])
def test_rounding_keeps_a_shape_and_its_pair_monotone_together(additive, loans, pdo):
    card = additive["ebm"].edit(MakeMonotone("utilisation", 1)).scorecard(pdo=pdo)
    rows = loans[0][:30].merge(pd.Series(np.linspace(0, 1, 101), name="new"), "cross")
    totals = card.predict_score(rows.assign(utilisation=rows["new"])).reshape(30, -1)
    assert np.diff(totals).max() == 0


def test_a_rule_gives_points_only_to_rows_that_meet_it(additive, loans):
    model, X = additive["rulefit"], loans[0]
    card = model.scorecard()
    assert not card.table().query("bin.str.startswith('not (')")["points"].any()
    effects = [one.rules().sort_values("number") for one in (model, card)]
    assert_array_equal(effects[1]["points"], np.rint(-20 / np.log(2) * effects[0]["effect"]))
    assert_allclose(card.predict_proba(X), model.predict_proba(X), atol=0.03)
    up, down = (card.reasons(X, k=99, toward=label) for label in ("no", "yes"))
    net = np.subtract(*(np.bincount(one["row"], one["points"], len(X)) for one in (up, down)))
    assert_allclose(net, net.round(), atol=1e-9)  # a rule's shares add up to whole points


def test_what_cannot_be_a_scorecard_is_told_the_way(additive, fitted, card):
    for model, options, message in [
        (additive["gam"], {}, "'age'.* steps"),
        (fitted["softmax"][0], {}, "one of two classes"),
        (fitted["log"][0], {}, "one of two classes"),
        (card, {}, "is a scorecard"),
        (additive["ebm"], {"pdo": -20}, "pdo must be from"),
        (additive["ebm"], {"odds": "50"}, "odds must be a number"),
        (additive["ebm"], {"points": float("nan")}, "points must be from"),
        (additive["ebm"], {"good": "maybe"}, "no class 'maybe'"),
    ]:
        with pytest.raises(ParameterError, match=message):
            model.scorecard(**options)


def test_points_for_the_rarer_class_are_not_given_without_a_word(loans):
    X, y = loans[0][["utilisation"]], loans[1].map({"no": "repaid", "yes": "lost"})
    model = pellucid.EBMClassifier(max_bins=4).fit(X, y).model_
    with pytest.warns(pellucid.PellucidWarning, match='speak for "lost".*good='):
        model.scorecard()
    assert model.scorecard(good="lost").record.edits[-1].call["good"] == "lost"


@pytest.mark.parametrize(("good", "bad"), [("Good", "Bad"), ("ok", "bad"), ("good", "default")])
def test_points_and_risks_follow_labels_that_say_which_is_good(loans, good, bad):
    X, y = loans[0][["utilisation"]], loans[1].map({"no": good, "yes": bad})
    card = pellucid.EBMClassifier(max_bins=4).fit(X, y).model_.scorecard()
    assert card.positive_class == good == card.record.edits[-1].call["good"]
    totals, lines = card.predict_score(X).ravel(), card.risk_table(X, y).dropna().set_index("total")
    chance = card.predict_proba(X)[:, list(card.classes).index(bad)]
    assert lines["risk"].is_monotonic_decreasing
    assert lines["risk"].to_dict() == pytest.approx(dict(zip(totals, chance, strict=True)))
    assert lines["observed"].to_dict() == pytest.approx((y == bad).groupby(totals).mean().to_dict())
