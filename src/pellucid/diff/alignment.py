"""Two models' columns under one schema, in which columns and levels are matched by name."""

from dataclasses import dataclass, replace

import numpy as np

from pellucid.data.encoding import level_codes
from pellucid.data.schema import Feature, Schema, level_text
from pellucid.forms.condition import Condition
from pellucid.forms.fitted import Fitted
from pellucid.runtime.arrays import Array, Integers

SAME = 1e-9  # numbers this near, for their size, differ only by the order of their arithmetic


@dataclass(frozen=True, eq=False)
class AlignedModel:
    """One of the two models, and how it reads the shared schema."""

    fitted: Fitted
    shared: Schema
    places: list[int]  # of its columns in the shared schema

    def encoded(self, at: int, values: Array) -> Array:
        """Values in the shared encoding, as this model encodes them in its column `at`."""
        has_levels = self.fitted.schema.features[at].kind.has_levels
        return self._codes(at)[values] if has_levels else values

    def translated(self, condition: Condition) -> Condition:
        """The same test on the shared schema, which names levels that this model never saw."""
        at = condition.feature
        feature = self.fitted.schema.features[at]
        if not feature.kind.has_levels:
            special, excluded = sorted(condition.special), sorted(condition.excluded)
            condition = replace(condition, special=tuple(special), excluded=tuple(excluded))
            return replace(condition, feature=self.places[at])
        met = np.flatnonzero(condition.holds(feature, self._codes(at)[:-2]))
        return replace(condition, feature=self.places[at], levels=tuple(met.tolist()))

    def _codes(self, at: int) -> Integers:
        own, levels = self.fitted.schema.features[at], self.shared.features[self.places[at]].levels
        codes = level_codes(own, np.arange(len(levels)), list(levels))
        return np.append(codes, [own.missing_code, own.unseen_code]).astype(np.int32)


def align(before: Fitted, after: Fitted) -> tuple[AlignedModel, AlignedModel]:
    """A column that is numbers to one model and levels to the other counts as two columns."""
    shared: dict[object, Feature] = {}
    for feature in (*before.schema.features, *after.schema.features):
        known = shared.setdefault(_identity(feature), feature)
        new = [one for one in feature.levels if level_text(one) not in known.code_of_text]
        shared[_identity(feature)] = replace(known, levels=(*known.levels, *new))
    schema, place = Schema(tuple(shared.values())), {key: at for at, key in enumerate(shared)}
    first, second = (
        AlignedModel(one, schema, [place[_identity(feature)] for feature in one.schema.features])
        for one in (before, after)
    )
    return first, second


def _identity(feature: Feature) -> object:
    return feature.name, None if feature.kind.has_levels else feature.kind


def kind_text(feature: Feature) -> str:
    return feature.kind.value + " with a time zone" * feature.zoned


def class_names(fitted: Fitted) -> list[str]:
    classes = fitted.output.classes
    return [] if classes is None else [level_text(label) for label in classes.tolist()]


def has_same_scale(before: Fitted, after: Fitted) -> bool:
    """Whether the two models' scores mean the same."""
    old, new = (
        (one.link, one.loss.quantiles, one.upper_grade) for one in (before.output, after.output)
    )
    return old == new and class_names(before) == class_names(after)


def differs(before: Array, after: Array, size: float | Array) -> Array:
    return np.abs(after - before) > SAME * size
