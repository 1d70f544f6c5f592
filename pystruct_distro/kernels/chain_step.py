"""One exact line search of the chain epoch: mass moves between two paths along a segment.

Paths are arrays over one span, which starts at node ``base`` of the corpus. A segment runs
from where the paths part to where they have agreed on ``order`` labels again, so that moving mass
along it leaves the marginals consistent.
"""

from typing import NamedTuple

import numpy as np

from ..core.types import Array
from .duals import BITS, DUST, Data, Duals, Weights, find_entry, move_mass
from .jit import inner
from .products import (
    add_outer,
    add_scaled,
    dot,
    fill,
    set_dense_row,
    set_sparse_row,
)
from .simd import (
    keep_scalar,
    lanes,
    load,
    multiply_add,
    splat,
    store,
)

#: A longer segment's curvature is bounded window by window, to keep the cost linear.
WINDOW = 32


class Scratch(NamedTuple):
    """Rows of length d, d * d (at second order) and F; the last is all zero between uses."""

    hidden: Array
    square: Array
    spread: Array


@inner
def _key(path: Array, t: int, order: int) -> int:
    key = path[t]
    for back in range(1, min(t, order) + 1):
        key |= path[t - back] << (BITS * back)
    return key


@inner
def transition_row(weights: Weights, before: int, p: int, out: Array, square: Array) -> None:
    """Set ``out`` (d,) so that ``out @ a_q`` scores ``q`` after ``before`` (or -1) and ``p``."""
    V, d = weights.V, len(out)
    set_dense_row(V[p], weights.pairs, out)
    if before >= 0:
        set_dense_row(V[before], weights.triples, square)
        for a in range(d):
            add_scaled(out, V[p, a], square[a * d : (a + 1) * d])


@inner
def _slope(
    data: Data,
    weights: Weights,
    base: int,
    best: Array,
    worst: Array,
    first: int,
    last: int,
    order: int,
    hidden: Array,
    square: Array,
) -> float:
    """Return by how much the best path outscores the worst under the present weights."""
    indptr, indices, values = data.indptr, data.indices, data.values
    W, V, d = weights.emission, weights.V, len(hidden)
    slope = 0.0
    for t in range(first, last + 1):
        node, b, v = base + t, best[t], worst[t]
        if b != v:
            slope += data.costs[data.labels[node], b] - data.costs[data.labels[node], v]
            if weights.one_hot:
                for k in range(indptr[node], indptr[node + 1]):
                    slope += values[k] * (W[indices[k], b] - W[indices[k], v])
                    keep_scalar()
            else:
                set_sparse_row(indices, values, indptr[node], indptr[node + 1], W, hidden)
                slope += dot(hidden, V[b]) - dot(hidden, V[v])
        if t > 0:
            for side in range(2):
                path, sign = (best, 1.0) if side == 0 else (worst, -1.0)
                before = path[t - 2] if order == 2 and t > 1 else -1
                if weights.one_hot:
                    slope += sign * weights.pairs[path[t - 1], path[t]]
                    if before >= 0:
                        slope += sign * weights.triples[before, path[t - 1] * d + path[t]]
                else:
                    transition_row(weights, before, path[t - 1], hidden, square)
                    slope += sign * dot(hidden, V[path[t]])
    return slope


@inner
def _overlap(weights: Weights, y: Array, s: int, z: Array, t: int, order: int) -> float:
    """Return the inner product of the transition features of ``y`` at ``s`` and ``z`` at ``t``."""
    G, V = weights.gram, weights.V
    p, q, r, u = y[s - 1], y[s], z[t - 1], z[t]
    total = G[p, r] * G[q, u]
    if order == 2 and s > 1 and t > 1:
        total *= 1.0 + G[y[s - 2], z[t - 2]]
    if weights.undirected:
        total += G[p, u] * G[q, r]
        for j in range(V.shape[1]):
            total -= V[p, j] * V[q, j] * V[r, j] * V[u, j]
    return total


@inner
def _squared_distance(
    data: Data,
    weights: Weights,
    base: int,
    best: Array,
    worst: Array,
    first: int,
    last: int,
    order: int,
    spread: Array,
) -> float:
    """Return the squared distance of the paths' features; ``spread`` (F,) is and stays zero."""
    indptr, indices, values, G = data.indptr, data.indices, data.values, weights.gram
    total = 0.0
    for s in range(first, last + 1):
        b, v = best[s], worst[s]
        if b != v:
            total += data.norms[base + s] * (2.0 - 2.0 * G[b, v])
            is_spread = False
            for t in range(first, s):
                alike = G[b, best[t]] - G[b, worst[t]] - G[v, best[t]] + G[v, worst[t]]
                if alike != 0.0:
                    if not is_spread:
                        for k in range(indptr[base + s], indptr[base + s + 1]):
                            spread[indices[k]] = values[k]
                        is_spread = True
                    for k in range(indptr[base + t], indptr[base + t + 1]):
                        total += 2.0 * alike * values[k] * spread[indices[k]]
                        keep_scalar()
            if is_spread:
                for k in range(indptr[base + s], indptr[base + s + 1]):
                    spread[indices[k]] = 0
        for t in range(max(first, 1), s + 1):
            total += (1.0 if t == s else 2.0) * (
                _overlap(weights, best, s, best, t, order)
                - _overlap(weights, best, s, worst, t, order)
                - _overlap(weights, worst, s, best, t, order)
                + _overlap(weights, worst, s, worst, t, order)
            )
    return max(total, 0.0)


@inner
def _add_two(M: Array, scale: float, p: Array, q: Array, r: Array, s: Array) -> None:
    """Add ``scale * (outer(p, q) - outer(r, s))`` to ``M``, which has padded rows, in one pass."""
    (d, width), step = M.shape, lanes(M)
    for j in range(0, width, step):
        plus = multiply_add(splat(M, scale), load(q, j, d - j, 0), splat(M, 0))
        minus = multiply_add(splat(M, -scale), load(s, j, d - j, 0), splat(M, 0))
        for a in range(d):
            row = multiply_add(splat(M, p[a]), plus, load(M, a * width + j, step, 0))
            store(M, a * width + j, step, multiply_add(splat(M, r[a]), minus, row))


@inner
def _move_transition(
    weights: Weights, best: Array, worst: Array, t: int, order: int, scale: float, square: Array
) -> None:
    """Add the worst path's transitions into ``t`` to the weights, and take off the best's."""
    pairs, triples, V, d = weights.pairs, weights.triples, weights.V, len(weights.pairs)
    p, q, r, s = worst[t - 1], worst[t], best[t - 1], best[t]
    if weights.one_hot:
        pairs[p, q] += scale
        pairs[r, s] -= scale
        if weights.undirected:
            pairs[q, p] += scale * (p != q)
            pairs[s, r] -= scale * (r != s)
        if order == 2 and t > 1:
            triples[worst[t - 2], p * d + q] += scale
            triples[best[t - 2], r * d + s] -= scale
        return
    _add_two(pairs, scale, V[p], V[q], V[r], V[s])
    if weights.undirected:
        _add_two(pairs, scale, V[q], V[p], V[s], V[r])
        for a in range(d):
            pairs[a, a] -= scale * (V[p, a] * V[q, a] - V[r, a] * V[s, a])
    if order == 2 and t > 1:
        for path, sign in ((worst, scale), (best, -scale)):
            fill(square, 0)
            for a in range(d):
                add_scaled(square[a * d : (a + 1) * d], V[path[t - 1], a], V[path[t]])
            for a in range(d):
                add_scaled(triples[a, : d * d], sign * V[path[t - 2], a], square)


@inner
def step_segment(
    data: Data,
    weights: Weights,
    duals: Duals,
    C: float,
    base: int,
    best: Array,
    worst: Array,
    first: int,
    last: int,
    order: int,
    slope: float,
    scratch: Scratch,
) -> None:
    """Move the best amount of mass from ``worst`` to ``best`` at tokens ``first`` to ``last``.

    ``slope`` is by how much ``best`` outscores ``worst`` there, or negative if unknown.
    """
    start, count, keys, mass, _, _ = duals
    indptr, indices, values = data.indptr, data.indices, data.values
    W, V = weights.emission, weights.V
    hidden, square, spread = scratch
    most = 1.0
    for t in range(first, last + 1):
        node = base + t
        held = find_entry(keys, start[node], count[node], _key(worst, t, order))
        wanted = find_entry(keys, start[node], count[node], _key(best, t, order))
        if held == start[node] + count[node] or wanted == start[node + 1]:
            return  # the mass was only rounding, or there is no room until the next epoch
        most = min(most, mass[held])
    if slope < 0.0:
        slope = _slope(data, weights, base, best, worst, first, last, order, hidden, square)
    if slope <= 0.0:
        return
    distance = 0.0
    for left in range(first, last + 1, WINDOW):
        right = min(left + WINDOW - 1, last)
        distance += np.sqrt(
            _squared_distance(data, weights, base, best, worst, left, right, order, spread)
        )
    curvature = C * distance * distance
    amount = most if slope >= curvature * most else slope / curvature
    if amount < DUST:
        return

    scale = np.float32(C * amount)
    for t in range(first, last + 1):
        node, b, v = base + t, best[t], worst[t]
        move_mass(duals, node, _key(worst, t, order), _key(best, t, order), amount)
        if t > 0:
            _move_transition(weights, best, worst, t, order, scale, square)
        if b != v and weights.one_hot:
            for k in range(indptr[node], indptr[node + 1]):
                W[indices[k], b] -= scale * values[k]
                W[indices[k], v] += scale * values[k]
        elif b != v:
            fill(hidden, 0)
            add_scaled(hidden, scale, V[v])
            add_scaled(hidden, -scale, V[b])
            add_outer(indices, values, indptr[node], indptr[node + 1], hidden, W)
