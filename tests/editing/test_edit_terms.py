"""Edits of an additive model, against masks made in pandas and the printed table."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.isotonic import IsotonicRegression

import pellucid
from pellucid import (
    AddRule,
    ChangeRule,
    DropRule,
    DropTerm,
    MakeMonotone,
    MergeBins,
    MoveRule,
    ParameterError,
    PurifyPairs,
    Rule,
    ScaleEffect,
    SetEffect,
    ShiftEffect,
    Where,
)
from pellucid.forms.additive import Additive
from pellucid.forms.axes import Intervals
from pellucid.forms.fitted import Fitted, Record
from pellucid.forms.output import Output
from pellucid.forms.terms import Evidence, Table
from pellucid.losses.deviances import SquaredError
from tests.by_hand import meets_rule, scores_by_hand

FAMILIES = ["ebm", "gam", "lasso", "rulefit"]
# Each with the rows that it must reach. A range leaves the special value -7 alone.
PLACES = [
    (Where("age", at_least=30.5, below=47), "30.5 <= age < 47"),
    (Where("age", above=40, at_most=44), "40 < age <= 44"),
    (Where("age", among=[33, 50]), "age in [33, 50]"),
    (Where("age", not_among=41), "age != 41"),
    (Where("income", below=21_111, missing=True), "income < 21111 or income != income"),
    (Where("income", missing=True), "income != income"),
    (Where("months_since_arrears", below=9), "0 <= months_since_arrears < 9"),
    (Where("months_since_arrears", below=5, among=-7), "months_since_arrears < 5"),
    (Where("opened", at_least=pd.Timestamp("2023-03-05")), "opened >= '2023-03-05'"),
    (Where("purpose", among=["car", "debts"]), "purpose in ['car', 'debts']"),
    (Where("purpose", not_among="car"), "purpose != 'car'"),
    (Where("home_owner", among=True), "home_owner"),
    ([Where("utilisation", below=0.333), "home_owner"], "utilisation < 0.333"),
    ([Where("utilisation", above=0.5), Where("age", below=37)], "utilisation > 0.5 and age < 37"),
]


def part(model, X, *names):
    frame = model.explain(X).to_frame()
    known = [name for name in frame if sorted(name.split(" & ")) == sorted(names)]
    return frame[known].sum(axis=1).to_numpy()


def columns_of(place):
    return [getattr(one, "column", one) for one in (place if isinstance(place, list) else [place])]


@given(
    st.sampled_from(FAMILIES),
    st.lists(
        st.tuples(
            st.sampled_from([SetEffect, ShiftEffect, ScaleEffect]),
            st.sampled_from(PLACES),
            st.sampled_from([-1.5, 0.0, 0.25]),
        ),
        min_size=1,
        max_size=3,
    ),
)
def test_just_the_rows_of_a_range_change(additive, loans, family, steps):
    model, X = additive[family], loans[0].head(400)
    for kind, (place, query), amount in steps:
        own, inside = part(model, X, *columns_of(place)), X.eval(query).to_numpy()
        if kind is ScaleEffect and not own.any():
            continue
        change = {SetEffect: amount - own, ShiftEffect: amount, ScaleEffect: (amount - 1) * own}
        expected = model.predict_score(X)[:, 0] + inside * change[kind]
        model = model.edit(kind(place, amount))
        assert_allclose(model.predict_score(X)[:, 0], expected, atol=1e-12)
    counted = model.table().dropna(subset="rows").groupby("term")[["rows", "weight"]].sum()
    assert_allclose(counted.astype(float), len(loans[0]))


@pytest.mark.parametrize("family", FAMILIES)
def test_an_edited_model_is_shown_and_saved_as_it_scores(
    additive, loans, family, reloaded, tmp_path
):
    X, y = loans
    before = additive[family].predict_score(X)
    model = additive[family].edit(
        *(ShiftEffect(place, 0.25) for place, _ in PLACES),
        MergeBins(Where("age", at_least=55)),
        AddRule(Rule([Where("age", below=25), Where("amount", at_least=9000)]), effect=1),
        note="by <policy>",
    )
    assert_array_equal(additive[family].predict_score(X), before)
    loaded = reloaded(model)
    pd.testing.assert_frame_equal(loaded.table(), model.table(), check_exact=True)
    assert_allclose(scores_by_hand(loaded, X[:300]), model.predict_score(X[:300]), atol=1e-9)
    assert "Note on 1 to 16: by <policy>" in str(model)
    assert "per unit" not in next(line for line in str(model).splitlines() if "  age" in line[-5:])
    assert "estimated" in loaded.plot("age", ax=Figure().subplots()).get_title("right") or (
        family == "rulefit"
    )
    model.report(tmp_path / "report.html", X, y)
    page = (tmp_path / "report.html").read_text()
    assert "by &lt;policy&gt;" in page and "no rows were counted" in page.lower()


def test_evidence_that_an_edit_outdates_is_marked_until_it_is_counted_again(additive, loans):
    X, y = loans
    model = additive["ebm"].edit(SetEffect(Where("age", at_least=30.5, below=47.5), 1))
    assert model.record.validation.is_outdated and "before the edits" in str(model)
    assert "Counts, importance and reasons are estimates for: age\n" in str(model)
    assert model.importances().query("outdated")["term"].tolist() == ["age"]
    lines = model.table().query("term == 'age'")
    assert_array_equal(lines["edited"], lines["effect"] == 1)
    assert_array_equal(lines["spread"].isna(), lines["edited"])
    assert_array_equal(lines["estimated"], lines["bin"].str.contains(r"30\.5|47\.5"))
    exact = model.counted_on(X, y)
    for line in exact.table().query("term == 'age'").itertuples():
        met = meets_rule(line.bin, X)
        assert (line.rows, line.events) == (met.sum(), (y[met] == "yes").sum())
    assert "estimate" not in str(exact) and "estimated" not in exact.table()
    pd.testing.assert_frame_equal(exact.importances(), exact.importances(X))
    for rows, weight in (slice(900), None), (slice(None), np.full(len(X), 2)):
        with pytest.raises(pellucid.DataError, match="training rows, with their weights"):
            model.counted_on(X[rows], y[rows], sample_weight=weight)


@pytest.mark.parametrize("family", ["ebm", "gam", "lasso"])
def test_reasons_and_importance_are_measured_from_the_new_mean(additive, loans, family):
    X, y = loans
    model = additive[family].edit(ShiftEffect(Where("age", at_least=40), 2))
    own = part(model, X, "age")
    push = own + sum(part(model, X, "age", other) for other in X) / 2
    for one, error in (model, 0.08), (model.counted_on(X, y), 1e-9):
        found = one.reasons(X, k=20, toward="yes").query("term == 'age'")
        assert_allclose(found["effect"], (push - push.mean())[push > push.mean()], atol=error)
        size = np.abs(own - own.mean()).mean() if family == "ebm" else own.std()
        assert abs(one.importances().set_index("term")["importance"]["age"] - size) < error


def test_each_class_is_edited_by_name(fitted):
    model, X, _ = fitted["softmax"]
    edited = model.edit(ShiftEffect(Where("age", below=30), 1, toward="senior"))
    expected = np.outer(X["age"] < 30, model.classes == "senior")
    assert_allclose(edited.predict_score(X) - model.predict_score(X), expected, atol=1e-12)
    flat, dropped = model.edit(ScaleEffect("age", 0)), model.edit(DropTerm("age"))
    assert_allclose(np.ptp(flat.predict_score(X) - dropped.predict_score(X), axis=0), 0, atol=1e-12)
    with pytest.raises(ParameterError, match="toward="):
        model.edit(SetEffect("age", 0))


@pytest.mark.parametrize(
    "edit",
    [
        DropTerm("years"),
        ScaleEffect("years", 0),
        SetEffect(Where("years", below=1), 0),
        SetEffect([Where("age", below=30), "years"], 0),
        MakeMonotone("years", -1),
        AddRule(Rule(Where("years", below=1)), effect=1),
    ],
)
def test_the_exposure_cannot_be_edited(fitted, edit):
    with pytest.raises(ParameterError, match="is the exposure"):
        fitted["log"][0].edit(edit)


def test_the_exposure_outlasts_every_term(fitted, reloaded):
    model, X, _ = fitted["log"]
    bare = model.edit(*map(DropTerm, X.columns.drop("years")), ShiftEffect(PLACES[0][0], 1))
    rate = reloaded(bare).predict(X) / X["years"] / np.exp(X.eval(PLACES[0][1]) * 1.0)
    assert_allclose(rate, np.exp(bare.table()["effect"][0]))


@pytest.mark.parametrize("place, query", [PLACES[0], PLACES[4], PLACES[9]])
@pytest.mark.parametrize("family, error", [("ebm", 0.003), ("gam", 0.005)])
def test_merged_bins_keep_their_rows_mean_risk(additive, loans, family, error, place, query):
    model, X = additive[family], loans[0]
    merged, inside = model.edit(MergeBins(place)), X.eval(query)
    old, new = (part(one, X, place.column) for one in (model, merged))
    assert_allclose(new[~inside], old[~inside], atol=1e-12)
    risks = [one.predict_proba(X[inside])[:, 1].mean() for one in (model, merged)]
    assert_allclose(*risks, atol=error)
    lines = merged.table().query(f"term == '{place.column}' and effect == {new[inside][0]}")
    assert len(lines) == 1 + bool(place.missing)


def test_merged_bins_of_a_quantity_score_their_rows_mean(fitted):
    model, X, _ = fitted["identity"]
    place, query = PLACES[9]
    old, new = (part(m, X.query(query), "purpose") for m in (model, model.edit(MergeBins(place))))
    assert_allclose(new, old.mean())


@pytest.mark.filterwarnings("ignore:MakeMonotone.* left the shape flat")
@pytest.mark.parametrize("column, direction", [("amount", -1), ("months_since_arrears", 1)])
def test_a_monotone_shape_is_the_isotonic_regression_of_the_rows(fitted, column, direction):
    model, X, _ = fitted["identity"]
    edited, plain = model.edit(MakeMonotone(column, direction)), X[column] >= 0
    old, new = (part(one, X, column) for one in (model, edited))
    # Rows of one bin must stay together, so they share the bin's place.
    bins = model.table().query(f"term == '{column}'")["bin"]
    place = np.argmax([meets_rule(bin, X) for bin in bins], axis=0)[plain]
    peer = IsotonicRegression(increasing=direction > 0).fit_transform(place, old[plain])
    assert np.abs(peer - old[plain]).max() > 0.01
    assert_allclose(new[plain], peer, atol=1e-9)
    assert_array_equal(new[~plain], old[~plain])


def steps_along(model, X, column, values):
    scores = [model.predict_score(X.assign(**{column: value}))[:, 0] for value in values]
    return np.diff(scores, axis=0)


@pytest.mark.parametrize("family", ["ebm", "gam", "lasso"])
@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.filterwarnings("ignore:MakeMonotone.* left the shape flat")
def test_the_whole_score_becomes_monotone_and_stays_so(
    additive, loans, family, direction, reloaded
):
    X, grid = loans[0], np.linspace(-0.1, 1.3, 57)
    model = additive[family].edit(ShiftEffect([Where("utilisation", above=0.7), "age"], -1))
    model = reloaded(model.counted_on(*loans).edit(MakeMonotone("utilisation", direction)))
    assert (direction * steps_along(model, X[:40], "utilisation", grid)).min() > -1e-9
    dip = ShiftEffect(Where("utilisation", at_least=0.4001, below=0.4002), -direction)
    with pytest.raises(ParameterError, match="declared only to .* at utilisation = 0.4001"):
        model.edit(dip)
    with pytest.raises(ParameterError, match="the other way"):
        model.edit(MakeMonotone("utilisation", -direction))
    mended = model.edit(dip, MakeMonotone("utilisation", direction))
    assert (direction * steps_along(mended, X[:40], "utilisation", [0.4, 0.4001])).min() > -1e-9


@pytest.mark.parametrize("family", ["ebm", "gam"])
def test_a_value_that_an_edit_set_apart_keeps_its_place_in_the_order(additive, loans, family):
    model = additive[family].edit(SetEffect(Where("age", among=40), 3), MakeMonotone("age", -1))
    assert steps_along(model, loans[0][:20], "age", np.arange(38, 42, 0.5)).max() < 1e-9


def test_ordered_levels_become_monotone_in_their_own_order(rng):
    order = ["low", "none", "mid", "high", "top"]
    X = pd.DataFrame({"grade": rng.choice(order, 500)})
    y = X["grade"].map(dict(zip(order, [0, 9, 3, 1, 5], strict=True)))
    options = {"feature_types": {"grade": order}, "special_values": {"grade": ["none"]}}
    model = pellucid.EBMRegressor(**options).fit(X, y).model_
    found = model.edit(MakeMonotone("grade", 1)).predict({"grade": order})
    pooled = y[X["grade"].isin(["mid", "high"])].mean()
    assert_allclose(found, [0, 9, pooled, pooled, 5], atol=0.05)
    moved = model.edit(ShiftEffect(Where("grade", at_most="mid"), 1)).predict({"grade": order})
    assert_allclose(moved - model.predict({"grade": order}), [1, 0, 1, 0, 0], atol=1e-12)


@pytest.mark.parametrize("family", ["EBM", "GAM", "Lasso", "RuleFit"])
def test_a_constraint_of_the_fit_binds_edits(loans, family):
    X, y = loans
    learner = getattr(pellucid, f"{family}Classifier")(monotone_constraints={"income": -1})
    model = learner.fit(X[["income", "age"]], y).model_
    model.edit(ShiftEffect(Where("income", at_least=5e4), -1), SetEffect(PLACES[5][0], 3))
    for edit in (
        ShiftEffect(Where("income", at_least=5e4), 3),
        ShiftEffect(Where("income", among=33_333), -1),
        AddRule(Rule([Where("income", at_least=33_333), Where("age", below=30)]), effect=0.01),
    ):
        with pytest.raises(ParameterError, match="'income' is declared only to fall"):
            model.edit(edit)


def test_purifying_gives_the_known_answer():
    X = pd.DataFrame({"a": [0.0, 0, 1, 1], "b": [0.0, 1, 0, 1]})
    schema = pellucid.TreeRegressor().fit(X, [0, 0, 0, 1]).model_.schema
    scores, weight = np.zeros((3, 3, 1)), np.zeros((3, 3))
    scores[1, 1], weight[:2, :2] = 1, [[1, 2], [3, 4]]
    pair = Table((Intervals(0, [0.5]), Intervals(1, [0.5])), scores, Evidence(weight))
    form = Additive(np.zeros(1), (pair,))
    model = pellucid.Model(Fitted(schema, form, Output(SquaredError()), Record("by hand", 10, {})))
    found = model.edit(PurifyPairs()).explain(X)
    parts = found.to_frame()
    assert_allclose(parts["a & b"], [0.48, -0.24, -0.16, 0.12])
    assert_allclose(parts["a"], [-0.448, -0.448, 0.192, 0.192])
    assert_allclose(parts["b"], [-0.432, 0.288, -0.432, 0.288])
    assert_allclose(found.baseline, 0.4)


@pytest.mark.filterwarnings("ignore::pellucid.UnseenLevelWarning")
def test_purifying_changes_no_score(each_link):
    model, X, _ = each_link
    pure, odd = model.edit(PurifyPairs()), X.assign(purpose="new", utilisation=np.nan)
    for rows in X, odd:
        assert_allclose(pure.predict_score(rows), model.predict_score(rows), atol=1e-12)
    assert not pure.record.validation.is_outdated
    found = pure.explain(X)
    own = found.contributions[:, found.names.index("utilisation & home_owner"), 0]
    assert_allclose(np.bincount(X["home_owner"], own * X.get("years", 1)), 0, atol=1e-8)


def test_rule_terms_go_by_their_printed_numbers(additive, loans):
    model, X = additive["rulefit"], loans[0]
    rules = model.rules().set_index("number")
    for number, rule in rules["rule"].items():
        assert any(
            line.split()[:1] == [str(number)] and line.endswith(rule)
            for line in str(model).splitlines()
        )
    edited = model.edit(
        DropRule(1), ChangeRule(2, effect=1), ChangeRule(3, Rule(Where("age", below=30)))
    )
    met, effect = {n: meets_rule(rules["rule"][n], X) for n in (1, 2, 3)}, rules["effect"]
    change = (
        -effect[1] * (met[1] - met[1].mean())
        + (1 - effect[2]) * met[2]
        + effect[3] * (1.0 * (X["age"] < 30) - met[3])
    )
    assert_allclose((edited.predict_score(X) - model.predict_score(X))[:, 0], change, atol=1e-12)
    assert edited.rules().set_index("rule").loc["age < 30", ["rows", "support"]].isna().all()
    by_name = model.edit(SetEffect(rules["rule"][2], 1))
    assert by_name.rules().set_index("number")["effect"][2] == pytest.approx(1)


@pytest.mark.parametrize(
    "edit, message",
    [
        (DropTerm("agee"), "Did you mean 'age'"),
        (SetEffect("age", float("nan")), "must be finite"),
        (ScaleEffect("age", float("inf")), "must be finite"),
        (SetEffect("age", "high"), "Expected `float`"),
        (SetEffect("age", 1, toward="yes"), "over two classes"),
        (SetEffect(["age", "amount", "income", "purpose"], 1), "two or three columns"),
        (SetEffect([Where("age", below=3), "age"], 1), "twice"),
        (SetEffect(Where("purpose", among="boat"), 1), "levels of that column"),
        (ScaleEffect([Where("age", below=30), "amount"], 2), "has no term"),
        (MakeMonotone("purpose", 1), "no order"),
        (MakeMonotone("age", 0), "1 .rising."),
        (AddRule(Rule(Where("age", below=30))), "needs an effect"),
        (AddRule(Rule(Where("age", below=30), "yes"), effect=1), "no class"),
        (MoveRule(1, before=2), "no order"),
        (DropRule(1), "It has none"),
        (pellucid.CollapseNode(1), "does not suit an additive model"),
        ([DropTerm("age")], "one by one"),
        ("age", "must be like DropTerm"),
    ],
)
def test_a_mistake_names_its_edit_and_its_cause(additive, edit, message):
    with pytest.raises(ParameterError, match=f"Edit 2: .*{message}"):
        additive["ebm"].edit(DropTerm("opened"), edit)
