"""What `diff` says, against changes made by hand and against the two models' own predictions."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pellucid
from pellucid import Rule, Where
from pellucid.data.schema import Feature, Kind, Schema
from pellucid.forms.additive import Additive
from pellucid.forms.axes import Intervals, LevelGroups
from pellucid.forms.fitted import Change, Fitted, Record
from pellucid.forms.output import Output, Points
from pellucid.forms.terms import Evidence, Table
from pellucid.losses.classes import LogLoss
from pellucid.losses.deviances import Poisson, Tweedie
from tests.by_hand import meets_rule

AGE, TOWN = Feature("age", Kind.NUMERIC), Feature("town", Kind.CATEGORICAL, ("a", "b", "c"))


def table(axes, scores, weight=None):
    scores = np.array(scores, float)
    weight = np.ones(scores.shape) if weight is None else np.array(weight, float)
    return Table(tuple(axes), scores[..., None], Evidence(weight))


def model(*terms, features=(AGE, TOWN), intercept=0.0, edits=(), **output):
    output = Output(**{"loss": LogLoss(), "classes": np.array([0, 1])} | output)
    record = Record("EBM", 10, {}, edits=edits)
    return pellucid.Model(Fitted(Schema(features), Additive([intercept], terms), output, record))


def by_age(cuts, scores, weight=None, special=()):
    return model(table([Intervals(0, np.array(cuts, float), special)], scores, weight))


def test_a_change_is_found_on_the_bins_of_both():
    before = by_age([30, 50], [1, 2, 3, 0], [2, 4, 4, 0])
    after = by_age([30, 40, 45, 50], [1, 2, 2.5, 1, 3, 0], [2, 1, 2, 1, 4, 0])
    found = before.diff(after)
    assert found.bins.to_numpy().tolist() == [
        ["age", 1, "40 <= age < 45", 0.2, 2, 2.5, 0.5],
        ["age", 1, "45 <= age < 50", 0.1, 2, 1, -1],
    ]
    [line] = found.terms.to_numpy().tolist()
    assert line == pytest.approx(["age", "changed", 4, 6, 0.3, 0.2, -1, 0.5, "40 <= age < 50"])
    assert found.settings.empty and found.rules.empty and found.predictions is None
    assert "40 <= age < 50" in repr(found) and "40 &lt;= age &lt; 50" in found._repr_html_()


def test_other_bins_and_other_orders_that_score_alike_change_no_effect():
    scores = np.arange(15.0).reshape(3, 5)
    scores[:, 2] = scores[:, 0]
    before = model(table([Intervals(0, [30.0]), LevelGroups(1, [0, 1, 2])], scores))
    axes = [LevelGroups(0, [1, 0, 1]), Intervals(1, [20.0, 30.0], (25.0,))]
    after = model(
        table(axes, scores.T[[1, 0, 3, 4]][:, [0, 0, 1, 0, 2]]),
        features=(replace(TOWN, levels=("c", "b", "a")), AGE),
    )
    found = before.diff(after)
    assert found.bins.empty and found.terms["change"].tolist() == ["rebinned"]
    assert repr(found).startswith("The models score alike, by different bins.")


def test_a_level_that_one_model_never_saw_is_compared_with_its_unseen_bin():
    before = model(table([LevelGroups(1, [0, 1, 2])], [1, 2, 3, 4, 5]))
    towns = replace(TOWN, levels=("b", "c", "d"))
    after = model(table([LevelGroups(1, [0, 1, 2])], [2, 3, 7, 4, 5]), features=(AGE, towns))
    found = before.diff(after)
    lines = found.bins.set_index("bin")[["before", "after"]].T.to_dict("list")
    assert lines == {'town = "a"': [1, 5], 'town = "d"': [5, 7]}
    assert found.settings.to_numpy().tolist() == [["own levels of town", "'a'", "'d'"]]


shapes = st.tuples(*(st.sets(st.integers(-3, 3), max_size=n) for n in (4, 2)), st.integers(0, 99))


@given(shapes, shapes)
def test_the_changed_bins_give_every_rows_change(first, second):
    def built(cuts, special, seed):
        scores = np.random.default_rng(seed).integers(3, size=len(cuts) + len(special) + 2)
        return by_age(sorted(cuts), scores, special=tuple(map(float, special)))

    before, after = built(*first), built(*second)
    X = pd.DataFrame({"age": [*np.arange(-4, 4.5, 0.5), np.nan], "town": "a"})
    change = (after.predict_score(X) - before.predict_score(X))[:, 0]
    found = before.diff(after)
    lines = found.bins[["bin", "change"]].to_numpy()
    assert (sum(meets_rule(bin, X) * by for bin, by in lines) == change).all()
    if change.any() and (where := found.terms["where"][0]) != "every row":
        assert (meets_rule(where, X) == (change != 0)).all()


def test_curves_and_steps_are_compared_where_they_differ_most(loans):
    X, y = loans[0][["age", "income", "purpose"]], loans[1]
    curves = pellucid.GAMClassifier().fit(X, y).model_
    steps = pellucid.EBMClassifier(interactions=0, max_bins=8).fit(X, y).model_
    found = curves.diff(steps)
    lines = found.bins.query("term == 'age' and at != 'age is missing'")
    rows = X.iloc[[0] * len(lines)].assign(age=lines["at"].str[6:].astype(float).to_numpy())
    for end, one in (("before", curves), ("after", steps)):
        np.testing.assert_allclose(lines[end], one.explain(rows).contributions[:, 0, 0])
    moves = np.abs(steps.explain(X).contributions - curves.explain(X).contributions).mean(axis=0)
    np.testing.assert_allclose(
        found.terms.set_index("term")["mean"][list(X)], moves[:, 0], rtol=0.2
    )


def test_a_scorecard_is_compared_with_its_model_in_log_odds():
    exact = by_age([30], [-0.26, 0.02, 0])
    points = table([Intervals(0, [30.0])], [3, 0, 0])
    card = model(points, intercept=500, points=Points(500, -10))
    found = exact.diff(card, pd.DataFrame({"age": [20, 40, 50], "town": "a"}))
    assert found.bins["change"].tolist() == pytest.approx([-0.04, -0.02])
    assert found.settings["setting"].tolist() == ["points", "cut-off"]
    assert found.decisions.to_numpy().tolist() == [[0, 0, 1], [1, 0, 2]]
    other = model(replace(points, scores=points.scores * 2), intercept=500, points=Points(500, -10))
    assert card.diff(other).bins["change"].tolist() == [3] and "in points" in repr(card.diff(other))


def test_settings_and_the_record():
    first, second = Change("Did this.", "", {}), Change("Did that.", "Why.", {})
    before = model(edits=(first,))
    after = model(features=(AGE,), intercept=1e-7, threshold=0.500001, edits=(first, second))
    found = before.diff(after)
    assert found.settings.to_numpy().tolist() == [
        ["threshold", 0.5, 0.500001],
        ["intercept", 0, 1e-7],
        ["column town", "categorical", None],
    ]
    assert found.history.to_numpy().tolist() == [["after", "Did that.", "Why."]]
    assert "0.500001" in repr(found) and "Did that. Note: Why." in repr(found)


def test_effects_on_other_scales_are_not_subtracted(fitted):
    found = fitted["identity"][0].diff(fitted["softmax"][0])
    assert set(found.terms["change"]) == {"other scale"} and found.bins.empty
    with pytest.raises(pellucid.ParameterError, match="classes and the other a quantity"):
        fitted["identity"][0].diff(fitted["logit"][0], fitted["logit"][1])
    with pytest.raises(pellucid.ParameterError, match="model_"):
        fitted["logit"][0].diff(pellucid.EBMClassifier())


def test_rules_added_dropped_changed_and_moved(loans):
    young, poor = Where("age", below=25), Where("income", below=20_000)
    full, car = Where("utilisation", at_least=0.8), Where("purpose", among=["car"])
    large, owner = Where("amount", at_least=20_000), Where("home_owner", among=[True])

    def listed(*rules):
        return pellucid.rule_model([Rule(*rule) for rule in rules], *loans, default="no")

    before = listed(
        ([young, poor], "yes"), (full, "yes"), (car, "no"), (large, "yes"), (poor, "no")
    )
    after = listed(
        (large, "yes"),
        ([poor, young], "yes"),
        (replace(full, at_least=0.9), "yes"),
        (car, "yes"),
        (owner, "no"),
    )
    assert before.diff(after).rules[["change", "rule", "was"]].to_numpy().tolist() == [
        ["moved", "amount >= 20000", ""],
        ["changed", "utilisation >= 0.9", "utilisation >= 0.8"],
        ["changed", 'purpose = "car"', ""],
        ["added", "home_owner = True", ""],
        ["dropped", "income < 20000", ""],
    ]
    assert "4 to 1. amount >= 20000" in repr(before.diff(after))


@pytest.fixture(scope="module")
def families(loans):
    X, y = loans[0][:600], (loans[1][:600] == "yes").astype(int)
    estimators = [
        pellucid.EBMClassifier(max_bins=8),
        pellucid.GAMClassifier(),
        pellucid.RuleFitClassifier(n_estimators=5),
        pellucid.TreeClassifier(max_leaf_nodes=4),
        pellucid.TreeClassifier(max_leaf_nodes=5),
        pellucid.ForestClassifier(n_estimators=3),
        pellucid.ForestClassifier(n_estimators=3, random_state=1),
        pellucid.RipperClassifier(),
    ]
    return [one.fit(X, y).model_ for one in estimators]


def test_any_two_families_differ_as_their_predictions_do(families, loans, tmp_path):
    X = loans[0][600:900]
    for before, after in zip(families, families[1:] + families[:1], strict=True):
        found = before.diff(after, X)
        old, new = (one.predict_proba(X)[:, 1] for one in (before, after))
        np.testing.assert_allclose(found.predictions["change"], new - old, atol=1e-9)
        pairs = pd.DataFrame({"before": before.predict(X), "after": after.predict(X)})
        counts = {(old, new): rows for old, new, rows in found.decisions.to_numpy()}
        assert counts == pairs.value_counts().to_dict()
        assert repr(found).startswith("The models differ")
        before.save(tmp_path / "model.json")
        assert (
            repr(before.diff(pellucid.load(tmp_path / "model.json"))) == "The models score alike."
        )


def test_a_split_leaf_is_dropped_and_its_halves_are_added(families):
    assert families[3].diff(families[4]).rules["change"].tolist() == ["added", "added", "dropped"]


def test_every_link_reports_its_rows(each_link):
    before, X, _ = each_link
    form = before._fitted.form
    after = pellucid.Model(replace(before._fitted, form=replace(form, terms=form.terms[1:])))
    found = before.diff(after, X)
    assert found.terms[["term", "change"]].to_numpy().tolist() == [["age", "removed"]]
    assert found.terms["mean"][0] == pytest.approx(
        before.importances().set_index("term")["importance"]["age"]
    )
    if before.classes is None:
        moves = np.abs(after.predict(X) - before.predict(X))
    else:
        moves = np.abs(after.predict_proba(X) - before.predict_proba(X)).max(axis=1)
    np.testing.assert_allclose(found.predictions["change"].abs(), moves)
    assert "On 2,000 rows" in repr(found)


def test_trees_that_differ_only_in_a_special_value_are_not_the_same():
    def forest(code):
        X = pd.DataFrame({"a": [code] * 20 + list(range(40))})
        learner = pellucid.ForestRegressor(n_estimators=2, special_values=[code], random_state=0)
        return learner.fit(X, np.repeat([9.0, 0.0, 3.0], 20)).model_

    settings = forest(-1).diff(forest(-2)).settings.set_index("setting")
    assert settings.loc["own trees"].tolist() == ["2 of 2", "2 of 2"]


def test_a_loss_that_alone_differs_is_named():
    def fitted_by(loss, **others):
        return pellucid.Model(replace(model()._fitted, output=Output(loss, **others)))

    def changes(other):
        return fitted_by(Tweedie(1.2)).diff(other).settings.to_numpy().tolist()

    assert changes(fitted_by(Tweedie(1.2))) == []
    assert changes(fitted_by(Tweedie(1.8))) == [["power", 1.2, 1.8]]
    assert changes(fitted_by(Poisson(), custom_loss="Own"))[0] == ["loss", "tweedie", "Own"]
