"""Exact decoding of chains: the best labels, the k best, and max-marginals."""

import copy
import heapq
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..core.arrays import all_finite
from ..core.contraction import expand
from ..core.corpus import Corpus
from ..core.memory import gigabytes, memory_limit
from ..core.types import Array
from ..kernels import viterbi
from .constraints import Constraints
from .decoder import Decoded, Decoder, overflow

# Bytes that are not worth looking up the memory limit for.
_SMALL_LATTICE = 1 << 26


class Transitions:
    """The tables of label pairs and triples, with the pruning bounds that go with them.

    Parameters
    ----------
    pairs : ndarray of shape (m, m)
    triples : ndarray of shape (m, m, m), or None at first order
        Indexed by the labels in their order in the chain.
    """

    def __init__(self, pairs: Array, triples: Array | None) -> None:
        m, self.given_triples = len(pairs), triples
        self.pairs = np.array(pairs, order="C")
        self.into = np.array(pairs.T, order="C")
        self.triples = np.empty((0, 0, 0), dtype=pairs.dtype)
        if triples is not None:
            self.triples = np.array(triples.transpose(1, 0, 2), order="C")
        self.bounds = np.full((m + 2, m) if triples is None else (m, m + 2, m), np.inf, pairs.dtype)

    @cached_property
    def reversed(self) -> "Transitions":
        """The tables of the chain read from right to left."""
        return Transitions(self.into, None if self.given_triples is None else self.given_triples.T)

    def best(self, unary: Array, offsets: Array) -> tuple[Array, Array]:
        """Return the best labels of stacked chains and their scores; ``unary`` is destroyed."""
        if len(self.triples):
            tables = self.pairs, self.triples, self.bounds
            return viterbi.viterbi_second_order(unary, offsets, *tables)
        return viterbi.viterbi(unary, offsets, self.pairs, self.into, self.bounds)

    def forward(self, unary: Array) -> Array:
        """Return the best prefix scores: (n, m), or at second order (n - 1, m, m) if n > 1."""
        best = np.array(unary, order="C")
        if len(self.triples) and len(unary) > 1:
            return viterbi.forward_second_order(best, self.pairs, self.triples, self.bounds)
        if len(unary) > 1:
            viterbi.forward(best, self.pairs, self.bounds)
        return best

    def max_marginals(self, unary: Array) -> Array:
        """Return the best score of a whole chain through each node and label, of shape (n, m)."""
        before, after = self.forward(unary), self.reversed.forward(unary[::-1])[::-1]
        if before.ndim == 2:
            return before + after - np.where(before > -np.inf, unary, 0)
        before = before.transpose(0, 2, 1)
        twice = unary[:-1, :, None] + self.pairs + unary[1:, None, :]
        through = before + after - np.where(before > -np.inf, twice, 0)
        return np.vstack([through.max(axis=2), through[-1].max(axis=0)])

    def k_best(self, unary: Array, k: int) -> tuple[Array, Array]:
        """Return up to ``k`` labellings of one chain, best first, and their scores.

        A candidate fixes the labels from some node to the end, and is completed greedily towards
        the front, which the forward scores make exact. Each completion offers, at every node it
        passed, the next best label there as a new candidate.
        """
        n, forward = len(unary), self.forward(unary)
        if n == 0:
            return np.empty((1, 0), dtype=np.int64), np.zeros(1)
        found: list[Array] = []
        scores: list[float] = []
        # Entries are (-score, a tie-breaker, labels, node, place of its label among the options).
        heap = [(-float(forward[-1].max()), 0, np.zeros(n, dtype=np.int64), n - 1, 0)]
        while heap and len(found) < k and heap[0][0] < np.inf:
            cost, _, labels, node, place = heapq.heappop(heap)
            labels = labels.copy()
            for t in range(node, -1, -1):
                options = self._options(forward, labels, t)
                ranking = np.argsort(-options, kind="stable")
                labels[t] = ranking[place]
                if place + 1 < len(options):
                    drop = float(options[ranking[place]] - options[ranking[place + 1]])
                    heapq.heappush(heap, (cost + drop, len(found) * n + t, labels, t, place + 1))
                place = 0
            found.append(labels)
            scores.append(-cost)
        return np.array(found, dtype=np.int64).reshape(len(found), n), np.array(scores)

    def _options(self, forward: Array, labels: Array, t: int) -> Array:
        """Score each label at ``t``, up to a constant, given the labels after it."""
        following = labels[t + 1 : t + 3]
        if forward.ndim == 2:
            return forward[t] + self.into[following[0]] if len(following) else forward[t]
        if not len(following):
            return forward[-1].max(axis=1)
        options = forward[t, following[0]]
        if len(following) == 2:
            options = options + self.triples[following[0], :, following[1]]
        return options


class ChainDecoder(Decoder):
    """Decodes chains from the m x m table of transitions, whatever the rank of ``A``."""

    def __init__(self, tensors: Sequence[Array], A: Array | None) -> None:
        super().__init__(tensors, A)
        triples = expand(tensors[2], self.A, 3) if len(tensors) > 2 else None
        self.transitions = Transitions(expand(tensors[1], self.A, 2), triples)
        self.constraints: Constraints | None = None

    def constrained(self, constraints: Constraints) -> "ChainDecoder":
        """Return a decoder with the same weights that keeps to one corpus's constraints."""
        other = copy.copy(self)
        other.constraints = constraints
        if constraints.banned_pairs is not None:
            pairs = self.transitions.pairs.copy()
            pairs[constraints.banned_pairs] = -np.inf
            other.transitions = Transitions(pairs, self.transitions.given_triples)
        return other

    def unary(self, corpus: Corpus, start: int, stop: int) -> Array:
        if len(self.transitions.triples):
            self._check_lengths(corpus.offsets[start : stop + 1], start)
        scores = super().unary(corpus, start, stop)
        if self.constraints is not None:
            self.constraints.mask(scores, start, stop)
        return scores

    def k_best(self, corpus: Corpus, i: int, k: int) -> tuple[Array, Array]:
        """Return sentence ``i``'s best labellings, of shape (at most k, n), and their scores."""
        labellings, scores = self.transitions.k_best(self.unary(corpus, i, i + 1), k)
        self._check_feasible(scores[:1] if len(scores) else np.array([-np.inf]), i)
        return labellings, scores

    def max_marginals(self, corpus: Corpus, i: int) -> Array:
        """Return sentence ``i``'s max-marginals, of shape (n, m)."""
        marginals = self.transitions.max_marginals(self.unary(corpus, i, i + 1))
        self._check_feasible(marginals[:1].max(axis=1), i)
        return marginals

    def _search(
        self, corpus: Corpus, start: int, stop: int, unary: Array, true: Array | None, relaxed: bool
    ) -> Decoded:
        offsets = corpus.offsets[start : stop + 1] - corpus.offsets[start]
        tables, true_scores = self.transitions, np.empty(0)
        if true is not None:
            true_scores = viterbi.path_scores(unary, offsets, true, tables.pairs, tables.triples)
        labels, scores = tables.best(unary, offsets)
        self._check_feasible(scores, start)
        return Decoded(labels, scores, true_scores)

    def _check_lengths(self, offsets: Array, first: int) -> None:
        """Refuse a sentence whose second-order lattice, m * m scores a token, cannot be held."""
        lengths = offsets[1:] - offsets[:-1]
        needed = int(lengths.max(initial=0)) * self.transitions.pairs.nbytes
        if needed > _SMALL_LATTICE and needed > memory_limit() / 2:
            raise ValueError(
                f"sentence {first + lengths.argmax()} has {lengths.max():,} tokens, which need "
                f"{gigabytes(needed)} at order=2; split it"
            )

    def _check_feasible(self, scores: Array, first: int) -> None:
        if not all_finite(scores):
            i = int(np.isfinite(scores).argmin())
            if self.constraints is not None and scores[i] == -np.inf:
                raise ValueError(f"sentence {first + i}: no labelling satisfies the constraints")
            raise overflow(first + i)
