"""What holds of untidy tables in memory holds on Dask. All data is synthetic."""

import dask
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pellucid

pytestmark = pytest.mark.usefixtures("client")


def test_an_id_is_left_out(policies, parted):
    frame = parted(policies.sort_values("cost").assign(number=range(6000)))
    with pytest.warns(pellucid.IdColumnWarning, match="'number'"):
        fitted = pellucid.GAMRegressor().fit(frame[["age", "number"]], frame["cost"])
    assert fitted.model_.table()["term"].unique()[1:].tolist() == ["age"]


def test_amounts_that_a_blank_made_text_are_numbers(parted, rng):
    amount = np.append(rng.uniform(0, 900, 990).round(2), [np.nan] * 10)
    numbers = pd.DataFrame({"amount": amount, "y": rng.normal(np.nan_to_num(amount) / 300)})
    text = numbers.assign(amount=[" " if np.isnan(one) else str(one) for one in amount])
    found, wanted = (
        pellucid.GAMRegressor().fit(frame[["amount"]], frame["y"]).predict(numbers[["amount"]])
        for frame in (parted(text), parted(numbers))
    )
    assert_allclose(found, wanted)


@pytest.mark.filterwarnings("ignore::pellucid.IdColumnWarning")
@pytest.mark.parametrize("family", ["EBM", "GAM"])
def test_copies_are_one_row_and_rare_names_are_not_kept(family, parted, rng, tmp_path):
    table = pd.DataFrame(rng.normal(size=(900, 3))).add_prefix("x")
    table = table.assign(name=[f"Patient {at}" for at in range(900)], y=rng.random(900) < 0.5)
    copied = table.iloc[np.arange(900).repeat(6)].reset_index(drop=True)
    frame = parted(copied)
    model = (
        getattr(pellucid, family + "Classifier")().fit(frame.drop(columns="y"), frame["y"]).model_
    )
    assert "the 5,400 rows count as 900" in str(model)
    assert model.predict_proba(table)[:, 1].std() < 0.05
    assert model.evaluate(copied, copied["y"]).is_training
    model.save(tmp_path / "model.json")
    assert "Patient" not in (tmp_path / "model.json").read_text()


@pytest.mark.parametrize("as_counts", [False, True])
def test_rows_that_agree_by_chance_all_count(as_counts, parted, rng):
    table = pd.DataFrame(rng.integers(12, size=(9000, 3)).astype(str)).add_prefix("x")
    table["y"] = rng.random(9000) < 0.3 + 0.4 * (table["x0"] == "1")
    frame = parted(table.value_counts().reset_index() if as_counts else table.assign(count=1))
    fitted = pellucid.GAMClassifier().fit(frame[["x0", "x1", "x2"]], frame["y"], frame["count"])
    assert fitted.model_.table().query("term == 'x0'")["rows"].sum() == 9000


def test_an_eval_set_loses_its_copies_of_training_rows(policies, inputs, parted):
    train, held = parted(policies[:4500]), parted(policies[4000:])
    fitted = pellucid.GAMRegressor().fit(
        train[inputs], train["cost"], eval_set=(held[inputs], held["cost"])
    )
    assert "500 of 2,000 rows copy training rows, and were left out" in str(fitted.model_)
    errors = fitted.predict(policies[4500:]) - policies["cost"][4500:]
    assert_allclose(fitted.model_.record.validation.loss, np.sqrt(np.mean(errors**2)))


@pytest.mark.parametrize("family", ["EBM", "GAM"])
def test_a_tweedie_model_balances_and_shows_no_thin_bin(family, policies, inputs, parted):
    frame = parted(policies)
    estimator = getattr(pellucid, family + "Regressor")(objective="tweedie", exposure="years")
    model = estimator.fit(frame[[*inputs, "years"]], frame["claims"]).model_
    assert_allclose(model.predict(policies).sum(), policies["claims"].sum(), rtol=1e-8)
    assert not model.table()["rows"].between(1, 4).any()
    assert "island" not in model.schema.features[3].levels


def test_an_ebm_sees_past_wild_targets_and_shrinks_levels(parted, rng):
    level, effect = np.arange(330).repeat(np.repeat([100, 10], [30, 300])), rng.normal(0, 0.5, 330)
    X = pd.DataFrame({"level": np.char.add("L", level.astype(str)), "x": rng.normal(size=6000)})
    rest = effect[level] + rng.normal(size=6000)
    frame = parted(X.assign(y=X["x"] + rest + 1e6 * (np.arange(6000) == 7)))
    model = pellucid.EBMRegressor().fit(frame[["level", "x"]], frame["y"]).model_
    credible = np.bincount(level, rest) / (np.bincount(level) + 1 / 0.5**2)
    best = np.std((credible - effect)[level])
    assert np.std(model.predict(X) - X["x"] - effect[level]) < 1.25 * best
    assert_allclose(model.table().query("term == 'x'")["events"].sum(), frame["y"].sum().compute())


@pytest.mark.parametrize(
    "estimator", [pellucid.GAMRegressor(), pellucid.LassoRegressor(alpha=0.01)]
)
def test_an_untidy_table_gives_the_model_of_one_machine(estimator, rng, parted):
    codes = np.arange(6000) % 600
    X = pd.DataFrame({"age": rng.uniform(18, 80, 6000), "income": rng.lognormal(10, 1.5, 6000)})
    X["area"] = np.char.add("P", codes.astype(str))
    y = rng.normal(X["age"] / 20 + np.log(X["income"]) + rng.normal(size=600)[codes])
    X.loc[0, "age"], y[1] = 4500, 60
    frame = parted(X.assign(y=y))
    rows = frame.compute()
    ours = estimator.fit(frame.drop(columns="y"), frame["y"]).model_
    local = estimator.fit(rows.drop(columns="y"), rows["y"]).model_
    assert np.std(ours.predict(rows) - local.predict(rows)) < 0.01
    costs = [
        one.simplify(max_bins=5).record.edits[-1].call["estimated_cost"] for one in (ours, local)
    ]
    assert costs[0] == pytest.approx(costs[1], rel=0.1)


@pytest.mark.parametrize("is_tariff", [True, False])
def test_rare_levels_are_kept_in_a_tariff_and_else_noted(is_tariff, parted, rng):
    rows = pd.DataFrame({"area": np.arange(600) // 2, "owner": np.arange(600) % 2 == 0})
    rows = rows.assign(area="P" + rows["area"].astype(str), years=rng.uniform(50, 100, 600))
    rows["claims"] = rng.poisson(rows["years"] / (5 if is_tariff else 50))
    gam = pellucid.GAMRegressor(
        objective="poisson", exposure="years", feature_types={"area": "categorical"}
    )
    with dask.config.set({"pellucid.block-rows": 300}):
        ours, local = (
            gam.fit(one.drop(columns="claims"), one["claims"]).model_
            for one in (parted(rows), rows)
        )
    assert len(ours.schema.features[0].levels) == (300 if is_tariff else 0)
    assert any("too rare to be named" in note for note in ours.record.notes) != is_tariff
    assert (ours.schema, ours.record.notes) == (local.schema, local.record.notes)
