"""Rules as IF and ELSE IF lines. Their text and their drawing both follow this."""

import math
from dataclasses import dataclass

from pellucid.forms.fitted import Fitted
from pellucid.forms.rules import Conflict, Rules
from pellucid.inspection.rules import rules
from pellucid.inspection.wording import quoted, rule_clauses
from pellucid.views.text import aligned, counted

_WIDTH = 56  # conditions that are longer together go on further lines
_FIGURES = ("probability", "confidence", "lower", "upper", "rows", "vote")


@dataclass(frozen=True)
class RuleLine:
    keyword: str
    tests: list[str]  # a line of them each
    label: str
    probability: float
    confidence: float  # NaN, as the next two may be, if the rule has no rows
    lower: float
    upper: float
    rows: int
    vote: float | None


def rule_lines(fitted: Fitted, form: Rules) -> list[RuleLine]:
    later = "ELSE IF" if form.conflict is Conflict.FIRST else "IF"
    keywords = ["IF", *[later] * len(form.conjunctions)][: len(form.conjunctions)]
    last = ("ELSE" if form.conflict is Conflict.FIRST else "OTHERWISE") if keywords else "ALWAYS"
    tests = [_wrapped(rule_clauses(fitted.schema, one.conditions)) for one in form.conjunctions]
    return [
        RuleLine(
            keyword,
            own,
            quoted(line["prediction"]),
            **{name: line.get(name) for name in _FIGURES},
        )
        for keyword, own, line in zip(
            [*keywords, last], [*tests, [""]], rules(fitted, None).to_dict("records"), strict=True
        )
    ]


def _wrapped(clauses: list[str]) -> list[str]:
    lines = clauses[:1]
    for clause in clauses[1:]:
        if len(lines[-1]) + len(clause) + len(" and ") <= _WIDTH:
            lines[-1] += f" and {clause}"
        else:
            lines.append(f"  and {clause}")
    return lines


def rules_text(form: Rules, lines: list[RuleLine], most: int | None) -> list[str]:
    """Past `most`, the last rules before the default are left out."""
    hidden = 0 if most is None else max(len(lines) - 1 - most, 0)
    is_asserted = form.prior is None and any(
        abs(line.probability - line.confidence) > 1e-6 for line in lines
    )
    figure = "confidence" if is_asserted else "probability"
    interval = "95% interval" if form.prior is None else "95% credible"
    table = [["", "", "", figure, interval, "rows", "" if form.votes is None else "vote"]]
    for line in lines[: len(lines) - 1 - hidden] + lines[-1:]:
        table += _cells(line, getattr(line, figure))
    # One long set of levels would push every outcome far to the right, so it ends its own line.
    long = {at: cells[1] for at, cells in enumerate(table) if len(cells[1]) > _WIDTH}
    for at in long:
        table[at][1] = ""
    text = aligned(table, [False, False, False, True, True, True, True])
    indent = max(len(line.keyword) for line in lines) + 2
    text = [row.ljust(indent) + long[at] if at in long else row for at, row in enumerate(text)]
    return [*text[:-1], *[f"... and {counted(hidden, 'more rule')}"] * bool(hidden), text[-1]]


def _cells(line: RuleLine, figure: float) -> list[list[str]]:
    tests = line.tests + [""] * (len(line.tests[-1]) > _WIDTH)
    cells = [[line.keyword * (at == 0), test, *[""] * 5] for at, test in enumerate(tests)]
    cells[-1][2:] = [
        f"{'THEN' if line.tests[0] else '    '} {line.label}",
        percent(figure),
        "" if math.isnan(line.lower) else f"{percent(line.lower)} to {percent(line.upper)}",
        f"{line.rows:,}",
        "" if line.vote is None or not line.tests[0] else f"{line.vote:.2f}",
    ]
    return cells


def percent(share: float) -> str:
    """Whole per cent, but never rounded to certainty."""
    if math.isnan(share):
        return ""
    return (
        ">99%" if 0.995 <= share < 1 - 1e-9 else "<1%" if 1e-9 < share <= 0.005 else f"{share:.0%}"
    )
