"""The edits that the page offers, with all that Python can work out for them beforehand.

A shape is offered as cells. The page gives each a new effect or adds to its old one, and saves
that as `SetEffect` or `ShiftEffect`, so it need not know how Python divides and pools bins.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from pellucid.data.encoding import encode_column
from pellucid.data.schema import Feature, Kind, level_text
from pellucid.editing.bins import Binned, common_axis, divided, on_grid
from pellucid.editing.curves import readable_steps
from pellucid.editing.monotone import breakable_steps, declared_directions, in_order
from pellucid.editing.rescoring import term_on
from pellucid.editing.term_edits import dropping_shifts
from pellucid.forms.additive import Additive
from pellucid.forms.axes import Intervals
from pellucid.forms.condition import Condition
from pellucid.forms.fitted import Fitted, Histogram, Record
from pellucid.forms.rules import Conflict, Rules
from pellucid.forms.terms import Learned, Table
from pellucid.forms.trees import Trees
from pellucid.inspection.term_statistics import is_withheld, training_weight
from pellucid.render.text.layout import visible
from pellucid.runtime.arrays import Array, Floats
from pellucid.runtime.limits import MAX_BINS
from pellucid.scoring import declared_codes
from pellucid.wording.caveats import is_estimated
from pellucid.wording.conditions import worded_schema
from pellucid.wording.names import cell_texts

_TRACED = 5  # points on a curve, in each cell
_NARROWEST, _APART = 0.01, 0.06  # of a curve's width; a cell for a code or for gaps
_FARTHEST_CUT = 27.0  # in log-odds, a little within what SetThreshold takes


def term_offers(fitted: Fitted, form: Additive) -> tuple[dict[int, Any], list[Any]]:
    """What can be done to each learned term, and the constraints that hold them."""
    offers: dict[int, Any] = {}
    grids: dict[int, Table] = {}
    used = form.used_columns
    numbers = {term: number for number, term in enumerate(form.rule_terms, 1)}
    shifts = dropping_shifts(fitted, list(form.learned_terms.values()))
    for (at, term), shift in zip(form.learned_terms.items(), shifts, strict=True):
        offers[at] = {"shift": shift.tolist(), "share": _share(term)}
        if term.rule is not None:
            offers[at]["drop"] = {"type": "DropRule", "number": numbers[term]}
        elif term_on(fitted, list(term.features)) is term:  # an edit names only the first
            names = [fitted.schema.names[one] for one in term.features]
            offers[at]["drop"] = {"type": "DropTerm", "term": names if names[1:] else names[0]}
            is_asked = term.features[0] in used  # or else the case has no value for it
            if not names[1:] and is_asked and (found := _shape(fitted, term)):
                grids[at], offers[at]["shape"] = found
    return offers, [
        _constraint(fitted, column, direction, grids)
        for column, direction in declared_directions(fitted).items()
    ]


def _share(term: Learned) -> float:
    """At most, of the training rows that it adds something to."""
    if term.evidence is None or term.evidence.rows is None or term.bases or is_estimated(term):
        return 1.0
    rows = term.evidence.rows
    return float(rows[term.scores.any(axis=-1)].sum() / max(rows.sum(), 1))


def _shape(fitted: Fitted, term: Binned) -> tuple[Table, dict[str, Any]] | None:
    """None if an edit could not name each cell exactly."""
    feature = fitted.schema.features[at := term.features[0]]
    if feature.kind.has_levels and not 0 < len(feature.levels) < MAX_BINS:
        return None
    grid, order = readable_steps(fitted.schema, term, [])[0], None
    if isinstance(axis := grid.axes[0], Intervals):
        codes = replace(axis, special=declared_codes(fitted, at))
        grid = divided(grid, 0, common_axis(axis, codes), feature)
    if feature.kind is not Kind.CATEGORICAL:
        grid, order, _ = in_order(fitted, grid, 0)
    if isinstance(axis := grid.axes[0], Intervals):
        if not _can_be_written(feature, [*axis.cuts.tolist(), *axis.special]):
            return None
        bins = {"cuts": axis.cuts.tolist(), "special": axis.special}
    else:
        bins = {"cellOfCode": axis.bin_of_code.tolist()}
    return grid, bins | {
        "column": at,
        "cells": _cells(fitted, term, grid),
        "regular": axis.n_regular,
        "order": [] if order is None else order.tolist(),
        "cycle": term.bases[0].cycle if term.bases else None,
    }


def _written(feature: Feature, value: float) -> float | str:
    """As an edit names it."""
    if feature.kind is Kind.NUMERIC:
        return float(value)
    if feature.kind is Kind.DURATION:
        return str(pd.Timedelta(microseconds=round(value * 1e6))).removesuffix(" 00:00:00")
    moment = pd.Timestamp(np.datetime64(round(value * 1e6), "us"))
    return str(moment.tz_localize("UTC") if feature.zoned else moment).removesuffix(" 00:00:00")


def _can_be_written(feature: Feature, values: list[float]) -> bool:
    try:
        texts = pd.Series([_written(feature, one) for one in values], dtype=object)
        return all(map(math.isfinite, values)) and encode_column(feature, texts).tolist() == values
    except (ValueError, OverflowError):  # a time beyond those that pandas has
        return False


def _cells(fitted: Fitted, term: Binned, grid: Table) -> list[dict[str, Any]]:
    feature, axis, seen = fitted.schema.features[grid.features[0]], grid.axes[0], grid.evidence
    weight = training_weight(grid)
    rows = weight if seen is None or seen.rows is None else seen.rows
    is_exact = ~is_withheld(grid) & (seen is not None and seen.rows is not None)
    if seen is not None and seen.estimated is not None:
        is_exact &= ~seen.estimated
    texts = cell_texts(worded_schema(fitted), grid)
    cells = [
        {
            "text": visible(texts[at]),
            "where": _where(feature, condition),
            "score": grid.scores[at].tolist(),
            "weight": float(weight[at] / (weight.sum() or 1)),
            "share": None if seen is None else float(rows[at] / (rows.sum() or 1)),
            "isExact": bool(is_exact[at]),
            "width": _APART if at >= axis.n_regular > 1 / _APART else 1 / max(axis.n_regular, 1),
        }
        for at, condition in enumerate(axis.conditions())
        if condition.can_hold(feature) or not condition.unseen
    ]
    if term.bases and term.bases[0].degree and isinstance(axis, Intervals):
        for cell, drawn in zip(cells, _traces(fitted, term, axis), strict=False):
            cell |= drawn
    return cells


def _where(feature: Feature, cell: Condition) -> dict[str, Any]:
    if cell.interval is not None:
        ends = zip(("at_least", "below"), cell.interval, strict=True)
        where = {name: _written(feature, end) for name, end in ends if math.isfinite(end)}
        return where | {"not_among": [_written(feature, one) for one in cell.excluded]}
    if cell.unseen:
        return {"not_among": list(map(level_text, feature.levels))}
    among = [_written(feature, one) for one in cell.special]
    among += [level_text(feature.levels[one]) for one in cell.levels]
    return {"among": among} if among else {"missing": True}


def _traces(fitted: Fitted, term: Binned, axis: Intervals) -> list[dict[str, Any]]:
    """A curve is drawn to scale, and through points in each cell."""
    span = term.bases[0].origins[[0, -1]] if term.profile is None else term.profile.spans[0]
    edges = np.concatenate(
        [[axis.cuts.min(initial=span[0])], axis.cuts, [axis.cuts.max(initial=span[1])]]
    )
    along = np.linspace(1e-9, 1 - 1e-9, _TRACED)  # clear of the next cell, and of codes
    values = edges[:-1, None] * (1 - along) + edges[1:, None] * along
    values = values.clip(np.append(-np.inf, axis.cuts)[:, None], _below(axis.cuts)[:, None])
    effects = on_grid(fitted.schema, term, [values.ravel()]).reshape(*values.shape, -1)
    widths = np.diff(edges / 2) / (np.ptp(edges / 2) or 1.0)
    return [
        {"trace": trace.tolist(), "width": max(width, _NARROWEST)}
        for trace, width in zip(effects, widths.tolist(), strict=True)
    ]


def _below(cuts: Floats) -> Floats:
    return np.nextafter(np.append(cuts, np.inf), -np.inf)


def _constraint(fitted: Fitted, column: int, direction: int, grids: dict[int, Table]) -> Any:
    """The steps along the column at which an edit could break it."""
    part = next((at for at, grid in grids.items() if grid.features == (column,)), None)
    grid = None if part is None else grids[part]
    pairs, others = breakable_steps(fitted, column, direction, grid)
    steps: list[dict[str, Any]] = [
        {"others": [float(own[at]) for own in others.values()]} for at in range(len(pairs))
    ]
    if part is not None and grid is not None and len(pairs):
        cells = grid.axes[0].bins(pairs.ravel()).reshape(-1, 2)
        effects = on_grid(fitted.schema, fitted.form.learned_terms[part], [pairs.ravel()])
        for step, own, both in zip(steps, cells, effects.reshape(len(pairs), 2, -1), strict=True):
            step |= {"cells": own.tolist(), "effects": both.tolist()}
    return {
        "column": column,
        "direction": direction,
        "part": part,
        "others": list(others),
        "steps": steps,
    }


def rule_offers(form: Rules) -> dict[int, Any]:
    shares = form.tally.counts.sum(axis=1) / (form.tally.totals.sum() or 1.0)
    shares[form.is_outdated | (not form.is_trained_tally)] = 1.0
    return {
        at: {"drop": {"type": "DropRule", "number": at + 1}, "share": share}
        for at, share in enumerate(shares[:-1].tolist())
    }


def threshold_offer(fitted: Fitted) -> dict[str, Any] | None:
    """A probability, or a scorecard's cut-off."""
    if (output := fitted.output).positive_class is None:
        return None
    if output.points is None:
        return {"value": output.threshold, "limits": [0, 1], **_bands(fitted)}
    reach = abs(output.points.factor) * _FARTHEST_CUT
    limits = [output.points.offset - reach + 0.5, output.points.offset + reach + 0.5]
    return {"value": output.cutoff, "limits": limits, **_bands(fitted)}


def _bands(fitted: Fitted) -> dict[str, Any]:
    """The lowest and highest probability or total of some training rows, and their share."""
    record, points, is_exact = fitted.record, fitted.output.points, True
    if points is None and (listed := _listed_rows(fitted.form)) is not None:
        low = high = fitted.output.mean(listed[0])[:, 0]
        rows = listed[1]
    elif record.totals is not None:
        cuts, rows = np.array(record.totals.cuts), np.array(record.totals.rows)
        low, high = np.append(-np.inf, cuts), np.append(cuts - 1, np.inf)
    elif (counted := _probability_histogram(record)) is not None:
        edges, is_exact = np.array([0, *counted.cuts, 1.0]), False
        edges = edges if points is None else points.offset + points.factor * logit(edges)
        low, high = np.sort([edges[:-1], edges[1:]], axis=0)
        rows = np.array(counted.rows[: len(low)])
    else:
        return {"bands": [], "isExact": False}
    bands = np.column_stack([low, high, rows / max(rows.sum(), 1)])
    return {"bands": bands.tolist() if rows.any() else [], "isExact": is_exact}


def _probability_histogram(record: Record) -> Histogram | None:
    """Rounding to points outdates it, but too little to matter for an estimate."""
    is_close = {one.call.get("type") for one in record.edits} <= {"scorecard", "SetThreshold"}
    kept = record.histograms
    return kept.scores[0] if kept and (is_close or not kept.is_outdated) else None


def _listed_rows(form: Additive | Rules | Trees) -> tuple[Floats, Array] | None:
    """The scores and training rows of each leaf, or of each line of a list."""
    if isinstance(form, Trees) and form.is_single and not form.offsets:
        [tree] = form.trees
        return tree.value[tree.is_leaf] + form.intercept, tree.rows[tree.is_leaf]
    if isinstance(form, Rules) and form.conflict is Conflict.FIRST:
        is_current = form.is_trained_tally and not form.is_outdated.any()
        return (form.values, form.tally.rows.sum(axis=1)) if is_current else None
    return None
