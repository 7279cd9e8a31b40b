"""The look that all plots share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.text import Text

from pellucid.views.text import clipped

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
DIVERGING = "RdBu_r"
DENSITY = "#dcdcdc"
RULE = "#888888"
BAND_ERRORS = 1.96  # the band spans this many standard errors on each side
LABEL_LENGTH = 32
FIGURE_SIZE = (7.5, 4.5)


@contextmanager
def literal_text() -> Iterator[None]:
    """Inside the block, `$` and `_` in names are characters, not mathematics."""
    with matplotlib.rc_context({"text.parse_math": False, "text.usetex": False}):
        yield


def new_axes(size: tuple[float, float] = FIGURE_SIZE) -> Axes:
    import matplotlib.pyplot as plt  # only here, so that drawing on given axes starts no GUI

    return plt.subplots(figsize=size, layout="constrained")[1]


def dress(ax: Axes, title: str) -> None:
    # Axes that were passed in made their titles and labels outside `literal_text`.
    for text in ax.findobj(Text):
        text.set(parse_math=False, usetex=False)
    ax.set_title(clipped(title, 70), loc="left", fontweight="bold")
    ax.spines[["top", "right"]].set_visible(False)


def text_size(ax: Axes, lines: float) -> float:
    """In points, so that this many full lines of words fit on the axes."""
    width, height = (pixels / ax.figure.dpi for pixels in ax.get_window_extent().size)
    return float(min(9.0, 1.15 * width, 64 * height / lines))


def dress_panel(panel: Axes, label: str, note: str) -> None:
    """A scale beside lines of words."""
    panel.set_xlabel(clipped(label, 48), fontsize=8.5)
    panel.set_title(note, loc="right", fontsize=8, color=RULE)
    panel.set_facecolor("none")
    panel.grid(axis="x", color=DENSITY)
    panel.set_axisbelow(True)
    panel.spines[["top", "right", "left"]].set_visible(False)
    panel.tick_params(left=False, labelleft=False, labelsize=8)


def label_ticks(
    axis: Axis,
    positions: Sequence[float],
    labels: list[str],
    rotation: int = 0,
    most: int = LABEL_LENGTH,
) -> None:
    """Label fixed ticks, in smaller type the more there are."""
    slanted: dict[str, Any] = (
        {"rotation": rotation, "ha": "right", "rotation_mode": "anchor"} if rotation else {}
    )
    axis.set_ticks(
        positions,
        [clipped(label, most) for label in labels],
        fontsize=9 if len(labels) <= 15 else 7.5,
        parse_math=False,
        **slanted,
    )
