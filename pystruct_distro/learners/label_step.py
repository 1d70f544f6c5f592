"""The update of ``A``: a gradient step, shrinkage of singular values, and unit columns."""

import copy
import math
from collections.abc import Sequence

import numpy as np

from ..core.contraction import Tally, label_gradient
from ..core.label_vectors import unit_columns
from ..core.types import Array
from ..models.base import DistroModel
from .problem import Problem
from .solver import Solution

# Subgradient steps in one "fixed_w" update.
_SUBGRADIENT_STEPS = 10


def with_vectors(model: DistroModel, A: Array) -> DistroModel:
    """Return a copy of a model that carries ``A`` as its ``label_vectors``."""
    other = copy.copy(model)
    other.label_vectors = A
    return other


def gradient(solution: Solution, combination: Sequence[Tally]) -> Array:
    """Differentiate ``-w . Phi_A(combination)`` in ``A``, with ``w`` held fixed; shape (d, m).

    For a learner's dual combination this is the gradient of ``min_w f(w, A)``. For ``C`` times
    the true parts less the most violating ones, it is a subgradient of ``f(w, .)``.
    """
    pairs = zip(combination, solution.tensors, strict=True)
    return -np.sum([label_gradient(tally, W, solution.model.A) for tally, W in pairs], axis=0)


class LabelStep:
    """Proposes new label vectors for one training set and one nuclear penalty."""

    def __init__(self, problem: Problem, C: float, penalty: float) -> None:
        self.problem, self.C, self.penalty = problem, C, penalty
        weights = problem.weights.repeat(np.diff(problem.corpus.offsets))
        self.seen = np.bincount(problem.labels, weights, len(problem.costs)) > 0

    def cost(self, A: Array) -> float:
        """Return the nuclear penalty's part of the objective."""
        return self.penalty * float(np.linalg.norm(A, "nuc")) if self.penalty else 0.0

    def along(self, A: Array, slope: Array, length: float) -> Array:
        """Move each column by about ``length`` against ``slope``, shrink, and project.

        Columns have their own step sizes, since gradients differ as widely as label counts do.
        """
        pull = np.zeros_like(A)
        if self.penalty:
            left, values, right = np.linalg.svd(A, full_matrices=False)
            used = values > 1e-8 * values[0]
            pull = self.penalty * left[:, used] @ right[used]
        slope = slope + pull
        slope -= A * (A * slope).sum(axis=0)  # the part that the projection would undo
        sizes = np.linalg.norm(slope, axis=0)
        if not sizes[self.seen].any():
            return A
        floor = 1e-3 * sizes[self.seen].mean()
        moved = A - length * slope / (sizes + floor)
        moved[:, ~self.seen] = self._carried(A, moved)
        if self.penalty:
            # The step above holds the penalty's gradient. Trading a typical step of it for
            # shrinkage changes nothing to first order, but lets singular values reach zero.
            step = length / (np.median(sizes[self.seen]) + floor)
            step = min(step, 2 * length / self.penalty)
            left, values, right = np.linalg.svd(moved + step * pull, full_matrices=False)
            shrunk = left * np.maximum(values - step * self.penalty, 0) @ right
            moved = np.where(np.linalg.norm(shrunk, axis=0) > 1e-8, shrunk, A)
        return unit_columns(moved)

    def at_fixed_weights(self, start: Solution, length: float) -> Array:
        """Take projected subgradient steps on ``f(w, .)``; return the best point they reach."""
        model, best, lowest = start.model, start.model.A, math.inf
        _, worst = self.problem.evaluate(model, start.tensors, self.C)
        for k in range(1, _SUBGRADIENT_STEPS + 1):
            slope = gradient(start._replace(model=model), self.problem.combine([worst], [self.C]))
            model = with_vectors(model, self.along(model.A, slope, length / math.sqrt(2 * k)))
            value, worst = self.problem.evaluate(model, start.tensors, self.C)
            if value + self.cost(model.A) < lowest:
                best, lowest = model.A, value + self.cost(model.A)
        return np.array(best)

    def _carried(self, A: Array, moved: Array) -> Array:
        """Move the labels that have no example as the labels that they resemble move.

        Their own gradient only ever pushes them away, until they could never be predicted.
        """
        seen, unseen = A[:, self.seen], A[:, ~self.seen]
        if not unseen.size:
            return unseen
        mixture = seen.T @ np.linalg.solve(seen @ seen.T + 0.1 * np.eye(len(A)), unseen)
        return unseen + (moved[:, self.seen] - seen) @ mixture
