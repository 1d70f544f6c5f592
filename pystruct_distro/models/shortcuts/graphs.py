"""The shortcuts for pairwise graphs, and for grids."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.contraction import expand
from ...core.types import Array, Labelling
from ...inference.graph import Search, edge_tables
from ...kernels import one_sample as kernels
from .base import NO_FEATURES, Shortcut, Unusual, floats, integers

# Beyond this the general way is faster, as it lets equal edges share their table and their sum.
_MOST_WORK = 1 << 22


class GraphShortcut(Shortcut):
    """For pairwise graphs. ``read(x)`` gives the features, edges and edge features or None."""

    def __init__(self, *arguments: Any, read: Callable[[Any], Any], search: Search) -> None:
        super().__init__(*arguments)
        self.read, self.search = read, search

    def inference(self, x: Any, y: Any, w: Any, relaxed: Any) -> Any:
        (X, edges, features), w = self._graph(x), floats(w, self.size)
        unary, tensor = self._unary(X, y, w), self.pairs.unpack(w[self.n_emission :], self.d)
        return self._best(unary, edges, features, tensor, relaxed)

    def joint_feature(self, x: Any, y: Any, y_true: Any) -> Array:
        (X, edges, features), out = self._graph(x), np.zeros(self.size)
        if type(y) is tuple:
            out[: self.n_emission], tensor = self._expected(X, edges, features, y)
        else:
            y, tensor = integers(y), np.zeros((self.d, self.d, self.pairs.n_features or 1))
            given = NO_FEATURES if features is None else features
            if not (
                kernels.add_nodes(X, y, self.vectors, out)
                and kernels.add_edges(edges, given, y, self.vectors, tensor)
            ):
                raise Unusual
        out[self.n_emission :] = self.pairs.pack(tensor[:, :, 0] if features is None else tensor)
        return out

    def _graph(self, x: Any) -> tuple[Array, Array, Array | None]:
        X, edges, features = self.read(x)
        X, edges = floats(X, self.row, rows=True), integers(edges, 2)
        work = len(edges) * self.m**2 * (self.pairs.n_features or 1)
        if edges.shape[1] != 2 or work > _MOST_WORK:
            raise Unusual
        if self.pairs.n_features is None:
            return X, edges, None
        return X, edges, floats(features, (len(edges), self.pairs.n_features))

    def _best(self, unary: Array, edges: Array, features: Any, tensor: Array, relaxed: Any) -> Any:
        if not kernels.are_sound(NO_FEATURES if features is None else features, edges, len(unary)):
            raise Unusual
        tables, which = edge_tables(tensor, self.basis, features, len(edges))
        tables = tables[0] if features is None else tables[which]
        return self.search.one(unary, tables, edges, relaxed)

    def _expected(self, X: Array, edges: Array, features: Any, y: Any) -> tuple[Array, Array]:
        """Return the nodes' tensor, flat, and the edges' (d, d, E), under marginals."""
        features = np.ones((len(edges), 1)) if features is None else features
        if len(y) != 2 or not all(kernels.are_sound(a, edges, len(X)) for a in (X, features)):
            raise Unusual
        nodes, pairs = self._marginals(y[0], len(X), 1), self._marginals(y[1], len(edges), 2)
        tensor = (pairs.T @ features).reshape(self.m, self.m, -1)
        back = None if self.one_hot else self.A.T
        return expand(nodes.T @ X, back, 1).ravel(), expand(tensor, back, 2)


class GridShortcut(GraphShortcut):
    """For grids, whose labels and marginals keep the grid's shape."""

    @staticmethod
    def shaped(y: Labelling, shape: tuple[int, ...]) -> Labelling:
        """Give the nodes' labels or marginals a grid's shape."""
        return (y[0].reshape(*shape, -1), y[1]) if isinstance(y, tuple) else y.reshape(shape)

    def inference(self, x: Any, y: Any, w: Any, relaxed: Any) -> Any:
        shape = _grid_shape(x)
        y = None if y is None else _flat(y, shape)
        return self.shaped(super().inference(x, y, w, relaxed), shape)

    def joint_feature(self, x: Any, y: Any, y_true: Any) -> Array:
        shape = _grid_shape(x)
        y = (_flat(y[0], shape), *y[1:]) if type(y) is tuple and y else _flat(y, shape)
        return super().joint_feature(x, y, y_true)

    def loss(self, y: Any, y_hat: Any) -> float:
        shape = integers(y, 2).shape
        return super().loss(y.ravel(), _flat(y_hat, shape))

    def continuous_loss(self, y: Any, marginals: Any) -> float:
        shape = integers(y, 2).shape
        return super().continuous_loss(y.ravel(), _flat(marginals, shape))


def _grid_shape(x: Any) -> tuple[int, ...]:
    if type(x) is not np.ndarray or x.ndim != 3:
        raise Unusual
    return x.shape[:2]


def _flat(cells: Any, shape: tuple[int, ...]) -> Array:
    if type(cells) is not np.ndarray or cells.shape[:2] != shape:
        raise Unusual
    return cells.reshape(shape[0] * shape[1], *cells.shape[2:])
