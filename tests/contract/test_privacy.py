"""A model that is handed on gives away no row. All data is synthetic."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pellucid

pytestmark = pytest.mark.filterwarnings("ignore:.*looks like an id")


@pytest.fixture
def people(rng):
    X = pd.DataFrame(
        {
            "score": rng.normal(size=300),
            "wealth": rng.lognormal(10, 1, 300),
            "town": rng.choice(["Ayr", "Bath", "Cork"], 300),
            "name": [f"Patient {row}" for row in range(300)],
        }
    )
    X.loc[:2, "town"], X.loc[3, "town"], X.loc[4:5, "score"] = "Tiny", None, np.nan
    return X, X["score"].fillna(3) + 2 * (X["town"] == "Bath") + rng.normal(0, 0.5, 300)


def saved(model, folder):
    model.save(folder / "model.json")
    return (folder / "model.json").read_text()


def arrays_named(value, name):
    if isinstance(value, dict):
        yield from [np.array(value[name])] if isinstance(value.get(name), list) else []
        value = list(value.values())
    for inner in value if isinstance(value, list) else []:
        if isinstance(inner, dict | list):
            yield from arrays_named(inner, name)


def test_no_count_is_of_under_five_rows_and_no_rare_level_is_named(learner, people, tmp_path):
    X, y = people
    model = learner.fit(X, y > 1)
    text = saved(model, tmp_path)
    form, counted = json.loads(text)["form"], 0
    for rows in arrays_named(form, "rows"):
        rows = rows.reshape(-1, 2).sum(axis=1) if learner.learns_rules else rows
        assert not ((rows > 0) & (rows < 5)).any()
        assert form["type"] == "trees" or rows.sum() == len(X)  # so no rest can be worked out
        counted += 1
    assert counted
    for shown in (text, str(model), str(pickle.dumps(model))):
        assert "Patient" not in shown
        assert "Tiny" not in shown


def test_no_rows_value_is_in_the_file(regressor, people, tmp_path):
    X, y = people
    y, numbers = 50_000 + 9_000 * y + 5_000 * np.log(X["wealth"]), []
    text = saved(regressor.make().fit(X, y).model_, tmp_path)
    json.loads(text, parse_float=lambda one: numbers.append(float(one)))
    for values in (y, X["score"], X["wealth"]):
        assert not np.isclose(values.to_numpy()[:, None], numbers, rtol=1e-10, atol=0).any()


@pytest.mark.parametrize("sign", [1, -1])
def test_a_skewed_columns_extremes_are_rounded_outward(sign, rng, tmp_path):
    X = pd.DataFrame({"age": sign * np.append(rng.gamma(9, 3, 500).round() + 20, [11, 137])})
    model = pellucid.LassoRegressor().fit(X, X["age"] + rng.normal(size=len(X))).model_
    [term] = json.loads(saved(model, tmp_path))["form"]["terms"]
    [values] = arrays_named(term["evidence"]["distributions"], "values")
    assert sorted(sign * values[[0, -1]]) == [10, 140]


def test_nothing_is_kept_of_an_unused_column(learner, tmp_path):
    if learner.is_smooth and not learner.is_straight:
        pytest.skip("a GAM uses every column, if only a little")
    X = pd.DataFrame(
        {"x": np.tile([0.0, 1.0], 160), "faith": np.repeat(["Jain", "Sikh"], 160)}
    ).assign(pay=np.tile([71_000.5, 71_000.5, 93_000.5, 93_000.5], 80))
    model = learner.fit(X, X["x"], **learner.takes(max_features=None))
    unused = {one.name: one for one in model.schema.features if one.name != "x"}
    assert (unused["faith"].levels, unused["pay"].span) == ((), None)
    assert not any(word in saved(model, tmp_path) for word in ("Jain", "Sikh", "71000", "93000"))


def test_the_floor_can_be_raised_or_lowered(learner, people):
    X, y = people
    X, y = X.assign(town=X["town"].replace("Cork", "Ayr")), X["town"].isin(["Bath", "Tiny"])
    levels = {
        least: learner.fit(X[["town"]], y, min_samples_bin=least).schema.features[0].levels
        for least in (3, 20)
    }
    assert levels == {3: ("Ayr", "Bath", "Tiny"), 20: ("Ayr", "Bath")}
    with pytest.raises(pellucid.ParameterError, match="min_samples_bin"):
        learner.fit(X, y, min_samples_bin=0)


def test_a_thin_bin_is_counted_in_another(additive, people):
    X, y = people
    table = additive.fit(X, y > 1).table().query("term == 'score'").set_index("bin")
    assert table.loc["score is missing", ["rows", "events"]].isna().all()
    assert table[["rows", "events"]].sum().tolist() == [300, (y > 1).sum()]


def test_a_pair_beside_a_thin_bin_holds_no_sums_of_the_target(additive, people):
    X, y = people
    X, pair = X.assign(old=np.arange(300) % 2 == 0), [("town", "old")]
    table, full = (
        additive.fit(rows[["town", "old"]], y[rows.index] > 1, interactions=pair).table()
        for rows in (X, X[4:])
    )
    assert table[table["term"] == table["term"].iloc[-1]]["events"].isna().all()
    assert full[full["term"] == full["term"].iloc[-1]]["events"].sum() == (y[4:] > 1).sum()


def test_a_shapes_count_less_its_pairs_does_not_give_a_thin_cells(rng):
    """Each town has from one to four old people, and subtraction must not tell how many."""
    old, young = rng.integers(1, 5, 12), rng.integers(40, 60, 12)
    towns = np.tile(list("abcdefghijkl"), 2).repeat(np.append(old, young))
    X = pd.DataFrame({"town": towns, "old": np.arange(len(towns)) < old.sum()})
    y = rng.normal(size=len(X)) + 3 * (X["town"] < "g")
    ebm = pellucid.EBMRegressor(interactions=[("town", "old")], feature_types={"town": "ordinal"})
    rows = ebm.fit(X, y).model_.table().query("term == 'town & old'")["rows"].dropna()
    assert rows.sum() == len(X) and len(rows) > 2
    assert np.count_nonzero(rows % 5) <= 1


def test_rules_that_differ_by_a_few_rows_hold_no_sums_of_the_target():
    x = np.arange(200.0)
    y = 10.0 * (x >= 100) + 10.0 * (x >= 103) + np.cos(x) / 100
    apart, close = (
        pellucid.RuleFitRegressor(max_rules=2, feature_types={"x": cuts})
        .fit({"x": x}, y)
        .model_.rules()
        for cuts in ([100], [100, 103])
    )
    assert_allclose(
        min(abs(apart["mean"][0] - one.mean()) for one in (y[:100], y[100:])), 0, atol=1e-9
    )
    assert len(close) == 2
    assert "mean" not in close or close["mean"].isna().all()


def test_a_small_experiment_keeps_its_treatments(rng):
    X = pd.DataFrame({"treatment": np.repeat(list("abcdefghij"), 4)})
    means = np.repeat(np.arange(10.0), 4)
    model = pellucid.GAMRegressor().fit(X, means + rng.normal(0, 0.1, 40))
    assert_allclose(model.predict(X), means, atol=0.2)


def test_counting_again_brings_no_row_back(people, tmp_path):
    X, y = people
    model = pellucid.EBMRegressor().fit(X, y).model_
    edit = pellucid.ShiftEffect(
        pellucid.Where("score", at_least=X["score"].nlargest(2).min().round(1)), 1
    )
    numbers, text = [], saved(model.edit(edit).counted_on(X, y), tmp_path)
    for rows in arrays_named(json.loads(text)["form"], "rows"):
        assert not ((rows > 0) & (rows < 5)).any()
    json.loads(text, parse_float=lambda one: numbers.append(float(one)))
    assert not np.isclose(X[["score"]].to_numpy(), numbers, rtol=1e-10, atol=0).any()


def test_a_written_rule_of_a_few_rows_does_not_show_their_classes(people, tmp_path):
    X, y = people
    rules = [pellucid.Rule(pellucid.Where("town", among=town)) for town in ("Tiny", "Bath")]
    other = np.flatnonzero((X["town"] == "Ayr") & (y > 1))[:2]
    label, swapped = (y > 1).to_numpy().copy(), (y > 1).to_numpy().copy()
    label[:2], swapped[:2], swapped[other] = False, True, False
    first, second = (
        json.loads(saved(pellucid.rule_model(rules, X, one), tmp_path)) for one in (label, swapped)
    )
    assert first["form"] == second["form"]
    assert "Patient" not in json.dumps(first)
    assert first["schema"]["features"][2]["levels"] == ["Ayr", "Bath", "Cork", "Tiny"]


@pytest.mark.parametrize("mark", [True, np.nan])
def test_a_bin_of_one_row_does_not_score_its_target(regressor, mark, rng):
    own = np.append(mark, np.zeros(299, bool) if mark is True else rng.normal(size=299))
    X, y = {"x": rng.normal(size=300), "own": own}, np.append(4.5, rng.normal(size=299))
    assert regressor.make().fit(X, y).predict(X)[0] < 1.5


@pytest.mark.parametrize("bands", [1, 4])
@pytest.mark.parametrize("kind", [pellucid.EBMRegressor, pellucid.GAMRegressor])
def test_a_tariffs_cells_keep_their_territories(kind, bands, rng):
    cells = pd.MultiIndex.from_product([[f"T{at}" for at in range(50)], list("pqrs"[:bands])])
    X = cells.to_frame(index=False, name=["territory", "band"]).assign(years=5000.0)
    rate = np.outer(rng.lognormal(-2, 0.4, 50), [2, 1.2, 1, 0.8][:bands]).ravel()
    model = kind(objective="poisson", exposure="years").fit(X, rng.poisson(5000 * rate)).model_
    if bands == 1 and kind is pellucid.EBMRegressor:
        pytest.skip("a level of one row cannot be both learned and held out")
    assert np.std(np.log(model.predict(X) / rate)) < 0.1


def test_a_rounded_pairs_weights_do_not_give_its_counts_back(rng, tmp_path):
    """A cell's exact mean of whole months would have its count for a denominator."""
    counts = [2, 43, 61, 97, 38, 52]
    X = pd.DataFrame(
        {"a": np.repeat(list("ppqqss"), counts), "b": np.repeat(list("uvuvuv"), counts)}
    )
    X = X.assign(z=rng.normal(size=len(X)), months=rng.integers(1, 13, len(X)))
    effect = X["a"].map({"p": 1.5, "q": 0, "s": -1.5})
    y = rng.poisson(X["months"] * np.exp(effect * np.where(X["b"] == "u", -1, 1)))
    ebm = pellucid.EBMRegressor(objective="poisson", exposure="months", interactions=[("a", "b")])
    lines = ebm.fit(X, y).model_.table().query("term == 'a & b' and rows > 0")
    means = (lines["weight"] / lines["rows"]).to_numpy(float)
    steps = 32 * np.log2(means / means[0])
    assert_allclose(steps, steps.round(), atol=1e-9)
    assert_allclose(lines["weight"].sum(), X["months"].sum())
    ebm.model_.report(page := tmp_path / "report.html")
    assert "may be rounded to multiples of 5" in page.read_text(encoding="utf-8")
