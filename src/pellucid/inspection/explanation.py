"""Splits each row's score into the parts that add up to it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pellucid.algorithms.intervals import normal_reach
from pellucid.forms.fitted import Fitted
from pellucid.forms.rules import Rules
from pellucid.inspection.bands import require_bands, row_spread
from pellucid.inspection.shown import as_shown
from pellucid.runtime.arrays import Array, Floats
from pellucid.wording.names import scale_name, term_names
from pellucid.wording.notebook import html_view


@dataclass(frozen=True, eq=False)
class Explanation:
    """Scores in parts: ``baseline + contributions.sum(axis=1)`` is ``predict_score``.

    Attributes
    ----------
    baseline : ndarray of shape (outputs,)
        The score before any term is added. A rule that a row does not meet adds nothing.
    contributions : ndarray of shape (rows, terms, outputs)
    names : list of str
        The parts' names: an additive model's terms, the rules, or the columns of trees.
    classes : ndarray of shape (outputs,), or None
        The class that each output speaks for; None for a regression.
    fired : ndarray of shape (rows,), or None
        In a model of rules, the name of the one that decides each row, or has most say in its vote.
    in_points : bool
        Whether these are a scorecard's points. `classes` then holds the class that they favour.
    scale : str
        What the scores are, such as ``log-odds of churn = "yes"``.
    lower, upper : ndarray of shape (rows, terms, outputs), or None
        Given a level, the ends of each contribution's interval; NaN where it has none.
    quantiles : tuple of float
        If there are several, that of each output. The predictions are a row's scores, sorted.
    """

    baseline: Floats
    contributions: Floats
    names: list[str]
    classes: Array | None = None
    fired: Array | None = None
    in_points: bool = False
    scale: str = "score"
    lower: Floats | None = None
    upper: Floats | None = None
    quantiles: tuple[float, ...] = ()

    def to_frame(self) -> pd.DataFrame:
        """A column for each term, and a line for each row, or row and class or quantile."""
        rows, terms, outputs = self.contributions.shape
        index = pd.RangeIndex(rows, name="row")
        if outputs > 1:
            names = ["row", "quantile" if self.quantiles else "class"]
            index = pd.MultiIndex.from_product([index, self.quantiles or self.classes], names=names)
        values = self.contributions.transpose(0, 2, 1).reshape(rows * outputs, terms)
        return pd.DataFrame(values, index, self.names)

    def __repr__(self) -> str:
        if self.fired is not None:
            return f"Explanation, by the rule that fired:\n{pd.Series(self.fired, name='rule')!r}"
        return f"{self._title}:\n{self._acting!r}"

    @property
    def _acting(self) -> pd.DataFrame:
        """Without the parts that add nothing to any of these rows, such as unmet rules."""
        return self.to_frame().loc[:, self.contributions.any(axis=(0, 2))]

    @property
    def _title(self) -> str:
        if self.in_points:
            return f"Explanation in {self.scale}, with {self.baseline[0]:.0f} base points"
        return f"Explanation of the {self.scale}, with a baseline of {self.baseline}"

    def _repr_html_(self) -> str:
        frame = self._acting if self.fired is None else pd.DataFrame({"rule": self.fired})
        return html_view([self._title], frame, index=True)


def explain(fitted: Fitted, columns: Sequence[Array], level: float | None = None) -> Explanation:
    form, output = as_shown(fitted).form, fitted.output
    found = Explanation(
        form.baseline,
        form.contributions(columns),
        term_names(fitted),
        output.scored_classes
        if output.sign > 0 or output.rivals is None
        else np.asarray(output.classes)[:1],
        fired_rules(fitted, form, columns) if isinstance(form, Rules) else None,
        output.points is not None,
        scale_name(fitted),
        quantiles=output.loss.quantiles,
    )
    if level is None:
        return found
    reach, margins = normal_reach(level), np.zeros(found.contributions.shape)  # an offset is exact
    require_bands(fitted)
    for at, term in form.learned_terms.items():
        margins[:, at] = reach * row_spread(term, columns)
    return replace(found, lower=found.contributions - margins, upper=found.contributions + margins)


def fired_rules(fitted: Fitted, form: Rules, columns: Sequence[Array]) -> Array:
    return np.array(term_names(fitted), object)[form.fired(columns)]
