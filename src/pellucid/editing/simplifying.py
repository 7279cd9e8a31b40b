"""Drops terms and merges bins, and records what that is estimated to cost."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, assert_never

import numpy as np

from pellucid.algorithms.finishing.privacy import withheld
from pellucid.editing.bins import parent_bins
from pellucid.editing.coarsening import (
    MergeLimits,
    coarsened,
    edited_ranges,
    merge_limits,
    to_limit,
    within_noise,
)
from pellucid.editing.cost import Cost, CostEstimator
from pellucid.editing.curves import readable_steps
from pellucid.editing.history import (
    estimates_text,
    recorded,
    require_counts,
    without_dropped_columns,
)
from pellucid.editing.lost_spread import made_up_for
from pellucid.editing.monotone import (
    check_constraints,
    declared_directions,
    with_constraints_restored,
)
from pellucid.editing.rescoring import as_scores
from pellucid.forms.additive import Additive
from pellucid.forms.fitted import Fitted, Validation
from pellucid.forms.rules import Rules
from pellucid.forms.terms import Learned, as_columns
from pellucid.forms.trees import Trees
from pellucid.inspection.complexity import count_bins
from pellucid.inspection.term_statistics import training_weight
from pellucid.runtime import checks
from pellucid.runtime.arrays import Floats
from pellucid.runtime.errors import ParameterError, listing
from pellucid.wording.caveats import fewest_rows
from pellucid.wording.names import term_name

_TOLERANCES = (1.0, 0.5, 0.25, 0.125, 0.0625, 0.0)  # in standard errors
_BUDGET = 0.01  # of the validation loss
_NEXT_TO_NOTHING = 0.01  # of a constant's loss
_CURVE_POINTS = 200


@dataclass(frozen=True, eq=False)
class _Option:
    """What can be done with one term: keep it, perhaps with fewer bins, or drop it."""

    kept: Learned
    keeping: Cost
    dropping: Cost
    blurs_edits: bool = False


@dataclass(frozen=True, eq=False)
class _Choice:
    options: dict[int, _Option]  # by the term's position
    dropped: list[int]

    @cached_property
    def kept(self) -> dict[int, _Option]:
        dropped = set(self.dropped)
        return {at: one for at, one in self.options.items() if at not in dropped}

    @property
    def cost(self) -> Cost:
        costs = [self.options[at].dropping for at in self.dropped]
        costs += [one.keeping for one in self.kept.values()]
        return Cost(sum(one.loss for one in costs), np.sum([one.shift for one in costs], axis=0))


def simplify(fitted: Fitted, max_terms: Any, max_bins: Any, note: str) -> Fitted:
    form = _additive(fitted)
    max_terms, max_bins = _limit("max_terms", max_terms, 0), _limit("max_bins", max_bins, 2)
    chooser, terms = _Chooser(fitted), form.learned_terms
    if max_terms is None and max_bins is None:
        choice = chooser.without_noise()
    else:
        choice = chooser.within_limits(max_terms, max_bins)
    coarser = form.with_terms({at: one.kept for at, one in choice.kept.items()})
    kept = tuple(term for at, term in enumerate(coarser.terms) if at not in choice.dropped)
    after, words, rise = fitted, "Simplified, which changed nothing.", 0.0
    if kept != form.terms:
        intercept = form.intercept + choice.cost.shift
        if fitted.output.points is not None:
            intercept = as_scores(fitted, intercept)
        # A pair may step back where its column's shape steps on, and merging can part the two.
        after = with_constraints_restored(replace(fitted, form=Additive(intercept, kept)))
        check_constraints(fitted, after)
        after, adjustment = made_up_for(fitted, after)
        rise = chooser.costs.rise(choice.cost)
        words = _change_text(fitted, after, [terms[at] for at in choice.dropped])
        words += _cost_text(fitted, chooser.costs.validation, rise)
        words += estimates_text(fitted, (term for term in terms.values() if term not in kept))
        words += adjustment
    if max_bins is not None:
        words += _shortfalls_text(fitted, list(choice.kept.values()))
    call = {
        "type": "simplify",
        "max_terms": max_terms,
        "max_bins": max_bins,
        "estimated_cost": rise,
    }
    return without_dropped_columns(fitted, recorded(fitted, after, words, call, note))


def _additive(fitted: Fitted) -> Additive:
    match form := fitted.form:
        case Additive():
            return form
        case Rules():
            remedy = "max_rules or max_conditions, or drop rules"
        case Trees():
            remedy = "max_leaf_nodes, or collapse a single tree's subtrees"
        case _:
            assert_never(form)
    raise ParameterError(
        f"Only a sum of terms can be simplified. Fit with a lower {remedy} with edit()."
    )


def _limit(name: str, value: Any, least: int) -> int | None:
    return None if value is None else checks.whole_number(name, value, least)


class _Chooser:
    """Prices each term's options from its evidence alone, and chooses among them."""

    def __init__(self, fitted: Fitted) -> None:
        self._fitted, self._terms = fitted, fitted.form.learned_terms
        self.costs = CostEstimator(fitted)
        self._directions = declared_directions(fitted)
        self._edited = edited_ranges(fitted)
        self._free = Cost(0.0, np.zeros(len(fitted.form.baseline)))

    def without_noise(self) -> _Choice:
        """Moves that are each lost in the noise add up over many terms, so the sum has a budget."""
        terms, checked = self._terms, self.costs.validation
        if terms and all(_standard_errors(term) is None for term in terms.values()):
            raise ParameterError(
                "This model has no standard errors to show what is noise. "
                "Give max_terms or max_bins."
            )
        budget = np.inf if checked is None else _BUDGET * _reference_loss(checked)
        for tolerance in _TOLERANCES:
            choice = _Choice(
                {at: self._option(term, None, tolerance) for at, term in terms.items()},
                [at for at, term in terms.items() if _is_noise(term, tolerance)],
            )
            if self.costs.rise(choice.cost) <= budget:
                break
        return choice

    def within_limits(self, max_terms: int | None, max_bins: int | None) -> _Choice:
        """The terms stay that it would cost most to lose."""
        if max_terms is not None and max_terms < len(self._terms):
            require_counts(self._fitted, self._terms.values(), "max_terms")
        options = {at: self._option(term, max_bins, None) for at, term in self._terms.items()}
        ranked = sorted(
            options, key=lambda at: options[at].keeping.loss - options[at].dropping.loss
        )
        return _Choice(options, [] if max_terms is None else ranked[max_terms:])

    def _option(self, term: Learned, max_bins: int | None, tolerance: float | None) -> _Option:
        """With a `tolerance`, effects move by at most that many standard errors."""
        fitted, costs = self._fitted, self.costs
        if term.evidence is None:
            return self._uncounted(term, max_bins)
        if term.rule is not None:
            return _Option(term, self._free, costs.of_dropping(term))
        fine, exact = readable_steps(fitted.schema, term, self._edited[frozenset(term.features)])
        as_it_is = _Option(term, self._free, costs.of_dropping(exact))
        if term.is_cyclic:
            return as_it_is
        if max_bins is not None:
            limits = self._limits(fine)
            targets = to_limit(fine, costs.hessian(fine), limits, max_bins)
        elif tolerance is not None and (errors := _standard_errors(fine)) is not None:
            limits = self._limits(fine)
            targets = within_noise(fine, costs.hessian(fine), limits, tolerance * errors)
        else:
            return as_it_is
        if (kept := coarsened(fine, targets)) is term:
            return as_it_is
        if fitted.output.points is not None:
            kept = kept.with_scores(as_scores(fitted, kept.scores))
        keeping = costs.of_scores(
            exact, kept.scores[np.ix_(*map(parent_bins, kept.axes, exact.axes))]
        )
        if term.bases:  # a curve's steps divide its bins, as merging never does, and may be thin
            alone = Additive(np.zeros(1), (kept,))
            kept = withheld(alone, fewest_rows(fitted.record), None).tables[0]
        blurs = any(one.blurs_edits(target) for one, target in zip(limits, targets, strict=True))
        return _Option(kept, keeping, as_it_is.dropping, blurs)

    def _uncounted(self, term: Learned, max_bins: int | None) -> _Option:
        """It has no known price, so it can only stay as it is."""
        if max_bins is not None and (
            term.bases or any(len(one.bins) > max_bins for one in self._limits(term))
        ):
            require_counts(self._fitted, [term], "max_bins")
        return _Option(term, self._free, self._free)

    def _limits(self, term: Learned) -> list[MergeLimits]:
        edited = self._edited[frozenset(term.features)]
        return [
            merge_limits(self._fitted, axis, axis.feature in self._directions, edited)
            for axis in term.axes
        ]


def _is_edited(term: Learned) -> bool:
    """A term that a person added has no evidence."""
    seen = term.evidence
    return seen is None or (seen.edited is not None and bool(seen.edited.any()))


def _standard_errors(term: Learned) -> Floats | None:
    """A score that a person set has none, and must stay as it is."""
    if term.evidence is None or term.evidence.spread is None:
        return None
    return np.nan_to_num(term.evidence.spread)


def _is_noise(term: Learned, tolerance: float) -> bool:
    """Whether it is within this many standard errors of zero wherever it has rows."""
    if (errors := _standard_errors(term)) is None or _is_edited(term):
        return False
    if (np.abs(term.scores) > tolerance * errors)[training_weight(term) > 0].any():
        return False
    if not term.bases:
        return True
    if term.profile is None or len(term.axes) == 2:
        return False
    low, high = term.profile.spans[0]
    values = np.linspace(low, high, _CURVE_POINTS)
    curve, along = term.contribution(as_columns(term, values)), term.spread(values)
    return along is not None and bool((np.abs(curve) <= tolerance * along).all())


def _reference_loss(checked: Validation) -> float:
    """The loss that a cost is measured against. A share of next to nothing would say nothing."""
    return max(checked.loss, _NEXT_TO_NOTHING * checked.constant_loss)


def _change_text(before: Fitted, after: Fitted, dropped: list[Learned]) -> str:
    schema, words = before.schema, f"Simplified from {_size(before)} to {_size(after)}"
    if dropped:
        words += f", dropping {listing(term_name(schema, term) for term in dropped)}"
    # A shape goes by its column's name, so a reader would take the column to be gone.
    used = {at for part in after.form.parts for at in part}
    shapes = (one for one in dropped if len(one.axes) == 1)
    if acting := [term_name(schema, shape) for shape in shapes if shape.features[0] in used]:
        words += f". Pairs or rules still use {listing(acting)}"
    if edited := [term_name(schema, term) for term in dropped if _is_edited(term)]:
        words += f". The edits of {'; '.join(edited)} are dropped too"
    return f"{words}."


def _size(fitted: Fitted) -> str:
    terms, bins = len(fitted.form.learned), count_bins(fitted.form)
    return f"{terms:,} term{'s' * (terms != 1)}" + f" with {bins:,} bins" * bool(bins)


def _cost_text(before: Fitted, checked: Validation | None, rise: float) -> str:
    bound = "at most " * (checked is None and before.output.link.has_units)
    words = f" Estimated cost: {bound}{rise:+.2g} in {before.output.loss.metric}"
    if checked is not None and checked.loss == _reference_loss(checked) > 0:
        words += f", or {rise / checked.loss:.2%} of the validation loss"
    return f"{words}."


def _shortfalls_text(fitted: Fitted, kept: list[_Option]) -> str:
    """What a limit on bins could not do."""
    words = ""
    if cyclic := [term_name(fitted.schema, one.kept) for one in kept if one.kept.bases]:
        words += f" Steps cannot repeat in a cycle, so it left {listing(cyclic)}."
    if blurred := [term_name(fitted.schema, one.kept) for one in kept if one.blurs_edits]:
        words += f" So few bins could not keep apart what was edited in {listing(blurred)}."
    return words
