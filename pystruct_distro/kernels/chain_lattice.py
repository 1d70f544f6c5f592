"""The best and the worst path through the few labels that each token of a span may take.

A span is a stretch of a sentence that starts at node ``base`` of the corpus. Unless the sentence
ends there, its first and last ``order`` tokens have one label only, so it can be solved alone.
"""

from typing import NamedTuple

import numpy as np

from ..core.types import Array
from .chain_step import transition_row
from .duals import BITS, MASK, Data, Duals, Weights
from .jit import inner
from .products import dot, prefetch_rows, set_sparse_row
from .simd import keep_scalar, prefetch


class Search(NamedTuple):
    """Scratch arrays. Where the first axis has length 2, it is the best path, then the worst.

    A state is a place in a token's list of labels, or at second order two such places.
    """

    unary: Array  # (places,)
    edge: Array  # (states, places)
    reach: Array  # (2, 2, states): scores before and after this token; the worst's are negated
    back: Array  # (2, tokens, states)
    paths: Array  # (2, tokens)
    totals: Array  # (2,)


@inner
def _find(row: Array, k: int, label: int) -> int:
    for j in range(k):
        if row[j] == label:
            return j
    return k


@inner
def list_labels(data: Data, weights: Weights, duals: Duals, node: int, row: Array) -> int:
    """Put a node's labels with mass, then its candidates, in ``row``; return how many."""
    start, count, keys, _, candidates, live = duals
    row[0], k = keys[start[node]] & MASK, 1
    if not live[node]:
        return 1
    for e in range(start[node] + 1, start[node] + count[node]):
        row[k] = keys[e] & MASK
        k += _find(row, k, row[k]) == k
    for c in range(candidates.shape[1]):
        if candidates[node, c] >= 0:
            row[k] = candidates[node, c]
            k += _find(row, k, row[k]) == k
    live[node] = k > 1
    W, first, last = weights.emission, data.indptr[node], data.indptr[node + 1]
    if k > 1 and weights.one_hot:
        for e in range(first, last):
            at = np.int64(data.indices[e]) * W.shape[1]
            prefetch(W, at + row[0])
            prefetch(W, at + row[1])
            prefetch(W, at + row[k - 1])
    elif k > 1:
        prefetch_rows(data.indices, first, last, W)
    return k


@inner
def _score_token(
    data: Data, weights: Weights, node: int, labels: Array, hidden: Array, out: Array
) -> None:
    indptr, indices, values, W = data.indptr, data.indices, data.values, weights.emission
    cost, k = data.costs[data.labels[node]], len(labels)
    if k == 1:
        out[0] = 0.0  # the same on every path
    elif weights.one_hot:
        for j in range(0, k, 2):
            p, q = labels[j], labels[min(j + 1, k - 1)]
            first, second = cost[p], cost[q]
            for e in range(indptr[node], indptr[node + 1]):
                first += values[e] * W[indices[e], p]
                second += values[e] * W[indices[e], q]
                keep_scalar()
            out[j], out[min(j + 1, k - 1)] = first, second
    else:
        set_sparse_row(indices, values, indptr[node], indptr[node + 1], W, hidden)
        for j in range(k):
            out[j] = cost[labels[j]] + dot(hidden, weights.V[labels[j]])


@inner
def find_paths(
    data: Data,
    weights: Weights,
    duals: Duals,
    base: int,
    lattice: Array,
    width: Array,
    order: int,
    search: Search,
    hidden: Array,
    square: Array,
) -> float:
    """Find the best path and the worst that has mass; return the best one's lead over the mean.

    Token ``t`` may take the first ``width[t]`` labels of ``lattice[t]``. The result is negative
    if rounding has left no whole path with mass.
    """
    start, count, keys, mass, _, _ = duals
    unary, edge, reach, back, paths, totals = search
    V, pairs, triples, d, n = weights.V, weights.pairs, weights.triples, len(hidden), len(width)
    reach[0, 0, 0], reach[1, 0, 0] = 0.0, 0.0
    mean, n_states = 0.0, 1
    for t in range(n):
        old, new, k = t & 1, 1 - (t & 1), width[t]
        n_prev = width[t - 1] if t > 0 else 1
        n_before = width[t - 2] if order == 2 and t > 1 else 1
        if k * n_prev * n_before == 1:  # every path scores the same here
            for side in range(2):
                reach[side, new, 0], back[side, t, 0] = reach[side, old, 0], 0
            n_states = 1
            continue
        _score_token(data, weights, base + t, lattice[t, :k], hidden, unary)
        stride, n_states = (k, n_prev * k) if order == 2 else (0, k)
        for state in range(n_states):
            reach[0, new, state], reach[1, new, state], back[0, t, state] = -np.inf, -np.inf, 0
            keep_scalar()
        for h in range(n_before):
            before = lattice[t - 2, h] if order == 2 and t > 1 else -1
            for j in range(n_prev):
                source, p = h * n_prev + j, lattice[t - 1, j] if t > 0 else -1
                if p >= 0 and not weights.one_hot:
                    transition_row(weights, before, p, hidden, square)
                for place in range(k):
                    q, score = lattice[t, place], unary[place]
                    if p >= 0 and not weights.one_hot:
                        score += dot(hidden, V[q])
                    elif p >= 0:
                        score += pairs[p, q] + (triples[before, p * d + q] if before >= 0 else 0.0)
                    edge[source, place] = score
                    state = j * stride + place
                    if reach[0, old, source] + score > reach[0, new, state]:
                        reach[0, new, state] = reach[0, old, source] + score
                        back[0, t, state] = source
                    keep_scalar()
        for e in range(start[base + t], start[base + t] + count[base + t]):
            j = _find(lattice[t - 1], n_prev, (keys[e] >> BITS) & MASK) if t > 0 else 0
            h = _find(lattice[t - 2], n_before, keys[e] >> 2 * BITS) if order == 2 and t > 1 else 0
            place = _find(lattice[t], k, keys[e] & MASK)
            if j < n_prev and h < n_before and place < k:  # else it is a leftover of rounding
                source, state = h * n_prev + j, j * stride + place
                mean += mass[e] * edge[source, place]
                if reach[1, old, source] - edge[source, place] > reach[1, new, state]:
                    reach[1, new, state] = reach[1, old, source] - edge[source, place]
                    back[1, t, state] = source

    for side in range(2):
        state, final = 0, reach[side, n & 1]
        for other in range(1, n_states):
            state = other if final[other] > final[state] else state
        totals[side] = final[state]
        if not totals[side] > -np.inf:
            return -1.0
        for t in range(n - 1, -1, -1):
            paths[side, t] = lattice[t, state % width[t] if order == 2 else state]
            state = back[side, t, state]
    return max(totals[0] - mean, 0.0)
