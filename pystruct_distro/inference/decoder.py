"""Decoding a corpus under fixed weights, a bounded chunk at a time."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..core.corpus import Corpus, stack_labellings
from ..core.types import Array, Labellings
from ..core.weights import Weights
from ..kernels.products import add_rows
from .scores import NodeScorer
from .threads import map_in_threads

# Entries in one chunk's table of nodes x labels: small enough to stay in the processor's cache.
_CHUNK_ENTRIES = 1 << 18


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
        labels, rows = unary.argmax(axis=1), np.arange(len(unary))
        return Decoded(
            labels, unary[rows, labels], np.empty(0) if true is None else unary[rows, true]
        )

    def _decode_chunk(
        self, corpus: Corpus, truth: Truth | None, relaxed: bool, start: int, stop: int
    ) -> Decoded:
        unary, labels = self.unary(corpus, start, stop), None
        if truth is not None:
            labels = truth.labels[corpus.offsets[start] : corpus.offsets[stop]]
            add_rows(unary, truth.costs, labels)
            labels = labels if truth.scored else None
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
