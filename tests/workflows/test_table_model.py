"""Models from tables: ours and back, and tariffs as people type them."""

import io
import os
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pellucid
from pellucid import DataError, ParameterError, table_model
from pellucid.cli.outputs import write_frames
from tests.cli.conftest import run  # noqa: F401
from tests.random_models import OUTPUTS, assert_predict_alike, random_model, random_rows

SEEDS = int(os.environ.get("PELLUCID_TEST_TABLES", "1"))
TARIFF = """Factor,Band,Relativity
Base rate,,£200
age,up to 17,3
,18 – 24,2
,25-64,1
,65+,1.25
,missing,1.5
region,"north, east",0.9
,south,1.1
,other,1.3
"""


@pytest.fixture(scope="module")
def rows():
    return random_rows(120)


@pytest.fixture
def typed(tmp_path):
    def typed(text, **options):
        (tmp_path / "typed.csv").write_text(text, encoding="utf-8")
        return table_model(tmp_path / "typed.csv", **options)

    return typed


def banded(bands, **options):
    """Scores a value by the position of its band."""
    lines = [("intercept", "", 0), *(("x", band, at) for at, band in enumerate(bands, 1))]
    frame = pd.DataFrame(lines, columns=["factor", "band", "effect"])
    return table_model(frame, objective="squared_error", **options)


@pytest.mark.filterwarnings("ignore::pellucid.PellucidWarning")
@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("kind", OUTPUTS)
def test_any_sum_of_terms_comes_back(kind, seed, rows, tmp_path):
    model = random_model([seed, len(kind), ord(kind[1])], kind)
    assert_predict_alike(table_model(table := model.table()), model, rows)
    write_frames([table], tmp_path / "table.csv")
    scale = {"points": 600, "odds": 1, "pdo": 20} if kind == "points" else {}
    objectives = {"amount": "squared_error", "counts": "poisson", "severity": "gamma"}
    if kind in objectives:
        with pytest.raises(ParameterError, match="objective="):
            table_model(tmp_path / "table.csv")
        scale = {"objective": objectives[kind]}
    if kind == "grades":  # whose cuts a CSV file lacks
        with pytest.raises(ParameterError, match="Say what the effects add up to"):
            table_model(tmp_path / "table.csv")
    table_model(table if kind == "grades" else tmp_path / "table.csv", **scale).save(
        tmp_path / "model.json"
    )
    assert_predict_alike(pellucid.load(tmp_path / "model.json"), model, rows)
    model.to_excel(tmp_path / "model.xlsx")
    assert_predict_alike(table_model(tmp_path / "model.xlsx"), model, rows)


def test_a_fitted_table_takes_a_changed_column_only_alone(fitted):
    model, X, _ = fitted["log"]
    table = model.table(base="commonest")
    table.loc[0, "relativity"] *= 2
    with pytest.raises(DataError, match="row 0: the relativity is .* Delete the column"):
        table_model(table)
    assert_allclose(table_model(table.drop(columns="effect")).predict(X), 2 * model.predict(X))
    assert_allclose(table_model(table.drop(columns="relativity")).predict(X), model.predict(X))


def test_a_short_bin_and_its_full_form_must_agree():
    frame = pd.read_csv(
        io.StringIO(
            "term,bin,effect,in_full\n(intercept),every row,0,\n"
            "n,n <= 3,1,n < 3.5\nn,n >= 4,2,n >= 3.5"
        )
    )
    with pytest.raises(ParameterError, match="Say what the effects add up to"):
        table_model(frame)
    assert table_model(frame, objective="squared_error").predict([[3.7]]).tolist() == [2]
    with pytest.raises(DataError, match="bin and its in_full disagree"):
        table_model(frame.replace({"n <= 3": "n <= 5", "n >= 4": "n >= 6"}), objective="poisson")


def test_a_typed_tariff_prices_as_it_reads(typed):
    model = typed(TARIFF, exposure="years")
    X = pd.DataFrame(
        {
            "age": [17.9, 18, 24.5, 25, 65, np.nan],
            "region": ["north", "east", "south", "west", None, "south"],
            "years": [1, 1, 1, 1, 1, 0.5],
        }
    )
    assert_allclose(model.predict(X), [540, 360, 440, 260, 325, 165])
    assert "24.5 is in 18-24" in str(model)
    with pytest.warns(pellucid.UnseenLevelWarning, match="'North' as any other level"):
        model.predict(X.assign(region="North"))
    european = TARIFF.replace(",", ";").replace(".", ",").replace('"north; east"', "north, east")
    assert_allclose(typed(european, exposure="years").predict(X), model.predict(X))


@pytest.mark.parametrize(
    ("bands", "options", "wanted"),
    [
        (["<25", "[25, 35)", ">= 35"], {}, {24.9: 1, 25: 2, 35: 3}),
        (["≤ 10", "(10, 20]", "over 20"], {}, {10: 1, 10.01: 2, 20: 2, 20.01: 3}),
        (["0", "1", "2, 3", "4 or more", "-7"], {}, {0.5: 1, 3: 3, 9: 4, -7: 5}),
        (["0-999.99", "£1,000 to £4,999.99", "5 000+"], {}, {999.995: 1, 1000: 2, 5000: 3}),
        (["-10 - -1", "0-9", "10+", "999"], {}, {-0.5: 1, 0: 2, 998: 3, 999: 4}),
        (["0-10", "10-20"], {"closed": "left"}, {10: 2, 20: 2}),
        (["0-10", "10-20"], {"closed": "right"}, {10: 1, 10.1: 2}),
        (["18-24", "30-39", "other"], {}, {17: 3, 24.5: 1, 25: 3, 39.5: 2, 40: 3, np.nan: 3}),
        (["1.000-1.999", "2.000+"], {"decimal": ","}, {1999: 1, 2000: 2}),
        (["18-24", "65+"], {"feature_types": {"x": "categorical"}}, {"18-24": 1, "65+": 2}),
        (['"Paris, TX", 007', '"other"', "7"], {}, {"Paris, TX": 1, "007": 1, "other": 2, "7": 3}),
        (["low-<18", "18-25", "26-HIGH"], {}, {17.5: 1, 18: 2, 99: 3}),
        (["['a' 'b']", "c%,%d"], {}, {"a": 1, "b": 1, "c": 2, "d": 2}),
        (["1", "2, 3"], {}, {1.0: 1, 3: 2}),
        (["until 2020-12-31", "from 2021-01-01"], {}, {"2020-12-31 18:00": 1, "2021-01-01": 2}),
    ],
)
def test_bands_as_people_type_them(bands, options, wanted):
    found = banded(bands, **options).predict(pd.DataFrame({"x": list(wanted)}))
    assert found.tolist() == list(wanted.values())


@pytest.mark.parametrize(
    ("bands", "message"),
    [
        (["18-25", "25-34"], "'18-25' and '25-34' of 'x' both hold 25.*closed='left'"),
        (["18-30", "25-34"], "'18-30' and '25-34' of 'x' overlap"),
        (["18-24", "26-34"], "'18-24' and '26-34' of 'x' leave a hole"),
        (["<25", ">25"], "leave a hole"),
        (["0", "1", "3+"], "'1' and '3\\+' of 'x' leave a hole"),
        (["0-0.5", "1.5-2"], "leave a hole"),
        (["0-5", "3"], "overlap"),
        (["<25"], "only the band '<25'"),
        (["a, b", "b"], "both hold 'b'"),
        (["a", "a"], "row 1 and row 2 both give 'a'"),
        (["0-5", "unknown"], "numeric bands, and also 'unknown'"),
        (["2024-01-05", "6-10"], "made a date"),
        (["18-24 years"], "looks like a range.*categorical"),
        (["A-C", "other"], "looks like a range"),
        (["2020-21"], "ends before it starts"),
        (["100,200"], "one number or a list"),
        (["1.000-1.999", "2.000+"], "1.000 is ambiguous"),
        (["NA", "EU"], "a code or a gap"),
        (["age < 25"], "a condition on 'age', which is not this factor"),
        (["x in list 2"], "not written as table"),
    ],
)
def test_doubtful_bands_are_refused_by_name(bands, message):
    with pytest.raises(DataError, match=message):
        banded(bands)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1.25", "25%", "line 6, column 'Relativity': '25%' could be a loading"),
        ("1.25", "1,25", "line 6 has more cells"),
        ("1.25", "", "line 6 has no number"),
        ("1.25", "0", "line 6: a relativity must be above zero"),
        ("Base rate,,£200\n", "", "there is no base"),
        ("Factor,", "Base rate: 300\nFactor,", "line 1 gives a base above the header"),
        ("Band", "Bnad", "no header names"),
    ],
)
def test_doubtful_lines_are_refused_by_number(old, new, message, typed):
    with pytest.raises(DataError, match=message):
        typed(TARIFF.replace(old, new))


def test_values_that_no_line_holds_bring_a_warning():
    for bands, value, score, message in [
        (["18-24", "25-64"], 16, 1, "outside the table's bands, such as 16"),
        (["18-24", "25-64"], 65, 2, "outside the table's bands"),
        (["18-24", "25+"], np.nan, 0, "the table had no line"),
        (["a", "b"], "c", 0, "add nothing to the score"),
    ]:
        with pytest.warns(pellucid.PellucidWarning, match=message):
            assert banded(bands).predict(pd.DataFrame({"x": [value]})).tolist() == [score]
    mended = banded(["<25", "25+"]).edit(pellucid.SetEffect(pellucid.Where("x", missing=True), 5))
    with warnings.catch_warnings(action="error"):
        assert mended.predict({"x": None}).tolist() == [5]


@pytest.mark.parametrize(("band", "value"), [("01", 1), ("1", "01"), ("Yes", True), ("N", 0)])
def test_a_level_in_another_form_does_not_pass_as_other_in_silence(band, value):
    with pytest.warns(pellucid.UnseenLevelWarning, match="spelled nearly so"):
        banded([band, "z", "other"]).predict(pd.DataFrame({"x": [value]}))


def test_a_level_that_reads_like_two_comes_back_whole():
    levels = ['a", "b', 'a"\\, "b', "a"]
    X = pd.DataFrame({"x": [*levels, "b"] * 9})
    model = pellucid.GAMRegressor().fit(X, X["x"].isin(levels) * 1.0).model_.simplify(max_bins=2)
    assert_allclose(table_model(model.table()).predict(X), model.predict(X))


def test_a_file_keeps_the_threshold(fitted, tmp_path):
    model, X, _ = fitted["logit"]
    model = model.edit(pellucid.SetThreshold(0.1))
    model.table().to_csv(tmp_path / "table.csv")
    assert (table_model(tmp_path / "table.csv").predict(X) == model.predict(X)).all()


def test_a_typed_scorecard_needs_its_scale_and_may_have_a_pair(typed):
    text = "variable,attribute,points\nbase points,,600\nage & home,<30 & rent,-20\n,other,0\n"
    with pytest.raises(ParameterError, match="points, odds and pdo"):
        typed(text)
    card = typed(text, points=600, odds=50, pdo=20, classes=["repaid", "bad"])
    X = pd.DataFrame({"age": [25, 25, 30], "home": ["rent", "own", "rent"]})
    assert card.positive_class == "bad"
    assert_allclose(card.predict_proba(X)[:, 0], [1 / 26, 1 / 51, 1 / 51])


def test_a_typed_model_works_as_any_other(typed, rng, tmp_path, reloaded):
    model = reloaded(typed(TARIFF))
    X = pd.DataFrame({"age": rng.integers(16, 80, 200), "region": ["north", "west"] * 100})
    y = rng.poisson(model.predict(X))
    assert "Poisson deviance" in str(model.evaluate(X, y))
    edited = model.edit(pellucid.ShiftEffect(pellucid.Where("age", below=21), 0.1))
    assert_allclose(edited.predict(X) / model.predict(X), np.exp(0.1 * (X["age"] < 21)))
    assert "age" in str(model.diff(edited, X))
    model.counted_on(X, y).simplify(max_bins=2).report(tmp_path / "report.html")
    refitted = model.refit(X, 2 * y, keep=["region"], shrink=False)
    assert refitted.predict(X).sum() == pytest.approx(2 * y.sum())
    exec(model.to_python(), module := {})
    assert module["predict"]({"age": 70, "region": "?"})["prediction"] == pytest.approx(325)


def test_the_commands(run, tmp_path):  # noqa: F811
    (tmp_path / "tariff.csv").write_text(TARIFF, encoding="utf-8")
    assert run("fit", "tariff.csv", "--model", "table", "--set", "objective=gamma").status == 0
    assert run("combine", "model.json", "model.json", "--out", "both.json").status == 0
    with warnings.catch_warnings(action="error"):
        found = pellucid.load("both.json").predict({"age": 20, "region": "south"})
    assert_allclose(found, 440**2)
    assert "takes no --weight" in run("fit", "tariff.csv", "--model", "table", "--weight", "w").err
    assert "takes no --event" in run("fit", "tariff.csv", "--model", "table", "--event", "e").err
    assert "--target" in run("fit", "tariff.csv").err
