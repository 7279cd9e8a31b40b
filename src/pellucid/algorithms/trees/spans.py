"""Hands a kernel's named tuples of arrays to its helpers in a form that compiles and runs quickly.

numba passes a tuple as all the numbers in it, of which each array has seven or more, and tests each
signed index for counting from the end. Here a tuple is one pointer, and its arrays are spans.

A span has `len`, indices from its start, and in one dimension slices without a step. It gives all
whole numbers as int64, so that no helper is compiled again for another width.
"""

import operator
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_getattr_generic
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_builtin,
    models,
    register_model,
    type_callable,
)


class _Span(types.Type):
    """Its value is the address of a contiguous array's first item, and then that array's shape."""

    def __init__(self, dtype: Any, ndim: int) -> None:
        self.dtype, self.ndim = dtype, ndim
        super().__init__(f"Span({dtype}, {ndim})")

    @property
    def item(self) -> Any:
        return types.int64 if isinstance(self.dtype, types.Integer) else self.dtype


class _Reference(types.Type):
    def __init__(self, target: Any) -> None:
        self.fields = {
            name: _Span(kind.dtype, kind.ndim) if isinstance(kind, types.Array) else kind
            for name, kind in zip(target.fields, target.types, strict=True)
        }
        super().__init__(f"Reference({target})")


@register_model(_Span)
class _SpanModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Span) -> None:
        address = manager[kind.dtype].get_data_type().as_pointer()
        whole = ir.LiteralStructType([address, *[cgutils.intp_t] * kind.ndim])
        super().__init__(manager, kind, whole)


@register_model(_Reference)
class _ReferenceModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Reference) -> None:
        whole = ir.LiteralStructType(manager[one].get_value_type() for one in kind.fields.values())
        super().__init__(manager, kind, whole.as_pointer())


@intrinsic
def by_reference(_: Any, named: Any) -> Any:
    """The tuple's fields, with spans for its arrays, until the kernel that calls this returns."""
    if any(getattr(kind, "layout", "C") != "C" for kind in named.types):
        raise TypeError("Only contiguous arrays can be spans.")

    def lower(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        fields = cgutils.unpack_tuple(builder, arguments[0])
        for at, kind in enumerate(named.types):
            if isinstance(kind, types.Array):
                array = context.make_array(kind)(context, builder, fields[at])
                fields[at] = _packed(
                    builder, array.data, *cgutils.unpack_tuple(builder, array.shape)
                )
        return cgutils.alloca_once_value(builder, _packed(builder, *fields))

    return _Reference(named)(named), lower


def _packed(builder: Any, *values: Any) -> Any:
    return cgutils.make_anonymous_struct(builder, values)


@infer_getattr
class _Fields(AttributeTemplate):
    key = _Reference

    def generic_resolve(self, kind: _Reference, name: str) -> Any:
        return kind.fields.get(name)


@lower_getattr_generic(_Reference)
def _field(_: Any, builder: Any, kind: _Reference, pointer: Any, name: str) -> Any:
    return builder.load(cgutils.gep_inbounds(builder, pointer, 0, list(kind.fields).index(name)))


def _part_type(span: Any, index: Any) -> Any:
    if not isinstance(span, _Span):
        return None
    if index == types.slice2_type:
        return span if span.ndim == 1 else None
    indices = index.types if isinstance(index, types.BaseTuple) else [index]
    if not all(isinstance(one, types.Integer) for one in indices):
        return None
    return span.item if len(indices) == span.ndim else _Span(span.dtype, 1)


type_callable(operator.getitem)(lambda _: _part_type)
type_callable(operator.setitem)(
    lambda _: lambda span, index, value: _part_type(span, index) and types.none
)
type_callable(len)(lambda _: lambda span: types.intp if isinstance(span, _Span) else None)
lower_builtin(len, _Span)(lambda _, builder, __, span: builder.extract_value(span[0], 1))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Of an item, or of the first in a row."""
    (span, index), (kind, kinds) = arguments[:2], signature.args[:2]
    is_tuple = isinstance(kinds, types.BaseTuple)
    indices = (
        zip(cgutils.unpack_tuple(builder, index), kinds, strict=True)
        if is_tuple
        else [(index, kinds)]
    )
    address = builder.extract_value(span, 0)
    for axis, (value, own) in enumerate(indices):
        at = context.cast(builder, value, own, types.intp)
        if numba.config.BOUNDSCHECK:
            cgutils.do_boundscheck(context, builder, at, builder.extract_value(span, axis + 1))
        if axis + 1 < kind.ndim:
            at = builder.mul(at, builder.extract_value(span, 2))
        address = builder.gep(address, [at], inbounds=True)
    return address


@lower_builtin(operator.getitem, _Span, types.Integer)
@lower_builtin(operator.getitem, _Span, types.BaseTuple)
def _get(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address, kind = _address(context, builder, signature, arguments), signature.args[0]
    if isinstance(signature.return_type, _Span):
        return _packed(builder, address, builder.extract_value(arguments[0], 2))
    value = context.unpack_value(builder, kind.dtype, address)
    return context.cast(builder, value, kind.dtype, kind.item)


@lower_builtin(operator.getitem, _Span, types.SliceType)
def _slice(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    ends = context.make_helper(builder, signature.args[1], arguments[1])
    address, length = (builder.extract_value(arguments[0], at) for at in range(2))
    stop = builder.select(builder.icmp_signed("<", ends.stop, length), ends.stop, length)
    return _packed(builder, builder.gep(address, [ends.start]), builder.sub(stop, ends.start))


@lower_builtin(operator.setitem, _Span, types.Any, types.Any)
def _set(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    dtype = signature.args[0].dtype
    value = context.cast(builder, arguments[2], signature.args[2], dtype)
    context.pack_value(builder, dtype, value, _address(context, builder, signature, arguments))
    return context.get_dummy_value()
