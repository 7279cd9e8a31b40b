"""An additive model as text: a line for each term, or for each bin of one.

A term's lines say what it adds in so few words that a print can hold them, and a reader can work
it out.
"""

import itertools
import math
from collections import Counter
from typing import NamedTuple, assert_never

import numpy as np

from pellucid.data.schema import Kind, Schema, level_text
from pellucid.forms.additive import Additive
from pellucid.forms.condition import Condition
from pellucid.forms.fitted import Fitted
from pellucid.forms.terms import Learned, Piecewise, RuleTerm, Table
from pellucid.inspection.table import MARKS, term_table
from pellucid.inspection.term_statistics import (
    effect_per_unit,
    extremes,
    freedom,
    importance_measure,
    in_use,
    is_plain_table,
    is_straight,
    is_withheld,
    mean_size,
    training_weight,
)
from pellucid.render.text.layout import (
    aligned,
    clipped,
    counted,
    frame_text,
    joined,
    rounded,
    visible,
)
from pellucid.runtime.arrays import Array, Floats
from pellucid.wording.caveats import privacy_notes
from pellucid.wording.conditions import (
    bin_label,
    exceptions_text,
    legend,
    only_value,
    quoted,
    term_conditions,
    value_text,
    worded_schema,
)
from pellucid.wording.formulas import formula_texts
from pellucid.wording.names import (
    cell_texts,
    class_columns,
    effect_title,
    scale_name,
    side_text,
    table_noun,
    term_name,
)

_NOUNS = ("rule", "line", "curve", "shape", "table", "pair", "triple")  # as they are mentioned
_NAME_LENGTH = 40
_MOST_BINS, _MOST_LINES, _MOST_CLASSES = 12, 72, 5
_RIGHT = ("rule", "importance", "edf", "support", "lowest", "highest")
_ROUNDING = 1e-12  # beside a term's largest score, what centring leaves of a zero


def census(terms: list[Learned]) -> str:
    """Such as `2 lines, 5 curves and 1 pair`."""
    is_plain = all(map(is_plain_table, terms))
    counts = Counter(_noun(term, is_plain) for term in terms)
    return joined(
        [counted(counts[noun], noun) for noun in dict.fromkeys([*_NOUNS, *counts]) if counts[noun]]
    )


def _noun(term: Learned, is_plain: bool) -> str:
    match term:
        case RuleTerm():
            return "rule"
        case Table():
            return table_noun(term) if is_plain or term.axes[1:] else "table"
        case Piecewise():
            return "pair" if term.axes[1:] else "line" if is_straight(term) else "curve"
    assert_never(term)


def table_lines(fitted: Fitted, tables: list[Learned], is_brief: bool) -> list[str]:
    """For a model of tables alone. If `is_brief`, long names are cut."""
    by_class = [fitted.output.label_noun] if len(fitted.form.baseline) > 1 else []
    lines = [["term", "importance", *by_class, "lowest", "at", "highest", "at"]]
    for table in tables:
        name = term_name(fitted.schema, table)
        lines.append([clipped(name, _NAME_LENGTH) if is_brief else name, *_extremes(fitted, table)])
    return aligned(lines, [title in _RIGHT for title in lines[0]])


def _extremes(fitted: Fitted, table: Learned) -> list[str]:
    """A term's size, and its ends in the bins that hold rows, for the output that it moves most."""
    moved, labels = mean_size(table), fitted.output.labels
    output, line = int(moved.argmax()), [rounded(moved.mean())]
    if labels is not None:
        line.append(clipped(level_text(labels.tolist()[output]), 12))
    scores = np.where(in_use(table), table.scores[..., output], np.nan)
    for extreme in (np.nanargmin(scores), np.nanargmax(scores)):
        where = ""  # a pair's cell is too long for a line, and a flat shape has no extreme
        if len(table.axes) == 1 and moved.any():
            where = _place(fitted.schema, table.axes[0].conditions()[extreme])
        line += [_signed(scores.flat[extreme]), where]
    return line


def _place(schema: Schema, bin: Condition) -> str:
    label, feature = bin_label(schema, bin), schema.features[bin.feature]
    if only_value(feature, bin) is None:
        label += exceptions_text(feature, bin)
    return clipped(label, 40 if bin.interval else 16)


class _Effects(NamedTuple):
    """What a term adds."""

    lines: list[tuple[list[str], str]]  # an effect for each output, and then the term or its bin
    conditions: list[Condition]  # that the lines name
    is_range: bool = False  # whether it gives only the term's lowest and highest effect


def term_lines(fitted: Fitted, form: Additive, terms: list[Learned], is_brief: bool) -> list[str]:
    """The name comes last, since a rule's is long and must be shown whole.

    If `is_brief`, terms of many bins, or far down, are only summed up, as curves always are.
    """
    measure, conditions, has_ranges = importance_measure(form), [], False
    lines: list[dict[str, str]] = []
    numbers: dict[Learned, str] = {one: str(at) for at, one in enumerate(form.rule_terms, 1)}
    for term in terms:
        outputs, label = _outputs(fitted, moved := measure(term))
        room = min(_MOST_BINS, max(_MOST_LINES - len(lines), 0)) if is_brief else None
        said = _effects(fitted.schema, term, room)
        first, *rest = (
            {title: effects[at] for title, at in outputs.items()} | {"term": text}
            for effects, text in said.lines
        )
        lines += [{"rule": numbers.get(term, "")} | _figures(term, moved) | label | first, *rest]
        conditions += said.conditions
        has_ranges |= said.is_range
    titles = [title for title in lines[0] if any(line.get(title) for line in lines)]
    cells = [[line.get(title, "") for title in titles] for line in lines]
    unmet = "a rule that it does not meet, and from " if form.rule_terms else ""
    notes = [f"A row gets 0 from {unmet}a bin that is not listed."]
    notes += ["A range only sums up a term, whose bins are in table()."] * has_ranges
    notes += legend(fitted.schema, conditions)
    return aligned([titles, *cells], [title in _RIGHT for title in titles]) + notes


def _outputs(fitted: Fitted, moved: Floats) -> tuple[dict[str, int], dict[str, str]]:
    """The effects to show, by title. Of many outputs, it is the one that the term moves most."""
    if (output := fitted.output).labels is None:
        return {effect_title(fitted): 0}, {}
    labels, most = output.labels.tolist(), int(moved.argmax())
    if len(labels) <= _MOST_CLASSES:
        return {f"for {quoted(label)}": at for at, label in enumerate(labels)}, {}
    return {"largest effect": most}, {output.label_noun: clipped(level_text(labels[most]), 12)}


def _figures(term: Learned, moved: Floats) -> dict[str, str]:
    edf, weight = freedom(term), training_weight(term)
    has_support = term.rule and term.evidence is not None and not is_withheld(term).any()
    return {
        "importance": "" if math.isnan(moved.mean()) else rounded(moved.mean()),
        "edf": "" if math.isnan(edf) else f"{edf:.1f}",
        "support": f"{weight[1] / weight.sum():.1%}" if has_support else "",
    }


def _effects(schema: Schema, term: Learned, most: int | None) -> _Effects:
    match term:
        case RuleTerm():
            effects = [f"{_signed(one)} if met" for one in effect_per_unit(schema, term)]
            return _Effects([(effects, term_name(schema, term))], term_conditions(term))
        case Table() | Piecewise():
            return _bin_effects(schema, term, most)
    assert_never(term)


def _bin_effects(schema: Schema, term: Learned, most: int | None) -> _Effects:
    """A first line for the term and, if there are at most `most`, one for each bin with a score."""
    name = term_name(schema, term)
    first, cells = ([""] * term.scores.shape[-1], name), _scored_cells(term)
    if len(term.bases) == 1 and is_straight(term):
        first = line_texts(schema, term), name + clipping_text(schema, term)
        cells = [0, 2] * _jumps(term) + [at for at in cells if at >= term.axes[0].n_regular]
    parts = list(itertools.product(*(axis.conditions() for axis in term.axes)))
    if any(one.unseen for at in cells for one in parts[at]):  # which are those not listed
        cells = list(range(len(parts)))
    conditions = [one for at in cells for one in parts[at]]
    size = max([len(cells), *(len(one.levels) for one in conditions)])
    is_curved = any(basis.degree > 1 or basis.cycle for basis in term.bases)
    if is_curved or (most is not None and size > most):
        ends = [" to ".join(map(_signed, own)) for own in extremes(term).T]
        return _Effects([(ends, name)], [], is_range=True)
    texts, bins = _cell_effects(schema, term), cell_texts(schema, term)
    return _Effects([first, *((texts[at].tolist(), f"  {bins[at]}") for at in cells)], conditions)


def line_texts(schema: Schema, term: Learned) -> list[str]:
    """For each output, such as `+0.3 at 40, -0.05 per unit`."""
    [basis] = term.bases
    feature, middle = schema.features[basis.axis.feature], basis.axis.n_regular // 2
    origin = value_text(feature, basis.origins[middle])
    unit = "unit" if feature.kind is Kind.NUMERIC else "day"
    both = zip(_scores(term)[middle], effect_per_unit(schema, term), strict=True)
    return [f"{_signed(level)} at {origin}, {_signed(slope)} per {unit}" for level, slope in both]


def clipping_text(schema: Schema, term: Learned) -> str:
    [basis] = term.bases
    if basis.axis.n_regular == 1:
        return ""
    feature = schema.features[basis.axis.feature]
    low, high = (value_text(feature, end) for end in basis.origins[[0, -1]])
    return f" (within [{low}, {high}))" if _jumps(term) else f" (clipped to [{low}, {high}])"


def _jumps(line: Learned) -> bool:
    """Whether values beyond a line's ends score otherwise than those ends do."""
    [basis] = line.bases
    if basis.axis.n_regular == 1:
        return False
    distances = basis.distance(basis.origins[[0, 2]], basis.origins[1])
    rises = distances[:, None] * line.coefficients[1, 1]
    return not np.allclose(line.scores[[0, 2]], line.scores[1] + rises, 1e-6, 0)


def _signed(value: float) -> str:
    return rounded(value, "+" * bool(value))


def _scores(term: Learned) -> Floats:
    """(cells, outputs)."""
    scores = term.scores.reshape(-1, term.scores.shape[-1])
    return np.where(np.abs(scores) > _ROUNDING * np.abs(extremes(term)).max(), scores, 0.0)


def _scored_cells(term: Learned) -> list[int]:
    scores = _scores(term)
    powers = term.coefficients.reshape(len(scores), -1, scores.shape[-1])[:, 1:]
    return np.flatnonzero(scores.any(axis=1) | powers.any(axis=(1, 2))).tolist()


def _cell_effects(schema: Schema, term: Learned) -> Array:
    """(cells, outputs): the constant, and any formula."""
    scores = _scores(term)
    texts = [_signed(score) for score in scores.ravel().tolist()]
    if term.bases:
        texts = [
            f"{text} {'' if formula.startswith('-') else '+ '}{formula}" if formula else text
            for text, formula in zip(texts, formula_texts(schema, term, rounded), strict=True)
        ]
    return np.array(texts, object).reshape(scores.shape)


def term_text(fitted: Fitted, term: Learned) -> str:
    """Every bin of one term. Cuts are exact; the other numbers are rounded for reading."""
    schema, output = worded_schema(fitted), fitted.output
    frame = term_table(fitted, term, rounded).drop(columns="term").dropna(axis=1, how="all")
    if term.scores.shape[-1] == 1:  # the title names the class
        frame = frame.drop(columns=list(class_columns(output)))
    if "weight" in frame and "rows" in frame and (frame["weight"] == frame["rows"]).all():
        frame = frame.drop(columns="weight")
    if output.grades is not None or (output.points is not None and output.classes is not None):
        frame = frame.rename(columns={"events": side_text(output)})
    marks = {name: np.where(frame[name], "yes", "") for name in MARKS if name in frame}
    lines = [f"{term_name(schema, term)}: effect on the {scale_name(fitted)}"]
    lines += frame_text(frame.assign(**marks), level_text)
    lines += legend(schema, term_conditions(term))
    lines += privacy_notes(fitted, [term])
    return "\n".join(map(visible, lines))
