"""Graphs with several types of node, each type with its own labels and features.

Such a graph is an ordinary one with edge features. All types' labels are in one ``A``, and all
their features side by side in one matrix. An `Allowed` keeps each node to the labels of its type.
"""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from scipy import linalg, sparse

from ..checks import check_count, check_weights, is_sequence, require
from ..core.corpus import Allowed, Corpus, offsets_of
from ..core.matrices import as_matrix
from ..core.structure import Block, PartialBlock
from ..core.types import Array, Matrix
from ..inference.decoder import Decoded
from .graph import DEFAULT_METHOD, PairwiseModel
from .inputs import check_aligned
from .shortcuts import NoShortcut


class DistroNodeTypeEdgeFeatureGraphCRF(PairwiseModel, built_in=True):
    """pystruct's ``NodeTypeEdgeFeatureGraphCRF`` with label vectors.

    A sample is ``(features, edges, edge_features)``: a list with a matrix for each type, and two
    lists with an array for each pair of types, row by row. An edge numbers its ends within their
    types, and None stands for no rows. Labels are one flat array, type after type, in which each
    type's numbers follow those of the type before; see `flattenY`.

    Parameters
    ----------
    n_types : int
    l_n_states, l_n_features : list of n_types int
        The number of labels, and of features, of each type. m and F are their sums.
    a_n_edge_features : symmetric array-like of int, shape (n_types, n_types)
        The number of edge features for each pair of types. E is their sum.
    l_class_weight : list of n_types array-likes, optional
        The ``class_weight`` of each type.
    inference_method, rank, label_vectors, random_state, label_loss
        As for `DistroGraphCRF`.

    Attributes
    ----------
    A : ndarray of shape (d, m)
    size_joint_feature : int
        d * F + d * d * E. If d is m, only the weights that one-hot labels use are kept, as in
        pystruct.
    """

    _fields = ("features", "edges", "edge_features")

    def __init__(
        self,
        n_types: int,
        l_n_states: Sequence[int],
        l_n_features: Sequence[int],
        a_n_edge_features: Any,
        inference_method: Any = None,
        l_class_weight: Any = None,
        *,
        rank: int | None = None,
        label_vectors: Any = None,
        random_state: Any = 0,
        label_loss: Any = None,
    ) -> None:
        self.n_types = n_types
        self.l_n_states = l_n_states
        self.l_n_features = l_n_features
        self.a_n_edge_features = a_n_edge_features
        self.inference_method = inference_method or DEFAULT_METHOD
        self.l_class_weight = l_class_weight
        self.label_loss = label_loss
        self._keep_arguments(
            sum(self._per_type("l_n_features", 0)), rank, label_vectors, random_state
        )

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name == "l_class_weight":
            self.class_weight = None if value is None or not len(value) else self._joined(value)
        elif name == "l_n_features" and np.iterable(value):
            self.n_features = sum(value)

    @property
    def n_states(self) -> int:  # type: ignore[override]
        """The number of labels of all types, m."""
        return sum(self._per_type("l_n_states"))

    def initialize(self, X: Any, Y: Any = None) -> None:
        """Check a list of samples, or a single one, and their labels if given."""
        if isinstance(X, tuple) and X and not isinstance(X[0], tuple):
            X, Y = [X], None if Y is None else [Y]
        if Y is None:
            self._read_samples(X)
        else:
            super().initialize(X, Y)

    def flattenY(self, lY_by_typ: Sequence[Any]) -> Array:
        """Join one sample's labels, given by type and from 0 in each, into the flat form."""
        pairs = zip(lY_by_typ, self._labels, strict=True)
        return np.concatenate([np.asarray(y, dtype=np.int64) + labels.start for y, labels in pairs])

    def unflattenY(self, X: Any, flatY: Any) -> list[Array]:
        """Split the flat labels of the sample ``X`` by type, numbering each type's from 0."""
        labels, offsets = self._stack_labels([flatY], self.n_states)
        nodes = self._nodes(X)
        check_aligned(np.array([0, nodes[-1].stop]), offsets)
        return [
            labels[of_type] - first.start
            for of_type, first in zip(nodes, self._labels, strict=True)
        ]

    def setInferenceMethod(self, inference_method: Any) -> None:
        """Set ``inference_method``."""
        self.inference_method = inference_method

    def parts(self, x: Any) -> Sequence[tuple[Any, Any]]:
        """List the nodes and the edges of all types, with separate columns for each type."""
        features = _side_by_side(self._get_node_features(x), self.l_n_features, "features")
        edge_features = self._get_edge_features(x)
        joined = _side_by_side(edge_features, self._edge_widths, "edge features")
        for pair, edges, rows in zip(self._pairs, self._get_edges(x), edge_features, strict=True):
            if len(edges) != rows.shape[0]:
                raise ValueError(
                    f"types {pair} have {len(edges)} edges but features for {rows.shape[0]}"
                )
        return [(np.arange(features.shape[0]), features), (self._all_edges(x), joined)]

    # pystruct's hooks, which have a list entry for each type, or each pair of types.

    def _get_node_features(self, x: Any) -> list[Matrix]:
        return _filled(self._field(x, 0), self.l_n_features, "features")

    def _get_edges(self, x: Any) -> list[Array]:
        return _filled(self._field(x, 1), [2] * len(self._pairs), "edges")

    def _get_edge_features(self, x: Any) -> list[Matrix]:
        return _filled(self._field(x, 2), self._edge_widths, "edge features")

    def _get_unary_potentials(self, x: Any, w: Array) -> list[Array]:
        unary = super()._get_unary_potentials(x, w)
        return [unary[place] for place in zip(self._nodes(x), self._labels, strict=True)]

    def _get_pairwise_potentials(self, x: Any, w: Array) -> list[Array]:
        tables = super()._get_pairwise_potentials(x, w)
        return [tables[place] for place in self._table_places(x)]

    def loss_augment_unaries(self, unary_potentials: Any, y: Any) -> None:
        """Add to each type's scores, in place, each label's loss where ``y`` is true."""
        nodes = _runs(list(map(len, unary_potentials)))
        for unary, of_type, labels in zip(unary_potentials, nodes, self._labels, strict=True):
            unary += self._loss.costs[np.asarray(y)[of_type], labels]

    def _potentials(self, x: Any, y: Array | None, w: Array) -> tuple[Any, Any, Any]:
        by_type = [np.array(unary, dtype=np.float64) for unary in self._get_unary_potentials(x, w)]
        if y is not None:
            self.loss_augment_unaries(by_type, y)
        edges = self._all_edges(x)
        tables = np.zeros((len(edges), self.n_states, self.n_states))
        for place, of_pair in zip(
            self._table_places(x), self._get_pairwise_potentials(x, w), strict=True
        ):
            if np.size(of_pair):
                tables[place] = of_pair
        return linalg.block_diag(*by_type), tables, edges

    # Where each type lies in the one graph.

    def _per_type(self, name: str, least: int = 1) -> list[int]:
        given = getattr(self, name)
        n = check_count(self.n_types, "n_types")
        require(is_sequence(given) and len(given) == n, name, given, f"a list of {n} numbers")
        return [check_count(count, f"each of {name}", least) for count in given]

    def _joined(self, weights: Any) -> Array:
        counts = self._per_type("l_n_states")
        require(len(weights) == len(counts), "l_class_weight", weights, "a list for each type")
        each = zip(weights, counts, strict=True)
        return np.concatenate([check_weights(*pair, "l_class_weight", "label") for pair in each])

    @property
    def _labels(self) -> list[slice]:
        return _runs(self.l_n_states)

    @property
    def _pairs(self) -> list[tuple[int, int]]:
        return list(product(range(self.n_types), range(self.n_types)))

    @property
    def _edge_widths(self) -> list[int]:
        return np.ravel(self.a_n_edge_features).tolist()  # type: ignore[no-any-return]

    def _nodes(self, x: Any) -> list[slice]:
        return _runs([rows.shape[0] for rows in self._get_node_features(x)])

    def _table_places(self, x: Any) -> list[tuple[slice, ...]]:
        edges = _runs(list(map(len, self._get_edges(x))))
        labels = self._labels
        return [(run, labels[s], labels[t]) for run, (s, t) in zip(edges, self._pairs, strict=True)]

    def _all_edges(self, x: Any) -> Array:
        nodes = self._nodes(x)
        joined = [np.empty((0, 2), dtype=np.int64)]
        for pair, edges in zip(self._pairs, self._get_edges(x), strict=True):
            if len(edges):
                starts, stops = np.array([(nodes[t].start, nodes[t].stop) for t in pair]).T
                if edges.dtype.kind not in "iu" or edges.shape[1:] != (2,):
                    raise ValueError(f"the edges of types {pair} must be integers of shape (n, 2)")
                if (bad := ((edges < 0) | (edges >= stops - starts)).any(axis=1)).any():
                    sizes = (stops - starts).tolist()
                    edge = edges[bad.argmax()].tolist()
                    raise ValueError(f"types {pair} have {sizes} nodes, but an edge is {edge}")
                joined.append(edges.astype(np.int64) + starts)
        return np.concatenate(joined)

    # What `DistroModel` asks for.

    def _read_samples(self, X: Any) -> Corpus:
        self._refuse({"parts", "decode", "_get_features"}, "DistroNodeTypeEdgeFeatureGraphCRF")
        corpus = super()._read_samples(X)
        types = np.arange(self.n_types)
        sizes = [rows.shape[0] for x in corpus.samples or () for rows in self._get_node_features(x)]
        sets = types.repeat(self.l_n_states) == types[:, None]
        return corpus.within(
            Allowed(sets, np.resize(types, len(sizes)).repeat(np.array(sizes, int)))
        )

    def _blocks(self) -> dict[str, Block]:
        widths, n = np.asarray(self.a_n_edge_features), self.n_types
        fits = widths.shape == (n, n) and widths.dtype.kind in "iu" and widths.min() >= 0
        fits = fits and widths.any()
        wanted = f"a symmetric {n} x {n} array of counts, not all zero"
        require(fits and (widths == widths.T).all(), "a_n_edge_features", widths.tolist(), wanted)
        m = self.n_states
        labels = self._labels
        E = int(widths.sum())
        F = sum(self._per_type("l_n_features", 0))
        at_nodes = np.arange(m * F).reshape(m, F)
        at_edges = np.arange(m * m * E).reshape(m, m, E)
        nodes = [at_nodes[place] for place in zip(labels, _runs(self.l_n_features), strict=True)]
        columns = zip(self._pairs, _runs(self._edge_widths), strict=True)
        edges = [at_edges[labels[s], labels[t], run].transpose(2, 0, 1) for (s, t), run in columns]
        return {
            "emission": PartialBlock(1, F, n_labels=m, places=np.concatenate(nodes, axis=None)),
            "edges": PartialBlock(2, E, n_labels=m, places=np.concatenate(edges, axis=None)),
        }

    def _decode(
        self, X: Any, corpus: Corpus, labels: Array | None, w: Array, relaxed: bool, logic: Any
    ) -> Decoded:
        if logic:
            each = zip(corpus.samples or (), logic, strict=True)
            logic = [[self._flat_rule(x, *rule) for rule in rules or ()] for x, rules in each]
        return super()._decode(X, corpus, labels, w, relaxed, logic)

    def _flat_rule(
        self, x: Any, operator: str, nodes: Any, states: Any, negated: Any, last: Any = None
    ) -> tuple[Any, ...]:
        """Renumber one of pystruct's logic constraints, which lists its terms by type."""
        terms = [
            (t, *term)
            for t, lists in enumerate(zip(nodes, states, negated, strict=True))
            if lists[0]
            for term in zip(*(a.tolist() for a in np.broadcast_arrays(*lists)), strict=True)
        ]
        terms += [] if last is None else [last]
        firsts, labels = self._nodes(x), self._labels
        flat = [(int(firsts[t].start + i), int(labels[t].start + q), no) for t, i, q, no in terms]
        return operator, *map(list, zip(*flat, strict=True))

    def _new_shortcut(self, *arguments: Any) -> NoShortcut:
        return NoShortcut()


def _runs(lengths: Sequence[int]) -> list[slice]:
    bounds = offsets_of(list(lengths)).tolist()
    return list(map(slice, bounds, bounds[1:]))


def _filled(given: Any, widths: Sequence[int], what: str) -> list[Matrix]:
    """Return a list of matrices, with one of no rows in place of each None."""
    if not is_sequence(given) or len(given) != len(widths):
        raise ValueError(f"{what} must be a list of {len(widths)} arrays, or None for an empty one")
    matrices = [as_matrix([] if matrix is None else matrix, what) for matrix in given]
    if any(matrix.ndim != 2 and matrix.shape != (0,) for matrix in matrices):
        raise ValueError(f"each entry of the {what} must be a matrix, or None")
    pairs = zip(matrices, widths, strict=True)
    return [np.empty((0, width)) if matrix.shape[:1] == (0,) else matrix for matrix, width in pairs]


def _side_by_side(matrices: Sequence[Matrix], widths: Sequence[int], what: str) -> Matrix:
    """Stack matrices, giving each columns of its own."""
    for k, (matrix, width) in enumerate(zip(matrices, widths, strict=True)):
        if matrix.shape[1:] != (width,):
            raise ValueError(
                f"entry {k} of the {what} must have {width} columns, got {matrix.shape}"
            )
    is_sparse = any(map(sparse.issparse, matrices))
    return sparse.block_diag(matrices, "csr") if is_sparse else linalg.block_diag(*matrices)
