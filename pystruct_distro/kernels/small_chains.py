"""Scoring and decoding chains that have few labels, with four vectors of scores in registers."""

import numpy as np

from ..core.types import Array
from .jit import inner, kernel
from .products import argmax, set_sum
from .simd import add, lanes, load, lowest_bit, maximum, multiply_add, splat, store

#: Four vectors of doubles. Up to here, trying every transition is faster than pruning.
MOST_LABELS = 32


@inner
def _load_row(table: Array, row: int, fill: float) -> tuple:
    m, step = table.shape[1], lanes(table)
    return (
        load(table, row * m, m, fill),
        load(table, row * m + step, m - step, fill),
        load(table, row * m + 2 * step, m - 2 * step, fill),
        load(table, row * m + 3 * step, m - 3 * step, fill),
    )


@inner
def _add_to_row(table: Array, row: int, vectors: tuple) -> None:
    m, step, old = table.shape[1], lanes(table), _load_row(table, row, 0)
    for k in range(4):
        store(table, row * m + k * step, m - k * step, add(vectors[k], old[k]))


@kernel
def add_byte_scores(X: Array, W: Array, out: Array) -> None:
    """Add ``X @ W`` to ``out``, where ``X`` holds bytes that are mostly zero."""
    for i in range(len(X)):
        x = X[i]
        a = b = c = d = splat(W, 0)
        for start in range(0, len(x), 64):
            part, bits = x[start : start + 64], 0
            for k in range(len(part)):
                bits |= np.int64(part[k] != 0) << k
            while bits:
                k = lowest_bit(bits)
                bits &= bits - 1
                value, row = splat(W, part[k]), _load_row(W, start + k, 0)
                a, b = multiply_add(value, row[0], a), multiply_add(value, row[1], b)
                c, d = multiply_add(value, row[2], c), multiply_add(value, row[3], d)
        _add_to_row(out, i, (a, b, c, d))


@kernel
def best_labels(unary: Array, offsets: Array, pairs: Array) -> Array:
    """Return what ``viterbi`` does, ties included, but no scores. It destroys ``unary``."""
    labels, into, row = np.empty(len(unary), np.int64), pairs.T.copy(), np.empty(len(pairs))
    for i in range(len(offsets) - 1):
        start, stop = offsets[i], offsets[i + 1]
        for t in range(start + 1, stop):
            a = b = c = d = splat(pairs, -np.inf)
            for p in range(len(pairs)):
                score, step = splat(pairs, unary[t - 1, p]), _load_row(pairs, p, 0)
                a, b = maximum(a, add(score, step[0])), maximum(b, add(score, step[1]))
                c, d = maximum(c, add(score, step[2])), maximum(d, add(score, step[3]))
            _add_to_row(unary, t, (a, b, c, d))
        if stop > start:
            labels[stop - 1] = argmax(unary[stop - 1])
        for t in range(stop - 2, start - 1, -1):
            set_sum(row, unary[t], into[labels[t + 1]])
            labels[t] = argmax(row)
    return labels
