"""A batch as a solver sees it: only the columns that it uses, so that its cost is its own."""

from dataclasses import dataclass, replace

import numpy as np

from ...core.rows import Rows
from ...core.types import Array
from ...core.weights import Weights
from ...trained.batch_state import BatchState
from ..data.dataset import Dataset
from ..data.scaling import Scaling


@dataclass(frozen=True, eq=False)
class Batch:
    """Samples narrowed to f of a model's features. With any intercept, these make g columns.

    Attributes
    ----------
    data : Dataset
        With the g columns, scaled as the model's are.
    features : ndarray of int, shape (f,)
        Rising. It includes all that are dense or centred.
    columns : ndarray of int, shape (g,)
        Their places in the arrays of a `BatchState`.
    scaling : Scaling
    """

    data: Dataset
    features: Array
    columns: Array
    scaling: Scaling

    @classmethod
    def of(cls, data: Dataset, state: BatchState) -> "Batch":
        """Narrow the samples, given the state of a model that has all their features."""
        X, has_intercept = data.features, bool(state.height)
        is_used = state.means != 0 if state.means.size else np.zeros(X.width, dtype=bool)
        is_used[X.indices] = True
        n_dense = 0 if X.dense is None else X.dense.shape[1]
        is_used[: max(n_dense, state.n_dense - has_intercept, 1)] = True
        features = np.flatnonzero(is_used)
        places = np.empty(X.width, np.uint32)
        places[features] = np.arange(len(features))
        narrow = Rows(X.indptr, places.take(X.indices), X.values, X.dense, len(features))

        means = state.means[features] if state.means.size else np.zeros(len(features))
        scales = state.scales[features] if state.scales.size else np.ones(len(features))
        scaling = Scaling(means.astype(np.float32), scales.astype(np.float32), state.height)
        columns = np.r_[0, features + 1] if has_intercept else features
        return cls(replace(data, features=scaling.rows(narrow)), features, columns, scaling)

    @property
    def n_nodes(self) -> int:
        """How many tokens or samples it has."""
        return self.data.features.shape[0]

    @property
    def is_centred(self) -> Array:
        """Which columns have had their mean taken off, of shape (g,)."""
        return np.pad(self.scaling.means != 0, (len(self.columns) - len(self.features), 0))

    def narrowed(self, weights: Weights) -> Weights:
        """Return a copy of a model's weights for the g columns."""
        return self.scaling.applied(weights.replaced(emission=weights["emission"][self.features]))

    def merged(self, narrow: Weights, weights: Weights) -> Weights:
        """Write `narrowed` weights back into a model's emission, and return all its weights."""
        learned, emission = self.scaling.undone(narrow), weights["emission"]
        emission[self.features] = learned["emission"]
        others = {name: np.array(learned[name]) for name in learned.blocks.keys() - {"emission"}}
        return Weights(narrow.A, weights.blocks | others)
