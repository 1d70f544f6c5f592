"""A sparse matrix in the shape of a list of samples."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from ..core.matrices import as_matrix, finite_floats


class SparseSamples:
    """The rows of a CSR matrix, with the ``len`` that SciPy refuses."""

    def __init__(self, matrix: Any) -> None:
        self.matrix = matrix

    def __len__(self) -> int:
        return int(self.matrix.shape[0])

    def __getitem__(self, key: Any) -> Any:
        return self.matrix[key] if isinstance(key, Integral) else SparseSamples(self.matrix[key])

    def __iter__(self) -> Iterator[Any]:
        return iter(self.matrix)

    def __repr__(self) -> str:
        return f"as_samples({self.matrix!r})"


def as_samples(X: Any) -> Any:
    """Let a stock pystruct learner take a sparse matrix, which it would call ``len`` on.

    Parameters
    ----------
    X : sparse matrix of shape (n_samples, n_features)
        Anything else already suits the learners and is returned as it is.

    Returns
    -------
    samples : sequence of length n_samples
        Its items are the rows. A CSR matrix of floats is not copied, and nothing is made dense.
    """
    if not sparse.issparse(X):
        return X
    X = as_matrix(X, "X")  # checked now, because SciPy takes rows on trust
    return SparseSamples(sparse.csr_matrix(finite_floats(X, np.arange(X.shape[0] + 1))))
