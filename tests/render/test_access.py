"""The report on a narrow screen, on paper, by keyboard, and in a second browser."""

import base64
import shutil
from pathlib import Path

import pytest

import pellucid

AXE = Path(__file__).parents[2] / "node_modules" / "axe-core" / "axe.min.js"
WIDTHS, PAPER = (360, 1280), 700  # in pixels; the last is between the margins of A4
TOO_WIDE = "document.documentElement.scrollWidth > innerWidth"
# A table that runs out of its card is cut off on paper.
SPILLED = """[...document.querySelectorAll("article table, article figure")].filter((one) =>
    one.getBoundingClientRect().right > one.closest("article").getBoundingClientRect().right
).map((one) => one.textContent.slice(0, 60))"""


@pytest.fixture(scope="module")
def model(loans):
    X, y = loans
    learner = pellucid.EBMClassifier(interactions=[("utilisation", "home_owner")], max_bins=8)
    return learner.fit(X[["utilisation", "home_owner"]], y).model_


@pytest.fixture(scope="module")
def file(model, loans, tmp_path_factory):
    """With every kind of card, but few and short ones."""
    (X, y), path = loans, tmp_path_factory.mktemp("page") / "report.html"
    model.report(path, X[:40], y[:40], by="home_owner", against=model, show_rows=1)
    return path


@pytest.fixture
def page(opened, file, tmp_path):
    shutil.copy(file, tmp_path)
    return opened()


def test_all_is_in_reach_and_axe_finds_nothing_serious(page):
    for width, section in zip(WIDTHS, ("#evaluation", "#terms"), strict=True):
        page.set_viewport_size({"width": width, "height": 700})
        page.click(f"nav a[href='{section}']")
        page.wait_for_selector(f"nav a[href='{section}'][aria-current]")
        bar, heading = (page.locator(one).bounding_box() for one in ("nav", f"{section} h2"))
        assert bar["y"] == 0 and bar["height"] <= heading["y"] < 200
        assert not page.evaluate(TOO_WIDE)
    if not AXE.exists():
        pytest.skip("axe-core is absent; npm ci installs it")
    page.click("#terms .values summary")
    # It is slow. Later lines are made as the first are, and colours are the same at any width.
    page.eval_on_selector_all("tbody tr:nth-child(n+3)", "all => all.forEach(one => one.remove())")
    page.evaluate(AXE.read_text("utf-8"))
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": 700})
        page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        rules = {"color-contrast": {"enabled": width == WIDTHS[0]}}
        options = {"resultTypes": ["violations"], "rules": rules}
        found = page.evaluate("async options => (await axe.run(options)).violations", options)
        serious = [one for one in found if one["impact"] in ("serious", "critical")]
        assert not [(one["id"], one["nodes"][0]["html"]) for one in serious]


def test_keys_read_a_chart_and_its_table_has_the_same_figures(page, model):
    table = model.table()
    for term, keys in (("utilisation", ["ArrowRight"]), ("utilisation & home_owner", ["ArrowUp"])):
        card = page.locator(
            "#terms article", has=page.get_by_text(term, exact=True).and_(page.locator("h3"))
        )
        card.locator(".values summary").press("Shift+Tab")
        for key in keys:
            page.keyboard.press(key)
        said = [line.split(": ") for line in page.inner_text("#tip").splitlines()]
        assert page.text_content("#spoken") == page.inner_text("#tip")
        effect = table["effect"][table["term"] == term].iloc[1]
        assert float(dict(said)["effect"]) == pytest.approx(effect, rel=5e-4)
        page.keyboard.press("Tab")
        assert not page.is_visible("#tip")
        page.keyboard.press("Enter")
        second = card.locator(".values tbody tr").nth(1)
        assert second.inner_text().split("\t") == [text for _, text in said]
    # A tip at the pointer goes when the page moves under it.
    page.locator("#terms .plot").first.hover()
    page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
    page.mouse.down()
    assert page.is_visible("#tip")
    page.evaluate("scrollBy(0, 900)")
    page.wait_for_selector("#tip", state="hidden", timeout=5000)


def test_going_back_finds_the_same_place(page):
    def seen():
        titles = page.locator("#terms article:visible h3, #importance td:first-child")
        return titles.all_inner_texts(), page.is_visible("#model table"), page.evaluate("scrollY")

    first = seen()
    page.locator("#model summary").first.press("Enter")
    page.locator("#importance th button").first.press("Enter")
    page.select_option("#terms select", "name")
    page.fill("#terms input", "own")
    page.click("nav a[href='#ratios']")
    left = seen()
    page.goto("about:blank")
    page.go_back()
    assert seen() == left and all(now != then for now, then in zip(left, first, strict=True))


def test_a_print_is_whole_and_fits_the_paper(page):
    page.fill("#terms input", "no such term")
    page.set_viewport_size({"width": PAPER, "height": 1000})
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    assert not page.locator("#terms article:not(:visible)").count()
    assert not page.evaluate(SPILLED) and not page.evaluate(TOO_WIDE)


def test_firefox_shows_reads_and_prints_it(file):
    """Playwright drives only its own build of Firefox."""
    if (program := shutil.which("geckodriver")) is None:
        pytest.skip("Firefox is tested through geckodriver, which is not on the PATH")
    webdriver = pytest.importorskip("selenium.webdriver", reason="pip install selenium")
    options = webdriver.FirefoxOptions()
    options.add_argument("--headless")
    options.enable_bidi = True
    with webdriver.Firefox(options, webdriver.FirefoxService(program)) as firefox:
        firefox.get(file.as_uri())
        for width in WIDTHS:
            size = {"width": width, "height": 700}
            firefox.browsing_context.set_viewport(firefox.current_window_handle, viewport=size)
            assert firefox.execute_script(f"return [innerWidth, {TOO_WIDE}]") == [width, False]
            firefox.find_element("css selector", "#terms .plot").send_keys(webdriver.Keys.END)
            assert "rows: " in firefox.find_element("id", "tip").text
        whole = base64.b64decode(firefox.print_page())
        firefox.find_element("css selector", "#terms input").send_keys("no such term")
        assert firefox.find_element("css selector", "#terms output").text.startswith("0 of")
        searched = base64.b64decode(firefox.print_page())
    assert len(searched) == pytest.approx(len(whole), rel=0.01)
