"""A tree as an outline, with a line for each branch, which its text and its drawing both follow.

Also a network's oblique tree, whose coefficients are rounded for reading.
"""

from dataclasses import dataclass

import numpy as np

from pellucid.forms.condition import Condition
from pellucid.forms.fitted import Fitted
from pellucid.forms.paths import branch_condition
from pellucid.forms.trees import Trees
from pellucid.inspection.survival import leaf_medians
from pellucid.network import DROPPED, Oblique
from pellucid.render.text.layout import counted, percent, rounded, visible
from pellucid.runtime.arrays import Floats
from pellucid.wording.conditions import clause_text, quoted

_DEEPEST_INDENT = 24
_MOST_OBLIQUE_LINES = 200


@dataclass(frozen=True)
class Branch:
    node: int  # by which an edit names it
    depth: int  # zero for the root's branches
    test: str  # "else" for the second of two
    is_end: bool  # a leaf, or a subtree that there is no room to show
    outcome_parts: list[str]  # the prediction, and what is known of it
    scores: Floats
    condition: Condition | None  # that `test` spells

    @property
    def outcome(self) -> str:
        predicted, *details = self.outcome_parts
        return predicted + f" ({', '.join(details)})" * bool(details)


def outline(fitted: Fitted, form: Trees, most_leaves: int | None) -> list[Branch]:
    """Past `most_leaves`, the lightest subtrees are shown closed."""
    [tree] = form.trees
    inner = np.flatnonzero(~tree.is_leaf)
    is_open = np.zeros(len(tree.left), bool)
    heaviest = inner[np.argsort(-tree.weight[inner], kind="stable")]
    is_open[heaviest[: None if most_leaves is None else most_leaves - 1]] = True
    digits = _telling_digits(fitted.output.link.mean(form.intercept + tree.value))
    branches: list[Branch] = []
    medians = leaf_medians(fitted)
    waiting: list[tuple[int, str, Condition | None]] = [(0, "every row", None)]
    while waiting:
        node, test, condition = waiting.pop()
        if node or not is_open[0]:
            scores, depth = form.intercept + tree.value[node], max(int(tree.depth[node]) - 1, 0)
            rows = int(tree.rows[node]) if tree.rows[0] else None  # an import may have no counts
            outcome = _outcome(fitted, scores, rows, bool(tree.left[node]), digits)
            if node in medians:
                outcome.insert(1, f"median {_median_text(medians[node])}")
            branches.append(
                Branch(node, depth, test, not is_open[node], outcome, scores, condition)
            )
        if is_open[node]:
            # The shorter test is the one without "or missing", or with the fewer levels.
            sides = [int(tree.left[node]), int(tree.left[node]) + 1]
            conditions = [branch_condition(form.readings, tree, side) for side in sides]
            tests = [clause_text(fitted.schema, one) for one in conditions]
            first = int(len(tests[1]) < len(tests[0]))
            waiting.append((sides[1 - first], "else", None))
            waiting.append((sides[first], f"if {tests[first]}", conditions[first]))
    return branches


def _median_text(time: float) -> str:
    return "not reached" if np.isnan(time) else rounded(time, digits=3)


def _telling_digits(means: Floats) -> int:
    """Four, and more where the values differ only far down, as latitudes do."""
    spread = np.ptp(means / (np.abs(means).max() or 1.0))
    return min(4 + int(max(-np.log10(spread), 0)), 17) if spread else 4


def _outcome(
    fitted: Fitted, scores: Floats, rows: int | None, is_closed: bool, digits: int
) -> list[str]:
    output, size = fitted.output, [] if rows is None else [counted(rows, "row")]
    size += ["split further"] * is_closed
    [predicted] = output.predictions(scores[None]).tolist()
    if output.hazard:
        return [f"HR {rounded(predicted, digits=digits - 1)}", *size]
    if output.classes is None:
        return [rounded(predicted, digits=digits), *size]
    chance = percent(output.probabilities(scores[None]).max())
    if len(scores) == 1:  # always the positive class's, so that leaves can be compared
        chance = f"P({quoted(output.positive_class)}) = {percent(output.link.mean(scores)[0])}"
    return [quoted(predicted), chance, *size]


def outline_text(branches: list[Branch]) -> list[str]:
    def indent(depth: int) -> str:
        return "|  " * min(depth, _DEEPEST_INDENT) + f"[{depth}] " * (depth > _DEEPEST_INDENT)

    digits = len(str(max(one.node for one in branches)))
    return [
        f"{one.node:>{digits}}  {indent(one.depth)}{one.test}:{f' {one.outcome}' * one.is_end}"
        for one in branches
    ]


def oblique_text(tree: Oblique, names: list[str], outputs: list[str]) -> str:
    lines: list[str] = []
    waiting = [(0, 0, "")]
    while waiting and len(lines) < _MOST_OBLIQUE_LINES:
        node, depth, test = waiting.pop()
        indent = "|  " * min(depth, _DEEPEST_INDENT)
        lines += [f"{indent[3:]}{test}:"] if test else []
        if tree.leaf[node] >= 0:
            models = zip(outputs, tree.models[tree.leaf[node]].T, strict=True)
            lines += [f"{indent}{name} = {_linear_text(names, own)}" for name, own in models]
            continue
        below, above = tree.children[node].tolist()
        if DROPPED in (below, above):  # the other side is gone, so nothing needs indenting
            kept = branch_text(names, tree.tests[node], below == DROPPED)
            lines.append(f"{indent}given {kept}")
            waiting.append((max(below, above), depth, ""))
        else:
            first = f"if {branch_text(names, tree.tests[node], True)}"
            waiting += [(below, depth + 1, "else"), (above, depth + 1, first)]
    size = counted(len(tree.models), "leaf", "leaves")
    rest = ["... and more. path(row) and local_model(row) show any one leaf."] * bool(waiting)
    return "\n".join(map(visible, [f"NetworkTree: {size}", *lines, *rest]))


def branch_text(names: list[str], test: Floats, is_above: bool) -> str:
    return f"{_linear_text(names, test)} {'>' if is_above else '<='} 0"


def _linear_text(names: list[str], coefficients: Floats) -> str:
    terms = zip(coefficients.tolist(), [*(f" * {name}" for name in names), ""], strict=True)
    text = " ".join(f"{'-' if size < 0 else '+'} {abs(size):.4g}{by}" for size, by in terms if size)
    return f"-{text[2:]}" if text.startswith("-") else text[2:] or "0"
