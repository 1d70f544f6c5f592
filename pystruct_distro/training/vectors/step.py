"""The update of ``A``: a gradient step, shrinkage of singular values, and unit columns."""

import math

import numpy as np

from ...core.corpus import Corpus
from ...core.types import Array
from ...core.weights import Weights
from ...labels.vectors import unit_columns
from ..solvers.base import Solution
from ..solvers.problem import Problem, tally_gradient

#: How far a vector moves in the first round, if it already means something: further would overfit.
INFORMED_STEP = 0.07
#: Vectors from likeness at a rank that is imposed have some way to go, but not all of it.
LIKENESS_STEP = 0.2
#: Random vectors must travel.
RANDOM_STEP = 0.35
#: So must any whose rank a penalty is to lower.
PENALISED_STEP = 0.5
# Subgradient steps in one "fixed_w" update.
_SUBGRADIENT_STEPS = 10


def has_few_features(corpus: Corpus) -> bool:
    """Tell whether there are so many nodes a feature that long steps of ``A`` do not overfit."""
    n_nodes, n_features = corpus.features.shape
    return n_nodes > 20 * n_features


def _tangent(A: Array, slope: Array) -> Array:
    """Drop the part of each column that projection onto the sphere would undo."""
    return slope - A * (A * slope).sum(axis=0)


def _whitened(slope: Array) -> Array:
    """Even out the singular values of a gradient; it stays a direction of descent.

    Its few largest come from features that every sample has. Following those gains little, and
    throws the warm start of ``w`` far off.
    """
    values, vectors = np.linalg.eigh(slope @ slope.T)
    return vectors / np.sqrt(np.abs(values) + 1e-4 * values.mean()) @ (vectors.T @ slope)


def _lengths(columns: Array) -> Array:
    """Return the columns' norms, kept clear of zero so that rounding is not blown up."""
    norms = np.linalg.norm(columns, axis=0)
    return norms + 1e-3 * norms.mean() + 1e-300


class LabelStep:
    """Proposes new label vectors for one training set and one nuclear penalty."""

    def __init__(self, problem: Problem, C: float, penalty: float) -> None:
        self.C, self.penalty = C, penalty
        self.seen = problem.seen

    def cost(self, A: Array) -> float:
        """Return the nuclear penalty's part of the objective."""
        return self.penalty * float(np.linalg.norm(A, "nuc")) if self.penalty else 0.0

    def total(self, solution: Solution) -> float:
        """Return the whole objective, penalty included."""
        return solution.objective + self.cost(solution.weights.A)

    def first_length(self, start: Solution, is_random: bool) -> float:
        """Return how far a column moves in the first round, by default."""
        length = RANDOM_STEP if is_random else INFORMED_STEP
        share = self.cost(start.weights.A) / max(self.total(start), 1e-300)
        return length + (PENALISED_STEP - length) * min(3 * share, 1.0)

    def along(self, A: Array, slope: Array, length: float) -> Array:
        """Move each column by about ``length`` against ``slope``, shrink, and project.

        Columns have their own step sizes, since gradients differ as widely as label counts do.
        """
        pull = np.zeros_like(A)
        if self.penalty:
            left, values, right = np.linalg.svd(A, full_matrices=False)
            used = values > 1e-8 * values[0]
            pull = self.penalty * left[:, used] @ right[used]
        slope = _tangent(A, slope + pull) * self.seen
        if not slope.any():
            return A
        direction = _tangent(A, _whitened(slope))
        direction = direction / _lengths(direction)
        moved = A - length * direction
        moved[:, ~self.seen] = self._carried(A, moved)
        if self.penalty:
            # The step above holds the penalty's gradient. Trading a typical step of it for
            # shrinkage changes nothing to first order, but lets singular values reach zero.
            step = length / max(np.median(_lengths(slope)[self.seen]), self.penalty / 2)
            left, values, right = np.linalg.svd(moved + step * pull, full_matrices=False)
            shrunk = left * np.maximum(values - step * self.penalty, 0) @ right
            moved = np.where(np.linalg.norm(shrunk, axis=0) > 1e-8, shrunk, A)
        return unit_columns(moved)

    def at_fixed_weights(self, problem: Problem, weights: Weights, length: float) -> Array:
        """Take projected subgradient steps on ``f(w, .)``; return the best point they reach."""
        best, lowest = weights.A, math.inf
        _, worst = problem.evaluate(weights, self.C)
        for k in range(1, _SUBGRADIENT_STEPS + 1):
            slope = tally_gradient(weights, problem.combine([worst], [self.C]))
            A = self.along(weights.A, slope, length / math.sqrt(2 * k))
            weights = Weights(A, weights.blocks)
            value, worst = problem.evaluate(weights, self.C)
            if value + self.cost(A) < lowest:
                best, lowest = A, value + self.cost(A)
        return best

    def _carried(self, A: Array, moved: Array) -> Array:
        """Move the labels that have no example as the labels that they resemble move.

        Their own gradient only ever pushes them away, until they could never be predicted.
        """
        seen, unseen = A[:, self.seen], A[:, ~self.seen]
        if not unseen.size:
            return unseen
        mixture = seen.T @ np.linalg.solve(seen @ seen.T + 0.1 * np.eye(len(A)), unseen)
        return unseen + (moved[:, self.seen] - seen) @ mixture
