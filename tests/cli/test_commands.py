import io
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer
from numpy.testing import assert_array_equal

import pellucid
from benchmarks.tables import synthetic
from pellucid.cli.app import app
from pellucid.estimators.families import FAMILIES


@pytest.fixture
def table(loans, tmp_path):
    X, y = loans
    X.assign(defaulted=y).head(600).to_csv(tmp_path / "loans.csv", index=False)
    return X.head(600), y.head(600)


def read_output(text):
    return pd.read_csv(io.BytesIO(text.encode()), engine="pyarrow")  # it rounds floats correctly


def test_fit_reports_what_it_read_and_gives_the_librarys_model(run, table):
    X, y = table
    status, out, err = run("fit", "loans.csv", "--target", "Defaulted")
    assert (status, err) == (0, "")
    for fact in (
        "600 rows",
        "5 numeric",
        "1 date: opened",
        "1 with gaps: income",
        "binary classification (inferred)",
        "log loss (out-of-fold)",
    ):
        assert fact in out
    expected = pellucid.EBMClassifier().fit(X, y).model_
    assert out.endswith(f"{expected}\n")
    assert run("show", "model.json").out == f"{expected}\n"
    scored = read_output(run("predict", "model.json", "loans.csv", "--reasons", 2).out)
    assert_array_equal(scored["prediction"], expected.predict(X))
    assert_array_equal(scored[["probability_no", "probability_yes"]], expected.predict_proba(X))
    second = expected.reasons(X).query("rank == 2")
    assert scored["reason_2"].dropna().to_dict() == dict(
        zip(second["row"], second["condition"], strict=True)
    )


@pytest.mark.parametrize("family", ["tree", "forest", "boosting"])
def test_each_family_of_trees_fits_shows_and_scores(run, table, family):
    X, y = table
    assert (
        run(
            "fit", "loans.csv", "--target", "defaulted", "--model", family, "--set", "max_depth=3"
        ).status
        == 0
    )
    expected = getattr(pellucid, f"{family.title()}Classifier")(max_depth=3).fit(X, y).model_
    assert run("show", "model.json").out == f"{expected}\n"
    assert run("show", "model.json", "--plot", "a.svg").status == 0
    assert "pellucid inspect" in run("show", "model.json", "--term", "age").err
    assert run("show", "model.json", "--table", "rules.csv").status == (family != "tree")
    scored = read_output(run("predict", "model.json", "loans.csv", "--reasons", 1).out)
    assert_array_equal(scored["probability_yes"], expected.predict_proba(X)[:, 1])
    assert scored["reason_1"].dropna().tolist() == expected.reasons(X, 1)["condition"].tolist()


def test_flags_reach_the_estimator(run, table):
    X, _ = table
    flags = """--target amount --weight age --groups opened --drop defaulted --out m.json
        --set objective=gamma --set exposure=utilisation --set monotone_constraints.income=1
        --set special_values=[-7] --set interactions=[("purpose","home_owner")]"""
    assert run("fit", "loans.csv", *flags.split()).status == 0
    expected = pellucid.EBMRegressor(
        objective="gamma",
        exposure="utilisation",
        monotone_constraints={"income": 1},
        special_values=[-7],
        interactions=[("purpose", "home_owner")],
    ).fit(X.drop(columns=["amount", "age", "opened"]), X["amount"], X["age"], X["opened"])
    assert_array_equal(pellucid.load("m.json").predict(X), expected.predict(X))


def test_an_eval_set_is_read_with_the_training_types(run):
    Path("a.csv").write_text("code,y\n" + "1,1.5\n2,2.5\nX,9\n" * 20)
    Path("b.csv").write_text("CODE,Y\n1,1.5\n2,2.5\n")
    status, out, err = run("fit", "a.csv", "--target", "y", "--eval-set", "b.csv")
    assert (status, err) == (0, "")
    assert "RMSE (eval_set)" in out
    assert pellucid.load("model.json").record.validation.loss < 0.5


def test_declared_types_hold_for_the_eval_set_and_settings_may_hold_equals_signs(run):
    Path("a.csv").write_text("age<=,y\n" + "<=30,1\n>30,2\n>30,3\n" * 20)
    order = 'feature_types.age<==[">30","<=30"]'
    flags = ["--type", "y=categorical", "--eval-set", "a.csv", "--set", order]
    assert run("fit", "a.csv", "--target", "y", *flags).status == 0
    model = pellucid.load("model.json")
    assert (model.classes.tolist(), model.schema.features[0].levels) == (
        list("123"),
        (">30", "<=30"),
    )


def test_the_task_is_inferred_and_can_be_overruled(run):
    Path("a.csv").write_text("x,y\n" + "1,1\n2,2\n3,3\n" * 20)
    assert "regression (inferred)" in (out := run("fit", "a.csv", "--target", "y").out)
    assert "--task classification" in out
    assert "--task" not in run("fit", "a.csv", "--target", "y", "--set", "objective=poisson").out
    assert "multiclass" in run("fit", "a.csv", "--target", "y", "--task", "classification").out
    assert run("predict", "model.json", "a.csv").out.splitlines()[2].startswith("2,")


def test_the_model_remembers_the_words_for_a_gap(run):
    Path("a.csv").write_text("x,y\n" + "1,a\n2,b\n-999,b\n" * 20)
    run("fit", "a.csv", "--target", "y", "--missing", "-999")
    assert read_output(run("predict", "model.json", "a.csv").out)["prediction"][
        :3
    ].tolist() == list("abb")


def test_the_model_decides_the_types_at_prediction(run):
    Path("a.csv").write_text("zip,y\n" + "01067,a\n10115,b\n" * 20)
    Path("new.csv").write_text("id;ZIP\n007;10115\n008;99999\n")
    run("fit", "a.csv", "--target", "y")
    status, out, err = run("predict", "model.json", "new.csv", "--keep", "id")
    assert (status, out.splitlines()[1][:6]) == (0, "007,b,")
    assert err.startswith("Warning: Column 'zip': 1 row has a level not seen in training ('99999')")


@pytest.mark.parametrize("name", ["out.csv", "out.tsv.gz", "out.parquet"])
def test_predictions_are_written_in_the_format_of_the_name(run, table, name):
    run("fit", "loans.csv", "--target", "age")
    assert run("predict", "model.json", "loans.csv", "--out", name) == (0, "", "")
    expected = pellucid.load("model.json").predict(pellucid.read_table("loans.csv"))
    assert_array_equal(pellucid.read_table(name)["prediction"], expected)


def test_show_prints_writes_and_draws_a_term(run, table):
    run("fit", "loans.csv", "--target", "defaulted")
    expected = pellucid.load("model.json").table()
    printed = run("show", "model.json", "--term", "age").out
    assert all(bin in printed for bin in expected.query("term == 'age'")["bin"])
    assert (
        run("show", "model.json", "--term", "age", "--plot", "a.png", "--table", "t.csv").status
        == 0
    )
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")
    assert_array_equal(
        read_output(Path("t.csv").read_text())["effect"], expected.query("term == 'age'")["effect"]
    )


def test_show_prints_and_writes_a_risk_table(run, table):
    settings = "--model", "riskscore", "--set", "required_columns=age"
    printed = run("fit", "loans.csv", "--target", "defaulted", *settings).out
    assert "age" in printed and printed.endswith(run("show", "model.json", "--risk-table").out)
    assert run("show", "model.json", "--risk-table", "--table", "risks.csv").status == 0
    written = read_output(Path("risks.csv").read_text())
    assert_array_equal(written["risk"], pellucid.load("model.json").risk_table()["risk"])
    assert written["rows"].sum() == len(table[0])
    run("fit", "loans.csv", "--target", "defaulted", "--model", "oner")
    assert "--model riskscore" in run("show", "model.json", "--risk-table").err


def test_text_stays_text_in_terminals_and_spreadsheets(run):
    frame = pd.DataFrame({"[red]=x": ["\x1b[31mred", "@SUM(1)"] * 20, "y": ["=1+1", "-5"] * 20})
    frame.to_parquet("a.parquet")
    out = (
        run("fit", "a.parquet", "--target", "y").out
        + run("show", "model.json", "--term", "[red]=x").out
    )
    out += run("predict", "model.json", "a.parquet", "--reasons", 1).out
    assert "\x1b" not in out
    assert '[red]=x = "\\x1b[31mred"' in out
    run("predict", "model.json", "a.parquet", "--keep", "[red]=x", "--out", "p.csv")
    cells = pd.read_csv("p.csv", dtype=str).iloc[:2, :2].to_numpy().tolist()
    assert cells == [["\x1b[31mred", "'=1+1"], ["'@SUM(1)", "-5"]]


@pytest.mark.parametrize(
    "command, message",
    [
        ("fit loans.csv", "--target"),
        ("fit absent.csv --target age", "absent.csv"),
        ("fit loans.csv --target defalted", "Did you mean 'defaulted'"),
        ("fit loans.csv --target income", "target is missing"),
        ("fit loans.csv --target purpose --task regression", "must be numbers"),
        ("fit loans.csv --target age --model gbm", "Unknown model"),
        ("fit loans.csv --target age --set max_bin=3", "Did you mean 'max_bins'"),
        ("fit loans.csv --target age --set max_items=3", "It is for --model 'compact'"),
        ("fit loans.csv --target age --drop income,amount", "not joined by commas"),
        ("fit loans.csv --target age --report r.pdf", "an HTML page"),
        ("fit loans.csv --target age --set max_bins", "NAME=VALUE"),
        ("fit loans.csv --target age --set interactions=[[a,b]]", "JSON"),
        ("fit loans.csv --target age --type age", "COL=KIND"),
        ("fit loans.csv --target age --out ./loans.csv", "also an input"),
        ("fit loans.csv --target age --out no/m.json", "no folder"),
        ("show loans.csv", "not a pellucid model"),
        ("show absent.json", "absent.json: No such file"),
        ("show model.json --term nope", "no learned term"),
        ("show model.json --plot a.doc", ".png"),
        ("predict model.json model.json", "model.json"),
        ("predict model.json loans.csv --out model.json", "also an input"),
        ("predict model.json loans.csv --out p.xlsx", "CSV, TSV or Parquet"),
        ("predict model.json loans.csv --out p.csv --reasons 1 --toward maybe", "no class 'maybe'"),
        ("predict model.json loans.csv --toward yes", "--reasons"),
        ("train loans.csv", "No such command"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_no_file(run, table, fitted, command, message):
    fitted["logit"][0].save("model.json")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, _, err = run(*command.split())
    assert status != 0
    assert err.startswith("Error: ") and err.count("\n") == 1 and message in err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_help_names_every_family_and_cuts_no_line_short(run):
    assert set(FAMILIES) <= set(re.findall(r"\w+", run("fit", "--help").out))
    assert not re.search(r"\w\.\.\.", run("--help").out)


def test_help_explains_every_flag_and_says_which_can_be_repeated():
    for command in typer.main.get_command(app).commands.values():
        for flag in command.params:
            assert flag.help.endswith(".")
            assert flag.help.endswith("Can be repeated.") == flag.multiple


@pytest.mark.parametrize("columns", [10, 11])
def test_fit_offers_the_rest_only_if_there_is_more(run, columns):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, columns))).add_prefix("x")
    X.assign(y=np.where(X.sum(axis=1) > 0, "b", "a")).to_csv("a.csv", index=False)
    out = run("fit", "a.csv", "--target", "y", "--set", "interactions=0").out
    assert f"{columns} shapes, fitted" in out
    assert "the classes 'a', 'b'" in out
    is_more = run("show", "model.json").out != run("show", "model.json", "--all").out
    assert ("--all" in out) == is_more == (columns > 10)


def test_a_long_term_points_to_simplify(run, table, monkeypatch):
    monkeypatch.setattr("pellucid.cli.show.note", (notes := []).append)
    monkeypatch.setattr("pellucid.cli.show._READABLE_BINS", 10)
    run("fit", "loans.csv", "--target", "defaulted", "--set", "interactions=0")
    run("show", "model.json", "--term", "purpose")
    assert not notes
    bins = run("show", "model.json", "--term", "utilisation").out.count("\n") - 2
    assert f"{bins} bins" in notes[0] and "simplify" in notes[0]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_ends_a_fit_and_leaves_no_file(tmp_path):
    table = synthetic(70_000, 0)
    table.X.assign(y=np.asarray(table.y)).to_parquet(tmp_path / "big.parquet")
    flags = [
        "fit",
        "big.parquet",
        "--target",
        "y",
        "--set",
        "verbose=true",
        "--set",
        "outer_bags=128",
    ]
    with subprocess.Popen(
        [sys.executable, "-m", "pellucid", *flags],
        cwd=tmp_path,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        next(line for line in process.stderr if line.startswith("Fitting shapes"))
        process.send_signal(signal.SIGINT)
        assert process.stderr.read().splitlines()[-1] == "Error: Interrupted."
    assert process.returncode == 130
    assert [path.name for path in tmp_path.iterdir()] == ["big.parquet"]


def test_inspect_names_the_planted_pair_and_writes_its_plots(run, loans_file, tmp_path):
    run("fit", loans_file, "--target", "defaulted", "--model", "tree")
    status, out, _ = run("inspect", "model.json", loans_file, "--top", 1, "--out", "plots")
    assert status == 0
    assert out.splitlines()[-3].split()[:2] == ["utilisation", "home_owner"]
    written = sorted(file.name for file in (tmp_path / "plots").iterdir())
    assert (len(written), written[-1]) == (5, "pair-1-utilisation-home_owner.png")
    assert "not a folder" in run("inspect", "model.json", loans_file, "--out", "model.json").err


def test_a_model_of_rules_names_the_rule_in_each_prediction(run, loans_file):
    assert "ELSE" in run("fit", loans_file, "--target", "defaulted", "--model", "ripper").out
    run("show", "model.json", "--table", "rules.csv")
    run("predict", "model.json", loans_file, "--out", "scores.csv")
    lines, fired = pd.read_csv("rules.csv"), pd.read_csv("scores.csv")["rule"].value_counts()
    assert fired[lines["rule"]].tolist() == lines["rows"].tolist()
    pd.read_csv(loans_file).tail(900).to_csv("held.csv", index=False)
    run("edit", "model.json", "--count-on", "held.csv", "--out", "counted.json")
    run("show", "counted.json", "--table", "held_rules.csv")
    expected = pd.read_csv("scores.csv").tail(900)["rule"].value_counts()[lines["rule"]]
    assert pd.read_csv("held_rules.csv")["rows"].tolist() == expected.tolist()
    assert "learns classes" in run("fit", loans_file, "--target", "age", "--model", "oner").err


def test_compare_chooses_saves_and_reports(run, loans_file, tmp_path):
    common = "compare", loans_file, "--target", "defaulted", "--model", "oner", "--model", "tree"
    status, out, _ = run(*common, "--time", "opened", "--out", "m.json", "--report", "r.html")
    assert status == 0
    assert "tree is the best" in out
    assert "5 time-ordered folds" in out
    assert "opened" not in pellucid.load("m.json").schema.names
    assert "Loss against size" in (tmp_path / "r.html").read_text("utf-8")
    assert "Did you mean 'n_folds'" in run(*common, "--set", "nfolds=3").err
    assert "two outputs" in run(*common, "--out", "same", "--report", "same").err


def test_compare_saves_nothing_over_its_budget(run, table):
    common = "compare", "loans.csv", "--target", "defaulted", "--out", "m.json"
    assert run(*common, "--model", "tree", "--max-items", 3).status == 0
    assert pellucid.load("m.json").complexity().items <= 3
    assert "The constant was chosen" in run(*common, "--model", "gam", "--max-items", 3).err


def test_distill_gives_the_librarys_model_and_reads_as_its_teacher_did(run, table):
    X, y = table
    X = X.assign(client=X.index // 3, w=1.5 + X.index % 2)
    X.assign(defaulted=y).to_csv("rows.csv", index=False, na_rep="-999")
    run("fit", "rows.csv", "--target", "defaulted", "--missing=-999", "--drop=client", "--drop=w")
    options = "--model", "tree", "--set", "max_depth=2", "--weight", "w", "--groups", "client"
    status, out, err = run("distill", "model.json", "rows.csv", *options)
    assert (status, err) == (0, "")
    student = pellucid.TreeClassifier(max_depth=2)
    teacher = pellucid.load("model.json")
    expected = pellucid.distill(teacher, X, student, sample_weight=X["w"], groups=X["client"])
    assert out.endswith(f"{expected}\n")
    assert pellucid.load("distilled.json").schema.gap_words == ("-999",)


def test_reports_of_a_fit_and_of_other_rows(run, loans_file, tmp_path, monkeypatch):
    rows = pd.read_csv(loans_file)
    rows[:3000].to_csv("train.csv", index=False)
    rows[3000:].to_csv("test.csv", index=False, sep=";", decimal=",")
    rows[3000:].drop(columns="defaulted").to_csv("new.csv", index=False)
    run("fit", "train.csv", "--target", "defaulted", "--drop", "age", "--report", "fit.html")
    assert '"badge">training rows' in (tmp_path / "fit.html").read_text("utf-8")
    for arguments, words in [
        (["train.csv"], '"badge">training rows'),
        (["test.csv", "--held-out"], '"badge">held-out rows'),
        (["test.csv", "--by", "age"], "<td>&lt; 3"),
        (["new.csv", "--reference", "train.csv"], "Population stability"),
        ([], "Importance"),
    ]:
        assert run("report", "model.json", *arguments).status == 0
        assert words in (tmp_path / "report.html").read_text("utf-8")
    monkeypatch.setattr("pellucid.cli.evaluate.note", (notes := []).append)
    assert run("report", "model.json", "new.csv").status == 0
    assert "no column 'defaulted'" in notes[0]
    assert "also an input" in run("report", "model.json", "test.csv", "--out", "test.csv").err


def test_the_positive_class_and_the_floor_of_a_bin_can_be_set(run):
    pd.DataFrame({"x": range(60), "y": [0] * 30 + [1] * 30}).to_csv("rows.csv", index=False)
    flags = ["--target", "y", "--positive-class", "0", "--model", "tree", "--out", "m.json"]
    assert run("compare", "rows.csv", *flags).status == 0
    assert pellucid.load("m.json").positive_class == 0
    assert run("fit", "rows.csv", *flags, "--set", "min_samples_bin=7").status == 0
    model = pellucid.load("m.json")
    assert (model.positive_class, model.record.parameters["min_samples_bin"]) == (0, 7)
