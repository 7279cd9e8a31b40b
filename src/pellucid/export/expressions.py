"""Expressions on one row, and how a language with the usual operators spells them.

A comparison with a gap is never true, and nothing is ever negated.
"""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import TypeAlias, cast

from pellucid.data.schema import Feature

Constant: TypeAlias = float | int | str | bool | datetime | tuple[float, ...] | None
Expression: TypeAlias = "Constant | Read | Step | Call | Case"

_MOST_IN_A_ROW = 40  # tests that a row goes through one by one; more are nested in blocks
_SAVED_DIGITS = 6
TESTS = ("<", "<=", ">", ">=", "=", "in", "not in", "is missing", "is present")
# "and" and "or" rank alike, so that each is bracketed inside the other.
_RANKS = {"or": 1, "and": 1, **dict.fromkeys(TESTS, 2), "+": 3, "-": 3, "*": 4, "/": 4, "||": 5}
_PLAIN_CALL = re.compile(r"[\w.]+\(\{\w+\}\)")  # a template whose own brackets are enough


@dataclass(frozen=True)
class Read:
    """A column's value: a double, a time in UTC, seconds, or a level's spelling; or a gap."""

    feature: Feature


@dataclass(frozen=True, eq=False)
class Step:
    """A value that is worked out once, and then used by name."""

    name: str
    expression: Expression
    comment: str = ""

    @cached_property
    def uses(self) -> list["Step"]:
        return list(dict.fromkeys(steps_in(self.expression)))


@dataclass(frozen=True, slots=True)
class Call:
    """An operator, applied from left to right, or one of a target's functions."""

    name: str
    arguments: tuple[Expression, ...]


@dataclass(frozen=True, slots=True)
class Case:
    """The result of the first test that holds."""

    whens: tuple[tuple[Expression, Expression], ...]
    otherwise: Expression


def call(name: str, *arguments: Expression) -> Call:
    return Call(name, arguments)


def case(whens: Iterable[tuple[Expression, Expression]], otherwise: Expression) -> Expression:
    """A `Case` that is as flat as it can be, without the tests that decide nothing."""
    kept = []
    for test, result in whens:
        if test is True:
            otherwise = result
            break
        if test is not False:
            kept.append((test, result))
    while kept and kept[-1][1] == otherwise:
        kept.pop()
    if isinstance(otherwise, Case):
        return Case((*kept, *otherwise.whens), otherwise.otherwise)
    return Case(tuple(kept), otherwise) if kept else otherwise


def staircase(whens: Sequence[tuple[Expression, Expression]], last: Expression) -> Expression:
    """`case` for tests that each hold wherever the one before does, which can go in blocks."""
    results = [*(result for _, result in whens), last]
    whens = [when for when, after in zip(whens, results[1:], strict=True) if when[1] != after]
    if len(whens) <= _MOST_IN_A_ROW:
        return case(whens, last)
    size = math.isqrt(len(whens))
    *blocks, rest = (whens[start : start + size] for start in range(0, len(whens), size))
    nested = [(block[-1][0], case(block[:-1], block[-1][1])) for block in blocks]
    return case([*nested, *rest], last)


def numbered(number: Step, results: Sequence[Expression]) -> Expression:
    """The result whose position, from one, is `number`."""
    if len(results) <= _MOST_IN_A_ROW:
        whens = [(call("=", number, at), one) for at, one in enumerate(results[:-1], 1)]
        return case(whens, results[-1])
    if all(isinstance(one, float) for one in results):
        return listed(number, cast(Sequence[float], results))
    return rising(number, results)


def rising(number: Step, results: Sequence[Expression]) -> Expression:
    """`numbered` with one test for each run of equal results."""
    whens = [(call("<=", number, at), one) for at, one in enumerate(results[:-1], 1)]
    return staircase(whens, results[-1])


def listed(number: Step, values: Sequence[float]) -> Expression:
    """`numbered` as a look-up in a list, which takes little more room than the values' digits."""
    return call("item", number, tuple(values)) if len(set(values)) > 1 else values[0]


def all_of(tests: Iterable[Expression]) -> Expression:
    return _joined("and", tests, neutral=True)


def any_of(tests: Iterable[Expression]) -> Expression:
    return _joined("or", tests, neutral=False)


def _joined(name: str, tests: Iterable[Expression], neutral: bool) -> Expression:
    kept = [test for test in tests if test is not neutral]
    if any(isinstance(test, bool) for test in kept):
        return not neutral
    return Call(name, tuple(kept)) if kept[1:] else kept[0] if kept else neutral


def is_finite(value: Expression) -> Expression:
    return all_of([call(">", value, -math.inf), call("<", value, math.inf)])


def below(value: Expression, cut: float | datetime) -> Call:
    return _compared(value, cut, "<", "<=")


def at_least(value: Expression, cut: float | datetime) -> Call:
    return _compared(value, cut, ">=", ">")


def _compared(value: Expression, cut: float | datetime, to_cut: str, to_float_before: str) -> Call:
    """`x < 38.00000000000001` is exactly `x <= 38`."""
    if isinstance(cut, float):
        before = math.nextafter(cut, -math.inf)
        if before == 0 or len(repr(before)) + _SAVED_DIGITS <= len(repr(cut)):
            return call(to_float_before, value, before)
    return call(to_cut, value, cut)


def minus(value: Expression, amount: float) -> Expression:
    if not amount:
        return value
    return call("-" if amount > 0 else "+", value, abs(float(amount)))


def divided(value: Expression, divisor: float) -> Expression:
    return value if divisor == 1 else call("/", value, float(divisor))


def steps_in(expression: Expression) -> Iterator[Step]:
    return (part for part in parts_of(expression) if isinstance(part, Step))


def parts_of(expression: Expression) -> Iterator[Expression]:
    """Itself and all within it, as far as the steps that it uses."""
    waiting = [expression]
    while waiting:
        yield (part := waiting.pop())
        if isinstance(part, Call):
            waiting += part.arguments[::-1]
        elif isinstance(part, Case):
            waiting.append(part.otherwise)
            for test, result in part.whens[::-1]:
                waiting += result, test


class Speller(ABC):
    """Writes expressions with the brackets that they need. Each language has a subclass.

    A plan calls the functions that `export.python` lists.
    """

    operators: Mapping[str, str]  # those that the language spells differently
    functions: Mapping[str, str]  # templates of {0}, {1}, {all}, and {rest} for all but the first
    names: dict[Step, str]

    @abstractmethod
    def constant(self, value: Constant, is_compared: bool = False) -> str: ...

    @abstractmethod
    def read(self, column: Read) -> str: ...

    @abstractmethod
    def choice(self, choice: Case) -> str: ...

    def text(self, expression: Expression, is_compared: bool = False) -> str:
        if isinstance(expression, Step):
            return self.names[expression]
        if isinstance(expression, Call):
            return self.call(expression)
        if isinstance(expression, Case):
            return self.choice(expression)
        if isinstance(expression, Read):
            return self.read(expression)
        return self.constant(expression, is_compared)

    def call(self, call: Call) -> str:
        if call.name not in self.functions:
            return f" {self.operators.get(call.name, call.name)} ".join(self.operands(call))
        texts = [self.text(one, call.name in TESTS) for one in call.arguments]
        template = self.functions[call.name]
        each = texts if _PLAIN_CALL.fullmatch(template) else map(_closed, texts, call.arguments)
        return template.format(*each, all=", ".join(texts), rest=", ".join(texts[1:]))

    def operands(self, call: Call) -> list[str]:
        texts, rank = [], _RANKS[call.name]
        for at, operand in enumerate(call.arguments):
            text = self.text(operand, call.name in TESTS)
            if isinstance(operand, Call) and operand.name in _RANKS:
                own = _RANKS[operand.name]
                is_loose = own == rank and (at > 0 if rank > 1 else operand.name != call.name)
                text = f"({text})" if own < rank or is_loose else text
            texts.append(text)
        return texts


def _closed(text: str, argument: Expression) -> str:
    """Safe beside any operator of a template. Two minus signs would start a comment in SQL."""
    is_operator = isinstance(argument, Call) and argument.name in _RANKS
    is_open = is_operator or isinstance(argument, Case) or text.startswith("-")
    return f"({text})" if is_open else text
