"""The dual variables of the compiled epochs, and the training set that they belong to.

The dual of the structured SVM gives each sample a distribution over labellings. Only its
marginals matter, so each node keeps a short list of entries: a key, naming the node's label and
the ``order`` labels before it, and that key's mass. A node's masses sum to 1, and neighbouring
nodes agree on the labels they share. Memory follows the support, whatever the number of labels.

Each token also has a few candidate labels, from a Viterbi search over all of them. That search may
use slightly old weights and a beam, which only affects which labels are tried: every step is sized
with the current weights.
"""

from typing import NamedTuple

import numpy as np

from ..core.types import Array
from .jit import inner, kernel
from .products import set_sum
from .simd import at_least, keep_small, lanes, load, lowest_bit, maximum, multiply_add, splat

#: A key holds labels in fields of this many bits, the node's own label lowest.
BITS = 16
MASK = (1 << BITS) - 1


class Duals(NamedTuple):
    """Node ``t`` has ``count[t]`` entries from ``start[t]`` on, and slots up to ``start[t + 1]``.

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
    """The training set but for its features: their squared row norms, labels, and each C.

    ``costs[labels[t]]`` is node ``t``'s loss for each guess; see `Truth.rows`. A mass below
    ``least_mass`` is rounding error, and its entry is dropped.
    """

    norms: Array
    offsets: Array
    labels: Array
    costs: Array
    C: Array
    least_mass: float


class Moves(NamedTuple):
    """Mass, times C, that goes from one key to another, in order of node.

    Each move adds to the weights its amount times the source's features less the target's.
    """

    nodes: Array
    sources: Array
    targets: Array
    amounts: Array


def key_labels(keys: Array, reach: int) -> Array:
    """View keys as the ``reach`` labels before each node and then its own; shape (n, reach + 1)."""
    return keys.astype("<i8", copy=False).view("<u2").reshape(-1, 64 // BITS)[:, reach::-1]


@inner
def position(values: Array, first: int, count: int, wanted: int) -> int:
    """Return where ``wanted`` stands among ``count`` values from ``first`` on, or else the end."""
    end = first + count
    while first < end and values[first] != wanted:
        first += 1
    return first


@inner
def move_mass(
    duals: Duals, t: int, source: int, target: int, amount: float, least_mass: float
) -> None:
    """Move mass at node ``t`` from the key ``source`` to the key ``target``, which has a slot."""
    start, count, keys, mass, _, _ = duals
    first, n = start[t], count[t]
    out, to = position(keys, first, n, source), position(keys, first, n, target)
    if to == first + n:
        keys[to], mass[to] = target, 0.0
        n += 1
    mass[to] += amount
    mass[out] -= amount
    if mass[out] < least_mass:
        n -= 1
        keys[out], mass[out] = keys[first + n], mass[first + n]
    count[t] = n


#: A label is a candidate if it scores within this share of the loss of the top one with mass.
NEAR_TOP = 0.1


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
        raised = multiply_add(splat(cost, NEAR_TOP), losses, load(scores, j, m - j, -np.inf))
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
