"""Pairwise graphs: ``a_i (x) x_i`` for each node and ``a_i (x) a_j`` for each edge.

An edge with features contributes ``a_i (x) a_j (x) phi(edge)``.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from pystruct.inference import get_installed, inference_dispatch

from ..checks import SampleError, all_finite, as_list, check_count, real_array
from ..core.corpus import Corpus, stack_labellings
from ..core.matrices import as_matrix
from ..core.structure import Block, EdgeFeatureBlock, Structure, UndirectedBlock
from ..core.types import Array
from ..core.weights import Weights
from ..inference.decoder import Decoded, Decoder, overflow
from ..inference.graph import GraphDecoder, Graphs, InferenceMethod
from .base import SCORING, DistroModel
from .inputs import as_samples
from .shortcuts import GraphShortcut, NoShortcut, Unusual


class _Unnamed(str):
    """The name of an inference method that the user did not ask for."""


DEFAULT_METHOD = _Unnamed("trws")


class PairwiseModel(DistroModel):
    """A structure of nodes and edges, with the hooks that pystruct's subclasses override."""

    _orders = (1, 2)
    # What a sample is a tuple of.
    _fields: tuple[str, ...] = ("features", "edges")
    # The hooks that inference must go through, sample by sample, if any is overridden.
    _hooks = SCORING

    def parts(self, x: Any) -> Sequence[tuple[Any, Any]]:
        """List the nodes and the edges of one sample."""
        features = as_matrix(self._get_features(x), "features")
        nodes = np.arange(features.shape[0] if features.ndim else 0)
        return [(nodes, features), (self._get_edges(x), self._get_edge_features(x))]

    def decode(self, x: Any, scores: list[Array], relaxed: bool) -> Any:
        """Run the ``inference_method`` on the tables of the nodes and the edges."""
        unary, tables = scores
        graph = _checked_graph(unary, tables, self._get_edges(x)).finite()
        return self._method.one(*graph.sample(0), relaxed)

    def inference_with_bound(self, x: Any, w: Array) -> tuple[Array, float, float]:
        """Decode one sample by TRW-S, and say how far from the best its labels can be.

        Returns
        -------
        y : ndarray
            Shaped as `inference` returns it.
        score : float
            The score of ``y``.
        bound : float
            No labelling scores higher. If it equals ``score``, then ``y`` is the best.
        """
        self._refuse(self._hooks | {"decode"}, "inference_with_bound")
        corpus, graph = self._graph(x, self._unpack(w))
        labels, (score,), (bound,) = self._method.bounded(graph)
        if not np.isfinite(score + bound):
            raise overflow(0)
        self.inference_calls += 1
        return corpus.as_given(labels)[0], float(score), float(bound)

    # pystruct's hooks.

    def _get_features(self, x: Any) -> Any:
        """Return the nodes' features, of shape (n_nodes, F)."""
        return self._field(x, 0)

    def _get_edges(self, x: Any) -> Any:
        """Return the pairs of nodes that are linked, of shape (n_edges, 2)."""
        return self._field(x, 1)

    def _get_edge_features(self, x: Any) -> Any:
        """Return the edges' features, of shape (n_edges, E), or None."""
        return None

    def _get_unary_potentials(self, x: Any, w: Array) -> Any:
        """Return the score of each label at each node, of shape (n_nodes, m)."""
        self._check_size_w(w)
        # A subclass that ties its weights keeps only the nodes' as they are.
        size = self._layout["emission"].size(len(self.A))
        whole = np.r_[w[:size], np.zeros(self._size - size)] if self._assigned_size else w
        return self._graph(x, self._unpack(whole))[1].unary

    def _get_pairwise_potentials(self, x: Any, w: Array) -> Any:
        """Return the score of each pair of labels: (m, m), or (n_edges, m, m) if edges differ."""
        self._check_size_w(w)
        corpus, graph = self._graph(x, self._unpack(w[: self._size]))
        shared = corpus.as_graphs.kinds[1].features is None
        return graph.tables[0] if shared else graph.tables[graph.which]

    def loss_augment_unaries(self, unary_potentials: Any, y: Any) -> None:
        """Add to the nodes' scores, in place, each label's loss where ``y`` is true."""
        unary_potentials += self._loss.costs[np.ravel(y)]

    def _check_size_x(self, x: Any) -> None:
        """Raise if a sample does not fit the model."""
        self._read_samples([x])

    # What a structure of nodes and edges overrides.

    def _graph_decoder(self, constraints: Any = None) -> Callable[[Weights], GraphDecoder]:
        return partial(GraphDecoder, method=self._method, constraints=constraints)

    def _plain_graph(self, x: Any) -> tuple[Any, Any, Any]:
        """Return a sample's features, edges, and edge features or None, unchecked."""
        if type(x) is not tuple or len(x) < 2:
            raise Unusual
        return x[0], x[1], x[2] if len(x) > 2 else None

    def _potentials(self, x: Any, y: Array | None, w: Array) -> tuple[Any, Any, Any]:
        """Ask the hooks for a sample's scores and edges, with the loss added if given ``y``."""
        unary = np.array(self._get_unary_potentials(x, w), dtype=np.float64)
        tables = self._get_pairwise_potentials(x, w)
        if y is not None:
            self.loss_augment_unaries(unary, y)
        return unary, tables, self._get_edges(x)

    # The rest of what `DistroModel` asks for.

    @cached_property
    def _method(self) -> InferenceMethod:
        return InferenceMethod(self.inference_method or DEFAULT_METHOD, inference_dispatch)

    def _check_arguments(self) -> None:
        super()._check_arguments()
        _ = self._method

    def _structure(self) -> Structure:
        name = f"{type(self).__name__} with {self._method.name!r} inference"
        gives_labels = self._method.name in ("trws", "max-product")
        is_plain = gives_labels and not self._overridden & {"parts", "decode"}
        return replace(super()._structure(), name=name, kind="graphs" if is_plain else "general")

    def _decoder(self, constraints: Any = None) -> Callable[[Weights], Decoder]:
        if "decode" in self._overridden:
            return super()._decoder(constraints)
        return self._graph_decoder(constraints)

    def _decode(
        self, X: Any, corpus: Corpus, labels: Array | None, w: Array, relaxed: bool, logic: Any
    ) -> Decoded:
        if logic and self._method.name != "ad3+":
            raise ValueError(
                "pystruct's logic constraints need inference_method='ad3+'; "
                "every method takes allowed=, and chains also forbidden= and bio="
            )
        if not self._overridden & self._hooks:
            return super()._decode(X, corpus, labels, w, relaxed, logic)
        self._refuse({"decode"}, "inference through pystruct's hooks")
        found, scores = [], []
        for i, x in enumerate(corpus.samples or as_list(as_samples(X), "X")):
            nodes = corpus.nodes_of(i, i + 1)
            potentials = self._potentials(x, None if labels is None else labels[nodes], w)
            graph = _checked_graph(*potentials, (nodes.stop - nodes.start, self._loss.m), i)
            if corpus.allowed is not None:
                corpus.allowed.take(nodes).mask(graph.unary)
            y = self._method(graph := graph.finite(i), relaxed, logic and logic[i : i + 1])
            found.append(y[0] if isinstance(y, list) else y)
            scores.append(graph.scores(y)[0])
        return Decoded(stack_labellings(found), np.array(scores), np.empty(0))

    def _new_shortcut(self, *arguments: Any) -> NoShortcut:
        return GraphShortcut(*arguments, read=self._plain_graph, method=self._method)

    def _energy(self, score: float) -> float:
        # pystruct's relaxations report what they minimise, and programs rely on the sign. So do
        # those that name no method, if pystruct would choose ad3 for them.
        name = self._method.name
        stands_for_ad3 = isinstance(name, _Unnamed) and bool(get_installed(["ad3"]))
        return -score if name in ("lp", "ad3", "ad3+") or stands_for_ad3 else score

    def _field(self, x: Any, place: int) -> Any:
        is_list = isinstance(x, tuple | list) or (isinstance(x, np.ndarray) and x.dtype == object)
        if not is_list or len(x) <= place:
            raise ValueError(f"a graph must be a tuple ({', '.join(self._fields)})")
        return x[place]

    def _graph(self, x: Any, weights: Weights) -> tuple[Corpus, Graphs]:
        """Return one sample, checked, and its scores."""
        if len(self._layout) > 2:
            raise ValueError("only nodes and edges can be scored so, and order=2 has triples too")
        corpus = self._read_samples([x])
        decoder = self._graph_decoder()(weights)
        return corpus, decoder.graphs(corpus, 0, 1, decoder.unary(corpus, 0, 1))


def _checked_graph(unary: Any, tables: Any, edges: Any, shape: Any = None, i: int = 0) -> Graphs:
    """Return a copy of a user's scores for sample ``i``, which kernels can trust. -inf forbids."""
    unary, tables = (
        real_array(scores, "scores must be numbers").copy() for scores in (unary, tables)
    )
    edges = np.array(edges, dtype=np.int64, order="C").reshape(-1, 2)
    n, m = shape or (unary.shape if unary.ndim == 2 else (0, 0))
    if not m or unary.shape != (n, m) or tables.shape not in ((m, m), (len(edges), m, m)):
        raise SampleError(i, f": tables of shapes {unary.shape} and {tables.shape} do not fit it")
    if ((edges < 0) | (edges >= n)).any():
        raise SampleError(i, f" has {n} nodes, but its edges lead beyond them")
    if not all((scores < np.inf).all() for scores in (unary, tables)):
        raise SampleError(i, ": the tables of scores hold NaN or +inf")
    if not all_finite(tables):  # worse than the whole graph could make up for
        finite = [np.abs(scores[np.isfinite(scores)]).max(initial=1) for scores in (unary, tables)]
        tables[tables == -np.inf] = -4 * (n * finite[0] + len(edges) * finite[1])
    return Graphs.one(unary, tables, edges)


class DistroGraphCRF(PairwiseModel, built_in=True):
    """pystruct's ``GraphCRF`` with label vectors.

    A sample is ``(features, edges)``: dense or sparse features of shape (n_nodes, F) and
    integers of shape (n_edges, 2). Its labels are integers in 0..m-1, of shape (n_nodes,).

    Parameters
    ----------
    n_states, n_features, class_weight, rank, label_vectors, random_state
        As for `DistroModel`.
    inference_method : str or (str, dict), optional
        By default our compiled ``"trws"``. Or one of pystruct's: ``"max-product"``, ``"lp"``,
        ``"ad3"`` and so on.
    directed : bool, default=False
        Whether an edge's score depends on which end has which label.
    label_loss : array-like of shape (m, m), optional
        The loss for guessing the column's label where the row's is true, times ``class_weight``.
        By default 1 for any wrong label.

    Attributes
    ----------
    A : ndarray of shape (d, m)
    size_joint_feature : int
        d * F + d * d if directed, else d * F + d * (d + 1) / 2.
    """

    def __init__(
        self,
        n_states: int | None = None,
        n_features: int | None = None,
        inference_method: Any = None,
        class_weight: Any = None,
        directed: bool = False,
        *,
        rank: int | None = None,
        label_vectors: Any = None,
        random_state: Any = 0,
        label_loss: Any = None,
    ) -> None:
        self.label_loss = label_loss
        self.inference_method = inference_method or DEFAULT_METHOD
        self.directed = directed
        super().__init__(
            n_states,
            n_features,
            class_weight,
            rank=rank,
            label_vectors=label_vectors,
            random_state=random_state,
        )

    def _blocks(self) -> dict[str, Block] | None:
        return {"pairs": Block(2) if self.directed else UndirectedBlock()}


class DistroEdgeFeatureGraphCRF(DistroGraphCRF, built_in=True):
    """pystruct's ``EdgeFeatureGraphCRF`` with label vectors.

    A sample is ``(features, edges, edge_features)``, of shapes (n_nodes, F), (n_edges, 2) and
    (n_edges, E); both kinds of features may be sparse.

    Parameters
    ----------
    n_states, n_features, inference_method, class_weight, rank, label_vectors, random_state
        As for `DistroGraphCRF`, and so is ``label_loss``.
    n_edge_features : int, optional
        E. By default taken from the first data seen.
    symmetric_edge_features : list of int, optional
        Edge features whose score stays the same when the two labels swap.
    antisymmetric_edge_features : list of int, optional
        Edge features whose score changes sign when the two labels swap.

    Attributes
    ----------
    A : ndarray of shape (d, m)
    size_joint_feature : int
        d * F + E * d * d.
    """

    _fields: tuple[str, ...] = ("features", "edges", "edge_features")

    def __init__(
        self,
        n_states: int | None = None,
        n_features: int | None = None,
        n_edge_features: int | None = None,
        inference_method: Any = None,
        class_weight: Any = None,
        symmetric_edge_features: Any = None,
        antisymmetric_edge_features: Any = None,
        *,
        rank: int | None = None,
        label_vectors: Any = None,
        random_state: Any = 0,
        label_loss: Any = None,
    ) -> None:
        self.n_edge_features = n_edge_features
        self.symmetric_edge_features = symmetric_edge_features
        self.antisymmetric_edge_features = antisymmetric_edge_features
        super().__init__(
            n_states,
            n_features,
            inference_method,
            class_weight,
            rank=rank,
            label_vectors=label_vectors,
            random_state=random_state,
            label_loss=label_loss,
        )

    def _get_edge_features(self, x: Any) -> Any:
        return self._field(x, 2)

    def _take_sizes(self, corpus: Corpus) -> None:
        super()._take_sizes(corpus)
        edge_features: Any = corpus.kinds[1].features
        width = edge_features.shape[1] or self.n_edge_features
        if not width:
            raise ValueError("the samples have no edge features")
        if self.n_edge_features not in (None, width):
            raise SampleError(0, f": expected {self.n_edge_features} edge features, got {width}")
        self.n_edge_features = width

    def _blocks(self) -> dict[str, Block] | None:
        symmetric = self._indices("symmetric_edge_features")
        antisymmetric = self._indices("antisymmetric_edge_features")
        if both := set(symmetric) & set(antisymmetric):
            raise ValueError(f"edge feature {min(both)} cannot be symmetric and antisymmetric")
        if self.n_edge_features is None:
            return None
        return {"edges": EdgeFeatureBlock(2, self.n_edge_features, symmetric, antisymmetric)}

    def _indices(self, name: str) -> tuple[int, ...]:
        given = getattr(self, name)
        if given is not None and not np.iterable(given):
            raise ValueError(f"{name} must list edge features by their index, got {given!r}")
        indices = tuple(
            check_count(i, f"each of {name}", 0) for i in (() if given is None else given)
        )
        if self.n_edge_features is not None:
            n = check_count(self.n_edge_features, "n_edge_features")
            if max(indices, default=0) >= n:
                raise ValueError(f"{name} holds {max(indices)}, but there are {n} edge features")
        return indices
