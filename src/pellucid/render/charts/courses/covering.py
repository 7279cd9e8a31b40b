"""Covering: each rule as it was found, on the rows that the earlier ones left."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pellucid.algorithms.learning import Lesson
from pellucid.algorithms.rules.covering import CoveringStep
from pellucid.forms.condition import Conjunction
from pellucid.forms.fitted import Fitted
from pellucid.render.charts.courses.base import SHOWN_STEPS, Course, View
from pellucid.render.charts.description import (
    BLACK,
    GREY,
    PALE,
    Bars,
    Chart,
    ChartAxis,
    Dots,
    Labels,
    Listing,
    Mark,
    lanes,
)
from pellucid.render.charts.nodes import with_short_names
from pellucid.render.charts.regions import (
    Plane,
    boundary,
    region_label,
    row_dots,
    row_groups,
    two_columns,
)
from pellucid.render.text.layout import clipped, counted, joined, percent
from pellucid.runtime.arrays import Array
from pellucid.wording.conditions import quoted, rule_text

_LABEL_WIDTH, _LABEL_HEIGHT = 16, 10  # in cells
_COLUMNS = ["step", "rule", "class", "rows_left", "covered", "right", "in_model"]


class CoveringCourse(Course):
    words = "Each step finds the best rule on the rows that are left, and takes its rows away."
    most_columns = 2
    tells_of_few = True  # as a rule that was dropped may have few rows

    def __init__(self, lesson: Lesson, fitted: Fitted, found: list[CoveringStep]) -> None:
        super().__init__(lesson, fitted)
        assert self.training.classes is not None
        self._found, self._classes = found, self.training.classes.tolist()
        kept = [self._holds(rule) for rule in fitted.form.conjunctions]
        lines = [self._line(number, one, kept) for number, one in enumerate(found, 1)]
        self.steps = pd.DataFrame(lines, columns=_COLUMNS).astype({"in_model": "Int64"})
        same = self.steps["in_model"].nunique()
        self.finishing = (
            f"Of {counted(len(found), 'rule')} found, the model keeps {same:,}, with the simplest "
            "bounds that take the same of the rows that were left."
        ) + f" It has {len(kept) - same:,} more, which revising made." * (len(kept) > same)

    def _holds(self, rule: Conjunction) -> Array:
        return rule.holds(self.sample.columns)

    def _line(self, number: int, step: CoveringStep, kept: list[Array]) -> tuple[object, ...]:
        """A rule of the model is this one if it takes the same of the rows that were left."""
        covered = self._holds(step.rule)[step.rows]
        same = (at for at, one in enumerate(kept, 1) if np.array_equal(one[step.rows], covered))
        right = np.count_nonzero(self.sample.y[step.rows[covered]] == step.label)
        text, label = rule_text(self.schema, step.rule.conditions), self._classes[step.label]
        return number, text, label, len(step.rows), covered.sum(), right, next(same, None)

    def _brief(self, number: int) -> str:
        step = self._found[number - 1]
        text = rule_text(with_short_names(self.schema), step.rule.conditions)
        return f"if {text} then {quoted(self._classes[step.label])}"

    def overview(self) -> Listing:
        steps, at = self.steps, lanes(len(self.steps))
        left, covered = (steps[name].to_numpy(float) for name in ("rows_left", "covered"))
        texts = [
            f"takes {taken:,.0f} of {rows:,.0f}" + ", later dropped or revised" * is_gone
            for taken, rows, is_gone in zip(covered, left, steps["in_model"].isna(), strict=True)
        ]
        marks: list[Mark] = [
            Bars(at, left, colour=PALE),
            Bars(at, covered),
            Labels(at, covered, np.array(texts), (1, 0), colour=BLACK),
        ]
        names = [f"{number}. {self._brief(number)}" for number in self.numbers]
        return Listing(
            "Covering",
            steps,
            ChartAxis(
                "rows that were left, and those that the rule took", (0, left.max(initial=1))
            ),
            marks,
            names=names,
            name_length=80,
            marks_after=3,
            priority=-at,
            lesser="later rule",
            size=(10.5, 1.6 + 0.35 * min(max(len(at), 4), 20)),
        )

    def highlights(self, columns: tuple[object, ...], step: int | None) -> list[View]:
        if step is not None:
            return [View(columns, step)]
        has_plane = len(self.training.predictors) > 1
        return [View(columns, at) for at in self.numbers[:SHOWN_STEPS] if has_plane]

    def detail(self, columns: list[int], step: int | None, output: int) -> Chart:
        own = [] if step is None else self._found[step - 1].rule.features
        names = [self.schema.names[at] for at in columns]
        plane = Plane(*map(self.ruler, two_columns(self.schema, names, [*own, *self.ranked])))
        return self._all_steps(plane) if step is None else self._one_step(plane, step)

    def _all_steps(self, plane: Plane) -> Chart:
        rows, x, y, drawn = plane.sample(self.sample.columns)
        shown = self.numbers[:SHOWN_STEPS]
        marks = row_dots(x, y, *row_groups(self.fitted.output, self.sample.y[rows]))
        notes = [f"the first {len(shown)} rules" * (len(shown) < len(self._found)), drawn]
        marks += self._outlines(plane, shown)
        return plane.chart("The rules", marks, notes=[self._unseen(plane, shown), *notes])

    def _one_step(self, plane: Plane, step: int) -> Chart:
        rows, x, y, drawn = plane.sample(self.sample.columns)
        found, line = self._found[step - 1], self.steps.iloc[step - 1]
        is_left = np.isin(rows, found.rows)
        groups = row_groups(self.fitted.output, self.sample.y[rows[is_left]])
        sizes = np.where(self._holds(found.rule)[rows[is_left]], 6.5, 3.5)
        marks = row_dots(x[is_left], y[is_left], *groups, sizes) + self._outlines(plane, [step])
        if not is_left.all():
            marks.append(Dots(x[~is_left], y[~is_left], "tick", colour=GREY, name="taken earlier"))
        notes = [
            f"larger: the {line['covered']:,} of {line['rows_left']:,} rows left that it covers, "
            f"{percent(line['right'] / line['covered'])} of them {quoted(line['class'])}",
            self._unseen(plane, [step]),
            "later dropped or revised" * bool(pd.isna(line["in_model"])),
            drawn,
        ]
        return plane.chart(f"Step {step}: {self._brief(step)}", marks, notes=notes)

    def _outlines(self, plane: Plane, numbers: list[int]) -> list[Mark]:
        """Of the cells that meet each rule's conditions on the plane's columns, if it has any."""
        marks, cells, is_free = list[Mark](), plane.cells, np.ones(plane.shape, bool)
        for number in numbers:
            conditions = self._found[number - 1].rule.conditions
            met = [
                one.holds(self.schema.features[one.feature], cells[one.feature])
                for one in conditions
                if one.feature in cells
            ]
            if not met or not (inside := np.all(met, axis=0).reshape(plane.shape)).any():
                continue
            edge = boundary(np.pad(inside, 1), colour=BLACK, is_dashed=len(met) < len(conditions))
            room = inside & is_free if (inside & is_free).any() else inside
            label = region_label(room, f"step {number}", BLACK)
            x, y = np.indices(plane.shape)
            is_free &= (abs(x - label.at) > _LABEL_WIDTH) | (abs(y - label.value) > _LABEL_HEIGHT)
            marks += [replace(edge, at=edge.at - 1, value=edge.value - 1), label]
        return marks

    def _unseen(self, plane: Plane, numbers: list[int]) -> str:
        tested = {at for number in numbers for at in self._found[number - 1].rule.features}
        names = [clipped(self.schema.names[at], 24) for at in sorted(tested - set(plane.cells))]
        return f"a dashed rule also tests {joined(names[:4])}" if names else ""
