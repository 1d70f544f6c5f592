"""Operations on short rows, and the sums of rows that scoring sparse features comes down to.

`add_outer` and `add_product` return the *growth* of what they add to: the rise in half its squared
norm. That is what a step costs the dual objective, and it is free to callers that ignore it.
"""

from typing import Any

import numpy as np

from ..core.types import Array
from .jit import inner, kernel
from .simd import (
    add,
    at_least,
    lanes,
    largest,
    load,
    lowest_bit,
    maximum,
    multiply_add,
    prefetch,
    splat,
    store,
    total,
)


@inner
def set_sparse_row(
    indices: Array, data: Array, start: int, stop: int, W: Array, out: Array
) -> None:
    """Set ``out`` (d,) to ``x @ W``, where ``x`` is a stretch of a CSR matrix and W is (F, d)."""
    d, step = W.shape[1], lanes(W)
    for j in range(0, d, 2 * step):
        low, high = splat(W, 0), splat(W, 0)
        for k in range(start, stop):
            x, at = splat(W, data[k]), np.int64(indices[k]) * d + j
            low = multiply_add(x, load(W, at, d - j, 0), low)
            high = multiply_add(x, load(W, at + step, d - j - step, 0), high)
        store(out, j, d - j, low)
        store(out, j + step, d - j - step, high)


@inner
def prefetch_rows(indices: Array, start: int, stop: int, W: Array) -> None:
    """Ask for the rows of ``W`` that a stretch of a CSR matrix will read."""
    d = W.shape[1]
    for k in range(start, stop):
        for j in range(0, min(d, 8 * lanes(W)) + lanes(W) - 1, lanes(W)):
            prefetch(W, np.int64(indices[k]) * d + min(j, d - 1))


@inner
def add_outer(indices: Array, data: Array, start: int, stop: int, change: Array, W: Array) -> float:
    """Add to ``W`` (F, d) the outer product of a stretch of a CSR matrix and ``change`` (d,)."""
    d, growth = W.shape[1], splat(W, 0)
    for j in range(0, d, lanes(W)):
        part, sums = load(change, j, d - j, 0), splat(W, 0)
        for k in range(start, stop):
            x, at = splat(W, data[k]), np.int64(indices[k]) * d + j
            old = load(W, at, d - j, 0)
            new = multiply_add(x, part, old)
            store(W, at, d - j, new)
            sums = multiply_add(x, add(old, new), sums)
        growth = multiply_add(part, sums, growth)
    return total(growth) / 2  # type: ignore[no-any-return]


@inner
def _grow(out: Array, at: int, count: int, change: Any, growth: Any) -> Any:
    old = load(out, at, count, 0)
    new = add(old, change)
    store(out, at, count, new)
    return multiply_add(change, add(old, new), growth)


@inner
def add_product(out: Array, L: Array, picks: Array, R: Array, transposed: bool) -> float:
    """Add ``L[picks] @ R`` to ``out``, or ``L[picks].T @ R`` if ``transposed``.

    Where two sizes that should agree do not, the smaller counts, so any of the three may have
    spare rows or columns. Three rows by two vectors of sums stay in registers.
    """
    width, step, growth = min(out.shape[1], R.shape[1]), lanes(R), splat(R, 0)
    n_rows = min(L.shape[1], len(out)) if transposed else len(picks)
    n_terms = len(picks) if transposed else min(L.shape[1], len(R))
    for j in range(0, width, 2 * step):
        left, right = width - j, width - j - step
        for a in range(0, n_rows, 3):
            b, c = min(a + 1, n_rows - 1), min(a + 2, n_rows - 1)
            a0 = a1 = b0 = b1 = c0 = c1 = splat(R, 0)
            for e in range(n_terms):
                if transposed:
                    row = np.uint64(picks[e])
                    x, y, z = L[row, np.uint64(a)], L[row, np.uint64(b)], L[row, np.uint64(c)]
                else:
                    x, y, z = L[picks[a], e], L[picks[b], e], L[picks[c], e]
                at = e * R.shape[1] + j
                low, high = load(R, at, left, 0), load(R, at + step, right, 0)
                a0, a1 = multiply_add(splat(R, x), low, a0), multiply_add(splat(R, x), high, a1)
                b0, b1 = multiply_add(splat(R, y), low, b0), multiply_add(splat(R, y), high, b1)
                c0, c1 = multiply_add(splat(R, z), low, c0), multiply_add(splat(R, z), high, c1)
            for done in range(a, c + 1):
                at = done * out.shape[1] + j
                growth = _grow(out, at + step, right, a1, _grow(out, at, left, a0, growth))
                a0, a1, b0, b1 = b0, b1, c0, c1
    return total(growth) / 2  # type: ignore[no-any-return]


@inner
def set_dense_row(x: Array, M: Array, out: Array) -> None:
    """Set ``out`` to ``x @ M``, where the rows of ``M`` are padded to whole vectors."""
    n, width, step = len(out), M.shape[1], lanes(M)
    j = 0
    while width - j > 2 * step:  # six sums at once keep the processor's pipelines full
        last = width - j - step  # sums past the end of the row repeat its last vector
        a = b = c = d = e = f = splat(M, 0)
        for k in range(len(x)):
            factor, at = splat(M, x[k]), k * width + j
            a = multiply_add(factor, load(M, at, step, 0), a)
            b = multiply_add(factor, load(M, at + step, step, 0), b)
            c = multiply_add(factor, load(M, at + 2 * step, step, 0), c)
            d = multiply_add(factor, load(M, at + min(3 * step, last), step, 0), d)
            e = multiply_add(factor, load(M, at + min(4 * step, last), step, 0), e)
            f = multiply_add(factor, load(M, at + min(5 * step, last), step, 0), f)
        for part in (a, b, c, d, e, f):
            store(out, j, n - j, part)
            j += step
    if j < n:
        a, b, last = splat(M, 0), splat(M, 0), width - j - step
        for k in range(len(x)):
            factor, at = splat(M, x[k]), k * width + j
            a = multiply_add(factor, load(M, at, step, 0), a)
            b = multiply_add(factor, load(M, at + last, step, 0), b)
        store(out, j, n - j, a)
        store(out, j + step, n - j - step, b)


@inner
def add_scaled(out: Array, scale: float, x: Array) -> None:
    """Add ``scale * x`` to ``out``."""
    n, factor = len(out), splat(out, scale)
    for j in range(0, n, lanes(out)):
        store(out, j, n - j, multiply_add(factor, load(x, j, n - j, 0), load(out, j, n - j, 0)))


@inner
def set_sum(out: Array, a: Array, b: Array) -> None:
    """Set ``out`` to ``a + b``; it may be one of them."""
    n = len(out)
    for j in range(0, n, lanes(out)):
        store(out, j, n - j, add(load(a, j, n - j, 0), load(b, j, n - j, 0)))


@inner
def fill(out: Array, value: float) -> None:
    """Set every element of a vector."""
    for j in range(0, len(out), lanes(out)):
        store(out, j, len(out) - j, splat(out, value))


@inner
def dot(a: Array, b: Array) -> float:
    """Return the inner product of two vectors of one type."""
    n, sums = len(a), splat(a, 0)
    for j in range(0, n, lanes(a)):
        sums = multiply_add(load(a, j, n - j, 0), load(b, j, n - j, 0), sums)
    return total(sums)  # type: ignore[no-any-return]


@inner
def argmax(a: Array) -> int:
    """Return the first place of the largest element, or 0 if they are not comparable."""
    n, peaks = len(a), splat(a, -np.inf)
    for j in range(0, n, lanes(a)):
        peaks = maximum(load(a, j, n - j, -np.inf), peaks)
    peak = splat(a, largest(peaks))
    for j in range(0, n, lanes(a)):
        bits = at_least(load(a, j, n - j, -np.inf), peak)
        if bits:
            return min(j + lowest_bit(bits), n - 1)  # type: ignore[no-any-return]
    return 0


@kernel
def add_rows(out: Array, table: Array, rows: Array) -> None:
    """Do ``out += table[rows]`` without the temporary."""
    for i in range(len(out)):
        set_sum(out[i], out[i], table[rows[i]])


@kernel
def sum_of_squares(values: Array) -> float:
    """Return the squared norm of a vector, summed in double precision."""
    result = 0.0
    for j in range(len(values)):
        result += np.float64(values[j]) * np.float64(values[j])
    return result
