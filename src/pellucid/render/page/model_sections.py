"""The sections that show a model itself."""

import json
from dataclasses import replace
from typing import assert_never

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from pellucid.algorithms.intervals import LEVEL
from pellucid.data.schema import Schema
from pellucid.forms.additive import Additive
from pellucid.forms.fitted import Fitted, is_checklist, survival_tree
from pellucid.forms.rules import Conflict, Rules
from pellucid.forms.terms import Learned, Piecewise
from pellucid.forms.trees import Trees
from pellucid.inspection.bands import has_bands
from pellucid.inspection.importances import importances
from pellucid.inspection.ratios import ratio_name, ratios
from pellucid.inspection.reason_codes import code_table
from pellucid.inspection.risk_table import risk_table
from pellucid.inspection.rules import rules
from pellucid.inspection.shown import as_shown
from pellucid.inspection.term_statistics import (
    effect_per_unit,
    is_straight,
    term_importances,
)
from pellucid.render.charts.description import TRAINING_DATA, Drawing, bar_listing
from pellucid.render.charts.models import importance_chart, risk_chart, rules_chart, tree_chart
from pellucid.render.charts.nodes import node_chart
from pellucid.render.charts.ratios import ratio_chart
from pellucid.render.charts.survival import leaf_curves_chart
from pellucid.render.charts.terms import term_chart
from pellucid.render.page.blocks import Card, Section, column_title, table_of
from pellucid.render.page.drawing import chart_card
from pellucid.render.text.layout import counted, rounded
from pellucid.render.text.risks import count_notes, risk_cells, risk_words
from pellucid.render.text.rules import source_text
from pellucid.render.text.summary import UNEDITED, edit_lines, heading
from pellucid.render.text.terms import clipping_text, line_texts
from pellucid.wording.caveats import privacy_notes
from pellucid.wording.conditions import model_legend, quoted
from pellucid.wording.names import class_columns, effect_title, factor_title, scale_name

_MOST_LEAVES, _OPEN_TOTALS = 500, 40


def model_sections(fitted: Fitted) -> list[Section]:
    return [
        _overview(fitted),
        *_importance(fitted),
        *_parts(as_shown(fitted)),
        *_ratios(fitted),
        *_risks(fitted),
        *_reason_codes(fitted),
    ]


def edits_section(fitted: Fitted) -> Section:
    return Section("edits", "Edits", edit_lines(fitted.record) or [UNEDITED])


def risk_card(table: pd.DataFrame) -> Card:
    """Every total. Many are folded away."""
    summary = f"all {len(table):,} totals" * (len(table) > _OPEN_TOTALS)
    return Card("", [table_of(risk_cells(table), is_sortable=False, summary=summary)], is_wide=True)


def _risk_cards(table: pd.DataFrame) -> list[Card]:
    """Of many totals, the risks at some round ones are shown, and all of them drawn."""
    whole, totals = risk_card(table), table["total"]
    if len(table) <= _OPEN_TOTALS:
        return [whole]
    marked = MaxNLocator(_OPEN_TOTALS // 2, integer=True).tick_values(totals.min(), totals.max())
    nearest = totals.to_numpy()[np.abs(np.subtract.outer(marked, totals.to_numpy())).argmin(axis=1)]
    shown = risk_cells(table[totals.isin(nearest)]).filter(["stratum", "total", "risk"])
    card = Card("", [table_of(shown, is_sortable=False), *whole.blocks])
    return [card, chart_card(risk_chart(table))]


def ranked_columns(fitted: Fitted) -> pd.DataFrame:
    """The page's one ranking. It is empty if some rows were never counted, as it would mislead."""
    ranked = importances(fitted, None, "feature").rename(columns={"feature": "column"})
    return ranked[(ranked["importance"] > 0) & (not ranked["importance"].hasnans)]


def _ratios(fitted: Fitted) -> list[Section]:
    if not (ratio_name(fitted) and has_bands(fitted.form)) or not len(found := ratios(fitted)):
        return []
    chart = ratio_chart(fitted, found, LEVEL)
    card = replace(chart_card(chart, is_sortable=False), title="", is_wide=True)
    words = (
        "Each level is compared with the commonest, and a curve's upper quartile with its lower, "
        "with all other terms held fixed."
    )
    return [Section("ratios", chart.title, [words], [card])]


def _risks(fitted: Fitted) -> list[Section]:
    if fitted.output.points is None:
        return []
    if (hazard := fitted.output.hazard) is None:
        table, words = risk_table(fitted), [risk_words(fitted)]
        words += [" ".join(count_notes(fitted))] * ("rows" in table or is_checklist(fitted))
    elif hazard.curves:
        table, words = risk_table(fitted, at=hazard.end), [risk_words(fitted, hazard.end)]
    else:
        return []
    return [Section("risks", "From points to risk", words, _risk_cards(table))]


def _reason_codes(fitted: Fitted) -> list[Section]:
    if not fitted.record.reason_codes:
        return []
    words = (
        "Of a column's lines, the first that a row meets gives its code. Columns with one code "
        "make one reason, and a term of several columns is shared equally between them."
    )
    card = Card("", [table_of(code_table(fitted), is_sortable=False)], is_wide=True)
    return [Section("reason-codes", "Reason codes", [words], [card])]


def _overview(fitted: Fitted) -> Section:
    features, record = fitted.schema.features, fitted.record
    columns = pd.DataFrame(
        {
            "column": fitted.schema.names,
            "kind": [one.kind.value for one in features],
            "levels": pd.array([len(one.levels) or None for one in features], "Int64"),
        }
    )
    given = {name: one for name, one in record.parameters.items() if one is not None}
    settings = pd.DataFrame(
        {
            "parameter": list(given),
            "value": [json.dumps(one, ensure_ascii=False) for one in given.values()],
        }
    )
    folded = [
        table_of(columns, summary=counted(len(columns), "column")),
        table_of(settings, summary=f"Parameters, in pellucid {record.version}"),
    ]
    return Section("model", "The model", heading(fitted), [Card("", folded, is_wide=True)])


def _importance(fitted: Fitted) -> list[Section]:
    if not len(ranked := ranked_columns(fitted)):
        return []
    card = replace(chart_card(importance_chart(fitted, ranked)), title="", is_wide=True)
    words = f"How far each column typically moves the {scale_name(fitted)}, over the training rows."
    if any(len(term.features) > 1 for term in fitted.form.terms):
        words += " A term of several columns is shared equally between them."
    return [Section("importance", "Importance", [words], [card])]


def _parts(fitted: Fitted) -> list[Section]:
    match form := fitted.form:
        case Additive():
            return [_terms(fitted, form)]
        case Rules():
            return [_rules(fitted, form)]
        case Trees():
            return [_tree(fitted, form)] if form.is_single else []
        case _:
            assert_never(form)


def _terms(fitted: Fitted, form: Additive) -> Section:
    """The columns' own terms come in the order of their ranking, and then the others by size."""
    ranks = {name: at for at, name in enumerate(ranked_columns(fitted)["column"])}

    def place(sized: tuple[Learned, float]) -> tuple[bool, float]:
        (first, *others), size = sized[0].features, np.nan_to_num(sized[1])
        return bool(others), -size if others else ranks.get(fitted.schema.names[first], np.inf)

    sized = zip(form.learned_terms.values(), term_importances(form).tolist(), strict=True)
    ranked = sorted((one for one in sized if one[0].rule is None), key=place)
    cards = [_rule_terms_card(fitted, form)] if form.conjunctions else []
    scale = effect_title(fitted)  # in brief, as the section names it in full
    charts = {term: term_chart(fitted, term, scale=scale) for term, _ in ranked}
    cards += [_term_card(fitted, term, charts[term], size) for term, size in ranked]
    words = f"Each term adds its effect to the {scale_name(fitted)}."
    if factor := factor_title(fitted.output):
        words += f" Charts show its {column_title(factor)}, which multiplies the prediction."
    if fitted.output.labels is not None:
        words += f" Each {fitted.output.label_noun} has a line, and a column, of its own."
    words += f" Bands and ranges are {LEVEL:.0%} intervals." * has_bands(form)
    if any(chart.aside == TRAINING_DATA for chart in charts.values()):
        words += " Grey bars are the training data."
    if any(len(term.features) > 1 for term, _ in ranked):
        words += " In a heat map, red (+) raises and blue (-) lowers."
    notes = privacy_notes(fitted, form.learned_terms.values())
    return Section("terms", "Terms", [words, *model_legend(fitted), *notes], cards, has_tools=True)


def _rule_terms_card(fitted: Fitted, form: Additive) -> Card:
    frame, classes = rules(fitted, None).dropna(axis=1, how="all"), fitted.output.classes
    if classes is not None and len(form.intercept) == 1:  # the section names the effects' class
        frame = frame.drop(columns=list(class_columns(fitted.output)))
        frame = frame.rename(columns={"mean": f"share of {quoted(classes.tolist()[1])}"})
    frame = frame.rename(columns={"importance": "typical effect"})
    card = chart_card(bar_listing(frame, effect_title(fitted), "Rules"), is_searched=True)
    note = "A rule adds its effect if a row meets it, and else nothing."
    return replace(card, note=note, is_wide=True)


def _term_card(fitted: Fitted, term: Learned, chart: Drawing, size: float) -> Card:
    notes = []
    if term.evidence is not None and term.evidence.edited is not None:
        notes.append("edited")
    if isinstance(term, Piecewise) and term.scores.shape[-1] == 1 and is_straight(term):
        notes.append(_slope_text(fitted.schema, term))
    return replace(chart_card(replace(chart, notes=[*notes, *chart.notes])), importance=size)


def _slope_text(schema: Schema, term: Piecewise) -> str:
    if len(term.bases) == 2:
        return f"slope {rounded(effect_per_unit(schema, term)[0], '+', 3)}"
    return line_texts(schema, term)[0] + clipping_text(schema, term)


def _rules(fitted: Fitted, form: Rules) -> Section:
    chart = rules_chart(fitted, form, len(form.conjunctions))
    # Order decides between the rules that a row meets, or else breaks their ties.
    card = chart_card(chart, is_searched=True, is_sortable=form.conflict is Conflict.VOTE)
    is_of_one_class = len(form.baseline) == 1
    of = scale_name(fitted).partition(" of ")[2] if is_of_one_class else "the predicted class"
    words = f"Shares are of {of}. Counts and intervals are of {source_text(form)}."
    if form.conflict is Conflict.FIRST:
        words = f"A row takes the first rule that it meets, also if a search hides it. {words}"
    cards = [replace(card, title="")]
    return Section("terms", "Rules", [words, *model_legend(fitted)], cards, has_tools=True)


def _tree(fitted: Fitted, form: Trees) -> Section:
    card = chart_card(tree_chart(fitted, form, _MOST_LEAVES), is_sortable=False)
    nodes = replace(chart_card(node_chart(fitted)), title="As nodes and edges")
    cards = [nodes, replace(card, title="As an outline")]
    if survival_tree(fitted):
        cards.append(replace(chart_card(leaf_curves_chart(fitted, form)), is_wide=True))
    if is_whole := form.trees[0].n_leaves <= _MOST_LEAVES:
        frame = rules(fitted, None).drop(columns=["probability", "lift", "recall"], errors="ignore")
        cards.append(Card("Its leaves as rules", [table_of(frame, is_searched=True)], is_wide=True))
    words = 'A gap, or a level, that an "if" does not mention takes the "else".'
    return Section("terms", "Tree", [words, *model_legend(fitted)], cards, has_tools=is_whole)
