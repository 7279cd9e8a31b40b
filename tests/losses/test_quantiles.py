"""Several quantiles in one model, against separate fits and scikit-learn's pinball loss."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import d2_pinball_score, mean_pinball_loss

import pellucid
from pellucid import ModelFileError, ParameterError
from tests.by_hand import table_scores
from tests.readers import read_workbook, total

LEVELS = [0.1, 0.5, 0.9]
SEVERAL = {"objective": "quantile", "quantile": LEVELS, "n_jobs": 1}


def table(rows, seed):
    """The noise grows with `x`."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.random(rows).round(2), "shop": rng.choice(list("abcd"), rows)})
    y = 4 * X["x"] * (1 + (X["shop"] == "a")) + rng.normal(0, 0.01 + 2 * X["x"] ** 2)
    return X, y.rename("sales")


X, y = table(600, 0)
NEW, NEW_Y = table(1000, 1)
EBM = pellucid.EBMRegressor(**SEVERAL, interactions=[("x", "shop")], max_bins=16)


@pytest.fixture(scope="module")
def ebm():
    return clone(EBM).fit(X, y)


@pytest.fixture(scope="module")
def model(ebm):
    return ebm.model_


@pytest.mark.parametrize(
    "estimator", [EBM, pellucid.BoostingRegressor(**SEVERAL, n_estimators=6, learning_rate=0.7)]
)
def test_they_are_the_separate_fits_in_order(estimator):
    def predicted(quantile):
        return clone(estimator).set_params(quantile=quantile).fit(X, y).predict(NEW)

    separate = np.column_stack([predicted(0.5), predicted(0.55)])
    assert (np.diff(separate) < 0).any()
    assert_allclose(predicted([0.5, 0.55]), np.sort(separate), atol=1e-9)


def test_a_compact_model_shares_its_items_and_keeps_its_constraints():
    estimator = pellucid.CompactRegressor(**SEVERAL, max_items=3, monotone_constraints={"x": 1})
    model = estimator.fit(X, y).model_
    assert model.complexity().items <= 3 and "for 0.9" in str(model)
    assert_allclose((NEW_Y.to_numpy()[:, None] <= model.predict(NEW)).mean(0), LEVELS, atol=0.06)
    rising = model.predict(pd.DataFrame({"x": np.linspace(0, 1, 50), "shop": "b"}))
    assert (np.diff(rising, axis=0) >= 0).all() and np.ptp(rising[-1]) > 2 * np.ptp(rising[0])


def test_the_table_the_workbook_and_the_explanation_add_up(model, tmp_path):
    scores, lines, found = model.predict_score(NEW), model.table(level=0.95), model.explain(NEW)
    assert "0.1, 0.5 and 0.9 quantiles of sales" in str(model) and "sorted" in str(model)
    assert_array_equal(model.predict(NEW), np.sort(scores))
    assert_allclose(found.baseline + found.contributions.sum(axis=1), scores)
    assert found.to_frame().index.names == ["row", "quantile"]
    model.to_excel(tmp_path / "model.xlsx")
    book = read_workbook(tmp_path / "model.xlsx")
    for level, own in zip(LEVELS, scores.T, strict=True):
        assert_allclose(table_scores(lines[lines["quantile"] == level], NEW)[None], own)
        assert_allclose(total(book, f"effect: {level}", NEW), own)
    sums = lines[lines["term"] == "shop"].groupby("quantile")["events"].sum()
    assert_allclose(sums, y.sum())


def test_each_is_evaluated(ebm, model):
    found, predicted = model.evaluate(NEW, NEW_Y, by="shop"), model.predict(NEW)
    metrics, losses = found.metrics.set_index("metric"), []
    for level, own in zip(LEVELS, predicted.T, strict=True):
        losses.append(mean_pinball_loss(NEW_Y, own, alpha=level))
        line, share = metrics.loc[f"coverage at {level}"], (own >= NEW_Y).mean()
        assert metrics.loc[f"pinball loss at {level}", "value"] == pytest.approx(losses[-1])
        assert [line["value"], line["constant"]] == pytest.approx([share, level], abs=2e-3)
        assert line["standard_error"] == pytest.approx((share * (1 - share) / 999) ** 0.5)
    assert metrics.loc["pinball loss", "value"] == pytest.approx(np.mean(losses))
    assert len(found.subgroups) == 4 and found.calibration is None
    each = zip(LEVELS, predicted.T, strict=True)
    explained = [d2_pinball_score(NEW_Y, own, alpha=level) for level, own in each]
    assert ebm.score(NEW, NEW_Y) == pytest.approx(np.mean(explained))


def test_an_interval_is_two_of_them(model):
    assert_array_equal(model.predict_interval(NEW, 0.8), model.predict(NEW)[:, [0, 2]])
    with pytest.raises(ParameterError, match=r"0\.05 and 0\.95.*level=0\.8"):
        model.predict_interval(NEW)


def test_no_edit_makes_them_cross(model):
    edited = model.edit(pellucid.ShiftEffect(pellucid.Where("shop", among="b"), by=100, toward=0.1))
    moved = edited.predict_score(NEW) - model.predict_score(NEW)
    assert_allclose(moved, np.outer(NEW["shop"] == "b", [100, 0, 0]), atol=1e-9)
    assert (np.diff(edited.predict(NEW)) >= 0).all()
    assert set(model.diff(edited, NEW).bins["quantile"]) == {0.1}


def test_each_is_recalibrated(model):
    doubled = 2 * NEW_Y.to_numpy()
    scores = model.simplify(max_bins=4).recalibrate(NEW, doubled, slope=True).predict_score(NEW)
    assert_allclose((doubled[:, None] <= scores).mean(axis=0), LEVELS, atol=0.003)


def test_a_file_keeps_them_and_is_checked(model, tmp_path):
    model.save(path := tmp_path / "model.json")
    assert pellucid.load(path).quantiles == tuple(LEVELS)
    whole = json.loads(path.read_text())
    for damage in ([0.9, 0.5, 0.1], [0.1, 0.9], 0.5):
        whole["output"]["loss"]["parameters"]["quantiles"] = damage
        path.write_text(json.dumps(whole))
        with pytest.raises(ModelFileError):
            pellucid.load(path)


def test_they_are_drawn_and_reported(model, tmp_path):
    assert "0.9 quantile" in model.plot("x", toward=0.9).get_ylabel()
    model.report(tmp_path / "report.html", NEW, NEW_Y)
    assert "coverage at 0.9" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("levels", [[0.5], [0.9, 0.1], [0.5, 0.5], [0.1, 1], [0.1, "0.9"], []])
def test_other_lists_are_refused(levels):
    with pytest.raises(ParameterError, match="quantile"):
        pellucid.EBMRegressor(objective="quantile", quantile=levels).fit(X, y)


def test_what_needs_one_prediction_says_so(model):
    for asked in (
        lambda: model.reasons(X),
        lambda: model.to_sql(table="rows", reasons=2),
        lambda: model.edit(pellucid.MakeMonotone("x", 1)),
        lambda: pellucid.partial_dependence(model, X, "x"),
        lambda: pellucid.distill(model, X),
        lambda: pellucid.EBMRegressor(quantile=LEVELS).fit(X, y),
    ):
        with pytest.raises(ParameterError, match="quantile"):
            asked()


@pytest.mark.parametrize("quantile", [[0.1, 0.9], 0.9])
def test_coarser_quantiles_keep_their_coverage(quantile, rng):
    rows = pd.DataFrame({"a": rng.normal(size=1000), "b": rng.integers(2, size=1000)})
    y = (1.5 * rows["a"] + rows["b"]).to_numpy() + rng.normal(size=1000)
    estimator = pellucid.EBMRegressor(objective="quantile", quantile=quantile, interactions=0)
    full = estimator.fit(rows, y).model_
    for found in (full.edit(pellucid.DropTerm("a")), full.simplify(max_bins=2)):
        coverage = np.mean(y[:, None] <= found.predict(rows).reshape(1000, -1), axis=0)
        assert np.abs(coverage - quantile).max() < 0.03
