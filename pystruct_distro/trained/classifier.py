"""A trained classifier."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from ..core.corpus import chain_corpus
from ..core.matrices import as_matrix, finite_floats
from ..core.types import Array
from ..inference.decoder import Decoder
from .model import Trained


@dataclass(kw_only=True, eq=False)
class TrainedClassifier(Trained):
    """Classifies the rows of a dense or sparse matrix of shape (n_samples, F).

    Attributes
    ----------
    columns : list of str, or None
        The column names of the data frame that it was fitted on.
    multilabel : bool
        Whether a row has every label that scores above zero, rather than the one best.
    """

    kind = "classifier"

    columns: list[str] | None = None
    multilabel: bool = False

    @property
    def feature_names(self) -> Sequence[str]:
        return self.columns or []

    def scores(self, X: Any) -> Array:
        """Score every label of every row; shape (n_samples, m)."""
        return np.concatenate(list(self._chunks(X)))

    def probabilities(self, X: Any) -> Array:
        """Return the probability of every label for every row; shape (n_samples, m)."""
        from scipy.special import expit, softmax  # too slow an import for every process

        self._require_probabilities()
        scores = self.scores(X)
        # In a multi-label model a label scores as much against being off as for being on.
        return np.asarray(expit(2 * scores) if self.multilabel else softmax(scores, axis=1))

    def best(self, X: Any) -> Array:
        """Return the number of each row's best label."""
        return np.concatenate([scores.argmax(axis=1) for scores in self._chunks(X)])

    def predict(self, X: Any) -> list[Any]:
        """Return each row's best label, or in a multi-label model a tuple of its labels."""
        if self.multilabel:
            return [tuple(self.labels.objects[row]) for rows in self._chunks(X) for row in rows > 0]
        return list(self.labels.objects[self.best(X)])

    def _chunks(self, X: Any) -> Iterator[Array]:
        X = as_matrix(X, "X")
        if X.ndim != 2 or X.shape[1] != self.n_features:
            raise ValueError(f"X must have shape (n_samples, {self.n_features}), got {X.shape}")
        offsets = np.arange(X.shape[0] + 1)
        corpus = chain_corpus(finite_floats(X, offsets), offsets, 0)
        decoder = Decoder(self.weights, np.float64)  # in float32 a row would depend on its batch
        for start, stop in pairwise(decoder.chunk_bounds(corpus)):
            yield decoder.unary(corpus, start, stop)
