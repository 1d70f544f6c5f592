"""The exponential of a whole vector register, which the C library cannot give."""

import math
from typing import Any

from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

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
