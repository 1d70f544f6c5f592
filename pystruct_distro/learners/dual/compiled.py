"""The dual state of multiclass and chain models, advanced by the compiled epochs."""

from typing import Any

import numpy as np
from scipy import sparse

from ...core.contraction import Tally, feature_tensor, label_gradient
from ...core.corpus import Corpus, offsets_of, owner
from ...core.label_vectors import is_identity
from ...core.layout import UndirectedBlock
from ...core.mixed import Mixed
from ...core.types import Array, Labellings, Matrix
from ...core.weights import Weights
from ...errors import SampleError
from ...inference.chain import ChainDecoder
from ...kernels.chain_epoch import chain_epoch
from ...kernels.chain_explore import Snapshot
from ...kernels.duals import (
    BITS,
    MASK,
    Data,
    Duals,
    expected_loss,
    has_repeats,
    repack,
    row_norms,
)
from ...kernels.duals import Weights as KernelWeights
from ...kernels.multiclass_epoch import multiclass_epoch
from ...kernels.residuals import Residuals, add_emissions, emission_gradient, list_residuals
from ...kernels.simd import padded
from ..problem import Problem

# Places for candidate labels at each token of a chain. The last is the exact pass's.
_CANDIDATES = 5
# Tokens x labels in one call of a kernel. Ctrl-C is heard between calls.
_WORK_PER_CALL = 1 << 24
# Exploring prunes labels this far behind, in units of the mean loss: exact bounds cost m^3.
_BEAM = 0.7
# Tokens explored under one snapshot of the transition table.
_TOKENS_PER_SNAPSHOT = 8192
_NO_SNAPSHOT = Snapshot(*(np.empty((0,) * n, dtype=np.float32) for n in (2, 2, 3, 3)))
# Weights are float32, and squares of features must not overflow it.
_LARGEST_FEATURE = 1e15


class CompiledDual:
    """Dual variables as marginals, and the float32 weights that they imply under some ``A``."""

    #: Candidates stay useful for many epochs, so most epochs need not look for new ones.
    always_explores = False

    def __init__(self, problem: Problem, A: Array, C: float, variables: Any) -> None:
        self.layout, self.order = problem.structure.layout, problem.structure.chain_order or 0
        features = _single_precision_csr(problem.corpus)
        self.beam = _BEAM * float(problem.structure.costs.mean())
        self.n_features = features.shape[1]
        indptr = features.indptr.astype(np.int64)
        # Unsigned indices spare the kernels a test for negative ones.
        indices = features.indices.astype(np.int32, copy=False).view(np.uint32)
        self.data = Data(
            indptr,
            np.require(indices, requirements=["C", "W"]),
            np.require(features.data, requirements=["C", "W"]),
            row_norms(indptr, features.data),
            np.array(problem.corpus.offsets),
            np.array(problem.labels),
            problem.structure.costs.astype(np.float32),
            C * problem.weights,
        )
        offsets, n_nodes = problem.corpus.offsets, len(problem.labels)
        self.position = np.arange(n_nodes) - offsets[:-1].repeat(np.diff(offsets))
        self.true_keys = np.array(problem.labels)
        for back in range(1, self.order + 1):
            reaching = np.flatnonzero(self.position >= back)
            self.true_keys[reaching] |= problem.labels[reaching - back] << (BITS * back)
        self.duals = variables or Duals(
            np.arange(n_nodes + 1),
            np.ones(n_nodes, dtype=np.int64),
            self.true_keys.copy(),
            np.ones(n_nodes),
            np.full((n_nodes, _CANDIDATES if self.order else 0), -1, dtype=np.int16),
            np.ones(n_nodes, dtype=bool),
        )
        self.combination: list[Any] | None = None
        self.rebase(A)

    @property
    def variables(self) -> Duals:
        """What a later fit on the same labels can start from."""
        return self.duals

    def rebase(self, A: Array) -> None:
        """Rebuild the weights from the dual variables, under this ``A``, in new arrays."""
        (d, m), one_hot = A.shape, is_identity(A)
        residuals, *tallies = self._combination()
        blocks = {"emission": np.zeros((self.n_features, d), dtype=np.float32)}
        tables = [np.empty((0, 0), dtype=np.float32)] * 2
        for k, (name, block) in enumerate(list(self.layout.items())[1:]):
            packed = block.pack(feature_tensor(tallies[k], None if one_hot else A, m))
            tables[k] = padded(block.unpack(packed, d).reshape(d, -1))
            blocks[name] = tables[k][:, : d ** (k + 1)].reshape(block.shape(d))
        #: Views of the arrays that the epochs change.
        self.weights = Weights(A, blocks, one_hot)
        self.arrays = KernelWeights(
            blocks["emission"],
            tables[0],
            tables[1],
            padded(A),
            np.array(A.T, dtype=np.float32, order="C"),
            A.T @ A,
            one_hot,
            isinstance(self.layout.get("pairs"), UndirectedBlock),
        )
        add_emissions(self.data, self.arrays, residuals)

    def gradient(self) -> Array:
        """Return the gradient in ``A`` of the objective's minimum over ``w``, of shape (d, m)."""
        residuals, *tallies = self._combination()
        total = emission_gradient(self.data, self.arrays, residuals).T
        for tally, tensor in zip(tallies, self.weights.tensors[1:], strict=True):
            total += label_gradient(tally, tensor, self.weights.A)
        return -total

    def epoch(self, visit: Array, explore: bool) -> float:
        """Visit the samples in this order; return a running estimate of the duality gap."""
        self._make_room()
        self.combination = None
        m, weights = len(self.data.costs), self.arrays
        per_call = _WORK_PER_CALL // m
        if self.order and explore:  # as often as a new snapshot is worth its cost
            per_call = max(_TOKENS_PER_SNAPSHOT, m * m // 32)
        gap = 0.0
        for piece in np.array_split(visit, 1 + len(self.position) // per_call):
            if self.order:
                snapshot = self._snapshot() if explore else _NO_SNAPSHOT
                gap += chain_epoch(piece, self.data, weights, self.duals, snapshot, explore)
            else:
                gap += multiclass_epoch(piece, self.data, weights, self.duals, explore)
        return gap

    def _snapshot(self) -> Snapshot:
        tables = ChainDecoder(self.weights).transitions
        m = len(tables.pairs)
        bounds = tables.bounds.reshape(-1, m + 2, m)
        bounds[:, :m] = self.beam
        return Snapshot(tables.pairs, tables.into, tables.triples, bounds)

    def expected_loss(self) -> float:
        """Return the linear term of the dual objective."""
        return float(expected_loss(self.data, self.duals))

    def offer(self, labellings: Labellings) -> None:
        """Have the next epochs consider the labels that exact inference found."""
        if self.order:
            self.duals.candidates[:, -1] = labellings
        self.duals.live[labellings != self.duals.keys[self.duals.start[:-1]] & MASK] = True

    def _combination(self) -> list[Any]:
        """Return the true parts less the expected ones: for nodes, then a tally per other kind."""
        if self.combination is not None:
            return self.combination
        nodes, keys, weights = list_residuals(self.data, self.duals, self.true_keys)
        self.combination = [Residuals(nodes, keys & MASK, weights)]
        for reach in range(1, self.order + 1):
            inside = self.position[nodes] >= reach
            labels = (keys[inside, None] >> (BITS * np.arange(reach, -1, -1))) & MASK
            self.combination.append(Tally(labels, weights[inside], None))
        return self.combination

    def _make_room(self) -> None:
        start, count = self.duals.start, self.duals.count
        if (start[1:] - start[:-1] - count).min() < 1:
            start = offsets_of(count + (3 if self.order else 6))
            keys, mass = repack(self.duals, start)
            self.duals = self.duals._replace(start=start, keys=keys, mass=mass)


def _single_precision_csr(corpus: Corpus) -> Matrix:
    X = corpus.features
    X = sparse.csr_matrix(X.tocsr() if isinstance(X, Mixed) else X)
    if max(X.data.max(initial=0), -X.data.min(initial=0)) > _LARGEST_FEATURE:
        entry = int(np.abs(X.data).argmax())
        raise SampleError(
            owner(corpus.offsets, owner(X.indptr, entry)),
            f": a feature is "
            f"{X.data[entry]:g}, beyond {_LARGEST_FEATURE:g}; scale the features down",
        )
    X = sparse.csr_matrix((X.data.astype(np.float32, copy=False), X.indices, X.indptr), X.shape)
    if has_repeats(X.indptr, X.indices, X.shape[1]):
        X = X.copy()
        X.sum_duplicates()
    return X
