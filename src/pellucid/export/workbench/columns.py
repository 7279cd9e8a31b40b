"""The fields of the page's form, and the typical case that it starts from."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from pellucid.algorithms.distributions import distribution, of_bins, within_span
from pellucid.algorithms.outliers.lines import shortened
from pellucid.data.schema import TIME_UNITS, Feature, Kind, level_text
from pellucid.forms.axes import Intervals
from pellucid.forms.fitted import Fitted, special_values
from pellucid.forms.terms import Distribution
from pellucid.render.text.layout import visible

_MISSING, _OTHER = "(missing)", "(any other level)"


def column_data(fitted: Fitted) -> list[dict[str, Any]]:
    schema = fitted.schema
    asked = {*fitted.form.used_columns, *schema.given, schema.strata}
    starts = {at: _middle(schema.features[at], known) for at, known in _distributions(fitted)}
    starts |= {one.feature: one.neutral for one in fitted.form.offsets}
    if (hazard := fitted.output.hazard) and hazard.curves and schema.strata is not None:
        starts[schema.strata] = hazard.curves[0].stratum
    return [
        _field(fitted, at, starts.get(at, _guess(one))) if at in asked else _unasked(one)
        for at, one in enumerate(schema.features)
    ]


def _unasked(feature: Feature) -> dict[str, Any]:
    return {
        "name": feature.name,
        "title": visible(feature.name),
        "kind": feature.kind,
        "isAsked": False,
        "start": feature.gaps(1).item(),
        "levels": [] if feature.kind.has_levels else None,
        "span": None,
        "special": [],
        "zoned": feature.zoned,
        "unit": ["", 1],
    }


def _field(fitted: Fitted, at: int, start: float) -> dict[str, Any]:
    feature = fitted.schema.features[at]
    field = _unasked(feature) | {"isAsked": True, "start": start}
    if feature.kind.has_levels:
        other = [_OTHER] * (feature.kind is not Kind.BOOLEAN)
        levels = [_option_text(level_text(level)) for level in feature.levels]
        return field | {"levels": [*levels, _MISSING, *other]}
    if feature.kind is Kind.DURATION:
        size = np.abs(feature.span or start).max()
        fitting = (unit for unit in TIME_UNITS.items() if size >= 2 * unit[1])
        field["unit"] = next(fitting, ("seconds", 1))
    special = {*feature.special, *special_values(fitted.form, at)}
    if role := fitted.schema.given.get(at):
        return field | {"title": f"{field['title']} ({role})"}
    return field | {"span": feature.span, "special": sorted(special)}


def _option_text(level: str) -> str:
    """In quotes where it would look like another choice, as a menu trims and joins spaces."""
    text = visible(level)
    if text in ("", _MISSING, _OTHER) or text != " ".join(text.split()):
        return "“" + text.replace(" ", "\N{NO-BREAK SPACE}") + "”"
    return text


def _distributions(fitted: Fitted) -> Iterator[tuple[int, Distribution]]:
    """What the model's counts say of its columns. The better sources come later."""
    for term in sorted(fitted.form.learned_terms.values(), key=lambda one: -len(one.axes)):
        for side, axis in enumerate(term.axes):
            if (known := distribution(term, side)) is not None and known.below[-1] > 0:
                yield axis.feature, known
    for one in fitted.record.histograms.columns if fitted.record.histograms else ():
        rows = np.array(one.rows, float)
        if one.levels:
            by_level = np.bincount(one.levels, rows[:-2])
            known = Distribution(np.arange(len(by_level) + 1.0), np.append(0, by_level.cumsum()))
        else:
            known = of_bins(Intervals(one.at, np.array(one.cuts)), rows[: len(one.cuts) + 1])
        if known is not None and known.below[-1] > 0:
            yield one.at, known


def _middle(feature: Feature, known: Distribution) -> float:
    """The commonest level, or a round number near the median. No row has a say of its own."""
    if feature.kind.has_levels:
        return int(np.diff(known.below).argmax())
    if feature.span and not known.has_range and known.below[1] > known.below[-1] / 2:
        return feature.span[0]  # where most rows share the first bin, they are mostly its least
    known = within_span(known, feature)
    low, middle, high = np.interp(known.below[-1] * np.r_[0.4, 0.5, 0.6], known.below, known.values)
    return _round_value(feature, middle, min(middle - low, high - middle))


def _guess(feature: Feature) -> float:
    if feature.kind.has_levels:
        return 0
    low, high = feature.span or (0.0, 0.0)
    return _round_value(feature, low / 2 + high / 2, high / 10 - low / 10)


def _round_value(feature: Feature, value: float, leeway: float) -> float:
    if not math.isfinite(value):
        return math.nan
    [short] = shortened(np.array([value]), leeway, feature.kind).tolist()
    return round(short, 0) if feature.whole else short
