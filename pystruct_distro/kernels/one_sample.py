"""The arithmetic of pystruct's calls on one dense sample, for one-hot or any other vectors.

Unlike the other kernels these check their input, since doing so in Python would take longer than
the work. They only tell whether all is well; the general code then finds what is not.

``A`` has shape (d, m), or (0, m) if one-hot. ``w`` starts with the emission weights, (d, F).

Chains with few labels keep a node's scores in four vector registers. A *wide* table has rows of
just that length; in those of scores, the spare places hold -inf.
"""

import numpy as np

from ..core.types import Array
from .jit import allocating, inner, kernel
from .products import argmax, dot, set_sum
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

# The bits of 2 ** 500. Sums and products of two numbers below it cannot overflow.
_MODERATE = (1023 + 500) << 52


@inner
def _sizes(A: Array) -> tuple[int, int, bool]:
    """Return d, m, and whether the vectors are one-hot."""
    return len(A) or A.shape[1], A.shape[1], not len(A)


@inner
def _are_moderate(bits: Array) -> bool:
    """Tell by their bits whether floats are far from overflow. Kernels cannot compare a NaN."""
    largest = 0
    for k in range(len(bits)):
        largest = max(largest, bits[k] & 0x7FFFFFFFFFFFFFFF)
    return largest < _MODERATE


@inner
def _are_below(numbers: Array, limit: int) -> bool:
    for k in range(len(numbers)):  # noqa: SIM110 (numba has no generators here)
        if not 0 <= numbers[k] < limit:
            return False
    return True


@allocating
def are_sound(values: Array, edges: Array, n_nodes: int) -> bool:
    """Tell whether C-contiguous floats are moderate, and edges join nodes that exist."""
    return _are_moderate(values.ravel().view(np.int64)) and _are_below(edges.ravel(), n_nodes)  # type: ignore[no-any-return]


@allocating
def score_nodes(X: Array, w: Array, A: Array, costs: Array, labels: Array, out: Array) -> bool:
    """Set ``out`` (n, m) to the nodes' scores, plus their losses if ``costs`` is not empty."""
    (n, width), (d, m, one_hot) = X.shape, _sizes(A)
    if not n or (len(costs) and not (len(labels) == n and _are_below(labels, m))):
        return False
    W = w[: d * width].reshape(d, width)
    if n == 1 and one_hot:
        np.dot(W, X[0], out[0])
    elif one_hot:
        np.dot(X, W.T, out)
    else:
        np.dot(np.dot(X, W.T), A, out)
    # A feature or an emission weight that is not finite shows in the scores.
    if not (
        _are_moderate(out.ravel().view(np.int64)) and _are_moderate(w[W.size :].view(np.int64))
    ):
        return False
    for i in range(n if len(costs) else 0):
        for q in range(m):
            out[i, q] += costs[labels[i], q]
    return True


@allocating
def best_classes(X: Array, w: Array, A: Array, costs: Array, labels: Array, out: Array) -> bool:
    """Set ``out`` (n,) to the labels that `score_nodes` scores highest."""
    scores = np.empty((len(X), A.shape[1]))
    if not score_nodes(X, w, A, costs, labels, scores):
        return False
    for i in range(len(X)):
        best, top = 0, scores[i, 0]
        for q in range(1, scores.shape[1]):
            best, top = (q, scores[i, q]) if scores[i, q] > top else (best, top)
        out[i] = best
    return True


@allocating
def best_class(x: Array, w: Array, A: Array, costs: Array, label: int) -> int:
    """Do `best_classes` for one row and a checked label; return -1 if something is wrong."""
    (d, m, one_hot), width = _sizes(A), len(x)
    both = np.zeros(d + m)
    hidden, scores = both[:d], both[:d] if one_hot else both[d:]
    for k in range(d):
        hidden[k] = dot(w[k * width : (k + 1) * width], x)
        for q in range(0 if one_hot else m):
            scores[q] += hidden[k] * A[k, q]
    if not _are_moderate(both.view(np.int64)):
        return -1
    if len(costs):
        set_sum(scores, scores, costs[label])
    return argmax(scores)  # type: ignore[no-any-return]


@allocating
def add_nodes(X: Array, labels: Array, A: Array, out: Array) -> bool:
    """Add each node's ``a_y (x) x`` to the front of ``out``; ``X`` may be of any real type."""
    (n, width), (d, m, one_hot) = X.shape, _sizes(A)
    if len(labels) != n or not _are_below(labels, m):
        return False
    for i in range(n):
        x, y = X[i], labels[i]
        for k in range(y if one_hot else 0, y + 1 if one_hot else d):
            row, factor = out[k * width : (k + 1) * width], 1.0 if one_hot else A[k, y]
            for f in range(width):
                row[f] += factor * x[f]
    return _are_moderate(out[: d * width].view(np.int64))  # type: ignore[no-any-return]


@allocating
def add_class(x: Array, label: int, A: Array, out: Array) -> bool:
    """Do `add_nodes` for one row and a checked label."""
    if not len(A):
        row = out[label * len(x) : (label + 1) * len(x)]
        for f in range(len(x)):
            row[f] += x[f]
        return _are_moderate(x.view(np.int64))  # type: ignore[no-any-return]
    return add_nodes(x.reshape(1, -1), np.full(1, label), A, out)  # type: ignore[no-any-return]


@allocating
def add_edges(edges: Array, features: Array, labels: Array, A: Array, out: Array) -> bool:
    """Add each edge's ``a_i (x) a_j (x) features`` to ``out`` (d, d, E), for checked labels.

    If ``features`` has no columns, each edge has the one feature 1.
    """
    width, (d, _, one_hot) = features.shape[1], _sizes(A)
    if not are_sound(features, edges, len(labels)):
        return False
    for e in range(len(edges)):
        y, z = labels[edges[e, 0]], labels[edges[e, 1]]
        for p in range(y if one_hot else 0, y + 1 if one_hot else d):
            for q in range(z if one_hot else 0, z + 1 if one_hot else d):
                factor = 1.0 if one_hot else A[p, y] * A[q, z]
                for f in range(out.shape[2]):
                    out[p, q, f] += factor * (features[e, f] if width else 1.0)
    return True


@kernel
def node_losses(true: Array, guessed: Array, costs: Array, out: Array) -> float:
    """Set ``out`` to each node's loss and return the sum, or -1 if something is wrong."""
    m, total = len(costs), 0.0
    if not (len(true) == len(guessed) and _are_below(true, m) and _are_below(guessed, m)):
        return -1.0
    for i in range(len(true)):
        out[i] = costs[true[i], guessed[i]]
        total += out[i]
    return total


#: Four vectors of doubles. Up to here, trying every transition is faster than pruning.
MOST_LABELS = 32


@allocating
def _widened(table: Array, spare: float) -> Array:
    """Copy a table to a wide one, aligned so that no vector straddles a cache line."""
    size = len(table) * MOST_LABELS
    buffer = np.full(size + 8, spare)
    start = -np.int64(buffer.ctypes.data // 8) % 8
    wide = buffer[start : start + size].reshape(len(table), MOST_LABELS)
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
