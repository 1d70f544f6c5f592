"""Probabilities on chains: of labels, of whole labellings and of spans.

A labelling's probability is in proportion to the exponential of its score in a `Lattice`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ..core.corpus import Corpus, run_of
from ..core.types import Array
from ..kernels import viterbi
from ..kernels.forward_backward import Trellis, forward_backward, trellis_for
from ..kernels.span_sums import Questions, span_sums
from ..labels.spans import Spans
from .chain import ChainDecoder, Transitions, step_table

# Several layers of joined tags that hold one span less often than this add nothing in float32.
_NEGLIGIBLE = 1e-9
# `Lattice.thinning` keeps this many labels of a node,
_KEPT = 8
# and each band of the others ends at this many times the rank at which it starts.
_WIDENING = 1.6


@dataclass(frozen=True)
class Lattice:
    """The scores of all labellings of some stacked chains. A score of -inf forbids.

    Attributes
    ----------
    unary : ndarray of shape (n_nodes, m)
    offsets : ndarray of shape (n_chains + 1,)
    transitions : Transitions
    """

    unary: Array
    offsets: Array
    transitions: Transitions

    def shifted(self, scores: Array | float) -> "Lattice":
        """Return the lattice with scores of shape (m,), or (n_nodes, m), added to the nodes'."""
        return replace(self, unary=self.unary + np.asarray(scores, self.unary.dtype))

    def tempered(self, temperature: float) -> "Lattice":
        """Return the lattice with every score divided by a temperature."""
        divisor, triples = self.unary.dtype.type(temperature), self.transitions.given_triples
        pairs = self.transitions.pairs / divisor
        transitions = Transitions(pairs, None if triples is None else triples / divisor)
        return replace(self, unary=self.unary / divisor, transitions=transitions)

    def thinning(self) -> Array:
        """Return scores to add, (n_nodes, m), after which sums are near and cost m, not m squared.

        Each node's labels are ranked by their max-marginals. The first few stay. The rest fall into
        ever wider bands, and the middle label of each stands for it all. Dropping them would not
        do: a hinge leaves much probability with labels that each have little.
        """
        m = self.unary.shape[1]
        by_rank = np.where(np.arange(m) < _KEPT, 0, -np.inf)
        start = _KEPT
        while start < m:
            stop = min(round(start * _WIDENING), m)
            by_rank[(start + stop - 1) // 2] = np.log(stop - start)
            start = stop
        chains = filter(len, np.split(self.unary, self.offsets[1:-1]))
        through = np.concatenate([self.unary[:0], *map(self.transitions.max_marginals, chains)])
        through[np.arange(len(through)), self.best()[0]] = np.inf  # whatever ties with it
        added = np.empty_like(self.unary)
        np.put_along_axis(added, np.argsort(-through, axis=1), by_rank[None], axis=1)
        return added

    def best(self) -> tuple[Array, Array]:
        """Return the best labels, of shape (n_nodes,), and each chain's score."""
        return self.transitions.best(self.unary.copy(), self.offsets)

    def log_sums(self) -> Array:
        """Return each chain's log partition function; -inf if it has no labelling."""
        return self._sum(self.unary, False)

    def marginals(self) -> Array:
        """Return each label's probability at each node, of shape (n_nodes, m), in float64."""
        found = self.unary.copy()
        self._sum(found, True)
        return np.asarray(found / found.sum(axis=1, keepdims=True, dtype=float))

    def log_probabilities(self, labels: Array) -> Array:
        """Return the log probability of each chain's part of ``labels`` (n_nodes,).

        It is -inf if that labelling is forbidden, or a label is -1, for one that is unknown.
        """
        unary, tables = self.unary.copy(), self.transitions
        unary[labels < 0] = -np.inf
        known = np.maximum(labels, 0)
        scores = viterbi.path_scores(unary, self.offsets, known, tables.pairs, tables.triples)
        return np.asarray(np.minimum(scores - self.log_sums(), 0))

    def span_probabilities(self, spans: Spans, roles: Array) -> Array:
        """Return the probability that a labelling has each span, given `SpanReader.roles`.

        Any layer of joined tags may hold a span, and several may at once. So it is a sum over
        sets of layers, by inclusion and exclusion. Without joined tags it has one term.
        """
        chains = self._chains()
        bits = 1 << np.arange(int(roles.max(initial=0)).bit_length())
        has_kind = np.bitwise_or.reduce(roles[:, 0], axis=1)[:, None] & bits > 0
        found, sign = np.zeros(len(spans.first)), 1
        asked, layers = np.arange(len(found)), np.zeros(len(found), np.int64)
        while True:
            # Each set of layers grows by one layer beyond its last.
            grown, added = np.nonzero(has_kind[spans.kind[asked]] & (bits > layers[:, None]))
            if not len(grown):
                return np.asarray(found.clip(0, 1))
            asked = asked[grown]
            layers = layers[grown] | bits[added]
            questions = Questions(spans.first[asked], spans.last[asked], spans.kind[asked], layers)
            terms = span_sums(self.unary.copy(), *chains, questions, roles)
            found += sign * np.bincount(asked, terms, len(found))
            matters = terms > _NEGLIGIBLE
            asked, layers, sign = asked[matters], layers[matters], -sign

    def _chains(self) -> tuple[Array, Array, int, Trellis]:
        """Return the arguments of the kernels that follow the nodes' scores."""
        triples = self.transitions.given_triples
        table = step_table(self.transitions.pairs, triples)
        order = 1 if triples is None else 2
        return self.offsets, table, order, trellis_for(table, self.offsets, 0.0)

    def _sum(self, unary: Array, marginals: bool) -> Array:
        labels, none = np.empty(0, np.int64), np.empty(0, unary.dtype)
        no_slope = np.empty((0, 0), unary.dtype)
        log_z: Array = forward_backward(
            unary, *self._chains(), marginals, labels, none, 0.0, none, no_slope
        )
        return log_z


def lattices(decoder: ChainDecoder, corpus: Corpus) -> Iterator[tuple[Lattice, Array]]:
    """Yield the lattice of each chunk of a corpus, with the labels that the decoder gives it."""
    for start, stop in pairwise(decoder.chunk_bounds(corpus) if len(corpus) else []):
        offsets = run_of(corpus.offsets, start, stop)
        lattice = Lattice(decoder.unary(corpus, start, stop), offsets, decoder.transitions)
        labels, scores = lattice.best()
        decoder.check_feasible(corpus, scores, start)
        yield lattice, labels
