"""The compiled epochs in plain NumPy: dense joint features, enumeration, masses in dicts.

``masses[node]`` maps a key, the node's label with the ``order`` labels before it, to its mass.
"""

from itertools import product

import numpy as np

import oracles


def _keys(y, order):
    return [tuple(y[max(t - order, 0) : t + 1]) for t in range(len(y))]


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
            mass[target] = mass.get(target, 0) + amount
            mass[source] -= amount
            if mass[source] < 1e-11:
                del mass[source]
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


def chain_epoch(case, A, X, Y, w, C, masses, candidates, visit, order):
    starts = np.cumsum([0] + [len(y) for y in Y])
    for i in visit:
        nodes = range(starts[i], starts[i + 1])
        own = [masses[node] for node in nodes]
        choices = [{key[-1] for key in masses[node]} | candidates[node] for node in nodes]
        for span in _runs([t for t, labels in enumerate(choices) if len(labels) > 1], order):
            held = [
                y
                for y in product(*choices)
                if all(key in mass for key, mass in zip(_keys(y, order), own, strict=True))
            ]
            outside = [t for t in range(len(own)) if not span[0] <= t <= span[-1]]
            agrees = lambda y: all(y[t] == held[0][t] for t in outside)  # noqa: B023, E731
            score = lambda y: _score(case, A, X[i], Y[i], w, y)  # noqa: B023, E731
            best = np.array(max(filter(agrees, product(*choices)), key=score))
            worst = np.array(min(filter(agrees, held), key=score))
            for segment in _runs(np.flatnonzero(best != worst), order):
                target = worst.copy()
                target[segment] = best[segment]
                _step(case, A, X[i], Y[i], w, C, own, target.tolist(), worst.tolist(), order)
