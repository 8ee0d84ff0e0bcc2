"""Sixteen floats as one Numba value, so that the kernel is vector code on any processor.

LLVM splits a vector into whatever registers there are: one with AVX-512, two with AVX2, four with NEON.
A window is a tuple of such values, one a tap. Its length is part of its type, so loops over it unroll.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 16
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_FUSE = ("contract",)


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


lanes = _Lanes()


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), order))


def _splat(builder: Any, number: Any) -> Any:
    first = builder.insert_element(ir.Constant(_VECTOR, None), number, ir.IntType(32)(0))
    return _shuffle(builder, first, [0] * WIDTH)


def _address(context: Any, builder: Any, kind: Any, array: Any, step: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [step])


def _multiply_add(builder: Any, left: Any, right: Any, addend: Any) -> Any:
    return builder.fadd(builder.fmul(left, right, flags=_FUSE), addend, flags=_FUSE)


@intrinsic
def splat(_: Any, number: Any) -> Any:
    """The same number in every lane."""
    return lanes(types.float32), lambda context, builder, signature, values: _splat(builder, values[0])


@intrinsic
def load(_: Any, array: Any, step: Any) -> Any:
    """Row `step` of a contiguous (steps, WIDTH) array."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=4)

    return lanes(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, step: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=4)

    return types.none(array, types.intp, lanes), emit


@intrinsic
def where_positive(_: Any, test: Any, positive: Any, otherwise: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", values[0], ir.Constant(_VECTOR, None)), *values[1:])

    return lanes(lanes, lanes, lanes), emit


@intrinsic
def total(_: Any, value: Any) -> Any:
    """The sum over lanes, always in the same order."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = values[0]
        for half in (8, 4, 2, 1):
            vector = builder.fadd(vector, _shuffle(builder, vector, [lane ^ half for lane in range(WIDTH)]))
        return builder.extract_element(vector, ir.IntType(32)(0))

    return types.float32(lanes), emit


@intrinsic
def as_tuple(_: Any, array: Any, shape: Any) -> Any:
    """A contiguous array as a tuple as long as `shape`. Numba's `to_fixed_tuple` loops through memory."""
    kind = types.UniTuple(array.dtype, len(shape))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        items = [builder.load(builder.gep(data, [cgutils.intp_t(at)])) for at in range(len(shape))]
        return context.make_tuple(builder, kind, items)

    return kind(array, shape), emit


@intrinsic
def empty_window(_: Any, lags: Any) -> Any:
    kind = types.UniTuple(lanes, len(lags))
    return kind(lags), lambda context, builder, signature, values: context.get_constant_null(kind)


@intrinsic
def load_window(_: Any, array: Any, step: Any, lags: Any) -> Any:
    """Rows `step - lag`, for each lag."""
    kind = types.UniTuple(lanes, len(lags))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        steps = [builder.sub(values[1], lag) for lag in cgutils.unpack_tuple(builder, values[2])]
        rows = [builder.load(_address(context, builder, array, values[0], at), align=4) for at in steps]
        return context.make_tuple(builder, kind, rows)

    return kind(array, types.intp, lags), emit


@intrinsic
def weigh(_: Any, start: Any, taps: Any, window: Any) -> Any:
    """start + Σ taps[k] · window[k]"""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = values[0]
        for tap, row in zip(*(cgutils.unpack_tuple(builder, each) for each in values[1:]), strict=True):
            result = _multiply_add(builder, _splat(builder, tap), row, result)
        return result

    return lanes(lanes, taps, window), emit


@intrinsic
def accumulate(_: Any, sums: Any, factor: Any, window: Any) -> Any:
    """sums[k] + factor · window[k], for each k."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(*(cgutils.unpack_tuple(builder, each) for each in values[::2]), strict=True)
        rows = [_multiply_add(builder, values[1], row, so_far) for so_far, row in pairs]
        return context.make_tuple(builder, sums, rows)

    return sums(sums, lanes, window), emit


def _define(operation: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return getattr(builder, instruction)(*values, flags=_FUSE)

        return lanes(lanes, lanes), emit

    overload(operation)(
        lambda left, right: (lambda left, right: apply(left, right)) if left == right == lanes else None
    )


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
