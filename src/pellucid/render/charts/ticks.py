"""Round ticks for an axis that names none, by the same rules in a figure and on a page."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from matplotlib import colormaps, colors, dates, ticker
from numpy.typing import ArrayLike

from pellucid.render.charts.description import ChartAxis, HeatMap
from pellucid.runtime.arrays import Floats

_UNITS = ((1e9, "B"), (1e6, "M"), (1e3, "k"))
_ROOM = 55  # for the ticks under a chart, in characters
_MOST_RATIOS = 7
_RATIO_STEPS = ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1,))  # in each decade, from the finest
_LARGEST_LOG = 700  # whose exponential is still a number


def round_ticks(
    axis: ChartAxis, limits: tuple[float, float], most: int | Literal["auto"] = "auto"
) -> tuple[ticker.Locator, ticker.Formatter]:
    if axis.scale == "date":
        days = dates.AutoDateLocator(minticks=3, maxticks=9 if most == "auto" else most)
        return days, dates.ConciseDateFormatter(days)
    if axis.scale == "log":
        steps = (1, 2, 5) if max(limits) < 2000 * min(limits) else (1,)
        return ticker.LogLocator(subs=steps, numticks=12), ticker.StrMethodFormatter("{x:,.10g}")
    if axis.scale == "ratio":
        logs = np.log(_round_ratios(*np.clip(sorted(limits), -_LARGEST_LOG, _LARGEST_LOG)))
        return ticker.FixedLocator(logs.tolist()), ticker.FuncFormatter(_ratio_text)
    return ticker.MaxNLocator(most, steps=[1, 2, 5, 10]), _ShortNumbers(axis.ceiling)


def _ratio_text(log: float, _: object) -> str:
    return f"{np.exp(log):.8g}"


def _round_ratios(low: float, high: float) -> Floats:
    """The finest of which there are few enough between these logarithms."""
    least, greatest = np.exp([low, high])
    choices: list[ArrayLike] = []
    if high - low < 1.2:  # so narrow a scale is nearly even
        choices.append(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(least, greatest))
    powers = np.arange(np.floor(np.log10(least)), np.log10(greatest) + 1)
    choices += [np.outer(10**powers, steps).ravel() for steps in _RATIO_STEPS]
    choices.append(10 ** powers[powers % (1 + len(powers) // _MOST_RATIOS) == 0])
    inside = [one[(least <= one) & (one <= greatest)] for one in map(np.asarray, choices)]
    return next((one for one in inside if len(one) <= _MOST_RATIOS), inside[-1])


def colour_map(heat_map: HeatMap) -> colors.Colormap:
    """The pale one leaves marks of any colour in view."""
    if heat_map.palette == "pale":
        return colors.LinearSegmentedColormap.from_list("pale", ["#ffffff", "#b9b29a"])
    return colormaps[heat_map.palette]


def colour_scale(heat_map: HeatMap) -> colors.Normalize:
    """From its values to shares of its palette."""
    if heat_map.bulk is None:
        return colors.Normalize(*heat_map.limits)
    return colors.AsinhNorm(heat_map.bulk, *heat_map.limits)


def date_origin(axis: ChartAxis) -> float:
    """What to add to an axis's values, since matplotlib can be set to count from another day."""
    return float(dates.date2num(np.datetime64(0, "s"))) if axis.scale == "date" else 0.0


def is_crowded(texts: Sequence[str], room: int = _ROOM) -> bool:
    return len(texts) * max(map(len, texts), default=0) > room


class _ShortNumbers(ticker.Formatter):
    """As short as tells them apart. Years and the like get no separator."""

    def __init__(self, ceiling: float) -> None:
        self._ceiling = ceiling

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:.6g}"

    def format_ticks(self, values: list[float]) -> list[str]:
        if not len(values):
            return []
        largest = np.abs(values).max()
        unit, suffix = next((one for one in _UNITS if 20 * one[0] <= largest < 1e12), (1.0, ""))
        shown = np.where(np.abs(values) < 1e-9 * np.ptp(values), 0.0, values) / unit
        for digits in range(6, 18):
            texts = [f"{value:.{digits}g}{suffix * bool(value)}" for value in shown]
            if len(set(texts)) == len(set(shown.tolist())):
                break
        return ["" if at > self._ceiling else text for at, text in zip(values, texts, strict=True)]
