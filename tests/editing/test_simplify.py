"""What `simplify` promises, checked by the models' own predictions."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_absolute_error, mean_pinball_loss

import pellucid
from pellucid import SetEffect, ShiftEffect, Where
from tests.by_hand import scores_by_hand


def parts(model, X):
    explained = model.explain(X)
    return dict(zip(explained.names, explained.contributions.swapaxes(0, 1), strict=True))


def axes(model):
    return [axis for term in model._fitted.form.tables.values() for axis in term.axes]


def estimate(model):
    return model.record.edits[-1].call["estimated_cost"]


@pytest.fixture(scope="module")
def ebm(loans):
    options = {
        "monotone_constraints": {"income": -1},
        "special_values": {"months_since_arrears": [-7]},
    }
    return pellucid.EBMClassifier(interactions=0, max_bins=64, **options).fit(*loans).model_


def test_limits_hold_and_the_means_stay(each_link, tmp_path):
    model, X, _ = each_link
    small = model.simplify(7, 3, note="For the committee.")
    assert len(small.importances()) == 7 and max(axis.n_regular for axis in axes(small)) == 3
    weight = X.get("years")
    for name, effects in parts(small, X).items():
        if name != "years":
            np.testing.assert_allclose(np.average(effects, 0, weight), 0, atol=1e-9)
    means = [
        (m.predict if m.classes is None else m.predict_proba)(X).mean(0) for m in (model, small)
    ]
    np.testing.assert_allclose(*means, rtol=0.01, atol=0.01)
    assert ("years" in parts(small, X)) == ("years" in X)
    small.save(tmp_path / "small.json")
    loaded = pellucid.load(tmp_path / "small.json")
    np.testing.assert_allclose(scores_by_hand(loaded, X), small.predict_score(X), atol=1e-9)
    assert "Estimated cost: +" in repr(loaded) and "For the committee." in repr(loaded)
    assert loaded.record.validation.is_outdated


def test_counts_are_those_of_the_new_bins(ebm, loans):
    small = ebm.simplify(max_bins=4)
    pd.testing.assert_frame_equal(small.table(), small.counted_on(*loans).table())


@pytest.mark.parametrize("objective", ["squared_error", "poisson", "gamma", "logistic"])
def test_the_estimate_is_near_the_cost_and_the_mean_prediction_stays(objective, rng):
    X = pd.DataFrame(rng.uniform(-1, 1, (20_000, 3)), columns=["a", "b", "c"])
    score = X["a"] + np.sin(3 * X["b"]) / 2 + 0.4 * X["c"] - 1
    y = {
        "squared_error": score + rng.normal(size=len(X)),
        "poisson": rng.poisson(np.exp(score)),
        "gamma": rng.gamma(2, np.exp(score) / 2),
        "logistic": rng.random(len(X)) < 1 / (1 + np.exp(-score)),
    }[objective]
    ebm = (
        pellucid.EBMClassifier() if y.dtype == bool else pellucid.EBMRegressor(objective=objective)
    )
    model = ebm.set_params(interactions=0, max_bins=32).fit(X, y).model_
    small = model.simplify(2, 2)
    before, after = (one.evaluate(X, y).metrics["value"][0] for one in (model, small))
    assert set(parts(small, X)) == {"a", "b"}
    assert estimate(small) == pytest.approx(after - before, rel=0.2)
    predicted = small.predict_proba(X)[:, 1] if y.dtype == bool else small.predict(X)
    assert predicted.mean() == pytest.approx(y.mean(), rel=0.01)


def test_jumps_and_groups_of_levels_are_found_on_both_axes_of_a_pair(rng):
    X = pd.DataFrame({"x": rng.integers(20, size=4000), "town": rng.choice(list("abcdef"), 4000)})
    y = ((X["x"] >= 13) - 0.35) * (X["town"].isin(list("adf")) - 0.5) + rng.normal(0, 0.05, 4000)
    model = pellucid.EBMRegressor(interactions=[("x", "town")]).fit(X, y).model_
    small = model.simplify(1, 2)
    assert set(small.table().query("rows > 0")["bin"]) == {
        f"x {side} 13 and town in {towns}"
        for side in ("<", ">=")
        for towns in ('{"a", "d", "f"}', '{"b", "c", "e"}')
    }


def test_constraints_gaps_and_special_codes_are_kept(ebm, loans):
    before, after = (one.table().set_index("bin") for one in (ebm, ebm.simplify(max_bins=3)))
    apart = ["income is missing", "months_since_arrears = -7", "purpose is an unseen level"]
    pd.testing.assert_frame_equal(before.loc[apart, after.columns], after.loc[apart])
    income = after.query("term == 'income'")["effect"]
    assert len(income) == 4 and income[:3].is_monotonic_decreasing


def test_ordered_levels_merge_only_with_neighbours_and_special_ones_never(rng):
    effects = {"a": 0, "b": 5, "none": 5, "c": 0.5, "d": 0.6}
    X = pd.DataFrame({"grade": rng.choice(list(effects), 1000)})
    options = {"feature_types": {"grade": list(effects)}, "special_values": {"grade": ["none"]}}
    model = pellucid.EBMRegressor(**options).fit(X, X["grade"].map(effects)).model_
    assert model.simplify(max_bins=3).table().query("rows > 0")["bin"].tolist() == [
        'grade = "a"',
        'grade = "b"',
        'grade in {"c", "d"}',
        'grade = "none"',
    ]


def test_edits_outlast_merging(ebm):
    edits = (
        SetEffect(Where("age", at_least=70), 0.01),
        ShiftEffect(Where("purpose", among="car"), 1e-3),
    )
    small = ebm.edit(*edits).simplify(max_bins=2)
    bins = small.table().set_index("bin")["effect"]
    assert bins["age >= 70"] == 0.01 and 'purpose = "car"' in bins
    inner = ebm.edit(SetEffect(Where("age", at_least=40, below=41), 0.0))
    assert "edited" not in inner.simplify(max_bins=3).record.edits[-1].words
    assert "what was edited in 'age'" in inner.simplify(max_bins=2).record.edits[-1].words


def test_an_edit_of_a_column_that_was_dropped_since_is_passed_over(ebm, loans):
    edited = ebm.edit(SetEffect(Where("purpose", among="car"), 1.0))
    small = edited.edit(pellucid.DropTerm("purpose")).simplify(max_bins=3)
    assert max(axis.n_regular for axis in axes(small)) == 3
    assert "purpose" not in parts(small, loans[0])


def test_without_limits_no_effect_moves_by_more_than_its_standard_error(each_link):
    model, X, _ = each_link
    small = model.simplify()
    assert small.complexity().bins < 0.8 * model.complexity().bins
    old, new = parts(model, X), parts(small, X)
    for term, name in zip(model._fitted.form.tables.values(), old, strict=False):
        errors = term.evidence.spread.reshape(-1, term.scores.shape[-1])
        allowed = errors[term.cells(model._encoded(X))]
        assert (np.abs(new.get(name, 0) - old[name]) <= allowed + 1e-9).all()


@pytest.mark.parametrize("kind", [pellucid.EBMRegressor, pellucid.GAMRegressor])
def test_without_limits_only_noise_is_dropped(kind, rng):
    X = pd.DataFrame(rng.integers(2, size=(2000, 12)), columns=[f"x{at}" for at in range(12)])
    model = kind().fit(X, X["x0"] + 0.3 * X["x1"] + rng.normal(size=2000)).model_
    kept = set(parts(model.simplify(), X))
    assert {"x0", "x1"} <= kept and len(kept) <= 8


def test_without_limits_many_weak_terms_are_not_all_lost(rng):
    X = rng.normal(size=(5000, 40))
    y = X.sum(axis=1) + rng.normal(size=len(X))
    model = pellucid.EBMRegressor(interactions=0, max_bins=24).fit(X[:500], y[:500]).model_
    small = model.simplify()
    before, after = (np.std(one.predict(X[500:]) - y[500:]) for one in (model, small))
    assert estimate(small) <= 0.01 * model.record.validation.loss and after < 1.03 * before
    assert small.complexity().bins < model.complexity().bins


def test_the_record_says_when_a_dropped_shapes_column_still_acts(rng):
    X = pd.DataFrame(rng.choice([-1, 1], (500, 3)), columns=["a", "b", "c"])
    model = pellucid.EBMRegressor(interactions=[("a", "b")]).fit(X, X["a"] * X["b"]).model_
    [change] = model.simplify(max_terms=1).record.edits
    still = change.words.partition("Pairs or rules still use ")[2].partition(".")[0]
    assert set(still.split(", ")) == {"'a'", "'b'"}


@pytest.fixture
def two_lines(rng):
    X = pd.DataFrame(rng.uniform(-1, 1, (4000, 2)), columns=["a", "b"])
    return X, 2 * X["a"] + X["b"] + rng.normal(size=len(X))


@pytest.mark.parametrize(
    "options, loss",
    [
        ({"objective": "quantile", "quantile": 0.9}, partial(mean_pinball_loss, alpha=0.9)),
        ({"objective": "huber"}, mean_absolute_error),
    ],
    ids=["quantile", "huber"],
)
def test_a_cost_is_in_the_metric_of_the_validation_loss(options, loss, two_lines):
    X, y = two_lines
    model = pellucid.EBMRegressor(interactions=0, max_bins=8, **options).fit(X, y).model_
    small = model.simplify(max_terms=1)
    assert f"in {small.record.validation.metric}," in small.record.edits[-1].words
    before, after = (loss(y, one.recalibrate(X, y).predict(X)) for one in (model, small))
    assert estimate(small) == pytest.approx(after - before, rel=0.2)


def test_the_units_of_a_custom_loss_do_not_matter(two_lines):
    class Scaled(pellucid.CustomLoss):
        def __init__(self, unit):
            self.unit = unit

        def loss(self, y, score):
            return self.unit * (y - score) ** 2

        def gradient_hessian(self, y, score):
            return 2 * (score - y), 2.0

    plain, tiny = (
        pellucid.EBMRegressor(objective=Scaled(unit), interactions=0, max_bins=64)
        .fit(*two_lines)
        .model_.simplify()
        for unit in (1, 1e-3)
    )
    assert tiny.complexity().bins == plain.complexity().bins
    assert estimate(tiny) == pytest.approx(estimate(plain))
    assert tiny.record.edits[-1].words.endswith(f"at most {estimate(tiny):+.2g} in RMSE.")


def test_a_scorecard_stays_whole(ebm, loans):
    card = ebm.scorecard()
    small = card.simplify(6, 4)
    assert not (small.table()["points"] % 1).any()
    assert estimate(small) == pytest.approx(estimate(ebm.simplify(6, 4)), rel=0.1)
    chances = [one.predict_proba(loans[0]) for one in (small, ebm.simplify(6, 4))]
    assert np.abs(chances[0] - chances[1]).mean() < 0.02


@pytest.mark.parametrize(
    "estimator",
    [
        pellucid.GAMClassifier(
            interactions=[("utilisation", "home_owner"), ("age", "amount")],
            monotone_constraints={"income": -1},
            special_values=[-7],
        ),
        pellucid.LassoClassifier(),
        pellucid.RuleFitClassifier(n_estimators=8),
    ],
    ids=["gam", "lasso", "rulefit"],
)
def test_lines_and_curves_become_steps_and_then_a_scorecard(estimator, loans):
    X, y = loans
    model = estimator.fit(X, y).model_
    steps = model.simplify(max_bins=10)
    assert max(axis.n_regular for axis in axes(steps.scorecard())) <= 10
    moves = model.diff(steps, X).predictions["change"]
    assert moves.abs().mean() < 0.02 and abs(moves.mean()) < 0.002
    few, all_parts = parts(model.simplify(max_terms=3), X), parts(model, X)
    assert len(few) == 3 and all((few[name] == all_parts[name]).all() for name in few)


def test_a_line_through_few_values_is_cut_between_them(rng):
    X = pd.DataFrame({"children": rng.integers(4, size=500), "hour": rng.uniform(0, 24, 500)})
    y = X["children"] + np.sin(X["hour"] / 24 * 2 * np.pi)
    model = pellucid.GAMRegressor(linear=["children"], cyclic={"hour": (0, 24)}).fit(X, y).model_
    small = model.simplify(max_bins=8)
    assert [len(axis.cuts) for axis in axes(small)] == [3]
    np.testing.assert_allclose(small.predict(X), model.predict(X), atol=0.05)
    assert "cycle, so it left 'hour'" in small.record.edits[-1].words
    capped = model.edit(SetEffect(Where("children", above=1.9), 0.7)).simplify(max_bins=2)
    assert capped.table().set_index("bin")["effect"]["children > 1.9"] == 0.7


def test_a_constraint_that_a_shape_and_its_pair_keep_together_is_kept(fitted):
    model, X, _ = fitted["logit"]
    small = model.edit(pellucid.MakeMonotone("utilisation", 1)).simplify(max_bins=3)
    scores = [small.predict_score(X[:20].assign(utilisation=u)) for u in np.linspace(0, 1, 51)]
    assert np.diff(scores, axis=0).min() >= -1e-9 and np.ptp(scores, axis=0).min() > 0.5
    assert max(axis.n_regular for axis in axes(small)) == 3


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_targets_unit_does_not_matter(unit, loans):
    X, y = loans[0][["age", "income"]], loans[0]["age"] / 20 + loans[0]["utilisation"]
    plain, scaled = (
        pellucid.EBMRegressor(max_bins=16, interactions=0).fit(X, y * k).model_.simplify(1, 3)
        for k in (1, unit)
    )
    np.testing.assert_allclose(scaled.predict(X) / unit, plain.predict(X), rtol=1e-3)
    assert estimate(scaled) / unit == pytest.approx(estimate(plain), rel=0.01)


def test_limits_that_are_met_change_nothing_and_no_terms_leave_the_mean(ebm, loans):
    X, y = loans
    same = ebm.simplify(100, 100)
    assert repr(ebm.diff(same)).startswith("The models score alike.")
    assert not same.record.validation.is_outdated
    constant = ebm.simplify(max_terms=0)
    assert constant.predict_proba(X)[:, 1] == pytest.approx((y == "yes").mean(), rel=0.05)


def test_refusals_say_what_does_work(ebm, loans):
    for limits in ({"max_bins": 1}, {"max_bins": 2.5}, {"max_terms": -1}, {"max_terms": True}):
        with pytest.raises(pellucid.ParameterError, match="must be a whole number"):
            ebm.simplify(**limits)
    remedies = {
        pellucid.TreeClassifier(max_depth=2): "max_leaf_nodes",
        pellucid.OneRClassifier(): "max_rules",
        pellucid.LassoClassifier(alpha=0.01): "Give max_terms",
    }
    for estimator, remedy in remedies.items():
        with pytest.raises(pellucid.ParameterError, match=remedy):
            estimator.fit(*loans).model_.simplify()
