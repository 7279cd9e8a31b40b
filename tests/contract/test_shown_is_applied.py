"""Reading the printed model by hand gives the answer that `predict` gives."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pellucid import load
from tests.by_hand import scores_by_hand, scores_by_rules

COLUMNS = {
    "rates": lambda rng: rng.normal(0.001, 1e-5, 400),
    "latitudes": lambda rng: np.round(rng.normal(52.2, 0.01, 400), 5),
    "years": lambda rng: rng.integers(1990, 2025, 400).astype(float),
    "float32": lambda rng: rng.random(400, np.float32).astype(float),
    "times": lambda rng: (
        pd.Timestamp("2020") + pd.to_timedelta(rng.integers(10**12, size=400), "us")
    ),
    "durations": lambda rng: pd.to_timedelta(rng.integers(10**7, size=400), "ms"),
}


@pytest.fixture
def learner(each_family):
    return each_family


@pytest.mark.parametrize("kind", COLUMNS)
def test_printed_conditions_give_the_scores(learner, rng, kind, tmp_path):
    X = pd.DataFrame({"x": COLUMNS[kind](rng), "z": rng.choice(["p", "q", "r", None], 400)})
    y = (X["x"].rank() % 100 < 50) ^ (X["z"] == "p")
    if learner.is_straight:
        y = X["x"].rank() + 150 * (X["z"] == "p") > 250
    X.loc[::13, "x"] = None
    model = learner.fit(X, y)
    if X["x"].dtype == float:  # also rows on, and next to, every printed cut
        cuts = np.array(re.findall(r"x < ([^ )]+)", " ".join(learner.shown(model) or ())), float)
        near = np.unique([cuts, np.nextafter(cuts, -np.inf), np.nextafter(cuts, np.inf)])
        X = pd.concat([X, pd.DataFrame({"x": near, "z": "p"})])
    scores = model.predict_score(X)
    assert scores.std() > 0.1
    if learner.shown(model):
        read = scores_by_hand if model.complexity().terms else scores_by_rules
        assert_allclose(read(model, X), scores, atol=1e-12)
    explained = model.explain(X)
    assert_allclose(explained.baseline + explained.contributions.sum(axis=1), scores, atol=1e-12)
    model.save(tmp_path / "model.json")
    assert_array_equal(load(tmp_path / "model.json").predict_score(X), scores)
