"""The risk at each total of a model in whole points, beside what the rows showed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pellucid.algorithms.finishing.totals import count_totals
from pellucid.algorithms.intervals import LEVEL, check_level, wilson
from pellucid.data.schema import Schema, level_text
from pellucid.forms.additive import Additive
from pellucid.forms.fitted import Fitted, Totals, additive_form, is_checklist, positive_is_good
from pellucid.forms.terms import Learned, as_columns
from pellucid.inspection.survival import checked_times, log_hazards
from pellucid.runtime.arrays import Array, Floats
from pellucid.runtime.errors import ParameterError
from pellucid.scoring import given_rows
from pellucid.wording.caveats import fewest_rows
from pellucid.wording.conditions import term_conditions
from pellucid.wording.names import stratum_text

_WIDEST, _SPACED = 10_000, 1_001  # a wider range of totals is shown by so many, evenly spaced


def risk_table(
    fitted: Fitted,
    columns: Sequence[Array] | None = None,
    y: Any = None,
    level: float = LEVEL,
    sample_weight: Any = None,
    groups: Any = None,
    at: Any = None,
) -> pd.DataFrame:
    check_points(fitted)
    check_level(level)
    form, counts = additive_form(fitted, "points"), fitted.record.totals
    if fitted.output.hazard or at is not None:
        if at is None or any(one is not None for one in (columns, y, sample_weight, groups)):
            raise ParameterError(
                "The risk table of a time to an event counts no rows, and needs the time by which "
                "it gives the risk: risk_table(at=12), or --at 12."
            )
        return _risks_by(fitted, _possible_totals(fitted.schema, form), checked_times(fitted, at))
    if columns is not None and y is not None:
        given = given_rows(fitted, columns, y, sample_weight, groups)[0]
        counts = count_totals(form, replace(given, min_rows=fewest_rows(fitted.record)))[0]
    elif any(one is not None for one in (columns, y, sample_weight, groups)):
        raise ParameterError("To count other rows, risk_table needs both their X and their y.")
    totals = np.union1d(_possible_totals(fitted.schema, form), counts.cuts if counts else [])
    output = fitted.output
    risk = output.link.mean(risk_sign(fitted) * output.linear(totals))
    frame = pd.DataFrame({"total": totals.astype(np.int64), "risk": risk})
    if output.grades is not None:
        names = [f"probability_{level_text(one)}" for one in output.grades.tolist()]
        frame[names] = output.mean(totals[:, None])
    if counts is None:
        return frame
    return frame.join(_figures(counts, totals, level, risk_sign(fitted)))


def risk_sign(fitted: Fitted) -> int:
    """1 if risks are of the positive class, and -1 if that is the one for which a card speaks."""
    return -1 if positive_is_good(fitted) and not is_checklist(fitted) else 1


def _risks_by(fitted: Fitted, totals: Floats, times: Floats) -> pd.DataFrame:
    if len(times) > 1:
        raise ParameterError("A risk table is for one time. For several, use predict_survival.")
    ratios, parts = fitted.output.mean(totals), []
    for code, baseline in enumerate(np.exp(log_hazards(fitted, times)[:, 0])):
        if not np.isnan(baseline):
            own = {"stratum": stratum_text(fitted, code), "total": totals.astype(np.int64)}
            risk = -np.expm1(-baseline * ratios)
            parts.append(pd.DataFrame(own | {"hazard_ratio": ratios, "risk": risk}))
    frame = pd.concat(parts, ignore_index=True)
    return frame.drop(columns="stratum") if fitted.schema.strata is None else frame


def check_points(fitted: Fitted) -> None:
    if fitted.output.points is None:
        raise ParameterError(
            "Only a model in whole points has a risk table. Fit a RiskScoreClassifier (--model "
            "riskscore), or make a scorecard of a sum of terms."
        )


def _figures(counts: Totals, totals: Floats, level: float, sign: int) -> pd.DataFrame:
    """Each band's, by the line of its first total."""
    firsts = np.append(0, totals.searchsorted(counts.cuts))
    events = np.array(counts.events or np.nan)
    if sign < 0:
        events = (counts.weight - events).clip(0)
    observed = events / counts.weight
    lower, upper = wilson(observed, np.array(counts.effective_rows), level)
    figures = {
        "counted_to": pd.array(totals[np.append(firsts[1:], 0) - 1], "Int64"),
        "rows": pd.array(counts.rows, "Int64"),
        "weight": counts.weight,
        "events": events,
    }
    return pd.DataFrame(figures | {"observed": observed, "lower": lower, "upper": upper}, firsts)


def _possible_totals(schema: Schema, form: Additive) -> Floats:
    """Terms of one column are taken together. A term of several is taken to vary on its own."""
    by_column: dict[int, list[Learned]] = defaultdict(list)
    choices = []
    for term in form.learned_terms.values():
        if len(term.features) == 1:
            by_column[term.features[0]].append(term)
        else:
            choices.append(np.unique(term.scores))
    choices += [_possible_points(schema, at, terms) for at, terms in by_column.items()]
    low, high = (form.intercept[0] + sum(one[end] for one in choices) for end in (0, -1))
    if high - low > _WIDEST:
        return np.linspace(low, high, _SPACED).round()
    totals = form.intercept
    for points in choices:
        totals = np.unique(np.add.outer(totals, points))
    return totals


def _possible_points(schema: Schema, at: int, terms: list[Learned]) -> Floats:
    """From every level, or from numbers on and beside every cut and code."""
    values: Array = np.arange(schema.features[at].unseen_code + 1, dtype=np.int32)
    if not schema.features[at].kind.has_levels:
        conditions = (one for term in terms for one in term_conditions(term))
        marks = [
            x for one in conditions for x in (*(one.interval or ()), *one.special, *one.excluded)
        ]
        with np.errstate(over="ignore"):
            values = np.hstack([np.nan, marks, *np.nextafter(marks, [[-np.inf], [np.inf]])])
    return np.unique(sum(term.contribution(as_columns(term, values)) for term in terms))
