"""A term of three columns in all that reads or changes a model."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from interpret.glassbox import ExplainableBoostingRegressor
from numpy.testing import assert_allclose
from xlsxwriter.utility import xl_cell_to_rowcol

import pellucid
from pellucid import Where
from pellucid.data.encoding import encode_column
from pellucid.render.charts.description import ChartAxis
from pellucid.render.charts.models import model_chart
from pellucid.render.page.drawing import chart_card
from pellucid.render.text.summary import summary
from pellucid.render.text.terms import term_text
from pellucid.wording.names import find_term
from tests import readers

TRIPLE, NAME = ("age", "region", "owner"), "age & region & owner"


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": rng.integers(20, 26, 900) * 1.0,
            "region": rng.choice(["north", "south", "west"], 900, p=[0.5, 0.48, 0.02]),
            "owner": rng.integers(2, size=900),
        }
    )
    signs = np.sign(X.age - 22.5) * np.where(X.region == "north", 1, -1) * (X.owner - 0.5)
    return X.assign(age=X.age.mask(X.index % 15 == 0)), rng.poisson(np.exp(1 + 2 * signs))


@pytest.fixture(scope="module")
def model(rows):
    return pellucid.EBMRegressor(objective="poisson", interactions=[TRIPLE]).fit(*rows).model_


def assert_alike(found, wanted, X):
    assert_allclose(found.predict_score(X), wanted.predict_score(X), atol=1e-9)


def test_what_is_shown_scores_the_same(model, rows, tmp_path):
    X, fitted = rows[0][:150], model._fitted
    assert "3 shapes, 3 pairs and 1 triple" in str(model)
    assert model.importances()["term"][0] == NAME
    model.to_excel(tmp_path / "model.xlsx")
    readers.from_workbook(readers.read_workbook(tmp_path / "model.xlsx"), X).assert_is_predicted(
        model, X
    )
    readers.from_print(
        summary(fitted, whole=True), X, lambda name: term_text(fitted, find_term(fitted, name))
    ).assert_is_predicted(model, X)
    [scores] = readers.from_table(model.table(), X).values()
    assert_allclose(scores, model.predict_score(X)[:, 0])
    assert_allclose(model.predict_score(X[1:2]), scores[1])


def test_the_bounds_lead_an_engine_to_each_rows_cell(model, rows, tmp_path):
    model.to_excel(tmp_path / "model.xlsx")
    sheets, X = readers.read_workbook(tmp_path / "model.xlsx"), rows[0][:60]
    bounds, found = readers.frame(sheets["Bounds"]), np.ones(len(X))

    def fits(line, value):
        if pd.isna(value) or line.kind == "missing":
            return pd.isna(value)
        if line.kind == "range":  # whose ends come in order
            return line.upper == "" or value < line.upper
        return line.level == str(value)

    for _, lines in bounds.groupby("term"):
        first = lines["relativity"].iloc[-1]
        sides = {name: list(own.itertuples()) for name, own in lines.groupby("column") if name}
        for at, row in enumerate(X.to_dict("records")):
            taken = [next(one for one in sides[name] if fits(one, row[name])) for name in sides]
            if len(taken) < 2:
                found[at] *= taken[0].relativity if taken else first
                continue
            sheet, cell = first.split("!")
            shifts = [(one.down, one.across) for one in taken]
            down, across = np.sum([xl_cell_to_rowcol(cell), *shifts], axis=0)
            found[at] *= sheets[sheet.strip("'")][int(down)][int(across)]
    assert_allclose(found, model.predict(X))


def test_a_typed_table_may_have_one():
    bands = ["<25 & north & yes", "25+ & north & yes", "other"]
    lines = [("age & region & owns", *one) for one in zip(bands, [1, 2, 0], strict=True)]
    table = pd.DataFrame([("intercept", "", 0), *lines], columns=["term", "bin", "effect"])
    X = pd.DataFrame({"age": [20, 30, 30], "region": "north", "owns": ["yes", "yes", "no"]})
    assert pellucid.table_model(table, objective="squared_error").predict(X).tolist() == [1, 2, 0]


def test_thin_cells_tell_nothing_and_all_have_bands(model):
    lines = model.table(level=0.95).query("term == @NAME")
    assert lines["withheld"].any() and lines["events"].isna().all()
    assert lines["rows"].dropna().min() >= 5 and lines["rows"].sum() == 900
    counted = lines[lines["rows"].notna()]
    assert (counted["lower"] < counted["upper"]).all()


def test_its_pairs_counts_less_its_own_do_not_give_a_thin_cells(model):
    seen = (triple := find_term(model._fitted, NAME)).evidence
    assert abs(np.average(triple.scores[..., 0], weights=seen.weight)) < 0.01
    assert np.count_nonzero(seen.rows % 5) <= 1
    assert_allclose(seen.weight, seen.rows)


def test_purifying_shows_the_counts_of_a_pair_that_it_adds(model):
    pure = model.edit(pellucid.DropTerm(("age", "owner")), pellucid.PurifyPairs())
    assert pure.table().query("term == 'age & owner'")["rows"].sum() == 900


def test_each_panel_has_the_effects_under_its_labels(model):
    panels = model_chart(model._fitted, TRIPLE)
    assert [one.title for one in panels.charts] == ["owner = 0", "owner = 1"]
    for owner, chart in enumerate(panels.charts):
        table = chart.heat_maps[0].table
        X = pd.DataFrame({"age": [20.0, np.nan], "region": "south", "owner": owner})
        effects = find_term(model._fitted, NAME).contribution(encoded(model, X))[:, 0]
        assert_allclose(table["south"].iloc[[0, -1]], effects)
    assert [one.caption for one in chart_card(panels).blocks] == ["owner = 0", "owner = 1"]
    narrow = replace(chart, x=ChartAxis("", (0, 7), ticks=dict.fromkeys(range(1, 7), "12345")))
    assert chart_card(replace(panels, charts=[narrow])).blocks[0].x.is_slanted
    assert len(model.plot(TRIPLE).child_axes) == 2


def encoded(model, X):
    return [encode_column(one, X[one.name]) for one in model.schema.features]


def test_an_edit_moves_its_cells_alone_and_purifying_no_score(model, rows):
    X = rows[0]
    place = [Where("owner", at_least=1), Where("age", below=22), Where("region", among=["north"])]
    edited = model.edit(pellucid.ShiftEffect(place, 0.5))
    is_met = (X.owner == 1) & (X.age < 22) & (X.region == "north")
    assert_allclose(
        (edited.predict_score(X) - model.predict_score(X))[:, 0], 0.5 * is_met, atol=1e-12
    )
    [line] = model.diff(edited).terms.to_dict("records")
    assert line["where"] == 'age < 22 and region = "north" and owner = 1'
    assert line["share"] == pytest.approx(is_met.mean(), abs=0.01)
    pure = edited.edit(pellucid.DropTerm(("age", "owner")))
    assert_alike(purified := pure.edit(pellucid.PurifyPairs()), pure, X)
    triple = find_term(purified._fitted, NAME)
    for side in range(3):
        sums = (triple.scores[..., 0] * triple.evidence.weight).sum(axis=side)
        assert_allclose(sums, 0, atol=1e-8)


def test_simplify_keeps_the_cuts_that_matter(model, rows):
    simple = model.simplify(max_bins=2)
    assert find_term(simple._fitted, NAME).axes[0].cuts.tolist() == [23]
    assert np.std(simple.predict_score(rows[0]) - model.predict_score(rows[0])) < 0.15


def test_a_refit_follows_a_change_in_it(model, rows):
    X, y = rows
    turned = X.assign(owner=1 - X.owner)
    assert np.std(model.refit(turned, y).predict_score(turned) - model.predict_score(X)) < 0.2


def test_dependence_averages_out_the_others_together(model, rows):
    X = rows[0][:60].assign(region=lambda X: np.where(X.owner, "north", "south"))
    found = pellucid.partial_dependence(model, X, "age", grid=[20, 25], verbose=False)
    wanted = [model.predict_score(X.assign(age=age)).mean() for age in (20, 25)]
    assert_allclose(found.average.iloc[:2, -1], wanted)


def test_a_product_joins_triples_in_any_order(model, rows):
    other = pellucid.EBMRegressor(objective="poisson", interactions=[("owner", "age", "region")])
    other, X = other.fit(*rows).model_, rows[0]
    product = pellucid.combine(model, other)
    assert "3 pairs and 1 triple" in str(product)
    assert_allclose(product.predict(X), model.predict(X) * other.predict(X))


def test_interprets_is_imported(rows):
    peer = ExplainableBoostingRegressor(
        interactions=[(0, 1, 2)],
        outer_bags=1,
        max_rounds=5,
        smoothing_rounds=0,
        interaction_smoothing_rounds=0,
        n_jobs=1,
    )
    with warnings.catch_warnings(action="ignore"):
        peer.fit(*rows)
    model = pellucid.import_model(peer)
    assert not find_term(model._fitted, NAME).is_flat
    assert_allclose(model.predict(rows[0]), peer.predict(rows[0]))
