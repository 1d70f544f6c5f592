"""The compiled epochs in plain NumPy: dense joint features, enumeration, masses in dicts.

``masses[node]`` maps a key, the node's label with the ``order`` labels before it, to its mass.
"""

from functools import partial, reduce
from itertools import product

import numpy as np

import oracles


def _keys(y, order):
    return [tuple(y[max(t - order, 0) : t + 1]) for t in range(len(y))]


def _move(mass, source, target, amount):
    mass[target] = mass.get(target, 0) + amount
    mass[source] -= amount
    if mass[source] < 1e-11:
        del mass[source]


def _step(case, A, x, truth, w, C, masses, best, worst, order):
    """Move mass from one labelling to another, by exact line search; return the slope."""
    direction = oracles.joint_feature(case, A, x, np.array(best))
    direction = direction - oracles.joint_feature(case, A, x, np.array(worst))
    slope = w @ direction + oracles.loss(truth, best) - oracles.loss(truth, worst)
    keys = zip(masses, _keys(worst, order), _keys(best, order), strict=True)
    moves = [(mass, source, target) for mass, source, target in keys if source != target]
    if slope > 0 and moves:
        most = min(mass[source] for mass, source, _ in moves)
        amount = min(most, slope / (C * direction @ direction))
        w -= C * amount * direction
        for mass, source, target in moves:
            _move(mass, source, target, amount)
    return slope


def _score(case, A, x, truth, w, y):
    return w @ oracles.joint_feature(case, A, x, np.array(y)) + oracles.loss(truth, y)


def multiclass_epoch(case, A, X, Y, w, C, masses, visit, steps, enough):
    for i in visit:
        first = None
        for _ in range(steps):
            scores = [_score(case, A, X[i], Y[i], w, [q]) for q in range(A.shape[1])]
            scores = np.round(scores, 8)  # a line search ends in a tie, which the lower label wins
            best = int(np.argmax(scores))
            _, worst = min((scores[q], q) for (q,) in masses[i])
            first = scores[best] - scores[worst] if first is None else first
            if scores[best] - scores[worst] <= enough * first:
                break
            _step(case, A, X[i], Y[i], w, C, [masses[i]], [best], [worst], 0)


def _runs(positions, order):
    """Group positions that fewer than ``order`` others separate."""
    positions = np.array(positions, dtype=int)
    return [
        run
        for run in np.split(positions, np.flatnonzero(np.diff(positions) > order) + 1)
        if len(run)
    ]


def _curvature(A, x, best, worst, order):
    """Sum the squared distances of the two labellings' parts, each part by itself."""
    total = 0.0
    for t in range(len(x)):
        for reach in range(min(t, order) + 1):
            part = slice(t - reach, t + 1)
            ours, theirs = (reduce(np.kron, A.T[y[part]]) for y in (best, worst))
            total += np.sum((ours - theirs) ** 2) * (1 if reach else x[t] @ x[t])
    return total


def chain_epoch(case, A, X, Y, w, C, masses, candidates, visit, order, paces, enough):
    """Return how many steps had to be taken back in part."""
    starts, shortened = np.cumsum([0] + [len(y) for y in Y]), 0
    for i, pace in zip(visit, paces, strict=True):
        nodes = range(starts[i], starts[i + 1])
        own = [masses[node] for node in nodes]
        choices = [{key[-1] for key in masses[node]} | candidates[node] for node in nodes]
        held = [
            y
            for y in product(*choices)
            if all(key in mass for key, mass in zip(_keys(y, order), own, strict=True))
        ]
        score = partial(_score, case, A, X[i], Y[i], w)
        phi = partial(oracles.joint_feature, case, A, X[i])
        best, worst = np.array(max(product(*choices), key=score)), np.array(min(held, key=score))
        moves, direction, promised = [], 0 * w, 0.0
        for segment in _runs(np.flatnonzero(best != worst), order):
            target = worst.copy()
            target[segment] = best[segment]
            keys = zip(
                own, _keys(worst.tolist(), order), _keys(target.tolist(), order), strict=True
            )
            changed = [(mass, source, to) for mass, source, to in keys if source != to]
            slope = score(target) - score(worst)
            amount = pace * slope / (C * _curvature(A, X[i], target, worst, order))
            amount = min(amount, *(mass[source] for mass, source, _ in changed))
            moves += [(*move, amount) for move in changed]
            direction += C * amount * (phi(worst) - phi(target))
            promised += C * amount * slope
        too_far = promised - direction @ direction / 2 < enough * promised
        share = promised / (direction @ direction) if too_far else 1
        shortened += too_far
        w += share * direction
        for mass, source, to, amount in moves:
            _move(mass, source, to, share * amount)
    return shortened
