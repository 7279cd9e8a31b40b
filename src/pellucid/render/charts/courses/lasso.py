"""A lasso's path of penalties."""

from pellucid.algorithms.learning import Lesson
from pellucid.algorithms.linear.trace import Trace
from pellucid.forms.fitted import Fitted
from pellucid.inspection.lasso_path import path_frame
from pellucid.render.charts.courses.base import Course
from pellucid.render.charts.description import Chart
from pellucid.render.charts.learning import path_chart


class PathCourse(Course):
    words = "As the penalty falls, columns enter the model and their effects grow."
    most_columns = 0

    def __init__(self, lesson: Lesson, fitted: Fitted, trace: Trace) -> None:
        super().__init__(lesson, fitted)
        self._trace, self.steps = trace, path_frame(trace)
        self.steps["kept"] = self.steps.index == trace.chosen

    def overview(self) -> Chart:
        return path_chart(self._trace, self.fitted, self.fitted.schema)
