"""A sheet whose formulas score a row from the workbook's own cells.

A case is one column, so a copy of that column is another case. No name, level or label is ever
part of a formula. Levels are compared by EXACT, since MATCH and VLOOKUP ignore letter case and
take `*` and `?` for wildcards.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import assert_never

from pellucid.data.schema import Feature, Kind, level_text
from pellucid.export.workbook.baseline import baseline_cells, baseline_sheet
from pellucid.export.workbook.bounds import (
    Banding,
    Bounds,
    Curves,
    ScoreCells,
    factors,
    in_days,
    powers_of,
    value_cell,
)
from pellucid.export.workbook.sheets import Sheet, SheetCell, Style, address
from pellucid.forms.additive import Additive
from pellucid.forms.axes import Intervals
from pellucid.forms.fitted import Fitted
from pellucid.forms.powers import Powers
from pellucid.forms.terms import Learned, Offset, Piecewise, RuleTerm, Table
from pellucid.losses.links import Link
from pellucid.wording.names import term_name

CALCULATOR = "Calculator"
_INPUT_STYLES = {Kind.NUMERIC: Style.INPUT, Kind.DURATION: Style.INPUT, Kind.DATE: Style.DATE_INPUT}
_TRUTHS = {"false": "FALSE", "0": "FALSE", "true": "TRUE", "1": "TRUE"}


@dataclass
class _Section:
    """Lines under a heading. Until all are known, a formula names a row as [section,line]."""

    number: int
    title: str
    lines: list[list[SheetCell]] = field(default_factory=list)

    def add(self, label: str, cell: SheetCell | str, style: Style = Style.NUMBER) -> str:
        """Takes a cell or a formula, and gives its address."""
        cell = SheetCell(None, style, formula=cell) if isinstance(cell, str) else cell
        self.lines.append([SheetCell(label), cell])
        return f"B$[{self.number},{len(self.lines)}]"


def calculator_sheets(
    fitted: Fitted, form: Additive, scores: list[ScoreCells], titles: list[str], start: str
) -> list[Sheet]:
    """With the sheets that it looks up. `scores` are the intercept's, then each learned term's."""
    return _Calculator(fitted, form, titles).sheets(scores, start)


class _Calculator:
    def __init__(self, fitted: Fitted, form: Additive, titles: list[str]) -> None:
        self._schema, self._output, self._form = fitted.schema, fitted.output, form
        self._titles, terms = titles, list(form.learned_terms.values())
        self._has_curves = any(term.bases for term in terms)
        self._bounds = Bounds(fitted.schema, terms, titles)
        self._curves = Curves(fitted.schema, terms, titles)
        heads = ["Type a row's values", "Result", *(f"Each term's {one}" for one in titles)]
        self._sections = [_Section(*one) for one in enumerate([*heads, "Working"])]
        inputs, self._results, *self._parts, self._working = self._sections
        self._inputs = {}
        self._baseline = baseline_sheet(fitted)
        asked = {at for term in form.terms for at in term.features}
        if self._baseline is not None and self._schema.strata is not None:
            asked.add(self._schema.strata)
        for at in sorted(asked):
            feature = fitted.schema.features[at]
            label = feature.name + " (in days)" * (feature.kind is Kind.DURATION)
            self._inputs[at] = inputs.add(label, self._example(at))

    def sheets(self, scores: list[ScoreCells], start: str) -> list[Sheet]:
        base, *others = scores
        self._bounds.add_single(start, "base", base)
        parts = [(start, [base.first(output) for output in range(len(self._titles))])]
        cells = dict(zip(self._form.learned_terms.values(), others, strict=True))
        for term in self._form.terms:
            match term:
                case Table() | Piecewise() | RuleTerm():
                    formulas = self._learned(term, cells[term])
                case Offset():
                    formulas = [self._given(term)] * len(self._titles)
                case _:
                    assert_never(term)
            parts.append((term_name(self._schema, term), formulas))
        is_plain = self._output.link.has_units or self._output.points is not None
        spans, style = [], Style.NUMBER if is_plain else Style.FACTOR
        for output, section in enumerate(self._parts):
            added = [section.add(name, formulas[output], style) for name, formulas in parts]
            spans.append(f"{added[0]}:{added[-1]}")
        self._add_results(spans)
        looked_up = (
            self._bounds.sheet,
            self._curves.sheet if self._has_curves else None,
            self._baseline,
        )
        return [self._sheet(), *filter(None, looked_up)]

    def _sheet(self) -> Sheet:
        sheet, starts = Sheet(CALCULATOR, frozen=(0, 1), least_width=18), []
        for section in self._sections:
            heading = [SheetCell(section.title, Style.HEADER), SheetCell(None, Style.HEADER)]
            starts.append(len(sheet.lines) + 1)
            sheet.lines += [heading, *section.lines, []]

        def placed(cell: SheetCell) -> SheetCell:
            if cell.formula is None:
                return cell
            rows = re.sub(
                r"\[(\d+),(\d+)\]", lambda m: str(starts[int(m[1])] + int(m[2])), cell.formula
            )
            return replace(cell, formula=rows)

        return replace(sheet, lines=[list(map(placed, line)) for line in sheet.lines])

    def _example(self, at: int) -> SheetCell:
        """A value to start from: the first level, or a cut in the middle."""
        feature = self._schema.features[at]
        style = _INPUT_STYLES.get(feature.kind, Style.TEXT_INPUT)
        if feature.kind.has_levels:
            return SheetCell(level_text(feature.levels[0]) if feature.levels else None, style)
        if at == self._schema.exposure:
            return SheetCell(1, style)
        axes = (one for one in self._form.axes if isinstance(one, Intervals) and one.feature == at)
        cuts = sorted(cut for axis in axes for cut in axis.cuts.tolist()) or feature.span or [0.0]
        return replace(value_cell(feature, cuts[len(cuts) // 2]), style=style)

    def _given(self, term: Offset) -> str:
        self._bounds.add_single(term_name(self._schema, term), self._schema.given[term.feature])
        value = self._inputs[term.feature]
        part = f"EXP({value})" if self._output.link.multiplies and not term.is_log else value
        return f"IF(ISNUMBER({value}),{part},NA())"

    def _learned(self, term: Learned, scores: ScoreCells) -> list[str]:
        """Its part of each output."""
        name, bandings = term_name(self._schema, term), self._bounds.add_term(term, scores)
        bins, distances = [], []
        for side, banding in enumerate(bandings):
            feature, value = self._schema.features[banding.feature], self._inputs[banding.feature]
            label = name + f": {feature.name}" * (name != feature.name)
            if term.bases and term.bases[side].cycle:
                formula = self._wrapped(term.bases[side], banding, value)
                value = self._working.add(f"{label}, in its cycle", formula)
            bins.append(self._working.add(f"{label}, bin", self._bin(banding, value)))
            if term.bases and term.bases[side].degree:
                formula = self._distance(banding, value, bins[-1])
                distances.append(self._working.add(f"{label}, distance", formula))
            else:
                distances.append("0")
        if term.rule:
            bins = [f"MIN({','.join(bins)})"]
        parts = [_looked_up(scores, bins, output) for output in range(len(self._titles))]
        if not term.bases:
            return parts
        joined = "{}*EXP({})" if self._output.link.multiplies else "{}+{}"
        return [
            joined.format(part, self._polynomial(term, output, bins, distances))
            for output, part in enumerate(parts)
        ]

    def _bin(self, banding: Banding, value: str) -> str:
        """Text where a number should be gives #N/A, and never a bin."""
        feature = self._schema.features[banding.feature]
        rows, cells = banding.rows, self._bounds.cells
        if feature.kind.has_levels:
            found = cells("bin", rows["other"])
            if "level" in rows:
                is_own = _is_level(feature, cells("level", rows["level"]), value)
                own = f"SUMPRODUCT({is_own}*{cells('bin', rows['level'])})"
                found = f"IF({own}>0,{own},{found})"
        else:
            found = cells("bin", rows["range"])
            if later := rows["range"][1:]:
                lower, marks = cells("lower", later), cells("with lower", later)
                passed = f'({value}>{lower})+({value}={lower})*({marks}="yes")'
                found = f"INDEX({found},1+SUMPRODUCT(--({passed}>0)))"
            if "value" in rows:
                place = f"MATCH({value},{cells('lower', rows['value'])},0)"
                found = f"IFERROR(INDEX({cells('bin', rows['value'])},{place}),{found})"
            found = f"IF(ISNUMBER({value}),{found},NA())"
        return f"IF(LEN({value})=0,{cells('bin', rows['missing'])},{found})"

    def _wrapped(self, basis: Powers, banding: Banding, value: str) -> str:
        feature = self._schema.features[banding.feature]
        start, end = (f"({in_days(feature, float(one))!r})" for one in basis.cycle or ())
        is_kept = f"AND({value}>={start},{value}<{end})"
        if rows := banding.rows.get("value"):
            is_kept = (
                f"OR({is_kept},ISNUMBER(MATCH({value},{self._bounds.cells('lower', rows)},0)))"
            )
        moved = f"{start}+MOD({value}-{start},{end}-{start})"
        return f'IF(ISNUMBER({value}),IF({is_kept},{value},{moved}),{value}&"")'

    def _distance(self, banding: Banding, value: str, number: str) -> str:
        rows = banding.rows["range"]
        origin, unit = (
            f"INDEX({self._bounds.cells(one, rows)},{number})" for one in ("origin", "unit")
        )
        return f"IF({number}>{len(rows)},0,({value}-{origin})/{unit})"

    def _polynomial(self, term: Learned, output: int, bins: list[str], distances: list[str]) -> str:
        shape = term.scores.shape[:-1]
        cell = _place(bins, [math.prod(shape[side + 1 :]) for side in range(len(shape))])
        products = (
            [f"INDEX({self._curves.cells(term, output, one)},{cell})", *factors(one, distances)]
            for one in powers_of(term)
        )
        return "+".join(map("*".join, products))

    def _add_results(self, spans: list[str]) -> None:
        """`spans` are the cells of each output's parts."""
        match link := self._output.link:
            case Link.IDENTITY | Link.SHARE:
                self._results.add("prediction", f"SUM({spans[0]})", Style.AMOUNT)
            case Link.LOG if self._output.hazard:
                self._add_survival(spans[0])
            case Link.LOG:
                self._results.add("prediction", f"PRODUCT({spans[0]})", Style.AMOUNT)
            case Link.LOGIT:
                self._add_two_classes(spans[0])
            case Link.CUMULATIVE:
                self._add_grades(spans[0])
            case Link.SOFTMAX:
                self._add_many_classes(spans)
            case Link.SORTED:
                totals = self._add_totals(spans)
                for rank, label in enumerate(self._labels, 1):
                    ranked = f"SMALL({totals[0]}:{totals[-1]},{rank})"
                    self._results.add(f"quantile: {label}", ranked, Style.AMOUNT)
            case _:
                assert_never(link)

    def _add_survival(self, span: str) -> None:
        ratio, hazard = f"PRODUCT({span})", self._output.hazard
        if self._output.points is not None:
            ratio = f"EXP({self._add_score(span)[1]})"
        ratio = self._results.add("hazard ratio", ratio, Style.SCORE)
        if hazard is None or self._baseline is None:
            return
        example = SheetCell(min(one.times[-1] for one in hazard.curves), Style.INPUT)
        time = self._sections[0].add("time" + " (in days)" * hazard.in_days, example)
        start, end, so_far, rate, *strata = baseline_cells(self._baseline)
        holds = f"({time}>={start})*(({time}<{end})+({time}={end})*({start}={end}))"
        if (at := self._schema.strata) is not None:
            holds += "*" + _is_level(self._schema.features[at], strata[0], self._inputs[at])
        found = f"SUMPRODUCT({holds}*({so_far}+{rate}*({time}-{start})))"
        is_known = f"ISNUMBER({time})*SUMPRODUCT({holds})"
        baseline = self._working.add("baseline", f"IF({is_known}>0,{found},NA())")
        self._results.add("chance of lasting", f"EXP(-{baseline}*{ratio})", Style.SCORE)

    def _add_score(self, span: str) -> tuple[str, str]:
        """The total's cell, and its formula on the link's scale, which points are not on."""
        scale = self._output.points
        total = self._results.add("log-odds" if scale is None else "points", f"SUM({span})")
        odds = total if scale is None else f"({total}-({scale.offset!r}))/({scale.factor!r})"
        return total, odds

    def _add_grades(self, span: str) -> None:
        odds = self._add_score(span)[1]
        above = [
            self._working.add(f"above cut {number}", f"1/(1+EXP(MIN(700,{cut!r}-{odds})))")
            for number, cut in enumerate(self._output.loss.cuts, 1)
        ]
        pairs = zip(["1", *above], [*above, "0"], strict=True)
        chances = self._add_chances([f"{low}-{high}" for low, high in pairs])
        every = f"{chances[0]}:{chances[-1]}"
        self._add_prediction(f"MATCH(MAX({every}),{every},0)")

    def _add_two_classes(self, span: str) -> None:
        output, scale = self._output, self._output.points
        total, odds = self._add_score(span)
        chances = self._add_chances([f"1/(1+EXP(MIN(700,{sign}{odds})))" for sign in ("", "-")])
        is_second = f"{chances[1]}>{output.threshold!r}"
        if scale is not None:
            is_second = f"{total}{'>=' if output.sign > 0 else '<'}{output.cutoff}"
        self._add_prediction(f"IF({is_second},2,1)")

    def _add_totals(self, spans: list[str]) -> list[str]:
        named = zip(self._labels, spans, strict=True)
        return [self._working.add(f"total: {label}", f"SUM({span})") for label, span in named]

    def _add_many_classes(self, spans: list[str]) -> None:
        totals = self._add_totals(spans)
        every = f"{totals[0]}:{totals[-1]}"
        top = f"MAX({every})"
        self._add_chances([f"EXP({one}-{top})/SUMPRODUCT(EXP({every}-{top}))" for one in totals])
        self._add_prediction(f"MATCH({top},{every},0)")

    @property
    def _labels(self) -> list[str]:
        labels = self._output.labels if self._output.classes is None else self._output.classes
        return [] if labels is None else list(map(level_text, labels.tolist()))

    def _add_chances(self, formulas: list[str]) -> list[str]:
        pairs = zip(self._labels, formulas, strict=True)
        return [
            self._results.add(f"probability: {label}", one, Style.SCORE) for label, one in pairs
        ]

    def _add_prediction(self, number: str) -> None:
        labels = [
            self._working.add(f"class {at}", SheetCell(label, Style.NUMBER))
            for at, label in enumerate(self._labels, 1)
        ]
        self._results.add("prediction", f"INDEX({labels[0]}:{labels[-1]},{number})", Style.LABEL)


def _looked_up(scores: ScoreCells, bins: list[str], output: int) -> str:
    rows, columns = scores.rows[..., output], scores.columns[..., output]
    corner = int(rows.max()), int(columns.max())
    block = address(scores.sheet, int(rows.min()), int(columns.min()), corner)
    down, across = zip(*map(scores.strides, range(len(bins))), strict=True)
    places = filter(None, (_place(bins, down), _place(bins, across)))
    return f"INDEX({block},{','.join(places)})"


def _place(bins: list[str], strides: Sequence[int]) -> str:
    """The formula of a cell's place, from one. It is empty if all cells have the same."""
    parts = (
        bin if stride == 1 else f"({bin}-1)*{stride}"
        for bin, stride in zip(bins, strides, strict=True)
        if stride
    )
    return "+".join(parts)


def _is_level(feature: Feature, levels: str, value: str) -> str:
    """A flag is a flag however it is typed: TRUE, true or 1."""
    truths = [_TRUTHS.get(level_text(level).lower()) for level in feature.levels]
    if not all(truths) or len(set(truths)) < len(truths):
        return f'EXACT({levels},{value}&"")'
    tests = [
        f'OR({value}={word},{value}&""="{word}",{value}&""="{digit}")'
        f'*(({levels}="{word}")+({levels}="{digit}"))'
        for word, digit in (("FALSE", 0), ("TRUE", 1))
    ]
    return f"({'+'.join(tests)})"
