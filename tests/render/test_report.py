"""The HTML report as text, and as a browser shows it."""

import re

import numpy as np
import pandas as pd
import pytest

import pellucid
from pellucid import ParameterError
from pellucid.editing.history import recorded
from pellucid.estimators.families import FAMILIES

MARKUP = "</script><img src=x onerror=alert(1)>'\"&amp; $x$ {{7*7}}"
QUICK = {"brl": {"n_steps": 2000}, "forest": {"n_estimators": 5}, "boosting": {"n_estimators": 9}}


@pytest.fixture(scope="module")
def marked():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({MARKUP: rng.normal(size=400), "t": rng.choice([MARKUP, "b", None], 400)})
    pull = X[MARKUP] * np.where(X["t"] == MARKUP, 2, 0.5) + 2 * (X["t"] == MARKUP)
    return X, pd.Series(np.where(pull + rng.normal(0, 0.3, 400) > 1, MARKUP, "0"), name=MARKUP)


@pytest.mark.filterwarnings("ignore::pellucid.ConvergenceWarning")
@pytest.mark.parametrize("family", FAMILIES)
def test_every_familys_page_is_quiet_narrow_and_keeps_text_as_text(
    opened, marked, family, tmp_path
):
    X, y = marked
    model = FAMILIES[family].classifier(**QUICK.get(family, {})).fit(X, y).model_
    model.report(tmp_path / "report.html", X, y, by="t", reference=X[:99], show_rows=2)
    page = opened()
    assert page.inner_text("h1").startswith(f"{MARKUP}: ")
    assert MARKUP in page.inner_text("#evaluation")
    assert (page.locator("script").count(), page.locator("img[src=x]").count()) == (1, 0)
    assert page.inner_text(".badge") == "training rows"
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_terms_can_be_searched_sorted_and_hovered(opened, fitted, tmp_path):
    model, X, y = fitted["logit"]
    model.report(tmp_path / "report.html", X, y)
    page, table = opened(), model.table(level=0.95)

    def titles():
        return page.locator("#terms article:visible h3").all_inner_texts()

    ranked = page.locator("#importance tbody td:first-child").all_inner_texts()
    assert titles()[: len(ranked)] == ranked == model.importances(by="feature")["feature"].tolist()
    assert "importance" not in page.inner_text("#terms .cards")
    page.select_option("#terms select", "name")
    assert titles() == sorted(titles())
    page.fill("#terms input", "UTIL")
    assert titles() == ["utilisation", "utilisation & home_owner"]
    for plot, term in zip(page.locator("#terms .plot:visible").all(), titles(), strict=True):
        plot.hover(position={"x": 2, "y": plot.bounding_box()["height"] - 4})
        shown = dict(line.split(": ") for line in page.inner_text("#tip").splitlines())
        line = table[table["term"] == term].iloc[0]
        for title in ("effect", "lower", "upper", "rows"):
            assert float(shown[title]) == pytest.approx(line[title], rel=5e-4)
            assert len(shown[title]) < 10
    page.click("#importance th:has-text('column')")
    names = page.locator("#importance tbody td:first-child").all_inner_texts()
    assert names == sorted(X.columns)


def test_rules_can_be_searched_but_keep_their_order_and_print_whole(opened, loans, tmp_path):
    model = pellucid.RipperClassifier().fit(*loans).model_
    model.report(tmp_path / "report.html")
    page = opened()
    page.fill("#terms input", "utilisation")
    expected = model.rules()["rule"].str.contains("utilisation").sum()
    assert page.locator("#terms tbody tr:visible").count() == expected > 0
    assert not page.locator("#terms th button").count()
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    assert "n_passes" in page.inner_text("#model")
    assert not page.is_visible(".tools")
    assert page.locator("#terms tbody tr:visible").count() == len(model.rules())


def test_a_comparisons_page_leads_with_loss_against_size(opened, marked, tmp_path):
    own = {MARKUP: pellucid.TreeClassifier(max_depth=-1)}
    found = pellucid.compare(*marked, models=["tree", "oner"], estimators=own)
    found.report(tmp_path / "report.html")
    page = opened()
    assert page.locator("h3").first.inner_text() == "Loss against size"
    assert f"{MARKUP} (failed)" in page.inner_text("#comparison")
    page.locator("#comparison .plot .diamond").hover()  # the chosen
    assert f"{found.loss}: {found.results['loss'][0]:.4g}" in page.inner_text("#tip")
    assert "comparison.refit('oner')\t--model oner" in page.inner_text("#comparison")
    assert "What it takes off a constant's loss" in page.inner_text("#comparison")
    assert page.inner_text(".badge") == "held-out folds"


def test_each_link_has_a_page_that_says_whose_rows_these_are(each_link, tmp_path):
    (model, X, y), file = each_link, tmp_path / "report.html"
    for options, label in [({}, "not declared held-out"), ({"held_out": True}, "held-out rows")]:
        model.report(file, X[:300], y[:300], **options)
        assert f'"badge">{label}<' in file.read_text("utf-8")
    assert not re.search(r"\b(nan|inf)\b(?![+/])", re.split("</?main>", file.read_text("utf-8"))[1])
    with pytest.raises(ParameterError, match="not held out"):
        model.report(file, X, y, held_out=True)
    assert f'"badge">{label}<' in file.read_text("utf-8")


@pytest.mark.filterwarnings("ignore::pellucid.PellucidWarning")
@pytest.mark.parametrize("kind", [pellucid.EBMRegressor, pellucid.TreeRegressor])
def test_no_row_is_in_the_page_unless_asked_for(kind, rng, tmp_path):
    X = pd.DataFrame({"name": [f"patient-{row}" for row in range(45)] * 2, "dose": rng.random(90)})
    model, file = kind().fit(X, X["dose"] * 5).model_, tmp_path / "report.html"
    secrets = [repr(value) for value in X["dose"]] + X["name"].tolist()
    model.report(file, X, X["dose"] * 5, reference=X, by="name")
    assert not [secret for secret in secrets if secret in file.read_text("utf-8")]
    model.report(file, X, show_rows=[7])
    assert f"dose = {secrets[7]}" in file.read_text("utf-8")


def test_many_levels_outliers_and_edits(rng, tmp_path):
    X = pd.DataFrame(
        {
            "town": pd.Categorical(rng.integers(400, size=6000)),
            "x": rng.normal(size=6000) * np.where(np.arange(6000) % 150, 1, 1e4),
        }
    )
    y = X["town"].astype(int) % 2 * (2 + np.tanh(X["x"]))
    fitted = pellucid.EBMRegressor(interactions=[("town", "x")]).fit(X, y).model_._fitted
    edited = recorded(fitted, fitted, "dropped <age>", {}, "")
    pellucid.Model(edited).report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    for words in (
        "388 rarer bins",
        " levels)",
        "uneven scale",
        "1. dropped &lt;age",
    ):
        assert words in page


def test_notebooks_get_escaped_html(marked):
    X, y = marked
    tree, ebm = (
        kind().fit(X, y).model_ for kind in (pellucid.TreeClassifier, pellucid.EBMClassifier)
    )
    results = [
        tree,
        ebm,
        ebm.explain(X),
        ebm.evaluate(X, y, by="t"),
        pellucid.compare(X, y, models=[], estimators={MARKUP: pellucid.OneRClassifier()}),
        pellucid.h_statistic(ebm, X),
        pellucid.partial_dependence(ebm, X, "t"),
        pellucid.accumulated_local_effects(ebm, X, "t"),
        pellucid.network_to_tree([([[1.0]], [0])], X[[MARKUP]]),
    ]
    for html in (result._repr_html_() for result in results):
        assert "&lt;img" in html
        assert "<img" not in html


def test_explanations_are_of_rates_and_go_by_weight(fitted, tmp_path):
    (model, X, _), file, texts = fitted["log"], tmp_path / "report.html", []
    for weight in (None, np.exp(5 * X["utilisation"])):
        model.report(file, X, sample_weight=weight)
        texts.append(file.read_text("utf-8").split('id="explained"')[1])
    assert "per unit of years" in texts[0] and "<td>years" not in texts[0]
    assert texts[0] != texts[1]


def test_each_of_many_classes_keeps_one_colour_of_its_own(opened, tmp_path):
    rng = np.random.default_rng(0)
    y = pd.Series(np.tile(list("abcdefghijklmn"), 30))
    X = pd.DataFrame({own: rng.normal(4 * y.isin(list(own))) for own in ("abc", "ghi", "lmn")})
    pellucid.EBMClassifier(interactions=0).fit(X, y).model_.report(tmp_path / "report.html", X, y)
    read = "all => all.map(n => [n.innerText, getComputedStyle(n.querySelector('path, i')).color])"
    page = opened()
    pairs = {tuple(one) for one in page.eval_on_selector_all(".legend span", read)}
    assert len(pairs) == len(dict(pairs)) == len(set(dict(pairs).values())) >= 9
    card = page.locator("#terms article", has=page.get_by_role("heading", name="lmn"))
    colours = "all => all.map(one => getComputedStyle(one).color)"
    named = card.locator(".legend path").evaluate_all(colours)
    assert card.locator(".plot path.line").evaluate_all(colours) == named
    dashes = "all => all.map(one => getComputedStyle(one).strokeDasharray)"
    named = card.locator(".legend path").evaluate_all(dashes)
    assert card.locator(".plot path.line").evaluate_all(dashes) == named
    assert len(set(named)) == 6


def test_the_rows_are_read_once_and_so_warn_once(fitted, tmp_path):
    model, X, y = fitted["logit"]
    with pytest.warns(pellucid.UnseenLevelWarning) as given:
        model.report(tmp_path / "report.html", X.assign(purpose="boat"), y)
    assert len(given) == 1
