"""Gathers a plan's steps, and turns a column's conditions and bins into tests."""

import bisect
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from pellucid.data.schema import Feature, Kind, Schema, level_text
from pellucid.export.expressions import (
    Call,
    Expression,
    Read,
    Step,
    all_of,
    any_of,
    at_least,
    below,
    call,
    case,
    is_finite,
    staircase,
    steps_in,
)
from pellucid.forms.axes import Axis, Intervals
from pellucid.forms.condition import Condition, Conjunction
from pellucid.forms.output import Output
from pellucid.forms.terms import Offset
from pellucid.runtime.errors import ParameterError

_MOST_OPERANDS = 100  # engines limit an expression's depth, and a function's arguments
_MOST_HELD = 400  # addends that wait for their sums, each in a column of a query
_EPOCH, _TICK = datetime(1970, 1, 1), timedelta(microseconds=1)
_TICKS = range((datetime.min - _EPOCH) // _TICK, (datetime.max - _EPOCH) // _TICK)


@dataclass(frozen=True)
class ColumnTests:
    """A feature, and the step that holds its value."""

    feature: Feature
    value: Step
    is_encoded: bool = False  # a date is then seconds since 1970

    @property
    def is_missing(self) -> Expression:
        return call("is missing", self.value)

    def meets(self, condition: Condition) -> Expression:
        parts = [self.is_missing] if condition.missing else []
        if condition.interval is not None:
            low, high = map(float, condition.interval)
            ends = [self._at_least(low), self._below(high)]
            inside = all_of([*ends, self._not_among(self._constants(condition.excluded))])
            parts.append(call("is present", self.value) if inside is True else inside)
        parts.append(self._among(self._constants(condition.special)))
        if condition.unseen:
            others = sorted(set(range(len(self.feature.levels))) - set(condition.levels))
            spellings = self._spellings(others)
            parts.append(self._not_among(spellings) if others else call("is present", self.value))
        else:
            parts.append(self._among(self._spellings(condition.levels)))
        return any_of(parts)

    def by_bin(self, axis: Axis, results: Sequence[Expression]) -> Expression:
        """The result for the bin that holds the value."""
        if all(result == results[0] for result in results):
            return results[0]
        if isinstance(axis, Intervals):
            *special, missing = results[axis.n_regular :]
            tests = [self._among(self._constants([value])) for value in axis.special]
            sides = zip(axis.cuts.tolist(), results, results[1:], strict=False)
            steps = [(self._below(cut), lower) for cut, lower, upper in sides if lower != upper]
            ordered = staircase(steps, results[axis.n_regular - 1])
            return case([(self.is_missing, missing), *zip(tests, special, strict=True)], ordered)
        *known, missing, unseen = results
        alike: dict[Expression, list[int]] = {}
        for level, group in enumerate(axis.group_of_level.tolist()):
            alike.setdefault(known[group], []).append(level)
        alike.pop(unseen, None)
        whens = [(self._among(self._spellings(own)), result) for result, own in alike.items()]
        return case([(self.is_missing, missing), *whens], unseen)

    def _below(self, cut: float) -> Expression:
        return cut > 0 if math.isinf(cut) else below(self.value, self._constant(cut))

    def _at_least(self, cut: float) -> Expression:
        return cut == -math.inf or at_least(self.value, self._constant(cut))

    def _among(self, values: Sequence[Expression]) -> Expression:
        return bool(values) and call("in" if values[1:] else "=", self.value, *values)

    def _not_among(self, values: Sequence[Expression]) -> Expression:
        return not values or call("not in", self.value, *values)

    def _spellings(self, levels: Iterable[int]) -> list[str]:
        return [level_text(self.feature.levels[level]) for level in levels]

    def _constants(self, values: Iterable[float]) -> list[Expression]:
        return [self._constant(value) for value in values]

    def _constant(self, value: float) -> float | datetime:
        """A number as it is, or the first microsecond whose encoding is at least `value`."""
        if self.feature.kind is not Kind.DATE or self.is_encoded:
            return float(value)
        at = bisect.bisect_left(_TICKS, value, key=lambda ticks: ticks / 1e6)
        if not 0 < at < len(_TICKS):
            raise ParameterError(
                f"Column {self.feature.name!r} is cut outside the years 1 to 9999, where SQL and "
                "Python have no dates. Use to_onnx."
            )
        return _EPOCH + _TICKS[at] * _TICK


class StepList:
    """Steps in an order in which each uses only those before it."""

    def __init__(self, schema: Schema, output: Output) -> None:
        self.schema, self.output = schema, output
        labels = [] if output.labels is None else output.labels.tolist()
        self.outputs = [f" for {level_text(one)}" for one in labels] or [""]
        self._steps: list[Step] = []
        self._columns = [
            ColumnTests(feature, self.add(feature.name, Read(feature)))
            for feature in schema.features
        ]
        self._bins: dict[tuple[object, ...], Step] = {}
        self._seconds = {
            at: self.add(f"{one.feature.name} in seconds", call("seconds", one.value))
            for at, one in enumerate(self._columns)
            if one.feature.kind is Kind.DATE
        }

    def add(self, name: str, expression: Expression, comment: str = "") -> Step:
        if isinstance(expression, Step):
            return expression
        self._steps.append(Step(name, expression, comment))
        return self._steps[-1]

    def add_each(self, name: str, expressions: Iterable[Expression], first: int = 0) -> list[Step]:
        """A step for each output, from the `first`."""
        named = zip(self.outputs[first:], expressions, strict=False)
        return [self.add(name + output, expression) for output, expression in named]

    def column(self, at: int) -> ColumnTests:
        return self._columns[at]

    def number(self, at: int) -> Step:
        """A column as the model encodes it, to do arithmetic on."""
        return self._seconds.get(at, self._columns[at].value)

    def bin_number(self, axis: Axis) -> Step:
        """The bin that holds the row, from one. Terms with the same bins share the step."""
        if isinstance(axis, Intervals):
            key: tuple[object, ...] = axis.feature, axis.cuts.tobytes(), axis.special
        else:
            key = axis.feature, axis.group_of_level.tobytes()
        if key not in self._bins:
            column = self.column(axis.feature)
            numbers = column.by_bin(axis, range(1, axis.n_bins + 1))
            self._bins[key] = self.add(f"{column.feature.name} bin", numbers)
        return self._bins[key]

    def meets(self, rule: Conjunction) -> Expression:
        return all_of(self.column(one.feature).meets(one) for one in rule.conditions)

    def offset(self, offset: Offset) -> Expression:
        name, value = self.schema.names[offset.feature], self.number(offset.feature)
        if not offset.is_log:
            message = f"The offset {name!r} must be a finite number, not "
            return case([(is_finite(value), value)], call("fail", message, value))
        is_usual = all_of([call(">", value, 0.0), call("<", value, math.inf)])
        message = f"The exposure {name!r} must be a number of zero or more, not "
        unusual = case([(call("=", value, 0.0), -math.inf)], call("fail", message, value))
        return case([(is_usual, call("ln", value))], unusual)

    def folded(self, operator: str, name: str, operands: Iterable[Expression]) -> Expression:
        """Combine strictly from left to right, since the order of a sum can decide a tie."""
        held: list[Expression] = []
        for operand in operands:
            if len(held) == _MOST_OPERANDS:
                held = [self.add(f"{name} so far", Call(operator, tuple(held)))]
            held.append(operand)
        return Call(operator, tuple(held)) if held[1:] else held[0]

    def add_fold(self, name: str, operator: str, operands: Iterable[Expression]) -> Step:
        return self.add(name, self.folded(operator, name, operands))

    def needed_for(self, results: Mapping[str, Expression]) -> list[Step]:
        """The steps without those that no result depends on."""
        needed = {step for result in results.values() for step in steps_in(result)}
        for step in reversed(self._steps):
            if step in needed:
                needed.update(step.uses)
        return [step for step in self._steps if step in needed]


class Totals:
    """A running sum for each output, with a subtotal whenever many addends are waiting."""

    def __init__(self, steps: StepList) -> None:
        self._steps = steps
        self._held: list[list[Step]] = [[] for _ in steps.outputs]

    def add(self, addends: Sequence[Step], first: int = 0) -> None:
        counts = [len(own) for own in self._held]
        if max(counts) == _MOST_OPERANDS or sum(counts) - len(counts) >= _MOST_HELD:
            self._held = [[step] for step in self._steps.add_each("score so far", self.sums())]
        for own, addend in zip(self._held[first:], addends, strict=False):
            own.append(addend)

    def sums(self) -> list[Expression]:
        return [self._steps.folded("+", "score", own or [0.0]) for own in self._held]
