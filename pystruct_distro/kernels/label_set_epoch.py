"""Dual coordinate ascent for sets of labels without edges.

Label ``j`` of sample ``i`` has the sign ``s``, the hinge ``max(0, 1 - 2 s x W a_j)`` and one dual
variable in [0, 1]. The weights are ``W = sum 2 C_i mass s x (x) a_j``.
"""

import numpy as np

from ..core.types import Array
from .jit import allocating
from .products import add_outer, add_scaled, dot, fill, set_sparse_row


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
