"""One pass of dual coordinate ascent without edges: for one label a sample, or a set of them.

In a set, label ``j`` of sample ``i`` has the sign ``s``, the hinge ``max(0, 1 - 2 s x W a_j)`` and
one dual variable in [0, 1]. The weights are ``W = sum 2 C_i mass s x (x) a_j``.
"""

from typing import Any, NamedTuple

import numpy as np

from ..core.rows import Rows
from ..core.types import Array
from .duals import Data, Duals, move_mass
from .emissions import RowBuffer, add_changes, set_hidden
from .jit import allocating, inner, kernel
from .products import (
    add_outer,
    add_scaled,
    argmax,
    dot,
    fill,
    prefetch_rows,
    set_dense_row,
    set_sparse_row,
    set_sum,
)
from .simd import prefetch

#: Steps on one sample in one visit. They reuse its scores, so they are nearly free.
STEPS_PER_VISIT = 12
#: A visit ends once the slope has fallen to this share of what it was.
LAST_SLOPE = 0.05
#: A sample is revisited while another label scores within this share of the loss of its own.
REVISIT_MARGIN = 0.15


class LabelTables(NamedTuple):
    """The vectors as ``V`` (m, d), ``gram = V @ V.T``, and `padded` ``V.T``; None if one-hot."""

    V: Array | None = None
    gram: Array | None = None
    A: Array | None = None


@inner
def _add_vector(out: Array, scale: float, table: Any, label: int) -> None:
    """Add ``scale`` times a label's row of ``V`` or ``gram``."""
    if table is None:
        out[label] += np.float32(scale)
    else:
        add_scaled(out, scale, table[label])


@inner
def _cosine(gram: Any, first: int, second: int) -> float:
    """Return the product of two different labels' vectors."""
    if gram is None:
        return 0.0
    return gram[first, second]  # type: ignore[no-any-return]


@inner
def _shift_scores(scores: Array, shift: float, gram: Any, raised: int, lowered: int) -> None:
    """Change all labels' scores as a step from one label's vector to another's does."""
    if gram is None:
        scores[raised] += shift
        scores[lowered] -= shift
    else:
        for q in range(len(scores)):
            scores[q] += shift * (gram[raised, q] - gram[lowered, q])


@inner
def _score_labels(hidden: Array, A: Any, cost: Array, out: Array) -> None:
    if A is None:
        set_sum(out, hidden, cost)
    else:
        set_dense_row(hidden, A, out)
        set_sum(out, out, cost)


@inner
def _visit(
    i: int,
    pace: float,
    X: Rows,
    data: Data,
    W: Array,
    labels: LabelTables,
    duals: Duals,
    block: RowBuffer,
    scores: Array,
) -> float:
    norms, C, V, gram = data.norms, data.C, labels.V, labels.gram
    start, count, keys, mass, _, live = duals
    nodes, rows = block
    nodes[0], cost, change = i, data.costs[data.labels[i]], rows[0]
    set_hidden(X, nodes[:1], W, rows)
    _score_labels(rows[0], labels.A, cost, scores)

    fill(change, 0.0)
    moved, first_slope, gap = False, 0.0, 0.0
    for step in range(STEPS_PER_VISIT):
        best, away, known = argmax(scores), start[i], False
        for e in range(start[i], start[i] + count[i]):
            known |= keys[e] == best
            if (scores[keys[e]], keys[e]) < (scores[keys[away]], keys[away]):
                away = e
            if step == 0:
                gap += C[i] * mass[e] * (scores[best] - scores[keys[e]])
        worst = keys[away]
        slope = np.float64(scores[best] - scores[worst])
        if step == 0:
            first_slope = slope
        if slope <= LAST_SLOPE * first_slope or (not known and start[i] + count[i] == start[i + 1]):
            break
        curvature = C[i] * norms[i] * (2.0 - 2.0 * _cosine(gram, best, worst)) / pace
        levelled = slope < curvature * mass[away]
        amount = slope / curvature if levelled else mass[away]
        if amount < data.least_mass:
            break
        move_mass(duals, i, worst, best, amount, data.least_mass)
        _add_vector(change, C[i] * amount, V, worst)
        _add_vector(change, -C[i] * amount, V, best)
        _shift_scores(scores, C[i] * amount * norms[i] / pace, gram, worst, best)
        if levelled:  # the two now tie, and the lower label must win, not the processor's rounding
            scores[worst] = scores[best]
        moved = True
    if moved:
        add_changes(X, nodes[:1], rows, W)

    held = keys[start[i]]
    bar, scores[held] = scores[held], -np.inf
    rival = argmax(scores)
    close = scores[rival] > bar - REVISIT_MARGIN * max(cost[rival], cost[held])
    live[i] = close or count[i] > 1
    return gap


@inner
def _prefetch_sample(X: Rows, W: Array, duals: Duals, near: int, far: int) -> None:
    """Ask for one sample's features, and for the weights of the sample before it."""
    indptr, indices, values, _, _ = X
    if duals.live[far]:
        prefetch(duals.keys, duals.start[far])
        prefetch(duals.mass, duals.start[far])
        for k in range(indptr[far], min(indptr[far + 1], indptr[far] + 256), 16):
            prefetch(indices, k)
            prefetch(values, k)
    if duals.live[near]:
        prefetch_rows(indices, indptr[near], min(indptr[near + 1], indptr[near] + 256), W)


@allocating
def multiclass_epoch(
    visit: Array,
    paces: Array,
    X: Rows,
    data: Data,
    W: Array,
    labels: LabelTables,
    duals: Duals,
    block: RowBuffer,
    explore: bool,
) -> float:
    """Move mass from each sample's worst supported label to its best, by line searches.

    They are exact at a pace of 1. Unless ``explore``, samples whose label had no rival at their
    last visit are skipped. Returns the sum of their duality gaps, each as it stood when reached.
    """
    gap, scores = 0.0, np.empty(data.costs.shape[1], np.float32)
    for place in range(len(visit)):
        if place + 2 < len(visit):
            _prefetch_sample(X, W, duals, visit[place + 1], visit[place + 2])
        if explore or duals.live[visit[place]]:
            gap += _visit(visit[place], paces[place], X, data, W, labels, duals, block, scores)
    return gap


@kernel
def has_repeats(indptr: Array, indices: Array, last_row: Array) -> bool:
    """Tell whether a row of a CSR matrix names a column twice; ``last_row`` (F,) starts at -1."""
    for t in range(len(indptr) - 1):
        for k in range(indptr[t], indptr[t + 1]):
            if last_row[indices[k]] == t:
                return True
            last_row[indices[k]] = t
    return False


@allocating
def label_set_epoch(
    visit: Array,
    rows: tuple[Array, Array, Array],
    norms: Array,
    C: Array,
    signs: Array,
    vectors: Array,
    W: Array,
    mass: Array,
) -> float:
    """Step every label of the samples in ``visit``; return an estimate of the duality gap.

    ``rows`` is a CSR matrix's ``indptr``, ``indices`` and ``data``, and ``norms`` its rows' squared
    lengths. ``vectors`` (L, d) has unit rows, or none at all if they are one-hot.
    """
    indptr, indices, values = rows
    hidden, change = np.empty(W.shape[1], W.dtype), np.empty(W.shape[1], W.dtype)
    gap = 0.0
    for i in visit:
        if not C[i]:
            continue
        set_sparse_row(indices, values, indptr[i], indptr[i + 1], W, hidden)
        fill(change, 0)
        moved, curvature = False, max(4 * C[i] * norms[i], 1e-300)
        for j in range(signs.shape[1]):
            slope = 1 - 2 * signs[i, j] * (dot(hidden, vectors[j]) if len(vectors) else hidden[j])
            if slope <= 0 and not mass[i, j]:
                continue
            gap += C[i] * (max(slope, 0.0) - mass[i, j] * slope)
            new = min(max(mass[i, j] + slope / curvature, 0.0), 1.0)
            step = 2 * C[i] * signs[i, j] * (new - mass[i, j])
            mass[i, j], moved = new, moved or step != 0
            if len(vectors):
                add_scaled(change, step, vectors[j])
                add_scaled(hidden, step * norms[i], vectors[j])
            else:
                change[j] = step
        if moved:
            add_outer(indices, values, indptr[i], indptr[i + 1], change, W)
    return gap


@allocating
def squared_hinge_epoch(
    visit: Array,
    X: Rows,
    norms: Array,
    C: Array,
    signs: Array,
    labels: LabelTables,
    W: Array,
    mass: Array,
    block: RowBuffer,
) -> float:
    """Step every label of the samples in ``visit``; see `training.solvers.dual.squared_hinge`.

    Returns the sum of the samples' duality gaps, each as it stood when reached.
    """
    nodes, rows = block
    m = signs.shape[1]
    gap, scores, no_costs = 0.0, np.empty(m, np.float32), np.zeros(m, np.float32)
    for i in visit:
        nodes[0], change, moved = i, rows[0], False
        set_hidden(X, nodes[:1], W, rows)
        _score_labels(rows[0], labels.A, no_costs, scores)
        fill(change, 0.0)
        for j in range(m):
            lack = 1.0 - signs[i, j] * scores[j]
            gap += C[i] * (max(lack, 0.0) ** 2 - mass[i, j] * (lack - mass[i, j] / 4))
        for j in range(m):
            lack = 1.0 - signs[i, j] * scores[j]
            if lack > 0 or mass[i, j]:
                new = max(mass[i, j] + (lack - mass[i, j] / 2) / (C[i] * norms[i] + 0.5), 0.0)
                step = C[i] * signs[i, j] * (new - mass[i, j])
                mass[i, j], moved = new, True
                _add_vector(change, step, labels.V, j)
                _add_vector(scores, step * norms[i], labels.gram, j)
        if moved:
            add_changes(X, nodes[:1], rows, W)
    return gap
