"""What training leaves behind: all that prediction, inspection and a model file need."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ..checks import check_count, is_sequence
from ..core.types import Array, Matrix
from ..core.weights import Weights
from ..labels.names import Labels, plain
from ..labels.vectors import numerical_rank
from .batch_state import BatchState
from .decision import Decision, best_columns
from .history import History


@dataclass(kw_only=True, eq=False)
class Trained:
    """A trained model. The estimators, model files and the command line all hold one.

    Attributes
    ----------
    labels : Labels
    counts : ndarray of int64, shape (m,)
        How often each label stood in the training set.
    weights : Weights
        In C-contiguous float32, but for ``A`` and the intercept.
    decision : Decision
    loss : {"hinge", "log", "squared_hinge"}
    history : History
    batch_state : BatchState or None
        What ``partial_fit`` needs to go on. Early files have none, and sparse weights a dict.
    saved : object
        The solver's variables, for a warm start. Files and pickles leave them out.
    settings : dict
        The arguments of the estimator that saved it, as JSON data. Prediction uses none of them.
    info : dict
        The user's own JSON data.
    """

    kind: ClassVar[str]

    labels: Labels
    counts: Array
    weights: Weights
    decision: Decision
    loss: str = "hinge"
    history: History
    batch_state: BatchState | None = None
    saved: Any = None
    settings: dict[str, Any] = field(default_factory=dict)
    info: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def classes_(self) -> Array:
        """The labels, of shape (m,), in the order of the columns of scores and probabilities."""
        return self.labels.array()

    @property
    def n_features(self) -> int:
        """F."""
        return len(self.weights["emission"])

    @property
    def feature_names(self) -> Sequence[str]:
        """The F features' names, or none."""
        raise NotImplementedError

    @property
    def biased_weights(self) -> Weights:
        """The weights that choose labels: with the bias of the `decision` as one more block."""
        bias = self.decision.bias
        return self.weights if bias is None else self.weights.replaced(bias=bias)

    @property
    def label_vectors(self) -> Matrix:
        """The label vectors, as read-only unit columns of shape (d, m)."""
        A = self.weights.A.view()
        A.flags.writeable = False
        return A

    @property
    def rank(self) -> int:
        """The number of directions that the label vectors really use."""
        return numerical_rank(self.weights.A)

    def dense_label_vectors(self) -> Array:
        """Return the `label_vectors` as an array, to draw or to export."""
        return self.weights.A

    def cosines(self, number: int) -> Array:
        """Return the cosine of one label's vector with each label's; shape (m,)."""
        return self.weights.by_label(self.weights.A[:, number])

    def feature_weights(self, contrast: Array) -> Array:
        """Return each feature's weight for a mixture of labels; from shape (m,) to (F,)."""
        direction = contrast if self.weights.one_hot else self.weights.A @ contrast
        return np.asarray(np.dot(self.weights["emission"], direction.astype(np.float32)))

    def nearest_labels(self, label: Hashable, k: int) -> list[tuple[Any, float]]:
        """List the ``k`` other labels with the closest vectors, and their cosines."""
        number = self.labels.number(label)
        cosines = np.clip(self.cosines(number), -1, 1)
        ranking = np.argsort(-cosines, kind="stable")
        nearest = ranking[ranking != number][: check_count(k, "k")]
        return [(self.labels.values[j], float(cosines[j])) for j in nearest]

    def top_features(self, label: Hashable, k: int, names: Any = None) -> list[tuple[Any, float]]:
        """List the ``k`` features that most favour a label over the mean, and by how much."""
        contrast = np.full(len(self.labels), -1 / len(self.labels))
        contrast[self.labels.number(label)] += 1
        return self.strongest_features(contrast, k, names)

    def strongest_features(
        self, contrast: Array, k: int, names: Any = None
    ) -> list[tuple[Any, float]]:
        """List the ``k`` features with the most weight for a mixture of labels, of shape (m,)."""
        weights = self.feature_weights(contrast)
        if names is None:
            names = self.feature_names
        elif len(names := list(names) if is_sequence(names) else []) != len(weights):
            raise ValueError(f"feature_names must list {len(weights)} names, got {len(names)}")
        k = min(check_count(k, "k"), len(weights))
        best = best_columns(weights[None], k)[0]
        return [(plain(names[j]) if len(names) else f"x{j}", float(weights[j])) for j in best]

    def __getstate__(self) -> dict[str, Any]:
        # Leaves out what is cached, such as the decoder's tables.
        return {each.name: getattr(self, each.name) for each in fields(self)} | {"saved": None}
