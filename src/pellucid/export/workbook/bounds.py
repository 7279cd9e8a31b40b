"""A sum of terms as plain numbers: each bin's bounds or levels, and each curve's coefficients.

A rating engine can load these two sheets, and the calculator looks values up in them. The scores
of a pair or triple stay in its grid, and each of its bins says how far it leads down and across.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pellucid.data.schema import Feature, Kind, Schema, level_text
from pellucid.editing.bins import bin_examples
from pellucid.export.workbook.sheets import Sheet, SheetCell, Style, address, header
from pellucid.forms.axes import Axis, Intervals, LevelGroups
from pellucid.forms.condition import Condition
from pellucid.forms.powers import Powers
from pellucid.forms.terms import Learned
from pellucid.runtime.arrays import Floats, Integers
from pellucid.wording.conditions import shortest_end
from pellucid.wording.names import table_noun, term_name

BOUNDS, CURVES = "Bounds", "Curves"
_DAY, _DAYS_TO_1970 = 86_400, 25_569
_FIRST_SURE_DAY = 61  # before March 1900, spreadsheets disagree on the calendar
_WORDS = ("term", "column", "kind", "level", "with lower", "with upper")
_TITLES = ("term", "column", "kind", "lower", "upper", "with lower", "with upper", "level", "bin")

_Line = dict[str, SheetCell]


@dataclass(frozen=True, eq=False)
class ScoreCells:
    """Where a term's scores, or the intercept, stand. Each array is (*bins, outputs)."""

    sheet: str
    rows: Integers
    columns: Integers
    values: Floats  # as they are written: effects, points or relativities

    def at(self, cell: tuple[int, ...]) -> str:
        return address(self.sheet, int(self.rows[cell]), int(self.columns[cell]))

    def first(self, output: int) -> str:
        """The cell of every axis's first bin."""
        return self.at((*[0] * (self.rows.ndim - 1), output))

    def strides(self, side: int) -> tuple[int, int]:
        """The rows and the columns from one bin of an axis to the next."""
        second = tuple(int(at == side) for at in range(self.rows.ndim))
        down, across = (int(one[second] - one.flat[0]) for one in (self.rows, self.columns))
        return down, across


@dataclass(frozen=True)
class Banding:
    """The rows of the sheet that put one column's values into a term's bins, by their kind."""

    feature: int
    rows: dict[str, range]


def in_days(feature: Feature, value: float) -> float:
    """An encoded value as a spreadsheet holds it. A number stays as it is."""
    if feature.kind is Kind.NUMERIC:
        return value
    return value / _DAY + _DAYS_TO_1970 * (feature.kind is Kind.DATE)


def value_cell(feature: Feature, value: float) -> SheetCell:
    days = in_days(feature, value)
    is_date = feature.kind is Kind.DATE and days >= _FIRST_SURE_DAY
    style = Style.NUMBER if not is_date else Style.TIME if value % _DAY else Style.DATE
    return SheetCell(days, style)


class Bounds:
    """Builds the sheet, a term at a time."""

    def __init__(self, schema: Schema, terms: Sequence[Learned], score_titles: list[str]) -> None:
        self._schema, self._score_titles = schema, score_titles
        self._titles = [*_TITLES, *score_titles]
        self._titles += ["origin", "unit"] * any(term.bases for term in terms)
        self._titles += ["down", "across"] * any(term.axes[1:] for term in terms)
        heads = [
            header(one, Style.PLAIN if one in _WORDS else Style.NUMBER) for one in self._titles
        ]
        self.sheet = Sheet(BOUNDS, [heads], (1, 0), least_width=14, is_locked=True)

    def cells(self, title: str, rows: range) -> str:
        column = self._titles.index(title)
        return address(BOUNDS, rows[0], column, (rows[-1], column))

    def add_single(self, name: str, kind: str, scores: ScoreCells | None = None) -> None:
        """The line of the intercept, or of a column that is taken as it is."""
        self.sheet.ruled.add(len(self.sheet.lines))
        self._add(name, {"kind": SheetCell(kind)} | (self._scores(scores, 0) if scores else {}))

    def add_term(self, term: Learned, scores: ScoreCells) -> list[Banding]:
        self.sheet.ruled.add(len(self.sheet.lines))
        name = term_name(self._schema, term)
        if term.rule:
            found = [self._add_condition(name, one) for one in term.rule.conditions]
            for at, kind in enumerate(("not met", "met")):
                self._add(name, {"kind": SheetCell(kind), **_bin(at), **self._scores(scores, at)})
            return found
        found = []
        for side, axis in enumerate(term.axes):
            bins = [_bin(at) for at in range(axis.n_bins)]
            for at, line in enumerate(bins):
                line |= _shift(scores, side, at) if term.axes[1:] else self._scores(scores, at)
                line |= self._origin(term.bases[side], at) if term.bases else {}
            found.append(self._add_axis(name, axis, bins))
        if term.axes[1:]:
            self._add(name, {"kind": SheetCell(table_noun(term))} | self._first_cells(scores))
        return found

    def _add_condition(self, name: str, condition: Condition) -> Banding:
        """Its bin is 2 where it is met, and 1 elsewhere."""
        feature = self._schema.features[at := condition.feature]
        axis: Axis = LevelGroups(at, np.arange(len(feature.levels)))
        if not feature.kind.has_levels:
            cuts = np.array([end for end in condition.interval or () if math.isfinite(end)])
            axis = Intervals(at, cuts, condition.special + condition.excluded)
        is_met = condition.holds(feature, bin_examples(axis))
        return self._add_axis(name, axis, [_bin(int(one)) for one in is_met])

    def _add_axis(self, name: str, axis: Axis, bins: list[_Line]) -> Banding:
        feature, rows = self._schema.features[axis.feature], dict[str, range]()
        for kind, at, line in _entries(feature, axis):
            row = len(self.sheet.lines)
            rows[kind] = range(rows[kind].start if kind in rows else row, row + 1)
            start = {"column": SheetCell(feature.name), "kind": SheetCell(kind)}
            self._add(name, start | line | bins[at])
        return Banding(axis.feature, rows)

    def _add(self, name: str, line: _Line) -> None:
        line = line | {"term": SheetCell(name)}
        self.sheet.lines.append([line.get(title, SheetCell(None)) for title in self._titles])

    def _scores(self, scores: ScoreCells, at: int) -> _Line:
        return {
            title: SheetCell(scores.values[at, output], Style.NUMBER, None, scores.at((at, output)))
            for output, title in enumerate(self._score_titles)
        }

    def _first_cells(self, scores: ScoreCells) -> _Line:
        return {
            title: SheetCell(scores.first(output).replace("$", ""), link=scores.sheet)
            for output, title in enumerate(self._score_titles)
        }

    def _origin(self, basis: Powers, at: int) -> _Line:
        if not basis.degree or at >= basis.axis.n_regular:
            return {}
        feature = self._schema.features[basis.axis.feature]
        unit = basis.unit if feature.kind is Kind.NUMERIC else basis.unit / _DAY
        origin = value_cell(feature, float(basis.origins[at]))
        return {"origin": origin, "unit": SheetCell(unit, Style.NUMBER)}


def _bin(at: int) -> _Line:
    return {"bin": SheetCell(at + 1, Style.NUMBER)}


def _shift(scores: ScoreCells, side: int, at: int) -> _Line:
    down, across = (SheetCell(at * one, Style.NUMBER) for one in scores.strides(side))
    return {"down": down, "across": across}


def _entries(feature: Feature, axis: Axis) -> Iterator[tuple[str, int, _Line]]:
    """Each line's kind and bin, in an order in which the first that fits a value is its own."""
    if isinstance(axis, LevelGroups):
        yield "missing", axis.n_regular, {}
        for level, at in zip(feature.levels, axis.group_of_level.tolist(), strict=True):
            yield "level", at, {"level": SheetCell(level_text(level))}
        yield "other", axis.n_regular + 1, {}
        return
    yield "missing", axis.n_bins - 1, {}
    for at, value in enumerate(axis.special, axis.n_regular):
        if math.isfinite(value):
            ends = _end("lower", feature, value, True) | _end("upper", feature, value, True)
            yield "value", at, ends
    cuts = [_round_cut(feature, cut) for cut in axis.cuts.tolist()]
    lowers = [{}, *(_end("lower", feature, cut, not is_below) for cut, is_below in cuts)]
    uppers = [*(_end("upper", feature, cut, is_below) for cut, is_below in cuts), {}]
    for at, (lower, upper) in enumerate(zip(lowers, uppers, strict=True)):
        yield "range", at, lower | upper


def _round_cut(feature: Feature, cut: float) -> tuple[float, bool]:
    """A cut just above a round value, which no cell could hold, is that value in the bin below."""
    if feature.kind is Kind.NUMERIC:
        text, is_below = shortest_end(feature, cut)
        return float(text), is_below
    micros = round(cut * 1e6)
    return ((micros - 1) / 1e6, True) if micros % 1000 == 1 else (cut, False)


def _end(side: str, feature: Feature, value: float, is_included: bool) -> _Line:
    mark = SheetCell("yes" if is_included else "no")
    return {side: value_cell(feature, value), f"with {side}": mark}


def bounds_notes(terms: Sequence[Learned]) -> list[str]:
    """How a program is to read the two sheets."""
    notes = [
        f"The sheet {BOUNDS} has the same bins as numbers, for another program to load.",
        "There, for each term and column, a value takes the first line that fits it.",
    ]
    if any(term.axes[1:] for term in terms):
        notes.append(
            "A term of several columns ends with the address of its first cell. From there, go "
            "down and across by as many cells as each column's line says."
        )
    if any(term.bases for term in terms):
        notes.append(
            f"The sheet {CURVES} has the coefficients of the formulas. There, u and v are (value - "
            f"origin) / unit for a term's first and second column, by the sheet {BOUNDS}."
        )
    return notes


class Curves:
    """A line for each cell and output, with the coefficient of each product of powers."""

    def __init__(self, schema: Schema, terms: Sequence[Learned], score_titles: list[str]) -> None:
        curves = [term for term in terms if term.bases]
        self._powers = sorted({one for term in curves for one in powers_of(term)}, key=_last_first)
        titles = [" * ".join(factors(one, ["u", "v"])) for one in self._powers]
        heads = [header(one, Style.PLAIN) for one in ("term", "for")]
        heads += [header(one, Style.NUMBER) for one in ("bin of u", "bin of v", *titles)]
        self.sheet = Sheet(CURVES, [heads], (1, 0), least_width=14, is_locked=True)
        self._starts: dict[tuple[Learned, int], int] = {}
        for term in curves:
            for output, title in enumerate(score_titles):
                self._starts[term, output] = len(self.sheet.lines)
                self.sheet.ruled.add(len(self.sheet.lines))
                start = [SheetCell(term_name(schema, term)), SheetCell(title)]
                self.sheet.lines += [start + line for line in self._lines(term, output)]

    def _lines(self, term: Learned, output: int) -> Iterator[list[SheetCell]]:
        own = powers_of(term)
        for cell in np.ndindex(term.scores.shape[:-1]):
            numbers: list[float | None] = [*(at + 1 for at in cell), *[None] * (2 - len(cell))]
            numbers += [
                term.coefficients[*cell, *one[: len(cell)], output] if one in own else None
                for one in self._powers
            ]
            yield [SheetCell(number, Style.NUMBER) for number in numbers]

    def cells(self, term: Learned, output: int, powers: tuple[int, int]) -> str:
        column = len(self.sheet.lines[0]) - len(self._powers) + self._powers.index(powers)
        start = self._starts[term, output]
        return address(CURVES, start, column, (start + term.scores[..., 0].size - 1, column))


def powers_of(term: Learned) -> list[tuple[int, int]]:
    """Of its first and second column's distances, but for the constant."""
    first, second = [*(basis.degree for basis in term.bases), 0][:2]
    return [(u, v) for u in range(first + 1) for v in range(second + 1) if u or v]


def factors(powers: tuple[int, int], names: Sequence[str]) -> list[str]:
    pairs = zip(names, powers, strict=False)
    return [name + f"^{power}" * (power > 1) for name, power in pairs if power]


def _last_first(powers: tuple[int, int]) -> tuple[int, int]:
    return powers[1], powers[0]
