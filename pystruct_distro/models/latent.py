"""Graphs with hidden variables, for pystruct's latent learners. Each hidden state has a vector.

The model decodes *states*, and the training data gives only *labels*. A label stands for a set of
states, and a hidden node for the set of states that belong to no label. So the truth is known as an
`Allowed`, and `LatentModel.latent` is inference within it.
"""

import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans

from ..checks import check_count, is_sequence
from ..core.corpus import Allowed, Corpus, is_relaxed
from ..core.structure import Block
from ..core.types import Array, Matrix
from ..training.solvers.problem import Problem
from .graph import DEFAULT_METHOD, DistroGraphCRF
from .grid import DistroDirectionalGridCRF, DistroGridCRF
from .inputs import NodeLosses, count_states

# Starts of k-means. Latent training never recovers from the poor clusters that one start can give.
_STARTS = 10


class LatentModel(DistroGraphCRF):
    """What the latent models share. ``class_weight`` and ``label_loss`` are about labels."""

    n_labels: int | None
    directed = False

    @property
    def n_states(self) -> int | None:  # type: ignore[override]
        """The number of states, m."""
        return None if self.n_labels is None else len(self._state_labels)

    def init_latent(self, X: Any, Y: Any) -> Any:
        """Guess each node's state by k-means, over its features and its neighbours' labels."""
        corpus, truth = self._read_truth(X, Y)
        points, labels = self._to_cluster(corpus, truth.which)
        states = truth.sets.argmax(axis=1)[truth.which]
        random = copy.deepcopy(self.random_state)
        if not isinstance(random, np.random.RandomState):
            random = np.random.RandomState(getattr(random, "bit_generator", random))
        for label in labels:
            nodes = np.flatnonzero(truth.which == label)
            choices = np.flatnonzero(truth.sets[label])
            clusters = KMeans(min(len(choices), len(nodes)), n_init=_STARTS, random_state=random)
            states[nodes] = choices[clusters.fit_predict(points[nodes])]
        pairs = zip(corpus.split(states), Y, strict=True)
        H = [np.reshape(h, np.shape(y)) if np.ndim(y) > 1 else h for h, y in pairs]
        return np.array(H) if getattr(Y, "ndim", 0) == 3 else H

    def latent(self, x: Any, y: Any, w: Array) -> Any:
        """Return the best states, one for each node, that agree with the labels ``y``."""
        corpus, truth = self._read_truth([x], [y])
        decoded = self._decode([x], corpus.within(truth), None, w, False, None)
        return corpus.as_given(decoded.labellings)[0]

    def label_from_latent(self, h: Any) -> Any:
        """Return the label of each state in ``h``."""
        states, _ = self._stack_labels([h], self._require_sizes())
        return self._state_labels[states.reshape(np.shape(h))]

    def base_loss(self, y: Any, y_hat: Any) -> float:
        """Return the loss between labels, or its expectation under marginals of labels."""
        if is_relaxed(y_hat):
            true, _ = self._stack_labels([y], self.n_labels)
            return self._label_losses().expected(true, y_hat[0])
        true, guessed, _ = self._paired([y], [y_hat])
        return float(self._label_losses().of_nodes(true, guessed).sum())

    def describe_structure(self, X: Any, Y: Any, sample_weight: Any = None) -> Problem:
        """Return the problem whose truth is the states ``Y``, or any others of the same labels."""
        m, corpus = self._require_sizes(), self._read_samples(X)
        problem = self._problem(corpus, self._read_labels(corpus, Y, m), sample_weight)
        return replace(problem, allowed=self._states_of(self._state_labels[problem.labels]))

    def _start_vectors(self, corpus: Corpus, labels: Array) -> None:
        """Leave them random: the data shows labels, and the vectors belong to states."""

    # What each kind of latent model supplies.

    def _counts(self) -> list[int]:
        """Return how many states each label has, and then hidden nodes if there are any."""
        raise NotImplementedError

    def _node_labels(self, corpus: Corpus, Y: Any, n_labels: int | None) -> Array:
        """Check labels, and return one for each node."""
        return self._read_labels(corpus, Y, n_labels)

    def _to_cluster(self, corpus: Corpus, labels: Array) -> tuple[Matrix, Array]:
        """Return a point for each node, and the labels whose nodes are to be clustered."""
        X = corpus.features.matrix()
        around = self._neighbours(corpus, labels)
        points = sparse.hstack([X, around], "csr") if sparse.issparse(X) else np.hstack([X, around])
        return points, np.unique(labels)

    def _sides(self, corpus: Corpus) -> Array:
        """Number the ways in which a neighbour can lie, for both ends of each edge."""
        return np.zeros_like(corpus.kinds[1].nodes)

    # What follows.

    @cached_property
    def _state_labels(self) -> Array:
        counts = self._counts()
        return np.repeat(np.arange(len(counts)), counts)

    @property
    def _n_vectors(self) -> int | None:
        return None if self.n_labels is None else sum(self._counts())

    @property
    def _n_weights(self) -> int | None:
        return self.n_labels

    def _states_of(self, labels: Array) -> Allowed:
        return Allowed(self._state_labels == np.unique(self._state_labels)[:, None], labels)

    def _read_truth(self, X: Any, Y: Any) -> tuple[Corpus, Allowed]:
        self._require_sizes()
        corpus = self._read_samples(X)
        return corpus, self._states_of(self._node_labels(corpus, Y, self.n_labels))

    def _neighbours(self, corpus: Corpus, labels: Array) -> Array:
        """Return the share of each label, on each side, among a node's labelled neighbours."""
        edges = corpus.kinds[1].nodes
        sides = self._sides(corpus)
        n_labels = self.n_labels or 0
        around = np.zeros((len(labels), sides.max(initial=0) + 1, n_labels + 1))
        np.add.at(around, (edges, sides, labels[edges[:, ::-1]]), 1)
        counts = around[:, :, :n_labels].reshape(len(labels), -1)
        return np.asarray(counts / counts.sum(axis=1, keepdims=True).clip(1))

    def _label_losses(self) -> NodeLosses:
        self._require_sizes()
        return NodeLosses(self.n_labels or 0, self._weights, self.label_loss)

    def _new_losses(self) -> NodeLosses:
        labels = self._state_labels
        costs = np.pad(self._label_losses().costs, (0, 1))
        if "label_from_latent" in self._overridden and labels[-1] != self.n_labels:
            labels = self.label_from_latent(np.arange(len(labels)))
        return NodeLosses(len(labels), None, costs[np.ix_(labels, labels)])

    def _node_losses(self, Y: Any, Y_hat: Any) -> tuple[Array, Array]:
        true, guessed, offsets = self._paired(Y, Y_hat)
        return self._loss.of_nodes(true, guessed), offsets

    def _worst(self, Y: Any) -> float:
        return float(self._label_losses().of_nodes(self._stack_labels(Y, None)[0]).sum())

    def _blocks(self) -> dict[str, Block] | None:
        return None if self.n_labels is None else super()._blocks()

    def _check_arguments(self) -> None:
        _ = self.A, self._layout, self._method, self._size and self._loss

    def _take_labels(self, corpus: Corpus, Y: Any) -> Array:
        if self.n_labels is None:
            self.n_labels = count_states(*self._stack_labels(Y, None))
        if self.n_labels == 1:
            raise ValueError("there is only one label: one class is too few to learn")
        return self._node_labels(corpus, Y, self.n_labels)


class DistroLatentGraphCRF(LatentModel, built_in=True):
    """pystruct's ``LatentGraphCRF`` with a vector for each hidden state.

    Samples are as for `DistroGraphCRF`. Train it with ``LatentSSVM`` or ``SubgradientLatentSSVM``,
    alone or inside `DistroSSVM`. Those take and predict labels, while the model's own
    ``inference``, ``joint_feature`` and ``loss`` are about states, numbered label by label.

    Parameters
    ----------
    n_labels : int, optional
        By default taken from the first data seen.
    n_states_per_label : int or list of n_labels int, default=2
    n_features, inference_method, rank, label_vectors
        As for `DistroGraphCRF`, with m the number of states.
    random_state : int, RandomState or None, default=0
        Seeds the random vectors and `init_latent`.
    label_loss : array-like of shape (n_labels, n_labels), optional
        As for `DistroGraphCRF`.

    Attributes
    ----------
    A : ndarray of shape (d, m)
    size_joint_feature : int
        d * F + d * (d + 1) / 2.
    """

    def __init__(
        self,
        n_labels: int | None = None,
        n_features: int | None = None,
        n_states_per_label: Any = 2,
        inference_method: Any = None,
        *,
        rank: int | None = None,
        label_vectors: Any = None,
        random_state: Any = 0,
        label_loss: Any = None,
    ) -> None:
        self.n_labels = n_labels
        self.n_states_per_label = n_states_per_label
        self.inference_method = inference_method or DEFAULT_METHOD
        self.label_loss = label_loss
        self._keep_arguments(n_features, rank, label_vectors, random_state)

    def _counts(self) -> list[int]:
        n = check_count(self.n_labels, "n_labels")
        given = self.n_states_per_label
        counts = list(given) if is_sequence(given) else [given] * n
        if len(counts) != n:
            raise ValueError(f"n_states_per_label must be one number or {n}, got {len(counts)}")
        return [check_count(count, "n_states_per_label") for count in counts]


class DistroLatentGridCRF(DistroLatentGraphCRF, DistroGridCRF, built_in=True):
    """pystruct's ``LatentGridCRF`` with a vector for each hidden state.

    Samples and ``neighborhood`` are as for `DistroGridCRF`, and all else as for
    `DistroLatentGraphCRF`.
    """

    def __init__(
        self,
        n_labels: int | None = None,
        n_features: int | None = None,
        n_states_per_label: Any = 2,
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
            n_labels,
            n_features,
            n_states_per_label,
            inference_method,
            rank=rank,
            label_vectors=label_vectors,
            random_state=random_state,
            label_loss=label_loss,
        )


class DistroLatentDirectionalGridCRF(DistroLatentGridCRF, DistroDirectionalGridCRF, built_in=True):
    """pystruct's ``LatentDirectionalGridCRF`` with a vector for each hidden state.

    It is a `DistroLatentGridCRF` with a table for each direction, as `DistroDirectionalGridCRF`.
    """

    def _sides(self, corpus: Corpus) -> Array:
        directions = np.argmax(np.asarray(corpus.kinds[1].features), axis=1)
        return 2 * directions[:, None] + np.arange(2)
