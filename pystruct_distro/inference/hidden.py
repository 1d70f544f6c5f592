"""Finding the best hidden states that agree with known labels."""

import numpy as np

from ..core.corpus import Corpus
from ..core.types import Array
from .graph import GraphDecoder


def best_states(decoder: GraphDecoder, corpus: Corpus, labels: Array, state_labels: Array) -> Array:
    """Return a state for each node, out of those whose entry in ``state_labels`` is its label.

    ``state_labels`` (m,) is sorted. The search sees only each node's own few states, so even an
    approximate one cannot stray to another label.
    """
    counts = np.bincount(state_labels)
    places = np.arange(counts.max())
    # A label with fewer states than others fills its row with copies of its last, scored lower.
    is_copy = places >= counts[:, None]
    states = (counts.cumsum() - counts)[:, None] + np.minimum(places, counts[:, None] - 1)
    found, cuts = [], decoder.chunk_bounds(corpus)
    for start, stop in zip(cuts, cuts[1:], strict=False):
        own = labels[corpus.offsets[start] : corpus.offsets[stop]]
        graphs = decoder.graphs(corpus, start, stop, decoder.unary(corpus, start, stop))
        graphs = graphs.within(states[own])
        graphs.unary[is_copy[own]] -= 1
        found.append(states[own, decoder.best(graphs, relaxed=False)])
    return np.concatenate(found)
