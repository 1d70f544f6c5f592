"""The dual variables of the compiled epochs, and the arrays that the epochs work on.

The dual of the structured SVM gives each sample a distribution over labellings. Only its
marginals matter, so each node keeps a short list of entries: a key, naming the node's label and
the ``order`` labels before it, and that key's mass. A node's masses sum to 1, and neighbouring
nodes agree on the labels they share. Memory follows the support, whatever the number of labels.
"""

from typing import NamedTuple

import numpy as np

from ..core.types import Array
from .jit import inner, kernel

#: A key holds labels in fields of this many bits, the node's own label lowest.
BITS = 16
MASK = (1 << BITS) - 1
#: A mass below this is rounding error, and its entry is dropped.
DUST = 1e-11


class Duals(NamedTuple):
    """Node ``t`` has ``count[t]`` entries from ``start[t]`` on, and room up to ``start[t + 1]``.

    ``candidates``, of shape (n_nodes, k), lists further labels worth trying, padded with -1.
    ``live`` is False where a node is known to have just one label to choose from.
    """

    start: Array
    count: Array  # type: ignore[assignment]
    keys: Array
    mass: Array
    candidates: Array
    live: Array


class Data(NamedTuple):
    """The training set: CSR features, their squared row norms, labels, and C for each sample."""

    indptr: Array
    indices: Array
    values: Array
    norms: Array
    offsets: Array
    labels: Array
    costs: Array
    C: Array


class Weights(NamedTuple):
    """The primal weights in float32, and the label vectors as ``A``, ``V = A.T`` and ``A.T @ A``.

    ``emission`` is (F, d), ``pairs`` (d, d) and ``triples`` (d, d * d); absent blocks are empty.
    ``pairs``, ``triples`` and ``A`` have their rows `padded` with zeros.
    """

    emission: Array
    pairs: Array
    triples: Array
    A: Array
    V: Array
    gram: Array
    one_hot: bool
    undirected: bool


@inner
def find_entry(keys: Array, first: int, count: int, key: int) -> int:
    """Return where ``key`` stands among a node's entries, or the place after them."""
    for e in range(first, first + count):
        if keys[e] == key:
            return e
    return first + count


@inner
def move_mass(duals: Duals, t: int, source: int, target: int, amount: float) -> None:
    """Move mass at node ``t`` from the key ``source`` to the key ``target``; there is room."""
    start, count, keys, mass, _, _ = duals
    to = find_entry(keys, start[t], count[t], target)
    if to == start[t] + count[t]:
        keys[to], mass[to] = target, 0.0
        count[t] += 1
    mass[to] += amount
    out = find_entry(keys, start[t], count[t], source)
    mass[out] -= amount
    if mass[out] < DUST:
        count[t] -= 1
        last = start[t] + count[t]
        keys[out], mass[out] = keys[last], mass[last]


@kernel
def repack(duals: Duals, new_start: Array) -> tuple[Array, Array]:
    """Return the keys and masses laid out by ``new_start``."""
    start, count, keys, mass, _, _ = duals
    new_keys = np.zeros(new_start[-1], dtype=np.int64)
    new_mass = np.zeros(new_start[-1])
    for t in range(len(count)):
        for e in range(count[t]):
            new_keys[new_start[t] + e] = keys[start[t] + e]
            new_mass[new_start[t] + e] = mass[start[t] + e]
    return new_keys, new_mass


@kernel
def expected_loss(data: Data, duals: Duals) -> float:
    """Return the linear term of the dual objective."""
    start, count, keys, mass, _, _ = duals
    offsets, labels, costs, C = data.offsets, data.labels, data.costs, data.C
    total = 0.0
    for i in range(len(C)):
        for t in range(offsets[i], offsets[i + 1]):
            for e in range(start[t], start[t] + count[t]):
                total += C[i] * mass[e] * costs[labels[t], keys[e] & MASK]
    return total


@kernel
def row_norms(indptr: Array, values: Array) -> Array:
    """Return the squared norm of each row of a CSR matrix that has no repeated entries."""
    norms = np.zeros(len(indptr) - 1)
    for t in range(len(norms)):
        for k in range(indptr[t], indptr[t + 1]):
            norms[t] += np.float64(values[k]) ** 2
    return norms


@kernel
def has_repeats(indptr: Array, indices: Array, n_columns: int) -> bool:
    """Tell whether a row of a CSR matrix names a column twice; its indices may be unsorted."""
    last_row = np.full(n_columns, -1, dtype=np.int64)
    for t in range(len(indptr) - 1):
        for k in range(indptr[t], indptr[t + 1]):
            if last_row[indices[k]] == t:
                return True
            last_row[indices[k]] = t
    return False
