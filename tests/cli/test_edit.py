import io
import json
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import pellucid

EDITS = [{"type": "ShiftEffect", "where": {"column": "age", "below": 30.5}, "by": 0.5}]


@pytest.fixture
def model(run, loans):
    X, y = loans
    X.assign(defaulted=y).to_csv("rows.csv", index=False)
    Path("edits.json").write_text(json.dumps(EDITS))
    model = pellucid.EBMClassifier(max_bins=8, interactions=0).fit(X, y).model_
    model.save("model.json")
    return model


def test_the_command_does_what_the_methods_do(run, model, loans):
    X, y = loans
    steps = "--count-on rows.csv --recalibrate rows.csv --slope --scorecard --pdo 40 --good yes"
    done = run(
        "edit", "model.json", "edits.json", "--out", "card.json", "--note", "why", *steps.split()
    )
    assert done.status == 0 and done.out.endswith("Note on 1 to 3: why\nWrote card.json\n")
    card = model.edit(*EDITS).counted_on(X, y).recalibrate(X, y, slope=True)
    card = card.scorecard(pdo=40, good="yes")
    pd.testing.assert_frame_equal(pellucid.load("card.json").table(), card.table())
    scored = pd.read_csv(io.StringIO(run("predict", "card.json", "rows.csv", "--reasons", 1).out))
    assert_array_equal(scored["points"], card.predict_score(X)[:, 0])
    assert_array_equal(scored["reason_1_points"].dropna(), card.reasons(X, k=1)["points"])
    age = run("show", "card.json", "--term", "age").out
    assert "  points  " in age and age in run("show", "card.json", "--all").out


@pytest.mark.parametrize(
    "content, arguments, message",
    [
        (b"{}", "edits.json", "should be a JSON list"),
        (b"\xff\x00", "edits.json", "should be a JSON list"),
        (b"[" * 100_000, "edits.json", "should be a JSON list"),
        (b"[" * 600 + b"]" * 600, "edits.json", "Edit 1: "),
        (b'[{"type": "os.system"}]', "edits.json", "Edit 1: There is no edit"),
        (b"[]", "", "Name a file of edits"),
        (b"[]", "edits.json --pdo 30", "--pdo needs --scorecard"),
        (b"[]", "edits.json --slope", "--slope needs"),
        (b"[]", "edits.json --out model.json", "also an input"),
    ],
    ids=range(9),
)
def test_a_mistake_gets_one_line_and_writes_nothing(run, model, content, arguments, message):
    Path("edits.json").write_bytes(content)
    done = run("edit", "model.json", "--out", "new.json", *arguments.split())
    assert done.status == 1 and message in done.err and done.err.count("\n") == 1
    assert not Path("new.json").exists()


def test_a_new_term_is_counted_before_it_is_weighed(run, model):
    rule = pellucid.Rule(pellucid.Where("age", below=20))
    model.edit(pellucid.AddRule(rule, effect=3)).save("new.json")
    limit = ["--max-terms", 1, "--out", "small.json"]
    assert "--count-on" in run("simplify", "new.json", *limit)[2]
    assert not Path("small.json").exists()
    assert run("edit", "new.json", "--count-on", "rows.csv", "--out", "counted.json").status == 0
    assert run("simplify", "counted.json", *limit).status == 0


def test_refit_does_what_the_method_does(run, model, loans):
    X, y = loans[0][:900], loans[1][:900].rename("bad")
    X.assign(bad=y, client=X.index // 2).to_csv("new.csv", index=False)
    flags = "--keep age --keep income --target bad --groups client --note why --out new.json"
    done = run("refit", "model.json", "new.csv", *flags.split())
    assert done.status == 0 and "Kept 'age', 'income'." in done.out
    expected = model.refit(X, y, keep=["age", "income"], groups=X.index // 2)
    pd.testing.assert_frame_equal(pellucid.load("new.json").table(), expected.table())
