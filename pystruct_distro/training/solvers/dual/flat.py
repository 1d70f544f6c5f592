"""The dual states without edges: of one label a sample, and of a set of labels."""

from typing import Any

import numpy as np
from scipy import sparse

from ....core.rows import Rows
from ....core.types import Array, Labellings
from ....core.weights import Weights, is_identity
from ....kernels.emissions import new_buffer
from ....kernels.flat_epochs import LabelTables, has_repeats, label_set_epoch, multiclass_epoch
from ....kernels.simd import padded
from ..problem import Problem
from .compiled import CompiledDual, paces_for

# Samples x labels in one call of the kernel. Ctrl-C is heard between calls.
_WORK_PER_CALL = 1 << 24
# The same for sets, where every label takes a step of its own.
_SET_WORK_PER_CALL = 1 << 20


class MulticlassDual(CompiledDual):
    """Each sample keeps a mass for a few labels, and a visit scores them all."""

    def __init__(self, problem: Problem, A: Array, C: float, variables: Any) -> None:
        super().__init__(problem, C, variables, 0)
        self.rebase(A)

    def rebase(self, A: Array) -> None:
        super().rebase(A)
        one_hot = self.weights.one_hot
        self.labels = LabelTables() if one_hot else LabelTables(self.V, A.T @ A, padded(A))

    def epoch(self, visit: Array, explore: bool, anneal: bool = False) -> float:
        self._prepare_epoch()
        d, m = self.weights.A.shape
        paces = paces_for(len(visit), anneal)
        rest = self.X, self.data, self.weights["emission"], self.labels, self.duals, new_buffer(d)
        step = max(_WORK_PER_CALL // m, 1)
        return sum(
            multiclass_epoch(visit[i : i + step], paces[i : i + step], *rest, explore)
            for i in range(0, len(visit), step)
        )

    def _rows(self, X: Rows) -> Rows:
        """Merge repeated entries too, since the line searches need true norms."""
        rows = super()._rows(X)
        if has_repeats(rows.indptr, rows.indices, np.full(self.n_features, -1)):
            merged = rows._replace(dense=None).tocsr().copy()
            merged.sum_duplicates()
            rows = Rows.of(merged)._replace(dense=rows.dense)
        return rows


class LabelSetDual:
    """One dual variable for each sample and label: the hinge is a sum over both."""

    #: Every visit looks at every label.
    always_explores = True

    def __init__(self, problem: Problem, A: Array, C: float, variables: Any) -> None:
        X = problem.corpus.features
        self.X = sparse.csr_matrix(X.tocsr(), dtype=float, copy=True)
        self.X.sum_duplicates()
        self.rows = self.X.indptr.astype(np.int64), self.X.indices.astype(np.int64), self.X.data
        self.norms = self.X.multiply(self.X) @ np.ones(X.shape[1])
        self.C = C * problem.weights
        self.signs = 2 * problem.labels.reshape(len(self.C), -1).astype(np.int8) - 1
        self.variables = np.zeros(self.signs.shape) if variables is None else variables
        self.rebase(A)

    def rebase(self, A: Array) -> None:
        """Rebuild the weights from the dual variables, under this ``A``, in new arrays."""
        one_hot = is_identity(A)
        pulls = self._pulls()
        self.vectors = np.empty((0, 0)) if one_hot else np.array(A.T, order="C")
        emission = np.ascontiguousarray(self.X.T @ (pulls if one_hot else pulls @ A.T))
        self.weights = Weights(A, {"emission": emission}, one_hot)

    def epoch(self, visit: Array, explore: bool, anneal: bool = False) -> float:
        """Visit the samples in this order; return a running estimate of the duality gap."""
        data = self.rows, self.norms, self.C, self.signs, self.vectors
        return sum(
            label_set_epoch(piece, *data, self.weights["emission"], self.variables)
            for piece in np.array_split(visit, 1 + self.signs.size // _SET_WORK_PER_CALL)
        )

    def deferred(self) -> Weights:
        """Return the weights, which have no smaller form."""
        return self.weights

    def expected_loss(self) -> float:
        """Return the linear term of the dual objective."""
        return float(self.C @ self.variables.sum(axis=1))

    def offer(self, labellings: Labellings) -> None:
        """Do nothing: every visit decodes for itself."""

    def gradient(self) -> Array:
        """Return the gradient in ``A`` of the objective's minimum over ``w``, of shape (d, L)."""
        return -(self.X @ self.weights["emission"]).T @ self._pulls()

    def _pulls(self) -> Array:
        """Return each sample's and label's coefficient in the weights."""
        return 2 * self.C[:, None] * self.signs * self.variables
