"""Scoring and decoding chains that have few labels, with a node's scores in four vectors.

A *wide* table has rows of just that length. In those of scores, the spare places hold -inf.
"""

import numpy as np

from ..core.types import Array
from .jit import allocating, inner
from .simd import (
    add,
    at_least,
    lanes,
    largest,
    load,
    lowest_bit,
    maximum,
    multiply_add,
    splat,
    store,
)

#: Four vectors of doubles. Up to here, trying every transition is faster than pruning.
MOST_LABELS = 32


@allocating
def _widened(table: Array, spare: float) -> Array:
    """Copy a table to a wide one, aligned so that no vector straddles a cache line."""
    size = len(table) * MOST_LABELS
    room = np.full(size + 8, spare)
    start = -np.int64(room.ctypes.data // 8) % 8
    wide = room[start : start + size].reshape(len(table), MOST_LABELS)
    for i in range(len(table)):
        for j in range(table.shape[1]):
            wide[i, j] = table[i, j]
    return wide


@inner
def _get(wide: Array, row: int) -> tuple:
    at, step = row * MOST_LABELS, lanes(wide)
    return (
        load(wide, at, step, 0),
        load(wide, at + step, step, 0),
        load(wide, at + 2 * step, step, 0),
        load(wide, at + 3 * step, step, 0),
    )


@inner
def _put(wide: Array, row: int, vectors: tuple) -> None:
    for k in range(4):
        store(wide, row * MOST_LABELS + k * lanes(wide), lanes(wide), vectors[k])


@inner
def _sum(u: tuple, v: tuple) -> tuple:
    return add(u[0], v[0]), add(u[1], v[1]), add(u[2], v[2]), add(u[3], v[3])


@inner
def _first_largest(wide: Array, v: tuple) -> int:
    peak, bits = splat(wide, largest(maximum(maximum(v[0], v[1]), maximum(v[2], v[3])))), 0
    for k in range(4):
        bits |= at_least(v[k], peak) << (k * lanes(wide))
    return lowest_bit(bits)  # type: ignore[no-any-return]


@inner
def _byte_scores(x: Array, W: Array) -> tuple:
    """Return ``x @ W`` for bytes that are mostly zero."""
    a = b = c = d = splat(W, 0)
    for start in range(0, len(x), 64):
        part, bits = x[start : start + 64], np.int64(0)
        for k in range(len(part)):
            bits |= np.int64(part[k] != 0) << k
        while bits:
            k = lowest_bit(bits)
            bits &= bits - 1
            value, row = splat(W, part[k]), _get(W, start + k)
            a, b = multiply_add(value, row[0], a), multiply_add(value, row[1], b)
            c, d = multiply_add(value, row[2], c), multiply_add(value, row[3], d)
    return a, b, c, d


@inner
def _viterbi(scores: Array, pairs: Array, into: Array, labels: Array) -> None:
    """Fill the labels of one chain, with ties broken as in ``viterbi``; destroy its scores."""
    n = len(labels)
    for t in range(1, n):
        a = b = c = d = splat(pairs, -np.inf)
        for p in range(len(pairs)):
            score, step = splat(pairs, scores[t - 1, p]), _get(pairs, p)
            a, b = maximum(a, add(score, step[0])), maximum(b, add(score, step[1]))
            c, d = maximum(c, add(score, step[2])), maximum(d, add(score, step[3]))
        _put(scores, t, _sum(_get(scores, t), (a, b, c, d)))
    if n:
        labels[n - 1] = _first_largest(scores, _get(scores, n - 1))
    for t in range(n - 2, -1, -1):
        labels[t] = _first_largest(scores, _sum(_get(scores, t), _get(into, labels[t + 1])))


@allocating
def decode_scores(unary: Array, offsets: Array, pairs: Array) -> Array:
    """Return the best labels of stacked chains, from finite scores (n, m) and ``pairs`` (m, m)."""
    labels, scores = np.empty(len(unary), np.int64), _widened(unary, -np.inf)
    wide, into = _widened(pairs, 0.0), _widened(pairs.T.copy(), 0.0)
    for i in range(len(offsets) - 1):
        _viterbi(scores[offsets[i] :], wide, into, labels[offsets[i] : offsets[i + 1]])
    return labels


@allocating
def decode_bytes(
    X: Array, offsets: Array, W: Array, costs: Array, true: Array, pairs: Array
) -> Array:
    """Do `decode_scores` for the scores ``X @ W + costs[true]``, where ``X`` holds bytes."""
    longest = 0
    for i in range(len(offsets) - 1):
        longest = max(longest, offsets[i + 1] - offsets[i])
    labels, scores = np.empty(len(X), np.int64), _widened(np.empty((longest, 0)), 0.0)
    emission, losses = _widened(W, 0.0), _widened(costs, -np.inf)
    wide, into = _widened(pairs, 0.0), _widened(pairs.T.copy(), 0.0)
    for i in range(len(offsets) - 1):
        start, stop = offsets[i], offsets[i + 1]
        for t in range(start, stop):
            _put(scores, t - start, _sum(_byte_scores(X[t], emission), _get(losses, true[t])))
        _viterbi(scores, wide, into, labels[start:stop])
    return labels
