"""Decoding a corpus under fixed weights, a bounded chunk at a time."""

import functools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numba
import numpy as np
from threadpoolctl import ThreadpoolController

from ..core.arrays import all_finite
from ..core.corpus import Corpus, owner, stack_labellings
from ..core.types import Array, Labellings
from ..kernels.products import add_rows, sparse_product

# Entries in one chunk's table of nodes x labels: small enough to stay in the processor's cache.
_CHUNK_ENTRIES = 1 << 18
# OpenBLAS skips its packing of both matrices for products of up to this many multiplications.
_SMALL_PRODUCT = 10**6


class Truth(NamedTuple):
    """What loss-augmented decoding needs.

    Attributes
    ----------
    labels : ndarray of shape (n_nodes,)
    costs : ndarray of shape (m, m)
        ``costs[y, q]`` is the loss for giving label ``q`` to a node whose label is ``y``.
    scored : bool, default=True
        Whether the true labels' own scores are wanted too.
    """

    labels: Array
    costs: Array
    scored: bool = True


class Decoded(NamedTuple):
    """The best labellings, their scores with the loss, and the truth's scores if it was given."""

    labellings: Labellings
    scores: Array
    true_scores: Array


@functools.cache
def thread_pools() -> ThreadpoolController:
    """Return the handle on BLAS threads; finding the libraries is too slow to repeat."""
    return ThreadpoolController()


def overflow(sample: int) -> ValueError:
    """Return the error for scores that finite features and weights drove to infinity."""
    return ValueError(f"sample {sample}: the scores overflow; scale the features down")


class Decoder:
    """Scores nodes and hands them, in chunks of whole samples, to a structure's own search.

    Parameters
    ----------
    tensors : list of ndarray
        One weight tensor per kind of part. The first, of shape (d, F), sets the precision.
    A : ndarray of shape (d, m), or None for one-hot labels
    """

    #: Whether ``_search`` releases the GIL, so that chunks gain from threads.
    threaded = True

    def __init__(self, tensors: Sequence[Array], A: Array | None) -> None:
        self.emission = tensors[0].T
        self.A = None if A is None else np.ascontiguousarray(A, dtype=self.emission.dtype)
        self.m = len(tensors[0]) if A is None else A.shape[1]

    def unary(self, corpus: Corpus, start: int, stop: int) -> Array:
        """Score the nodes of samples ``start`` up to ``stop``, as a fresh (n_nodes, m) array."""
        X, first, last = corpus.features, corpus.offsets[start], corpus.offsets[stop]
        if isinstance(X, np.ndarray):
            scores = _dense_product(X[first:last], self.emission)
        elif self.emission.flags.c_contiguous:
            indptr = X.indptr[first : last + 1]
            scores = sparse_product(indptr, X.indices, X.data, self.emission)
        else:  # a few rows of a large w: gathering them beats transposing it
            indptr = X.indptr[first : last + 1]
            entries = slice(indptr[0], indptr[-1])
            rows = np.ascontiguousarray(self.emission[X.indices[entries]])
            indices = np.arange(len(rows), dtype=X.indices.dtype)
            scores = sparse_product(indptr - indptr[0], indices, X.data[entries], rows)
        scores = np.ascontiguousarray(scores if self.A is None else scores @ self.A)
        if not all_finite(scores):
            row = int(np.isfinite(scores).all(axis=1).argmin())
            raise overflow(owner(corpus.offsets, first + row))
        return scores

    def decode(self, corpus: Corpus, truth: Truth | None = None, relaxed: bool = False) -> Decoded:
        """Find each sample's best labelling, with the loss added to the scores if given a truth."""
        X = corpus.features
        if not isinstance(X, np.ndarray) and X.nnz > X.shape[1]:
            self.emission = np.ascontiguousarray(self.emission)  # pays once rows are reused

        def run(start: int, stop: int) -> Decoded:
            unary, labels = self.unary(corpus, start, stop), None
            if truth is not None:
                labels = truth.labels[corpus.offsets[start] : corpus.offsets[stop]]
                add_rows(unary, truth.costs, labels)
                labels = labels if truth.scored else None
            return self._search(corpus, start, stop, unary, labels, relaxed)

        cuts = self.chunk_bounds(corpus)
        if len(cuts) == 2:
            return run(*cuts)
        n_threads = numba.get_num_threads() if self.threaded else 1
        if n_threads == 1:
            return join_decoded(corpus, cuts, list(map(run, cuts, cuts[1:])))
        with thread_pools().limit(limits=1, user_api="blas"), ThreadPoolExecutor(n_threads) as pool:
            return join_decoded(corpus, cuts, list(pool.map(run, cuts, cuts[1:])))

    def chunk_bounds(self, corpus: Corpus) -> list[int]:
        """Return the samples at which chunks start, then the end. Threads play no part in it."""
        step = max(_CHUNK_ENTRIES // self.m, 256)
        if corpus.offsets[-1] <= step:
            return [0, len(corpus)]
        starts = np.searchsorted(corpus.offsets, np.arange(0, corpus.offsets[-1], step))
        return np.unique(np.r_[starts, len(corpus)]).tolist()

    def _search(
        self, corpus: Corpus, start: int, stop: int, unary: Array, true: Array | None, relaxed: bool
    ) -> Decoded:
        """Decode one chunk. By default nodes are independent, and each is a sample."""
        labels, rows = unary.argmax(axis=1), np.arange(len(unary))
        return Decoded(
            labels, unary[rows, labels], np.empty(0) if true is None else unary[rows, true]
        )


def _dense_product(X: Array, W: Array) -> Array:
    """Return ``X @ W`` in the precision of ``W``, in slabs of rows if ``W`` is small."""
    step = _SMALL_PRODUCT // max(W.size, 1)
    if step < 64 or len(X) <= step:
        return X.astype(W.dtype, copy=False) @ W
    W, out = np.ascontiguousarray(W), np.empty((len(X), W.shape[1]), dtype=W.dtype)
    for start in range(0, len(X), step):
        rows = slice(start, start + step)
        np.matmul(X[rows].astype(W.dtype, copy=False), W, out=out[rows])
    return out


def join_decoded(corpus: Corpus, cuts: Sequence[int], pieces: Sequence[Decoded]) -> Decoded:
    """Join the results for the runs of samples between ``cuts``."""
    if len(pieces) == 1:
        return pieces[0]
    labellings: list[Any] = [piece.labellings for piece in pieces]
    if any(isinstance(piece, list) for piece in labellings):
        spans = zip(cuts, cuts[1:], labellings, strict=False)
        labellings = [y for start, stop, ys in spans for y in corpus.cut(start, stop).split(ys)]
    return Decoded(
        stack_labellings(labellings),
        np.concatenate([piece.scores for piece in pieces]),
        np.concatenate([piece.true_scores for piece in pieces]),
    )
