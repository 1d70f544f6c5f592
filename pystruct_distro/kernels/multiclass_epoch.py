"""One pass of dual coordinate ascent for multiclass models."""

import numpy as np

from ..core.types import Array
from .duals import DUST, Data, Duals, Weights, move_mass
from .jit import inner, kernel
from .products import (
    add_outer,
    add_scaled,
    argmax,
    fill,
    prefetch_rows,
    score_labels,
)
from .simd import prefetch

#: Steps on one sample in one visit. They reuse its scores, so they are nearly free.
STEPS = 12
#: A visit ends once the slope has fallen to this share of what it was.
ENOUGH = 0.05
#: A sample is revisited while another label scores within this share of the loss of its own.
MARGIN = 0.15


@inner
def _visit(
    i: int, data: Data, weights: Weights, duals: Duals, scores: Array, hidden: Array
) -> float:
    indptr, indices, values, norms, _, labels, costs, C = data
    W, V, gram = weights.emission, weights.V, weights.gram
    start, count, keys, mass, _, live = duals
    cost = costs[labels[i]]
    score_labels(data, weights, i, hidden, scores)

    change = hidden
    fill(change, 0)
    moved, first_slope, gap = False, 0.0, 0.0
    for step in range(STEPS):
        best, away, known = argmax(scores), start[i], False
        for e in range(start[i], start[i] + count[i]):
            known |= keys[e] == best
            if (scores[keys[e]], keys[e]) < (scores[keys[away]], keys[away]):
                away = e
            if step == 0:
                gap += C[i] * mass[e] * (scores[best] - scores[keys[e]])
        worst = keys[away]
        slope = np.float64(scores[best] - scores[worst])
        if step == 0:
            first_slope = slope
        if slope <= ENOUGH * first_slope or (not known and start[i] + count[i] == start[i + 1]):
            break
        curvature = C[i] * norms[i] * (2.0 - 2.0 * gram[best, worst])
        levelled = slope < curvature * mass[away]
        amount = slope / curvature if levelled else mass[away]
        if amount < DUST:
            break
        move_mass(duals, i, worst, best, amount)
        add_scaled(change, C[i] * amount, V[worst])
        add_scaled(change, -C[i] * amount, V[best])
        shift = C[i] * amount * norms[i]
        for q in range(len(scores)):
            scores[q] += shift * (gram[worst, q] - gram[best, q])
        if levelled:  # the two now tie, and the lower label must win, not the processor's rounding
            scores[worst] = scores[best]
        moved = True
    if moved:
        add_outer(indices, values, indptr[i], indptr[i + 1], change, W)

    held = keys[start[i]]
    bar, scores[held] = scores[held], -np.inf
    rival = argmax(scores)
    close = scores[rival] > bar - MARGIN * max(cost[rival], cost[held])
    live[i] = close or count[i] > 1
    return gap


@inner
def _prefetch_sample(data: Data, weights: Weights, duals: Duals, near: int, far: int) -> None:
    """Ask for one sample's features, and for the weights of the sample before it."""
    if duals.live[far]:
        prefetch(duals.keys, duals.start[far])
        prefetch(duals.mass, duals.start[far])
        for k in range(data.indptr[far], min(data.indptr[far + 1], data.indptr[far] + 256), 16):
            prefetch(data.indices, k)
            prefetch(data.values, k)
    if duals.live[near]:
        first = data.indptr[near]
        prefetch_rows(
            data.indices, first, min(data.indptr[near + 1], first + 256), weights.emission
        )


@kernel
def multiclass_epoch(
    visit: Array, data: Data, weights: Weights, duals: Duals, explore: bool
) -> float:
    """Move mass from each sample's worst supported label to its best, with exact line search.

    Unless ``explore``, samples that were settled at their last visit are skipped. Returns the
    sum of the samples' duality gaps, each as it stood when the sample was reached.
    """
    m, d = weights.V.shape
    hidden, scores = np.empty(d, dtype=np.float32), np.empty(m, dtype=np.float32)
    gap = 0.0
    for place, i in enumerate(visit):
        if place + 2 < len(visit):
            _prefetch_sample(data, weights, duals, visit[place + 1], visit[place + 2])
        if explore or duals.live[i]:
            gap += _visit(i, data, weights, duals, scores, hidden)
    return gap
