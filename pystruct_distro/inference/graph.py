"""Decoding pairwise graphs, and sets of labels as graphs.

A chunk of samples becomes `Graphs`, which hold only scores. An `InferenceMethod` searches them: all
at once in compiled code, or one by one with a method of pystruct's.
"""

import copy
from typing import Any, NamedTuple

import numpy as np

from ..checks import all_finite, check_count, check_number
from ..core.corpus import Corpus, owner, stack_labellings
from ..core.types import Array, Labellings, Matrix
from ..core.weights import Weights
from ..kernels.trws import are_forests, graph_scores, trws
from .decoder import Decoded, Decoder, infeasible, overflow

_PACKAGES = {"ad3": "ad3", "ad3+": "ad3", "qpbo": "pyqpbo", "ogm": "opengm"}
_METHODS = ("trws", "max-product", "lp", "ad3", "ad3+", "qpbo", "ogm", "unary")
_TRWS_OPTIONS = {"max_iter": 100, "tol": 1e-3}
# Entries in the tables of one chunk's edges, where each edge may have its own.
_TABLE_ENTRIES = 1 << 18
# Labels and edges of all the sets of labels in one chunk.
_CHUNK_PARTS = 1 << 16


class Graphs(NamedTuple):
    """Stacked graphs and their scores. ``tables[which[e]]``, of shape (m, m), scores edge ``e``."""

    unary: Array
    offsets: Array
    edges: Array
    edge_offsets: Array
    tables: Array
    which: Array

    @classmethod
    def one(cls, unary: Array, tables: Array, edges: Array) -> "Graphs":
        """Return a single graph, with one table (m, m) for all its edges or one for each."""
        m = unary.shape[1]
        offsets = np.array(((0, len(unary)), (0, len(edges))))
        which = np.arange(len(edges)) if tables.ndim == 3 else np.zeros(len(edges), np.int64)
        return cls(unary, offsets[0], edges, offsets[1], tables.reshape(-1, m, m), which)

    def sample(self, i: int) -> tuple[Array, Array, Array]:
        """Return one graph's scores of nodes, scores of edges, and edges, as pystruct has them."""
        start, stop = self.offsets[i : i + 2].tolist()
        edges = slice(*self.edge_offsets[i : i + 2].tolist())
        return self.unary[start:stop], self.tables[self.which[edges]], self.edges[edges] - start

    def scores(self, labellings: Labellings) -> Array:
        """Return each graph's score under labels, or under relaxed marginals."""
        if not isinstance(labellings, list):
            return graph_scores(*self, labellings)  # type: ignore[no-any-return]
        plain = [np.zeros(len(y[0]), int) if isinstance(y, tuple) else y for y in labellings]
        scores = self.scores(stack_labellings(plain))
        for i, y in enumerate(labellings):
            if isinstance(y, tuple):
                scores[i] = sum(map(np.vdot, y, self.sample(i)[:2]))
        return scores

    def finite(self, first: int = 0) -> "Graphs":
        """Replace the nodes' scores of -inf, which no method takes, by ones that cannot win.

        Such a label is put further behind its node's others than all the node's edges could make
        up for, so that even an approximate search avoids it. Errors number graphs from ``first``.
        """
        ruled_out = self.unary == -np.inf
        if (stuck := np.flatnonzero(ruled_out.all(axis=1))).size:
            raise infeasible(first + owner(self.offsets, stuck[0]))
        spreads = np.ptp(self.tables, axis=(1, 2))[self.which].repeat(2)
        reach = np.bincount(self.edges.ravel(), spreads, len(self.unary))
        hopeless = self.unary.min(axis=1, where=~ruled_out, initial=np.inf) - 10 * (reach + 1)
        return self._replace(unary=np.where(ruled_out, hopeless[:, None], self.unary))


class InferenceMethod:
    """An ``inference_method``, checked. ``dispatch`` is pystruct's ``inference_dispatch``."""

    def __init__(self, method: Any = "trws", dispatch: Any = None) -> None:
        self.method, self.dispatch = method, dispatch
        paired = isinstance(method, tuple) and len(method) == 2 and isinstance(method[1], dict)
        self.name, given = method if paired else (method, {})
        if not isinstance(self.name, str) or self.name not in _METHODS:
            raise ValueError(
                f"inference_method must be one of {_METHODS}, or a pair of one and a dict of its "
                f"options, got {method!r}"
            )
        options = _TRWS_OPTIONS | (given if self.name == "trws" else {})
        if len(options) > len(_TRWS_OPTIONS):
            raise ValueError(f"'trws' has the options {list(_TRWS_OPTIONS)}, got {list(given)}")
        self.max_iter = min(check_count(options["max_iter"], "the max_iter of 'trws'"), 1 << 40)
        self.tol = check_number(options["tol"], "the tol of 'trws'", zero=True)

    def __call__(self, graphs: Graphs, relaxed: bool, constraints: Any = None) -> Labellings:
        """Return the best labels found or, only if ``relaxed``, perhaps marginals.

        ``constraints`` has pystruct's logic constraints for each graph.
        """
        if self._is_compiled(graphs.edges, len(graphs.unary)):
            return self.bounded(graphs)[0]
        rules = [None] * (len(graphs.offsets) - 1) if constraints is None else constraints
        return stack_labellings(
            [self.one(*graphs.sample(i), relaxed, rule) for i, rule in enumerate(rules)]
        )

    def one(
        self, unary: Array, tables: Array, edges: Array, relaxed: bool, rule: Any = None
    ) -> Any:
        """Search one graph, with one table (m, m) for all its edges or one for each."""
        if not len(unary):
            return np.empty(0, dtype=np.int64)
        if self._is_compiled(edges, len(unary)):
            return self.bounded(Graphs.one(unary, tables, edges))[0]
        options = {} if rule is None else {"constraints": rule}
        try:
            return self.dispatch(unary, tables, edges, self.method, relaxed=relaxed, **options)
        except ImportError as error:
            raise ImportError(
                f"inference_method={self.name!r} needs the package {_PACKAGES.get(self.name)} "
                f"({error}). Leave inference_method as None for our compiled 'trws', or use 'lp' "
                "for the linear relaxation; neither needs a package"
            ) from error

    def bounded(self, graphs: Graphs) -> tuple[Array, Array, Array]:
        """Run TRW-S; return the labels, and each graph's score and upper bound."""
        return trws(*graphs, self.max_iter, self.tol)  # type: ignore[no-any-return]

    def _is_compiled(self, edges: Array, n_nodes: int) -> bool:
        """Tell whether TRW-S is asked for, or max-product where both are exact."""
        return self.name == "trws" or (self.name == "max-product" and are_forests(edges, n_nodes))


def edge_tables(
    tensor: Array, A: Array | None, features: Matrix | None, n_edges: int
) -> tuple[Array, Array]:
    """Return `Graphs.tables` and `Graphs.which`, from weights of shape (d, d) or (d, d, E)."""
    if features is None:
        tables, which = tensor[None], np.zeros(n_edges, dtype=np.int64)
    else:
        which = np.arange(n_edges)
        if isinstance(features, np.ndarray) and n_edges > 64:  # equal neighbours share a table
            new = np.concatenate([[True], (features[1:] != features[:-1]).any(axis=1)])
            features = features[new]
            which = new.cumsum() - 1
        tables = (features @ tensor.reshape(-1, tensor.shape[2]).T).reshape(-1, *tensor.shape[:2])
    return np.ascontiguousarray(tables if A is None else A.T @ tables @ A, np.float64), which


class GraphDecoder(Decoder):
    """Decodes samples whose second kind of part is edges, each under its logic ``constraints``."""

    def __init__(self, weights: Weights, method: InferenceMethod, constraints: Any = None) -> None:
        super().__init__(weights, np.float64)
        self.tensors, self.method, self.constraints = weights.tensors, method, constraints
        self.threaded = method.name == "trws"

    def with_max_iter(self, max_iter: int) -> "GraphDecoder":
        """Return a decoder whose TRW-S stops after at most this many pairs of sweeps."""
        other = copy.copy(self)
        other.method = copy.copy(self.method)
        other.method.max_iter = min(self.method.max_iter, max_iter)
        return other

    def graphs(self, corpus: Corpus, start: int, stop: int, unary: Array) -> Graphs:
        """Return the samples from ``start`` up to ``stop``, given their nodes' scores."""
        nodes, (edges, features, edge_offsets) = corpus.cut(start, stop).kinds
        tables, which = edge_tables(self.tensors[1], self.scorer.A, features, len(edges))
        if not all_finite(tables):
            bad = np.asarray(~np.isfinite(tables).all(axis=(1, 2)))[which]
            raise overflow(start + owner(edge_offsets, int(bad.argmax()) if len(bad) else 0))
        # Copies of the node numbers, so that the kernels meet one type of array.
        numbers = nodes.offsets.copy(), edges.copy(), edge_offsets.copy()
        graphs = Graphs(unary, *numbers, tables, which)
        return graphs.finite(start) if corpus.allowed else graphs

    def chunk_bounds(self, corpus: Corpus) -> list[int]:
        cuts = super().chunk_bounds(corpus)
        for _, features, offsets in corpus.kinds[1:]:
            step = max(_TABLE_ENTRIES // self.m**2, 1)
            if features is not None and offsets[-1] > step:
                cuts = np.union1d(cuts, offsets.searchsorted(range(0, offsets[-1], step))).tolist()
        return cuts

    def search(
        self, corpus: Corpus, start: int, stop: int, unary: Array, true: Array | None, relaxed: bool
    ) -> Decoded:
        graphs = self.graphs(corpus, start, stop, unary)
        labellings = self.best(graphs, relaxed, self.constraints and self.constraints[start:stop])
        scores = graphs.scores(labellings)
        if not all_finite(scores):
            raise overflow(start + int(np.isfinite(scores).argmin()))
        return Decoded(labellings, scores, np.empty(0) if true is None else graphs.scores(true))

    def best(self, graphs: Graphs, relaxed: bool, constraints: Any = None) -> Labellings:
        """Search one chunk."""
        return self.method(graphs, relaxed, constraints)


def label_pair_tables(tensor: Array, A: Array | None, edges: Array) -> Array:
    """Return the (2, 2) table of each edge between labels, from weights of shape (d, d, 4)."""
    first, second = edges.T
    if A is None:
        return tensor[first, second].reshape(-1, 2, 2)
    halves = np.tensordot(A, tensor, (0, 0))[first]
    return np.ascontiguousarray(np.einsum("eds,de->es", halves, A[:, second]).reshape(-1, 2, 2))


class LabelSetDecoder(GraphDecoder):
    """Decodes a `LabelSets` corpus with these ``edges``."""

    def __init__(
        self, weights: Weights, method: InferenceMethod, edges: Array, constraints: Any = None
    ) -> None:
        super().__init__(weights, method, constraints)
        self.m, self.tables = 2, np.empty((0, 2, 2))
        self.threaded |= not len(edges)
        if len(edges):
            self.tables = label_pair_tables(self.tensors[1], self.scorer.A, edges)

    def unary(self, corpus: Any, start: int, stop: int) -> Array:
        scores = self.scorer(corpus.rows, start, stop).ravel()
        unary = np.stack([-scores, scores], axis=1)
        if corpus.allowed is not None:
            corpus.allowed.take(corpus.nodes_of(start, stop)).mask(unary)
        return unary

    def chunk_bounds(self, corpus: Any) -> list[int]:
        step = max(_CHUNK_PARTS // (corpus.n_labels + len(self.tables)), 1)
        return [*range(0, max(len(corpus), 1), step), len(corpus)]

    def graphs(self, corpus: Any, start: int, stop: int, unary: Array) -> Graphs:
        if not all_finite(self.tables):
            raise overflow(start)
        nodes, (edges, which, edge_offsets) = corpus.cut(start, stop).as_graphs.kinds
        graphs = Graphs(unary, nodes.offsets, edges, edge_offsets, self.tables, which)
        return graphs.finite(start) if corpus.allowed else graphs

    def best(self, graphs: Graphs, relaxed: bool, constraints: Any = None) -> Labellings:
        if len(self.tables) or constraints:
            return self.method(graphs, relaxed, constraints)
        return (graphs.unary[:, 1] > graphs.unary[:, 0]).astype(np.int64)
