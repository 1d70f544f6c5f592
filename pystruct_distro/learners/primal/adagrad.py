"""Stochastic gradient descent in which each feature has its own step (Duchi et al. 2011).

A step's length is ``pace / (1 + sqrt(S) / rate)``, where S sums the squared lengths of the
gradients so far. The 1 is the regulariser's curvature, so no step overshoots it. A feature's rate
is scaled by its largest value, so features need not be scaled alike (Ross et al. 2013).
"""

import numpy as np

from ...core.types import Array
from ...kernels.rows import Steps, shrink_rows, step_rows
from .objective import FULL, Objective

#: What the descent remembers between batches; see `AdaGrad`.
State = dict[str, Array]

# The rate of a transition's weight, as a share of the loss's.
_CHAIN_RATE = 0.05
# Weights that come without a state count as having had gradients of this many times their size.
_TRAINED = 10.0
# A node's gradient is skipped if it is below this share of an average node's weight.
_NEGLIGIBLE = 1e-4


class AdaGrad:
    """Steps the vector ``w`` in place.

    ``state`` may be empty, and is not changed. Its ``"squares"`` and ``"peaks"`` have an entry a
    feature, for S and the largest value; entries that they lack at the end are new features'.
    ``"chain"`` has S for each of the chain's weights, and is dropped if their number has changed.
    ``"totals"`` holds the number of nodes seen, and the sum of their scaled squared lengths.

    An epoch hides each occurrence of a sparse feature that occurs n times with the probability
    ``dropout / n ** 0.25``. So a rare word is often learned as if it were unknown.
    """

    def __init__(self, objective: Objective, w: Array, state: State, dropout: float = 0.0) -> None:
        (emission, chain), dense, X = objective.split(w), objective.dense, objective.sparse
        self.objective, (F, k) = objective, (len(emission), dense.shape[1])
        _check(state, F)
        squares, peaks = (state.get(name, np.empty(0)) for name in ("squares", "peaks"))
        new = emission[len(squares) :]
        squares = np.r_[squares, _TRAINED**2 * np.einsum("ij,ij->i", new, new)].astype(float)
        chain_squares = state.get("chain", np.empty(0))
        if len(chain_squares) != len(chain):
            chain_squares = (_TRAINED * chain) ** 2

        peaks = np.pad(peaks, (0, F - len(peaks))).astype(objective.dtype)
        np.maximum.at(peaks, X.indices, np.abs(X.values))
        peaks[:k] = np.maximum(peaks[:k], np.abs(dense).max(axis=0, initial=0))
        units = np.where(peaks > 0, peaks, 1)
        scaled = [X.values / units[X.indices], (dense / units[:k]).ravel()]
        totals = np.array([len(dense), sum(float(values @ values) for values in scaled)])
        totals += state.get("totals", 0)
        rates = objective.loss.rate / np.sqrt(max(totals[1] / totals[0], 1)) / units.astype(float)

        self.steps = Steps(squares, rates, np.full(F, -1, dtype=np.int32))
        self.chain_squares = chain_squares.astype(objective.dtype)
        self.chain_rate = _CHAIN_RATE * objective.loss.rate
        self.state = {
            "squares": squares,
            "peaks": peaks,
            "chain": self.chain_squares,
            "totals": totals,
        }
        self.hiding = None
        if dropout:
            counts = np.bincount(X.indices).clip(1)
            chances = np.where(counts > FULL * len(dense), 0, dropout / counts**0.25)
            self.hiding = np.round(255 * chances).astype(np.uint8)[X.indices]
        # Every batch pays for a whole table of transitions; a small problem still needs steps.
        table = len(objective.V) ** (objective.order + 1)
        self.batch_size = max(min(int(np.clip(table // 512, 512, 4096)), len(dense) // 32), 1)

    def epoch(self, w: Array, random: np.random.Generator, pace: float) -> float:
        """Visit every sample; return the sum of the batches' losses, each before its own step."""
        objective, (squares, rates, _) = self.objective, self.steps
        (emission, chain), k = objective.split(w), objective.dense.shape[1]
        total, least = 0.0, _NEGLIGIBLE * float(objective.node_weights.mean())
        X, dice = objective.sparse, np.random.default_rng(random.integers(2**63))
        if self.hiding is not None:
            shown = dice.integers(256, size=len(X.values), dtype=np.uint8) >= self.hiding
            X = X._replace(values=X.values * shown)
        for batch in objective.batches(self.batch_size, random):
            loss, hidden, chain_slope = objective.slopes(w, batch, X)
            step_rows(X, batch.rows, hidden, least, emission, self.steps, pace)
            if k:
                slope = objective.dense[batch.rows].T @ hidden
                squares[:k] += np.einsum("ij,ij->i", slope, slope)
                emission[:k] -= _lengths(squares[:k], rates[:k], pace)[:, None] * slope
            self.chain_squares += chain_slope**2
            chain -= _lengths(self.chain_squares, self.chain_rate, pace) * chain_slope
            total += loss
        return total

    def shrink(self, w: Array, pace: float, l1: float) -> float:
        """Take the regulariser's step for a whole epoch, and return its new value."""
        (emission, chain), (squares, rates, _) = self.objective.split(w), self.steps
        lengths = _lengths(self.chain_squares.astype(float), self.chain_rate, pace)
        penalty = shrink_rows(chain.reshape(-1, 1), lengths, l1)
        return float(penalty + shrink_rows(emission, _lengths(squares, rates, pace), l1))


def _check(state: State, n_features: int) -> None:
    """Refuse a state that no batch could have left, as a damaged model file may hold."""
    if state and not (
        state.keys() == {"squares", "peaks", "chain", "totals"}
        and all(
            part.ndim == 1 and (np.isfinite(part) & (part >= 0)).all() for part in state.values()
        )
        and len(state["squares"]) == len(state["peaks"]) <= n_features
        and len(state["totals"]) == 2
    ):
        raise ValueError("what the model remembers of earlier batches is damaged; call fit")


def _lengths(squares: Array, rates: Array | float, pace: float) -> Array:
    lengths: Array = pace / (1 + np.sqrt(squares) / rates)
    return lengths
