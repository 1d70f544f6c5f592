"""The choice of each token's candidate labels, from a Viterbi search over all labels.

The search may use slightly old weights and a beam. That only affects which labels are tried:
every step is sized with the current weights.
"""

import numpy as np

from ..core.types import Array
from .duals import MASK, Data, Duals
from .jit import inner, kernel
from .products import set_sum
from .simd import at_least, keep_small, lanes, load, lowest_bit, maximum, multiply_add, splat

#: A label is a candidate if it scores within this share of the loss of the top one with mass.
MARGIN = 0.1


@inner
def _pick(scores: Array, best: int, cost: Array, duals: Duals, node: int) -> None:
    """Note the best label at a node, and others that rival those with mass."""
    start, count, keys, _, candidates, live = duals
    top = keys[start[node]] & MASK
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


@kernel
def pick_candidates(
    nodes: Array,
    scores: Array,
    best: Array,
    following: Array,
    into: Array,
    data: Data,
    duals: Duals,
) -> None:
    """Renew the nodes' candidates, destroying their ``scores`` (n, m).

    ``best`` are the labels that the search found. Where ``following`` is not -1, that row of
    ``into`` is first added to the node's scores.
    """
    keep_small()
    for t in range(len(nodes)):
        if following[t] >= 0:
            set_sum(scores[t], scores[t], into[following[t]])
        _pick(scores[t], best[t], data.costs[data.labels[nodes[t]]], duals, nodes[t])
