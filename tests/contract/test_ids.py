"""Ids are no predictors, and a column that gives the target away is named. Data is synthetic."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import pellucid
from pellucid.data.preparation import Declarations, prepare
from pellucid.data.screening import id_columns, leak_columns, leak_messages

ROWS = 300
DRAWN = np.random.default_rng(0).permutation(400)[:ROWS]
SPARSE = np.random.default_rng(0).choice(9_000_000, ROWS, replace=False) + 1_000_000


def training_of(X, y):
    return prepare(X, y, None, None, None, Declarations(np.asarray(y).dtype == bool))


def test_a_row_number_of_a_sorted_file_is_left_out_unless_its_kind_is_given(learner, rng):
    x = rng.normal(size=ROWS)
    y = np.sort(x + rng.logistic(size=ROWS) > 0)
    X = pd.DataFrame({"x": np.sort(x) + rng.normal(size=ROWS), "Unnamed: 0": range(ROWS)})
    with pytest.warns(pellucid.IdColumnWarning, match="'Unnamed: 0': 'numeric'"):
        model = learner.fit(X, y)
    assert "'Unnamed: 0' looks like an id, and was left out" in " ".join(str(model).split())
    assert_array_equal(model.predict_score(X[["x"]]), model.predict_score(X))
    assert learner.mean(model, X)[y].mean() > learner.mean(model, X)[~y].mean() + 0.1
    kept = learner.fit(X, y, feature_types={"Unnamed: 0": "numeric"})
    assert kept.importances(X, by="feature")["feature"][0] == "Unnamed: 0"


@pytest.mark.parametrize(
    "name, values, is_id",
    [
        ("PassengerId", DRAWN, True),
        ("client_no", SPARSE, True),
        ("customer", SPARSE, True),
        ("patient_id", DRAWN // 5, True),
        ("X", np.arange(ROWS) + 1, True),
        ("Nummer", DRAWN, True),
        ("Kunde", DRAWN + 70_000, True),
        ("surname", [f"Name {n}" for n in DRAWN], True),
        ("IDpol", SPARSE, True),
        ("SK_ID_CURR", SPARSE, True),
        ("subjid", SPARSE, True),
        ("card_number", SPARSE, True),
        ("income_ref", SPARSE, False),
        ("duration", DRAWN, False),
        ("store_id", DRAWN // 40, False),
        ("paid", SPARSE, False),
        ("price", SPARSE, False),
        ("loan_amount", DRAWN + 5000, False),
        ("built", DRAWN + 1600, False),
        ("day", np.arange(ROWS), False),
        ("id", pd.Timestamp("2020") + pd.to_timedelta(DRAWN, "D"), False),
        ("policy", DRAWN / 7, False),
        ("number", DRAWN % 12, False),
    ],
)
def test_what_is_an_id(name, values, is_id, rng):
    training = training_of({name: values, "z": rng.random(ROWS)}, rng.random(ROWS))
    assert id_columns(training, ROWS) == [0] * is_id


def test_a_row_number_does_not_hide_copies(rng):
    X = pd.DataFrame(rng.normal(size=(100, 2)).repeat(3, axis=0)).assign(row=range(ROWS))
    with pytest.warns(pellucid.IdColumnWarning):
        model = pellucid.TreeClassifier().fit(X, (rng.random(100) < 0.5).repeat(3)).model_
    assert "the 300 rows count as 100" in str(model)


@pytest.mark.parametrize("rate", [0.02, 0.5])
def test_a_column_that_gives_the_classes_away_is_named(rate, rng):
    y = np.sort(rng.random(3000) < rate)
    X = {
        "strong": y + rng.normal(0, 0.5, 3000),
        "constant": np.ones(3000),
        "recovered": np.where(y, rng.random(3000), np.nan),
        "status": np.where(y ^ (rng.random(3000) < 0.005), "closed", "open"),
    }
    assert [text.split("'")[1] for text in leak_messages(training_of(X, y))] == [
        "recovered",
        "status",
    ]


def test_a_quantity_in_other_units_brings_a_warning_and_a_note(rng):
    y = rng.lognormal(0, 2, ROWS)
    X = {"close": np.log(y) + rng.normal(0, 0.7, ROWS), "logged": np.log(y).round(1)}
    with pytest.warns(pellucid.LeakWarning, match="'logged' alone predicts") as caught:
        model = pellucid.TreeRegressor().fit(X, y).model_
    assert model.record.notes == (str(caught[0].message),)


@pytest.mark.parametrize("origin", [0, -100, 2.0**52])
def test_a_leak_is_found_on_both_sides_of_zero_and_in_a_long_numbers_last_digits(origin, rng):
    y = rng.permutation(200)
    X = pd.DataFrame({"noise": rng.normal(size=200), "late": origin + y})
    assert leak_columns(prepare(X, y, None, None, None, Declarations(False))) == [1]
