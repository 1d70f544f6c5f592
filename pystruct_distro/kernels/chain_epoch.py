"""One pass of dual coordinate ascent for chains of first and second order.

Each token may take the labels that hold mass and a few candidates. Most have just one, which cuts
a sentence into short spans. In each span, mass moves from the worst path that holds any to the
best path, separately along each segment where the two differ. This is pairwise Frank-Wolfe on the
marginals.
"""

import numpy as np

from ..core.types import Array
from .chain_explore import Snapshot, explore_sentence
from .chain_lattice import Search, find_paths, list_labels
from .chain_step import Scratch, step_segment
from .duals import Data, Duals, Weights
from .jit import inner, kernel
from .simd import prefetch


@inner
def _prefetch_nodes(data: Data, duals: Duals, i: int) -> None:
    for node in range(data.offsets[i], data.offsets[i + 1] + 7, 8):
        prefetch(data.indptr, node)
        prefetch(data.labels, node)
        prefetch(data.norms, node)
        prefetch(duals.start, node)
        prefetch(duals.count, node)
        prefetch(duals.live, node)


@inner
def _prefetch_entries(data: Data, duals: Duals, i: int, explore: bool) -> None:
    for node in range(data.offsets[i], data.offsets[i + 1]):
        prefetch(duals.keys, duals.start[node])
        if explore or duals.live[node]:
            prefetch(duals.candidates, node * duals.candidates.shape[1])
            prefetch(duals.mass, duals.start[node])
            prefetch(duals.mass, duals.start[node + 1])
            for k in (data.indptr[node], data.indptr[node + 1] - 1):
                prefetch(data.indices, k)
                prefetch(data.values, k)


@inner
def _solve_span(
    data: Data,
    weights: Weights,
    duals: Duals,
    C: float,
    base: int,
    lattice: Array,
    width: Array,
    order: int,
    search: Search,
    scratch: Scratch,
) -> float:
    hidden, square, _ = scratch
    lead = find_paths(data, weights, duals, base, lattice, width, order, search, hidden, square)
    if lead < 0:
        return 0.0
    best, worst, n = search.paths[0], search.paths[1], len(width)
    first, agreed, moved = -1, 0, False
    for t in range(n):
        agreed = agreed + 1 if best[t] == worst[t] else 0
        if first < 0 and agreed == 0:
            first = t
        if first >= 0 and (agreed == order or t == n - 1):
            # The search has already measured the slope of a lone segment.
            alone = not moved
            for later in range(t + 1, n if alone else 0):
                alone &= best[later] == worst[later]
            slope = search.totals[0] + search.totals[1] if alone else -1.0
            step_segment(
                data, weights, duals, C, base, best, worst, first, t, order, slope, scratch
            )
            first, moved = -1, True
    return C * lead


@kernel
def chain_epoch(
    visit: Array, data: Data, weights: Weights, duals: Duals, snapshot: Snapshot, explore: bool
) -> float:
    """Visit sentences once each, first renewing their candidates if ``explore``.

    Returns the sum of the spans' duality gaps, each as it stood when the span was reached.
    """
    offsets, (m, d) = data.offsets, weights.V.shape
    order = 2 if len(weights.triples) else 1
    longest, widest = 1, 1
    for i in visit:
        longest = max(longest, offsets[i + 1] - offsets[i])
        for node in range(offsets[i], offsets[i + 1]):
            widest = max(widest, duals.count[node])
    widest = min(widest + duals.candidates.shape[1], m)
    lattice = np.empty((longest, widest + 1), dtype=np.int64)
    width = np.empty(longest, dtype=np.int64)
    search = Search(
        np.empty(widest),
        np.empty((widest**order, widest)),
        np.empty((2, 2, widest**order)),
        np.empty((2, longest, widest**order), dtype=np.int32),
        np.empty((2, longest), dtype=np.int64),
        np.empty(2),
    )
    scratch = Scratch(
        np.empty(d, dtype=np.float32),
        np.empty(d * d if order == 2 else 0, dtype=np.float32),
        np.zeros(len(weights.emission), dtype=np.float32),
    )
    unary = np.empty((longest if explore else 0, m), dtype=np.float32)
    best = np.empty((longest if explore and order == 2 else 0, m, m), dtype=np.float32)
    row = np.empty(m, dtype=np.float32)

    gap = 0.0
    for place, i in enumerate(visit):
        if place + 2 < len(visit):
            _prefetch_nodes(data, duals, visit[place + 2])
            _prefetch_entries(data, duals, visit[place + 1], explore)
        base, n = offsets[i], offsets[i + 1] - offsets[i]
        if explore:
            explore_sentence(i, data, weights, duals, snapshot, unary, best, scratch.hidden, row)
        for t in range(n):
            width[t] = list_labels(data, weights, duals, base + t, lattice[t])
        first, settled = -1, 0
        for t in range(n):
            settled = settled + 1 if width[t] == 1 else 0
            if first < 0 and settled == 0:
                first = max(t - order, 0)
            if first >= 0 and (settled == order or t == n - 1):
                labels, widths = lattice[first : t + 1], width[first : t + 1]
                gap += _solve_span(
                    data,
                    weights,
                    duals,
                    data.C[i],
                    base + first,
                    labels,
                    widths,
                    order,
                    search,
                    scratch,
                )
                first = -1
    return gap
