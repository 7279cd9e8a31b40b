"""Boosting, of trees or of an EBM's shapes, round by round."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pellucid.algorithms.ebm.fit import EBMCourse
from pellucid.algorithms.learning import Lesson
from pellucid.algorithms.trees.boosting import BoostingCourse
from pellucid.forms.fitted import Fitted
from pellucid.render.charts.courses.base import Course, View, spaced_rounds
from pellucid.render.charts.description import (
    BLACK,
    GREY,
    TRAINING_DATA,
    Chart,
    ChartAxis,
    Dots,
    Line,
    Mark,
    density_band,
    limits_around,
    series_colour,
)
from pellucid.render.charts.regions import Ruler, drawn_text, some_rows, usual_span
from pellucid.render.text.layout import clipped, counted, rounded
from pellucid.runtime.arrays import Floats
from pellucid.wording.names import class_text, event_name, scale_name

_GROUPED_CELLS, _DENSITY_HEIGHT, _FEW_ROWS = 10, 0.15, 100
_LOSSES = {"held_out_loss": "held-out rows", "training_loss": "training rows"}


class _RoundCourse(Course):
    _last: int  # the round at which the model was taken

    @property
    def numbers(self) -> list[int]:
        return list(range(1, self._last + 1))

    def overview(self) -> Chart:
        rounds, table = self.steps["round"].to_numpy(float), self.steps
        marks = [
            Line(rounds, table[title].to_numpy(), colour=series_colour(at), name=name, table=table)
            for at, (title, name) in enumerate(_LOSSES.items())
            if title in table
        ]
        x, y = ChartAxis("round", guides=[self._last]), ChartAxis(self.lesson.objective.metric)
        notes = [f"kept, at the upright line: {counted(self._last, 'round')}"]
        return Chart("Loss by round", x, y, marks, notes=notes)

    def highlights(self, columns: tuple[object, ...], step: int | None) -> list[View]:
        names = columns or [self.schema.names[at] for at in self.ranked[:2]]
        return [View((name,), step) for name in names]


def _round_lines(ruler: Ruler, by_round: dict[int, Floats]) -> list[Mark]:
    return [
        ruler.line(values, colour=series_colour(at), name=f"after round {number:,}")
        for at, (number, values) in enumerate(by_round.items())
    ]


class StageCourse(_RoundCourse):
    words = "Each round fits a small tree to the residuals so far, and adds a share of it."

    def __init__(self, lesson: Lesson, fitted: Fitted, course: BoostingCourse) -> None:
        super().__init__(lesson, fitted)
        self._course, self._last = course, len(course.form.trees) // course.trees_per_round
        self._loss = lesson.objective.among(self.sample.follow_up, self.sample.weight)
        losses = {"training_loss": self._training_losses(), "held_out_loss": course.losses}
        table = pd.DataFrame({name: pd.Series(own) for name, own in losses.items() if own})
        self.steps = table.rename_axis("round").reset_index()
        shift = max(course.form.intercept - course.start, key=abs)
        self.finishing = "The last round that was kept is the model."
        if abs(shift) > 1e-12 * np.abs(course.start).max():
            self.finishing = f"Finishing then shifted the scores, by {rounded(shift, '+', 2)}."

    def _training_losses(self) -> list[float]:
        course, y, weight = self._course, self.sample.y, self.sample.weight
        scores, leaves = self.scores(0), course.form.leaves(self.sample.columns)
        losses = [self._loss.evaluate(y, scores, weight)]
        for number, (tree, own) in enumerate(zip(course.form.trees, leaves, strict=True), 1):
            scores[:, tree.outputs] += tree.value[own]
            if number % course.trees_per_round == 0:
                losses.append(self._loss.evaluate(y, scores, weight))
        return losses

    def scores(self, rounds: int) -> Floats:
        """The training rows', after so many rounds."""
        course = self._course
        trees = course.form.trees[: rounds * course.trees_per_round]
        return replace(course.form, trees=trees, intercept=course.start).scores(self.sample.columns)

    def _expected(self, rounds: int, output: int) -> Floats:
        scores = self.scores(rounds)
        if self._loss.is_timed:  # the events that its hazard would give a row over its time
            return self.sample.y + self._loss.derivatives(self.sample.y, scores)[0][:, 0]
        return self._loss.link.mean(scores)[:, output]

    def highlights(self, columns: tuple[object, ...], step: int | None) -> list[View]:
        names = columns or (self.schema.names[self.ranked[0]],)
        steps = [None, *spaced_rounds(self._last)] if step is None else [step]
        return [View((name,), one) for name in names for one in steps]

    def detail(self, columns: list[int], step: int | None, output: int) -> Chart:
        along = _Along(self, self.ruler((columns or self.ranked)[0]))
        y = self.sample.y if self._loss.outputs == 1 else (self.sample.y == output).astype(float)
        target = clipped(self._target_name(output), 30)
        if step is None:
            return self._stages(along, y, output, target)
        before, after = self._expected(step - 1, output), self._expected(step, output)
        dots, drawn = along.dots(residuals := y - before, "residual before the round")
        added = along.means(after - before)
        marks: list[Mark] = [dots, along.ruler.line(added, name="what the round adds")]
        if dots.is_faint:  # so many that their drift is hard to see
            marks.append(along.mean_dots(residuals, "mean residual"))
        # The first round's residuals are in range too, so that they are seen to shrink.
        spans = [usual_span(one) for one in (y - self._expected(0, output), residuals)]
        limits = limits_around(spans, 0.02, 0.02)
        axis = ChartAxis(f"{target}, less its prediction", limits, guides=[0])
        title = f"Round {step:,} of {self._last:,}"
        return Chart(title, along.ruler.axis, axis, marks, notes=[along.note, drawn])

    def _stages(self, along: "_Along", y: Floats, output: int, target: str) -> Chart:
        means = {at: along.means(self._expected(at, output)) for at in spaced_rounds(self._last)}
        start = along.means(self._expected(0, output))
        if self._loss.link.has_units:
            dots, drawn = along.dots(y, "rows")
        else:  # whose zeros and ones would squash the lines
            dots, drawn = along.mean_dots(y, "observed mean"), ""
        first = along.ruler.line(start, colour=BLACK, is_dashed=True, name="at the start")
        marks: list[Mark] = [dots, first, *_round_lines(along.ruler, means)]
        ends = np.concatenate([usual_span(dots.value), start, *means.values()])
        notes = [along.note, drawn, self.finishing.lower().removesuffix(".")]
        axis = ChartAxis(target, limits_around(ends))
        return Chart("Boosting", along.ruler.axis, axis, marks, notes=notes)

    def _target_name(self, output: int) -> str:
        described, label = self.fitted.output, self.label(output)
        if described.hazard:
            return event_name(described)
        return (described.target or "y") if label is None else class_text(described, label)


class _Along:
    """The training rows along one column."""

    def __init__(self, course: Course, ruler: Ruler) -> None:
        self.ruler, self._places = ruler, ruler.places(course.sample.columns[ruler.at])
        self._rows = np.flatnonzero(~np.isnan(self._places))
        self._is_alone = len(course.schema.features) == 1  # so a line is the model itself
        self._cells = self._places[self._rows].astype(np.intp)
        self._weight = course.sample.weight[self._rows]
        self.note = "" if self._is_alone else "lines: means over the rows at each place"

    def _by_group(self, values: Floats, width: int) -> "pd.Series[float]":
        sums = pd.DataFrame({"value": self._weight * values[self._rows], "weight": self._weight})
        sums = sums.groupby(self.ruler.groups(width)[self._cells]).sum()
        return sums["value"] / sums["weight"]

    def means(self, values: Floats) -> Floats:
        """For each cell."""
        width = 1 if self._is_alone else _GROUPED_CELLS
        means = self._by_group(values, width).reindex(self.ruler.groups(width))
        return (means.ffill() if self._is_alone else means).to_numpy()

    def mean_dots(self, values: Floats, name: str) -> Dots:
        at, means = (self._by_group(one, _GROUPED_CELLS) for one in (self._places, values))
        return Dots(at.to_numpy(), means.to_numpy(), "box", colour=BLACK, name=name, size=4)

    def dots(self, values: Floats, name: str) -> tuple[Dots, str]:
        """With a note, if they are not all."""
        rows = some_rows(self._rows)
        dots = Dots(self._places[rows], values[rows], size=3.5, colour=GREY, name=name)
        return replace(dots, is_faint=len(rows) > _FEW_ROWS), drawn_text(len(rows), len(values))


class ShapeCourse(_RoundCourse):
    words = "Each round visits the columns, and moves each shape a little toward its residuals."
    finishing = "Finishing then shrank or rescaled each shape on held-out rows, and merged bins."

    def __init__(self, lesson: Lesson, fitted: Fitted, course: EBMCourse) -> None:
        super().__init__(lesson, fitted)
        self._course, self._last = course, len(course.rounds) - 1
        losses = [one.loss for one in course.rounds]
        self.steps = pd.DataFrame({"round": range(len(losses)), "held_out_loss": losses})

    def detail(self, columns: list[int], step: int | None, output: int) -> Chart:
        ruler = self.ruler(at := (columns or self.ranked)[0])
        cells = [ruler.values] * len(self.schema.features)  # a shape reads only its own

        def after(number: int) -> Floats:
            return self._course.shape(at, number).contribution(cells)[:, output]

        final = np.zeros(len(ruler.values))
        for term in self.fitted.form.learned_terms.values():
            if term.features == (at,) and not term.is_flat:
                final = term.contribution(cells)[:, output]
        shapes = {one: after(one) for one in ([step] if step else spaced_rounds(self._last))}
        marks = [ruler.line(final, colour=BLACK, name="the model"), self._density(ruler)]
        marks += _round_lines(ruler, shapes)
        last = after(self._last)
        scale = clipped(scale_name(self.fitted, self.label(output)), 45)
        limits = limits_around([*shapes.values(), final, last], 0.22)
        moved = rounded(np.abs(final - last).max(), digits=2)
        return Chart(
            ruler.feature.name,
            ruler.axis,
            ChartAxis(f"effect on the {scale}", limits, guides=[0]),
            marks,
            notes=[f"after round {self._last:,}, finishing moved it by up to {moved}"],
            aside=TRAINING_DATA,
        )

    def _density(self, ruler: Ruler) -> Mark:
        groups, places = ruler.groups(_GROUPED_CELLS), ruler.places(self.sample.columns[ruler.at])
        edges = np.append(np.unique(groups, return_index=True)[1], len(groups)).astype(float)
        weight = np.histogram(places, edges, weights=self.sample.weight)[0]
        return density_band(edges, _DENSITY_HEIGHT * weight / weight.max())
