"""What Python and JavaScript share: `predict` runs the steps, and a long choice is a function."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from pellucid.export.common import Names, origin_lines
from pellucid.export.expressions import Call, Case, Expression, Speller, Step, call
from pellucid.export.reasons import with_reasons
from pellucid.forms.fitted import Fitted
from pellucid.wording.caveats import caveats

_WIDTH = 60  # of an expression that stays on one line
_LONGEST_NAME = 60


def program(
    fitted: Fitted, reasons: int, toward: object, reference: str, times: object, language: str
) -> tuple[list[Step], dict[str, Expression], list[str]]:
    """The steps, the results, and the notes that head the file."""
    plan, added = with_reasons(fitted, reasons, reference, toward, language, times)
    results = dict(plan.results)
    for name, result in added.items():
        results[name] = call("gap as none", plan.steps.add(name, result))
    notes = [*origin_lines(fitted), *caveats(fitted) * bool(reasons)]
    return plan.steps.needed_for(results), results, notes


class ProgramSpeller(Speller):
    indent: str

    def __init__(self, steps: Sequence[Step], reserved: Iterable[str]) -> None:
        self.steps = steps
        self.unique = Names([*reserved, "predict", "row"])
        self.names = {step: self.unique.new(self.identifier(step.name)) for step in steps}
        self.long_choices: list[tuple[str, Step]] = []  # each with its function's signature
        self.used: set[str] = set()  # of the helpers' names

    def identifier(self, name: str) -> str:
        letters = (one if f"a{one}".isidentifier() else "_" for one in name[:_LONGEST_NAME])
        name = re.sub("_+", "_", unicodedata.normalize("NFKC", "".join(letters))).strip("_")
        return name if name.isidentifier() else f"x_{name}"

    def value(self, step: Step) -> str:
        expression = step.expression
        if isinstance(expression, Case) and self._is_long(expression):
            name = self.unique.new(f"find_{self.identifier(step.name)}")
            self.long_choices.append((f"{name}({', '.join(map(self.text, step.uses))})", step))
            return self.long_choices[-1][0]
        text = self.text(expression)
        if isinstance(expression, Call) and expression.name == "+" and len(text) > _WIDTH:
            line = "\n" + 2 * self.indent
            return f"({line}{f'{line}+ '.join(self.operands(expression))}\n{self.indent})"
        return text

    def _is_long(self, choice: Case) -> bool:
        (_, result), *others = choice.whens
        return bool(others) or isinstance(result, Case) or len(self.text(choice)) > _WIDTH

    def operands(self, call: Call) -> list[str]:
        """A choice binds more loosely than any operator."""
        both = zip(super().operands(call), call.arguments, strict=True)
        return [f"({text})" if isinstance(one, Case) else text for text, one in both]

    def call(self, call: Call) -> str:
        self.used.update(re.findall(r"(\w+)\(", self.functions.get(call.name, "")))
        return super().call(call)
