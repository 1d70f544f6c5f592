"""Exploring a chain: a quick search over all labels for those that are worth trying."""

import numpy as np

from ...core.corpus import offsets_of
from ...core.types import Array
from ...core.weights import Weights
from ...inference.chain import Transitions
from ...inference.scores import NodeScorer
from ...kernels.chain_explore import pick_candidates
from ...kernels.duals import Data, Duals
from ...kernels.emissions import Rows
from ...kernels.products import add_rows
from .compiled import runs

# The search drops labels this far behind, in units of the mean loss. More finds no better ones.
_BEAM = 0.25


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
        self.pairs.bounds[: len(costs)] = _BEAM * costs.mean()


class Search:
    """A search for the candidates of some stretches' tokens; see ``kernels.chain_epoch``.

    Making it reads all that it needs of the weights, so they may be stepped while it runs.
    """

    def __init__(self, stretches: Array, scorer: NodeScorer, tables: Snapshot, X: Rows) -> None:
        lengths = stretches[:, 2] - stretches[:, 1]
        self.nodes, self.offsets = runs(stretches[:, 1], lengths), offsets_of(lengths)
        self.scorer, self.tables, self.hidden = scorer, tables, scorer.hidden(X, self.nodes)

    def run(self, data: Data, duals: Duals) -> None:
        """Renew the candidates."""
        nodes, offsets, tables = self.nodes, self.offsets, self.tables
        scores = self.scorer.by_label(self.hidden)
        add_rows(scores, data.costs, data.labels[nodes])
        best, _ = tables.pairs.best(scores, offsets)  # it leaves the best prefixes' scores
        following = np.concatenate([best[1:], [-1]])
        following[offsets[1:] - 1] = -1
        if tables.triples is not None:
            _add_triples(scores, best, following >= 0, tables.triples)
        pick_candidates(nodes, scores, best, following, tables.pairs.into, data, duals)


def _add_triples(scores: Array, best: Array, goes_on: Array, triples: Array) -> None:
    """Add the scores of the triples that each label would be in, on the best path."""
    t = np.flatnonzero(goes_on[:-1] & goes_on[1:])
    first, middle, last = best[t], best[t + 1], best[t + 2]
    scores[t] += triples[:, middle, last].T
    scores[t + 1] += triples[first, :, last]
    scores[t + 2] += triples[first, middle]
