"""Exact inference on chains: the best labels, the k best and max-marginals."""

import copy
import heapq
import math
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property

import numpy as np

from ..checks import SampleError, all_finite
from ..core.corpus import Corpus, run_of
from ..core.memory import exceeds_memory, require_memory
from ..core.rows import Rows
from ..core.types import Array
from ..core.weights import Weights
from ..kernels import viterbi
from ..labels.spans import bio_constraints
from .decoder import Decoded, Decoder, infeasible, overflow

#: Second-order decoding holds two tables of m ** 3 scores and does at least m ** 2 work a token.
MAX_SECOND_ORDER_STATES = 150
# For each token of each of the k best: its label, and an entry in the search's heap.
_K_BEST_BYTES = 200


def check_second_order(m: int) -> None:
    """Refuse more labels than a second-order chain can have."""
    if m > MAX_SECOND_ORDER_STATES:
        raise ValueError(
            f"order=2 takes at most {MAX_SECOND_ORDER_STATES} labels, got {m}: it needs a score "
            "for every triple of them. Use order=1"
        )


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
        row = np.empty(len(self.pairs), unary.dtype)
        found = np.empty(len(unary), np.int64), np.zeros(len(offsets) - 1)
        if len(self.triples):
            tables = self.pairs, self.triples, self.bounds
            viterbi.viterbi_second_order(unary, offsets, *tables, row, *found)
        else:
            viterbi.viterbi(unary, offsets, self.pairs, self.into, self.bounds, row, *found)
        return found

    def forward(self, unary: Array) -> Array:
        """Return the best prefix scores: (n, m), or at second order (n - 1, m, m) if n > 1."""
        best = np.array(unary, order="C")
        if len(self.triples) and len(unary) > 1:
            return viterbi.forward_second_order(best, self.pairs, self.triples, self.bounds)
        if len(unary) > 1:
            viterbi.forward(best, self.pairs, self.bounds, np.empty_like(best[0]))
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

    def without(self, banned: Array) -> "Transitions":
        """Return the tables in which the pairs marked in ``banned`` (m, m) score -inf."""
        return Transitions(np.where(banned, -np.inf, self.pairs), self.given_triples)

    def count(self, unary: Array, most: float) -> float:
        """Count the labellings of one chain that nothing forbids, up to ``most``."""
        ways = np.ones(1)
        steps = np.full((1, len(self.pairs)), True)
        for row in unary > -np.inf:
            ways = np.minimum(ways @ steps * row, most)
            steps = self.pairs > -np.inf
        return min(float(ways.sum()), most)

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
    """Decodes chains from the m x m table of transitions, whatever the rank of ``A``.

    Parameters
    ----------
    weights : Weights
    spans : sequence of m span tags, optional
        The labels' names, if only valid spans may be decoded.
    """

    def __init__(self, weights: Weights, spans: Sequence[Hashable] | None = None) -> None:
        super().__init__(weights)
        triples = weights.table("triples") if "triples" in weights.blocks else None
        self.transitions = Transitions(weights.table("pairs"), triples)
        self.bans_pairs = spans is not None
        #: What each label adds to the score at the first and at the last token: 0 or -inf.
        self.ends: Array | None = None
        #: Scores to add, as a table of shape (n_rows, m) and each node's row of it.
        self.preferences: tuple[Array, Array] | None = None
        if spans is not None:
            first, pairs, last = bio_constraints(spans)
            self.transitions = self.transitions.without(~pairs)
            self.ends = np.where([first, last], 0, -np.inf).astype(self.scorer.dtype)

    def without(self, banned: Array) -> "ChainDecoder":
        """Return a decoder with the same weights that avoids the pairs marked in ``banned``."""
        other = copy.copy(self)
        other.transitions, other.bans_pairs = self.transitions.without(banned), True
        return other

    def preferring(self, table: Array, rows: Array) -> "ChainDecoder":
        """Return a decoder of one corpus, which adds ``table[rows[t]]`` to node t's scores."""
        other = copy.copy(self)
        other.preferences = table, rows
        return other

    def unary(self, corpus: Corpus, start: int, stop: int) -> Array:
        if len(self.transitions.triples):
            self._check_lengths(corpus.offsets[start : stop + 1], start)
        scores = self.scorer(corpus, start, stop)
        if self.preferences is not None:
            table, rows = self.preferences
            scores += table[rows[corpus.nodes_of(start, stop)]]
        if self.ends is not None:
            edges = run_of(corpus.offsets, start, stop)
            filled = edges[1:] > edges[:-1]
            scores[edges[:-1][filled]] += self.ends[0]
            scores[edges[1:][filled] - 1] += self.ends[1]
        return scores

    def search(
        self, corpus: Corpus, start: int, stop: int, unary: Array, true: Array | None, relaxed: bool
    ) -> Decoded:
        offsets = run_of(corpus.offsets, start, stop)
        tables, true_scores = self.transitions, np.empty(0)
        if true is not None:
            true_scores = viterbi.path_scores(unary, offsets, true, tables.pairs, tables.triples)
        labels, scores = tables.best(unary, offsets)
        self.check_feasible(corpus, scores, start)
        return Decoded(labels, scores, true_scores)

    def best_of_one(self, X: Rows) -> Array | None:
        """Do `decode` for one short chain without constraints; None if its score is not finite."""
        n, scorer = len(X.indptr) - 1, self.scorer
        unary = scorer.by_label(scorer.hidden(X, np.arange(n)))
        if not all_finite(unary):
            return None
        if self.ends is not None:
            unary[0] += self.ends[0]
            unary[-1] += self.ends[1]
        labels, scores = self.transitions.best(unary, np.array((0, n)))
        return labels if math.isfinite(scores.item()) else None

    def k_best(self, corpus: Corpus, k: int) -> Iterator[tuple[Array, Array]]:
        """Yield each sentence's best labellings, of shape (at most k, n), and their scores."""
        self._check_k(corpus, k)
        for i in range(len(corpus)):
            labellings, scores = self.transitions.k_best(self.unary(corpus, i, i + 1), k)
            self.check_feasible(corpus, scores[:1] if len(scores) else np.array([-np.inf]), i)
            yield labellings, scores

    def max_marginals(self, corpus: Corpus) -> Iterator[Array]:
        """Yield each sentence's max-marginals, of shape (n, m)."""
        for i in range(len(corpus)):
            marginals = self.transitions.max_marginals(self.unary(corpus, i, i + 1))
            self.check_feasible(corpus, marginals[:1].max(axis=1), i)
            yield marginals

    def check_feasible(self, corpus: Corpus, scores: Array, first: int) -> None:
        """Raise unless the sentences from ``first`` on have these finite totals."""
        if not all_finite(scores):
            i = int(np.isfinite(scores).argmin())
            if scores[i] == -np.inf and (self.bans_pairs or corpus.allowed):
                raise infeasible(first + i, "sentence")
            raise overflow(first + i)

    def _check_lengths(self, offsets: Array, first: int) -> None:
        """Refuse a sentence whose second-order lattice, m * m scores a token, cannot be held."""
        lengths = offsets[1:] - offsets[:-1]
        longest = int(lengths.max(initial=0))
        try:  # Doubled here and for k, since the model and the rest of the batch need memory too.
            needed = 2 * longest * self.transitions.pairs.nbytes
            require_memory(needed, f" has {longest:,} tokens, so order=2", "Split it")
        except ValueError as error:
            raise SampleError(first + int(lengths.argmax()), str(error), "sentence") from None

    def _check_k(self, corpus: Corpus, k: int) -> None:
        """Refuse a ``k`` whose labellings cannot be held. Short sentences have few of them."""
        most = float(min(k, 10**30))
        needed = 0.0
        if exceeds_memory(2 * most * corpus.offsets[-1] * _K_BEST_BYTES):
            for i in range(len(corpus)):
                unary = self.unary(corpus, i, i + 1)
                needed += self.transitions.count(unary, most) * len(unary) * _K_BEST_BYTES
        require_memory(2 * needed, f"k={k:,}", "Lower it")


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
