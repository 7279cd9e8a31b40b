"""Multiplies models under a log link into one, with a single term for each set of columns."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import assert_never

import numpy as np

from pellucid.data.encoding import level_codes
from pellucid.data.schema import Feature, Kind, Level, Schema
from pellucid.diff.alignment import AlignedModel, kind_text
from pellucid.editing.bins import (
    Binned,
    common_axis,
    divided,
    numbered_in_order,
    parent_bins,
    with_axis,
)
from pellucid.editing.monotone import declared_directions
from pellucid.forms.additive import Additive
from pellucid.forms.axes import Axis, Intervals, LevelGroups
from pellucid.forms.condition import Conjunction
from pellucid.forms.fitted import COMBINE, Fitted, Record
from pellucid.forms.output import Output
from pellucid.forms.powers import Powers
from pellucid.forms.terms import Learned, Piecewise, RuleTerm, Table, offsets_of
from pellucid.losses.base import Loss
from pellucid.losses.deviances import Tweedie
from pellucid.model import Model
from pellucid.runtime.arrays import Floats, Integers
from pellucid.runtime.errors import ParameterError, UnseenLevelWarning, listing, warn
from pellucid.scoring import declared_codes
from pellucid.wording.names import term_name


def combine(*models: Model, tweedie_power: float | None = None, target: str | None = None) -> Model:
    """One rating table whose prediction is the product of these models' predictions.

    Columns and levels are matched by name. Terms on the same columns become one, on the bins of
    both. The result has no counts or intervals; `Model.counted_on` gives it counts.

    Parameters
    ----------
    *models : Model
        Two or more sums of terms under a log link, such as a frequency and a severity. At most
        one may have an exposure, and one an offset.
    tweedie_power : float, optional
        Of the deviance by which the product is evaluated and refitted. By default 1.5, which suits
        a pure premium, unless the models all have one objective, which is then kept.
    target : str, optional
        The name of the column that the product predicts, such as the total of claim amounts.

    Returns
    -------
    Model

    Raises
    ------
    ParameterError
        If the product is no single table, as when a column holds numbers for one model and levels
        for another.

    Notes
    -----
    Fit a severity on the mean amount of a claim, weighted by the number of claims. Evaluate the
    product against each row's total amount, zeros included. A refit of the product does not hold
    its models' edits, so refit each before you combine them.
    """
    parts = _checked(models)
    schema = _joint_schema(parts)
    aligned = [
        AlignedModel(one, schema, list(map(schema.names.index, one.schema.names))) for one in parts
    ]
    intercept = sum((one.form.baseline for one in parts), np.zeros(1))
    terms: dict[object, Learned] = {}
    for model in aligned:
        for term in model.fitted.form.learned_terms.values():
            if term.is_flat:  # whose columns may be absent, or of another kind
                intercept = intercept + term.scores.flat[0]
                continue
            new = _translated(term, model)
            key = frozenset(new.rule.conditions if new.rule else new.features)
            terms[key] = _sum(schema, terms[key], new) if key in terms else new
    _warn_of_lacking_levels(parts, schema)
    form = Additive(intercept, (*terms.values(), *offsets_of(schema)))
    return Model(
        Fitted(schema, form, Output(_loss(parts, tweedie_power), target), _record(parts, schema))
    )


def _checked(models: Sequence[Model]) -> list[Fitted]:
    if len(models) < 2 or not all(isinstance(one, Model) for one in models):
        raise ParameterError("combine takes two or more Models, such as estimators' model_.")
    parts = [one._fitted for one in models]
    for number, one in enumerate(parts, 1):
        is_rate = one.output.link.multiplies and not one.output.loss.is_timed
        if not (isinstance(one.form, Additive) and is_rate):
            raise ParameterError(
                f"Model {number} ({one.record.learner}) is no sum of terms under a log link that "
                "predicts a mean. Fit one with the objective 'poisson', 'gamma' or 'tweedie'."
            )
        are_named = one.schema.named and parts[0].schema.named
        if not are_named and one.schema.names != parts[0].schema.names:
            raise ParameterError("Models that were fitted on arrays must have the same columns.")
    return parts


def _given_column(parts: list[Fitted], role: str) -> str | None:
    """The name of the exposure or the offset."""
    names = [
        one.schema.names[at] for one in parts for at, own in one.schema.given.items() if own == role
    ]
    if names[1:]:
        raise ParameterError(
            f"Only one model may have an {role}, but these have {listing(names)}. Fit a severity "
            "on the mean amount of a claim, with the number of claims as sample_weight."
        )
    return names[0] if names else None


def _joint_schema(parts: list[Fitted]) -> Schema:
    """A model that does not use a column has no say in what it holds."""
    features = {feature.name: feature for one in parts for feature in one.schema.features}
    used: dict[str, list[Feature]] = {}
    for one in parts:
        for at in one.form.used_columns:
            used.setdefault(one.schema.names[at], []).append(one.schema.features[at])
    features |= {name: reduce(_joint_feature, own) for name, own in used.items()}
    given = [_given_column(parts, role) for role in ("exposure", "offset")]
    for name in (name for name in given if name is not None and used[name][1:]):
        raise ParameterError(
            f"{name!r} is one model's exposure or offset, and another has a term for it. Drop "
            "that term, or fit it again without the column."
        )
    exposure, offset = (None if name is None else list(features).index(name) for name in given)
    gaps = [one.schema.gap_words for one in parts if one.schema.gap_words is not None]
    return Schema(
        tuple(features.values()),
        all(one.schema.named for one in parts),
        exposure,
        tuple(dict.fromkeys(itertools.chain(*gaps))) if gaps else None,
        parts[0].schema.reading,
        offset=offset,
    )


def _joint_feature(first: Feature, second: Feature) -> Feature:
    is_alike = (first.kind, first.zoned) == (second.kind, second.zoned)
    if not (is_alike or (first.kind.has_levels and second.kind.has_levels)):
        raise ParameterError(
            f"Column {first.name!r} is {kind_text(first)} in one model and {kind_text(second)} in "
            "another. Fit both with the same feature_types."
        )
    new = _unknown(first, list(second.levels))
    is_unordered = first.kind.has_levels and (not is_alike or (new and first.kind is Kind.ORDINAL))
    ends = [end for one in (first, second) for end in one.span or ()]
    lows, highs = (
        [end for end in own if end is not None]
        for own in zip(first.plausible, second.plausible, strict=True)
    )
    return replace(
        first,
        kind=Kind.CATEGORICAL if is_unordered else first.kind,
        levels=(*first.levels, *new),
        exact_float32=first.exact_float32 and second.exact_float32,
        span=(min(ends), max(ends)) if ends else None,
        whole=first.whole and second.whole,
        unnamed=min(first.unnamed, second.unnamed),  # so scoring warns if either would
        special=tuple(sorted({*first.special, *second.special})),
        plausible=(max(lows, default=None), min(highs, default=None)),
        gapless=first.gapless or second.gapless,
    )


def _warn_of_lacking_levels(parts: list[Fitted], schema: Schema) -> None:
    """The product has a line for each, so scoring can no longer say so."""
    for number, one in enumerate(parts, 1):
        for own in (one.schema.features[at] for at in sorted(one.form.used_columns)):
            levels = list(schema.features[schema.names.index(own.name)].levels)
            if not own.unnamed and (lacking := _unknown(own, levels)):
                warn(
                    f"Model {number} has no line for {listing(lacking)} of {own.name!r}, and so "
                    "gives them its effect for an unseen level.",
                    UnseenLevelWarning,
                )


def _unknown(feature: Feature, levels: list[Level]) -> list[Level]:
    codes = level_codes(feature, np.arange(len(levels)), levels)
    return list(itertools.compress(levels, codes == feature.unseen_code))


def _translated(term: Learned, model: AlignedModel) -> Learned:
    """On the joint schema. Its counts go, since they are of other rows and another target."""
    match term:
        case RuleTerm():
            conditions = tuple(map(model.translated, term.rule.conditions))
            return RuleTerm(Conjunction(model.shared, conditions), term.scores)
        case Table():
            binned: Binned = Table(term.axes, term.scores)
        case Piecewise():
            binned = Piecewise(term.bases, term.coefficients)
        case _:
            assert_never(term)
    for side, axis in enumerate(term.axes):
        binned = with_axis(binned, side, *_translated_axis(axis, model), None)
    return binned


def _translated_axis(axis: Axis, model: AlignedModel) -> tuple[Axis, Integers]:
    """Also the old bin of each new one. A level that only another model knows is unseen."""
    at = model.places[axis.feature]
    if isinstance(axis, Intervals):
        return replace(axis, feature=at), np.arange(axis.n_bins)
    codes = np.arange(model.shared.features[at].unseen_code + 1)
    old = axis.bins(model.encoded(axis.feature, codes))
    new = LevelGroups(at, numbered_in_order(old[:-2]) if old[2:].size else old[:0])
    source = np.empty(new.n_bins, np.intp)
    source[new.bin_of_code] = old
    return new, source


def _sum(schema: Schema, first: Learned, second: Learned) -> Learned:
    if isinstance(first, RuleTerm) or isinstance(second, RuleTerm):
        return first.with_scores(first.scores + second.scores)
    one, other = _as_curve(first), _in_order(_as_curve(second), first.features)
    bases = []
    for side in range(len(one.axes)):
        if one.bases[side].cycle != other.bases[side].cycle:
            raise ParameterError(
                f"The terms {term_name(schema, one)!r} make no single table, because only one of "
                "them is on that cycle. Fit both with the same cyclic."
            )
        axis = common_axis(one.axes[side], other.axes[side])
        one, other = (_on_axis(term, side, axis) for term in (one, other))
        bases.append(max(one.bases[side], other.bases[side], key=lambda basis: basis.degree))
    total = Piecewise(tuple(bases), _in_powers(one, bases) + _in_powers(other, bases))
    return total if any(basis.degree for basis in bases) else Table(total.axes, total.scores)


def _as_curve(term: Binned) -> Piecewise:
    """A table is a curve of degree zero."""
    if isinstance(term, Piecewise):
        return term
    shape = (*term.scores.shape[:-1], *[1] * len(term.axes), 1)
    return Piecewise(tuple(map(Powers, term.axes)), term.scores.reshape(shape))


def _in_order(term: Piecewise, features: Sequence[int]) -> Piecewise:
    sides, count = list(map(term.features.index, features)), len(features)
    coefficients = term.coefficients.transpose(*sides, *(count + one for one in sides), -1)
    return Piecewise(tuple(term.bases[one] for one in sides), coefficients)


def _on_axis(term: Piecewise, side: int, finer: Axis) -> Piecewise:
    """`divided` keeps an axis with as many bins, though they may be in another order."""
    if finer.n_bins > term.axes[side].n_bins:
        return divided(term, side, finer)
    return with_axis(term, side, finer, parent_bins(term.axes[side], finer), None)


def _in_powers(term: Piecewise, bases: Sequence[Powers]) -> Floats:
    """Its coefficients for other origins and units, by the binomial theorem."""
    coefficients = term.coefficients
    for side, (old, new) in enumerate(zip(term.bases, bases, strict=True)):
        shift, scale = np.zeros(old.axis.n_bins), new.unit / old.unit
        if old.degree:
            shift[: old.axis.n_regular] = (new.origins - old.origins) / old.unit
        change = np.zeros((old.axis.n_bins, new.degree + 1, old.degree + 1))
        for high in range(old.degree + 1):
            for low in range(high + 1):
                change[:, low, high] = math.comb(high, low) * shift ** (high - low) * scale**low
        places = side, len(bases) + side
        moved = np.einsum("blh,bh...->bl...", change, np.moveaxis(coefficients, places, (0, 1)))
        coefficients = np.moveaxis(moved, (0, 1), places)
    return coefficients


def _loss(parts: list[Fitted], power: float | None) -> Loss:
    if power is None:
        first, *others = losses = [one.output.loss for one in parts]
        dispersed = [one for one in losses if one.dispersion]
        if len(dispersed) == 1 and all(one.counts_events for one in losses):
            return dispersed[0]  # the others only adjust its rate
        return first if all(one == first for one in others) else Tweedie()
    if not (isinstance(power, int | float) and 1 <= power <= 2):
        raise ParameterError(f"tweedie_power must be from 1 to 2, not {power!r}.")
    return Tweedie(float(power))


def _directions(parts: list[Fitted], schema: Schema) -> dict[str, int]:
    """The monotone constraints on which all the models that use a column agree."""
    found: dict[str, set[int]] = {}
    for one in parts:
        declared = declared_directions(one)
        for at in sorted(one.form.used_columns):
            found.setdefault(one.schema.names[at], set()).add(declared.get(at, 0))
    unordered = {one.name for one in schema.features if one.kind.has_levels}  # or in two orders
    agreed = {name: min(own) for name, own in found.items() if own in ({1}, {-1})}
    return {name: way for name, way in agreed.items() if name not in unordered}


def _record(parts: list[Fitted], schema: Schema) -> Record:
    codes: dict[str, list[float]] = {}
    for one in parts:
        for at in one.form.used_columns:
            if (feature := one.schema.features[at]).kind is not Kind.NUMERIC:
                continue
            if own := list(filter(math.isfinite, declared_codes(one, at))):
                codes[feature.name] = sorted({*codes.get(feature.name, ()), *own})
    named = (f"{one.record.learner} of {one.output.target or 'y'}" for one in parts)
    notes = [f"The product of {' and '.join(named)}."]
    for number, one in enumerate(parts, 1):
        notes += [
            f"In model {number}: {edit.words} {edit.note}".strip() for edit in one.record.edits
        ]
    parameters = {"special_values": codes} if codes else {}
    return Record(COMBINE, 0, parameters, notes=tuple(notes), monotone=_directions(parts, schema))
