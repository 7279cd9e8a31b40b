"""The sections that show a model itself, for each form."""

import json

import numpy as np
import pandas as pd

from pellucid.data.schema import level_text
from pellucid.forms.additive import Additive
from pellucid.forms.fitted import Fitted
from pellucid.forms.rules import Rules
from pellucid.forms.terms import Learned, Piecewise, RuleTerm, Table
from pellucid.forms.trees import Trees
from pellucid.inspection.importances import importances
from pellucid.inspection.rules import rules
from pellucid.inspection.sizes import effect_per_unit, term_sizes
from pellucid.inspection.wording import term_name
from pellucid.report import blocks
from pellucid.report.blocks import Card, Cell, Section
from pellucid.report.pairs import heat_map
from pellucid.report.scales import Scale, short
from pellucid.report.shapes import shape_blocks
from pellucid.report.tables import bars, cell, dots, table_of
from pellucid.views.outline import outline
from pellucid.views.plots import style
from pellucid.views.plots.sampling import sampled
from pellucid.views.plots.series import chosen_series
from pellucid.views.rule_lines import rule_lines, source_text
from pellucid.views.summary import heading, scale_name
from pellucid.views.text import counted, percent, rounded, visible

_OPEN_LINES, _MOST_LEAVES = 15, 500


def overview(fitted: Fitted) -> Section:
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
    return Section("model", "The model", heading(fitted), [Card("", [*folded], is_wide=True)])


def importance(fitted: Fitted) -> list[Section]:
    ranked = importances(fitted, None, "feature").rename(columns={"feature": "column"})
    if not len(ranked := ranked[ranked["importance"] > 0]):
        return []
    pictures, rest = bars(ranked["importance"].to_numpy()), len(ranked) - _OPEN_LINES
    shown = [table_of(ranked[:_OPEN_LINES], pictures[:_OPEN_LINES])]
    if rest > 0:
        summary = counted(rest, "smaller column")
        shown.append(table_of(ranked[_OPEN_LINES:], pictures[_OPEN_LINES:], summary=summary))
    words = f"How far each column typically moves the {scale_name(fitted)}, over the training rows."
    return [Section("importance", "Importance", [words], [Card("", [*shown], is_wide=True)])]


def parts(fitted: Fitted) -> list[Section]:
    form = fitted.form
    if isinstance(form, Additive):
        return [_terms(fitted, form)]
    if isinstance(form, Rules):
        return [_rules(fitted, form)]
    return [_tree(fitted, form)] if form.is_single else []


def history(fitted: Fitted) -> Section:
    edits = [f"{number}. {text}" for number, text in enumerate(fitted.record.edits, 1)]
    return Section("edits", "Edits", edits or ["None. This is the model as it was fitted."], [])


def _terms(fitted: Fitted, form: Additive) -> Section:
    sized = zip(form.learned_terms.values(), np.nan_to_num(term_sizes(form)).tolist(), strict=True)
    ranked = sorted(sized, key=lambda one: -one[1])
    cards = [_term(fitted, *one) for one in ranked if not isinstance(one[0], RuleTerm)]
    if len(cards) < len(ranked):
        frame = rules(fitted, None)
        table = table_of(frame, bars(frame["effect"].to_numpy()), is_searched=True)
        cards.insert(
            0, Card("Rules", [table], "A row that meets a rule gets its effect.", is_wide=True)
        )
    words = (
        f"Each term adds its effect to the {scale_name(fitted)}. Ranges are 95% intervals, where "
        "the model has them, and grey is the training data. Hover for exact values."
    )
    return Section("terms", "Terms", [words], cards, has_tools=True)


def _term(fitted: Fitted, term: Learned, size: float) -> Card:
    schema, table = (
        fitted.schema,
        sampled(fitted.schema, term) if isinstance(term, Piecewise) else term,
    )
    assert isinstance(table, Table)
    is_pair, outputs = len(table.axes) == 2, table.scores.shape[-1]
    series = chosen_series(fitted, table, None, 1 if is_pair else len(style.COLOURS))
    notes = [f"importance {rounded(size, digits=3)}"]
    if len(series) < outputs:
        notes.append(
            f"for {level_text(series[0].label)}"
            if is_pair
            else f"{len(series)} of {outputs} classes"
        )
    if outputs == 1 and np.isfinite(slope := effect_per_unit(schema, term)[0]):
        notes.append(f"slope {short(slope)}")
    name = term_name(schema, term)
    if not is_pair:
        legend = [level_text(one.label) for one in series] if outputs > 1 else []
        shown = shape_blocks(schema, table, series, isinstance(term, Piecewise))
        return Card(name, shown, "; ".join(notes), legend, importance=size)
    chart, limit, hidden = heat_map(schema, table, series[0].scores)
    notes += ["grey where no rows were"] + [f"{hidden:,} rarer bins not shown"] * bool(hidden)
    return Card(
        name, [chart], "; ".join(notes), ramp=(short(-limit), short(limit)), importance=size
    )


def _rules(fitted: Fitted, form: Rules) -> Section:
    lines = rule_lines(fitted, form)
    shares = np.array([(line.observed, line.lower, line.upper) for line in lines])
    pictures = dots(Scale(0.0, 1.0), *(shares[:, [side]] for side in range(3)))
    cells = [
        [
            Cell(str(number), number),
            Cell(visible(" ".join([line.keyword, *map(str.strip, line.tests)]))),
            Cell(visible(line.label)),
            picture,
            *(
                Cell(percent(one), one) if one == one else Cell()
                for one in (line.probability, line.observed)
            ),
            Cell(f"{percent(line.lower)} to {percent(line.upper)}" if line.rows else ""),
            cell(line.rows),
            *[cell(line.vote)] * (line.vote is not None),
        ]
        for number, (line, picture) in enumerate(zip(lines, pictures, strict=True), 1)
    ]
    titles = ["no.", "rule", "then", "", "probability", "observed", "95% interval", "rows", "vote"]
    if all(not abs(line.probability - line.observed) > 1e-6 for line in lines):
        del titles[5]
        cells = [line[:5] + line[6:] for line in cells]
    table = blocks.Table(titles[: len(cells[0])], cells, is_searched=True)
    of = (
        "the predicted class" if len(form.baseline) > 1 else scale_name(fitted).partition(" of ")[2]
    )
    words = f"Shares are of {of}. Counts and intervals are of {source_text(form)}."
    return Section("terms", "Rules", [words], [Card("", [table], is_wide=True)], has_tools=True)


def _tree(fitted: Fitted, form: Trees) -> Section:
    branches, output = outline(fitted, form, _MOST_LEAVES), fitted.output
    values = np.array(
        [output.link.mean(one.scores[None]).max() if one.is_end else np.nan for one in branches]
    )
    pictures = bars(values, None if output.classes is None else Scale(0.0, 1.0))
    cells = [
        [
            Cell(visible(one.test), indent=one.depth),
            picture,
            Cell(visible(one.outcome) * one.is_end),
        ]
        for one, picture in zip(branches, pictures, strict=True)
    ]
    drawn = blocks.Table(["branch", "", "prediction"], cells, is_sortable=False)
    leaves = form.trees[0].n_leaves
    cards = [
        Card(
            "", [drawn], f"opened to {_MOST_LEAVES} leaves" * (leaves > _MOST_LEAVES), is_wide=True
        )
    ]
    if leaves <= _MOST_LEAVES:
        frame = rules(fitted, None).drop(columns=["probability", "lift", "recall"], errors="ignore")
        cards.append(Card("Its leaves as rules", [table_of(frame, is_searched=True)], is_wide=True))
    words = 'A gap, or a level, that an "if" does not mention takes the "else".'
    return Section("terms", "Tree", [words], cards, has_tools=leaves <= _MOST_LEAVES)
