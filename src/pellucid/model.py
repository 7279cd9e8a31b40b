"""The public face of a fitted model. It forwards, and computes nothing itself."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from pellucid.counterfactuals.answers import Question, counterfactuals
from pellucid.data.frames import is_dask
from pellucid.data.schema import Schema
from pellucid.diff.differences import differences
from pellucid.editing.apply import edited
from pellucid.editing.calibration import recalibrated
from pellucid.editing.edits import Edit
from pellucid.editing.recounting import counted_on
from pellucid.editing.refitting import refitted
from pellucid.editing.scorecard import scorecard
from pellucid.editing.simplifying import simplify
from pellucid.evaluation.evaluate import Request, evaluate
from pellucid.forms.fitted import Fitted, Record
from pellucid.importers.dispatch import import_fitted
from pellucid.inspection.complexity import Complexity, complexity
from pellucid.inspection.explanation import Explanation, explain
from pellucid.inspection.importances import importances
from pellucid.inspection.intervals import check_intervals, interval_schema, prediction_intervals
from pellucid.inspection.own_parameters import loss_parameters
from pellucid.inspection.ratios import ratios
from pellucid.inspection.reason_codes import code_table
from pellucid.inspection.reasons import reasons
from pellucid.inspection.risk_table import risk_table
from pellucid.inspection.rules import rules
from pellucid.inspection.survival import checked_times, survival, survival_schema
from pellucid.inspection.table import model_table
from pellucid.render.text.difference import Diff
from pellucid.render.text.evaluation import Evaluation
from pellucid.render.text.summary import model_view, summary
from pellucid.runtime.arrays import Array, Floats
from pellucid.runtime.errors import ParameterError
from pellucid.scoring import counted_columns, input_columns, input_schema, outcome_columns
from pellucid.storage import file

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from onnx import ModelProto
    from sklearn.frozen import FrozenEstimator


class Model:
    """A fitted model: read-only data that scores, explains, prints, plots and saves itself.

    Get one from an estimator's ``model_`` or from `load`. Wherever a method takes `X`, that is
    a pandas, polars or pyarrow table, whose columns are matched by name, or an array, whose
    columns are matched by position. A column that the model does not use is not read, and a table
    with names may lack it. For a Dask DataFrame, the `predict` methods and `explain` give lazy
    frames with its index, and `evaluate` works on the cluster. Those frames have a column for each
    class or term.
    """

    def __init__(self, fitted: Fitted) -> None:
        self._fitted = fitted

    @property
    def schema(self) -> Schema:
        """The training columns. Pass it to `read_table` to read a file for scoring.

        Its ``names`` are all of them, in order, and ``needed`` are those that the model uses.
        """
        return input_schema(self._fitted)

    @property
    def classes(self) -> Array | None:
        """The labels, in the order of `predict_proba`'s columns; None for a regression."""
        output = self._fitted.output
        return None if output.classes is None else output.classes[output.public_order]

    @property
    def positive_class(self) -> Any:
        """Of two classes, the one that scores, effects and metrics speak of; else None."""
        return self._fitted.output.positive_class

    @property
    def quantiles(self) -> tuple[float, ...]:
        """If it predicts several, those of `predict`'s columns; else empty."""
        return self._fitted.output.loss.quantiles

    @property
    def record(self) -> Record:
        """Where the model came from.

        It has the ``learner``, its ``parameters``, the number of training ``rows``, any ``notes``,
        and the release's ``version``. ``validation`` is None, or has a ``metric``, its ``loss``
        and the ``constant_loss``. Each of ``edits`` has its ``words``, ``note`` and ``call``.
        ``fidelity`` is None, or says how closely a model from `distill` follows its ``teacher`` on
        held-out ``rows``: its ``r_squared``, mean ``difference`` and ``agreement`` of labels.
        """
        return self._fitted.record

    def _encoded(self, X: Any, needed: Schema | None = None) -> list[Array]:
        return input_columns(self._fitted, X, needed=needed)

    def _lazily(self, result: str, X: Any, needed: Schema | None = None, **options: Any) -> Any:
        from pellucid.cluster import scoring  # only a Dask frame may import Dask

        return scoring.lazily(partial(getattr(scoring, result), **options), self._fitted, X, needed)

    def predict(self, X: Any) -> Array:
        """A label for each row or, for a regression, the expected target.

        Several `quantiles` give (rows, quantiles), which is each row's scores in rising order.
        For the time to an event it is the hazard ratio, against a row of the same stratum whose
        score is the training rows' average.
        """
        if is_dask(X):
            return self._lazily("predictions", X)
        return self._fitted.output.predictions(self.predict_score(X))

    def predict_proba(self, X: Any) -> Floats:
        """Probabilities, of shape (rows, classes)."""
        if self.classes is None:
            raise ParameterError("A regression has no class probabilities. Use predict.")
        if is_dask(X):
            return self._lazily("probabilities", X)
        output = self._fitted.output
        return output.probabilities(self.predict_score(X)).take(output.public_order, axis=1)

    def predict_interval(self, X: Any, level: float = 0.9) -> Floats:
        """For a regression, the limits between which each row's target should fall: (rows, 2).

        They come from the errors on held-out rows, and are wider where those were larger. That may
        depend on a column that no score uses, which `X` must then have. A model of several
        `quantiles` gives two of them, such as 0.05 and 0.95 for a level of 0.9.

        Parameters
        ----------
        X : table
        level : float, default 0.9
            The share of new rows that they hold, if those are like the training rows. The model
            needs the errors of 19 rows for 0.9, and of 199 for 0.99.

        Raises
        ------
        ParameterError
            If the model's errors are unknown. That is so after an edit, an import, `distill` or a
            fit on Dask, and for a tree of a given size. `recalibrate` measures them.

        Notes
        -----
        As many targets should fall below the limits as above them, so skewed errors give uneven
        limits. Limits for counts are whole numbers, and so usually hold more than `level`. A GAM, a
        compact model and a lasso with a given ``alpha`` hold out no rows. Their training errors are
        enlarged to allow for that.
        """
        check_intervals(self._fitted, level)
        needed = interval_schema(self._fitted)
        if is_dask(X):
            return self._lazily("intervals", X, needed, level=level)
        return prediction_intervals(self._fitted, self._encoded(X, needed), level)

    def predict_survival(self, X: Any, times: Any) -> Floats:
        """For the time to an event, each row's chance of lasting beyond each time: (rows, times).

        It is NaN, with a warning, where a row's stratum is new, had under five events, or was not
        followed for so long. For someone who has already lasted until some time, divide by their
        chance at that time.

        Parameters
        ----------
        X : table
            With the column of strata, if the model has one.
        times : number or list of numbers
            In the unit of the training times. If those were durations: durations, or days.

        Raises
        ------
        ParameterError
            If a time lies beyond the follow-up of the training rows, or before their late entry.
        """
        times, needed = checked_times(self._fitted, times), survival_schema(self._fitted)
        if is_dask(X):
            return self._lazily("survivals", X, needed, times=times)
        return survival(self._fitted, self._encoded(X, needed), times)

    def predict_score(self, X: Any) -> Floats:
        """Scores on the scale where the parts add up, of shape (rows, outputs).

        Two classes have one output, the log-odds of `positive_class`. More classes, or several
        quantiles, have one each. A scorecard's or a risk score's scores are its points. In a tree,
        a forest or a rule list, a class's score is its probability.
        """
        if is_dask(X):
            return self._lazily("scores", X)
        return self._fitted.form.scores(self._encoded(X))

    def explain(self, X: Any, *, level: float | None = None) -> Explanation:
        """Each term's exact contribution to each row's score.

        In trees, each step down a row's path credits its change in value to the column tested.
        In a model of rules, a rule contributes only where it decides the row.

        Parameters
        ----------
        X : table
        level : float, optional
            Such as 0.95. Adds ``lower`` and ``upper``, for an EBM, a GAM or a compact model.
        """
        if is_dask(X):
            if level is not None:
                raise ParameterError("level needs rows in memory. Use table(level=...) instead.")
            return self._lazily("contributions", X)
        return explain(self._fitted, self._encoded(X), level)

    def reasons(
        self, X: Any, k: int = 4, reference: Literal["mean", "best"] = "mean", toward: Any = None
    ) -> pd.DataFrame:
        """The columns that push each row hardest toward an outcome.

        The push of a pair or a rule term is shared among its columns, and columns with one code
        make one reason. In a model of rules, a reason is a rule. An exposure or an offset is never
        a reason.

        Parameters
        ----------
        X : table
        k : int, default 4
            The most reasons for a row. A column that does not push that way is never one.
        reference : {"mean", "best"}, default "mean"
            Measure a column's push from its training mean, or from its bin that least favours
            the outcome ("points below the maximum"). Trees have only "mean".
        toward : label, "higher" or "lower", optional
            The outcome: a class, or a direction for a regression or grades. By default each row's
            own predicted class, or the side of the average on which it falls.

        Returns
        -------
        DataFrame
            A line for each reason: ``row`` (its position in `X`), ``rank``, ``toward``,
            ``term``, ``condition`` and ``effect``, which a scorecard has as ``points``. After
            `SetReason` it also has ``code`` and ``text``. Where columns share a code, ``term`` and
            ``condition`` are those of the one that pushes hardest.
        """
        return reasons(self._fitted, self._encoded(X), k, reference, toward)

    def reason_codes(self) -> pd.DataFrame:
        """The ``code`` and ``text`` of each ``column`` in use, and ``where`` they hold.

        Of a column's lines, the first that a row meets counts. Gaps show what has no code yet.
        """
        return code_table(self._fitted)

    def counterfactuals(
        self,
        X: Any,
        *,
        toward: Any = None,
        at_least: Any = None,
        at_most: Any = None,
        frozen: str | Sequence[str] = (),
        directions: Mapping[str, int] | None = None,
        ranges: Mapping[str, tuple[Any, Any]] | None = None,
        max_columns: int = 3,
    ) -> pd.DataFrame:
        """The least change to each row that gives it another decision. It says nothing of causes.

        The least has the fewest columns, and then the smallest sum of moves. A move is measured as
        a share of its column's training range, and one to another unordered level counts as one.

        Parameters
        ----------
        X : table
        toward : label, optional
            The class to reach. By default, any but the row's own.
        at_least, at_most : float or label, optional
            For a quantity or grades, the goal for `predict`: one limit or both.
        frozen : list of str, optional
            Columns that may not change. An exposure, an offset and a stratum never do.
        directions : dict, optional
            ``{column: 1}`` lets a column only rise, and ``{column: -1}`` only fall.
        ranges : dict, optional
            ``{column: (lowest, highest)}`` narrows the training range. An end may be None.
        max_columns : int, default 3
            The most columns that one answer may change.

        Returns
        -------
        DataFrame
            A line for each change: ``row`` (its position in `X`), ``column``, its ``value``, and
            what it changes ``to``. ``prediction``, and a class's ``probability``, are those after
            all the row's changes. A row without a change has one line. ``status`` is one of:

            - "least": no smaller change reaches the goal.
            - "not proved least": this reaches the goal, but the search ran out of work.
            - "already": the row needs no change.
            - "none": no allowed change of up to `max_columns` columns reaches the goal.
            - "cut short": the search ran out of work, and an answer may still exist.

        Notes
        -----
        A gap, a special value or a rare level is never proposed. Filling in a gap counts as a move
        of one. Along a line or a curve, "least" and "none" speak of about 300 round values that
        were tried. The search does a fixed amount of work for each row, so its result is
        repeatable.
        """
        question = Question(toward, at_least, at_most, frozen, directions, ranges, max_columns)
        return counterfactuals(self._fitted, X, question)

    def importances(self, X: Any = None, by: Literal["term", "feature"] = "term") -> pd.DataFrame:
        """Mean absolute contributions over `X`, or over the training rows, largest first.

        Parameters
        ----------
        X : table, optional
            Without it, trees use 1,000 training rows, and imported trees their nodes' weights. A
            model of lines, curves or fitted rules gives each contribution's standard deviation.
        by : {"term", "feature"}, default "term"
            By feature, a pair's or a rule's importance is shared equally among its columns.

        Returns
        -------
        DataFrame
            Each ``term`` or ``feature``, and its ``importance``. By term, lines and rules also
            have an ``effect_per_unit``, which for dates and durations is per day. A GAM's terms
            have their effective degrees of freedom, ``edf``. ``outdated`` marks a figure that an
            edit has made inexact, until `counted_on`.
        """
        return importances(self._fitted, None if X is None else self._encoded(X), by)

    def table(
        self,
        base: Literal["commonest"] | Mapping[str, Any] | None = None,
        *,
        level: float | None = None,
    ) -> pd.DataFrame:
        """The whole model, with the intercept first and then a line for each bin.

        Parameters
        ----------
        base : "commonest" or dict, optional
            Show shapes relative to their heaviest bins, or to the bins of the given
            ``{column: value}``, with the intercept moved to match. By default each term
            but a rule averages zero over the training rows, except in a compact model or one that
            was typed or edited.
        level : float, optional
            Such as 0.95. Adds ``lower`` and ``upper``, for an EBM, a GAM or a compact model.
            Against a base, they and ``spread`` are those of the difference.

        Returns
        -------
        DataFrame
            Each ``term`` and ``bin``, with the ``effect`` that it adds to the score and that
            effect's standard error, ``spread``. ``rows`` counts the bin's training rows, ``weight``
            is their weight times any exposure, and ``events`` is their sum of the target. Where
            they apply, it also has:

            - ``class``: the class that ``effect`` and ``events`` speak of.
            - ``points``: a scorecard's effects, which favour the class in ``points_for``.
            - ``relativity`` or ``hazard_ratio``: the exponential of the effect, where effects
              multiply. A line also has a ``relativity_per_unit``.
            - ``plus``: for a line or curve, a formula that a row adds to its bin's effect. The
              other figures describe the point where it is zero.
            - ``withheld``: the bin had too few rows, which are counted in another bin. A pair or
              triple whose ``events`` are blank also has its ``rows`` and ``weight`` rounded, to
              blur what subtraction would tell of a thin cell.
            - ``edited`` and ``estimated``: an edit moved the effect, or left the counts an
              estimate.
            - ``in_full``: on a column of whole numbers, the exact condition behind a short one,
              such as ``2 <= children < 3`` for ``children = 2``. ``attrs["legend"]`` explains them.
            - ``threshold``: on the first line, a threshold other than one half.
        """
        frame = model_table(self._fitted, base, level)
        frame.attrs["output"] = file.output_text(self._fitted.output)  # for `table_model`
        return frame

    def loss_parameters(self) -> pd.DataFrame:
        """What the loss estimated beside the terms: the cuts between grades, or a dispersion.

        Returns
        -------
        DataFrame
            Each ``parameter`` and its ``value``. Cuts are on the scale of the score, or in points.
            After ``refit(shrink=False)``, ``spread`` is the standard error: for a cut, that of
            its distance from the intercept. Negative binomial counts have a variance of mean +
            dispersion * mean². R calls the dispersion's inverse theta.
        """
        return loss_parameters(self._fitted.output)

    def ratios(
        self,
        base: Literal["commonest"] | Mapping[str, Any] | None = None,
        *,
        between: Mapping[str, tuple[Any, Any]] | None = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Odds ratios, rate ratios or hazard ratios, with all other terms held fixed.

        Parameters
        ----------
        base : "commonest" or dict, optional
            ``{column: value}`` to compare against. By default each level is compared with the
            commonest, and a curve's upper quartile with its lower.
        between : dict, optional
            Only these comparisons, as ``{column: (from, to)}``.
        level : float, default 0.95

        Returns
        -------
        DataFrame
            ``term``, ``value``, ``against`` and ``ratio``; ``lower`` and ``upper`` if the model
            has intervals; and if it has pairs, ``in_pair``, where they change a ratio by row.

        Notes
        -----
        A flat shape is listed only if `between` names it. Two values in one bin have a ratio of 1
        and no interval; to compare them, fit a GAM.
        """
        return ratios(self._fitted, base, between, level)

    def plot_ratios(
        self,
        base: Literal["commonest"] | Mapping[str, Any] | None = None,
        *,
        between: Mapping[str, tuple[Any, Any]] | None = None,
        level: float = 0.95,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw `ratios` as a forest plot.

        Parameters
        ----------
        base, between, level : optional
            As for `ratios`.
        ax : matplotlib Axes, optional
            Where to draw. By default, a new figure.
        """
        from pellucid.render.charts.figure import draw
        from pellucid.render.charts.ratios import ratio_chart

        found = ratios(self._fitted, base, between, level)
        return draw(ratio_chart(self._fitted, found, level), ax)

    def rules(
        self,
        X: Any = None,
        y: Any = None,
        level: float = 0.95,
        *,
        sample_weight: Any = None,
        groups: Any = None,
    ) -> pd.DataFrame:
        """A line for each rule, with the default last, or for each leaf of a single tree.

        In a list, a row counts for the first rule that it meets; in a set, for each.

        Parameters
        ----------
        X, y : table and array-like, optional
            The rows to count on. By default, the training rows.
        level : float, default 0.95
            Of the interval for the confidence: Wilson's, or a Bayesian list's credible interval.
        sample_weight, groups : array-like, optional
            As in a fit. Groups of like rows widen the intervals.

        Returns
        -------
        DataFrame
            ``rule``, ``prediction``, ``rows`` and ``support``. For classes, also the model's
            ``probability``, and the rows' ``correct``, ``confidence``, ``lower``, ``upper``,
            ``lift`` and ``recall``. For a quantity with `y`, its ``mean``. An additive
            model's rules have an ``effect``, an ``importance`` and the target's ``mean``. A
            survival tree's leaves have their ``median`` time, if they reach it, or with `y`
            their ``events``.

        Notes
        -----
        ``support`` is a rule's share of all rows, and ``confidence`` is the share of its rows that
        are of its class. ``lift`` is the confidence over that class's share of all rows, and
        ``recall`` is the share of the class that the rule covers.
        """
        columns = None if X is None else counted_columns(self._fitted, X)
        return rules(self._fitted, columns, y, level, sample_weight, groups)

    def risk_table(
        self,
        X: Any = None,
        y: Any = None,
        level: float = 0.95,
        *,
        sample_weight: Any = None,
        groups: Any = None,
        at: Any = None,
    ) -> pd.DataFrame:
        """A line for each total of a risk score or a scorecard, with its risk.

        For grades the risk is that of the upper ones, and each grade also has its probability.

        Parameters
        ----------
        X, y : table and array-like, optional
            The rows to count on. By default the training rows, whose counts a risk score keeps
            until an edit changes its points. `counted_on` renews them, or gives a scorecard some.
        level : float, default 0.95
            Of Wilson's interval for the observed share.
        sample_weight, groups : array-like, optional
            As in a fit. Unequal weights, and groups of like rows, widen the intervals.
        at : number, optional
            For the time to an event, the time by which ``risk`` is the chance of it. The table then
            has each total's ``hazard_ratio``, a part for each ``stratum``, and no counts.

        Returns
        -------
        DataFrame
            ``total``, and the model's ``risk`` of `positive_class` or, in a scorecard, of the class
            that is not the good one. With counts, also ``rows``,
            ``weight``, ``events``, their ``observed`` share, ``lower`` and ``upper``. Totals of few
            rows are counted together: a line's figures are of the totals up to its ``counted_to``.
        """
        columns = None if X is None else counted_columns(self._fitted, X)
        return risk_table(self._fitted, columns, y, level, sample_weight, groups, at)

    def counted_on(
        self, X: Any, y: Any, *, sample_weight: Any = None, groups: Any = None
    ) -> "Model":
        """The same predictions, but printed and drawn with these rows' counts.

        A model of rules takes any rows. An additive model takes its training rows, which make
        exact what edits have left estimated or outdated. An imported linear model takes any. For a
        tree, use `rules` with the rows.

        Parameters
        ----------
        X, y : table and array-like
        sample_weight, groups : array-like, optional
            As in a fit.
        """
        columns = counted_columns(self._fitted, X)
        return Model(counted_on(self._fitted, columns, y, sample_weight, groups))

    def edit(self, *edits: Edit | Mapping[str, Any], note: str = "") -> "Model":
        """A new model, with these edits made in order and kept on its record.

        Parameters
        ----------
        *edits : edit, or its JSON form as a dict
            Of terms: `SetEffect`, `ShiftEffect`, `ScaleEffect`, `MakeMonotone`, `MergeBins`,
            `DropTerm` and `PurifyPairs`. Of rules: `AddRule`, `ChangeRule`, `DropRule` and
            `MoveRule`. Also `CollapseNode`, `SetThreshold` and `SetReason`. Rules and nodes go by
            the numbers that this model prints. So ``DropRule(2), DropRule(3)`` drops the two that
            you saw. A dict may have a ``note`` of its own.
        note : str, optional
            Why, for the record.

        Raises
        ------
        ParameterError
            If an edit does not suit the model, or the result breaks a monotone constraint. To
            change a constrained shape and then mend it, end the same call with `MakeMonotone`.

        Notes
        -----
        Only `DropTerm`, `MergeBins` and `MakeMonotone` try to keep the mean prediction, or a
        survival model's overall survival. They have no rows, so they can miss a little. If you have
        rows, end with `recalibrate`. An edited effect loses its standard error, and the validation
        loss remains that of the model before the edits.
        """
        return Model(edited(self._fitted, edits, note))

    def recalibrate(
        self, X: Any, y: Any, *, slope: bool = False, sample_weight: Any = None, note: str = ""
    ) -> "Model":
        """A new model, with the intercept that suits these rows under the model's own objective.

        A risk score keeps its points, and gets new risks for its totals. A regression takes its
        prediction intervals from these rows, which should have had no part in its fit. A model of
        the time to an event takes its baseline hazard from them.

        Parameters
        ----------
        X, y : table and array-like
        slope : bool, default False
            Also multiply all effects by the one factor that suits them best.
        sample_weight : array-like, optional
        note : str, optional

        Notes
        -----
        It undoes the effect of ``class_weight`` on the probabilities, and keeps the threshold. It
        refuses a model that was fitted by a `CustomLoss`. It also refuses rule lists, and trees or
        forests of classes, which have no intercept.
        """
        columns = outcome_columns(self._fitted, X)
        return Model(recalibrated(self._fitted, columns, y, slope, sample_weight, note))

    def refit(
        self,
        X: Any,
        y: Any,
        *,
        keep: str | Sequence[str | Sequence[str]] = (),
        shrink: bool = True,
        sample_weight: Any = None,
        groups: Any = None,
        note: str = "",
    ) -> "Model":
        """A new model with the same terms and bins, whose effects are estimated on these rows.

        Effects that an edit set, shifted or scaled stay as they are, and the others make up for
        them. Monotone constraints hold, and a scorecard stays in whole points.

        Parameters
        ----------
        X, y : table and array-like
        keep : list of str, optional
            What else stays: a column, with every term that uses it, or one pair or rule.
        shrink : bool, default True
            Move each effect from its current value only as far as its evidence warrants. With
            False it is the plain GLM on these bins, with that GLM's standard errors.
        sample_weight, groups : array-like, optional
            As in a fit. Groups of like rows count for less evidence.
        note : str, optional
            Why, for the record.

        Raises
        ------
        ParameterError
            If the model is no sum of terms, or its loss is not one of a mean or a hazard.

        Notes
        -----
        The rows become the model's training rows, and class weights are not used. The intercept
        takes any change of level, so a base level's relativity may move away from 1; `table` with a
        ``base`` puts it back. A new level with five rows or more gets a line of its own, unless the
        model pools other levels. A pair on a monotone column stays as it is.

        With `shrink`, a term whose changes look like noise does not move at all, and the record
        names it. So on the model's own training rows, little will move.

        With ``shrink=False``:

        - The dispersion is Pearson's estimate for squared error, Gamma and Tweedie. It is 1 for
          classes and Poisson.
        - `sample_weight` acts as R's ``weights`` do, so its unit matters for classes and Poisson.
          Copies of a row count once in the errors.
        - `groups` give cluster-robust errors. Cox's model refuses them.
        - A bin with no events would have an infinite effect, so it gets a weak prior and a warning.
        - The intercept and the effects that were kept have no standard error.
        """
        return Model(refitted(self._fitted, (X, y, sample_weight, groups), keep, shrink, note))

    def scorecard(
        self,
        *,
        points: float = 600,
        odds: float = 50,
        pdo: float = 20,
        good: Any = None,
        note: str = "",
    ) -> "Model":
        """A new model whose scores are whole points, from which its probabilities follow.

        For the time to an event, the average row has `points`, and `pdo` more halve the hazard.
        With ``good="event"`` they double it.

        Parameters
        ----------
        points, odds : float, default 600 and 50
            At these points, the odds of the good class are `odds` to 1.
        pdo : float, default 20
            The points that double the odds.
        good : label, optional
            The class that more points speak for. By default the one that is not `positive_class`,
            unless a label is "good" or "bad". Of grades, the lowest or, by default, the highest.
        note : str, optional

        Notes
        -----
        Zero points stand for a term's training mean. Neighbouring bins with equal points become
        one, and a term with no points is dropped. Later edits are in points, and so is the
        direction of `MakeMonotone`. `evaluate` approves the good class, though its metrics are
        still of `positive_class`. The record says how far rounding moved any total or probability.
        """
        return Model(scorecard(self._fitted, points, odds, pdo, good, note))

    def evaluate(
        self,
        X: Any,
        y: Any = None,
        by: Any = None,
        reference: Any = None,
        *,
        sample_weight: Any = None,
        groups: Any = None,
        costs: Mapping[Any, float] | None = None,
        against: Any = None,
        level: float = 0.95,
        at: Any = None,
    ) -> Evaluation:
        """Metrics with their intervals, curves, cut-offs and stability, on these rows.

        Parameters
        ----------
        X, y : table and array-like
            Without `y`, only stability is measured, and what changes from `against`.
        by : str, list of str, or array-like, optional
            Also give the metrics by subgroup: by columns of `X`, which the model need not use, or
            by a value for each row. A column of over 12 distinct numbers is cut into fifths, and
            levels past the 50th are pooled.
        reference : table or (table, weights), optional
            Rows against which to measure population stability. By default, the counts that the
            model keeps of its training rows. An imported model has none. For a model that overfits,
            such as a forest, give held-out rows.
        sample_weight, groups : array-like, optional
            As in a fit. Groups of like rows, such as one patient's, widen the intervals.
        costs : dict, optional
            For each of two classes, the cost of misjudging a row of it; 1 if it is left out. The
            cut-offs then have their mean cost, and the best is marked.
        against : Model, fitted estimator, str or array-like, optional
            What is in use today, or its predictions: a column of `X`, or a value for each row. For
            two classes those are probabilities of `positive_class`, or points on any scale. For
            more, they are as `predict_proba` gives them. Points are compared only by how they rank
            the rows. A premium is read as per unit of exposure if it clearly does not grow with the
            exposure. The result's ``against`` says how the numbers were read.
        level : float, default 0.95
            Of every figure's confidence interval.
        at : number, optional
            For the time to an event, the horizon by which risks are judged. By default a round
            time at which at least a quarter of the rows are still followed.
        """
        request = Request(X, y, by, reference, sample_weight, groups, costs, against, level, at)
        if request.is_on_dask:
            from pellucid.cluster import scoring

            return Evaluation(**vars(scoring.evaluate(self._fitted, request)))
        return Evaluation(**vars(evaluate(self._fitted, request)))

    def report(
        self,
        path: str | os.PathLike[str],
        X: Any = None,
        y: Any = None,
        *,
        held_out: bool = False,
        by: Any = None,
        reference: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        costs: Mapping[Any, float] | None = None,
        against: Any = None,
        at: Any = None,
        show_rows: int | Sequence[int] = 0,
        what_if: bool | None = None,
    ) -> None:
        """Write the whole model, and its evaluation on any rows, as one HTML file.

        Parameters
        ----------
        path : path
        X, y, by, reference, sample_weight, groups, costs, against, at : optional
            As for `evaluate`.
        held_out : bool, default False
            Your word that the model saw none of these rows. The training table is known without it.
        show_rows : int or list of int, default 0
            Explain this many rows of `X`, or those at these positions, with their values. By
            default the file holds no rows, and explains the means of tenths of them.
        what_if : bool, optional
            Whether the page can score cases and try edits, for which it holds the whole model. By
            default it can, unless the model is very large, or many trees have leaves of few rows.
        """
        from pellucid.export.workbench.page import workbench
        from pellucid.render.page.report import write_report

        request = Request(X, y, by, reference, sample_weight, groups, costs, against, at=at)
        write_report(
            path, self._fitted, request, held_out, show_rows, workbench(self._fitted, what_if)
        )

    def simplify(
        self, max_terms: int | None = None, max_bins: int | None = None, *, note: str = ""
    ) -> "Model":
        """A smaller sum of terms, at the least loss that the training evidence can estimate.

        It needs no rows. With no limits, it removes only what is lost in the standard errors, at
        an estimated cost of at most 1% of any validation loss. The new model's record, and its
        print, say what that cost.

        Parameters
        ----------
        max_terms : int, optional
            The most shapes, pairs and rules to keep. An exposure always stays. A shape may go while
            a pair on its column stays; `DropTerm` removes a column altogether.
        max_bins : int, optional
            The most intervals, or groups of levels, of a column in any term. Gaps, special values
            and unseen levels keep their own bins beside these. Lines and curves become steps.
        note : str, optional
            Your reason, for the record.

        Notes
        -----
        A model without standard errors, such as a lasso, needs a limit. The terms that stay are not
        fitted again, and a cyclic curve stays a curve. A merged bin's ``spread`` is an upper bound.
        The estimated cost is also in ``record.edits[-1].call["estimated_cost"]``.
        """
        return Model(simplify(self._fitted, max_terms, max_bins, note))

    def diff(self, other: "Model", X: Any = None) -> Diff:
        """What changed from this model to `other`, which may be of any form.

        Columns, levels and classes are matched by name. With `X`, it also says how many
        predictions and decisions moved on those rows.
        """
        if not isinstance(other, Model):
            raise ParameterError(
                f"diff takes a Model, such as an estimator's model_; not a {type(other).__name__}."
            )
        return Diff(**vars(differences(self._fitted, other._fitted, None if X is None else (X, X))))

    def complexity(self) -> Complexity:
        """How many terms, rules, conditions and bins there are to read."""
        return complexity(self._fitted)

    def plot(
        self,
        term: str | tuple[str, ...] | None = None,
        *,
        ax: "Axes | None" = None,
        toward: Any = None,
    ) -> "Axes":
        """Draw a column's shape, a pair or a triple, or with no `term` the importances.

        Rules, or a single tree, are drawn themselves; ``plot("importances")`` gives importances.
        ``plot("survival")`` gives the curves of a survival tree's leaves.

        Parameters
        ----------
        term : str or tuple of str, optional
        ax : matplotlib Axes, optional
            Where to draw. By default, a new figure.
        toward : label, optional
            The class or quantile whose score is drawn. By default `positive_class` or, of several,
            those that the term moves most.

        Notes
        -----
        A column of levels shows its 28 heaviest bins. In a heat map, red raises the score, blue
        lowers it, and pale grey marks cells with few training rows. For a script that matplotlib's
        default font lacks, such as Chinese, set ``matplotlib.rcParams["font.family"]``.
        """
        from pellucid.render.charts.figure import draw
        from pellucid.render.charts.models import model_chart

        return draw(model_chart(self._fitted, term, toward), ax)

    def plot_tree(self, max_leaves: int = 8, *, ax: "Axes | None" = None) -> "Axes":
        """Draw a single tree as nodes and edges. `plot` gives an outline, which holds more.

        Parameters
        ----------
        max_leaves : int, default 8
            Up to 64. Past this many, the lightest subtrees are drawn closed.
        ax : matplotlib Axes, optional
            Where to draw. By default, a new figure.
        """
        from pellucid.render.charts.figure import draw
        from pellucid.render.charts.nodes import node_chart

        return draw(node_chart(self._fitted, max_leaves), ax)

    def plot_regions(
        self, X: Any, y: Any = None, columns: Any = None, *, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw the predictions over two columns, with up to 500 of the rows.

        Every other column is held at its median or commonest value in `X`.

        Parameters
        ----------
        X : table
        y : array-like, optional
            Marks each row by its class, or by its third of a quantity.
        columns : (str, str), optional
            By default, the two most important.
        ax : matplotlib Axes, optional
            Where to draw. By default, a new figure.
        """
        from pellucid.render.charts.figure import draw
        from pellucid.render.charts.regions import regions_chart

        return draw(regions_chart(self._fitted, X, y, columns), ax)

    def as_estimator(self) -> "FrozenEstimator":
        """This model as a fitted scikit-learn estimator, for pipelines, scorers and calibrators.

        It is frozen: ``fit`` and ``clone`` leave it as it is, with its edits. Cross-validation
        therefore scores this one model on each fold, so give it rows that the model never saw.
        """
        from pellucid.adapter import frozen_estimator  # scoring need not wait for scikit-learn

        return frozen_estimator(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to `path` as JSON, whole or not at all."""
        file.save(self._fitted, path)

    def to_sql(
        self,
        *,
        table: str | Sequence[str],
        dialect: Literal[
            "bigquery", "duckdb", "mysql", "postgresql", "snowflake", "spark", "sqlite", "sqlserver"
        ] = "duckdb",
        keep: str | Sequence[str] = (),
        reasons: int = 0,
        toward: Any = None,
        reference: Literal["mean", "best"] = "mean",
        times: Any = None,
    ) -> str:
        """A query that scores each row of a table.

        Its columns are ``prediction``, a ``probability_LABEL`` for each class, a scorecard's
        ``points``, and in a model of rules the ``rule`` that fired. Several quantiles have columns
        such as ``percentile_10``.

        Parameters
        ----------
        table : str or tuple of str
            A table or view, such as ``"bank.loans"``. If a name has a dot in it, give a tuple.
        dialect : str, default "duckdb"
            "bigquery", "duckdb", "mysql" (also for MariaDB), "postgresql", "snowflake", "spark",
            "sqlite" or "sqlserver".
        keep : list of str, optional
            Columns to copy, such as an id. SQL promises no order of rows.
        reasons : int, default 0
            Add this many reasons for each row, as ``reason_1``, ``reason_1_effect`` and so on, with
            any codes and texts. Only for an additive model.
        toward, reference : optional
            As for `reasons`.
        times : number or list of numbers, optional
            For the time to an event, add the chance of lasting beyond each, as `predict_survival`.
            The columns have names such as ``survival_12``.

        Raises
        ------
        ParameterError
            If the engine cannot hold the model exactly, or the query is past one of its limits.
            `simplify` makes a sum of terms smaller.

        Notes
        -----
        A level matches only the same characters, whatever the column's collation. A number may be
        stored as text. Dates with a time zone need the engine's zoned type, or in SQLite text that
        ends in a zone. Some engines have no way to raise an error, so a bad value shows as a failed
        cast, an overflow or a bad JSON path that quotes the cause.

        - PostgreSQL and Snowflake: names are quoted, so their case must match.
        - PostgreSQL: keep the defaults of ``extra_float_digits`` and ``DateStyle``.
        - PostgreSQL, SQLite, MySQL and SQL Server: a ``WHERE`` on the result does not reach the
          table. To score a few rows, give a view of them as `table`.
        - MySQL and SQL Server: labels that are booleans come as 0 and 1.
        - SQLite: a duration is in seconds, which pandas' ``to_sql`` does not store. First take
          ``.dt.total_seconds()``.
        - Spark: thousands of bins can take a minute to compile, and more than the default 1 GB of
          ``spark.driver.memory``.
        - BigQuery and Snowflake: a query may have 1 MB, which is about ten pairs of 64 bins a side.
        """
        from pellucid.export.sql.query import to_sql

        return to_sql(self._fitted, table, dialect, keep, reasons, toward, reference, times)

    def to_python(
        self,
        *,
        reasons: int = 0,
        toward: Any = None,
        reference: Literal["mean", "best"] = "mean",
        times: Any = None,
    ) -> str:
        """The source of a module that needs only the standard library. Call its `predict(row)`.

        That takes a mapping from column names to values, and returns a dict with the columns of
        `to_sql`. A bad value raises ``ValueError``.

        Parameters
        ----------
        reasons, toward, reference, times : optional
            As for `to_sql`.
        """
        from pellucid.export.python import to_python

        return to_python(self._fitted, reasons, toward, reference, times)

    def to_javascript(
        self,
        *,
        reasons: int = 0,
        toward: Any = None,
        reference: Literal["mean", "best"] = "mean",
        times: Any = None,
    ) -> str:
        """The source of an ES module that imports nothing. Its `predict(row)` is as `to_python`'s.

        It runs in a browser or in Node 20 and later, and a bad value throws a ``RangeError``. Where
        a column's dates had a time zone, give text with an offset, or a ``Date``. Give a code of
        2**53 or more as text or a ``BigInt``.

        Parameters
        ----------
        reasons, toward, reference, times : optional
            As for `to_sql`.
        """
        from pellucid.export.javascript import to_javascript

        return to_javascript(self._fitted, reasons, toward, reference, times)

    def to_onnx(self, *, times: Any = None) -> "ModelProto":
        """An ONNX model with an input for each column. It needs the extra ``pellucid[onnx]``.

        Parameters
        ----------
        times : number or list of numbers, optional
            For the time to an event, add the chance of lasting beyond each, as `predict_survival`.

        Notes
        -----
        Each input has the shape (rows,), and one for an unused column may be left out. The outputs
        are the columns of `to_sql`. A graph cannot raise an error, so a bad exposure gives NaN. Do
        not convert it to a later opset, as ``ai.onnx.ml`` 5 deprecates an operator that it uses.
        """
        from pellucid.export.onnx.model import to_onnx

        return to_onnx(self._fitted, times)

    def to_excel(
        self,
        path: str | os.PathLike[str],
        base: Literal["commonest"] | Mapping[str, Any] | None = None,
    ) -> None:
        """Write an xlsx workbook from which a person can score a row, whole or not at all.

        It holds a scorecard's points; under a log link, the base rate and relativities; any other
        sum's effects; or the rules, or a single tree's leaves. A sum also gets a calculator and a
        sheet of numeric bounds, and `table_model` reads it back with any changed numbers.

        Parameters
        ----------
        path : path
        base : "commonest" or dict, optional
            As for `table`.

        Notes
        -----
        On the sheet Bounds, for each term and column, a value takes the first line that fits it.
        That depends on the line's ``kind``:

        - "missing" fits a gap, and "value" fits the special value under ``lower``.
        - "range" fits values from ``lower`` to ``upper``. An empty end is open, and ``with lower``
          and ``with upper`` say whether each end is included.
        - "level" fits the text under ``level``, and "other" fits any level without a line.
        - "base", "exposure" and "offset" apply to every row.

        For a term of one column, that line has the relativity, points or effect. For a pair or
        triple, each column's line gives a ``bin``, which picks its place in that term's grid. A
        rule is "met"
        if each of its columns gives bin 2. For a curve, also add the polynomial on the sheet
        Curves.

        Durations are in days. A spreadsheet compares 15 digits, so in the calculator a value that
        differs from a cut only after those may fall on its other side.
        """
        from pellucid.export.workbook.book import write_workbook

        write_workbook(self._fitted, path, base)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the model file's content, and so opens in every later release."""
        return _unpickled, (file.to_bytes(self._fitted),)

    def __deepcopy__(self, memo: Any) -> "Model":
        return Model(self._fitted)  # which is read-only

    def __repr__(self) -> str:
        return summary(self._fitted)

    def _repr_html_(self) -> str:
        return model_view(self._fitted)


def _unpickled(content: bytes) -> Model:
    """Pickles call this by its name and module, so both must stay."""
    return Model(file.from_bytes(content, "The pickled model"))


def load(path: str | os.PathLike[str]) -> Model:
    """Read the model that `Model.save` wrote to `path`. Nothing in the file is run.

    Raises
    ------
    ModelFileError
        If the file is damaged, is not a model, or needs a newer release.
    """
    return Model(file.load(path))


def import_model(peer: Any, *, names: Sequence[str] | None = None) -> Model:
    """Turn another library's fitted model into a `Model` that gives the same predictions.

    Parameters
    ----------
    peer : estimator
        A scikit-learn tree, forest, gradient booster or linear model, a pipeline that ends in a
        linear model, an XGBoost or LightGBM model, or an interpret EBM.
    names : list of str, optional
        The columns' names, where the peer has none or has changed them, as LightGBM does.

    Raises
    ------
    ParameterError
        If the model is of another kind, uses something that cannot be imported exactly, or
        predicts otherwise than the import on rows at its cuts, levels and gaps.

    Notes
    -----
    The error names what cannot be imported. Common causes are several targets, a custom or ranking
    objective, one-against-all classes, LightGBM's ``linear_tree``, and an EBM's terms of four
    columns. Of a search, give its ``best_estimator_``.

    An XGBoost estimator stops at its best iteration and a bare ``Booster`` uses all its trees, as
    their own ``predict`` do. Where the peer would refuse a gap or a new level, the import still
    scores the row, and warns. An imported linear model knows nothing of its rows until
    `Model.counted_on`.

    A float32 is read as the peer reads it, also in exports. So to give an imported model's ONNX
    graph or SQLite query a float32 column, widen it with ``astype(float)`` alone.
    """
    return Model(import_fitted(peer, names))
