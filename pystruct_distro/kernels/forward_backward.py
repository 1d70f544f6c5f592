"""Sums over all the labellings of chains of any order: marginals, and the log loss's gradient.

One more label, number m, stands outside a chain: ``order`` of them come before it and after it.
A *state* is the last ``order`` labels, read as a number in base m + 1, and ``table[s, q]`` scores
label ``q`` after state ``s``. So no step is special. All weights are held as logarithms and every
sum is taken relative to its own largest term, so nothing overflows or underflows, and a score of
-inf forbids.

A step costs one row of the table for each state that was kept at the step before. With a ``cut``
of zero all are kept, and the sums are exact. Otherwise the states with less than that share of the
step's weight are *thinned*: one is drawn for each ``cut`` of weight that they have together, and
stands for it all. At most 1 / cut states remain, and the total is right on average.

The loss of a true labelling is ``-sum_t weights[t] * log p(y_t | the labels after t)``. With equal
weights that is a multiple of ``-log p(y)``.
"""

from typing import NamedTuple

import numpy as np

from ..core.types import Array
from .jit import allocating, inner
from .products import fill
from .simd import (
    add,
    at_least,
    exp_below,
    lanes,
    largest,
    load,
    maximum,
    multiply_add,
    splat,
    store,
    total,
)

# A finite stand-in for -inf, which keeps -inf - -inf from arising.
_FLOOR = -1e30


class Trellis(NamedTuple):
    """Scratch for the work on one chain.

    The states kept after t steps fill the places ``starts[t]:starts[t + 1]``, and the true one is
    at ``true[t]``. At each place are the state, its log weight, the largest term and the relative
    sum of the ways into it, and the probability that flows back through it. ``top``, ``sum`` and
    ``mass`` have an entry for every state of one step, and ``row`` for every label.
    """

    starts: Array
    true: Array
    states: Array
    logs: Array
    tops: Array
    sums: Array
    flows: Array
    top: Array
    sum: Array
    mass: Array
    row: Array


def trellis_for(table: Array, offsets: Array, cut: float) -> Trellis:
    """Return scratch for the longest of some chains, of first or second order."""
    (n_states, width), n_steps = table.shape, int(np.diff(offsets).max(initial=0)) + 2
    places = 1 + n_steps * (min(n_states, int(1 / cut) + 3) if cut else n_states)
    return Trellis._make(
        [
            *np.zeros((2, n_steps + 2), dtype=np.int64),
            np.zeros(places, dtype=np.int32),
            *np.empty((4, places), dtype=table.dtype),
            *np.empty((3, n_states), dtype=table.dtype),
            np.empty(width, dtype=table.dtype),
        ]
    )


@inner
def _arrive(table: Array, trellis: Trellis, t: int) -> None:
    """Set ``top`` and ``sum`` for every state, from those kept after ``t`` steps."""
    width, top, sums = table.shape[1], trellis.top, trellis.sum
    fill(top, _FLOOR)
    fill(sums, 0)
    for summing in (False, True):
        for k in range(trellis.starts[t], trellis.starts[t + 1]):
            source, prefix = trellis.states[k] * width, splat(table, trellis.logs[k])
            target = source % len(table)
            for q in range(0, width, lanes(table)):
                at, count = target + q, width - q
                way = add(prefix, load(table, source + q, count, -np.inf))
                best = load(top, at, count, 0)
                if summing:
                    store(sums, at, count, add(load(sums, at, count, 0), exp_below(way, best)))
                else:
                    store(top, at, count, maximum(best, way))


@inner
def _weigh(trellis: Trellis) -> tuple[float, float]:
    """Add ``row`` and set each state's ``mass``; return the log of their unit, and their total."""
    top, mass, row = trellis.top, trellis.mass, trellis.row
    width, peaks, zero = len(row), splat(top, _FLOOR), splat(top, 0)
    for first in range(0, len(top), width):
        for q in range(0, width, lanes(top)):
            score = add(load(top, first + q, width - q, 0), load(row, q, width - q, -np.inf))
            store(mass, first + q, width - q, score)
            peaks = maximum(peaks, score)
    peak, totals = largest(peaks), zero
    for s in range(0, len(top), lanes(top)):
        count = len(top) - s
        share = exp_below(load(mass, s, count, -np.inf), splat(top, peak))
        share = multiply_add(share, load(trellis.sum, s, count, 0), zero)
        store(mass, s, count, share)
        totals = add(totals, share)
    return peak, total(totals)


@inner
def _keep(trellis: Trellis, t: int, peak: float, least: float, true: int, draw: float) -> None:
    """List the states after ``t`` steps: the true one, those of mass ``least``, and a sample."""
    mass, step, width = trellis.mass, lanes(trellis.mass), len(trellis.row)
    k, heavy, passed = trellis.starts[t], splat(mass, least), draw * least
    if true >= 0:
        mass[true] = np.inf
    for first in range(0, len(mass), step):
        shares = load(mass, first, len(mass) - first, 0)
        if not at_least(shares, heavy) and passed + total(shares) < least:
            passed += total(shares)
            continue
        for s in range(first, min(first + step, len(mass))):
            if mass[s] >= least:
                emission = trellis.row[s if s < width else s % width]
                if trellis.sum[s] == 0 or emission == -np.inf:
                    continue
                trellis.logs[k] = (emission - peak) + trellis.top[s] + np.log(trellis.sum[s])
            else:
                passed += mass[s]
                if passed < least or mass[s] == 0:
                    continue
                passed -= least
                trellis.logs[k] = np.log(least)
            if s == true:
                trellis.true[t] = k
            trellis.states[k], trellis.tops[k], trellis.sums[k] = s, trellis.top[s], trellis.sum[s]
            k += 1
    trellis.starts[t + 1] = k


@inner
def _flow_back(table: Array, trellis: Trellis, t: int, slope: Array) -> None:
    """Share the flow of each state after ``t + 1`` steps among the ways into it."""
    width, top, scale = table.shape[1], trellis.top, trellis.mass
    zero, unused = splat(table, 0), splat(table, -_FLOOR)
    fill(top, -_FLOOR)
    fill(scale, 0)
    for k in range(trellis.starts[t + 1], trellis.starts[t + 2]):
        top[trellis.states[k]] = trellis.tops[k]
        scale[trellis.states[k]] = trellis.flows[k] / trellis.sums[k]
    for k in range(trellis.starts[t], trellis.starts[t + 1]):
        source, prefix, flows = trellis.states[k] * width, splat(table, trellis.logs[k]), zero
        target = source % len(table)
        for q in range(0, width, lanes(table)):
            at, count = source + q, width - q
            best = load(top, target + q, count, -_FLOOR)
            if at_least(best, unused) == (1 << lanes(table)) - 1:
                continue
            share = exp_below(add(prefix, load(table, at, count, -np.inf)), best)
            flow = multiply_add(share, load(scale, target + q, count, 0), zero)
            flows = add(flows, flow)
            if len(slope):
                store(slope, at, count, add(load(slope, at, count, 0), flow))
        trellis.flows[k] = total(flows)


@allocating
def forward_backward(
    unary: Array,
    offsets: Array,
    table: Array,
    order: int,
    trellis: Trellis,
    backward: bool,
    labels: Array,
    weights: Array,
    cut: float,
    draws: Array,
    slope: Array,
) -> Array:
    """Return each stacked chain's log partition function, or its loss if there are ``labels``.

    If ``backward``, the derivative of the result overwrites ``unary`` (n, m) and is added to
    ``slope``, which is empty or shaped as ``table``. That of a log partition function is the
    marginals. A chain with no allowed labelling gives -inf. ``labels`` and ``weights`` are empty
    or have an entry a node, and so has ``draws``, uniform on [0, 1), if there is a ``cut``.
    Without ``labels``, the weight of a chain's first node multiplies its result.
    """
    m, results = unary.shape[1], np.zeros(len(offsets) - 1)
    starts, true, states, logs, tops, sums, flows = trellis[:7]
    for i in range(len(results)):
        first, n = offsets[i], offsets[i + 1] - offsets[i]
        starts[0], starts[1], true[0], states[0], logs[0] = 0, 1, 0, len(table) - 1, 0
        for t in range(n + order):
            node, label, state = first + t, m, -1
            fill(trellis.row, -np.inf)
            if t < n:
                for q in range(0, m, lanes(table)):
                    store(trellis.row, q, m - q, load(unary, node * m + q, m - q, 0))
            else:
                trellis.row[m] = 0
            if len(labels):
                label = labels[node] if t < n else m
                state = (states[true[t]] * (m + 1) + label) % len(table)
            _arrive(table, trellis, t)
            peak, mass = _weigh(trellis)
            if not peak > _FLOOR / 2 or not mass > 0:
                results[i] = -np.inf
                break
            thins = cut > 0 and t < n
            _keep(trellis, t + 1, peak, cut * mass * thins, state, draws[node] if thins else 0.0)
            if not len(labels):
                results[i] += np.float64(peak) + (logs[starts[t + 1]] if t == n + order - 1 else 0)
            elif t >= order:
                k, way = true[t + 1], logs[true[t]] + table[states[true[t]], label]
                results[i] += weights[node - order] * (tops[k] - way + np.log(sums[k]))
        if results[i] == -np.inf:
            continue
        scale = weights[first] if n and len(weights) and not len(labels) else 1
        results[i] *= scale
        if not backward:
            continue
        flows[starts[n + order]] = 0 if len(labels) else scale
        for t in range(n + order - 1, -1, -1):
            if t < n:
                fill(unary[first + t], 0)
                for k in range(starts[t + 1], starts[t + 2]):
                    unary[first + t, states[k] % (m + 1)] += flows[k]
            weight = weights[first + t - order] if len(labels) and t >= order else 0
            if weight:
                flows[true[t + 1]] += weight
            _flow_back(table, trellis, t, slope)
            if weight:
                flows[true[t]] -= weight
                slope[states[true[t]], states[true[t + 1]] % (m + 1)] -= weight
    return results
