"""Gives a model the levels that an edit names or a refit meets, and it lacks. No score changes.

A model keeps no levels of a column that it does not use, and none that were rare in training.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, assert_never

import numpy as np

from pellucid.data.options import by_column, is_list
from pellucid.data.schema import Feature, Kind, Level, Schema, level_text
from pellucid.data.training import without_columns
from pellucid.data.values import as_level
from pellucid.editing.bins import with_axis
from pellucid.editing.edits import Edit
from pellucid.editing.written import Where, has_ends
from pellucid.forms.additive import Additive
from pellucid.forms.axes import LevelGroups
from pellucid.forms.condition import Conjunction
from pellucid.forms.fitted import Fitted, Record, additive_form
from pellucid.forms.rules import Rules
from pellucid.forms.terms import Evidence, Learned
from pellucid.forms.trees import Trees
from pellucid.runtime.arrays import Integers
from pellucid.runtime.errors import ParameterError

_SHORTEST_WORD = 4


def with_named_levels(fitted: Fitted, edit: Edit) -> Fitted:
    """Whatever cannot be added is left for the edit to refuse."""
    names = fitted.schema.names
    for where in _conditions(edit):
        if where.column in names and not isinstance(form := fitted.form, Trees):
            old = fitted.schema.features[at := names.index(where.column)]
            if (new := _completed(fitted, old, where)).levels != old.levels:
                fitted = _with_feature(fitted, form, at, new, is_apart=False)
    return fitted


def with_own_bins(fitted: Fitted, at: int, levels: Sequence[Level]) -> Fitted:
    """A bin for each of these new levels of a column."""
    old = fitted.schema.features[at]
    new = replace(old, levels=(*old.levels, *levels))
    return _with_feature(fitted, additive_form(fitted, "bins"), at, new, is_apart=True)


def _conditions(edit: Edit) -> Iterator[Where]:
    given = getattr(edit, "where", None) or getattr(getattr(edit, "rule", None), "conditions", ())
    return (one for one in (given if is_list(given) else [given]) if isinstance(one, Where))


def _completed(fitted: Fitted, feature: Feature, where: Where) -> Feature:
    if not feature.kind.has_levels or (feature.levels and not feature.unnamed):
        return feature
    if feature.kind is Kind.BOOLEAN:
        return feature if feature.levels else replace(feature, levels=(False, True))
    if not feature.levels:
        if declared := _declared_levels(fitted, feature.name):
            return Feature(feature.name, feature.kind, declared)
        if feature.kind is Kind.ORDINAL and has_ends(where):
            raise ParameterError(
                f"The model does not use {feature.name!r}, and so kept no order of its levels. "
                "Name them in among."
            )
        feature = Feature(feature.name, Kind.CATEGORICAL, unnamed=1.0)
    given = [one for own in (where.among, where.not_among) for one in _listed(own)]
    named = {level_text(level): level for level in map(as_level, given)}
    new = [level for text, level in named.items() if text not in feature.code_of_text]
    if feature.unnamed < 1:
        new = [one for one in new if not any(_is_typo(one, known) for known in feature.levels)]
    return replace(feature, levels=(*feature.levels, *new))


def _listed(given: Any) -> list[Any]:
    listed = given if is_list(given) else [given]
    return [one for one in listed if isinstance(one, Level) and one == one]


def _declared_levels(fitted: Fitted, name: str) -> tuple[Level, ...]:
    names, option = fitted.schema.names, fitted.record.parameters.get("feature_types")
    declared = by_column(option, "feature_types", names)[names.index(name)]
    return tuple(map(as_level, declared)) if is_list(declared) else ()


def _is_typo(typed: Level, known: Level) -> bool:
    """Whether it is that level but for its case, its spaces, or one letter of a word.

    Codes, such as "P123" or "type B", differ by a character on purpose.
    """
    first, second = (level_text(one).casefold().split() for one in (typed, known))
    if "".join(first) == "".join(second):
        return True
    odd = [pair for pair in zip(first, second, strict=False) if pair[0] != pair[1]]
    if len(first) != len(second) or len(odd) != 1:
        return False
    if not all(map(str.isalpha, odd[0])) or len(odd[0][1]) < _SHORTEST_WORD:
        return False
    one, other = odd[0]
    for _ in range(2):  # strip what they share at each end
        while one and other and one[-1] == other[-1]:
            one, other = one[:-1], other[:-1]
        one, other = one[::-1], other[::-1]
    return max(len(one), len(other)) == 1 or (len(one) == 2 and one == other[::-1])


def _with_feature(
    fitted: Fitted, form: Additive | Rules, at: int, feature: Feature, is_apart: bool
) -> Fitted:
    """The new levels are scored as the unseen ones that they were, in one bin or each apart."""
    features = list(fitted.schema.features)
    added, features[at] = range(len(features[at].levels), len(feature.levels)), feature
    schema = replace(fitted.schema, features=tuple(features))

    def widened(old: Additive) -> Additive:
        terms = old.learned_terms.items()
        return old.with_terms({n: _term(one, schema, at, added, is_apart) for n, one in terms})

    match form:
        case Rules():
            rules = tuple(_rule(one, schema, at, added) for one in form.conjunctions)
            form = replace(form, conjunctions=rules)
        case Additive():
            form = widened(form)
        case _:
            assert_never(form)
    noise = fitted.noise and replace(fitted.noise, by_columns=widened(fitted.noise.by_columns))
    return Fitted(schema, form, fitted.output, _record(fitted.record, at), noise)


def _record(record: Record, at: int) -> Record:
    """A table's mark no longer holds for the column, whose codes have moved."""
    edits = tuple(
        replace(one, call={**one.call, "fingerprint": without_columns(mark, [at])})
        if isinstance(mark := one.call.get("fingerprint"), str)
        else one
        for one in record.edits
    )
    mark = record.fingerprint and without_columns(record.fingerprint, [at])
    return replace(record, fingerprint=mark, edits=edits)


def _rule(rule: Conjunction, schema: Schema, at: int, added: Sequence[int]) -> Conjunction:
    conditions = (
        replace(one, levels=(*one.levels, *added)) if one.feature == at and one.unseen else one
        for one in rule.conditions
    )
    return Conjunction(schema, tuple(conditions))


def _term(term: Learned, schema: Schema, at: int, added: Sequence[int], is_apart: bool) -> Learned:
    if term.rule is not None:
        return replace(term, rule=_rule(term.rule, schema, at, added))
    if at not in term.features:
        return term
    axis = term.axes[side := term.features.index(at)]
    assert isinstance(axis, LevelGroups)
    count = axis.n_regular
    wider = LevelGroups(
        at, np.append(axis.group_of_level, count + np.arange(len(added)) * is_apart)
    )
    source = np.array([*range(count), *[count + 1] * (wider.n_regular - count), count, count + 1])
    evidence = term.evidence and _evidence(term.evidence, side, source, count)
    return with_axis(term, side, wider, source, evidence)


def _evidence(evidence: Evidence, side: int, source: Integers, first_new: int) -> Evidence:
    """The few rows of the new levels stay counted with the unseen ones."""
    arrays: dict[str, Any] = {name: one.take(source, side) for name, one in evidence.known.items()}
    for name in arrays.keys() - {"spread", "loadings", "edited"}:
        arrays[name].swapaxes(0, side)[first_new:-2] = 0
    kept = (None if at == side else one for at, one in enumerate(evidence.distributions))
    return replace(evidence, **arrays, distributions=tuple(kept))
