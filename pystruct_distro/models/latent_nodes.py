"""Graphs with hidden nodes, whose states belong to no label."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from ..checks import check_count
from ..core.corpus import Allowed, Corpus, offsets_of
from ..core.matrices import as_matrix
from ..core.structure import Block, PartialBlock
from ..core.types import Array, Matrix
from .graph import DEFAULT_METHOD, DistroEdgeFeatureGraphCRF
from .inputs import check_aligned, check_labels
from .latent import LatentModel
from .shortcuts import NoShortcut


class DistroLatentNodeCRF(LatentModel, built_in=True):
    """pystruct's ``LatentNodeCRF`` with a vector for each label and each hidden state.

    A sample is ``(features, edges, n_hidden)``. Its last ``n_hidden`` nodes are hidden: they have
    no label, and take the states from ``n_labels`` on. Train it as `DistroLatentGraphCRF`.

    Parameters
    ----------
    n_labels : int, optional
        By default taken from the first data seen.
    n_hidden_states : int, default=2
    latent_node_features : bool, default=False
        Whether ``features`` has rows for the hidden nodes too.
    class_weight : array-like of shape (n_labels,), optional
    n_features, inference_method, rank, label_vectors, random_state, label_loss
        As for `DistroLatentGraphCRF`, with m = n_labels + n_hidden_states.

    Attributes
    ----------
    A : ndarray of shape (d, m)
    size_joint_feature : int
        d * F + d * (d + 1) / 2. If d is m and hidden nodes have no features, the first term is
        n_labels * F, as in pystruct.
    """

    _fields: tuple[str, ...] = ("features", "edges", "n_hidden")

    def __init__(
        self,
        n_labels: int | None = None,
        n_features: int | None = None,
        n_hidden_states: int = 2,
        inference_method: Any = None,
        class_weight: Any = None,
        latent_node_features: bool = False,
        *,
        rank: int | None = None,
        label_vectors: Any = None,
        random_state: Any = 0,
        label_loss: Any = None,
    ) -> None:
        self.n_labels = n_labels
        self.n_hidden_states = n_hidden_states
        self.inference_method = inference_method or DEFAULT_METHOD
        self.class_weight = class_weight
        self.latent_node_features = latent_node_features
        self.label_loss = label_loss
        self._keep_arguments(n_features, rank, label_vectors, random_state)

    @property
    def n_input_states(self) -> int | None:
        """How many of the states have weights for features, if they are one-hot."""
        return self.n_states if self.latent_node_features else self.n_labels

    def parts(self, x: Any) -> Sequence[tuple[Any, Any]]:
        """List the nodes, the hidden ones last, and the edges."""
        (nodes, X), edges = super().parts(x)
        n_hidden = self._n_hidden(x)
        if self.latent_node_features and n_hidden > len(nodes):
            raise ValueError(f"there are {n_hidden} hidden nodes but features for {len(nodes)}")
        if not self.latent_node_features and X.ndim == 2:
            blank = sparse.csr_matrix((n_hidden, X.shape[1]))
            X = sparse.vstack([X, blank]) if sparse.issparse(X) else np.vstack([X, blank.toarray()])
            nodes = np.arange(X.shape[0])
        return [(nodes, X), edges]

    def label_from_latent(self, h: Any) -> Any:
        """Return the labels in ``h``, without the hidden nodes' states."""
        states, _ = self._stack_labels([h], self._require_sizes())
        return states[states < self.n_labels]

    def continuous_loss(self, y: Any, y_hat: Array) -> float:
        """Return the expected loss under marginals of shape (n_nodes, m)."""
        labels = self.label_from_latent(y)
        return super().continuous_loss(labels, as_matrix(y_hat, "marginals")[: len(labels)])

    def max_loss(self, y: Any) -> float:
        """Return the loss for getting every node wrong that has a label."""
        return self._worst([y])

    def _n_hidden(self, x: Any) -> int:
        return check_count(self._field(x, len(self._fields) - 1), "n_hidden", 0)

    def _counts(self) -> list[int]:
        n_labels = check_count(self.n_labels, "n_labels")
        return [*[1] * n_labels, check_count(self.n_hidden_states, "n_hidden_states", 0)]

    def _are_hidden(self, corpus: Corpus) -> tuple[Array, Array]:
        """Mark the hidden nodes; return the samples' offsets among the others too."""
        n_hidden = np.array([self._n_hidden(x) for x in corpus.samples or ()], dtype=np.int64)
        n_visible = np.diff(corpus.offsets) - n_hidden
        runs = np.column_stack([n_visible, n_hidden]).ravel()
        return np.resize([False, True], len(runs)).repeat(runs), offsets_of(n_visible)

    def _read_samples(self, X: Any) -> Corpus:
        corpus = super()._read_samples(X)
        if self.n_labels is None:
            return corpus
        of_hidden = self._state_labels == self.n_labels
        which = self._are_hidden(corpus)[0].astype(np.int64)
        return corpus.within(Allowed(np.array([~of_hidden, of_hidden]), which))

    def _node_labels(self, corpus: Corpus, Y: Any, n_labels: int | None) -> Array:
        hidden, visible = self._are_hidden(corpus)
        given, offsets = self._stack_labels(Y, None)
        check_aligned(visible, offsets, "nodes that are not hidden")
        labels = np.full(len(hidden), n_labels)
        labels[~hidden] = check_labels(given, offsets, n_labels)
        return labels

    def _to_cluster(self, corpus: Corpus, labels: Array) -> tuple[Matrix, Array]:
        return self._neighbours(corpus, labels), np.unique(labels[labels == self.n_labels])

    def _node_losses(self, Y: Any, Y_hat: Any) -> tuple[Array, Array]:
        true = list(map(self.label_from_latent, Y))
        guessed = list(map(self.label_from_latent, Y_hat))
        return super()._node_losses(true, guessed)

    def _worst(self, Y: Any) -> float:
        return super()._worst(list(map(self.label_from_latent, Y)))

    def _blocks(self) -> dict[str, Block] | None:
        blocks, F = super()._blocks(), self.n_features
        if blocks is None or F is None or self.latent_node_features:
            return blocks
        places = np.arange((self.n_labels or 0) * F)
        return blocks | {
            "emission": PartialBlock(1, F, n_labels=sum(self._counts()), places=places)
        }

    def _new_shortcut(self, *arguments: Any) -> NoShortcut:
        return NoShortcut()


class DistroEdgeFeatureLatentNodeCRF(DistroLatentNodeCRF, DistroEdgeFeatureGraphCRF, built_in=True):
    """pystruct's ``EdgeFeatureLatentNodeCRF`` with a vector for each label and hidden state.

    A sample is ``(features, edges, edge_features, n_hidden)``. The arguments are those of
    `DistroLatentNodeCRF` and `DistroEdgeFeatureGraphCRF`, but as in pystruct ``n_features`` is
    ``n_labels`` unless it is given.
    """

    _fields = ("features", "edges", "edge_features", "n_hidden")

    def __init__(
        self,
        n_labels: int | None = 2,
        n_features: int | None = None,
        n_edge_features: int | None = 1,
        n_hidden_states: int = 2,
        inference_method: Any = None,
        class_weight: Any = None,
        latent_node_features: bool = False,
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
            n_labels,
            n_labels if n_features is None else n_features,
            n_hidden_states,
            inference_method,
            class_weight,
            latent_node_features,
            rank=rank,
            label_vectors=label_vectors,
            random_state=random_state,
            label_loss=label_loss,
        )
