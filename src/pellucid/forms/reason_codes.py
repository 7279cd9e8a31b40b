"""The user's codes for reasons. They go by names, so they outlast any change of bins or levels."""

import math
from dataclasses import dataclass

from pellucid.data.schema import Feature, level_text
from pellucid.forms.condition import Condition


@dataclass(frozen=True)
class CodedValues:
    """A `Condition` that spells its levels, and has None for an open end."""

    interval: tuple[float | None, float | None] | None
    among: tuple[float | str, ...]
    not_among: tuple[float | str, ...]
    missing: bool
    other_levels: bool  # whether all levels but `not_among` meet it, even unseen ones

    @classmethod
    def of(cls, feature: Feature, one: Condition) -> "CodedValues":
        if not feature.kind.has_levels:
            low, high = (end if math.isfinite(end) else None for end in one.interval or (0, 0))
            interval = None if one.interval is None else (low, high)
            return cls(interval, one.special, one.excluded, one.missing, False)
        named = set(range(len(feature.levels))) - set(one.levels) if one.unseen else one.levels
        texts = tuple(level_text(feature.levels[code]) for code in sorted(named))
        among, not_among = ((), texts) if one.unseen else (texts, ())
        return cls(None, among, not_among, one.missing, one.unseen)

    def condition(self, feature: Feature, at: int) -> Condition:
        if feature.kind.has_levels:
            named = {*self.among, *self.not_among}
            codes = feature.code_of_text.items()
            levels = tuple(code for text, code in codes if (text in named) != self.other_levels)
            return Condition(at, levels=levels, missing=self.missing, unseen=self.other_levels)
        interval = None
        if self.interval is not None:
            low, high = self.interval
            interval = -math.inf if low is None else low, math.inf if high is None else high
        excluded, special = (tuple(map(float, own)) for own in (self.not_among, self.among))
        return Condition(at, interval, excluded, special, missing=self.missing)


@dataclass(frozen=True)
class ReasonCode:
    """What to call the push of a column, or of some of its values."""

    code: str
    text: str
    column: str
    values: CodedValues | None
