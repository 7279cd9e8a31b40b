"""A plan as one ES module. A gap is NaN, and a time is seconds since 1970."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from importlib import resources

from pellucid.data.schema import Kind
from pellucid.export.common import dotted_levels, flag_levels, one_line
from pellucid.export.expressions import Case, Constant, Expression, Read, Step
from pellucid.export.program import ProgramSpeller, program
from pellucid.forms.fitted import Fitted

_PREFACE = [
    "Scores one row at a time, and imports nothing. Call `predict` with an object or a Map from",
    "each column's name to its value. null, undefined or NaN is a gap.",
    "",
]
_READERS = {Kind.NUMERIC: "readNumber", Kind.DATE: "readDate", Kind.DURATION: "readDuration"}
_FUNCTIONS = {
    "in": "[{rest}].includes({0})",
    "not in": "!isGap({0}) && ![{rest}].includes({0})",
    "is missing": "isGap({0})",
    "is present": "!isGap({0})",
    "negative": "-{0}",
    "abs": "Math.abs({0})",
    "exp": "Math.exp({0})",
    "ln": "Math.log({0})",
    "least": "Math.min({all})",
    "greatest": "Math.max({all})",
    "remainder": "({0} % {1})",
    "item": "{1}[{0} - 1]",
    "list": "[{all}]",
    "double": "{0}",
    "seconds": "{0}",
    "fail": "fail({all})",
    "microseconds": "Math.round({0} * 1e6)",
    "modulo": "({0} % {1})",
    "number text": "numberText({0})",
    "time text": "timeText({0})",
    "gap as none": "gapAsNull({0})",
}
# The language's own words, and the other names that a module uses.
_RESERVED = """
    arguments await break case catch class const continue debugger default delete do else enum eval
    export extends false finally for function if implements import in instanceof interface let new
    null package private protected public return static super switch this throw true try typeof
    undefined var void while with yield Infinity Math NaN model revise texts
"""


def to_javascript(
    fitted: Fitted, reasons: int, toward: object, reference: str, times: object
) -> str:
    steps, results, notes = program(fitted, reasons, toward, reference, times, "JavaScript")
    header = "\n".join(map(_comment, [*_PREFACE, *notes]))
    return f"{header}\n\n{JavaScriptSpeller(steps).module(results)}"


def literal(value: object) -> str:
    """Plain data as source, in ASCII, which cannot end a script element that holds it."""
    return json.dumps(value, separators=(",", ":")).replace("<", r"\u003c")


def _comment(text: str) -> str:
    return re.sub(r"<(?=[/!a-zA-Z])", r"\\x3c", f"// {one_line(text)}".rstrip())


def _helpers() -> dict[str, str]:
    """Each function's source, by its name. It uses only those before it."""
    source = resources.files(__package__).joinpath("javascript_helpers.js").read_text("utf-8")
    found = re.findall(r"^(/\*\*.*?)^export (function (\w+).*?^})", source, re.M | re.S)
    return {name: comment + function for comment, function, name in found}


class JavaScriptSpeller(ProgramSpeller):
    indent = "  "
    parameters = "row"

    def __init__(self, steps: Sequence[Step]) -> None:
        self._helpers = _helpers()
        super().__init__(steps, [*_RESERVED.split(), *self._helpers])
        self.operators = {"=": "===", "||": "+", "and": "&&", "or": "||"}
        self.functions = _FUNCTIONS
        self._lists: dict[tuple[object, ...], str] = {}

    def identifier(self, name: str) -> str:
        """In ASCII, since engines know different versions of Unicode."""
        return super().identifier(re.sub(r"\W", "_", name, flags=re.ASCII))

    def module(self, results: Mapping[str, Expression]) -> str:
        parts = ["\n".join(self._predict(results))]
        for signature, step in self.long_choices:
            body = self._returns(step.expression, self.indent)
            parts.append("\n".join([f"function {signature} {{", *body, "}"]))
        parts += [f"const {name} = {literal(values)};" for values, name in self._lists.items()]
        for name, source in reversed(self._helpers.items()):
            if name in self.used:
                parts.append(source)
                self.used.update(re.findall(r"(\w+)\(", source))
        return "\n\n".join(parts) + "\n"

    def _predict(self, results: Mapping[str, Expression]) -> Iterator[str]:
        yield "/** The prediction for a row, and what goes with it. */"
        yield f"export function predict({self.parameters}) {{"
        for step in self.steps:
            if step.comment:
                yield f"  {_comment(step.comment)}"
            yield f"  const {self.names[step]} = {self.value(step)};"
        yield "  return {"
        for name, result in results.items():
            yield f"    {literal(name)}: {self.value(Step(name, result))},"
        yield "  };\n}"

    def _returns(self, expression: Expression, indent: str) -> Iterator[str]:
        if isinstance(expression, Case):
            for test, result in expression.whens:
                if isinstance(result, Case):
                    yield f"{indent}if ({self.text(test)}) {{"
                    yield from self._returns(result, indent + self.indent)
                    yield f"{indent}}}"
                else:
                    yield f"{indent}if ({self.text(test)}) return {self.text(result)};"
            expression = expression.otherwise
        yield f"{indent}return {self.text(expression)};"

    def choice(self, choice: Case) -> str:
        whens = (f"{self.text(test)} ? {self.text(result)} : " for test, result in choice.whens)
        return "".join(whens) + self.text(choice.otherwise)

    def read(self, column: Read) -> str:
        feature = column.feature
        self.used.add(reader := _READERS.get(feature.kind, "readLevel"))
        value = f"{reader}(row, {literal(feature.name)}{', true' * feature.zoned})"
        if (flags := flag_levels(feature)) is not None:
            self.used.add("asFlag")
            return f"asFlag({value}, {literal(list(flags.items()))})"
        if (dotted := dotted_levels(feature)) is not None:
            self.used.add("asCode")
            return f"asCode({', '.join([value, *map(literal, dotted)])})"
        return value

    def listed(self, values: tuple[object, ...]) -> str:
        """The name of a list that is made once, and not for each row."""
        if values not in self._lists:
            self._lists[values] = self.unique.new("values")
        return self._lists[values]

    def constant(self, value: Constant, is_compared: bool = False) -> str:
        if isinstance(value, datetime):
            ticks = (value - datetime(1970, 1, 1)) // timedelta(microseconds=1)
            return f"{self.constant(ticks / 1e6)} /* {value} */"
        if isinstance(value, tuple):
            return self.listed(value)
        if isinstance(value, int) and abs(value) >= 2**53:  # a class that no number can hold
            return f"{value}n"
        return "NaN" if value is None else literal(value).removesuffix(".0")
