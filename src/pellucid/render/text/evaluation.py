"""An evaluation as users hold it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from pellucid.evaluation.evaluate import Findings
from pellucid.render.text.impact import impact_summary
from pellucid.render.text.layout import counted, frame_text, visible
from pellucid.wording.conditions import quoted
from pellucid.wording.notebook import html_view

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LESSER = [
    "weight", "balanced accuracy", "precision", "recall", "KS", "MAE", "Brier score", "specificity",
    "negative predictive value", "share flagged", "average precision", "calibration intercept",
    "partial deviance", "integrated Brier score",
]  # fmt: skip


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Findings):
    """How a model fares on some rows. Means are weighted, and per unit of any exposure.

    A frame is None if it was not asked for. With over two classes, most have a ``class``.

    Attributes
    ----------
    metrics : DataFrame
        Each ``metric``, its ``value``, and that of the best ``constant`` on these rows. The value
        has a ``standard_error``, and an interval from ``lower`` to ``upper``. Intervals say how a
        figure would vary on other rows, and not between fits.
    calibration : DataFrame
        For each tenth of the prediction: ``rows``, ``weight``, the ``actual`` mean with an
        interval from ``lower`` to ``upper``, the ``expected`` mean, and their ``ratio``.
    lift : DataFrame
        The tenths from the highest, with their ``lift``, and up to each the ``share`` of the
        weight, the share of the target ``captured``, and the ``cumulative_lift``.
    bins : DataFrame
        As ``calibration``, for each ``bin`` of each ``column``.
    subgroups : DataFrame
        The metrics of each ``group``.
    subgroup_metrics : DataFrame
        The same with a line for each ``group`` and ``metric``, and with its interval.
    calibration_curve : DataFrame
        The smooth ``actual`` mean at each ``expected`` one, in a band from ``lower`` to ``upper``.
    roc, precision_recall : DataFrame
        At each ``threshold``, the ``false_positive_rate`` and ``sensitivity``, or the ``recall``
        and ``precision``. A row is flagged if its probability is above the threshold.
    decision_curve : DataFrame
        At each ``threshold``, the model's ``net_benefit``, and that if you ``flag_all``.
    cutoffs : DataFrame
        For each ``threshold``, or total of ``points``: the share ``approved``, its ``bad_rate``,
        ``sensitivity``, ``specificity``, and the predictive values ``ppv`` and ``npv``. With
        costs, also the mean ``cost``, and whether it is the ``best``.
    best_threshold : float or None
        That line's threshold.
    fairness : DataFrame
        For each ``group``, at the model's threshold: the share ``approved``, its
        ``approval_ratio`` with an interval, error rates, and calibration. The ratio is to the
        highest rate among the groups that hold at least 2% of the weight.
    stability, shifts : DataFrame
        The ``psi`` of the prediction and of each column, and that of each of their bins. If an
        edit has changed the scores since they were counted, ``outdated`` marks their lines.
    against : str or None
        What the model was compared against, and how its numbers were read.
    differences : DataFrame
        Each ``metric``, ``old`` and ``new``, and the ``difference``, new minus old, with its
        paired ``standard_error`` and an interval from ``lower`` to ``upper``.
    double_lift : DataFrame
        For each tenth of new over old: the ``actual`` mean with its interval, and the ``old`` and
        ``new`` means. Under a log link, both are scaled to the actual total.
    impact : DataFrame
        For all rows and each ``group``: the ``old`` and ``new`` means, their relative ``change``,
        and the ``rebased_change`` if the overall total stayed as it was. Of the rows' own changes,
        the ``share_up`` and the percentiles ``p5`` and ``p95``.
    changes : DataFrame
        For the same groups and each size of ``change``: the ``share`` of the rows, the
        ``weight_share`` of the weight or exposure, and both again rebased.
    swaps : DataFrame
        For each ``cutoff``: the shares approved by old and new, ``swapped_in`` and ``swapped_out``,
        and the bad rate of each. The new model's ``threshold`` or ``points`` are as in
        ``cutoffs``, and ``old_cutoff`` is the worst old score that is approved. Rows that are
        swapped in are approved only by the new model. The cutoffs set each model at its own
        threshold, or both at one approval rate.
    horizon : float or None
        For the time to an event, the time by which risks are judged. ``calibration`` and ``bins``
        then have Kaplan and Meier's risk as the ``actual`` one.
    survival : DataFrame
        For each risk ``group``, from the lowest, and round ``time``: the rows ``at_risk``, their
        Kaplan-Meier ``survival`` from ``lower`` to ``upper``, and the model's ``expected`` one.
    brier : DataFrame
        At each ``time`` up to the horizon, the Brier score, with the columns of ``metrics``.
    proportional_hazards : DataFrame
        For each ``term``, of the 30 largest, and for all: the ``chi_square``, ``df`` and ``p`` of
        a test for a trend in its effect over time. A small ``p`` says that the effect grows or
        fades. On many rows even a slight drift has one, so also plot ``schoenfeld``.
    schoenfeld : DataFrame
        For each ``term``, from ``start`` to ``stop``: the ``events``, and the term's effect as a
        ``multiple`` of the model's, from ``lower`` to ``upper``. It should stay near 1.
    level : float
        Of all the intervals.
    rows : int
    is_training : bool
        Whether these are exactly the rows that the model was fitted on.
    positive_class : label or None
        Of two classes, the one whose rate, precision, recall and lift these are.
    approved_class : label or None
        Of two classes, the one that an approved row is predicted to have. It is not the positive
        class, unless a scorecard's points speak for that, or the labels are "good" and "bad".
    target : str or None
        The target's name.

    Notes
    -----
    The less common metrics are these:

    - The calibration slope comes from regressing the target on the prediction. Below 1, the
      predictions are too extreme. A calibration intercept above 0 says that they are too low. Both
      leave out probabilities of exactly 0 or 1.
    - The AUC of over two classes is the mean of each against the rest. For counts and costs, Gini
      is that of the Lorenz curve by predicted rate.
    - A quantile's coverage is the share of targets at or below it.
    - For grades, the ranked probability score is the mean Brier score over the cuts between them.
    - Harrell's C is how often a row that has its event scores above one that outlasts it, so chance
      is 0.5. Uno's C is the same up to the horizon, corrected for censoring. Both compare rows only
      within a stratum.
    - The partial deviance grows with the number of rows, so compare it only on the same rows.

    Uno's C and the measures of risk by a horizon assume that censoring does not depend on a row's
    risk, and that its columns never changed. Bad rates are those of the given rows. If all of those
    were once approved, they say nothing of applicants who were declined.
    """

    @property
    def best_threshold(self) -> float | None:
        if self.cutoffs is None or "best" not in self.cutoffs:
            return None
        return float(self.cutoffs.query("best")["threshold"].iloc[0])

    def plot(
        self,
        kind: str = "calibration",
        column: str | None = None,
        *,
        toward: Any = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw one of the frames.

        Parameters
        ----------
        kind : str, default "calibration"
            Or "calibration_curve", "lift", "roc", "precision_recall", "decision_curve", "cutoffs",
            "fairness", "stability" or "bins". With `against`, also "differences", "double_lift",
            "changes", "impact" and "swaps". For the time to an event, "survival", "brier" and
            "schoenfeld".
        column : str, optional
            The column whose "bins" are drawn, or the term for "schoenfeld": by default the most
            doubtful.
        toward : label, optional
            One of over two classes.
        ax : matplotlib Axes, optional
            Where to draw. By default, a new figure.
        """
        from pellucid.render.charts.evaluation import evaluation_chart
        from pellucid.render.charts.figure import draw

        return draw(evaluation_chart(self, kind, column, toward), ax)

    @property
    def _title(self) -> str:
        rows = counted(self.rows, "training row" if self.is_training else "row")
        whose = (
            "" if self.positive_class is None else f", for the class {quoted(self.positive_class)}"
        )
        until = "" if self.horizon is None else f", with risks by time {self.horizon:.10g}"
        return f"Evaluation on {rows}{whose}{until}"

    @property
    def _summary(self) -> list[pd.DataFrame]:
        best = None if self.best_threshold is None else self._frame("cutoffs").query("best")
        subgroups = None if self.subgroups is None else main_metrics(self.subgroups)
        frames = (
            self.metrics,
            best,
            subgroups,
            self.fairness,
            self.proportional_hazards,
            self.stability,
        )
        return [with_whole_thresholds(one) for one in frames if one is not None]

    @property
    def _notes(self) -> list[str]:
        decided = self.fairness, self.best_threshold, self.swaps
        approval = approval_words(self) * any(one is not None for one in decided)
        against = [] if self.against is None else [f"Against {self.against}"]
        return list(map(visible, [*approval, *stability_caveats(self), *against]))

    def __repr__(self) -> str:
        tables, compared = (
            ["\n".join(frame_text(one)) for one in frames]
            for frames in (self._summary, impact_summary(self))
        )
        return "\n\n".join([self._title, *tables, *self._notes, *compared])

    def _repr_html_(self) -> str:
        words = [self._title, *self._notes]
        return html_view(words, *self._summary, *impact_summary(self))


def with_whole_thresholds(frame: pd.DataFrame) -> pd.DataFrame:
    """As text, since a threshold that was rounded would not give its line's figures."""
    return frame.assign(threshold=frame["threshold"].map(str)) if "threshold" in frame else frame


def main_metrics(subgroups: pd.DataFrame) -> pd.DataFrame:
    """As many as fit across a page."""
    return subgroups.drop(columns=_LESSER, errors="ignore")


def approval_words(found: Findings) -> list[str]:
    if found.approved_class is None:
        return []
    return [f"A row is approved if {quoted(found.approved_class)} is predicted."]


def stability_caveats(found: Findings) -> list[str]:
    if found.stability is None or "outdated" not in found.stability:
        return []
    return [
        "The model's scores were changed after their training rows were counted, so the "
        "prediction's index includes that change. Give a reference, or use counted_on."
    ]
