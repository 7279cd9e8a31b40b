"""One of our models as a subject. Its rows stay encoded, and its form saves most predictions."""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from typing import assert_never

import numpy as np
import pandas as pd

from pellucid.data.encoding import column_positions, encode_column
from pellucid.data.frames import Frame
from pellucid.dependence.leaf_masks import LeafMasks, leaf_masks
from pellucid.dependence.subject import Points, Pool, PooledColumn, Subject, finite, plain_column
from pellucid.dependence.tree_marginals import TreeMarginals
from pellucid.forms.additive import Additive
from pellucid.forms.fitted import Fitted, rule_conditions, special_values
from pellucid.forms.output import Output
from pellucid.forms.rules import Rules
from pellucid.forms.terms import Offset, Piecewise, RuleTerm, Table, Term
from pellucid.forms.trees import Trees
from pellucid.runtime.arrays import Array, Floats, Integers
from pellucid.runtime.errors import ParameterError
from pellucid.scoring import input_columns, input_schema
from pellucid.wording.conditions import unseen_label
from pellucid.wording.names import event_name, find_output, linked_name, scale_name


def affordable_rows(fitted: Fitted, on_response: bool, usual: int) -> int | None:
    """How many rows to average over, where a model that must be asked gets `usual`. None is all."""
    match form := fitted.form:
        case Additive() | Trees():  # whose scores' averages cost only in proportion to the rows
            return usual if on_response and not fitted.output.link.is_linear else None
        case Rules():  # which treat many rows alike
            return 5 * usual
        case _:
            assert_never(form)


class OwnSubject(Subject):
    def __init__(
        self, fitted: Fitted, frame: Frame, pool: Pool, on_response: bool, toward: object
    ) -> None:
        schema = input_schema(fitted)
        super().__init__(schema.names, pool)
        self.given, self.unused = tuple(schema.given), schema.unused
        self._fitted, self._frame, self._on_response = fitted, frame, on_response
        self._places = column_positions(schema, frame)
        self._shown: dict[int, pd.Series] = {}
        pooled = Frame(schema.names, len(pool.positions), self._values)
        self._encoded = input_columns(fitted, pooled)
        self._toward = None if toward is None else find_output(fitted, toward)
        self._describe_outputs()

    def _describe_outputs(self) -> None:
        fitted, output, on_response = self._fitted, self._fitted.output, self._on_response
        self.outputs, self.labels = len(fitted.form.baseline), [None]
        if output.points is not None and not on_response:  # which speak for one class only
            self.scale, self._toward = scale_name(fitted), None
            return
        self.scale = _scale_words(output, on_response)
        if quantiles := output.loss.quantiles:
            if self._toward is None:
                raise ParameterError(f"Name one of the quantiles, as in toward={quantiles[0]}.")
            self.scale = scale_name(fitted, quantiles[self._toward])
        if output.grades is not None and not on_response:  # which all share the one score
            self.scale, self._toward = scale_name(fitted), None
        elif output.classes is not None:
            every = output.scored_classes if output.grades is None else output.grades
            kept = every if self._toward is None else output.classes[[self._toward]]
            self.labels = np.asarray(kept).tolist()
            self.outputs = output.loss.predictions

    def _values(self, at: int) -> pd.Series:
        """An unused column is read only if it is asked about, and is all gaps if it is absent."""
        if at not in self._shown and at in self._places:
            whole = self._frame.column(self._places[at])
            self._shown[at] = whole.take(self.pool.positions).reset_index(drop=True)
        elif at not in self._shown:
            self._shown[at] = pd.Series(np.full(len(self.pool.positions), np.nan))
        return self._shown[at]

    def _read_column(self, at: int) -> PooledColumn:
        shown, encoded = self._values(at), self._encoded[at]
        feature = self._fitted.schema.features[at]
        if at in self.unused:
            return plain_column(shown, feature.name)
        if feature.kind.has_levels:
            if (is_unseen := encoded == feature.unseen_code).any():
                shown = shown.astype(object).mask(is_unseen, unseen_label(feature))
            ranks = np.where(encoded == feature.missing_code, -1, encoded)
        else:
            ranks = pd.factorize(encoded, sort=True)[0]
        is_special = np.isin(encoded, [*special_values(self._fitted.form, at), -np.inf, np.inf])
        return PooledColumn(shown, feature.kind, ranks, is_special)

    def _append(self, at: int, values: Sequence[object]) -> None:
        feature, added = self._fitted.schema.features[at], pd.Series(values, dtype=object)
        encoded = feature.gaps(len(added)) if at in self.unused else encode_column(feature, added)
        if feature.kind.has_levels and (unseen := encoded == feature.unseen_code).any():
            raise ParameterError(f"{added[unseen].iloc[0]!r} is not a level of {feature.name!r}.")
        self._encoded[at] = np.concatenate([self._encoded[at], encoded])
        self._shown[at] = pd.concat([self._values(at).astype(object), added], ignore_index=True)

    def cost(self, points: Points) -> int:
        return super().cost(points) if self._marginals is None else 0

    def averages(self, points: Points) -> Floats:
        if self._marginals is None:
            return super().averages(points)
        distinct, which = self._distinct(points)
        placed = [
            column[points[at][distinct] if at in points else np.zeros_like(distinct)]
            for at, column in enumerate(self._encoded)
        ]
        return finite(self._on_scale(self._marginals(points.keys(), placed)))[which]

    @cached_property
    def _marginals(self) -> "_AdditiveMarginals | TreeMarginals | None":
        """What gives the averages from the form's parts, if anything can."""
        if self._on_response and not self._fitted.output.link.is_linear:
            return None
        background = [column[: self.pool.size] for column in self._encoded]
        match form := self._fitted.form:
            case Additive():
                return _AdditiveMarginals(form, background, self.pool.share)
            case Trees():
                return TreeMarginals(form, self._masks, background, self.pool.share)
            case Rules():
                return None
            case _:
                assert_never(form)

    @cached_property
    def _masks(self) -> LeafMasks | None:
        return leaf_masks(form) if isinstance(form := self._fitted.form, Trees) else None

    def _keys(self, at: int) -> Integers:
        """Rules tell values apart only by the conditions that they meet."""
        if at in self.unused:
            return np.zeros(len(self._encoded[at]), np.intp)
        if not isinstance(form := self._fitted.form, Rules):
            return super()._keys(at)
        feature, keys = self._fitted.schema.features[at], np.zeros(len(self._encoded[at]), np.intp)
        for condition in rule_conditions(form, at):
            keys = pd.factorize(2 * keys + condition.holds(feature, self._encoded[at]))[0]
        return keys

    def _predict(self, rows: list[Integers]) -> Floats:
        columns = [column.take(own) for column, own in zip(self._encoded, rows, strict=True)]
        return self._on_scale((self._masks or self._fitted.form).scores(columns))

    def _on_scale(self, scores: Floats) -> Floats:
        output = self._fitted.output
        values = output.mean(scores) if self._on_response else scores
        if self._toward is None:
            return values
        if values.shape[1] > 1:
            return values[:, [self._toward]]
        is_share = self._on_response or output.link.is_linear
        return values if self._toward else is_share - values


def _scale_words(output: Output, on_response: bool) -> str:
    target = f"hazard ratio for {event_name(output)}" if output.hazard else output.target or "y"
    if on_response:
        return target if output.classes is None else f"probability of {target}"
    return linked_name(output.link, target)


class _AdditiveMarginals:
    """Averages an additive form, term by term."""

    def __init__(self, form: Additive, columns: Sequence[Array], share: Floats) -> None:
        """`share` is each row's part of the weight."""
        self._form, self._columns, self._share = form, columns, share
        self._means = [share @ term.contribution(columns) for term in form.terms]

    def __call__(self, chosen: Collection[int], points: Sequence[Array]) -> Floats:
        """(points, outputs). Of the `points`' columns, only the chosen are used."""
        total = np.tile(self._form.intercept, (len(points[0]), 1))
        for term, mean in zip(self._form.terms, self._means, strict=True):
            is_chosen = [feature in chosen for feature in term.features]
            total += self._of_term(term, is_chosen, points) if any(is_chosen) else mean
        return total

    def _of_term(self, term: Term, is_chosen: list[bool], points: Sequence[Array]) -> Floats:
        """With the columns that are not chosen averaged out."""
        match term:
            case Offset():
                return term.contribution(points)
            case _ if all(is_chosen):
                return term.contribution(points)
            case Table():
                return self._of_table(term, is_chosen).contribution(points)
            case Piecewise():
                return self._of_pair(term, is_chosen.index(True)).contribution(points)
            case RuleTerm():
                return self._of_rule(term, is_chosen, points)
            case _:
                assert_never(term)

    def _of_rule(self, term: RuleTerm, is_chosen: list[bool], points: Sequence[Array]) -> Floats:
        def holds(side: bool, columns: Sequence[Array]) -> Array:
            own = tuple(one for at, one in enumerate(term.rule.conditions) if is_chosen[at] == side)
            return replace(term.rule, conditions=own).holds(columns)

        chance = holds(True, points) * (self._share @ holds(False, self._columns))
        return term.scores[0] + chance[:, None] * (term.scores[1] - term.scores[0])

    def _of_table(self, term: Table, is_chosen: list[bool]) -> Table:
        """The others are averaged out together, as the rows combine them."""
        others = [side for side, own in enumerate(is_chosen) if not own]
        axes = [term.axes[side] for side in others]
        shares = np.zeros([axis.n_bins for axis in axes])
        np.add.at(shares, tuple(one.bins(self._columns[one.feature]) for one in axes), self._share)
        scores = np.tensordot(shares, term.scores, (range(len(others)), others))
        return Table(tuple(itertools.compress(term.axes, is_chosen)), scores)

    def _of_pair(self, term: Piecewise, kept: int) -> Piecewise:
        """The term in one column that is left when the other is averaged out."""
        other = term.bases[1 - kept]
        bins, distance = other.locate(self._columns[other.axis.feature])
        moments = [
            np.bincount(bins, self._share * distance**power, other.axis.n_bins)
            for power in range(other.degree + 1)
        ]
        spelled = "abpqo,pa->bqo" if kept else "abpqo,qb->apo"
        return Piecewise((term.bases[kept],), np.einsum(spelled, term.coefficients, moments))
