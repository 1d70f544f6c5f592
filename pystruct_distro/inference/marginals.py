"""Probabilities of chains: a labelling's is in proportion to the exponential of its score."""

from collections.abc import Iterator

import numpy as np

from ..core.corpus import Corpus
from ..core.types import Array
from ..kernels.forward_backward import forward_backward, lattice_for
from ..kernels.viterbi import path_scores
from .chain import ChainDecoder


def step_table(pairs: Array, triples: Array | None) -> Array:
    """Return the score of each label after each state, as `forward_backward` takes them.

    ``pairs`` has shape (m, m), and ``triples`` (m, m, m) or None. Both are indexed by the labels
    in their order in the chain.
    """
    m = len(pairs)
    table = np.zeros((m + 1,) * (2 if triples is None else 3), dtype=pairs.dtype)
    table[..., :m, :m] = pairs
    if triples is not None:
        table[:m, :m, :m] += triples
    return table.reshape(-1, m + 1)


def sum_labellings(unary: Array, offsets: Array, table: Array, marginals: bool) -> Array:
    """Return the log partition function of each stacked chain; -inf if nothing is allowed.

    If ``marginals``, each label's probability at each node overwrites ``unary`` (n, m).
    """
    order, none = 1 + (len(table) > table.shape[1]), np.empty(0, dtype=table.dtype)
    lattice, labels = lattice_for(table, offsets, 0.0), np.empty(0, dtype=np.int64)
    log_z: Array = forward_backward(
        unary, offsets, table, order, lattice, marginals, labels, none, 0.0, none, table[:0]
    )
    return log_z


def marginals(decoder: ChainDecoder, corpus: Corpus) -> Iterator[Array]:
    """Yield each sentence's probabilities of labels, of shape (n_tokens, m), in float64."""
    table = step_table(decoder.transitions.pairs, decoder.transitions.given_triples)
    for start, unary, offsets in _chunks(decoder, corpus):
        decoder.check_feasible(sum_labellings(unary, offsets, table, True), start)
        yield from np.split(unary / unary.sum(axis=1, keepdims=True, dtype=float), offsets[1:-1])


def log_probabilities(decoder: ChainDecoder, corpus: Corpus, labels: Array) -> Array:
    """Return the log probability of each sentence's part of ``labels`` (n_nodes,).

    It is -inf if the decoder forbids that labelling, or a label is -1, for one that is unknown.
    """
    tables, found = decoder.transitions, [np.empty(0)]
    table = step_table(tables.pairs, tables.given_triples)
    for start, unary, offsets in _chunks(decoder, corpus):
        log_z = sum_labellings(unary, offsets, table, False)
        decoder.check_feasible(log_z, start)
        own = labels[corpus.offsets[start] :][: len(unary)]
        unary[own < 0] = -np.inf
        scores = path_scores(unary, offsets, np.maximum(own, 0), tables.pairs, tables.triples)
        found.append(np.minimum(scores - log_z, 0))
    return np.concatenate(found)


def _chunks(decoder: ChainDecoder, corpus: Corpus) -> Iterator[tuple[int, Array, Array]]:
    """Yield each chunk's first sentence, its nodes' scores and its own offsets."""
    cuts = decoder.chunk_bounds(corpus) if len(corpus) else []
    for start, stop in zip(cuts, cuts[1:], strict=False):
        offsets = corpus.offsets[start : stop + 1] - corpus.offsets[start]
        yield start, decoder.unary(corpus, start, stop), offsets
