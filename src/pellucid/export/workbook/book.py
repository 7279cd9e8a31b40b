"""A model as an Excel workbook, from which a person can score a row."""

import itertools
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, assert_never

import numpy as np

from pellucid.algorithms.intervals import LEVEL, normal_reach
from pellucid.data.schema import Schema, level_text
from pellucid.export.workbook.baseline import BASELINE, baseline_sheet, survival_steps
from pellucid.export.workbook.bounds import BOUNDS, CURVES, ScoreCells, bounds_notes
from pellucid.export.workbook.calculator import CALCULATOR, calculator_sheets
from pellucid.export.workbook.sheets import (
    DESCRIPTIVE,
    Sheet,
    SheetCell,
    Style,
    check_size,
    header,
    sheet_name,
    write_sheets,
)
from pellucid.export.workbook.source import SOURCE, source_sheet
from pellucid.forms.additive import Additive
from pellucid.forms.axes import Axis
from pellucid.forms.condition import Condition
from pellucid.forms.fitted import Fitted, additive_form
from pellucid.forms.output import Output
from pellucid.forms.paths import leaf_conditions
from pellucid.forms.rules import Rules
from pellucid.forms.terms import Learned, Piecewise, RuleTerm, Table
from pellucid.forms.trees import Trees
from pellucid.inspection.bands import bin_spread
from pellucid.inspection.own_parameters import loss_parameters
from pellucid.inspection.reason_codes import code_table
from pellucid.inspection.risk_table import risk_sign, risk_table
from pellucid.inspection.rules import rules
from pellucid.inspection.shown import as_shown, shown_evidence
from pellucid.inspection.table import rebased
from pellucid.inspection.term_statistics import slopes
from pellucid.losses.links import Link
from pellucid.render.text.rules import source_text
from pellucid.render.text.summary import UNEDITED, edit_lines, heading
from pellucid.runtime.arrays import Array, Floats, exponential
from pellucid.runtime.errors import ParameterError
from pellucid.wording.caveats import privacy_notes
from pellucid.wording.conditions import (
    clause_text,
    condition_text,
    model_legend,
    quoted,
    rule_clauses,
)
from pellucid.wording.formulas import formula_texts, wrapping_texts
from pellucid.wording.names import (
    class_columns,
    decision_text,
    event_name,
    factor_title,
    scale_name,
    side_text,
    table_noun,
    term_name,
)

_LISTS = "Lists"
_MOST_LEVELS, _LONGEST = 12, 250
USAGE, _RISKS = "How to use", "Risk table"
_RESERVED = (BASELINE, USAGE, _LISTS, _RISKS, BOUNDS, CURVES, CALCULATOR, SOURCE)
_WIDTH = 120
_MARKS = {"edited": "edited", "estimated": "counts estimated", "withheld": "counts withheld"}
_FIGURES = {  # of `rules()`, each with its title and style
    "vote": ("vote", Style.AMOUNT),
    "rows": ("rows", Style.COUNT),
    "correct": ("correct", Style.COUNT),
    "support": ("support", Style.FIGURE),
    "confidence": ("confidence", Style.FIGURE),
    "lower": ("95% lower", Style.FIGURE),
    "upper": ("95% upper", Style.FIGURE),
    "lift": ("lift", Style.FIGURE),
}
_RISK_FIGURES = {  # of `risk_table()`
    "total": ("total points", Style.POINTS),
    "risk": ("risk", Style.SCORE),
    "counted_to": ("counted up to", Style.COUNT),
    "rows": ("rows", Style.COUNT),
    "observed": ("observed", Style.FIGURE),
    "lower": ("95% lower", Style.FIGURE),
    "upper": ("95% upper", Style.FIGURE),
}


def write_workbook(original: Fitted, path: str | os.PathLike[str], base: object) -> None:
    if Path(path).suffix.lower() != ".xlsx":
        raise ParameterError(f"A workbook's name must end in .xlsx, unlike {Path(path).name!r}.")
    fitted = rebased(original, base) if isinstance(original.form, Additive) else as_shown(original)
    words = _CellTexts(fitted.schema)
    match form := fitted.form:
        case Additive():
            content = _of_terms(fitted, form, words)
            content.sheets.extend([*_risk_sheets(fitted), source_sheet(original, fitted)])
        case _ if not form.is_listed:
            raise ParameterError(
                "Nobody could score a row by hand from many trees. Use to_sql, to_python or "
                "to_onnx, or fit an EBM or a single tree."
            )
        case _ if base is not None:
            raise ParameterError("base is for a sum of terms. Rules and leaves have none.")
        case _ if fitted.schema.offset is not None:
            raise ParameterError("Leaves with an offset are no predictions to list. Use to_sql.")
        case Rules():
            content = _of_rules(fitted, form, words)
        case Trees():
            content = _of_tree(fitted, form, words)
            if curves := baseline_sheet(fitted):
                content.sheets.append(curves)
                content.steps.extend(survival_steps(fitted))
        case _:
            assert_never(form)
    content.sheets.extend(_code_sheets(fitted, content.sheets))
    lists = words.sheets()
    write_sheets([_usage_sheet(fitted, content, bool(lists)), *content.sheets, *lists], path)


def scoring_sheets(shown: Fitted) -> tuple[list[Sheet], list[ScoreCells]]:
    """The sheets that say how a sum of terms scores, and where its scores stand on them."""
    words = _CellTexts(shown.schema)
    content = _of_terms(shown, additive_form(shown, "table of bins"), words)
    sheets = [sheet for sheet in content.sheets if sheet.name != CALCULATOR]
    return sheets + words.sheets(), list(content.scores)


@dataclass(frozen=True)
class _Content:
    """A form's own sheets, and what the first sheet says of them."""

    sheets: list[Sheet]
    steps: list[str]  # to score a row
    source: str = "training rows"  # of the grey figures
    scores: Sequence[ScoreCells] = ()  # of a sum: the intercept's, and then each learned term's


@dataclass(frozen=True, eq=False)
class _SheetColumn:
    title: str
    values: Array | Sequence[Any]  # over a term's bins, or the rules
    style: Style = Style.PLAIN


class _CellTexts:
    """Conditions in words that fit a cell. A long set of levels goes on a sheet of its own."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._lists: dict[tuple[int, tuple[int, ...]], int] = {}

    def bins(self, axis: Axis) -> list[str]:
        return [
            (one.levels and self._by_list(one)) or condition_text(self._schema, one)
            for one in axis.conditions()
        ]

    def rule(self, conditions: Sequence[Condition]) -> str:
        clauses = rule_clauses(self._schema, conditions)
        for at, one in enumerate(conditions):
            if text := self._by_list(one):
                clauses[at] = f"({text})" if one.missing and clauses[1:] else text
        return " and ".join(clauses) or "every row"

    def cells(self, axes: Sequence[Axis]) -> list[str]:
        return [" and ".join(cell) for cell in itertools.product(*map(self.bins, axes))]

    def _by_list(self, condition: Condition) -> str:
        """Nothing, if the condition is short enough as it is."""
        feature, levels = self._schema.features[condition.feature], condition.levels
        if condition.unseen:
            levels = tuple(sorted(set(range(len(feature.levels))) - set(levels)))
        if len(levels) <= _MOST_LEVELS and (
            len(levels) < 2 or len(clause_text(self._schema, condition)) <= _LONGEST
        ):
            return ""
        number = self._lists.setdefault((condition.feature, levels), len(self._lists) + 1)
        test = "not in" if condition.unseen else "in"
        return f"{feature.name} {test} list {number}" + " or missing" * condition.missing

    def sheets(self) -> list[Sheet]:
        """The lists that the words so far refer to."""
        blocks = []
        for (at, levels), number in self._lists.items():
            feature = self._schema.features[at]
            start = {"list": SheetCell(f"list {number}"), "column": SheetCell(feature.name)}
            texts = (level_text(feature.levels[one]) for one in levels)
            blocks.append([start | {"level": SheetCell(text)} for text in texts])
        return [_listing(_LISTS, blocks)] if blocks else []


def _usage_sheet(fitted: Fitted, content: _Content, has_lists: bool) -> Sheet:
    """The first sheet: how to score a row with the others, what the model is, and its edits."""
    steps = list(content.steps)
    if (exposure := fitted.schema.exposure) is not None:
        name = fitted.schema.names[exposure]
        steps.append(f"That is a rate. Multiply it by the row's {name}, which is its exposure.")
    parts = {
        "To score a row": [f"{number}. {step}" for number, step in enumerate(steps, 1)],
        "The calculator, and changing numbers": _live_notes(fitted, content),
        "Reading the sheets": _reading_notes(fitted, content, has_lists),
        "The model": [line.strip() for line in heading(fitted)],
        "Edits": edit_lines(fitted.record) or [UNEDITED],
    }
    sheet = Sheet(USAGE, width=_WIDTH)
    for title, lines in parts.items():
        if words := [[SheetCell(line, Style.WORDS)] for line in lines]:
            sheet.lines += [[SheetCell(title, Style.TITLE)], *words, []]
    return sheet


def _live_notes(fitted: Fitted, content: _Content) -> list[str]:
    if not content.scores:
        return []
    terms = list(fitted.form.learned_terms.values())
    grids = ", or on a term's own sheet" * any(map(_has_grid, terms))
    return [
        f"On the sheet {CALCULATOR}, type a row's values into the yellow cells.",
        "An empty cell is a missing value. For more rows, copy column B to the right.",
        f"Change any bold number on the sheet {content.sheets[0].name}{grids}.",
        "The calculator follows. Leave the lines and their words as they are.",
        *bounds_notes(terms),
        "pellucid's table_model reads this workbook back, with your numbers. A hidden sheet holds "
        "the model's file.",
    ]


def _reading_notes(fitted: Fitted, content: _Content, has_lists: bool) -> list[str]:
    lines = [
        "Conditions are exact. An empty value meets one only if it says missing.",
        *model_legend(fitted),
    ]
    if any(fitted.schema.features[at].kind.has_levels for at in fitted.form.used_columns):
        lines.append(
            "A level that is named nowhere meets only: an unseen level, any other level, !=, "
            "not in, is not missing."
        )
    cells = (cell for sheet in content.sheets for line in sheet.lines for cell in line)
    if any(cell.style in DESCRIPTIVE for cell in cells):
        lines.append(f"Grey figures describe the {content.source}, and play no part in scoring.")
    lines += privacy_notes(fitted, fitted.form.learned_terms.values())
    if fitted.output.points is None:
        lines.append("Cells hold more digits than they show. Use them all to match the model.")
    if has_lists:
        lines.append(f"The levels of each numbered list are on the sheet {_LISTS}.")
    return lines


def _of_terms(fitted: Fitted, form: Additive, words: _CellTexts) -> _Content:
    """A line for each bin, and a sheet for each table of several columns."""
    name, start = _names(fitted)
    terms = form.learned_terms.values()
    check_size(name, sum(term.scores[..., 0].size for term in terms if not _has_grid(term)))
    base = _scores(fitted, form.intercept[None])
    blocks, places = [_term_lines(start, ["every row"], base)], [_listed_at(name, 1, base)]
    row = 2  # below the titles and the intercept
    grids: list[Sheet] = []
    for term in terms:
        title, scores = term_name(fitted.schema, term), _scores(fitted, term.scores)
        if _has_grid(term):
            own = sheet_name(title, [*_RESERVED, name, *(grid.name for grid in grids)])
            grids.append(_grid(own, term, scores + _evidence(fitted, term), words))
            link = SheetCell(f"see the sheet {own}", link=own)
            block = [{"term": SheetCell(title), "bin": link}]
            places.append(_grid_at(own, scores))
        else:
            block = _listed_term(fitted, term, scores, words)
            places.append(_listed_at(name, row + len(block) - term.scores[..., 0].size, scores))
        blocks.append(block)
        row += len(block)
    for title, labels in class_columns(fitted.output).items() if len(form.intercept) == 1 else ():
        for line in itertools.chain(*blocks):
            line[title.replace("_", " ")] = SheetCell(level_text(labels.tolist()[0]))
    live = calculator_sheets(fitted, form, places, [column.title for column in base], start)
    steps = _term_steps(fitted, name)
    return _Content([_listing(name, blocks), *live, *grids], steps, scores=places)


def _has_grid(term: Learned) -> bool:
    """A curve of two columns is listed, as each of its cells needs room for a formula."""
    return len(term.axes) > 1 and not term.bases


def _listed_term(
    fitted: Fitted, term: Learned, scores: list[_SheetColumn], words: _CellTexts
) -> list[dict[str, SheetCell]]:
    """Its last lines are its cells."""
    title, evidence = term_name(fitted.schema, term), _evidence(fitted, term)
    match term:
        case Table():
            return _term_lines(title, words.cells(term.axes), scores + evidence)
        case Piecewise():
            columns = scores + _formulas(fitted, term) + evidence
            wrapping = _term_lines(title, wrapping_texts(fitted.schema, term), [])
            return wrapping + _term_lines(title, words.cells(term.axes), columns)
        case RuleTerm():
            rule = words.rule(term.rule.conditions)
            return _term_lines("(rule)", [f"not ({rule})", rule], scores + evidence)
        case _:
            assert_never(term)


def _listed_at(sheet: str, first: int, scores: list[_SheetColumn]) -> ScoreCells:
    """A line for each cell, with each output's score after the term and the bin."""
    values = np.stack([column.values for column in scores], axis=-1)
    places = np.arange(values.size).reshape(values.shape)
    return ScoreCells(sheet, first + places // len(scores), 2 + places % len(scores), values)


def _grid_at(sheet: str, scores: list[_SheetColumn]) -> ScoreCells:
    """As `_grid` lays them out: each output's grid has a line of titles, and a blank line below."""
    values = np.stack([column.values for column in scores], axis=-1)
    *sides, across = _grid_order(values.shape[:-1])
    *bins, outputs = map(np.asarray, np.indices(values.shape))
    sizes = [values.shape[side] for side in sides]
    down = np.asarray(np.ravel_multi_index([bins[side] for side in sides], sizes))
    return ScoreCells(sheet, 1 + down + outputs * (math.prod(sizes) + 2), 1 + bins[across], values)


def _grid_order(shape: Sequence[int]) -> list[int]:
    """The sides that run down the page, and last the one across it, which is second in size."""
    longest, second, *others = sorted(range(len(shape)), key=lambda side: -shape[side])
    return [*others, longest, second]


def _risk_sheets(fitted: Fitted) -> list[Sheet]:
    if fitted.output.points is None or fitted.output.hazard:
        return []
    frame = risk_table(fitted).astype(float)
    columns = [
        _SheetColumn(title, frame[figure].tolist(), style)
        for figure, (title, style) in _RISK_FIGURES.items()
        if figure in frame
    ]
    columns[1] = replace(columns[1], title=f"risk of {side_text(fitted.output, risk_sign(fitted))}")
    return [_listing(_RISKS, [_lines(columns)])]


def _names(fitted: Fitted) -> tuple[str, str]:
    """Of the main sheet, and of its first line."""
    if fitted.output.points is not None:
        return "Scorecard", "(base points)"
    if fitted.output.hazard:
        return "Hazard ratios", "(base)"
    if fitted.output.link.multiplies:
        return "Rating table", "(base rate)"
    return "Effects", "(intercept)"


def _term_steps(fitted: Fitted, sheet: str) -> list[str]:
    output, has_curves = fitted.output, any(term.bases for term in fitted.form.terms)
    steps = [
        f"On the sheet {sheet}, take the first line and, from each term, the one line that the row "
        "meets."
    ]
    if nouns := {table_noun(one) for one in fitted.form.learned_terms.values() if _has_grid(one)}:
        grid = f"each {output.label_noun}'s grid" if output.loss.outputs > 1 else "the first grid"
        kinds = " or ".join(sorted(nouns))
        steps.append(f"For a {kinds}, take the cell that the row meets in {grid} on its sheet.")
    if has_curves:
        use = "add that to its effect"
        if output.link.multiplies:
            use = f"multiply its {_factor(fitted)} by EXP(formula)"
        steps.append(f"Where a line has a formula under plus, {use}.")
    return steps + _offset_steps(fitted) + _link_steps(fitted) + survival_steps(fitted)


def _factor(fitted: Fitted) -> str:
    """What a line's factor is called, and nothing if lines add up."""
    return (factor_title(fitted.output) or "").replace("_", " ")


def _offset_steps(fitted: Fitted) -> list[str]:
    if (at := fitted.schema.offset) is None:
        return []
    value, is_factor = f"the row's {fitted.schema.names[at]}", fitted.output.link.multiplies
    more = (
        f"EXP({value}) as one more {_factor(fitted)}"
        if is_factor
        else f"{value} as one more effect"
    )
    return [f"Take {more}. It is the offset."]


def _link_steps(fitted: Fitted) -> list[str]:
    output = fitted.output
    match link := output.link:
        case Link.IDENTITY | Link.SHARE:
            return [f"Add up the effects. The total is the predicted {scale_name(fitted)}."]
        case Link.LOG if (scale := output.points) is not None:
            ratio = f"EXP((total - {scale.offset!r}) / {scale.factor!r})"
            return ["Add up the points.", f"The row's hazard ratio is {ratio}."]
        case Link.LOG if output.hazard:
            return ["Multiply the hazard ratios together. That is the row's hazard ratio."]
        case Link.LOG:
            return ["Multiply the relativities together."]
        case Link.LOGIT:
            exponent, parts = "-total", "effects"
            if (scale := output.points) is not None:
                first, second = (repr(scale.offset), "total")[:: output.sign]
                exponent, parts = f"({first} - {second}) / {abs(scale.factor)!r}", "points"
            label = quoted(output.positive_class)
            chance = f"The probability of {label} is 1 / (1 + EXP({exponent}))."
            return [f"Add up the {parts}.", chance, _decision(output)]
        case Link.CUMULATIVE:
            lines = loss_parameters(output).itertuples()
            cuts = ", ".join(f"{one.parameter} at {one.value!r}" for one in lines)
            unit = "" if output.points is None else f" / {output.points.factor!r}"
            return [
                f"Add up the {'effects' if output.points is None else 'points'}.",
                f"The cuts between the grades are {cuts}.",
                f"The probability of a grade above a cut is 1 / (1 + EXP((cut - total){unit})).",
                "A grade's own probability is that for the cut below it, less that for the next.",
                _decision(output),
            ]
        case Link.SOFTMAX:
            chance = "A class's probability is EXP(its total) over the sum of that for all classes."
            return ["Add up each class's effects.", chance, _decision(output)]
        case Link.SORTED:
            result = f"From the lowest, they are the {scale_name(fitted)}."
            return ["Add up each quantile's effects.", f"Sort those totals. {result}"]
        case _:
            assert_never(link)


def _decision(output: Output) -> str:
    if output.classes is not None and len(output.classes) == 2:
        return f"{decision_text(output)}."
    return "The most probable class is predicted."


def _by_class(fitted: Fitted, title: str, values: Array, style: Style) -> list[_SheetColumn]:
    if (labels := fitted.output.labels) is None:
        return [_SheetColumn(title, values[..., 0], style)]
    return [
        _SheetColumn(f"{title}: {level_text(label)}", values[..., at], style)
        for at, label in enumerate(labels.tolist())
    ]


def _scores(fitted: Fitted, scores: Floats) -> list[_SheetColumn]:
    if fitted.output.points is not None:
        return _by_class(fitted, "points", scores, Style.POINTS)
    if fitted.output.link.multiplies:
        return _by_class(fitted, _factor(fitted), np.exp(scores), Style.SCORE)
    is_amount = fitted.output.link.has_units
    return _by_class(fitted, "effect", scores, Style.AMOUNT if is_amount else Style.SCORE)


def _formulas(fitted: Fitted, term: Piecewise) -> list[_SheetColumn]:
    texts = np.array(formula_texts(fitted.schema, term), object).reshape(term.scores.shape)
    columns = _by_class(fitted, "plus", texts, Style.PLAIN)
    if fitted.output.link.multiplies and not np.isnan(slope := slopes(fitted.schema, term)).all():
        columns.append(
            _SheetColumn(f"{_factor(fitted)} per unit", exponential(slope), Style.FACTOR)
        )
    return columns


def _evidence(fitted: Fitted, term: Learned) -> list[_SheetColumn]:
    if term.evidence is None:
        return []
    seen, columns = shown_evidence(term.evidence), []
    rows, weight = seen.get("rows"), seen["weight"]
    if rows is not None:
        columns.append(_SheetColumn("rows", rows, Style.COUNT))
    if fitted.schema.exposure is not None:
        columns.append(_SheetColumn("exposure", weight, _count_style(weight)))
    elif rows is None or (np.abs(rows - weight) >= 1).any():
        columns.append(_SheetColumn("weight", weight, _count_style(weight)))
    if (events := seen.get("events")) is not None and events.shape[-1] == 1:
        columns += _outcomes(fitted.output, weight, events[..., 0], with_rates=not _has_grid(term))
    if "spread" in seen and len(term.axes) < 2:
        columns += _intervals(fitted, term)
    for name, title in _MARKS.items():
        if name in seen and seen[name].any():
            columns.append(_SheetColumn(title, np.where(seen[name], "yes", "")))
    return columns


def _intervals(fitted: Fitted, term: Learned) -> list[_SheetColumn]:
    """Their titles name what they bound, since they follow the observed rate."""
    margin, columns = normal_reach(LEVEL) * bin_spread(term), []
    what = "points" if fitted.output.points else _factor(fitted) or "effect"
    for name, ends in ("lower", term.scores - margin), ("upper", term.scores + margin):
        ends = exponential(ends) if _factor(fitted) else ends
        columns += _by_class(fitted, f"{LEVEL:.0%} {name} {what}", ends, Style.FIGURE)
    return columns


def _outcomes(
    output: Output, weight: Floats, events: Floats, with_rates: bool
) -> list[_SheetColumn]:
    rates, target = events / np.where(weight > 0, weight, np.nan), output.target or "y"
    if output.hazard:  # whose rows were followed for unlike times, and so have no rate
        return [_SheetColumn(f"total {event_name(output)}", events, _count_style(events))]
    if output.link.has_units:
        return [_SheetColumn(f"mean {target}", rates, Style.FIGURE)]
    if output.classes is not None:
        target += f" = {level_text(output.positive_class)}"
    total = _SheetColumn(f"total {target}", events, _count_style(events))
    return [total, *[_SheetColumn("observed rate", rates, Style.FIGURE)] * with_rates]


def _count_style(counts: Floats) -> Style:
    counts = np.nan_to_num(counts)
    return Style.COUNT if counts.sum() >= 100 or not (counts % 1).any() else Style.FIGURE


def _term_lines(
    term: str, bins: list[str], columns: list[_SheetColumn]
) -> list[dict[str, SheetCell]]:
    return _lines(
        [_SheetColumn("term", [term] * len(bins)), _SheetColumn("bin", bins, Style.WORDS), *columns]
    )


def _lines(columns: list[_SheetColumn]) -> list[dict[str, SheetCell]]:
    values = [np.asarray(column.values, object).ravel() for column in columns]
    return [
        {
            column.title: SheetCell(one, column.style)
            for column, one in zip(columns, line, strict=True)
        }
        for line in zip(*values, strict=True)
    ]


def _listing(name: str, blocks: list[list[dict[str, SheetCell]]]) -> Sheet:
    """Formulas, which only some terms have, go next to the scores."""
    styles = {title: cell.style for block in blocks for title, cell in block[-1].items()}
    titles = sorted(styles, key=lambda t: (t not in blocks[0][0], not t.startswith("plus")))
    sheet = Sheet(name, [[header(title, styles[title]) for title in titles]], (1, 0))
    for block in blocks:
        sheet.ruled.add(len(sheet.lines))
        sheet.lines += [[line.get(title, SheetCell(None)) for title in titles] for line in block]
    return sheet


def _code_sheets(fitted: Fitted, others: list[Sheet]) -> list[Sheet]:
    if not fitted.record.reason_codes or not (lines := code_table(fitted).to_dict("records")):
        return []
    block = [{title: SheetCell(text) for title, text in line.items()} for line in lines]
    return [_listing(sheet_name("Reason codes", (one.name for one in others)), [block])]


def _grid(name: str, table: Learned, columns: list[_SheetColumn], words: _CellTexts) -> Sheet:
    """The counts follow the scores, in grids of the same shape."""
    order = _grid_order(table.scores.shape[:-1])
    *sides, last = (table.axes[side] for side in order)
    down, across = words.cells(sides), words.bins(last)
    check_size(name, (len(down) + 2) * len(columns), len(across) + 1)
    sheet = Sheet(name, frozen=(1, 1))
    for column in columns:
        values = np.transpose(column.values, order).reshape(len(down), -1).tolist()
        sheet.lines += [[]] * bool(sheet.lines)
        sheet.lines.append(
            [
                SheetCell(column.title, Style.HEADER),
                *(SheetCell(bin, Style.NUMBER_HEADER) for bin in across),
            ]
        )
        sheet.lines += [
            [SheetCell(bin, Style.WORDS), *(SheetCell(value, column.style) for value in line)]
            for bin, line in zip(down, values, strict=True)
        ]
    return sheet


def _of_rules(fitted: Fitted, form: Rules, words: _CellTexts) -> _Content:
    texts = [*(words.rule(one.conditions) for one in form.conjunctions), "(default)"]
    numbers = _SheetColumn("number", range(1, len(texts) + 1), Style.POINTS)
    sheet = _rule_sheet("Rules", [numbers, *_rule_columns(fitted, texts, form.values)])
    steps = [_take_one(sheet, "first rule from the top")]
    if form.votes is not None:
        steps = [
            "On the sheet Rules, take every rule that the row meets, or the default if it meets "
            "none.",
            "Average their probabilities, weighted by their votes.",
            _decision(fitted.output),
        ]
    return _Content([sheet], steps, source_text(form))


def _of_tree(fitted: Fitted, form: Trees, words: _CellTexts) -> _Content:
    [tree] = form.trees
    check_size("Leaves", tree.n_leaves + 1)
    leaves = {at: words.rule(tests) for at, tests in leaf_conditions(form.readings, tree)}
    scores = form.intercept + tree.value[list(leaves)]
    sheet = _rule_sheet("Leaves", _rule_columns(fitted, list(leaves.values()), scores))
    return _Content([sheet], [_take_one(sheet, "one rule")])


def _take_one(sheet: Sheet, which: str) -> str:
    where = f"On the sheet {sheet.name}"
    return f"{where}, take the {which} that the row meets. Its line gives the result."


def _rule_sheet(name: str, columns: list[_SheetColumn]) -> Sheet:
    return _listing(name, [[line] for line in _lines(columns)])


def _rule_columns(fitted: Fitted, texts: list[str], scores: Floats) -> list[_SheetColumn]:
    output, frame = fitted.output, rules(fitted, None)
    columns, predictions = [_SheetColumn("rule", texts, Style.WORDS)], output.predictions(scores)
    if output.classes is None:
        title = "prediction" if fitted.schema.exposure is None else "rate"
        title = "hazard ratio" if output.hazard else title
        columns.append(_SheetColumn(title, predictions, Style.AMOUNT))
    else:
        columns.append(_SheetColumn("prediction", list(map(level_text, predictions.tolist()))))
        for label, own in zip(output.classes.tolist(), output.probabilities(scores).T, strict=True):
            columns.append(_SheetColumn(f"probability: {level_text(label)}", own, Style.SCORE))
    for figure, (title, style) in _FIGURES.items():
        if figure in frame:
            columns.append(_SheetColumn(title, frame[figure].tolist(), style))
    if "withheld" in frame:
        columns.append(_SheetColumn("figures withheld", ["yes" * one for one in frame["withheld"]]))
    return columns
