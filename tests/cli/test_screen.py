"""`pellucid screen`, and the flags that it gives for a fit."""

import shlex

import pandas as pd

import pellucid


def test_its_flags_are_those_of_a_fit(run, loans):
    X, y = loans
    X.assign(defaulted=y, **{"row id": range(len(y))}).to_csv("rows.csv", index=False)
    common = "rows.csv", "--target", "defaulted"
    flags = shlex.split(run("screen", *common).out.split("add to fit:")[1])
    assert not run("fit", *common, "--model", "tree", "--out", "m.json", *flags).status
    model = pellucid.load("m.json")
    assert "row id" not in model.schema.names
    assert list(model.record.parameters["special_values"]["months_since_arrears"]) == [-7]
    assert not run("screen", *common, "--column", "Purpose", "--table", "woe.csv").status
    assert pd.read_csv("woe.csv")["rows"].sum() == len(y)
