"""Bands and ratios, against known truths and the errors of plain regressions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from typer.testing import CliRunner

import pellucid
from pellucid.cli.app import app
from tests.readers import read_workbook

LEARNERS = [pellucid.EBMClassifier, pellucid.GAMClassifier, pellucid.CompactClassifier]


@pytest.fixture(scope="module")
def trial():
    rng = np.random.default_rng(0)
    arm = rng.choice(["a", "b", "c"], 3000, p=[0.8, 0.16, 0.04])
    X = pd.DataFrame({"arm": arm, "dose": rng.uniform(0, 10, 3000).round(1)})
    return X, rng.random(3000) < expit((arm == "b") - 1.5 * (arm == "c") + 0.2 * (X["dose"] - 5))


@pytest.fixture(scope="module", params=LEARNERS)
def model(request, trial):
    return request.param(interactions=0, n_jobs=1).fit(*trial).model_


@pytest.mark.parametrize(
    "learner", [pellucid.EBMRegressor, pellucid.GAMRegressor, pellucid.CompactRegressor]
)
def test_bands_hold_smooth_stepped_and_weak_truths_of_correlated_columns(learner, rng):
    held = []
    for _ in range(20):
        X = np.tanh(rng.normal(size=(400, 3)) + rng.normal(size=(400, 1)))
        truth = np.column_stack([np.sin(3 * X[:, 0]), X[:, 1] > 0.3, 0.3 * X[:, 2]])
        fitted = learner(interactions=0, n_jobs=1).fit(X, rng.normal(truth.sum(axis=1))).model_
        parts = fitted.explain(X, level=0.95)
        own = truth[:, [fitted.schema.names.index(name) for name in parts.names]]
        own = (own - own.mean(axis=0))[..., None] + parts.contributions.mean(axis=0)
        held.append(np.mean((parts.lower <= own) & (own <= parts.upper)))
    assert 0.9 < np.mean(held) < 0.99


def logistic_errors(X, y):
    """The standard errors of b against c, and of five units of the dose."""
    design = np.column_stack([X["arm"] == one for one in "abc"] + [X["dose"]])
    beta = np.zeros(4)
    for _ in range(8):
        chance = expit(design @ beta)
        covariance = np.linalg.inv(design.T * (chance * (1 - chance)) @ design)
        beta += covariance @ design.T @ (y - chance)
    return [np.sqrt(one @ covariance @ one) for one in np.array([[0, 1, -1, 0], [0, 0, 0, 5]])]


def test_a_contrast_has_about_the_error_that_a_regression_gives_it(model, trial):
    of_arms, of_doses = logistic_errors(*trial)
    arms = model.table(base={"arm": "c"}, level=0.9).query("term == 'arm'").set_index("bin")
    assert arms.loc['arm = "b"', "spread"] == pytest.approx(of_arms, rel=0.25)
    assert (arms.loc['arm = "c"', ["effect", "lower", "upper"]] == 0).all()
    found = model.ratios(between={"arm": ("c", "b"), "dose": (2, 7)}, level=0.9)
    ends = np.log(found[["ratio", "lower", "upper"]].to_numpy())
    assert_allclose(ends[0], arms.loc['arm = "b"', ["effect", "lower", "upper"]].astype(float))
    assert 0.9 < (ends[1, 2] - ends[1, 1]) / (2 * 1.645 * of_doses) < 4
    scores = model.predict_score(pd.DataFrame({"arm": "a", "dose": [2, 7]}))
    assert ends[1, 0] == pytest.approx(np.diff(scores[:, 0])[0])


def test_tables_explanations_workbooks_and_files_have_the_same_bands(model, trial, tmp_path):
    line = model.table(level=0.95).set_index("bin").loc['arm = "b"']
    parts = model.explain(pd.DataFrame({"arm": ["b"], "dose": 3}), level=0.95)
    assert parts.upper[0, parts.names.index("arm"), 0] == pytest.approx(line["upper"])
    model.to_excel(tmp_path / "model.xlsx")
    titles, *lines = read_workbook(tmp_path / "model.xlsx")["Effects"]
    [own] = (one for one in lines if one[1] == 'arm = "b"')
    assert own[titles.index("95% lower effect")] == pytest.approx(line["lower"])
    model.save(tmp_path / "model.json")
    pd.testing.assert_frame_equal(pellucid.load(tmp_path / "model.json").ratios(), model.ratios())


def test_the_forest_plot_and_the_command_give_the_ratios(model, tmp_path):
    [found] = model.ratios(between={"dose": (2, 7)}).itertuples()
    interval = f"{found.lower:.2f} to {found.upper:.2f}"
    ax = model.plot_ratios(between={"dose": (2, 7)})
    assert interval in [text.get_text() for text in ax.texts]
    model.save(path := tmp_path / "model.json")
    result = CliRunner().invoke(app, ["ratios", str(path), "--between", "dose=2..7"])
    assert interval in result.output


def test_an_edited_effect_has_no_interval(model):
    found = (
        model.edit(pellucid.ShiftEffect(pellucid.Where("arm", among=["b"]), 1.0))
        .ratios()
        .set_index("value")
    )
    assert np.isnan(found.loc["b", "lower"])
    assert found.loc["c", "lower"] == model.ratios().set_index("value").loc["c", "lower"]


@pytest.mark.parametrize("learner", [pellucid.EBMRegressor, pellucid.GAMRegressor])
def test_a_thin_level_has_a_wide_band_even_among_levels_that_agree(learner, rng):
    level = np.repeat(list("abcdefg"), [1000] * 6 + [6])
    y = rng.normal(0.2 * (level == "a"))
    table = learner().fit(pd.DataFrame({"level": level}), y).model_.table().query("rows > 0")
    assert table["spread"].iloc[-1] > max(0.45 / 6**0.5, 3 * table["spread"].iloc[:-1].max())


def test_groups_widen_only_the_bands_of_columns_that_agree_in_them(rng):
    group = np.arange(100).repeat(20)
    X = pd.DataFrame({"between": group % 2, "within": rng.integers(2, size=2000)})
    y = rng.normal(X.sum(axis=1) + rng.normal(size=100)[group])
    fitted = pellucid.EBMRegressor(interactions=0).fit(X, y, groups=group).model_
    errors = fitted.table(base="commonest").groupby("term")["spread"].max()
    expected = [2 * np.sqrt(1.05 / 100), 2 * np.sqrt(2 / 2000)]
    assert_allclose(errors[["between", "within"]], expected, rtol=0.35)


def test_a_weak_shape_is_shrunk_by_degrees(rng):
    X, noise = rng.uniform(-1, 1, (300, 1)), rng.normal(size=300)
    fits = (
        pellucid.EBMRegressor().fit(X, slope * X[:, 0] + noise) for slope in np.arange(0, 0.8, 0.05)
    )
    sizes = [one.predict(X).std() for one in fits]
    assert sizes[0] < 0.02 and sizes[-1] > 0.3
    assert np.diff(sizes).max() < 2 / 300**0.5  # all or nothing would jump by three standard errors


def test_a_lasso_shows_no_intervals(trial):
    lasso = pellucid.LassoClassifier().fit(*trial).model_
    assert "lower" not in lasso.ratios()
    with pytest.raises(pellucid.ParameterError, match="no intervals.*EBM"):
        lasso.table(level=0.95)
    with pytest.raises(pellucid.ParameterError, match="no intervals"):
        lasso.explain(trial[0], level=0.95)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"level": 95}, "between 0 and 1"),
        ({"between": {"dose": 3}}, "two values"),
        ({"between": {"arm": ("a", "z")}}, "not a level"),
        ({"between": ["dose"]}, "must be like"),
    ],
)
def test_bad_arguments_are_refused(model, arguments, message):
    with pytest.raises(pellucid.ParameterError, match=message):
        model.ratios(**arguments)


def test_a_quantity_has_differences_and_no_ratios(fitted):
    with pytest.raises(pellucid.ParameterError, match=r"table\(base"):
        fitted["identity"][0].ratios()


@pytest.mark.parametrize("exposed", [300, 60])
@pytest.mark.parametrize("values", [("A", "B"), (0, 1), (False, True)])
def test_a_flat_shapes_ratio_has_the_error_of_its_two_by_two_table(exposed, values, tmp_path):
    X = pd.DataFrame({"g": np.repeat(values, [600 - exposed, exposed])})
    model = pellucid.EBMClassifier(n_jobs=1).fit(X, np.arange(600) % 2).model_
    model.save(tmp_path / "model.json")
    [found] = pellucid.load(tmp_path / "model.json").ratios(between={"g": values}).itertuples()
    woolf = np.sqrt(4 / exposed + 4 / (600 - exposed))
    assert found.ratio == 1
    assert np.log(found.upper) == pytest.approx(1.96 * woolf, rel=0.1)
    table = model.table(base={"g": values[0]}, level=0.95)
    assert table["upper"].max() == pytest.approx(np.log(found.upper))
    assert model.ratios(between={"g": values[:1] * 2})["upper"].item() == 1


def test_two_values_of_one_step_have_no_interval(rng):
    X = pd.DataFrame({"x": rng.integers(10, size=600)})
    model = pellucid.CompactClassifier(n_jobs=1).fit(X, rng.normal(3 * (X["x"] > 4)) > 1.5).model_
    [found] = model.ratios(between={"x": (6, 6.1)}).itertuples()
    assert found.ratio == 1 and np.isnan([found.lower, found.upper]).all()


def test_a_special_value_is_set_against_any_other(rng):
    X = pd.DataFrame({"x": rng.permutation(np.repeat([-9, 3], [100, 300]))})
    learner = pellucid.EBMClassifier(special_values={"x": [-9]}, n_jobs=1)
    found = learner.fit(X, rng.normal(2 * (X["x"] < 0)) > 1).model_.ratios()
    assert found[["value", "against"]].to_numpy().tolist() == [["-9", "any other value"]]


def test_a_curves_band_has_no_break_at_its_knots_and_swells_at_a_jump(rng):
    x = rng.uniform(-1, 1, (2000, 1))
    model = pellucid.GAMRegressor().fit(x, rng.normal(x[:, 0] > 0)).model_
    parts = model.explain(np.linspace(-0.99, 0.99, 2001)[:, None], level=0.95)
    width = (parts.upper - parts.lower).ravel()
    assert np.abs(np.diff(np.log(width))).max() < 0.02
    assert width[1000] > 2 * width[[400, 1600]].max()


@pytest.mark.parametrize("learner", [pellucid.EBMRegressor, pellucid.GAMRegressor])
def test_a_pairs_band_holds_its_truth(learner, rng):
    X = pd.DataFrame(rng.uniform(-1, 1, (2000, 2)), columns=["a", "b"])
    truth = (np.sin(3 * X["a"]) * X["b"]).to_numpy()
    model = learner(interactions=[("a", "b")], n_jobs=1).fit(X, rng.normal(truth)).model_
    parts = model.explain(X, level=0.95)
    lower, upper = parts.lower[:, -1, 0], parts.upper[:, -1, 0]
    assert np.mean((lower < truth) & (truth < upper)) > 0.9
    assert np.mean(upper - lower) < 0.8
