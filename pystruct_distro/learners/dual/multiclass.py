"""The dual state of multiclass models."""

from typing import Any

import numpy as np
from scipy import sparse

from ...core.types import Array, Matrix
from ...kernels.emissions import Rows, new_block
from ...kernels.multiclass_epoch import Labels, has_repeats, multiclass_epoch
from ...kernels.simd import padded
from ..problem import Problem
from .compiled import CompiledDual, paces_for

# Samples x labels in one call of the kernel. Ctrl-C is heard between calls.
_WORK_PER_CALL = 1 << 24


class MulticlassDual(CompiledDual):
    """Each sample keeps a mass for a few labels, and a visit scores them all."""

    def __init__(self, problem: Problem, A: Array, C: float, variables: Any) -> None:
        super().__init__(problem, C, variables, 0)
        self.rebase(A)

    def rebase(self, A: Array) -> None:
        super().rebase(A)
        self.labels = Labels(self.V, A.T @ A, None if self.weights.one_hot else padded(A))

    def epoch(self, visit: Array, explore: bool, settle: bool = False) -> float:
        self._prepare_epoch()
        paces, (m, d) = paces_for(len(visit), settle), self.V.shape
        rest = self.X, self.data, self.weights["emission"], self.labels, self.duals, new_block(d)
        step = max(_WORK_PER_CALL // m, 1)
        return sum(
            multiclass_epoch(visit[i : i + step], paces[i : i + step], *rest, explore)
            for i in range(0, len(visit), step)
        )

    def _rows(self, X: Matrix) -> Rows:
        """Merge repeated entries too, since the line searches need true norms."""
        rows = super()._rows(X)
        if has_repeats(rows.indptr, rows.indices, np.full(self.n_features, -1)):
            merged = sparse.csr_matrix((rows.values, rows.indices, rows.indptr), X.shape, copy=True)
            merged.sum_duplicates()
            rows = super()._rows(merged)._replace(dense=rows.dense)
        return rows
