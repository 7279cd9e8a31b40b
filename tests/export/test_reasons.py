"""Exported reasons are those of `Model.reasons`: the same columns, order, words and sizes."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pellucid
from tests.export.agreement import storable
from tests.export.built import additive, steps
from tests.export.conftest import DATABASES
from tests.export.zoo import specimen, table


@pytest.fixture(params=[*DATABASES, "python", "javascript"])
def database(request):
    """Python exports reasons too."""
    return request.getfixturevalue(request.param)


def assert_same_reasons(database, model, X, k, **options):
    X = storable(database, X)
    found = database.run(model, X, reasons=k, **options)
    wanted = model.reasons(X, k, **options).set_index("row")
    assert len(wanted)
    for rank in range(1, k + 1):
        ranked = wanted[wanted["rank"] == rank].reindex(range(len(X)))
        assert (
            found[f"reason_{rank}"].fillna("").tolist() == ranked["condition"].fillna("").tolist()
        )
        for title in wanted.columns.intersection(["code", "text"]):
            assert (
                found[f"reason_{rank}_{title}"].fillna("").tolist()
                == ranked[title].fillna("").tolist()
            )
        title = "points" if "points" in wanted else "effect"
        assert_allclose(found[f"reason_{rank}_{title}"].astype(float), ranked[title], rtol=1e-10)
    return found


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("EBMClassifier-three", {}),
        ("EBMRegressor-counts", {}),
        ("RuleFitClassifier-two", {"toward": "yes"}),
        ("scorecard", {"toward": "yes", "reference": "best"}),
        ("rising-scorecard", {}),
    ],
)
def test_reasons_by_bin(database, name, options):
    model, X = specimen(name)
    X = X[X["hour"].abs() != 5e-324]  # a value that SQLite spells with more digits
    if database.name in ("mysql", "spark"):  # which spell an exponent in their own ways
        sizes = X.select_dtypes(float).abs()
        X = X[~((sizes > 1e300) | ((sizes > 0) & (sizes < 1e-300))).any(axis=1)]
    assert_same_reasons(database, model, X.head(200), 3, **options)


def test_a_curves_reason_gives_the_rows_own_value(database):
    model, X = specimen("edited-curves")[0], table()[0].head(150).round({"hour": 9})
    X.loc[:5, "amount"] = [np.inf, -np.inf, 1e15, 1e16, 1e-5, -0.0]
    if database.name in ("mysql", "spark"):  # which spell exponents their own way
        X.loc[[0, 1, 3, 4], "amount"] = 0.001
    X.loc[:3, "wait"] = pd.to_timedelta(["90 min", "61 s", "1500 ms", "0 s"])
    X.loc[:3, "opened"] = pd.to_datetime(
        [
            "1970-01-01 10:00",
            "1970-01-01 00:00:20",
            "1971-01-01 00:10:00.25",
            "1969-01-01 00:00:00.000010",
        ],
        format="ISO8601",
    )
    for toward in ("higher", None):
        assert_same_reasons(database, model, X, 6, toward=toward)


def test_equal_pushes_keep_the_order_of_the_columns_and_none_is_repeated(database):
    X = pd.DataFrame(np.indices([2] * 3).reshape(3, -1).T, columns=list("abc"))
    model = additive("abc", [steps(at, [1], [-2, 2]) for at in range(3)])
    found = assert_same_reasons(database, model, X, 3, toward="higher")
    assert found.iloc[-1][["reason_1", "reason_2", "reason_3"]].str[0].tolist() == list("abc")
    assert "reason_4" not in database.run(model, X, reasons=9)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("cautious-tree", {"reasons": 1}, "trees has no reason codes in SQL"),
        ("scorecard", {"reasons": -1}, "whole number"),
        ("scorecard", {"toward": "yes"}, "so ask for some"),
        ("scorecard", {"reasons": 1, "toward": "maybe"}, "no class 'maybe'"),
        ("scorecard", {"reasons": 1, "reference": "worst"}, "'mean' or 'best'"),
    ],
)
def test_mistakes_are_named(name, options, message):
    with pytest.raises(pellucid.ParameterError, match=message):
        specimen(name)[0].to_sql(table="t", **options)
