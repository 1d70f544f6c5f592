"""Grids: graphs in which each cell is linked to its 4 or 8 neighbours."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from pystruct.utils import edge_list_to_features, make_grid_edges

from ..checks import as_list, require
from ..core.corpus import Corpus
from ..core.matrices import as_matrix
from ..core.structure import Block, EdgeFeatureBlock
from ..core.types import Array
from .graph import DistroGraphCRF
from .inputs import check_shapes
from .shortcuts import GridShortcut, NoShortcut


@lru_cache(maxsize=128)
def _edges(shape: tuple[int, ...], neighborhood: int) -> tuple[Array, Array]:
    lists = make_grid_edges(np.empty((*shape, 0)), neighborhood, return_lists=True)
    return np.vstack(lists), np.eye(len(lists)).repeat(list(map(len, lists)), axis=0)


def grid_edges(shape: tuple[int, ...], neighborhood: int) -> tuple[Array, Array]:
    """Return pystruct's edges of a grid, and their directions, one-hot."""
    is_small = shape[0] * shape[1] <= 2500  # only those are worth caching
    edges, directions = (_edges if is_small else _edges.__wrapped__)(shape, neighborhood)
    return edges.copy(), directions.copy()


def _check_neighborhood(size: Any) -> None:
    require(np.ndim(size) == 0 and size in (4, 8), "neighborhood", size, "4 or 8")


def _grid(x: Any) -> Array:
    grid: Array = as_matrix(x, "a grid")
    if grid.ndim != 3:
        raise ValueError(f"a grid must have shape (height, width, n_features), got {grid.shape}")
    return grid


class DistroGridCRF(DistroGraphCRF, built_in=True):
    """pystruct's ``GridCRF`` with label vectors. All edges share one symmetric table.

    A sample is an array of shape (height, width, F), and its labels have shape (height, width).
    Grids may differ in size.

    Parameters
    ----------
    n_states, n_features, inference_method, rank, label_vectors, random_state, label_loss
        As for `DistroGraphCRF`.
    neighborhood : {4, 8}, default=4
        8 adds the diagonals.

    Attributes
    ----------
    A : ndarray of shape (d, m)
    size_joint_feature : int
        d * F + d * (d + 1) / 2.
    """

    def __init__(
        self,
        n_states: int | None = None,
        n_features: int | None = None,
        inference_method: Any = None,
        neighborhood: int = 4,
        *,
        rank: int | None = None,
        label_vectors: Any = None,
        random_state: Any = 0,
        label_loss: Any = None,
    ) -> None:
        self.neighborhood = neighborhood
        super().__init__(
            n_states,
            n_features,
            inference_method,
            rank=rank,
            label_vectors=label_vectors,
            random_state=random_state,
            label_loss=label_loss,
        )

    def _get_features(self, x: Any) -> Any:
        height, width, n_features = (grid := _grid(x)).shape
        return grid.reshape(height * width, n_features)

    def _get_edges(self, x: Any) -> Any:
        return grid_edges(_grid(x).shape[:2], self.neighborhood)[0]

    def _read_samples(self, X: Any) -> Corpus:
        _check_neighborhood(self.neighborhood)
        corpus = super()._read_samples(X)
        return replace(corpus, shapes=[np.shape(x)[:2] for x in corpus.samples or ()])

    def _blocks(self) -> dict[str, Block] | None:
        _check_neighborhood(self.neighborhood)
        return super()._blocks()

    def _plain_graph(self, x: Array) -> tuple[Any, Any, Any]:
        height, width, n_features = x.shape
        edges, _ = grid_edges((height, width), self.neighborhood)
        return x.reshape(height * width, n_features), edges, None

    def _new_shortcut(self, *arguments: Any) -> NoShortcut:
        return GridShortcut(*arguments, read=self._plain_graph, method=self._method)

    def _node_losses(self, Y: Any, Y_hat: Any) -> tuple[Array, Array]:
        Y, Y_hat = as_list(Y, "Y"), as_list(Y_hat, "Y")
        losses = super()._node_losses(Y, Y_hat)
        check_shapes(list(map(np.shape, Y_hat)), Y)
        return losses


class DistroDirectionalGridCRF(DistroGridCRF, built_in=True):
    """pystruct's ``DirectionalGridCRF`` with label vectors.

    It takes the samples and arguments of `DistroGridCRF`. Each direction has a d x d table of its
    own: right, down and, with ``neighborhood=8``, up-right and down-right.

    Attributes
    ----------
    A : ndarray of shape (d, m)
    size_joint_feature : int
        d * F + n_edge_features * d * d.
    """

    @property
    def n_edge_features(self) -> int:
        """The number of directions."""
        return int(self.neighborhood) // 2

    def _get_edges(self, x: Any, flat: bool = True) -> Any:
        edges, directions = grid_edges(_grid(x).shape[:2], self.neighborhood)
        return edges if flat else [edges[column == 1] for column in directions.T]

    def _get_edge_features(self, x: Any) -> Array:
        if "_get_edges" in self._overridden:
            return np.asarray(edge_list_to_features(self._get_edges(x, flat=False)))
        return grid_edges(_grid(x).shape[:2], self.neighborhood)[1]

    def _blocks(self) -> dict[str, Block] | None:
        super()._blocks()  # checks the neighborhood
        return {"edges": EdgeFeatureBlock(2, self.n_edge_features)}

    def _plain_graph(self, x: Array) -> tuple[Any, Any, Any]:
        return super()._plain_graph(x)[0], *grid_edges(x.shape[:2], self.neighborhood)
