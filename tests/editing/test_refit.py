import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression, LogisticRegression

import pellucid
from benchmarks.refit import CUTS, LOSSES, policies
from examples.make_cohort import cohort
from pellucid import AddRule, MakeMonotone, MergeBins, Rule, SetEffect, Where

BASE = {"age": 20, "zone": "a"}
# From statsmodels, by `python -m benchmarks.refit --answers`: the intercept and the effects of the
# bins after the base, and then those effects' standard errors.
ANSWERS = {
    "poisson": (
        [0.09561034, -0.28613845, -0.57207915, -0.95696137, 0.38740605, 0.75374140],
        [0.05680404, 0.05630993, 0.06004726, 0.05022525, 0.04871258],
    ),
    "gamma": (
        [7.06138825, -0.23526945, -0.64756404, -1.05431196, 0.31019500, 0.59896431],
        [0.06882549, 0.06536272, 0.06522520, 0.04361106, 0.04526471],
    ),
    "tweedie": (
        [4.88176200, -0.27369305, -0.68688322, -1.07392809, 0.38873450, 0.69914335],
        [0.13859152, 0.13453025, 0.13801122, 0.10394725, 0.10402960],
    ),
    "squared_error": (
        [12.49279873, -3.09101586, -6.41982565, -9.36735264, 2.57061032, 6.02358685],
        [0.15477446, 0.14698740, 0.14667814, 0.09807235, 0.10179108],
    ),
    "log_loss": (
        [0.74081946, -0.54291867, -1.17222920, -1.50296897, 0.59948668, 0.86375995],
        [0.16971453, 0.16128435, 0.16161197, 0.09753126, 0.10253906],
    ),
    "groups": (
        [0.02687735, -0.24131041, -0.49260389, -0.89887241, 0.39397037, 0.77300267],
        [0.08362581, 0.08689376, 0.09559098, 0.07580536, 0.07361595],
    ),
}


def tariff(X, y, objective="poisson", **options):
    options |= {"feature_types": {"age": CUTS}, "objective": objective}
    exposure = "years" if objective == "poisson" else None
    X = X if exposure else X.drop(columns="years")
    if objective == "log_loss":
        del options["objective"]
        return pellucid.GAMClassifier(**options).fit(X, y).model_
    return pellucid.GAMRegressor(exposure=exposure, **options).fit(X, y).model_


@pytest.fixture(scope="module")
def rows():
    X, targets = policies(1500, seed=0)
    return X, targets["poisson"]


@pytest.fixture(scope="module")
def current():
    X, targets = policies(3000, seed=1)
    return tariff(X, targets["poisson"])


def effects(model, term):
    table = model.table()
    return table.loc[table["term"] == term, "effect"].to_numpy()


def along(model, X, column, values):
    grid = X.iloc[np.repeat(np.arange(20), len(values))].assign(**{column: np.tile(values, 20)})
    return model.predict_score(grid).reshape(20, -1)


@pytest.mark.parametrize("case", [*LOSSES, "groups"])
def test_without_shrinking_it_is_the_glm_of_statsmodels(case, reloaded):
    objective = "poisson" if case == "groups" else case
    (old, before), (X, targets) = policies(400, seed=1), policies(1500, seed=0)
    given = (
        {"groups": targets["group"]} if case == "groups" else {"sample_weight": targets["weight"]}
    )
    model = tariff(old, before[objective], objective)
    model = reloaded(model.refit(X, targets[objective], shrink=False, **given))
    table = model.table(base=BASE, level=0.95)
    table = table[table["effect"].abs().gt(0) & table["weight"].ne(0)]
    assert_allclose(table["effect"], ANSWERS[case][0], rtol=0, atol=1e-7)
    assert_allclose(table["spread"][1:], ANSWERS[case][1], rtol=0, atol=1e-7)
    if objective != "squared_error":
        ratios = model.ratios(BASE).sort_values("term", kind="stable")
        errors = np.log(ratios["upper"] / ratios["ratio"]) / 1.959963984540054
        assert_allclose(errors, ANSWERS[case][1], rtol=0, atol=1e-7)


def test_imported_lines_of_many_classes_become_the_unpenalised_regression(rng):
    X = pd.DataFrame(rng.normal(size=(400, 2)) * [1, 50] + [0, 2000], columns=["a", "b"])
    y = (np.outer(X["a"], [0, 1, -1]) + rng.gumbel(size=(400, 3))).argmax(axis=1)
    plain = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12).fit(X - X.mean(), y)
    start = pellucid.import_model(LogisticRegression(C=0.001, solver="newton-cholesky").fit(X, y))
    model = start.refit(X, y, shrink=False)
    chances = plain.predict_proba(X - X.mean())
    assert_allclose(model.predict_proba(X), chances, atol=1e-7)
    # The information of all classes' slopes, whose inverse is taken among the centred ones.
    design = np.column_stack([np.ones(400), X - X.mean()])
    each = chances[:, :, None] * (np.eye(3) - chances[:, None])
    information = np.einsum("rab,ri,rj->aibj", each, design, design).reshape(9, 9)
    errors = np.sqrt(np.linalg.pinv(information, 1e-10).diagonal()).reshape(3, 3)[:, 1]
    shown = model.explain(X.head(1).assign(a=X["a"].mean() + 1), level=0.95)
    assert_allclose((shown.upper - shown.contributions)[0, 0], 1.959964 * errors, rtol=1e-5)


def test_a_spline_is_fitted_on_its_own_knots_and_stays_smooth(rng):
    from scipy.interpolate import make_lsq_spline

    X = pd.DataFrame({"x": np.sort(rng.uniform(0, 10, 500))})
    old = pellucid.GAMRegressor(n_splines=8).fit(X, X["x"] + rng.normal(size=500)).model_
    y = np.sin(X["x"]) + rng.normal(size=500) / 5
    knots = old._fitted.form.terms[0].axes[0].cuts
    X, y = X[inside := X["x"].between(knots[0], knots[-1])], y[inside]
    spline = make_lsq_spline(X["x"], y, np.pad(knots, 3, "edge"))
    assert_allclose(old.refit(X, y, shrink=False).predict(X), spline(X["x"]), atol=1e-8)
    mistyped = X.mask(X["x"] == X["x"].max(), 99999)
    assert np.abs(old.refit(mistyped, y).predict(X) - np.sin(X["x"])).mean() < 0.05


def test_a_thin_level_stays_near_its_current_effect_and_a_full_one_moves(rng):
    levels = np.arange(20).repeat([2000, 8] * 10)
    old, moved = np.linspace(-3, 3, 20), rng.normal(size=20) / 10
    X = pd.DataFrame({"zone": levels.astype(str), "noise": rng.normal(size=len(levels))})
    model = pellucid.GAMRegressor().fit(X[["zone"]], old[levels]).model_
    y = (old + moved)[levels] + rng.normal(size=len(X))
    first = np.unique(levels, return_index=True)[1]
    plain, shrunk = (model.refit(X, y, shrink=one).predict(X)[first] - old for one in (False, True))
    assert_allclose(plain, np.bincount(levels, y) / np.bincount(levels) - old, atol=1e-9)
    share = (shrunk - plain[::2].mean()) / (plain - plain[::2].mean())
    assert np.median(share[::2]) > 0.8 and np.abs(np.median(share[1::2])) < 0.2


@pytest.mark.parametrize("shrink", [True, False])
def test_what_is_kept_stays_and_the_rest_makes_up_for_it(current, rows, shrink):
    X, y = rows
    edited = current.edit(SetEffect(Where("age", below=25), -1.0))
    model = edited.refit(X, y, keep=["zone"], shrink=shrink).refit(X, y, keep="zone", shrink=shrink)
    assert_array_equal(effects(model, "zone"), effects(current, "zone"))
    assert effects(model, "age")[0] == -1 and model.table()["edited"].sum() == 1
    assert model.predict(X).sum() == pytest.approx(y.sum())
    # The other ages and the intercept have not drifted apart to undo the edit.
    older = X[X["age"] >= 25]
    moved = model.explain(older).contributions - edited.explain(older).contributions
    assert np.average(moved[:, 0, 0], weights=older["years"]) == pytest.approx(0, abs=1e-9)
    assert moved[:, 0].any() and "Kept 'zone'" in model.record.edits[-1].words


def test_a_pair_or_a_written_rule_stays_where_it_was_decided(fitted):
    model, X, y = fitted["logit"]
    rule = AddRule(Rule([Where("age", below=30)]), effect=0.25)
    edited = model.edit(SetEffect(Where("purpose", among=["car"]), 1.0), rule)
    y = y.mask((X["purpose"] == "debts") & (X["income"] > X["income"].median()), "yes")
    new = edited.refit(X[:1200], y[:1200], keep=["home_owner"])
    moved = (new.explain(X).to_frame() - edited.explain(X).to_frame()).ne(0)
    assert not moved.filter(regex="home_owner|age <").any(axis=None)
    assert not moved.filter(like="purpose")[X["purpose"] == "car"].any(axis=None)
    assert moved["income & purpose"].any()


def test_merged_bins_stay_merged_and_get_a_new_effect(current, rows):
    X, y = rows
    X = X.assign(age=X["age"].mask(X.index % 9 == 0))
    merged = current.edit(MergeBins(Where("age", at_least=40, missing=True)))
    found = effects(merged.refit(X, y, shrink=False), "age")
    assert len(found) == 4 and found[2] == found[3] != effects(merged, "age")[2]


@pytest.mark.parametrize("shrink", [True, False])
@pytest.mark.parametrize(
    "learner", [pellucid.EBMRegressor, pellucid.GAMRegressor, pellucid.RuleFitRegressor]
)
def test_a_constraint_holds_against_the_rows(learner, shrink, rng):
    X = pd.DataFrame({"x": rng.uniform(0, 10, 600), "z": rng.normal(size=600)})
    old = learner(monotone_constraints={"x": -1}).fit(X, X["z"] - X["x"] + rng.normal(size=600))
    y = np.abs(X["x"] - 6) + X["z"] + rng.normal(size=600) / 4
    scores = along(old.model_.refit(X, y, shrink=shrink), X, "x", np.linspace(-1, 11, 500))
    assert np.diff(scores).max() < 1e-9
    assert (scores[:, 50] - scores[:, 250] > 2).all() and np.ptp(
        scores[:, 300:], axis=1
    ).max() < 0.5


def test_an_edited_monotone_curve_can_go_flat_and_come_back(rows):
    X, y = rows[0][["age"]], 10 * np.exp(-rows[0]["age"] / 50) + rows[1]
    model = pellucid.GAMRegressor(monotone_constraints={"age": -1}).fit(X, y).model_
    edited = model.edit(pellucid.ShiftEffect(Where("age", below=30), 1.0))
    flat = edited.refit(X, -y)
    assert np.ptp(flat.predict(X[X["age"] >= 30])) < 0.05
    back = flat.refit(X, y).predict(X[X["age"] >= 30])
    assert np.corrcoef(back, model.predict(X[X["age"] >= 30]))[0, 1] > 0.8


def test_a_scorecard_stays_in_whole_points_on_its_scale(fitted, reloaded):
    model, X, y = fitted["logit"]
    model = model.simplify(max_bins=4).edit(
        pellucid.DropTerm(("income", "purpose")), MakeMonotone("age", -1)
    )
    card = model.scorecard(pdo=200)
    new, exact = (reloaded(one.refit(X[800:], y[800:], shrink=False)) for one in (card, model))
    assert not (new.predict_score(X) % 1).any()
    assert new._fitted.output.points == card._fitted.output.points
    assert np.abs(new.predict_proba(X) - exact.predict_proba(X)).mean() < 0.005
    assert new.risk_table()["rows"].sum() == 1200


def test_empty_thin_and_separated_bins_get_sensible_effects(current, rows):
    X, y = rows
    with pytest.warns(pellucid.PellucidWarning, match="'zone' have no events"):
        model = current.refit(X, y.mask(X["zone"] == "c", 0), shrink=False)
    moved = effects(model, "zone") - effects(current, "zone")
    assert moved[-1] == 0 and -12 < moved[2] - moved[0] < -3
    in_b = X["zone"] == "b"
    few = ~in_b | (in_b.cumsum() <= 3)
    model = current.refit(X[few], y.mask(in_b, 5)[few], shrink=False)
    assert effects(model, "zone")[1] == effects(current, "zone")[1]
    assert "bins of 'zone' had too few rows" in model.record.edits[-1].words
    assert not model.table()["rows"].between(1, 4).any()


def test_aliased_terms_share_the_change_and_show_no_errors(rng):
    X = pd.DataFrame(rng.normal(size=(200, 3)), columns=["a", "b", "c"])
    model = pellucid.import_model(LinearRegression().fit(X, X["c"]))
    X, y = X.assign(b=2 * X["a"]), 1e200 * (X["a"] + rng.normal(size=200))
    with pytest.warns(pellucid.PellucidWarning, match="cannot tell apart the effects of 'a', 'b',"):
        model = model.refit(X, y, shrink=False)
    expected = LinearRegression().fit(X, y / 1e200).predict(X)
    assert_allclose(model.predict(X) / 1e200, expected, atol=1e-9)
    assert model.table().dropna(subset="spread")["term"].unique().tolist() == ["c"]


def test_a_pair_takes_only_what_its_shapes_cannot(rows):
    X, y = rows
    old = tariff(X[:300], y[:300], "squared_error", interactions=[("age", "zone")])
    cells = [np.digitize(X["age"], CUTS), X["zone"]]
    assert_allclose(old.refit(X, y, shrink=False).predict(X), y.groupby(cells).transform("mean"))
    new = old.refit(X, old.predict(X) + cells[0], shrink=False)
    assert_allclose(effects(new, "age & zone"), effects(old, "age & zone"), atol=1e-4)


def test_the_rows_become_the_training_rows(each_link, reloaded):
    model, X, y = each_link
    X, y = X[1000:], y[1000:]
    new = reloaded(model.refit(X, y, note="A new year."))
    assert new.record.rows == 1000 and new.record.edits[-1].note == "A new year."
    table = new.table(level=0.9).dropna(subset="rows")
    assert (table.groupby("term")["rows"].sum() % 1000 == 0).all()
    assert not table["rows"].between(1, 4).any() and table["lower"].notna().any()
    found = new.evaluate(X, y)
    assert found.is_training and not new.record.histograms.is_outdated
    assert_array_equal(new.counted_on(X, y).predict(X), new.predict(X))
    if new.classes is None:
        low, high = new.predict_interval(X).T
        assert ((low <= y) & (y <= high)).mean() > 0.85


@pytest.mark.parametrize("learner", ["gam", "lasso", "rulefit"])
def test_every_kind_of_term_comes_nearer_to_new_rows(additive, loans, learner, reloaded):
    X, y = loans
    y = y.mask(X["age"] > 60, "yes")
    old = additive[learner]
    new = reloaded(old.refit(X, y))
    losses = [
        -np.log(one.predict_proba(X)[np.arange(len(y)), (y == "yes") * 1]).mean()
        for one in (new, old.recalibrate(X, y))
    ]
    assert losses[0] < losses[1] and new.table()["bin"].equals(old.table()["bin"])


def test_a_compact_model_keeps_its_items_and_round_numbers(loans):
    X, y = loans
    old = pellucid.CompactClassifier(max_items=5).fit(X[:700], y[:700]).model_
    new = old.refit(X, y.mask(X["utilisation"] > 0.7, "yes"))
    assert new.complexity().items == old.complexity().items
    assert not re.search(r"\.\d{6}", str(new))
    assert (new.predict_score(X) - old.predict_score(X)).std() > 0.1


def test_a_plain_cox_model_is_that_of_r():
    rows = cohort()
    X, y = rows[["age", "dose", "site", "entry"]], rows[["time", "event"]]
    roles = {"objective": "cox", "strata": "site", "entry": "entry"}
    exact, old = (pellucid.LassoRegressor(alpha=one, **roles).fit(X, y).model_ for one in (0, 0.02))
    new = old.refit(X, y, shrink=False)
    found = new.ratios(between={"age": (50, 51), "dose": (1, 2)})
    # From coxph, by benchmarks/coxph.R.
    assert_allclose(np.log(found["ratio"]), [0.02816234371, -0.5655286435], atol=1e-8)
    errors = np.log(found["upper"] / found["ratio"]) / 1.959963985
    assert_allclose(errors, [0.006367985198, 0.07481857403], atol=1e-8)
    assert_allclose(new.predict_survival(X, [9]), exact.predict_survival(X, [9]), atol=1e-6)
    tripled = exact.refit(X.assign(dose=X["dose"] / 3), y).ratios(between={"dose": (1, 2)})
    credibility = 1 - 2 / (2 * 0.5655 / (3 * 0.0748)) ** 2  # of a change of so many errors
    expected = -0.5655 * (1 + 2 * credibility)
    assert np.log(tripled["ratio"].item()) == pytest.approx(expected, abs=0.01)


def test_what_cannot_be_refitted_is_refused(current, rows):
    X, y = rows
    with pytest.raises(pellucid.ParameterError, match="no learned term 'zoen'"):
        current.refit(X, y, keep=["zoen"])
    with pytest.raises(pellucid.DataError, match="no best intercept"):
        current.refit(X, -y)
    with pytest.raises(pellucid.DataError, match="at least 5 rows"):
        current.refit(X[:4], y[:4] + 1)
    with pytest.raises(pellucid.ParameterError, match="Only a sum of terms"):
        pellucid.TreeRegressor(max_depth=1).fit(X, y).model_.refit(X, y)
    median = pellucid.EBMRegressor(objective="absolute_error", max_bins=2).fit(X[:60], y[:60])
    with pytest.raises(pellucid.ParameterError, match="loss of a mean"):
        median.model_.refit(X, y)


@pytest.mark.parametrize("relativities", [[1, 1, 1, 1, 1, 1, 1], [2, 1, 0.7, 0.5, 1, 1, 9]])
def test_a_typed_tariff_becomes_the_glm_on_its_bands(relativities, reloaded):
    X, targets = policies(1500, seed=0)
    lines = {
        "factor": ["base", *["age"] * 4, *["zone"] * 3],
        "band": ["", "<25", "[25, 40)", "[40, 60)", ">=60", "a", "b", "c"],
        "relativity": [0.1, *relativities],
    }
    typed = pellucid.table_model(pd.DataFrame(lines), exposure="years")
    model = typed.refit(X, targets["poisson"], shrink=False, sample_weight=targets["weight"])
    found = reloaded(model).ratios(BASE).sort_values("term", kind="stable")["ratio"]
    assert_allclose(np.log(found), ANSWERS["poisson"][0][1:], atol=1e-7)


def test_an_offset_stays_as_it_is(rows):
    X, y = rows[0][["zone", "years"]], rows[1]
    old = pellucid.GAMRegressor(offset="years").fit(X[:100], y[:100]).model_
    expected = X["years"] + (y - X["years"]).groupby(X["zone"]).transform("mean")
    assert_allclose(old.refit(X, y, shrink=False).predict(X), expected)
    assert_allclose(old.refit(X, y).predict(X), expected, atol=0.1)


def typed_tariff(ages, zones):
    lines = [("base", "", 0.5), *(("age", *one) for one in ages.items())]
    lines += [("zone", *one) for one in zones.items()]
    frame = pd.DataFrame(lines, columns=["factor", "band", "relativity"])
    return pellucid.table_model(frame, exposure="years")


def test_each_level_that_the_tariff_lacks_gets_its_own_line(reloaded):
    X, targets = policies(1500, seed=0)
    typed = typed_tariff(dict.fromkeys(["<25", "[25, 40)", "[40, 60)", ">=60"], 1), {"a": 2})
    X = pd.concat([X[:9].assign(zone="weightless"), X])
    y, weight = np.r_[[0] * 9, targets["poisson"]], np.r_[[0] * 9, targets["weight"]]
    with pytest.warns(pellucid.PellucidWarning, match="'b', 'c'|'weightless'"):
        model = reloaded(typed.refit(X, y, shrink=False, sample_weight=weight))
    assert model.schema.features[1].levels == ("a", "b", "c")
    found = model.ratios(BASE).sort_values("term", kind="stable")["ratio"]
    assert_allclose(np.log(found), ANSWERS["poisson"][0][1:], atol=1e-7)
    assert effects(model, "zone")[-1] == 0  # which a slip of typing still gets
    rare = X.assign(zone=np.where(np.arange(len(X)) < 4, "rare", "a"))
    with pytest.warns(pellucid.UnseenLevelWarning, match="'rare'"):
        assert typed.refit(rare, y).schema.features[1].levels == ("a",)


def test_a_term_without_evidence_stays_exactly_and_a_band_is_as_tight_as_the_glm(rng):
    X = policies(1000, seed=0)[0][["age", "years"]]
    y = rng.poisson(X["years"] * np.exp(2 - X["age"] / 25)).repeat(3)  # the same in each zone
    X = X.merge(pd.Series([*"abc"], name="zone"), "cross")
    typed = typed_tariff({"<50": 1.1, ">=50": 1}, {"a": 1.501, "b, c": 1.5})
    shrunk, plain = (typed.refit(X, y, shrink=one) for one in (True, False))
    assert_array_equal(effects(shrunk, "zone"), effects(typed, "zone"))
    assert "no reason to change 'zone'" in shrunk.record.edits[-1].words
    errors = [one.table(base=BASE)["spread"][2] for one in (shrunk, plain)]
    assert 0.8 < errors[0] / errors[1] < 1.5  # though age's true effect falls all along each band


def test_a_new_level_starts_among_the_others_points_and_leaves_them_alone():
    lines = {"factor": "zone", "band": ["a", "b"], "points": [580, 620]}
    card = pellucid.table_model(pd.DataFrame(lines), points=600, odds=2, pdo=20)
    X = pd.DataFrame({"zone": np.repeat([*"abc"], [100, 100, 6]), "row": range(206)})
    y = np.repeat([0, 1] * 3, [50, 50, 80, 20, 4, 2])
    with pytest.warns(pellucid.PellucidWarning, match="new level of 'zone': 'c'"):
        assert card.refit(X, y).table()["points"].tolist() == [0, 580, 620, 600, 0, 0]
