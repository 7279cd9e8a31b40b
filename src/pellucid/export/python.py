"""A plan as one file of Python: `predict` runs the steps, and each long choice is a function."""

import ast
import builtins
import keyword
import math
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, time
from importlib import resources

from pellucid.data.schema import Kind
from pellucid.export import python_helpers
from pellucid.export.common import dotted_levels, flag_levels, one_line
from pellucid.export.expressions import Case, Constant, Expression, Read, Step
from pellucid.export.program import ProgramSpeller, program
from pellucid.forms.fitted import Fitted

_DOCSTRING = '''"""Scores one row at a time, with only the standard library of Python 3.11 or later.

Call `predict` with a mapping from each column's name to its value. None or NaN is a gap.
"""'''
_READERS = {Kind.NUMERIC: "read_number", Kind.DATE: "read_date", Kind.DURATION: "read_duration"}
_FUNCTIONS = {
    "in": "{0} in {{{rest}}}",
    "not in": "{0} is not MISSING and {0} not in {{{rest}}}",
    "is missing": "{0} is MISSING",
    "is present": "{0} is not MISSING",
    "negative": "-{0}",
    "abs": "abs({0})",
    "exp": "exp({0})",
    "ln": "log({0})",
    "least": "min({all})",
    "greatest": "max({all})",
    "remainder": "fmod({all})",
    "item": "{1}[{0} - 1]",
    "double": "{0}",
    "seconds": "seconds_since_1970({0})",
    "fail": "fail({all})",
    "microseconds": "round({0} * 1e6)",
    "modulo": "({0} % {1})",
    "number text": "number_text({0})",
    "time text": "time_text({0})",
    "gap as none": "gap_as_none({0})",
}


def to_python(fitted: Fitted, reasons: int, toward: object, reference: str, times: object) -> str:
    steps, results, notes = program(fitted, reasons, toward, reference, times, "Python")
    speller = _PythonSpeller(steps)
    model = [speller.predict(results), *speller.choices()]
    imports, helpers = _helpers(speller.used)
    header = "\n".join(f"# {one_line(line)}" for line in notes)
    top = "\n\n".join(filter(None, [_DOCSTRING, header, "\n".join(imports)]))
    return "\n\n\n".join([top, *model, *helpers]) + "\n"


def _helpers(used: set[str]) -> tuple[list[str], list[str]]:
    """The imports and definitions in `python_helpers` that these names need."""
    source = resources.files(__package__).joinpath("python_helpers.py").read_text("utf-8")
    imports, definitions, used = [], [], set(used)
    for node in ast.parse(source).body[::-1]:
        if isinstance(node, ast.ImportFrom):
            if names := [alias.name for alias in node.names if alias.name in used]:
                imports.append(f"from {node.module} import {', '.join(names)}")
            continue
        text = ast.get_source_segment(source, node) or ""
        if getattr(node, "name", text.partition(" ")[0]) in used:
            definitions.append(text)
            used |= {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
    return imports[::-1], definitions[::-1]


class _PythonSpeller(ProgramSpeller):
    indent = "    "

    def __init__(self, steps: Sequence[Step]) -> None:
        super().__init__(steps, [*keyword.kwlist, *dir(builtins), *dir(python_helpers)])
        self.used.add("MISSING")
        self.operators = {"=": "==", "||": "+"}
        self.functions = _FUNCTIONS

    def predict(self, results: Mapping[str, Expression]) -> str:
        lines = ["def predict(row):", '    """The prediction for a row, and what goes with it."""']
        reads = (step.expression for step in self.steps if isinstance(step.expression, Read))
        if not all(one.feature.name[:1].isalpha() for one in reads):
            lines.append("    # A column's name may come as a number.")
            lines.append("    row = {str(name): row[name] for name in row.keys()}")
        for step in self.steps:
            lines += [f"    # {one_line(step.comment)}"] * bool(step.comment)
            lines.append(f"    {self.names[step]} = {self.value(step)}")
        lines.append("    return {")
        for name, result in results.items():
            lines.append(f"        {name!r}: {self.value(Step(name, result))},")
        return "\n".join([*lines, "    }"])

    def choices(self) -> Iterator[str]:
        for signature, step in self.long_choices:
            yield "\n".join([f"def {signature}:", *self._returns(step.expression, self.indent)])

    def _returns(self, expression: Expression, indent: str) -> Iterator[str]:
        if isinstance(expression, Case):
            for test, result in expression.whens:
                yield f"{indent}if {self.text(test)}:"
                yield from self._returns(result, indent + self.indent)
            expression = expression.otherwise
        yield f"{indent}return {self.text(expression)}"

    def choice(self, choice: Case) -> str:
        [(test, result)] = choice.whens
        return f"{self.text(result)} if {self.text(test)} else {self.text(choice.otherwise)}"

    def read(self, column: Read) -> str:
        feature = column.feature
        self.used.add(reader := _READERS.get(feature.kind, "read_level"))
        is_exact = feature.exact_float32 and feature.kind not in (Kind.DATE, Kind.DURATION)
        options = ", zoned=True" * feature.zoned + ", exact=True" * is_exact
        value = f"{reader}(row, {feature.name!r}{options})"
        if (flags := flag_levels(feature)) is not None:
            self.used.add("as_flag")
            return f"as_flag({value}, {flags!r})"
        if (dotted := dotted_levels(feature)) is not None:
            self.used.add("as_code")
            return f"as_code({', '.join([value, *map(repr, dotted)])})"
        return value

    def constant(self, value: Constant, is_compared: bool = False) -> str:
        if isinstance(value, datetime):
            self.used.add("datetime")
            parts = (*value.timetuple()[:6], value.microsecond)
            return f"datetime{parts[: 3 if value.time() == time() else 7 if parts[6] else 6]}"
        if isinstance(value, float) and math.isinf(value):
            self.used.add("inf")
        if isinstance(value, float) and is_compared:
            return repr(value).removesuffix(".0")
        return "MISSING" if value is None else repr(value)
