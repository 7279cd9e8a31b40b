"""Bands that are chosen for the target, "auto" directions, and monotone columns in pairs."""

import itertools

import numpy as np
import pandas as pd
import pytest

from pellucid import EBMRegressor, PurifyPairs, SetEffect, Where, load
from pellucid.algorithms.banding import BandLimits, _best_runs
from pellucid.estimators.families import FAMILIES

ROWS = 1500
_rng = np.random.default_rng(0)
GRADES = list("abcdef")
X = pd.DataFrame(
    {
        "age": _rng.integers(18, 80, ROWS) * 1.0,
        "region": _rng.choice(list("ABCDEFGHIJ"), ROWS, p=[0.2] * 4 + [0.2 / 6] * 6),
        "grade": pd.Categorical(_rng.choice(GRADES, ROWS), GRADES, ordered=True),
    }
)
STEPS = 2.0 * (X["age"] < 25) + 1.0 * (X["age"] >= 70) + X["region"].isin(list("AEF"))
Y = STEPS + 0.3 * X["grade"].cat.codes + _rng.normal(0, 0.3, ROWS)


def shape(model, name):
    return next(
        one for one in model._fitted.form.terms if one.features == (X.columns.get_loc(name),)
    )


def test_the_runs_are_the_best_of_all():
    rng = np.random.default_rng(1)
    for _ in range(10):
        weight, effect = rng.dirichlet(np.ones(9)), rng.normal(size=9)
        tally = np.column_stack([np.ones(9), weight, weight, weight * effect])

        def gain(runs, tally=tally):
            sizes, totals = (np.bincount(runs, one) for one in tally.T[2:])
            return (totals**2 / sizes).sum() if len(sizes) <= 4 and sizes.min() >= 0.1 else -1

        every = (np.cumsum([0, *cuts]) for cuts in itertools.product([0, 1], repeat=8))
        found = _best_runs(tally, BandLimits(4, share=0.1))
        assert gain(found) == pytest.approx(max(map(gain, every)))


def test_bands_follow_the_target():
    model = EBMRegressor(max_bins={"age": 3, "region": 2}).fit(X, Y).model_
    assert shape(model, "age").axes[0].cuts.tolist() == [25, 70]
    assert shape(model, "region").axes[0].group_of_level.tolist() == [0, 1, 1, 1, 0, 0, 1, 1, 1, 1]


def test_a_share_is_of_the_exposure_in_shapes_and_pairs():
    table = X.assign(years=np.where(X["age"] < 25, 0.2, 1.0))
    table.loc[:19, "age"] = np.nan
    options = {"max_bins": 4, "min_samples_bin": 0.15, "interactions": [("age", "region")]}
    counts = np.random.default_rng(0).poisson(table["years"] * np.exp(STEPS))
    model = EBMRegressor(objective="poisson", exposure="years", **options).fit(table, counts).model_
    for term in model._fitted.form.tables.values():
        for axis in () if term.is_flat else term.axes:
            column = model._fitted.schema.features[axis.feature]
            values = table[column.name]
            codes = values.map(column.code_of_text) if column.levels else values
            bins = axis.bins(codes.to_numpy(np.int32 if column.levels else float))
            shares = np.bincount(bins, table["years"])[: axis.n_regular] / table["years"].sum()
            assert len(shares) <= 4 and shares.min() >= 0.15
    assert "Poisson" in str(model.evaluate(table, counts))


@pytest.mark.parametrize("name", sorted({*FAMILIES} - {"brl"}))
def test_every_learner_keeps_to_the_bands(name):
    estimator = FAMILIES[name].classifier(min_samples_bin={"age": 0.34, "region": 0.34})
    if "n_estimators" in estimator.get_params():
        estimator.set_params(n_estimators=5)
    estimator.fit(X, Y.median() < Y)
    for column in ("age", "region"):
        rows = X.iloc[[0] * 100].assign(**{column: X[column].to_numpy()[:100]})
        assert len(np.unique(estimator.predict_proba(rows)[:, 0].round(12))) <= 2


@pytest.mark.parametrize("name", ["ebm", "gam", "lasso", "tree"])
def test_auto_finds_the_direction_beside_the_other_columns(name, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.normal(size=600)})
    table["b"] = table["a"] + rng.normal(size=600)
    y = 3 * table["a"] - table["b"]  # which rises with b alone
    estimator = FAMILIES[name].regressor(monotone_constraints={"a": "auto", "b": "auto"})
    estimator.fit(table, y).model_.save(tmp_path / "model.json")
    model = load(tmp_path / "model.json")
    assert model._fitted.record.monotone == {"a": 1, "b": -1}
    along = model.predict(pd.DataFrame({"a": 0.0, "b": np.linspace(-3, 3, 50)}))
    assert (np.diff(along) <= 1e-12).all() and along[0] > along[-1]
    if name == "ebm":
        with pytest.raises(ValueError, match="declared only to fall"):
            model.edit(SetEffect(Where("b", at_least=2), 9.0))


@pytest.mark.parametrize("seed", range(3))
def test_the_whole_model_is_monotone_in_paired_columns(seed):
    rng, region = np.random.default_rng(seed), X["region"].factorize()[0]
    age, grade = (X["age"] - 50) / 30, X["grade"].cat.codes / 5
    y = age * rng.normal(0.7, 1, 10)[region] - grade * (0.5 + np.sin(4 * age + seed))
    y += rng.normal(0, 0.3, ROWS)
    table = X.assign(age=X["age"].mask(rng.random(ROWS) < 0.05))
    options = {"monotone_constraints": {"age": 1, "grade": -1}}
    pairs = [("age", "region"), ("grade", "age")]
    model = EBMRegressor(interactions=pairs, **options).fit(table, y).model_
    alone = EBMRegressor(interactions=0, **options).fit(table, y).model_
    assert np.var(model.predict(table) - y) < 0.8 * np.var(alone.predict(table) - y)
    levels = [np.arange(15.0, 85), list("ABCDEFGHIJ"), GRADES]
    grid = pd.MultiIndex.from_product(levels, names=X.columns).to_frame(index=False)
    changed = model.simplify(max_bins=4), model.edit(PurifyPairs()), model.refit(table, y)
    for one in (model, *changed):
        scores = one.predict(grid).reshape(70, 10, 6)
        assert np.diff(scores, axis=0).min() > -1e-9 and np.diff(scores, axis=2).max() < 1e-9
    with pytest.raises(ValueError, match="declared only to rise"):
        model.edit(SetEffect([Where("age", at_least=60), Where("region", among="A")], -9.0))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_bins": {"agee": 3}}, "not a column"),
        ({"max_bins": {"age": 1}}, "max_bins for 'age' must be"),
        ({"min_samples_bin": {"age": 1.5}}, "unless a share below 1"),
        ({"monotone_constraints": {"region": "auto"}}, "no order"),
    ],
)
def test_bad_limits_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        EBMRegressor(**options).fit(X, Y)


@pytest.mark.parametrize("name", ["lasso", "gam", "compact"])
def test_other_learners_keep_monotone_columns_out_of_pairs(name):
    other = FAMILIES[name].regressor(
        monotone_constraints={"age": "auto"}, interactions=[("age", "grade")]
    )
    with pytest.raises(ValueError, match="'age' is monotone"):
        other.fit(X, Y)


@pytest.mark.parametrize("bands", [{"max_bins": {"age": 2}}, {"feature_types": {"age": [50]}}])
def test_a_chosen_band_has_the_error_of_its_own_mean(bands):
    y = X["age"] / 10 + Y - STEPS
    table = EBMRegressor(**bands).fit(X[["age"]], y).model_.table(base={"age": 20})
    groups = y.groupby(X["age"].rank(method="first") > table["rows"][1])
    error = np.sqrt((groups.var() / groups.size()).sum())
    assert 0.8 < table["spread"][2] / error < 1.5
