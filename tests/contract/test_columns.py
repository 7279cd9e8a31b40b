"""Columns are found by name, and a value means the same however it is stored."""

import datetime
import re
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from pellucid import DataError, ParameterError, PellucidWarning, UnseenLevelWarning

LIBRARIES = {
    "pandas": lambda X: X,
    "pandas nullable": lambda X: X.convert_dtypes(),
    "pandas arrow": lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
    "pandas objects": lambda X: X.astype(object),
    "polars": pl.from_pandas,
    "pyarrow": lambda X: pa.Table.from_pandas(X, preserve_index=False),
    "records": lambda X: X.to_dict("records"),
}


@pytest.fixture
def learner(each_family):
    return each_family


@pytest.fixture
def table(loans):
    X, y = loans[0].head(400).copy(), loans[1].head(400) == "yes"
    X["waited"] = X["opened"] - X["opened"].min()
    X["home_owner"] = X["home_owner"].astype("boolean")
    for number, name in enumerate(["purpose", "opened", "home_owner", "waited"]):
        X.loc[number::17, name] = None
    return X, y


@pytest.mark.parametrize("library", LIBRARIES)
def test_every_library_gives_the_same_model_and_matches_by_name(each_form, table, library):
    X, y = table
    convert, expected = LIBRARIES[library], each_form.fit(X, y)
    shuffled = X[X.columns[::-1]].assign(extra="unused").set_axis([7] * len(X))
    assert_array_equal(expected.predict_score(convert(shuffled)), expected.predict_score(X))
    assert_array_equal(each_form.fit(convert(X), y).predict_score(X), expected.predict_score(X))


def test_an_array_of_objects_is_matched_by_position(each_form, table):
    X, y = table
    expected = each_form.fit(X, y).predict_score(X)
    assert_array_equal(each_form.fit(X.to_numpy(), y).predict_score(X), expected)
    assert_array_equal(each_form.fit(X, y).predict_score(X.to_numpy()), expected)
    with pytest.raises(DataError, match="X has 2 features"):
        each_form.fit(X, y).predict(X.to_numpy()[:, :2])


@pytest.mark.parametrize("wrap", [pd.Series, pl.Series, pa.array, list])
def test_targets_and_weights_go_by_position_not_by_index(each_form, table, wrap):
    X, y = table
    weight = np.arange(len(y)) % 3
    expected = each_form.fit(X, y, weight).predict_score(X)
    found = each_form.make().fit(
        X.set_axis(X.index[::-1]), wrap((y * 1).tolist()), wrap(weight.tolist())
    )
    assert_array_equal(found.model_.predict_score(X), expected)


def test_an_absent_column_is_named(each_form, table):
    X = table[0]
    with pytest.raises(DataError, match="no column 'income'"):
        each_form.fit(X, X["income"] > X["income"].median()).predict(
            X.rename(columns={"income": "Income"})
        )


def test_no_rows_and_one_row_can_be_scored(learner, table):
    X, y = table
    model = learner.fit(X, y)
    assert model.predict(X.head(0)).shape == (0,)
    for row in range(4):  # each has a gap, which then fills its whole column
        assert_array_equal(
            model.predict_score(X.iloc[row].to_dict()), model.predict_score(X)[[row]]
        )


@pytest.mark.parametrize("name", ['age <= 5 and "x"', "größe", "select", "", "a & b", 0])
def test_any_name_works(each_form, rng, name):
    X = pd.DataFrame({name: rng.integers(4, size=200), "other": rng.random(200)})
    model = each_form.fit(X, X[name] > 1)
    each_form.assert_learns(model, X, X[name] > 1)
    assert model.importances(by="feature")["feature"][0] == str(name)


def test_a_repeated_name_is_refused(each_form, rng):
    X = pd.DataFrame(rng.random((50, 3)), columns=["a", "twice", "twice"])
    with pytest.raises(DataError, match="'twice'"):
        each_form.fit(X, X["a"] > 0.5)
    with pytest.raises(DataError, match="'twice'"):
        each_form.fit(X.iloc[:, :2], X.iloc[:, 1] > 0.5).predict(X)


@pytest.mark.parametrize(
    "store",
    [
        lambda x: x.astype(float),
        lambda x: x.astype("Int8"),
        lambda x: x.astype(object),
        lambda x: x.astype(str),
        lambda x: x.astype(float).astype("category"),
        lambda x: x.astype(pd.CategoricalDtype([3, 9, 1, 2])),
        lambda x: x.map(Decimal),
    ],
)
def test_the_same_value_is_the_same_level(each_form, store):
    x = pd.Series([1, 2, 3] * 40)
    model = each_form.fit(pd.DataFrame({"x": x.astype("category")}), x == 2)
    each_form.assert_learns(model, pd.DataFrame({"x": store(x)}), x == 2)


def test_booleans_match_zeros_and_ones(learner):
    x = np.array([True, False] * 40)
    learner.assert_learns(learner.fit({"x": x}, x), {"x": x * 1.0}, x)
    learner.assert_learns(learner.fit({"x": x * 1.0}, x), {"x": x}, x)


@pytest.mark.parametrize(
    "values",
    [
        [1.5, 2.5],
        ["a", "nan"],
        [True, False],
        [datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)],
    ],
)
def test_every_gap_means_the_same_and_its_route_is_learned(learner, values):
    X = pd.DataFrame({"x": pd.Series([*values, None] * 40, dtype=object)})
    model = learner.fit(X, X["x"].isna())
    gaps = pd.DataFrame({"x": pd.Series([*values, None, np.nan, pd.NA, pd.NaT], dtype=object)})
    learner.assert_learns(model, gaps, [0, 0, 1, 1, 1, 1])
    learner.assert_shows(model, "x is missing")


@pytest.mark.parametrize("other", [np.nan, -7.0])
def test_one_value_beside_gaps_or_codes_is_learned(learner, other):
    x = np.tile([1] + [other] * 9, 100)
    learner.assert_learns(learner.fit({"x": x}, x == 1, special_values=[-7]), {"x": x}, x == 1)


def test_float32_values_score_as_their_decimals_do(each_form):
    decimals = np.tile(np.arange(1, 100) / 100, 8)
    singles = {"x": decimals.astype(np.float32)}
    y, options = np.round(decimals * 100) % 2, {"special_values": [0.99]}
    expected = each_form.fit({"x": decimals}, y, **options).predict_score({"x": decimals})
    assert_array_equal(each_form.fit(singles, y, **options).predict_score(singles), expected)


def test_series_in_a_dict_go_by_position(each_form):
    X = {"a": pd.Series([0, 1] * 20), "b": pd.Series(range(40), index=range(100, 140))}
    each_form.assert_learns(each_form.fit(X, X["a"]), X, X["a"])


def test_dates_stored_as_text_bring_a_warning(learner):
    days = pd.date_range("2020", periods=60).astype(str).repeat(4)
    with pytest.warns(PellucidWarning, match="spells dates"):
        learner.fit({"x": days}, np.arange(240) % 2)


def test_gaps_met_only_at_prediction_score_the_average(additive):
    X = pd.DataFrame({"n": [1.0, 2.0] * 50, "t": ["a", "b"] * 50})
    explained = additive.fit(X, X["n"] > 1).explain({"n": [np.nan], "t": [None]})
    assert not explained.contributions.any()


def test_unseen_levels_go_with_most_rows_and_bring_one_warning(learner):
    X = pd.DataFrame({"fruit": (["apple"] + ["pear"] * 9) * 20})
    model = learner.fit(X, X["fruit"] == "pear")
    with pytest.warns(UnseenLevelWarning, match="'fruit': 3 rows.*'lime'") as caught:
        found = learner.mean(model, {"fruit": ["lime", "lime", "fig", "pear"]})
    assert len(caught) == 1
    assert found[:3] == pytest.approx(1, abs=0.11)


def test_an_id_column_is_not_memorised(learner, rng):
    X = pd.DataFrame({"id": [f"c{row}" for row in range(5000)], "x": rng.integers(2, size=5000)})
    truth = 0.3 + 0.4 * X["x"]
    with pytest.warns(PellucidWarning, match="'id' looks like an id"):
        model = learner.fit(X, rng.random(5000) < truth)
    assert np.abs(learner.mean(model, X) - truth).max() < 0.05
    assert model.complexity().bins < 50


def test_numbers_stored_as_text_are_never_silently_levels(learner, rng):
    x = pd.Series(rng.integers(80, size=400).astype(str), dtype=object)
    x[3] = "unknown"
    with pytest.warns(PellucidWarning, match="spells numbers, apart from 'unknown'"):
        learner.fit({"x": x}, np.arange(400) % 2)
    with pytest.raises(DataError, match="'x' should hold numbers, but has 'unknown'"):
        learner.fit({"x": np.arange(400)}, np.arange(400) > 200).predict({"x": x})


def test_amounts_that_a_blank_made_text_are_numbers(each_form, rng):
    amount = np.append(rng.uniform(0, 900, 390).round(2), [np.nan] * 10)
    X, y = {"amount": [" " if np.isnan(one) else str(one) for one in amount]}, amount > 450
    found, wanted = each_form.fit(X, y), each_form.fit({"amount": amount}, y)
    assert found.predict(X).tolist() == wanted.predict({"amount": amount}).tolist()
    assert found.predict({"amount": " "}) == wanted.predict({"amount": np.nan})


def test_columns_without_information_have_no_effect(learner, rng):
    x = rng.integers(4, size=300)
    X = pd.DataFrame({"x": x, "twin": x, "one": 7, "word": "same", "nan": np.nan, "none": None})
    model = learner.fit(X, x > 1)
    learner.assert_learns(model, X, x > 1)
    importance = model.importances(by="feature").set_index("feature")["importance"]
    assert importance[["one", "word", "nan", "none"]].max() < 1e-12


def test_more_columns_than_rows(learner, rng):
    X = rng.integers(2, size=(1040, 60)).astype(float)
    model = learner.fit(X[:40], X[:40, 5])
    assert ((learner.mean(model, X[40:]) > 0.5) == X[40:, 5]).mean() > 0.95


@pytest.mark.parametrize(
    "low, high",
    [
        (2e-9, 6e-9),
        (1e300, 2e300),
        (-1.7e308, 1.7e308),
        (1.0, np.nextafter(1.0, 2)),
        (0.0, 5e-324),
        (-np.inf, 0.0),
        (0.0, np.inf),
        (-np.inf, np.inf),
    ],
)
def test_any_two_floats_can_be_told_apart(learner, low, high):
    X = pd.DataFrame({"x": [low, high] * 50})
    learner.assert_learns(learner.fit(X, X["x"] > low), X, X["x"] > low)


def test_integers_beyond_float64_bring_a_warning(learner):
    with pytest.warns(PellucidWarning, match=r"'x' has whole numbers beyond 2\^53"):
        learner.fit({"x": 2**53 + np.arange(40)}, np.arange(40) % 2)


@pytest.mark.parametrize(
    "values, printed",
    [
        (pd.to_datetime(["2020-11-30", "2021-02-03"]), "x < 2021-01-01"),
        ([datetime.date(1999, 3, 4), datetime.date(1999, 3, 5)], "x < 1999-03-05"),
        (pd.to_datetime(["2020-05-05 09:10", "2020-05-05 10:20"]), "x < 2020-05-05 10:00"),
        (
            pd.to_datetime(["2020-05-05 09:10+02:00", "2020-05-05 10:20+02:00"]),
            "x < 2020-05-05 08:00 UTC",
        ),
        (pd.to_timedelta([30, 60], "h"), "x < 2 d"),
        ([datetime.time(8, 30), datetime.time(9, 15)], "x < 9 h"),
    ],
)
def test_dates_are_ordered_and_printed_as_dates(learner, values, printed):
    X, y = pd.DataFrame({"x": list(values) * 40}), [0, 1] * 40
    model = learner.fit(X, y)
    learner.assert_learns(model, X, y)
    if learner.is_smooth:  # a line has no cut, but it has an origin and a unit of time
        assert re.fullmatch(r".+ \* \(\(x - .+\) / 1 [ds]\)", model.table()["plus"][1])
    else:
        learner.assert_shows(model, printed)


def test_a_date_is_the_same_in_every_unit_and_zone_but_is_no_number(each_form):
    X = pd.DataFrame({"x": pd.date_range("2020-01-01", periods=100, freq="h", tz="UTC")})
    model = each_form.fit(X, np.arange(100) >= 50)
    for other in (X["x"].dt.as_unit("s"), X["x"].dt.tz_convert("Asia/Tokyo"), X["x"].astype(str)):
        assert_array_equal(model.predict_score({"x": other}), model.predict_score(X))
    with pytest.raises(DataError, match="time zone"):
        model.predict({"x": X["x"].dt.tz_localize(None)})
    for wrong in ([20200101], ["03/04/2021"]):
        with pytest.raises(DataError, match="'x' should hold dates"):
            model.predict({"x": wrong})
    with pytest.raises(DataError, match="'x' should hold numbers"):
        each_form.fit({"x": np.arange(100)}, np.arange(100) >= 50).predict(X)


@pytest.mark.parametrize(
    "X, message",
    [
        ({"x": [[1], [2]] * 5}, "'x' holds lists"),
        (np.zeros((10, 20_001)), "limit is 20,000"),
        ("table.csv", "read_table"),
        (pd.Series(range(10)), "iloc"),
        (pa.table(pd.DataFrame({"x": pd.cut(range(10), 2)})), "not plain values"),
        (pl.LazyFrame({"x": range(10)}), "collect"),
    ],
)
def test_what_is_no_table_is_refused(each_form, X, message):
    with pytest.raises(DataError, match=message):
        each_form.fit(X, [0, 1] * 5)


@pytest.mark.parametrize("option", ["feature_types", "special_values", "monotone_constraints"])
def test_an_option_that_names_no_column_is_refused(learner, option):
    with pytest.raises(ParameterError, match=f"{option} names 'incme'.*Did you mean 'income'"):
        learner.fit({"income": range(10)}, [0, 1] * 5, **{option: {"incme": 1}})
