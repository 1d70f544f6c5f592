"""One pass of dual coordinate ascent for chains of first and second order.

Each token may take the labels that hold mass and a few candidates; most have just one. Mass moves
from the worst path that holds any to the best path, by an amount of its own along each segment
where the two differ. This is pairwise Frank-Wolfe on the marginals. Changing the weights shows
exactly what the dual gained, and a step that went too far is taken back to the best point.
"""

from typing import NamedTuple

import numpy as np

from ..core.types import Array
from .chain_lattice import Lattice, find_paths, list_labels, score_tokens
from .chain_step import plan_moves
from .duals import MASK, Data, Duals, Moves, move_mass
from .emissions import Block, Rows, move_emissions, new_block
from .jit import inner, kernel
from .simd import keep_small, padded, prefetch
from .transitions import BATCH, Products, Transitions, move_transitions, order_of

#: A step stands if the dual gains this share of what its slope promised. The best step gains half.
ENOUGH = 0.25


class Scratch(NamedTuple):
    """The arrays that the epoch works in."""

    lattice: Lattice
    block: Block
    products: Products
    moves: Moves


def new_scratch(weights: Transitions, tokens: int, places: int) -> Scratch:
    """Return scratch for stretches of up to ``tokens`` tokens with up to ``places`` labels each."""
    pairs, triples, V, _ = weights
    states, n_rows = places if triples is None else places**2, max(places, BATCH + 1)
    lattice = Lattice(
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
    return Scratch(lattice, new_block(len(pairs)), products, moves)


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
    transitions: Transitions,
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
    lattice, block, products, moves = scratch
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
            lattice.width[t] = list_labels(duals, base + t, pinned, lattice.labels[t])
            widest = max(widest, lattice.width[t])
        if widest == 1 or C == 0:
            continue
        score_tokens(X, W, V, data, base, n, lattice, block)
        lead = find_paths(transitions, duals, base, n, lattice, products)
        if lead < 0:
            continue
        gap += C * lead
        end, slope = plan_moves(data, transitions, duals, base, n, lattice, C, paces[place], moves)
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
            if scale > 0 and gain < ENOUGH * slope:
                share = slope / (2 * (slope - gain))
            scale = share - 1 if scale > 0 else 0.0
        loss += share * rise
        for e in range(end):
            moves.amounts[e] *= share
            amount = moves.amounts[e] / C
            move_mass(duals, moves.nodes[e], moves.sources[e], moves.targets[e], amount, data.dust)
    return gap, loss
