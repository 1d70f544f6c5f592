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
    """

    kind = "classifier"

    columns: list[str] | None = None

    @property
    def feature_names(self) -> Sequence[str]:
        return self.columns or []

    def scores(self, X: Any) -> Array:
        """Score every label of every row; shape (n_samples, m)."""
        return np.concatenate(list(self._chunks(X)))

    def best(self, X: Any) -> Array:
        """Return the number of each row's best label."""
        return np.concatenate([scores.argmax(axis=1) for scores in self._chunks(X)])

    def predict(self, X: Any) -> list[Any]:
        """Return each row's best label."""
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
