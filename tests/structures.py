"""One small seeded case for every structure and variant.

    @each(CASES)
    def test_something(case):
        model, (X, Y) = case.model(rank=2), case.data(sparse=True)

In ``CASES`` graphs are trees, so that inference is exact. ``MORE_CASES`` are the models that take
no ``class_weight``, and whose labels have another shape or meaning.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pytest
from pystruct.models import (
    ChainCRF,
    DirectionalGridCRF,
    EdgeFeatureGraphCRF,
    GraphCRF,
    GridCRF,
    LatentGraphCRF,
    MultiClassClf,
    MultiLabelClf,
)
from scipy.sparse import csr_matrix

from oracles import dense, labellings
from pystruct_distro import (
    DistroChainCRF,
    DistroDirectionalGridCRF,
    DistroEdgeFeatureGraphCRF,
    DistroGraphCRF,
    DistroGridCRF,
    DistroLatentGraphCRF,
    DistroModel,
    DistroMultiClass,
    DistroMultiLabel,
)

N_STATES, N_FEATURES, N_EDGE_FEATURES, N_LABELS = 3, 5, 3, 4
CLASS_WEIGHT = (0.5, 1.0, 2.0)


class Triples(DistroModel):
    """A user's structure: ``x`` is (features, triples, features of the triples)."""

    def parts(self, x):
        return [(np.arange(x[0].shape[0]), x[0]), (x[1], x[2])]

    def decode(self, x, scores, relaxed):
        unary, tables = scores
        every = labellings(*unary.shape)
        totals = unary[np.arange(len(unary)), every].sum(axis=1)
        for nodes, table in zip(x[1], tables, strict=True):
            totals += table[tuple(every[:, nodes].T)]
        return every[totals.argmax()]


class Kind(NamedTuple):
    """The parts of one kind as the oracle reads them. A part without features has the scalar 1."""

    nodes: np.ndarray
    features: np.ndarray
    pack: Callable = np.ravel


def _nodes(features):
    features = np.atleast_2d(dense(features))
    return Kind(np.arange(len(features))[:, None], features)


def _runs(n, length):
    return np.array([range(t, t + length) for t in range(n - length + 1)], int).reshape(-1, length)


def _lower_triangle(T):
    return [T[i, j] + (i != j) * T[j, i] for i in range(len(T)) for j in range(i + 1)]


def _pairs(edges, arguments):
    pack = np.ravel if arguments["directed"] else _lower_triangle
    return Kind(edges, np.ones(len(edges)), pack)


def _multiclass_kinds(x, arguments):
    return [_nodes(x)]


def _chain_kinds(x, arguments):
    n = x.shape[0]
    kinds = [_nodes(x), _pairs(_runs(n, 2), arguments)]
    if arguments.get("order") == 2:
        kinds.append(Kind(_runs(n, 3), np.ones(max(n - 2, 0))))
    return kinds


def _graph_kinds(x, arguments):
    return [_nodes(x[0]), _pairs(x[1], arguments)]


def _edge_feature_kinds(x, arguments):
    def pack(tensor):
        tables = [tensor[:, :, f] for f in range(tensor.shape[2])]
        for f in arguments.get("symmetric_edge_features", ()):
            tables[f] = (tables[f] + tables[f].T) / 2
        for f in arguments.get("antisymmetric_edge_features", ()):
            tables[f] = (tables[f] - tables[f].T) / 2
        return np.ravel(tables)

    return [_nodes(x[0]), Kind(x[1], dense(x[2]), pack)]


def _triple_kinds(x, arguments):
    return [_nodes(x[0]), Kind(x[1], dense(x[2]))]


def _grid_kinds(x, arguments):
    height, width, _ = x.shape
    steps = [(0, 1), (1, 0), (-1, 1), (1, 1)][: arguments["neighborhood"] // 2]
    links = [
        (i * width + j, (i + down) * width + j + right, k)
        for k, (down, right) in enumerate(steps)
        for i, j in np.ndindex(height, width)
        if 0 <= i + down < height and j + right < width
    ]
    links = np.array(links, int).reshape(-1, 3)
    directions = np.eye(len(steps))[links[:, 2]]
    nodes = _nodes(x.reshape(height * width, -1))
    return [nodes, Kind(links[:, :2], directions, lambda T: T.transpose(2, 0, 1).ravel())]


def _plain_grid_kinds(x, arguments):
    nodes, edges = _grid_kinds(x, arguments)
    return [nodes, _pairs(edges.nodes, {"directed": False})]


def _latent_kinds(x, arguments):
    return _graph_kinds(x, {"directed": False})


def _tree(n, rng):
    edges = np.array([(rng.integers(child), child) for child in range(1, n)], int).reshape(-1, 2)
    return np.where(rng.random((len(edges), 1)) < 0.5, edges, edges[:, ::-1])


def _features(values, rng, sparse):
    values = values * (rng.random(values.shape) < 0.8)
    return csr_matrix(values) if sparse else values


@dataclass(frozen=True)
class Case:
    """A model class with its arguments, its stock namesake if any, and its parts written out."""

    name: str
    cls: type
    stock_cls: type | None
    list_kinds: Callable
    arguments: dict = field(default_factory=dict)

    @property
    def multiclass(self):
        return self.cls is DistroMultiClass

    def model(self, **arguments):
        """Return a model that has seen no data."""
        return self.cls(**{**self.arguments, **arguments})

    def stock(self, **arguments):
        """Return the stock namesake, which has seen no data."""
        arguments = {**self.arguments, **arguments}
        if arguments.get("class_weight") is not None:
            arguments["class_weight"] = np.array(arguments["class_weight"], dtype=float)
        return self.stock_cls(**arguments)

    def initialized(self, **arguments):
        """Return a model that knows its sizes."""
        model = self.model(**arguments)
        model.initialize(*self.data())
        return model

    def kinds(self, x):
        return self.list_kinds(x, self.arguments)

    def data(self, n_samples=8, *, sparse=False, seed=0):
        """Return noisy samples of 1 to 4 nodes, with every label; ``sparse`` changes no value.

        Multiclass ``X`` is one matrix, which stock learners need in ``as_samples`` if sparse.
        """
        rng = np.random.default_rng(seed)
        X, Y = [], []
        for i in range(n_samples):
            n = 1 if self.multiclass else (3, 4, 1, 2)[i % 4]
            y = np.r_[i % N_STATES, rng.integers(N_STATES, size=n - 1)]
            signal = np.eye(N_STATES, N_FEATURES)[y] + 0.6 * rng.standard_normal((n, N_FEATURES))
            X.append(self._sample(_features(signal, rng, sparse), rng, sparse))
            Y.append(y)
        if self.multiclass:
            X = np.vstack([dense(x) for x in X])
            return csr_matrix(X) if sparse else X, np.concatenate(Y)
        return X, Y

    def _sample(self, features, rng, sparse):
        n = features.shape[0]
        if self.cls in (DistroMultiClass, DistroChainCRF):
            return features
        # A triple may name one node twice.
        parts = rng.integers(n, size=(n - 1, 3)) if self.cls is Triples else _tree(n, rng)
        if self.cls in (DistroGraphCRF, DistroLatentGraphCRF):
            return features, parts
        values = rng.standard_normal((len(parts), N_EDGE_FEATURES))
        return features, parts, _features(values, rng, sparse)


class GridCase(Case):
    def data(self, n_samples=8, *, sparse=False, seed=0):
        rng, shapes = np.random.default_rng(seed), [(2, 2), (2, 3), (1, 1), (3, 1)]
        Y = [rng.integers(N_STATES, size=shapes[i % 4]) for i in range(n_samples)]
        Y[0].flat[:N_STATES] = range(N_STATES)
        X = [np.eye(N_STATES, N_FEATURES)[y] for y in Y]
        return [x + 0.6 * rng.standard_normal(x.shape) for x in X], Y


class LabelSetCase(Case):
    def data(self, n_samples=8, *, sparse=False, seed=0):
        rng = np.random.default_rng(seed)
        Y = rng.integers(2, size=(n_samples, N_LABELS))
        signal = (2 * Y - 1) @ np.eye(N_LABELS, N_FEATURES)
        return _features(signal + 0.6 * rng.standard_normal(signal.shape), rng, sparse), Y


_MULTICLASS = DistroMultiClass, MultiClassClf, _multiclass_kinds
_CHAIN = DistroChainCRF, ChainCRF, _chain_kinds
_GRAPH = DistroGraphCRF, GraphCRF, _graph_kinds
_EDGES = DistroEdgeFeatureGraphCRF, EdgeFeatureGraphCRF, _edge_feature_kinds
_EXACT = {"inference_method": "max-product"}
_SYMMETRIES = {"symmetric_edge_features": [0], "antisymmetric_edge_features": [2]}

CASES = [
    Case("multiclass", *_MULTICLASS),
    Case("multiclass-rescaled", *_MULTICLASS, {"rescale_C": True, "class_weight": CLASS_WEIGHT}),
    Case("chain", *_CHAIN, {"directed": True}),
    Case("chain-undirected", *_CHAIN, {"directed": False}),
    Case("chain-order2", DistroChainCRF, None, _chain_kinds, {"directed": True, "order": 2}),
    Case("graph-directed", *_GRAPH, {**_EXACT, "directed": True}),
    Case("graph-undirected", *_GRAPH, {**_EXACT, "directed": False}),
    Case("edges", *_EDGES, _EXACT),
    Case("edges-symmetries", *_EDGES, {**_EXACT, **_SYMMETRIES}),
    Case("triples", Triples, None, _triple_kinds),
]
_GRID = DistroGridCRF, GridCRF, _plain_grid_kinds
_DIRECTIONAL = DistroDirectionalGridCRF, DirectionalGridCRF, _grid_kinds
_LABEL_SETS = DistroMultiLabel, MultiLabelClf, None
_LATENT = DistroLatentGraphCRF, LatentGraphCRF, _latent_kinds

GRIDS = [
    GridCase("grid", *_GRID, {**_EXACT, "neighborhood": 4}),
    GridCase("grid-8", *_GRID, {**_EXACT, "neighborhood": 8}),
    GridCase("directional", *_DIRECTIONAL, {**_EXACT, "neighborhood": 4}),
    # pystruct's fails with 8 neighbours.
    GridCase(
        "directional-8", DistroDirectionalGridCRF, None, _grid_kinds, {**_EXACT, "neighborhood": 8}
    ),
]
LABEL_SETS = [
    LabelSetCase("labels", *_LABEL_SETS, _EXACT),
    LabelSetCase(
        "labels-tree", *_LABEL_SETS, {**_EXACT, "edges": np.array([[2, 0], [0, 1], [3, 1]])}
    ),
    LabelSetCase(
        "labels-cycle", *_LABEL_SETS, {**_EXACT, "edges": np.array([[2, 0], [0, 1], [1, 2]])}
    ),
]
LATENT = Case("latent", *_LATENT, {**_EXACT, "n_states_per_label": [2, 1, 2]})
MORE_CASES = [*GRIDS, *LABEL_SETS, LATENT]
BY_NAME = {case.name: case for case in CASES + MORE_CASES}


def each(cases):
    """Run a test once per case, given as a ``Case`` or by name, in its argument ``case``."""
    cases = [BY_NAME[case] if isinstance(case, str) else case for case in cases]
    return pytest.mark.parametrize("case", cases, ids=[case.name for case in cases])


def random_weights(model, seed=0):
    return np.random.default_rng(seed).standard_normal(model.size_joint_feature)
