"""The dual state of multiclass and chain models, advanced by the compiled epochs."""

from typing import Any

import numpy as np
from scipy import sparse

from ..core.blocks import UndirectedBlock
from ..core.contraction import Tally, feature_tensor, merge
from ..core.corpus import offsets_of
from ..core.types import Array, Labellings, Matrix
from ..kernels.chain_epoch import chain_epoch
from ..kernels.chain_explore import Snapshot
from ..kernels.duals import (
    BITS,
    MASK,
    Data,
    Duals,
    Weights,
    expected_loss,
    has_repeats,
    repack,
    row_norms,
)
from ..kernels.multiclass_epoch import multiclass_epoch
from ..models.base import DistroModel
from ..models.chain_decoder import ChainDecoder
from .problem import Problem

# Places for candidate labels at each token of a chain. The last is the exact pass's.
_CANDIDATES = 5
# Tokens x labels in one call of a kernel. Ctrl-C is heard between calls.
_WORK_PER_CALL = 1 << 24
# Tokens explored under one snapshot of the transition table.
_TOKENS_PER_SNAPSHOT = 8192
_NO_SNAPSHOT = Snapshot(*(np.empty((0,) * n, dtype=np.float32) for n in (2, 2, 3, 3)))
# Weights are float32, and squares of features must not overflow it.
_LARGEST_FEATURE = 1e15


class CompiledDual:
    """Dual variables as marginals, and the float32 weights that they imply under ``model.A``."""

    #: Candidates stay useful for many epochs, so most epochs need not look for new ones.
    always_explores = False

    def __init__(self, model: DistroModel, problem: Problem, C: float, variables: Any) -> None:
        self.order = model._chain_order or 0
        self.features = _single_precision_csr(problem.corpus.features)
        indptr = self.features.indptr.astype(np.int64)
        # Unsigned indices spare the kernels a test for negative ones.
        indices = self.features.indices.astype(np.int32, copy=False).view(np.uint32)
        self.data = Data(
            indptr,
            np.require(indices, requirements=["C", "W"]),
            np.require(self.features.data, requirements=["C", "W"]),
            row_norms(indptr, self.features.data),
            np.array(problem.corpus.offsets),
            np.array(problem.labels),
            problem.costs.astype(np.float32),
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
        self.combination: list[Tally] | None = None
        self.rebase(model)

    @property
    def variables(self) -> Duals:
        """What a later fit on the same labels can start from."""
        return self.duals

    def rebase(self, model: DistroModel) -> None:
        """Rebuild the weights from the dual variables, under this model's ``A``."""
        (d, m), blocks, tallies = model.A.shape, model._blocks, self.tallies()
        self.__dict__.pop("weights", None)  # free the old ones first
        single = None if model._basis is None else model.A.astype(np.float32)
        tables = [np.empty((0, 0), dtype=np.float32)] * 2
        for k in range(1, self.order + 1):
            packed = blocks[k].pack(feature_tensor(tallies[k], model._basis, m))
            tables[k - 1] = blocks[k].unpack(packed, d).reshape(d, -1).astype(np.float32)
        A = np.array(model.A, dtype=np.float32, order="C")
        self.weights = Weights(
            _emission(tallies[0], single, m),
            tables[0],
            tables[1],
            A,
            np.array(A.T, order="C"),
            model.A.T @ model.A,
            single is None,
            isinstance(blocks[-1 if self.order < 2 else 1], UndirectedBlock),
        )

    def epoch(self, visit: Array, explore: bool) -> float:
        """Visit the samples in this order; return a running estimate of the duality gap."""
        self._make_room()
        self.combination = None
        m, weights = len(self.data.costs), self.weights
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
        A = None if self.weights.one_hot else self.weights.A
        tables = ChainDecoder(self.tensors(), A).transitions
        m = len(tables.pairs)
        return Snapshot(tables.pairs, tables.into, tables.triples, tables.bounds.reshape(-1, m, m))

    def tensors(self) -> list[Array]:
        """Return the weights, one tensor per kind of part, as views of the live arrays."""
        emission, pairs, triples = self.weights[:3]
        d = emission.shape[1]
        return [emission.T, pairs, triples.reshape(-1, d, d)][: self.order + 1]

    def expected_loss(self) -> float:
        """Return the linear term of the dual objective."""
        return float(expected_loss(self.data, self.duals))

    def offer(self, labellings: Labellings) -> None:
        """Have the next epochs consider the labels that exact inference found."""
        if self.order:
            self.duals.candidates[:, -1] = labellings
        self.duals.live[labellings != self.duals.keys[self.duals.start[:-1]] & MASK] = True

    def tallies(self) -> list[Tally]:
        """Return the dual combination of parts, whose tensors are the weights."""
        if self.combination is not None:
            return self.combination
        start, count, keys, mass, _, _ = self.duals
        unsettled = np.flatnonzero((count > 1) | (keys[start[:-1]] != self.true_keys))
        counts = count[unsettled]
        entries = np.arange(counts.sum()) + (start[unsettled] - offsets_of(counts)[:-1]).repeat(
            counts
        )
        nodes = np.concatenate([unsettled, unsettled.repeat(counts)])
        keys = np.concatenate([self.true_keys[unsettled], keys[entries]])
        weights = np.concatenate([np.ones(len(unsettled)), -mass[entries]])
        weights *= self.data.C.repeat(np.diff(self.data.offsets))[nodes]

        m = len(self.data.costs)
        own = Tally((keys & MASK)[:, None], weights.astype(np.float32), self.features)
        tallies = [merge(own, m, nodes)]
        for reach in range(1, self.order + 1):
            inside = self.position[nodes] >= reach
            labels = (keys[inside, None] >> (BITS * np.arange(reach, -1, -1))) & MASK
            tallies.append(merge(Tally(labels, weights[inside], None), m))
        self.combination = tallies
        return tallies

    def _make_room(self) -> None:
        start, count = self.duals.start, self.duals.count
        if (start[1:] - start[:-1] - count).min() < 1:
            start = offsets_of(count + (3 if self.order else 6))
            keys, mass = repack(self.duals, start)
            self.duals = self.duals._replace(start=start, keys=keys, mass=mass)


def _emission(tally: Tally, A: Array | None, m: int) -> Array:
    """Do ``feature_tensor`` for merged nodes, straight into float32 of shape (F, d)."""
    features: Matrix = tally.features
    if A is not None:
        return np.ascontiguousarray(features.T @ A.T[tally.labels[:, 0]], dtype=np.float32)
    emission = np.zeros((features.shape[1], m), dtype=np.float32)
    emission[features.indices, tally.labels[:, 0].repeat(np.diff(features.indptr))] = features.data
    return emission


def _single_precision_csr(X: Matrix) -> Matrix:
    X = sparse.csr_matrix(X)
    peak = max(X.data.max(initial=0), -X.data.min(initial=0))
    if peak > _LARGEST_FEATURE:
        raise ValueError(f"a feature has size {peak:g}, above {_LARGEST_FEATURE:g}: scale it down")
    X = sparse.csr_matrix((X.data.astype(np.float32, copy=False), X.indices, X.indptr), X.shape)
    if has_repeats(X.indptr, X.indices, X.shape[1]):
        X = X.copy()
        X.sum_duplicates()
    return X
