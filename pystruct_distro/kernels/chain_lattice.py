"""The best and the worst path through the few labels that each token of a stretch may take.

A stretch is a sentence, or part of a long one, and starts at node ``base`` of the corpus.
"""

from typing import Any, NamedTuple

import numpy as np

from ..core.types import Array
from .duals import BITS, MASK, Data, Duals, find
from .emissions import BLOCK, Block, Rows, set_hidden
from .jit import inner
from .products import dot
from .simd import keep_scalar, prefetch
from .transitions import Products, Transitions, add_triples, order_of, score_pairs


class Lattice(NamedTuple):
    """Scratch. Where an axis has length 2, it is for the best path, then the worst.

    Token ``t`` may take the first ``width[t]`` of ``labels[t]``. A state is a place in that list,
    or at second order a place in the list before it too.
    """

    labels: Array  # (tokens, places)
    width: Array  # (tokens,)
    unary: Array  # (tokens, places)
    edge: Array  # (states, places)
    reach: Array  # (tokens + 1, states, 2): scores before each token; the worst's are negated
    back: Array  # (tokens, states, 2)
    paths: Array  # (tokens, 2)
    lead: Array  # (tokens + 1,): by how much the best path leads before each token


@inner
def list_labels(duals: Duals, node: int, pinned: bool, row: Array) -> int:
    """Put a node's labels with mass, then its candidates, in ``row``; return how many."""
    start, count, keys, _, candidates, live = duals
    row[0], k = keys[start[node]] & MASK, np.int64(1)
    if live[node] and not pinned:
        for e in range(1, count[node] + candidates.shape[1]):
            held = e < count[node]
            row[k] = keys[start[node] + e] & MASK if held else candidates[node, e - count[node]]
            k += row[k] >= 0 and find(row, np.int64(0), k, row[k]) == k
        live[node] = k > 1
    return k  # type: ignore[return-value]


@inner
def score_tokens(
    X: Rows, W: Array, V: Any, data: Data, base: int, n: int, lattice: Lattice, block: Block
) -> None:
    """Fill ``lattice.unary`` with loss-augmented scores, for the tokens that have a choice."""
    indptr, indices, values, _ = X
    labels, width, unary = lattice.labels, lattice.width, lattice.unary
    nodes, hidden = block
    waiting = 0
    for t in range(n):
        unary[t, 0] = 0.0
        if width[t] > 1:
            nodes[waiting] = base + t
            waiting += 1
            if V is None:
                for k in range(indptr[base + t], indptr[base + t + 1]):
                    at = np.int64(indices[k]) * W.shape[1]
                    prefetch(W, at + labels[t, 0])
                    prefetch(W, at + labels[t, 1])
                    prefetch(W, at + labels[t, width[t] - 1])
        if waiting < BLOCK and t < n - 1:
            continue
        if V is not None:
            set_hidden(X, nodes[:waiting], W, hidden)
        for i in range(waiting):
            node = nodes[i]
            s, cost = node - base, data.costs[data.labels[node]]
            for j in range(width[s]):
                q = np.uint64(labels[s, j])
                score = cost[q]
                if V is None:
                    for k in range(np.uint64(indptr[node]), np.uint64(indptr[node + 1])):
                        score += values[k] * W[indices[k], q]
                        keep_scalar()
                else:
                    score += dot(hidden[i], V[q])
                unary[s, j] = score
        waiting = 0


@inner
def find_paths(
    weights: Transitions, duals: Duals, base: int, n: int, lattice: Lattice, work: Products
) -> float:
    """Find the best path and the worst that has mass; return the best one's lead over the mean.

    The result is negative if rounding has left no whole path with mass.
    """
    start, count, keys, mass, _, _ = duals
    labels, width, unary, edge, reach, back, paths, lead = lattice
    pairs, triples, V, _ = weights
    order, zero = order_of(triples), np.int64(0)
    reach[0, 0, 0], reach[0, 0, 1] = 0.0, 0.0
    mean, n_states = 0.0, 1
    for t in range(n):
        old, new, k = reach[t], reach[t + 1], width[t]
        n_prev = width[t - 1] if t > 0 else 1
        n_first = width[t - 2] if order == 2 and t > 1 else 1
        if k * n_prev * n_first == 1:  # every path scores the same here
            new[0, 0], new[0, 1], back[t, 0, 0], back[t, 0, 1] = old[0, 0], old[0, 1], 0, 0
            n_states = 1
            continue
        now, before, first = labels[t, :k], labels[t - 1, :n_prev], labels[t - 2, :n_first]
        if t > 0:
            score_pairs(pairs, V, before, now, work, edge)
        if t > 1:
            add_triples(triples, V, first, before, now, work, edge)
        n_states = n_prev * k if order == 2 else k
        for j in range(n_prev if order == 2 else 1):
            for place in range(k):
                top, best = -np.inf, 0
                for source in range(j, n_first * n_prev, n_prev if order == 2 else 1):
                    edge[source, place] = unary[t, place] + (edge[source, place] if t else 0)
                    score = old[source, 0] + edge[source, place]
                    best, top = source if score > top else best, max(score, top)
                    keep_scalar()
                state = j * k + place
                new[state, 0], new[state, 1], back[t, state, 0] = top, -np.inf, best
        for e in range(start[base + t], start[base + t] + count[base + t]):
            place = find(now, zero, k, keys[e] & MASK)
            j = find(before, zero, n_prev, keys[e] >> BITS & MASK) if t > 0 else 0
            h = find(first, zero, n_first, keys[e] >> 2 * BITS) if order == 2 and t > 1 else 0
            if place < k and j < n_prev and h < n_first:  # else it is a leftover of rounding
                source, state = h * n_prev + j, j * k + place if order == 2 else place
                mean += mass[e] * edge[source, place]
                if old[source, 1] - edge[source, place] > new[state, 1]:
                    new[state, 1], back[t, state, 1] = old[source, 1] - edge[source, place], source

    top = 0.0
    for side in range(1, -1, -1):
        state = 0
        for other in range(1, n_states):
            state = other if reach[n, other, side] > reach[n, state, side] else state
        top = reach[n, state, side]
        if not top > -np.inf:
            return -1.0
        for t in range(n - 1, -1, -1):
            paths[t, side] = labels[t, state % width[t] if order == 2 else state]
            lead[t + 1] = reach[t + 1, state, side] + (0.0 if side else lead[t + 1])
            state = back[t, state, side]
    lead[0] = 0.0
    return max(top - mean, 0.0)
