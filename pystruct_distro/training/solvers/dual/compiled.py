"""What the compiled dual states share: masses by node, and the float32 weights that they imply."""

import copy
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ....checks import SampleError
from ....core.contraction import Tally, feature_tensor, label_gradient
from ....core.corpus import offsets_of, owner, runs
from ....core.rows import Rows, plain_array
from ....core.types import Array, Labellings
from ....core.weights import Deferred, Weights, is_identity
from ....kernels.duals import BITS, MASK, Data, Duals, Moves, key_labels
from ....kernels.emissions import apply_moves, hidden_rows, new_buffer
from ....kernels.simd import padded
from ..problem import Problem

# Weights are float32, and squares of features must not overflow it.
_LARGEST_FEATURE = 1e15
# Nodes in one piece of the gradient.
_CHUNK = 4096
# Adding slots copies all the dual variables, so it waits until this share of the nodes needs it.
_MOST_CROWDING = 0.01
# Each epoch counts for at least this share, so that no node waits for more than ten.
_LEAST_CROWDING = 0.001
# The share of a full step that the last visit of an annealed epoch takes.
_LAST_PACE = 0.02


class CompiledDual:
    """Most of a `DualState`: dual variables as marginals, and float32 weights.

    An ``order`` below the structure's own holds the weights of its longer parts at zero.
    """

    #: Candidates stay useful for many epochs, so most epochs need not look for new ones.
    always_explores = False
    #: Slots at each node for candidate labels.
    n_candidates = 0
    #: Slots at each node for entries beyond those that it has.
    spare_entries = 6

    def __init__(self, problem: Problem, C: float, variables: Any, order: int) -> None:
        self.layout, self.order = problem.structure.layout, order
        offsets, n_nodes = problem.corpus.offsets, len(problem.labels)
        self.n_features = problem.corpus.features.shape[1]
        _check_scale(problem.corpus.features, offsets)
        self.X = self._rows(problem.corpus.features)
        norms = self.X.squared_norms()
        scales = C * problem.weights
        # Long features make do with tiny masses.
        least_mass = 1e-11 / max(1.0, 0.01 * scales.max() * norms.max(initial=0))
        costs = plain_array(problem.truth.costs, np.float32)
        self.data = Data(
            norms, np.array(offsets), np.array(problem.truth.rows), costs, scales, least_mass
        )
        self.node_scales = C * problem.node_weights
        self.position = np.arange(n_nodes) - offsets[:-1].repeat(np.diff(offsets))
        self.true_keys = np.array(problem.labels)
        for back in range(1, self.order + 1):
            earlier = problem.labels[:-back] * (self.position[back:] >= back)
            self.true_keys[back:] |= earlier << (BITS * back)
        self.duals = variables or Duals(
            np.arange(n_nodes + 1),
            np.ones(n_nodes, dtype=np.int64),
            self.true_keys.copy(),
            np.ones(n_nodes),
            np.full((n_nodes, self.n_candidates), -1, dtype=np.int16),
            np.ones(n_nodes, dtype=bool),
        )
        #: The share of nodes with no free slot, summed over the epochs since slots were added.
        self._crowding = 1.0

    @property
    def variables(self) -> Duals:
        """What a later fit on the same labels can start from."""
        return self.duals

    @cached_property
    def moves(self) -> Moves:
        """The moves that lead from the true keys to the present masses."""
        entries = self._entries()
        nodes = np.arange(len(self.position)).repeat(self.duals.count)
        wrong = self.duals.keys[entries] != self.true_keys[nodes]
        entries, nodes = entries[wrong], nodes[wrong]
        amounts = self.duals.mass[entries] * self.node_scales[nodes]
        return Moves(nodes, self.true_keys[nodes], self.duals.keys[entries], amounts)

    def deferred(self) -> Weights:
        """Return the weights as they stand, held as their moves, which take far less memory."""
        A, moves = self.weights.A, self.moves

        def rebuild() -> dict[str, Any]:
            other = copy.copy(self)
            other.moves = moves
            other.rebase(A)
            return other.weights.blocks

        return Deferred(A, rebuild)

    def rebase(self, A: Array) -> None:
        """Rebuild the weights from the dual variables, under this ``A``, in new arrays."""
        self._clear(A)
        W = self.weights["emission"]
        apply_moves(self.X, W, self.V, self.moves, new_buffer(len(A)))

    def gradient(self) -> Array:
        """Return the gradient in ``A`` of the objective's minimum over ``w``, of shape (d, m)."""
        pieces = _cut(self.moves, _CHUNK)
        total = np.transpose(sum(map(self._emission_gradient, pieces)))
        for tally, tensor in zip(self._tallies(), self.weights.tensors[1:], strict=False):
            total += label_gradient(tally, tensor, self.weights.A)
        return -total

    def expected_loss(self) -> float:
        """Return the linear term of the dual objective."""
        nodes, _, targets, amounts = self.moves
        return float((amounts * self.data.costs[self.data.labels[nodes], targets & MASK]).sum())

    def offer(self, labellings: Labellings) -> None:
        """Have the next epochs consider the labels that exact inference found."""
        self.duals.candidates[:, -1:] = np.asarray(labellings)[:, None]
        self.duals.live[labellings != self.duals.keys[self.duals.start[:-1]] & MASK] = True

    def _rows(self, X: Rows) -> Rows:
        return X.astype(np.float32)

    def _clear(self, A: Array) -> None:
        """Make the weights under this ``A``: those of the nodes at zero, the rest in full."""
        d, m = A.shape
        one_hot = is_identity(A)
        self.__dict__.pop("weights", None)  # so that the old and the new are not held at once
        blocks: dict[str, Any] = {"emission": np.zeros((self.n_features, d), dtype=np.float32)}
        #: The blocks beyond the nodes', with padded rows.
        self.tables = []
        later = list(self.layout.items())[1:]
        for (name, block), tally in zip(later, self._tallies(), strict=False):
            packed = block.pack(feature_tensor(tally, None if one_hot else A, m))
            self.tables.append(padded(block.unpack(packed, d).reshape(d, -1)))
            blocks[name] = self.tables[-1][:, : d ** len(self.tables)].reshape(block.shape(d))
        for name, block in later[self.order :]:
            blocks[name] = np.zeros(block.shape(d), np.float32)
        #: Views of the arrays that the epochs change.
        self.weights: Weights = Weights(A, blocks, one_hot)
        #: The vectors as the kernels take them, of shape (m, d). One-hot labels on sparse features
        #: need none.
        self.V = None
        if not one_hot or self.X.dense is not None:
            self.V = np.array(A.T, dtype=np.float32, order="C")

    def _emission_gradient(self, moves: Moves) -> Array:
        """Differentiate the moves' emission score in ``A.T``, of shape (m, d)."""
        firsts = np.flatnonzero(np.diff(moves.nodes, prepend=-1))
        d, m = self.weights.A.shape
        hidden = np.empty((len(firsts), d), np.float32)
        hidden_rows(self.X, moves.nodes[firsts], self.weights["emission"], hidden)
        labels = np.stack([moves.sources, moves.targets], axis=1).ravel() & MASK
        amounts = np.stack([moves.amounts, -moves.amounts], axis=1, dtype=np.float32).ravel()
        indptr = 2 * np.append(firsts, len(moves.nodes))
        mixing = sparse.csc_matrix((amounts, labels, indptr), (m, len(firsts)))
        return np.asarray(mixing @ hidden, np.float64)

    def _entries(self) -> Array:
        """Return the places of all the entries that are in use."""
        return runs(self.duals.start[:-1], self.duals.count)

    def _tallies(self) -> Iterator[Tally]:
        """Yield the moves' pairs of labels, and then their triples."""
        nodes, sources, targets, amounts = self.moves
        for reach in range(1, self.order + 1):
            inside = self.position[nodes] >= reach
            labels = key_labels(np.concatenate([sources[inside], targets[inside]]), reach)
            yield Tally(labels, np.r_[amounts[inside], -amounts[inside]], None)

    def _prepare_epoch(self) -> None:
        """Add slots for more entries once enough nodes have none, or a few have waited long."""
        self.__dict__.pop("moves", None)
        old = self.duals
        n_full = np.count_nonzero(np.diff(old.start) <= old.count)
        self._crowding += n_full / len(old.count) + _LEAST_CROWDING
        if self._crowding > _MOST_CROWDING:
            start = offsets_of(old.count + self.spare_entries)
            entries = self._entries()
            places = entries + (start - old.start)[:-1].repeat(old.count)
            keys, mass = np.zeros(start[-1], np.int64), np.zeros(start[-1])
            keys[places], mass[places] = old.keys[entries], old.mass[entries]
            self.duals = old._replace(start=start, keys=keys, mass=mass)
            self._crowding = 0.0


def paces_for(n: int, anneal: bool) -> Array:
    """Return the share of a full step that each of an epoch's ``n`` visits takes."""
    return np.linspace(1, _LAST_PACE, n) if anneal else np.ones(n)


def _cut(moves: Moves, size: int) -> list[Moves]:
    starts = range(0, max(len(moves.nodes), 1), size)
    return [Moves(*(column[start : start + size] for column in moves)) for start in starts]


def _check_scale(X: Rows, offsets: Array) -> None:
    for values in (X.values,) if X.dense is None else (X.dense, X.values):
        if max(values.max(initial=0), -values.min(initial=0)) > _LARGEST_FEATURE:
            entry = int(np.abs(values).argmax())
            row = owner(X.indptr, entry) if values is X.values else entry // values.shape[1]
            cause = f"a feature is {values.flat[entry]:g}, beyond {_LARGEST_FEATURE:g}"
            raise SampleError(owner(offsets, row), f": {cause}; scale the features down")
