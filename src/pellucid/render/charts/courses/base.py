"""What the courses of all learners have in common."""

from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from pellucid.algorithms.learning import Lesson
from pellucid.data.options import position_of
from pellucid.forms.fitted import Fitted
from pellucid.inspection.importances import importances
from pellucid.render.charts.description import Chart, Listing
from pellucid.render.charts.regions import Ruler
from pellucid.runtime.errors import ParameterError
from pellucid.wording.names import find_output

SHOWN_STEPS = 4  # in one picture, or one after another


class View(NamedTuple):
    """The arguments of `Replay.plot`."""

    columns: tuple[object, ...] = ()
    step: int | None = None
    toward: object = None


class Course:
    """A subclass has its `steps`, whose first column numbers them, and draws them."""

    words: ClassVar[str]  # how its learner works
    most_columns: ClassVar[int] = 1
    tells_of_few: ClassVar[bool] = False  # whether even its overview may tell of a few rows
    steps: pd.DataFrame
    finishing = ""  # what changed after the last step

    def __init__(self, lesson: Lesson, fitted: Fitted) -> None:
        self.lesson, self.fitted = lesson, fitted
        self.training, self.schema = lesson.training, lesson.training.schema
        self.sample = lesson.training.sample

    def overview(self) -> Chart | Listing:
        """All steps in one picture."""
        raise NotImplementedError

    def detail(self, columns: list[int], step: int | None, output: int) -> Chart | Listing:
        raise NotImplementedError

    def highlights(self, columns: tuple[object, ...], step: int | None) -> list[View]:
        """The pictures to show to someone who names these, or nothing."""
        return [View(columns, step)]

    def pictures(
        self, columns: tuple[object, ...] = (), step: int | None = None, toward: object = None
    ) -> list[Chart | Listing]:
        """The overview, and then the highlights."""
        views = (view._replace(toward=toward) for view in self.highlights(columns, step))
        return [self.chart(view) for view in dict.fromkeys([View(toward=toward), *views])]

    def chart(self, view: View) -> Chart | Listing:
        if not view.columns and view.step is None:
            return self.overview()
        if not self.most_columns:
            raise ParameterError("A lasso's path is one picture, which takes no column or step.")
        columns = [position_of(name, self.schema.names, "plot") for name in view.columns]
        if len(columns) > self.most_columns:
            most = ("one column", "two columns")[self.most_columns - 1]
            raise ParameterError(f"This learner's pictures take {most} at most.")
        for at in set(columns).difference(self.training.predictors):
            raise ParameterError(f"Nothing was learned from {self.schema.names[at]!r}.")
        if view.step is not None:
            self._check(view.step)
        if view.toward is None:
            return self.detail(columns, view.step, 0)
        if self.lesson.objective.outputs == 1:
            raise ParameterError("toward is for a model with a score for each of several classes.")
        return self.detail(columns, view.step, find_output(self.fitted, view.toward))

    def _check(self, step: object) -> None:
        numbers = self.numbers
        if not isinstance(step, int | np.integer) or step not in numbers:
            noun = self.steps.columns[0]
            known = f"They run from {numbers[0]} to {numbers[-1]}." if numbers else "It took none."
            raise ParameterError(f"No step of the fit is {noun} {step!r}. {known} See steps.")

    @property
    def numbers(self) -> list[int]:
        """Of the steps that can be drawn."""
        return self.steps.iloc[:, 0].tolist()

    @property
    def ranked(self) -> list[int]:
        """The columns that it learned from, the most important first."""
        names = importances(self.fitted, None, "feature")["feature"]
        order = [*map(self.schema.names.index, names), *self.training.predictors]
        return [at for at in dict.fromkeys(order) if at in self.training.predictors]

    def ruler(self, at: int) -> Ruler:
        return Ruler.of(self.schema, at, self.sample.columns[at], self.training.hints[at].special)

    def label(self, output: int) -> Any:
        """The class that an output speaks for, if there are classes."""
        scored = self.fitted.output.scored_classes
        return None if scored is None else scored.tolist()[output]


def spaced_rounds(last: int) -> list[int]:
    """A few, which lie closer at the start, where most is learned."""
    rounds = np.geomspace(1, last, SHOWN_STEPS) if last else np.empty(0)
    return sorted({round(one) for one in rounds})
