import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from pellucid import EBMClassifier, GAMRegressor, LassoClassifier


@pytest.mark.parametrize("family", [EBMClassifier, LassoClassifier, GAMRegressor])
def test_an_offset_acts_as_in_memory(client, parted, family):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.integers(0, 2, 6000)})
    table["base"] = rng.normal(-2, 2, 6000) + 2 * table["x"]
    table["y"] = 1.0 * (rng.random(6000) < expit(table["base"] - table["x"]))
    X, parts = table[["x", "base"]], parted(table, 2500)
    far = family(offset="base").fit(parts[["x", "base"]], parts["y"]).model_
    near = family(offset="base").fit(X, table["y"]).model_
    assert np.abs(far.predict_score(X) - near.predict_score(X)).max() < 0.06
