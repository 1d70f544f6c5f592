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


def snapshot(weights: Weights, order: int, costs: Array) -> Transitions:
    """Return the tables of transitions as they stand, to be searched with a beam."""
    triples = weights.table("triples") if order == 2 else None
    tables, m = Transitions(weights.table("pairs"), triples), len(costs)
    tables.bounds[..., :m, :] = _BEAM * costs.mean()
    return tables


def renew_candidates(
    stretches: Array, scorer: NodeScorer, tables: Transitions, X: Rows, data: Data, duals: Duals
) -> None:
    """Choose the candidates of the tokens of some stretches; see ``kernels.chain_epoch``."""
    lengths = stretches[:, 2] - stretches[:, 1]
    nodes, offsets = runs(stretches[:, 1], lengths), offsets_of(lengths)
    scores = scorer.of_rows(X, nodes)
    add_rows(scores, data.costs, data.labels[nodes])
    best, _ = tables.best(scores, offsets)  # at first order, it leaves the best prefixes' scores
    following = np.concatenate([best[1:], [-1]])
    following[offsets[1:] - 1] = -1
    if len(tables.triples):
        _add_neighbours(scores, best, following >= 0, tables)
    pick_candidates(nodes, scores, best, following, tables.into, data, duals)


def _add_neighbours(scores: Array, best: Array, goes_on: Array, tables: Transitions) -> None:
    """Add the transitions that each label would have in the best path, but the pair after it."""
    t = np.flatnonzero(goes_on)
    scores[t + 1] += tables.pairs[best[t]]
    t = np.flatnonzero(goes_on[:-1] & goes_on[1:])
    first, middle, last = best[t], best[t + 1], best[t + 2]
    scores[t] += tables.triples[middle, :, last]
    scores[t + 1] += tables.triples[:, first, last].T
    scores[t + 2] += tables.triples[middle, first]
