"""Vector instructions for the grower, which numba would not find by itself.

A `Four` is four float64s in one value, which is what a bin or a row adds up. As in
`runtime/lanes.py`, the types name no instruction set, and only kernels can call these functions.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Four = Any  # a value that exists only in compiled code
COMPARED = 16  # keys, by one call of `count_below`

_DOUBLES, _INDEX = ir.VectorType(ir.DoubleType(), 4), ir.IntType(32)


class _FourType(types.Type):
    def __init__(self) -> None:
        super().__init__("Four")


_four = _FourType()
register_model(_FourType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _DOUBLES))


def _define_operator(symbol: Any, instruction: str) -> None:
    type_callable(symbol)(lambda _: lambda a, b: _four if a == b == _four else None)
    lower_builtin(symbol, _four, _four)(_lowering(lambda to, a, b: getattr(to, instruction)(a, b)))


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    return lambda _, builder, __, arguments: emit(builder, *arguments)


for _name in ("add", "sub", "mul"):
    _define_operator(getattr(operator, _name), f"f{_name}")
    _define_operator(getattr(operator, f"i{_name}"), f"f{_name}")


def _address(builder: Any, arguments: Any, vector: Any) -> Any:
    """Of a vector in a span. They are counted from its start, whatever its shape."""
    first = builder.bitcast(builder.extract_value(arguments[0], 0), vector.as_pointer())
    return builder.gep(first, [arguments[1]])


def _packed(builder: Any, *numbers: Any) -> Any:
    vector = ir.VectorType(numbers[0].type, len(numbers))(None)
    for place, number in enumerate(numbers):
        vector = builder.insert_element(vector, number, _INDEX(place))
    return vector


@intrinsic
def four(_: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """These numbers as one value."""
    return _four(*[types.float64] * 4), _lowering(_packed)


@intrinsic
def zeros(_: Any) -> Any:
    """Four of them."""
    return _four(), _lowering(lambda builder: _DOUBLES(None))


@intrinsic
def part_of(_: Any, sums: Any, place: Any) -> Any:
    """One of the four numbers."""
    return types.float64(_four, types.intp), _lowering(ir.IRBuilder.extract_element)


@intrinsic
def larger(_: Any, a: Any, b: Any) -> Any:
    """The larger number in each place."""

    def emit(builder: Any, x: Any, y: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", x, y), x, y)

    return _four(_four, _four), _lowering(emit)


@intrinsic
def load(_: Any, span: Any, index: Any) -> Any:
    """The `index`th four of a span of float64s."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(builder, arguments, _DOUBLES), align=8)

    return _four(span, types.intp), lower


@intrinsic
def store(_: Any, span: Any, index: Any, value: Any) -> Any:
    """Write a four where `load` would read it."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(builder, arguments, _DOUBLES)
        builder.store(arguments[2], address, align=8)
        return context.get_dummy_value()

    return types.none(span, types.intp, _four), lower


@intrinsic
def add(_: Any, span: Any, index: Any, value: Any) -> Any:
    """Add to the four that `load` would read."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(builder, arguments, _DOUBLES)
        builder.store(builder.fadd(builder.load(address, align=8), arguments[2]), address, align=8)
        return context.get_dummy_value()

    return types.none(span, types.intp, _four), lower


@intrinsic
def count_below(_: Any, keys: Any, group: Any, key: Any, count: Any) -> Any:
    """In one `group` of COMPARED keys, how many of those among the first `count` are below `key`.

    The keys are float64, or else integers below 2**31. The whole group is read.
    """

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        _, number, limit, size = arguments
        vector, word = ir.VectorType(limit.type, COMPARED), size.type
        own = builder.load(_address(builder, arguments, vector), align=4)
        compare = builder.fcmp_ordered if keys.dtype == types.float64 else builder.icmp_signed
        is_below = compare("<", own, _packed(builder, *[limit] * COMPARED))
        bits = builder.zext(builder.bitcast(is_below, ir.IntType(COMPARED)), word)
        left = builder.sub(size, builder.mul(number, word(COMPARED)))
        left = builder.select(builder.icmp_signed("<", left, word(COMPARED)), left, word(COMPARED))
        return builder.ctpop(builder.and_(bits, builder.sub(builder.shl(word(1), left), word(1))))

    return types.int64(keys, types.int64, keys.dtype, types.int64), lower
