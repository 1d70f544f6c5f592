"""Exact Viterbi decoding of first and second order, with pruning.

With ``p*`` the best previous label, another label ``p`` can be skipped if

    score[p] + max_q(T[p, q] - T[p*, q]) < score[p*],

because ``p*`` then beats it for every next label ``q``. The inequality is strict, so ties survive
and go to the lowest label, as without pruning. The maxima form the table ``bounds[p*, p]``. All of
it would cost m^3, so an entry is computed only once ``p`` passes a cruder test, which takes the
largest of ``T[p]`` and the smallest of ``T[p*]``. Those fill two more rows, so ``bounds`` has shape
(m + 2, m). It starts at +inf, which prunes nothing, and each entry is written with its final value
only, so threads can share it without a lock.

A score of -inf forbids a label or a transition.
"""

import numpy as np

from ..core.types import Array
from .jit import allocating, inner, kernel
from .products import argmax, fill, set_sum
from .simd import (
    add,
    at_least,
    keep_scalar,
    keep_small,
    lanes,
    largest,
    load,
    lowest_bit,
    maximum,
    multiply_add,
    splat,
    store,
)

# A finite stand-in for -inf, which keeps -inf - -inf from arising.
_FLOOR = -1e30


@inner
def _gain(T: Array, p: int, top: int) -> float:
    """Return ``max_q(T[p, q] - T[top, q])``."""
    m, minus, gains = len(T), splat(T, -1), splat(T, -np.inf)
    for q in range(0, m, lanes(T)):
        reference = maximum(load(T, top * m + q, m - q, 0), splat(T, _FLOOR))
        gain = multiply_add(minus, reference, load(T, p * m + q, m - q, -np.inf))
        gains = maximum(gains, gain)
    return largest(gains)  # type: ignore[no-any-return]


@inner
def _fill_extremes(T: Array, bounds: Array) -> None:
    """Note the largest entry of each row of ``T``, and its smallest negated."""
    m, minus, zero = len(T), splat(T, -1), splat(T, 0)
    for p in range(m):
        highs = lows = splat(T, -np.inf)
        for q in range(0, m, lanes(T)):
            highs = maximum(highs, load(T, p * m + q, m - q, -np.inf))
            lows = maximum(lows, multiply_add(minus, load(T, p * m + q, m - q, np.inf), zero))
        bounds[m, p], bounds[m + 1, p] = largest(highs), min(largest(lows), -_FLOOR)


@inner
def _go_through(scores: Array, T: Array, p: int, r: int, out: Array) -> None:
    """Raise ``out`` to the scores of coming from label ``p`` or from label ``r``."""
    m, from_p, from_r = len(scores), splat(T, scores[p]), splat(T, scores[r])
    for q in range(0, m, lanes(T)):
        by_p = add(from_p, load(T, p * m + q, m - q, 0))
        by_r = add(from_r, load(T, r * m + q, m - q, 0))
        store(out, q, m - q, maximum(load(out, q, m - q, 0), maximum(by_p, by_r)))


@inner
def _advance(scores: Array, T: Array, bounds: Array, out: Array) -> None:
    """Set ``out[q] = max_p(scores[p] + T[p, q])``."""
    m, step, top = len(scores), lanes(T), argmax(scores)
    best, waiting = splat(T, scores[top]), np.int64(-1)  # survivors go in pairs, to halve stores
    for q in range(0, m, step):
        store(out, q, m - q, add(best, load(T, top * m + q, m - q, 0)))
    if scores[top] == -np.inf:
        return
    if bounds[m + 1, top] == np.inf:
        _fill_extremes(T, bounds)
    limits, crude = bounds[top], splat(T, scores[top] - bounds[m + 1, top])
    for j in range(0, m, step):
        prefixes = load(scores, j, m - j, -np.inf)
        alive = at_least(add(prefixes, load(limits, j, m - j, 0)), best)
        alive &= at_least(add(prefixes, load(bounds, m * m + j, m - j, 0)), crude)
        while alive:
            p = min(j + lowest_bit(alive), m - 1)
            alive &= alive - 1
            if p == top:
                continue
            if limits[p] == np.inf:
                limits[p] = _gain(T, p, top)
            if scores[p] + limits[p] >= scores[top]:
                if waiting >= 0:
                    _go_through(scores, T, waiting, p, out)
                waiting = np.int64(p if waiting < 0 else -1)
    if waiting >= 0:
        _go_through(scores, T, waiting, waiting, out)


@inner
def forward_pass(unary: Array, pairs: Array, bounds: Array, reached: Array) -> None:
    """Do ``forward`` within a kernel."""
    for t in range(1, len(unary)):
        _advance(unary[t - 1], pairs, bounds, reached)
        set_sum(unary[t], unary[t], reached)


@kernel
def forward(unary: Array, pairs: Array, bounds: Array, row: Array) -> None:
    """Overwrite ``unary`` (n, m) with the best score of each prefix that ends in each label."""
    forward_pass(unary, pairs, bounds, row)


@kernel
def viterbi(
    unary: Array,
    offsets: Array,
    pairs: Array,
    into: Array,
    bounds: Array,
    row: Array,
    labels: Array,
    scores: Array,
) -> None:
    """Fill in the best ``labels`` of stacked chains and their ``scores``, which start at 0.

    ``unary`` (n, m) is destroyed, and ``row`` (m,) is scratch. ``pairs[p, q]`` scores label ``q``
    after ``p``, and ``into`` is its contiguous transpose.
    """
    keep_small()
    for i in range(len(offsets) - 1):
        start, stop = offsets[i], offsets[i + 1]
        if stop > start:
            forward_pass(unary[start:stop], pairs, bounds, row)
            labels[stop - 1] = argmax(unary[stop - 1])
            scores[i] = unary[stop - 1, labels[stop - 1]]
            for t in range(stop - 2, start - 1, -1):
                set_sum(row, unary[t], into[labels[t + 1]])
                labels[t] = argmax(row)


@inner
def second_order_pass(
    unary: Array, pairs: Array, triples: Array, bounds: Array, best: Array, reached: Array
) -> None:
    """Do ``forward_second_order`` into ``best``, with the row ``reached`` as scratch."""
    n, m = unary.shape
    for t in range(n - 1):
        for p in range(m):
            if t == 0:
                fill(reached, unary[0, p])
            else:
                _advance(best[t - 1, p], triples[p], bounds[p], reached)
            for q in range(m):
                best[t, q, p] = reached[q] + pairs[p, q] + unary[t + 1, q]
                keep_scalar()


@allocating
def forward_second_order(unary: Array, pairs: Array, triples: Array, bounds: Array) -> Array:
    """Return ``best[t, q, p]``, the top score of a prefix with ``p`` at t and ``q`` at t + 1.

    ``triples[p, o, q]`` scores the labels ``o, p, q`` in a row: the middle one comes first, so
    that each ``triples[p]`` is a first-order table. The chain has at least two nodes.
    """
    n, m = unary.shape
    best = np.empty((n - 1, m, m), dtype=unary.dtype)
    second_order_pass(unary, pairs, triples, bounds, best, np.empty(m, dtype=unary.dtype))
    return best


@allocating
def viterbi_second_order(
    unary: Array,
    offsets: Array,
    pairs: Array,
    triples: Array,
    bounds: Array,
    row: Array,
    labels: Array,
    scores: Array,
) -> None:
    """Do as ``viterbi``, with tables as in ``forward_second_order``."""
    m = unary.shape[1]
    for i in range(len(offsets) - 1):
        start, stop = offsets[i], offsets[i + 1]
        if stop - start == 1:
            labels[start] = argmax(unary[start])
            scores[i] = unary[start, labels[start]]
        elif stop > start:
            best = forward_second_order(unary[start:stop], pairs, triples, bounds)
            labels[stop - 1], labels[stop - 2] = divmod(argmax(best[-1].reshape(m * m)), m)
            scores[i] = best[-1, labels[stop - 1], labels[stop - 2]]
            for t in range(stop - 3, start - 1, -1):
                p, q = labels[t + 1], labels[t + 2]
                for o in range(m):
                    row[o] = best[t - start, p, o] + triples[p, o, q]
                labels[t] = argmax(row)


def path_scores(unary: Array, offsets: Array, labels: Array, pairs: Array, triples: Array) -> Array:
    """Score given labels of stacked chains; ``triples`` is empty at first order."""
    scores = np.zeros(len(offsets) - 1)
    _add_path_scores(unary, offsets, labels, pairs, triples, scores)
    return scores


@kernel
def _add_path_scores(
    unary: Array, offsets: Array, labels: Array, pairs: Array, triples: Array, scores: Array
) -> None:
    keep_small()
    for i in range(len(scores)):
        for t in range(offsets[i], offsets[i + 1]):
            scores[i] += unary[t, labels[t]]
            if t > offsets[i]:
                scores[i] += pairs[labels[t - 1], labels[t]]
            if t > offsets[i] + 1 and len(triples):
                scores[i] += triples[labels[t - 1], labels[t - 2], labels[t]]
