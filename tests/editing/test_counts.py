"""No score, reason or decision rests silently on a guessed count."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pellucid
from pellucid import (
    AddRule,
    DropTerm,
    MakeMonotone,
    MergeBins,
    ParameterError,
    Rule,
    ScaleEffect,
    SetEffect,
    ShiftEffect,
    Where,
)

BEYOND = [Where("amount", at_least=10**6), Where("amount", below=-5)]
RARE = [AddRule(Rule(Where("age", below=20)), effect=3), AddRule(Rule(BEYOND[0]), effect=3)]


@pytest.fixture(scope="module")
def fine(loans):
    return pellucid.EBMClassifier(interactions=0).fit(*loans).model_


@pytest.fixture(scope="module")
def coarse(fine, tmp_path_factory):
    path = tmp_path_factory.mktemp("coarse") / "model.json"
    fine.simplify(max_bins=4).save(path)
    return pellucid.load(path)


def words(model):
    return model.record.edits[-1].words


def risk(model, X):
    return model.predict_proba(X)[:, 1].mean()


@pytest.mark.parametrize("place", BEYOND)
@pytest.mark.parametrize("kind", ["fine", "coarse", "card", "merged", "stepped"])
def test_a_cap_that_no_row_meets_changes_no_reason(fine, coarse, loans, kind, place):
    X, y = loans
    model = {
        "fine": lambda: fine,
        "coarse": lambda: coarse,
        "card": coarse.scorecard,
        "merged": lambda: fine.edit(MergeBins(Where("amount", at_least=9000))),
        "stepped": lambda: pellucid.GAMClassifier().fit(X[["amount"]], y).model_.simplify(1, 4),
    }[kind]()
    capped = model.edit(ShiftEffect(place, 3))
    assert model.diff(capped).terms["share"].item() == 0
    for reference in "mean", "best":
        old, new = (one.reasons(X, toward="yes", reference=reference) for one in (model, capped))
        pd.testing.assert_frame_equal(*(one.drop(columns="condition") for one in (old, new)))


def test_a_cap_that_no_row_meets_pulls_no_other_bin(coarse, loans):
    rising = MakeMonotone("amount", 1)
    capped = coarse.edit(SetEffect(BEYOND[0], -3), rising)
    assert_allclose(*(m.predict_score(loans[0]) for m in (capped, coarse.edit(rising))), atol=1e-9)
    assert "estimated" not in words(capped)  # no row lay beyond the column's span
    inside = coarse.edit(SetEffect(Where("amount", at_least=20_001), -3), rising)
    assert "It used estimated counts for 'amount'" in words(inside)


@pytest.mark.parametrize("column", ["amount", "income", "age", "utilisation"])
@pytest.mark.parametrize("quantile", [0.01, 0.1, 0.5, 0.9, 0.99])
def test_the_parts_of_a_merged_bin_get_about_their_rows(coarse, loans, column, quantile):
    values = loans[0][column]
    cut = values.quantile(quantile, interpolation="lower").item()
    edited = coarse.edit(SetEffect(Where(column, at_least=cut), 7))
    rows, true = edited.table().query("effect == 7")["rows"].sum(), (values >= cut).sum()
    assert abs(rows - true) <= min(60, 0.25 * true, 0.25 * (values < cut).sum())


def test_a_group_of_levels_is_divided_by_their_own_counts(fine, loans):
    merged = fine.edit(MergeBins("purpose"))
    for level, rows in loans[0]["purpose"].value_counts().items():
        edited = merged.edit(SetEffect(Where("purpose", among=level), 7))
        assert edited.table().query("effect == 7")["rows"].item() == rows


def test_a_diff_shares_a_bin_as_its_rows_lie(coarse, loans):
    ends = [Where("amount", at_least=10**6), Where("amount", at_least=2 * 10**6)]
    first, second = (coarse.edit(ShiftEffect(one, 1)) for one in ends)
    tail = coarse.edit(ShiftEffect(Where("amount", at_least=40_000), 1))
    assert first.diff(second).terms["share"].item() == 0
    share = (loans[0]["amount"] >= 40_000).mean()
    for old, new in (first, tail), (tail, first):
        assert old.diff(new).terms["share"].item() == pytest.approx(share, abs=0.003)


def test_counting_gives_the_range_beyond_which_nothing_is_a_guess(coarse, loans):
    capped = coarse.counted_on(*loans).edit(ShiftEffect(BEYOND[0], 3))
    pd.testing.assert_frame_equal(capped.table(), capped.counted_on(*loans).table())


@pytest.mark.parametrize("values", [[0.0], [2.0, 1.0], [1.0, 2.0, 3.0]])
def test_a_damaged_distribution_is_refused(coarse, tmp_path, values):
    coarse.save(path := tmp_path / "model.json")
    document = json.loads(path.read_text())
    damaged = {"values": values, "below": [0.0, 1.0], "has_range": False}
    document["form"]["terms"][0]["evidence"]["distributions"] = [damaged]
    path.write_text(json.dumps(document))
    with pytest.raises(pellucid.ModelFileError, match="distribution"):
        pellucid.load(path)


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model.simplify(max_bins=2),
        lambda model: model.simplify(max_terms=1),
        lambda model: model.edit(MakeMonotone("age", 1)),
        lambda model: model.edit(MergeBins("age")),
    ],
)
def test_what_weighs_a_new_terms_bins_needs_their_counts(coarse, loans, change, recwarn):
    ends = (SetEffect(one, 2) for one in (Where("age", below=20), Where("age", at_least=75)))
    model = coarse.edit(DropTerm("age"), *ends)
    with pytest.raises(ParameterError, match="'age'.*counted_on.*--count-on"):
        change(model)
    changed = change(model.counted_on(*loans))
    assert risk(changed, loans[0]) == pytest.approx(risk(model, loans[0]), abs=0.012)


def test_new_rules_stay_as_they_are_unless_terms_must_be_ranked(coarse, loans):
    model, X = coarse.edit(*RARE), loans[0]
    with pytest.raises(ParameterError, match="counted_on"):
        model.simplify(max_terms=1)
    later = coarse.simplify(max_bins=2).edit(*RARE)
    assert_allclose(model.simplify(max_bins=2).predict_score(X), later.predict_score(X))
    undone = model.edit(*map(DropTerm, model.rules()["rule"]))
    assert_array_equal(undone.predict_score(X), coarse.predict_score(X))
    assert "reasons start from zero" in model.to_sql(table="t", reasons=1)


def test_a_dropped_column_acts_through_no_pair_or_rule(fitted):
    model, X, _ = fitted["logit"]
    rule = Rule([Where("home_owner", among=True), Where("age", below=30)])
    model, pair = model.edit(AddRule(rule, effect=1)), "utilisation & home_owner"
    dropped, turned = model.edit(DropTerm("home_owner")), X.assign(home_owner=~X["home_owner"])
    assert_array_equal(dropped.predict_score(X), dropped.predict_score(turned))
    assert pair in words(dropped) and "age < 30" in words(dropped)
    terms = [set(one.importances()["term"]) for one in (model, model.edit(DropTerm(pair)))]
    assert terms[0] - terms[1] == {pair}
    assert f"still acts through '{pair}'" in words(model.edit(ScaleEffect("home_owner", 0)))
    part = pellucid.SetEffect(Where("utilisation", at_least=0.55), 0)
    assert f"still acts through '{pair}'." in words(model.edit(part))


def test_an_edit_does_not_make_a_term_worth_keeping(coarse):
    ranked = coarse.importances()["term"].tolist()
    flat = coarse.edit(ScaleEffect(ranked[1], 0), ScaleEffect(ranked[-1], 0.9))
    small = flat.simplify(max_terms=1)
    assert small.importances()["term"].tolist() == ranked[:1]
    dropped = words(small).partition("The edits of ")[2].partition(" are dropped")[0]
    assert set(dropped.split("; ")) == {ranked[1], ranked[-1]}


@pytest.mark.parametrize("edit", [DropTerm("a"), MergeBins("a"), MergeBins(Where("a", above=0))])
@pytest.mark.parametrize("family", ["EBM", "GAM"])
@pytest.mark.parametrize("link", ["log", "logit"])
def test_dropping_and_merging_keep_the_expected_total(rng, link, family, edit):
    X = pd.DataFrame(rng.uniform(-1, 1, (6000, 2)), columns=["a", "b"])
    rate = np.exp(2 * X["a"] + X["b"] / 2 - 2.5)
    if link == "log":
        learner, y = getattr(pellucid, f"{family}Regressor")(objective="poisson"), rng.poisson(rate)
    else:
        learner, chance = getattr(pellucid, f"{family}Classifier")(), rate / (1 + rate)
        y = rng.random(len(X)) < chance
    if family == "EBM":
        learner.set_params(interactions=0, max_bins=32)
    model = learner.fit(X, y).model_
    old, new = (
        one.predict(X) if link == "log" else one.predict_proba(X)[:, 1]
        for one in (model, model.edit(edit))
    )
    assert new.sum() == pytest.approx(old.sum(), rel=0.05)  # the mean score loses up to 45%
    if edit == MergeBins(Where("a", above=0)):
        assert_allclose(new[X["a"] <= 0], old[X["a"] <= 0])


def test_a_direction_that_erases_a_shape_is_questioned(coarse):
    card = coarse.scorecard()
    with pytest.warns(pellucid.PellucidWarning, match=r"Did you mean 1\? A scorecard's direction"):
        assert "flat" in words(card.edit(MakeMonotone("income", -1)))
    with pytest.warns(pellucid.PellucidWarning, match=r"Did you mean -1\?$"):
        coarse.edit(MakeMonotone("income", 1))
    with pytest.raises(ParameterError, match="the other way. A scorecard's direction"):
        coarse.edit(MakeMonotone("income", -1)).scorecard().edit(MakeMonotone("income", -1))


def test_events_that_are_not_known_are_blank(loans, tmp_path):
    steps = pellucid.LassoClassifier(alpha=0.002).fit(*loans).model_.simplify(max_bins=4)
    lines = steps.table()[1:]
    assert lines["estimated"].any()
    assert_array_equal(lines["events"].isna(), lines["estimated"])
    steps.to_excel(tmp_path / "steps.xlsx")
    sheet = pd.read_excel(tmp_path / "steps.xlsx", "Effects", engine="calamine")[1:]
    assert_array_equal(sheet.filter(like="total").squeeze().isna(), lines["estimated"])
    assert steps.counted_on(*loans).table()[1:]["events"].notna().all()


def test_a_new_rule_leaves_the_other_importances_as_they_were(coarse, loans):
    X, y = loans
    model = coarse.edit(RARE[0])
    old, new = (one.importances().set_index("term")["importance"] for one in (coarse, model))
    pd.testing.assert_series_equal(new[old.index], old)
    counted = model.counted_on(X, y)
    pd.testing.assert_frame_equal(counted.importances(), counted.importances(X))
    share = (X["age"] < 20).mean()
    assert counted.rules()["importance"].item() == pytest.approx(2 * 3 * share * (1 - share))
