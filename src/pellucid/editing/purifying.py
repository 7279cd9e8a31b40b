"""Moves each triple's margins into its pairs, and each pair's into the shapes."""

import itertools
from dataclasses import replace

import numpy as np

from pellucid.algorithms.distributions import distribution
from pellucid.algorithms.margins import margins
from pellucid.editing.bins import common_axis, divided, parent_bins
from pellucid.editing.history import estimates_text
from pellucid.editing.rescoring import as_scores, rescored, term_on, transformed, with_term
from pellucid.forms.fitted import Fitted, additive_form
from pellucid.forms.terms import Evidence, Learned, Table
from pellucid.inspection.term_statistics import training_weight
from pellucid.runtime.arrays import Floats
from pellucid.runtime.errors import ParameterError
from pellucid.runtime.limits import MAX_TERM_COLUMNS
from pellucid.wording.names import term_name

_SETTLED = 1e-14


def purify_pairs(fitted: Fitted) -> tuple[Fitted, str]:
    joint = [term for term in fitted.form.learned_terms.values() if len(term.axes) > 1]
    movable = [term for term in joint if _is_movable(term, fitted)]
    if not movable:
        raise ParameterError(
            "The model has no pair to purify. That needs a table of two columns with counts, such "
            "as an EBM's."
        )
    for columns in range(MAX_TERM_COLUMNS, 1, -1):  # a triple changes its pairs, or adds them
        for term in additive_form(fitted, "terms").tables.values():
            if len(term.axes) == columns and _is_movable(term, fitted):
                fitted = _purified(fitted, term)
    words = f"Purified {', '.join(term_name(fitted.schema, term) for term in movable)}."
    if left := [term_name(fitted.schema, term) for term in joint if term not in movable]:
        words += f" Left {', '.join(left)}, which cannot be."
    return fitted, words + estimates_text(fitted, movable)


def _is_movable(term: Learned, fitted: Fitted) -> bool:
    """A cyclic term reads its column in another way than a table does."""
    fewer = itertools.combinations(term.features, len(term.features) - 1)
    is_cyclic = any(one.is_cyclic for own in fewer if (one := term_on(fitted, list(own))))
    return isinstance(term, Table) and term.evidence is not None and not is_cyclic


def _purified(fitted: Fitted, table: Table) -> Fitted:
    """A scorecard moves whole points, so that its totals stay exactly."""
    weight = training_weight(table)
    mean = np.tensordot(weight / weight.sum(), table.scores, weight.ndim)
    parts = [as_scores(fitted, part) for part in margins(table.scores - mean, weight, _SETTLED)]
    mean = as_scores(fitted, mean)
    rest = table.scores - mean - sum(np.expand_dims(part, side) for side, part in enumerate(parts))
    fitted = with_term(fitted, table, rescored(fitted, table, rest))
    for left_out in reversed(range(len(parts))):
        fitted = _added(fitted, _margin(table, left_out), parts[left_out])
    return replace(fitted, form=additive_form(fitted, "terms").shifted(mean))


def _margin(table: Table, left_out: int) -> Table:
    """A flat term on all of a table's axes but one, with its counts."""
    assert table.evidence is not None
    sides = [side for side in range(len(table.axes)) if side != left_out]
    known = {n: one for n, one in table.evidence.known.items() if n not in ("spread", "edited")}
    counts = {name: one.sum(axis=left_out, dtype=one.dtype) for name, one in known.items()}
    if "withheld" in counts:  # a bin that has gained counts shows them
        counts["withheld"] &= counts["weight"] == 0
    distributions = tuple(distribution(table, side) for side in sides)
    return Table(
        tuple(table.axes[side] for side in sides),
        np.zeros_like(table.scores.take(0, left_out)),
        Evidence(**counts, edf=None, distributions=distributions),
    )


def _added(fitted: Fitted, margin: Table, effects: Floats) -> Fitted:
    """To the model's term on the margin's columns, or else to the margin itself."""
    if not effects.any():
        return fitted
    original = term_on(fitted, list(margin.features))
    term, parents = original or margin, []
    order = [margin.features.index(at) for at in term.features]
    for side, axis in enumerate(margin.axes[own] for own in order):
        term = divided(term, side, common_axis(term.axes[side], axis))
        parents.append(parent_bins(axis, term.axes[side]))
    added = effects.transpose(*order, -1)[np.ix_(*parents)]
    return with_term(fitted, original, transformed(fitted, term, 1.0, added))
