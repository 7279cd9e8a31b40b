"""Draws the manual's pictures, by running the examples that they follow.

Run `python docs/make_pictures.py [PAGE...]` with the extra `test` and Chromium installed.
"""

import io
import re
import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image
from playwright.sync_api import sync_playwright

DOCS = Path(__file__).resolve().parent
_DOTS_PER_INCH, _COLOURS = 100, 256
# An example, and the picture that follows it, if any.
_EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\n!\[.*?\]\((.*?)\))?", re.M | re.S)


def save(png: bytes, path: Path) -> None:
    Image.open(io.BytesIO(png)).convert("RGB").quantize(_COLOURS, kmeans=1).save(
        path, optimize=True
    )


def draw_examples(page: Path) -> None:
    names: dict[str, object] = {}
    for code, picture in _EXAMPLE.findall(page.read_text("utf-8")):
        exec(code, names)
        if picture:
            plt.savefig(drawn := io.BytesIO(), dpi=_DOTS_PER_INCH)
            save(drawn.getvalue(), page.parent / picture)
        plt.close("all")


def photograph(report: Path) -> None:
    """The summary with the first terms, for the README; and What if."""
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 1198})
        page.goto(report.resolve().as_uri())
        save(page.locator("#what-if").screenshot(), DOCS / "pictures/what-if.png")
        page.add_style_tag(content="nav, #keys, section:not(#summary, #terms) { display: none }")
        page.evaluate("scrollTo(0, 0)")
        save(page.screenshot(), DOCS / "pictures/report.png")


def main() -> None:
    plt.switch_backend("agg")
    for page in [DOCS / name for name in sys.argv[1:]] or sorted(DOCS.glob("*.md")):
        if "](pictures/" not in page.read_text("utf-8"):
            continue
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            Path("examples").symlink_to(DOCS.parent / "examples")
            draw_examples(page)
            if page.name == "reports.md":
                photograph(Path("report.html"))


if __name__ == "__main__":
    main()
