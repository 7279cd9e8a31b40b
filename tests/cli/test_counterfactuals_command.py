import io

import pandas as pd
import pytest

import pellucid


@pytest.fixture
def files(run):
    X = pd.DataFrame({"x": list(range(20)) * 6, "kind": ["=a"] * 60 + ["b"] * 60})
    y = ((X["x"] >= 10) & (X["kind"] == "=a")).map({True: "yes", False: "no"})
    pellucid.TreeClassifier().fit(X, y).model_.save("model.json")
    X.iloc[[3, 15, 63]].assign(id=["007", "008", "009"]).to_csv("rows.csv", index=False)
    return "counterfactuals", "model.json", "rows.csv"


def test_it_writes_a_line_for_each_change(run, files):
    result = run(*files, "--toward", "yes", "--keep", "id", "--range", "x=12..")
    lines = pd.read_csv(io.StringIO(result.out), dtype=str, keep_default_na=False)
    assert lines.iloc[:, :6].to_numpy().tolist() == [
        ["007", "0", "x", "3", "12", "least"],
        ["008", "1", "", "", "", "already"],
        ["009", "2", "x", "3", "12", "least"],
        ["009", "2", "kind", "b", "'=a", "least"],
    ]
    assert run(*files, "--only-down", "x", "--frozen", "kind", "--out", "out.parquet").status == 0
    assert pd.read_parquet("out.parquet")["status"].tolist() == ["none", "least", "none"]


def test_it_refuses_directions_that_cannot_be(run, files):
    assert "Use --frozen" in run(*files, "--only-up", "x", "--only-down", "x").err
    assert "no order" in run(*files, "--only-up", "kind").err
