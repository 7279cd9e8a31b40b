"""Names, levels and labels stay text, or else the export is refused."""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import pellucid
from pellucid import ParameterError, Rule, Where
from pellucid.data.schema import Feature, Kind
from pellucid.forms.fitted import Change
from pellucid.losses.links import Link
from tests.export.agreement import assert_agrees
from tests.export.built import additive, counting, steps
from tests.export.test_reasons import assert_same_reasons

ODD = [
    "it's",
    'a "b"',
    "back\\",
    "two\r\nlines",
    "100%s",
    "{0}",
    "-- c /*",
    '"""',
    "größe",
    "ﬁ",
    "a.b",
    "$1 ?",
    "`[x]`",
]
OURS = [
    "select",
    "class",
    "score",
    "t",
    "inputs",
    "row",
    "exp",
    "MISSING",
    "fi",
    "7",
    "add",
    "é" * 40,
    "kept row id",
]


def test_odd_names_levels_and_labels(engine, rng):
    names = [*ODD, *OURS]
    X = pd.DataFrame(rng.choice(ODD, (60, len(names))), columns=names)
    rules = [Rule([Where(name, among=[X[name][0]])]) for name in names]
    y = pd.Series(np.resize(ODD, 60), name="\n".join(ODD))
    assert_agrees(engine, pellucid.rule_model(rules, X, y, conflict="vote"), X)


def test_odd_names_in_terms_reasons_and_notes(engine):
    names = [*ODD, *OURS]
    fitted = additive(names, [steps(at, [1], [0, at]) for at in range(len(names))])._fitted
    edits = (Change(" ".join(ODD), "\n".join(ODD), {}),)
    model = pellucid.Model(replace(fitted, record=replace(fitted.record, edits=edits)))
    X = pd.DataFrame(np.eye(len(names)), columns=names)
    assert_agrees(engine, model, X)
    if hasattr(engine, "query"):
        assert_same_reasons(engine, model, X, 1)


@pytest.mark.parametrize("table", ["inputs", "STAGE_1", 'a"b.c'])
def test_any_table_and_any_kept_column(database, table):
    X = pd.DataFrame({"x": [0, 5], "score": ["p", "q"], "x effect": [8, 9]})
    database.load(table, X)
    model = additive("x", [steps(0, [1], [2, 3])])
    found = database.query(model.to_sql(table=(table,), dialect=database.name, keep=list(X)))
    assert found.to_dict("list") == X.assign(prediction=[2.0, 3.0]).to_dict("list")


def test_levels_that_a_collation_or_a_preprocessor_would_confuse(engine):
    levels = (
        "a",
        "A",
        "a ",
        " a",
        "á",
        "a|",
        "ß",
        "ss",
        "😀",
        "😁",
        "${env:HOME}",
        "\\n",
        "\\'",
        "%",
    )
    model = counting(Feature("x", Kind.CATEGORICAL, levels), target="${env:HOME} \\")
    found = assert_agrees(engine, model, pd.DataFrame({"x": [*levels, "a  ", "SS"]}))
    assert found["prediction"].nunique() == len(levels) + 1


def test_a_nul_in_a_level(engine):
    model = counting(Feature("x", Kind.CATEGORICAL, ("a", "a\0b")))
    X = pd.DataFrame({"x": ["a\0b", "a"]})
    if engine.name == "postgresql":
        with pytest.raises(ParameterError, match="has no NUL"):
            model.to_sql(table="t", dialect="postgresql")
    else:
        assert engine.run(model, X)["prediction"].tolist() == [1, 0]


def two_columns(*names, **output):
    return additive(names, [steps(0, [1], [0, 1]), steps(1, [1], [0, 2])], **output)


@pytest.mark.parametrize("name", ["postgresql", "python", "javascript", "onnx"])
def test_names_that_differ_by_case(request, name):
    model = two_columns("a", "A", link=Link.LOGIT, classes=["B", "b"])
    assert_agrees(request.getfixturevalue(name), model, pd.DataFrame({"a": [0, 1], "A": [1, 0]}))


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (two_columns("a", "A"), {"dialect": "sqlite"}, "SQLite cannot hold.*'a', 'A' for one"),
        (two_columns("a", "b", link=Link.LOGIT, classes=["B", "b"]), {}, "'probability_b' for one"),
        (two_columns("é" * 32 + "a", "é" * 32), {"dialect": "postgresql"}, "for one"),
        (
            two_columns("a", "b", link=Link.LOGIT, classes=["a", "b" * 52]),
            {"dialect": "postgresql"},
            "63 bytes",
        ),
        (two_columns("a\0", "b"), {}, "can be named"),
        (two_columns("a\ud800", "b"), {}, "can be named"),
        (counting(Feature("x", Kind.CATEGORICAL, ("\ud800",))), {}, "not valid Unicode"),
        (counting(Feature("x", Kind.DATE), [1e12]), {}, "outside the years"),
        (two_columns("a", "b"), {"keep": ["prediction"]}, "Cannot keep 'prediction'"),
        (two_columns("a", "b"), {"keep": ["Prediction"]}, "for one"),
        (two_columns("a", "b"), {"keep": [1]}, "keep takes names as text"),
        (two_columns("a", "b"), {"dialect": "postgres"}, "Did you mean 'postgresql'"),
        (two_columns("a", "b"), {"table": "a..b"}, "table must be a name"),
        (two_columns("a", "b"), {"table": None}, "table takes names as text"),
    ],
)
def test_what_sql_cannot_hold_is_refused(model, options, message):
    with pytest.raises(ParameterError, match=message):
        model.to_sql(**{"table": "t"} | options)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (counting(Feature("x", Kind.CATEGORICAL, ("", "a"))), "empty text stands for a gap"),
        (counting(Feature("x", Kind.CATEGORICAL, ("\ud800",))), "not valid Unicode"),
        (two_columns("prediction", "b"), "named 'prediction'"),
        (two_columns("", "b"), "no name"),
    ],
)
def test_what_onnx_cannot_hold_is_refused(model, message):
    with pytest.raises(ParameterError, match=f"ONNX cannot hold.*{message}"):
        model.to_onnx()


def test_python_holds_any_text(python):
    model = counting(Feature("\0\ud800", Kind.CATEGORICAL, ("", "\ud800")), target="\ud800\0")
    X = pd.DataFrame([["\ud800"], [""]], columns=pd.Index(["\0\ud800"], object), dtype=object)
    assert python.run(model, X)["prediction"].tolist() == [1, 0]


def test_without_onnx_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    for name in ("pellucid.export.onnx", "pellucid.export.onnx.model"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    with pytest.raises(ParameterError, match=r"pip install 'pellucid\[onnx\]'"):
        two_columns("a", "b").to_onnx()


def test_each_header_says_when_probabilities_are_not_real_risks(loans):
    X, y = loans[0][["age"]], loans[1]
    weighted = pellucid.LassoClassifier(alpha=0.01, class_weight="balanced").fit(X, y).model_
    for model, is_said in (weighted, True), (weighted.recalibrate(X, y), False):
        for text in model.to_sql(table="t"), model.to_python(), model.to_onnx().doc_string:
            assert ("not real risks" in text) == is_said
