"""Products of sparse matrices, as `Rows` with no dense columns, and their largest entries."""

import numpy as np

from ..core.rows import Rows
from ..core.types import Array
from .jit import inner, kernel
from .simd import keep_small, prefetch

#: A sparse row in the making: its values and flags by column, both of shape (m,) and zero between
#: rows, and a list of the columns reached, of shape (m + 1,).
Accumulator = tuple[Array, Array, Array]

# Rows of the right-hand matrix are short and far apart, so each is fetched this many turns early.
_AHEAD = 3


@inner
def fetch_ahead(X: Rows, entry: int, stop: int, W: Rows) -> None:
    """Start to load the rows of ``W`` that the entries of ``X`` after this one will pick."""
    if entry + 2 * _AHEAD < stop:
        prefetch(W.indptr, np.int64(X.indices[entry + 2 * _AHEAD]))
        start = W.indptr[X.indices[entry + _AHEAD]]
        prefetch(W.indices, start)
        prefetch(W.values, start)


@inner
def accumulate(scratch: Accumulator, n: int, j: int, value: float) -> int:
    """Add to column j of a sparse row that has n columns so far, and return how many it has."""
    sums, seen, columns = scratch
    sums[j] += value
    columns[np.uint64(n)] = j  # always written and only sometimes kept, which needs no branch
    n += 1 - seen[j]
    seen[j] = 1
    return n


@inner
def add_row_product(X: Rows, i: int, W: Rows, scratch: Accumulator) -> int:
    """Put ``X[i] @ W`` in an empty ``scratch``, and return how many columns it reaches."""
    n, stop = 0, X.indptr[i + 1]
    for entry in range(X.indptr[i], stop):
        fetch_ahead(X, entry, stop, W)
        f, value = X.indices[entry], X.values[entry]
        for k in range(np.uint64(W.indptr[f]), np.uint64(W.indptr[f + 1])):
            n = accumulate(scratch, n, W.indices[k], value * W.values[k])
    return n


@kernel
def scale_to_unit_length(X: Rows, values: Array) -> None:
    """Write the values that give each row the length 1. A row of zeros stays so."""
    keep_small()
    for i in range(len(X.indptr) - 1):
        squares = 0.0
        for entry in range(X.indptr[i], X.indptr[i + 1]):
            squares += np.float64(X.values[entry]) ** 2
        factor = 1 / np.sqrt(squares) if squares else 0.0
        for entry in range(X.indptr[i], X.indptr[i + 1]):
            values[entry] = factor * X.values[entry]


@kernel
def add_sparse_product(X: Rows, W: Rows, out: Array) -> None:
    """Add ``X @ W`` to the dense ``out``."""
    keep_small()
    for i in range(len(out)):
        sums, stop = out[i], X.indptr[i + 1]
        for entry in range(X.indptr[i], stop):
            fetch_ahead(X, entry, stop, W)
            f, value = X.indices[entry], X.values[entry]
            for k in range(np.uint64(W.indptr[f]), np.uint64(W.indptr[f + 1])):
                sums[W.indices[k]] += value * W.values[k]


@kernel
def add_dense_product(Z: Array, W: Rows, out: Array) -> None:
    """Add ``Z @ W`` to ``out``, for a dense ``Z`` that is mostly zeros."""
    keep_small()
    for i in range(len(out)):
        sums = out[i]
        for d in range(Z.shape[1]):
            value = Z[i, d]
            if value:
                for k in range(np.uint64(W.indptr[d]), np.uint64(W.indptr[d + 1])):
                    sums[W.indices[k]] += value * W.values[k]


@inner
def _replace_weakest(strengths: Array, columns: Array, size: int, strength: float, j: int) -> None:
    """Put a column in the place of the root of a heap, which has its weakest there."""
    place = 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size and strengths[child + 1] < strengths[child]:
            child += 1
        if strengths[child] >= strength:
            break
        strengths[place], columns[place] = strengths[child], columns[child]
        place = child
    strengths[place], columns[place] = strength, j


@kernel
def strongest_of_product(
    X: Rows, W: Rows, scales: Array, limits: Array, out: Rows, scratch: Accumulator
) -> None:
    """Fill ``out`` with ``X @ W``, keeping in row i the ``limits[i]`` strongest entries.

    An entry's strength is its magnitude times its column's ``scales``.
    """
    keep_small()
    sums, seen, columns = scratch
    for i in range(len(limits)):
        n = add_row_product(X, i, W, scratch)
        size, start = min(n, limits[i]), out.indptr[i]
        values, kept = out.values[start:], out.indices[start:]
        for k in range(size):
            values[k], kept[k] = -1, columns[k]
        if 0 < size < n:
            for k in range(n):
                j = columns[k]
                strength = abs(sums[j]) * scales[j]
                if strength > values[0]:
                    _replace_weakest(values, kept, size, strength, j)
        for k in range(size):
            values[k] = sums[kept[k]]
        for k in range(n):
            sums[columns[k]], seen[columns[k]] = 0, 0
        out.indptr[i + 1] = start + size


@kernel
def largest_columns(scores: Array, values: Array, columns: Array) -> None:
    """List each row's k largest ``scores`` in no order; ``values`` (n, k) starts at its least."""
    keep_small()
    for i in range(len(scores)):
        row, heap, least = scores[i], values[i], values[i, 0]
        for j in range(len(row)):
            if row[j] > least:
                _replace_weakest(heap, columns[i], len(heap), row[j], j)
                least = heap[0]
