"""Decoding sets of labels, as graphs with a node of two states for each label."""

from typing import Any

import numpy as np

from ..checks import all_finite
from ..core.types import Array, Labellings
from ..core.weights import Weights
from .graph import GraphDecoder, Graphs, Search
from .scores import overflow

# Labels and edges of all the samples in one chunk.
_CHUNK_PARTS = 1 << 16


def label_pair_tables(tensor: Array, A: Array | None, edges: Array) -> Array:
    """Return the (2, 2) table of each edge between labels, from weights of shape (d, d, 4)."""
    first, second = edges.T
    if A is None:
        return tensor[first, second].reshape(-1, 2, 2)
    halves = np.tensordot(A, tensor, (0, 0))[first]
    return np.ascontiguousarray(np.einsum("eds,de->es", halves, A[:, second]).reshape(-1, 2, 2))


class LabelSetDecoder(GraphDecoder):
    """Decodes a `LabelSets` corpus with these ``edges``."""

    def __init__(self, weights: Weights, solve: Search, edges: Array, constraints: Any) -> None:
        super().__init__(weights, solve, constraints)
        self.m, self.tables = 2, np.empty((0, 2, 2))
        self.threaded |= not len(edges)
        if len(edges):
            self.tables = label_pair_tables(self.tensors[1], self.scorer.A, edges)

    def unary(self, corpus: Any, start: int, stop: int) -> Array:
        scores = self.scorer(corpus.rows, start, stop).ravel()
        return np.stack([-scores, scores], axis=1)

    def chunk_bounds(self, corpus: Any) -> list[int]:
        step = max(_CHUNK_PARTS // (corpus.n_labels + len(self.tables)), 1)
        return [*range(0, max(len(corpus), 1), step), len(corpus)]

    def graphs(self, corpus: Any, start: int, stop: int, unary: Array) -> Graphs:
        if not all_finite(self.tables):
            raise overflow(start)
        nodes, (edges, which, edge_offsets) = corpus.cut(start, stop).as_graphs.kinds
        return Graphs(unary, nodes.offsets, edges, edge_offsets, self.tables, which)

    def best(self, graphs: Graphs, relaxed: bool, constraints: Any = None) -> Labellings:
        if len(self.tables) or constraints:
            return self.solve(graphs, relaxed, constraints)
        return (graphs.unary[:, 1] > graphs.unary[:, 0]).astype(np.int64)
