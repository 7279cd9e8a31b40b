"""Lays a plan out as one query: a chain of stages, each of which reads the one before."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

from pellucid.data.schema import Feature, Kind
from pellucid.export.common import Names, origin_lines, refusal
from pellucid.export.expressions import Call, Case, Expression, Read, Step, parts_of, steps_in
from pellucid.export.reasons import with_reasons
from pellucid.export.sql.dialects import DIALECTS
from pellucid.export.sql.dialects.base import Dialect
from pellucid.export.sql.spelling import SOURCE, SqlSpeller
from pellucid.forms.additive import Additive
from pellucid.forms.fitted import Fitted
from pellucid.runtime.errors import ParameterError, listing, suggestion
from pellucid.wording.caveats import caveats

_STEPS_AT_ONCE = 300  # after this many, later steps wait for these to be used up
_LONGEST_NAME = 54  # bytes, which leaves PostgreSQL room for a number
_UNUSUAL = re.compile(r"[^\w &]|[\U00010000-\U0010ffff]")  # in a name, for some engine
_WIDTH = 96
_READING = "Each column as the model reads it, whatever type stores it. NULL is a gap."


def to_sql(
    fitted: Fitted,
    table: str | Sequence[str],
    dialect: str,
    keep: str | Sequence[str],
    reasons: int,
    toward: object,
    reference: str,
    times: object,
) -> str:
    if not isinstance(dialect, str) or dialect not in DIALECTS:
        raise ParameterError(f"There is no dialect {dialect!r}. {suggestion(dialect, DIALECTS)}")
    path = _texts(table.split(".") if isinstance(table, str) else table, "table")
    if not path or not all(path):
        raise ParameterError(
            f"table must be a name such as 'loans' or 'bank.loans', not {table!r}."
        )
    kept = list(dict.fromkeys(_texts([keep] if isinstance(keep, str) else keep, "keep")))
    plan, added = with_reasons(fitted, reasons, reference, toward, "SQL", times)
    results = plan.results | added
    query = _Query(DIALECTS[dialect], path, kept, plan.steps.needed_for(results), results)
    notes = [*origin_lines(fitted), *caveats(fitted) * bool(reasons)]
    return query.text(notes, _remedy(fitted, reasons))


def _remedy(fitted: Fitted, reasons: int) -> str:
    smaller = "Fit a smaller model, as simplify is only for sums of terms"
    if isinstance(fitted.form, Additive):
        smaller = "Make the model smaller with simplify(max_terms, max_bins)"
    return f"{smaller}, {'ask for fewer reasons, ' * bool(reasons)}or use to_onnx."


def _texts(names: object, option: str) -> list[str]:
    found = list(names) if isinstance(names, Iterable) else [names]
    if not all(isinstance(name, str) for name in found):
        raise ParameterError(f"{option} takes names as text, not {names!r}.")
    return list(map(str, found))


class _Query:
    def __init__(
        self,
        dialect: Dialect,
        table: list[str],
        kept: list[str],
        steps: list[Step],
        results: Mapping[str, Expression],
    ) -> None:
        self._dialect, self._table, self._speller = dialect, table, SqlSpeller(dialect)
        read = [one.expression.feature.name for one in steps if isinstance(one.expression, Read)]
        _check_names(dialect, read, kept, list(results))
        self._kept = {
            name: Step(f"kept {name}", Read(Feature(name, Kind.NUMERIC))) for name in kept
        }
        self._results = {**self._kept, **results}
        self._stages = _stages([*self._kept.values(), *steps])
        self._carried = self._carried_steps()
        titles = Names(table, str.lower)
        self._titles = [
            titles.new(f"stage_{at}" if at else "inputs") for at in range(len(self._stages))
        ]
        names = Names(self._titles, _loosely)  # BigQuery would take such a name for the stage
        for step in [*steps, *self._kept.values()]:
            short = _UNUSUAL.sub("_", step.name).encode()[:_LONGEST_NAME].decode(errors="ignore")
            self._speller.names[step] = dialect.name(names.new(short.strip() or "_"))

    def text(self, notes: list[str], remedy: str) -> str:
        """Refuses a query that the engine would."""
        dialect = self._dialect

        def check(count: int, most: float, unit: str) -> None:
            if count > most:
                why = f"the query needs {count:,} {unit}, and the limit is {most:,}."
                raise refusal(dialect.title, f"{why} {remedy}")

        check(len(self._stages), dialect.most_stages, "stages")
        selects: list[list[Expression]] = [
            [*carried, *(step.expression for step in stage)]
            for stage, carried in zip(self._stages, self._carried, strict=True)
        ]
        for columns in [*selects, list(self._results.values())]:
            check(len(columns), dialect.most_columns, "columns at once")
            for column in columns if dialect.most_operands < math.inf else ():
                count = sum(not isinstance(part, Call | Case) for part in parts_of(column))
                check(count, dialect.most_operands, "names and constants in one column")
        text = "\n".join([*map(dialect.comment, [*notes, *dialect.advice]), *self._lines()]) + "\n"
        check(len(text.encode()), dialect.most_bytes, "bytes")
        return text

    def _lines(self) -> list[str]:
        dialect, lines = self._dialect, list[str]()
        source = f"{'.'.join(map(dialect.name, self._table))} AS {SOURCE}"
        for title, stage, carried in zip(self._titles, self._stages, self._carried, strict=True):
            columns = [*self._listed(carried), *map(self._column, stage)] or [["1 AS one"]]
            body = [*_select(dialect.select, columns), f"FROM {source} {dialect.fence}".rstrip()]
            lines += [f"), {title} AS ("] if lines else [f"WITH {title} AS (", f"  -- {_READING}"]
            lines += [f"  {line}" for line in body]
            source = title
        columns = [
            _named(self._speller.lines(result), dialect.name(name))
            for name, result in self._results.items()
        ]
        return [*lines, ")", *_select("SELECT", columns), f"FROM {source}"]

    def _carried_steps(self) -> list[list[Step]]:
        """For each stage, the earlier steps that a later one still needs."""
        needed = dict.fromkeys(step for one in self._results.values() for step in steps_in(one))
        carried = []
        for stage in reversed(self._stages):
            for step in stage:
                needed.pop(step)
            carried.append(list(needed))
            needed |= dict.fromkeys(used for step in stage for used in step.uses)
        return carried[::-1]

    def _listed(self, steps: list[Step]) -> list[list[str]]:
        """Names alone go several to a line."""
        lines: list[str] = []
        for name in map(self._speller.text, steps):
            if lines and len(lines[-1]) + len(name) < _WIDTH:
                lines[-1] += f", {name}"
            else:
                lines.append(name)
        return [[line] for line in lines]

    def _column(self, step: Step) -> list[str]:
        if isinstance(step.expression, Read) and step in self._kept.values():
            lines = [f"{SOURCE}.{self._dialect.name(step.expression.feature.name)}"]
        else:
            lines = self._speller.lines(step.expression)
        comment = [self._dialect.comment(step.comment)] * bool(step.comment)
        return comment + _named(lines, self._speller.text(step))


def _loosely(name: str) -> str:
    """What is left of a name for an engine that ignores case, accents and widths."""
    letters = unicodedata.normalize("NFKD", name)
    return "".join(one for one in letters if not unicodedata.combining(one)).casefold()


def _named(lines: list[str], name: str) -> list[str]:
    return lines if lines == [name] else [*lines[:-1], f"{lines[-1]} AS {name}"]


def _select(start: str, columns: list[list[str]]) -> list[str]:
    lines = [start]
    for at, (*others, last) in enumerate(columns, 1):
        lines += [f"  {line}" for line in [*others, last + "," * (at < len(columns))]]
    return lines


def _stages(steps: Sequence[Step]) -> list[list[Step]]:
    """Each step comes as early as it can. Only the first stage sees the table."""
    stages: list[list[Step]] = [[]]
    places: dict[Step, int] = {}
    earliest, placed = 1, 0
    for step in steps:
        place = 0
        if not isinstance(step.expression, Read):
            placed += 1
            if placed % _STEPS_AT_ONCE == 0:
                earliest = max(earliest, len(stages) - 1)
            place = max([earliest, *(places[used] + 1 for used in step.uses)])
        stages += [[]] * (place == len(stages))
        stages[place].append(step)
        places[step] = place
    return stages


def _check_names(dialect: Dialect, read: list[str], kept: list[str], results: list[str]) -> None:
    if clashes := [name for name in kept if name in results]:
        raise ParameterError(f"Cannot keep {clashes[0]!r}: the output has a column of that name.")
    for names in ([*read, *kept], [*kept, *results]):
        seen: dict[str | bytes, str] = {}
        for name in names:
            dialect.name(name)
            if (other := seen.setdefault(dialect.folded(name), name)) != name:
                why = f"it takes the columns {listing([other, name])} for one. Rename either."
                raise refusal(dialect.title, why)
    for name in results:
        if dialect.name_length(name) > dialect.longest_name:
            why = f"the name {name!r} has over {dialect.longest_name} {dialect.name_unit}."
            raise refusal(dialect.title, f"{why} Shorten the label, and fit again.")
