"""The pictures of a fit show what the learner did."""

import pickle
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.tree import DecisionTreeClassifier

import pellucid
from pellucid.algorithms.gains import NodeSplits
from pellucid.render.charts.courses.base import View
from pellucid.render.charts.description import Dots, Labels, Line
from pellucid.render.charts.nodes import node_chart
from pellucid.render.charts.regions import regions_chart
from pellucid.render.page.drawing import chart_card
from tests.cli.conftest import run  # noqa: F401

LONG = "a $very$ long name, " * 4


@pytest.fixture(scope="module")
def untidy():
    rng, rows = np.random.default_rng(0), 500
    a, b = rng.normal(size=(2, rows))
    level, day = rng.choice(["$x^2$", "b", "c", "d"], rows), rng.integers(900, size=rows)
    score = 2 * a + b + (level == "b") + day / 450 + rng.normal(size=rows) / 2
    X = pd.DataFrame(
        {
            "a": a,
            LONG: np.where(rng.random(rows) < 0.1, np.nan, np.where(b > 1.2, -99, b)),
            "level": np.where(rng.random(rows) < 0.05, None, level),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D"),
            "flag": b > 0,
        }
    )
    counts = rng.poisson(np.exp(score / 3))
    return X, {
        "two": score > 1,
        "many": np.digitize(score, range(-2, 5)),
        "size": score,
        "n": counts,
        "time": pd.DataFrame({"time": np.exp(-score / 3), "event": counts > 0}),
    }


def named(chart, name):
    return next(mark for mark in chart.marks if mark.name == name)


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("two", {}),
        ("two", {"criterion": "entropy", "class_weight": "balanced"}),
        ("two", {"criterion": "error"}),
        ("many", {"criterion": "entropy"}),
        ("many", {"min_samples_leaf": 20}),
        ("size", {"monotone_constraints": {"a": 1, "day": -1}}),
        ("n", {"objective": "poisson"}),
        ("time", {"objective": "cox"}),
    ],
)
def test_every_split_is_the_peak_of_the_gains(untidy, target, options):
    X, y = untidy[0], untidy[1][target]
    kind = pellucid.TreeClassifier if target in ("two", "many") else pellucid.TreeRegressor
    estimator = kind(max_depth=5, special_values={LONG: [-99]}, **options)
    found = pellucid.replay(estimator, X, y, sample_weight=1 + np.arange(len(y)) % 3)
    course = found._course
    assert len(found.steps) > 5
    for step in found.steps.itertuples():
        splits = NodeSplits(course._cart, course._tree, step.node)
        gains = {name: splits.of(at) for at, name in enumerate(X)}
        own, best = gains[step.column], np.nanmax([one.best for one in gains.values()])
        assert len(splits.rows) == step.rows
        assert own.gains[own.made] == pytest.approx(best, abs=1e-9)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_the_drawn_gain_is_scikit_learns_at_the_trees_threshold(untidy, criterion):
    X, y = untidy[0][["a"]], untidy[1]["two"]
    peer = DecisionTreeClassifier(criterion=criterion, max_depth=1).fit(X, y).tree_
    found = pellucid.replay(pellucid.TreeClassifier(criterion=criterion, max_depth=1), X, y)
    line, dot, _ = found._course.chart(View(("a",))).marks
    gain = peer.impurity @ (peer.n_node_samples * [1, -1, -1]) / len(y)
    assert_allclose([np.nanmax(line.value), *dot.value], gain)
    assert line.at[np.nanargmax(line.value)] == dot.at[0] == found._course._tree.threshold[0]


def test_following_the_nodes_gives_the_trees_predictions(untidy):
    X, y = untidy[0][["a", "day"]].assign(day=np.arange(500) % 7 / 3), untidy[1]["size"]
    model = pellucid.TreeRegressor(max_leaf_nodes=7).fit(X, y).model_
    marks = node_chart(model._fitted).marks
    texts = {(m.at[0], m.value[0]): m.texts[0] for m in marks if isinstance(m, Labels)}
    edges = {(m.at[1], m.value[1]): m for m in marks if isinstance(m, Line)}
    for (_, row), predicted in zip(X[:40].iterrows(), model.predict(X), strict=False):
        place = max(edges, key=lambda one: one[1])
        while place in edges:
            end = 0 if eval(texts[place].partition("?")[0], dict(row)) else 2
            place = edges[place].at[end], edges[place].value[end]
        assert float(texts[place].split()[0]) == pytest.approx(predicted, rel=1e-3)


def test_stages_are_scikit_learns(untidy):
    X, y = (untidy[0][["a"]] * 4).round(), untidy[1]["size"]
    shared = {"n_estimators": 6, "max_depth": 1, "learning_rate": 0.5, "min_samples_leaf": 20}
    found = pellucid.replay(pellucid.BoostingRegressor(early_stopping=False, **shared), X, y)
    stages = list(GradientBoostingRegressor(**shared).fit(X, y).staged_predict(X))
    errors = np.sqrt(np.mean((y - stages) ** 2, axis=1))
    assert_allclose(found.steps["training_loss"][1:], errors)
    residuals = named(found._course.chart(View(("a",), 4)), "residual before the round")
    assert_allclose(residuals.value, y - stages[2], atol=1e-9)


@pytest.mark.parametrize(
    ("estimator", "target"),
    [
        (pellucid.BoostingClassifier(), "many"),
        (pellucid.BoostingRegressor(objective="negative_binomial"), "n"),
    ],
)
def test_the_last_stage_is_the_model_but_for_a_shift(untidy, estimator, target):
    X, y = untidy[0], untidy[1][target]
    found = pellucid.replay(estimator.set_params(learning_rate=0.5, max_depth=1), X, y)
    last = int(found.steps["training_loss"].last_valid_index())
    moved = found.model.predict_score(X) - found._course.scores(last)
    assert np.ptp(moved, axis=0).max() < 1e-9
    assert f"{max(moved[0], key=abs):+.2g}" in repr(found)
    assert found.steps["held_out_loss"].count() == last + 51


def test_an_ebms_rounds_end_at_its_validation_and_change_no_score(untidy):
    X, y = untidy[0], untidy[1]["size"]
    estimator = pellucid.EBMRegressor(interactions=[("a", "day")])
    found = pellucid.replay(estimator, X, y)
    assert pickle.dumps(found.model) == pickle.dumps(estimator.fit(X, y).model_)
    losses, validation = found.steps["held_out_loss"], found.model.record.validation
    assert_allclose(losses.iloc[[0, -1]], [validation.constant_loss, validation.loss], rtol=0.03)
    chart = found._course.chart(View(("a",), len(losses) - 1))
    final, last = named(chart, "the model").value, chart.marks[-1].value
    assert chart.notes[0].endswith(f"{np.abs(final - last).max():.2g}")
    assert np.abs(final - last).max() < 0.1 * np.ptp(final)


def test_coverings_steps_are_the_rules_before_any_was_dropped(untidy):
    X, y = untidy[0], untidy[1]["many"] // 3
    found = pellucid.replay(pellucid.SequentialCoveringClassifier(max_rules=2), X, y)
    steps = found.steps
    assert_array_equal(steps["rows_left"], len(y) - steps["covered"].cumsum() + steps["covered"])
    assert steps["in_model"].dropna().tolist() == [1, 2]
    assert len(steps) > 2


def test_regions_are_the_predictions_with_each_row_in_its_place(untidy):
    X, y = untidy[0][["a", "level"]], untidy[1]["two"]
    model = pellucid.TreeClassifier(max_depth=3).fit(X, y).model_
    chart = regions_chart(model._fitted, X, None, ["a", "level"])
    [dots] = (mark for mark in chart.marks if isinstance(mark, Dots))
    shades = chart.heat_maps[0].table.to_numpy()[dots.at.astype(int), dots.value.astype(int)]
    assert np.mean(np.isclose(shades, model.predict_proba(X)[:, 1])) > 0.97  # a cell has a width


@pytest.mark.parametrize(
    ("estimator", "target"),
    [
        (pellucid.TreeClassifier(min_samples_leaf=5), "many"),
        (pellucid.TreeClassifier(ccp_alpha=9), "two"),
        (pellucid.RipperClassifier(), "two"),
        (pellucid.BoostingRegressor(objective="poisson", n_estimators=3), "n"),
        (pellucid.EBMClassifier(interactions=0, objective="ordinal"), "many"),
    ],
)
def test_both_renderers_draw_an_untidy_table(untidy, estimator, target):
    X, y = untidy[0], untidy[1][target]
    found = pellucid.replay(estimator.set_params(special_values={LONG: [-99]}), X, y)
    for name in X:
        chart_card(found._course.chart(View((name,), found._course.numbers[-1])))
    found.plot(ax=Figure().subplots())
    found.plot(LONG, ax=Figure().subplots())


def test_a_page_shows_steps_only_when_asked(untidy, tmp_path):
    found = pellucid.replay(pellucid.TreeClassifier(max_depth=1), untidy[0], untidy[1]["two"])
    for show_rows in (False, True):
        found.report(path := tmp_path / "page.html", show_rows=show_rows)
        assert ("cuts of a" in path.read_text("utf-8")) == show_rows


def test_refusals(untidy):
    X, y = untidy[0], untidy[1]["two"]
    found = pellucid.replay(pellucid.BoostingClassifier(n_estimators=2), X, y)
    for words, attempt in {
        "not a GAMClassifier": lambda: pellucid.replay(pellucid.GAMClassifier(), X, y),
        "run from 1 to 2": lambda: found.plot(step=3),
        "one column at most": lambda: found.plot("a", "day"),
        "not a column": lambda: found.plot("nothing"),
        "Only a single tree": found.model.plot_tree,
        "two different columns": lambda: found.model.plot_regions(X, y, ["a", "a"]),
    }.items():
        with pytest.raises(pellucid.ParameterError, match=words):
            attempt()


def test_the_command_draws_a_path_and_puts_it_on_the_page(untidy, tmp_path, run):  # noqa: F811
    untidy[0][["a", "flag"]].assign(y=untidy[1]["size"]).to_csv(tmp_path / "t.csv", index=False)
    result = run("replay", "t.csv", "--target", "y", "--model", "lasso", "--report", "page.html")
    assert result.status == 0, result.err
    assert [one.name for one in (tmp_path / "replay").iterdir()] == ["1-Lasso_path.png"]
    assert "Lasso path" in (tmp_path / "page.html").read_text("utf-8")


def test_commands_draw_a_saved_trees_nodes_and_regions(untidy, tmp_path, run):  # noqa: F811
    table = untidy[0][["a", "flag"]].assign(y=untidy[1]["two"])
    table.to_csv(tmp_path / "t.csv", index=False)
    estimator = pellucid.TreeClassifier(max_depth=4).fit(table[["a", "flag"]], table["y"])
    estimator.model_.save(tmp_path / "m.json")
    assert run("show", "m.json", "--plot", "tree.svg", "--nodes", "3").status == 0
    assert "node 0" in (tmp_path / "tree.svg").read_text("utf-8")
    with mock.patch("pellucid.cli.outputs.write_picture") as write:  # the other plots are slow
        assert run("inspect", "m.json", "t.csv", "--regions", "--top", "1").status == 0
    draw, path = write.call_args.args
    assert path.name == "regions.png"
    assert draw(ax=Figure().subplots()).get_title("left") == "Predictions of y"
