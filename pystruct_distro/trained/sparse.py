"""A trained classifier whose weights and label vectors are sparse."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..core import sparse
from ..core.rows import Rows
from ..core.types import Array, Matrix
from ..inference.sparse import SparseWeights, best_labels
from ..labels.names import MAX_STATES
from ..labels.targets import Targets
from .classifier import TrainedClassifier

#: The most labels whose vectors are ever made an m x m array.
MOST_DENSE_VECTORS = 2000


@dataclass(kw_only=True, eq=False)
class SparseClassifier(TrainedClassifier):
    """Predicts as its base class does, from the scores of `SparseWeights`."""

    weights: SparseWeights  # type: ignore[assignment]
    batch_state: dict[str, Array] = field(default_factory=dict)  # type: ignore[assignment]

    @property
    def n_features(self) -> int:
        return int(self.weights.emission.shape[0])

    @property
    def rank(self) -> int:
        return len(self.labels)  # each label has a dimension of its own

    @cached_property
    def label_vectors(self) -> Matrix:
        A = self.weights.A
        return (A @ sparse.diags(np.ravel(A.power(2).sum(axis=0)) ** -0.5)).tocsc()

    def dense_label_vectors(self) -> Array:
        if (m := len(self.labels)) > MOST_DENSE_VECTORS:
            raise ValueError(
                f"the sparse vectors of {m:,} labels are too large to draw or to write as text. "
                "label_vectors_ holds them, and nearest_labels lists a label's neighbours"
            )
        return np.asarray(self.label_vectors.toarray(), float)

    def cosines(self, number: int) -> Array:
        return np.asarray(self.label_vectors.T @ self.label_vectors[:, [number]].toarray().ravel())

    def feature_weights(self, contrast: Array) -> Array:
        weights, factors = self.weights, self.weights.label_factors
        found = weights.emission @ (weights.A @ (factors["weights"] * contrast))
        found[: len(weights.centre)] += (factors["prototype"] * contrast) @ weights.prototypes
        return np.asarray(found)

    def coefficients(self) -> Matrix:
        raise AttributeError(
            "a model with sparse weights has no coef_, since its scores are not linear in the "
            "features. top_features lists a label's weights"
        )

    def intercepts(self) -> Array:
        return np.asarray(self.weights.bias + self._decision_bias)

    @property
    def _decision_bias(self) -> Array | float:
        return 0.0 if self.decision.bias is None else self.decision.bias

    def _answers(self, chosen: Targets) -> Any:
        if self.multilabel and not self.gives_lists and len(self.labels) > MAX_STATES:
            return chosen.matrix().astype(np.int64)
        return super()._answers(chosen)

    _best_columns = staticmethod(best_labels)

    def _chunks_of_scores(self, rows: Rows) -> Iterator[Array]:
        for chunk in self.weights.chunks(rows):
            yield np.add(self.weights.scores(chunk), self._decision_bias, dtype=np.float64)
