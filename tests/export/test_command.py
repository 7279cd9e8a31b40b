"""`pellucid export`, against `pellucid predict` on the same file."""

import io
from pathlib import Path

import pandas as pd
import pytest

import pellucid


@pytest.fixture
def model(run, fitted):
    fitted["logit"][0].save("m.json")
    return pellucid.load("m.json")


def test_the_query_gives_what_predict_writes(run, model, loans, sqlite):
    loans[0].head(50).to_csv("rows.csv", index=False)
    flags = ["--keep", "purpose", "--reasons", 2, "--toward", "yes"]
    wanted = pd.read_csv(io.StringIO(run("predict", "m.json", "rows.csv", *flags).out))
    pd.read_csv("rows.csv").to_sql("loans", sqlite.connection, if_exists="replace")
    sql = run("export", "m.json", "--table", "loans", "--dialect", "sqlite", *flags).out
    pd.testing.assert_frame_equal(sqlite.query(sql), wanted, rtol=1e-12)


def test_the_files_name_chooses_the_form(run, model):
    assert run("export", "m.json", "--out", "m.py").status == 0
    assert Path("m.py").read_text("utf-8") == model.to_python()
    assert run("export", "m.json", "--out", "m.mjs").status == 0
    assert Path("m.mjs").read_text("utf-8") == model.to_javascript()
    assert run("export", "m.json", "--out", "m.ONNX").status == 0
    assert Path("m.ONNX").read_bytes() == model.to_onnx().SerializeToString()
    flags = ["--table", "a.b", "--reasons", 1, "--reference", "best"]
    assert run("export", "m.json", "--out", "m.sql", *flags).status == 0
    assert Path("m.sql").read_text("utf-8") == model.to_sql(
        table="a.b", reasons=1, reference="best"
    )


@pytest.mark.parametrize(
    ("flags", "base"),
    [
        ([], None),
        (["commonest"], "commonest"),
        (
            ["age=40", "purpose=car", "home_owner=true", "opened=2023-01-01"],
            {"age": 40, "purpose": "car", "home_owner": True, "opened": pd.Timestamp(2023, 1, 1)},
        ),
    ],
)
def test_a_workbook(run, model, flags, base):
    assert run("export", "m.json", "--out", "m.xlsx", *(f"--base={f}" for f in flags)).status == 0
    model.to_excel("direct.xlsx", base)
    found, wanted = (pd.read_excel(f"{n}.xlsx", None, engine="calamine") for n in ("m", "direct"))
    assert list(found) == list(wanted)
    assert all(found[name].equals(sheet) for name, sheet in wanted.items())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "SQL needs --table"),
        (["--out", "m.json"], "must end in"),
        (["--out", "m.py", "--keep", "id"], "--keep is for SQL"),
        (["--out", "m.py", "--base", "commonest"], "--base is for a workbook"),
        (["--out", "m.xlsx", "--base", "age"], "takes COL=VALUE"),
        (["--out", "m.xlsx", "--base", "agee=3"], "Did you mean 'age'"),
        (["--out", "nowhere/m.py"], "no folder"),
        (["--out", "m.sql", "--table", "t", "--keep", "prediction"], "Cannot keep"),
    ],
)
def test_a_mistake_gets_one_line_and_no_file(run, model, flags, message):
    status, _, said = run("export", "m.json", *flags)
    assert (status, said.count("\n")) == (1, 1)
    assert message in said
    assert [path.name for path in Path().iterdir()] == ["m.json"]
