"""Decoding a corpus under fixed weights, in bounded chunks on every core.

`NodeScorer` scores the nodes. Each structure subclasses `Decoder` to add its own search.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..checks import SampleError, all_finite
from ..core.corpus import Corpus, owner, stack_labellings
from ..core.rows import Rows, plain_array
from ..core.types import Array, Labellings
from ..core.weights import Quantised, Weights
from ..kernels.emissions import add_label_scores, hidden_rows
from ..kernels.products import add_rows
from ..kernels.simd import padded
from .threads import map_in_threads

# Entries in one chunk's table of nodes x labels: small enough to stay in the processor's cache.
_CHUNK_ENTRIES = 1 << 18
# OpenBLAS skips its packing of both matrices for products of up to this many multiplications.
_SMALL_PRODUCT = 10**6


def overflow(sample: int) -> SampleError:
    """Return the error for scores that finite features and weights drove to infinity."""
    return SampleError(sample, ": the scores overflow; scale the features down")


def infeasible(sample: int, unit: str = "sample") -> SampleError:
    """Return the error for constraints that rule out every labelling."""
    return SampleError(sample, ": no labelling satisfies the constraints", unit)


class NodeScorer:
    """Scores every label of every node, in the precision ``dtype`` or else that of the weights.

    A label that the corpus does not allow scores -inf.
    """

    def __init__(self, weights: Weights, dtype: Any = None) -> None:
        self.emission = weights["emission"]
        self.dtype = np.dtype(dtype or self.emission.dtype)
        self.A = None if weights.one_hot else plain_array(weights.A, self.dtype)
        self.padded_A = (
            padded(weights.A) if self.A is not None and self.dtype == np.float32 else None
        )
        self.intercept, self.bias = map(weights.blocks.get, ("intercept", "bias"))

    def expect(self, X: Rows) -> None:
        """Lay the weights out row by row, if these features reuse rows enough for that to pay."""
        W = self.emission
        if isinstance(W, Quantised) or W.flags.c_contiguous or X.is_dense:
            return
        if X.dense is not None or X.nnz > X.width:
            self.emission = np.ascontiguousarray(W)

    def __call__(self, corpus: Corpus, start: int, stop: int) -> Array:
        """Score the nodes of samples ``start`` up to ``stop``, as a fresh (n_nodes, m) array."""
        offsets = corpus.kinds[0].offsets
        first, last = offsets.item(start), offsets.item(stop)
        X = corpus.features.cut(first, last)
        if X.is_dense and not isinstance(self.emission, Quantised):
            scores = self.by_label(_dense_product(X.matrix(), self.emission, self.dtype))
        else:
            rows = X.astype(self.emission.dtype)
            scores = self.by_label(self.hidden(rows, np.arange(last - first)))
        if not all_finite(scores):
            row = int(np.isfinite(scores).all(axis=1).argmin())
            raise overflow(owner(offsets, first + row))
        if corpus.allowed is not None:
            corpus.allowed.take(slice(first, last)).mask(scores)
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
            W = W[X.indices]
            used = X._replace(indices=np.arange(len(X.indices), dtype=np.uint32))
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


class Truth(NamedTuple):
    """What loss-augmented decoding needs.

    Attributes
    ----------
    labels : ndarray of shape (n_nodes,)
    costs : ndarray of shape (n_rows, m)
    rows : ndarray of shape (n_nodes,)
        ``costs[rows[i], q]`` is the loss for giving label ``q`` to node ``i``. Where every label is
        known, these are the ``labels``.
    scored : bool, default=True
        Whether the true labels' own scores are wanted too.
    """

    labels: Array
    costs: Array
    rows: Array
    scored: bool = True


class Decoded(NamedTuple):
    """The best labellings, their scores with the loss, and the truth's scores if it was given."""

    labellings: Labellings
    scores: Array
    true_scores: Array


class Decoder:
    """Scores nodes and hands them, in chunks of whole samples, to a structure's own ``search``.

    By itself it decodes lone nodes. ``dtype`` is the precision, by default that of the weights.
    """

    #: Whether ``search`` releases the GIL, so that chunks gain from threads.
    threaded = True

    def __init__(self, weights: Weights, dtype: Any = None) -> None:
        self.scorer, self.m = NodeScorer(weights, dtype), weights.A.shape[1]

    def unary(self, corpus: Corpus, start: int, stop: int) -> Array:
        """Score the nodes of samples ``start`` up to ``stop``, as a fresh (n_nodes, m) array."""
        return self.scorer(corpus, start, stop)

    def decode(self, corpus: Corpus, truth: Truth | None = None, relaxed: bool = False) -> Decoded:
        """Find each sample's best labelling, with the loss added to the scores if given a truth."""
        self.scorer.expect(corpus.features)
        cuts = self.chunk_bounds(corpus)
        if len(cuts) == 2:
            return self._decode_chunk(corpus, truth, relaxed, *cuts)
        run = partial(self._decode_chunk, corpus, truth, relaxed)
        pieces = list((map_in_threads if self.threaded else map)(run, cuts, cuts[1:]))
        return _joined(corpus, cuts, pieces)

    def chunk_bounds(self, corpus: Corpus) -> list[int]:
        """Return the samples at which chunks start, then the end. Threads play no part in it."""
        offsets, step = corpus.offsets, max(_CHUNK_ENTRIES // self.m, 256)
        if offsets.item(-1) <= step:
            return [0, len(offsets) - 1]
        starts = np.searchsorted(offsets, np.arange(0, offsets[-1], step))
        return np.unique(np.r_[starts, len(corpus)]).tolist()

    def search(
        self, corpus: Corpus, start: int, stop: int, unary: Array, true: Array | None, relaxed: bool
    ) -> Decoded:
        """Decode one chunk. By default nodes are independent, and each is a sample."""
        labels = unary.argmax(axis=1)
        rows = np.arange(len(unary))
        return Decoded(
            labels, unary[rows, labels], np.empty(0) if true is None else unary[rows, true]
        )

    def _decode_chunk(
        self, corpus: Corpus, truth: Truth | None, relaxed: bool, start: int, stop: int
    ) -> Decoded:
        unary, labels = self.unary(corpus, start, stop), None
        if truth is not None:
            nodes = corpus.nodes_of(start, stop)
            add_rows(unary, truth.costs, truth.rows[nodes])
            labels = truth.labels[nodes] if truth.scored else None
        return self.search(corpus, start, stop, unary, labels, relaxed)


def _joined(corpus: Corpus, cuts: Sequence[int], pieces: Sequence[Decoded]) -> Decoded:
    """Join the results for the runs of samples between ``cuts``."""
    labellings: list[Any] = [piece.labellings for piece in pieces]
    if any(isinstance(piece, list) for piece in labellings):
        spans = zip(cuts, cuts[1:], labellings, strict=False)
        labellings = [y for start, stop, ys in spans for y in corpus.cut(start, stop).split(ys)]
    return Decoded(
        stack_labellings(labellings),
        np.concatenate([piece.scores for piece in pieces]),
        np.concatenate([piece.true_scores for piece in pieces]),
    )
