"""The one scorer of nodes: ``(x @ emission + intercept) @ A + x @ direct`` for each row ``x``."""

from typing import Any

import numpy as np

from ..checks import all_finite
from ..core.corpus import Corpus, owner
from ..core.mixed import Mixed
from ..core.types import Array, Matrix
from ..core.weights import Weights
from ..errors import SampleError
from ..kernels.products import sparse_product

# OpenBLAS skips its packing of both matrices for products of up to this many multiplications.
_SMALL_PRODUCT = 10**6


def overflow(sample: int) -> SampleError:
    """Return the error for scores that finite features and weights drove to infinity."""
    return SampleError(sample, ": the scores overflow; scale the features down")


class NodeScorer:
    """Scores every label of every node, in the precision ``dtype`` or else that of the weights."""

    def __init__(self, weights: Weights, dtype: Any = None) -> None:
        self.emission = weights["emission"]
        self.dtype = dtype or self.emission.dtype
        self.A = None if weights.one_hot else np.ascontiguousarray(weights.A, dtype=self.dtype)
        self.intercept, self.direct = map(weights.blocks.get, ("intercept", "direct"))

    def expect(self, X: Matrix) -> None:
        """Lay the weights out row by row, if these features reuse rows enough for that to pay."""
        if not isinstance(X, np.ndarray | Mixed) and X.nnz > X.shape[1]:
            self.emission = np.ascontiguousarray(self.emission)

    def __call__(self, corpus: Corpus, start: int, stop: int) -> Array:
        """Score the nodes of samples ``start`` up to ``stop``, as a fresh (n_nodes, m) array."""
        X, first, last = corpus.features, corpus.offsets[start], corpus.offsets[stop]
        hidden = self._hidden(X, first, last).astype(self.dtype, copy=False)
        if self.intercept is not None:
            hidden += self.intercept
        scores = np.ascontiguousarray(hidden if self.A is None else hidden @ self.A)
        if self.direct is not None:
            scores += (
                (X.sparse if isinstance(X, Mixed) else X)[first:last] @ self.direct
            ).toarray()
        if not all_finite(scores):
            row = int(np.isfinite(scores).all(axis=1).argmin())
            raise overflow(owner(corpus.offsets, first + row))
        return scores

    def _hidden(self, X: Matrix, first: int, last: int) -> Array:
        """Return ``X[first:last] @ emission``."""
        W = self.emission
        if isinstance(X, np.ndarray):
            return _dense_product(X[first:last], W, self.dtype)
        if isinstance(X, Mixed):
            dense = _dense_product(X.dense[first:last], W[: X.dense.shape[1]], self.dtype)
            return dense + self._hidden(X.sparse, first, last)
        indptr = X.indptr[first : last + 1]
        if W.flags.c_contiguous:
            return sparse_product(indptr, X.indices, X.data, W)
        # A few rows of a large w: gathering them beats transposing it.
        entries = slice(indptr[0], indptr[-1])
        rows = np.ascontiguousarray(W[X.indices[entries]])
        indices = np.arange(len(rows), dtype=X.indices.dtype)
        return sparse_product(indptr - indptr[0], indices, X.data[entries], rows)


def _dense_product(X: Array, W: Array, dtype: Any) -> Array:
    """Return ``X @ W``, in slabs of rows if ``W`` is small."""
    step = _SMALL_PRODUCT // max(W.size, 1)
    if step < 64 or len(X) <= step:
        return X.astype(dtype, copy=False) @ W
    W, out = np.ascontiguousarray(W, dtype), np.empty((len(X), W.shape[1]), dtype)
    for start in range(0, len(X), step):
        rows = slice(start, start + step)
        np.matmul(X[rows].astype(dtype, copy=False), W, out=out[rows])
    return out
