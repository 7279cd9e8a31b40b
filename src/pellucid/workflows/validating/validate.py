"""`validate`, and the frames that it makes of its refits."""

import itertools
import os
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier

from pellucid.data.preparation import counted_rows, prepare
from pellucid.data.screening import screened
from pellucid.estimators import parameters
from pellucid.estimators.base import Estimator
from pellucid.evaluation.estimates import Estimate
from pellucid.evaluation.metrics import estimates, metrics
from pellucid.evaluation.outcomes import Outcomes, outcomes_of
from pellucid.evaluation.survival.horizon import judged_times
from pellucid.model import Model
from pellucid.render.text.layout import counted, frame_text, head_text, percent, rounded, visible
from pellucid.runtime import checks
from pellucid.runtime.arrays import Floats, Integers
from pellucid.runtime.errors import ParameterError
from pellucid.runtime.limits import MAX_REFITS
from pellucid.runtime.progress import showing
from pellucid.wording.notebook import html_view
from pellucid.workflows.validating.refits import (
    Columns,
    HeldOutFolds,
    Refit,
    Study,
    batches_of,
    results,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LEAST_REFITS = 20
_TAIL = 0.025
_UTMOST_LEVEL = 1 - 1e-12  # its interval keeps a widened one within the metric's possible values
_PRINTED_TERMS = 12


@dataclass(frozen=True, eq=False, repr=False)
class InternalValidation:
    """How well a model should do on new rows like its own, and how much of it is chance.

    Attributes
    ----------
    model : Model
        The fit to all rows, which is what was validated.
    metrics : DataFrame
        Each ``metric``: its ``apparent`` value on the training rows; its ``corrected`` value on
        held-out folds, with a 95% interval from ``lower`` to ``upper``; and the ``optimism``, which
        is the first less the second.
    terms : DataFrame
        Each ``term`` of the model or of any refit on a half, by its columns: the share of those
        refits in which it was ``chosen``; its ``importance`` in the model; the ``lower`` and
        ``upper`` ends of the middle 95% of theirs; and its effects' median ``correlation`` with
        theirs.
    columns : DataFrame
        Each ``column``, whether the model ``uses`` it, and the share of refits that have ``chosen``
        it.
    rows : DataFrame
        By position in `X`, each row's ``prediction``; the ``lower`` and ``upper`` ends of the
        middle 95% of the refits'; their ``mean_change`` from it; and for classes the share of them
        that ``relabelled`` it. A prediction is a mean, or the probability of the positive class or,
        of over two, of the row's predicted class. Of several quantiles, it is that nearest 0.5.
    """

    model: Model
    metrics: pd.DataFrame
    terms: pd.DataFrame
    columns: pd.DataFrame
    rows: pd.DataFrame
    _words: list[str] = field(default_factory=list)

    def plot(
        self, kind: Literal["predictions", "terms"] = "predictions", *, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw how far the refits stray from the model.

        Parameters
        ----------
        kind : {"predictions", "terms"}, default "predictions"
        ax : matplotlib Axes, optional
            Where to draw. By default, a new figure.
        """
        from pellucid.render.charts.figure import draw
        from pellucid.render.charts.refits import instability_chart, term_range_chart

        if checks.choice("kind", kind, ("predictions", "terms")) == "terms":
            return draw(term_range_chart(self.terms), ax)
        return draw(instability_chart(self.model._fitted, self.rows), ax)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write HTML to `path`: these figures, with rows only in groups, and then the model."""
        from pellucid.render.page.report import write_validation

        frames = self._shown, self.terms, self.columns, self.rows
        write_validation(path, self.model._fitted, self._words, *frames)

    @property
    def _shown(self) -> pd.DataFrame:
        """The metrics, with zeros for what a fit's tolerance left of none."""
        figures = self.metrics.set_index("metric")
        is_trace = figures.abs().lt(1e-4 * (figures["upper"] - figures["lower"]), axis=0)
        return figures.mask(is_trace, 0.0).reset_index()

    def __repr__(self) -> str:
        lines = [*self._words[:2], "", *frame_text(self._shown), "", *self._words[2:]]
        if len(self.terms):
            lines += ["", *head_text(self.terms, _PRINTED_TERMS, "terms")]
        return "\n".join(map(visible, lines))

    def _repr_html_(self) -> str:
        return html_view(self._words, self._shown, self.terms)


def validate(
    estimator: Estimator,
    X: Any,
    y: Any,
    *,
    n_refits: int = 200,
    sample_weight: Any = None,
    groups: Any = None,
    at: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = -1,
    verbose: bool = True,
) -> InternalValidation:
    """Fit a model, and repeat the whole fit on parts of the table to judge it.

    Parameters
    ----------
    estimator : estimator
        One of ours, which is cloned. Every choice that it makes from the rows is made anew.
    X, y : table and array-like
    n_refits : int, default 200
        From 20 to 10,000. A quarter go to repeats of ten folds, which give the figures. The rest go
        to random halves, which show stability.
    sample_weight : array-like, optional
    groups : array-like, optional
        Rows of one group are left out together, so the figures are for new groups.
    at : number, optional
        For the time to an event, the horizon by which risks are judged, as in `Model.evaluate`.
    random_state : int, generator or None, default 0
        For the refits. The model itself follows the estimator's.
    n_jobs : int, default -1
        The cores to use, in other processes if that pays. It changes no result.
    verbose : bool, default True
        Report progress on standard error.

    Notes
    -----
    Each fold's fit has nine tenths of the rows, so the corrected figures are a little pessimistic.
    A half supports fewer terms than the whole table, so the share ``chosen`` errs low. With ten
    groups or fewer, such as hospitals, each is left out in turn.
    """
    if not isinstance(estimator, Estimator):
        raise ParameterError(
            "validate repeats a fit, so it takes an estimator of ours, such as EBMClassifier(); "
            f"not a {type(estimator).__name__}. To judge a fitted model on new rows, use evaluate."
        )
    refits = checks.whole_number("n_refits", n_refits, _LEAST_REFITS, MAX_REFITS)
    rng, jobs = parameters.generator(random_state), parameters.thread_count(n_jobs)
    declared = estimator._declarations(is_classifier(estimator))
    if at is not None and not declared.timed:
        raise ParameterError("at is a horizon, and needs objective='cox'.")
    given = prepare(X, y, sample_weight, groups, None, declared)
    objective, (training, notes) = estimator._checked_objective(given), screened(given)
    batches, seed = batches_of(training, refits, rng), parameters.generator(estimator.random_state)
    with showing(verbose):
        whole = Refit.of(estimator, objective, training, (given.sample, notes), seed, jobs)
        study = Study.of(clone(estimator), objective, given.sample, training, whole)
        if follow_up := given.sample.follow_up:
            study = replace(study, times=judged_times(whole.fitted, follow_up, at))
        tally = _Tally(study, whole, sum(one.refits for one in batches if not one.is_folds))
        for found in itertools.chain.from_iterable(results(study, batches, jobs)):
            tally.add(found)
    rows = tally.rows(counted_rows(X, y, sample_weight, declared.exposure, declared.timed))
    words = tally.words(rows, folds=batches[1].refits)
    return InternalValidation(
        Model(whole.fitted), tally.metrics(), tally.terms(), tally.columns(), rows, words
    )


class _Tally:
    """Sums up the refits as they come. Of each row's predictions it keeps only the outermost."""

    def __init__(self, study: Study, whole: Refit, halves: int) -> None:
        self._study, self._whole, self._halves = study, whole, halves
        self._own, self._names = study.summary(whole), whole.fitted.schema.names
        self._figures: list[dict[str, Estimate]] = []  # of each repeat of the folds
        self._extremes: list[dict[str, Estimate]] = []
        self._of_halves: list[dict[str, float]] = []
        self._terms: dict[Columns, list[tuple[float, float]]] = defaultdict(list)
        self._used: Counter[int] = Counter()
        self._change, self._relabelled = np.zeros((2, len(study.shown)))
        self._outer = np.empty((0, len(study.shown)))
        self._tail = max(round(_TAIL * (halves + 1)), 1)

    def add(self, found: HeldOutFolds) -> None:
        outcomes = self._outcomes(found.expected, found.risks)
        if not found.halves:
            self._figures.append(estimates(outcomes))
            self._extremes.append(estimates(outcomes, _UTMOST_LEVEL))
            return
        self._of_halves.append(metrics(outcomes))
        for half in found.halves:
            self._used.update(half.used)
            for key, figures in half.terms.items():
                self._terms[key].append(figures)
            self._change += np.abs(half.predictions - self._own.predictions) / self._halves
            self._relabelled += half.labels is not None and half.labels != self._own.labels
        outer = np.sort([*self._outer, *(half.predictions for half in found.halves)], axis=0)
        self._outer = np.delete(outer, slice(self._tail, -self._tail), axis=0)

    def _outcomes(self, expected: Floats, risks: Floats | None) -> Outcomes:
        """Class weights steer the fit, but new rows come without them."""
        training = self._study.training
        training = replace(training, sample=replace(training.sample, class_weight=None))
        outcomes = outcomes_of(self._whole.fitted.output, training, expected)
        return replace(outcomes, times=self._study.times, risks=risks)

    def metrics(self) -> pd.DataFrame:
        whole, sample, times = self._whole, self._study.training.sample, self._study.times
        risks = None if times is None else whole.risks(sample, sample, times)
        expected, lines = whole.fitted.output.mean(whole.scores(sample)), []
        for name, apparent in metrics(self._outcomes(expected, risks)).items():
            corrected, lower, upper = self._corrected(name)
            lines.append((name, apparent, corrected, lower, upper, apparent - corrected))
        titles = ["metric", "apparent", "corrected", "lower", "upper", "optimism"]
        return pd.DataFrame(lines, columns=titles)

    def _corrected(self, name: str) -> list[float]:
        """The repeats' mean figure and interval, widened for one model's differing from the next.

        Every division into halves scores all the rows, so only its two models make its figure vary.
        Between them they have seen every row once, as the model has.
        """
        value, error, *ends = np.mean([one[name] for one in self._figures], axis=0)
        others = pd.Series([one[name] for one in self._of_halves]).replace(np.inf, np.nan)
        unsteady = np.nan_to_num((others / error).var()) if error > 0 else 0.0
        ends = value + np.sqrt(1 + unsteady) * (np.array(ends) - value)
        limits = np.mean([one[name][2:] for one in self._extremes], axis=0)
        return [value, *ends.clip(*limits)]

    def terms(self) -> pd.DataFrame:
        lines = []
        for key in sorted({*self._own.terms, *self._terms}):
            sizes, correlations = np.reshape(self._terms[key], (-1, 2)).T
            rising = np.sort(np.append(sizes, np.zeros(self._halves - len(sizes))))
            name = " & ".join(self._names[at] for at in key)
            importance = self._own.terms.get(key, [0.0])[0]
            median = np.median(correlations) if len(sizes) else np.nan
            ends = rising[self._tail - 1], rising[-self._tail]
            lines.append((name, len(sizes) / self._halves, importance, *ends, median))
        frame = pd.DataFrame(
            lines, columns=["term", "chosen", "importance", "lower", "upper", "correlation"]
        )
        return frame.sort_values(["importance", "chosen"], ascending=False, ignore_index=True)

    def columns(self) -> pd.DataFrame:
        lines = [
            (self._names[at], at in self._own.used, self._used[at] / self._halves)
            for at in self._study.training.predictors
        ]
        frame = pd.DataFrame(lines, columns=["column", "uses", "chosen"])
        return frame.sort_values("chosen", ascending=False, kind="stable", ignore_index=True)

    def rows(self, positions: Integers) -> pd.DataFrame:
        lower, upper = self._outer[[self._tail - 1, -self._tail]]
        found = {"prediction": self._own.predictions, "lower": lower, "upper": upper}
        found["mean_change"] = self._change
        if self._own.labels is not None:
            found["relabelled"] = self._relabelled / self._halves
        return pd.DataFrame(found, pd.Index(positions, name="row"))

    def words(self, rows: pd.DataFrame, folds: int) -> list[str]:
        fitted, weight = self._whole.fitted, self._study.given.weight_given
        units = "rows" if self._study.training.groups is None else "groups"
        means = rows.mul(weight / weight.sum(), axis=0).sum()
        moved = f"A row's prediction moves by {rounded(means['mean_change'], digits=2)} on average"
        if "relabelled" in rows:
            moved += f", and {percent(means['relabelled'])} of labels change"
        subject = f"{fitted.record.learner} of {fitted.output.target or 'y'}"
        repeats = f"{counted(len(self._figures), 'repeat')} of {folds} folds of the {units}"
        times = self._study.times
        until = "" if times is None else f", with risks by time {times[-1]:.10g}"
        return [
            f"{subject}, validated on its {counted(len(rows), 'row')}{until}",
            f"Corrected figures and their 95% intervals are from {repeats}.",
            f"Stability is from {self._halves:,} refits, each on a random half of the {units}.",
            f"{moved}.",
        ]
