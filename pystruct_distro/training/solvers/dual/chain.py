"""The dual state of chains: the search for candidate labels, and the cutting of an epoch."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ....core.corpus import offsets_of, runs
from ....core.structure import UndirectedBlock
from ....core.types import Array
from ....core.weights import Weights
from ....inference.chain import Transitions
from ....inference.decoder import NodeScorer
from ....kernels.chain_epoch import chain_epoch, new_scratch
from ....kernels.duals import pick_candidates
from ....kernels.products import add_rows
from ....kernels.transitions import TransitionWeights
from ..problem import Problem
from .compiled import CompiledDual, paces_for

# The search drops labels this far behind, in units of the mean loss. More finds no better ones.
_BEAM = 0.25
# Tokens in one call of the kernel. Ctrl-C is heard between calls.
_TOKENS_PER_CALL = 1 << 14
# Tokens x labels that are explored at once: few enough to stay in the processor's cache.
_EXPLORED = 1 << 17
# Tokens explored under one snapshot of the transitions, unless those are very many.
_TOKENS_PER_SNAPSHOT = 8192
# A sentence of more tokens than this is cut into stretches, which are shuffled as sentences are.
_LONG = 96
# A stretch has about as many tokens as an ordinary sentence.
_STRETCH = 32
# Sentences stay whole in one epoch of this many, so that a long run of labels can change at once.
_WHOLE = 4


class Snapshot:
    """The transitions as they stand, as tables of labels.

    The search is of first order: each pair counts with the best triple that ends in it. The true
    triples then rescore the labels along the path that it finds.
    """

    def __init__(self, weights: Weights, order: int, costs: Array) -> None:
        pairs, self.triples = weights.table("pairs"), None
        if order == 2:
            self.triples = np.array(weights.table("triples"))
            pairs = pairs + self.triples.max(axis=0)
        self.pairs = Transitions(pairs, None)
        self.pairs.bounds[: len(pairs)] = _BEAM * costs.mean(where=costs >= 0)


def _add_triples(scores: Array, best: Array, goes_on: Array, triples: Array) -> None:
    """Add the scores of the triples that each label would be in, on the best path."""
    t = np.flatnonzero(goes_on[:-1] & goes_on[1:])
    first, middle, last = best[t], best[t + 1], best[t + 2]
    scores[t] += triples[:, middle, last].T
    scores[t + 1] += triples[first, :, last]
    scores[t + 2] += triples[first, middle]


class _Piece(NamedTuple):
    """The stretches of one call of the kernel, and their paces."""

    stretches: Array
    paces: Array


class ChainDual(CompiledDual):
    """Each token keeps a mass for a few pairs or triples of labels, and a few candidate labels."""

    # The last candidate is the exact pass's.
    n_candidates = 5
    spare_entries = 3

    def __init__(
        self, problem: Problem, A: Array, C: float, variables: Any, order: int = 0
    ) -> None:
        super().__init__(problem, C, variables, order or problem.structure.order)
        self.n_epochs = 0
        self.rebase(A)
        self.loss = super().expected_loss()

    def rebase(self, A: Array) -> None:
        super().rebase(A)
        self.transitions = TransitionWeights(
            self.tables[0],
            self.tables[1] if self.order == 2 else None,
            None if self.weights.one_hot else self.V,
            isinstance(self.layout["pairs"], UndirectedBlock) or None,
        )

    def epoch(self, visit: Array, explore: bool, anneal: bool = False) -> float:
        self._prepare_epoch()
        self.n_epochs += 1
        stretches = self._stretches(visit)
        m, size = self.weights.A.shape[1], _TOKENS_PER_CALL
        places = min(int(self.duals.count.max()) + self.n_candidates, m)
        longest = int((stretches[:, 2] - stretches[:, 1]).max())
        weights = self.weights["emission"], self.V, self.transitions
        rest = self.duals, new_scratch(self.transitions, longest, places)
        if explore:
            size = min(size, max(_EXPLORED // m, 512), max(len(self.position) // 16, 64))
        pieces = _pieces(stretches, paces_for(len(stretches), anneal), size)
        ready = self._explored(pieces, size) if explore else pieces
        steps = [chain_epoch(*piece, self.X, self.data, *weights, *rest) for piece in ready]
        gap, loss = np.sum(steps, axis=0).tolist()
        self.loss += loss
        return float(gap)

    def expected_loss(self) -> float:
        return float(self.loss)

    def _explored(self, pieces: list[_Piece], size: int) -> Iterator[_Piece]:
        """Yield pieces of about ``size`` tokens, each once its candidates have been renewed."""
        m = self.weights.A.shape[1]
        per_snapshot = math.ceil(max(_TOKENS_PER_SNAPSHOT, m**2 // 32) / size)
        for first in range(0, len(pieces), per_snapshot):
            scorer = NodeScorer(self.weights)
            tables = Snapshot(self.weights, self.order, self.data.costs)
            for piece in pieces[first : first + per_snapshot]:
                self._renew_candidates(piece.stretches, scorer, tables)
                yield piece
            del tables  # two at once would set the peak of memory

    def _renew_candidates(self, stretches: Array, scorer: NodeScorer, tables: Snapshot) -> None:
        """Search all labels for those that the stretches' tokens should try."""
        lengths = stretches[:, 2] - stretches[:, 1]
        nodes = runs(stretches[:, 1], lengths)
        offsets = offsets_of(lengths)
        scores = scorer.by_label(scorer.hidden(self.X, nodes))
        add_rows(scores, self.data.costs, self.data.labels[nodes])
        best, _ = tables.pairs.best(scores, offsets)  # it leaves the best prefixes' scores
        following = np.concatenate([best[1:], [-1]])
        following[offsets[1:] - 1] = -1
        if tables.triples is not None:
            _add_triples(scores, best, following >= 0, tables.triples)
        pick_candidates(nodes, scores, best, following, tables.pairs.into, self.data, self.duals)

    def _stretches(self, visit: Array) -> Array:
        """Return the sample, the first node and the end of each stretch, in the order of visits."""
        offsets, lengths = self.data.offsets, np.diff(self.data.offsets)
        filled = visit[lengths[visit] > 0]
        if lengths.max() <= _LONG or self.n_epochs % _WHOLE == _WHOLE - 1:
            return np.stack([filled, offsets[filled], offsets[filled + 1]], axis=1)
        # A cut needs ``order`` tokens on each side with mass on one label only.
        long = np.flatnonzero(lengths > _LONG)
        cuts = runs(offsets[long] + self.order, lengths[long] - 2 * self.order + 1)
        cuts = cuts[(self.duals.count[cuts] == 1) & (self.duals.count[cuts + self.order - 1] == 1)]
        random = np.random.default_rng([self.n_epochs, *visit[:4]])
        bins = (cuts + random.integers(_STRETCH)) // _STRETCH
        starts = np.sort(np.r_[offsets[filled], cuts[np.diff(bins, prepend=-1) > 0]])
        samples = np.searchsorted(offsets, starts, side="right") - 1
        stops = np.append(starts[1:], offsets[-1])
        return np.stack([samples, starts, stops], axis=1)[random.permutation(len(starts))]


def _pieces(stretches: Array, paces: Array, size: int) -> list[_Piece]:
    """Group stretches into pieces of about ``size`` tokens."""
    ends = np.cumsum(stretches[:, 2] - stretches[:, 1])
    cuts = np.unique(np.r_[np.searchsorted(ends, np.arange(0, ends[-1], size)), len(ends)])
    return [_Piece(stretches[a:b], paces[a:b]) for a, b in zip(cuts, cuts[1:], strict=False)]
