"""The plain questions that a report must answer, read from its text."""

import re
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import pellucid
from pellucid.render.page import report
from pellucid.render.page.glossary import meaning
from tests.readers import PER_CENT, number, page_tables, page_words


def sections_of(write, *arguments, **options):
    with mock.patch.object(report, "_write") as written:
        write("unused.html", *arguments, **options)
    return {section.name: section for section in written.call_args.args[2]}


def page_of(model, folder, *rows, **options):
    model.report(folder / "report.html", *rows, **options)
    return (folder / "report.html").read_text("utf-8")


def test_it_opens_with_what_is_predicted_how_well_and_from_what(fitted):
    model, X, y = fitted["logit"]
    name, section = next(iter(sections_of(model.report, X, y).items()))
    predicts, quality, drivers = section.cards
    auc = model.evaluate(X, y).metrics.set_index("metric")["value"]["AUC"]
    assert name == "summary" and predicts.lead == 'The probability of defaulted = "yes"'
    assert quality.lead == f"AUC {auc:.3g}" and "flatter" in quality.note
    assert drivers.lead == "{}, {} and {}".format(*model.importances(by="feature")["feature"])
    assert "no test score" in sections_of(model.report)["summary"].cards[1].note


def test_every_title_and_metric_is_explained(each_link):
    model, X, y = each_link
    X, y, options = X[:200], y[:200], {"by": "home_owner", "show_rows": 1}
    if model.classes is None or len(model.classes) == 2:
        options["against"] = model
    for name, section in sections_of(model.report, X, y, **options).items():
        plain = {"", "meaning"} | {f" {label}" for label in set(y)}
        for card in section.cards:
            tables = [block for block in card.blocks if hasattr(block, "titles")]
            titles = {title for table in tables for title in table.titles} - plain
            assert not [title for title in titles if not meaning(title, name)]
    assert all(map(meaning, model.evaluate(X, y).metrics["metric"]))


@pytest.mark.parametrize("pairs", [0, 20])
def test_a_rows_parts_are_all_there_and_add_up_to_its_probability(pairs, rng, tmp_path):
    X = pd.DataFrame(rng.integers(2, size=(600, 4 + pairs))).add_prefix("x")
    y = rng.random(600) < expit(1.5 * (X.sum(axis=1) - X.shape[1] / 2))
    model = pellucid.LassoClassifier(alpha=1e-3).fit(X, y).model_
    part, _ = page_words(page_of(model, tmp_path, X, show_rows=[5]), "explained")
    shown, *folded = page_tables(part)
    named = [*shown["part"], *(name for table in folded for name in table["part"])]
    assert {f"{name} = {value}" for name, value in X.iloc[5].items()} <= set(named)
    start, total = map(number, shown["so far"].iloc[[0, -1]])
    assert start + shown["effect"][1:-1].map(number).sum() == pytest.approx(total, abs=0.1)
    assert total == pytest.approx(model.predict_score(X)[5], abs=0.05)
    said = number(re.search(r"Probability: \D*([\d.]+)%", part)[1]) / 100
    assert said == pytest.approx(model.predict_proba(X)[5, 1], abs=PER_CENT)


def test_a_scorecard_has_a_table_from_points_to_risk(fitted, tmp_path):
    card = fitted["logit"][0].scorecard(points=600, odds=50, pdo=20)
    some, whole = page_tables(page_words(page_of(card, tmp_path), "risks")[0])
    assert 8 < len(some) < 25 < len(whole)
    for table in (some, whole):
        odds = 50 * 2 ** ((table["total"].astype(int) - 600) / 20)
        assert_allclose(table["risk"].str.strip("<>%").astype(float), 100 / (1 + odds), atol=0.501)


def test_a_poisson_models_cards_have_its_relativities(fitted):
    model = fitted["log"][0]
    [plot] = sections_of(model.report)["terms"].cards[0].blocks
    shown = dict(zip(plot.readings["names"], plot.readings["columns"], strict=True))
    wanted = model.table(level=0.95).query("term == 'utilisation' and rows > 0")
    assert plot.y.title == "relativity"
    assert_allclose(np.array(shown["relativity"], float), wanted["relativity"], rtol=5e-4)
    assert_allclose(np.array(shown["lower"], float), np.exp(wanted["lower"]), rtol=5e-4)


def test_each_of_three_classes_has_its_numbers(fitted, tmp_path):
    model, X, y = fitted["softmax"]
    page = page_of(model, tmp_path, X, y)
    tables = page_tables(page_words(page, "evaluation")[0])
    [owners] = (one.set_index("bin") for one in tables if "True" in set(one.get("bin", ())))
    own = X["home_owner"]
    for at, label in enumerate(model.classes):
        shown = np.array(re.findall(r"[\d.]+", owners[f" {label}"]["True"]), float) / 100
        wanted = (y[own] == label).mean(), model.predict_proba(X[own])[:, at].mean()
        assert_allclose(shown, wanted, atol=PER_CENT)
    assert "mean AUC 0." in page
