"""One pass of dual coordinate ascent for chains of first and second order.

Each token may take the labels that hold mass and a few candidates; most have just one. Mass moves
from the worst path that holds any to the best path, by an amount of its own along each segment
where the two differ. This is pairwise Frank-Wolfe on the marginals. Changing the weights shows
exactly what the dual gained, and a step that went too far is taken back to the best point.

A *stretch* is a sentence, or part of a long one, and starts at node ``base`` of the corpus. A
*segment* runs from where the two paths diverge to where they have agreed on ``order`` labels again,
so moving mass along it leaves the marginals consistent.
"""

from typing import Any, NamedTuple

import numpy as np

from ..core.rows import Rows
from ..core.types import Array
from .duals import BITS, MASK, Data, Duals, Moves, move_mass, position
from .emissions import BLOCK, RowBuffer, move_emissions, new_buffer, set_hidden
from .jit import inner, kernel
from .products import dot
from .simd import keep_scalar, keep_small, padded, prefetch
from .transitions import (
    BATCH,
    Products,
    TransitionWeights,
    add_triples,
    move_transitions,
    order_of,
    score_pairs,
    similarity,
)


class Choices(NamedTuple):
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
            k += row[k] >= 0 and position(row, np.int64(0), k, row[k]) == k
        live[node] = k > 1
    return k  # type: ignore[return-value]


@inner
def score_tokens(
    X: Rows, W: Array, V: Any, data: Data, base: int, n: int, choices: Choices, block: RowBuffer
) -> None:
    """Fill ``choices.unary`` with loss-augmented scores, for the tokens that have a choice."""
    indptr, indices, values, _, _ = X
    labels, width, unary = choices.labels, choices.width, choices.unary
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
    weights: TransitionWeights, duals: Duals, base: int, n: int, choices: Choices, work: Products
) -> float:
    """Find the best path and the worst that has mass; return the best one's lead over the mean.

    The result is negative if rounding has left no whole path with mass.
    """
    start, count, keys, mass, _, _ = duals
    labels, width, unary, edge, reach, back, paths, lead = choices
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
            place = position(now, zero, k, keys[e] & MASK)
            j = position(before, zero, n_prev, keys[e] >> BITS & MASK) if t > 0 else 0
            h = position(first, zero, n_first, keys[e] >> 2 * BITS) if order == 2 and t > 1 else 0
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


@inner
def plan_moves(
    data: Data,
    weights: TransitionWeights,
    duals: Duals,
    base: int,
    n: int,
    choices: Choices,
    C: float,
    pace: float,
    moves: Moves,
) -> tuple[int, float]:
    """Fill ``moves`` with a stretch's; return their number, and the dual's slope along them.

    An amount is ``pace`` times what would be best if no two tokens shared a weight.
    """
    start, count, keys, mass, _, _ = duals
    nodes, sources, targets, amounts = moves
    paths: Array = choices.paths
    order = order_of(weights.triples)
    fields = (np.int64(1) << BITS * (order + 1)) - 1
    source = target = end = np.int64(0)
    length, most, curvature, alike_before, alike_first, total = 0, 1.0, 0.0, 1.0, 1.0, 0.0
    for t in range(n):
        node, best, worst = base + t, paths[t, 0], paths[t, 1]
        source, target = (source << BITS | worst) & fields, (target << BITS | best) & fields
        if source == target:
            continue
        held = position(keys, start[node], count[node], source)
        wanted = position(keys, start[node], count[node], target)
        if held == start[node] + count[node] or wanted == start[node + 1]:
            most = 0.0  # the mass was only rounding, or no slot is free until the next epoch
        else:
            most = min(most, mass[held])
        alike = 1.0
        if best != worst:
            alike = similarity(weights.V, best, worst)
            curvature += data.norms[node] * (2 - 2 * alike)
        curvature += 2 - 2 * alike * alike_before if t > 0 else 0.0
        curvature += 2 - 2 * alike * alike_before * alike_first if order == 2 and t > 1 else 0.0
        alike_before, alike_first = alike, alike_before
        nodes[end + length], sources[end + length], targets[end + length] = node, source, target
        length += 1
        if (source ^ target) << BITS & fields == 0 or t == n - 1:
            slope = choices.lead[t + 1] - choices.lead[t + 1 - length]
            amount = (
                most if pace * slope >= C * curvature * most else pace * slope / (C * curvature)
            )
            if slope > 0 and amount >= data.least_mass:
                for e in range(end, end + length):
                    amounts[e] = C * amount
                end += length
                total += C * amount * slope
            length, most, curvature, alike_before, alike_first = 0, 1.0, 0.0, 1.0, 1.0
    return end, total  # type: ignore[return-value]


#: A step stands if the dual gains this share of what its slope promised. The best step gains half.
LEAST_GAIN = 0.25


class Scratch(NamedTuple):
    """The arrays that the epoch works in."""

    choices: Choices
    block: RowBuffer
    products: Products
    moves: Moves


def new_scratch(weights: TransitionWeights, tokens: int, places: int) -> Scratch:
    """Return scratch for stretches of up to ``tokens`` tokens with up to ``places`` labels each."""
    pairs, triples, V, _ = weights
    states, n_rows = places if triples is None else places**2, max(places, BATCH + 1)
    choices = Choices(
        np.empty((tokens + 1, places + 1), np.int64),
        np.empty(tokens, np.int64),
        np.empty((tokens, places), np.float32),
        np.empty((states, places), np.float32),
        np.empty((tokens + 1, states, 2)),
        np.empty((tokens, states, 2), np.int32),
        np.empty((tokens, 2), np.int64),
        np.empty(tokens + 1),
    )
    square = 0 if triples is None or V is None else triples.shape[1]
    rows, squares = (padded(np.zeros((n_rows, width))) for width in (len(pairs), square))
    products = Products(np.empty(BATCH, np.int64), rows, squares)
    nodes, sources, targets = np.empty((3, tokens), np.int64)
    moves = Moves(nodes, sources, targets, np.empty(tokens))
    return Scratch(choices, new_buffer(len(pairs)), products, moves)


@inner
def _prefetch_nodes(X: Rows, data: Data, duals: Duals, start: int, stop: int) -> None:
    for node in range(start, stop + 7, 8):
        prefetch(X.indptr, node)
        prefetch(data.labels, node)
        prefetch(data.norms, node)
        prefetch(duals.start, node)
        prefetch(duals.count, node)
        prefetch(duals.live, node)


@inner
def _prefetch_entries(X: Rows, duals: Duals, start: int, stop: int) -> None:
    for node in range(start, stop):
        prefetch(duals.keys, duals.start[node])
        if duals.live[node]:
            prefetch(duals.candidates, node * duals.candidates.shape[1])
            prefetch(duals.mass, duals.start[node])
            prefetch(duals.mass, duals.start[node + 1])
            prefetch(X.indices, X.indptr[node])
            prefetch(X.indices, X.indptr[node + 1] - 1)
            prefetch(X.values, X.indptr[node])
            prefetch(X.values, X.indptr[node + 1] - 1)


@kernel
def chain_epoch(
    stretches: Array,
    paces: Array,
    X: Rows,
    data: Data,
    W: Array,
    V: Array | None,
    transitions: TransitionWeights,
    duals: Duals,
    scratch: Scratch,
) -> tuple[float, float]:
    """Take one step on each stretch.

    A row of ``stretches`` is a sample, a first node and an end. Where that cuts the sample, the
    ``order`` tokens beside the cut have mass on one label only, and keep it. ``W`` and ``V`` are as
    for `move_emissions`. Returns the sum of the stretches' duality gaps, each as it stood when
    reached, and the rise in the expected loss.
    """
    keep_small()
    choices, block, products, moves = scratch
    order, gap, loss, zero = order_of(transitions.triples), 0.0, 0.0, np.int64(0)
    for place in range(len(stretches)):
        if place + 2 < len(stretches):
            _prefetch_nodes(X, data, duals, stretches[place + 2, 1], stretches[place + 2, 2])
            _prefetch_entries(X, duals, stretches[place + 1, 1], stretches[place + 1, 2])
        i, base, stop = stretches[place, 0], stretches[place, 1], stretches[place, 2]
        n, C, origin = stop - base, data.C[i], data.offsets[i]
        first_free = order if base > origin else 0
        last_free = n - order if stop < data.offsets[i + 1] else n
        widest = 1
        for t in range(n):
            pinned = t < first_free or t >= last_free
            choices.width[t] = list_labels(duals, base + t, pinned, choices.labels[t])
            widest = max(widest, choices.width[t])
        if widest == 1 or C == 0:
            continue
        score_tokens(X, W, V, data, base, n, choices, block)
        lead = find_paths(transitions, duals, base, n, choices, products)
        if lead < 0:
            continue
        gap += C * lead
        end, slope = plan_moves(data, transitions, duals, base, n, choices, C, paces[place], moves)
        if end == 0:
            continue

        rise = 0.0
        for e in range(end):
            cost = data.costs[data.labels[moves.nodes[e]]]
            to, away = np.float64(cost[moves.targets[e] & MASK]), cost[moves.sources[e] & MASK]
            rise += moves.amounts[e] * (to - away)
        gain, share, scale = rise, 1.0, 1.0
        while scale != 0:  # a loop, so that these two are compiled once
            gain -= move_emissions(X, W, V, moves, zero, end, scale, block)
            gain -= move_transitions(transitions, origin, moves, end, scale, products)
            if scale > 0 and gain < LEAST_GAIN * slope:
                share = slope / (2 * (slope - gain))
            scale = share - 1 if scale > 0 else 0.0
        loss += share * rise
        for e in range(end):
            moves.amounts[e] *= share
            amount = moves.amounts[e] / C
            move_mass(
                duals, moves.nodes[e], moves.sources[e], moves.targets[e], amount, data.least_mass
            )
    return gap, loss
