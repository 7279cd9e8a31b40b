"""Targets, weights and sizes at the ends of their stated ranges, and past them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pellucid
from pellucid.algorithms.trees import workspace
from pellucid.estimators.families import FAMILIES

RNG = np.random.default_rng(0)
X = RNG.integers(3, size=(120, 1))
Y, WEIGHT = (1 + 3 * X[:, 0] + RNG.random(120)) / 8, RNG.uniform(0.5, 1, 120)
REGRESSORS = [family.regressor for family in FAMILIES.values() if family.regressor]


def quick(kind, **options):
    return kind(**options, **{"n_estimators": 8} if "n_estimators" in kind().get_params() else {})


@pytest.mark.filterwarnings("ignore::pellucid.ConvergenceWarning")
@pytest.mark.parametrize(
    "kind, options, largest, least",
    [
        *((kind, {}, 1e302, 1e-300) for kind in REGRESSORS),
        *(
            (kind, {"objective": "poisson"}, 1e50, 2e-50)
            for kind in REGRESSORS
            if "objective" in kind().get_params()
        ),
    ],
)
def test_the_ends_of_the_ranges_give_a_sound_model(kind, options, largest, least, tmp_path):
    for size, heft in ((largest, 1e100), (least, 2e-100)):
        model = quick(kind, **options).fit(X, Y * size, WEIGHT * heft).model_
        model.save(tmp_path / "model.json")
        found = pellucid.load(tmp_path / "model.json").predict(X) / size
        assert np.corrcoef(found, Y)[0, 1] > 0.95 and "nan" not in str(model)
        assert_allclose(found.mean(), Y.mean(), rtol=0.1)


@pytest.mark.parametrize(
    "estimator, y, weight",
    [
        (pellucid.ForestRegressor(), Y * -1e307, None),
        (pellucid.TreeRegressor(), Y, WEIGHT * 1e-300),
        (pellucid.TreeRegressor(objective="poisson"), Y * 1e300, None),
        (pellucid.EBMRegressor(objective="gamma"), Y * 1e-300, None),
        (pellucid.RipperClassifier(class_weight={True: 1e300}), Y > 0.5, None),
        (pellucid.LassoClassifier(class_weight={True: 1e-300}), Y > 0.5, None),
    ],
)
def test_sizes_past_them_are_refused(estimator, y, weight):
    with pytest.raises(pellucid.PellucidError, match=r"to 1e\+\d+"):
        estimator.fit(X, y, weight)


def test_a_booster_whose_histograms_would_not_fit_grows_the_same_trees_without(monkeypatch):
    booster = pellucid.BoostingRegressor(n_estimators=5)
    expected = booster.fit(X, Y, WEIGHT).predict(X)
    monkeypatch.setattr(workspace, "_MOST_HISTOGRAM_CELLS", 10)
    monkeypatch.setattr(workspace.BinnedColumns, "cells", None)
    assert_allclose(booster.fit(X, Y, WEIGHT).predict(X), expected, rtol=1e-12)
