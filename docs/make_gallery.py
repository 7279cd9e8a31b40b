"""Draws the pictures of gallery.md, by running the page's own examples.

Run it from the repository's root: python docs/make_gallery.py
"""

import io
import re
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image

DOCS = Path(__file__).parent
_DOTS_PER_INCH, _COLOURS = 100, 256
# An example, and the picture that follows it, if any.
_EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\n!\[.*?\]\((.*?)\))?", re.M | re.S)


def main() -> None:
    plt.switch_backend("agg")
    names: dict[str, object] = {}
    for code, picture in _EXAMPLE.findall((DOCS / "gallery.md").read_text("utf-8")):
        exec(code, names)
        if picture:
            plt.savefig(drawn := io.BytesIO(), dpi=_DOTS_PER_INCH)
            small = Image.open(drawn).convert("RGB").quantize(_COLOURS, kmeans=1)
            small.save(DOCS / picture, optimize=True)
        plt.close("all")


if __name__ == "__main__":
    main()
