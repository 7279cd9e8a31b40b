"""Literals, ties, the ends of the doubles, and models that strain an engine's limits."""

import itertools
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import pellucid
from pellucid.data.schema import Feature, Kind
from pellucid.export.expressions import call
from pellucid.export.javascript import JavaScriptSpeller
from pellucid.export.sql.dialects import DIALECTS
from pellucid.export.sql.spelling import SqlSpeller
from pellucid.forms.axes import Intervals
from pellucid.forms.powers import Powers
from pellucid.forms.terms import Piecewise
from pellucid.losses.links import Link
from pellucid.losses.robust import Quantiles
from tests.export.agreement import EXTREMES, assert_agrees
from tests.export.built import additive, counting, forest, steps, tree_over
from tests.export.zoo import specimen


def around(values):
    values = np.array(values, float)
    return pd.DataFrame(
        {"x": [*values, *np.nextafter(values, -np.inf), *np.nextafter(values, np.inf)]}
    )


def test_a_cut_is_the_same_double_in_every_engine(engine, rng):
    misread_by_sqlite = [0.002877, 0.005754, 4.91e-06]
    cuts = [*rng.normal(size=150) * 10.0 ** rng.integers(-300, 300, 150), *rng.random(100)]
    cuts = np.unique([*cuts, *misread_by_sqlite, *rng.random(100).round(14), 5e-324, 2.0**53, 1e22])
    assert_agrees(engine, counting(Feature("x", Kind.NUMERIC), cuts), around(cuts))


def test_duckdb_gets_no_decimal_whose_digits_a_double_cannot_hold(duckdb, rng):
    """DuckDB 1.4 misrounds some of those, though later releases do not."""
    cuts = np.unique([*rng.random(50), *rng.random(50).round(14)])
    sql = counting(Feature("x", Kind.NUMERIC), cuts).to_sql(table="t")
    literals = re.findall(r"< ([\d.e-]+)", sql)
    assert sorted(map(float, literals)) == cuts.tolist()
    for text in literals:
        kind = duckdb.query(f"SELECT typeof({text})").squeeze()
        assert kind == "DOUBLE" or int(text.replace(".", "")) < 2**53


@pytest.mark.parametrize("threshold", [0.5, 0.2])
def test_labels_agree_on_each_side_of_the_threshold(engine, threshold):
    edge = np.log(threshold / (1 - threshold))
    scores = [-1e300, -800, *(edge + np.arange(-12, 13) * 2.0**-55), 800, 1e300]
    table = steps(0, range(1, len(scores)), scores)
    model = additive("x", [table], link=Link.LOGIT, classes=[False, True], threshold=threshold)
    found = assert_agrees(engine, model, pd.DataFrame({"x": range(len(scores))}))
    assert found["prediction"][2:-2].nunique() == 2


def test_the_order_of_a_sum_decides_a_tie_as_it_does_in_the_model(engine):
    rising, falling = [0.1, 0.2, 0.3], [0.3, 0.2, 0.1]
    terms = [
        steps(0, [1, 2], [[0, a * 1e3 / 7, b * 1e3 / 7], [0, 1, 1], [-900, 0, 900]])
        for a, b in zip(rising, falling, strict=True)
    ]
    model = additive("x", terms, [0.0] * 3, link=Link.SOFTMAX, classes=list("abc"))
    found = assert_agrees(engine, model, pd.DataFrame({"x": [0, 1, 2, None]}))
    assert found["prediction"][1:].tolist() == list("bca")


def test_quantiles_are_sorted_from_every_order_and_tie(engine):
    scores = list(itertools.product([1.5, 2.5, 3.5], repeat=3))
    loss = Quantiles((0.025, 0.5, 0.9))
    model = additive("x", [steps(0, range(1, 27), scores)], [0.0] * 3, loss=loss)
    found = assert_agrees(engine, model, pd.DataFrame({"x": range(27)}))
    assert list(found) == ["percentile_2_5", "percentile_50", "percentile_90"]
    assert found.to_numpy().tolist() == list(map(sorted, scores))


def test_a_mean_may_overflow_or_vanish(engine):
    model = additive("x", [steps(0, [1, 2, 3], [-800, -690, 709, 710])], link=Link.LOG)
    if engine.name == "mysql":  # which has no infinity
        assert len(assert_agrees(engine, model, pd.DataFrame({"x": range(4)}))) == 3
        with pytest.raises(engine.error, match="out of range"):
            engine.run(model, pd.DataFrame({"x": [3]}))
        return
    found = assert_agrees(engine, model, pd.DataFrame({"x": range(4)}))
    assert found["prediction"][[0, 3]].tolist() == [0, np.inf]


@pytest.mark.parametrize(("origin", "unit"), [(0.0, 1.0), (2e-200, 1e-200), (-1e308, 1e307)])
def test_a_line_reaches_the_ends_of_the_doubles(engine, origin, unit):
    basis = Powers(Intervals(0, np.empty(0)), 1, np.array([origin]), unit)
    model = additive("x", [Piecewise((basis,), np.array([[[1.0], [0.25]], [[7], [0]]]))])
    assert_agrees(engine, model, pd.DataFrame({"x": [*EXTREMES, origin, 3 * unit, np.nan]}))


def test_a_constant_model_still_gives_each_row(engine):
    X = pd.DataFrame({"x": [1.0, 2.0, None]})
    assert_agrees(engine, additive("x", [], [0.5]), X)
    assert_agrees(engine, forest([tree_over(1, min)] * 2), X)
    assert_agrees(engine, pellucid.rule_model([], X, ["a", "b", "b"]), X)


@pytest.mark.parametrize(
    ("count", "middle"),
    [
        (1100, lambda low, high: low + 1),
        (1100, lambda low, high: high - 1),
        (2**11, lambda low, high: (low + high) // 2),
    ],
    ids=["rightward", "leftward", "balanced"],
)
def test_a_deep_tree(engine, count, middle):
    X = pd.DataFrame({"x": [*range(0, count, 7), count - 1, np.nan]})
    found = assert_agrees(engine, forest([tree_over(count, middle)]), X)
    assert found["prediction"][:-1].tolist() == X["x"][:-1].tolist()


def test_a_long_sum_is_the_same_to_the_last_bit(engine, rng):
    """It has more terms than a query has columns, in the engines that limit those."""
    X, tree = pd.DataFrame({"x": [0, 1, None]}), tree_over(2, lambda low, high: 1)
    count = 2100 if engine.name in ("sqlite", "postgresql", "mysql") else 120
    terms = [steps(0, [1], rng.normal(size=2)) for _ in range(count)]
    trees = [replace(tree, value=rng.normal(size=(3, 1))) for _ in range(120)]
    for model in (additive("x", terms), forest(trees)):
        assert engine.run(model, X)["prediction"].tolist() == model.predict(X).tolist()


def test_a_vote_is_the_same_to_the_last_bit(engine, rng):
    X = pd.DataFrame(rng.random((80, 12))).add_prefix("x")
    rules = [pellucid.Rule([pellucid.Where(name, below=0.7)]) for name in X]
    model = pellucid.rule_model(rules, X, X.sum(axis=1) < 6, conflict="vote")
    found = engine.run(model, X)
    assert found["probability_True"].tolist() == model.predict_proba(X)[:, 1].tolist()


def test_more_classes_than_a_function_has_arguments(sqlite, rng):
    table = steps(0, [1], rng.normal(size=(2, 200)))
    model = additive("x", [table] * 12, [0.0] * 200, link=Link.SOFTMAX, classes=range(200))
    assert_agrees(sqlite, model, pd.DataFrame({"x": [0, 1, None]}))


def test_a_query_that_would_be_too_wide_or_long_is_refused():
    model = additive(map(str, range(900)), [steps(at, [1], [0, 1]) for at in range(900)])
    with pytest.raises(pellucid.ParameterError, match="PostgreSQL cannot hold.*limit is 1,664"):
        model.to_sql(table="t", dialect="postgresql", reasons=1)
    with pytest.raises(pellucid.ParameterError, match="stages, and the limit is 120"):
        additive("x", [steps(0, [1], [0, 1])] * 60).to_sql(table="t", reasons=60)


def test_postgresql_stops_where_it_cannot_wrap_exactly(postgresql):
    model, X = specimen("edited-curves")
    assert_agrees(postgresql, model, X.head(2).assign(hour=[1.2345678e9, -1.2345678e9]))
    with pytest.raises(postgresql.error, match="Too far from its cycle"):
        postgresql.run(model, X.head(1).assign(hour=1e300))


def test_a_template_keeps_a_compound_argument_whole():
    for speller in JavaScriptSpeller([]), *map(SqlSpeller, DIALECTS.values()):
        for inner in call("-", 2, 5), call("negative", 3), -3:
            text = speller.text(call("negative", inner))
            assert "--" not in text
            assert eval(text) == 3
        assert "(2 - 5)" in speller.text(call("microseconds", call("-", 2, 5)))


def test_a_scorecard_whose_points_are_log_odds(engine):
    x = np.arange(60.0)
    model = (
        pellucid.EBMClassifier(max_bins=2).fit(pd.DataFrame({"x": x}), x + x % 7 * 9 > 55).model_
    )
    card = model.scorecard(odds=1, pdo=np.log(2), good=True)
    assert_agrees(engine, card, pd.DataFrame({"x": [0.0, 59.0]}))
