"""What the page needs to search for counterfactuals itself. See render/page/scripts/least.js."""

import math
from collections.abc import Mapping
from typing import Any

from pellucid.counterfactuals.moves import Moves, allowed_moves, curved_columns, lacks_range
from pellucid.forms.fitted import Fitted
from pellucid.forms.terms import Learned
from pellucid.render.text.layout import visible
from pellucid.runtime.errors import listing


def counterfactual_data(fitted: Fitted) -> dict[str, Any] | None:
    if fitted.output.loss.quantiles:
        return None
    unknown = [at for at in sorted(fitted.form.used_columns) if lacks_range(fitted, at)]
    names = [fitted.schema.names[at] for at in unknown]
    moves, terms = allowed_moves(fitted, frozen=names), fitted.form.learned_terms
    note = f" The model does not know the range of {listing(names)}. Such a column never changes."
    return {
        "moves": [_moves(at, one) for at, one in moves.items() if len(one.values)],
        "terms": [
            {"place": place, "sides": _sides(term, moves)}
            for place, term in terms.items()
            if not term.is_flat
        ],
        "note": visible(note) if names else "",
    }


def _moves(at: int, moves: Moves) -> dict[str, Any]:
    feature = moves.feature
    unnamed = [feature.missing_code, feature.unseen_code] * feature.kind.has_levels
    return {
        "at": at,
        "values": moves.values.tolist(),
        "width": None if math.isnan(moves.width) else moves.width,
        "jumps": moves.jumps.round(10).tolist(),
        "codes": [*moves.codes, *unnamed],
    }


def _sides(term: Learned, moves: Mapping[int, Moves]) -> list[dict[str, Any]]:
    """Each value's bin. A curve has none, nor has a shape, which edits may divide."""
    bins = {}
    for one in term.rule.conditions if term.rule else ():
        bins[one.feature] = one.holds(moves[one.feature].feature, moves[one.feature].values) + 0
    for axis in term.axes if len(term.axes) > 1 else ():
        if axis.feature not in curved_columns([term]):
            bins[axis.feature] = axis.bins(moves[axis.feature].values)
    return [{"at": at, "bins": bins[at].tolist() if at in bins else None} for at in term.features]
