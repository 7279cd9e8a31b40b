import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from pellucid import EBMClassifier, EBMRegressor, GAMRegressor, LassoClassifier


@pytest.mark.parametrize("family", [EBMClassifier, LassoClassifier, GAMRegressor])
def test_an_offset_acts_as_in_memory(client, parted, family):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.integers(0, 2, 6000)})
    table["base"] = rng.normal(-2, 2, 6000) + 2 * table["x"]
    table["y"] = 1.0 * (rng.random(6000) < expit(table["base"] - table["x"]))
    X, parts = table[["x", "base"]], parted(table, 2500)
    options = {"offset": "base"} | ({"alpha": 0.002} if family is LassoClassifier else {})
    far = family(**options).fit(parts[["x", "base"]], parts["y"]).model_
    near = family(**options).fit(X, table["y"]).model_
    assert np.abs(far.predict_score(X) - near.predict_score(X)).max() < 0.06


def test_bands_and_directions_are_chosen_on_all_blocks(client, parted):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.integers(0, 100, 6000), "z": rng.integers(0, 2, 6000)})
    table["y"] = rng.normal(size=6000) - (table["x"] >= 30) * (1 + table["z"])
    parts, options = parted(table, 2500), {"max_bins": {"x": 2}, "interactions": [("x", "z")]}
    estimator = EBMRegressor(monotone_constraints={"x": "auto"}, **options)
    fitted = estimator.fit(parts[["x", "z"]], parts["y"]).model_._fitted
    assert fitted.record.monotone == {"x": -1}
    assert [axis.cuts.tolist() for axis in fitted.form.axes if axis.feature == 0] == [[30], [30]]
