"""What the dual variables say about emissions, node by node.

These are ``feature_tensor`` and ``label_gradient`` for parts of one label. Going by node reads
each row of features once, however many labels share its mass.
"""

from typing import NamedTuple

import numpy as np

from ..core.types import Array
from .duals import Data, Duals, Weights
from .jit import kernel
from .products import add_outer, add_scaled, fill, prefetch_rows, set_sparse_row


class Residuals(NamedTuple):
    """True labels less expected ones, times C, as weighted (node, label) pairs sorted by node."""

    nodes: Array
    labels: Array
    weights: Array


@kernel
def list_residuals(data: Data, duals: Duals, true_keys: Array) -> tuple[Array, Array, Array]:
    """Return the nodes, keys and weights of the true keys less the expected ones."""
    start, count, keys, mass, _, _ = duals
    room = 0
    for t in range(len(count)):
        if count[t] > 1 or keys[start[t]] != true_keys[t]:
            room += count[t] + 1
    nodes, listed = np.empty(room, dtype=np.int64), np.empty(room, dtype=np.int64)
    weights = np.empty(room)
    n = 0
    for i in range(len(data.C)):
        for t in range(data.offsets[i], data.offsets[i + 1]):
            if count[t] > 1 or keys[start[t]] != true_keys[t]:
                nodes[n], listed[n], weights[n] = t, true_keys[t], data.C[i]
                n += 1
                for e in range(start[t], start[t] + count[t]):
                    nodes[n], listed[n], weights[n] = t, keys[e], -data.C[i] * mass[e]
                    n += 1
    return nodes, listed, weights


@kernel
def add_emissions(data: Data, weights: Weights, residuals: Residuals) -> None:
    """Add the residuals' feature tensor to the emission weights."""
    nodes, labels, amounts = residuals
    indptr, indices, W = data.indptr, data.indices, weights.emission
    change = np.zeros(W.shape[1], dtype=np.float32)
    for k, t in enumerate(nodes):
        if k == 0 or nodes[k - 1] != t:
            prefetch_rows(indices, indptr[t], indptr[t + 1], W)
        add_scaled(change, amounts[k], weights.V[labels[k]])
        if k + 1 == len(nodes) or nodes[k + 1] != t:
            add_outer(indices, data.values, indptr[t], indptr[t + 1], change, W)
            fill(change, 0)


@kernel
def emission_gradient(data: Data, weights: Weights, residuals: Residuals) -> Array:
    """Differentiate the residuals' emission score in ``A.T``, of shape (m, d)."""
    nodes, labels, amounts = residuals
    indptr, indices, W = data.indptr, data.indices, weights.emission
    gradient = np.zeros(weights.V.shape)
    hidden = np.empty(W.shape[1], dtype=np.float32)
    for k, t in enumerate(nodes):
        if k == 0 or nodes[k - 1] != t:
            ahead = nodes[min(k + 12, len(nodes) - 1)]
            prefetch_rows(indices, indptr[ahead], min(indptr[ahead + 1], indptr[ahead] + 32), W)
            set_sparse_row(indices, data.values, indptr[t], indptr[t + 1], W, hidden)
        row = gradient[labels[k]]
        for j in range(len(row)):
            row[j] += amounts[k] * hidden[j]
    return gradient
