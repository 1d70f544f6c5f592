"""Scoring and decoding chains that have few labels, with four vectors of scores in registers."""

import numpy as np

from ..core.types import Array
from .jit import inner, kernel
from .products import argmax, set_sum
from .simd import add, lanes, load, lowest_bit, maximum, multiply_add, splat, store

#: Four vectors of doubles. Up to here, trying every transition is faster than pruning.
MOST_LABELS = 32


@kernel
def _widened(table: Array) -> Array:
    """Copy a table to rows of four whole vectors, aligned so that none straddles a cache line."""
    size = len(table) * MOST_LABELS
    room = np.zeros(size + 8)
    start = -np.int64(room.ctypes.data // 8) % 8
    wide = room[start : start + size].reshape(len(table), MOST_LABELS)
    for i in range(len(table)):
        for j in range(table.shape[1]):
            wide[i, j] = table[i, j]
    return wide


@inner
def _load_row(wide: Array, row: int) -> tuple:
    at, step = row * MOST_LABELS, lanes(wide)
    return (
        load(wide, at, step, 0),
        load(wide, at + step, step, 0),
        load(wide, at + 2 * step, step, 0),
        load(wide, at + 3 * step, step, 0),
    )


@inner
def _add_to_row(table: Array, row: int, vectors: tuple) -> None:
    m, step = table.shape[1], lanes(table)
    for k in range(4):
        at, count = row * m + k * step, m - k * step
        store(table, at, count, add(vectors[k], load(table, at, count, 0)))


@kernel
def add_byte_scores(X: Array, W: Array, out: Array) -> None:
    """Add ``X @ W`` to ``out``, where ``X`` holds bytes that are mostly zero."""
    wide = _widened(W)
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
                value, row = splat(W, part[k]), _load_row(wide, start + k)
                a, b = multiply_add(value, row[0], a), multiply_add(value, row[1], b)
                c, d = multiply_add(value, row[2], c), multiply_add(value, row[3], d)
        _add_to_row(out, i, (a, b, c, d))


@kernel
def best_labels(unary: Array, offsets: Array, pairs: Array) -> Array:
    """Return what ``viterbi`` does, ties included, but no scores. It destroys ``unary``."""
    labels, into, row = np.empty(len(unary), np.int64), pairs.T.copy(), np.empty(len(pairs))
    wide = _widened(pairs)
    for i in range(len(offsets) - 1):
        start, stop = offsets[i], offsets[i + 1]
        for t in range(start + 1, stop):
            a = b = c = d = splat(pairs, -np.inf)
            for p in range(len(pairs)):
                score, step = splat(pairs, unary[t - 1, p]), _load_row(wide, p)
                a, b = maximum(a, add(score, step[0])), maximum(b, add(score, step[1]))
                c, d = maximum(c, add(score, step[2])), maximum(d, add(score, step[3]))
            _add_to_row(unary, t, (a, b, c, d))
        if stop > start:
            labels[stop - 1] = argmax(unary[stop - 1])
        for t in range(stop - 2, start - 1, -1):
            set_sum(row, unary[t], into[labels[t + 1]])
            labels[t] = argmax(row)
    return labels
