"""The largest terms, as bars."""

from matplotlib.axes import Axes

from pellucid.forms.fitted import Fitted
from pellucid.inspection.importances import importances
from pellucid.views.plots import style
from pellucid.views.summary import scale_name
from pellucid.views.text import clipped

_MOST_BARS = 20


def draw_importances(ax: Axes, fitted: Fitted) -> None:
    ranked = importances(fitted, None, "term")
    shown = ranked.head(_MOST_BARS)
    ax.barh(range(len(shown)), shown["importance"], color=style.COLOURS[0], height=0.7)
    style.label_ticks(ax.yaxis, list(range(len(shown))), shown["term"].tolist())
    ax.set_ylim(len(shown) - 0.4, -0.6)
    ax.set_xlim(left=0)
    ax.set_xlabel(f"mean absolute effect on the {clipped(scale_name(fitted), 45)}")
    part = "" if len(shown) == len(ranked) else f": the largest {len(shown)} of {len(ranked)} terms"
    style.dress(ax, f"Importance{part}")
