"""Effects as papers give them: odds ratios and rate ratios, with their intervals."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pellucid.algorithms.distributions import distribution
from pellucid.algorithms.intervals import LEVEL, normal_reach
from pellucid.algorithms.outliers.lines import shortened
from pellucid.data.schema import Schema, level_text
from pellucid.forms.additive import Additive
from pellucid.forms.axes import Intervals
from pellucid.forms.fitted import Fitted, additive_form
from pellucid.forms.terms import Learned, as_columns
from pellucid.inspection.bands import Estimates, at_values, has_bands, of_bins, spread_between
from pellucid.inspection.shown import as_shown
from pellucid.inspection.table import chosen_bases, encoded_value, shape_named
from pellucid.inspection.term_statistics import in_use, term_importances, training_weight
from pellucid.runtime.arrays import Array, Floats
from pellucid.runtime.errors import ParameterError
from pellucid.wording.conditions import bin_label, value_text
from pellucid.wording.names import term_name

_FEW_INTERVALS = 6  # more are compared at two values
_LEEWAY = 0.05  # of the distance between the quartiles, by which they move to be short numbers
_COLUMNS = ["term", "value", "against", "effect", "spread"]


class _Place(NamedTuple):
    text: str
    estimate: Estimates
    bin: int


def ratio_name(fitted: Fitted) -> str | None:
    """None if the model's effects are no logarithms of ratios."""
    output = fitted.output
    if not isinstance(fitted.form, Additive) or output.points is not None:
        return None
    if output.hazard:
        return "hazard ratio"
    if output.link.multiplies:
        return "ratio of means" if not output.loss.counts_events else "rate ratio"
    return "odds ratio" if output.link.has_classes and output.labels is None else None


def ratios(
    fitted: Fitted, base: object = None, between: object = None, level: float = LEVEL
) -> pd.DataFrame:
    if ratio_name(fitted) is None:
        raise ParameterError(
            "Ratios need terms that add up to the log-odds of two classes, or to a log rate. For "
            "other sums, table(base=..., level=0.95) gives differences; for rules, use rules()."
        )
    reach, found = normal_reach(level), contrasts(fitted, base, between)
    effect, spread = found.pop("effect"), found.pop("spread")
    with np.errstate(over="ignore"):
        found["ratio"] = np.exp(effect)
        if has_bands(fitted.form):
            found["lower"] = np.exp(effect - reach * spread)
            found["upper"] = np.exp(effect + reach * spread)
    terms = fitted.form.learned_terms.values()
    joint = (term for term in terms if len(term.features) > 1 and not term.is_flat)
    if paired := {fitted.schema.names[at] for term in joint for at in term.features}:
        found["in_pair"] = found["term"].isin(paired)
    return found


def contrasts(fitted: Fitted, base: object, between: object) -> pd.DataFrame:
    """Differences in the score, with their standard errors, for a model of one output."""
    fitted = as_shown(fitted)
    bases, schema = chosen_bases(fitted, base), fitted.schema
    if between is None:
        form = additive_form(fitted, "terms")
        terms, sizes = list(form.learned_terms.values()), np.nan_to_num(term_importances(form))
        ranked = (terms[at] for at in np.argsort(-sizes, kind="stable"))
        shapes = (term for term in ranked if len(term.axes) < 2 and not term.is_flat)
        pairs = [(one, pair) for one in shapes for pair in _usual(schema, one, bases.get(one))]
    elif isinstance(between, Mapping) and base is None:
        pairs = [_asked(fitted, name, values) for name, values in between.items()]
    else:
        raise ParameterError("between must be like {'age': (40, 60)}, and takes no base beside it.")
    lines = [_line(schema, term, *pair) for term, pair in pairs]
    return pd.DataFrame(lines, columns=_COLUMNS).astype({"effect": float, "spread": float})


def _line(schema: Schema, term: Learned, place: _Place, base: _Place) -> list[Any]:
    effect = (place.estimate.effect - base.estimate.effect).item()
    is_shared = np.array([place.bin == base.bin])
    spread = spread_between(term, place.estimate, base.estimate, is_shared).item()
    spread = 0.0 if place.text == base.text else spread
    return [term_name(schema, term), place.text, base.text, effect, spread]


def _asked(fitted: Fitted, name: object, values: Any) -> tuple[Learned, tuple[_Place, _Place]]:
    if not isinstance(values, tuple | list) or len(values) != 2:
        raise ParameterError(f"between needs two values for {name!r}, from and to, not {values!r}.")
    term = shape_named(fitted, name, "between")
    first, second = (
        _at(fitted.schema, term, encoded_value(fitted, term, value, "between"), str(value))
        for value in values
    )
    return term, (second, first)


def _at(schema: Schema, term: Learned, value: Array, given: str = "") -> _Place:
    feature, [own] = schema.features[term.features[0]], value.tolist()
    if own == feature.missing_code if feature.kind.has_levels else np.isnan(own):
        text = "(missing)"
    elif feature.kind.has_levels:  # which an unused column does not keep
        text = level_text(feature.levels[own]) if feature.levels else given
    else:
        text = value_text(feature, own)
    [at] = term.cells(as_columns(term, value))
    return _Place(text, at_values(term, value), at)


def _usual(schema: Schema, term: Learned, value: Array | None) -> list[tuple[_Place, _Place]]:
    """Each bin against the base's, or a curve's quartiles against each other or the base."""
    estimates = of_bins(term)
    if term.rule:
        return [(_Place("met", estimates.take([1]), 1), _Place("not met", estimates.take([0]), 0))]
    [axis] = term.axes
    conditions = axis.conditions()

    def of_bin(at: int) -> _Place:
        return _Place(bin_label(schema, conditions[at]), estimates.take([at]), at)

    places = [of_bin(at) for at in np.flatnonzero(in_use(term)).tolist()]
    is_curve = isinstance(axis, Intervals) and (term.bases or axis.n_regular > _FEW_INTERVALS)
    if is_curve and len(ends := _quartiles(schema, term)):
        shown = [_at(schema, term, ends[[at]]) for at in range(len(ends))]
        base = shown[0] if value is None else _at(schema, term, value)
        shown += [place for place in places if place.bin >= axis.n_regular]
    else:
        at = int(training_weight(term).argmax() if value is None else axis.bins(value)[0])
        shown, base = places, of_bin(at)
    return [(place, base) for place in shown if place.text != base.text]


def _quartiles(schema: Schema, term: Learned) -> Floats:
    """The lower and the upper, in short numbers. Where most rows tie, two that are further out."""
    if (known := distribution(term, 0)) is None:  # an imported line, whose rows are unknown
        return term.bases[0].origins[:1].repeat(2) + np.arange(2) if term.bases else np.empty(0)
    feature, cuts = schema.features[term.features[0]], getattr(term.axes[0], "cuts", ())
    for share in (0.25, 0.05, 0.01, 0.0):
        ends = np.interp(np.array([share, 1 - share]) * known.below[-1], known.below, known.values)
        ends = shortened(ends, _LEEWAY * ends[1] - _LEEWAY * ends[0], feature.kind)
        ends = ends.round() + 0.0 if feature.whole else ends
        if np.ptp(ends if term.bases else np.searchsorted(cuts, ends, "right")) > 0:
            break
    return ends
