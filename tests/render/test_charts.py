"""Both renderers draw every description, and put its marks in the same places."""

import re
from dataclasses import replace
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import pellucid
from pellucid.render.charts import figure
from pellucid.render.charts.description import (
    Chart,
    ChartAxis,
    Dots,
    Line,
    Listing,
    bar_listing,
    lanes,
    series_colour,
)
from pellucid.render.charts.evaluation import comparison_chart
from pellucid.render.charts.models import model_chart
from pellucid.render.charts.terms import term_chart
from pellucid.render.page.blocks import Section
from pellucid.render.page.drawing import chart_card
from pellucid.render.page.report import write_comparison


def drawn(chart):
    return figure.draw(chart, Figure().subplots())


def described(plot, *arguments):
    """The description that a public plot method would draw."""
    with mock.patch.object(figure, "draw", lambda chart, ax: chart):
        return plot(*arguments)


@pytest.mark.parametrize(
    "axis",
    [
        ChartAxis("", (0, 2000)),
        ChartAxis("", (0.5, 2000), scale="log", is_reversed=True),
        ChartAxis("", (0, 2000), scale="date"),
        ChartAxis("", (0, 2000), scale="compressed", bulk=(5, 2), ticks={5: "five"}),
    ],
    ids=lambda axis: axis.scale,
)
def test_a_point_has_the_same_place_in_a_figure_and_on_a_page(axis):
    dots = Dots(np.array([1.0, 30, 900]), np.array([-2.0, 0, 5]))
    chart = Chart("", axis, ChartAxis(), [dots])
    ax, [plot] = drawn(chart), chart_card(chart).blocks
    shares = (ax.transData - ax.transAxes).transform(ax.lines[0].get_xydata())
    places = np.array([re.findall(r"([\d.]+)%", spot.style) for spot in plot.spots], float)
    assert_allclose(places / 100, np.column_stack([shares[:, 0], 1 - shares[:, 1]]), atol=1e-4)


def test_a_line_on_a_page_is_broken_at_a_gap():
    line = Line(np.arange(5.0), np.array([0, 1, np.nan, 1, 0]))
    [plot] = chart_card(Chart("", ChartAxis("", (0, 4)), ChartAxis("", (0, 1)), [line])).blocks
    assert plot.strokes[0].path == "M0,1000 250,0M750,0 1000,1000"


def test_lines_that_give_way_take_their_marks_with_them():
    values = np.arange(20.0)
    table = pd.DataFrame({"name": [f"n{at}" for at in range(20)]})
    marks, axis = [Dots(lanes(20), values)], ChartAxis("", (0, 100))
    listing = Listing("", table, axis, marks, priority=values % 2, most=3)
    ax = drawn(listing)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["n1", "n3", "n5"]
    assert ax.lines[0].get_xydata().tolist() == [[1, 0], [3, 1], [5, 2]]
    assert ax.get_title("right") == "17 rarer bins not shown"
    shown, folded = chart_card(listing).blocks
    assert (len(shown.lines), folded.summary) == (12, "8 rarer bins")
    for name, picture in shown.lines + folded.lines:
        assert picture.spots[0].style.startswith(f"left:{name.text[1:]}.0%")


def test_a_class_keeps_its_colour_when_it_is_drawn_alone(fitted):
    model, X, y = fitted["softmax"]
    for plot in (model.plot, model.evaluate(X, y).plot):
        ax = plot("age" if plot == model.plot else "lift", toward="yes", ax=Figure().subplots())
        assert to_hex(ax.lines[0].get_color()) == series_colour(2).lower()


def test_a_rare_levels_wild_effect_is_written_and_squashes_nothing(fitted):
    whole = fitted["logit"][0]._fitted
    at = next(at for at, term in enumerate(whole.form.terms) if term.features == (5,))
    term = whole.form.terms[at]
    scores, weight = term.scores.copy(), term.evidence.weight.copy()
    scores[0], weight[0] = -500, 6
    term = replace(term, scores=scores, evidence=replace(term.evidence, weight=weight))
    ax = drawn(model_chart(replace(whole, form=whole.form.with_terms({at: term})), "purpose"))
    assert [text.get_text() for text in ax.texts] == ["off the scale: -500"]
    assert ax.get_xlim()[0] > -5


def test_a_heat_map_has_its_full_range_and_the_colours_of_bars(fitted):
    whole = fitted["logit"][0]._fitted
    at, term = next((at, one) for at, one in enumerate(whole.form.terms) if len(one.features) > 1)
    scores, weight = term.scores.copy(), term.evidence.weight.copy()
    scores[0, 0], weight[0, 0] = -50, 5
    term = replace(term, scores=scores, evidence=replace(term.evidence, weight=weight))
    chart = term_chart(replace(whole, form=whole.form.with_terms({at: term})), term)
    mesh = drawn(chart).collections[0]
    assert mesh.get_clim() == (-50, 50) and chart_card(chart).ramps[0][2] == "+50"
    assert mesh.norm(scores.max()) > 0.55  # the other cells are not bleached
    up, down = bar_listing(pd.DataFrame({"effect": [1.0, -1]}), "effect").marks
    for bar, effect in ((up, 5), (down, -5)):
        (red, _, blue), (own_red, _, own_blue, _) = to_rgb(bar.colour), mesh.to_rgba(effect)
        assert (red > blue) == (own_red > own_blue)


@pytest.mark.parametrize("ends", [(-1e-4, 2e-4), (-0.3, 0.5), (-1, 0.3), (-6, 4), (-60, 900)])
def test_ratios_have_a_few_round_ticks_on_any_range(ends):
    axis = ChartAxis("", ends, scale="ratio")
    [plot] = chart_card(Chart("", ChartAxis(), axis, [Dots(np.zeros(1), np.zeros(1))])).blocks
    places, ratios = np.array(plot.y.ticks, float).T
    assert 3 <= len(places) <= 7 and 1 in ratios
    assert_allclose(places, np.interp(np.log(ratios), ends, [0, 100]), atol=0.01)


def test_the_figures_of_a_chart_without_a_table_are_its_points_rounded():
    line = Line(np.array([0.0, 1, 2]), np.array([1e-19, 1 / 3, np.nan]), name="a")
    [plot] = chart_card(Chart("", ChartAxis("day", scale="date"), ChartAxis("y_1"), [line])).blocks
    assert plot.readings["names"] == ["series", "day", "y_1"]
    assert plot.readings["columns"] == [["a", "a"], ["1970-01-01", "1970-01-02"], ["0", "0.3333"]]


def test_a_page_can_show_the_charts_that_no_report_has(fitted, tmp_path):
    model, X, y = fitted["logit"]
    X, y = X[:300].rename(columns={"age": "<age>"}), y[:300]
    tree, binner = pellucid.TreeClassifier().fit(X, y), pellucid.Discretizer().fit(X, y)
    charts = [
        described(pellucid.LassoClassifier().fit(X[["<age>", "income"]], y).plot_path),
        described(tree.plot_pruning),
        described(binner.plot, "income"),
        described(binner.plot, "purpose"),
        described(pellucid.JointDiscretizer(n_bins=3).fit(X).plot),
        described(pellucid.partial_dependence(tree, X[:30], "income", ice=True).plot),
        described(pellucid.partial_dependence(tree, X[:30], ("<age>", "purpose")).plot),
        described(pellucid.accumulated_local_effects(tree, X, "opened").plot),
        described(pellucid.h_statistic(model, fitted["logit"][1][:30]).plot),
    ]
    section = Section("charts", "Charts", [], [chart_card(chart) for chart in charts])
    write_comparison(tmp_path / "page.html", section, None)
    cards = (tmp_path / "page.html").read_text("utf-8").split("</main>")[0].split("<article")[1:]
    for card in cards:
        assert re.search(r'<img|<path class="line"|<i class="(dot|bar)"', card)
        assert "<age>" not in card and not re.search(r"nan[,%]", card)
        assert ("<figure" in card) == ("data-readings" in card)
    assert len(cards) == len(charts) and "&lt;age&gt;" in cards[4]


@pytest.mark.parametrize("role", ["readable", "black box"])
def test_a_comparison_explains_only_the_shapes_that_it_draws(role):
    names = ["constant", "first", "second"]
    results = pd.DataFrame(
        {"model": names, "family": names, "role": ["baseline", "readable", role]}
    ).assign(loss=[0.7, 0.5, 0.4], standard_error=0.01, size=[0, 5, 50])
    notes = comparison_chart(results, "log loss", "first", 0.41, None).notes
    assert "diamond: the chosen" in notes
    assert ("squares: black boxes" in notes) == (role == "black box")
