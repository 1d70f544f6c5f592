"""Quick answers to pystruct's calls, for input that is plain dense arrays.

Most stock learners call a model three or four times per sample, and stacking and checking one
sample as a corpus takes far longer than its arithmetic. A shortcut does both in a kernel or two.
It raises `Unusual` for anything else, such as lists, sparse matrices and every kind of bad input,
and the model then takes its general way, which gives the result or the error.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.contraction import Tally, expand, feature_tensor
from ..core.corpus import holds_tuples, shaped
from ..core.structure import Layout
from ..core.types import Array
from ..inference.graph import InferenceMethod, edge_tables, label_pair_tables
from ..kernels import one_sample as kernels
from .inputs import NodeLosses

NO_COSTS = np.empty((0, 0))
NO_LABELS = np.empty(0, np.int64)
NO_FEATURES = np.empty((0, 0))
NO_EDGES = np.empty((0, 2), np.int64)
_FLOAT, _INTEGER = np.dtype(np.float64), np.dtype(np.int64)
_INTEGERS = {int, *(np.dtype(code).type for code in np.typecodes["AllInteger"])}
_SIGNS, _PAIRS = np.array([-1.0, 1.0]), np.eye(4).reshape(2, 2, 4)
# Beyond this the general way is faster, as it lets equal edges share their table and their sum.
_MOST_WORK = 1 << 22


class Unusual(Exception):  # noqa: N818 (it is no error)
    """The input needs the general way."""


def floats(values: Any, shape: tuple[int, ...], rows: bool = False) -> Array:
    """Return a plain array of this shape, or with rows of this shape, as the kernels take it."""
    if type(values) is not np.ndarray or (values.shape[1:] if rows else values.shape) != shape:
        raise Unusual
    if values.dtype is _FLOAT:
        return np.ascontiguousarray(values)
    if values.dtype.kind not in "biuf":
        raise Unusual
    return np.ascontiguousarray(values, _FLOAT)


def integers(values: Any, ndim: int = 1) -> Array:
    """Return a plain array of integers as the kernels take it."""
    if type(values) is np.ndarray and values.ndim == ndim and values.dtype.kind in "biu":
        return np.ascontiguousarray(values, _INTEGER)
    raise Unusual


class NoShortcut:
    """What a model has that knows no sizes yet, or whose structure is its user's."""

    def refuse(self, *arguments: Any) -> Any:
        raise Unusual

    inference = joint_feature = loss = continuous_loss = refuse
    batch_inference = batch_joint_feature = batch_loss = refuse


class Shortcut(NoShortcut):
    """The base of the shortcuts. In ``inference``, ``y`` is None unless the loss is added."""

    def __init__(self, layout: Layout, A: Array, one_hot: bool, losses: NodeLosses) -> None:
        self.A, self.one_hot, self.losses = A, one_hot, losses
        self.basis = None if one_hot else A
        self.d, self.m = A.shape
        self.vectors = np.empty((0, self.m)) if one_hot else A.copy()  # as the kernels take A
        self.size = (layout.size(self.d),)
        self.row = (layout["emission"].n_features or 0,)
        self.n_emission: int = layout["emission"].size(self.d)
        self.pairs: Any = [*layout.values(), None][1]

    def loss(self, y: Any, y_hat: Any) -> float:
        y = integers(y)
        total: float = kernels.node_losses(y, integers(y_hat), self.losses.costs, np.empty(len(y)))
        if total < 0:
            raise Unusual
        return total

    def continuous_loss(self, y: Any, marginals: Any) -> float:
        y = integers(y)
        if not kernels.are_sound(NO_FEATURES, y[:, None], self.losses.m):
            raise Unusual
        return float(np.vdot(self.losses.costs[y], self._marginals(marginals, len(y), 1)))

    def batch_joint_feature(self, X: Any, Y: Any) -> Array:
        """Sum sample by sample where there are marginals, which the general way cannot stack."""
        if not (
            type(Y) is list
            and holds_tuples(Y)
            and type(X) in (list, np.ndarray)
            and len(X) == len(Y)
        ):
            raise Unusual
        return sum(map(self.joint_feature, X, Y, Y))  # type: ignore[return-value]

    def _marginals(self, given: Any, n_parts: int, order: int) -> Array:
        marginals = floats(given, (n_parts, self.losses.m**order))
        if not kernels.are_sound(marginals, NO_EDGES, 0):
            raise Unusual
        return marginals

    def _unary(self, X: Array, y: Any, w: Array) -> Array:
        unary = np.empty((len(X), self.m))
        truth = (NO_COSTS, NO_LABELS) if y is None else (self.losses.costs, integers(y))
        if not kernels.score_nodes(X, w, self.vectors, *truth, unary):
            raise Unusual
        return unary


class ClassShortcut(Shortcut):
    """For lone nodes. With ``rescaled``, class weights scale joint features and not margins."""

    def __init__(self, *arguments: Any, rescaled: bool) -> None:
        super().__init__(*arguments)
        self.rescaled, self.classes = rescaled, list(np.arange(self.m))

    def inference(self, x: Any, y: Any, w: Any, relaxed: Any) -> Any:
        costs, y = (NO_COSTS, 0) if y is None else (self._margins(), self._label(y))
        x, w = floats(x, self.row), floats(w, self.size)
        best = kernels.best_class(x, w, self.vectors, costs, y)
        if best < 0:
            raise Unusual
        return self.classes[best]

    def joint_feature(self, x: Any, y: Any, y_true: Any) -> Array:
        x = floats(x, self.row)
        out = np.zeros(self.n_emission)
        if not kernels.add_class(x, self._label(y), self.vectors, out):
            raise Unusual
        return out * self.losses.class_weight[self._label(y_true)] if self.rescaled else out

    def loss(self, y: Any, y_hat: Any) -> float:
        if type(y) in _INTEGERS and type(y_hat) in _INTEGERS:
            y, y_hat = int(y), int(y_hat)
            if 0 <= y < self.m and 0 <= y_hat < self.m:
                return 0.0 if y == y_hat else self.losses.costs.item(y, y_hat)
        raise Unusual

    def batch_inference(self, X: Any, Y: Any, w: Any) -> Array:
        X, w = floats(X, self.row, rows=True), floats(w, self.size)
        truth = (NO_COSTS, NO_LABELS) if Y is None else (self._margins(), integers(Y))
        out = np.empty(len(X), np.int64)
        if not kernels.best_classes(X, w, self.vectors, *truth, out):
            raise Unusual
        return out

    def batch_joint_feature(self, X: Any, Y: Any) -> Array:
        X = floats(X, self.row, rows=True)
        out = np.zeros(self.n_emission)
        quick = self.one_hot and not self.rescaled
        if not (quick and kernels.add_nodes(X, integers(Y), self.vectors, out)):
            raise Unusual
        return out

    def batch_loss(self, Y: Any, Y_hat: Any) -> Array:
        Y = integers(Y)
        out = np.empty(len(Y))
        if kernels.node_losses(Y, integers(Y_hat), self.losses.costs, out) < 0:
            raise Unusual
        return out

    def _margins(self) -> Array:
        return self.losses.table if self.rescaled else self.losses.costs

    def _label(self, y: Any) -> int:
        if type(y) in _INTEGERS and 0 <= (label := int(y)) < self.m:
            return label
        raise Unusual


class GraphShortcut(Shortcut):
    """For pairwise graphs. ``read(x)`` gives the features, edges and edge features or None."""

    def __init__(
        self, *arguments: Any, read: Callable[[Any], Any], method: InferenceMethod
    ) -> None:
        super().__init__(*arguments)
        self.read, self.method = read, method

    def inference(self, x: Any, y: Any, w: Any, relaxed: Any) -> Any:
        X, edges, features = self._graph(x)
        w = floats(w, self.size)
        unary = self._unary(X, y, w)
        tensor = self.pairs.unpack(w[self.n_emission :], self.d)
        return self._best(unary, edges, features, tensor, relaxed)

    def joint_feature(self, x: Any, y: Any, y_true: Any) -> Array:
        X, edges, features = self._graph(x)
        out = np.zeros(self.size)
        if type(y) is tuple:
            out[: self.n_emission], tensor = self._expected(X, edges, features, y)
        else:
            y = integers(y)
            tensor = np.zeros((self.d, self.d, self.pairs.n_features or 1))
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
        X = floats(X, self.row, rows=True)
        edges = integers(edges, 2)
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
        return self.method.one(unary, tables, edges, relaxed)

    def _expected(self, X: Array, edges: Array, features: Any, y: Any) -> tuple[Array, Array]:
        """Return the nodes' tensor, flat, and the edges' (d, d, E), under marginals."""
        features = np.ones((len(edges), 1)) if features is None else features
        if len(y) != 2 or not all(kernels.are_sound(a, edges, len(X)) for a in (X, features)):
            raise Unusual
        nodes = self._marginals(y[0], len(X), 1)
        pairs = self._marginals(y[1], len(edges), 2)
        tensor = (pairs.T @ features).reshape(self.m, self.m, -1)
        back = None if self.one_hot else self.A.T
        return expand(nodes.T @ X, back, 1).ravel(), expand(tensor, back, 2)


class GridShortcut(GraphShortcut):
    """For grids, whose labels and marginals keep the grid's shape."""

    def inference(self, x: Any, y: Any, w: Any, relaxed: Any) -> Any:
        shape = _grid_shape(x)
        y = None if y is None else _flat(y, shape)
        return shaped(super().inference(x, y, w, relaxed), shape)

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


class LabelSetShortcut(Shortcut):
    """For sets of labels with these ``edges``."""

    def __init__(self, *arguments: Any, edges: Array, method: InferenceMethod) -> None:
        super().__init__(*arguments)
        self.edges = edges
        self.method = method
        self.ones = np.ones(len(edges))
        self.first, self.second = edges.T.copy()

    def inference(self, x: Any, y: Any, w: Any, relaxed: Any) -> Any:
        w = floats(w, self.size)
        unary = self._unary(floats(x, self.row)[None], None, w).T * _SIGNS
        if y is not None:
            unary += self.losses.costs[self._states(y)]
        if not len(self.edges):
            return unary.argmax(axis=1)
        if self.one_hot:
            tables = w[self.n_emission :].reshape(-1, 2, 2).copy()
        else:
            tensor = self.pairs.unpack(w[self.n_emission :], self.d)
            tables = label_pair_tables(tensor, self.A, self.edges)
        return self.method.one(unary, tables, self.edges, relaxed)

    def joint_feature(self, x: Any, y: Any, y_true: Any) -> Array:
        x = floats(x, self.row)
        out = np.empty(self.size)
        if not kernels.are_sound(x[None], NO_EDGES, 0):
            raise Unusual
        if type(y) is tuple and len(y) == 2:
            signs = 2 * self._marginals(y[0], self.m, 1)[:, 1] - 1
            pairs = self._marginals(y[1], len(self.edges), 2)
        else:
            y = self._states(y)
            signs = _SIGNS[y]
            pairs = _PAIRS[y[self.first], y[self.second]]
        if not self.one_hot:
            signs = self.A @ signs
        if self.pairs and not self.one_hot:
            pairs = self.pairs.pack(
                feature_tensor(Tally(self.edges, self.ones, pairs), self.A, self.m)
            )
        np.multiply(signs[:, None], x, out=out[: self.n_emission].reshape(self.d, -1))
        out[self.n_emission :] = pairs.ravel()
        return out

    def _states(self, y: Any) -> Array:
        y = integers(y)
        if len(y) != self.m or not kernels.are_sound(NO_FEATURES, y[:, None], 2):
            raise Unusual
        return y
