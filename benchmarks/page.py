"""The size of a report, and how soon its page answers in Chromium."""

import argparse
import shutil
import statistics
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import pellucid
from benchmarks import tables
from benchmarks.report import print_table

# Each is timed until the page has been laid out anew.
_TIMES = """([selector, repeats]) => Array.from({ length: repeats }, (_, turn) => {
    const control = document.querySelector(selector);
    const start = performance.now();
    if (control.matches("button")) control.click();
    else {
        control.value = 20 + turn;
        control.dispatchEvent(new Event("input"));
    }
    document.body.offsetHeight;
    return performance.now() - start;
})"""
_READY = "document.body.offsetHeight, performance.getEntriesByType('navigation')[0].loadEventEnd"


def measure(path: Path) -> list[tuple[str, list[float]]]:
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page, loads = browser.new_page(viewport={"width": 1280, "height": 900}), []
        for _ in range(5):
            page.goto(path.as_uri())
            loads.append(page.evaluate(_READY))
        page.get_by_label("Effect", exact=True).fill("0.1")
        return [
            ("loaded and usable", loads),
            ("a typed value", page.evaluate(_TIMES, ["#what-if input", 21])),
            ("an edit", page.evaluate(_TIMES, ["#editor label + button + button", 21])),
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--table", default="adult", help="one of classes")
    given = parser.parse_args()
    train, test = tables.first_split(given.data, given.table)
    model = pellucid.EBMClassifier().fit(train.X, train.y).model_
    with tempfile.TemporaryDirectory() as folder:
        model.report(path := Path(folder, "report.html"), test.X, test.y, held_out=True)
        title = f"{given.table}: a page of {path.stat().st_size / 1e6:.2f} MB, in milliseconds"
        lines = [
            (name, f"{statistics.median(times):.0f}", f"{max(times):.0f}")
            for name, times in measure(path)
        ]
    print_table(title, ["until it shows", "median", "slowest"], lines)


if __name__ == "__main__":
    main()
