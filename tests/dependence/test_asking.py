"""What a foreign model is asked, what is refused, and the pictures."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC

import pellucid
from pellucid import (
    CorrelationWarning,
    DataError,
    ParameterError,
    accumulated_local_effects,
    h_statistic,
    partial_dependence,
)
from pellucid.dependence import subject


@pytest.fixture
def typed(rng):
    X = pd.DataFrame(
        {
            "whole": rng.integers(500, size=300).astype(np.int16),
            "nullable": pd.array(rng.integers(9, size=300), "Int32"),
            "single": rng.random(300, np.float32),
            "level": pd.Categorical(rng.choice(["a", "b"], 300), ["b", "a", "never"]),
            "words": pd.Series(rng.choice(["x", "y"], 300), dtype=object),
            "day": pd.Timestamp("2020", tz="UTC")
            + pd.to_timedelta(rng.integers(99, size=300), "D"),
            "wait": pd.to_timedelta(rng.integers(99, size=300), "h"),
            "flag": rng.random(300) < 0.5,
        }
    )
    X.loc[::7, ["nullable", "words", "day"]] = None
    return X.set_axis(rng.permutation(300))


class Spy:
    def __init__(self):
        self.tables = []

    def __call__(self, table):
        self.tables.append(table)
        return np.zeros(len(table))


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_the_model_gets_its_own_types_and_only_real_values(typed, convert):
    X, spy = convert(typed.reset_index(drop=True)), Spy()
    for name in typed:
        found = partial_dependence(spy, X, name, max_rows=30)
        assert found.average["value"].dropna().isin(typed[name].dropna().tolist()).all()
        assert found.average["value"].isna().sum() == typed[name].hasnans
        found.plot().figure.canvas.draw()
        plt.close()
    partial_dependence(spy, X, ["whole", "level"], grid={"whole": [-5, 900], "level": ["a", None]})
    h_statistic(spy, X, max_rows=5)
    accumulated_local_effects(spy, X, "day")
    for table in spy.tables:
        assert type(table) is type(X)
        assert (
            table.dtypes.equals(X.dtypes) if convert is pd.DataFrame else table.schema == X.schema
        )


def test_arrays_and_labels_that_are_not_text_arrive_as_they_were(rng):
    array, spy = rng.integers(5, size=(20, 3), dtype=np.int8), Spy()
    partial_dependence(spy, array, 1, grid=[0, 9])
    partial_dependence(spy, pd.DataFrame(array), 1)
    assert spy.tables[1].dtype == np.int8
    assert spy.tables[-1].columns.tolist() == [0, 1, 2]


def test_duplicates_are_folded_and_batches_are_bounded(rng, monkeypatch):
    X, spy = pd.DataFrame(rng.integers(3, size=(5000, 3)), columns=list("abc")), Spy()
    partial_dependence(spy, X, "a", max_rows=None)
    assert len(spy.tables[-1]) == 27
    X["c"] = rng.random(5000)
    whole = partial_dependence(lambda X: X["a"] * X["c"], X, "a", ice=True)
    monkeypatch.setattr(subject, "_BATCH_CELLS", 900)
    partial_dependence(spy, X, "a")
    assert max(map(len, spy.tables)) <= 301
    pd.testing.assert_frame_equal(
        partial_dependence(lambda X: X["a"] * X["c"], X, "a", ice=True).ice, whole.ice
    )


def test_the_sample_is_seeded_and_stated(rng):
    X = pd.DataFrame({"a": rng.integers(2, size=9000), "b": rng.random(9000)})
    first, again, other = (
        partial_dependence(lambda X: X["b"], X, "a", random_state=seed) for seed in (3, 3, 4)
    )
    assert "2,000 of 9,000 rows, drawn with seed 3" in str(first)
    assert first.average.equals(again.average)
    assert not first.average.equals(other.average)


@pytest.mark.parametrize("classes", [2, 3])
def test_classes_and_scales_of_a_pipeline_and_of_our_own(tangled, classes):
    X = tangled[0].dropna()
    y = pd.qcut(tangled[1][X.index], classes, labels=list("uvw")[:classes]).astype(str)
    coder = make_column_transformer((OneHotEncoder(), ["t"]), remainder=StandardScaler())
    for model in (make_pipeline(coder, LogisticRegression()), pellucid.EBMClassifier()):
        fixed = X.assign(t="q")
        chances, scores = model.fit(X, y).predict_proba(fixed), model.decision_function(fixed)
        scores = np.column_stack([-scores, scores]) if classes == 2 else scores
        for scale, values in (("response", chances), ("score", scores)):
            usual = partial_dependence(model, X, "t", grid=["q"], scale=scale).average
            assert usual["class"].tolist() == list("uvw")[classes == 2 : classes]
            assert_allclose(usual["average"], values.mean(axis=0)[int(classes == 2) :])
            first = partial_dependence(model, X, "t", grid=["q"], scale=scale, toward="u").average
            assert_allclose(first["average"], values[:, 0].mean())


def test_levels_are_correlated_too_but_ids_are_not(rng):
    years = rng.integers(8, size=300)
    X = pd.DataFrame({"years": years, "degree": np.array(list("qwertyui"))[years]})
    X["copy"], X["id"] = X["degree"].str.upper(), [f"c{row}" for row in range(300)]
    for columns in (["years", "degree"], ["degree", "copy"]):
        with pytest.warns(CorrelationWarning, match=f"{columns[1]}' \\(1.00"):
            partial_dependence(Spy(), X[columns], columns[0])
    with np.testing.assert_no_warnings():
        partial_dependence(Spy(), X[["years", "id"]].assign(z=rng.random(300)), "years")
        partial_dependence(Spy(), X[["years", "degree"]], ["years", "degree"])


def test_an_absurd_request_is_refused_before_it_starts(rng):
    X, spy = rng.random((30_000, 2)), Spy()
    with pytest.raises(ParameterError, match="predictions; the limit.*Lower max_rows"):
        h_statistic(spy, X, max_rows=None)
    with pytest.raises(ParameterError, match="ICE curves would hold.*Lower max_rows or grid"):
        partial_dependence(spy, X, 0, ice=True, grid=1000, max_rows=None)
    assert max(map(len, spy.tables)) == 2


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"features": "hole"}, "Did you mean 'whole'"),
        ({"features": ["whole", "flag", "day"]}, "one column or a pair"),
        ({"features": ["whole", "whole"]}, "different columns"),
        ({"features": ["whole", "flag"], "ice": True}, "one column with ice"),
        ({"features": ["whole", "flag"], "grid": [1, 2]}, "as a dict"),
        ({"grid": [2.5]}, "cannot hold"),
        ({"features": "level", "grid": ["z"]}, "cannot hold"),
        ({"grid": 0}, "size of a grid"),
        ({"scale": "logit"}, "Unknown scale"),
        ({"max_rows": 0}, "max_rows"),
        ({"toward": "yes"}, "no class 'yes'"),
        ({"model": "model.json"}, "must be a Model"),
        ({"model": lambda X: X["words"]}, "must give a number"),
        ({"model": lambda X: 1.0}, "must give a number"),
        ({"model": LinearSVC().fit([[0], [1]], [0, 1]), "scale": "response"}, "no predict_proba"),
    ],
)
def test_mistakes_are_named(typed, changes, message):
    with pytest.raises(ParameterError, match=message):
        partial_dependence(**{"model": Spy(), "X": typed, "features": "whole"} | changes)


def test_predictions_that_cannot_be_averaged_are_refused(typed):
    with pytest.raises(DataError, match="NaN or infinity"):
        partial_dependence(lambda X: X["nullable"].astype(float), typed, "whole")
    with pytest.raises(DataError, match="no rows"):
        h_statistic(Spy(), typed[:0])


def test_the_plots_draw_the_frames(cube):
    f, X = cube
    dependence = partial_dependence(f, X, "a", ice=True)
    ax = dependence.plot(centred=True, ax=plt.subplots()[1])
    curves = [line for line in ax.lines if line.get_linestyle() == "-"]
    assert (curves[0].get_ydata().tolist(), len(curves)) == ([0, 2], 9)
    surface = partial_dependence(f, X, ["a", "b"])
    drawn = surface.plot().collections[0].get_array()
    assert drawn.T.ravel().tolist() == surface.average["average"].tolist()
    assert accumulated_local_effects(f, X, "b").plot().lines[0].get_ydata().tolist() == [-2, 2]
    found = h_statistic(f, X)
    assert [bar.get_width() for bar in found.plot().patches] == [pytest.approx(3)]
    assert [label.get_text() for label in found.plot("overall").get_yticklabels()] == ["a", "b"]
    plt.close("all")


def test_a_few_heavy_rows_are_never_missed():
    b, weight = (np.where(np.arange(10_000) % 1000 == 7, *two) for two in ((10.0, 0.0), (1e4, 1.0)))
    for seed in range(3):
        options = {"grid": [1], "sample_weight": weight, "random_state": seed}
        found = partial_dependence(
            lambda X: X.prod(axis=1), np.c_[np.ones(10_000), b], 0, **options
        )
        assert found.average["average"][0] == pytest.approx(np.average(b, weights=weight), rel=0.01)


def test_a_column_of_mostly_zeros_keeps_its_grid():
    X = pd.DataFrame({"z": np.append(np.zeros(9950), np.arange(1, 51))})
    found = accumulated_local_effects(lambda X: X["z"].between(1, 30), X, "z", grid=11).effects
    assert len(found) >= 10
    assert np.ptp(found["effect"]) == pytest.approx(1)


def test_rows_of_no_exposure_and_unseen_levels(tangled):
    X, counts = tangled[0], tangled[1].clip(0).round()
    fitted = pellucid.TreeRegressor(objective="poisson", exposure="years", max_depth=3).fit(
        X, counts
    )
    unexposed = X.assign(years=X["years"] * (X.index > 9))
    found, expected = (partial_dependence(fitted, one, "t").average for one in (unexposed, X[10:]))
    pd.testing.assert_frame_equal(found, expected)
    with pytest.warns(pellucid.UnseenLevelWarning):
        found = partial_dependence(fitted, X.replace({"p": "x", "q": "y"}), "t").average
    assert found["value"].dropna().tolist() == ["r", "(unseen)"]


def test_what_would_be_misread_is_refused(rng):
    X, y = rng.random((30, 2)), np.arange(30) % 3
    with pytest.raises(ParameterError, match="pairs of classes"):
        partial_dependence(make_pipeline(SVC(decision_function_shape="ovo")).fit(X, y), X, 0)
    with pytest.raises(ParameterError, match="cannot hold"):
        partial_dependence(Spy(), pd.DataFrame(X > 0.5), 0, grid=["False"])
    with pytest.raises(ParameterError, match="for a table this wide"):
        h_statistic(Spy(), rng.random((300, 1000)))
    singles = h_statistic(lambda X: X @ np.float32([0.3, 0.7]), X.astype(np.float32))
    assert not singles.pairwise["rms"].any()


def test_odd_values_have_a_place_in_the_plot():
    X = pl.DataFrame(
        {"day": pd.date_range("2020", periods=3).date.tolist(), "x": [1.0, 2.0, np.inf]}
    )
    assert partial_dependence(Spy(), X, "day", grid=X["day"][:2].to_list()).plot().lines
    [panel] = partial_dependence(Spy(), X, "x").plot().child_axes
    assert [label.get_text() for label in panel.get_xticklabels()] == ["inf"]
    months = pd.DataFrame({"month": pd.period_range("2020", periods=3, freq="M")})
    assert len(partial_dependence(Spy(), months, "month").plot().lines[0].get_xdata()) == 3
    plt.close("all")
