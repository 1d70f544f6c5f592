"""The update of ``A``: a gradient step, shrinkage of singular values, and unit columns."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...core.corpus import Corpus
from ...core.types import Array, Matrix
from ...core.weights import Weights
from ...kernels.products import sum_of_squares
from ...labels.vectors import unit_columns
from ..solvers.base import Solution
from ..solvers.problem import Problem, tally_gradient


class StepRule(NamedTuple):
    """How vectors move from one kind of start.

    Attributes
    ----------
    length : float
        How far a vector moves in the first round.
    discount : float
        How much of the samples' fit to themselves is left out of the gradient;
        see `LabelStep.discounted`.
    """

    length: float
    discount: float = 0.0


#: Vectors that already mean something overfit if they move further.
INFORMED = StepRule(0.07)
#: Random vectors must travel.
RANDOM = StepRule(0.35)
#: So must any whose rank a penalty is to lower.
PENALISED_LENGTH = 0.5
#: Vectors at a rank that is imposed have some way to go, but not all of it.
RANK_LENGTH = 0.25
#: Their discount. From 0.5 to 0.8 did alike on the dev sets of six tasks.
RANK_DISCOUNT = 0.65
# With more nodes than this for each feature, the weights cannot fit single nodes.
_NODES_PER_FEATURE = 20
# A penalty that is this share of the objective gets the whole `PENALISED_LENGTH`.
_STRONG_PENALTY = 1 / 3
# Subgradient steps in one "fixed_w" update.
_SUBGRADIENT_STEPS = 10


def has_few_features(corpus: Corpus) -> bool:
    """Tell whether there are so many nodes a feature that long steps of ``A`` do not overfit."""
    n_nodes, n_features = corpus.features.shape
    return n_nodes > _NODES_PER_FEATURE * n_features


def rule_for_rank(corpus: Corpus) -> StepRule:
    """Return how vectors move that were made from the data, at a rank that is imposed."""
    return StepRule(RANDOM.length if has_few_features(corpus) else RANK_LENGTH, RANK_DISCOUNT)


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
        self.features = problem.corpus.features

    @cached_property
    def squared_norms(self) -> Array:
        """The squared length of each node's features."""
        return self.features.squared_norms()

    def cost(self, A: Array) -> float:
        """Return the nuclear penalty's part of the objective."""
        return self.penalty * float(np.linalg.norm(A, "nuc")) if self.penalty else 0.0

    def total(self, solution: Solution) -> float:
        """Return the whole objective, penalty included."""
        return solution.objective + self.cost(solution.weights.A)

    def first_length(self, start: Solution, rule: StepRule) -> float:
        """Return how far a column moves in the first round: further, under a strong penalty."""
        share = self.cost(start.weights.A) / max(self.total(start), 1e-300)
        return rule.length + (PENALISED_LENGTH - rule.length) * min(share / _STRONG_PENALTY, 1.0)

    def discounted(self, slope: Array, weights: Weights, duals: Matrix, discount: float) -> Array:
        """Take from the gradient a part of what each node gains by fitting itself.

        With the (n_nodes, m) ``duals`` as ``c``, the nodes' weights have the squared length
        ``sum_ij (x_i . x_j) (A c_i . A c_j)``. The terms with ``i == j`` say little of new samples.
        They only push apart the labels that get confused, which does what a larger ``C`` would.
        """
        A = weights.A
        self_products = duals.T @ sparse.diags(self.squared_norms) @ duals
        self_slope = np.asarray(A @ self_products)
        self_fit = float(np.vdot(A, self_slope))
        if not self_fit:
            return slope
        # Where nodes mostly cancel each other, the whole is less than those terms.
        share = min(sum_of_squares(weights["emission"].ravel("K")) / self_fit, 1.0)
        return slope + discount * share * self_slope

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
