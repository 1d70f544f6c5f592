"""The arithmetic of pystruct's calls on one dense sample, for one-hot or any other vectors.

Unlike the other kernels these check their input, since doing so in Python would take longer than
the work. They only tell whether all is well; the general code then finds what is not.

``A`` has shape (d, m), or (0, m) if one-hot. ``w`` starts with the emission weights, (d, F).
"""

import numpy as np

from ..core.types import Array
from .jit import allocating, inner, kernel
from .products import argmax, dot, set_sum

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
