"""Vector registers for numba.

Our inner loops run over one row of d or m floats, often 20 or 49. LLVM vectorises them for long
rows and leaves most of a short one to its scalar remainder. These intrinsics instead work on 64
bytes at a time with a mask for the tail. They are plain LLVM vectors, valid on any processor.

Positions are flat offsets into C-contiguous arrays, and nothing is bounds-checked. An array of
int8 can be read, as float32.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from ..core.types import Array

_BITS = 512  # in one vector
_INT = ir.IntType(32)
_FAST = ("reassoc", "contract", "nsz", "nnan")


def padded(table: Array) -> Array:
    """Copy a table to float32, filling its rows with zeros to whole, aligned vectors."""
    step, (n_rows, n) = _BITS // 32, table.shape
    width = -(-n // step) * step
    buffer = np.zeros(n_rows * width + step, dtype=np.float32)
    start = -(buffer.ctypes.data // 4) % step
    result = buffer[start : start + n_rows * width].reshape(n_rows, width)
    result[:, :n] = table
    return result


class _Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype = types.float32 if dtype == types.int8 else dtype
        self.lanes = _BITS // dtype.bitwidth
        self.suffix = f"v{self.lanes}f{dtype.bitwidth}"
        super().__init__(f"Vector({dtype})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _call(builder: Any, name: str, result: Any, args: list[Any], fastmath: Any = ()) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, args, fastmath=fastmath)


def _spread(builder: Any, value: Any, count: int) -> Any:
    blank = ir.Constant(ir.VectorType(value.type, count), ir.Undefined)
    first = builder.insert_element(blank, value, _INT(0))
    return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(_INT, count), None))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.gep(data, [context.cast(builder, args[1], signature.args[1], types.intp)])


def _masked(context: Any, builder: Any, signature: Any, args: Any, vector: _Vector) -> list[Any]:
    """Return the pointer, alignment and mask for the first ``args[2]`` lanes."""
    count = _spread(
        builder, context.cast(builder, args[2], signature.args[2], types.int32), vector.lanes
    )
    mask = builder.icmp_signed("<", ir.Constant(count.type, list(range(vector.lanes))), count)
    element = context.get_value_type(signature.args[0].dtype)
    pointer = ir.VectorType(element, vector.lanes).as_pointer()
    return [builder.bitcast(_address(context, builder, signature, args), pointer), _INT(1), mask]


def _by_count(
    context: Any, builder: Any, signature: Any, args: Any, step: int, whole: Any, part: Any
) -> None:
    """Emit ``whole()`` for a full vector and ``part()`` for less, or ``part()`` alone on AVX-512.

    Masks are free only there. Elsewhere a masked store can cost twenty plain ones.
    """
    if "+avx512f" in context.codegen().magic_tuple()[-1]:
        part()
        return
    count = context.cast(builder, args[2], signature.args[2], types.intp)
    with builder.if_else(builder.icmp_signed(">=", count, count.type(step)), True) as (full, short):
        with full:
            whole()
        with short, builder.if_then(builder.icmp_signed(">", count, count.type(0))):
            part()


def _is_flat(array: Any) -> bool:
    return isinstance(array, types.Array) and array.layout == "C"


@intrinsic
def lanes(typing: Any, array: Any) -> Any:
    """Return how many of an array's elements fill a vector."""
    return types.intp(array), lambda context, *_: context.get_constant(
        types.intp, _Vector(array.dtype).lanes
    )


@intrinsic
def splat(typing: Any, array: Any, value: Any) -> Any:
    """Return a vector of the array's element type, with ``value`` in every lane."""
    vector = _Vector(array.dtype)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _spread(builder, context.cast(builder, args[1], value, vector.dtype), vector.lanes)

    return vector(array, value), build


@intrinsic
def load(typing: Any, array: Any, position: Any, count: Any, fill: Any) -> Any:
    """Read up to ``count`` elements from ``position`` on; the other lanes hold ``fill``."""
    if not _is_flat(array):
        return None
    vector = _Vector(array.dtype)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        rest = _spread(builder, context.cast(builder, args[3], fill, array.dtype), vector.lanes)
        where = _masked(context, builder, signature, args, vector)
        is_bytes = array.dtype == types.int8
        name = f"llvm.masked.load.{f'v{vector.lanes}i8' if is_bytes else vector.suffix}.p0"
        result = cgutils.alloca_once_value(builder, rest)
        _by_count(
            *(context, builder, signature, args, vector.lanes),
            lambda: builder.store(builder.load(where[0], align=1), result),
            lambda: builder.store(_call(builder, name, rest.type, [*where, rest]), result),
        )
        found = builder.load(result)
        return builder.sitofp(found, context.get_value_type(vector)) if is_bytes else found

    return vector(array, position, count, fill), build


@intrinsic
def store(typing: Any, array: Any, position: Any, count: Any, vector: Any) -> Any:
    """Write up to ``count`` lanes from ``position`` on."""
    if not _is_flat(array) or vector.dtype != array.dtype:
        return None

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        where = _masked(context, builder, signature, args, vector)
        name = f"llvm.masked.store.{vector.suffix}.p0"
        _by_count(
            *(context, builder, signature, args, vector.lanes),
            lambda: builder.store(args[3], where[0], align=1),
            lambda: _call(builder, name, ir.VoidType(), [args[3], *where]),
        )

    return types.void(array, position, count, vector), build


@intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """Return ``a * b + c``."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fadd(builder.fmul(args[0], args[1], flags=_FAST), args[2], flags=_FAST)

    return a(a, a, a), build


@intrinsic
def add(typing: Any, a: Any, b: Any) -> Any:
    """Return ``a + b``."""
    return a(a, a), lambda context, builder, signature, args: builder.fadd(*args)


@intrinsic
def maximum(typing: Any, a: Any, b: Any) -> Any:
    """Return the larger of each pair of lanes."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # Not a select, which LLVM would fold with a store into a masked store.
        return _call(builder, f"llvm.maxnum.{a.suffix}", args[0].type, list(args), _FAST)

    return a(a, a), build


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """Return the sum of the lanes."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        zero = args[0].type.element(0)
        name = f"llvm.vector.reduce.fadd.{vector.suffix}"
        return _call(builder, name, zero.type, [zero, args[0]], _FAST)

    return vector.dtype(vector), build


@intrinsic
def largest(typing: Any, vector: Any) -> Any:
    """Return the largest lane."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        name = f"llvm.vector.reduce.fmax.{vector.suffix}"
        return _call(builder, name, args[0].type.element, [args[0]], _FAST)

    return vector.dtype(vector), build


@intrinsic
def at_least(typing: Any, a: Any, b: Any) -> Any:
    """Return an integer whose bit ``j`` is set where lane ``j`` has ``a >= b``."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">=", *args), ir.IntType(a.lanes))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(a, a), build


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    """Return the position of the lowest set bit."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(0))

    return types.int64(types.int64), build


@intrinsic
def prefetch(typing: Any, array: Any, position: Any) -> Any:
    """Start to bring an element into the cache. Any position is safe."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, args), cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), [address, _INT(0), _INT(3), _INT(1)])

    return types.void(array, position), build


@intrinsic
def keep_scalar(typing: Any) -> Any:
    """Stop LLVM from vectorising the enclosing loop into gathers, which are slow on short rows."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)

    return types.void(), build


@intrinsic
def keep_small(typing: Any) -> Any:
    """Stop LLVM from unrolling and vectorising the calling kernel, which halves its time on it.

    It is for kernels whose hot loops are written with the vectors above, or cannot use any.
    """

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.function.attributes.add("optsize")

    return types.void(), build


# By the width of a float: the bits of its fraction, the degree of the series that fills them,
# and the power of two below which the result is zero.
_FORMATS = {32: (23, 6, -90.0), 64: (52, 12, -900.0)}
# An instruction that has a flag of its own does not get the kernel's, so it is never reordered.
_AS_WRITTEN = ("nsz",)


@intrinsic
def exp_below(typing: Any, scores: Any, tops: Any) -> Any:
    """Return ``exp(scores - tops)`` in each lane, where ``scores <= tops``; -inf gives 0."""
    bits = scores.dtype.bitwidth
    fraction, degree, lowest = _FORMATS[bits]

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        floats, integers = args[0].type, ir.VectorType(ir.IntType(bits), scores.lanes)

        def every(value: float, kind: Any = floats) -> Any:
            return ir.Constant(kind, [value] * scores.lanes)

        difference = builder.fsub(*args, flags=_AS_WRITTEN)
        power = builder.fmul(difference, every(math.log2(math.e)), flags=_AS_WRITTEN)
        counts = builder.fcmp_ordered(">", power, every(lowest), flags=_AS_WRITTEN)
        power = builder.select(counts, power, every(0.0))
        rint = ir.FunctionType(floats, [floats])
        rint = cgutils.get_or_insert_function(builder.module, rint, f"llvm.rint.{scores.suffix}")
        whole = builder.call(rint, [power])
        rest, series = builder.fsub(power, whole, flags=_AS_WRITTEN), every(0.0)
        for k in range(degree, -1, -1):  # Taylor's series of 2 ** rest, where |rest| <= 1/2
            term = every(math.log(2) ** k / math.factorial(k))
            series = builder.fmul(series, rest, flags=("contract",))
            series = builder.fadd(series, term, flags=("contract",))
        # Few processors convert to 64-bit integers in bulk.
        exponent = builder.fptosi(whole, ir.VectorType(ir.IntType(32), scores.lanes))
        exponent = builder.shl(builder.sext(exponent, integers), every(fraction, integers))
        result = builder.bitcast(builder.add(builder.bitcast(series, integers), exponent), floats)
        return builder.select(counts, result, every(0.0))

    return scores(scores, scores), build
