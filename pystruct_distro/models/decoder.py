"""Decoding a corpus under fixed weights, a bounded chunk at a time."""

import functools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numba
import numpy as np
from threadpoolctl import ThreadpoolController

from ..core.contraction import expand
from ..core.corpus import Corpus, stack_labellings
from ..core.types import Array, Labelling, Labellings
from ..kernels.products import add_rows, sparse_product
from .validation import is_relaxed

# Entries in one chunk's table of nodes x labels: small enough to stay in the processor's cache.
_CHUNK_ENTRIES = 1 << 18


class Truth(NamedTuple):
    """What loss-augmented decoding needs.

    Attributes
    ----------
    labels : ndarray of shape (n_nodes,)
    costs : ndarray of shape (m, m)
        ``costs[y, q]`` is the loss for giving label ``q`` to a node whose label is ``y``.
    """

    labels: Array
    costs: Array


class Decoded(NamedTuple):
    """The best labellings, their scores with the loss, and the truth's scores if it was given."""

    labellings: Labellings
    scores: Array
    true_scores: Array


@functools.cache
def thread_pools() -> ThreadpoolController:
    """Return the handle on BLAS threads; finding the libraries is too slow to repeat."""
    return ThreadpoolController()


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
            scores = X[first:last].astype(self.emission.dtype, copy=False) @ self.emission
        elif self.emission.flags.c_contiguous:
            indptr = X.indptr[first : last + 1]
            scores = sparse_product(indptr, X.indices, X.data, self.emission)
        else:  # a few rows of a large w: gathering them beats transposing it
            indptr = X.indptr[first : last + 1]
            entries = slice(indptr[0], indptr[-1])
            rows = np.ascontiguousarray(self.emission[X.indices[entries]])
            indices = np.arange(len(rows), dtype=X.indices.dtype)
            scores = sparse_product(indptr - indptr[0], indices, X.data[entries], rows)
        return np.ascontiguousarray(scores if self.A is None else scores @ self.A)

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
            return self._search(corpus, start, stop, unary, labels, relaxed)

        cuts = self.chunk_bounds(corpus)
        n_threads = 1 if len(cuts) <= 2 or not self.threaded else numba.get_num_threads()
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


class TableDecoder(Decoder):
    """Builds every part's table of scores and calls ``search(x, tables, relaxed)`` per sample."""

    threaded = False

    def __init__(
        self,
        tensors: Sequence[Array],
        A: Array | None,
        search: Callable[[Any, list[Array], bool], Any],
    ) -> None:
        super().__init__(tensors, A)
        self.tensors = tensors
        self.search = search
        self.shared: dict[int, Array] = {}

    def _tables(self, sample: Corpus, unary: Array) -> list[Array]:
        tables = [unary]
        for k, (nodes, features, _) in enumerate(sample.kinds[1:], start=1):
            weights, order = self.tensors[k], nodes.shape[1]
            if features is None:
                if k not in self.shared:
                    self.shared[k] = expand(weights, self.A, order)
                tables.append(self.shared[k])
            else:
                scores = (features @ weights.reshape(-1, weights.shape[-1]).T).T
                scores = expand(scores.reshape(weights.shape[:-1] + (len(nodes),)), self.A, order)
                tables.append(np.moveaxis(scores, -1, 0))
        return tables

    def _search(
        self, corpus: Corpus, start: int, stop: int, unary: Array, true: Array | None, relaxed: bool
    ) -> Decoded:
        assert corpus.samples is not None
        labellings, scores, true_scores = [], [], []
        for i in range(start, stop):
            sample = corpus.cut(i, i + 1)
            rows = slice(*(corpus.offsets[i : i + 2] - corpus.offsets[start]))
            tables = self._tables(sample, unary[rows])
            y: Labelling = np.empty(0, dtype=np.int64)
            if sample.offsets[-1]:
                # Copies, because a user's search may write to its tables.
                fresh = [np.array(table, dtype=np.float64, order="C") for table in tables]
                y = self._checked(self.search(corpus.samples[i], fresh, relaxed), sample, i)
            labellings.append(y)
            scores.append(_score(sample, tables, y))
            if true is not None:
                true_scores.append(_score(sample, tables, true[rows]))
        return Decoded(stack_labellings(labellings), np.array(scores), np.array(true_scores))

    def _checked(self, y: Any, sample: Corpus, i: int) -> Labelling:
        if is_relaxed(y):
            return check_marginals(y, sample, self.m, i)
        labels, n_nodes = np.asarray(y), sample.offsets[-1]
        if (
            labels.dtype.kind not in "iu"
            or labels.shape != (n_nodes,)
            or labels.min() < 0
            or labels.max() >= self.m
        ):
            raise ValueError(
                f"sample {i}: decode must return {n_nodes} integers in 0..{self.m - 1}, got {y!r}"
            )
        return labels.astype(np.int64)


def check_marginals(y: Any, sample: Corpus, m: int, i: int) -> tuple[Array, ...]:
    """Return relaxed marginals as one array of shape (n_parts, m ** order) per kind of part."""
    if len(y) != len(sample.kinds):
        raise ValueError(f"sample {i}: expected {len(sample.kinds)} arrays of marginals")
    checked = []
    for given, (nodes, features, _) in zip(y, sample.kinds, strict=True):
        marginals, width = np.asarray(given, dtype=np.float64), m ** nodes.shape[1]
        # As in pystruct, parts without features may come already summed.
        summed = features is None and marginals.size == width
        if not (summed or marginals.size == len(nodes) * width) or not np.isfinite(marginals).all():
            raise ValueError(
                f"sample {i}: expected finite marginals of shape {(len(nodes), width)}, "
                f"got shape {marginals.shape}"
            )
        checked.append(marginals.reshape(-1, width))
    return tuple(checked)


def _score(sample: Corpus, tables: Sequence[Array], y: Labelling) -> float:
    total = 0.0
    for k, ((nodes, features, _), table) in enumerate(zip(sample.kinds, tables, strict=True)):
        if isinstance(y, tuple):
            total += (y[k] * table.reshape(-1, y[k].shape[1])).sum()
        elif features is None:
            total += table[tuple(y[nodes].T)].sum()
        else:
            total += table[(np.arange(len(nodes)), *y[nodes].T)].sum()
    return float(total)
