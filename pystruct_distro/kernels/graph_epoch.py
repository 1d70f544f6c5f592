"""Steps of dual coordinate ascent for pairwise graphs.

Each sample keeps a few whole labellings with masses. A step moves mass from the worst labelling
that has any to the best, as far as is best for the dual. This is pairwise Frank-Wolfe.

Nodes and edges are treated alike. For each of its features, a kind of part has a matrix of weights:
1 x d for nodes, and d x d for edges. A step works on the features that its sample uses, and on
matrices that have labels in place of dimensions.
"""

from typing import NamedTuple

import numpy as np

from ..core.types import Array
from .jit import inner, kernel

# An exact step leaves two labellings tied, and pystruct's max-product decodes a tie wrongly.
_ALMOST = 0.999


class PartKind(NamedTuple):
    """The nodes, or the edges, of a corpus, with their weights.

    Sample ``i`` owns the parts from ``offsets[i]`` on, and uses the features that ``columns`` lists
    from ``starts[i]`` on. The parts' features are as in CSR, but ``places`` index that list.

    If the layout ties or drops weights, a gradient ``G`` changes them by
    ``direct * G + mirrored * G.T``. Otherwise those two are empty.
    """

    order: int
    nodes: Array  # (n_parts, 2); a node lists itself twice
    offsets: Array
    indptr: Array
    places: Array
    values: Array
    columns: Array
    starts: Array
    weights: Array  # (n_features, 1 or d, d)
    direct: Array
    mirrored: Array
    by_label: Array  # scratch, (most features of a sample, 1 or m, m)
    change: Array  # scratch, (most features of a sample, 1 or d, d)
    half: Array  # scratch, square


class Mixture(NamedTuple):
    """The dual variables. Row ``k`` of ``labels`` (k, n_nodes) has ``mass[i, k]`` in sample ``i``.

    ``scores``, shaped as ``mass``, holds each labelling's lead over the truth at the last visit.
    """

    labels: Array
    mass: Array
    scores: Array


@inner
def _rewrite(matrix: Array, B: Array, order: int, half: Array, out: Array) -> None:
    """Set ``out`` to ``matrix @ B``, for edges with ``B.T`` before it. No ``B`` is one-hot."""
    target = half if order == 2 and len(B) else out
    for p in range(len(matrix)):
        for q in range(out.shape[1]):
            target[p, q] = 0.0 if len(B) else matrix[p, q]
        for k in range(len(B)):
            if matrix[p, k] != 0:
                for q in range(B.shape[1]):
                    target[p, q] += matrix[p, k] * B[k, q]
    if order == 2 and len(B):
        for p in range(len(out)):
            for q in range(len(out)):
                out[p, q] = 0.0
            for k in range(len(B)):
                for q in range(len(out)):
                    out[p, q] += B[k, p] * half[k, q]


@inner
def _compare(kind: PartKind, i: int, one: Array, other: Array, adding: bool) -> float:
    """Return by how much ``one`` labelling outscores the ``other`` under ``by_label``.

    Or, if ``adding``, add the difference of their features to ``by_label``.
    """
    lead, table, second = 0.0, kind.by_label, kind.order - 1
    for part in range(kind.offsets[i], kind.offsets[i + 1]):
        a, b = kind.nodes[part, 0], kind.nodes[part, 1]
        if one[a] != other[a] or one[b] != other[b]:
            p, q, r, s = second * one[a], one[b], second * other[a], other[b]
            for entry in range(kind.indptr[part], kind.indptr[part + 1]):
                f, value = kind.places[entry], kind.values[entry]
                if adding:
                    table[f, p, q] += value
                    table[f, r, s] -= value
                else:
                    lead += value * (table[f, p, q] - table[f, r, s])
    return lead


@inner
def _set_change(kind: PartKind, i: int, best: Array, worst: Array, V: Array) -> float:
    """Set ``change`` for moving a unit of mass from ``worst`` to ``best``; return the curvature."""
    first, curvature = kind.starts[i], 0.0
    for f in range(kind.starts[i + 1] - first):
        for p in range(kind.by_label.shape[1]):
            for q in range(kind.by_label.shape[2]):
                kind.by_label[f, p, q] = 0.0
    _compare(kind, i, worst, best, True)
    for f in range(kind.starts[i + 1] - first):
        change, column, plain = kind.change[f], kind.columns[first + f], kind.half
        _rewrite(kind.by_label[f], V, kind.order, kind.half, change)
        for p in range(change.shape[0]):
            for q in range(change.shape[1]):
                plain[p, q] = change[p, q]
        for p in range(change.shape[0]):
            for q in range(change.shape[1]):
                if len(kind.direct):
                    change[p, q] *= kind.direct[column, p, q]
                if len(kind.mirrored):
                    change[p, q] += kind.mirrored[column, p, q] * plain[q, p]
                curvature += change[p, q] * plain[p, q]
    return curvature


@kernel
def graph_steps(
    visit: Array,
    kinds: tuple[PartKind, PartKind],
    A: Array,
    V: Array,
    true: Array,
    costs: Array,
    rows: Array,
    C: Array,
    mixture: Mixture,
    found: Array,
) -> float:
    """Take one step on each sample in ``visit``; return the sum of their gaps when reached.

    ``V`` is ``A.T``, and both are empty if one-hot. ``true``, ``costs`` and ``rows`` are a `Truth`.
    Unless ``found`` (n_nodes,) is empty, each sample first takes its part of it as a labelling, in
    place of the worst that has no mass. There must be one.
    """
    (labels, mass, scores), offsets, gap = mixture, kinds[0].offsets, 0.0
    for i in visit:
        if len(found):
            spare = -1
            for k in range(len(labels)):
                if mass[i, k] == 0 and (spare < 0 or scores[i, k] < scores[i, spare]):
                    spare = k
            for node in range(offsets[i], offsets[i + 1]):
                labels[spare, node] = found[node]
            scores[i, spare] = 0.0
        for kind in kinds:
            for f in range(kind.starts[i + 1] - kind.starts[i]):
                weights = kind.weights[kind.columns[kind.starts[i] + f]]
                _rewrite(weights, A, kind.order, kind.half, kind.by_label[f])
        best, worst, mean = -1, -1, 0.0
        for k in range(len(labels)):
            if scores[i, k] > -np.inf:  # else the place has never been used
                score = 0.0
                for kind in kinds:
                    score += _compare(kind, i, labels[k], true, False)
                for node in range(offsets[i], offsets[i + 1]):
                    score += costs[rows[node], labels[k, node]]
                scores[i, k], mean = score, mean + mass[i, k] * score
                best = k if best < 0 or score > scores[i, best] else best
                worst = k if mass[i, k] > 0 and (worst < 0 or score < scores[i, worst]) else worst
        gap += C[i] * (scores[i, best] - mean)
        slope, curvature = scores[i, best] - scores[i, worst], 0.0
        if slope <= 1e-8 or C[i] == 0:
            continue
        for kind in kinds:
            curvature += C[i] * _set_change(kind, i, labels[best], labels[worst], V)
        amount = mass[i, worst]
        if slope < curvature * amount:
            amount = _ALMOST * slope / curvature
        mass[i, worst] -= amount
        mass[i, best] += amount
        for kind in kinds:
            for f in range(kind.starts[i + 1] - kind.starts[i]):
                weights = kind.weights[kind.columns[kind.starts[i] + f]]
                for p in range(weights.shape[0]):
                    for q in range(weights.shape[1]):
                        weights[p, q] += C[i] * amount * kind.change[f, p, q]
    return gap
