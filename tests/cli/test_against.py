"""`--against`, with a saved model or a column."""

import pandas as pd


def test_a_model_and_its_column_compare_alike(run, fitted):
    model, X, y = fitted["log"]
    old = model.simplify(max_terms=1)
    old.save("old.json")
    model.save("new.json")
    X.assign(claims=y, Live=old.predict(X))[:300].to_csv("rows.csv", index=False)
    command = "evaluate", "new.json", "rows.csv", "--by", "purpose", "--against"
    for against in ("old.json", "live"):
        assert not run(*command, against, "--show", "impact", "--table", f"{against}.csv").status
    pd.testing.assert_frame_equal(pd.read_csv("old.json.csv"), pd.read_csv("live.csv"))
    assert "neither a file nor a column" in run(*command, "lost").err
    assert run(
        "report", "new.json", "rows.csv", "--against", "old.json", "--out", "old.json"
    ).status
