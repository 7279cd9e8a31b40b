import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    if (program := shutil.which("chromium")) is None:
        pytest.skip("the reports' pages are tested in Chromium, which is not on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens report.html, and in the end checks that it said nothing and asked for nothing."""
    page, events = browser.new_page(viewport={"width": 1200, "height": 900}), []
    for kind in ("console", "pageerror", "dialog"):
        page.on(kind, lambda event: events.append(event))
    page.on("request", lambda one: one.is_navigation_request() or events.append(one.url))

    def open_report():
        page.goto((tmp_path / "report.html").as_uri())
        return page

    yield open_report
    page.close()
    assert not events
