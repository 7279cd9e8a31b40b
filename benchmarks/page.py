"""The size of a report, and how soon its page answers in Chromium."""

import argparse
import itertools
import shutil
import statistics
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import pellucid
from benchmarks import tables
from benchmarks.report import print_table

_FRAME = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
_TYPE = """(turn) => {
    const field = document.querySelector("#what-if input");
    field.value = 20 + turn;
    field.dispatchEvent(new Event("input"));
}"""


def measure(path: Path) -> list[tuple[str, list[float]]]:
    """The CPU time of the page's own thread, until the next frame has been painted."""
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        loads = []
        for _ in range(5):
            page = browser.new_page(viewport={"width": 1280, "height": 900})
            session = page.context.new_cdp_session(page)
            session.send("Performance.enable", {"timeDomain": "threadTicks"})
            page.goto(path.as_uri())
            loads.append(_spent(page, session))
        page.locator("#what-if").scroll_into_view_if_needed()
        typed = _each(page, session, _TYPE)
        page.get_by_label("Effect", exact=True).fill("0.1")
        shift = "document.querySelector('#editor label + button + button').click()"
        edits = _each(page, session, shift)
        return [("the page, loaded", loads), ("a typed value", typed), ("an edit", edits)]


def _spent(page, session) -> float:
    page.evaluate(_FRAME)
    metrics = session.send("Performance.getMetrics")["metrics"]
    return 1000 * next(one["value"] for one in metrics if one["name"] == "ThreadTime")


def _each(page, session, action: str) -> list[float]:
    totals = [_spent(page, session)]
    for turn in range(21):
        page.evaluate(action, turn)
        totals.append(_spent(page, session))
    return [after - before for before, after in itertools.pairwise(totals)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--table", default="adult", help="one of classes")
    given = parser.parse_args()
    train, test = tables.first_split(given.data, given.table)
    model = pellucid.EBMClassifier().fit(train.X, train.y).model_
    with tempfile.TemporaryDirectory() as folder:
        model.report(path := Path(folder, "report.html"), test.X, test.y, held_out=True)
        title = f"{given.table}: a page of {path.stat().st_size / 1e6:.2f} MB, in CPU milliseconds"
        lines = [
            (name, f"{statistics.median(times):.0f}", f"{max(times):.0f}")
            for name, times in measure(path)
        ]
    print_table(title, ["until it shows", "median", "slowest"], lines)


if __name__ == "__main__":
    main()
