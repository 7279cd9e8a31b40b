import io
from xml.etree import ElementTree

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import pellucid


@pytest.fixture
def ax():
    return Figure(layout="constrained").subplots()


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def rendered_text(ax):
    svg = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg, format="svg")
    return [text for text in ElementTree.fromstring(svg.getvalue()).itertext() if text.strip()]


@pytest.mark.parametrize("link", ["softmax", "log"])
def test_every_term_is_drawn_under_its_name(fitted, link):
    model = fitted[link][0]
    for term in model.importances()["term"]:
        assert term in rendered_text(model.plot(term))


def test_a_curve_shows_the_tables_effects_cuts_band_and_gaps(fitted, ax):
    model = fitted["logit"][0]
    assert model.plot("income", ax=ax) is ax
    lines = model.table().query("term == 'income'")
    edges, heights = ax.lines[0].get_data()
    assert_array_equal(heights[:-1], lines["effect"][:-1])
    assert edges[1:-1].tolist() == [float(text.split(" < ")[1]) for text in lines["bin"][:-2]]
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert band.max() == pytest.approx((lines["effect"] + 1.959964 * lines["spread"])[:-1].max())
    [panel] = ax.child_axes
    assert panel.get_xticklabels()[0].get_text() == "(missing)"
    assert panel.lines[0].get_ydata()[0] == lines["effect"].iloc[-1]


def test_levels_are_drawn_by_effect_and_toward_turns_the_sign(fitted):
    model = fitted["logit"][0]
    lines = model.table().query("term == 'purpose' and rows > 0").sort_values("effect")
    ax = model.plot("purpose", toward="no")
    assert_array_equal(ax.lines[0].get_xdata(), -lines["effect"])
    assert [f'purpose = "{label.get_text()}"' for label in ax.get_yticklabels()] == list(
        lines["bin"]
    )


def test_a_pair_shows_its_cells_in_either_order_of_names(fitted, ax):
    model = fitted["logit"][0]
    lines = model.table().query("term == 'utilisation & home_owner'")
    expected = lines["effect"][~lines["bin"].str.contains(" is ")]
    model.plot(("home_owner", "utilisation"), ax=ax)
    assert_array_equal(ax.collections[0].get_array().T.ravel(), expected)


def test_a_multiplying_model_has_relativities_on_its_axes(fitted):
    model = fitted["log"][0]
    curve, levels = model.plot("utilisation"), model.plot("purpose")
    key = model.plot("utilisation & home_owner").figure.axes[1]
    for axis in (curve.yaxis, levels.xaxis, key.yaxis):
        ratios = [float(label.get_text()) for label in axis.get_ticklabels()]
        assert len(ratios) >= 2 and axis.get_label_text() == "relativity for claims"
        assert_allclose(np.log(ratios), axis.get_ticklocs(), atol=1e-9)


def test_series_differ_in_more_than_colour(fitted):
    model = fitted["softmax"][0]
    assert len({line.get_marker() for line in model.plot("purpose").lines[:3]}) == 3
    first, *others = model.plot("age").lines[:3]
    assert not first.is_dashed() and all(line.is_dashed() for line in others)


def test_importances_are_the_default(each_link, ax):
    model = each_link[0]
    model.plot(ax=ax)
    assert_allclose([bar.get_width() for bar in ax.patches], model.importances()["importance"])


@pytest.mark.parametrize(
    "values",
    [
        np.geomspace(1, 1e12, 400),
        np.linspace(-1e300, 1e300, 400),
        np.where(np.arange(400) < 390, np.arange(400), np.inf),
        pd.to_timedelta(np.arange(400), "h"),
        np.full(400, np.nan),
        [f"level {row // 5}" for row in range(400)],
    ],
    ids=["skewed", "huge", "infinite", "durations", "empty", "many levels"],
)
def test_awkward_columns_are_drawn(values, rng):
    X = pd.DataFrame({"x": values, "z": rng.random(400)})
    model = pellucid.EBMRegressor(interactions=[("x", "z")]).fit(X, X.index * X["z"]).model_
    for term in ("x", "x & z"):
        assert term in rendered_text(model.plot(term))


def test_text_stays_text():
    name, levels, labels = "$cost_{a}$ <b>", [r"$\bad$", "a&b", "_x"], ["$1$", "_two", "<3"]
    X = pd.DataFrame({name: levels * 30, "$n$": np.arange(90)})
    estimator = pellucid.EBMClassifier(interactions=[(name, "$n$")], feature_types={name: levels})
    model = estimator.fit(X, pd.Series(labels * 30, name="$y$")).model_
    assert {name, *levels, *labels} <= set(rendered_text(model.plot(name)))
    assert {name, *levels, "$n$"} <= set(rendered_text(model.plot((name, "$n$"))))
    assert {name, "$n$"} <= set(rendered_text(model.plot()))
    assert "effect on the score of each $y$ class" in rendered_text(model.plot("$n$"))
