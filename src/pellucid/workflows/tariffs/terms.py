"""Gathers a table's lines into terms, and works out from them what each column holds."""

import itertools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from pellucid.data.schema import Feature, Kind, Schema, level_text
from pellucid.forms.condition import Conjunction
from pellucid.forms.terms import Learned, RuleTerm, Table
from pellucid.inspection.term_statistics import slopes
from pellucid.io.options import hint
from pellucid.runtime.arrays import Floats, exponential
from pellucid.runtime.errors import DataError, listing
from pellucid.runtime.limits import MAX_TERM_CELLS, MAX_TERM_COLUMNS
from pellucid.workflows.tariffs import bands, curves
from pellucid.workflows.tariffs.axes import (
    NO_BAND,
    Banding,
    banding,
    condition_of,
)
from pellucid.workflows.tariffs.bands import Band, Value
from pellucid.workflows.tariffs.lines import Line

_OTHER = Band("other", other=True)


@dataclass(frozen=True)
class Notation:
    """What settles how a band is read."""

    kinds: Mapping[str, Kind]
    mark: str
    is_mark_sure: bool
    closed: str | None
    labels: Sequence[str]  # of the outputs, or one empty text


@dataclass
class Draft:
    """A term whose lines have been read, before its columns' kinds are known."""

    name: str
    columns: tuple[str, ...]
    cells: list[tuple[tuple[Band, ...], Line]] = field(default_factory=list)
    rule: tuple[Band, ...] = ()  # if it is one; then a cell is empty where it is not met
    formulas: dict[Line, curves.Formula] = field(default_factory=dict)
    cycles: dict[int, tuple[Value, Value]] = field(default_factory=dict)

    def bands_of(self, side: int) -> list[Band]:
        """The distinct ones. A pair's line "other" is other on every side."""
        if self.rule:
            return [self.rule[side]]
        found = {cell[side].text: cell[side] for cell, _ in self.cells if cell}
        has_other = any(band.other for band in found.values())
        return [*found.values(), *[_OTHER] * (not has_other and not all(c for c, _ in self.cells))]

    def origins(self, side: int) -> list[Value]:
        factors = (one for products in self.formulas.values() for _, own in products for one in own)
        return [*(one.origin for one in factors if one.side == side), *self.cycles.get(side, ())]


@contextmanager
def _blaming(line: Line, advice: str = "") -> Iterator[None]:
    try:
        yield
    except DataError as error:
        raise DataError(f"{line.place}, in {line.term!r}: {error}.{advice}") from None


def _as_levels(name: str) -> str:
    return (
        f" If the column holds such words, put them in double quotes, or pass "
        f"feature_types={{{name!r}: 'categorical'}} (--type {name}=categorical)."
    )


def draft(name: str, lines: list[Line], notation: Notation) -> Draft:
    if {line.band for line in lines} <= {name, f"not ({name})"} and (short := bands.rule(name)):
        return _rule_draft(name, short, lines)
    found = Draft(name, _columns(name, lines))
    read = cache(lambda text: _cell(text, found.columns, notation))
    for line in lines:
        if wraps := curves.cycle(line.band, found.columns):
            found.cycles[wraps[0]] = wraps[1:]
            continue
        with _blaming(line, _as_levels(name) * (len(found.columns) == 1 and bool(line.band))):
            cell = read(line.band)
        with _blaming(line):
            cell = _in_full(cell, read(line.in_full)) if line.in_full else cell
            if line.plus.strip():
                found.formulas[line] = curves.formula(line.plus, found.columns)
        found.cells.append((cell, line))
    if not notation.is_mark_sure:
        _check_marks(found)
    return found


def _in_full(short: Sequence[Band], full: Sequence[Band]) -> tuple[Band, ...]:
    if len(short) != len(full) or not all(map(bands.is_short_for, short, full)):
        raise DataError("its bin and its in_full disagree. Change both, or empty in_full")
    return tuple(full)


def _rule_draft(name: str, short: dict[str, Band], lines: list[Line]) -> Draft:
    rule = tuple(short.values())
    for line in (line for line in lines if line.band == name and line.in_full):
        with _blaming(line):
            rule = _in_full(rule, list((bands.rule(line.in_full) or {}).values()))
    cells = [(rule if line.band == name else (), line) for line in lines]
    return Draft(name, tuple(short), cells, rule)


def _columns(name: str, lines: list[Line]) -> tuple[str, ...]:
    """Several, if its name and its bands both say so. A single column's name may hold an & too."""
    if any(bands.condition(line.band, name) for line in lines):
        return (name,)
    counts = range(2, MAX_TERM_COLUMNS + 1)
    ways = [way for count in counts for way in bands.splits(name, " & ", count)]
    ways = [way for way in ways if len(set(way)) == len(way)]
    for way in ways:
        if any(_conditions(line.band, way) for line in lines):
            return way
    typed = Counter(line.band.count(" & ") + 1 for line in lines if " & " in line.band)
    if not (typed and ways):
        return (name,)
    return next((way for way in ways if len(way) == typed.most_common(1)[0][0]), ways[0])


def _conditions(text: str, names: Sequence[str]) -> tuple[Band, ...] | None:
    for parts in bands.splits(text, " and ", len(names)):
        if len(found := tuple(filter(None, map(bands.condition, parts, names)))) == len(names):
            return found
    return None


def _cell(text: str, names: Sequence[str], notation: Notation) -> tuple[Band, ...]:
    """A band for each column, or none for a pair's line "other"."""
    if len(names) == 1:
        return (_band(text, names[0], notation),)
    if bands.is_other(text):
        return ()
    if found := _conditions(text, names):
        return found
    if len(sides := text.split(" & ")) != len(names):
        raise DataError(
            f"a pair takes two bands, as in '18-24 & north', and a triple three, and not {text!r}"
        )
    return tuple(
        _band(side.strip(), name, notation) for side, name in zip(sides, names, strict=True)
    )


def _band(text: str, name: str, notation: Notation) -> Band:
    if found := bands.condition(text, name):
        return found
    if re.search(rf"(?:^|[<=] ?){re.escape(name)}(?: ?[<>=!]| (?:not in|in|is) )", text):
        raise DataError(f"the condition {text!r} is not written as table() writes them")
    has_levels = name in notation.kinds and notation.kinds[name].has_levels
    if not (has_levels or text.startswith('"')) and (clauses := bands.rule(text)):
        raise DataError(f"{text!r} is a condition on {listing(clauses)}, which is not this factor")
    return bands.shorthand(text.strip(), notation.mark, has_levels)


def _check_marks(found: Draft) -> None:
    """1.000-4.999 is thousands to much of the world."""
    typed = [band for cell, _ in found.cells for band in cell if band.ranges]
    texts = [band.text for band in typed if not any(name in band.text for name in found.columns)]
    pointed = re.findall(r"\d*\.\d+", " ".join(texts))
    if pointed and all(re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", one) for one in pointed):
        raise DataError(
            f"in the bands of {found.name!r}, {pointed[0]} is ambiguous. Pass "
            f"{hint('decimal', '.')} if it is a fraction, or {hint('decimal', ',')} if thousands."
        )


def features(drafts: Sequence[Draft], notation: Notation) -> list[Feature]:
    """The columns that the terms name, in that order."""
    found, origins = defaultdict[str, list[Band]](list), defaultdict[str, list[Value]](list)
    binned = {name for one in drafts if not one.rule for name in one.columns}
    for one in drafts:
        for side, name in enumerate(one.columns):
            found[name] += one.bands_of(side)
            origins[name] += one.origins(side)
    return [
        _feature(name, own, origins[name], notation.kinds.get(name), name in binned)
        for name, own in found.items()
    ]


def _feature(
    name: str, own: list[Band], origins: list[Value], kind: Kind | None, is_binned: bool
) -> Feature:
    values = [value for band in own for value in band.values] + origins
    measures = [v for band in own if band.ranges for v in band.ends + band.excluded] + origins
    measures += [value for value in values if value.kind in (Kind.DATE, Kind.DURATION)]
    kind = kind or (measures[0].kind if measures else Kind.CATEGORICAL)
    if kind.has_levels:
        if measures:
            raise DataError(f"{name!r} is declared to hold levels, but has bands of numbers.")
        levels = tuple({level_text(value.level): value.level for value in values}.values())
        if levels and all(isinstance(level, bool) for level in levels):
            kind = Kind.BOOLEAN
        # Levels that no line names are expected where a line takes them, and by a rule.
        is_open = not is_binned or any(band.other or band.ranges for band in own)
        return Feature(name, kind, levels, unnamed=float(is_open))
    for band in own:
        if band.unseen or any(value.kind is not kind for value in band.values):
            is_date = any(value.kind is Kind.DATE for value in (*band.values, *measures))
            advice = " A spreadsheet may have made a date of a band such as 1-5." * is_date
            raise DataError(
                f"{name!r} has {kind} bands, and also {band.text!r}. Write missing for a gap, and "
                f"other for all the rest.{advice or _as_levels(name)}"
            )
    return Feature(name, kind, zoned=any(str(value.level).endswith("UTC") for value in values))


def term_of(found: Draft, schema: Schema, notation: Notation) -> tuple[Learned, list[Banding]]:
    if found.rule:
        return _rule_term(found, schema, notation), []
    return _binned_term(found, schema, notation)


def _rule_term(found: Draft, schema: Schema, notation: Notation) -> RuleTerm:
    places = [schema.names.index(name) for name in found.columns]
    pairs = zip(places, found.rule, strict=True)
    conditions = tuple(condition_of(at, schema.features[at], band) for at, band in pairs)
    by_cell = _by_cell([((int(bool(cell)),), line) for cell, line in found.cells], notation)
    scores = np.array([scores_of(by_cell.get((at,)), notation) for at in range(2)])
    return RuleTerm(Conjunction(schema, conditions), scores)


def _binned_term(found: Draft, schema: Schema, notation: Notation) -> tuple[Learned, list[Banding]]:
    places = [schema.names.index(name) for name in found.columns]
    sides = [found.bands_of(side) for side in range(len(places))]
    bandings = [
        banding(at, schema.features[at], own, notation.closed)
        for at, own in zip(places, sides, strict=True)
    ]
    axes = tuple(one.axis for one in bandings)
    shape = (*(axis.n_bins for axis in axes), len(notation.labels))
    if math.prod(shape) > MAX_TERM_CELLS:
        raise DataError(f"{found.name!r} has more than the limit of {MAX_TERM_CELLS:,} cells.")
    scores, placed = np.zeros(shape), dict[tuple[int, ...], Line]()
    for cell, lines in _lines_by_bin(found, sides, bandings, notation):
        scores[cell] = scores_of(lines, notation)
        placed |= {(*cell, output): line for output, line in enumerate(lines)}
    if not (found.formulas or found.cycles):
        return _checked(Table(axes, scores), schema, placed), bandings
    formulas = {
        cell: found.formulas[line] for cell, line in placed.items() if line in found.formulas
    }
    cycles = {side: (start.number, end.number) for side, (start, end) in found.cycles.items()}
    with _blaming(found.cells[0][1]):
        term = curves.piecewise(axes, scores, formulas, cycles)
    return _checked(term, schema, placed), bandings


def _lines_by_bin(
    found: Draft, sides: list[list[Band]], bandings: list[Banding], notation: Notation
) -> Iterator[tuple[tuple[int, ...], list[Line]]]:
    """A bin of which the table says nothing is left out, and so adds nothing."""
    numbers = [{band.text: at for at, band in enumerate(own)} for own in sides]
    keyed = [
        (tuple(own[band.text] for own, band in zip(numbers, cell, strict=False)), line)
        for cell, line in found.cells
    ]
    by_cell = _by_cell(keyed, notation)
    for bins in itertools.product(*(enumerate(one.bands) for one in bandings)):
        cell, key = zip(*bins, strict=True)
        if lines := by_cell.get(key) or by_cell.get(()):
            yield cell, lines
        elif NO_BAND not in key:
            texts = " and ".join(repr(own[at].text) for own, at in zip(sides, key, strict=True))
            raise DataError(f"{found.name!r} has no line for {texts}. Add one, or a line 'other'.")


def _by_cell(
    keyed: list[tuple[tuple[int, ...], Line]], notation: Notation
) -> dict[tuple[int, ...], list[Line]]:
    found = defaultdict(list)
    for key, line in keyed:
        found[key].append(line)
    return {key: by_output(lines, notation) for key, lines in found.items()}


def by_output(lines: list[Line], notation: Notation) -> list[Line]:
    """One band's lines, with one for each output in turn."""
    found: dict[str, Line] = {}
    for line in lines:
        label = (line.label or line.quantile.replace(",", ".")) if notation.labels[1:] else ""
        name = repr(line.band) + f" of {line.term!r}" if line.term else "the base"
        if math.isnan(line.score):
            raise DataError(f"{line.place} has no number for {name}.")
        if found.setdefault(label, line) is not line:
            raise DataError(f"{found[label].place} and {line.place} both give {name}.")
    if found.keys() != set(notation.labels):
        raise DataError(f"{name} needs a line for each of {listing(notation.labels)}.")
    return [found[label] for label in notation.labels]


def scores_of(lines: list[Line] | None, notation: Notation) -> Floats:
    return np.array([line.score for line in lines] if lines else [0.0] * len(notation.labels))


def _checked(term: Learned, schema: Schema, placed: dict[tuple[int, ...], Line]) -> Learned:
    """A line's slope is said twice under a log link, and both must be the same."""
    factors = exponential(np.nan_to_num(slopes(schema, term)))
    for cell, line in placed.items():
        if not math.isnan(line.per_unit) and not math.isclose(
            line.per_unit, factors[cell], rel_tol=1e-7
        ):
            raise DataError(
                f"{line.place}: relativity_per_unit is {line.per_unit:.9g}, but the formula under "
                f"plus makes that {factors[cell]:.9g}. Change the formula, and delete that column."
            )
    return term


def described(feature: Feature, bandings: list[Banding]) -> Feature:
    """With its codes, and with what makes scoring warn of a value for which no line was typed."""
    lows, highs = (
        [fence for one in bandings if (fence := one.fences[end]) is not None] for end in (0, 1)
    )
    special = {value for one in bandings for value in getattr(one.axis, "special", ())}
    return replace(
        feature,
        special=tuple(sorted(filter(math.isfinite, special))),
        plausible=(max(lows, default=None), min(highs, default=None)),
        gapless=any(one.lacks_gaps for one in bandings),
    )
