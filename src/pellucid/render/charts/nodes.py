"""A tree as nodes and edges."""

import textwrap
from dataclasses import replace

import numpy as np

from pellucid.data.schema import Schema
from pellucid.forms.fitted import Fitted
from pellucid.forms.trees import Trees
from pellucid.render.charts.description import (
    BLACK,
    GREY,
    Chart,
    ChartAxis,
    Labels,
    Line,
    Mark,
    series_colour,
)
from pellucid.render.text.layout import clipped, clipped_test, counted
from pellucid.render.text.trees import Branch, outline
from pellucid.runtime.errors import ParameterError

_USUAL_LEAVES, _MOST_LEAVES = 8, 64
_LEAF_INCHES, _LEVEL_INCHES = 1.45, 1.15
_LEAF_LETTERS, _TEST_LETTERS = 17, 26  # on a line


def node_chart(fitted: Fitted, most_leaves: int = _USUAL_LEAVES) -> Chart:
    """Leaves stand side by side, and each test above the middle of its two answers."""
    if not isinstance(form := fitted.form, Trees) or not form.is_single:
        raise ParameterError("Only a single tree can be drawn as nodes and edges.")
    if not isinstance(most_leaves, int | np.integer) or not 2 <= most_leaves <= _MOST_LEAVES:
        raise ParameterError(f"max_leaves must be from 2 to {_MOST_LEAVES}, not {most_leaves!r}.")
    fitted = replace(fitted, schema=with_short_names(fitted.schema))
    [tree], branches = form.trees, outline(fitted, form, most_leaves)
    ends = [one for one in branches if one.is_end]
    across = {one.node: float(at) for at, one in enumerate(ends)}
    asked = [one for one in branches if one.condition is not None]
    asked.sort(key=lambda one: -one.depth)
    marks: list[Mark] = []
    for yes in asked:
        parent = int(tree.parent[yes.node])
        no = 2 * int(tree.left[parent]) + 1 - yes.node
        across[parent] = (across[yes.node] + across[no]) / 2
        x = np.array([across[yes.node], across[parent], across[no]])
        y = -yes.depth - np.array([1.0, 0, 1])
        marks.append(Line(x, y, colour=GREY))
        for side, word in ((-1, "yes"), (1, "no")):
            middle = (x[[1 + side]] + x[1]) / 2, y[:1] + 0.5
            marks.append(Labels(*middle, np.array([word]), (side, 1), colour=BLACK))
        rows = f", {counted(int(tree.rows[parent]), 'row')}" * bool(tree.rows[0])
        marks.append(_box(x[1], y[1], f"{_question(yes)}\nnode {parent}{rows}", GREY))
    for end in ends:
        number = 0 if fitted.output.classes is None else fitted.output.chosen(end.scores[None])[0]
        place = across[end.node], -float(tree.depth[end.node])
        marks.append(_box(*place, _answer(end), series_colour(int(number))))
    depth = int(max(tree.depth[one.node] for one in ends))
    closed = f"opened to {most_leaves} leaves, the heaviest first"
    return Chart(
        f"{fitted.output.target or 'y'}: {counted(tree.n_leaves, 'leaf', 'leaves')}",
        ChartAxis("", (-0.55, len(ends) - 0.45), ticks={}),
        ChartAxis("", (-depth - 0.5, 0.45), ticks={}),
        marks,
        notes=[
            closed * (tree.n_leaves > most_leaves),
            "a gap or level that a test does not mention takes the right branch" * bool(asked),
        ],
        size=(max(_LEAF_INCHES * len(ends), 7.6), _LEVEL_INCHES * (depth + 1) + 0.6),
        is_diagram=True,
    )


def _box(x: float, y: float, text: str, colour: str) -> Labels:
    return Labels(np.array([x]), np.array([y]), np.array([text]), colour=colour, is_boxed=True)


def with_short_names(schema: Schema) -> Schema:
    """So that a long name cannot crowd a threshold out of a test."""
    features = (replace(one, name=clipped(one.name, 26)) for one in schema.features)
    return replace(schema, features=tuple(features))


def _question(branch: Branch) -> str:
    test = clipped_test(branch.test.removeprefix("if "), 76)
    return textwrap.fill(f"{test}?", _TEST_LETTERS, break_on_hyphens=False)


def _answer(branch: Branch) -> str:
    parts = (clipped(part, 30) for part in branch.outcome_parts)
    return "\n".join(textwrap.fill(part, _LEAF_LETTERS) for part in parts)
