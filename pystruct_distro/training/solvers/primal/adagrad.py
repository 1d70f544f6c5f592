"""Stochastic gradient descent in which each feature has its own step (Duchi et al. 2011).

A step's length is ``pace / (1 + sqrt(S) / rate)``, where S sums the squared lengths of the
gradients so far. The 1 is the regulariser's curvature, so no step overshoots it. A feature's rate
is scaled by its largest value, so features need not be scaled alike (Ross et al. 2013).
"""

from typing import NamedTuple

import numpy as np

from ....core.rows import Rows
from ....core.types import Array
from ....kernels.gradients import FeatureRates, measure_columns, shrink_rows, step_rows
from .losses import Minibatch
from .objective import FULL, Objective

# The rate of a transition's weight, as a share of the loss's.
_CHAIN_RATE = 0.05
# A node's gradient is skipped if it is below this share of an average node's weight.
_NEGLIGIBLE = 1e-4
# The most steps of the regulariser in an epoch. Each touches every weight.
_MOST_SHRINKS = 16

#: A share of the regulariser for all features or for each, and one for the chain's weights.
Shares = tuple[Array | float, float]


class Past(NamedTuple):
    """What the descent remembers of the samples that it has seen.

    Attributes
    ----------
    squares : ndarray of shape (F,)
        Each feature's S.
    peaks, sizes, counts : ndarray of shape (F,)
        Its values' largest magnitude, sum of squares and number.
    chain : ndarray
        The S of each of the chain's weights.
    nodes : float
    """

    squares: Array
    peaks: Array
    sizes: Array
    counts: Array
    chain: Array
    nodes: float


class AdaGrad:
    """Steps the vector ``w`` in place. It adds the objective's samples to the arrays of ``past``.

    An epoch hides each occurrence of a sparse feature that occurs n times with the probability
    ``dropout / n ** 0.25``. So a rare word is often learned as if it were unknown.
    """

    def __init__(self, objective: Objective, past: Past, dropout: float = 0.0) -> None:
        self.objective = objective
        dense, X = objective.dense, objective.X
        squares, peaks, sizes, counts, _, _ = past
        F, k = len(squares), dense.shape[1]
        measure_columns(X, peaks, sizes, counts)
        peaks[:k] = np.maximum(peaks[:k], np.abs(dense).max(axis=0, initial=0))
        sizes[:k] += np.einsum("ij,ij->j", dense, dense, dtype=float)
        counts[:k] += len(dense)
        n_nodes = len(dense) + past.nodes
        # Full columns, such as an intercept, share one rate, and the occasional ones another.
        full = counts > FULL * n_nodes
        units = np.where(peaks > 0, peaks, 1)
        lengths = np.bincount(full, sizes / units**2 / n_nodes, 2).clip(1) ** 0.5
        rates = objective.loss.rate / lengths[full.astype(int)] / units

        self.steps = FeatureRates(squares, rates, np.full(F, -1, dtype=np.int32))
        self.chain_squares = past.chain.astype(objective.dtype)
        self.chain_rate = _CHAIN_RATE * objective.loss.rate
        self.past = past._replace(chain=self.chain_squares, nodes=n_nodes)
        self.hiding = None
        if dropout:
            chances = np.where(full, 0, dropout / counts.clip(1) ** 0.25)
            self.hiding = np.round(255 * chances).astype(np.uint8)[X.indices]
        # Every batch pays for a whole table of transitions; a small problem still needs steps.
        table = len(objective.V) ** (objective.order + 1)
        self.batch_size = max(min(int(np.clip(table // 256, 512, 4096)), len(dense) // 32), 1)

    def slow_down(self, features: Array, chain: float) -> None:
        """Multiply each feature's rate, and that of the chain's weights, by positive factors."""
        self.steps.rates[:] *= features
        self.chain_rate *= chain

    def epoch(
        self, w: Array, random: np.random.Generator, pace: float, l1: float, shares: Shares = (1, 1)
    ) -> tuple[float, float]:
        """Visit every sample, and meanwhile apply these ``shares`` of the regulariser.

        Return the sum of the batches' losses, each before its own step, and the regulariser.
        """
        objective, X = self.objective, self.objective.X
        dice = np.random.default_rng(random.integers(2**63))
        if self.hiding is not None:
            shown = dice.integers(256, size=len(X.values), dtype=np.uint8) >= self.hiding
            X = X._replace(values=X.values * shown)
        batches, loss = list(objective.batches(self.batch_size, random)), 0.0
        # Shrinking touches every weight, so it is done as often as costs little beside the steps.
        n_parts = (len(X.values) + objective.dense.size) // (3 * objective.shape[0])
        n_parts = max(min(n_parts, len(batches), _MOST_SHRINKS), 1)
        for part in range(n_parts):
            loss += sum(self._step(w, batch, X, pace) for batch in batches[part::n_parts])
            penalty = self._shrink(w, pace / n_parts, l1, shares)
        return loss, penalty

    def _step(self, w: Array, batch: Minibatch, X: Rows, pace: float) -> float:
        objective = self.objective
        squares, rates, _ = self.steps
        emission, chain = objective.split(w)
        k = objective.dense.shape[1]
        loss, hidden, chain_slope = objective.slopes(w, batch, X)
        least = _NEGLIGIBLE * float(batch.weights.mean())
        step_rows(X, batch.rows, hidden, least, emission, self.steps, pace)
        if k:
            slope = objective.dense[batch.rows].T @ hidden
            squares[:k] += np.einsum("ij,ij->i", slope, slope)
            emission[:k] -= _lengths(squares[:k], rates[:k], pace)[:, None] * slope
        self.chain_squares += chain_slope**2
        chain -= _lengths(self.chain_squares, self.chain_rate, pace) * chain_slope
        return loss

    def _shrink(self, w: Array, pace: float, l1: float, shares: Shares) -> float:
        """Take the regulariser's step, and return its new value."""
        emission, chain = self.objective.split(w)
        squares, rates, _ = self.steps
        lengths = _lengths(self.chain_squares.astype(float), self.chain_rate, pace) * shares[1]
        penalty = shrink_rows(chain.reshape(-1, 1), lengths, l1)
        return float(
            penalty + shrink_rows(emission, _lengths(squares, rates, pace) * shares[0], l1)
        )


def _lengths(squares: Array, rates: Array | float, pace: float) -> Array:
    lengths: Array = pace / (1 + np.sqrt(squares) / rates)
    return lengths
