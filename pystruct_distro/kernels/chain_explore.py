"""The choice of each token's candidate labels, by Viterbi over all labels.

Emission scores are current, but transitions come from a recent snapshot, and pruning is by a beam.
That only affects which labels are tried: every step is sized with the current weights.
"""

from typing import NamedTuple

import numpy as np

from ..core.types import Array
from .duals import MASK, Data, Duals, Weights
from .jit import inner
from .products import argmax, prefetch_rows, score_labels, set_sum
from .simd import at_least, lanes, load, lowest_bit, maximum, multiply_add, splat
from .viterbi import forward_pass, second_order_pass

#: A label is a candidate if it scores within this share of the loss of the top one with mass.
MARGIN = 0.1


class Snapshot(NamedTuple):
    """Transition tables as ``viterbi`` takes them; ``bounds`` is (1, m + 2, m) at first order."""

    pairs: Array
    into: Array
    triples: Array
    bounds: Array


@inner
def _pick_candidates(scores: Array, cost: Array, duals: Duals, node: int) -> int:
    """Note the best label at a node, and others that rival those with mass; return the best."""
    start, count, keys, _, candidates, live = duals
    best, top = argmax(scores), keys[start[node]] & MASK
    for e in range(start[node], start[node] + count[node]):
        if scores[keys[e] & MASK] > scores[top]:
            top = keys[e] & MASK
    bar, stake = splat(scores, scores[top]), splat(cost, cost[top])
    for e in range(start[node], start[node] + count[node]):
        scores[keys[e] & MASK] = -np.inf
    out = candidates[node]
    places, n, m = len(out) - 1, 0, len(scores)
    for place in range(places):
        out[place] = -1
    out[places], scores[best] = best, -np.inf
    for j in range(0, m, lanes(scores)):
        losses = maximum(load(cost, j, m - j, 0), stake)
        raised = multiply_add(splat(cost, MARGIN), losses, load(scores, j, m - j, -np.inf))
        rivals = at_least(raised, bar)
        while rivals:
            q = min(j + lowest_bit(rivals), m - 1)
            rivals &= rivals - 1
            if n < places or scores[q] > scores[out[n - 1]]:
                n = min(n + 1, places)
                place = n - 1
                while place > 0 and scores[q] > scores[out[place - 1]]:
                    out[place] = out[place - 1]
                    place -= 1
                out[place] = q
    live[node] = n > 0 or best != top or count[node] > 1
    return best


@inner
def explore_sentence(
    i: int,
    data: Data,
    weights: Weights,
    duals: Duals,
    snapshot: Snapshot,
    unary: Array,
    best: Array,
    hidden: Array,
    row: Array,
) -> None:
    """Renew a sentence's candidates; ``unary``, ``best``, ``hidden`` and ``row`` are scratch."""
    indptr, indices, _, _, offsets, labels, costs, _ = data
    pairs, into, triples, bounds = snapshot
    base, n, m = offsets[i], offsets[i + 1] - offsets[i], len(row)
    for t in range(n):
        if t + 2 < n:
            prefetch_rows(indices, indptr[base + t + 2], indptr[base + t + 3], weights.emission)
        score_labels(data, weights, base + t, hidden, unary[t])
    second_order = len(triples) > 0 and n > 1
    if second_order:
        second_order_pass(unary[:n], pairs, triples, bounds, best, row)
    elif n > 1:
        forward_pass(unary[:n], pairs, bounds[0], row)
    p, q = -1, -1  # the labels chosen for the two tokens after this one
    for t in range(n - 1, -1, -1):
        scores = unary[t]
        if second_order:
            for o in range(m):
                if p < 0:
                    scores[o] = best[t - 1, o, argmax(best[t - 1, o])]
                else:
                    scores[o] = best[t, p, o] + (triples[p, o, q] if q >= 0 else 0.0)
        elif p >= 0:
            set_sum(scores, scores, into[p])
        p, q = _pick_candidates(scores, costs[labels[base + t]], duals, base + t), p
