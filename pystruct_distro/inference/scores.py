"""The one scorer of nodes: ``(x @ emission + intercept) @ A + bias``."""

from typing import Any

import numpy as np

from ..checks import all_finite
from ..core.corpus import Corpus, owner
from ..core.mixed import Mixed
from ..core.quantised import Quantised
from ..core.types import Array, Matrix
from ..core.weights import Weights
from ..errors import SampleError
from ..kernels.emissions import Rows, add_label_scores, hidden_rows
from ..kernels.simd import padded

# OpenBLAS skips its packing of both matrices for products of up to this many multiplications.
_SMALL_PRODUCT = 10**6


def overflow(sample: int) -> SampleError:
    """Return the error for scores that finite features and weights drove to infinity."""
    return SampleError(sample, ": the scores overflow; scale the features down")


def _plain(array: Array, dtype: Any) -> Array:
    """Return an array in the one form that the kernels are compiled for."""
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.writeable else array.copy()


def _unsigned(indices: Array) -> Array:
    """Spare the kernels a test for negative indices."""
    return indices if indices.dtype == np.uint32 else _plain(indices, np.int32).view(np.uint32)


def rows_of(X: Matrix | Rows, dtype: Any, first: int = 0, last: int | None = None) -> Rows:
    """Return the rows ``first`` up to ``last`` of features in any form, for the kernels."""
    if isinstance(X, Rows):
        if not first and last == len(X.indptr) - 1 and X.values.dtype == dtype:
            return X
        indptr, indices, values, dense = X
    elif isinstance(X, np.ndarray):
        dense = _plain(X[first:last], dtype)
        no_entries = np.empty(0, np.uint32), np.empty(0, dtype)
        return Rows(np.zeros(len(dense) + 1, np.int64), *no_entries, dense)
    else:
        X, dense = (X.sparse, X.dense) if isinstance(X, Mixed) else (X, None)
        indptr, indices, values = X.indptr, X.indices, X.data
    indptr = indptr[first : None if last is None else last + 1].astype(np.int64)
    entries = slice(indptr.item(0), indptr.item(-1))
    if entries.start:
        indptr -= entries.start
    dense = None if dense is None else _plain(dense[first:last], dtype)
    return Rows(indptr, _unsigned(indices[entries]), _plain(values[entries], dtype), dense)


class NodeScorer:
    """Scores every label of every node, in the precision ``dtype`` or else that of the weights."""

    def __init__(self, weights: Weights, dtype: Any = None) -> None:
        self.emission = weights["emission"]
        self.dtype = np.dtype(dtype or self.emission.dtype)
        self.A = None if weights.one_hot else _plain(weights.A, self.dtype)
        self.padded_A = (
            padded(weights.A) if self.A is not None and self.dtype == np.float32 else None
        )
        self.intercept, self.bias = map(weights.blocks.get, ("intercept", "bias"))

    def expect(self, X: Matrix) -> None:
        """Lay the weights out row by row, if these features reuse rows enough for that to pay."""
        W = self.emission
        if isinstance(W, Quantised) or W.flags.c_contiguous or isinstance(X, np.ndarray):
            return
        if isinstance(X, Mixed | Rows) or X.nnz > X.shape[1]:
            self.emission = np.ascontiguousarray(W)

    def __call__(self, corpus: Corpus, start: int, stop: int) -> Array:
        """Score the nodes of samples ``start`` up to ``stop``, as a fresh (n_nodes, m) array."""
        _, X, offsets = corpus.kinds[0]
        first, last = offsets.item(start), offsets.item(stop)
        if isinstance(X, np.ndarray) and not isinstance(self.emission, Quantised):
            scores = self.by_label(_dense_product(X[first:last], self.emission, self.dtype))
        else:
            rows = rows_of(X, self.emission.dtype, first, last)
            scores = self.by_label(self.hidden(rows, np.arange(last - first)))
        if not all_finite(scores):
            row = int(np.isfinite(scores).all(axis=1).argmin())
            raise overflow(owner(offsets, first + row))
        return scores

    def hidden(self, X: Rows, nodes: Array) -> Array:
        """Return ``X[nodes] @ emission``, as a fresh (n_nodes, d) array."""
        W: Any = self.emission
        used = X
        if isinstance(W, Quantised):
            dense = None if X.dense is None else X.dense * W.steps[: X.dense.shape[1]]
            used = X._replace(values=X.values * W.steps.take(X.indices), dense=dense)
            W = W.codes
        elif X.dense is None and not W.flags.c_contiguous:
            # A few rows of a large w: gathering them beats transposing it.
            W, used = W[X.indices], X._replace(indices=np.arange(len(X.indices), dtype=np.uint32))
        hidden = np.empty((len(nodes), W.shape[1]), self.emission.dtype)
        hidden_rows(used, nodes, np.ascontiguousarray(W), hidden)
        return hidden.astype(self.dtype, copy=False)

    def by_label(self, hidden: Array) -> Array:
        """Turn what `hidden` gave, which it may destroy, into scores of shape (n_nodes, m)."""
        if self.intercept is not None:
            hidden += self.intercept
        if self.A is not None and self.padded_A is not None:
            scores = np.zeros((len(hidden), self.A.shape[1]), self.dtype)
            add_label_scores(
                scores, np.ascontiguousarray(hidden), np.arange(len(hidden)), self.padded_A
            )
        else:
            scores = np.ascontiguousarray(hidden if self.A is None else hidden @ self.A)
        if self.bias is not None:
            scores += self.bias
        return scores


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
