"""Eight float32 lanes as one numba value.

The type is LLVM's `<8 x float>`, which names no instruction set: it becomes one AVX register,
two NEON or SSE registers, or plain scalars. Arithmetic mixes lanes and scalars freely. The
functions here can be called only inside kernels. A few serve trees, whose sums are four float64s.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from pellucid.runtime.arrays import Array

WIDTH = 8
Lanes = Any  # a value that exists only in compiled code

_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)
_MANTISSA_BITS = 23
_CACHE_LINE = 64


def zeros(*shape: int) -> Array:
    """An array of lanes, aligned so that no load straddles two cache lines."""
    size = math.prod(shape) * WIDTH
    spare = np.zeros(size + _CACHE_LINE // 4, np.float32)
    skip = -spare.ctypes.data % _CACHE_LINE // 4
    return spare[skip : skip + size].reshape(*shape, WIDTH)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_lanes = _LanesType()
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    if signature.args[0].layout != "C":  # which would be misread, and silently
        raise TypeError("Lanes are addressed only in contiguous arrays.")
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(data, _FLOATS.as_pointer()), [index])


def _widened(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _lanes:
        return value
    scalar = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_FLOATS(None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTEGERS(None))


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Code generation for `emit(builder, *vectors)`, with scalar arguments widened to lanes."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, signature.args, strict=True)
        return emit(builder, *(_widened(context, builder, *pair) for pair in pairs))

    return lower


def _define_operator(symbol: Any, instruction: str) -> None:
    type_callable(symbol)(lambda _: lambda a, b: _lanes if _lanes in (a, b) else None)
    lower = _lowering(lambda builder, a, b: getattr(builder, instruction)(a, b))
    for pair in ((_lanes, _lanes), (_lanes, types.Number), (types.Number, _lanes)):
        lower_builtin(symbol, *pair)(lower)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_operator(getattr(operator, _name), _instruction)
    _define_operator(getattr(operator, f"i{_name}"), _instruction)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The lanes at a flat `index` of a contiguous float32 array whose last axis is the lanes."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return _lanes(array, index), lower


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Write lanes, or one scalar to every lane, where `load` would read them."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = _widened(context, builder, arguments[2], signature.args[2])
        builder.store(vector, _address(context, builder, signature, arguments), align=4)
        return context.get_dummy_value()

    return types.none(array, index, value), lower


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start fetching lanes that will soon be written. An index out of range does no harm."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, flag = _address(context, builder, signature, arguments), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        # LLVM's name for it since version 15, which llvmlite would not derive from the type.
        fetch = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        builder.call(fetch, [address, flag(1), flag(3), flag(1)])  # to write, keep close, data
        return context.get_dummy_value()

    return types.none(array, index), lower


@intrinsic
def splat(_: Any, scalar: Any) -> Any:
    """The scalar in every lane."""
    return _lanes(scalar), _lowering(lambda builder, vector: vector)


def _select(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return _select(builder, a, b, a, b)


@intrinsic
def if_greater(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where a > b, and `otherwise` in the rest."""
    return _lanes(a, b, then, otherwise), _lowering(_select)


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    """The larger value in each lane."""
    return _lanes(a, b), _lowering(_larger)


def _reduction(combine: Callable[..., Any]) -> Callable[..., Any]:
    def emit(builder: Any, vector: Any) -> Any:
        for distance in (4, 2, 1):
            partners = _INTEGERS([lane ^ distance for lane in range(WIDTH)])
            vector = combine(builder, vector, builder.shuffle_vector(vector, vector, partners))
        return builder.extract_element(vector, ir.IntType(32)(0))

    return _lowering(emit)


@intrinsic
def largest(_: Any, a: Any) -> Any:
    """The largest of the lanes, as a scalar."""
    return types.float32(a), _reduction(_larger)


@intrinsic
def total(_: Any, a: Any) -> Any:
    """The sum of the lanes, as a scalar."""
    return types.float32(a), _reduction(ir.IRBuilder.fadd)


@intrinsic
def choose(_: Any, condition: Any, then: Any, otherwise: Any) -> Any:
    """One of two integers, without a branch, for a condition that no processor could foresee."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        chosen = builder.select(*arguments)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return types.int64(types.boolean, types.int64, types.int64), lower


@intrinsic
def add_scaled_four(_: Any, array: Any, at: Any, scale: Any, source: Any, start: Any) -> Any:
    """`array[at : at + 4] += scale * source[start : start + 4]`, for flat contiguous float64."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        four = ir.VectorType(ir.DoubleType(), 4)

        def address(which: int) -> Any:
            kind, whole, index = signature.args[which], arguments[which], arguments[which + 1]
            data = context.make_array(kind)(context, builder, whole).data
            return builder.bitcast(builder.gep(data, [index]), four.as_pointer())

        scales, target = four(None), address(0)
        for lane in range(4):
            scales = builder.insert_element(scales, arguments[2], ir.IntType(32)(lane))
        added = builder.fmul(scales, builder.load(address(3), align=8))
        builder.store(builder.fadd(builder.load(target, align=8), added), target, align=8)
        return context.get_dummy_value()

    return types.none(array, types.intp, types.float64, source, types.intp), lower


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """The position of the lowest one in a 64-bit integer, which must not be zero."""
    return types.int64(types.int64), lambda _, builder, __, x: builder.cttz(x[0], ir.IntType(1)(1))


@intrinsic
def popcount(_: Any, word: Any) -> Any:
    """The number of ones in a 64-bit integer."""
    return types.int64(types.int64), lambda _, builder, __, x: builder.ctpop(x[0])


def _floats(value: float) -> Any:
    return _FLOATS([value] * WIDTH)


def _integers(value: int) -> Any:
    return _INTEGERS([value] * WIDTH)


def _polynomial(builder: Any, x: Any, coefficients: Sequence[float]) -> Any:
    """Estrin's scheme, whose products wait for each other less than Horner's."""
    terms = [_floats(coefficient) for coefficient in coefficients]
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=True)
        terms = [builder.fadd(low, builder.fmul(high, x)) for low, high in pairs]
        x = builder.fmul(x, x)
    return terms[0]


@intrinsic
def exp(_: Any, a: Any) -> Any:
    """e to the power of each lane. Lanes are held to ±30, so products of results stay finite."""

    def emit(builder: Any, x: Any) -> Any:
        x = _select(builder, x, _floats(30.0), _floats(30.0), x)
        x = _select(builder, x, _floats(-30.0), x, _floats(-30.0))
        # x = n·ln 2 + r with |r| ≤ ln 2 / 2. With float32's exponent bias added, n is positive,
        # so truncation rounds it, and a shift turns it into 2 to the power of n.
        scaled = builder.fmul(x, _floats(1 / math.log(2)))
        biased = builder.fptosi(builder.fadd(scaled, _floats(127.5)), _INTEGERS)
        n = builder.fsub(builder.sitofp(biased, _FLOATS), _floats(127.0))
        r = builder.fsub(x, builder.fmul(n, _floats(math.log(2))))
        power = builder.bitcast(builder.shl(biased, _integers(_MANTISSA_BITS)), _FLOATS)
        taylor = [1 / math.factorial(order) for order in range(8)]
        return builder.fmul(power, _polynomial(builder, r, taylor))

    return _lanes(a), _lowering(emit)


@intrinsic
def log(_: Any, a: Any) -> Any:
    """The natural logarithm of each lane, which must be positive."""

    def emit(builder: Any, x: Any) -> Any:
        # x = m·2^n with m within a factor √2 of 1, and ln m = 2·atanh((m − 1) / (m + 1)).
        bits, shift = builder.bitcast(x, _INTEGERS), _integers(_MANTISSA_BITS)
        root_half = int(np.float32(0.5**0.5).view(np.int32))
        n = builder.ashr(builder.sub(bits, _integers(root_half)), shift)
        m = builder.bitcast(builder.sub(bits, builder.shl(n, shift)), _FLOATS)
        s = builder.fdiv(builder.fsub(m, _floats(1.0)), builder.fadd(m, _floats(1.0)))
        series = _polynomial(builder, builder.fmul(s, s), [2 / order for order in (1, 3, 5, 7)])
        whole = builder.fmul(builder.sitofp(n, _FLOATS), _floats(math.log(2)))
        return builder.fadd(whole, builder.fmul(s, series))

    return _lanes(a), _lowering(emit)
