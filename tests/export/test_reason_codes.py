"""Reason codes: known answers, the same in every export, and kept through every change."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pellucid
from pellucid import DropTerm, ParameterError, SetReason, ShiftEffect, Where
from pellucid.forms.axes import Intervals
from pellucid.forms.terms import Table
from tests.export.built import additive, steps
from tests.export.test_reasons import assert_same_reasons

ROWS = pd.DataFrame({"a": [1, 1, 5, 0], "b": [1, 0, 1, 0], "c": [1, 1, 0, 0]})
CODES = [
    SetReason(Where("income", missing=True), "03", "Income's not verified"),
    SetReason(["income", "amount"], "02", "Income too low"),
    SetReason(["utilisation", Where("months_since_arrears", among=-7)], 1, "=Balances <b>"),
    SetReason(Where("purpose", not_among="car"), "04", "Purpose"),
    SetReason(Where("age", at_least=20, below=30.5), "05", "Age"),
]


@pytest.fixture(scope="module")
def paired():
    """At 1 and over, a adds 2, b adds 1 and c adds 4. Together, a and b add 4 more."""
    cells = np.zeros((3, 3, 1))
    cells[1, 1] = 4
    pair = Table((Intervals(0, np.ones(1)), Intervals(1, np.ones(1))), cells)
    return additive("abc", [*(steps(at, [1], [0, by]) for at, by in enumerate([2, 1, 4])), pair])


@pytest.fixture(scope="module")
def coded(fitted):
    model, X, _ = fitted["logit"]
    return model.edit(*CODES), X.head(150)


def lines(model, *titles):
    found = model.reasons(ROWS, toward="higher").fillna("")
    return found[["row", *titles, "effect"]].to_numpy().tolist()


def test_a_pair_is_shared_between_its_columns(paired):
    assert lines(paired, "condition")[:3] == [[0, "a >= 1", 4], [0, "c >= 1", 4], [0, "b >= 1", 3]]


def test_pushes_with_one_code_are_added_and_a_bin_goes_before_its_column(paired):
    model = paired.edit(SetReason(Where("a", above=3), "X", "x"), SetReason(["a", "c"], 7, "g"))
    assert lines(model, "code", "text", "term") == [
        [0, "7", "g", "a", 8],
        [0, "", "", "b", 3],
        [1, "7", "g", "c", 6],
        [2, "X", "x", "a", 4],
        [2, "", "", "b", 3],
    ]
    model = model.edit(SetReason(Where("a", above=4), "Y", "y"), SetReason(["a", "c"], 7, "new"))
    assert lines(model, "text")[2:4] == [[1, "new", 6], [2, "y", 4]]


def test_the_best_value_of_a_column_is_no_reason_though_its_terms_disagree():
    model = additive("a", [steps(0, [1], [-3, 2]), steps(0, [1], [2, -2])])
    found = model.reasons({"a": [0, 1]}, reference="best", toward="lower")
    assert found[["row", "condition", "effect"]].to_numpy().tolist() == [[0, "a = 0", 1]]


def test_no_code_is_repeated_and_no_push_is_lost(coded):
    model, X = coded
    up, down = (model.reasons(X, k=99, toward=label) for label in ("yes", "no"))
    assert not up.assign(key=up["code"].fillna(up["term"])).duplicated(["row", "key"]).any()
    net = np.subtract(*(np.bincount(one["row"], one["effect"], len(X)) for one in (up, down)))
    assert_allclose(net, model.explain(X).contributions.sum(axis=(1, 2)), atol=1e-9)
    assert X["income"][up.query("code == '03'")["row"]].isna().all()
    assert X["income"][up.query("code == '02' and term == 'income'")["row"]].notna().all()


@pytest.mark.parametrize("target", ["sqlite", "duckdb", "postgresql", "python", "javascript"])
def test_exports_give_the_same_codes_with_the_same_ties(coded, target, request):
    (model, X), engine = coded, request.getfixturevalue(target)
    assert_same_reasons(engine, model, X, 3)
    assert_same_reasons(engine, model.scorecard(pdo=3), X, 5, toward="yes", reference="best")


def test_codes_outlast_every_change(coded, loans, reloaded):
    model, X = coded
    changed = (
        model.refit(*loans).edit(ShiftEffect("age", 1), DropTerm("purpose")).simplify(max_bins=3)
    )
    changed = reloaded(changed.scorecard())
    assert changed.record.reason_codes == model.record.reason_codes
    assert {"1", "02"} <= set(changed.reasons(X)["code"])
    assert "04" not in set(changed.reason_codes()["code"])
    reworded = model.edit(SetReason(["income", "amount"], "02", "Low"))
    assert set(model.diff(reworded).settings["after"]) == {"02: Low"}


def test_a_tree_takes_codes():
    model = pellucid.TreeRegressor(max_depth=1).fit(ROWS, [9, 9, 0, 0]).model_
    assert lines(model.edit(SetReason("c", "C", "c")), "code") == [[0, "C", 4.5], [1, "C", 4.5]]


def test_a_file_of_codes_reaches_predict_the_workbook_and_the_report(run, paired):
    paired.save("m.json")
    ROWS.to_csv("rows.csv", index=False)
    Path("codes.csv").write_text("column;above;missing;code;text\na;3;no;1.10;=x<b>\nc;;;NA;c\n")
    assert run("edit", "m.json", "--reason-codes", "codes.csv", "--out", "n.json").status == 0
    out = run("predict", "n.json", "rows.csv", "--reasons", 2, "--toward", "higher").out
    scored = pd.read_csv(io.StringIO(out), dtype=str, keep_default_na=False)
    assert scored["reason_1_code"].tolist() == ["", "NA", "1.10", ""]
    model = pellucid.load("n.json")
    run("export", "n.json", "--reasons", 2, "--out", "n.py")
    assert Path("n.py").read_text("utf-8") == model.to_python(reasons=2)
    model.to_excel("n.xlsx")
    listed = pellucid.read_table("n.xlsx", sheet="Reason codes", missing=[]).fillna("").to_numpy()
    assert listed[0].tolist() == ["a", "a > 3", "1.10", "=x<b>"]
    assert listed[1].tolist() == ["a", "any other value", "", ""]
    model.report("n.html")
    assert "=x&lt;b&gt;" in Path("n.html").read_text("utf-8").partition('id="reason-codes"')[2]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"column": ["a"], "code": ["1"]}, "lacks 'text'"),
        ({"column": ["a"], "code": ["1"], "text": ["t"], "belwo": [1]}, "mean 'below'"),
        ({"column": ["a"], "code": [None], "text": ["t"]}, "Line 1 .* no code"),
        ({"column": ["d"], "code": ["1"], "text": ["t"]}, "not a column"),
        ({"column": ["a", "b"], "code": [1, 1], "text": ["t", "u"]}, "already reads 't', for a"),
    ],
)
def test_mistakes_are_named(paired, table, message):
    with pytest.raises(ParameterError, match=message):
        paired.edit(*pellucid.read_reason_codes(table))


def test_an_exposure_and_a_model_of_rules_take_no_code(fitted):
    with pytest.raises(ParameterError, match="exposure"):
        fitted["log"][0].edit(SetReason("years", 1, "t"))
    with pytest.raises(ParameterError, match="rule that fired"):
        pellucid.OneRClassifier().fit(ROWS, list("xxyy")).model_.edit(SetReason("c", 1, "t"))


def test_a_file_with_a_code_for_no_column_is_damaged(paired, tmp_path):
    paired.edit(SetReason("a", 1, "t")).save(path := tmp_path / "m.json")
    content = json.loads(path.read_text())
    content["record"]["reason_codes"][0]["column"] = "d"
    path.write_text(json.dumps(content))
    with pytest.raises(pellucid.ModelFileError, match="has no column"):
        pellucid.load(path)


def test_a_code_can_be_removed(fitted, reloaded):
    coded = fitted["logit"][0].edit(*CODES)
    fewer = reloaded(coded.edit(SetReason(["income", CODES[0].where], None)))
    table = fewer.reason_codes().set_index("column")["code"]
    assert pd.isna(table["income"]) and table["amount"] == "02"
    with pytest.raises(ParameterError, match="have a code to remove"):
        fewer.edit(SetReason("income", None))


def test_a_table_of_codes_may_have_a_header_as_people_type_it():
    typed = {"Column": ["age"], "At least": [65], "CODE": ["07"], "Text": ["Retired"]}
    expected = pellucid.SetReason(pellucid.Where("age", at_least=65), "07", "Retired")
    assert pellucid.read_reason_codes(typed) == [expected]
    with pytest.raises(pellucid.ParameterError, match="'code' twice"):
        pellucid.read_reason_codes(typed | {"code": ["08"]})
