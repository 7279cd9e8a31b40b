"""Known answers for what a reader sees: effects, whole numbers, classes and withheld counts."""

import html
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

import pellucid
from pellucid import AddRule, Rule, ScaleEffect, SetEffect, ShiftEffect, Where
from pellucid.data.schema import Feature, Kind, Schema
from pellucid.forms.additive import Additive
from pellucid.forms.axes import Intervals, LevelGroups
from pellucid.forms.condition import Condition, Conjunction
from pellucid.forms.fitted import Fitted, Record
from pellucid.forms.output import Output
from pellucid.forms.powers import Powers
from pellucid.forms.terms import Evidence, Piecewise, RuleTerm, Table
from pellucid.losses.links import Link
from pellucid.losses.registry import usual_loss
from pellucid.render.text.terms import term_text
from pellucid.wording.conditions import bin_label
from tests.by_hand import scores_by_hand
from tests.readers import frame, instructions, page_tables, page_words, read_workbook

FLAGS = [Feature(name, Kind.NUMERIC, span=(0, 1), whole=True) for name in "ab"]


def built(features, intercept, *terms, link=Link.IDENTITY):
    form = Additive(np.array([intercept]), terms)
    return pellucid.Model(
        Fitted(Schema(tuple(features)), form, Output(usual_loss(link)), Record("M", 99, {}))
    )


def steps(feature, cuts):
    axis = Intervals(0, np.array(cuts, float), feature.special)
    return built([feature], 0.0, Table((axis,), np.arange(axis.n_bins, dtype=float)[:, None]))


def workbook(model, folder, **options):
    model.to_excel(folder / "model.xlsx", **options)
    return read_workbook(folder / "model.xlsx")


def report(model, folder, *rows, **options):
    model.report(folder / "model.html", *rows, **options)
    return (folder / "model.html").read_text("utf-8")


def axes():
    return Figure().subplots()


@pytest.fixture
def both():
    """Scores 10 where both flags are set and else 0, stored as a fit leaves it: around its mean."""
    rule = Conjunction(Schema(tuple(FLAGS)), tuple(Condition(at, (1, np.inf)) for at in (0, 1)))
    term = RuleTerm(rule, np.array([[-2.5], [7.5]]), Evidence(np.array([75.0, 25])))
    return built(FLAGS, 2.5, term), pd.DataFrame({"a": [0, 0, 1, 1] * 25, "b": [0, 1] * 50})


def test_a_rule_that_is_not_met_adds_nothing_anywhere(both, tmp_path):
    model, X = both
    assert "as 0 + one effect" in str(model) and "+10 if met  a = 1 and b = 1" in str(model)
    assert model.table()["effect"].tolist() == [0, 0, 10]
    assert frame(workbook(model, tmp_path)["Effects"])["effect"].tolist() == [0, 0, 10]
    assert model.plot("a = 1 and b = 1", ax=axes()).lines[0].get_xdata().tolist() == [10, 0]
    explained = model.explain(X[:4])
    assert (explained.baseline, explained.to_frame().iloc[:, 0].tolist()) == (0, [0, 0, 0, 10])
    assert "a = 1" not in repr(model.explain(X[:3])) + model.explain(X[:3])._repr_html_()
    assert model.reasons(X[:4])[["row", "condition", "effect"]].to_numpy().tolist() == [
        *([0, "a = 0", 1.25], [0, "b = 0", 1.25]),
        *([1, "a = 0", 2.5], [2, "b = 0", 2.5]),  # only the column that fails the rule
        *([3, "a = 1", 3.75], [3, "b = 1", 3.75]),
    ]
    halved = model.diff(model.edit(ScaleEffect("a = 1 and b = 1", 0.5)))
    assert halved.bins[["before", "after"]].to_numpy().tolist() == [[10, 5]]
    assert halved.settings.empty


def test_a_report_lists_a_rule_only_for_rows_that_meet_it(both, tmp_path):
    model, X = both
    for options, wanted in (
        ({"show_rows": [3, 0]}, "(a = 1, b = 1)"),
        ({}, "(100% of these rows)"),
    ):
        part, _ = page_words(report(model, tmp_path, X, **options), "explained")
        met, *unmet = (one[1:-1] for one in page_tables(part))  # the parts alone
        assert met[["part", "effect"]].to_numpy().tolist() == [[f"a = 1 and b = 1 {wanted}", "10"]]
        assert unmet and all(one.empty for one in unmet)


def test_a_line_has_its_origin_and_its_relativity_per_unit(tmp_path):
    line = Powers(Intervals(0, np.empty(0)), 1, np.array([40.0]))
    term = Piecewise((line,), np.array([[0.25, np.log(0.5)], [0.75, 0]])[..., None])
    model = built([Feature("age", Kind.NUMERIC)], 1.0, term, link=Link.LOG)
    assert re.search(r"\+0.25 at 40, -0.6931 per unit +age\n\+0.75 +age is missing", str(model))
    assert_allclose(model.table()["relativity_per_unit"], [np.nan, 0.5, np.nan])
    assert frame(workbook(model, tmp_path)["Rating table"])["relativity per unit"][1] == 0.5


@pytest.mark.parametrize("base", ["commonest", {"purpose": "car", "age": 40}])
def test_a_workbook_has_one_intercept(fitted, base, tmp_path):
    book = workbook(model := fitted["identity"][0], tmp_path, base=base)
    said = float(re.search(r"Predicts .* as (\S+) \+", instructions(book))[1])
    assert said == pytest.approx(frame(book["Effects"])["effect"][0], abs=0.005)
    assert abs(said - model.table()["effect"][0]) > 0.1


@pytest.mark.parametrize(
    "span, special, cuts, bins, labels",
    [
        ((0, 6), (), [1, 2, 4], "x = 0; x = 1; 2 <= x < 4; x >= 4", "0; 1; [2, 4); >= 4"),
        ((0, 1), (), [1], "x = 0; x = 1", "0; 1"),
        ((1, 2), (), [1.5], "x = 1; x = 2", "1; 2"),
        ((18, 80), (), [19, 80], "x < 19; 19 <= x < 80; x >= 80", "< 19; [19, 80); >= 80"),
        ((18, 80), (), [24.5, 44.5], "x <= 24; 25 <= x <= 44; x >= 45", "<= 24; [25, 44]; >= 45"),
        ((0, 6), (), [0.5, 1.5], "x = 0; x = 1; x >= 2", "0; 1; >= 2"),
        ((0, 6), (), [2.3], "x < 2.3; x >= 2.3", "< 2.3; >= 2.3"),
        ((0, 6), (-7,), [1, 2], "x = 0; x = 1; x >= 2; x = -7", "0; 1; >= 2; -7"),
        ((0, 6), (), [0, 1], "x < 0; 0 <= x < 1; x >= 1", "< 0; [0, 1); >= 1"),
        ((-9, 9), (), [-2, -1, 0], "x < -2; x = -2; x = -1; x >= 0", "< -2; -2; -1; >= 0"),
    ],
)
def test_whole_numbers_are_written_as_such(span, special, cuts, bins, labels):
    model = steps(Feature("x", Kind.NUMERIC, span=span, whole=True, special=special), cuts)
    assert "; ".join(model.table()["bin"][1:-1]) == bins
    conditions = model._fitted.form.terms[0].axes[0].conditions()[:-1]
    assert "; ".join(bin_label(model.schema, one) for one in conditions) == labels
    X = pd.DataFrame({"x": np.arange(-10, 90, 0.25)})
    assert_array_equal(scores_by_hand(model, X), model.predict_score(X))


def test_a_rule_that_a_code_meets_does_not_pass_for_zero():
    feature = Feature("x", Kind.NUMERIC, span=(0, 6), whole=True, special=(-7,))
    below = Conjunction(Schema((feature,)), (Condition(0, (-np.inf, 1)),))
    model = built([feature], 0.0, RuleTerm(below, np.array([[0.0], [1]])))
    assert model.rules()["rule"].item() == "x < 1"


@pytest.mark.parametrize("where", [Where("x", below=1), Where("x", among=1)])
def test_no_short_text_has_two_meanings(where):
    model = steps(Feature("x", Kind.NUMERIC, span=(0, 6), whole=True), [0.5, 1.5])
    model, X = (
        model.edit(AddRule(Rule(where), effect=9)),
        pd.DataFrame({"x": np.arange(-1, 3, 0.25)}),
    )
    assert_array_equal(scores_by_hand(model, X), model.predict_score(X))
    assert set(model.importances()["term"]) == set(model.table()["term"][1:])


def test_an_edit_names_a_rule_in_short_or_in_full(both):
    model, X = both
    for name in ("a = 1 and b = 1", "a >= 1 and b >= 1"):
        assert model.edit(SetEffect(name, 4)).predict(X[:4]).tolist() == [0, 0, 0, 4]


COLUMNS = {
    "even": lambda rng: rng.uniform(18, 80, 4000),
    "whole": lambda rng: rng.integers(18, 81, 4000),
    "falling": lambda rng: 20 + rng.exponential(20, 4000),
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_a_diff_counts_the_rows_in_any_part_of_a_bin(kind, rng):
    X = pd.DataFrame({"age": COLUMNS[kind](rng)})
    model = pellucid.EBMRegressor(feature_types={"age": [30, 45, 60]}).fit(X, X["age"]).model_
    ends = [{"at_least": 75}, {"at_most": 22}, {"above": 35, "below": 40}, {"below": 10}]
    for own in ends + [{"among": [18, 40]}] * (kind == "whole"):
        after = model.edit(ShiftEffect(Where("age", **own), 5))
        moved = np.mean(after.predict(X) != model.predict(X))
        assert model.diff(after).terms["share"].item() == pytest.approx(moved, rel=0.2)


@pytest.fixture(scope="module")
def of_no(loans):
    """The positive class is the earlier label."""
    X, y = loans[0][["age", "utilisation"]], loans[1]
    options = {"max_bins": 8, "interactions": 0, "positive_class": "no"}
    return pellucid.EBMClassifier(**options).fit(X, y), X, y


def test_the_class_stands_beside_every_effect(of_no, tmp_path):
    (estimator, X, y), name = of_no, 'defaulted = "no"'
    model, table = estimator.model_, estimator.model_.table().query("term == 'age'")
    assert set(table["class"]) == {"no"} and table["events"].sum() == (y == "no").sum()
    assert set(frame(workbook(model, tmp_path)["Effects"])["class"]) == {"no"}
    moved = model.diff(model.edit(ShiftEffect("age", 1)), X)
    assert set(moved.bins["class"]) == {"no"} and (moved.predictions["change"] > 0).all()
    drawn = model.plot(ax=axes()).get_xlabel(), model.plot("utilisation", ax=axes()).get_ylabel()
    for text in (str(model), model._repr_html_(), str(model.explain(X)), str(moved), *drawn):
        assert name in html.unescape(text)
    for kind in ("calibration", "lift", "bins"):
        assert model.evaluate(X, y).plot(kind, "age", ax=axes()).get_title("left").endswith('"no"')
    for subject in (model, make_pipeline(estimator)):
        found = pellucid.partial_dependence(subject, X[:50], "utilisation", grid=[0.1, 0.9]).average
        assert set(found["class"]) == {"no"} and found["average"].is_monotonic_decreasing


def test_a_scorecard_says_whom_its_points_and_its_evaluation_are_for(of_no, tmp_path):
    estimator, X, y = of_no
    card = estimator.model_.scorecard(good="yes")
    assert card.table()[["class", "points_for"]].iloc[1].tolist() == ["no", "yes"]
    page = report(card, tmp_path, X, y)
    part, words = page_words(page, "evaluation")
    assert 'those of defaulted = "no". More points speak against it, and for "yes".' in words
    assert html.unescape(part).count('For defaulted = "no"') == part.count("<article")
    by_age = page_tables(part)[-1].replace(",", "", regex=True)
    actual = np.average(by_age["actual"].astype(float), weights=by_age["rows"].astype(int))
    assert actual == pytest.approx((y == "no").mean(), abs=0.001)
    assert 'points for defaulted = "yes"' in page_words(page, "terms")[1]


@pytest.fixture(params=["events", "no events"])
def private(request):
    """Three rows had no town, which "a" counts. Twelve had towns too rare to name."""
    rows, town = np.array([53, 34, 0, 12]), Feature("town", Kind.CATEGORICAL, ("a", "b"))
    events = np.array([[9.0], [8], [0], [7]]) if request.param == "events" else None
    evidence = Evidence(1.0 * rows, rows, events, withheld=rows == 0)
    term = Table((LevelGroups(0, np.arange(2)),), np.array([[1.0], [-2], [5], [3]]), evidence)
    return built([replace(town, unnamed=12 / 99)], 0.0, term)


def test_a_withheld_bin_is_not_empty_and_rare_levels_are_not_unseen(private, tmp_path):
    table, note = private.table()[1:], "fewer than 5 training rows"
    assert table["bin"].tolist()[2:] == ["town is missing", "town is any other level"]
    assert (
        table["withheld"].tolist() == table["rows"].isna().tolist() == [False, False, True, False]
    )
    assert table["rows"].sum() == 99 and table[["weight", "events"]].iloc[2].isna().all()
    assert note in term_text(private._fitted, private._fitted.form.terms[0])
    assert re.search(r"\+5  \(missing\)", str(private))
    book = workbook(private, tmp_path)
    assert frame(book["Effects"])[["rows", "counts withheld"]].iloc[3].tolist() == ["", "yes"]
    assert note in instructions(book)
    part, words = page_words(report(private, tmp_path), "terms")
    listed = page_tables(part)[0].set_index("bin")["rows"]
    assert note in words and listed[["(missing)", "(other levels)"]].tolist() == ["withheld", "12"]
    labels = [one.get_text() for one in private.plot("town", ax=axes()).get_yticklabels()]
    assert labels[2:] == ["(missing) (few rows)", "(other levels)"]
    moved = private.diff(private.edit(SetEffect(Where("town", missing=True), 0))).terms
    assert 0 < moved["share"].item() < 5 / 99


def test_other_rows_are_not_given_away_by_a_rule_that_few_of_them_meet(tmp_path):
    X = pd.DataFrame({"x": np.repeat([0, 1, 2], [50, 30, 40])})
    y = X["x"].map("abc".__getitem__)
    model = pellucid.rule_model([Rule(Where("x", below=end)) for end in (1, 2)], X, y)
    counted = model.counted_on(X[47:], y[47:])
    found = counted.rules()
    assert found["rows"].tolist() == [3, 30, 40]  # and the 40 would give the 3 by subtraction
    assert found["withheld"].tolist() == found["correct"].isna().tolist() == [True, False, True]
    assert str(counted).count("withheld") == report(counted, tmp_path).count(">withheld<") == 2
    assert frame(workbook(counted, tmp_path)["Rules"])["correct"].tolist() == ["", 30, ""]
    assert "withheld" not in model.counted_on(X[45:], y[45:]).rules()


def test_a_table_tells_a_large_group_of_levels_from_unseen_ones():
    town = Feature("town", Kind.CATEGORICAL, tuple(f"t{n}" for n in range(80)))
    groups = LevelGroups(0, np.minimum(np.arange(80), 1))
    model, X = built([town], 0.0, Table((groups,), np.arange(4.0)[:, None])), ["t0", "t79", "new"]
    assert scores_by_hand(model, pd.DataFrame({"town": X})).ravel().tolist() == [0, 1, 3]


def test_a_quantile_is_not_called_the_target(rng):
    X = pd.DataFrame({"x": rng.normal(size=200)})
    model = pellucid.EBMRegressor(objective="quantile", quantile=0.9).fit(X, X["x"]).model_
    assert "Predicts the 0.9 quantile of x as" in str(model)


@pytest.mark.parametrize("where", [Where("x", at_least=75), Where("x", among=0)])
def test_a_diff_does_not_say_that_no_row_moved_where_it_cannot_know(where):
    axis, seen = Intervals(0, np.array([30.0, 60])), Evidence(np.array([33.0, 33, 33, 0]))
    model = built([Feature("x", Kind.NUMERIC)], 0.0, Table((axis,), np.eye(4, 1), seen))
    found = model.diff(model.edit(ShiftEffect(where, 5)))
    assert found.terms["share"].isna().all() and "0%" not in str(found)
