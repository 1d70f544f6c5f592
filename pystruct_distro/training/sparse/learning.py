"""Adding a batch of samples to sparse weights. A whole fit is one batch added to none."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...core.matrices import unit_length
from ...core.rows import Rows
from ...core.types import Array, Matrix
from ...inference.sparse import Factors, SparseWeights, split_dense, unit_rows
from ...labels.tree import Tree
from .products import normalised
from .relatives import Relatives
from .solver import EpochSettings, Examples, SquaredSums, feature_sums, train_weights, weight_limits

#: A name counts as this many examples of its label in training,
NAME_WEIGHT = 1.5
#: and as this many in its prototype.
NAME_IN_PROTOTYPE = 2.0
#: A feature that more names hold says little of each, and would make scoring slow.
MOST_NAMESAKES = 300
#: In training, a label is as likely beforehand as this power of its count.
COUNT_POWER = 0.5
#: So many examples are added to both counts where a batch's labels are compared with all.
SMOOTHING = 1.0
#: The power of that ratio in a label's prior. At 1, new labels still took 3 points from the old.
SURPRISE_POWER = 1.5


class Learned(NamedTuple):
    """Sparse weights, and what a further batch needs to know of their training.

    Attributes
    ----------
    weights : SparseWeights
    progress : SquaredSums
    lengths : ndarray of float32, shape (m,)
        Those of the sums that the prototypes are the directions of.
    """

    weights: SparseWeights
    progress: SquaredSums
    lengths: Array

    @classmethod
    def nothing(cls, rows: Rows, n_dense: int, scales: Array, factors: Factors) -> "Learned":
        """Return a model of no features and no labels, whose centre is that of some rows."""
        centre = split_dense(rows, n_dense, scales)[0].mean(axis=0)
        empty = sparse.csr_matrix((0, 0), dtype=np.float32)
        none = np.zeros(0, np.float32)
        prototypes = np.zeros((0, len(centre)), np.float32)
        weights = SparseWeights(empty, empty, empty, prototypes, centre, scales, none, factors)
        return cls(weights, SquaredSums(none, none), none)

    def grown(self, n_features: int, places: Array, m: int) -> "Learned":
        """Return the model with more features, and m labels of which its own have these places."""

        def by_label(values: Array) -> Array:
            spread = np.zeros((m, *values.shape[1:]), np.float32)
            spread[places] = values
            return spread

        def renumbered(matrix: Matrix, n_rows: int) -> Matrix:
            indptr = np.pad(matrix.indptr, (0, n_rows - matrix.shape[0]), "edge")
            return sparse.csr_matrix((matrix.data, places[matrix.indices], indptr), (n_rows, m))

        old, (features, labels) = self.weights, self.progress
        A = old.A.tocoo()
        n_unscaled = n_features - len(old.scales) if len(old.scales) else 0
        weights = replace(
            old,
            emission=renumbered(old.emission, n_features),
            A=sparse.csr_matrix((A.data, (places[A.row], places[A.col])), (m, m)),
            names=renumbered(old.names, n_features),
            prototypes=by_label(old.prototypes),
            scales=np.pad(old.scales, (0, n_unscaled), constant_values=1),
            examples=by_label(old.examples),
        )
        progress = SquaredSums(np.pad(features, (0, n_features - len(features))), by_label(labels))
        return Learned(weights, progress, by_label(self.lengths))


@dataclass(frozen=True, eq=False)
class SparseBatch:
    """Samples to add to a model, with all that does not depend on the label vectors.

    Attributes
    ----------
    earlier : Learned
        With this batch's features and labels.
    rows : Rows of shape (n, F)
    Y : sparse matrix of float32, shape (n, m)
    weights : ndarray of shape (n,)
        1 for an ordinary sample.
    n_examples : int
        The rows after these are the labels' names.
    tree : Tree or None
    """

    earlier: Learned
    rows: Rows
    Y: Matrix
    weights: Array
    n_examples: int
    tree: Tree | None

    def learned(self, shares: Array, schedule: EpochSettings) -> Learned:
        """Return the model after this batch, given the shares of the `relatives`."""
        before, A = self.earlier.weights, self._vectors(shares)
        start = self._emission, A, self.earlier.progress
        emission, progress = train_weights(*start, self._training, self._priors(), schedule)
        sums = before.prototypes * self.earlier.lengths[:, None] + self._dense_sums
        changes = {"emission": emission, "A": A, "names": self._names, "examples": self._examples}
        weights = replace(before, **changes, prototypes=unit_length(sums))
        return Learned(weights, progress, np.linalg.norm(sums, axis=1))

    @cached_property
    def relatives(self) -> Relatives:
        """The labels' relatives. Weights stand in for the sums of earlier batches."""
        emission = self.earlier.weights.emission
        is_untrained = (emission.getnnz(axis=0) == 0).astype(np.float32)
        profiles = emission + self._sums.multiply(is_untrained) if emission.nnz else self._sums
        return Relatives.of(profiles, self.Y[: self.n_examples], self.tree, self._examples)

    def _vectors(self, shares: Array) -> Matrix:
        """Return the label vectors. Those that weights were learned under stay as they are."""
        earlier = self.earlier.weights.A
        is_new = (earlier.diagonal() == 0).astype(np.float32)
        if not (is_new.any() and shares.any()):
            return earlier + sparse.diags(is_new)
        return earlier + self.relatives.vectors(shares) @ sparse.diags(is_new)

    def _priors(self) -> Array:
        """Return the exponential of each label's bias in training; shape (m,).

        A label that is commoner in this batch than in all the samples gets more. Its weights would
        otherwise learn that, and take the other labels' samples from then on.
        """
        in_all, in_batch = self._examples, self._examples - self.earlier.weights.examples
        expected = in_all * (in_batch.sum() / (in_all.sum() or 1))
        surprise = (in_batch + SMOOTHING) / (expected + SMOOTHING)
        return np.asarray((in_all + 1) ** COUNT_POWER * surprise**SURPRISE_POWER, np.float32)

    @cached_property
    def _split(self) -> tuple[Array, Rows]:
        weights = self.earlier.weights
        dense, terms = split_dense(self.rows, len(weights.centre), weights.scales)
        return dense, unit_rows(terms)

    @cached_property
    def _training(self) -> Examples:
        return Examples(self._split[1], self.Y, self._with_names_as(NAME_WEIGHT))

    @cached_property
    def _limits(self) -> Array:
        return weight_limits(self._training.X)

    @cached_property
    def _sums(self) -> Matrix:
        return feature_sums(self._training, self._limits)

    @cached_property
    def _emission(self) -> Matrix:
        """The weights so far, with explicit zeros for those that this batch adds."""
        earlier, sums = self.earlier.weights.emission, self._sums
        if not earlier.nnz:
            return sparse.csr_matrix((0 * sums.data, sums.indices, sums.indptr), sums.shape)
        earlier = earlier.tocoo()
        sums = sums.tocoo()
        limits, squares = self._limits[sums.row], self.earlier.progress.features[sums.row]
        has_space = earlier.getnnz(axis=1)[sums.row] < limits
        has_large_share = sums.data**2 * limits > squares  # of all that the feature has had
        added = has_space | has_large_share
        values = np.r_[earlier.data, 0 * sums.data[added]]
        places = np.r_[earlier.row, sums.row[added]], np.r_[earlier.col, sums.col[added]]
        return sparse.csr_matrix((values, places), earlier.shape)

    @cached_property
    def _examples(self) -> Array:
        counts = self.Y.T @ self._with_names_as(0)
        return np.asarray(self.earlier.weights.examples + counts, np.float32)

    @cached_property
    def _names(self) -> Matrix:
        """Each feature's share of each label's name; shape (F, m)."""
        earlier, n = self.earlier.weights.names, self.n_examples
        squares = self.Y[n:].T.tocsr() @ self._training.X.cut(n, len(self.weights)).tocsr().power(2)
        namesakes = squares.getnnz(axis=0) + earlier.getnnz(axis=1)
        squares.data[namesakes[squares.indices] > MOST_NAMESAKES] = 0
        return earlier + normalised(squares, 1).T

    @cached_property
    def _dense_sums(self) -> Array:
        """Sum the directions of each label's examples and name; shape (m, k)."""
        vectors = self._split[0] - self.earlier.weights.centre
        names = vectors[self.n_examples :]
        if len(names) > 1:  # names differ from texts all in one way, which tells no label apart
            names -= names.mean(axis=0)
        weighted = self.Y.multiply(self._with_names_as(NAME_IN_PROTOTYPE)[:, None])
        return np.asarray(weighted.T.astype(np.float32) @ unit_length(vectors))

    def _with_names_as(self, weight: float) -> Array:
        return np.r_[self.weights[: self.n_examples], weight * self.weights[self.n_examples :]]
