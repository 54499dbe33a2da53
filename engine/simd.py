"""Sixteen float32 at a time, for compiled loops that the compiler does not turn into SIMD by itself.

Inside a `kernel`, lanes take + - * with each other and with numbers. LLVM makes of them what the processor
has: one AVX-512 register, two of AVX2 or four of NEON. Arrays must be contiguous, an index counts elements
from the array's start whatever its shape, and nothing checks bounds.

Numba renews a cached kernel only when its own file changes: after a change here, delete the `*.nbi` files.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_jitable, register_model

LANES = 16

kernel = njit(cache=True, nogil=True, fastmath=True, error_model="numpy", no_cfunc_wrapper=True)
helper = register_jitable(fastmath=True, error_model="numpy")  # Only kernels call it, so it compiles sooner.

Lanes = Any
_COUNTING = [float(lane) for lane in range(LANES)]
_FLOATS, _INDICES = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)


class _LanesType(types.Type):
    pass


_lanes = _LanesType("lanes")


@register_model(_LanesType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


def _shuffled(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(_INDICES, order))


def _spread(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _lanes:
        return value
    number = context.cast(builder, value, kind, types.float32)
    return _shuffled(builder, builder.insert_element(_FLOATS(None), number, ir.IntType(32)(0)), [0] * LANES)


def _call(builder: Any, name: str, *values: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [_FLOATS] * len(values))
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v16f32"), values)


def _lowered(build: Callable[..., Any], result: Any, *kinds: Any) -> tuple[Any, Any]:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return build(builder, *(_spread(context, builder, *pair) for pair in zip(values, kinds, strict=True)))

    return result(*kinds), generate


def _unary(build: Callable[..., Any], result: Any = _lanes) -> Any:
    return intrinsic(lambda typing, a: _lowered(build, result, a))


def _binary(build: Callable[..., Any]) -> Any:
    return intrinsic(lambda typing, a, b: _lowered(build, _lanes, a, b))


def _folded(build: Callable[..., Any]) -> Any:
    def fold(builder: Any, a: Any) -> Any:
        for distance in (8, 4, 2, 1):
            a = build(builder, a, _shuffled(builder, a, [i ^ distance for i in range(LANES)]))
        return builder.extract_element(a, ir.IntType(32)(0))

    return _unary(fold, types.float32)


spread = _unary(lambda builder, a: a)
absolute = _unary(lambda builder, a: _call(builder, "fabs", a))
minimum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
total = _folded(lambda builder, a, b: builder.fadd(a, b))


@intrinsic
def where_less(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    def build(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)

    return _lowered(build, _lanes, a, b, then, otherwise)


def _pointer(context: Any, builder: Any, array: Any, values: Any) -> tuple[Any, Any]:
    kind = ir.VectorType(context.get_data_type(array.dtype), LANES)
    first = builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[1]])
    return builder.bitcast(first, kind.as_pointer()), kind


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """From float32 or integers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer, kind = _pointer(context, builder, array, values)
        vector = builder.load(pointer, align=1, typ=kind)
        if array.dtype == types.float32:
            return vector
        return (builder.sitofp if array.dtype.signed else builder.uitofp)(vector, _FLOATS)

    return (_lanes(array, types.intp), generate) if array.layout == "C" else None


@intrinsic
def load_some(typing: Any, array: Any, index: Any, count: Any) -> Any:
    """From float32. Only the first `count` lanes are read; the others are 0."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer, _ = _pointer(context, builder, array, values)
        wanted = builder.fcmp_ordered("<", _FLOATS(_COUNTING), _spread(context, builder, values[2], count))
        arguments = [pointer, ir.IntType(32)(4), wanted, _FLOATS(None)]
        kind = ir.FunctionType(_FLOATS, [each.type for each in arguments])
        read = cgutils.get_or_insert_function(builder.module, kind, "llvm.masked.load.v16f32.p0")
        return builder.call(read, arguments)

    fits = array.layout == "C" and array.dtype == types.float32
    return (_lanes(array, types.intp, count), generate) if fits else None


@intrinsic
def counting(typing: Any) -> Any:
    """0 to 15."""
    return _lanes(), lambda *_: _FLOATS(_COUNTING)


@intrinsic
def store(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """To float32, or to integers that can hold the values."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer, kind = _pointer(context, builder, array, values)
        vector = values[2]
        if array.dtype != types.float32:
            vector = builder.trunc(builder.fptosi(vector, _INDICES), kind)
        builder.store(vector, pointer, align=1)

    return (types.void(array, types.intp, _lanes), generate) if array.layout == "C" else None


def _overload(instruction: str, *operators: Callable[..., Any]) -> None:
    apply = _binary(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=("contract",)))
    for each in operators:
        overload(each)(lambda a, b: (lambda a, b: apply(a, b)) if _lanes in (a, b) else None)


_overload("fadd", operator.add, operator.iadd)
_overload("fsub", operator.sub, operator.isub)
_overload("fmul", operator.mul, operator.imul)
