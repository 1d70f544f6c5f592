"""Dense features beside sparse ones, each held in its own form."""

from dataclasses import dataclass
from typing import Any

from .types import Array, Matrix


@dataclass(frozen=True)
class Mixed:
    """A matrix of shape (n, F) whose first k columns are dense.

    Attributes
    ----------
    dense : C-contiguous ndarray of float32, shape (n, k)
    sparse : CSR matrix of shape (n, F)
        Its first k columns are empty, so ``X @ W`` is ``sparse @ W + dense @ W[:k]``.
    """

    dense: Array
    sparse: Matrix

    @property
    def shape(self) -> tuple[int, int]:
        """The number of rows, and of columns of both kinds."""
        return self.sparse.shape  # type: ignore[no-any-return]

    def __getitem__(self, rows: Any) -> "Mixed":
        return Mixed(self.dense[rows], self.sparse[rows])

    def tocsr(self) -> Matrix:
        """Return the same matrix as plain CSR, for code that takes nothing else."""
        rows = type(self.sparse)(self.dense)
        rows.resize(self.shape)
        return rows + self.sparse
