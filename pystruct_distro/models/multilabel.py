"""Multi-label classification: each label has a vector, which scores it alone and in pairs."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from ..checks import SampleError, is_word
from ..core.corpus import Corpus, owner
from ..core.label_sets import LabelSets, check_edges, chow_liu_tree, label_pair_block
from ..core.matrices import as_matrix
from ..core.structure import Block, Kind, Structure
from ..core.types import Array
from ..core.weights import Weights
from ..inference.graph import GraphDecoder, LabelSetDecoder
from ..labels.vectors import warn_of_equal_vectors
from ..training.solvers.problem import Problem
from .base import SCORING
from .graph import DEFAULT_METHOD, PairwiseModel
from .inputs import NodeLosses, any_relaxed, as_samples, read_rows, stack_labels
from .shortcuts import LabelSetShortcut, NoShortcut


class DistroMultiLabel(PairwiseModel, built_in=True):
    """pystruct's ``MultiLabelClf`` with label vectors.

    ``X`` is as for `DistroMultiClass`. ``Y``, dense or sparse of shape (n_samples, L), holds 1 for
    each label that a sample has, else 0. Label ``j`` scores ``a_j . W x`` if it is on, and minus
    that if off. An edge scores ``a_i . M a_j``, with a matrix ``M`` for each pair of states.

    Parameters
    ----------
    n_labels, n_features : int, optional
        L and F. By default taken from the first data seen.
    edges : array-like of shape (n_edges, 2), "full" or "tree", optional
        The pairs of labels that depend on each other; by default none. ``"tree"`` is the Chow-Liu
        tree of the first data seen.
    inference_method, rank, label_vectors, random_state
        As for `DistroGraphCRF`.

    Attributes
    ----------
    A : ndarray of shape (d, L)
    edges_ : ndarray of shape (n_edges, 2)
    size_joint_feature : int
        d * F, and with edges 4 * d * d more. If d is L that is 4 for each edge, as in pystruct:
        only the entries of ``M`` that one-hot vectors would use are kept.
    """

    n_states = 2
    _hooks = SCORING | {"_get_edges"}  # as in pystruct, its joint feature goes by ``edges``
    _tree: Array | None = None

    def __init__(
        self,
        n_labels: int | None = None,
        n_features: int | None = None,
        edges: Any = None,
        inference_method: Any = None,
        *,
        rank: int | None = None,
        label_vectors: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.n_labels = n_labels
        self.edges = edges
        self.inference_method = inference_method or DEFAULT_METHOD
        self._keep_arguments(n_features, rank, label_vectors, random_state)

    @cached_property
    def edges_(self) -> Any:
        """The edges as an array; None until they are known."""
        if self.A is None:
            return None
        if not is_word(self.edges, "tree"):
            return check_edges(self.edges, self.A.shape[1])
        fits = self._tree is not None and len(self._tree) == self.A.shape[1] - 1
        return self._tree if fits else None

    def _get_features(self, x: Any) -> Any:
        return x

    def _get_edges(self, x: Any) -> Any:
        return self.edges_

    def _read_samples(self, X: Any) -> Corpus:
        m = self._require_sizes()
        return LabelSets(self._read_rows(X).kinds, n_labels=m, edges=self.edges_)

    def _read_rows(self, X: Any) -> Corpus:
        self._refuse({"parts", "decode", "_get_edge_features"}, "DistroMultiLabel")
        if "_get_features" in self._overridden:
            X = list(map(self._get_features, as_samples(X)))
        return read_rows(X, self.n_features)

    def _read_training_set(self, X: Any, Y: Any) -> tuple[Corpus, Array]:
        rows = self._read_rows(X)
        labels, offsets = self._stack_labels(Y, 2)
        if not len(rows) or not len(labels):
            raise ValueError("there are no samples to learn from, or no labels")
        with self._all_or_nothing():
            if self.n_labels is None:
                self.n_labels = int(offsets[1]) if self.A is None else self.A.shape[1]
            self._take_sizes(rows)
            corpus = LabelSets(rows.kinds, n_labels=self.A.shape[1], edges=np.empty((0, 2), int))
            self._read_labels(corpus, Y, 2)
            if self.edges_ is None:
                self._tree = chow_liu_tree(labels.reshape(len(rows), -1))
        self._set_size_joint_feature()
        self._start_vectors(corpus, labels)
        warn_of_equal_vectors(self.A)
        return replace(corpus, edges=self.edges_), labels

    def _as_batch(self, found: list[Any]) -> Any:
        return found if any_relaxed(found) else np.array(found)

    @property
    def _n_vectors(self) -> int | None:
        return self.n_labels

    def _new_losses(self) -> NodeLosses:
        # pystruct has a weight for each label, but reads the first two as those of off and on.
        weights = self._weights
        return NodeLosses(2, None if weights is None else np.resize(weights, 2), None)

    def _blocks(self) -> dict[str, Block] | None:
        if self.edges_ is None:
            return None
        block = label_pair_block(self.edges_, self.A.shape[1])
        return {"edges": block} if len(self.edges_) else {}

    def _structure(self) -> Structure:
        kind: Kind = "general" if len(self.edges_) or self._loss.weighted else "label sets"
        return replace(super()._structure(), kind=kind, n_labels=self.A.shape[1])

    def _problem(self, corpus: Corpus, labels: Array, sample_weight: Any) -> Problem:
        self._refuse({"_get_edges"}, "our learners", ": give the model its edges")
        return super()._problem(corpus, labels, sample_weight)

    def _graph_decoder(self, constraints: Any = None) -> Callable[[Weights], GraphDecoder]:
        fixed = {"method": self._method, "edges": self.edges_, "constraints": constraints}
        return partial(LabelSetDecoder, **fixed)

    def _new_shortcut(self, *arguments: Any) -> NoShortcut:
        return LabelSetShortcut(*arguments, edges=self.edges_, method=self._method)

    def _stack_labels(self, Y: Any, m: int | None) -> tuple[Array, Array]:
        if getattr(Y, "ndim", None) == 2:
            Y = as_matrix(Y, "Y")
            Y = Y.toarray() if sparse.issparse(Y) else Y
            labels = Y.ravel()
            offsets = np.arange(len(Y) + 1) * Y.shape[1]
        else:
            labels, offsets = stack_labels(Y)
            if len(labels) and np.ndim(next(iter(Y))) == 0:
                raise ValueError("Y must have a row per sample, with a 0 or 1 for each label")
        if (bad := (labels != 0) & (labels != 1)).any():
            first = int(bad.argmax())
            raise SampleError(
                owner(offsets, first), f" has {labels[first]} for a label, not 0 or 1"
            )
        return labels.astype(np.int64), offsets
