"""The weights as one vector, and the loss of a batch with its gradient in them and in ``A``.

The vector holds the emission weights, (F, d) row by row, and then the chain's blocks as they are
in pystruct's ``w``.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ....core.corpus import offsets_of
from ....core.rows import Rows, plain_array
from ....core.structure import Structure
from ....core.types import Array
from ....core.weights import Weights, is_identity
from ....inference.chain import step_table
from ....kernels.emissions import add_label_scores, hidden_rows
from ....kernels.gradients import add_gradient, pull_back
from ..problem import Problem
from .losses import LOSSES, Chain, Minibatch

# A gradient's square must not overflow single precision.
_LARGEST_GRADIENT = 1e15
#: A column is full, and holds no occasional feature, if more than this share is not zero.
FULL = 0.5
# Scores in one batch of an exact pass.
_EXACT_BATCH = 1 << 20


def check_structure(structure: Structure, loss: str) -> None:
    """Refuse a structure that a loss cannot train."""
    chains = LOSSES[loss].of_chains is not None
    if structure.kind in ("graphs", "general") or (structure.order and not chains):
        able = "DistroMultiClass, "
        if chains:
            able += "DistroChainCRF with its default inference, "
        raise ValueError(
            f"the {loss.replace('_', ' ')} loss needs {able}or DistroMultiLabel without edges, "
            f"not {structure.name}"
        )


def _product(left: Array, right: Array) -> Array:
    """Return ``left @ right``. On such narrow matrices our kernel is faster than BLAS."""
    out = np.zeros((len(left), right.shape[1]), left.dtype)
    add_label_scores(out, left, np.arange(len(left)), right)
    return out


class Slopes(NamedTuple):
    """A batch's loss, and its derivatives in ``X @ emission`` (n, d) and the chain's weights."""

    loss: float
    hidden: Array
    chain: Array


class Objective:
    """``C`` times a problem's weighted loss, in the precision ``dtype``, under the vectors ``A``.

    ``X`` holds the features, and ``dense`` (n, k) the first k of them, perhaps none.
    ``score_offsets`` (n, m), unless None, is added to the nodes' scores.
    """

    def __init__(self, problem: Problem, loss: str, C: float, A: Array, dtype: Any) -> None:
        structure, X = problem.structure, problem.corpus.features
        check_structure(structure, loss)
        self.loss, self.dtype = LOSSES[loss], dtype
        self.order, self.costs = structure.order, plain_array(problem.truth.costs, dtype)
        self.chain_blocks = dict(list(structure.layout.items())[1:])
        self.shape = (X.shape[1], len(A))
        self.size = structure.layout.size(len(A))
        self.offsets, self.labels = problem.corpus.kinds[0].offsets, problem.labels
        weights = C * problem.weights.repeat(np.diff(self.offsets))
        self.allowed, self.cost_rows = problem.allowed, problem.truth.rows
        self.score_offsets: Array | None = None
        if structure.n_labels:
            self.labels = self.labels.reshape(-1, structure.n_labels)
        elif self.allowed and not self.loss.has_costs:
            # A node without a label has no class weight. Scores that must make up for these
            # offsets end with the same odds as a weighted loss would give them.
            priors = -np.log(structure.class_weight.clip(1e-9)).astype(dtype)
            self.score_offsets = np.broadcast_to(priors, (len(weights), len(priors)))
        elif not self.loss.has_costs:
            weights *= structure.class_weight[self.labels]

        if X.is_dense and (np.count_nonzero(X.matrix(), axis=0) <= FULL * X.shape[0]).any():
            X = Rows.of(X.tocsr())
        with np.errstate(over="ignore"):
            self.X = X.astype(dtype)
        self.dense = np.empty((X.shape[0], 0), dtype) if self.X.dense is None else self.X.dense
        parts = self.dense, self.X.values
        peak = float(max(max(part.max(initial=1), -part.min(initial=0)) for part in parts))
        if peak * weights.max(initial=1) > _LARGEST_GRADIENT:
            raise ValueError("the gradients would overflow: lower C or scale the features down")
        self.node_weights = weights.astype(dtype)
        self.use(A)

    def use(self, A: Array, differentiate_one_hot: bool = False) -> None:
        """Go on under these label vectors, and start their gradient afresh."""
        self.A, self.one_hot = A, is_identity(A)
        self.skips_vectors = self.one_hot and not differentiate_one_hot
        # One more vector, of zeros, is that of the label outside a chain.
        self.V = np.ascontiguousarray(np.pad(A.T, ((0, 1), (0, 0))), self.dtype)
        self.V_slope = np.zeros_like(self.V)
        self.columns = np.ascontiguousarray(self.V[:-1].T), np.ascontiguousarray(self.V.T)

    @property
    def A_slope(self) -> Array:
        """The gradient in ``A`` of the batches since `use`, of shape (d, m)."""
        return self.V_slope[:-1].T.astype(np.float64)

    def split(self, w: Array) -> tuple[Array, Array]:
        """Return views of a vector's emission weights (F, d) and of its chain's weights."""
        n = self.shape[0] * self.shape[1]
        return w[:n].reshape(self.shape), w[n:]

    def weights(self, w: Array) -> Weights:
        """Return a vector as named blocks, which are views of it if they can be."""
        (emission, rest), d = self.split(w), self.shape[1]
        blocks = {"emission": emission}
        for name, block in self.chain_blocks.items():
            blocks[name], rest = block.unpack(rest[: block.size(d)], d), rest[block.size(d) :]
        return Weights(self.A, blocks, self.one_hot)

    def vector(self, weights: Weights) -> Array:
        """Invert `weights`, into a fresh vector."""
        rest = [block.flatten(weights[name]) for name, block in self.chain_blocks.items()]
        return np.concatenate([weights["emission"].ravel(), *rest], dtype=self.dtype)

    def batches(
        self, n_nodes: int, random: np.random.Generator | None = None
    ) -> Iterator[Minibatch]:
        """Cut the samples into batches of about ``n_nodes``: exact, or shuffled and estimated."""
        first, lengths = self.offsets[:-1], np.diff(self.offsets)
        n, draws = len(self.node_weights), np.empty(0, dtype=self.dtype)
        if random is not None:
            visit = random.permutation(len(first))
            draws = random.random(n, self.dtype)
            first, lengths = first[visit], lengths[visit]
        offsets = offsets_of(lengths)
        rows = np.arange(n) + (first - offsets[:-1]).repeat(lengths)
        columns = rows, self.labels[rows], self.node_weights[rows], draws, self.cost_rows[rows]
        cuts = np.unique(np.searchsorted(offsets, [*range(0, n, n_nodes), n])).tolist()
        for start, stop in zip(cuts, cuts[1:], strict=False):
            nodes = slice(offsets[start], offsets[stop])
            by_node = [column[nodes] for column in columns]
            allowed = self.allowed and self.allowed.take(rows[nodes])
            yield Minibatch._make((offsets[start : stop + 1] - nodes.start, *by_node, allowed))

    def exact(self, w: Array) -> tuple[float, Array]:
        """Return the loss of all the samples, and its gradient."""
        total, gradient = 0.0, np.zeros_like(w)
        emission, chain = self.split(gradient)
        for batch in self.batches(max(_EXACT_BATCH // len(self.V), 1)):
            loss, hidden, chain_slope = self.slopes(w, batch, self.X)
            add_gradient(self.X, batch.rows, hidden, emission)
            chain += chain_slope
            total += loss
        return total, gradient

    def slopes(self, w: Array, batch: Minibatch, X: Rows) -> Slopes:
        """Differentiate one batch's loss, and add to the gradient in ``A``.

        ``X`` is ``self.X``, or that with some values hidden.
        """
        weights, V = self.weights(w), self.V
        hidden = np.empty((len(batch.rows), self.shape[1]), self.dtype)
        hidden_rows(X, batch.rows, weights["emission"], hidden)
        if self.skips_vectors:
            unary, states = hidden, None
            table = (
                step_table(weights["pairs"], weights.blocks.get("triples")) if self.order else V[:0]
            )
        else:
            states = self._state_vectors(weights)
            unary, table = _product(hidden, self.columns[0]), _product(states, self.columns[1])
        if self.score_offsets is not None:
            unary += self.score_offsets[batch.rows]
        chain = Chain(self.order, table, np.zeros_like(table))
        loss = self.loss.differentiate(unary, chain, batch, self.costs)
        if states is None:
            return Slopes(loss, unary, self._chain_slope(weights, chain.slope[:, :-1]))
        state_slopes = pull_back(chain.slope, states, V, self.V_slope)
        hidden_slopes = pull_back(unary, hidden, V, self.V_slope)
        return Slopes(loss, hidden_slopes, self._chain_slope(weights, state_slopes))

    def _state_vectors(self, weights: Weights) -> Array:
        """Return for each state the vector whose product with a label's scores it as the next."""
        V, d = self.V, self.shape[1]
        if not self.order:
            return V[:0]
        states: Array = V @ weights["pairs"]
        if self.order == 2:
            states = states + V @ (V @ weights["triples"].reshape(d, -1)).reshape(-1, d, d)
        return states.reshape(-1, d)

    def _chain_slope(self, weights: Weights, slopes: Array) -> Array:
        """Carry derivatives in the `_state_vectors` back to the chain's weights and to ``A``."""
        if not self.order:
            return np.empty(0, dtype=self.dtype)
        V, d = self.V, self.shape[1]
        slopes = slopes.reshape(-1, len(V), d)  # by the earlier label, if any, and the later
        later = slopes.sum(axis=0)
        if self.skips_vectors:
            tensors = [later[:-1], slopes[:-1, :-1]]
        else:
            tensors = [V.T @ later]
            self.V_slope += later @ weights["pairs"].T
            if self.order == 2:
                triples = weights["triples"].reshape(d, -1)
                earlier = V.T @ slopes
                tensors.append(np.tensordot(V, earlier, (0, 0)))
                self.V_slope += earlier.reshape(len(V), -1) @ triples.T
                self.V_slope += np.tensordot(
                    slopes, (V @ triples).reshape(-1, d, d), ((0, 2), (0, 2))
                )
        blocks = self.chain_blocks.values()
        return np.concatenate([block.pack(t) for block, t in zip(blocks, tensors, strict=False)])
