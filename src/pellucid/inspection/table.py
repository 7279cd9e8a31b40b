"""The whole model as one frame, with a row for each bin."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, assert_never

import numpy as np
import pandas as pd

from pellucid.algorithms.intervals import normal_reach
from pellucid.data.encoding import encode_column
from pellucid.data.schema import Schema
from pellucid.forms.fitted import Fitted, additive_form
from pellucid.forms.terms import Learned, Offset, Piecewise, RuleTerm, Table, as_columns
from pellucid.inspection.bands import at_values, of_bins, require_bands, spread_between
from pellucid.inspection.shown import as_shown, shifted, shown_evidence
from pellucid.inspection.term_statistics import slopes, training_weight
from pellucid.runtime.arrays import Array, Floats, exponential
from pellucid.runtime.errors import ParameterError
from pellucid.wording.conditions import model_legend, worded_schema
from pellucid.wording.formulas import NumberText, formula_texts, wrapping_texts
from pellucid.wording.names import (
    cell_texts,
    class_columns,
    effect_title,
    factor_title,
    find_term,
    offset_text,
    table_noun,
    term_name,
    unabridged,
)

_COLUMNS = ["term", "bin", "rows", "weight", "events", "effect", "plus", "spread"]
MARKS = ["edited", "estimated", "withheld"]


def model_table(fitted: Fitted, base: object, level: float | None = None) -> pd.DataFrame:
    form = additive_form(rebased(fitted, base), "table of bins")
    name = "(intercept)" if fitted.output.points is None else "(base points)"
    parts = [_lines(fitted, name, ["every row"], form.intercept)]
    exact = unabridged(fitted.schema)
    for term in form.terms:
        match term:
            case Table() | Piecewise() | RuleTerm():
                parts.append(_term_lines(fitted, term, repr, exact))
            case Offset():
                name = term_name(fitted.schema, term)
                adds = f"adds {offset_text(fitted.schema, term)}"
                parts.append(_lines(fitted, name, [adds], np.array([np.nan])))
            case _:
                assert_never(term)
    frame = _finished(fitted, pd.concat(parts, ignore_index=True))
    if fitted.output.threshold != 0.5:  # so that the table's file decides as the model does
        frame.loc[0, "threshold"] = fitted.output.threshold
    frame.attrs["legend"] = "".join(model_legend(fitted))
    return with_intervals(fitted, frame, level)


def with_intervals(fitted: Fitted, frame: pd.DataFrame, level: float | None) -> pd.DataFrame:
    """A table's lines, with the ends of their intervals if a level is given."""
    if level is None:
        return frame
    reach, effect = normal_reach(level), frame[effect_title(fitted)]
    require_bands(fitted)
    margin = reach * frame["spread"].mask(frame["spread"].eq(0) & frame["weight"].fillna(0).eq(0))
    after = frame.columns.tolist().index("spread") + 1
    frame.insert(after, "lower", effect - margin)
    frame.insert(after + 1, "upper", effect + margin)
    if factor := factor_title(fitted.output):
        frame[f"{factor}_lower"] = exponential(frame["lower"].to_numpy())
        frame[f"{factor}_upper"] = exponential(frame["upper"].to_numpy())
    return frame


def term_table(fitted: Fitted, term: Learned, number: NumberText = repr) -> pd.DataFrame:
    if term.rule:
        term = term.with_scores(term.scores - term.scores[0])
    return _finished(fitted, _term_lines(fitted, term, number))


def _finished(fitted: Fitted, lines: pd.DataFrame) -> pd.DataFrame:
    """Put the columns in order, with those that this model calls for."""
    names = [_COLUMNS[0], *class_columns(fitted.output), *_COLUMNS[1:]]
    frame = lines.reindex(columns=[name for name in names if name != "plus" or name in lines])
    frame = frame.fillna({"plus": ""})
    if factor := factor_title(fitted.output):
        frame[factor] = exponential(frame["effect"].to_numpy())
        if "slope" in lines and lines["slope"].notna().any():
            frame[f"{factor}_per_unit"] = exponential(lines["slope"].to_numpy())
    marks = {name: lines[name].eq(True) for name in MARKS if name in lines}
    marks |= {"in_full": lines["in_full"].fillna("")} if "in_full" in lines else {}
    frame = frame.assign(**marks).astype({"rows": "Int64"})
    if fitted.output.points is not None and not (frame["effect"] % 1 != 0).any():
        frame = frame.astype({"effect": np.int64})
    return frame.rename(columns={"effect": effect_title(fitted)})


def _term_lines(
    fitted: Fitted, term: Learned, number: NumberText, exact: Schema | None = None
) -> pd.DataFrame:
    """With `exact`, all levels are listed, and a short condition has its full one beside it."""
    name = term_name(schema := worded_schema(fitted), term)
    lines = _lines(fitted, name, cell_texts(schema, term, exact is not None), term.scores)
    if exact and any(schema.features[at].whole for at in term.features):
        full = _lines(fitted, name, cell_texts(exact, term, True), term.scores)["bin"]
        if (is_short := full != lines["bin"]).any():
            lines["in_full"] = full.where(is_short)
    if term.evidence is not None:
        evidence = shown_evidence(term.evidence).items()
        lines = lines.assign(**{n: v.repeat(term.scores.size // v.size) for n, v in evidence})
    if not term.bases:
        return lines
    lines["plus"] = formula_texts(schema, term, number)
    lines["slope"] = slopes(schema, term).ravel()
    if not (wrapping := wrapping_texts(schema, term)):
        return lines
    no_effects = np.full((len(wrapping), term.scores.shape[-1]), np.nan)
    return pd.concat([_lines(fitted, name, wrapping, no_effects), lines], ignore_index=True)


def _lines(fitted: Fitted, term: str, bins: list[str], effects: Floats) -> pd.DataFrame:
    classes = class_columns(fitted.output).items()
    return pd.DataFrame(
        {
            "term": term,
            **{title: np.tile(labels, len(bins)) for title, labels in classes},
            "bin": np.array(bins, object).repeat(effects.shape[-1]),
            "effect": effects.ravel(),
        }
    )


def rebased(fitted: Fitted, base: object) -> Fitted:
    """The model as its table shows it. A shape's base moves into the intercept."""
    form = additive_form(fitted := as_shown(fitted), "table of bins")
    bases, shifts, contrasted = chosen_bases(fitted, base), {}, {}
    for at, term in form.learned_terms.items():
        if term in bases:
            contrasted[at], shift = _against(term, bases[term])
            shifts[contrasted[at]] = shift
    return replace(fitted, form=shifted(form.with_terms(contrasted), shifts))


def _against(term: Learned, value: Array | None) -> tuple[Learned, Floats]:
    """The term, with the errors of its differences from the base, and the base's score."""
    bins = of_bins(term)
    if value is None:
        base = bins.take([own := int(training_weight(term).argmax())])
    else:
        base, own = at_values(term, value), term.cells(as_columns(term, value))[0]
    if (seen := term.evidence) is not None and seen.spread is not None:
        spread = spread_between(term, bins, base, np.arange(len(bins.effect)) == own)
        if not _is_whole_column(term, own):
            spread[own, bins.effect[own] == base.effect[0]] = 0.0
        term = replace(term, evidence=replace(seen, spread=spread, loadings=None))
    return term, base.effect[0]


def _is_whole_column(term: Learned, at: int) -> bool:
    """Whether this bin has all of a flat shape's ordinary values, and so is more than its base."""
    [axis] = term.axes
    condition = axis.conditions()[at]
    return term.is_flat and axis.n_regular < 2 and not (condition.missing or condition.special)


def chosen_bases(fitted: Fitted, base: object) -> dict[Learned, Array | None]:
    """The shapes that have a base, each with its encoded value, or None for its heaviest bin."""
    if base is None:
        return {}
    if isinstance(base, Mapping):
        named = {shape_named(fitted, name, "base"): value for name, value in base.items()}
        return {term: encoded_value(fitted, term, value, "base") for term, value in named.items()}
    if base != "commonest":
        raise ParameterError(f"base must be 'commonest' or a dict of column values, not {base!r}.")
    tables = additive_form(fitted, "table of bins").tables.values()
    return {table: None for table in tables if len(table.axes) == 1 and table.evidence}


def shape_named(fitted: Fitted, name: object, parameter: str) -> Learned:
    term = find_term(fitted, name)
    if len(term.axes) != 1:
        noun = "rule" if term.rule else table_noun(term)
        raise ParameterError(f"{parameter} takes single columns, not the {noun} {name!r}.")
    return term


def encoded_value(fitted: Fitted, shape: Learned, value: Any, parameter: str) -> Array:
    feature = fitted.schema.features[shape.features[0]]
    column = encode_column(feature, pd.Series([value], dtype=object))
    if feature.levels and column[0] == feature.unseen_code:  # an unused column keeps none
        raise ParameterError(
            f"{parameter} gives {value!r}, which is not a level of {feature.name!r}."
        )
    return column
