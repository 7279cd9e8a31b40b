"""An import reads values as its original does, however they are stored."""

import datetime

import lightgbm
import numpy as np
import pandas as pd
import pytest
from interpret.glassbox import ExplainableBoostingRegressor
from numpy.testing import assert_allclose
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder

from pellucid import ParameterError, import_model, load

pytestmark = pytest.mark.filterwarnings("ignore:Missing values detected")
DAYS = pd.to_datetime([0, 1, 2], unit="D")
LEVELS = {
    "booleans": pd.Index([False, True]),
    "float32": pd.Index([0.1, 0.3, 2], dtype="float32"),
    "nanoseconds": DAYS.as_unit("ns"),
    "zoned": DAYS.tz_localize("Europe/Paris"),
    "durations": DAYS.as_unit("us") - DAYS[0],
    "objects": pd.Index([datetime.timedelta(1), datetime.timedelta(2)], dtype=object),
    "text like times": pd.Index(["2020-01-01 00:00:00", "30 seconds", "1.50"]),
}


def ebm():
    quick = {"max_rounds": 20, "smoothing_rounds": 20, "outer_bags": 1, "n_jobs": 1}
    return ExplainableBoostingRegressor(interactions=0, **quick)


def histogram():
    return HistGradientBoostingRegressor(max_iter=2)


def light():
    return lightgbm.LGBMRegressor(n_estimators=3, verbose=-1, n_jobs=1)


def one_hot():
    return make_pipeline(OneHotEncoder(handle_unknown="ignore"), Ridge())


@pytest.mark.parametrize("make", [light, histogram, ebm])
def test_float32_and_float64_rows_each_go_the_peers_way(rng, make, tmp_path):
    """The peers score 0.3 differently in the two types, so no one cut could serve both."""
    draws, grid = rng.integers(200, size=2000), pd.DataFrame({"x": np.arange(400) / 10})
    peer = make().fit(pd.DataFrame({"x": np.float32(draws / 5)}), rng.normal(size=200)[draws])
    import_model(peer).save(tmp_path / "model.json")
    model, single = load(tmp_path / "model.json"), grid.astype("float32")
    assert (peer.predict(grid) != peer.predict(single)).any()
    for rows in (grid, single):
        assert_allclose(model.predict(rows), peer.predict(rows), rtol=1e-12)
    for rows in (single.astype("Float32"), single.to_numpy(), [{"x": x} for x in single.x.array]):
        assert_allclose(model.predict(rows), peer.predict(single), rtol=1e-12)


@pytest.mark.parametrize("make", [histogram, ebm, one_hot])
@pytest.mark.parametrize("levels", LEVELS)
def test_levels_of_any_type_and_their_gaps_score_as_in_the_peer(make, levels):
    codes = np.resize(np.arange(-1, len(LEVELS[levels])), 120)
    X = pd.DataFrame({"x": pd.Categorical.from_codes(codes, LEVELS[levels])})
    if levels == "durations" and make is not ebm and np.lib.NumpyVersion(np.__version__) >= "2.5.0":
        pytest.skip("with this NumPy, scikit-learn's encoders cannot take a missing duration")
    peer = make().fit(X, codes**2 + codes / 2)
    assert_allclose(import_model(peer).predict(X), peer.predict(X), atol=1e-12)


def test_a_cut_may_part_minus_infinity_from_all_numbers(tmp_path):
    X = pd.DataFrame({"x": [-np.inf, -1e300, 0, 1, np.inf] * 30})
    peer = histogram().fit(X, [9, 0, 1, 2, 5] * 30)
    import_model(peer).save(tmp_path / "model.json")
    assert_allclose(load(tmp_path / "model.json").predict(X), peer.predict(X))


def test_a_line_may_be_of_huge_values_or_scaled_in_float32(rng):
    X, y = rng.random((50, 1)), rng.random(50)
    for peer, rows in (
        (LinearRegression().fit(X * 1e100, y), X * 1e100),
        (make_pipeline(MinMaxScaler(), Ridge()).fit(np.float32(X + 1e5), y), X + 1e5),
    ):
        assert_allclose(import_model(peer).predict(rows), peer.predict(rows))


def test_categories_that_the_peer_has_made_floats_are_refused():
    X = pd.DataFrame({"x": pd.cut([1, 15, np.nan] * 30, [0, 10, 20])})
    with pytest.raises(ParameterError, match="made floats"):
        import_model(histogram().fit(X, [0, 1, 2] * 30))
