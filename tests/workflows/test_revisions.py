"""The two guides' workflows, on public tables."""

import duckdb
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pellucid

TARIFF = [  # made up
    ("base rate", "", 150),
    *[("ageph", band, one) for band, one in [("18-29", 1.3), ("30-59", 1), ("60+", 0.9)]],
    *[("bm", band, one) for band, one in [("0", 0.9), ("1-9", 1), ("10+", 1.2)]],
    *[("fuel", band, one) for band, one in [("diesel", 1), ("other", 1)]],
    *[("use", band, one) for band, one in [("private", 1), ("work", 1.1)]],
]


def test_a_tariff_is_revised_on_belgian_policies(public_tables):
    policies, claimed = (
        pd.read_csv(public_tables / "more" / f"bemtpl97_{name}.csv.gz")
        for name in ("frequency", "severity")
    )
    has_claim = policies["nclaims"] > 0
    assert (policies.loc[has_claim, "ageph"].to_numpy() == claimed["ageph"]).all()
    policies["cost"] = 0.0
    policies.loc[has_claim, "cost"] = (claimed["average"] * claimed["nclaims"]).to_numpy()
    train, test = policies[::2], policies[1::4]

    typed = pd.DataFrame(TARIFF, columns=["factor", "band", "relativity"])
    current = pellucid.table_model(typed, objective="tweedie", exposure="expo")
    risk = current.refit(train, train["cost"], keep=["use"])
    revised = risk.recalibrate(train, current.predict(train))
    assert revised.predict(train).sum() == pytest.approx(current.predict(train).sum())
    work, private = (revised.predict(test[:9].assign(use=use)) for use in ("work", "private"))
    assert_allclose(work / private, 1.1)

    found = revised.evaluate(test, test["cost"], against=current, by="fuel")
    assert found.differences.set_index("metric").loc["Tweedie deviance", "upper"] < 0
    change = found.impact.set_index("group")["change"]
    assert change["diesel"] > 0 > change["gasoline"]
    scored = duckdb.sql(revised.to_sql(table="test", dialect="duckdb")).df()
    assert_allclose(scored["prediction"], revised.predict(test))


def test_a_scorecard_is_built_on_taiwanese_cards(public_tables):
    X = pd.read_csv(public_tables / "credit_default.csv.gz")
    y = X.pop("default")
    (X, y), (test, outcomes) = (X[:16_000:2], y[:16_000:2]), (X[1:8000:2], y[1:8000:2])
    screened = pellucid.screen(X, y)
    estimator = pellucid.EBMClassifier(
        interactions=0,
        max_bins=5,
        min_samples_bin=0.05,
        special_values=screened.special_values,
        monotone_constraints=screened.monotone_constraints,
    )
    card = estimator.fit(X[screened.keep], y).model_.scorecard()
    late = [name for name in screened.keep if name.startswith("PAY_") and "AMT" not in name]
    card = card.edit(pellucid.SetReason(late, "01", "Payments were late")).counted_on(X, y)

    found = card.evaluate(test, outcomes)
    assert found.metrics.set_index("metric").loc["AUC", "value"] > 0.74
    assert found.stability["psi"].max() < 0.02
    reasons = card.reasons(test, k=1, reference="best").set_index("row")
    first, overdue = reasons["code"], reasons.loc[(test["PAY_0"] >= 2).to_numpy().nonzero()[0]]
    refused = overdue[overdue["toward"] == 1]  # the others' reasons speak for them
    assert len(refused) > len(overdue) / 2
    assert (refused["code"] == "01").all()
    query = card.to_sql(table="test", dialect="duckdb", reasons=1, reference="best")
    in_sql = duckdb.sql(query).df()["reason_1_code"]
    assert in_sql[first.index].fillna("").tolist() == first.fillna("").tolist()
