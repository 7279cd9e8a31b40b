"""Fits a model while its learner records each step, to show how it was learned."""

import os
from typing import TYPE_CHECKING, Any

import pandas as pd
from sklearn.base import clone

from pellucid.algorithms.ebm.fit import EBMCourse
from pellucid.algorithms.learning import Lesson
from pellucid.algorithms.trees.boosting import BoostingCourse
from pellucid.algorithms.trees.tree import Cart
from pellucid.data.frames import refuse_dask
from pellucid.data.options import is_list
from pellucid.estimators.base import Estimator
from pellucid.estimators.families import FAMILIES
from pellucid.estimators.lasso import Penalised
from pellucid.model import Model
from pellucid.render.charts.courses.base import Course, View
from pellucid.render.charts.courses.covering import CoveringCourse
from pellucid.render.charts.courses.lasso import PathCourse
from pellucid.render.charts.courses.rounds import ShapeCourse, StageCourse
from pellucid.render.charts.courses.splits import SplitCourse
from pellucid.render.text.layout import head_text, visible
from pellucid.runtime.errors import ParameterError
from pellucid.runtime.recording import recording
from pellucid.wording.notebook import html_view

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_REPLAYED = ("tree", "covering", "ripper", "boosting", "ebm", "lasso", "rulefit")
_PRINTED_STEPS = 20


class Replay:
    """A fit with each of its steps, from `replay`. It holds the training rows."""

    def __init__(self, course: Course) -> None:
        self._course = course

    @property
    def model(self) -> Model:
        """The model that ``fit`` gives on the same rows."""
        return Model(self._course.fitted)

    @property
    def steps(self) -> pd.DataFrame:
        """A line for each split, rule, round or penalty."""
        return self._course.steps.copy()

    def plot(
        self,
        *columns: str | int,
        step: int | None = None,
        toward: Any = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw the whole fit, its course along a column, or one step.

        With no argument, it is the tree, the rules in the order found, the loss by round, or the
        lasso's path.

        Parameters
        ----------
        *columns : str or int
            One column, for a tree's gains along it, boosting's stages, or an EBM's shape over the
            rounds. Two, for covering's rules among the rows.
        step : int, optional
            A node, a rule or a round, by its number in `steps`. A node without a column shows
            each column's best gain. A round of boosting shows its residuals.
        toward : label, optional
            Of over two classes, the one whose rounds are drawn. By default the first.
        ax : matplotlib Axes, optional
            Where to draw. By default, a new figure.
        """
        from pellucid.render.charts.figure import draw

        if len(columns) == 1 and is_list(columns[0]):
            columns = tuple(columns[0])  # type: ignore[arg-type]
        return draw(self._course.chart(View(columns, step, toward)), ax)

    def report(self, path: str | os.PathLike[str], *, show_rows: bool = False) -> None:
        """Write how the model was learned, and the model, as one HTML file.

        Parameters
        ----------
        path : str or path
        show_rows : bool, default False
            Add pictures of a few steps, and covering's list of them. They tell of single rows.
        """
        from pellucid.render.page.report import write_replay

        write_replay(path, self._course, show_rows)

    @property
    def _words(self) -> list[str]:
        return [one for one in (self._course.words, self._course.finishing) if one]

    def __repr__(self) -> str:
        lines = [*self._words, "", *head_text(self._course.steps, _PRINTED_STEPS, "steps")]
        return "\n".join(map(visible, lines))

    def _repr_html_(self) -> str:
        return html_view(self._words, self._course.steps[:_PRINTED_STEPS])


def replay(
    estimator: Estimator,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    eval_set: Any = None,
) -> Replay:
    """Fit a model, and keep each step of the fit so that it can be drawn.

    Parameters
    ----------
    estimator : estimator
        A tree, covering, RIPPER, boosting, an EBM, a lasso or RuleFit. It is cloned.
    X, y : table and array-like
        In memory.
    sample_weight, groups, eval_set : optional
        As for ``fit``.

    Notes
    -----
    Rows are drawn as the learner saw them, with rare levels pooled and wild targets capped. An EBM
    with pairs shows the rounds of its last start, which are those that led to the model.
    """
    check_replayed(estimator)
    refuse_dask(X)
    own: Estimator = clone(estimator)
    with recording(entries := list[object]()):
        own.fit(X, y, sample_weight, groups, eval_set)
    return Replay(_course_of(own, entries))


def check_replayed(estimator: object) -> None:
    kinds = tuple(kind for name in _REPLAYED for kind in FAMILIES[name] if kind)
    if not isinstance(estimator, kinds):
        raise ParameterError(
            "replay takes the estimator of a tree, covering, RIPPER, boosting, an EBM, a lasso or "
            f"RuleFit; not a {type(estimator).__name__}. Any model has plot and plot_regions."
        )
    if is_list(estimator.get_params().get("quantile")):
        raise ParameterError("Each quantile has a fit of its own. Replay one, as quantile=0.5.")


def _course_of(estimator: Estimator, entries: list[Any]) -> Course:
    *steps, lesson = entries
    assert isinstance(lesson, Lesson)
    fitted = estimator.model_._fitted
    if isinstance(estimator, Penalised):
        return PathCourse(lesson, fitted, estimator._trace)
    match steps:
        case [Cart() as cart]:
            return SplitCourse(lesson, fitted, cart)
        case [EBMCourse() as course]:
            return ShapeCourse(lesson, fitted, course)
        case [BoostingCourse(), *_]:  # validation chose among these fits
            return StageCourse(
                lesson, fitted, next(one for one in steps if one.form is lesson.form)
            )
        case _:
            return CoveringCourse(lesson, fitted, steps)
