"""A plan as one file of Python: `predict` runs the steps, and each long choice is a function."""

import ast
import builtins
import keyword
import math
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, time
from importlib import resources

from pellucid.data.schema import Kind
from pellucid.export import python_helpers
from pellucid.export.common import Names, dotted_levels, flag_levels, one_line, origin_lines
from pellucid.export.expressions import Call, Case, Constant, Expression, Read, Speller, Step, call
from pellucid.export.reasons import with_reasons
from pellucid.forms.fitted import Fitted
from pellucid.wording.caveats import caveats

_INDENT, _WIDTH = "    ", 60  # of an expression that stays on one line
_LONGEST_NAME = 60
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
    plan, added = with_reasons(fitted, reasons, reference, toward, "Python", times)
    results = dict(plan.results)
    for name, result in added.items():
        results[name] = call("gap as none", plan.steps.add(name, result))
    speller = _PythonSpeller(plan.steps.needed_for(results))
    model = [speller.predict(results), *speller.choices()]
    imports, helpers = _helpers(speller.used)
    notes = [*origin_lines(fitted), *caveats(fitted) * bool(reasons)]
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


def _identifier(name: str) -> str:
    letters = (one if f"a{one}".isidentifier() else "_" for one in name[:_LONGEST_NAME])
    name = re.sub("_+", "_", unicodedata.normalize("NFKC", "".join(letters))).strip("_")
    return name if name.isidentifier() else f"x_{name}"


class _PythonSpeller(Speller):
    def __init__(self, steps: Sequence[Step]) -> None:
        self._steps = steps
        self.operators = {"=": "==", "||": "+"}
        self.functions = _FUNCTIONS
        self._unique = Names(
            [*keyword.kwlist, *dir(builtins), *dir(python_helpers), "predict", "row"]
        )
        self.names = {step: self._unique.new(_identifier(step.name)) for step in steps}
        self._choices: list[tuple[str, Step]] = []
        self.used = {"MISSING"}  # of the names in `python_helpers`

    def predict(self, results: Mapping[str, Expression]) -> str:
        lines = ["def predict(row):", '    """The prediction for a row, and what goes with it."""']
        reads = (step.expression for step in self._steps if isinstance(step.expression, Read))
        if not all(one.feature.name[:1].isalpha() for one in reads):
            lines.append("    # A column's name may come as a number.")
            lines.append("    row = {str(name): row[name] for name in row.keys()}")
        for step in self._steps:
            lines += [f"    # {one_line(step.comment)}"] * bool(step.comment)
            lines.append(f"    {self.names[step]} = {self._value(step)}")
        lines.append("    return {")
        for name, result in results.items():
            lines.append(f"        {name!r}: {self._value(Step(name, result))},")
        return "\n".join([*lines, "    }"])

    def _value(self, step: Step) -> str:
        expression = step.expression
        if isinstance(expression, Case) and self._is_long(expression):
            name = self._unique.new(f"find_{_identifier(step.name)}")
            self._choices.append((f"{name}({', '.join(map(self.text, step.uses))})", step))
            return self._choices[-1][0]
        text = self.text(expression)
        if isinstance(expression, Call) and expression.name == "+" and len(text) > _WIDTH:
            return "(\n        " + "\n        + ".join(self.operands(expression)) + "\n    )"
        return text

    def operands(self, call: Call) -> list[str]:
        """A choice binds more loosely than any operator."""
        both = zip(super().operands(call), call.arguments, strict=True)
        return [f"({text})" if isinstance(one, Case) else text for text, one in both]

    def _is_long(self, choice: Case) -> bool:
        (_, result), *others = choice.whens
        return bool(others) or isinstance(result, Case) or len(self.text(choice)) > _WIDTH

    def choices(self) -> Iterator[str]:
        for signature, step in self._choices:
            yield "\n".join([f"def {signature}:", *self._returns(step.expression, _INDENT)])

    def _returns(self, expression: Expression, indent: str) -> Iterator[str]:
        if isinstance(expression, Case):
            for test, result in expression.whens:
                yield f"{indent}if {self.text(test)}:"
                yield from self._returns(result, indent + _INDENT)
            expression = expression.otherwise
        yield f"{indent}return {self.text(expression)}"

    def choice(self, choice: Case) -> str:
        [(test, result)] = choice.whens
        return f"{self.text(result)} if {self.text(test)} else {self.text(choice.otherwise)}"

    def call(self, call: Call) -> str:
        self.used.update(re.findall(r"(\w+)\(", self.functions.get(call.name, "")))
        return super().call(call)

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
