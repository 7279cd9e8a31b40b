"""A small sum of terms, whole: a line for each item, in exactly the numbers that are applied."""

import math
from collections.abc import Sequence

import numpy as np

from pellucid.data.schema import TIME_UNITS, Kind, Schema
from pellucid.forms.axes import Intervals
from pellucid.forms.condition import Condition
from pellucid.forms.fitted import Fitted, is_checklist
from pellucid.forms.terms import Learned
from pellucid.inspection.items import Slope, Step, term_items
from pellucid.inspection.term_statistics import is_withheld
from pellucid.render.text.layout import aligned, percent
from pellucid.runtime.arrays import Integers
from pellucid.wording.conditions import (
    clause_text,
    legend,
    quoted,
    rule_clauses,
    value_text,
)
from pellucid.wording.names import effect_title

_WIDTH = 82
_LEAST_SLOPE = 0.01  # a smaller one is given for ten units, or a hundred, and so on


def is_itemised(fitted: Fitted) -> bool:
    """Whether the model was fitted to a number of items, so that a print can hold them all."""
    terms = fitted.form.learned_terms.values()
    return "max_items" in fitted.record.parameters and all(
        term.rule or (len(term.axes) == 1 and term_items(term)) for term in terms
    )


def exact(value: float, sign: str = "") -> str:
    """Without the last digits, in which decimal sums come out a little off."""
    value = float(f"{value:.12g}") + 0.0
    return f"{value:{sign * bool(value)},}".removesuffix(".0")


def item_lines(fitted: Fitted, terms: list[Learned]) -> list[str]:
    schema, labels = fitted.schema, fitted.output.labels
    titles = [effect_title(fitted)]
    if labels is not None:
        titles = [f"for {quoted(label)}" for label in labels.tolist()]
    lines, conditions, has_slopes = [[*titles, "rows", "item"]], list[Condition](), False
    for term in sorted(terms, key=lambda one: one.rule is not None):
        items = term_items(term)
        assert items is not None
        lines += [_slope_line(schema, term, one) for one in items.slopes]
        has_slopes |= bool(items.slopes)
        for step in (one for one in items.steps if one.effect.any()):
            own = term.rule.conditions if term.rule else _joined_bins(term, step.cells)
            effects = [exact(one, "+") for one in step.effect]
            first, *rest = _folded(schema, own, term.rule is not None)
            lines.append([*effects, _share(term, step), f"{_number(fitted, term)}if {first}"])
            lines += [[*[""] * (len(effects) + 1), f"  {one}"] for one in rest]
            conditions += own
    notes = ["A gap or a special value gets nothing from a slope."] * has_slopes
    return aligned(lines, [True] * (len(titles) + 1) + [False]) + notes + legend(schema, conditions)


def _number(fitted: Fitted, term: Learned) -> str:
    """A checklist's rules have the numbers by which edits name them."""
    if not (term.rule and is_checklist(fitted)):
        return ""
    rules = fitted.form.conjunctions
    return f"{rules.index(term.rule) + 1:>{len(str(len(rules)))}}.  "


def _folded(schema: Schema, conditions: Sequence[Condition], is_rule: bool) -> list[str]:
    """On one line if they fit, and else each on its own."""
    word = "and" if is_rule else "or"
    first, *rest = (
        rule_clauses(schema, conditions)
        if is_rule
        else (clause_text(schema, one) for one in conditions)
    )
    lines = [first, *(f"{word} {one}" for one in rest)]
    return lines if len(" ".join(lines)) > _WIDTH else [" ".join(lines)]


def _slope_line(schema: Schema, term: Learned, slope: Slope) -> list[str]:
    feature = schema.features[term.features[0]]
    origin, low, high = (value_text(feature, one) for one in slope[1:])
    if feature.kind is not Kind.NUMERIC:
        word = {size: word for word, size in TIME_UNITS.items()}.get(
            int(term.bases[0].unit), "days"
        )
        run, unit = f"({word} from {origin} to {feature.name})", TIME_UNITS[word]
    else:
        run = f"({feature.name} {'+' if slope.origin < 0 else '-'} {origin.lstrip('-')})"
        run, unit = run if slope.origin else feature.name, 1
    size = np.abs(slope.effect).max() * unit
    divisor = 10.0 ** math.floor(-math.log10(size)) if size < _LEAST_SLOPE else 1.0
    run += f" / {exact(divisor)}" * (divisor > 1)
    effects = (exact(one * unit * divisor, "+") for one in slope.effect)
    return [*effects, "", f"times {run}, with {feature.name} clipped to [{low}, {high}]"]


def _share(term: Learned, step: Step) -> str:
    if term.evidence is None or term.evidence.rows is None or is_withheld(term)[step.cells].all():
        return ""
    return percent(term.evidence.rows[step.cells].sum() / term.evidence.rows.sum())


def _joined_bins(term: Learned, bins: Integers) -> list[Condition]:
    """As few conditions as hold for just these bins."""
    [axis] = term.axes
    own = [one for at, one in enumerate(axis.conditions()) if at in bins]
    missing = any(one.missing for one in own)
    if not isinstance(axis, Intervals):
        levels = tuple(sorted(level for one in own for level in one.levels))
        return [Condition(axis.feature, levels=levels, missing=missing, unseen=own[-1].unseen)]
    regular, special = bins[bins < axis.n_regular], [value for one in own for value in one.special]
    edges, joined = [-np.inf, *axis.cuts.tolist(), np.inf], []
    for run in np.split(regular, 1 + np.flatnonzero(np.diff(regular) > 1)) if len(regular) else ():
        interval = edges[run[0]], edges[run[-1] + 1]
        within = axis.special_within(*interval)
        joined.append(
            Condition(axis.feature, interval, tuple(one for one in within if one not in special))
        )
        special = [one for one in special if one not in within]
    others = [Condition(axis.feature, special=tuple(special), missing=missing)]
    return joined + others * bool(special or missing)
